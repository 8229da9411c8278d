"""Checking values against a report's declared parameters."""

import glob
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter, ValidationError

from goldkit._files.mappings import parse_mapping
from goldkit._findings import GoldkitError, one_of, quoted
from goldkit._reports.catalog import working_folder
from goldkit._reports.declaration import EXAMPLE, Parameter, declaration

# Sizing can plan from counts alone, so they stand for the user's own data just as a file does.
_INPUTS_WITHOUT_A_FILE = ("cases",)


class Job(NamedTuple):
    """A notebook, ready to run. `name` is the stem of its report's files."""

    notebook: Path
    name: str
    values: dict[str, Any]
    timeout: float


def job(notebook: Path, given: Mapping[str, Any], *, timeout: Any, name: str = "", folder: Path | None = None) -> Job:
    """Check everything that can be checked without running the notebook."""
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise GoldkitError(f"The timeout cannot be {quoted(timeout)}.", "Give a number of seconds above 0.")
    if working_folder(notebook) != Path.cwd():
        folder = (folder or Path()).absolute()
    return Job(notebook, name or notebook.stem, checked(declaration(notebook).parameters, given, folder), timeout)


def named_files(work: Job) -> list[Path]:
    """The notebook, and what its path parameters name."""
    files, folder = [work.notebook], working_folder(work.notebook)
    for name, parameter in declaration(work.notebook).parameters.items():
        value = work.values.get(name, parameter.default)
        for path in value if isinstance(value, list) else [value]:
            if parameter.is_path and isinstance(path, str):
                pattern = os.path.expanduser(path)  # noqa: PTH111
                files += [folder / match for match in (pattern, *glob.glob(pattern, root_dir=folder, recursive=True))]  # noqa: PTH207
    return files


def checked(declared: Mapping[str, Parameter], given: Mapping[str, Any], folder: Path | None = None) -> dict[str, Any]:
    """The given values as plain data of their declared types. Paths must exist, and start from `folder`."""
    for name in given:
        one_of("parameter", name, declared)
    values = {name: _checked(declared[name], value, folder) for name, value in given.items()}
    if not on_example(declared, values):
        for name, parameter in declared.items():
            if values.get(name, parameter.default) == EXAMPLE and parameter.is_path:
                if type(None) not in parameter.options:
                    raise GoldkitError(
                        f"This report also needs {name}: it never mixes your data with the example.",
                        f"Set {name}, or give {parameter.flag} on the command line.",
                    )
                values[name] = None
    return values


def on_example(declared: Mapping[str, Parameter], values: Mapping[str, Any]) -> bool:
    """Whether the user named no data of their own."""
    inputs = [p for p in declared.values() if p.is_path or p.name in _INPUTS_WITHOUT_A_FILE]
    found = [values.get(parameter.name, parameter.default) for parameter in inputs]
    return EXAMPLE in found and all(value in (EXAMPLE, None) for value in found)


def _checked(parameter: Parameter, value: Any, folder: Path | None) -> Any:
    if parameter.is_path and value == EXAMPLE == parameter.default:
        return value
    adapter: TypeAdapter[Any] = TypeAdapter(parameter.type, config=ConfigDict(allow_inf_nan=False))
    try:
        plain = adapter.dump_python(adapter.validate_python(_shaped(parameter, value)), mode="json")
    except ValidationError as error:
        fault = error.errors()[0]
        remedy = parameter.help
        if fault["type"] == "string_type" and isinstance(fault["input"], int | float):
            remedy = "Quote it, so that 1.10 does not become 1.1. With plain papermill, use -r in place of -p."
        raise GoldkitError(f"{parameter.name} cannot be {quoted(value)}: {fault['msg'].lower()}.", remedy) from None
    if not parameter.is_path or not isinstance(plain, str | list):
        return plain
    if isinstance(plain, list):
        return [_existing(parameter, path, folder) for path in plain]
    return _existing(parameter, plain, folder)


def _shaped(parameter: Parameter, value: Any) -> Any:
    """Lists and mappings from what a command line can say: one value, `key=value` words, or JSON text."""
    if isinstance(value, date):
        return value.isoformat()
    if value is None or parameter.container is None:
        return value
    alone = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    if isinstance(alone, str) and alone[:1] == ("[" if parameter.container is list else "{"):
        with suppress(ValueError):
            return json.loads(alone)
    if isinstance(value, Mapping):
        return value
    items = list(value) if isinstance(value, list | tuple) else [value]
    if parameter.container is list:
        return items
    if all(isinstance(item, str) and "=" in item for item in items):
        if parameter.name.endswith("columns"):
            return parse_mapping(items)
        # Elsewhere the value is a number, and the user's own name for it may hold the sign.
        return dict(item.rsplit("=", 1) for item in items)
    if len(items) == 1 and len(set(parameter.options) - {type(None)}) > 1:
        return items[0]
    raise GoldkitError(f"{parameter.name} cannot be {quoted(alone)}.", "Give each entry as NAME=VALUE.")


def _existing(parameter: Parameter, name: str, folder: Path | None) -> str:
    path = (folder or Path()) / Path(name).expanduser()
    if path.exists():
        return str(path)
    pattern = str(Path(glob.escape(str(folder or ""))) / Path(name).expanduser())
    if next(glob.iglob(pattern, recursive=True), None):  # noqa: PTH207
        return pattern
    remedy = "Check the path."
    if not Path(name).expanduser().is_absolute():
        start = (folder or Path()).resolve()
        remedy = f"Check the path, which starts from {start}."
        if (start.parent / name).exists():
            remedy = f'The path starts from {start}. For the one in the folder above, write "../{name}".'
    raise GoldkitError(f"{parameter.name}: nothing is at {path}.", remedy)
