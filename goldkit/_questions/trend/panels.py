"""One system's history as a dates × cases array per scope, in which a case keeps its column across versions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import FEWEST_CASES
from goldkit._questions.trend.links import Bridge
from goldkit._questions.trend.points import WHOLE, Nights, Place, by_edition, mean_of, of_version
from goldkit._stats.spread import Codes, Floats

# Calls count by their distance from a quantile, up to so many units toward the median and, for an extreme one, away.
_INWARD, _OUTWARD = 2, 6


class CasePanel(NamedTuple):
    """A scope's `calls`, as dates × cases × repeats with NaN for gaps.

    `cases` has each column's `case_id` and `stratum`. It is None where every date has fresh cases.
    """

    calls: Floats
    cases: pl.DataFrame | None
    measure: Measure

    @property
    def scored(self) -> np.ndarray:
        """Whether each date has a score."""
        return np.asarray(~np.isnan(self.calls).all(axis=(1, 2)))

    def scores_from(self, row: int) -> Floats:
        """What is watched from a date on, signed so that more is better.

        A quantile is watched through the calls round it. They are measured both from its value on that date and from
        its value on the first, since a return may show only in the second.
        """
        calls, q = self.calls[row:], self.measure.quantile
        if q is None:
            return self.measure.sign * calls[:, :, 0]
        outward = (_OUTWARD - _INWARD) * (2 * q - 1)
        limits = -_INWARD + min(outward, 0), _INWARD + max(outward, 0)
        scores = [((calls - centre) / unit).clip(*limits) for centre, unit in (self._marks(0, q), self._marks(row, q))]
        return self.measure.sign * mean_of((scores[0] + scores[1]) / 2, axis=2)

    def _marks(self, start: int, q: float) -> Floats:
        """For each case, the quantile of the first date on which it has a score, and two standard errors of that."""
        calls = self.calls[start:]
        firsts = (~np.isnan(calls)).any(axis=2).argmax(axis=0)
        marks = np.ones((2, len(firsts), 1))
        for row in np.unique(firsts):
            values = calls[row][~np.isnan(calls[row])]
            if len(values):
                levels = q + np.array([-2, 0, 2]) * np.sqrt(q * (1 - q) / len(values))
                low, centre, high = np.quantile(values, levels.clip(0, 1))
                marks[0, firsts == row] = centre
                marks[1, firsts == row] = (high - low) / 2 or 1e-9 * abs(centre) or 1e-60
        return marks

    def compared(self, before: slice, after: slice) -> tuple[float, float]:
        """The statistic over two spans of dates, on the cases that have scores in both."""
        spans = [self.calls[before], self.calls[after]]
        old, new = (~np.isnan(span).all(axis=(0, 2)) for span in spans)
        if (old & new).any():
            spans = [span[:, old & new] for span in spans]
        q = self.measure.quantile
        first, second = (np.nanmean(mean_of(span, axis=0)) if q is None else np.nanquantile(span, q) for span in spans)
        return float(first), float(second)


def panels(nights: Nights, bridges: list[Bridge]) -> dict[Place, CasePanel]:
    """The whole set, and each stratum and slice on the dates when it has enough cases to act on."""
    columns, cases = _columns(nights, bridges)
    places = nights.places
    if sum(scope == "stratum" for scope, _ in places) == 1:
        places = {place: inside for place, inside in places.items() if place[0] != "stratum"}
    is_scored = nights.is_scored
    # A case with one score shows no change, and a year of such cases would fill the memory.
    is_paired = np.bincount(columns, is_scored)[columns] > (len(nights.points) > 1)
    found = {}
    for place, results in places.items():
        inside = results[is_scored[results]]
        if place != WHOLE:
            inside = inside[np.bincount(nights.row[inside])[nights.row[inside]] >= FEWEST_CASES]
        if nights.is_fresh:
            rows = nights.row[inside]
            used, own = None, np.arange(len(rows)) - np.searchsorted(rows, rows)
        else:
            inside = inside[is_paired[inside]] if is_paired[inside].any() else inside[:1]
            used, own = np.unique(columns[inside], return_inverse=True)
        if len(inside):
            values = np.full((len(nights.points), own.max() + 1, nights.calls.shape[1]), np.nan)
            values[nights.row[inside], own] = nights.calls[inside]
            found[place] = CasePanel(values, None if used is None else cases[used], nights.measure)
    return found


def _columns(nights: Nights, bridges: list[Bridge]) -> tuple[Codes, pl.DataFrame]:
    """The column of each of the nights' cases, and a row per column. A case starts anew under another grader."""
    known: dict[str, int] = {}
    rows: dict[int, tuple[str, str | None]] = {}
    columns, roster = np.zeros(len(nights.row), np.int64), nights.roster.with_row_index("case")
    for edition, own in sorted(by_edition(nights.points).items()):
        for each in (each for each in bridges if each.after.edition == edition):
            for pairs in (each.matched.shared, each.matched.unscored):
                for case_id in pairs.filter("new_grader")["old_id"]:
                    known.pop(case_id, None)
        cases = roster.filter(of_version(nights.points[own[0]].version))
        strata = cases["stratum"].to_list() if "stratum" in cases.columns else [None] * cases.height
        ids = cases["case_id"].to_list()
        for case_id, stratum in zip(ids, strata, strict=True):
            rows[known.setdefault(case_id, len(rows))] = case_id, stratum
        column_of = np.zeros(roster.height, np.int64)
        column_of[cases["case"].to_numpy()] = [known[case_id] for case_id in ids]
        inside = np.isin(nights.row, own)
        columns[inside] = column_of[nights.case[inside]]
    return columns, pl.DataFrame([*rows.values()], {"case_id": pl.String, "stratum": pl.String}, orient="row")
