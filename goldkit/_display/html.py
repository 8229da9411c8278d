"""A Result's parts as HTML. All text is escaped by the template. Filling a page loads no Polars."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from goldkit._findings import Finding, count

if TYPE_CHECKING:
    import polars as pl

    from goldkit._display.tables import Table
    from goldkit._display.views import View

# What one table may take of a page, which has ten or so and should stay under 2 MB. A cell's markup is about 30 bytes.
_MOST_ROWS, _MOST_BYTES, _CELL_BYTES = 500, 120_000, 30


@dataclass(frozen=True, repr=False)
class Fragment:
    """Something for a notebook to display."""

    html: str
    text: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


def answer(headline: str, next_step: str, found: Sequence[Finding], *views: "View") -> str:
    """The first screen of a report."""
    serious = [finding for finding in found if finding.severity != "note"]
    return str(_parts().answer(headline, next_step, serious, [_drawn(shown) for shown in views]))


def view(shown: "View") -> str:
    return str(_parts().view(_drawn(shown)))


def findings(found: Sequence[Finding]) -> str:
    return str(_parts().findings(found))


@cache
def templates() -> Any:
    """The Jinja environment for every page and fragment."""
    environment = Environment(
        loader=PackageLoader("goldkit._display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(count=count, csv_address=_csv_address, findings_address=_findings_address)
    return environment


def _parts() -> Any:
    return templates().get_template("parts.html").module


def _drawn(shown: "View") -> dict[str, object]:
    from goldkit._display.cards import drawn_cards

    drawn: dict[str, object] = {"note": shown.note, "pictures": None, "table": None}
    drawn |= {"cards": drawn_cards(shown.cards), "total": shown.total}
    if shown.chart is not None:
        from goldkit._display.svg import pictures

        desk, phone = pictures(shown.chart)
        drawn["pictures"] = (desk, phone, _address("image/svg+xml", desk))
    if shown.table and not shown.table.frame.is_empty():
        drawn["table"] = _table(shown.table)
    return drawn


def _table(table: "Table") -> dict[str, object]:
    """The rows that a page can hold and, if there are more, all of them as CSV."""
    rows = table.cells(max(table.most, _MOST_ROWS))
    sizes = accumulate(sum(len(cell.encode()) + _CELL_BYTES for cell in row) for row in rows)
    rows = rows[: max(table.most, sum(size <= _MOST_BYTES for size in sizes))]
    return {
        "headings": table.headings,
        "meanings": table.meanings,
        "numeric": table.numeric,
        "rows": rows,
        "most": table.most,
        "total": table.frame.height,
        "csv": _csv_address(table.whole()) if table.frame.height > len(rows) else None,
    }


def _findings_address(found: Sequence[Finding | Mapping[str, Any]]) -> str:
    records = [vars(finding) if isinstance(finding, Finding) else finding for finding in found]
    columns = {name: [record[name] for record in records] for name in ("code", "severity", "message", "remedy")}
    columns["metric"] = [record.get("metric") or "" for record in records]
    return _csv_address(columns | {"case_ids": [", ".join(record["case_ids"]) for record in records]})


def _csv_address(rows: "pl.DataFrame | Mapping[str, Sequence[str]]") -> str:
    import polars as pl

    from goldkit._files.spreadsheet_escape import escaped, safe_cells, safe_csv

    # Headings can be users' names too. The byte order mark tells Excel that the text is UTF-8.
    safe = safe_cells(pl.DataFrame(rows)).rename(escaped)
    return _address("text/csv", "\ufeff" + safe_csv(safe))


def _address(kind: str, content: str) -> str:
    return f"data:{kind};base64,{b64encode(content.encode()).decode()}"
