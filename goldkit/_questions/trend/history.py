"""Following one system in one measure: each date's scores, its latest move, and the state that it is in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.pairing import moved_cases, pair
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, adjusted_p, by_scope, group_codes, verdict_of, with_adjusted_limits
from goldkit._findings import Finding, flag, quoted
from goldkit._questions.trend.admit import unlike_nights
from goldkit._questions.trend.breaks import Break, breaks_of
from goldkit._questions.trend.changes import Watched, watch
from goldkit._questions.trend.links import Bridge, bridges_of, shifts
from goldkit._questions.trend.losses import Losses, losses_of
from goldkit._questions.trend.points import HAS_ENOUGH, Nights, Point, by_edition, nights_of
from goldkit._stats.mean import mean_interval
from goldkit._stats.quantile import Calls, quantile, quantile_interval
from goldkit._stats.spread import Codes, Floats, Interval

# With fewer dates, only a large change can be shown to last, so the answer also weighs the latest move.
FEW_DATES = 10
# A first date is far off if the next two are better by this share of the scale, or of its own value.
_FAR_OFF, _FAR_OFF_MEASURED = 0.3, 0.6
_SCOPE = ["scope", "name"]
_SCORES = {
    **dict.fromkeys(_SCOPE, pl.String),
    **INTERVAL,
    **dict.fromkeys(("cases", "row"), pl.Int64),
    "change": pl.Float64,
}
_LIMITS = {"df": pl.Float64, "needed": pl.Int64}
_MOVE = {"cases": pl.Int64, **INTERVAL, "p_value": pl.Float64}


@dataclass(frozen=True, eq=False)
class History:
    """One system in one measure. In `table` and `losses`, `row` is a point's index in `series`.

    `counted` is the part of `table` that counts toward levels and changes.
    """

    series: list[Point]
    bridges: list[Bridge]
    table: pl.DataFrame
    counted: pl.DataFrame
    latest: pl.DataFrame
    losses: Losses
    watched: Watched
    breaks: list[Break]
    findings: list[Finding]

    @property
    def now(self) -> Point:
        return self.series[-1]

    @property
    def system(self) -> str:
        return self.now.system

    @property
    def measure(self) -> Measure:
        return self.now.sample.measure

    @property
    def own_bridges(self) -> list[Bridge]:
        return [each for each in self.bridges if each.after.system == self.now.system]

    @property
    def dates(self) -> int:
        """How many count, which those of outages do not."""
        return self.counted["date"].n_unique()

    @property
    def clear_moves(self) -> pl.DataFrame:
        """The latest run's moves that have a verdict, on enough cases to act on."""
        return self.latest.filter(pl.col("verdict") != "inconclusive", HAS_ENOUGH)


def follow(runs: Runs, sample: Sample, measures: int) -> Iterator[History]:
    """Each system's history in one of so many `measures`, which share the false alarms."""
    losses = {nights: losses_of(nights) for nights in nights_of(runs, sample)}
    every = sorted((point for nights in losses for point in nights.points), key=lambda each: (each.date, each.edition))
    lost = {nights.points[row] for nights, own in losses.items() for row in own.outages["row"]}
    # No bridge rests on an outage, unless its edition has nothing else.
    with_whole_run = {(point.system, point.edition) for point in every if point not in lost}
    ends = [point for point in every if point not in lost or (point.system, point.edition) not in with_whole_run]
    every_bridge = bridges_of(runs, ends)

    for nights, own in losses.items():
        series, bridges = nights.points, every_bridge[nights.points[0].system]
        table = _table(nights, shifts(nights, bridges, ends), bridges)
        uncounted, findings = own.uncounted, []
        if _starts_far_off(table, uncounted, nights):
            uncounted.add(0)
            message = f"The first run of {quoted(series[0].system)} is far worse than the next, so it is no baseline."
            findings.append(flag("left_out", message))
        usable = nights.without(uncounted)
        findings += unlike_nights(usable)
        counted = table.filter(~pl.col("row").is_in(list(uncounted))).with_columns(pl.col("row").rle_id())
        watched = watch(usable, bridges, counted, measures)
        breaks = list(breaks_of(usable, bridges, counted, watched.changes)) if usable.points else []
        latest, now = table.filter(row=len(series) - 1), series[-1].results
        for part in (by_scope(now.cases, now.estimate, _LIMITS), _latest_move(series, bridges, lost)):
            latest = latest.join(part, on=_SCOPE, how="left", maintain_order="left")
        yield History(series, bridges, table, counted, latest, own, watched, breaks, findings)


def _starts_far_off(table: pl.DataFrame, uncounted: set[int], nights: Nights) -> bool:
    """A first run that is far better than the next may be the last before a drop, so only a worse one is set aside."""
    measure = nights.measure
    scores = measure.sign * table.filter(scope="overall")["estimate"].head(3).to_numpy()
    if len(scores) < 3 or uncounted & {0, 1, 2} or len({point.edition for point in nights.points[:3]}) > 1:
        return False
    far = _FAR_OFF * measure.width if measure.bounds else _FAR_OFF_MEASURED * abs(scores[0])
    return bool(scores[1:].min() - scores[0] > far)


