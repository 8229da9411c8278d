"""Agreement among raters, with intervals that allow for gaps, uneven weights and groups.

Each coefficient is one less the ratio of observed to expected disagreement. Its limits come from the delta method,
after two pseudo-items are spread over every pair of labels, so that perfect agreement still has a width. For two
raters who say pass or fail, that is the usual interval for kappa with a half added to each cell: statsmodels'
`cohens_kappa(table + 0.5)`. The estimate is from the raw labels, and the interval is stretched to hold it. Ranks are
taken as fixed.

Tests hold alpha and AC1 to the worked examples in the overview of Gwet's `irrCAC` package, one of which is
Krippendorff's own.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from goldkit._stats.correction import widening
from goldkit._stats.mean import mean_interval, weighted_interval
from goldkit._stats.spread import Codes, Floats, Interval, t_value, z_value

# A coefficient, and how it moves with the weight of each row. None where no disagreement is expected.
_Fit: TypeAlias = tuple[float, Floats] | None
# The pseudo-items of every interval. Chosen with benchmarks/error_rates/calibration.py.
_PADDING = 2.0
_MOST_PADDED = 7


class LabelMatrix(NamedTuple):
    """Labels to compare.

    Attributes:
        labels: A row per item and a column per rater, with NaN for gaps.
        choices: The values that a label can take, in rising order. For measurements, a few that span them.
        groups: Each row's group.
        weights: Each row's weight, where items had unequal chances of being labelled.
        items: Each row's item, where one has a row for each of several judgings. Those rows share its weight.
    """

    labels: Floats
    choices: Floats
    groups: Codes | None = None
    weights: Floats | None = None
    items: Codes | None = None


class Terms(NamedTuple):
    """A coefficient, its `centre` with the pseudo-items, each item's part in its error, and the pseudo-items' part."""

    estimate: float
    centre: float
    influence: Floats
    pad: float


def share(
    values: Floats, groups: Codes | None = None, weights: Floats | None = None, confidence: float = 0.95
) -> Interval:
    """The mean of values from 0 to 1, without their NaNs."""
    known = ~np.isnan(values)
    groups = None if groups is None else groups[known]
    if weights is None or not known.any():
        return mean_interval(values[known], groups, confidence=confidence)
    return weighted_interval(values[known], weights[known], groups, confidence=confidence)


def matches(labels: Floats, within: float = 0.0) -> Floats:
    """The share of each row's pairs of labels that are no further apart than `within`. NaN where there is no pair."""
    given = (~np.isnan(labels)).sum(axis=1)
    packed = _packed(labels)
    alike = np.zeros(len(labels))
    for step in range(1, packed.shape[1]):
        alike += (packed[:, step:] - packed[:, :-step] <= within).sum(axis=1)
    return np.where(given > 1, 2 * alike / np.maximum(given * (given - 1), 1), np.nan)


def _packed(labels: Floats) -> Floats:
    """Each row's labels in rising order, whoever gave them. With a crowd of raters that takes far fewer columns."""
    return np.sort(labels, axis=1)[:, : (~np.isnan(labels)).sum(axis=1).max(initial=0)]


def agreement(matrix: LabelMatrix, *, confidence: float = 0.95) -> Interval:
    """The chance that two raters of an item give the same label."""
    items, first, weights = _units(matrix)
    alike = np.bincount(items, weights * matches(matrix.labels)) / np.bincount(items, weights)
    return share(
        alike, _at(matrix.groups, first), None if matrix.weights is None else matrix.weights[first], confidence
    )


def kappa(matrix: LabelMatrix, *, quadratic: bool = False, confidence: float = 0.95) -> Interval:
    """Cohen's kappa, or Conger's for more than two raters, over the items that at least two labelled.

    Each pair of raters counts toward chance agreement as much as it counts toward observed agreement, so that a rater
    of three items cannot move it.
    """
    return _interval(partial(_kappa, choices=None if quadratic else matrix.choices), _paired(matrix), confidence)


def alpha(matrix: LabelMatrix, level: str = "nominal", *, confidence: float = 0.95) -> Interval:
    """Krippendorff's alpha at the `ordinal` or `interval` level. Any other level is taken as nominal."""
    matrix = matrix._replace(labels=_packed(matrix.labels))
    return _interval(partial(_alpha, level=level, choices=matrix.choices), _paired(matrix), confidence)


