"""The steps of a case's life. Each takes a transaction, names who acts, and returns the case as it leaves it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from goldkit._dataset.case import CAUSES, OUTCOMES, Case, Review, Status
from goldkit._dataset.decay import current_version, stale_refs
from goldkit._dataset.duplicates import fingerprint
from goldkit._dataset.erasure import Erasures
from goldkit._dataset.faults import Fault, as_warning, refuse
from goldkit._dataset.lifecycle import (
    DISAGREED,
    LIVE,
    REVIEWERS,
    TRANSITIONS,
    ancestors,
    barred_from,
    counting_reviews,
    deprecators_needed,
    distinct,
    in_dispute,
    is_same,
    people,
    replaced,
)
from goldkit._dataset.personal_data import PAYMENT, personal_data
from goldkit._dataset.rules.case_rules import case_faults, incomplete, unreviewed_traffic
from goldkit._dataset.rules.history_rules import case_then, hand_edits
from goldkit._dataset.rules.set_rules import group_faults, key_faults
from goldkit._dataset.spelling import as_written, respelt
from goldkit._dataset.versions import order
from goldkit._findings import GoldkitError, count, flag, listing, one_of, quoted
from goldkit._govern.store import Transaction

# What a case earns in the dataset, and a proposal cannot bring with it.
_EARNED = (
    "reviewers",
    "last_reviewed",
    "reviews",
    "disputes",
    "deprecations",
    "amendments",
    "added_in",
    "deprecated_after",
    "redacted",
    "hash_was",
)
_INSTEAD = {
    "proposed": "It awaits review, and may be edited in cases.jsonl until then.",
    "accepted": "Raise a dispute first: goldkit case dispute.",
    "disputed": "It is frozen until goldkit case resolve.",
    "deprecated": "It can return only under a new id: goldkit case supersede.",
    "excluded": "It can return only under a new id: goldkit case supersede.",
}


def propose(t: Transaction, records: Iterable[Mapping[str, Any]], *, by: str) -> list[Case]:
    """Add cases as proposals, whatever status and reviews their records claim.

    One that `supersedes` another copies the fields that it does not give, with policies at their current version.
    """
    by, cases, reset = stated("name", by), [], []
    for given in records:
        record = as_written(given)
        if record.get("supersedes"):
            record = _inherited(t, record["supersedes"], record)
        if any(record.get(key) for key in _EARNED) or record.get("status", "proposed") != "proposed":
            reset.append(str(record.get("id")))
        record = {"id": record.get("id"), "status": "proposed"} | _without(record, "status", *_EARNED)
        if isinstance(origin := record.get("provenance") or {}, dict):
            record["provenance"] = origin | _without({"captured": t.date, "captured_by": by}, *origin)
        cases.append(t.add(record))
    _refuse_payment_data(cases)
    _check_against_erased(t, cases, by)
    groups = {case.group for case in cases if case.group and case.split}
    kin = {name: case for name, case in t.cases.items() if case.group in groups}
    refuse([fault._replace(line=None) for fault in group_faults(kin)])
    t.log("proposed", by, case_ids=[case.id for case in cases], status="proposed")
    lacks = {
        case.id: [f.message for f in incomplete(case, t.contract, None) if f.severity == "error"] for case in cases
    }
    if gaps := [name for name in lacks if lacks[name]]:
        first = f" The first, {quoted(gaps[0])}:" if gaps[1:] else ""
        message = f"{listing(gaps, 3)} cannot be accepted yet.{first} {' '.join(lacks[gaps[0]])}"
        t.findings.append(as_warning(flag("incomplete", message, "Mend that in cases.jsonl.", gaps)))
    t.faults += [fault._replace(case_id=case.id) for case in cases for fault in unreviewed_traffic(case)]
    t.faults += [fault._replace(line=None) for fault in key_faults(t.dataset) if fault.case_id in lacks]
    if reset:
        message = f"The status and reviews given for {count(len(reset), 'case')} were left out: a proposal starts anew."
        t.findings.append(flag("left_out", message, "", reset))
    return cases


def _refuse_payment_data(cases: Sequence[Case]) -> None:
    """Once committed, a real user's card number is in version control for good."""
    real = (case for case in cases if case.provenance.source in ("traffic", "incident") and not case.privacy.review)
    found = {case.id: kind for case in real for kind in personal_data([case.input, case.expected]) if kind in PAYMENT}
    if found:
        kinds = " or ".join(dict.fromkeys(found.values()))
        raise GoldkitError(
            f"There seems to be {kinds} in {listing(found)}, with no privacy review.",
            "Mask it. If it is no real one, record who checked that in privacy.review.",
        )


