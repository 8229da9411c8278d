"""Whether an output's JSON is the expected value, under an oracle's options."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from goldkit._dataset.extract import NOT_JSON, as_steps, parse_json
from goldkit._dataset.normalize import normalized

Oracle = Mapping[str, Any]
FieldOutcome = Literal["right", "wrong", "invented", "missed"]

ABSENT = object()


class FieldResult(NamedTuple):
    """How an output did on one field of the key. A list is one field, and a nested field has a dotted name.

    `invented` is a value where the key is null, and `missed` is null or nothing where the key has a value. A field
    that is left out where the key is null is `wrong`. `label` and `predicted` are as `labels` gives them.
    """

    name: str
    outcome: FieldOutcome
    reason: str = ""
    label: str | None = None
    predicted: str | None = None


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def labels(want: Any, got: Any, is_right: bool, oracle: Oracle) -> tuple[str | None, str | None]:
    """The key and the answer as normalized labels, which are equal only if the answer is right.

    Text, a whole number, true and false can be labels. Anything else is None.
    """
    label, predicted = _as_label(want, oracle), _as_label(got, oracle)
    if is_right:
        return label, label
    # The text "4" is not the label 4.
    return label, None if predicted == label else predicted


def _as_label(value: Any, oracle: Oracle) -> str | None:
    if isinstance(value, str):
        return normalized(value, oracle.get("normalize"))
    return str(value).lower() if isinstance(value, int) else None


def matches(want: Any, got: Any, path: str, oracle: Oracle) -> bool:
    return all(field.outcome == "right" for field in field_results(want, got, path, oracle))


def field_results(want: Any, got: Any, path: str, oracle: Oracle) -> Iterator[FieldResult]:
    """A result for every field of the key. A path is dotted, and passes through lists without an index."""
    name = f"field {path}" if path else "the output"
    if isinstance(want, dict) and isinstance(got, str) and "json" in as_steps(oracle.get("extract")):
        # Model APIs hold a tool call's arguments as a string of JSON.
        got = parse_json(got)
    if isinstance(want, dict) and isinstance(got, dict):
        for key, value in want.items():
            yield from field_results(value, got.get(key, ABSENT), f"{path}.{key}" if path else key, oracle)
        if oracle["kind"] != "fields" and got.keys() - want.keys():
            yield FieldResult(path, "wrong", f"{name} has other fields")
        elif not want:
            yield FieldResult(path, "right")
        return
    if isinstance(want, list) and isinstance(got, list):
        is_right, fault = _lists_match(want, got, path, oracle), "does not list the expected items"
    else:
        is_right, fault = _same(want, got, path, oracle), "is missing" if got is ABSENT else "differs"
    if is_right:
        yield FieldResult(path, "right", "", *labels(want, got, True, oracle))
    else:
        yield from _failed(want, got, path, f"{name} {fault}", oracle)


def _failed(want: Any, got: Any, path: str, reason: str, oracle: Oracle) -> Iterator[FieldResult]:
    """A part that failed as a whole fails each field in it, so that every output has the same fields."""
    is_empty = got is None or got is ABSENT
    if isinstance(want, dict) and want:
        for key, value in want.items():
            # What stands in the part's place is no value of a field, so nothing in it is invented.
            inner = ABSENT if is_empty or value is None else NOT_JSON
            yield from _failed(value, inner, f"{path}.{key}" if path else key, reason, oracle)
        return
    outcome: FieldOutcome = "wrong"
    if want is None and not is_empty:
        outcome = "invented"
    elif want is not None and is_empty:
        outcome = "missed"
    yield FieldResult(path, outcome, reason, *labels(want, got, False, oracle))


def _same(want: Any, got: Any, path: str, oracle: Oracle) -> bool:
    if is_number(want) and is_number(got):
        tolerance = oracle.get("tolerance") if oracle["kind"] == "fields" else 0
        limit = tolerance.get(path, 0) if isinstance(tolerance, dict) else tolerance or 0
        # In decimals, since in floats 1.1 is further than 0.1 from 1.0.
        distance = Decimal(0) if want == got else abs(Decimal(str(want)) - Decimal(str(got)))
        return not distance.is_nan() and distance <= Decimal(str(limit))
    if isinstance(want, str) and isinstance(got, str):
        return normalized(want, oracle.get("normalize")) == normalized(got, oracle.get("normalize"))
    return want is got


def _lists_match(want: list[Any], got: list[Any], path: str, oracle: Oracle) -> bool:
    def stated(option: str) -> bool:
        value = oracle.get(option) if oracle["kind"] == "fields" else None
        return value is True or path in (value or ())

    if len(got) < len(want) or (len(got) > len(want) and not stated("subsequence")):
        return False
    if want and stated("unordered"):
        from scipy.optimize import linear_sum_assignment

        # Taking each item's first fit could use up the only fit of a later one.
        grid = [[matches(item, other, path, oracle) for other in got] for item in want]
        return all(grid[row][column] for row, column in zip(*linear_sum_assignment(grid, maximize=True), strict=True))
    rest = iter(got)
    return all(any(matches(item, other, path, oracle) for other in rest) for item in want)
