"""lm-evaluation-harness: a `samples_TASK_TIME.jsonl` per task, beside one `results_TIME.json`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from goldkit._files.dates import read_moment
from goldkit._files.reading import read_json, stem
from goldkit._files.records import Values, as_cell, dig
from goldkit._findings import GoldkitError, flag, quoted
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields, json_rows
from goldkit._read.importers.log import TAGS, Group, Label, Log, Record, Reported, check_plan, scalars, tags

TOOL = "lm-evaluation-harness"

_TIME = r"(?P<time>\d{4}-\d\d-\d\dT[\d.-]+?)"
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_TIME}\.jsonl(?:\.gz)?", re.IGNORECASE)
_RESULTS = re.compile(rf".+_{_TIME}\.json(?:\.gz)?", re.IGNORECASE)
# Up to 0.4.2 the totals had this name, and each task's samples were in MODEL-ARGUMENTS_TASK.jsonl.
_OLD_RESULTS = "results.json"
_OLD_START = re.compile(rb'\s*\{\s*"results"\s*:\s*\{')
# Before 0.4.7 a row did not list its metrics, which are then all of its other fields.
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


class _Row(Shape):
    doc_id: int | str
    doc: Any
    filter: str | None = None
    metrics: list[str] | None = None


class _Filter(Shape):
    name: str


class _Task(Shape):
    filter_list: list[_Filter] | None = None
    metric_list: list[dict[str, Any]] | None = None


class _Size(Shape):
    effective: int | None = None


class _Totals(Shape):
    model_name: str | None = None
    configs: dict[str, _Task] = Field(default_factory=dict)
    results: dict[str, dict[str, Any]] = Field(default_factory=dict)
    higher_is_better: dict[str, dict[str, Any]] = Field(default_factory=dict)
    group_subtasks: dict[str, list[str]] = Field(default_factory=dict)
    groups: dict[str, Any] = Field(default_factory=dict)
    sizes: dict[str, _Size] = Field(default_factory=dict, alias="n-samples")


class _Job(NamedTuple):
    """One command's totals, which are empty if their file is gone, and the tasks whose samples lie beside them."""

    id: str
    system: str
    date: str | None
    totals: dict[str, Any]
    present: Collection[str]

    @property
    def context(self) -> dict[str, Any]:
        return {key: self.totals.get(key) for key in ("model_name", "config")}

    @property
    def shared(self) -> dict[str, Any]:
        return {"system": self.system, "date": read_moment(self.date) if self.date else None}

    def size(self, task: str) -> int:
        """The number of documents that a task ran on, or 0 if the totals do not say."""
        size: int = self.totals.get("n-samples", {}).get(task, {}).get("effective") or 0
        check_plan(f"task {quoted(task)}", size)
        return max(size, 0)


def detect(document: Document) -> bool:
    first = document.first
    return isinstance(first, dict) and ({"doc_id", "doc", "filtered_resps"} <= first.keys() or _is_totals(first))


def select(paths: list[Path]) -> list[Path]:
    """A file of totals stands for its files of samples."""
    found = []
    for path in paths:
        named = _RESULTS.fullmatch(path.name)
        samples = [*_beside(path, _SAMPLES, named["time"]).values()] if named else []
        if path.name == _OLD_RESULTS:
            samples = [*_old_samples(path.parent, _old_totals(path.parent))]
        found += samples or [path]
    return list({path.resolve(): path for path in found}.values())


def read(document: Document) -> Log:
    path = document.file.path
    if isinstance(document.first, dict) and _is_totals(document.first):
        raise GoldkitError(
            f"{path.name} holds only {TOOL}'s totals, and no file of samples lies beside it.",
            "Run it with --log_samples, and keep the names of the files that it writes.",
        )
    rows, unit = json_rows(document, _Row, TOOL)
    job, task = _job(path)
    records = _records(rows, job, task)
    absent = _absent(records, job, task)
    log = Log(TOOL, unit, [*records, *absent], task=task, job=job.id, groups=_groups(job.totals))
    log.note_absent(document.name, len(absent))
    if not job.totals and (job.date or unit == "record"):
        message = f"No results file belongs to {path.name}, so its system is taken to be {quoted(job.system)}."
        remedy = "Keep the two files together, so that lost samples and tasks are noticed."
        log.findings.append(flag("assumed", message, remedy))
    for lost in _tasks(job.totals):
        if lost not in job.present:
            log.lost[f"{job.id}/{lost}"] = partial(_lost_task, job, lost)
    _describe_measures(log, job.totals, job.system)
    return log


