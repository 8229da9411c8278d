"""`read_dataset`: a dataset folder, or a bare file of cases."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from goldkit._dataset.case import Case
from goldkit._dataset.case_table import AS_WRITTEN, Layout, table_records
from goldkit._dataset.conflicts import marked_line, marker_faults, side_of
from goldkit._dataset.contract import Contract, parse_contract
from goldkit._dataset.dataset import Dataset, named_versions, protected_ids, standing_version
from goldkit._dataset.decay import similar_names
from goldkit._dataset.faults import Fault, refuse
from goldkit._dataset.folder import (
    CASES,
    CONTRACT,
    LOG,
    VERSIONS,
    Files,
    Reader,
    as_utf8,
    dataset_folder,
    folder_of,
    origin,
    parse_log,
    read_files,
    stored,
    stored_versions,
)
from goldkit._dataset.log import tagged_hashes
from goldkit._dataset.read_cases import Numbered, line_records, line_value, parse_cases, read_records
from goldkit._dataset.snapshot import FROZEN_CONTRACT, Snapshot, read_snapshot
from goldkit._dataset.versions import order
from goldkit._files.reading import PathName
from goldkit._findings import GoldkitError, flag, one_of

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Cases: TypeAlias = "PathName | pl.DataFrame | pd.DataFrame"


def read_dataset(path: Cases, *, version: str | None = None) -> Dataset:
    """Read a dataset folder, or a bare file or frame of cases.

    A case needs only an id, and one with no status field is accepted. `check` says what else it lacks.

    Parameters
    ----------
    path : path or frame
        A dataset folder; a file of JSON Lines, JSON, CSV, TSV, Parquet or xlsx; or a Polars or pandas frame.
    version : str, optional
        The version to read. A folder gives that version's snapshot, verified against its hash. Bare cases give those
        of then, by their `added_in` and `deprecated_after`. Without it, these are the cases as they stand.

    Returns
    -------
    Dataset
        The cases and their states. Its `table` has a row per case.

    Notes
    -----
    docs/dataset-format.md describes the files, and each field of a case. Ids, strata, slices and groups are read with
    their accents composed (NFC), and dates in any spelling that is unambiguous. A `cases.jsonl` beside a `goldkit.toml`
    is not a bare file: it stands for its folder.

    A bare file's past version holds the cases with no later `added_in`, and accepts those whose `deprecated_after` is
    that version or later.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> cases = pl.DataFrame({"id": ["a", "b"], "deprecated_after": ["v1", None], "added_in": [None, "v2"]})
    >>> list(gk.read_dataset(cases, version="v1").accepted), list(gk.read_dataset(cases).accepted)
    (['a'], ['b'])
    """
    place, version = _place(path), None if version is None else str(version)
    if version is not None and place and not _is_bare(place):
        # A past version opens even when the working files are broken.
        folder = dataset_folder(place)
        if versions := stored_versions(folder):
            then = read_version(folder, partial(stored, folder), versions, {}, version)
            return replace(then, _protected_since=partial(_protected_in, stored(folder, CASES), tuple(then.cases)))
    dataset, faults = read_leniently(path)
    refuse(faults)
    return dataset.at(version)


def _protected_in(working: bytes | None, every: tuple[str, ...]) -> frozenset[str]:
    """The ids that a folder's working file protects. A case that cannot be read there may be one, so it counts."""
    if working is None:
        return frozenset(every)
    cases, faults = parse_cases(line_records(working.decode("utf-8-sig", "replace")), CASES)
    doubtful = {fault.case_id for fault in faults if fault.case_id}
    return protected_ids(cases) | doubtful | (set(every) - cases.keys())


def as_dataset(dataset: "Dataset | Cases") -> Dataset:
    """An argument that may be a path or a frame, as a Dataset."""
    return dataset if isinstance(dataset, Dataset) else read_dataset(dataset)


def read_leniently(path: Cases, layout: Layout = AS_WRITTEN) -> tuple[Dataset, list[Fault]]:
    """What can be read of a dataset, and a fault for each part that cannot."""
    place = _place(path)
    if place and not _is_bare(place):
        return from_files(read_files(dataset_folder(place)))
    records, source, findings = read_records(place, layout) if place else table_records(path)
    cases, faults = parse_cases(records, source.file)
    if not cases and not faults:
        raise GoldkitError(f"{source.file} holds no cases.", "Check that it is the right file.")
    version, versions = standing_version(cases), named_versions(cases)
    inputs, findings = (source._replace(dataset_version=version),), (*findings, *similar_names(cases))
    return Dataset(cases, Contract(), place or Path(), version, versions, findings=findings, inputs=inputs), faults


