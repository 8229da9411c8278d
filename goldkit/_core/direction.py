"""What a measure's name plainly says of it. A name is never enough to take lower for better."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from goldkit._findings import GoldkitError, quoted

if TYPE_CHECKING:
    from goldkit._core.runs import Runs

_TIMES = {"latency", "latencies", "duration", "durations", "time", "elapsed", "runtime", "walltime", "delay"}
_TIMES |= {"ttft", "ttfb", "tpot"}
_SPENDING = {"cost", "costs", "spend", "price", "tokens"}
_TIME_UNITS = {"ns", "ms", "msec", "millis", "milliseconds", "microseconds", "sec", "secs", "seconds", "minutes"}
_MONEY_UNITS = {"usd", "eur", "gbp", "dollars", "cents"}
# Words that may follow the noun without changing what is measured, as in `latency_p95` or `cost.total`.
_QUALIFIERS = {
    *("s", "us", "in", "mean", "avg", "average", "median", "min", "max", "sum", "total", "value", "estimate"),
    *("taken", "spent", "used", "count", "e2e", "input", "output", "prompt", "completion"),
}
# Words that turn a measure round, as in `neg_latency` or `non_toxic`.
_NEGATIONS = {
    *("neg", "negative", "negated", "minus", "inv", "inverse", "low", "no", "non", "not", "free", "without"),
    *("saved", "saving", "savings", "remaining"),
}
# Words that make a verdict of a time or a cost, as in `under_cost`.
_VERDICTS = {"under", "within", "meets", "on", "up", "score", "accuracy", "correct", "failure", "between"}
_HARM = re.compile(
    r"toxic\w*|hallucinat\w*|errors?|err|loss|penalt\w*|perplexity|ppl|violat\w*|harm|harmful\w*|unsafe|risk|bias|biased"
    r"|fail|fails|failed|failures?|wrong|incorrect|mistakes?|distance|wer|cer|ter|mae|mse|rmse|mape|brier|regret|fpr|fnr"
)
_MERIT = re.compile(
    r"scores?|acc|accuracy|f1|rewards?|pass|passed|passes|correct\w*|success\w*|solved|resolved|precision|recall|match|em"
    r"|bleu|rouge\w*|chrf|ndcg|mrr|auc|quality|grade|rating|win|wins|faithful\w*|relevan\w*|helpful\w*|coheren\w*|similarity"
)


def spent_on(name: str, unit: str = "") -> str | None:
    """`time` or `spending`, if a name plainly means that: `cost_usd` does, and `cost_savings` does not."""
    words = _words(name)
    if _NEGATIONS.intersection(words) or _VERDICTS.intersection(words):
        return None
    # What is measured stands before these, as in `cost_per_call`. But `tokens_per_second` is a speed.
    end = next((place for place, word in enumerate(words) if word in ("per", "to", "of")), len(words))
    is_speed = any(word.startswith(("sec", "min")) or word in ("s", "ms") for word in words[end + 1 :])
    words = [word for word in words[:end] if word not in _QUALIFIERS and not re.fullmatch(r"p?\d+", word)]
    if words and words[-1] in _TIME_UNITS:
        return None if {"tokens", "requests", "queries", "throughput"}.intersection(words) else "time"
    nouns = [word for word in words if word not in _MONEY_UNITS]
    if (nouns and nouns[-1] in _TIMES) or unit in {"s", *_TIME_UNITS}:
        return "time"
    if nouns == ["tokens"] and is_speed:
        return None
    is_spending = nouns[-1] in _SPENDING if nouns else bool(words)
    return "spending" if is_spending or unit.lower() in {"$", "€", "£", *_MONEY_UNITS} else None


def is_harm(name: str) -> bool:
    """Whether a name plainly means something bad, such as `toxicity` or `error_rate`."""
    words = _words(name)
    return not _NEGATIONS.intersection(words) and any(map(_HARM.fullmatch, words))


def is_merit(name: str) -> bool:
    """Whether a name plainly means something good, such as `accuracy`. `latency_score` could be either."""
    words = _words(name)
    is_mixed = any(_HARM.fullmatch(word) or word in _TIMES | _SPENDING | _NEGATIONS for word in words)
    return not is_mixed and any(map(_MERIT.fullmatch, words))


def name_in_source(name: str, columns: Mapping[str, Any] | None) -> str:
    """A measure's name, or for a lone `score` the heading that it was mapped from."""
    mapped = [own for key, own in (columns or {}).items() if key.strip().lower() == "score"]
    if name != "score" or not mapped:
        return name
    return str(mapped[0] if isinstance(mapped[0], str) else mapped[0][0])


def doubtful_direction(runs: "Runs") -> str | None:
    """The measure's name in its source, if higher was only taken to be better. A gate or alarm may not rest on that."""
    columns: Any = runs.parameters.get("columns")
    return None if runs.measure.directed else name_in_source(runs.measure.name, columns)


def no_direction(name: str, *, is_plainly_bad: bool = False) -> GoldkitError:
    higher = "lower_is_better=False, or --no-lower-is-better"
    if is_plainly_bad:
        higher = f'metrics={{"{name}": {{"lower_is_better": False}}}}'
    return GoldkitError(
        f"{quoted(name)} states no direction, so nothing says which direction is better.",
        f"If lower is better, set lower_is_better=True, or --lower-is-better. If higher is, set {higher}. "
        "Among several measures, it goes with the measure's own settings.",
    )


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
