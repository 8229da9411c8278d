"""The tests of `paired` and `run_effect`, for every pair of systems at once. A test holds the two forms together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, stdtr, stdtrit

from goldkit._stats.mean import Bounds
from goldkit._stats.paired import FEWEST_MOVED, GROUP_PADDING, STEP_PADDING, sign_test
from goldkit._stats.run_effect import (
    RUN_EFFECT_LEVEL,
    RunSpread,
    limits_over_runs,
    pooled_spread,
    run_statistic,
    run_sums,
)
from goldkit._stats.spread import Codes, Floats, z_value

Flags = NDArray[np.bool_]

# Differences taken at a time. So few stay in the processor's cache.
_BLOCK = 50_000
_BISECTIONS = 48


class PairTests(NamedTuple):
    """Systems × systems arrays, of the row's system minus the column's. What cannot be known is NaN."""

    cases: Floats
    estimate: Floats
    low: Floats
    high: Floats
    p_value: Floats


class _Sums(NamedTuple):
    """`Spread`, with the sums of rises, falls and squares, as an array over pairs.

    For measurements it also has the cases that `moved`, the `largest` move, and the groups that `rose` and `fell`.
    """

    cases: Floats
    groups: Floats
    mean: Floats
    by_case: Floats
    by_group: Floats
    typical_size: Floats
    df: Floats
    up: Floats
    down: Floats
    varies: Floats
    moved: Floats
    largest: Floats
    rose: Floats
    fell: Floats


@np.errstate(divide="ignore", invalid="ignore")
def all_pairs(
    scores: Floats, groups: Codes | None, runs: Sequence[Floats] = (), *, bounds: Bounds, confidence: float
) -> PairTests:
    """`paired_difference` on the cases that each pair shares. `scores` is systems × cases, with NaN for gaps.

    `runs` has each system's cases × runs array, if any case was repeated.
    """
    seen = (~np.isnan(scores)).astype(float)
    shared = seen @ seen.T
    first, second = np.nonzero(np.triu(shared, 1))
    estimate, low, high, p_value = np.full((4, *shared.shape), np.nan)
    if len(first):
        width = 1.0 if bounds is None else bounds[1] - bounds[0]
        sums = _pair_sums(scores, groups, first, second, bounds)
        found = _paired_t(sums, confidence) if bounds is None else _tango(sums, confidence)
        if runs:
            by_system = np.array([run_sums(each, seen) for each in runs])
            spread = pooled_spread([by_system[first, :, second].T, by_system[second, :, first].T])
            found = _over_runs(found, sums, spread, width, confidence)
            if bounds is not None:
                found[:2] = np.clip(found[:2], -1.0, 1.0)
        below, above, p = np.where((sums.groups == 1) & (sums.cases > 1), np.nan, found)
        estimate[first, second], estimate[second, first] = sums.mean * width, 0.0 - sums.mean * width
        low[first, second], low[second, first] = below * width, -above * width
        high[first, second], high[second, first] = above * width, -below * width
        p_value[first, second] = p_value[second, first] = p
    return PairTests(shared, estimate, low, high, p_value)


def moving_pairs(runs: Sequence[Floats]) -> Flags:
    """`moves_as_whole` for each pair of systems. Each system is a cases × runs array."""
    q, degrees = np.array([run_statistic(scores) or (0.0, 0) for scores in runs]).T
    pooled = np.add.outer(degrees, degrees)
    moving = (pooled > 0) & (chdtrc(np.maximum(pooled, 1), np.add.outer(q, q)) < RUN_EFFECT_LEVEL)
    np.fill_diagonal(moving, False)
    return np.asarray(moving)


def _over_runs(found: Floats, s: _Sums, runs: RunSpread, width: float, confidence: float) -> Floats:
    """`difference_over_runs` for each pair's limits and p-value, which are in units of `width`."""
    moved = (runs.seen > 0) & (s.df > 0) & ~np.isnan(found[0])
    spread = RunSpread(runs.seen[moved] / width**2, runs.by_luck[moved] / width**2, runs.df[moved])
    widened = found.copy()
    widened[:, moved] = limits_over_runs(np.vstack([s.mean, found])[:, moved], s.df[moved], spread, confidence)
    return widened


