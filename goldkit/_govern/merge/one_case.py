"""A case that both branches changed. Nothing here depends on which side is ours, unless a person picks one."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

from goldkit._dataset.case import SPLITS, Case, Dispute, Review, Status, parse_case
from goldkit._dataset.contract import Contract
from goldkit._dataset.erasure import Record, stripped
from goldkit._dataset.lifecycle import (
    DISAGREED,
    LIVE,
    REVIEWERS,
    counting_reviews,
    deprecators_needed,
    distinct,
    is_settled,
    people,
)
from goldkit._dataset.spelling import as_written
from goldkit._dataset.versions import order
from goldkit._govern.merge.sides import Side, Sides, in_order, united

_ABSENT: Any = object()
_HISTORIES = ("reviews", "disputes", "deprecations", "amendments")
# What closes an entry of a history, and the fields by which it is known before and after that.
_CLOSED = {
    "disputes": (("outcome", "resolved_by"), ("raised_by", "raised", "reason")),
    "amendments": (("confirmed_by",), ("by", "date", "fields")),
}
# Fields that the commands write, and how two values of each make one. Of two splits, the more seen is the true one.
_COMBINED: dict[str, Any] = {
    "status": min,
    "reviewers": lambda one, other: sorted(distinct(sorted([*one, *other]))),
    "last_reviewed": max,
    "split": lambda *splits: min(splits, key=SPLITS.index),
    "added_in": lambda *versions: min(versions, key=order),
    "deprecated_after": lambda *versions: max(versions, key=order),
    "redacted": lambda *notes: min(notes, key=json.dumps),
}
# A case moves from the last of these toward the first.
_PRECEDENCE: tuple[Status, ...] = ("deprecated", "excluded", "accepted", "proposed")


@dataclass(frozen=True)
class Context:
    """What a case's line does not say: `reviews` is how many the log has for it, and `pick` a person's choice."""

    contract: Contract
    proposer: str | None
    reviews: int
    pick: Side | None


class Merged(NamedTuple):
    """`contested` is what only a person can settle, and `raised` a dispute that the two sides' verdicts open."""

    case: Case
    contested: list[str]
    raised: Dispute | None = None


def merged_case(base: Case | None, ours: Case, theirs: Case, context: Context) -> Merged:
    """Both sides' changes to a case, with their verdicts counted together."""
    is_erased = bool(ours.redacted or theirs.redacted)
    records = Sides(*(_record(case, is_erased) for case in (base, ours, theirs)))
    record, contested = _fields(records, context.pick)
    for name in _HISTORIES:
        record[name] = _history(name, records, context.reviews if name == "reviews" else 0)
    if is_erased:
        return Merged(_erased(record, ours, theirs), contested)
    sides = {"ours": ours, "theirs": theirs}
    if any(_is_overwritten(side, _case(record)) for side in sides.values()):
        contested = contested or ["its input or expectation, which one edited while the other ruled on it"]
        if context.pick:
            record |= {name: getattr(records, context.pick).get(name) for name in ("input", "expected")}
    if _decided_apart(ours, theirs):
        contested.append("the outcome of its dispute")
        if context.pick:
            sides = dict.fromkeys(sides, sides[context.pick])
    case = _case(record)
    # What a side decided of other content than this does not hold for it.
    one, other = (replace(side, status="proposed") if _is_void(side, case) else side for side in sides.values())
    status, raised = _status(base, one, other, case, context)
    if raised:
        record["disputes"].append({name: str(value) for name, value in asdict(raised).items() if value})
    return Merged(_in_status(record, records.base, status, context), contested, raised)


def _record(case: Case | None, is_erased: bool) -> Record:
    if case is None:
        return {}
    if is_erased and not case.redacted:
        return stripped(case.record) | {"status": case.status}
    return as_written(case.record)


