"""From rows of results to a score per case."""

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.positions import distinct_rows, row_positions
from goldkit._stats.spread import Codes, Floats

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
    # A row of some other case has position −1, and is tallied on a spare first line.
    line = row_positions(rows, table.select(key)) + 1

    def tally(lines: Codes, weights: Floats | None = None) -> pl.Series:
        return pl.Series(np.bincount(lines, weights, table.height + 1)[1:])

    tried, scores = tally(line), rows["score"].to_numpy()
    left_out = {kind: tally(line[(rows["status"] == kind).arg_true()]) for kind in LEFT_OUT}
    missing = tally(line[rows["score"].is_null().arg_true()])
    repeats = tried - missing
    if measure.kind != "pass/fail" and (repeats > 2).any() and (scores % 1 > 0).any():
        # A sum of three fractions or more depends on their order, and no figure may depend on that of the rows.
        order = np.argsort(scores)
        line, scores = line[order], scores[order]
    total = tally(line, np.nan_to_num(scores) if rows["score"].has_nulls() else scores)
    no_row = tried == 0
    counts = {"repeats": repeats, **left_out, "absent": left_out["absent"] + no_row, "missing": missing + no_row}
    return table.with_columns(
        **{name: number.cast(pl.Int32) for name, number in counts.items()}, score=(total / repeats).fill_nan(None)
    )


def repeats_on_two_dates(rows: pl.DataFrame) -> pl.DataFrame:
    """The runs of a case that stand on several dates, which makes the rows a history."""
    if "date" not in rows.columns or rows["date"].n_unique() < 2:
        return pl.DataFrame()
    key = ["system", "version", "case_id", "run"]
    return rows.group_by(key).agg("date").filter(pl.col("date").list.len() > 1).sort(key)
