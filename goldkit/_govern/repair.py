"""Settling a folder whose cases, log and versions disagree, as after a merge by hand or with `-X ours`."""

import json

from goldkit._dataset.case import SPLITS, Case, Status
from goldkit._dataset.folder import LOG, RESTORE
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.log import tagged_hashes
from goldkit._dataset.rules.history_rules import has_unlogged_amendment, lacks_second_person, splits_since_tag
from goldkit._dataset.support import HISTORIES, Support
from goldkit._findings import GoldkitError, flag, listing
from goldkit._govern.changes import append, as_tagged, mark_disputes, stated
from goldkit._govern.reconcile import ERASED_ELSEWHERE, reconcile
from goldkit._govern.redact.scrub import recover_entries, refuse_altered_versions, scrub
from goldkit._govern.store import Transaction

_DISAGREE = "Its record and the log disagreed."


def repair(t: Transaction, *, by: str) -> None:
    """Erase what any side erased, and dispute what the record and the log tell in two ways. It accepts no case."""
    by = stated("name", by)
    if t.versions and not t.dataset.log:
        raise GoldkitError(f"{t.path} has no {LOG} to go by.", RESTORE)
    recover_entries(t)
    refuse_altered_versions(t)
    _log_versions(t, by)
    _restore_deleted(t)
    scrub(t, by, ERASED_ELSEWHERE)
    support, splits = Support(t.dataset.log, t.cases), splits_since_tag(t.dataset)
    for case in list(t.cases.values()):
        then = as_tagged(t, case)
        if not case.redacted:
            _settle_status(t, case, then, support, by)
        logged = splits.get(case.id) or (then and then.split)
        if logged and logged != case.split:
            seen = min(logged, case.split or logged, key=SPLITS.index)
            t.update(case.id, split=seen)
            t.log("split", by, case_ids=[case.id], split=seen)
    reconcile(t, "repaired", by)


def _log_versions(t: Transaction, by: str) -> None:
    """Have the log know each snapshot, and give up another tag of the same name."""
    log, length = t.dataset.log, len((t.read(LOG) or b"").splitlines())
    for version in t.versions:
        manifest, hashes = t.snapshot(version).manifest, tagged_hashes(log, version)
        if manifest is None:
            continue
        if not hashes:
            t.log("tagged", by, version, hash=manifest.hash)
        for other in sorted(hashes - {manifest.hash}, key=str):
            t.log("untagged", by, version, hash=other)
        is_short = version == t.versions[-1] and length < manifest.log_lines
        if is_short and not any(entry.event == "repaired" and entry.version == version for entry in log):
            t.log("repaired", by, version)


def _restore_deleted(t: Transaction) -> None:
    """A case comes back as the newest version to hold it had it. Of one that none held, only the id can."""
    for version in reversed(t.versions):
        for name, (_, text) in t.snapshot(version).lines.items():
            if name not in t.cases:
                t.restore({key: value for key, value in json.loads(text).items() if key != "hash_was"})
    if gone := sorted(t.statuses.keys() - t.cases.keys()):
        for name in gone:
            t.restore({"id": name, "status": "excluded"})
        t.log("set_by_hand", case_ids=gone, status="excluded")
        message = f"No version holds {listing(gone)}, so each is back as an excluded case with only its id."
        t.findings.append(flag("recorded", message, "Version control has the rest.", gone))


def _settle_status(t: Transaction, case: Case, then: Case | None, support: Support, by: str) -> None:
    lost = {field: number for field in HISTORIES if (number := support.lost(case, then, field))}
    logged = support.statuses.get(case.id) or (then.status if then else None)
    if logged is None:
        logged = "proposed" if support.is_whole else case.status
    status = _safer(case, then, logged)
    is_doubtful = "disputes" in lost or has_unlogged_amendment(case, support)
    if status in LIVE and is_doubtful:
        status = "disputed"
    if case.status == logged == status and not (lost or is_doubtful or _contradicts_disputes(case)):
        return
    if status == "disputed" and not case.open_dispute:
        was = "accepted" if case.status != "proposed" and support.was_accepted(case) else "proposed"
        entry = {"raised_by": by, "raised": t.date, "reason": _DISAGREE, "was": was, "content": case.content}
        append(t, case, "disputes", entry)
        t.log("disputed", by, case_ids=[case.id])
    if status not in LIVE and case.status == "disputed" and case.open_dispute:
        mark_disputes(t, case, {"resolved": t.date, "outcome": "exclude" if status == "excluded" else "deprecate"})
    if status != case.status:
        t.update(case.id, status=status, deprecated_after=None if status in LIVE else case.deprecated_after)
    t.log("repaired", by, None, [case.id], status=status, **lost)


def _safer(case: Case, then: Case | None, logged: Status) -> Status:
    """The status to settle on, between the record's and the log's. Where neither is the safer, a person decides."""
    if logged not in LIVE:
        return logged if case.status in LIVE else case.status
    if case.status not in LIVE:
        needs_others = logged == "disputed" or (logged == "accepted" and lacks_second_person(case, then))
        return "disputed" if needs_others else case.status
    if _contradicts_disputes(case) or "disputed" in (case.status, logged):
        return "disputed"
    if case.status == logged:
        return logged
    return "proposed" if logged == "proposed" else "disputed"


def _contradicts_disputes(case: Case) -> bool:
    dispute = case.open_dispute
    if case.status == "disputed":
        return dispute is None
    return case.status == "accepted" and dispute is not None and bool(dispute.raised_by)
