"""Whole runs that move together, which a comparison case by case cannot see.

Whenever a side has two runs, their scatter is added to the error, with Satterthwaite's degrees of freedom. Testing for
it first would not do: two or three runs often agree by chance.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, stdtr, stdtrit

from goldkit._stats.paired import Difference
from goldkit._stats.spread import Floats

# Under this p-value a report says that whole runs move together. No interval depends on it.
RUN_EFFECT_LEVEL = 0.05
# Times that each case's results are dealt to the runs afresh, to see how far a run's quantile strays by luck alone.
_DEALS = 8
# Earlier nights stand in for repeats from this many moves. One of so many standard deviations was a real change.
_FEWEST_MOVES, _REAL_CHANGE = 3, 4.0
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455


class RunSpread(NamedTuple):
    """The variance that the runs' scatter implies for an estimate, and what the cases' own luck would give it.

    Each is a number, or an array over pairs of systems. `df` is that of `seen`.
    """

    seen: Any
    by_luck: Any
    df: Any

    def scaled(self, times: float) -> "RunSpread":
        return self._replace(seen=self.seen * times, by_luck=self.by_luck * times)


def run_effect_p(systems: Sequence[Floats]) -> float | None:
    """Test for a shared run effect, pooled over systems. Each is a cases × runs array, with NaN for gaps.

    On complete pass/fail data this is Cochran's Q. It is written with sums of squares so that it takes graded
    scores and gaps too. None when no case was repeated.
    """
    found = [each for each in map(run_statistic, systems) if each is not None]
    if not found:
        return None
    q, degrees = np.sum(found, axis=0)
    return float(chdtrc(degrees, q)) if degrees else 1.0


def run_statistic(scores: Floats) -> tuple[float, int] | None:
    """One system's part of Q and of its degrees of freedom. None when no case was repeated."""
    errors, seen, repeats = _errors(scores)
    seen &= repeats > 1
    if not seen.any():
        return None
    within = float(np.einsum("rc,rc->", errors, errors))
    if within <= 1e-18:
        return 0.0, 0
    sizes = seen.sum(axis=1)
    between = float((errors.sum(axis=1) ** 2 / np.maximum(sizes, 1)).sum())
    return between / (within / float((repeats - 1).sum())), int((sizes > 0).sum()) - 1


def moves_as_whole(systems: Sequence[Floats]) -> bool:
    """Whether a run effect is clear enough to tell of, and to advise more runs for."""
    p = run_effect_p(systems)
    return p is not None and p < RUN_EFFECT_LEVEL


def run_scores(scores: Floats) -> Floats:
    """Each run's mean. Runs are set against their own cases' means, so a gap does not look like a move."""
    scores = scores[~np.isnan(scores).all(axis=1)]
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    means = np.nanmean(scores, axis=1, keepdims=True)
    return np.asarray(means.mean() + np.nanmean(scores - means, axis=0))


def run_spread(sides: Sequence[Floats], q: float | None = None) -> RunSpread | None:
    """The spread of one cases × runs array, or of two for a difference, in its mean or its quantile `q`.

    None if no side has two runs, or if the runs never differ.
    """
    spread = _spread(sides, q)
    return spread if spread.seen > 0 else None


def _spread(sides: Sequence[Floats], q: float | None) -> RunSpread:
    return pooled_spread([run_sums(side) if q is None else _quantile_sums(side, q) for side in sides])


def change_spread(sides: Sequence[Floats], nights: Floats | None, q: float | None = None) -> RunSpread | None:
    """The spread of a change. Earlier nights measure it best, where there are enough; otherwise the sides' runs do."""
    by_nights = None if nights is None else _night_spread(nights, q)
    if by_nights is not None or not sides:
        return by_nights
    return run_spread(sides, q)


def _night_spread(nights: Floats, q: float | None = None) -> RunSpread | None:
    """The spread of a difference between two nights, from the moves between earlier ones. `nights` is cases × nights.

    A move far larger than the rest was a real change, and is left out. None if too few moves are left.
    """
    spreads = []
    for night in range(1, nights.shape[1]):
        both = nights[:, night - 1 : night + 1]
        both = both[~np.isnan(both).any(axis=1)]
        if len(both):
            spreads.append(_spread([both], q))
    if len(spreads) < _FEWEST_MOVES:
        return None
    # Each is of the mean of two nights, whose variance is a quarter of their difference's.
    seen, by_luck = 4 * np.array(spreads)[:, :2].T
    usual = max(float(np.median(seen)) / _MEDIAN_SQUARE, float(by_luck.mean()))
    quiet = seen <= _REAL_CHANGE**2 * usual
    if not seen[quiet].any():
        return None
    # Neighbouring moves share a night, so three of them say as much as two independent ones.
    return RunSpread(seen[quiet].mean(), by_luck[quiet].mean(), 2 * quiet.sum() / 3)


