"""The table of a history: each date's scores, and its move from the date before."""

from collections.abc import Collection, Mapping

import polars as pl

from goldkit._core.pairing import moved_cases, pair
from goldkit._questions.bridge.steps import FEW_MISSING
from goldkit._questions.trend.links import Break
from goldkit._questions.trend.points import Point, by_era, era_table
from goldkit._stats.paired import holm

_FIRST = ("scope", "name", "date", "system", "version", "estimate", "low", "high", "linked")
# Columns of the history that are not published.
INTERNAL = ("df", "needed", "p_value", "one_sided", "place")
_SCOPE = ["scope", "name"]
_BREAKS = {
    "date": pl.Date,
    **dict.fromkeys(("system", "old", "new"), pl.String),
    **dict.fromkeys(("total", "dataset_share", "system_step"), pl.Float64),
    "shared": pl.Int64,
    "bridge": pl.String,
}


def history(
    series: list[Point], shifts: Mapping[int, pl.DataFrame], route: list[Break], down: Collection[int]
) -> pl.DataFrame:
    """One system's rows, point by point. `shifts` link its eras, and `down` has the places of its outages."""
    bounds = series[0].results.measure.bounds
    tables = [
        era_table(series, places).join(shifts[era], on=_SCOPE, how="left", maintain_order="left")
        for era, places in by_era(series).items()
    ]
    table = pl.concat(tables).sort("place", maintain_order=True).with_columns(bridged=False)
    for each in route:
        place = next((at for at, point in enumerate(series) if point is each.after), None)
        if place is not None and each.before.date <= each.after.date:
            step = each.table.select(*_SCOPE, "p_value", change="system_step", place=pl.lit(place, pl.Int64))
            table = table.update(step.with_columns(bridged=True), on=[*_SCOPE, "place"], include_nulls=True)
    eras = pl.Series([point.era for point in series])
    segments = eras.rle_id().cast(pl.Int64) + 1
    linked = pl.col("estimate") + pl.col("shift")
    return table.with_columns(
        date=pl.Series([point.date for point in series]).gather(table["place"]),
        system=pl.lit(series[0].system),
        version=pl.Series([point.results.version for point in series], dtype=pl.String).gather(table["place"]),
        linked=linked.clip(*bounds) if bounds else linked,
        beyond_noise=_beyond_noise(table, series[0].results.confidence, down),
        segment=segments.gather(table["place"]),
    ).select(*_FIRST, "cases", "change", "noise_floor", "beyond_noise", "segment", *INTERNAL)


def _beyond_noise(table: pl.DataFrame, confidence: float, down: Collection[int]) -> pl.Expr:
    """Whether each move from the run before is more than noise. A move into or out of an outage never is.

    A date's strata and slices are one family under Holm's adjustment. Across a bridge, the move is the system step.
    """
    by_point = table.group_by("place", maintain_order=True).agg("p_value")["p_value"].to_list()
    adjusted = pl.Series([p for overall, *parts in by_point for p in (overall, *holm(parts))], dtype=pl.Float64)
    over_floor = pl.col("change").abs() > pl.col("noise_floor") + 1e-12
    # The floor overrules the paired test, which is that of `compare`, only where whole runs are seen to move.
    confirmed = (adjusted < 1 - confidence) & (over_floor.fill_null(True) | ~pl.col("run_effect"))
    # A floor speaks for one set of cases, and for one look. Elsewhere the paired test must agree.
    same_cases = ~pl.col("bridged") & (pl.col("one_sided") <= FEW_MISSING * pl.col("cases"))
    floor_alone = (pl.col("scope") == "overall") & pl.col("noise_floor").is_not_null() & same_cases
    beyond = pl.when(floor_alone).then(over_floor | confirmed.fill_null(False)).otherwise(confirmed)
    disturbed = pl.col("place").is_in([*down, *(place + 1 for place in down)])
    return pl.when(~(beyond & disturbed)).then(beyond)


def latest_run(table: pl.DataFrame, system: str) -> pl.DataFrame:
    """The rows of a system's last point."""
    own = table.filter(system=system)
    return own.slice((own["scope"] == "overall").arg_true()[-1])


def latest_moves(series: list[Point]) -> pl.DataFrame:
    """The cases whose score differs from the run before, worst first."""
    now = series[-1]
    before = next((point for point in reversed(series[:-1]) if point.era == now.era), now)
    moved = moved_cases(pair(before.results, now.results), now.results.measure)
    return moved.rename({"baseline": "before", "candidate": "now"})


def break_table(found: list[Break]) -> pl.DataFrame:
    rows = [
        {
            "date": each.after.date,
            "system": each.after.system,
            "old": each.before.results.version,
            "new": each.after.results.version,
            **each.table.row(0, named=True),
        }
        for each in found
    ]
    return pl.DataFrame(rows, schema=_BREAKS)
