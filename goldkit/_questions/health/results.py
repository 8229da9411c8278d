"""What results say of each case: too easy, still telling, or perhaps wrongly keyed."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.runs import Runs
from goldkit._core.scopes import by_scope
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._questions.caveats import SET_PASS_AT

# Systems are told apart by a case on which the best and the worst are half the scale apart. Flakiness alone seldom is.
APART = 0.5 - 1e-9
# Two systems can match by chance unless they pass at least this many cases, and fail as many.
_TWIN_CASES = 10
MORE_SYSTEMS = "Add the results of other systems, old or weak."
# From this share of cases with no score, the rest cannot speak for the set.
_MANY_UNSCORED = 0.1
_CASES = {
    "case_id": pl.String,
    "systems": pl.Int64,
    "results": pl.Int64,
    "pass_rate": pl.Float64,
    "lowest": pl.Float64,
    "saturated": pl.Boolean,
    "always_failing": pl.Boolean,
    "telling": pl.Boolean,
    "agreement": pl.Float64,
    "answer": pl.String,
    "unfinished": pl.Boolean,
}
_HISTORY = {
    "version": pl.String,
    "date": pl.Date,
    "systems": pl.Int64,
    "cases": pl.Int64,
    "saturated_share": pl.Float64,
    "telling_share": pl.Float64,
}
_MEANS = {"system": pl.String, "case_id": pl.String, "score": pl.Float64}
_TWINS = {"system": pl.String, "same_as": pl.String}


class ResultsSummary(NamedTuple):
    """`cases` has a row per scored case, if scores are `bounded`. `twins` are the systems left out of it as copies.

    `means` has every system's score on each case, turned so that more is better.
    """

    cases: pl.DataFrame = pl.DataFrame(schema=_CASES)
    history: pl.DataFrame = pl.DataFrame(schema={"scope": pl.String, "name": pl.String, **_HISTORY})
    twins: pl.DataFrame = pl.DataFrame(schema=_TWINS)
    version: str | None = None
    date: dt.date | None = None
    findings: tuple[Finding, ...] = ()
    means: pl.DataFrame = pl.DataFrame(schema=_MEANS)
    bounded: bool = True


def cases_of(runs: Runs, version: str | None) -> Dataset:
    """The cases of one version of some results, as a dataset with no records."""
    version = pick_version(runs, version)
    roster = runs.roster.filter(pl.col("version").eq_missing(version))
    cases = [
        Case(row["case_id"], stratum=row.get("stratum"), slices=tuple(row.get("slices") or ()))
        for row in roster.iter_rows(named=True)
    ]
    return Dataset({case.id: case for case in cases})


def read_results(runs: Runs | None, dataset: Dataset, version: str | None) -> ResultsSummary:
    """Judge the accepted cases by each system's latest results on them, within one dataset version."""
    if runs is None:
        message = "There are no results, so saturation and answer keys were not examined."
        return ResultsSummary(findings=(flag("not_given", message, "Give runs, from two systems or more."),))
    version = pick_version(runs, version)
    wanted = pl.col("version").eq_missing(version) & pl.col("case_id").cast(pl.String).is_in(list(dataset.accepted))
    rows = runs.rows.filter(wanted)
    if "date" in rows.columns:
        rows = rows.filter(pl.col("date").eq_missing(pl.col("date").max().over("system", "case_id")))
    # Every split is judged, so that pooling them is no caveat.
    roster = runs.roster.filter(wanted).drop("split", strict=False)
    picked = sample_of(replace(runs, rows=rows.drop("split", strict=False), roster=roster))
    means = _unit(picked.cases, runs)
    latest = rows.select(pl.col("date").max()).item() if "date" in rows.columns else None
    summary = ResultsSummary(version=version, date=latest, means=means.select(list(_MEANS)))
    if not runs.measure.bounds:
        message = "A measurement has no pass or fail, so saturation and wrong answers were not examined."
        unbounded = flag("no_figure", message, f"Set {SET_PASS_AT}.")
        return summary._replace(findings=(*picked.findings, unbounded), bounded=False)
    answers = _answers(_unit(picked.rows, runs))
    twins = _twins(means, answers)
    means, answers = (part.filter(~pl.col("system").is_in(twins["system"].to_list())) for part in (means, answers))
    cases = _per_case(means, ["case_id"]).join(_commonest_wrong(answers), on="case_id", how="left")
    # A result that errored or went unscored may be the one failure that the case has to show.
    unfinished = picked.cases.filter(pl.col("errored") + pl.col("unscored") > 0)["case_id"].cast(pl.String)
    cases = cases.with_columns(
        unfinished=pl.col("case_id").is_in(unfinished.implode()),
        agreement=(pl.col("votes") / pl.col("systems")).round(9),
    )
    table = cases.select(list(_CASES)).cast(pl.Schema(_CASES))
    findings = (*picked.findings, *_findings(table, twins, names(means["system"]), set(dataset.accepted)))
    return summary._replace(cases=table, history=_history(runs), twins=twins, findings=findings)