def ac1(matrix: LabelMatrix, *, confidence: float = 0.95) -> Interval:
    """Gwet's AC1. As he defines it, items with one label count toward how common each label is."""
    matrix = matrix._replace(labels=_packed(matrix.labels))
    given = np.asarray(~np.isnan(matrix.labels).all(axis=1))
    return _interval(partial(_ac1, choices=matrix.choices), _rows(matrix, given), confidence)


def rank_correlation(matrix: LabelMatrix, *, confidence: float = 0.95) -> Interval:
    """Spearman's correlation between two raters."""
    return _interval(_spearman, _paired(matrix), confidence)


def midranks(values: Floats, weights: Floats) -> Floats:
    """The share of the weight below each value, with half of the weight that ties with it."""
    _, index = np.unique(values, return_inverse=True)
    mass = np.bincount(index, weights) / weights.sum()
    return np.asarray((mass.cumsum() - mass / 2)[index])


def error_terms(matrix: LabelMatrix, level: str) -> Terms | None:
    """Alpha for ordered labels, and else kappa, with each item's part in its error. The matrix has no gaps."""
    if level in ("ordinal", "interval"):
        return _terms(partial(_alpha, level=level, choices=matrix.choices), matrix)
    return _terms(partial(_kappa, choices=matrix.choices), matrix)


def _terms(fit: Callable[[Floats, Floats], _Fit], matrix: LabelMatrix) -> Terms | None:
    labels = matrix.labels[:, ~np.isnan(matrix.labels).all(axis=0)]
    given = (~np.isnan(labels)).sum(axis=1)
    if not (given > 1).any():
        return None
    items, _, weights = _units(matrix)
    pseudo_items = _pseudo_counts(matrix.choices, labels.shape[1], round(float(given[given > 1].mean())))
    padding = np.full(len(pseudo_items), _PADDING / len(pseudo_items))
    plain, padded = fit(labels, weights), fit(np.vstack([labels, pseudo_items]), np.concatenate([weights, padding]))
    if plain is None or padded is None:
        return None
    centre, pull = padded
    influence = np.bincount(items, weights * pull[: len(labels)]).astype(float)
    return Terms(plain[0], centre, influence, float(padding @ pull[len(labels) :] ** 2))


def _interval(fit: Callable[[Floats, Floats], _Fit], matrix: LabelMatrix, confidence: float) -> Interval:
    terms = _terms(fit, matrix)
    if terms is None:
        return Interval()
    (estimate, centre, influence, pad), first = terms, _units(matrix)[1]
    paired = (~np.isnan(matrix.labels[first])).sum(axis=1) > 1
    factor = widening(influence, _at(matrix.groups, first), paired, pad, confidence)
    if factor is None:
        return Interval(estimate)
    # Spread over many labels, the padding is too thin to carry a small sample by itself.
    critical = z_value(confidence) if len(matrix.choices) <= 2 else t_value(confidence, paired.sum())
    half = factor * critical * sqrt(influence @ influence + pad)
    return Interval(estimate, min(max(centre - half, -1.0), estimate), max(min(centre + half, 1.0), estimate))


def _units(matrix: LabelMatrix) -> tuple[Codes, Codes, Floats]:
    """Each row's item, each item's first row, and row weights that sum to the number of items they are worth."""
    named = np.arange(len(matrix.labels)) if matrix.items is None else matrix.items
    _, first, items, rows = np.unique(named, return_index=True, return_inverse=True, return_counts=True)
    weights = np.ones(len(first)) if matrix.weights is None else matrix.weights[first]
    return items, first, (weights * weights.sum() / (weights @ weights or 1.0) / rows)[items]


