"""Following one system in one measure: each date's scores, its latest move, and the state that it is in."""

import datetime as dt
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.pairing import moved_cases, pair
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES, INTERVAL, adjusted_p, by_scope, verdict_of
from goldkit._questions.trend.changes import NET_CHANGE, Watched, watch
from goldkit._questions.trend.links import Bridge, bridges_of, shifts
from goldkit._questions.trend.outages import outages, overdue
from goldkit._questions.trend.points import Point, by_edition, call_matrix, case_matrix, mean_of, points, scope_members
from goldkit._stats.quantile import quantile
from goldkit._stats.spread import Floats

# With fewer dates, only a large change can be shown to last, so the answer also weighs the latest move.
FEW_DATES = 10
# The states, the most pressing first. `fell` and `rose` are the latest move of a history that is `too early`.
_URGENCY = pl.Enum(["outage", "worse", "fell", "better", "rose", "steady", "too early", "stopped"])
STATE: dict[str, Any] = {
    **dict.fromkeys(("metric", "state"), pl.String),
    "date": pl.Date,
    "estimate": pl.Float64,
    "dates": pl.Int64,
    **NET_CHANGE,
    "urgency": _URGENCY,
}
_SCOPE = ["scope", "name"]
_SCORES = {
    **dict.fromkeys(_SCOPE, pl.String),
    **INTERVAL,
    **dict.fromkeys(("cases", "needed", "row"), pl.Int64),
    **dict.fromkeys(("change", "df"), pl.Float64),
}
_MOVE = {"cases": pl.Int64, **INTERVAL, "p_value": pl.Float64}


class History(NamedTuple):
    """One system in one measure. In `table` and `outages`, `row` is a point's index in `series`."""

    series: list[Point]
    bridges: list[Bridge]
    table: pl.DataFrame
    latest: pl.DataFrame
    outages: pl.DataFrame
    watched: Watched

    @property
    def now(self) -> Point:
        return self.series[-1]

    @property
    def own_bridges(self) -> list[Bridge]:
        return [each for each in self.bridges if each.after.system == self.now.system]

    @property
    def dates(self) -> int:
        """How many count, which those of outages do not."""
        down = set(self.outages["row"])
        return len({point.date for row, point in enumerate(self.series) if row not in down})

    @property
    def is_down(self) -> bool:
        return len(self.series) - 1 in self.outages["row"]

    @property
    def clear_moves(self) -> pl.DataFrame:
        """The latest run's moves that have a verdict, on enough cases to act on."""
        has_enough = (pl.col("scope") == "overall") | (pl.col("cases") >= FEWEST_CASES)
        return self.latest.filter(pl.col("verdict") != "inconclusive", has_enough)


def follow(runs: Runs, sample: Sample, measures: int) -> dict[str, History]:
    """Each system's history in one of so many `measures`, which share the false alarms."""
    every = points(sample)
    series = {system: [point for point in every if point.system == system] for system in sample.systems}
    down = {system: outages(own, listed=runs.dataset is not None) for system, own in series.items()}
    lost = {series[system][row] for system, found in down.items() for row in found["row"]}
    # No bridge rests on an outage, unless its edition has nothing else.
    with_whole_run = {(point.system, point.edition) for point in every if point not in lost}
    ends = [point for point in every if point not in lost or (point.system, point.edition) not in with_whole_run]
    bridges = bridges_of(runs, ends)

    histories = {}
    for system, own in series.items():
        links = shifts([point for point in ends if point.system == system], bridges[system], ends)
        table = _table(own, links, bridges[system])
        usable = table.join(down[system], on="row", how="anti", maintain_order="left")
        usable = usable.with_columns(pl.col("row").rle_id())
        watched = watch([point for point in own if point not in lost], bridges[system], usable, measures)
        latest = table.filter(row=len(own) - 1).join(
            _latest_move(own, bridges[system], lost), on=_SCOPE, how="left", maintain_order="left"
        )
        histories[system] = History(own, bridges[system], table, latest, down[system], watched)
    return histories


def _table(series: list[Point], links: Mapping[int, pl.DataFrame], bridges: list[Bridge]) -> pl.DataFrame:
    """A row per point and scope. Across a bridge, the `change` is the system's step."""
    tables = [
        _scores(series, rows).join(links[edition], on=_SCOPE, how="left", maintain_order="left")
        for edition, rows in by_edition(series).items()
    ]
    table = pl.concat(tables).sort("row", maintain_order=True)
    for each in bridges:
        if each.after in series and each.before.date <= each.after.date:
            step = each.table.select(*_SCOPE, change="system_step", row=pl.lit(series.index(each.after), pl.Int64))
            table = table.update(step, on=[*_SCOPE, "row"], include_nulls=True)
    about = pl.DataFrame(
        [(point.date, point.system, point.results.version, point.edition) for point in series],
        {"date": pl.Date, "system": pl.String, "version": pl.String, "segment": pl.Int64},
        orient="row",
    )
    about = about.with_columns(pl.col("segment").rle_id().cast(pl.Int64) + 1)
    linked, bounds = pl.col("estimate") + pl.col("shift"), series[0].results.measure.bounds
    return table.hstack(about[table["row"]]).with_columns(linked=linked.clip(*bounds) if bounds else linked)