def _check_against_erased(t: Transaction, cases: Sequence[Case], by: str) -> None:
    """An erased input does not return under a new id. A replacement of an erased case had no text to copy."""
    erasures = Erasures(t.dataset, t.read)
    for case in cases:
        if case.input is not None and (erased := erasures.with_input(case.id, fingerprint(case.input))):
            message = f"{quoted(case.id)} has the input of {quoted(erased[0])}, which was redacted."
            raise GoldkitError(message, "Leave it out, or write a new input.")
        if case.supersedes and t.case(case.supersedes).redacted:
            t.log("cleared", by, case_ids=[case.id], of=case.supersedes)


def review(t: Transaction, case_id: str, *, by: str, verdict: str, rationale: str = "", repin: bool = False) -> Case:
    """Give a verdict. Two that agree accept or exclude a proposal, and two that differ open a dispute.

    On an accepted case, `accept` confirms it as of today and `reject` disputes it. `repin` says that it was read
    against the current version of each policy that it cites.
    """
    by, case = stated("name", by), movable(t, case_id, "review")
    one_of("verdict", verdict, ("accept", "reject"))
    allowed(t, case, by)
    _own_case(t, case, by, "review")
    earlier = _counting(t, case) if case.status == "proposed" else []
    if any(is_same(by, other.by) for other in earlier):
        raise GoldkitError(f"{quoted(by)} has already reviewed {quoted(case.id)}.", "It takes a second person.")
    if verdict == "reject":
        rationale = stated("rationale for rejecting a case", rationale)
    elif case.status == "proposed":
        _refuse_payment_data([case])
        refuse([fault._replace(case_id=case.id) for fault in incomplete(case, t.contract, t.adopted.get(case.id))])
    entry = {"by": by, "verdict": verdict, "date": t.date, "rationale": rationale.strip()}
    append(t, case, "reviews", entry | {"guide_revision": t.contract.guide_revision, "content": case.content})
    if repin and verdict == "accept":
        t.update(case.id, policy_refs=_repinned(t, case))
    verdicts = {other.verdict: other.by for other in earlier} | {verdict: by}
    if case.status == "accepted" and verdict == "accept":
        return move(t, case.id, "review", "reviewed", by, "accepted", **_confirmed(t, case, by))
    if case.status == "accepted" or len(verdicts) > 1:
        t.log("reviewed", by, case_ids=[case.id])
        reason = rationale if case.status == "accepted" else DISAGREED
        return _raise(t, case, "review", verdicts["reject"], reason)
    if len(people(other.by for other in earlier)) + 1 < REVIEWERS:
        return move(t, case.id, "review", "reviewed", by, "proposed")
    if case.open_dispute:
        t.log("reviewed", by, case_ids=[case.id])
        return _await_decision(t, case.id)
    if verdict == "reject":
        return move(t, case.id, "review", "reviewed", by, "excluded")
    return _accept(t, case.id, "review", "reviewed", by, distinct([*(other.by for other in earlier), by]))


def dispute(t: Transaction, case_id: str, *, by: str, reason: str) -> Case:
    """Freeze a case and stop it counting until someone else decides."""
    return _raise(t, movable(t, case_id, "dispute"), "dispute", stated("name", by), stated("reason", reason))


def resolve(
    t: Transaction,
    case_id: str,
    *,
    by: str,
    cause: str,
    outcome: str,
    rationale: str,
    replacement: Mapping[str, Any] | None = None,
) -> Case:
    """Decide a dispute. `replace` deprecates the case at once and proposes `replacement`, as `supersede` takes it."""
    if t.case(case_id).status != "disputed" and in_dispute(t.case(case_id)):
        _await_decision(t, movable(t, case_id, "dispute").id)
    by, case = stated("name", by), movable(t, case_id, "resolve")
    one_of("cause", cause, CAUSES)
    one_of("outcome", outcome, OUTCOMES)
    if (outcome == "replace") != (replacement is not None):
        raise GoldkitError("The outcome replace needs a replacement, and no other takes one.", "Give both or neither.")
    allowed(t, case, by)
    _own_case(t, case, by, "resolve")
    standing = [one for one in case.disputes if one.is_open]
    was: Status = "proposed" if any(one.was == "proposed" for one in standing) else "accepted"
    reviews = _counting(t, case) if was == "proposed" else []
    disagreed = len({one.verdict for one in reviews}) > 1
    parties = [*(one.raised_by for one in standing), *(one.by for one in reviews if disagreed)]
    if people([by]) & people(parties):
        message = f"{quoted(by)} is a party to the dispute over {quoted(case.id)}, and so may not resolve it."
        raise GoldkitError(message, "Have someone else decide, such as the stratum's owner.")
    decision = {"resolved_by": by, "resolved": t.date, "cause": cause, "outcome": outcome}
    mark_disputes(t, case, decision | {"rationale": stated("rationale", rationale)})
    if outcome != "keep":
        left = leave(t, case.id, "resolve", "resolved", by, "excluded" if outcome == "exclude" else "deprecated")
        if replacement is not None:
            supersede(t, case.id, replacement, by=by)
        return left
    later = (other for other in t.cases.values() if other.supersedes and other.status == "accepted")
    if successor := next((other.id for other in later if case.id in ancestors(t.cases, other)), None):
        raise GoldkitError(f"{quoted(successor)} has replaced {quoted(case.id)}.", "Use the outcome deprecate.")
    if cause == "policy_change":
        t.update(case.id, policy_refs=_repinned(t, case))
    agreed = distinct(one.by for one in reviews if one.verdict == "accept")
    if disagreed or len(agreed) >= REVIEWERS:
        return _accept(t, case.id, "resolve", "resolved", by, [*agreed, by] if disagreed else agreed)
    if was == "accepted":
        t.update(case.id, last_reviewed=t.date)
    return move(t, case.id, "resolve", "resolved", by, was)


