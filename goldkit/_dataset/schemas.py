"""JSON Schema for the `schema` oracle: formats are asserted, and numbers are the decimals that were written."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Any
from urllib.parse import quote

from goldkit._dataset.patterns import compiled_ecma, is_found_in_ecma
from goldkit._findings import listing, quoted

_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_INNER_SCHEMAS = (
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
)
# Keys that are spelt much like a keyword, and are no slip.
_LOOKALIKES = ("note", "minContains", "maxContains", "$dynamicAnchor", "$recursiveRef", "$recursiveAnchor")
_SHORTENED = {"min": "minimum", "max": "maximum"}


@lru_cache(maxsize=1 << 16)
def schema_faults(schema_text: str) -> tuple[str, ...]:
    """What is wrong with a schema, each as a phrase that can follow "its oracle"."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError, validators

    schema = json.loads(schema_text)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        return ("needs schema to be a JSON Schema object",)
    if re.search(r'"\$(ref|dynamicRef)": "[^#]', schema_text):
        return ("has a schema that refers outside itself, which is never fetched",)
    draft = validators.validator_for(schema, Draft202012Validator)
    # jsonschema would read the patterns as Python's.
    formats = FormatChecker(())
    formats.checkers.update({name: check for name, check in draft.FORMAT_CHECKER.checkers.items() if name != "regex"})
    try:
        draft.check_schema(schema, format_checker=formats)
    except SchemaError as error:
        return (f"has a schema that is not valid at {error.json_path}",)
    faults = [
        f"has a schema with {quoted(key)} where {meant} may be meant (a note of your own can start with x-)"
        for part in _parts(schema)
        for key in part
        if (meant := _keyword_meant(key))
    ]
    for pattern in _patterns(schema):
        try:
            compiled_ecma(pattern)
        except (re.error, OverflowError) as error:
            faults.append(f"has a schema with a pattern that is no regular expression: {error}")
    if not faults and not any(key in draft.VALIDATORS and not _is_idle(key, rule) for key, rule in schema.items()):
        wrappers = [key for key in ("schema", "json_schema", "parameters", "input_schema") if key in schema]
        remedy = f"keep only what is under its key {wrappers[0]}" if wrappers else "add a keyword such as type"
        faults.append(f"has a schema that any JSON passes, since it has only {listing(schema)}: {remedy}")
    return tuple(dict.fromkeys(faults))


def _is_idle(keyword: str, rule: Any) -> bool:
    return keyword in ("properties", "required", "additionalProperties", "items") and rule in ({}, [], True)


@lru_cache(maxsize=1024)
def _keyword_meant(key: str) -> str | None:
    """The keyword that a key misspells. JSON Schema ignores a key that it does not know, so a slip drops a rule."""
    from jsonschema import Draft202012Validator

    keywords = {keyword.lower(): keyword for keyword in (*Draft202012Validator.VALIDATORS, "then", "else")}
    if key in (*keywords.values(), *_NAMED_SCHEMAS, *_INNER_SCHEMAS, *_LOOKALIKES) or key.lower().startswith("x-"):
        return None
    transposed = [keyword for keyword in keywords if sorted(keyword) == sorted(key.lower())]
    near = transposed or get_close_matches(key.lower(), keywords, 1, 0.8)
    return keywords[near[0]] if near else _SHORTENED.get(key)


def unchecked_formats(schema: Any) -> list[str]:
    """The formats that a schema names and that any text would pass. OpenAPI's sizes of number are left unsaid."""
    named = {part["format"] for part in _parts(schema) if isinstance(part.get("format"), str)}
    return sorted(named - _formats().checkers.keys() - {"int32", "int64", "float", "double"})


def may_backtrack(schema: Any) -> bool:
    """Whether a well-formed schema leaves a pattern to Python's engine, which some outputs can keep busy for hours."""
    parts = _parts(schema)
    # jsonschema matches these names itself, to find which properties were evaluated.
    if any(map(_pattern_properties_of, parts)) and any("unevaluatedProperties" in part for part in parts):
        return True
    return any(isinstance(compiled_ecma(pattern), re.Pattern) for pattern in _patterns(schema))


