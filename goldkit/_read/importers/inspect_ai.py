"""Inspect AI: `.eval` archives and `.json` logs."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from goldkit._files.dates import read_moment
from goldkit._files.reading import ZIP, decode, open_archive, parse_json, read_json, suffix
from goldkit._files.records import as_cell, dig
from goldkit._files.values import read_number
from goldkit._findings import GoldkitError, count, flag, listing, quoted
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields
from goldkit._read.importers.log import (
    Label,
    Log,
    Record,
    Reported,
    check_plan,
    count_idle,
    scalars,
    tags,
    total,
    usage,
)

TOOL = "Inspect"

# A run that is still going, or was killed, has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_TRANSCRIPT = ("messages", "events", "events_data", "attachments", "timelines")
_LETTERS = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_ITS_WORDS = ("yes", "true")
_SPREAD = re.compile(r"std|var|^ci(?:_|$)")

# What Inspect keeps beside its logs.
_SET = "eval-set.json"
_MANIFESTS = ("logs.json", "listing.json", _SET)


class _Score(Shape):
    value: Any


class _Usage(Shape):
    total_tokens: float | None = None
    total_cost: float | None = None


class _Output(Shape):
    usage: _Usage | None = None


class _Event(Shape):
    working_start: float | None = None
    working_time: float | None = None
    output: _Output | str | None = None


class _Retry(Shape):
    events: list[_Event] | None = None


class _Sample(Shape):
    id: int | str
    epoch: int
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    events: list[_Event] | None = None
    error_retries: list[_Retry] | None = None
    model_usage: dict[str, _Usage] | None = None
    working_time: float | None = None
    attachments: dict[str, str] | None = None


class _Named(Shape):
    name: str


class _Dataset(Shape):
    samples: int | None = None
    sample_ids: list[int | str] | None = None


class _Config(Shape):
    epochs: int | None = None


class _Eval(Shape):
    task: str
    model: str
    created: str | None = None
    dataset: _Dataset | None = None
    config: _Config | None = None
    scorers: list[_Named] | None = None


class _Figure(_Named):
    scorer: str
    metrics: dict[str, _Score]


class _Results(Shape):
    scores: list[_Figure] | None = None
    total_samples: int | None = None


class _Header(Shape):
    eval: _Eval
    results: _Results | None = None
    samples: list[Any] | None = None


class _Member(_Named):
    task_id: str
    model: str


class _Set(Shape):
    eval_set_id: str
    tasks: list[_Member]


def detect(document: Document) -> bool:
    if document.values:
        return isinstance(dig(document.first, "eval.task"), str) and dig(document.first, "eval.model") is not None
    if not document.file.data.startswith(ZIP):
        return suffix(document.name) == ".eval"
    with open_archive(document.file.data, document.name) as archive:
        return any(member in _HEADERS for member in archive.namelist())


def select(paths: list[Path]) -> list[Path]:
    if any(suffix(path) == ".eval" or path.name == _SET for path in paths):
        if logs := [path for path in paths if path.name not in _MANIFESTS]:
            return logs
        raise GoldkitError(f"{_SET} only lists a set's tasks.", "Name the folder that holds their logs.")
    return paths


def read(document: Document) -> Log:
    name = document.name
    if document.values:
        header = document.only
        return _log(header, dig(header, "samples") or [], document)
    with open_archive(document.file.data, name) as archive:

        def member(path: str) -> Any:
            return parse_json(decode(archive.read(path), f"{name}, {path}"), f"{name}, {path}")

        header = next((member(path) for path in _HEADERS if path in archive.namelist()), None)
        # After a re-run a name can stand twice, and reading by name gives the later member.
        samples = [path for path in archive.namelist() if _SAMPLE.fullmatch(path)]
        log = _log(header, map(member, dict.fromkeys(samples)), document)
    if earlier := len(samples) - len(set(samples)):
        message = f"Left out {count(earlier, 'result')} in {name} that a re-run later replaced."
        log.findings.append(flag("left_out", message))
    return log


def _log(header: Any, samples: Iterable[dict[str, Any]], document: Document) -> Log:
    name = document.name
    check_fields(_Header, header, TOOL, name)
    run, finished = header["eval"], header.get("status") == "success"
    shared = {"system": run["model"], "date": read_moment(run.get("created") or "")}
    context = {"eval": run, "plan": header.get("plan")}
    records, idle = [], []
    for number, sample in enumerate(samples, 1):
        check_fields(_Sample, sample, TOOL, f"{name}, record {number},")
        records.append(_record(number, sample, shared, context))
        if sample.get("events") and not sample.get("error") and not _calls(sample):
            idle.append(records[-1])
    count_idle(records, idle)
    never_run = _never_run(records, header, shared, context, name)
    if not records and (finished or not never_run):
        raise GoldkitError(f"{name} holds no samples.", "Run the task again with log_samples on, and let it finish.")
    ids = {record.position for record in records}
    size = dig(run, "dataset.samples") or len(ids)
    counted = bool(ids) and all(type(id_) is int and 0 < id_ <= size for id_ in ids)
    records += never_run
    log = Log(TOOL, "record", records, task=run["task"], reported=dict(_reported(header, records)))
    measures, pending = _measures(records, run)
    for record in records:
        record.scores = {measure: record.scores.get(measure) for measure in measures}
        record.pending = pending
        if record.status is None:
            record.labels = [
                Label(measure, "judge", value, reason=record.reasons.get(measure))
                for measure, value in record.scores.items()
            ]
        record.positional = counted and "case_id" not in tags(record.fields.get("metadata"))
    done = sum(record.status is None and not record.outage for record in records)
    if finished:
        log.note_absent(name, len(never_run))
    else:
        status = quoted(header.get("status", "started"))
        message = f"The run in {name} did not finish (status {status}): {done:,} of {len(records):,} completed."
        remedy = "The cases that ran may be unlike the rest. Finish the run with inspect eval-retry."
        # Only a log that lists its cases shows how many results are missing.
        log.findings.append(flag("absent" if dig(run, "dataset.sample_ids") else "unfinished_run", message, remedy))
    if invalidated := sum(bool(record.fields.get("invalidation")) for record in records):
        message = f"{name} marks {count(invalidated, 'result')} as invalid, which count as absent."
        log.findings.append(flag("absent", message, "Run them again with inspect eval-retry."))
    if run.get("task_id"):
        log.job = json.dumps([run["task_id"], run["task"], run["model"]])
        log.started, log.complete = shared["date"], finished and done == len(records)
    _add_lost_tasks(log, run, document)
    return log


def _add_lost_tasks(log: Log, run: dict[str, Any], document: Document) -> None:
    """The tasks of the log's set that have no log in its folder. Each log's name holds the id of its task."""
    manifest = document.file.path.with_name(_SET)
    if not run.get("eval_set_id") or str(run.get("task_id")) not in document.name or not manifest.is_file():
        return
    listed = read_json(manifest)
    check_fields(_Set, listed, TOOL, _SET)
    if listed["eval_set_id"] != run["eval_set_id"]:
        return
    beside = " ".join(path.name for path in manifest.parent.iterdir())
    ran = {task["name"] for task in listed["tasks"] if task["task_id"] in beside}
    for task in listed["tasks"]:
        if task["task_id"] in beside:
            continue
        message = f"{_SET} also lists {quoted(task['name'])} for {quoted(task['model'])}, which has no log."
        # Where another model ran the task, its cases are known and count as absent without a stand-in.
        is_known = task["name"] in ran
        log.findings.append(flag("absent" if is_known else "unfinished_run", message, "Run inspect eval-set again."))
        if not is_known:
            absent = {"case_id": f"{task['name']}:missing-1", "status": "absent", "system": task["model"]}
            record = Record(1, {}, absent | {"date": log.records[0].standard["date"]}, pending=("",))
            log.lost[task["task_id"]] = partial(Log, TOOL, "record", [record], task=task["name"])


def _measures(records: list[Record], run: dict[str, Any]) -> tuple[list[str], tuple[str, ...]]:
    """The log's measures, and how the names start of those that a scorer which gave nothing might have had."""
    scores = [each for record in records for each in (record.fields.get("scores") or {}).items()]
    # A scorer that gives several values gives one bare NaN when it fails.
    several = {scorer for scorer, score in scores if isinstance(score["value"], dict)}
    found = [*dict.fromkeys(measure for record in records for measure in record.scores if measure not in several)]
    working = {scorer for scorer, score in scores if as_cell(score["value"]) not in (None, "NaN")}
    declared = [scorer["name"].rpartition("/")[2] for scorer in run.get("scorers") or []]
    if not found and not declared:
        return [], ("",)
    silent = [scorer for scorer in dict.fromkeys([*declared, *dict(scores)]) if scorer not in working]
    return found or silent, (*silent, *(f"{scorer}." for scorer in silent))


