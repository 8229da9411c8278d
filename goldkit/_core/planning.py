"""From a pilot's results to something to plan for: how much its cases vary, and the design that follows.

Bounded scores are rescaled here from 0, the worst, to 1.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.admit import admitted
from goldkit._core.measure import RATE, Measure
from goldkit._core.pairing import pair_systems
from goldkit._core.runs import TRAITS
from goldkit._core.sample import Sample
from goldkit._core.scopes import group_codes
from goldkit._findings import GoldkitError
from goldkit._stats.design import Design, group_sizes
from goldkit._stats.spread import Floats, constant, group_correlation, spread, t_errors
from goldkit._stats.variance import components, run_shift, run_variances, two_way_flips

GUESSED_CHURN = 0.05
GUESSED_ICC = 0.05
# A pilot is planned as if two more cases had flipped each way. That was tuned on 40 cases and more.
_EXTRA_FLIPS = 4
_ENOUGH = 40
# A repeat is worth paying for while it narrows the score's interval by this share. That never holds past the tenth.
_WORTHWHILE = 0.05
_MOST_REPEATS = 10
# The allowance for whole runs takes up what a second run gains, so it is the third that adds power.
_FEWEST_REPEATS = 3


class Observed(NamedTuple):
    """What a pilot shows of some scored cases."""

    cases: int = 0
    score: float | None = None
    score_variance: float | None = None
    # The harmonic mean of the runs per case, and the cases that ran more than once.
    repeats: float | None = None
    repeated: int = 0
    # The variance of a case's difference between two single runs.
    noise: float | None = None
    # The cases that two systems both scored, and the variance of their differences less what a real change explains.
    paired: int = 0
    change_variance: float | None = None
    group_sizes: tuple[int, ...] = ()


class Pilot(NamedTuple):
    """What is measured once, over the whole set. `systems` starts with the one whose score is used."""

    whole: Observed = Observed()
    measure: Measure = RATE
    systems: tuple[str, ...] = ()
    score_icc: float | None = None
    change_icc: float | None = None
    step: float = 1.0
    # The variance of one system's shift in a whole run.
    run: float = 0.0

    @property
    def span(self) -> float:
        """What scores were divided by."""
        return self.measure.width if self.measure.bounds else 1.0


class Stated(NamedTuple):
    """The options of `sizing` that replace what a pilot shows."""

    churn: float | None = None
    repeats: float | None = None
    group_size: float | None = None
    icc: float | None = None
    score: float | None = None


class Variation(NamedTuple):
    """`lasting` and `noise` are as in `Design`. `seen` is their sum before any allowance for a small pilot."""

    source: str
    seen: float
    lasting: float
    noise: float


class Part(NamedTuple):
    """Some cases, with a goal to plan for."""

    cases: int
    score: float | None
    variation: Variation
    # The design for a change between two systems, and the most that the score could fall.
    change: Design
    largest_drop: float
    # The design for the goal; its drop, margin or width, or the score's lead on a minimum rate; and the most it can be.
    design: Design
    target: float
    most: float
    scope: str = "overall"
    name: str = "all"

    @property
    def possible(self) -> bool:
        return 0 < self.target <= self.most + 1e-12


def pilot_of(sample: Sample, systems: Sequence[str]) -> tuple[Pilot, pl.DataFrame]:
    """The pilot of one system or a pair, and a row per case from which to `observe` any part of it."""
    sides, measure = [sample.of(system) for system in systems], sample.measure
    cases, span = sides[0].cases, Pilot(measure=measure).span
    matrices = [side.run_matrix() for side in sides]
    differences = pair_systems(admitted(sample), *systems).table["difference"] if len(systems) > 1 else None
    table = cases.select(
        "case_id",
        *(name for name in TRAITS if name in cases.columns),
        score=measure.sign * (pl.col("score") - (measure.worst or 0.0)) / span,
        noise=2 * _mean([pl.Series(run_variances(matrix / span)).fill_nan(None) for matrix in matrices]),
        share=_mean([(1 / side.cases["repeats"]).replace(np.inf, None) for side in sides]),
        difference=pl.lit(differences, pl.Float64) / span,
    )
    gaps = np.diff(sample.rows["score"].drop_nulls().unique().sort().to_numpy()) / span
    step = float(gaps.min()) if len(gaps) else float(bool(measure.bounds))
    correlations = _correlation(table, "score"), _correlation(table, "difference")
    run = run_shift(matrices) / span**2
    return Pilot(observe(table, measure), measure, tuple(systems), *correlations, step, run), table


def worth_repeating(matrix: Floats, cases: pl.DataFrame) -> pl.DataFrame:
    """One system's standard error by number of repeats, beside that of spending the same calls on new cases.

    The `worthwhile` rows are the one advice on repeats. There are no rows if too few cases were repeated.
    """
    parts, scored = components(matrix), cases.drop_nulls("score")
    errors = with_new_cases = np.empty(0)
    if parts.case is not None and parts.residual is not None:
        case, run, residual = max(parts.case, 0) / scored.height, run_shift([matrix]), parts.residual / scored.height
        if "group" in scored.columns:
            (alone, _), (together, _) = t_errors(spread(scored["score"].to_numpy(), group_codes(scored)))
            case += max(together**2 - alone**2, 0)
        repeats = np.arange(1, _MOST_REPEATS + 1)
        errors, with_new_cases = np.sqrt(case + (run + residual) / repeats), np.sqrt(run + (case + residual) / repeats)
    fewest = _FEWEST_REPEATS if (run_variances(matrix) > 0).any() else 1
    error = pl.col("standard_error")
    table = pl.DataFrame({"standard_error": errors}).select(
        repeats=pl.int_range(1, pl.len() + 1),
        standard_error=error,
        gain=(1 - error / error.shift()).fill_nan(0.0),
        with_new_cases=pl.Series(with_new_cases),
    )
    return table.with_columns(worthwhile=(pl.col("repeats") <= fewest) | (pl.col("gain") >= _WORTHWHILE))


def advised_repeats(worth: pl.DataFrame) -> int | None:
    """From `worth_repeating`, for one system or several. Systems that are compared should have as many runs."""
    return worth.select(pl.col("repeats").filter("worthwhile").max()).item()  # type: ignore[no-any-return]


def observe(cases: pl.DataFrame, measure: Measure) -> Observed:
    scored = cases.drop_nulls("score") if cases["score"].has_nulls() else cases
    if scored.is_empty():
        return Observed()
    scores, shares, noise, differences = (
        scored[name].drop_nulls().to_numpy() for name in ("score", "share", "noise", "difference")
    )
    groups, pass_fail = group_codes(scored), measure.kind == "pass/fail"
    paired = len(differences) if pass_fail or len(differences) > 1 else 0
    change_variance = two_way_flips if pass_fail else _variance
    return Observed(
        cases=len(scores),
        score=float(scores.mean()),
        score_variance=_variance(scores) if len(scores) > 1 else None,
        repeats=float(1 / shares.mean()),
        repeated=len(noise),
        noise=float(noise.mean()) if len(noise) else None,
        paired=paired,
        change_variance=float(change_variance(differences)) if paired else None,
        group_sizes=() if groups is None else tuple(np.unique(groups, return_counts=True)[1].tolist()),
    )


def part_of(own: Observed, pilot: Pilot, goal: str, target: float, stated: Stated | None = None) -> Part:
    """`goal` is `effect`, `margin`, `width` or `min_rate`. The whole set stands in for what the cases do not show."""
    measure, whole, stated = pilot.measure, pilot.whole, stated or Stated()
    variation = _planned_variation(own, pilot, stated.churn)
    repeats = own.repeats or whole.repeats or 1
    groups = group_sizes([int(stated.group_size)] if stated.group_size else own.group_sizes or whole.group_sizes)

    def design(lasting: float, noise: float, icc: float | None, score: float = 0.0, systems: int = 2) -> Design:
        icc = _first_known(stated.icc, icc, GUESSED_ICC) if groups else 0.0
        runs = int(stated.repeats or round(repeats))
        return Design(lasting, noise, runs, groups, icc, measure.kind, pilot.step, score, systems * pilot.run, systems)

    score = own.score
    if stated.score is not None:
        score = measure.sign * (stated.score - (measure.worst or 0.0)) / pilot.span
    change = design(variation.lasting, variation.noise, pilot.change_icc)
    largest = _first_known(score, 1.0)
    if measure.kind == "pass/fail":
        largest = max(min(1 - variation.seen, largest - variation.seen / 2), 0.0)
    elif not measure.bounds:
        largest = inf if change.variance else 0.0
    part = Part(own.cases, score, variation, change, largest, change, target / pilot.span, largest)
    if goal == "effect":
        return part
    if goal == "margin":
        return part._replace(most=1 - 1e-9 if measure.bounds else largest)

    if goal == "min_rate" and score is None and whole.score is None:
        raise GoldkitError(
            "The chance of passing a minimum rate depends on how good the system really is.",
            "Give it results, or the score that you expect: score=0.97.",
        )
    level, within = _first_known(score, whole.score, 0.5), variation.noise / 2
    total = level * (1 - level)
    if measure.kind != "pass/fail":
        cases = own.cases if own.score_variance else 0
        total = _topped_up(own.score_variance or 0.0, cases, whole.score_variance or 0.0) + within * (1 - 1 / repeats)
    part = part._replace(design=design(max(total - within, 0.0), min(within, total), pilot.score_icc, level, 1))
    if goal == "min_rate":
        return part._replace(score=level, target=level - target, most=level)
    if measure.bounds:
        return part._replace(most=1.0)
    return part._replace(most=inf if total else 0.0)


def _planned_variation(observed: Observed, pilot: Pilot, churn: float | None) -> Variation:
    whole, pass_fail = pilot.whole, pilot.measure.kind == "pass/fail"
    if churn is not None:
        noise = min(churn, _first_known(observed.noise, whole.noise, churn))
        return Variation("stated", churn, churn - noise, noise)
    own, overall = _variation(observed, pass_fail), _variation(whole, pass_fail)
    if overall is None:
        if not pass_fail:
            raise GoldkitError("One score shows no spread to size from.", "Run a pilot of 20 cases or more.")
        return Variation("guess", GUESSED_CHURN, 0.0, GUESSED_CHURN)
    cases = observed.paired or observed.repeated or observed.cases
    if own is None or own.source != overall.source:
        own, cases = overall._replace(source="whole set"), 0
    lasting, noise = _topped_up(own.lasting, cases, overall.lasting), _topped_up(own.noise, cases, overall.noise)
    if overall.source == "pilot" and pass_fail:
        # Two unrelated coins disagree half of the time, so the allowance stops there.
        lasting += min(_EXTRA_FLIPS / max(cases, min(_ENOUGH, whole.paired)), max(0.5 - lasting - noise, 0.0))
    return own._replace(lasting=lasting, noise=noise)


def _variation(observed: Observed, pass_fail: bool) -> Variation | None:
    """From the best evidence that the cases have of their own."""
    noise = observed.noise or 0.0
    if observed.change_variance is not None:
        lasting = max(observed.change_variance - noise / (observed.repeats or 1), 0.0)
        return Variation("pilot", lasting + noise, lasting, noise)
    if observed.noise is not None:
        return Variation("repeats", noise, 0.0, noise)
    if observed.score_variance is not None and not pass_fail:
        return Variation("one run", 2 * observed.score_variance, 2 * observed.score_variance, 0.0)
    return None


def _topped_up(own: float, cases: int, whole: float) -> float:
    """A few cases can look quiet by luck, so those lacking count at the whole set's figure if that is higher."""
    return max(own, whole + (own - whole) * min(cases / _ENOUGH, 1.0))


def _first_known(*values: float | None) -> float:
    return next(value for value in values if value is not None)


def _mean(columns: list[pl.Series]) -> pl.Series:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)}).mean_horizontal()


def _variance(values: Floats) -> float:
    return 0.0 if constant(values) else float(values.var(ddof=1))


def _correlation(table: pl.DataFrame, column: str) -> float | None:
    """Measured once over the whole set, since one stratum has too few groups. Strata's own levels are taken out."""
    known = table.drop_nulls(column)
    groups = group_codes(known)
    if groups is None:
        return None
    values = known[column].to_numpy()
    if "stratum" in known.columns:
        strata = known["stratum"].cast(pl.String).rank("dense").fill_null(0).to_numpy()
        spanning = known.select(pl.col("group").n_unique().over("stratum") > 1).to_series().to_numpy()
        levels = np.bincount(strata, values) / np.maximum(np.bincount(strata), 1)
        values = values - np.where(spanning, levels[strata], values.mean() if len(values) else 0.0)
    return group_correlation(values, groups)
