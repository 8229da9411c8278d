"""What one row of promptfoo's says about its test: scores, verdicts and reasons, and which graders broke.

An assertion that throws stays a failure, since `JSON.parse(output)` throws when the output is prose. A named metric
called `score` or `success` is read as `namedScores.score` or `namedScores.success`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from goldkit._files.records import as_cell, dig
from goldkit._read.importers.log import Label, Record, without_trace

SUCCESS = "success"
# Marks a row that goldkit made for a result which the file lacks.
ABSENT = "_absent"

Row = dict[str, Any]

_PROVIDER_ERROR = 2
_JUDGES = (
    *("llm-rubric", "g-eval", "factuality", "model-graded-", "answer-relevance", "context-", "search-rubric"),
    *("agent-rubric", "conversation-relevance", "trajectory:goal-success"),
)
_OTHER_MODELS = ("similar", "classifier", "moderation", "select-best")
# These always word a verdict in one of the ways below. The other judges give the model's own words.
_FIXED_WORDING = ("model-graded-closedqa", "answer-relevance", "context-", *_OTHER_MODELS)
_VERDICT = re.compile(
    r"The submission |The submitted answer |There is a disagreement |The answers differ|Category [A-E]"
    r"|Output (?:not )?selected|Moderation flags|No .*moderation flags|.*\d (?:is )?(?:[<>]|less than|greater than)"
)
_OUTAGE = re.compile(
    r"(?:\w*Error: )?(?:Invariant failed: )?"
    r"(?:No output$|No embedding$|Embedding not found|Unknown error fetching|API (?:call )?error:"
    r"|Could not (?:extract JSON from|perform remote grading)|Error parsing output:"
    r"|(?:Model grader|[\w:-]+) produced (?:a )?malformed response|Factuality checker output did not match"
    r"|Invalid (?:option|category value|select-best verdict|similarity score):"
    r"|Search rubric evaluation failed:|Moderation API error:)"
)
_THREW = re.compile(
    r"Custom function threw error|(?:Python|Ruby) code execution failed|(?:Webhook|Scoring function) error"
)
_SCRIPTS = ("javascript", "python", "ruby")


def grade(record: Record) -> None:
    """Give a record its status, scores, labels, reasons and failure classes."""
    row = dict(record.fields)
    result = row.get("gradingResult") or {}
    checks = list(_checks(result))
    broken = [check for check in checks if _broke(check, result)]
    failed = [check for check in checks if not check["pass"] and not _broke(check, result)]
    status, grading_raised = _status(row)
    record.outage = bool(broken) or grading_raised
    record.standard |= {
        "status": status,
        "failure": [] if row["success"] else sorted({_name(check, row) for check in failed}),
        "expected": _expected(row),
        "reason": without_trace(result.get("reason") or row.get("error")),
    }
    undecided = grading_raised or (bool(broken) and not _decided(row, result))
    record.scores = {SUCCESS: None if undecided else row["success"], "score": None if record.outage else row["score"]}
    asserted = [_metric(assertion, row) for assertion in _assertions(row.get("testCase"))]
    named = dict.fromkeys(name for name in asserted if name and "{" not in name) | _named_scores(row)
    by_metric = _by_metric(row)
    named |= {name: None for name, own in by_metric.items() if _has_outage(own, result)}
    for name, score in named.items():
        record.scores[_measure(name)] = score
        record.reasons[_measure(name)] = _reason(by_metric.get(name, []))
    if not row["success"]:
        record.reasons[SUCCESS] = _reason([*failed, *broken])
    if not result and not row.get("namedScores"):
        record.pending = _pending(row, asserted)
    record.labels = _labels(checks, row)


def threw(row: Mapping[str, Any]) -> bool:
    """Whether the code of one of its assertions threw an error."""
    result = row.get("gradingResult") or {}
    return any(not check.get("pass") and _THREW.match(str(check.get("reason"))) for check in (result, *_checks(result)))


def may_be_outage(row: Mapping[str, Any]) -> bool:
    """Whether a failure could only be told from an outage by the order of its keys, and that order is lost."""
    result = row.get("gradingResult") or {}
    return _reason_first(result) and any(not each["pass"] and _says_it_broke(each) is None for each in _checks(result))


def ambiguous_metrics(row: Row) -> list[str]:
    """The metrics of several assertions, in a row that was stripped of its grading."""
    if row.get("gradingResult"):
        return []
    return [_measure(name) for name in row.get("namedScores") or {} if _asserted(row)[name] > 1]


def _status(row: Row) -> tuple[str | None, bool]:
    """The row's status, and whether its error came from a grader."""
    error = str(row.get("error"))
    # `error` is filled for an ordinary failed assertion too, so it only counts in files older than failureReason.
    errored = bool(row.get("error")) and not row.get("gradingResult")
    if "failureReason" in row:
        errored = float(row["failureReason"]) == _PROVIDER_ERROR
    if row.get(ABSENT) or (errored and error.startswith("Aborted: ")):
        return "absent", False
    if not errored:
        return None, False
    answered = dig(row, "response.output") is not None and not dig(row, "response.error")
    if answered and _OUTAGE.match(error):
        return None, True
    return "errored", False


