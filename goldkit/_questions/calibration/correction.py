"""Rates, means and differences that allow for the judge's mistakes, beside the raw judge and the humans alone.

Every corrected figure comes from `corrected`, and every corrected difference from `_corrected_difference`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy

from goldkit._core.scopes import Row, by_scope
from goldkit._findings import GoldkitError, one_of
from goldkit._questions.calibration.study import FIGURE, Judge, Study, row
from goldkit._stats import correction
from goldkit._stats.mean import Bounds, mean_interval, weighted_interval
from goldkit._stats.paired import Difference, paired_difference
from goldkit._stats.regression import corrected_mean, corrected_mean_difference
from goldkit._stats.spread import Codes, Floats, Interval

_SIDES = dict.fromkeys(("judge", "baseline", "candidate"), pl.String)
DIFFERENCE = {**_SIDES, **FIGURE, "p_value": pl.Float64, "worth": pl.Int64}
# Weights cost precision, so a random draw is weighted by system only if chance would seldom leave it so uneven.
_UNEVEN = 0.01
# The share of outputs that must be of a system, and under `by_verdict` of a verdict, that has labels.
_REPRESENTED = 0.95
_FEWEST_PAIRS = 3


class Labelled(NamedTuple):
    """The outputs that a judge was given, and the human labels drawn from them, as the estimators take them."""

    predictors: Floats
    labels: Floats
    groups: Codes
    weights: Floats | None


class Changes(NamedTuple):
    """Candidate minus baseline on each case that the judge answered for both. `judged` and `human` have gaps."""

    judged: Floats
    predictors: Floats
    human: Floats
    groups: Codes


def figures(study: Study, name: str, scope: Judge, part: Judge) -> Iterator[Row]:
    """The judge's, the humans' and the corrected figure of `part`: one system's items in `scope`, or all of them.

    The panel has only the last.
    """
    _, labels, groups, weights = labelled_sample(study, part)
    if study.by_verdicts_alone(part) and not study.by_verdict:
        weights = None
    known, bounds, confidence = ~np.isnan(labels), bounds_of(study, part), study.confidence
    if weights is None or not known.any():
        human = mean_interval(labels[known], groups[known], bounds=bounds, confidence=confidence)
    else:
        human = weighted_interval(labels[known], weights[known], groups[known], bounds=bounds, confidence=confidence)
    if name in study.judges:
        judged = part.at(~np.isnan(part.value))
        own = mean_interval(judged.value, judged.items.groups, bounds=part.labels.bounds, confidence=confidence)
        yield row(f"judge_{study.quantity}", len(judged.value), own)
        yield row(f"human_{study.quantity}", known.sum(), human)
    found = corrected(study, scope, part)
    # The labels of one system are no sample of another.
    worth = None if study.transfers and not study.systems else _worth(known.sum(), human, found)
    yield row(f"corrected_{study.quantity}", len(labels), found, worth=worth)


def _worth(labels: int, alone: Interval | Difference, helped: Interval | Difference) -> int | None:
    """How many labels, drawn in the same way, would give as narrow an interval with no judge."""
    if alone.low is None or alone.high is None or helped.low is None or helped.high is None:
        return None
    return round(labels * ((alone.high - alone.low) / (helped.high - helped.low)) ** 2)


def corrected(study: Study, scope: Judge, part: Judge) -> Interval:
    """The corrected figure. A rate from another system's error rates is left unclipped, so that a misfit shows."""
    answered = part.at(part.answered)
    if study.sampling is None or not len(answered.value):
        return Interval()
    if study.transfers and not study.systems:
        return _transferred(study, scope, answered.at(np.isnan(answered.items.mean)))
    if study.transfers and not answered.items.covered.any():
        return _transferred(study, scope, answered)
    predictors, labels, groups, weights = labelled_sample(study, part)
    if study.binary and not answered.items.covered.all():
        return Interval()
    by_verdicts = study.by_verdicts_alone(part)
    if not by_verdicts and weights is not None and part.items.represented[part.given].mean() < _REPRESENTED:
        return Interval()
    # Drawn by verdict, few mistakes turn up among a pair's commoner verdict. Limits for each verdict allow for that.
    if by_verdicts or (study.by_verdict and study.quantity == "win_rate" and predictors.shape[1] == 1):
        verdicts = np.nan_to_num(predictors[:, 0], nan=float(answered.value.mean()))
        return correction.corrected_rate(verdicts, labels, groups, weights=weights, confidence=study.confidence)
    bounds = bounds_of(study, part)
    return corrected_mean(predictors, labels, groups, bounds=bounds, weights=weights, confidence=study.confidence)


def bounds_of(study: Study, judge: Judge) -> Bounds:
    """The stated scale, or the humans' lowest and highest grade. Until those differ, the judge's scale stands in."""
    return study.bounds or judge.labels.bounds


