"""Failures and their classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from goldkit._core.case_text import hidden_because, with_class_names
from goldkit._core.runs import TRAITS, Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, SMALL, Row, by_scope, group_codes, worst_first
from goldkit._display.formats import where
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, flag, listing
from goldkit._stats.richness import Incidence, chance_of_new, curve, incidence_tables, unseen_classes

_MAIN = {
    **dict.fromkeys(("failures", "classes_seen"), pl.Int64),
    **INTERVAL,
    "classes_at_least": pl.Float64,
    "unclassified": pl.Int64,
}
_CURVE = {"size": pl.Int64, **dict.fromkeys(("classes", "low", "high"), pl.Float64)}
_CLASSES = {"failure": pl.String, "failures": pl.Int64, "share": pl.Float64}
_MOST_SIZES, _POINTS_DRAWN = 20_000, 60
# A chance with an interval wider than this is too uncertain to act on.
TOO_WIDE = 0.6
CLASSIFY = "Name the kinds of failure in a failure column, with ; between several."
_NOT_A_CLASS = pl.element().str.contains(r"(?i)^(no[ _-]?(error|failure)s?|ok|pass(ed)?|correct)$")
_CLASS_COUNT = pl.col("failure").list.len()


def find_failures(sample: Sample, is_log: bool) -> pl.DataFrame:
    """A row per system and case, or per row of a log: whether it `failed`, its classes, `case` and sampling `unit`."""
    traits = [name for name in TRAITS if name in sample.cases.columns]
    if is_log:
        blank = sample.rows["failure"].list.len().fill_null(0) == 0
        table = real_classes(sample.rows).select("case_id", *traits, "failure", failed=(_CLASS_COUNT > 0) | blank)
        units = np.arange(table.height)
    else:
        merged = (
            _marked_failures(sample)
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


def _marked_failures(sample: Sample) -> pl.DataFrame:
    """Each result's classes, and whether it `failed`. Scores that are not pass/fail fail by having a class."""
    score, measure = pl.col("score"), sample.measure
    failed = score == measure.worst if measure.kind == "pass/fail" else score.is_not_null() & (_CLASS_COUNT > 0)
    return real_classes(sample.rows).select("system", "case_id", "failure", failed=failed.fill_null(False))


def without_text(
    sample: Sample, runs: Runs, show_text: bool | None, taxonomy: Sequence[str], traffic: pl.DataFrame | None
) -> Sample:
    """A class that the traffic has keeps its name, as does a mark of no failure, so that no figure changes."""
    if "failure" not in sample.rows.columns:
        return sample
    known = [*taxonomy, *names(sample.rows["failure"].list.filter(_NOT_A_CLASS).explode())]
    if traffic is not None and "failure" in traffic.columns:
        known += names(traffic["failure"].explode())
    hidden = hidden_because(runs.rows, runs.dataset, show_text)
    return replace(sample, rows=with_class_names(sample.rows, hidden, runs.dataset, known))


def real_classes(rows: pl.DataFrame) -> pl.DataFrame:
    """Take out the labels that say nothing went wrong, such as `No-error`, which annotation tools write as a class."""
    if "failure" not in rows.columns:
        return rows.with_columns(failure=pl.lit([], pl.List(pl.String)))
    return rows.with_columns(pl.col("failure").fill_null([]).list.filter(~_NOT_A_CLASS))


