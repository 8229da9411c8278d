"""Outside material to search for cases: prompts, source trees and training data, read a part at a time.

Unlike a table of results, it has no shape to check: whatever is malformed may still hold a case, and is searched.
"""

import codecs
import csv
import glob
import gzip
import hashlib
import io
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from goldkit._files import limits
from goldkit._files.inputs import Input
from goldkit._files.parquet import expected_sizes, too_long
from goldkit._files.reading import PathName, Source, check_unpacking, decode, read_bytes, suffix
from goldkit._files.table import ROW, fold, read_tables
from goldkit._files.texts import fields
from goldkit._files.workbook import read_sheets
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted

FRAME = "data frame"

_NOT_SOURCE = {".git", ".hg", ".svn", ".ipynb_checkpoints", ".mypy_cache", ".ruff_cache", "__pycache__", "node_modules"}
# A binary file with one of these names holds no text for a system to see, so leaving it unread fails no check.
_NEVER_TEXT = re.compile(
    r"\.(png|jpe?g|gif|webp|avif|heic|bmp|ico|icns|tiff?|mp[34]|m4a|wav|flac|ogg|mov|webm|woff2?|[ot]tf|eot"
    r"|pyc|pyd|so|dll|dylib|exe|wasm|ds_store)$|(^|/)(thumbs\.db|~\$[^/]*)$",
    re.IGNORECASE,
)
# These compress their text, yet can happen to decode.
_PACKED = (".pdf", ".bz2", ".xz", ".zst", ".br", ".zip", ".7z")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_UTF8_ACCENT_OR_QUOTE = re.compile(rb"[\xc2\xc3\xc5][\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]")
_VECTORS = pl.selectors.list(pl.selectors.numeric()) | pl.selectors.array(pl.selectors.numeric())
_BLOCK_BYTES = 1 << 20
_CARRIED_CHARACTERS = 100_000
_WHOLE_JSON_CHARACTERS = 100_000_000
_HEAD_ROWS = 50
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class Gap(NamedTuple):
    """Why a file was not searched in full, and what to do about it."""

    cause: str
    remedy: str


_LEAVE_OUT = "Only if a file cannot hold a case, move it away or name the other files, as with 'prompts/**/*.md'."
_BINARY = Gap(
    "Binary and compressed files cannot be read as text.", f"Replace each with its text, in UTF-8. {_LEAVE_OUT}"
)
_UNDECODED = Gap("Some bytes are not text in UTF-8, UTF-16 or Windows-1252.", f"Save it as UTF-8. {_LEAVE_OUT}")
_MIXED = Gap("Text that mixes UTF-8 with other bytes has its letters garbled.", "Save all of it as UTF-8.")
_POINTER = Gap("A Git LFS pointer stands where the data should be.", "Fetch the data with git lfs pull.")
_NO_FILE = Gap("A broken link, a pipe or a device cannot be searched.", f"Put the file itself there. {_LEAVE_OUT}")
_LEGACY = Gap(
    "Text that is not Unicode is read as Windows-1252, which lacks letters that the cases use.", "Save it as UTF-8."
)


class Text(NamedTuple):
    """A record's fields, or a stretch of a plain file as one field. `line` is where it starts."""

    file: str
    line: int
    id: str | None
    fields: list[str]
    is_record: bool


