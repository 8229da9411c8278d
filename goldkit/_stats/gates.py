"""One-sided tests of a bar: is the truth above it, is it below it, or can these cases not tell?

`confidence` is one-sided throughout, so each limit is wrong about `1 − confidence` of the time. `times` gives the
answer for a set that many times as large, with the same figures.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import chain
from math import cbrt, exp, log, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, ndtr, stdtr

from goldkit._stats.correction import corrected_rate
from goldkit._stats.mean import Bounds, effective_size
from goldkit._stats.paired import GROUP_PADDING, Difference, flips, relative_change, tango_error
from goldkit._stats.run_effect import RunSpread, over_runs
from goldkit._stats.spread import (
    Codes,
    Floats,
    Interval,
    Spread,
    constant,
    critical_value,
    spread,
    t_errors,
    t_value,
)

MOST_CASES = 100_000
# Continuity corrections, in flipped cases. When few cases flip, the plain score test at a margin passes falsely up to
# 9% of the time and fails falsely up to 10%. The two differ because the count of losses is skewed.
# With them the worst exact rates are 5.5% and 5.1%, over 10 to 200 cases, and margins and shares of improving cases
# from 0 to 0.2. benchmarks/margin_corrections.py chose them.
PASS_CORRECTION, FAIL_CORRECTION = 0.2, 0.75
# A corrected rate's Jeffreys limits are right on average, and one side can miss twice as often as stated. A gate
# takes them at this share of its level.
CORRECTED_LEVEL = 0.7
# A sample that misses the groups which break shows too few losses and too little clustering at once. So to pass a
# margin, the clustering that was seen counts this many times, and the losses that the margin implies but the sample
# lacks are taken to have this correlation within groups. Chosen with the grouped designs of
# benchmarks/error_rates/gates.py. They cost power where few cases flip and the groups are few or uneven.
SEEN_CLUSTERING, UNSEEN_ICC = 2.0, 0.3
# A sample that misses a long tail looks both better and less skewed than the truth, so the skewness that was seen
# counts this many times. At an absolute margin it counts only beyond so many standard errors.
# Chosen with the designs of costs in benchmarks/error_rates/gates.py.
SEEN_SKEWNESS, CLEAR_SKEWNESS = 2.0, 2.0
# So few runs or groups that all lie below a bar cannot show how far others would differ. A failure must then hold at
# this correlation of bounded scores within a run, or at `UNSEEN_ICC` for groups and for measurements.
RUN_ICC = 0.1
# Runs that score high by chance also lie close together. So their scatter is taken at the bar, up to so many times.
MOST_AT_BAR = 4.0


class Gate(NamedTuple):
    """An estimate, the limits that agree with its tests, and the p-values of "above the bar" and "below it".

    `p_each` is the p-value of "below it" in every run or group alone, where that is small.
    """

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    p_pass: float | None = None
    p_fail: float | None = None
    p_each: float | None = None

    @property
    def p_as_seen(self) -> float | None:
        """`p_fail`, had these been all the runs and groups that there are."""
        return min((p for p in (self.p_fail, self.p_each) if p is not None), default=None)

    def mapped(self, rising: Callable[[float], float]) -> "Gate":
        """The same tests, with the figures in other units."""
        estimate, low, high = (None if figure is None else rising(figure) for figure in self[:3])
        return self._replace(estimate=estimate, low=low, high=high)


def exact_gate(share: float, size: float, *, rate: float, confidence: float = 0.95) -> Gate:
    """Both exact binomial tests against `rate`, with Clopper and Pearson's limits. `size` need not be whole."""
    passes, misses = share * size, (1 - share) * size
    low = float(betaincinv(passes, misses + 1, 1 - confidence)) if passes > 0 else 0.0
    high = float(betaincinv(passes + 1, misses, confidence)) if misses > 0 else 1.0
    p_pass = float(betainc(passes, misses + 1, rate)) if passes > 0 else 1.0
    p_fail = float(betainc(misses, passes + 1, 1 - rate)) if misses > 0 else 1.0
    return Gate(share, low, high, p_pass, p_fail)


def rate_gate(
    values: Floats, groups: Codes | None = None, *, rate: float, confidence: float = 0.95, times: float = 1.0
) -> Gate:
    """Test case values between 0 and 1 against a minimum rate, on their effective size."""
    if len(values) == 0:
        return Gate()
    s = spread(values, groups)
    if s.one_group:
        return Gate(s.mean)
    # One run of a ratio that was recast as a mean can stray past the ends.
    s = s._replace(mean=min(max(s.mean, 0.0), 1.0))
    return exact_gate(s.mean, effective_size(_grown(s, times), confidence), rate=rate, confidence=confidence)


