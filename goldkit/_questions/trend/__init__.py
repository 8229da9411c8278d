"""How has the score moved over time, across versions?"""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._display.result import Result
from goldkit._files.dates import day_option
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, count
from goldkit._questions.measures import together
from goldkit._questions.trend import compute, history, views, wording
from goldkit._questions.trend.caveats import caveats
from goldkit._questions.trend.links import distinct
from goldkit._questions.trend.outages import overdue
from goldkit._questions.trend.points import without_dates_in_names
from goldkit._read.read_runs import as_runs

_STATE = (
    "system",
    "metric",
    "state",
    "date",
    "estimate",
    "scope",
    "name",
    "previous",
    "since",
    "before",
    "after",
    "worse",
)


def trend(
    runs: "Runs | Source",
    *,
    system: str | None = None,
    confidence: float = 0.95,
    as_of: dt.date | str | None = None,
    alarm: bool = False,
) -> Result:
    """The state of each system over time: its lasting changes and outages, overall, per stratum and per slice.

    Parameters
    ----------
    runs : Runs, path or frame
        Results with a `date` on every row. Every measure that they were read with is followed.
    system : str, optional
        The one system to follow. By default all are followed, and the answer is about the one in the worst state.
    confidence : float
        The confidence level of the intervals, and of the test of each move. It has no bearing on lasting changes.
    as_of : date or str, optional
        The day on which the history is read, or `"today"`. If the latest results are then far older than their usual
        spacing allows, the answer starts with that. Without it, their age is not judged.
    alarm : bool
        Whether to ask for exit code 1 while a change for the worse is ongoing, the latest run is an outage, or the
        history is overdue at `as_of`.

    Returns
    -------
    Result
        `table` has a row per scope, date and system: `scope`, `name`, `date`, `system`, `version`, `estimate`, `low`,
        `high`, `cases`; `linked`, an estimate of the score on the latest version, null before a bridge that is missing,
        small or untypical; `change`, the system's own move since its last run, on the cases that both runs scored;
        that move's `noise_floor`, from repeats within a date, and whether it is `beyond_noise`; and `segment`, within
        which scores compare directly, and which a new dataset version or grader ends. With `metrics`, every table also
        has `metric`, and all but `state` have `statistic`. `tables` holds:

        - `state`, a row per system and measure, the most pressing first: `system`, `metric`, its latest `date` and
          `estimate`, and its `state`, which is `outage`, `worse`, `better`, `steady`, `too early` (under ten dates) or
          `stopped` (no recent results). Where a change is ongoing, `scope` and `name` say where it matters most,
          `since` when it began, `previous` the date before that, `before` and `after` its net size, and `worse` its
          direction.
        - `changes`, a row per lasting change: `scope`, `name`, `system`, `metric`; `since`, its first date; `raised`,
          the first date on which the history up to then showed it, which later data never moves; the levels `before`
          and `after`, on the cases that both have; and whether it is `ongoing`. A recovery is a row that is not.
        - `broken`, the cases behind the first row of `state` that were good before and have been bad since: `system`,
          `case_id`, `stratum`, `before`, `after`. With too few dates for that, those of a fall in the latest run.
        - `levels`, a row per scope and stretch between changes and edits: `scope`, `name`, `system`, its `first` and
          `last` date, the number of `dates`, their mean `level`, and the usual band of one date, `low` to `high`.
        - `outages`: `date`, `system`, how many of its `results` were `errored` or `unscored`, and the usual cases
          `not_run`.
        - `bridges`, a row per change of dataset or grader: `date`, `system`, `old`, `new`, `total`, `dataset_share`,
          `system_step`, the number of `shared` cases, and the state of the `bridge`.
        - `cases`, those that moved in the latest run of the system that the headline is about: `case_id`, `stratum`,
          `before`, `now`, `difference`.

    Notes
    -----
    Lasting changes come from a sequential change-point chart with an effect for each case. Strata, slices and measures
    share its false alarms, and each system has its own. `beyond_noise` looks at two dates only, is true by chance for
    about one move in twenty, and raises no alarm. Scores and their intervals are those of `scores`, links those of
    `bridge`, and the noise floor that of `variance`. docs/methods/monitor.md has the rules.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> days = ["2026-01-05"] * 2 + ["2026-02-02"] * 2
    >>> history = pl.DataFrame({"case_id": list("abab"), "date": days, "score": [1, 0, 1, 1]})
    >>> gk.trend(history).table["change"].to_list()
    [None, 0.5]
    >>> nights = [(f"2026-03-0{day}", case, day < 4 or case >= 20) for day in range(1, 7) for case in range(100)]
    >>> result = gk.trend(pl.DataFrame(nights, ["date", "case_id", "score"], orient="row"), alarm=True)
    >>> result.tables["changes"].select(pl.col("since").cast(str), "before", "after", "ongoing").rows()
    [('2026-03-04', 1.0, 0.8, True)]
    >>> result.exit_code
    1
    """
    runs = as_runs(runs)
    day = None if as_of is None else day_option("as_of", as_of)
    measures: dict[str | None, Runs] = {**runs.measures} if "statistic" in runs.parameters else {None: runs}  # type: ignore[dict-item]
    samples = _samples(measures, system, confidence)
    dates = sorted({date for sample in samples.values() for date in sample.cases["date"].unique()})
    followed = {
        name: compute.follow(measures[name], sample, len(measures), dates[-1]) for name, sample in samples.items()
    }
    state = compute.ranked(followed)
    late = [wording.lateness(dates, day)] if day and overdue(dates, day) else []
    options = {"system": system, "confidence": confidence, "as_of": day and str(day), "alarm": alarm}
    parts = {name: _part(each, state.row(0, named=True), name, options) for name, each in followed.items()}
    result = parts.get(None) or together({str(name): part for name, part in parts.items()}, runs)
    headline, next_step = wording.answer(followed, state, late)
    is_alarming = bool(late) or state["state"].is_in(["outage", "worse"]).any()
    return replace(
        result,
        headline=headline,
        next_step=next_step,
        tables={**result.tables, "state": state.select(_STATE)},
        findings=[*late, *result.findings],
        parameters={**runs.parameters, **result.parameters},
        inputs=runs.inputs,
        exit_code=int(alarm and is_alarming),
    )


