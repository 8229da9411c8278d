"""What importers share whose tool writes a pandas frame, which its user saves in any format and may add columns to."""

import ast
import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from goldkit._core.direction import spent_on
from goldkit._core.runs import STANDARD, TEXTS
from goldkit._files.headers import loosely
from goldkit._files.records import as_cell, as_iso, parsed
from goldkit._files.table import ROW
from goldkit._files.values import MISSING, read_number
from goldkit._findings import GoldkitError, flag
from goldkit._read.candidates import MODEL
from goldkit._read.importers.importer import Document
from goldkit._read.importers.log import Log, Record, scalars

Row = dict[str, Any]

# Where pandas' index lands.
_INDEX = ("column_1", "unnamed:_0", "index", "level_0", "__index_level_0__")
_SYSTEM = re.compile(MODEL)
_LONGEST_LITERAL = 1_000_000


def headings(document: Document) -> set[str]:
    """The headings, spelt loosely, of a table that could be a tool's results. One with standard results has none."""
    if document.kind != "runs":
        return set()
    found = {loosely(heading) for heading in document.tables[0].headings}
    is_standard = "metric" in found or ("case_id" in found and found & {"score", "failure"})
    return set() if is_standard else found


def rows(document: Document) -> Iterator[tuple[int, Row]]:
    """Each row with its number."""
    if len(document.tables) > 1:
        raise GoldkitError(f"{document.name} has several sheets of results.", "Save each as a file of its own.")
    for row in document.tables[0].frame.iter_rows(named=True):
        yield row.pop(ROW), {key.strip(): as_iso(cell) for key, cell in row.items() if loosely(key) not in _INDEX}


def value(cell: Any) -> Any:
    """The list or object that a cell spells, in JSON or as Python prints it, which is how pandas saves one in CSV."""
    cell = parsed(cell)
    if isinstance(cell, str) and cell.startswith(("['", "[{'", "{'")) and len(cell) < _LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell


def opened(row: Row) -> Row:
    """A row that dotted paths can reach into."""
    return {key: value(cell) for key, cell in row.items()}


def filled(cell: Any) -> Any:
    """The cell, or None if it only marks a gap."""
    return None if (as_cell(cell) or "").strip().casefold() in MISSING else cell


def record(number: int, row: Row, standard: Row, taken: Collection[str]) -> Record:
    """A row's record. Columns that the user added under standard names stand over what the tool's columns say."""
    own = {loosely(key): cell for key, cell in row.items() if key not in taken and _is_standard(key)}
    others = {key: cell for key, cell in row.items() if key not in taken and not _is_standard(key)}
    stated = {name: cell for name, cell in own.items() if cell is not None or name == "case_id"}
    return Record(number, opened(row), standard | stated, extras=scalars(others))


def measures(every: list[Row], candidates: Collection[str], asked: Collection[str], prefix: str = "") -> dict[str, str]:
    """The heading of each measure. One that was `asked` for has that spelling, with or without a `prefix`."""
    found: dict[str, str] = {}
    for name in candidates:
        numbers = [read_number(str(row[name]).strip()) for row in every if filled(row.get(name)) is not None]
        # A stray cell does not hide a measure, and is refused later with its row.
        is_text = 2 * numbers.count(math.inf) > len(numbers)
        if spellings := [each for each in asked if loosely(each).removeprefix(prefix) == loosely(name)]:
            found |= dict.fromkeys(spellings, name)
        elif not (is_text or _is_standard(name) or spent_on(name)):
            found[name] = name
    return found


def digest(question: Any) -> str | None:
    """An id for a case that has none, which is the same in every file that asks the same question."""
    if question is None:
        return None
    text = question if isinstance(question, str) else json.dumps(question, sort_keys=True, default=str)
    words = unicodedata.normalize("NFC", text).split()
    return "q-" + hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:12]


def frame_log(document: Document, tool: str, records: list[Record], *, digested: bool) -> Log:
    """The records' log. `digested` is whether the tool gave no ids."""
    table = document.tables[0]
    log = Log(tool, table.unit, records, [*table.findings], unmarked_repeats=True)
    numbered = any(each.standard.get("run") is not None for each in records)
    # Rows of several systems are no repeats. Left as they are, they are refused with the mapping to use.
    systems = [name for name in table.headings if _SYSTEM.fullmatch(loosely(name)) and table.frame[name].n_unique() > 1]
    log.number_runs = not numbered and (not systems or "system" in document.columns or "system" in records[0].standard)
    if digested and "case_id" not in document.columns and "case_id" not in map(loosely, table.headings):
        message = f"{document.name} names no cases, so each id is a digest of the question. Rewording one changes it."
        log.findings.append(flag("derived_ids", message, "To match a dataset, add a column case_id."))
    return log


def _is_standard(heading: str) -> bool:
    return loosely(heading) in (*STANDARD, *TEXTS) and loosely(heading) not in ("score", "metric")
