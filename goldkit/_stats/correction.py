"""Pass rates and differences that allow for a judge's mistakes, and the human labels that they need.

`judged` holds the judge's label for every case, from 0 to 1 (a mean, where it judged a case several times). `labels`
holds the human label of the same cases, NaN where there is none.
"""

from bisect import bisect_left
from math import inf, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit, stdtr

from goldkit._stats.mean import effective_size
from goldkit._stats.paired import Difference
from goldkit._stats.spread import Codes, Floats, Interval, spread, t_value, z_value

# Added to a corrected difference's squared residuals, in its interval and in the plan for it, so that a judge who has
# not erred yet is not taken to be flawless. Chosen with benchmarks/error_rates/calibration.py.
RESIDUAL_PADDING = 1.5

_MOST_LABELS = 10**12


class Split(NamedTuple):
    """The variance of the human label, or difference, that the judge explains and that it leaves.

    `between` is what groups add to the variance of the estimate. No number of labels lessens it.
    """

    explained: float
    residual: float
    between: float = 0.0


class Share(NamedTuple):
    """A share, and the number of independent cases that it is worth."""

    value: float
    size: float


def corrected_rate(
    judged: Floats,
    labels: Floats,
    groups: Codes | None = None,
    *,
    weights: Floats | None = None,
    confidence: float = 0.95,
) -> Interval:
    """The human pass rate, post-stratified on the judge's verdict, with Jeffreys limits for each verdict.

    It holds when labelled cases were drawn at random, overall or within each verdict. `weights` are the inverse of
    their chances, where those differ within a verdict. There are no limits when all labels share one group.
    """
    labelled = ~np.isnan(labels)
    if not labelled.any():
        return Interval()
    passed, cells = _verdict_cells(judged, labels, weights)
    w, (a, b) = float(passed.mean()), cells
    estimate = w * a.value + (1 - w) * b.value
    factor = rate_widening(judged, labels, groups, weights=weights, confidence=confidence)
    if factor is None:
        return Interval(estimate)
    (low_a, high_a), (low_b, high_b) = (_jeffreys(cell.value, cell.size / factor**2, confidence) for cell in cells)
    v = (factor * z_value(confidence) * (a.value - b.value)) ** 2 * w * (1 - w) / len(judged)
    down = sqrt((w * (a.value - low_a)) ** 2 + ((1 - w) * (b.value - low_b)) ** 2 + v)
    up = sqrt((w * (high_a - a.value)) ** 2 + ((1 - w) * (high_b - b.value)) ** 2 + v)
    return Interval(estimate, max(estimate - down, 0.0), min(estimate + up, 1.0))


def rate_widening(
    judged: Floats, labels: Floats, groups: Codes | None, *, weights: Floats | None = None, confidence: float = 0.95
) -> float | None:
    """How many times wider groups make the corrected rate's interval. None when all labels share one group."""
    if groups is None:
        return 1.0
    influence, pad = rate_influence(judged, labels, weights)
    return widening(influence, groups, ~np.isnan(labels), pad, confidence)


def rate_influence(judged: Floats, labels: Floats, weights: Floats | None) -> tuple[Floats, float]:
    """Each case's part in the corrected rate's error, and the variance that one surprising label would add."""
    labelled = ~np.isnan(labels)
    passed, (a, b) = _verdict_cells(judged, labels, weights)
    pull = np.where(labelled, 1.0 if weights is None else weights, 0.0)
    for side in (passed, ~passed):
        pull[side] *= side.mean() / (pull[side].sum() or 1.0)
    fitted = np.where(passed, a.value, b.value)
    influence = (fitted - fitted.mean()) / len(judged) + pull * np.nan_to_num(labels - fitted)
    return influence, float(np.mean(pull[labelled] ** 2))


def widening(
    influence: Floats, groups: Codes | None, labelled: np.ndarray, pad: float, confidence: float
) -> float | None:
    """The critical value for grouped cases over z. `pad` is the variance that one surprising label would add.

    Each case's influence is summed by group, for the CR2 variance S_g with ν degrees of freedom. With S_c the variance
    by case and m* the typical size of a group, the factor is max(1, t_ν·√((S_g + m*·pad)/(S_c + pad)) / z).
    """
    if groups is None or not (whole := spread(influence, groups)).grouped:
        return 1.0
    sample = spread(influence[labelled], groups[labelled])
    if sample.groups == 1:
        return None
    inflation = (whole.by_group + sample.typical_size * pad) / (whole.by_case + pad)
    return max(1.0, t_value(confidence, sample.df) * sqrt(inflation) / z_value(confidence))