def _table(nights: Nights, links: Mapping[int, pl.DataFrame], bridges: list[Bridge]) -> pl.DataFrame:
    """A row per point and scope. Across a bridge, the `change` is the system's step."""
    series, scores = nights.points, _scores(nights)
    tables = [
        links[edition].join(scores.filter(pl.col("row").is_in(rows)), on=_SCOPE, maintain_order="left_right")
        for edition, rows in by_edition(series).items()
    ]
    table = pl.concat(tables).sort("row", maintain_order=True)
    for each in bridges:
        if each.after in series and each.before.date <= each.after.date:
            step = each.table.select(*_SCOPE, change="system_step", row=pl.lit(series.index(each.after), pl.Int64))
            table = table.update(step, on=[*_SCOPE, "row"], include_nulls=True)
    about = pl.DataFrame(
        [(point.date, point.system, point.version, point.edition) for point in series],
        {"date": pl.Date, "system": pl.String, "version": pl.String, "segment": pl.Int64},
        orient="row",
    )
    about = about.with_columns(pl.col("segment").rle_id().cast(pl.Int64) + 1)
    linked, bounds = pl.col("estimate") + pl.col("shift"), nights.measure.bounds
    return table.hstack(about[table["row"]]).with_columns(linked=linked.clip(*bounds) if bounds else linked)


def _scores(nights: Nights) -> pl.DataFrame:
    """Each place's score on each point, and its move from the edition's point before, on the cases that both scored."""
    earlier, groups = _earlier(nights), group_codes(nights.roster)
    is_scored = nights.is_scored
    is_paired = is_scored & (earlier >= 0) & is_scored[earlier]
    found = []
    for place, results in nights.places.items():
        scored, paired = (_by_point(nights, results[kept[results]]) for kept in (is_scored, is_paired))
        intervals = _intervals(nights, scored, groups)
        for row, (own, pairs, interval) in enumerate(zip(scored, paired, intervals, strict=True)):
            change = _change(nights.calls[earlier[pairs]], nights.calls[pairs], nights.measure.quantile)
            found.append((*place, *interval, len(own), row, change))
    return pl.DataFrame(found, _SCORES, orient="row")


def _earlier(nights: Nights) -> Codes:
    """For each of the nights' cases, where it stands on the edition's point before, or −1."""
    previous = np.full(len(nights.points), -1)
    for rows in by_edition(nights.points).values():
        previous[rows[1:]] = rows[:-1]
    keys, wanted = (row * nights.roster.height + nights.case for row in (nights.row, previous[nights.row]))
    at = np.searchsorted(keys, wanted)
    return np.asarray(np.where(keys[at] == wanted, at, -1))


def _by_point(nights: Nights, results: Codes) -> list[Codes]:
    ends = np.searchsorted(nights.row[results], np.arange(len(nights.points) + 1)).tolist()
    return [results[start:end] for start, end in pairwise(ends)]


def _intervals(nights: Nights, scored: list[Codes], groups: Codes | None) -> Iterator[Interval]:
    """What `Sample.estimate` gives for each of some sets of the nights' cases, without a frame for each."""
    measure, confidence = nights.measure, nights.points[0].sample.confidence
    clusters = nights.case if groups is None else groups[nights.case]
    # A year of passes and failures has few distinct sets of values, so each is worked out once.
    known: dict[bytes, Interval] = {}
    for own in scored:
        calls = nights.calls[own]
        if measure.quantile is not None:
            case, repeat = np.nonzero(~np.isnan(calls))
            yield quantile_interval(Calls(calls[case, repeat], clusters[own][case]), measure.quantile, confidence)
        elif groups is not None:
            yield mean_interval(calls[:, 0], clusters[own], bounds=measure.bounds, confidence=confidence)
        else:
            key = np.sort(calls[:, 0]).tobytes()
            if key not in known:
                known[key] = mean_interval(calls[:, 0], bounds=measure.bounds, confidence=confidence)
            yield known[key]


def _change(before: Floats, after: Floats, q: float | None) -> float | None:
    if not len(after):
        return None
    if q is None:
        return float((after - before).sum() / len(after))
    return quantile(after[~np.isnan(after)], q) - quantile(before[~np.isnan(before)], q)


def _run_before(series: list[Point]) -> Point | None:
    """The last earlier point with which the latest compares directly."""
    return next((point for point in reversed(series[:-1]) if point.edition == series[-1].edition), None)


def _latest_move(series: list[Point], bridges: list[Bridge], lost: set[Point]) -> pl.DataFrame:
    """The test of `compare` on the latest run and the one before. A move into or out of an outage has no verdict."""
    now, before = series[-1], _run_before(series)
    into = next((each for each in bridges if each.after is now and each.before.date <= now.date), None)
    if into is not None:
        before = into.before
        moves = into.table.select(*_SCOPE, "low", "high", "p_value", cases="shared", estimate="system_step")
    elif before is not None:
        moves = by_scope(pair(before.results, now.results), now.results.difference, _MOVE)
    else:
        moves = by_scope(now.results.cases, lambda _: {}, _MOVE)
    is_tested = pl.col("p_value").is_not_null() & pl.lit(lost.isdisjoint([before, now]))
    moves = moves.with_columns(p_adjusted=adjusted_p(moves))
    return with_adjusted_limits(moves, now.results.measure, now.results.confidence).select(
        *_SCOPE,
        "p_adjusted",
        "adjusted_low",
        "adjusted_high",
        previous=pl.lit(before and before.date, pl.Date),
        paired="cases",
        change_low="low",
        change_high="high",
        verdict=pl.when(is_tested).then(verdict_of(now.results.measure, now.results.confidence)),
    )


def latest_cases(history: History) -> pl.DataFrame:
    """The cases whose score differs from the run before, worst first."""
    now, before = history.now, _run_before(history.series) or history.now
    moved = moved_cases(pair(before.results, now.results), now.results.measure)
    return moved.rename({"baseline": "before", "candidate": "now"})
