"""The label sheet's format: a long table of ratings whose rows record how they were drawn."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from goldkit._files.spreadsheet_escape import unescaped
from goldkit._files.table import ROW, Table
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, known_format, quoted
from goldkit._read.columns import find_heading, heading
from goldkit._read.keys import FILE

DRAW = "goldkit_draw"
NOTE = "note"
TEXTS = ("input", "expected", "output", "first", "second")
# Only a sheet of pairs in random order needs format 2, whose labels name a place. Any other is written as format 1.
FORMAT = 2


def opened(table: Table) -> Table | None:
    """A label sheet with its cells as they were drawn, or None for any other table."""
    if find_heading(table, DRAW) is None:
        return None
    _check_orders(table)
    table, note = unescaped(table), find_heading(table, NOTE)
    if note is None or find_heading(table, "reason"):
        return table
    # A person's note stands where a judge's reason does.
    return replace(table, frame=table.frame.with_columns(reason=table.frame[note]))


def _check_orders(table: Table) -> None:
    """A label that names a place means nothing without its row's order, and the record that says to use it."""
    records = as_text(table.frame[heading(table, DRAW)])
    by_place = [text for text in records.drop_nulls().unique() if read_draw(text, table.name).get("positional")]
    if not by_place:
        return
    order = find_heading(table, "order")
    has_order = as_text(table.frame[order]).is_not_null() if order else pl.repeat(False, len(records), eager=True)
    lost = (records.is_in(by_place) & ~has_order) | (records.is_null() & has_order)
    if lost.any():
        raise GoldkitError(
            f"{table.place(table.frame[ROW].filter(lost)[0])} has lost its order or its {DRAW}, "
            "which say which output was shown first.",
            "Copy them from the sheet as it was drawn. The same call of label_sheet draws it again.",
        )


def draws(tables: Sequence[Table], rows: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """Each distinct record of a draw among stacked rows, by its text."""
    found = rows.select(DRAW, FILE).drop_nulls().unique().rows()
    return {text: read_draw(text, tables[file].name) for text, file in found}


def read_draw(text: str, file: str) -> dict[str, Any]:
    """A row's record: `sampling`, `size`, `seed`, and where they apply `judge`, `choices`, `scale`, `positional`.

    `cases` is how many there were to draw from, and a `round` after the first has its number.
    """
    try:
        draw: dict[str, Any] = json.loads(text)
        stated = draw["format"]
        draw |= {name: int(draw[name]) for name in ("round", "cases") if name in draw}
    except (ValueError, TypeError, KeyError):
        raise GoldkitError(
            f"{file}, {DRAW}: {quoted(text)} is not a record of a draw.",
            "Copy that cell from another row of the same sheet and criterion.",
        ) from None
    known_format(stated, FORMAT, file)
    return draw
