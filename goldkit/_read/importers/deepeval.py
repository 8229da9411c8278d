"""DeepEval: `test_run_TIME.json`, and the latest run as it keeps it in `.deepeval/`."""

import json
import re
from collections import defaultdict
from typing import Any

from pydantic import AliasChoices, Field

from goldkit._files.dates import read_moment
from goldkit._files.records import as_cell, dig
from goldkit._findings import flag, quoted
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields
from goldkit._read.importers.log import Label, Log, Record, Reported, scalars, tags, total, usage

TOOL = "DeepEval"

_SUCCESS = "success"
_UNNAMED = re.compile(r"(?:conversational_)?test_case_\d+")
_NO_OUTPUT = "'actual_output' cannot be"

Entry = dict[str, Any]


class _Metric(Shape):
    name: str = Field(validation_alias=AliasChoices("name", "metric"), min_length=1)
    success: bool | None = None
    score: float | None = None


class _Case(Shape):
    name: str
    success: bool | None = None
    completionTime: float | None = None
    inputTokenCount: int | None = None
    outputTokenCount: int | None = None
    tokenCost: float | None = None
    metricsData: list[_Metric] | None = None
    metricsMetadata: list[_Metric] | None = None


class _Totals(Shape):
    metric: str
    scores: list[float]
    passes: int = 0
    fails: int | None = None
    errors: int | None = None


class _Run(Shape):
    testCases: list[_Case]
    conversationalTestCases: list[_Case] | None = None
    metricsScores: list[_Totals] | None = None
    testPassed: int | None = None
    testFailed: int | None = None


def detect(document: Document) -> bool:
    run = dig(document.first, "testRunData") or document.first
    return isinstance(dig(run, "testCases"), list) and any(key in run for key in ("metricsScores", "testPassed"))


def read(document: Document) -> Log:
    name = document.name
    run = dig(document.only, "testRunData") or document.only
    check_fields(_Run, run, TOOL, name)
    cases = [*run["testCases"], *(run.get("conversationalTestCases") or [])]
    metrics = [_metrics(case) for case in cases]
    every = [(metric, entry) for own in metrics for metric, entries in own.items() for entry in entries]
    # A metric with no threshold has a score and no verdict.
    verdicts = [*dict.fromkeys(metric for metric, entry in every if entry.get("success") is not None)]
    measures = [_SUCCESS, *verdicts, *dict.fromkeys(f"{metric}.score" for metric, _ in every)]
    system = as_cell(run.get("identifier") or dig(run, "hyperparameters.model"))
    stamp = re.search(r"(\d{8})_(\d{6})", name)
    date = stamp and (read_moment(f"{stamp[1]}T{stamp[2]}") or read_moment(stamp[1]))
    shared = {"system": system, "version": run.get("datasetVersion"), "date": date}
    context = {key: run.get(key) for key in ("identifier", "hyperparameters", "datasetAlias")}
    records = []
    for number, (case, own) in enumerate(zip(cases, metrics, strict=True), 1):
        record = _record(number, context | case, own, shared)
        record.scores = {measure: record.scores.get(measure) for measure in measures}
        for metric in verdicts:
            if metric in own:
                record.labels.append(Label(metric, "judge", record.scores[metric], reason=record.reasons[metric]))
        records.append(record)
    # Its totals leave out a case that has no verdict.
    passed, failed = run.get("testPassed") or 0, run.get("testFailed") or 0
    missing = passed + failed + sum(case.get("success") is None for case in cases) - len(cases)
    log = Log(TOOL, "record", records, default=_SUCCESS, by_row=True)
    log.number_runs = log.unmarked_repeats = True
    log.add_missing(name, missing, shared, measures)
    log.note_absent(name, missing)
    if passed + failed > 0:
        log.reported[_SUCCESS, system] = Reported(passed / (passed + failed))
    doubled = sorted({metric for own in metrics for metric, entries in own.items() if len(entries) > 1})
    _describe_metrics(log, run, system, doubled)
    return log


def _metrics(case: Entry) -> dict[str, list[Entry]]:
    """A case's entries by name. Two metrics of one class have the same name."""
    found = defaultdict(list)
    for entry in case.get("metricsData") or case.get("metricsMetadata") or []:
        found[_name(entry.get("name") or entry["metric"])].append(entry)
    return dict(found)


