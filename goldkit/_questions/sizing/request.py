"""What was asked of `sizing`, checked."""

from collections.abc import Mapping
from typing import NamedTuple

from goldkit._core.measure import RATE, Measure
from goldkit._files.options import check_fraction, check_number
from goldkit._findings import GoldkitError, listing, quoted
from goldkit._stats.assurance import gate_power, margin_power, width_power
from goldkit._stats.power import drop_power
from goldkit._stats.power_target import MOST_CASES, PowerTarget

PerStratum = float | Mapping[str, float] | None
DEFAULT_EFFECT = 0.1
MOST_REPEATS = 1000
_AS_PASSES = "make passes of the scores with pass_at, and lower_is_better if less is better"
_CHANCES = {"effect": drop_power, "margin": margin_power, "width": width_power, "min_rate": gate_power}


class Request(NamedTuple):
    """The options of `sizing`, under the same names, and the scale of the scores that they are about."""

    cases: int | Mapping[str, int] | None = None
    effect: float = DEFAULT_EFFECT
    churn: PerStratum = None
    adjust: bool = True
    power: float = 0.8
    confidence: float = 0.95
    margin: float | None = None
    width: float | None = None
    min_rate: float | None = None
    targets: Mapping[str, float] | None = None
    budget: float | None = None
    costs: PerStratum = None
    risks: Mapping[str, float] | None = None
    run_cost: float | None = None
    repeats: int | None = None
    group_size: int | None = None
    icc: float | None = None
    score: float | None = None
    measure: Measure = RATE

    @property
    def goal(self) -> str:
        """The option that holds the target."""
        return next((name for name in ("margin", "width", "min_rate") if getattr(self, name) is not None), "effect")

    @property
    def target(self) -> float:
        return float(getattr(self, self.goal))

    @property
    def of_scores(self) -> bool:
        """Whether the goal is about one system's score, and not about a change."""
        return self.goal in ("width", "min_rate")

    def power_target(self, scope: str, rows: int, adjust: bool | None = None, goal: str = "") -> PowerTarget:
        """What one of a plan's `rows` has to meet. Those other than the overall row are a family, if `adjust` is on.

        `compare` shares its false alarms among them. A gate does not, but all of its rows have to pass.
        """
        adjust = self.adjust if adjust is None else adjust
        family = max(rows - 1, 1) if adjust and scope != "overall" else 1
        goal = goal or self.goal
        alpha = (1 - self.confidence) / (family if goal == "effect" else 1)
        power = self.power ** (1 / family) if goal in ("margin", "min_rate") else self.power
        return PowerTarget(_CHANCES[goal], alpha, power, non_monotonic=goal in ("width", "min_rate"))


def pick(option: PerStratum, name: str) -> float | None:
    """An option's value for one stratum."""
    return option.get(name) if isinstance(option, Mapping) else option


def check(asked: Request) -> None:
    """Refuse options that ask for something impossible or that do not fit these scores."""
    scale = asked.measure
    goals = [name for name in ("margin", "width", "min_rate") if getattr(asked, name) is not None]
    if len(goals) > 1:
        raise GoldkitError(f"A plan has one goal, but {listing(goals)} are set.", "Size for each of them in turn.")
    if getattr(asked, asked.goal) is None:
        raise GoldkitError("The plan has no goal.", "Set effect, margin, width or min_rate.")
    low, high = scale.bounds or (-float("inf"), float("inf"))
    points = " Give it as a fraction: 0.1 for 10 points." if scale.is_rate else ""
    for name in ("power", "confidence"):
        check_fraction(name, getattr(asked, name))
    _each(asked, "confidence", "above 0.5", "The usual value is 0.95.", gt=0.5)
    sized = "above 0" + (f" and at most {high - low:g}, the whole scale" if scale.bounds else "")
    remedy = f"No number of cases can show a difference of 0: name the smallest that would matter.{points}"
    for name in ("effect", "margin", "width"):
        _each(asked, name, sized, remedy, gt=0, le=scale.width)
    if asked.goal == "min_rate":
        remedy = "No sample proves a rate of 1: a rule that every case must pass needs no sizing."
        for name in ("min_rate", "targets"):
            _each(asked, name, "a fraction above 0 and below 1", remedy, gt=0, lt=1)
    else:
        _each(asked, "targets", sized, remedy, gt=0, le=scale.width)
    _each(asked, "churn", "at least 0 and below 1", "Give it as a fraction: 0.05 for 5%.", ge=0, le=1 - 1e-9)
    _each(asked, "icc", "from 0 to 1", "It is a correlation; 0.05 is a common guess.", ge=0, le=1)
    _each(asked, "score", "on the scale", f"Scores run from {low:g} to {high:g}.", ge=low, le=high)
    for name in ("budget", "run_cost"):
        _each(asked, name, "0 or more", "It is in the same unit as costs, or counts cases.", ge=0)
    for name in ("costs", "risks"):
        _each(asked, name, "above 0", "A stratum that is not named has 1.", gt=0)
    for name, least, most in (("cases", 0, MOST_CASES), ("repeats", 1, MOST_REPEATS), ("group_size", 1, MOST_CASES)):
        must = f"a whole number from {least} to {most:,}"
        _each(asked, name, must, "Correct the count.", ge=least, le=most, multiple_of=1)
    if asked.churn is not None and scale.kind != "pass/fail":
        raise GoldkitError(
            "churn counts pass/fail flips, but these scores are not pass/fail.",
            f"Leave churn out to size from the results' own spread, or {_AS_PASSES}.",
        )
    if asked.min_rate is not None and not scale.bounds:
        raise GoldkitError("A measurement has no rate to hold to min_rate.", f"Size for a margin, or {_AS_PASSES}.")


def _each(asked: Request, name: str, must: str, remedy: str, **limits: float) -> None:
    """Check an option that is one number, or one for each stratum."""
    option = getattr(asked, name)
    if option is None:
        return
    if isinstance(option, Mapping) and name in ("cases", "churn", "costs", "risks", "targets"):
        for stratum, value in option.items():
            check_number(f"{name} for {quoted(stratum)}", value, f"be {must}", remedy, **limits)
    elif name in ("risks", "targets"):
        raise GoldkitError(f"{name} is {quoted(option)}.", f'Give it by stratum, as in {name}={{"refunds": …}}.')
    elif isinstance(option, Mapping) and name in _CHANCES:
        raise GoldkitError(f"{name} is {quoted(option)}, which is not a number.", "Set one stratum's own with targets.")
    else:
        check_number(name, option, f"be {must}", remedy, **limits)
