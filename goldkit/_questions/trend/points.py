"""Dated results as points, in eras within which scores compare directly."""

import datetime as dt
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.pairing import pair
from goldkit._core.runs import INSTRUMENT, RESULT_KEY, Runs
from goldkit._core.sample import SIDES, Sample, calls_of
from goldkit._core.scopes import INTERVAL, by_scope, scopes
from goldkit._files.names import names
from goldkit._files.reading import stem
from goldkit._stats.quantile import quantile
from goldkit._stats.run_effect import moves_as_whole
from goldkit._stats.spread import Codes, Floats
from goldkit._stats.variance import noise_floor

_COLUMNS = {
    "scope": pl.String,
    "name": pl.String,
    "cases": pl.Int64,
    **INTERVAL,
    "change": pl.Float64,
    "p_value": pl.Float64,
    "one_sided": pl.Int64,
    "df": pl.Float64,
    "needed": pl.Int64,
}
_MOST_FLOOR_DATES = 8


class Point(NamedTuple):
    """One system on one date. An `era` is a dataset version with its instrument, numbered oldest first."""

    date: dt.date
    era: int
    system: str
    results: Sample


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


def points(sample: Sample) -> list[Point]:
    """Every point, by date, then era, then system."""
    parts = sample.parts("version", "date", "system")
    versions, systems = [None, *names(sample.cases["version"])], sample.systems
    eras: dict[object, int] = {}
    found = []
    for key in sorted(parts, key=lambda key: (versions.index(key[0]), key[1], systems.index(key[2]))):
        version, date, system = key
        era = eras.setdefault((version, str(parts[key].stated(INSTRUMENT))), len(eras))
        found.append(Point(date, era, system, parts[key]))
    return sorted(found, key=lambda point: (point.date, point.era))


def by_era(series: list[Point]) -> dict[int, list[int]]:
    """The places of each era's points."""
    places: dict[int, list[int]] = {}
    for place, point in enumerate(series):
        places.setdefault(point.era, []).append(place)
    return places


def case_matrix(series: list[Point], column: str = "score") -> Floats:
    """A column of one era's cases as a dates × cases array. Every point of an era lists the same cases."""
    return np.array([point.results.cases[column].to_numpy() for point in series], dtype=float)


def scope_places(point: Point) -> dict[tuple[str, str], Codes]:
    """Where each scope's cases stand among a point's."""
    numbered = point.results.cases.with_row_index("place")
    return {(scope, name): part["place"].to_numpy().astype(np.int64) for scope, name, part in scopes(numbered)}


def era_table(series: list[Point], places: list[int]) -> pl.DataFrame:
    """For one system's points of one era: the score per scope, the move from the last point, and that move's floor.

    The floor is pooled over the latest dates with repeats, so that real moves do not raise it. `run_effect` says
    whether those repeats show whole runs moving together, and `one_sided` counts the cases that only one of the two
    dates scored. `place` is the point's own.
    """
    own = [series[place] for place in places]
    repeats = case_matrix(own, "repeats")
    repeated = [point.results for point, counts in zip(own, repeats, strict=True) if counts.max() > 1]
    of_mean = own[0].results.measure.quantile is None
    matrices = [each.run_matrix() for each in repeated[-_MOST_FLOOR_DATES:] if of_mean]
    floors = _floors(own[0].results, matrices).to_numpy()
    # The floor is for two single runs, and each point is a mean of its repeats.
    inverse = np.array([np.mean(1 / counts[counts > 0]) if counts.any() else 1.0 for counts in repeats])
    averaged = np.sqrt((inverse + np.concatenate([inverse[:1], inverse[:-1]])) / 2)
    table = pl.DataFrame(_rows(own, single=of_mean and not repeated), schema=_COLUMNS)
    return table.with_columns(
        place=pl.Series(np.repeat(places, len(floors))),
        noise_floor=pl.Series(np.outer(averaged, floors).ravel(), nan_to_null=True),
        run_effect=moves_as_whole(matrices),
    )


