"""Checked evaluation results."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.repeats import LEFT_OUT, average_repeats, repeats_on_two_dates
from goldkit._dataset.dataset import Dataset
from goldkit._files.inputs import Input
from goldkit._files.names import names, with_text_keys
from goldkit._files.summary import Summarised, Summary, column_names, date_range, names_in, some_names
from goldkit._findings import Finding, count, quoted

STATUS = pl.Enum(["scored", "errored", "unscored", "absent"])
RESULT_KEY = ("case_id", "system", "version", "date", "run")
TRAITS = ("stratum", "slices", "group", "split")
INSTRUMENT = ("grader", "rubric_version", "judge_prompt_version")
CONFIGURATION = tuple(f"{part}_version" for part in ("model", "prompt", "retrieval", "tools", "runtime", "sampling"))
_NAMES = ("case_id", "system", "version", "run", "metric", "stratum", "group", *INSTRUMENT, *CONFIGURATION)
STANDARD = (*_NAMES, "score", "status", "slices", "split", "failure", "output", "date")
# What `grade` found in each field of an output, as JSON.
FIELD_RESULTS = "field_results"
# Kept as they are written. They play no part in finding a file's header.
TEXTS = ("input", "expected", "predicted", "reason", FIELD_RESULTS)


@dataclass(frozen=True, eq=False, repr=False)
class _Parts:
    # `table` as the package works on it, with names as Categorical.
    rows: pl.DataFrame
    # A row per version and case that should have been run, with its traits. Sorted, so that row order moves no figure.
    roster: pl.DataFrame
    measure: Measure
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Input, ...] = ()
    # The reading options that bear on the figures.
    parameters: Mapping[str, object] = field(default_factory=dict)
    dataset: Dataset | None = None
    # Whether the source was a row per failure with no scores, which only `coverage` can use.
    failure_log: bool = False
    # The results of the other measures.
    others: tuple["Runs", ...] = ()
    # The ids that `dataset` does not hold, whose rows were left out.
    turned_away: tuple[str, ...] = ()
    # The measures that the source has as `score` or under `metric`, and that were not read.
    unread: tuple[str, ...] = ()
    # For two nights of a history, the baseline's rows on the nights up to its own.
    earlier: pl.DataFrame | None = None


class Runs(_Parts, Summarised):
    """Checked evaluation results, as `read_runs` returns them. They display as a summary, with no case text.

    To analyse some rows only, use `dataclasses.replace(runs, table=runs.table.filter(...))`. A case that loses its rows
    counts as absent.

    Attributes
    ----------
    table : polars.DataFrame
        The main measure, with a row per case, system, version, date and run. It always has `case_id`, `system`,
        `version`, `run`, `score`, `status` and `metric`. Then come the other standard columns that the source has, and
        its other columns under their own names, as numbers or truth values if every filled cell plainly is one. A
        column whose standard name you gave to another is `source_NAME`. `score` is null unless the row counts.
    measures : mapping of str to Runs
        The results of each measure by its name, the main one first. A measure with no other name is `score`.
    scale : Measure
        How the main measure's scores read: its `kind`, `bounds`, `lower_is_better`, `unit` and `statistic`.
    findings : tuple of Finding
        What reading turned up. Every result carries them on.
    systems : list of str
        The systems, in natural order.
    versions : list of str
        The named dataset versions, oldest first.
    """

    def __init__(self, *parts: Any, table: pl.DataFrame | None = None, **named: Any) -> None:
        if table is not None:
            coded = {name: kind for name, kind in named["rows"].schema.items() if name in table.columns}
            named["rows"] = table.cast(coded).select(*coded)
        super().__init__(*parts, **named)

    @cached_property
    def table(self) -> pl.DataFrame:
        return with_text_keys(self.rows.with_columns(metric=pl.lit(self.measure.name)))

    @property
    def measures(self) -> dict[str, "Runs"]:
        main = replace(self, others=()) if self.others else self
        return {runs.measure.name: runs for runs in (main, *self.others)}

    @property
    def scale(self) -> Measure:
        return self.measure

    @property
    def systems(self) -> list[str]:
        """The systems, in natural order."""
        return names(self.rows["system"])

    @property
    def versions(self) -> list[str]:
        """The named dataset versions, oldest first."""
        return names(self.roster["version"])

    def cases(self) -> pl.DataFrame:
        """A row per system, version and case, with its repeats averaged as every analysis averages them.

        Returns
        -------
        polars.DataFrame
            `system`, `version`, `case_id`, the traits that the results have (`stratum`, `slices`, `group`, `split`),
            the mean `score`, and the number of scored `repeats`. A case with no scored result has a null score and 0
            repeats. A history also has `date`, and its dates are kept apart.

        Examples
        --------
        >>> import goldkit as gk
        >>> import polars as pl
        >>> rows = pl.DataFrame({"case_id": ["a", "a", "b"], "run": [1, 2, 1], "score": [1, 0, None]})
        >>> gk.read_runs(rows).cases().select("case_id", "score", "repeats").rows()
        [('a', 0.5, 2), ('b', None, 0)]
        """
        by_date = not self.failure_log and not repeats_on_two_dates(self.rows).is_empty()
        cases = average_repeats(self.rows, self.roster, self.measure, by_date=by_date)
        cases = cases.select(
            pl.exclude(*LEFT_OUT, "missing", "score", "repeats"), "score", pl.col("repeats").cast(pl.Int64)
        )
        return with_text_keys(cases)

    def against(
        self, baseline_date: str | None, *, baseline: str | None = None, candidate: str | None = None
    ) -> "Runs":
        """The two nights of a history that `compare` and `release` take with `baseline_date`, for `cases` or `explain`.

        Parameters
        ----------
        baseline_date : str or None
            `"previous"`, or a date. With None, the results are returned as they are.
        baseline, candidate : str, optional
            The systems, where the history has several.

        Returns
        -------
        Runs
            The candidate's latest night, and the baseline's night under a name such as `prod on 2026-03-01`.

        Examples
        --------
        >>> import goldkit as gk
        >>> import polars as pl
        >>> rows = pl.DataFrame({"case_id": "a", "system": "prod", "date": ["2026-03-01", "2026-03-02"], "score": 1})
        >>> gk.read_runs(rows).against("previous").systems
        ['prod', 'prod on 2026-03-01']
        """
        from goldkit._core.sides import two_sides

        return two_sides(self, baseline, candidate, baseline_date)[0]

    def _summary(self) -> Summary:
        size = f"{count(self.rows.height, 'result')} on {count(self.roster['case_id'].n_unique(), 'case')}"
        tally = self.rows["status"].value_counts().sort("status").rows()
        repeats = self.rows["run"].n_unique()
        facts = {
            "Source": some_names(dict.fromkeys(each.file for each in self.inputs)),
            "Results": ", ".join(f"{number:,} {status}" for status, number in tally),
            "Measure": "" if self.measure.name == RATE.name else quoted(self.measure.name),
            "Scores": self.measure.described,
            "Also read": "; ".join(f"{runs.measure.name} ({runs.measure.described})" for runs in self.others),
            "Systems": some_names(self.systems),
            "Versions": some_names(self.versions),
            "Strata": names_in(self.roster, "stratum"),
            "Runs": f"{repeats:,}" if repeats > 1 else "",
            "Dates": date_range(self.rows),
            "Columns": column_names(self.rows),
        }
        if self.failure_log:
            facts |= {"Results": "a log of failures, with no scores", "Scores": ""}
        return Summary(f"Runs: {size}", facts, self.findings)
