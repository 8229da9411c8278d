"""The one way out for files: an output replaces only an earlier one of its kind, and a failure replaces nothing."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from goldkit._findings import GoldkitError

_CONTRACT = "goldkit.toml"
# What a dataset folder keeps. Its other names are free, since a project's root may be the folder.
_OF_A_DATASET = (_CONTRACT, "cases.jsonl", "log.jsonl", "versions", "guides", "evidence", ".pending")
_OPENING_BYTES = 65_536


class Kind(NamedTuple):
    """A kind of output. `recognises` tells by a file's content whether it is an earlier one, as goldkit left it."""

    name: str
    recognises: Callable[[Path], bool] | None = None


# Sheets, drafts and notebooks, which replace nothing.
FOR_PEOPLE = Kind("a file that people fill in or edit")


class Output(NamedTuple):
    """Text is written as UTF-8."""

    kind: Kind
    content: str | bytes


def opens_with(pattern: str) -> Callable[[Path], bool]:
    """Recognise a file by its start. Version control may have changed its line ends."""

    def recognises(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace") as file:
            return re.match(pattern, file.read(_OPENING_BYTES)) is not None

    return recognises


def publish(
    outputs: Mapping[Path, Output],
    *,
    inputs: Collection[Path] = (),
    first: Callable[[], object] | None = None,
    obsolete: Collection[Path] = (),
) -> None:
    """Write all the outputs or none, and then remove the `obsolete` parts of those that they replace.

    `first` runs when all are written aside and none is in place: a bad path then logs no exposure, and no file exists
    whose exposure is not logged.
    """
    check_targets({path: output.kind for path, output in outputs.items()}, inputs)
    # Not in a temporary folder: on Windows a file would take that folder's permissions with it.
    aside = {path: path.with_name(f".writing-{uuid4().hex}") for path in outputs}
    try:
        for path, (_, content) in outputs.items():
            make_folder(path.parent)
            with _writing_to(path.parent), aside[path].open("xb") as file:
                _keep_permissions(path, aside[path])
                file.write(content.encode() if isinstance(content, str) else content)
        if first is not None:
            first()
        for path in outputs:
            with _writing_to(path.parent):
                aside[path].replace(path)
    finally:
        for path in aside.values():
            with suppress(OSError):
                path.unlink()
    for path in obsolete:
        if not _is_among(path, inputs):
            with _writing_to(path.parent):
                path.unlink(missing_ok=True)


def check_targets(targets: Mapping[Path, Kind], inputs: Collection[Path] = ()) -> None:
    """Refuse what `publish` would refuse. Call it before slow work."""
    for path, kind in targets.items():
        with _writing_to(path.parent):
            if folder := _dataset_keeping(path):
                raise GoldkitError(f"{path} belongs to the dataset in {folder}.", "Write somewhere else.")
            try:
                size = path.stat().st_size
            except FileNotFoundError:
                continue
            if _is_among(path, inputs):
                raise GoldkitError(f"{path} is one of the inputs, and the output would replace it.", "Write elsewhere.")
            remedy = "Nothing was written. Write somewhere else, or move that file away."
            if kind.recognises is None:
                raise GoldkitError(f"{path} exists. What is already there may hold someone's work.", remedy)
            # An empty file, as mktemp makes, has nothing to lose.
            if not path.is_file() or (size and not kind.recognises(path)):
                raise GoldkitError(f"{path} exists, and is not {kind.name} as goldkit wrote it.", remedy)


def make_folder(folder: Path) -> None:
    with _writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def hidden_folder(parent: Path, name: str) -> Iterator[Path]:
    """A place to publish into, which is removed unless `reveal` has been called on it."""
    folder = parent / f".running-{name}-{uuid4().hex[:8]}"
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def reveal(folder: Path, name: str) -> Path:
    """Renaming never replaces a folder that holds files, so two runs of one second cannot collide."""
    target, number = folder.with_name(name), 1
    with _writing_to(folder.parent):
        while True:
            try:
                return folder.rename(target)
            except OSError:
                if not target.exists():
                    raise
            number += 1
            target = folder.with_name(f"{name}-{number}")


def _dataset_keeping(path: Path) -> Path | None:
    """The dataset folder of which a path, or what it links to, is a part."""
    for place in (Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))):
        for part in (place, *place.parents):
            if part.name.casefold() in _OF_A_DATASET and part.with_name(_CONTRACT).is_file():
                return part.parent
    return None


def _is_among(path: Path, others: Collection[Path]) -> bool:
    """Whether a file is one of the others, by whatever link or spelling."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    """Turn the system's refusal into a message."""
    try:
        yield
    except OSError as error:
        remedy = "Choose another folder, or check its permissions and close its files in other programs."
        raise GoldkitError(f"Cannot write to {folder}: {error.strerror}.", remedy) from None


def _keep_permissions(old: Path, new: Path) -> None:
    """A file that is replaced keeps its mode and group, where the file system has them and the user may set them."""
    if sys.platform != "win32" and old.is_file():
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
        with suppress(OSError):
            shutil.copymode(old, new)
