"""What a case's `expected` means: whether it is well formed, and whether an output passes it."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, NamedTuple

from goldkit._dataset.choices import bare_letter
from goldkit._dataset.extract import (
    NOT_JSON,
    SHAPE,
    Found,
    Sought,
    Step,
    as_steps,
    extract_fault,
    extracted,
    parse_json,
    without_reasoning,
)
from goldkit._dataset.json_match import ABSENT, FieldResult, Oracle, field_results, is_number, labels, matches
from goldkit._dataset.normalize import NORMALIZERS, comparable, has_phrase, normalized
from goldkit._dataset.patterns import is_found, pattern_fault
from goldkit._dataset.quantities import Quantity, read_quantity, shortfall
from goldkit._dataset.schemas import may_backtrack, referred_to, schema_faults, unchecked_formats, validator
from goldkit._findings import count, listing, quoted

# Each kind's keys: those of which it needs at least one, then its options. Any kind also takes `extract`.
KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "exact": (("value",), ("normalize",)),
    "one_of": (("values",), ("normalize",)),
    "number": (("value",), ("tolerance",)),
    "pattern": (("pattern",), ()),
    "fields": (("fields",), ("normalize", "tolerance", "unordered", "subsequence")),
    "schema": (("schema",), ()),
    "assertions": (("must_include", "must_not_claim", "evidence"), ()),
    "check": (("name",), ()),
    "rubric": (("criteria",), ()),
    "judgment": (("criteria",), ()),
}
RATED = ("rubric", "judgment")
# Keys of one kind that a team may well use as notes on another.
_ALSO_NOTES = ("name", "value", "pattern")


class Assessment(NamedTuple):
    """`passed` is None when the output cannot be scored. `reason` quotes no value, but the other parts hold case text.

    `fields` has every field of a `fields` oracle, whatever the output, and it passes when all are right. `label` is
    the key of an `exact` or `one_of` oracle that could be a class, and it passes when `predicted` equals that. Both
    are normalized. A `one_of` goes by its first value, and `predicted` is None where no answer could be taken out.
    """

    passed: bool | None
    reason: str = ""
    fields: tuple[FieldResult, ...] = ()
    label: str | None = None
    predicted: str | None = None


def assess(expected: object, output: str | None) -> Assessment:
    """Grade one output. Kinds that need a user's function or ratings are unscored here; `grade` supplies those.

    >>> invoice = {"kind": "fields", "fields": {"order": None, "total": 40}}
    >>> [(field.name, field.outcome) for field in assess(invoice, '{"order": "PO-7", "total": 40}').fields]
    [('order', 'invented'), ('total', 'right')]
    """
    if not isinstance(expected, Mapping) or oracle_faults(expected):
        return Assessment(None, "the case has no usable oracle")
    if output is None:
        return Assessment(None, "there is no output")
    kind = expected["kind"]
    if kind in RATED:
        return Assessment(None, "it has no ratings")
    if kind == "check":
        return Assessment(None, "its check function was not given")
    answer, lack = answer_in(expected, output)
    is_numeric = kind == "number" or ("last_number" in _steps(expected) and _numeric_keys(expected))
    if kind == "fields":
        return _by_field(expected, answer, lack)
    if kind in ("exact", "one_of") and not is_numeric:
        return _by_value(expected, answer, lack)
    if answer is None:
        return Assessment(False, lack)
    if is_numeric:
        return _near(expected, answer)
    return {"pattern": _has_pattern, "assertions": _assertions, "schema": _valid}[kind](expected, answer)


def answer_in(oracle: Oracle, output: str) -> Found:
    """The part of an output that a well-formed oracle judges, or None and the reason."""
    steps = _steps(oracle)
    return extracted(output, steps, _sought(oracle)) if steps else (output, "")


def _sought(oracle: Oracle) -> Sought:
    if oracle["kind"] == "schema":
        schema = referred_to(oracle["schema"], oracle["schema"])
        if not isinstance(schema, dict):
            schema = oracle["schema"]
        if "array" in str(schema.get("type")) or schema.keys() & {"items", "prefixItems", "contains"}:
            return Sought("list")
        names = schema.get("required") or schema.get("properties")
        return Sought("object", frozenset(map(str, names if isinstance(names, list | dict) else ())))
    keys = [oracle["fields"]] if oracle["kind"] == "fields" else _keys(oracle)
    keys = [parse_json(key) if isinstance(key, str) else key for key in keys]
    if any(isinstance(key, list) for key in keys):
        return Sought("list")
    if objects := [frozenset(key) for key in keys if isinstance(key, dict)]:
        return Sought("object", frozenset.intersection(*objects))
    return Sought("number with unit" if any(key.unit for key in _numeric_keys(oracle)) else "any")


def with_extract(expected: Any, steps: Sequence[Step]) -> Any:
    """An oracle that has no `extract` of its own, with those of the steps that suit its key.

    So one list serves a set of mixed kinds: a number is not sought where the answer is a word.
    """
    if not steps or oracle_faults(expected) or _own_extract(expected) is not None:
        return expected
    return {**expected, "extract": [step for step in steps if suits(step, expected)]}


def suits(step: Step, oracle: Oracle) -> bool:
    """Whether what a step takes out could pass a well-formed oracle."""
    kind = oracle["kind"]
    if step not in ("json", "choice", "last_number") or kind in ("check", "pattern"):
        return True
    if step == "choice":
        return any(isinstance(key, str) and bare_letter(key) for key in _keys(oracle))
    if kind == "schema":
        return (step == "last_number") == (oracle["schema"].get("type") in ("number", "integer"))
    if _numeric_keys(oracle):
        return step == "last_number"
    is_json = any(not isinstance(key, str) or key.startswith(("{", "[")) for key in _keys(oracle))
    return step == "json" and (kind == "fields" or is_json)


def _own_extract(oracle: Oracle) -> Any:
    """A passage of prose under that name is a team's own note, and no step."""
    extract = oracle.get("extract")
    return None if isinstance(extract, str) and len(extract.split()) > 2 else extract


