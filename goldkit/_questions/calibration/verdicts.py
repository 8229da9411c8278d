"""Use the judge, use it with the correction, or do not use it: the floors, and the rule that applies them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.scopes import INTERVAL, Row
from goldkit._display import formats
from goldkit._files.options import check_number
from goldkit._findings import one_of
from goldkit._questions.calibration.bias import CONSISTENCIES, describe_bias, leans, looks_positional
from goldkit._questions.calibration.drift import describe_shift
from goldkit._questions.calibration.study import FIGURE, Study

VERDICTS = {
    **dict.fromkeys(("scope", "name", "judge"), pl.String),
    **FIGURE,
    "floor": pl.Float64,
    **dict.fromkeys(("verdict", "reason", "cause"), pl.String),
}
USABLE = ("use", "use_corrected")
FLOORS = {"kappa": 0.6, "alpha": 0.6, "swap_consistency": 0.8, "repeat_consistency": 0.8}
_COEFFICIENTS = ("kappa", "alpha", "weighted_kappa", "ac1", "rank_correlation")
_SHARES = ("agreement", "sensitivity", "specificity", "advantage_probability", *CONSISTENCIES)
# Under this kappa, correcting a judge is little better than using the human labels alone.
WORTH_CORRECTING = 0.2
# The labelled outputs that a verdict needs. A stratum needs more, since among many small ones some look bad by luck.
FEWEST_OVERALL, FEWEST_IN_A_STRATUM = 5, 10


class Decision(NamedTuple):
    """A verdict, with its `reason` for people and its `cause` for programs."""

    verdict: str
    cause: str
    reason: str


def stated_floors(floors: Mapping[str, float] | None) -> dict[str, float]:
    """Check the user's floors."""
    for name, floor in (floors or {}).items():
        one_of("statistic for a floor", name, (*_COEFFICIENTS, *_SHARES))
        check_number(f"The floor for {name}", floor, "lie from −1 to under 1", "Give 0.9 for 90%.", ge=-1, lt=1)
    return dict(floors or {})


def verdicts(
    study: Study, table: pl.DataFrame, bias: list[Row], stated: Mapping[str, float], worse: pl.DataFrame
) -> Iterator[Row]:
    """A verdict per judge and scope, over all systems.

    `table` has the study's main rows, and `worse` the changes for the worse that those figures average away.
    """
    misread = set(looks_positional(study))
    pooled = table.filter(pl.col("system").is_null())
    people = pooled.filter(pl.col("judge").is_null(), scope="overall", statistic=study.key).to_dicts()
    places = pooled.drop_nulls("judge").partition_by("judge", "scope", "name", as_dict=True, maintain_order=True)
    for (name, _, _), rows in places.items():
        figures = {found["statistic"]: found for found in rows.to_dicts()}
        if study.key not in figures:
            continue
        floors = {each: FLOORS[each] for each in (study.key, *CONSISTENCIES) if each in figures} | dict(stated)
        leaning: list[Row] = [found for found in figures.values() if found["statistic"] == "leniency" and leans(found)]
        leaning += [found for found in bias if found["judge"] == name and found["found"]]
        decided = _untested(study, figures[study.key]) or _decide(study, figures, floors, leaning, people)
        slipped = worse.filter(pl.col("criterion").eq_missing(study.criterion), judge=name).to_dicts()
        if name in misread:
            reason = "its labels seem to name a position, such as the one shown first, and not an output"
            decided = Decision("inconclusive", "positional", reason)
        elif slipped and decided.verdict == "use":
            reason = f"its {describe_shift(study, slipped[0])}, which a figure for all dates hides"
            decided = Decision("inconclusive", "drift", reason)
        yield {**figures[study.key], "floor": floors[study.key], **decided._asdict()}


def _untested(study: Study, key: Row) -> Decision | None:
    """Why the labels cannot test a judge at all, if that is so."""
    if key["low"] is not None:
        if key["cases"] >= (FEWEST_OVERALL if key["scope"] == "overall" else FEWEST_IN_A_STRATUM):
            return None
        return Decision("inconclusive", "few", f"there are too few labels, {key['cases']:,}")
    if key["judge"] in study.tunings and np.isnan(study.judges[key["judge"]].value).all():
        reason = "it gives scores, and the labels are too few or too alike to choose where it passes"
    elif not key["cases"]:
        reason = "no case has both its verdict and the humans' consensus"
    elif key["estimate"] is None:
        reason = "every label is the same, so its skill is untested"
    else:
        reason = "its labels are all of one case or group"
    return Decision("inconclusive", "undefined", reason)


def _decide(
    study: Study, figures: Mapping[str, Row], floors: Mapping[str, float], leaning: list[Row], people: Sequence[Row]
) -> Decision:
    key, floor = figures[study.key], floors[study.key]
    known = {name: figures[name] for name in floors if figures.get(name, {}).get("low") is not None}
    missed = [name for name in known if known[name]["high"] < floors[name]]
    unsure = [name for name in floors if name not in known or known[name]["low"] < floors[name]]
    # A mean or a win rate needs the correction where a sound judge runs high or low.
    off_centre = study.sampling is not None and any(found["statistic"] == "leniency" for found in leaning)
    correctable = study.binary or (off_centre and not unsure)
    if not unsure and not (correctable and leaning):
        return Decision("use", "clears", _against_floor(key, "clears", floor))

    short = (missed or unsure or [study.key])[0]
    relation = "is under" if missed else "may be under"
    if short in known:
        doubt = "unsure_consistency" if short in CONSISTENCIES else "unsure"
        cause = "missed" if missed else doubt
        shortfall = _against_floor(known[short], relation, floors[short])
    else:
        cause, shortfall = "unmeasured", f"{formats.verdict(short)} could not be measured"

    if correctable and key["low"] >= min(WORTH_CORRECTING, floor):
        if leaning and leaning[0].get("scope", "overall") == key["scope"]:
            return Decision("use_corrected", "bias", f"it {describe_bias(study, leaning[0])}")
        if not unsure:
            return Decision("use_corrected", "bias", "it has a bias on the whole set")
        # What decided is the agreement that allows a correction. The shortfall only says why one is needed.
        if short == study.key:
            shortfall = f"it {relation} the floor of {formats.fixed(floor)}"
        return Decision("use_corrected", cause, f"{with_limits(key)} is enough to correct, though {shortfall}")
    if missed == [study.key] and people and people[0]["high"] is not None and people[0]["high"] < floor:
        if key["high"] >= people[0]["low"]:
            return Decision("inconclusive", "humans", "the humans agree too little to test it")
        return Decision("do_not_use", cause, f"{shortfall}, and clearly under the humans' own")
    if missed and correctable and short == study.key:
        shortfall += ", and may be too low to correct"
    return Decision("do_not_use" if missed else "inconclusive", cause, shortfall)


def _against_floor(found: Row, relation: str, floor: float) -> str:
    return f"{with_limits(found)} {relation} the floor of {_written(found['statistic'], floor)}"


def with_limits(found: Row) -> str:
    """`kappa 0.39 (0.28 to 0.50)`."""
    name = found["statistic"]
    estimate, low, high = (_written(name, found[part]) for part in INTERVAL)
    return f"{formats.verdict(name)} {estimate} ({low} to {high})"


def _written(statistic: str, value: float | None) -> str:
    return formats.percent(value, 0) if statistic in _SHARES else formats.fixed(value)
