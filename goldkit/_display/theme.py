"""The look of every chart."""

from typing import Any, cast

import altair as alt

WIDTH = 560
MOST_MARKS = 5000

INK, GREY, PALE = "#1f2933", "#6b7785", "#dfe3e8"
BLUE, RED, GREEN, GOLD = "#1f5fa8", "#b3261e", "#1a7f56", "#b07500"
SERIES = [BLUE, GOLD, GREEN, "#8a4fa3", GREY, RED]
SHAPES = ["circle", "square", "diamond", "triangle-up", "cross", "triangle-down"]
GOOD, BAD, UNSURE = (GREEN, "triangle-up"), (RED, "triangle-down"), (GREY, "circle")

_FONT = "Liberation Sans, Arial, Helvetica, sans-serif"


def themed(chart: Any) -> "alt.TopLevelMixin":
    """A chart in goldkit's look, under whatever it configures itself. Altair's global theme is left alone."""
    return cast("alt.TopLevelMixin", chart.configure(**themed_specification(chart)["config"]))


def themed_specification(chart: Any) -> dict[str, Any]:
    """The Vega-Lite of a chart, or of the specification that Altair made of one, in goldkit's look."""
    # A picture holds only the marks, so Altair's limit on rows is lifted.
    with alt.data_transformers.enable("default", max_rows=None):
        spec: dict[str, Any] = chart if isinstance(chart, dict) else chart.to_dict(validate=False)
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
    return spec | {"config": config}


def caption(text: str) -> Any:
    """A small title, to say that a chart shows only part of a table."""
    return alt.Title(text, fontSize=11, fontWeight="normal", color=GREY, anchor="start") if text else alt.Undefined


def nothing_drawn() -> Any:
    return alt.Chart({"values": [{}]}).mark_text(text="There is nothing to draw.", color=GREY)
