"""The set beside the text of production's messages: how many have a like case, and which to add."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import floor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.case_text import hidden_because
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, SMALL, Row
from goldkit._dataset.case import Case
from goldkit._dataset.case_table import cell_value
from goldkit._display.cards import Card
from goldkit._display.result import Result, Tables
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.embeddings import embedder
from goldkit._files.reading import PathName
from goldkit._files.values import as_text
from goldkit._findings import Finding, count, flag, percent
from goldkit._matching.gaps import MOST_MESSAGES, Likeness, likeness
from goldkit._matching.review import holding_hidden, shortened
from goldkit._stats.overlap import Places
from goldkit._stats.picks import least_foreign, reach

_REACH = {"added": pl.Int64, "covered": pl.Float64}
_PLACES = {"rank": pl.Int64, "row": pl.Int64}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "gaps": {**_PLACES, "stands_for": pl.Float64, "nearest_case": pl.String, "similarity": pl.Float64},
    "reach": _REACH,
    "random_reach": _REACH,
    "alike": {**_PLACES, "similarity": pl.Float64},
    "unlike": {"messages": pl.Int64, **dict.fromkeys(("far", "far_in_set", "like_from"), pl.Float64), **INTERVAL},
    "gap_texts": {**_PLACES, "text": pl.String, "like_it": pl.List(pl.String), "nearest_text": pl.String},
}
_EMPTY = {name: pl.DataFrame(schema=schema) for name, schema in _SCHEMAS.items()}
_RANDOM_ORDERS, _EXAMPLES, _MOST_CHARACTERS = 20, 3, 300
# A smaller floor is no news.
_WORTH_TELLING = 0.01
# A message this similar to a hidden case would give it away.
_REWORDED = 0.7


class Gaps(NamedTuple):
    """`field` is the part of the cases' inputs that was compared. `lacking` is why nothing was, with its remedy."""

    tables: Tables = _EMPTY
    findings: Sequence[Finding] = ()
    field: str | None = None
    lacking: tuple[str, str] | None = None


def _case_inputs(runs: Runs, version: str | None) -> tuple[list[Case], list[Case]]:
    """The cases that count, and all whose text is hidden. An input is the dataset's, or else the first result's."""
    rows = runs.rows.with_columns(pl.col("case_id").cast(pl.String))
    reasons = rows.select("case_id", why=hidden_because(runs.rows, runs.dataset, True)).drop_nulls()
    roster = runs.roster if version is None else runs.roster.filter(version=version)
    groups = dict(roster.select("case_id", "group" if "group" in roster.columns else None).rows())
    known = {}
    if "input" in rows.columns:
        given = rows.select("case_id", as_text(rows["input"])).drop_nulls()
        given = given.unique("case_id", keep="first", maintain_order=True)
        known = {name: Case(name, input=cell_value(text), group=groups.get(name)) for name, text in given.rows()}
    protected, elsewhere = set(reasons["case_id"]), []
    if runs.dataset:
        then = runs.dataset.at(version)
        known |= {name: case for name, case in then.cases.items() if case.input is not None}
        protected |= then.protected
        elsewhere = [case for name, case in runs.dataset.cases.items() if name in protected]
    hidden = [case for name, case in known.items() if name in protected]
    return [known.get(name) or Case(name) for name in groups], [*elsewhere, *hidden]


def compare_messages(
    traffic: pl.DataFrame,
    runs: Runs,
    sample: Sample,
    add: int,
    model: PathName | None,
    show_text: bool,
    seed: int,
) -> Gaps:
    """Empty tables and the reason, where either side has no words."""
    cases, hidden = _case_inputs(runs, sample.version)
    found = likeness(traffic, cases, seed, embedder(model) if model else None)
    if found is None:
        return Gaps(lacking=("No message of the traffic has any words.", "Check that its input column is right."))
    if not found.cases:
        remedy = "Name the dataset, or add a column input to the results."
        return Gaps(lacking=("No case has an input with words in it, to set the messages beside.", remedy))
    tables = _gap_tables(found, add, sample.confidence, seed)
    if show_text:
        tables["gap_texts"] = _gap_texts(found, tables, hidden)
    return Gaps({**_EMPTY, **tables}, list(_gap_findings(found, len(cases))), found.field)


def _gap_tables(found: Likeness, add: int, confidence: float, seed: int) -> dict[str, pl.DataFrame]:
    """The tables that hold no text."""
    picks, like = found.picks(add), found.between >= found.like
    covered = found.nearest >= found.like
    rng = np.random.default_rng(seed)
    orders = [
        rng.choice(len(covered), len(picks), replace=False, p=found.weights).tolist() for _ in range(_RANDOM_ORDERS)
    ]
    curves = [reach(like, covered, found.weights, found.own, order) for order in (picks, *orders)]
    gaps, alike = [], []
    unclaimed = found.weights.copy()
    unclaimed[picks] = 0
    for rank, pick in enumerate(picks, 1):
        members = _served(found, pick)
        case = found.cases[found.closest[pick]].id if found.nearest[pick] else None
        share = unclaimed[members].sum() + found.own[pick]
        unclaimed[members] = 0
        gaps.append((rank, found.rows[pick], share, case, round(float(found.nearest[pick]), 4)))
        alike += [(rank, found.rows[each], round(float(found.between[pick, each]), 4)) for each in members[:_EXAMPLES]]
    far, far_in_set = 1 - curves[0][0], float((found.apart < found.like).mean())
    size = min(found.total, MOST_MESSAGES)
    foreign = least_foreign(far, size, far_in_set, len(found.apart), confidence)
    rows: dict[str, list[Any]] = {
        "gaps": gaps,
        "reach": list(enumerate(curves[0].tolist())),
        "random_reach": list(enumerate(np.mean(curves[1:], axis=0).tolist())),
        "alike": alike,
        "unlike": [(found.total, far, far_in_set, found.like, *foreign)],
    }
    return {name: pl.DataFrame(own, _SCHEMAS[name], orient="row") for name, own in rows.items()}