def _patterns(schema: Any) -> Iterator[str]:
    for part in _parts(schema):
        yield from _pattern_properties_of(part)
        if isinstance(part.get("pattern"), str):
            yield part["pattern"]


def _pattern_properties_of(schema: dict[str, Any]) -> list[str]:
    stated = schema.get("patternProperties")
    return list(stated) if isinstance(stated, dict) else []


def _parts(schema: Any) -> list[dict[str, Any]]:
    """A schema and every schema in it. The names of properties, and the values that it quotes, are not schemas."""
    parts = {}
    waiting = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, dict) and id(part) not in parts:
            parts[id(part)] = part
            waiting += [part.get(key) for key in _INNER_SCHEMAS]
            waiting += [list(part[key].values()) for key in _NAMED_SCHEMAS if isinstance(part.get(key), dict)]
            waiting.append(referred_to(part, schema))
    return list(parts.values())


def referred_to(part: dict[str, Any], schema: Any) -> Any:
    """What a part's `$ref` points to by a plain path, or None."""
    if not str(part.get("$ref")).startswith("#/"):
        return None
    for name in part["$ref"].split("/")[1:]:
        schema = schema.get(name) if isinstance(schema, dict) else None
    return schema


@lru_cache(maxsize=1024)
def validator(schema_text: str) -> Any:
    """The validator of a schema that has no faults."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(schema_text)
    draft = _with_own_keywords(validators.validator_for(schema, Draft202012Validator))
    # A reference to the root would otherwise go back to the draft's own validator.
    schema.pop("$schema", None)
    # With an empty registry a reference is never fetched.
    return draft(schema, registry=Registry(), format_checker=_formats())


@cache
def _with_own_keywords(draft: Any) -> Any:
    from jsonschema import validators

    keywords = {
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    return validators.extend(draft, keywords)


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[Exception]:
    """In floats, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Fraction(Decimal(str(value))) % Fraction(Decimal(str(step))):
        yield ValidationError("not a multiple")


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not is_found_in_ecma(pattern, value):
        yield ValidationError("no match")


def _pattern_properties(validator: Any, rules: dict[str, Any], value: Any, schema: Any) -> Iterator[Exception]:
    for pattern, rule in rules.items():
        for name in value if isinstance(value, dict) else ():
            if is_found_in_ecma(pattern, name):
                yield from validator.descend(value[name], rule, path=name, schema_path=pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[Exception]:
    """jsonschema's own keyword, on the properties that no pattern claims."""
    from jsonschema import Draft202012Validator

    if isinstance(value, dict):
        patterns = _pattern_properties_of(schema)
        rest = {
            name: part for name, part in value.items() if not any(is_found_in_ecma(each, name) for each in patterns)
        }
        named = {"properties": schema.get("properties", {})}
        yield from Draft202012Validator.VALIDATORS["additionalProperties"](validator, rule, rest, named)


@cache
def _formats() -> Any:
    from jsonschema import Draft202012Validator, FormatChecker

    formats = FormatChecker(())
    formats.checkers.update(Draft202012Validator.FORMAT_CHECKER.checkers)

    def is_iri(as_format: str, value: Any) -> bool:
        """An IRI is a URI once the characters beyond ASCII are escaped (RFC 3987, section 3.1)."""
        if not isinstance(value, str):
            return True
        return bool(formats.conforms(re.sub("[\xa0-\ud7ff\ue000-\U0010ffff]", lambda c: quote(c[0]), value), as_format))

    def is_email(value: Any) -> bool:
        """jsonschema takes any text with an @ in it."""
        return not isinstance(value, str) or bool(re.fullmatch(r'("[^"]+"|[^@\s]+)@[^@\s]*[^@\s.]', value))

    # jsonschema's own check of IRIs needs a grammar that takes seconds to load, so the command line goes without it.
    formats.checks("iri")(partial(is_iri, "uri"))
    formats.checks("iri-reference")(partial(is_iri, "uri-reference"))
    formats.checks("email")(is_email)
    formats.checks("idn-email")(is_email)
    return formats