def accuracy_by_verdict(
    judged: Floats, labels: Floats, groups: Codes | None, *, weights: Floats | None = None, confidence: float = 0.95
) -> tuple[Interval, Interval, Interval]:
    """Sensitivity, specificity and leniency from labels that were drawn by verdict.

    Weighted shares would be far too sure whenever no mistake turned up among the commoner verdict. So these are built
    by Bayes' rule from the human pass rate under each verdict, and take their limits from its limits.
    """
    passed, cells = _verdict_cells(judged, labels, weights)
    w, factor = float(passed.mean()), rate_widening(judged, labels, groups, weights=weights, confidence=confidence)
    # Each is an estimate with its lower and upper limit.
    a, b, passes = (
        np.array([each.value, *_jeffreys(each.value, each.size / (factor or 1) ** 2, confidence)])
        for each in (*cells, Share(w, len(judged)))
    )
    not_a, not_b, fails = (1 - each[[0, 2, 1]] for each in (a, b, passes))
    lean = float(w * not_a[0] - (1 - w) * b[0])
    down, up = _reach(w * not_a, (1 - w) * not_b, (not_a[0] + b[0]) * passes)
    found = _bayes(passes, a, b), _bayes(fails, not_b, not_a), Interval(lean, lean - down, lean + up)
    sensitivity, specificity, leniency = (each if factor else Interval(each.estimate) for each in found)
    return sensitivity, specificity, leniency


def transferred_rate(judge_rate: Share, sensitivity: Share, specificity: Share, confidence: float = 0.95) -> Interval:
    """Rogan and Gladen's estimate from another system's error rates, with Lang and Reiczigel's limits.

    The estimate is not clipped, so that a caller can tell when the error rates do not fit. It is None, with limits of
    0 and 1, for a judge that is no better than chance.
    """
    z = z_value(confidence)
    (q, v_q), (se, v_se), (sp, v_sp) = _padded(judge_rate, z * z / 2), _padded(sensitivity, 1), _padded(specificity, 1)
    skill = sensitivity.value + specificity.value - 1
    if not (sensitivity.size and specificity.size and skill > 1e-12 and se + sp > 1):
        return Interval(None, 0.0, 1.0)
    rate = (q + sp - 1) / (se + sp - 1)
    centre = rate + 2 * z * z * (rate * v_se - (1 - rate) * v_sp)
    half = z * sqrt(v_q + rate**2 * v_se + (1 - rate) ** 2 * v_sp) / (se + sp - 1)
    estimate = (judge_rate.value + specificity.value - 1) / skill
    low, high = np.clip([min(centre - half, estimate), max(centre + half, estimate)], 0.0, 1.0)
    return Interval(estimate, float(low), float(high))


def share_of(values: Floats, groups: Codes | None = None, confidence: float = 0.95) -> Share:
    """The mean of values from 0 to 1, and what it is worth. Cases that all share a group are worth one."""
    if not len(values):
        return Share(0.0, 0.0)
    s = spread(values, groups)
    return Share(s.mean, 1.0 if s.one_group else effective_size(s, confidence))


def share_within(found: Interval, confidence: float = 0.95) -> Share:
    """A share, at the size for which Wilson's interval would reach the further of its limits."""
    if found.estimate is None or found.low is None or found.high is None:
        return Share(found.estimate or 0.0, float(found.estimate is not None))
    limits = [limit for limit in (found.low, found.high) if abs(limit - found.estimate) > 1e-9]
    sizes = [limit * (1 - limit) * (z_value(confidence) / (limit - found.estimate)) ** 2 for limit in limits]
    return Share(found.estimate, min(sizes, default=0.0))


