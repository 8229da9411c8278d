"""From a file's own headings to the standard columns. Names are mapped, never guessed."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TypeAlias

import polars as pl

from goldkit._files import records
from goldkit._files.mappings import mapped_parts, possible_headings
from goldkit._files.names import short_id
from goldkit._files.table import ROW, Table, fold, match_heading
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, listing, one_of, quoted

Columns: TypeAlias = Mapping[str, str | Sequence[str]]

# Mapped to another name, such a heading is only a common word: {"stratum": "group"} does not also mean groups.
_ONE_MEANING = {"status", "group", "version", "split", "metric"}
_MOST_PATHS = 60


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


def folded(columns: Columns | None) -> Columns:
    """A mapping with its standard names as they are matched."""
    return {fold(name): value for name, value in (columns or {}).items()}


def find_heading(table: Table, name: str) -> str | None:
    """The table's own spelling of a heading."""
    return match_heading(table.headings, name, table.name)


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
    mapping = {name: value for name, value in folded(columns).items() if name not in table.settled}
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
        picked[name] = joined(found).alias(name)
        if name == "case_id" and name in mapping:
            picked[name] = _short_ids(picked[name])
    return pl.DataFrame(picked)


def joined(parts: Sequence[pl.Series]) -> pl.Series:
    """One key from one or more columns."""
    if len(parts) == 1:
        return parts[0]
    # A slash inside a part is escaped, so that ("a/b", "c") and ("a", "b/c") stay two keys.
    texts = [as_text(part).str.replace_all("/", r"\/", literal=True) for part in parts]
    return pl.select(pl.concat_str(texts, separator="/")).to_series()


def every_column(table: Table) -> dict[str, pl.Series]:
    """Each column's cells. One whose first cell is an object gives those at all their dotted paths."""
    found: dict[str, pl.Series] = {}
    for name in table.headings:
        # Polars takes a name that starts with ^ for a pattern.
        cells = table.frame[name].alias("")
        is_nested = any(isinstance(records.parsed(cell), dict) for cell in cells.drop_nulls().head(1).to_list())
        objects = [records.parsed(cell) for cell in cells.to_list()] if is_nested else []
        inside = islice(dict.fromkeys(path for each in objects for path in records.paths(each, depth=2)), _MOST_PATHS)
        paths = {f"{name}.{path}": records.as_cells(records.dig(each, path) for each in objects) for path in inside}
        found |= paths or {name: cells}
    return found


def _short_ids(ids: pl.Series) -> pl.Series:
    if ids.dtype != pl.String:
        return ids
    long = ids.filter(ids.str.len_bytes() > 80).unique()
    return ids.replace(long, [*map(short_id, long)]) if len(long) else ids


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


def _unknown(table: Table, name: str) -> GoldkitError:
    known = listing(every_column(table), 40)
    return GoldkitError(f"{table.name} has no column {quoted(name)}.", f"Its columns are {known}.")
