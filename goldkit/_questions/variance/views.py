"""The variance report's charts and tables. Detail is shown for the noisiest system."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result, Tables
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._findings import count, quoted
from goldkit._questions.variance.compute import WORTHWHILE, noisiest_first

_MOST_TILES = 800
_MOST_DOTS = 20


_NO_REPEATS = "No case was scored more than once."


def _noisiest(result: Result) -> tuple[Row, Tables, str]:
    """The noisiest system's overall row, its part of each table, and a sentence that says whose they are."""
    ranked = noisiest_first(result.table)
    top = ranked.row(0, named=True)
    own = {name: frame.filter(system=top["system"]) for name, frame in result.tables.items()}
    return top, own, f"This is {quoted(top['system'])}, the noisiest system. " if ranked.height > 1 else ""


def _main(result: Result) -> Shown:
    ranked = noisiest_first(result.table)
    if not ranked["noise_floor"].count():
        return _NO_REPEATS
    return _by_scope(result) if ranked.height == 1 else _noise(result, ranked, "System", lambda row: row["system"], "")


def _strata(result: Result) -> Shown:
    if not result.table["noise_floor"].count():
        return _NO_REPEATS
    if result.table["system"].n_unique() == 1:
        return "With one system, the strata and slices are shown with the answer."
    return "The results have no strata or slices." if (result.table["scope"] == "overall").all() else _by_scope(result)


def _by_scope(result: Result) -> View:
    top, _, whose = _noisiest(result)
    rows = worst_first(result.table.filter(system=top["system"]), -pl.col("noise_floor"))
    return _noise(result, rows, "Where", formats.scope_label, whose)


def _noise(result: Result, rows: pl.DataFrame, heading: str, label: Callable[[Row], str], note: str) -> View:
    runs, scale = result.tables["runs"], result.measure
    amount = partial(formats.amount, measure=scale, unit=False)
    columns: Columns = {
        heading: label,
        formats.in_points("Noise floor", scale): lambda row: amount(row["noise_floor"]),
        **({"Flaky": "flaky", "Always fail": "always_failing"} if scale.kind == "pass/fail" else {}),
        "Cases": "cases",
        "Runs": "runs",
        "Run SD": lambda row: amount(row["run_sd"]),
        f"SD's {formats.interval(result.confidence)} (approximate)": lambda row: formats.span(
            {"low": row["run_sd_low"], "high": row["run_sd_high"]}, amount
        ),
    }
    return View(note.strip(), partial(_noise_chart, rows, runs, label, scale), Grid(rows, columns, most=100))


def _noise_chart(rows: pl.DataFrame, runs: pl.DataFrame, label: Callable[[Row], str], scale: Measure) -> Any:
    """Each run as a dot about its mean, on a bar as long as the noise floor."""
    rows = rows.drop_nulls("noise_floor")
    bars, dots = [], []
    for row in rows.head(charts.MOST_ROWS).iter_rows(named=True):
        name, half = label(row), row["noise_floor"] / 2
        text = f"{name}: noise floor {formats.amount(row['noise_floor'], scale)}"
        bars.append({"label": name, "low": -half, "high": half, "text": text})
        own = runs.filter(scope=row["scope"], name=row["name"], system=row["system"]).drop_nulls("score")
        own = own.select("run", "score", away=pl.col("score") - pl.col("score").mean())
        dots += [
            {"label": name, "away": away, "text": f"{name}, run {run}: {formats.score(score, scale)}"}
            for run, score, away in own.head(_MOST_DOTS).rows()
        ]
    axis = charts.change_axis("A run's distance from the mean", scale)
    shared = {"y": charts.name_axis(), "description": "text:N"}
    cuts = [
        f"The first {len(bars)} of {rows.height:,}" if rows.height > len(bars) else "",
        f"The first {_MOST_DOTS} runs" if (rows["runs"] > _MOST_DOTS).any() else "",
    ]
    floor = charts.base(bars).mark_bar(color="#c5d8ee", size=16)
    points = charts.base(dots).mark_point(filled=True, size=55, color=charts.BLUE, opacity=0.75)
    return alt.LayerChart(
        layer=[
            floor.encode(x=alt.X("low:Q", axis=axis), x2="high:Q", **shared),
            points.encode(x=alt.X("away:Q", axis=axis), **shared),
            charts.threshold(0.0, "mean of runs"),
        ],
        width=charts.WIDTH,
        height=30 * len(bars),
        title=charts.caption(". ".join(filter(None, cuts))),
    )


