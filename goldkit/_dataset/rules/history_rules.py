"""What was changed by hand or lost in a merge, going by the snapshots and the log."""

import json
from collections.abc import Iterator, Mapping

from goldkit._dataset.case import Case, Status, parse_case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.difference import is_edited
from goldkit._dataset.erasure import Erasures
from goldkit._dataset.faults import Fault, repair_command
from goldkit._dataset.folder import ERASURES, GUIDES, LOG, PENDING, RESTORE, VERSIONS, Reader, as_utf8
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.lifecycle import LIVE, deprecators_needed, is_settled, people
from goldkit._dataset.log import tagged_hashes
from goldkit._dataset.read_cases import lines
from goldkit._dataset.rules.case_rules import EDITED
from goldkit._dataset.rules.erasure_rules import erasure_faults
from goldkit._dataset.snapshot import Snapshot, log_hash, read_snapshot, restore_version
from goldkit._dataset.support import HISTORIES, Support
from goldkit._findings import listing


def history_faults(dataset: Dataset, read: Reader, unread: set[str | None]) -> Iterator[Fault]:
    """`unread` are the ids of lines that could not be read, which are not reported again as deleted."""
    erasures, repair = Erasures(dataset, read), repair_command(dataset.path)
    last, tagged, unfinished = Snapshot(None, "", {}, (), []), set[str](), []
    unlogged = {name for entry, _ in erasures.lost if "lines" in entry.details for name in entry.case_ids}
    for version in dataset.versions:
        last = read_snapshot(read, version, dataset.log)
        tagged.update(last.lines)
        unfinished += [fault for fault in last.faults if fault.code == "not_erased"]
        # To restore a snapshot whose redaction only the log has lost would bring the text back.
        yield from (fault for fault in last.faults if fault.code != "not_erased" and fault.case_id not in unlogged)
        yield from _guides(read, last, erasures)
        yield from _tag(dataset, last)
    yield from _folder(dataset, read, last)
    erasures.ids.update(fault.case_id for fault in unfinished if fault.case_id)
    found = list(erasure_faults(dataset, read, erasures))
    told = {(fault.file, fault.line) for fault in found}
    yield from found + [fault for fault in unfinished if (fault.file, fault.line) not in told]
    if erasures.lost and not found:
        message = f"It lacks entries that {ERASURES}/ has."
        yield Fault("altered_history", message, f"Put them back: {repair}.", file=LOG)
    support, splits = Support(dataset.log, dataset.cases), splits_since_tag(dataset)
    for name in sorted((support.statuses.keys() | tagged) - dataset.cases.keys() - unread):
        where = VERSIONS if name in tagged else "version control"
        remedy = f"Restore its line from {where}, and use goldkit case deprecate or redact. After a merge: {repair}."
        yield Fault("edited", "It was deleted, and nothing may be.", remedy, name)
    for name, case in dataset.cases.items():
        then = case_then(last.lines, case)
        faults = _unsupported(case, then, support) if name not in erasures.ids else []
        split = splits.get(name) or (then and then.split)
        if split and case.split != split:
            message = f"It was moved by hand from the {split} split to {case.split or 'none'}."
            faults.append(Fault("bad_split", message, "Move it back. Only goldkit split --rotate moves it."))
        for fault in faults:
            if fault != EDITED:
                fault = fault._replace(remedy=f"{fault.remedy} Or, as after a merge: {repair}.")
            yield fault._replace(case_id=name, line=case.line)


def _unsupported(case: Case, then: Case | None, support: Support) -> list[Fault]:
    """What a case's record says that the log and the last snapshot do not, and the reverse."""
    logged = support.statuses.get(case.id)
    faults = list(hand_edits(case, then, logged))
    lost = [field for field in HISTORIES if support.lost(case, then, field)]
    faults += [Fault("edited", f"A {field.removesuffix('s')} was removed from its record.", RESTORE) for field in lost]
    if case.amendments and has_unlogged_amendment(case, support):
        faults.append(Fault("edited", "The log has no record of its amendment.", RESTORE))
    if lost or logged not in (None, case.status):
        return faults
    if logged is None and then is None and case.status != "proposed" and not support.is_empty:
        message = f"It was added by hand as {case.status}, so the log has no record of its review."
        remedy = "Set it to proposed, and have it reviewed."
        faults.append(Fault("bad_status", message, remedy, is_lenient=not support.is_whole))
    elif (earned := support.earned_status(case)) != case.status:
        message = f"It is {case.status}, but the steps that the log has leave it {earned}."
        faults.append(Fault("bad_status", message, "Bring over the commits that hold the other steps."))
    elif unlogged := support.unlogged_reviews(case):
        message = f"The log has no record of its review by {listing(one.by for one in unlogged)}."
        faults.append(Fault("bad_status", message, "Remove that review, and give it with goldkit case review."))
    return faults


