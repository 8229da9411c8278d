"""From the rows of a table to the records of cases."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any

from goldkit._dataset.case import SOURCES, Case
from goldkit._dataset.spelling import LISTS, OTHER_NAMES
from goldkit._files.headers import loosely
from goldkit._files.inputs import Input
from goldkit._files.mappings import mapped_parts, possible_headings
from goldkit._files.reading import Source
from goldkit._files.records import as_cells, dig, parsed
from goldkit._files.spreadsheet_escape import unescaped
from goldkit._files.table import ROW, Table, match_heading, read_tables
from goldkit._files.values import MISSING, as_date, as_list, as_text
from goldkit._findings import Finding, GoldkitError, listing, quoted

_NOT_COLUMNS = {"line", "text", "amendments", "hash_was"}
FIELDS = {*(each.name for each in fields(Case)), *OTHER_NAMES, "source", "sensitivity"} - _NOT_COLUMNS
# The parts whose inner names are the team's own, and so keep their letter case.
_CONTENT = ("input", "expected", "expected_output")
_PARTS = (*_CONTENT, "provenance", "privacy", "leakage_controls", "adjudication")
_NESTED = (*_PARTS, "reviews", "disputes", "deprecations", "redacted")
_DATES = ("last_reviewed", "provenance.captured")
# Where a word such as N/A can only mean that there is none.
_OPTIONAL = ("status", "lifecycle_state", "split", "added_in", "dataset_version", "deprecated_after", "supersedes")
# A table with these is a sheet of drafts, in which text that a spreadsheet would run stands behind an apostrophe.
DRAFT_HEADINGS = {"input", "status", "provenance.source", "provenance.ref"}


@dataclass(frozen=True)
class Layout:
    """How a team's own file differs from goldkit's.

    Attributes:
        columns: The heading that holds each field. `a+b` makes an object of two columns, and `a.b` reaches into JSON.
        id_prefix: Goes before each id. Cases with no ids are numbered after it, past those that are `taken`.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    id_prefix: str = ""
    taken: Collection[str] = ()

    def headings(self, known: Collection[str], file: str) -> dict[str, list[str]]:
        """The file's own headings for each mapped field."""
        found = {}
        for name, given in self.columns.items():
            parts = mapped_parts(given, lambda whole: match_heading(known, whole, file))
            own = [match_heading(known, part, file) for part in parts]
            if None in own:
                missing = parts[own.index(None)]
                message = f"{file} has no column {quoted(missing)}. Its columns are {listing(known, 40)}."
                raise GoldkitError(message, "Write --column FIELD=HEADING, as in input=Question.")
            found[checked_field(name)] = [heading for heading in own if heading]
        return found

    def nested(self, known: Collection[str], cells: Callable[[str], Iterable[Any]]) -> dict[str, list[Any]]:
        """The values at each mapped path that leads into a known column, and finds something there."""
        found = {}
        for path in (part for given in self.columns.values() for part in mapped_parts(given) if part not in known):
            first, _, rest = path.partition(".")
            if rest and first in known:
                found[path] = [dig(cell, rest) for cell in cells(first)]
        return {path: values for path, values in found.items() if any(value is not None for value in values)}


AS_WRITTEN = Layout()


def checked_field(name: str) -> str:
    """A field's name, which may be the team's own unless it looks like a misspelling."""
    first, dot, rest = name.strip().partition(".")
    if loosely(first) in FIELDS:
        return loosely(first) + dot + rest
    if near := get_close_matches(first, FIELDS, 1, 0.8):
        raise GoldkitError(f"{quoted(first)} is not a field of a case.", f"Did you mean {quoted(near[0])}?")
    return name.strip()


def read_case_table(source: Source, also: Iterable[str] = ()) -> Table:
    """The table of a file of cases, whose header may `also` have these headings."""
    table = read_tables(source, {*FIELDS, *also})[0]
    return unescaped(table) if set(table.headings) >= DRAFT_HEADINGS else table


