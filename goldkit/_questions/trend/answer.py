"""A trend's answer, which is the state of the history that presses most, and each history's findings."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from goldkit._core.scopes import Row
from goldkit._core.version_steps import WEAK_BRIDGES
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, quoted
from goldkit._questions.trend.history import FEW_DATES, History
from goldkit._questions.trend.links import Bridge
from goldkit._questions.trend.points import WHOLE
from goldkit._questions.trend.troubles import (
    RUN_AGAIN,
    Trouble,
    change_phrase,
    inside,
    setting_names,
    standing_losses,
    subject,
)

# The states, the most pressing first. `fell` and `rose` are the latest move of a history that is `too early`.
_URGENCY = ["outage", "worse", "in doubt", "fell", "better", "rose", "steady", "too early", "stopped"]
STATE = {
    **dict.fromkeys(("system", "metric", "state"), pl.String),
    "date": pl.Date,
    "estimate": pl.Float64,
    **dict.fromkeys(("scope", "name"), pl.String),
    **dict.fromkeys(("previous", "since"), pl.Date),
    **dict.fromkeys(("before", "after"), pl.Float64),
    "worse": pl.Boolean,
}
_STATES = {"errors": "outage", "missing": "outage", "score": "worse", "stopped": "stopped", "break": "in doubt"}
_MOST_WORDS = 40
_VERDICTS = {
    "worse": ", which is clearly worse",
    "better": ", which is clearly better",
    "inconclusive": ", which may be noise",
}


def state_of(history: History, troubles: Sequence[Trouble], *, has_ended: bool) -> dict[str, Any]:
    """A row of `STATE`, with the ongoing change that matters most. `troubles` are the history's own."""
    ongoing = history.watched.ongoing
    row = {"system": history.system, "metric": history.measure.name, "date": history.now.date}
    row |= {"estimate": history.latest["estimate"][0], "worse": False, **ongoing}
    if troubles:
        state = _STATES[troubles[0].kind]
    elif has_ended:
        state = "stopped"
    elif ongoing:
        state = "worse" if row["worse"] else "better"
    else:
        state = "too early" if history.dates < FEW_DATES else "steady"
    urgency, verdicts = state, history.clear_moves["verdict"]
    if history.dates < FEW_DATES and state in ("better", "too early") and "worse" in verdicts:
        urgency = "fell"
    elif state == "too early" and len(verdicts):
        urgency = "rose"
    return dict.fromkeys(STATE) | row | {"state": state, "urgency": urgency}


def pressing(history: History, state: Row, unaccepted: Sequence[Trouble]) -> tuple[object, ...]:
    """What states are sorted by: any trouble that is not accepted, and then the state."""
    ranks = [each.rank for each in unaccepted if each.history is history]
    age = dt.date.max - state["date"]
    return not ranks, ranks[:1], _URGENCY.index(state["urgency"]), state["scope"] != "overall", age, -history.dates


def answer(history: History, state: Row, troubles: Sequence[Trouble], unaccepted: Sequence[Trouble]) -> tuple[str, str]:
    """The headline and the next step, for the history that presses most."""
    own = [each for each in unaccepted if each.history is history]
    has_accepted = sum(each.history is history for each in troubles) > len(own)
    if own and (own[0].kind != "score" or has_accepted or not state["worse"]):
        return _with_others(own[0].text, [each for each in unaccepted if each is not own[0]], history), own[0].step
    if own:
        headline, step = _ongoing(history, state)
        return _with_others(headline, [each for each in unaccepted if not _is_told(each, state)], history), step
    if has_accepted:
        score = formats.score(state["estimate"], history.measure)
        headline = f"Nothing is wrong but what was accepted. {subject(history)} scored {score} on {state['date']}."
        step = "Nothing calls for action."
    elif state["since"] is not None and state["urgency"] != "fell":
        headline, step = _ongoing(history, state)
    elif history.dates < FEW_DATES:
        headline, step = _latest_move(history)
    else:
        headline, step = _steady(history, state)
    if history.losses.standing and state["urgency"] != "fell":
        step = RUN_AGAIN
    return headline, step


def _is_told(trouble: Trouble, state: Row) -> bool:
    """Whether a headline on this state covers a drop: it names the place, or the whole set, which fell about as far."""
    if (trouble.history.system, trouble.history.measure.name) != (state["system"], state["metric"]):
        return False
    if trouble.place in (WHOLE, (state["scope"], state["name"])):
        return True
    if state["scope"] != "overall":
        return False
    return bool(trouble.place[1] == state["mostly"] or trouble.size < 2 * abs(state["after"] - state["before"]))


def _with_others(headline: str, others: Sequence[Trouble], lead: History) -> str:
    """A headline, followed by the drops that it is not about, as far as there is room."""
    drops = [each for each in others if each.kind == "score"]
    if not drops:
        return headline
    first = drops[0]
    named = quoted(first.history.system) + inside(first.place)
    if first.history.measure != lead.measure:
        named += f" by {quoted(first.history.measure.name)}"
    more = len({(each.history, each.place if each.history is lead else None) for each in drops}) - 1
    longer = f"{headline} Also worse: {named}{f' and {more:,} more' * bool(more)}."
    return longer if len(longer.split()) <= _MOST_WORDS else headline


