"""Numbers as every report writes them. Tables keep them unrounded."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import floor, isfinite, log10
from typing import Any
from unicodedata import category

import polars as pl

from goldkit._core.measure import RATE, Measure, Row
from goldkit._dataset.measures import STATISTIC
from goldkit._findings import BLANK as BLANK
from goldkit._findings import fixed as fixed
from goldkit._findings import listing, quoted
from goldkit._findings import percent as percent


def number(value: float | None, digits: int = 3) -> str:
    """A number to some significant digits, never in scientific notation."""
    if value is None:
        return BLANK
    decimals = max(0, digits - 1 - floor(log10(abs(value)))) if abs(value) >= 1e-9 else 0
    return fixed(value, decimals)


def score(value: float | None, measure: Measure = RATE, *, unit: bool = True) -> str:
    """A score: a percentage for rates, else in its own units."""
    if value is None or measure.is_rate:
        return percent(value)
    return with_unit(measure.clipped(value), measure if unit else RATE)


def with_unit(value: float | None, measure: Measure) -> str:
    """`2,013 ms`, or `$0.0031` for a unit that is the sign of a currency."""
    written = number(value)
    if value is None or not measure.unit:
        return written
    if len(measure.unit) == 1 and category(measure.unit) == "Sc":
        return f"−{measure.unit}{written[1:]}" if written.startswith("−") else measure.unit + written
    return written + measure.unit if measure.unit == "%" else f"{written} {measure.unit}"


def measure(of: Measure) -> str:
    """A measure with its statistic: `p95 latency_ms`. A rate needs none."""
    return of.name if of.is_rate and of.quantile is None else f"{of.statistic} {of.name}"


def measure_phrase(of: Measure) -> str:
    """A measure for a sentence, such as `p95 “latency_ms”`. It is empty for a mean score with no other name."""
    if of.name == RATE.name and of.quantile is None:
        return ""
    return measure(replace(of, name=quoted(of.name)))


def is_statistic(word: object) -> bool:
    return isinstance(word, str) and re.fullmatch(STATISTIC, word) is not None


def relative(share: float | None) -> str:
    """A change as a share of the baseline: `+31%`."""
    if share is None:
        return BLANK
    return ("+" if share > 1e-12 else "") + percent(share, 0 if abs(share) >= 0.1 else 1)


def amount(value: float | None, measure: Measure = RATE, *, unit: bool = True) -> str:
    """The size of a change: `4.2 points` for rates, else in the score's own units."""
    if value is None or not measure.is_rate:
        return with_unit(value, measure if unit else RATE)
    return fixed(value * 100, 1) + (" points" if unit else "")


def change(value: float | None, measure: Measure = RATE, *, unit: bool = True) -> str:
    """A change with its sign: `+4.2 points`."""
    return ("+" if value is not None and value > 1e-12 else "") + amount(value, measure, unit=unit)


def span(row: Row, write: Callable[[float], str] = percent) -> str:
    """A row's `low` to `high`."""
    return BLANK if row["low"] is None or row["high"] is None else f"{write(row['low'])} to {write(row['high'])}"


def score_span(row: Row, measure: Measure = RATE) -> str:
    """A row's interval for a score."""
    return span(row, partial(score, measure=measure))


def change_span(row: Row, measure: Measure = RATE) -> str:
    """A row's interval for a change, without the unit."""
    return span(row, partial(change, measure=measure, unit=False))


def interval(confidence: float) -> str:
    """`95% interval`."""
    return f"{confidence * 100:g}% interval"


def in_points(heading: str, measure: Measure = RATE) -> str:
    """A heading over changes, with their unit."""
    unit = "points" if measure.is_rate else measure.unit
    return f"{heading} ({unit})" if unit else heading


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3)


def verdict(word: str | None) -> str:
    """A verdict in plain words."""
    return "cannot tell" if word == "inconclusive" else (word or BLANK).replace("_", " ")


def scope_label(row: Row) -> str:
    """A row's scope, for a table or an axis."""
    if row["scope"] == "overall":
        return "All cases"
    name = str(row["name"])
    if row["scope"] == "slice":
        return f"{name} (slice)"
    # A stratum must not pass for the whole set or for a slice.
    if name == "All cases" or name.endswith((" (slice)", " (stratum)")):
        return f"{name} (stratum)"
    return name


def scope_phrase(row: Row) -> str:
    """A row's scope, for a sentence."""
    if row["scope"] == "overall":
        return "the whole set"
    return ("the slice " if row["scope"] == "slice" else "") + quoted(row["name"])


def where(rows: pl.DataFrame) -> str:
    """Some rows' scopes, for a sentence."""
    parts = rows.select("scope", "name").filter(pl.col("scope") != "overall").unique(maintain_order=True)
    labels = list(map(scope_label, parts.to_dicts()))
    whole = ["the whole set"] if (rows["scope"] == "overall").any() else []
    return ", and ".join([*whole, *([listing(labels)] if labels else [])])


def within(limits: str, confidence: float, otherwise: str = "") -> str:
    """` (95% interval 4 to 9)`, to follow a figure in a sentence. `limits` is a `span`, which may be blank."""
    inside = otherwise if limits == BLANK else f"{interval(confidence)} {limits}"
    return f" ({inside})" if inside else ""


def plain(value: object) -> str:
    """A value of a column that has no format, by its type."""
    match value:
        case None:
            return BLANK
        case bool():
            return "yes" if value else "no"
        case int():
            return fixed(value, 0)
        case float():
            return number(value) if isfinite(value) else BLANK
        case list():
            return ", ".join(map(plain, value)) or BLANK
        case _:
            return str(value)


# The glossary's formats. The first kind is in the units of the row's measure, and the second is the same for any.
_OF_A_MEASURE = {"score": score, "main_score": score, "change": change, "amount": amount}
_OF_ANY: dict[str, Callable[[Any], str]] = {
    "percent": percent,
    "relative": relative,
    "count": partial(fixed, decimals=0),
    "tally": partial(fixed, decimals=0),
    "fixed": fixed,
    "number": number,
    "p": p_value,
    "words": verdict,
}
FORMATS = (*_OF_A_MEASURE, *_OF_ANY, "points", "text", "key", "measure", "")


def written(value: Any, format: str, measure: Measure, *, unit: bool = True) -> str:
    """A value in one of the glossary's `FORMATS`. `points` is the change in a share, whatever the measure."""
    if isinstance(value, list):
        return ", ".join(written(item, format, measure, unit=unit) for item in value) or BLANK
    is_number = isinstance(value, int | float) and isfinite(value)
    # A user's own table may have other things under a name that the glossary knows.
    if not (isinstance(value, str) if format == "words" else is_number):
        return plain(value)
    if format == "points":
        return change(value, RATE, unit=unit)
    if format in _OF_A_MEASURE:
        return _OF_A_MEASURE[format](value, measure, unit=unit)
    return _OF_ANY.get(format, plain)(value)
