"""The regression estimator: a mean from a sample, helped by predictors that are known for every case.

`predictors` has a row for each of N cases, and a column for each judge or earlier system, on any scale. One predictor
may be a flat array. `values` holds the human label or the new score of the n sampled cases, and NaN elsewhere.

A ridge regression on the sample has a free intercept, a nearly free slope on the predictors' average, and a penalty on
each one's departure from that average. The estimate is its mean prediction over all cases. With e the leave-one-out
residuals, which stay honest however many predictors there are:

    V = (Σe² + P)/n² + var_all(prediction)/N        for cases like these
    V = (Σe² + P)/n² · (1 − n/N)                    for these very cases

On a scale from 0 to 1, the padding P is ¼ + 1.5·s²·R⁴, where s is the typical size of a residual and R² is what the
predictors explain. The limits are Wilson's, at the size that gives variance V, which suits rates and grades that pile
up at one end. A measurement has no padding, and takes the sample's own skewed t interval, scaled to V.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from goldkit._stats.correction import RESIDUAL_PADDING, Split, widening
from goldkit._stats.mean import Bounds, weighted_interval, wilson
from goldkit._stats.paired import Difference, typical_step
from goldkit._stats.spread import Codes, Floats, Interval, constant, t_value

# Added to the squared residuals of bounded values, as shares of the scale. The first is what the sample alone gets, so
# that values which happen to tie do not look exact. The second is in typical mistakes, and grows with what the judge
# explains, so that a judge who has not erred yet is not taken to be flawless. Chosen with
# benchmarks/error_rates/judges.py.
_TIE_PADDING = 0.25
_MISTAKE_PADDING = 1.5

FEWEST_LABELS = 3
# A slope from fewer labels costs more than it gains.
FEWEST_TO_FIT = 10


class Ridge(NamedTuple):
    """The penalty on each predictor's departure from their average, and whether they are standardised first."""

    penalty: float
    standardise: bool


# Judges may each have a scale of their own.
PANEL = Ridge(40.0, standardise=True)
# Earlier systems share the scale of the values. The penalty is for one from 0 to 1, and is rescaled to any other.
SUBSET = Ridge(10.0, standardise=False)


class Estimate(NamedTuple):
    """A mean with its limits, and the size of a sample, drawn alike, that would be as precise with no predictors."""

    interval: Interval = Interval()
    worth: float | None = None


class Fit(NamedTuple):
    """The regression of the values on the predictors, in the values' own unit.

    Attributes:
        variance: Of the estimate, if cases are independent.
        split: The variance of one value that the predictors explain, and that they leave.
        influence: Each case's part in the estimate's error.
        surprise: The variance that one surprising value would add.
    """

    estimate: float
    variance: float
    split: Split
    influence: Floats
    surprise: float


class _Line(NamedTuple):
    """`predicted` is for every case, less the sample's mean. The estimate is the sum of `pull` times the values."""

    predicted: Floats
    leverage: Floats
    pull: Floats


def regression_mean(
    predictors: Floats,
    values: Floats,
    groups: Codes | None = None,
    *,
    bounds: Bounds = (0.0, 1.0),
    weights: Floats | None = None,
    ridge: Ridge = PANEL,
    these_cases: bool = False,
    confidence: float = 0.95,
) -> Estimate:
    """The mean value of cases like these, or of `these_cases` themselves. Useless predictors leave the sample's own.

    The sample must be random; `weights` has the inverse of every case's chance, where those differ. A missing predictor
    stands at its own mean. There are no limits for fewer than three values, for values that share one group, or for a
    measurement that never varies. Each limit alone holds at the level `(1 + confidence) / 2`.
    """
    sampled = ~np.isnan(values)
    n, cases = int(sampled.sum()), len(values)
    if n == 0:
        return Estimate()
    if these_cases and n == cases:
        mean = float(values.mean())
        return Estimate(Interval(mean, mean, mean), float(n))
    fit = regress(predictors, values, bounds, weights, ridge=ridge, these_cases=these_cases)
    alone = regress(np.empty((cases, 0)), values, bounds, weights, these_cases=these_cases)
    estimate = fit.estimate if bounds is None else float(np.clip(fit.estimate, *bounds))
    factor, factor_alone = (_widening(each, values, groups, bounds, confidence, these_cases) for each in (fit, alone))
    if factor is None or factor_alone is None:
        return Estimate(Interval(estimate))
    variance = factor**2 * fit.variance
    kept = variance / (factor_alone**2 * alone.variance)
    worth = 1 / (kept * (1 / n - 1 / cases) + 1 / cases) if these_cases else n / kept
    shares = _shares(sampled, weights)
    return Estimate(_limits(estimate, variance, values[sampled], shares, bounds, confidence), worth)


