"""Recent production messages, cases or failures, which `coverage` sets beside the golden set."""

import re

import polars as pl

from goldkit._files import values
from goldkit._files.inputs import Input
from goldkit._files.reading import UNFINISHED, Source
from goldkit._files.table import ROW, Table, read_tables
from goldkit._findings import Finding, GoldkitError, listing
from goldkit._read.columns import Columns, find_heading, folded, pick, wanted_headings

_TAGS = ("stratum", "failure")
_STANDARD = (*_TAGS, "input", "count")
_HEADING = re.compile(r"[A-Za-z_][A-Za-z_.-]{0,29}\d{0,2}( [A-Za-z]{1,12})?|[^\W\d]{0,6}")
# A count is whole, so a mark before three digits can only be grouping them.
_GROUPED = r"^[1-9]\d{0,2}([,.'\s]\d{3})+$"


def read_traffic(
    source: Source, shared: Columns | None = None, *, columns: Columns | None = None
) -> tuple[pl.DataFrame, list[Input], list[Finding]]:
    """Rows of any of `stratum`, `failure` and `input`, with `count` for the cases that each row stands for.

    Rows with an `input` have their `row`, counted from 0 through all the files.

    `columns` is the traffic's own mapping. `shared` is that of the results, which applies where `columns` is silent
    and a file has the heading that it names.
    """
    shared = {name: value for name, value in folded(shared).items() if name in (*_TAGS, "input")}
    tables = read_tables(source, [*wanted_headings(_STANDARD, columns), *wanted_headings(_STANDARD, shared)])
    parts, start = [], 0
    for table in tables:
        places = start + _places(table)
        parts.append(_typed(table, shared, folded(columns)).with_columns(row=places))
        start = places[-1] + 1
    rows = pl.concat(parts, how="diagonal")
    rows = rows if "input" in rows.columns else rows.drop("row")
    if not rows["count"].max():
        raise GoldkitError(f"{tables[0].name} counts no case.", UNFINISHED)
    return rows, [table.input for table in tables], [finding for table in tables for finding in table.findings]


def _typed(table: Table, shared: Columns, own: Columns) -> pl.DataFrame:
    mapped = {name: value for name, value in shared.items() if isinstance(value, str) and find_heading(table, value)}
    cells = pick(table, _STANDARD, {**mapped, **own})
    readers = {"stratum": values.as_text, "failure": values.as_list, "input": values.as_text}
    if not readers.keys() & set(cells.columns):
        raise GoldkitError(
            f"{table.name} has no input, stratum or failure column. {its_columns(table)}",
            'Head a column so, or say which holds one: traffic_columns={"input": "COLUMN"} or, on the command line, '
            "--traffic-column input=COLUMN. For a topic, write stratum in place of input.",
        )
    typed = pl.DataFrame({name: read(cells[name]) for name, read in readers.items() if name in cells.columns})
    return typed.with_columns(count=row_counts(table, cells))


def its_columns(table: Table) -> str:
    """The headings for an error to list. A file with no header has a message in their place, which none may quote."""
    if all(map(_HEADING.fullmatch, table.headings)):
        return f"Its columns are {listing(table.headings, 40)}."
    return "Its first row may not be a header."


def row_counts(table: Table, cells: pl.DataFrame) -> pl.Series:
    """The cases that each row stands for: its `count`, or one."""
    if "count" not in cells.columns:
        return pl.repeat(1, cells.height, dtype=pl.Int64, eager=True)
    text = values.as_text(cells["count"]).str.normalize("NFKC")
    if cells["count"].dtype == pl.String:
        text = text.str.replace_all(r"\D", "").zip_with(text.str.contains(_GROUPED), text)
    counts = text.cast(pl.Float64, strict=False)
    bad = (~counts.is_between(0, 1e15) | (counts % 1 != 0)).fill_null(True)
    if bad.any():
        # An unquoted comma can push a message into this column.
        cells = cells.with_columns(count=text.set(text.str.contains(r"\p{L}.*\s|^.{12}"), "…"))
        values.refuse(table, cells, "count", bad, "is not a number of cases", "Write a whole number, as in 1200.")
    return counts.cast(pl.Int64)


def _places(table: Table) -> pl.Series:
    """Each row's place under the header, from 0. A sheet's blank rows count, since an empty message leaves one."""
    rows = table.frame[ROW].cast(pl.Int64)
    if table.unit != "row":
        return pl.int_range(len(rows), eager=True)
    return rows - (min(rows[0], 2) if len(table.headings) == 1 else rows[0])