def _record(number: int, sample: dict[str, Any], shared: dict[str, Any], context: dict[str, Any]) -> Record:
    target, output = sample.get("target"), sample.get("output")
    standard = {
        **shared,
        "case_id": sample["id"],
        "run": sample["epoch"],
        "status": _status(sample),
        "input": _input(sample),
        "expected": target[0] if isinstance(target, list) and len(target) == 1 else target or None,
        "output": dig(output, "completion") or dig(output, "choices.0.message.content"),
        "reason": dig(sample.get("invalidation"), "reason") or dig(sample.get("error"), "message"),
    }
    fields = {key: value for key, value in sample.items() if key not in _TRANSCRIPT}
    metadata = sample.get("metadata")
    record = Record(number, fields | context, standard | tags(metadata), extras=scalars(metadata))
    record.usage = _usage(sample)
    record.position, record.outage = sample["id"], bool(sample.get("error")) and standard["status"] is None
    for scorer, score in (sample.get("scores") or {}).items():
        value = score["value"]
        parts = {f"{scorer}.{key}": part for key, part in value.items()} if isinstance(value, dict) else {scorer: value}
        for measure, part in parts.items():
            record.scores[measure] = _LETTERS.get(part, part) if isinstance(part, str) else part
            record.reasons[measure] = score.get("explanation") or score.get("reason")
    return record


