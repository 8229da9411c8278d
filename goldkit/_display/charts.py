"""The chart theme, and the parts that reports share.

Users' names go into a chart as data values only, never as field names or inside expressions.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, cast

import altair as alt
import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.labels import short_labels

WIDTH = 560
MOST_ROWS = 30
MOST_MARKS = 5000

INK, GREY, PALE = "#1f2933", "#6b7785", "#dfe3e8"
BLUE, RED, GREEN, GOLD = "#1f5fa8", "#b3261e", "#1a7f56", "#b07500"
SERIES = [BLUE, GOLD, GREEN, "#8a4fa3", GREY, RED]
SHAPES = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down"]
GOOD, BAD, UNSURE = (GREEN, "triangle-up"), (RED, "triangle-down"), (GREY, "circle")
TONES = {"worse": BAD, "fail": BAD, "cannot tell": UNSURE, "better": GOOD, "pass": GOOD}

_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
# The parameter in which `themed` gives a chart the short labels for a field's long names.
_LABELS = re.compile(r"\blabels_(\w+)\.names")


def themed(chart: Any) -> "alt.TopLevelMixin":
    """A chart in goldkit's look, under whatever it configures itself. Altair's global theme is left alone."""
    spec = themed_specification(chart)
    dressed: Any = chart.configure(**spec["config"])
    if labels := [alt.VariableParameter(**each) for each in _label_parameters(spec)]:
        dressed.params = labels if dressed.params is alt.Undefined else [*dressed.params, *labels]
    return cast("alt.TopLevelMixin", dressed)


def themed_specification(chart: Any) -> dict[str, Any]:
    """The Vega-Lite of a chart, or of the specification that Altair made of one, in goldkit's look."""
    spec = dict(chart) if isinstance(chart, dict) else specification(chart)
    # A label is never cut to fit, since two names could then read the same.
    config: dict[str, Any] = {
        "font": _FONT,
        "background": "white",
        "view": {"stroke": None},
        "axis": {
            "labelFontSize": 12,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "labelColor": INK,
            "labelLimit": 0,
            "titleColor": GREY,
            "gridColor": "#eef0f3",
            "domainColor": PALE,
            "tickColor": PALE,
        },
        "axisX": {"tickCount": 8},
        "legend": {"orient": "top", "labelFontSize": 12, "labelLimit": 0, "titleColor": GREY, "columnPadding": 14},
        "range": {"category": SERIES},
    }
    for key, own in spec.get("config", {}).items():
        config[key] = config.get(key, {}) | own if isinstance(own, dict) else own
    named = {each.get("name") for each in spec.get("params", [])}
    if labels := [each for each in _label_parameters(spec) if each["name"] not in named]:
        spec["params"] = [*spec.get("params", []), *labels]
    return spec | {"config": config}


def specification(chart: Any) -> dict[str, Any]:
    """A chart's Vega-Lite, with all its rows inside. A picture holds only the marks, so Altair's limit is lifted."""
    with alt.data_transformers.enable("default", max_rows=None):
        return dict(chart.to_dict(validate=False))


def _label_parameters(spec: dict[str, Any]) -> list[dict[str, Any]]:
    datasets = spec.get("datasets", {})
    drawing = json.dumps({key: part for key, part in spec.items() if key != "datasets"}, default=str)
    parameters = []
    for field in dict.fromkeys(_LABELS.findall(drawing)):
        values = (row.get(field) for rows in datasets.values() for row in rows)
        labels = short_labels(value for value in values if isinstance(value, str))
        table = {
            "names": list(labels),
            "stacked": [[line.strip() for line in lines] for lines in labels.values()],
            "joined": ["".join(lines) for lines in labels.values()],
        }
        parameters.append({"name": f"labels_{field}", "value": table})
    return parameters


def _place(field: str) -> str:
    """An expression for a label's place among a field's long names. A short name has -1."""
    return f"indexof(labels_{field}.names, datum.label)"


def short_label(field: str, form: Literal["stacked", "joined"] = "joined") -> str:
    """A `labelExpr` that shortens a field's long names and keeps them distinct."""
    return f"{_place(field)} < 0 ? datum.label : labels_{field}.{form}[{_place(field)}]"


def base(rows: pl.DataFrame | Iterable[Row]) -> alt.Chart:
    """A chart over just the fields given. Pass no column that the chart does not draw: all are embedded."""
    values = rows.to_dicts() if isinstance(rows, pl.DataFrame) else [dict(row) for row in rows]
    return alt.Chart({"values": values})


def score_axis(title: str | None, scale: Measure = RATE) -> alt.Axis:
    """An axis of scores, or of any share."""
    return alt.Axis(title=title, format="~%") if scale.is_rate else alt.Axis(title=title)


def change_axis(title: str, scale: Measure = RATE, *, signed: bool = True) -> alt.Axis:
    """An axis of changes, in points for rates."""
    written = f"format(datum.value * {100 if scale.is_rate else 1}, '{'+' if signed else ''},.6~r')"
    return alt.Axis(title=formats.in_points(title, scale), labelExpr=f"datum.value == 0 ? '0' : {written}")


