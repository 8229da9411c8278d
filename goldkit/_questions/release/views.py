"""A gate's rules as people see them. They are drawn from the main table alone, so that stored evidence shows alike."""

from dataclasses import replace
from functools import partial
from math import isclose
from typing import Any

import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._gate.rules import VERDICTS, labelled

_LACKING = "fail, for want of results"
_OF_PASSES = ("all_pass", "min_rate", "no_leaks")


def main_view(result: Result) -> View:
    drawn = ranked_rules(result.table).drop_nulls("estimate")
    return replace(rules_view(result), chart=_chart(result, drawn) if drawn.height else None)


def rules_view(result: Result) -> View:
    """The rules, worst first."""
    rules, interval = ranked_rules(result.table), formats.interval(2 * result.confidence - 1)
    shown = pl.DataFrame([{"found": _found(row), interval: _limits(row)} for row in rules.iter_rows(named=True)])
    columns = ["label", "verdict", "requirement", "found", interval, "cases", "missing", "cases_to_add"]
    # More cases would only confirm a figure on the wrong side of its bar.
    to_pass = rules.with_columns(cases_to_add=pl.when(pl.col("p_pass") <= pl.col("p_fail")).then("cases_to_add"))
    return show(result, to_pass.hstack(shown), columns, most=20)


def ranked_rules(table: pl.DataFrame) -> pl.DataFrame:
    return labelled(table).sort(pl.col("verdict").cast(pl.Enum(VERDICTS)), maintain_order=True)


def measure_in(row: Row) -> Measure:
    """As much of a row's measure as it takes to write its figures."""
    bounds = RATE.bounds if row["scale"] in ("rate", None) else None
    statistic = row["statistic"] if formats.is_statistic(row["statistic"]) else "mean"
    name = row["metric"] or RATE.name
    return Measure("graded", bounds, bool(row["lower_is_better"]), row["unit"] or "", statistic, name)


def _kind(row: Row) -> str:
    """The glossary's format for a rule's figures."""
    if row["rule"] == "no_worse":
        return "relative" if row["relative_margin"] else "change"
    return "percent" if row["rule"] in _OF_PASSES else "score"


def _found(row: Row) -> str:
    measure = measure_in(row)
    found = formats.written(row["estimate"], _kind(row), measure)
    if row["rule"] == "no_leaks":
        return f"{found} not leaked"
    if _counts_gaps(row):
        return f"{found}, with missing results at their worst"
    if row["baseline_score"] is None or measure.is_rate:
        return found
    old, new = (formats.score(row[f"{side}_score"], measure) for side in ("baseline", "candidate"))
    return f"{found} ({old} to {new})"


def _counts_gaps(row: Row) -> bool:
    """Whether the estimate differs from what the scored results alone give, as a quantile's may."""
    old, seen = row["baseline_score"], row["candidate_score"]
    if not row["missing"] or row["statistic"] == "mean" or None in (seen, row["estimate"]):
        return False
    if old is not None:
        seen = seen / old - 1 if row["relative_margin"] else seen - old
    return not isclose(seen, row["estimate"], abs_tol=1e-12)


def _limits(row: Row) -> str:
    """A quantile of few cases has a limit on one side only."""
    write = partial(formats.written, format=_kind(row), measure=measure_in(row), unit=False)
    if (row["low"] is None) == (row["high"] is None):
        return formats.span(row, write)
    return f"{write(row['low'])} or more" if row["high"] is None else f"{write(row['high'])} or less"


def _chart(result: Result, rules: pl.DataFrame) -> Any:
    """Each rule's own figure, with a tick at its bar, and a panel for each unit."""
    import altair as alt

    from goldkit._display.marks import intervals

    panels: dict[tuple[str, Measure], list[dict[str, Any]]] = {}
    for row in rules.iter_rows(named=True):
        kind, measure = _kind(row), measure_in(row)
        if kind == "score" and measure.is_rate and not measure.lower_is_better:
            kind = "percent"
        panels.setdefault((kind, RATE if kind == "percent" else measure), []).append(_mark(row, kind))
    charts = []
    for (kind, measure), marks in panels.items():
        in_units = replace(result, tables={}, _measures={measure.name: measure})
        title = f"Change in {formats.measure(measure)}, as a share of the baseline" if kind == "relative" else None
        rows = pl.DataFrame(marks, infer_schema_length=None).cast({pl.Null: pl.Float64})
        charts.append(intervals(in_units, rows, kind, by="label", color="verdict", target="bar", title=title))
    if len(charts) == 1:
        return charts[0]
    return alt.vconcat(*charts).resolve_scale(color="independent", shape="independent")


def _mark(row: Row, kind: str) -> dict[str, Any]:
    sign = 1 if row["rule"] in _OF_PASSES else measure_in(row).sign
    low, high, bar = row["low"], row["high"], row["value"] if row["rate"] is None else row["rate"]
    if row["rule"] == "no_worse":
        bar = -sign * row["margin"]
    elif row["rule"] in ("all_pass", "no_leaks"):
        # No test decides it, so a line would mislead.
        low, high, bar = None, None, 1.0
    best = high if sign > 0 else low
    # A failure that the figures do not show needs a mark of its own.
    looks_sound = row["verdict"] == "fail" and sign * (row["estimate"] if best is None else best) >= sign * bar
    verdict = _LACKING if looks_sound else row["verdict"]
    figures = {kind: row["estimate"], f"{kind}_low": low, f"{kind}_high": high, "bar": bar}
    return {"label": row["label"], "verdict": verdict, **figures}
