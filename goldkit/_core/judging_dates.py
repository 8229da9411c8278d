"""Outputs that were labelled on several dates. Each human label is matched to the judgings that it serves.

Either a fixed set is judged again to watch the judge, or the same cases get new outputs and new labels.
"""

import datetime as dt

import polars as pl

from goldkit._files.names import names
from goldkit._findings import Finding, count, flag

# One thing to be labelled: a system's output on a case, under one criterion.
ITEM = ["case_id", "system", "criterion"]
# A label with no date comes before all others.
DAY = pl.col("date").fill_null(dt.date.min)
_LABEL = [*ITEM, "rater", "day"]


def match_dates(rows: pl.DataFrame, findings: list[Finding]) -> pl.DataFrame | None:
    """The `_judged_on` of each human label, by its `day`, where some rater labelled its output again. Else None.

    A label belongs to the last judging up to its date. It also serves later ones whose output has the same text or,
    with no text, on whose date people labelled nothing. A person's latest label for a judging counts.
    """
    if not rows["date"].count():
        return None
    rows = rows.with_columns(day=DAY, text=pl.concat_str(pl.lit(""), pl.col("^output(_a|_b)?$"), ignore_nulls=True))
    again = rows.filter(pl.col("day").n_unique().over(*ITEM, "rater", "run", "order") > 1)
    if again.is_empty():
        return None
    rows = rows.join(again, on=ITEM, how="semi", nulls_equal=True)
    judged = rows.filter(role="judge").group_by(*ITEM, _judged_on="day").agg(pl.col("text").max())
    pairs = rows.filter(role="human").select(_LABEL).unique().join(judged, on=ITEM, how="left", nulls_equal=True)
    turn, text = pl.col("_judged_on"), pl.col("text")
    pairs = pairs.with_columns(own=turn.filter(turn <= pl.col("day")).max().fill_null(turn.min()).over(_LABEL))
    is_own = turn.eq_missing(pl.col("own"))
    same_text = text == text.filter(is_own).first().over(_LABEL)
    unlabelled = ~is_own.any().over("criterion", "_judged_on")
    carried = (turn > pl.col("own")) & same_text & ((text != "") | unlabelled)
    pairs = pairs.filter(is_own | carried)
    pairs = pairs.filter(pl.col("day") == pl.col("day").max().over(*ITEM, "rater", "_judged_on"))
    message = (
        f"{count(again.select(ITEM).n_unique(), 'output')} had labels from one rater on several dates. "
        "The figures use the latest labels of each, and only the table of drift uses them all."
    )
    findings.append(flag("left_out", message))
    if assumed := names(pairs.filter(~is_own, text == "")["case_id"]):
        message = "Human labels of an earlier date stand in on dates with none, as if the outputs were the same."
        remedy = "If the outputs changed, give their text in a column output, or label them again."
        findings.append(flag("assumed", message, remedy, assumed))
    # An output that no person labelled still needs a row, to be known as labelled again.
    return pl.concat([pairs.select(*_LABEL, "_judged_on"), again.select(ITEM).unique()], how="diagonal")


def by_judging_date(table: pl.DataFrame, label_dates: pl.DataFrame | None) -> pl.DataFrame:
    """The labels with their `_judged_on`. A person's label comes once for each judging that it serves."""
    rows = table.with_columns(day=DAY)
    judged, people = rows.filter(role="judge").with_columns(_judged_on="day"), rows.filter(role="human")
    matched = []
    if label_dates is not None:
        matched = [people.join(label_dates, on=_LABEL, nulls_equal=True)]
        people = people.join(label_dates, on=ITEM, how="anti", nulls_equal=True)
    people = people.join(judged.select(*ITEM, "_judged_on").unique(), on=ITEM, how="left", nulls_equal=True)
    return pl.concat([judged, people, *matched]).drop("day").sort(*ITEM, "rater", "run", "order", "_judged_on")


def latest(table: pl.DataFrame, label_dates: pl.DataFrame | None) -> pl.DataFrame:
    """The labels that stand: each judge's last of an output, and the people's for the last judging."""
    if label_dates is None:
        return table
    once = table.join(label_dates, on=ITEM, how="anti", nulls_equal=True)
    rows = by_judging_date(table.join(label_dates, on=ITEM, how="semi", nulls_equal=True), label_dates)
    is_human, turn = pl.col("role") == "human", pl.col("_judged_on")
    said = pl.concat_str("rater", "value", separator="=").filter(is_human).sort().str.join("\n")
    rows = rows.with_columns(said=said.over(*ITEM, "_judged_on"), is_last=turn.eq_missing(turn.max().over(ITEM)))
    # A judge that stopped earlier may have seen another output, unless the people's labels are still the same.
    same = pl.col("said") == pl.col("said").filter("is_last").first().over(ITEM)
    stands = pl.when(is_human).then("is_last").otherwise(same & (turn == turn.max().over(*ITEM, "rater")))
    return pl.concat([once, rows.filter(stands).select(table.columns)]).sort(*ITEM, "rater", "run", "order")
