"""The tables of `cases` as cards. What no card has room for goes in a table, with its text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from goldkit._core.case_text import TEXT
from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.cards import MOST_CARDS, Card, Panel, room_for
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, flag

OUTPUT = ["case_id", "system"]
POINT = [*OUTPUT, "version", "date"]
_MOST_PANELS, _MOST_RUNS, _MOST_NAMES = 6, 12, 4
# The text that the table and its CSV hold, in bytes, and the characters of any one text.
_TABLE_BYTES, _MOST_CHARACTERS = 600_000, 1500
_NO_ROOM = "(no room on this page: see gk.cases in the notebook)"


def text_findings(table: pl.DataFrame) -> Iterator[Finding]:
    """Why some text is not shown."""
    if protected := names(table.filter(withheld="protected")["case_id"]):
        message = f"The text of {count(len(protected), 'case')} is withheld, as holdout, confidential or redacted."
        yield flag("text_withheld", message, "", protected)
    if unasked := table.filter(withheld="not_asked")["case_id"].n_unique():
        message = f"The text of {count(unasked, 'case')} is not shown, since no dataset says whether it is protected."
        yield flag("text_withheld", message, "To show it, set show_text=True (--show-text), or name the dataset.")
    shown = table.filter(pl.col("withheld").is_null())
    if shown.height and not any(shown[name].count() for name in TEXT):
        remedy = "Add the columns input, expected and output, or map yours to them with columns."
        yield flag("not_given", "The data holds no text of these cases.", remedy)


def main_view(result: Result, key: list[str]) -> View:
    """A card for each value of the columns in `key`."""
    if result.table.is_empty():
        return View(empty="There is no case to show.")
    # A card with nothing to read comes last.
    table = result.table.sort(pl.col("withheld").is_not_null(), maintain_order=True)
    keys = table.select(key).unique(maintain_order=True)
    first = _among(table, keys.head(MOST_CARDS))
    details = {name: _grouped(_among(rows, keys.head(MOST_CARDS)), key) for name, rows in result.tables.items()}
    varying = [name for name in ("version", "date") if table[name].n_unique() > 1][-1:]
    cards, is_whole = [], []
    for name, rows in _grouped(first, key).items():
        panels, tags = [], [rows[-1]["stratum"], rows[-1]["note"]]
        if "runs" in details:
            measure = result.measures[rows[0]["metric"]]
            panels = _outputs(rows, details["runs"][name], measure, varying)
            tags.append(measure.name if len(result.measures) > 1 else None)
        elif "labels" in details:
            panels = _rated_outputs(rows, details["labels"][name], details["sides"][name])
        cards.append(_card(rows, " · ".join(filter(None, tags)), panels))
        is_whole.append(len(panels) <= _MOST_PANELS)

    room = room_for(cards)
    on_cards = keys.head(room).filter(pl.Series(is_whole[:room]))
    rest = table.join(on_cards, on=key, how="anti", nulls_equal=True, maintain_order="left")
    note = " ".join(f"{each.message} {each.remedy}".strip() for each in text_findings(table))
    return View(note, table=_as_table(result, rest).table, cards=cards[:room], total=keys.height)


def _among(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    return rows.join(keys, on=keys.columns, how="semi", nulls_equal=True, maintain_order="left")


def _grouped(rows: pl.DataFrame, key: list[str]) -> dict[tuple[Any, ...], list[Row]]:
    found = defaultdict[tuple[Any, ...], list[Row]](list)
    for row in rows.iter_rows(named=True):
        found[tuple(row[name] for name in key)].append(row)
    return found


def _card(rows: list[Row], tags: str, panels: list[Panel]) -> Card:
    latest = max(reversed(rows), key=lambda row: str(row["date"] or ""))
    fields = {"Input": latest["input"], "Expected": latest["expected"]}
    if latest["replaces"]:
        fields[f"Expected before, in {latest['replaces']}"] = latest["old_expected"]
    for row in rows:
        if row["version"] is not None and row["expected"] not in (None, latest["expected"]):
            fields[f"Expected before, on {row['version']}"] = row["expected"]
    fields["Why it exists"] = latest["why"]
    notes = ["Withheld: this case is holdout, confidential or redacted."] if latest["withheld"] == "protected" else []
    if len(panels) > _MOST_PANELS:
        notes.append(f"The first {_MOST_PANELS} of {len(panels):,} are shown.")
    return Card(latest["case_id"], tags, fields, panels[:_MOST_PANELS], " ".join(notes))


def _outputs(rows: list[Row], runs: list[Row], measure: Measure, varying: list[str]) -> list[Panel]:
    """A panel for each system. One system alone has one for each of its outputs, the best first and the worst kept."""
    if len(rows) == 1 and len({run["output"] for run in runs}) > 1:
        alike = defaultdict(list)
        for run in sorted(runs, key=lambda run: (run["score"] is None, -measure.sign * (run["score"] or 0))):
            alike[run["output"], run["score"]].append(run)
        outputs = list(alike.values())
        if len(outputs) > _MOST_PANELS:
            scored = [place for place, same in enumerate(outputs) if same[0]["score"] is not None]
            outputs.insert(1, outputs.pop(max(scored, default=1)))
        return [_same_runs(same, measure) for same in outputs]
    by_point = defaultdict(list)
    for run in runs:
        by_point[tuple(run[name] for name in POINT)].append(run)
    panels = []
    for row in rows:
        own = by_point[tuple(row[name] for name in POINT)]
        title = " on ".join(str(row[name]) for name in ("system", *varying))
        detail = _scores(own, measure)
        if len(own) > 1:
            detail = f"{formats.score(row['score'], measure)}: {detail}"
        shown = [run for run in own if run["output"] == row["output"]]
        if 0 < len(shown) < len(own):
            detail += f". Output of {_run_names(shown)}:"
        panels.append(Panel(title, detail, row["output"], row["reason"]))
    return panels


def _same_runs(runs: list[Row], measure: Measure) -> Panel:
    first = runs[0]
    return Panel(f"{first['system']}, {_run_names(runs)}", _scores([first], measure), first["output"], first["reason"])


def _run_names(runs: list[Row]) -> str:
    return f"{'run' if len(runs) == 1 else 'runs'} {_some([run['run'] or 'unnamed' for run in runs], _MOST_RUNS)}"


def _scores(runs: list[Row], measure: Measure) -> str:
    """Each run's score, and the classes of its failures."""

    def word(run: Row) -> str:
        if run["score"] is None:
            return str(run["status"])
        if measure.kind == "pass/fail":
            return "pass" if run["score"] == measure.best else "fail"
        return formats.score(run["score"], measure)

    words = _some(list(map(word, runs)), _MOST_RUNS) or "not run"
    classes = natural({name for run in runs for name in run["failure"] or () if name is not None})
    return f"{words} ({'; '.join(classes)})" if classes else words


