"""Any supported source as a table whose cells have not been interpreted yet."""

import codecs
import os
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from goldkit._files import limits, records
from goldkit._files.delimited import read_delimited
from goldkit._files.headers import CASE_COUNT, SUMMARY, distinct, find_header, known, loosely, names_case, under_header
from goldkit._files.inputs import Input
from goldkit._files.json_rows import find_rows
from goldkit._files.parquet import expected_sizes, text_sizes, too_long
from goldkit._files.reading import (
    AGAIN,
    SAVE_AS_UTF8,
    UNFINISHED,
    ZIP,
    EmptyFileError,
    Source,
    find_files,
    read_bytes,
    stem,
    suffix,
    utf8_bytes,
)
from goldkit._files.workbook import labelled_cells, read_sheets
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted

ROW = "__row__"

_PARQUET = b"PAR1"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_JSON_OBJECT = re.compile(rb'[\s\[]{0,200}\{\s{0,200}"')
# A sheet with these is the one to read, however many optional columns another has.
_ESSENTIAL = {"case_id", "id", "score", "label", "human", "judge"}
_OF_SUMMARIES = {"system", "version", "date", "run", "metric", "stratum", "status"}


class Content(NamedTuple):
    """A file's bytes, in UTF-8 if it is text. `folder` tells it from another of its name."""

    path: Path
    folder: str
    data: bytes
    origin: Input
    findings: Sequence[Finding] = ()


class Part(NamedTuple):
    """One file of a joined table. `offset` was added to the numbers of its rows."""

    input: Input
    folder: str
    offset: int


@dataclass(frozen=True)
class Table:
    """One file's cells, under its own headings, with `ROW` holding each row's number as a person would count it."""

    frame: pl.DataFrame
    input: Input
    unit: str = "row"
    clashes: Mapping[str, records.Clash] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    separator: str | None = None
    # Each is set only where it is needed to tell this table from another.
    folder: str = ""
    sheet: str = ""
    # The standard columns to which `columns=` does not apply, as when an importer has applied it already.
    settled: frozenset[str] = frozenset()
    # The files of a joined table. `input` and `folder` are then those of the first.
    parts: tuple[Part, ...] = ()
    # The measure for which an importer made it. Any other table serves all that are read.
    measure: str | None = None
    # Which way that measure runs, if its tool says.
    lower_is_better: bool | None = None
    # The figures that the file gives outside its rows, by their labels, and whether it heads the rows as failures.
    stated: Mapping[str, str] = field(default_factory=dict)
    of_failures: bool = False

    @property
    def stated_cases(self) -> int:
        """The number of cases that the file says were run, or 0. Of several such counts, the least."""
        labels = {loosely(label): text for label, text in self.stated.items() if re.fullmatch(r"[0-9]{1,9}", text)}
        counts = (label for label in labels if CASE_COUNT.fullmatch(re.sub(r"^(summary|stats|totals)\.", "", label)))
        return min((int(labels[label]) for label in counts), default=0)

    @property
    def name(self) -> str:
        return self.folder + self.input.file + (f", sheet {quoted(self.sheet)}" if self.sheet else "")

    @property
    def inputs(self) -> list[Input]:
        return [part.input for part in self.parts] or [self.input]

    @property
    def system(self) -> str:
        """The system of rows that name none: the file's name."""
        return self.folder + stem(self.input.file) if self.input.sha256 else "system"

    def systems(self, rows: pl.Series) -> pl.Series:
        """`system` for each of some rows' numbers."""
        if not self.parts:
            return pl.repeat(self.system, len(rows), dtype=pl.Categorical(), eager=True)
        names = pl.Series([part.folder + stem(part.input.file) for part in self.parts], dtype=pl.Categorical())
        return names.gather(pl.Series([part.offset for part in self.parts]).search_sorted(rows.cast(pl.Int64)) - 1)

    def by_file(self, rows: pl.DataFrame) -> Iterator[tuple["Table", pl.DataFrame]]:
        """Some of its rows, in order, split among their files' own tables and numbered as they are there."""
        if not self.parts:
            yield self, rows
            return
        ends = [*(part.offset for part in self.parts[1:]), self.frame[ROW][-1]]
        for part, end in zip(self.parts, ends, strict=True):
            frame, own = (_renumbered(each, part.offset, end) for each in (self.frame, rows))
            if own.height:
                yield replace(self, frame=frame, input=part.input, folder=part.folder, parts=()), own

    @property
    def headings(self) -> list[str]:
        return [name for name in self.frame.columns if name != ROW]

    def locate(self, row: int) -> tuple[str, int]:
        """The file that holds a row, and the row's number there."""
        if not self.parts:
            return self.name, row
        part = self.parts[bisect_left(self.parts, row, key=lambda each: each.offset) - 1]
        return part.folder + part.input.file, row - part.offset

    def place(self, row: int) -> str:
        name, number = self.locate(row)
        return f"{name}, {self.unit} {number}"


