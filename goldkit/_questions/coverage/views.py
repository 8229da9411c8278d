"""The coverage report's charts and tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.formats import where
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._findings import count, quoted
from goldkit._questions.caveats import cut_at_zero
from goldkit._questions.coverage.wording import cannot_tell, widest

_MOST_POINTS = 60
_SETTLED = 0.9


def _ordered(result: Result) -> pl.DataFrame:
    unsure = pl.lit(pl.Series([cannot_tell(row) for row in result.table.iter_rows(named=True)]))
    return worst_first(result.table, unsure, -pl.col("estimate").fill_null(-1), -pl.col("high"))


def _later_learning(result: Result) -> Shown:
    return _learning(result) if result.tables["curve"].height else "This curve is shown with the answer."


def _chances(result: Result) -> Shown:
    """A row that cannot tell gets no dot, which would read as an answer."""
    ordered = _ordered(result)
    unsure = pl.Series([cannot_tell(row) for row in ordered.iter_rows(named=True)])
    sure = ordered.filter(~unsure)
    if sure.height < 2:
        return "Fewer than two strata or slices have enough failures to tell."
    note = f"Too few failures to tell, so not drawn: {where(ordered.filter(unsure))}." if unsure.any() else ""
    axis = charts.score_axis("Chance that the next failure is new there")
    return View(note, partial(charts.intervals, sure, axis, formats.percent))


def _banded(rows: pl.DataFrame, y: str, now: int, x_title: str, axis: alt.Axis, write: Callable[[float], str]) -> Any:
    """A curve over `size`, solid up to today's size and dashed beyond, in a band from `low` to `high`."""
    points = [
        {
            "size": row["size"],
            "y": row[y],
            "low": row["low"],
            "high": row["high"],
            "text": f"At {row['size']:,}: {write(row[y])}",
        }
        for row in rows.iter_rows(named=True)
    ]
    x = alt.X("size:Q", title=x_title, scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1))

    def part(keep: Callable[[int], bool]) -> alt.Chart:
        return charts.base(point for point in points if keep(point["size"])).encode(x=x, y=alt.Y("y:Q", axis=axis))

    band = part(bool).mark_area(color=charts.BLUE, opacity=0.15, aria=False)
    layers = [
        band.encode(y=alt.Y("low:Q", axis=axis), y2="high:Q"),
        part(lambda size: size <= now).mark_line(color=charts.BLUE, aria=False),
        part(lambda size: size >= now).mark_line(color=charts.BLUE, strokeDash=[5, 4], aria=False),
        part(lambda size: size == now).mark_circle(color=charts.BLUE, size=80, opacity=1).encode(description="text:N"),
        charts.threshold(now, "today"),
    ]
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=200)


