"""What a gate looks at: one version of the dataset, the cases that may count, and the systems' results on them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.admit import admitted
from goldkit._core.case_scores import extremes, pick_version, sample_of
from goldkit._core.measure import Measure
from goldkit._core.pairing import pair_systems
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._dataset.case import parse_case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.versions import order
from goldkit._files.inputs import Input
from goldkit._files.names import names
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._read.roster import as_missing, is_stated, with_dataset
from goldkit._stats.spread import Floats

_TRAITS: dict[str, Any] = {"stratum": pl.String, "slices": pl.List(pl.String), "split": pl.String}
_COUNTED_SHARE = pl.col("counted") / (pl.col("repeats") + pl.col("missing"))


class Choice(NamedTuple):
    """The systems, the version as the results name it, and the dataset as of that version.

    Where no dataset was given, `dataset` holds just the cases of the results, and `has_dataset` is False.
    """

    baseline: str | None
    candidate: str
    version: str | None
    dataset: Dataset
    has_dataset: bool

    @property
    def systems(self) -> list[str]:
        return [self.candidate] if self.baseline is None else [self.baseline, self.candidate]


class RunScores(NamedTuple):
    """Cases × runs arrays in which more is better: the candidate's, after the baseline's where a rule compares.

    A list is empty unless a case was repeated. `filled` holds the same with the lost results left as gaps, with
    all of them against the candidate, and with all in its favour.
    """

    observed: list[Floats]
    filled: list[list[Floats]]


class EligibleCases(NamedTuple):
    """The cases that may count, in one measure.

    Attributes:
        table: A row per case with its `row` number, traits, `source`, what it is `untagged` with, and the `baseline`
            and `candidate` scores. `missing` counts the candidate's results that have no score, `unpaired` both
            systems', and `counted` the candidate's errors that were given the worst score.
            In `share`, the candidate's rate, `level`, its score, and `gain`, its lead, more is always better. With the
            prefix `worst_` or `best_` they take missing results at that end, and with `top_` the counted ones at their
            best too. `least_baseline` takes the baseline's at the lowest score.
        runs: Each run's scores behind `share`, `level` and `gain`.
        sides: The candidate's part of `sample`, after that of any baseline.
        pairs: Their pairing, if there is a baseline.
        ran: The ids in the results, whether or not they count.
    """

    table: pl.DataFrame
    runs: dict[str, RunScores]
    sides: list[Sample]
    sample: Sample
    pairs: pl.DataFrame | None
    ran: list[str]
    findings: list[Finding]
    inputs: tuple[Input, ...]


def choose(
    dataset: Dataset | None, runs: Runs, baseline: str | None, candidate: str | None, version: str | None
) -> Choice:
    """Settle what was left unsaid."""
    if baseline is not None:
        one_of("system", baseline, runs.systems)
    others = [system for system in runs.systems if system != baseline]
    if candidate is None and len(others) != 1:
        raise GoldkitError("release needs a candidate.", f"Name it. The systems are {listing(runs.systems, 30)}.")
    candidate = others[0] if candidate is None else candidate
    if not version and dataset and dataset.is_version:
        version = dataset.version
    # A version that was asked for also says what unnamed results are of.
    asked = _as_named(version, runs) if runs.versions else None
    named = pick_version(runs, asked, [candidate] if baseline is None else [baseline, candidate])
    if dataset is None:
        then = replace(_cases_in(runs, named), version=named or version)
    else:
        then = dataset.at(named or version or dataset.version)
    return Choice(baseline, candidate, named, then, has_dataset=dataset is not None)


def _cases_in(runs: Runs, version: str | None) -> Dataset:
    """The cases that any system has a row for, in any measure, with the inputs that the results give."""
    in_version = pl.col("version").eq_missing(version)
    rosters = [each.roster.filter(in_version)["case_id"] for each in runs.measures.values()]
    inputs: dict[str, Any] = {}
    if "input" in runs.rows.columns:
        inputs = dict(runs.rows.filter(in_version).select("case_id", "input").drop_nulls().iter_rows())
    blank = parse_case({"id": "blank"}, 1)
    return Dataset({name: replace(blank, id=name, input=inputs.get(name)) for name in names(pl.concat(rosters))})


def eligible_cases(runs: Runs, chosen: Choice, use: str, confidence: float, tags: Sequence[str] = ()) -> EligibleCases:
    """The accepted cases that allow this use, whatever narrowed the results when they were read.

    A case that lacks one of `tags` may or may not be a rule's own, so its results are taken as missing.
    """
    then, in_version = chosen.dataset, pl.col("version").eq_missing(chosen.version)
    rows = runs.rows.filter(in_version, pl.col("system").is_in(chosen.systems))
    ran = [*names(rows["case_id"]), *runs.turned_away]
    runs = replace(runs, rows=rows, roster=runs.roster.filter(in_version))
    if chosen.has_dataset:
        runs = with_dataset(runs, then)
    barred = [name for name, case in then.accepted.items() if not case.allows(use)]
    counts = ~pl.col("case_id").is_in(barred)
    runs = replace(runs, rows=runs.rows.filter(counts), roster=runs.roster.filter(counts))
    if absent := [system for system in chosen.systems if system not in runs.systems]:
        if not chosen.has_dataset:
            raise GoldkitError(f"{quoted(absent[0])} has no result.", "Run it, and check the name of the measure.")
        raise GoldkitError(
            f"{quoted(absent[0])} has no result for a case that is accepted and allows the use {quoted(use)}.",
            "Check the ids and the cases' allowed_uses. The policy's key use gives this gate's name in them.",
        )

    if chosen.baseline is not None and runs.measure.bounds:
        # The worst score for a baseline's error would count for the candidate.
        runs = replace(runs, rows=without_errors(runs.rows, pl.col("system") == chosen.baseline))
    if tags:
        runs = replace(runs, rows=runs.rows.with_columns(as_missing(pl.any_horizontal(pl.col(tags).is_null()))))
    sample = admitted(sample_of(runs, confidence, quantiles=True))
    sides = [sample.of(system) for system in chosen.systems]
    table = _own(sides[-1].cases, then, sample.measure)
    by_run = dict.fromkeys(("share", "level"), _run_scores(sides[-1:]))
    if chosen.baseline is None:
        pairs, findings = None, list[Finding]()
        table = table.with_columns(baseline=pl.lit(None, pl.Float64), gain=pl.lit(None, pl.Float64), unpaired="missing")
    else:
        pairs, findings, _ = pair_systems(sample, chosen.baseline, chosen.candidate)
        table = _with_gain(table, pairs, sides[0])
        by_run["gain"] = _run_scores(sides)
    # Each rule picks its own split, and a gate has its own words for errors.
    findings += [each for each in sample.findings if each in runs.findings or each.code not in ("pooled", "errored")]
    findings += _errors(sides, table)
    if not sample.cases["absent"].sum():
        # Where no case lacks a row, further rows cannot be its own under another id.
        findings = [_as_left_out(each) if each.code == "unknown_cases" else each for each in findings]
    if barred:
        message = f"Left out {count(len(barred), 'accepted case')} whose allowed_uses lack {quoted(use)}."
        findings.append(flag("left_out", message, "", sorted(barred)))
    return EligibleCases(table, by_run, sides, sample, pairs, ran, findings, runs.inputs)


def _as_left_out(finding: Finding) -> Finding:
    return flag("left_out", finding.message, finding.remedy, finding.case_ids)


def _errors(sides: list[Sample], table: pl.DataFrame) -> Iterator[Finding]:
    for side in sides:
        hit = side.cases.filter(pl.col("errored") > 0)
        if hit.is_empty():
            continue
        fate, remedy = "left out, and not counted as failed.", "Run them again."
        if side is not sides[-1]:
            fate = "left out. A baseline's errors never count as failures, as that would help the candidate."
        elif table["counted"].sum():
            fate, remedy = "counted as failed.", ""
        elif side.measure.bounds:
            remedy = 'Run them again, or set errors="fail" to count them as failures.'
        errors = count(int(hit["errored"].sum()), "errored result")
        yield flag("errored", f"{errors} of {quoted(side.system)} {fate}", remedy, hit["case_id"])


def without_errors(rows: pl.DataFrame, among: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(score=pl.when(~among | (pl.col("status") != "errored")).then("score"))


def _run_scores(sides: list[Sample]) -> RunScores:
    if not any(side.rows.height > side.rows["case_id"].n_unique() for side in sides):
        return RunScores([], [])
    measure = sides[0].measure

    def signed(matrices: list[Floats]) -> list[Floats]:
        return [measure.sign * matrix for matrix in matrices]

    observed = signed([side.run_matrix() for side in sides])
    lost = [(side.cases["missing"] + side.cases["errored"]).to_numpy()[:, None] > 0 for side in sides]
    if measure.worst is None or measure.best is None or not np.any(lost):
        return RunScores(observed, [])
    gaps = [replace(side, rows=without_errors(side.rows, pl.lit(True))).run_matrix() for side in sides]

    def filled(*ends: float) -> list[Floats]:
        """The last end is the candidate's."""
        each = zip(gaps, lost, ends[-len(sides) :], strict=True)
        return signed([np.where(np.isnan(matrix) & where, end, matrix) for matrix, where, end in each])

    return RunScores(observed, [signed(gaps), filled(measure.best, measure.worst), filled(measure.worst, measure.best)])


