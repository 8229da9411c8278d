"""The evidence of decay, as notes, charts and tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._findings import count
from goldkit._questions.health import item_views
from goldkit._questions.health.compute import SATURATED, SATURATED_FROM
from goldkit._questions.health.wording import TASKS, exposure_note

_KINDS = {"Too easy": "saturated", "Lost intent": "lost_intent", "No source": "no_source", "In dispute": "disputed"}
_CASE: Columns = {"Case": "case_id", "Stratum": "stratum"}


def _strata(result: Result) -> pl.DataFrame:
    return result.table.filter(pl.col("scope") != "slice")


def _results_only(result: Result) -> bool:
    """Whether there was no dataset. Only a dataset's records are aged to a day."""
    return result.parameters["as_of"] is None


def _of_records(view: Callable[[Result], Shown], result: Result) -> Shown:
    """A view of what a dataset records."""
    return "That takes a dataset." if _results_only(result) else view(result)


def _exposures(result: Result) -> Shown:
    if result.tables["holdout"].is_empty():
        return "The set has no holdout."
    log = result.tables["exposures"]
    columns: Columns = {"Date": "date", "By": "by", "Use": "use", "Version": "version", "Cases": "cases"}
    return View(exposure_note(result.tables), grid=Grid(log, columns, most=10) if log.height else None)


def _share(column: str) -> Callable[[Row], str]:
    return lambda row: formats.percent(row[column], 0)


def _short(column: str) -> Callable[[Row], str | None]:
    def text(row: Row) -> str | None:
        cell: str | None = "(withheld)" if row.get("withheld") else row[column]
        return f"{cell[:79]}…" if cell and len(cell) > 80 else cell

    return text


def _grid(frame: pl.DataFrame, columns: Columns, most: int = 70) -> Grid:
    """Without the columns that are empty throughout."""
    kept = {head: of for head, of in columns.items() if not isinstance(of, str) or frame[of].count()}
    return Grid(frame, kept, most)


def _main(result: Result) -> Shown:
    if _results_only(result):
        return _saturation(result) if result.table["scored"][0] else item_views.reliability(result)
    scored = pl.col("scored")
    spent = (pl.col("saturated") >= SATURATED * scored).fill_null(False) & (scored >= SATURATED_FROM)
    troubled = pl.sum_horizontal("lost_intent", "no_source", "disputed", "suspect_key") / pl.col("cases").clip(1)
    ordered = worst_first(_strata(result), ~spent, -troubled)
    columns: Columns = {
        "Where": formats.scope_label,
        "Cases": "cases",
        "Too easy": "saturated",
        "Likely wrong keys": "suspect_key",
        "Outdated policy": "stale_policy",
        "Review overdue": "overdue",
        "No stated purpose": "unexplained",
        "In dispute": "disputed",
        "Owner": "owner",
    }
    note = (
        "The chart gives shares of cases, and the table counts them. "
        "A case has lost its intent when it cites an outdated policy, states no purpose, or is overdue for review."
    )
    return View(note, partial(_decay_chart, ordered), _grid(ordered, columns))


def _decay_chart(ordered: pl.DataFrame) -> Any:
    """A cell for each stratum and kind of decay, with its share of the cases written in it."""
    rows = []
    for row in ordered.head(charts.MOST_ROWS).iter_rows(named=True):
        for kind, column in _KINDS.items():
            among = {"saturated": row["scored"], "disputed": row["cases"] + row["disputed"]}.get(column, row["cases"])
            part, label = row[column] / among if among else None, formats.scope_label(row)
            text = formats.percent(part, 0)
            rows.append({"label": label, "kind": kind, "share": part or 0, "text": text, "tip": f"{kind}: {text}"})
    two_lines: dict[str, Any] = {"labelAngle": 0, "labelExpr": "split(datum.label, ' ')", "labelPadding": 18}
    x = alt.X("kind:N", sort=None, axis=alt.Axis(title=None, orient="top", ticks=False, domain=False, **two_lines))
    chart = charts.base(rows).encode(x=x, y=charts.name_axis())
    shades = alt.Scale(type="sqrt", domain=[0, 1], range=["#f7f8f9", "#e8a33d"], interpolate="rgb")
    cells = chart.mark_rect(stroke="white", strokeWidth=2).encode(
        color=alt.Color("share:Q", scale=shades, legend=None), description="tip:N"
    )
    figures = chart.mark_text(fontSize=12, color=charts.INK, aria=False).encode(text="text:N")
    return _sized([cells, figures], ordered.height)


def _sized(layers: list[Any], rows: int) -> alt.LayerChart:
    cut = f"The first {charts.MOST_ROWS} of {rows:,}" if rows > charts.MOST_ROWS else ""
    height = 28 * min(rows, charts.MOST_ROWS)
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=height, title=charts.caption(cut))


