"""Each scope as something to plan for: the pilot's evidence, with what was stated and what has to be assumed."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from goldkit._files.names import natural
from goldkit._findings import GoldkitError, one_of
from goldkit._questions.sizing.pilot import Pilot, PilotScope
from goldkit._questions.sizing.request import Request, pick
from goldkit._stats.design import Design, group_sizes

GUESSED_CHURN = 0.05
GUESSED_ICC = 0.05
# A pilot is planned as if two more cases had flipped each way. That was tuned on 40 cases and more.
_EXTRA_FLIPS = 4
_ENOUGH = 40


class Part(NamedTuple):
    """One row of the plan. Like designs, targets and their limits are on the rescaled scores.

    Attributes:
        scope: `overall`, `stratum` or `slice`.
        name: The scope's name.
        cases: Its size today.
        score: Its measured or stated score.
        churn: The variance of a case's difference between two single runs, as measured or stated.
        source: Where that came from.
        change: The design for a change between two systems.
        largest_drop: The most that the score could fall.
        design: The design for the goal.
        target: The goal's drop, margin or width, or how far the score lies above the minimum rate.
        most: The largest such target that makes sense.
    """

    scope: str
    name: str
    cases: int
    score: float | None
    churn: float
    source: str
    change: Design
    largest_drop: float
    design: Design
    target: float
    most: float

    @property
    def possible(self) -> bool:
        return 0 < self.target <= self.most + 1e-12


class _Noise(NamedTuple):
    """As in `Design`. `seen` is their sum before any allowance for a small pilot."""

    source: str
    seen: float
    lasting: float
    noise: float


def parts_of(pilot: Pilot, asked: Request) -> list[Part]:
    """The whole set, then each stratum and slice."""
    scopes = _counted(pilot.scopes, asked.cases)
    strata = [measured.name for measured in scopes if measured.scope == "stratum"] or ["all"]
    every = [measured.name for measured in scopes]
    for option, known in (("churn", every), ("targets", every), ("costs", strata), ("risks", strata)):
        value = getattr(asked, option)
        for name in value if isinstance(value, Mapping) else ():
            one_of(f"stratum in {option}:", name, dict.fromkeys(known))
    churn = asked.churn
    sizes = {measured.name: measured.cases for measured in scopes if measured.scope == "stratum"}
    if isinstance(churn, Mapping) and sizes and sizes.keys() <= churn.keys():
        mean = sum(cases * churn[name] for name, cases in sizes.items()) / max(scopes[0].cases, 1)
        asked = asked._replace(churn={"all": mean, **churn})
    return [part_of(measured, scopes[0], pilot, asked) for measured in scopes]


def _counted(scopes: list[PilotScope], cases: int | Mapping[str, int] | None) -> list[PilotScope]:
    """The pilot's scopes, with any sizes that were stated in place of its own."""
    whole, *others = scopes or [PilotScope("overall", "all")]
    strata = {measured.name: measured for measured in others if measured.scope == "stratum"}
    if not scopes and (cases is None or cases == {}):
        raise GoldkitError("sizing has nothing to plan from.", 'Give it results, or counts: cases={"refunds": 40}.')
    if not cases and not isinstance(cases, int):
        return scopes
    if not isinstance(cases, Mapping):
        if strata:
            raise GoldkitError("cases is one number, but the results have strata.", "Give it by stratum.")
        return [whole._replace(cases=int(cases)), *others]
    for name, size in cases.items():
        strata[str(name)] = strata.get(str(name), PilotScope("stratum", str(name)))._replace(cases=int(size))
    whole = whole._replace(cases=sum(measured.cases for measured in strata.values()))
    return [
        whole,
        *(strata[name] for name in natural(strata)),
        *(measured for measured in others if measured.scope == "slice"),
    ]


