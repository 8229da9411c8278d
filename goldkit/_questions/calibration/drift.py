"""A judge's agreement and leniency over time, and whether the labels still test the version in use.

A verdict's date is the judge's, or the humans' if only they have one. Outputs that were judged again are paired.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.judging_dates import by_judging_date
from goldkit._core.ratings import ITEM, Ratings, votes
from goldkit._core.scopes import INTERVAL, Row
from goldkit._display import formats
from goldkit._questions.calibration.agreement import linearised, linearised_leniency, with_consensus
from goldkit._questions.calibration.design import numbered
from goldkit._questions.calibration.study import FIGURE, Judge, Study
from goldkit._stats.contrast import as_noisy_as, contrast

_KEY = {"judge": pl.String, "criterion": pl.String}
DRIFT = {**_KEY, "date": pl.Date, **FIGURE, "changed": pl.Boolean}
SHIFTS = {
    **_KEY,
    "statistic": pl.String,
    "since": pl.Date,
    "ongoing": pl.Boolean,
    **dict.fromkeys(("before", "after"), pl.Float64),
    **INTERVAL,
    "p_adjusted": pl.Float64,
}
# With more dates than this, they are taken by the week, month, quarter or year.
_MOST_DATES = 60
_PERIODS = ("1d", "1w", "1mo", "1q", "1y")
FEWEST_ON_A_SIDE = 10
# A hosted model changes under its name, so a judge that has run this long since its last test is untested.
STALE_AFTER = dt.timedelta(days=90)


class JudgeInUse(NamedTuple):
    """When a judge ran, and the last date on which the humans can check what it said."""

    judge: str
    first: dt.date
    last: dt.date
    tested: dt.date | None
    labelled: int

    @property
    def why_stale(self) -> str:
        """Why the labels do not test it, to follow a colon."""
        if self.labelled >= FEWEST_ON_A_SIDE:
            return f"it ran until {self.last}, and the labels test it only up to {self.tested}"
        return f"it has run since {self.first}, and the labels test {self.labelled or 'none'} of its verdicts"


def over_time(ratings: Ratings) -> Ratings | None:
    """The ratings with a case for each date on which one was judged. None with fewer than two such dates."""
    if "date" not in ratings.table.columns:
        return None
    rows = by_judging_date(ratings.table, ratings.label_dates)
    if rows.filter(role="judge")["date"].count() == 0:
        # Where only the people's labels have dates, an output takes the first of them.
        rows = rows.with_columns(_judged_on=pl.col("date").min().over(ITEM))
    rows = rows.filter(pl.col("_judged_on") > dt.date.min)
    if rows["_judged_on"].n_unique() < 2:
        return None
    cases = numbered(ratings.cases).join(rows.select(*ITEM, "_judged_on").unique(), on=ITEM, nulls_equal=True)
    apart = pl.concat_str("case_id", "_judged_on", separator=" ")
    period = next((each for each in _PERIODS if cases["_judged_on"].dt.truncate(each).n_unique() <= _MOST_DATES), "1y")
    cases = cases.with_columns(case_id=apart, group=pl.col("cluster").cast(pl.String))
    cases = cases.with_columns(date=pl.col("_judged_on").dt.truncate(period)).sort(ITEM)
    labels = {name: own for name, own in ratings.labels.items() if name in set(cases["criterion"].unique())}
    return replace(ratings, table=rows.with_columns(case_id=apart), cases=cases, labels=labels, label_dates=None)


def drift_tables(every: Sequence[Study]) -> dict[str, pl.DataFrame]:
    """`drift` and `shifts`, from studies of `over_time`."""
    rows: list[Row] = []
    shifts: list[Row] = []
    for name in dict.fromkeys(name for study in every for name in study.judges):
        found = shifts_of(name, every)
        shifts += found
        for study, judge, dates in _tested(name, every):
            for point in _points(study, judge, dates):
                own = {"judge": name, "criterion": study.criterion, **point}
                rows.append(own | {"changed": any(_covers(shift, own) for shift in found)})
    drift = pl.DataFrame(rows, schema=DRIFT).sort(pl.col("statistic") == "leniency", maintain_order=True)
    return {"drift": drift, "shifts": pl.DataFrame(shifts, schema=SHIFTS)}


def shifts_of(name: str, every: Sequence[Study]) -> list[Row]:
    """A judge's clearest change in each criterion and statistic, if it survives Bonferroni's adjustment."""
    tests = [
        {"judge": name, "criterion": study.criterion, **test}
        for study, judge, dates in _tested(name, every)
        for test in _tests(study, judge, dates)
        if test["p_value"] is not None
    ]
    clearest: dict[tuple[str, str], Row] = {}
    for test in sorted(tests, key=lambda test: test["p_value"]):
        adjusted = test["p_value"] * len(tests)
        if adjusted < 1 - every[0].confidence:
            clearest.setdefault((test["criterion"], test["statistic"]), {**test, "p_adjusted": adjusted})
    return list(clearest.values())


def for_the_worse(shifts: pl.DataFrame) -> pl.DataFrame:
    """The lasting changes in which agreement fell, or leniency moved away from 0, clearest first."""
    further = pl.col("after").abs() > pl.col("before").abs()
    worse = pl.when(statistic="leniency").then(further).otherwise(pl.col("estimate") < 0)
    return shifts.filter("ongoing", worse).sort("p_adjusted", maintain_order=True)


def describe_shift(study: Study, shift: Row) -> str:
    """A lasting change, to follow `its`."""
    write = partial(formats.change, measure=study.measure) if shift["statistic"] == "leniency" else formats.fixed
    way = "rose" if shift["estimate"] > 0 else "fell"
    return f"{shift['statistic']} {way} from {write(shift['before'])} to {write(shift['after'])} on {shift['since']}"


def pools_dates(ratings: Ratings) -> bool:
    """Whether a study's figures mix early and late labels. An output that was judged again counts by its latest."""
    if ratings.label_dates is None:
        return True
    labelled = votes(ratings).select(ITEM).unique()
    return 2 * labelled.join(ratings.label_dates, on=ITEM, how="semi", nulls_equal=True).height < labelled.height


