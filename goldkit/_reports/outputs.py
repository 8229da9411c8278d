"""The kinds of file that a report writes, and how an earlier one of each is known."""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from goldkit._files.publish import Kind, opens_with
from goldkit._reports.declaration import cell_parameters

PAGE = Kind("a report's page", opens_with(r'(?s)<!doctype html>\n.* · goldkit</title>.*<body class="gk">'))
FRONT_PAGE = Kind("a front page", opens_with(r"(?s)<!doctype html>\n.* · goldkit</title>.*>goldkit · plans · "))
# A gate's has the fields of its evidence first.
RESULT = Kind("a report's JSON", opens_with(r'\{[^{]*"schema_version": ?\d+,\s*"report": ?"'))
EVIDENCE = Kind("a gate's evidence", opens_with("# Release gate: "))
INDEX = Kind("an index", opens_with(r'\{\s*"schema_version": ?\d+,\s*"title": ?"'))
SUMMARY = Kind("a summary", opens_with(r"\*\*.*:\*\* .*\n\n(There is no earlier run|New since|Nothing is new since) "))

_INJECTED = "injected-parameters"
# Executed copies from 0.1.0 carry no digest of their cells. These are the digests of that release's notebooks.
_RELEASED = {
    "8f87c1835d68c141",  # bridge
    "0c9fabcc08ce354a",  # calibration
    "44def71fb428809e",  # compare
    "bc45fcc3b7de6a39",  # coverage
    "3ccf8f29cc272a21",  # health
    "3e4803efe2ec7a51",  # leakage
    "daf4e028f50d385e",  # rank
    "0b7f9f0fff38b113",  # release
    "a933a222a3eaa876",  # scores
    "9ccc36113f1b4f52",  # sizing
    "98462df6dc1a6642",  # trend
    "bee1264a8f18593a",  # variance
}


def rows_of(page: Path) -> Kind:
    return Kind(f"a table that {page.name} links to", lambda path: path in linked_rows(page))


def linked_rows(page: Path) -> list[Path]:
    """The tables beside a page that is on disk."""
    if not page.is_file():
        return []
    own = re.compile(rf"{re.escape(page.stem)}\.rows-\d+\.csv")
    names = map(unquote, re.findall(r'<a href="\./([^"]*)">', page.read_text(encoding="utf-8", errors="replace")))
    return [page.with_name(name) for name in names if own.fullmatch(name)]


def executed_copy_of(source: Path) -> Kind:
    return Kind("an executed notebook", partial(_is_unedited, source))


def stamp(notebook: Any) -> None:
    """Record the cells in an executed copy, so that an edit to it can be told."""
    notebook.metadata["goldkit"] = {"cells": _digest(notebook.cells)}


def _is_unedited(source: Path, path: Path) -> bool:
    """To run a copy again and save it is no edit. To change a cell's text or tags is."""
    try:
        copy = json.loads(path.read_bytes())
        if "goldkit" in copy["metadata"]:
            return bool(copy["metadata"]["goldkit"]["cells"] == _digest(copy["cells"]))
        given = copy["metadata"]["papermill"]["parameters"]
        injected = "".join("".join(cell["source"]) for cell in copy["cells"] if _INJECTED in _tags(cell))
        if given != {name: parameter.default for name, parameter in cell_parameters(injected).items()}:
            return False
        own = _digest([cell for cell in copy["cells"] if _INJECTED not in _tags(cell)])
        return own in _RELEASED or own == _digest(json.loads(source.read_bytes())["cells"])
    except (ValueError, KeyError, TypeError, SyntaxError):
        return False


def _digest(cells: list[Mapping[str, Any]]) -> str:
    written = [(cell["cell_type"], "".join(cell["source"]), _tags(cell)) for cell in cells]
    return hashlib.sha256(json.dumps(written).encode()).hexdigest()[:16]


def _tags(cell: Mapping[str, Any]) -> list[str]:
    return sorted(cell["metadata"].get("tags", ()))
