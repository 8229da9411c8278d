"""A row per case and system, with the text that may be shown."""

from typing import NamedTuple

import polars as pl

from goldkit._core.case_text import TEXT, dataset_text, hidden_because
from goldkit._core.ratings import Ratings
from goldkit._core.repeats import average_repeats, repeats_on_two_dates
from goldkit._core.runs import Runs
from goldkit._core.scopes import Schema
from goldkit._dataset.dataset import Dataset
from goldkit._files.names import names
from goldkit._findings import one_of
from goldkit._questions.cases import of_ratings

_TABLE = {
    **dict.fromkeys(("case_id", "stratum", "system"), pl.String),
    "score": pl.Float64,
    **dict.fromkeys((*TEXT, "version"), pl.String),
    "date": pl.Date,
    **dict.fromkeys(("why", "replaces", "old_expected", "withheld", "note"), pl.String),
}
POINT = ["case_id", "system", "version", "date"]
_RUNS = {
    **{name: _TABLE[name] for name in POINT},
    "run": pl.String,
    "score": pl.Float64,
    "status": pl.String,
    "failure": pl.List(pl.String),
    **dict.fromkeys(("output", "reason"), pl.String),
}


class Wanted(NamedTuple):
    """The options of `cases`."""

    # `case_id`, with the `system` to show for it and a `note`, which may be null.
    ids: pl.DataFrame | None
    systems: list[str] | None
    dates: list[str] | None
    show_text: bool | None


def case_tables(data: Runs | Ratings | Dataset, wanted: Wanted) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    """The main table, and the runs or labels behind it."""
    if isinstance(data, Runs):
        table, details = _of_runs(data, wanted)
    elif isinstance(data, Ratings):
        table, details = _of_ratings(data, wanted)
    else:
        table, details = _picked(data.table.select("case_id", "stratum"), wanted), {}
    dataset = data if isinstance(data, Dataset) else data.dataset
    hidden = hidden_because(data.table, dataset, wanted.show_text)
    table = shaped(table, _TABLE)
    if wanted.ids is not None:
        notes = wanted.ids.drop_nulls("note").group_by("case_id").agg(pl.col("note").unique(maintain_order=True))
        table = table.update(notes.with_columns(pl.col("note").list.join("; ")), on="case_id")
    if dataset is not None:
        stated = dataset_text(table, dataset)
        table = table.update(stated, on=["version", "case_id"] if table["version"].count() else "case_id")
    replaced = table.select(case_id="replaces").select(hidden).to_series()
    table = table.with_columns(withheld=hidden, old_expected=pl.when(replaced.is_null()).then("old_expected"))
    return _without_text(table, hidden), {name: _without_text(rows, hidden) for name, rows in details.items()}


def _of_runs(runs: Runs, wanted: Wanted) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    rows = runs.rows
    is_history = not runs.failure_log and (wanted.dates is not None or not repeats_on_two_dates(rows).is_empty())
    if is_history:
        rows = _on_dates(rows, wanted.dates)
    means = average_repeats(rows, runs.roster, runs.measure, by_date=is_history)
    if is_history and wanted.dates is None:
        means = means.filter(_is_recent("system", "case_id"))
    means = _picked(means, wanted)
    if wanted.ids is None:
        means = means.sort((runs.measure.sign * pl.col("score")).mean().over("case_id"), "case_id", maintain_order=True)
    means = shaped(means, {name: _TABLE[name] for name in (*POINT, "stratum", "score")})
    rows = rows.filter(pl.col("case_id").is_in(means["case_id"].implode()))
    rows = shaped(rows if is_history else rows.drop("date", strict=False), _RUNS | dict.fromkeys(TEXT, pl.String))
    rows = means.select(*POINT, mean="score").join(rows, on=POINT, nulls_equal=True, maintain_order="left")
    rows = rows.sort(pl.col("run").cast(pl.Enum(names(rows["run"]))), maintain_order=True)
    # Of two runs as near to the mean, the worse one says more.
    nearest = (pl.col("score") - pl.col("mean")).abs().round(9), runs.measure.sign * pl.col("score")
    typical = rows.sort(nearest, nulls_last=True, maintain_order=True).unique(POINT, keep="first")
    table = means.join(typical.select(*POINT, *TEXT), on=POINT, how="left", nulls_equal=True, maintain_order="left")
    stated = pl.col("input", "expected")
    table = table.with_columns(stated.fill_null(stated.drop_nulls().first().over("case_id", "version")))
    return table, {"runs": rows.select(list(_RUNS))}


def _of_ratings(ratings: Ratings, wanted: Wanted) -> tuple[pl.DataFrame, dict[str, pl.DataFrame]]:
    table = _picked(of_ratings.rated_outputs(ratings), wanted)
    labels = shaped(of_ratings.labels_of(ratings, table, wanted.ids), of_ratings.LABELS)
    return table, {"labels": labels, "sides": of_ratings.sides_of(ratings, table)}


def _on_dates(rows: pl.DataFrame, dates: list[str] | None) -> pl.DataFrame:
    if dates is None:
        # A case that has since left the set last ran in an earlier version.
        return rows.filter(_is_recent("system", "version"))
    known = names(rows["date"].cast(pl.String)) if "date" in rows.columns else []
    for date in dates:
        one_of("date", date, known)
    return rows.filter(pl.col("date").cast(pl.String).is_in(dates))


def _is_recent(*key: str) -> pl.Expr:
    return pl.col("date").rank("dense", descending=True).over(key).fill_null(1) <= 2


def _picked(table: pl.DataFrame, wanted: Wanted) -> pl.DataFrame:
    """The rows of the wanted cases and systems, in the order in which they were named."""
    ids = None if wanted.ids is None else wanted.ids["case_id"].unique(maintain_order=True).to_list()
    for column, chosen, noun in (("system", wanted.systems, "system"), ("case_id", ids, "case")):
        if chosen is not None:
            known = dict.fromkeys(names(table[column]) if column in table.columns else [])
            for name in chosen:
                one_of(noun, name, known)
            place = pl.col(column).cast(pl.String).cast(pl.Enum(chosen), strict=False)
            table = table.filter(place.is_not_null()).sort(place, maintain_order=True)
    if wanted.ids is None or "system" not in table.columns or not wanted.ids["system"].count():
        return table
    whole = wanted.ids.filter(pl.col("system").is_null())["case_id"]
    key = pl.struct(pl.col("case_id", "system").cast(pl.String))
    named = key.is_in(wanted.ids.select(key).to_series().implode())
    return table.filter(named | pl.col("case_id").cast(pl.String).is_in(whole.implode()))


def shaped(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Just these columns, with null for those that the rows lack."""
    blank = {name: pl.lit(None) for name in schema if name not in rows.columns}
    return rows.with_columns(**blank).select(pl.col(name).cast(kind) for name, kind in schema.items())


def _without_text(rows: pl.DataFrame, hidden: pl.Expr) -> pl.DataFrame:
    texts = [name for name in (*TEXT, "why", "old_expected") if name in rows.columns]
    shown = rows.select(pl.when(hidden.is_null()).then(name).alias(name) for name in texts)
    # A masked column keeps the old text in its buffers, and so in a pickle. A copy does not.
    return rows.with_columns(pl.Series(column.name, column.to_list(), pl.String) for column in shown)
