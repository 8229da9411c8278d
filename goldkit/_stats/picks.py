"""Which points to add to a set, so that every point has one like it: greedy facility location."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from goldkit._stats.mean import wilson
from goldkit._stats.overlap import Flags, Places
from goldkit._stats.spread import Interval

Figures = NDArray[np.floating[Any]]


def thinned(counts: Places, size: int, rng: np.random.Generator) -> tuple[Places, Figures]:
    """At most `size` rows, each drawn in proportion to its count, and the share of all that each stands for.

    The draw is systematic, so a row that is over one part in `size` of the whole is sure to be kept.
    """
    if len(counts) <= size:
        return np.arange(len(counts)), counts / counts.sum()
    order = rng.permutation(len(counts))
    marks = (np.arange(size) + rng.random()) * counts.sum() / size
    rows, hits = np.unique(order[np.searchsorted(counts[order].cumsum(), marks)], return_counts=True)
    return rows, hits / size


def best_picks(
    between: Figures, nearest: Figures, weights: Figures, number: int, same: float, barred: Flags
) -> list[int]:
    """One at a time, the point that most raises the weighted sum of each point's greatest similarity to the set.

    `between` holds the points' similarities, and `nearest` each one's greatest to the set as it stands. No point is
    picked that is `barred`, or whose similarity to the set or to an earlier pick is `same` or more.
    """

    def gain(point: int) -> float:
        return float(np.maximum(between[point] - nearest, 0) @ weights)

    gains = np.array([0.0 if barred[point] else gain(point) for point in range(len(weights))])
    picks: list[int] = []
    # A gain can only fall, so the best of the old ones need only be checked (Minoux, 1978).
    while len(picks) < number and gains[point := int(gains.argmax())] > 0:
        gains[point] = gain(point)
        if gains.argmax() == point:
            gains[point] = 0
            if nearest[point] < same:
                picks.append(point)
                nearest = np.maximum(nearest, between[point])
    return picks


def reach(like: Flags, covered: Flags, weights: Figures, own: Figures, picks: Sequence[int]) -> Figures:
    """The weight of the points that have a like one in the set, after none of the picks and after each.

    `own` is the part of a point's weight that is the point itself. The rest stands for points that were not drawn,
    which a pick does not cover merely by being picked.
    """
    covered, shares = covered.copy(), [weights @ covered]
    itself = np.zeros(len(weights), bool)
    for point in picks:
        covered |= like[point] & (np.arange(len(weights)) != point)
        itself[point] = True
        shares.append(weights @ covered + own @ (itself & ~covered))
    return np.clip(shares, 0, 1)


def least_foreign(far: float, size: float, far_in_set: float, set_size: int, confidence: float) -> Interval:
    """A floor under the share of points that are not of the set's kind, from the shares of each that are far from it.

    If a share g is of another kind, at most g + (1 - g) * `far_in_set` of the points are far. The limits are Newcombe's
    for the difference of the two shares.
    """
    if far_in_set == 1:
        return Interval(0.0, 0.0, 1.0)
    points, members = wilson(far, size, confidence), wilson(far_in_set, set_size, confidence)
    below = np.hypot(far - (points.low or 0), (members.high or 0) - far_in_set)
    above = np.hypot((points.high or 0) - far, far_in_set - (members.low or 0))
    limits = (far - far_in_set + np.array([0, -below, above])) / (1 - far_in_set)
    return Interval(*limits.clip(0, 1).tolist())
