"""Is the set decaying?"""

import datetime as dt
from typing import Any

import polars as pl

from goldkit._core.case_text import hidden_because
from goldkit._core.runs import Runs
from goldkit._core.scopes import Row, worst_first
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import as_dataset
from goldkit._display.result import Result, Tables
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.dates import day_option
from goldkit._files.options import check_fraction
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, count, percent, quoted
from goldkit._questions.health import items, people, problems, results, tasks, upkeep
from goldkit._read.read_runs import as_runs

_MOST_NAMED = 4
# The columns of the main table that its chart shows as shares.
_DECAY = {"Too easy": "saturated", "Lost intent": "lost_intent", "No source": "no_source", "Disputed": "disputed"}


def health(
    dataset: "Dataset | Source | None" = None,
    runs: "Runs | Source | None" = None,
    *,
    sheet: "Source | None" = None,
    as_of: dt.date | str | None = None,
    version: str | None = None,
    confidence: float = 0.95,
    show_text: bool | None = None,
) -> Result:
    """Is the set decaying, and who should do what about it?

    Parameters
    ----------
    dataset : Dataset, path or frame, optional
        A dataset folder, or a file or frame of cases. By default the one that `runs` were read with. With none, the
        answer is what results alone can say.
    runs : Runs, path or frame, optional
        Results, best from several systems and with their outputs. Earlier dates and versions give the history.
    sheet : path or frame, optional
        A label sheet drawn from the dataset, with a newcomer's answers.
    as_of : date or str, optional
        The day to which ages are counted. Today unless given.
    version : str, optional
        The dataset version. Otherwise the cases as they stand, with the latest version's results.
    confidence : float
        The confidence level of intervals.
    show_text : bool or None
        False keeps answers and keys out of `suspects` and `cold`. They are always left out for a protected case, and
        where there is no dataset; `cases` shows the text that results hold.

    Returns
    -------
    Result
        `table` has a row per scope, and counts its cases with each kind of decay. A count is null where it needs
        results or a dataset that were not given. `tables["todo"]` has the tasks by owner, `tables["tasks"]` the
        commands that do them, and `tables["cases"]` a row per problem of a case.

    Notes
    -----
    Lost intent, lost provenance and disputes are read from the dataset, by the rules of `check`. The rest comes from
    each system's latest results. A case is saturated when every system passes it in every run, and tells systems apart
    when the best and the worst are half the scale apart on it. A key is likely wrong when 80% of two systems or more
    give the same wrong answer. Reviewers' agreement beyond chance is Krippendorff's alpha. docs/methods/health.md
    has the rules in full.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> cases = pl.DataFrame({"id": ["a", "b"], "last_reviewed": ["2026-01-05", "2026-06-01"]})
    >>> gk.health(cases, as_of="2026-07-01").table["overdue"].to_list()
    [1]
    """
    check_fraction("confidence", confidence)
    day = day_option("as_of", "today" if as_of is None else as_of)
    records, cases, data = _read(dataset, runs, sheet, version)
    summary = results.read_results(data, cases, cases.version if cases.is_version else version)
    # Text that only the results hold is left to `cases`.
    rows = pl.DataFrame() if data is None else data.rows
    withheld = hidden_because(rows, records, show_text if records is not None else False).is_not_null()
    graded = people.cold_grading(sheet, cases, withheld)
    recorded = None
    if records is not None:
        mismatched = sorted(set(graded.answers.filter(~pl.col("matches"))["case_id"]))
        recorded = [
            *upkeep.upkeep_problems(records, day),
            *(upkeep.Problem(name, "cold_mismatch") for name in mismatched),
        ]
    confirmed = upkeep.confirmed_keys(cases, day, summary.date)
    tables = problems.case_tables(cases, data, summary, recorded, confirmed, withheld, confidence)
    table = tables.pop("main")
    owners = dict(table.filter(scope="stratum").select("name", "owner").rows())
    todo = tasks.todo(tables["cases"], records, owners)
    tables |= {"todo": todo, "tasks": tasks.by_kind(todo, records)}
    tables |= {"agreement": people.agreements(cases, graded.answers, confidence), "cold": graded.answers}
    excerpts = _excerpts(table, tables)
    findings = [
        *tasks.task_findings(tables["cases"], todo),
        *upkeep.record_findings(records, tables),
        *summary.findings,
        *items.item_findings(tables["reliability"]),
        *graded.findings,
    ]
    parameters = {
        "as_of": None if records is None else day.isoformat(),
        "version": summary.version or cases.version,
        "confidence": confidence,
    }
    whole, has_dataset = table.row(0, named=True), records is not None
    return Result(
        "health",
        f"{_verdict(whole, tables, has_dataset)} {_separation(whole, tables, has_dataset)}".strip(),
        _next_step(whole, tables, has_dataset),
        table,
        tables | excerpts,
        findings,
        parameters | dict(data.parameters if data else {}),
        [*cases.inputs, *(data.inputs if data else ()), *graded.inputs],
        _main=_main_view,
        _unpublished=["tasks", *excerpts],
    )