def _steps(oracle: Oracle) -> list[Step]:
    return as_steps(_own_extract(oracle))


def _keys(oracle: Oracle) -> list[Any]:
    """The right answers that an oracle lists."""
    if oracle["kind"] == "one_of":
        return list(oracle["values"])
    return [oracle["value"]] if oracle["kind"] in ("exact", "number") else []


def _numeric_keys(oracle: Oracle) -> list[Quantity]:
    return [quantity for quantity in map(read_quantity, _keys(oracle)) if quantity is not None]


def oracle_faults(expected: object) -> list[str]:
    """What is wrong with an oracle, each as a phrase that can follow "its oracle".

    Keys that goldkit does not know are the team's own, unless they look like a misspelling of one that it does.

    >>> oracle_faults({"kind": "one_of", "values": []})
    ['needs values']
    """
    if isinstance(expected, list):
        return ["needs a kind: a list of right answers goes under values, with the kind one_of"]
    if not isinstance(expected, Mapping) or not isinstance(kind := expected.get("kind"), str) or kind not in KINDS:
        return [f"needs a kind, one of {listing(KINDS, len(KINDS))}"]
    needed, options = KINDS[kind]
    known = ("kind", *needed, *options)
    faults = [
        f"has {quoted(key)} where {near[0]} may be meant"
        for key in expected
        if key not in (*known, "extract")
        and (near := get_close_matches(key, [k for k in known if k not in expected], 1, 0.8))
    ]
    if not any(key in expected and (key == "value" or expected[key] not in (None, "", [], {})) for key in needed):
        faults.append(f"needs {' or '.join(needed)}")
    elif kind == "exact" and isinstance(expected["value"], float) and not math.isfinite(expected["value"]):
        faults.append("has NaN or infinity as its value, which no output can equal")
    elif kind == "schema":
        faults += schema_faults(json.dumps(expected["schema"]))
    elif kind == "pattern" and (fault := pattern_fault(expected["pattern"])):
        faults.append(f"needs pattern to be a regular expression: {fault}")
    elif kind == "number" and read_quantity(expected["value"]) is None:
        faults.append('needs value to be a number, or a number with its unit, such as "35%"')
    elif kind == "number" and isinstance(expected.get("tolerance"), dict):
        faults.append("needs tolerance to be a number of 0 or more")
    if fault := extract_fault(_own_extract(expected)):
        faults.append(fault)
    return faults + [
        f"needs {key} to be {_SHAPES[key][0]}"
        for key in known
        if key in _SHAPES and expected.get(key) is not None and not _SHAPES[key][1](expected[key])
    ]


