"""The warnings that a policy or an alarm accepts, each with its reason."""

from collections.abc import Collection, Iterator, Mapping

from goldkit._findings import GoldkitError, catalogue, one_of, quoted

# What a table with a `reason` may name, in the order of a finding's `key`.
_PLACE_KEYS = ("system", "metric", "place", "stratum", "slice", "date")


def stated_reasons(accept: object, also: Collection[str] = ()) -> dict[str, str]:
    """Each accepted `key` with its reason. Any warning's code may be named, and those in `also`.

    `accept` maps a key to its reason. A code may instead have a table from the rest of a key to its reason; or one or
    more tables with a `reason` and some of `system`, `metric`, `place` (or `stratum` or `slice`) and `date`.
    """
    if not isinstance(accept, Mapping):
        raise GoldkitError(f"accept is {quoted(accept)}.", 'Map each code to its reason: {"leaked_cases": "why"}.')
    reasons = dict(entry for key, value in accept.items() for entry in _entries(str(key).strip(), value))
    known = [code for code, entry in catalogue().items() if entry.severity == "warning" or code in also]
    for key in reasons:
        one_of("warning", key.partition("/")[0], known)
    return reasons


def _entries(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for each in value:
            yield from _entries(key, each)
    elif isinstance(value, Mapping) and "reason" in value:
        for name in value:
            one_of(f"key under {key} in accept:", name, [*_PLACE_KEYS, "reason"])
        places = [str(value[name]) for name in _PLACE_KEYS if name in value]
        yield from _entries("/".join([key, *places]), value["reason"])
    elif isinstance(value, Mapping) and value:
        for place, each in value.items():
            yield from _entries(f"{key}/{place}", each)
    elif isinstance(value, str) and value.strip():
        yield key, value.strip()
    else:
        raise GoldkitError(f"{quoted(key)} is accepted with no reason.", f'Say why, as in "{key}" = "why".')
