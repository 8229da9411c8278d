"""A label sheet on disk: writing it, reading it back, and saving one person's labels in it."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from filelock import FileLock, Timeout

from goldkit._core.ratings import ITEM
from goldkit._files import values
from goldkit._files.numerals import VERDICTS
from goldkit._files.publish import FOR_PEOPLE, Kind, Output, check_targets, publish
from goldkit._files.spreadsheet_escape import safe_cells, safe_csv, unescaped
from goldkit._files.table import ROW, read_tables
from goldkit._findings import GoldkitError, one_of, quoted
from goldkit._govern.worksheet import new_workbook, with_cells
from goldkit._read import sheet
from goldkit._read.columns import find_heading, heading

COLUMNS = ("case_id", "criterion", *sheet.TEXTS, "label", "rater", "system", "order", sheet.DRAW, sheet.NOTE)
_KEY = [*ITEM, "rater"]
# A form's save is the sheet itself, read a moment before under the lock, with its rater's edits.
_SAVED = Kind("the sheet", lambda _: True)


class Sheet(NamedTuple):
    """A sheet's rows in order, with every standard column, and the labels to offer under each criterion.

    A criterion with no choices takes a typed answer or number.
    """

    rows: pl.DataFrame
    choices: dict[str | None, list[str]]
    # Where it does, a blank output is an empty answer.
    holds_outputs: bool


class Edit(NamedTuple):
    """A new `label` or `note` for one of a `Sheet`'s rows, which is as its rater last saw it."""

    row: Mapping[str, Any]
    column: str
    text: str | None


class ChangedElsewhere(GoldkitError):
    """The file holds something else in a cell than its rater last saw."""


def new_sheet(rows: pl.DataFrame, path: Path, first: Callable[[], None]) -> None:
    """Write a sheet aside, run `first`, and put the sheet in its place."""
    # Before the lock too, which is a file.
    check_targets({path: FOR_PEOPLE})
    with _locked(path):
        data = new_workbook(rows, _choices(rows, path.name)) if _is_workbook(path) else _as_csv(rows)
        publish({path: Output(FOR_PEOPLE, data)}, first=first)


def load_sheet(path: Path) -> Sheet:
    """A sheet as it stands on disk."""
    rows, _ = _read(path)
    return _as_sheet(rows, path.name)


def save(path: Path, edits: Sequence[Edit]) -> Sheet:
    """Make all the edits or none, and give the sheet as it then stands. The file is read afresh, under a lock."""
    # Through a link, so that the file which others share is the one replaced.
    with _locked(path.resolve()) as path:
        rows, title = _read(path)
        if not os.access(path, os.W_OK):
            raise GoldkitError(f"{path.name} is read-only.", "Make it writable, or label a copy.")
        cells: dict[tuple[int, str], str | None] = {}
        for edit in edits:
            numbers = _checked_rows(rows, edit, path.name)
            cells |= {(number, edit.column): edit.text for number in numbers}
            kept = pl.col(edit.column).cast(pl.String) if edit.column in rows else None
            edited = pl.when(pl.col(ROW).is_in(numbers)).then(pl.lit(edit.text, pl.String)).otherwise(kept)
            rows = rows.with_columns(edited.alias(edit.column))
        data = with_cells(path.read_bytes(), title, cells) if _is_workbook(path) else _as_csv(rows.drop(ROW))
        publish({path: Output(_SAVED, data)})
    return _as_sheet(rows, path.name)


def _as_sheet(rows: pl.DataFrame, file: str) -> Sheet:
    return Sheet(_standard(rows).select(COLUMNS), _choices(rows, file), "output" in rows)


def _checked_rows(rows: pl.DataFrame, edit: Edit, file: str) -> list[int]:
    """The numbers of the rows that an edit is for, if it may be made."""
    case = f"case {quoted(edit.row['case_id'])}"
    # A sheet that was drawn again may show the same pair the other way round.
    found = _standard(rows).filter(pl.col(name).eq_missing(edit.row[name]) for name in (*_KEY, "order"))
    if found.is_empty():
        raise GoldkitError(f"{file} no longer has {case} for {quoted(edit.row['rater'])}.", "Open the sheet again.")
    now = found[edit.column]
    if edit.row[edit.column] not in now.to_list():
        raise ChangedElsewhere(
            f"Another form or program has changed your {edit.column} for {case} to {quoted(now[0] or 'nothing')}.",
            "Give yours again to replace it, and keep only one form open.",
        )
    record = _records(rows, file).get(edit.row["criterion"], {})
    if edit.column == "label" and edit.text is not None and "scale" in record:
        _check_score(edit.text, record["scale"])
    return found[ROW].to_list()


def _check_score(label: str, bounds: Sequence[float] | None) -> None:
    number = None if label.casefold() in VERDICTS else values.read_number(label)
    low, high = bounds or (-math.inf, math.inf)
    if number is None or math.isinf(number) or not low <= number <= high:
        within = f" from {low:g} to {high:g}" if bounds else ""
        raise GoldkitError(f"{quoted(label)} is not a score.", f"Type a number{within}, with no thousands separator.")


def _read(path: Path) -> tuple[pl.DataFrame, str]:
    """A sheet's cells, with the standard headings in their standard spelling; and its worksheet, among several."""
    table = unescaped(read_tables(path, COLUMNS)[0])
    if find_heading(table, sheet.DRAW) is None:
        raise GoldkitError(f"{path.name} has no {sheet.DRAW} column.", "Open a sheet that label_sheet wrote.")
    needed = {heading(table, name): name for name in ("case_id", "rater", "label")}
    standard = {find_heading(table, name) or name: name for name in COLUMNS}
    return table.frame.rename(standard | needed, strict=False), table.sheet


def _standard(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in COLUMNS if name not in rows)
    return rows.with_columns(values.as_text(rows[name]) for name in (*_KEY, "order", "label", sheet.NOTE))


def _records(rows: pl.DataFrame, file: str) -> dict[str | None, dict[str, Any]]:
    records = _standard(rows).select("criterion", sheet.DRAW).drop_nulls(sheet.DRAW).unique(maintain_order=True)
    return {name: sheet.read_draw(text, file) for name, text in records.rows()}


def _choices(rows: pl.DataFrame, file: str) -> dict[str | None, list[str]]:
    return {name: record.get("choices", ["pass", "fail"]) for name, record in _records(rows, file).items()}


@contextmanager
def _locked(path: Path) -> Iterator[Path]:
    one_of("kind of sheet", path.suffix.lower(), [".csv", ".xlsx"])
    try:
        # Raters who share a folder may be different users.
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=10, mode=0o666):
            yield path
    except Timeout:
        raise GoldkitError(f"Someone else is still saving {path.name}.", "Try again.") from None
    except OSError as error:
        raise GoldkitError(
            f"Cannot write {path}: {error.strerror}.", "Close it in other programs, and check the folder's permissions."
        ) from None


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _as_csv(rows: pl.DataFrame) -> bytes:
    # The mark tells a spreadsheet that this is UTF-8.
    return safe_csv(safe_cells(rows)).encode("utf-8-sig")
