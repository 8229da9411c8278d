"""The evidence behind a plan, as notes, charts and tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from goldkit._core.scopes import SMALL, Row
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View
from goldkit._findings import count, listing, quoted
from goldkit._questions.sizing import charts
from goldkit._questions.sizing.request import Request
from goldkit._questions.sizing.wording import chance, money, scope_count, size, weakest_first, words

_KEY = ["scope", "name"]
_SOURCES = {"pilot": "two systems", "repeats": "repeats", "stated": "you", "guess": "a guess"}


def _request(result: Result) -> Request:
    stated: dict[str, Any] = {name: result.parameters.get(name) for name in Request._fields}
    return Request(**stated)._replace(measure=result.measure)


def _reach(asked: Request, column: str = "attainable") -> Callable[[Row], str]:
    return lambda row: size(asked, row[column], unit=False)


def _units(asked: Request, heading: str) -> str:
    return heading if asked.goal == "min_rate" else formats.in_points(heading, asked.measure)


def _main(result: Result) -> Shown:
    asked = _request(result)
    ordered, allocation = weakest_first(result.table), result.tables["allocation"]
    budgeted = asked.budget is not None
    columns: Columns = {"Where": formats.scope_label, "Cases": "cases"}
    if budgeted:
        bought = allocation.select(*_KEY, bought="cases_to_add", power_after="power")
        ordered = ordered.join(bought, on=_KEY, how="left", maintain_order="left")
        columns["To add, within budget"] = "bought"
    columns |= {"Short by" if budgeted else "To add": "cases_to_add", "Needed": "cases_needed"}
    columns |= {"Chance now": lambda row: chance(row["power"]), _units(asked, words(asked).heading): _reach(asked)}
    if asked.targets:
        columns[_units(asked, "Target")] = _reach(asked, "target")
    if asked.measure.kind == "pass/fail":
        columns["One flipped case (points)"] = lambda row: formats.amount(row["one_flip"], unit=False)
    wanted = asked.power_target(result.table["scope"][-1], ordered.height).power
    chart = partial(charts.chances, ordered, f"Chance of {words(asked).chance}", wanted)
    return View(chart=chart, grid=Grid(ordered, columns))


def _allocation(result: Result) -> Shown:
    table, allocation = result.table, result.tables["allocation"]
    if not allocation["cases_to_add"].sum():
        return "The plan adds no case."
    asked = _request(result)
    rows = allocation.join(table.select(*_KEY, before="attainable"), on=_KEY, maintain_order="left")
    rows = rows.sort("cases_to_add", descending=True, maintain_order=True)
    total, cost = count(int(rows["cases_to_add"].sum()), "case"), money(float(rows["cost"].sum()))
    priced = asked.costs is not None or asked.run_cost
    note = f"The plan adds {total}{f' at a cost of {cost}' if priced else ''}."
    repeats = table["repeats"][0]
    if repeats > 1:
        note += f" It counts on {repeats} runs of each case."
    slices = table.filter(pl.col("scope") == "slice", pl.col("cases_to_add") > 0)
    if slices.height:
        note += f" Slices overlap strata, so choose new cases that also fall in {listing(slices['name'])}."
    columns: Columns = {"Where": formats.scope_label, "Add": "cases_to_add", "Cases then": "cases_after"}
    if priced:
        columns["Cost"] = lambda row: money(row["cost"])
    if asked.risks:
        columns["Risk weight"] = lambda row: f"{row['risk']:g}"
    heading = words(asked).heading
    columns |= {
        _units(asked, f"{heading} now"): _reach(asked, "before"),
        _units(asked, f"{heading} then"): _reach(asked),
        "Chance then": lambda row: chance(row["power"]),
    }
    return View(note, grid=Grid(rows, columns))


def _curves(result: Result) -> Shown:
    asked, table, curves = _request(result), result.table, result.tables["curves"]
    points = curves.join(table.select(*_KEY, today="cases"), on=_KEY, maintain_order="left")
    chosen = "adjusted" if asked.adjust else "alone"
    if table.height <= 2 or asked.goal != "effect":
        points = points.filter(plan=chosen)
    wanted = {(scope, name): asked.power_target(scope, table.height).power for scope, name in table.select(_KEY).rows()}
    return View(chart=partial(charts.curves, points, chosen, wanted))


def _adjustment(result: Result) -> Shown:
    asked, ordered = _request(result), weakest_first(result.table)
    rows = ordered.slice(1).drop_nulls("cases_needed_alone")
    if ordered.height <= 2 or asked.goal == "width" or rows.is_empty():
        return "This goal has no family of strata and slices to adjust for."
    part = rows.row(0, named=True)
    alone, every = rows["cases_needed_alone"][0], scope_count(ordered)
    note = f"This plan treats the {every} {'as one family' if asked.adjust else 'each as if it stood alone'}. "
    if asked.goal == "effect":
        note += (
            f"In {formats.scope_phrase(part)}, {count(alone, 'case')} would do for a test on its own, but "
            f"give only a chance of {chance(part['power_if_sized_alone'])} under compare's verdict."
        )
    else:
        note += (
            f"A gate passes only if all of them do. For a chance of {chance(asked.power)} of that, each needs "
            f"{formats.percent(asked.power_target(part['scope'], ordered.height, adjust=True).power)}."
        )
    columns: Columns = {
        "Where": formats.scope_label,
        "Needed as a family": "cases_needed_adjusted",
        "Needed alone": "cases_needed_alone",
    }
    if asked.goal == "effect":
        columns["Chance now as a family"] = lambda row: chance(row["power_adjusted"])
        columns["Chance now alone"] = lambda row: chance(row["power_alone"])
    return View(note, grid=Grid(rows, columns, most=20))


def _sensitivity(result: Result) -> Shown:
    asked, ordered, what_ifs = _request(result), weakest_first(result.table), result.tables["sensitivity"]
    wide = ordered.join(what_ifs.pivot("scenario", index=_KEY, values="cases_needed"), on=_KEY, maintain_order="left")
    pass_fail, of_scores = asked.measure.kind == "pass/fail", asked.of_scores
    what = "the spread"
    if pass_fail:
        what = "the failure rate" if of_scores else "churn"
    columns: Columns = {"Where": formats.scope_label}
    if of_scores:
        columns["Score"] = lambda row: formats.score(row["score"], asked.measure)
    else:
        columns["Source"] = lambda row: _SOURCES.get(row["churn_source"], row["churn_source"])
        if not pass_fail:
            columns["Spread of changes"] = "spread"
        else:
            columns["Churn"] = lambda row: formats.percent(row["churn"])
            if ((wide["planned_churn"] - wide["churn"]).abs() > 1e-9).any():
                columns["Churn planned for"] = lambda row: formats.percent(row["planned_churn"])
    headings = {"as planned": "Cases needed", "half": "If half", "double": "If double"}
    columns |= {heading: name for name, heading in headings.items()}
    if pass_fail:
        columns["If 5 points higher"] = "5 points more"
    focus = _focus(what_ifs)
    double = focus.filter(scenario="double").row(0, named=True)
    outcome = "no number of cases would do"
    if double["cases_needed"] is not None:
        outcome = (
            f"{formats.scope_phrase(double)} would need {count(double['cases_needed'], 'case')}, and the size advised "
            f"would have a chance of {chance(double['power'])}"
        )
    note = f"If {what} were double what is planned for, {outcome}."
    systems = result.parameters.get("measured_from")
    if systems and not of_scores and ordered["churn_source"][0] not in ("stated", "guess"):
        note = f"Measured from {listing(systems)}. {note}"
    return View(note, grid=Grid(wide, columns, most=20))


def _designs(result: Result) -> Shown:
    asked, designs = _request(result), result.tables["designs"]
    rows = _focus(designs)
    best = rows.sort(-pl.col("power").round(6), "repeats").row(0, named=True)
    priced = asked.run_cost is not None
    spent = (
        f"a cost of {money(rows['cost'].to_numpy().max())}" if priced else count(rows["calls"].to_numpy().max(), "call")
    )
    runs = "once" if best["repeats"] == 1 else f"{best['repeats']} times"
    note = f"In {formats.scope_phrase(best)}, the best use of {spent} is {count(best['cases'], 'case')} run {runs}."
    if not priced:
        note += " That counts calls only. Set run_cost to weigh them against the cost of a new case."
    columns: Columns = {"Runs of each case": "repeats", "Cases": "cases", "Calls": "calls"}
    if priced:
        columns["Cost"] = lambda row: money(row["cost"])
    columns[f"Chance of {words(asked).chance}"] = lambda row: chance(row["power"])
    columns["Cases needed at these runs"] = "cases_needed"
    return View(note, grid=Grid(rows, columns))


def _focus(detail: pl.DataFrame) -> pl.DataFrame:
    """The rows of the weakest stratum, or else of the weakest scope."""
    strata = detail.filter(scope="stratum")
    first = (strata if strata.height else detail).row(0, named=True)
    return detail.filter(scope=first["scope"], name=first["name"])


def _small(result: Result) -> Shown:
    asked, table, small = _request(result), result.table, result.tables["small"]
    if small.is_empty():
        return f"No stratum has fewer than {SMALL} cases."

    def advice(row: Row) -> str:
        if row["advice"] == "fill":
            return f"Fill: add {row['cases_to_add']:,} to reach {SMALL}"
        saving = f", which saves {count(row['cases_saved'], 'case')}" if row["cases_saved"] else ""
        return f"Fill, or merge, perhaps with {quoted(row['merge_with'])}{saving}"

    columns: Columns = {"Stratum": "name", "Cases": "cases"}
    if asked.measure.kind == "pass/fail":
        columns["One flipped case (points)"] = lambda row: formats.amount(row["one_flip"], unit=False)
    rows = small.join(table.select(*_KEY, "one_flip"), on=_KEY, maintain_order="left")
    return View(grid=Grid(rows, columns | {"Advice": advice}, most=20))


VIEWS = {
    "main": _main,
    "allocation": _allocation,
    "curves": _curves,
    "adjustment": _adjustment,
    "sensitivity": _sensitivity,
    "designs": _designs,
    "small": _small,
}
