"""A tagged version's files, verified against their hashes."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from goldkit._dataset.case import digest
from goldkit._dataset.faults import Fault
from goldkit._dataset.folder import CASES, RESTORE, VERSIONS, Manifest, Reader, origin, read_manifest
from goldkit._dataset.log import Entry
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
        faults.append(Fault("altered_history", message, RESTORE, case_id, line, f"{root}/{name}"))

    manifest = read_manifest(read, version)
    if manifest is None:
        altered("manifest.json", "This file is missing or damaged.")
        return Snapshot(None, "", {}, (), faults)
    logged = {entry.details.get("hash") for entry in log if entry.event == "tagged" and entry.version == version}
    computed = set_hash(manifest.contract, manifest.cases.values())
    if manifest.version != version or {manifest.hash, *logged} != {computed}:
        altered("manifest.json", "It does not give the hash that this version was tagged with.")
    data = {name: read(f"{root}/{name}") or b"" for name in (CASES, FROZEN_CONTRACT)}
    contract = data[FROZEN_CONTRACT].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if digest(contract) != manifest.contract:
        altered(FROZEN_CONTRACT, "It changed after the version was tagged.")
    # The log vouches for each line that a redaction left, so that one cannot be forged or edited.
    left = {
        entry.details["lines"][version]: entry.case_ids[0]
        for entry in log
        if entry.case_ids and version in entry.details.get("lines", ())
    }
    erased = set(left.values())
    ids = {value: name for name, value in manifest.cases.items() if name not in erased} | left
    sound: dict[str, tuple[int, str]] = {}
    changed = set()
    for number, line in lines(data[CASES].decode("utf-8-sig", "replace")):
        name = ids.get(digest(line))
        if name and name not in sound:
            sound[name] = number, line
        else:
            changed.add(name := _id(line))
            altered(CASES, "This line was changed or added after the version was tagged.", name, number)
    for name in manifest.cases:
        if name not in sound and name not in changed:
            altered(CASES, "It was removed after the version was tagged.", name)
    return Snapshot(manifest, contract, sound, tuple(origin(name, data[name], version) for name in data), faults)


def log_hash(entries: Sequence[str]) -> str:
    """The hash of a log's lines, which a manifest keeps to show that they stay as they were."""
    return digest("\n".join(entries))


def _id(line: str) -> str | None:
    try:
        record = json.loads(line)
        return str(record["id"] if "id" in record else record["case_id"])
    except (ValueError, KeyError, TypeError):
        return None
