"""The chance that the paired test in `paired` finds a real drop. Only verdicts in the right direction count."""

from functools import lru_cache
from math import ceil, sqrt

import numpy as np
from scipy.special import bdtrc, gammaln, ndtr, ndtri, xlog1py, xlogy

from goldkit._stats.design import Design, Grouping, grouping, variance_ratio_quantiles
from goldkit._stats.paired import GROUP_PADDING, STEP_PADDING
from goldkit._stats.run_effect import RunSpread, over_runs
from goldkit._stats.spread import Codes, Floats, t_value, z_value

# With repeats or groups, the sum of more flips than this is taken as normal, which is far quicker than counting
# and moves the power by under a point.
_MANY_FLIPS = 30
_LOG_FACTORIAL = gammaln(np.arange(4 * _MANY_FLIPS) + 1.0)
# A higher chance is too near 1 to tell by how much a test is cleared.
_CERTAIN = 0.9999


@lru_cache(maxsize=1 << 15)
def drop_power(design: Design, cases: int, effect: float, alpha: float) -> float:
    """The power of a two-sided test at level `alpha` against a drop of `effect`.

    For pass/fail, the drop breaks whole cases. It is exact for independent cases that are run once.
    """
    g = grouping(design, cases)
    if g.df <= 0:
        return 0.0
    # A drop smaller than one step cannot move every case alike, so it brings scatter of its own.
    scatter = effect * max(design.step - effect, 0.0)
    if design.kind == "pass/fail":
        chance = _flip_power(design, cases, effect, alpha, g)
    else:
        chance = _graded_power(design, cases, effect, design.variance + scatter + 1e-24, alpha, g)
    return power_over_runs(chance, design, cases, effect, 1 - alpha / 2, scatter=scatter)


def power_over_runs(
    chance: float,
    design: Design,
    cases: int,
    target: float,
    level: float,
    *,
    scatter: float = 0.0,
    tested: float = 0.0,
    at_bar: float = 1.0,
) -> float:
    """What is left of a one-sided test's `chance` by cases, once runs move and `over_runs` allows for that.

    The allowance costs power even where runs do not move, since a few of them often scatter by luck. The target
    adds `scatter` to a case's variance. `tested` is the variance that a score test takes at its bar, if that is more,
    and `at_bar` is the `scatter_at_bar` of a gate.
    """
    g = grouping(design, cases)
    error = sqrt((design.variance + scatter) * g.inflation / cases)
    is_allowed_for = design.repeats > 1 and design.noise > 0
    if not (is_allowed_for or design.run) or not chance or not error or g.df <= 0:
        return chance
    # A score test's reach lies between what the two variances give. Their geometric mean fits simulations best.
    reach = t_value(2 * level - 1, g.df) * sqrt(error * max(error, sqrt(tested * g.inflation / cases)))
    room = error * ndtri(min(chance, _CERTAIN))
    if chance > _CERTAIN:
        room = max(room, target - reach)
    if is_allowed_for:
        df, by_luck = design.systems * (design.repeats - 1), design.noise / (cases * design.repeats)
        seen = (by_luck + design.run / design.repeats) * variance_ratio_quantiles(df, 60)
        room = room + reach - over_runs(reach, target, g.df, RunSpread(seen, by_luck, df).scaled(at_bar), level)[0]
    return float(np.mean(ndtr(room / sqrt(error**2 + design.run / design.repeats))))


