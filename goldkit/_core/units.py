"""Signs that one measure's scores are on two scales, or in two units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._dataset.measures import MeasureSettings
from goldkit._files.names import names
from goldkit._findings import Finding, GoldkitError, count, flag, quoted

# A side with fewer scores shows nothing of its scale.
_FEWEST = 10
# A measurement that differs so many times over is more likely in another unit. Models' prices differ by up to 30.
_OTHER_UNIT = 50
# So large a share of a side's results, so many times under another side's least, may be placeholders.
_SOME, _FAR_UNDER = 0.05, 20
# Two systems mostly find the same cases hard. So strong a correlation the other way, on so many cases, is a sign.
_OPPOSED, _FEWEST_PAIRS = -0.5, 30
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
    elif measure.lower_is_better:
        yield from _partly_vanished(rows, ranges, measure, side)
    else:
        verdicts, grades = ranges.filter(pl.col("ones") == 1), ranges.filter(pl.col("ones") < 0.25)
        if verdicts.height and grades.height and verdicts["zeros"][0] > 0:
            first, second = (_named(sides.row(0, named=True)) for sides in (verdicts, grades))
            message = f"{first} scores only 0 or 1, and {second} seldom scores 1. They may not be of one measure."
            yield flag("unlike_sides", message, "Score both in the same way.")


def before_pass_at(rows: pl.DataFrame, name: str, settings: MeasureSettings) -> list[Finding]:
    """The `unit_findings` of scores that are about to become passes, which would hide their unit."""
    if settings.pass_at is None:
        return []
    measure = Measure("measurement", None, bool(settings.lower_is_better), settings.unit, name=name)
    if settings.scale not in (None, "measurement"):
        measure = replace(measure, kind="graded", bounds=(-inf, inf))
    return list(unit_findings(rows, measure, ["system", *(["date"] if "date" in rows.columns else [])]))


def _partly_vanished(
    rows: pl.DataFrame, ranges: pl.DataFrame, measure: Measure, side: Sequence[str]
) -> Iterator[Finding]:
    """One side's slow or dear results may have been written as 0, or in another unit, among others that were not."""
    floor = ranges.sort("least", maintain_order=True).row(-1, named=True)
    if measure.bounds or floor["least"] <= 0:
        return
    score = pl.col("score")
    is_tiny = score < floor["least"] / _FAR_UNDER
    sides = rows.drop_nulls("score").group_by(side, maintain_order=True)
    shares = sides.agg(tiny=is_tiny.sum(), share=is_tiny.mean(), most=score.max(), zeros=(score <= 0).any())
    # A side that is far lower throughout may be a cheaper model.
    is_split = pl.col("zeros") | (pl.col("most") >= floor["least"] / 2)
    for found in shares.filter(pl.col("tiny") > 1, pl.col("share") >= _SOME, is_split).head(1).iter_rows(named=True):
        message = (
            f"{quoted(measure.name)} is at or near 0 in {count(found['tiny'], 'result')} of {_named(found)}, "
            f"and never under {floor['least']:g} for {_named(floor)}."
        )
        yield flag("unlike_sides", message, "Check their unit. A value that was not recorded should be blank.")


def opposed_sides(cases: pl.DataFrame) -> Iterator[Finding]:
    """A warning if, of two systems, one scores high just where the other scores low. `cases` are one version's."""
    systems = names(cases["system"])
    if len(systems) != 2:
        return
    first, second = (cases["score"].filter(cases["system"] == name) for name in systems)
    both = pl.DataFrame({"first": first, "second": second}).drop_nulls()
    correlation = both.select(pl.corr("first", "second").fill_nan(None)).item()
    if both.height >= _FEWEST_PAIRS and correlation is not None and correlation <= _OPPOSED:
        message = f"{quoted(systems[0])} scores high on just the cases where {quoted(systems[1])} scores low."
        yield flag("unlike_sides", f"{message} One's scores may be inverted.", "Check what a high score means in each.")


def _is_other_unit(low: Row, high: Row, measure: Measure) -> bool:
    if low["typical"] is None:
        return False
    if not (measure.bounds and measure.lower_is_better) and high["typical"] >= _OTHER_UNIT * low["typical"]:
        return True
    # Marks out of 5 or 10 beside marks out of 100.
    are_marks = not measure.unit and not measure.lower_is_better and low["least"] >= 0
    out_of_100 = low["most"] <= 10 < high["typical"] and 2 * low["most"] <= high["typical"] <= 100
    # Shares beside marks, unless grades from 1 up are all 1.
    out_of_few = low["least"] < low["most"] <= 1 and high["most"] >= 3 and high["typical"] > 1
    return bool(are_marks and (out_of_100 or out_of_few))


def _sides(rows: pl.DataFrame) -> Iterator[list[str]]:
    side = ["system"]
    yield side
    for name in ("date", "run"):
        if name in rows.columns and rows[name].n_unique() > 1:
            side = [*side, name]
            yield side


def _ranges(rows: pl.DataFrame, side: Sequence[str]) -> pl.DataFrame:
    """Each side's range, its share of `zeros`, and among the rest its `typical` size and its share of `ones`."""
    score = pl.col("score")
    sides = rows.select(*side, score).drop_nulls("score").group_by(side, maintain_order=True)
    ranges = sides.agg(
        scores=pl.len(),
        least=score.min(),
        most=score.max(),
        typical=score.filter(score != 0).abs().median(),
        zeros=(score == 0).mean(),
        ones=(score.filter(score != 0) == 1).mean(),
    )
    return ranges.filter(pl.col("scores") >= _FEWEST)


def _named(side: Row) -> str:
    run = f" in run {quoted(side['run'])}" if side.get("run") else ""
    return quoted(side["system"]) + (f" on {side['date']}" if side.get("date") else "") + run


def _two_ranges(low: Row, high: Row, measure: Measure) -> str:
    first, second = (f"from {side['least']:g} to {side['most']:g} for {_named(side)}" for side in (low, high))
    return f"{quoted(measure.name)} runs {first}, but {second}."
