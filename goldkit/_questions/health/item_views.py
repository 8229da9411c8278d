"""The views of item analysis."""

from functools import partial

import altair as alt
import polars as pl

from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._findings import count, listing
from goldkit._questions.health.items import FEWEST_SYSTEMS, RELIABLE

_TOO_FEW = "That takes results of three systems or more, which differ."
_KINDS = {"other cases": (charts.BLUE, "circle"), "weak systems ahead": charts.BAD}


def _case_columns(items: pl.DataFrame) -> Columns:
    return {
        "Case": "case_id",
        **({"Stratum": "stratum"} if items["stratum"].count() else {}),
        "Difficulty": lambda row: formats.percent(row["difficulty"], 0),
        "Discrimination": lambda row: formats.fixed(row["discrimination"]),
    }


def reliability(result: Result) -> Shown:
    table = result.tables["reliability"]
    if not table["reliability"].count():
        return _TOO_FEW
    # Alpha can fall below zero by chance, which means no more than zero does.
    table = table.with_columns(pl.col("reliability", "low", "high").clip(lower_bound=0))
    table = worst_first(table.with_columns(estimate="reliability"), "reliability")
    columns: Columns = {
        "Where": formats.scope_label,
        "Cases": "cases",
        "Reliability": lambda row: formats.fixed(row["reliability"]),
        formats.interval(result.confidence): lambda row: formats.span(row, formats.fixed),
        "The leaders differ on": lambda row: formats.percent(row["leaders_share"], 0),
    }
    axis = alt.Axis(title="Reliability")
    chart = partial(charts.intervals, table, axis, formats.fixed, line=(RELIABLE, "usual bar"))
    return View(chart=chart, grid=Grid(table, columns, charts.MOST_ROWS))


def discrimination(result: Result) -> Shown:
    items, whole = result.tables["items"], result.tables["reliability"].head(1)
    if not whole["reliability"].count() or not items["discrimination"].count():
        return _TOO_FEW
    note = f"Weak systems clearly do better than strong ones on {count(items.filter('reversed').height, 'case')}."
    if whole["systems"][0] < FEWEST_SYSTEMS:
        note = f"With fewer than {FEWEST_SYSTEMS} systems these figures are rough, so no case is marked."
    elif not items["reversed"].count():
        note = "The systems are too alike on this set to tell weak from strong, so no case is marked."
    ordered = items.sort("reversed", -pl.col("discrimination"), descending=True, nulls_last=True, maintain_order=True)
    columns = _case_columns(items) | ({"Weak systems ahead": "reversed"} if items["reversed"].count() else {})
    return View(note, partial(_item_map, items), Grid(ordered, columns, 10))


def _item_map(items: pl.DataFrame) -> alt.LayerChart:
    """Like cases share a mark, so that any number of them fits."""
    kind = pl.col("reversed").fill_null(False).replace_strict(dict(zip((False, True), _KINDS, strict=True)))
    cells = items.drop_nulls("discrimination").group_by(
        (pl.col("difficulty") * 20).round() / 20, pl.col("discrimination").round(1), kind=kind
    )
    marks = cells.len("cases").sort(pl.all()).with_columns(text=pl.format("Cases: {}", "cases"))
    dots = charts.base(marks).mark_point(filled=True, opacity=0.8)
    dots = dots.encode(
        x=alt.X("difficulty:Q", axis=charts.score_axis("Difficulty"), scale=alt.Scale(domain=[0, 1])),
        y=alt.Y("discrimination:Q", title="Discrimination", scale=alt.Scale(domain=[-1, 1])),
        size=alt.Size("cases:Q", legend=None, scale=alt.Scale(range=[50, 300])),
        description="text:N",
        **charts.looks("kind", {name: look for name, look in _KINDS.items() if name in marks["kind"]}),
    )
    left_out = items["discrimination"].null_count()
    caption = ["A larger mark is more cases."]
    if left_out:
        caption.append(f"Left out: {left_out:,} on which all score alike.")
    layers = [dots, charts.threshold(0.0, vertical=False)]
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=260, title=charts.caption(" ".join(caption)))


def leaders(result: Result) -> Shown:
    items, leading = result.tables["items"], result.tables["leading"]["system"]
    if not items["separates_leaders"].count():
        return "That takes results of two systems or more on the same cases."
    spent = items.filter(~pl.col("separates_leaders"))
    spent = spent.sort("discrimination", descending=True, nulls_last=True, maintain_order=True)
    note = (
        f"The leading systems are {listing(leading, 10)}. They differ on {items['separates_leaders'].sum():,} of "
        f"{count(items['separates_leaders'].count(), 'case')}."
    )
    if spent.is_empty():
        return View(note)
    weaker = spent["discrimination"].count()
    note += " The table lists the rest."
    if weaker:
        note += f" On the first {weaker:,} of those, other systems still differ."
    return View(note, grid=Grid(spent, _case_columns(items), 5))