def _thinned(curve: pl.DataFrame, now: int) -> pl.DataFrame:
    step = max(curve.height // _MOST_POINTS, 1)
    place = pl.int_range(1, pl.len() + 1)
    # The curve is steepest at its start, so more points are kept there.
    return curve.filter((place % step == 0) | (place < step) & (place**0.5 % 1 == 0) | (pl.col("size") % now == 0))


def _curves(result: Result) -> Shown:
    ordered, curves = _ordered(result), result.tables["curve"]
    strata = ordered.filter(scope="stratum").drop_nulls("estimate")
    if strata.height < 2:
        return "Fewer than two strata have classified failures."
    today = dict(strata.select("name", "failures").head(len(charts.SERIES)).rows())

    def chart() -> Any:
        points = [
            {"kind": name, "size": size, "y": y, "ahead": size - now, "text": f"{name}: {count(y, 'class', 'classes')}"}
            for name, now in today.items()
            for size, y in _thinned(curves.filter(scope="stratum", name=name), now).select("size", "classes").rows()
        ]
        look = charts.looks("kind", charts.series_tones(today))
        drawn = charts.base(points).encode(
            x=alt.X("size:Q", title="Failures", axis=alt.Axis(tickMinStep=1)),
            y=alt.Y("y:Q", title="Classes of failure", axis=alt.Axis(tickMinStep=1)),
            color=look["color"],
        )
        dots = drawn.transform_filter("datum.ahead == 0").mark_point(filled=True, size=90, opacity=1)
        layers = [
            drawn.transform_filter("datum.ahead <= 0").mark_line(aria=False),
            drawn.transform_filter("datum.ahead >= 0").mark_line(aria=False, strokeDash=[5, 4]),
            dots.encode(description="text:N", **look),
        ]
        return alt.LayerChart(layer=layers, width=charts.WIDTH, height=220)

    note = f"The {len(today)} of {strata.height:,} strata most likely to fail in a new way."
    return View(note if strata.height > len(today) else "", chart)


def _main(result: Result) -> Shown:
    """With no curve of classes, the learning curve leads."""
    ordered, curves = _ordered(result), result.tables["curve"]
    if curves.is_empty():
        return _learning(result)
    now = ordered["failures"][0]
    shown = _thinned(curves.filter(scope="overall"), now)
    axis = alt.Axis(title="Classes of failure", tickMinStep=1)
    chart = partial(_banded, shown, "classes", now, "Failures", axis, partial(formats.fixed, decimals=1))
    doubled = curves.group_by("scope", "name").agg(doubled=pl.col("classes").last())
    columns: Columns = {
        "Where": formats.scope_label,
        "Next failure is new": lambda row: "cannot tell" if cannot_tell(row) else formats.percent(row["estimate"]),
        formats.interval(result.confidence): formats.span,
        "Failures": "failures",
        "Classes seen": "classes_seen",
        "Classes if failures double": lambda row: formats.fixed(row["doubled"], 1),
        "Classes in all, roughly at least": lambda row: formats.fixed(row["classes_at_least"], 0),
    }
    if ordered["unclassified"][0]:
        columns["No class"] = "unclassified"
    rows = ordered.join(doubled, on=["scope", "name"], how="left", maintain_order="left")
    return View(chart=chart, grid=Grid(rows, columns))


def _classes(result: Result) -> Shown:
    classes = result.tables["classes"]
    whole = classes.filter(scope="overall")
    if whole.is_empty():
        return "No failure has a class."
    places = (
        classes.filter(scope="stratum")
        .sort("failures", descending=True, maintain_order=True)
        .group_by("failure")
        .agg(strata=pl.len(), most=pl.format("{} ({})", "name", "failures").head(3))
    )
    rows = whole.join(places, on="failure", how="left", maintain_order="left")
    columns: Columns = {
        "Class": "failure",
        "Failures": "failures",
        "Share": lambda row: formats.percent(row["share"]) if row["failures"] else "not shown",
    }
    if places.height:
        columns |= {"Strata": "strata", "Most often in": "most"}
    return View(grid=Grid(rows.sort(pl.col("failures") > 0, maintain_order=True), columns, most=20))


def _landmarks(rows: pl.DataFrame, now: int) -> pl.DataFrame:
    return rows.filter(pl.col("size").is_in([round(now / 2), now, 2 * now, 4 * now]))


def _cases(row: Row) -> str:
    return f"{row['size']:,}" + (" (today)" if row["current"] else "")


def _learning(result: Result) -> Shown:
    learning, scale = result.tables["learning"], result.measure
    if learning.is_empty():
        return "No system's score has an interval to follow."
    rows = cut_at_zero(widest(learning), result.findings)
    now = rows.filter("current")["size"][0]
    axis = charts.score_axis(f"Score and its {formats.interval(result.confidence)}", scale)
    write = partial(formats.score, measure=scale)

    def chart() -> Any:
        return _banded(rows, "estimate", now, "Cases", axis, write).encode(y=alt.Y(scale=alt.Scale(zero=False)))

    columns: Columns = {
        "Cases": _cases,
        formats.in_points("Give or take", scale): lambda row: formats.amount(row["half_width"], scale, unit=False),
        formats.interval(result.confidence): partial(formats.score_span, measure=scale),
    }
    note = f"This is {quoted(rows['system'][0])}, whose score is the least precise."
    return View(note if rows.height < learning.height else "", chart, Grid(_landmarks(rows, now), columns))


def _ranking(result: Result) -> Shown:
    rows = result.tables["ranking"]
    if rows.is_empty():
        return "There is no order of systems to test."
    now = rows.filter("current").row(0, named=True)
    note = (
        f"Another set of {count(now['size'], 'case')} would have the same winner about "
        f"{formats.percent(now['same_best'], 0)} of the time."
    )
    if now["same_best"] < _SETTLED:
        note += " More cases would help to find the real winner, which may not be today's."
    axis = charts.score_axis("Pairs of systems in today's order")
    columns: Columns = {
        "Cases": _cases,
        "Today's winner stays": lambda row: formats.percent(row["same_best"], 0),
        "Pairs in today's order": lambda row: formats.percent(row["same_order"], 0),
    }
    chart = partial(_banded, rows, "same_order", now["size"], "Cases", axis, formats.percent)
    return View(note, chart, Grid(_landmarks(rows, now["size"]), columns))


def _drift(heading: str, result: Result) -> Shown:
    if "drift" not in result.tables:
        return "No traffic was given to set beside the cases."
    rows = result.tables["drift"].filter((pl.col("kind") == "class") == (heading == "Class"))
    if rows.is_empty():
        return "The traffic and the results cannot be compared in this."

    shown = rows.head(12 if heading == "Class" else charts.MOST_ROWS)

    def chart() -> Any:
        sides = pl.concat(
            [
                shown.with_columns(side=pl.lit("The set"), estimate="set_share", low=None, high=None),
                shown.with_columns(side=pl.lit("Production"), estimate="traffic_share"),
            ],
            how="vertical_relaxed",
        )
        axis = charts.score_axis(f"Share of {'cases' if rows['kind'][0] == 'stratum' else 'failures'}")
        return charts.intervals(sides, axis, formats.percent, label=lambda r: r["name"], series=lambda r: r["side"])

    columns: Columns = {
        heading: "name",
        "The set has": lambda row: "none" if row["verdict"] == "lacking" else formats.verdict(row["verdict"]),
        "Share in the set": lambda row: formats.percent(row["set_share"]),
        "Share in production": lambda row: formats.percent(row["traffic_share"]),
        formats.interval(result.confidence): formats.span,
    }
    note = f"The first {shown.height} of {rows.height:,}, by how short the set falls." if len(rows) > len(shown) else ""
    return View(note, chart, Grid(rows, columns, most=shown.height))


def _population(result: Result) -> Shown:
    tables, scale = result.tables, result.measure
    if "population" not in tables:
        return "Reweighting takes traffic with strata, including cases that did not fail."
    plain = tables["learning"].filter("current").select("system", plain="estimate")
    rows = tables["population"].join(plain, on="system", how="left", maintain_order="left")
    rows = cut_at_zero(rows, result.findings)
    columns: Columns = {
        "System": "system",
        "On the set": lambda row: formats.score(row["plain"], scale),
        "At production's mix": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): partial(formats.score_span, measure=scale),
        "Production covered": lambda row: formats.percent(row["covered"]),
    }
    return View(grid=Grid(rows.sort(scale.sign * pl.col("estimate"), maintain_order=True), columns, most=20))


def _next(result: Result) -> Shown:
    rows = result.tables["next"]
    if rows.is_empty():
        return View("The data points to no one place. Draw the next cases at random from production.")
    return View(grid=Grid(rows, {"What to do": "action", "Because": "evidence"}, most=15))


VIEWS: dict[str, Callable[[Result], Shown]] = {
    "main": _main,
    "strata": _chances,
    "curves": _curves,
    "classes": _classes,
    "learning": _later_learning,
    "ranking": _ranking,
    "drift": partial(_drift, "Stratum"),
    "class_drift": partial(_drift, "Class"),
    "population": _population,
    "next": _next,
}
