"""What changed between two versions, and the bump that it calls for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from goldkit._dataset.case import Case
from goldkit._dataset.contract import Contract
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.lifecycle import ancestors
from goldkit._dataset.versions import Bump
from goldkit._findings import Finding, count, flag

# A change to one of these changes what a score means.
_MEANING = ("guide_revision", "grader", "rubric")
# A change to one of these changes the scores and gates in which a case counts, or its weight there.
_PLACES = ("stratum", "slices", "split", "group", "allowed_uses")
# With fewer shared cases than this, or than half of the older version, a bridge says little.
BRIDGE_CASES = 20


class Move(NamedTuple):
    """A shared case whose `stratum`, `slices`, `split`, `group` or `allowed_uses` changed."""

    case_id: str
    field: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Difference:
    """Two scoring sets, compared. Every id of either is in exactly one of the first four.

    Attributes:
        added, removed: Cases that entered or left, other than as replacements.
        relabelled: Each replaced case with its replacement, through any chain of `supersedes`. A case whose input
            or expectation was edited in place maps to itself.
        shared: Cases that count in both, with the same input and expectation.
        moved: The moves of shared cases.
        touched: Other cases whose record is new or changed, with no effect on a label.
        contract: The contract's keys that changed.
        amended: Shared cases with a typo mended by two people.
        guides: The guides that changed, where they were compared.
        bump: The least bump that covers it all; None when nothing changed.
    """

    added: tuple[str, ...]
    removed: tuple[str, ...]
    relabelled: Mapping[str, str]
    shared: tuple[str, ...]
    moved: tuple[Move, ...]
    touched: tuple[str, ...]
    contract: tuple[str, ...]
    amended: tuple[str, ...]
    guides: tuple[str, ...]
    bump: Bump | None

    @property
    def bridges(self) -> bool:
        """Whether enough cases are shared to link the two versions' scores."""
        before = len(self.shared) + len(self.removed) + len(self.relabelled)
        return len(self.shared) >= max(BRIDGE_CASES, before / 2)


def difference(old: Dataset, new: Dataset, *, guides: tuple[str, ...] = ()) -> Difference:
    """Compare two versions, given the guides that differ between them. Ids are sorted."""
    before, after = old.accepted, new.accepted
    both = sorted(before.keys() & after.keys())
    relabelled = {name: name for name in both if is_edited(before[name], after[name])}
    shared = tuple(name for name in both if name not in relabelled)
    left, added = before.keys() - after.keys(), []
    for name in sorted(after.keys() - before.keys()):
        if replaced := next((other for other in ancestors(new.cases, after[name]) if other in left), None):
            relabelled[replaced] = name
            left.remove(replaced)
        else:
            added.append(name)
    moved = tuple(move for name in shared for move in _moves(before[name], after[name]))
    amended = tuple(name for name in shared if _confirmed(before[name]) != _confirmed(after[name]))
    told = {*amended, *added, *left, *relabelled, *relabelled.values(), *(move.case_id for move in moved)}
    texts = [{(name, case.text, case.status) for name, case in side.cases.items()} for side in (old, new)]
    touched = sorted({name for name, _, _ in texts[0] ^ texts[1]} - told)
    keys = tuple(key for key in Contract.model_fields if getattr(old.contract, key) != getattr(new.contract, key))
    bump: Bump | None = None if old.hash == new.hash and not guides else "patch"
    if added or moved or any(getattr(new.contract, key).keys() - _named(old, key) for key in ("strata", "slices")):
        bump = "minor"
    # Filling in a blank records what was already so.
    if left or relabelled or any(key in _MEANING and getattr(old.contract, key) for key in keys):
        bump = "major"
    if any(new.contract.metrics.get(name, was) != was for name, was in old.contract.metrics.items()):
        bump = "major"
    relabels = dict(sorted(relabelled.items()))
    return Difference(
        tuple(added), tuple(sorted(left)), relabels, shared, moved, tuple(touched), keys, amended, guides, bump
    )


def summary(change: Difference) -> str:
    """Write `2 removals, 1 relabel`."""
    tally = {
        "removal": len(change.removed),
        "relabel": len(change.relabelled),
        "addition": len(change.added),
        "move": len(change.moved),
        "amendment": len(change.amended),
        "changed guide": len(change.guides),
    }
    parts = [count(number, noun) for noun, number in tally.items() if number]
    if change.contract:
        parts.append(f"the contract's {', '.join(change.contract)}")
    return ", ".join(parts) or "no label is affected"


def difference_findings(change: Difference) -> list[Finding]:
    """Warnings of a guide that changed unannounced, and of versions with too little in common to be linked."""
    findings = []
    if any(name.startswith("labelling-guide") for name in change.guides) and "guide_revision" not in change.contract:
        remedy = "If a case would now be labelled otherwise, raise guide_revision in goldkit.toml, for a major version."
        findings.append(flag("guide_changed", "The labelling guide changed, and guide_revision did not.", remedy))
    if change.bump == "major" and not change.bridges:
        message = f"The two versions share {count(len(change.shared), 'case')}, too few to bridge their scores."
        findings.append(flag("few_shared_cases", message, "Run the baseline again on the new version."))
    return findings


def is_edited(old: Case, new: Case) -> bool:
    """Whether the input or expectation differs, other than by amendment. A redacted one cannot be told to."""
    if old.text == new.text or old.redacted or new.redacted or old.content == new.content:
        return False
    return old.expected != new.expected or old.contents.isdisjoint(new.contents)


def _confirmed(case: Case) -> int:
    return sum(bool(one.confirmed_by) for one in case.amendments)


def _moves(old: Case, new: Case) -> list[Move]:
    if old.text == new.text:
        return []
    sides = ((field, _place(getattr(old, field)), _place(getattr(new, field))) for field in _PLACES)
    return [Move(old.id, field, was, now) for field, was, now in sides if was != now]


def _place(value: str | tuple[str, ...] | None) -> str | None:
    if isinstance(value, tuple):
        return "; ".join(sorted(set(value))) or None
    return value


def _named(dataset: Dataset, key: str) -> set[str | None]:
    """The strata or slices that a version has, in its contract or on its accepted cases."""
    cases = dataset.accepted.values()
    used = {case.stratum for case in cases} if key == "strata" else {name for case in cases for name in case.slices}
    return {*used, *getattr(dataset.contract, key)}