def _read(
    dataset: "Dataset | Source | None", runs: "Runs | Source | None", sheet: "Source | None", version: str | None
) -> tuple[Dataset | None, Dataset, Runs | None]:
    """The dataset, if there is one; the cases to judge, which are otherwise the results' own; and the results."""
    if dataset is None and isinstance(runs, Runs):
        dataset = runs.dataset
    if dataset is not None:
        records = as_dataset(dataset).at(version)
        return records, records, None if runs is None else as_runs(runs, records)
    if runs is None:
        raise GoldkitError("health has neither a dataset nor results.", "Give dataset, runs or both.")
    if sheet is not None:
        raise GoldkitError("A newcomer's sheet needs a dataset's keys to be set against.", "Give dataset too.")
    data = as_runs(runs)
    return None, results.cases_of(data, version), data


def _excerpts(table: pl.DataFrame, tables: Tables) -> dict[str, pl.DataFrame]:
    """The rows of other tables that answer one question each."""
    scored = table.filter(pl.col("scope") != "slice", pl.col("scored") > 0)
    share = (pl.col("saturated") / pl.col("scored")).alias("saturated_share")
    saturation = scored.select("scope", "name", "scored", share, "telling_share", "always_failing")
    spent = tables["items"].filter(~pl.col("separates_leaders"))
    is_intent = pl.col("code").is_in(problems.COUNTED["lost_intent"])
    is_waiting = pl.col("code").is_in(["conflicting_keys", "open_dispute", "retention_expired", "proposed"])
    return {
        "saturation": worst_first(saturation, -pl.col("saturated_share")),
        "leaders": spent.sort("discrimination", descending=True, nulls_last=True, maintain_order=True),
        "intent": tables["cases"].filter(is_intent),
        "waiting": tables["cases"].filter(is_waiting),
    }


def _verdict(whole: Row, tables: Tables, has_dataset: bool) -> str:
    """The two most pressing kinds of decay, or else as much as was ruled out."""
    if not whole["cases"]:
        return "Cannot tell: no case is accepted yet."
    if states := tasks.states(tables["cases"]):
        if len(states) > 2:
            return f"The set needs care: it has {states[0]}, {states[1]} and other decay."
        return f"The set needs care: it has {' and '.join(states)}."
    if has_dataset:
        return f"The records of {count(whole['cases'], 'accepted case')} show no decay."
    compared = tables["items"]["separates_leaders"].count()
    if tables["items"]["reversed"].count() or (compared and tables["suspects"]["agreement"].count()):
        return f"The results on {count(tables['items'].height, 'case')} point to no wrong key."
    if compared:
        return "Cannot tell whether any key is wrong: that takes outputs, or more systems that clearly differ."
    return "Cannot tell whether the set is sound: that takes two systems or more, scored on the same cases."


