"""From the options that say how to read a score to its `Measure`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from goldkit._core.direction import means_less_is_better
from goldkit._core.measure import RATE, Measure
from goldkit._core.units import refuse_two_scales
from goldkit._dataset.measures import MeasureSettings
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, quoted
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


def apply_scale(rows: pl.DataFrame, name: str, settings: MeasureSettings, errors: str) -> tuple[pl.DataFrame, Measure]:
    """The rows with their scores as the analyses will use them, and the measure that they are then of."""
    score, pass_at = pl.col("score"), settings.pass_at
    measure = _measure_of(rows["score"], name, settings)
    _check_settings(measure, settings)
    if measure.kind != "pass/fail":
        refuse_two_scales(rows, measure)
    if pass_at is not None:
        rows = rows.with_columns((score <= pass_at if measure.lower_is_better else score >= pass_at).cast(pl.Float64))
        measure = replace(RATE, name=name)
    if errors == "fail" and measure.worst is not None:
        rows = rows.with_columns(score=pl.when(pl.col("status") == "errored").then(measure.worst).otherwise(score))
    return rows, measure


def _measure_of(scores: pl.Series, name: str, settings: MeasureSettings) -> Measure:
    """A measure on the stated scale, or else on the one that its unit or its scores suggest."""
    lower_is_better = bool(settings.lower_is_better)
    measure = replace(
        RATE, name=name, lower_is_better=lower_is_better, unit=settings.unit, statistic=settings.statistic
    )
    scale = "measurement" if settings.scale is None and settings.unit else settings.scale
    bounds = stated_bounds(scale)
    if scale != "measurement":
        distinct = scores.drop_nulls().unique()
        if bounds in (None, (0, 1)) and distinct.is_in([0.0, 1.0]).all():
            return measure
        if bounds or (len(distinct) <= MOST_GRADES and distinct.is_between(0, 1).all()):
            return replace(measure, kind="graded", bounds=bounds or RATE.bounds)
    side = next((side for side in (1, -1) if not (side * scores < 0).any()), 0)
    return replace(measure, kind="measurement", bounds=None, side=side)


def _check_settings(measure: Measure, settings: MeasureSettings) -> None:
    name = quoted(measure.name)
    if measure.kind == "measurement" and settings.lower_is_better is None:
        raise GoldkitError(
            f"{name} is a measurement, and states no direction.",
            "Set its lower_is_better: true for a latency, a cost or a penalty, and false if more is better. "
            "If it is a grade on a fixed scale, set its scale.",
        )
    verdicts = measure.kind == "pass/fail" and settings.pass_at is None
    if settings.lower_is_better is None and means_less_is_better(measure.name) and not verdicts:
        raise GoldkitError(
            f"{name} is named like a latency, duration or cost, and states no direction.",
            "Set its lower_is_better: true if less is better, and false if more is.",
        )
    if measure.statistic != "mean" and (measure.kind == "pass/fail" or settings.pass_at is not None):
        raise GoldkitError(
            f"{name} is pass/fail, so its {measure.statistic} could only be 0 or 1.",
            "Leave its statistic out, to get the pass rate.",
        )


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