def _members(result: Row) -> Iterator[Row]:
    """The results directly under a test or a set. Their own members are listed after them as well."""
    again: list[Row] = []
    for check in result.get("componentResults") or []:
        if again and all(check.get(key) == again[0].get(key) for key in ("pass", "score", "reason")):
            again.pop(0)
        else:
            again = list(check.get("componentResults") or [])
            yield check


def _is_set(check: Row) -> bool:
    return bool(check.get("componentResults")) and dig(check, "assertion.type") in (None, "assert-set")


def _checks(result: Row) -> Iterator[Row]:
    """Each assertion's result, once."""
    for check in _members(result):
        yield from _checks(check) if _is_set(check) else [check]


def _kind(check: Row) -> str:
    return str(dig(check, "assertion.type")).removeprefix("not-")


def _broke(check: Row, result: Row) -> bool:
    """Whether an assertion's grader gave no verdict."""
    stated = _says_it_broke(check)
    if stated is not None:
        return stated
    # What is left is a provider's own error, or the words of a judge that counts no tokens. promptfoo writes the
    # reason before the score only for an error. The test's own result shows whether the keys are still in that order.
    return _reason_first(check) and "reason" in result and not _reason_first(result)


def _says_it_broke(check: Row) -> bool | None:
    """None if its values do not tell. Only some graders, in later releases, say so outright."""
    if dig(check, "metadata.graderError"):
        return True
    kind, reason = _kind(check), str(check.get("reason"))
    negated = str(dig(check, "assertion.type")).startswith("not-")
    if not kind.startswith((*_JUDGES, *_OTHER_MODELS)) or (not negated and (check["pass"] or check.get("score"))):
        return False
    # The prompt is only stored with a verdict.
    if dig(check, "metadata.renderedGradingPrompt"):
        return False
    if _OUTAGE.match(reason):
        return True
    if _VERDICT.match(reason) or dig(check, "tokensUsed.total") or "reason" not in check:
        return False
    return True if kind.startswith(_FIXED_WORDING) else None


def _reason_first(result: Row) -> bool:
    return [key for key in result if key in ("reason", "score")] == ["reason", "score"]


def _has_outage(members: list[Row], result: Row) -> bool:
    return any(_broke(check, result) for check in _checks({"componentResults": members}))


def _weight(check: Row) -> float:
    weights = (dig(check, "assertion.weight"), dig(check, "metadata.assertionSet.weight"))
    return next((weight for weight in weights if isinstance(weight, int | float)), 1)


def _decided(row: Row, result: Row) -> bool:
    """Whether the test's verdict stands whatever its broken graders would have said."""
    checks = list(_checks(result))
    if any(_kind(check) == "human" for check in checks):
        return True
    if row["success"]:
        # Negating an outage makes a pass of it.
        return not any(check["pass"] and _weight(check) and _broke(check, result) for check in checks)
    threshold = dig(row, "testCase.threshold")
    if threshold is None:
        return _really_failed(result, result)
    members = list(_members(result))
    best = sum(_weight(each) * (1 if _has_outage([each], result) else each.get("score") or 0) for each in members)
    return bool(best < threshold * sum(map(_weight, members)))


def _really_failed(within: Row, result: Row) -> bool:
    """Whether a member of a test or a set failed on a real verdict."""
    for check in _members(within):
        if check["pass"] or not _weight(check):
            continue
        if not _has_outage([check], result):
            return True
        weighed = str(check.get("reason")).startswith("Aggregate score")
        if _is_set(check) and not weighed and _really_failed(check, result):
            return True
    return False


