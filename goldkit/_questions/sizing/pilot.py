"""What the results in hand say of each scope: its size, its groups, and how much its cases vary."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.measure import RATE, Measure
from goldkit._core.pairing import pair_systems
from goldkit._core.runs import TRAITS, Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import by_scope, group_codes
from goldkit._findings import Finding, GoldkitError, quoted
from goldkit._stats.run_effect import moves_as_whole
from goldkit._stats.spread import Floats, constant, group_correlation
from goldkit._stats.variance import run_variances, two_way_flips


class PilotScope(NamedTuple):
    """One scope of a pilot. Bounded scores are rescaled from 0, the worst, to 1.

    Attributes:
        scope: `overall`, `stratum` or `slice`.
        name: The scope's name.
        cases: The cases scored.
        score: Their mean.
        score_variance: The variance of their scores.
        repeats: The harmonic mean of the runs per case.
        repeated: The cases that ran more than once.
        noise: The variance of a case's difference between two single runs.
        paired: The cases that two systems both have scores for.
        change_variance: The variance of their differences, without what a real change explains.
        groups: The size of each group.
    """

    scope: str
    name: str
    cases: int = 0
    score: float | None = None
    score_variance: float | None = None
    repeats: float | None = None
    repeated: int = 0
    noise: float | None = None
    paired: int = 0
    change_variance: float | None = None
    groups: tuple[int, ...] = ()


class Pilot(NamedTuple):
    """The evidence per scope, the whole set first. `systems` starts with the one whose score is used.

    Where no system was named, they were `chosen_among` so many, and the `idle` ones had no score. `unscored` counts
    the cases that the first system has no score for, and `extreme` are the ids in a measurement's long tail.
    """

    scopes: list[PilotScope]
    measure: Measure = RATE
    systems: tuple[str, ...] = ()
    version: str | None = None
    score_icc: float | None = None
    change_icc: float | None = None
    step: float = 1.0
    findings: tuple[Finding, ...] = ()
    chosen_among: int = 0
    idle: tuple[str, ...] = ()
    run_effect: bool = False
    unscored: int = 0
    extreme: tuple[str, ...] = ()

    @property
    def span(self) -> float:
        """What scores were divided by."""
        return self.measure.bounds[1] - self.measure.bounds[0] if self.measure.bounds else 1.0


_FROM_COUNTS = 'Rerun the cases, or leave out runs and plan from counts: cases={"refunds": 40}.'
_COLUMNS = {
    **dict.fromkeys(PilotScope._fields[2:], pl.Float64),
    **dict.fromkeys(["cases", "repeated", "paired"], pl.Int64),
    "groups": pl.List(pl.Int64),
}


def read_pilot(runs: Runs, systems: list[str], version: str | None) -> Pilot:
    """Measure from one system or a pair. With none named, from the two that score best."""
    version = pick_version(runs, version, systems)
    findings: list[Finding] = []
    sample = sample_of(runs, systems=systems or None, version=version)
    ranked, idle = [], []
    if not systems:
        ranked = best_systems(sample)
        systems, idle = ranked[:2], [name for name in sample.systems if name not in ranked]
        if len(systems) < len(sample.systems):
            sample = sample_of(runs, systems=systems, version=version)
    if sample.of(systems[0]).cases["score"].is_null().all():
        raise GoldkitError(f"No case has a score for {quoted(systems[0])}.", _FROM_COUNTS)
    pilot, table = pilot_cases(sample, systems)
    found = by_scope(table, partial(_evidence, pass_fail=runs.measure.kind == "pass/fail"), _COLUMNS)
    extreme = [] if runs.measure.bounds else extreme_cases(table, "difference" if len(systems) > 1 else "score")
    return pilot._replace(
        scopes=[PilotScope(**row)._replace(groups=tuple(row["groups"])) for row in found.iter_rows(named=True)],
        version=version,
        findings=(*findings, *sample.findings),
        chosen_among=len(ranked),
        idle=tuple(idle),
        extreme=tuple(extreme),
    )


def pilot_cases(sample: Sample, systems: list[str]) -> tuple[Pilot, pl.DataFrame]:
    """A pilot that has only the whole set's scope, and a row per case from which to measure any other."""
    sides, scale = [sample.of(system) for system in systems], sample.measure
    cases, pilot = sides[0].cases, Pilot([], scale, tuple(systems))
    matrices = [side.run_matrix() for side in sides]
    differences = pl.lit(pair_systems(sample, *systems)[0]["difference"] if len(systems) > 1 else None, pl.Float64)
    table = cases.select(
        "case_id",
        *(name for name in TRAITS if name in cases.columns),
        score=scale.sign * (pl.col("score") - (scale.worst or 0.0)) / pilot.span,
        noise=2 * _mean([pl.Series(run_variances(m / pilot.span)).fill_nan(None) for m in matrices]),
        share=_mean([(1 / side.cases["repeats"]).replace(np.inf, None) for side in sides]),
        difference=differences / pilot.span,
    )
    gaps = np.diff(sample.rows["score"].drop_nulls().unique().sort().to_numpy()) / pilot.span
    return pilot._replace(
        scopes=[scope_of(table, scale)],
        score_icc=_correlation(table, "score"),
        change_icc=_correlation(table, "difference"),
        step=float(gaps.min()) if len(gaps) else float(bool(scale.bounds)),
        run_effect=moves_as_whole(matrices),
        unscored=cases["score"].null_count(),
    ), table


def scope_of(cases: pl.DataFrame, scale: Measure) -> PilotScope:
    """What some rows of `pilot_cases` show."""
    found = _evidence(cases, scale.kind == "pass/fail")
    return PilotScope("overall", "all", **found)._replace(groups=tuple(found["groups"]))


def best_systems(sample: Sample) -> list[str]:
    """The systems with scores, best first. One that ran on few of the cases comes last, whatever it scored."""
    ranking = sample.ranking()
    if ranking.is_empty():
        raise GoldkitError("No case has a score, so there is nothing to size from.", _FROM_COUNTS)
    return ranking.sort(pl.col("cases") < pl.col("cases").max() / 2, maintain_order=True)["system"].to_list()


def _mean(columns: list[pl.Series]) -> pl.Series:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)}).mean_horizontal()


def _evidence(cases: pl.DataFrame, pass_fail: bool) -> dict[str, Any]:
    scored = cases.drop_nulls("score") if cases["score"].has_nulls() else cases
    if scored.is_empty():
        return PilotScope._field_defaults | {"groups": []}
    scores, shares, noise, differences = (
        scored[name].drop_nulls().to_numpy() for name in ("score", "share", "noise", "difference")
    )
    groups = group_codes(scored)
    paired = len(differences) if pass_fail or len(differences) > 1 else 0
    change_variance = two_way_flips if pass_fail else _variance
    return {
        "cases": len(scores),
        "score": float(scores.mean()),
        "score_variance": _variance(scores) if len(scores) > 1 else None,
        "repeats": float(1 / shares.mean()),
        "repeated": len(noise),
        "noise": float(noise.mean()) if len(noise) else None,
        "paired": paired,
        "change_variance": change_variance(differences) if paired else None,
        "groups": [] if groups is None else np.unique(groups, return_counts=True)[1].tolist(),
    }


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