def _pair_sums(scores: Floats, groups: Codes | None, first: Codes, second: Codes, bounds: Bounds) -> _Sums:
    starts = None
    if groups is not None:
        order = np.argsort(groups)
        scores, starts = scores[:, order], np.unique(groups[order], return_index=True)[1]
    scores = np.ascontiguousarray(scores)
    step = max(_BLOCK // scores.shape[1], 1)
    blocks = [
        _block_sums(scores[first[at : at + step]], scores[second[at : at + step]], starts, bounds)
        for at in range(0, len(first), step)
    ]
    return _Sums(*np.hstack(blocks))


def _block_sums(own: Floats, other: Floats, starts: Codes | None, bounds: Bounds) -> Floats:
    """The fields of `_Sums` for pairs of rows. `starts` is where each group's columns begin."""
    gaps, width = own - other, 1.0 if bounds is None else bounds[1] - bounds[0]
    seen = ~np.isnan(gaps)
    # As in the pairing, scores that differ only by rounding are the same.
    gaps = np.where(abs(gaps) > 1e-12 * np.maximum(abs(own), abs(other)), gaps, 0.0) / width
    n = seen.sum(axis=1)
    mean = gaps.sum(axis=1) / n
    errors = (gaps - mean[:, None]) * seen
    by_case = np.einsum("ij,ij->i", errors, errors)
    groups, by_group, typical_size, df = n, by_case * n / (n - 1), np.ones(len(n)), n - 1
    if starts is not None:
        sizes = np.add.reduceat(seen, starts, axis=1, dtype=float)
        share = sizes / n[:, None]
        a = share**2 / (1 - share)
        groups = (sizes > 0).sum(axis=1)
        by_group = (np.add.reduceat(errors, starts, axis=1) ** 2 / (1 - share)).sum(axis=1)
        typical_size = (sizes * share).sum(axis=1)
        df = 1 / ((share**2).sum(axis=1) + a.sum(axis=1) ** 2 - (a**2).sum(axis=1))
    up, down = np.maximum(gaps, 0).sum(axis=1), -np.minimum(gaps, 0).sum(axis=1)
    varies = np.sqrt(by_case / n) > 1e-12 * abs(mean)
    ties = np.zeros((4, len(n)))
    if bounds is None:
        totals = gaps if starts is None else np.add.reduceat(gaps, starts, axis=1)
        ties[:] = (gaps != 0).sum(axis=1), abs(gaps).max(axis=1), (totals > 0).sum(axis=1), (totals < 0).sum(axis=1)
    return np.array([n, groups, mean, by_case, by_group, typical_size, df, up, down, varies, *ties])


def _tango(s: _Sums, confidence: float) -> Floats:
    step = (s.by_case + s.cases * s.mean**2 + STEP_PADDING) / (s.up + s.down + STEP_PADDING)
    up, down, size = s.up / step, s.down / step, s.cases / step
    padding = GROUP_PADDING * step**2
    widening = np.sqrt((s.by_group + np.sqrt(s.typical_size) * padding) / (s.by_case + padding))
    grouped = s.groups < s.cases
    z = np.nan_to_num(abs(up - down) / np.sqrt(up + down))
    tail, critical = ndtr(-z), np.full(len(z), z_value(confidence))
    df, widening = s.df[grouped], widening[grouped]
    tail[grouped] = np.maximum(tail[grouped], stdtr(df, -z[grouped] / widening))
    critical[grouped] = np.maximum(critical[grouped], _t_values(confidence, df) * widening)
    return np.array([_lower_limits(up, down, size, critical), -_lower_limits(down, up, size, critical), 2 * tail])


def _lower_limits(up: Floats, down: Floats, size: Floats, critical: Floats) -> Floats:
    low, high = np.full(len(up), -1.0), (up - down) / size
    for _ in range(_BISECTIONS):
        delta = (low + high) / 2
        b = -up - down + (2 * size - up + down) * delta
        q = (np.sqrt(np.maximum(b * b + 8 * size * down * delta * (1 - delta), 0.0)) - b) / (4 * size)
        error = np.sqrt(np.maximum(size * (2 * q + delta * (1 - delta)), 0.0))
        rejected = up - down - size * delta > critical * error
        low, high = np.where(rejected, delta, low), np.where(rejected, high, delta)
    return low


def _paired_t(s: _Sums, confidence: float) -> Floats:
    errors = np.array([np.sqrt(s.by_case / (s.cases * (s.cases - 1))), np.sqrt(s.by_group) / s.cases])
    degrees = np.array([s.cases - 1, s.df])
    half_width = np.where(s.varies, (errors * _t_values(confidence, degrees)).max(axis=0), np.nan)
    p_value = np.fmax.reduce(2 * stdtr(degrees, -abs(s.mean) / errors))
    p_constant = np.where(s.mean, 2.0 ** (1 - s.groups), 1.0)
    found = np.array([s.mean - half_width, s.mean + half_width, np.where(s.varies, p_value, p_constant)])
    tied = 2 * s.moved < s.cases
    if tied.any():
        found[:, tied] = _mostly_tied(_Sums(*np.array(s)[:, tied]), found[:, tied], confidence)
    return found


def _mostly_tied(s: _Sums, by_t: Floats, confidence: float) -> Floats:
    unit = np.where(s.largest > 0, s.largest, 1.0)
    scaled = s._replace(
        mean=s.mean / unit,
        by_case=s.by_case / unit**2,
        by_group=s.by_group / unit**2,
        up=s.up / unit,
        down=s.down / unit,
    )
    low, high, p_value = _tango(scaled, confidence)
    wider = np.array([np.minimum(by_t[0], low * unit), np.maximum(by_t[1], high * unit), np.maximum(by_t[2], p_value)])
    by_signs = np.array([np.full(len(unit), np.nan), np.full(len(unit), np.nan), sign_test(s.rose, s.fell, s.mean)])
    return np.where(s.moved < FEWEST_MOVED, by_signs, wider)


def _t_values(confidence: float, degrees: Floats) -> Floats:
    """Student's quantiles. They are slow to find, and most pairs share their degrees of freedom."""
    distinct, index = np.unique(degrees, return_inverse=True)
    return np.asarray(stdtrit(distinct, (1 + confidence) / 2)[index])
