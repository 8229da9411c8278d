"""The rules that one case can be held to by itself. Every write applies them too."""

from collections.abc import Iterator

from goldkit._dataset.case import SENSITIVITIES, SOURCES, UNLOGGED, Case, Controls, Status
from goldkit._dataset.contract import Contract
from goldkit._dataset.decay import restates_answer, stale_refs
from goldkit._dataset.faults import Fault
from goldkit._dataset.lifecycle import LIVE, REVIEWERS, barred_from, is_same, people
from goldkit._dataset.oracles import oracle_doubts, oracle_faults
from goldkit._dataset.personal_data import personal_data
from goldkit._dataset.splits import TUNING
from goldkit._findings import count, listing, quoted

# One wording however the edit is found, so that it is reported once.
EDITED = Fault(
    "edited",
    "Its input or expectation was edited, which only a proposal's may be.",
    "Restore it, and make the change under a new id with goldkit case supersede. For a typo, use goldkit case amend.",
)
_SUPERSEDE = "Once a case has been reviewed or tagged, that takes goldkit case supersede."
_NO_USES = Controls()
_WHY = "Name the class of failure that it guards against."


def case_faults(case: Case, contract: Contract, adopted: Status | None) -> list[Fault]:
    """`adopted` is the status with which the case came from outside, if it did. Its gaps are then warnings."""
    faults = [*_disputes(case, adopted), *_frozen(case)]
    if case.status in LIVE and not case.redacted:
        faults += _uses(case)
        faults += _vocabulary(case, contract)
        faults += unreviewed_traffic(case)
    if case.status == "accepted" and not case.redacted:
        faults += incomplete(case, contract, adopted)
        faults += _reviewers(case, contract, adopted)
        for ref in stale_refs(case, contract):
            remedy = "Re-read it, then confirm it with goldkit case review --repin, or supersede it."
            faults.append(Fault("stale_policy", f"It cites {quoted(ref)}, which is not current.", remedy))
    return [fault._replace(case_id=case.id, line=case.line) for fault in faults]


def incomplete(case: Case, contract: Contract, adopted: Status | None) -> Iterator[Fault]:
    """What a case lacks that an accepted one needs."""
    is_lenient = bool(adopted)
    if case.input is None:
        yield Fault("incomplete", "It has no input.", "Add what is needed to reproduce the behaviour.")
    if case.expected is None:
        yield Fault("incomplete", "It has no expected.", "Add an oracle, such as kind exact with a value.")
    else:
        for fault in oracle_faults(case.expected):
            yield Fault("bad_oracle", f"Its oracle {fault}.", f"Mend its expected field. {_SUPERSEDE}")
        for doubt, remedy in oracle_doubts(case.expected):
            yield Fault("doubtful_oracle", f"Its oracle {doubt}.", f"{remedy} {_SUPERSEDE}")
    if not case.why_this_exists:
        yield Fault("incomplete", "It has no why_this_exists.", _WHY, is_lenient=is_lenient)
    elif restates_answer(case):
        yield Fault("answer_restated", "Its why_this_exists only restates the answer.", _WHY)
    if not case.provenance.source:
        yield Fault(
            "incomplete", "It has no provenance.source.", f"Add one of {listing(SOURCES)}.", is_lenient=is_lenient
        )
    elif case.provenance.source == "incident" and not case.provenance.ref:
        yield Fault("incomplete", "It has no provenance.ref.", "Add the incident's reference.", is_lenient=True)
    if not case.stratum:
        yield Fault("incomplete", "It has no stratum.", "Put it in one.", is_lenient=is_lenient or not contract.strata)


def unreviewed_traffic(case: Case) -> Iterator[Fault]:
    """What a case that was copied from real users has not been cleared for."""
    if case.provenance.source != "traffic":
        return
    if not case.privacy.review and (kinds := personal_data([case.input, case.expected])):
        message = f"It seems to hold PERSONAL DATA ({', '.join(kinds)}), and has had no privacy review."
        remedy = (
            "Mask that before you commit it, or erase it with goldkit case redact. "
            "If it is harmless, record that in privacy.review."
        )
        yield Fault("personal_data", message, remedy)
    recorded = {"provenance.rights": case.provenance.rights, "privacy.review": case.privacy.review}
    if missing := [name for name, value in recorded.items() if not value]:
        message = f"It comes from traffic, and has no {' or '.join(missing)}."
        remedy = "Record on what terms it may be used, and who checked it for personal data."
        yield Fault("incomplete", message, remedy, is_lenient=True)


