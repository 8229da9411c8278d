"""A trend's answer, which is the state of the history that presses most, and each history's findings."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import SMALL, Row
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, percent, quoted
from goldkit._questions.trend.history import FEW_DATES, History
from goldkit._questions.trend.links import Bridge

# The share of a run's results that may error or lack a score before the rest may not be like them.
_MANY_FAILED = 0.1
_RUN_AGAIN = "Find out why results errored or are missing."
_VERDICTS = {
    "worse": ", which is clearly worse",
    "better": ", which is clearly better",
    "inconclusive": ", which may be noise",
}
_NO_LINK = {
    "missing": "no case has comparable scores on both sides",
    "small": f"fewer than {SMALL} cases are shared",
    "untypical": "the shared cases score unlike the rest",
}


def _subject(history: History) -> str:
    """`“a”`, or `For “a”, p95 “latency”`."""
    measure, system = formats.measure_phrase(history.now.results.measure), quoted(history.now.system)
    return f"For {system}, {measure}" if measure else system


def answer(history: History, state: Row) -> tuple[str, str]:
    """The headline and the next step."""
    if state["state"] == "outage" and history.is_down:
        headline, step = (
            f"{_subject(history)} had an outage on {state['date']}, so that run does not count.",
            _RUN_AGAIN,
        )
    elif state["state"] == "outage":
        headline, step = f"{_subject(history)} has no results after {state['date']}.", "Find out why they stopped."
    elif state["since"] is not None and state["urgency"] != "fell":
        headline, step = _ongoing(history, state)
    elif history.dates < FEW_DATES:
        headline, step = _latest_move(history)
    else:
        headline, step = _steady(history, state)
    if state["urgency"] not in ("outage", "worse", "fell"):
        if falls := _falls_at_edits(history):
            step = f"Find out whether the system got worse on {max(each.after.date for each in falls)}."
        elif _failed_share(history) >= _MANY_FAILED:
            step = _RUN_AGAIN
    return headline, step


def _ongoing(history: History, state: Row) -> tuple[str, str]:
    """`“a” is down 17.0 points since 2026-09-21, from 80.0% to 63.0%, mostly in “refunds”, and has not recovered.`"""
    measure, since = history.now.results.measure, state["since"]
    is_whole = state["scope"] == "overall"
    place = "" if is_whole else f" in {formats.scope_phrase(state)}"
    before, after = (formats.score(state[side], measure) for side in ("before", "after"))
    headline = f"{_subject(history)} is {_move(state, measure)}{place} since {since}, from {before} to {after}"
    step = f"Find out what changed on or just before {since}."
    if state["steps"] > 1:
        headline += f" in {state['steps']} steps"
        step = f"Look for something that has been drifting since about {since}."
    if is_whole and state["mostly"]:
        headline += f", mostly in {quoted(state['mostly'])}"
    if state["worse"]:
        headline += ", and has not recovered"
    if state["settings"]:
        settings = " and ".join(name.removesuffix("_version") for name in state["settings"])
        when = "that day" if state["settings_date"] == since else f"on {state['settings_date']}"
        headline += f"; the {settings if len(state['settings']) == 1 else 'configuration'} changed {when}"
        step = f"Look at the change of {settings} on {state['settings_date']}."
    return f"{headline}.", step if state["worse"] else "Check what made it better before you report it."


def _move(state: Row, measure: Measure) -> str:
    """`down 4.2 points`, or `up 1,400 ms (+69%)`."""
    size = state["after"] - state["before"]
    move = f"{'up' if size > 0 else 'down'} {formats.amount(abs(size), measure)}"
    if measure.bounds or state["before"] <= 0:
        return move
    return f"{move} ({formats.relative(size / state['before'])})"


def _latest_move(history: History) -> tuple[str, str]:
    """All that a short history can show."""
    whole, measure, clear = history.latest.row(0, named=True), history.now.results.measure, history.clear_moves
    headline = f"{_subject(history)} scored {formats.score(whole['estimate'], measure)} on {whole['date']}"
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
    measure, changes = history.now.results.measure, history.watched.changes.filter(scope="overall")
    level = history.watched.levels.filter(scope="overall").row(-1, named=True)
    about = f" at about {formats.score(level['level'], measure)}" if level["dates"] > 2 else ""
    kind = "lasting" if changes["by_edit"].all() else "ongoing"
    headline = (
        f"{_subject(history)} is steady{about}, with no {kind} change in {count(history.dates, 'date')}. "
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
    size = formats.change(moves[largest], history.now.results.measure)
    return f" A move of {size} came with {largest.cause}."


def _failed_share(history: History) -> float:
    """Of the latest run's results. Cases with no row are not counted, since they may be retired or drawn afresh."""
    failed = (pl.col("missing") - pl.col("absent")).sum()
    return float(history.now.results.cases.select((failed / (failed + pl.col("repeats").sum())).fill_nan(0)).item())


