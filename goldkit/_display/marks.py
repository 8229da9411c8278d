"""The charts that reports are made of. Rows of several measures get a panel each, since their units differ."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import altair as alt
import polars as pl

from goldkit._display.plot import Drawing, Names, listed, rule
from goldkit._display.terms import Terms, terms_of
from goldkit._display.theme import BLUE, INK, MOST_MARKS, SERIES, WIDTH, caption

if TYPE_CHECKING:
    from goldkit._display.result import Result

Line = tuple[float | None, str] | None
MOST_LABELS = 20
_MOST_PANELS = 6
_ROW_HEIGHT = 30
# Figures are far apart when the largest is this many times the least.
_WIDE = 30
# A line of more points than this has no dots, and tiles have no figures.
_MOST_DOTS, _MOST_WRITTEN = 40, 8
# The column that names each of several values, once they stand in one.
_SERIES = "series"


def intervals(
    result: "Result",
    table: pl.DataFrame,
    *values: str,
    by: Names = "where",
    color: Names | None = None,
    target: str | None = None,
    line: Line = None,
    title: str | None = None,
    log: bool = False,
    most: int = MOST_LABELS,
) -> Any:
    """A dot for each row's figure, on a line from its lower limit to its upper.

    Parameters
    ----------
    result : Result
        The result that the rows come from.
    table : polars.DataFrame
        The rows, in the order to draw.
    *values : str
        The columns of figures; by default `estimate`, whose limits are `low` and `high`. The limits of `NAME` are
        `NAME_low` and `NAME_high`, if there are such columns. Several figures stand side by side.
    by : str or list of str
        The column or columns that label a row.
    color : str or list of str, optional
        A column of verdicts, or of up to six series, each with its colour and shape.
    target : str, optional
        A column of values to mark with a tick, such as each row's bar.
    line : pair of float and str, optional
        Where to draw a dashed line, and its label.
    title : str, optional
        The axis's title, in place of the glossary's.
    log : bool
        Whether to make the axis logarithmic where the figures are positive and far apart.
    most : int
        The labels to draw. The chart says if there are more.

    Returns
    -------
    Altair chart
        A chart to show, layer or change.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2}))
    >>> gk.charts.intervals(result, result.table, line=(0.9, "target")).height
    30
    """
    terms, value, color = _in_one_column(terms_of(result, table), values or ["estimate"], color)
    low, high = _limits(value)

    def draw(drawing: Drawing) -> Any:
        drawing, channels, size = _labelled(drawing, by, color, most)
        if log and _is_wide(drawing.terms.frame.select(value, low, high, *listed(target))):
            drawing = replace(drawing, log="x")
        described = [*listed(by), *listed(color), value, f"{value}_interval"]
        shape = {"shape": color} if color else {}
        dots = drawing.chart({"x": value, **channels, **shape}, described)
        whiskers = drawing.chart({"x": low, "x2": high, **channels})
        whiskers.encoding.x["axis"] = dots.encoding.x["axis"]
        layers = [
            dots.mark_point(filled=True, size=80 if "yOffset" in channels else 110, opacity=1, color=BLUE),
            whiskers.mark_rule(strokeWidth=2, color=BLUE, aria=False),
        ]
        return alt.LayerChart(layer=[*layers, *_marked(drawing, by, target, line, dots)], **size)

    return _panels(Drawing(terms, terms.frame, titles={"x": title}), value, draw)


def bars(
    result: "Result",
    table: pl.DataFrame,
    *values: str,
    by: Names = "where",
    color: Names | None = None,
    target: str | None = None,
    line: Line = None,
    title: str | None = None,
    stack: bool = False,
    most: int = MOST_LABELS,
) -> Any:
    """A bar for each row's figure, with the figure at its end.

    Parameters
    ----------
    result : Result
        The result that the rows come from.
    table : polars.DataFrame
        The rows, in the order to draw.
    *values : str
        The columns of figures. Several stand side by side.
    by, color, target, line, title
        As for `intervals`.
    stack : bool
        Whether the bars of one label stand end to end.
    most : int
        The labels to draw. The chart says if there are more.

    Returns
    -------
    Altair chart
        A chart to show, layer or change.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2}))
    >>> gk.charts.bars(result, result.table, "cases").layer[0].mark.type
    'bar'
    """
    terms, value, color = _in_one_column(terms_of(result, table), values, color)

    def draw(drawing: Drawing) -> Any:
        drawing, channels, size = _labelled(drawing, by, color, most, side_by_side=not stack)
        base = drawing.chart({"x": value, **channels})
        base.encoding.x["scale"] = {"zero": True}
        layers = [base.mark_bar(color=BLUE, size=10 if "yOffset" in channels else 16, stroke="white", strokeWidth=0.5)]
        if not stack:
            places = {channel: names for channel, names in channels.items() if channel != "color"}
            figures = drawing.chart({"x": value, "text": value, **places})
            figures.encoding.x["scale"] = {"zero": True}
            layers.append(figures.mark_text(align="left", dx=4, fontSize=11, color=INK, aria=False))
        return alt.LayerChart(layer=[*layers, *_marked(drawing, by, target, line, base)], **size)

    return _panels(Drawing(terms, terms.frame, titles={"x": title}), value, draw)


def lines(
    result: "Result",
    table: pl.DataFrame,
    x: str,
    *values: str,
    color: Names | None = None,
    detail: Names | None = None,
    line: Line = None,
    title: str | None = None,
    log: str = "",
) -> Any:
    """A line for each figure or series, over a band if the figure has limits.

    Parameters
    ----------
    result : Result
        The result that the rows come from.
    table : polars.DataFrame
        The rows.
    x : str
        The column of numbers or dates along the bottom.
    *values : str
        The columns of figures, with limits named as for `intervals`.
    color : str or list of str, optional
        A column of up to six series.
    detail : str or list of str, optional
        A column at whose changes a line breaks, such as `version`.
    line, title
        As for `intervals`.
    log : str
        The axes to make logarithmic: `"x"`, `"y"` or `"xy"`.

    Returns
    -------
    Altair chart
        A chart to show, layer or change.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.Result("weeks", "", "", pl.DataFrame({"week": [1, 2], "cases": [40, 55]}))
    >>> gk.charts.lines(result, result.table, "week", "cases").height
    200
    """
    terms, value, color = _in_one_column(terms_of(result, table), values or ["estimate"], color)
    low, high = _limits(value)

    def draw(drawing: Drawing) -> Any:
        drawing, cuts = _few_series(drawing, color)
        channels: dict[str, Names] = {"x": x, **({"color": color} if color else {})}
        channels |= {"detail": detail} if detail else {}
        described = [*listed(color), x, value, f"{value}_interval"]
        dots = drawing.chart({"y": value, **channels, **({"shape": color} if color else {})}, described)
        size = 60 if drawing.terms.frame[x].n_unique() <= _MOST_DOTS else 10
        layers = [
            drawing.chart({"y": value, **channels}).mark_line(color=BLUE, aria=False),
            dots.mark_point(filled=True, size=size, opacity=1, color=BLUE),
        ]
        if drawing.terms.frame[low].count():
            band = drawing.chart({"y": low, "y2": high, **channels})
            band.encoding.y["axis"] = dots.encoding.y["axis"]
            layers.insert(0, band.mark_area(color=BLUE, fillOpacity=0.14, opacity=1, aria=False))
        rules = [rule(line[0], line[1], axis="y")] if line and line[0] is not None else []
        return alt.LayerChart(layer=[*layers, *rules], width=WIDTH, height=200, title=caption(". ".join(cuts)))

    return _panels(Drawing(terms, terms.frame, log, {"y": title}), value, draw)


def tiles(result: "Result", table: pl.DataFrame, x: Names, y: Names, value: str, *, most: int = MOST_LABELS) -> Any:
    """A grid with a tile for each row, shaded by its figure or coloured by its verdict.

    Parameters
    ----------
    result : Result
        The result that the rows come from.
    table : polars.DataFrame
        The rows, in the order to draw.
    x, y : str or list of str
        The columns of names across and down.
    value : str
        The column of figures or verdicts. A verdict has a shape as well as a colour.
    most : int
        The names to draw each way. The chart says if there are more.

    Returns
    -------
    Altair chart
        A chart to show, layer or change.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> table = pl.DataFrame({"said": ["a", "b"], "meant": ["a", "a"], "cases": [9, 1]})
    >>> gk.charts.tiles(gk.Result("labels", "", "", table), table, "said", "meant", "cases").height
    30
    """
    terms = terms_of(result, table)
    terms.check([*listed(x), *listed(y), value])
    titles = {axis: terms.column(listed(names)[0]).heading for axis, names in (("x", x), ("y", y))}
    drawing, down, all_down = _first(Drawing(terms, table, titles=titles), y, most)
    drawing, across, all_across = _first(drawing, x, most)
    cut = f"{down} of {all_down:,} rows and {across} of {all_across:,} columns"
    channels = {"x": x, "y": y, "color": value}
    if not terms.is_number(value):
        layers = [drawing.chart({**channels, "shape": value}).mark_point(filled=True, size=130, opacity=1)]
    else:
        layers = [drawing.chart(channels).mark_rect(stroke="white", opacity=0.6)]
        if across <= _MOST_WRITTEN:
            layers.append(drawing.chart({"x": x, "y": y, "text": value}).mark_text(color=INK, fontSize=11, aria=False))
    return alt.LayerChart(
        layer=layers,
        width=min(WIDTH, 130 * max(across, 1)),
        height=_ROW_HEIGHT * max(down, 1),
        title=caption(cut if (down, across) != (all_down, all_across) else ""),
    )


def _is_wide(figures: pl.DataFrame) -> bool:
    values = [value for row in figures.rows() for value in row if value is not None]
    return bool(values) and 0 < min(values) < max(values) / _WIDE


def _limits(value: str) -> tuple[str, str]:
    return f"{value}_low", f"{value}_high"


def _in_one_column(terms: Terms, values: Sequence[str], color: Names | None) -> tuple[Terms, str, Names | None]:
    """The rows that have a figure, with all figures under the first one's name and its `_limits` beside it."""
    terms.check([*values, *listed(color)])
    parts, names = [], (values[0], *_limits(values[0]))
    for value in values:
        sources = (value, "low", "high") if value == "estimate" else (value, *_limits(value))
        figures = [pl.col(each) if each in terms.frame.columns else pl.lit(None, pl.Float64) for each in sources]
        part = terms.frame.drop_nulls(value).with_columns(**dict(zip(names, figures, strict=True)))
        parts.append(part.with_columns(pl.lit(terms.column(value).heading).alias(_SERIES)) if values[1:] else part)
    return terms.of(pl.concat(parts, how="vertical_relaxed")), values[0], _SERIES if values[1:] else color


