"""One system's lasting changes in one measure: when each began, whether it still holds, and the cases behind it."""

import re
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.runs import CONFIGURATION
from goldkit._core.scopes import Row
from goldkit._questions.trend.links import Bridge
from goldkit._questions.trend.panels import CasePanel, panels
from goldkit._questions.trend.points import WHOLE, Nights, Place, Point, mean_of
from goldkit._stats.change_points import Step, Watch, lasting_steps
from goldkit._stats.run_effect import run_scores
from goldkit._stats.spread import Floats

# Chosen with the studies in benchmarks/error_rates/trend.py.
# The false alarms that all strata and slices may add together, as a share of the whole set's.
_PARTS_SHARE = 0.05
# The share for a quantile, whose nightly figure is skewed where whole runs move, which Student's t does not allow for.
_QUANTILE_SHARE = 0.05
# The fall that need not wait for a history: of a scale's range, of a measurement's first value, and in the units of
# a watched quantile. A true fall of 10 points seldom shows as less than 8. A part of the set takes 4 times that.
_LARGE, _LARGE_MEASURED, _LARGE_QUANTILE, _LARGE_PART = 0.08, 0.4, 2.0, 4
# The usual band is this many standard deviations of one date either side of its level.
_BAND = 3
# A rise that held for fewer dates was no level to fall from.
_HELD = 5
# A part leads the answer where it fell so many times as far as the whole set, whose own fall is not large.
_FAR_WORSE = 3
# A column whose name says that it differs for every run, and so is no setting.
_STAMP = re.compile(r"(^|[\W_])(id|uuid|at|time|timestamp|date|day|night|file|path|url)$", re.IGNORECASE)
_WHERE = {"scope": pl.String, "name": pl.String, "system": pl.String}
_CHANGES = {
    **_WHERE,
    **dict.fromkeys(("since", "raised"), pl.Date),
    **dict.fromkeys(("before", "after"), pl.Float64),
    "ongoing": pl.Boolean,
    "by_edit": pl.Boolean,
}
_LEVELS = {
    **_WHERE,
    **dict.fromkeys(("first", "last"), pl.Date),
    "dates": pl.Int64,
    **dict.fromkeys(("level", "low", "high"), pl.Float64),
}
_BROKEN = {
    **dict.fromkeys(("system", "case_id", "stratum"), pl.String),
    **dict.fromkeys(("before", "after"), pl.Float64),
}


class Watched(NamedTuple):
    """`ongoing` is the net change in the place where that presses most, if any, and `broken` has its cases.

    `drops` has each step for the worse that still holds, with the settings that changed at it.
    """

    changes: pl.DataFrame
    ongoing: Row
    drops: list[Row]
    levels: pl.DataFrame
    broken: pl.DataFrame


class _Change(NamedTuple):
    """A step with the levels either side. `gain` is its size where more is better, and `dates` counts their dates."""

    step: Step
    before: float
    after: float
    gain: float
    dates: tuple[int, int]
    by_edit: bool


def watch(nights: Nights, bridges: list[Bridge], table: pl.DataFrame, measures: int) -> Watched:
    """`nights` has only the dates that count, and `table` their rows. `measures` share the false alarms."""
    series = nights.points
    every = panels(nights, bridges) if series else {}
    if WHOLE not in every:
        return Watched(pl.DataFrame([], _CHANGES), {}, [], pl.DataFrame([], _LEVELS), pl.DataFrame([], _BROKEN))
    measure, is_fresh = nights.measure, nights.is_fresh
    edited = {each.after.edition for each in bridges if each.matched.edit_only or is_fresh}
    editions = pairwise(point.edition for point in series)
    edits = [row for row, (old, new) in enumerate(editions, 1) if old != new and max(old, new) in edited]
    estimates = table.partition_by("scope", "name", as_dict=True)
    change_rows, level_rows, ongoing = [], [], []
    drops: list[Row] = []
    for scope, steps in scope_steps(every, measures, _run_variance(nights), edits).items():
        where = {"scope": scope[0], "name": scope[1], "system": series[0].system}
        levels, deviation = _levels(estimates[scope], [step.since for step in steps], measure)
        level_rows += [where | level for level in levels]
        changes = _changes(every[scope], steps, edits)
        # The calls round a quantile can move while it stays, so its own figure must always agree.
        held = _ongoing(changes, deviation, len(series) - 1 if measure.quantile is None else None)
        for index, change in enumerate(changes):
            dates = {"since": series[change.step.since].date, "raised": series[change.step.raised].date}
            change_rows.append(where | dates | change._asdict() | {"ongoing": index in held})
            if index in held and change.gain < 0:
                drops.append(change_rows[-1] | _settings_at(series, change.step))
        if held:
            first = next((index for index in held if changes[index].gain < 0), held[0])
            gain = sum(_counted(each) for each in changes[first:])
            net, cases = _net_change(series, every[scope], changes, first, gain)
            ongoing.append(((gain >= 0, -_weighed(abs(gain), scope, every[scope])), where | net, cases))
    _, net, cases = min(ongoing, key=lambda each: each[0], default=(None, {}, []))
    broken = pl.DataFrame(cases, _BROKEN)
    return Watched(pl.DataFrame(change_rows, _CHANGES), net, drops, pl.DataFrame(level_rows, _LEVELS), broken)


