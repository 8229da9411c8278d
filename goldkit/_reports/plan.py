"""Reading a plan: the reports of a periodic job, all checked before any runs."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from goldkit._dataset.measures import MeasureSettings, declared_measures
from goldkit._files.reading import read_toml
from goldkit._findings import GoldkitError, count, known_format, one_of, quoted
from goldkit._reports.catalog import notebook_path
from goldkit._reports.declaration import EXAMPLE, TIMEOUT, declaration
from goldkit._reports.parameters import Job, job

FORMAT_VERSION = 1
_OWN_KEYS = ("report", "name", "timeout")
# A default of these names is meant for another report, and would change what these do.
_NOT_BY_DEFAULT = {("sizing", "policy"), ("release", "against")}
_SHAPE = 'Give each report a [[reports]] table, with report = "scores" and its parameters.'


class Plan(NamedTuple):
    """`missing` has the error of each job whose input is not there. That is a fault of the night, not of the plan."""

    title: str
    jobs: list[Job]
    missing: dict[str, GoldkitError]
    file: str


def read_plan(path: Path) -> Plan:
    """Read a plan, and refuse it with all of its faults at once."""
    plan = _lower(read_toml(path))
    entries, defaults = plan.get("reports"), plan.get("defaults", {})
    known_format(plan.get("format_version", FORMAT_VERSION), FORMAT_VERSION, path.name)
    for key in plan:
        one_of(f"key in {path.name}:", key, ["format_version", "title", "defaults", "metrics", "reports"])
    if not entries or not isinstance(entries, list) or not all(isinstance(t, dict) for t in [*entries, defaults]):
        raise GoldkitError(f"{path.name} does not list reports.", _SHAPE)
    defaults = _lower(defaults)
    measures = _measures(plan, path.name)
    jobs: list[Job] = []
    missing = {}
    faults = []
    for number, entry in enumerate(map(_lower, entries), 1):
        try:
            work = _unchecked_job(entry, defaults, measures, path.parent, [earlier.name for earlier in jobs])
            _checked(_with_paths_that_exist(work), path.parent)
        except GoldkitError as error:
            faults.append(f"  Report {number} ({entry.get('report', 'unnamed')}): {error.message} {error.remedy}")
            continue
        try:
            work = _checked(work, path.parent)
        except GoldkitError as error:
            missing[work.name] = error
        jobs.append(work)
    if faults:
        raise GoldkitError(f"{path.name} has {count(len(faults), 'fault')}, so nothing was run.", "\n".join(faults))
    taken = dict.fromkeys(name for work in jobs for name in _shared(work.notebook))
    for key in defaults:
        one_of(f"default in {path.name}:", key, [*taken, "timeout"])
    return Plan(str(plan.get("title", path.stem)), jobs, missing, path.name)


def stated_title(path: Path) -> str | None:
    """The title of a plan that may have faults, if that much can be read."""
    try:
        return str(_lower(read_toml(path)).get("title", path.stem))
    except GoldkitError:
        return None


def _shared(notebook: Path) -> list[str]:
    """The parameters that a notebook takes from the defaults."""
    return [name for name in declaration(notebook).parameters if (notebook.stem, name) not in _NOT_BY_DEFAULT]


def _measures(plan: Mapping[str, Any], file: str) -> dict[str, Any]:
    """The plan's `[metrics.NAME]` tables, checked."""
    if "metrics" not in plan:
        return {}
    if "metrics" in _lower(plan.get("defaults", {})):
        raise GoldkitError(f"{file} has metrics both at its top and in [defaults].", "Keep one of them.")
    declared = declared_measures(plan["metrics"], file)
    return {name: measure.model_dump(exclude_defaults=True) for name, measure in declared.items()}


def _entry_values(
    notebook: Path, entry: Mapping[str, Any], defaults: Mapping[str, Any], measures: Mapping[str, Any]
) -> dict[str, Any]:
    """An entry's parameters, over those of the defaults that its notebook takes."""
    declared = declaration(notebook).parameters
    shared = {key: value for key, value in defaults.items() if key in _shared(notebook)}
    values = shared | {key: value for key, value in entry.items() if key not in _OWN_KEYS}
    # As with a contract's measures, a report that says how to read its own scores is left to do so.
    reads_own = any(key in values for key in ("metrics", "systems", *MeasureSettings.model_fields))
    if measures and "metrics" in declared and not reads_own and values.get("metric") in (None, *measures):
        values["metrics"] = measures
    return values


def _with_paths_that_exist(work: Job) -> Job:
    """The job with a stand-in for each path, so that all else about it can be checked."""
    declared, values = declaration(work.notebook).parameters, dict(work.values)
    for name, value in work.values.items():
        paths = value if isinstance(value, list) else [value]
        is_path = name in declared and declared[name].is_path
        if is_path and value != EXAMPLE and all(isinstance(path, str) for path in paths):
            values[name] = "."
    return work._replace(values=values)


def _checked(work: Job, folder: Path) -> Job:
    return job(work.notebook, work.values, name=work.name, timeout=work.timeout, folder=folder)


def _unchecked_job(
    entry: dict[str, Any], defaults: dict[str, Any], measures: dict[str, Any], folder: Path, names: list[str]
) -> Job:
    if "report" not in entry:
        raise GoldkitError("It names no report.", _SHAPE)
    report = str(entry["report"]).strip()
    notebook = notebook_path(report.lower() if report.isalpha() else report, folder)
    name = str(entry.get("name", notebook.stem))
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name) or name.casefold() == "index":
        raise GoldkitError(f"{quoted(name)} cannot be a report's file name.", "Set name to letters, digits, - and _.")
    if name.casefold() in map(str.casefold, names):
        raise GoldkitError(f"Another report is named {quoted(name)}.", 'Give this one its own: name = "…".')
    timeout = entry.get("timeout", defaults.get("timeout", TIMEOUT))
    return Job(notebook, name, _entry_values(notebook, entry, defaults, measures), timeout)


def _lower(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as the command line or a person may spell them: `Pass-At` is `pass_at`."""
    folded = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(folded) < len(table):
        raise GoldkitError(f"The plan spells one key in two ways, among {', '.join(table)}.", "Keep one of them.")
    return folded
