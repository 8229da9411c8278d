"""Each rule's cases, its test and its verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import isfinite

import numpy as np
import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import group_codes, scopes
from goldkit._dataset.policy import BARS, Rule
from goldkit._findings import GoldkitError
from goldkit._questions.release import quantiles
from goldkit._questions.release.eligible import EligibleCases
from goldkit._questions.release.labels import Labels, with_labels
from goldkit._questions.release.leaks import Search
from goldkit._questions.release.measures import Measures, refuse_bar_off_scale
from goldkit._questions.release.rule_gate import (
    CaseValues,
    completions,
    gate_of,
    lacking_column,
    observed,
    score_column,
)
from goldkit._stats.gates import Gate, cases_until
from goldkit._stats.paired import holm
from goldkit._stats.quantile_gate import grown, level_of

VERDICTS = ("fail", "inconclusive", "pass", "report_only")


@dataclass(frozen=True, eq=False)
class Ruling:
    """A rule, judged. In the `gate` of a tested rule, more is better.

    Attributes:
        rule: As the policy states it, with its split, measure and statistic filled in.
        part: Its rows of `eligible.table`.
        eligible: The cases of its measure.
        scale: That of its figures: the measure's, or the people's where it is corrected.
        cause: Why it failed other than on its merits: `too_few`, `no_labels`, `missing` or `unsearched`. Or why it is
            inconclusive other than for its size: `holm`, `no_test` or `whole_runs`. Or `errors`, where errors that
            count as failures would by themselves have got it a better verdict than scores in their place. Or
            `other_rules`, where it fails unless results that other rules lack keep Holm's adjustment strict.
        to_add: The further cases that would settle an inconclusive rule, if they scored like these.
        least: If it is too small to pass, the size at which flawless or unchanged results would; 0 for none.
    """

    number: int
    rule: Rule
    part: pl.DataFrame
    eligible: EligibleCases
    measure: Measure
    gate: Gate = Gate()  # noqa: RUF009
    verdict: str = "report_only"
    cause: str | None = None
    to_add: int | None = None
    least: int | None = None

    @property
    def cases(self) -> int:
        """How many of its cases have the scores that it needs."""
        return self.part.height if self.rule.require == "no_leaks" else self.part[score_column(self.rule)].count()

    @property
    def missing(self) -> int:
        """How many of the results that it needs have no score."""
        return 0 if self.rule.require == "no_leaks" else int(self.part[lacking_column(self.rule)].sum())

    @property
    def of_quantile(self) -> bool:
        return self.measure.quantile is not None and self.rule.require in BARS

    @property
    def confidence(self) -> float:
        return self.eligible.sample.confidence

    @property
    def leaning(self) -> str:
        """The verdict that more cases like these would give."""
        return "pass" if self.gate.estimate is not None and self.gate.estimate > self.rule.bar else "fail"

    @cached_property
    def calls(self) -> quantiles.Calls:
        """The single results of a rule on a quantile."""
        return quantiles.calls_of(self.rule, self.part, self.eligible)

    @cached_property
    def levels(self) -> tuple[float | None, float | None]:
        """The statistic of any baseline and of the candidate, on the cases that the rule uses, and uncorrected."""
        if not self.cases or self.rule.require in ("no_leaks", "all_pass", "report_only"):
            return None, None
        if self.of_quantile:
            found = [
                self.measure.sign * level_of(side, quantiles.share_below(self.measure)) for side in self.calls.sides
            ]
        else:
            scored = self.part.drop_nulls(score_column(self.rule))
            sides = ("baseline", "candidate") if self.rule.require == "no_worse" else ("candidate",)
            found = [float(scored[side].to_numpy().mean()) for side in sides]
        return found[0] if len(found) > 1 else None, found[-1]

    @cached_property
    def at_fault(self) -> list[str]:
        """The cases behind a failure, worst first."""
        rule, ids = self.rule, self.part["case_id"]
        if self.verdict != "fail" and self.cause not in ("errors", "missing"):
            return []
        if rule.require == "no_leaks":
            return self.part.filter(exposure="unsearched" if self.cause else "leaked")["case_id"].to_list()
        if self.cause is not None:
            return ids.filter(self.part["counted" if self.cause == "errors" else lacking_column(rule)] > 0).to_list()
        if self.of_quantile:
            return ids.gather(quantiles.beyond_bar(rule, self.calls, self.measure)).to_list()
        shortfall = pl.col("share") - 1
        if rule.require == "no_worse":
            shortfall = pl.col("gain")
        elif rule.value is not None:
            shortfall = pl.col("label" if rule.corrected else "level") - rule.bar
        return self.part.filter(shortfall < 0).sort(shortfall, maintain_order=True)["case_id"].to_list()


def scoped(rules: Sequence[Rule], measures: Measures, labels: Labels | None) -> list[Ruling]:
    """Each rule with its cases, not yet judged."""
    default = "holdout" if (measures.main.table["split"] == "holdout").any() else None
    tables: dict[object, tuple[pl.DataFrame, Measure, dict[tuple[str, str], pl.DataFrame]]] = {}
    rulings = []
    for number, rule in enumerate(rules, 1):
        split = rule.split or (default if rule.require in BARS else None)
        rule = rule._replace(split=None if split == "all" else split)
        eligible = measures.eligible(rule)
        key = (id(eligible), rule.corrected and rule.require)
        if key not in tables:
            table, scale = eligible.table, eligible.sample.measure
            if rule.corrected and labels:
                table, scale = with_labels(rule, eligible, labels, measures.chosen)
            tables[key] = table, scale, {(scope, name): part for scope, name, part in scopes(table)}
        table, scale, parts = tables[key]
        part = _cases_of(rule, parts.get(rule.scope, table.clear()), table)
        rulings.append(Ruling(number, rule, part, eligible, scale))
    return rulings


def judge(unjudged: Sequence[Ruling], search: Search | None) -> list[Ruling]:
    """Every rule's verdict. The tested rules are one family, in which a failure must survive Holm's adjustment."""
    for each in unjudged:
        _refuse_unfit(each)
    rulings = [_on_leaks(each, search) if each.rule.require == "no_leaks" else _measured(each) for each in unjudged]
    tested, confidence = [each for each in rulings if each.rule.require in BARS], rulings[0].confidence
    seen = _verdicts([each.gate for each in tested], confidence)
    ends = [_at_ends(each) for each in tested]
    at_worst, at_best = (_verdicts([end[side] for end in ends], confidence) for side in (0, 1))
    family = sum(each.gate.p_fail is not None for each in tested) - seen.count("fail")
    for each, verdict, worst, best, (gaps, _) in zip(tested, seen, at_worst, at_best, ends, strict=True):
        if each.cases < each.rule.min_cases:
            each = replace(each, verdict="fail", cause="too_few")
        elif each.gate.estimate is None:
            each = replace(each, verdict="fail", cause="no_labels")
        elif each.of_quantile and each.missing and verdict != "fail":
            each = replace(each, verdict=worst, cause="missing" if worst != verdict else None)
            if gaps.estimate is not None and isfinite(gaps.estimate):
                each = replace(each, gate=gaps)
        elif each.missing and verdict != "fail" and not worst == verdict == best:
            each = replace(each, verdict="fail", cause="missing")
        elif VERDICTS.index(worst) < VERDICTS.index(verdict):
            each = replace(each, verdict=worst, cause="errors" if each.part["counted"].sum() else "other_rules")
        else:
            each = replace(each, verdict=verdict)
        if each.verdict != "pass" and each.cases and (each.rule.margin != 0 or each.of_quantile):
            each = replace(each, least=_least(each))
        if each.verdict == "inconclusive" and each.cause is None:
            each = _to_settle(each, family)
        rulings[each.number - 1] = each
    return rulings


def hidden_tails(rulings: Sequence[Ruling], measures: Measures) -> list[Ruling]:
    """For each measurement that is gated only on its mean, the same rule on its worst twentieth, where that fails."""
    settled = {each.rule.metric for each in rulings if each.of_quantile or each.verdict == "fail"}
    found = []
    for each in rulings:
        rule, level = each.rule, each.levels[0]
        if rule.metric in settled or each.measure.bounds or rule.corrected or not rule.margin or not level or level < 0:
            continue
        settled.add(rule.metric)
        share = rule.margin if rule.relative_margin else rule.margin / level
        rule = rule._replace(
            statistic="p95" if each.measure.lower_is_better else "p5", margin=share, relative_margin=True
        )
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


def _refuse_unfit(ruling: Ruling) -> None:
    """What shows only once a rule has its cases."""
    rule, place = ruling.rule, f"Release rule {ruling.number}"
    if rule.require == "no_worse" and len(ruling.eligible.sides) < 2:
        raise GoldkitError(f"{place} compares with a baseline, and none is named.", "Set baseline.")
    if rule.relative_margin and ruling.levels[0] is not None and ruling.levels[0] <= 0:
        raise GoldkitError(
            f"{place} allows a percentage of the baseline, whose {rule.statistic} there is {ruling.levels[0]:zg}.",
            "Check that the baseline ran properly. If it did, give margin as a number, in the measure's own unit.",
        )
    if rule.corrected:
        try:
            refuse_bar_off_scale(rule, ruling.measure.bounds, ruling.measure.lower_is_better)
        except GoldkitError as error:
            raise GoldkitError(f"{place} {error.message}", error.remedy) from None


def _cases_of(rule: Rule, scope: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """A rule's cases. Where only the results say what a case belongs to, one that has none may belong to any rule."""
    unseen = pl.col("repeats") == pl.col("counted")
    if rule.scope[0] != "overall" and (table["untagged"].list.contains(rule.scope[0])).any():
        strays = table.filter(unseen, pl.col("untagged").list.contains(rule.scope[0]))
        scope = pl.concat([scope, strays]).unique("row").sort("row")
    if rule.split:
        scope = scope.filter((pl.col("split") == rule.split) | (unseen & pl.col("untagged").list.contains("split")))
    return scope.filter(source=rule.source) if rule.source else scope


