"""The test of one rule on its cases: as they were scored, and however their lost results might have come out."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.sample import nights_of
from goldkit._core.scopes import group_codes
from goldkit._dataset.policy import Rule
from goldkit._gate.eligible import EligibleCases, RunScores
from goldkit._stats.gates import (
    Gate,
    corrected_gate,
    gate_over_runs,
    interval_gate,
    level_gate,
    margin_gate,
    rate_gate,
    relative_gate,
    scatter_at_bar,
    unless_all_fail,
    worth_in_groups,
    worth_in_runs,
)
from goldkit._stats.regression import corrected_mean, corrected_mean_difference
from goldkit._stats.run_effect import RunSpread, change_spread
from goldkit._stats.spread import Codes, Floats, spread

# A p-value this small fails a rule in any policy, so there is no need to look for a smaller.
_DECISIVE = 1e-6
# How many levels, between the worst and the best, lost results are tried at.
_LEVELS = 5


class CaseValues(NamedTuple):
    """What a rule is tested on, with a row per case. More is better.

    Attributes:
        values: Each case's rate or gain, or for a corrected rule the judge's verdict.
        groups: Each case's group.
        sides: Each run's scores, as in `RunScores`.
        labels: For a corrected rule, the people's verdicts.
        known: For a corrected rule, the share of the results that the corrected rate speaks for.
        rest: What the other results add to the rate.
        baseline: For a relative margin, the baseline's scores.
        nights: For a margin between two nights of a history, the scores on the earlier ones.
    """

    values: Floats
    groups: Codes | None = None
    sides: Sequence[Floats] = ()
    labels: Floats | None = None
    known: float = 1.0
    rest: float = 0.0
    baseline: Floats | None = None
    nights: Floats | None = None

    def of(self, rows: np.ndarray) -> "CaseValues":
        """Some of its cases."""
        return self._replace(
            values=self.values[rows],
            groups=None if self.groups is None else self.groups[rows],
            sides=[side[rows] for side in self.sides],
            labels=None if self.labels is None else self.labels[rows],
            baseline=None if self.baseline is None else self.baseline[rows],
            nights=None if self.nights is None else self.nights[rows],
        )


def score_column(rule: Rule) -> str:
    return {"no_worse": "gain", "at_most": "level", "at_least": "level"}.get(rule.require, "share")


def lacking_column(rule: Rule) -> str:
    return "unpaired" if rule.require == "no_worse" else "missing"


def observed(rule: Rule, part: pl.DataFrame, eligible: EligibleCases) -> CaseValues:
    """The cases that have the scores which the rule needs."""
    score = score_column(rule)
    if rule.corrected:
        return _corrected(rule, part, eligible.runs[score].observed, None)
    if rule.relative_margin:
        part = part.with_columns(least_baseline="baseline")
    return _case_values(rule, part, part[score].to_numpy(), eligible.runs[score].observed)


def completions(
    rule: Rule, part: pl.DataFrame, eligible: EligibleCases, measure: Measure
) -> tuple[list[CaseValues], CaseValues]:
    """The ways in which lost results could go badly for the candidate, and the way in which missing ones go best.

    The lowest scores are not always the worst for a verdict: they may also widen the limits of a failing rule, or
    narrow those of a passing one. So lost results are also set to make the groups, or the cases, as alike and as
    unlike as they can be.
    """
    score = score_column(rule)
    runs: RunScores = eligible.runs[score]
    if rule.corrected:
        least, most = _reach(rule, measure)
        part, at_best = (_with_blank_labels_at(end, part) for end in (least, most))
        labelled = [_corrected(rule, part, runs.observed, least)]
        if rule.require == "min_rate":
            people_failed = (part["label"] < 0.5).fill_null(False).to_numpy()
            low, top = (part[f"{end}_judged"].to_numpy() for end in ("worst", "top"))
            verdicts = low, top, np.where(people_failed, top, low)
            sides = _rows_of(runs.observed, part)
            labelled += [CaseValues(judged, group_codes(part), sides, part["label"].to_numpy()) for judged in verdicts]
        return labelled, _corrected(rule, at_best, runs.observed, most)
    low, best, top = (part[f"{end}_{score}"].to_numpy() for end in ("worst", "best", "top"))
    bad = [_case_values(rule, part, low, sides) for sides in (runs.observed, *runs.filled[:2])]
    bad += [_case_values(rule, part, top, sides) for sides in runs.filled[2:] or [[]]]
    groups = group_codes(part)
    if groups is not None or measure.kind != "pass/fail" or runs.filled:
        # Lost results could hide a run effect, or make one up: so each is tried with the runs as they were seen.
        seen = runs.filled[0] if runs.filled else []
        bad += [_case_values(rule, part, values, seen) for values in _between(low, top, groups)]
    return bad, _case_values(rule, part, best, runs.observed)


def gate_of(rule: Rule, cases: CaseValues, measure: Measure, confidence: float, times: float = 1.0) -> Gate:
    """The rule's gate for a set some times as large. Widening for runs or groups never rescues what each one fails."""
    values, groups, sides = cases[:3]
    gate = _by_cases(rule, cases, measure, confidence, times)
    if (sides or cases.nights is not None) and gate.estimate is not None:
        runs_spread = _spread_of_runs(rule, cases, measure)
        if runs_spread and rule.margin is None and measure.bounds:
            runs_spread = runs_spread.scaled(scatter_at_bar(gate.estimate, rule.bar, _reach(rule, measure)))
        gate = gate_over_runs(gate, spread(values, groups).df, runs_spread, rule.bar, _reach(rule, measure), confidence)

    def alone(part: CaseValues, grown: float = 1.0) -> Gate:
        return gate_of(rule, part, measure, confidence, times * grown)

    bare = cases._replace(groups=None, sides=(), nights=None)
    if sides and may_be_rescued(gate, rule):
        # People's labels are not of any one run.
        runs = map(alone, _each_run(rule, cases, measure) if cases.labels is None else ())
        worth = worth_in_runs(len(values) * times, max(side.shape[1] for side in sides), measure.bounds)
        gate = unless_all_fail(gate, alone(cases._replace(sides=())), runs, partial(alone, bare, worth), confidence)
    if groups is not None and may_be_rescued(gate, rule):
        # Each group stands for the whole set, so that one too small to fail a test cannot save the rest.
        each = (alone(group, len(values) / len(group.values)) for group in _each_group(cases))
        clustered = partial(alone, bare, worth_in_groups(groups))
        gate = unless_all_fail(gate, alone(cases._replace(groups=None)), each, clustered, confidence)
    return gate