def _case(record: Record) -> Case:
    """The case with its fields in one order, whichever side brought them."""
    known = [field.name for field in fields(Case)]
    names = sorted(record, key=lambda name: (known.index(name) if name in known else len(known), name))
    return parse_case({name: record[name] for name in names if name not in _HISTORIES or record[name]})


def _fields(records: Sides[Record], pick: Side | None) -> tuple[Record, list[str]]:
    contested: list[str] = []

    def merged(path: str, base: Any, ours: Any, theirs: Any) -> Any:
        on_both = None not in (ours, theirs) and _ABSENT not in (ours, theirs)
        if path in _COMBINED and on_both and base not in (ours, theirs):
            return _COMBINED[path](ours, theirs)
        if theirs in (ours, base):
            return ours
        if ours == base:
            return theirs
        if path in _COMBINED:
            return theirs if ours in (None, _ABSENT) else ours
        # An input or an expectation is one whole, which nobody has seen with both edits.
        if isinstance(ours, dict) and isinstance(theirs, dict) and path not in ("input", "expected"):
            parts = (base if isinstance(base, dict) else {}), ours, theirs
            names = sorted((ours.keys() | theirs.keys()) - (set() if path else set(_HISTORIES)))
            inner = {n: merged(f"{path}.{n}".lstrip("."), *(part.get(n, _ABSENT) for part in parts)) for n in names}
            return {name: value for name, value in inner.items() if value is not _ABSENT}
        contested.append(f"its {path}")
        return theirs if pick == "theirs" else ours

    return dict(merged("", *records)), contested


def _history(name: str, records: Sides[Record], least: int) -> list[Record]:
    """Both sides' entries by date, less those that one side holds open and the other has closed."""
    base, ours, theirs = ([json.dumps(entry) for entry in record.get(name) or ()] for record in records)
    wanted = united(base, ours, theirs)
    if name in _CLOSED:
        wanted -= Counter([*_closed_since(name, ours, theirs), *_closed_since(name, theirs, ours)])
    # One verdict given on both branches can stand twice in the log, which the record must not fall short of.
    twice = sorted(((Counter(ours) & Counter(theirs)) - Counter(base)).elements())
    wanted.update(twice[: max(least - wanted.total(), 0)])
    entries = map(json.loads, in_order(wanted, *sorted([ours, theirs])))
    return sorted(entries, key=lambda entry: [str(entry.get(key) or "") for key in ("date", "raised", "by")])


def _closed_since(name: str, side: list[str], other: list[str]) -> Iterator[str]:
    closers, identity = _CLOSED[name]
    unseen = [json.loads(text) for text in (Counter(other) - Counter(side)).elements()]
    closed = [[entry.get(key) for key in identity] for entry in unseen if any(map(entry.get, closers))]
    for text in (Counter(side) - Counter(other)).elements():
        entry = json.loads(text)
        if not any(map(entry.get, closers)) and [entry.get(key) for key in identity] in closed:
            yield text


def _erased(record: Record, *sides: Case) -> Case:
    erased = min((side for side in sides if side.redacted), key=lambda side: _PRECEDENCE.index(side.status))
    closing = {"resolved": record["redacted"].get("date"), "outcome": "exclude"}
    disputes = [entry if entry.get("outcome") else entry | closing for entry in record["disputes"]]
    return _case(record | {"status": erased.status, "disputes": disputes})


def _is_overwritten(side: Case, case: Case) -> bool:
    return side.status != "proposed" and side.contents.isdisjoint(case.contents)


def _is_void(side: Case, case: Case) -> bool:
    return _is_overwritten(side, case) and side.status != "disputed"


def _decided_apart(ours: Case, theirs: Case) -> bool:
    """Whether each side resolved the same dispute, with another outcome."""
    return any(
        (one.raised_by, one.raised, one.reason) == (other.raised_by, other.raised, other.reason)
        and one.outcome != other.outcome
        for one in set(ours.disputes) - set(theirs.disputes)
        for other in set(theirs.disputes) - set(ours.disputes)
        if not (one.is_open or other.is_open)
    )


