"""Label Studio: JSON exports and snapshots, and the flat CSV and JSON_MIN exports.

An answer about one item of a task adds the item's index to the id, as in `c1/0`. An annotation marked as ground truth
counts like any other.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from goldkit._files.headers import loosely
from goldkit._files.mappings import mapped_parts
from goldkit._files.records import Values, as_cell, dig, parsed
from goldkit._files.table import ROW, Table, fold
from goldkit._files.values import read_number
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._read.importers.importer import Document, Importer, Shape, json_rows, not_whole
from goldkit._read.importers.log import TAGS, Label, Log, Record, scalars, tags

TOOL = "Label Studio"

_DATA = (*TAGS, "system", "input", "output", "length", "order")
_EXPECTED = "expected"
_FLAT = {"annotator", "annotation_id"}
_BOOKKEEPING = {*_FLAT, "id", "created_at", "updated_at", "lead_time", "agreement"}
_ANSWERS = ("choices", "rating", "number", "taxonomy", "selected", "text")

# The answers to each question, by the item of the task that they are about. None is the task as a whole.
Answers = dict[tuple[str, int | None], list[Any]]


class _Annotation(NamedTuple):
    """`task` is what its rater labelled, and `time` orders that rater's annotations of it."""

    record: Record
    rater: str
    role: str
    task: object
    time: tuple[str, float]
    answers: Answers
    prefilled: bool = False


class _Result(Shape):
    from_name: str = ""
    value: dict[str, Any] | None = None
    item_index: int | None = None


class _Given(Shape):
    result: list[_Result] | None = None


class _Task(Shape):
    id: int | str | None = None
    data: dict[str, Any]
    total_annotations: int | None = None
    annotations: list[_Given] | None = None
    completions: list[_Given] | None = None
    predictions: list[_Given | int | str] | None = None


def detect(document: Document) -> bool:
    return _is_nested(document) or (document.kind == "ratings" and _is_flat(document))


def read(document: Document) -> Log:
    if document.kind == "runs":
        raise GoldkitError(
            f"{document.name} holds {TOOL}'s labels, not results.", "Read it with read_ratings or --ratings."
        )
    if _is_nested(document):
        return _read_nested(*json_rows(document, _Task, TOOL), document)
    if not _is_flat(document):
        raise not_whole(document.name, TOOL, "it has no annotator and annotation_id")
    return _read_flat(document.tables[0], document)


def _is_nested(document: Document) -> bool:
    nested = any(isinstance(dig(document.first, key), list) for key in ("annotations", "completions"))
    return nested and isinstance(dig(document.first, "data"), dict)


def _is_flat(document: Document) -> bool:
    headings = set(map(loosely, document.tables[0].headings))
    return len(document.tables) == 1 and headings >= _FLAT and "rater" not in headings


def _read_nested(tasks: Values, unit: str, document: Document) -> Log:
    name, criterion = document.name, next(iter(document.measures), None)
    found, skipped, missing, unratable = [], 0, 0, set[str]()
    for number, task in tasks:
        task_id = number if task.get("id") is None else task["id"]
        record = _record(number, task | task["data"] | {"data": task["data"]}, task["data"], task_id)
        record.extras = scalars(task["data"], task.get("meta"), taken=(*_DATA, _EXPECTED))
        # Two projects number their tasks alike.
        key = (task_id, json.dumps(task["data"], sort_keys=True))
        given = [(each, "human") for each in task.get("annotations") or task.get("completions") or []]
        missing += max((task.get("total_annotations") or 0) - len(given), 0)
        # An ordinary export lists predictions only by their numbers.
        given += [(each, "judge") for each in task.get("predictions") or [] if isinstance(each, dict)]
        for each, role in given:
            if each.get("was_cancelled") or each.get("skipped"):
                skipped += 1
                continue
            who = each.get("completed_by", "human") if role == "human" else each.get("model_version") or "judge"
            answers = _answers(each.get("result") or [], unratable)
            rater = _rater(who.get("id") if isinstance(who, dict) else who)
            prefilled = role == "human" and _is_prefilled(each)
            found.append(_Annotation(record, rater, role, key, _time(each, "id"), answers, prefilled))
    questions = [*dict.fromkeys(question for each in found for question, _ in each.answers)]
    findings = []
    if skipped:
        findings.append(flag("left_out", f"Left out {count(skipped, 'skipped annotation')} of {name}."))
    if missing:
        message = f"{name} lacks {count(missing, 'annotation')} that its tasks say they have."
        findings.append(flag("absent", message, "Export it again, with no filter."))
    if criterion is not None:
        one_of("criterion", criterion, questions)
    elif unratable:
        message = (
            f"Passed over {listing(sorted(unratable))} in {name}: "
            "the answers are free text, several at once, or about parts of a text or image."
        )
        remedy = "Set criterion to read free text or several choices as a label."
        findings.append(flag("left_out", message, remedy))
    asked = [criterion] if criterion else [question for question in questions if question not in unratable]
    if not asked:
        raise GoldkitError(f"{name} holds no submitted choice or rating.", "Export it again once tasks are labelled.")
    return _log(found, asked, unit, name, findings)


