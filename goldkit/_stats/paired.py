"""The interval and test for a mean of paired case differences."""

from math import sqrt
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import bdtr, ndtr, stdtr

from goldkit._stats.mean import Bounds
from goldkit._stats.spread import (
    Codes,
    Floats,
    Interval,
    Spread,
    constant,
    critical_value,
    spread,
    t_errors,
    t_half_width,
    t_value,
)

# Paddings of the paired test, which the plans in `power` and `assurance` share. They were chosen with the studies in
# benchmarks/error_rates/compare.py.
# Added to the sums that give a typical move, so that with no move at all a whole flip is allowed for.
STEP_PADDING = 0.25
# Flips added to the sums by case and by group, so that groups which happen to look alike do not pass as independent.
GROUP_PADDING = 0.5
# Where most measurements tie and fewer than this moved, no interval holds, so only their signs are tested.
FEWEST_MOVED = 10


class Difference(NamedTuple):
    """A mean difference, its limits and the two-sided p-value of no difference."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


class Flips(NamedTuple):
    """Differences between −1 and 1, recast as pass/fail flips of the same mean and spread."""

    up: float
    down: float
    size: float
    inflation: float
    spread: Spread


def paired_difference(
    differences: Floats, groups: Codes | None = None, *, bounds: Bounds = (0.0, 1.0), confidence: float = 0.95
) -> Difference:
    """Tango's score interval for scores within `bounds`; a t interval when `bounds` is None.

    There are no limits when all cases share one group, or a measurement's differences are all equal or nearly all 0.
    """
    if len(differences) == 0:
        return Difference()
    if bounds is None:
        return _paired_t(differences, groups, confidence)
    width = bounds[1] - bounds[0]
    f = flips(differences / width, groups)
    if f.spread.one_group:
        return Difference(f.spread.mean * width)
    critical = critical_value(f.spread, f.inflation, confidence)
    low, high = _lower_limit(f.up, f.down, f.size, critical), -_lower_limit(f.down, f.up, f.size, critical)
    z = abs(f.up - f.down) / sqrt(f.up + f.down) if f.up + f.down else 0.0
    tail = float(ndtr(-z))
    if f.spread.grouped:
        tail = max(tail, float(stdtr(f.spread.df, -z / sqrt(f.inflation))))
    return Difference(f.spread.mean * width, low * width, high * width, 2 * tail)


def relative_change(
    baseline: Floats, candidate: Floats, groups: Codes | None = None, confidence: float = 0.95
) -> Interval:
    """The change in a measurement's mean as a share of a positive baseline, with Fieller's interval.

    It excludes 0 just when the paired t interval does. It has no limits if the baseline's mean could be 0.
    """
    level = float(baseline.mean())
    if level <= 0:
        return Interval()
    old, change = baseline / level, (candidate - baseline) / level
    estimate, spreads = float(change.mean()), [spread(values, groups) for values in (old, change, old + change)]
    if spreads[0].groups == 1:
        return Interval(estimate)
    limits = []
    for errors in zip(*map(t_errors, spreads), strict=True):
        of_old, of_change, of_sum = ((error * t_value(confidence, df)) ** 2 for error, df in errors)
        if of_old >= 1:
            return Interval(estimate)
        middle = estimate - (of_sum - of_old - of_change) / 2
        reach = sqrt(max(middle**2 - (1 - of_old) * (estimate**2 - of_change), 0.0))
        limits += [(middle - reach) / (1 - of_old), (middle + reach) / (1 - of_old)]
    return Interval(estimate, min(limits), max(limits))


def sign_test(rose: ArrayLike, fell: ArrayLike, mean: ArrayLike) -> Floats:
    """The two-sided p-value of so many rises and falls. Signs that lean against the mean say nothing for it."""
    against = np.where(np.greater(mean, 0), fell, rose).astype(int)
    return np.asarray(np.minimum(2 * bdtr(against, np.add(rose, fell).astype(int), 0.5), 1.0))


def flips(differences: Floats, groups: Codes | None = None) -> Flips:
    """The counts that Tango's statistic takes. Single-run pass/fail gives the plain counts of flipped cases."""
    s = spread(differences, groups)
    up, down = float(np.maximum(differences, 0).sum()), float(np.maximum(-differences, 0).sum())
    step = typical_step(float(np.square(differences).sum()), up + down)
    padding = GROUP_PADDING * step**2
    inflation = (s.by_group + sqrt(s.typical_size) * padding) / (s.by_case + padding)
    return Flips(up / step, down / step, s.cases / step, inflation, s)


