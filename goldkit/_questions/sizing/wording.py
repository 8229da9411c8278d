"""The plan in a sentence or two."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from goldkit._core.scopes import FEWEST_CASES, SMALL, Row
from goldkit._display import formats
from goldkit._findings import Finding, count, quoted
from goldkit._questions.caveats import warned
from goldkit._questions.sizing.parts import GUESSED_CHURN
from goldkit._questions.sizing.plan import Planner
from goldkit._questions.sizing.request import DEFAULT_EFFECT, Request
from goldkit._stats.power_target import MOST_CASES


class Words(NamedTuple):
    """How to speak of a goal. `{}` stands for a target."""

    meet: str
    meet_own: str
    heading: str
    chance: str


_WORDS = {
    "effect": Words("catch a drop of {}", "catch the target drop", "Smallest drop caught", "catching the drop"),
    "margin": Words("rule out a loss of {}", "rule out the target margin", "Smallest margin", "passing the gate"),
    "width": Words("give an interval {} wide", "reach the target width", "Interval width", "an interval that narrow"),
    "min_rate": Words("prove a rate of {}", "prove the target rate", "Highest rate proved", "passing the gate"),
}

_TINY = pl.col("cases") < FEWEST_CASES
# What the headline says of each warning that could change the plan.
_DOUBTS = {
    "run_effect": "Whole runs move together, so these figures promise too much.",
    "long_tail": "A few extreme cases set the spread, so these figures are rough.",
    "spread_assumed": "With one run of one system to go on, this probably asks for far too many cases.",
    "churn_assumed": f"This rests on a guess that {GUESSED_CHURN:.0%} of cases flip with no real change.",
    "churn_floor": "No case changed between repeats, so this is the best case: a new system will move some.",
    "repeats_assumed": "What repeats add is assumed, since no case was repeated.",
    "icc_assumed": "How alike the cases of a group are is a guess.",
}


def words(asked: Request) -> Words:
    return Words(*(phrase.replace("drop", drop(asked)) for phrase in _WORDS[asked.goal]))


def drop(asked: Request) -> str:
    """The word for a change for the worse."""
    return "drop" if asked.measure.sign > 0 else "rise"


def size(asked: Request, value: float | None, *, unit: bool = True) -> str:
    """A target or what is attainable, in the goal's terms."""
    if asked.goal == "min_rate":
        return formats.percent(value)
    return formats.amount(value, asked.measure, unit=unit)


def goal_phrase(asked: Request, value: float) -> str:
    """`catch a drop of 10 points`."""
    amount = size(asked, value).replace(".0 ", " ").replace(".0%", "%")
    return words(asked).meet.format("1 point" if amount == "1 points" else amount)


def chance(value: float | None) -> str:
    return formats.percent(value, 0)


def money(value: float) -> str:
    return formats.fixed(value, 0 if value >= 1000 or abs(value - round(value)) < 1e-9 else 2)


def scope_count(rows: pl.DataFrame) -> str:
    """`6 strata and 2 slices`."""
    kinds = (("stratum", "strata"), ("slice", "slices"))
    sizes = [(int((rows["scope"] == one).sum()), one, many) for one, many in kinds]
    return " and ".join(count(*kind) for kind in sizes if kind[0])


def weakest_first(table: pl.DataFrame) -> pl.DataFrame:
    """The overall row, then the others from the lowest power up."""
    return table.sort(pl.col("scope") != "overall", "power", "cases", maintain_order=True)


def answer(plan: Planner, table: pl.DataFrame, allocation: pl.DataFrame, found: list[Finding]) -> tuple[str, str]:
    """The headline and the next step. Both take in the warnings that could change the plan."""
    warnings = warned(found)
    doubts = [doubt for code, doubt in _DOUBTS.items() if code in warnings]
    steps = [*_before_adding(plan, warnings), _next_step(plan, table, allocation)]
    return " ".join([_headline(plan.asked, table), *doubts]), " ".join(steps)


