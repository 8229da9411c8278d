"""A source's other columns, which ride along for the analyst. No figure depends on them, and none is refused."""

from collections.abc import Collection, Sequence

import polars as pl

from goldkit._core.direction import spent_on
from goldkit._files import values
from goldkit._files.headers import loosely
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, flag, listing
from goldkit._read.columns import Columns
from goldkit._read.keys import FILE, stack

# No leading zero, since 007 is a name, and no more digits than a float holds.
_WHOLE = r"[-+]?(?:0|[1-9][0-9]{0,14})"
_GLANCE = 100


def other_columns(
    tables: Sequence[Table], rows: pl.DataFrame, standard: Collection[str], columns: Columns, used: Collection[str]
) -> list[pl.Series]:
    """The columns that a reader did not take, with a cell for each of `rows`, which has `FILE` and `ROW`.

    Add them last, with `hstack`, so that they meet none of the reader's working columns. `standard` are the names
    that the reader's own table may have, and `used` the headings that it took besides those in `columns`. A column
    whose standard name was mapped to something else is kept as `source_NAME`.
    """
    kept = [_unread(table, standard, columns, used) for table in tables]
    headings = dict.fromkeys(name for own in kept for name in own)
    if not headings:
        return []
    found = [_stacked(name, tables, [own.get(name) for own in kept]) for name in headings]
    source, wanted = stack([table.frame.select(ROW) for table in tables]), rows.select(ROW, FILE)
    if source.equals(wanted):
        return found
    source = source.with_row_index("place").unique([ROW, FILE], keep="first")
    places = wanted.join(source, on=[ROW, FILE], how="left", maintain_order="left")["place"]
    return [cells.gather(places) for cells in found]


def unused_measures(others: Sequence[pl.Series], read: Sequence[str]) -> list[Finding]:
    """A note on columns that plainly hold a latency or a cost, which a reader may think the figures allow for."""
    unread = [cells for cells in others if loosely(cells.name) not in map(loosely, read)]
    unused = [cells.name for cells in unread if cells.dtype.is_numeric() and spent_on(cells.name)]
    if not unused:
        return []
    both = {read[0]: {}, unused[0]: {"lower_is_better": True}}
    remedy = f"To measure one beside the score, declare both: metrics={both} or, on the command line, --metrics FILE."
    return [flag("not_given", f"No figure here takes account of {listing(unused)}.", remedy)]


def taken_whole(columns: Columns, used: Collection[str]) -> set[str]:
    """The headings, spelt loosely, whose cells the reader holds under another name."""
    sources = [[value] if isinstance(value, str) else value for value in columns.values()]
    return {loosely(name) for name in (*used, *(parts[0] for parts in sources if len(parts) == 1))}


def _unread(table: Table, standard: Collection[str], columns: Columns, used: Collection[str]) -> dict[str, pl.Series]:
    taken = taken_whole(columns, used)
    displaced = {loosely(name) for name in columns} - table.settled
    spellings = [loosely(heading) for heading in table.headings]
    kept = {}
    for heading, spelling in zip(table.headings, spellings, strict=True):
        if spelling in taken:
            continue
        if spelling not in standard:
            kept[heading] = table.frame[heading]
        elif spelling in displaced or spellings.count(spelling) > 1:
            kept.setdefault(f"source_{heading}", table.frame[heading])
    return kept


def _stacked(name: str, tables: Sequence[Table], parts: Sequence[pl.Series | None]) -> pl.Series:
    """One column from each table's part of it. Parts of different types meet as text."""
    dtypes = [part.dtype for part in parts if part is not None]
    as_text = pl.Object in dtypes or any(dtype != dtypes[0] for dtype in dtypes)
    filled = []
    for table, part in zip(tables, parts, strict=True):
        if part is None:
            filled.append(pl.Series(dtype=pl.String if as_text else dtypes[0]).clear(table.frame.height))
        else:
            filled.append(values.as_text(part.alias("")) if as_text else part.alias(""))
    cells = pl.concat(filled)
    if cells.dtype == pl.String:
        cells = _typed(cells, decimal_comma=all(table.separator == ";" for table in tables))
    return cells.alias(name)


def _typed(cells: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """Text as numbers or truth values, if every filled cell plainly is one."""
    mark = "[.,]" if decimal_comma else r"\."
    number = rf"^{_WHOLE}(?:{mark}[0-9]+)?(?:[eE][-+]?[0-9]{{1,2}})?$"
    truth = "^(?i:true|false)$"
    # A glance at the first cells spares long text a full pass.
    if not _filled(cells.head(_GLANCE)).str.contains(f"{number}|{truth}").all():
        return cells
    text = _filled(cells)
    if text.null_count() == len(text):
        return cells
    if text.str.contains(f"^{_WHOLE}$").all():
        return text.cast(pl.Int64)
    if text.str.contains(truth).all():
        return text.str.to_lowercase() == "true"
    if not text.str.contains(number).all():
        return cells
    if decimal_comma and text.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").any():
        # Among semicolons, the point in 1.200 may be a thousands mark.
        return cells
    return text.str.replace(",", ".", literal=True).cast(pl.Float64)


def _filled(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(values.MISSING).fill_null(False), None)
