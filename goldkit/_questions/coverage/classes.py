"""Failures and their classes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from goldkit._core.runs import TRAITS
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row, by_scope, group_codes
from goldkit._files.names import names, natural
from goldkit._stats.richness import Incidence, chance_of_new, curve, incidence_tables, unseen_classes

_MAIN = {
    **dict.fromkeys(("failures", "classes_seen"), pl.Int64),
    **INTERVAL,
    "classes_at_least": pl.Float64,
    "unclassified": pl.Int64,
}
_CURVE = {"size": pl.Int64, **dict.fromkeys(("classes", "low", "high"), pl.Float64)}
_CLASSES = {"failure": pl.String, "failures": pl.Int64, "share": pl.Float64}
_MOST_SIZES = 20_000
NOT_A_CLASS = pl.element().str.contains(r"(?i)^(no[ _-]?(error|failure)s?|ok|pass(ed)?|correct)$")
CLASS_COUNT = pl.col("failure").list.len()


def find_failures(sample: Sample, is_log: bool) -> pl.DataFrame:
    """A row per system and case, or per row of a log: whether it `failed`, its classes, `case` and sampling `unit`."""
    traits = [name for name in TRAITS if name in sample.cases.columns]
    if is_log:
        blank = sample.rows["failure"].list.len().fill_null(0) == 0
        table = real_classes(sample.rows).select("case_id", *traits, "failure", failed=(CLASS_COUNT > 0) | blank)
        units = np.arange(table.height)
    else:
        merged = (
            marked_failures(sample)
            .filter("failed")
            .explode("failure", empty_as_null=True)
            .group_by("system", "case_id")
            .agg(pl.col("failure").drop_nulls().unique().sort(), failed=True)
        )
        table = (
            sample.cases.select("system", "case_id", *traits)
            .join(merged, on=["system", "case_id"], how="left", maintain_order="left")
            .with_columns(pl.col("failed").fill_null(False), pl.col("failure").fill_null([]))
        )
        units = table["case_id"].cast(pl.String).rank("dense").to_numpy().astype(np.int64)
    table = table.with_columns(case=pl.Series(units))
    groups = group_codes(table)
    if groups is not None:
        units = np.where(table["group"].is_null().to_numpy(), -1 - units, groups)
    return table.with_columns(unit=pl.Series(units))


def marked_failures(sample: Sample) -> pl.DataFrame:
    """Each result's classes, and whether it `failed`. Scores that are not pass/fail fail by having a class."""
    score, scale = pl.col("score"), sample.measure
    failed = score == scale.worst if scale.kind == "pass/fail" else score.is_not_null() & (CLASS_COUNT > 0)
    return real_classes(sample.rows).select("system", "case_id", "failure", failed=failed.fill_null(False))


def real_classes(rows: pl.DataFrame) -> pl.DataFrame:
    """Take out the labels that say nothing went wrong, such as `No-error`, which annotation tools write as a class."""
    if "failure" not in rows.columns:
        return rows.with_columns(failure=pl.lit([], pl.List(pl.String)))
    return rows.with_columns(pl.col("failure").fill_null([]).list.filter(~NOT_A_CLASS))


def class_tables(failures: pl.DataFrame, taxonomy: Sequence[str], confidence: float) -> dict[str, pl.DataFrame]:
    """The main table, the curves and the count of each class."""

    def headline(part: pl.DataFrame) -> Row:
        s = _incidence(part)
        units, classified, seen = (0, 0, 0) if s is None else (*s.members.shape, s.shows.shape[1])
        row = {"failures": classified, "classes_seen": seen, "unclassified": int(part["failed"].sum()) - classified}
        if s is None or units < 2:
            return row
        return {**row, **chance_of_new(s, confidence)._asdict(), "classes_at_least": seen + unseen_classes(s)}

    def points(part: pl.DataFrame) -> list[Row]:
        s = _incidence(part)
        if s is None or s.members.shape[0] < 2:
            return []
        n = s.members.shape[1]
        sizes = np.arange(1, 2 * n + 1)
        if len(sizes) > _MOST_SIZES:
            sizes = np.unique(np.append(np.geomspace(1, 2 * n, 1000).round(), n)).astype(np.int64)
        lines = (line.tolist() for line in (sizes, *curve(s, sizes, confidence)))
        return [dict(zip(_CURVE, point, strict=True)) for point in zip(*lines, strict=True)]

    def counts(part: pl.DataFrame) -> list[Row]:
        tagged = part.filter(CLASS_COUNT > 0)
        found = tagged.explode("failure").group_by("failure").agg(failures=pl.len(), share=pl.len() / tagged.height)
        return [*found.sort("failures", "failure", descending=[True, False]).to_dicts()]

    table, classes = by_scope(failures, headline, _MAIN), by_scope(failures, counts, _CLASSES)
    seen = names(classes["failure"])
    unshown = natural(set(taxonomy) - set(seen)) if seen else []
    zeros = pl.DataFrame([("overall", "all", name, 0, 0.0) for name in unshown], classes.schema, orient="row")
    classes = pl.concat([classes, zeros]).sort(pl.col("scope") != "overall", maintain_order=True)
    return {"main": table, "curve": by_scope(failures, points, _CURVE), "classes": classes}


def class_examples(sample: Sample) -> pl.DataFrame:
    """A `case_id` and `system` for each class, commonest first: a result that has it in the most runs."""
    key = "case_id", "system"
    rows = real_classes(sample.rows).with_columns(runs=pl.len().over(key))
    held_out = pl.col("split").eq_missing("holdout") if "split" in rows.columns else pl.lit(False)
    tags = rows.select(pl.col(key).cast(pl.String), "failure", "runs", held_out=held_out)
    tags = tags.explode("failure", empty_as_null=True).drop_nulls("failure")
    shares = tags.group_by("failure", "held_out", *key).agg(share=pl.len() / pl.col("runs").first())
    ordered = shares.sort(-pl.len().over("failure").cast(pl.Int64), "failure", "held_out", -pl.col("share"), *key)
    return ordered.unique("failure", keep="first", maintain_order=True).select("failure", *key)


def _incidence(part: pl.DataFrame) -> Incidence | None:
    tags = part.select("failure", "unit").with_row_index().filter(CLASS_COUNT > 0).explode("failure")
    if tags.is_empty():
        return None
    return incidence_tables(tags["index"].to_numpy(), tags["failure"].rank("dense").to_numpy(), tags["unit"].to_numpy())