def _is_prefilled(annotation: dict[str, Any]) -> bool:
    """Whether it began as a copy. An embedded `prediction` alone shows only that the task has one."""
    origins = (str(result.get("origin")) for result in annotation.get("result") or [])
    copied = annotation.get("parent_prediction") or annotation.get("parent_annotation")
    return bool(copied) or any(origin.startswith("prediction") for origin in origins)


def _read_flat(table: Table, document: Document) -> Log:
    """A row per annotation, in which nothing marks a column as a question or as the task's data."""
    criterion, mapping = next(iter(document.measures), None), document.columns
    questions = [name.strip() for name in table.headings if loosely(name) not in {*_BOOKKEEPING, *_DATA}]
    asked = criterion or mapping.get("label") or next((name for name in questions if fold(name) == "label"), None)
    if not isinstance(asked, str):
        raise GoldkitError(
            f"{table.name} is a flat {TOOL} export, which does not say which columns are questions: "
            f"{listing(questions, 40)}.",
            'Choose one: criterion="NAME", or --criterion NAME on the command line. Or export JSON.',
        )
    if fold(asked) not in map(fold, questions):
        one_of("criterion", asked, questions)
    keys = {key: loosely(key) if loosely(key) in {*_BOOKKEEPING, *_DATA} else key.strip() for key in table.headings}
    found = []
    for cells in table.frame.iter_rows(named=True):
        row = {keys[key]: cell.strip() if isinstance(cell, str) else cell for key, cell in cells.items() if key != ROW}
        answer = parsed(dig(row, asked))
        # A list holds an answer for each item or region. Several choices at once are in an object.
        answers = answer if isinstance(answer, list) and answer else [answer]
        answers = [_answer(each)[1] if isinstance(each, dict) else each for each in answers]
        record = _record(cells[ROW], row | {"data": row}, row, dig(row, "id"))
        record.positional = "case_id" not in tags(row) and str(dig(row, "id")).isdecimal()
        # `id` may be the user's own, and then need not be unique.
        parts = [mapping.get(name, name) for name in ("id", "case_id", "system", "order", "input", "output")]
        task = tuple(dig(row, part) for key in parts for part in mapped_parts(key))
        rater = _rater(row["annotator"])
        found.append(_Annotation(record, rater, "human", task, _time(row, "annotation_id"), {(asked, None): answers}))
    return _log(found, [asked], table.unit, document.name, list(table.findings))


def _record(number: int, fields: dict[str, Any], data: dict[str, Any], task_id: Any) -> Record:
    own = tags(data, fields.get("meta"), names=(*_DATA, _EXPECTED))
    if str(own.get("order")).lower() not in ("original", "swapped"):
        own.pop("order", None)
    given = own.get("case_id", dig(data, "id"))
    return Record(number, fields, own | {"case_id": task_id if given is None else given}, positional=given is None)