def _job(path: Path) -> tuple[_Job, str]:
    """The job that wrote a file of samples, and the file's task."""
    folder = path.resolve().parent
    if named := _SAMPLES.fullmatch(path.name):
        time = named["time"]
        totals = next(map(_read_totals, _beside(path, _RESULTS, time).values()), {})
        present = {match["task"] for match in _beside(path, _SAMPLES, time)} if totals else set()
        # The harness names the folder after the model.
        moment = time[:10] + time[10:].replace("-", ":")
        return _Job(f"{folder}/{time}", _model(totals) or folder.name, moment, totals, present), named["task"]
    totals = _old_totals(path.parent)
    beside = _old_samples(path.parent, totals)
    if path not in beside:
        return _Job(str(path.resolve()), stem(path.name), None, {}, ()), stem(path.name)
    arguments, task = beside[path]
    stated = dig(totals, "config.model_args")
    # A later job in the same folder writes over the totals.
    if isinstance(stated, str) and re.sub("[/=]", "__", stated) != arguments:
        totals = {}
    present = {other for own, other in beside.values() if own == arguments}
    return _Job(f"{folder}/{arguments}", arguments or _model(totals) or folder.name, None, totals, present), task


def _records(rows: Values, job: _Job, task: str) -> list[Record]:
    listed = job.totals.get("configs", {}).get(task, {}).get("filter_list") or []
    filters = [entry["name"] for entry in listed] or ["none"]
    own_ids = {row["doc_id"]: as_cell(dig(row["doc"], "id")) for _, row in rows}
    has_ids = len(set(own_ids.values()) - {None}) == len(own_ids)
    shared, context = job.shared, job.context
    records, seen = [], Counter[Any]()
    for number, row in rows:
        # Before 0.4.7 a row did not name its filter either, but rows come in one block per filter.
        place = row["doc_id"]
        block = seen[place]
        seen[place] += 1
        filter_ = row.get("filter") or (filters[block] if block < len(filters) else f"filter-{block + 1}")
        metrics = row.get("metrics") or [key for key in row if key not in _NOT_METRICS and not key.endswith("_hash")]
        scores = {f"{metric},{filter_}": row.get(metric) for metric in metrics}
        own = tags(row["doc"])
        standard = {**shared, "case_id": own_ids[place] if has_ids else place, **own, **_texts(row)}
        labels = [Label(measure, "judge", value) for measure, value in scores.items() if not isinstance(value, list)]
        fields = {key: value for key, value in row.items() if key not in ("arguments", "resps")}
        record = Record(number, fields | context | {"filter": filter_}, standard, scores, labels, position=place)
        record.extras = scalars(row["doc"], taken=(*TAGS, "id") if has_ids else TAGS)
        record.positional = not has_ids and "case_id" not in own
        records.append(record)
    return records


def _texts(row: dict[str, Any]) -> dict[str, Any]:
    """The prompt, the target and the answer. The answer to a multiple choice is each choice's log-likelihood."""

    def argument(request: int, place: int) -> Any:
        arguments = row.get("arguments")
        return dig(arguments, f"gen_args_{request}.arg_{place}") or dig(arguments, f"{request}.{place}")

    answers = row.get("filtered_resps")
    output = dig(answers, "0")
    if isinstance(answers, list) and isinstance(argument(0, 1), str):
        output = [
            {"choice": argument(request, 1), "log_likelihood": dig(answer, "0")}
            for request, answer in enumerate(answers)
        ]
    return {"input": argument(0, 0), "expected": row.get("target"), "output": output}


def _absent(records: list[Record], job: _Job, task: str) -> list[Record]:
    """A record for each document and filter that the file lacks."""
    ran: dict[str, set[int | str | None]] = defaultdict(set)
    for record in records:
        ran[record.fields["filter"]].add(record.position)
    places = [*dict.fromkeys(record.position for record in records)]
    known = set(places)
    places += islice((place for place in count() if place not in known), max(job.size(task) - len(known), 0))
    measures = dict.fromkeys([*_measures(job.totals, task), *(name for record in records for name in record.scores)])
    filters = dict.fromkeys([*ran, *(measure.rpartition(",")[2] for measure in measures)])
    check_plan(f"task {quoted(task)}", len(places) * len(filters))
    positional = bool(records) and all(record.positional for record in records)
    shared, context = job.shared | {"status": "absent"}, job.context
    numbers, absent = count(max((record.number for record in records), default=0) + 1), []
    for filter_ in filters:
        pending = tuple(measure for measure in measures if measure.endswith(f",{filter_}"))
        for place in places:
            if place not in ran[filter_]:
                standard = shared | {"case_id": place if positional else f"{task}:missing-{place}"}
                absent.append(Record(next(numbers), context, standard, pending=pending, position=place))
    return absent


