"""pydantic-evals: an `EvaluationReport`, as `EvaluationReportAdapter.dump_json` writes it."""

import json
import re
from collections import defaultdict
from statistics import fmean
from typing import Any

from goldkit._files.records import dig
from goldkit._findings import count, flag
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields
from goldkit._read.importers.log import Label, Log, Record, Reported, count_idle, scalars, tags, usage

TOOL = "pydantic-evals"

_PASSED = "passed"
_SHARE = "assertions"
_UNNAMED = re.compile(r"Case \d+")
# These evaluators take no time, so a case that took much longer than its task was tried before.
_INSTANT = ("Equals", "EqualsExpected", "Contains", "IsInstance", "MaxDuration", "HasMatchingSpan")
_OVERHEAD_SECONDS = 0.05

Entry = dict[str, Any]


class _Result(Shape):
    value: bool | float | str | None


class _Broken(Shape):
    name: str


class _Case(Shape):
    name: str
    source_case_name: str | None = None


class _Graded(_Case):
    assertions: dict[str, _Result]
    scores: dict[str, _Result]
    labels: dict[str, _Result] | None = None
    metrics: dict[str, float | None] | None = None
    task_duration: float | None = None
    total_duration: float | None = None
    evaluator_failures: list[_Broken] | None = None


class _Report(Shape):
    name: str | None = None
    cases: list[_Graded]
    failures: list[_Case] | None = None


def detect(document: Document) -> bool:
    case, failure = dig(document.first, "cases.0"), dig(document.first, "failures.0")
    graded = isinstance(case, dict) and {"assertions", "task_duration"} <= case.keys()
    return graded or (isinstance(failure, dict) and {"error_message", "expected_output"} <= failure.keys())


def read(document: Document) -> Log:
    report = document.only
    check_fields(_Report, report, TOOL, document.name)
    system = report.get("name")
    context = {key: report.get(key) for key in ("experiment_metadata", "dataset_name")}
    cases, failures = report["cases"], report.get("failures") or []
    records = [_record(number, context | case, system) for number, case in enumerate([*cases, *failures], 1)]
    graded = records[: len(cases)]
    asserts = any(case["assertions"] for case in cases)
    for record in graded:
        _grade(record, asserts)
    for record in records[len(cases) :]:
        record.standard |= {"status": "errored", "reason": record.fields.get("error_message")}
        record.pending = ("",)
    log = Log(TOOL, "record", records, number_runs=True)
    log.unmarked_repeats = not any(record.fields.get("source_case_name") for record in records)
    _add_usage(log, graded, document.name)
    if asserts or not cases:
        log.default = _PASSED
    if asserts:
        habit = "gives the share of assertions that passed, and leaves out evaluators that raised"
        log.reported[_PASSED, system] = log.reported[_SHARE, system] = Reported(_share(cases), [habit])
    return log


def _record(number: int, case: Entry, system: str | None) -> Record:
    name, own = case.get("source_case_name") or case["name"], tags(case.get("metadata"))
    texts = {"input": case.get("inputs"), "expected": case.get("expected_output"), "output": case.get("output")}
    record = Record(number, case, {"case_id": name, "system": system, **texts, **own})
    record.extras = scalars(case.get("metadata"), case.get("attributes"), case.get("metrics"))
    record.content = json.dumps([texts["input"], texts["expected"]], sort_keys=True)
    record.positional = "case_id" not in own and bool(_UNNAMED.fullmatch(name))
    return record


def _grade(record: Record, asserts: bool) -> None:
    """An evaluator that raised leaves no result, so the ones that are left could pass a case that it would fail."""
    case = record.fields
    broken = {each["name"]: each.get("error_message") for each in case.get("evaluator_failures") or []}
    verdicts = {name: result["value"] for name, result in case["assertions"].items()}
    failed = sorted(name for name, verdict in verdicts.items() if verdict is False)
    record.outage = bool(broken)
    if asserts:
        whole = bool(verdicts) and not broken and all(isinstance(verdict, bool) for verdict in verdicts.values())
        record.scores[_PASSED] = not failed if failed or whole else None
        record.scores[_SHARE] = 1 - len(failed) / len(verdicts) if whole else None
    for kind in ("assertions", "scores"):
        for name, result in case[kind].items():
            measure = f"{kind}.{name}" if name in (_PASSED, _SHARE) else name
            record.scores[measure], record.reasons[measure] = result["value"], result.get("reason")
            record.labels.append(Label(measure, "judge", result["value"], reason=result.get("reason")))
    if broken:
        # One evaluator can give several results, under names of its own choosing.
        record.pending = ("",)
    reasons = [f"{name}: {case['assertions'][name].get('reason') or 'failed'}" for name in failed]
    reasons += [f"{name}: {message}" for name, message in broken.items()]
    record.standard |= {"failure": failed, "reason": "\n".join(reasons) or None}
    record.extras |= {name: result["value"] for name, result in (case.get("labels") or {}).items()}


def _add_usage(log: Log, graded: list[Record], name: str) -> None:
    """The tool records no metric that is 0, and gives a task that it retried the time and metrics of the last try."""
    counters = dict.fromkeys(key for record in graded for key in record.fields.get("metrics") or {} if key != "cost")
    retried = 0
    for record in graded:
        case = record.fields
        spent, seconds = case.get("metrics") or {}, case.get("task_duration")
        results = [each for kind in ("assertions", "scores", "labels") for each in (case.get(kind) or {}).values()]
        instant = not record.outage and all(dig(each, "source.name") in _INSTANT for each in results)
        if instant and seconds is not None and (case.get("total_duration") or 0) > seconds + _OVERHEAD_SECONDS:
            seconds, retried = case["total_duration"], retried + 1
        tokens = (spent.get("input_tokens") or 0) + (spent.get("output_tokens") or 0)
        record.usage = usage(seconds=seconds, tokens=tokens or None, cost=spent.get("cost"))
        record.extras |= scalars({key: 0 for key in counters if key not in record.extras})
    count_idle(graded, [record for record in graded if "tokens" not in record.usage])
    if retried:
        message = f"{count(retried, 'case')} in {name} seem to have been retried, and only the last try is counted."
        finding = flag("doubtful_scores", message, "Run without retries to measure what is spent.")
        log.caveats = {"tokens": [finding], "cost_usd": [finding]}


def _share(cases: list[Entry]) -> float:
    """The figure that the tool prints. With repeats it is a mean over cases, and without, over all assertions."""
    verdicts: dict[str | None, list[bool]] = defaultdict(list)
    for case in cases:
        verdicts[case.get("source_case_name")] += [bool(each["value"]) for each in case["assertions"].values()]
    return fmean(fmean(each) for each in verdicts.values() if each)


IMPORTER = Importer(("pydantic-evals",), detect, read)