def oracle_doubts(expected: object, output: str | None = None) -> Iterator[tuple[str, str]]:
    """Where a well-formed oracle may not do what its author meant: a phrase to follow "its oracle", and a remedy.

    An `output` can settle a doubt: one that is a JSON list shows that a list is the answer.

    >>> next(oracle_doubts({"kind": "exact", "value": ["Mumbai", "Bombay"]}))[0]
    'is exact with a list, so only that whole list passes, written as JSON'
    """
    if not isinstance(expected, Mapping) or expected.get("kind") not in list(KINDS):
        return
    kind = expected["kind"]
    value = expected.get("value")
    if isinstance(value, str) and value.startswith("["):
        value = parse_json(value)
    is_list = isinstance(value, list) and value and not any(isinstance(item, list | dict) for item in value)
    if kind == "exact" and is_list and not (output or "").lstrip().startswith("["):
        remedy = "If any one of its items is a right answer, use the kind one_of, with the list under values."
        yield "is exact with a list, so only that whole list passes, written as JSON", remedy
    for key, stated in expected.items():
        owners = _kinds_that_read(key)
        if owners and kind not in owners and key not in _ALSO_NOTES and stated:
            remedy = f"Use the kind {' or '.join(owners)}, which reads {key}, or take {key} out."
            if key == "tolerance":
                remedy = "Use the kind number for a bare number, or fields for a JSON object."
            yield f"has {key}, which the kind {kind} ignores", remedy
    if kind in RATED and _own_extract(expected):
        yield f"has extract, but the ratings of a {kind} case are of the whole output", "Take extract out."
    elif _own_extract(expected) is None:
        for near in _spelt_like_extract(tuple(key for key in expected if expected[key] is not None)):
            yield f"has {quoted(near)}, which is read as a note", f"To unwrap outputs, set extract to {SHAPE}."
    if "choice" in _steps(expected) and not oracle_faults(expected) and not suits("choice", expected):
        yield "has the step choice, but its key is no letter", "Make the key the option's letter, such as B."
    if kind == "fields":
        yield from _idle_options(expected)
    if kind == "schema" and not oracle_faults(expected):
        yield from _schema_doubts(expected["schema"])


def _schema_doubts(schema: Any) -> Iterator[tuple[str, str]]:
    if may_backtrack(schema):
        remedy = (
            "Write it without look-ahead, look-behind, back-references or counts in the hundreds, "
            "and keep patternProperties apart from unevaluatedProperties."
        )
        yield "has a schema with a pattern that cannot be matched in linear time", remedy
    if formats := unchecked_formats(schema):
        remedy = "Use a format that JSON Schema defines, such as date or date-time, or a pattern."
        yield f"has a schema whose format {listing(formats)} is not checked", remedy


# A set's oracles share a few keys, so each is looked up once and not for every case.
@lru_cache
def _kinds_that_read(key: str) -> list[str]:
    return [name for name, (needed, options) in KINDS.items() if key in (*needed, *options)]


@lru_cache
def _spelt_like_extract(keys: tuple[str, ...]) -> list[str]:
    return get_close_matches("extract", keys, 1, 0.85)


def _idle_options(oracle: Oracle) -> Iterator[tuple[str, str]]:
    """The options of a `fields` oracle that have nothing to act on."""
    for option, noun in (("tolerance", "number"), ("unordered", "list"), ("subsequence", "list")):
        stated = oracle.get(option)
        if not stated or not isinstance(stated, dict | list):
            continue
        fits = is_number if noun == "number" else lambda value: isinstance(value, list)
        paths = {path for path, value in _paths(oracle.get("fields"), "") if fits(value)}
        if idle := [path for path in stated if str(path) not in paths]:
            remedy = f"Name a field that holds a {noun}, with dots between the levels, as in lines.price."
            yield f"has {option} for {listing(idle)}, where it expects no {noun}", remedy


def _paths(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    yield path, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, path)


def _is_phrases(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(part, str) and part.strip() for part in value)


def _is_tolerance(value: Any) -> bool:
    limits = value.values() if isinstance(value, dict) else [value]
    return all(is_number(limit) and 0 <= limit < math.inf for limit in limits)


_SHAPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "values": ("a list", lambda value: isinstance(value, list)),
    "fields": ("an object", lambda value: isinstance(value, dict)),
    "name": ("text", lambda value: isinstance(value, str)),
    "normalize": (
        f"a list drawn from {listing(NORMALIZERS)}",
        lambda value: _is_phrases(value) and set(value) <= set(NORMALIZERS),
    ),
    "tolerance": ("a number of 0 or more, or an object of such numbers by field", _is_tolerance),
    **dict.fromkeys(
        ("unordered", "subsequence"),
        ("true, false or a list of fields", lambda value: isinstance(value, bool) or _is_phrases(value)),
    ),
    **dict.fromkeys(("must_include", "must_not_claim", "evidence", "criteria"), ("a list of texts", _is_phrases)),
}