def _status(base: Case | None, one: Case, other: Case, case: Case, context: Context) -> tuple[Status, Dispute | None]:
    statuses = {one.status, other.status}
    if "disputed" in statuses and (case.open_dispute or len(statuses) == 1):
        return "disputed", None
    reviews = counting_reviews(case, context.contract, context.proposer)
    if _disagrees(one, other, reviews) or _disagrees(other, one, reviews):
        rejecter = min(review.by for review in reviews if review.verdict == "reject")
        day = max(filter(None, (review.date for review in reviews)), default=None)
        return "disputed", Dispute(rejecter, day, DISAGREED, "proposed", case.content)
    statuses.discard("disputed")
    changed = statuses - {base.status} if base else statuses
    status = min(changed or statuses, key=_PRECEDENCE.index)
    if status in LIVE and _is_deprecated_by_both(case, one, other):
        return "deprecated", None
    agreed = len({review.verdict for review in reviews}) == 1 and len(people(r.by for r in reviews)) >= REVIEWERS
    if status != "proposed" or not agreed:
        return status, None
    if case.open_dispute:
        return "disputed", None
    return ("accepted" if reviews[0].verdict == "accept" else "excluded"), None


def _disagrees(side: Case, other: Case, reviews: list[Review]) -> bool:
    """Whether a side has a verdict that the other has not seen, and that goes against where the other stands."""
    if _is_adjudicated(side, reviews):
        return False
    unseen = {review.verdict for review in reviews if review in side.reviews and review not in other.reviews}
    if other.status == "accepted":
        return "reject" in unseen
    theirs = {review.verdict for review in reviews if review in other.reviews}
    return bool(unseen) and len(unseen | theirs) > 1 and not _is_adjudicated(other, reviews)


def _is_adjudicated(side: Case, reviews: list[Review]) -> bool:
    """Whether a side's verdicts have been ruled on. To keep a proposal that nobody disagreed on rules on none."""
    outcomes = {dispute.outcome for dispute in side.disputes if not dispute.is_open}
    verdicts = {review.verdict for review in reviews if review in side.reviews}
    return bool(outcomes) and (side.status == "accepted" or len(verdicts) > 1 or outcomes != {"keep"})


def _is_deprecated_by_both(case: Case, *sides: Case) -> bool:
    asked = [len(people(request.by for request in each.deprecations)) for each in (case, *sides)]
    return asked[0] >= deprecators_needed(case) > max(asked[1:])


def _in_status(record: Record, base: Record, status: Status, context: Context) -> Case:
    """The case, with the fields that follow from its status made to agree with it."""
    case = _case(record | {"status": status})
    standing = counting_reviews(case, context.contract, context.proposer)
    # The newest review has to be of the content as it is.
    reviews = sorted(record["reviews"], key=lambda entry: entry.get("content") in {None, *case.contents})
    record = record | {"status": status, "reviews": reviews}
    if status == "disputed":
        for place, one in enumerate(case.disputes):
            if one.is_open and one.content not in case.contents:
                record["disputes"][place] |= {"content": case.content, "was": one.was or "proposed"}
    if status == "accepted":
        acceptances = [review for review in standing if review.verdict == "accept"]
        record["reviewers"] = sorted(distinct(sorted([*case.reviewers, *(review.by for review in acceptances)])))
        days = [case.last_reviewed, *(review.date for review in acceptances)]
        record["last_reviewed"] = max(map(str, filter(None, days)), default=None)
    elif not is_settled(_case(record)) and base.get("status") == "proposed":
        record |= {name: base.get(name) for name in ("reviewers", "last_reviewed")}
    if status in LIVE:
        record["deprecated_after"] = base.get("deprecated_after") if base.get("status") in LIVE else None
    return _case({name: value for name, value in record.items() if value or name not in _COMBINED})