def _renumbered(rows: pl.DataFrame, after: int, last: int) -> pl.DataFrame:
    start, end = (rows[ROW].search_sorted(number, side="right") for number in (after, last))
    return rows[start:end].with_columns(pl.col(ROW) - after)


def fold(name: str) -> str:
    """A heading as it is matched: without letter case or surrounding spaces."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def match_heading(headings: Collection[str], name: str, file: str) -> str | None:
    """A file's own spelling of a heading."""
    for spelling in (fold, loosely):
        sought = spelling(name)
        matches = [heading for heading in headings if spelling(heading) == sought]
        if len(matches) > 1:
            raise GoldkitError(f"{file} has {len(matches)} columns named {quoted(name)}.", "Rename all but one.")
        if matches:
            return matches[0]
    return None


def read_tables(source: Source, wanted: Collection[str]) -> list[Table]:
    """A table per file of a source. `wanted` are the headings to look for, which tell the header from a title."""
    if not isinstance(source, str | os.PathLike | list | tuple):
        with _reading("the data frame"):
            return [_filled(_from_frame(source))]
    tables = []
    for path, folder in with_folders(find_files(source)).items():
        file = read_content(path, folder)
        found = file_tables(file, json_content(file), wanted)
        if len(found) > 1:
            raise GoldkitError(
                f"{path.name} has several sheets that could be meant: {listing(table.sheet for table in found)}.",
                "Put their rows on one sheet, or hide the others.",
            )
        tables += found
    return tables


def read_content(path: Path, folder: str, encoding: str | None = None, remedy: str = SAVE_AS_UTF8) -> Content:
    data, origin = read_bytes(path)
    if data.startswith((ZIP, _PARQUET, _OLD_WORKBOOK)) or suffix(origin.file) in (".parquet", ".xlsx", ".eval"):
        return Content(path, folder, data, origin)
    if suffix(origin.file) != ".json" and not _JSON_OBJECT.match(data.removeprefix(codecs.BOM_UTF8)):
        limits.check_lines(origin.file, data)
    data, findings = utf8_bytes(data, origin.file, encoding, remedy)
    return Content(path, folder, data, origin, findings)


def with_folders(paths: Sequence[Path]) -> dict[Path, str]:
    """For files of the same name, the folders that tell them apart, as in `baseline/`."""
    names, folders = Counter(path.name for path in paths), dict.fromkeys(paths, "")
    for name in (name for name, times in names.items() if times > 1):
        parts = {path: path.resolve().parent.parts for path in paths if path.name == name}
        shared = len([*takewhile(lambda level: len(set(level)) == 1, zip(*parts.values(), strict=False))])
        folders |= {path: "".join(f"{part}/" for part in own[shared:]) for path, own in parts.items()}
    return folders