def part_of(measured: PilotScope, whole: PilotScope, pilot: Pilot, asked: Request) -> Part:
    """One scope, as something to plan for."""
    scale = pilot.measure
    found = _planned_noise(measured, whole, pilot, pick(asked.churn, measured.name))
    repeats = int(asked.repeats or round(measured.repeats or whole.repeats or 1))
    groups = group_sizes([int(asked.group_size)] if asked.group_size else measured.groups or whole.groups)

    def design(lasting: float, noise: float, icc: float | None, score: float = 0.0) -> Design:
        icc = next(value for value in (asked.icc, icc, GUESSED_ICC) if value is not None) if groups else 0.0
        return Design(lasting, noise, repeats, groups, icc, scale.kind, pilot.step, score)

    score = measured.score if asked.score is None else scale.sign * (asked.score - (scale.worst or 0.0)) / pilot.span
    change = design(found.lasting, found.noise, pilot.change_icc)
    if scale.kind == "pass/fail":
        largest = max(min(1 - found.seen, (1.0 if score is None else score) - found.seen / 2), 0.0)
    elif scale.bounds:
        largest = 1.0 if score is None else score
    else:
        largest = inf if change.variance else 0.0
    target = (pick(asked.targets, measured.name) or asked.target) / (1.0 if asked.goal == "min_rate" else pilot.span)
    part = Part(
        measured.scope,
        measured.name,
        measured.cases,
        score,
        found.seen,
        found.source,
        change,
        largest,
        change,
        target,
        largest,
    )
    if asked.goal == "effect":
        return part
    if asked.goal == "margin":
        return part._replace(most=1 - 1e-9 if scale.bounds else largest)
    level = next((value for value in (score, whole.score) if value is not None), None)
    if level is None and asked.goal == "min_rate":
        raise GoldkitError(
            "The chance of passing a minimum rate depends on how good the system really is.",
            "Give it results, or the score that you expect: score=0.97.",
        )
    level, within = 0.5 if level is None else level, found.noise / 2
    total = level * (1 - level)
    if scale.kind != "pass/fail":
        seen = _topped_up(
            measured.score_variance or 0.0,
            measured.cases if measured.score_variance else 0,
            whole.score_variance or 0.0,
        )
        total = seen + within * (1 - 1 / (measured.repeats or whole.repeats or 1))
    part = part._replace(design=design(max(total - within, 0.0), min(within, total), pilot.score_icc, level))
    if asked.goal == "min_rate":
        return part._replace(score=level, target=level - target, most=level)
    if scale.bounds:
        return part._replace(most=1.0)
    return part._replace(most=inf if total else 0.0)


def _planned_noise(measured: PilotScope, whole: PilotScope, pilot: Pilot, stated: float | None) -> _Noise:
    own, overall = _measured(measured, pilot), _measured(whole, pilot)
    runs = measured.noise if measured.noise is not None else whole.noise
    if stated is not None:
        noise = stated if runs is None else min(stated, runs)
        return _Noise("stated", stated, stated - noise, noise)
    if overall is None:
        if pilot.measure.kind != "pass/fail":
            raise GoldkitError("One score shows no spread to size from.", "Run a pilot of 20 cases or more.")
        return _Noise("guess", GUESSED_CHURN, 0.0, GUESSED_CHURN)
    cases = measured.paired or measured.repeated or measured.cases
    if own is None or own.source != overall.source:
        own, cases = overall._replace(source="whole set"), 0
    lasting, noise = _topped_up(own.lasting, cases, overall.lasting), _topped_up(own.noise, cases, overall.noise)
    if overall.source == "pilot" and pilot.measure.kind == "pass/fail":
        # Two unrelated coins disagree half of the time, so the allowance stops there.
        lasting += min(_EXTRA_FLIPS / max(cases, min(_ENOUGH, whole.paired)), max(0.5 - lasting - noise, 0.0))
    return own._replace(lasting=lasting, noise=noise)


def _measured(measured: PilotScope, pilot: Pilot) -> _Noise | None:
    """The best evidence that a scope has of its own."""
    noise = measured.noise or 0.0
    if measured.change_variance is not None:
        lasting = max(measured.change_variance - noise / (measured.repeats or 1), 0.0)
        return _Noise("pilot", lasting + noise, lasting, noise)
    if measured.noise is not None:
        return _Noise("repeats", noise, 0.0, noise)
    if measured.score_variance is not None and pilot.measure.kind != "pass/fail":
        return _Noise("one run", 2 * measured.score_variance, 2 * measured.score_variance, 0.0)
    return None


def _topped_up(own: float, cases: int, whole: float) -> float:
    """A few cases can look quiet by luck, so those lacking count at the whole set's figure if that is higher."""
    return max(own, whole + (own - whole) * min(cases / _ENOUGH, 1.0))
