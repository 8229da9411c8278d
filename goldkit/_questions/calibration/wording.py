"""A study's statistics, verdicts, biases and changes in plain words."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.ratings import Labels
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import listing, quoted
from goldkit._questions.calibration.drift import FEWEST_ON_A_SIDE, Tenure
from goldkit._questions.calibration.study import Study
from goldkit._questions.calibration.verdicts import FLOORS, Decision

_BARELY = 0.4
UNMEASURED = "could not be measured"
POSITIONAL = "its labels seem to name a position, such as the one shown first, but were read as naming an output"

NAMES = {
    "agreement": "agreement",
    "kappa": "kappa",
    "weighted_kappa": "weighted kappa",
    "alpha": "alpha",
    "ac1": "AC1",
    "rank_correlation": "rank correlation",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "swap_consistency": "swap consistency",
    "repeat_consistency": "repeat consistency",
    "advantage_probability": "advantage probability",
    "brier": "Brier score",
    "leniency": "leniency",
    "first_shown": "first shown wins",
    "length": "length",
    "favouritism": "favouritism",
}
QUANTITIES = {"rate": "pass rate", "mean": "mean", "win_rate": "win rate"}
VERDICTS = {
    "use": "use it",
    "use_corrected": "use with correction",
    "inconclusive": "cannot tell",
    "do_not_use": "do not use",
}
BIAS_REMEDIES = {
    "leniency": "Do not read its raw figures as the humans'.",
    "first_shown": "Judge every pair in both orders, and count a split as a tie.",
    "swap_consistency": "Judge every pair in both orders, and count a split as a tie.",
    "repeat_consistency": "Lower its temperature, or average several judgings.",
    "length": "Systems that differ in length need their own human labels.",
    "favouritism": "Compare systems only with human labels from each of them.",
}
_COEFFICIENTS = ("kappa", "weighted_kappa", "alpha", "ac1", "rank_correlation")
_MEASURED = Measure("measurement", None)


def figure(statistic: str, value: float | None) -> str:
    """A coefficient to two decimals, and a share as a percentage."""
    if statistic == "brier":
        return formats.fixed(value, 3)
    return formats.fixed(value) if statistic in _COEFFICIENTS else formats.percent(value, 0)


def scale(level: str) -> Measure:
    """The unit of a lean: points, or the labels' own."""
    return _MEASURED if Labels(level).ordered else RATE


def bias(study: Study, found: Row) -> str:
    """What a judge does, to follow its name."""
    size, more = formats.amount(abs(found["estimate"]), scale(study.labels.level)), found["estimate"] > 0
    if study.labels.ordered:
        verb, how = "scores", f"{size} {'higher' if more else 'lower'}"
    else:
        verb = "passes" if study.binary else "picks"
        how = f"{size} {'more' if more else 'less'} often"
    first = quoted(study.labels.text(1.0)) if study.labels.level == "pairwise" else ""
    match found["statistic"]:
        case "leniency":
            return f"{verb} {first or 'outputs'} {how} than the humans do"
        case "length":
            return f"{verb} longer outputs {how} than shorter ones that the humans label alike"
        case "favouritism":
            whom = quoted(found["system"])
            if found["system"].casefold() == found["judge"].casefold():
                whom = f"its own system, {whom},"
            if first:
                whom = f"{first} for {whom}"
            return f"{verb} {whom} {how} than other systems' outputs that the humans label alike"
        case "first_shown":
            return f"picks the output shown first {formats.percent(found['estimate'], 0)} of the time"
        case "swap_consistency":
            return f"changes {formats.percent(1 - found['estimate'], 0)} of its verdicts when the outputs swap places"
        case _:
            return f"changes {formats.percent(1 - found['estimate'], 0)} of its labels when asked again"


def plus_or_minus(width: float, *, is_rate: bool) -> str:
    if is_rate:
        return f"±{formats.amount(width / 2)}"
    return f"±{formats.number(width / 2, 2)}"


