"""The decision, and the evidence on agreement and bias, as charts and tables."""

from collections.abc import Callable
from functools import partial

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, worst_first
from goldkit._findings import count, quoted
from goldkit._questions.calibration import comparison_views, rate_views, wording
from goldkit._questions.calibration.compute import ceiling
from goldkit._questions.calibration.rate_views import keys, label, of_leader
from goldkit._questions.calibration.rivals import in_order, leader, ranked
from goldkit._questions.calibration.verdicts import USABLE
from goldkit._stats.alternative import FEWEST_ITEMS

_HUMANS = "Humans with each other"
_TONES = {
    "humans": (charts.BLUE, "square"),
    "use it": charts.GOOD,
    "use with correction": (charts.GOLD, "diamond"),
    "cannot tell": charts.UNSURE,
    "do not use": charts.BAD,
}
_AGREEMENT = (
    *("agreement", "kappa", "weighted_kappa", "alpha", "ac1", "rank_correlation"),
    *("sensitivity", "specificity", "brier"),
)
_MOST_LABELS = 12
_MOST_DISAGREEMENTS = 2000


def _main(result: Result) -> Shown:
    decision = _decision(result)
    return decision if decision.grid else "No agreement could be measured."


def _floor(result: Result) -> Shown:
    """With no figure the page has no chart, but `Result.chart` still gives the axis and the floor."""
    decision = _decision(result)
    return "The floor is shown with the answer." if decision.grid else decision


def _one_verdict(result: Result) -> bool:
    """Whether there is one judge and one criterion, so that the strata fit beside the answer."""
    return result.tables["verdicts"]["judge"].n_unique() <= 1 and result.tables["criteria"].height == 1


def _worst_verdict_first(verdicts: pl.DataFrame) -> pl.DataFrame:
    worst = pl.col("verdict").replace_strict({"do_not_use": 0, "use": 2}, default=1)
    return worst_first(verdicts, worst, pl.col("low").is_null(), pl.col("estimate").fill_null(2))


def _pooled(result: Result) -> pl.DataFrame:
    return result.table.filter(pl.col("system").is_null(), scope="overall")


def _decision(result: Result) -> View:
    people, verdicts = ceiling(result.table, result.tables["criteria"]), result.tables["verdicts"]
    verdicts = _worst_verdict_first(verdicts) if _one_verdict(result) else ranked(verdicts)
    rows = pl.concat([people, verdicts], how="diagonal")
    by_criterion, by_judge = rows["criterion"].n_unique() > 1, verdicts["judge"].n_unique() > 1
    if by_criterion:
        rows = rows.with_row_index().sort(pl.col("index").min().over("criterion"), maintain_order=True)
    statistic = " or ".join(sorted(set(rows["statistic"])))
    floors = verdicts["floor"].unique().to_list()

    def who(row: Row) -> str:
        if row["judge"] is None:
            return _HUMANS
        return row["judge"] if by_judge or by_criterion else formats.scope_label(row)

    marks: dict[str, Callable[[Row], str]] = {"tone": lambda row: wording.VERDICTS.get(row["verdict"], "humans")}
    drawn = rows
    if by_criterion and by_judge:
        marks, drawn = {"series": who}, rows.sort(pl.col("judge").is_not_null(), maintain_order=True)

    def name(row: Row) -> str:
        if not by_criterion:
            return who(row)
        return f"{row['criterion']}: humans" if row["judge"] is None and not by_judge else str(row["criterion"])

    chart = partial(
        charts.intervals,
        drawn,
        alt.Axis(title=f"{statistic.capitalize()}: 0 is chance, 1 is perfect"),
        formats.fixed,
        label=name,
        tones=_TONES,
        line=(floors[0], f"floor {formats.fixed(floors[0])}") if len(floors) == 1 else None,
        **marks,
    )
    if rows["estimate"].is_null().all():
        return View(chart=chart)
    heading = "Judge" if by_judge or by_criterion else "Where"
    return View(
        "", chart, Grid(rows, {**keys(rows, "criterion"), heading: who, **_verdict_columns(rows, result.confidence)})
    )


