"""How scores move between repeats. Each function takes one system's cases × runs array, with NaN for gaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from goldkit._stats.mean import Bounds
from goldkit._stats.run_effect import RunSpread, moves_as_whole, over_runs
from goldkit._stats.spread import Codes, Floats, Interval, t_value, z_value


class Components(NamedTuple):
    """Variances of one result. An estimate may be negative, and is None where the layout cannot give it."""

    case: float | None = None
    run: float | None = None
    residual: float | None = None


class _Fit(NamedTuple):
    """The additive least-squares fit of cases and runs. `between` is the runs' sum of squares, given the cases."""

    within: float
    between: float
    run_df: int
    within_df: int

    @property
    def size(self) -> float:
        """The cases of a complete layout with as many repeats; with no gaps, the number of cases."""
        return self.within_df / self.run_df


def components(scores: Floats) -> Components:
    """Two-way analysis of variance by moments, in Henderson's fitting-constants form so that it takes gaps."""
    scores = _trimmed(scores)
    fit = _fit(scores)
    if fit is None or fit.within_df == fit.run_df:
        return Components()
    (cases, runs), cells = scores.shape, int((~np.isnan(scores)).sum())
    error = max(fit.within - fit.between, 0.0)
    residual = error / (fit.within_df - fit.run_df)
    runs_only = float(np.nansum(np.square(scores - np.nanmean(scores, axis=0))))
    return Components(
        (runs_only - error - (cases + fit.run_df - runs) * residual) / (cells - runs),
        (fit.between - fit.run_df * residual) / fit.within_df,
        residual,
    )


def run_shift(systems: Sequence[Floats]) -> float:
    """The variance of a whole run's shift to plan for, over some systems.

    It is 0 unless Cochran's test finds one: a small pilot's chance scatter would put most goals out of reach.
    """
    found = [components(scores).run for scores in systems] if moves_as_whole(systems) else []
    known = [run for run in found if run is not None]
    return max(float(np.mean(known)), 0.0) if known else 0.0


def run_sd(scores: Floats, confidence: float = 0.95, *, bounds: Bounds = (0.0, 1.0)) -> Interval:
    """The standard deviation of a run's mean, with an approximate χ² interval. Empty when no case was repeated."""
    fit = _fit(scores)
    if fit is None:
        return Interval()
    squares, tail = fit.between / fit.size, (1 - confidence) / 2
    # One flipped case is added, so that runs which happen to tie do not give an interval of no width.
    padded = squares + (_width(bounds) / fit.size) ** 2
    if not padded:
        return Interval(0.0)
    return Interval(
        float(np.sqrt(squares / fit.run_df)),
        float(np.sqrt(squares / chdtri(fit.run_df, tail))),
        min(float(np.sqrt(padded / chdtri(fit.run_df, 1 - tail))), _width(bounds) / 2**0.5 or np.inf),
    )


def noise_floor(scores: Floats, confidence: float = 0.95, *, bounds: Bounds = (0.0, 1.0)) -> float | None:
    """How far apart two future runs' means can be with nothing changed. None when no case was repeated.

    It is the larger of a t limit on whole runs and `case_floor`. From two runs that limit is 12.7 times their gap,
    however small, so there it is the allowance that `compare` makes for runs. `bounds` is None for a measurement.
    """
    fit = _fit(scores)
    if fit is None:
        return None
    runs = RunSpread(2 * fit.between / fit.within_df, 2 * fit.within / (fit.size * fit.within_df), fit.run_df)
    by_run = t_value(confidence, fit.run_df) * np.sqrt(runs.seen)
    if fit.within and fit.run_df == 1:
        reach = t_value(confidence, fit.within_df) * np.sqrt(runs.by_luck)
        by_run = over_runs(reach, 0.0, fit.within_df, runs, (1 + confidence) / 2)[0]
    return float(min(max(by_run, _by_case(fit, confidence, bounds)), _width(bounds) or np.inf))


def case_floor(scores: Floats, confidence: float = 0.95, *, bounds: Bounds = (0.0, 1.0)) -> float | None:
    """The noise floor if cases vary independently of each other: a normal limit on the scatter within cases."""
    fit = _fit(scores)
    return None if fit is None else _by_case(fit, confidence, bounds)


def _by_case(fit: _Fit, confidence: float, bounds: Bounds) -> float:
    within = fit.within + _width(bounds) ** 2 / 2
    return float(z_value(confidence) * np.sqrt(2 * within / (fit.size * fit.within_df)))


def pass_k(passes: Codes, repeats: Codes, most: int) -> tuple[Floats, Floats]:
    """Each case's unbiased chance that any of k tries passes, and that all do, for k from 1 to `most`.

    Both are cases × k arrays, with NaN where a case has fewer than k repeats.
    """
    drawn = np.arange(most)
    left = np.where(repeats[:, None] > drawn, repeats[:, None] - drawn, np.nan)

    def all_of(kind: Codes) -> Floats:
        return np.asarray(np.cumprod(np.maximum(kind[:, None] - drawn, 0) / left, axis=1))

    return 1 - all_of(repeats - passes), all_of(passes)


def _width(bounds: Bounds) -> float:
    return 0.0 if bounds is None else bounds[1] - bounds[0]


def _trimmed(scores: Floats) -> Floats:
    seen = ~np.isnan(scores)
    return scores[np.ix_(seen.any(axis=1), seen.any(axis=0))]


def _fit(scores: Floats) -> _Fit | None:
    scores = _trimmed(scores[(~np.isnan(scores)).sum(axis=1) > 1])
    if not scores.size:
        return None
    seen = (~np.isnan(scores)).astype(float)
    # Measured from each case's lowest score, so that a case which never varies has errors of exactly zero.
    scores = scores - np.nanmin(scores, axis=1, keepdims=True)
    errors = np.nan_to_num(scores - np.nanmean(scores, axis=1, keepdims=True))
    totals = errors.sum(axis=0)
    information = np.diag(seen.sum(axis=0)) - seen.T @ (seen / seen.sum(axis=1, keepdims=True))
    effects, _, rank, _ = np.linalg.lstsq(information, totals, rcond=1e-10)
    within, between = float(np.square(errors).sum()), float(effects @ totals)
    return _Fit(within, between if between > 1e-20 * within else 0.0, int(rank), int(seen.sum()) - len(seen))


def run_variances(scores: Floats) -> Floats:
    """Each case's variance over its runs, from a cases × runs array with NaN for gaps. NaN unless it was repeated.

    For pass/fail, twice this is the chance that two runs disagree: 2k(R − k) / (R(R − 1)) with k passes in R runs.
    """
    repeats = (~np.isnan(scores)).sum(axis=1)
    means = np.nansum(scores, axis=1) / np.maximum(repeats, 1)
    squares = np.nansum((scores - means[:, None]) ** 2, axis=1)
    steady = np.fmax.reduce(scores, axis=1) == np.fmin.reduce(scores, axis=1)
    return np.where(repeats > 1, np.where(steady, 0.0, squares) / np.maximum(repeats - 1, 1), np.nan)


def two_way_flips(differences: Floats) -> float:
    """The share of pass/fail cases whose flips cancel out: 2·min(b, c) / n for single runs."""
    return float(max(np.square(differences).sum() - abs(differences.sum()), 0.0)) / len(differences)
