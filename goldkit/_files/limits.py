"""How large an input may be. Each limit is checked before the work that it protects."""

from goldkit._findings import GoldkitError

FILE_BYTES = 2_000_000_000
LINE_BYTES = 50_000_000
NESTING = 100
ROWS = 50_000_000
COLUMNS = 10_000
CELLS = 200_000_000
# Workbooks and JSON records can be almost empty on disk, but every cell of their rectangle takes memory.
SPARSE_CELLS = 50_000_000
STRATA = 20_000
SYSTEMS = 5_000
# The results that a log may say were planned. Each one that it lacks becomes a row.
PLANNED = 2_000_000
# Pairs of a case and a record that holds it, which copies on both sides multiply.
MATCHES = 500_000

_ALWAYS_UNPACKED = 100_000_000
_ALWAYS_IN_PARQUET = 250_000_000
_PACKING = 200
_FEWER_COLUMNS = "Keep only the columns that you need."


def unpacked_bytes(packed: int) -> int:
    """The most that an archive of this size may unpack to."""
    return min(FILE_BYTES, streamed_bytes(packed))


def streamed_bytes(packed: int) -> int:
    """The same for one that is read a part at a time, which memory does not limit."""
    return max(_ALWAYS_UNPACKED, _PACKING * packed)


def parquet_bytes(packed: int) -> int:
    """The most long text that a Parquet file of this size may hold."""
    return max(_ALWAYS_IN_PARQUET, _PACKING * packed)


def check(subject: str, size: int, limit: int, unit: str, remedy: str) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise GoldkitError(f"{subject} has more than the limit of {limit:,} {unit}.", remedy)


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows or columns."""
    check(name, rows, ROWS, "rows", "Read one part of it at a time.")
    check(name, columns, COLUMNS, "columns", _FEWER_COLUMNS)
    check(name, rows * columns, CELLS, "cells", _FEWER_COLUMNS)


def check_sparse(name: str, cells: int, columns: int) -> None:
    """Refuse a sparse table whose rectangle is too large."""
    remedy = "Delete stray cells and unused fields, or save it as Parquet."
    check(name, columns, COLUMNS, "columns", remedy)
    check(name, cells, SPARSE_CELLS, "cells", remedy)


def check_lines(name: str, text: str | bytes) -> None:
    """Refuse an overlong line, looking only at one line end per `LINE_BYTES`."""
    start = 0
    while len(text) - start > LINE_BYTES:
        stop = start + LINE_BYTES + 1
        if isinstance(text, str):
            end = max(text.rfind("\n", start, stop), text.rfind("\r", start, stop))
        else:
            end = max(text.rfind(b"\n", start, stop), text.rfind(b"\r", start, stop))
        if end < 0:
            check(f"A line of {name}", stop - start, LINE_BYTES, "bytes", "Check that the file is a table of text.")
        start = end + 1
