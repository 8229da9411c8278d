"""Freezing the dataset as a version."""

import json
from dataclasses import asdict

from goldkit._dataset.case import STATUSES, digest
from goldkit._dataset.conflicts import marked_line
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.dataset import named_versions, standing_version
from goldkit._dataset.difference import difference
from goldkit._dataset.folder import CASES, GUIDES, LOG, VERSIONS, Manifest, as_utf8
from goldkit._dataset.guides import changed_guides, guide_files, guide_hash
from goldkit._dataset.read_cases import lines
from goldkit._dataset.rules import all_faults, as_findings
from goldkit._dataset.rules.history_rules import case_then
from goldkit._dataset.snapshot import FROZEN_CONTRACT, log_hash
from goldkit._dataset.versions import BUMPS, SEMANTIC, bumped, order
from goldkit._findings import Finding, GoldkitError, count, quoted
from goldkit._govern.store import Transaction
from goldkit._questions.diff import bridge_findings, guide_findings, summary


class FailedCheck(GoldkitError):
    """The dataset has errors, so it cannot be tagged."""


def tag(t: Transaction, *, by: str | None = None, version: str | None = None) -> str:
    """Freeze a snapshot, and return its version. `version` may ask for more than the computed bump, never less.

    It is a label such as `2.0.0`, or `major`, `minor` or `patch`.
    """
    dataset = t.dataset
    faults = all_faults(dataset, t.read)
    if errors := [fault for fault in faults if fault.severity == "error"]:
        listed = "\n".join(f"error: {error.message} {error.remedy}" for error in as_findings(errors))
        raise FailedCheck(f"Nothing was tagged: the check finds {count(len(errors), 'error')}.", listed)
    if not dataset.accepted:
        raise GoldkitError("Nothing was tagged: no case is accepted.", "Have two people review the proposals first.")
    guides = guide_files(dataset) or {}
    for name, data in guides.items():
        if line := marked_line(data):
            message = f"Nothing was tagged: git has left conflict markers in {GUIDES}/{name}, line {line}."
            raise GoldkitError(message, f"Edit it to keep the wording that you want, then run goldkit merge {t.path}.")
    if t.versions:
        before = dataset.at(t.versions[-1])
        change = difference(before, dataset, guides=changed_guides(guide_files(before), guides))
        if change.bump is None:
            raise GoldkitError(
                f"Nothing has changed since version {t.versions[-1]}.", "There is no need for a new one."
            )
        if version in BUMPS:
            version = bumped(t.versions[-1], version)
        least = bumped(t.versions[-1], change.bump)
        version = _chosen(version, least, f"the change is {change.bump} ({summary(change)})")
        t.findings.append(Finding("bump", "note", f"The change is {change.bump}: {summary(change)}."))
        t.findings += bridge_findings(change) + guide_findings(change)
        entered = dataset.accepted.keys() - before.accepted.keys()
    else:
        least = _first(t)
        floor = least if least != "1.0.0" else "0.0.1"
        version = least if version in (None, *BUMPS) else _chosen(version, floor, "its cases name earlier versions")
        entered = {name for name in dataset.accepted if t.adopted.get(name) != "accepted"}
    _record(t, entered, version, by)
    _freeze(t, version, by, guides)
    if warnings := len(as_findings(faults)):
        t.findings.append(
            Finding("warnings", "note", f"The check has {count(warnings, 'warning')}.", "See goldkit check.")
        )
    return version


def _chosen(asked: str | None, least: str, why: str) -> str:
    if asked is None:
        return least
    if not SEMANTIC.fullmatch(asked := asked.strip().removeprefix("v")):
        raise GoldkitError(f"{quoted(asked)} is not a version.", f"Write three numbers, such as {least}.")
    if order(asked) < order(least):
        raise GoldkitError(f"Version {asked} is too small a step: {why}.", f"Tag {least} or later.")
    return asked


def _first(t: Transaction) -> str:
    """1.0.0, unless adopted cases are already numbered in that way: then theirs, or the next if the set has changed."""
    named = [label for label in named_versions(t.cases) if SEMANTIC.fullmatch(label)]
    if not named:
        return "1.0.0"
    same = t.dataset.accepted.keys() == {name for name, status in t.adopted.items() if status == "accepted"}
    return named[-1] if same and standing_version(t.cases) == named[-1] else bumped(named[-1], "major")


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


def _freeze(t: Transaction, version: str, by: str | None, guides: dict[str, bytes]) -> None:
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
    record = {"format": FORMAT, **asdict(manifest)}
    t.add_file(f"{root}/manifest.json", (json.dumps(record, indent=1, default=str) + "\n").encode())
    t.versions += (version,)
