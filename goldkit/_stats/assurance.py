"""The chance that a sound system passes a gate of `gates`, or that an interval of `mean` comes out narrow enough."""

from functools import lru_cache
from math import comb, floor, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtr, betainc, chdtr, ndtr

from goldkit._stats.design import Design, Grouping, grouping, variance_ratio_quantiles
from goldkit._stats.gates import PASS_CORRECTION, exact_gate, pass_inflation, scatter_at_bar
from goldkit._stats.mean import effective_size
from goldkit._stats.paired import GROUP_PADDING, tango_error, typical_step
from goldkit._stats.power import binomial, power_over_runs, t_power
from goldkit._stats.quantile import cases_needed
from goldkit._stats.search import first, probit_gap
from goldkit._stats.spread import Floats, Spread, t_value, z_value

# With more flips than this their sum is as good as normal.
_MOST_FLIPS = 300
# A quantile's bootstrap limits are wider than its linearised error implies. Chosen with
# benchmarks/error_rates/sizing.py.
_BOOTSTRAP_WIDENING = 1.1


@lru_cache(maxsize=1 << 15)
def margin_power(design: Design, cases: int, margin: float, alpha: float) -> float:
    """The chance that a candidate as good as the baseline is shown to be no worse by `margin`. `alpha` is one-sided."""
    chance, tested = _margin_power_by_cases(design, cases, margin, alpha), 0.0
    if design.kind != "measurement" and chance:
        step = _expected_step(design, cases)
        each_way = min(design.variance / step, 1.0) / 2
        tested = step * tango_error(each_way, each_way, 1.0, -margin) ** 2
    return power_over_runs(chance, design, cases, margin, 1 - alpha, tested=tested)


def _margin_power_by_cases(design: Design, cases: int, margin: float, alpha: float) -> float:
    g, confidence = grouping(design, cases), 1 - 2 * alpha
    if g.df <= 0:
        return 0.0
    variance = design.variance
    if design.kind == "measurement":
        return t_power(design, cases, margin / sqrt(variance), confidence, g)
    if design.plain and cases * variance <= _MOST_FLIPS:
        return _counted_margin_power(cases, min(variance, 1.0), margin, z_value(confidence))
    chance = _normal_margin_power(design, cases, margin, confidence, g)
    if design.kind != "pass/fail" or design.repeats == 1:
        return chance
    # Small moves show the test that the scores are fine-grained. If no case moves at all, it allows for whole flips.
    # That is its hardest case, so a small set can get well over the planned power.
    tied = comb(2 * design.repeats, design.repeats) / 4**design.repeats
    still = max(1 - design.lasting - 2 * design.noise * (1 - tied), 0.0) ** cases
    if_still = _normal_margin_power(design._replace(lasting=0.0, noise=0.0), cases, margin, confidence, g)
    return still * if_still + (1 - still) * chance


def quantile_margin_power(q: float, design: Design, cases: int, margin: float, alpha: float) -> float:
    """`margin_power` for a quantile, from a design of its linearised values. Too few cases allow no test."""
    if cases / grouping(design, cases).inflation < cases_needed(q, 1 - alpha):
        return 0.0
    return margin_power(design, cases, margin / _BOOTSTRAP_WIDENING, alpha)


def _normal_margin_power(design: Design, cases: int, margin: float, confidence: float, g: Grouping) -> float:
    step = _expected_step(design, cases)
    moved, size = cases * design.variance / step**2, cases / step
    z, t = z_value(confidence), t_value(confidence, g.df)
    ratios = variance_ratio_quantiles(g.df, 5) * g.seen if design.groups else np.ones(1)

    def excess(net: float, ratio: float) -> float:
        """`ratio` is that of the sums of squares by group and by case."""
        gross = min(max(moved, abs(net)), size)
        error = tango_error((gross + net) / 2, (gross - net) / 2, size, -margin)
        critical = z
        if design.groups:
            padded = (ratio * moved + GROUP_PADDING * sqrt(g.typical_size)) / (moved + GROUP_PADDING)
            critical = max(z, t * sqrt(pass_inflation(padded, moved, ratio * moved, error**2, g.typical_size)))
        return net + size * margin - PASS_CORRECTION - critical * error

    ends = (-size * margin, size)
    bars = np.array([brentq(excess, *ends, (r,), 1e-6) if excess(size, r) > 0 else np.inf for r in ratios])
    return float(ndtr(-bars / (sqrt(moved * g.inflation) + 1e-9)).mean())