def _rater(who: object) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", as_cell(who) or "")


def _time(annotation: dict[str, Any], id_key: str) -> tuple[str, float]:
    """A spreadsheet may have rewritten the time, and then the annotation's number decides."""
    moment = str(dig(annotation, "updated_at") or dig(annotation, "created_at"))
    in_order = re.match(r"\d{4}-\d\d-\d\d[T ]", moment)
    return moment if in_order else "", read_number(str(dig(annotation, id_key))) or 0


def _answers(results: list[dict[str, Any]], unratable: set[str]) -> Answers:
    """One annotation's answers. Questions that do not take one choice or rating are added to `unratable`."""
    answers: Answers = defaultdict(list)
    for result in results:
        question, value = result.get("from_name", ""), result.get("value") or {}
        kind, answer = _answer(value)
        if kind is None:
            continue
        is_about_a_region = "start" in value or "x" in value
        if is_about_a_region:
            unratable.add(question)
            continue
        given = answers[question, result.get("item_index")]
        given.append(answer)
        if kind == "text" or len(given) > 1 or (isinstance(answer, list) and len(answer) > 1):
            unratable.add(question)
    return dict(answers)


def _answer(value: dict[str, Any]) -> tuple[str | None, Any]:
    return next(((kind, value[kind]) for kind in _ANSWERS if kind in value), (None, None))


def _label(answer: Any) -> Any:
    if not isinstance(answer, list):
        return answer
    choices = ("/".join(map(str, part)) if isinstance(part, list) else str(part) for part in answer)
    return ";".join(sorted(choices)) or None


def _log(found: list[_Annotation], asked: Collection[str], unit: str, name: str, findings: list[Finding]) -> Log:
    """Keep each rater's latest annotation of a task. Copies of it stay, for the validator to count."""
    latest: dict[tuple[object, str, str], tuple[str, float]] = {}
    for each in found:
        key = (each.task, each.role, each.rater)
        latest[key] = max(each.time, latest.get(key, each.time))
    kept = [each for each in found if each.time == latest[each.task, each.role, each.rater]]
    if earlier := len(found) - len(kept):
        message = f"Left out {count(earlier, 'annotation')} in {name} that the same rater later replaced."
        findings.append(flag("left_out", message))
    if prefilled := sum(each.prefilled for each in kept):
        message = (
            f"{count(prefilled, 'annotation')} in {name} began as a copy of a prediction or of another annotation. "
            "Such labels are not independent of their source, so agreement with it is overstated."
        )
        remedy = "Have those tasks labelled afresh, with predictions and others' annotations hidden."
        findings.append(flag("prefilled", message, remedy))
    return Log(TOOL, unit, _labelled(kept, asked, f"{name}, {unit}"), findings)


def _labelled(annotations: list[_Annotation], asked: Collection[str], place: str) -> list[Record]:
    """A record for each task, or each item of one, with its labels. A question that a person passed over has none."""
    answered = {(each.rater, question) for each in annotations for question, _ in each.answers}
    by_item = {question for each in annotations for question, item in each.answers if item is not None}
    records: dict[tuple[int, int | None], Record] = {}
    for each in annotations:
        expected = [q for q in asked if q not in by_item and (each.role == "human" or (each.rater, q) in answered)]
        unanswered: Answers = {(question, None): [None] for question in expected}
        for (question, item), answers in (unanswered | each.answers).items():
            if question not in asked:
                continue
            if len(answers) > 1:
                raise GoldkitError(
                    f"{place} {each.record.number} has {len(answers):,} answers to {quoted(question)} by one rater.",
                    "If each is about an item of the task, export JSON. Answers about regions cannot be read.",
                )
            key = (id(each.record), item)
            if key not in records:
                records[key] = replace(each.record, standard=dict(each.record.standard), labels=[], part=item)
            records[key].labels.append(Label(each.rater, each.role, _label(answers[0]), question))
    return list(records.values())


IMPORTER = Importer(("label-studio", "labelstudio"), detect, read)
