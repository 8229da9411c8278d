"""From a file of cases to Cases, with a fault for each one that cannot be read."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count as counting
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError
from pydantic_core import from_json

from goldkit._dataset.case import Case, parse_case
from goldkit._dataset.case_table import (
    AS_WRITTEN,
    FIELDS,
    Layout,
    cell_value,
    checked_field,
    table_records,
    tolerance_value,
)
from goldkit._dataset.faults import Fault, explained, refuse
from goldkit._dataset.spelling import OTHER_NAMES, as_written, respelt, stated_id
from goldkit._files import limits
from goldkit._files.headers import loosely
from goldkit._files.inputs import Input
from goldkit._files.reading import decode, json_values, parse_json, read_bytes, suffix
from goldkit._files.records import dig
from goldkit._findings import Finding, GoldkitError, count, quoted

# A line's number, its JSON value, and its text if it came as a line of JSON.
Numbered: TypeAlias = tuple[int, Any, str | None]


def read_records(path: Path, layout: Layout = AS_WRITTEN) -> tuple[Iterable[Numbered], Input, tuple[Finding, ...]]:
    """The records of a bare file of any supported kind, and what reading it turned up."""
    records: Iterable[Numbered]
    findings: tuple[Finding, ...] = ()
    if suffix(path) in (".jsonl", ".ndjson", ".json"):
        data, origin = read_bytes(path)
        records = _json_records(decode(data, path.name), path.name)
        if layout.columns:
            records = _renamed(list(records), layout, path.name)
        records = map(_folded, records)
    else:
        records, origin, findings = table_records(path, layout)
    if layout.id_prefix:
        records = _prefixed(list(records), layout)
    return records, origin, findings


def _renamed(records: list[Numbered], layout: Layout, file: str) -> Iterator[Numbered]:
    whole = [record for _, record, _ in records if isinstance(record, dict)]
    keys = dict.fromkeys(key for record in whole for key in record)
    paths = layout.nested(keys, lambda key: (record.get(key) for record in whole))
    mapped = layout.headings([*keys, *paths], file)
    used = {key for keys in mapped.values() for key in keys}
    for number, record, text in records:
        if not isinstance(record, dict):
            yield number, record, text
            continue
        record |= {path: dig(record, path) for path in paths}
        rest = {key: value for key, value in record.items() if key not in used}
        fields = {f"original_{k}" if OTHER_NAMES.get(k, k) in mapped else k: value for k, value in rest.items()}
        for name, own in mapped.items():
            _put(fields, name, {key: record.get(key) for key in own} if own[1:] else record.get(own[0]), {})
        yield number, fields, None


def _prefixed(records: list[Numbered], layout: Layout) -> Iterator[Numbered]:
    """Records with the prefix before their ids, or numbered after it if none has an id."""
    prefix = layout.id_prefix
    own = {stated_id(record) for _, record, _ in records if isinstance(record, dict)} - {""}
    tails = (name.removeprefix(prefix) for name in layout.taken if name.startswith(prefix))
    numbers = counting(max((int(tail) for tail in tails if re.fullmatch("[0-9]{1,7}", tail)), default=0) + 1)
    for number, record, text in records:
        if not isinstance(record, dict):
            yield number, record, text
            continue
        fields = respelt(record)
        if not own:
            fields = {"id": None} | fields | {"id": f"{prefix}{next(numbers):03}"}
        for key in ("id", "supersedes"):
            if (name := stated_id({"id": fields.get(key)})) in own:
                fields[key] = prefix + name
        yield number, fields, None


def described(
    new_id: str | None,
    source: Path | None,
    settings: Iterable[str],
    old: Mapping[str, Any] | None = None,
    layout: Layout = AS_WRITTEN,
    findings: list[Finding] | None = None,
) -> list[dict[str, Any]]:
    """New cases' records, from an id, a file and `field=value` settings. With `old` it is one, to replace that.

    What reading the file turned up is added to `findings`.
    """
    if not (new_id or source):
        raise GoldkitError("The new case has no id.", "Give --id, or a file with --from.")
    records = [{"id": new_id}]
    if source:
        numbered, _, found = read_records(source, layout)
        records = _proposals(list(numbered), source, new_id)
        if findings is not None:
            findings += found
    if len(records) > 1 and old is not None:
        raise GoldkitError(f"{source} holds {count(len(records), 'case')}, and one is needed.", "Keep one in the file.")
    return [with_settings(record, settings, old or {}) for record in records]


def _proposals(records: list[Numbered], path: Path, case_id: str | None) -> list[dict[str, Any]]:
    if not records:
        raise GoldkitError(f"{path.name} holds no cases.", "Check that it is the right file.")
    if case_id and len(records) > 1:
        raise GoldkitError(f"{path.name} holds {count(len(records), 'case')}, but one id is given.", "Leave it out.")
    if case_id and isinstance(records[0][1], dict):
        records = [(records[0][0], respelt(records[0][1]) | {"id": case_id}, None)]
    refuse(parse_cases(records, path.name)[1])
    return [record for _, record, _ in records]


def with_settings(record: Mapping[str, Any], settings: Iterable[str], old: Mapping[str, Any]) -> dict[str, Any]:
    """A record with each `field=value` set. `part.field=value` keeps the rest of that part, or of `old`'s."""
    fields = as_written(record)
    for setting in settings:
        key, equals, text = setting.partition("=")
        key = checked_field(key)
        if not key or not equals:
            raise GoldkitError(f"{quoted(setting)} sets no field.", "Write it as FIELD=VALUE: stratum=refunds.")
        if key.startswith("expected.") and key.count(".") > 1:
            remedy = f"A dot reaches one level. Set {'.'.join(key.split('.')[:2])} whole, as JSON."
            raise GoldkitError(f"Cannot set {key}.", remedy)
        read = tolerance_value if key == "expected.tolerance" else cell_value
        value = read(text) if text else None
        if isinstance(value, str) and value.startswith("{"):
            raise GoldkitError(f"The value of {key} is not valid JSON.", "Check its quotes, or use a file.")
        _put(fields, key, value, old)
    return fields


