"""Finding the header in a grid of cells, and the rows of data under it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from goldkit._findings import Finding, flag, quoted

SEARCHED_ROWS = 50
# These are matched against a heading that is spelt `loosely`.
QUESTION = re.compile(r"(user_|input_)?(q|question|query|prompt|input)(_text)?")
CASE_COUNT = re.compile(
    r"n|total|count|(n|num|total)_total|((n|num|total|number_of)_?)?(cases|questions|samples|examples|tests|tasks|queries)"
)
SUMMARY = re.compile(
    r"summar|overview|totals|aggregate|breakdown|config|^(by|per)_(?!case|question|item|id|task|sample)"
)
_CASE_ID = re.compile(
    r"((case|test_?case|item|example|question|q|query|sample|task|test|instance|problem|scenario)_?)?id"
)
# Besides spaces: the fence of a table copied from Markdown, and the end-of-file mark of old Windows programs.
_BLANK = " \t\r\n\xa0`\x1a"
_TOTALS = re.compile(r"(?i:(?:grand )?totals?):?|(?:Sum|Average|Mean|Overall|SUM|AVERAGE|MEAN|OVERALL):?")
_FIGURE = re.compile(r"[-−+\d.,%eE\s]*")


class Fit(NamedTuple):
    """How like a header a row is: whether it names the id and more, its wanted headings, and its filled cells."""

    has_id: bool = False
    known: int = 0
    cells: int = 0


def loosely(heading: str) -> str:
    """A heading without letter case, and with `_` between its words: `Case ID` is `case_id`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", heading).strip().strip("\ufeff").casefold())


def names_case(heading: str) -> bool:
    """Whether a heading is, by its name, that of a case's id or question."""
    name = loosely(heading[:200]).rpartition(".")[2]
    return bool(_CASE_ID.fullmatch(name) or QUESTION.fullmatch(name))


def known(cells: Iterable[str | None], wanted: Collection[str]) -> set[str]:
    """The wanted headings among some cells."""
    return {heading for cell in cells if cell and (heading := loosely(cell[:200].strip(' "'))) in wanted}


def find_header(rows: Iterable[Sequence[str | None]], wanted: Collection[str]) -> tuple[Fit, int]:
    """The fit and the index of the first row among those most like a header."""
    fits, widest = [], 0
    for row in islice(rows, SEARCHED_ROWS):
        cells = [cell for cell in row if cell and cell.strip()]
        hits = known(cells, wanted)
        if len(cells) == len(row) - 1 > 1 and not row[0]:
            # pandas leaves the heading of its index empty.
            cells.append("")
        # One such word in a row no wider than those above is a value, as when a rater is called "human".
        counted = len(hits) > 1 or len(cells) > widest
        fits.append(Fit("case_id" in hits and len(hits) > 1, len(hits) if counted else 0, len(cells)))
        widest = max(widest, len(cells))
    best = max(fits, default=Fit())
    return best, fits.index(best) if fits else 0


def distinct(headings: Iterable[str]) -> list[str]:
    """A repeated heading gains a space, so that it still matches and can be refused if it is used."""
    seen: dict[str, None] = {}
    for place, heading in enumerate(headings):
        if heading in seen:
            heading = f"{heading} ({place})" if f"{heading} " in seen else f"{heading} "
        seen[heading] = None
    return list(seen)


def under_header(grid: pl.DataFrame, first_row: int, name: str, numbers: str) -> tuple[pl.DataFrame, list[Finding]]:
    """The rows of data, named after the grid's first row, with their row numbers in the column `numbers`.

    Empty rows and columns go, and so do the header's repetitions in files that were joined end to end.
    """
    header, body = grid.row(0), grid.with_row_index(numbers, first_row).slice(1)
    headings = {
        column: (cell or "").strip() or f"column_{place}"
        for place, (column, cell) in enumerate(zip(grid.columns, header, strict=True), 1)
        if (cell or "").strip() or (body[column].str.strip_chars() != "").any()
    }
    blank = again = body
    # Column by column, so that only the first is looked at in full.
    for column, cell in zip(grid.columns, header, strict=True):
        if blank.height:
            blank = blank.filter(blank[column].str.strip_chars(_BLANK).fill_null("") == "")
        if again.height:
            again = again.filter(again[column].is_in([cell, f"\ufeff{cell}"], nulls_equal=True))
    if len(dropped := pl.concat([blank[numbers], again[numbers]])):
        body = body.filter(~pl.col(numbers).is_in(dropped.implode()))
    body, findings = _without_totals(body, name, numbers)
    named = zip(headings, distinct([numbers, *headings.values()])[1:], strict=True)
    return pl.DataFrame([body[numbers], *(body[column].alias(heading) for column, heading in named)]), findings


def may_be_totals(row: Iterable[str | None]) -> bool:
    """Whether a row has a word such as Total, which only its file can show to be data."""
    return any(cell and _TOTALS.fullmatch(cell.strip()) for cell in row)


def _without_totals(body: pl.DataFrame, name: str, numbers: str) -> tuple[pl.DataFrame, list[Finding]]:
    findings = []
    while body.height > 1 and (word := _totals_word(body.drop(numbers))):
        message = f"Left out {name}, row {body[numbers][-1]}, as a row of totals: it says {quoted(word)}."
        findings.append(flag("left_out", message, "If it is data, move it up or rename it."))
        body = body.head(-1)
    return body, findings


def _totals_word(body: pl.DataFrame) -> str | None:
    """A word such as Total that starts the last row, is nowhere else in its column, and has only figures after it."""
    filled = [(column, cell.strip()) for column, cell in body.row(-1, named=True).items() if cell and cell.strip()]
    if not filled:
        return None
    (column, word), *figures = filled
    if not _TOTALS.fullmatch(word) or not all(_FIGURE.fullmatch(cell) for _, cell in figures):
        return None
    if (body[column].str.strip_chars() == word).sum() > 1:
        return None
    # No sum or mean of mostly passes is 0, so that is a case which failed.
    zeros = [body[other].head(-1).cast(pl.Float64, strict=False) for other, cell in figures if cell in ("0", "0.0")]
    failed = any((above == 1).sum() > len(above) / 2 and (above >= 0).all() for above in zeros)
    return None if failed else str(word)
