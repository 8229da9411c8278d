"""Mending a typo in an accepted case, under its own id."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from goldkit._dataset.case import Amendment, Case
from goldkit._dataset.lifecycle import is_same
from goldkit._findings import GoldkitError, count, flag, listing, quoted
from goldkit._govern.changes import allowed, append, movable, move, stated
from goldkit._govern.store import Transaction

_AMENDABLE = ("input", "why_this_exists", "notes")
# A typo alters at most four runs of three characters. An input may lose or gain this many, or this share of its own.
_FEW_RUNS, _SMALL_SHARE = 12, 0.25
_NUMBER, _WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,:]\d+)*"), re.compile(r"[^\W\d]+")
_DECISIVE = {
    *("no", "not", "never", "none", "without", "cannot", "cant", "dont", "doesnt", "didnt", "isnt", "wasnt", "wont"),
    *("arent", "werent", "hasnt", "havent", "couldnt", "shouldnt", "wouldnt", "true", "false"),
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty", "thirty", "forty"),
    *("fifty", "sixty", "seventy", "eighty", "ninety", "hundred", "thousand", "million", "billion"),
}


def amend(t: Transaction, case_id: str, fields: Mapping[str, Any], *, by: str, reason: str = "") -> Case:
    """Ask for an amendment, or confirm someone else's: by giving the same fields, or none."""
    by, case = stated("name", by), movable(t, case_id, "amend")
    allowed(t, case, by)
    if case.record.get("amendments") and not case.amendments:
        raise GoldkitError(f"{quoted(case.id)} has a field of your own named amendments.", "Rename that field first.")
    if barred := [name for name in fields if name not in _AMENDABLE]:
        message = f"An amendment may change only {listing(_AMENDABLE)}, and not {listing(barred)}."
        raise GoldkitError(message, "A new expectation takes a new id: goldkit case supersede.")
    waiting = [one for one in case.pending_amendments if not fields or one.fields == fields]
    if any(one.fields != waiting[0].fields for one in waiting):
        askers = listing(one.by for one in waiting)
        message = f"{count(len(waiting), 'amendment')} of {quoted(case.id)} are waiting, from {askers}."
        raise GoldkitError(message, "Read them with goldkit case show, and say which you confirm by giving its --set.")
    if others := [one for one in waiting if not is_same(one.by, by)]:
        _refuse_new_meaning(case, others[-1].fields)
        return _confirm(t, case, others[-1], by)
    if waiting:
        raise GoldkitError(f"{quoted(by)} has already asked to amend {quoted(case.id)}.", "It takes a second person.")
    if not fields:
        raise GoldkitError(f"No amendment of {quoted(case.id)} is waiting.", "Ask for one with --set input=TEXT.")
    _check_is_typo(case, fields)
    request = {"by": by, "date": t.date, "reason": stated("reason", reason), "fields": fields, "was": case.content}
    append(t, case, "amendments", request)
    message = f"{quoted(case.id)} keeps its text until a second person confirms the amendment."
    remedy = f"They read it with goldkit case show, then run goldkit case amend {t.path} {case.id} --by NAME."
    t.findings.append(flag("recorded", message, remedy, (case.id,)))
    return move(t, case.id, "amend", "amendment_asked", by, case.status)


def _confirm(t: Transaction, case: Case, request: Amendment, by: str) -> Case:
    content = t.update(case.id, **request.fields).content
    entries = case.record["amendments"]
    entries[case.amendments.index(request)] |= {"confirmed_by": by, "confirmed": t.date, "content": content}
    message = f"Amended the {' and '.join(request.fields)} of {quoted(case.id)}, as {quoted(request.by)} asked."
    t.findings.append(flag("recorded", message, "goldkit tag freezes that as a patch.", (case.id,)))
    return move(t, case.id, "amend", "amended", by, case.status, amendments=entries)


def _check_is_typo(case: Case, fields: Mapping[str, Any]) -> None:
    record = case.record
    if all(record.get(name) == value for name, value in fields.items()):
        raise GoldkitError(f"{quoted(case.id)} already reads that way.", "There is nothing to amend.")
    if blank := [name for name, value in fields.items() if value is None and name != "notes"]:
        raise GoldkitError(f"An amendment cannot leave {listing(blank)} blank.", "Give the whole corrected text.")
    old, new = _runs(case.input), _runs(fields.get("input", case.input))
    if max((old - new).total(), (new - old).total()) > max(_FEW_RUNS, _SMALL_SHARE * old.total()):
        message = f"That rewrites over a quarter of the input of {quoted(case.id)}, so past scores would not stand."
        raise GoldkitError(message, "Give it a new id: goldkit case supersede.")
    _refuse_new_meaning(case, fields)


def _refuse_new_meaning(case: Case, fields: Mapping[str, Any]) -> None:
    """One character can change the right answer, if it is in a number or a negation."""
    old, new = (_text(value) for value in (case.input, fields.get("input", case.input)))
    lost, gained = (Counter(_WORD.findall(a)) - Counter(_WORD.findall(b)) for a, b in ((old, new), (new, old)))
    # To put a word's letters in order, as from "nto" to "not", is what an amendment is for.
    misspelt = [sorted(word) for word in lost if word not in _DECISIVE]
    decisive = [*lost, *(word for word in gained if sorted(word) not in misspelt)]
    if _NUMBER.findall(old) != _NUMBER.findall(new) or not _DECISIVE.isdisjoint(decisive):
        message = f"That changes a number or a negation in the input of {quoted(case.id)}, so it is no typo."
        raise GoldkitError(message, "Give it a new id: goldkit case supersede.")


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    return re.sub("['’]", "", text.casefold())


def _runs(value: object) -> Counter[str]:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return Counter(text[start : start + 3] for start in range(len(text) - 2))
