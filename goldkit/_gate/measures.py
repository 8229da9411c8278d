"""The measure, statistic and direction that each rule is about, and the refusal of rules that results cannot answer."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from goldkit._core.direction import doubtful_direction, is_merit, no_direction, spent_on
from goldkit._core.measure import RATE, Measure
from goldkit._core.runs import STANDARD, Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import MeasureSettings
from goldkit._dataset.policy import Policy, PolicySource, Rule, check_scopes, stated_policy
from goldkit._files.headers import loosely
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, listing, one_of, quoted
from goldkit._gate.column_measure import measure_in_column
from goldkit._gate.eligible import Choice, EligibleCases, eligible_cases, without_errors
from goldkit._read.read_runs import as_runs, read_runs
from goldkit._read.roster import KEY, in_order, tagged

_DIRECTED = {"at_most": True, "at_least": False}


class Measures:
    """The results of each measure by name, the main one first, and their eligible cases as rules ask for them."""

    def __init__(self, runs: Runs, policy: Policy, chosen: Choice, confidence: float) -> None:
        self.policy, self.chosen, self.confidence = policy, chosen, confidence
        self.runs = _with_all_cases(_by_name(runs, policy))
        # By the measure as a rule takes it, whether errors may stand as the worst score, and the tags it needs.
        self.prepared: dict[tuple[Measure, bool, tuple[str, ...]], EligibleCases] = {}
        self.main = self.eligible(Rule("report_only"))

    def measure_of(self, rule: Rule) -> Measure:
        """A rule's measure, with its statistic. `at_most` and `at_least` state their own direction."""
        if rule.of_part:
            return self.measure_of(Rule("report_only"))
        name = rule.metric
        if name is None or (name == RATE.name and len(self.runs) == 1):
            name = next(iter(self.runs))
        try:
            one_of("metric", name, self.runs)
        except GoldkitError as error:
            remedy = "To gate on others, declare every measure under [metrics.NAME], the main one first."
            raise GoldkitError(error.message, f"{error.remedy} {remedy}") from None
        measure = self.runs[name].measure
        usual = self.policy.metrics.get(name, measure).statistic
        if rule.require in ("all_pass", "min_rate", "no_leaks"):
            usual = "mean"
        lower_is_better = _DIRECTED.get(rule.require, measure.lower_is_better)
        return replace(measure, name=name, statistic=rule.statistic or usual, lower_is_better=lower_is_better)

    def eligible(self, rule: Rule) -> EligibleCases:
        measure = self.measure_of(rule)
        runs = self.runs[measure.name]
        # The worst score would help a rule that runs the other way, and people's labels have a worst of their own.
        errors_count = measure.sign == runs.measure.sign and not (rule.corrected and rule.require != "min_rate")
        key = (measure, errors_count, self._lacking_tags(rule))
        if key not in self.prepared:
            rows = runs.rows if errors_count else without_errors(runs.rows, pl.lit(True))
            runs = replace(runs, rows=rows, measure=measure)
            self.prepared[key] = eligible_cases(runs, self.chosen, self.policy.use, self.confidence, key[-1])
        return self.prepared[key]

    def _lacking_tags(self, rule: Rule) -> tuple[str, ...]:
        """The tags that pick a rule's cases, and that the results leave blank on some."""
        if rule.require in ("report_only", "no_leaks"):
            return ()
        table = self.main.table
        # Where rows name only one split, a blank means another.
        picked = {"stratum": rule.stratum, "split": len(names(table["split"])) > 1 and rule.split}
        return tuple(tag for tag, name in picked.items() if name and table["untagged"].list.contains(tag).any())

    def recorded_name(self, measure: Measure) -> str | None:
        """A table's `metric`, which is null for a lone score that nothing names."""
        is_unnamed = list(self.runs) == [RATE.name] and not self.policy.metrics
        return None if is_unnamed else measure.name

    def refuse_unfit_rules(self) -> None:
        table = self.main.table
        tags = {"stratum": names(table["stratum"]), "slice": names(table["slices"].explode())}
        check_scopes(self.policy, self.chosen.dataset, tags)
        for number, rule in enumerate(self.policy.rules, 1):
            with in_rule(number):
                measure = self.measure_of(rule)
                if rule.of_part:
                    _refuse_unfit(rule._replace(statistic=None), RATE, self.chosen)
                    continue
                _refuse_doubtful_direction(rule, self.runs[measure.name], self.policy)
                _refuse_unfit(rule, measure, self.chosen)
                _refuse_two_spellings(rule, self.policy, tags)

    def refuse_unnamed_measure(self) -> None:
        """Declaring only a latency turns the rules that were written for the score into rules on that latency."""
        first, declared = self.main.sample.measure, self.policy.metrics
        runs = self.runs[first.name]
        unnamed = [
            number
            for number, rule in enumerate(self.policy.rules, 1)
            if rule.metric is None and rule.require not in ("at_most", "no_leaks", "report_only")
        ]
        if not unnamed or first.name == RATE.name or not (runs.measure.lower_is_better or spent_on(first.name)):
            return
        columns = [name for name in runs.rows.columns if name not in STANDARD and is_merit(name)]
        others = [name for name in (*self.runs, *runs.unread, *columns) if name != first.name]
        is_named_elsewhere = any(rule.metric == first.name for rule in self.policy.rules)
        if meant := [name for name in others if is_named_elsewhere or name not in declared]:
            raise GoldkitError(
                f"Release rule {unnamed[0]} names no metric, so it would be about {quoted(first.name)}, "
                f"and not {listing(dict.fromkeys(meant))}.",
                "Set metric in the rule, and declare that measure under [metrics.NAME].",
            )


