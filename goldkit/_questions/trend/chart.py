"""The chart of a history: each date's score, the levels with their usual band, the edits and the outages."""

import datetime as dt
from typing import Any

import altair as alt
import polars as pl

from goldkit._display.plot import Drawing
from goldkit._display.result import Result
from goldkit._display.terms import terms_of
from goldkit._display.theme import BLUE, GOLD, GREY, INK, RED, SERIES, WIDTH, caption

_MOST_POINTS = 2200
# With more points, whiskers and a tooltip for each would hide the line and swell the page.
_FEW_POINTS = 40
_MOST_TICKS = 6
_MOST_EDIT_LABELS = 6


def history_chart(result: Result) -> Any:
    """A chart for each measure, the most pressing on top."""
    metrics = result.tables["state"]["metric"].unique(maintain_order=True)
    if len(metrics) == 1:
        return _history(result, metrics[0], 240, _MOST_POINTS)
    drawn = [_history(result, metric, 150, _MOST_POINTS // len(metrics)) for metric in metrics]
    return alt.VConcatChart(vconcat=drawn).resolve_scale(color="independent", shape="independent")


def _history(result: Result, metric: str, height: int, most: int) -> alt.LayerChart:
    tables = {name: table.filter(metric=metric) for name, table in result.tables.items()}
    systems = tables["state"].head(len(SERIES))
    whole = result.table.filter(pl.col("system").is_in(systems["system"].implode()), scope="overall", metric=metric)
    shown = whole.tail(most)
    start = shown["date"][0]
    down = shown.join(tables["outages"], on=["date", "system"], how="semi")
    scores = shown.join(down, on=["date", "system"], how="anti", maintain_order="left").drop_nulls("estimate")
    is_few = scores.height <= _FEW_POINTS
    last = scores.tail(_FEW_POINTS if is_few else systems.height)
    linked = scores.filter((pl.col("linked") != pl.col("estimate")).any().over("system"))
    # Bands would hide each other, so only the system that the answer is about has them.
    levels = tables["levels"].filter(pl.col("last") >= start, system=systems["system"][0], scope="overall")
    levels = levels.filter(pl.col("dates").max() > 1).with_columns(date=pl.col("first").clip(lower_bound=start))
    bands = levels.drop_nulls("low")
    edits = tables["bridges"].filter(pl.col("date") >= start).unique(["old", "new"], keep="first", maintain_order=True)
    is_new_version = pl.col("old").ne_missing(pl.col("new"))
    edits = edits.with_columns(new=pl.when(is_new_version).then("new").otherwise(pl.lit("new grader")))
    axis = _date_axis(start, shown["date"][-1])

    def layer(rows: pl.DataFrame, figure: str = "", **channels: str) -> alt.Chart:
        """Every figure is drawn as `estimate`, so that all layers have one axis."""
        if figure:
            rows, channels = rows.with_columns(estimate=figure), {"y": "estimate", **channels}
        described = ["system", "date", "estimate", "interval"] if figure == "estimate" else ["date"]
        return Drawing(terms_of(result, rows), systems).chart({"x": "date", **channels}, described).encode(axis)

    color = {"color": "system"} if systems.height > 1 else {}
    shape = {"shape": "system"} if color else {}
    wide: dict[str, Any] = {"xOffset": -3, "x2Offset": 3, "aria": False}
    thin: dict[str, Any] = {"color": BLUE, "strokeWidth": 1.2, "aria": False}
    layers = [
        layer(bands, "low", x2="last", y2="high").mark_rect(color=GOLD, opacity=0.18, **wide),
        layer(edits).mark_rule(color=GREY, strokeWidth=1, xOffset=-3, aria=False),
        layer(edits.tail(_MOST_EDIT_LABELS), text="new").mark_text(
            baseline="bottom", y=-3, fontSize=11, limit=80, color=INK
        ),
        layer(linked, "linked", **color).mark_line(strokeDash=[3, 3], opacity=0.7, **thin),
        layer(scores, "estimate", detail="segment", **color).mark_line(**thin),
        layer(levels, "level", x2="last").mark_rule(color=INK, strokeWidth=1.5, **wide),
        layer(last, "estimate", **color, **shape).mark_point(filled=True, size=45, opacity=1, color=BLUE),
        layer(down).mark_text(text="×", y=height - 6, color=RED, fontSize=18, fontWeight="bold"),
    ]
    if is_few and bands.is_empty():
        layers.insert(0, layer(last, "low", y2="high", **color).mark_rule(strokeOpacity=0.45, **thin))
    notes = {
        "Flat: the first system's level." if color else "Flat line: a level.": levels.height,
        "Shaded: the usual band.": bands.height,
        "Dashed: on the latest version.": linked.height,
        "×: an outage.": down.height,
        f"{systems.height} of {tables['state'].height:,} systems.": systems.height < tables["state"].height,
        f"From {start}.": shown.height < whole.height,
    }
    said = [note for note, applies in notes.items() if applies]
    # Two to a line, which a phone has room for.
    lines: Any = [" ".join(said[at : at + 2]) for at in range(0, len(said), 2)]
    return alt.LayerChart(layer=layers, width=WIDTH, height=height, title=caption(lines))


def _date_axis(first: dt.date, last: dt.date) -> alt.X:
    """Ticks on whole days, or on the first of a month, so that no two have the same label."""
    days = (last - first).days
    ticks, written = pl.date_range(first, last, "1d", eager=True), "%-d %b"
    if days > 120:
        ticks, written = ticks.filter(ticks.dt.day() == 1), "%b %Y"
    ticks = ticks.gather_every(-(-len(ticks) // _MOST_TICKS))
    values = [alt.DateTime(year=day.year, month=day.month, date=day.day, utc=True) for day in ticks]
    axis = alt.Axis(title=None, format=written, values=values, grid=False, labelOverlap=True, labelSeparation=8)
    return alt.X("date:T", scale=alt.Scale(type="utc", padding=12), axis=axis)
