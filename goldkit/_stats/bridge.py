"""The move from one set's mean to another's, split through the cases that they share, and a link through systems."""

from collections.abc import Sequence
from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np
import scipy

from goldkit._stats.mean import Bounds, effective_size, mean_interval, to_unit
from goldkit._stats.paired import paired_difference
from goldkit._stats.regression import SUBSET, regression_mean
from goldkit._stats.spread import Codes, Floats, Interval, constant, spread, t_value

NO_MOVE = Interval(0.0, 0.0, 0.0)
# With fewer systems on both versions, a line's interval is too wide to be of use (benchmarks/error_rates/bridge.py).
FEWEST_COMMON = 5
# Added cases that move other systems' scores may move a linked one's by this share more, or less. Chosen with the same.
_MOVE_DOUBT = 0.75


class Values(NamedTuple):
    """Case values and their groups."""

    values: Floats
    groups: Codes | None = None


def weighted_sum(terms: Sequence[tuple[float, Interval]]) -> Interval:
    """A sum of weights times independent estimates. The distances to their limits add in squares."""
    total, below, above, bounded = 0.0, 0.0, 0.0, True
    for weight, (estimate, low, high) in terms:
        if not weight:
            continue
        if estimate is None:
            return Interval()
        total += weight * estimate
        if low is None or high is None:
            bounded = False
        else:
            down, up = sorted([weight * (low - estimate), weight * (high - estimate)])
            below, above = hypot(below, down), hypot(above, up)
    return Interval(total, total - below, total + above) if bounded else Interval(total)


def set_steps(
    removed: Values, before: Values, after: Values, added: Values, *, bounds: Bounds, confidence: float
) -> tuple[Interval, Interval, Interval]:
    """The moves due to removals and to additions, and the whole move. `before` and `after` are the shared cases."""

    def mean(part: Values) -> Interval:
        return mean_interval(*part, bounds=bounds, confidence=confidence)

    shared, gone, new = len(before.values), mean(removed), mean(added)
    r, a = (len(side.values) / max(len(side.values) + shared, 1) for side in (removed, added))
    if not shared:
        return Interval(), Interval(), weighted_sum([(1, new), (-1, gone)])
    # The shared cases enter the whole move through their difference and their midpoint, which are nearly uncorrelated.
    moved = paired_difference(after.values - before.values, before.groups, bounds=bounds, confidence=confidence)
    middle = mean(Values((before.values + after.values) / 2, before.groups))
    return (
        weighted_sum([(r, mean(before)), (-r, gone)]),
        weighted_sum([(a, new), (-a, mean(after))]),
        weighted_sum([(1 - (r + a) / 2, Interval(*moved[:3])), (r - a, middle), (a, new), (-r, gone)]),
    )


def reversed_steps(removed: Floats, before: Floats, relabelled: Floats, added: Floats) -> tuple[float, float, float]:
    """The moves due to removals, relabels and additions, had the additions come first and the removals last.

    All are the old system's scores. `before` and `relabelled` are the shared cases under their old and new labels.
    """
    stages = [(removed, before), (removed, before, added), (removed, relabelled, added), (relabelled, added)]
    additions, relabels, removals = np.diff([np.concatenate(stage).mean() for stage in stages]).tolist()
    return removals, relabels, additions


def line_link(old: Floats, new: Floats, score: float, *, bounds: Bounds, confidence: float) -> Interval:
    """The new score to expect of a system with this old `score`, from the systems that have both `old` and `new`.

    It is the least-squares line's, with a prediction interval. See `can_link` for when to trust it.
    """
    centred = old - old.mean()
    squares = float(centred @ centred)
    slope = float(centred @ new) / squares
    residuals = new - new.mean() - slope * centred
    df, distance = len(old) - 2, score - float(old.mean())
    error = sqrt(float(residuals @ residuals) / df * (1 + 1 / len(old) + distance**2 / squares))
    least, most = bounds or (0.0 if (new >= 0).all() else -inf, inf)
    # A line can leave the scale. The limits then move with the estimate, so that they keep their width.
    estimate = min(max(float(new.mean()) + slope * distance, least), most)
    if error <= 1e-12 * float(abs(new).max()):
        return Interval(estimate)
    half_width = t_value(confidence, df) * error
    return Interval(estimate, max(estimate - half_width, least), min(estimate + half_width, most))


