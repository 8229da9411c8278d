"""A bridge's waterfalls and tables."""

from functools import partial
from itertools import pairwise
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.result import Result
from goldkit._display.views import Grid, Shown, View, direction_note
from goldkit._findings import count
from goldkit._questions.bridge import link_views, link_wording
from goldkit._questions.bridge.steps import STEPS
from goldkit._questions.bridge.wording import link_sentence

NAMES = dict(zip((*STEPS, "total"), ("Removals", "Relabels", "System", "Additions", "Total"), strict=True))
_COLOURS = dict(zip(STEPS, (charts.GOLD, charts.SERIES[3], charts.BLUE, charts.GREEN), strict=True))
_MOST_PARTS = 15
_NO_PAIR = "Name a baseline to see this."


def _main(result: Result) -> Shown:
    """The overall waterfall, or with no pair of systems the linked scores."""
    if "link" not in result.tables:
        return link_views.scores(result)
    whole, scale = result.table.filter(scope="overall"), result.measure
    versions = result.parameters["old"], result.parameters["new"]
    columns: dict[str, Any] = {
        "Step": lambda row: NAMES[row["step"]],
        formats.in_points("Change", scale): lambda row: formats.change(row["estimate"], scale, unit=False),
        formats.interval(result.confidence): lambda row: formats.change_span(row, scale),
        "Cases": "cases",
        "Score after it": lambda row: formats.score(row["end"], scale),
    }
    if ((whole["estimate"] - whole["other_order"]).abs() > 1e-9).any():
        columns["Change, additions first"] = lambda row: formats.change(row["other_order"], scale, unit=False)
    note = (
        "Read from the top. Only the system step compares like with like. "
        f"The steps sum to the total, though another order can share it out differently. {direction_note(scale)}"
    )
    return View(note.strip(), partial(_waterfall, whole, versions, scale), Grid(whole, columns))


def _strata(result: Result) -> Shown:
    """A waterfall per stratum and slice, those that the edit moved most first."""
    if "link" not in result.tables:
        return _NO_PAIR
    table, scale = result.table, result.measure
    parts = table.filter(pl.col("scope") != "overall")
    if parts.is_empty():
        return "There are no steps for strata or slices."
    edit = pl.col("estimate").filter(~pl.col("step").is_in(["system", "total"])).abs().sum().over("scope", "name")
    parts = parts.sort(-edit.round(9), maintain_order=True)
    wide = parts.group_by("scope", "name", maintain_order=True).agg(
        pl.col("start", "end").last(), *(pl.col("estimate").filter(step=step).first().alias(step) for step in NAMES)
    )

    def change(step: str, row: Row) -> str:
        return formats.change(row[step], scale, unit=False)

    columns: dict[str, Any] = {
        "Where": formats.scope_label,
        "Old": lambda row: formats.score(row["start"], scale),
        **{name: partial(change, step) for step, name in NAMES.items() if step != "total"},
        "New": lambda row: formats.score(row["end"], scale),
    }
    return View(
        "Steps are in points." if scale.is_rate else "", partial(_waterfalls, parts, scale), Grid(wide, columns)
    )


def _link(result: Result) -> Shown:
    """The old system on the new version."""
    if "link" not in result.tables:
        return _NO_PAIR
    links, scale = result.tables["link"], result.measure
    baseline, new = result.parameters["baseline"], result.parameters["new"]
    sentence = link_sentence(links.row(0, named=True), baseline, new, scale, result.confidence)
    by_systems = result.tables["linked"].filter(system=baseline, basis="common_systems")
    if by_systems.height:
        sentence = f"{link_wording.better_link(by_systems.row(0, named=True), scale, result.confidence)} {sentence}"
    columns: dict[str, Any] = {
        "Where": formats.scope_label,
        "Linked score": lambda row: formats.score(row["estimate"], scale),
        formats.interval(result.confidence): lambda row: formats.score_span(row, scale),
        "Basis": "basis",
        "Shared cases": "cases",
        "Bridge": "bridge",
    }
    if links["low"].null_count() == links.height:
        del columns[formats.interval(result.confidence)]
    return View(sentence, grid=Grid(links, columns))


def _ranking(result: Result) -> Shown:
    """Systems on both versions."""
    table, scale = result.tables["ranking"], result.measure
    if table.height < 2:
        return "Fewer than two systems were run on both versions."
    holds = f"The ranking holds: no two of the {table.height:,} systems change places."
    sentence = next((finding.message for finding in result.findings if finding.code == "ranking_changed"), holds)
    columns: dict[str, Any] = {
        "System": "system",
        "Old score": lambda row: formats.score(row["old_score"], scale),
        "New score": lambda row: formats.score(row["new_score"], scale),
        "Old rank": "old_rank",
        "New rank": "new_rank",
    }
    return View(sentence, grid=Grid(table, columns, 20))


def _cases(result: Result) -> Shown:
    """The cases that the edit touched."""
    if "cases" not in result.tables:
        return _NO_PAIR
    edits, scale = result.tables["cases"], result.measure
    if edits.is_empty():
        return "The edit touched no case."
    columns: dict[str, Any] = {
        "Case": "case_id",
        "Change": "change",
        **({"Replaces": "replaces"} if edits["replaces"].count() else {}),
        "Old score": lambda row: formats.score(row["old_score"], scale),
        "New score": lambda row: formats.score(row["new_score"], scale),
    }
    tally = ", ".join(f"{n:,} {change}" for change, n in edits.group_by("change", maintain_order=True).len().rows())
    return View(f"The edit touched {count(edits.height, 'case')}: {tally}.", grid=Grid(edits, columns, 15))


