"""Grading files of outputs into a file of results."""

import json
import runpy
from collections.abc import Mapping, Sequence
from inspect import isfunction
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from goldkit._core.runs import STANDARD, TEXTS
from goldkit._dataset.read_dataset import read_dataset
from goldkit._files.publish import Kind, Output, check_targets, publish
from goldkit._files.reading import find_files
from goldkit._findings import Finding, GoldkitError, quoted
from goldkit._questions.grade import Check, grade
from goldkit._read.graded import MARK, as_csv
from goldkit._read.read_ratings import read_ratings


def grade_files(
    path: Path,
    outputs: Sequence[Path],
    out: Path | BinaryIO,
    *,
    checks: Path | None = None,
    ratings: Sequence[Path] = (),
    raters: Mapping[str, Any],
    **options: Any,
) -> tuple[str, Sequence[Finding]]:
    """Write the results as CSV or JSON Lines, and tally them. `raters` go to `read_ratings`, `options` to `grade`."""
    inputs = [path, *find_files([*outputs, *ratings])]
    if isinstance(out, Path):
        check_targets({out: _GRADED}, inputs)
        if out.suffix.lower() not in (".csv", ".jsonl"):
            raise GoldkitError(f"Cannot write a file named {quoted(out.name)}.", "End it in .csv or .jsonl.")
    dataset = read_dataset(path)
    functions = _functions(checks) if checks else None
    labels = read_ratings(ratings, **raters) if ratings else None
    runs = grade(dataset, outputs, checks=functions, ratings=labels, **options)
    rows = runs.rows.with_columns(pl.col("score").cast(pl.Int8))
    # These are the results, which reports read under the rule on text. Only what was erased must not be written again.
    texts = pl.selectors.by_name("output", "failure", "expected", "predicted", require_all=False)
    is_erased = pl.col("case_id").cast(pl.String).is_in(list(dataset.erased))
    rows = rows.with_columns(pl.when(~is_erased).then(texts).name.keep())
    if isinstance(out, Path):
        text = rows.write_ndjson() if out.suffix.lower() == ".jsonl" else as_csv(rows)
        publish({out: Output(_GRADED, text)}, inputs=inputs)
    else:
        out.write(as_csv(rows).encode())
        out.flush()
    tally = {"passed": (rows["score"] == 1).sum(), "failed": (rows["score"] == 0).sum()}
    tally |= {name: number for name in ("errored", "unscored", "absent") if (number := (rows["status"] == name).sum())}
    summary = ", ".join(f"{number:,} {name}" for name, number in tally.items())
    return f"{summary}." + (f" Wrote {out}" if isinstance(out, Path) else ""), runs.findings


def _is_graded(path: Path) -> bool:
    """Other results have other columns or another order, and a spreadsheet that saves these drops the quotes."""
    with path.open(encoding="utf-8", errors="replace") as file:
        first, second = file.readline().strip(), file.readline()
    if path.suffix.lower() == ".jsonl":
        try:
            columns = list(json.loads(first).keys())
        except (ValueError, AttributeError):
            return False
    elif second.startswith('"'):
        columns = first.split(",")
    else:
        return False
    if columns[:3] != ["case_id", "system", "version"]:
        return False
    return {"run", "score", "status", "reason"} <= set(columns) <= {*STANDARD, *TEXTS, MARK}


_GRADED = Kind("a file of graded results", _is_graded)


def _functions(path: Path) -> dict[str, Check]:
    """The public functions that a file defines. What it imports stays out of a dataset's reach."""
    try:
        found = runpy.run_path(str(path), run_name="checks")
    except (Exception, SystemExit) as error:
        message = f"Cannot load {path}: {type(error).__name__}: {error}"
        raise GoldkitError(message, "Mend it, or check its path.") from None
    return {n: f for n, f in found.items() if isfunction(f) and f.__module__ == "checks" and not n.startswith("_")}
