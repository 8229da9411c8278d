"""From cells as people type them to names, numbers, lists and dates."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from typing import NoReturn

import numpy as np
import polars as pl

from goldkit._files import dates, numerals, records
from goldkit._files.free_text import cell_error, cell_in_words
from goldkit._files.numerals import VERDICTS
from goldkit._files.table import ROW, Table
from goldkit._findings import count, listing, quoted

MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "—")

# White space, and what cannot be seen: NUL, the zero-width space and a stray byte-order mark.
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
_NO_THOUSANDS = "Write numbers with a decimal point and no thousands separator."


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as trimmed text with its accents composed, null where empty."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Binary):
        cells = records.as_cells(cells.to_list()).alias(cells.name)
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String).str.strip_chars(_PADDING)
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC")
    return text.set(text == "", None)


def as_name(cells: pl.Series, missing: Collection[str] = (), *, counter: bool = False) -> pl.Series:
    """Cells as Categorical text, which keeps large tables small and quick to group.

    Words in `missing` are null. In a `counter`, 2.0 is 2.
    """
    if cells.dtype.is_integer():
        return cells.cast(pl.String).cast(pl.Categorical)
    if cells.dtype != pl.Categorical():
        cells = cells.cast(pl.String) if cells.dtype in (pl.String, pl.Categorical) else as_text(cells)
    names = cells.cast(pl.Categorical)
    written = distinct_names(names).cast(pl.String)
    tidy = as_text(written).str.replace(r"^(\d+)\.0$", "$1") if counter else as_text(written)
    if missing:
        tidy = tidy.set(tidy.str.to_lowercase().is_in(list(missing)), None)
    if tidy.equals(written):
        return names
    return names.cast(pl.String).replace_strict(written, tidy, return_dtype=pl.String).cast(pl.Categorical)


def distinct_names(names: pl.Series) -> pl.Series:
    """The distinct values of a Categorical, without null. Indexing by its codes is far quicker than `unique`."""
    names = names.drop_nulls()
    codes = names.to_physical().to_numpy()
    places = np.zeros(codes.max(initial=0) + 1, np.uint32)
    places[codes] = np.arange(1, len(codes) + 1, dtype=np.uint32)
    return names.gather(places[places > 0] - 1)


def as_list(cells: pl.Series) -> pl.Series:
    """Tags from a list, a list written out as text, or text split on `;`: sorted, each once."""
    if cells.dtype == pl.List and not cells.dtype.inner.is_nested():  # type: ignore[attr-defined]
        tag = pl.element().str.strip_chars().str.normalize("NFC")
        return cells.cast(pl.List(pl.String)).fill_null([]).list.eval(tag.filter(tag != "")).list.unique().list.sort()
    return _each(as_name(cells).fill_null(""), _split, pl.List(pl.String))


def as_score(table: Table, frame: pl.DataFrame, column: str, bounds: tuple[float, float] | None = None) -> pl.Series:
    """Numbers from numbers, booleans and verdict words; null where missing. Anything else is refused."""
    cells = frame[column]
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        numbers = cells.cast(pl.Float64)
    else:
        text = cells if cells.dtype == pl.String else as_text(cells)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count() or table.separator == ";":
            numbers = _written_numbers(table, frame, column)
    bad = numbers.is_infinite()
    if bad.any():
        remedy = "Write a number, or pass/fail, yes/no, correct/incorrect or true/false. Leave it empty if unscored."
        refuse(table, frame, column, bad, "is not a score", remedy)
    numbers = numbers.fill_nan(None)
    if bounds and (off := ~numbers.is_between(*bounds)).any():
        fault = f"is off the scale of {bounds[0]:g} to {bounds[1]:g}"
        refuse(table, frame, column, off, fault, "Correct the score, or state the right scale.")
    return numbers


def read_number(text: str, decimal_comma: bool | None = None) -> float | None:
    """A cell's number: None when missing, and infinity when unreadable.

    Unless `decimal_comma` says which mark its column uses, `1.000` is one and `1,000` is unreadable.
    """
    word = text.casefold()
    if word in MISSING or word in VERDICTS:
        return VERDICTS.get(word)
    both = numerals.readings(text)
    if both.differ and decimal_comma is None and "," in text:
        return math.inf
    in_order = (both.comma, both.point) if decimal_comma else (both.point, both.comma)
    return next((number for number in in_order if number is not None), math.inf)


def as_choice(table: Table, frame: pl.DataFrame, column: str, known: Mapping[str, str], otherwise: str) -> pl.Series:
    """What each word is `known` to mean, in any letter case. `otherwise` is what to do with another column."""
    meanings, choices = {**dict.fromkeys(MISSING), **known}, [*dict.fromkeys(known.values())]
    words = _each(as_name(frame[column]), lambda text: meanings.get(text.lower(), text.lower()), pl.String())
    bad = ~words.is_in(choices)
    if bad.any():
        remedy = f"Use one of {listing(choices, 10)}. If the column means something else, {otherwise}"
        refuse(table, frame, column, bad, f"is not a known {column}", remedy)
    return words


def as_date(table: Table, frame: pl.DataFrame, column: str) -> pl.Series:
    """The calendar dates of `as_moment`."""
    return as_moment(table, frame, column).dt.date()


def as_moment(table: Table, frame: pl.DataFrame, column: str) -> pl.Series:
    """Times in UTC. Whether the day or the month comes first is told from the whole column, or else refused."""
    cells, remedy = frame[column], "Write dates as 2026-03-31."
    if cells.dtype == pl.Date:
        return cells.dt.combine(dates.NOON, "us")
    if cells.dtype == pl.Datetime:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us")
    text = as_name(cells)
    found = {cell: dates.moments(cell) for cell in distinct_names(text) if cell.casefold() not in MISSING}
    if unreadable := [cell for cell, both in found.items() if not any(both)]:
        refuse(table, frame, column, text.is_in(unreadable), "is not a date", remedy)
    unsure = [cell for cell, both in found.items() if all(both) and both[0] != both[1]]
    if unsure and table.parts:
        return _file_by_file(as_moment, table, frame, column)
    orders = [order for order in (0, 1) if all(both[order] for both in found.values())]
    if unsure and len(orders) != 1:
        refuse(table, frame, column, text.is_in(unsure), "could have its day or its month first", remedy)
    days = {cell: both[orders[0]] if orders else both[0] or both[1] for cell, both in found.items()}
    return _each(text, days.get, pl.Datetime("us"))


def refuse(table: Table, frame: pl.DataFrame, column: str, bad: pl.Series, fault: str, remedy: str) -> NoReturn:
    """Raise for the first bad cell, and count the others."""
    rows = frame.filter(bad)
    first = rows.row(0, named=True)
    value = "an empty cell" if first[column] is None else cell_in_words(first[column])
    others = f" ({count(rows.height - 1, 'more row')} like it)" if rows.height > 1 else ""
    # Records are hard to count in an editor, so the case is named as well.
    named = table.unit == "record" and column != "case_id" and "case_id" in rows.columns
    case = f" (case {quoted(rows['case_id'][0])})" if named else ""
    message = f"{table.place(first[ROW])}{case}, {column}: {value} {fault}{others}."
    raise cell_error(message, remedy, first[column], first.get("case_id"))


def _written_numbers(table: Table, frame: pl.DataFrame, column: str) -> pl.Series:
    """Numbers in any spelling. The column's other cells say what `1,000` means, or else it is refused."""
    text = as_text(frame[column])
    # Most cells have one mark that can only be a decimal one, and need no reading one by one.
    is_plain = text.str.contains(r"^-?[0-9]+([.,][0-9]+)?$") & ~text.str.contains(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$")
    plain, others = text.set(~is_plain, None), text.set(is_plain, None)
    found = {cell: numerals.readings(cell) for cell in others.drop_nulls().unique()}
    sure = [both for both in found.values() if both.count(None) == 1]
    points = plain.str.contains(".", literal=True).any() or any(both.comma is None for both in sure)
    commas = plain.str.contains(",", literal=True).any() or any(both.point is None for both in sure)
    unsure = [cell for cell, both in found.items() if both.differ]
    if unsure and table.parts:
        return _file_by_file(as_score, table, frame, column)
    if points and not commas:
        unsure = []
    elif commas and not points:
        # Outside a text file, 1.234 may have been stored as a true number.
        unsure = [] if table.separator else [cell for cell in unsure if "." in cell]
    elif not commas and not (table.separator == ";" and (plain.str.len_bytes() > 1).any()):
        # With nothing to go by a point is a decimal point, except beside whole numbers in a file of semicolons.
        unsure = [cell for cell in unsure if "," in cell]
    if unsure:
        refuse(table, frame, column, text.is_in(unsure), "could have a decimal mark or a thousands mark", _NO_THOUSANDS)
    numbers = plain.str.replace(",", ".", literal=True).cast(pl.Float64)
    numbers = numbers.fill_null(_each(others, lambda cell: read_number(cell, commas and not points), pl.Float64()))
    signed = text.str.ends_with("%")
    if signed.any() and (bare := ~signed & (numbers > 1) & numbers.is_finite()).any():
        if table.parts:
            return _file_by_file(as_score, table, frame, column)
        remedy = "Write every cell with the sign, or none."
        refuse(table, frame, column, bare, "has no % sign, and other cells have one", remedy)
    return numbers


def _file_by_file(
    read: Callable[[Table, pl.DataFrame, str], pl.Series], table: Table, frame: pl.DataFrame, column: str
) -> pl.Series:
    """One file's cells say nothing about how another writes its numbers or dates."""
    return pl.concat(read(file, rows, column) for file, rows in table.by_file(frame))


def _each(text: pl.Series, read: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Apply a Python function once per distinct value."""
    distinct = text.drop_nulls().unique()
    lookup = distinct.to_frame("text").with_row_index("place")
    places = text.to_frame("text").join(lookup, on="text", how="left", maintain_order="left")["place"]
    return pl.Series(text.name, [read(cell) for cell in distinct], dtype=dtype).gather(places)


def _split(text: str) -> list[str]:
    if isinstance(listed := records.parsed(text), list):
        tags = [records.as_cell(tag) or "" for tag in listed]
    elif text.startswith("['") and text.endswith("]"):
        # A list as Python or NumPy prints it, which is how pandas saves one.
        tags = [single or double for single, double in re.findall(r"'([^']*)'|\"([^\"]*)\"", text)]
    else:
        tags = [] if text.casefold() in MISSING else text.split(";")
    return sorted({unicodedata.normalize("NFC", tag).strip() for tag in tags} - {""})