def _usage(sample: dict[str, Any]) -> dict[str, float]:
    """What all tries spent before scoring began. The sample's own totals are the last try's, with its grader's."""
    calls = _calls(sample)
    spent = [dig(call, "output.usage") or {} for call in calls]
    if not sample.get("events"):
        spent += (sample.get("model_usage") or {}).values()
    # Working time leaves out waits for a rate limit or a free connection.
    scoring = next(filter(_starts_scoring, sample.get("events") or []), None)
    times = [scoring.get("working_start") if scoring else sample.get("working_time")]
    for events in _failed_tries(sample):
        times.append(max((each.get("working_start") or 0) + (each.get("working_time") or 0) for each in events))
    seconds = None if any(call.get("cache") == "read" for call in calls) else total(times)
    tokens, cost = (total(each.get(key) for each in spent) for key in ("total_tokens", "total_cost"))
    return usage(seconds=seconds, tokens=tokens, cost=cost)


def _failed_tries(sample: dict[str, Any]) -> list[list[dict[str, Any]]]:
    """The events of each try that the system failed. Inspect keeps them only from its last call of a model."""
    retries = [each for each in sample.get("error_retries") or [] if "await scorer(" not in str(each.get("traceback"))]
    return [each["events"] for each in retries if each.get("events")]


def _calls(sample: dict[str, Any]) -> list[dict[str, Any]]:
    events = chain(*_failed_tries(sample), sample.get("events") or [])
    solving = takewhile(lambda event: not _starts_scoring(event), events)
    return [event for event in solving if event.get("event") == "model" and not event.get("error")]


def _starts_scoring(event: dict[str, Any]) -> bool:
    return event.get("event") in ("span_begin", "step") and event.get("type") == "scorer"


def _status(sample: dict[str, Any]) -> str | None:
    error = sample.get("error")
    # A sample that was in flight when the run stopped says nothing about the system.
    if sample.get("invalidation") or str(dig(error, "message")).startswith("CancelledError"):
        return "absent"
    return "errored" if error and not _scorer_raised(sample) else None


def _scorer_raised(sample: dict[str, Any]) -> bool:
    """Whether scoring began before any error. With `score_on_error` it also begins after one."""
    for event in sample.get("events") or []:
        if event.get("event") == "error":
            return False
        if _starts_scoring(event):
            return "await plan(" not in str(dig(sample, "error.traceback"))
    return "await scorer(" in str(dig(sample, "error.traceback"))


