"""What is wrong now, with a row for each system, measure, place and date, so that none can hide another."""

import datetime as dt
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, listing, percent, quoted
from goldkit._questions.trend.breaks import Break, place_scores, unpaired_fall
from goldkit._questions.trend.history import History
from goldkit._questions.trend.losses import Loss
from goldkit._questions.trend.points import WHOLE, Place

Kind = Literal["errors", "missing", "score", "stopped", "break"]
RUN_AGAIN = "Find out why results errored or are missing."
# Each kind's code and next step, the most pressing first.
_KINDS: dict[Kind, tuple[str, str]] = {
    "errors": ("outage", RUN_AGAIN),
    "missing": ("outage", "Find out why results are missing. Cases retired on purpose need a new version."),
    "score": ("drop", "Find out what changed on or just before {}."),
    "stopped": ("stale_history", "Find out why the job has stopped, or where its results go."),
    "break": ("edit_or_system", "Find out whether the system got worse on {}."),
}
# A system that ran on so many dates had a schedule. With fewer it was an experiment.
_SCHEDULED = 4
# Only the latest gaps between dates count, since a schedule may change.
_GAPS = 21
_SCHEMA = {
    **dict.fromkeys(("key", "kind", "system", "metric", "scope", "name"), pl.String),
    "since": pl.Date,
    **dict.fromkeys(("before", "after"), pl.Float64),
    "accepted": pl.Boolean,
    "text": pl.String,
}


class Trouble(NamedTuple):
    """`before` and `after` are scores, or for errors and missing rows the share that is lost."""

    kind: Kind
    history: History
    place: Place
    since: dt.date
    before: float | None
    after: float | None
    text: str

    @property
    def step(self) -> str:
        return _KINDS[self.kind][1].format(self.since)

    @property
    def finding(self) -> Finding:
        where = _where(self.history, self.place, self.since)
        return with_key(flag(_KINDS[self.kind][0], self.text, where=where))

    @property
    def key(self) -> str:
        return self.finding.key

    @property
    def rank(self) -> tuple[int, bool]:
        """A loss in only a part of the set comes after a drop."""
        is_part_lost = self.place != WHOLE and self.kind in ("errors", "missing")
        return list(_KINDS).index("score" if is_part_lost else self.kind), self.kind != "score"

    @property
    def size(self) -> float:
        return abs((self.after or 0) - (self.before or 0))


def with_key(finding: Finding) -> Finding:
    """A warning whose remedy ends with the line that accepts it."""
    line = f'{json.dumps(finding.key, ensure_ascii=False)} = "why"'
    return replace(finding, remedy=f"{finding.remedy} If it is expected, add to accept: {line}".strip())


def troubles_of(histories: Sequence[History], day: dt.date) -> list[Trouble]:
    """Every open trouble as of a day, the most pressing first. The main measure's histories come first."""
    dates = system_dates(histories)
    scheduled = {system for system, own in dates.items() if len(own) >= _SCHEDULED}
    running = {system: own for system, own in dates.items() if not is_past_experiment(system, dates)}
    found: list[Trouble] = []
    for history in histories:
        found += [_drop(history, each) for each in history.watched.drops]
        if history.system in running:
            found += [_loss(history, each) for each in history.losses.rises]
            found += [_break(history, each) for each in history.breaks]
            found += _lost_measure(history, dates[history.system])
    last = max(own[-1] for own in dates.values())
    for system, own in dates.items():
        if scheduled and system not in scheduled:
            continue
        renamed = list(_renamings(system, own, histories, running))
        found += renamed
        if not renamed and (system in scheduled or own[-1] == last) and _overdue(own, day):
            found.append(_stop(next(each for each in histories if each.system == system), own, day))
    found.sort(key=lambda each: (each.rank, each.place != WHOLE, -each.size))
    # Errors and missing rows that begin together in one place are one outage.
    return list(reversed({each.key: each for each in reversed(found)}.values()))


def system_dates(histories: Sequence[History]) -> dict[str, list[dt.date]]:
    """Each system's dates, in any measure."""
    dates: dict[str, set[dt.date]] = {}
    for history in histories:
        dates.setdefault(history.system, set()).update(point.date for point in history.series)
    return {system: sorted(own) for system, own in dates.items()}


def is_past_experiment(system: str, dates: dict[str, list[dt.date]]) -> bool:
    own, last = dates[system], max(each[-1] for each in dates.values())
    return len(own) < _SCHEDULED and own[-1] < last and (len(own) == 1 or _overdue(own, last))


def _overdue(dates: Sequence[dt.date], day: dt.date) -> bool:
    """Whether the last date is far older than the spacing of the dates allows, weekends and the like included."""
    gaps = _gaps(dates)
    return bool(gaps and (day - dates[-1]).days > max(3 * np.median(gaps), 1.5 * np.quantile(gaps, 0.9)))


def _gaps(dates: Sequence[dt.date]) -> list[int]:
    return [(later - earlier).days for earlier, later in pairwise(dates)][-_GAPS:]


def _where(history: History, place: Place, since: dt.date) -> tuple[str, str, str, str]:
    scope, name = place
    is_plain = place == WHOLE or (scope == "stratum" and name != "all" and not name.startswith("slice:"))
    return history.system, history.measure.name, name if is_plain else f"{scope}:{name}", str(since)