def table_records(
    source: Source, layout: Layout = AS_WRITTEN
) -> tuple[list[tuple[int, Any, str | None]], Input, tuple[Finding, ...]]:
    """A numbered record per row. A heading such as `provenance.source` fills a nested field."""
    table = read_case_table(source, possible_headings(layout.columns.values()))
    columns = mapped_columns(table, layout)
    if columns.keys().isdisjoint(("id", "case_id")) and not layout.id_prefix:
        raise GoldkitError(
            f"{table.name} has no id or case_id column. Its columns are {listing(table.headings, 40)}.",
            "Rename the column that identifies a case to id. On init and case propose, you may instead name it with "
            "--column id=HEADING, or have the cases numbered with --id-prefix.",
        )
    # Where a table has both, `id` is a row's own number more often than the id that results use.
    if "case_id" in columns and "id" in columns:
        columns["row_id"] = columns.pop("id")
    rows = zip(table.frame[ROW], *columns.values(), strict=True)
    records = ((number, nested_record(dict(zip(columns, cells, strict=True))), None) for number, *cells in rows)
    return list(records), table.input, table.findings


def mapped_columns(table: Table, layout: Layout, *, keep_others: bool = True) -> dict[str, list[Any]]:
    """Each field's cells. A column that a mapped one displaces is kept as `original_NAME`."""
    nested = layout.nested(table.headings, lambda name: map(parsed, as_text(table.frame[name])))
    table = replace(table, frame=table.frame.with_columns(**{path: as_cells(v) for path, v in nested.items()}))
    mapped = layout.headings(table.headings, table.name)
    columns: dict[str, list[Any]] = {}
    for name, headings in mapped.items():
        parts = [as_text(table.frame[heading]).to_list() for heading in headings]
        if len(headings) == 1:
            columns.update([_column(table, headings[0], name)])
        elif name in _CONTENT:
            cells = (dict(zip(headings, row, strict=True)) for row in zip(*parts, strict=True))
            columns[name] = [row if any(row.values()) else None for row in cells]
        else:
            columns[name] = ["-".join(filter(None, row)) or None for row in zip(*parts, strict=True)]
    used = {heading for headings in mapped.values() for heading in headings}
    displaced = {OTHER_NAMES.get(name, name) for name in columns}
    for heading in (heading for heading in table.headings if keep_others and heading not in used):
        key = loosely(heading)
        is_displaced = OTHER_NAMES.get(key, key) in displaced
        key, values = _column(table, heading, f"original_{key}" if is_displaced else heading)
        if columns.setdefault(key, values) is not values:
            raise GoldkitError(f"{table.name} has two columns named {quoted(key)}.", "Rename or remove one.")
    return columns


def cell_value(text: str) -> Any:
    """A JSON object or list where the text is one, and otherwise the text."""
    try:
        return json.loads(text) if text[0] in "[{" else text
    except (ValueError, RecursionError):
        return text


def tolerance_value(text: str) -> Any:
    """A cell or a flag is text, and an oracle's tolerance must be a number or an object."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _column(table: Table, heading: str, name: str) -> tuple[str, list[Any]]:
    first, dot, rest = name.strip().partition(".")
    part, cells = loosely(first), as_text(table.frame[heading])
    if part not in FIELDS:
        return name, cells.to_list()
    key = part + dot + (rest if part in _CONTENT else loosely(rest))
    if key in LISTS:
        return key, [tags or None for tags in as_list(table.frame[heading]).to_list()]
    if key in _DATES:
        return key, [day and day.isoformat() for day in as_date(table, table.frame, heading)]
    if key in _OPTIONAL:
        return key, [None if (cell or "").lower() in MISSING else cell for cell in cells]
    if key == "expected":
        # An answer such as [1, 2] is text to match, since only an object can be an oracle.
        return key, [cell_value(cell) if cell and cell[0] == "{" else cell for cell in cells]
    if key == "expected.tolerance":
        return key, [cell and tolerance_value(cell) for cell in cells]
    if part in _NESTED:
        return key, [cell and cell_value(cell) for cell in cells]
    return key, cells.to_list()


def nested_record(cells: dict[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in cells.items():
        if key == "source" and str(value).lower() in SOURCES:
            key = "provenance.source"
        part, _, inner = key.partition(".")
        if value is None:
            if key in ("status", "lifecycle_state") and not cells.get("deprecated_after"):
                record[key] = "proposed"
        elif inner and part in _PARTS and isinstance(record.setdefault(part, {}), dict):
            record[part][inner] = value
        else:
            record[key] = value
    return record
