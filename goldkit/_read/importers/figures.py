"""Why a tool's own figure differs from the one that goldkit takes from the same log."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from goldkit._files.records import as_cell
from goldkit._files.values import read_number
from goldkit._findings import Finding, count, flag, quoted
from goldkit._read.importers.log import Log, Record, Reported

_MOST_GAPS = 3


def explain_gap(log: Log, measure: str, name: str) -> list[Finding]:
    """One finding for the systems whose reported figure is not the mean of their cases' scored results."""
    records: dict[str | None, list[Record]] = defaultdict(list)
    for record in log.records:
        if record.expects(measure):
            records[record.standard.get("system")].append(record)
    gaps = [
        gap
        for system, own in records.items()
        if (reported := log.reported.get((measure, system)))
        and (gap := _gap(log, measure, own, reported, system or name))
    ]
    return _finding(gaps)


def explain_groups(logs: Sequence[tuple[Log, str]]) -> list[Finding]:
    """A finding for the figures over several tasks, where all of those were read, that are not their cases' mean."""
    jobs: dict[tuple[str | None, str], list[Log]] = defaultdict(list)
    for log, measure in logs:
        jobs[log.job, measure].append(log)
    gaps = []
    for (_, measure), own in jobs.items():
        for group in own[0].groups:
            figure, members = group.figures.get(measure), [log for log in own if log.task in group.tasks]
            if not isinstance(figure, int | float) or len(members) < len(group.tasks) or not members:
                continue
            records = [record for log in members for record in log.records if measure in record.scores]
            habit = "may weigh the tasks of a group equally, whatever their sizes"
            if any(record.absent for log in members for record in log.records):
                habit = "also counts results that are absent here"
            name = f"{members[0].records[0].standard['system']} on {group.name}"
            if gap := _gap(members[0], measure, records, Reported(figure, [habit]), name):
                gaps.append(gap)
    return _finding(gaps)


def _finding(gaps: list[str]) -> list[Finding]:
    if len(gaps) > _MOST_GAPS:
        gaps = [*gaps[:_MOST_GAPS], f"The figures differ for {len(gaps) - _MOST_GAPS:,} more."]
    return [flag("tool_figure", " ".join(gaps))] if gaps else []


def _gap(log: Log, measure: str, records: list[Record], reported: Reported, system: str) -> str | None:
    cases: dict[str, list[float]] = defaultdict(list)
    errored = 0
    for record in records:
        score = read_number(as_cell(record.scores.get(measure)) or "")
        errored += record.status == "errored"
        if score is not None and record.status is None:
            cases[record.id].append(score)
    rows = [score for scores in cases.values() for score in scores]
    # The validator refuses an unreadable score.
    if not rows or not math.isfinite(sum(map(abs, rows)) + reported.value):
        return None
    ours = fmean(map(fmean, cases.values()))
    if math.isclose(ours, reported.value, rel_tol=1e-6, abs_tol=1e-9):
        return None
    habits = list(reported.habits)
    absent = sum(record.absent for record in records)
    if absent and not habits:
        habits.append(f"may count {count(absent, 'result')} that the file lacks")
    if log.by_row and not math.isclose(fmean(rows), reported.value):
        outages = sum(record.outage and record.scores.get(measure) is None for record in records)
        kinds = {"errored result": errored, "result whose grader broke": outages}
        missing = [count(n, kind, kind.replace("result", "results")) for kind, n in kinds.items() if n]
        if missing:
            habits.append(f"counts {' and '.join(missing)} as failed")
    if log.by_row and not math.isclose(fmean(rows), ours):
        habits.append("gives more weight to cases with more results")
    rate = all(0 <= number <= 1 for number in (*rows, reported.value))
    theirs, here = (f"{number:.1%}" if rate else f"{number:.4g}" for number in (reported.value, ours))
    why = f"{log.tool} {', and '.join(habits)}." if habits else "The log does not show why."
    return f"{log.tool} reports {theirs} for {quoted(system)}, where the scored cases average {here}. {why}"
