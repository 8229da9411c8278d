"""Finding the rows in JSON that a team's own script wrote, wherever in the file they are."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

from goldkit._files.headers import CASE_COUNT, SUMMARY, known, loosely, names_case
from goldkit._files.names import short_id
from goldkit._files.numerals import VERDICTS
from goldkit._files.records import Values, as_cell, as_rows, dig, paths

Row = dict[str, Any]

_DEPTH = 3
RESULTS = re.compile(r"(\w+_)?(results?|rows|cases|samples|examples|items|records|details|tests|scores)|(per|by)_\w+")
_FAILURES = re.compile(r"fail|error|wrong|miss|incorrect|worst")
# Keys that are numbered like ids, and name something else.
_NOT_IDS = re.compile(
    r"(?i)@|_at_|^(p|v|f|top_?|rouge.?|bleu.?)\d|gpt|claude|gemini|llama|qwen|model|epoch|run|seed|fold"
)
_RUN_NAMES = ("system", "model", "model_name", "provider", "variant", "summary.model", "config.model", "collection")
_SWE_BENCH: dict[str, Row] = {
    "resolved_ids": {"score": 1},
    "unresolved_ids": {"score": 0},
    "empty_patch_ids": {"score": 0},
    "error_ids": {"status": "errored"},
    "incomplete_ids": {"status": "absent"},
}


class Rows(NamedTuple):
    """A file's numbered rows, and what it holds besides.

    Attributes:
        stated: The numbers outside the rows, as written, by their dotted paths.
        of_failures: Whether the key above the rows calls them failures.
        passed_over: The keys of other rows that name cases, and of a line of totals.
    """

    rows: Values
    unit: str
    stated: dict[str, str]
    of_failures: bool = False
    passed_over: tuple[str, ...] = ()


class _Found(NamedTuple):
    """Rows at some depth. `headings` are the file's own for the first of them, and `parent` holds them."""

    path: tuple[str, ...]
    rows: list[Any]
    headings: Collection[str]
    parent: Row


def find_rows(values: Values, name: str, wanted: Collection[str]) -> Rows:
    """The rows of a file. Among several sets, those that have the most `wanted` headings."""
    whole = values[0][1] if len(values) == 1 else None
    listed = {key: ids for key in _SWE_BENCH if isinstance(ids := dig(whole, key), list)}
    if {"resolved_ids", "unresolved_ids"} <= listed.keys():
        outcomes = {as_cell(id_): _SWE_BENCH[key] for key in reversed(listed) for id_ in listed[key]}
        return Rows([*enumerate(({"case_id": id_, **own} for id_, own in outcomes.items()), 1)], "record", {})

    def fit(headings: Iterable[str]) -> int:
        return len(known(headings, wanted))

    found = [each for each in _search(whole, (), {}, fit) if each.path or isinstance(whole, dict)]
    if isinstance(whole, dict) and not any(each.path == () for each in found):
        found = [each for each in found if _outweighs(each, whole, fit)]
    if not found:
        return _without_totals(*as_rows(values, name))
    best = max(found, key=lambda each: (*_rank(each, fit), len(each.rows)))
    alike = [each for each in found if _rank(each, fit) == _rank(best, fit) and _are_alike(each, best)]
    # A list of failures beside the results repeats some of them.
    alike = [each for each in alike if not _only_repeats(each, alike)] or [best]
    others = [each for each in found if _rank(each, fit)[0] and any(map(names_case, each.headings))]
    passed_over = tuple(".".join(each.path) for each in others if each not in alike)
    rows, unit = as_rows([(1, _together(alike))], name)
    stated = _numbers(whole, best.path) if best.path and isinstance(whole, dict) else {}
    under = {loosely(key) for each in alike for key in each.path[-1:]}
    stated |= _numbers(best.parent, best.path[-1:])
    return Rows(rows, unit, stated, all(map(_FAILURES.search, under or [""])), passed_over)


def _search(value: Any, path: tuple[str, ...], parent: Row, fit: Callable[[Iterable[str]], int]) -> Iterator[_Found]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        runs = {_run_name(run): run for run in takewhile(_is_run, value)}
        if len(runs) < len(value):
            yield _Found(path, value, value[0], parent)
            return
        for name, run in runs.items():
            yield from _search(run, (*path, name), parent, fit)
    elif isinstance(value, dict) and value and len(path) <= _DEPTH:
        if rows := _from_columns(value, fit):
            yield _Found(path, rows, rows[0], parent)
        elif _is_keyed(value):
            first = next(iter(value.values()))
            yield _Found(path, _keyed(value), first if isinstance(first, dict) else (), parent)
        else:
            for key, inner in value.items():
                yield from _search(inner, (*path, key), value, fit)


