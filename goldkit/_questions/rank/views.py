"""Rank ranges, the matrix of pairs, and the leaders of each stratum."""

from functools import partial
from itertools import groupby

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View, direction_note
from goldkit._findings import BLANK, count, listing
from goldkit._questions.caveats import cut_at_zero
from goldkit._questions.rank.compute import MOST_RIVALS, POWER

_MOST_IN_MATRIX = 20
_STANDING = {"could be best": (charts.BLUE, "diamond"), "not the best": charts.UNSURE}
_VERDICTS = {"better": charts.GOOD, "cannot tell": charts.UNSURE, "worse": charts.BAD}
_NO_PAIRS = "No two systems have a case in common."
_NO_STRATA = "There are no strata or slices in which to rank the systems."


def _overall(result: Result) -> pl.DataFrame:
    return result.table.filter(scope="overall")


def _ranks(row: Row) -> str:
    low, high = row["rank_low"], row["rank_high"]
    if low is None:
        return BLANK
    return str(low) if low == high else f"{low} to {high}"


def _main(result: Result) -> Shown:
    scale, overall = result.measure, cut_at_zero(_overall(result), result.findings)
    columns: Columns = {
        "System": "system",
        "Rank": "rank",
        "Possible ranks": _ranks,
        "Could be best": "could_be_best",
        "Score": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): lambda row: formats.score_span(row, scale),
        "Cases": "cases",
    }
    chart = partial(_rank_ranges, overall) if overall["rank"].count() > 1 else None
    return View(direction_note(scale), chart, Grid(overall, columns, charts.MOST_ROWS))


def _rank_ranges(overall: pl.DataFrame) -> alt.LayerChart:
    ranges = overall.with_columns(estimate="rank", low="rank_low", high="rank_high")
    last = max(ranges.drop_nulls("rank").head(charts.MOST_ROWS)["high"])
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100) if last <= 8 * step)
    chart = charts.intervals(
        ranges,
        alt.Axis(title="Rank (1 is best)", values=sorted({1, *range(step, last + 1, step)}), format="d"),
        str,
        label=lambda row: row["system"],
        tone=lambda row: "could be best" if row["could_be_best"] else "not the best",
        tones=_STANDING,
    )
    chart.layer[1].encoding.x = chart.layer[1].encoding.x.scale(domain=[0.5, last + 0.5], nice=False, zero=False)
    return chart


def _numbered_pairs(result: Result) -> pl.DataFrame:
    """The pairs with their verdicts, and each side's number: its place in the ranking, with ties broken."""
    pairs = result.tables["pairs"]
    numbers = {system: place for place, system in enumerate(_overall(result)["system"], 1)}
    better = result.measure.sign * pl.col("estimate") > 0
    direction = pl.when(better).then(pl.lit("better")).otherwise(pl.lit("worse"))
    return pairs.with_columns(
        number=pl.col("system").replace_strict(numbers),
        other_number=pl.col("other").replace_strict(numbers),
        verdict=pl.when(pl.col("p_adjusted") < 1 - result.confidence).then(direction).otherwise(pl.lit("cannot tell")),
    )


def _pairs(result: Result) -> Shown:
    if not result.tables["pairs"]["cases"].sum():
        return _NO_PAIRS
    pairs = _numbered_pairs(result)
    others = pl.col("other_number")
    by_system = pairs.group_by("number", "system", maintain_order=True).agg(
        others.filter(verdict=verdict).alias(verdict) for verdict in _VERDICTS
    )
    columns: Columns = {
        "No.": "number",
        "System": "system",
        "Worse than": lambda row: _runs_of(row["worse"]),
        "Cannot be told from": lambda row: _runs_of(row["cannot tell"]),
        "Better than": lambda row: _runs_of(row["better"]),
    }
    clear = pairs.filter(verdict="better").height
    note = f"{clear:,} of {count(pairs.height // 2, 'pair')} can be told apart."
    return View(note, partial(_matrix, pairs, result), Grid(by_system, columns, _MOST_IN_MATRIX))