def _panels(drawing: Drawing, value: str, draw: Callable[[Drawing], Any]) -> Any:
    terms = drawing.terms
    if terms.measure_key is None or terms.has_one_measure or not terms.depends_on_measure(value):
        return draw(drawing)
    parts = terms.frame.partition_by(terms.measure_key)
    panels = [draw(replace(drawing, terms=terms.of(part))) for part in parts[:_MOST_PANELS]]
    cut = f"The first {_MOST_PANELS} of {len(parts)} measures" if len(parts) > _MOST_PANELS else ""
    return alt.vconcat(*panels, spacing=16, title=caption(cut))


def _first(drawing: Drawing, names: Names, most: int) -> tuple[Drawing, int, int]:
    """The rows of the first labels, how many labels that is, and how many there are."""
    terms = drawing.terms
    terms.check(listed(names))
    labels = terms.frame.select(terms.sources_of(listed(names))).unique(maintain_order=True)
    kept = _among(terms.frame, labels.head(most))
    return replace(drawing, terms=terms.of(kept)), min(most, labels.height), labels.height


def _among(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    return rows.join(labels, on=labels.columns, how="semi", nulls_equal=True, maintain_order="left")


def _few_series(drawing: Drawing, color: Names | None) -> tuple[Drawing, list[str]]:
    """The rows of as many series as there are colours, and what a caption says of the rest."""
    cuts = []
    if color:
        whole, shown, total = _first(replace(drawing, terms=drawing.terms.of(drawing.among)), color, len(SERIES))
        if shown < total:
            kept = _among(drawing.terms.frame, whole.terms.frame.select(drawing.terms.sources_of(listed(color))))
            drawing = replace(drawing, terms=drawing.terms.of(kept), among=whole.terms.frame)
            cuts.append(f"The first {shown} of {total:,} series")
    if drawing.terms.frame.height > MOST_MARKS:
        cuts.append(f"The first {MOST_MARKS:,} of {drawing.terms.frame.height:,} points")
    return drawing, cuts


def _labelled(
    drawing: Drawing, by: Names, color: Names | None, most: int, *, side_by_side: bool = True
) -> tuple[Drawing, dict[str, Names], dict[str, Any]]:
    """The rows that fit, their channels, and the chart's size. Series that share a label stand side by side."""
    drawing, cuts = _few_series(drawing, color)
    channels: dict[str, Names] = {"y": by, **({"color": color} if color else {})}
    step, labels = _ROW_HEIGHT, _first(drawing, by, most)[2]
    if color and side_by_side and labels < drawing.terms.frame.height:
        channels["yOffset"] = color
        step = max(step, 12 * _first(drawing, color, most)[1] + 10)
    drawing, shown, _ = _first(drawing, by, max(most * _ROW_HEIGHT // step, 1))
    if shown < labels:
        cuts.append(f"The first {shown} of {labels:,}")
    return drawing, channels, {"width": WIDTH, "height": step * max(shown, 1), "title": caption(". ".join(cuts))}


def _marked(drawing: Drawing, by: Names, target: str | None, line: Line, main: alt.Chart) -> list[Any]:
    layers: list[Any] = []
    if target is not None:
        ticks = drawing.chart({"x": target, "y": by})
        ticks.encoding.x = main.encoding.x.copy()
        ticks.encoding.x["field"] = target
        layers.append(ticks.mark_tick(color=INK, size=22, thickness=2, opacity=1))
    if line and line[0] is not None:
        layers.append(rule(line[0], line[1]))
    return layers
