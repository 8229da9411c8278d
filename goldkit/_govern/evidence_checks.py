"""Verifying release evidence and its signatures, from any of their files."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from goldkit._dataset.case import digest
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.folder import (
    CONTRACT,
    EVIDENCE,
    LOG,
    RESTORE,
    dataset_folder,
    folder_of,
    own_files,
    parse_log,
    stored,
)
from goldkit._dataset.log import Entry
from goldkit._dataset.read_dataset import read_dataset
from goldkit._files.corpus import open_corpus
from goldkit._files.inputs import Input
from goldkit._files.reading import decode, find_files, read_bytes
from goldkit._findings import GoldkitError, known_format, listing, quoted
from goldkit._govern.evidence import seal

SIGNATURES = f"{EVIDENCE}/signatures"
# The files that are filed beside the JSON, with the key of their hash in the log, and their name in a message.
_BESIDE = {".md": ("markdown", "Markdown"), ".html": ("page", "page")}
_NAME_EVIDENCE = f"Name the JSON of a release report, a file in a dataset's {EVIDENCE} folder, or the dataset folder."


class Check(NamedTuple):
    """One thing that was verified. `sound` is None where it could not be."""

    sound: bool | None
    message: str


@dataclass
class _Input:
    file: str
    sha256: str | None
    dataset_version: str | None


@dataclass
class _Options:
    dataset: str | None
    version: str | None
    dataset_hash: str | None


@dataclass
class _Record:
    """What verifying needs of evidence."""

    filed_as: str | None
    seal: str
    parameters: _Options
    inputs: list[_Input]


@dataclass
class _Signature:
    date: str
    by: str
    decision: str
    rationale: str
    evidence: str
    evidence_seal: str
    seal: str


def verify(path: Path, files: Sequence[Path] = (), dataset: Path | None = None) -> dict[str, list[Check]]:
    """The checks of one piece of evidence, or of all that a dataset folder holds or has logged, by name."""
    found: dict[str, tuple[dict[str, Any] | None, list[Check]]]
    if path.is_dir():
        dataset = home_of(path) or dataset_folder(path)
        found = dict(_filed(dataset))
    else:
        record, dataset = located(path, dataset)
        found = {path.name: (record, [*_checks(record, dataset), *_named_file(path, record, dataset)])}
    used = {origin["sha256"] for record, _ in found.values() if record for origin in record["inputs"]}
    given = {origin.sha256: origin.file for file in files for origin in _origins(file, used, dataset)}
    checks = {name: [*own, *(_inputs(record, given) if record else ())] for name, (record, own) in found.items()}
    for name in (name for sha256, name in given.items() if sha256 not in used):
        checks[name] = [Check(False, "No decision here rested on this file or folder as it is now.")]
    return checks


def _origins(path: Path, used: Collection[str | None], dataset: Path | None) -> list[Input]:
    """Material that was searched for leaks is one input, however many files it has. Results are one for each file."""
    # As in the search, the dataset's own files are no part of the material.
    own = own_files(dataset) if dataset else []
    whole: list[Input] = []
    with suppress(GoldkitError):
        whole = open_corpus(path, without=own).inputs
    if any(origin.sha256 in used for origin in whole):
        return whole
    try:
        each = [read_bytes(file)[1] for file in find_files(path)]
    except GoldkitError:
        if whole:
            return whole
        raise
    return each if not whole or any(origin.sha256 in used for origin in each) else whole


def home_of(path: Path) -> Path | None:
    """The dataset folder in whose evidence a path lies."""
    whole = path.resolve()
    places = (place for place in [whole, *whole.parents][:3] if place.name == EVIDENCE)
    return next((place.parent for place in places if (place.parent / CONTRACT).is_file()), None)


def located(path: Path, dataset: Path | None) -> tuple[dict[str, Any], Path | None]:
    """The record that a file of evidence belongs to, and its dataset: the one named, or else where it is filed."""
    home, dataset = home_of(path), dataset and folder_of(dataset)
    if home and _is_signature(path, home):
        path = home / EVIDENCE / PurePosixPath(_stored_json(path, _Signature)["evidence"]).name
    elif path.suffix in _BESIDE and path.is_file():
        path = _json_of(path, dataset)
    record = _stored_json(path, _Record)
    return record, dataset or (home if record["filed_as"] else None)


def logged(folder: Path, event: str, key: str) -> dict[str, Entry]:
    """The log's entries of one event, by the file that each names under `key`."""
    entries, _ = parse_log(stored(folder, LOG) or b"")
    return {str(entry.details[key]): entry for entry in entries if entry.event == event and key in entry.details}