def _as_named(version: str | None, runs: Runs) -> str | None:
    """A version as the results spell it: they may say `v2` for 2.0.0."""
    if version is None or version in runs.versions or not order(version):
        return version
    return next((name for name in runs.versions if order(name) == order(version)), version)


def _own(own: pl.DataFrame, dataset: Dataset, measure: Measure) -> pl.DataFrame:
    def share(score: pl.Expr) -> pl.Expr:
        return 1 - score if measure.lower_is_better else score

    table = own.select(
        pl.col("case_id").cast(pl.String),
        *((pl.col(name) if name in own else pl.lit(None)).cast(kind).alias(name) for name, kind in _TRAITS.items()),
        pl.col("^group$"),
        "repeats",
        "missing",
        counted=pl.col("errored") + pl.col("unscored") + pl.col("absent") - pl.col("missing"),
        candidate="score",
        share=share(pl.col("score")),
        worst_share=share(extremes(measure.worst or 0.0)),
        best_share=share(extremes(measure.best or 0.0)),
        level=measure.sign * pl.col("score"),
        worst_level=measure.sign * extremes(measure.worst or 0.0),
        best_level=measure.sign * extremes(measure.best or 0.0),
    )
    if measure.bounds:
        table = table.with_columns(top_level=pl.col("best_level") + measure.width * _COUNTED_SHARE)
    table = table.with_columns(_untagged(own, dataset))
    table = table.with_row_index("row").with_columns(top_share=pl.col("best_share") + _COUNTED_SHARE)
    return table.join(dataset.table.select("case_id", "source"), on="case_id", how="left", maintain_order="left")


