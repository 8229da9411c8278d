"""Whether scores that were read with higher as better have a name that plainly says otherwise."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from goldkit._findings import Finding, flag, quoted

if TYPE_CHECKING:
    from goldkit._core.runs import Runs

_BURDENS = {
    *("latency", "latencies", "duration", "durations", "time", "elapsed", "runtime", "walltime", "delay"),
    *("ttft", "ttfb", "tpot", "cost", "costs", "spend", "price"),
}
_TIME_UNITS = {"ns", "ms", "msec", "millis", "milliseconds", "microseconds", "sec", "secs", "seconds", "minutes"}
_MONEY_UNITS = {"usd", "eur", "gbp", "dollars", "cents"}
# Words that may follow the noun without changing what is measured, as in `latency_p95` or `cost.total`.
_QUALIFIERS = {
    *("s", "us", "in", "mean", "avg", "average", "median", "min", "max", "sum", "total", "value", "estimate"),
    *("taken", "spent", "e2e", "input", "output", "prompt", "completion"),
}
# Words that turn the measure round, or make a verdict of it, as in `neg_latency` or `under_cost`.
_REVERSALS = {
    *("neg", "negative", "negated", "minus", "inv", "inverse", "low", "under", "within", "meets", "on", "up"),
    *("saved", "saving", "savings", "remaining", "score", "accuracy", "correct", "failure", "between"),
}


def means_less_is_better(name: str) -> bool:
    """Whether a name plainly means latency, duration or cost: `cost_usd` does, and `cost_savings` does not."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if _REVERSALS.intersection(words):
        return False
    # What is measured stands before these, as in `cost_per_call` and `tokens_per_second`.
    end = next((place for place, word in enumerate(words) if word in ("per", "to", "of")), len(words))
    words = [word for word in words[:end] if word not in _QUALIFIERS and not re.fullmatch(r"p?\d+", word)]
    if words and words[-1] in _TIME_UNITS:
        return not {"tokens", "requests", "queries", "throughput"}.intersection(words)
    nouns = [word for word in words if word not in _MONEY_UNITS]
    return nouns[-1] in _BURDENS if nouns else bool(words)


def doubtful_direction(runs: "Runs") -> str | None:
    """The name of the metric or score column, if it says that lower is better and the scores were not read so."""
    options: Mapping[str, Any] = runs.parameters
    # Scores that came as pass or fail are verdicts on the latency or cost, and a pass is good.
    verdicts = runs.measure.kind == "pass/fail" and options.get("pass_at") is None
    # A declared measure with such a name was refused on reading unless it stated its direction.
    declared = "statistic" in options
    if options.get("lower_is_better") or verdicts or declared:
        return None
    mapped = [own for name, own in options.get("columns", {}).items() if name.strip().lower() == "score"]
    stated = [options.get("metric"), *(own if isinstance(own, str) else own[0] for own in mapped)]
    return next((name for name in stated if isinstance(name, str) and means_less_is_better(name)), None)


def direction_findings(runs: "Runs") -> list[Finding]:
    """A warning for an analysis that would call more latency or cost better."""
    name = doubtful_direction(runs)
    if name is None:
        return []
    message = f"Higher {quoted(name)} is taken to be better. If lower is, better and worse are the wrong way round."
    return [flag("direction", message, "Set lower_is_better=True, or --lower-is-better.")]
