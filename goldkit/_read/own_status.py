"""A column headed `status` that holds verdicts, or words of the user's own, and not whether a call worked."""

import math
import re
from dataclasses import replace

import polars as pl

from goldkit._core.direction import spent_on
from goldkit._core.runs import STATUS
from goldkit._files import values
from goldkit._files.headers import loosely, names_case
from goldkit._files.names import names
from goldkit._files.numerals import VERDICTS
from goldkit._files.table import Table, fold
from goldkit._read.columns import Columns, find_heading

STATUS_WORDS = {
    **{word: word for word in STATUS.categories},
    **dict.fromkeys(("ok", "success", "completed"), "scored"),
    **dict.fromkeys(("error", "timeout", "exception"), "errored"),
    **dict.fromkeys(("skip", "skipped"), "absent"),
}
# Mapped to `status`, such a column marks as errored each row in which it says anything.
ERROR_TEXT = re.compile(r"(error|err|exception)(_msg|_message|_text)?")
_AS_VERDICTS = {"ok": "pass", "success": "pass", "failure": "fail"}


def as_verdicts(cells: pl.Series) -> pl.Series:
    """A status as a score: nothing where it says that there is none."""
    unscored = dict.fromkeys(word for word, status in STATUS_WORDS.items() if status != "scored")
    return values.as_text(cells).str.to_lowercase().replace(unscored | _AS_VERDICTS)


def errors_as_status(cells: pl.Series) -> pl.Series:
    """A status from the text of errors."""
    is_clean = values.as_text(cells).str.to_lowercase().is_in([*values.MISSING, "false", "0", "[]"]).fill_null(True)
    return is_clean.replace_strict({True: "scored", False: "errored"}, return_dtype=pl.String)


def with_own_status(
    table: Table, cells: pl.DataFrame, columns: Columns, *, needs_score: bool
) -> tuple[Table, pl.DataFrame]:
    """Such a column is kept as `source_status`, and its errors and skips still count as those.

    It is the score if the mapping says so, or if it holds pass and fail and the table has no other numbers or verdicts.
    """
    if "status" not in table.settled and ERROR_TEXT.fullmatch(loosely(str(columns.get("status")))):
        return table, cells.with_columns(status=errors_as_status(cells["status"]))
    heading = find_heading(table, "status")
    is_score = fold(str(columns.get("score"))) == "status"
    if heading is None or not (is_score or "status" in cells.columns):
        return table, cells
    written = values.as_name(cells["score" if is_score else "status"])
    words = {word.lower() for word in names(written)} - {*values.MISSING}
    foreign = words - STATUS_WORDS.keys()
    # Beside `ok`, `failed` could be a call that broke or an answer that was wrong.
    of_calls = any(STATUS_WORDS.get(word) == "scored" for word in words)
    if not is_score and (not foreign or (of_calls and not needs_score)):
        return table, cells
    status = written.cast(pl.String).str.to_lowercase()
    status = status.replace_strict(STATUS_WORDS, default=None, return_dtype=pl.String)
    if is_score or (needs_score and not of_calls and foreign <= VERDICTS.keys() and not _has_rival(table, heading)):
        cells = cells.with_columns(score=as_verdicts(written))
    if is_score and "status" in cells.columns:
        return table, cells
    if not is_score and "score" not in cells.columns and needs_score:
        return table, cells.with_columns(status=status)
    return replace(table, frame=table.frame.with_columns(source_status=written)), cells.with_columns(status=status)


def _has_rival(table: Table, status: str) -> bool:
    for heading in table.headings:
        first = values.as_text(table.frame[heading].alias("").drop_nulls().head(1)).first()
        is_score = first is not None and values.read_number(str(first)) not in (None, math.inf)
        if is_score and heading != status and not (names_case(heading) or spent_on(heading)):
            return True
    return False
