"""Verdicts in bulk, from a sheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from goldkit._core.case_text import expected_text
from goldkit._dataset.case import Case
from goldkit._dataset.case_table import Layout, mapped_columns, nested_record, read_case_table
from goldkit._dataset.lifecycle import is_same
from goldkit._dataset.spelling import normalised
from goldkit._files.headers import loosely
from goldkit._files.records import as_cell
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, count, flag, listing, quoted
from goldkit._govern.changes import review
from goldkit._govern.store import Transaction

# Each column of a sheet, and the headings by which it goes.
_HEADINGS = {
    "id": ("case_id", "id"),
    "verdict": ("verdict",),
    "rationale": ("rationale", "reason"),
    "reviewer": ("reviewer", "by"),
    "input": ("input",),
    "expected": ("expected",),
}
_VERDICTS = {
    **dict.fromkeys(("accept", "accepted", "approve", "approved", "yes", "y", "true"), "accept"),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false"), "reject"),
}


def review_sheet(
    t: Transaction, sheet: Path, columns: Mapping[str, str], *, by: str | None, rationale: str, repin: bool
) -> None:
    """Give each row's verdict. `rationale` stands in where a row has none."""
    wanted = [*columns.values(), *(name for names in _HEADINGS.values() for name in names)]
    table = read_case_table(sheet, wanted)
    given, blank = 0, 0
    for number, row in _rows(table, columns):
        if not row.get("verdict"):
            blank += 1
            continue
        try:
            case = t.case(row.get("id") or "")
            _check_is_same_case(case, row)
            verdict, why = _verdict(row["verdict"]), row.get("rationale") or rationale
            review(t, case.id, by=_reviewer(row.get("reviewer"), by), verdict=verdict, rationale=why, repin=repin)
        except GoldkitError as error:
            message = f"{table.place(number)}: {error.message} No verdict of this sheet was recorded."
            raise GoldkitError(message, error.remedy) from None
        given += 1
    if not given:
        raise GoldkitError(f"{table.name} holds no verdict.", "Write accept or reject in its column verdict.")
    passed = f", and passed over {count(blank, 'row')} with none" if blank else ""
    t.findings += [*table.findings, flag("recorded", f"Recorded {count(given, 'verdict')}{passed}.")]


def _rows(table: Table, columns: Mapping[str, str]) -> list[tuple[int, dict[str, Any]]]:
    own = {loosely(heading) for heading in table.headings}
    found = {field: name for field, names in _HEADINGS.items() for name in reversed(names) if name in own}
    found |= {"id" if field == "case_id" else field: heading for field, heading in columns.items()}
    if missing := [name for name in ("id", "verdict") if name not in found]:
        message = f"{table.name} has no column {listing(missing)}. Its columns are {listing(table.headings, 40)}."
        raise GoldkitError(message, f"Add it, or name yours with --column {missing[0]}=HEADING.")
    # Under its own name, a sheet's reviewer would be taken for a misspelling of a case's reviewers.
    names = {"by" if field == "reviewer" else field: heading for field, heading in found.items()}
    cells = mapped_columns(table, Layout(names))
    rows = zip(table.frame[ROW], *(cells[name] for name in names), strict=True)
    return [(number, nested_record(dict(zip(found, row, strict=True)))) for number, *row in rows]


def _verdict(cell: str) -> str:
    if cell.casefold() not in _VERDICTS:
        raise GoldkitError(f"{quoted(cell)} is not a verdict.", "Write accept or reject, or leave the cell blank.")
    return _VERDICTS[cell.casefold()]


def _reviewer(named: str | None, by: str | None) -> str:
    if named and by and not is_same(named, by):
        message = f"This is the verdict of {quoted(named)}, and --by names {quoted(by)}."
        raise GoldkitError(message, "Leave out --by, to record each row under its own reviewer.")
    if not (named or by):
        raise GoldkitError("It names no reviewer.", "Give --by NAME, or fill in a column reviewer.")
    return named or by or ""


def _check_is_same_case(case: Case, row: Mapping[str, Any]) -> None:
    """A reviewer who corrects a sheet's answer and accepts that has not accepted the answer in the dataset."""
    read = normalised(row)
    held = {"input": [case.input, as_cell(case.input)], "expected": [case.expected, expected_text(case)]}
    for field, forms in held.items():
        if field in row and not {_spaced(row[field]), _spaced(read[field])} & set(map(_spaced, forms)):
            raise GoldkitError(
                f"Its {field} is not the one that {quoted(case.id)} has.",
                "Edit the proposal in cases.jsonl, or reject it. If only a spreadsheet changed it, delete that column.",
            )


def _spaced(value: object) -> str:
    """A cell as it is compared: whatever its spacing, and the apostrophe that keeps a spreadsheet from running it."""
    return " ".join((as_cell(value) or "").lstrip("'").split())
