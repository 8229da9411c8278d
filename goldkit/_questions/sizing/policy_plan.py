"""The plan for the rules of a release policy: each one's chance of passing, and the cases that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import Any

import polars as pl

from goldkit._core.case_scores import one_version
from goldkit._core.runs import Runs
from goldkit._core.scopes import NO_STRATUM, scopes
from goldkit._dataset.policy import BARS, PolicySource, stated_policy
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._findings import Finding, GoldkitError, count, flag, listing, percent, quoted
from goldkit._gate.eligible import choose
from goldkit._gate.measures import Measures
from goldkit._gate.power import Prospect, how_often, powers, prospects
from goldkit._gate.rules import Ruling, labelled, measure_name, place, requirement, scoped, title
from goldkit._questions.sizing.answer import FROM_REPEATS, RUN_A_PILOT, RUNS_ALLOWED_FOR
from goldkit._questions.sizing.pilot import NO_SUBSET, best_systems
from goldkit._questions.sizing.plan import DETAILS, frame
from goldkit._questions.sizing.request import Request, request_of

_COLUMNS = (
    *("scope", "name", "rule", "metric", "statistic", "split", "requirement"),
    *("cases", "power", "cases_needed", "cases_to_add", "target", "power_wanted"),
)
_USED = ("adjust", "power", "confidence", "margin")


def plan_for_rules(
    runs: Runs, policy: PolicySource, options: Mapping[str, Any], systems: list[str], version: str | None
) -> Result:
    """Without a policy, the rules are one of `margin` for each scope. `systems` starts with any baseline."""
    asked = request_of({**options, "margin": None})
    _refuse_others(options, policy)
    findings = []
    if not systems:
        systems = best_systems(one_version(runs, asked.confidence, (), version))[:2]
        if len(runs.systems) > 1:
            message = f"No system is named, so {quoted(systems[0])}, which scores best, stands for the baseline."
            findings.append(flag("assumed", message, "Set baseline and candidate."))
    chosen = choose(runs.dataset, runs, systems[0] if systems[1:] else None, systems[-1], version)
    source = _margin_policy(runs, options["margin"], chosen.version) if policy is None else policy
    stated, files = stated_policy(source, chosen.dataset)
    measures = Measures(runs, stated, chosen, asked.confidence)
    rules = scoped(measures)
    found = prospects(rules)
    if not any(found):
        raise GoldkitError(
            "No rule has a chance to plan for in these results.",
            "Plan a rule with a margin above 0, a rate or a value, on two scored cases or more. "
            "A percentage needs scores above 0. For a corrected rule, use the label plan of calibration.",
        )
    rows = _rule_rows(rules, found, measures, asked, is_policy=policy is not None)
    decision = [] if policy is None else [_decision_row(rows, powers(found)[0], measures.main.table.height)]
    table = frame([*decision, *rows], _COLUMNS)
    # Each scope gets the most that any of its rules lacks.
    by_scope = table.tail(len(rows)).group_by("scope", "name", maintain_order=True)
    tables = {name: frame([], columns) for name, columns in DETAILS.items()} | {"subset": NO_SUBSET}
    tables["allocation"] = by_scope.agg(pl.col("cases").max(), pl.col("cases_to_add").max().fill_null(0))
    findings += [finding for eligible in measures.prepared.values() for finding in eligible.sample.findings]
    parameters = {name: options[name] for name in _USED} | {"version": chosen.version, "measured_from": systems}
    if policy is not None:
        parameters["policy"] = files[0].file if files else "given in code"
    return Result(
        "sizing",
        *_answer(table, rules, found, asked),
        table,
        tables,
        [*findings, *_caveats(rules, found)],
        {name: value for name, value in parameters.items() if value is not None} | dict(runs.parameters),
        [*runs.inputs, *files],
        _main=_main_view,
        _unpublished=["adjustment"],
    )


def _refuse_others(options: Mapping[str, Any], policy: PolicySource) -> None:
    others = [name for name, value in options.items() if value is not None and name not in (*_USED, "effect")]
    if policy is not None and options["margin"] is not None:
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


def _rule_rows(
    rules: Sequence[Ruling], found: Sequence[Prospect | None], measures: Measures, asked: Request, *, is_policy: bool
) -> list[dict[str, Any]]:
    """Each rule is planned for the chance at which all would pass. Outside a policy, the overall row stands alone."""
    family = sum(bool(prospect) and each.rule.require in BARS for each, prospect in zip(rules, found, strict=True))
    family = max(family if is_policy else family - 1, 1)
    rows = []
    for each, prospect in zip(rules, found, strict=True):
        rule, alone = each.rule, not asked.adjust or (not is_policy and each.number == 1)
        row = {"rule": rule.require, "split": rule.split, "target": rule.target, "cases": each.part.height}
        row |= {"metric": measures.recorded_name(each.measure), "statistic": each.measure.statistic}
        row |= {"scope": rule.scope[0], "name": rule.scope[1], "requirement": requirement(each)}
        if prospect:
            wanted = asked.power if alone else asked.power ** (1 / family)
            row |= {"cases": prospect.cases, "power": prospect.power(), "power_wanted": wanted}
            if needed := prospect.needed(wanted):
                needed = max(needed, rule.min_cases)
                row |= {"cases_needed": needed, "cases_to_add": max(needed - prospect.cases, 0)}
        rows.append(row)
    return rows


def _decision_row(rows: Sequence[dict[str, Any]], power: float | None, cases: int) -> dict[str, Any]:
    """Its size is that of a set in which every rule has enough."""
    row: dict[str, Any] = {"scope": "overall", "name": "all", "rule": "decision", "requirement": "every rule passes"}
    tested = [each for each in rows if "power" in each and each["rule"] in BARS]
    if tested and all("cases_needed" in each for each in tested):
        needed = max(ceil(cases * each["cases_needed"] / each["cases"]) for each in tested)
        row |= {"cases_needed": needed, "cases_to_add": max(needed - cases, 0)}
    return row | {"cases": cases, "power": power}


def _answer(
    table: pl.DataFrame, rules: Sequence[Ruling], found: Sequence[Prospect | None], asked: Request
) -> tuple[str, str]:
    first = table.row(0, named=True)
    is_policy = first["rule"] == "decision"
    rule = f"a rule of {first['requirement']} on {measure_name(rules[0]) or 'the score'}"
    what = "this policy" if is_policy else rule
    often = how_often(first["power"] or 0.0)
    headline = f"With {count(first['cases'], 'case')}, an equally good candidate would pass {what} {often}."
    if any(prospect and prospect.source == "one run" for prospect in found):
        return f"{headline} From one run of one system, that is probably too gloomy.", RUN_A_PILOT
    planned = table.tail(len(rules)).with_row_index("index").drop_nulls("power").sort("power", maintain_order=True)
    if planned.height > 1 and planned["power"][0] < asked.power:
        hardest, chance = rules[planned["index"][0]], percent(planned["power"][0], 0)
        which = f"under rule {hardest.number}" if is_policy else f"in {place(hardest.rule)}"
        headline += f" It is hardest {which}, at {chance}."
    hopeless = planned.filter(pl.col("cases_needed").is_null(), pl.col("power") < asked.power)
    if hopeless.height:
        ruling = rules[hopeless["index"][0]]
        if (prospect := found[hopeless["index"][0]]) and prospect.target > 0 and prospect.design.run:
            return headline, f"Add runs, or loosen rule {ruling.number}: cases cannot average out a whole run's shift."
        why = f"{title(ruling)} asks for more than {quoted(ruling.eligible.sides[0].system)} shows"
        return headline, f"{why}. More cases cannot mend that, so loosen it or improve the system."
    short = planned.filter(pl.col("cases_to_add") > 0)
    if short.is_empty():
        return headline, "Add no cases for the sake of size."
    if not is_policy and first["cases_to_add"]:
        short = short.filter(index=0)
    where = place(rules[short["index"][0]].rule)
    return headline, f"Add about {count(short['cases_to_add'][0], 'case')} to {where}, or loosen the rule."


def _caveats(rules: Sequence[Ruling], found: Sequence[Prospect | None]) -> Iterator[Finding]:
    whole = powers(found)[0]
    if whole is not None and whole < 0.5:
        message = "An equally good candidate would usually not pass every one of these rules."
        yield flag("unlikely_to_pass", message, "Add the cases in the table, or loosen the rules.")
    tested = [(each, prospect) for each, prospect in zip(rules, found, strict=True) if each.rule.require in BARS]
    if unplanned := [str(each.number) for each, prospect in tested if not prospect]:
        message = (
            f"The plan leaves out {count(len(unplanned), 'rule')} ({', '.join(unplanned)}): it cannot plan one that "
            "demands a gain, corrects a judge, or has under two scored cases."
        )
        yield flag("left_out", message, "Plan a gain with effect, and labels with calibration.")
    sources = {prospect.source for prospect in found if prospect}
    if sources & {"one run", "guess"}:
        yield flag("assumed", "With one run of one system, how much cases move between two is assumed.", RUN_A_PILOT)
    if "repeats" in sources:
        yield FROM_REPEATS
    if any(prospect and prospect.design.run for prospect in found):
        yield RUNS_ALLOWED_FOR
    if any(each.of_quantile and each.rule.margin for each in rules):
        message = "The plan for a quantile rests on the few results near it, so its number of cases is rough."
        yield flag("rough", message, "Plan again when there are more results.")


def _main_view(result: Result) -> View:
    """Each rule's chance, the weakest first."""
    from goldkit._display.marks import bars

    rules = labelled(result.table).sort("power", nulls_last=True, maintain_order=True)
    line = (rules["power_wanted"].drop_nulls().sort()[-1], "target")
    chart = bars(result, rules, "power", by="label", line=line, title="Chance that an equally good candidate passes")
    note = f"Measured from {listing(result.parameters['measured_from'])}; the first stands for the baseline."
    columns = ["label", "requirement", "cases", "power", "cases_needed", "cases_to_add"]
    return show(result, rules, columns, chart=chart, note=note, most=20)