def name_axis(field: str = "label") -> alt.Y:
    """Users' names down the side, in the order of the rows."""
    centred: Any = {"condition": {"test": f"{_place(field)} >= 0", "value": -6}, "value": 0}
    lines = {"labelExpr": short_label(field, "stacked"), "labelOffset": centred, "labelLineHeight": 12}
    axis = alt.Axis(title=None, ticks=False, domain=False, labelPadding=8, **lines)
    return alt.Y(f"{field}:N", sort=None, axis=axis)


def threshold(value: float, label: str = "", *, vertical: bool = True) -> alt.LayerChart:
    """A dashed line at a target, with its label."""
    chart = base([{"at": value, "text": label}])
    line = chart.mark_rule(color=INK, strokeDash=[4, 3], aria=False)
    text = chart.mark_text(color=INK, fontSize=11, baseline="bottom", dy=-3, align="center" if vertical else "left")
    if vertical:
        return alt.LayerChart(layer=[line.encode(x="at:Q"), text.encode(x="at:Q", y=alt.value(0), text="text:N")])
    return alt.LayerChart(layer=[line.encode(y="at:Q"), text.encode(y="at:Q", x=alt.value(4), text="text:N")])


def looks(field: str, tones: Mapping[str, tuple[str, str]]) -> dict[str, Any]:
    """Colour and shape together, so that colour never carries a meaning alone."""
    colours, shapes = zip(*tones.values(), strict=True)
    crowded = sum(len(name) + 6 for name in tones) > 90
    legend = alt.Legend(
        title=None,
        labelExpr=short_label(field),
        direction="vertical" if crowded else alt.Undefined,
    )
    return {
        "color": alt.Color(f"{field}:N", legend=legend, scale=alt.Scale(domain=list(tones), range=list(colours))),
        "shape": alt.Shape(f"{field}:N", legend=legend, scale=alt.Scale(domain=list(tones), range=list(shapes))),
    }


def series_tones(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """A colour and a shape for each of up to six systems, judges or the like."""
    return dict(zip(dict.fromkeys(names), zip(SERIES, SHAPES, strict=True), strict=False))


def intervals(
    table: pl.DataFrame,
    axis: alt.Axis,
    write: Callable[[float], str],
    *,
    label: Callable[[Row], str] = formats.scope_label,
    tone: Callable[[Row], str] | None = None,
    tones: Mapping[str, tuple[str, str]] = TONES,
    series: Callable[[Row], str] | None = None,
    line: tuple[float, str] | None = None,
) -> alt.LayerChart:
    """A dot and whisker for each row's `estimate`, `low` and `high`, for at most `MOST_ROWS` labels.

    `tone` gives each row a verdict among `tones`. `series` instead sets up to six rows side by side under one label.
    """
    rows = [
        {
            "label": label(row),
            "kind": (tone or series or label)(row),
            **{name: row[name] for name in ("estimate", "low", "high")},
            "text": f"{label(row)}: {write(row['estimate'])} ({formats.span(row, write)})",
        }
        for row in table.drop_nulls("estimate").head(MOST_MARKS).iter_rows(named=True)
    ]
    labels = list(dict.fromkeys(row["label"] for row in rows))
    kinds = list(dict.fromkeys(row["kind"] for row in rows))
    look: dict[str, Any] = {"color": alt.value(BLUE)}
    if tone and rows:
        look = looks("kind", {kind: tones.get(kind, UNSURE) for kind in [*tones, *kinds] if kind in kinds})
    elif series and rows:
        kinds = kinds[: len(SERIES)]
        within = alt.Scale(domain=kinds, paddingOuter=0.5)
        look = looks("kind", series_tones(kinds)) | {"yOffset": alt.YOffset("kind:N", scale=within)}
    step = max(30, 11 * len(kinds) + 10) if series else 30
    most = MOST_ROWS * 30 // step
    shown = [row for row in rows if row["label"] in labels[:most] and row["kind"] in kinds]
    chart = base(shown).encode(y=name_axis(), description="text:N")
    x_scale = alt.Scale(zero=False)
    whiskers = chart.mark_rule(strokeWidth=2, aria=False).encode(
        x=alt.X("low:Q", axis=axis, scale=x_scale), x2="high:Q", **{k: v for k, v in look.items() if k != "shape"}
    )
    dots = chart.mark_point(filled=True, size=80 if series else 110, opacity=1)
    dots = dots.encode(x=alt.X("estimate:Q", axis=axis), **look)
    cut = f"The first {most} of {len(labels):,}" if len(labels) > most else ""
    return alt.LayerChart(
        # The first layer orders the rows, and a row may have a dot and no whisker.
        layer=[dots, whiskers, *([threshold(*line)] if line else [])],
        width=WIDTH,
        height=step * max(1, min(len(labels), most)),
        title=caption(cut),
    )


def caption(text: str) -> Any:
    """A small title, to say that a chart shows only part of a table."""
    return alt.Title(text, fontSize=11, fontWeight="normal", color=GREY, anchor="start") if text else alt.Undefined


def nothing_drawn() -> Any:
    return base([{}]).mark_text(text="There is nothing to draw.", color=GREY)
