"""From an xlsx workbook to a grid of text cells per sheet. A formula's error is read as an empty cell."""

import re
from collections.abc import Iterator

import polars as pl

from goldkit._files import limits
from goldkit._files.reading import AGAIN, open_archive
from goldkit._findings import GoldkitError

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,6})(\d{1,12})["'][^<>]*(?<!/)>""")


def read_sheets(data: bytes, name: str, *, hidden: bool = False) -> dict[str, pl.DataFrame]:
    """The sheets that hold anything, each from its first row. Hidden ones are left out unless asked for."""
    import fastexcel

    _check_extent(data, name)
    sheets = {}
    try:
        book = fastexcel.read_excel(data)
        for title in book.sheet_names:
            text = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if text.height and (hidden or text.visible == "visible"):
                numbers = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float")
                sheets[title] = pl.DataFrame(map(_unrounded, pl.DataFrame(text), pl.DataFrame(numbers)))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise GoldkitError(f"{name} cannot be read as an xlsx workbook ({cause}).", AGAIN) from None
    return sheets


def labelled_cells(grid: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """The first figures of a sheet of totals, each after the text to its left and after the text above it."""
    rows = grid[:50, :50].rows()
    for row in rows:
        for left, above, cell in zip((None, *row), rows[0], row, strict=False):
            if cell and cell[0].isdigit():
                yield from ((label, cell) for label in (left, above) if label and not label[0].isdigit())


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Read as text, a number is cut to nine decimals. Read as a number, the id 007 is 7."""
    rounded = (text.cast(pl.Float64, strict=False).fill_nan(None) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _check_extent(data: bytes, name: str) -> None:
    """One stray cell far from the rest would make the reader allocate the whole rectangle."""
    cells = 0
    with open_archive(data, name) as archive:
        for member in archive.infolist():
            rows, letters = 0, {b"A"}
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                rows = max(rows, int(cell[2]))
                letters.add(cell[1])
            columns = max(sum((code - 64) * 26**place for place, code in enumerate(word[::-1])) for word in letters)
            cells += rows * columns
            limits.check_sparse(name, cells, columns)
