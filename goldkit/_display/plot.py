"""From columns to an Altair chart's channels, with the glossary's headings and formats.

Users' names go into a chart as data values only, never as field names or inside expressions.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from goldkit._core.measure import RATE, Row
from goldkit._display import glossary
from goldkit._display.labels import labels_of
from goldkit._display.terms import Terms, terms_of
from goldkit._display.theme import BAD, GOOD, INK, MOST_MARKS, SERIES, SHAPES, UNSURE, WIDTH, caption
from goldkit._findings import BLANK

if TYPE_CHECKING:
    from goldkit._display.result import Result

# A column, or several whose values together make a label.
Names = str | Sequence[str]
_LOOKS = {"bad": BAD, "unsure": UNSURE, "good": GOOD}
_SCORES = ("score", "main_score")
_LINES = "split(datum.label, '\\n')"
_ONE_LINE = f"join({_LINES}, '')"
# Two lines stand this far above the middle of their row.
_CENTRED = {"condition": {"test": f"length({_LINES}) > 1", "value": -6}, "value": 0}


def plot(result: "Result", table: pl.DataFrame, *, log: str = "", **channels: Names) -> alt.Chart:
    """An Altair chart with its channels set, and no mark yet. Draw with this what the other helpers cannot.

    Parameters
    ----------
    result : Result
        The result that the rows come from. It gives the axes their titles and units.
    table : polars.DataFrame
        The rows, of one measure. The chart holds only the columns that it draws, and at most 5,000 rows.
    log : str
        The axes to make logarithmic: `"x"`, `"y"` or `"xy"`.
    **channels : str or list of str
        A column for each of Altair's channels, such as `x`, `x2`, `y`, `color`, `shape` and `text`. Names keep the
        order of the rows, and long ones are shortened so that no two read the same. A list makes one label of several.

    Returns
    -------
    Altair chart
        Give it a mark, layer it with `+`, or change it as any other.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2}))
    >>> chart = gk.charts.plot(result, result.table, x="cases", y="estimate").mark_point()
    >>> chart.to_dict()["encoding"]["y"]["axis"]["title"]
    'Score'
    """
    chart = Drawing(terms_of(result, table), table, log).chart(channels)
    chart.width = WIDTH
    chart.title = caption(f"The first {MOST_MARKS:,} of {table.height:,} rows" if table.height > MOST_MARKS else "")
    return chart


def rule(value: float, label: str = "", *, axis: str = "x") -> alt.LayerChart:
    """A dashed line at a target, with its label, to layer on a chart with `+`.

    Parameters
    ----------
    value : float
        Where the line stands.
    label : str
        What it marks.
    axis : str
        The axis that the value is on: `"x"` or `"y"`.

    Returns
    -------
    Altair chart
        The line and its label.

    Examples
    --------
    >>> import goldkit as gk
    >>> len(gk.charts.rule(0.9, "target").layer)
    2
    """
    chart = alt.Chart({"values": [{"at": value, "text": label}]})
    line = chart.mark_rule(color=INK, strokeDash=[4, 3], aria=False)
    text = chart.mark_text(color=INK, fontSize=11, baseline="bottom", dy=-3, align="center" if axis == "x" else "left")
    if axis == "x":
        return alt.LayerChart(layer=[line.encode(x="at:Q"), text.encode(x="at:Q", y=alt.value(0), text="text:N")])
    return alt.LayerChart(layer=[line.encode(y="at:Q"), text.encode(y="at:Q", x=alt.value(4), text="text:N")])


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _channel_class(channel: str) -> Any:
    """Altair's class for a channel, as `YOffset` for `yOffset`. An unknown channel is left for Altair to refuse."""
    return getattr(alt, channel[0].upper() + channel[1:], dict)