def margin_gate(
    differences: Floats,
    groups: Codes | None = None,
    *,
    margin: float,
    bounds: Bounds = (0.0, 1.0),
    confidence: float = 0.95,
    times: float = 1.0,
    widened: float = 1.0,
) -> Gate:
    """Test paired differences, in which more is better, against a loss of `margin`: non-inferiority.

    Bounded scores get Tango's score test, with its standard error `widened` so many times, and measurements a t-test.
    """
    if len(differences) == 0:
        return Gate()
    if bounds is None:
        return _measured_gate(differences, groups, -margin, confidence, times, CLEAR_SKEWNESS)
    width = bounds[1] - bounds[0]
    f = flips(differences / width, groups)
    if f.spread.one_group:
        return Gate(f.spread.mean * width)
    s, up, down, size = _grown(f.spread, times), f.up * times, f.down * times, f.size * times
    # In flips, of which each case is `size / cases`.
    by_case, by_group = (squares * (f.size / f.spread.cases) ** 2 for squares in (s.by_case, s.by_group))

    def to_pass(error: float) -> float:
        return pass_inflation(f.inflation, by_case, by_group, error**2, s.typical_size, times)

    def side(
        gains: float, losses: float, correction: float, bar: float, inflation: Callable[[float], float]
    ) -> tuple[float, float]:
        """The lower limit of gains over losses, and the p-value of their being above the bar."""

        def lead(delta: float) -> float:
            return gains - losses - correction - size * delta

        def excess(delta: float) -> float:
            error = tango_error(gains, losses, size, delta)
            return lead(delta) - critical_value(s, inflation(error), 2 * confidence - 1) * error * widened

        limit = float(brentq(excess, -1, (gains - losses) / size)) if excess(-1) > 0 else -1.0
        error = max(tango_error(gains, losses, size, bar), 1e-12)
        z = lead(bar) / (error * widened)
        by_groups = float(stdtr(s.df, -z / sqrt(inflation(error)))) if s.grouped else 0.0
        return limit * width, max(float(ndtr(-z)), by_groups)

    low, p_pass = side(up, down, PASS_CORRECTION, -margin / width, to_pass)
    high, p_fail = side(down, up, FAIL_CORRECTION, margin / width, lambda _: f.inflation)
    return Gate(s.mean * width, low, -high, p_pass, p_fail)


def relative_gate(
    differences: Floats,
    baseline: Floats,
    groups: Codes | None = None,
    *,
    margin: float,
    bounds: Bounds = None,
    confidence: float = 0.95,
    times: float = 1.0,
) -> Gate:
    """`margin_gate` with the margin and the figures as shares of the baseline's mean, which must be positive.

    Measurements get Fieller's test. Bounded scores get Tango's at the margin that the baseline implies, widened by any
    variance that the baseline adds.
    """
    level = float(baseline.mean()) if len(baseline) else 0.0
    if level <= 0:
        return Gate()
    room = differences + margin * baseline
    if bounds is None:
        gate = _measured_gate(room, groups, 0.0, confidence, times, 0.0).mapped(lambda x: x / level - margin)
        _, low, high = relative_change(baseline, baseline + differences, groups, 2 * confidence - 1)
        if low is None or high is None or gate.low is None or gate.high is None:
            return gate
        # Fieller's limits are right wherever they lie. Those of the test may be wider, for a skew.
        plain = _measured_gate(room, groups, 0.0, confidence, times, np.inf).mapped(lambda x: x / level - margin)
        return gate._replace(
            low=low if gate.low == plain.low else min(low, gate.low),
            high=high if gate.high == plain.high else max(high, gate.high),
        )
    width = bounds[1] - bounds[0]
    allowed = min(margin * level, width * (1 - 1e-9))
    added = max(float(room.var() - differences.var()), 0.0) / max(float(differences.var()), allowed * width, 1e-12)
    gate = margin_gate(
        differences, groups, margin=allowed, bounds=bounds, confidence=confidence, times=times, widened=sqrt(1 + added)
    )
    return gate.mapped(lambda figure: figure / level)