def _rated_outputs(rows: list[Row], labels: list[Row], sides: list[Row]) -> list[Panel]:
    """Each output with its labels. A pair has a panel for each side, and the labels under the first."""
    panels = []
    for row in rows:
        system = row["system"]
        own = [label for label in labels if label["system"] == system]
        said, reason = _said(own), _reasons(own)
        pair = [side for side in sides if side["system"] == system]
        if not pair:
            panels.append(Panel(system or "Output", text=row["output"], reason=reason, labels=said))
        for side in pair:
            title = ", ".join(filter(None, (system, f"Output “{side['side']}”")))
            panels.append(Panel(title, text=side["output"], reason=reason, labels=said))
            said, reason = "", None
    return panels


def _reasons(labels: list[Row]) -> str | None:
    """A wide table gives one reason to every rater of the row, so a shared one names no rater."""
    raters = defaultdict(list)
    for label in labels:
        if label["reason"] is not None:
            raters[label["reason"]].append(label["rater"])
    return " ".join(text if len(set(by)) > 1 else f"{by[0]}: {text}" for text, by in raters.items()) or None


def _said(labels: Iterable[Row]) -> str:
    """`Humans: pass (a, b). Judges: fail (judge).`, on a line for each criterion."""
    raters: dict[Any, Any] = defaultdict(lambda: {"human": defaultdict(dict), "judge": defaultdict(dict)})
    for row in labels:
        name = f"{row['rater']} swapped" if row["order"] == "swapped" and row["role"] == "judge" else row["rater"]
        raters[row["criterion"]][row["role"]][row["label"] or "no label"][name] = None
    lines = []
    for criterion, roles in raters.items():
        sentences = [f"{criterion} –"] if criterion else []
        for role, given in roles.items():
            if told := "; ".join(f"{label} ({_some(list(by), _MOST_NAMES)})" for label, by in given.items()):
                sentences.append(f"{role.capitalize()}s: {told}.")
        lines.append(" ".join(sentences))
    return "\n".join(lines)


def _some(words: Sequence[str], most: int) -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def _as_table(result: Result, rows: pl.DataFrame) -> View:
    """Every row, with its text while there is room."""
    figure = "score"
    if "labels" in result.tables:
        figure, outputs = "labels", rows.select(OUTPUT)
        labels = _grouped(_among(result.tables["labels"], outputs), OUTPUT)
        said = pl.Series([_said(labels[output]) for output in outputs.rows()], dtype=pl.String)
        both = pl.format("{}: {}", "side", "output").str.join("\n").replace("", None)
        pairs = result.tables["sides"].group_by(OUTPUT).agg(pair=both)
        rows = rows.join(pairs, on=OUTPUT, how="left", nulls_equal=True, maintain_order="left")
        rows = rows.with_columns(labels=said, output=pl.coalesce("pair", "output"))
    text = pl.col(TEXT)
    is_long = text.str.len_chars() > _MOST_CHARACTERS
    rows = rows.with_columns(pl.when(is_long).then(text.str.head(_MOST_CHARACTERS) + "…").otherwise(text))
    has_room = pl.sum_horizontal(text.str.len_bytes().cast(pl.Int64)).cum_sum() <= _TABLE_BYTES
    rows = rows.with_columns(pl.when(has_room | text.is_null()).then(text).otherwise(pl.lit(_NO_ROOM)))
    return show(result, rows, ["case_id", "stratum", "system", "version", "date", "metric", figure, *TEXT], most=3)
