"""A report's line in the index, and what is new in it since the plan's previous run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from pydantic import BaseModel

from goldkit._display.formats import scope_phrase
from goldkit._findings import GoldkitError, quoted
from goldkit._reports.declaration import declaration
from goldkit._reports.parameters import Job

# Their answers may hold words of the cases, which stay on their own pages.
OF_CASE_TEXT = ("cases", "explain")
_MARKS = {2: "broken", 1: "fail", 3: "fail"}


class Entry(TypedDict):
    """`findings` are the report's errors and warnings. `troubles` name what is wrong, in words that hold while it is.

    `mark` is `broken` if it was not made, `fail`, `attention` for bad news that stops nothing, or `pass`.
    """

    name: str
    report: str
    title: str
    mark: str
    headline: str
    next_step: str
    exit_code: int
    troubles: list[str]
    findings: list[dict[str, Any]]
    inputs: list[dict[str, Any]]


class _Warning(BaseModel):
    code: str
    severity: str


class _EarlierEntry(BaseModel):
    """The first indexes had no marks or troubles."""

    name: str
    headline: str
    exit_code: int
    findings: list[_Warning]
    mark: str | None = None
    troubles: list[str] | None = None


class EarlierRun(BaseModel):
    """What is read from an earlier `index.json`."""

    folder: str
    headline: str
    title: str | None = None
    reports: list[_EarlierEntry] = []


class News(NamedTuple):
    """What has changed in a report, as sentences, and the answer that it gave before if that was another."""

    changes: list[str]
    was: str = ""


def entry(work: Job, result: Mapping[str, Any] | GoldkitError) -> Entry:
    """The line for a result's JSON, or for the error that kept the report from being made."""
    if isinstance(result, GoldkitError):
        bare = {"report": work.notebook.stem, "findings": [], "inputs": [], "table": [], "tables": {}}
        result = {"headline": result.message, "next_step": result.remedy, "exit_code": 2, **bare}
    elif result["report"] in OF_CASE_TEXT:
        result = {**result, "headline": "Its answer is on its own page.", "next_step": ""}
    findings = [finding for finding in result["findings"] if finding["severity"] != "note"]
    troubles = []
    # A user's own result may have a report's name and other columns.
    with suppress(KeyError, TypeError):
        troubles = list(dict.fromkeys(_troubles(result)))
    # A trend that warns, as of an outage or of results that have stopped coming, is not keeping watch.
    bad_news = troubles or any(each["severity"] == "error" or result["report"] == "trend" for each in findings)
    return Entry(
        name=work.name,
        report=result["report"],
        title=declaration(work.notebook).title,
        mark=_MARKS.get(result["exit_code"], "attention" if bad_news else "pass"),
        headline=result["headline"],
        next_step=result["next_step"],
        exit_code=result["exit_code"],
        troubles=troubles,
        findings=findings,
        inputs=result["inputs"],
    )


def errors(found: Entry) -> int:
    return sum(finding["severity"] == "error" for finding in found["findings"])


def _troubles(result: Mapping[str, Any]) -> Iterator[str]:
    tables = result["tables"]
    has_measures = len({row.get("metric") for row in [*result["table"], *tables.get("state", ())]} - {None}) > 1

    def place(row: Mapping[str, Any]) -> str:
        return scope_phrase(row) + (f" (by {quoted(row['metric'])})" if has_measures and row.get("metric") else "")

    match result["report"]:
        case "compare":
            yield from (
                f"the candidate is worse in {place(row)}" for row in result["table"] if row.get("verdict") == "worse"
            )
        case "release":
            for row in result["table"]:
                if row["verdict"] == "fail" and row["rule"] != "decision":
                    yield f"the rule {quoted(row['rule'])} fails in {place(row)}"
        case "calibration":
            for row in tables.get("verdicts", ()):
                if row["scope"] == "overall" and row["verdict"] == "do_not_use":
                    yield f"the judge {quoted(row['judge'])} is not fit to use"
        case "health":
            warned = {finding["code"] for finding in result["findings"] if finding["severity"] != "note"}
            if any(row["code"] in warned for row in tables["cases"]):
                yield "some cases of the set need care"
        case "coverage":
            for row in tables.get("drift", ()):
                if row["verdict"] == "lacking":
                    yield f"the set lacks {quoted(row['name'])}, which production has"
        case "trend":
            for row in tables.get("state", ()):
                if row["worse"] and row["state"] != "stopped":
                    yield f"{quoted(row['system'])} has been worse in {place(row)} since {row['since']}"


def earlier_runs(out: Path) -> list[EarlierRun]:
    """The dated runs in a folder, the latest first."""
    runs = []
    for path in sorted(out.glob("[0-9]*/index.json"), key=lambda path: path.parent.name, reverse=True):
        try:
            runs.append(EarlierRun(**json.loads(path.read_bytes()), folder=path.parent.name))
        except (OSError, ValueError, TypeError):
            runs.append(EarlierRun(folder=path.parent.name, headline="Its index cannot be read."))
    return runs


def news(found: Entry, previous: EarlierRun | None) -> News:
    """Figures move a little on every run. Only a mark, a trouble or a kind of warning that comes or goes is news."""
    if previous is None:
        return News([])
    before = next((each for each in previous.reports if each.name == found["name"]), None)
    if before is None:
        return News(["This report is new."])
    changes = []
    mark = before.mark or _MARKS.get(before.exit_code, "pass" if found["exit_code"] else found["mark"])
    if mark != found["mark"]:
        changes.append(f"Its mark went from {mark} to {found['mark']}.")
    if "broken" in (mark, found["mark"]):
        return News(changes)
    if before.troubles is not None:
        changes += [f"New: {trouble}." for trouble in found["troubles"] if trouble not in before.troubles]
        changes += [f"No longer so: {trouble}." for trouble in before.troubles if trouble not in found["troubles"]]
    known = {finding.code for finding in before.findings}
    changes += [f"New {each['severity']}: {each['message']}" for each in found["findings"] if each["code"] not in known]
    return News(changes, before.headline if before.headline != found["headline"] else "")
