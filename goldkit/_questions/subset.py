"""Which few cases can stand for the whole set?"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from goldkit._core.case_scores import pick_version
from goldkit._core.measure import RATE, Measure
from goldkit._core.runs import Runs
from goldkit._core.scopes import FEWEST_CASES, NO_STRATUM, SMALL
from goldkit._core.subsets import dated_cases, earlier_scores, picked, pool_of
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import CONTRACT
from goldkit._dataset.read_dataset import as_dataset
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.options import check_number, check_seed
from goldkit._files.reading import Source
from goldkit._files.table import read_tables
from goldkit._findings import Finding, GoldkitError, count, flag, listing
from goldkit._read.columns import find_heading
from goldkit._read.read_runs import as_runs
from goldkit._stats.subset import Pool, left_out_error, random_error

_MULTIPLES = (0.25, 0.5, 2, 4)
_TRIES = 300
_SIZES = {"size": pl.Int64, "error": pl.Float64, "random_error": pl.Float64}


def subset(runs: "Runs | Dataset | Source", *, size: int, seed: int = 0) -> Result:
    """Pick the cases to run each night, or to keep frozen for the next version of the set.

    Parameters
    ----------
    runs : Runs, Dataset, path or frame
        Earlier results, of which the latest version counts. Each system that ran 90% of the cases helps, as does each
        date of a history. A dataset, or cases with no scores, gives a plain stratified draw.
    size : int
        The cases to pick. Groups are taken whole, so with groups the number is about this.
    seed : int
        The same results and seed give the same cases.

    Returns
    -------
    Result
        `table` has the `case_id` and `stratum` of each case. `tables["sizes"]` has the `error` to expect at several
        sizes, beside a random draw's. `scores` takes the Result, and `goldkit export --ids` its table as a file.

    Notes
    -----
    The cases are sorted by stratum and then by mean earlier score, and drawn evenly along that order with equal
    chances. The error is the root mean square miss of the whole set's score, when each earlier system in turn is left
    out of the draw and the estimate. docs/methods/subsets.md has the method.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> runs = pl.DataFrame({"case_id": range(100), "stratum": ["a"] * 80 + ["b"] * 20, "score": [0, 1] * 50})
    >>> gk.subset(runs, size=25).tables["strata"].select("stratum", "picked").rows()
    [('b', 5), ('a', 20)]
    """
    check_number("size", size, "be a whole number from 3", "It counts cases.", ge=3, multiple_of=1)
    check_seed(seed)
    size, seed = int(size), int(seed)
    source = _read(runs)
    cases, version = _earlier(source)
    if cases.is_empty():
        raise GoldkitError("The dataset has no accepted case to pick from.", "Review its drafts first.")
    measure, pool = source.measure if isinstance(source, Runs) else RATE, pool_of(cases)
    table = picked(cases, size, seed)
    sizes, strata = _sizes(pool, min(size, cases.height), measure, seed), _strata(cases, table)
    tables = {"sizes": sizes, "strata": strata, "earlier": cases.with_columns(metric=pl.lit(measure.name))}
    read = source.parameters if isinstance(source, Runs) else {}
    return Result(
        "subset",
        _headline(table.height, pool, sizes.filter(size=min(size, cases.height)), strata, measure),
        "Save the table as CSV and hand it to goldkit export --ids. Then score that run with scores and subset.",
        table,
        tables,
        [*source.findings, *_caveats(pool, strata)],
        {"size": size, "seed": seed, "version": version, **read},
        source.inputs,
        _main=_main_view,
        _measures={measure.name: measure},
        _unpublished=["earlier"],
    )


def _read(source: "Runs | Dataset | Source") -> Runs | Dataset:
    """Results, or else cases: a dataset folder, or a table that names neither a score nor a system."""
    if isinstance(source, Dataset) or (isinstance(source, str | Path) and Path(source, CONTRACT).is_file()):
        return as_dataset(source)
    try:
        return as_runs(source, failure_log=True)
    except GoldkitError:
        with suppress(GoldkitError):
            table, *more = read_tables(source, ["case_id", "id"])
            if not (more or find_heading(table, "score") or find_heading(table, "system")):
                key = find_heading(table, "case_id")
                return as_dataset(table.frame.with_columns(id=key) if key else source)
        raise


def _earlier(source: Runs | Dataset) -> tuple[pl.DataFrame, str | None]:
    """The main measure's `earlier_scores`, and the version that they are of."""
    if isinstance(source, Dataset):
        cases = source.table.filter(pl.col("case_id").is_in(list(source.accepted)))
        unscored = cases.select("case_id", "stratum", "group", system=pl.lit(""), score=pl.lit(None, pl.Float64))
        return earlier_scores(unscored), source.version
    version = pick_version(source, None)
    return earlier_scores(dated_cases(source, version)), version


