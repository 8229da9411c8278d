"""The tables of a plan."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import floor, inf, sqrt
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.planning import Part, Pilot
from goldkit._core.scopes import SMALL, worst_first
from goldkit._findings import GoldkitError
from goldkit._questions.sizing.request import Request, pick
from goldkit._stats.allocation import allocate
from goldkit._stats.assurance import gate_power, margin_power, width_power
from goldkit._stats.design import Design
from goldkit._stats.power import drop_power
from goldkit._stats.power_target import MOST_CASES, PowerTarget

_CHANCES = {"effect": drop_power, "margin": margin_power, "width": width_power, "min_rate": gate_power}
# Curves, what-ifs and designs take most of the time, so they stop at this many rows, the weakest first.
MOST_DETAILED = 70
_REPEATS = (1, 2, 3, 5, 10)
# A plan with this share of the best one's power is as good, so the one nearer the advice on repeats is taken.
_AS_GOOD = 0.9
_CURVE = (0.1, 0.25, 0.45, 0.7, 1.0, 1.35, 1.8)
_COUNTS = ("cases", "cases_needed", "cases_to_add", "cases_after", "repeats", "calls", "cases_saved")
_TEXT = (
    *("scope", "name", "churn_source", "plan", "scenario", "advice", "merge_with"),
    *("rule", "metric", "statistic", "split", "requirement"),
)
_WAYS = ("cases_needed_adjusted", "cases_needed_alone", "power_adjusted", "power_alone", "power_if_sized_alone")
# The columns of the tables that may have no rows.
DETAILS = {
    "designs": ("scope", "name", "repeats", "cases", "calls", "cost", "power", "cases_needed"),
    "curves": ("scope", "name", "plan", "cases", "power"),
    "sensitivity": ("scope", "name", "scenario", "planned_churn", "spread", "score", "cases_needed", "power"),
    "small": ("scope", "name", "cases", "cases_to_add", "advice", "merge_with", "cases_saved"),
    "adjustment": ("scope", "name", *_WAYS),
}


class Planner:
    """The parts, with the target that each has to meet."""

    def __init__(self, parts: list[Part], pilot: Pilot, asked: Request) -> None:
        self.parts, self.pilot, self.asked = parts, pilot, asked
        self.strata = [part for part in parts if part.scope == "stratum"] or parts[:1]
        self.measured_icc = pilot.score_icc if asked.of_scores else pilot.change_icc
        self.repeats = parts[0].design.repeats

    @cached_property
    def detailed(self) -> list[Part]:
        """The parts that get curves, what-ifs and designs."""
        possible = (part for part in self.parts if part.possible)
        return sorted(possible, key=lambda part: self.power(part, part.cases) or 0.0)[:MOST_DETAILED]

    def repeated(self, repeats: int) -> "Planner":
        """The same plan, with so many runs of each case."""
        parts = [
            part._replace(design=part.design._replace(repeats=repeats), change=part.change._replace(repeats=repeats))
            for part in self.parts
        ]
        return Planner(parts, self.pilot, self.asked)

    @cached_property
    def sizes(self) -> list[int]:
        """The cases to run in each stratum: enough to reach the target, or the best that budget and calls allow."""
        asked, today = self.asked, [part.cases for part in self.strata]
        room = inf if asked.calls is None else asked.calls // self.repeats - sum(today)
        if room < 0:
            # The cap is below today's set, so each stratum keeps its share of it.
            ends = np.cumsum([0, *today]) * int(sum(today) + room) // sum(today)
            return np.diff(ends).tolist()  # type: ignore[no-any-return]
        if asked.budget is None:
            wanted = [part.cases + (self.to_add(part) or 0) for part in self.strata]
            if sum(wanted) - sum(today) <= room:
                return wanted
        risks = [pick(asked.risks, part.name) or 1.0 for part in self.strata]
        places = [place for place, part in enumerate(self.strata) if part.possible]
        parts, target = [self.strata[place] for place in places], self.power_target(self.strata[0])
        scales = [part.target * min(risks) / risks[place] for place, part in zip(places, parts, strict=True)]

        def excess(place: int, level: float, cases: int) -> float:
            return target.excess(parts[place].design, cases, min(level * scales[place], parts[place].most))

        costs, budget = [1.0] * len(parts), room
        if asked.budget is not None and room:
            # A case costs at least its share of the room, so a plan within the budget is within the cap too.
            costs, budget = [max(self.price(part), asked.budget / room) for part in parts], asked.budget
        for place, more in zip(places, allocate(excess, [part.cases for part in parts], costs, budget), strict=True):
            today[place] += more
        return today

    @property
    def fewer(self) -> int | None:
        """The cases to run, if the cap on calls does not allow for all of today's."""
        return sum(self.sizes) if sum(self.sizes) < sum(part.cases for part in self.strata) else None

    def attained(self) -> float:
        """The weakest stratum's power at the planned sizes, as a share of what is wanted, up to 1."""
        powers = [self.power(part, cases) for part, cases in zip(self.strata, self.sizes, strict=True)]
        weakest = min((power for power in powers if power is not None), default=0.0)
        return min(weakest / self.power_target(self.strata[0]).power, 1.0)

    def power_target(self, part: Part, adjust: bool | None = None, goal: str = "") -> PowerTarget:
        """What a part has to meet. Those other than the whole set are a family, if `adjust` is on.

        `compare` shares its false alarms among them. A gate does not, but all of its rows have to pass.
        """
        asked = self.asked
        adjust, goal = asked.adjust if adjust is None else adjust, goal or asked.goal
        family = max(len(self.parts) - 1, 1) if adjust and part.scope != "overall" else 1
        alpha = (1 - asked.confidence) / (family if goal == "effect" else 1)
        power = asked.power ** (1 / family) if goal in ("margin", "min_rate") else asked.power
        return PowerTarget(_CHANCES[goal], alpha, power, non_monotonic=goal in ("width", "min_rate"))

    def power(self, part: Part, cases: int, adjust: bool | None = None) -> float | None:
        return self.power_target(part, adjust).at(part.design, cases, part.target) if part.possible else None

    def needed(self, part: Part, adjust: bool | None = None) -> int | None:
        return self.power_target(part, adjust).needed(part.design, part.target, part.cases) if part.possible else None

    def to_add(self, part: Part) -> int | None:
        needed = self.needed(part)
        return None if needed is None else max(needed - part.cases, 0)

    def price(self, part: Part) -> float:
        """Of one new case, with its runs."""
        return (pick(self.asked.costs, part.name) or 1.0) + (self.asked.run_cost or 0.0) * part.design.repeats

    def full_cost(self) -> float:
        """Of bringing every stratum that can get there to its target."""
        return sum((self.to_add(part) or 0) * self.price(part) for part in self.strata)

    def figures(self, part: Part, cases: int) -> dict[str, Any]:
        """What a part can show with so many cases, in the score's own units."""
        drop = self.power_target(part, goal="effect").reach(part.change, cases, part.largest_drop)
        reach = drop if self.asked.goal == "effect" else self.power_target(part).reach(part.design, cases, part.most)
        if reach is not None:
            reach = max(part.design.score - reach, 0.0) if self.asked.goal == "min_rate" else reach * self.pilot.span
        return {
            "detectable_effect": None if drop is None else drop * self.pilot.span,
            "power": self.power(part, cases),
            "target": self.asked.target(part.name),
            "attainable": reach,
        }

    def noise(self, design: Design) -> dict[str, float | None]:
        """A design's variation as people state it: a churn for pass/fail changes, and otherwise a spread."""
        if self.pilot.measure.kind == "pass/fail":
            return {"planned_churn": design.lasting + design.noise, "spread": None}
        return {"planned_churn": None, "spread": sqrt(design.lasting + design.noise) * self.pilot.span}

    def score(self, value: float | None) -> float | None:
        measure = self.pilot.measure
        return None if value is None else (measure.worst or 0.0) + measure.sign * value * self.pilot.span


