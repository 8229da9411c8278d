"""Each record's id, run and mapped values, settled across all the logs that are read together."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from goldkit._files.dates import read_date
from goldkit._files.mappings import mapped_parts
from goldkit._files.names import natural, short_id
from goldkit._files.records import as_cell, as_cells, dig, paths
from goldkit._files.table import Table
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._read.columns import Columns, joined
from goldkit._read.importers.log import Log, Record

# A log, and an empty table that says where it came from.
Opened = tuple[Log, Table]

# Results that differ in one of these, or in their date, are not repeats of each other.
_SERIES = ("system", "version")


def standardise(opened: Sequence[Opened], mapping: Columns) -> list[Finding]:
    """Settle every record's standard values, in place. The id comes first, since repeats are numbered by it."""
    logs, findings = [log for log, _ in opened], []
    for log, table in opened:
        if "case_id" in mapping:
            _map(log, table, "case_id", mapping["case_id"])
        for record in log.records:
            if record.part is not None and record.standard["case_id"] is not None:
                record.standard["case_id"] = f"{record.id}/{record.part}"
        if log.number_runs:
            for name in mapping.keys() & {*_SERIES, "date"}:
                _map(log, table, name, mapping[name])
            findings += _tell_apart(log, table.name, "run" in mapping)
            findings += _number_runs(log, table.name, "run" in mapping)
    _name_absent(logs)
    findings += _keep_tasks_apart(logs)
    for log, table in opened:
        for name in mapping.keys() - {"case_id"}:
            _map(log, table, name, mapping[name])
    positional = [record for log in logs for record in log.records if record.positional]
    if ids := natural(case_ids(positional)):
        message = f"The id is only a position in the file for {count(len(ids), 'case')}: {listing(ids, 3)}."
        remedy = "Give each case a field named case_id, or map one with columns."
        findings.append(flag("positional_ids", message, remedy, ids))
        if shifted := natural(_shifted(logs)):
            message = f"The logs number different sets of cases, so one id may name two: {listing(shifted, 3)}."
            findings.append(flag("shifted_ids", message, remedy, shifted))
    return findings


def _shifted(logs: Sequence[Log]) -> list[str]:
    """The positions in series that have another length in another log, unless their inputs show them to be alike."""
    lengths, inputs = defaultdict(set), defaultdict(set)
    for log in logs:
        own = {record.id: record for record in log.records if record.positional and not record.absent}
        series = {id_: re.sub(r"\d+", "", id_) for id_ in case_ids(each for each in log.records if each.positional)}
        sizes = Counter(series.values())
        for id_, record in own.items():
            lengths[id_].add(sizes[series[id_]])
            inputs[id_].add(as_cell(record.standard.get("input")))
    return [id_ for id_ in lengths if len(lengths[id_]) > 1 and (len(inputs[id_]) > 1 or None in inputs[id_])]


def _map(log: Log, table: Table, name: str, value: str | Sequence[str]) -> None:
    """Apply one entry of `columns=`, which names the tool's fields, the standard columns or `file`."""
    parts = mapped_parts(value, lambda whole: _cells(log, table, name, whole))
    columns = [_cells(log, table, name, part) for part in parts]
    for part, found in zip(parts, columns, strict=True):
        if found:
            continue
        if all(record.absent for record in log.records):
            return
        words = set(part.lower().split("."))
        nearest = sorted(paths(log.records[0].fields), key=lambda path: -len(words & set(path.lower().split("."))))
        raise GoldkitError(f"{table.name} has no field {quoted(part)}.", f"Its fields include {listing(nearest, 30)}.")
    mapped = columns[0] if len(parts) == 1 else joined([as_cells(found) for found in columns]).to_list()
    stated = {as_cell(cell) for cell in mapped} - {None}
    for record, cell in zip(log.records, mapped, strict=True):
        # A case that never ran has no fields of its own, but it belongs to the same system as the rest.
        if cell is None and record.absent:
            if name in ("system", "version", "date") and len(stated) == 1:
                record.mapped[name] = next(iter(stated))
        elif name == "case_id":
            record.standard[name], record.positional = short_id(cell) if isinstance(cell, str) else cell, False
        else:
            record.mapped[name] = cell


