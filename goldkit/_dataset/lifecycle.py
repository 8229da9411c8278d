"""How a case may move, and who may move it. The commands and `check` both go by this."""

from collections.abc import Iterable, Mapping

from goldkit._dataset.case import Case, Review, Status
from goldkit._dataset.contract import Contract
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.log import Entry

# Each command, the statuses that it applies to, and those in which it may leave the case.
TRANSITIONS: dict[str, dict[Status, tuple[Status, ...]]] = {
    "review": {"proposed": ("proposed", "accepted", "disputed", "excluded"), "accepted": ("accepted", "disputed")},
    "dispute": {"proposed": ("disputed",), "accepted": ("disputed",)},
    "resolve": {"disputed": ("proposed", "accepted", "deprecated", "excluded")},
    "supersede": {
        "proposed": ("proposed", "deprecated"),
        "accepted": ("accepted", "deprecated"),
        "deprecated": ("deprecated",),
        "excluded": ("excluded",),
    },
    "deprecate": {"proposed": ("proposed", "deprecated"), "accepted": ("accepted", "deprecated")},
    "amend": {"accepted": ("accepted",)},
    "redact": {
        "proposed": ("excluded",),
        "accepted": ("deprecated",),
        "disputed": ("excluded",),
        "deprecated": ("deprecated",),
        "excluded": ("excluded",),
    },
}
LIVE: tuple[Status, ...] = ("proposed", "accepted", "disputed")
REVIEWERS = 2
DISAGREED = "The two reviewers disagreed."


def people(names: Iterable[str | None]) -> set[str]:
    """The different people among names, whatever their letter case and spacing."""
    return {" ".join(name.split()).casefold() for name in names if name and name.strip()}


def distinct(names: Iterable[str]) -> list[str]:
    """Each person once, in order, as they were last spelt."""
    return list({person: name for name in names for person in people([name])}.values())


def barred_from(contract: Contract, case: Case, name: str) -> str | None:
    """A high-risk slice of the case that this person may not review."""
    for label in case.slices:
        rule = contract.slices.get(label)
        if rule and rule.reviewers and not people([name]) <= people(rule.reviewers):
            return label
    return None


def deprecators_needed(case: Case) -> int:
    """A case that came from an incident takes two people to deprecate."""
    return 2 if case.provenance.source == "incident" else 1


def standing_reviews(case: Case) -> list[Review]:
    """The reviews of a case as it now reads. Editing a proposal sets the earlier ones aside."""
    contents = {None, *case.contents} if case.reviews else set()
    return [review for review in case.reviews if review.content in contents]


def counting_reviews(case: Case, contract: Contract, proposer: str | None) -> list[Review]:
    """A case's standing reviews, less those by people whom the contract now bars."""
    reviews = [one for one in standing_reviews(case) if not barred_from(contract, case, one.by)]
    return [one for one in reviews if contract.self_review == "warn" or not is_same(one.by, proposer)]


def is_same(one: str | None, other: str | None) -> bool:
    """Whether two names are one person's."""
    return bool(people([one]) & people([other]))


def proposers(log: Iterable[Entry]) -> dict[str, str | None]:
    """Who proposed each case."""
    return {name: entry.by for entry in log if entry.event == "proposed" for name in entry.case_ids}


def awaiting(dataset: Dataset, reviewer: str) -> list[Case]:
    """The proposals that this person may review and has not."""
    barred = proposers(dataset.log) if dataset.contract.self_review == "forbid" else {}
    return [
        case
        for case in dataset.cases.values()
        if case.status == "proposed"
        and not is_same(reviewer, barred.get(case.id))
        and not people([reviewer]) & people(review.by for review in standing_reviews(case))
        and not any(barred_from(dataset.contract, one, reviewer) for one in (case, *replaced(dataset.cases, case)))
    ]


def ancestors(cases: Mapping[str, Case], case: Case) -> list[str]:
    """The id that a case supersedes, the one that that supersedes, and so on."""
    found, name = {case.id: None}, case.supersedes
    while name and name not in found:
        found[name] = None
        name = cases[name].supersedes if name in cases else None
    return list(found)[1:]


def replaced(cases: Mapping[str, Case], case: Case) -> list[Case]:
    """The live cases whose place a case takes when it is accepted."""
    return [cases[name] for name in ancestors(cases, case) if name in cases and cases[name].status in LIVE]


def in_dispute(case: Case) -> bool:
    """Whether a case in use awaits a decision. An adopted one may, whatever its status."""
    return case.status == "disputed" or (case.status in LIVE and case.open_dispute is not None)


def is_settled(case: Case) -> bool:
    """Whether its input and expectation are fixed for good: it is no proposal, nor a proposal in dispute."""
    if case.status == "disputed" and case.open_dispute:
        return case.open_dispute.was != "proposed"
    return case.status != "proposed"


def logged_statuses(log: Iterable[Entry], event: str | None = None) -> dict[str, Status]:
    """The status in which the log, or its entries of one event, last saw each case."""
    return {
        name: entry.details["status"]
        for entry in log
        if "status" in entry.details and event in (None, entry.event)
        for name in entry.case_ids
    }