def _scores(series: list[Point], rows: list[int]) -> pl.DataFrame:
    """For the points of one edition: each scope's score, and its move from the point before."""
    own = [series[row] for row in rows]
    scores, calls, members = case_matrix(own), call_matrix(own), scope_members(own[0])
    q = own[0].results.measure.quantile
    changes = {scope: _changes(calls[:, inside], q) for scope, inside in members.items()}
    # A mean of independent cases depends on nothing but its values. A year of passes and failures has few distinct sets
    # of values, so each is worked out once.
    by_values = q is None and "group" not in own[0].results.cases.columns
    estimates: dict[Hashable, dict[str, Any]] = {}
    found = []
    for at, (row, point) in enumerate(zip(rows, own, strict=True)):
        for (scope, name), inside in members.items():
            key = np.sort(scores[at, inside]).tobytes() if by_values else (at, scope, name)
            if key not in estimates:
                estimates[key] = point.results.estimate(point.results.cases[inside])
            found.append(
                {"scope": scope, "name": name, "row": row, "change": changes[scope, name][at], **estimates[key]}
            )
    return pl.DataFrame(found, _SCORES).with_columns(pl.col("change").fill_nan(None))


def _changes(calls: Floats, q: float | None) -> Floats:
    """Each date's move from the one before, on the cases that both scored."""
    changes = np.full(len(calls), np.nan)
    if q is None:
        changes[1:] = mean_of(np.diff(calls[:, :, 0], axis=0), axis=1)
        return changes
    scored = np.asarray(~np.isnan(calls).all(axis=2))
    for at in range(1, len(calls)):
        both = scored[at - 1] & scored[at]
        if both.any():
            before, after = (quantile(side[~np.isnan(side)], q) for side in calls[at - 1 : at + 1, both])
            changes[at] = after - before
    return changes


def run_before(series: list[Point]) -> Point | None:
    """The last earlier point with which the latest compares directly."""
    return next((point for point in reversed(series[:-1]) if point.edition == series[-1].edition), None)


def _latest_move(series: list[Point], bridges: list[Bridge], lost: set[Point]) -> pl.DataFrame:
    """The test of `compare` on the latest run and the one before. A move into or out of an outage has no verdict."""
    now, before = series[-1], run_before(series)
    into = next((each for each in bridges if each.after is now and each.before.date <= now.date), None)
    if into is not None:
        before = into.before
        moves = into.table.select(*_SCOPE, "low", "high", "p_value", cases="shared", estimate="system_step")
    elif before is not None:
        moves = by_scope(pair(before.results, now.results), now.results.difference, _MOVE)
    else:
        moves = by_scope(now.results.cases, lambda _: {}, _MOVE)
    is_tested = pl.col("p_value").is_not_null() & pl.lit(lost.isdisjoint([before, now]))
    return moves.with_columns(p_adjusted=adjusted_p(moves)).select(
        *_SCOPE,
        "p_adjusted",
        previous=pl.lit(before and before.date, pl.Date),
        paired="cases",
        change_low="low",
        change_high="high",
        verdict=pl.when(is_tested).then(verdict_of(now.results.measure, now.results.confidence)),
    )


def latest_cases(history: History) -> pl.DataFrame:
    """The cases whose score differs from the run before, worst first."""
    now, before = history.now, run_before(history.series) or history.now
    moved = moved_cases(pair(before.results, now.results), now.results.measure)
    return moved.rename({"baseline": "before", "candidate": "now"})


def state_of(history: History, last: dt.date) -> dict[str, Any]:
    """A row of `STATE`, with the ongoing change that matters most. `last` is the latest date of any system."""
    now, ongoing = history.now, history.watched.ongoing
    row = {"system": now.system, "metric": now.results.measure.name, "date": now.date, "dates": history.dates}
    row |= {"estimate": history.latest["estimate"][0], "worse": False, **(ongoing[0] if ongoing else {})}
    is_one_off = len(history.series) == 1 and now.date < last
    if is_one_off or overdue([point.date for point in history.series], last):
        state = "stopped"
    elif history.is_down:
        state = "outage"
    elif ongoing:
        state = "worse" if row["worse"] else "better"
    else:
        state = "too early" if history.dates < FEW_DATES else "steady"
    urgency, verdicts = state, history.clear_moves["verdict"]
    if history.dates < FEW_DATES and state in ("better", "too early") and "worse" in verdicts:
        urgency = "fell"
    elif state == "too early" and len(verdicts):
        urgency = "rose"
    return row | {"state": state, "urgency": urgency}
