"""Each column's heading, format and meaning, stated once. Tables, charts and the reference all read it here.

`common.toml` has the columns that mean the same everywhere. A report's own file has its other `columns`, and its
`tables`, each with what it is `about`, why it may be `empty`, and any `columns` that mean something else there.
"""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent


class Column(NamedTuple):
    """`format` is one of `formats.FORMATS`. With none, a value is written by its type."""

    heading: str
    format: str = ""
    meaning: str = ""


@cache
def pages() -> dict[str, Any]:
    """Each file's content, by the name of its report."""
    return {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(FOLDER.glob("*.toml"))}


def table_entry(report: str, table: str) -> dict[str, Any]:
    return dict(pages().get(report, {}).get("tables", {}).get(table, {}))


@cache
def columns(report: str, table: str) -> dict[str, Column]:
    """The columns as they are meant in one table of a report. A user's own report keeps its own names."""
    known: dict[str, Column] = {}
    if report not in pages():
        return known
    for place in (pages()["common"], pages()[report], table_entry(report, table)):
        known |= {name: Column(*entry) for name, entry in place.get("columns", {}).items()}
    return known


def tones(report: str) -> dict[str, str]:
    """The verdicts that a chart may show, in the legend's order, each as `bad`, `unsure` or `good`."""
    return {**pages()["common"]["tones"], **pages().get(report, {}).get("tones", {})}
