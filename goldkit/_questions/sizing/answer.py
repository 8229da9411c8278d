"""A plan in a sentence or two, what it assumed, and what cannot be planned."""

from collections.abc import Iterable, Iterator

import polars as pl

from goldkit._core.planning import GUESSED_CHURN, GUESSED_ICC, Part
from goldkit._core.scopes import FEWEST_CASES, SMALL, Row
from goldkit._display import formats
from goldkit._display.result import Tables
from goldkit._findings import Finding, count, flag, quoted
from goldkit._questions.sizing.pilot import Evidence
from goldkit._questions.sizing.plan import MOST_DETAILED, Planner
from goldkit._questions.sizing.request import DEFAULT_EFFECT
from goldkit._stats.design import grouping
from goldkit._stats.power_target import MOST_CASES

_GOALS = {
    "effect": "catch a {drop} of {size}",
    "margin": "rule out a loss of {size}",
    "width": "give an interval {size} wide",
    "min_rate": "prove a rate of {size}",
}
RUN_A_PILOT = "Run a pilot of two systems, name them as baseline and candidate, and plan again."
FROM_REPEATS = flag(
    "assumed",
    "The variation was measured from repeats. That is a floor: a new system also moves cases that repeats never do.",
    RUN_A_PILOT,
)
RUNS_ALLOWED_FOR = flag(
    "run_effect",
    "Whole runs move together, which more cases cannot average out. The plan allows for as much as these runs show.",
    "Interleave the systems' calls, so that both meet the same conditions.",
)
# New cases that outnumber today's, and this many, are too many to advise without the whole set's need beside them.
_MANY = 200
# A place that scores under this share of the scale may have cases that nothing could pass.
_HARDLY_ANY = 0.03


def headline(plan: Planner, table: pl.DataFrame) -> str:
    whole, places = table.row(0, named=True), table.slice(1)
    if places.height <= 1:
        row = table.row(-1, named=True)
        place, goal = formats.scope_phrase(row), _goal(plan, row["target"])
        if row["power"] is None:
            return f"No number of cases would let {place} {goal}."
        chance = formats.percent(row["power"], 0)
        lead = f"With {count(row['cases'], 'case')}, {place} has a chance of {chance} to {goal}."
        if row["cases"] == whole["cases"]:
            return f"{lead} It {_can(plan, row)}."
        return f"{lead} The whole set {_can(plan, whole)}."
    goal = _goal(plan, places["target"][0]) if places["target"].n_unique() == 1 else "meet the target"
    short, scopes = places.filter(pl.col("cases_to_add").ne_missing(0)), places["scope"].unique(maintain_order=True)
    lead = f"Every {' and '.join(scopes)} can reliably {goal}."
    if short.height == places.height:
        lead = f"No {' or '.join(scopes)} can reliably {goal}."
    elif short.height:
        kinds = " and ".join("strata" if scope == "stratum" else "slices" for scope in scopes)
        lead = f"{short.height:,} of {places.height:,} {kinds} cannot reliably {goal}."
    if short.height:
        weakest = short.sort("power", "cases", nulls_last=True, maintain_order=True).row(0, named=True)
        lead += f" The weakest is {formats.scope_phrase(weakest)}, with {count(weakest['cases'], 'case')}."
    return f"{lead} The whole set {_can(plan, whole)}."


def _drop(plan: Planner) -> str:
    return "rise" if plan.pilot.measure.lower_is_better else "drop"


def _goal(plan: Planner, value: float) -> str:
    """`catch a drop of 10 points`."""
    size = formats.percent(value) if plan.asked.goal == "min_rate" else formats.amount(value, plan.pilot.measure)
    size = size.replace(".0 ", " ").replace(".0%", "%")
    return _GOALS[plan.asked.goal].format(drop=_drop(plan), size="1 point" if size == "1 points" else size)


def _can(plan: Planner, row: Row) -> str:
    if row["attainable"] is None:
        return f"cannot reliably catch any {_drop(plan)}" if plan.asked.goal == "effect" else "cannot show anything"
    return f"can reliably {_goal(plan, row['attainable'])}"


