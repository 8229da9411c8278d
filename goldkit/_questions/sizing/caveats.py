"""What a plan assumed, and what cannot be planned."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from goldkit._core.scopes import SMALL
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._findings import Finding, GoldkitError, count, listing, quoted
from goldkit._questions.caveats import tail_findings
from goldkit._questions.sizing.parts import GUESSED_CHURN, GUESSED_ICC, Part
from goldkit._questions.sizing.pilot import Pilot
from goldkit._questions.sizing.plan import MOST_DETAILED, Planner
from goldkit._questions.sizing.wording import drop, goal_phrase, money
from goldkit._stats.design import grouping
from goldkit._stats.power_target import MOST_CASES


def refuse_impossible(plan: Planner) -> None:
    """Stop if no row could meet the goal at any size."""
    if not any(part.possible for part in plan.parts):
        raise GoldkitError(*_why_impossible(plan, plan.parts[:1]))


def caveats(plan: Planner, table: pl.DataFrame, details: Mapping[str, pl.DataFrame]) -> list[Finding]:
    return [*_pilot(plan.pilot), *_out_of_reach(plan, table, details), *_sources(plan), *_assumptions(plan)]


def _pilot(pilot: Pilot) -> Iterator[Finding]:
    if pilot.chosen_among > 2:
        message = f"Of {count(pilot.chosen_among, 'system')}, the two that score best stand for your next comparison."
        yield Finding("systems_chosen", "note", message, "Set baseline and candidate, or system.")
    if pilot.idle:
        message = f"Left out {listing(pilot.idle)}, for which no case has a score."
        yield Finding("systems_chosen", "warning", message, "Run or grade those cases again.")
    yield from pilot.findings
    yield from tail_findings(list(pilot.extreme), "the results that the plan is measured from")
    if pilot.run_effect:
        message = "Whole runs move together, which more cases cannot average out, so this plan promises too much."
        remedy = (
            "Add runs as well as cases, and interleave the systems' calls. The variance report shows how far runs move."
        )
        yield Finding("run_effect", "warning", message, remedy)


def _where(parts: Iterable[Part]) -> str:
    return where(pl.DataFrame([part[:2] for part in parts], schema=["scope", "name"], orient="row"))


def _why_impossible(plan: Planner, parts: list[Part]) -> tuple[str, str]:
    scale, first, place = plan.pilot.measure, parts[0], _where(parts)
    subject = formats.scope_phrase(first._asdict()) if len(parts) > 1 else "it"
    if not scale.bounds:
        return (
            f"There is no spread to size from in {place}: the measurement does not vary there.",
            "Use a pilot of two systems that differ. If scores have fixed bounds, state them with scale.",
        )
    if plan.asked.goal == "min_rate":
        return (
            f"No number of cases would pass the minimum rate in {place}: {subject} scores "
            f"{formats.percent(first.design.score)}, which is not above it.",
            f"Improve the system and state the score that you expect, or set the rate below "
            f"{formats.percent(first.design.score)}.",
        )
    if plan.asked.goal == "margin":
        return f"A margin of the whole scale would pass anything in {place}.", "Set a smaller margin."
    facts = [f"scores {formats.score(plan.score(first.score), scale)}"] if first.score is not None else []
    facts += [f"has a churn of {formats.percent(first.churn)}"] if scale.kind == "pass/fail" and first.churn else []
    room = formats.amount(first.most * plan.pilot.span, scale)
    return (
        f"A {drop(plan.asked)} of {formats.amount(first.target * plan.pilot.span, scale)} cannot happen in {place}: "
        f"{subject} {' and '.join(facts)}, which leaves room to {drop(plan.asked)} by {room} at most.",
        f"Set effect, or that row's own in targets, below {room}."
        if first.most
        else "Size from a system that passes some of these cases, or state the score that you expect.",
    )


def _out_of_reach(plan: Planner, table: pl.DataFrame, details: Mapping[str, pl.DataFrame]) -> Iterator[Finding]:
    if impossible := [part for part in plan.parts if not part.possible]:
        yield Finding("impossible_target", "warning", *_why_impossible(plan, impossible))
    if endless := [part for part in plan.parts if part.possible and plan.needed(part) is None]:
        best = plan.figures(endless[0], MOST_CASES)["attainable"]
        remedy = "Set an easier target." + (f" That many could {goal_phrase(plan.asked, best)}." if best else "")
        yield Finding(
            "too_many_cases", "warning", f"Over {MOST_CASES:,} cases are needed in {_where(endless)}.", remedy
        )
    if lone := [part for part in plan.parts if part.design.groups and part.cases > 1 and _untestable(part)]:
        message = f"No test can be made in {_where(lone)}: the cases there do not fill two groups."
        remedy = (
            "Add cases from other groups, and set group_size if those will be smaller. "
            "If the groups are fixed categories, make them strata."
        )
        yield Finding("one_group", "warning", message, remedy)
    blind = table.filter(pl.col("detectable_effect").is_null())
    if blind.height:
        message = f"No {drop(plan.asked)} at all would be caught reliably in {where(blind)}."
        yield Finding("nothing_detectable", "warning", message, "Read a quiet result there as no evidence.")
    small = details["small"]
    if small.height:
        message = f"There are fewer than {SMALL} cases in {where(small)}."
        yield Finding("small_strata", "warning", message, "Fill them, or merge them with strata of a like kind.")
    budget, full = plan.asked.budget, plan.full_cost()
    if budget is not None and budget < full * (1 - 1e-12):
        message = f"A budget of {money(budget)} cannot reach the target everywhere."
        remedy = f"That takes {money(full)}. Otherwise set an easier target, or merge strata."
        yield Finding("budget_short", "warning", message, remedy)


def _untestable(part: Part) -> bool:
    return grouping(part.design, part.cases).df <= 0


def _sources(plan: Planner) -> Iterator[Finding]:
    """Where the variation came from."""
    systems, pass_fail = plan.pilot.systems, plan.pilot.measure.kind == "pass/fail"
    what = "Churn" if pass_fail else "The spread of changes, which takes the place of churn,"
    used = {part.source for part in plan.parts}
    better = "Run a pilot of two systems and name them as baseline and candidate."
    if "guess" in used:
        message = f"Churn could not be measured, so it is a guess of {GUESSED_CHURN:.0%}."
        remedy = "Measure it from repeats or from two systems, or state it with churn."
        yield Finding("churn_assumed", "note" if plan.asked.of_scores else "warning", message, remedy)
    if "pilot" in used:
        allowance = " The plan allows for two more flips each way than were seen." if pass_fail else ""
        message = f"{what} was measured between {listing(systems)}.{allowance}"
        yield Finding("churn_measured", "note", message)
    if "repeats" in used:
        message = (
            f"{what} was measured from repeats of {listing(systems)}. That is a floor: a new system also moves "
            "cases that repeats never do."
        )
        steady = not plan.parts[0].churn and not plan.asked.of_scores
        yield Finding("churn_floor", "warning" if steady else "note", message, better)
    if "one run" in used:
        message = (
            f"With one run of {quoted(systems[0])}, the plan takes two systems' scores on a case to be unrelated. "
            "It probably asks for far more cases than a comparison needs."
        )
        yield Finding("spread_assumed", "note" if plan.asked.of_scores else "warning", message, better)
    if borrowed := [part for part in plan.parts if part.source == "whole set"]:
        message = f"The results have nothing to measure in {_where(borrowed)}, so the whole set's variation is used."
        yield Finding("churn_borrowed", "note", message, "Check the name, or run those cases.")


def _assumptions(plan: Planner) -> Iterator[Finding]:
    asked, pilot, whole = plan.asked, plan.pilot, plan.parts[0]
    unrepeated = not pilot.scopes or pilot.scopes[0].noise is None
    if whole.design.repeats > 1 and unrepeated:
        share = "all" if whole.change.noise else "none"
        message = f"No case was repeated, so the plan assumes that repeats average out {share} of the variation."
        yield Finding("repeats_assumed", "warning", message, "Run a pilot with repeats to measure how much they do.")
    if any(part.design.groups for part in plan.parts) and asked.icc is None:
        icc = pilot.score_icc if asked.of_scores else pilot.change_icc
        lead = "New cases are planned in new groups as large as today's. The correlation within a group"
        if icc is None:
            message = f"{lead} could not be measured, so it is a guess of {GUESSED_ICC}."
            yield Finding("icc_assumed", "warning", message, "Measure it from two systems, or state it with icc.")
        else:
            yield Finding("icc_measured", "note", f"{lead} was measured as {formats.fixed(icc)}.")
    if asked.of_scores and asked.score is None and pilot.measure.bounds:
        taken = f"that of {quoted(pilot.systems[0])}" if pilot.systems else "50%, at which intervals are widest"
        yield Finding("score_assumed", "note", f"The true score is taken to be {taken}.", "State another with score.")
    if not pilot.measure.is_rate and asked.goal != "min_rate":
        message = f"The {asked.goal} of {asked.target:g} is in the score's own units, not in points."
        yield Finding("target_units", "note", message)
    if asked.risks and asked.budget is None:
        message = "risks share out a budget, and none is set."
        yield Finding("risks_unused", "warning", message, "Set budget, or hold a stratum to more with targets.")
    if len(plan.parts) > MOST_DETAILED:
        message = f"Curves, what-ifs and designs cover the {MOST_DETAILED} weakest rows. The plan covers them all."
        yield Finding("details_cut", "note", message)
