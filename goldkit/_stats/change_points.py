"""Lasting changes in a history of scores, as they would have been found date by date.

This is the change-point chart of Hawkins, Qiu and Kang (2003) with an effect for each case, so that a case which is
missing, added or removed moves nothing. Scores are a dates × cases array, with NaN for gaps.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr, xlog1py

from goldkit._stats.spread import Codes, Floats

# The two-sided levels of one date's look, chosen with the studies in benchmarks/error_rates/trend.py.
# Against the cases' own noise.
_BY_CASE = 1e-3
# Against the scatter of whole dates, and the same where ten dates or more scatter no more than their cases imply.
_BY_DATE, _BY_STEADY_DATE = 4e-5, 1e-3
_STEADY_DF, _STEADY_RATIO = 10, 1.2
# A rise is less urgent than a fall, and gets this share of those levels.
_RISE = 0.25
# A large step need not wait for a history. It must pass this level case by case, and be this many of the standard
# errors that the dates so far give, and three of those that any repeats imply. Only the first dates are judged so, or
# every history whose runs move would alarm.
_LARGE_BY_CASE, _LARGE_T, _EARLY_DF = 3e-3, 5.5, 25
# An edit explains a step unless another date fits better by this much of a chi-square.
_BETTER_FIT = 6.0
_BLOCK = 64


class Step(NamedTuple):
    """The rows at which a new level starts and at which it first showed, and how far it then was from the last."""

    since: int
    raised: int
    size: float


class Watch(NamedTuple):
    """How a history is watched.

    Attributes:
        share: Its share of the false alarms. A return from a fall is one question, and is asked with all of them.
        large: The fall that need not wait for a history. A rise must be twice that.
        run_variance: On each row, the variance of a date's mean that the repeats so far imply, or 0.
        edits: The rows at which labels may have changed. A step that one of them explains is dated to it.
        whole: The steps of the whole set, whose recovery a part of it may share.
    """

    share: float
    large: float
    run_variance: Floats
    edits: Sequence[int] = ()
    whole: Sequence[Step] = ()


class _Sums(NamedTuple):
    """Each case's running totals over the rows of one level."""

    seen: Floats
    total: Floats
    squares: Floats
    highest: Floats
    lowest: Floats


class _Scatter(NamedTuple):
    """The sum of squares of whole dates about their levels, with its degrees of freedom."""

    squares: float = 0.0
    df: int = 0


def lasting_steps(scores_from: Callable[[int], Floats], watch: Watch) -> list[Step]:
    """Every step of a history. `scores_from(row)` gives the scores from that row on, signed so that more is better."""
    steps: list[Step] = []
    scatter = _Scatter()
    while True:
        start = steps[-1].since if steps else 0
        found = _next_step(scores_from(start), start, steps[-1] if steps else None, scatter, watch)
        if found is None:
            return steps
        steps.append(found[0])
        scatter = found[1]


def _next_step(
    scores: Floats, start: int, last: Step | None, earlier: _Scatter, watch: Watch
) -> tuple[Step, _Scatter] | None:
    """The first step after the level that begins at `start`, and the scatter of the dates before it."""
    seen = ~np.isnan(scores)
    if not seen.any():
        return None
    # Centred, so that sums of squares keep their digits.
    scores = scores - scores[seen.argmax(axis=0), np.arange(scores.shape[1])]
    filled = np.where(seen, scores, 0.0)
    count, total, squares = (np.cumsum(each, axis=0, dtype=float) for each in (seen, filled, filled**2))
    sums = _Sums(count, total, squares, np.maximum.accumulate(filled), np.minimum.accumulate(filled))
    first = last.raised - start + 1 if last else 1
    for begin in range(first, len(scores), _BLOCK):
        rows = np.arange(begin, min(begin + _BLOCK, len(scores)))
        look = _Look(sums, rows, earlier)
        split = look.gain.argmax(axis=1)
        shown = _shown(look, split, start, last, watch)
        split = _dated_to_edits(look, split, [edit - start for edit in watch.edits])
        # A part shares the whole set's recovery if it has made up half of its own fall.
        for fall, rise in zip(watch.whole, watch.whole[1:], strict=False):
            if last and last.size < 0 < rise.size and fall.since <= last.raised and start < rise.since:
                joint = np.minimum(rise.since - start, rows) - 1
                back = (rows + start >= rise.raised) & (look.size(joint) >= -last.size / 2)
                split, shown = np.where(back, joint, split), shown | back
        if shown.any():
            at = int(shown.argmax())
            step = Step(start + int(split[at]) + 1, start + int(rows[at]), float(look.size(split)[at]))
            return step, _Look(sums, split[at : at + 1], earlier).scatter()
    return None