@contextmanager
def in_rule(number: int) -> Iterator[None]:
    """Name the rule in a refusal. A message that starts in lower case goes on from its number."""
    try:
        yield
    except GoldkitError as error:
        joint = " " if error.message[0].islower() else ": "
        raise GoldkitError(f"Release rule {number}{joint}{error.message}", error.remedy) from None


def read_results(runs: "Runs | Source", policy: PolicySource, dataset: Dataset | None) -> Runs:
    """Results that are not read yet get the measures of the policy, or else those of the contract."""
    if isinstance(runs, Runs):
        return as_runs(runs)
    declared: Mapping[str, Any]
    if dataset and policy is None and not dataset.contract.release:
        # The results may be of an older version, so it is too soon to refuse a contract that has no policy.
        declared = dataset.contract.metrics
    else:
        declared = stated_policy(policy, dataset)[0].metrics
    return as_runs(read_runs(runs, metrics=declared or None))


def _by_name(runs: Runs, policy: Policy) -> dict[str, Runs]:
    """The policy's measures come first, so that a rule which names none means the same however results are read."""
    found, options = runs.measures, dict[str, Any](runs.parameters)
    headings = [own for name, own in options.get("columns", {}).items() if name.strip().lower() == "score"]
    if list(found) == [RATE.name] and RATE.name not in policy.metrics and headings and isinstance(headings[0], str):
        # A policy knows the score by its heading in the file.
        found = {headings[0]: runs}
    used = {rule.metric or next(iter(policy.metrics), None) for rule in policy.rules if rule.require != "no_leaks"}
    for name, settings in policy.metrics.items():
        if name in found:
            _refuse_other_reading(name, settings, found[name])
        elif name in runs.rows.columns:
            found[name] = measure_in_column(runs, name, settings)
        elif name in used:
            raise GoldkitError(
                f"The policy's measure {quoted(name)} is not among those that were read: {listing(found)}.",
                "Give release the file of results, or read it with metrics=gk.read_policy(policy).metrics.",
            )
    return {name: found[name] for name in [*policy.metrics, *found] if name in found}


def _refuse_other_reading(name: str, settings: MeasureSettings, runs: Runs) -> None:
    for key in ("lower_is_better", "pass_at"):
        stated, read = getattr(settings, key), runs.parameters.get(key)
        if stated is not None and stated != read:
            raise GoldkitError(
                f"The policy gives {quoted(name)} {key} = {json.dumps(stated)}, but the results were read otherwise.",
                "Leave out the options that say how to read it, so that the policy's own hold.",
            )