def may_be_rescued(gate: Gate, rule: Rule) -> bool:
    below = gate.estimate is not None and gate.estimate < rule.bar
    return below and (gate.p_fail is None or gate.p_fail > _DECISIVE)


def run_pairs(sides: Sequence[Floats]) -> Iterator[tuple[Floats, ...]]:
    """Two systems' runs are paired in order where there are as many, and otherwise each with each."""
    old, new = (side.T for side in sides)
    return zip(old, new, strict=True) if len(old) == len(new) else product(old, new)


def _reach(rule: Rule, measure: Measure) -> tuple[float, float]:
    """The worst and the best that the rule's figure could be."""
    if rule.require == "min_rate":
        return 0.0, 1.0
    if rule.relative_margin or measure.worst is None or measure.best is None:
        return -np.inf, np.inf
    if rule.margin is not None:
        return -measure.width, measure.width
    return measure.sign * measure.worst, measure.sign * measure.best


def _spread_of_runs(rule: Rule, cases: CaseValues, measure: Measure) -> RunSpread | None:
    """In the units of the rule's bar."""
    if cases.baseline is None:
        return change_spread(cases.sides, cases.nights)
    level = cases.baseline.mean()
    sides = [side / level for side in cases.sides]
    if sides:
        sides[0] *= 1 + measure.sign * rule.bar
    return change_spread(sides, None if cases.nights is None else cases.nights / level)


def _by_cases(rule: Rule, cases: CaseValues, measure: Measure, confidence: float, times: float) -> Gate:
    values, groups, _, labels, known, rest, baseline, _ = cases
    level = {"confidence": confidence, "times": times}
    bounds = measure.bounds if rule.margin is not None or measure.bounds is None else _reach(rule, measure)
    if labels is not None:
        if not known:
            return Gate()
        bar = (rule.bar - rest) / known
        if rule.require == "min_rate":
            gate = corrected_gate(values, labels, groups, rate=bar, **level)
        else:
            estimator = corrected_mean if rule.margin is None else corrected_mean_difference
            gate = interval_gate(partial(estimator, values, labels, groups, bounds=bounds), bar=bar, **level)
            gate = _by_sign(gate, labels, groups, bar)
        return gate.mapped(lambda figure: known * figure + rest)
    if baseline is not None:
        return relative_gate(values, baseline, groups, margin=-rule.bar, bounds=bounds, **level)
    if rule.margin is not None:
        return margin_gate(values, groups, margin=rule.margin, bounds=bounds, **level)
    if rule.value is not None:
        return level_gate(values, groups, bar=rule.bar, bounds=bounds, **level)
    return rate_gate(values, groups, rate=rule.bar, **level)


def _by_sign(gate: Gate, labels: Floats, groups: Codes | None, bar: float) -> Gate:
    """Labels that never vary give no interval, but fail a rule if enough of them lie below its bar."""
    given = labels[~np.isnan(labels)]
    if gate.p_fail is not None or groups is not None or not len(given) or given.max() >= bar:
        return gate
    return gate._replace(p_fail=0.5 ** len(given))


