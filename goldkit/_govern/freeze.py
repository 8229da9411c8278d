"""Writing a version's snapshot."""

import json

from goldkit._dataset.case import STATUSES, digest
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.folder import CASES, GUIDES, LOG, VERSIONS, Manifest, as_utf8
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.read_cases import lines
from goldkit._dataset.rules.history_rules import case_then
from goldkit._dataset.snapshot import FROZEN_CONTRACT, log_hash
from goldkit._govern.store import Transaction


def freeze(t: Transaction, version: str, entered: set[str], guides: dict[str, bytes], by: str | None) -> None:
    """Add the snapshot and log it. `entered` are the cases that count in it, and did not in the last."""
    _record(t, entered, version, by)
    _write(t, version, by, guides)


def _record(t: Transaction, entered: set[str], version: str, by: str | None) -> None:
    """Note where cases entered, and bring the log up to date with statuses that were set by hand."""
    for name, case in list(t.cases.items()):
        if name in entered and not any(_counted(t, name, earlier) for earlier in t.versions if case.added_in):
            t.update(name, added_in=version)
        elif (
            case.status == "deprecated"
            and not case.deprecated_after
            and t.versions
            and _counted(t, name, t.versions[-1])
        ):
            t.update(name, deprecated_after=t.versions[-1])
    for status in STATUSES:
        if names := [name for name, case in t.cases.items() if case.status == status != t.statuses.get(name)]:
            t.log("set_by_hand", by, case_ids=names, status=status)


def _counted(t: Transaction, name: str, version: str) -> bool:
    then = case_then(t.snapshot(version).lines, t.cases[name])
    return then is not None and then.status == "accepted"


def _write(t: Transaction, version: str, by: str | None, guides: dict[str, bytes]) -> None:
    dataset = t.dataset
    t.log("tagged", by, version, hash=dataset.hash, accepted=len(dataset.accepted))
    logged = [line for _, line in lines(as_utf8(t.read(LOG) or b"", LOG))]
    hashes = {name: digest(case.text) for name, case in t.cases.items()}
    held = {name: guide_hash(data) for name, data in guides.items()}
    contract = digest(t.contract_text)
    manifest = Manifest(version, t.date, dataset.hash, contract, len(logged), log_hash(logged), hashes, held)
    root = f"{VERSIONS}/{version}"
    for name, data in guides.items():
        t.add_file(f"{root}/{GUIDES}/{name}", data)
    t.add_file(f"{root}/{CASES}", "".join(f"{case.text}\n" for case in t.cases.values()).encode())
    t.add_file(f"{root}/{FROZEN_CONTRACT}", t.contract_text.encode())
    record = {"format": FORMAT, **vars(manifest)}
    t.add_file(f"{root}/manifest.json", (json.dumps(record, indent=1, default=str) + "\n").encode())
    t.versions += (version,)
