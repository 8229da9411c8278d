"""A trend's findings, for one measure."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.repeats import LEFT_OUT
from goldkit._core.scopes import SMALL
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._files.names import names
from goldkit._findings import Finding, Severity, count, listing, quoted
from goldkit._questions.bridge.wording import matching_caveats
from goldkit._questions.caveats import quantile_findings, thin_findings
from goldkit._questions.trend.compute import FEW_DATES, Followed
from goldkit._questions.trend.links import Break, distinct
from goldkit._questions.trend.moves import cause

_FAULTS = {
    "missing": ("no_bridge", "no case has comparable scores on both sides"),
    "small": ("small_bridge", f"fewer than {SMALL} cases are shared"),
    "untypical": ("untypical_bridge", "the shared cases score unlike the rest"),
}


def caveats(followed: Followed) -> Iterator[Finding]:
    bridges, state = distinct(followed.routes), followed.state
    current = followed.table.join(state.select("system", "date"), on=["system", "date"], how="semi")
    yield from _states(followed)
    yield from _of_sample(followed)
    yield from _marks(bridges)
    for each in bridges:
        yield from matching_caveats(each.matched, followed.runs.dataset is not None)
        yield from _gaps(each)
    yield from _borrowed(followed.borrowers)
    short = state.filter(pl.col("dates") < FEW_DATES)["system"]
    if followed.sample.measure.quantile is None:
        yield from _moves(
            followed.table.filter(pl.col("system").is_in(short.implode()), scope="overall"), followed.sample.measure
        )
    yield from thin_findings(current)
    yield from quantile_findings(current, followed.sample)


def _of_sample(followed: Followed) -> Iterator[Finding]:
    """Results that went missing on earlier dates only are no reason to warn again every morning."""
    latest = [series[-1].results.cases for series in followed.series.values()]
    for finding in followed.sample.findings:
        past = finding.code in LEFT_OUT and not any(cases[finding.code].sum() for cases in latest)
        yield replace(finding, severity="note", remedy="") if past else finding


def _states(followed: Followed) -> Iterator[Finding]:
    state, scale = followed.state, followed.sample.measure
    if followed.outages.height:
        dates = followed.outages["date"].unique().sort()
        earlier = f" and on {count(len(dates) - 1, 'earlier date')}" if len(dates) > 1 else ""
        message = f"Too few results came in on {dates[-1]}{earlier}. An outage counts toward no level or change."
        now = (state["state"] == "outage").any()
        remedy = "Run it again. If cases were retired on purpose, give the results a new version." if now else ""
        yield Finding("outage", "warning" if now else "note", message, remedy)
    for row in followed.changes.filter("by_edit", scope="overall").to_dicts():
        step = row["after"] - row["before"]
        message = (
            f"The cases that both versions hold moved by {formats.change(step, scale)} for {quoted(row['system'])} on "
            f"{row['since']}. That is put down to the new version, since its labels may have changed."
        )
        remedy = "Give the dataset, or the model's and prompt's versions, to tell the edit from the system."
        yield Finding("edit_or_system", "warning" if scale.sign * step < 0 else "note", message, remedy)
    if systems := state.filter(state="stopped")["system"].to_list():
        message = f"There are no recent results of {listing(systems, 3)}. A system with none at all raises no alarm."
        yield Finding("stopped_system", "note", message)


def _borrowed(borrowers: dict[str, bool]) -> Iterator[Finding]:
    ways = {
        True: "come from the scores of the systems that ran on both versions",
        False: "borrow other systems' bridges",
    }
    for through_systems, way in ways.items():
        if systems := [system for system, through in borrowers.items() if through == through_systems]:
            message = f"The linked scores of {listing(systems, 3)} {way}, for want of a later run."
            yield Finding("borrowed_bridge", "note", message, "Run each system on the latest version.")


def _marks(found: list[Break]) -> list[Finding]:
    """A finding for each change of dataset or grader, dated by its first run."""
    first = {each.after.era: each for each in reversed(found)}
    return [
        Finding(
            "grader_changed" if each.before.results.version == each.after.results.version else "version_changed",
            "note",
            f"Scores from before {cause(each)}, first run on {each.after.date}, do not compare with later ones.",
        )
        for _, each in sorted(first.items())
    ]


def _moves(whole: pl.DataFrame, scale: Measure) -> list[Finding]:
    """For short histories. In a long one, about one move in twenty is beyond noise by chance."""
    findings = []
    flagged = whole.filter("beyond_noise")
    if flagged.height:
        told = [
            f"{quoted(row['system'])} by {formats.change(row['change'], scale)} on {row['date']}"
            for row in flagged.reverse().to_dicts()
        ]
        more = f"; and {count(len(told) - 3, 'earlier move')}" if len(told) > 3 else ""
        severity: Severity = "warning" if flagged["date"][-1] == whole["date"][-1] else "note"
        message = f"Moved beyond noise: {'; '.join(told[:3])}{more}."
        findings.append(Finding("beyond_noise", severity, message, "Find out what changed on that date."))
    bare = whole.filter(pl.col("noise_floor").is_null())
    if bare.height:
        message = (
            f"Some dates of {listing(names(bare['system']), 3)} have no noise floor, for want of repeats. "
            "A paired test judges their moves, and cannot see a shift that hits a whole run."
        )
        findings.append(Finding("no_noise_floor", "note", message, "Repeat a run three times or more."))
    return findings


def _gaps(each: Break) -> list[Finding]:
    findings = []
    for state, (code, reason) in _FAULTS.items():
        hit = each.table.filter(bridge=state)
        if hit.height:
            whole = hit["scope"][0] == "overall"
            message = (
                f"Scores before {cause(each)} are not linked for {where(hit.head(1) if whole else hit)}: {reason}."
            )
            remedy = "Compare only within a version there, and keep more shared cases next time." if whole else ""
            findings.append(Finding(code, "warning" if whole else "note", message, remedy))
    return findings