def next_step(plan: Planner, table: pl.DataFrame, tables: Tables, evidence: Evidence) -> str:
    """What would change the plan comes before new cases, which cost more."""
    asked, whole, unscored = plan.asked, table.row(0, named=True), evidence.unscored
    if not plan.pilot.measure.is_rate and asked.goal == "effect" and asked.effect == DEFAULT_EFFECT:
        return f"Set effect to the change that matters: the default of {DEFAULT_EFFECT} is in the score's own units."
    if asked.cases is None and unscored >= whole["cases"] / 10:
        return f"Get scores for the {count(unscored, 'case')} with none: the plan counts only scored cases."
    if dead := _hardly_passed(plan, plan.parts):
        return _check_cases(dead)
    if whole["churn_source"] == "one run" and not asked.of_scores:
        return RUN_A_PILOT
    if plan.fewer is not None:
        return f"Run a subset of {count(tables['subset'].height or plan.fewer, 'case')}, {_times(plan.repeats)} each."
    advised, is_chosen = evidence.advised_repeats, asked.calls is not None or asked.budget is not None
    is_short = table["cases_to_add"].ne_missing(0).any()
    if advised and advised > plan.repeats and is_short and not is_chosen and not asked.repeats:
        return f"Add runs before cases: run each case {_times(advised)}, and plan again with repeats={advised}."
    if plan.pilot.run and whole["power"] is not None and whole["cases_needed"] is None and asked.calls is None:
        return "Add runs, or set an easier target: more cases cannot average out a shift of a whole run."
    step = _cases_step(plan, table, tables["allocation"])
    if asked.calls is not None or (is_chosen and advised):
        return f"Run each case {_times(plan.repeats)}. {step}"
    if advised and advised < plan.repeats and not asked.repeats:
        return f"{step} To save calls, run each case {_times(advised)}, and plan again with repeats={advised}."
    return step


def _times(repeats: int) -> str:
    return {1: "once", 2: "twice"}.get(repeats, f"{repeats:,} times")


def _cases_step(plan: Planner, table: pl.DataFrame, allocation: pl.DataFrame) -> str:
    asked, whole = plan.asked, table.row(0, named=True)
    added, slices = (
        rows.filter(pl.col("cases_to_add") > 0).sort("cases_to_add", descending=True, maintain_order=True)
        for rows in (allocation, table.filter(scope="slice"))
    )
    if added.height:
        return _additions(plan, whole, added)
    if asked.calls is not None and (whole["cases"] + 1) * plan.repeats > asked.calls:
        return "That leaves no calls for new cases."
    if asked.budget is not None and plan.full_cost():
        cheapest = _money(min(plan.price(part) for part in plan.strata))
        return f"Raise the budget: {_money(asked.budget)} buys no case that helps, and the cheapest costs {cheapest}."
    if slices.height:
        first = slices.row(0, named=True)
        return f"Add {count(first['cases_to_add'], 'case')} to {formats.scope_phrase(first)}."
    if table["cases_to_add"].has_nulls():
        return f"Set an easier target: no size up to {MOST_CASES:,} cases reaches this one everywhere."
    if whole["cases_to_add"]:
        return f"Add {count(whole['cases_to_add'], 'case')}, in any stratum, for the whole set's own target."
    return "Add no cases for the sake of size. The coverage report says whether any kinds of case are missing."


