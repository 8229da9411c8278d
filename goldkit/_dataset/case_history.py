"""Why a case exists and all that happened to it, in words."""

import json
from collections.abc import Iterator

from goldkit._dataset.case import Case, Dispute
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.decay import stale_refs
from goldkit._dataset.lifecycle import REVIEWERS, is_settled, standing_reviews
from goldkit._dataset.log import Entry
from goldkit._findings import count

# The log says when something happened, and the case's own record what was said: day, person and words.
_Told = tuple[object, str | None, str]
_PLAIN = {
    "proposed": "proposed it",
    "superseded": "accepted its replacement",
    "held": "set aside to await the adjudication that it came with",
    "merged": "two branches' changes to it were merged",
    "kept": "kept it, though it may hold the text of a redacted case",
    "cleared": "found in it no text of a redacted case that it is related to",
    "masked": "hid its group, which was a redacted case's personal data",
    "repaired": "settled a difference between its record and the log",
    "set_by_hand": "recorded a status that was set by hand",
    "withdrawn": "withdrew it, to redact it",
}


def story(dataset: Dataset, case: Case, reveal: bool = False) -> str:
    """A case's fields and history. Protected text needs `reveal`, and a verdict is hidden until the second is in."""
    shown = case.id not in dataset.withheld(reveal)
    fields = [f"  {name:<14}{value}" for name, value in _fields(dataset, case, shown).items() if value]
    history = [f"  {day or 'undated'!s:<14}{text}" for day, text in _history(dataset, case, shown)]
    parts = [f"{case.id}: {case.status}", *fields, *(["", "History", *history] if history else [])]
    # Cases hold other people's text, which must not steer a terminal or pass for a line of the history.
    return "\n".join(map(printable, parts))


def printable(text: str) -> str:
    """Text on one line, with control characters spelt out."""
    return "".join(mark if mark.isprintable() else ascii(mark)[1:-1] for mark in text)


def _fields(dataset: Dataset, case: Case, shown: bool) -> dict[str, object]:
    def content(value: object) -> str | None:
        if value is None:
            return None
        return json.dumps(value, ensure_ascii=False) if shown else "(withheld)"

    def prose(text: str | None) -> str | None:
        return text if shown or not text else "(withheld)"

    origin, stale = case.provenance, stale_refs(case, dataset.contract)
    captured = _words(origin.captured and f"on {origin.captured}", origin.captured_by and f"by {origin.captured_by}")
    return {
        "why": prose(case.why_this_exists) or (None if case.redacted else "(not recorded)"),
        "source": _words(origin.source, prose(origin.ref), captured and f"captured {captured}", between=", "),
        "policies": ", ".join(f"{ref} (not current)" if ref in stale else ref for ref in case.policy_refs),
        "stratum": case.stratum,
        "owner": dataset.owner(case),
        "slices": ", ".join(case.slices),
        "split": case.split,
        "group": case.group,
        "sensitivity": case.privacy.sensitivity,
        "allowed uses": ", ".join(case.allowed_uses or ()),
        "reviewers": _words(", ".join(case.reviewers), case.last_reviewed and f"(last on {case.last_reviewed})"),
        "first counted": case.added_in if is_settled(case) else None,
        "last counted": case.deprecated_after,
        "supersedes": case.supersedes,
        "replaced by": ", ".join(
            f"{other.id} ({other.status})" for other in dataset.cases.values() if other.supersedes == case.id
        ),
        "input": content(case.input),
        "expected": content(case.expected),
        "amend to": "; ".join(f"{content(one.fields)} (asked by {one.by})" for one in case.pending_amendments),
        "hash": case.hash,
    }


def _history(dataset: Dataset, case: Case, shown: bool) -> Iterator[tuple[object, str]]:
    entries = [entry for entry in dataset.log if entry.event == "tagged" or case.id in entry.case_ids]
    told = _told(case, shown)
    for kind, items in told.items():
        # What the log does not know of came with the case, or was typed in.
        for _ in range(len(items) - sum(_kind(entry) == kind for entry in entries)):
            day, by, text = items.pop(0)
            yield day, _words(by or "someone", text)
    status, counted = None, False
    for entry in entries:
        if entry.event == "tagged":
            if counted != (status == "accepted"):
                counted = not counted
                yield entry.date, f"version {entry.version} was tagged {'with' if counted else 'without'} it"
            continue
        items = told.get(_kind(entry), [])
        # After a merge the record and the log may differ in their order.
        own = next((place for place, (_, by, _) in enumerate(items) if by == entry.by), 0)
        text = items.pop(own)[2] if items else _logged(entry)
        was, status = status, entry.details.get("status", status)
        yield entry.date, _words(entry.by, text, was and status != was and f"[now {status}]")


def _kind(entry: Entry) -> str:
    return "deprecated" if entry.event == "deprecation_asked" else entry.event


def _told(case: Case, shown: bool) -> dict[str, list[_Told]]:
    def saying(text: str, words: str | None) -> str:
        return f"{text}: {words if shown else '(withheld)'}" if words else text

    standing = standing_reviews(case)
    blind = standing if not is_settled(case) and len(standing) < REVIEWERS else []
    erased = case.redacted
    return {
        "reviewed": [
            (one.date, one.by, f"reviewed it (hidden until it has {count(REVIEWERS, 'review')})")
            if one in blind
            else (one.date, one.by, saying(f"voted to {one.verdict} it", one.rationale))
            for one in case.reviews
        ],
        "disputed": [
            (one.raised, one.raised_by, saying("disputed it", one.reason or (one.is_open and one.rationale) or None))
            for one in case.disputes
            if one.raised_by or one.is_open
        ],
        "resolved": [
            (one.resolved, one.resolved_by, saying(_decision(one), one.rationale))
            for one in case.disputes
            if one.cause or (one.rationale and not one.is_open)
        ],
        "deprecated": [(one.date, one.by, saying("asked to deprecate it", one.reason)) for one in case.deprecations],
        "amendment_asked": [(one.date, one.by, saying("asked to amend it", one.reason)) for one in case.amendments],
        "amended": [
            (one.confirmed, one.confirmed_by, "confirmed the amendment") for one in case.amendments if one.confirmed_by
        ],
        "redacted": [(erased.date, erased.by, saying("redacted it", erased.reason))] if erased else [],
    }


def _decision(dispute: Dispute) -> str:
    return _words("decided to", dispute.outcome or "keep", "it", dispute.cause and f"({dispute.cause})")


def _logged(entry: Entry) -> str:
    details = entry.details
    match entry.event:
        case "adopted":
            return f"adopted as {details.get('status')}"
        case "split":
            return f"put it in the {details.get('split')} split"
        case "exposure":
            use = details.get("use")
            return _words("exposed it", use and f"for {use}", entry.version and f"({entry.version})")
        case event:
            return _PLAIN.get(event, event)


def _words(*parts: object, between: str = " ") -> str:
    return between.join(str(part) for part in parts if part)