def _by_field(oracle: Oracle, answer: str | None, lack: str) -> Assessment:
    parsed = NOT_JSON if answer is None else parse_json(answer)
    fields = tuple(field_results(oracle["fields"], ABSENT if parsed is NOT_JSON else parsed, "", oracle))
    reason = "; ".join(dict.fromkeys(field.reason for field in fields if field.reason))
    if parsed is NOT_JSON:
        reason = lack or "the output is not JSON"
    return Assessment(all(field.outcome == "right" for field in fields), reason, fields)


def _by_value(oracle: Oracle, answer: str | None, lack: str) -> Assessment:
    keys = _keys(oracle)
    if "choice" in _steps(oracle):
        keys = [(bare_letter(key) or key) if isinstance(key, str) else key for key in keys]
    passed = answer is not None and any(_equals(key, answer, oracle) for key in keys)
    reason = ""
    if not passed:
        reason = lack if answer is None else _difference(keys, answer)
    # A key such as 4 or true is compared with the answer read as JSON, which spaces around it do not change.
    given = answer if answer is None or isinstance(keys[0], str) else answer.strip()
    label, predicted = labels(keys[0], given, passed, oracle)
    return Assessment(passed, reason, (), label, None if label is None else predicted)


def _equals(key: Any, answer: str, oracle: Oracle) -> bool:
    """Text is compared as text, and any other value with the answer read as JSON."""
    if is_number(key):
        answer = normalized(answer, oracle.get("normalize"))
    return matches(key, answer if isinstance(key, str) else parse_json(answer), "", oracle)


def _difference(keys: list[Any], answer: str) -> str:
    # Normalizing a long output takes time, and would not make it into a short key.
    length = len("".join(answer.split()))
    alike = [key for key in keys if isinstance(key, str) and length < 3 * len(key) + 20]
    if alike and normalized(answer, NORMALIZERS) in (normalized(key, NORMALIZERS) for key in alike):
        return "the output differs only in letter case, spacing, punctuation or Unicode form"
    return "the output is not an expected value"


def _near(oracle: Oracle, answer: str) -> Assessment:
    tolerance = oracle.get("tolerance") if oracle["kind"] == "number" else 0
    given = read_quantity(answer)
    reasons = [shortfall(key, given, tolerance or 0) for key in _numeric_keys(oracle)]
    return Assessment(False, reasons[0]) if all(reasons) else Assessment(True)


def _has_pattern(oracle: Oracle, answer: str) -> Assessment:
    """Reasoning earns no pass, and is not forgiven unless a step takes it off."""
    pattern = oracle["pattern"]
    if all(is_found(pattern, text) for text in {answer, without_reasoning(answer, pattern)}):
        return Assessment(True)
    return Assessment(False, "the output does not match the pattern")


def _assertions(oracle: Oracle, answer: str) -> Assessment:
    """Reasoning earns no pass, but a forbidden claim counts there too unless a step takes it off."""
    read = cache(comparable)

    def says(phrase: str) -> bool:
        return has_phrase(read(without_reasoning(answer, phrase)), comparable(phrase))

    def avoids(phrase: str) -> bool:
        return not has_phrase(read(answer), comparable(phrase))

    def cites(source: str) -> bool:
        whole = rf"(?<!\w)(?<!\w[.-]){re.escape(comparable(source).casefold())}(?![.-]?\w)"
        return bool(re.search(whole, read(without_reasoning(answer)).casefold(), re.ASCII))

    tests: dict[str, tuple[str, Callable[[str], bool]]] = {
        "must_include": ("lacks", says),
        "must_not_claim": ("claims", avoids),
        "evidence": ("does not cite", cites),
    }
    faults = [
        f"the output {verb} item {number} of {key}"
        for key, (verb, holds) in tests.items()
        for number, phrase in enumerate(oracle.get(key) or (), 1)
        if not holds(phrase)
    ]
    return Assessment(not faults, "; ".join(faults))


def _valid(oracle: Oracle, answer: str) -> Assessment:
    from referencing.exceptions import Unresolvable

    parsed = parse_json(answer)
    if parsed is NOT_JSON:
        return Assessment(False, "the output is not JSON")
    try:
        errors = validator(json.dumps(oracle["schema"])).iter_errors(parsed)
        broken = sorted({"/".join(map(str, error.schema_path)) for error in errors})
    except (Unresolvable, RecursionError):
        return Assessment(None, "a reference in its schema leads nowhere, or round in a circle")
    except (OverflowError, re.error):
        return Assessment(None, "its schema has a broken pattern, or a number is too large to test")
    if not broken:
        return Assessment(True)
    return Assessment(False, f"the output breaks {count(len(broken), 'rule')} of the schema: {', '.join(broken)}")
