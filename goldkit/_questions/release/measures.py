"""The measure, statistic and direction that each rule is about, and the refusal of rules that results cannot answer."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from goldkit._core.direction import doubtful_direction
from goldkit._core.runs import RESULT_KEY, Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import MeasureSettings
from goldkit._dataset.policy import Policy, PolicySource, Rule, check_scopes, stated_policy
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, listing, one_of, quoted
from goldkit._questions.release.eligible import Choice, EligibleCases, eligible_cases, without_errors
from goldkit._read.read_runs import as_runs, read_runs
from goldkit._read.roster import KEY, tagged

_DIRECTED = {"at_most": True, "at_least": False}


class Reading(NamedTuple):
    """A way of reading the results. Rules that share one share their eligible cases.

    `metric` is None for scores that have no name. `errors_count` is whether errors may stand as the worst score.
    """

    metric: str | None
    statistic: str
    lower_is_better: bool
    errors_count: bool


class Measures:
    """The results of each measure by name, the main one first, and the eligible cases of each reading."""

    def __init__(self, runs: Runs, policy: Policy, chosen: Choice, confidence: float) -> None:
        self.policy, self.chosen, self.confidence = policy, chosen, confidence
        self.runs = _with_all_cases(_by_name(runs, policy))
        self.read: dict[Reading, EligibleCases] = {}
        self.main = self.eligible(Rule("report_only"))

    def resolved(self, rule: Rule) -> Rule:
        """A rule that names its measure and statistic."""
        main = next(iter(self.runs))
        metric = main if rule.metric is None or (rule.metric == "score" and len(self.runs) == 1) else rule.metric
        if metric not in self.runs:
            try:
                one_of("metric", metric, [name or "score" for name in self.runs])
            except GoldkitError as error:
                remedy = (
                    f"{error.remedy} To gate on others, declare every measure under [metrics.NAME], the main one first."
                )
                raise GoldkitError(error.message, remedy) from None
        declared = self.policy.metrics.get(metric or "", self.runs[metric].measure).statistic
        of_means = rule.require in ("all_pass", "min_rate", "no_leaks")
        return rule._replace(metric=metric, statistic=rule.statistic or ("mean" if of_means else declared))

    def eligible(self, rule: Rule) -> EligibleCases:
        """The cases as a rule needs them. `at_most` and `at_least` state their own direction."""
        rule = self.resolved(rule)
        runs = self.runs[rule.metric]
        lower = _DIRECTED.get(rule.require, runs.measure.lower_is_better)
        # The worst score would help a rule that runs the other way, and people's labels have a worst of their own.
        errors_count = lower == runs.measure.lower_is_better and not (rule.corrected and rule.require != "min_rate")
        reading = Reading(rule.metric, rule.statistic or "mean", lower, errors_count)
        if reading not in self.read:
            table = runs.rows if errors_count else without_errors(runs.rows, pl.lit(True))
            scale = replace(runs.measure, statistic=reading.statistic, lower_is_better=lower)
            runs = replace(runs, rows=table, measure=scale)
            self.read[reading] = eligible_cases(runs, self.chosen, self.policy.use, self.confidence)
        return self.read[reading]

    def rules(self) -> list[Rule]:
        """The policy's rules, resolved. One that these results cannot answer is refused."""
        rules = []
        for number, stated in enumerate(self.policy.rules, 1):
            try:
                rule = self.resolved(stated)
                _refuse_unfit(rule, self.runs[rule.metric], self.policy, self.chosen)
            except GoldkitError as error:
                joint = " " if error.message[0].islower() else ": "
                raise GoldkitError(f"Release rule {number}{joint}{error.message}", error.remedy) from None
            rules.append(rule)
        table = self.main.table
        tags = {"stratum": names(table["stratum"]), "slice": names(table["slices"].explode())}
        check_scopes(self.policy, self.chosen.dataset, tags)
        return rules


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


def _by_name(runs: Runs, policy: Policy) -> dict[str | None, Runs]:
    """The policy's measures come first, so that a rule which names none means the same however results are read."""
    options: Mapping[str, Any] = runs.parameters
    mapped = [own for name, own in options.get("columns", {}).items() if name.strip().lower() == "score"]
    own = (runs.measure.name if runs.measure.name != "score" else None) or next(
        (name for name in mapped if isinstance(name, str)), None
    )
    if own is None and "score" in policy.metrics:
        own = "score"
    found: dict[str | None, Runs] = dict(runs.measures.items()) if "statistic" in options else {own: runs}
    used = {rule.metric or next(iter(policy.metrics), None) for rule in policy.rules if rule.require != "no_leaks"}
    for name, measure in policy.metrics.items():
        if name in found:
            _refuse_other_reading(name, measure, found[name])
        elif name in runs.rows.columns:
            found[name] = _from_column(runs, name, measure)
        elif name in used:
            raise GoldkitError(
                f"The policy's measure {quoted(name)} is not among those that were read: "
                f"{listing(other or 'score' for other in found)}.",
                "Give release the file of results, or read it with metrics=gk.read_policy(policy).metrics.",
            )
    return {name: found[name] for name in [*policy.metrics, *found] if name in found}