def _runs_of(numbers: list[int]) -> str:
    """Write `no. 1–4, 7`."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda each: each[1] - each[0])]
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs]
    return f"no. {', '.join(spans)}" if spans else BLANK


def _matrix(pairs: pl.DataFrame, result: Result) -> alt.LayerChart:
    systems = max(pairs["number"])
    shown = min(systems, _MOST_IN_MATRIX)
    cells = [
        {
            "label": f"{row['number']}. {row['system']}",
            "other": row["other_number"],
            "verdict": row["verdict"],
            "text": f"{row['number']} minus {row['other_number']}: {formats.change(row['estimate'], result.measure)}",
        }
        for row in pairs.filter(pl.max_horizontal("number", "other_number") <= shown).iter_rows(named=True)
    ]
    axis = alt.Axis(title="Against no.", orient="top", labelAngle=0, labelOverlap=True, grid=True, ticks=False)
    cut = f"The first {shown} of {systems:,} systems" if systems > shown else ""
    marks = charts.base(cells).mark_point(filled=True, size=90, opacity=1)
    marks = marks.encode(
        x=alt.X("other:O", axis=axis),
        y=charts.name_axis(),
        description="text:N",
        **charts.looks("verdict", _VERDICTS),
    )
    return alt.LayerChart(layer=[marks], width=charts.WIDTH, height=28 * shown, title=charts.caption(cut))


def _lead(result: Result) -> Shown:
    lead, scale = result.tables["lead"], result.measure
    if not lead["cases_needed"].count():
        return "There is no gap between leaders that more cases would settle."
    columns: Columns = {
        "Against": "other",
        formats.in_points("Gap", scale): lambda row: formats.change(row["estimate"], scale, unit=False),
        formats.interval(result.confidence): lambda row: formats.change_span(row, scale),
        "Cases now": "cases",
        "Cases needed": "cases_needed",
    }
    note = (
        f"These are the gaps from {listing(lead['system'].head(1))} to the others that could be best, up to "
        f"{MOST_RIVALS} of them. The cases needed give an {POWER:.0%} chance of showing a gap of today's size. "
        "Each interval is for its pair alone, so one can miss zero while the ranking cannot yet tell."
    )
    return View(note, grid=Grid(lead, columns))


def _strata(result: Result) -> Shown:
    parts = result.table.filter(pl.col("scope") != "overall").drop_nulls("rank")
    if parts.is_empty() or _overall(result)["rank"].count() < 2:
        return _NO_STRATA
    leader = _overall(result)["system"][0]
    own = pl.col("rank_low", "rank_high").filter(system=leader).first()
    places = parts.group_by("scope", "name", maintain_order=True).agg(
        own,
        pl.col("cases").max(),
        pl.col("system").first(),
        best=pl.col("system").filter("could_be_best"),
        systems=pl.len(),
    )
    places = places.sort(-pl.col("rank_low"), pl.col("best").list.len(), nulls_last=True, maintain_order=True)
    columns: Columns = {
        "Where": formats.scope_label,
        "Cases": "cases",
        "Overall leader's ranks": _ranks,
        "Ranked first": "system",
        "Could be best": _best,
    }
    beaten = places.filter(pl.col("rank_low") > 1)
    note = f"{listing([leader])} leads overall, and "
    note += f"is clearly beaten in {formats.where(beaten)}." if beaten.height else "is clearly beaten nowhere."
    return View(note, grid=Grid(places, columns, 20))


def _best(row: Row) -> str:
    if row["best"] == [row["system"]]:
        return "only that one"
    return f"{len(row['best']):,} of {count(row['systems'], 'system')}"


def _ranks_by_stratum(result: Result) -> Shown:
    parts = result.table.filter(pl.col("scope") != "overall")
    if parts.is_empty() or _overall(result)["rank"].count() < 2:
        return _NO_STRATA
    # The longer list goes down the page.
    cells = {(row["system"], formats.scope_label(row)): _ranks(row) for row in result.table.iter_rows(named=True)}
    systems, labels = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
    if len(systems) >= len(labels):
        corner, names, across = "System", systems, {label: [cells[s, label] for s in systems] for label in labels}
    else:
        corner, names, across = "Where", labels, {s: [cells[s, label] for label in labels] for s in systems}
    while corner in across:
        corner += " "
    frame = pl.DataFrame({str(place): column for place, column in enumerate([names, *across.values()])})
    return View(grid=Grid(frame, dict(zip([corner, *across], frame.columns, strict=True)), 20))


VIEWS = {"main": _main, "pairs": _pairs, "lead": _lead, "strata": _strata, "ranges": _ranks_by_stratum}
