"""How has the score moved over time, across versions?"""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

import polars as pl

from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.measure import Measure, of_measures, stacked
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._core.sides import without_dates_in_names
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.dates import day_option
from goldkit._files.names import with_text_keys
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, count, flag, quoted
from goldkit._questions.caveats import interval_findings
from goldkit._questions.trend.answer import answer, history_findings
from goldkit._questions.trend.history import STATE, History, follow, latest_cases, state_of
from goldkit._questions.trend.outages import overdue, recent_gaps
from goldkit._questions.trend.troubles import trouble_table, troubles_of
from goldkit._read.read_runs import as_runs

# Each measure's histories, by system.
_Histories = Mapping[Measure, Mapping[str, History]]
_SCORES = ("scope", "name", "date", "system", "version", "estimate", "low", "high")
_MAIN = (*_SCORES, "linked", "cases", "change", "segment")
_LATEST = (*_SCORES, "cases", "previous", "paired", "change", "change_low", "change_high", "p_adjusted", "verdict")
_STATE = ("system", "metric", "state", "date", "estimate", "scope", "name", "previous", "since", "before", "after")
_BRIDGES = {
    "date": pl.Date,
    **dict.fromkeys(("system", "old", "new"), pl.String),
    **dict.fromkeys(("total", "dataset_share", "system_step"), pl.Float64),
    "shared": pl.Int64,
    "bridge": pl.String,
}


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
        The confidence level of the intervals, and of the test of the latest move. It has no bearing on lasting changes.
    as_of : date or str, optional
        The day on which the history is read, or `"today"`. If the latest results are then far older than their usual
        spacing allows, the answer starts with that. Without it, their age is not judged.
    alarm : bool
        Whether to ask for exit code 1 while a change for the worse is ongoing, the latest run is an outage, or the
        history is overdue at `as_of`.

    Returns
    -------
    Result
        `table` has a row per measure, date, system and place. `tables["state"]` has each system's state, the most
        pressing first, `tables["changes"]` the lasting changes, and `tables["latest"]` the verdict on each latest move.

    Notes
    -----
    Lasting changes come from a sequential change-point chart with an effect for each case. Strata, slices and measures
    share its false alarms, and each system has its own. The verdict on the latest move is that of `compare` on two
    dates, and raises no alarm. Scores and their intervals are those of `scores`, and links those of `bridge`.
    docs/methods/monitor.md has the rules.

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
    samples = _samples(runs, system, confidence)
    histories = {
        sample.measure: follow(runs.measures[name], sample, len(runs.measures)) for name, sample in samples.items()
    }
    dates = sorted({date for sample in samples.values() for date in sample.cases["date"].unique()})
    state = _ranked(histories, dates[-1])
    ranked = [(histories[samples[row["metric"]].measure][row["system"]], row) for row in state.to_dicts()]
    findings = of_measures({each.measure: _findings(each, ranked) for each in samples.values()})

    headline, next_step = answer(*ranked[0])
    worse = state.filter("worse", pl.col("state") != "stopped")
    is_late = day is not None and overdue(dates, day)
    if day is not None and is_late:
        headline = f"The latest results are of {dates[-1]}, {count((day - dates[-1]).days, 'day')} before {day}."
        next_step = "Find out why the job has stopped, or where its results go."
        usual = count(median(recent_gaps(dates)), "day")
        findings.append(flag("stale_history", f"Results usually come {usual} apart, and are overdue."))
    elif state["state"][0] == "worse":
        worse = worse[1:]
    headline += _also_worse(worse, name_measure=len(samples) > 1)

    table = _gathered(histories, lambda each: each.table.select(_MAIN), "date", "segment")
    tables = _tables(histories, *ranked[0])
    tables["dates"] = table.filter(scope="overall").sort("date", "segment", descending=True, maintain_order=True)
    tables["state"] = state.select(*_STATE, "worse")
    tables["troubles"] = trouble_table((each for history, _ in ranked for each in troubles_of(history)), ())
    is_alarming = is_late or state["state"].is_in(["outage", "worse"]).any()
    options = {"system": system, "confidence": confidence, "as_of": day and str(day), "alarm": alarm}
    return Result(
        "trend",
        headline,
        next_step,
        table,
        tables,
        findings,
        {**options, **runs.parameters},
        runs.inputs,
        exit_code=int(alarm and is_alarming),
        _main=_main_view,
        _unpublished=["dates", "strata"],
    )