def _cases(result: Result) -> Shown:
    top, own, whose = _noisiest(result)
    scale = result.measure
    cases = own["cases"]
    if cases.is_empty():
        return "No repeated case changed its score or failed every time."
    columns: Columns = {"Case": "case_id"}
    if "stratum" in cases.columns:
        columns["Stratum"] = "stratum"
    if scale.kind == "pass/fail":
        note = f"Flaky: {top['flaky']:,} of {count(top['cases'], 'case')}. Always failing: {top['always_failing']:,}."
        columns["Kind"] = lambda row: row["kind"].replace("_", " ")
        columns["Runs passed"] = lambda row: f"{row['passes']} of {row['runs']}"
    else:
        note = f"The score of {count(cases.height, 'case')} changed between runs."
        columns["Mean"] = lambda row: formats.score(row["score"], scale)
        columns["Highest minus lowest"] = lambda row: formats.amount(row["spread"], scale)
    # A long list of flaky cases must not push out those that always fail.
    shown = pl.int_range(pl.len()).over("kind") < 10
    grid = Grid(cases.sort(~shown, maintain_order=True), columns, most=cases.filter(shown).height)
    runs = [name or "unnamed" for name in own["runs"].filter(scope="overall")["run"]]
    moved = cases.filter(pl.col("kind") != "always_failing")
    return View(whose + note, partial(_tiles, moved, runs, scale) if moved.height else None, grid)


