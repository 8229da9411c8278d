"""One piece of evidence, as a notebook, a page or a terminal shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from goldkit._display import html, text
from goldkit._display.cards import Card
from goldkit._display.notebook import ASIDE

if TYPE_CHECKING:
    from goldkit._display.tables import Table


@dataclass(frozen=True, repr=False)
class View:
    """A sentence about the data, an Altair chart, cases as cards, and a table. It displays and prints.

    Each may be missing. `total` counts the cases of which the cards are the first. With none, `empty` says why.
    """

    note: str = ""
    chart: Any = None
    table: "Table | None" = None
    cards: Sequence[Card] = ()
    total: int = 0
    empty: str = ""

    @property
    def is_empty(self) -> bool:
        no_rows = self.table is None or self.table.frame.is_empty()
        return no_rows and not self.note and self.chart is None and not self.cards

    def __repr__(self) -> str:
        return text.view(self) or self.empty

    def _repr_html_(self) -> str:
        return html.view(View(self.empty) if self.is_empty else self)

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, bool]]:
        return {}, {ASIDE: True} if self.is_empty else {}
