"""Each case's problems, and their count per scope."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.case_text import expected_text
from goldkit._core.runs import Runs
from goldkit._core.scopes import in_scopes
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.splits import exposures
from goldkit._questions.health.items import item_analysis
from goldkit._questions.health.results import ResultsSummary
from goldkit._questions.health.tasks import URGENCY
from goldkit._questions.health.upkeep import Problem, exposure_log, provenance

_EASIEST = 10
# The share of systems that must give one wrong answer before the key is put in doubt.
_AGREED = 0.8
# Each count of the main table, with the problems that it counts.
COUNTED = {
    "overdue": ["overdue"],
    "disputed": ["open_dispute"],
    "stale_policy": ["stale_policy"],
    "unexplained": ["no_purpose", "answer_restated"],
    "lost_intent": ["stale_policy", "overdue", "no_purpose", "answer_restated"],
    "no_source": ["no_source"],
    "proposed": ["proposed"],
    "retention_expired": ["retention_expired"],
}
_FROM_RESULTS = ("saturated", "always_failing", "suspect_key")
_COLUMNS = {
    **dict.fromkeys(("scope", "name"), pl.String),
    "cases": pl.Int64,
    "owner": pl.String,
    **dict.fromkeys(("saturated", *COUNTED, "scored", *_FROM_RESULTS), pl.Int64),
    "telling_share": pl.Float64,
}
_PROBLEMS = {"case_id": pl.String, "code": pl.String, "detail": pl.String, "days": pl.Int64}
# The share of a stratum's cases that every system passes, from which it counts as saturated.
SATURATED = 0.9
# Fewer cases than this all pass by luck too often for their stratum to be called saturated.
SATURATED_FROM = 10


def case_tables(
    dataset: Dataset,
    runs: Runs | None,
    summary: ResultsSummary,
    recorded: list[Problem] | None,
    confirmed: set[str],
    withheld: pl.Expr,
    confidence: float,
) -> dict[str, pl.DataFrame]:
    """The main table, and the details that rest on the cases. `recorded` is None where there are only results."""
    cases = _cases(dataset, runs, summary, confirmed).with_columns(withheld=withheld)
    analysis = item_analysis(summary, cases.select("case_id", "stratum", "slices", "group"), confidence)
    easiest, suspects = _easiest(cases), _suspects(cases, dataset)
    found = [*(recorded or []), *_result_problems(cases, easiest, suspects, dataset)]
    reversed_cases = analysis["items"].filter("reversed").join(suspects.filter("likely"), on="case_id", how="anti")
    found += [Problem(name, "reversed_case") for name in reversed_cases["case_id"] if name not in confirmed]
    problems = (
        pl.DataFrame(found, schema=_PROBLEMS, orient="row")
        .join(cases.select("case_id", "stratum", "owner"), on="case_id", maintain_order="left")
        .sort(URGENCY, -pl.col("days").fill_null(0), "case_id")
        .select("case_id", "stratum", "owner", "code", "detail", "days")
    )
    table, sources = _table(cases, problems, dataset), provenance(cases)
    if recorded is None:
        table, sources = table.with_columns(pl.lit(None, pl.Int64).alias(name) for name in COUNTED), sources.clear()
    return {
        "main": table,
        "cases": problems,
        "saturated": easiest,
        "suspects": suspects,
        "history": summary.history,
        "identical": summary.twins,
        "provenance": sources,
        "exposures": exposure_log(dataset),
        "holdout": cases.filter(split="holdout", status="accepted").select("case_id", "exposures"),
        **analysis,
    }


def _cases(dataset: Dataset, runs: Runs | None, summary: ResultsSummary, confirmed: set[str]) -> pl.DataFrame:
    """A row per case of any status, with what the results say of it. Strata and groups may come from the results."""
    cases = dataset.table.join(summary.cases, on="case_id", how="left").sort("case_id")
    for trait in ("stratum", "group"):
        if runs and trait in runs.roster.columns and cases[trait].is_null().all():
            tags = runs.roster.filter(pl.col("version").eq_missing(summary.version)).select("case_id", trait)
            cases = cases.drop(trait).join(tags.cast(pl.String), on="case_id", how="left", maintain_order="left")
    seen = exposures(dataset.log)
    is_confirmed = pl.col("case_id").is_in(pl.Series(list(confirmed), dtype=pl.String).implode())
    return cases.with_columns(
        pl.Series("exposures", [seen[name] for name in cases["case_id"]], pl.Int64),
        suspect_key=(pl.col("agreement") >= _AGREED) & (pl.col("systems") > 1) & ~is_confirmed,
        confirmed=is_confirmed,
    )


def _easiest(cases: pl.DataFrame) -> pl.DataFrame:
    passed = cases.filter(pl.col("lowest") > 0.5).sort(-pl.col("lowest", "pass_rate", "results"), maintain_order=True)
    first = passed.filter(pl.int_range(pl.len()).over("stratum") < _EASIEST)
    return first.select("case_id", "stratum", "owner", "pass_rate", "systems", "results")


def _suspects(cases: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """By the share of systems that give the commonest wrong answer, or with no outputs by pass rate."""
    doubt = pl.col("agreement").fill_null(1 - pl.col("pass_rate"))
    lone = pl.col("systems") == 1
    order = ("confirmed", lone, -doubt, pl.col("agreement").is_null(), "pass_rate", -pl.col("systems"))
    failed = cases.filter(pl.col("pass_rate") < 1).sort(order, maintain_order=True)
    keys = pl.Series("expected", [expected_text(dataset.cases[name]) for name in failed["case_id"]], pl.String)
    likely = pl.col("suspect_key").fill_null(False).alias("likely")
    texts = pl.when(~pl.col("withheld")).then(pl.col("answer", "expected")).name.keep()
    return failed.with_columns(keys).select(
        "case_id", "stratum", "owner", "agreement", texts, "withheld", "pass_rate", "systems", likely, "confirmed"
    )


def _result_problems(
    cases: pl.DataFrame, easiest: pl.DataFrame, suspects: pl.DataFrame, dataset: Dataset
) -> Iterator[Problem]:
    doubted = suspects.filter(pl.col("likely") | (pl.col("pass_rate") == 0), ~pl.col("confirmed"))
    for name, likely in doubted["case_id", "likely"].rows():
        yield Problem(name, "suspect_key" if likely else "always_failing")
    optional = cases.filter(pl.col("saturated").is_not_null(), ~_must_pass(dataset))
    spent = optional.filter(
        pl.col("saturated").mean().over("stratum") >= SATURATED,
        pl.len().over("stratum") >= SATURATED_FROM,
        pl.col("systems") > 1,
        ~pl.col("unfinished"),
    )
    yield from (Problem(name, "saturated") for name in easiest.join(spent, on="case_id", how="semi")["case_id"])


def _must_pass(dataset: Dataset) -> pl.Expr:
    """The cases that the release policy wants flawless. Passing is what they are for."""
    stated = dataset.contract.release.get("rules")
    rules = [rule for rule in stated if isinstance(rule, dict)] if isinstance(stated, list) else []
    flawless = [rule for rule in rules if rule.get("require") == "all_pass"]
    # A rule for the whole set on some other measure, such as safety, does not speak for the score.
    relevant = [rule for rule in flawless if rule.keys() & {"stratum", "slice"} or "metric" not in rule]
    return pl.any_horizontal(False, *map(_is_under, relevant)).fill_null(False)


def _is_under(rule: dict[str, object]) -> pl.Expr:
    conditions = [pl.lit(True)]
    for key in ("stratum", "slice", "split", "source"):
        if key not in rule or (key, rule[key]) == ("split", "all"):
            continue
        names = pl.col("slices") if key == "slice" else pl.concat_list(key).list.drop_nulls()
        conditions.append(names.list.len() > 0 if rule[key] == "*" else names.list.contains(str(rule[key])))
    return pl.all_horizontal(conditions)


def _table(cases: pl.DataFrame, problems: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    flags = {
        name: pl.col("case_id").is_in(problems.filter(pl.col("code").is_in(codes))["case_id"].implode())
        for name, codes in COUNTED.items()
    }
    kept = cases.with_columns(**flags).filter(pl.col("status").is_in(LIVE) | pl.col("retention_expired"))
    # A stratum of the contract keeps its row even when no case is left in it.
    stated = [(name, stratum.owner or None) for name, stratum in dataset.contract.strata.items()]
    empty = pl.DataFrame(stated, schema={"stratum": pl.String, "owner": pl.String}, orient="row")
    owners, scored = pl.col("owner").drop_nulls(), pl.col("systems").count()
    table = (
        in_scopes(pl.concat([kept, empty], how="diagonal"))
        .group_by("scope", "name", maintain_order=True)
        .agg(
            pl.col(*COUNTED).sum(),
            *(pl.when(scored > 0).then(pl.col(name).sum()) for name in _FROM_RESULTS),
            cases=(pl.col("status") == "accepted").sum(),
            owner=pl.when(owners.n_unique() == 1, pl.col("scope").first() != "slice").then(owners.first()),
            scored=scored,
            telling_share=pl.col("telling").mean(),
        )
    )
    # With no case at all there is still the overall row.
    if table.is_empty():
        table = pl.DataFrame(
            [{"scope": "overall", "name": "all", **dict.fromkeys(("cases", "scored", *COUNTED), 0)}], _COLUMNS
        )
    return table.select(list(_COLUMNS)).cast(pl.Schema(_COLUMNS))