def drifting(statistic: str, level: str, value: float) -> str:
    """Agreement, or leniency with its sign."""
    return formats.change(value, scale(level), unit=False) if statistic == "leniency" else formats.fixed(value)


def shift(found: Row, level: str) -> str:
    """A change over time, to follow `its`."""
    statistic = found["statistic"]
    before, after = (drifting(statistic, level, found[side]) for side in ("before", "after"))
    what = statistic if statistic == "leniency" else f"agreement with the humans ({statistic})"
    unit = " points" if statistic == "leniency" and scale(level).is_rate else ""
    if not found["ongoing"]:
        return f"{what} was {after}{unit} on {found['since']}, against {before} on the other dates"
    return f"{what} {'rose' if found['estimate'] > 0 else 'fell'} from {before} to {after}{unit} on {found['since']}"


def too_old(tenure: Tenure) -> str:
    """Why the labels do not test a judge in use, to follow a colon."""
    if tenure.labelled >= FEWEST_ON_A_SIDE:
        return f"it ran until {tenure.last}, and they test it only up to {tenure.tested}"
    some = f"only {tenure.labelled}" if tenure.labelled else "none"
    return f"it has run since {tenure.first}, and they test {some} of its verdicts"


def under(criterion: str | None) -> str:
    return "" if criterion is None else f" on {quoted(criterion)}"


def reason(decision: Decision) -> str:
    """Why a judge got its verdict."""
    study, key, floors, _, cause, evidence = decision
    match cause:
        case "undefined":
            return _why_undefined(study, key)
        case "few":
            return f"there are too few labels, {key['cases']:,}"
        case "below_humans":
            return f"{_against(key, floors, 'is under')}, and clearly under the humans' own"
        case "unmeasured":
            return f"{NAMES[evidence['statistic']]} {UNMEASURED}"
        case "bias":
            return f"it {bias(study, evidence)}"
        case "bias_elsewhere":
            return "it has a bias on the whole set"
        case "positional":
            return POSITIONAL
        case "drift":
            return f"its {shift(evidence, study.labels.level)}, which a figure for all dates hides"
        case "humans":
            return "the humans agree too little to test it"
        case _:
            return _against(
                evidence, floors, {"clears": "clears", "missed": "is under", "unsure": "may be under"}[cause]
            )


def _against(found: Row, floors: Mapping[str, float], relation: str) -> str:
    name = found["statistic"]
    estimate, floor = (figure(name, value) for value in (found["estimate"], floors[name]))
    limits = formats.span(found, lambda value: figure(name, value))
    return f"{NAMES[name]} {estimate} ({limits}) {relation} the floor of {floor}"


def _why_undefined(study: Study, key: Row) -> str:
    if key["judge"] in study.tunings and np.isnan(study.judges[key["judge"]].value).all():
        return "it gives scores, and the labels are too few or too alike to choose where it passes"
    if not key["cases"]:
        return "no case has both its verdict and the humans' consensus"
    if key["estimate"] is None:
        return "every label is the same, so its skill is untested"
    return "its labels are all of one case or group"


def discord(people: pl.DataFrame) -> str:
    """A sentence on the criteria under which the humans clearly miss the default floor themselves, if any."""
    weak = people.filter(pl.col("high") < pl.col("statistic").replace_strict(FLOORS, default=None)).sort("estimate")
    if weak.is_empty():
        return ""
    least, most = weak["estimate"][0], weak["estimate"][-1]
    how = "barely agree with each other" if most < _BARELY else "often disagree with each other"
    criteria_named = "" if people.height == 1 else f" on {listing(weak['criterion'], 3)}"
    if weak.height == people.height > 1:
        criteria_named = f" on all {weak.height} criteria"
    figures = " to ".join(dict.fromkeys(map(formats.fixed, (least, most))))
    return (
        f"The humans {how}{criteria_named}: {' or '.join(sorted(set(weak['statistic'])))} {figures}, where 0 is chance."
    )
