"""JSON values as rows and cells, and the dotted paths that reach inside them."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import polars as pl

from goldkit._files import limits
from goldkit._files.free_text import cell_in_words
from goldkit._files.reading import as_object, json_values
from goldkit._findings import GoldkitError

# JSON values, each with the line on which it starts.
Values = list[tuple[int, Any]]
# The rows at which one value is given as a number and as text, and that value.
Clash = tuple[int, int, str]


class _Written(float):
    """A number that remembers its spelling, since version 1.10 is not version 1.1."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def read_values(text: str, name: str) -> Values:
    """The values of a JSON or JSON Lines text."""
    return list(json_values(text, name, parse_float=_Written, object_pairs_hook=_each_key_once))


def _each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """json would keep the last value of a repeated key, and lose a result unseen."""
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, times)] = Counter(key for key, _ in pairs).most_common(1)
        raise GoldkitError(
            f"one object has the same key {times:,} times: {cell_in_words(key)}.",
            "Keep one. If they are repeats of a case, write a list of rows, and number them in a field run.",
        )
    return value


def as_rows(values: Values, name: str) -> tuple[Values, str]:
    """A numbered object per row, and what the numbers count."""
    if len(values) == 1 and isinstance(rows := values[0][1], list):
        return [(number, as_object(row, f"{name}, record {number}")) for number, row in enumerate(rows, 1)], "record"
    return [(line, as_object(value, f"{name}, line {line}")) for line, value in values], "line"


def as_columns(rows: Values, name: str, fold: Callable[[str], str]) -> dict[str, list[Any]]:
    """Each key's values. Spellings of one key share a column, unless a row has both."""
    keys = dict.fromkeys(key for _, row in rows for key in row)
    limits.check_sparse(name, len(rows) * len(keys), len(keys))
    columns: dict[str, list[Any]] = {}
    first: dict[str, str] = {}
    for key in keys:
        cells, twin = [row.get(key) for _, row in rows], first.setdefault(fold(key), key)
        if twin == key or any(key in row and twin in row for _, row in rows):
            columns[key] = cells
        else:
            columns[twin] = [old if new is None else new for old, new in zip(columns[twin], cells, strict=True)]
    return columns


def as_cell(value: object) -> str | None:
    """A JSON value as text."""
    if isinstance(value, _Written):
        return value.text
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    # An output that was cut in the middle of an emoji holds half a character, which UTF-8 cannot.
    return text if text.isascii() else text.encode(errors="replace").decode()


def as_iso(cell: Any) -> Any:
    """A date or a time as text, and anything else as it is."""
    return cell.isoformat() if hasattr(cell, "isoformat") else cell


def as_cells(values: Iterable[object]) -> pl.Series:
    """JSON values as a column of text."""
    return pl.Series([as_cell(value) for value in values], dtype=pl.String)


def clash(values: Sequence[object], rows: Sequence[int]) -> Clash | None:
    """The first value that is given both as a number and as text."""
    if {int, str} <= set(map(type, values)):
        numbers = {str(value): row for value, row in zip(values[::-1], rows[::-1], strict=True) if type(value) is int}
        for value, row in zip(values, rows, strict=True):
            if isinstance(value, str) and value in numbers:
                return numbers[value], row, value
    return None


def dig(value: Any, path: str) -> Any:
    """What lies at a dotted path, or None. Keys match in any letter case and may hold dots; a number indexes a list."""
    if isinstance(value, list):
        index, _, rest = path.partition(".")
        value = value[int(index)] if index.isdecimal() and int(index) < len(value) else None
        return dig(value, rest) if rest else value
    if not isinstance(value, Mapping):
        return None
    if path in value:
        return value[path]
    for key, inner in value.items():
        start, rest = path[: len(key)], path[len(key) :]
        if start.lower() == key.lower() and rest[:1] in ("", "."):
            found = dig(inner, rest[1:]) if rest else inner
            if found is not None:
                return found
    return None


def paths(value: Any, prefix: str = "", depth: int = 3) -> Iterator[str]:
    """The dotted paths to the values in an object."""
    if isinstance(value, Mapping) and depth:
        for key, inner in value.items():
            yield from paths(inner, f"{prefix}{key}.", depth - 1)
    elif prefix:
        yield prefix[:-1]


def parsed(cell: Any) -> Any:
    """The object or list that a cell spells in JSON, or else the cell."""
    if isinstance(cell, str) and cell.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=_Written)
    return cell