def _flip_power(design: Design, cases: int, effect: float, alpha: float, g: Grouping) -> float:
    noise = design.noise / design.repeats if design.repeats > 1 else 0.0
    lasting = min(design.variance - noise, 1 - effect)
    flip = effect + lasting
    down = (effect + lasting / 2) / flip
    units = max(round(cases / g.inflation), 1)
    flips, chances = binomial(units, flip)
    if design.plain:
        most = np.minimum((flips + z_value(1 - alpha) * np.sqrt(flips)) // 2, flips)
        return float(chances @ bdtrc(most, flips, down))
    blur = units * noise
    many = units * flip > _MANY_FLIPS
    if many:
        flips, chances = flips[:: len(flips) // 20 + 1], chances[:: len(flips) // 20 + 1]
    squares = (flips + blur)[:, None]
    bars = np.sqrt(squares * units / cases)
    if design.groups:
        inflation = variance_ratio_quantiles(g.df) * (1 + (g.seen - 1) * squares / (units * (flip + noise)))
        bars = bars * grouped_critical(g, inflation, cases * (flip + noise - effect**2), 1 - alpha)
    else:
        bars = bars * z_value(1 - alpha)
    if many:
        m = flips[:, None]
        error = np.sqrt(4 * m * down * (1 - down) + blur) + 1e-9
        return float(chances @ ndtr((m * (2 * down - 1) - bars) / error).mean(axis=1) / chances.sum())
    return float(chances @ _beyond(flips, down, bars, blur))


def binomial(trials: int, chance: float) -> tuple[Codes, Floats]:
    """The counts that can be expected, with their chances. Those left out have under one in a million together."""
    mean, reach = trials * chance, 5 * sqrt(trials * chance * (1 - chance)) + 3
    counts = np.arange(max(int(mean - reach), 0), min(ceil(mean + reach), trials) + 1)
    ways = gammaln(trials + 1) - gammaln(counts + 1) - gammaln(trials - counts + 1)
    chances = np.exp(ways + xlogy(counts, chance) + xlog1py(trials - counts, -chance))
    return counts, chances / chances.sum()


def grouped_critical(g: Grouping, inflation: Floats, squares: float, confidence: float) -> Floats:
    """The critical values of the paired test if groups showed these inflations, with the test's own padding."""
    padded = (inflation * squares + GROUP_PADDING * sqrt(g.typical_size)) / (squares + GROUP_PADDING)
    return np.maximum(z_value(confidence), t_value(confidence, g.df) * np.sqrt(np.maximum(padded, 0.0)))


def t_power(design: Design, cases: int, shift: float, confidence: float, g: Grouping) -> float:
    """The chance that the t-tests by case and by group both find a shift of so many standard deviations."""
    critical = t_value(confidence, g.df) * np.sqrt(g.seen * variance_ratio_quantiles(g.df, 60))
    if design.groups:
        critical = np.maximum(critical, t_value(confidence, cases - 1))
    return float(ndtr((shift * sqrt(cases) - critical) / sqrt(g.inflation)).mean())


def _beyond(flips: Codes, down: float, bars: Floats, blur: float) -> Floats:
    """For each number of flips, the chance that falls less rises, plus noise of variance `blur`, exceed a bar."""
    m = flips[:, None]
    most = flips[-1] * (1 - down)
    rises = np.arange(ceil(most + 4 * sqrt(most) + 2) if most > 1e-12 else 1)[: flips[-1] + 1]
    falls = np.maximum(m - rises, 0)
    ways = _LOG_FACTORIAL[m] - _LOG_FACTORIAL[rises] - _LOG_FACTORIAL[falls]
    chances = np.exp(ways + xlogy(rises, max(1 - down, 0.0)) + falls * np.log(down)) * (rises <= m)
    if not blur:
        below = np.hstack([np.zeros_like(m), chances.cumsum(axis=1)])
        allowed = np.clip(np.ceil((m - bars) / 2), 0, len(rises)).astype(int)
        return np.asarray(np.take_along_axis(below, allowed, axis=1).mean(axis=1))
    # Neighbouring bars are taken five at a time, with their scatter added to the noise, which saves most of the work.
    blocks = bars.reshape(len(flips), -1, min(bars.shape[1], 5))
    centre, error = blocks.mean(axis=2), np.sqrt(blocks.var(axis=2) + blur)
    found = ndtr(((m - 2 * rises)[:, None, :] - centre[:, :, None]) / error[:, :, None]).mean(axis=1)
    return np.asarray((chances * found).sum(axis=1))


def _graded_power(design: Design, cases: int, effect: float, variance: float, alpha: float, g: Grouping) -> float:
    if design.kind == "measurement":
        return t_power(design, cases, effect / sqrt(variance), 1 - alpha, g)
    # The score test rejects when (Σx)² > critical² Σx², which is a t-test with another critical value.
    step = max(design.step, sqrt(variance + effect**2))
    ratios = variance_ratio_quantiles(g.df, 60)
    critical = np.full(len(ratios), z_value(1 - alpha))
    if design.groups:
        critical, ratios = grouped_critical(g, ratios * g.seen, cases * variance / step**2, 1 - alpha), np.ones(1)
    squares = (cases - 1) * variance * ratios + max(1 - step, 0.0) * STEP_PADDING
    bar = critical * np.sqrt(squares / np.maximum(1 - critical**2 / cases, 1e-12))
    return float(ndtr((cases * effect - bar) / sqrt(cases * variance * g.inflation)).mean())
