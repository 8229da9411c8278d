"""From one table's cells to rows of results with standard names and types."""

from collections.abc import Sequence

import polars as pl

from goldkit._core.runs import STANDARD, STATUS, TEXTS
from goldkit._dataset.case import SPLITS
from goldkit._files import values
from goldkit._files.headers import loosely
from goldkit._files.records import parsed
from goldkit._files.table import ROW, Table
from goldkit._read.columns import Columns, column, pick, require
from goldkit._read.other_columns import taken_whole

STATUS_WORDS = {"error": "errored", **dict.fromkeys(("ok", "success", "completed"), "scored")}
_SPLIT_WORDS = {"dev": "development", "val": "validation"}
_OTHER_SHAPES = (
    "\nIf it is a penalty or a cost, also set lower_is_better. "
    "For a score column per system, list them in systems; for one per measure, in metrics."
)


def picked_cells(table: Table, columns: Columns | None, used: Sequence[str]) -> pl.DataFrame:
    """A table's standard columns, and each text that has one column which is not read as something else."""
    spellings = [loosely(heading) for heading in table.headings]
    texts = [name for name in TEXTS if spellings.count(name) == 1 and name not in taken_whole(columns, used)]
    cells = pick(table, (*STANDARD, *texts), columns)
    # An object under `metric`, as lighteval writes, holds scores and names no measure.
    first = cells["metric"].drop_nulls().first() if "metric" in cells.columns else None
    return cells.drop("metric") if isinstance(parsed(first), dict) else cells


def standard_rows(
    table: Table,
    cells: pl.DataFrame,
    columns: Columns | None,
    systems: Sequence[str] | None,
    bounds: tuple[float, float] | None,
    label: str,
) -> pl.DataFrame:
    """One table's picked cells with standard types. An error calls the score `label`."""
    if systems:
        require(table, cells, ["case_id"], columns)
        cells = cells.drop("system", "score", strict=False)
    elif "failure" in cells.columns and "score" not in cells.columns:
        if table.parts:
            # Its rows' numbers are not those of their files.
            require(table, cells, ["case_id"], columns)
        if "case_id" not in cells.columns:
            cells = cells.with_columns(case_id=pl.format("{}:{}", pl.lit(table.name), ROW))
    else:
        require(table, cells, ["case_id", "score"], columns, "" if "score" in cells.columns else _OTHER_SHAPES)
    others = [name for name in (*STANDARD, *TEXTS) if name in cells.columns and name != "score"]
    typed = cells.select(ROW, **{name: timed_column(table, cells, name) for name in others})
    for name in ("case_id", "system"):
        if name in others and typed[name].has_nulls():
            values.refuse(table, typed, name, typed[name].is_null(), "names nothing", f"Give every row its {name}.")
    if systems:
        kept = table.frame[ROW].is_in(cells[ROW].implode()) if cells.height < table.frame.height else None
        wide = {name: column(table, name) if kept is None else column(table, name).filter(kept) for name in systems}
        return pl.concat(
            typed.with_columns(system=_constant(name), score=_scores(table, typed, scores.alias(name), bounds))
            for name, scores in wide.items()
        )
    if "system" not in others:
        typed = typed.with_columns(system=table.systems(typed[ROW]))
    if "score" not in cells.columns:
        return typed
    return typed.with_columns(score=_scores(table, typed, cells["score"].alias(label), bounds))


def _constant(name: str) -> pl.Expr:
    return pl.lit(name, pl.String).cast(pl.Categorical)


def _scores(table: Table, typed: pl.DataFrame, cells: pl.Series, bounds: tuple[float, float] | None) -> pl.Series:
    """One column's scores. What an errored row has in that cell, often the error itself, is not read."""
    # Polars takes a name that starts with ^ for a pattern.
    cells = cells.alias(cells.name.lstrip("^"))
    if "status" in typed.columns:
        cells = pl.select(pl.when(typed["status"].fill_null("scored") == "scored").then(cells)).to_series()
    frame = typed.select(ROW, "case_id").with_columns(cells)
    scores = values.as_score(table, frame, cells.name)
    if bounds and (off := ~scores.is_between(*bounds)).any():
        fault = f"is off the scale of {bounds[0]:g} to {bounds[1]:g}"
        values.refuse(table, frame, cells.name, off, fault, "Correct the score, or state the right scale.")
    return scores


def timed_column(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    """`typed_column`, except that `date` keeps its time of day, for `with_run_dates`."""
    return values.as_moment(table, cells, name) if name == "date" else typed_column(table, cells, name)


def typed_column(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    """A standard column other than `score`, with its type."""
    match name:
        case "status":
            return values.as_choice(table, cells, name, STATUS.categories.to_list(), STATUS_WORDS).cast(STATUS)
        case "split":
            return values.as_choice(table, cells, name, SPLITS, _SPLIT_WORDS).cast(pl.Categorical)
        case "slices" | "failure":
            return values.as_list(cells[name])
        case "date":
            return values.as_date(table, cells, name)
        case "output" | "input" | "expected" | "reason":
            return cells[name] if cells[name].dtype == pl.String else values.as_text(cells[name])
        case "case_id" | "system":
            return values.as_name(cells[name])
        case _:
            # A stratum may well be called NA, for North America, and any name may be "none".
            kept = ("none", "na") if name == "stratum" else ("none",)
            return values.as_name(
                cells[name], [word for word in values.MISSING if word not in kept], counter=name == "run"
            )


def with_status(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in the columns that are always there. A row keeps its score only if it is `scored`."""
    always = {"version": pl.Categorical(), "run": pl.Categorical(), "score": pl.Float64(), "status": STATUS}
    rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in always.items() if name not in rows)
    stated = pl.col("status").fill_null("scored")
    unscored = (stated == "scored") & pl.col("score").is_null()
    return rows.with_columns(
        status=pl.when(unscored).then(pl.lit("unscored", STATUS)).otherwise(stated),
        score=pl.when(stated == "scored").then("score"),
    )
