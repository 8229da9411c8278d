"""A Result's parts for a terminal."""

from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from goldkit._display.cards import Card
from goldkit._findings import Finding, count

if TYPE_CHECKING:
    from goldkit._display.tables import Table
    from goldkit._display.views import View

_MOST_CARDS, _MOST_ROWS = 10, 70
_WIDTH, _WIDEST_COLUMN = 160, 60


def view(shown: "View") -> str:
    """A view's sentence, first cards and table."""
    cards = [_card(card) for card in shown.cards[:_MOST_CARDS]]
    if len(shown.cards) > _MOST_CARDS:
        cards.append(f"… and {count(max(shown.total, len(shown.cards)) - _MOST_CARDS, 'more case')}")
    return "\n".join(filter(None, [shown.note, *cards, _table(shown.table)]))


def _card(card: Card) -> str:
    lines = [f"{label}: {text}" for label, text in card.fields.items() if text is not None]
    for panel in card.panels:
        about = panel.detail or panel.labels
        title = f"{panel.title} ({about})" if about else panel.title
        lines.append(title if panel.text is None else f"{title}: {panel.text or '(empty)'}")
    short = [shorten(line, _WIDTH, placeholder=" …") for line in [*lines, card.note] if line]
    return "\n  ".join([f"{card.title} {card.tags}".strip(), *short])


def _table(table: "Table | None") -> str:
    if table is None or table.frame.is_empty():
        return ""
    most = max(table.most, _MOST_ROWS)
    rows = [[" ".join(cell.split()) for cell in row] for row in (table.headings, *table.cells(most))]
    columns = []
    for cells, is_number in zip(zip(*rows, strict=True), table.numeric, strict=True):
        width = min(max(map(len, cells)), _WIDEST_COLUMN)
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if table.frame.height > most:
        lines.append(f"… and {count(table.frame.height - most, 'more row')}")
    return "\n".join(lines)


def findings(found: Sequence[Finding]) -> str:
    """A line per finding."""
    return "\n".join(f"{f.severity}: {f.text} {f.remedy}".strip() for f in found)
