"""Dated results as points, in editions within which scores compare directly."""

import datetime as dt
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
import polars.selectors as cs

from goldkit._core.measure import Measure
from goldkit._core.repeats import average_repeats
from goldkit._core.runs import CONFIGURATION, INSTRUMENT, STANDARD, TEXTS, Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES, scopes
from goldkit._files.names import names
from goldkit._stats.spread import Codes, Floats

Place = tuple[str, str]
WHOLE = ("overall", "all")
NIGHT = ["system", "version", "date"]
# Whether a row by place has enough cases to act on.
HAS_ENOUGH = (pl.col("scope") == "overall") | (pl.col("cases") >= FEWEST_CASES)
# Dates that share fewer of their cases than this are fresh samples, and are compared unpaired.
_FRESH = 0.1


@dataclass(frozen=True, eq=False)
class Point:
    """One system on one date. An `edition` is a dataset version with its grader, numbered oldest first.

    `runs` and `sample` are those of the whole history. Few points ever need their own part of them.
    """

    date: dt.date
    edition: int
    system: str
    version: str | None
    graders: frozenset[tuple[int, str]]
    runs: Runs
    sample: Sample

    @property
    def _is_own(self) -> pl.Expr:
        return (pl.col("date") == self.date) & (pl.col("system") == self.system) & of_version(self.version)

    @cached_property
    def results(self) -> Sample:
        rows, measure = self.sample.rows.filter(self._is_own), self.sample.measure
        cases = average_repeats(rows, self.runs.roster, measure, by_date=True)
        return replace(self.sample, cases=cases, rows=rows, version=self.version).by(measure.statistic)

    @cached_property
    def settings(self) -> dict[str, object]:
        """Its configuration, and any other column with one value throughout, such as a harness's task argument."""
        rows = self.runs.rows.filter(self._is_own)
        others = rows.select(cs.string(include_categorical=True) | cs.numeric() | cs.boolean())
        found: dict[str, object] = {name: names(rows[name]) for name in CONFIGURATION if name in rows.columns}
        for cells in others.drop(*STANDARD, *TEXTS, strict=False):
            if len(cells) > 1 and cells.n_unique() == 1:
                found[cells.name] = cells[0]
        return {name: value for name, value in found.items() if value != []}

    def cause(self, before: "Point") -> str:
        """Why it does not compare directly with an earlier point, for a sentence."""
        if before.version != self.version:
            return f"version {self.version}"
        return "other case ids" if before.graders == self.graders else "a change of grader"


