"""Recent production cases or failures, which `coverage` sets beside the golden set."""

import polars as pl

from goldkit._files import values
from goldkit._files.inputs import Input
from goldkit._files.reading import Source
from goldkit._files.table import ROW, Table, fold, read_tables
from goldkit._findings import Finding, GoldkitError, listing
from goldkit._read.columns import Columns, find_heading, pick, wanted_headings

_TAGS = ("stratum", "failure")
_STANDARD = (*_TAGS, "count")
# A count is whole, so a mark before three digits can only be grouping them.
_GROUPED = r"^[1-9]\d{0,2}([,.'\s]\d{3})+$"


def read_traffic(
    source: Source, shared: Columns | None = None, *, columns: Columns | None = None
) -> tuple[pl.DataFrame, list[Input], list[Finding]]:
    """Rows of `stratum`, `failure` or both, with `count` for the cases that each row stands for.

    `columns` is the traffic's own mapping. `shared` is that of the results, which applies where `columns` is silent
    and a file has the heading that it names.
    """
    shared = {fold(name): value for name, value in (shared or {}).items() if fold(name) in _TAGS}
    tables = read_tables(source, [*wanted_headings(_STANDARD, columns), *wanted_headings(_STANDARD, shared)])
    own = {fold(name): value for name, value in (columns or {}).items()}
    rows = pl.concat((_typed(table, shared, own) for table in tables), how="diagonal")
    if not rows["count"].max():
        raise GoldkitError(f"{tables[0].name} counts no case.", "Check that the job which writes it has finished.")
    return rows, [table.input for table in tables], [finding for table in tables for finding in table.findings]


def _typed(table: Table, shared: Columns, own: Columns) -> pl.DataFrame:
    mapped = {name: value for name, value in shared.items() if isinstance(value, str) and find_heading(table, value)}
    cells = pick(table, _STANDARD, {**mapped, **own})
    if not set(_TAGS) & set(cells.columns):
        raise GoldkitError(
            f"{table.name} has no stratum or failure column. Its columns are {listing(table.headings, 40)}.",
            'Say which column holds one: traffic_columns={"stratum": "COLUMN"} or, on the command line, '
            "--traffic-column stratum=COLUMN.",
        )
    typed = cells.select(ROW, count=pl.lit(1, pl.Int64))
    if "count" in cells.columns:
        text = values.as_text(cells["count"]).str.normalize("NFKC")
        if cells["count"].dtype == pl.String:
            text = text.str.replace_all(r"\D", "").zip_with(text.str.contains(_GROUPED), text)
        counts = text.cast(pl.Float64, strict=False)
        bad = (~counts.is_between(0, 1e15) | (counts % 1 != 0)).fill_null(True)
        if bad.any():
            values.refuse(table, cells, "count", bad, "is not a number of cases", "Write a whole number, as in 1200.")
        typed = typed.with_columns(counts.cast(pl.Int64))
    readers = {"stratum": values.as_text, "failure": values.as_list}
    return typed.with_columns(read(cells[name]) for name, read in readers.items() if name in cells.columns).drop(ROW)
