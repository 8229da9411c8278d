"""That what was erased stays erased, by id, lineage and hash. `check` and `case redact` both go by this."""

import shlex
from collections.abc import Iterator

from goldkit._dataset.dataset import Dataset
from goldkit._dataset.duplicates import fingerprint
from goldkit._dataset.erasure import Erasures, Record, is_copy, is_erased, lineage, loose_record
from goldkit._dataset.faults import Fault, repair_command
from goldkit._dataset.folder import CASES, ERASURES, GUIDES, LOG, VERSIONS, Reader, file_names
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.read_cases import lines
from goldkit._findings import quoted

# Where an export or a file of results has a case's words.
_CONTENT = ("input", "expected", "output")
_DELETE = "Delete this line, or the file."


def erasure_faults(dataset: Dataset, read: Reader, erasures: Erasures) -> Iterator[Fault]:
    """Each fault names the erased case, and the file that still holds something of it."""
    if not erasures.ids:
        return
    links = lineage(dataset.cases)
    lost = {name for entry, _ in erasures.lost if entry.event == "redacted" for name in entry.case_ids}
    for name in sorted(erasures.ids & dataset.cases.keys()):
        case = dataset.cases[name]
        if name in lost or name not in erasures.logged:
            yield _unfinished(dataset, "The log has no record of its redaction.", name, LOG)
        if case.status in LIVE or not is_erased(case.record):
            yield _unfinished(dataset, "It was redacted, but its line holds what was erased.", name, CASES, case.line)
        for other in erasures.unsettled_kin(name, links):
            message = f"It was redacted, and {quoted(other)}, of the same line of replacements, may hold its text."
            yield _held(dataset, message, name, other, CASES, dataset.cases[other].line)
    for case in dataset.cases.values():
        if case.id not in erasures.ids:
            yield from _by_hash(dataset, erasures, case.id, dataset.fingerprints.get(case.id, ""), CASES, case.line)
            if case.group in erasures.groups:
                yield from _by_group(dataset, erasures, case.record, CASES, case.line)
    yield from _other_files(dataset, read, erasures)


def _other_files(dataset: Dataset, read: Reader, erasures: Erasures) -> Iterator[Fault]:
    snapshots = [f"{VERSIONS}/{version}/{CASES}" for version in dataset.versions]
    # A line that the working file has too was looked at there.
    seen = {case.text for case in dataset.cases.values() if case.id not in erasures.ids}
    for file in dict.fromkeys([*snapshots, *file_names(dataset.path)]):
        if GUIDES in file.split("/") and erasures.guides and guide_hash(read(file) or b"") in erasures.guides:
            yield _unfinished(dataset, "It quotes a case that was redacted.", None, file)
        if ".jsonl" not in file or file in (CASES, LOG) or file.startswith(f"{ERASURES}/"):
            continue
        is_own = file in snapshots or is_copy(file)
        for number, text in lines((read(file) or b"").decode("utf-8-sig", "replace")):
            if text in seen:
                continue
            for fault in _line_faults(dataset, erasures, text, file, number, is_own):
                if is_own:
                    yield fault
                elif file not in erasures.kept[fault.case_id or ""]:
                    yield fault._replace(remedy=_DELETE)


def _line_faults(
    dataset: Dataset, erasures: Erasures, text: str, file: str, line: int, is_own: bool
) -> Iterator[Fault]:
    name, record = loose_record(text)
    if name in erasures.ids:
        if record is None:
            has_text = True
        elif is_own:
            has_text = not is_erased(record)
        else:
            has_text = any(map(record.get, _CONTENT))
        if has_text:
            yield _unfinished(dataset, "It was redacted, but this line holds what was erased.", name, file, line)
    elif record is not None:
        yield from _by_group(dataset, erasures, record, file, line)
        value, known = record.get("input"), dataset.cases.get(name)
        if value is not None and (known is None or known.input != value):
            for fault in _by_hash(dataset, erasures, name, fingerprint(value), file, line):
                yield fault._replace(remedy=_DELETE) if is_copy(file) else fault


def _by_hash(dataset: Dataset, erasures: Erasures, holder: str, hashed: str, file: str, line: int) -> Iterator[Fault]:
    for name in erasures.with_input(holder, hashed):
        yield _held(dataset, f"It was redacted, and {quoted(holder)} has the same input.", name, holder, file, line)


def _by_group(dataset: Dataset, erasures: Erasures, record: Record, file: str, line: int) -> Iterator[Fault]:
    if name := erasures.bares_group(record):
        yield _unfinished(dataset, "It was redacted, and this line's group is its personal data.", name, file, line)


def redact_command(dataset: Dataset, *words: str) -> str:
    return shlex.join(["goldkit", "case", "redact", str(dataset.path), *words]) + " --by NAME --reason WHY"


def _unfinished(dataset: Dataset, message: str, name: str | None, file: str, line: int | None = None) -> Fault:
    command = redact_command(dataset, name) if name else repair_command(dataset.path)
    return Fault("not_erased", message, f"Finish the erasure: {command}.", name, line, file)


def _held(dataset: Dataset, message: str, name: str, holder: str, file: str, line: int) -> Fault:
    erase, keep = redact_command(dataset, holder), redact_command(dataset, name, "--keep", holder)
    return Fault("not_erased", message, f"Erase that too: {erase}. Or, if it may stay: {keep}.", name, line, file)
