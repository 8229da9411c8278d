"""The chance that a candidate as good as the baseline passes each rule. A gate reports it, and `sizing` plans."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import prod, sqrt
from typing import NamedTuple

import polars as pl

from goldkit._core.measure import MEASUREMENT, RATE, Measure
from goldkit._core.planning import Part, Pilot, observe, part_of, pilot_of
from goldkit._core.repeats import average_repeats
from goldkit._core.runs import TRAITS
from goldkit._core.sample import Sample
from goldkit._dataset.policy import BARS
from goldkit._findings import percent
from goldkit._gate.quantiles import share_below
from goldkit._gate.rules import Ruling
from goldkit._stats.assurance import gate_power, margin_power, quantile_margin_power
from goldkit._stats.design import Design
from goldkit._stats.power_target import PowerTarget
from goldkit._stats.quantile_gate import level_of, sparsity
from goldkit._stats.spread import z_value

Piloted = Callable[[Sample, tuple[str, ...]], tuple[Pilot, pl.DataFrame]]


class Prospect(NamedTuple):
    """A rule as something to plan for.

    Attributes:
        chance, design, target: As `PowerTarget` takes them. The target is not positive if the baseline misses the bar.
        cases: The rule's size today.
        source: Where the variation was measured, as in `Variation`.
    """

    chance: Callable[[Design, int, float, float], float]
    design: Design
    target: float
    cases: int
    alpha: float
    source: str = ""

    def power(self, cases: int | None = None) -> float:
        wanted = PowerTarget(self.chance, self.alpha, 0.5)
        return wanted.at(self.design, self.cases if cases is None else cases, self.target) if self.target > 0 else 0.0

    def needed(self, power: float) -> int | None:
        """The fewest cases that give this chance. None if no number would."""
        if self.target <= 0 or self.chance is _as_it_stands:
            return None
        wanted = PowerTarget(self.chance, self.alpha, power, non_monotonic=self.chance is gate_power)
        return wanted.needed(self.design, self.target, self.cases)


def prospects(rulings: Sequence[Ruling]) -> list[Prospect | None]:
    """None for a rule that chance has no part in, that demands a gain, or that has too little to go on.

    Where there is no baseline, the candidate stands in for it.
    """
    piloted = cache(lambda sample, systems: pilot_of(sample.by("mean"), systems))
    return [_prospect(each, piloted) for each in rulings]


def powers(found: Sequence[Prospect | None]) -> list[float | None]:
    """The chance of passing every rule, were they independent, and then that of each."""
    each = [None if prospect is None else prospect.power() for prospect in found]
    known = [power for power in each if power is not None]
    return [prod(known) if known else None, *each]


def _prospect(ruling: Ruling, piloted: Piloted) -> Prospect | None:
    rule, measure, alpha = ruling.rule, ruling.measure, 1 - ruling.confidence
    sides = ruling.eligible.sides if rule.require == "no_worse" else ruling.eligible.sides[:1]
    own = [side.cases[ruling.part["row"]] for side in sides]
    if own[0]["score"].count() < 2 or rule.margin == 0 or ruling.figure:
        return None
    if rule.require == "all_pass":
        passes = 1 - pl.col("score") if measure.lower_is_better else pl.col("score")
        chance = own[0].select((passes ** pl.col("repeats")).product()).item()
        return Prospect(_as_it_stands, Design(0.0), chance, own[0]["score"].count(), alpha)
    if rule.require not in BARS or own[-1]["score"].count() < 2:
        return None
    if rule.corrected:
        return _from_limits(ruling)
    systems = tuple(side.system for side in sides)
    if ruling.of_quantile or (rule.relative_margin and measure.bounds is None):
        rows = [side.rows.filter(pl.col("case_id").is_in(own[0]["case_id"].implode())) for side in sides]
        return (_of_quantile if ruling.of_quantile else _of_ratio)(ruling, rows, own[0])
    pilot, table = piloted(ruling.eligible.sample, systems)
    planned = partial(part_of, observe(table[ruling.part["row"]], measure), pilot)
    if rule.margin is not None:
        margin = rule.margin
        if rule.relative_margin:
            margin *= own[0]["score"].drop_nulls().to_numpy().mean()
        return _of_margin(planned("margin", min(margin, measure.width * (1 - 1e-9))), alpha) if margin > 0 else None
    if measure.worst is None:
        part = planned("width", 1.0)
        return _of_margin(part._replace(target=part.design.score - rule.bar), alpha)._replace(source="")
    bar = rule.bar if rule.value is None else (rule.bar - measure.sign * measure.worst) / measure.width
    return _of_rate(planned("min_rate", bar), alpha)


def _of_margin(part: Part, alpha: float, chance: Callable[..., float] = margin_power) -> Prospect:
    design = part.design
    if design.kind == "measurement" and not design.variance:
        design = design._replace(lasting=1e-12 * part.target**2)
    return Prospect(chance, design, part.target, part.cases, alpha, part.variation.source)


def _of_rate(part: Part, alpha: float) -> Prospect:
    return Prospect(gate_power, part.design, part.target, part.cases, alpha)


def _of_ratio(ruling: Ruling, rows: list[pl.DataFrame], cases: pl.DataFrame) -> Prospect | None:
    """Each system's scores are taken as shares of its own mean, so that a real change does not pass for noise."""
    if any(side["score"].drop_nulls().to_numpy().mean() <= 0 for side in rows):
        return None
    shares = [side.with_columns(pl.col("score") / pl.col("score").mean()) for side in rows]
    margin = ruling.rule.margin or 0.0
    part = _part(shares, cases, MEASUREMENT, "margin", margin)
    # The test sets the candidate against a multiple of the baseline.
    times, of_baseline = 1 - ruling.measure.sign * margin, _part(shares[:1], cases, MEASUREMENT, "width", 1.0)
    lasting = times * part.design.lasting + margin**2 * of_baseline.design.variance
    design = part.design._replace(lasting=lasting, noise=times * part.design.noise, run=times * part.design.run)
    return _of_margin(part._replace(design=design), 1 - ruling.confidence)


