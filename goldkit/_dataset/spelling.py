"""From the other spelling of a case, and from what people type, to the spelling that goldkit writes."""

from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from goldkit._dataset.personal_data import pseudonym

OTHER_NAMES = {
    "case_id": "id",
    "lifecycle_state": "status",
    "expected_output": "expected",
    "adjudication": "disputes",
    "dataset_version": "added_in",
}
LISTS = ("slices", "labels", "policy_refs", "reviewers", "allowed_uses")
_STATES = {"candidate": "proposed", "active": "accepted", "retired": "deprecated"}
_NAMES = ("id", "stratum", "group", "task", "supersedes", "added_in", "deprecated_after")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ADJUDICATED = {"approved": "keep", "accepted": "keep", "resolved": "keep", "rejected": "exclude"}


def respelt(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record in the first spelling, with its keys in the same order. Where it has both, the first one counts."""
    if OTHER_NAMES.keys().isdisjoint(record):
        fields = dict(record)
    else:
        fields = {}
        for key, value in record.items():
            if key in OTHER_NAMES and record.get(OTHER_NAMES[key]) is None and value is not None:
                fields[OTHER_NAMES[key]] = _translated(key, value)
            else:
                fields.setdefault(key, value)
    if isinstance(status := fields.get("status"), str):
        fields["status"] = _STATES.get(word := status.strip().lower(), word)
    return fields


def normalised(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record's fields as `Case` takes them."""
    fields = {key: value for key, value in respelt(record).items() if value is not None and value != ""}
    if "status" not in fields and "deprecated_after" in fields:
        fields["status"] = "deprecated"
    elif "status" not in fields and ("status" in record or "lifecycle_state" in record):
        # A status left blank is not a decision to accept.
        fields["status"] = "proposed"
    for key in LISTS:
        if isinstance(fields.get(key), str):
            fields[key] = [part.strip() for part in fields[key].split(";") if part.strip()]
    # Results are read with their accents composed, and must join on these.
    for key in ("id", "stratum", "group", "supersedes", "slices"):
        if key in fields:
            fields[key] = composed(fields[key])
    if "group" in fields:
        fields["group"] = pseudonym(fields["group"])
    if isinstance(split := fields.get("split"), str):
        fields["split"] = split.strip().lower()
    if isinstance(fields.get("expected"), str | int | float):
        fields["expected"] = {"kind": "exact", "value": fields["expected"]}
    # A team may have had a field of its own by this name, which is kept like any unknown one.
    if "amendments" in fields and not _are_amendments(fields["amendments"]):
        del fields["amendments"]
    _gather(fields, "provenance", "source")
    _gather(fields, "privacy", "sensitivity")
    return fields


def stated_id(record: Mapping[str, Any]) -> str:
    """A record's id as it is read, or nothing. The number 0 is an id."""
    name = record.get("case_id") if record.get("id") is None else record["id"]
    return normalize("NFC", str(name).strip()) if isinstance(name, str | int | float) else ""


def composed(value: Any) -> Any:
    """A name, or a list of them, with each accent joined to its letter."""
    if isinstance(value, list):
        return [composed(item) for item in value]
    return normalize("NFC", value) if isinstance(value, str) else value


def as_written(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record as goldkit stores it: in the first spelling and the schema's types, with every field in its place."""
    fields, typed = respelt(record), normalised(record)
    if "status" not in fields:
        typed.pop("status", None)
    typed |= {key: str(typed[key]) for key in _NAMES if type(typed.get(key)) is int}
    if isinstance(controls := typed.get("leakage_controls"), dict):
        typed["leakage_controls"] = {key: _TRUTH.get(str(value).lower(), value) for key, value in controls.items()}
    return fields | typed


def _are_amendments(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) and {"by", "was"} <= one.keys() for one in value)


def _translated(key: str, value: Any) -> Any:
    if key == "expected_output":
        return {"kind": "fields", "fields": value} if isinstance(value, dict) else {"kind": "exact", "value": value}
    if key == "adjudication":
        entry = value if isinstance(value, dict) else {"state": value}
        outcome = _ADJUDICATED.get(str(entry.get("state")).strip().lower())
        if not entry:
            return []
        return [{**entry, "outcome": outcome} if outcome else entry]
    return value


def _gather(fields: dict[str, Any], part: str, word: str) -> None:
    """Take a part's main word in any letter case, also where it stands for the whole part or beside it."""
    inner = fields.get(part, {})
    if isinstance(inner, str):
        inner = {word: inner}
    if isinstance(inner, dict):
        value = inner.get(word) or (fields.get(word) if word == "sensitivity" else None)
        if isinstance(value, str):
            fields[part] = {**inner, word: value.strip().lower()}