@dataclass(frozen=True)
class Drawing:
    """Rows to draw. `among` has the rows of all panels, which share a legend. `titles` are by channel."""

    terms: Terms
    among: pl.DataFrame
    log: str = ""
    titles: Mapping[str, str | None] = field(default_factory=dict)

    def chart(self, channels: Mapping[str, Names], described: Sequence[str] = ()) -> alt.Chart:
        """A chart of the rows. A mark's tooltip gives the `described` columns, or else all that are drawn."""
        drawn = {channel: listed(names) for channel, names in channels.items()}
        self.terms.check(name for names in drawn.values() for name in names)
        rows = self.terms.frame.head(MOST_MARKS).to_dicts()
        described = described or list(dict.fromkeys(name for names in drawn.values() for name in names))
        values: list[dict[str, Any]] = [{"description": self._description(row, described)} for row in rows]
        encodings: dict[str, Any] = {"description": {"field": "description", "type": "nominal"}}
        for channel, names in drawn.items():
            column, encoding = self._channel(channel, names, rows)
            is_plain = len(names) == 1 and names[0].isascii() and names[0].isidentifier()
            name = names[0] if is_plain and channel != "text" and names[0] != "description" else channel
            encodings[channel] = {"field": name, **encoding}
            for record, value in zip(values, column, strict=True):
                record[name] = value
        # Given plain dicts, Altair finds the class of each part by validating it against every schema in turn.
        typed = {channel: _channel_class(channel)(**encoding) for channel, encoding in encodings.items()}
        return alt.Chart({"values": values}).encode(**typed)

    def label(self, names: Sequence[str], row: Row) -> str:
        parts = (self.terms.write(name, row) for name in names)
        return ", ".join(part for part in parts if part != BLANK) or BLANK

    def _description(self, row: Row, names: Sequence[str]) -> str:
        parts = []
        for name in names:
            text = self.terms.write(name, row)
            if text != BLANK:
                parts.append(f"{self.terms.column(name).heading}: {text}" if self.terms.is_number(name) else text)
        return "; ".join(parts)

    def _channel(self, channel: str, names: list[str], rows: list[dict[str, Any]]) -> tuple[list[Any], dict[str, Any]]:
        """A channel's values and its encoding."""
        first, schema = names[0], self.terms.frame.schema
        is_single = len(names) == 1 and first in schema
        if channel == "text":
            return [self.label(names, row) for row in rows], {"type": "nominal"}
        if is_single and schema[first].is_numeric():
            return self._numbers(first, rows), self._quantity(channel, first)
        if is_single and schema[first] == pl.Date and channel[0] in "xy":
            days = [row[first] and dt.date.isoformat(row[first]) for row in rows]
            if channel in ("x2", "y2"):
                return days, {}
            axis = {"title": None, "format": "%d %b %Y", "labelOverlap": True, "labelSeparation": 8}
            return days, {"type": "temporal", "scale": {"type": "utc"}, "axis": axis}
        return self._names(channel, names, rows)

    def _numbers(self, name: str, rows: list[dict[str, Any]]) -> list[float | None]:
        values = [row[name] if row[name] is not None and isfinite(row[name]) else None for row in rows]
        if self.terms.column(name).format not in _SCORES:
            return values
        measure = self.terms.measure_in(name)
        return [None if value is None else measure.clipped(value) for value in values]

    def _quantity(self, channel: str, name: str) -> dict[str, Any]:
        if channel in ("x2", "y2"):
            return {}
        guide = {"title": self.titles.get(channel) or self._title(name), **self._ticks(name)}
        if channel == "color":
            return {"type": "quantitative", "legend": guide, "scale": {"scheme": "blues"}}
        if channel not in ("x", "y"):
            return {"type": "quantitative", "title": guide["title"]}
        if channel not in self.log:
            return {"type": "quantitative", "axis": guide, "scale": {"zero": False}}
        guide |= {"title": f"{guide['title']}, on a log scale", "labelOverlap": True, "labelSeparation": 6}
        return {"type": "quantitative", "axis": {"format": ",~r", **guide}, "scale": {"type": "log", "nice": False}}

    def _title(self, name: str) -> str:
        """An axis's title: the heading, the measure if it has a name, the unit and the direction."""
        column, measure = self.terms.column(name), self.terms.measure_in(name)
        title = column.heading
        if measure.name != RATE.name or len(self.terms.result.measures) > 1:
            if column.format in _SCORES and self.terms.named(measure) == RATE.name:
                title = "Score"
            elif column.format in _SCORES:
                title = self.terms.named(measure)
            elif self.terms.depends_on_measure(name):
                title = f"{title} in {self.terms.named(measure)}"
        in_points = measure.is_rate and column.format in ("change", "amount", "points")
        remarks = ["points" if in_points else measure.unit]
        if measure.lower_is_better and column.format != "amount":
            remarks.append("lower is better")
        remark = ", ".join(filter(None, remarks))
        return f"{title} ({remark})" if remark else title

    def _ticks(self, name: str) -> dict[str, Any]:
        kind, is_rate = self.terms.column(name).format, self.terms.measure_in(name).is_rate
        if kind == "percent" or (kind in _SCORES and is_rate):
            return {"format": "~%"}
        if kind == "relative":
            return {"format": "+~%"}
        if kind in ("change", "amount", "points"):
            written = f"format(datum.value * {100 if is_rate else 1}, '{'' if kind == 'amount' else '+'},.6~r')"
            return {"labelExpr": f"datum.value == 0 ? '0' : {written}"}
        if self.terms.frame.schema[name].is_integer():
            return {"format": ",d", "tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : datum.label"}
        return {}

    def _names(self, channel: str, names: list[str], rows: list[dict[str, Any]]) -> tuple[list[str], dict[str, Any]]:
        is_legend = channel in ("color", "shape", "yOffset")
        every = rows
        if is_legend:
            sources = self.terms.sources_of(names)
            every = self.among.unique(sources, keep="first", maintain_order=True).head(MOST_MARKS).to_dicts()
        labels = labels_of(self.label(names, row) for row in every)
        values = [labels[self.label(names, row)] for row in rows]
        encoding: dict[str, Any] = {"type": "nominal"}
        if channel == "y":
            axis = {"title": self.titles.get("y"), "ticks": False, "domain": False, "labelPadding": 8}
            lines = {"labelExpr": _LINES, "labelOffset": _CENTRED, "labelLineHeight": 12}
            encoding |= {"sort": None, "axis": axis | lines}
        elif channel == "x":
            is_crowded = len(labels) * max(map(len, labels.values()), default=0) > 30
            axis = {"title": self.titles.get("x"), "ticks": False, "domain": False, "orient": "top"}
            slant = {"labelAngle": -50, "labelAlign": "left"} if is_crowded else {"labelAngle": 0}
            encoding |= {"sort": None, "axis": axis | slant | {"labelExpr": _ONE_LINE}}
        elif channel == "yOffset":
            encoding |= {"scale": {"domain": list(labels.values()), "paddingOuter": 0.5}}
        elif is_legend:
            encoding |= self._legend(channel, list(labels.values()))
        return values, encoding

    def _legend(self, channel: str, kinds: list[str]) -> dict[str, Any]:
        """Verdicts have the colour and shape of their tone. Anything else takes the next of the series."""
        tones = glossary.tones(self.terms.result.report)
        looks = dict(zip(kinds, zip(SERIES, SHAPES, strict=True), strict=False))
        if kinds and set(kinds) <= set(tones):
            looks = {word: _LOOKS[tone] for word, tone in tones.items() if word in kinds}
        is_crowded = sum(len(kind) + 6 for kind in looks) > 90
        legend = {"title": None, "labelExpr": _ONE_LINE, **({"direction": "vertical"} if is_crowded else {})}
        if len(looks) < len(kinds):
            scheme = {} if channel == "shape" else {"scheme": "tableau20"}
            return {"legend": legend, "scale": {"domain": kinds, **scheme}}
        own = [shape if channel == "shape" else colour for colour, shape in looks.values()]
        return {"legend": legend, "scale": {"domain": list(looks), "range": own}}