def _refuse_other_reading(name: str, measure: MeasureSettings, runs: Runs) -> None:
    for key in ("lower_is_better", "pass_at"):
        stated, read = getattr(measure, key), runs.parameters.get(key)
        if stated is not None and stated != read:
            raise GoldkitError(
                f"The policy gives {quoted(name)} {key} = {json.dumps(stated)}, but the results were read otherwise.",
                "Leave out the options that say how to read it, so that the policy's own hold.",
            )


def _from_column(runs: Runs, name: str, measure: MeasureSettings) -> Runs:
    """A measure that came along as another column. A row that is not scored in the main measure has none."""
    columns = [column for column in (*RESULT_KEY, "status") if column in runs.rows.columns]
    rows = runs.rows.select(pl.col(columns).cast(pl.String), name)
    other = read_runs(rows, metrics={name: measure}, errors=str(runs.parameters.get("errors", "exclude")))
    return replace(other, inputs=runs.inputs, others=())


def _with_all_cases(measures: dict[str | None, Runs]) -> dict[str | None, Runs]:
    """A case that one measure lacks is missing from it, and keeps the stratum that another gives it."""
    if len(measures) == 1:
        return measures
    rosters = pl.concat([runs.roster for runs in measures.values()], how="diagonal_relaxed")
    roster = rosters.group_by(KEY).agg(pl.all().drop_nulls().first()).sort(pl.col(KEY).cast(pl.String))
    return {name: replace(runs, roster=roster, rows=tagged(runs.rows, roster)) for name, runs in measures.items()}


def _refuse_unfit(rule: Rule, runs: Runs, policy: Policy, chosen: Choice) -> None:
    """A message that starts in lower case goes on from the rule's number."""
    scale, doubtful = runs.measure, doubtful_direction(runs)
    declared = runs.parameters.get("statistic") is not None and scale.kind == "measurement"
    directed = rule.require in ("all_pass", "min_rate", "no_worse")
    if doubtful and directed and not declared and doubtful not in policy.higher_is_better:
        raise GoldkitError(
            f"{quoted(doubtful)} is named like a latency, duration or cost, "
            "but nothing says which direction is better.",
            "If lower is better, read the results with lower_is_better=True, or --lower-is-better. If higher really "
            f"is, write higher_is_better = {json.dumps(doubtful, ensure_ascii=False)} under [release] in the policy.",
        )
    if rule.source and not chosen.has_dataset:
        raise GoldkitError("names a source, which only a dataset records.", "Name the dataset.")
    if (rule.require == "all_pass" and scale.kind != "pass/fail") or (rule.rate and not scale.is_rate):
        raise GoldkitError(
            f"requires {rule.require}, but the scores{_of(rule)} are not pass or fail.",
            "Set pass_at to the score from which a result passes, with lower_is_better if it passes below that. "
            'Or hold the scores themselves to a value, with require = "at_least" or "at_most".',
        )
    if rule.statistic != "mean" and scale.kind == "pass/fail":
        message = f"asks for the {rule.statistic}, but the scores{_of(rule)} are pass or fail."
        raise GoldkitError(message, "Name the measurement with metric, or leave statistic out.")
    if rule.corrected and rule.statistic != "mean":
        raise GoldkitError(f"is corrected, which a {rule.statistic} cannot be.", 'Set statistic = "mean" in the rule.')
    if not rule.corrected:
        refuse_bar_off_scale(rule, scale.bounds, scale.lower_is_better)


def refuse_bar_off_scale(rule: Rule, bounds: tuple[float, float] | None, lower_is_better: bool) -> None:
    """Refuse a bar that nothing could fail, or nothing could pass."""
    if rule.relative_margin and (rule.margin or 0) >= 1 and not lower_is_better:
        raise GoldkitError("allows the loss of the baseline's whole score.", "Give a percentage under 100.")
    if bounds is None or rule.relative_margin:
        return
    low, high = bounds
    if rule.margin and rule.margin >= high - low:
        as_points = f"Write margin = {rule.margin / 100:g} for {rule.margin:g} in a hundred."
        raise GoldkitError(
            f"has a margin of {rule.margin:g}, which spans the whole scale, so nothing could fail it.",
            as_points if bounds == (0, 1) else "Give it in the units of the score.",
        )
    strictest = low if rule.require == "at_most" else high
    if rule.value is None or low < rule.value < high or (rule.value == strictest and rule.statistic != "mean"):
        return
    remedy = "Give a value inside the scale."
    if rule.value == strictest:
        remedy = 'No test can show a flawless mean. Use require = "all_pass", with pass_at for grades.'
    elif bounds == (0, 1) and 1 < rule.value < 100:
        remedy = f"Write value = {rule.value / 100:g} for {rule.value:g}%."
    raise GoldkitError(
        f"has a value of {rule.value:g}, but the scores{_of(rule)} run from {low:g} to {high:g}.", remedy
    )


def _of(rule: Rule) -> str:
    return f" of {quoted(rule.metric)}" if rule.metric else ""
