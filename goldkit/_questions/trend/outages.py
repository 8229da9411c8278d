"""Dates on which too little ran to say anything about the system, and histories that have stopped."""

import datetime as dt
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

import numpy as np
import polars as pl

from goldkit._questions.trend.points import Point, by_edition, case_matrix

# An outage loses this share of the usual results, and at least so many unless it loses them all.
_LOST, _FEWEST_LOST = 0.2, 3
# With no earlier date to go by, it takes half of the results.
_LOST_AT_FIRST = 0.5
# The dates that say what is usual. A set that was cut on purpose is usual again within half of them.
_RECENT = 7
_OUTAGES = {
    "row": pl.Int64,
    "date": pl.Date,
    "system": pl.String,
    **dict.fromkeys(("results", "errored", "unscored", "not_run"), pl.Int64),
}


def outages(series: list[Point], *, listed: bool) -> pl.DataFrame:
    """One system's outages, each judged by the dates before it. `not_run` counts cases, and the others results.

    `listed` says that a dataset lists each version's cases, so that even its first run can be seen to stop early.
    """
    found = []
    worked: list[float] = []
    sizes: dict[int, list[float]] = {}
    for row, (point, (results, errored, unscored, cases)) in enumerate(zip(series, _tallies(series), strict=True)):
        if listed and row and point.edition not in sizes:
            before = series[row - 1]
            share = median(sizes[before.edition][-_RECENT:]) / before.results.cases.height
            sizes[point.edition] = [share * point.results.cases.height]
        earlier = sizes.setdefault(point.edition, [])
        usual = max(median(earlier[-_RECENT:] or [cases]), cases, 1)
        earlier.append(cases)
        share = 1 - (errored + unscored) / max(results, 1)
        least = (1 - _LOST) * median(worked[-_RECENT:]) if worked else 1 - _LOST_AT_FIRST
        lost = errored + unscored + usual - cases
        if errored + unscored == results or (share * cases / usual <= least and lost >= _FEWEST_LOST):
            counts = map(round, (results, errored, unscored, usual - cases))
            found.append((row, point.date, point.system, *counts))
        else:
            worked.append(share)
    return pl.DataFrame(found, _OUTAGES, orient="row")


def _tallies(series: list[Point]) -> list[list[float]]:
    """Each point's results, how many of them errored or have no score, and the cases that ran."""
    tallies = np.zeros((len(series), 4))
    for rows in by_edition(series).values():
        own = [series[row] for row in rows]
        scored, errored, unscored = (case_matrix(own, name) for name in ("repeats", "errored", "unscored"))
        # Errors that count as failures are among the scored.
        results = scored + case_matrix(own, "missing") - case_matrix(own, "absent")
        tallies[rows] = np.stack([results, errored, unscored, results > 0], axis=2).sum(axis=1)
    return [list(row) for row in tallies.tolist()]


def overdue(dates: Sequence[dt.date], day: dt.date) -> bool:
    """Whether the last date is far older than the spacing of the dates allows, weekends and the like included."""
    gaps = recent_gaps(dates)
    return bool(gaps and (day - max(dates)).days > max(3 * np.median(gaps), 1.5 * np.quantile(gaps, 0.9)))


def recent_gaps(dates: Sequence[dt.date]) -> list[int]:
    """The days from one date to the next. Only the latest count, since a schedule may change."""
    return [(later - earlier).days for earlier, later in pairwise(sorted(set(dates)))][-3 * _RECENT :]
