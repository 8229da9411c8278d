"""A trend's answer: the state that the system is in, after anything that keeps it from being known."""

import datetime as dt
from collections.abc import Mapping, Sequence

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.measures import measure_phrase
from goldkit._questions.trend import moves
from goldkit._questions.trend.compute import FEW_DATES, Followed
from goldkit._questions.trend.outages import usual_spacing

_MOST_MEASURES = 3


def lateness(dates: Sequence[dt.date], as_of: dt.date) -> Finding:
    message = (
        f"The latest results are of {max(dates)}, {count((as_of - max(dates)).days, 'day')} before {as_of}, "
        f"though they usually come {count(usual_spacing(dates) or 0, 'day')} apart."
    )
    return Finding("stale_history", "warning", message, "Find out why the job has stopped, or where its results go.")


def answer(followed: Mapping[str | None, Followed], state: pl.DataFrame, late: Sequence[Finding]) -> tuple[str, str]:
    """The headline and the next step. `state` has every system and measure, the most pressing first."""
    system = state["system"][0]
    own = state.filter(system=system).to_dicts()
    measures = {name: measure_phrase(each.runs.parameters) for name, each in followed.items()}
    last = max(row["date"] for row in own)
    # Each is a sentence with the step that it calls for. The first step is the next one.
    told = [(finding.message, finding.remedy) for finding in late]
    if own[0]["state"] == "outage" and own[0]["date"] == last:
        told.append(_outage(followed[own[0]["metric"]], own))
    for row in (row for row in own if row["date"] < last):
        sentence = f"{quoted(system)} has no results in {measures[row['metric']]} after {row['date']}."
        told.append((sentence, "Find out why that measure is missing."))
    changed = [row for row in own if row["since"] is not None][:_MOST_MEASURES]
    quiet = [row for row in own if row["since"] is None and row["state"] != "outage" and row["date"] == last]
    told += [_standing(followed[row["metric"]], row) for row in changed if row["worse"]]
    # A short history's latest fall comes before good news. Otherwise a quiet measure speaks only if nothing else does.
    if quiet and (quiet[0] is own[0] or not (changed or told)):
        row = quiet.pop(0)
        told.append(_quiet(followed[row["metric"]], row))
    told += [_standing(followed[row["metric"]], row) for row in changed if not row["worse"]]
    sentences = [sentence for sentence, _ in told]
    if quiet:
        sentences.append(f"No lasting change shows in {' or '.join(measures[row['metric']] for row in quiet)}.")
    return " ".join([*sentences, *_others(state, system)]), told[0][1]


def _outage(followed: Followed, own: Sequence[Row]) -> tuple[str, str]:
    system, date = own[0]["system"], own[0]["date"]
    row = followed.outages.filter(system=system).row(-1, named=True)
    kinds = {"errored": "errored", "unscored": "have no score"}
    faults = [
        f"{row[kind]:,} of {count(row['results'], 'result')} {words}" for kind, words in kinds.items() if row[kind]
    ]
    if row["not_run"] or not faults:
        faults.append(f"{count(row['not_run'], 'usual case')} did not run" if row["not_run"] else "no case ran")
    alone = any(other["state"] != "outage" for other in own)
    measure = f" in {measure_phrase(followed.runs.parameters)}" if alone else ""
    sentence = f"{quoted(system)} had an outage{measure} on {date}: {' and '.join(faults)}. That run does not count."
    return sentence, "Find out why results errored or are missing, and run it again."


def _standing(followed: Followed, row: Row) -> tuple[str, str]:
    """`“a” is down 17.0 points since 2026-09-21, from 80.0% to 63.0%, mostly in “refunds”, and has not recovered.`"""
    scale, since = followed.sample.measure, row["since"]
    worse, whole = row["worse"], row["scope"] == "overall"
    place = "" if whole else f" in {formats.scope_phrase(row)}"
    parts = [f"{_subject(followed, row)} is {_move(row, scale)}{place} since {since}"]
    parts.append(f"from {formats.score(row['before'], scale)} to {formats.score(row['after'], scale)}")
    if row["steps"] > 1:
        parts[-1] += f" in {row['steps']} steps"
    if whole and row["mostly"]:
        parts.append(f"mostly in {quoted(row['mostly'])}")
    if worse:
        parts.append("and has not recovered")
    sentence = ", ".join(parts)
    settings = " and ".join(name.removesuffix("_version") for name in row["settings"] or ())
    if settings:
        when = "that day" if row["settings_date"] == since else f"on {row['settings_date']}"
        sentence += f"; the {settings} changed {when}"
    sentence = " ".join([f"{sentence}.", *_doubts(followed, row)])
    if not worse:
        return sentence, "Nothing calls for action. Check what made it better before you report it."
    if settings:
        step = f"Look at the change of {settings} on {row['settings_date']}"
    elif row["steps"] > 1:
        step = f"Look for something that has been drifting since about {since}, or at the date of each step"
    else:
        step = f"Find out what changed on or just before {since}"
    if followed.broken.filter(system=row["system"]).height:
        return sentence, f"{step}. Start with the cases that broke and stayed broken."
    return sentence, f"{step}. No single case accounts for it."


