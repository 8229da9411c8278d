"""From tables' cells to rows with standard names and types, once for all the measures that are read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from goldkit._core.runs import RESULT_KEY, STANDARD, STATUS, TEXTS
from goldkit._dataset.case import SPLITS
from goldkit._files import values
from goldkit._files.headers import loosely
from goldkit._files.names import names
from goldkit._files.paste import to_paste
from goldkit._files.records import parsed
from goldkit._files.table import ROW, Table
from goldkit._findings import GoldkitError, flag
from goldkit._read.advice import only_failures, require, with_plain_names
from goldkit._read.columns import Columns, column, has_source, pick
from goldkit._read.other_columns import taken_whole
from goldkit._read.own_status import STATUS_WORDS, with_broken_calls, with_own_status
from goldkit._read.predictions import with_agreement
from goldkit._read.run_dates import with_run_dates
from goldkit._read.scale import stated_bounds, with_recorded
from goldkit._read.wanted import Wanted

_SPLIT_WORDS = {**{split: split for split in SPLITS}, "dev": "development", "val": "validation"}
_CHOICES = {"status": STATUS_WORDS, "split": _SPLIT_WORDS}
_MOST_RUNS = 200


class Typed(NamedTuple):
    """A table with its standard `cells` as written, and as `rows` with types. `listed` are its values of `metric`."""

    table: Table
    cells: pl.DataFrame
    rows: pl.DataFrame
    listed: list[str]


def typed_tables(
    tables: Sequence[Table], measures: Sequence[Wanted], columns: Columns, systems: Sequence[str]
) -> list[Typed]:
    """Every standard column but the score, which only its measure can say how to read."""
    sources = [_typed(table, measures, columns, systems) for table in tables]
    timed = [source.rows for source in sources if "date" in source.rows.columns]
    if not timed:
        return sources
    # Together, since a run that crosses midnight may lie in several files.
    keys = [rows.select(pl.selectors.by_name(*RESULT_KEY, "metric", require_all=False)) for rows in timed]
    days = with_run_dates(pl.concat(keys, how="diagonal"))["date"]
    starts = accumulate((rows.height for rows in timed), initial=0)
    for place, source in enumerate(sources):
        if "date" in source.rows.columns:
            own = days.slice(next(starts), source.rows.height)
            sources[place] = source._replace(rows=source.rows.with_columns(own))
    return sources


def _typed(table: Table, measures: Sequence[Wanted], columns: Columns, systems: Sequence[str]) -> Typed:
    headings = [measure.heading for measure in measures if measure.heading]
    cells = with_agreement(_picked(table, columns, [*systems, *headings]))
    if systems:
        cells = cells.drop("system", "score", strict=False)
        if len(measures) > 1 and "metric" not in cells.columns:
            raise GoldkitError(
                f"{table.name} has one score column for each system, so it cannot hold several measures.",
                "Give it a row for each case and system, with a column system and a column for each measure.",
            )
    has_scores = bool(systems or headings) or "score" in cells.columns
    if (has_scores and "case_id" not in cells.columns) or not (has_scores or "failure" in cells.columns):
        is_chosen = bool(systems or headings) or "score" in columns
        if renamed := with_plain_names(table, cells, columns, needs_score=not is_chosen):
            return _typed(renamed, measures, columns, systems)
    table, cells = with_own_status(table, cells, columns, needs_score=not has_scores)
    has_scores |= "score" in cells.columns
    main = next((heading for heading in headings if has_source(table, [heading])), None)
    if "score" in cells.columns or main:
        table, cells = with_broken_calls(table, cells, cells["score"] if "score" in cells else column(table, str(main)))
    if "case_id" not in cells.columns and "failure" in cells.columns and not has_scores:
        ids = (rows.select(pl.format("{}:{}", pl.lit(file.name), ROW)) for file, rows in table.by_file(cells))
        cells = cells.with_columns(case_id=pl.concat(each.to_series() for each in ids))
    if "case_id" not in cells.columns:
        require(table, cells, ["case_id"] if has_scores else ["case_id", "score"], columns)
    if has_scores and table.stated_cases > cells.height:
        table = _with_missing_cases(table, cells)
    listed = []
    if "metric" in cells.columns:
        cells = cells.with_columns(typed_column(table, cells, "metric"))
        listed = names(cells["metric"])
        if all(measure.name and own_column(table, cells, listed, measure) is None for measure in measures):
            cells = _without_foreign_words(cells, [measure.name for measure in measures])
    others = [name for name in (*STANDARD, *TEXTS) if name in cells.columns and name != "score"]
    rows = cells.select(ROW, **{name: typed_column(table, cells, name) for name in others})
    if "system" not in others:
        rows = rows.with_columns(system=table.systems(rows[ROW]))
    if "run" in others and _names_each_row(rows):
        series = [name for name in (*RESULT_KEY, "metric") if name in rows.columns and name not in ("run", "date")]
        # A row that stands twice keeps one number, and so is still refused.
        number = pl.col("run").is_first_distinct().cum_sum().over(series)
        rows = rows.with_columns(run=number.cast(pl.String).cast(pl.Categorical))
    return Typed(table, cells, rows, listed)


def _with_missing_cases(table: Table, cells: pl.DataFrame) -> Table:
    """A file that counts more cases than it lists is refused if it lists only the failures."""
    written = values.as_text(cells["score"]).drop_nulls().unique() if "score" in cells.columns else ["1"]
    if table.of_failures or not any(map(values.read_number, written)):
        raise only_failures(table)
    message = f"{table.name} counts {table.stated_cases:,} cases, and lists only {cells.height:,}."
    finding = flag("unfinished_run", message, "Those may be unlike the rest. Save a row for each case.")
    return replace(table, findings=(*table.findings, finding))


def _names_each_row(rows: pl.DataFrame) -> bool:
    """Whether `run` holds an id of each trial, which says that a case was repeated but not in which run."""
    runs = rows["run"]
    named = runs.n_unique()
    if named > _MOST_RUNS:
        # Far more names than a case has rows. Taken for runs, they would make a vast table of cases by runs.
        return named > 10 * len(runs) / rows["case_id"].n_unique()
    return len(str(runs[0])) > 7 and named == len(runs) > rows["case_id"].n_unique() > 1


def _picked(table: Table, columns: Columns, used: Sequence[str]) -> pl.DataFrame:
    """A table's standard columns, and each text that has one column which is not read as something else."""
    spellings = [loosely(heading) for heading in table.headings]
    texts = [name for name in TEXTS if spellings.count(name) == 1 and name not in taken_whole(columns, used)]
    cells = pick(table, (*STANDARD, *texts), columns)
    # An object under `metric`, as lighteval writes, holds scores and names no measure.
    first = cells["metric"].drop_nulls().first() if "metric" in cells.columns else None
    return cells.drop("metric") if isinstance(parsed(first), dict) else cells


