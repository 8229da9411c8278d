"""Use the judge, use it with the correction, or do not use it: the floors, and the rule that applies them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import polars as pl

from goldkit._core.scopes import INTERVAL, Row
from goldkit._files.options import check_number
from goldkit._findings import one_of
from goldkit._questions.calibration.bias import CONSISTENCIES, leans, looks_positional
from goldkit._questions.calibration.study import Study

VERDICTS = {
    **dict.fromkeys(("scope", "name", "judge", "statistic"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    "floor": pl.Float64,
    "verdict": pl.String,
    "reason": pl.String,
}
USABLE = ("use", "use_corrected")
FLOORS = {"kappa": 0.6, "alpha": 0.6, "swap_consistency": 0.8, "repeat_consistency": 0.8}
_MAY_HAVE_A_FLOOR = (
    *FLOORS,
    *("agreement", "weighted_kappa", "ac1", "rank_correlation", "sensitivity", "specificity", "advantage_probability"),
)
# Under this kappa, correcting a judge is little better than using the human labels alone.
WORTH_CORRECTING = 0.2
# The labelled outputs that a verdict needs. A stratum needs more, since among many small ones some look bad by luck.
FEWEST_OVERALL, FEWEST_IN_A_STRATUM = 5, 10


class Decision(NamedTuple):
    """A verdict and its grounds.

    Attributes:
        key: The row of the statistic that decides.
        cause: `undefined`, `few`, `clears`, `missed`, `unsure`, `unmeasured`, `bias`, `bias_elsewhere`, `humans`,
            `below_humans`, `positional` or `drift`.
        evidence: The row of the statistic or the bias behind that cause.
    """

    study: Study
    key: Row
    floors: Mapping[str, float]
    verdict: str
    cause: str
    evidence: Row


def stated_floors(floors: Mapping[str, float] | None) -> dict[str, float]:
    """Check the user's floors."""
    for name, floor in (floors or {}).items():
        one_of("statistic for a floor", name, _MAY_HAVE_A_FLOOR)
        check_number(
            f"The floor for {name}", floor, "lie from −1 to under 1", "Give a fraction: 0.9 for 90%.", ge=-1, lt=1
        )
    return dict(floors or {})


def verdicts(
    study: Study, table: pl.DataFrame, bias: list[Row], stated: Mapping[str, float], worse: pl.DataFrame
) -> Iterator[Decision]:
    """A verdict per judge and scope, over all systems.

    `table` has the study's main rows, and `worse` the changes for the worse that those figures average away.
    """
    misread = set(looks_positional(study))
    pooled = table.filter(pl.col("system").is_null())
    people = pooled.filter(pl.col("judge").is_null(), scope="overall", statistic=study.key).to_dicts()
    for (name, _, _), rows in (
        pooled.drop_nulls("judge").partition_by("judge", "scope", "name", as_dict=True, maintain_order=True).items()
    ):
        figures = {found["statistic"]: found for found in rows.to_dicts()}
        if study.key not in figures:
            continue
        floors = {each: FLOORS[each] for each in (study.key, *CONSISTENCIES) if each in figures} | dict(stated)
        leaning: list[Row] = [found for found in figures.values() if found["statistic"] == "leniency" and leans(found)]
        leaning += [found for found in bias if found["judge"] == name and found["found"]]
        decided = _decide(study, figures, floors, leaning, people[0] if people else None)
        slipped = worse.filter(pl.col("criterion").eq_missing(study.criterion), judge=name).to_dicts()
        if name in misread:
            decided = "inconclusive", "positional", figures[study.key]
        elif slipped and decided[0] == "use":
            decided = "inconclusive", "drift", slipped[0]
        yield Decision(study, figures[study.key], floors, *decided)


def _decide(
    study: Study, figures: Mapping[str, Row], floors: Mapping[str, float], leaning: list[Row], people: Row | None
) -> tuple[str, str, Row]:
    key = figures[study.key]
    if key["low"] is None:
        return "inconclusive", "undefined", key
    if key["cases"] < (FEWEST_OVERALL if key["scope"] == "overall" else FEWEST_IN_A_STRATUM):
        return "inconclusive", "few", key
    known = {name: figures[name] for name in floors if figures.get(name, {}).get("low") is not None}
    missed = [name for name in known if known[name]["high"] < floors[name]]
    unsure = [name for name in floors if name not in known or known[name]["low"] < floors[name]]
    # A mean or a win rate needs the correction where a sound judge runs high or low.
    off_centre = study.sampling is not None and any(found["statistic"] == "leniency" for found in leaning)
    correctable = study.binary or (off_centre and not unsure)
    if not unsure and not (correctable and leaning):
        return "use", "clears", key
    short = (missed or unsure or [study.key])[0]
    cause = "missed" if missed else "unsure"
    if short not in known:
        cause = "unmeasured"
    evidence = known.get(short, {"statistic": short})
    if correctable and key["low"] >= min(WORTH_CORRECTING, floors[study.key]):
        if leaning and leaning[0].get("scope", "overall") == key["scope"]:
            return "use_corrected", "bias", leaning[0]
        return ("use_corrected", cause, evidence) if unsure else ("use_corrected", "bias_elsewhere", key)
    if missed == [study.key] and people and people["high"] is not None and people["high"] < floors[study.key]:
        if key["high"] >= people["low"]:
            return "inconclusive", "humans", key
        return "do_not_use", "below_humans", key
    return "do_not_use" if missed else "inconclusive", cause, evidence
