"""How has the score moved over time, across versions?"""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence

import polars as pl

from goldkit._core.accept import accepted
from goldkit._core.direction import doubtful_direction, no_direction
from goldkit._core.measure import Measure, of_measures, stacked
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._dataset.reasons import stated_reasons
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.dates import day_option
from goldkit._files.names import with_text_keys
from goldkit._files.reading import Source
from goldkit._findings import Finding
from goldkit._questions.caveats import interval_findings
from goldkit._questions.trend.admit import admitted_history
from goldkit._questions.trend.answer import STATE, answer, history_findings, pressing, state_of
from goldkit._questions.trend.history import History, follow, latest_cases
from goldkit._questions.trend.troubles import is_past_experiment, system_dates, trouble_table, troubles_of, with_key
from goldkit._read.read_runs import as_runs

# Each measure's histories, by system.
_Histories = Mapping[Measure, Mapping[str, History]]
_SCORES = ("scope", "name", "date", "system", "version", "estimate", "low", "high")
_MAIN = (*_SCORES, "linked", "cases", "change", "segment")
_MOVE = ("change", "change_low", "change_high", "p_adjusted", "verdict", "adjusted_low", "adjusted_high")
_LATEST = (*_SCORES, "cases", "previous", "paired", *_MOVE)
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
    since: dt.date | str | None = None,
    accept: Mapping[str, object] | None = None,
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
        The day on which the history is read, or `"today"`. A system whose results are then far older than their usual
        spacing allows has stopped. The default is today with `alarm`, and otherwise the history's last date.
    alarm : bool
        Whether to exit with 1 while a drop, an outage or a stop is open, and with 3 while any other warning is.
    since : date or str, optional
        The date on which the whole history starts. Earlier results are left out.
    accept : mapping, optional
        The warnings that raise no alarm, each by its key, with the reason. A warning's remedy gives its key, which
        names one system, measure, place and date.

    Returns
    -------
    Result
        `table` has a row per measure, date, system and place. `tables["troubles"]` has what is wrong now,
        `tables["state"]` each system's state, `tables["changes"]` the lasting changes, and `tables["latest"]` the
        verdict on each latest move.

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
    if as_of is None and alarm:
        as_of = "today"
    day = None if as_of is None else day_option("as_of", as_of)
    start = None if since is None else day_option("since", since)
    reasons = stated_reasons({} if accept is None else accept)
    samples: dict[Measure, Sample] = {}
    histories = {}
    for own in runs.measures.values():
        # A later measure may lack the system, where the main one has it.
        if samples and system is not None and system not in own.systems:
            continue
        if alarm and (name := doubtful_direction(own)):
            raise no_direction(name)
        kept, sample = admitted_history(own, system, start, confidence)
        samples[sample.measure] = sample
        histories[sample.measure] = {each.system: each for each in follow(kept, sample, len(runs.measures))}

    every = [each for own in histories.values() for each in own.values()]
    dates = system_dates(every)
    troubles = troubles_of(every, day or max(own[-1] for own in dates.values()))
    unaccepted = [each for each in troubles if each.key not in reasons]
    stopped = {each.history.system for each in troubles if each.kind == "stopped"}
    ended = {name for name in dates if is_past_experiment(name, dates)}
    states = {
        each: state_of(each, [own for own in troubles if own.history is each], has_ended=each.system in ended | stopped)
        for each in every
    }
    ranked = sorted(states.items(), key=lambda each: pressing(each[0], each[1], unaccepted))
    others = of_measures({measure: _findings(sample, ranked, ended) for measure, sample in samples.items()})
    others = [with_key(each) if alarm and each.severity != "note" else each for each in others]

    table = _gathered(histories, lambda each: each.table.select(_MAIN), "date", "segment")
    tables = _tables(histories, *ranked[0])
    tables["dates"] = table.filter(scope="overall").sort("date", "segment", descending=True, maintain_order=True)
    tables["state"] = pl.DataFrame([state for _, state in ranked], STATE)
    tables["troubles"] = trouble_table(troubles, reasons)
    options: dict[str, object] = {"system": system, "confidence": confidence, "as_of": day and str(day), "alarm": alarm}
    options |= {"since": start and str(start), "accept": reasons or None}
    return Result(
        "trend",
        *answer(*ranked[0], troubles, unaccepted),
        table,
        tables,
        accepted([*(each.finding for each in troubles), *others], reasons, by_code=False),
        {**options, **runs.parameters},
        runs.inputs,
        exit_code=int(alarm and any(each.kind != "break" for each in unaccepted)),
        gate=alarm,
        _main=_main_view,
        _unpublished=["dates", "strata"],
    )


def _findings(sample: Sample, ranked: Sequence[tuple[History, Row]], ended: set[str]) -> Iterator[Finding]:
    own = [(history, state) for history, state in ranked if history.measure == sample.measure]
    yield from sample.findings
    for history, state in own:
        yield from history_findings(history, state, has_ended=history.system in ended)
    yield from interval_findings(pl.concat(history.latest for history, _ in own), sample)


def _gathered(histories: _Histories, part: Callable[[History], pl.DataFrame], *order: str) -> pl.DataFrame:
    """One table from every history's, measure by measure."""
    tables = {measure: pl.concat(map(part, own.values())) for measure, own in histories.items()}
    return stacked({key: each.sort(order, maintain_order=True) if order else each for key, each in tables.items()})


def _tables(histories: _Histories, lead: History, state: Row) -> dict[str, pl.DataFrame]:
    """`lead` is the history that the answer is about."""
    system, measure = lead.system, lead.measure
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
        "outages": _gathered(histories, lambda each: each.losses.outages.drop("row"), "date"),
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
