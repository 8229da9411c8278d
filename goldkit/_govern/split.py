"""Assign new cases to splits, and rotate a worn holdout."""

from collections import Counter
from dataclasses import replace

from goldkit._dataset.case import SPLITS
from goldkit._dataset.case_history import printable
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.rules import as_findings
from goldkit._dataset.rules.set_rules import group_faults
from goldkit._dataset.splits import Twins, assign, split_shares, worn
from goldkit._files.names import natural
from goldkit._findings import Finding, count, listing
from goldkit._govern.store import Transaction
from goldkit._matching.twins import twins

_SHARES = {"validation": 0.2, "holdout": 0.2}
_NO_STRATUM = "(no stratum)"


def split(
    change: Transaction,
    *,
    validation: float | None = None,
    holdout: float | None = None,
    seed: int = 0,
    rotate_at: int | None = None,
    by: str | None = None,
    dry_run: bool = False,
) -> str:
    """Give every live case a split, and say what that did. A share that is not given is the one last used.

    With `rotate_at`, holdout groups that were exposed that often first move to development. Only cases that have no
    split can take their place, since all others have been seen.
    """
    dataset = change.dataset
    last = _SHARES | next((e.details["shares"] for e in reversed(dataset.log) if "shares" in e.details), {})
    shares = split_shares(
        last["validation"] if validation is None else validation, last["holdout"] if holdout is None else holdout
    )
    live = [case for case in dataset.cases.values() if case.status in LIVE]
    alike = twins(live) if rotate_at or not all(case.split for case in live) else []
    demoted = [] if rotate_at is None else natural(worn(dataset.cases.values(), dataset.log, rotate_at, alike))
    cases = dict(dataset.cases) | {name: replace(dataset.cases[name], split="development") for name in demoted}
    assigned = assign(cases.values(), shares, seed, alike)
    if not dry_run:
        for name, place in (dict.fromkeys(demoted, "development") | assigned).items():
            change.update(name, split=place)
        if demoted:
            change.log("split", by=by, case_ids=demoted, split="development", rotated=True)
        for place in SPLITS:
            if ids := natural(name for name in assigned if assigned[name] == place):
                change.log("split", by=by, case_ids=ids, split=place, shares={name: shares[name] for name in _SHARES})
    tally: dict[str, Counter[str | None]] = {}
    for name, case in dataset.accepted.items():
        tally.setdefault(case.stratum or _NO_STRATUM, Counter())[assigned.get(name) or cases[name].split] += 1
    if shares["holdout"] and (bare := [stratum for stratum in natural(tally) if not tally[stratum]["holdout"]]):
        where = "" if list(tally) == [_NO_STRATUM] else f" in {listing(bare)}"
        message = f"The holdout has no accepted case{where}."
        change.findings.append(Finding("no_holdout", "warning", message, "Add cases from new groups, and split again."))
    change.findings += as_findings(list(group_faults(cases)))
    places = {case.id: assigned.get(case.id) or cases[case.id].split for case in live}
    change.findings += _twin_findings([pair for pair in alike if assigned.keys() & pair], places)
    moved, placed = ("Would move", "Would assign") if dry_run else ("Moved", "Assigned")
    lines = [
        f"{moved} {count(len(demoted), 'exposed case')} from the holdout to development." if rotate_at else "",
        f"{placed} {count(len(assigned), 'case')}. Accepted cases by split:",
        "".join(f"{name:>12}" for name in SPLITS) + "  stratum",
        *("".join(f"{tally[row][name]:>12,}" for name in SPLITS) + f"  {printable(row)}" for row in natural(tally)),
        "Run goldkit tag, so that a version holds these splits." if (assigned or demoted) and not dry_run else "",
    ]
    return "\n".join(filter(None, lines))


def _twin_findings(pairs: list[Twins], places: dict[str, str | None]) -> list[Finding]:
    """What became of the new cases that duplicate another."""
    findings = []
    if together := natural({name for pair in pairs if places[pair[0]] == places[pair[1]] for name in pair}):
        message = f"Kept duplicates and near-duplicates in one split: {listing(together)}."
        findings.append(Finding("duplicates_together", "note", message, "", tuple(together)))
    if apart := natural({name for pair in pairs if places[pair[0]] != places[pair[1]] for name in pair}):
        message = f"Some duplicates or near-duplicates were already tied to different splits: {listing(apart)}."
        remedy = "Read the pairs with goldkit report leakage, and deprecate one of each."
        findings.append(Finding("duplicates_apart", "warning", message, remedy, tuple(apart)))
    return findings
