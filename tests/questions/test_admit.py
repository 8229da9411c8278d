"""Evidence that is not alike on both sides is refused or doubted, in a gate, a comparison and a ranking."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import goldkit as gk

NEW, CASE, RUN, SCORE = pl.col("system") == "new", pl.col("case_id"), pl.col("run"), pl.col("score")
NO_WORSE, ALL_PASS = {"require": "no_worse", "margin": 0.1}, {"require": "all_pass"}
LOWER = {"lower_is_better": True}
SYSTEMS = {"baseline": "old", "candidate": "new"}


def table(**systems):
    """Results from a cases × runs array for each system, with runs counted from 1."""
    frames = []
    for system, scores in systems.items():
        scores = np.array(scores, dtype=float).reshape(len(scores), -1)
        case, run = np.indices(scores.shape).reshape(2, -1)
        frames.append(pl.DataFrame({"case_id": case, "run": run + 1, "score": scores.ravel(), "system": system}))
    return pl.concat(frames)


def passing(share, cases=200):
    return np.arange(cases) < share * cases


def gate(runs, rule=NO_WORSE, **options):
    return gk.release(runs, policy={"rules": [rule], "inconclusive": "allow"}, **SYSTEMS | options)


def compare(runs, **options):
    return gk.compare(runs, **SYSTEMS, **options)


def warnings(result):
    return {finding.code for finding in result.findings if finding.severity == "warning"}


every_question = pytest.mark.parametrize("ask", [gate, compare, gk.rank])


@every_question
@pytest.mark.parametrize("read", [{}, {"scale": (0, 100)}, {"pass_at": 1}])
def test_scores_on_two_scales_are_refused_with_each_range(ask, read):
    rows = table(old=passing(0.9), new=100 * passing(0.3))
    with pytest.raises(gk.GoldkitError, match=r"0 to 1 for “old”.*0 to 100 for “new”\.\nRescale"):
        ask(gk.read_runs(rows, **read))


TIMES = np.random.default_rng(0).lognormal(7, 0.3, 200)


@every_question
@pytest.mark.parametrize("read", [LOWER, LOWER | {"pass_at": 2000}])
@pytest.mark.parametrize("new", [5 * TIMES / 1000, 0 * TIMES, TIMES * passing(0.8), TIMES / 1000 ** ~passing(0.8)])
def test_a_latency_in_another_unit_or_at_zero_is_in_doubt(ask, read, new):
    result = ask(gk.read_runs(table(old=TIMES, new=new), **read))
    assert "unlike_sides" in warnings(result)
    assert result.exit_code == (3 if ask is gate else 0)


@pytest.mark.parametrize("times", [1, 1 / 20])
@pytest.mark.parametrize("old", [TIMES, TIMES * passing(0.5)])
def test_zeros_on_both_sides_and_a_cheaper_model_are_ordinary(old, times):
    assert gate(gk.read_runs(table(old=old, new=old * times), **LOWER), NO_WORSE | {"margin": "10%"}).exit_code == 0


@pytest.mark.parametrize("new", [5 * TIMES / 1000, 1.5 * TIMES * passing(0.8)])
def test_a_gate_with_no_baseline_sees_the_unit_of_the_other_systems(new):
    runs = gk.read_runs(table(old=TIMES, new=new), **LOWER)
    assert gate(runs, {"require": "at_most", "value": 2000}, baseline=None).exit_code == 3


@every_question
def test_inverted_scores_are_in_doubt(ask):
    assert "unlike_sides" in warnings(ask(table(old=passing(0.4), new=~passing(0.3))))


@every_question
def test_nights_are_not_repeats(ask):
    rows = table(old=passing(0.9), new=np.transpose([passing(0.9)] * 29 + [passing(0.6)]))
    with pytest.raises(gk.GoldkitError, match='date="latest"'):
        ask(rows.with_columns(date=pl.date(2026, 3, RUN)))
    fresh = table(old=passing(0.9), new=passing(0.9)).with_columns(date=pl.date(2026, 3, CASE % 30 + 1))
    assert "mixed_setups" in warnings(ask(fresh))
    apart = fresh.with_columns(date=pl.when(NEW).then(dt.date(2026, 3, 30)).otherwise(dt.date(2026, 1, 1)))
    assert not warnings(ask(apart))


@every_question
def test_one_name_is_one_model_and_one_grader(ask):
    rows = table(old=np.ones((50, 2)), new=np.ones((50, 2)))
    with pytest.raises(gk.GoldkitError, match="more than one model_version"):
        ask(rows.with_columns(model_version=RUN))
    with pytest.raises(gk.GoldkitError, match="not measured alike"):
        ask(rows.with_columns(grader="system"))
    assert not warnings(ask(rows.with_columns(model_version="system", grader=CASE % 2)))


@pytest.mark.parametrize("ask", [gate, compare])
def test_an_older_version_is_used_only_when_asked_for(ask):
    older = table(old=passing(0.9), new=passing(0.9)).with_columns(version=pl.lit("1.0.0"))
    rows = pl.concat([older, table(new=passing(0.3)).with_columns(version=pl.lit("1.1.0"))])
    with pytest.raises(gk.GoldkitError, match="set version"):
        ask(rows)
    assert ask(rows, version="1.0.0").exit_code == 0


FIVE_RUNS = table(old=np.ones((100, 5)), new=np.ones((100, 5))).with_columns(stratum=CASE % 4)


def missing(rows, **options):
    return gate(rows, ALL_PASS, **options).table["missing"][1]


@pytest.mark.parametrize("share", [0.03, 0.4, 0.7, 0.9])
def test_every_lost_row_is_missing_however_many_are_lost(share):
    lost = FIVE_RUNS.select(NEW & pl.Series(np.random.default_rng(1).random(1000) < share)).to_series()
    rows = FIVE_RUNS.filter(~lost)
    assert (gate(rows, ALL_PASS).exit_code, missing(rows)) == (1, lost.sum())
    assert gate(rows, ALL_PASS, baseline=None).exit_code == 1
    if share > 0.1:
        assert "missing_could_reverse" in warnings(compare(rows)) & warnings(gk.rank(rows))


@pytest.mark.parametrize(
    ("lost", "results"),
    [
        (RUN == 3, 100),
        (RUN == 1, 100),
        ((RUN > 2) & (CASE % 4 == 0), 75),
        ((RUN == 5) & (CASE > 1), 98),
        (CASE == 0, 5),
    ],
)
def test_the_baseline_and_the_run_numbers_show_what_is_missing(lost, results):
    assert missing(FIVE_RUNS.filter(~(NEW & lost))) == results


@pytest.mark.parametrize(
    "rows",
    [
        FIVE_RUNS.filter(~NEW | (RUN <= 2)),
        FIVE_RUNS.filter(NEW | (RUN == 1)),
        FIVE_RUNS.filter((RUN == 1) | (CASE % 4 == 0)),
        FIVE_RUNS.filter((RUN == 1) | (CASE < 20)),
        FIVE_RUNS.filter((RUN < 5) | (NEW & (CASE == 7))),
        FIVE_RUNS.filter(RUN == CASE % 5 + 1),
        FIVE_RUNS.filter((RUN % 2 == 1) == NEW),
        FIVE_RUNS.with_columns(run=RUN**3),
        FIVE_RUNS.with_columns(run=pl.int_range(pl.len())),
    ],
    ids=["fewer", "more", "by-stratum", "by-case", "rerun", "jobs", "in-turns", "seeds", "row-ids"],
)
def test_runs_that_differ_by_design_are_not_missing(rows):
    result = gate(rows, ALL_PASS)
    assert (result.exit_code, result.tables["cases"]["missing"].sum()) == (0, 0)


def test_a_lost_run_counts_against_a_percentile():
    rows = FIVE_RUNS.with_columns(score=CASE + RUN).filter(~NEW | (RUN != 3))
    assert gate(gk.read_runs(rows, **LOWER), {"require": "at_most", "value": 500, "statistic": "p95"}).exit_code == 1


@pytest.mark.parametrize(("blank", "expected"), [(15, {"missing_could_reverse"}), (1, set())])
def test_compare_warns_of_gaps_that_could_reverse_one_stratum(blank, expected):
    old, new = np.random.default_rng(0).random((2, 3000)) < 0.8
    rows = table(old=old, new=new).with_columns(stratum=CASE // 40, score=pl.when(~NEW | (blank <= CASE)).then(SCORE))
    assert warnings(compare(rows)) == expected
