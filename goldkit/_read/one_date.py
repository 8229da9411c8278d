"""One date's results out of a history."""

import datetime as dt
from collections.abc import Sequence
from typing import TypeAlias

import polars as pl

from goldkit._core.runs import RESULT_KEY, TRAITS
from goldkit._files.dates import read_date
from goldkit._files.names import names
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._read.cells import Typed
from goldkit._read.keys import FILE
from goldkit._read.roster import KEY, as_missing

DateOption: TypeAlias = dt.date | str | None


def is_latest(asked: DateOption) -> bool:
    return str(asked).strip().lower() == "latest"


def chosen_date(sources: Sequence[Typed], asked: dt.date | str) -> dt.date:
    """The date that was asked for. The latest is that of any measure, so a stale one cannot pass."""
    dated = [source.rows["date"] for source in sources if "date" in source.rows.columns]
    days: list[dt.date] = pl.concat(dated).drop_nulls().unique().sort().to_list() if dated else []
    if not days:
        raise GoldkitError(
            f"{sources[0].table.name} has no dates to choose from.",
            'Say which column holds them: columns={"date": "COLUMN"}, or --column date=COLUMN.',
        )
    if is_latest(asked):
        return days[-1]
    day = read_date(str(asked))
    if day is None:
        raise GoldkitError(f"date is {quoted(asked)}, which is not plainly a date.", 'Give "latest", or 2026-03-31.')
    if day not in days:
        raise GoldkitError(f"No result is dated {day}.", f"The dates, latest first, are {listing(days[::-1], 10)}.")
    return day


def on_date(
    tables: Sequence[Table], rows: pl.DataFrame, day: dt.date, latest: bool
) -> tuple[pl.DataFrame, list[Finding]]:
    """That date's rows. A system with no dates at all has no history, and is kept whole."""
    date = pl.col("date")
    has_history = pl.col("system").is_in(rows.filter(date.is_not_null())["system"].unique().implode())
    own = rows.filter(date == day)
    if own.is_empty():
        raise GoldkitError(f"No result of {day} has this measure.", "Score that date's results, or name another date.")
    findings = []
    if others := rows.filter(date != day).height:
        findings.append(flag("left_out", f"Left out {count(others, 'row')} of dates other than {day}."))
    timeless, undated = rows.filter(~has_history), rows.filter(has_history, date.is_null())
    if timeless.height:
        message = f"The results of {listing(names(timeless['system']))} have no dates, so they all count."
        findings.append(flag("assumed", message))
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
        findings.append(flag("unscored", message, "Give every row its date.", names(gaps["case_id"])))
    gaps = gaps.with_columns(as_missing(pl.lit(True))).with_columns(date=day)
    kept = pl.concat([own, timeless, gaps]).sort(FILE, ROW, maintain_order=True)
    if gone := [system for system in names(rows["system"]) if system not in names(kept["system"])]:
        findings.append(flag("left_out", f"There is no result of {listing(gone)} on {day}."))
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
    finding = flag("absent", message, remedy, names(earlier["case_id"]))
    return pl.concat([cases, earlier.select(cases.columns)]), [finding]