def _headline(asked: Request, table: pl.DataFrame) -> str:
    whole, rows = table.row(0, named=True), table.slice(1)
    if rows.height <= 1 and table["cases"].n_unique() == 1:
        return _one_row(asked, table.row(-1, named=True))
    meet = goal_phrase(asked, rows["target"][0]) if rows["target"].n_unique() == 1 else words(asked).meet_own
    short = rows.filter(pl.col("cases_to_add").ne_missing(0))
    scopes = rows["scope"].unique(maintain_order=True)
    if short.is_empty():
        return f"Every {' and '.join(scopes)} can {meet}. {_can(asked, whole, 'The set as a whole')}."
    kinds = " and ".join("strata" if scope == "stratum" else "slices" for scope in scopes)
    lead = f"{short.height:,} of {rows.height:,} {kinds} cannot reliably {meet}."
    if short.height == rows.height:
        lead = f"No {' or '.join(scopes)} can reliably {meet}."
    if rows.height == 1:
        return f"{_one_row(asked, rows.row(0, named=True))} {_can(asked, whole, 'The set as a whole')}."
    worst = short.sort("power", "cases", nulls_last=True, maintain_order=True).row(0, named=True)
    subject = f"With {count(worst['cases'], 'case')}, {formats.scope_phrase(worst)}"
    return f"{lead} {_can(asked, worst, subject)}; {_can(asked, whole, 'the set as a whole')}."


def _one_row(asked: Request, row: Row) -> str:
    subject = f"With {count(row['cases'], 'case')}, {formats.scope_phrase(row)}"
    if row["power"] is None:
        return f"No number of cases would let {formats.scope_phrase(row)} {goal_phrase(asked, row['target'])}."
    lead = f"{subject} has a chance of {chance(row['power'])} to {goal_phrase(asked, row['target'])}."
    return f"{lead} {_can(asked, row, 'It', ' reliably')}."


def _can(asked: Request, row: Row, subject: str, how: str = "") -> str:
    if row["attainable"] is None:
        anything = f"catch any {drop(asked)}" if asked.goal == "effect" else "show anything"
        return f"{subject} cannot reliably {anything}"
    only = " only" if row["cases_to_add"] != 0 else ""
    return f"{subject} can{only}{how} {goal_phrase(asked, row['attainable'])}"


def _before_adding(plan: Planner, warnings: Mapping[str, Finding]) -> Iterator[str]:
    """What would change the plan, and costs less than new cases."""
    asked = plan.asked
    if not asked.measure.is_rate and asked.goal == "effect" and asked.effect == DEFAULT_EFFECT:
        yield f"Check that effect is the change that matters: {DEFAULT_EFFECT} is in the score's own units."
    if plan.pilot.unscored and asked.cases is None:
        yield f"Get scores for the {count(plan.pilot.unscored, 'case')} with none: the plan counts only scored cases."
    if "run_effect" in warnings:
        yield "Add runs first, since more cases cannot average out a shift of a whole run."
    if "long_tail" in warnings:
        yield f"{warnings['long_tail'].remedy} Then plan again."
    if "spread_assumed" in warnings:
        yield "Run a pilot of two systems and plan again, before you act on these numbers."


def _next_step(plan: Planner, table: pl.DataFrame, allocation: pl.DataFrame) -> str:
    short = pl.col("cases_to_add") > 0
    added, slices = (
        rows.filter(short).sort(_TINY, -pl.col("cases_to_add"), maintain_order=True)
        for rows in (allocation, table.filter(scope="slice"))
    )
    whole, budget = table.row(0, named=True), plan.asked.budget
    if budget is not None and added.is_empty():
        cheapest = money(min(plan.price(part) for part in plan.strata))
        return f"A budget of {money(budget)} buys no case that helps; the cheapest costs {cheapest}."
    if added.height or slices.height:
        return " ".join(_where_to_add(plan, whole, allocation, added if added.height else slices))
    if table["cases_to_add"].has_nulls():
        return f"Set an easier target: no size up to {MOST_CASES:,} cases reaches this one everywhere. See the caveats."
    if whole["cases_to_add"]:
        return f"Add {count(whole['cases_to_add'], 'case')}, in any stratum, for the whole set's own target."
    return "Add no cases for the sake of size. The coverage report says whether any kinds of case are missing."


