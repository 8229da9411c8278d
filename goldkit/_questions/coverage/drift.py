"""The set beside production: shares of strata and classes, and the score at production's mix."""

from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

import polars as pl
from scipy.special import betainc

from goldkit._core.population import population
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row
from goldkit._files.names import natural
from goldkit._findings import Finding, GoldkitError, listing
from goldkit._questions.coverage.classes import real_classes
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


class Drift(NamedTuple):
    """`unplaced` counts the production cases with no stratum, and `findings` are those of reweighting the score."""

    tables: dict[str, pl.DataFrame]
    strata: list[str]
    unplaced: int
    findings: list[Finding]


def drift_tables(sample: Sample, failures: pl.DataFrame, traffic: pl.DataFrame, is_log: bool) -> Drift:
    """`drift` has a row per stratum and class; `population` is the reweighted score; `unseen` counts new failures."""
    traffic, failures = real_classes(traffic), failures.with_columns(count=1)
    confidence, unplaced = sample.confidence, 0
    findings: list[Finding] = []
    theirs, ours = (side.filter(pl.col("failure").list.len() > 0) for side in (traffic, failures))
    tables: dict[str, pl.DataFrame] = {}
    rows: list[Row] = []
    only_failures = theirs.height == traffic.height
    mix = _tally(traffic, "stratum")
    strata = _tally(failures.unique("case_id").with_columns(count=1), "stratum")
    if mix and strata:
        unplaced = int(traffic["count"].sum()) - sum(mix.values())
        if not mix.keys() & strata.keys():
            raise GoldkitError(
                f"The traffic's strata ({listing(natural(mix))}) are none of the set's ({listing(natural(strata))}).",
                "Use the same names in both.",
            )
        if only_failures or is_log:
            # Where failures fall is not where cases fall, so failures are set beside failures and give no weights.
            mix = _tally(theirs, "stratum") or mix
            rows += _shares("stratum_failures", _tally(failures.filter("failed"), "stratum"), mix, confidence)
        else:
            rows += _shares("stratum", strata, mix, confidence)
            weights = {**dict.fromkeys(strata, 0), **mix}
            tables["population"], findings = population(sample, weights)
    if theirs.height and ours.height:
        known, met, total = _tally(ours, "failure"), _tally(theirs, "failure"), int(theirs["count"].sum())
        rows += _shares("class", known, met, confidence, (ours.height, total))
        new = int(theirs.filter(pl.col("failure").list.set_difference(list(known)).list.len() > 0)["count"].sum())
        tables["unseen"] = pl.DataFrame([(total, new, *wilson(new / total, total, confidence))], _UNSEEN, orient="row")
    if not rows:
        raise GoldkitError(
            "The traffic and the results have neither strata nor failure classes in common.",
            "Fill in a stratum column in both, or a failure column in both.",
        )
    return Drift({"drift": _judged(rows, confidence), **tables}, [*strata, *mix], unplaced, findings)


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
    size, n = totals or (sum(ours.values()), sum(theirs.values()))
    rows: list[Row] = []
    for name in natural({*ours, *theirs}):
        have, k = ours.get(name, 0), theirs.get(name, 0)
        share, (_, low, high) = have / max(size, 1), wilson(k / n, n, confidence)
        tails = (betainc(k, n - k + 1, share) if k else 1, betainc(n - k, k + 1, 1 - share) if k < n else 1)
        to_add = ceil((k * size - have * n) / (n - k)) if kind == "stratum" and k < n else 0
        figures = (kind, name, have, k, share, k / n, low, high, min(2 * float(min(tails)), 1.0), None)
        rows.append(dict(zip(_DRIFT, (*figures, to_add if to_add > 0 else None), strict=True)))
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