def level_gate(
    values: Floats, groups: Codes | None, *, bar: float, bounds: Bounds, confidence: float = 0.95, times: float = 1.0
) -> Gate:
    """Test a mean, of which more is better, against a bar: as a rate if it has bounds, and else with a t-test."""
    if len(values) == 0:
        return Gate()
    if bounds is None:
        return _measured_gate(values, groups, bar, confidence, times, 0.0)
    least, width = bounds[0], bounds[1] - bounds[0]
    gate = rate_gate((values - least) / width, groups, rate=(bar - least) / width, confidence=confidence, times=times)
    return gate.mapped(lambda share: least + width * share)


def pass_inflation(
    inflation: float, by_case: float, by_group: float, at_margin: float, typical_size: float, times: float = 1.0
) -> float:
    """What groups do to the variance of a margin's test for a pass. The plan for that test shares it.

    `inflation` is that of the paired test. `by_case` and `by_group` are the sums of squares that were seen, and
    `at_margin` the variance if the truth were on the margin, all in flips.
    """
    clustering = max(by_group - by_case, 0.0) / (by_case + GROUP_PADDING * times)
    seen = min(inflation + (SEEN_CLUSTERING - 1) * clustering, max(typical_size, inflation))
    if at_margin <= by_case:
        return seen
    unseen = (at_margin - by_case) * (1 + (typical_size - 1) * UNSEEN_ICC)
    return max(seen, (seen * by_case + unseen) / at_margin)


def corrected_gate(
    judged: Floats, labels: Floats, groups: Codes | None, *, rate: float, confidence: float = 0.95, times: float = 1.0
) -> Gate:
    """Test a judge's corrected rate against a minimum."""
    return interval_gate(partial(corrected_rate, judged, labels, groups), bar=rate, confidence=confidence, times=times)


def interval_gate(
    interval: Callable[..., Interval | Difference], *, bar: float, confidence: float = 0.95, times: float = 1.0
) -> Gate:
    """The gate of a corrected figure's two-sided `interval`. A p-value is the level at which a limit meets the bar."""

    def limits(alpha: float) -> Interval:
        return Interval(*interval(confidence=1 - 2 * CORRECTED_LEVEL * alpha)[:3])

    estimate, low, high = limits(1 - confidence)
    if estimate is None or low is None:
        return Gate(estimate)

    def p_value(end: int, sign: int) -> float:
        def room(log_alpha: float) -> float:
            limit = limits(exp(log_alpha))[end] or 0.0
            return sign * (estimate + (limit - estimate) / sqrt(times) - bar)

        least, most = log(1e-9), log(0.499)
        if room(most) <= 0:
            return 1.0
        return exp(least if room(least) > 0 else brentq(room, least, most, xtol=1e-6))

    return Gate(estimate, low, high, p_value(1, 1), p_value(2, -1))


def gate_over_runs(
    gate: Gate, df: float, runs: RunSpread | None, bar: float, reach: tuple[float, float], confidence: float = 0.95
) -> Gate:
    """A gate on `df` degrees of freedom, widened for its runs. The limits stay within `reach`."""
    if runs is None or not df or None in gate[:5]:
        return gate
    estimate, low, high, *p_values = np.array(gate[:5], dtype=float).tolist()
    leads = [estimate - bar, bar - estimate]
    (below, above), tails = over_runs([estimate - low, high - estimate], leads, df, runs, confidence)
    limits = np.clip([estimate - below, estimate + above], *reach)
    return Gate(estimate, *limits.tolist(), *np.fmax(p_values, tails).tolist())


def scatter_at_bar(estimate: float, bar: float, reach: tuple[float, float]) -> float:
    """How many times the variance of a bounded level's runs would grow at the bar, if that is nearer the middle."""
    seen, at_bar = ((level - reach[0]) * (reach[1] - level) for level in (estimate, bar))
    return min((at_bar / seen) ** 2, MOST_AT_BAR) if 0 < seen < at_bar else 1.0


def unless_all_fail(
    widened: Gate, plain: Gate, parts: Iterable[Gate], clustered: Callable[[], Gate], confidence: float
) -> Gate:
    """The gate that was widened for groups or runs, unless `plain` and each of their own gates fail.

    That gives it a `p_each`. It fails if `clustered`, the gate at an assumed correlation, does too. `parts` is read
    only as far as the first that does not fail.
    """
    to_beat = min(1 - confidence, 1.0 if widened.p_fail is None else widened.p_fail)
    p_each, failing = 0.0, []
    for gate in chain([plain], parts):
        if gate.estimate is None:
            continue
        if gate.p_as_seen is None or gate.p_as_seen >= to_beat:
            return widened
        p_each = max(p_each, gate.p_as_seen)
        failing.append(gate)
    assumed = clustered()
    if assumed.p_fail is None or not assumed.p_fail < to_beat:
        return widened._replace(p_each=p_each)
    failed = widened._replace(p_fail=max(p_each, assumed.p_fail), p_each=p_each)
    highs = [gate.high for gate in (*failing, assumed) if gate.high is not None]
    if widened.high is None or widened.estimate is None:
        return failed
    return failed._replace(high=min(max([widened.estimate, *highs]), widened.high))