def _without_foreign_words(cells: pl.DataFrame, read: Sequence[str | None]) -> pl.DataFrame:
    """An unknown status or split is no fault in the row of a measure that is not read."""
    is_read = cells["metric"].is_in(read)
    for name in _CHOICES.keys() & cells.columns:
        words = values.as_name(cells[name])
        is_known = words.is_in([word for word in names(words) if word.lower() in _CHOICES[name]])
        cells = cells.with_columns(pl.when(is_read | is_known).then(words).alias(name))
    return cells


def own_column(
    table: Table, cells: pl.DataFrame, listed: Sequence[str], measure: Wanted, listed_elsewhere: bool = False
) -> pl.Series | None:
    """The cells of a measure that a table holds under its heading, and does not list under `metric`."""
    if measure.heading is None or measure.name in listed:
        return None
    if measure.heading != "score":
        return column(table, measure.heading) if has_source(table, [measure.heading]) else None
    of_others = len(listed) > 1 or (listed and listed_elsewhere)
    return None if of_others else cells.get_column("score", default=None)


def with_scores(
    source: Typed, cells: pl.Series | None, measure: Wanted, columns: Columns, systems: Sequence[str]
) -> pl.DataFrame:
    """A table's rows, with a score in those of the measure. A log of failures gains none."""
    table, rows = source.table, source.rows
    if cells is None and not systems and "failure" not in rows.columns:
        require(table, source.cells, ["score"], columns)
    read = pl.repeat(True, rows.height, eager=True) if measure.name is None else rows["metric"].eq_missing(measure.name)
    for name in ("case_id", "system"):
        if rows[name].has_nulls() and (nameless := read & rows[name].is_null()).any():
            values.refuse(table, rows, name, nameless, "names nothing", f"Give every row its {name}.")
    is_own = read
    if "status" in rows.columns:
        # What an errored row has for a score is often the error itself.
        read = is_own & (rows["status"].fill_null("scored") == "scored")
    bounds = stated_bounds(measure.settings.scale)
    if systems:
        wide = {name: _scores(table, rows, column(table, name).alias(name), read, bounds) for name in systems}
        return pl.concat(rows.with_columns(system=constant(name), score=scores) for name, scores in wide.items())
    if cells is None:
        return rows
    if "status" in rows.columns and measure.settings.lower_is_better:
        rows = with_recorded(rows, cells, rows["status"].eq_missing("errored") & is_own)
    return rows.with_columns(score=_scores(table, rows, cells.alias(measure.heading or "score"), read, bounds))


