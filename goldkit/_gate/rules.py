"""Each rule with its cases, and the words for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from goldkit._core.classes import figure_phrase
from goldkit._core.measure import RATE, Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import NO_STRATUM, scopes
from goldkit._dataset.policy import BARS, EACH, Rule
from goldkit._display import formats
from goldkit._files.names import names
from goldkit._findings import GoldkitError
from goldkit._gate import quantiles
from goldkit._gate.classes import Fields, Figure, each_figure, fields_of, figure_of
from goldkit._gate.eligible import EligibleCases
from goldkit._gate.means import lacking_column, score_column
from goldkit._gate.measures import Measures, in_rule
from goldkit._stats.classes import MACRO, STATISTICS
from goldkit._stats.gates import Gate
from goldkit._stats.quantile_gate import level_of

VERDICTS = ("fail", "inconclusive", "pass", "report_only")
_PLAIN = {"all_pass": "every case passes", "no_leaks": "no case has leaked", "report_only": "report only"}


@dataclass(frozen=True, eq=False)
class Ruling:
    """A rule with its cases and, once it is judged, its verdict.

    Attributes:
        number: Its place in the policy, which the members of a family share.
        rule: As the policy states it, with its split and `inconclusive` filled in, and a name in place of `*`.
        part: Its rows of `eligible.table`.
        measure: That of its figures. Where it is corrected, the bounds are those of people's labels.
        gate: Its figures. For a tested rule, more is better in them.
        cause: Why the verdict is not on the merits alone. A failure: `too_few`, `no_labels`, `missing` or `unsearched`.
            An inconclusive one: `holm`, `no_test`, `whole_runs` or `each_fails`.
            Either: `errors`, where errors that count as
            failures would have helped it, or `other_rules`, where results that those lack keep Holm's method strict.
        to_add: The further cases that would settle an inconclusive rule, if they scored like these.
        least: If it is too small to pass, the size at which flawless or unchanged results would; 0 for none.
        in_family: Whether it is one member of a rule with `*`.
        figure: For a rule on a field or class, what gives its figures and tests.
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
    in_family: bool = False
    figure: Figure | None = None

    @property
    def only_fails_block(self) -> bool:
        """Whether it is of a family that asks only that no member clearly fails."""
        return self.in_family and self.rule.inconclusive == "allow"

    @property
    def blocks(self) -> bool:
        return self.verdict == "fail" or (self.verdict == "inconclusive" and self.rule.inconclusive == "block")

    @property
    def cases(self) -> int:
        """How many of its cases have the scores that it needs."""
        return self.part.height if self.rule.require == "no_leaks" else self.part[score_column(self.rule)].count()

    @property
    def missing(self) -> int:
        """How many of the results that it needs have no score."""
        return 0 if self.rule.require == "no_leaks" else int(self.lacking.sum())

    @property
    def lacking(self) -> pl.Series:
        """How many results each of its cases lacks. A label that was drawn and left blank is one."""
        results = self.part[lacking_column(self.rule)]
        return results + self.part["unlabelled"] if "unlabelled" in self.part.columns else results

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
        if self.figure:
            return self.figure.levels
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
            return ids.filter((self.part["counted"] if self.cause == "errors" else self.lacking) > 0).to_list()
        if self.of_quantile:
            return ids.gather(quantiles.beyond_bar(rule, self.calls, self.measure)).to_list()
        shortfall = pl.col("share") - 1
        if rule.require == "no_worse":
            shortfall = pl.col("gain")
        elif rule.value is not None:
            shortfall = pl.col("label" if rule.corrected else "level") - rule.bar
        return self.part.filter(shortfall < 0).sort(shortfall, maintain_order=True)["case_id"].to_list()


def scoped(measures: Measures) -> list[Ruling]:
    """Each rule of the policy with its cases, not yet judged. A rule with `*` gives one for each member."""
    measures.refuse_unfit_rules()
    default = "holdout" if (measures.main.table["split"] == "holdout").any() else None
    places: dict[Sample, dict[tuple[str, str], pl.DataFrame]] = {}
    rulings = []
    fields = fields_of(measures.main) if any(rule.of_part for rule in measures.policy.rules) else {}
    for number, stated in enumerate(measures.policy.rules, 1):
        split = stated.split or (default if stated.require in BARS else None)
        inconclusive = stated.inconclusive or measures.policy.inconclusive
        rule = stated._replace(split=None if split == "all" else split, inconclusive=inconclusive)
        with in_rule(number):
            members = _members(rule, measures)
        for member in members:
            eligible = measures.eligible(member)
            table, sample = eligible.table, eligible.sample
            if sample not in places:
                places[sample] = {(scope, name): part for scope, name, part in scopes(table)}
            part = _cases_of(member, places[sample].get(member.scope, table.clear()), table)
            rulings.append(Ruling(number, member, part, eligible, sample.measure, in_family=member != rule))
        if rule.of_part:
            with in_rule(number):
                rulings[-len(members) :] = _by_figure(rulings[-len(members) :], fields)
    return rulings


def _by_figure(places: list[Ruling], fields: Fields) -> list[Ruling]:
    """A rule on fields or classes, for each that it names in each of its places."""
    found = []
    for each in places:
        if each.rule.require == "no_worse" and each.eligible.pairs is None:
            raise GoldkitError("compares with a baseline, and none is named.", "Set baseline.")
        for rule in each_figure(each.rule, fields, each.part["row"].to_numpy()):
            figure, part = figure_of(rule, each.part, fields, each.confidence)
            measure, in_family = replace(RATE, name=each.measure.name), each.in_family or rule != each.rule
            found.append(replace(each, rule=rule, part=part, measure=measure, in_family=in_family, figure=figure))
    if not found:
        raise GoldkitError("has no case with a field or label to test.", "Check its stratum, slice and split.")
    return found


