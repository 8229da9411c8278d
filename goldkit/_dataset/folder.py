"""The files of a dataset folder. Reading takes no lock and writes nothing."""

import datetime as dt
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from goldkit._dataset.case import adapter
from goldkit._dataset.conflicts import marker_faults
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.faults import Fault, refuse
from goldkit._dataset.log import Entry, standing_entries
from goldkit._dataset.read_cases import lines
from goldkit._dataset.versions import SEMANTIC, oldest_first
from goldkit._files.inputs import Input
from goldkit._files.reading import decode
from goldkit._findings import GoldkitError, known_format

CONTRACT, CASES, LOG, VERSIONS = "goldkit.toml", "cases.jsonl", "log.jsonl", "versions"
GUIDES, ERASURES, EVIDENCE = "guides", "erasures", "evidence"
# A change that is committed but not yet in place. Its files stand in for the folder's own.
PENDING = ".pending"
_NOT_CONTENT = {PENDING, ".staging", ".git", ".hg", ".svn", ".venv", "node_modules"}
RESTORE = "Restore it from version control."

# Gives the content of a folder's file, named with `/`, or None where there is none.
Reader: TypeAlias = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Files:
    """A folder's working files and tagged versions, as of one moment."""

    path: Path
    contract: bytes
    cases: bytes
    log: bytes
    versions: tuple[str, ...]

    @property
    def contract_text(self) -> str:
        return decode(self.contract, CONTRACT).replace("\r\n", "\n") if self.contract.strip() else ""


def folder_of(path: Path) -> Path:
    """A folder's contract or `cases.jsonl` stands for the folder, so that naming one cannot bypass its history."""
    return path.parent if path.name in (CONTRACT, CASES) and path.with_name(CONTRACT).is_file() else path


def dataset_folder(path: Path) -> Path:
    """The folder that a path names, after checking that it holds a dataset."""
    folder = folder_of(path)
    if not folder.is_dir() or stored(folder, CONTRACT) is None:
        if folder.is_file():
            raise GoldkitError(f"{path} is a file, not a dataset folder.", f"Make one: goldkit init DIR --from {path}")
        why = f"it has no {CONTRACT}" if folder.exists() else "it is not there"
        remedy = "Check the path, name a file of cases, or make a dataset with goldkit init."
        raise GoldkitError(f"{folder} is not a dataset folder: {why}.", remedy)
    return folder


def own_files(dataset: Path) -> list[Path]:
    """What holds a dataset's cases and records. Prompts may be kept beside them, so it is not the whole folder."""
    if not dataset.is_dir():
        return [dataset]
    return [dataset / name for name in (CASES, CONTRACT, LOG, PENDING, VERSIONS, EVIDENCE)]


def stored(folder: Path, name: str) -> bytes | None:
    """A file's committed content, or None where there is no such file."""
    for path in (folder / PENDING / name, folder / name):
        try:
            return path.read_bytes()
        except FileNotFoundError:
            continue
        except OSError as error:
            raise GoldkitError(f"Cannot read {path}: {error.strerror}.", "Check its permissions.") from None
    return None


def read_files(folder: Path) -> Files:
    """A write of several files adds to the log, so files read between two equal readings of it belong together."""
    while True:
        log, contract, cases = (stored(folder, name) for name in (LOG, CONTRACT, CASES))
        versions = stored_versions(folder)
        if stored(folder, LOG) == log:
            break
    if cases is None:
        raise GoldkitError(f"{folder} has no {CASES}.", RESTORE)
    return Files(folder, contract or b"", cases, log or b"", versions)


def stored_versions(folder: Path) -> tuple[str, ...]:
    """The tagged versions, oldest first."""
    names = [path.name for root in (folder / PENDING, folder) for path in _children(root / VERSIONS)]
    return oldest_first(filter(SEMANTIC.fullmatch, names))


def stored_erasures(folder: Path) -> list[str]:
    """The names of the files that each hold a copy of one redaction's log entries."""
    paths = (path for root in (folder / PENDING, folder) for path in _children(root / ERASURES))
    return sorted({f"{ERASURES}/{path.name}" for path in paths if path.suffix == ".jsonl"})


def file_names(folder: Path) -> list[str]:
    """Every file, named with `/` from the folder, but for version control's, programs' and a write's."""
    names = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_CONTENT]
        paths = (Path(parent, name) for name in files)
        names += [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    return sorted(names)


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def as_utf8(data: bytes, name: str) -> str:
    """The text of a file that goldkit rewrites or hashes, where a guess at the encoding could corrupt it."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GoldkitError(f"{name}, line {line}: this is not UTF-8.", "Save the file as UTF-8.") from None


def origin(name: str, data: bytes, version: str | None) -> Input:
    return Input(name, hashlib.sha256(data).hexdigest(), version)


@dataclass(frozen=True)
class Manifest:
    """What a snapshot must hold. It never changes, not even on redaction.

    Attributes:
        hash: The version's hash.
        contract: The hash of its contract.
        log_lines, log: How many entries the log had, and their hash.
        cases: The hash of each case.
        guides: The hash of each guide; None in a version from before versions held them.
    """

    version: str
    date: dt.date
    hash: str
    contract: str
    log_lines: int
    log: str
    cases: dict[str, str]
    guides: dict[str, str] | None = None


def _stored_record(kind: type, text: str, file: str) -> Any:
    """A record with a format version, or None when it is damaged."""
    try:
        record = json.loads(text)
        known_format(record["format"], FORMAT, file)
        return adapter(kind).validate_python(record)
    except (ValueError, KeyError, TypeError):
        return None


def parse_log(data: bytes) -> tuple[tuple[Entry, ...], list[Fault]]:
    """The log's entries, and a fault for each line that is not one. A tag that a merge gave up is left out."""
    refuse(marker_faults(Path("DIR"), LOG, data))
    entries, faults = [], []
    for number, line in lines(as_utf8(data, LOG)):
        if entry := _stored_record(Entry, line, LOG):
            entries.append(entry)
        else:
            faults.append(Fault("altered_history", "This is not a log entry.", RESTORE, None, number, LOG))
    return standing_entries(entries), faults


def read_manifest(read: Reader, version: str) -> Manifest | None:
    """A snapshot's manifest, or None when it is missing or damaged."""
    name = f"{VERSIONS}/{version}/manifest.json"
    manifest: Manifest | None = _stored_record(Manifest, as_utf8(read(name) or b"", name), name)
    return manifest