def _checks(record: Mapping[str, Any], dataset: Path | None) -> Iterator[Check]:
    """The checks of a record's seal, its dataset and all that was filed with it."""
    intact = seal(record) == record["seal"]
    yield Check(intact, "It matches its seal." if intact else "It was changed after it was sealed.")
    version, recorded = (record["parameters"][key] for key in ("version", "dataset_hash"))
    if recorded is None:
        yield Check(None, "The dataset, since the gate ran without one.")
        return
    if dataset is None:
        yield Check(None, "The dataset. Name it with --dataset.")
        return
    which = f"Version {version} of the dataset" if version else "The dataset"
    try:
        same = read_dataset(dataset, version=version).hash == recorded
        yield Check(same, f"{which} {'has' if same else 'does not have'} the hash that was recorded.")
    except GoldkitError as error:
        yield Check(False, f"{which} cannot be read. {error.message}")
    if record["filed_as"] is not None and dataset.is_dir():
        yield from _filed_with(record, dataset)
        yield from _signatures(record, dataset)


def _is_signature(path: Path, home: Path) -> bool:
    return path.resolve().parent == home / SIGNATURES


def _json_of(page: Path, dataset: Path | None) -> Path:
    """The JSON beside a page. A page that was sent on alone is known by the seal that it shows."""
    if page.with_suffix(".json").is_file():
        return page.with_suffix(".json")
    if dataset and dataset.is_dir():
        data, _ = read_bytes(page)
        for name, entry in logged(dataset, "decision", EVIDENCE).items():
            if str(entry.details.get("seal")).encode() in data:
                return dataset / EVIDENCE / PurePosixPath(name).name
    remedy = "Keep the two together, or name the folder that it was filed in with --dataset."
    raise GoldkitError(f"{page.name} is verified against {page.stem}.json, which is not beside it.", remedy)


def _stored_json(path: Path, kind: type) -> dict[str, Any]:
    data, origin = read_bytes(path)
    try:
        record: dict[str, Any] = json.loads(decode(data, origin.file))
        known_format(record["format"], FORMAT, origin.file)
        TypeAdapter(kind).validate_python(record)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise GoldkitError(f"{origin.file} is not release evidence, or is damaged.", _NAME_EVIDENCE) from None
    return record


