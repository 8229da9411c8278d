"""The alternative annotator test (Calderon, Reichart and Dror, 2025): can a judge stand in for a human rater?"""

from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import stdtr

from goldkit._stats.agreement import share
from goldkit._stats.spread import Codes, Floats, Interval, spread, t_errors

# The authors' least for a t-test on wins and losses.
FEWEST_ITEMS = 30


class Contest(NamedTuple):
    """The judge against one human, whose column of the votes is `human`."""

    human: int
    cases: int
    advantage_probability: float
    p_value: float
    p_adjusted: float
    won: bool


class Replacement(NamedTuple):
    """The contests that could be held, and their summary."""

    contests: list[Contest]
    cases: int = 0
    winning_rate: float | None = None
    advantage_probability: Interval = Interval()


def alternative_annotator(
    votes: Floats,
    judged: Floats,
    groups: Codes | None = None,
    *,
    ordered: bool = False,
    epsilon: float = 0.2,
    weights: Floats | None = None,
    confidence: float = 0.95,
) -> Replacement:
    """Leave each human out in turn, and test whether they match the others better than the judge by under `epsilon`.

    `votes` is items × humans and `judged` items × judgings, with NaN for gaps. Matching is the share of equal labels,
    or the mean squared distance for `ordered` labels. A draw counts for both sides.

    Each test is a one-sided t-test on the gap in shares of wins, under Benjamini and Yekutieli's adjustment over the
    humans. Unlike the paper, it takes the larger of the p-values by item and by group.
    """
    usable = ((~np.isnan(votes)).sum(axis=1) > 1) & ~np.isnan(judged).all(axis=1)
    weights = np.ones(len(votes)) if weights is None else weights
    held: list[tuple[int, int, float, float]] = []
    won, mass = np.zeros(len(votes)), np.zeros(len(votes))
    for human in range(votes.shape[1]):
        rows = usable & ~np.isnan(votes[:, human])
        if rows.sum() < FEWEST_ITEMS:
            continue
        others, w = np.delete(votes[rows], human, axis=1), weights[rows] / weights[rows].sum()
        lead = _misfit(votes[rows][:, [human]], others, ordered) - _misfit(judged[rows], others, ordered)
        lead = np.sign(lead.round(10))
        wins, margin = np.nanmean(np.minimum(lead + 1, 1), axis=1), -np.nanmean(lead, axis=1)
        linearised = w @ margin + len(w) * w * (margin - w @ margin)
        p_value = _below(linearised, None if groups is None else groups[rows], epsilon)
        held.append((human, len(w), float(w @ wins), p_value))
        won[rows] += w * wins
        mass[rows] += w
    if not held:
        return Replacement([])
    adjusted = scipy.stats.false_discovery_control([found[-1] for found in held], method="by").tolist()
    contests = [Contest(*found, p, p <= 1 - confidence) for found, p in zip(held, adjusted, strict=True)]
    advantage = share(won / np.where(mass > 0, mass, np.nan), groups, mass, confidence)
    return Replacement(contests, int((mass > 0).sum()), sum(c.won for c in contests) / len(contests), advantage)


def _misfit(labels: Floats, others: Floats, ordered: bool) -> Floats:
    """How far each label is from the other humans' labels of its item."""
    gaps = labels[:, :, None] - others[:, None, :]
    total = np.nansum(gaps**2 if ordered else np.abs(np.sign(gaps)), axis=2)
    return np.where(np.isnan(labels), np.nan, total)


def _below(values: Floats, groups: Codes | None, bar: float) -> float:
    """The one-sided p-value that the mean is below `bar`: the larger of the t-tests by case and by group."""
    s = spread(values, groups)
    if s.one_group:
        return 1.0
    tails = [float(stdtr(degrees, (s.mean - bar) / error)) for error, degrees in t_errors(s) if error > 1e-12]
    return max(tails, default=float(s.mean >= bar))