def corrected_difference(
    judged: Floats, labels: Floats, groups: Codes | None = None, *, confidence: float = 0.95
) -> Difference:
    """The mean human difference between two systems, by regression on the judge's differences.

    Both arrays hold differences, and the labelled cases must be a random subset. There are no limits for fewer than
    three of them, or when they share one group.

    The slope λ of the n human differences y on the judge's j is clipped to lie from 0 to 1. With SS the centred sum of
    squares of y − λj, the interval is Δ ± t·SE on n − 2 degrees of freedom:

        Δ = ȳ + λ(mean_all(j) − mean_labelled(j))        SE² = (SS + 1.5)/(n(n−2)) + λ²·var_all(j)/N
    """
    labelled = ~np.isnan(labels)
    n = int(labelled.sum())
    if n == 0:
        return Difference()
    slope, residuals = _regression(judged, labels)
    estimate = float(np.clip(labels[labelled].mean() + slope * (judged.mean() - judged[labelled].mean()), -1, 1))
    factor = difference_widening(judged, labels, groups, confidence)
    if n < 3 or factor is None:
        return Difference(estimate)
    variance = (np.square(residuals).sum() + RESIDUAL_PADDING) / (n * (n - 2)) + slope**2 * judged.var() / len(judged)
    error = factor * sqrt(variance)
    half = t_value(confidence, n - 2) * error
    p_value = 2 * float(stdtr(n - 2, -abs(estimate) / error))
    return Difference(estimate, max(estimate - half, -1.0), min(estimate + half, 1.0), p_value)


def difference_widening(judged: Floats, labels: Floats, groups: Codes | None, confidence: float) -> float | None:
    """How many times wider groups make the corrected difference's interval."""
    labelled = ~np.isnan(labels)
    pad = RESIDUAL_PADDING / int(labelled.sum()) ** 2
    return widening(difference_influence(judged, labels), groups, labelled, pad, confidence)


def difference_influence(judged: Floats, labels: Floats) -> Floats:
    """Each case's part in the corrected difference's error."""
    slope, residuals = _regression(judged, labels)
    labelled, influence = ~np.isnan(labels), slope * (judged - judged.mean()) / len(judged)
    influence[labelled] += residuals / len(residuals)
    return np.asarray(influence)


def unpaired_difference(old: Interval, new: Interval) -> Difference:
    """New minus old from two rates' own limits, by Newcombe's square-and-add. Pairing could only narrow it."""
    if old.estimate is None or new.estimate is None:
        return Difference()
    change = new.estimate - old.estimate
    if old.low is None or old.high is None or new.low is None or new.high is None:
        return Difference(change)
    down = float(np.hypot(new.estimate - new.low, old.high - old.estimate))
    up = float(np.hypot(new.high - new.estimate, old.estimate - old.low))
    return Difference(change, change - down, change + up)


def rate_split(judged: Floats, labels: Floats, weights: Floats | None = None) -> Split:
    """A pilot's variances. Half a pass and half a fail per verdict keep a flawless pilot from planning no labels."""
    passed, cells = _verdict_cells(judged, labels, weights)
    a, b = (_padded(cell, 0.5)[0] for cell in cells)
    w = float(passed.mean())
    return Split(w * (1 - w) * (a - b) ** 2, w * a * (1 - a) + (1 - w) * b * (1 - b))


def difference_split(judged: Floats, labels: Floats) -> Split:
    """The variances of a pilot's differences."""
    slope, residuals = _regression(judged, labels)
    return Split(slope**2 * float(judged.var()), float(np.square(residuals).sum() + 0.5) / max(len(residuals) - 2, 1))


def with_groups(
    split: Split, influence: Floats, groups: Codes, confidence: float = 0.95, mistake: float = 1.0
) -> Split:
    """The same variances for cases in groups, from each case's influence on a pilot's estimate.

    `mistake` is the squared size of a surprising label.
    """
    s = spread(influence, groups)
    if not s.grouped:
        return split
    if s.one_group:
        return split._replace(between=inf)
    # At most, every case of a group is a copy of the others.
    most = (s.typical_size - 1) * (split.explained + split.residual) / s.cases
    between = min(max(s.by_group - s.by_case, 0.0), most)
    # The interval allows for one surprising label that a whole group shares.
    residual = split.residual + mistake * s.typical_size / s.cases
    stretch = (t_value(confidence, s.df) / z_value(confidence)) ** 2
    return Split(stretch * split.explained, stretch * residual, stretch * between)


