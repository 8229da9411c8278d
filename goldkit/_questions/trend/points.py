"""Dated results as points, in editions within which scores compare directly."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from goldkit._core.runs import INSTRUMENT
from goldkit._core.sample import Sample
from goldkit._core.scopes import scopes
from goldkit._files.names import names
from goldkit._stats.spread import Codes, Floats


@dataclass(frozen=True, eq=False)
class Point:
    """One system on one date. An `edition` is a dataset version with its grader, numbered oldest first."""

    date: dt.date
    edition: int
    system: str
    results: Sample


def points(sample: Sample) -> list[Point]:
    """Every point, by date, then edition, then system."""
    parts = sample.parts("version", "date", "system")
    versions, systems = [None, *names(sample.cases["version"])], sample.systems
    editions: dict[object, int] = {}
    found = []
    for key in sorted(parts, key=lambda key: (versions.index(key[0]), key[1], systems.index(key[2]))):
        version, date, system = key
        edition = editions.setdefault((version, str(parts[key].stated(INSTRUMENT))), len(editions))
        found.append(Point(date, edition, system, parts[key]))
    return sorted(found, key=lambda point: (point.date, point.edition))


def by_edition(series: list[Point]) -> dict[int, list[int]]:
    """Where each edition's points stand in a series."""
    rows: dict[int, list[int]] = {}
    for row, point in enumerate(series):
        rows.setdefault(point.edition, []).append(row)
    return rows


def case_matrix(series: list[Point], column: str = "score") -> Floats:
    """A column of one edition's cases as a dates × cases array. Every point of an edition lists the same cases."""
    return np.array([point.results.cases[column].to_numpy() for point in series], dtype=float)


def call_matrix(series: list[Point]) -> Floats:
    """One edition's dates × cases × repeats, with NaN for gaps. For a mean, each case has one call: its mean."""
    if series[0].results.measure.quantile is None:
        return case_matrix(series)[:, :, None]
    matrices = [point.results.run_matrix() for point in series]
    most = max(matrix.shape[1] for matrix in matrices)
    return np.array([np.pad(each, [(0, 0), (0, most - each.shape[1])], constant_values=np.nan) for each in matrices])


def scope_members(point: Point) -> dict[tuple[str, str], Codes]:
    """Where each scope's cases stand among a point's."""
    numbered = point.results.cases.with_row_index("index")
    return {(scope, name): part["index"].to_numpy().astype(np.int64) for scope, name, part in scopes(numbered)}


def mean_of(values: Floats, axis: int) -> Floats:
    """`np.nanmean`, with no warning where there is nothing to average."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(counts, counts, np.nan))
