"""Pass rates and differences that allow for the judge's mistakes, beside the raw judge and the humans alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.scopes import INTERVAL, by_scope
from goldkit._findings import GoldkitError, one_of
from goldkit._questions.calibration import means
from goldkit._questions.calibration.study import Judge, Study, row
from goldkit._stats import correction
from goldkit._stats.agreement import share
from goldkit._stats.paired import Difference, paired_difference
from goldkit._stats.regression import corrected_mean_difference
from goldkit._stats.spread import Codes, Floats, Interval

DIFFERENCE = {
    **dict.fromkeys(("judge", "baseline", "candidate", "statistic"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    "p_value": pl.Float64,
}


class Changes(NamedTuple):
    """Candidate minus baseline on each case that the judge labelled for both. `human` has gaps."""

    judged: Floats
    human: Floats
    groups: Codes


def rate_rows(study: Study, scope: Judge, part: Judge) -> Iterator[dict[str, Any]]:
    """The three rates of `part`: one system's items in `scope`, or all of them."""
    part = part.at(~np.isnan(part.value))
    items, judged = part.items, len(part.value)
    yield row("judge_rate", judged, share(part.value, items.groups, None, study.confidence))
    human = share(items.target, items.groups, study.weights(items), study.confidence)
    yield row("human_rate", (~np.isnan(items.target)).sum(), human)
    yield row("corrected_rate", judged, corrected(study, scope, part))


def corrected(study: Study, scope: Judge, part: Judge) -> Interval:
    """The corrected rate. One from another system's error rates is left unclipped, so that a misfit can be told."""
    part = part.at(~np.isnan(part.value))
    items, confidence = part.items, study.confidence
    if study.sampling is None or not len(part.value):
        return Interval()
    if not study.systems and study.borrows:
        return _transferred(study, scope, part.at(np.isnan(items.target)))
    if not items.covered.any() and study.borrows:
        return _transferred(study, scope, part)
    if not items.covered.all():
        return Interval()
    return correction.corrected_rate(
        part.value, items.target, items.groups, weights=items.weights, confidence=confidence
    )


def compared(systems: list[str], baseline: str | None, candidate: str | None) -> tuple[str, str] | None:
    """The two systems whose difference to give: those named, or the only two."""
    for name in filter(None, (baseline, candidate)):
        one_of("system", name, systems)
    others = [name for name in systems if name not in (baseline, candidate)]
    if len(systems) == 2:
        baseline, candidate = baseline or others.pop(0), candidate or others.pop()
    if baseline is None and candidate is None:
        return None
    if baseline is None or candidate is None or baseline == candidate:
        raise GoldkitError("A difference needs a baseline and another system as candidate.", "Name both, or neither.")
    return baseline, candidate


def changes(study: Study, judge: Judge, frame: pl.DataFrame, pair: tuple[str, str]) -> Changes:
    old, new = (frame.filter(system=name).select("case_id", "item") for name in pair)
    both = old.join(new, on="case_id", maintain_order="left")
    before, after = both["item"].to_numpy(), both["item_right"].to_numpy()
    judged, human = (values[after] - values[before] for values in (judge.value, judge.items.mean))
    known = ~np.isnan(judged)
    return Changes(judged[known], human[known], judge.items.groups[before][known])


def is_paired(study: Study, judge: Judge, pair: tuple[str, str]) -> bool:
    """Whether the two systems were labelled on one random set of cases, apart from a few gaps."""
    own = np.bincount(judge.items.systems, ~np.isnan(judge.value + judge.items.target))
    both = (~np.isnan(changes(study, judge, study.frame, pair).human)).sum()
    most = max(own[study.systems.index(name)] for name in pair)
    return study.sampling is not None and not study.by_verdict and bool(both > 0.75 * most)


def differences(study: Study, pair: tuple[str, str] | None) -> list[dict[str, Any]]:
    """The difference by the judge, by the humans alone and corrected, in every scope."""
    if pair is None or not study.quantity or not set(pair) <= set(study.systems):
        return []
    paired = {name: is_paired(study, judge, pair) for name, judge in study.judges.items()}

    def estimate(frame: pl.DataFrame) -> list[dict[str, Any]]:
        lead = {"baseline": pair[0], "candidate": pair[1]}
        return [
            {"judge": name, **lead, **row(statistic, cases, found), "p_value": found.p_value}
            for name, judge in study.judges.items()
            for statistic, cases, found in _differences(study, judge, frame, pair, paired[name])
        ]

    return by_scope(study.frame, estimate, DIFFERENCE).to_dicts()


def _differences(
    study: Study, judge: Judge, frame: pl.DataFrame, pair: tuple[str, str], paired: bool
) -> Iterator[tuple[str, int, Difference]]:
    (judged, human, groups), confidence = changes(study, judge, frame, pair), study.confidence
    known = ~np.isnan(human)
    yield (
        "judge_difference",
        len(judged),
        paired_difference(judged, groups, bounds=judge.labels.bounds, confidence=confidence),
    )
    bounds = means.bounds_of(study, judge)
    if not study.by_verdict:
        alone = paired_difference(human[known], groups[known], bounds=bounds, confidence=confidence)
        yield "human_difference", known.sum(), alone
    paired = paired and known.sum() >= 3
    sides = (judge.at(frame.filter(system=name)["item"].to_numpy()) for name in pair)
    if paired and study.binary:
        found = correction.corrected_difference(judged, human, groups, confidence=confidence)
    elif paired:
        found = corrected_mean_difference(judged, human, groups, bounds=bounds, confidence=confidence)
    elif not study.binary:
        found = correction.unpaired_difference(*(means.corrected(study, side) for side in sides))
    else:
        rates = (corrected(study, judge.at(frame["item"].to_numpy()), side) for side in sides)
        old, new = (rate._replace(estimate=rate.estimate and min(max(rate.estimate, 0), 1)) for rate in rates)
        found = correction.unpaired_difference(old, new)
    yield "corrected_difference", len(judged), found


def _transferred(study: Study, source: Judge, part: Judge) -> Interval:
    source, confidence = source.at(~np.isnan(source.value)), study.confidence
    items = source.items
    if not len(part.value) or np.isnan(items.consensus).all():
        return Interval()
    if study.by_verdict:
        skills = correction.accuracy_by_verdict(
            source.value, items.target, items.groups, weights=items.weights, confidence=confidence
        )
        sensitivity, specificity = (correction.share_within(skill, confidence) for skill in skills[:2])
    else:
        passed, failed = items.consensus == 1, items.consensus == 0
        sensitivity = correction.share_of(source.value[passed], items.groups[passed], confidence)
        specificity = correction.share_of(1 - source.value[failed], items.groups[failed], confidence)
    rate = correction.share_of(part.value, part.items.groups, confidence)
    return correction.transferred_rate(rate, sensitivity, specificity, confidence)
