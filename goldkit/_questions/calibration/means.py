"""Mean grades, measurements and win rates that allow for the judge's mistakes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from goldkit._questions.calibration.study import Judge, Study, row
from goldkit._stats.correction import corrected_rate
from goldkit._stats.mean import Bounds, mean_interval, weighted_interval
from goldkit._stats.regression import corrected_mean
from goldkit._stats.spread import Codes, Floats, Interval

# Weights cost precision, so a random draw is weighted by system only if chance would seldom leave it so uneven.
_UNEVEN = 0.01
# The share of outputs that must be of a system, and under `by_verdict` of a verdict, that has labels.
_REPRESENTED = 0.95


class Draw(NamedTuple):
    """The outputs that a judge was given, and the human labels drawn from them, as `corrected_mean` takes them."""

    judged: Floats
    labels: Floats
    groups: Codes
    weights: Floats | None


def mean_rows(study: Study, part: Judge) -> Iterator[dict[str, Any]]:
    """The judge's, the humans' and the corrected figure, for one system's items or all of them."""
    answered, confidence = part.at(~np.isnan(part.value)), study.confidence
    bounds = bounds_of(study, part)
    own = mean_interval(answered.value, answered.items.groups, bounds=part.labels.bounds, confidence=confidence)
    yield row(f"judge_{study.quantity}", len(answered.value), own)
    _, labels, groups, weights = draw(study, part)
    known = ~np.isnan(labels)
    if weights is None or not known.any():
        human = mean_interval(labels[known], groups[known], bounds=bounds, confidence=confidence)
    else:
        human = weighted_interval(labels[known], weights[known], groups[known], bounds=bounds, confidence=confidence)
    yield row(f"human_{study.quantity}", known.sum(), human)
    yield row(f"corrected_{study.quantity}", len(labels), corrected(study, part))


def corrected(study: Study, part: Judge) -> Interval:
    """Another system's labels say nothing sure of a mean, so there is none for outputs that no label stands for."""
    if study.sampling is None or np.isnan(part.value).all() or (study.borrows and not study.systems):
        return Interval()
    judged, labels, groups, weights = draw(study, part)
    if weights is not None and part.items.represented[part.given].mean() < _REPRESENTED:
        return Interval()
    if study.by_verdict and study.quantity == "win_rate":
        # Few mistakes turn up among the commoner verdict, which limits for each verdict allow for better.
        return corrected_rate(judged, labels, groups, weights=weights, confidence=study.confidence)
    bounds = bounds_of(study, part)
    return corrected_mean(judged, labels, groups, bounds=bounds, weights=weights, confidence=study.confidence)


def bounds_of(study: Study, judge: Judge) -> Bounds:
    """The stated scale, or the humans' lowest and highest grade. Until those differ, the judge's scale stands in."""
    return study.bounds or judge.labels.bounds


def draw(study: Study, part: Judge) -> Draw:
    """An output with no verdict stays, at the judge's mean, since a judge may balk at just the worst ones."""
    part = part.at(part.given)
    answered, items = ~np.isnan(part.value), part.items
    judged = np.where(answered, part.value, part.value[answered].mean() if answered.any() else 0.0)
    weighted = study.by_verdict or study.borrows or _uneven(items.systems, ~np.isnan(items.mean))
    return Draw(judged, items.mean, items.groups, items.weights if weighted else None)


def _uneven(systems: Codes, labelled: np.ndarray) -> bool:
    """Whether some system has far more or fewer of the labels than it has of the outputs."""
    sizes, labels = np.bincount(systems), np.bincount(systems, labelled)
    if np.count_nonzero(sizes) < 2:
        return False
    shares, drawn = sizes / sizes.sum(), labels.sum()
    tails = np.minimum(binom.cdf(labels, drawn, shares), binom.sf(labels - 1, drawn, shares))
    return bool(2 * tails.min() * np.count_nonzero(sizes) < _UNEVEN)
