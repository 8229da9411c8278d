"""Precision, recall, F1 and macro-F1, and the paired change in each.

Each but the last is a ratio of two sums over cases, so it takes the interval of a rate and the test of a paired one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from goldkit._stats.mean import mean_interval, weighted_interval, wilson
from goldkit._stats.paired import Difference, paired_difference
from goldkit._stats.run_effect import difference_over_runs, run_spread
from goldkit._stats.spread import Codes, Floats, Interval, spread, t_half_width, t_value, z_value

STATISTICS = ("precision", "recall", "f1")
MACRO = "macro_f1"
# In place of a class's number: a key or an answer that is of no class, and a result that is not there.
NO_CLASS, GAP = -1, -2

Labels = NDArray[np.int16]


class Ratio(NamedTuple):
    """The `cases` that bear on a figure, and what each of their runs adds above and below the line. NaN is a gap."""

    cases: Codes
    hits: Floats
    tries: Floats

    def means(self) -> tuple[Floats, Floats]:
        """Each case's hits and tries, with its repeats averaged."""
        return case_means(self.hits), case_means(self.tries)

    @property
    def value(self) -> float | None:
        hits, tries = self.means()
        return float(hits.sum() / tries.sum()) if tries.any() else None


class Moves(NamedTuple):
    """A change in a ratio as a mean over `cases`: that of `sides[1]` less that of `sides[0]`, each cases × runs.

    No case can differ by more than `width`. Where the sides try different cases, `influence` is each case's part in
    the error of the change, by the delta method.
    """

    cases: Codes
    sides: Sequence[Floats]
    width: float
    influence: Floats | None = None

    @property
    def differences(self) -> Floats:
        old, new = map(case_means, self.sides)
        return np.where(abs(new - old) < 1e-12, 0.0, new - old)


