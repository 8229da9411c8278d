"""Resolving a dataset folder from both sides, after git has stopped on it."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from goldkit._dataset.case import STATUSES, Case
from goldkit._dataset.conflicts import marked_line, marker_faults
from goldkit._dataset.contract import Contract, parse_contract
from goldkit._dataset.erasure import Erasures, is_copy
from goldkit._dataset.faults import refuse
from goldkit._dataset.folder import (
    CASES,
    CONTRACT,
    LOG,
    VERSIONS,
    Files,
    Manifest,
    as_utf8,
    dataset_folder,
    parse_log,
    read_manifest,
    stored,
    stored_versions,
)
from goldkit._dataset.lifecycle import logged_statuses, proposers
from goldkit._dataset.log import Entry
from goldkit._dataset.read_cases import line_records, lines, parse_cases
from goldkit._dataset.read_dataset import read_leniently
from goldkit._dataset.rules import all_faults, as_findings
from goldkit._dataset.snapshot import log_hash
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._govern.journal import commit, locked
from goldkit._govern.merge.one_case import Context, Merged, merged_case
from goldkit._govern.merge.sides import Side, Sides, conflicted, in_order, mark_resolved, united
from goldkit._govern.merge.versions import snapshot_files, twice_tagged
from goldkit._govern.reconcile import reconcile
from goldkit._govern.redact.scrub import scrubbed_copy
from goldkit._govern.store import Transaction, log_line


class RealConflict(GoldkitError):
    """The two sides contradict each other, and a person has to choose."""


@dataclass
class Resolution:
    """What a merge did. `combined` are the cases that both sides changed, and `left` the files still in conflict."""

    resolved: list[str] = field(default_factory=list)
    combined: list[Case] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # What the check finds in the folder as the merge leaves it.
    errors: list[Finding] = field(default_factory=list)


def merge(path: Path, *, ours: Collection[str] = (), theirs: Collection[str] = ()) -> Resolution:
    """Resolve the cases, the log and the versions: all of them, or none if there is a real conflict.

    `ours` and `theirs` name the cases and versions in real conflict on which that side has the last word.
    """
    if both := set(ours) & set(theirs):
        raise GoldkitError(f"Both --ours and --theirs name {listing(sorted(both))}.", "Choose one side for each.")
    picks: dict[str, Side] = {name: "ours" if name in ours else "theirs" for name in (*ours, *theirs)}
    folder = dataset_folder(path.expanduser())
    with locked(folder):
        refuse(marker_faults(folder, CONTRACT, stored(folder, CONTRACT) or b""))
        files, unmerged = conflicted(folder)
        outcome, written = Resolution(), dict[str, bytes]()
        if any(name in (CASES, LOG) or name.startswith(f"{VERSIONS}/") for name in files):
            outcome, written = _resolved(folder, files, picks)
            kept = _hand_edits(folder, files, written)
            commit(folder, written | kept)
            if kept:
                message = f"What you had already edited by hand is kept in {listing(kept)}."
                outcome.findings.append(flag("unfinished_write", message, "Carry it over, and delete that."))
        others = sorted(files.keys() - written.keys())
        # Git leaves no markers in a binary file, or in one that a side deleted, so those are never done.
        now = {name: stored(folder, name) or b"" for name in others}
        edited = [name for name in others if now[name] not in files[name] and not marked_line(now[name])]
        done = {*edited, CONTRACT} & unmerged
        outcome.resolved = sorted({*written, *done})
        outcome.left = [name for name in others if name not in done]
        if unmerged and outcome.resolved:
            mark_resolved(folder, [name for name in outcome.resolved if not is_copy(name)])
        dataset, unreadable = read_leniently(folder)
        faults = all_faults(dataset, partial(stored, folder), unreadable)
        outcome.errors = as_findings([fault for fault in faults if fault.severity == "error"])
    return outcome


def _hand_edits(folder: Path, files: Mapping[str, Sides[bytes]], written: Mapping[str, bytes]) -> dict[str, bytes]:
    """A copy of the cases, if they have a line that neither side nor the result has."""
    if CASES not in files:
        return {}
    now = stored(folder, CASES) or b""
    known = {line.strip() for data in (*files[CASES], written[CASES]) for line in data.split(b"\n")}
    edited = any(line.strip().startswith(b"{") and line.strip() not in known for line in now.split(b"\n"))
    if not edited:
        return {}
    # The copy holds both sides' lines, and must not bring back a case that one of them erased.
    merged = Transaction(Files(folder, b"", written[CASES], written[LOG], ()))
    return {f"{CASES}.edited": scrubbed_copy(now, Erasures(merged.dataset, merged.read))}


def _resolved(
    folder: Path, files: Mapping[str, Sides[bytes]], picks: Mapping[str, Side]
) -> tuple[Resolution, dict[str, bytes]]:
    cases, logs = (files.get(name) or Sides(*[stored(folder, name) or b""] * 3) for name in (CASES, LOG))
    start = Files(folder, stored(folder, CONTRACT) or b"", b"", b"", stored_versions(folder))
    contract, faults = parse_contract(start.contract_text, CONTRACT)
    refuse(faults)
    tags = twice_tagged(files)
    clashes = [version for version, (_, one, other) in tags.items() if not (one and other and one.hash == other.hash)]
    # Of two tags of the same cases, either will do.
    kept = {version: picks.get(version) or _lesser(files[f"{VERSIONS}/{version}/manifest.json"]) for version in tags}
    snapshots = snapshot_files(files, partial(stored, folder), kept)
    newest = read_manifest(lambda name: snapshots.get(name) or stored(folder, name), "".join(start.versions[-1:]))
    log = _log(logs, newest)
    each_side = Sides(*(_cases(data) for data in cases))
    every, combined = _every_case(each_side, contract, _entries(log), picks)
    _refuse_conflicts(folder, clashes, combined, picks)
    for name, merged in combined.items():
        dispute = merged.raised
        if dispute and dispute.raised:
            entry = Entry("disputed", dispute.raised, dispute.raised_by, None, (name,), {"status": "disputed"})
            log.append(log_line(entry))
    texts = (_joined([case.text for case in every.values()]), _joined(log))
    t = Transaction(Files(folder, start.contract, *texts, start.versions))
    for name, data in snapshots.items():
        t.replace_file(name, data)
    for version in clashes:
        if dropped := getattr(tags[version], "theirs" if kept[version] == "ours" else "ours"):
            _untag(t, dropped)
    _record_statuses(t, each_side, logs, combined)
    reconcile(t, "merged", None)
    # With this last, git stops at each later commit of a rebase too, and does not splice it in unseen.
    t.log("merged")
    outcome = Resolution(combined=[t.cases[name] for name in combined], findings=t.findings)
    return outcome, {CASES: texts[0]} | t.files()


def _lesser(sides: Sides[bytes]) -> Side:
    return "ours" if sides.ours <= sides.theirs else "theirs"


def _joined(texts: list[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()


def _entries(log: list[str]) -> tuple[Entry, ...]:
    entries, faults = parse_log(_joined(log))
    refuse(faults)
    return entries


def _cases(data: bytes) -> dict[str, Case]:
    cases, faults = parse_cases(line_records(as_utf8(data, CASES)), f"{CASES} on one of the branches")
    refuse(faults)
    return cases


def _log(logs: Sides[bytes], newest: Manifest | None) -> list[str]:
    """One side's entries and then the other's. The side that the newest version vouches for comes first."""
    base, ours, theirs = ([line for _, line in lines(as_utf8(data, LOG))] for data in logs)
    wanted = united(base, ours, theirs)
    for line, times in ((Counter(ours) & Counter(theirs)) - Counter(base)).items():
        # With no nonce, two exposures on one day read the same.
        if '"exposure"' in line and _entries([line])[0].event == "exposure" and "nonce" not in json.loads(line):
            wanted[line] += times

    def rank(side: list[str]) -> tuple[bool, list[str]]:
        return not (newest and log_hash(side[: newest.log_lines]) == newest.log), side

    return in_order(wanted, *sorted([ours, theirs], key=rank))


def _every_case(
    sides: Sides[dict[str, Case]], contract: Contract, log: tuple[Entry, ...], picks: Mapping[str, Side]
) -> tuple[dict[str, Case], dict[str, Merged]]:
    """The cases in order, and the merge of each that both sides changed."""
    reviews = Counter(name for entry in log if entry.event == "reviewed" for name in entry.case_ids)
    proposed = proposers(log)
    every, combined = {}, {}
    first, second = sorted([list(sides.ours), list(sides.theirs)])
    for name in dict.fromkeys([*first, *second]):
        base, ours, theirs = (side.get(name) for side in sides)
        was, one, other = (case and case.text for case in (base, ours, theirs))
        if ours and theirs and len({was, one, other}) == 3:
            context = Context(contract, proposed.get(name), reviews[name], picks.get(name))
            combined[name] = merged_case(base, ours, theirs, context)
            every[name] = combined[name].case
            continue
        if one == was:
            chosen = theirs
        elif other == was:
            chosen = ours
        else:
            chosen = ours or theirs
        if chosen:
            every[name] = chosen
    return every, combined


def _refuse_conflicts(
    folder: Path, clashes: list[str], combined: Mapping[str, Merged], picks: Mapping[str, Side]
) -> None:
    found = {version: f"Each side tagged other cases as version {version}." for version in clashes}
    for name, merged in combined.items():
        if merged.contested:
            found[name] = f"The sides differ on the case {quoted(name)}: {', '.join(merged.contested)}."
    if unknown := sorted(picks.keys() - found.keys()):
        remedy = f"The conflicts are over {listing(found, 30)}." if found else "Leave out --ours and --theirs."
        raise GoldkitError(f"There is no conflict over {listing(unknown)}.", remedy)
    if undecided := [name for name in found if name not in picks]:
        told = [f"Nothing was changed: {count(len(undecided), 'conflict')} must be settled by a person."]
        remedy = (
            f"git diff shows both sides. Then give each case or version to one: goldkit merge {folder} --ours "
            f"{undecided[0]}, or --theirs. Ours is HEAD, which in a rebase is the branch that you rebase onto."
        )
        raise RealConflict("\n  ".join([*told, *(found[name] for name in undecided)]), remedy)


def _untag(t: Transaction, dropped: Manifest) -> None:
    t.log("untagged", version=dropped.version, hash=dropped.hash)
    message = (
        f"One side's version {dropped.version}, with the hash {dropped.hash[:12]}, is given up, though its cases stay. "
        "Results and evidence that were made on it no longer match the version of that name."
    )
    t.findings.append(flag("version_given_up", message, "Tag the merged dataset, and run those again."))


def _record_statuses(
    t: Transaction, sides: Sides[dict[str, Case]], logs: Sides[bytes], combined: Collection[str]
) -> None:
    """Bring the log up to date with the merged cases. A status that was set by hand stays for `check` to find."""
    logged = [logged_statuses(parse_log(data)[0]) for data in logs[1:]]

    def is_earned(case: Case) -> bool:
        if any(statuses.get(case.id) == case.status for statuses in logged):
            return True
        was, *now = (side[case.id].status if case.id in side else None for side in sides)
        return case.id in combined and (case.status == was or case.status not in now)

    for status in STATUSES:
        cases = [case for case in t.cases.values() if case.status == status]
        behind = [case for case in cases if case.id in combined or t.statuses.get(case.id) != status]
        if names := [case.id for case in behind if is_earned(case)]:
            t.log("merged", case_ids=names, status=status)