def case_link(others: Floats, own: Floats, groups: Codes | None, *, bounds: Bounds, confidence: float) -> Interval:
    """A system's mean over all cases, from its `own` scores, NaN where it never ran, and cases × `others`' scores.

    The regression estimator is given its lead over their average. Given its scores, it would fit a slope that noise has
    flattened, and understate how much harder cases cost it. With enough others, their line from the shared cases to the
    whole measures that cost, and is taken within their range if it is narrower.
    """
    shared, others = ~np.isnan(own), np.where(np.isnan(others), np.nanmean(others, axis=0), others)
    average, width = others.mean(axis=1), bounds[1] - bounds[0] if bounds else None
    leads = (-width, width) if width else None
    found = regression_mean(
        others, own - average, groups, bounds=leads, ridge=SUBSET, these_cases=True, confidence=confidence
    ).interval
    doubt = _MOVE_DOUBT * abs(float(average.mean() - average[shared].mean()))
    moves = [average.mean(), average.mean() - doubt, average.mean() + doubt]
    link = Interval(*(None if lead is None else float(lead + move) for lead, move in zip(found, moves, strict=True)))
    on_shared, score = others[shared].mean(axis=0), float(own[shared].mean())
    if can_link(on_shared, score):
        line = line_link(on_shared, others.mean(axis=0), score, bounds=bounds, confidence=confidence)
        link = min(link, line, key=lambda each: inf if each.low is None or each.high is None else each.high - each.low)
    # Only the scores on the other cases are unknown, and they stay on the scale. The limits move with the estimate.
    least, most = bounds or (0.0 if (others >= 0).all() and (own[shared] >= 0).all() else -inf, inf)
    least, most = (float(np.where(shared, own, end).mean()) for end in (least, most))
    estimate = min(max(link.estimate or 0.0, least), most)
    if link.estimate is None or link.low is None or link.high is None:
        return Interval(estimate)
    moved = estimate - link.estimate
    return Interval(estimate, max(link.low + moved, least), min(link.high + moved, most))


def has_line(old: Floats) -> bool:
    """Whether the systems that ran on both versions, with these old scores, are enough for `line_link`."""
    return len(old) >= FEWEST_COMMON and len(np.unique(old.round(12))) >= 3


def can_link(old: Floats, score: float) -> bool:
    """Whether there is a line, and this old score lies within the range of the systems that it was fitted on."""
    return has_line(old) and bool(old.min() <= score <= old.max())


def typical_p(shared: Values, others: Values, *, bounds: Bounds) -> float | None:
    """The p-value of the shared cases scoring like the others. None when there is nothing to set them against.

    Bounded scores get Fisher's exact test on effective counts, and measurements Welch's t-test on group means.
    """
    if not len(shared.values) or not len(others.values):
        return None
    if bounds is None:
        means = [_group_means(part) for part in (shared, others)]
        if min(map(len, means)) < 2 or any(map(constant, means)):
            return None
        return float(scipy.stats.ttest_ind(*means, equal_var=False).pvalue)
    table = []
    for values, groups in (shared, others):
        s = spread(to_unit(values, bounds), groups)
        size = 1.0 if s.one_group else effective_size(s)
        table.append([round(s.mean * size), round((1 - s.mean) * size)])
    return float(scipy.stats.fisher_exact(table).pvalue)


def _group_means(part: Values) -> Floats:
    if part.groups is None:
        return part.values
    _, index, sizes = np.unique(part.groups, return_inverse=True, return_counts=True)
    return np.bincount(index, part.values) / sizes