def supersede(t: Transaction, case_id: str, replacement: Mapping[str, Any], *, by: str) -> Case:
    """Propose a replacement from its id and the fields that differ. The old case leaves when the new is accepted."""
    return propose(t, [{**replacement, "supersedes": t.case(case_id).id}], by=by)[0]


def deprecate(t: Transaction, case_id: str, *, by: str, reason: str) -> Case:
    """Take a case out of the scoring set. One from an incident stays until a second person asks too."""
    by, case = stated("name", by), movable(t, case_id, "deprecate")
    asked = people(request.by for request in case.deprecations)
    if people([by]) & asked:
        message = f"{quoted(by)} has already asked to deprecate {quoted(case.id)}."
        raise GoldkitError(message, "It came from an incident, so it takes a second person.")
    append(t, case, "deprecations", {"by": by, "date": t.date, "reason": stated("reason", reason)})
    if len(asked) + 1 < max(deprecators_needed(case), deprecators_needed(as_tagged(t, case) or case)):
        message = f"{quoted(case.id)} came from an incident, so it stays until a second person deprecates it too."
        t.findings.append(flag("recorded", message, "", (case.id,)))
        return move(t, case.id, "deprecate", "deprecation_asked", by, case.status)
    return leave(t, case.id, "deprecate", "deprecated", by, "deprecated")


def leave(t: Transaction, case_id: str, command: str, event: str, by: str | None, status: Status) -> Case:
    """Move a case out for good, and record the last version in which it counted."""
    case = t.cases[case_id]
    last = last_counted(t, case)
    if last is None and t.adopted.get(case_id) == "accepted":
        last = t.adopted_version
    return move(t, case_id, command, event, by, status, deprecated_after=last or case.deprecated_after)


def stated(what: str, text: str | None) -> str:
    """Text that must not be blank."""
    if not text or not text.strip():
        raise GoldkitError(f"A {what} is needed.", "It goes on the record, so it cannot be blank.")
    return text.strip()


def movable(t: Transaction, case_id: str, command: str) -> Case:
    """The case, if the command applies to it and would not cover up an edit made by hand."""
    case = t.case(case_id)
    if case.status not in TRANSITIONS[command]:
        raise GoldkitError(f"Cannot {command} {quoted(case.id)}: it is {case.status}.", _INSTEAD[case.status])
    faults = [*hand_edits(case, as_tagged(t, case), t.statuses.get(case.id))]
    faults += [fault for fault in case_faults(case, t.contract, None) if fault.code == "edited"]
    refuse(list(dict.fromkeys(fault._replace(case_id=case.id, line=None) for fault in faults)))
    return case


def as_tagged(t: Transaction, case: Case) -> Case | None:
    """The case as the newest version holds it."""
    return case_then(t.snapshot(t.versions[-1]).lines, case) if t.versions else None


def last_counted(t: Transaction, case: Case, after: str | None = None) -> str | None:
    """The newest version in which the case was accepted, of those after a given one."""
    for version in reversed(t.versions):
        if after and order(version) <= order(after):
            break
        then = case_then(t.snapshot(version).lines, case)
        if then and then.status == "accepted":
            return version
    return None


def move(t: Transaction, case_id: str, command: str, event: str, by: str | None, status: Status, **fields: Any) -> Case:
    assert status in TRANSITIONS[command][t.cases[case_id].status]
    t.log(event, by, case_ids=[case_id], status=status)
    return t.update(case_id, status=status, **fields)