def typical_step(squares: float, moves: float) -> float:
    """The size of one move, from the sum of the squared differences and that of their sizes."""
    return (squares + STEP_PADDING) / (moves + STEP_PADDING)


def tango_error(up: float, down: float, size: float, delta: float) -> float:
    """The standard error of `up − down` if the true mean difference were `delta` (Tango, 1998)."""
    b = -up - down + (2 * size - up + down) * delta
    c = -down * delta * (1 - delta)
    q = (sqrt(max(b * b - 8 * size * c, 0.0)) - b) / (4 * size)
    return sqrt(max(size * (2 * q + delta * (1 - delta)), 0.0))


def holm(p_values: list[float | None]) -> list[float | None]:
    """Holm's adjustment. A test that could not be made stays None and is not one of the family."""
    # statsmodels' multipletests runs a full garbage collection per call, which costs more than all of `compare`.
    adjusted = holm_along(np.array(p_values, dtype=float), axis=0)
    return [None if np.isnan(p) else float(p) for p in adjusted]


def holm_along(p_values: Floats, axis: int) -> Floats:
    """`holm` for each family along an axis. NaN is a test that could not be made."""
    p = np.moveaxis(p_values, axis, -1)
    order = np.argsort(p)
    remaining = (~np.isnan(p)).sum(axis=-1, keepdims=True) - np.arange(p.shape[-1])
    stepped = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    adjusted = np.empty_like(p)
    np.put_along_axis(adjusted, order, np.minimum(stepped, 1.0), -1)
    return np.moveaxis(adjusted, -1, axis)


def _lower_limit(up: float, down: float, size: float, critical: float) -> float:
    def excess(delta: float) -> float:
        return up - down - size * delta - critical * tango_error(up, down, size, delta)

    # With no flips, or all flips, the error is zero at the estimate itself, so start just below it.
    start = (up - down) / size - 1e-10
    return -1.0 if start <= -1 else float(scipy.optimize.brentq(excess, -1.0, start, xtol=1e-14))


def _paired_t(differences: Floats, groups: Codes | None, confidence: float) -> Difference:
    s = spread(differences, groups)
    if s.one_group:
        return Difference(s.mean)
    moved = np.count_nonzero(differences)
    is_mostly_tied = 2 * moved < s.cases
    if is_mostly_tied and moved < FEWEST_MOVED:
        totals = differences if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], differences)
        return Difference(s.mean, p_value=float(sign_test((totals > 0).sum(), (totals < 0).sum(), s.mean)))
    if constant(differences):
        return Difference(s.mean, p_value=2.0 ** (1 - s.groups) if s.mean else 1.0)
    h = t_half_width(s, confidence)
    p = max(2 * float(stdtr(degrees, -abs(s.mean) / error)) for error, degrees in t_errors(s) if error)
    by_t = Difference(s.mean, s.mean - h, s.mean + h, p)
    if not is_mostly_tied:
        return by_t
    # A few skewed moves look more alike than they are. Tango's interval allows for more as large as the largest.
    by_score = paired_difference(
        differences, groups, bounds=(0.0, float(abs(differences).max())), confidence=confidence
    )
    figures = np.array([by_t, by_score], dtype=float)
    return Difference(s.mean, float(figures[:, 1].min()), *figures[:, 2:].max(axis=0).tolist())
