"""One measure's rows out of results that hold several. A result that may be of that measure is never just dropped."""

from collections.abc import Sequence

import polars as pl

from goldkit._core.runs import RESULT_KEY, STANDARD, TRAITS
from goldkit._files import values
from goldkit._files.headers import loosely
from goldkit._files.names import names, natural
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, count, listing, one_of, quoted
from goldkit._read.cells import STATUS_WORDS, timed_column
from goldkit._read.columns import column, has_source
from goldkit._read.importers.tables import several_measures
from goldkit._read.keys import FILE, stack
from goldkit._read.run_dates import with_run_dates

_ERRORED = ["errored", *(word for word, status in STATUS_WORDS.items() if status == "errored")]
# Stands for the measure of a table that has neither a `metric` column nor a column for the one that is sought.
_ANOTHER = "(another measure)"


def as_long(tables: Sequence[Table], picked: Sequence[pl.DataFrame], name: str) -> tuple[list[pl.DataFrame], bool]:
    """Cells with a declared measure in `score` and its name in `metric`, and whether a long table had it as a column.

    Such a column may repeat its value on each of a result's rows.
    """
    long, known, found, repeats = [], [], False, False
    for table, cells in zip(tables, picked, strict=True):
        listed = names(values.as_name(cells["metric"])) if "metric" in cells.columns else []
        known += listed or [heading for heading in table.headings if loosely(heading) not in set(STANDARD) - {"score"}]
        own = None
        if name not in listed and name == "score" and "score" in cells.columns and len(listed) < 2:
            own = cells["score"]
        elif name not in listed and name != "score" and has_source(table, [name]):
            own = column(table, name)
        if own is not None:
            cells = cells.with_columns(own.alias("score"), metric=pl.lit(name))
        elif not listed:
            cells = cells.with_columns(score=pl.lit(None, pl.String), metric=pl.lit(_ANOTHER))
        found |= own is not None or name in listed
        repeats |= own is not None and len(listed) > 1
        long.append(cells)
    if not found:
        one_of("metric", name, [other for other in dict.fromkeys(known) if other != name])
    return long, repeats


def once_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows that repeat a result's score, or leave it to another row. Scores that disagree remain."""
    key = [name for name in RESULT_KEY if name in rows.columns]
    score = pl.col("score")
    rows = rows.filter(score.is_not_null() | score.is_null().all().over(key))
    return rows.unique([*key, "score"], keep="first", maintain_order=True)


def one_measure(
    tables: Sequence[Table], picked: list[pl.DataFrame], metric: str | None
) -> tuple[list[pl.DataFrame], list[Finding]]:
    """Each table's cells of one measure, before any score is read. A table with no `metric` column is of that one."""
    named = [_measure_names(cells, metric) for cells in picked]
    metrics = natural(
        {name for cells, each in zip(picked, named, strict=True) if "metric" in cells for name in names(each)}
    )
    if metric is None:
        unnamed = any(0 < each.null_count() < len(each) for each in named)
        if len(metrics) + unnamed > 1:
            raise several_measures(metrics, " and rows that name none" if unnamed else "")
        return picked, []
    one_of("metric", metric, metrics)
    own = [each.eq_missing(metric) for each in named]
    if all(each.all() for each in own):
        return picked, []
    if not all({"case_id", "score"} <= set(cells.columns) or "failure" not in cells.columns for cells in picked):
        # A log of failures has no results to miss.
        return [cells.filter(kept) for cells, kept in zip(picked, own, strict=True)], []
    rows = stack([_keys(*parts, metric) for parts in zip(tables, picked, named, strict=True)])
    rows = with_run_dates(rows).with_row_index("place")
    gaps = _gaps(rows)
    marks = rows.select("own", FILE).with_columns(
        gap=pl.Series(dtype=pl.String).clear(rows.height).scatter(gaps["place"], gaps["gap"]),
        new_case=pl.repeat(False, rows.height, eager=True).scatter(gaps["place"], gaps["new_case"]),
    )
    kept = [_with_gaps(cells, marks.filter(pl.col(FILE) == place), metric) for place, cells in enumerate(picked)]
    return kept, _left_out(rows, gaps, metric)


def _measure_names(cells: pl.DataFrame, metric: str | None) -> pl.Series:
    if "metric" not in cells.columns:
        return pl.repeat(metric, cells.height, dtype=pl.String, eager=True).cast(pl.Categorical)
    return values.as_name(cells["metric"], [word for word in values.MISSING if word != "none"])