def _of_quantile(ruling: Ruling, rows: list[pl.DataFrame], cases: pl.DataFrame) -> Prospect | None:
    """A quantile moves as the share of results beyond it does, times its sparsity."""
    rule, measure, alpha, q = ruling.rule, ruling.measure, 1 - ruling.confidence, share_below(ruling.measure)
    level = measure.sign * pl.col("score")
    if rule.margin is None:
        within = rows[0].with_columns(score=(level >= rule.bar).cast(pl.Float64))
        return _of_rate(_part([within], cases, RATE, "min_rate", 1 - q), alpha)
    scores = [measure.sign * side["score"].to_numpy() for side in rows]
    margin = rule.margin * (measure.sign * level_of(scores[0], q) if rule.relative_margin else 1)
    if margin <= 0:
        return None
    step = sparsity(scores[0], q) * sqrt(1 - measure.sign * rule.margin * rule.relative_margin)
    beyond = [
        side.with_columns(score=(level < level_of(own, q)) * step) for side, own in zip(rows, scores, strict=True)
    ]
    part = _part(beyond, cases, MEASUREMENT, "margin", margin)
    # So few results lie beyond a p95 that the plan allows for one more pair on which the systems disagree.
    design = part.design._replace(lasting=part.design.lasting + 2 * (step / part.design.repeats) ** 2 / part.cases)
    return _of_margin(part._replace(design=design), alpha, partial(quantile_margin_power, q))


def _part(rows: list[pl.DataFrame], cases: pl.DataFrame, measure: Measure, goal: str, target: float) -> Part:
    """The plan for other scores on the same rows."""
    roster = cases.select("version", "case_id", *(name for name in TRAITS if name in cases.columns))
    table = pl.concat(rows)
    sample = Sample(average_repeats(table, roster, measure, by_date=False), table, measure, confidence=0.95)
    pilot, _ = pilot_of(sample, [side["system"][0] for side in rows])
    return part_of(pilot.whole, pilot, goal, target)


def _from_limits(ruling: Ruling) -> Prospect | None:
    """Only the gate knows how precise a corrected figure is, and only for the candidate."""
    estimate, low = ruling.gate[:2]
    if estimate is None or low is None or low >= estimate:
        return None
    error = (estimate - low) / z_value(2 * ruling.confidence - 1)
    design = Design(ruling.cases * error**2, kind="measurement")
    target = ruling.rule.margin or estimate - ruling.rule.bar
    return Prospect(margin_power, design, target, ruling.cases, 1 - ruling.confidence)


def _as_it_stands(_design: Design, _cases: int, chance: float, _alpha: float) -> float:
    """More cases cannot help a rule that every case must pass."""
    return chance


def how_often(chance: float) -> str:
    if not 0.01 <= chance <= 0.99:
        return "almost never" if chance < 0.01 else "almost always"
    return f"{'only ' if chance < 0.5 else ''}about {percent(chance, 0)} of the time"