def constant(name: str) -> pl.Expr:
    return pl.lit(name, pl.String).cast(pl.Categorical)


def _scores(
    table: Table, rows: pl.DataFrame, cells: pl.Series, read: pl.Series, bounds: tuple[float, float] | None
) -> pl.Series:
    # Polars takes a name that starts with ^ for a pattern.
    cells = cells.alias(cells.name.lstrip("^"))
    if not read.all():
        cells = pl.select(pl.when(read).then(cells)).to_series()
    return values.as_score(table, rows.select(ROW, "case_id").with_columns(cells), cells.name, bounds)


def typed_column(table: Table, cells: pl.DataFrame, name: str) -> pl.Series:
    """A standard column other than `score`, with its type. `date` keeps its time of day, for `with_run_dates`."""
    match name:
        case "status":
            otherwise = f"add the mapping {to_paste({'reason': name})}"
            return values.as_choice(table, cells, name, STATUS_WORDS, otherwise).cast(STATUS)
        case "split":
            otherwise = f"add the mapping {to_paste({'slices': name})}"
            return values.as_choice(table, cells, name, _SPLIT_WORDS, otherwise).cast(pl.Categorical)
        case "slices" | "failure":
            return values.as_list(cells[name])
        case "date":
            return values.as_moment(table, cells, name)
        case _ if name in ("output", *TEXTS):
            return cells[name] if cells[name].dtype == pl.String else values.as_text(cells[name])
        case "case_id" | "system":
            return values.as_name(cells[name])
        case _:
            # A stratum may well be called NA, for North America, and any name may be "none".
            kept = ("none", "na") if name == "stratum" else ("none",)
            missing = [word for word in values.MISSING if word not in kept]
            return values.as_name(cells[name], missing, counter=name == "run")


def with_status(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill in the columns that are always there. A row keeps its score only if it is `scored`."""
    always = {"version": pl.Categorical(), "run": pl.Categorical(), "score": pl.Float64(), "status": STATUS}
    rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in always.items() if name not in rows)
    stated = pl.col("status").fill_null("scored")
    unscored = (stated == "scored") & pl.col("score").is_null()
    return rows.with_columns(
        status=pl.when(unscored).then(pl.lit("unscored", STATUS)).otherwise(stated),
        score=pl.when(stated == "scored").then("score"),
    )
