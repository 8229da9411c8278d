"""Carrying out every erasure on record: in the cases, the snapshots and their copies. It needs no erased text."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

from goldkit._dataset.case import Case, as_line, digest, parse_case
from goldkit._dataset.erasure import Erasures, Record, is_copy, is_erased, loose_record, stripped
from goldkit._dataset.faults import refuse
from goldkit._dataset.folder import CASES, GUIDES, VERSIONS, file_names
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.lifecycle import LIVE, TRANSITIONS
from goldkit._dataset.personal_data import masked, pseudonym
from goldkit._dataset.spelling import composed
from goldkit._govern.changes import leave
from goldkit._govern.store import Transaction


def recover_entries(t: Transaction) -> None:
    """Put back the redactions' entries that a merge dropped from the log."""
    for entry, line in Erasures(t.dataset, t.read).lost:
        t.append_entry(entry, line)


def refuse_altered_versions(t: Transaction) -> None:
    """A line that cannot be verified can be neither searched nor vouched for."""
    refuse([fault for version in t.versions for fault in t.snapshot(version).faults if fault.code != "not_erased"])


def scrub(t: Transaction, by: str | None, reason: str, new: Mapping[str, list[str]] | None = None) -> None:
    """`new` are further cases to erase, each with the fingerprints of its inputs."""
    new = new or {}
    recover_entries(t)
    names = Erasures(t.dataset, t.read).ids | new.keys()
    for version in t.versions:
        names.update(fault.case_id or "" for fault in t.snapshot(version).faults if fault.code == "not_erased")
    for name in sorted(names & t.cases.keys()):
        _erase(t, t.cases[name], {"by": by, "date": t.date, "reason": reason})
    erasures = Erasures(t.dataset, t.read)
    for case in list(t.cases.values()):
        if case.group in erasures.groups and erasures.bares_group(case.record):
            t.update(case.id, group=case.group)
    left = _scrub_snapshots(t, erasures)
    for name in sorted(erasures.ids & t.cases.keys()):
        inputs = [one for one in new.get(name, ()) if name not in erasures.inputs.get(one, ())]
        if inputs or name in left or name not in erasures.logged:
            t.log("redacted", by, case_ids=[name], lines=left.get(name, {}), inputs=inputs)
    for name in sorted(left.keys() - erasures.ids):
        t.log("masked", by, case_ids=[name], lines=left[name])
    _scrub_other_files(t, erasures)


def _erase(t: Transaction, case: Case, note: Record) -> None:
    if case.status not in LIVE and is_erased(case.record):
        return
    remains = _remains(case, note)
    if case.status in LIVE:
        gone = leave(t, case.id, "redact", "withdrawn", note["by"], TRANSITIONS["redact"][case.status][0])
        remains["status"] = gone.status
        if gone.deprecated_after:
            remains["deprecated_after"] = gone.deprecated_after
        for entry, one in zip(remains.get("disputes", ()), case.disputes, strict=True):
            if one.is_open:
                entry |= {"resolved": t.date, "outcome": "exclude"}
    t.rewrite(case.id, remains)


def _remains(case: Case, note: Record) -> Record:
    """What is left of a case. One that was redacted before keeps the note of then."""
    note = asdict(case.redacted) if case.redacted else note
    redaction = {"hash": case.hash, "by": note["by"], "date": note["date"], "reason": masked(note["reason"])}
    return stripped(case.record) | {"status": case.status, "redacted": redaction}


def _scrub_snapshots(t: Transaction, erasures: Erasures) -> dict[str, dict[str, str]]:
    """Gives, by case and version, the hash of each line that the log has yet to vouch for."""
    left: dict[str, dict[str, str]] = defaultdict(dict)
    # Read before any is rewritten, since that has each of them verified anew.
    for version, snapshot in {version: t.snapshot(version) for version in t.versions}.items():
        unlogged = {fault.case_id for fault in snapshot.faults if fault.code == "not_erased"}
        changed = {}
        for name, (number, text) in snapshot.lines.items():
            case = t.cases.get(name)
            line = text
            if case and case.redacted:
                line = _erased_line(text, asdict(case.redacted))
            elif erasures.groups and erasures.bares_group(record := loose_record(text)[1] or {}):
                line = as_line(_with_group_hidden(record) | {"hash_was": digest(text)})
            if line != text or name in unlogged:
                changed[number] = line
                left[name][version] = digest(line)
        if changed:
            file = f"{VERSIONS}/{version}/{CASES}"
            t.replace_file(file, _with_lines(t.read(file) or b"", changed))
    return left


def _erased_line(text: str, note: Record) -> str:
    record = loose_record(text)[1] or {}
    return text if is_erased(record) else as_line(_remains(parse_case(record, text=text), note))


def _with_group_hidden(record: Record) -> Record:
    return record | {"group": pseudonym(composed(record["group"]))}


def _scrub_other_files(t: Transaction, erasures: Erasures) -> None:
    names = file_names(t.path) if erasures.ids else []
    for file in filter(is_copy, names):
        data = t.read(file) or b""
        if (left := scrubbed_copy(data, erasures)) != data:
            t.replace_file(file, left)
    # Another branch may have tagged a guide as it was before a quotation was taken out.
    guides = {file: t.read(file) or b"" for file in names if erasures.guides and GUIDES in file.split("/")}
    by_hash = {guide_hash(data): data for data in guides.values()}
    for file, data in guides.items():
        now = erasures.guide_now(guide_hash(data))
        if now != guide_hash(data) and now in by_hash:
            t.replace_file(file, by_hash[now])


def scrubbed_copy(data: bytes, erasures: Erasures) -> bytes:
    """A copy of the cases, which may be broken or hold conflict markers, without what was erased."""
    changed = {}
    for number, text in enumerate(_lines(data), 1):
        name, record = loose_record(text)
        if name in erasures.ids and name in erasures.cases and not (record and is_erased(record)):
            changed[number] = erasures.cases[name].text
        elif record and erasures.bares_group(record):
            changed[number] = as_line(_with_group_hidden(record))
    return _with_lines(data, changed) if changed else data


def _lines(data: bytes) -> list[str]:
    return data.decode("utf-8-sig", "surrogateescape").split("\n")


def _with_lines(data: bytes, changed: Mapping[int, str]) -> bytes:
    texts = (changed.get(number, text) for number, text in enumerate(_lines(data), 1))
    return "\n".join(texts).encode(errors="surrogateescape")