def subject(history: History) -> str:
    """`“a”`, or `For “a”, p95 “latency”`."""
    measure, system = formats.measure_phrase(history.measure), quoted(history.system)
    return f"For {system}, {measure}" if measure else system


def inside(place: Place) -> str:
    """` in “refunds”`, or nothing for the whole set."""
    return "" if place == WHOLE else f" in {formats.scope_phrase({'scope': place[0], 'name': place[1]})}"


def _levels(before: float, after: float, measure: Measure) -> str:
    return f"from {formats.score(before, measure)} to {formats.score(after, measure)}"


def change_phrase(history: History, change: Row) -> str:
    """`“a” is down 17.0 points in “refunds” since 2026-09-21, from 80.0% to 63.0%`."""
    before, after, measure = change["before"], change["after"], history.measure
    move = f"{'up' if after > before else 'down'} {formats.amount(abs(after - before), measure)}"
    if not measure.bounds and before > 0:
        move += f" ({formats.relative((after - before) / before)})"
    place = inside((change["scope"], change["name"]))
    return f"{subject(history)} is {move}{place} since {change['since']}, {_levels(before, after, measure)}"


def setting_names(settings: Sequence[str]) -> str:
    """`prompt and model`, or for a source's own columns `setting “temperature”`."""
    if all(name.endswith("_version") for name in settings):
        return " and ".join(name.removesuffix("_version") for name in settings)
    return f"setting{'s' * (len(settings) > 1)} {listing(settings, 3)}"


def _drop(history: History, row: Row) -> Trouble:
    text = change_phrase(history, row)
    if row["settings"]:
        text += f"; the {setting_names(row['settings'])} changed on {row['settings_date']}"
    place = row["scope"], row["name"]
    return Trouble("score", history, place, row["since"], row["before"], row["after"], f"{text}.")


def _loss(history: History, loss: Loss) -> Trouble:
    since = history.series[loss.since].date
    fate = "errored or have no score" if loss.kind == "errors" else "are missing"
    text = (
        f"{subject(history)} has an outage{inside(loss.place)} since {since}: {percent(loss.after, 0)} of the latest "
        f"results {fate}, against {percent(loss.before, 0)} before."
    )
    return Trouble(loss.kind, history, loss.place, since, loss.before, loss.after, text)


def standing_losses(history: History) -> Iterator[Finding]:
    for loss in history.losses.standing:
        message = (
            f"{subject(history)} lacks {percent(loss.after, 0)} of its results{inside(loss.place)} on "
            f"{history.now.date}, and the rest may not be like them."
        )
        where = _where(history, loss.place, history.series[loss.since].date)
        yield flag("missing_could_reverse", message, "Fill in the missing results.", where=where)


def _break(history: History, fall: Break) -> Trouble:
    text = (
        f"{subject(history)} went {_levels(fall.before, fall.after, history.measure)}{inside(fall.place)} on "
        f"{fall.date}, with {fall.cause}, which cannot be told from a change in the system."
    )
    return Trouble("break", history, fall.place, fall.date, fall.before, fall.after, text)


def _lost_measure(history: History, dates: list[dt.date]) -> Iterator[Trouble]:
    """A system may be retired, but a measure of one that still runs is not. It may have a slower schedule, though."""
    own, last = sorted({point.date for point in history.series}), history.now.date
    recent = [date for date in dates if date <= last][-_GAPS:]
    came_always = len(own) > 1 and set(own).issuperset(date for date in recent if date >= own[0])
    if last < dates[-1] and (came_always or _overdue(own, dates[-1])):
        text = f"{subject(history)} has no results after {last}, though the system ran on {dates[-1]}."
        yield Trouble("missing", history, WHOLE, dates[dates.index(last) + 1], 0.0, 1.0, text)


def _stop(history: History, dates: list[dt.date], day: dt.date) -> Trouble:
    text = (
        f"The latest results are of {dates[-1]} for {quoted(history.system)}, {count((day - dates[-1]).days, 'day')} "
        f"before {day}, and they usually come {count(median(_gaps(dates)), 'day')} apart."
    )
    return Trouble("stopped", history, WHOLE, dates[-1], history.latest["estimate"][0], None, text)


def _renamings(
    system: str, own: list[dt.date], histories: Sequence[History], running: dict[str, list[dt.date]]
) -> Iterator[Trouble]:
    """The falls from a system to one that began as it ended and still runs, which may be itself by another name."""
    heirs = [
        name
        for name, theirs in running.items()
        if own[-1] <= theirs[0] and own[-1] < theirs[-1] and not _overdue(own, theirs[0])
    ]
    cause = f"a change of name from {quoted(system)}"
    ended = {each.measure: place_scores(each.counted) for each in histories if each.system == system}
    for heir in (each for each in histories if each.system in heirs and each.measure in ended):
        for place, after in place_scores(heir.counted).items():
            before = ended[heir.measure].get(place, after.clear())
            if found := unpaired_fall(before, after, after, heir.measure, is_whole=place == WHOLE):
                yield _break(heir, Break(place, heir.series[0].date, cause, *found))


def trouble_table(troubles: Sequence[Trouble], accepted: Collection[str]) -> pl.DataFrame:
    rows = []
    for each in troubles:
        about = each.key, each.kind, each.history.system, each.history.measure.name, *each.place
        rows.append((*about, each.since, each.before, each.after, each.key in accepted, each.text))
    return pl.DataFrame(rows, _SCHEMA, orient="row")