@dataclass
class Corpus:
    """Outside material, which can be read more than once.

    Attributes:
        files: Each file by the name that results give it.
        size: How many records and plain files the last reading met.
        sought: The letters of what is searched for, which an assumed encoding must be able to spell.
        unread: The files that it could not read in full.
        media: The images, sounds, fonts and compiled code that it passed over.
        assumed: The files that are not Unicode, and were read as Windows-1252.
    """

    files: Mapping[str, Path]
    frame: pl.DataFrame | None
    inputs: list[Input]
    size: int = 0
    sought: str = ""
    unread: dict[str, Gap] = field(default_factory=dict)
    media: set[str] = field(default_factory=set)
    assumed: set[str] = field(default_factory=set)

    def __iter__(self) -> Iterator[Text]:
        self.size = 0
        rows = () if self.frame is None else _records(FRAME, _rows([self.frame]))
        for text in chain(rows, chain.from_iterable(map(self._read, self.files))):
            self.size += text.is_record or text.line == 1
            yield text
        if not self.size:
            names = listing(self.files) if self.files else "the data frame"
            gap = next(iter(self.unread.values()), Gap("", "Give text files, JSON Lines, CSV or Parquet."))
            raise GoldkitError(f"There is no text to search in {names}. {gap.cause}".strip(), gap.remedy)

    @property
    def findings(self) -> list[Finding]:
        """An error for each cause for which files went unsearched, and a note on those that hold no text."""
        findings = []
        for gap in dict.fromkeys(self.unread.values()):
            names = [name for name, own in self.unread.items() if own == gap]
            message = f"{count(len(names), 'file')} could not be searched in full: {listing(names)}. {gap.cause}"
            findings.append(flag("files_unread", message, gap.remedy))
        if self.media:
            message = f"Passed over {count(len(self.media), 'file')} of images, sound, video, fonts or compiled code"
            remedy = "If a system is shown text in any of them, add that text as a file."
            findings.append(flag("left_out", f"{message}: {listing(sorted(self.media))}.", remedy))
        if assumed := sorted(self.assumed - self.unread.keys()):
            message = f"Text that is not Unicode was read as Windows-1252 (cp1252): {listing(assumed)}."
            remedy = "If that is the wrong encoding, save the text as UTF-8."
            findings.append(flag("encoding", message, remedy))
        return findings

    def _missed(self, name: str, gap: Gap) -> None:
        if _NEVER_TEXT.search(name):
            self.media.add(name)
        else:
            self.unread.setdefault(name, gap)

    def _read(self, name: str) -> Iterator[Text]:
        with _reading(name):
            match suffix(name):
                case _ if not self.files[name].is_file():
                    self._missed(name, _NO_FILE)
                case ".parquet":
                    batches = pl.scan_parquet(self.files[name], glob=False).collect_batches(chunk_size=2000)
                    yield from _records(name, _rows(batches))
                case ".xlsx":
                    yield from self._sheets(name)
                case ".jsonl" | ".ndjson" if next(self._lines(name), "").strip() != "[":
                    yield from _records(name, enumerate(map(_parsed, self._lines(name)), 1))
                case ".csv" | ".tsv":
                    yield from _records(name, _under_headings(_delimited(self._lines(name))))
                case ".json" | ".jsonl" | ".ndjson" if items := _json_items(self._blocks(name)):
                    yield from _records(name, items)
                case _:
                    yield from self._stretches(name)

    def _sheets(self, name: str) -> Iterator[Text]:
        try:
            sheets = read_sheets(read_bytes(self.files[name])[0], name, hidden=True)
        except GoldkitError as error:
            self._missed(name, Gap(error.message, error.remedy))
            return
        for sheet, grid in sheets.items():
            for text in _records(name, _under_headings(enumerate(map(list, grid.iter_rows()), 1))):
                yield text._replace(id=text.id or f"{name}:{sheet}:{text.line}") if len(sheets) > 1 else text

    def _stretches(self, name: str) -> Iterator[Text]:
        """A plain file. Each stretch repeats the last lines of the one before, so that no case is cut in two."""
        line, carried = 1, ""
        for block in self._blocks(name):
            text = carried + block.replace("\r\n", "\n").replace("\r", "\n")
            yield Text(name, line, None, [text], False)
            carried = text[-_CARRIED_CHARACTERS:].partition("\n")[2]
            line += text.count("\n") - carried.count("\n")

    def _lines(self, name: str) -> Iterator[str]:
        for block in self._blocks(name):
            yield from io.StringIO(block, newline="")

    def _blocks(self, name: str) -> Iterator[str]:
        """A file's text, whole lines at a time."""
        with gzip.open(self.files[name]) if name.lower().endswith(".gz") else self.files[name].open("rb") as file:
            head = file.peek(1024)[:1024]
            stream: Any = file
            if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                stream = io.TextIOWrapper(file, "utf-16", errors="replace", newline="")
            elif head.count(0) > 1:
                self._missed(name, _BINARY)
                return
            elif head.startswith(_LFS_POINTER):
                self._missed(name, _POINTER)
            if suffix(name) in _PACKED:
                self._missed(name, _BINARY)
            while block := stream.read(_BLOCK_BYTES) + stream.readline(limits.LINE_BYTES + 1):
                limits.check_lines(name, block)
                text = block if isinstance(block, str) else self._decoded(name, block)
                if text.count("\0") > 1 or (isinstance(block, str) and "\ufffd" in text):
                    self._missed(name, _UNDECODED)
                yield text

    def _decoded(self, name: str, block: bytes) -> str:
        """A block's text. What does not decode is recorded, and the rest of the block is still searched."""
        try:
            text = decode(block, name, "cp1252")
        except GoldkitError:
            self._missed(name, _UNDECODED)
            return block.decode(errors="replace")
        if text.encode() != block.removeprefix(codecs.BOM_UTF8):
            self.assumed.add(name)
            if self.sought.encode("cp1252", "ignore").decode("cp1252") != self.sought:
                self._missed(name, _LEGACY)
            elif not self.sought.isascii() and _UTF8_ACCENT_OR_QUOTE.search(block):
                self._missed(name, _MIXED)
        return text