def _strata(result: Result) -> Shown:
    rows, whose = of_leader(result, result.tables["verdicts"])
    if (rows["scope"] == "overall").all():
        return "There is no verdict by stratum or slice."
    if _one_verdict(result):
        return "With one judge, the strata and slices are shown with the answer."
    rows = _worst_verdict_first(rows).filter(pl.col("scope") != "overall")
    columns = {"Where": formats.scope_label, **keys(rows, "criterion"), **_verdict_columns(rows, result.confidence)}
    return View(whose, grid=Grid(rows, columns))


def _verdict_columns(rows: pl.DataFrame, confidence: float) -> Columns:
    def why(row: Row) -> str:
        """The reason, without the figures that stand beside it."""
        shown = f" {formats.fixed(row['estimate'])} ({formats.span(row, formats.fixed)})"
        return str(row["reason"] or "the yardstick for a judge").replace(shown, "")

    return {
        "Verdict": lambda row: wording.VERDICTS.get(row["verdict"]),
        " or ".join(sorted(set(rows["statistic"]))).capitalize(): lambda row: formats.fixed(row["estimate"]),
        formats.interval(confidence): lambda row: formats.span(row, formats.fixed),
        "Labelled": "cases",
        "Why": why,
    }


def _disagreements(result: Result) -> Shown:
    rows, judges = result.tables["disagreements"], in_order(result.tables["verdicts"])
    if rows.is_empty():
        return "No judge's label differs from the humans' consensus."
    # Each case before any comes again, and the criteria in turn.
    in_turn = rows.sort(pl.int_range(pl.len()).over("judge", "criterion", "case_id"), maintain_order=True)
    place = pl.col("judge").cast(pl.Enum(judges))
    in_turn = in_turn.sort(place, pl.int_range(pl.len()).over("judge", "criterion"), maintain_order=True)
    columns: Columns = {
        "Case": "case_id",
        **keys(rows, "judge", "system", "criterion", "stratum"),
        "Judge says": "judge_label",
        "Humans say": "human_label",
        "Humans": _panel,
    }
    note = f"The judge disagrees with the humans on {count(rows.height, 'label')}."
    if len(judges) > 1:
        own = count(rows.filter(judge=judges[0]).height, "label")
        note = (
            f"{quoted(judges[0])} disagrees with the humans on {own}, and all the judges together on {rows.height:,}."
        )
    if rows.height > _MOST_DISAGREEMENTS and len(judges) > 1:
        in_turn, note = in_turn.filter(judge=judges[0]), f"{note} This table has its own, and the cases below have all."
    return View(note, grid=Grid(in_turn, columns, most=10))


def _panel(row: Row) -> str:
    if row["humans"] == 1:
        return "1"
    return f"{row['humans']}, {'unanimous' if row['unanimous'] else 'split'}"


def _agreement(result: Result) -> Shown:
    pooled = _pooled(result)
    rows = pooled.filter(pl.col("statistic").is_in(_AGREEMENT))
    if rows["estimate"].is_null().all():
        return "No agreement could be measured."
    wide = rate_views.side_by_side(rows, ["criterion", "judge"])

    def cell(statistic: str, row: Row) -> str:
        found = row[statistic]
        return formats.BLANK if found is None else rate_views.with_limits(found, partial(wording.figure, statistic))

    present = [name for name in _AGREEMENT if name in wide.columns]
    if wide.height <= 3 and wide["criterion"].n_unique() == 1:
        raters = {row["judge"] or _HUMANS: row for row in wide.to_dicts()}
        columns: Columns = {"Statistic": lambda line: label(wording.NAMES[line["statistic"]])}
        columns |= {who: partial(lambda row, line: cell(line["statistic"], row), row) for who, row in raters.items()}
        return View(grid=Grid(pl.DataFrame({"statistic": present}), columns))
    columns = {**keys(wide, "criterion"), "Judge": lambda row: row["judge"] or _HUMANS}
    return View(grid=Grid(wide, columns | {label(wording.NAMES[name]): partial(cell, name) for name in present}))


