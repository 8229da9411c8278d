"""From a source to tables, whichever tool wrote it."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Literal

import polars as pl

from goldkit._dataset.measures import MeasureSettings
from goldkit._files.joining import first_line, joined_tables, joined_text
from goldkit._files.reading import SAVE_AS_UTF8, UNFINISHED, EmptyFileError, PathName, Source, codec_name, find_files
from goldkit._files.table import Content, Table, read_content, read_tables, with_folders
from goldkit._findings import GoldkitError, flag, one_of
from goldkit._read.columns import Columns, find_heading, folded, has_source
from goldkit._read.importers import (
    deepeval,
    inspect_ai,
    junit,
    label_studio,
    langsmith,
    lm_eval,
    promptfoo,
    pydantic_evals,
    ragas,
)
from goldkit._read.importers.importer import Document, Importer
from goldkit._read.importers.standardise import Opened
from goldkit._read.importers.tables import ratings_tables, runs_tables
from goldkit._read.wanted import Wanted

# Those that look at a file as a table come last, since not every log can be read as one.
_IMPORTERS = [
    inspect_ai.IMPORTER,
    lm_eval.IMPORTER,
    promptfoo.IMPORTER,
    deepeval.IMPORTER,
    pydantic_evals.IMPORTER,
    junit.IMPORTER,
    label_studio.IMPORTER,
    langsmith.IMPORTER,
    ragas.IMPORTER,
]
_HEADINGS = [heading for importer in _IMPORTERS for heading in importer.headings]
_NAME_ENCODING = f'name its encoding, as in encoding="gbk" or --encoding gbk, or {SAVE_AS_UTF8}'


def load(
    source: Source,
    wanted: Collection[str],
    *,
    kind: Literal["runs", "ratings"],
    format: str | None = None,
    columns: Columns | None = None,
    measure: str | None = None,
    encoding: str | None = None,
) -> list[Table]:
    """A table per file, for the validator of `kind`. `measure` is the metric or criterion that was asked for."""
    measures = [Wanted(measure, MeasureSettings())]
    tables = load_joined(source, wanted, measures, kind=kind, format=format, columns=columns, encoding=encoding)
    return [file for table in tables for file, _ in table.by_file(table.frame)]


def load_joined(
    source: Source,
    wanted: Collection[str],
    measures: Sequence[Wanted],
    *,
    kind: Literal["runs", "ratings"],
    format: str | None,
    columns: Columns | None,
    encoding: str | None,
) -> list[Table]:
    """Read every file once. Plain files of one shape come as one table, and a log as a table for each measure."""
    if encoding is not None:
        codec_name(encoding)
    importers = _importers(format)
    forced = format is not None
    asked = [measure.name for measure in measures if measure.name is not None]
    columns = folded(columns)
    # The importers' own headings help to find the header of a table.
    document = partial(Document, kind=kind, wanted=[*wanted, *_HEADINGS], columns=columns, measures=asked)
    plain: list[Table] = []
    logs: list[Opened] = []
    empty: dict[str, EmptyFileError] = {}
    if isinstance(source, str | os.PathLike | list | tuple):
        # Whether a dotted path leads anywhere is for each file to say.
        may_join = kind == "runs" and not any("." in name for name in wanted)
        for _, alike in groupby(_contents(source, encoding, empty), first_line if may_join else attrgetter("path")):
            files = list(alike)
            for file in files:
                try:
                    tables = _read(document(file), importers, forced, logs)
                except EmptyFileError as error:
                    empty[file.origin.file] = error
                    continue
                if tables and len(files) > 1 and file is files[0] and (whole := joined_text(tables[0], files)):
                    plain.append(whole)
                    break
                plain += tables
        plain = joined_tables(plain) if may_join else plain
    else:
        for_frames = [importer for importer in importers if importer.headings]
        if importers and not for_frames:
            raise GoldkitError(f"A data frame cannot be read as a {format} file.", "Give the file's path.")
        (table,) = read_tables(source, wanted)
        frame = document(Content(Path(), "", b"", table.input))
        frame.tables = [table]
        plain = _read(frame, for_frames, forced, logs)
    plain = _settled(plain, columns, bool(logs))
    for log, _ in logs:
        log.reserved = wanted
    if logs:
        logged = runs_tables(logs, columns, measures) if kind == "runs" else ratings_tables(logs, columns)
        plain = [*logged, *plain]
    if empty and (kind != "runs" or not plain):
        raise next(iter(empty.values()))
    gaps = [flag("empty_file", error.message, error.remedy, where=[name]) for name, error in empty.items()]
    return [replace(table, findings=(*table.findings, *gaps)) for table in plain]


def _contents(
    source: PathName | Sequence[PathName], encoding: str | None, empty: dict[str, EmptyFileError]
) -> Iterator[Content]:
    """The files that hold anything. The others join `empty`."""
    paths = find_files(source)
    for importer in _IMPORTERS:
        paths = importer.select(paths)
    for path, folder in with_folders(paths).items():
        try:
            yield read_content(path, folder, encoding, _NAME_ENCODING)
        except EmptyFileError as error:
            empty[path.name] = error


def _read(document: Document, importers: list[Importer], forced: bool, logs: list[Opened]) -> list[Table]:
    """A file's plain tables. If a tool wrote it there are none, and its log joins `logs`."""
    file = document.file
    importer = next((each for each in importers if forced or each.detect(document)), None)
    if importer is None:
        return document.tables
    log = importer.read(document)
    if not log.records:
        raise EmptyFileError(f"{document.name} holds no results.", UNFINISHED)
    log.findings = [*dict.fromkeys([*log.findings, *file.findings])]
    logs.append((log, Table(pl.DataFrame(), file.origin, folder=file.folder, settled=frozenset(document.columns))))
    return []


def _importers(format: str | None) -> list[Importer]:
    """The importer that `format` names, none for a plain table, or all of them."""
    if format is None:
        return _IMPORTERS
    spelling = "-".join(str(format).lower().replace("_", " ").split())
    named = [importer for importer in _IMPORTERS if spelling in importer.formats]
    if not named:
        one_of("format", spelling, [*(importer.formats[0] for importer in _IMPORTERS), "table"])
    return named


def _settled(tables: list[Table], columns: Columns, beside_logs: bool) -> list[Table]:
    """Among files of different shapes, a mapping meant for one passes over another that has the standard name."""
    if len(tables) + beside_logs < 2:
        return tables
    settled: list[set[str]] = [set() for _ in tables]
    for name, value in columns.items():
        has = [has_source(table, value) for table in tables]
        for table, own, found in zip(tables, settled, has, strict=True):
            # A script may write its column of errors only where there were some.
            if not found and (beside_logs or any(has)) and (name == "status" or find_heading(table, name)):
                own.add(name)
    return [replace(table, settled=frozenset(own)) for table, own in zip(tables, settled, strict=True)]