def open_corpus(source: Source, *, without: Collection[Path] = ()) -> Corpus:
    """Find the files of a source, at any depth, leaving out those in or under `without`."""
    if not isinstance(source, str | os.PathLike | list | tuple):
        table = read_tables(source, ())[0]
        return Corpus({}, table.frame.drop(ROW), [table.input])
    typed = [source] if isinstance(source, str | os.PathLike) else source
    if not typed:
        raise GoldkitError("The list of material to search is empty.", "Name some, or leave against out.")
    roots = {name: _roots(name) for name in map(_path_name, typed)}
    shown = _shown({root for found in roots.values() for root in found})
    skipped = {path.resolve() for path in without}
    files: dict[str, Path] = {}
    inputs = []
    for name in sorted(roots):
        with _reading(name):
            found = {
                shown[root] / path.relative_to(root): path for root in roots[name] for path in _walk(root, skipped)
            }
            digests = [_sha256(path) for path in found.values() if path.is_file()]
        if digests:
            whole = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
            inputs.append(Input(_printable(Path(name).resolve().name), whole))
        files |= {_printable(place.as_posix()): Path(os.path.realpath(path)) for place, path in found.items()}
    if not files:
        raise GoldkitError(
            f"There is no file to search in {listing(roots)}, apart from the dataset's own.",
            "Name prompt files, a source folder or training data.",
        )
    for name, path in files.items():
        if path.is_file():
            _check_unpacked_size(name, path)
    return Corpus(files, None, inputs)


def _check_unpacked_size(name: str, path: Path) -> None:
    """Before the search starts, since searching is far slower than unpacking."""
    with _reading(name):
        packed = path.stat().st_size
        if suffix(name) == ".parquet":
            scan = pl.scan_parquet(path, glob=False).drop(_VECTORS)
            rows = scan.select(pl.len()).collect().item()
            too_long(expected_sizes(scan, rows, packed), name, packed, lambda _: True)
        elif name.lower().endswith(".gz"):
            with gzip.open(path) as file:
                check_unpacking(file, name, limits.streamed_bytes(packed))


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RecursionError, zlib.error, csv.Error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        place = getattr(error, "filename", None) or name
        raise GoldkitError(
            f"Cannot read {place}: {cause}.", f"Mend the file, or its permissions. {_LEAVE_OUT}"
        ) from None


