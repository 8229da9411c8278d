"""What an importer returns."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from goldkit._files import limits
from goldkit._files.reading import AGAIN
from goldkit._files.records import as_cell, dig
from goldkit._findings import Finding, count, flag

# A user's own field that bears one of these names needs no mapping. Not `system`, which is often a system prompt.
TAGS = ("case_id", "stratum", "slices", "group")

_TRACE = re.compile(r"(?:Stack Trace:|Traceback \(most recent|\n +at ).*", re.DOTALL)


class Label(NamedTuple):
    rater: str
    role: str
    label: Any
    criterion: str | None = None
    reason: Any = None


class Reported(NamedTuple):
    """The tool's own figure for one system, and the habits of the tool that may set it apart from goldkit's."""

    value: float
    habits: Sequence[str] = ()


class Group(NamedTuple):
    """Tasks for which the tool reports one figure per measure."""

    name: str
    tasks: frozenset[str]
    figures: Mapping[str, Any]


@dataclass
class Record:
    """One result, or one annotation.

    Attributes:
        number: Its place in the file.
        fields: The record as the tool wrote it, which `columns=` reaches by dotted path.
        standard: Its values for the standard columns and the texts.
        scores: Each measure that applies to it. None is unscored.
        labels: Its verdicts, for `read_ratings`.
        reasons: The grader's reason for each measure.
        extras: The user's own fields.
        usage: What the system took to answer, from `usage`. These are measures only when they are asked for by name.
        pending: How the names start of the measures that it might have had, if it had been graded.
        content: Two records with one id are the same case only if they have the same content.
        variant: What else tells two cases apart, where their content is the same.
        position: The tool's own key for its case, by which an absent result finds its id in another log.
        part: Which item of its case it is about.
        positional: Whether its id is only a position.
        outage: Whether one of its graders broke.
        mapped: The values that `columns=` puts in place of standard ones.
    """

    number: int
    fields: Mapping[str, Any]
    standard: dict[str, Any]
    scores: dict[str, Any] = field(default_factory=dict)
    labels: list[Label] = field(default_factory=list)
    reasons: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, float] = field(default_factory=dict)
    pending: tuple[str, ...] = ()
    content: str = ""
    variant: str = ""
    position: int | str | None = None
    part: int | None = None
    positional: bool = False
    outage: bool = False
    mapped: dict[str, Any] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return as_cell(self.standard["case_id"]) or ""

    @property
    def status(self) -> str | None:
        return self.standard.get("status")

    @property
    def absent(self) -> bool:
        return self.status == "absent"

    def expects(self, measure: str) -> bool:
        return measure in self.scores or measure.startswith(self.pending)


@dataclass
class Log:
    """One file's records.

    Attributes:
        folder: The folder that holds the rest of its run, where the tool writes one run as many files.
        job: What the logs of one job share: the tasks of one command, or the tries at one task.
        started: When this try began, if the tool can resume a job. A later try replaces one that is not `complete`.
        default: The measure to take when none is asked for.
        reported: The tool's figures, by measure and system.
        groups: The tool's figures over several tasks of the job.
        lost: The tasks whose files are gone, each with a way to make its log of absent results.
        by_row: Whether the tool averages over rows, with missing results as failures, and not over cases.
        caveats: Findings that hold for one measure.
        lower_is_better: The measures of which the tool says so.
        refusals: Why a measure cannot be read as a score per case.
        number_runs: Whether records of one case and system are repeats, to be numbered in order.
        unmarked_repeats: Whether such records may as well be a mistake.
        reserved: The headings that mean something to the reader, and so cannot head a user's field.
    """

    tool: str
    unit: str
    records: list[Record]
    findings: list[Finding] = field(default_factory=list)
    task: str | None = None
    folder: Path | None = None
    job: str | None = None
    started: datetime | None = None
    complete: bool = True
    default: str | None = None
    reported: dict[tuple[str, str | None], Reported] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    lost: dict[str, Callable[[], "Log"]] = field(default_factory=dict)
    by_row: bool = False
    caveats: dict[str, list[Finding]] = field(default_factory=dict)
    lower_is_better: set[str] = field(default_factory=set)
    refusals: dict[str, str] = field(default_factory=dict)
    number_runs: bool = False
    unmarked_repeats: bool = False
    reserved: Collection[str] = ()

    def add_missing(self, name: str, missing: int, standard: dict[str, Any], measures: Sequence[str]) -> None:
        """Add an absent result for each that the file counts and does not name."""
        check_plan(name, len(self.records) + missing)
        earlier = sum(not record.fields for record in self.records) if missing > 0 else 0
        for place in range(earlier + 1, earlier + missing + 1):
            absent = {**standard, "case_id": f"missing-{place}", "status": "absent"}
            self.records.append(Record(len(self.records) + 1, {}, absent, dict.fromkeys(measures)))

    def note_absent(self, name: str, missing: int) -> None:
        """Say that the file holds fewer results than it should."""
        if missing > 0:
            planned = count(len(self.records), "result")
            message = f"{name} lacks {missing:,} of the {planned} of its run, which count as absent."
            remedy = "The results that are left may be unlike the rest. Restore the whole file, or run it again."
            self.findings.append(flag("absent", message, remedy))


def usage(*, seconds: float | None = None, tokens: float | None = None, cost: float | None = None) -> dict[str, float]:
    """A result's latency, tokens and cost, under the names that they have for every tool."""
    # Rounded, since 1.005 * 1000 is not quite 1005.
    latency = None if seconds is None else round(seconds * 1000, 6)
    found = {"latency_ms": latency, "tokens": tokens, "cost_usd": cost}
    return {name: value for name, value in found.items() if value is not None}


def count_idle(records: Sequence[Record], idle: Iterable[Record]) -> None:
    """A result that called no model spent nothing. That is only a figure where the log has others' figures."""
    nothing = {name: 0 for name in ("tokens", "cost_usd") if any(name in record.usage for record in records)}
    for record in idle:
        record.usage = nothing | record.usage


def total(parts: Iterable[float | None]) -> float | None:
    """The sum, which is unknown if any part is, or if there is none."""
    parts = list(parts)
    known = [part for part in parts if part is not None]
    return sum(known) if known and len(known) == len(parts) else None


def tags(*homes: Any, names: Sequence[str] = TAGS) -> dict[str, Any]:
    """The fields with standard names in the places where a tool keeps its user's data. The first place wins."""
    return {name: value for home in homes[::-1] for name in names if (value := dig(home, name)) not in (None, "")}


def scalars(*homes: Any, taken: Collection[str] = TAGS) -> dict[str, Any]:
    """The other texts, numbers and truth values in those places. A leading underscore marks a tool's own field."""
    return {
        name: value
        for home in homes[::-1]
        if isinstance(home, dict)
        for name, value in home.items()
        if isinstance(value, str | int | float) and name.strip()[:1] not in ("", "_") and name.lower() not in taken
    }


def without_trace(reason: object) -> str | None:
    """A stack trace holds the paths of the machine that ran it."""
    return _TRACE.sub("", str(reason)).strip() if reason else None


def check_plan(name: str, results: int) -> None:
    """Refuse a plan too large to fill with absent results."""
    limits.check(f"The plan of {name}", results, limits.PLANNED, "results", AGAIN)
