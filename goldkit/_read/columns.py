"""From a file's own headings to the standard columns. Names are mapped, never guessed."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import polars as pl

from goldkit._files import records
from goldkit._files.headers import loosely
from goldkit._files.mappings import mapped_parts, possible_headings
from goldkit._files.table import ROW, Table, fold
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, listing, one_of, quoted

Columns: TypeAlias = Mapping[str, str | Sequence[str]]

# Mapped to another name, such a heading is only a common word: {"stratum": "group"} does not also mean groups.
_ONE_MEANING = {"status", "group", "version", "split", "metric"}
# Only used to word the mapping that an error suggests.
_KEY_PARTS = ("system", "version", "date", "run", "metric", "rater", "criterion")
ROW_ID = "id|uuid|(row|run|trace|request|response|result)_id"
SYSTEM_HEADING = "(model|provider|variant|experiment)(_name|_id)?"
_CASE_IDS = ("case_id", "item_id", "example_id", "question_id", "sample_id")
_HINTS = {
    "case_id": (*_CASE_IDS, "id", "name"),
    "score": (
        "score",
        "correct",
        "reward",
        "pass",
        "passed",
        "success",
        "result",
        "grade",
        "penalty",
        "value",
        "acc",
        "accuracy",
        "exact_match",
        "extractive_match",
        ".em",
    ),
    "rater": ("annotator", "judge", "reviewer"),
    "label": ("verdict", "rating", "score"),
}


def wanted_headings(
    standard: Collection[str], columns: Columns | None, *more: str, also_mappable: Collection[str] = ()
) -> list[str]:
    """The headings that a reader will look for, after checking that the mapping names standard columns."""
    if columns is not None and not isinstance(columns, Mapping):
        raise GoldkitError(f"columns cannot be {quoted(columns)}.", 'Give a mapping, as in {"case_id": "item_id"}.')
    mapped: list[str] = []
    for name, value in (columns or {}).items():
        one_of("standard column", fold(str(name)), [*standard, *also_mappable])
        parts = value if isinstance(value, list | tuple) else [value]
        if not parts or not all(isinstance(part, str) for part in parts):
            raise GoldkitError(f"{name} cannot be mapped to {quoted(value)}.", "Give a heading, or a list of them.")
        mapped += map(str, parts)
    return [*standard, *possible_headings(mapped), *more]


def find_heading(table: Table, name: str) -> str | None:
    """The table's own spelling of a heading."""
    for spelling in (fold, loosely):
        sought = spelling(name)
        matches = [heading for heading in table.headings if spelling(heading) == sought]
        if len(matches) > 1:
            raise GoldkitError(f"{table.name} has {len(matches)} columns named {quoted(name)}.", "Rename all but one.")
        if matches:
            return matches[0]
    return None


def heading(table: Table, name: str) -> str:
    """The table's own spelling of a heading that the user named."""
    found = find_heading(table, name)
    if found is None:
        raise _unknown(table, name)
    return found


def column(table: Table, name: str) -> pl.Series:
    """The cells under a heading or dotted path that the user named."""
    found = _find(table, name)
    if found is None:
        raise _unknown(table, name)
    return found[0]


def has_source(table: Table, value: str | Sequence[str]) -> bool:
    """Whether the table has all that one entry of a mapping names."""
    return all(_find(table, part) for part in _parts(table, value))