def with_repeats(plan: Planner, advised: int | None) -> Planner:
    """With something to spend, the repeats are the advised ones, unless others do better within the cap on calls."""
    asked = plan.asked
    if asked.repeats and asked.calls and asked.repeats > asked.calls:
        raise GoldkitError("calls does not allow for the repeats of even one case.", "Raise calls, or lower repeats.")
    if asked.repeats or (asked.budget is None and asked.calls is None):
        return plan
    advised = advised or plan.repeats
    if asked.calls is None:
        return plan.repeated(advised)
    most = max(asked.calls // max(plan.parts[0].cases, 1), 1)
    # One run would show the most power where runs move, by taking their shifts for real changes.
    fewest = 2 if plan.pilot.run and most > 1 else 1
    nearest = sorted({advised, *_REPEATS}, key=lambda repeats: (abs(repeats - advised), repeats))
    choices = [plan.repeated(repeats) for repeats in nearest if fewest <= repeats <= most]
    best = max(choice.attained() for choice in choices)
    enough = best if best == 1 else _AS_GOOD * best
    return next(choice for choice in choices if choice.attained() >= enough)


def main_table(plan: Planner) -> pl.DataFrame:
    rows = []
    for part in plan.parts:
        now, alone = plan.figures(part, part.cases), plan.needed(part, adjust=False)
        rows.append(
            _row(
                part,
                cases=part.cases,
                churn=part.variation.seen if plan.pilot.measure.kind == "pass/fail" else None,
                detectable_effect=now.pop("detectable_effect"),
                power=now.pop("power"),
                cases_needed=plan.needed(part),
                cases_to_add=plan.to_add(part),
                **now,
                power_alone=plan.power(part, part.cases, adjust=False),
                cases_needed_alone=alone,
                power_adjusted=plan.power(part, part.cases, adjust=True),
                cases_needed_adjusted=plan.needed(part, adjust=True),
                churn_source=part.variation.source,
                **plan.noise(part.change),
                score=plan.score(part.score),
                repeats=part.design.repeats,
                one_flip=plan.pilot.span / part.cases if part.cases and plan.pilot.measure.bounds else None,
                power_if_sized_alone=plan.power(part, alone, adjust=True) if alone else None,
                power_wanted=plan.power_target(part).power,
            )
        )
    return frame(rows)


def allocation(plan: Planner) -> pl.DataFrame:
    """The new cases of each stratum, and what it can then show."""
    rows = []
    for part, size in zip(plan.strata, plan.sizes, strict=True):
        more, risk = max(size - part.cases, 0), pick(plan.asked.risks, part.name) or 1.0
        sizes = {"cases": part.cases, "cases_to_add": more, "cases_after": size}
        calls = {"repeats": part.design.repeats, "calls": size * part.design.repeats}
        rows.append(_row(part, **sizes, cost=more * plan.price(part), risk=risk, **plan.figures(part, size), **calls))
    return frame(rows)


def designs(plan: Planner) -> pl.DataFrame:
    """What the cost of the advised design would buy at other numbers of repeats, and the cases that each needs."""
    rows = []
    for part in plan.detailed:
        advised = max(part.cases, plan.needed(part) or 0)
        review, run = 0.0, 1.0
        if plan.asked.run_cost is not None:
            review, run = pick(plan.asked.costs, part.name) or 1.0, plan.asked.run_cost
        money = (advised - part.cases) * review + advised * part.design.repeats * run
        for repeats in sorted({*_REPEATS, part.design.repeats}):
            # Today's cases are already paid for, but running them is not.
            cases = (money + part.cases * review) / (review + repeats * run)
            cases = min(floor((cases if cases >= part.cases else money / (repeats * run)) + 1e-9), MOST_CASES)
            cost = max(cases - part.cases, 0) * review + cases * repeats * run
            other = part._replace(design=part.design._replace(repeats=repeats))
            figures = {"cost": cost, "power": plan.power(other, cases), "cases_needed": plan.needed(other)}
            rows.append(_row(part, repeats=repeats, cases=cases, calls=cases * repeats, **figures))
    return frame(rows)


def curves(plan: Planner) -> pl.DataFrame:
    """Power against cases, for the adjusted plan and for each row alone."""
    rows = []
    for part in plan.detailed:
        needed = plan.needed(part) or max(part.cases, SMALL)
        sizes = {round(needed * share) for share in _CURVE} | {0, part.cases}
        for name, adjust in (("adjusted", True), ("alone", False)):
            rows += [_row(part, plan=name, cases=n, power=plan.power(part, n, adjust)) for n in sorted(sizes)]
    return frame(rows)


def sensitivity(plan: Planner) -> pl.DataFrame:
    """The cases needed, and the power of the advised size, if the planned variation is wrong."""
    rows = []
    for part in plan.detailed:
        advised = max(part.cases, plan.needed(part) or 0)
        for scenario, other in _what_ifs(part, plan.asked).items():
            figures = plan.noise(other.design) | {"score": plan.score(part.score)}
            if plan.asked.of_scores:
                figures["planned_churn"] = None
                if plan.pilot.measure.bounds:
                    figures["score"] = plan.score(other.design.score)
            needed, power = plan.needed(other), plan.power(other, advised)
            rows.append(_row(part, scenario=scenario, **figures, cases_needed=needed, power=power))
    return frame(rows)


def small_strata(plan: Planner) -> pl.DataFrame:
    """Strata under twenty cases. One under ten is to be merged, unless it has a target or a risk of its own."""
    strata = [part for part in plan.parts if part.scope == "stratum"]
    special = {*(plan.asked.targets or ()), *(plan.asked.risks or ())}
    free = [part for part in strata if part.name not in special]
    scores, sizes = np.array([part.score or 0.0 for part in free]), np.array([part.cases for part in free])
    places = {part.name: place for place, part in enumerate(free)}
    rows = []
    for part in sorted((part for part in strata if part.cases < SMALL), key=lambda part: part.cases):
        partner, saved = None, None
        if 0 < part.cases < SMALL / 2 and part.name in places and len(free) > 1:
            order = np.lexsort((sizes, abs(scores - (part.score or 0.0)), sizes >= SMALL))
            partner = free[order[order != places[part.name]][0]]
            own, other = plan.needed(part), plan.needed(partner)
            if own and other:
                apart = max(own - part.cases, 0) + max(other - partner.cases, 0)
                saved = apart - max(max(own, other) - part.cases - partner.cases, 0)
        advice = {"advice": "merge" if partner else "fill", "merge_with": partner and partner.name}
        rows.append(_row(part, cases=part.cases, cases_to_add=SMALL - part.cases, **advice, cases_saved=saved))
    return frame(rows, DETAILS["small"])


def adjustment(plan: Planner, table: pl.DataFrame) -> pl.DataFrame:
    """What being one of a family costs each stratum and slice. Intervals are not adjusted, so a width costs nothing."""
    rows = worst_first(table, "power", "cases").slice(1).drop_nulls("cases_needed_alone").select(DETAILS["adjustment"])
    return rows.clear() if len(plan.parts) <= 2 or plan.asked.goal == "width" else rows


def _what_ifs(part: Part, asked: Request) -> dict[str, Part]:
    design = part.design

    def varied(times: float, more: float = 0.0) -> Part:
        if asked.of_scores and design.kind == "pass/fail":
            score = max(1 - (1 - design.score) * times - more, 0.0)
            noise = min(design.noise, score * (1 - score))
            target = part.target + (score - design.score if asked.goal == "min_rate" else 0.0)
            other = design._replace(score=score, lasting=score * (1 - score) - noise, noise=noise)
            return part._replace(design=other, target=target, most=1.0)
        if design.kind == "pass/fail":
            times = min(times, (1 - more) / max(design.lasting + design.noise, 1e-9))
        else:
            times **= 2
        lasting, noise, run = design.lasting * times + more, design.noise * times, design.run * times
        return part._replace(design=design._replace(lasting=lasting, noise=noise, run=run))

    what_ifs = {"half": varied(0.5), "as planned": part, "double": varied(2.0)}
    # Nothing doubled is still nothing, and repeats of one system miss the flips that a new system brings.
    return what_ifs | ({"5 points more": varied(1.0, 0.05)} if design.kind == "pass/fail" else {})


def _row(part: Part, **values: object) -> dict[str, object]:
    return {"scope": part.scope, "name": part.name, **values}


def frame(rows: Sequence[Mapping[str, object]], columns: Sequence[str] = ()) -> pl.DataFrame:
    def kind(name: str) -> type[pl.DataType]:
        if name in _TEXT:
            return pl.String
        return pl.Int64 if name.startswith(_COUNTS) else pl.Float64

    return pl.DataFrame(rows, schema={name: kind(name) for name in columns or rows[0]})