def _subject(followed: Followed, row: Row) -> str:
    system, measure = quoted(row["system"]), measure_phrase(followed.runs.parameters)
    return f"For {system}, {measure}" if measure else system


def _move(row: Row, scale: Measure) -> str:
    """`down 4.2 points`, or `up 1,400 ms (+69%)`."""
    step = row["after"] - row["before"]
    relative = f" ({formats.relative(step / row['before'])})" if not scale.bounds and row["before"] > 0 else ""
    return f"{'up' if step > 0 else 'down'} {formats.amount(abs(step), scale)}{relative}"


def _doubts(followed: Followed, row: Row) -> list[str]:
    """What could make a lasting change less than it seems."""
    series, told = followed.series[row["system"]], []
    if row["dates"] < FEW_DATES and not series[-1].results.repeated:
        told.append("With so few dates and one run on each, a shift that hits a whole run would look the same.")
    for each in followed.routes[row["system"]]:
        if each.after.date == row["since"] and moves.confounded(each, followed.runs):
            told.append("Relabelling cannot be told from system change there.")
        elif each.after.date > row["since"] and each.matched.shared["new_grader"].all():
            told.append(f"No case compares across {moves.cause(each)}, so a move on {each.after.date} would not show.")
    if row["state"] != "outage":
        told += moves.missing_in_latest(series[-1])
    return told


def _quiet(followed: Followed, row: Row) -> tuple[str, str]:
    """A system and measure with no ongoing change."""
    system, scale, measure = row["system"], followed.sample.measure, measure_phrase(followed.runs.parameters)
    if row["dates"] < FEW_DATES:
        told, step = moves.latest_move(followed, system, measure)
        return " ".join(told), step
    level = followed.levels.filter(system=system, scope="overall").row(-1, named=True)
    past = followed.changes.filter(system=system, scope="overall")
    scored = f"It scored {formats.score(row['estimate'], scale)} on {row['date']}"
    step = "Nothing calls for action."
    band = level["high"] - level["low"] if level["low"] is not None else 0.0
    if level["low"] is not None and not level["low"] - 1e-9 <= row["estimate"] <= level["high"] + 1e-9:
        scored += (
            f", outside its usual {formats.score_span(level, scale)}, but one date does not show that this will last"
        )
        step = "Nothing calls for action yet. The next runs will show whether it lasts."
    about = f" at about {formats.score(level['level'], scale)}" if level["dates"] > 2 else ""
    told = [f"{_subject(followed, row)} is steady{about}", f"{scored}."]
    real = past.filter(~pl.col("by_edit"))
    if real.height > 1:
        told[0] += f": the change of {real['since'][-2]} was undone on {real['since'][-1]}."
    else:
        told[0] += f", with no {'ongoing' if real.height else 'lasting'} change in {count(row['dates'], 'date')}."
    if past.height and past["by_edit"][-1] and scale.sign * (past["after"][-1] - past["before"][-1]) < 0:
        edit = past.row(-1, named=True)
        told.append(
            f"But with the version of {edit['since']}, the cases that both versions hold went {_move(edit, scale)}, "
            "and relabelling cannot be told from system change."
        )
        step = f"If no labels changed on {edit['since']}, the system got worse. Give the dataset to tell which."
    elif past.is_empty():
        told += moves.largest_edit(followed.routes[system], followed.runs, max(band / 2, 1e-12), weigh_system=False)
    if gaps := moves.missing_in_latest(followed.series[system][-1]):
        return " ".join([*told, *gaps]), moves.FILL_IN
    return " ".join(told), step


def _others(state: pl.DataFrame, system: str) -> list[str]:
    """The other systems that are still being run."""
    others = state.filter(pl.col("system") != system, pl.col("state") != "stopped").to_dicts()
    down = dict.fromkeys(row["system"] for row in others if row["state"] == "outage")
    worse = dict.fromkeys(row["system"] for row in others if row["worse"])
    told = [f"There was also an outage in {listing(down, 3)}."] if down else []
    if worse:
        told.append(f"A change for the worse is ongoing in {listing(worse, 3)}.")
    absent = [row for row in others if row["dates"] >= FEW_DATES and row["date"] < max(state["date"])]
    if absent:
        systems = listing(dict.fromkeys(row["system"] for row in absent), 3)
        told.append(f"Results of {systems} are missing for {max(state['date'])}.")
    if others and not told:
        told.append("No other system has a lasting change for the worse.")
    return told