def _text_hash(data: bytes | None) -> str:
    return digest((data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n"))


def _filed(folder: Path) -> Iterator[tuple[str, tuple[dict[str, Any] | None, list[Check]]]]:
    held = {f"{EVIDENCE}/{path.name}" for path in (folder / EVIDENCE).glob("*.json")}
    decisions = logged(folder, "decision", EVIDENCE)
    if not held and not decisions:
        raise GoldkitError(f"{folder} holds no evidence.", "goldkit report release files it there.")
    for name in sorted(held | decisions.keys()):
        if name not in held:
            yield name, (None, [Check(False, f"The log names this evidence, but it is gone. {RESTORE}")])
            continue
        try:
            record = _stored_json(folder / name, _Record)
        except GoldkitError as error:
            yield name, (None, [Check(False, error.message)])
            continue
        misplaced = [] if record["filed_as"] == name else [Check(False, "It was not filed under this name.")]
        yield name, (record, [*misplaced, *_checks(record, folder)])
    signatures = {f"{SIGNATURES}/{path.name}" for path in (folder / SIGNATURES).glob("*.json")}
    for name in sorted(signatures - logged(folder, "signed", "signature").keys()):
        yield name, (None, [Check(False, "The log does not have this signature.")])


def _decision(record: Mapping[str, Any], folder: Path) -> Entry | None:
    """By its seal, since two branches could give one name to two decisions before names were unique."""
    entry = logged(folder, "decision", "seal").get(record["seal"])
    return entry if entry and entry.details.get(EVIDENCE) == record["filed_as"] else None


def _filed_with(record: Mapping[str, Any], folder: Path) -> Iterator[Check]:
    name = record["filed_as"]
    entry = _decision(record, folder)
    if entry is None:
        yield Check(False, f"The log has no decision with this seal for {quoted(name)}.")
        return
    yield Check(True, "The log has this decision, with this seal.")
    for suffix, (key, noun) in _BESIDE.items():
        if key in entry.details:
            same = _text_hash(stored(folder, f"{EVIDENCE}/{PurePosixPath(name).stem}{suffix}")) == entry.details[key]
            yield Check(same, f"The filed {noun} " + ("is as it was." if same else "was changed or removed."))


def _signatures(record: Mapping[str, Any], folder: Path) -> Iterator[Check]:
    for name, entry in logged(folder, "signed", "signature").items():
        if entry.details.get(EVIDENCE) != record["filed_as"]:
            continue
        changed = Check(False, f"The signature of {quoted(entry.by)}, {name}, was changed or removed. {RESTORE}")
        try:
            signed = _stored_json(folder / SIGNATURES / PurePosixPath(name).name, _Signature)
        except GoldkitError as error:
            yield Check(False, f"{changed.message} {error.message}")
            continue
        if not seal(signed) == signed["seal"] == entry.details.get("seal") or signed["evidence_seal"] != record["seal"]:
            yield changed
            continue
        said = " ".join(f"“{signed['decision']}”. Rationale: {signed['rationale']}".split())
        yield Check(True, f"Signed by {quoted(signed['by'])} on {signed['date']}: {said}")


def _named_file(path: Path, record: Mapping[str, Any], dataset: Path | None) -> Iterator[Check]:
    """The file that was named may be a copy, which the checks of the filed ones do not speak for."""
    folder = dataset if dataset and dataset.is_dir() else None
    if folder and _is_signature(path, folder.resolve()):
        if f"{SIGNATURES}/{path.name}" not in logged(folder, "signed", "signature"):
            yield Check(False, "The log does not have this signature.")
        return
    if path.suffix not in _BESIDE:
        return
    data, _ = read_bytes(path)
    entry = _decision(record, folder) if folder else None
    if path.suffix == ".html" and record["seal"].encode() not in data and home_of(path) is None:
        yield Check(None, f"{path.name} itself, since a report's page is not sealed. The rest is about its JSON.")
    elif entry is None:
        yield Check(None, f"The text of {path.name}, since only the log of the folder where it was filed has its hash.")
    elif _text_hash(data) != entry.details.get(_BESIDE[path.suffix][0]):
        yield Check(False, f"{path.name} is not what was filed.")
    elif home_of(path) is None:
        yield Check(True, f"{path.name} is a true copy of what was filed.")


def _inputs(record: Mapping[str, Any], given: Mapping[str | None, str]) -> Iterator[Check]:
    """The dataset's own files are left to its hash, which survives redaction."""
    dataset = record["parameters"]["dataset"]
    inputs = [
        each for each in record["inputs"] if each["sha256"] and not each["dataset_version"] and each["file"] != dataset
    ]
    for origin in (origin for origin in inputs if origin["sha256"] in given):
        yield Check(True, f"{given[origin['sha256']]} is the input {quoted(origin['file'])}.")
    if unseen := [origin["file"] for origin in inputs if origin["sha256"] not in given]:
        yield Check(None, f"The inputs {listing(unseen)}. Name the files after the evidence.")