def _reviewers(case: Case, contract: Contract, adopted: Status | None) -> Iterator[Fault]:
    different = len(people(case.reviewers))
    if different < sum(map(bool, case.reviewers)):
        message = f"Its reviewers, {listing(case.reviewers)}, name one person twice."
        yield Fault("bad_review", message, "Name each once; acceptance takes two different people.")
    elif different < REVIEWERS:
        is_lenient = adopted in ("accepted", "disputed")
        message = f"It is accepted with {count(different, 'reviewer')}, and needs {REVIEWERS}."
        yield Fault("bad_review", message, "Have it reviewed: goldkit case review.", is_lenient=is_lenient)
    elif not case.last_reviewed:
        yield Fault("incomplete", "It has no last_reviewed.", "Have it reviewed: goldkit case review.", is_lenient=True)
    for name in case.reviewers:
        if label := barred_from(contract, case, name):
            message = f"{quoted(name)} may not review the high-risk slice {quoted(label)}."
            remedy = f"Have two of {listing(contract.slices[label].reviewers)} review it."
            yield Fault("bad_review", message, remedy)


def _disputes(case: Case, adopted: Status | None) -> Iterator[Fault]:
    for dispute in case.disputes:
        if is_same(dispute.raised_by, dispute.resolved_by):
            message = f"{quoted(dispute.raised_by)} both raised and resolved a dispute."
            yield Fault("bad_review", message, "Undo that resolution, and have someone else decide.")
    standing = case.open_dispute
    if standing and case.status == "accepted":
        is_lenient = bool(adopted) and not standing.raised_by
        remedy = "Have it decided: goldkit case resolve."
        yield Fault("bad_status", "It is accepted, but has an open dispute.", remedy, is_lenient=is_lenient)
    elif not standing and case.status == "disputed":
        is_lenient = adopted == "disputed"
        remedy = "Record who raised it and why, under disputes."
        yield Fault("bad_status", "It is disputed, but has no open dispute.", remedy, is_lenient=is_lenient)


def _frozen(case: Case) -> Iterator[Fault]:
    if case.redacted:
        if case.input is not None or case.expected is not None:
            yield Fault("edited", "It is marked as redacted, but has content.", "Restore the redacted line.")
    elif case.status == "disputed" and (dispute := case.open_dispute):
        if dispute.content and dispute.content not in case.contents:
            yield EDITED
    elif case.status == "accepted" and case.reviews:
        judged = [one.content for one in case.reviews if one.content != UNLOGGED]
        if judged and judged[-1] not in {None, *case.contents}:
            yield EDITED
    if case.amendments and any(is_same(one.by, one.confirmed_by) for one in case.amendments):
        yield Fault("edited", "One person both asked for an amendment and confirmed it.", EDITED.remedy)


def _uses(case: Case) -> Iterator[Fault]:
    if not case.allowed_uses and case.leakage_controls == _NO_USES:
        return
    for use in TUNING:
        control = f"leakage_controls.{use}_allowed"
        if not case.allows(use):
            if case.allowed_uses and use in case.allowed_uses:
                message = f"Its allowed_uses include {use}, but {control} is not true."
                yield Fault("use_conflict", message, "Remove the use, or set the control.")
        elif case.split == "holdout":
            message = f"It is in the holdout, but {control} is true."
            yield Fault("use_conflict", message, "Set the control to false, or move its group out.")
        elif use != "prompt_debugging" and "release_gate" in (case.allowed_uses or ()):
            message = f"It gates releases, but {control} is true, so a system may have seen it."
            yield Fault("use_conflict", message, "Allow one or the other.", is_lenient=True)


def _vocabulary(case: Case, contract: Contract) -> Iterator[Fault]:
    words = [
        ("provenance.source", case.provenance.source, SOURCES),
        ("privacy.sensitivity", case.privacy.sensitivity, SENSITIVITIES),
        ("retention class", case.privacy.retention_class, contract.retention),
        ("stratum", case.stratum, contract.strata),
        *(("slice", name, contract.slices) for name in case.slices),
    ]
    for what, word, known in words:
        if word and known and word not in known:
            also = "" if isinstance(known, tuple) else ", or add it to goldkit.toml"
            remedy = f"Use one of {listing(known, 8)}{also}."
            yield Fault("unknown_name", f"Its {what} {quoted(word)} is not a known one.", remedy)
