"""One date's results out of a history."""

import datetime as dt
from collections.abc import Sequence
from typing import TypeAlias

import polars as pl

from goldkit._core.runs import RESULT_KEY, TRAITS
from goldkit._files.dates import read_date
from goldkit._files.names import names
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, GoldkitError, count, listing, quoted
from goldkit._read.cells import timed_column
from goldkit._read.keys import FILE
from goldkit._read.roster import KEY, as_missing
from goldkit._read.run_dates import with_run_dates

DateOption: TypeAlias = dt.date | str | None


def chosen_date(tables: Sequence[Table], picked: Sequence[pl.DataFrame], asked: dt.date | str) -> tuple[dt.date, bool]:
    """The date that was asked for, and whether as the latest. That is of any measure, so a stale one cannot pass."""
    dated = [
        pl.DataFrame({name: timed_column(table, cells, name) for name in (*RESULT_KEY, "metric") if name in cells})
        for table, cells in zip(tables, picked, strict=True)
        if "date" in cells
    ]
    days: list[dt.date] = []
    if dated:
        days = with_run_dates(pl.concat(dated, how="diagonal"))["date"].drop_nulls().unique().sort().to_list()
    if not days:
        raise GoldkitError(
            f"{tables[0].name} has no dates to choose from.",
            'Say which column holds them: columns={"date": "COLUMN"}, or --column date=COLUMN.',
        )
    if str(asked).strip().lower() == "latest":
        return days[-1], True
    day = read_date(str(asked))
    if day is None:
        raise GoldkitError(f"date is {quoted(asked)}, which is not plainly a date.", 'Give "latest", or 2026-03-31.')
    if day not in days:
        raise GoldkitError(f"No result is dated {day}.", f"The dates, latest first, are {listing(days[::-1], 10)}.")
    return day, False


def on_date(
    tables: Sequence[Table], rows: pl.DataFrame, day: dt.date, latest: bool
) -> tuple[pl.DataFrame, list[Finding]]:
    """That date's rows. A system with no dates at all has no history, and is kept whole."""
    date = pl.col("date")
    has_history = pl.col("system").is_in(rows.filter(date.is_not_null())["system"].unique().implode())
    own = rows.filter(date == day)
    if own.is_empty():
        raise GoldkitError(f"No result of {day} has this measure.", "Score that date's results, or name another date.")
    others = rows.filter(date != day).height
    message = f"Only the results of {day} count; {count(others, 'row')} of other dates left out."
    findings = [Finding("one_date", "note", message)]
    timeless, undated = rows.filter(~has_history), rows.filter(has_history, date.is_null())
    if timeless.height:
        message = f"The results of {listing(names(timeless['system']))} have no dates, so they all count."
        findings.append(Finding("one_date", "note", message))
    key = [name for name in RESULT_KEY if name != "date"]
    doubles = undated.join(own, on=key, how="semi", nulls_equal=True, maintain_order="left")
    if latest and doubles.height:
        raise GoldkitError(
            f"{tables[doubles[FILE][0]].place(doubles[ROW][0])} has no date, so it may be later than {day}.",
            "Give every row its date.",
        )
    gaps = undated.join(own, on=key, how="anti", nulls_equal=True).unique(key, keep="last")
    if undated.height:
        message = f"No score is read from {count(undated.height, 'row')} with no date. "
        message += f"That leaves {count(gaps.height, 'result')} of {day} missing."
        ids = tuple(names(gaps["case_id"]))
        findings.append(Finding("undated_rows", "warning", message, "Give every row its date.", ids))
    gaps = gaps.with_columns(as_missing(pl.lit(True))).with_columns(date=day)
    kept = pl.concat([own, timeless, gaps]).sort(FILE, ROW, maintain_order=True)
    if gone := [system for system in names(rows["system"]) if system not in names(kept["system"])]:
        findings.append(Finding("one_date", "warning", f"There is no result of {listing(gone)} on {day}."))
    return kept, findings


def with_earlier_cases(cases: pl.DataFrame, history: pl.DataFrame, day: dt.date) -> tuple[pl.DataFrame, list[Finding]]:
    """A date's cases and those that its versions had before, so that a run which stopped early does not look whole."""
    earlier = history.filter(pl.col("date") < day).join(cases, on="version", how="semi", nulls_equal=True)
    earlier = earlier.join(cases, on=KEY, how="anti", nulls_equal=True).sort("date", FILE, ROW)
    earlier = earlier.group_by(KEY).agg(pl.col(name).drop_nulls().last() for name in TRAITS if name in cases.columns)
    if earlier.is_empty():
        return cases, []
    message = f"Counted as absent on {day}: {count(earlier.height, 'case')} that ran on earlier dates."
    remedy = "Run them. If they were retired, give the dataset, or a new version in the results."
    finding = Finding("earlier_cases", "warning", message, remedy, tuple(names(earlier["case_id"])))
    return pl.concat([cases, earlier.select(cases.columns)]), [finding]