def case_means(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else np.asarray(np.nanmean(values, axis=1))


def class_ratios(expected: Labels, sides: Sequence[Labels], label: int) -> dict[str, list[Ratio]]:
    """One class's statistics for each side, on the same cases. A side is the predictions as cases × runs."""
    is_near = expected == label
    for side in sides:
        is_near |= (side == label).any(axis=1)
    cases = np.flatnonzero(is_near)
    found: dict[str, list[Ratio]] = {statistic: [] for statistic in STATISTICS}
    for side in sides:
        answers = side[cases]
        present = np.where(answers == GAP, np.nan, 1.0)
        said, meant = (answers == label) * present, (expected[cases, None] == label) * present
        for statistic, tries in zip(STATISTICS, (said, meant, (said + meant) / 2), strict=True):
            found[statistic].append(Ratio(cases, said * meant, tries))
    return {statistic: _tried(ratios) for statistic, ratios in found.items()}


def _tried(ratios: Sequence[Ratio]) -> list[Ratio]:
    """Without the cases that add nothing on any side."""
    kept = np.any([(ratio.tries > 0).any(axis=1) for ratio in ratios], axis=0)
    return [Ratio(ratio.cases[kept], ratio.hits[kept], ratio.tries[kept]) for ratio in ratios]


def ratio_interval(ratio: Ratio, groups: Codes | None, confidence: float) -> Interval:
    """A case that is tried in only some of its runs weighs that much less."""
    hits, tries = ratio.means()
    own = None if groups is None else groups[ratio.cases]
    if (tries == 1).all():
        return mean_interval(hits, own, confidence=confidence)
    return weighted_interval(hits / tries, tries, own, confidence=confidence)


def as_overlap(f1: Ratio) -> Ratio:
    """J, the share of hits among the results that are expected or predicted to have the label: F1 is 2J/(1 + J)."""
    return f1._replace(tries=2 * f1.tries - f1.hits)


def from_overlap(share: float) -> float:
    return 2 * share / (1 + share)


def f1_interval(f1: Ratio, groups: Codes | None, confidence: float) -> Interval:
    shares = ratio_interval(as_overlap(f1), groups, confidence)
    return Interval(*(None if share is None else from_overlap(share) for share in shares))


def macro_interval(f1s: Sequence[Ratio], groups: Codes | None, confidence: float) -> Interval:
    """Wilson's interval for the mean F1 of classes that each have one."""
    mean, size, df = macro_size(f1s, groups)
    if not df:
        return Interval(mean)
    return wilson(mean, size * (z_value(confidence) / t_value(confidence, df)) ** 2, confidence)


def macro_size(f1s: Sequence[Ratio], groups: Codes | None) -> tuple[float, float, float]:
    """Macro-F1, the pass/fail cases that would be as informative, and the degrees of freedom.

    The variance is the larger of the jackknife's, over cases or groups, and the classes' own with half a case added to
    each side. The jackknife alone takes a class with no error for certain.
    """
    cases = np.concatenate([ratio.cases for ratio in f1s])
    label = np.repeat(np.arange(len(f1s)), [len(ratio.cases) for ratio in f1s])
    hits, tries = np.concatenate([ratio.means() for ratio in f1s], axis=1)
    all_hits, all_tries = np.bincount(label, hits), np.bincount(label, tries)
    each = all_hits / all_tries

    unit, df = cases, float(np.count_nonzero(np.bincount(cases)) - 1)
    if groups is not None:
        df = spread(groups[np.unique(cases)].astype(float), groups[np.unique(cases)]).df
        cells, cell = np.unique(groups[cases] * len(f1s) + label, return_inverse=True)
        unit, label = np.divmod(cells, len(f1s))
        hits, tries = np.bincount(cell, hits), np.bincount(cell, tries)
    left = all_tries[label] - tries
    # A class that lies wholly in one unit drops out of the mean with it.
    without = np.where(left > 1e-9, (all_hits[label] - hits) / np.maximum(left, 1e-9), each.mean())
    shifts = np.bincount(unit, without - each[label])[np.bincount(unit) > 0] / len(f1s)
    jackknife = shifts.var() * (len(shifts) - 1)

    sizes = 2 * all_tries - all_hits + 1
    padded = (all_hits + 0.5) / sizes
    own = (4 / (1 + padded) ** 4 * padded * (1 - padded) / sizes).sum() / len(f1s) ** 2
    level = (2 * padded / (1 + padded)).mean()
    return float(each.mean()), float(level * (1 - level) / max(jackknife, own)), df


def deviations(ratio: Ratio) -> Moves:
    """One ratio as the mean over its cases of a single side, less the ratio itself."""
    hits, tries = ratio.means()
    return Moves(ratio.cases, [(ratio.hits - hits.sum() / tries.sum() * ratio.tries) / tries.mean()], 1.0)


def ratio_moves(old: Ratio, new: Ratio) -> Moves | None:
    """The change between two ratios on the same cases, or None if either has no value.

    Each result is set against the two sides' pooled ratio. A case on which they agree then adds nothing, as in
    McNemar's test, which this is for a recall; and swapping the sides of a case only changes its sign.
    """
    before, after = np.array(old.means()), np.array(new.means())
    (old_hits, old_tries), (new_hits, new_tries) = before.sum(axis=1), after.sum(axis=1)
    if not old_tries or not new_tries:
        return None
    pooled = (old_hits + new_hits) / (old_tries + new_tries)
    width = len(old.cases) * (old_tries + new_tries) / (2 * old_tries * new_tries)
    moves = Moves(old.cases, [width * (side.hits - pooled * side.tries) for side in (old, new)], float(width))
    if np.array_equal(before[1], after[1]):
        return moves
    old_errors, new_errors = (case_means(deviations(side).sides[0]) for side in (old, new))
    return moves._replace(influence=new_errors - old_errors)


def macro_moves(f1s: Sequence[Moves], sides: Sequence[Labels]) -> Moves:
    """The mean of the classes' changes in F1, over all the cases of `sides`."""
    totals = [np.where(side == GAP, np.nan, 0.0) for side in sides]
    shares = [len(sides[0]) / len(moves.cases) / len(f1s) for moves in f1s]
    for moves, share in zip(f1s, shares, strict=True):
        for total, side in zip(totals, moves.sides, strict=True):
            total[moves.cases] += share * side
    widest = np.ptp(np.nan_to_num(np.hstack(totals)), axis=1).max()
    return Moves(np.arange(len(sides[0])), totals, max(1.0, float(widest)))


def change_of(moves: Moves, groups: Codes | None, confidence: float) -> Difference:
    """Tango's interval and test, widened for groups and for the scatter of whole runs."""
    differences, own = moves.differences, None if groups is None else groups[moves.cases]
    found = paired_difference(differences, own, bounds=(0.0, moves.width), confidence=confidence)
    if found.estimate is None or found.low is None or found.high is None:
        return found
    if moves.influence is not None and len(differences) > 1:
        # The larger a change, the more it also rests on the cases where the sides agree.
        reach = t_half_width(spread(moves.influence, own), confidence)
        found = found._replace(low=min(found.low, found.estimate - reach), high=max(found.high, found.estimate + reach))
    if any(side.shape[1] > 1 for side in moves.sides):
        found = difference_over_runs(found, spread(differences, own).df, run_spread(moves.sides), confidence)
    low, high = np.clip(np.array([found.low, found.high], dtype=float), -1, 1).tolist()
    return found._replace(low=low, high=high)