def _samples(runs: Runs, system: str | None, confidence: float) -> dict[str, Sample]:
    """Each measure's results by date. A later measure may lack the system, where the main one has it."""
    samples: dict[str, Sample] = {}
    for name, own in runs.measures.items():
        if samples and system is not None and system not in own.systems:
            continue
        undated = own.rows["date"].null_count() if "date" in own.rows.columns else own.rows.height
        if undated:
            raise GoldkitError(
                f"trend needs the date of every result, and it is missing from {count(undated, 'row')}.",
                'Add a date column, written as 2026-03-31, or name yours: columns={"date": "COLUMN"}.',
            )
        # This refuses results of which only some name their version.
        pick_version(own, None)
        named, systems = (without_dates_in_names(own), None) if system is None else (own, [system])
        samples[name] = sample_of(named, confidence, systems=systems, by_date=True, quantiles=True)
    return samples


def _ranked(histories: _Histories, last: dt.date) -> pl.DataFrame:
    """The state of every system and measure, the most pressing first."""
    state = pl.DataFrame([state_of(each, last) for own in histories.values() for each in own.values()], STATE)
    # A system may be retired, but a measure of one that still runs is not.
    is_stopped = pl.col("state") == "stopped"
    is_lost = is_stopped & ~is_stopped.all().over("system")
    state = state.with_columns(
        pl.when(is_lost).then(pl.lit("outage", STATE[name])).otherwise(name).alias(name)
        for name in ("state", "urgency")
    )
    is_part = pl.col("scope") != "overall"
    return state.sort("urgency", is_part, "date", "dates", descending=[False, False, True, True], maintain_order=True)


def _also_worse(states: pl.DataFrame, *, name_measure: bool) -> str:
    """The ongoing changes for the worse that the headline is not about, to follow it."""
    if states.is_empty():
        return ""
    first = quoted(states["system"][0])
    if name_measure:
        first += f" in {quoted(states['metric'][0])}"
    more = f" and {states.height - 1:,} more" if states.height > 1 else ""
    return f" Also worse: {first}{more}."


def _findings(sample: Sample, ranked: Sequence[tuple[History, Row]]) -> Iterator[Finding]:
    own = [(history, state) for history, state in ranked if state["metric"] == sample.measure.name]
    yield from sample.findings
    for history, state in own:
        yield from history_findings(history, state)
    yield from interval_findings(pl.concat(history.latest for history, _ in own), sample)


def _gathered(histories: _Histories, part: Callable[[History], pl.DataFrame], *order: str) -> pl.DataFrame:
    """One table from every history's, measure by measure."""
    tables = {measure: pl.concat(map(part, own.values())) for measure, own in histories.items()}
    return stacked({key: each.sort(order, maintain_order=True) if order else each for key, each in tables.items()})


def _tables(histories: _Histories, lead: History, state: Row) -> dict[str, pl.DataFrame]:
    """`lead` is the history that the answer is about."""
    system, measure = lead.now.system, lead.now.results.measure
    broken = lead.watched.broken
    if state["urgency"] == "fell":
        fell = latest_cases(lead).filter(measure.sign * pl.col("difference") < 0).rename({"now": "after"})
        fell = fell.drop("difference").with_columns(system=pl.lit(system))
        broken = pl.concat([broken.clear(), with_text_keys(fell)], how="diagonal")
    places = lead.latest.select(_LATEST).filter(pl.col("scope") != "overall")
    by = (pl.col("verdict").ne_missing("worse"), measure.sign * pl.col("change"))
    return {
        "changes": _gathered(
            histories, lambda each: each.watched.changes.filter(by_edit=False).drop("by_edit"), "raised"
        ),
        "broken": stacked({measure: broken}),
        "levels": _gathered(histories, lambda each: each.watched.levels),
        "outages": _gathered(histories, lambda each: each.outages.drop("row"), "date"),
        "bridges": _gathered(histories, _bridge_table, "date").unique(maintain_order=True),
        "latest": _gathered(histories, lambda each: each.latest.select(_LATEST)),
        "strata": stacked({measure: places.sort(*by, nulls_last=True, maintain_order=True)}),
        "cases": stacked({key: latest_cases(own[system]) for key, own in histories.items() if system in own}),
    }


def _bridge_table(history: History) -> pl.DataFrame:
    """A borrowed bridge is listed as that of the system that crossed it."""
    rows = [
        {"date": each.after.date, "system": each.after.system, **each.whole}
        | {"old": each.before.results.version, "new": each.after.results.version}
        for each in history.bridges
    ]
    return pl.DataFrame(rows, _BRIDGES)


def _main_view(result: Result) -> View:
    """Each measure over time, and the state of each system where there is more than one to tell."""
    from goldkit._questions.trend.chart import history_chart

    state = result.tables["state"]
    columns = ["system", "metric", "state", "estimate", "date", "name", "since", "before", "after"]
    return show(result, state, columns if state.height > 1 else [], chart=history_chart(result), most=12)
