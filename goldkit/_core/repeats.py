"""From rows of results to a score per case."""

import polars as pl

from goldkit._core.measure import Measure

LEFT_OUT = ("errored", "unscored", "absent")


def average_repeats(
    rows: pl.DataFrame, roster: pl.DataFrame, measure: Measure, *, by_date: bool, only_ran: bool = False
) -> pl.DataFrame:
    """`Sample.cases` for some rows of `Runs.table`. `only_ran` lists no case where it has no row."""
    sets = ["system", "version", *(["date"] if by_date else [])]
    table = distinct_rows(rows, sets).sort(sets)
    key = [*(name for name in sets if table[name].n_unique() > 1), "case_id"]
    if only_ran:
        ran = rows.select(*sets, "case_id").unique()
        table = roster.join(ran, on=["version", "case_id"], nulls_equal=True, maintain_order="left")
        table = table.sort(sets, maintain_order=True)
    else:
        table = table.join(roster, on="version", nulls_equal=True, maintain_order="left_right")
    means = _totals(rows, key, measure)
    # Status is only tallied for the few rows that need it.
    others = rows.select(*key, "status", "score").filter(pl.col("status") != "scored").group_by(key)
    tallies = others.agg(
        *((pl.col("status") == kind).sum().alias(kind) for kind in LEFT_OUT), missing=pl.col("score").null_count()
    )
    for part in (means, tallies):
        table = table.join(part, on=key, how="left", nulls_equal=True, maintain_order="left")
    no_row = pl.col("repeats").is_null().cast(pl.Int32)
    return table.with_columns(
        pl.col("repeats", "errored", "unscored").fill_null(0).cast(pl.Int32),
        pl.col("absent", "missing").cast(pl.Int32).fill_null(no_row),
        score=pl.when(pl.col("repeats") > 0).then(pl.col("total") / pl.col("repeats")),
    ).drop("total")


def _totals(rows: pl.DataFrame, key: list[str], measure: Measure) -> pl.DataFrame:
    """Each case's `total` and `repeats`, whatever the order of the rows."""
    score = pl.col("score")
    if measure.kind == "pass/fail":
        # Passes add up exactly, so the quicker streaming engine may take them in any order.
        return rows.lazy().group_by(key).agg(total=score.sum(), repeats=score.count()).collect(engine="streaming")
    return rows.group_by(key).agg(total=score.sort().sum(), repeats=score.count())


def repeats_on_two_dates(rows: pl.DataFrame) -> pl.DataFrame:
    """The runs of a case that stand on several dates, which makes the rows a history."""
    if "date" not in rows.columns or rows["date"].n_unique() < 2:
        return pl.DataFrame()
    key = ["system", "version", "case_id", "run"]
    return rows.group_by(key).agg("date").filter(pl.col("date").list.len() > 1).sort(key)


def distinct_rows(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """The distinct values of some columns. Like rows mostly stand together, so dropping neighbours first is quicker."""
    moved = pl.any_horizontal(code.ne_missing(code.shift()) for code in (pl.col(n).to_physical() for n in columns))
    return rows.select(columns).filter(moved).unique()
