"""Tables for people, and `show`, which sets one under a sentence and a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from goldkit._display import glossary
from goldkit._display.terms import Terms, terms_of
from goldkit._display.views import View

if TYPE_CHECKING:
    from goldkit._display.result import Result


@dataclass(frozen=True)
class Table:
    """Some columns of a frame. The first `most` rows are in view, and in HTML the rest unfold."""

    terms: Terms
    names: Sequence[str]
    most: int

    @property
    def frame(self) -> pl.DataFrame:
        return self.terms.frame

    @property
    def headings(self) -> list[str]:
        return [self.terms.heading(name) for name in self.names]

    @property
    def meanings(self) -> list[str]:
        return [self.terms.column(name).meaning.replace("`", "") for name in self.names]

    @property
    def numeric(self) -> list[bool]:
        return [self.terms.is_number(name) for name in self.names]

    def cells(self, rows: int) -> list[list[str]]:
        """The text of the first rows."""
        first = self.frame.head(rows).iter_rows(named=True)
        return [[self.terms.cell(name, row) for name in self.names] for row in first]

    def whole(self) -> pl.DataFrame:
        """Every row, unrounded, and no column that is not shown."""
        shown = self.frame.select(self.terms.sources_of(self.names))
        nested = shown.select(pl.selectors.nested()).columns
        return shown.with_columns(_as_text(self.terms, name) for name in nested)


def show(
    result: "Result",
    table: pl.DataFrame,
    columns: Sequence[str] | None = None,
    *,
    chart: Any = None,
    note: str = "",
    empty: str = "",
    most: int = 10,
) -> View:
    """A section of a report: a sentence, a chart and a table, to leave as a cell's last line.

    Parameters
    ----------
    result : Result
        The result that the rows come from. It gives the headings, units and formats.
    table : polars.DataFrame
        The rows, in the order to show. Put the worst first.
    columns : list of str, optional
        The columns to show; by default all. `where` stands for `scope` and `name`, `interval` for `low` and `high`, and
        `NAME_interval` for `NAME_low` and `NAME_high`. One that is absent, blank or a tally of none is left out, and
        so is `metric` or `version` where there is only one. An empty list shows no table.
    chart : Altair chart, optional
        Drawn above the table, for a desk and for a phone.
    note : str
        A sentence above both. It is plain text.
    empty : str
        Why there may be no rows. The default is what the reference says of the table.
    most : int
        The rows in view. The rest unfold.

    Returns
    -------
    displayable
        With no rows, a notebook shows the sentence on why, and a report's page leaves the section out.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2}))
    >>> gk.charts.show(result, result.table, ["where", "estimate", "interval"])
    Where      Score    95% interval
    All cases  95.0%  83.5% to 98.6%
    """
    return view_of(terms_of(result, table), columns, chart=chart, note=note, empty=empty, most=most)


def view_of(
    terms: Terms, columns: Sequence[str] | None, *, chart: Any = None, note: str = "", empty: str = "", most: int
) -> View:
    if terms.frame.is_empty():
        reason = empty or glossary.table_entry(terms.result.report, terms.table).get("empty")
        return View(empty=reason or "There is nothing to show.")
    names = _all_columns(terms) if columns is None else list(columns)
    terms.check(names, optional=True)
    names = [name for name in names if terms.says_something(name)]
    return View(note, chart, Table(terms, names, most) if names else None)


def written(result: "Result", table: pl.DataFrame, *columns: str) -> list[dict[str, str]]:
    """Figures as a report writes them, for a sentence of your own.

    Parameters
    ----------
    result : Result
        The result that the rows come from.
    table : polars.DataFrame
        The rows.
    *columns : str
        The columns, named as for `show`. By default all.

    Returns
    -------
    list of dict
        For each row, the text of each column, with its unit.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> result = gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2}))
    >>> gk.charts.written(result, result.table, "estimate", "interval")
    [{'estimate': '95.0%', 'interval': '83.5% to 98.6%'}]
    """
    terms = terms_of(result, table)
    terms.check(columns)
    names = columns or [*table.columns, *_all_columns(terms)]
    return [{name: terms.write(name, row) for name in names} for row in table.iter_rows(named=True)]


def _all_columns(terms: Terms) -> list[str]:
    """The frame's columns, with `scope` and `name` as one, and each pair of limits as one."""
    names = terms.frame.columns
    if terms.result.report not in glossary.pages():
        return names
    for joined in ("where", *(name.removesuffix("low") + "interval" for name in names if name.endswith("low"))):
        if len(sources := terms.sources(joined)) == 2 and terms.has(joined):
            names = [joined if name == sources[0] else name for name in names if name != sources[1]]
    return names


def _as_text(terms: Terms, name: str) -> pl.Series:
    return pl.Series(name, [terms.write(name, row) for row in terms.frame.iter_rows(named=True)], pl.String)
