"""From a source to files, and from a file to bytes, text, JSON values or TOML settings."""

import codecs
import glob
import gzip
import hashlib
import io
import json
import os
import re
import sys
import tomllib
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import chardet
import polars as pl

from goldkit._files import limits
from goldkit._files.free_text import cell_in_words
from goldkit._files.inputs import Input
from goldkit._files.names import natural
from goldkit._findings import Finding, GoldkitError, flag, quoted

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

if TYPE_CHECKING:
    import pandas as pd

PathName: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "PathName | Sequence[PathName] | pl.DataFrame | pl.LazyFrame | pd.DataFrame"

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".eval")
ZIP = b"PK\x03\x04"
AGAIN = "Export or copy the file again."
UNFINISHED = "Check that the job which writes it has finished."
SAVE_AS_UTF8 = "save it as UTF-8"

_CHUNK = 1 << 20
# With more candidates, chardet misses more often.
_LEGACY = ("cp1252", "cp1251", "gb18030", "big5hkscs", "cp932", "cp949")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")


class EmptyFileError(GoldkitError):
    """A file with no rows, which among several files of results is only a gap."""


def find_files(source: PathName | Sequence[PathName]) -> list[Path]:
    """The files that a path, folder, glob or list of those names, each once."""
    found: dict[Path, Path] = {}
    for name in [source] if isinstance(source, str | os.PathLike) else source:
        if not isinstance(name, str | os.PathLike):
            raise GoldkitError(
                f"A list of sources holds paths, not {type(name).__name__}.", "Put the rows in one Polars frame."
            )
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on a name such as ~$book.xlsx)
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            inside = [str(each) for each in path.glob("*") if each.name[0] not in ".~" and each.is_file()]
            # Beside other results, XML is more likely a by-product of the job that wrote them.
            files = [f for f in inside if suffix(f) in SUFFIXES] or [f for f in inside if suffix(f) == ".xml"]
        elif os.path.lexists(path):
            files = [str(path)]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207
            files = [match for match in matches if Path(match).is_file() and not Path(match).name.startswith("~$")]
        if not files or name == "":
            raise GoldkitError(
                f"No data file at {quoted(name)}.",
                "Check the path, and the folder that you are in. To read subfolders, use a glob: logs/**/*.jsonl.",
            )
        found |= {Path(file).resolve(): Path(file) for file in natural(files)}
    if not found:
        raise GoldkitError("The list of files is empty.", "Name at least one file.")
    return list(found.values())


def suffix(name: PathName) -> str:
    """A file's extension in lower case, without `.gz`."""
    return Path(str(name).lower().removesuffix(".gz")).suffix


def stem(name: str) -> str:
    """A file's name without its extension and `.gz`."""
    return Path(name[:-3] if name.lower().endswith(".gz") else name).stem


def read_bytes(path: Path) -> tuple[bytes, Input]:
    """A file's content, unpacked if it is gzip, and the record of it for a result's provenance."""
    name = os.fsencode(path.name).decode(errors="replace")
    try:
        size, remedy = path.stat().st_size, "Split it, or leave out long text columns."
        limits.check(name, size, limits.FILE_BYTES, "bytes", remedy)
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read(size or limits.FILE_BYTES + 1)
        limits.check(name, len(data), limits.FILE_BYTES, "bytes", remedy)
    except OSError as error:
        raise GoldkitError(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None
    origin = Input(name, hashlib.sha256(data).hexdigest())
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, name)
    if not data or data.isspace():
        raise EmptyFileError(f"{name} is empty.", UNFINISHED)
    return data, origin


@contextmanager
def open_archive(data: bytes, name: str) -> Iterator[zipfile.ZipFile]:
    """A zip archive of deflate or Zstandard members. Damage met while reading it becomes a GoldkitError."""
    with _unpacking(name), zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_unpacked(name, sum(member.file_size for member in archive.infolist()), limits.unpacked_bytes(len(data)))
        yield archive


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """A file's text. `encoding` is that of one which is not Unicode, and is otherwise detected."""
    return utf8_bytes(data, name, encoding)[0].decode()


def utf8_bytes(
    data: bytes, name: str, encoding: str | None = None, remedy: str = SAVE_AS_UTF8
) -> tuple[bytes, list[Finding]]:
    """The same text in UTF-8, which Polars takes, and a finding if its encoding had to be detected."""
    named = None if encoding is None else codec_name(encoding)
    # Unmarked UTF-16 can pass for UTF-8 in which every other character is NUL.
    wide = named is not None and named.startswith(("utf-16", "utf-32")) and b"\0" in data[:20]
    if not wide:
        # Not left to chardet, which takes text with a terminal's colour codes for binary data.
        with suppress(UnicodeError):
            data.decode()
            return data.removeprefix(codecs.BOM_UTF8), []
    marked = not wide and data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    codec = "utf-16" if marked else named
    if codec is None:
        detected = chardet.detect(data, max_bytes=len(data), include_encodings=_LEGACY, compat_names=False)
        codec = detected["encoding"] or "cp1252"
    try:
        text = data.decode(codec).removeprefix("\ufeff")
    except UnicodeError:
        raise GoldkitError(
            f"{name} is not text in UTF-8, UTF-16 or {encoding or 'another common encoding'}.",
            f"{remedy[0].upper()}{remedy[1:]}.",
        ) from None
    if named or marked:
        return text.encode(), []
    sample = re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)
    message = f"{name} is not Unicode, and was read as {codec}, as in {quoted(sample and sample[0])}."
    return text.encode(), [flag("assumed", message, f"If its letters look wrong, {remedy}.")]


