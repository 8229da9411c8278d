"""What is measured: its name, the kind of number, and which way is better."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Literal

import polars as pl

from goldkit._findings import Finding

Row = Mapping[str, Any]
# How a result's parameters record `Measure.side`.
SIDES_OF_ZERO = {"never negative": 1, "never positive": -1}


@dataclass(frozen=True)
class Measure:
    """One thing that results measure. `bounds` is None for a measurement, such as a latency."""

    kind: Literal["pass/fail", "graded", "measurement"] = "pass/fail"
    bounds: tuple[float, float] | None = (0.0, 1.0)
    lower_is_better: bool = False
    unit: str = ""
    statistic: str = "mean"
    name: str = "score"
    # 1 if no result of a measurement is below zero, −1 if none is above, and otherwise 0.
    side: int = 0
    # False where nothing says which direction is better, and higher was taken.
    directed: bool = field(default=True, compare=False)

    @property
    def quantile(self) -> float | None:
        """The statistic as a fraction, such as 0.95 for `p95`. None is the mean."""
        named = {"mean": None, "median": 0.5}
        return named[self.statistic] if self.statistic in named else float(f"{self.statistic[1:]}e-2")

    @property
    def is_rate(self) -> bool:
        """Whether scores read as percentages, and changes as points."""
        return self.bounds == (0.0, 1.0)

    @property
    def sign(self) -> int:
        """Multiply a score or a change by this, and more is better."""
        return -1 if self.lower_is_better else 1

    @property
    def width(self) -> float:
        """The largest possible change."""
        return inf if self.bounds is None else self.bounds[1] - self.bounds[0]

    @property
    def worst(self) -> float | None:
        return None if self.bounds is None else self.bounds[self.lower_is_better]

    @property
    def best(self) -> float | None:
        return None if self.bounds is None else self.bounds[not self.lower_is_better]

    def clipped(self, value: float) -> float:
        """A score or its limit as it is shown: where all results are on one side of zero, it stops there."""
        return 0.0 if self.side * value < 0 else value

    @property
    def described(self) -> str:
        """The kind, bounds and direction, in words."""
        kind: str = self.kind
        if self.kind == "graded" and self.bounds:
            kind = f"graded from {self.bounds[0]:g} to {self.bounds[1]:g}"
        if self.unit:
            kind += f" in {self.unit}"
        if self.statistic != "mean":
            kind += f", by its {self.statistic}"
        return f"{kind}, {'lower' if self.lower_is_better else 'higher'} is better"


RATE = Measure()
MEASUREMENT = Measure("measurement", None)


def settings_of(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a reader's parameters that describe its measure."""
    keys = ("scale", "lower_is_better", "pass_at", "unit", "statistic", "sign")
    stated = {key: parameters.get(key) for key in keys}
    return {key: value for key, value in stated.items() if value not in (None, "")}


def recorded_measures(parameters: Mapping[str, Any]) -> dict[str, Measure]:
    """The measures that `read_runs` recorded among a result's parameters, the main one first."""
    main = parameters.get("metric") or RATE.name
    settings = {main: parameters} if "scale" in parameters or not parameters.get("metrics") else {}
    for name, own in (parameters.get("metrics") or {}).items():
        settings.setdefault(name, own)
    return {name: _recorded(name, own) for name, own in settings.items()}


def _recorded(name: str, settings: Mapping[str, Any]) -> Measure:
    # After `pass_at`, a pass is always better.
    lower_is_better = bool(settings.get("lower_is_better")) and settings.get("pass_at") is None
    unit, statistic = settings.get("unit") or "", settings.get("statistic") or "mean"
    measure = Measure(lower_is_better=lower_is_better, unit=unit, statistic=statistic, name=name)
    match settings.get("scale"):
        case "measurement":
            return replace(
                measure, kind="measurement", bounds=None, side=SIDES_OF_ZERO.get(settings.get("sign", ""), 0)
            )
        case [low, high]:
            return replace(measure, kind="graded", bounds=(low, high))
        case _:
            return measure


def stacked(tables: Mapping[Measure, pl.DataFrame]) -> pl.DataFrame:
    """Each measure's rows in one table, with the columns `metric` and `statistic`."""
    labelled = [
        table.with_columns(metric=pl.lit(measure.name), statistic=pl.lit(measure.statistic))
        for measure, table in tables.items()
    ]
    return pl.concat(labelled, how="diagonal_relaxed")


def of_measures(findings: Mapping[Measure, Iterable[Finding]]) -> list[Finding]:
    """Each measure's findings in one list. One that does not hold for every measure names its `metric`."""
    holders: dict[Finding, dict[str, None]] = {}
    for measure, own in findings.items():
        for finding in own:
            holders.setdefault(finding, {})[measure.name] = None
    merged = []
    for finding, names in holders.items():
        if len(names) == len(findings):
            merged.append(finding)
        else:
            merged += [replace(finding, metric=name) for name in names]
    return merged
