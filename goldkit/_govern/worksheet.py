"""A label sheet as an xlsx workbook: writing a new one, and setting cells of one that people have worked on."""

import io
import re
import zipfile
from collections.abc import Mapping
from xml.dom import minidom

import polars as pl

from goldkit._files.headers import loosely
from goldkit._files.spreadsheet_escape import escaped
from goldkit._findings import GoldkitError, quoted
from goldkit._read.sheet import DRAW, TEXTS

_MOST_IN_A_CELL = 32_767
_HIDDEN = (DRAW, "order")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BOOK = "xl/workbook.xml"


def new_workbook(rows: pl.DataFrame, choices: Mapping[str | None, list[str]]) -> bytes:
    """One worksheet, on which the label column offers its choices in a list."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        page = book.add_worksheet("labels")
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        page.freeze_panes(1, 0)
        for x, column in enumerate(rows):
            page.set_column(x, x, 60 if column.name in TEXTS else 16, text, {"hidden": column.name in _HIDDEN})
            page.write_string(0, x, column.name, book.add_format({"bold": True}))
            for y, cell in enumerate(column):
                if cell:
                    name = f"The {column.name} of case {quoted(rows['case_id'][y])}"
                    page.write_string(y + 1, x, _cell_text(cell, name), text)
        offered = list(dict.fromkeys(word for words in choices.values() for word in words))
        listable = all("," not in word and escaped(word) == word for word in offered)
        if all(choices.values()) and listable and len(",".join(offered)) <= 255:
            x = rows.columns.index("label")
            page.data_validation(1, x, rows.height, x, {"validate": "list", "source": offered})
    return buffer.getvalue()


def _cell_text(text: str, name: str) -> str:
    """Every cell is typed as text, so none needs an apostrophe unless it has one already."""
    if len(text) >= _MOST_IN_A_CELL:
        raise GoldkitError(
            f"{name} has {len(text):,} characters, and a workbook's cell holds {_MOST_IN_A_CELL:,}.",
            "Write a .csv sheet, and label it with the labeller.",
        )
    return escaped(text) if text.startswith("'") else text


def with_cells(data: bytes, title: str, cells: Mapping[tuple[int, str], str | None]) -> bytes:
    """A workbook with some cells set, by row number and heading. With no `title`, it has one filled worksheet.

    Only those cells' XML changes. A library that loads and saves a workbook drops charts and the values of formulas.
    """
    title, header_row, headings = _header(data, title)
    source, buffer = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    book = minidom.parseString(source.read(_BOOK))
    part = _part(source, book, title)
    page = minidom.parseString(source.read(part))
    rows = _numbered(_find(page, "row"))
    for (number, heading), text in cells.items():
        if heading not in headings:
            headings.append(heading)
            _set(rows[header_row], header_row, len(headings), heading)
        text = text and _cell_text(_NOT_XML.sub(" ", text), f"The {heading}")
        _set(rows[number], number, headings.index(heading) + 1, text)
    for extent in _find(page, "dimension"):
        extent.parentNode.removeChild(extent)  # type: ignore[union-attr]
    # A formula elsewhere may count the labels.
    for calculation in _find(book, "calcPr"):
        calculation.setAttribute("fullCalcOnLoad", "1")
    changed = {part: page.toxml("utf-8"), _BOOK: book.toxml("utf-8")}
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, changed.get(name) or source.read(name))
    return buffer.getvalue()


def _header(data: bytes, title: str) -> tuple[str, int, list[str]]:
    """The worksheet's title, the number of its header row, and its headings from column A on."""
    import fastexcel

    book = fastexcel.read_excel(data)
    pages = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
    page = next(page for page in pages if page.height and page.visible == "visible" and title in ("", page.name))
    rows = ([loosely(cell or "") for cell in row] for row in pl.DataFrame(page).iter_rows())
    number, headings = next((number, row) for number, row in enumerate(rows, 1) if DRAW in row)
    return page.name, number, [""] * page.available_columns()[0].absolute_index + headings


def _find(parent: minidom.Document | minidom.Element, tag: str) -> list[minidom.Element]:
    return list(parent.getElementsByTagNameNS("*", tag))


def _part(source: zipfile.ZipFile, book: minidom.Document, title: str) -> str:
    """Where in the archive a worksheet is."""
    entry = next(entry for entry in _find(book, "sheet") if entry.getAttribute("name") == title)
    key = next(value for name, value in entry.attributes.items() if name.endswith(":id"))
    links = _find(minidom.parseString(source.read("xl/_rels/workbook.xml.rels")), "Relationship")
    target = next(link.getAttribute("Target") for link in links if link.getAttribute("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _numbered(elements: list[minidom.Element]) -> dict[int, minidom.Element]:
    """Rows, or one row's cells, by position. One that states none follows the one before."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    found, position = {}, 0
    for element in elements:
        stated = element.getAttribute("r")
        if not stated:
            position += 1
        else:
            position = int(stated) if stated.isdigit() else xl_cell_to_rowcol(stated)[1] + 1
        found[position] = element
    return found


def _set(row: minidom.Element, number: int, column: int, text: str | None) -> None:
    from xlsxwriter.utility import xl_rowcol_to_cell

    page: minidom.Document = row.ownerDocument  # type: ignore[assignment]
    cell, inline, content = (
        page.createElementNS(row.namespaceURI, row.tagName.removesuffix("row") + tag) for tag in ("c", "is", "t")
    )
    cell.setAttribute("r", xl_rowcol_to_cell(number - 1, column - 1))
    if text:
        cell.setAttribute("t", "inlineStr")
        content.setAttribute("xml:space", "preserve")
        cell.appendChild(inline).appendChild(content).appendChild(page.createTextNode(text))
    others = _numbered(_find(row, "c"))
    if column in others:
        cell.setAttribute("s", others[column].getAttribute("s") or "0")
        row.replaceChild(cell, others[column])
    else:
        row.insertBefore(cell, next((other for position, other in others.items() if position > column), None))