def _ongoing(history: History, state: Row) -> tuple[str, str]:
    since, headline = state["since"], change_phrase(history, state)
    step = f"Find out what changed on or just before {since}."
    if state["steps"] > 1:
        headline += f" in {state['steps']} steps"
        step = f"Look for something that has been drifting since about {since}."
    if state["scope"] == "overall" and state["mostly"]:
        headline += f", mostly in {quoted(state['mostly'])}"
    if state["worse"]:
        headline += ", and has not recovered"
    if state["settings"]:
        settings = setting_names(state["settings"])
        when = "that day" if state["settings_date"] == since else f"on {state['settings_date']}"
        headline += f"; the {settings if len(state['settings']) == 1 else 'configuration'} changed {when}"
        step = f"Look at the change of {settings} on {state['settings_date']}."
    return f"{headline}.", step if state["worse"] else "Check what made it better before you report it."


def _latest_move(history: History) -> tuple[str, str]:
    """All that a short history can show."""
    whole, measure, clear = history.latest.row(0, named=True), history.measure, history.clear_moves
    headline = f"{subject(history)} scored {formats.score(whole['estimate'], measure)} on {whole['date']}"
    if len(history.series) == 1:
        return f"{headline}, its only run so far.", "Run it again on a later date."
    if whole["change"] is None:
        headline += ", which does not compare directly with its run before."
    else:
        told = _VERDICTS.get(whole["verdict"], "")
        headline += f": {formats.change(whole['change'], measure)} since {whole['previous']}{told}."
    worse = clear.filter(verdict="worse")
    if worse.height:
        place = formats.scope_phrase(worse.row(0, named=True))
        if whole["verdict"] != "worse":
            headline += f" It got worse in {place}."
        return headline, f"Read the cases that got worse in {place}."
    if clear.height:
        place = formats.scope_phrase(clear.row(0, named=True))
        return headline, f"Check what made it better in {place} before you report it."
    step = f"Keep running it: with under {FEW_DATES} dates, only a large change can be shown to last."
    return headline + _largest_edit(history, 0.0), step


def _steady(history: History, state: Row) -> tuple[str, str]:
    measure, changes = history.measure, history.watched.changes.filter(scope="overall")
    level = history.watched.levels.filter(scope="overall").row(-1, named=True)
    about = f" at about {formats.score(level['level'], measure)}" if level["dates"] > 2 else ""
    kind = "lasting" if changes["by_edit"].all() else "ongoing"
    headline = (
        f"{subject(history)} is steady{about}, with no {kind} change in {count(history.dates, 'date')}. "
        f"It scored {formats.score(state['estimate'], measure)} on {state['date']}"
    )
    reach = 0.0 if level["low"] is None else (level["high"] - level["low"]) / 2
    if level["low"] is not None and not level["low"] - 1e-9 <= state["estimate"] <= level["high"] + 1e-9:
        usual = formats.score_span(level, measure)
        return f"{headline}, outside its usual {usual}.", "Wait for the next runs, which will show whether that lasts."
    return f"{headline}.{_largest_edit(history, reach)}", "Nothing calls for action."


def _largest_edit(history: History, least: float) -> str:
    """A sentence on the edit that moved the score most, if by over `least`, since that is what the eye sees."""
    moves = {}
    for each in history.own_bridges:
        move = each.whole["dataset_share" if each.whole["bridge"] == "sound" else "total"]
        if move is not None and abs(move) > least + 1e-12:
            moves[each] = move
    if not moves:
        return ""
    largest = max(moves, key=lambda each: abs(moves[each]))
    size = formats.change(moves[largest], history.measure)
    return f" A move of {size} came with {largest.cause}."


def history_findings(history: History, state: Row, *, has_ended: bool) -> Iterator[Finding]:
    """All but its troubles. An experiment that `has_ended` has no warning, since nothing rests on it."""
    system = quoted(history.system)
    if has_ended:
        yield flag("stopped_system", f"{system} had no schedule and has no results after {state['date']}.")
    else:
        yield from history.findings
        yield from standing_losses(history)
    past = history.losses.outages.filter(pl.col("date") < state["date"])["date"]
    if len(past):
        yield flag("left_out", f"{count(len(past), 'earlier run')} of {system} had an outage, last on {past[-1]}.")
    if history.dates < FEW_DATES and len(history.series) > 1 and not history.now.results.repeated:
        message = "With few dates and one run on each, a shift that hits a whole run would look like a real change."
        yield flag("not_given", message, "Repeat each run three times or more.")
    if history.own_bridges != history.bridges:
        message = f"The linked scores of {system} rest on other systems' results, for want of a later run."
        yield flag("assumed", message, "Run it on the latest version.")
    for each in history.bridges:
        yield from _link_notes(each)


def _link_notes(bridge: Bridge) -> Iterator[Finding]:
    """Links play no part in finding changes, so their faults cannot reverse the answer."""
    for state, reason in WEAK_BRIDGES.items():
        hit = bridge.table.filter(bridge=state)
        if hit.height:
            places = formats.where(hit.head(1) if bridge.whole["bridge"] == state else hit)
            yield flag("no_figure", f"Scores before {bridge.cause} are not linked for {places}: {reason}.")
    matched = bridge.matched
    if matched.labels_assumed or matched.misgraded or matched.shared["baseline"].has_nulls():
        message = f"Relabelling could not be measured in full across {bridge.cause}, so linked scores are rough."
        yield flag("rough", message, "The bridge report says why.")
