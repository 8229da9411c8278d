"""Erasing a case's content everywhere, while its id and hash stay."""

import json
from collections.abc import Iterable
from typing import Any

from goldkit._dataset.case import Case, as_line, digest, parse_case
from goldkit._dataset.faults import refuse
from goldkit._dataset.folder import CASES, VERSIONS, as_utf8, read_manifest
from goldkit._dataset.lifecycle import LIVE, TRANSITIONS
from goldkit._dataset.read_cases import lines
from goldkit._dataset.spelling import as_written
from goldkit._findings import Finding, GoldkitError, flag, listing, quoted
from goldkit._govern.changes import leave, stated
from goldkit._govern.store import Transaction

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


def redact(t: Transaction, case_ids: Iterable[str], *, by: str, reason: str) -> None:
    """Erase cases' input, expectation and free text, here and in every snapshot. They leave the scoring set."""
    cases = [t.case(case_id) for case_id in case_ids]
    for case in cases:
        _erase(t, case, stated("name", by), stated("reason", reason))
    t.findings += _elsewhere(t, cases)


def _erase(t: Transaction, case: Case, by: str, reason: str) -> None:
    if case.redacted and any(entry.event == "redacted" and case.id in entry.case_ids for entry in t.dataset.log):
        raise GoldkitError(f"{quoted(case.id)} is already redacted.", "Nothing more is needed.")
    note = {"by": by, "date": t.date, "reason": reason}
    refuse([fault for version in t.versions for fault in t.snapshot(version).faults])
    remains: dict[str, Any] = stripped(case) | {"redacted": {"hash": case.hash, **note}}
    if case.status in LIVE:
        gone = leave(t, case.id, "redact", "withdrawn", by, TRANSITIONS["redact"][case.status][0])
        remains["status"] = gone.status
        if gone.deprecated_after:
            remains["deprecated_after"] = gone.deprecated_after
        for entry, one in zip(remains.get("disputes", ()), case.disputes, strict=True):
            if one.is_open:
                entry |= {"resolved": t.date, "outcome": "exclude"}
    t.log("redacted", by, case_ids=[case.id], lines=erase_from_snapshots(t, case.id, note))
    t.rewrite(case.id, remains)


def erase_from_snapshots(t: Transaction, case_id: str, note: dict[str, Any]) -> dict[str, str]:
    """Erase a case in each snapshot that still holds its content. Gives, by version, the hash of the line left."""
    left = {}
    for version in t.versions:
        name, manifest = f"{VERSIONS}/{version}/{CASES}", read_manifest(t.read, version)
        if manifest is None or case_id not in manifest.cases:
            continue
        texts = [text for _, text in lines(as_utf8(t.read(name) or b"", name))]
        tagged = manifest.cases[case_id]
        erased = f'"redacted": {{"hash": "{tagged}"'
        place = next((n for n, text in enumerate(texts) if erased in text or digest(text) == tagged), None)
        if place is None:
            continue
        then = parse_case(json.loads(texts[place]), text=texts[place])
        if not then.redacted:
            texts[place] = as_line(stripped(then) | {"redacted": {"hash": then.hash, **note}})
            t.replace_file(name, "".join(f"{text}\n" for text in texts).encode())
        # One that is erased already may have been so in another branch's version of this name, which a merge gave up.
        if not then.redacted or case_id not in t.snapshot(version).lines:
            left[version] = digest(texts[place])
    return left


def stripped(case: Case) -> dict[str, Any]:
    """A case's record without its content and free text."""

    def part(key: str, value: dict[str, Any]) -> dict[str, Any]:
        return {name: inner for name, inner in value.items() if name in _KEPT_WITHIN[key]}

    record: dict[str, Any] = {}
    for key, value in as_written(case.record).items():
        if key in _KEPT:
            record[key] = value
        elif key in _KEPT_WITHIN and value:
            record[key] = [part(key, one) for one in value] if isinstance(value, list) else part(key, value)
    return record | {"status": case.status}


def _elsewhere(t: Transaction, cases: list[Case]) -> list[Finding]:
    message = "Version control, exports, results files and backups may still hold the text."
    findings = [flag("recorded", message, "Erase it there too.", tuple(case.id for case in cases))]
    inputs = [case.input for case in cases if case.input is not None]
    if twins := [other.id for other in t.cases.values() if other.input in inputs]:
        message = f"The same input is still held by {listing(twins)}."
        findings.append(flag("personal_data", message, "Redact each of those too.", twins))
    return findings