def json_content(file: Content) -> records.Values:
    """A file's JSON values. One that is not JSON has none."""
    data, name = file.data, file.origin.file
    named = suffix(name) in (".json", ".jsonl", ".ndjson") and not data.startswith((ZIP, _PARQUET, _OLD_WORKBOOK))
    if not named and not _JSON_OBJECT.match(data):
        return []
    if suffix(name) in (".jsonl", ".ndjson"):
        limits.check_lines(name, data)
    return records.read_values(data.decode(errors="replace"), name)


def file_tables(file: Content, values: records.Values, wanted: Collection[str]) -> list[Table]:
    """The table in a file's JSON `values`, or else its bytes. A workbook has one for each sheet that fits best."""
    content, origin, name = file.data, file.origin, file.origin.file
    wanted = {loosely(part) for heading in wanted for part in (heading, heading.partition(".")[0])}
    with _reading(name):
        if values:
            tables = [_from_json(values, origin, wanted)]
        elif content.startswith(_PARQUET) or suffix(name) == ".parquet":
            tables = [_from_parquet(content, origin, wanted)]
        elif content.startswith(_OLD_WORKBOOK):
            raise GoldkitError(f"{name} is an old or password-protected workbook.", "Save it as plain xlsx or CSV.")
        elif content.startswith(ZIP) or suffix(name) == ".xlsx":
            tables = _from_workbook(content, origin, wanted)
        else:
            tables = [_from_delimited(content, origin, wanted)]
    return [replace(_filled(each), folder=file.folder, findings=(*file.findings, *each.findings)) for each in tables]


def from_columns(rows: Sequence[int], columns: Mapping[str, Sequence[Any]], origin: Input, unit: str) -> Table:
    """A table from row numbers and columns of JSON values, which become text."""
    headings = distinct([ROW, *(records.as_cell(name) or " " for name in columns)])[1:]
    named = dict(zip(headings, columns.values(), strict=True))
    cells = {name: records.as_cells(values) for name, values in named.items()}
    clashes = {name: found for name, values in named.items() if (found := records.clash(values, rows))}
    return Table(pl.DataFrame({ROW: pl.Series(rows, dtype=pl.UInt32), **cells}), origin, unit, clashes)


def _filled(table: Table) -> Table:
    if table.frame.is_empty():
        raise EmptyFileError(f"{table.name} has no rows of data.", UNFINISHED)
    return table


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise GoldkitError(f"Cannot read {name}, which may be damaged or cut short ({cause}).", AGAIN) from None


def _numbered(rows: pl.LazyFrame) -> pl.DataFrame:
    return rows.rename({ROW: f"{ROW} "}, strict=False).with_row_index(ROW, 1).collect()


def _from_frame(source: Any) -> Table:
    origin = Input("data frame")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table(_numbered(source.lazy()), origin)
    if not hasattr(source, "iloc") or not hasattr(source, "columns"):
        raise GoldkitError(
            f"Cannot read a table from {type(source).__name__}.",
            "Give a path, a list of paths, a folder, a glob, or a Polars or pandas frame.",
        )
    if levels := [name for name in source.index.names if name is not None and name not in source.columns]:
        source = source.reset_index(levels)
    headings = distinct([ROW, *map(str, source.columns)])[1:]
    # Column by column, since Polars needs pyarrow to convert a pandas frame that holds text.
    columns = {name: _from_pandas(cells) for name, (_, cells) in zip(headings, source.items(), strict=True)}
    return Table(pl.DataFrame(columns).with_row_index(ROW, 1), origin)


def _from_pandas(cells: Any) -> pl.Series:
    if cells.dtype.kind in "biuf" and cells.to_numpy().dtype.kind != "O":
        return pl.Series(cells.to_numpy())
    plain = cells.astype(object).where(cells.notna(), None).tolist()
    plain = [cell.tolist() if hasattr(cell, "tolist") else cell for cell in plain]
    return records.as_cells(map(records.as_iso, plain))


def _from_json(values: records.Values, origin: Input, wanted: Collection[str]) -> Table:
    found = find_rows(values, origin.file, wanted)
    columns = records.as_columns(found.rows, origin.file, fold)
    table = from_columns([number for number, _ in found.rows], columns, origin, found.unit)
    passed_over = flag("left_out", f"In {origin.file}, passed over {listing(found.passed_over)}.")
    findings = (passed_over,) if found.passed_over else ()
    return replace(table, findings=findings, stated=found.stated, of_failures=found.of_failures)


