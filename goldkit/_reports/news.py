"""A plan's earlier runs, and what is new in a report since it was last made."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from goldkit._reports.entries import MARKS, PLAN, Entry

STAMP = "%Y-%m-%d_%H%M%S"


class _Warning(BaseModel):
    code: str


class _Detail(BaseModel):
    text: str
    subject: str


class _EarlierEntry(BaseModel):
    """The first indexes had no marks, troubles or details."""

    name: str
    headline: str
    exit_code: int
    findings: list[_Warning]
    report: str = ""
    mark: str | None = None
    troubles: list[str] | None = None
    details: dict[str, _Detail] = {}


class EarlierRun(BaseModel):
    """What is read from the `index.json` of a dated folder. `plan` is the name of the plan's file."""

    folder: str
    headline: str
    title: str | None = None
    plan: str | None = None
    exit_code: int = 2
    mark: str | None = None
    next_step: str = ""
    news: list[str] = []
    reports: list[_EarlierEntry] = []

    @property
    def made(self) -> str:
        try:
            return f"{datetime.strptime(self.folder[:17], STAMP):%Y-%m-%d %H:%M} UTC"
        except ValueError:
            return self.folder


class News(NamedTuple):
    """What has changed in a report, as sentences, and the answer that it gave before if that was another."""

    changes: list[str]
    was: str = ""


def earlier_runs(out: Path) -> list[EarlierRun]:
    """The dated runs in a folder, the latest first."""
    runs = []
    for path in sorted(out.glob("[0-9]*/index.json"), key=lambda path: path.parent.name, reverse=True):
        try:
            runs.append(EarlierRun(**json.loads(path.read_bytes()), folder=path.parent.name))
        except (OSError, ValueError, TypeError):
            runs.append(EarlierRun(folder=path.parent.name, headline="Its index cannot be read."))
    return runs


def news(found: Entry, earlier: Sequence[EarlierRun]) -> News:
    """Figures move a little on every run. Only a mark, a trouble or a kind of warning that comes or goes is news.

    `earlier` are the plan's own runs, the latest first. Troubles are set against the last that made this report.
    """
    if not earlier:
        return News([detail["text"] for key, detail in found["details"].items() if key in found["troubles"]])
    own = [each for run in earlier for each in run.reports if each.name == found["name"]]
    last = earlier[0].reports
    if found["exit_code"] == 2 and all(each.name != found["name"] for each in last):
        return News(["The run before did not have this fault."])
    if not own:
        return News(["This report is new.", *news(found, []).changes])
    changes = []
    mark = own[0].mark or MARKS.get(own[0].exit_code, "pass")
    if any(each.report == PLAN for each in last):
        mark = MARKS[2]
    if mark != found["mark"] and {mark, found["mark"]} != {"pass", "made"}:
        changes.append(f"Its mark went from {mark} to {found['mark']}.")
    if found["exit_code"] == 2:
        return News(changes)
    before = next((each for each in own if each.exit_code != 2), None)
    if before is None:
        return News([*news(found, []).changes, *changes])
    told = list(_troubles_told(found, before))
    known = {finding.code for finding in before.findings}
    texts = {detail["text"] for detail in found["details"].values()}
    for finding in found["findings"]:
        if finding["code"] not in known | {"rule_failed"} and finding["message"] not in texts:
            told.append(f"New {finding['severity']}: {finding['message']}")
    return News([*told, *changes], before.headline if before.headline != found["headline"] else "")


def _troubles_told(found: Entry, before: _EarlierEntry) -> Iterator[str]:
    if before.troubles is None:
        return
    details = found["details"]
    yield from (f"New: {details[key]['text']}" for key in found["troubles"] if key not in before.troubles)
    troubled = {detail["subject"] for detail in details.values()}
    for key in before.troubles:
        was = before.details.get(key)
        if key in found["troubles"]:
            continue
        if key in details:
            yield f"Accepted: {details[key]['text']}"
        elif found["report"] != "trend":
            # A rule that was not shown to pass and now fails has not recovered.
            if not (was and was.subject and was.subject in troubled):
                yield f"No longer so: {key}."
        elif was and was.subject not in found["levels"]:
            yield f"No longer followed: {was.text}"
        elif was and was.subject not in troubled:
            yield f"No longer so: {was.text} The latest figure there is {found['levels'][was.subject]}."
