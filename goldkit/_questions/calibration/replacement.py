"""Can a judge replace one of the humans?"""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from goldkit._questions.calibration.study import Judge, Study, row
from goldkit._stats.alternative import Replacement, alternative_annotator

CONTESTS = {
    "judge": pl.String,
    "human": pl.String,
    "cases": pl.Int64,
    **dict.fromkeys(("advantage_probability", "p_value", "p_adjusted"), pl.Float64),
    "won": pl.Boolean,
}


def replacement_rows(study: Study, judge: Judge, epsilon: float) -> Iterator[dict[str, Any]]:
    """The winning rate, which is a count of tests and has no interval, and the advantage probability."""
    found = _test(study, judge, epsilon)
    if found.contests:
        yield row("winning_rate", found.cases, (found.winning_rate, None, None))
        yield row("advantage_probability", found.cases, found.advantage_probability)


def contests(study: Study, humans: Sequence[str], epsilon: float) -> Iterator[dict[str, Any]]:
    """Each judge against each human, over all cases."""
    for name, judge in study.judges.items():
        for contest in _test(study, judge, epsilon).contests:
            yield contest._asdict() | {"judge": name, "human": humans[contest.human]}


def _test(study: Study, judge: Judge, epsilon: float) -> Replacement:
    return alternative_annotator(
        judge.items.independent,
        judge.flat,
        judge.items.groups,
        ordered=study.labels.ordered,
        epsilon=epsilon,
        weights=study.weights(judge.items),
        confidence=study.confidence,
    )
