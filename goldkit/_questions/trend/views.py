"""A trend's evidence. A view that has room for one measure shows the one that the answer is about."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, direction_note
from goldkit._findings import count, quoted
from goldkit._questions.measures import apart, measure_phrase
from goldkit._questions.trend.chart import edit_label, history_charts
from goldkit._questions.trend.history import latest_run


def _main(result: Result) -> Shown:
    """Each measure over time, and the state of each system where there is more than one to tell."""
    state, parts = result.tables["state"], apart(result)
    leading = {name: parts[name] for name in state["metric"].unique(maintain_order=True)}
    write = partial(_written, result)
    columns: dict[str, Any] = {
        **_labels(result),
        "State": lambda row: "too few dates to tell" if row["state"] == "too early" else row["state"],
        "Latest": write("estimate", formats.score),
        "On": "date",
    }
    if state["since"].count():
        columns |= {
            "Changed in": lambda row: row["scope"] and formats.scope_label(row),
            "Since": "since",
            "From": write("before", formats.score),
            "To": write("after", formats.score),
        }
    note = direction_note(result.measure) if len(parts) == 1 else ""
    return View(
        note, partial(history_charts, list(leading.values())), Grid(state, columns, 12) if state.height > 1 else None
    )


def _changes(result: Result) -> Shown:
    """Every lasting change, the ongoing ones first."""
    changes = result.tables["changes"].with_columns(step=pl.col("after") - pl.col("before"))
    if changes.is_empty():
        return "The history shows no lasting change."
    write = partial(_written, result)
    columns: dict[str, Any] = {
        **_labels(result),
        "Where": formats.scope_label,
        "Since": "since",
        "From": write("before", formats.score),
        "To": write("after", formats.score),
        "Change": write("step", formats.change),
        "Ongoing": "ongoing",
        "First seen": "raised",
    }
    order: list[Any] = ["ongoing", pl.col("scope") == "overall", "since"]
    return View(grid=Grid(changes.sort(*order, descending=True, maintain_order=True), columns, 12))


def _broken(result: Result) -> Shown:
    """The cases behind the answer."""
    result, measure = _lead(result)
    broken, scale = result.tables["broken"], result.measure
    if broken.is_empty():
        return "No case broke and stayed broken."
    columns: dict[str, Any] = {
        "Case": "case_id",
        **({"Stratum": "stratum"} if broken["stratum"].count() else {}),
        "Before": lambda row: formats.score(row["before"], scale),
        "Since": lambda row: formats.score(row["after"], scale),
    }
    note = f"{count(broken.height, 'case')} of {quoted(broken['system'][0])} got worse{measure}."
    return View(note, grid=Grid(broken, columns, 5))


def _outages(result: Result) -> Shown:
    """The dates that count toward no level."""
    outages = result.tables["outages"].sort("date", descending=True, maintain_order=True)
    if outages.is_empty():
        return "There was no outage."
    counts = {"Results": "results", "Errored": "errored", "No score": "unscored", "Cases not run": "not_run"}
    return View(grid=Grid(outages, {"Date": "date", **_labels(result), **counts}, 5))


def _dates(result: Result) -> Shown:
    """The whole set's score on each date, newest first."""
    result, measure = _lead(result)
    whole, scale = result.table.filter(scope="overall"), result.measure
    columns: dict[str, Any] = {
        "Date": "date",
        **({"System": "system"} if whole["system"].n_unique() > 1 else {}),
        **({"Version": "version"} if whole["version"].count() else {}),
        **_figures(result, whole),
        **({"Linked": lambda row: formats.score(row["linked"], scale)} if result.tables["bridges"].height else {}),
    }
    newest = whole.sort("date", "segment", descending=True, maintain_order=True)
    return View(measure and f"These are the scores{measure}.", grid=Grid(newest, columns, 10))


