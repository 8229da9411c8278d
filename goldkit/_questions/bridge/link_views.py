"""Every system on the new version's scale, and the link's record."""

from functools import partial

import altair as alt
import polars as pl

from goldkit._core.measure import Measure
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, direction_note
from goldkit._questions.bridge.link_wording import track_record

_BASES = {"measured": "measured", "common_systems": "linked by systems", "shared_cases": "linked by cases"}


def scores(result: Result) -> View:
    scale, table = result.measure, result.tables["linked"]
    # A measured score's interval is about other cases, and would look wider than a link's, which is about these.
    table = table.with_columns(pl.when(pl.col("basis") != "measured").then(pl.col("low", "high")).name.keep())
    table = table.with_columns(pl.col("basis").replace_strict(_BASES).fill_null("no link"))
    columns: Columns = {
        "System": "system",
        f"On {result.parameters['old']}": lambda row: formats.score(row["old_score"], scale),
        f"On {result.parameters['new']}": lambda row: formats.score(row["estimate"], scale),
    }
    if table["low"].count():
        columns[formats.interval(result.confidence)] = lambda row: formats.score_span(row, scale)
    chart = partial(
        charts.intervals,
        table,
        charts.score_axis(f"Score on version {result.parameters['new']}", scale),
        partial(formats.score, measure=scale),
        label=lambda row: row["system"],
        tone=lambda row: row["basis"],
        tones=charts.series_tones(_BASES.values()),
    )
    grid = Grid(table, columns | {"Basis": "basis"}, charts.MOST_ROWS)
    return View(direction_note(scale), chart if table["estimate"].count() else None, grid)


def linked(result: Result) -> Shown:
    if "link" not in result.tables:
        return "The linked scores are shown with the answer."
    if result.tables["linked"].height < 3:
        return "There are no other systems to link."
    return scores(result)


def left_out(result: Result) -> Shown:
    table, scale = result.tables["left_out"], result.measure
    if table.is_empty():
        return "No link can be tried on a system that ran on both versions."
    held = table.filter(pl.col("new_score").is_between(pl.col("low"), pl.col("high"))).height
    note = track_record(table, scale)
    if table["low"].count():
        note += f" Its {formats.interval(result.confidence)} held the real score for {held:,} of {table.height:,}."
    columns: Columns = {
        "System": "system",
        "Real score": lambda row: formats.score(row["new_score"], scale),
        "Linked score": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): lambda row: formats.score_span(row, scale),
        formats.in_points("Miss", scale): lambda row: formats.change(
            row["estimate"] - row["new_score"], scale, unit=False
        ),
    }
    chart = partial(_against_real, table, scale) if table["basis"][0] == "common_systems" else None
    return View(note, chart, Grid(table, columns, 10))


def _against_real(table: pl.DataFrame, scale: Measure) -> alt.LayerChart:
    write = partial(formats.score, measure=scale)
    rows = [
        {name: row[name] for name in ("estimate", "new_score")}
        | {"text": f"{row['system']}: linked {write(row['estimate'])}, real {write(row['new_score'])}"}
        for row in table.iter_rows(named=True)
    ]
    x = alt.X("estimate:Q", axis=charts.score_axis("Linked score", scale), scale=alt.Scale(zero=False))
    y = alt.Y("new_score:Q", axis=charts.score_axis("Real score", scale), scale=alt.Scale(zero=False))
    ends = [{"estimate": end, "new_score": end} for end in (min(table["estimate"]), max(table["estimate"]))]
    line = charts.base(ends).mark_line(color=charts.GREY, strokeDash=[4, 3], strokeWidth=1, aria=False).encode(x, y)
    dots = charts.base(rows).mark_point(filled=True, size=60, color=charts.BLUE).encode(x, y, description="text:N")
    title = charts.caption("On the dashed line, the link is exact")
    return alt.LayerChart(layer=[line, dots], width=charts.WIDTH, height=260, title=title)
