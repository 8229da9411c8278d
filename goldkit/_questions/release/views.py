"""A gate's chart and tables. They are built from its evidence alone, so that the page and the Markdown agree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, direction_note
from goldkit._findings import count, quoted
from goldkit._questions.release.record import scale_of
from goldkit._questions.release.rules import VERDICTS
from goldkit._questions.release.wording import NOT_SEARCHED

_LACKING = "fail, for want of results"
_EXPOSURES = {"leaked": "leaked", "allowed": "seen, as allowed", "clean": "clean", "unsearched": "not searched for"}


def _main(result: Result) -> Shown:
    """The rules, worst first."""
    rules = _rules(result.table)
    columns: dict[str, Any] = {
        "Rule": _label,
        "Verdict": lambda row: formats.verdict(row["verdict"]),
        "Requires": "requirement",
        "Found": _found,
        formats.interval(2 * result.confidence - 1): _limits,
        "Cases": "cases",
        **({"Missing results": "missing"} if rules["missing"].sum() else {}),
        **({"Cases to add": _to_add} if rules["cases_to_add"].count() else {}),
    }
    note = direction_note(result.measure) if result.table["metric"].drop_nulls().n_unique() < 2 else ""
    return View(note, partial(_room, rules), Grid(rules, columns))


def _writer(row: Row) -> Callable[..., str]:
    """How a rule's figures are written."""
    if row["relative_margin"]:
        return lambda figure, **_: formats.relative(figure)
    if row["rule"] == "no_worse":
        return partial(formats.change, measure=scale_of(row))
    return partial(formats.score, measure=RATE if row["rule"] in ("all_pass", "min_rate") else scale_of(row))


def _found(row: Row) -> str:
    found = _writer(row)(row["estimate"])
    if row["rule"] == "no_leaks":
        return f"{found} not leaked"
    if row["rule"] != "no_worse" or row["baseline_score"] is None or row["scale"] == "rate":
        return found
    old, new = (formats.score(row[f"{side}_score"], scale_of(row)) for side in ("baseline", "candidate"))
    return f"{found} ({old} to {new})"


def _to_add(row: Row) -> object:
    if row["cases_to_add"] is not None and row["p_fail"] < row["p_pass"]:
        return f"{row['cases_to_add']:,}, and it would fail"
    return row["cases_to_add"]


def _limits(row: Row) -> str:
    """A quantile of few cases has a limit on one side only."""
    write = partial(_writer(row), unit=False)
    if (row["low"] is None) == (row["high"] is None):
        return formats.span(row, write)
    return f"{write(row['low'])} or more" if row["high"] is None else f"{write(row['high'])} or less"


def _reasons(result: Result) -> Shown:
    columns: Columns = {"Rule": _label, "Verdict": lambda row: formats.verdict(row["verdict"]), "Why": "reason"}
    return View(grid=Grid(_rules(result.table), columns))


def _blocking(result: Result) -> Shown:
    blocking = result.tables["blocking"]
    if blocking.is_empty():
        return "No case blocks the release."
    lacking = {"Missing results": "missing"} if blocking["missing"].sum() else {}
    rules = result.table.with_row_index("number").to_dicts()

    def rule(row: Row) -> str:
        own = rules[row["rule"]]
        about = "leaked" if own["rule"] == "no_leaks" else _measure(own)
        return f"{row['rule']}, {about}" if about else str(row["rule"])

    def scale(row: Row) -> Measure:
        own = rules[row["rule"]]
        return result.measure if own["rule"] == "no_leaks" or own["corrected"] else scale_of(own)

    return View(grid=Grid(blocking, {**_scores(result, scale), **lacking, "Rule": rule}, 40))


def _regressed(result: Result) -> Shown:
    regressed = result.tables["regressed"]
    others = regressed.join(result.tables["blocking"], on="case_id", how="anti", maintain_order="left")
    if others.is_empty():
        return "Every case that got worse is among those that block." if regressed.height else "No case got worse."
    on = f" on {quoted(result.table['metric'][0])}" if result.table["metric"][0] else ""
    note = f"{count(regressed.height, 'case')} got worse{on}."
    if others.height < regressed.height:
        note += f" These {others.height:,} do not block."
    return View(note, grid=Grid(others, _scores(result, lambda _: result.measure), 15))


def _scores(result: Result, scale: Callable[[Row], Measure]) -> Columns:
    cases = result.tables["cases"]
    return {
        "Case": "case_id",
        **({"Stratum": "stratum"} if cases["stratum"].count() else {}),
        **({"Baseline": lambda row: formats.score(row["baseline"], scale(row))} if cases["baseline"].count() else {}),
        "Candidate": lambda row: formats.score(row["candidate"], scale(row)),
    }


def _not_covered(result: Result) -> Shown:
    gaps = result.tables["not_covered"]
    if gaps.is_empty():
        return "Every stratum and slice has a rule of its own."
    return View(grid=Grid(gaps, {"Where": formats.scope_label, "Cases": "cases", "Within another rule": "gated"}, 20))


def _disputes(result: Result) -> Shown:
    disputes = result.tables["disputes"]
    if result.parameters["dataset"] is None:
        return "Only a dataset records disputes, and the gate ran without one."
    if disputes.is_empty():
        return "No dispute is open, or was decided since the last release."
    columns: Columns = {
        "Case": "case_id",
        "Outcome": lambda row: (row["outcome"] or "decided") + (" (raised after tagging)" if row["later"] else ""),
        "Cause": lambda row: row["cause"] and row["cause"].replace("_", " "),
        "Raised": "raised",
        "Decided": "resolved",
    }
    note = f"{count(disputes.height, 'dispute')}, {disputes['outcome'].eq('open').sum():,} still open."
    return View(note, grid=Grid(disputes, columns, 8))


