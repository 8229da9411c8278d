"""Signs that one measure's scores are on two scales, or in two units."""

from collections.abc import Iterator, Sequence

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._findings import Finding, GoldkitError, flag, quoted

# A side with fewer scores shows nothing of its scale.
_FEWEST = 10
# A measurement that differs so many times over is more likely in another unit. Models' prices differ by up to 30.
_OTHER_UNIT = 50
_RESCALE = "Rescale one side's scores in the file, so that all are on one scale."


def refuse_two_scales(rows: pl.DataFrame, measure: Measure) -> None:
    """Refuse scores that run from 0 to 1 on one side and far above that on another, before any `pass_at`.

    A side is a system, a date or a run. Where less is better and nothing bounds it, that can be a true gain.
    """
    if measure.lower_is_better and not measure.bounds:
        return
    if rows.select((pl.col("score").max() <= 1).fill_null(True)).item():
        return
    # On a short scale that was stated, a poor system may score nothing above 1.
    is_short = measure.bounds is not None and measure.bounds[1] <= 10
    for side in _sides(rows):
        ranges = _ranges(rows, side)
        small = ranges.filter(pl.col("least") >= 0, pl.col("most") > 0, pl.col("most") <= 1)
        large = ranges.filter((pl.col("typical") >= 2) | (pl.col("most") >= 10))
        # Grades from 1 up may all be 1.
        if large.select((pl.col("least").min() >= 1) & (pl.col("most").max() <= 10)).item():
            small = small.filter(pl.col("least") < 1)
        if small.height and large.height and not is_short:
            raise GoldkitError(_two_ranges(small.row(0, named=True), large.row(0, named=True), measure), _RESCALE)


def unit_findings(rows: pl.DataFrame, measure: Measure, side: Sequence[str] = ("system",)) -> Iterator[Finding]:
    """A warning if two sides' scores look to be of different things, though they could be true."""
    if measure.kind == "pass/fail":
        return
    ranges = _ranges(rows, side)
    if ranges.height < 2:
        return
    ordered = ranges.sort("typical", "most", maintain_order=True)
    low, high = ordered.row(0, named=True), ordered.row(-1, named=True)
    if not measure.bounds and low["typical"] is None and high["zeros"] < 0.5:
        message = f"Every {quoted(measure.name)} of {_named(low)} is 0, and most of {_named(high)} are not."
        yield flag("unlike_sides", message, "Check that it was recorded. A value that was not should be blank.")
    elif _is_other_unit(low, high, measure):
        yield flag("unlike_sides", f"{_two_ranges(low, high, measure)} They may be in different units.", _RESCALE)
    else:
        verdicts = ranges.filter(pl.col("verdicts") == 1, pl.col("zeros") < 1)
        grades = ranges.filter(pl.col("verdicts") < 0.5)
        if verdicts.height and grades.height and not measure.lower_is_better:
            first, second = (_named(sides.row(0, named=True)) for sides in (verdicts, grades))
            message = f"{first} scores only 0 or 1, and {second} seldom does. They may not be of one measure."
            yield flag("unlike_sides", message, "Score both in the same way.")


def _is_other_unit(low: Row, high: Row, measure: Measure) -> bool:
    if low["typical"] is None:
        return False
    if not measure.bounds and high["typical"] >= _OTHER_UNIT * low["typical"]:
        return True
    # Marks out of 5 or 10 beside marks out of 100.
    are_marks = not measure.unit and not measure.lower_is_better and low["least"] >= 0
    return bool(are_marks and low["most"] <= 10 < high["typical"] and 2 * low["most"] <= high["typical"] <= 100)


def _sides(rows: pl.DataFrame) -> Iterator[list[str]]:
    side = ["system"]
    yield side
    for name in ("date", "run"):
        if name in rows.columns and rows[name].n_unique() > 1:
            side = [*side, name]
            yield side


def _ranges(rows: pl.DataFrame, side: Sequence[str]) -> pl.DataFrame:
    """Each side's range, its `typical` size apart from zeros, and its shares of zeros and of verdicts (0 or 1)."""
    score = pl.col("score")
    sides = rows.select(*side, score).drop_nulls("score").group_by(side, maintain_order=True)
    ranges = sides.agg(
        scores=pl.len(),
        least=score.min(),
        most=score.max(),
        typical=score.filter(score != 0).abs().median(),
        zeros=(score == 0).mean(),
        verdicts=score.is_in([0.0, 1.0]).mean(),
    )
    return ranges.filter(pl.col("scores") >= _FEWEST)


def _named(side: Row) -> str:
    run = f" in run {quoted(side['run'])}" if side.get("run") else ""
    return quoted(side["system"]) + (f" on {side['date']}" if side.get("date") else "") + run


def _two_ranges(low: Row, high: Row, measure: Measure) -> str:
    first, second = (f"from {side['least']:g} to {side['most']:g} for {_named(side)}" for side in (low, high))
    return f"{quoted(measure.name)} runs {first}, but {second}."
