"""Turning a judge's scores into verdicts."""

import numpy as np

from goldkit._stats.spread import Codes, Floats

_MOST_BINS = 10
_FEWEST_IN_A_BIN = 15


def tuning_half(groups: Codes, labelled: np.ndarray, seed: int) -> np.ndarray:
    """The labelled items of a random half of the groups. A group is never on both sides."""
    present = np.unique(groups[labelled])
    return np.asarray(labelled & np.isin(groups, np.random.default_rng(seed).permutation(present)[: len(present) // 2]))


def best_threshold(scores: Floats, labels: Floats, weights: Floats | None = None) -> float | None:
    """The score from which passing gives the highest kappa against pass/fail labels. None if either never varies.

    It is the shortest decimal near the middle of the gap between two scores. Of equally good gaps it takes the middle.
    """
    distinct, index = np.unique(scores, return_inverse=True)
    if len(distinct) < 2 or not np.ptp(labels):
        return None
    w = np.full(len(scores), 1 / len(scores)) if weights is None else weights / weights.sum()
    failed, wrongly = (np.bincount(index, each).cumsum()[:-1] for each in (w, w * labels))
    rate = w @ labels
    kappas = 2 * (failed * rate - wrongly) / (failed * rate + (1 - failed) * (1 - rate))
    best = np.flatnonzero(kappas > kappas.max() - 1e-12)
    below, above = distinct[best[len(best) // 2] :][:2].tolist()
    middle = (below + above) / 2
    rounded = (round(middle, digits) for digits in range(15))
    return float(next((cut for cut in rounded if abs(cut - middle) < (above - below) / 4), middle))


def score_bins(scores: Floats) -> Codes:
    """Up to ten bins of about equal size, in rising order. Equal scores share a bin."""
    bins = min(max(len(scores) // _FEWEST_IN_A_BIN, 2), _MOST_BINS)
    distinct, index, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(distinct) <= bins:
        return index
    return np.asarray(((counts.cumsum() - counts / 2) * bins // len(scores)).astype(np.int64)[index])