def _saturation(result: Result) -> Shown:
    strata, history = _strata(result), result.tables["history"]
    rows = strata.filter(pl.col("scored") > 0).with_columns(share=pl.col("saturated") / pl.col("scored"))
    if rows.is_empty():
        return "No case has a score that passes or fails."
    rows = worst_first(rows, -pl.col("share"))

    def chart() -> alt.LayerChart:
        bars = [
            {"label": formats.scope_label(row), "share": row["share"], "text": formats.percent(row["share"], 0)}
            for row in rows.head(charts.MOST_ROWS).iter_rows(named=True)
        ]
        axis = alt.Axis(title="Cases that every system passes", format="~%", values=[0, 0.25, 0.5, 0.75, 1])
        x = alt.X("share:Q", axis=axis, scale=alt.Scale(domain=[0, 1]))
        drawn = charts.base(bars).mark_bar(height=14, color=charts.BLUE)
        layers = [drawn.encode(x=x, y=charts.name_axis(), description="text:N")]
        return _sized([*layers, charts.threshold(SATURATED, "saturated")], rows.height)

    columns: Columns = {
        "Where": formats.scope_label,
        "Cases scored": "scored",
        "Every system passes": _share("share"),
        "Tell systems apart": _share("telling_share"),
    }
    compared = history.drop_nulls("telling_share")
    if compared.filter(scope="overall").height > 1:
        first = compared.row(0, named=True)
        then = compared.filter(pl.col(name).eq_missing(first[name]) for name in ("version", "date"))
        then = then.select("scope", "name", then="telling_share")
        rows = rows.join(then, on=["scope", "name"], how="left", maintain_order="left")
        columns[f"Told apart {_when(first)}"] = _share("then")
    return View(chart=chart, grid=Grid(rows, columns | {"Always fail": "always_failing"}))


def _saturation_apart(result: Result) -> Shown:
    return "Saturation is shown with the answer." if _results_only(result) else _saturation(result)


def _reliability_apart(result: Result) -> Shown:
    is_main = _results_only(result) and not result.table["scored"][0]
    return "Reliability is shown with the answer." if is_main else item_views.reliability(result)


def _when(row: Row) -> str:
    return f"on {row['date']}" if row["date"] else f"in version {row['version']}"


def _history(result: Result) -> Shown:
    history = result.tables["history"]
    whole = history.filter(scope="overall")
    if whole.height < 2:
        return "There are results of fewer than two dates or versions."
    compared = whole.drop_nulls("telling_share")
    note = "Fewer than two of these rounds ran several systems, so no movement in telling them apart can be shown."
    if compared.height > 1:
        then, now = (
            f"{formats.percent(row['telling_share'], 0)} among {count(row['systems'], 'system')} {_when(row)}"
            for row in (compared.row(0, named=True), compared.row(-1, named=True))
        )
        note = f"The share of cases that tell systems apart went from {then} to {now}."
    columns: Columns = {"Date": "date", "Version": "version", "Systems": "systems", "Cases": "cases"}
    columns |= {"Every system passes": _share("saturated_share"), "Tell systems apart": _share("telling_share")}
    return View(note, grid=_grid(whole.reverse(), columns, most=12))


def _easiest(result: Result) -> Shown:
    easiest, strata = result.tables["saturated"], _strata(result)
    if easiest.is_empty():
        return "No case is passed by every system."
    shares = strata.filter(scope="stratum").select(stratum="name", share=pl.col("saturated") / pl.col("scored"))
    rows = easiest.group_by("stratum").agg("case_id", pl.col("pass_rate").min()).join(shares, on="stratum", how="left")
    columns: Columns = {"Stratum": "stratum", "Cases": "case_id", "Passed at least": _share("pass_rate")}
    return View(grid=_grid(rows.sort(-pl.col("share"), "stratum", nulls_last=True), columns, most=8))


def _suspects(result: Result) -> Shown:
    suspects = result.tables["suspects"]
    if suspects.is_empty():
        return "No system failed a case."
    likely, never = suspects.filter("likely").height, suspects.filter(pass_rate=0).height
    note = f"Every system always fails {count(never, 'case')}."
    columns: Columns = {**_CASE, "Passed": _share("pass_rate")}
    if suspects["agreement"].count():
        note += f" The key looks wrong in {count(likely, 'case')}."
        columns |= {"Likely wrong": "likely", "Systems that agree": _share("agreement")}
    if suspects["answer"].count():
        columns |= {"Their answer": _short("answer"), "The key": _short("expected")}
    return View(note, grid=_grid(suspects, columns, most=min(max(likely + 5, 10), 25)))


def _problems(codes: list[str], result: Result) -> Shown:
    problems, as_of = result.tables["cases"], result.parameters["as_of"]
    rows = problems.filter(pl.col("code").is_in(codes))
    if rows.is_empty():
        return View(f"There are none as of {as_of}.")
    tally = ", ".join(f"{TASKS[code].label} ({n:,})" for code in codes if (n := (rows["code"] == code).sum()))
    # Each kind gets its turn, so that a long list of one does not hide the others.
    early = pl.int_range(pl.len()).over("code") < 8
    columns: Columns = {**_CASE, "Problem": lambda row: TASKS[row["code"]].label, "Detail": "detail", "Days": "days"}
    shown = rows.filter(early).height
    more = " Up to eight of each come first, the oldest first." if shown < rows.height else ""
    return View(f"As of {as_of}: {tally}.{more}", grid=_grid(rows.sort(~early, maintain_order=True), columns, shown))