def _name(metric: str) -> str:
    return f"metricsData.{metric}" if metric == _SUCCESS else metric


def _record(number: int, case: Entry, metrics: dict[str, list[Entry]], shared: dict[str, Any]) -> Record:
    entries = [entry for own in metrics.values() for entry in own]
    broken = [entry for entry in entries if entry.get("error")]
    homes = (case.get("metadata"), case.get("additionalMetadata"))
    given = tags(*homes)
    standard = {
        **shared,
        "case_id": case["name"],
        "input": case.get("input") or case.get("scenario"),
        "expected": case.get("expectedOutput") or case.get("expectedOutcome"),
        "output": case.get("actualOutput", _turns(case)),
        "failure": sorted(metric for metric, own in metrics.items() if _verdict(own) is False),
        **given,
    }
    if entries and all(_NO_OUTPUT in str(entry.get("error")) for entry in entries):
        standard["status"] = "errored"
    record = Record(number, case, standard, extras=scalars(*homes))
    # Not runDuration and evaluationCost, which are the metrics' own.
    tokens = total([case.get("inputTokenCount"), case.get("outputTokenCount")])
    record.usage = usage(seconds=case.get("completionTime"), tokens=tokens, cost=case.get("tokenCost"))
    record.content = json.dumps(case.get("input") or case.get("scenario") or dig(case, "turns.0.content"))
    record.variant = json.dumps([standard["expected"], case.get("context")])
    record.positional = "case_id" not in given and bool(_UNNAMED.fullmatch(case["name"]))
    record.outage = bool(broken) and "status" not in standard
    # A flaky metric has no say in the case's verdict.
    deciding = [entry for entry in entries if not entry.get("flaky")]
    undecided = any(entry.get("error") for entry in deciding) and _verdict(deciding) is None
    record.scores[_SUCCESS] = None if undecided or not entries else case.get("success")
    record.reasons[_SUCCESS] = _reason([entry for entry in deciding if not entry.get("success")] or deciding)
    for metric, own in metrics.items():
        scores = [entry["score"] for entry in own if entry.get("score") is not None and not entry.get("error")]
        record.scores[metric] = _verdict(own)
        if len(scores) == len(own):
            record.scores[f"{metric}.score"] = sum(scores) / len(scores)
        record.reasons[metric] = record.reasons[f"{metric}.score"] = _reason(own)
    return record


def _turns(case: Entry) -> list[Entry] | None:
    turns = case.get("turns")
    if not isinstance(turns, list):
        return None
    return [{"role": dig(turn, "role"), "content": dig(turn, "content")} for turn in turns]


def _verdict(entries: list[Entry]) -> bool | None:
    """Whether all passed, by the stored verdicts: the file does not say whether higher scores are the better ones."""
    verdicts = [entry.get("success") for entry in entries if not entry.get("error")]
    if False in verdicts:
        return False
    return True if True in verdicts and len(verdicts) == len(entries) else None


def _reason(entries: list[Entry]) -> str | None:
    reasons = (entry.get("error") or entry.get("reason") for entry in entries)
    return "\n".join(str(reason) for reason in reasons if reason) or None


def _describe_metrics(log: Log, run: Entry, system: str | None, doubled: list[str]) -> None:
    for entry in run.get("metricsScores") or []:
        metric, found = _name(entry["metric"]), entry["scores"]
        habits = ["counts each metric of that name apart"] if metric in doubled else []
        if judged := sum(entry.get(key) or 0 for key in ("passes", "fails", "errors")):
            log.reported[metric, system] = Reported(entry.get("passes", 0) / judged, habits)
        if found:
            log.reported[f"{metric}.score", system] = Reported(sum(found) / len(found), habits)
        message = f"{TOOL} does not record whether higher is better for {quoted(metric)}, and its releases differ."
        log.caveats[f"{metric}.score"] = [flag("assumed", message, "Check lower_is_better.")]
    for metric in doubled:
        message = f"Several metrics are named {quoted(metric)}. A case passes if all do, and scores their mean."
        finding = flag("tool_figure", message, "To read them apart, give each its own name.")
        for measure in (metric, f"{metric}.score"):
            log.caveats.setdefault(measure, []).append(finding)


IMPORTER = Importer(("deepeval",), detect, read)
