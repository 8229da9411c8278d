"""Which columns of a wide table are judges, where only the humans are named."""

import re
from collections.abc import Callable, Collection, Sequence

import polars as pl

from goldkit._files.headers import loosely
from goldkit._files.mappings import mapped_parts
from goldkit._files.names import names
from goldkit._files.numerals import VERDICTS
from goldkit._files.table import Table
from goldkit._files.values import MISSING, as_text
from goldkit._read.columns import Columns, pick
from goldkit._read.labels import finite_number, numbers_among
from goldkit._read.raters import STANDARD

# Headings of other people's labels, and of numbers that may lie within a scale without being on it.
_NO_JUDGE = re.compile(
    r"(^|_)(human|annotator|reviewer|rater|expert|gold|truth|expected|consensus|majority|id|index|is|has|version|"
    r"temperature|cost|usd|latency|seconds|ms|time|tokens|count|weight|confidence|difficulty)s?\d*(_|$)"
)
# A judge sometimes answers off the scale.
_FITTING = 0.8


def wide_judges(
    tables: Sequence[Table], columns: Columns, humans: Collection[str], human_labels: pl.Series
) -> list[str]:
    """The columns that serve as nothing else, and hold labels like the humans'."""
    mapped = (part for source in columns.values() for part in mapped_parts(source))
    taken = {*STANDARD, *map(loosely, (*humans, *mapped))}
    # Beside `coder1` and `coder2`, `coder3` is a person too.
    stems = {_stem(name) for name in humans}
    fits, found = _like(human_labels), []
    for table in tables:
        if {"rater", "label"} <= set(pick(table, STANDARD, columns).columns):
            continue
        for heading in table.headings:
            name = loosely(heading)
            if not name or name in taken or _stem(heading) in stems or _NO_JUDGE.search(name):
                continue
            cells = as_text(table.frame[heading]).str.to_lowercase()
            cells = cells.filter(~cells.is_in(MISSING))
            fitting = cells.is_in([text for text in cells.unique() if fits(text)]).sum()
            if len(cells) and fitting >= _FITTING * len(cells):
                found.append(heading.strip())
    return list(dict.fromkeys(found))


def _stem(name: str) -> str:
    return re.sub(r"_?\d+$|_[a-z]$", "", loosely(name))


def _like(human_labels: pl.Series) -> Callable[[str], bool]:
    """A test of whether a cell is one of these labels, a verdict like them, or a number about their range."""
    words = set(names(human_labels.str.to_lowercase())) - set(MISSING)
    numbers = numbers_among(words)
    are_verdicts = bool(words) and all(word in VERDICTS or finite_number(word) in (0, 1) for word in words)
    low, high = min(numbers, default=0.0), max(numbers, default=0.0)
    # A sample of labels may miss the ends of the scale.
    margin = (high - low) / 2
    if are_verdicts:
        words, low, high, margin = set(VERDICTS), 0.0, 1.0, 0.0

    def fits(text: str) -> bool:
        number = finite_number(text) if numbers or are_verdicts else None
        return text.strip("*.") in words or (number is not None and low - margin <= number <= high + margin)

    return fits