@lru_cache(maxsize=1 << 15)
def gate_power(design: Design, cases: int, headroom: float, alpha: float) -> float:
    """The chance of passing a minimum rate that lies `headroom` below the true score. `alpha` is one-sided."""
    g, rate = grouping(design, cases), design.score - headroom
    if rate <= 0 or (design.groups and g.df <= 0) or not cases:
        return float(rate <= 0 < cases)
    grid = cases if design.plain else 16 * cases

    def bar(size: float) -> float:
        def excess(passes: int) -> float:
            return probit_gap(1 - (exact_gate(passes / grid, size, rate=rate).p_pass or 0.0), 1 - alpha)

        guess = rate + z_value(1 - 2 * alpha) * sqrt(rate * (1 - rate) / size)
        return first(excess, floor(rate * grid), grid + 1, guess * grid) / grid

    sizes = _effective_sizes(design, cases, g, 1 - alpha, 5)
    chance = float(_at_least(design, cases, g, np.array([bar(size) for size in sizes])).mean())
    tested = rate * (1 - rate) * cases / (g.inflation * float(sizes.mean()))
    at_bar = scatter_at_bar(design.score, rate, (0.0, 1.0))
    return power_over_runs(chance, design, cases, headroom, 1 - alpha, tested=tested, at_bar=at_bar)


@lru_cache(maxsize=1 << 15)
def width_power(design: Design, cases: int, width: float, alpha: float) -> float:
    """The chance that a score's interval is no wider than `width`, from end to end."""
    g = grouping(design, cases)
    if g.df <= 0:
        return 0.0
    if design.kind == "measurement":
        room = cases * (width / 2) ** 2 / design.variance
        tests = [(1.0, cases - 1.0), (g.seen, g.df)]
        return min(float(chdtr(df, df * room / (by * t_value(1 - alpha, df) ** 2))) for by, df in tests)
    n, z = _effective_sizes(design, cases, g, 1 - alpha, 20), z_value(1 - alpha)
    # Wilson's interval is too wide where the observed share is nearer to a half than this.
    most_variance = n * ((width * (1 + z**2 / n) / (2 * z)) ** 2 - (z / (2 * n)) ** 2)
    reach = np.sqrt(np.maximum(0.25 - most_variance, 0.0))
    mirrored = design._replace(score=1 - design.score)
    either = _at_least(design, cases, g, 0.5 + reach) + _at_least(mirrored, cases, g, 0.5 + reach)
    return float(np.where(reach > 0, either, 1.0).mean())


def _counted_margin_power(cases: int, churn: float, margin: float, critical: float) -> float:
    def passes(flips: int, down: int) -> bool:
        error = tango_error(flips - down, down, cases, -margin)
        return flips - 2 * down + cases * margin - PASS_CORRECTION > critical * error

    counts, chances = binomial(cases, churn)
    allowed, down = [], int(counts[0]) // 2
    for flips in counts.tolist():
        while down < flips and passes(flips, down + 1):
            down += 1
        while down >= 0 and not passes(flips, down):
            down -= 1
        allowed.append(down)
    most = np.array(allowed)
    return float(chances @ np.where(most < 0, 0.0, bdtr(np.maximum(most, 0), counts, 0.5)))


def _expected_step(design: Design, cases: int) -> float:
    """The size of a typical move that `paired.flips` would find, with its padding."""
    if design.kind == "pass/fail":
        # A case that passes half of its runs has differences of variance ½ / repeats.
        blur = min(1.25 * sqrt(0.5 / design.repeats), 1.0) if design.repeats > 1 else 1.0
        moves = design.lasting + design.noise / design.repeats / blur
    else:
        moves = design.variance / max(design.step / sqrt(design.repeats), 1.25 * sqrt(design.variance), 1e-12)
    return typical_step(cases * design.variance, cases * moves)


def _effective_sizes(design: Design, cases: int, g: Grouping, confidence: float, points: int) -> Floats:
    """Equally likely effective sizes of a sample."""
    if design.plain or cases == 1:
        return np.array([float(cases)])
    squares = cases * design.variance
    if design.groups:
        sums = [(squares, squares * g.seen * ratio) for ratio in variance_ratio_quantiles(g.df, points)]
    else:
        ratios = variance_ratio_quantiles(g.df, points) if design.kind == "graded" else np.ones(1)
        sums = [(squares * ratio, squares * ratio) for ratio in ratios]
    groups = min(round(g.groups), cases - bool(design.groups))
    spreads = (Spread(cases, groups, design.score, *pair, g.typical_size, g.df) for pair in sums)
    return np.array([effective_size(s, confidence) for s in spreads])


def _at_least(design: Design, cases: int, g: Grouping, shares: Floats) -> Floats:
    """The chance that the observed score is each of these shares or more."""
    p = design.score
    if p in (0, 1) or design.variance <= 0:
        return np.asarray(shares <= p, dtype=float)
    if design.plain:
        size, passes = float(cases), np.ceil(shares * cases - 1e-9)
    else:
        size = cases * p * (1 - p) / (design.variance * g.inflation)
        passes = np.minimum(shares * size + 0.5, size)
    return np.where(shares > 1, 0.0, betainc(passes, np.maximum(size - passes + 1, 1e-9), p))
