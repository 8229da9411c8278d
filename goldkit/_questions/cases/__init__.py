"""What do the cases behind a figure say?"""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from goldkit._core.case_text import TEXT, dataset_text, hidden_because, with_class_names
from goldkit._core.ratings import Ratings, consensus, standing
from goldkit._core.repeats import average_repeats, repeats_on_two_dates
from goldkit._core.runs import Runs
from goldkit._core.scopes import Schema
from goldkit._dataset.dataset import Dataset
from goldkit._display.result import Result
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import count, listing, one_of
from goldkit._questions.cases.cards import OUTPUT, POINT, main_view, text_findings
from goldkit._read.read_runs import as_runs

_TABLE = {
    **dict.fromkeys(("case_id", "stratum", "system"), pl.String),
    "score": pl.Float64,
    **dict.fromkeys((*TEXT, "version"), pl.String),
    "date": pl.Date,
    **dict.fromkeys(("why", "replaces", "old_expected", "withheld", "note", "metric"), pl.String),
}
_RUNS = {
    **{name: _TABLE[name] for name in POINT},
    "run": pl.String,
    "score": pl.Float64,
    "status": pl.String,
    "failure": pl.List(pl.String),
    **dict.fromkeys(("output", "reason", "metric"), pl.String),
}
_LABELS = dict.fromkeys((*OUTPUT, "criterion", "rater", "role", "order", "label", "reason"), pl.String)
_SIDES = dict.fromkeys((*OUTPUT, "side", "output"), pl.String)
_IDS = dict.fromkeys(("case_id", "system", "metric", "note", "criterion", "judge", "other"), pl.String)
# The main table, and the runs or labels behind it.
_Found = tuple[pl.DataFrame, dict[str, pl.DataFrame]]


class _Wanted(NamedTuple):
    ids: pl.DataFrame | None
    systems: list[str] | None
    dates: list[str] | None


def cases(
    runs: "Runs | Ratings | Dataset | Source",
    *,
    ids: Iterable[object] | pl.DataFrame | None = None,
    systems: Sequence[str] | None = None,
    show_text: bool | None = None,
    dates: Iterable[object] | None = None,
) -> Result:
    """The cases behind a figure, as cards: each one's input and expected answer, and the systems' outputs side by side.

    Parameters
    ----------
    runs : Runs, Ratings, Dataset, or a source of results
        Text comes from their `input`, `expected`, `output` and `reason` columns, or from the dataset that they were
        read with. Given `Ratings`, the cards show each rater's label. Given a `Dataset`, they show its cases alone.
    ids : list, Series or DataFrame, optional
        The cases to show, in this order. By default all of them, worst first. A frame has `case_id` and may have the
        `system` to show for each case, the `metric` to show where there are several, and a `note` for its card. For
        ratings it may name the `criterion`, and the `judge` and `other` judge, as the tables of `calibration` do.
    systems : list of str, optional
        The systems to show, in this order. Words that differ from the first one's output are marked.
    show_text : bool or None
        None shows the text of the cases that a dataset holds and does not protect. True shows that of every case not
        known to be protected, by a dataset or by a `split` column. False shows none. A holdout, confidential or
        redacted case is always listed by its id, and marked as withheld.
    dates : list, optional
        The dates of a history to show. By default the last two on which each case was due.

    Returns
    -------
    Result
        `table` has a row per case and system, and per version and date where there are several, with the mean `score`
        and the text that may be shown. Its `output` is that of the worst run, but a system that did better on the case
        than the others has its most typical run. Results add `tables["runs"]`, and ratings `labels` and `sides`.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> rows = pl.DataFrame({"case_id": "a", "system": ["old", "new"], "score": [1, 0], "output": ["Paris", "Lyon"]})
    >>> gk.cases(rows, systems=["old", "new"], show_text=True).table.select("system", "output").rows()
    [('old', 'Paris'), ('new', 'Lyon')]
    """
    data = runs if isinstance(runs, Ratings | Dataset) else as_runs(runs, failure_log=True)
    wanted = _Wanted(_id_table(ids), _listed(systems), _listed(dates))
    measures, card_key = {}, ["case_id"]
    if isinstance(data, Runs):
        measures = {name: each.measure for name, each in data.measures.items()}
        card_key = ["case_id", "metric"]
        read = pl.concat([each.rows for each in data.measures.values()], how="diagonal_relaxed")
        table, details = _of_measures(_for_cards(data, hidden_because(read, data.dataset, show_text)), wanted)
    elif isinstance(data, Ratings):
        # Listed outputs are each read against their own labels, and not against each other.
        if wanted.ids is not None and not wanted.ids["system"].has_nulls():
            card_key = OUTPUT
        table, details = _of_ratings(data, wanted, card_key)
        read = data.table
    else:
        table, details = _picked(data.table.select("case_id", "stratum"), wanted), {}
        read = data.table

    dataset = data if isinstance(data, Dataset) else data.dataset
    hidden = hidden_because(read, dataset, show_text)
    table = _with_notes(_shaped(table, _TABLE), wanted.ids, card_key)
    table = _without_text(_with_dataset_text(table, dataset, hidden), hidden)
    reading = {} if isinstance(data, Dataset) else data.parameters
    return Result(
        "cases",
        *_answer(table),
        table,
        {name: _without_text(rows, hidden) for name, rows in details.items()},
        [*data.findings, *text_findings(table)],
        {**reading, "systems": wanted.systems, "show_text": show_text},
        data.inputs,
        _main=partial(main_view, key=card_key),
        _measures=measures,
    )