def _pseudo_counts(choices: Floats, raters: int, usual: int) -> Floats:
    """An item for each pair of labels, which the usual number of raters give in turn."""
    if len(choices) > _MOST_PADDED:
        choices = choices[np.linspace(0, len(choices) - 1, _MOST_PADDED).round().astype(int)]
    pair, rater = np.arange(len(choices) ** 2)[:, None], np.arange(raters)
    return np.where(rater < usual, choices[pair // len(choices) ** (rater % 2) % len(choices)], np.nan)


def _at(groups: Codes | None, rows: np.ndarray) -> Codes | None:
    return None if groups is None else groups[rows]


def _rows(matrix: LabelMatrix, kept: np.ndarray) -> LabelMatrix:
    weights = None if matrix.weights is None else matrix.weights[kept]
    return LabelMatrix(matrix.labels[kept], matrix.choices, _at(matrix.groups, kept), weights, _at(matrix.items, kept))


def _paired(matrix: LabelMatrix) -> LabelMatrix:
    return _rows(matrix, (~np.isnan(matrix.labels)).sum(axis=1) > 1)


def _points(labels: Floats, choices: Floats | None) -> tuple[Floats, Floats]:
    """Labels as points whose squared distance is their disagreement, and where there is a label at all."""
    seen = ~np.isnan(labels)
    if choices is not None:
        return (labels[..., None] == choices).astype(float), seen.astype(float)
    low, high = labels[seen].min(), labels[seen].max()
    return np.nan_to_num((labels - low) / (high - low or 1.0))[..., None], seen.astype(float)


def _within(points: Floats, seen: Floats) -> Floats:
    """Half the mean squared distance between two labels of each item."""
    given = seen.sum(axis=1)
    scatter = (points**2).sum(axis=(1, 2)) - (points.sum(axis=1) ** 2).sum(axis=1) / given
    return np.asarray(scatter / np.maximum(given - 1, 1))


def _kappa(labels: Floats, weights: Floats, choices: Floats | None) -> _Fit:
    points, seen = _points(labels, choices)
    within, totals, given = _within(points, seen), weights @ seen, seen.sum(axis=1)
    means = np.tensordot(weights, points, 1) / totals[:, None]
    # What each pair of an item's raters counts for. A rater leans by how their mean differs from their partners'.
    pair = weights / (given * (given - 1)) / weights.sum()
    shares = (pair * (given - 1)) @ seen
    lean = ((pair * given) @ seen)[:, None] * means - seen.T @ (pair[:, None] * (seen @ means))
    away = (points - means) * seen[..., None]
    squares = (away**2).sum(axis=2)
    variances = weights @ squares / totals
    observed, expected = weights @ within / weights.sum(), shares @ variances + (means * lean).sum()
    if expected < 1e-14:
        return None
    moves = ((squares - variances) * seen * shares + 2 * (away * lean).sum(axis=2)) @ (1 / totals)
    ratio = observed / expected
    return float(1 - ratio), (ratio * moves - (within - observed) / weights.sum()) / expected


def _alpha(labels: Floats, weights: Floats, level: str, choices: Floats) -> _Fit:
    if level == "ordinal":
        # Krippendorff's ordinal distance between two labels is the difference of their midranks.
        labels, (rows, columns) = labels.copy(), np.nonzero(~np.isnan(labels))
        labels[rows, columns] = midranks(labels[rows, columns], weights[rows])
    points, seen = _points(labels, None if level in ("ordinal", "interval") else choices)
    given = seen.sum(axis=1)
    values = weights @ given
    mean = weights @ points.sum(axis=1) / values
    observed = given * _within(points, seen) * (values - 1) / values
    expected = (((points - mean) ** 2).sum(axis=2) * seen).sum(axis=1)
    total = weights @ expected
    if total < 1e-14:
        return None
    ratio = weights @ observed / total
    return float(1 - ratio), (ratio * expected - observed) / total


def _ac1(labels: Floats, weights: Floats, choices: Floats) -> _Fit:
    if len(choices) < 2:
        return None
    points, seen = _points(labels, choices)
    paired, shares = seen.sum(axis=1) > 1, points.sum(axis=1) / seen.sum(axis=1)[:, None]
    within, common = _within(points, seen), weights @ shares / weights.sum()
    observed, expected = weights @ within / (weights @ paired), 1 - common @ (1 - common) / (len(choices) - 1)
    moves = 2 * (shares - common) @ common / (len(choices) - 1) / weights.sum()
    ratio = observed / expected
    return float(1 - ratio), (ratio * moves - paired * (within - observed) / (weights @ paired)) / expected


def _spearman(labels: Floats, weights: Floats) -> _Fit:
    if not np.ptp(labels, axis=0).all():
        return None
    w = weights / weights.sum()
    x, y = (midranks(column, w) - 0.5 for column in labels.T)
    x, y = x / sqrt(w @ x**2), y / sqrt(w @ y**2)
    r = float(np.clip(w @ (x * y), -1, 1))
    return r, (x * y - r * (x**2 + y**2) / 2) / weights.sum()