def _is_run(value: Any) -> bool:
    """Whether an object is no result itself, but holds the results of a run."""
    if not isinstance(value, dict) or any(map(names_case, value)):
        return False
    held = (inner for key, inner in value.items() if RESULTS.fullmatch(loosely(key)))
    firsts = (next(iter(inner.values()), None) if isinstance(inner, dict) else dig(inner, "0") for inner in held)
    has_verdict = any(isinstance(inner, bool) for inner in value.values()) and not _run_name(value)
    return not has_verdict and any(isinstance(first, dict) and any(map(names_case, first)) for first in firsts)


def _run_name(run: Row) -> str:
    return next((name for path in _RUN_NAMES if isinstance(name := dig(run, path), str)), "")


def _from_columns(value: Row, fit: Callable[[Iterable[str]], int]) -> list[Row]:
    """The rows of headings with lists of cells, or of a column under each key, both of which pandas writes."""
    headings: Any = value.get("columns", value.get("headers"))
    cells: Any = value.get("data", value.get("rows"))
    is_split = isinstance(cells, list) and isinstance(headings, list)
    if is_split and all(isinstance(row, list) and len(row) == len(headings) for row in cells):
        rows = [dict(zip(map(str, headings), row, strict=True)) for row in cells]
        index = value.get("index")
        if isinstance(index, list) and _are_ids(index) and len(set(index)) == len(index) == len(rows):
            return _keyed(dict(zip(index, rows, strict=True)))
        return rows
    columns = [dict(enumerate(inner)) if isinstance(inner, list) else inner for inner in value.values()]
    if not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return []
    lists = [
        first for inner in value.values() if isinstance(inner, list) and isinstance(first := dig(inner, "0"), dict)
    ]
    only_wraps = len(columns) == 1 and any(isinstance(cell, dict | list) for cell in columns[0].values())
    only_wraps |= any(fit(first) >= fit(value) for first in lists)
    # Totals for each of several tags, one of which may be called `input`.
    are_totals = any(CASE_COUNT.fullmatch(loosely(str(key))) for key in columns[0])
    if only_wraps or are_totals or not (fit(value) or any(map(names_case, value))):
        return []
    rows_by_key = {key: dict(zip(value, (column[key] for column in columns), strict=True)) for key in columns[0]}
    return _keyed(rows_by_key) if _are_ids(rows_by_key) else list(rows_by_key.values())


def _are_ids(keys: Collection[Any]) -> bool:
    """Whether keys are numbered names or questions. Those that only count from 0 are pandas' index."""
    if len(keys) < 2 or not all(isinstance(key, str) for key in keys) or all(a == str(b) for b, a in enumerate(keys)):
        return False
    numbered = all(re.search(r"\d", key) for key in keys) and not all(map(_NOT_IDS.search, keys))
    return numbered or all(key.count(" ") > 1 for key in keys)


def _is_verdict(value: Any) -> bool:
    return isinstance(value, bool | int | str) and str(value).lower() in (*VERDICTS, "0", "1")


def _is_keyed(value: Row) -> bool:
    """Whether each key is a case, with its score or its fields, and no system or category with its totals."""
    inner = list(value.values())
    if not all(isinstance(each, dict) for each in inner):
        is_flat = not any(isinstance(each, dict | list) for each in inner) and not any(map(names_case, value))
        verdicts = len(inner) > 2 and all(_is_verdict(each) and type(each) is not int for each in inner)
        return is_flat and (verdicts or _are_ids(value))
    first = inner[0]
    has_count = any(CASE_COUNT.fullmatch(loosely(key)) for key in first)
    if not all(first.keys() & each.keys() for each in inner) or _is_run(first):
        return False
    if any(map(names_case, first)):
        return True
    if not _are_ids(value) and _is_keyed(first) and _are_ids(first):
        return False
    has_verdicts = len(inner) > 1 and any(all(_is_verdict(each.get(key)) for each in inner) for key in first)
    return _are_ids(value) or (not has_count and (has_verdicts or len(inner) >= 10))


