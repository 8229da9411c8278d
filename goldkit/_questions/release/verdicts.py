"""Each rule's verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite

import numpy as np
import polars as pl

from goldkit._core.measure import RATE
from goldkit._core.sample import Sample
from goldkit._core.scopes import group_codes
from goldkit._dataset.policy import BARS, Rule
from goldkit._display import formats
from goldkit._findings import GoldkitError
from goldkit._gate import quantiles
from goldkit._gate.eligible import EligibleCases
from goldkit._gate.means import CaseValues, completions, gate_of, observed, score_column
from goldkit._gate.measures import Measures, in_rule, refuse_bar_off_scale
from goldkit._gate.rules import VERDICTS, Ruling, place
from goldkit._questions.release.leaks import Search
from goldkit._stats.gates import Gate, cases_until
from goldkit._stats.paired import holm
from goldkit._stats.quantile_gate import grown

_OTHER_UNIT = 20


def judge(unjudged: Sequence[Ruling], search: Search | None) -> list[Ruling]:
    """The tested rules are one family, in which a failure must survive Holm's adjustment."""
    for each in unjudged:
        with in_rule(each.number):
            _refuse_unfit(each, search)
    rulings = [
        _on_leaks(each, search) if search and each.rule.require == "no_leaks" else _measured(each) for each in unjudged
    ]
    tested, confidence = [each for each in rulings if each.rule.require in BARS], rulings[0].confidence
    seen = _verdicts([each.gate for each in tested], confidence)
    ends = [_at_ends(each) for each in tested]
    at_worst, at_best = (_verdicts([end[side] for end in ends], confidence) for side in (0, 1))
    family = sum(each.gate.p_fail is not None for each in tested) - seen.count("fail")
    as_seen = _verdicts([worst._replace(p_fail=worst.p_as_seen) for worst, _ in ends], confidence)
    decided = {}
    for each, verdict, worst, best, alone, (gaps, _) in zip(
        tested, seen, at_worst, at_best, as_seen, ends, strict=True
    ):
        ruling = _decided(each, verdict, worst, best, gaps)
        if ruling.verdict == "inconclusive" and alone == "fail":
            ruling = replace(ruling, cause="each_fails")
        decided[each] = _with_advice(ruling, family)
    return [decided.get(each, each) for each in rulings]


def _decided(ruling: Ruling, seen: str, worst: str, best: str, gaps: Gate) -> Ruling:
    """From the verdicts as the results were seen, and with the lost ones at their worst and best."""
    if ruling.cases < ruling.rule.min_cases:
        return replace(ruling, verdict="fail", cause="too_few")
    if ruling.gate.estimate is None:
        return replace(ruling, verdict="fail", cause="no_labels")
    if ruling.missing and seen != "fail":
        if ruling.of_quantile:
            gate = gaps if gaps.estimate is not None and isfinite(gaps.estimate) else ruling.gate
            return replace(ruling, gate=gate, verdict=worst, cause="missing" if worst != seen else None)
        # Where only a clear failure blocks, it is enough that none could turn up.
        if ruling.only_fails_block and worst != "fail":
            return replace(ruling, verdict=worst)
        if not worst == seen == best:
            return replace(ruling, verdict="fail", cause="missing")
    if VERDICTS.index(worst) < VERDICTS.index(seen):
        return replace(ruling, verdict=worst, cause="errors" if ruling.part["counted"].sum() else "other_rules")
    return replace(ruling, verdict=seen)


def _with_advice(ruling: Ruling, family: int) -> Ruling:
    """How many cases it would take. This decides no verdict."""
    if ruling.in_family and not ruling.blocks:
        return ruling
    demands_gain = ruling.rule.margin == 0 and not ruling.of_quantile
    if ruling.verdict != "pass" and ruling.cases and not demands_gain:
        ruling = replace(ruling, least=_least(ruling))
    return _to_settle(ruling, family) if ruling.verdict == "inconclusive" and ruling.cause is None else ruling


def hidden_tails(rulings: Sequence[Ruling], measures: Measures) -> list[Ruling]:
    """For each measurement that is gated only on its mean, the same rule on its worst twentieth, where that fails."""
    settled = {each.measure.name for each in rulings if each.of_quantile or each.verdict == "fail"}
    found = []
    for each in rulings:
        rule, measure, level = each.rule, each.measure, each.levels[0] or 0.0
        if measure.name in settled or measure.bounds or rule.corrected or not rule.margin or level <= 0:
            continue
        settled.add(measure.name)
        share = rule.margin if rule.relative_margin else rule.margin / level
        rule = rule._replace(statistic="p95" if measure.lower_is_better else "p5", margin=share, relative_margin=True)
        eligible = measures.eligible(rule)
        tail = _measured(Ruling(each.number, rule, each.part, eligible, eligible.sample.measure))
        if _verdicts([tail.gate], tail.confidence) == ["fail"] and (tail.levels[0] or 0) > 0:
            found.append(tail)
    return found


