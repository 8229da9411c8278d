"""What do the cases behind a figure say?"""

import datetime as dt
from collections.abc import Iterable, Sequence

import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.runs import Runs
from goldkit._dataset.dataset import Dataset
from goldkit._display.result import Result
from goldkit._files.reading import Source
from goldkit._findings import one_of
from goldkit._questions.cases import compute, views, wording
from goldkit._read.read_runs import as_runs


def cases(
    runs: "Runs | Ratings | Dataset | Source",
    *,
    ids: Iterable[object] | pl.DataFrame | None = None,
    systems: Sequence[str] | None = None,
    show_text: bool | None = None,
    dates: Iterable[object] | None = None,
) -> Result:
    """The cases behind a figure, as cards: each one's input and expected answer, and the systems' outputs side by side.

    Parameters
    ----------
    runs : Runs, Ratings, Dataset, or a source of results
        Text comes from their `input`, `expected`, `output` and `reason` columns, or from the dataset that they were
        read with. Given `Ratings`, the cards show each rater's label. Given a `Dataset`, they show its cases alone.
    ids : list, Series or DataFrame, optional
        The cases to show, in this order. By default all of them, worst first. A frame has `case_id` and may have the
        `system` to show for each case, and a `note` for its card. For ratings it may also name the `criterion`, and
        the `judge` and `other` judge, whose labels to show, as the tables of `calibration` do.
    systems : list of str, optional
        The systems to show, in this order. Words that differ from the first one's output are marked.
    show_text : bool or None
        None shows the text of the cases that a dataset holds and does not protect. True shows that of every case not
        known to be protected, by a dataset or by a `split` column. False shows none. A holdout, confidential or
        redacted case is always listed by its id, and marked as withheld.
    dates : list, optional
        The dates of a history to show. By default the last two on which each case was due.

    Returns
    -------
    Result
        `table` has a row per case and system, and per version and date where there are several: `case_id`, `stratum`,
        `system`, the mean `score`, `input`, `expected`, and the `output` and grader's `reason` of the run that scored
        nearest to that mean; then `version`, `date`, `why` the case exists, the id that it `replaces` with that one's
        `old_expected`, your `note`, and `withheld`, which says why text is null: `protected`, `not_asked` or
        `turned_off`.
        `tables["runs"]` has each run's `score`, `status`, `failure`, `output` and `reason`. For ratings, `score` is
        the humans' consensus, and `tables["labels"]` has each `rater`'s `label` and `reason`.
        `tables["sides"]` has the two outputs of a pair.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> rows = pl.DataFrame({"case_id": "a", "system": ["old", "new"], "score": [1, 0], "output": ["Paris", "Lyon"]})
    >>> gk.cases(rows, systems=["old", "new"], show_text=True).table.select("system", "output").rows()
    [('old', 'Paris'), ('new', 'Lyon')]
    """
    data = runs if isinstance(runs, Ratings | Dataset) else as_runs(runs, failure_log=True)
    wanted = compute.Wanted(_id_table(ids), _listed(systems), _listed(dates), show_text)
    table, tables = compute.case_tables(data, wanted)
    reading = {} if isinstance(data, Dataset) else data.parameters
    return Result(
        "cases",
        *wording.answer(table),
        table,
        tables,
        [*data.findings, *wording.caveats(table)],
        {**reading, "systems": wanted.systems, "show_text": show_text},
        data.inputs,
        _views=views.VIEWS,
    )


def _id_table(ids: Iterable[object] | pl.DataFrame | None) -> pl.DataFrame | None:
    if ids is None:
        return None
    if not isinstance(ids, pl.DataFrame):
        ids = pl.DataFrame({"case_id": _listed(ids)}, schema={"case_id": pl.String})
    one_of("column of ids", "case_id", ids.columns)
    columns = ("case_id", "system", "note", "criterion", "judge", "other")
    return compute.shaped(ids, dict.fromkeys(columns, pl.String)).drop_nulls("case_id")


def _listed(values: Iterable[object] | None) -> list[str] | None:
    if values is None:
        return None
    return list(dict.fromkeys(map(str, [values] if isinstance(values, str | int | dt.date) else values)))