def _strata(rule: Rule, measures: Measures) -> list[str]:
    """Cases that the dataset gives no stratum are a member too. Those that the results leave blank are missing."""
    cases = _cases_within(rule, measures)
    found = names(cases["stratum"])
    loose = cases.filter(pl.col("stratum").is_null(), ~pl.col("untagged").list.contains("stratum"))
    return [*found, NO_STRATUM] if found and loose.height else found


def _slices(rule: Rule, measures: Measures) -> list[str]:
    return names(_cases_within(rule, measures)["slices"].explode())


# The keys of a rule that may be `*`, each with the names that it then stands for.
_FAMILIES: dict[str, Callable[[Rule, Measures], list[str]]] = {"stratum": _strata, "slice": _slices}


def _members(rule: Rule, measures: Measures) -> list[Rule]:
    """The rule for each name that its `*` stands for, or else the rule alone."""
    members = [rule]
    for key, names_of in _FAMILIES.items():
        if getattr(rule, key) == EACH:
            named: list[tuple[Rule, Any]] = [(each, name) for each in members for name in names_of(each, measures)]
            members = [each._replace(**{key: name}) for each, name in named]
            if not members:
                raise GoldkitError(f"is for each {key}, but its cases have none.", f"Give them one, or drop {key}.")
    return members


def _cases_within(rule: Rule, measures: Measures) -> pl.DataFrame:
    """The cases of a rule's split and source, in every stratum and slice."""
    whole = rule._replace(stratum=None, slice=None)
    table = measures.eligible(whole).table
    return _cases_of(whole, table, table)


def _cases_of(rule: Rule, scope: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """A rule's cases. Where only the results say what a case belongs to, one that has none may belong to any rule."""
    unseen = pl.col("repeats") == pl.col("counted")
    if rule.scope[0] != "overall" and (table["untagged"].list.contains(rule.scope[0])).any():
        strays = table.filter(unseen, pl.col("untagged").list.contains(rule.scope[0]))
        scope = pl.concat([scope, strays]).unique("row").sort("row")
    if rule.split:
        scope = scope.filter((pl.col("split") == rule.split) | (unseen & pl.col("untagged").list.contains("split")))
    return scope.filter(source=rule.source) if rule.source else scope


def title(ruling: Ruling) -> str:
    """`Rule 2 (the whole set, p95 latency_ms: no more than 10% worse)`."""
    about = ", ".join(filter(None, [place(ruling.rule), measure_name(ruling)]))
    return f"Rule {ruling.number} ({about}: {requirement(ruling)})"


def labelled(table: pl.DataFrame) -> pl.DataFrame:
    """A table's rules, each with a `label` such as `2. p95 latency_ms, refunds, holdout`."""
    rules, labels = table.filter(pl.col("rule") != "decision"), []
    for position, row in enumerate(rules.iter_rows(named=True), 1):
        number = row.get("number") or position
        statistic = None if row["statistic"] == "mean" else row["statistic"]
        measure = " ".join(filter(None, [statistic, row["metric"]]))
        where = None if measure and row["scope"] == "overall" else formats.scope_label(row)
        if row.get("field") is not None or row["statistic"] in (*STATISTICS, MACRO):
            measure = figure_phrase(row["field"], row["label"], statistic).removeprefix("the ")
            where = None if row["scope"] == "overall" else where
        labels.append(f"{number}. " + ", ".join(filter(None, [measure, where, row["split"], row.get("source")])))
    return rules.with_columns(label=pl.Series(labels))


def place(rule: Rule) -> str:
    """`the holdout cases of “refunds”`, or `recall for “billing” on the holdout cases`."""
    if rule.of_part:
        figure = figure_phrase(rule.field, rule.label, rule.statistic)
        cases = place(rule._replace(field=None, label=None, statistic=None))
        return figure if cases == place(Rule(rule.require)) else f"{figure} on {cases}"
    scope, name = rule.scope
    whole = formats.scope_phrase({"scope": scope, "name": name})
    kind = " ".join(filter(None, [rule.split, rule.source]))
    if not kind:
        return whole
    return f"the {kind} cases" + ("" if scope == "overall" else f" of {whole}")


def measure_name(ruling: Ruling) -> str:
    """`p95 latency_ms`. Empty for the mean of a score that has no other name."""
    if ruling.figure:
        return ""
    if ruling.rule.require == "no_leaks" or (ruling.measure.name == RATE.name and ruling.measure.quantile is None):
        return ""
    return formats.measure(ruling.measure)


def requirement(ruling: Ruling) -> str:
    rule = ruling.rule
    if rule.require in _PLAIN:
        return _PLAIN[rule.require]
    if rule.margin is None:
        asked = f"{'at most' if rule.require == 'at_most' else 'at least'} {written_bar(ruling)}"
    elif not rule.margin and ruling.only_fails_block:
        asked = "not clearly worse"
    else:
        asked = f"no more than {written_bar(ruling)} worse" if rule.margin else "better than the baseline"
    return f"{asked}, corrected" if rule.corrected else asked


def written_bar(ruling: Ruling) -> str:
    """The rate, value or margin with every digit that the policy gives it."""
    rule, measure, stated = ruling.rule, ruling.measure, ruling.rule.target or 0.0
    if rule.rate is not None or rule.relative_margin or (measure.is_rate and rule.value is not None):
        return f"{stated * 100:g}%"
    if measure.is_rate:
        return "1 point" if stated == 0.01 else f"{stated * 100:g} points"
    return formats.with_unit(stated, measure).replace(formats.number(abs(stated)), f"{abs(stated):,.10g}", 1)