def has_unlogged_amendment(case: Case, support: Support) -> bool:
    is_known = case.id in support.adopted or support.times["amended", case.id] or support.times["repaired", case.id]
    return not is_known and any(one.confirmed_by for one in case.amendments)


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
    """Changed content, and a status that no command set."""
    if then and is_edited(then, case) and is_settled(then):
        yield EDITED
    was = logged or (then.status if then else case.status)
    if was != case.status:
        remedy = f"Set it back to {was}, and use goldkit case, which records who and why."
        if was not in LIVE:
            remedy = f"Set it back to {was}. A case that has left returns under a new id, by goldkit case supersede."
        yield Fault("bad_status", f"Its status went from {was} to {case.status} with no command.", remedy)


def lacks_second_person(case: Case, then: Case | None) -> bool:
    needed = max(deprecators_needed(case), deprecators_needed(then or case))
    return needed > 1 and len(people(request.by for request in case.deprecations)) < needed


def _guides(read: Reader, snapshot: Snapshot, erasures: Erasures) -> Iterator[Fault]:
    if snapshot.manifest:
        for name, recorded in (snapshot.manifest.guides or {}).items():
            file = f"{VERSIONS}/{snapshot.manifest.version}/{GUIDES}/{name}"
            if erasures.guide_now(guide_hash(read(file) or b"")) != erasures.guide_now(recorded):
                message = "It was changed or removed after the version was tagged."
                yield Fault("altered_history", message, restore_version(snapshot.manifest.version), file=file)


def _tag(dataset: Dataset, snapshot: Snapshot) -> Iterator[Fault]:
    """A snapshot is a version only if the log has it, and no other of its name."""
    if snapshot.manifest and dataset.log:
        version = snapshot.manifest.version
        hashes = tagged_hashes(dataset.log, version)
        if len(hashes) != 1:
            message = f"It has {'more than one tag' if hashes else 'no record'} of version {version}."
            yield _broken_log(dataset, message)


def _broken_log(dataset: Dataset, message: str) -> Fault:
    return Fault("altered_history", message, f"{RESTORE} After a merge: {repair_command(dataset.path)}.", file=LOG)


def _folder(dataset: Dataset, read: Reader, last: Snapshot) -> Iterator[Fault]:
    for entry in dataset.log:
        if entry.event == "tagged" and entry.version not in dataset.versions:
            message, file = "This version was tagged, but is gone.", f"{VERSIONS}/{entry.version}"
            yield Fault("altered_history", message, restore_version(entry.version), file=file)
    if last.manifest:
        kept = [line for _, line in lines(as_utf8(read(LOG) or b"", LOG))][: last.manifest.log_lines]
        is_repaired = any(entry.event == "repaired" and entry.version == dataset.version for entry in dataset.log)
        if len(kept) < last.manifest.log_lines and not is_repaired:
            yield _broken_log(dataset, f"Entries from before version {dataset.version} were removed.")
        elif log_hash(kept) != last.manifest.log:
            # Merging two branches can reorder entries, so this does not block.
            message = f"Entries from before version {dataset.version} were changed, reordered or removed."
            yield Fault("altered_history", message, "Compare it with version control.", file=LOG, is_lenient=True)
    if (dataset.path / PENDING).is_dir():
        message = "A command was interrupted after its change was saved, and before every file was in place."
        remedy = "Edit and commit nothing yet. The next command that writes completes it."
        yield Fault("unfinished_write", message, remedy, file=PENDING)
