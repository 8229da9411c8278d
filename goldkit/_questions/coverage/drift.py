"""The set beside production: shares of strata and classes, and the score at production's mix."""

from collections.abc import Mapping
from math import ceil

import polars as pl
from scipy.special import betainc

from goldkit._core.population import POPULATION, population
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row
from goldkit._display.result import Tables
from goldkit._files.names import natural
from goldkit._findings import Finding, GoldkitError, count, flag, listing
from goldkit._questions.coverage.classes import misspelt, not_classes, real_classes
from goldkit._stats.mean import wilson
from goldkit._stats.paired import holm

_DRIFT = {
    "kind": pl.String,
    "name": pl.String,
    **dict.fromkeys(("in_set", "in_traffic"), pl.Int64),
    **dict.fromkeys(("set_share", "traffic_share", "low", "high", "p_adjusted"), pl.Float64),
    "verdict": pl.String,
    "to_add": pl.Int64,
}
_UNSEEN = {"failures": pl.Int64, "unseen": pl.Int64, **INTERVAL}
# From this share, production cases with no stratum could hide a stratum that matters.
_MANY_UNPLACED = 0.05
NO_DRIFT = {
    name: pl.DataFrame(schema=schema)
    for name, schema in (("drift", _DRIFT), ("class_drift", _DRIFT), ("population", POPULATION), ("unseen", _UNSEEN))
}


def compare_traffic(
    sample: Sample, failures: pl.DataFrame, traffic: pl.DataFrame, is_log: bool
) -> tuple[Tables, list[Finding]]:
    """`drift` has a row per stratum and class, `population` the reweighted score, and `unseen` the new failures."""
    tables, confidence = dict(NO_DRIFT), sample.confidence
    findings = list(not_classes(traffic, "traffic"))
    traffic, failures = real_classes(traffic), failures.with_columns(count=1)
    theirs, ours = (side.filter(pl.col("failure").list.len() > 0) for side in (traffic, failures))
    rows: list[Row] = []
    mix, strata = _tally(traffic, "stratum"), _tally(failures.unique("case_id"), "stratum")
    if mix and strata:
        if not mix.keys() & strata.keys():
            raise GoldkitError(
                f"The traffic's strata ({listing(natural(mix))}) are none of the set's ({listing(natural(strata))}).",
                "Use the same names in both.",
            )
        findings += _unplaced(int(traffic["count"].sum()), sum(mix.values()))
        if is_log or theirs.height == traffic.height:
            # Where failures fall is not where cases fall, so failures are set beside failures and give no weights.
            mix = _tally(theirs, "stratum") or mix
            rows += _shares("stratum_failures", _tally(failures.filter("failed"), "stratum"), mix, confidence)
            side = "results are" if is_log else "traffic is"
            message = f"The {side} failures only, so strata are compared by their failures, and no score is reweighted."
            findings.append(flag("no_figure", message, "Include the cases that did not fail."))
        else:
            rows += _shares("stratum", strata, mix, confidence)
            if sample.cases["score"].count():
                tables["population"], uncovered = population(sample, dict.fromkeys(strata, 0) | mix)
                findings += uncovered
    findings += misspelt([*strata, *mix])
    if theirs.height and ours.height:
        known, met, total = _tally(ours, "failure"), _tally(theirs, "failure"), int(theirs["count"].sum())
        rows += _shares("class", known, met, confidence, (ours.height, total))
        new = int(theirs.filter(pl.col("failure").list.set_difference(list(known)).list.len() > 0)["count"].sum())
        unseen = (total, new, *wilson(new / total, total, confidence))
        tables["unseen"] = pl.DataFrame([unseen], _UNSEEN, orient="row")
        findings += misspelt([*known, *met])
    shares = _judged(rows, confidence)
    return tables | {"drift": shares, "class_drift": shares.filter(kind="class")}, findings


def _unplaced(cases: int, placed: int) -> list[Finding]:
    if placed == cases:
        return []
    code = "missing_could_reverse" if cases - placed >= _MANY_UNPLACED * cases else "left_out"
    message = f"The shares of strata leave out {count(cases - placed, 'production case')} with no stratum."
    return [flag(code, message, "Look at them: they may be of a kind that the set lacks.")]


def _tally(rows: pl.DataFrame, column: str) -> dict[str, int]:
    if column not in rows.columns:
        return {}
    rows = rows.explode(column) if column == "failure" else rows
    return dict(rows.drop_nulls(column).group_by(column).agg(pl.col("count").sum()).rows())


def _shares(
    kind: str,
    ours: Mapping[str, int],
    theirs: Mapping[str, int],
    confidence: float,
    totals: tuple[int, int] | None = None,
) -> list[Row]:
    """The set is what it is, and only the traffic is a sample. So the test is an exact binomial one."""
    size, total = totals or (sum(ours.values()), sum(theirs.values()))
    rows: list[Row] = []
    for name in natural({*ours, *theirs}):
        have, met = ours.get(name, 0), theirs.get(name, 0)
        share, others = have / max(size, 1), total - met
        _, low, high = wilson(met / total, total, confidence)
        at_least = betainc(met, others + 1, share) if met else 1
        at_most = betainc(others, met + 1, 1 - share) if others else 1
        p_value = min(2 * float(min(at_least, at_most)), 1.0)
        shortfall, to_add = met * size - have * total, None
        if kind == "stratum" and others and shortfall > 0:
            to_add = ceil(shortfall / others)
        figures = (kind, name, have, met, share, met / total, low, high, p_value, None, to_add)
        rows.append(dict(zip(_DRIFT, figures, strict=True)))
    return rows


def _judged(rows: list[Row], confidence: float) -> pl.DataFrame:
    """Verdicts after Holm's adjustment, with what the set lacks first and then its largest shortfalls."""
    gap = pl.col("set_share") - pl.col("traffic_share")
    verdict = (
        pl.when(pl.col("in_set") == 0)
        .then(pl.lit("lacking"))
        .when(pl.col("p_adjusted") >= 1 - confidence)
        .then(pl.lit("inconclusive"))
        .when(gap < 0)
        .then(pl.lit("too_few"))
        .otherwise(pl.lit("too_many"))
    )
    return (
        pl.DataFrame(rows, schema=_DRIFT)
        .with_columns(p_adjusted=pl.Series(holm([row["p_adjusted"] for row in rows]), dtype=pl.Float64))
        .with_columns(verdict=verdict)
        .sort(pl.col("kind") == "class", pl.col("in_set") > 0, pl.col("verdict") != "too_few", gap, maintain_order=True)
    )