def _id_table(ids: Iterable[object] | pl.DataFrame | None) -> pl.DataFrame | None:
    if ids is None:
        return None
    if not isinstance(ids, pl.DataFrame):
        ids = pl.DataFrame({"case_id": _listed(ids)}, schema={"case_id": pl.String})
    one_of("column of ids", "case_id", ids.columns)
    return _shaped(ids, _IDS).drop_nulls("case_id")


def _listed(values: Iterable[object] | None) -> list[str] | None:
    if values is None:
        return None
    return list(dict.fromkeys(map(str, [values] if isinstance(values, str | int | dt.date) else values)))


def _for_cards(runs: Runs, hidden: pl.Expr) -> Runs:
    """Results with no free text among their classes of failure, and an empty output told from an absent one."""
    rows = with_class_names(runs.rows, hidden, runs.dataset)
    if "output" in rows.columns:
        # Of several files, any one may lack the column.
        files = [each for each in runs.inputs if each.dataset_version is None]
        key = ("version", "date") if len(files) == 1 else ("version", "date", "system", "run")
        run = [name for name in key if name in rows.columns]
        # An empty cell is read as null. Where outputs were recorded, a scored case that has none gave an empty one.
        is_empty = pl.col("score").is_not_null() & pl.col("output").is_not_null().any().over(run)
        rows = rows.with_columns(pl.col("output").fill_null(pl.when(is_empty).then(pl.lit(""))))
    return replace(runs, rows=rows, others=tuple(_for_cards(each, hidden) for each in runs.others))


def _of_measures(runs: Runs, wanted: _Wanted) -> _Found:
    """Each case in the measure that `ids` name for it, or else in the main one."""
    if wanted.ids is None or not runs.others or not wanted.ids["metric"].count():
        return _of_runs(runs, wanted)
    ids = wanted.ids.with_columns(pl.col("metric").fill_null(runs.measure.name))
    parts = []
    for own in ids.partition_by("metric"):
        one_of("metric", own["metric"][0], runs.measures)
        parts.append(_of_runs(runs.measures[own["metric"][0]], wanted._replace(ids=own)))
    table = _in_order(pl.concat(table for table, _ in parts), ids, ["case_id", "metric"])
    return table, {"runs": pl.concat(details["runs"] for _, details in parts)}


