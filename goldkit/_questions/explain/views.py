"""The patterns and each run's score, as charts and tables."""

from dataclasses import replace
from functools import partial

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View

_MOST_DRAWN = 8
_TONES = {"more than chance": charts.BAD, "may be chance": charts.UNSURE}


def _main(result: Result) -> Shown:
    table, scale = result.table, result.measure
    if table.is_empty():
        return "No feature goes with getting worse."

    def verdict(row: Row) -> str:
        return "more than chance" if row["p_adjusted"] < 1 - result.confidence else "may be chance"

    def label(row: Row) -> str:
        return f"{row['feature']}: {row['value']}"

    chart = partial(
        charts.intervals,
        table.head(_MOST_DRAWN),
        charts.change_axis("Change in these cases", scale),
        partial(formats.change, measure=scale),
        label=label,
        tone=verdict,
        tones=_TONES,
        line=(0.0, "no change"),
    )
    columns: Columns = {
        "Feature": label,
        "Verdict": verdict,
        "Kind": lambda row: "may be a cause" if row["kind"] == "case" else "describes the failure",
        "Cases": "cases",
        "Got worse": "regressed",
        formats.in_points("Change", scale): lambda row: formats.change(row["estimate"], scale, unit=False),
        "Elsewhere": lambda row: formats.change(row["elsewhere"], scale, unit=False),
        "Adjusted p": lambda row: formats.p_value(row["p_adjusted"]),
    }
    return View(chart=chart, grid=Grid(table, columns, most=_MOST_DRAWN))


def _answer(result: Result) -> Shown:
    """The answer without the caveats of reading, for a page that has given those already."""
    if not result.next_step:
        return result.headline
    main = _main(result)
    return replace(main if isinstance(main, View) else View(), note=f"{result.headline} {result.next_step}")


def _runs(result: Result) -> Shown:
    runs = result.tables["runs"]
    if not runs["system"].is_duplicated().any():
        return "Each system ran once."

    def scores(row: Row) -> list[str]:
        return [
            f"{run or 'unnamed'}: {formats.score(score, result.measure)}"
            for run, score in zip(row["run"], row["score"], strict=True)
        ]

    by_system = runs.group_by("system", maintain_order=True).agg("run", "score")
    return View(grid=Grid(by_system, {"System": "system", "Each run's score": scores}))


VIEWS = {"main": _main, "answer": _answer, "runs": _runs}