def _untagged(own: pl.DataFrame, dataset: Dataset) -> pl.Series:
    """For each case, the kinds of tag that the results give and the dataset does not, and that the case lacks."""
    accepted = dataset.table.filter(status="accepted")
    kinds = {"stratum": "stratum", "slices": "slice", "split": "split"}
    given = [name for name in kinds if name in own.columns and not is_stated(accepted[name])]
    lacking = [pl.when(pl.col(name).is_null()).then(pl.lit(kinds[name])) for name in given]
    none = pl.repeat(None, pl.len(), dtype=pl.String)
    return own.select(untagged=pl.concat_list(none, *lacking).list.drop_nulls()).to_series()


def _with_gain(table: pl.DataFrame, pairs: pl.DataFrame, baseline: Sample) -> pl.DataFrame:
    measure = baseline.measure
    unpaired = pl.col("missing") + baseline.cases["missing"]
    table = table.with_columns(
        *pairs.select(pl.col("^(baseline|earlier_nights)$")), gain=measure.sign * pairs["difference"], unpaired=unpaired
    )
    if measure.bounds is None:
        return table
    table = table.with_columns(
        worst_gain=measure.sign * pairs["worst_case"],
        best_gain=measure.sign * pairs["best_case"],
        least_baseline=baseline.cases.select(extremes(measure.bounds[0])).to_series(),
    )
    return table.with_columns(top_gain=pl.col("best_gain") + measure.width * _COUNTED_SHARE)
