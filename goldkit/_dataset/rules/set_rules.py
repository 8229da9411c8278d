"""The rules that concern several cases, or the contract."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from goldkit._dataset.case import Case, Status
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.decay import current_version, ownerless, thin
from goldkit._dataset.duplicates import conflicting_keys
from goldkit._dataset.faults import Fault
from goldkit._dataset.folder import CONTRACT
from goldkit._dataset.lifecycle import LIVE, REVIEWERS, ancestors, is_same, people, proposers
from goldkit._dataset.policy import check_scopes, policy
from goldkit._findings import GoldkitError, count, listing, quoted

_STATEMENTS = ("decision", "population", "unit", "guide_revision")
_DECISIONS = ("reviewed", "resolved")


def set_faults(dataset: Dataset, adopted: Mapping[str, Status], has_contract: bool) -> Iterator[Fault]:
    """Without a contract that could be read, what would follow from the empty one is no fault of its own."""
    yield from group_faults(dataset.cases)
    yield from _replacements(dataset, adopted)
    yield from key_faults(dataset)
    yield from _self_reviews(dataset)
    if not has_contract:
        return
    yield from _strata(dataset)
    if dataset.is_folder:
        yield from _contract(dataset)
    if dataset.contract.release:
        yield from _release(dataset)


def group_faults(every: Mapping[str, Case]) -> Iterator[Fault]:
    """A fault for each live case that is in another split than most of its group, or than the case it replaces."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in (case for case in every.values() if case.split and case.status in LIVE):
        if case.group:
            groups[case.group].append(case)
        old = every.get(case.supersedes or "")
        if old and old.split not in (None, case.split):
            message = f"It is in the {case.split} split, and replaces {quoted(old.id)} of the {old.split} split."
            # Only a warning, since a case that has been tagged in its split cannot be moved.
            yield Fault(
                "bad_split", message, "Keep a replacement in the same split.", case.id, case.line, is_lenient=True
            )
    for group, cases in groups.items():
        if any(case.split != cases[0].split for case in cases):
            usual = Counter(case.split for case in cases).most_common(1)[0][0]
            other = next(case for case in cases if case.split == usual)
            for case in cases:
                if case.split != usual:
                    where = f"{case.split} here, and {usual} for {quoted(other.id)}"
                    message = f"Its group {quoted(group)} is in two splits: {where}."
                    remedy = (
                        "Put the whole group in development if any of it is there, or else in validation. "
                        "Where a case has been tagged in its split and so cannot move, deprecate it."
                    )
                    yield Fault("bad_split", message, remedy, case.id, case.line)


def key_faults(dataset: Dataset) -> Iterator[Fault]:
    """A fault for each case in use whose input another has with another key. One that is being replaced has none."""
    every = dataset.cases
    live = [case for case in every.values() if case.status in LIVE]
    leaving = {name for case in live if case.supersedes for name in ancestors(every, case)}
    for twins in conflicting_keys((case for case in live if case.id not in leaving), dataset.fingerprints):
        first = twins[0]
        odd = next((case for case in twins if case.expected != first.expected), twins[1])
        for case in twins:
            other = odd if case.expected == first.expected else first
            message = f"It has the same input as {quoted(other.id)}, and another expectation."
            remedy = "Dispute the wrong one, with goldkit case dispute, or add to the input what sets them apart."
            yield Fault("conflicting_keys", message, remedy, case.id, case.line)


def _self_reviews(dataset: Dataset) -> Iterator[Fault]:
    """The accepted cases that rest on their proposer's word. A confirmation by someone else clears each."""
    is_lenient = dataset.contract.self_review == "warn"
    proposed = proposers(dataset.log)
    deciders = {name: entry for entry in dataset.log if entry.event in _DECISIONS for name in entry.case_ids}
    for case in dataset.accepted.values():
        proposer, last = proposed.get(case.id), deciders.get(case.id)
        if proposer is None:
            continue
        if last and last.event == "resolved" and is_same(proposer, last.by):
            message = f"Its proposer, {quoted(proposer)}, resolved the dispute over it."
        elif any(is_same(proposer, name) for name in case.reviewers) and len(people(case.reviewers)) <= REVIEWERS:
            message = f"Its proposer, {quoted(proposer)}, is one of the two who accepted it."
        else:
            continue
        remedy = "Have someone else confirm it: goldkit case review."
        yield Fault("bad_review", message, remedy, case.id, case.line, is_lenient=is_lenient)


