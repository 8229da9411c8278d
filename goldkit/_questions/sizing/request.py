"""What was asked of `sizing`, checked."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from goldkit._core.measure import Measure
from goldkit._files.options import check_number
from goldkit._findings import GoldkitError, listing, quoted
from goldkit._stats.power_target import MOST_CASES

DEFAULT_EFFECT = 0.1
_OTHER_GOALS = ("margin", "width", "min_rate")
_AS_PASSES = "make passes of the scores with pass_at, and lower_is_better if less is better"

_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Positive = Annotated[_Number, Field(gt=0)]
_NotNegative = Annotated[_Number, Field(ge=0)]
_Churn = Annotated[_Number, Field(ge=0, le=1 - 1e-9)]
_Cases = Annotated[_Number, Field(ge=0, le=MOST_CASES, multiple_of=1)]
_Goal = Annotated[_Number | None, Field(title="a number", description="Set one stratum's own with targets.")]


def _option(must: str, remedy: str) -> Any:
    """What a refusal says of an option's limits."""
    return Field(None, title=must, description=remedy)


def _count(least: int, most: int) -> Any:
    return _option(f"a whole number from {least} to {most:,}", "Correct the count.")


class Request(BaseModel):
    """The options of `sizing`, under the same names. Limits that depend on the measure are in `check_against`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    cases: _Cases | Mapping[Any, _Cases] | None = _count(0, MOST_CASES)
    effect: _Goal = None
    margin: _Goal = None
    width: _Goal = None
    min_rate: _Goal = None
    targets: Mapping[Any, _Number] | None = _option("a number for each stratum", 'Write targets={"refunds": 0.05}.')
    churn: _Churn | Mapping[Any, _Churn] | None = _option("at least 0 and below 1", "It is a fraction: 0.05 for 5%.")
    adjust: bool = _option("True or False", "False plans each stratum alone.")
    power: Annotated[_Number, Field(gt=0, lt=1)] = _option("between 0 and 1", "It is a fraction: 0.8 for 80%.")
    confidence: Annotated[_Number, Field(gt=0.5, lt=1)] = _option("between 0.5 and 1", "The usual value is 0.95.")
    budget: _NotNegative | None = _option("0 or more", "It is in the same unit as costs, or counts cases.")
    calls: Annotated[_Number, Field(ge=1, multiple_of=1)] | None = _option(
        "a whole number from 1", "It is the most model calls that one system may take: cases times repeats."
    )
    run_cost: _NotNegative | None = _option("0 or more", "It is in the same unit as costs.")
    costs: _Positive | Mapping[Any, _Positive] | None = _option("above 0", "A stratum that is not named has 1.")
    risks: Mapping[Any, _Positive] | None = _option("above 0, and by stratum", 'Write risks={"refunds": 2}.')
    repeats: Annotated[_Cases, Field(ge=1, le=1000)] | None = _count(1, 1000)
    group_size: Annotated[_Cases, Field(ge=1)] | None = _count(1, MOST_CASES)
    icc: Annotated[_Number, Field(ge=0, le=1)] | None = _option("from 0 to 1", "0.05 is a common guess.")
    score: _Number | None = _option("a number", "It is on the scale of the scores.")

    @property
    def goal(self) -> str:
        """The option that holds the target."""
        return next((name for name in _OTHER_GOALS if getattr(self, name) is not None), "effect")

    @property
    def of_scores(self) -> bool:
        """Whether the goal is about one system's score, and not about a change."""
        return self.goal in ("width", "min_rate")

    def target(self, name: str) -> float:
        """That of one stratum or slice."""
        return pick(self.targets, name) or float(getattr(self, self.goal))


def pick(option: float | Mapping[Any, float] | None, name: str) -> float | None:
    """An option's value for one stratum."""
    return option.get(name) if isinstance(option, Mapping) else option


def request_of(options: Mapping[str, Any]) -> Request:
    try:
        asked = Request(**options)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        faults = [each for each in error.errors() if each["loc"][0] == name]
        # Of an option that may be one number or a mapping, the deepest fault is the one that fits what was given.
        fault, field = max(faults, key=lambda each: len(each["loc"])), Request.model_fields[name]
        value, what = fault["input"], name
        if value is not options[name] and isinstance(options[name], Mapping):
            what = f"{name} for {quoted(fault['loc'][-1])}"
        if fault["type"] in ("float_type", "finite_number"):
            message = f"{what} is {quoted(value)}, which is not a number."
            raise GoldkitError(message, f"Give one number. {field.description}") from None
        written = f"{value:,.10g}" if isinstance(value, int | float) else quoted(value)
        raise GoldkitError(f"{what} is {written}, but must be {field.title}.", str(field.description)) from None
    goals = [name for name in _OTHER_GOALS if getattr(asked, name) is not None]
    if len(goals) > 1:
        raise GoldkitError(f"A plan has one goal, but {listing(goals)} are set.", "Size for each of them in turn.")
    if getattr(asked, asked.goal) is None:
        raise GoldkitError("The plan has no goal.", "Set effect, margin, width or min_rate.")
    return asked


def check_against(asked: Request, measure: Measure) -> None:
    """Refuse options that do not fit these scores."""
    targets = {f"targets for {quoted(name)}": value for name, value in (asked.targets or {}).items()}
    for name, value in {asked.goal: getattr(asked, asked.goal), **targets}.items():
        if asked.goal == "min_rate":
            remedy = "No sample proves a rate of 1: a rule that every case must pass needs no sizing."
            check_number(name, value, "be a fraction above 0 and below 1", remedy, gt=0, lt=1)
        else:
            must = "be above 0" + (f" and at most {measure.width:g}, the whole scale" if measure.bounds else "")
            remedy = "No number of cases can show a difference of 0: name the smallest that would matter."
            remedy += " Give it as a fraction: 0.1 for 10 points." if measure.is_rate else ""
            check_number(name, value, must, remedy, gt=0, le=measure.width)
    if asked.score is not None and measure.bounds:
        low, high = measure.bounds
        check_number("score", asked.score, "be on the scale", f"Scores run from {low:g} to {high:g}.", ge=low, le=high)
    if asked.churn is not None and measure.kind != "pass/fail":
        raise GoldkitError(
            "churn counts pass/fail flips, but these scores are not pass/fail.",
            f"Leave churn out to size from the results' own spread, or {_AS_PASSES}.",
        )
    if asked.min_rate is not None and not measure.bounds:
        raise GoldkitError("A measurement has no rate to hold to min_rate.", f"Size for a margin, or {_AS_PASSES}.")