def _assertions(test: Row | None) -> Iterator[Row]:
    """A test's assertions as they were written, with the members of its sets."""
    for assertion in (test or {}).get("assert") or []:
        yield assertion
        yield from _assertions(assertion)


def _metric(assertion: Any, row: Row) -> str | None:
    """An assertion's metric, with the test's variables filled in."""

    def filled(variable: re.Match[str]) -> str:
        return as_cell(dig(row.get("vars"), variable[1])) or variable[0]

    metric = dig(assertion, "metric")
    return re.sub(r"\{\{\s*([\w.]+)\s*\}\}", filled, metric) if isinstance(metric, str) else None


def _measure(metric: str) -> str:
    return f"namedScores.{metric}" if metric in (SUCCESS, "score") else metric


def _name(check: Row, row: Row) -> str:
    return _metric(check.get("assertion"), row) or dig(check, "assertion.type") or "assertion"


def _asserted(row: Row) -> Counter[str | None]:
    return Counter(_metric(assertion, row) for assertion in _assertions(row.get("testCase")))


def _by_metric(row: Row) -> dict[str, list[Row]]:
    """The results that make up each named metric."""
    found, waiting = defaultdict(list), list(_members(row.get("gradingResult") or {}))
    for check in waiting:
        if metric := _metric(check.get("assertion") or dig(check, "metadata.assertionSet"), row):
            found[metric].append(check)
        if _is_set(check):
            waiting += _members(check)
    return found


def _named_scores(row: Row) -> dict[str, Any]:
    """Each metric's weighted mean. Releases that store no `namedScoreWeights` store the sum of its assertions."""
    scores, result = dict(row.get("namedScores") or {}), row.get("gradingResult")
    if not result or result.get("namedScoreWeights") or row.get("namedScoreWeights"):
        return scores
    by_metric, asserted = _by_metric(row), _asserted(row)
    for name, total in scores.items():
        checks = by_metric.get(name, [])
        weight = sum(map(_weight, checks))
        scored = all(check.get("score") is not None for check in checks)
        if len(checks) >= max(asserted[name], 2) and weight and scored:
            scores[name] = sum(check["score"] * _weight(check) for check in checks) / weight
        elif isinstance(total, int | float):
            scores[name] = total / max(len(checks), asserted[name], 1)
    return scores


def _pending(row: Row, asserted: list[str | None]) -> tuple[str, ...]:
    """How the names start of metrics that an ungraded row might have had. A script can give any."""
    kinds = [str(assertion.get("type")).removeprefix("not-") for assertion in _assertions(row.get("testCase"))]
    if not kinds or any(kind in _SCRIPTS for kind in kinds):
        return ("",)
    return tuple(name.partition("{")[0] for name in asserted if name and "{" in name)


def _expected(row: Row) -> Any:
    """The answer that the test's one assertion asks for, or else what each of its assertions asks."""
    asked = [(each.get("type"), each["value"]) for each in _assertions(row.get("testCase")) if "value" in each]
    if len(asked) == 1 and asked[0][0] in ("equals", "contains", "icontains", "similar", "factuality"):
        return asked[0][1]
    return [{"type": kind, "value": value} for kind, value in asked] or None


def _reason(checks: list[Row]) -> str | None:
    return "\n".join(filter(None, (without_trace(check.get("reason")) for check in checks))) or None


def _labels(checks: list[Row], row: Row) -> list[Label]:
    """A verdict per model-graded metric, which passes if all of its assertions do, and a rating from the viewer."""
    given = defaultdict(list)
    for check in checks:
        if _kind(check) == "human":
            given[_name(check, row), "human"].append(check)
        elif _kind(check).startswith(_JUDGES):
            given[_name(check, row), "judge"].append(check)
    result = row.get("gradingResult") or {}
    return [Label(rater, role, _verdict(own, result), reason=_reason(own)) for (rater, role), own in given.items()]


def _verdict(checks: list[Row], result: Row) -> str | None:
    verdicts = [check["pass"] for check in checks if not _broke(check, result)]
    if not all(verdicts):
        return "fail"
    return "pass" if len(verdicts) == len(checks) else None
