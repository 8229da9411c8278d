"""What every analysis returns."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from goldkit._core.measure import Measure, recorded_measures
from goldkit._display import html, text
from goldkit._display.notebook import MIME, display_aside, draw_offline
from goldkit._display.tables import view_of
from goldkit._display.terms import Terms
from goldkit._display.views import View
from goldkit._files.inputs import Input
from goldkit._files.names import with_text_keys
from goldkit._findings import SEVERITIES, Finding, GoldkitError, one_of, open_doubts, quoted

if TYPE_CHECKING:
    import altair as alt

Tables = Mapping[str, pl.DataFrame]
SCHEMA_VERSION = 1
_ROWS_IN_VIEW = 25


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The answer to one question. It displays itself in a notebook, prints in a terminal, and pickles.

    Every analysis returns one. For an analysis of your own, make one with
    `Result(report, headline, next_step, table, charts={name: chart})`. It shows its answer, charts and table, and as a
    cell's output it makes a report like any other.

    Attributes
    ----------
    report : str
        The question's name.
    headline : str
        The verdict with its figure, in a sentence or two. Warnings are shown below it.
    next_step : str
        What to do about it. It may be empty.
    table : polars.DataFrame
        The main table, unrounded. A figure that is undefined is null.
    tables : mapping of str to polars.DataFrame
        Detail tables by name.
    findings : sequence of Finding
        Caveats and faults, the most severe first.
    parameters : mapping
        The options that bear on the figures.
    inputs : sequence
        The files that the answer rests on, each with `file`, `sha256` and `dataset_version`.
    exit_code : int
        0, or 1 when a check or gate failed, or 3 when a gate or alarm is in doubt and blocks.
    charts : mapping of str to Altair chart
        The charts of a result of your own. goldkit's analyses draw their main one on request, through `chart`.
    gate : bool
        Whether this is a gate or an alarm. One that has an open warning exits with 3 where it would have with 0.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> table = pl.DataFrame({"language": ["de", "en"], "score": [0.62, 0.91]})
    >>> result = gk.Result("languages", "German trails English.", "Read the German failures.", table)
    >>> result.table["score"].min()
    0.62
    """

    report: str
    headline: str
    next_step: str
    table: pl.DataFrame
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    inputs: Sequence[Input] = ()
    exit_code: int = 0
    charts: Mapping[str, Any] = field(default_factory=dict)
    gate: bool = False
    # What is shown with the answer, in place of the whole main table. A module-level function, so that it pickles.
    _main: Callable[["Result"], View] | None = None
    # The measures, for a result whose parameters do not record them.
    _measures: Mapping[str, Measure] = field(default_factory=dict)
    # Tables that stay out of the JSON: those of case text, and those that repeat another's rows.
    _unpublished: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, chart in self.charts.items():
            if not hasattr(chart, "configure_axis"):
                raise GoldkitError(f"The chart {quoted(name)} is a {type(chart).__name__}.", "Give an Altair chart.")
        ordered = sorted(dict.fromkeys(self.findings), key=lambda finding: SEVERITIES.index(finding.severity))
        object.__setattr__(self, "findings", tuple(ordered))
        if self.gate and self.exit_code == 0 and open_doubts(ordered):
            object.__setattr__(self, "exit_code", 3)
        object.__setattr__(self, "inputs", tuple(dict.fromkeys(self.inputs)))
        object.__setattr__(self, "table", _plain(self.table))
        object.__setattr__(self, "tables", {name: _plain(table) for name, table in self.tables.items()})

    @cached_property
    def measures(self) -> Mapping[str, Measure]:
        """The measures that the figures are of, by name, the main one first."""
        return self._measures or recorded_measures(self.parameters)

    @property
    def measure(self) -> Measure:
        return next(iter(self.measures.values()))

    @property
    def confidence(self) -> float:
        return float(self.parameters.get("confidence", 0.95))

    def chart(self, name: str | None = None) -> "alt.TopLevelMixin":
        """The main chart, or a named one.

        Parameters
        ----------
        name : str, optional
            A key of `charts`, or of a table of estimates and their intervals. A report's other charts are drawn in its
            notebook.

        Returns
        -------
        Altair chart
            A chart to display, change or save. With no name and no chart, it says that there is nothing to draw.

        Examples
        --------
        >>> import goldkit as gk
        >>> import polars as pl
        >>> result = gk.scores(pl.DataFrame({"case_id": ["a", "b", "c"], "score": [1, 0, 1]}))
        >>> result.chart().properties(title="This week").title
        'This week'
        """
        from goldkit._display.theme import nothing_drawn, themed

        draw_offline()
        charts = {"main": self._main_view().chart, **self.charts}
        if name and name in self.tables and name not in charts:
            charts[name] = self._table_chart(self.tables[name])
        charts = {key: chart for key, chart in charts.items() if chart is not None}
        if name is not None:
            one_of("chart", name, charts)
        chart = charts[name] if name else next(iter(charts.values()), nothing_drawn())
        return themed(chart)

    def show(self, name: str) -> View | html.Fragment | None:
        """A table by its name, to display in a notebook or print.

        Parameters
        ----------
        name : str
            A key of `tables` or `charts`; `"main"`, for what is shown with the answer; or `"findings"`. An unknown name
            is refused with a list of the known ones.

        Returns
        -------
        displayable or None
            None where the data gives nothing to show. A notebook then shows a sentence on why, and a report's page
            leaves the section out.

        Examples
        --------
        >>> import goldkit as gk
        >>> import polars as pl
        >>> caveat = gk.Finding("few-cases", "warning", "German has 4 cases.", "Add more.")
        >>> gk.Result("languages", "Cannot tell.", "", pl.DataFrame(), findings=[caveat]).show("findings")
        warning: German has 4 cases. Add more.
        """
        one_of("table", name, dict.fromkeys(["main", *self.tables, *self.charts, "findings"]))
        if name == "findings" and name not in {**self.tables, **self.charts}:
            return html.Fragment(html.findings(self.findings), text.findings(self.findings))
        view = self._main_view() if name == "main" else self._view(name)
        if view.is_empty:
            reason = view.empty or "There is nothing to show."
            display_aside(html.view(View(reason)), reason)
            return None
        return view

    def to_json(self) -> str:
        """Everything but the charts, as strict JSON text.

        Returns
        -------
        str
            An object with `schema_version`, `report`, `headline`, `next_step`, `exit_code`, `gate`, `table`, `tables`,
            `findings`, `parameters` and `inputs`. A table is a list of rows. A number that is not finite is null.

        Examples
        --------
        >>> import json
        >>> import goldkit as gk
        >>> import polars as pl
        >>> result = gk.Result("languages", "Cannot tell.", "", pl.DataFrame({"score": [0.5, float("nan")]}))
        >>> json.loads(result.to_json())["table"]
        [{'score': 0.5}, {'score': None}]
        """
        record = {
            "schema_version": SCHEMA_VERSION,
            "report": self.report,
            "headline": self.headline,
            "next_step": self.next_step,
            "exit_code": int(self.exit_code),
            "gate": self.gate,
            "table": _rows(self.table),
            "tables": {name: _rows(table) for name, table in self.tables.items() if name not in self._unpublished},
            "findings": [asdict(finding) for finding in self.findings],
            "parameters": _finite(self.parameters),
            "inputs": [origin._asdict() for origin in self.inputs],
        }
        return json.dumps(record, allow_nan=False, default=str, separators=(",", ":"))

    def __repr__(self) -> str:
        serious = open_doubts(self.findings)
        notes = [finding for finding in self.findings if finding.severity == "note"]
        next_step = self.next_step and f"Next: {self.next_step}"
        charts = f"Charts, to draw with .chart(name): {', '.join(self.charts)}" if self.charts else ""
        main = text.view(self._main_view())
        parts = self.headline, text.findings(serious), next_step, main, charts, text.findings(notes)
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        charts = [View(chart=chart) for name, chart in self.charts.items() if name != "main"]
        return html.answer(self.headline, self.next_step, self.findings, *charts, self._main_view())

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return {MIME: json.loads(self.to_json())}

    def _main_view(self) -> View:
        return self._main(self) if self._main else self._view("main")

    def _view(self, name: str) -> View:
        """The table of this name, under the chart of this name."""
        table = self.tables.get(name, self.table if name == "main" else pl.DataFrame())
        view = view_of(Terms(self, table, name), None, most=_ROWS_IN_VIEW)
        return replace(view, chart=self.charts.get(name))

    def _table_chart(self, table: pl.DataFrame) -> Any:
        """A table's estimates with their intervals, if it has those."""
        from goldkit._display.marks import intervals

        terms = Terms(self, table, "")
        by = [name for name in ("where", "system") if terms.has(name)]
        return intervals(self, table, by=by) if by and terms.has("estimate") and terms.has("interval") else None


def _plain(table: pl.DataFrame) -> pl.DataFrame:
    """Plain text for names, signed counts, and null for anything that is not a finite number."""
    if not isinstance(table, pl.DataFrame):
        kind = f"{type(table).__module__.partition('.')[0]} {type(table).__name__}"
        remedy = "Give a Polars DataFrame: call .collect() on a lazy one, or pass other data to pl.DataFrame()."
        raise GoldkitError(f"A result's table cannot be a {kind}.", remedy)
    floats = pl.selectors.float()
    return with_text_keys(table).with_columns(
        pl.selectors.unsigned_integer().cast(pl.Int64),
        pl.when(floats.is_finite()).then(floats).name.keep(),
    )


def _rows(table: pl.DataFrame) -> object:
    """A table as JSON rows. Only a list or struct can still hold a number that is not finite."""
    nested = table.select(pl.selectors.nested() - pl.selectors.list(pl.selectors.string()))
    return _finite(table.to_dicts()) if nested.width else table.to_dicts()


def _finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
