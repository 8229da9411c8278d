"""From the options that say how to read a score to its `Measure`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import polars as pl

from goldkit._core.direction import is_harm, is_merit, no_direction, spent_on
from goldkit._core.measure import RATE, Measure
from goldkit._core.units import refuse_two_scales
from goldkit._dataset.measures import MeasureSettings
from goldkit._files.table import ROW, Table
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, quoted
from goldkit._read.keys import FILE
from goldkit._read.roster import as_missing

# Intervals take up to the fourth power of a score, which has to fit in a float.
_LARGEST = 1e50
_SMALLEST = 1e-40
_NEGLIGIBLE = 1e-55

ScaleOption: TypeAlias = Sequence[float] | str | None

# More distinct values than a scale of 0 to 10 has are not taken for grades.
MOST_GRADES = 11
# The column of the numbers that errored rows hold in place of a score.
_RECORDED = "__recorded__"
# An errored call is among the slowest from this quantile of the others.
_SLOW = 0.95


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


def with_recorded(rows: pl.DataFrame, cells: pl.Series, is_errored: pl.Series) -> pl.DataFrame:
    """Rows with the number that each errored one holds, which `apply_scale` counts if it is a time or a cost."""
    if not is_errored.any():
        return rows
    number = as_text(cells).cast(pl.Float64, strict=False)
    return rows.with_columns(pl.when(is_errored & number.is_finite()).then(number).alias(_RECORDED))


def apply_scale(
    rows: pl.DataFrame, name: str, settings: MeasureSettings, errors: str, heading: str | None = None
) -> tuple[pl.DataFrame, Measure]:
    """The rows with their scores as the analyses will use them, and the measure that they are then of.

    `heading` is what the source calls the measure, if that is not its name.
    """
    score, pass_at = pl.col("score"), settings.pass_at
    spent = spent_on(heading or name, settings.unit) if settings.lower_is_better else None
    if spent:
        rows = _without_negatives(rows)
    measure = _measure_of(rows["score"], name, settings, is_spent=bool(spent))
    if settings.lower_is_better is None:
        measure = replace(measure, directed=_is_directed(measure, heading or name, pass_at))
    if measure.statistic != "mean" and (measure.kind == "pass/fail" or pass_at is not None):
        raise GoldkitError(
            f"{quoted(name)} is pass/fail, so its {measure.statistic} could only be 0 or 1.",
            "Leave its statistic out, to get the pass rate.",
        )
    if measure.kind != "pass/fail":
        refuse_two_scales(rows, measure)
    if pass_at is not None:
        rows = rows.with_columns((score <= pass_at if measure.lower_is_better else score >= pass_at).cast(pl.Float64))
        measure = replace(RATE, name=name, directed=measure.directed)
    if spent and measure.kind == "measurement" and _RECORDED in rows.columns:
        rows = _with_errored_calls(rows, measure, is_time=spent == "time")
    if errors == "fail" and measure.worst is not None:
        rows = rows.with_columns(score=pl.when(pl.col("status") == "errored").then(measure.worst).otherwise(score))
    return rows.drop(_RECORDED, strict=False), measure


def scale_parameters(measure: Measure, settings: MeasureSettings, errors: str) -> dict[str, object]:
    """The record of how `apply_scale` read a measure."""
    return {
        "metric": measure.name,
        "scale": measure.bounds if measure.kind == "graded" else measure.kind,
        "lower_is_better": bool(settings.lower_is_better),
        "errors": "exclude" if measure.worst is None else errors,
    }


def _measure_of(scores: pl.Series, name: str, settings: MeasureSettings, *, is_spent: bool) -> Measure:
    """A measure on the stated scale, or else on the one that its name, its unit or its scores suggest."""
    is_lower = bool(settings.lower_is_better)
    measure = replace(RATE, name=name, lower_is_better=is_lower, unit=settings.unit, statistic=settings.statistic)
    scale = "measurement" if settings.scale is None and (settings.unit or is_spent) else settings.scale
    bounds = stated_bounds(scale)
    if scale != "measurement":
        distinct = scores.drop_nulls().unique()
        if bounds in (None, (0, 1)) and distinct.is_in([0.0, 1.0]).all():
            return measure
        if bounds or (len(distinct) <= MOST_GRADES and distinct.is_between(0, 1).all()):
            return replace(measure, kind="graded", bounds=bounds or RATE.bounds)
    side = next((side for side in (1, -1) if not (side * scores < 0).any()), 0)
    return replace(measure, kind="measurement", bounds=None, side=side)


def _is_directed(measure: Measure, heading: str, pass_at: float | None) -> bool:
    """Whether higher is plainly better, though nothing states it. Where lower is likelier, reading is refused."""
    # Passes on a latency or a cost are verdicts, and a pass is good. A 1 for toxicity is not.
    are_verdicts = measure.kind == "pass/fail" and pass_at is None
    if is_harm(heading) or (spent_on(heading, measure.unit) and not are_verdicts):
        raise no_direction(heading, is_plainly_bad=True)
    if are_verdicts or is_merit(heading):
        return True
    if measure.kind == "measurement":
        raise no_direction(heading)
    return False


def _without_negatives(rows: pl.DataFrame) -> pl.DataFrame:
    """A negative time or cost marks one that was not measured."""
    is_negative = (pl.col("score") < 0).fill_null(False)
    return rows.with_columns(as_missing(is_negative)) if rows.select(is_negative.any()).item() else rows


def _with_errored_calls(rows: pl.DataFrame, measure: Measure, *, is_time: bool) -> pl.DataFrame:
    """A call that errored was still paid for. Its time is only a floor, so it counts only among the slowest."""
    score, recorded = pl.col("score"), pl.col(_RECORDED)
    least = pl.lit(0.0)
    if is_time:
        side = [name for name in ("system", "version", "date") if name in rows.columns]
        slow = score.quantile(max(measure.quantile or 0.0, _SLOW), "higher")
        least = pl.max_horizontal(slow.over(side), score.mean().over(side))
    return rows.with_columns(score=pl.coalesce(score, pl.when(recorded >= least).then(recorded)))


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