def _samples(measures: Mapping[str | None, Runs], system: str | None, confidence: float) -> dict[str | None, Sample]:
    """Each measure's results by date. A later measure may lack the system, where the main one has it."""
    samples: dict[str | None, Sample] = {}
    for name, runs in measures.items():
        if system is None or not samples or system in runs.systems:
            _need_dates(runs)
            pick_version(runs, None)
            systems = None if system is None else [system]
            named = without_dates_in_names(runs) if system is None else runs
            samples[name] = sample_of(named, confidence, systems=systems, by_date=True, quantiles=True)
    return samples


def _part(followed: compute.Followed, lead: dict[str, Any], name: str | None, options: Mapping[str, Any]) -> Result:
    """One measure's tables and findings. `lead` is the state that the answer is about."""
    series = followed.series.get(lead["system"]) or next(iter(followed.series.values()))[:1]
    metric = pl.lit(followed.runs.parameters.get("metric"), pl.String).alias("metric")
    changes = followed.changes.filter(~pl.col("by_edit"))
    tables = {
        "changes": changes.select("scope", "name", "system", metric, "since", "raised", "before", "after", "ongoing"),
        "broken": compute.cases_behind(followed, lead) if name == lead["metric"] else followed.broken.clear(),
        "levels": followed.levels,
        "outages": followed.outages,
        "bridges": history.break_table(distinct(followed.routes)),
        "cases": history.latest_moves(series),
    }
    table, parameters = followed.table.drop(history.INTERNAL), {**options, **followed.runs.parameters}
    return Result("trend", "", "", table, tables, list(caveats(followed)), parameters, _views=views.VIEWS)


def _need_dates(runs: Runs) -> None:
    undated = runs.rows["date"].null_count() if "date" in runs.rows.columns else runs.rows.height
    if undated:
        raise GoldkitError(
            f"trend needs the date of every result, and it is missing from {count(undated, 'row')}.",
            'Add a date column, written as 2026-03-31, or name yours: columns={"date": "COLUMN"}.',
        )
