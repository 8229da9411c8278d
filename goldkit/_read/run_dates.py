"""From the moment of each result to the date of its run, so that a run which crosses midnight has one date."""

import datetime as dt

import polars as pl

from goldkit._core.runs import RESULT_KEY

# Results with no longer pause between them are of one sitting.
_PAUSE = dt.timedelta(hours=3)
# Results that flow for longer are no single run, and keep their calendar dates.
_LONGEST = dt.timedelta(hours=20)


def with_run_dates(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows whose `date` holds moments, with the date on which each one's sitting began."""
    if rows.schema.get("date") != pl.Datetime:
        return rows
    moments = rows.select(pl.col("date").drop_nulls().unique().sort())
    moments = moments.with_columns(sitting=(pl.col("date").diff() > _PAUSE).fill_null(False).cum_sum())
    moments = moments.with_columns(start=pl.col("date").min().over("sitting"), end=pl.col("date").max().over("sitting"))
    moments = moments.filter(pl.col("end") - pl.col("start") <= _LONGEST)
    calendar = pl.col("date").dt.date()
    moments = moments.select("date", "sitting", night=(pl.col("start") - _lateness(moments)).dt.date())
    if moments.filter(pl.col("night") != calendar).is_empty():
        return rows.with_columns(calendar)
    key = [name for name in (*RESULT_KEY, "metric") if name in rows.columns and name != "date"]
    timed = rows.select(*key, "date").join(moments, on="date", how="left", maintain_order="left")
    # A sitting that has the same result on both sides of midnight holds two runs.
    twice = timed.group_by("sitting", *key).agg(days=calendar.n_unique()).filter(pl.col("days") > 1)["sitting"]
    dates = timed.select(pl.when(~pl.col("sitting").is_in(twice.implode())).then("night").otherwise(calendar))
    return rows.with_columns(date=dates.to_series())


def _lateness(moments: pl.DataFrame) -> dt.timedelta:
    """How long after midnight a sitting still belongs to the evening before.

    That is not at all, unless a job starts now just before midnight and now just after, and so twice on some date.
    """
    margin, start = _PAUSE / 2, pl.col("start")
    day = start.dt.date()
    starts = moments.select(start.unique())
    early, late = starts.filter((start - margin).dt.date() != day), starts.filter((start + margin).dt.date() != day)
    return margin if early.select(day).join(late.select(day), on="start").height else dt.timedelta()
