"""How many human labels give the wanted precision, and how many the judge saves."""

from collections.abc import Iterator
from math import ceil, floor, isfinite, log10
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.scopes import Row
from goldkit._questions.calibration.correction import Changes, Labelled, bounds_of, changes, is_paired, labelled_sample
from goldkit._questions.calibration.study import Judge, Study
from goldkit._stats import correction
from goldkit._stats.correction import Split
from goldkit._stats.regression import regress
from goldkit._stats.spread import Codes

PLAN = {
    **dict.fromkeys(("judge", "system", "statistic"), pl.String),
    "width": pl.Float64,
    **dict.fromkeys(("cases", "labelled", "labels_needed", "labels_alone", "labels_saved"), pl.Int64),
    "assumed": pl.Boolean,
    "narrowest": pl.Float64,
    **dict.fromkeys(("groups", "groups_needed"), pl.Int64),
}
FEWEST_IN_A_PILOT = 10
# Until there is a pilot, this share of the judge's passes and of its fails is taken to be right.
ASSUMED_RIGHT = 0.85
# For grades, the humans' are taken to vary as much as the judge's, which explain this share of that.
ASSUMED_EXPLAINED = 0.5
# Where a mean cannot be known within the wanted width, the plan adds one at least this many times the narrowest.
_WITHIN_REACH = 1.4
# A smaller round would seldom settle the width, and would only call for another.
_SMALLEST_ROUND = 10


def plan(study: Study, pair: tuple[str, str] | None, width: float) -> Iterator[Row]:
    """Random labels for each system's figure and for the difference, at the wanted width and at twice that."""
    if not study.quantity:
        return
    for name, judge in study.correctors.items():
        for place, system in enumerate(study.systems or [None]):
            part = judge.at((judge.items.systems == place) & judge.answered)
            labelled = int((~np.isnan(part.items.mean)).sum())
            assumed = labelled < FEWEST_IN_A_PILOT
            if not len(part.value) or (assumed and name not in study.judges):
                continue
            lead = {"judge": name, "system": system, "statistic": f"corrected_{study.quantity}", "labelled": labelled}
            split = _assumed(study, part) if assumed else _measured(study, part)
            yield from _sizes(lead | {"assumed": assumed}, split, part.items.groups, width, study)
        if pair and set(pair) <= set(study.systems) and is_paired(study, judge, pair):
            found = changes(study, judge, study.frame, pair)
            labelled = int((~np.isnan(found.human)).sum())
            if labelled >= FEWEST_IN_A_PILOT:
                lead = {"judge": name, "system": pair[1], "statistic": "corrected_difference", "labelled": labelled}
                split = _of_difference(study, judge, found)
                yield from _sizes(lead | {"assumed": False}, split, found.groups, width, study)


def with_progress(planned: pl.DataFrame, main: pl.DataFrame, differences: pl.DataFrame) -> pl.DataFrame:
    """Add each figure's `width_now`, and the labels that the next round should have."""
    key = ["judge", "system", "criterion", "statistic"]
    figures = pl.concat([main, differences.rename({"candidate": "system"})], how="diagonal").filter(scope="overall")
    widths = figures.select(*key, width_now=pl.col("high") - pl.col("low"))
    now, aim, labelled = pl.col("width_now"), pl.col("width"), pl.col("labelled")
    # The plan can run short of what the interval itself shows.
    by_width = (labelled * ((now / aim) ** 2 - 1)).ceil().cast(pl.Int64)
    by_plan = pl.col("labels_needed") - labelled
    lacking = pl.when(by_plan > 0).then(by_plan).when(by_plan <= 0).then(by_width)
    more = lacking.clip(lower_bound=_SMALLEST_ROUND).clip(upper_bound=pl.col("cases") - labelled)
    is_enough = (~pl.col("assumed") & (now <= aim)).fill_null(by_plan <= 0)
    rows = planned.join(widths, on=key, how="left", nulls_equal=True, maintain_order="left")
    return rows.with_columns(more_labels=pl.when(is_enough).then(0).otherwise(more))


