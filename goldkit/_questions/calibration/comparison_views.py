"""Judges against each other, a rubric's criteria and a judge's dates, as charts and tables."""

from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View
from goldkit._findings import count, quoted
from goldkit._questions.calibration import wording
from goldkit._questions.calibration.rate_views import keys, label, scales, unit_names, with_limits
from goldkit._questions.calibration.rivals import in_order

_TONES = {"behind": charts.BAD, "level": charts.UNSURE, "ahead": charts.GOOD}
_MOST_DATE_LABELS = 6


def judges(result: Result) -> Shown:
    rows = result.tables["judge_pairs"]
    if rows["low"].count() == 0:
        return "Comparing judges needs two that judged the same labelled cases."
    rows = rows.sort(pl.col("criterion").rank("dense"), "estimate", nulls_last=True, maintain_order=True)
    statistic = " or ".join(sorted(set(rows["statistic"])))
    standing = partial(_standing, result.confidence, "estimate")
    columns: Columns = {
        **keys(rows, "criterion"),
        **({"Leading judge": "judge"} if rows["judge"].n_unique() > 1 else {}),
        "Other judge": "other",
        "It is": standing,
        f"Lead in {statistic}": lambda row: formats.fixed(row["estimate"], 3),
        formats.interval(result.confidence): lambda row: formats.span(row, partial(formats.fixed, decimals=3)),
        "Adjusted p": lambda row: formats.p_value(row["p_adjusted"]),
        "Shared labels": "cases",
    }
    who = quoted(rows["judge"][0]) if rows["judge"].n_unique() == 1 else "each criterion's leading judge"
    chart = partial(
        charts.intervals,
        rows,
        alt.Axis(title=f"The leading judge's {statistic} less this one's"),
        formats.fixed,
        label=lambda row: ": ".join(filter(None, (row["criterion"] if "Criterion" in columns else "", row["other"]))),
        tone=standing,
        tones=_TONES,
        line=(0, "no gap"),
    )
    return View(f"How far {who} is ahead of each other one.", chart, Grid(rows, columns, most=20))


def _standing(confidence: float, gap: str, row: Row) -> str:
    if row["p_adjusted"] is None:
        return formats.BLANK
    if row["p_adjusted"] >= 1 - confidence:
        return "level"
    return "behind" if row[gap] > 0 else "ahead"


def mended(result: Result) -> Shown:
    rows = result.tables["mended"]
    if rows.is_empty():
        return "There is no output on which one of two judges agrees with the humans and the other does not."
    new, old = map(quoted, rows["judge", "other"].row(0))
    fixed, broken = count(rows.filter("mended").height, "mistake"), count(rows.filter(mended=False).height, "new one")
    columns: Columns = {
        "Case": "case_id",
        **keys(rows, "system", "criterion"),
        "Mistake": lambda row: "mended" if row["mended"] else "new",
    }
    grid = Grid(rows.sort("mended", maintain_order=True), columns, most=4)
    return View(f"Going from {old} to {new} mends {fixed}, and makes {broken}.", grid=grid)


def rubric(result: Result) -> Shown:
    rows = result.tables["rubric"]
    if rows["weakest"].count() == 0:
        return "A figure for the whole rubric needs a judge tested on several criteria."

    def weakest(row: Row) -> str | None:
        return row["weakest"] and f"{row['weakest']} ({formats.fixed(row['weakest_estimate'])})"

    columns: Columns = {
        "Judge": "judge",
        f"Mean {' or '.join(sorted(set(rows['statistic'])))}": lambda row: with_limits(row, formats.fixed),
        "Criteria": "criteria",
        "Weakest": weakest,
        "Clearly under the rest": "stands_out",
    }
    if rows.height > 1:
        columns["Against the first"] = partial(_standing, result.confidence, "behind")
    return View(grid=Grid(rows, columns, most=20))


def drift(result: Result) -> Shown:
    rows, shifts = result.tables["drift"], result.tables["shifts"]
    if rows["estimate"].count() == 0:
        return "Drift needs a column date, and labelled outputs that were judged on two dates or more."
    levels = dict(result.tables["criteria"]["criterion", "level"].rows())
    notes = [
        f"For {quoted(row['judge'])}{wording.under(row['criterion'])}, {wording.shift(row, levels[row['criterion']])}."
        for row in shifts.sort("p_adjusted").head(3).to_dicts()
    ] or ["No change is larger than chance would make. A smaller one may be there."]
    place = pl.col("judge").cast(pl.Enum(in_order(result.tables["verdicts"])), strict=False)
    moved = pl.col("changed").any().over("judge", "criterion")
    rows = rows.sort(~moved, place, "criterion", pl.col("statistic") == "leniency", "date", maintain_order=True)

    def write(row: Row) -> Any:
        return partial(wording.drifting, row["statistic"], levels[row["criterion"]])

    columns: Columns = {
        **keys(rows, "judge", "criterion"),
        "Figure": lambda row: label(row["statistic"]),
        "From": "date",
        "Estimate": lambda row: with_limits(row, write(row)),
        "Changed": "changed",
        "Labelled": "cases",
    }
    if "leniency" in rows["statistic"]:
        notes.append(f"Leniency is in {unit_names(result)}.")
    return View(" ".join(notes), partial(_over_time, rows, scales(result)), Grid(rows, columns, most=12))


def _over_time(rows: pl.DataFrame, units: dict[str | None, Measure]) -> Any:
    """Agreement above leniency, for the first few judges and criteria that share a unit."""
    rows = rows.drop_nulls("estimate").with_columns(
        who=pl.concat_str("judge", "criterion", separator=", ", ignore_nulls=True), day=pl.col("date").cast(pl.String)
    )
    scale = units[rows["criterion"][0]]
    tones = charts.series_tones(who for who, name in rows["who", "criterion"].rows() if units[name] == scale)
    cut = f"The first {len(tones)} of {rows['who'].n_unique()}" if len(tones) < rows["who"].n_unique() else ""
    rows = rows.filter(pl.col("who").is_in(list(tones)))
    days = rows["day"].unique().sort().to_list()
    ticks = days[:: -(-len(days) // _MOST_DATE_LABELS)]
    x = alt.X("day:O", title=None, scale=alt.Scale(domain=days), axis=alt.Axis(values=ticks, labelAngle=-30))
    beside = alt.XOffset("who:N", scale=alt.Scale(paddingOuter=1))
    look, panels = charts.looks("who", tones), []
    for (is_lean,), own in rows.group_by(pl.col("statistic") == "leniency", maintain_order=True):
        axis = charts.change_axis("Leniency", scale) if is_lean else alt.Axis(title=label(own["statistic"][0]))
        chart = charts.base(own.select("who", "day", "estimate", "low", "high")).encode(x=x, xOffset=beside)
        y = alt.Y("estimate:Q", axis=axis, scale=alt.Scale(zero=is_lean))
        layers = [
            chart.mark_point(filled=True, size=60, opacity=1).encode(y=y, **look),
            chart.mark_rule(aria=False).encode(y="low:Q", y2="high:Q", color=look["color"]),
            chart.mark_line(strokeWidth=1, aria=False).encode(y=y, color=look["color"]),
        ]
        panels.append(alt.LayerChart(layer=layers, width=charts.WIDTH, height=150))
    return alt.vconcat(*panels, title=charts.caption(cut))
