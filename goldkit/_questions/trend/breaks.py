"""Falls that came with other ids, labels, a grader or a name, so that no chart of the same cases can see them."""

import datetime as dt
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import SMALL
from goldkit._findings import percent
from goldkit._questions.trend.links import Bridge
from goldkit._questions.trend.points import HAS_ENOUGH, WHOLE, Nights, Place

# Ids have changed when this share of a place's cases more than usual is replaced.
_REPLACED = 0.2
# A version that drops this share of the cases may have dropped those that broke.
_CUT = 0.25
# A level is the mean of at most so many dates.
_DATES = 5
# A part of the set is one of many, so its fall must be so many times the margin of error.
_PART_MARGIN = 1.7
# The margin of error of a score that has no interval, as a share of it.
_NO_INTERVAL = 0.2


class Break(NamedTuple):
    """A fall on `date` that has not been made up, or that may be hidden. `cause` says what else changed there."""

    place: Place
    date: dt.date
    cause: str
    before: float
    after: float


def breaks_of(nights: Nights, bridges: list[Bridge], table: pl.DataFrame, changes: pl.DataFrame) -> Iterator[Break]:
    """`nights` has only the dates that count, and `table` has their rows of the history."""
    series, measure = nights.points, nights.measure
    own = {each.after: each for each in bridges if each.after in series}
    blind = {series.index(point): each for point, each in own.items() if _is_blind(each)}
    regraded = {row for row in range(1, len(series)) if series[row].graders != series[row - 1].graders}
    causes = {row: series[row].cause(series[row - 1]) for row in range(1, len(series))}
    seen = set()
    # A step that was put down to new labels counts, unless later rises have made up two thirds of it.
    gain = measure.sign * (pl.col("after") - pl.col("before"))
    left = gain.cum_sum(reverse=True).over("scope", "name")
    for fall in changes.filter("by_edit", gain < 0, left < gain / 3).to_dicts():
        row = max(row for row, point in enumerate(series) if point.date == fall["since"])
        place = fall["scope"], fall["name"]
        seen.add((place, row))
        yield Break(place, series[row].date, causes[row], fall["before"], fall["after"])
    scores_of = place_scores(table)
    for row, share in _cuts(nights):
        if (WHOLE, row) not in seen:
            seen.add((WHOLE, row))
            old, new = scores_of[WHOLE].filter(pl.col("row") <= row)["estimate"].gather([-2, -1])
            yield Break(WHOLE, series[row].date, f"{causes[row]} and {percent(share, 0)} fewer cases", old, new)
    for place, scores in scores_of.items():
        rows = sorted({*blind, *regraded, *_rows_with_other_ids(nights, place)})
        for start, row, end in zip([0, *rows], rows, [*rows[1:], len(series)], strict=False):
            before = scores.filter(pl.col("row").is_between(start, row - 1))
            after = scores.filter(pl.col("row").is_between(row, end - 1))
            latest = scores.filter(pl.col("row") >= rows[-1])
            is_shown = place == WHOLE and row in blind and bool(blind[row].whole["fell"])
            levels = unpaired_fall(before, after, latest, measure, is_whole=place == WHOLE, is_shown=is_shown)
            # Another grader may be more lenient, so it can hide a fall. One night graded both ways would show that.
            is_regraded = place == WHOLE and row in regraded and (row in blind or not series[row].graders)
            if is_regraded and series[row].date != series[row - 1].date and before.height and after.height:
                levels = levels or (before["estimate"][-1], after["estimate"][0])
            if levels and (place, row) not in seen:
                yield Break(place, series[row].date, causes[row], *levels)


def place_scores(table: pl.DataFrame) -> dict[Place, pl.DataFrame]:
    """Each place's rows of a history that have a score, on enough cases to act on."""
    parts = table.drop_nulls("estimate").filter(HAS_ENOUGH).partition_by("scope", "name", as_dict=True)
    return {(str(scope), str(name)): rows for (scope, name), rows in parts.items()}


def unpaired_fall(
    before: pl.DataFrame,
    after: pl.DataFrame,
    latest: pl.DataFrame,
    measure: Measure,
    *,
    is_whole: bool,
    is_shown: bool = False,
) -> tuple[float, float] | None:
    """The levels either side of a break, if the second is clearly worse and the `latest` dates still are."""
    if before.is_empty() or after.is_empty():
        return None
    estimate = pl.col("estimate")
    margin = ((pl.col("high") - pl.col("low")) / 2).fill_null(_NO_INTERVAL * estimate.abs())
    level = [estimate.median(), margin.mean().alias("margin")]
    old, old_margin = before.tail(_DATES).select(level).row(0)
    new, new_margin = after.head(_DATES).select(level).row(0)
    fall = measure.sign * (old - new)
    is_clear = fall > np.hypot(old_margin, new_margin) * (1 if is_whole else _PART_MARGIN)
    now = latest.tail(_DATES).select(estimate.median().fill_null(new)).item()
    is_made_up = measure.sign * (old - now) < fall / 3
    return (old, new) if (is_clear or (is_shown and fall > 0)) and not is_made_up else None


def _is_blind(bridge: Bridge) -> bool:
    return bridge.whole["bridge"] in ("missing", "small") or bridge.matched.shared["new_grader"].all()


def _cuts(nights: Nights) -> Iterator[tuple[int, float]]:
    """New versions that lack many cases, and what share, where no dataset says so and no whole stratum explains it."""
    series = nights.points
    if series[0].runs.dataset is not None or nights.is_fresh:
        return
    sizes = nights.totals(WHOLE)
    strata = [nights.totals(place) for place in nights.places if place[0] == "stratum"]
    for row in range(1, len(series)):
        if series[row].version != series[row - 1].version:
            kept = sizes[row - 1] - sum(own[row - 1] for own in strata if not own[row])
            if kept - sizes[row] >= max(_CUT * kept, SMALL):
                yield row, 1 - sizes[row] / sizes[row - 1]


def _rows_with_other_ids(nights: Nights, place: Place) -> list[int]:
    """A dataset's new version says which cases it replaced, and its bridge is measured on the rest."""
    if nights.is_fresh:
        return []
    replaced, series = nights.replaced(place), nights.points
    rows = []
    for at in np.flatnonzero(replaced >= _REPLACED).tolist():
        is_declared = series[at].runs.dataset is not None and series[at].version != series[at + 1].version
        if not is_declared and replaced[at] - np.median(replaced[: max(at, 1)]) * (at > 0) >= _REPLACED:
            rows.append(at + 1)
    return rows