def _from_parquet(data: bytes, origin: Input, wanted: Collection[str]) -> Table:
    scan = pl.scan_parquet(data)
    rows = scan.select(pl.len()).collect().item()
    limits.check_shape(origin.file, rows, len(scan.collect_schema()))
    fit = partial(too_long, name=origin.file, packed=len(data), needed=lambda name: loosely(name) in wanted)
    left_out, early = fit(expected_sizes(scan, rows, len(data)))
    frame = _numbered(scan.drop(pl.selectors.by_name(left_out)) if left_out else scan)
    # The first rows may be unlike the rest.
    left_out, late = fit(text_sizes(frame, rows))
    return Table(frame.drop(pl.selectors.by_name(left_out)) if left_out else frame, origin, findings=(*early, *late))


def _from_delimited(data: bytes, origin: Input, wanted: Collection[str]) -> Table:
    text = read_delimited(data, origin.file, wanted)
    if text.grid.is_empty():
        return Table(text.grid, origin)
    frame, findings = under_header(text.grid, text.first_row, origin.file, ROW)
    if short := frame[ROW].filter(frame[ROW].is_in(text.short_rows)).to_list():
        message = f"{origin.file} has {count(len(short), 'row')} with fewer cells than the header, from row {short[0]}."
        remedy = "The last cells are read as empty. Check that none is missing and the file was not cut short."
        findings.append(flag("short_rows", message, remedy))
    return Table(frame, origin, findings=tuple(findings), separator=text.separator)


def _from_workbook(data: bytes, origin: Input, wanted: Collection[str]) -> list[Table]:
    sheets = read_sheets(data, origin.file)
    starts = {title: find_header(grid.iter_rows(), wanted)[1] for title, grid in sheets.items()}
    found = {title: known(sheets[title].row(start), wanted) for title, start in starts.items()}
    if not sheets:
        return [Table(pl.DataFrame(), origin)]
    filled = [title for title in sheets if sheets[title].height > starts[title] + 1] or list(sheets)
    of_cases = [title for title in filled if any(names_case(cell or "") for cell in sheets[title].row(starts[title]))]
    tallest = max(sheets[title].height for title in filled)

    def is_summary(title: str) -> bool:
        own = found[title] - _OF_SUMMARIES
        is_lesser = SUMMARY.search(loosely(title)) or 2 * sheets[title].height < tallest or (of_cases and not own)
        return "case_id" in wanted and title not in of_cases and len(own) < 2 and bool(is_lesser)

    summaries = [*filter(is_summary, filled)]
    filled = [title for title in filled if title not in summaries] or filled
    best = max(
        filled,
        key=lambda title: (len(found[title] & _ESSENTIAL), len(found[title]), title in of_cases, sheets[title].width),
    )
    stated = {label: text for title in summaries if title != best for label, text in labelled_cells(sheets[title])}
    chosen = [title for title in filled if title == best or (found[title] and found[title] == found[best])]
    findings = []
    if others := [title for title in sheets if title not in chosen]:
        message = f"Of the sheets of {origin.file}, read {listing(chosen)}, and passed over {listing(others)}."
        if any(found[title] and found[title] >= found[best] & _ESSENTIAL for title in others if title in filled):
            findings.append(flag("rival_sheet", message, "Hide the sheets that are not meant."))
        else:
            findings.append(flag("left_out", message))
    tables = []
    for title in chosen:
        table = Table(pl.DataFrame(), origin, sheet=title if len(sheets) > 1 else "", stated=stated)
        frame, totals = under_header(sheets[title].slice(starts[title]), starts[title] + 1, table.name, ROW)
        tables.append(replace(table, frame=frame, findings=(*(findings if title == best else ()), *totals)))
    return tables