def _tiles(cases: pl.DataFrame, runs: list[str], scale: Measure) -> Any:
    """Cases by runs. Cases with the same scores share one wide tile, so a large set still fits."""
    shown = runs[: charts.MOST_ROWS]
    patterns = cases.group_by("scores", maintain_order=True).agg("case_id", pl.col("score").first())
    kept = patterns.head(_MOST_TILES // len(shown)).sort(scale.sign * pl.col("score"), "scores")
    binary = scale.kind == "pass/fail"
    tiles, start = [], 0
    for scores, ids, _ in kept.rows():
        which = ids[0] + (f" and {len(ids) - 1:,} more" if len(ids) > 1 else "")
        for run, score in zip(shown, scores, strict=False):
            word = {None: "no score", scale.best: "passed"}.get(score, "failed") if binary else None
            text = f"{which}, run {run}: {word if binary else formats.score(score, scale)}"
            place = {"label": f"Run {run}", "start": start, "end": start + len(ids)}
            tiles.append({**place, "value": word if binary else score, "text": text})
        start += len(ids)
    colour = alt.Color("value:Q", title="Score", scale=alt.Scale(scheme="blues"))
    if binary:
        tones = {"failed": charts.RED, "passed": "#c5d8ee", "no score": charts.GREY}
        tones = {word: tone for word, tone in tones.items() if any(tile["value"] == word for tile in tiles)}
        colour = alt.Color("value:N", title=None, scale=alt.Scale(domain=list(tones), range=list(tones.values())))
    cut = f"{start:,} of {cases.height:,} cases, {len(shown)} of {len(runs):,} runs"
    x = alt.X(
        "start:Q", title="Cases that changed, worst first", scale=alt.Scale(nice=False), axis=alt.Axis(tickMinStep=1)
    )
    marks = charts.base(tiles).mark_bar(size=18)
    return alt.LayerChart(
        layer=[marks.encode(x=x, x2="end:Q", y=charts.name_axis(), color=colour, description="text:N")],
        width=charts.WIDTH,
        height=20 * len(shown),
        title=charts.caption(cut if start < cases.height or shown != runs else ""),
    )


def _lines(
    frame: pl.DataFrame, x: str, title: str, series: Mapping[str, str], axis: alt.Axis, write: Callable[[float], str]
) -> Any:
    """A line for each of some columns."""
    points = [
        {"x": row[x], "y": row[column], "kind": kind, "text": f"{kind}, at {row[x]}: {write(row[column])}"}
        for row in frame.iter_rows(named=True)
        for kind, column in series.items()
    ]
    look = charts.looks("kind", charts.series_tones(series))
    chart = charts.base(points).encode(
        x=alt.X("x:Q", title=title, axis=alt.Axis(tickMinStep=1, format="d"), scale=alt.Scale(zero=False, nice=False)),
        y=alt.Y("y:Q", axis=axis),
    )
    lines = chart.mark_line(aria=False).encode(color=look["color"])
    dots = chart.mark_point(filled=True, size=60, opacity=1).encode(description="text:N", **look)
    return alt.LayerChart(layer=[lines, dots], width=charts.WIDTH, height=200)


def _pass_k(result: Result) -> Shown:
    _, own, whose = _noisiest(result)
    rows = own["pass_k"]
    if rows.height < 2:
        return "This needs pass/fail scores and two runs or more."
    first, last = rows.row(0, named=True), rows.row(-1, named=True)
    note = (
        f"One try passes {formats.percent(first['pass_at_k'])} of cases. In {last['k']} tries, "
        f"{formats.percent(last['pass_at_k'])} pass at least once, "
        f"and {formats.percent(last['pass_all_k'])} every time."
    )
    series = {"Any of k passes (pass@k)": "pass_at_k", "All k pass (pass^k)": "pass_all_k"}
    if rows.height > 10:
        rows = rows.filter(pl.col("k").is_in([1, 2, 3, 5, 10, 20, 50, 100, 200, 500, last["k"]]))
    chart = partial(_lines, rows, "k", "Tries (k)", series, charts.score_axis("Share of cases"), formats.percent)
    columns: Columns = {
        "Tries": "k",
        "Any passes": lambda row: formats.percent(row["pass_at_k"]),
        "All pass": lambda row: formats.percent(row["pass_all_k"]),
        f"{formats.interval(result.confidence)} for all": lambda row: formats.span(
            {"low": row["pass_all_low"], "high": row["pass_all_high"]}
        ),
        "Cases": "cases",
    }
    return View(whose + note, chart, Grid(rows, columns))


def _components(result: Result) -> Shown:
    parts = result.tables["components"].drop_nulls("residual")
    if parts.is_empty():
        return "Too few cases were repeated to split the variance."

    def share(row: Row, source: str) -> str:
        total = sum(max(row[name], 0) for name in ("case", "run", "residual"))
        return formats.percent(max(row[source], 0) / total if total else None)

    columns: Columns = {
        "System": "system",
        "The case": partial(share, source="case"),
        "The run": partial(share, source="run"),
        "Chance": partial(share, source="residual"),
        "Runs move together": lambda row: "yes" if row["run_effect"] else "no sign of it",
        "Adjusted p": lambda row: formats.p_value(row["p_adjusted"]),
    }
    if ((parts["case"] < 0) | (parts["run"] < 0)).any():
        columns["Estimated below zero"] = lambda row: [f"the {name}" for name in ("case", "run") if row[name] < 0]
    return View(grid=Grid(parts.sort("p_adjusted", maintain_order=True), columns, most=20))


def _repeats(result: Result) -> Shown:
    _, own, whose = _noisiest(result)
    rows, scale = own["repeats"], result.measure
    if rows.is_empty():
        return "Too few cases were repeated to tell what further runs would buy."
    worth = rows.filter("worthwhile").height
    note = f"After {count(worth, 'run')}, another narrows the score's interval by less than {WORTHWHILE:.0%}."
    series = {"Repeat the same cases": "standard_error", "Spend the calls on new cases": "with_new_cases"}
    axis = charts.change_axis("Standard error", scale, signed=False)
    chart = partial(
        _lines, rows, "repeats", "Cost, in runs of the set", series, axis, partial(formats.amount, measure=scale)
    )
    columns: Columns = {
        "Runs": "repeats",
        formats.in_points("Standard error", scale): lambda r: formats.amount(r["standard_error"], scale, unit=False),
        "Narrower by": lambda row: formats.percent(row["gain"]),
        "Noise floor of their mean": lambda row: formats.amount(row["noise_floor"], scale, unit=False),
    }
    return View(whose + note, chart, Grid(rows.head(max(5, worth + 1)), columns))


def _answers(result: Result) -> Shown:
    rows = result.tables["answers"].filter(pl.col("cases") > 0, scope="overall")
    if rows.is_empty():
        return "No case has two stored outputs to compare."
    columns: Columns = {
        "System": "system",
        "Same output every time": lambda row: formats.percent(row["same_answer"] / row["cases"]),
        "Cases": "cases",
        "Output changed, score did not": "same_score",
        "Same output, different scores": "regraded",
    }
    return View(grid=Grid(rows.sort(pl.col("same_answer") / pl.col("cases"), maintain_order=True), columns, most=20))


VIEWS = {
    "main": _main,
    "strata": _strata,
    "cases": _cases,
    "pass_k": _pass_k,
    "components": _components,
    "repeats": _repeats,
    "answers": _answers,
}