def _separation(whole: Row, tables: Tables, has_dataset: bool) -> str:
    """Whether the set still tells systems apart."""
    if whole["telling_share"] is not None:
        return f"Of {count(whole['scored'], 'scored case')}, {percent(whole['telling_share'], 0)} tell systems apart."
    for share in tables["reliability"].head(1)["leaders_share"].drop_nulls():
        return f"The leading {tables['leading'].height} systems differ on {percent(share, 0)} of cases."
    return "Whether it still tells systems apart is unknown." if has_dataset and whole["cases"] else ""


def _next_step(whole: Row, tables: Tables, has_dataset: bool) -> str:
    for first in tables["todo"].head(1).iter_rows(named=True):
        stratum = f" in {quoted(first['stratum'])}" if first["stratum"] else ""
        owner = f" (owner {quoted(first['owner'])})" if first["owner"] else ""
        return f"{first['task']}{stratum}{owner}."
    if not whole["cases"]:
        return "Propose cases, and have two people review them."
    if 0 < whole["scored"] < whole["cases"]:
        return "Run the cases that have no score."
    if tables["reliability"].filter(pl.col("reliability") < items.RELIABLE, scope="overall").height:
        return items.ADD_CASES
    if not has_dataset and not tables["items"]["reversed"].count():
        return results.MORE_SYSTEMS
    return "Look again next quarter."


def _main_view(result: Result) -> View:
    """The to-do list, under a chart of where the decay is. Only a dataset's records are aged to a day."""
    from goldkit._display.marks import bars, intervals

    saturation, reliability = result.tables["saturation"], result.tables["reliability"].drop_nulls("reliability")
    chart = None
    if result.parameters["as_of"] and result.table["cases"][0]:
        chart = _decay_chart(result)
    elif saturation.height:
        chart = bars(result, saturation, "saturated_share", line=(problems.SATURATED, "saturated"), most=10)
    elif reliability.height:
        chart = intervals(result, reliability.rename({"reliability": "estimate"}), line=(items.RELIABLE, "usual bar"))
    strata = pl.col("strata").list
    counted = pl.when(strata.len() > _MOST_NAMED).then(pl.format("{} strata", strata.len()))
    label = counted.when(strata.len() > 0).then(strata.join(", "))
    todo = show(result, result.tables["tasks"].with_columns(strata=label), ["owner", "task", "strata"], most=25)
    return View("There is nothing to do." if todo.is_empty else "", chart, todo.table)


def _decay_chart(result: Result) -> Any:
    """Tiles that hold their own figures, so they need no legend or titles."""
    from goldkit._display.marks import tiles

    chart = tiles(result, _decay_shares(result.table), "decay", "where", "share", most=12)
    chart.layer[0].encoding.color["legend"] = None
    chart.layer[0].encoding.color["scale"] = {"domain": [0, 1], "range": ["#f7f8f9", "#e8a33d"], "interpolate": "rgb"}
    two_lines = {"labelAngle": 0, "labelExpr": "split(datum.label, ' ')", "labelPadding": 18}
    for layer in chart.layer:
        layer.encoding.x["axis"] = {"title": None, "orient": "top", "ticks": False, "domain": False, **two_lines}
        layer.encoding.y["axis"]["title"] = None
    return chart


def _decay_shares(table: pl.DataFrame) -> pl.DataFrame:
    """Each stratum's share of cases with each kind of decay, the saturated and then the most troubled first."""
    scored, cases = pl.col("scored"), pl.col("cases")
    is_spent = (pl.col("saturated") >= problems.SATURATED * scored) & (scored >= problems.SATURATED_FROM)
    troubled = pl.sum_horizontal("lost_intent", "no_source", "disputed", "suspect_key") / cases.clip(1)
    strata = worst_first(table.filter(pl.col("scope") != "slice"), ~is_spent.fill_null(False), -troubled)
    among = {"saturated": scored, "disputed": cases + pl.col("disputed")}
    shares = {kind: pl.col(name) / among.get(name, cases) for kind, name in _DECAY.items()}
    long = strata.select("scope", "name", **shares).unpivot(
        index=["scope", "name"], variable_name="decay", value_name="share"
    )
    return long.drop_nans("share").drop_nulls("share")
