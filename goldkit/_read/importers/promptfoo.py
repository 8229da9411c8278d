"""promptfoo: `-o results.json` and `-o results.jsonl`.

Rows are repeats if they have the same description, variables, assertions and options. Their metadata must match too,
unless the test has an id of its own.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from goldkit._files.dates import read_moment
from goldkit._files.records import Values, dig
from goldkit._findings import count, flag
from goldkit._read.importers import promptfoo_grading as grading
from goldkit._read.importers.importer import Document, Importer, Shape, check_fields, json_rows
from goldkit._read.importers.log import TAGS, Log, Record, Reported, check_plan, scalars, tags, usage
from goldkit._read.importers.promptfoo_grading import SUCCESS, Row

TOOL = "promptfoo"

_LONGEST_PROMPT_NAME = 40
# Variables and metadata that promptfoo sets as it runs.
_RUNTIME = re.compile(r"__.*|_conversation|_promptfoo.*|sessionIds?")
_STATS = ("successes", "failures", "errors")
_COUNTS = ("testPassCount", "testFailCount", "testErrorCount")
_TEST_FIELDS = ("testCase", "vars", "description", "metadata", "repeatGroupId")

# A column of promptfoo's table: its number, provider and prompt.
Pair = tuple[int, str, str]


class _Assertion(Shape):
    type: str | None = None
    metric: str | None = None
    weight: float | None = None
    members: "list[_Assertion] | None" = Field(None, alias="assert")


class _Check(Shape):
    passed: Any = Field(alias="pass")
    score: float | None = None
    assertion: _Assertion | None = None
    componentResults: "list[_Check] | None" = None


class _Grading(Shape):
    componentResults: list[_Check] | None = None


class _Test(Shape):
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    threshold: float | None = None
    assertions: list[_Assertion] | None = Field(None, alias="assert")


class _Labelled(Shape):
    id: str = ""
    label: str | None = None


class _Row(Shape):
    success: Any
    score: Any
    provider: _Labelled
    prompt: _Labelled
    testIdx: int = Field(0, strict=False)
    promptIdx: int = Field(0, strict=False)
    failureReason: float = Field(0, strict=False)
    vars: dict[str, Any] | None = None
    namedScores: dict[str, Any] | None = None
    testCase: _Test | None = None
    gradingResult: _Grading | None = None


class _Counts(Shape):
    testPassCount: int = 0
    testFailCount: int = 0
    testErrorCount: int = 0


class _Column(Shape):
    provider: str = ""
    label: str | None = None
    metrics: _Counts | None = None


class _Stats(Shape):
    successes: int = 0
    failures: int = 0
    errors: int = 0


class _Summary(Shape):
    prompts: list[_Column] | None = None
    stats: _Stats | None = None


def detect(document: Document) -> bool:
    row = dig(document.first, "results.results.0") or document.first
    return isinstance(row, dict) and {"success", "provider", "prompt", "score", "namedScores"} <= row.keys()


def read(document: Document) -> Log:
    name, export, values = document.name, {}, None
    if dig(document.first, "results.results") is not None:
        export = document.only
        check_fields(_Summary, dig(export, "results"), TOOL, name)
        values = [(1, dig(export, "results.results"))]
    rows, unit = json_rows(document, _Row, TOOL, values)
    columns = dig(export, "results.prompts") or []
    planned = _planned([row for _, row in rows], columns, dig(export, "results.stats") or {})
    systems = _systems(sorted(planned))
    absent = _absent(rows, planned, name)
    records = _records([*rows, *absent], systems, read_moment(str(dig(export, "results.timestamp"))))
    log = Log(TOOL, unit, records, default=SUCCESS, by_row=True, number_runs=True)
    repeats = [dig(export, "runtimeOptions.repeat"), dig(export, "config.evaluateOptions.repeat") or 1]
    repeats += [dig(row, "testCase.options.repeat") or 1 for _, row in rows]
    log.unmarked_repeats = all(times == 1 for times in repeats)
    log.note_absent(name, len(absent))
    if not any(dig(column, "metrics.namedScoreWeights") is not None for column in columns):
        why = "the export has no grading results, which would show whether its values are sums or means"
        log.refusals = {metric: why for _, row in rows for metric in grading.ambiguous_metrics(row)}
    _add_figures(log, export, systems, name)
    _add_caveats(log, export, name)
    return log


def _place(row: Mapping[str, Any]) -> int:
    return int(float(row.get("testIdx", 0)))


def _planned(rows: list[Row], columns: list[Row], stats: Row) -> dict[Pair, int]:
    """Each column, with the number of results that the export's totals give it."""
    pairs = {_pair(row) for row in rows}
    counts = {place: sum(dig(own, f"metrics.{key}") or 0 for key in _COUNTS) for place, own in enumerate(columns)}
    for place in counts.keys() - {pair[0] for pair in pairs}:
        if counts[place] > 0:
            pairs.add((place, columns[place].get("provider", "").strip(), columns[place].get("label") or ""))
    total = sum(stats.get(key, 0) for key in _STATS)
    # Tests that name their own provider give a column several pairs, among which its count cannot be shared out.
    sharing = Counter(pair[0] for pair in pairs)
    if 0 < total <= len(rows) or len(sharing) < len(pairs):
        return dict.fromkeys(pairs, 0)
    if sum(counts.values()) < total:
        return dict.fromkeys(pairs, total // max(len(pairs), 1))
    return {pair: counts.get(pair[0], 0) for pair in pairs}


def _absent(rows: Values, planned: dict[Pair, int], name: str) -> Values:
    """A row for each test that a column lacks: one that another column has, a gap in the numbers, or in the totals."""
    tests = {_place(row): row for _, row in rows}
    ran, sizes = defaultdict(set), Counter(_pair(row) for _, row in rows)
    for _, row in rows:
        ran[_pair(row)[0]].add(_place(row))
    end = max(tests, default=-1) + 1
    check_plan(name, max([end, *planned.values()]) * len(planned))
    # A test may be meant for only some providers or prompts.
    chosen = {place for place, row in tests.items() if dig(row, "testCase.providers") or dig(row, "testCase.prompts")}
    first = 0 if any("testIdx" in row for _, row in rows) else end
    absent = []
    for pair, size in sorted(planned.items()):
        places = [place for place in range(first, end) if place not in ran[pair[0]] and place not in chosen]
        ran[pair[0]].update(places)
        places += range(end, end + size - sizes[pair] - len(places))
        column = {"promptIdx": pair[0], "provider": {"label": pair[1]}, "prompt": {"label": pair[2]}}
        for place in places:
            test = {key: value for key, value in tests.get(place, {}).items() if key in _TEST_FIELDS}
            absent.append(test | column | {"testIdx": place, "success": None, "score": None, grading.ABSENT: True})
    return list(enumerate(absent, max((number for number, _ in rows), default=0) + 1))


def _records(rows: Values, systems: dict[Pair, str], date: object) -> list[Record]:
    positions: dict[tuple[str, str], int] = {}
    variants: dict[tuple[str, str], str] = {}
    records = []
    # Rows are written as they finish, but testIdx follows the order of tests and repeats.
    for number, row in sorted(rows, key=lambda pair: _place(pair[1])):
        test = row.get("testCase") or {}
        own = tags(test.get("metadata"), row.get("metadata"), row.get("vars"))
        stated = own.get("case_id", test.get("id"))
        given = own.get("case_id", test.get("id") or test.get("description") or row.get("description"))
        content = _content(row)
        # What a hook writes into a test as it runs does not make it another test.
        variant = variants.setdefault((content, _group(row)), _variant(test, with_metadata=stated is None))
        if given is None and row.get(grading.ABSENT) and not test and not row.get("vars"):
            given = f"missing-{_place(row) + 1}"
        position = positions.setdefault((content, variant), len(positions) + 1)
        standard = own | {
            "case_id": f"test-{position}" if given is None else given,
            "system": systems[_pair(row)],
            "date": date,
            "input": dig(row, "prompt.raw") or row.get("vars") or None,
            "output": dig(row, "response.output"),
        }
        record = Record(number, row, standard, content=content, variant=variant, positional=given is None)
        record.extras = scalars(test.get("metadata"), test.get("vars") or row.get("vars"), taken=(*TAGS, "sessionid"))
        record.usage = _usage(row)
        grading.grade(record)
        records.append(record)
    return records


def _usage(row: Row) -> dict[str, float]:
    """From the response, since the row's own cost and tokens are 0 where the provider gave none.

    A user's own provider may put anything there, which is only refused if it is read as a measure.
    """
    latency, cost = row.get("latencyMs"), row.get("cost") or dig(row, "response.cost")
    if dig(row, "response.cached"):
        # A replay is instant and free. Only later releases keep what the first call took.
        latency, cost = dig(row, "response.latencyMs"), cost or None
    spent = usage(tokens=dig(row, "response.tokenUsage.total") or None, cost=cost)
    return spent if latency is None else {"latency_ms": latency, **spent}


def _group(row: Row) -> str:
    return str(row.get("repeatGroupId", row.get("testIdx")))


def _content(row: Row) -> str:
    """What repeats of a test have in common. An export stripped of its variables leaves only a position."""
    test = row.get("testCase") or {}
    variables = test.get("vars") or row.get("vars") or {}
    variables = {key: value for key, value in variables.items() if not key.startswith("_") and key != "sessionId"}
    if variables or test.get("description"):
        return json.dumps([test.get("description"), variables, test.get("assert")], sort_keys=True)
    return _group(row)


def _variant(test: Row, *, with_metadata: bool) -> str:
    """The rest of a test's definition. Under an id of the user's own, other metadata does not make another case."""
    rest = {key: test.get(key) or None for key in ("options", "threshold", "provider", "providerOutput")}
    for home in ("vars", "metadata") if with_metadata else ("vars",):
        rest[home] = {key: value for key, value in (test.get(home) or {}).items() if not _RUNTIME.fullmatch(key)}
    return json.dumps(rest, sort_keys=True)


def _pair(row: Row) -> Pair:
    provider = row["provider"].get("label") or row["provider"].get("id", "")
    return int(float(row.get("promptIdx", 0))), provider.strip(), row["prompt"].get("label") or ""


def _systems(pairs: list[Pair]) -> dict[Pair, str]:
    """A name for each provider and prompt. A prompt with no label of its own has its whole text as one."""
    prompts = {label: place for place, label in enumerate(dict.fromkeys(pair[2] for pair in pairs), 1)}
    names = {}
    for pair in pairs:
        short = 0 < len(pair[2]) <= _LONGEST_PROMPT_NAME and "\n" not in pair[2]
        prompt = pair[2] if short else f"prompt {prompts[pair[2]]}"
        names[pair] = f"{pair[1]}, {prompt}" if len(prompts) > 1 else pair[1]
    shared = Counter(names.values())
    return {pair: name if shared[name] == 1 else f"{name} ({pair[0] + 1})" for pair, name in names.items()}


def _add_figures(log: Log, export: Row, systems: dict[Pair, str], name: str) -> None:
    """The pass rates that the export states, or for a file of rows alone, those that promptfoo would print."""
    verdicts: dict[str, list[bool]] = defaultdict(list)
    for record in log.records:
        if not record.fields.get(grading.ABSENT):
            verdicts[record.standard["system"]].append(bool(record.fields["success"]))
    tallies = {system: (sum(each), len(each)) for system, each in verdicts.items()}
    passed, total = sum(map(sum, verdicts.values())), sum(map(len, verdicts.values()))
    stats = [dig(export, f"results.stats.{key}") or 0 for key in _STATS]
    if sum(stats) > 0:
        passed, total = stats[0], sum(stats)
    sharing = Counter(pair[0] for pair in systems)
    for pair, system in systems.items():
        counts = [dig(export, f"results.prompts.{pair[0]}.metrics.{key}") or 0 for key in _COUNTS]
        if len(systems) == 1:
            tallies[system] = (passed, total)
        elif sum(counts) > 0 and sharing[pair[0]] == 1:
            tallies[system] = (counts[0], sum(counts))
    log.reported = {(SUCCESS, system): Reported(good / size) for system, (good, size) in tallies.items() if size}
    if len(systems) > 1 and total:
        message = (
            f"{TOOL}'s pass rate for {name}, {passed / total:.1%} ({passed:,} of {total:,}), "
            f"pools {len(systems):,} systems, which are kept apart here."
        )
        log.caveats[SUCCESS] = [flag("tool_figure", message)]


def _add_caveats(log: Log, export: Row, name: str) -> None:
    listed, ran = dig(export, "config.tests"), len({_place(record.fields) for record in log.records})
    repeat = dig(export, "runtimeOptions.repeat")
    if isinstance(listed, list) and all(isinstance(test, dict) and "path" not in test for test in listed):
        own_repeats = any(dig(record.fields, "testCase.options.repeat") for record in log.records)
        expected = len(listed) * (repeat if type(repeat) is int and not own_repeats else 1)
        # Not absent results, since a filter leaves the same trace.
        if ran < expected:
            message = f"The configuration in {name} asks for {count(expected, 'run')} of a test, and it holds {ran:,}."
            remedy = "Unless the others were filtered out on purpose, run it again to the end."
            log.findings.append(flag("unfinished_run", message, remedy))
    if threw := sum(grading.threw(record.fields) for record in log.records):
        message = f"An assertion threw an error in {count(threw, 'result')} of {name}, and so failed, as in {TOOL}."
        remedy = "Read their reasons. If the fault is in the assertion and not the output, mend it and run again."
        log.findings.append(flag("doubtful_scores", message, remedy))
    if doubtful := sum(grading.may_be_outage(record.fields) for record in log.records):
        message = f"The keys of {name} were reordered, so {count(doubtful, 'failure')} may be a grader's outage."
        remedy = f"Read the export as {TOOL} wrote it, or read their reasons."
        log.findings.append(flag("doubtful_scores", message, remedy))
    caveats = log.caveats.setdefault(SUCCESS, [])
    if bare := sum(dig(record.fields, "gradingResult.reason") == "No assertions" for record in log.records):
        message = f"{count(bare, 'result')} in {name} passed with no assertion to check."
        caveats.append(flag("doubtful_scores", message, "Give those tests an assertion, or remove them."))
        log.caveats["score"] = caveats[-1:]
    if cached := sum(bool(dig(record.fields, "response.cached")) for record in log.records):
        message = f"{count(cached, 'answer')} in {name} came from {TOOL}'s cache, which hides variation, time and cost."
        finding = flag("cached_results", message, "Run it with --no-cache.")
        log.caveats |= {measure: [finding] for measure in ("latency_ms", "cost_usd")}
        if len({(record.standard["system"], record.content) for record in log.records}) < len(log.records):
            log.findings.append(finding)


IMPORTER = Importer(("promptfoo",), detect, read)
