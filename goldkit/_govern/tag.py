"""Whether the dataset may be tagged, and as which version."""

from goldkit._dataset.conflicts import marked_line
from goldkit._dataset.dataset import named_versions, standing_version
from goldkit._dataset.difference import difference, difference_findings, summary
from goldkit._dataset.folder import GUIDES
from goldkit._dataset.guides import changed_guides, guide_files
from goldkit._dataset.rules import all_faults, as_findings
from goldkit._dataset.versions import BUMPS, SEMANTIC, bumped, order
from goldkit._findings import GoldkitError, count, flag, quoted
from goldkit._govern.freeze import freeze
from goldkit._govern.store import Transaction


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
        t.findings.append(flag("recorded", f"The change is {change.bump}: {summary(change)}."))
        t.findings += difference_findings(change)
        entered = dataset.accepted.keys() - before.accepted.keys()
    else:
        least = _first(t)
        floor = least if least != "1.0.0" else "0.0.1"
        version = least if version in (None, *BUMPS) else _chosen(version, floor, "its cases name earlier versions")
        entered = {name for name in dataset.accepted if t.adopted.get(name) != "accepted"}
    freeze(t, version, entered, guides, by)
    if warnings := len(as_findings(faults)):
        t.findings.append(flag("recorded", f"The check has {count(warnings, 'warning')}.", "See goldkit check."))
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