def planned_half_width(
    split: Split, cases: int, labels: int, *, difference: bool = False, confidence: float = 0.95
) -> float:
    """Half the width of the interval that so many random labels among `cases` would give.

    For a split from `with_groups` that is t_ν·√((residual + m*/cases)/labels + explained/cases + between), where m* is
    the typical size of a group and `between` is the pilot's variance by group less that by case.
    """
    variance = split.residual / labels + split.explained / cases + split.between
    if not difference:
        return z_value(confidence) * sqrt(variance)
    if labels < 3:
        return inf
    return t_value(confidence, labels - 2) * sqrt(variance + RESIDUAL_PADDING / (labels * (labels - 2)))


def labels_needed(
    split: Split, cases: int, half_width: float, *, difference: bool = False, confidence: float = 0.95
) -> int | None:
    """The fewest labels among `cases` for an interval of this half-width. None when even all of them are too few."""

    def enough(labels: int) -> bool:
        return planned_half_width(split, cases, labels, difference=difference, confidence=confidence) <= half_width

    return 1 + bisect_left(range(1, cases + 1), True, key=enough) if enough(cases) else None


def labels_alone(split: Split, half_width: float, *, difference: bool = False, confidence: float = 0.95) -> int | None:
    """The labels for the same half-width with no judge, however many cases of the same groups that takes."""
    total = Split(0.0, split.explained + split.residual, split.between)
    return labels_needed(total, _MOST_LABELS, half_width, difference=difference, confidence=confidence)


def _verdict_cells(judged: Floats, labels: Floats, weights: Floats | None) -> tuple[np.ndarray, list[Share]]:
    """The judge's passes, and the human pass rate among them and among its fails."""
    passed, labelled = judged >= 0.5, ~np.isnan(labels)
    weights = np.ones(len(labels)) if weights is None else weights
    cells = []
    for side in (passed & labelled, ~passed & labelled):
        chosen = side if side.any() else labelled
        w = weights[chosen]
        cells.append(Share(float(w @ labels[chosen] / w.sum()), float(side.any() * w.sum() ** 2 / (w @ w))))
    return passed, cells


def _jeffreys(rate: float, size: float, confidence: float) -> tuple[float, float]:
    if size == 0:
        return 0.0, 1.0
    low, high = betaincinv(rate * size + 0.5, (1 - rate) * size + 0.5, [(1 - confidence) / 2, (1 + confidence) / 2])
    low = 0.0 if rate < 1e-12 else min(float(low), rate)
    high = 1.0 if rate > 1 - 1e-12 else max(float(high), rate)
    return low, high


def _padded(share: Share, each: float) -> tuple[float, float]:
    """A share with some successes and failures added, and its variance."""
    size = share.size + 2 * each
    value = (share.value * share.size + each) / size
    return value, value * (1 - value) / size


def _regression(judged: Floats, labels: Floats) -> tuple[float, Floats]:
    labelled = ~np.isnan(labels)
    j, y = judged[labelled] - judged[labelled].mean(), labels[labelled] - labels[labelled].mean()
    slope = float(np.clip(j @ y / (j @ j), 0, 1)) if j @ j > 1e-12 else 0.0
    return slope, y - slope * j


def _reach(*terms: Floats) -> tuple[float, float]:
    """How far a sum's limits lie below and above it, from its terms' estimates and limits, by square-and-add."""
    estimate, low, high = np.transpose(terms)
    return float(np.linalg.norm(estimate - low)), float(np.linalg.norm(high - estimate))


def _bayes(prior: Floats, hit: Floats, miss: Floats) -> Interval:
    """prior·hit / (prior·hit + (1 − prior)·miss), with limits by square-and-add on its log odds."""
    part, rest = prior[0] * hit[0], (1 - prior[0]) * miss[0]
    if part + rest < 1e-12:
        return Interval()
    odds, more, less = (np.log(np.clip(each, 1e-30, None)) for each in (prior / (1 - prior + 1e-30), hit, miss))
    terms = odds, more, -less[[0, 2, 1]]
    total = np.sum(terms, axis=0)
    # A zero has no logarithm to measure from, so then the limits themselves are added, which is a little wider.
    down, up = _reach(*terms) if min(part, rest) > 1e-12 else (total[0] - total[1], total[2] - total[0])
    estimate = float(part / (part + rest))
    return Interval(estimate, min(float(expit(total[0] - down)), estimate), max(float(expit(total[0] + up)), estimate))