def reported(part: pl.DataFrame, eligible: EligibleCases) -> Gate:
    """The candidate's figure with no test, whose limits are each one-sided as a gate's are."""
    candidate = eligible.sides[-1]
    row = _one_sided(candidate).estimate(candidate.cases[part["row"]])
    return Gate(row["estimate"], row["low"], row["high"])


def _one_sided(sample: Sample) -> Sample:
    return replace(sample, confidence=2 * sample.confidence - 1)


def _refuse_unfit(ruling: Ruling, search: Search | None) -> None:
    """What shows only once a rule has its cases."""
    rule = ruling.rule
    if rule.require == "no_leaks" and search is None:
        remedy = "Name the training data and prompts with against."
        raise GoldkitError("requires no_leaks, but there is nothing to search.", remedy)
    if rule.require == "no_worse" and ruling.eligible.pairs is None:
        raise GoldkitError("compares with a baseline, and none is named.", "Set baseline.")
    if rule.relative_margin and ruling.levels[0] is not None and ruling.levels[0] <= 0:
        level = f"{ruling.measure.statistic} in {place(rule)} is {ruling.levels[0]:zg}"
        raise GoldkitError(
            f"allows a percentage of the baseline, whose {level}.",
            "Check that the baseline ran properly. If it did, give margin as a number, in the measure's own unit.",
        )
    if rule.corrected:
        refuse_bar_off_scale(rule, ruling.measure)
    elif rule.margin and not rule.relative_margin and ruling.measure.side == 1:
        _refuse_loose_margin(ruling, rule.margin)


def _refuse_loose_margin(ruling: Ruling, margin: float) -> None:
    """A margin of 0.10 on a cost of $0.003 was meant as 10%."""
    scores, q = ruling.eligible.sides[0].rows.select("score"), ruling.measure.quantile
    whole = (scores.mean() if q is None else scores.quantile(q, "linear")).item() or 0.0
    level = max(whole, ruling.levels[0] or 0.0)
    # From 100 up it is no percentage, but it may be in milliseconds where the results are in seconds.
    if not 0 < level < (margin if margin < 100 else margin / _OTHER_UNIT):
        return
    meant = margin * 100 if margin < 1 else margin
    remedy = f'For a percentage of the baseline, write margin = "{meant if meant < 100 else 10:g}%".'
    if ruling.measure.lower_is_better:
        remedy += f' To allow all that it says, write margin = "{margin / level:.0%}".'
    own = formats.score(level, ruling.measure)
    raise GoldkitError(f"has a margin of {margin:g}, which is more than the baseline's own {own}.", remedy)


def _on_leaks(ruling: Ruling, search: Search) -> Ruling:
    """The estimate is the share of cases that have not leaked. What was not searched does not pass."""
    part = ruling.part.with_columns(exposure=search.exposure())
    leaked = int((part["exposure"] == "leaked").sum())
    found = replace(ruling, part=part, gate=Gate(1 - leaked / part.height if part.height else None), verdict="fail")
    if leaked:
        return found
    if found.cases < ruling.rule.min_cases:
        return replace(found, cause="too_few")
    unsearched = search.unread or "unsearched" in part["exposure"]
    return replace(found, cause="unsearched") if unsearched else replace(found, verdict="pass")


def _measured(ruling: Ruling) -> Ruling:
    """A rule's figures, with the verdict of those that need no test."""
    rule, part, eligible = ruling.rule, ruling.part, ruling.eligible
    if ruling.figure:
        return replace(ruling, gate=ruling.figure.gate())
    if ruling.of_quantile:
        return replace(ruling, gate=quantiles.quantile_gate(rule, ruling.calls, ruling.measure, ruling.confidence))
    if rule.require in BARS:
        return replace(ruling, gate=gate_of(rule, observed(rule, part, eligible), ruling.measure, ruling.confidence))
    if rule.require == "report_only":
        return replace(ruling, gate=reported(part, eligible))
    row = replace(_one_sided(eligible.sample), measure=RATE).mean(part.with_columns(pl.col("share") == 1), "share")
    found = replace(ruling, gate=Gate(row["estimate"], row["low"], row["high"]), verdict="fail")
    if found.gate.estimate is not None and found.gate.estimate < 1:
        return found
    if found.cases < rule.min_cases:
        return replace(found, cause="too_few")
    return replace(found, cause="missing") if found.missing else replace(found, verdict="pass")