def _additions(plan: Planner, whole: Row, added: pl.DataFrame) -> str:
    """`Add 90 cases at a cost of 120: 60 to “a” and 30 to “b”`. Nobody is sent to a stratum of a few cases."""
    asked, total = plan.asked, int(added["cases_to_add"].sum())
    is_divided = len(plan.strata) > 1
    is_dear = total > max(whole["cases"], _MANY) or (added["cases"] < SMALL).any()
    if is_divided and is_dear and whole["cases_to_add"] and asked.budget is None and asked.calls is None:
        more = count(whole["cases_to_add"], "case")
        return f"Add {more} for the whole set's target. A verdict in every stratum would take {total:,}."
    what = count(total, "case") + (" from new groups" if any(part.design.groups for part in plan.strata) else "")
    cost = f" at a cost of {_money(float(added['cost'].sum()))}" if asked.costs is not None or asked.run_cost else ""
    if added.height == 1:
        return f"Add {what}{'' if added['scope'][0] == 'overall' else ' to ' + quoted(added['name'][0])}{cost}."
    named = added.filter(pl.col("cases") >= FEWEST_CASES).head(3 if added.height <= 3 else 2)
    if 2 * added.filter(pl.col("cases") < FEWEST_CASES)["cases_to_add"].sum() > total or named.is_empty():
        return f"Merge the strata of under {FEWEST_CASES} cases that need no verdict of their own, and plan again."
    shares = [f"{more:,} to {quoted(name)}" for name, more in named.select("name", "cases_to_add").rows()]
    if added.height > named.height:
        shares.append(f"the rest to {count(added.height - named.height, 'other stratum', 'other strata')}")
    return f"Add {what}{cost}: {', '.join(shares[:-1])} and {shares[-1]}."


def _money(value: float) -> str:
    return formats.fixed(value, 0 if value >= 1000 or abs(value - round(value)) < 1e-9 else 2)


def _where(parts: Iterable[Part]) -> str:
    return formats.where(pl.DataFrame([{"scope": part.scope, "name": part.name} for part in parts]))


def _hardly_passed(plan: Planner, parts: list[Part]) -> list[Part]:
    """Those that cannot be planned for because they score next to nothing, which points to their answer keys."""
    if not plan.pilot.measure.bounds or plan.asked.score is not None:
        return []
    large = (part for part in parts if not part.possible and part.cases >= FEWEST_CASES)
    return [part for part in large if part.score is not None and part.score < _HARDLY_ANY]


def _check_cases(parts: list[Part]) -> str:
    return f"Check that the cases in {_where(parts)} can be passed: read their answer keys, and how they are graded."


def why_impossible(plan: Planner, parts: list[Part]) -> tuple[str, str]:
    """Why no number of cases meets the goal in these parts, and what would."""
    measure, first, place = plan.pilot.measure, parts[0], _where(parts)
    if dead := _hardly_passed(plan, parts):
        score = formats.score(plan.score(dead[0].score), measure)
        message = f"Nothing can be planned in {place}: {formats.scope_phrase(dead[0]._asdict())} scores {score}."
        return message, _check_cases(dead)
    subject = formats.scope_phrase(first._asdict()) if len(parts) > 1 else "it"
    if not measure.bounds:
        return (
            f"There is no spread to size from in {place}: the measurement does not vary there.",
            "Use a pilot of two systems that differ. If scores have fixed bounds, state them with scale.",
        )
    if plan.asked.goal == "min_rate":
        score = formats.percent(first.design.score)
        return (
            f"No number of cases would pass the minimum rate in {place}: {subject} scores {score}, not above it.",
            f"Improve the system and state the score that you expect, or set the rate below {score}.",
        )
    if plan.asked.goal == "margin":
        return f"A margin of the whole scale would pass anything in {place}.", "Set a smaller margin."
    facts = [f"scores {formats.score(plan.score(first.score), measure)}"] if first.score is not None else []
    if measure.kind == "pass/fail" and first.variation.seen:
        facts.append(f"has a churn of {formats.percent(first.variation.seen)}")
    target, room = (formats.amount(size * plan.pilot.span, measure) for size in (first.target, first.most))
    message = (
        f"A {_drop(plan)} of {target} cannot happen in {place}: {subject} {' and '.join(facts)}, which leaves room "
        f"to {_drop(plan)} by {room} at most."
    )
    if first.most:
        return message, f"Set effect, or that row's own in targets, below {room}."
    return message, "Size from a system that passes some of these cases, or state the score that you expect."