def _on_leaks(ruling: Ruling, search: Search | None) -> Ruling:
    """The estimate is the share of cases that have not leaked. What was not searched does not pass."""
    if search is None:
        raise GoldkitError(
            f"Release rule {ruling.number} requires no_leaks, but there is nothing to search.",
            "Name the training data and prompts with against.",
        )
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
    rule, scale, seen = ruling.rule, ruling.measure, ruling.gate
    if seen.estimate is None or not (ruling.missing or ruling.part["counted"].sum()):
        return seen, seen
    if ruling.of_quantile:
        calls = quantiles.calls_of(rule, ruling.part, ruling.eligible, gaps=True)
        gaps = quantiles.quantile_gate(rule, calls, scale, ruling.confidence)
        if gaps.estimate is not None and not isfinite(gaps.estimate):
            return Gate(p_pass=1.0, p_fail=0.0), seen
        p_pass = None if gaps.p_pass is None or seen.p_pass is None else max(gaps.p_pass, seen.p_pass)
        p_fail = min((p for p in (gaps.p_fail, seen.p_fail) if p is not None), default=None)
        return gaps._replace(p_pass=p_pass, p_fail=p_fail), seen
    if scale.bounds is None:
        return Gate(p_pass=1.0, p_fail=0.0), Gate(p_pass=0.0, p_fail=1.0)
    bad, best = completions(rule, ruling.part, ruling.eligible, scale)
    gates = [seen, *(gate_of(rule, cases, scale, ruling.confidence) for cases in bad)]
    worst = Gate(
        p_pass=max((gate.p_pass for gate in gates if gate.p_pass is not None), default=None),
        p_fail=min((gate.p_fail for gate in gates if gate.p_fail is not None), default=None),
    )
    return worst, gate_of(rule, best, scale, ruling.confidence)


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
    rule, scale = ruling.rule, ruling.measure
    if not ruling.of_quantile:
        return partial(gate_of, rule, observed(rule, ruling.part, ruling.eligible), scale, ruling.confidence)
    if rule.require == "no_worse":
        return partial(grown, ruling.gate)
    calls = quantiles.calls_of(rule, ruling.part, ruling.eligible, gaps=True)
    return partial(quantiles.share_gate, rule.bar, calls, scale, ruling.confidence)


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
    return replace(ruling, cause=cause, to_add=size and max(size - ruling.cases, 1))