def in_use(ratings: Ratings) -> list[JudgeInUse]:
    """Each judge that has dates or, of one with several versions, those that ran last."""
    if "date" not in ratings.table.columns:
        return []
    rows = by_judging_date(ratings.table, ratings.label_dates)
    people = rows.filter(role="human").drop_nulls("value").group_by(*ITEM, "_judged_on").agg(checked=True)
    judged = rows.filter(role="judge").drop_nulls("date")
    judged = judged.join(people, on=[*ITEM, "_judged_on"], how="left", nulls_equal=True)
    date, checked = pl.col("date"), pl.col("checked")
    spans = judged.group_by("rater").agg(
        first=date.min(),
        last=date.max(),
        tested=date.filter(checked).max(),
        labelled=pl.struct("case_id", "system").filter(checked).n_unique(),
    )
    family = pl.col("rater").replace({name: judge for judge, own in ratings.variants.items() for name in own})
    # On the day of a change both versions run, and the newer one is then in use.
    current = spans.sort("last", "first", "rater").filter(family.is_last_distinct())
    return [JudgeInUse(*each) for each in current.sort("rater").rows()]


def stale(ratings: Ratings, current: Sequence[JudgeInUse]) -> list[JudgeInUse]:
    """The judges in use that the labels do not test: new versions with too few, and those last tested long ago."""
    versions = {name for own in ratings.variants.values() for name in own}
    return [
        each
        for each in current
        if (each.judge in versions and each.labelled < FEWEST_ON_A_SIDE)
        or (each.tested is not None and each.last - each.tested > STALE_AFTER)
    ]


def _tested(name: str, every: Sequence[Study]) -> Iterator[tuple[Study, Judge, np.ndarray]]:
    """Under each criterion, a judge's verdicts that the humans can check, and their dates."""
    for study in every:
        if name in study.judges:
            judge = study.judges[name]
            yield study, judge.at(judge.checked), study.frame["date"].to_numpy()[judge.checked]


def _points(study: Study, judge: Judge, dates: np.ndarray) -> Iterator[Row]:
    for date in np.unique(dates):
        for found in with_consensus(study, judge.at(dates == date)):
            if found["statistic"] in (study.key, "leniency"):
                yield {"date": date.item(), **found}


def _tests(study: Study, judge: Judge, dates: np.ndarray) -> Iterator[Row]:
    """For each date but the first, a lasting change from then on, and one on that date alone."""
    days = np.unique(dates)
    windows = [(day, True, dates >= day) for day in days[1:]] + [(day, False, dates == day) for day in days[1:-1]]
    for statistic, linearise in ((study.key, linearised), ("leniency", linearised_leniency)):
        whole = linearise(study, judge) if windows else None
        for day, ongoing, inside in windows:
            if whole is None or min(inside.sum(), (~inside).sum()) < FEWEST_ON_A_SIDE:
                continue
            before, after = linearise(study, judge.at(~inside)), linearise(study, judge.at(inside))
            if before is not None and after is not None:
                gap = contrast([as_noisy_as(before, whole), as_noisy_as(after, whole)], [-1, 1], study.confidence)
                sides = {"before": before.estimate, "after": after.estimate}
                yield {"statistic": statistic, "since": day.item(), "ongoing": ongoing, **sides, **gap._asdict()}


def _covers(shift: Row, point: Row) -> bool:
    if (shift["criterion"], shift["statistic"]) != (point["criterion"], point["statistic"]):
        return False
    return bool(point["date"] >= shift["since"] if shift["ongoing"] else point["date"] == shift["since"])
