"""The ways in which a set goes stale, for `check` and `health`."""

import datetime as dt
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from unicodedata import normalize

from goldkit._dataset.case import Case
from goldkit._dataset.contract import Contract
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.lifecycle import LIVE
from goldkit._findings import Finding, flag, listing

# The fewest accepted cases for a stratum whose contract states no minimum.
FLOOR = 20


class Thin(NamedTuple):
    """A stratum or slice with too few accepted cases. `stated` says that the minimum is the contract's."""

    scope: str
    name: str
    cases: int
    minimum: int
    stated: bool


def stale_refs(case: Case, contract: Contract) -> list[str]:
    """The case's references to a policy that the contract has at another version."""
    stale = []
    for ref in case.policy_refs:
        name, _, pin = ref.partition("@")
        current = current_version(contract, name.strip())
        if current and bare_pin(pin) != bare_pin(current):
            stale.append(ref)
    return stale


def bare_pin(pin: str) -> str:
    """A policy's version as it is compared: `v3` and `3` are one."""
    return pin.strip().casefold().removeprefix("v")


def current_version(contract: Contract, policy: str) -> str | None:
    """The version of an outside policy that the contract states."""
    return next((pin for name, pin in contract.policies.items() if name.casefold() == policy.casefold()), None)


def stale_policies(dataset: Dataset) -> dict[str, list[str]]:
    """The accepted cases with stale references, and those references."""
    return {name: refs for name, case in dataset.accepted.items() if (refs := stale_refs(case, dataset.contract))}


def overdue(dataset: Dataset, as_of: dt.date) -> dict[str, int | None]:
    """The accepted cases due for review, with the days by which they are late; None where no review is dated."""
    interval = dataset.contract.review_interval_days
    late = {
        name: (as_of - case.last_reviewed).days - interval if case.last_reviewed else None
        for name, case in dataset.accepted.items()
    }
    return {name: days for name, days in late.items() if days is None or days > 0}


def expired(dataset: Dataset, as_of: dt.date) -> dict[str, int]:
    """The cases of any status that are kept beyond their retention period, with the days by which."""
    late = {}
    for name, case in dataset.cases.items():
        period = dataset.contract.retention.get(case.privacy.retention_class or "")
        if period is not None and case.provenance.captured and not case.redacted:
            late[name] = (as_of - case.provenance.captured).days - period
    return {name: days for name, days in late.items() if days > 0}


def unexplained(dataset: Dataset) -> list[str]:
    """The accepted cases whose `why_this_exists` is missing, or only restates the answer."""
    return [
        name
        for name, case in dataset.accepted.items()
        if not case.redacted and (not case.why_this_exists or restates_answer(case))
    ]


def restates_answer(case: Case) -> bool:
    """Whether `why_this_exists` holds the expected value and at most three other words."""
    value = case.expected.get("value") if isinstance(case.expected, dict) else None
    why = (case.why_this_exists or "").casefold()
    if not isinstance(value, str | int | float) or str(value).casefold() not in why:
        return False
    words, answer = (re.findall(r"\w+", text) for text in (why, str(value).casefold()))
    return bool(answer) and set(answer) <= set(words) and len(words) - len(answer) <= 3


def thin(dataset: Dataset) -> list[Thin]:
    """Strata below their minimum or the floor, and slices below a stated minimum."""
    cases, contract = dataset.accepted.values(), dataset.contract
    strata = Counter(case.stratum for case in cases if case.stratum)
    slices = Counter(name for case in cases for name in set(case.slices))
    found = []
    for name in sorted(strata.keys() | contract.strata.keys()):
        stated = contract.strata[name].min_cases if name in contract.strata else None
        found.append(Thin("stratum", name, strata[name], FLOOR if stated is None else stated, stated is not None))
    found += [Thin("slice", name, slices[name], rule.min_cases or 0, True) for name, rule in contract.slices.items()]
    return [part for part in found if part.cases < part.minimum]


def ownerless(dataset: Dataset) -> list[str]:
    """The strata, in use or in the contract, that nobody answers for."""
    live = [case for case in dataset.cases.values() if case.stratum and case.status in LIVE]
    owned = {case.stratum for case in live if case.owner}
    owned |= {name for name, stratum in dataset.contract.strata.items() if stratum.owner}
    return sorted(name for name in {*(case.stratum or "" for case in live), *dataset.contract.strata} - owned if name)


def similar_names(cases: Mapping[str, Case]) -> Iterator[Finding]:
    """A warning for each stratum or slice that is spelt in several ways."""
    live = [case for case in cases.values() if case.status in LIVE]
    used = {
        "strata": {case.stratum for case in live if case.stratum},
        "slices": {name for case in live for name in case.slices},
    }
    for kind, names in used.items():
        alike = defaultdict(list)
        for name in sorted(names):
            alike[normalize("NFKC", name).casefold().rstrip(".")].append(name)
        for spellings in alike.values():
            if spellings[1:]:
                message = f"The {kind} {listing(spellings)} count apart, but look like one."
                yield flag("similar_names", message, "Spell it in one way.")
