"""Is the set decaying?"""

import datetime as dt

import polars as pl

from goldkit._core.case_text import hidden_because
from goldkit._core.runs import Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import as_dataset
from goldkit._display.result import Result
from goldkit._files.dates import read_date
from goldkit._files.options import check_fraction
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, quoted
from goldkit._questions.health import compute, views, wording
from goldkit._questions.health.people import agreements, cold_grading
from goldkit._questions.health.results import cases_of, read_results
from goldkit._questions.health.upkeep import Problem, upkeep_problems
from goldkit._read.read_runs import as_runs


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
        `table` has a row per scope, and counts cases: `scope`, `name`, the accepted `cases`, `owner`, `overdue`,
        `disputed`, `stale_policy`, `unexplained` (a purpose that is missing or restates the answer), `lost_intent` (any
        of `unexplained`, `stale_policy` and `overdue`), `no_source`, `proposed`, `retention_expired` and `scored`.
        `saturated`, `always_failing`, `suspect_key` and `telling_share` need results, and are null without them. The
        counts from `overdue` to `retention_expired` are null without a dataset.

        `tables` has:

        - `todo`, the tasks by owner: `owner`, `stratum`, `code`, `task`, `cases`, `case_ids`. `code` is a finding's, or
          `thin_slice` for a slice under its minimum size.
        - `cases`, a row per problem of a case: `case_id`, `stratum`, `owner`, `code`, `detail`, `days`.
        - `saturated`, each stratum's ten easiest: `case_id`, `stratum`, `owner`, `pass_rate`, `systems`, `results`.
        - `suspects`, every case that a system failed, the likeliest wrong key first: `case_id`, `stratum`, `owner`,
          `agreement`, `answer`, `expected`, `withheld`, `pass_rate`, `systems`, `likely`.
        - `items`, every scored case: `case_id`, `stratum`, `difficulty` (0 if every system passes, 1 if all fail;
          for a measurement, the share of cases that are easier), `discrimination` (the correlation, across systems, of
          its score with the score on the other cases; null when either is constant), `separates_leaders`, and
          `reversed`, which is whether weak systems clearly beat strong ones on it, or null if that cannot be told.
        - `reliability`: `scope`, `name`, `cases`, `systems`, `reliability` (Cronbach's alpha), `low`, `high`, and
          `leaders_share`, the share of cases that separate the leading systems.
        - `leading`, the best quarter of the systems, from three to ten of them: `system`.
        - `history`: `scope`, `name`, `version`, `date`, `systems`, `cases`, `saturated_share`, `telling_share`.
        - `identical`, systems that count as one: `system`, `same_as`.
        - `provenance`: `scope`, `name`, `source`, `cases`, `share`.
        - `exposures` of the holdout: `date`, `by`, `use`, `version`, `cases`.
        - `holdout`: `case_id`, `exposures`.
        - `agreement`: `rater` (null for the reviewers), `statistic`, `cases`, `estimate`, `low`, `high`.
        - `cold`, the newcomer's answers: `case_id`, `rater`, `matches`, `answer`, `expected`.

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
    day = _day(as_of)
    records, cases, data = _read(dataset, runs, sheet, version)
    summary = read_results(data, cases, cases.version if cases.is_version else version)
    withheld = _withheld(records, data, show_text)
    graded = cold_grading(sheet, cases, withheld)
    recorded = None
    if records is not None:
        mismatched = sorted(set(graded.answers.filter(~pl.col("matches"))["case_id"]))
        recorded = [*upkeep_problems(records, day), *(Problem(name, "cold_mismatch") for name in mismatched)]
    tables = compute.case_tables(cases, data, summary, recorded, withheld, confidence)
    table = tables.pop("main")
    tasks = wording.todo(tables["cases"], records, dict(table.filter(scope="stratum").select("name", "owner").rows()))
    tables = {
        "todo": tasks,
        **tables,
        "agreement": agreements(cases, graded.answers, confidence),
        "cold": graded.answers,
    }
    options = {
        "as_of": None if records is None else day.isoformat(),
        "version": summary.version or cases.version,
        "confidence": confidence,
    }
    findings = list(wording.caveats(records, data, summary, graded, tables, cases.accepted))
    return Result(
        "health",
        *wording.answer(table, tables, findings, records is not None),
        table,
        tables,
        findings,
        options | dict(data.parameters if data else {}),
        [*cases.inputs, *(data.inputs if data else ()), *graded.inputs],
        _views=views.VIEWS,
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
        raise GoldkitError(
            "A newcomer's sheet is set against a dataset's keys, and there is none.", "Give dataset too."
        )
    data = as_runs(runs)
    return None, cases_of(data, version), data


def _withheld(records: Dataset | None, data: Runs | None, show_text: bool | None) -> pl.Expr:
    """Whether a row's answer and key stay out of the tables. Text from results alone is left to `cases`."""
    rows = pl.DataFrame() if data is None else data.table
    return hidden_because(rows, records, show_text if records is not None else False).is_not_null()


def _day(as_of: dt.date | str | None) -> dt.date:
    day = dt.date.today() if as_of is None else read_date(str(as_of))
    if day is None:
        raise GoldkitError(f"as_of is {quoted(as_of)}, which is not one clear date.", "Write it as 2026-03-31.")
    return day