def _with_all_cases(measures: dict[str, Runs]) -> dict[str, Runs]:
    """A case that one measure lacks is missing from it, and keeps the stratum that another gives it."""
    if len(measures) == 1:
        return measures
    rosters = pl.concat([runs.roster for runs in measures.values()], how="diagonal_relaxed")
    roster = in_order(rosters.group_by(KEY).agg(pl.all().drop_nulls().first()))
    return {name: replace(runs, roster=roster, rows=tagged(runs.rows, roster)) for name, runs in measures.items()}


def _refuse_doubtful_direction(rule: Rule, runs: Runs, policy: Policy) -> None:
    doubtful = doubtful_direction(runs)
    if doubtful and rule.require in ("all_pass", "min_rate", "no_worse") and doubtful not in policy.higher_is_better:
        raise no_direction(doubtful)


def _refuse_two_spellings(rule: Rule, policy: Policy, tags: Mapping[str, list[str]]) -> None:
    """The cases under another spelling of a rule's stratum or slice would escape it."""
    scope, name = rule.scope
    ruled = {each.scope for each in policy.rules}
    others = [tag for tag in tags.get(scope, ()) if is_spelt_alike(tag, name) and (scope, tag) not in ruled]
    if others:
        raise GoldkitError(
            f"names the {scope} {quoted(name)}, but some cases have {listing(others)}.",
            "Spell it in one way. If they differ, give each a rule.",
        )


def is_spelt_alike(first: str, second: str) -> bool:
    """Whether two names differ only in letter case, in what parts their words, or as singular and plural."""
    one, other = (re.sub(r"(?<=[a-z]{3})s$", "", loosely(name)).replace("_", "") for name in (first, second))
    return one == other


def _refuse_unfit(rule: Rule, measure: Measure, chosen: Choice) -> None:
    if rule.source and not chosen.has_dataset:
        raise GoldkitError("names a source, which only a dataset records.", "Name the dataset.")
    if (rule.require == "all_pass" and measure.kind != "pass/fail") or (rule.rate and not measure.is_rate):
        raise GoldkitError(
            f"requires {rule.require}, but the scores{_of(measure)} are not pass or fail.",
            "Set pass_at to the score from which a result passes, with lower_is_better if it passes below that. "
            'Or hold the scores themselves to a value, with require = "at_least" or "at_most".',
        )
    if measure.quantile and measure.kind == "pass/fail":
        message = f"asks for the {measure.statistic}, but the scores{_of(measure)} are pass or fail."
        raise GoldkitError(message, "Name the measurement with metric, or leave statistic out.")
    if rule.corrected and measure.quantile:
        raise GoldkitError(
            f"is corrected, which a {measure.statistic} cannot be.", 'Set statistic = "mean" in the rule.'
        )
    if not rule.corrected:
        refuse_bar_off_scale(rule, measure)


def refuse_bar_off_scale(rule: Rule, measure: Measure) -> None:
    """Refuse a bar that nothing could fail, or nothing could pass."""
    if rule.relative_margin and (rule.margin or 0) >= 1 and not measure.lower_is_better:
        raise GoldkitError("allows the loss of the baseline's whole score.", "Give a percentage under 100.")
    if measure.bounds is None or rule.relative_margin:
        return
    low, high = measure.bounds
    if rule.margin and rule.margin >= high - low:
        as_points = f"Write margin = {rule.margin / 100:g} for {rule.margin:g} in a hundred."
        raise GoldkitError(
            f"has a margin of {rule.margin:g}, which spans the whole scale, so nothing could fail it.",
            as_points if measure.is_rate else "Give it in the units of the score.",
        )
    strictest = low if rule.require == "at_most" else high
    if rule.value is None or low < rule.value < high or (rule.value == strictest and measure.quantile):
        return
    remedy = "Give a value inside the scale."
    if rule.value == strictest:
        remedy = 'No test can show a flawless mean. Use require = "all_pass", with pass_at for grades.'
    elif measure.is_rate and 1 < rule.value < 100:
        remedy = f"Write value = {rule.value / 100:g} for {rule.value:g}%."
    raise GoldkitError(
        f"has a value of {rule.value:g}, but the scores{_of(measure)} run from {low:g} to {high:g}.", remedy
    )


def _of(measure: Measure) -> str:
    return "" if measure.name == RATE.name else f" of {quoted(measure.name)}"
