"""What redaction leaves of a case, and the record of what has been erased."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import CASES, Reader, as_utf8, parse_log, stored_erasures
from goldkit._dataset.lifecycle import ancestors
from goldkit._dataset.log import Entry
from goldkit._dataset.personal_data import PSEUDONYM, masked, pseudonym
from goldkit._dataset.read_cases import id_in_broken_line, lines
from goldkit._dataset.spelling import as_written, composed, stated_id

Record: TypeAlias = dict[str, Any]

# What past scores and the case's history need. Everything else goes, unknown fields included.
_KEPT = (
    *("id", "status", "stratum", "slices", "split", "group", "owner", "policy_refs", "reviewers", "last_reviewed"),
    *("allowed_uses", "added_in", "deprecated_after", "supersedes"),
)
_KEPT_WITHIN = {
    "provenance": ("source", "captured", "captured_by"),
    "privacy": ("sensitivity", "retention_class"),
    "reviews": ("by", "verdict", "date", "guide_revision"),
    "disputes": ("raised_by", "raised", "was", "resolved_by", "resolved", "cause", "outcome"),
    "deprecations": ("by", "date"),
}
# The events of the log of which `erasures/` has a copy.
EVENTS = ("redacted", "masked", "kept", "cleared")


def stripped(record: Mapping[str, Any]) -> Record:
    """A case's record without its content, free text and personal data."""

    def part(key: str, value: object) -> Record:
        inside = value if isinstance(value, dict) else {}
        return {name: inner for name, inner in inside.items() if name in _KEPT_WITHIN[key]}

    kept: Record = {}
    for key, value in as_written(record).items():
        if key == "slices" and isinstance(value, list):
            kept[key] = list(map(pseudonym, value))
        elif key in _KEPT:
            kept[key] = pseudonym(value) if key == "stratum" else value
        elif key in _KEPT_WITHIN and value:
            kept[key] = [part(key, one) for one in value] if isinstance(value, list) else part(key, value)
    return kept


def is_erased(record: Mapping[str, Any]) -> bool:
    """Whether a record is marked as redacted, and holds nothing that redaction removes."""
    note = record.get("redacted")
    if not isinstance(note, dict) or masked(note.get("reason")) != note.get("reason"):
        return False
    held = {key: value for key, value in record.items() if value and key != "redacted"}
    return held == {key: value for key, value in stripped(record).items() if value}


def is_copy(name: str) -> bool:
    """Whether a file is a copy of the cases that goldkit, git or an editor left, such as `cases.jsonl.edited`."""
    base = name.rpartition("/")[2]
    return base.startswith(CASES) and base != CASES


def loose_record(text: str) -> tuple[str, Record | None]:
    """The id that any line of JSON names, and its record. A line that is broken may still give its id."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError):
        record = None
    if isinstance(record, dict):
        return stated_id(record), record
    return id_in_broken_line(text), None


class Erasures:
    """Every trace of a redaction: in the cases, the log, or `erasures/`. A merge has to lose all three to undo one.

    Attributes:
        ids: The erased cases.
        logged: Those of them whose redaction the log has.
        lost: The entries, each with its line, that `erasures/` has and the log lacks.
        inputs: For the fingerprint of each erased input, the cases that had it.
        groups: For each erased case's group that is a digest of personal data, that case.
        kept, cleared: For an erased case, the cases and files that may hold its text, and its kin that hold none.
        guides: The hash of each guide that quoted an erased case, with its hash after the quotation was removed.
    """

    def __init__(self, dataset: Dataset, read: Reader) -> None:
        self.cases = dataset.cases
        self.logged = {name for entry in dataset.log if entry.event == "redacted" for name in entry.case_ids}
        self.lost = list(_lost_entries(dataset, read))
        self.ids = set(dataset.erased)
        self.inputs: dict[str, set[str]] = defaultdict(set)
        self.kept: dict[str, set[str]] = defaultdict(set)
        self.cleared: dict[str, set[str]] = defaultdict(set)
        self.guides: dict[str, str] = {}
        for entry in (*dataset.log, *(entry for entry, _ in self.lost)):
            if entry.event == "redacted":
                self.ids.update(entry.case_ids)
                for one in entry.details.get("inputs", ()):
                    self.inputs[one].update(entry.case_ids)
            elif entry.event == "kept":
                self.kept[entry.details.get("of", "")].update(entry.case_ids)
                for name in entry.details.get("cases", ()):
                    self.kept[name].update(entry.details.get("files", ()))
            elif entry.event == "cleared":
                self.cleared[entry.details.get("of", "")].update(entry.case_ids)
            elif entry.event == "masked":
                self.guides |= entry.details.get("guides", {})
        groups = {self.cases[name].group or "": name for name in sorted(self.ids & self.cases.keys())}
        self.groups = {group: name for group, name in groups.items() if group.startswith(PSEUDONYM)}

    def with_input(self, holder: str, fingerprint: str) -> list[str]:
        """The erased cases that had an input, unless its holder, or a case that that replaces, was kept."""
        had = self.inputs.get(fingerprint)
        if not had:
            return []
        earlier = ancestors(self.cases, self.cases[holder]) if holder in self.cases else []
        return [name for name in sorted(had) if self.kept[name].isdisjoint([holder, *earlier])]

    def bares_group(self, record: Mapping[str, Any]) -> str | None:
        """The erased case whose personal data this record has as its group."""
        if not self.groups or (group := record.get("group")) is None:
            return None
        hidden = pseudonym(composed(group))
        return self.groups.get(hidden) if isinstance(hidden, str) and hidden != group else None

    def guide_now(self, tagged: str) -> str:
        """The hash that a guide has after every redaction, from the one that it was tagged with."""
        for _ in self.guides:
            tagged = self.guides.get(tagged, tagged)
        return tagged

    def unsettled_kin(self, name: str, links: Mapping[str, list[str]]) -> list[str]:
        """The cases that replace an erased one or that it replaces, as far as one that is erased, kept or cleared."""
        settled = self.kept[name] | self.cleared[name]
        found, queue = {name: None}, [name]
        while queue:
            for other in links.get(queue.pop(), ()):
                if other not in found and other not in settled and other not in self.ids:
                    found[other] = None
                    queue.append(other)
        return list(found)[1:]


def lineage(cases: Mapping[str, Case]) -> dict[str, list[str]]:
    """For each case, the one that it replaces and those that replace it."""
    links = defaultdict(list)
    for case in cases.values():
        if case.supersedes and case.supersedes in cases:
            links[case.id].append(case.supersedes)
            links[case.supersedes].append(case.id)
    return links


def _lost_entries(dataset: Dataset, read: Reader) -> Iterator[tuple[Entry, str]]:
    names = stored_erasures(dataset.path)
    logged = {repr(entry) for entry in dataset.log if entry.event in EVENTS} if names else set()
    for name in names:
        for _, line in lines(as_utf8(read(name) or b"", name)):
            for entry in parse_log(line.encode())[0]:
                if repr(entry) not in logged:
                    logged.add(repr(entry))
                    yield entry, line