def _replacements(dataset: Dataset, adopted: Mapping[str, Status]) -> Iterator[Fault]:
    first: dict[str, str] = {}
    for case in dataset.cases.values():
        name = case.supersedes
        if not name:
            continue
        is_lenient = False
        if name not in dataset.cases:
            is_lenient = case.id in adopted
            trouble, remedy = "is not in the dataset", "Mend the id, or restore that case as deprecated."
        elif name == case.id:
            trouble, remedy = "is its own id", "A replacement takes a new id."
        elif case.status == "accepted" and (both := dataset.accepted.keys() & ancestors(dataset.cases, case)):
            name = min(both)
            trouble, remedy = "is still accepted, so both count", "Deprecate that case: goldkit case deprecate."
        elif case.status == "accepted" and first.setdefault(name, case.id) != case.id:
            trouble, remedy = f"{quoted(first[name])} supersedes too", "Keep supersedes on one of them."
        else:
            continue
        message = f"It supersedes {quoted(name)}, which {trouble}."
        yield Fault("bad_supersedes", message, remedy, case.id, case.line, is_lenient=is_lenient)


def _strata(dataset: Dataset) -> Iterator[Fault]:
    if not dataset.accepted:
        yield Fault("unfilled", "No case is accepted yet.", "Propose cases, and have two people review them.")
    for part in thin(dataset):
        least = f"the contract's minimum of {part.minimum}" if part.stated else f"the floor of {part.minimum}"
        message = f"The {part.scope} {quoted(part.name)} has {count(part.cases, 'accepted case')}, below {least}."
        remedy = f"Add {count(part.minimum - part.cases, 'case')}."
        yield Fault("thin_stratum", message, remedy, is_lenient=not part.stated)
    if names := ownerless(dataset):
        message = f"No owner is named for {count(len(names), 'stratum', 'strata')}: {listing(names, len(names))}."
        remedy = f"Name one for each in {CONTRACT}." if dataset.is_folder else "Add an owner field to the cases."
        yield Fault("no_owner", message, remedy)


def _contract(dataset: Dataset) -> Iterator[Fault]:
    contract = dataset.contract

    def blank(message: str, remedy: str) -> Fault:
        return Fault("incomplete", message, remedy, file=CONTRACT, is_lenient=True)

    if blanks := [key for key in _STATEMENTS if not getattr(contract, key)]:
        yield blank(f"It does not state {listing(blanks)}.", "Fill in each.")
    one_of_each = {case.policy_refs: case for case in dataset.accepted.values()}
    cited = {name for case in one_of_each.values() for name in case.policies}
    if untracked := sorted(name for name in cited if not current_version(contract, name)):
        message = f"It gives no current version of {listing(untracked)}, so a stale reference would go unseen."
        yield blank(message, "Add each under [policies].")
    if dataset.weights and (unweighted := [name for name in contract.strata if name not in dataset.weights]):
        yield blank(f"It gives no weight to {listing(unweighted)}.", "Give every stratum a weight, even 0.")


def _release(dataset: Dataset) -> Iterator[Fault]:
    """A snapshot cannot be mended, so a policy that the gate would refuse has to be caught before it is tagged."""
    try:
        stated = policy(dataset.contract.release, "[release]")
    except GoldkitError as error:
        yield Fault("bad_contract", error.message, error.remedy, file=CONTRACT)
        return
    try:
        check_scopes(stated, dataset)
    except GoldkitError as error:
        yield Fault("unknown_name", error.message, error.remedy, file=CONTRACT)