def worth_in_runs(cases: float, runs: int, bounds: Bounds) -> float:
    """The share of their number that cases are worth, if each of these runs moves as a whole."""
    icc = UNSEEN_ICC if bounds is None else RUN_ICC
    return _with_floor(1 / (1 + cases * icc / runs), cases)


def worth_in_groups(groups: Codes) -> float:
    """The share of their number that cases are worth, if those of a group are alike."""
    sizes = np.unique(groups, return_counts=True)[1]
    typical_size = float(np.square(sizes).sum() / len(groups))
    return _with_floor(1 / (1 + (typical_size - 1) * UNSEEN_ICC), len(groups))


def _with_floor(share: float, cases: float) -> float:
    """Fewer than six cases could not fail a margin even if every one was lost."""
    return min(max(share, 6 / cases), 1.0)


def cases_until(settled: Callable[[float], bool], cases: int) -> int | None:
    """The smallest size, from `cases` up, whose multiple of `cases` is `settled`. None beyond `MOST_CASES` more."""
    sizes = range(cases, cases + MOST_CASES + 1)
    place = bisect_left(sizes, True, key=lambda size: settled(size / cases))
    return sizes[place] if place < len(sizes) else None


def _grown(s: Spread, times: float) -> Spread:
    if times == 1:
        return s
    cases, groups = round(s.cases * times), round(s.groups * times)
    return Spread(cases, groups, s.mean, s.by_case * times, s.by_group * times, s.typical_size, (s.df + 1) * times - 1)


def _measured_gate(
    values: Floats, groups: Codes | None, bar: float, confidence: float, times: float, clear_skewness: float
) -> Gate:
    """The most cautious of the t-tests by case and by group, and of Hall's version of each where the skew is clear."""
    s = spread(values, groups)
    if s.one_group:
        return Gate(s.mean)
    grown = _grown(s, times)
    if constant(values):
        # With no spread to go by, all that is known is that every group fell on one side of the bar.
        by_sign = 0.5**grown.groups
        return Gate(s.mean, p_pass=by_sign if s.mean > bar else 1.0, p_fail=by_sign if s.mean < bar else 1.0)
    errors = [(error, degrees) for error, degrees in t_errors(grown) if error]
    tests = [_t_gate(s.mean, *each, bar, confidence) for each in errors]
    skewness = float(np.mean(((values - s.mean) / values.std()) ** 3))
    if abs(skewness) > max(clear_skewness * sqrt(6 / s.cases), 1e-6):
        tests += [_hall_gate(s.mean, *each, SEEN_SKEWNESS * skewness, bar, confidence) for each in errors]
    return reduce(_both, tests)


def _hall_gate(estimate: float, error: float, degrees: float, skewness: float, bar: float, confidence: float) -> Gate:
    """A t-test after Hall's (1992) cubic transformation, which removes the effect of a skew.

    The formula is as the help of Stata's `hallt` states it.
    """
    a, critical = skewness / sqrt(degrees + 1), t_value(2 * confidence - 1, degrees)
    t = (estimate - bar) / error
    transformed = t + a * t * t / 3 + a * a * t * t * t / 27 + a / 6
    low, high = (estimate - error * 3 / a * (cbrt(1 + a * (end - a / 6)) - 1) for end in (critical, -critical))
    return Gate(estimate, low, high, float(stdtr(degrees, -transformed)), float(stdtr(degrees, transformed)))


def _t_gate(estimate: float, error: float, degrees: float, bar: float, confidence: float) -> Gate:
    h, t = t_value(2 * confidence - 1, degrees) * error, (estimate - bar) / error
    return Gate(estimate, estimate - h, estimate + h, float(stdtr(degrees, -t)), float(stdtr(degrees, t)))


def _both(first: Gate, second: Gate) -> Gate:
    """The gate that decides only where these two agree."""
    figures = np.array([first[1:5], second[1:5]], dtype=float)
    return Gate(first.estimate, float(figures[:, 0].min()), *figures[:, 1:].max(axis=0).tolist())
