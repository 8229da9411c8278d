"""Assign new cases to splits, and rotate a worn holdout."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from goldkit._core.scopes import NO_STRATUM
from goldkit._dataset.case import SPLITS
from goldkit._dataset.case_history import printable
from goldkit._dataset.faults import as_warning
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.rules import as_findings
from goldkit._dataset.rules.set_rules import group_faults
from goldkit._dataset.splits import Twins, assign, split_shares, worn
from goldkit._files.names import natural
from goldkit._findings import Finding, count, flag, listing
from goldkit._govern.store import Transaction
from goldkit._matching.twins import twins

_SHARES = {"validation": 0.2, "holdout": 0.2}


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
    """Give every live case a split, and say what was done. A share that is not given is the one last used.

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
    places = {case.id: assigned.get(case.id) or cases[case.id].split for case in live}
    tally: dict[str, Counter[str | None]] = defaultdict(Counter)
    for name, case in dataset.accepted.items():
        tally[case.stratum or NO_STRATUM][places[name]] += 1
    if shares["holdout"] and (bare := natural(stratum for stratum in tally if not tally[stratum]["holdout"])):
        where = "" if list(tally) == [NO_STRATUM] else f" in {listing(bare)}"
        message = f"The holdout has no accepted case{where}."
        change.findings.append(flag("unfilled", message, "Add cases from new groups, and split again."))
    change.findings += as_findings(list(group_faults(cases)))
    change.findings += _twin_findings([pair for pair in alike if assigned.keys() & pair], places)
    moved, placed = ("Would move", "Would assign") if dry_run else ("Moved", "Assigned")
    lines = [f"{moved} {count(len(demoted), 'exposed case')} from the holdout to development."] if rotate_at else []
    lines += [f"{placed} {count(len(assigned), 'case')}. Accepted cases by split:", *_table(tally)]
    if (assigned or demoted) and not dry_run:
        lines.append("Run goldkit tag, so that a version holds these splits.")
    return "\n".join(lines)


def _table(tally: Mapping[str, Counter[str | None]]) -> Iterator[str]:
    yield "".join(f"{name:>12}" for name in SPLITS) + "  stratum"
    for stratum in natural(tally):
        yield "".join(f"{tally[stratum][name]:>12,}" for name in SPLITS) + f"  {printable(stratum)}"


def _twin_findings(pairs: list[Twins], places: dict[str, str | None]) -> list[Finding]:
    """What became of the new cases that duplicate another."""
    findings = []
    if together := natural({name for pair in pairs if places[pair[0]] == places[pair[1]] for name in pair}):
        message = f"Kept duplicates and near-duplicates in one split: {listing(together)}."
        findings.append(flag("recorded", message, "", together))
    if apart := natural({name for pair in pairs if places[pair[0]] != places[pair[1]] for name in pair}):
        message = f"Some duplicates or near-duplicates were already tied to different splits: {listing(apart)}."
        remedy = "Read the pairs with goldkit report leakage, and deprecate one of each."
        findings.append(as_warning(flag("bad_split", message, remedy, apart)))
    return findings
