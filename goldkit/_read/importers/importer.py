"""What an importer is given, and what it has to offer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from goldkit._files import records
from goldkit._files.records import Values
from goldkit._files.table import Content, Table, file_tables, json_content
from goldkit._findings import GoldkitError
from goldkit._read.columns import Columns
from goldkit._read.importers.log import Log


@dataclass
class Document:
    """One file, with what the reader wants of it. `measures` are the metrics, or the criterion, asked for."""

    file: Content
    kind: Literal["runs", "ratings"]
    wanted: Collection[str]
    columns: Columns
    measures: Sequence[str]

    @property
    def name(self) -> str:
        return self.file.origin.file

    @cached_property
    def values(self) -> Values:
        return json_content(self.file)

    @property
    def first(self) -> Any:
        """Its first JSON value, or the first item of that if it is a list."""
        value = self.values[0][1] if self.values else None
        return value[0] if isinstance(value, list) and value else value

    @property
    def only(self) -> Any:
        """The log in a file that holds one, so that a second is not passed over."""
        logs = [log for _, value in self.values for log in (value if isinstance(value, list) else [value])]
        if len(logs) > 1:
            raise GoldkitError(
                f"{self.name} is not a whole log, but {len(logs):,} JSON values.",
                "Keep each log in a file of its own, and name all of the files.",
            )
        return self.first

    @cached_property
    def tables(self) -> list[Table]:
        """Its content as plain tables."""
        return file_tables(self.file, self.values, self.wanted)


class Importer(NamedTuple):
    """A tool whose files goldkit reads.

    Attributes:
        formats: Its name for `format=`, then other spellings of that.
        detect: Whether the tool wrote a file.
        read: The file's records.
        select: Of the paths that were named, those to read, where the tool keeps other files beside its results.
        headings: Those that mark the header, where the tool writes a table.
    """

    formats: tuple[str, ...]
    detect: Callable[[Document], bool]
    read: Callable[[Document], Log]
    select: Callable[[list[Path]], list[Path]] = list
    headings: tuple[str, ...] = ()


class Shape(BaseModel):
    """The fields of a tool's record that its importer relies on. Any others are left as they are."""

    model_config = ConfigDict(strict=True, defer_build=True)


def check_fields(shape: type[Shape], value: Any, tool: str, name: str) -> None:
    """Refuse a record that lacks a field or has one of another type. Past this check, a failure is goldkit's own."""
    try:
        shape.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its content"
        why = f"it lacks {place}" if fault["type"] == "missing" else f"{place} is not as the tool writes it"
        raise not_whole(name, tool, why) from None


def json_rows(document: Document, shape: type[Shape], tool: str, values: Values | None = None) -> tuple[Values, str]:
    """A file's records, or those among `values`, each of the given shape, and what their numbers count."""
    if not document.values:
        raise not_whole(document.name, tool, "it is not JSON")
    rows, unit = records.as_rows(values or document.values, document.name)
    for number, row in rows:
        check_fields(shape, row, tool, f"{document.name}, {unit} {number},")
    return rows, unit


def not_whole(name: str, tool: str, why: str) -> GoldkitError:
    return GoldkitError(
        f"{name} is not a whole {tool} file: {why}.",
        'Export it again, or set format to the tool that wrote it. Only if none did, set format="table", '
        "which cannot tell a tool's errors from failures.",
    )