def pick(table: Table, standard: Collection[str], columns: Columns | None) -> pl.DataFrame:
    """The standard columns that the table has, with `ROW`. A key in several columns is joined by `/`."""
    mapping = {fold(name): value for name, value in (columns or {}).items() if fold(name) not in table.settled}
    sources = {name: _parts(table, value) for name, value in mapping.items()}
    reused = {fold(parts[0]) for parts in sources.values() if len(parts) == 1} & _ONE_MEANING
    sources |= {name: [name] for name in standard if name not in {*mapping, *reused} and find_heading(table, name)}
    picked = {ROW: table.frame[ROW]}
    for name, parts in sources.items():
        found = []
        for part in parts:
            cells, clash = _find(table, part) or (column(table, part), None)
            if clash and name == "case_id":
                raise GoldkitError(
                    f"{table.name} has the id {clash[2]} as a number on {table.unit} {clash[0]} "
                    f"and as text on {table.unit} {clash[1]}.",
                    "Write every id as text. If these are two cases, give them different ids.",
                )
            found.append(cells)
        picked[name] = joined(found)
    return pl.DataFrame(picked)


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One key from one or more columns."""
    if len(parts) == 1:
        return parts[0]
    # A slash inside a part is escaped, so that ("a/b", "c") and ("a", "b/c") stay two keys.
    texts = [as_text(part).str.replace_all("/", r"\/", literal=True) for part in parts]
    return pl.select(pl.concat_str(texts, separator="/")).to_series()


def require(table: Table, picked: pl.DataFrame, needed: Sequence[str], columns: Columns | None, also: str = "") -> None:
    """Refuse a table that lacks standard columns, and print the mapping to paste."""
    if missing := [name for name in needed if name not in picked.columns]:
        table, picked = next(table.by_file(picked))
        known = _with_paths(table)
        guesses = {name: _likely(table, picked, known, name) for name in missing}
        raise GoldkitError(
            f"{table.name} has no {' or '.join(missing)} column. Its columns are {listing(known, 40)}.",
            f"Say which to use, for example {to_paste({**(columns or {}), **guesses})}{also}",
        )


def to_paste(columns: Columns) -> str:
    """A mapping, spelt for Python and for the command line."""
    flags = [f"{name}={value if isinstance(value, str) else '+'.join(value)}" for name, value in columns.items()]
    shell = " ".join(f"--column {json.dumps(flag, ensure_ascii=False) if ' ' in flag else flag}" for flag in flags)
    return f"columns={json.dumps(dict(columns), ensure_ascii=False)} or, on the command line, {shell}"


def _find(table: Table, name: str) -> tuple[pl.Series, records.Clash | None] | None:
    """A column; or a field inside one, by its dotted path; or, as `file` and `sheet`, where the rows came from."""
    if found := find_heading(table, name):
        return table.frame[found], table.clashes.get(found)
    for place in (place for place, character in enumerate(name) if character == "."):
        if found := find_heading(table, name[:place]):
            cells = [records.dig(records.parsed(cell), name[place + 1 :]) for cell in table.frame[found].to_list()]
            if any(cell is not None for cell in cells):
                return records.as_cells(cells), records.clash(cells, table.frame[ROW].to_list())
    if fold(name) == "file" and table.input.sha256:
        return table.systems(table.frame[ROW]).cast(pl.String), None
    if fold(name) == "sheet" and table.sheet:
        return pl.repeat(table.sheet, table.frame.height, eager=True), None
    return None


def _parts(table: Table, value: str | Sequence[str]) -> list[str]:
    return mapped_parts(value, partial(_find, table))


def _with_paths(table: Table) -> list[str]:
    """The headings, with the dotted paths inside those whose first cell is an object."""
    first = table.frame.drop(ROW).row(0, named=True)
    inside = ({name: records.parsed(cell)} for name, cell in first.items())
    return [path for cell in inside for path in list(records.paths(cell)) or cell]


def _unknown(table: Table, name: str) -> GoldkitError:
    known = listing(_with_paths(table), 40)
    return GoldkitError(f"{table.name} has no column {quoted(name)}.", f"Its columns are {known}.")


def _likely(table: Table, picked: pl.DataFrame, headings: Sequence[str], name: str) -> str:
    """The heading to suggest: by its name, and then by whether its cells could be what is sought."""
    hints = _HINTS.get(name, (name,))
    exact = [heading for hint in hints for heading in headings if loosely(heading) == hint]
    ending = [heading for hint in hints for heading in headings if loosely(heading).endswith(hint)]
    spellings = [loosely(heading) for heading in table.headings]
    unique = [heading for heading in dict.fromkeys([*exact, *ending]) if spellings.count(loosely(heading)) < 2]
    cells = {heading: as_text(found[0]) for heading in unique if (found := _find(table, heading))}
    if name != "case_id":
        # An exact name stands even if every result is the same. A constant max_score is no score.
        return min(cells, key=lambda each: each not in exact and cells[each].n_unique() == 1, default="COLUMN")
    # A bare `id` beside one that names the case is the row's own, and would make a new case of every repeat.
    if any(loosely(each) in _CASE_IDS and ids.n_unique() > 1 for each, ids in cells.items()):
        cells = {heading: ids for heading, ids in cells.items() if not re.fullmatch(ROW_ID, loosely(heading))}
    beside = [as_text(picked[part]) for part in _KEY_PARTS if part in picked.columns]
    if picked.height == table.frame.height:
        for heading, ids in cells.items():
            tells_rows_apart = not pl.DataFrame([ids.alias("id"), *beside]).is_duplicated().any()
            if tells_rows_apart and not ids.has_nulls():
                return heading
    varied = [heading for heading in cells if cells[heading].n_unique() > 1 or heading in exact]
    return max(varied, key=lambda each: (cells[each].n_unique(), each in exact), default="COLUMN")