def _put(fields: dict[str, Any], key: str, value: Any, old: Mapping[str, Any]) -> None:
    part, _, inner = key.partition(".")
    if inner:
        whole = as_written(fields).get(part) or as_written(old).get(part)
        value = {**(whole if isinstance(whole, dict) else {}), inner: value}
    fields[part] = value


def _json_records(text: str, name: str) -> Iterable[Numbered]:
    """One case to a line, whatever the suffix; or else a list of cases, or cases that span lines."""
    first = next(line_records(text), (0, None))[1]
    if isinstance(first, dict) and not isinstance(first.get("cases"), list):
        limits.check_lines(name, text)
        return line_records(text)
    try:
        values = list(json_values(text, name))
    except GoldkitError:
        if suffix(name) == ".json":
            raise
        return line_records(text)
    whole = values[0][1] if len(values) == 1 else None
    listed = whole.get("cases") if isinstance(whole, dict) else whole
    if isinstance(listed, list):
        values = list(enumerate(listed, 1))
    return [(number, record, None) for number, record in values]


def _folded(numbered: Numbered) -> Numbered:
    """Take a field's name in any letter case, as a table's heading is."""
    number, record, _ = numbered
    if not isinstance(record, dict) or record.keys() <= FIELDS:
        return numbered
    names = {key: name for key in record if (name := loosely(key)) in FIELDS and name not in record}
    return (number, {names.get(key, key): value for key, value in record.items()}, None) if names else numbered


def lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, trimmed, with its number."""
    # Not splitlines(): that also splits on U+2028, which JSON may hold unescaped.
    return ((number, trimmed) for number, line in enumerate(text.split("\n"), 1) if (trimmed := line.strip()))


def line_records(text: str) -> Iterator[Numbered]:
    """The records of JSON Lines. An unreadable line gives its error in place of a record."""
    for number, line in lines(text):
        try:
            yield number, line_value(line) if _is_shallow(line) else parse_json(line, "The case", number), line
        except (ValueError, GoldkitError) as error:
            yield number, error, line


def line_value(line: str) -> Any:
    """pydantic's parser is twice as quick. Python's takes half a surrogate pair, and words the errors."""
    try:
        return from_json(line)
    except (ValueError, TypeError):
        return json.loads(line)


def id_in_broken_line(text: str) -> str:
    found = re.search(r'"(?:case_)?id"\s*:\s*(?:"([^"]+)"|(\d+))', text)
    return (found[1] or found[2]) if found else ""


def _is_shallow(line: str) -> bool:
    return line.count("{") + line.count("[") <= limits.NESTING


def parse_cases(records: Iterable[Numbered], file: str) -> tuple[dict[str, Case], list[Fault]]:
    """The cases that can be read, by id. Of two with one id, the first stays. A record may be a Case already."""
    cases: dict[str, Case] = {}
    faults = []
    for line, record, text in records:
        if isinstance(record, Case):
            case = record
        elif isinstance(record, dict):
            try:
                case = parse_case(record, line, text)
            except ValidationError as error:
                name = stated_id(record) or None
                faults += [Fault("unreadable", *words, name, line, file) for words in explained(error)]
                continue
        else:
            cause = f" ({record.msg}: column {record.colno})" if isinstance(record, json.JSONDecodeError) else ""
            message = record.message if isinstance(record, GoldkitError) else f"This is not a JSON object{cause}."
            # With its id, a case whose line is broken is not also taken for deleted.
            name = id_in_broken_line(text or "") or None
            faults.append(Fault("unreadable", message, "Write one whole case to a line.", name, line, file))
            continue
        if cases.setdefault(case.id, case) is not case:
            message = f"Its id is already used on line {cases[case.id].line}."
            remedy = "Give the newer one a new id, so that stored results still mean the older."
            faults.append(Fault("unreadable", message, remedy, case.id, line, file))
    return cases, faults
