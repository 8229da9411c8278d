"""One system's history as a dates × cases array per scope, in which a case keeps its column across versions."""

from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import FEWEST_CASES
from goldkit._questions.trend.links import Bridge
from goldkit._questions.trend.points import Point, by_edition, call_matrix, mean_of, scope_members
from goldkit._stats.spread import Codes, Floats

# Dates that share fewer of their cases than this are fresh samples, and are compared unpaired.
_FRESH = 0.1
# Calls count by their distance from a quantile, up to so many units toward the median and, for an extreme one, away.
_INWARD, _OUTWARD = 2, 6


class CasePanel(NamedTuple):
    """A scope's `calls`, laid out as in `call_matrix`.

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


def panels(series: list[Point], bridges: list[Bridge]) -> dict[tuple[str, str], CasePanel]:
    """The whole set, and each stratum and slice on the dates when it has enough cases to act on."""
    editions = by_edition(series)
    columns, cases = _columns({edition: series[rows[0]] for edition, rows in editions.items()}, bridges)
    calls = {edition: call_matrix([series[row] for row in rows]) for edition, rows in editions.items()}
    members: dict[tuple[str, str], dict[int, Codes]] = {}
    for edition, rows in editions.items():
        for scope, inside in scope_members(series[rows[0]]).items():
            members.setdefault(scope, {})[edition] = inside
    if sum(scope == "stratum" for scope, _ in members) == 1:
        members = {key: inside for key, inside in members.items() if key[0] != "stratum"}
    fresh = _fresh(calls[series[0].edition])
    found = {}
    for scope, by_version in members.items():
        used = np.unique(np.concatenate([columns[edition][inside] for edition, inside in by_version.items()]))
        values = np.full((len(series), len(used), max(each.shape[2] for each in calls.values())), np.nan)
        for edition, inside in by_version.items():
            own = np.searchsorted(used, columns[edition][inside])
            values[np.array(editions[edition])[:, None], own, : calls[edition].shape[2]] = calls[edition][:, inside]
        gaps = np.isnan(values).all(axis=2)
        if scope[0] != "overall":
            values[(~gaps).sum(axis=1) < FEWEST_CASES] = np.nan
        if fresh:
            packed = np.argsort(gaps, axis=1, kind="stable")[:, : (~gaps).sum(axis=1).max()]
            values = np.take_along_axis(values, packed[:, :, None], axis=1)
        if not np.isnan(values).all():
            found[scope] = CasePanel(values, None if fresh else cases[used], series[0].results.measure)
    return found


def _fresh(calls: Floats) -> bool:
    """Judged by the first two dates, so that later ones cannot change it."""
    first, *second = np.asarray(~np.isnan(calls[:2]).all(axis=2))
    return bool(second) and (first & second[0]).sum() < _FRESH * min(first.sum(), second[0].sum())


def _columns(firsts: dict[int, Point], bridges: list[Bridge]) -> tuple[dict[int, Codes], pl.DataFrame]:
    """The column of each edition's cases, and a row per column. A case starts anew under another grader."""
    known: dict[str, int] = {}
    rows: dict[int, tuple[str, str | None]] = {}
    columns = {}
    for edition in sorted(firsts):
        for each in (each for each in bridges if each.after.edition == edition):
            for pairs in (each.matched.shared, each.matched.unscored):
                for case_id in pairs.filter("new_grader")["old_id"]:
                    known.pop(case_id, None)
        cases = firsts[edition].results.cases
        strata = cases["stratum"].to_list() if "stratum" in cases.columns else [None] * cases.height
        ids = cases["case_id"].to_list()
        for case_id, stratum in zip(ids, strata, strict=True):
            rows[known.setdefault(case_id, len(rows))] = case_id, stratum
        columns[edition] = np.array([known[case_id] for case_id in ids])
    return columns, pl.DataFrame([*rows.values()], {"case_id": pl.String, "stratum": pl.String}, orient="row")