def _raise(t: Transaction, case: Case, command: str, by: str, reason: str) -> Case:
    entry = {"raised_by": by, "raised": t.date, "reason": reason, "was": case.status, "content": case.content}
    append(t, case, "disputes", entry)
    return move(t, case.id, command, "disputed", by, "disputed")


def mark_disputes(t: Transaction, case: Case, fields: Mapping[str, Any]) -> None:
    """Set fields of every open dispute. A case that was disputed by hand has none, and gains an entry."""
    entries = respelt(t.cases[case.id].record).get("disputes") or []
    pairs = zip(entries, t.cases[case.id].disputes, strict=True)
    marked = [entry | dict(fields) if one.is_open else entry for entry, one in pairs]
    t.update(case.id, disputes=marked if case.open_dispute else [*entries, fields])


def _accept(t: Transaction, case_id: str, command: str, event: str, by: str, reviewers: list[str]) -> Case:
    case = move(t, case_id, command, event, by, "accepted", reviewers=reviewers, last_reviewed=t.date)
    retire_replaced(t, case, by)
    return case


def retire_replaced(t: Transaction, case: Case, by: str | None) -> None:
    """Deprecate the cases whose place an accepted case takes. One in dispute waits for its decision."""
    for old in replaced(t.cases, case):
        if old.status != "disputed":
            leave(t, old.id, "supersede", "superseded", by, "deprecated")


def _await_decision(t: Transaction, case_id: str) -> Case:
    """Freeze a case that was adopted with its adjudication pending. Only `resolve` decides that."""
    case = t.cases[case_id]
    mark_disputes(t, case, {"was": case.status, "content": case.content})
    return move(t, case_id, "dispute", "held", None, "disputed")


def _own_case(t: Transaction, case: Case, by: str, step: str) -> None:
    if not is_same(by, t.proposers.get(case.id)):
        return
    if t.contract.self_review == "forbid":
        message = f"{quoted(by)} proposed {quoted(case.id)}, and the contract lets no proposer {step} their own."
        raise GoldkitError(message, "Have someone else do it.")
    message = f"{quoted(by)} proposed this too, so it has had one independent look fewer."
    remedy = 'Have someone else confirm it. To refuse this, set self_review = "forbid" in goldkit.toml.'
    t.faults.append(Fault("bad_review", message, remedy, case.id, is_lenient=True))


def _confirmed(t: Transaction, case: Case, by: str) -> dict[str, Any]:
    """A confirming reviewer joins the others. Those who may no longer review it drop out once two remain."""
    names = distinct([by, *case.reviewers])
    names = [*names[1:], names[0]]
    listed = [name for name in names if not barred_from(t.contract, case, name)]
    return {"reviewers": listed if len(listed) >= REVIEWERS else names, "last_reviewed": t.date}


def allowed(t: Transaction, case: Case, by: str) -> None:
    for one in (case, *replaced(t.cases, case)):
        if label := barred_from(t.contract, one, by):
            message = f"{quoted(by)} may not decide on {quoted(one.id)}: it is in the high-risk slice {quoted(label)}."
            raise GoldkitError(message, f"That takes one of {listing(t.contract.slices[label].reviewers)}.")


def _inherited(t: Transaction, case_id: str, record: Mapping[str, Any]) -> dict[str, Any]:
    """A replacement's record, filled in from the case that it replaces."""
    old = movable(t, case_id, "supersede")
    if others := [case for case in t.cases.values() if case.supersedes == old.id and case.status in LIVE]:
        message = f"{quoted(old.id)} already has a replacement, {quoted(others[0].id)}."
        raise GoldkitError(message, "Supersede or deprecate that one instead.")
    copied = _without(as_written(old.record), "id", "status", *_EARNED)
    return copied | ({"policy_refs": _repinned(t, old)} if old.policy_refs else {}) | dict(record)


def _counting(t: Transaction, case: Case) -> list[Review]:
    return counting_reviews(case, t.contract, t.proposers.get(case.id))


def _repinned(t: Transaction, case: Case) -> list[str] | None:
    stale, refs = stale_refs(case, t.contract), []
    for ref in case.policy_refs:
        policy = ref.partition("@")[0].strip()
        refs.append(f"{policy}@{current_version(t.contract, policy)}" if ref in stale else ref)
    return refs or None


def append(t: Transaction, case: Case, field: str, entry: Mapping[str, Any]) -> None:
    earlier = respelt(t.cases[case.id].record).get(field) or []
    t.update(case.id, **{field: [*earlier, {key: value for key, value in entry.items() if value}]})


def _without(record: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}
