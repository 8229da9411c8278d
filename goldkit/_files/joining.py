"""Many files of one shape as one table, since most of the work of reading a small file is the same for any size.

Only plain files are joined. The table still names each row's own file, and `Table.by_file` serves whatever a file's
own cells must settle, such as the order of day and month.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path

import polars as pl

from goldkit._files import limits
from goldkit._files.delimited import regular_grid
from goldkit._files.headers import may_be_totals, under_header
from goldkit._files.reading import suffix
from goldkit._files.table import ROW, Content, Part, Table

_SMALL_BYTES = 1_000_000


def first_line(file: Content) -> bytes | Path:
    """What small files of delimited text share if they can be joined. For any other file, its path."""
    if file.findings or len(file.data) > _SMALL_BYTES or suffix(file.origin.file) not in (".csv", ".tsv"):
        return file.path
    return file.data[: file.data.find(b"\n") + 1] or file.path


def joined_text(first: Table, files: Sequence[Content]) -> Table | None:
    """Files with one first line, split in one pass as the `first` of them was. None unless all of them are plain."""
    if first.separator is None or first.findings or first.frame[ROW][0] != 2:
        return None
    header = files[0].data[: files[0].data.find(b"\n") + 1]
    ending = b"\r\n" if header.endswith(b"\r\n") else b"\n"
    data = ending.join(file.data.rstrip(b"\r\n") for file in files)
    width = header.count(first.separator.encode()) + 1
    if data.count(b"\n") * width > limits.SPARSE_CELLS:
        return None
    grid = regular_grid(data, first.separator, width)
    if grid is None:
        return None
    # Each file's header is dropped as a repetition, which leaves a gap in the rows' numbers where the file starts.
    frame, findings = under_header(grid, 1, first.name, ROW)
    starts = frame[ROW].diff().ne_missing(1).arg_true()
    if findings or len(starts) != len(files) or frame.height + len(files) != grid.height:
        return None
    last_rows = frame[[*(starts[1:] - 1), frame.height - 1]].drop(ROW).rows()
    if not frame.head(starts[1]).equals(first.frame) or any(map(may_be_totals, last_rows)):
        return None
    offsets = frame[ROW].gather(starts) - 2
    parts = (Part(file.origin, file.folder, offset) for file, offset in zip(files, offsets, strict=True))
    return replace(first, frame=frame, parts=tuple(parts))


def joined_tables(tables: Iterable[Table]) -> list[Table]:
    """The tables, with each stretch of plain ones that have the same columns made one."""

    def shape(table: Table) -> object:
        if table.findings or table.clashes or table.sheet or table.parts or table.stated_cases > table.frame.height:
            return id(table)
        return table.frame.schema, table.unit, table.separator

    return [_stacked([*alike]) for _, alike in groupby(list(tables), shape)]


def _stacked(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    offsets = [0, *accumulate(table.frame[ROW][-1] for table in tables[:-1])]
    frame = pl.concat((table.frame for table in tables), rechunk=True)
    shifts = pl.Series(offsets, dtype=pl.UInt32).to_numpy().repeat([table.frame.height for table in tables])
    parts = (Part(table.input, table.folder, offset) for table, offset in zip(tables, offsets, strict=True))
    return replace(tables[0], frame=frame.with_columns(frame[ROW] + pl.Series(shifts)), parts=tuple(parts))