def _least(ruling: Ruling) -> int | None:
    """The size at which a flawless candidate, or one that matches the baseline, passes. None if these are enough."""
    rule, part, scale = ruling.rule, ruling.part, ruling.measure
    groups = group_codes(part)
    if groups is not None and len(set(groups)) == 1 < len(groups):
        return None
    if ruling.of_quantile and rule.require == "no_worse":
        return quantiles.fewest_cases(ruling.calls, scale, ruling.confidence) if ruling.gate.p_pass is None else None
    if ruling.gate.p_pass is None:
        return None
    if ruling.of_quantile:
        rule, scale = Rule("min_rate", rate=1 - quantiles.share_below(scale)), RATE
    ideal = float(rule.margin is None)
    if rule.value is not None:
        ideal = rule.bar + 1 if scale.best is None else scale.sign * scale.best
    if rule.corrected and scale.bounds is None:
        return None
    labels = part["label"].to_numpy() * 0 + ideal if rule.corrected else None
    baseline = np.full(part.height, ruling.levels[0]) if rule.relative_margin else None
    cases = CaseValues(np.full(part.height, ideal), groups, labels=labels, baseline=baseline)

    def passes(times: float) -> bool:
        p = gate_of(rule, cases, scale, ruling.confidence, times).p_pass
        return p is not None and p < 1 - ruling.confidence

    if passes(1.0):
        return None
    return cases_until(passes, part.height) or 0