def _keys(table: Table, cells: pl.DataFrame, named: pl.Series, metric: str) -> pl.DataFrame:
    """Each row's key, and whether it is of the measure, may be, or errored."""
    blanks = {name: pl.lit(None, pl.Categorical()) for name in RESULT_KEY}
    blanks |= {"system": pl.lit(table.systems(cells[ROW])), "date": pl.lit(None, pl.Datetime("us"))}
    key = {name: timed_column(table, cells, name) if name in cells else blanks[name] for name in RESULT_KEY}
    alike = [name for name in names(named) if name != metric and loosely(name) == loosely(metric)]
    errored = pl.repeat(False, cells.height, eager=True)
    if "status" in cells.columns:
        status = values.as_name(cells["status"])
        errored = status.is_in([word for word in names(status) if word.lower() in _ERRORED]).fill_null(False)
    return cells.select(ROW).with_columns(
        **key, metric=named, own=named.eq_missing(metric), unnamed=named.is_in(alike).fill_null(True), errored=errored
    )


def _gaps(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each result that lacks the measure and should have it, with its status in `gap`.

    It should if its row names no measure, if it errored, or if its case and its run have the measure elsewhere.
    """
    own = rows.filter("own")
    others = rows.filter(~pl.col("own")).drop_nulls(["case_id", "system"])
    others = others.join(own, on=RESULT_KEY, how="anti", nulls_equal=True, maintain_order="left")

    def measured(*key: str) -> pl.Series:
        seen = own.select(key).unique().with_columns(seen=True)
        return others.join(seen, on=key, how="left", nulls_equal=True, maintain_order="left")["seen"].is_not_null()

    errored, unnamed = pl.col("errored"), pl.col("unnamed")
    known_case = measured("version", "case_id")
    expected = known_case & measured("system", "version", "date", "run")
    gaps = others.with_columns(new_case=~known_case).filter(unnamed | (errored & measured("system")) | expected)
    status = pl.when(errored).then(pl.lit("errored")).when(unnamed).then(pl.lit("unscored")).otherwise(pl.lit("absent"))
    gaps = gaps.with_columns(gap=status).sort("errored", "unnamed", descending=True, maintain_order=True)
    return gaps.unique(RESULT_KEY, keep="first")


def _with_gaps(cells: pl.DataFrame, marks: pl.DataFrame, metric: str) -> pl.DataFrame:
    """The measure's own cells and its gaps. A gap takes no score, grader or failure from the row that revealed it."""
    is_gap = marks["gap"].is_not_null()
    kept = marks["own"] | is_gap
    cells, marks = cells.filter(kept), marks.filter(kept)
    if not is_gap.any():
        return cells
    status = values.as_text(cells["status"]) if "status" in cells.columns else pl.lit(None, pl.String)
    cleared = [name for name in cells.columns if name not in (ROW, *RESULT_KEY, *TRAITS, "input", "expected", "output")]
    traits = [name for name in TRAITS if name in cells.columns]
    cells = cells.with_columns(
        pl.when(marks["own"]).then(pl.col(cleared)).name.keep(),
        pl.when(marks["own"] | marks["new_case"]).then(pl.col(traits)).name.keep(),
    )
    return cells.with_columns(status=pl.coalesce(marks["gap"], status), metric=pl.lit(metric))


def _left_out(rows: pl.DataFrame, gaps: pl.DataFrame, metric: str) -> list[Finding]:
    findings = []
    if unnamed := int(rows["unnamed"].sum()):
        missing = gaps.filter("unnamed")
        message = (
            f"The metric of {count(unnamed, 'row')} is empty or spelt otherwise, so no score is read there. "
            f"That leaves {count(missing.height, 'result')} of {quoted(metric)} missing."
        )
        ids = tuple(names(missing["case_id"]))
        findings.append(Finding("not_measured", "warning", message, "Give every row its metric.", ids))
    counted = pl.concat([rows.filter("own").select("case_id", "system"), gaps.select("case_id", "system")])
    for name, noun in (("case_id", "case"), ("system", "system")):
        every = rows[name].unique()
        if lacking := names(every.filter(~every.is_in(counted[name].unique().implode()))):
            message = f"Left out {count(len(lacking), noun)} never checked for {quoted(metric)}: {listing(lacking, 3)}."
            findings.append(Finding("not_measured", "note", message, "", tuple(lacking) if noun == "case" else ()))
    return findings