def _strata(result: Result) -> Shown:
    """The latest run of one system, worst move first."""
    result, measure = _lead(result)
    scale = result.measure
    system = result.tables["state"]["system"][0]
    latest = latest_run(result.table, system)
    parts = latest.filter(pl.col("scope") != "overall").sort(
        ~pl.col("beyond_noise").fill_null(False), scale.sign * pl.col("change"), nulls_last=True, maintain_order=True
    )
    if parts.is_empty():
        return "The results have no strata or slices."
    sentence = f"This is {quoted(system)}{measure} on {latest['date'][0]}."
    return View(sentence, grid=Grid(parts, {"Where": formats.scope_label, **_figures(result, parts)}))


def _cases(result: Result) -> Shown:
    """The cases that moved since the run before."""
    result, measure = _lead(result)
    changed, scale = result.tables["cases"], result.measure
    if changed.is_empty():
        return "No case moved since the run before."
    worse = int((scale.sign * changed["difference"] < 0).sum())
    columns: dict[str, Any] = {
        "Case": "case_id",
        **({"Stratum": "stratum"} if "stratum" in changed.columns else {}),
        "Before": lambda row: formats.score(row["before"], scale),
        "Now": lambda row: formats.score(row["now"], scale),
    }
    return View(
        f"{count(worse, 'case')} got worse and {changed.height - worse:,} got better{measure}.",
        grid=Grid(changed, columns, 10),
    )


def _bridges(result: Result) -> Shown:
    """Each change of dataset or grader."""
    result, measure = _lead(result)
    breaks, scale = result.tables["bridges"], result.measure
    if breaks.is_empty():
        return "The dataset and the grader stayed the same throughout."

    def change(name: str, row: Row) -> str:
        return formats.change(row[name], scale, unit=False)

    columns: dict[str, Any] = {
        "Date": "date",
        "System": "system",
        "What changed": lambda row: edit_label(row, "version "),
        formats.in_points("Move", scale): partial(change, "total"),
        "From the edit": partial(change, "dataset_share"),
        "From the system": partial(change, "system_step"),
        "Shared cases": "shared",
        "Bridge": "bridge",
    }
    return View(measure and f"These are the moves{measure}.", grid=Grid(breaks.reverse(), columns, 24))


def _figures(result: Result, table: pl.DataFrame) -> Columns:
    scale = result.measure

    def floor(row: Row) -> str | None:
        return None if row["noise_floor"] is None else "±" + formats.amount(row["noise_floor"], scale, unit=False)

    return {
        "Score": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): lambda row: formats.score_span(row, scale),
        formats.in_points("Own move", scale): lambda row: formats.change(row["change"], scale, unit=False),
        **({"Noise floor": floor} if table["noise_floor"].count() else {}),
        "Beyond noise": "beyond_noise",
    }


def _lead(result: Result) -> tuple[Result, str]:
    """The part for the measure that the answer is about, and the words that name it, if it was declared."""
    part = apart(result)[result.tables["state"]["metric"][0]]
    measure = measure_phrase(part.parameters)
    return part, measure and f" in {measure}"


def _labels(result: Result) -> Columns:
    """The system and the measure of a row, where there are several."""
    scales, columns = _scales(result), Columns()
    if result.tables["state"]["system"].n_unique() > 1:
        columns["System"] = "system"
    if None not in scales:
        columns["Measure"] = lambda row: formats.named(row["metric"], scales[row["metric"]])
    return columns


def _written(result: Result, column: str, write: Callable[[float | None, Measure], str]) -> Callable[[Row], str]:
    """A column's figures, each in the unit of its row's measure."""
    scales = _scales(result)
    return lambda row: write(row[column], scales.get(None) or scales[row["metric"]])


def _scales(result: Result) -> dict[str | None, Measure]:
    return {name: part.measure for name, part in apart(result).items()}


VIEWS = {
    "main": _main,
    "changes": _changes,
    "broken": _broken,
    "outages": _outages,
    "bridges": _bridges,
    "strata": _strata,
    "cases": _cases,
    "dates": _dates,
}