def _confusion(result: Result) -> Shown:
    """A matrix while the labels are few, and else the commonest confusions."""
    rows, whose = of_leader(result, result.tables["confusion"])
    if rows.is_empty():
        return "No case has both a judge's grade and the humans' consensus."
    used = {*rows["human_label"], *rows["judge_label"]}
    words = [word for word in result.tables["criteria"]["labels"].explode().unique(maintain_order=True) if word in used]
    lead: Columns = {**keys(rows, "criterion"), "Humans say": "human_label"}
    if len(words) > _MOST_LABELS:
        wrong = rows.filter(pl.col("human_label") != pl.col("judge_label")).sort(-pl.col("cases"), maintain_order=True)
        return View(whose, grid=Grid(wrong, lead | {"Judge says": "judge_label", "Times": "cases"}, most=15))
    tally = {(criterion, human, judged): cases for _, criterion, human, judged, cases in rows.rows()}
    cells: Columns = {
        f"Judge says {word}": partial(
            lambda word, row: tally.get((row["criterion"], row["human_label"], word), 0), word
        )
        for word in words
    }
    return View(whose, grid=Grid(rows.select("criterion", "human_label").unique(maintain_order=True), lead | cells))


def _replacement(result: Result) -> Shown:
    pooled, contests = _pooled(result), result.tables["replacement"]
    if contests.is_empty():
        return f"This test needs {FEWEST_ITEMS} judged outputs that two humans labelled."
    tally = contests.group_by("criterion", "judge").agg(pl.col("won").sum(), held=pl.len())
    rows = pooled.filter(statistic="advantage_probability").with_row_index()
    decided = result.tables["verdicts"].filter(scope="overall").select("criterion", "judge", "verdict")
    for more in (tally, decided):
        rows = rows.join(more, on=["criterion", "judge"], nulls_equal=True)
    rows = rows.sort(pl.col("index").min().over("criterion"), -pl.col("estimate"), "index")
    columns: Columns = {
        **keys(rows, "criterion"),
        "Judge": "judge",
        "Can replace a human": _can_replace,
        "Humans matched": lambda row: f"{row['won']} of {row['held']}",
        "At least as close": lambda row: formats.percent(row["estimate"]),
        formats.interval(result.confidence): formats.span,
    }
    overruled = rows.filter(2 * pl.col("won") >= pl.col("held"), ~pl.col("verdict").is_in(USABLE))
    note = "Matching the humans is not enough: the judge must also be fit to use, as the verdict above decides."
    return View(note if overruled.height else "", grid=Grid(rows, columns))


def _can_replace(row: Row) -> str:
    """The test's answer, which never goes further than the verdict."""
    if 2 * row["won"] < row["held"]:
        return "not shown"
    answers = {"use": "yes", "use_corrected": "yes, with the correction", "inconclusive": "cannot tell"}
    return answers.get(row["verdict"], "no: it misses the floor")


def _bias(result: Result) -> Shown:
    bias, judge = result.tables["bias"], leader(result.tables["verdicts"])
    if bias.is_empty():
        return "The labels allow no check for bias."
    scales = rate_views.scales(result)
    by_size = pl.when(statistic="favouritism").then(-pl.col("estimate").abs())
    rows = bias.sort(~pl.col("found"), pl.col("judge") != judge, by_size, maintain_order=True)

    def write(row: Row, value: float) -> str:
        if row["statistic"] in ("leniency", "length", "favouritism"):
            return formats.change(value, scales[row["criterion"]], unit=False)
        return formats.percent(value)

    columns: Columns = {
        **keys(rows, "judge", "criterion"),
        "Check": lambda row: label(wording.NAMES[row["statistic"]]) + (f": {row['system']}" if row["system"] else ""),
        "Bias": lambda row: "found" if row["found"] else "not found",
        "Size": lambda row: write(row, row["estimate"]),
        formats.interval(result.confidence): lambda row: formats.span(row, partial(write, row)),
        "Outputs": "cases",
    }
    note = f"{bias['found'].sum():,} of {count(bias.height, 'check')} found a bias."
    return View(f"{note} Signed sizes are in {rate_views.unit_names(result)}.", grid=Grid(rows, columns, most=20))


VIEWS = {
    "main": _main,
    "strata": _strata,
    "disagreements": _disagreements,
    "judges": comparison_views.judges,
    "mended": comparison_views.mended,
    "rubric": comparison_views.rubric,
    "drift": comparison_views.drift,
    "rates": rate_views.rates,
    "difference": rate_views.difference,
    "plan": rate_views.plan,
    "agreement": _agreement,
    "confusion": _confusion,
    "replacement": _replacement,
    "bias": _bias,
    "scores": rate_views.scores,
    "floor": _floor,
}
