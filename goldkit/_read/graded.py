"""Graded results as a file that reports read, and that a spreadsheet leaves as it is."""

import polars as pl

from goldkit._dataset.versions import SEMANTIC
from goldkit._files.spreadsheet_escape import safe_cells, safe_csv, unescaped
from goldkit._files.table import Table

# A column that tells a reader to take the apostrophes off. Without it, one that starts a cell is part of the text.
MARK = "goldkit_escaped"


def as_csv(rows: pl.DataFrame) -> str:
    """Text that a spreadsheet would run or reinterpret goes behind an apostrophe."""
    rows = rows.with_columns(
        pl.col(pl.List(pl.String)).list.join(";"), (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String)
    )
    safe = safe_cells(rows, SEMANTIC.fullmatch)
    return safe_csv(safe if safe.equals(rows) else safe.with_columns(pl.lit(1).alias(MARK)))


def restored(table: Table) -> Table:
    """A table with its cells as they were before `as_csv`. Any other table is returned as it is."""
    return unescaped(table) if MARK in table.headings else table
