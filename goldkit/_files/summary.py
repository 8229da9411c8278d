"""How data that was read shows itself: a few facts and its warnings, and never a case's text."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import NamedTuple

import polars as pl

from goldkit._files.names import names
from goldkit._findings import SEVERITIES, Finding, count, listing

_MOST_NAMES = 8
_MOST_COLUMNS = 40
_MOST_FINDINGS = 10
# Colours are inherited or translucent, so that they suit a light theme and a dark one.
_BOX = "max-width:60em;padding:.2em 1em;border-left:3px solid rgba(128,128,128,.6);overflow-wrap:anywhere"
_ROW = "display:flex;margin:.15em 0"
_LABEL = "flex:0 0 8em;font-weight:600"


class Summary(NamedTuple):
    """A title, facts by their label, and findings. An empty fact is left out."""

    title: str
    facts: Mapping[str, str]
    findings: Sequence[Finding] = ()

    def lines(self) -> list[tuple[str, str]]:
        """Each fact and then each finding, the gravest first, after its label."""
        lines = [(label, fact) for label, fact in self.facts.items() if fact]
        findings = sorted(self.findings, key=lambda finding: SEVERITIES.index(finding.severity))
        for finding in findings[:_MOST_FINDINGS]:
            lines.append((finding.severity.capitalize(), f"{finding.text} {finding.remedy}".strip()))
        if rest := findings[_MOST_FINDINGS:]:
            lines.append(("More", f"{count(len(rest), 'other finding')}, in .findings."))
        return lines


class Summarised:
    """Displays as its `_summary()`. A dataclass needs `repr=False`, or its own `__repr__` replaces this one."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        summary = self._summary()
        lines = summary.lines()
        width = max((len(label) for label, _ in lines), default=0)
        return "\n".join([summary.title, *(f"  {label:<{width}}  {text}" for label, text in lines)])

    def _repr_html_(self) -> str:
        summary = self._summary()
        rows = "".join(
            f'<div style="{_ROW}"><span style="{_LABEL}">{escape(label)}</span><span>{escape(text)}</span></div>'
            for label, text in summary.lines()
        )
        title = f'<div style="margin:.3em 0"><strong>{escape(summary.title)}</strong></div>'
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{_BOX}">{title}{rows}</div>'


def some_names(values: Iterable[str]) -> str:
    """The first few names and how many more there are, or nothing if there are none."""
    every = list(values)
    return listing(every, _MOST_NAMES) if every else ""


def names_in(table: pl.DataFrame, column: str) -> str:
    """`some_names` of a column, which the table may lack."""
    return some_names(names(table[column])) if column in table.columns else ""


def column_names(table: pl.DataFrame) -> str:
    return listing(table.columns, _MOST_COLUMNS).replace("“", "").replace("”", "")


def date_range(table: pl.DataFrame, column: str = "date") -> str:
    """The only date, or the first and the last and how many there are."""
    days = table[column].drop_nulls().unique().sort().to_list() if column in table.columns else []
    if len(days) > 1:
        return f"{days[0]} to {days[-1]} ({count(len(days), 'date')})"
    return str(days[0]) if days else ""
