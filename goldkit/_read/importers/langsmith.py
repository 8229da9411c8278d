"""LangSmith: the frame from `evaluate(...).to_pandas()`, or the rows of `evaluate` or `list_runs` saved as JSON."""

import math
from statistics import fmean
from typing import Any

from goldkit._files.dates import read_moment
from goldkit._files.headers import loosely
from goldkit._files.records import as_cell, dig
from goldkit._files.values import read_number
from goldkit._findings import count
from goldkit._read.importers import frames
from goldkit._read.importers.frames import Row
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields
from goldkit._read.importers.log import Log, Record, Reported, scalars, tags, usage, without_trace

TOOL = "LangSmith"

_NESTED = ({"run", "example", "evaluation_results"}, {"reference_example_id", "feedback_stats"})
_PARTS = ("inputs", "input", "outputs", "reference", "feedback")
_SPENT = ("execution_time", "total_tokens", "total_cost")
_OWN = ("id", "example_id", "error", *_SPENT)


class _Run(Shape):
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    feedback_stats: dict[str, dict[str, Any]] | None = None


class _Feedback(Shape):
    key: str


class _Evaluation(Shape):
    results: list[_Feedback]


class _Result(Shape):
    run: _Run
    example: _Run
    evaluation_results: _Evaluation


def detect(document: Document) -> bool:
    found = frames.headings(document)
    parts = {heading.partition(".")[0] for heading in found if "." in heading}
    signs = ["example_id" in found, "error" in found, "execution_time" in found, "feedback" in parts]
    is_flat = not parts.isdisjoint(_PARTS) and sum(signs) >= 3
    return is_flat or any(needed <= found for needed in _NESTED)


def read(document: Document) -> Log:
    numbered, unit = [*frames.rows(document)], document.tables[0].unit
    flat = [_flat(row, f"{document.name}, {unit} {number},") for number, row in numbered]
    feedback = [_part(row, "feedback") for row in flat]
    keys = dict.fromkeys(key for own in feedback for key in own)
    measures = frames.measures(feedback, keys, document.measures, "feedback.")
    has_ids = any(frames.filled(row.get("example_id")) for row in flat)
    records = []
    for (number, fields), row, own in zip(numbered, flat, feedback, strict=True):
        record = _record(number, row, has_ids)
        record.fields = frames.opened(fields) | dict(record.fields)
        record.scores = {measure: own.get(key) for measure, key in measures.items()}
        if record.status != "errored":
            record.reasons = {measure: dig(row.get("comments"), key) for measure, key in measures.items()}
        record.extras |= scalars({key: own.get(key) for key in keys if key not in measures.values()})
        records.append(record)
    log = frames.frame_log(document, TOOL, records, digested=not has_ids)
    _add_figures(log)
    return log


def _flat(row: Row, place: str) -> Row:
    """A row with the headings of `to_pandas`, and what that leaves out."""
    if "evaluation_results" in row:
        row = frames.opened(row)
        check_fields(_Result, row, TOOL, place)
        run, example, results = row["run"], row["example"], row["evaluation_results"]["results"]
        scores = {each["key"]: each.get("value") if each.get("score") is None else each["score"] for each in results}
    elif "feedback_stats" in row:
        row = frames.opened(row)
        check_fields(_Run, row, TOOL, place)
        run, example, results = row, {}, []
        scores = {key: stats.get("avg") for key, stats in (row["feedback_stats"] or {}).items()}
    else:
        return {loosely(key) if loosely(key) in _OWN else key: cell for key, cell in row.items()}
    parts = {"inputs": example.get("inputs") or run.get("inputs"), "outputs": run.get("outputs")}
    parts |= {"reference": example.get("outputs"), "feedback": scores}
    start, end = (read_moment(str(run.get(key))) for key in ("start_time", "end_time"))
    return {
        **{f"{part}.{key}": value for part, values in parts.items() for key, value in (values or {}).items()},
        **{key: run.get(key) for key in ("error", "total_tokens", "total_cost")},
        "example_id": run.get("reference_example_id") or example.get("id"),
        "execution_time": (end - start).total_seconds() if start and end else None,
        "date": start and start.isoformat(),
        "metadata": example.get("metadata"),
        "comments": {each["key"]: each.get("comment") for each in results},
    }


def _part(row: Row, part: str) -> Row:
    """The filled cells under `part.`, or for feedback all of them."""
    cells = {key[len(part) + 1 :]: cell for key, cell in row.items() if key.lower().startswith(f"{part}.")}
    return {key: cell for key, cell in cells.items() if part == "feedback" or as_cell(cell) not in (None, "", "NaN")}


def _record(number: int, row: Row, has_ids: bool) -> Record:
    inputs = _part(row, "inputs") or _part(row, "input")
    parts = {"input": inputs, "expected": _part(row, "reference"), "output": _part(row, "outputs")}
    texts = {name: next(iter(own.values())) if len(own) == 1 else own or None for name, own in parts.items()}
    error, metadata = frames.filled(dig(row, "error")), frames.value(row.get("metadata"))
    standard = {
        # Not `id`, which is the run's.
        "case_id": dig(row, "example_id") if has_ids else frames.digest(texts["input"]),
        **texts,
        **tags(metadata, inputs),
    }
    taken = [key for key in row if key.lower().partition(".")[0] in (*_PARTS, *_OWN)]
    record = frames.record(number, row, standard, taken)
    if error is not None:
        # Evaluators also run on the empty output of a run that raised.
        record.standard |= {"status": "errored", "reason": without_trace(error)}
    record.content = frames.digest(texts["input"]) or ""
    record.extras |= scalars(metadata, inputs if len(inputs) > 1 else None)
    seconds, tokens, cost = (read_number(str(dig(row, key)).strip()) for key in _SPENT)
    # A run that called no traced model has 0 tokens.
    record.usage = usage(seconds=seconds, tokens=tokens or None, cost=cost)
    return record


def _add_figures(log: Log) -> None:
    """The means that LangSmith would show, where runs that raised have scores."""
    for measure in log.records[0].scores:
        scored = [(record, read_number(str(record.scores[measure]))) for record in log.records]
        numbers = [number for _, number in scored if number is not None]
        errored = sum(number is not None and record.status == "errored" for record, number in scored)
        if errored and math.isfinite(sum(numbers)):
            habit = f"counts the scores that its evaluator gave to {count(errored, 'errored run')}"
            log.reported[measure, None] = Reported(fmean(numbers), [habit])


IMPORTER = Importer(("langsmith",), detect, read, headings=("example_id", "execution_time", "evaluation_results"))