def _rows(series: list[Point], *, single: bool) -> Iterator[dict[str, Any]]:
    """A row per point and scope. `single` says that they are means of one run a date.

    Such figures depend on nothing but their values and any groups. A year of passes and failures has few distinct sets
    of values, so each is worked out once.
    """
    scores, parts = case_matrix(series), scope_places(series[0])
    moves = scores - np.roll(scores, 1, axis=0)
    one_sided = np.isnan(scores) != np.isnan(np.roll(scores, 1, axis=0))
    alike = single and "group" not in series[0].results.cases.columns
    bags = {scope: [np.sort(each[:, places]) for each in (scores, moves)] for scope, places in parts.items()}
    lone = {scope: one_sided[:, places].sum(axis=1).tolist() for scope, places in parts.items()}
    estimates: dict[Hashable, dict[str, Any]] = {}
    changes: dict[Hashable, dict[str, Any]] = {}
    for at, (point, pairs) in enumerate(zip(series, _pairings(series, single=single), strict=True)):
        sample = point.results
        for scope, places in parts.items():
            score_key, move_key = (bag[at].tobytes() if alike else (at, scope) for bag in bags[scope])
            if score_key not in estimates:
                estimates[score_key] = sample.estimate(sample.cases[places])
            row = {"scope": scope[0], "name": scope[1], **estimates[score_key]}
            if pairs is not None:
                if move_key not in changes:
                    changes[move_key] = _move(sample, pairs[places], latest=at == len(series) - 1)
                row |= changes[move_key] | {"one_sided": lone[scope][at]}
            yield row


def _pairings(series: list[Point], *, single: bool) -> Iterator[pl.DataFrame | None]:
    """Each point's pairing with the one before. Single runs have no run effect to test, so all are paired at once."""
    yield None
    if single and len(series) > 1:
        sample = series[0].results
        cases, size = pl.concat([point.results.cases for point in series], rechunk=True), sample.cases.height
        pairs = pair(replace(sample, cases=cases.head(-size)), replace(sample, cases=cases.tail(-size)))
        yield from pairs.select(pl.col("^(baseline|candidate|difference|group)$")).iter_slices(size)
    else:
        yield from (pair(before.results, after.results) for before, after in pairwise(series))


def _move(sample: Sample, pairs: pl.DataFrame, *, latest: bool) -> dict[str, Any]:
    """A quantile's test is a bootstrap, which is too slow for every date of a year. Only the latest gets it."""
    q = sample.measure.quantile
    if q is None or latest:
        move = sample.difference(pairs)
        return {"change": move["estimate"], "p_value": move["p_value"]}
    both = pairs.drop_nulls("difference")
    if both.is_empty():
        return {}
    before, after = (quantile(calls_of(both, side).values, q) for side in SIDES)
    return {"change": after - before}


def _floors(sample: Sample, matrices: list[Floats]) -> pl.Series:
    """Each scope's noise floor, from the repeats of some dates."""

    def estimate(part: pl.DataFrame) -> dict[str, float | None]:
        blocks = [matrix[part["place"].to_numpy()] for matrix in matrices]
        return {
            "floor": noise_floor(_apart(blocks), sample.confidence, bounds=sample.measure.bounds) if blocks else None
        }

    return by_scope(sample.cases.with_row_index("place"), estimate, {"floor": pl.Float64})["floor"]


def _apart(blocks: list[Floats]) -> Floats:
    """One array in which each date has rows and columns of its own."""
    ends = np.cumsum([block.shape[1] for block in blocks])
    margins = [(end - block.shape[1], ends[-1] - end) for block, end in zip(blocks, ends, strict=True)]
    return np.vstack(
        [np.pad(block, [(0, 0), pad], constant_values=np.nan) for block, pad in zip(blocks, margins, strict=True)]
    )
