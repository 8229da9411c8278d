"""An entry in a dataset folder's append-only log."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Entry:
    """Something that happened to a dataset. It never holds a case's text, so redaction need not rewrite the log.

    Attributes:
        event: What happened, such as `reviewed`, `tagged` or `exposure`. docs/dataset-format.md lists them all.
        date: The day.
        by: Who did it, as they named themselves.
        version: The dataset version concerned.
        case_ids: The cases concerned.
        details: What else the event records. `status` is the status in which it left its cases.
    """

    event: str
    date: dt.date
    by: str | None = None
    version: str | None = None
    case_ids: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)


def standing_entries(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    """The entries, less the tags that a merge gave up."""
    dropped = [(entry.version, entry.details.get("hash")) for entry in entries if entry.event == "untagged"]
    return tuple(e for e in entries if e.event != "tagged" or (e.version, e.details.get("hash")) not in dropped)


def tagged_hashes(log: Sequence[Entry], version: str | None) -> set[str | None]:
    """The hashes that a version was tagged with: one, unless a merge by hand kept two tags or none."""
    return {entry.details.get("hash") for entry in log if entry.event == "tagged" and entry.version == version}