def out_of_reach(plan: Planner, table: pl.DataFrame) -> Iterator[Finding]:
    if impossible := [part for part in plan.parts if not part.possible]:
        yield flag("out_of_reach", *why_impossible(plan, impossible))
    if endless := [part for part in plan.parts if part.possible and plan.needed(part) is None]:
        best = plan.figures(endless[0], MOST_CASES)["attainable"]
        remedy = "Set an easier target." + (f" That many could {_goal(plan, best)}." if best else "")
        yield flag("out_of_reach", f"Over {MOST_CASES:,} cases are needed in {_where(endless)}.", remedy)
    budget, full = plan.asked.budget, plan.full_cost()
    if budget is not None and budget < full * (1 - 1e-12):
        message = f"A budget of {_money(budget)} cannot reach the target everywhere."
        yield flag("out_of_reach", message, f"That takes {_money(full)}. Or set an easier target, or merge strata.")
    calls = sum(part.cases + (plan.to_add(part) or 0) for part in plan.strata) * plan.repeats
    if plan.asked.calls is not None and plan.asked.calls < calls:
        message = f"{plan.asked.calls:,.0f} calls cannot reach the target everywhere."
        yield flag("out_of_reach", message, f"With each case run {_times(plan.repeats)}, that takes {calls:,}.")
    grouped = [part for part in plan.parts if part.design.groups and part.cases > 1]
    if lone := [part for part in grouped if grouping(part.design, part.cases).df <= 0]:
        message = f"No test can be made in {_where(lone)}: the cases there do not fill two groups."
        remedy = "Add cases from other groups. If the groups are fixed categories, make them strata."
        yield flag("no_figure", message, remedy)
    blind = table.filter(pl.col("detectable_effect").is_null())
    if blind.height:
        message = f"No {_drop(plan)} at all would be caught reliably in {formats.where(blind)}."
        yield flag("no_figure", message, "Read a quiet result there as no evidence.")


def assumptions(plan: Planner) -> Iterator[Finding]:
    asked, pilot, whole = plan.asked, plan.pilot, plan.parts[0]
    sources = {part.variation.source for part in plan.parts}
    if pilot.run and (plan.repeats == 1 or asked.goal == "width"):
        message = "Whole runs move together, which neither a single run nor a score's own interval allows for."
        yield flag("plan_too_hopeful", message, "Plan a comparison or a gate with repeats, and interleave the calls.")
    elif pilot.run:
        yield RUNS_ALLOWED_FOR
    if "guess" in sources:
        message = f"Churn could not be measured, so it is a guess of {GUESSED_CHURN:.0%}."
        yield flag("assumed", message, "Measure it from repeats or from two systems, or state it with churn.")
    if "one run" in sources:
        message = "From one run of one system, two systems' scores are taken to be unrelated, which takes many cases."
        yield flag("assumed", message, RUN_A_PILOT)
    if "repeats" in sources and not whole.variation.seen and not asked.of_scores:
        message = "No case changed between repeats, so this plan is the best case: a new system will move some."
        yield flag("plan_too_hopeful", message, RUN_A_PILOT)
    elif "repeats" in sources:
        yield FROM_REPEATS
    if borrowed := [part for part in plan.parts if part.variation.source == "whole set"]:
        message = f"The results have nothing to measure in {_where(borrowed)}, so the whole set's variation is used."
        yield flag("assumed", message, "Check the name, or run those cases.")
    if whole.design.repeats > 1 and pilot.whole.noise is None:
        share = "all" if whole.change.noise else "none"
        message = f"No case was repeated, so the plan assumes that repeats average out {share} of the variation."
        yield flag("assumed", message, "Run a pilot with repeats to measure how much they do.")
    if any(part.design.groups for part in plan.parts) and asked.icc is None and plan.measured_icc is None:
        message = f"The correlation within a group could not be measured, so it is a guess of {GUESSED_ICC}."
        yield flag("assumed", message, "Measure it from two systems, or state it with icc.")
    if asked.of_scores and asked.score is None and pilot.measure.bounds:
        taken = f"that of {quoted(pilot.systems[0])}" if pilot.systems else "50%, at which intervals are widest"
        yield flag("assumed", f"The true score is taken to be {taken}.", "State another with score.")
    if asked.risks and asked.budget is None and asked.calls is None:
        remedy = "Set budget, or hold a stratum to more with targets."
        yield flag("option_unused", "risks share out a budget, and none is set.", remedy)
    if len(plan.parts) > MOST_DETAILED:
        message = f"Curves, what-ifs and designs cover the {MOST_DETAILED} weakest rows. The plan covers them all."
        yield flag("cut_short", message)