def _weighed(size: float, scope: Place, panel: CasePanel) -> float:
    """How much a change presses. The whole set's comes first, unless it is only the shadow of a part's."""
    if scope != WHOLE:
        return size
    return _FAR_WORSE * size if panel.measure.quantile is None and size < _large(panel) else np.inf


def scope_steps(
    every: dict[Place, CasePanel], measures: int, run_variance: Floats, edits: list[int]
) -> dict[Place, list[Step]]:
    """The steps of the whole set and of its parts, each with its share of the false alarms.

    Where whole runs move, false alarms fall more slowly than the level, and those of the rule for large falls hardly at
    all. So several measures get less than an even share each, and need a somewhat larger fall.
    """
    budget = (1 if every[WHOLE].measure.quantile is None else _QUANTILE_SHARE) / measures**2
    rules = Watch(budget, _large(every[WHOLE]) * measures**0.25, run_variance, edits)
    steps = {WHOLE: lasting_steps(every[WHOLE].scores_from, rules)}
    entered = {scope: panel.scored.argmax() for scope, panel in every.items() if scope != WHOLE}
    for scope, first in entered.items():
        # Scopes that come later take nothing from this one, or they would move the dates of its alarms.
        share = rules.share * _PARTS_SHARE / sum(row <= first for row in entered.values())
        own = rules._replace(share=share, large=_LARGE_PART * _large(every[scope]), whole=steps[WHOLE])
        steps[scope] = lasting_steps(every[scope].scores_from, own)
    return steps


def _large(panel: CasePanel) -> float:
    if panel.measure.quantile is not None:
        return _LARGE_QUANTILE
    if panel.measure.bounds:
        return _LARGE * panel.measure.width
    return _LARGE_MEASURED * abs(float(np.nanmean(panel.calls[panel.scored.argmax()])))


def _run_variance(nights: Nights) -> Floats:
    """On each date, the variance of a date's mean that the runs within the first few dates imply."""
    squares, df = np.zeros((2, len(nights.points)))
    repeated = nights.totals(WHOLE, nights.cases["repeats"].to_numpy() > 1)
    for row, point in enumerate(nights.points[:_HELD]):
        if nights.measure.quantile is None and repeated[row]:
            runs = run_scores(point.results.run_matrix())
            squares[row], df[row] = runs.var(), len(runs) - 1
    return np.asarray(squares.cumsum() / np.maximum(df.cumsum(), 1))


def _levels(rows: pl.DataFrame, starts: list[int], measure: Measure) -> tuple[list[dict[str, Any]], float]:
    """A scope's mean score between changes and edits, with its usual band, and the standard deviation of one date.

    That comes from the mean move between neighbours, as on a control chart, so a step or slide barely raises it.
    """
    rows = rows.drop_nulls("estimate")
    scores, dates = rows["estimate"].to_numpy(), rows["date"].to_list()
    levels = np.searchsorted(starts, rows["row"].to_numpy(), side="right")
    same = (np.diff(levels) == 0) & (np.diff(rows["segment"].to_numpy()) == 0)
    deviation = float(abs(np.diff(scores))[same].mean() * sqrt(np.pi) / 2) if same.any() else 0.0
    found = []
    for begin, end in pairwise([0, *np.flatnonzero(~same) + 1, len(scores)]):
        level = float(scores[begin:end].mean())
        found.append({"first": dates[begin], "last": dates[end - 1], "dates": int(end - begin), "level": level})
        if same.sum() >= _HELD - 1:
            ends = np.clip([level - _BAND * deviation, level + _BAND * deviation], *measure.bounds or (None, np.inf))
            found[-1] |= {"low": float(ends[0]), "high": float(ends[1])}
    return found, deviation


def _changes(panel: CasePanel, steps: list[Step], edits: list[int]) -> list[_Change]:
    spans = [slice(*ends) for ends in pairwise([0, *(step.since for step in steps), None])]
    changes, scored = [], panel.scored
    for step, (earlier, later) in zip(steps, pairwise(spans), strict=True):
        before, after = panel.compared(earlier, later)
        dates = int(scored[earlier].sum()), int(scored[later].sum())
        changes.append(_Change(step, before, after, panel.measure.sign * (after - before), dates, step.since in edits))
    return changes


def _counted(change: _Change) -> float:
    """A fall that an edit explains is not held against the system. A rise may be the mending of what broke."""
    return max(change.gain, 0) if change.by_edit else change.gain


