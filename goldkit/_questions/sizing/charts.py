"""The two charts of a plan."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from goldkit._display import charts, formats
from goldkit._findings import count
from goldkit._questions.sizing.wording import chance

_MOST_PANELS = 12
_ALL = alt.Scale(domain=[0, 1])


def chances(ordered: pl.DataFrame, title: str, wanted: float) -> alt.LayerChart:
    """A bar for each row's power today, with the cases to add. With a budget, a paler bar shows what that buys."""
    rows = []
    for row in ordered.head(charts.MOST_ROWS).iter_rows(named=True):
        short = row["cases_to_add"]
        more = row.get("bought", short)
        if more:
            advice = f"add {more:,}"
        elif short is None:
            advice = "out of reach"
        else:
            advice = f"{short:,} short" if short else "enough"
        rows.append(
            {
                "label": formats.scope_label(row),
                "now": row["power"] or 0.0,
                "then": row.get("power_after") or 0.0,
                "advice": advice,
                "text": f"{formats.scope_label(row)}: {chance(row['power'])} with {count(row['cases'], 'case')}",
            }
        )
    chart = charts.base(rows).encode(y=charts.name_axis())
    budgeted = "bought" in ordered.columns
    tones = alt.Scale(domain=["now", "after spending the budget"], range=[charts.BLUE, "#a9c6e8"])

    def bars(field: str, name: str) -> Any:
        colour = alt.ColorDatum(name, scale=tones, title=None) if budgeted else alt.value(charts.BLUE)
        x = alt.X(f"{field}:Q", axis=alt.Axis(title=title, format="~%", values=[0, 0.25, 0.5, 0.75, 1]), scale=_ALL)
        return chart.mark_bar(height=14).encode(x=x, color=colour, description="text:N")

    advice = chart.mark_text(align="left", dx=8, fontSize=12, color=charts.INK, aria=False)
    layers = [
        *([bars("then", "after spending the budget")] if budgeted else []),
        bars("now", "now"),
        advice.encode(x=alt.value("width"), text="advice:N"),
        charts.threshold(wanted, f"target {formats.percent(wanted).replace('.0%', '%')}"),
    ]
    cut = f"The first {len(rows)} of {ordered.height:,}" if ordered.height > len(rows) else ""
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=28 * len(rows), title=charts.caption(cut))


def curves(points: pl.DataFrame, chosen: str, wanted: Mapping[tuple[str, str], float]) -> Any:
    """A panel for each of the weakest rows: power against cases, with a dot for today and a line at the target."""
    names = {"adjusted": "as a family", "alone": "alone"}
    rows = [
        {
            "label": formats.scope_label(row),
            "plan": names[row["plan"]],
            "cases": row["cases"],
            "power": row["power"],
            "today": row["power"] if row["plan"] == chosen and row["cases"] == row["today"] else None,
            "wanted": wanted[row["scope"], row["name"]] if row["plan"] == chosen and not row["cases"] else None,
            "text": f"{formats.scope_label(row)}: {chance(row['power'])} with {count(row['cases'], 'case')}",
        }
        for row in points.iter_rows(named=True)
    ]
    labels = list(dict.fromkeys(row["label"] for row in rows))
    chart = charts.base(row for row in rows if row["label"] in labels[:_MOST_PANELS])
    x = alt.X("cases:Q", axis=alt.Axis(title="Cases", tickCount=3, format=",d"))
    y_axis = alt.Axis(title="Chance", format="~%", values=[0, 0.5, 1])
    domain = [names[chosen], *(name for key, name in names.items() if key != chosen)]
    legend = alt.Legend(title=None) if points["plan"].n_unique() > 1 else None
    line = chart.mark_line(interpolate="monotone", aria=False).encode(
        x=x,
        y=alt.Y("power:Q", axis=y_axis, scale=_ALL),
        color=alt.Color("plan:N", scale=alt.Scale(domain=domain, range=[charts.BLUE, charts.GREY]), legend=legend),
        strokeDash=alt.StrokeDash("plan:N", scale=alt.Scale(domain=domain, range=[[1, 0], [1, 2]]), legend=legend),
    )
    target = chart.mark_rule(color=charts.INK, strokeDash=[4, 3], aria=False).encode(y="wanted:Q")
    today = chart.mark_point(filled=True, size=70, opacity=1, color=charts.GOLD).encode(
        x=x, y="today:Q", description="text:N"
    )
    panel = alt.layer(line, target, today, width=charts.WIDTH * 0.6, height=90)
    header = alt.Header(title=None, labelFontSize=12, labelColor=charts.INK, labelLimit=150, labelAnchor="start")
    cut = f"The {_MOST_PANELS} weakest of {len(wanted):,}" if len(labels) > _MOST_PANELS else ""
    facet = alt.Facet("label:N", sort=labels[:_MOST_PANELS], header=header)
    return panel.facet(facet, columns=2, title=charts.caption(cut)).resolve_scale(x="independent")