def corrected_mean(
    judged: Floats,
    labels: Floats,
    groups: Codes | None = None,
    *,
    bounds: Bounds = (0.0, 1.0),
    weights: Floats | None = None,
    confidence: float = 0.95,
) -> Interval:
    """The humans' mean over cases like these, from one judge's labels or a panel's."""
    return regression_mean(judged, labels, groups, bounds=bounds, weights=weights, confidence=confidence).interval


def corrected_mean_difference(
    judged: Floats,
    labels: Floats,
    groups: Codes | None = None,
    *,
    bounds: Bounds,
    pass_fail: bool = False,
    confidence: float = 0.95,
) -> Difference:
    """The humans' mean difference between two systems. Both arrays hold differences, of labels within `bounds`.

    Two systems seldom differ on a `pass_fail` label, and then by the whole scale, so that takes more padding.
    """
    n = int((~np.isnan(labels)).sum())
    if n == 0:
        return Difference()
    reach = np.inf if bounds is None else bounds[1] - bounds[0]
    fit = regress(judged, labels, bounds, least_padding=RESIDUAL_PADDING if pass_fail else 0.0)
    estimate = float(np.clip(fit.estimate, -reach, reach))
    factor = _widening(fit, labels, groups, bounds, confidence, these_cases=False)
    if factor is None:
        return Difference(estimate)
    error = factor * sqrt(fit.variance * n / (n - 1))
    half = t_value(confidence, n - 2) * error
    p_value = 2 * float(stdtr(n - 2, -abs(estimate) / error))
    return Difference(estimate, max(estimate - half, -reach), min(estimate + half, reach), p_value)


def regress(
    predictors: Floats,
    values: Floats,
    bounds: Bounds,
    weights: Floats | None = None,
    *,
    ridge: Ridge = PANEL,
    these_cases: bool = False,
    least_padding: float = 0.0,
) -> Fit:
    """Fit at least one value. The estimate is not clipped to the bounds."""
    sampled = ~np.isnan(values)
    n, cases = int(sampled.sum()), len(values)
    w = _shares(sampled, weights)
    mean = float(w @ values[sampled])
    y = values[sampled] - mean
    features = _features(predictors, bounds, ridge) if n >= FEWEST_TO_FIT else np.empty((cases, 0))
    line = _line(features, sampled, y, w, ridge.penalty)
    # The intercept's own leverage is left out, so that with no predictor this is the sample's plain interval.
    stretch = 1 / (1 - line.leverage)
    residuals = stretch * (y - line.predicted[sampled])
    left, explained = float(w @ residuals**2), float(line.predicted.var())
    mistake, padding = left, 0.0
    if bounds is not None:
        width = bounds[1] - bounds[0]
        sizes = np.abs(residuals) / width
        mistake = (width * typical_step(float(sizes @ sizes), float(sizes.sum()))) ** 2
        fitted = max(1 - left / float(w @ y**2), 0.0) if explained else 0.0
        padding = max(_TIE_PADDING * width**2 + _MISTAKE_PADDING * mistake * fitted**2, least_padding)
    heavy = float((w**3).sum())
    # A sample whose predictors are unlike the rest leans on few of its cases, and the second sum is then the larger.
    variance = max(
        float(w**2 @ residuals**2) + padding * heavy,
        float(line.pull**2 @ (residuals**2 / stretch + padding * w)),
    )
    if these_cases:
        variance *= 1 - 1 / (cases * float(w @ w))
        influence = np.zeros(cases)
    else:
        variance += explained / cases
        influence = (line.predicted - line.predicted.mean()) / cases
    influence[sampled] += w * residuals
    split = Split(explained, left + padding / n)
    return Fit(mean + float(line.predicted.mean()), variance, split, influence, mistake * heavy)


