"""A report's line in the index: its mark, its answer, and what it found wrong."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypedDict

from goldkit._core.measure import recorded_measures
from goldkit._display import formats
from goldkit._findings import GoldkitError, quoted
from goldkit._reports.declaration import declaration
from goldkit._reports.parameters import Job

# Their answers may hold words of the cases, which stay on their own pages.
OF_CASE_TEXT = ("cases", "explain")
# The report of the one entry of a run that could not start.
PLAN = "the plan"
MARKS = {2: "broken", 1: "fail", 3: "fail"}


class Detail(TypedDict):
    """A trouble's sentence with its figure. `subject` is what is troubled: a rule, or a place that `trend` follows."""

    text: str
    subject: str
    accepted: bool


class Entry(TypedDict):
    """`findings` are the report's errors and warnings. `troubles` name what is wrong, and stay the same while it is.

    `mark` is `broken` if it was not made, `fail`, `attention` for bad news that stops nothing, `pass` for a gate, check
    or alarm that passed, and otherwise `made`. `levels` has the latest figure of each subject that `trend` follows.
    """

    name: str
    report: str
    title: str
    mark: str
    gate: bool
    headline: str
    next_step: str
    exit_code: int
    troubles: list[str]
    details: dict[str, Detail]
    levels: dict[str, str]
    findings: list[dict[str, Any]]
    inputs: list[dict[str, Any]]


def entry(work: Job, result: Mapping[str, Any] | GoldkitError) -> Entry:
    """The line for a result's JSON, or for the error that kept the report from being made."""
    title = declaration(work.notebook).title
    if isinstance(result, GoldkitError):
        return broken_entry(work.name, work.notebook.stem, title, result)
    if result["report"] in OF_CASE_TEXT:
        result = {**result, "headline": "Its answer is on its own page.", "next_step": ""}
    findings = [finding for finding in result["findings"] if finding["severity"] != "note"]
    details, levels = {}, {}
    # A user's own result may have a report's name and other columns.
    with suppress(KeyError, TypeError):
        details = dict(_troubles(result))
        levels = dict(_levels(result)) if result["report"] == "trend" else {}
    troubles = [key for key, detail in details.items() if not detail["accepted"]]
    is_gate = bool(result["gate"] or result["report"] in ("release", "check"))
    mark = "pass" if is_gate else "made"
    if troubles or findings:
        mark = "attention"
    return Entry(
        name=work.name,
        report=result["report"],
        title=title,
        mark=MARKS.get(result["exit_code"], mark),
        gate=is_gate,
        headline=result["headline"],
        next_step=result["next_step"],
        exit_code=result["exit_code"],
        troubles=troubles,
        details=details,
        levels=levels,
        findings=findings,
        inputs=result["inputs"],
    )


def broken_entry(name: str, report: str, title: str, error: GoldkitError) -> Entry:
    return Entry(
        name=name,
        report=report,
        title=title,
        mark=MARKS[2],
        gate=False,
        headline=error.message,
        next_step=error.remedy,
        exit_code=2,
        troubles=[],
        details={},
        levels={},
        findings=[],
        inputs=[],
    )


def _troubles(result: Mapping[str, Any]) -> Iterator[tuple[str, Detail]]:
    if result["report"] == "trend":
        for row in result["tables"]["troubles"]:
            yield row["key"], Detail(text=row["text"], subject=_subject(row), accepted=row["accepted"])
    for trouble, figure, subject in _found_wrong(result):
        text = f"{trouble[0].upper()}{trouble[1:]}{figure}."
        yield trouble, Detail(text=text, subject=subject, accepted=False)


def _found_wrong(result: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    """Each trouble of a report that looks at one moment, the words that give its figure, and its rule if it has one."""
    tables, measures = result["tables"], recorded_measures(result["parameters"])
    has_measures = len({row.get("metric") for row in result["table"]} - {None}) > 1

    def place(row: Mapping[str, Any]) -> str:
        by = f" (by {quoted(row['metric'])})" if has_measures and row.get("metric") else ""
        return formats.scope_phrase(row) + by

    match result["report"]:
        case "compare":
            for row in result["table"]:
                if row["verdict"] == "worse":
                    size = formats.amount(abs(row["estimate"]), measures[row["metric"]])
                    yield f"the candidate is worse in {place(row)}", f", by {size}", ""
        case "release":
            said = {"fail": "fails", "inconclusive": "is not shown to pass"}
            for row in result["table"]:
                if row["verdict"] in said and row["rule"] != "decision":
                    reason = f": {row['reason'][0].lower()}{row['reason'][1:].rstrip('.')}" if row["reason"] else ""
                    rule = f"the rule {quoted(row['rule'])}"
                    yield f"{rule} {said[row['verdict']]} in {place(row)}", reason, f"{rule} in {place(row)}"
        case "calibration":
            for row in tables.get("verdicts", ()):
                if row["scope"] == "overall" and row["verdict"] == "do_not_use":
                    yield f"the judge {quoted(row['judge'])} is not fit to use", "", ""
        case "health":
            if tables["todo"]:
                yield "some cases of the set need care", "", ""
        case "coverage":
            for row in tables.get("drift", ()):
                if row["verdict"] == "lacking":
                    yield f"the set lacks {quoted(row['name'])}, which production has", "", ""


def _levels(result: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    measures = recorded_measures(result["parameters"])
    for row in result["tables"]["latest"]:
        if row["estimate"] is not None:
            yield _subject(row), formats.score(row["estimate"], measures[row["metric"]])


def _subject(row: Mapping[str, Any]) -> str:
    return "/".join(row[name] for name in ("system", "metric", "scope", "name"))