def _where_to_add(plan: Planner, whole: Row, allocation: pl.DataFrame, short: pl.DataFrame) -> Iterator[str]:
    """Small strata can need many times what the whole set does, so its need then comes first."""
    first, budgeted = short.row(0, named=True), plan.asked.budget is not None
    doubles = short["cases_to_add"].sum() > max(whole["cases"], 200)
    divided = allocation.height > 1 or first["scope"] == "slice"
    if first["scope"] == "slice":
        kind, what = "slice", f"{count(first['cases_to_add'], 'case')} to {formats.scope_phrase(first)}"
        if short.height > 1:
            what += f"; {count(short.height - 1, 'other slice')} also short"
    else:
        kind, what = "stratum", _additions(plan, short)
    if divided and (doubles or (short["cases"] < SMALL).any()):
        yield _whole_need(whole)
        yield (
            f"To spread the budget over the strata, add {what}."
            if budgeted
            else f"For a verdict in every {kind}, add {what}."
        )
    else:
        yield f"Add {what}."
    if any(part.design.groups for part in plan.strata):
        yield "Draw them from new groups."
    tiny = short.filter(_TINY, scope="stratum")
    if divided and tiny.height:
        yield (
            f"Of those, {tiny['cases_to_add'].sum():,} are for {count(tiny.height, 'stratum', 'strata')} of under "
            f"{FEWEST_CASES} cases: first merge any that needs no verdict of its own, and plan again."
        )
    if budgeted:
        yield _what_it_buys(plan, allocation)
    elif doubles and tiny.is_empty():
        yield "Set budget to see what fewer would buy."


def _whole_need(whole: Row) -> str:
    if whole["cases_needed"] is None:
        return "No size lets the whole set reach its target."
    if whole["cases_to_add"]:
        return f"The whole set needs {count(whole['cases_needed'], 'case')}, which is {whole['cases_to_add']:,} more."
    return f"The whole set needs {count(whole['cases_needed'], 'case')}, and has enough."


def _additions(plan: Planner, added: pl.DataFrame) -> str:
    """`90 cases at a cost of 120: 60 to “a” and 30 to “b”`."""
    total = count(int(added["cases_to_add"].sum()), "case")
    priced = plan.asked.costs is not None or plan.asked.run_cost
    cost = f" at a cost of {money(float(added['cost'].sum()))}" if priced else ""
    if added.height == 1:
        return f"{total}{'' if added['scope'][0] == 'overall' else ' to ' + quoted(added['name'][0])}{cost}"
    named = added.filter(~_TINY).head(3 if added.height <= 3 else 2)
    if named.is_empty():
        return f"{total}{cost}"
    shares = [f"{more:,} to {quoted(name)}" for name, more in named.select("name", "cases_to_add").rows()]
    if added.height > named.height:
        shares.append(f"the rest to {count(added.height - named.height, 'other stratum', 'other strata')}")
    return f"{total}{cost}: {', '.join(shares[:-1])} and {shares[-1]}"


def _what_it_buys(plan: Planner, allocation: pl.DataFrame) -> str:
    full, helped = plan.full_cost(), allocation.drop_nulls("power")
    reaching = f"The target itself takes a budget of {'only ' if full < (plan.asked.budget or 0) else ''}{money(full)}."
    if not full:
        reaching = "" if any(plan.to_add(part) is None for part in plan.strata) else "The target is met already."
    if helped["attainable"].has_nulls():
        return f"That still leaves too few to show anything in places. {reaching}".strip()
    worst = helped["attainable"].to_numpy().min() if plan.asked.goal == "min_rate" else helped["attainable"].max()
    subject = "It"
    if helped.height > 1:
        subject = "Every stratum" if helped.height == allocation.height else "Each"
    return f"{subject} can then {goal_phrase(plan.asked, float(worst))}. {reaching}".strip()  # type: ignore[arg-type]