def _at_ends(ruling: Ruling) -> tuple[Gate, Gate]:
    """The p-values had the lost results gone as badly for the candidate as they could, and the missing ones as well."""
    rule, measure, seen = ruling.rule, ruling.measure, ruling.gate
    if seen.estimate is None or not (ruling.missing or ruling.part["counted"].sum()):
        return seen, seen
    if ruling.of_quantile:
        calls = quantiles.calls_of(rule, ruling.part, ruling.eligible, gaps=True)
        gaps = quantiles.quantile_gate(rule, calls, measure, ruling.confidence)
        if gaps.estimate is not None and not isfinite(gaps.estimate):
            return Gate(p_pass=1.0, p_fail=0.0), seen
        p_pass = None if gaps.p_pass is None or seen.p_pass is None else max(gaps.p_pass, seen.p_pass)
        p_fail = min((p for p in (gaps.p_fail, seen.p_fail) if p is not None), default=None)
        return gaps._replace(p_pass=p_pass, p_fail=p_fail, p_each=_least_as_seen([gaps, seen])), seen
    if measure.bounds is None:
        return Gate(p_pass=1.0, p_fail=0.0), Gate(p_pass=0.0, p_fail=1.0)
    if ruling.figure:
        gates, at_best = ruling.figure.at_ends()
    else:
        bad, best = completions(rule, ruling.part, ruling.eligible, measure)
        at_best, *gates = (gate_of(rule, cases, measure, ruling.confidence) for cases in (best, *bad))
    gates.append(seen)
    worst = Gate(
        p_pass=max((gate.p_pass for gate in gates if gate.p_pass is not None), default=None),
        p_fail=min((gate.p_fail for gate in gates if gate.p_fail is not None), default=None),
        p_each=_least_as_seen(gates),
    )
    return worst, at_best


def _least_as_seen(gates: Sequence[Gate]) -> float | None:
    return min((gate.p_as_seen for gate in gates if gate.p_as_seen is not None), default=None)


def _verdicts(gates: Sequence[Gate], confidence: float) -> list[str]:
    def verdict(p_pass: float | None, p_fail: float | None) -> str:
        if p_fail is not None and p_fail < 1 - confidence:
            return "fail"
        return "pass" if p_pass is not None and p_pass < 1 - confidence else "inconclusive"

    # A rule on one group has a p-value only when it is failing, which must not make the others harder to fail.
    among_all = holm([gate.p_fail for gate in gates])
    among_tested = holm([None if gate.p_pass is None else gate.p_fail for gate in gates])
    adjusted = [every if own is None else own for own, every in zip(among_tested, among_all, strict=True)]
    return list(map(verdict, [gate.p_pass for gate in gates], adjusted))


def _growing(ruling: Ruling) -> Callable[[float], Gate]:
    """The rule's gate for a set some times as large, that scores like this one."""
    rule, measure = ruling.rule, ruling.measure
    if ruling.figure:
        return ruling.figure.gate
    if not ruling.of_quantile:
        return partial(gate_of, rule, observed(rule, ruling.part, ruling.eligible), measure, ruling.confidence)
    if rule.require == "no_worse":
        return partial(grown, ruling.gate)
    calls = quantiles.calls_of(rule, ruling.part, ruling.eligible, gaps=True)
    return partial(quantiles.share_gate, rule.bar, calls, measure, ruling.confidence)


def _to_settle(ruling: Ruling, family: int) -> Ruling:
    gate, alpha = ruling.gate, 1 - ruling.confidence
    if gate.p_pass is None or gate.p_fail is None:
        return replace(ruling, cause="no_test" if gate.p_fail is None else "holm")
    gate_at = _growing(ruling)

    def settled(times: float) -> bool:
        larger = gate_at(times)
        if ruling.leaning == "pass":
            return larger.p_pass is not None and larger.p_pass < alpha
        # A failure must pass the strictest step of Holm's method.
        return larger.p_fail is not None and larger.p_fail * family < alpha

    size = cases_until(settled, ruling.cases)
    cause = "holm" if gate.p_fail < alpha else None
    if size is None and ruling.eligible.runs[score_column(ruling.rule)].observed and not ruling.rule.corrected:
        cause = "whole_runs"
    return replace(ruling, cause=cause, to_add=None if size is None else max(size - ruling.cases, 1))


def _least(ruling: Ruling) -> int | None:
    """The size at which a flawless candidate, or one that matches the baseline, passes. None if these are enough."""
    rule, part, measure = ruling.rule, ruling.part, ruling.measure
    groups = group_codes(part)
    if groups is not None and len(set(groups)) == 1 < len(groups):
        return None
    if ruling.of_quantile and rule.require == "no_worse":
        return quantiles.fewest_cases(ruling.calls, measure, ruling.confidence) if ruling.gate.p_pass is None else None
    if ruling.gate.p_pass is None or (ruling.figure and rule.statistic not in (None, "recall")):
        return None
    if ruling.of_quantile:
        rule, measure = Rule("min_rate", rate=1 - quantiles.share_below(measure)), RATE
    ideal = 1.0 if rule.margin is None else 0.0
    if rule.value is not None:
        ideal = rule.bar + 1 if measure.best is None else measure.sign * measure.best
    if rule.corrected and measure.bounds is None:
        return None
    labels = np.where(part["label"].is_null().to_numpy(), np.nan, ideal) if rule.corrected else None
    baseline = np.full(part.height, ruling.levels[0]) if rule.relative_margin else None
    cases = CaseValues(np.full(part.height, ideal), groups, labels=labels, baseline=baseline)

    def passes(times: float) -> bool:
        p = gate_of(rule, cases, measure, ruling.confidence, times).p_pass
        return p is not None and p < 1 - ruling.confidence

    if passes(1.0):
        return None
    return cases_until(passes, part.height) or 0