@dataclass(frozen=True, eq=False)
class Nights:
    """One system's history in one measure, in a form that grows only with its rows.

    Attributes:
        points: Its dates in order.
        cases: The rows of `Sample.cases` that ran, by `row`, a point's index, and `case`, an index of the roster.
        members: For each version and place, the indices of its cases in the roster.
    """

    points: list[Point]
    cases: pl.DataFrame
    members: dict[str | None, dict[Place, Codes]]

    @property
    def measure(self) -> Measure:
        return self.points[0].sample.measure

    @property
    def roster(self) -> pl.DataFrame:
        return self.points[0].runs.roster

    @cached_property
    def row(self) -> Codes:
        return self.cases["row"].to_numpy().astype(np.int64)

    @cached_property
    def case(self) -> Codes:
        return self.cases["case"].to_numpy().astype(np.int64)

    @cached_property
    def calls(self) -> Floats:
        """`cases` × repeats, with NaN for gaps. For a mean, each case has one call: its mean."""
        if self.measure.quantile is None:
            return self.cases["score"].to_numpy()[:, None]
        lists = self.cases["score_calls"].list
        repeats = range(max(self.cases["repeats"].to_numpy().max(initial=0), 1))
        return np.column_stack([lists.get(at, null_on_oob=True).to_numpy() for at in repeats])

    @cached_property
    def is_scored(self) -> np.ndarray:
        return self.cases["repeats"].to_numpy() > 0

    @cached_property
    def places(self) -> dict[Place, Codes]:
        """Where each place's results stand in `cases`."""
        inside: dict[Place, np.ndarray] = {}
        for version in dict.fromkeys(point.version for point in self.points):
            for place, own in self.members[version].items():
                inside.setdefault(place, np.zeros(self.roster.height, bool))[own] = True
        return {place: np.flatnonzero(own[self.case]) for place, own in inside.items()}

    @cached_property
    def _is_kept(self) -> np.ndarray:
        """Whether each of `cases` also ran on the point before, in whatever version."""
        ids = self.cases["case_id"].to_physical().to_numpy().astype(np.int64)
        keys = ids * (len(self.points) + 1) + self.row
        return np.isin(keys - 1, keys)

    def totals(self, place: Place, values: np.ndarray | None = None) -> Floats:
        """On each point, the sum of a value that each of `cases` has, or else their number."""
        inside = self.places[place]
        weights = None if values is None else values[inside]
        return np.bincount(self.row[inside], weights, minlength=len(self.points)).astype(float)

    def replaced(self, place: Place = WHOLE) -> Floats:
        """On each point after the first, the share of the cases that stand where others stood on the point before."""
        sizes, kept = self.totals(place), self.totals(place, self._is_kept)
        fewer = np.minimum(sizes[1:], sizes[:-1])
        return np.asarray((fewer - kept[1:]) / np.maximum(fewer, 1))

    @cached_property
    def is_fresh(self) -> bool:
        """Whether every date has other cases. Once the first two dates show that, later ones cannot change it."""
        is_edit = np.diff([point.edition for point in self.points]) != 0
        replaced = self.replaced()[~is_edit]
        return len(replaced) > 0 and bool(max(replaced[0], np.median(replaced)) > 1 - _FRESH)

    def without(self, rows: Collection[int]) -> "Nights":
        if not rows:
            return self
        kept = [row for row in range(len(self.points)) if row not in rows]
        cases = self.cases.filter(pl.col("row").is_in(kept))
        renumbered = cases.with_columns(row=np.searchsorted(kept, cases["row"].to_numpy()))
        return Nights([self.points[row] for row in kept], renumbered, self.members)


def nights_of(runs: Runs, sample: Sample) -> Iterator[Nights]:
    """Each system's nights, whose points are in order of date, then edition."""
    graders = [pl.col(name).drop_nulls().unique() for name in INSTRUMENT if name in sample.rows.columns]
    stated = sample.rows.group_by(NIGHT).agg(graders).rows()
    versions, systems = [None, *names(sample.cases["version"])], sample.systems
    stated.sort(key=lambda night: (versions.index(night[1]), night[2], systems.index(night[0])))
    editions: dict[object, int] = {}
    every = []
    for system, version, date, *values in stated:
        used = frozenset((column, name) for column, each in enumerate(values) for name in each)
        every.append(
            Point(date, editions.setdefault((version, used), len(editions)), system, version, used, runs, sample)
        )
    every.sort(key=lambda point: (point.date, point.edition))

    roster = runs.roster.with_row_index("case")
    members = {
        version: {(scope, name): part["case"].to_numpy().astype(np.int64) for scope, name, part in scopes(own)}
        for (version,), own in roster.partition_by("version", as_dict=True).items()
    }
    cases = sample.cases.with_columns(results=pl.col("repeats") + pl.col("missing") - pl.col("absent"))
    cases = cases.filter(pl.col("results") > 0).join(
        roster.select("version", "case_id", "case"), on=["version", "case_id"], nulls_equal=True
    )
    for system in systems:
        own = [point for point in every if point.system == system]
        keys = pl.DataFrame([(system, each.version, each.date) for each in own], cases[NIGHT].schema, orient="row")
        ran = cases.join(keys.with_row_index("row"), on=NIGHT, nulls_equal=True)
        yield Nights(own, ran.sort("row", "case"), members)


def of_version(version: str | None) -> pl.Expr:
    return pl.col("version").eq_missing(version)


def by_edition(series: list[Point]) -> dict[int, list[int]]:
    """Where each edition's points stand in a series."""
    rows: dict[int, list[int]] = {}
    for row, point in enumerate(series):
        rows.setdefault(point.edition, []).append(row)
    return rows


def mean_of(values: Floats, axis: int) -> Floats:
    """`np.nanmean`, with no warning where there is nothing to average."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(counts, counts, np.nan))
