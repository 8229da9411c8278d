"""A tagged version's files, verified against their hashes."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from goldkit._dataset.case import digest
from goldkit._dataset.erasure import is_erased, loose_record
from goldkit._dataset.faults import Fault
from goldkit._dataset.folder import CASES, VERSIONS, Manifest, Reader, origin, read_manifest
from goldkit._dataset.log import Entry, tagged_hashes
from goldkit._dataset.read_cases import lines
from goldkit._dataset.versions import set_hash
from goldkit._files.inputs import Input

# Not `goldkit.toml`, so that no command can take a snapshot for a dataset folder and write to it.
FROZEN_CONTRACT = "contract.toml"


class Snapshot(NamedTuple):
    """`lines` has the number and text of each sound case's line, by id. Any fault means that it was altered."""

    manifest: Manifest | None
    contract: str
    lines: dict[str, tuple[int, str]]
    inputs: tuple[Input, ...]
    faults: list[Fault]


def read_snapshot(read: Reader, version: str, log: Sequence[Entry]) -> Snapshot:
    """Read and verify a snapshot without parsing its cases."""
    root = f"{VERSIONS}/{version}"
    faults = []

    def altered(name: str, message: str, case_id: str | None = None, line: int | None = None) -> None:
        faults.append(Fault("altered_history", message, restore_version(version), case_id, line, f"{root}/{name}"))

    def unfinished(message: str, case_id: str, line: int) -> None:
        remedy = f"Finish the erasure: goldkit case redact DIR {shlex.quote(case_id)} --by NAME --reason WHY."
        faults.append(Fault("not_erased", message, remedy, case_id, line, f"{root}/{CASES}"))

    manifest = read_manifest(read, version)
    if manifest is None:
        altered("manifest.json", "This file is missing or damaged.")
        return Snapshot(None, "", {}, (), faults)
    logged = tagged_hashes(log, version)
    computed = set_hash(manifest.contract, manifest.cases.values())
    if manifest.version != version or manifest.hash != computed or (logged and computed not in logged):
        altered("manifest.json", "It does not give the hash that this version was tagged with.")
    data = {name: read(f"{root}/{name}") or b"" for name in (CASES, FROZEN_CONTRACT)}
    contract = data[FROZEN_CONTRACT].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if digest(contract) != manifest.contract:
        altered(FROZEN_CONTRACT, "It changed after the version was tagged.")
    # The log vouches for each line that a redaction left, so that one cannot be forged or edited.
    rewrites = [entry for entry in log if entry.case_ids and version in entry.details.get("lines", ())]
    left = {entry.details["lines"][version]: entry.case_ids[0] for entry in rewrites}
    erased = {entry.case_ids[0] for entry in rewrites if entry.event == "redacted"}
    ids = {value: name for name, value in manifest.cases.items()} | left
    sound: dict[str, tuple[int, str]] = {}
    changed = set()
    for number, line in lines(data[CASES].decode("utf-8-sig", "replace")):
        hashed = digest(line)
        name = ids.get(hashed)
        if name and name not in sound:
            sound[name] = number, line
            if name in erased and hashed == manifest.cases.get(name):
                unfinished("It was redacted, but this line holds what was erased.", name, number)
            continue
        name, record = loose_record(line)
        is_unlogged = record and is_erased(record) and record["redacted"].get("hash") == manifest.cases.get(name, "")
        if is_unlogged and name not in erased and name not in sound:
            sound[name] = number, line
            unfinished("The log has no record of this line's redaction.", name, number)
        else:
            changed.add(name)
            altered(CASES, "This line was changed or added after the version was tagged.", name or None, number)
    for name in manifest.cases:
        if name not in sound and name not in changed:
            altered(CASES, "It was removed after the version was tagged.", name)
    return Snapshot(manifest, contract, sound, tuple(origin(name, data[name], version) for name in data), faults)


def restore_version(version: str | None) -> str:
    return f"Restore all of {VERSIONS}/{version} from version control, as the branch that tagged it has it."


def log_hash(entries: Sequence[str]) -> str:
    """The hash of a log's lines, which a manifest keeps to show that they stay as they were."""
    return digest("\n".join(entries))
