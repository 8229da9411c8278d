"""The plan for the rules of a release policy: each one's chance of passing, and the cases that it needs."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import polars as pl

from goldkit._core.case_scores import one_version
from goldkit._core.runs import Runs
from goldkit._core.scopes import NO_STRATUM, scopes
from goldkit._dataset.policy import BARS, PolicySource, stated_policy
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View
from goldkit._findings import Finding, GoldkitError, count, listing, quoted
from goldkit._questions.release import rule_wording
from goldkit._questions.release.eligible import choose
from goldkit._questions.release.measures import Measures
from goldkit._questions.release.power import Prospect, powers, prospects
from goldkit._questions.release.rules import Ruling, scoped
from goldkit._questions.sizing import charts, views
from goldkit._questions.sizing.pilot import best_systems
from goldkit._questions.sizing.request import Request
from goldkit._questions.sizing.wording import chance

_TABLE: dict[str, Any] = {
    **dict.fromkeys(("scope", "name", "rule", "metric", "statistic", "split", "requirement"), pl.String),
    "cases": pl.Int64,
    "power": pl.Float64,
    **dict.fromkeys(("cases_needed", "cases_to_add"), pl.Int64),
    "target": pl.Float64,
}
_APPLY = ("adjust", "power", "confidence", "margin", "effect", "scale")


def plan_for_rules(runs: Runs, policy: PolicySource, asked: Request, systems: list[str], version: str | None) -> Result:
    """Without a policy, the rules are one of `margin` for each scope. `systems` starts with any baseline."""
    _refuse_others(asked, policy)
    unnamed = not systems and len(runs.systems) > 1
    systems = systems or best_systems(one_version(runs, asked.confidence, (), version))[:2]
    chosen = choose(runs.dataset, runs, systems[0] if systems[1:] else None, systems[-1], version)
    source = _margin_policy(runs, asked.margin, chosen.version) if policy is None else policy
    stated, files = stated_policy(source, chosen.dataset)
    measures = Measures(runs, stated, chosen, asked.confidence)
    rules = scoped(measures.rules(), measures, None)
    found = prospects(rules)
    if not any(found):
        raise GoldkitError(
            "No rule has a chance to plan for in these results.",
            "Plan a rule with a margin above 0, a rate or a value, on two scored cases or more. "
            "A percentage needs scores above 0. For a corrected rule, use the label plan of calibration.",
        )
    table = _rule_table(rules, found, asked, whole=policy is not None)
    of_results = [finding for eligible in measures.read.values() for finding in eligible.sample.findings]
    findings = [*chosen.findings, *of_results, *_caveats(rules, found)]
    headline, step = _answer(table, rules, found, asked)
    if unnamed:
        message = f"No system is named, so {quoted(systems[0])}, which scores best, stands for the baseline."
        findings.append(Finding("systems_chosen", "warning", message, "Set baseline and candidate."))
        step += f" {message} Set baseline and candidate if it is not yours."
    options = {name: getattr(asked, name) for name in ("adjust", "power", "confidence", "margin")}
    options |= {"policy": files[0].file if files else policy and "given in code", "version": chosen.version}
    return Result(
        "sizing",
        headline,
        step,
        table,
        {"allocation": _allocation(table)},
        findings,
        {name: value for name, value in options.items() if value is not None}
        | {"measured_from": systems, **runs.parameters},
        [*runs.inputs, *files],
        _views={**dict.fromkeys(views.VIEWS, _not_planned), "main": _main},
    )


def _refuse_others(asked: Request, policy: PolicySource) -> None:
    others = [name for name, value in asked._asdict().items() if value is not None and name not in _APPLY]
    if policy is not None and asked.margin is not None:
        others.append("margin")
    if others:
        raise GoldkitError(
            f"{listing(others)} cannot be used in the plan for a policy, a percentage or a quantile.",
            "Leave it out: such a plan is measured from the results alone.",
        )


def _margin_policy(runs: Runs, margin: object, version: str | None) -> dict[str, Any]:
    roster = runs.roster.filter(pl.col("version").eq_missing(version))
    places = [{} if scope == "overall" else {scope: name} for scope, name, _ in scopes(roster) if name != NO_STRATUM]
    return {"rules": [{"require": "no_worse", "margin": margin, "split": "all", **place} for place in places]}


def _rule_table(rules: Sequence[Ruling], found: Sequence[Prospect | None], asked: Request, whole: bool) -> pl.DataFrame:
    """`whole` adds a first row for the decision, whose size is that of a set in which every rule has enough."""
    family = sum(bool(prospect) and each.rule.require in BARS for each, prospect in zip(rules, found, strict=True))
    rows = []
    for each, prospect in zip(rules, found, strict=True):
        rule, alone = each.rule, not asked.adjust or (not whole and each.number == 1)
        row = {**rule._asdict(), "scope": rule.scope[0], "name": rule.scope[1], "rule": rule.require}
        row |= {"requirement": rule_wording.requirement(rule, each.measure), "cases": each.part.height}
        row["target"] = next((bar for bar in (rule.rate, rule.margin, rule.value) if bar is not None), None)
        if prospect:
            needed = prospect.needed(asked.power if alone else _wanted(asked.power, family, whole))
            needed = needed and max(needed, rule.min_cases)
            row |= {"cases": prospect.cases, "power": prospect.power(), "cases_needed": needed}
            row["cases_to_add"] = needed and max(needed - prospect.cases, 0)
        rows.append(row)
    if whole:
        cases = rules[0].eligible.table.height
        sizes = [(row["cases_needed"], row["cases"]) for row in rows if "power" in row and row["rule"] in BARS]
        needed = None
        if sizes and all(size for size, _ in sizes):
            needed = max(ceil(cases * size / now) for size, now in sizes)
        first: dict[str, Any] = {"scope": "overall", "name": "all", "rule": "decision"}
        first |= {"requirement": "every rule passes", "cases": cases, "power": powers(found)[0], "cases_needed": needed}
        rows.insert(0, first | {"cases_to_add": needed and max(needed - cases, 0)})
    return pl.DataFrame(rows, schema=_TABLE)


def _wanted(power: float, planned: int, whole: bool) -> float:
    """The chance that each rule needs for all of them to pass. Outside a policy, the overall row stands alone."""
    return float(power ** (1 / max(planned if whole else planned - 1, 1)))


def _allocation(table: pl.DataFrame) -> pl.DataFrame:
    """For each scope that has rules, the most that any of them lacks."""
    by_scope = table.filter(pl.col("rule") != "decision").group_by("scope", "name", maintain_order=True)
    return by_scope.agg(pl.col("cases").max(), pl.col("cases_to_add").max().fill_null(0))


def _answer(
    table: pl.DataFrame, rules: Sequence[Ruling], found: Sequence[Prospect | None], asked: Request
) -> tuple[str, str]:
    first, rows = table.row(0, named=True), table.tail(len(rules)).to_dicts()
    what = "this policy"
    if first["rule"] != "decision":
        named = rule_wording.measure(rules[0].rule, rules[0].measure) or "the score"
        what = f"a rule of {first['requirement']} on {named}"
    often = rule_wording.how_often(first["power"] or 0.0)
    headline = f"With {count(first['cases'], 'case')}, an equally good candidate would pass {what} {often}."
    if 0.01 <= (first["power"] or 0.0) < 0.5:
        headline += " It would usually not pass."
    if any(prospect and prospect.source == "one run" for prospect in found):
        headline += " With one run of one system to go on, this is probably far too gloomy."
        return headline, "Run a pilot of two systems, or one system twice, and plan again."
    planned = sorted((pair for pair in zip(rules, rows, strict=True) if pair[1]["power"] is not None), key=_by_power)
    for ruling, row in planned:
        if row["cases_needed"] is None and row["power"] < asked.power:
            why = f"{rule_wording.title(ruling)} asks for more than {quoted(ruling.eligible.sides[0].system)} shows."
            return f"{headline} {why}", "More cases cannot mend that. Loosen the rule, or improve the system."
    short = [(ruling, row) for ruling, row in planned if row["cases_to_add"]]
    if not short:
        return headline, "Add no cases for the sake of size."
    if first["rule"] != "decision" and first["cases_to_add"]:
        short.sort(key=lambda pair: pair[0].number > 1)
    ruling, row = short[0]
    if len(planned) > 1:
        headline += f" {rule_wording.title(planned[0][0])} is the hardest, at {chance(planned[0][1]['power'])}."
    step = f"Add about {count(row['cases_to_add'], 'case')} to {rule_wording.place(ruling.rule)}, or loosen the rule."
    if len(short) > 1:
        step += f" The table has {count(len(short) - 1, 'other rule')} short of cases."
    return headline, step


def _by_power(pair: tuple[Ruling, dict[str, Any]]) -> float:
    return float(pair[1]["power"])


def _caveats(rules: Sequence[Ruling], found: Sequence[Prospect | None]) -> Iterator[Finding]:
    pairs = list(zip(rules, found, strict=True))
    whole = powers(found)[0]
    if whole is not None and whole < 0.5:
        message = "An equally good candidate would usually not pass every one of these rules."
        yield Finding("unlikely_to_pass", "warning", message, "Add the cases in the table, or loosen the rules.")
    unplanned = [str(each.number) for each, prospect in pairs if not prospect and each.rule.require in BARS]
    if unplanned:
        message = (
            f"The plan leaves out {count(len(unplanned), 'rule')} ({', '.join(unplanned)}): it cannot plan one that "
            "demands a gain, corrects a judge, or has under two scored cases."
        )
        yield Finding("rules_unplanned", "warning", message, "Plan a gain with effect, and labels with calibration.")
    sources = {prospect.source for _, prospect in pairs if prospect}
    better = "Run a pilot of two systems and name them as baseline and candidate."
    if sources & {"one run", "guess"}:
        message = "With one run of one system, how much cases move between two systems is assumed."
        yield Finding("spread_assumed", "warning", message, better)
    if "repeats" in sources:
        message = "The variation was measured from repeats. That is a floor: a new system moves more cases."
        yield Finding("churn_floor", "note", message, better)
    if any(each.eligible.runs["level"].observed for each in rules):
        message = "Whole runs move together, which more cases cannot average out, so this plan promises too much."
        yield Finding("run_effect", "warning", message, "Add runs as well as cases.")
    if any(each.of_quantile and each.rule.margin for each in rules):
        message = "The plan for a quantile rests on the few results near it, so its number of cases is rough."
        yield Finding("quantile_plan", "note", message, "Plan again when there are more results.")


def _main(result: Result) -> Shown:
    """Each rule's chance, the weakest first."""
    rules = result.table.filter(pl.col("rule") != "decision").with_row_index("number", 1)
    rules = rules.sort("power", nulls_last=True, maintain_order=True)
    labels = [
        f"{row['number']}. " + ", ".join(filter(None, [_measure(row), formats.scope_label(row), row["split"]]))
        for row in rules.to_dicts()
    ]
    rules = rules.with_columns(scope=pl.lit("stratum"), name=pl.Series(labels))
    columns: Columns = {"Rule": "name", "Requires": "requirement", "Cases": "cases"}
    columns |= {"Chance now": lambda row: chance(row["power"]), "Needed": "cases_needed", "To add": "cases_to_add"}
    title = "Chance that an equally good candidate passes"
    drawn = rules.drop_nulls("power")
    planned = drawn["rule"].is_in(list(BARS)).sum() if result.parameters["adjust"] else 1
    wanted = _wanted(result.parameters["power"], int(planned), whole=rules.height < result.table.height)
    return View(chart=partial(charts.chances, drawn, title, wanted), grid=Grid(rules, columns))


def _measure(row: dict[str, Any]) -> str:
    return " ".join(filter(None, [row["statistic"] != "mean" and row["statistic"], row["metric"]]))


def _not_planned(_: Result) -> Shown:
    return "The plan for a policy, a percentage or a quantile has only its main table."
