"""One measure's rows out of results that hold several. A result that may be of that measure is never just dropped."""

from collections.abc import Sequence

import polars as pl

from goldkit._core.runs import RESULT_KEY, STANDARD, STATUS, TRAITS
from goldkit._files.headers import loosely
from goldkit._files.names import names, natural
from goldkit._files.table import ROW
from goldkit._findings import Finding, count, flag, listing, one_of, quoted
from goldkit._read.cells import Typed, constant, own_column, with_scores, with_status
from goldkit._read.columns import Columns
from goldkit._read.importers.tables import several_measures
from goldkit._read.keys import FILE, stack
from goldkit._read.wanted import Wanted

# Stands for the measure of a table that has neither a `metric` column nor a column for the one that is sought.
_ANOTHER = "(another measure)"
# What a gap takes from the row that revealed it, which is never a score, a grader or a failure.
_OF_THE_CASE = (FILE, ROW, "place", *RESULT_KEY, "input", "expected", "output")


def measure_rows(
    sources: Sequence[Typed], measure: Wanted, columns: Columns, systems: Sequence[str]
) -> tuple[pl.DataFrame, list[Finding], bool]:
    """A measure's rows with their scores, and a row with a status for each result that should have it and does not.

    The last value is whether they are only a log of failures, which has no scores and no results to miss.
    """
    name = measure.name
    listed = natural({each for source in sources for each in source.listed})
    held = [own_column(source.table, source.cells, source.listed, measure, name in listed) for source in sources]
    if name is None:
        _check_only_measure(sources, listed)
    elif all(cells is None for cells in held) and (listed or not systems):
        one_of("metric", name, _offered(sources, measure) if measure.heading and name not in listed else listed)
    frames = []
    for source, cells in zip(sources, held, strict=True):
        rows = source.rows
        if cells is None and measure.heading and not source.listed:
            frames.append(rows.with_columns(metric=constant(_ANOTHER), score=pl.lit(None, pl.Float64)))
            continue
        if name is not None and (cells is not None or "metric" not in rows.columns):
            rows = rows.with_columns(metric=constant(name))
        if cells is None:
            cells = source.cells.get_column("score", default=None)
        frames.append(with_scores(source._replace(rows=rows), cells, measure, columns, systems))
    rows = stack(frames)
    failure_log = "score" not in rows.columns
    rows, findings = with_status(rows), list[Finding]()
    if name is not None and failure_log:
        rows = rows.filter(metric=name)
    elif name is not None and rows["metric"].ne_missing(name).any():
        rows, findings = _with_gaps(rows, name)
    if any(cells is not None and len(source.listed) > 1 for source, cells in zip(sources, held, strict=True)):
        rows = _once_each(rows)
    return rows, findings, failure_log


def _check_only_measure(sources: Sequence[Typed], listed: list[str]) -> None:
    unnamed = any(source.listed and source.rows["metric"].has_nulls() for source in sources)
    if len(listed) + unnamed > 1:
        raise several_measures(listed, " and rows that name none" if unnamed else "")


def _offered(sources: Sequence[Typed], measure: Wanted) -> list[str]:
    """What could have been meant by a measure that no table has."""
    reserved = set(STANDARD) - {"score"}
    offered = []
    for source in sources:
        offered += source.listed or [heading for heading in source.table.headings if loosely(heading) not in reserved]
    return [name for name in dict.fromkeys(offered) if name != measure.name]


def _once_each(rows: pl.DataFrame) -> pl.DataFrame:
    """A column of a long table may repeat its value on each of a result's rows. Values that disagree remain."""
    key = [name for name in RESULT_KEY if name in rows.columns]
    score = pl.col("score")
    rows = rows.filter(score.is_not_null() | score.is_null().all().over(key))
    return rows.unique([*key, "score"], keep="first", maintain_order=True)


def _with_gaps(rows: pl.DataFrame, name: str) -> tuple[pl.DataFrame, list[Finding]]:
    metric = pl.col("metric")
    alike = [other for other in names(rows["metric"]) if other != name and loosely(other) == loosely(name)]
    rows = rows.with_row_index("place").with_columns(unnamed=metric.is_in(alike).fill_null(True))
    own = rows.filter(metric == name)
    gaps = _gaps(own, rows.filter(metric.ne_missing(name)))
    filled = gaps.select(
        *(column for column in _OF_THE_CASE if column in rows.columns),
        *(pl.when("new_case").then(trait) for trait in TRAITS if trait in rows.columns),
        "status",
        metric=constant(name),
    )
    filled = pl.concat([own.clear(), filled], how="diagonal").with_columns(pl.col(pl.List(pl.String)).fill_null([]))
    kept = pl.concat([own, filled]).sort("place").drop("place", "unnamed")
    return kept, _left_out(rows, kept, gaps, name)


def _gaps(own: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """A row for each result that lacks the measure and should have it, with its `status`.

    It should if its row names no measure, if it errored, or if its case and its run have the measure elsewhere.
    """
    key = [name for name in RESULT_KEY if name in own.columns]
    others = others.drop_nulls(["case_id", "system"])
    others = others.join(own.select(key), on=key, how="anti", nulls_equal=True, maintain_order="left")

    def measured(*parts: str) -> pl.Series:
        seen = own.select(parts).unique().with_columns(seen=True)
        found = others.select(parts).join(seen, on=parts, how="left", nulls_equal=True, maintain_order="left")
        return found["seen"].is_not_null()

    errored, unnamed = pl.col("status") == "errored", pl.col("unnamed")
    known_case = measured("version", "case_id")
    expected = known_case & measured(*(name for name in key if name != "case_id"))
    gaps = others.with_columns(new_case=~known_case).filter(unnamed | (errored & measured("system")) | expected)
    gaps = gaps.sort(errored, unnamed, descending=True, maintain_order=True).unique(key, keep="first")
    status = pl.when(errored).then(pl.lit("errored")).when(unnamed).then(pl.lit("unscored")).otherwise(pl.lit("absent"))
    return gaps.with_columns(status=status.cast(STATUS))


def _left_out(rows: pl.DataFrame, kept: pl.DataFrame, gaps: pl.DataFrame, metric: str) -> list[Finding]:
    findings = []
    if unnamed := int(rows["unnamed"].sum()):
        missing = gaps.filter("unnamed")
        message = (
            f"The metric of {count(unnamed, 'row')} is empty or spelt otherwise, so no score is read there. "
            f"That leaves {count(missing.height, 'result')} of {quoted(metric)} missing."
        )
        findings.append(flag("unscored", message, "Give every row its metric.", names(missing["case_id"])))
    for name, noun in (("case_id", "case"), ("system", "system")):
        every = rows[name].unique()
        if lacking := names(every.filter(~every.is_in(kept[name].unique().implode()))):
            message = f"Left out {count(len(lacking), noun)} never checked for {quoted(metric)}: {listing(lacking, 3)}."
            findings.append(flag("left_out", message, "", lacking if noun == "case" else ()))
    return findings
