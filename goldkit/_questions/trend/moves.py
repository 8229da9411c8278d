"""Words for the latest move, which is all that a short history can show, and for the edits of a dataset."""

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.runs import CONFIGURATION, Runs
from goldkit._core.scopes import FEWEST_CASES, Row
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._findings import count, quoted
from goldkit._questions.bridge.matching import changed_settings
from goldkit._questions.bridge.steps import FEW_MISSING
from goldkit._questions.trend.compute import Followed, flagged_moves
from goldkit._questions.trend.history import latest_run
from goldkit._questions.trend.links import Break
from goldkit._questions.trend.points import Point

FILL_IN = "Find out why results are missing, and fill them in before you read the score."


def latest_move(followed: Followed, system: str, measure: str) -> tuple[list[str], str]:
    """Sentences on a system's latest move in a measure, which is unnamed if it is the only one, and the next step."""
    series, route, runs = followed.series[system], followed.routes[system], followed.runs
    now, scale, latest = series[-1], followed.sample.measure, latest_run(followed.table, system)
    row, flagged = latest.row(0, named=True), flagged_moves(latest)
    worse = flagged.filter(scale.sign * pl.col("change") < 0)
    fall = None if worse.height else _standing_fall(followed.table.filter(system=system), scale)
    gaps = missing_in_latest(now) or _left_out_of_move(row)
    into = next((each for each in route if each.after is now), None)
    doubtful = into is not None and confounded(into, runs)

    told = [_since(series, row, scale, measure)]
    if doubtful:
        told.append("Relabelling cannot be told from system change there.")
    elif row["change"] is not None:
        told += _other_reading(row, now.results.confidence)
    if worse.height and worse["scope"][0] != "overall":
        told.append(f"It got worse in {where(worse)}.")
    if fall:
        told.append(f"It has not made up its move of {formats.change(fall['change'], scale)} on {fall['date']}.")
    told += gaps + largest_edit(route, runs, abs(row["change"]) if row["beyond_noise"] else 1e-12)

    if doubtful and flagged.height:
        return told, "Use the bridge report to tell relabelling from system change, before you act on this move."
    if worse.height:
        return told, f"Find out why it got worse in {where(worse)}. Start with the cases that moved."
    if gaps:
        return told, FILL_IN
    if fall:
        return told, f"Find out what changed on {fall['date']}."
    if flagged.height:
        return told, f"Check what made it better in {where(flagged)} before you report it."
    return told, _quiet_step(latest, route)


def _quiet_step(latest: pl.DataFrame, route: list[Break]) -> str:
    """What to do when no move stands out."""
    row = latest.row(0, named=True)
    if route:
        linked = all(each.table["bridge"][0] == "sound" for each in route)
        judge = "within a version, or by the linked line" if linked else "only within a version"
        return f"Judge progress {judge}. The bridge report splits each edit."
    if row["change"] is None:
        return "Run it again on a later date. To set two systems side by side, use the compare report."
    if row["beyond_noise"] is None:
        return "Cannot tell whether that move is noise. Repeat a run three times or more, to get a noise floor."
    quiet = "No move calls for action."
    if latest["beyond_noise"].any():
        quiet = f"Only moves on fewer than {FEWEST_CASES} cases stand out, which is too few to act on."
    return f"{quiet} The sizing report says how large a drop could go unseen."


def _since(series: list[Point], row: Row, scale: Measure, measure: str) -> str:
    """What changed since the last run."""
    now = series[-1]
    figure = formats.score(row["estimate"], scale) + (f" in {measure}" if measure else "")
    scored = f"{quoted(row['system'])} scored {figure} on {now.date}"
    if len(series) == 1:
        return f"{scored}, its only run so far."
    before = next((point for point in reversed(series[:-1]) if point.era == now.era), series[-2])
    if row["change"] is None:
        return f"{scored}, which does not compare directly with its run of {before.date}."
    noise = {True: ", which is beyond noise", False: ", which is within noise", None: ""}[row["beyond_noise"]]
    if noise and row["noise_floor"] is not None and row["beyond_noise"] == (abs(row["change"]) > row["noise_floor"]):
        noise += f" (±{formats.amount(row['noise_floor'], scale, unit=False)})"
    if changed := changed_settings(before.results, now.results, CONFIGURATION):
        scored += f" with a new {' and '.join(changed).replace('_', ' ')}"
    shared = "" if before.era == now.era else " on the shared cases"
    return f"{scored}: {formats.change(row['change'], scale)}{shared} since {before.date}{noise}."