def from_files(files: Files) -> tuple[Dataset, list[Fault]]:
    """A folder's cases as they stand."""
    held = {CONTRACT: files.contract, CASES: files.cases, LOG: files.log}
    if marked := [fault for name, data in held.items() for fault in marker_faults(files.path, name, data)]:
        # One side is read, so that the markers are not followed by a fault for every case between them.
        contract_side, cases_side, log_side = (side_of(data, "ours") for data in held.values())
        files = replace(files, contract=contract_side, cases=cases_side, log=b"" if marked_line(log_side) else log_side)
    text = files.contract_text
    contract, faults = parse_contract(text, CONTRACT)
    cases, unreadable = parse_cases(line_records(as_utf8(files.cases, CASES)), CASES)
    log, damaged = parse_log(files.log)
    version = files.versions[-1] if files.versions else None
    load = partial(read_version, files.path, partial(stored, files.path), files.versions, cases) if version else None
    dataset = Dataset(
        cases, contract, files.path, version, files.versions, log, is_folder=True, _contract_text=text, _load=load
    )
    findings = []
    if version and dataset.hash not in tagged_hashes(log, version):
        message = f"The dataset has changed since version {version} was tagged."
        findings.append(flag("untagged_changes", message, "goldkit diff lists the changes."))
    named = None if findings else version
    inputs = (origin(CASES, files.cases, named), origin(CONTRACT, files.contract, named))
    dataset = replace(dataset, findings=(*findings, *similar_names(cases)), inputs=inputs)
    return dataset, [*marked, *faults, *unreadable, *damaged]


def read_version(
    folder: Path, read: Reader, versions: tuple[str, ...], known: Mapping[str, Case], version: str
) -> Dataset:
    """A tagged version, or one from before adoption that the first snapshot's cases name.

    A line that one of the `known` cases was read from is verified, but not parsed again.
    """
    if version in versions:
        return _snapshot(folder, read, versions, known, version)
    first = _snapshot(folder, read, versions, known, versions[0])
    adopted = {name: case for name, case in first.cases.items() if case.added_in != first.version}
    if version in named_versions(adopted):
        as_adopted = replace(first, cases=adopted, _hash=None, _load=None)
        return replace(as_adopted.at(version), _load=first.at)
    # `v2` and `2.0` both name 2.0.0.
    if not version.strip("vV.0123456789"):
        version = next((tagged for tagged in versions if order(tagged) == order(version)), version)
    one_of("dataset version", version, versions)
    return first.at(version)


def _snapshot(
    folder: Path, read: Reader, versions: tuple[str, ...], known: Mapping[str, Case], version: str
) -> Dataset:
    while True:
        before = read(LOG)
        log, _ = parse_log(before or b"")
        snapshot = read_snapshot(read, version, log)
        # A redaction may have come between the two.
        if not snapshot.faults or read(LOG) == before:
            break
    root = f"{VERSIONS}/{version}"
    contract, faults = parse_contract(snapshot.contract, f"{root}/{FROZEN_CONTRACT}")
    cases, unreadable = parse_cases(_records(snapshot, known), f"{root}/{CASES}")
    refuse([*snapshot.faults, *faults, *unreadable])
    return Dataset(
        cases,
        contract,
        folder,
        version,
        versions,
        log,
        findings=tuple(similar_names(cases)),
        inputs=snapshot.inputs,
        is_folder=True,
        is_version=True,
        _contract_text=snapshot.contract,
        _hash=snapshot.manifest.hash if snapshot.manifest else None,
        _load=partial(read_version, folder, read, versions, cases),
    )


def _records(snapshot: Snapshot, known: Mapping[str, Case]) -> Iterator[Numbered]:
    for name, (number, line) in snapshot.lines.items():
        case = known.get(name)
        if case and case.line == number and case.text == line:
            yield number, case, line
        else:
            yield number, line_value(line), line


def _place(path: object) -> Path | None:
    """None for a frame."""
    if hasattr(path, "columns"):
        return None
    if not isinstance(path, str | os.PathLike):
        raise GoldkitError(f"Cannot read a dataset from {type(path).__name__}.", "Give a folder, a file or a frame.")
    return Path(path).expanduser()


def _is_bare(path: Path) -> bool:
    return path.is_file() and folder_of(path) == path
