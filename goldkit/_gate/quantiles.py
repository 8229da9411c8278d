"""The test of a rule on a median or percentile, which is of single results and not of each case's mean."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil, inf, isfinite
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import group_codes
from goldkit._dataset.policy import Rule
from goldkit._gate.eligible import EligibleCases
from goldkit._gate.means import CaseValues, earlier_nights, gate_of, may_be_rescued, run_pairs
from goldkit._stats.gates import Gate, gate_over_runs, rate_gate, unless_all_fail, worth_in_groups, worth_in_runs
from goldkit._stats.quantile import cases_needed, effective_calls
from goldkit._stats.quantile_gate import allowed_scores, as_calls, level_of, quantile_margin_gate, reaching
from goldkit._stats.run_effect import change_spread
from goldkit._stats.spread import Codes, Floats, spread


class Calls(NamedTuple):
    """Cases × runs arrays in which more is better: the candidate's, after the baseline's where a rule compares.

    `rows` are the cases' places among the rule's own, and `nights` are as in `CaseValues`.
    """

    sides: list[Floats]
    groups: Codes | None
    rows: Codes
    nights: Floats | None = None

    def of(self, rows: np.ndarray) -> "Calls":
        groups = None if self.groups is None else self.groups[rows]
        return Calls(
            [side[rows] for side in self.sides],
            groups,
            self.rows[rows],
            None if self.nights is None else self.nights[rows],
        )

    def scored(self) -> "Calls":
        """The cases that every side has a result for."""
        return self.of(np.all([~np.isnan(side).all(axis=1) for side in self.sides], axis=0))


def share_below(measure: Measure) -> float:
    """The quantile of scores in which more is better: 0.05 for the p95 of a latency."""
    q = measure.quantile or 0.5
    return 1 - q if measure.lower_is_better else q


def calls_of(rule: Rule, part: pl.DataFrame, eligible: EligibleCases, *, gaps: bool = False) -> Calls:
    """A rule's results. With `gaps`, missing ones are the worst for the candidate, and the best for the baseline."""
    measure, rows = eligible.sample.measure, part["row"].to_numpy()
    ends = [inf, -inf]
    if measure.best is not None and measure.worst is not None:
        ends = [measure.sign * measure.best, measure.sign * measure.worst]
    count = 2 if rule.require == "no_worse" else 1
    sides = [
        _scores(replace(side, cases=side.cases[rows]), end if gaps else np.nan)
        for side, end in zip(eligible.sides[-count:], ends[-count:], strict=True)
    ]
    return Calls(sides, group_codes(part), np.arange(part.height), earlier_nights(rule, part)).scored()


def quantile_gate(rule: Rule, calls: Calls, measure: Measure, confidence: float) -> Gate:
    """The rule's gate. Its figures may be infinite."""
    if not len(calls.rows):
        return Gate()
    if rule.require == "no_worse":
        return _margin_gate(rule, calls, measure, confidence)
    (scores,) = calls.sides
    seen = np.unique(scores[~np.isnan(scores)])
    tested = share_gate(rule.bar, calls, measure, confidence)

    def rejected(bar: float, verdict: str) -> bool:
        p = getattr(share_gate(bar, calls, measure, confidence), f"p_{verdict}")
        return p is not None and p < 1 - confidence

    # The limits are the last result that would pass as a bar, and the first beyond which a bar would fail.
    passed = bisect_left(seen, True, key=lambda bar: not rejected(bar, "pass"))
    failed = bisect_left(seen, True, key=lambda bar: rejected(np.nextafter(bar, inf), "fail"))
    low = float(seen[passed - 1]) if passed else None
    high = float(seen[failed]) if failed < len(seen) else None
    return Gate(level_of(scores, share_below(measure)), low, high, *tested[3:])


def share_gate(bar: float, calls: Calls, measure: Measure, confidence: float, times: float = 1.0) -> Gate:
    """A quantile reaches a bar if enough of the results do, which is a test of a rate."""
    within = reaching(calls.sides[-1], bar)
    cases = CaseValues(np.nanmean(within, axis=1), calls.groups, [within] if within.shape[1] > 1 else [])
    return gate_of(Rule("min_rate", rate=1 - share_below(measure)), cases, RATE, confidence, times)


def fewest_cases(calls: Calls, measure: Measure, confidence: float) -> int:
    """About how many cases like these it takes to compare two quantiles at all."""
    q = share_below(measure)
    fewest = cases_needed(q, confidence)
    size = min(effective_calls(as_calls(side, calls.groups), q, confidence) for side in calls.sides)
    return max(ceil(fewest * len(calls.rows) / max(size, 1) - 1e-9), fewest if size < fewest else 1)