def _falls_at_edits(history: History) -> list[Bridge]:
    """The system's own bridges across which its score fell, where nothing shows whether the edit did that."""
    sign, changes = history.now.results.measure.sign, history.watched.changes
    excused = changes.filter("by_edit", sign * (pl.col("after") - pl.col("before")) < 0, scope="overall")["since"]
    falls = []
    for each in history.own_bridges:
        is_blind = each.whole["bridge"] in ("missing", "small") or each.matched.shared["new_grader"].all()
        if each.after.date in excused or (is_blind and each.whole["fell"]):
            falls.append(each)
    return falls


def history_findings(history: History, state: Row) -> Iterator[Finding]:
    """A system that has stopped has no warning, since it is not what the answer is about."""
    system = quoted(history.now.system)
    if state["state"] == "stopped":
        yield flag("stopped_system", f"{system} has no results after {state['date']}, so it raises no alarm.")
    else:
        yield from _warnings(history, state)
    past = history.outages.filter(pl.col("date") < state["date"])["date"]
    if len(past):
        message = f"{count(len(past), 'earlier run')} of {system} lost too many results to count, last on {past[-1]}."
        yield flag("left_out", message)
    if history.dates < FEW_DATES and len(history.series) > 1 and not history.now.results.repeated:
        message = "With few dates and one run on each, a shift that hits a whole run would look like a real change."
        yield flag("not_given", message, "Repeat each run three times or more.")
    if history.own_bridges != history.bridges:
        message = f"The linked scores of {system} rest on other systems' results, for want of a later run."
        yield flag("assumed", message, "Run it on the latest version.")
    for each in history.bridges:
        yield from _link_notes(each)


def _warnings(history: History, state: Row) -> Iterator[Finding]:
    system, measure = quoted(history.now.system), history.now.results.measure
    if history.is_down:
        lost = history.outages.row(-1, named=True)
        message = (
            f"Of {count(lost['results'], 'result')} of {system} on {lost['date']}, {lost['errored']:,} errored and "
            f"{lost['unscored']:,} have no score. {count(lost['not_run'], 'usual case')} did not run."
        )
        yield flag("outage", message, "Run it again. If cases were retired on purpose, give the results a new version.")
    elif state["state"] == "outage":
        yield flag("outage", f"{system} still runs, but has no results in this measure after {state['date']}.")
    elif (share := _failed_share(history)) >= _MANY_FAILED:
        message = (
            f"{percent(share, 0)} of the results of {system} on {state['date']} errored or have no score, "
            "and the rest may not be like them."
        )
        yield flag("missing_could_reverse", message, "Fill in the missing results.")

    # The moves that the answer holds against the system, or to its credit.
    dates = {net["since"] for net in history.watched.ongoing}
    if state["urgency"] in ("fell", "rose"):
        dates.add(state["date"])
    confounded = [each for each in history.own_bridges if each.matched.labels_assumed and each.after.date in dates]
    for each in dict.fromkeys([*_falls_at_edits(history), *confounded]):
        before, after = (end.results.estimate(end.results.cases)["estimate"] for end in (each.before, each.after))
        message = (
            f"{system} went from {formats.score(before, measure)} to {formats.score(after, measure)} with {each.cause} "
            f"on {each.after.date}. What the edit did cannot be told from a change in the system."
        )
        yield flag("edit_or_system", message, "Give the dataset, or score the old outputs under the new labels.")


def _link_notes(bridge: Bridge) -> Iterator[Finding]:
    """Links play no part in finding changes, so their faults cannot reverse the answer."""
    for state, reason in _NO_LINK.items():
        hit = bridge.table.filter(bridge=state)
        if hit.height:
            places = formats.where(hit.head(1) if bridge.whole["bridge"] == state else hit)
            yield flag("no_figure", f"Scores before {bridge.cause} are not linked for {places}: {reason}.")
    matched = bridge.matched
    if matched.labels_assumed or matched.misgraded or matched.shared["baseline"].has_nulls():
        message = f"Relabelling could not be measured in full across {bridge.cause}, so linked scores are rough."
        yield flag("rough", message, "The bridge report says why.")
