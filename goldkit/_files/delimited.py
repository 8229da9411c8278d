"""From CSV, or text with another separator, to a grid of text cells that starts at the header.

Polars reads a regular file, many times faster than the csv module. That module reads the rest, since Polars neither
takes stray quotes nor names a faulty row. Tab-separated text that fails with quoting is read without: both kinds
are common, and only the whole file tells them apart.
"""

import csv
import io
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

import polars as pl

from goldkit._files import limits
from goldkit._files.headers import SEARCHED_ROWS, Fit, find_header
from goldkit._findings import GoldkitError, quoted

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 1_000_000
_BATCH_CELLS = 500_000


class Delimited(NamedTuple):
    """`first_row` is the header's number, and `short_rows` those of the rows with fewer cells than it."""

    grid: pl.DataFrame
    first_row: int
    separator: str
    short_rows: list[int]


class _Split(NamedTuple):
    """How a file's first rows read under one separator. `ends` has the offset at which each row ends."""

    fit: Fit
    header: int
    widths: list[int]
    ends: list[int]

    @property
    def start(self) -> int:
        return self.ends[self.header - 1] if self.header else 0


def read_delimited(data: bytes, name: str, wanted: Collection[str]) -> Delimited:
    """Split UTF-8 text on the separator under which its header fits best."""
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    if "\0" in head[:20]:
        raise GoldkitError(f"{name} is not a table of text.", "Save it as CSV in UTF-8, JSON Lines, Parquet or xlsx.")
    with _long_cells():
        splits = {mark: _split(head, mark, wanted) for mark in _SEPARATORS}
        outer = [mark for mark, own in splits.items() if not any(_holds(other, own) for other in splits.values())]
        separator = max(outer, key=lambda mark: splits[mark].fit)
        skip, start = splits[separator].header, splits[separator].start
        data = data[len(head[:start].encode()) :]
        rows = csv.reader(io.StringIO(head[start:], newline=""), delimiter=separator)
        header = next(rows, None) or [""]
        lines = max(data.count(end) if end in data else 0 for end in (b"\n", b"\r"))
        limits.check_shape(name, lines - 1, len(header))
        spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
        if not spaced and (grid := regular_grid(data, separator, len(header))) is not None:
            return Delimited(grid, skip + 1, separator, [])
        return _irregular(data, name, skip + 1, separator, len(header), spaced)


def _split(head: str, separator: str, wanted: Collection[str]) -> _Split:
    lines = io.StringIO(head, newline="")
    rows, ends = [], []
    for row in islice(csv.reader(lines, delimiter=separator), SEARCHED_ROWS):
        rows.append(row)
        ends.append(lines.tell())
    return _Split(*find_header(rows, wanted), [len(row) for row in rows], ends)


def _holds(outer: _Split, inner: _Split) -> bool:
    """Whether one reading's header is data under another's, as that of a Markdown table in a cell is."""
    row = bisect_right(outer.ends, inner.start)
    if not outer.header < row < len(outer.ends) or outer.widths[row] != outer.widths[outer.header]:
        return False
    starts_inside_a_cell = inner.start > outer.ends[row - 1]
    return starts_inside_a_cell or outer.fit.known > 1


def regular_grid(data: bytes, separator: str, width: int) -> pl.DataFrame | None:
    """The grid, if Polars can read it and every row is as wide as the header. Polars pads a short row silently."""
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    try:
        grid = pl.read_csv(data, separator=separator, has_header=False, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    lacking = grid.height * (width - 1) - data.count(separator.encode())
    if b'"' in data:
        lacking += sum(int(cells.str.count_matches(separator, literal=True).sum()) for cells in grid)
    blank = int(grid.select(pl.all_horizontal(pl.all().is_null()).sum()).item()) if lacking else 0
    return grid if grid.width == width and lacking == blank * (width - 1) else None


def _irregular(data: bytes, name: str, first_row: int, separator: str, width: int, spaced: bool) -> Delimited:
    """Read row by row, which copes with stray quotes and line ends, and can name the row at fault."""

    def read(quotechar: str | None) -> Delimited:
        text = io.TextIOWrapper(io.BytesIO(data.replace(b"\r\r\n", b"\r\n")), encoding="utf-8", newline="")
        reader = csv.reader(text, delimiter=separator, quotechar=quotechar, skipinitialspace=spaced, strict=True)
        short: list[int] = []
        rows, schema = _even(reader, name, first_row, width, short), {str(n): pl.String for n in range(width)}
        batches = iter(lambda: list(islice(rows, _BATCH_CELLS // width)), [])
        grid = pl.concat([pl.DataFrame(schema=schema), *(pl.DataFrame(b, schema, orient="row") for b in batches)])
        return Delimited(grid, first_row, separator, short)

    try:
        return read('"')
    except GoldkitError:
        if separator == "\t":
            # Many programs write tab-separated text with no quoting at all.
            with suppress(GoldkitError):
                plain = read(None)
                if not plain.short_rows:
                    return plain
        raise


def _even(rows: Iterable[list[str]], name: str, first: int, width: int, short: list[int]) -> Iterator[list[str | None]]:
    number = first - 1
    try:
        for number, row in enumerate(rows, first):
            if len(row) > width and (extra := next((cell for cell in row[width:] if cell.strip()), None)):
                # Anything but a few digits is the end of some text, which may be a protected case's.
                which = f": {quoted(extra)} is extra" if extra.isdigit() and len(extra) < 7 else ""
                raise GoldkitError(
                    f"{name}, row {number} has {len(row):,} cells, and the header {width:,}{which}.",
                    "Put quotes around a cell that holds the separator, such as a number with a decimal comma.",
                )
            if len(row) < width and any(cell.strip() for cell in row):
                short.append(number)
            yield [*(cell or None for cell in row[:width]), *[None] * (width - len(row))]
    except csv.Error:
        raise GoldkitError(
            f"{name}, row {number + 1}: a cell opens with a quote, and does not end with one.",
            'Close it, and write a quote inside a cell as "". If the file was cut short, export it again.',
        ) from None


@contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit on a cell is 128 kB, for the whole process."""
    before = csv.field_size_limit(limits.FILE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)
