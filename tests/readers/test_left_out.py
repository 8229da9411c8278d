"""Choosing a measure, a date or a split never turns a result that is wanting into no result at all."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

import goldkit as gk

ALL_PASS = {"rules": [{"require": "all_pass"}]}
NO_WORSE = {"rules": [{"require": "no_worse", "margin": 0.05}]}


@pytest.fixture
def cases(write):
    return write("cases.jsonl", "\n".join(json.dumps({"id": str(n), "input": f"q{n}"}) for n in range(200)))


def grid(**levels):
    frame = pl.DataFrame({"case_id": [str(n) for n in range(200)]})
    for name, values in levels.items():
        frame = frame.join(pl.DataFrame({name: values}), how="cross", maintain_order="left_right")
    return frame


def codes(found):
    return {finding.code for finding in found.findings}


def missing(runs):
    return gk.scores(runs).table.select(pl.sum_horizontal("errored", "unscored", "absent")).item(0, 0)


@pytest.mark.parametrize(
    ("metric", "status"),
    [(None, "errored"), ("n/a", "error"), (None, None), ("Safe", None), ("error", "errored"), ("fluent", None)],
)
def test_a_result_that_lacks_the_measure_blocks_the_gate(cases, metric, status):
    whole = grid(run=[1, 2, 3], metric=["safe", "fluent"]).with_columns(score=1, grader=pl.col("metric"))
    assert gk.release(cases, gk.read_runs(whole, metric="safe"), policy=ALL_PASS).exit_code == 0
    odd = pl.DataFrame({"case_id": "0", "run": 1, "metric": metric, "status": status, "score": 1, "grader": "fluent"})
    runs = gk.read_runs(pl.concat([odd, whole.slice(2)], how="diagonal_relaxed"), metric="safe")
    assert runs.table.height == 600 and missing(runs) == 1
    assert gk.release(cases, runs, policy=ALL_PASS).exit_code == 1


def test_another_measures_rows_are_no_gap():
    rows = [("a", 1, "safe"), ("a", 1, None), ("a", 1, "ms"), ("a", 2, "ms"), ("b", 1, "ms")]
    frame = pl.DataFrame(rows, ["case_id", "run", "metric"], orient="row").with_columns(score=1)
    runs = gk.read_runs(frame, metric="safe")
    assert runs.table["case_id", "score"].rows() == [("a", 1)]
    assert runs.findings[-1].case_ids == ("b",)


def test_a_gap_keeps_its_stratum_in_a_wide_table(write):
    path = write("a.csv", "case_id,metric,stratum,old,new\na,safe,x,1,1\nb,,y,1,1")
    table = gk.read_runs(path, systems=["old", "new"], metric="safe").table
    assert table["stratum", "score"].rows() == [("x", 1), ("y", None)] * 2


@pytest.mark.parametrize("column", ["metric", "date", "split"])
@pytest.mark.parametrize("seed", range(3))
def test_an_emptied_cell_leaves_a_missing_result(column, seed):
    rng = np.random.default_rng(seed)
    frame = grid().with_columns(score=rng.random(200) < 0.8, metric=pl.lit("safe"), date=pl.lit("2026-03-01"))
    frame = frame.with_columns(split=pl.Series(["holdout"] * 199 + ["dev"]))
    emptied = rng.choice(199, 5, replace=False)
    frame = frame.with_columns(frame[column].clone().scatter(emptied, None))
    runs = gk.read_runs(
        frame.sample(fraction=1, shuffle=True, seed=seed), metric="safe", date="latest", split="holdout"
    )
    assert runs.table.height == 199 and missing(runs) == 5


def test_scored_cases_beside_the_only_named_split_are_of_another():
    frame = pl.DataFrame({"case_id": [*"abc"], "split": ["holdout", None, None], "score": [1, 1, None]})
    assert gk.read_runs(frame, split="holdout").table["case_id", "score"].rows() == [("a", 1), ("c", None)]


@pytest.fixture(scope="module")
def nights():
    frame = grid(system=["old", "new"], date=[date(2026, 3, day) for day in range(1, 31)])
    last = (pl.col("system") == "new") & (pl.col("date") == date(2026, 3, 30))
    return frame.with_columns(score=pl.col("case_id").cast(int) < pl.when(last).then(122).otherwise(168))


def test_a_history_is_refused_with_the_latest_date_which_fails(cases, nights):
    options = {"baseline": "old", "candidate": "new", "policy": NO_WORSE}
    with pytest.raises(gk.GoldkitError) as refusal:
        gk.release(cases, nights, **options)
    assert refusal.value.remedy.startswith('Read one date: set date="latest"') and "run" not in refusal.value.remedy
    latest = gk.read_runs(nights, date="latest")
    assert latest.parameters["date"] == "2026-03-30"
    assert gk.release(cases, latest, **options).exit_code == 1
    for day in (date(2026, 3, 29), "29 March 2026"):
        assert gk.release(cases, gk.read_runs(nights, date=day), **options).exit_code == 0
    assert "mixed_setups" in codes(gk.scores(gk.read_runs(nights, columns={"run": "date"})))


def test_a_night_that_stopped_early_does_not_look_whole(nights):
    cut = nights.filter(system="new").filter((pl.col("date") < date(2026, 3, 30)) | pl.col("score"))
    runs = gk.read_runs(cut, date="latest")
    assert missing(runs) == 78 and "absent" in codes(runs)


def test_stale_results_never_stand_in_for_the_latest(nights):
    last = pl.col("date") == date(2026, 3, 30)
    with pytest.raises(gk.GoldkitError, match="“new” has no result on 2026-03-30"):
        runs = gk.read_runs(nights.filter(~last | (pl.col("system") == "old")), date="latest")
        gk.compare(runs, baseline="old", candidate="new")
    with pytest.raises(gk.GoldkitError, match="row 30 has no date, so it may be later than 2026-03-29"):
        gk.read_runs(nights.with_columns(date=pl.when(~last).then("date")), date="latest")
    measured = nights.with_columns(metric=pl.when(last).then(pl.lit("ms")).otherwise(pl.lit("safe")))
    with pytest.raises(gk.GoldkitError, match="No result of 2026-03-30 has this measure"):
        gk.read_runs(measured, metric="safe", date="latest")


def test_an_undated_baseline_counts_on_any_date(write):
    files = [
        write("old.csv", "case_id,score\na,1"),
        write("new.csv", "case_id,score,date\na,1,2026-03-01\na,0,2026-03-02"),
    ]
    assert gk.read_runs(files, date="latest").table["system", "score"].rows() == [("old", 1), ("new", 0)]


@pytest.mark.parametrize(("day", "cause"), [("2026-04-01", "No result is dated"), ("01/03/2026", "not plainly a date")])
def test_a_wrong_date_is_refused(nights, day, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(nights, date=day)


@pytest.mark.parametrize(
    ("heading", "cells", "offered"),
    [
        ("night", ("2026-03-01", "2026-03-02"), "--column date=night"),
        ("date", ("2026-03-01T01:00", "2026-03-01T09:00"), "Keep only the latest"),
        ("trial", (1, 2), "--column run=trial"),
        ("model", ("x", "y"), "--column system=model"),
        ("latency", (45000, 46000), "case_id=COLUMN+case_id"),
    ],
)
def test_a_repeated_key_is_never_mended_by_pooling_dates_or_by_a_score(heading, cells, offered):
    with pytest.raises(gk.GoldkitError) as refusal:
        gk.read_runs(pl.DataFrame({"case_id": "a", "reward": [1, 0], heading: cells}), columns={"score": "reward"})
    assert offered in refusal.value.remedy and "copy" not in refusal.value.remedy


@pytest.mark.parametrize("last", ["3,0,Total", "total,0,"])
def test_a_failing_last_row_is_no_row_of_totals(write, last):
    assert gk.read_runs(write("a.csv", f"case_id,score,output\n1,1,x\n2,1,y\n{last}")).table.height == 3


def test_no_remedy_makes_a_case_of_each_repeat():
    rows = pl.DataFrame({"id": [*"wxyz"], "example_id": [*"aabb"], "score": 1})
    with pytest.raises(gk.GoldkitError, match="case_id=example_id"):
        gk.read_runs(rows)
    with pytest.raises(gk.GoldkitError, match=r"case_id=COLUMN\+example_id"):
        gk.read_runs(rows, columns={"case_id": "example_id"})