def _cells(log: Log, table: Table, name: str, path: str) -> list[Any]:
    """Each record's value at a path, or nothing if no record has one."""
    measure = path.removeprefix("namedScores.")
    if name == "score" and any(measure in record.scores for record in log.records):
        # The tool's own field holds a zero where a grader broke.
        return [record.scores.get(measure) for record in log.records]
    origin = {"file": table.system, "task": log.task}
    homes = (
        (record.fields for record in log.records),
        (record.standard | origin for record in log.records),
        (record.extras for record in log.records),
    )
    found = ([dig(home, path) for home in each] for each in homes)
    return next((each for each in found if any(cell is not None for cell in each)), [])


def case_ids(records: Iterable[Record]) -> set[str]:
    return {record.id for record in records}


def _name_absent(logs: Sequence[Log]) -> None:
    """An absent result takes the id that its case has where it did run, so that the case is counted once."""
    ran = [{(log.task, each.position): each for each in log.records if not each.absent} for log in logs]
    anywhere = {key: record for own in ran for key, record in own.items()}
    for log, own in zip(logs, ran, strict=True):
        taken = case_ids(own.values())
        for record in log.records:
            if not record.absent or record.position is None:
                continue
            key = (log.task, record.position)
            twin = own.get(key) or anywhere.get(key)
            if twin and (key in own or twin.id not in taken):
                record.standard["case_id"] = twin.standard["case_id"]


def _tell_apart(log: Log, name: str, runs_mapped: bool) -> list[Finding]:
    """Cases that share an id, as those made from one list-valued variable do, each gain a digest of their content."""
    variants: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for record in log.records:
        # Where a field of the user's names the run, that field is what differs.
        variants[record.id][record.content].add("" if runs_mapped else record.variant)
    shared = {id_ for id_, contents in variants.items() if id_ and sum(map(len, contents.values())) > 1}
    for record in log.records:
        id_, content = record.id, record.content
        if id_ in shared:
            # Only where it is needed, so that a change of options does not rename a case.
            if len(variants[id_][content]) > 1:
                content += record.variant
            record.standard["case_id"] = f"{id_}#{hashlib.sha256(content.encode()).hexdigest()[:8]}"
    if not shared:
        return []
    message = f"In {name}, different cases share the id {listing(natural(shared), 3)}. Each is read as its own case."
    remedy = "Give each its own id, which will survive an edit to the case."
    return [flag("derived_ids", message, remedy, natural(shared))]


def _number_runs(log: Log, name: str, mapped: bool) -> list[Finding]:
    seen = Counter[tuple[str | None, ...]]()
    for record in log.records:
        values = record.standard | record.mapped
        day = read_date(str(values.get("date")))
        key = (as_cell(values["case_id"]), *(as_cell(values.get(name)) for name in _SERIES), str(day))
        seen[key] += 1
        record.standard["run"] = seen[key]
    repeated = natural({id_ for (id_, *_), times in seen.items() if times > 1 and id_})
    if not repeated or not log.unmarked_repeats or mapped:
        return []
    message = f"{name} lists the same case more than once, which is read as repeats: {listing(repeated, 3)}."
    remedy = "If they are of different systems, map system with columns. If one is a copy, delete it."
    return [flag("repeated_cases", message, remedy, repeated)]


def _keep_tasks_apart(logs: Sequence[Log]) -> list[Finding]:
    """Several tasks become strata, and their ids start with the task if any two tasks share one."""
    ids: dict[str, set[str]] = defaultdict(set)
    tasks = [log for log in logs if log.task]
    for log in tasks:
        ids[str(log.task)] |= case_ids(log.records)
    if len(ids) < 2:
        return []
    shared = sum(map(len, ids.values())) > len(set().union(*ids.values()))
    for log in tasks:
        for record in log.records:
            record.standard["stratum"] = log.task
            if shared:
                record.standard["case_id"] = f"{log.task}/{record.id}"
    message = f"The logs are of {len(ids):,} tasks ({listing(natural(ids), 3)}), whose cases the overall figure pools."
    return [flag("pooled", message, "If they measure different things, read one at a time.")]
