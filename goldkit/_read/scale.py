"""From the options that say how to read a score to its `MeasureSettings`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from goldkit._core.direction import means_less_is_better
from goldkit._core.measure import RATE, Measure
from goldkit._dataset.measures import MeasureSettings
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, GoldkitError, quoted
from goldkit._read.keys import FILE

# Intervals take up to the fourth power of a score, which has to fit in a float.
_LARGEST = 1e50
_SMALLEST = 1e-40
_NEGLIGIBLE = 1e-55


ScaleOption: TypeAlias = Sequence[float] | str | None

# More distinct values than a scale of 0 to 10 has are not taken for grades.
MOST_GRADES = 11


def stated_bounds(scale: ScaleOption) -> tuple[float, float] | None:
    """The bounds in `scale=(1, 5)`, or in `"1,5"` as a command line gives it."""
    if scale is None or scale == "measurement":
        return None
    try:
        parts = re.split(r"\s*(?:,|:|\.\.|(?<=\d)-)\s*", scale.strip("()[] ")) if isinstance(scale, str) else scale
        low, high = map(float, parts)
    except (TypeError, ValueError):
        low = high = 0.0
    if not _SMALLEST <= high - low <= 2 * _LARGEST:
        raise GoldkitError(
            f"The scale {quoted(scale)} is not a lowest and a highest score.",
            'Write scale=(1, 5), or --scale 1,5 on the command line, or "measurement" for unbounded scores.',
        )
    return low, high


def choose_scale(scores: pl.Series, scale: ScaleOption, lower_is_better: bool) -> tuple[Measure, list[Finding]]:
    """The stated scale, or else the one that the scores suggest."""
    bounds = stated_bounds(scale)
    distinct = scores.drop_nulls().unique()
    if scale != "measurement" and bounds in (None, (0, 1)) and distinct.is_in([0.0, 1.0]).all():
        return Measure("pass/fail", RATE.bounds, lower_is_better), []
    if scale is None and len(distinct) <= MOST_GRADES and distinct.is_between(0, 1).all():
        bounds = RATE.bounds
    if bounds:
        taken = f"graded from {bounds[0]:g} to {bounds[1]:g}"
        remedy = 'If they have no such bounds, set scale="measurement".'
    else:
        taken = "measurements with no fixed bounds"
        remedy = "If they are ratings on a fixed scale, state it, as in scale=(1, 5)."
    message = f"Scores are read as {taken}, and {'lower' if lower_is_better else 'higher'} is better."
    finding = Finding("scale", "note", message, remedy if scale is None else "")
    return Measure("graded" if bounds else "measurement", bounds, lower_is_better), [finding]


def settled_measure(scores: pl.Series, name: str, measure: MeasureSettings, errors: str) -> tuple[MeasureSettings, str]:
    """A declared measure with what its settings imply, and the treatment of errors that it allows."""
    if measure.scale is None and measure.unit:
        measure = measure.model_copy(update={"scale": "measurement"})
    kind = choose_scale(scores, measure.scale, False)[0].kind
    if kind == "measurement" and measure.lower_is_better is None:
        raise GoldkitError(
            f"{quoted(name)} is a measurement, and states no direction.",
            "Set its lower_is_better: true for a latency, a cost or a penalty, and false if more is better. "
            "If it is a grade on a fixed scale, set its scale.",
        )
    verdicts = kind == "pass/fail" and measure.pass_at is None
    if measure.lower_is_better is None and means_less_is_better(name) and not verdicts:
        raise GoldkitError(
            f"{quoted(name)} is named like a latency, duration or cost, and states no direction.",
            "Set its lower_is_better: true if less is better, and false if more is.",
        )
    if measure.statistic != "mean" and (kind == "pass/fail" or measure.pass_at is not None):
        raise GoldkitError(
            f"{quoted(name)} is pass/fail, so its {measure.statistic} could only be 0 or 1.",
            "Leave its statistic out, to get the pass rate.",
        )
    has_no_worst = kind == "measurement" and measure.pass_at is None
    return measure, "exclude" if has_no_worst else errors


def check_size(tables: Sequence[Table], rows: pl.DataFrame) -> pl.DataFrame:
    """Refuse scores too large, or all too small, to compute with. One that is negligible beside the rest is 0."""
    size = rows["score"].abs()
    place = size.arg_max()
    if place is not None and size[place] and not _SMALLEST <= size[place] <= _LARGEST:
        where, score = tables[rows[FILE][place]].place(rows[ROW][place]), rows["score"][place]
        if size[place] > _LARGEST:
            raise GoldkitError(
                f"{where}: the score {score:g} is too large to compute with (the limit is {_LARGEST:g}).",
                "If it marks a run that broke, set the row's status to errored. Otherwise use logarithms.",
            )
        raise GoldkitError(
            f"{where}: the largest score, {score:g}, is too small to compute with (the limit is {_SMALLEST:g}).",
            "Use a smaller unit, or logarithms.",
        )
    negligible = (size > 0) & (size < _NEGLIGIBLE)
    return rows.with_columns(rows["score"].set(negligible.fill_null(False), 0.0)) if negligible.any() else rows


def apply_scale(
    rows: pl.DataFrame, measure: MeasureSettings, errors: str
) -> tuple[pl.DataFrame, Measure, list[Finding]]:
    """The rows with their scores as the analyses will use them."""
    pass_at, lower_is_better = measure.pass_at, bool(measure.lower_is_better)
    score = pl.col("score")
    if pass_at is None:
        chosen, findings = choose_scale(rows["score"], measure.scale, lower_is_better)
        chosen = replace(chosen, unit=measure.unit, statistic=measure.statistic)
    else:
        rows = rows.with_columns((score <= pass_at if lower_is_better else score >= pass_at).cast(pl.Float64))
        message = f"A score of {pass_at:g} or {'less' if lower_is_better else 'more'} counts as a pass."
        chosen, findings = RATE, [Finding("scale", "note", message)]
    if errors == "fail":
        if chosen.worst is None:
            raise GoldkitError(
                'errors="fail" needs a worst score, and a measurement has none.', "Set pass_at= or scale= as well."
            )
        rows = rows.with_columns(score=pl.when(pl.col("status") == "errored").then(chosen.worst).otherwise(score))
    return rows, chosen, findings