def _assumed(study: Study, judge: Judge) -> Split:
    """Groups are taken to differ for the humans as they do for the judge."""
    if study.labels.ordered:
        variance = float(judge.value.var()) or float(np.ptp(judge.labels.bounds or 0)) ** 2 / 12
        split = Split(ASSUMED_EXPLAINED * variance, (1 - ASSUMED_EXPLAINED) * variance)
        influence = (judge.value - judge.value.mean()) / len(judge.value)
        return correction.with_groups(split, influence, judge.items.groups, study.confidence, variance)
    verdicts = (judge.value >= 0.5).astype(float)
    if np.isnan(judge.value).all():
        # Scores with no threshold yet are cut where the rate is hardest to know.
        verdicts = (judge.score >= np.median(judge.score)).astype(float)
    passed = float(verdicts.mean())
    split = Split(passed * (1 - passed) * (2 * ASSUMED_RIGHT - 1) ** 2, ASSUMED_RIGHT * (1 - ASSUMED_RIGHT))
    return correction.with_groups(split, (verdicts - passed) / len(verdicts), judge.items.groups, study.confidence)


def _measured(study: Study, judge: Judge) -> Split:
    if not study.by_verdicts_alone(judge):
        return _regressed(study, judge, labelled_sample(study, judge))
    items = judge.items
    influence, _ = correction.rate_influence(judge.value, items.target, items.weights)
    split = correction.rate_split(judge.value, items.target, items.weights)
    return correction.with_groups(split, influence, items.groups, study.confidence)


def _of_difference(study: Study, judge: Judge, found: Changes) -> Split:
    if not study.by_verdicts_alone(judge):
        return _regressed(study, judge, Labelled(found.predictors, found.human, found.groups, None))
    split = correction.difference_split(found.judged, found.human)
    influence = correction.difference_influence(found.judged, found.human)
    return correction.with_groups(split, influence, found.groups, study.confidence)


def _regressed(study: Study, judge: Judge, pilot: Labelled) -> Split:
    fit = regress(pilot.predictors, pilot.labels, bounds_of(study, judge), pilot.weights)
    return correction.with_groups(fit.split, fit.influence, pilot.groups, study.confidence, fit.split.residual)


def _round_width(least: float) -> float:
    """The first of 1, 2, 3, 4, 6, 8, 10, 20 and so on that is no less."""
    power = 10.0 ** floor(log10(least))
    return float(f"{next(step for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= least) * power:.1g}")


def _sizes(lead: dict[str, Any], split: Split, codes: Codes, width: float, study: Study) -> Iterator[Row]:
    padded = study.binary and lead["statistic"] == "corrected_difference"
    how: dict[str, Any] = {"difference": padded, "confidence": study.confidence}
    cases, groups = len(codes), len(np.unique(codes))
    narrowest = 2 * correction.planned_half_width(split, cases, cases, **how)
    lead = lead | {"cases": cases, "groups": groups if groups < cases else None}
    if isfinite(narrowest):
        lead["narrowest"] = narrowest
    widths = [width, 2 * width]
    # No one default suits every scale of grades or measurements.
    if study.labels.ordered and isfinite(narrowest) and _WITHIN_REACH * narrowest > 2 * width:
        widths.append(_round_width(_WITHIN_REACH * narrowest))
    for each in widths:
        needed = correction.labels_needed(split, cases, each / 2, **how)
        alone = correction.labels_alone(split, each / 2, **how)
        sizes = {"width": each, "labels_needed": needed, "labels_alone": alone}
        if needed and alone:
            sizes["labels_saved"] = max(alone - needed, 0)
        if needed is None and groups < cases and isfinite(narrowest):
            sizes["groups_needed"] = ceil(groups * (narrowest / each) ** 2)
        yield lead | sizes
