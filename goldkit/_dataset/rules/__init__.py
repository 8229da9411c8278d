"""The rules that a dataset is held to, by `check` and by every write."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from goldkit._dataset.case import Status
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.faults import Fault
from goldkit._dataset.folder import CASES, Reader
from goldkit._dataset.lifecycle import logged_statuses
from goldkit._dataset.rules.case_rules import case_faults
from goldkit._dataset.rules.history_rules import history_faults
from goldkit._dataset.rules.set_rules import set_faults
from goldkit._findings import SEVERITIES, Finding, count, listing

# How many faults of one kind are told one by one.
_TOLD = 10


def all_faults(dataset: Dataset, read: Reader, unreadable: Sequence[Fault] = ()) -> list[Fault]:
    """The faults of reading and of every rule, errors first and then by line."""
    if marked := [fault for fault in unreadable if fault.code == "conflict_markers"]:
        return marked
    adopted = adopted_cases(dataset)
    faults = [
        fault for case in dataset.cases.values() for fault in case_faults(case, dataset.contract, adopted.get(case.id))
    ]
    faults += set_faults(dataset, adopted, has_contract=all(fault.code != "bad_contract" for fault in unreadable))
    faults += [as_fault(finding, dataset) for finding in dataset.findings if finding.severity != "note"]
    if dataset.is_folder and not dataset.is_version:
        faults += history_faults(dataset, read, {fault.case_id for fault in unreadable})
    placed = [fault._replace(file=_file(dataset)) if fault.case_id and not fault.file else fault for fault in faults]
    return worst_first_faults([*unreadable, *placed])


def adopted_cases(dataset: Dataset) -> Mapping[str, Status]:
    """The cases that came from outside, with the status that they came with. In a bare file that is all of them."""
    if dataset.is_folder:
        return logged_statuses(dataset.log, "adopted")
    return {name: case.status for name, case in dataset.cases.items()}


def as_findings(faults: Sequence[Fault]) -> list[Finding]:
    """A finding per fault, with like ones folded: a warning that cases share, or an error that many do."""
    alike: dict[object, list[Fault]] = defaultdict(list)
    for fault in faults:
        alike[(fault.code, fault.severity, fault.message) if fault.case_id else fault].append(fault)
    kinds: dict[object, list[list[Fault]]] = defaultdict(list)
    for same in alike.values():
        apart = same[0].severity == "error" and len(same) <= _TOLD
        kinds[same[0].code, same[0].severity] += [[fault] for fault in same] if apart else [same]
    findings: list[Finding] = []
    for groups in kinds.values():
        if len(groups) <= _TOLD:
            findings += map(_shared, groups)
        else:
            findings += [_shared(group) for group in groups if len(group) > _TOLD]
            findings += _of_a_kind([fault for group in groups if len(group) <= _TOLD for fault in group])
    return findings


def _shared(faults: list[Fault]) -> Finding:
    first, ids = faults[0], tuple(fault.case_id or "" for fault in faults)
    if len(faults) == 1:
        return first.finding()
    message = f"{count(len(ids), 'case')} ({listing(ids, 3)}), each: {first.message}"
    return replace(first.finding(), message=message, case_ids=ids)


def _of_a_kind(faults: list[Fault]) -> list[Finding]:
    if len(faults) <= 1:
        return [fault.finding() for fault in faults]
    first, ids = faults[0], tuple(dict.fromkeys(fault.case_id for fault in faults if fault.case_id))
    message = f"{count(len(faults), 'fault')} of the kind {first.code}. The first: {first.finding().message}"
    remedy = f"{first.remedy} goldkit check --json lists each."
    return [replace(first.finding(), message=message, remedy=remedy, case_ids=ids)]


def worst_first_faults(faults: list[Fault]) -> list[Fault]:
    def rank(fault: Fault) -> tuple[object, ...]:
        return SEVERITIES.index(fault.severity), fault.code != "personal_data", fault.file or "", fault.line or 0

    return sorted(dict.fromkeys(faults), key=rank)


def as_fault(finding: Finding, dataset: Dataset) -> Fault:
    case = dataset.cases.get(finding.case_ids[0]) if len(finding.case_ids) == 1 else None
    fault = Fault(finding.code, finding.message, finding.remedy, is_lenient=finding.severity == "warning")
    return fault._replace(case_id=case.id, line=case.line, file=_file(dataset)) if case else fault


def _file(dataset: Dataset) -> str:
    return CASES if dataset.is_folder else dataset.path.name
