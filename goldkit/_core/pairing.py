"""Two sets of results on the same cases: the one pairing of comparisons, bridges, trends, plans and gates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.case_scores import extremes
from goldkit._core.measure import Measure
from goldkit._core.runs import TRAITS
from goldkit._core.sample import SIDES, Sample, quantile_ends, runs_of
from goldkit._findings import Finding, GoldkitError, flag, quoted
from goldkit._stats.run_effect import moves_as_whole

_GAP = pl.col("candidate") - pl.col("baseline")
# Scores that differ only by rounding are the same.
DIFFERENCE = pl.when(_GAP.abs() <= 1e-12 * pl.max_horizontal(pl.col(SIDES).abs())).then(0.0).otherwise(_GAP)


def pair(baseline: Sample, candidate: Sample) -> pl.DataFrame:
    """A row per expected case of one dataset version, with its traits and the columns of `with_differences`.

    For bounded scores, `worst_case` and `best_case` are the difference had all missing results gone against the
    candidate, or for it.
    """
    old, new = baseline.cases, candidate.cases
    traits = [name for name in TRAITS if name in old.columns]
    table = old.select("case_id", *traits, baseline="score").with_columns(candidate=new["score"])
    worst, best = candidate.measure.worst, candidate.measure.best
    if worst is not None and best is not None:
        table = table.with_columns(
            worst_case=new.select(extremes(worst)).to_series() - old.select(extremes(best)).to_series(),
            best_case=new.select(extremes(best)).to_series() - old.select(extremes(worst)).to_series(),
        )
    return with_differences(table, baseline, candidate)


def with_differences(
    matched: pl.DataFrame, baseline: Sample, candidate: Sample, baseline_id: str = "case_id"
) -> pl.DataFrame:
    """Cases with a `baseline` and a `candidate` score, as `Sample.difference` takes them.

    `difference` is null unless both were scored. If any was repeated, `baseline_runs` and `candidate_runs`
    hold each run's score. For a quantile, `baseline_calls` and `candidate_calls` list each case's results.
    `baseline_id` is the column of the ids under which the baseline ran the cases.
    """
    if candidate.measure.quantile is not None:
        for side, sample, key in zip(SIDES, (baseline, candidate), (baseline_id, "case_id"), strict=True):
            calls = sample.cases.select(pl.col("case_id").alias(key), pl.col("score_calls").alias(f"{side}_calls"))
            matched = matched.join(calls, on=key, how="left", maintain_order="left")
    if (nights := baseline.night_matrix(matched[baseline_id])) is not None:
        matched = matched.with_columns(pl.Series("earlier_nights", nights))
    if baseline.repeated or candidate.repeated:
        matched = matched.with_columns(
            pl.Series("baseline_runs", baseline.run_matrix(matched[baseline_id])),
            pl.Series("candidate_runs", candidate.run_matrix(matched["case_id"])),
        )
    return matched.with_columns(difference=DIFFERENCE)


class Pairing(NamedTuple):
    """The table of `pair`, the caveats of pairing, and `runs_move`."""

    table: pl.DataFrame
    findings: list[Finding]
    runs_move: bool


def pair_systems(sample: Sample, baseline: str, candidate: str) -> Pairing:
    """Pair the two systems of a sample."""
    if baseline == candidate:
        raise GoldkitError(
            f"The baseline and the candidate are both {quoted(baseline)}.",
            "Name two systems. To see one system's repeats use variance, and for two dataset versions use bridge.",
        )
    findings = []
    scores = replace(sample, rows=sample.rows.select("system", "case_id", "run", "score"))
    pairs = pair(scores.of(baseline), scores.of(candidate))
    if moving := runs_move(pairs):
        message = "Whole runs move together, which widens the intervals."
        remedy = "Add runs, and interleave the two systems' calls so that both meet the same conditions."
        findings.append(flag("run_effect", message, remedy))
    elif not sample.repeated and sample.earlier is None:
        message = "Each system ran once, so a shift that hits a whole run would look like a real change."
        findings.append(flag("not_given", message, "Repeat each run three times or more."))
    return Pairing(pairs, findings, moving)


def runs_move(pairs: pl.DataFrame) -> bool:
    """Whether the whole runs of a pairing clearly move together, so that more runs would help and more cases not."""
    return moves_as_whole(runs_of(pairs))


def extreme_changes(sample: Sample, pairs: pl.DataFrame, systems: tuple[str, str]) -> tuple[float, float]:
    """The overall change had every missing result gone against the candidate, and for it. They may be infinite."""
    if sample.measure.quantile is not None:
        old, new = (quantile_ends(sample.cases.filter(system=system), sample.measure) for system in systems)
        return new[0] - old[1], new[1] - old[0]
    if not sample.measure.bounds:
        return -sample.measure.sign * np.inf, sample.measure.sign * np.inf
    return float(pairs["worst_case"].to_numpy().mean()), float(pairs["best_case"].to_numpy().mean())


def moved_cases(pairs: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """The cases of a pairing whose score changed, worst first."""
    moved = pairs.filter(pl.col("difference") != 0).select(pl.col("^(case_id|stratum)$"), *SIDES, "difference")
    return moved.sort(measure.sign * pl.col("difference"), maintain_order=True)
