"""The outputs to grade, from tables and from harnesses' logs."""

from dataclasses import replace
from functools import partial

import polars as pl

from goldkit._core.runs import INSTRUMENT, STANDARD, TRAITS
from goldkit._files import limits, values
from goldkit._files.reading import Source
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError
from goldkit._read.advice import require
from goldkit._read.cells import typed_column
from goldkit._read.columns import Columns, pick, wanted_headings
from goldkit._read.graded import restored
from goldkit._read.keys import FILE, check_names, check_unique, per_case, stack
from goldkit._read.roster import KEY
from goldkit._read.run_dates import with_run_dates
from goldkit._read.sources import load

# What an earlier grading left in the table no longer holds.
_READ = [name for name in STANDARD if name not in ("score", "metric", *INSTRUMENT)]
SET = ["system", "version", "date"]
_LIKELIHOODS = r'^\[\{"choice": ?".*"log_likelihood"'


def read_outputs(
    source: Source, version: str | None, columns: Columns | None, **reading: str | None
) -> tuple[list[Table], pl.DataFrame]:
    """The tables of a source, and their rows together. `version` replaces the one that each row names."""
    tables = _tables(source, columns, **reading)
    rows = with_run_dates(stack([_outputs(table, columns) for table in tables]))
    if version is not None:
        rows = rows.with_columns(version=pl.lit(version))
    check_unique(tables, rows, ["case_id", *SET, "run"], columns)
    # Here, while a fault can still be traced to its file and row.
    per_case(tables, rows, KEY, list(TRAITS))
    check_names(tables, rows, "system", limits.SYSTEMS, "systems")
    return tables, rows.drop(ROW, FILE)


def _tables(
    source: Source, columns: Columns | None, *, metric: str | None, format: str | None, encoding: str | None
) -> list[Table]:
    """Plain tables as they are, and every record of a harness's log, however the harness scored it."""
    wanted = wanted_headings(_READ, columns)
    read = partial(load, source, wanted, kind="runs", format=format, encoding=encoding)
    # With a score mapped, an importer asks for no measure. The score itself is never read.
    tables = read(columns={**(columns or {}), "score": "case_id"})
    if metric is not None or any(_is_log(table) and _repeats_a_case(table) for table in tables):
        tables = [replace(table, settled=table.settled | {"score"}) for table in read(columns=columns, measure=metric)]
    return [restored(table) for table in tables]


def _is_log(table: Table) -> bool:
    return "score" in table.settled and "case_id" in table.headings


def _repeats_a_case(table: Table) -> bool:
    """lm-eval logs each case once for each of its filters."""
    key = [name for name in ("case_id", "run", *SET) if name in table.headings]
    return bool(table.frame.select(key).is_duplicated().any())


def _outputs(table: Table, columns: Columns | None) -> pl.DataFrame:
    """One table, with every column that grading reads."""
    cells = pick(table, _READ, columns)
    require(table, cells, ["case_id", "output"], columns)
    blanks = dict.fromkeys(_READ) | {"system": table.system}
    cells = cells.with_columns(pl.lit(blanks[n], pl.String).alias(n) for n in _READ if n not in cells.columns)
    typed = cells.select(ROW, **{name: typed_column(table, cells, name) for name in _READ})
    for name in ("case_id", "system"):
        if typed[name].has_nulls():
            values.refuse(table, typed, name, typed[name].is_null(), "names nothing", f"Give every row its {name}.")
    if _is_log(table):
        if typed["output"].str.contains(_LIKELIHOODS).any():
            raise GoldkitError(
                f"{table.name} holds the likelihood of each choice, and no written answer to grade.",
                "Read the harness's own scores with read_runs or --runs, or run the task as generate_until.",
            )
        # A result that the harness withdrew keeps its text.
        typed = typed.with_columns(output=pl.when(pl.col("status").ne_missing("absent")).then("output"))
    if table.separator:
        # Whether an empty cell has quotes depends on the program that wrote it, and not on the system.
        typed = typed.with_columns(pl.col("output").replace("", None))
    return typed.with_columns((pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String))
