"""The interval for one mean of case values."""

import numpy as np

from goldkit._stats.spread import (
    Codes,
    Floats,
    Interval,
    Spread,
    constant,
    critical_value,
    spread,
    t_half_width,
    z_value,
)

# Paddings of a score's interval, chosen with the studies in benchmarks/error_rates/scores.py.
# The variance of one pass/fail case at 50%, added so that scores which happen to tie do not look exact.
_VARIANCE_PADDING = 0.25
# Cases added to the sums by case and by group, so that groups which happen to look alike do not pass as independent.
_GROUP_PADDING = 4

Bounds = tuple[float, float] | None


def mean_interval(
    values: Floats, groups: Codes | None = None, *, bounds: Bounds = (0.0, 1.0), confidence: float = 0.95
) -> Interval:
    """Wilson's interval on an effective size for bounded scores; a stretched t interval when `bounds` is None.

    There are no limits when all cases share one group, or when a measurement never varies.
    """
    if len(values) == 0:
        return Interval()
    if bounds is None:
        return _stretched_t(values, groups, confidence)
    s = spread(to_unit(values, bounds), groups)
    if s.one_group:
        return Interval(float(values.mean()))
    return _from_unit(wilson(s.mean, effective_size(s, confidence), confidence), bounds)


def weighted_interval(
    values: Floats,
    weights: Floats,
    groups: Codes | None = None,
    *,
    bounds: Bounds = (0.0, 1.0),
    confidence: float = 0.95,
) -> Interval:
    """The mean under outside case weights, with an interval that allows for their unevenness."""
    w = weights / weights.sum()
    x = values if bounds is None else to_unit(values, bounds)
    p = float((w * x).sum())
    linearised = p + len(x) * w * (x - p)
    if bounds is None:
        return _stretched_t(linearised, groups, confidence)
    s = spread(linearised, groups)
    if s.one_group:
        return _from_unit(Interval(p), bounds)
    h = float((w**2).sum())
    size = min(1 / h, (p * (1 - p) + h * _VARIANCE_PADDING) / (s.by_case / s.cases**2 + h**2 * _VARIANCE_PADDING))
    return _from_unit(wilson(p, size * _kept_by_groups(s, 1.0, confidence), confidence), bounds)


def effective_size(s: Spread, confidence: float = 0.95) -> float:
    """How many independent pass/fail cases would be as informative as these values between 0 and 1."""
    tightness = (s.by_case + _VARIANCE_PADDING) / (s.cases * s.mean * (1 - s.mean) + _VARIANCE_PADDING)
    return s.cases / tightness * _kept_by_groups(s, tightness, confidence)


def wilson(rate: float, size: float, confidence: float = 0.95) -> Interval:
    """Wilson's score interval; `size` need not be whole."""
    rate = min(max(rate, 0.0), 1.0)
    # statsmodels has this too, but loads pandas and scipy.stats, which takes longer than most analyses.
    pull = z_value(confidence) ** 2 / np.float64(size)
    reach = np.sqrt(pull * (rate * (1 - rate) + pull / 4))
    low, high = (rate + pull / 2 - reach) / (1 + pull), (rate + pull / 2 + reach) / (1 + pull)
    return Interval(rate, 0.0 if rate == 0 else max(float(low), 0.0), 1.0 if rate == 1 else min(float(high), 1.0))


def to_unit(values: Floats, bounds: tuple[float, float]) -> Floats:
    """Rescale bounded scores to lie between 0 and 1."""
    return (values - bounds[0]) / (bounds[1] - bounds[0])


def _from_unit(interval: Interval, bounds: tuple[float, float]) -> Interval:
    return Interval(*(None if x is None else bounds[0] + x * (bounds[1] - bounds[0]) for x in interval))


def _kept_by_groups(s: Spread, tightness: float, confidence: float) -> float:
    by_group = s.by_group + (s.typical_size + _GROUP_PADDING - 1) * tightness**2
    inflation = by_group / (s.by_case + _GROUP_PADDING * tightness**2)
    return (z_value(confidence) / critical_value(s, inflation, confidence)) ** 2


def _stretched_t(values: Floats, groups: Codes | None, confidence: float) -> Interval:
    s = spread(values, groups)
    if s.one_group or constant(values):
        return Interval(s.mean)
    h = t_half_width(s, confidence)
    skew = h**2 * s.cases * float(((values - s.mean) ** 3).sum()) / (2 * s.by_case**2)
    reach = float(np.hypot(skew, h))
    return Interval(s.mean, s.mean + min(-h, skew - reach), s.mean + max(h, skew + reach))
