"""Reading a file that lists cases: plain text, a table, or a report's JSON."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from goldkit._files.headers import loosely
from goldkit._files.reading import SUFFIXES, decode, read_bytes, suffix
from goldkit._files.spreadsheet_escape import unescaped
from goldkit._files.table import read_tables
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError
from goldkit._read.columns import heading

Ids = str | Path | pl.DataFrame | pl.Series | Iterable[str | int]


def read_ids(given: Ids) -> list[str]:
    """The ids of a file, of a frame's `case_id` column, or of a list."""
    if isinstance(given, str | Path):
        return listed_ids(Path(given))
    if hasattr(given, "columns"):
        frame: Any = given
        given = frame["case_id"] if "case_id" in frame.columns else []
    ids = list(dict.fromkeys(str(each) for each in given if each is not None)) if isinstance(given, Iterable) else []
    if not ids:
        raise GoldkitError("The subset lists no case.", "Give its ids, a frame with a case_id column, or their file.")
    return ids


def listed_ids(path: Path) -> list[str]:
    """Each id once, in the file's order."""
    ids = as_text(_cells(path)).drop_nulls().unique(maintain_order=True).to_list()
    if not ids:
        raise GoldkitError(f"{path.name} lists no case.", "Give an id on each line, or a table with a case_id column.")
    return ids


def _cells(path: Path) -> pl.Series:
    if suffix(path) not in SUFFIXES:
        lines = decode(read_bytes(path)[0], path.name).splitlines()
        has_heading = loosely(lines[0]) == "case_id"
        return pl.Series(lines[1:] if has_heading else lines, dtype=pl.String)
    if suffix(path) == ".json" and (rows := _report_table(path)) is not None:
        if not all("case_id" in row for row in rows):
            remedy = "Save the table that lists the cases as CSV, and name that file."
            raise GoldkitError(f"The main table of the report {path.name} has no case_id column.", remedy)
        return pl.Series([row["case_id"] for row in rows], dtype=pl.String, strict=False)
    # goldkit's own tables have an apostrophe before an id such as 007.
    table = unescaped(read_tables(path, ["case_id"])[0])
    return table.frame[heading(table, "case_id")]


def _report_table(path: Path) -> list[dict[str, object]] | None:
    with suppress(ValueError):
        match json.loads(decode(read_bytes(path)[0], path.name)):
            case {"schema_version": _, "report": "bridge" | "sizing", "tables": {"subset": list(rows)}} if rows:
                return rows
            case {"schema_version": _, "report": _, "table": list(rows)} if all(isinstance(r, dict) for r in rows):
                return rows
    return None
