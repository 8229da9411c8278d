"""Parquet stores a repeated text once, so a small file can stand for more than memory holds."""

import math
from collections.abc import Callable

import polars as pl

from goldkit._files import limits
from goldkit._findings import Finding, flag, listing

_FIRST_ROWS = 16
# A file with no more rows is measured once it is read, which spares a folder of small ones a second pass.
_FEW_ROWS = 500
# So much of each cell counts towards the limit on cells instead.
_ORDINARY_CELL_BYTES = 100
_REMEDY = "Leave out or shorten its long text columns."


def too_long(
    sizes: dict[str, float], name: str, packed: int, needed: Callable[[str], bool]
) -> tuple[list[str], list[Finding]]:
    """The columns to leave out, since their `sizes` take the file past the limit. If one is `needed`, a refusal."""
    limit, kept = limits.parquet_bytes(packed), dict(sizes)
    for column in sorted(sizes, key=lambda each: -sizes[each]):
        if sum(kept.values()) > limit and sizes[column] and not needed(column):
            del kept[column]
    largest = max(kept, key=lambda each: kept[each], default="")
    remedy = f"Leave out or shorten its long text, most of which is in {listing([largest])}."
    limits.check(name, math.ceil(sum(kept.values())), limit, "bytes when unpacked", remedy)
    left_out = [column for column in sizes if column not in kept]
    if not left_out:
        return [], []
    message = f"Left out {listing(left_out)} of {name}, whose text would unpack to more than {limit:,} bytes."
    return left_out, [flag("cut_short", message, _REMEDY)]


def text_sizes(frame: pl.DataFrame, rows: int) -> dict[str, float]:
    """The bytes of long text in each column of `rows` rows that are like the frame's."""
    ordinary = _ORDINARY_CELL_BYTES * frame.height
    return {cells.name: max(_bytes(cells) - ordinary, 0) * rows / max(frame.height, 1) for cells in frame}


def _bytes(cells: pl.Series) -> float:
    """Its size with every category spelt out."""
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        return float(cells.cat.len_bytes().cast(pl.UInt64).sum())
    if cells.dtype == pl.Struct:
        return sum(map(_bytes, cells.struct.unnest()))
    return _bytes(cells.explode()) if cells.dtype == pl.List else cells.estimated_size()


def expected_sizes(scan: pl.LazyFrame, rows: int, packed: int) -> dict[str, float]:
    """`text_sizes`, from as few of the first rows as show whether the whole is within the limit."""
    limit, count = limits.parquet_bytes(packed), _FIRST_ROWS
    while max(count, _FEW_ROWS) < rows:
        sizes = text_sizes(scan.head(count).collect(), rows)
        whole = sum(sizes.values())
        if whole <= limit or whole * count / rows > limit / 4:
            return sizes
        count *= 4
    return {}