@np.errstate(divide="ignore", invalid="ignore")
def pooled_spread(sides: Sequence[Floats]) -> RunSpread:
    """The spread from each side's `run_sums`."""
    squares, by_luck, runs = np.sum(sides, axis=0)
    df = runs - len(sides)
    weight = np.sum([1 / side[2] for side in sides], axis=0) / df
    return RunSpread(squares * weight, by_luck * weight, df)


@np.errstate(divide="ignore", invalid="ignore")
def run_sums(scores: Floats, chosen: Floats | None = None) -> Floats:
    """The sum of squares of the `run_scores`, what luck alone would make it, and the number of runs.

    Each is given for all cases, or for every row of `chosen`, which marks some cases with 1.
    """

    def total(by_case: Any) -> Any:
        return by_case.sum(axis=-1) if chosen is None else by_case @ chosen.T

    errors, seen, repeats = _errors(scores)
    sizes = total(seen)
    ran, sizes = sizes > 0, np.maximum(sizes, 1)
    means, runs = total(errors) / sizes, ran.sum(axis=0)
    squares = ((means - means.sum(axis=0) / runs) ** 2 * ran).sum(axis=0)
    within = total(np.einsum("rc,rc->c", errors, errors)) / np.maximum(total(repeats - 1), 1)
    by_luck = within * (total(seen * (1 - 1 / repeats)) / sizes**2).sum(axis=0)
    # Runs whose means differ only by rounding are the same.
    return np.array([squares * (squares > 1e-18 * by_luck), by_luck, runs])


def _errors(scores: Floats) -> tuple[Floats, Any, Any]:
    """As runs × cases, how far each score is from its case's mean and whether there is one; and each case's count."""
    errors = np.array(scores.T, dtype=float, order="C")
    seen = ~np.isnan(errors)
    repeats = np.maximum(seen.sum(axis=0), 1)
    errors[~seen] = 0.0
    means = errors.sum(axis=0) / repeats
    errors -= means
    # Repeats that differ only by rounding are the same.
    errors *= seen & (abs(errors) > 1e-12 * abs(means))
    return errors, seen, repeats


@np.errstate(divide="ignore", invalid="ignore")
def over_runs(reach: ArrayLike, lead: ArrayLike, df: ArrayLike, runs: RunSpread, level: float) -> tuple[Floats, Floats]:
    """One side of an interval and its test, once runs are allowed for: the limit's reach, and a one-sided p-value.

    By cases, on `df` degrees, the limit was `reach` from the estimate, at the one-sided confidence `level`. The
    estimate has a `lead` over what is tested. Take the larger of this p-value and that by cases.
    """
    by_cases = np.square(np.divide(reach, stdtrit(df, level)))
    variance = by_cases + np.maximum(runs.seen - runs.by_luck, 0.0)
    # As shares of the whole, since the square of a tiny variance is 0.
    unit = np.maximum(variance, runs.seen)
    degrees = (variance / unit) ** 2 / ((by_cases / unit) ** 2 / df + (runs.seen / unit) ** 2 / runs.df)
    error, degrees = np.sqrt(variance), np.maximum(runs.df, degrees)
    return np.maximum(reach, stdtrit(degrees, level) * error), stdtr(degrees, -np.divide(lead, error))


def limits_over_runs(paired: Floats, df: ArrayLike, runs: RunSpread, confidence: float) -> Floats:
    """The `low`, `high` and `p_value` of a `Difference` as an array, or of one for each pair, widened for runs."""
    estimate, low, high, p_value = paired
    reach = [estimate - low, high - estimate]
    (below, above), tails = over_runs(reach, [estimate, -estimate], df, runs, (1 + confidence) / 2)
    return np.array([estimate - below, estimate + above, np.fmax(p_value, np.minimum(2 * tails.min(axis=0), 1.0))])


def difference_over_runs(paired: Difference, df: float, runs: RunSpread | None, confidence: float) -> Difference:
    """A paired result on `df` degrees of freedom, widened for its runs."""
    if runs is None or not df or None in paired:
        return paired
    return Difference(paired.estimate, *limits_over_runs(np.array(paired), df, runs, confidence).tolist())


def _quantile_sums(scores: Floats, q: float) -> Floats:
    """`run_sums` for each run's quantile."""
    scores = scores[:, ~np.isnan(scores).all(axis=0)]
    rng = np.random.default_rng(0)

    def squares(dealt: Floats) -> float:
        levels = [np.quantile(known, q) for run in dealt.T if len(known := run[~np.isnan(run)])]
        return float(np.var(levels) * len(levels)) if len(set(levels)) > 1 else 0.0

    by_luck = np.mean([squares(rng.permuted(scores, axis=1)) for _ in range(_DEALS)])
    return np.array([squares(scores), by_luck, scores.shape[1]])