def _other_reading(row: Row, confidence: float) -> list[str]:
    """Why `compare` would read the latest move otherwise, or what the flag cannot rule out."""
    tested = row["p_value"] is not None and row["p_value"] < 1 - confidence
    if row["beyond_noise"] and row["noise_floor"] is None:
        return ["With one run a date, a shift that hits a whole run would look the same."]
    if row["beyond_noise"] and not tested:
        return ["That is for these cases and runs: compare, which allows for others like them, cannot tell."]
    if tested and not row["beyond_noise"]:
        return ["On those two dates alone compare would call it real, but the history shows whole runs moving as much."]
    return []


def missing_in_latest(now: Point) -> list[str]:
    """A sentence on the missing results, if there are enough to change the score."""
    cases = now.results.cases
    if cases["missing"].sum() <= FEW_MISSING * int(cases["repeats"].sum()):
        return []
    return [f"Results are missing for {count(int((cases['missing'] > 0).sum()), 'case')}, so the score may mislead."]


def _left_out_of_move(row: Row) -> list[str]:
    if (row["one_sided"] or 0) <= FEW_MISSING * row["cases"]:
        return []
    return [f"That move leaves out {count(row['one_sided'], 'case')} with a score on only one of the two dates."]


def _standing_fall(history: pl.DataFrame, scale: Measure) -> Row | None:
    """The last move for the worse that was beyond noise, if over half of it remains and that is beyond the floor."""
    whole = history.filter(scope="overall")
    falls = (whole["beyond_noise"] & (scale.sign * whole["change"] < 0)).arg_true()
    if falls.is_empty():
        return None
    fall = whole.row(falls[-1], named=True)
    remains = -scale.sign * whole["change"].slice(falls[-1]).sum()
    return fall if remains > max(abs(fall["change"]) / 2, fall["noise_floor"] or 0) else None


def confounded(bridge: Break, runs: Runs) -> bool:
    """Whether the system step of a bridge may be relabelling."""
    return runs.dataset is None and not bridge.matched.shared["regraded"].all()


def largest_edit(route: list[Break], runs: Runs, least: float, *, weigh_system: bool = True) -> list[str]:
    """A sentence on the edit that moved the score most, if by over `least`. It may weigh the system's own step."""
    measured = [each for each in route if each.table["total"][0] is not None]
    largest = max(measured, key=lambda each: abs(each.table["total"][0]), default=None)
    if largest is None or abs(largest.table["total"][0]) <= least:
        return []
    step = largest.table.row(0, named=True)
    move = f"{'rise' if step['total'] > 0 else 'fall'} of {formats.amount(abs(step['total']), runs.measure)}"
    came = f"The {move} on {largest.after.date} came with {cause(largest)}"
    if step["bridge"] != "sound":
        return [f"{came}, and scores cannot be linked across it."]
    if largest.matched.edit_only:
        return [f"{came}, and is put down to that alone."]
    if step["p_value"] is None and runs.measure.quantile is not None:
        return [f"{came}."]
    if not weigh_system:
        return [f"{came}, not with any lasting change in the system."]
    if step["p_value"] is None or step["p_value"] >= 1 - largest.after.results.confidence:
        return [f"{came}, not with any clear change in the system."]
    mover = "the system or its labels" if confounded(largest, runs) else "the system itself"
    return [f"{came}, but {mover} moved by {formats.change(step['system_step'], runs.measure)}."]


def cause(bridge: Break) -> str:
    """What changed, for a sentence."""
    version = bridge.after.results.version
    return "a change of grader" if version == bridge.before.results.version else f"version {version}"