def _served(found: Likeness, pick: int) -> Places:
    """The other messages that are like a pick, and nearer to it than to any case; the nearest first."""
    to_pick = found.between[pick]
    places: Places = np.flatnonzero((to_pick > found.nearest) & (to_pick >= found.like))
    places = places[places != pick]
    return np.take(places, np.argsort(-to_pick[places], kind="stable"))


def _gap_texts(found: Likeness, tables: Tables, hidden: Sequence[Case]) -> pl.DataFrame:
    """Each pick's text, those of messages like it, and its nearest case's. One that holds a hidden case is null."""
    messages = dict(zip(found.rows.tolist(), found.texts, strict=True))
    hidden_ids = {case.id for case in hidden}
    cases = {
        case.id: text for case, text in zip(found.cases, found.case_texts, strict=True) if case.id not in hidden_ids
    }
    is_hidden = np.array([case.id in hidden_ids for case in found.cases])
    telling = set(found.rows[is_hidden[found.closest] & (found.nearest >= _REWORDED)].tolist())
    gaps, alike = tables["gaps"], tables["alike"]
    texts = {row: messages[row] for row in (*gaps["row"], *alike["row"]) if row not in telling}
    texts |= {name: cases[name] for name in gaps["nearest_case"] if name in cases}
    withheld = holding_hidden([*found.cases, *hidden], hidden_ids, list(texts.values()))
    shown = {key: shortened(text, _MOST_CHARACTERS) for n, (key, text) in enumerate(texts.items()) if n not in withheld}
    rows = []
    for rank, row, name in gaps.select("rank", "row", "nearest_case").rows():
        like_it = [shown[other] for other in alike.filter(rank=rank)["row"] if other in shown]
        rows.append((rank, row, shown.get(row), like_it, shown.get(name)))
    return pl.DataFrame(rows, _SCHEMAS["gap_texts"], orient="row")


def _gap_findings(found: Likeness, cases: int) -> Iterator[Finding]:
    if found.wordless:
        yield flag("left_out", f"Left out {count(found.wordless, 'message')} with no words to compare.")
    if lacking := cases - len(found.cases):
        code = "missing_could_reverse" if 10 * lacking >= cases else "left_out"
        message = f"No message was compared with {count(lacking, 'case')} whose input is missing or has no words."
        yield flag(code, message, "Give each case its input, or a topic that it covers may pass for a gap.")
    if min(len(found.apart), found.total) < SMALL:
        yield flag("rough", f"With under {SMALL} distinct cases or messages, only a very large gap can show.")
    if found.own.sum() < 1 - 1e-6:
        yield flag("cut_short", f"A random {len(found.rows):,} messages were compared, so a rare topic may be missed.")


def has_gap(tables: Tables) -> bool:
    return bool((tables["unlike"]["low"] >= _WORTH_TELLING).any())


def gap_sentence(tables: Tables, confidence: float) -> str:
    """It speaks of a floor, and never calls a set complete."""
    row = tables["unlike"].row(0, named=True)
    if has_gap(tables):
        share = percent(floor(100 * min(row["low"], 0.99)) / 100, 0)
        return f"At least {share} of traffic is unlike the set's cases ({percent(confidence, 0)} confidence)."
    if row["high"] > 0.5:
        return "Cannot tell what traffic the set lacks: too few texts resemble each other."
    return f"No clear gap shows in {count(row['messages'], 'message')}, which does not rule one out."


def reach_sentence(tables: Tables) -> str:
    (_, now), (added, then) = tables["reach"].row(0), tables["reach"].row(-1)
    if not added:
        return "Every message is in the set already, or nearly."
    shares = [percent(share, 0) for share in (now, then, tables["random_reach"]["covered"][-1])]
    today = f"Today {shares[0]} of messages have a like case"
    return f"{today}; {count(added, 'pick')} would make that {shares[1]}, and random ones {shares[2]}."


def gap_view(result: Result) -> View:
    """The reach of the picks beside that of random ones, and the picks."""
    from goldkit._display.marks import lines

    tables = result.tables
    curves = tables["reach"].rename({"covered": "picked"}).with_columns(at_random=tables["random_reach"]["covered"])
    chart = lines(result, curves, "added", "picked", "at_random", title="Traffic with a like case")
    note = (
        "A message has a like case when it is about as similar to one as the set's cases are to each other. "
        "Even a random set leaves about a fifth without, so only the excess counts as a gap."
    )
    if tables["gap_texts"].is_empty():
        note += " Production text is shown only with show_text on."
    view = show(result, tables["gaps"], chart=chart, note=note, most=5, empty="No message is left to add.")
    cards = list(map(_card, tables["gaps"].join(tables["gap_texts"], on="rank", maintain_order="left").to_dicts()))
    return replace(view, cards=cards, total=len(cards))


def _card(row: Row) -> Card:
    texts = {
        "Message": row["text"],
        "Like it": "\n".join(f"“{text}”" for text in row["like_it"]) or None,
        f"Nearest case, {row['nearest_case']}": row["nearest_text"],
    }
    is_whole = row["text"] and (row["nearest_text"] or not row["nearest_case"])
    note = "" if is_whole else "A text is withheld, to protect a holdout or confidential case."
    return Card(f"Pick {row['rank']}", f"row {row['row']}, stands for {percent(row['stands_for'])}", texts, note=note)
