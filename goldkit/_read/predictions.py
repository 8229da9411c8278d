"""Results that give a classifier's answer in place of a score, and results whose answer is blank."""

import polars as pl

from goldkit._core.classes import as_label
from goldkit._core.runs import STATUS
from goldkit._files.values import as_text

# The reason that `grade` gives for a row with an empty cell, which tells it from a case that never ran.
BLANK_OUTPUT = "the output is blank"


def with_agreement(cells: pl.DataFrame) -> pl.DataFrame:
    """Cells with no `score` get one: whether `predicted` equals `expected`. It is null where either is blank."""
    if "score" in cells.columns or not {"expected", "predicted"} <= set(cells.columns):
        return cells
    return cells.with_columns(score=as_label(cells["expected"]) == as_label(cells["predicted"]))


def blanks_as_errors(rows: pl.DataFrame) -> pl.DataFrame:
    """For `errors="fail"`: a result that has no score because the system gave no answer is an errored one."""
    answers = [name for name in ("output", "predicted") if name in rows.columns]
    if not answers:
        return rows
    has_answer = pl.any_horizontal(as_text(rows[name]).is_not_null() for name in answers)
    # A system that records no outputs at all is not taken to have given none.
    was_asked = has_answer.any().over("system")
    if {"expected", "predicted"} <= set(rows.columns):
        has_key = as_text(rows["expected"]).is_not_null()
        was_asked |= has_key
        # An output from which the harness took no label is no answer.
        has_answer = pl.when(has_key).then(as_text(rows["predicted"]).is_not_null()).otherwise(has_answer)
    blank = (pl.col("status") == "unscored") & was_asked & ~has_answer
    if "reason" in rows.columns:
        blank |= (pl.col("status") == "absent") & pl.col("reason").eq_missing(BLANK_OUTPUT)
    return rows.with_columns(status=pl.when(blank).then(pl.lit("errored", STATUS)).otherwise("status"))
