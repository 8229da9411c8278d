"""What follows from two histories being joined. No step here makes a case count that the log does not support."""

from goldkit._dataset.case import SPLITS, UNLOGGED
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.rules.history_rules import splits_since_tag
from goldkit._dataset.support import Support
from goldkit._findings import flag, listing
from goldkit._govern.changes import as_tagged, last_counted, mark_disputes, retire_replaced
from goldkit._govern.redact.scrub import scrub
from goldkit._govern.store import Transaction

ERASED_ELSEWHERE = "It was redacted on another branch."


def reconcile(t: Transaction, event: str, by: str | None) -> None:
    """Make the cases agree with the log and with one another. `event` is what the log calls a change of status."""
    scrub(t, by, ERASED_ELSEWHERE)
    _undo_unearned(t, event, by)
    _join_splits(t)
    for case in list(t.cases.values()):
        if case.status == "accepted" and case.supersedes:
            retire_replaced(t, case, by)
    for case in [case for case in t.cases.values() if case.status not in LIVE]:
        # Another branch may have tagged the case meanwhile.
        if last := last_counted(t, case, after=case.deprecated_after):
            t.update(case.id, deprecated_after=last)


def _undo_unearned(t: Transaction, event: str, by: str | None) -> None:
    """Set aside the reviews that the log lacks, and take back each status that rests on a missing step."""
    support, undone = Support(t.dataset.log, t.cases), []
    for case in list(t.cases.values()):
        if unlogged := support.unlogged_reviews(case):
            pairs = zip(case.record["reviews"], case.reviews, strict=True)
            reviews = [entry | {"content": UNLOGGED} if one in unlogged else entry for entry, one in pairs]
            t.update(case.id, reviews=reviews)
        dispute = case.open_dispute
        if dispute and dispute.was == "accepted" and not support.was_accepted(case):
            mark_disputes(t, case, {"was": "proposed"})
        status = support.earned_status(case)
        if status != case.status:
            unearned = dict.fromkeys(("reviewers", "last_reviewed")) if status == "proposed" else {}
            t.update(case.id, status=status, deprecated_after=None, **unearned)
            t.log(event, by, case_ids=[case.id], status=status)
        if unlogged or status != case.status:
            undone.append(case.id)
    if undone:
        message = f"The log lacks a review or request that {listing(undone)} rested on, so that counts for nothing."
        remedy = "Have that step taken again, or bring over the commit that holds it."
        t.findings.append(flag("recorded", message, remedy, undone))


def _join_splits(t: Transaction) -> None:
    """Where the sides put one case or one group in two splits, the more seen of them holds."""
    placed = [case for case in t.cases.values() if case.split and case.status in LIVE]
    by_seen = sorted(placed, key=lambda case: SPLITS.index(case.split or ""), reverse=True)
    groups = {case.group: case.split for case in by_seen if case.group}
    moved = [case.id for case in placed if case.group and case.split != groups[case.group]]
    for name in moved:
        t.update(name, split=groups[t.cases[name].group or ""])
    assigned = {(name, e.details.get("split")) for e in t.dataset.log if e.event == "split" for name in e.case_ids}
    logged = splits_since_tag(t.dataset)
    for name, case in t.cases.items():
        if name not in moved and (name, case.split) in assigned:
            then = as_tagged(t, case)
            last = logged.get(name) or (then and then.split)
            if last in SPLITS[SPLITS.index(case.split or "") + 1 :]:
                moved.append(name)
    for split in SPLITS:
        if names := [name for name in moved if t.cases[name].split == split]:
            t.log("split", case_ids=names, split=split)
            message = f"The branches split {listing(names)} in two ways. The more seen split holds: {split}."
            t.findings.append(flag("recorded", message, "", names))
