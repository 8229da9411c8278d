"""The leakage report's chart and tables."""

from functools import partial
from typing import Any

import altair as alt
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import charts, formats
from goldkit._display.cards import Card, Panel, drawn_cards
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View
from goldkit._findings import count
from goldkit._matching import leaks
from goldkit._matching.search import COPIED, OUTSIDE
from goldkit._questions.leakage.review import needs_reading

WHERE = {
    "outside": "Outside material",
    "across_splits": "Across splits",
    "across_groups": "Across groups",
    "inside": "Elsewhere in the set",
}
_HOW = {"exact": "exact copy", "contained": "copied", "near": "similar words", "semantic": "similar meaning"}
_ALLOWED = {"few_shot": "in prompts", "training": "in training", "prompt_debugging": "for prompt debugging"}


def place(row: Row) -> str:
    return leaks.place(row["other"], row["file"])


def _how(row: Row) -> str:
    return "partly copied" if row["kind"] == "contained" and row["similarity"] < 1 else _HOW[row["kind"]]


def _main(result: Result) -> Shown:
    table = result.table
    columns: Columns = {
        "Case": "case_id",
        "Overlaps with": place,
        "How": _how,
        "Where": lambda row: WHERE[row["where"]],
        "Similarity": lambda row: formats.fixed(row["similarity"]),
        **{name.capitalize(): name for name in ("split", "stratum") if table[name].count()},
    }
    return View("", partial(_chart, result.tables["places"]), Grid(_spread(table), columns, most=25))


def _spread(rows: pl.DataFrame) -> pl.DataFrame:
    """Worst first, but so that many suspicions in one place do not crowd out the other places."""
    later = (pl.int_range(pl.len()).over("where") >= 10) & ~(OUTSIDE & COPIED)
    return rows.sort(later, maintain_order=True)


def _chart(places: pl.DataFrame) -> Any:
    kinds = {"copied": charts.RED, "similar, to review": charts.GOLD}
    rows: list[dict[str, Any]] = []
    for where, copied, similar in places.rows():
        tally = [f"{size:,} {kind}" for kind, size in (("copied", copied), ("similar", similar)) if size]
        bar = {"label": WHERE[where], "text": ", ".join(tally) or "none"}
        rows.append(bar | {"kind": "copied", "start": 0, "end": copied})
        rows.append(bar | {"kind": "similar, to review", "start": copied, "end": copied + similar})
    longest = max(1, *(row["end"] for row in rows))
    axis = alt.Axis(title="Overlapping pairs", format=",d", tickMinStep=1, tickCount=min(longest + 1, 6))
    colours = alt.Scale(domain=list(kinds), range=list(kinds.values()))
    bars = (
        charts.base(rows)
        .mark_bar(size=18)
        .encode(
            x=alt.X("start:Q", axis=axis, scale=alt.Scale(domain=[0, longest * 1.5], nice=False)),
            x2="end:Q",
            y=charts.name_axis(),
            color=alt.Color("kind:N", title=None, scale=colours),
            description="text:N",
        )
    )
    ends = charts.base(rows[1::2]).mark_text(align="left", dx=5, color=charts.INK, aria=False)
    labels = ends.encode(x="end:Q", y=charts.name_axis(), text="text:N")
    return alt.LayerChart(layer=[bars, labels], width=charts.WIDTH, height=15 * len(rows))


def _review(result: Result) -> Shown:
    total = sum(needs_reading(kind, file) for kind, file in result.table["kind", "file"].rows())
    return _both_texts(result, "review", total, " to read") if total else "No pair needs reading."


def _copies(result: Result) -> Shown:
    total = sum(not needs_reading(kind, file) for kind, file in result.table["kind", "file"].rows())
    return _both_texts(result, "copies", total, "") if total else "No case was copied."


def _both_texts(result: Result, name: str, total: int, purpose: str) -> View:
    pairs = result.tables[name]
    note = f"{count(total, 'pair')}{purpose}."
    if result.parameters.get("show_text") is False:
        return View(f"{note} Their texts are not shown, since show_text is off.")
    shown = pairs.drop_nulls("text")
    if total > pairs.height:
        note += f" Texts are kept for the first {pairs.height:,}."
    withheld = pairs.height - shown.height
    if withheld:
        note += f" The texts of {count(withheld, 'pair')} are withheld, to protect holdout and confidential cases."
    cards = [_card(row) for row in _spread(shown).iter_rows(named=True)]
    if len(drawn_cards(cards)) == len(cards):
        return View(note, cards=cards)
    columns: Columns = {"Case": "case_id", "Its text": "text", "Overlaps with": place, "The other text": "other_text"}
    return View(note, cards=cards, total=len(cards), grid=Grid(shown, columns, most=0))


def _card(row: Row) -> Card:
    panels = [Panel(row["case_id"], text=row["text"]), Panel(place(row), text=row["other_text"])]
    return Card(row["case_id"], f"{_how(row)}, similarity {formats.fixed(row['similarity'])}", {}, panels)


def _why(row: Row) -> str:
    if row["reason"] == "false_alarm":
        return "recorded as a false alarm"
    return f"allowed {_ALLOWED.get(row['use'], 'in prompts and training')}"


def _cleared(result: Result) -> Shown:
    rows = result.tables["cleared"]
    columns: Columns = {
        "Case": "case_id",
        "Overlaps with": place,
        "Why it is set aside": _why,
    }
    return View(grid=Grid(rows, columns, most=25)) if rows.height else "No match was set aside."


VIEWS = {"main": _main, "copies": _copies, "review": _review, "cleared": _cleared}
