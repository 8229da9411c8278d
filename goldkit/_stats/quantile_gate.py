"""Non-inferiority of a quantile. Scores are cases × runs arrays in which more is better, with NaN for gaps."""

from math import inf, sqrt

import numpy as np
from scipy.special import ndtr, ndtri

from goldkit._stats.gates import Gate, rate_gate
from goldkit._stats.quantile import Calls, quantile, quantile_change
from goldkit._stats.spread import Codes, Floats, z_value


def as_calls(scores: Floats, groups: Codes | None) -> Calls:
    cases, runs = np.nonzero(~np.isnan(scores))
    return Calls(scores[cases, runs], cases if groups is None else groups[cases])


def level_of(scores: Floats, q: float) -> float:
    return quantile(scores[~np.isnan(scores)], q)


def reaching(scores: Floats, bar: float) -> Floats:
    """1 where a score reaches the bar, and 0 where it does not."""
    return np.where(np.isnan(scores), np.nan, scores >= bar)


def allowed_scores(baseline: Floats, margin: float, sign: int | None) -> Floats:
    """The baseline's scores made worse by the margin. `sign` is given for a relative one: that of the scores."""
    return baseline - margin if sign is None else baseline * (1 - sign * margin)


def quantile_margin_gate(
    baseline: Floats,
    candidate: Floats,
    groups: Codes | None,
    *,
    q: float,
    margin: float,
    sign: int | None = None,
    confidence: float = 0.95,
) -> Gate:
    """Test the candidate's quantile against the baseline's less a margin, by a paired bootstrap of cases or groups.

    With a `sign`, as in `allowed_scores`, the figures are shares of the baseline. With too few cases to resample there
    are no limits, and only the test for a failure is made.
    """
    if len(candidate) == 0:
        return Gate()
    allowed = allowed_scores(baseline, margin, sign)
    old, new = as_calls(allowed, groups), as_calls(candidate, groups)
    room, _ = quantile_change(old, new, q, confidence, one_sided=True)
    level = 1.0 if sign is None else sign * level_of(baseline, q)
    if room.estimate is None or not 0 < level < inf:
        return Gate(-inf, p_fail=0.0)
    gate = Gate(*room[:3]).mapped(lambda figure: figure / level - margin)
    if room.p_value is None:
        return gate._replace(p_fail=_exceedance_p(allowed, candidate, groups, q, confidence))
    p_pass = room.p_value / 2 if room.estimate > 0 else 1 - room.p_value / 2
    gate = gate._replace(p_pass=p_pass, p_fail=1 - p_pass)
    if sign is None:
        return gate
    old, new = (as_calls(sign * side, groups) for side in (baseline, candidate))
    _, share = quantile_change(old, new, q if sign > 0 else 1 - q, confidence, one_sided=True)
    if share.low is None or share.high is None:
        return gate
    low, high = sorted([sign * share.low, sign * share.high])
    # The two resamplings differ by chance, and the limits shown must be on the side of the bar that the tests found.
    agree = (low > -margin) == (p_pass < 1 - confidence) and (high < -margin) == (1 - p_pass < 1 - confidence)
    return gate._replace(low=low, high=high) if agree else gate


def grown(gate: Gate, times: float) -> Gate:
    """The p-values of a set so many times as large, with the same figures."""
    p_pass, p_fail = (None if p is None else float(ndtr(ndtri(p) * sqrt(times))) for p in gate[3:5])
    return gate._replace(p_pass=p_pass, p_fail=p_fail)


def sparsity(scores: Floats, q: float) -> float:
    """How fast the quantile moves with q, from the spacing of its neighbours: Siddiqui's estimate."""
    values = scores[~np.isnan(scores)]
    step = min(z_value(0.95) * sqrt(q * (1 - q) / len(values)), 0.7 * min(q, 1 - q))
    return (quantile(values, q + step) - quantile(values, q - step)) / (2 * step)


def _exceedance_p(
    allowed: Floats, candidate: Floats, groups: Codes | None, q: float, confidence: float
) -> float | None:
    """The p-value of more of the candidate's calls being worse than all of the baseline's than the quantile allows.

    Were the two distributed alike, each further such case or group would have an even chance. None unless it is small,
    since a rule that cannot pass must not make the others harder to fail.
    """
    within = np.nanmean(reaching(candidate, float(np.nanmin(allowed))), axis=1)
    beyond = np.flatnonzero(within < 1)
    by_count = 0.5 ** len(beyond if groups is None else np.unique(groups[beyond]))
    p_fail = rate_gate(within, groups, rate=1 - q, confidence=confidence).p_fail
    if p_fail is None or max(p_fail, by_count) >= 1 - confidence:
        return None
    return max(p_fail, by_count)
