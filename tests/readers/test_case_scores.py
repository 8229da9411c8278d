"""Averaging repeats by position gives what a plain group-by gives, however the rows are laid out."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import goldkit as gk


@pytest.mark.parametrize("seed", range(12))
def test_case_scores_equal_a_group_by_whatever_the_order_of_rows(seed):
    rng = np.random.default_rng(seed)
    system, night, run, case = np.indices((3, 30, 4, 6)).reshape(4, -1)
    # Fresh cases and a new version each night leave nearly every possible key unused.
    version = night * (seed % 2)
    rows = pl.DataFrame({"system": system, "version": version, "run": run, "case_id": case + 5 * version})
    rows = rows.cast(pl.String).with_columns(
        date=pl.Series([dt.date(1969, 12, 20) + dt.timedelta(int(day)) for day in night]),
        score=pl.Series(np.where(rng.random(len(case)) < 0.2, np.nan, rng.random(len(case)))).fill_nan(None),
    )
    if seed % 2:
        rows = pl.concat([rows, rows.with_columns(pl.col("date") + dt.timedelta(100))])
    rows = rows.sample(fraction=0.8, seed=seed)
    key = ["system", "version", "date", "case_id"]
    found, shuffled = (gk.read_runs(each).cases() for each in (rows, rows.sample(fraction=1, shuffle=True, seed=seed)))
    assert_frame_equal(found, shuffled, check_exact=True)
    plain = rows.drop_nulls("score").group_by(key).agg(pl.col("score").mean(), repeats=pl.len().cast(pl.Int64))
    assert_frame_equal(found.filter(pl.col("repeats") > 0).sort(key), plain.sort(key), check_column_order=False)