def _findings(cases: pl.DataFrame, twins: pl.DataFrame, systems: list[str], expected: set[str]) -> Iterator[Finding]:
    for (first,), copies in twins.partition_by("same_as", as_dict=True).items():
        alike = listing([first, *copies["system"]], 10)
        message = f"{alike} have identical results on every case, and count as one where a key is put in doubt."
        yield flag("identical_systems", message, "Check that they are not one file twice.")
    if len(systems) == 1:
        message = f"With only {quoted(systems[0])}, a hard case cannot be told from a wrong key."
        yield flag("not_given", message, MORE_SYSTEMS)
    if cases["agreement"].is_null().all() and (cases["pass_rate"] < 1).any():
        message = "The results hold no wrong outputs, so suspect keys are ranked by pass rate alone."
        yield flag("not_given", message, "Add an output column to see what systems agree on.")
    if unrun := natural(expected - set(cases["case_id"])):
        code = "missing_could_reverse" if len(unrun) >= _MANY_UNSCORED * len(expected) else "left_out"
        message = f"No system has a score for {count(len(unrun), 'case')} of the set."
        yield flag(code, message, "Run the cases that have no score.", unrun)


def _unit(table: pl.DataFrame, runs: Runs) -> pl.DataFrame:
    """The scored rows, from 0 for the worst score to 1 for the best. A measurement only has its sign turned."""
    measure, score = runs.measure, runs.measure.sign * pl.col("score")
    if measure.worst is not None:
        score = ((pl.col("score") - measure.worst) / measure.width).abs().round(9)
    return table.drop_nulls("score").with_columns(pl.col("system", "case_id").cast(pl.String), score=score)


def _per_case(means: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    score = pl.col("score")
    return means.group_by(key).agg(
        systems=pl.len(),
        results=pl.col("repeats").sum(),
        pass_rate=score.sort().mean().round(9),
        lowest=score.min(),
        saturated=score.min() == 1,
        always_failing=score.max() == 0,
        telling=pl.when(pl.len() > 1).then(score.max() - score.min() >= APART),
    )


def _answers(rows: pl.DataFrame) -> pl.DataFrame:
    """Each output, with its `text` apart from letter case and spacing. A system has one vote, shared by its runs."""
    output = (pl.col("output") if "output" in rows.columns else pl.lit(None)).cast(pl.String).str.strip_chars()
    return rows.select(
        "system",
        "case_id",
        answer=output,
        text=output.str.replace_all(r"\s+", " ").str.to_lowercase(),
        wrong=pl.col("score") < 0.5,
        vote=1 / pl.len().over("system", "case_id"),
    ).filter(pl.col("text") != "")


def _commonest_wrong(answers: pl.DataFrame) -> pl.DataFrame:
    tally = answers.filter("wrong").group_by("case_id", "text")
    votes = tally.agg(pl.col("answer").min(), votes=pl.col("vote").sort().sum().round(9))
    return votes.sort(-pl.col("votes"), "text").unique("case_id", keep="first").drop("text")


def _twins(means: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """Systems with the same scores and outputs on every case."""
    said = answers.group_by("system", "case_id").agg(pl.col("text").unique().sort().str.join("\n"))
    both = means.join(said, on=["system", "case_id"], how="left").sort("case_id")
    alike: dict[object, list[str]] = defaultdict(list)
    for (system,), own in both.partition_by("system", as_dict=True).items():
        if min((own["score"] == 1).sum(), (own["score"] < 1).sum()) >= _TWIN_CASES:
            # Hashes serve only to compare within this call.
            alike[own.select("case_id", "score", "text").hash_rows().to_numpy().tobytes()].append(str(system))
    pairs = [(other, first) for first, *others in map(natural, alike.values()) for other in others]
    return pl.DataFrame(sorted(pairs), schema=_TWINS, orient="row")


def _history(runs: Runs) -> pl.DataFrame:
    """Saturation at each version and date, among the cases that counted then and the systems that ran then."""
    dated = "date" in runs.rows.columns
    means = _unit(sample_of(runs, by_date=dated).cases, runs)
    means = means.with_columns(
        pl.col("version").cast(pl.String), date=pl.col("date") if dated else pl.lit(None, pl.Date)
    )
    traits = runs.roster.select(pl.col("version", "case_id").cast(pl.String), pl.col("^(stratum|slices)$"))
    cases = _per_case(means, ["version", "date", "case_id"]).join(traits, on=["version", "case_id"], nulls_equal=True)
    age = pl.col("version").replace_strict({name: place for place, name in enumerate(runs.versions)}, default=None)

    def shares(part: pl.DataFrame) -> dict[str, Any]:
        figures = {"saturated_share": part["saturated"].mean(), "telling_share": part["telling"].mean()}
        return {"systems": part["systems"].max(), "cases": part.height, **figures}

    return by_scope(cases.sort("date", age), shares, _HISTORY, within=["version", "date"])