def _input(sample: dict[str, Any]) -> Any:
    """The text, or the messages without their ids. Long text may be stored apart, as an attachment."""
    given, attachments = sample.get("input"), sample.get("attachments") or {}
    if not isinstance(given, list):
        return given
    messages = []
    for message in given:
        content = dig(message, "content")
        if isinstance(content, str):
            content = attachments.get(content.removeprefix("attachment://"), content)
        messages.append({"role": dig(message, "role"), "content": content})
    return messages


def _never_run(
    records: list[Record], header: dict[str, Any], shared: dict[str, Any], context: dict[str, Any], name: str
) -> list[Record]:
    """A record for each planned case and epoch that the log lacks, tagged like the case's other epochs."""
    run = header["eval"]
    ran = {(record.position, record.fields["epoch"]) for record in records}
    seen = {record.fields["id"]: record.fields.get("metadata") for record in records}
    epochs = max(dig(run, "config.epochs") or 1, 1)
    planned = [*dict.fromkeys(dig(run, "dataset.sample_ids") or seen)]
    size = dig(header, "results.total_samples") or 0
    # An older log does not list its cases, and if it was aborted has only the size of the dataset.
    chosen = any(dig(run, path) for path in ("dataset.sample_ids", "config.limit", "config.sample_id"))
    if not size and not chosen:
        size = (dig(run, "dataset.samples") or 0) * epochs
    check_plan(name, max(size, len(planned) * epochs))
    unknown = math.ceil(max(size, 0) / epochs) - len({*planned, *seen})
    planned += [f"{run['task']}:missing-{place}" for place in range(1, unknown + 1)]
    lacking = [(id_, epoch) for id_ in planned for epoch in range(1, epochs + 1) if (id_, epoch) not in ran]
    return [
        Record(
            number,
            {"id": id_, "epoch": epoch, "metadata": seen.get(id_), **context},
            {**shared, "case_id": id_, "run": epoch, "status": "absent", **tags(seen.get(id_))},
            position=id_,
        )
        for number, (id_, epoch) in enumerate(lacking, len(records) + 1)
    ]


def _reported(header: dict[str, Any], records: list[Record]) -> Iterator[tuple[tuple[str, str | None], Reported]]:
    """Each measure's figure. With several reducers, the last one yielded is Inspect's first."""
    for entry in (dig(header, "results.scores") or [])[::-1]:
        measure = entry["scorer"] if entry["name"] == entry["scorer"] else f"{entry['scorer']}.{entry['name']}"
        metric = _main_metric(entry, dig(header, "results.headline"))
        value = entry["metrics"][metric]["value"] if metric else None
        scored = [record for record in records if measure in record.scores]
        habits = []
        if metric not in ("accuracy", "mean"):
            habits.append(f"reports the metric {quoted(metric)}, which is not the mean of the cases")
        reducer = entry.get("reducer")
        if reducer not in (None, "mean"):
            habits.append(f"combines a case's epochs by {quoted(reducer)}, not by their mean")
        verdicts = {str(record.scores[measure]) for record in scored if isinstance(record.scores[measure], str)}
        words = {word for word in verdicts if word.isalpha() and read_number(word) == 1}
        if unknown := sorted(word for word in words if word.lower() not in _ITS_WORDS):
            habits.append(f"does not know the verdict {listing(unknown)}, and counts it as 0")
        if invalid := sum(bool(record.fields.get("invalidation")) for record in scored):
            habits.append(f"counts {count(invalid, 'invalidated result')}")
        if errored := sum(bool(record.fields.get("error")) for record in scored):
            habits.append(f"may treat the scores of {count(errored, 'errored result')} differently")
        if any(record.fields["scores"].get(entry["scorer"], {}).get("history") for record in scored):
            habits.append("may have worked out its figure before a score was edited")
        if isinstance(value, int | float):
            yield (measure, header["eval"]["model"]), Reported(value, habits)


def _main_metric(entry: dict[str, Any], headline: Any) -> str | None:
    """The metric that Inspect puts first for a score: its stated headline, else a mean, else any but a spread."""
    names = ["accuracy", "mean", "all", *entry["metrics"]]
    if (dig(headline, "scorer"), dig(headline, "score")) == (entry["scorer"], entry["name"]):
        names.insert(0, str(dig(headline, "metric")))
    return next((name for name in names if name in entry["metrics"] and not _SPREAD.search(name)), None)


IMPORTER = Importer(("inspect", "inspect-ai"), detect, read, select)