def _bar(row: Row, label: str, scale: Measure) -> Row:
    size = formats.change(row["estimate"], scale)
    return {
        "label": label,
        "step": NAMES[row["step"]],
        "start": row["start"],
        "end": row["end"],
        "right": max(row["start"], row["end"]),
        "size": formats.change(row["estimate"], scale, unit=False),
        "text": f"{formats.scope_label(row)}, {row['step']}: {size} from {count(row['cases'], 'case')}",
    }


def _x(field: str, scale: Measure) -> alt.X:
    return alt.X(
        f"{field}:Q", axis=charts.score_axis("Score", scale), scale=alt.Scale(zero=False, padding=32, nice=False)
    )


def _waterfall(whole: pl.DataFrame, versions: tuple[str, str], scale: Measure) -> alt.LayerChart:
    total = whole.row(-1, named=True)
    bars = [_bar(row, NAMES[row["step"]], scale) for row in whole.head(-1).drop_nulls("estimate").to_dicts()]
    ends = [
        {
            "label": f"Version {version}",
            "right": at,
            "size": formats.score(at, scale),
            "text": f"Version {version}: {formats.score(at, scale)}",
        }
        for version, at in zip(versions, (total["start"], total["end"]), strict=True)
    ]
    rows = [ends[0], *bars, ends[1]]
    y = charts.name_axis().scale(domain=[row["label"] for row in rows])
    joins = [
        {"label": a["label"], "next": b["label"], "at": a.get("end", a["right"])} for a, b in pairwise(rows) if bars
    ]
    kinds = [{**bar, "kind": "the system" if bar["step"] == "System" else "the dataset edit"} for bar in bars]
    colours = alt.Scale(domain=["the dataset edit", "the system"], range=[charts.GOLD, charts.BLUE])
    layers = [
        charts.base(joins).mark_rule(color=charts.GREY, aria=False).encode(_x("at", scale), y, y2="next:N"),
        charts.base(kinds)
        .mark_bar(size=20)
        .encode(
            _x("start", scale),
            y,
            x2="end:Q",
            color=alt.Color("kind:N", title=None, scale=colours),
            description="text:N",
        ),
        charts.base(ends)
        .mark_point(filled=True, size=110, opacity=1, color=charts.INK)
        .encode(_x("right", scale), y, description="text:N"),
        charts.base(rows)
        .mark_text(align="left", dx=8, fontSize=12, color=charts.INK, aria=False)
        .encode(_x("right", scale), y, text="size:N"),
    ]
    return alt.LayerChart(layer=layers, width=charts.WIDTH, height=30 * len(rows))


def _waterfalls(parts: pl.DataFrame, scale: Measure) -> alt.LayerChart:
    rows = parts.drop_nulls("estimate").to_dicts()
    labels = list(dict.fromkeys(map(formats.scope_label, rows)))
    bars = [_bar(row, label, scale) for row in rows if (label := formats.scope_label(row)) in labels[:_MOST_PARTS]]
    y = charts.name_axis().scale(domain=labels[:_MOST_PARTS])
    order = ["Old score", *(NAMES[step] for step in STEPS), "New score"]
    offset = alt.YOffset("step:N", scale=alt.Scale(domain=order, paddingOuter=1))
    colours = alt.Scale(domain=order[1:-1], range=list(_COLOURS.values()))
    ends = [
        {
            "label": bar["label"],
            "step": step,
            "at": bar[end],
            "text": f"{bar['label']}, {step.lower()}: {formats.score(bar[end], scale)}",
        }
        for bar in bars
        if bar["step"] == "Total"
        for step, end in (("Old score", "start"), ("New score", "end"))
    ]
    shapes = alt.Shape(
        "step:N", title=None, scale=alt.Scale(domain=["Old score", "New score"], range=["circle", "diamond"])
    )
    layers = [
        charts.base(bar for bar in bars if bar["step"] != "Total")
        .mark_bar(stroke=charts.GREY, strokeWidth=0.5)
        .encode(
            _x("start", scale),
            y,
            offset,
            x2="end:Q",
            color=alt.Color("step:N", title=None, scale=colours),
            description="text:N",
        ),
        charts.base(ends)
        .mark_point(filled=True, size=45, opacity=1, color=charts.INK)
        .encode(_x("at", scale), y, offset, shapes, description="text:N"),
    ]
    cut = f"The {_MOST_PARTS} of {len(labels):,} that the edit moved most" if len(labels) > _MOST_PARTS else ""
    return alt.LayerChart(
        layer=layers, width=charts.WIDTH, height=48 * max(min(len(labels), _MOST_PARTS), 1), title=charts.caption(cut)
    )


VIEWS = {
    "main": _main,
    "strata": _strata,
    "link": _link,
    "linked": link_views.linked,
    "left_out": link_views.left_out,
    "ranking": _ranking,
    "cases": _cases,
}