def codec_name(encoding: str) -> str:
    """Python's spelling of an encoding that the user named."""
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError):
        raise GoldkitError(
            f"Unknown encoding {quoted(encoding)}.", "Give its name in Python, such as gbk, shift_jis or cp1251."
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def read_json(path: Path) -> Any:
    """The one JSON value in a file."""
    return parse_json(decode(read_bytes(path)[0], path.name), path.name)


def read_toml(path: Path) -> dict[str, Any]:
    """The settings in a TOML file."""
    return parse_toml(decode(read_bytes(path)[0], path.name), path.name)


def parse_toml(text: str, name: str) -> dict[str, Any]:
    """The settings in a TOML text, with any line ends, and with no-break spaces around its keys."""
    limits.check_lines(name, text)
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub(r"(?m)^[\w. \t\xa0-]*=[ \t\xa0]*", lambda key: key[0].replace("\xa0", " "), text)
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        _too_deep(name)
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        lines = text.rstrip().split("\n")
        number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", place)) else len(lines)
        raise GoldkitError(
            f"{name}, line {number}: {quoted(lines[number - 1])} is not valid TOML ({cause}).",
            'Write each setting once, as name = "text" in straight quotes, or as a number, true or false. '
            "Write paths with forward slashes.",
        ) from None
    _check_nesting(settings, name)
    return settings


def json_values(text: str, name: str, first_line: int = 1, **hooks: Any) -> Iterator[tuple[int, Any]]:
    """Each JSON value of a text, with the line on which it starts. A value may span lines. `hooks` are json's."""
    decoder, line, counted, end = json.JSONDecoder(**hooks), first_line, 0, 0
    while (gap := _BETWEEN_VALUES.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            _too_deep(f"{name}, line {line},")
        except json.JSONDecodeError as error:
            # A line that was cut short is only found out at the start of the next.
            at = len(text[: error.pos].rstrip()) if text[error.pos : error.pos + 1] in ("{", "") else error.pos
            line += text.count("\n", start, at)
            column = at - text.rfind("\n", 0, at)
            raise GoldkitError(
                f"{name}, line {line}: not valid JSON at character {column:,} "
                f"({error.msg.removesuffix(' at').removesuffix(' starting')}).",
                "Mend that line, or export the file again if it was cut short.",
            ) from None
        except GoldkitError as error:
            raise GoldkitError(f"{name}, in the JSON from line {line}: {error.message}", error.remedy) from None
        except ValueError:
            raise GoldkitError(f"{name}, line {line}: a number is too long to read.", "Write it as text.") from None
        if text.count("{", start, end) + text.count("[", start, end) > limits.NESTING:
            _check_nesting(value, f"{name}, line {line},")
        yield line, value


def as_object(value: Any, place: str) -> dict[str, Any]:
    """A JSON value that has to be an object."""
    if not isinstance(value, dict):
        raise GoldkitError(
            f"{place}: {cell_in_words(json.dumps(value))} is not a JSON object.", "Write one object per row."
        )
    return value


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """One JSON value."""
    values = json_values(text, name, first_line)
    first, second = next(values, None), next(values, None)
    if first is None or second is not None:
        raise GoldkitError(f"{name}, line {second[0] if second else first_line}: expected one JSON value.", AGAIN)
    return first[1]


def _check_nesting(value: Any, name: str) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.NESTING):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, (dict, list))]
        if not level:
            return
    _too_deep(name)


def _too_deep(name: str) -> NoReturn:
    raise GoldkitError(f"{name} is nested deeper than the limit of {limits.NESTING} levels.", "Flatten it.") from None


def _gunzip(data: bytes, name: str) -> bytes:
    with _unpacking(name), gzip.open(io.BytesIO(data)) as file:
        # Measured first and kept second, so that a refusal takes no memory.
        check_unpacking(file, name, limits.unpacked_bytes(len(data)))
        file.seek(0)
        return file.read()


def check_unpacking(file: gzip.GzipFile, name: str, limit: int) -> None:
    """Read a gzip file through, keeping nothing, and refuse it as soon as it passes the limit."""
    while file.read(_CHUNK):
        _check_unpacked(name, file.tell(), limit)


def _check_unpacked(name: str, size: int, limit: int) -> None:
    limits.check(name, size, limit, "bytes when unpacked", "If it is really that large, unpack it or split it first.")


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError, ValueError) as error:
        raise GoldkitError(f"{name} is damaged or cut short, and cannot be unpacked ({error}).", AGAIN) from None
