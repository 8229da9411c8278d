"""Cases as cards."""

import polars as pl

from goldkit._core.measure import Measure
from goldkit._display import formats
from goldkit._display.cards import MOST_CARDS, Card, Panel, drawn_cards
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid, Shown, View
from goldkit._files.names import names
from goldkit._questions.cases import label_views
from goldkit._questions.cases.compute import POINT
from goldkit._questions.cases.wording import caveats

_MOST_PANELS = 6
_MOST_RUNS = 12


def _main(result: Result) -> Shown:
    table = result.table
    if table.is_empty():
        return "There is no case to show."
    note = " ".join(f"{each.message} {each.remedy}".strip() for each in caveats(table))
    # A card with nothing to read comes last.
    table = table.sort(pl.col("withheld").is_not_null(), maintain_order=True)
    ids = table["case_id"].unique(maintain_order=True)
    drawn = pl.col("case_id").is_in(ids.head(MOST_CARDS).implode())
    details = {name: rows.filter(drawn).partition_by("case_id", as_dict=True) for name, rows in result.tables.items()}
    cards = []
    for key, rows in table.filter(drawn).partition_by("case_id", as_dict=True).items():
        panels: list[Panel] = []
        if "runs" in details:
            panels = _outputs(rows, details["runs"].get(key, result.tables["runs"].clear()), result)
        elif "labels" in details:
            own = (details[name].get(key, result.tables[name].clear()) for name in ("labels", "sides"))
            panels = label_views.panels(rows, *own)
        cards.append(_card(rows, panels))
    cut = len(ids) > len(drawn_cards(cards)) or table["system"].n_unique() > _MOST_PANELS
    return View(note, grid=_grid(result) if cut else None, cards=cards, total=len(ids))


def _grid(result: Result) -> Grid:
    """Every row, for those that no card has room for."""
    if "labels" in result.tables:
        return label_views.grid(result)
    table = result.table
    columns: Columns = {
        name.capitalize(): name for name in ("stratum", "system", "version", "date") if table[name].count()
    }
    if table["score"].count():
        columns["Score"] = lambda row: formats.score(row["score"], result.measure)
    return Grid(table, {"Case": "case_id", **columns}, most=10)


def _card(rows: pl.DataFrame, panels: list[Panel]) -> Card:
    latest = rows.sort("date", maintain_order=True).row(-1, named=True)
    fields = {"Input": latest["input"], "Expected": latest["expected"]}
    if latest["replaces"]:
        fields[f"Expected before, in {latest['replaces']}"] = latest["old_expected"]
    for version, expected in rows["version", "expected"].drop_nulls().rows():
        if expected != latest["expected"]:
            fields[f"Expected before, on {version}"] = expected
    notes = ["Withheld: this case is holdout, confidential or redacted."] if latest["withheld"] == "protected" else []
    if len(panels) > _MOST_PANELS:
        notes.append(f"The first {_MOST_PANELS} of {len(panels):,} are shown.")
    fields["Why it exists"] = latest["why"]
    tags = " · ".join(filter(None, [latest["stratum"], latest["note"]]))
    return Card(latest["case_id"], tags, fields, panels[:_MOST_PANELS], " ".join(notes))


def _outputs(rows: pl.DataFrame, runs: pl.DataFrame, result: Result) -> list[Panel]:
    """Each system's typical output. One system alone shows each of its outputs, the best first."""
    scale = result.measure
    if rows.height == 1 and runs["output"].n_unique() > 1:
        alike = runs.sort(-scale.sign * pl.col("score"), nulls_last=True, maintain_order=True)
        return [_same_runs(same, scale) for same in alike.partition_by("output", "score")]
    varying = [name for name in ("version", "date") if result.table[name].n_unique() > 1][-1:]
    panels = []
    for row in rows.iter_rows(named=True):
        own = runs.filter(pl.col(name).eq_missing(row[name]) for name in POINT)
        title = " on ".join(str(row[name]) for name in ("system", *varying))
        mean = f"{formats.score(row['score'], scale)}: " if own.height > 1 else ""
        panels.append(Panel(title, mean + _scores(own, scale), row["output"], row["reason"]))
    return panels


def _same_runs(runs: pl.DataFrame, scale: Measure) -> Panel:
    """The runs of one system that gave one output."""
    numbers = ", ".join(runs["run"].fill_null("unnamed").head(_MOST_RUNS))
    title = f"{runs['system'][0]}, {'run' if runs.height == 1 else 'runs'} {numbers}"
    if runs.height > _MOST_RUNS:
        title += f" and {runs.height - _MOST_RUNS:,} more"
    return Panel(title, _scores(runs.head(1), scale), *runs["output", "reason"].row(0))


def _scores(runs: pl.DataFrame, scale: Measure) -> str:
    """Each run's score, and the classes of its failures."""

    def word(score: float | None, status: str) -> str:
        if score is None:
            return status
        if scale.kind == "pass/fail":
            return "pass" if score == scale.best else "fail"
        return formats.score(score, scale)

    words = [word(*run) for run in runs["score", "status"].head(_MOST_RUNS).rows()] or ["not run"]
    if runs.height > _MOST_RUNS:
        words.append(f"and {runs.height - _MOST_RUNS:,} more")
    classes = names(runs["failure"].explode())
    return ", ".join(words) + (f" ({'; '.join(classes)})" if classes else "")


VIEWS = {"main": _main}