def _systems(result: Result) -> Shown:
    stated = result.tables["systems"].pivot("role", index="setting", values="value")
    roles = {role.capitalize(): role for role in stated.columns[1:]}
    return View(grid=Grid(stated, {"Setting": lambda row: row["setting"].replace("_", " "), **roles}))


def _left_out(result: Result) -> Shown:
    left_out = result.tables["left_out"]
    states = ", ".join(f"{n:,} {state}" for state, n in left_out.group_by("status", maintain_order=True).len().rows())
    note = f"{count(result.tables['cases'].height, 'case')} counted and {left_out.height:,} did not"
    note += f": {states}." if states else "."
    return View(note, grid=Grid(left_out, {"Case": "case_id", "State": "status", "Why": "reason"}, 8))


def _leakage(result: Result) -> Shown:
    scores, scale = result.tables["leakage"], result.measure
    if "texts_searched" not in result.parameters:
        return View(NOT_SEARCHED)
    note = f"Searched {count(result.parameters['texts_searched'], 'record or file', 'records and files')} for copies"
    note += " of the cases, and found none." if result.tables["leaks"].is_empty() else " of the cases."
    if result.tables["leaks"].is_empty() and "unsearched" not in scores["exposure"]:
        return View(note)
    columns: Columns = {
        "Cases that are": lambda row: _EXPOSURES[row["exposure"]],
        "System": "system",
        "Cases": "cases",
        _measure(result.table.row(0, named=True)) or "Score": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): partial(formats.score_span, measure=scale),
    }
    return View(note, grid=Grid(scores, columns))


def _leaks(result: Result) -> Shown:
    leaks = result.tables["leaks"]
    if leaks.is_empty():
        return "No case was found in outside material."
    columns: Columns = {"Case": "case_id", "It is": lambda row: _EXPOSURES[row["exposure"]], "Match": "kind"}
    return View(grid=Grid(leaks, {**columns, "File": "file", "Where": "other"}, 10))


def _rules(table: pl.DataFrame) -> pl.DataFrame:
    rules = table.with_row_index("number").slice(1)
    return rules.sort(pl.col("verdict").cast(pl.Enum(VERDICTS)), maintain_order=True)


def _measure(row: Row) -> str:
    if row["metric"] is None and row["statistic"] in (None, "mean"):
        return ""
    return formats.named(row["metric"] or "score", scale_of(row))


def _label(row: Row) -> str:
    about = [_measure(row), formats.scope_label(row), row["split"], row["source"]]
    if about[0] and row["scope"] == "overall":
        del about[1]
    return f"{row['number']}. {', '.join(filter(None, about))}"


def _tone(row: Row) -> str:
    """A failure that the figures do not show needs a mark of its own."""
    reach = row["estimate"] if row["high"] is None else row["high"]
    return _LACKING if row["verdict"] == "fail" and reach >= 0 else formats.verdict(row["verdict"])


def _to_spare(row: Row) -> dict[str, Any]:
    """A rule's figures as distances from its bar, on whose right side more is better."""
    if row["rule"] in ("all_pass", "no_leaks"):
        # No test decides it, so a line would mislead.
        return {**row, "estimate": row["estimate"] - 1, "low": None, "high": None}
    sign = 1 if row["rule"] == "min_rate" else scale_of(row).sign
    bar = -row["margin"] if row["rule"] == "no_worse" else sign * (row["rate"] or row["value"])
    estimate, *ends = (None if row[name] is None else sign * row[name] - bar for name in ("estimate", "low", "high"))
    low, high = ends[::sign]
    return {**row, "estimate": estimate, "low": low, "high": high}


def _room(rules: pl.DataFrame) -> Any:
    """How far each required rule stands from its bar, with a panel for each unit."""
    panels: dict[tuple[str, Measure], list[dict[str, Any]]] = {}
    for row in rules.filter(pl.col("verdict") != "report_only").drop_nulls("estimate").to_dicts():
        axis = ("Room to spare", RATE)
        if row["relative_margin"]:
            axis = ("Room to spare, as a share of the baseline", RATE)
        elif not scale_of(row).is_rate:
            axis = (
                f"Room to spare in {row['metric'] or 'score'}",
                Measure("measurement", None, unit=row["unit"] or ""),
            )
        panels.setdefault(axis, []).append(_to_spare(row))
    if not panels:
        first = rules.row(0, named=True)
        scale, alike = scale_of(first), rules.filter(pl.col("metric").eq_missing(first["metric"]))
        return charts.intervals(
            alike, charts.score_axis("Score", scale), partial(formats.score, measure=scale), label=_label
        )
    drawn = [_panel(pl.DataFrame(rows, schema=rules.schema), *axis) for axis, rows in panels.items()]
    if len(drawn) == 1:
        return drawn[0]
    return alt.vconcat(*drawn).resolve_scale(color="independent", shape="independent")


def _panel(rules: pl.DataFrame, title: str, scale: Measure) -> Any:
    relative = rules["relative_margin"][0]
    return charts.intervals(
        rules,
        alt.Axis(title=title, format="+~%") if relative else charts.change_axis(title, scale),
        formats.relative if relative else partial(formats.change, measure=scale),
        label=_label,
        tone=_tone,
        tones={**charts.TONES, _LACKING: (charts.RED, "cross")},
        line=(0.0, "the rule's bar"),
    )


VIEWS = {
    "main": _main,
    "reasons": _reasons,
    "blocking": _blocking,
    "leakage": _leakage,
    "leaks": _leaks,
    "regressed": _regressed,
    "not_covered": _not_covered,
    "disputes": _disputes,
    "systems": _systems,
    "left_out": _left_out,
}
