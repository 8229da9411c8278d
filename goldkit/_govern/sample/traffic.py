"""Reading production data as draft cases, and how many of them are wanted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from goldkit._dataset.case import digest
from goldkit._dataset.case_table import Layout, mapped_columns
from goldkit._dataset.duplicates import input_key
from goldkit._dataset.personal_data import pseudonym
from goldkit._dataset.spelling import composed
from goldkit._files.headers import loosely
from goldkit._files.mappings import possible_headings
from goldkit._files.reading import read_json, suffix
from goldkit._files.spreadsheet_escape import unescaped
from goldkit._files.table import ROW, Table, read_tables
from goldkit._files.values import as_text
from goldkit._findings import Finding, GoldkitError, quoted
from goldkit._read.columns import pick
from goldkit._read.traffic import its_columns, row_counts

# The headings that are taken for a field unless `--column` names another. No other column reaches the sheet.
_HEADINGS = ("input", "stratum", "group", "id", "date", "task")
_STORED_AS = {"id": "provenance.ref", "case_id": "provenance.ref", "date": "provenance.captured"}


@dataclass(frozen=True, slots=True)
class Draft:
    """A row of production data. `key` is the hash of its input, and `fields` are the sheet's cells."""

    key: str
    stratum: str | None
    group: str | None
    fields: dict[str, Any]
    count: int = 1


def read_drafts(
    source: str, columns: Mapping[str, str], counted: bool = False
) -> tuple[list[Draft], int, list[Finding]]:
    """The rows that have an input, how many have none, and what reading turned up. `counted` reads `count` too."""
    tally = {name: heading for name, heading in columns.items() if counted and name == "count"}
    wanted = {*_HEADINGS, *possible_headings(columns.values())}
    drafts, blank, findings = [], 0, list[Finding]()
    for table in read_tables(source, wanted):
        cells = _cells(table, {name: heading for name, heading in columns.items() if name not in tally})
        counts = row_counts(table, pick(table, ["count"] if counted else [], tally))
        findings += table.findings
        for number, times, *row in zip(table.frame[ROW], counts, *cells.values(), strict=True):
            fields = dict(zip(cells, row, strict=True))
            if not fields["input"]:
                blank += 1
                continue
            ref = fields.get("provenance.ref")
            fields["provenance.ref"] = f"{table.name}, id {ref}" if ref else table.place(number)
            key = digest(input_key(fields["input"]))
            if "group" in fields:
                fields["group"] = pseudonym(composed(fields["group"]))
            drafts.append(Draft(key, fields.get("stratum"), fields.get("group"), fields, times))
    return drafts, blank, findings


def _cells(table: Table, columns: Mapping[str, str]) -> dict[str, list[Any]]:
    own = {loosely(heading) for heading in table.headings}
    mapped = {field: field for field in _HEADINGS if field in own} | dict(columns)
    layout = Layout({_STORED_AS.get(field, field): heading for field, heading in mapped.items()})
    cells = mapped_columns(table, layout, keep_others=False)
    if "input" not in cells:
        message = f"{table.name} has no column input. {its_columns(table)}"
        raise GoldkitError(message, "Name the one that holds the message: --column input=HEADING.")
    return cells


def read_plan(path: Path) -> tuple[dict[str | None, int], list[str]]:
    """The cases to add to each stratum, from sizing's JSON or its allocation table, and the slices that are short.

    None stands for the whole set, in a plan that has no strata.
    """
    rows, others = _plan_rows(path)
    wanted: dict[str | None, int] = {}
    for row in rows:
        name = None if row.get("scope") == "overall" else row.get("name") or row.get("stratum")
        number = str(row["cases_to_add"] or 0).replace(",", "").removesuffix(".0")
        if not number.isdecimal():
            message = f"{path.name}: cases_to_add is {quoted(row['cases_to_add'])} for {quoted(name or 'the set')}."
            raise GoldkitError(message, "Give a whole number, 0 or more.")
        if row.get("scope") != "slice":
            wanted[name] = int(number)
    if len(wanted) > 1:
        wanted.pop(None, None)
    if not any(wanted.values()):
        raise GoldkitError(f"{path.name} adds no case to any stratum.", "To draw all the same, give --per-stratum.")
    return wanted, [row["name"] for row in others if row.get("scope") == "slice" and row.get("cases_to_add")]


def _plan_rows(path: Path) -> tuple[Iterable[dict[str, Any]], Iterable[dict[str, Any]]]:
    remedy = "Name the JSON of a sizing report, or a table with the columns stratum and cases_to_add."
    if suffix(path) == ".json":
        report = read_json(path)
        if not isinstance(report, dict) or report.get("report") != "sizing":
            raise GoldkitError(f"{path.name} is not a sizing report.", remedy)
        return report["tables"]["allocation"], report["table"]
    table = unescaped(read_tables(path, ("name", "stratum", "cases_to_add"))[0])
    cells = {loosely(heading): as_text(table.frame[heading]).to_list() for heading in table.headings}
    if "cases_to_add" not in cells:
        raise GoldkitError(f"{table.name} has no column cases_to_add.", remedy)
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return rows, rows