def _shares(sampled: np.ndarray, weights: Floats | None) -> Floats:
    own = np.ones(sampled.sum()) if weights is None else weights[sampled]
    return np.asarray(own / own.sum())


def _features(predictors: Floats, bounds: Bounds, ridge: Ridge) -> Floats:
    """The predictors' standardised average, then each one's departure from it. None that is constant takes part."""
    columns = predictors.reshape(len(predictors), -1)
    given = [column[~np.isnan(column)] for column in columns.T]
    columns = columns[:, [len(each) > 0 and not constant(each) for each in given]]
    if not columns.shape[1]:
        return columns
    centred = np.nan_to_num(columns - np.nanmean(columns, axis=0))
    if ridge.standardise:
        centred /= centred.std(axis=0)
    else:
        # Without bounds, the scale is that of a pass/fail score with the same spread.
        centred /= 2 * centred.std() if bounds is None else bounds[1] - bounds[0]
    average = centred.mean(axis=1, keepdims=True)
    # Predictors that mirror each other have an average of nothing but rounding.
    return np.hstack([average / max(float(average.std()), 1e-6), centred - average])


def _line(features: Floats, sampled: np.ndarray, y: Floats, w: Floats, penalty: float) -> _Line:
    """The ridge regression of centred values. The average has no weight if the values fall as it rises."""
    centred = features - w @ features[sampled]
    penalties = np.full(centred.shape[1], penalty)
    # The standardised average's penalty weighs as one case where the sample's predictors barely vary, and then fades.
    penalties[:1] = 1 / (1 + np.square(centred[sampled, :1]).sum())
    if len(penalties) and w @ (centred[sampled, 0] * y) <= 0:
        centred, penalties = centred[:, 1:], penalties[1:]
    x = centred[sampled]
    # Uneven weights count as the fewer cases that they are worth.
    weighted = x.T * w / (w @ w)
    to_slopes = np.linalg.solve(weighted @ x + np.diag(penalties), weighted)
    leverage = np.einsum("ij,ji->i", x, to_slopes) / np.maximum(1 - w, 1e-12)
    return _Line(centred @ (to_slopes @ y), leverage, w + centred.mean(axis=0) @ to_slopes)


def _widening(
    fit: Fit, values: Floats, groups: Codes | None, bounds: Bounds, confidence: float, these_cases: bool
) -> float | None:
    """How many times wider groups make the interval. None where the sample can give no interval."""
    sampled = ~np.isnan(values)
    if sampled.sum() < FEWEST_LABELS or (bounds is None and constant(values[sampled])):
        return None
    if these_cases and groups is not None:
        return widening(fit.influence[sampled], groups[sampled], sampled[sampled], fit.surprise, confidence)
    return widening(fit.influence, groups, sampled, fit.surprise, confidence)


def _limits(estimate: float, variance: float, sample: Floats, w: Floats, bounds: Bounds, confidence: float) -> Interval:
    if bounds is None:
        mean, low, high = weighted_interval(sample, w, bounds=None, confidence=confidence)
        if mean is None or low is None or high is None:
            return Interval(estimate)
        kept = sqrt(variance / float(w**2 @ (sample - mean) ** 2))
        return Interval(estimate, estimate - kept * (mean - low), estimate + kept * (high - mean))
    width = bounds[1] - bounds[0]
    share = (estimate - bounds[0]) / width
    most = share * (1 - share) + _TIE_PADDING * float(w @ w)
    found = wilson(share, most * width**2 / variance, confidence)
    return Interval(estimate, *(None if limit is None else bounds[0] + width * limit for limit in found[1:]))