def chances(failures: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """Each scope's chance that the next failure is of a new class."""

    def chance(part: pl.DataFrame) -> Row:
        shown, unclassified = _incidence(part), (part["failed"] & part["failure"].is_null()).sum()
        if shown is None:
            return {"failures": 0, "classes_seen": 0, "unclassified": unclassified}
        (units, classified), seen = shown.members.shape, shown.shows.shape[1]
        row = {"failures": classified, "classes_seen": seen, "unclassified": unclassified}
        if units < 2:
            return row
        return {**row, **chance_of_new(shown, confidence)._asdict(), "classes_at_least": seen + unseen_classes(shown)}

    return by_scope(_tags(failures), chance, _MAIN)


def class_tables(
    table: pl.DataFrame, failures: pl.DataFrame, taxonomy: Sequence[str], confidence: float
) -> dict[str, pl.DataFrame]:
    """The curves, the count of each class, and the main `table` in the order to read."""
    tags = _tags(failures)
    curves = by_scope(tags, lambda part: _curve(part, confidence), _CURVE)
    classes = by_scope(tags, _class_counts, _CLASSES)
    seen = names(classes["failure"])
    unshown = natural(set(taxonomy) - set(seen)) if seen else []
    zeros = pl.DataFrame([("overall", "all", name, 0, 0.0) for name in unshown], classes.schema, orient="row")
    classes = pl.concat([classes, zeros]).sort(pl.col("scope") != "overall", maintain_order=True)

    doubled = curves.group_by("scope", "name").agg(if_doubled=pl.col("classes").last())
    strata = table.join(doubled, on=["scope", "name"], how="left", maintain_order="left")
    strata = strata.with_columns(chance=pl.when(pl.col("high") - pl.col("low") <= TOO_WIDE).then("estimate"))
    strata = worst_first(strata, pl.col("chance").is_null(), -pl.col("estimate").fill_null(0))
    return {"curve": curves, "classes": classes, "strata": strata, "curves": _thinned(curves, strata)}


def _curve(part: pl.DataFrame, confidence: float) -> list[Row]:
    shown = _incidence(part)
    if shown is None or shown.members.shape[0] < 2:
        return []
    today = shown.members.shape[1]
    sizes = np.arange(1, 2 * today + 1)
    if len(sizes) > _MOST_SIZES:
        sizes = np.unique(np.append(np.geomspace(1, 2 * today, 1000).round(), today)).astype(np.int64)
    lines = (line.tolist() for line in (sizes, *curve(shown, sizes, confidence)))
    return [dict(zip(_CURVE, point, strict=True)) for point in zip(*lines, strict=True)]


def _class_counts(part: pl.DataFrame) -> list[Row]:
    tagged = len(np.unique(part["index"].to_numpy()[part["kind"].to_numpy() > 0]))
    found = Counter(sorted(part["failure"].drop_nulls().to_list()))
    return [{"failure": name, "failures": times, "share": times / tagged} for name, times in found.most_common()]


def _thinned(curves: pl.DataFrame, strata: pl.DataFrame) -> pl.DataFrame:
    """Enough of each curve to draw. A curve is steepest at its start, so the points kept are closest there."""
    key = ["scope", "name"]
    points = strata.select(*key, today="failures").join(curves, on=key, maintain_order="left_right")
    step = ((pl.int_range(pl.len()) / pl.len()).sqrt() * _POINTS_DRAWN).floor()
    is_landmark = pl.col("size") % pl.col("today") == 0
    return points.filter(step.is_first_distinct().over(key) | is_landmark)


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


def _tags(failures: pl.DataFrame) -> pl.DataFrame:
    """A row for each class of each `index`, with the class's number as `kind`. One with no class has the kind 0."""
    tags = failures.with_row_index().explode("failure", empty_as_null=True)
    return tags.with_columns(kind=pl.col("failure").rank("dense").fill_null(0))


def _incidence(tags: pl.DataFrame) -> Incidence | None:
    index, kind, unit = (tags[name].to_numpy() for name in ("index", "kind", "unit"))
    named = kind > 0
    return incidence_tables(index[named], kind[named], unit[named]) if named.any() else None


def unclassified_ids(failures: pl.DataFrame) -> list[str]:
    return names(failures.filter("failed", _CLASS_COUNT == 0)["case_id"])


def failure_findings(sample: Sample, failures: pl.DataFrame, is_log: bool) -> Iterator[Finding]:
    """How the rows were taken."""
    yield from not_classes(sample.rows, "results")
    if not is_log:
        stray = _marked_failures(sample).filter(~pl.col("failed"), _CLASS_COUNT > 0)
        if stray.height:
            message = f"Left out the failure classes of {count(stray.height, 'result')} that passed or had no score."
            yield flag("left_out", message, "", names(stray["case_id"]))
        return
    if "group" not in failures.columns and failures["case_id"].is_duplicated().any():
        message = "Some ids repeat, and each row counts as a failure of its own."
        yield flag("assumed", message, "If rows with one id tend to share a cause, map that column to group as well.")
    if unclassified_ids(failures):
        message = "The file has no score column, so every row counts as a failure, even one with no class."
        remedy = 'If some rows passed, say which column holds the score: columns={"score": "COLUMN"}.'
        yield flag("no_score_column", message, remedy)


def class_findings(table: pl.DataFrame, classes: pl.DataFrame, taxonomy: Sequence[str]) -> Iterator[Finding]:
    """Why a figure is missing or rough, and how the classes differ from the taxonomy."""
    if not table["failures"][0]:
        message = "No failure has a class, so there is no telling whether new kinds would turn up."
        yield flag("no_figure", message, CLASSIFY)
        return
    yield flag("assumed", "The failures are taken as a random sample. Production likely holds more new kinds.")
    if (blank := table.filter(pl.col("estimate").is_null())).height:
        message = f"There is no figure for {where(blank)}: it takes classified failures from two cases or groups."
        yield flag("no_figure", message, "Score and classify what is there, then add cases.")
    if (few := table.filter(pl.col("estimate").is_not_null(), pl.col("failures") < SMALL)).height:
        yield flag("rough", f"The figures for {where(few)} rest on fewer than {SMALL} failures, and are rough.")
    if unshown := names(classes.filter(failures=0)["failure"]):
        remedy = "Either the systems never fail that way, or no case gives them the chance. Check which."
        yield flag("classes_not_shown", f"No case shows {listing(unshown)}, which the taxonomy names.", remedy)
    if taxonomy and (extra := natural(set(classes["failure"]) - set(taxonomy))):
        message = f"The taxonomy does not name {listing(extra)}."
        yield flag("classes_not_stated", message, "Add them to it, or correct their spelling.")
    yield from misspelt(classes["failure"])


def not_classes(rows: pl.DataFrame, source: str) -> Iterator[Finding]:
    if "failure" not in rows.columns:
        return
    marks = rows.select(pl.col("failure").list.filter(_NOT_A_CLASS)).filter(_CLASS_COUNT > 0)["failure"]
    if len(marks):
        message = f"Took {listing(names(marks.explode()))} in {count(len(marks), 'row')} of the {source} as no failure."
        yield flag("left_out", message, "If it is a class, give it another name.")


def misspelt(classes: Iterable[str]) -> Iterator[Finding]:
    """Names that would pass for new classes, but are not."""
    spellings = defaultdict(list)
    for name in natural(set(classes)):
        spellings[re.sub(r"[\s_-]", "", name.casefold())].append(name)
    if twins := [name for alike in spellings.values() if len(alike) > 1 for name in alike]:
        message = f"Names that differ only in case or spacing count as different: {listing(twins, 6)}."
        yield flag("similar_names", message, "Spell each one way.")
