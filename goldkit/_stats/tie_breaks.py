"""Telling the labels that were asked for because earlier raters disagreed.

Such a label sides with one of the two, so counting it would turn each disagreement into part of an agreement.

A rater is a tie-breaker if 80% of their shared labels are on items that two others labelled, and they are at least
twice as likely to label where those differ (Fisher's test, one-sided). Raters take turns at it if 90% of the items with
a third label are disputed, and 90% of the disputed ones have a third.
"""

from typing import NamedTuple

import numpy as np
import scipy

from goldkit._stats.spread import Floats

# A false alarm only leaves a rater out of the humans' own agreement, so the test need not be strict.
_LEVEL = 0.01
_MOSTLY = 0.8


class FirstRound(NamedTuple):
    """The votes without tie-breaks, the columns of the raters who only break ties, and whether all take turns at it."""

    votes: Floats
    tie_breakers: list[int]
    rotating: bool


def first_round(votes: Floats, *, ordered: bool) -> FirstRound:
    """Blank the tie-breaks among votes, which are items × raters with NaN for gaps."""
    given, ranges = (~np.isnan(votes)).sum(axis=1), _ranges(votes)
    tie_breakers = [rater for rater in range(votes.shape[1]) if _breaks_ties(votes, given, ranges, rater, ordered)]
    kept = votes.copy()
    kept[:, tie_breakers] = np.nan
    rotating = _take_turns(kept)
    return FirstRound(_furthest_pair(kept) if rotating else kept, tie_breakers, rotating)


def _breaks_ties(votes: Floats, given: np.ndarray, ranges: Floats, rater: int, ordered: bool) -> bool:
    """Whether a rater is mostly an extra one, and at least twice as likely to label where the others differ."""
    present = ~np.isnan(votes[:, rater])
    rows = given - present > 1
    if not (present & rows).any() or (present & rows).sum() < _MOSTLY * (present & (given > 1)).sum():
        return False
    gaps = ranges.copy()
    gaps[present] = _ranges(np.delete(votes[present], rater, axis=1))
    gaps = gaps[rows] if ordered else np.sign(gaps[rows])
    differ, present = gaps > gaps.mean(), present[rows]
    return _go_together(differ, present) and bool(present[differ].mean() >= 2 * present[~differ].mean())


def _take_turns(votes: Floats) -> bool:
    """Whether the items with two labels nearly all agree, and those with more mostly do not."""
    given = (~np.isnan(votes)).sum(axis=1)
    if not (given > 2).any():
        return False
    differ, extra = _ranges(votes[given > 1]) > 0, given[given > 1] > 2
    return _go_together(differ, extra) and bool(min(differ[extra].mean(), extra[differ].mean()) >= 0.9)


def _furthest_pair(votes: Floats) -> Floats:
    """Each item's lowest and highest vote. Which rater came third is unknown, but the first two differed."""
    rows = np.flatnonzero((~np.isnan(votes)).sum(axis=1) > 2)
    kept = votes.copy()
    kept[rows] = np.nan
    lowest = np.nanargmin(votes[rows], axis=1)
    # Searching from the other end finds a second rater even where all agree.
    highest = votes.shape[1] - 1 - np.nanargmax(votes[rows, ::-1], axis=1)
    for columns in (lowest, highest):
        kept[rows, columns] = votes[rows, columns]
    return kept


def _ranges(votes: Floats) -> Floats:
    """NaN for an item with no vote."""
    return np.asarray(np.fmax.reduce(votes, axis=1, initial=np.nan) - np.fmin.reduce(votes, axis=1, initial=np.nan))


def _go_together(one: np.ndarray, other: np.ndarray) -> bool:
    table = np.bincount(2 * one + other, minlength=4).reshape(2, 2)
    return bool(scipy.stats.fisher_exact(table, alternative="greater").pvalue < _LEVEL)
