"""Which results are the baseline and which the candidate: two systems, or two nights of a history."""

import datetime as dt
import re
from dataclasses import replace

import polars as pl

from goldkit._core.runs import CONFIGURATION, INSTRUMENT, RESULT_KEY, Runs
from goldkit._files.dates import read_date
from goldkit._files.names import names
from goldkit._files.reading import stem
from goldkit._findings import GoldkitError, listing, one_of, quoted

# The nights up to the baseline's that show how far a score moves from one to the next.
_MOST_NIGHTS = 21


def two_sides(
    runs: Runs, baseline: str | None, candidate: str | None, baseline_date: dt.date | str | None
) -> tuple[Runs, str | None, str | None]:
    """The results to compare, and their two systems. Of two systems, naming one is enough."""
    if baseline_date is not None:
        return _two_nights(runs, baseline, candidate, baseline_date)
    if baseline is not None and candidate is not None:
        return runs, baseline, candidate
    named, systems = baseline or candidate, runs.systems
    if named is None or len(systems) != 2:
        return runs, baseline, candidate
    one_of("system", named, systems)
    other = systems[1] if named == systems[0] else systems[0]
    return runs, baseline or other, candidate or other


def without_dates_in_names(runs: Runs) -> Runs:
    """A file with no system column names its system. `bot-2026-03-01.csv` and `bot-2026-03-02.csv` are both `bot`."""
    systems = runs.systems
    files = {stem(each.file) for each in runs.inputs}
    if not all(system.rpartition("/")[2] in files for system in systems):
        return runs
    named = {}
    for system, date in runs.rows.select("system", "date").unique().iter_rows():
        undated = re.sub(rf"{date:%Y}\D?{date:%m}\D?{date:%d}([T_ -]\d[\d:_-]*Z?)?", "", system)
        if undated != system:
            named[system] = undated.strip("-_ ./") or "system"
    table = runs.rows.with_columns(pl.col("system").cast(pl.String).replace(named).cast(pl.Categorical))
    return runs if table.select(RESULT_KEY).is_duplicated().any() else replace(runs, rows=table)


def _two_nights(
    runs: Runs, baseline: str | None, candidate: str | None, baseline_date: dt.date | str
) -> tuple[Runs, str, str]:
    """The candidate's latest night and the baseline's earlier one, which is named with its date."""
    if "date" not in runs.rows.columns or runs.rows["date"].has_nulls():
        raise GoldkitError(
            "baseline_date needs the date of every result.",
            'Add a date column, or name yours: columns={"date": "COLUMN"}.',
        )
    every = [each if candidate in each.systems else without_dates_in_names(each) for each in runs.measures.values()]
    ran = pl.concat(each.rows.select("system", "date").unique() for each in every)
    latest = max(ran["date"])
    current = names(ran.filter(date=latest)["system"])
    if candidate is None and len(current) > 1 and baseline not in current:
        raise GoldkitError(f"Several systems ran on {latest}: {listing(current, 30)}.", "Name the candidate.")
    candidate = candidate or (baseline if baseline in current else None) or current[0]
    baseline = baseline or candidate
    for system in (baseline, candidate):
        one_of("system", system, names(ran["system"]))
    if candidate not in current:
        raise GoldkitError(f"{quoted(candidate)} has no result on {latest}, the latest date.", "Run it again.")
    earlier = ran.filter(pl.col("date") < latest, system=baseline)["date"].unique().sort().to_list()
    day = _baseline_day(baseline_date, earlier, baseline, latest)
    name = f"{baseline} on {day}"

    def of_two_nights(own: Runs) -> Runs:
        old = own.rows.filter(system=baseline, date=day).with_columns(system=pl.lit(name).cast(pl.Categorical))
        rows = pl.concat([old, own.rows.filter(system=candidate, date=latest)])
        parameters = {**own.parameters, "baseline_date": str(day), "date": str(latest)}
        return replace(own, rows=rows, parameters=parameters, others=(), earlier=_like_nights(own.rows, baseline, day))

    main, *others = map(of_two_nights, every)
    return replace(main, others=tuple(others)), name, candidate


def _baseline_day(asked: dt.date | str, earlier: list[dt.date], baseline: str, latest: dt.date) -> dt.date:
    if not earlier:
        raise GoldkitError(
            f"{quoted(baseline)} has no result before {latest}.",
            "Give the whole history, and leave date out. If the system's name changed, name the baseline too.",
        )
    day = earlier[-1] if str(asked).strip().lower() == "previous" else read_date(str(asked))
    if day is None or day not in earlier:
        raise GoldkitError(
            f"baseline_date is {quoted(asked)}, which is not an earlier date of {quoted(baseline)}.",
            f'Give "previous", or one of {listing(earlier[::-1], 10)}.',
        )
    return day


def _like_nights(rows: pl.DataFrame, system: str, day: dt.date) -> pl.DataFrame:
    """The system's rows on the last nights up to this one that have its version, grader and configuration."""
    rows = rows.filter(pl.col("date") <= day, system=system)
    setup = [name for name in ("version", *INSTRUMENT, *CONFIGURATION) if name in rows.columns]
    rows = rows.join(rows.filter(date=day).select(setup).unique(), on=setup, how="semi", nulls_equal=True)
    return rows.filter(pl.col("date").rank("dense", descending=True) <= _MOST_NIGHTS)