def _provenance(result: Result) -> Shown:
    mix = result.tables["provenance"].filter(pl.col("scope") != "slice")
    if mix.is_empty():
        return "No case is accepted yet."
    sources = mix.filter(scope="overall").sort(-pl.col("cases"), "source")["source"].head(7)
    mix = mix if len(sources) > 1 else mix.filter(scope="overall")
    shares = {(scope, name, source): part for scope, name, source, _, part in mix.rows()}

    def cell(source: str) -> Callable[[Row], str]:
        return lambda row: formats.percent(shares.get((row["scope"], row["name"], source), 0.0), 0)

    columns: Columns = {"Where": formats.scope_label, **{source: cell(source) for source in sources}}
    return View(grid=Grid(mix.unique(["scope", "name"], maintain_order=True), columns))


def _agreement(result: Result) -> Shown:
    found, confidence = result.tables["agreement"], result.confidence
    rows = found.filter(pl.col("rater").is_null())
    if rows.is_empty():
        return View("No case records the verdicts of two reviewers.")
    same, alpha = rows.to_dicts()
    note = f"Reviewers gave the same verdict on {_rate(same, confidence)}."
    if alpha["estimate"] is not None:
        note += f" Krippendorff's alpha is {formats.fixed(alpha['estimate'])} ({formats.span(alpha, formats.fixed)})."
    return View(note)


def _rate(row: Row, confidence: float) -> str:
    within = formats.within(formats.span(row), confidence)
    return f"{formats.percent(row['estimate'])} of {count(row['cases'], 'case')}{within}"


def _cold(result: Result) -> Shown:
    cold, found, confidence = result.tables["cold"], result.tables["agreement"], result.confidence
    if cold.is_empty():
        return View("No answers were given. Draw a sheet with label_sheet(dataset, size=20), and pass it in as sheet.")
    rates = found.drop_nulls(["rater", "estimate"]).to_dicts()
    note = " ".join(f"{row['rater']} agrees with the file on {_rate(row, confidence)}." for row in rates)
    rows = cold.filter(pl.col("matches").ne_missing(True))
    columns: Columns = {
        "Case": "case_id",
        "Newcomer": "rater",
        "Outcome": lambda row: "compare by eye" if row["matches"] is None else "differs",
        "Their answer": _short("answer"),
        "The key": _short("expected"),
    }
    return View(note, grid=Grid(rows, columns, most=40) if rows.height else None)


def _todo(result: Result) -> Shown:
    tasks = result.tables["todo"]
    if tasks.is_empty():
        return View("There is nothing to do.")

    def task(row: Row) -> str:
        merged = row["tasks"] > 1 and row["code"] in TASKS
        return TASKS[row["code"]].action.format(count(row["cases"], "case")) if merged else str(row["task"])

    # One owner's tasks of a kind share a line. Those that add cases each have their own figure, and stay apart.
    apart = pl.when(pl.col("code").str.starts_with("thin_")).then(pl.int_range(pl.len())).alias("apart")
    rows = tasks.group_by("owner", "code", apart, maintain_order=True).agg(
        pl.col("task").first(),
        pl.col("cases").sum(),
        pl.col("case_ids").list.explode().drop_nulls(),
        strata=pl.col("stratum").drop_nulls(),
        tasks=pl.len(),
    )
    columns: Columns = {"Owner": lambda row: row["owner"] or "(nobody)", "Task": task}
    if _results_only(result):
        del columns["Owner"]
    if tasks["stratum"].count():
        columns["Where"] = lambda row: _first(row["strata"], 3)
    return View(grid=Grid(rows, columns | {"Cases": lambda row: _first(row["case_ids"], 6)}, most=100))


def _first(items: list[str], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else items


_OF_RECORDS: dict[str, Callable[[Result], Shown]] = {
    "intent": partial(_problems, ["stale_policy", "no_purpose", "answer_restated", "overdue"]),
    "provenance": _provenance,
    "waiting": partial(_problems, ["conflicting_keys", "open_dispute", "retention_expired", "proposed"]),
    "agreement": _agreement,
    "exposures": _exposures,
    "cold": _cold,
}
VIEWS: dict[str, Callable[[Result], Shown]] = {
    "main": _main,
    "saturation": _saturation_apart,
    "history": _history,
    "leaders": item_views.leaders,
    "reliability": _reliability_apart,
    "saturated": _easiest,
    "suspects": _suspects,
    "items": item_views.discrimination,
    **{name: partial(_of_records, view) for name, view in _OF_RECORDS.items()},
    "todo": _todo,
}
