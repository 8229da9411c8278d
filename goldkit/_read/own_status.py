"""A home-made table's status: a column `status` that holds other words, or a column `error` that tells of outages."""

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
from goldkit._findings import count, flag
from goldkit._read.columns import Columns, find_heading

STATUS_WORDS = {
    **{word: word for word in STATUS.categories},
    **dict.fromkeys(("ok", "success", "completed"), "scored"),
    **dict.fromkeys(("error", "timeout", "exception"), "errored"),
    **dict.fromkeys(("skip", "skipped"), "absent"),
}
# Mapped to `status`, such a column marks as errored each row in which it says anything.
ERROR_HEADING = re.compile(r"(errors?|err|exception)(_msg|_message|_text)?")
_NO_ERROR = [*values.MISSING, "0", "0.0", "false", "no", "ok", "[]"]
# Other errors, such as a failed assertion or a query that does not run, are the system's own failures.
_BROKEN_CALL = (
    r"(?i)rate.?limit|too many requests|time.?out|timed.out|overloaded|service.?unavailable|server.?error|bad gateway"
    r"|connection.?(error|reset|refused|abort|closed)|quota.?exceed|(insufficient|exceeded).{1,20}quota"
    r"|api.?(key|error|status)|(error|status|code|http)\W{0,5}(429|50[0234])\b"
)
_FAILED_CHECK = r"(?i)assert|\bexpected\b"
_AS_VERDICTS = {"ok": "pass", "success": "pass", "failure": "fail"}


def as_verdicts(cells: pl.Series) -> pl.Series:
    """A status as a score: nothing where it says that there is none."""
    unscored = dict.fromkeys(word for word, status in STATUS_WORDS.items() if status != "scored")
    return values.as_text(cells).str.to_lowercase().replace(unscored | _AS_VERDICTS)


def has_error(cells: pl.Series) -> pl.Series:
    """Whether each cell of a column of errors tells of one."""
    return ~values.as_text(cells).str.to_lowercase().is_in(_NO_ERROR).fill_null(True)


def broken_calls(table: Table, scores: pl.Series) -> pl.Series:
    """The rows that a script gave 0, or no score, because the call broke, as a column of errors tells."""
    is_broken = pl.repeat(False, len(scores), eager=True)
    for heading in table.headings:
        if ERROR_HEADING.fullmatch(loosely(heading)):
            text = values.as_text(table.frame[heading])
            is_broken |= (text.str.contains(_BROKEN_CALL) & ~text.str.contains(_FAILED_CHECK)).fill_null(False)
    if not is_broken.any():
        return is_broken
    written = values.as_text(scores)
    earned = [cell for cell in written.filter(is_broken).drop_nulls().unique() if values.read_number(cell)]
    return is_broken & ~written.is_in(earned).fill_null(False)


def with_broken_calls(table: Table, cells: pl.DataFrame, scores: pl.Series) -> tuple[Table, pl.DataFrame]:
    """The table and its cells, with each of its `broken_calls` errored unless the row states a status."""
    is_broken = broken_calls(table, scores)
    if not is_broken.any():
        return table, cells
    status = values.as_text(cells.get_column("status", default=is_broken.clear(cells.height)))
    is_broken &= status.is_null()
    if is_broken.any():
        rows = count(int(is_broken.sum()), "row")
        message = f"An error such as a rate limit or a timeout makes {rows} of {table.name} errored, and not failed."
        finding = flag("assumed", message, 'To count errors as failures, set errors="fail".')
        table = replace(table, findings=(*table.findings, finding))
    return table, cells.with_columns(status=status.set(is_broken, "errored"))


def with_own_status(
    table: Table, cells: pl.DataFrame, columns: Columns, *, needs_score: bool
) -> tuple[Table, pl.DataFrame]:
    """Such a column is kept as `source_status`, and its errors and skips still count as those.

    It is the score if the mapping says so, or if it holds pass and fail and the table has no other numbers or verdicts.
    """
    if "status" not in table.settled and ERROR_HEADING.fullmatch(loosely(str(columns.get("status")))):
        stated = pl.when(has_error(cells["status"])).then(pl.lit("errored")).otherwise(pl.lit("scored"))
        return table, cells.with_columns(status=stated)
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