def _case_values(rule: Rule, part: pl.DataFrame, values: Floats, sides: Sequence[Floats]) -> CaseValues:
    baseline = part["least_baseline"].to_numpy() if rule.relative_margin else None
    cases = CaseValues(
        values, group_codes(part), _rows_of(sides, part), baseline=baseline, nights=earlier_nights(rule, part)
    )
    return cases.of(~np.isnan(values))


def earlier_nights(rule: Rule, part: pl.DataFrame) -> Floats | None:
    return nights_of(part) if rule.require == "no_worse" else None


def _rows_of(sides: Sequence[Floats], part: pl.DataFrame) -> list[Floats]:
    return [side[part["row"].to_numpy()] for side in sides]


def _with_blank_labels_at(end: float, part: pl.DataFrame) -> pl.DataFrame:
    return part.with_columns(label=pl.when("unlabelled").then(end).otherwise("label"))


def _corrected(rule: Rule, part: pl.DataFrame, sides: Sequence[Floats], missing_at: float | None) -> CaseValues:
    if rule.require == "min_rate":
        return _corrected_rate(part, sides, missing_at)
    return _corrected_mean(rule, part, sides, missing_at)


def _corrected_mean(rule: Rule, part: pl.DataFrame, sides: Sequence[Floats], missing_at: float | None) -> CaseValues:
    """Labels correct the results that have a score. Missing ones are left out, or set to a figure."""
    scored = part.drop_nulls(score_column(rule))
    values, labels = scored[score_column(rule)].to_numpy(), scored["label"].to_numpy()
    cases = CaseValues(values, group_codes(scored), _rows_of(sides, scored), labels)
    if missing_at is None:
        return cases
    lost = (pl.col(lacking_column(rule)) / (pl.col("repeats") + pl.col("missing"))).clip(upper_bound=1)
    unknown = float(part.select(pl.when(pl.col(score_column(rule)).is_null()).then(1).otherwise(lost).mean()).item())
    return cases._replace(known=1 - unknown, rest=unknown * missing_at)


def _corrected_rate(part: pl.DataFrame, sides: Sequence[Floats], missing_at: float | None) -> CaseValues:
    """No label can correct a result that has no output: an errored one fails, and a missing one is set or left out."""
    scored, counted, missing = pl.col("repeats") - pl.col("counted"), pl.col("counted"), pl.col("missing")
    shares = (count / (pl.col("repeats") + missing) for count in (scored, counted, missing))
    known, failed, unknown = (float(part.select(share.sum()).item()) for share in shares)
    unknown = 0.0 if missing_at is None else unknown
    total = (known + failed + unknown) or 1.0
    judged = part.filter(scored > 0)
    verdicts, labels = judged["judged"].to_numpy(), judged["label"].to_numpy()
    rest = unknown * (missing_at or 0.0) / total
    return CaseValues(verdicts, group_codes(judged), _rows_of(sides, judged), labels, known / total, rest)


def _between(low: Floats, top: Floats, groups: Codes | None) -> Iterator[Floats]:
    """Values within their ranges that draw each group's mean toward a level, and that push it away from one."""
    index = np.arange(len(low)) if groups is None else np.unique(groups, return_inverse=True)[1]
    least, most = (np.bincount(index, values) / np.bincount(index) for values in (low, top))
    room = np.maximum(most - least, 1e-12)
    for level in np.linspace(low.mean(), top.mean(), _LEVELS):
        yield low + (top - low) * np.clip((level - least) / room, 0, 1)[index]
    middle, has_room = (least + most) / 2, most > least
    if not has_room.any():
        return
    for level in np.unique(np.quantile(middle[has_room], np.linspace(0, 1, _LEVELS))):
        yield np.where(middle[index] > level, top, low)


def _each_run(rule: Rule, cases: CaseValues, measure: Measure) -> Iterator[CaseValues]:
    if len(cases.sides) == 1:
        # The share of a rate that passes is one minus the rate, where a lower one is better.
        shift = measure.lower_is_better and rule.require == "min_rate"
        each = (CaseValues(run + shift, cases.groups) for run in cases.sides[0].T)
    else:
        each = (
            CaseValues(new - old, cases.groups, baseline=measure.sign * old if rule.relative_margin else None)
            for old, new in run_pairs(cases.sides)
        )
    return (run.of(~np.isnan(run.values)) for run in each)


def _each_group(cases: CaseValues) -> Iterator[CaseValues]:
    for code in np.unique(() if cases.groups is None else cases.groups):
        group = cases.of(cases.groups == code)
        yield group._replace(groups=None)