class _Look:
    """Least squares on the history up to each of some rows. Arrays are those rows × the last row before a split."""

    def __init__(self, sums: _Sums, rows: Codes, earlier: _Scatter) -> None:
        self.rows, self.earlier = rows, earlier
        self.count = sums.seen[: rows[-1] + 1]
        self.inverse = 1 / np.maximum(sums.seen[rows], 1)
        mean = sums.total[rows] * self.inverse
        self.variance = np.maximum(sums.squares[rows] - mean * sums.total[rows], 0) / np.maximum(sums.seen[rows] - 1, 1)
        self.reach = np.maximum(sums.highest[rows] - mean, mean - sums.lowest[rows]).max(axis=1)
        # What the scores after a split add up to, less their cases' means, and the weight of that sum.
        self.excess = _products(mean, self.count) - sums.total[: rows[-1] + 1].sum(axis=1)
        self.excess *= np.arange(len(self.count)) < rows[:, None]
        self.weight = self.count.sum(axis=1) - _products(self.inverse, self.count**2)
        self.weight[self.weight < 1e-6] = np.inf
        self.gain = self.excess**2 / self.weight
        scored = np.maximum(np.diff(self.count.sum(axis=1), prepend=0), 1)
        self.between = (np.diff(self.excess, axis=1, prepend=0) ** 2 / scored).sum(axis=1)
        self.dates = np.cumsum(np.diff(self.count.sum(axis=1), prepend=0) > 0)[rows]

    def at(self, values: Floats, split: Codes) -> Floats:
        return np.asarray(values[np.arange(len(split)), split])

    def size(self, split: Codes) -> Floats:
        return self.at(self.excess, split) / self.at(self.weight, split)

    def scatter(self) -> _Scatter:
        """That of the dates up to the first row, with no split."""
        return _Scatter(self.earlier.squares + self.between[0], self.earlier.df + max(int(self.dates[0]) - 1, 0))

    def excess_variance(self, split: Codes) -> Floats:
        """The variance of `excess` that the cases' own noise implies."""
        before = self.count[split]
        by_case = self.variance * (before - before**2 * self.inverse)
        return np.asarray(np.maximum(by_case.sum(axis=1), 1e-300))


def _products(left: Floats, right: Floats) -> Floats:
    """`left @ right.T` without BLAS, whose threads cost many times the work on a busy machine."""
    return np.asarray(np.einsum("rc,kc->rk", left, right))


def _shown(look: _Look, split: Codes, start: int, last: Step | None, watch: Watch) -> np.ndarray:
    """Whether the best split of each row is a step."""
    size, gain, variance = look.size(split), look.at(look.gain, split), look.excess_variance(split)
    p_case = _bennett_p(abs(look.at(look.excess, split)), variance, look.reach)
    df = look.earlier.df + np.maximum(look.dates - 2, 0)
    by_date = (look.earlier.squares + np.maximum(look.between - gain, 0)) / np.maximum(df, 1)
    t = np.sqrt(gain / np.maximum(by_date, 1e-12 * gain + 1e-300))
    p_date = np.where(df > 0, 2 * stdtr(np.maximum(df, 1), -t), 1.0)
    steady = (df >= _STEADY_DF) & (by_date <= _STEADY_RATIO * variance / look.at(look.weight, split))

    returns = size >= (-last.size / 2 if last and last.size < 0 else np.inf)
    share = np.where(returns, 1.0, watch.share * np.where(size > 0, _RISE, 1))
    lasting = (p_case < share * _BY_CASE) & (p_date < share * np.where(steady, _BY_STEADY_DATE, _BY_DATE))
    run_error = np.sqrt(
        watch.run_variance[look.rows + start] * (1 / (split + 1) + 1 / np.maximum(look.rows - split, 1))
    )
    large = returns | (size <= -watch.large) | (size >= 2 * watch.large)
    beyond_runs = ((df == 0) | (t >= _LARGE_T)) & (abs(size) > 3 * run_error)
    return np.asarray(lasting | (large & (df < _EARLY_DF) & (p_case < share * _LARGE_BY_CASE) & beyond_runs))


def _bennett_p(excess: Floats, variance: Floats, reach: Floats) -> Floats:
    """A normal p-value, with the exponent of Bennett's inequality for z²/2, so that a few rare flips or one extreme
    measurement do not look like a step. `reach` is the farthest that one score lies from its case's mean."""
    ratio = np.clip(excess * reach / variance, 1e-6, 1e12)
    shrinkage = 2 * (xlog1py(1 + ratio, ratio) - ratio) / ratio**2
    return np.asarray(2 * ndtr(-excess * np.sqrt(shrinkage) / np.sqrt(variance)) * (reach > 0) + (reach == 0))


def _dated_to_edits(look: _Look, split: Codes, edits: Sequence[int]) -> Codes:
    best = look.at(look.gain, split)
    tolerance = _BETTER_FIT * look.excess_variance(split) / look.at(look.weight, split)
    for edit in edits:
        if 0 < edit < len(look.count):
            fits = look.gain[:, edit - 1] >= np.maximum(best - tolerance, best / 2)
            split = np.where(fits, edit - 1, split)
    return split
