"""Starting a dataset folder, empty or around cases that exist."""

import datetime as dt
import re
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template

import tomli_w

from goldkit._dataset.case import STATUSES, Case, as_line
from goldkit._dataset.case_table import AS_WRITTEN, Layout
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.dataset import Dataset, standing_version
from goldkit._dataset.faults import refuse
from goldkit._dataset.folder import CASES, CONTRACT, LOG, Files, stored
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.personal_data import PSEUDONYM
from goldkit._dataset.read_dataset import read_dataset, read_leniently
from goldkit._dataset.rules import as_findings, worst_first_faults
from goldkit._dataset.rules.case_rules import unreviewed_traffic
from goldkit._dataset.spelling import as_written
from goldkit._dataset.versions import order
from goldkit._files.reading import PathName
from goldkit._findings import GoldkitError
from goldkit._govern.journal import LOCK, STAGING, locked
from goldkit._govern.store import Transaction

_GUIDES = ("labelling-guide.md", "adjudication-runbook.md", "versioning-policy.md", "leakage-and-retention-policy.md")


def init(
    folder: PathName, source: PathName | None = None, date: dt.date | None = None, layout: Layout = AS_WRITTEN
) -> Dataset:
    """Write the contract and the guides, and adopt the cases of `source` or of a `cases.jsonl` that is there."""
    path = Path(folder).expanduser()
    outside, faults = (None, []) if source is None else read_leniently(source, layout)
    refuse(faults)
    if outside and outside.is_folder:
        message = f"{outside.path} is a dataset folder already."
        raise GoldkitError(message, "Copy the folder, which keeps its history; or copy its cases elsewhere first.")
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GoldkitError(f"Cannot make the folder {path}: {error.strerror}.", "Choose another path.") from None
    with locked(path):
        _start(path, outside, date)
    made = read_dataset(path)
    live = [case for case in made.cases.values() if case.status in LIVE]
    doubts = [fault._replace(case_id=case.id) for case in live for fault in unreviewed_traffic(case)]
    return replace(made, findings=(*as_findings(worst_first_faults(doubts)), *(outside.findings if outside else ())))


def _start(path: Path, outside: Dataset | None, date: dt.date | None) -> None:
    if taken := next((name for name in (CONTRACT, LOG) if stored(path, name) is not None), None):
        raise GoldkitError(f"{path} already has a {taken}.", "To add cases to a dataset, use goldkit case propose.")
    present = stored(path, CASES)
    if present is not None and outside and not outside.path.samefile(path / CASES):
        raise GoldkitError(f"{path} already has a {CASES}.", "Leave out --from to adopt it, or choose a new folder.")
    t = Transaction(Files(path, b"", present or b"", b"", ()), date)
    cases = t.cases if present is not None or outside is None else outside.cases
    if present is None:
        t.add_file(CASES, "".join(f"{_line(case)}\n" for case in cases.values()).encode())
    for case in list(t.cases.values()):
        if case.group and case.group.startswith(PSEUDONYM) and case.record["group"] != case.group:
            t.update(case.id, group=case.group)
    t.set_contract(_contract(path.resolve().name, cases))
    new = {f"guides/{name}": _template(name) for name in _GUIDES} | {".gitignore": f"{LOCK}\n{STAGING}/\n"}
    for name, text in new.items():
        if not t.exists(name):
            t.add_file(name, text.encode())
    t.log("created")
    for status in STATUSES:
        if names := [name for name, case in cases.items() if case.status == status]:
            t.log("adopted", version=standing_version(cases), case_ids=names, status=status)
    t.commit()


def _line(case: Case) -> str:
    """A case in the first spelling. A line that is in it already stays as it was."""
    record = case.record
    written = as_written(record)
    if "status" not in written:
        written = {"id": case.id, "status": case.status} | written
    return case.text if written == record else as_line(written)


def _contract(name: str, cases: Mapping[str, Case]) -> str:
    """The contract, with the strata, slices and policies that the cases name."""
    owners: dict[str, str] = {}
    pins: dict[str, str] = {}
    for case in cases.values():
        if case.stratum:
            owners[case.stratum] = owners.get(case.stratum) or case.owner or ""
        for policy, pin in case.policies.items():
            pins[policy] = max(pins.get(policy, ""), pin, key=order)
    slices = sorted({label for case in cases.values() for label in case.slices if label})
    parts: dict[str, Mapping[str, object]] = {
        "name": {"name": name},
        "strata": {"strata": {key: {"owner": owners[key]} for key in sorted(owners)}} if owners else {},
        "slices": {"slices": {key: {"description": ""} for key in slices}} if slices else {},
        "policies": dict(sorted(pins.items())),
    }
    filled = {key: tomli_w.dumps(part).strip() for key, part in parts.items()}
    return re.sub(r"\n{3,}", "\n\n", Template(_template(CONTRACT)).substitute(filled, format=FORMAT))


def _template(name: str) -> str:
    return (files("goldkit._govern") / "templates" / name).read_text(encoding="utf-8")
