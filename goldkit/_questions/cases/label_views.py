"""What each rater said of an output, on a card and in the table of those that no card has room for."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import polars as pl

from goldkit._display.cards import Panel
from goldkit._display.result import Result
from goldkit._display.views import Columns, Grid
from goldkit._questions.cases.of_ratings import OUTPUT

_MOST_NAMES = 4
# The text that the table holds, in bytes, so that a page stays small, and the characters of any one text.
_TABLE_BYTES, _MOST_CHARACTERS = 200_000, 1500
_NO_ROOM = "(no room on this page: see gk.cases in the notebook)"


def panels(rows: pl.DataFrame, labels: pl.DataFrame, sides: pl.DataFrame) -> list[Panel]:
    """Each output of one case with its labels. A pair has a panel for each side, and the labels under the first."""
    found = []
    for system, output in rows["system", "output"].rows():
        own, pair = (each.filter(pl.col("system").eq_missing(system)) for each in (labels, sides))
        # A wide table gives one reason to every rater of the row.
        reasons = own.drop_nulls("reason").group_by("reason", maintain_order=True).agg("rater").rows()
        reason = " ".join(text if len(set(by)) > 1 else f"{by[0]}: {text}" for text, by in reasons) or None
        said = _said(own.iter_rows(named=True))
        if pair.is_empty():
            found.append(Panel(system or "Output", text=output, reason=reason, labels=said))
        for side, text in pair["side", "output"].rows():
            title = ", ".join(filter(None, (system, f"Output “{side}”")))
            found.append(Panel(title, text=text, reason=reason, labels=said))
            said, reason = "", None
    return found


def grid(result: Result) -> Grid:
    """Every output with its labels, and with its text while there is room."""
    labels, sides = (_by_output(result.tables[name]) for name in ("labels", "sides"))
    rows, size = [], 0
    for row in result.table.iter_rows(named=True):
        key = row["case_id"], row["system"]
        pair = "\n".join(f"{each['side']}: {each['output']}" for each in sides[key] if each["output"] is not None)
        texts = {"input": _cut(row["input"]), "output": _cut(pair or row["output"])}
        size += sum(len(text.encode(errors="replace")) for text in texts.values() if text)
        if size > _TABLE_BYTES:
            texts = {"input": _NO_ROOM if any(texts.values()) else None, "output": None}
        rows.append({name: row[name] for name in (*OUTPUT, "stratum")} | texts | {"labels": _said(labels[key])})
    table = pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.String))
    columns: Columns = {name.capitalize(): name for name in table.columns[1:] if table[name].count()}
    return Grid(table, {"Case": "case_id", **columns}, most=10)


def _by_output(rows: pl.DataFrame) -> dict[tuple[str, str | None], list[dict[str, Any]]]:
    found = defaultdict(list)
    for row in rows.iter_rows(named=True):
        found[row["case_id"], row["system"]].append(row)
    return found


def _said(labels: Iterable[dict[str, Any]]) -> str:
    """`Humans: pass (a, b). Judges: fail (judge).`, for each criterion."""
    raters: dict[Any, Any] = defaultdict(lambda: {"human": defaultdict(list), "judge": defaultdict(list)})
    for row in labels:
        name = f"{row['rater']} swapped" if row["order"] == "swapped" and row["role"] == "judge" else row["rater"]
        raters[row["criterion"]][row["role"]][row["label"] or "no label"].append(name)
    sentences = []
    for criterion, roles in raters.items():
        if criterion:
            sentences.append(f"{criterion} –")
        for role, given in roles.items():
            if given:
                told = "; ".join(f"{label} ({_some(names)})" for label, names in given.items())
                sentences.append(f"{role.capitalize()}s: {told}.")
    return " ".join(sentences)


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _cut(text: str | None) -> str | None:
    return text if text is None or len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