def beyond_bar(rule: Rule, calls: Calls, measure: Measure) -> Codes:
    """The rows with a result on the wrong side of the rule's bar, worst first."""
    bar = rule.bar
    if rule.require == "no_worse":
        bar = level_of(_allowed(rule, calls.sides[0], measure), share_below(measure))
    worst = np.nanmin(calls.sides[-1], axis=1)
    order = np.argsort(worst, kind="stable")
    return np.asarray(calls.rows[order[worst[order] < bar]])


def _scores(side: Sample, gap: float) -> Floats:
    if side.rows.height > side.rows["case_id"].n_unique():
        scores = side.measure.sign * side.run_matrix()
    else:
        scores = side.measure.sign * side.cases["score"].to_numpy()[:, None]
    if not np.isnan(gap):
        # A run that was lost whole has no column.
        most = (side.cases["repeats"] + side.cases["missing"]).to_numpy().max(initial=0)
        scores = np.pad(scores, ((0, 0), (0, max(most - scores.shape[1], 0))), constant_values=np.nan)
    empty = np.isnan(scores)
    return np.where(empty & (empty.cumsum(axis=1) <= side.cases["missing"].to_numpy()[:, None]), gap, scores)


def _allowed(rule: Rule, baseline: Floats, measure: Measure) -> Floats:
    return allowed_scores(baseline, rule.margin or 0.0, measure.sign if rule.relative_margin else None)


def _margin_gate(rule: Rule, calls: Calls, measure: Measure, confidence: float) -> Gate:
    """As for a mean, widening for runs or groups never rescues what each one fails."""
    q, sign = share_below(measure), measure.sign if rule.relative_margin else None
    old, new = calls.sides
    gate = quantile_margin_gate(
        old, new, calls.groups, q=q, margin=rule.margin or 0.0, sign=sign, confidence=confidence
    )
    finite = [np.where(np.isfinite(side), side, np.nan) for side in calls.sides]
    is_repeated = any(side.shape[1] > 1 for side in finite)
    if is_repeated or calls.nights is not None:
        plain = gate
        if all(figure is not None and isfinite(figure) for figure in gate[:3]):
            level = sign * level_of(old, q) if sign else 1.0
            sides = [side / level for side in (_allowed(rule, finite[0], measure), finite[1])]
            df = spread(np.zeros(len(old)), calls.groups).df
            nights = None if calls.nights is None else measure.sign * calls.nights / level
            gate = gate_over_runs(gate, df, change_spread(sides, nights, q), rule.bar, (-inf, inf), confidence)
        if is_repeated and may_be_rescued(gate, rule):
            runs = (calls._replace(sides=[a[:, None], b[:, None]]).scored() for a, b in run_pairs(calls.sides))
            each = (_margin_gate(rule, run, measure, confidence) for run in runs)
            worth = worth_in_runs(len(old), max(old.shape[1], new.shape[1]), measure.bounds)
            gate = unless_all_fail(
                gate, plain, each, partial(_worth, worth, rule, calls, measure, confidence), confidence
            )
    if calls.groups is not None and may_be_rescued(gate, rule):
        plain = _margin_gate(rule, calls._replace(groups=None), measure, confidence)
        groups = (_margin_gate(rule, group, measure, confidence) for group in _each_group(calls))
        clustered = partial(_worth, worth_in_groups(calls.groups), rule, calls, measure, confidence)
        gate = unless_all_fail(gate, plain, groups, clustered, confidence)
    return gate


def _worth(share: float, rule: Rule, calls: Calls, measure: Measure, confidence: float) -> Gate:
    """The test for a failure, had the cases been only a share as many, as that of a rate within the allowed quantile.

    A bootstrap's p-value has a floor, so it cannot be scaled to fewer cases.
    """
    bar = level_of(_allowed(rule, calls.sides[0], measure), share_below(measure))
    within = np.nanmean(reaching(calls.sides[1], bar), axis=1)
    return Gate(p_fail=rate_gate(within, rate=1 - share_below(measure), confidence=confidence, times=share).p_fail)


def _each_group(calls: Calls) -> Iterator[Calls]:
    """Each group's cases, repeated until they are as many as the whole set's."""
    for code in np.unique(() if calls.groups is None else calls.groups):
        yield calls.of(np.resize(np.flatnonzero(calls.groups == code), len(calls.rows)))._replace(groups=None)