def _keyed(value: dict[Any, Any]) -> list[Row]:
    rows = [inner if isinstance(inner, dict) else {"score": inner} for inner in value.values()]
    is_index = all(key == str(place) for place, key in enumerate(value)) and any(map(names_case, rows[0]))
    if is_index or known(rows[0], ["case_id"]):
        return rows
    return [{"case_id": short_id(key), **row} for key, row in zip(value, rows, strict=True)]


def _outweighs(found: _Found, whole: Row, fit: Callable[[Iterable[str]], int]) -> bool:
    """Whether some rows are the file's, or only a detail of the one result that the file is."""
    is_named = bool(RESULTS.fullmatch(loosely(found.path[-1])))
    if not any(map(names_case, whole)) and is_named and any(map(names_case, found.rows[0])):
        return True
    is_own_list = found.rows is whole.get(found.path[0])
    is_result = any(map(names_case, whole)) and not is_named
    return fit(found.headings) >= fit(whole) and (is_own_list or not is_result)


def _rank(found: _Found, fit: Callable[[Iterable[str]], int]) -> tuple[bool, int, bool]:
    of_cases = not any(SUMMARY.search(loosely(key)) for key in found.path)
    return of_cases, fit(found.headings), any(map(names_case, found.rows[0]))


def _are_alike(one: _Found, other: _Found) -> bool:
    own, others = one.rows[0].keys(), other.rows[0].keys()
    return len(one.path) == len(other.path) and 2 * len(own & others) >= len(own | others)


def _ids(found: _Found) -> set[str | None]:
    key = next(filter(names_case, found.rows[0]), next(iter(found.rows[0]), ""))
    return {as_cell(row.get(key)) for row in found.rows if isinstance(row, dict)}


def _only_repeats(found: _Found, alike: list[_Found]) -> bool:
    if not found.path or not _FAILURES.search(loosely(found.path[-1])):
        return False
    return any(each is not found and _ids(found) <= _ids(each) for each in alike)


def _together(alike: list[_Found]) -> list[Any]:
    """Sets of rows that share their cases are systems. Others are one case's repeats, or sections of one run."""
    if len(alike) == 1:
        return alike[0].rows
    keys = [each.path[-1] for each in alike]
    if _are_ids(keys) and len(set(keys)) == len(keys) and not any(map(names_case, alike[0].rows[0])):
        repeats = ((each.path[-1], *numbered) for each in alike for numbered in enumerate(each.rows, 1))
        return [_with({"case_id": short_id(key), "run": run}, row) for key, run, row in repeats]
    ids = [_ids(each) for each in alike]
    are_systems = 2 * (sum(map(len, ids)) - len(set().union(*ids))) >= min(map(len, ids))
    heading = "system" if are_systems and not known(alike[0].headings, ["system"]) else "section"
    differ = [place for place in range(len(alike[0].path)) if len({each.path[place] for each in alike}) > 1]
    names = ["/".join(each.path[place] for place in differ) for each in alike]
    return [_with({heading: name}, row) for name, each in zip(names, alike, strict=True) for row in each.rows]


def _with(keys: Row, row: Any) -> Any:
    """A row with the keys above it. Anything else is left to be refused."""
    return keys | row if isinstance(row, dict) else row


def _numbers(value: Row, rows_at: tuple[str, ...] = ()) -> dict[str, str]:
    outside = {key: inner for key, inner in value.items() if (key,) != rows_at}
    cells = {path: dig(outside, path) for path in islice(paths(outside), 500)}
    return {path: as_cell(cell) or "" for path, cell in cells.items() if isinstance(cell, int | float | str)}


def _without_totals(rows: Values, unit: str) -> Rows:
    """A first or last line that counts the cases, and is unlike its neighbour, is the file's summary."""
    for end, beside in ((0, 1), (-1, -2)) if len(rows) > 1 else ():
        (number, row), other = rows[end], rows[beside][1]
        own = [loosely(key) for key in row.keys() - other.keys()]
        is_unlike = 2 * len(row.keys() & other.keys()) <= len(other) and not any(map(names_case, row))
        if is_unlike and any(key == "summary" or CASE_COUNT.fullmatch(key) for key in own):
            return Rows(rows[1:] if end == 0 else rows[:-1], unit, _numbers(row), False, (f"{unit} {number}",))
    return Rows(rows, unit, {})
