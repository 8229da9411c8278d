"""What was changed by hand, going by the snapshots and the log."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

from goldkit._dataset.case import Case, Status, parse_case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.difference import is_edited
from goldkit._dataset.faults import Fault
from goldkit._dataset.folder import GUIDES, LOG, PENDING, RESTORE, VERSIONS, Reader, as_utf8
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.lifecycle import (
    can_move,
    deprecators_needed,
    is_settled,
    logged_statuses,
    people,
    standing_reviews,
)
from goldkit._dataset.read_cases import lines
from goldkit._dataset.rules.case_rules import EDITED
from goldkit._dataset.snapshot import Snapshot, log_hash, read_snapshot


def history_faults(dataset: Dataset, read: Reader, unread: set[str | None]) -> Iterator[Fault]:
    """`unread` are the ids of lines that could not be read, which are not reported again as deleted."""
    last = Snapshot(None, "", {}, (), [])
    for version in dataset.versions:
        last = read_snapshot(read, version, dataset.log)
        yield from last.faults
        yield from _guides(read, last)
    yield from _folder(dataset, read, last)
    logged, adopted = logged_statuses(dataset.log), logged_statuses(dataset.log, "adopted")
    for name in sorted((logged.keys() | last.lines.keys()) - dataset.cases.keys() - unread):
        where = f"{VERSIONS}/{dataset.version}" if name in last.lines else "version control"
        remedy = f"Restore its line from {where}, and use goldkit case deprecate or redact."
        yield Fault("edited", "It was deleted, and nothing may be.", remedy, name)
    times = Counter((entry.event, name) for entry in dataset.log for name in entry.case_ids)
    splits = splits_since_tag(dataset)
    for name, case in dataset.cases.items():
        then = case_then(last.lines, case)
        faults = [*hand_edits(case, then, logged.get(name))]
        split = splits.get(name) or (then and then.split)
        if split and case.split != split:
            message = f"It was moved by hand from the {split} split to {case.split or 'none'}."
            faults.append(Fault("bad_split", message, "Move it back. Only goldkit split --rotate moves it."))
        if dataset.log and then is None and name not in logged and case.status != "proposed":
            message = f"It was added by hand as {case.status}, so the log has no record of its review."
            faults.append(
                Fault("bad_status", message, "Add cases as proposals: goldkit case propose.", is_lenient=True)
            )
        if len(case.disputes) < max(times["disputed", name], len(then.disputes) if then else 0):
            faults.append(Fault("edited", "A dispute was removed from its record.", RESTORE))
        if len(case.reviews) < max(times["reviewed", name], len(then.reviews) if then else 0):
            faults.append(Fault("edited", "A review was removed from its record.", RESTORE))
        if any(one.confirmed_by for one in case.amendments) and name not in adopted and not times["amended", name]:
            faults.append(Fault("edited", "The log has no record of its amendment.", RESTORE))
        if bool(case.redacted) != bool(times["redacted", name]):
            message = "The log has no record of its redaction." if case.redacted else "Its redaction was undone."
            faults.append(Fault("edited", message, "Restore its line, or run goldkit case redact."))
        yield from (fault._replace(case_id=name, line=case.line) for fault in faults)


def splits_since_tag(dataset: Dataset) -> dict[str, str | None]:
    """The split that the log last gave each case, since the newest version was tagged."""
    tags = (place for place, e in enumerate(dataset.log) if e.event == "tagged" and e.version == dataset.version)
    moves = (entry for entry in dataset.log[min(tags, default=0) :] if entry.event == "split")
    return {name: entry.details.get("split") for entry in moves for name in entry.case_ids}


def case_then(snapshot: Mapping[str, tuple[int, str]], case: Case) -> Case | None:
    """A case as a snapshot's lines hold it."""
    if case.id not in snapshot:
        return None
    line, text = snapshot[case.id]
    return case if text == case.text else parse_case(json.loads(text), line, text)


def hand_edits(case: Case, then: Case | None, logged: Status | None) -> Iterator[Fault]:
    """Changed content, and a status set by hand, which is an error unless a command could have set it."""
    if then and is_edited(then, case) and is_settled(then):
        yield EDITED
    was = logged or (then.status if then else case.status)
    if was == case.status:
        return
    message = f"Its status was changed by hand from {was} to {case.status}"
    if not can_move(was, case.status):
        remedy = f"Set it back to {was}. A case that has left returns only under a new id, by goldkit case supersede."
        yield Fault("bad_status", f"{message}, which is not allowed.", remedy)
    elif was == "disputed" and (case.open_dispute or not case.disputes):
        remedy = "Set it back to disputed, and use goldkit case resolve."
        yield Fault("bad_status", f"{message}, with no resolution.", remedy)
    elif (was, case.status) == ("proposed", "accepted") and _stands_rejected(case):
        remedy = "Set it back to proposed, and use goldkit case review."
        yield Fault("bad_status", f"{message}, over a reviewer's verdict.", remedy)
    elif (was, case.status) == ("accepted", "deprecated") and _lacks_second_person(case, then):
        remedy = "Set it back to accepted, and have two people run goldkit case deprecate."
        yield Fault("bad_status", f"{message}, but an incident case takes two people.", remedy)
    else:
        yield Fault("bad_status", f"{message}.", "Use goldkit case, so that who and why are recorded.", is_lenient=True)


def _stands_rejected(case: Case) -> bool:
    return any(review.verdict == "reject" for review in standing_reviews(case))


def _lacks_second_person(case: Case, then: Case | None) -> bool:
    needed = max(deprecators_needed(case), deprecators_needed(then or case))
    return needed > 1 and len(people(request.by for request in case.deprecations)) < needed


def _guides(read: Reader, snapshot: Snapshot) -> Iterator[Fault]:
    if snapshot.manifest:
        for name, recorded in (snapshot.manifest.guides or {}).items():
            file = f"{VERSIONS}/{snapshot.manifest.version}/{GUIDES}/{name}"
            if guide_hash(read(file) or b"") != recorded:
                message = "It was changed or removed after the version was tagged."
                yield Fault("altered_history", message, RESTORE, file=file)


def _folder(dataset: Dataset, read: Reader, last: Snapshot) -> Iterator[Fault]:
    for entry in dataset.log:
        if entry.event == "tagged" and entry.version not in dataset.versions:
            file = f"{VERSIONS}/{entry.version}"
            yield Fault("altered_history", "This version was tagged, but is gone.", RESTORE, file=file)
    if last.manifest:
        kept = [line for _, line in lines(as_utf8(read(LOG) or b"", LOG))][: last.manifest.log_lines]
        if len(kept) < last.manifest.log_lines:
            message = f"Entries from before version {dataset.version} were removed."
            yield Fault("altered_history", message, RESTORE, file=LOG)
        elif log_hash(kept) != last.manifest.log:
            # Merging two branches can reorder entries, so this does not block.
            message = f"Entries from before version {dataset.version} were changed, reordered or removed."
            yield Fault("altered_history", message, "Compare it with version control.", file=LOG, is_lenient=True)
    if (dataset.path / PENDING).is_dir():
        message = "A command was interrupted after its change was saved, and before every file was in place."
        remedy = "Edit and commit nothing yet. The next command that writes completes it."
        yield Fault("unfinished_write", message, remedy, file=PENDING)
