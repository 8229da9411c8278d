"""The pieces of evidence that a Result can show. They are described here, and drawn only when asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import Row
from goldkit._core.scopes import worst_first as worst_first
from goldkit._display import formats, html, text
from goldkit._display.cards import Card
from goldkit._display.notebook import ASIDE

if TYPE_CHECKING:
    from goldkit._display.tables import Table

Columns = dict[str, str | Callable[[Row], object]]


@dataclass(frozen=True)
class Grid:
    """A table for people: each heading with the column to show, or a function of the row. Put the worst first.

    The first `most` rows are in view. In HTML the rest unfold.
    """

    frame: pl.DataFrame
    columns: Mapping[str, str | Callable[[Row], object]]
    most: int = 70

    def cells(self, rows: int | None = None) -> list[list[str]]:
        """The text of the first rows: `most` of them, unless another number is given."""
        return [
            [formats.plain(row[source] if isinstance(source, str) else source(row)) for source in self.columns.values()]
            for row in self.frame.head(self.most if rows is None else rows).iter_rows(named=True)
        ]

    def whole(self) -> pl.DataFrame:
        """Every row under the headings, and no column that is not shown. A column of numbers stays unrounded."""
        columns = {}
        for heading, source in self.columns.items():
            if not isinstance(source, str):
                columns[heading] = pl.Series([formats.plain(source(row)) for row in self.frame.iter_rows(named=True)])
            elif self.frame[source].dtype.is_numeric():
                columns[heading] = self.frame[source]
            else:
                columns[heading] = pl.Series([formats.plain(value) for value in self.frame[source].to_list()])
        return pl.DataFrame(columns)

    @property
    def headings(self) -> list[str]:
        return list(self.columns)

    @property
    def meanings(self) -> list[str]:
        return [""] * len(self.columns)

    @property
    def numeric(self) -> list[bool]:
        return [all(cell[:1] in "0123456789−+<>–$" for cell in column) for column in zip(*self.cells(), strict=True)]


@dataclass(frozen=True, repr=False)
class View:
    """A sentence about the data, an Altair chart, cases as cards, and a table. It displays and prints.

    Each may be missing. `total` counts the cases of which the cards are the first. With none, `empty` says why.
    """

    note: str = ""
    chart: Any = None
    grid: "Grid | Table | None" = None
    cards: Sequence[Card] = ()
    total: int = 0
    empty: str = ""

    @property
    def is_empty(self) -> bool:
        no_rows = self.grid is None or self.grid.frame.is_empty()
        return no_rows and not self.note and self.chart is None and not self.cards

    def __repr__(self) -> str:
        return text.view(self) or self.empty

    def _repr_html_(self) -> str:
        return html.view(View(self.empty) if self.is_empty else self)

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, bool]]:
        return {}, {ASIDE: True} if self.is_empty else {}


# A view, or a sentence on why the data gives nothing to show.
Shown = View | str


def direction_note(scale: Measure) -> str:
    return "Lower scores are better here." if scale.lower_is_better else ""