def labelled_sample(study: Study, part: Judge) -> Labelled:
    """A pass rate is of the outputs with a verdict or a score.

    In a mean an output with none stays, since a judge may balk at just the worst ones.
    """
    part = part.at(part.answered if study.binary else part.given)
    items = part.items
    always = study.by_verdicts_alone(part) or study.by_verdict or study.transfers
    weighted = always or _uneven(items.systems, ~np.isnan(items.mean))
    return Labelled(part.predictors, items.mean, items.groups, items.weights if weighted else None)


def _uneven(systems: Codes, labelled: np.ndarray) -> bool:
    """Whether some system has far more or fewer of the labels than it has of the outputs."""
    sizes, labels = np.bincount(systems), np.bincount(systems, labelled)
    if np.count_nonzero(sizes) < 2:
        return False
    shares, drawn = sizes / sizes.sum(), labels.sum()
    tails = np.minimum(scipy.stats.binom.cdf(labels, drawn, shares), scipy.stats.binom.sf(labels - 1, drawn, shares))
    return bool(2 * tails.min() * np.count_nonzero(sizes) < _UNEVEN)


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
    judged, predictors, human = (
        each[after] - each[before] for each in (judge.value, judge.predictors, judge.items.mean)
    )
    known = ~np.isnan(predictors).all(axis=1)
    return Changes(judged[known], predictors[known], human[known], judge.items.groups[before][known])


def is_paired(study: Study, judge: Judge, pair: tuple[str, str]) -> bool:
    """Whether the two systems were labelled on one random set of cases, apart from a few gaps."""
    own = np.bincount(judge.items.systems, judge.answered & ~np.isnan(judge.items.mean))
    both = (~np.isnan(changes(study, judge, study.frame, pair).human)).sum()
    most = max(own[study.systems.index(name)] for name in pair)
    return study.sampling is not None and not study.by_verdict and bool(both > 0.75 * most)


def differences(study: Study, pair: tuple[str, str] | None) -> Sequence[Row]:
    """The difference by the judge, by the humans alone and corrected, in every scope."""
    if pair is None or not study.quantity or not set(pair) <= set(study.systems):
        return []
    paired = {name: is_paired(study, judge, pair) for name, judge in study.correctors.items()}

    def estimate(frame: pl.DataFrame) -> list[Row]:
        return [
            {"judge": name, "baseline": pair[0], "candidate": pair[1], **found}
            for name in study.correctors
            for found in _differences(study, name, frame, pair, paired[name])
        ]

    return by_scope(study.frame, estimate, DIFFERENCE).to_dicts()


def _differences(study: Study, name: str, frame: pl.DataFrame, pair: tuple[str, str], paired: bool) -> Iterator[Row]:
    judge, confidence = study.correctors[name], study.confidence
    both = changes(study, judge, frame, pair)
    judged, known = ~np.isnan(both.judged), ~np.isnan(both.human)
    alone = Difference()
    if not study.by_verdict:
        bounds = bounds_of(study, judge)
        alone = paired_difference(both.human[known], both.groups[known], bounds=bounds, confidence=confidence)
    if name in study.judges:
        bounds = judge.labels.bounds
        own = paired_difference(both.judged[judged], both.groups[judged], bounds=bounds, confidence=confidence)
        yield row("judge_difference", judged.sum(), own, p_value=own.p_value)
        if not study.by_verdict:
            yield row("human_difference", known.sum(), alone, p_value=alone.p_value)
    matched = both if paired and known.sum() >= _FEWEST_PAIRS else None
    found = _corrected_difference(study, judge, frame, pair, matched)
    worth = _worth(known.sum(), alone, found) if matched else None
    yield row("corrected_difference", len(both.human), found, p_value=found.p_value, worth=worth)


def _corrected_difference(
    study: Study, judge: Judge, frame: pl.DataFrame, pair: tuple[str, str], matched: Changes | None
) -> Difference:
    """From the cases labelled for both systems if they are `matched`, and else from each system's own figure."""
    if matched:
        judged, predictors, human, groups = matched
        if study.by_verdicts_alone(judge):
            return correction.corrected_difference(judged, human, groups, confidence=study.confidence)
        bounds = bounds_of(study, judge)
        return corrected_mean_difference(
            predictors, human, groups, bounds=bounds, pass_fail=study.binary, confidence=study.confidence
        )
    scope, sides = judge.at(frame["item"].to_numpy()), []
    for name in pair:
        side = corrected(study, scope, judge.at(frame.filter(system=name)["item"].to_numpy()))
        if study.binary and side.estimate is not None:
            side = side._replace(estimate=min(max(side.estimate, 0), 1))
        sides.append(side)
    return correction.unpaired_difference(*sides)


def _transferred(study: Study, source: Judge, part: Judge) -> Interval:
    """A pass rate from the judge's error rates on other outputs. Those say nothing sure of a mean."""
    source, part = (each.at(~np.isnan(each.value)) for each in (source, part))
    items, confidence = source.items, study.confidence
    if not study.binary or not len(part.value) or np.isnan(items.consensus).all():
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
