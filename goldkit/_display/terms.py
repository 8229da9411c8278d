"""One table of a Result, read through the glossary: what each column is called, and how its values are written."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from goldkit._core.measure import RATE, Measure, Row
from goldkit._display import formats, glossary
from goldkit._display.glossary import Column
from goldkit._findings import BLANK, one_of

if TYPE_CHECKING:
    from goldkit._display.result import Result

# The columns that say which of a result's measures a row is of.
_MEASURE_KEYS = ("metric", "criterion")
_BY_MEASURE = ("score", "change", "amount")
_CHANGES = ("change", "amount", "points")


@dataclass(frozen=True)
class Terms:
    """Besides the frame's own columns it knows `where`, `interval` for `low` to `high`, and `NAME_interval`."""

    result: "Result"
    frame: pl.DataFrame
    # The result's table that the frame came from.
    table: str

    @cached_property
    def glossary(self) -> dict[str, Column]:
        return glossary.columns(self.result.report, self.table)

    @cached_property
    def measure_key(self) -> str | None:
        return next((name for name in _MEASURE_KEYS if name in self.frame.columns), None)

    @cached_property
    def has_one_measure(self) -> bool:
        return self.measure_key is None or self.frame[self.measure_key].n_unique() < 2

    @cached_property
    def first_measure(self) -> Measure:
        return self.measure_of(self.frame.row(0, named=True) if self.frame.height else {})

    def of(self, frame: pl.DataFrame) -> "Terms":
        return replace(self, frame=frame)

    def measure_of(self, row: Row) -> Measure:
        measures = self.result.measures
        measure = measures.get(row.get(self.measure_key or "") or "") or next(iter(measures.values()))
        return replace(measure, statistic=row["statistic"]) if formats.is_statistic(row.get("statistic")) else measure

    def named(self, measure: Measure) -> str:
        """A measure with its statistic. Rows that name a `metric` and no `statistic` are of single results."""
        is_summary = "statistic" in self.frame.columns or "metric" not in self.frame.columns
        return formats.measure(measure) if is_summary else measure.name

    def sources(self, name: str) -> tuple[str, ...]:
        """The frame's columns from which a column is drawn."""
        if name in self.frame.columns:
            return (name,)
        if name == "where":
            return ("scope", "name")
        if name == "interval" or name.endswith("_interval"):
            stem = name.removesuffix("interval")
            return (f"{stem}low", f"{stem}high")
        return (name,)

    def sources_of(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(source for name in names for source in self.sources(name)))

    def has(self, name: str) -> bool:
        return set(self.sources(name)) <= set(self.frame.columns)

    def check(self, names: Iterable[str], *, optional: bool = False) -> None:
        """Refuse a misspelt column. An `optional` one may be absent, if the glossary knows it."""
        for name in names:
            if not self.has(name) and not (optional and self._figure_of(name) in self.glossary):
                one_of("column", name, self.frame.columns)

    def column(self, name: str) -> Column:
        """A column's entry. A limit or an interval has the format of its figure."""
        if name in self.glossary:
            return self.glossary[name]
        figure = self.glossary.get(self._figure_of(name))
        if figure is None:
            return Column(name)
        part = name.rpartition("_")[2]
        level = formats.interval(self.result.confidence)
        heading = level if part == "interval" else f"{figure.heading}, {part}"
        return Column(heading, figure.format, f"The {level} of “{figure.heading}”.")

    def depends_on_measure(self, name: str) -> bool:
        return self.column(name).format in _BY_MEASURE

    def measure_in(self, name: str) -> Measure:
        """The measure in whose units a column is, where the frame has one."""
        if self.column(name).format == "main_score":
            return self.result.measure
        return self.first_measure if self.depends_on_measure(name) else RATE

    def heading(self, name: str) -> str:
        """A heading. Over changes of one measure it has their unit, which the cells then leave out."""
        column, measure = self.column(name), self.measure_in(name)
        if self.depends_on_measure(name) and not self.has_one_measure:
            return column.heading
        if column.heading == "Score" and measure.name != RATE.name:
            return self.named(measure)
        if column.format in _CHANGES and not name.endswith("interval"):
            return formats.in_points(column.heading, measure)
        return column.heading

    def write(self, name: str, row: Row, *, unit: bool = True) -> str:
        """One cell as text."""
        sources, kind = self.sources(name), self.column(name).format
        if sources == ("scope", "name"):
            return formats.scope_label(row)
        values = [row[source] for source in sources]
        if None in values:
            return BLANK
        if kind == "measure":
            return self.named(replace(self.measure_of(row), name=row[name]))
        measure = self.result.measure if kind == "main_score" else self.measure_of(row)
        return " to ".join(formats.written(value, kind, measure, unit=unit) for value in values)

    def cell(self, name: str, row: Row) -> str:
        """A cell as it stands under its heading."""
        is_change = self.column(name).format in _CHANGES
        return self.write(name, row, unit=not (is_change and self.has_one_measure))

    def is_number(self, name: str) -> bool:
        return all(self.frame.schema[source].is_numeric() for source in self.sources(name))

    def says_something(self, name: str) -> bool:
        """Whether a column is worth its room: not all blank, not a tally of none, and not a key with one value."""
        if not self.has(name):
            return False
        values, kind = self.frame[self.sources(name)[0]], self.column(name).format
        if kind == "measure":
            return len(self.result.measures) > 1
        if kind == "key":
            return values.n_unique() > 1
        return bool(values.sum()) if kind == "tally" else values.null_count() < len(values)

    @staticmethod
    def _figure_of(name: str) -> str:
        stem, _, part = name.rpartition("_")
        return (stem or "estimate") if part in ("low", "high", "interval") else name


def terms_of(result: "Result", frame: pl.DataFrame) -> Terms:
    """A frame that has all the columns of one of the result's tables is read as the widest such table."""
    tables = {**result.tables, "main": result.table}
    exact = [name for name, table in tables.items() if table is frame]
    fitting = [name for name, table in tables.items() if table.width and set(table.columns) <= set(frame.columns)]
    return Terms(result, frame, max(exact or fitting, key=lambda name: tables[name].width, default=""))