def _path_name(name: PathName) -> str:
    if not isinstance(name, str | os.PathLike):
        raise GoldkitError(f"A list to search holds a {type(name).__name__}.", "Give a list of paths, or one frame.")
    return os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises on a name such as ~$book.xlsx)


def _roots(name: str) -> list[Path]:
    found = [name] if os.path.exists(name) else glob.glob(name, recursive=True)  # noqa: PTH110, PTH207
    if not found:
        raise GoldkitError(f"Nothing is at {quoted(name)}.", "Check the path, and the folder that you are in.")
    return sorted(Path(os.path.abspath(path)) for path in found)  # noqa: PTH100 (a link keeps its own name)


def _shown(roots: set[Path]) -> dict[Path, Path]:
    """The fewest last parts that tell the roots apart, so that a result holds no path of the machine."""
    depth = 1
    while len({root.parts[-depth:] for root in roots}) < len(roots):
        depth += 1
    alone = roots == {Path.cwd()}
    return {root: Path() if alone else Path(*root.parts[1:][-depth:]) for root in roots}


def _walk(path: Path, skipped: set[Path]) -> Iterator[Path]:
    """The files at or under a path. Whatever is met joins `skipped`, so that nothing is read twice."""
    real = Path(os.path.realpath(path))
    if real in skipped:
        return
    skipped.add(real)
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        if child.name not in _NOT_SOURCE and not (child / "pyvenv.cfg").exists():
            yield from _walk(child, skipped)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _records(name: str, records: Iterable[tuple[int, Any]]) -> Iterator[Text]:
    for line, record in records:
        keys = [key for key in record if fold(key) == "id"] if isinstance(record, dict) else []
        own = record.pop(keys[0]) if keys and not isinstance(record[keys[0]], dict | list) else None
        if texts := [part.text for part in fields(record)]:
            yield Text(name, line, None if own is None else _printable(str(own)).strip() or None, texts, True)


def _rows(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, dict[str, Any]]]:
    return enumerate((row for frame in frames for row in frame.drop(_VECTORS).iter_rows(named=True)), 1)


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _json_items(blocks: Iterable[str]) -> list[tuple[int, Any]]:
    """The items of a JSON list with their lines. None for other JSON over many lines, whose lines say more."""
    text = ""
    for block in blocks:
        if len(text := text + block) > _WHOLE_JSON_CHARACTERS:
            return []
    value = _parsed(text)
    if not isinstance(value, list):
        return [] if "\n" in text.strip() else [(1, value)]
    decoder, items, line, start, end = json.JSONDecoder(), [], 1, 0, text.index("[") + 1
    while (gap := _BETWEEN_ITEMS.match(text, end)) and text[gap.end()] != "]":
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        item, end = decoder.raw_decode(text, start)
        items.append((line, item))
    return items


def _delimited(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line on which it starts."""
    head = list(islice(lines, _HEAD_ROWS))
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))

    def fit(separator: str) -> tuple[bool, int]:
        rows = [row for row in csv.reader(head, delimiter=separator) if len(row) > 1]
        return any("id" in map(fold, row) for row in rows), max(Counter(map(len, rows)).values(), default=0)

    reader, line = csv.reader(chain(head, lines), delimiter=max(",\t;|", key=fit)), 1
    for row in reader:
        yield line, row
        line = reader.line_num + 1


def _under_headings(rows: Iterator[tuple[int, list[Any]]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Rows as records. The first with two cells is the header if one is `id`; otherwise it may be data."""
    place = None
    for line, row in rows:
        headings = [fold(cell or "") for cell in row]
        if sum(map(bool, headings)) > 1 and "id" in headings:
            place = headings.index("id")
            break
        yield line, {"cells": row}
        if sum(map(bool, headings)) > 1:
            break
    for line, row in rows:
        yield line, {"id": row.pop(place) if place is not None and place < len(row) else None, "cells": row}
