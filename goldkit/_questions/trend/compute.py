"""Following one measure: every system's history, outages and lasting changes, and the state that it is in."""

import datetime as dt
from typing import Any, NamedTuple

import polars as pl

from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES
from goldkit._questions.trend import changes, history, links
from goldkit._questions.trend.outages import outages, overdue
from goldkit._questions.trend.points import Point, points

# With fewer dates, only a large change can be shown to last, so the answer also weighs the latest move.
FEW_DATES = 10
_STATE: dict[str, Any] = {
    "system": pl.String,
    "state": pl.String,
    "date": pl.Date,
    "estimate": pl.Float64,
    "dates": pl.Int64,
    **changes.STANDING,
    "worse": pl.Boolean,
    "urgency": pl.Int64,
}
_STATES = ("outage", "worse", "fell", "better", "moved", "steady", "too early", "stopped")


class Followed(NamedTuple):
    """One measure. `borrowers` has the systems not run on the latest version, and whether others' scores link them."""

    runs: Runs
    sample: Sample
    series: dict[str, list[Point]]
    routes: dict[str, list[links.Break]]
    borrowers: dict[str, bool]
    table: pl.DataFrame
    outages: pl.DataFrame
    changes: pl.DataFrame
    levels: pl.DataFrame
    broken: pl.DataFrame
    state: pl.DataFrame


def follow(runs: Runs, sample: Sample, measures: int, latest: dt.date) -> Followed:
    """`latest` is the last date of any of the `measures`, which share the false alarms."""
    every = points(sample)
    series: dict[str, list[Point]] = {name: [] for name in sample.systems}
    for point in every:
        series[point.system].append(point)
    down = {system: outages(own, listed=runs.dataset is not None) for system, own in series.items()}
    lost = {id(series[system][place]) for system, rows in down.items() for place in rows["place"]}
    # No bridge rests on an outage, unless its era has nothing else.
    whole_eras = {(point.system, point.era) for point in every if id(point) not in lost}
    ends = [point for point in every if id(point) not in lost or (point.system, point.era) not in whole_eras]
    routes, stopped = links.routes(runs, ends)

    tables, watched, states, borrowers = [], [], [], {}
    for system, own in series.items():
        shifts, through_systems = links.shifts([each for each in ends if each.system == system], routes[system], ends)
        if system in stopped:
            borrowers[system] = through_systems
        places = down[system]["place"].to_list()
        table = history.history(own, shifts, routes[system], places)
        usable = table.filter(~pl.col("place").is_in(places)).with_columns(row=pl.col("place").rle_id())
        found = changes.watch([point for point in own if id(point) not in lost], routes[system], usable, measures)
        tables.append(table)
        watched.append(found)
        states.append(_state(own, table, places, found.standing, latest))
    return Followed(
        runs,
        sample,
        series,
        routes,
        borrowers,
        pl.concat(tables).sort("date", "segment", maintain_order=True),
        pl.concat(down.values()).drop("place").sort("date", maintain_order=True),
        pl.DataFrame([row for each in watched for row in each.changes], changes.CHANGES).sort(
            "raised", maintain_order=True
        ),
        pl.DataFrame([row for each in watched for row in each.levels], changes.LEVELS),
        pl.DataFrame([row for each in watched for row in each.broken], changes.BROKEN),
        pl.DataFrame(states, _STATE),
    )


def flagged_moves(latest: pl.DataFrame) -> pl.DataFrame:
    """A run's moves that are beyond noise, on enough cases to act on."""
    return latest.filter("beyond_noise", (pl.col("scope") == "overall") | (pl.col("cases") >= FEWEST_CASES))


def _state(
    series: list[Point], table: pl.DataFrame, down: list[int], standing: list[dict[str, Any]], latest: dt.date
) -> dict[str, Any]:
    """Where a system stands on its last date, with the ongoing change that matters most."""
    now, dates = series[-1], len({point.date for place, point in enumerate(series) if place not in down})
    rows, sign = history.latest_run(table, now.system), now.results.measure.sign
    row = {"system": now.system, "date": now.date, "estimate": rows["estimate"][0], "dates": dates, "worse": False}
    state = urgency = "steady"
    if dates < FEW_DATES:
        state = urgency = "too early"
        moves = sign * flagged_moves(rows)["change"]
        if len(moves):
            urgency = "fell" if (moves < 0).any() else "moved"
    if standing:
        row |= standing[0]
        row["worse"] = sign * (row["after"] - row["before"]) < 0
        state = "worse" if row["worse"] else "better"
        urgency = min(urgency, state, key=_STATES.index)
    if len(series) - 1 in down:
        state = urgency = "outage"
    if overdue([point.date for point in series], latest) or (len(series) == 1 and now.date < latest):
        state = urgency = "stopped"
    return row | {"state": state, "urgency": _STATES.index(urgency)}


def ranked(followed: dict[str | None, Followed]) -> pl.DataFrame:
    """The state of every system and measure, the most pressing first. The answer is about that one's system."""
    states = [each.state.with_columns(metric=pl.lit(name, pl.String)) for name, each in followed.items()]
    # A system may be retired, but a measure of one that still runs is not.
    lost = (pl.col("state") == "stopped") & (pl.col("state") != "stopped").any().over("system")
    state = pl.concat(states).with_columns(
        state=pl.when(lost).then(pl.lit("outage")).otherwise("state"),
        urgency=pl.when(lost).then(_STATES.index("outage")).otherwise("urgency"),
    )
    order: list[Any] = ["urgency", pl.col("scope") != "overall", "date", "dates"]
    return state.sort(*order, descending=[False, False, True, True], maintain_order=True)


def cases_behind(followed: Followed, lead: dict[str, Any]) -> pl.DataFrame:
    """The cases that broke and stayed broken or, in a short history whose latest run fell, those that fell in it."""
    system = lead["system"]
    if lead["urgency"] != _STATES.index("fell"):
        return followed.broken.filter(system=system)
    moved = history.latest_moves(followed.series[system]).rename({"now": "after"})
    fell = moved.filter(followed.sample.measure.sign * pl.col("difference") < 0).drop("difference")
    fell = fell.with_columns(pl.selectors.categorical().cast(pl.String), system=pl.lit(system))
    return pl.concat([followed.broken.clear(), fell], how="diagonal")