def _of_runs(runs: Runs, wanted: _Wanted) -> _Found:
    rows, merit = runs.rows, runs.measure.sign * pl.col("score")
    is_history = not runs.failure_log and (wanted.dates is not None or not repeats_on_two_dates(rows).is_empty())
    if is_history:
        rows = _on_dates(rows, wanted.dates)
    means = average_repeats(rows, runs.roster, runs.measure, by_date=is_history)
    if is_history and wanted.dates is None:
        means = means.filter(_is_recent("system", "case_id"))
    means = _picked(means, wanted)
    if wanted.ids is None:
        means = means.sort(merit.mean().over("case_id"), "case_id", maintain_order=True)
    means = _shaped(means, {name: _TABLE[name] for name in (*POINT, "stratum", "score")})

    rows = rows.filter(pl.col("case_id").is_in(means["case_id"].implode()))
    if "predicted" in rows.columns:
        rows = rows.with_columns(output=pl.coalesce(pl.col("^output$"), "predicted"))
    rows = _shaped(rows if is_history else rows.drop("date", strict=False), _RUNS | dict.fromkeys(TEXT, pl.String))
    is_ahead = ((merit == merit.max()) & (merit > merit.min())).over("case_id")
    aims = means.select(*POINT, mean_if_ahead=pl.when(is_ahead).then("score"))
    rows = aims.join(rows, on=POINT, nulls_equal=True, maintain_order="left")
    rows = rows.sort(pl.col("run").cast(pl.Enum(names(rows["run"]))), maintain_order=True)
    # The failure is what a reader came for, and the usual output of the system that did best is what to set it against.
    distance = (pl.col("score") - pl.col("mean_if_ahead")).abs().round(9)
    shown = rows.sort(distance, merit, nulls_last=True, maintain_order=True).unique(POINT, keep="first")

    stated, metric = pl.col("input", "expected"), pl.lit(runs.measure.name)
    table = _beside(means, shown.select(*POINT, *TEXT), POINT)
    table = table.with_columns(stated.fill_null(stated.drop_nulls().first().over("case_id", "version")), metric=metric)
    return table, {"runs": rows.with_columns(metric=metric).select(list(_RUNS))}


def _on_dates(rows: pl.DataFrame, dates: list[str] | None) -> pl.DataFrame:
    if dates is None:
        # A case that has since left the set last ran in an earlier version.
        return rows.filter(_is_recent("system", "version"))
    known = names(rows["date"].cast(pl.String)) if "date" in rows.columns else []
    for date in dates:
        one_of("date", date, known)
    return rows.filter(pl.col("date").cast(pl.String).is_in(dates))


def _is_recent(*key: str) -> pl.Expr:
    return pl.col("date").rank("dense", descending=True).over(key).fill_null(1) <= 2


def _of_ratings(ratings: Ratings, wanted: _Wanted, card_key: list[str]) -> _Found:
    """A row per case and system. Under one criterion, its `score` is the humans' consensus."""
    table = ratings.cases.unique(OUTPUT, maintain_order=True)
    if "expected" in ratings.table.columns:
        table = _beside(table, ratings.table.group_by(OUTPUT).agg(pl.col("expected").drop_nulls().first()), OUTPUT)
    if len(ratings.labels) == 1:
        table = _beside(table, consensus(ratings).select(*OUTPUT, score="value"), OUTPUT)
    table = _picked(table, wanted)
    if wanted.ids is not None:
        table = _in_order(table, wanted.ids, card_key)
    labels = _shaped(_labels(ratings, table, wanted.ids), _LABELS)
    return table, {"labels": labels, "sides": _sides(ratings, table)}


def _labels(ratings: Ratings, outputs: pl.DataFrame, ids: pl.DataFrame | None) -> pl.DataFrame:
    """Each rater's label. Where `ids` name criteria or judges for a case, only those, and every human's."""
    labels = standing(ratings).join(outputs, on=OUTPUT, how="semi", nulls_equal=True, maintain_order="left")
    if ids is not None and ids["criterion"].count():
        labels = _in_order(labels, ids, _named(ids, "criterion"))
    if ids is not None and ids["judge"].count():
        judges = pl.concat(ids.with_columns(rater=name, asked=True) for name in ("judge", "other"))
        key = _named(ids, "criterion", "rater")
        labels = _beside(labels, judges.select(*key, "asked").unique(), key)
        labels = labels.filter((pl.col("role") == "human") | pl.col("asked"))
    # What a rater typed may be a sentence about the case, so a label is given by its value.
    words = [
        None if value is None else ratings.labels[criterion].text(value)
        for criterion, value in labels.select("criterion", pl.coalesce("value", "score")).rows()
    ]
    return labels.with_columns(label=pl.Series(words, dtype=pl.String))