def _ongoing(changes: list[_Change], deviation: float, trusted: int | None) -> list[int]:
    """The indices of the changes that no later one has undone, and that the dates since have borne out.

    A step that undoes a change is not itself ongoing, unless it gives up a gain that held for `_HELD` dates.
    One that was raised on the row `trusted` has had no dates since, and needs none.
    """

    def left(first: int, last: int) -> tuple[float, float]:
        """How much of a change remains after a later one, with its standard error."""
        net = sum(_counted(each) for each in changes[first : last + 1])
        error = deviation * sqrt(1 / changes[first].dates[0] + 1 / changes[last].dates[1])
        return net * np.sign(changes[first].step.size), error

    held: list[int] = []
    for at, change in enumerate(changes):
        undone = []
        for first in (first for first in held if changes[first].step.size * change.step.size < 0):
            (net, error), size = left(first, at), abs(changes[first].gain)
            if net <= size / 4 or net <= min(2 * size / 3, 3 * error):
                undone.append(first)
        held = [first for first in held if first not in undone]
        goes_back = False
        if undone:
            net, error = left(undone[0], at)
            was_level = change.step.size < 0 and change.step.since - changes[undone[0]].step.since >= _HELD
            goes_back = not was_level and -net <= max(abs(change.gain) / 4, 3 * error)
        if not goes_back and not change.by_edit:
            held.append(at)
    remains = {at: left(at, len(changes) - 1) for at in held}
    return [
        at for at, (net, error) in remains.items() if net > (0 if changes[at].step.raised == trusted else 2 * error)
    ]


def _net_change(
    series: list[Point], panel: CasePanel, changes: list[_Change], first: int, gain: float
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The net change from one step on, and the cases that were good before it and have been bad since the last."""
    step, after = changes[first].step, changes[-1].after
    before = after - panel.measure.sign * gain
    row = {
        "previous": series[step.since - 1].date,
        "since": series[step.since].date,
        "before": before,
        "after": after,
        "worse": panel.measure.sign * (after - before) < 0,
        "steps": sum(each.gain * gain > 0 and not each.by_edit for each in changes[first:]),
        "mostly": None,
        **_settings_at(series, step),
    }
    if panel.cases is None:
        return row, []
    scores = panel.measure.sign * mean_of(panel.calls, axis=2)
    old, new = scores[changes[first - 1].step.since if first else 0 : step.since], scores[changes[-1].step.since :]
    cases = panel.cases.with_columns(
        system=pl.lit(series[0].system),
        before=pl.Series(panel.measure.sign * mean_of(old, axis=0), nan_to_null=True),
        after=pl.Series(panel.measure.sign * mean_of(new, axis=0), nan_to_null=True),
        broken=pl.Series(_ranked(new, 0.8, np.ceil) < _ranked(old, 0.1, np.floor)),
    ).drop_nulls(["before", "after"])
    cases = cases.with_columns(gain=panel.measure.sign * (pl.col("after") - pl.col("before")))
    broken = cases.filter("broken", gain < 0).sort("gain", "case_id").select(*_BROKEN)
    return row | {"mostly": _mostly(cases)}, broken.to_dicts()


def _settings_at(series: list[Point], step: Step) -> dict[str, Any]:
    """The recorded settings that changed at a step. A small one is dated only to within a date or two."""
    lags = (0, -1, 1, -2, 2) if step.raised > step.since else (0,)
    for at in (step.since + lag for lag in lags if 0 < step.since + lag <= step.raised):
        old, new = series[at - 1].settings, series[at].settings
        changed = [name for name in old if new.get(name, old[name]) != old[name]]
        # A source's own column that had also changed on the date before, such as a build's number, is no setting.
        earlier = series[at - 2].settings if at > 1 else old
        own = [name for name in changed if earlier.get(name) == old[name] and not _STAMP.search(name)]
        if settings := [name for name in changed if name in CONFIGURATION or name in own]:
            return {"settings": settings, "settings_date": series[at].date}
    return {"settings": None, "settings_date": None}


def _ranked(scores: Floats, q: float, rounded: np.ufunc) -> Floats:
    """Each case's score at a quantile of its dates."""
    ranks = rounded(q * np.maximum((~np.isnan(scores)).sum(axis=0) - 1, 0)).astype(int)
    return np.asarray(np.sort(scores, axis=0)[ranks, np.arange(scores.shape[1])])


def _mostly(cases: pl.DataFrame) -> str | None:
    """The stratum that makes up over half of the cases' total move, and well over its share of them."""
    shares = cases.group_by("stratum").agg(
        move=pl.col("gain").sum() / cases["gain"].sum(), size=pl.len() / cases.height
    )
    chief = shares.filter(pl.col("move") > 0.5, pl.col("move") > 1.5 * pl.col("size")).sort("move", "stratum")
    return chief["stratum"][-1] if chief.height else None
