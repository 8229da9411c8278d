"""Names in the order that people expect."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import polars as pl

_LONGEST_ID = 80
_NUMBER = re.compile(r"0*([0-9]+)")


def names(column: pl.Series) -> list[str]:
    """The distinct values of a column, in natural order and without null."""
    return natural(column.unique().drop_nulls().to_list())


def natural(values: Iterable[str]) -> list[str]:
    """Sort text with its numbers by value: `v2` before `v10`, and `1.9` before `1.10`."""

    def key(text: str) -> tuple[list[Any], str]:
        parts = _NUMBER.split(text)
        parts[1::2] = [(len(digits), digits) for digits in parts[1::2]]
        return parts, text

    return sorted(values, key=key)


def short_id(text: str) -> str:
    """An id as it is, or for a long text that serves as one, its first words and a digest. Ids are shown everywhere."""
    words = " ".join(unicodedata.normalize("NFC", text).split())
    if len(words) <= _LONGEST_ID or (words.isascii() and " " not in words):
        return text
    return f"{words[:30]}…#{hashlib.sha256(words.encode(errors='replace')).hexdigest()[:12]}"


def with_text_keys(table: pl.DataFrame) -> pl.DataFrame:
    """A frame for users, whose names are plain text, so that it joins to any other."""
    coded = pl.selectors.categorical() | pl.selectors.enum()
    return table.with_columns(coded.cast(pl.String), pl.selectors.list(coded).cast(pl.List(pl.String)))