def _sizes(pool: Pool, size: int, measure: Measure, seed: int) -> pl.DataFrame:
    rng, cases = np.random.default_rng(seed), len(pool.groups)
    others = {round(size * times) for times in _MULTIPLES}
    rows: list[tuple[int, float | None, float | None]] = []
    for each in sorted({size, *(other for other in others if SMALL / 2 <= other < cases)}):
        if pool.earlier.size:
            error = left_out_error(pool, each, measure.bounds, rng, _TRIES if each == size else _TRIES // 3)
            rows.append((each, error, random_error(pool, each)))
        else:
            rows.append((each, None, None))
    return pl.DataFrame(rows, schema=_SIZES, orient="row")


def _strata(cases: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The cases picked in each stratum, fewest first. One that is picked whole is watched as well as it can be."""
    if "stratum" not in cases.columns or not cases["stratum"].count():
        cases = cases.clear().with_columns(stratum=pl.lit(None, pl.String))
    is_picked = pl.col("case_id").is_in(table["case_id"].implode())
    strata = cases.group_by(pl.col("stratum").fill_null(NO_STRATUM)).agg(cases=pl.len(), picked=is_picked.sum())
    is_watched = pl.col("picked") >= pl.min_horizontal("cases", 2 * FEWEST_CASES)
    return strata.with_columns(watched=is_watched).sort("picked", "stratum")


def _headline(size: int, pool: Pool, own: pl.DataFrame, strata: pl.DataFrame, measure: Measure) -> str:
    cases, (_, error, by_chance) = len(pool.groups), own.row(0)
    if size == cases:
        return f"That size takes in all {count(cases, 'case')}, so nothing is left to estimate."
    lead = f"These {size:,} of {cases:,} cases are a fair sample. With no earlier results, their error is not known."
    if error is not None:
        error, by_chance = (formats.amount(each, measure) for each in (error, by_chance))
        lead = f"These {size:,} of {cases:,} cases give the whole set's score to about {error}, against {by_chance}"
        lead += " for a random draw."
    blind = strata.remove("watched").height
    return f"{lead} They cannot watch {blind:,} of {count(strata.height, 'stratum', 'strata')}." if blind else lead


def _caveats(pool: Pool, strata: pl.DataFrame) -> Iterator[Finding]:
    if blind := strata.remove("watched")["stratum"].to_list():
        message = f"The subset holds under {2 * FEWEST_CASES} cases of {listing(blind)}, too few to see a drop there."
        yield flag("rough", message, "Run the whole set before a release.")
    if not pool.earlier.size:
        message = "No system has results on 90% of the cases, so this is a plain stratified draw."
        yield flag("not_given", message, "Give earlier results of three systems or more, which show what is hard.")


def _main_view(result: Result) -> View:
    from goldkit._display.marks import lines

    sizes = result.tables["sizes"].drop_nulls()
    title = "Typical miss (points)" if result.measure.is_rate else "Typical miss"
    chart = lines(result, sizes, "size", "error", "random_error", title=title) if sizes.height > 1 else None
    return show(result, sizes, chart=chart) if sizes.height else show(result, result.tables["strata"])