def _lost_task(job: _Job, task: str) -> Log:
    """The absent results of a task whose samples are gone. If their number is not known, one stands for them all."""
    size = job.size(task)
    shared, context, pending = job.shared | {"status": "absent"}, job.context, tuple(_measures(job.totals, task))
    records = [
        Record(place + 1, context, shared | {"case_id": f"{task}:missing-{place}"}, pending=pending, position=place)
        for place in range(size or 1)
    ]
    message = f"{quoted(job.system)} was also run on {quoted(task)}, whose samples are missing and count as absent."
    remedy = "Put that task's file of samples beside the others, or run it again."
    finding = flag("absent" if size else "unfinished_run", message, remedy)
    return Log(TOOL, "record", records, [finding], task, job=job.id)


def _tasks(totals: dict[str, Any]) -> list[str]:
    """The tasks that ran. The results list groups among them."""
    groups = {*totals.get("groups", {}), *(name for name, own in totals.get("group_subtasks", {}).items() if own)}
    ran = totals.get("n-samples") or totals.get("configs") or totals.get("results") or {}
    return [task for task in ran if task not in groups]


def _groups(totals: dict[str, Any]) -> list[Group]:
    members, groups = totals.get("group_subtasks", {}), []
    for name in members:
        within, inner = set[str](), set(members[name])
        while inner:
            within |= inner
            inner = {task for group in inner for task in members.get(group, [])} - within
        tasks = frozenset(task for task in within if not members.get(task))
        groups.append(Group(name, tasks, totals.get("results", {}).get(name, {})))
    return groups


def _measures(totals: dict[str, Any], task: str) -> list[str]:
    return [name for name in totals.get("results", {}).get(task, {}) if "," in name and "_stderr," not in name]


def _describe_measures(log: Log, totals: dict[str, Any], system: str) -> None:
    listed = totals.get("configs", {}).get(log.task, {}).get("metric_list") or []
    aggregations = {str(entry.get("metric")): entry.get("aggregation") for entry in listed}
    for measure, value in {key: value for record in log.records for key, value in record.scores.items()}.items():
        metric = measure.rpartition(",")[0]
        if isinstance(value, list | dict):
            log.refusals[measure] = "its rows hold raw material for a figure over the whole set, and no score per case"
        if isinstance(figure := totals.get("results", {}).get(log.task, {}).get(measure), int | float):
            other = aggregations.get(metric) not in (None, "mean")
            log.reported[measure, system] = Reported(figure, ["does not take the mean of the rows"] if other else [])
        if totals.get("higher_is_better", {}).get(log.task, {}).get(metric) is False:
            log.lower_is_better.add(measure)


def _is_totals(value: dict[str, Any]) -> bool:
    return {"results", "configs", "versions"} <= value.keys()


def _beside(path: Path, pattern: re.Pattern[str], time: str) -> dict[re.Match[str], Path]:
    found = ((other, pattern.fullmatch(other.name)) for other in sorted(path.parent.iterdir()))
    return {named: other for other, named in found if named and named["time"] == time}


def _read_totals(path: Path) -> dict[str, Any]:
    totals: dict[str, Any] = read_json(path)
    check_fields(_Totals, totals, TOOL, path.name)
    return totals


def _old_totals(folder: Path) -> dict[str, Any]:
    """The folder's `results.json`, if the harness wrote it. The name is common, so its start is looked at first."""
    path = folder / _OLD_RESULTS
    try:
        with path.open("rb") as file:
            start = file.read(100)
    except OSError:
        return {}
    if _OLD_START.match(start) and _is_totals(read_json(path)):
        return _read_totals(path)
    return {}


def _old_samples(folder: Path, totals: dict[str, Any]) -> dict[Path, tuple[str, str]]:
    """The files that end in the name of a task, each with its model's arguments and that task."""
    found = {}
    for task in sorted(_tasks(totals), key=len):
        for path in sorted(folder.iterdir()):
            if named := re.fullmatch(rf"(.*)_{re.escape(task)}\.jsonl(?:\.gz)?", path.name):
                found[path] = (named[1], task)
    return found


def _model(totals: dict[str, Any]) -> str | None:
    """The model's name. Where the arguments name no model, `model_name` is random, and the backend says more."""
    name, backend = totals.get("model_name"), dig(totals, "config.model")
    random = re.fullmatch(r"[a-z0-9]{8}", name or "") and str(name) not in str(dig(totals, "config.model_args"))
    return as_cell(backend if random or not name else name)


IMPORTER = Importer(("lm-eval", "lm-evaluation-harness"), detect, read, select)
