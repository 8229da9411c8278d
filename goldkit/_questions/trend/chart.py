"""The chart of a history: each date's score, the levels with their usual band, the edits and the outages."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result

_MOST_POINTS = 2200
# With more points, whiskers and a tooltip for each would hide the line and swell the page.
_FEW_POINTS = 40
_MOST_TICKS = 6
_MOST_EDIT_LABELS = 6


def edit_label(row: Row, prefix: str = "") -> str:
    return "new grader" if row["old"] == row["new"] else f"{prefix}{row['new']}"


def history_charts(parts: Sequence[Result]) -> Any:
    """A chart for each measure, one below the other."""
    height = 240 if len(parts) == 1 else 150
    drawn = [_history(part, height, _MOST_POINTS // len(parts)) for part in parts]
    return (
        drawn[0]
        if len(drawn) == 1
        else alt.VConcatChart(vconcat=drawn).resolve_scale(color="independent", shape="independent")
    )


def _history(result: Result, height: int, most: int) -> alt.LayerChart:
    scale, systems = result.measure, result.tables["state"]["system"].to_list()
    drawn = systems[: len(charts.SERIES)]
    whole = result.table.filter(pl.col("system").is_in(drawn), scope="overall")
    shown = whole.tail(most)
    start = shown["date"][0]
    down = shown.join(result.tables["outages"], on=["date", "system"], how="semi")
    scores = shown.join(down, on=["date", "system"], how="anti", maintain_order="left").drop_nulls("estimate")
    few = scores.height <= _FEW_POINTS
    linked = scores.filter((pl.col("linked") != pl.col("estimate")).any().over("system"))
    # Bands would hide each other, so only the system that the answer is about has them.
    levels = result.tables["levels"].filter(pl.col("last") >= start, system=systems[0], scope="overall")
    levels = levels.filter(pl.col("dates").max() > 1).with_columns(date=pl.col("first").clip(lower_bound=start))
    edits = (
        result.tables["bridges"]
        .filter(pl.col("date") >= start)
        .unique(["old", "new"], keep="first", maintain_order=True)
    )
    labels = edits.select("date").with_columns(
        text=pl.Series([edit_label(row) for row in edits.to_dicts()], dtype=pl.String)
    )

    x = _date_axis(start, shown["date"][-1])
    title = formats.named(result.parameters["metric"], scale) if "statistic" in result.parameters else "Score"
    title += f" ({scale.unit})" if scale.unit else ""

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", axis=charts.score_axis(title, scale), scale=alt.Scale(zero=False))

    look = charts.looks("system", charts.series_tones(drawn)) if len(drawn) > 1 else {"color": alt.value(charts.BLUE)}
    colour = look["color"]
    texts = [
        f"{row['system']}, {row['date']}: {formats.score(row['estimate'], scale)} ({formats.score_span(row, scale)})"
        for row in scores.to_dicts()
    ]
    line = _base(scores, "system", "segment", "estimate")
    dots = _base(
        scores.with_columns(text=pl.Series(texts, dtype=pl.String)).tail(_FEW_POINTS if few else len(drawn)),
        "system",
        "estimate",
        "low",
        "high",
        "text",
    )
    spans = _base(levels, "last", "level", "low", "high")
    wide: dict[str, Any] = {"xOffset": -3, "x2Offset": 3, "aria": False}
    layers = [
        _base(levels.drop_nulls("low"), "last", "low", "high")
        .mark_rect(color=charts.GOLD, opacity=0.18, **wide)
        .encode(x, y("low"), x2="last:T", y2="high:Q"),
        _base(labels).mark_rule(color=charts.GREY, strokeWidth=1, xOffset=-3, aria=False).encode(x),
        _base(labels.tail(_MOST_EDIT_LABELS), "text")
        .mark_text(baseline="bottom", dx=-3, dy=-3, fontSize=11, color=charts.INK, limit=80)
        .encode(x, y=alt.value(0), text="text:N"),
        _base(linked, "system", "linked")
        .mark_line(aria=False, strokeWidth=1.2, strokeDash=[3, 3], opacity=0.7)
        .encode(x, y("linked"), color=colour),
        line.mark_line(aria=False, strokeWidth=2 if few else 1.2).encode(
            x, y("estimate"), detail="segment:N", color=colour
        ),
        spans.mark_rule(color=charts.INK, strokeWidth=1.5, **wide).encode(x, y("level"), x2="last:T"),
        dots.mark_point(filled=True, size=45, opacity=1).encode(x, y("estimate"), description="text:N", **look),
        _base(down)
        .mark_text(text="×", color=charts.RED, fontSize=18, fontWeight="bold", dy=-6)
        .encode(x, y=alt.value(height)),
    ]
    banded = levels["low"].count() > 0
    if few and not banded:
        layers.insert(0, dots.mark_rule(strokeOpacity=0.45, aria=False).encode(x, y("low"), y2="high:Q", color=colour))
    notes = {
        "Flat line: a level." if len(drawn) == 1 else "Flat: the first system's level.": levels.height,
        "Shaded: the usual band.": banded,
        "Dashed: on the latest version.": linked.height,
        "×: an outage.": down.height,
        f"{len(drawn)} of {len(systems):,} systems.": len(drawn) < len(systems),
        f"From {start}.": shown.height < whole.height,
    }
    said = [note for note, applies in notes.items() if applies]
    # Two to a line, which a phone has room for.
    caption: Any = [" ".join(said[at : at + 2]) for at in range(0, len(said), 2)]
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=height, title=charts.caption(caption))


def _base(rows: pl.DataFrame, *fields: str) -> alt.Chart:
    return charts.base(rows.select("date", *fields).with_columns(pl.col(pl.Date).cast(pl.String)))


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
