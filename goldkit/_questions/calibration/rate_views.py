"""Corrected rates, the plan of labels and a judge's scores, as charts and tables."""

from collections.abc import Callable
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.ratings import Labels
from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._files.values import read_number
from goldkit._findings import quoted
from goldkit._questions.calibration import wording
from goldkit._questions.calibration.rivals import leader
from goldkit._questions.calibration.thresholds import JUDGED_BY

_SOURCES = {"corrected": "Corrected", "judge": "Judge alone", "human": "Humans alone"}


def of_leader(result: Result, rows: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """The leading judge's rows, and a sentence that says so. Views of detail show only those, to stay short."""
    verdicts = result.tables["verdicts"]
    judge = leader(verdicts)
    whose = f"This is {quoted(judge)}, the judge that the answer is about." if verdicts["judge"].n_unique() > 1 else ""
    return rows.filter(pl.col("judge").eq_missing(judge)), whose


def keys(rows: pl.DataFrame, *columns: str) -> Columns:
    """Those of some naming columns that tell the rows apart."""
    return {name.capitalize(): name for name in columns if rows[name].n_unique() > 1}


def label(words: str) -> str:
    return words[:1].upper() + words[1:]


def side_by_side(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """A row per key, and a column per statistic that holds its cases, estimate and limits."""
    figures = pl.struct("cases", "estimate", "low", "high")
    columns = {name: figures.filter(pl.col("statistic") == name).first() for name in rows["statistic"].unique()}
    return rows.group_by(key, maintain_order=True).agg(**columns)


def with_limits(found: Row, write: Callable[[float], str]) -> str:
    if found["estimate"] is None:
        return formats.BLANK
    limits = formats.span(found, write).replace(" ", "\N{NO-BREAK SPACE}")
    return write(found["estimate"]) + ("" if found["low"] is None else f" ({limits})")


def scales(result: Result) -> dict[str | None, Measure]:
    """Each criterion's unit."""
    return {name: wording.scale(level) for name, level in result.tables["criteria"]["criterion", "level"].rows()}


def rates(result: Result) -> Shown:
    main, whose = of_leader(result, result.table)
    parts = pl.col("statistic").str.splitn("_", 2).struct.rename_fields(["source", "quantity"])
    rows = main.with_columns(statistic=parts).unnest("statistic").rename({"source": "statistic"})
    rows = rows.filter(pl.col("statistic").is_in(list(_SOURCES)))
    rows = rows.drop_nulls("system") if rows["system"].is_not_null().any() else rows
    if rows["estimate"].is_null().all():
        return "Only a judge's verdicts, grades or choices between two outputs have a rate or a mean."
    wide = side_by_side(rows, ["scope", "name", "criterion", "system"])
    wide = worst_first(wide, pl.coalesce(pl.col(source).struct["estimate"] for source in ("corrected", "judge")))
    units = scales(result)

    def write(row: Row, value: float | None) -> str:
        return formats.score(value, units[row["criterion"]])

    def humans_alone(row: Row) -> str:
        rough = partial(formats.percent, decimals=0) if units[row["criterion"]].is_rate else formats.number
        return with_limits(row["human"], rough)

    columns: Columns = {
        **({"Where": formats.scope_label} if wide["name"].n_unique() > 1 else {}),
        **keys(wide, "system", "criterion"),
        "Corrected": lambda row: write(row, row["corrected"]["estimate"]),
        formats.interval(result.confidence): lambda row: formats.span(row["corrected"], partial(write, row)),
        "Judge alone": lambda row: write(row, row["judge"]["estimate"]),
        "Humans alone": humans_alone,
        "Judged": lambda row: row["judge"]["cases"],
        "Labelled": lambda row: row["human"]["cases"],
    }
    # One axis holds one kind of figure.
    quantity, scale = rows["quantity"][0], units[rows["criterion"][0]]
    lowest = wide.filter(scope="overall").select("scope", "system", "criterion")
    drawn = lowest.join(rows.filter(quantity=quantity), on=lowest.columns, nulls_equal=True, maintain_order="left")
    chart = partial(
        charts.intervals,
        drawn.sort(pl.col("statistic").cast(pl.Enum(list(_SOURCES))), maintain_order=True),
        charts.score_axis(label(wording.QUANTITIES[quantity]), scale),
        partial(formats.score, measure=scale),
        label=lambda row: ", ".join(filter(None, (row["system"], row["criterion"]))) or "All cases",
        series=lambda row: _SOURCES[row["statistic"]],
    )
    notes = [whose, *_meanings(result.tables["criteria"])]
    if rows["quantity"].n_unique() > 1:
        notes.append(f"The chart has only the {wording.QUANTITIES[quantity]}s, and the table has all.")
    return View(" ".join(filter(None, notes)), chart, Grid(wide, columns, most=30))


def _meanings(criteria: pl.DataFrame) -> list[str]:
    """What a win rate is of, and what a mean of words counts."""
    notes = []
    for level, words in criteria["level", "labels"].unique(maintain_order=True).rows():
        if level == "pairwise" and len(words) == 3:
            notes.append(f"A win rate is how often {quoted(words[2])} beats {quoted(words[0])}, with a tie as half.")
        elif Labels(level).ordered and any(read_number(word) is None for word in words):
            notes.append(
                f"A mean counts {quoted(words[0])} as 0, and so on up to {quoted(words[-1])} as {len(words) - 1}."
            )
    return notes


def difference(result: Result) -> Shown:
    rows, _ = of_leader(result, result.tables["difference"])
    if rows.filter(statistic="corrected_difference")["estimate"].is_null().all():
        return "A corrected difference needs two systems, labels with a rate or a mean, and a known way of sampling."
    wide, units = side_by_side(rows, ["scope", "name", "criterion"]), scales(result)

    def change(row: Row) -> Callable[[float], str]:
        return partial(formats.change, measure=units[row["criterion"]], unit=False)

    columns: Columns = {
        "Where": formats.scope_label,
        **keys(wide, "criterion"),
        "Corrected": lambda row: change(row)(row["corrected_difference"]["estimate"]),
        formats.interval(result.confidence): lambda row: formats.span(row["corrected_difference"], change(row)),
        "Judge alone": lambda row: with_limits(row["judge_difference"], change(row)),
    }
    if "human_difference" in wide.columns:
        columns["Humans alone"] = lambda row: with_limits(row["human_difference"], change(row))
    note = f"{quoted(rows['candidate'][0])} minus {quoted(rows['baseline'][0])}, in {unit_names(result)}."
    return View(note, grid=Grid(worst_first(wide, pl.col("corrected_difference").struct["estimate"]), columns, most=30))


def unit_names(result: Result) -> str:
    return " or ".join(
        sorted({"points" if each.is_rate else "the labels' own units" for each in scales(result).values()})
    )


def plan(result: Result) -> Shown:
    rows, _ = of_leader(result, result.tables["plan"])
    if rows.is_empty():
        return "Only labels with a rate or a mean have a plan."
    units = scales(result)

    def subject(row: Row) -> str:
        what = row["statistic"].removeprefix("corrected_")
        return "The difference" if what == "difference" else row["system"] or f"The {wording.QUANTITIES[what]}"

    columns: Columns = {
        "To know": subject,
        **keys(rows, "criterion"),
        "Within": lambda row: wording.plus_or_minus(row["width"], is_rate=units[row["criterion"]].is_rate),
        "Labels needed": _labels_needed,
        "So far": "labelled",
        "With no judge": "labels_alone",
        "The judge saves": "labels_saved",
    }
    short = rows.filter(pl.col("labels_needed").is_null())
    notes = {
        "A figure after “>” is every case there is: the set itself is too small.": short["groups"].has_nulls(),
        "Where it says to add groups, labelling every case would not be enough.": short["groups"].count(),
        "Where there are under ten labels, the judge's accuracy is assumed.": rows["assumed"].any(),
    }
    return View(" ".join(note for note, due in notes.items() if due), grid=Grid(rows, columns, most=12))


def _labels_needed(row: Row) -> int | str:
    if row["labels_needed"]:
        return int(row["labels_needed"])
    return "add groups" if row["groups"] else f">{row['cases']:,}"


def scores(result: Result) -> Shown:
    reliability, thresholds = result.tables["reliability"], result.tables["thresholds"]
    if reliability.is_empty():
        return "No judge gives scores or probabilities."
    if thresholds.is_empty():
        return View(chart=partial(_reliability, reliability))
    wide = side_by_side(thresholds, ["judge", "criterion", "threshold", "chosen_on"])
    columns: Columns = {
        **keys(wide, "judge", "criterion"),
        "Passes from": lambda row: f"{row['threshold']:g}",
        "Chosen on": lambda row: f"{row['chosen_on']:,} labels" if row["chosen_on"] else "your pass_at",
        "Judged on": lambda row: f"{row['agreement']['cases']:,} others",
    }
    for name in JUDGED_BY[1:]:
        columns[label(name)] = partial(lambda name, row: with_limits(row[name], partial(wording.figure, name)), name)
    return View(chart=partial(_reliability, reliability), grid=Grid(wide, columns))


def _reliability(rows: pl.DataFrame) -> Any:
    """The humans' pass rate against the judge's score. Probabilities get the line that a perfect one would follow."""
    rows = rows.with_columns(who=pl.concat_str("judge", "criterion", separator=", ", ignore_nulls=True))
    tones = charts.series_tones(rows["who"])
    left_out = rows["who"].n_unique() - len(tones)
    rows = rows.filter(pl.col("who").is_in(list(tones))).select("who", "score", "estimate", "low", "high")
    chart, look = charts.base(rows), charts.looks("who", tones)
    x = alt.X("score:Q", title="The judge's score", scale=alt.Scale(zero=False))
    y = alt.Y("estimate:Q", axis=charts.score_axis("Passed by the humans"), scale=alt.Scale(domain=[0, 1]))
    layers = [
        chart.mark_rule(aria=False).encode(x=x, y="low:Q", y2="high:Q", color=look["color"]),
        chart.mark_line(aria=False).encode(x=x, y=y, color=look["color"]),
        chart.mark_point(filled=True, size=80, opacity=1).encode(x=x, y=y, **look),
    ]
    if rows["score"].is_between(0, 1).all():
        diagonal = charts.base([{"score": end, "estimate": end} for end in (0, 1)])
        layers.append(
            diagonal.mark_line(color=charts.INK, strokeDash=[4, 3], strokeWidth=1, aria=False).encode(x=x, y=y)
        )
    title = charts.caption(f"The first {len(tones)} of {len(tones) + left_out}" if left_out else "")
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=260, title=title)