def _sides(ratings: Ratings, outputs: pl.DataFrame) -> pl.DataFrame:
    """A row for each output of a pair, under the label that names it."""
    pairs = (labels for labels in ratings.labels.values() if labels.level == "pairwise" and labels.bounds)
    first, second = next(((labels.text(1.0), labels.text(0.0)) for labels in pairs), ("A", "B"))
    sides = [
        outputs.select(*OUTPUT, side=pl.lit(word), output=column)
        for word, column in ((first, "output_a"), (second, "output_b"))
        if column in outputs.columns
    ]
    return pl.concat([pl.DataFrame(schema=_SIDES), *sides])


def _named(ids: pl.DataFrame, *more: str) -> list[str]:
    """The case, and those further columns that `ids` fill."""
    return ["case_id", *(name for name in ("system", *more) if name not in ids.columns or ids[name].count())]


def _picked(table: pl.DataFrame, wanted: _Wanted) -> pl.DataFrame:
    """The rows of the wanted cases and systems, in the order in which they were named."""
    ids = None if wanted.ids is None else wanted.ids["case_id"].unique(maintain_order=True).to_list()
    for column, chosen, noun in (("system", wanted.systems, "system"), ("case_id", ids, "case")):
        if chosen is not None:
            known = dict.fromkeys(names(table[column]) if column in table.columns else [])
            for name in chosen:
                one_of(noun, name, known)
            place = pl.col(column).cast(pl.String).cast(pl.Enum(chosen), strict=False)
            table = table.filter(place.is_not_null()).sort(place, maintain_order=True)
    if wanted.ids is None or "system" not in table.columns or not wanted.ids["system"].count():
        return table
    whole = wanted.ids.filter(pl.col("system").is_null())["case_id"]
    key = pl.struct(pl.col("case_id", "system").cast(pl.String))
    named = key.is_in(wanted.ids.select(key).to_series().implode())
    return table.filter(named | pl.col("case_id").cast(pl.String).is_in(whole.implode()))


def _with_notes(table: pl.DataFrame, ids: pl.DataFrame | None, card_key: list[str]) -> pl.DataFrame:
    if ids is None:
        return table
    key = OUTPUT if card_key == OUTPUT else ["case_id"]
    notes = ids.drop_nulls("note").group_by(key).agg(pl.col("note").unique(maintain_order=True).str.join("; "))
    return table.update(notes, on=key)


def _with_dataset_text(table: pl.DataFrame, dataset: Dataset | None, hidden: pl.Expr) -> pl.DataFrame:
    """The answer of a case that was replaced is shown only if that case's own text may be."""
    if dataset is not None:
        key = ["version", "case_id"] if table["version"].count() else ["case_id"]
        table = table.update(dataset_text(table, dataset), on=key)
    replaced = table.select(case_id="replaces").select(hidden).to_series()
    return table.with_columns(withheld=hidden, old_expected=pl.when(replaced.is_null()).then("old_expected"))


def _without_text(rows: pl.DataFrame, hidden: pl.Expr) -> pl.DataFrame:
    texts = [name for name in (*TEXT, "why", "old_expected") if name in rows.columns]
    shown = rows.select(pl.when(hidden.is_null()).then(name).alias(name) for name in texts)
    # A masked column keeps the old text in its buffers, and so in a pickle. A copy does not.
    return rows.with_columns(pl.Series(column.name, column.to_list(), pl.String) for column in shown)


def _answer(table: pl.DataFrame) -> tuple[str, str]:
    """The headline and the next step."""
    if table.is_empty():
        return "There is no case to show.", ""
    systems = table["system"].drop_nulls().unique(maintain_order=True)
    whose = f", with the results of {listing(systems, 3)}" if len(systems) else ""
    headline = f"{count(table['case_id'].n_unique(), 'case')}{whose}."
    return headline, "Read them for what they share." if table["withheld"].has_nulls() else ""


def _shaped(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Just these columns, with null for those that the rows lack."""
    blank = {name: pl.lit(None) for name in schema if name not in rows.columns}
    return rows.with_columns(**blank).select(pl.col(name).cast(kind) for name, kind in schema.items())


def _beside(rows: pl.DataFrame, more: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return rows.join(more, on=key, how="left", nulls_equal=True, maintain_order="left")


def _in_order(rows: pl.DataFrame, ids: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The rows that `ids` list, in that order."""
    listed = ids.select(key).unique(maintain_order=True)
    return listed.join(rows, on=key, nulls_equal=True, maintain_order="left_right")
