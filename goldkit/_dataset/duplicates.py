"""Cases that ask the same thing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping

from goldkit._dataset.case import Case, digest
from goldkit._dataset.normalize import comparable

FINGERPRINT_DIGITS = 16
_canonical = json.JSONEncoder(sort_keys=True).encode


def fingerprint(value: object) -> str:
    """A short hash of an input, whatever its letter case, spacing and order of keys."""
    return digest(input_key(value))[:FINGERPRINT_DIGITS]


def conflicting_keys(cases: Iterable[Case], fingerprints: Mapping[str, str]) -> list[list[Case]]:
    """The sets of cases with the same task and input, but not the same expectation. Each is in the order given."""
    alike = defaultdict(list)
    for case in cases:
        if case.input is not None and case.expected is not None:
            alike[case.task, fingerprints[case.id]].append(case)
    twins = (same for same in alike.values() if len(same) > 1)
    return [same for same in twins if len({_canonical(case.expected) for case in same}) > 1]


def input_key(value: object) -> str:
    """An input as it is compared."""
    return _canonical(_loose(value))


def _loose(value: object) -> object:
    if isinstance(value, dict):
        return {key: _loose(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_loose(inner) for inner in value]
    return comparable(value) if isinstance(value, str) else value
