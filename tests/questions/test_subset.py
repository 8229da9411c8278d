"""A few cases that stand for the whole set."""

import json

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks import subset as studied
from benchmarks.error_rates._leaderboard import chances, long
from goldkit._stats.subset import Pool, draw, random_error

RNG = np.random.default_rng(0)
SCORES = RNG.random((8, 400)) < chances(RNG, np.linspace(0, 1, 8), 400) ** 2
RUNS = long(SCORES, stratum=pl.when(pl.col("case_id") < 20).then(pl.lit("rare")).otherwise(pl.lit("common")))
RUNS = RUNS.cast({"system": pl.String, "case_id": pl.String})
EARLIER = RUNS.remove(system="7")


@pytest.fixture(scope="module")
def nightly():
    return gk.subset(EARLIER, size=80)


def night(ids, system="7"):
    return RUNS.filter(pl.col("case_id").is_in(list(ids)), system=system)


def whole(result, system="7"):
    return result.table.filter(scope="overall", system=system).row(0, named=True)


def codes(result):
    return {finding.code for finding in result.findings}


def test_a_subset_has_each_stratums_share_and_says_which_it_cannot_watch(nightly):
    assert nightly.table.columns == ["case_id", "stratum"]
    assert nightly.tables["strata"].rows() == [("rare", 20, 4, False), ("common", 380, 76, True)]
    sizes = nightly.tables["sizes"]
    assert sizes["size"].to_list() == [20, 40, 80, 160, 320]
    _, error, by_chance = sizes.row(2)
    assert by_chance == pytest.approx(np.sqrt(SCORES[:7].var(axis=1, ddof=1).mean() * (1 / 80 - 1 / 400)))
    assert 0.6 * by_chance < error < 0.95 * by_chance


def test_the_draw_goes_by_the_seed_and_not_by_the_order_of_rows():
    small = EARLIER.filter(pl.col("case_id").cast(int) < 30)
    first, shuffled = (gk.subset(rows, size=10).table for rows in (small, small.reverse()))
    assert first.equals(shuffled)
    assert not first.equals(gk.subset(small, size=10, seed=1).table)


def test_every_case_has_the_same_chance_and_groups_come_whole():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), np.arange(20) % 3 + 1)
    pool = Pool(groups, groups // 7, rng.random((len(groups), 3)))
    drawn = np.array([draw(pool, 10, rng) for _ in range(3000)])
    assert drawn.mean(axis=0) == pytest.approx(5 / 20, abs=0.03)
    assert all(np.array_equal(each, np.isin(groups, groups[each])) for each in drawn[:100])
    means = [pool.earlier[np.isin(groups, rng.permutation(20)[:5])].mean(axis=0) for _ in range(3000)]
    missed = np.sqrt(np.mean((means - pool.earlier.mean(axis=0)) ** 2))
    assert random_error(pool, 10) == pytest.approx(missed, rel=0.1)


@pytest.mark.parametrize("key", ["id", "case_id"])
def test_with_no_results_it_is_a_plain_stratified_draw(key):
    cases = pl.DataFrame({key: range(100), "stratum": ["a"] * 80 + ["b"] * 20, "group": np.arange(100) // 2})
    result = gk.subset(cases, size=30)
    assert result.tables["strata"].select("stratum", "picked").rows() == [("b", 6), ("a", 24)]
    assert result.table.select((pl.col("case_id").cast(int) // 2).n_unique()).item() == 15
    assert result.tables["sizes"]["error"].count() == 0


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (EARLIER, {"size": 0.2}, "whole number"),
        (EARLIER, {"size": 50, "seed": -1}, "seed"),
        (pl.DataFrame({"case_id": [1, 2, 3], "score": ["1", "0", "perhaps"]}), {"size": 3}, "perhaps"),
    ],
)
def test_bad_input_is_refused(rows, options, said):
    with pytest.raises(gk.GoldkitError, match=said):
        gk.subset(rows, **options)


def test_the_result_its_ids_and_their_file_give_one_estimate(nightly, tmp_path):
    ids, file = nightly.table["case_id"], tmp_path / "nightly.csv"
    nightly.table.write_csv(file)
    both = pl.concat([EARLIER, night(ids)])
    found = [gk.scores(both, subset=given) for given in (nightly, ids.to_list(), nightly.table, file)]
    row, plain = whole(found[0]), whole(gk.scores(both))
    assert all(whole(each) == row for each in found)
    assert whole(gk.scores(night(ids), subset=nightly)) == pytest.approx(row)
    assert (row["basis"], row["cases"], row["absent"], plain["absent"]) == ("subset", 80, 0, 320)
    assert row["low"] < SCORES[7].mean() < row["high"] < row["low"] + plain["high"] - plain["low"]
    assert whole(found[0], "0") == whole(gk.scores(EARLIER), "0") | {"basis": "measured"}
    assert not codes(found[0]) & {"absent", "missing_could_reverse", "not_random"}


def test_a_nightly_run_is_helped_by_the_same_systems_earlier_dates(nightly):
    ids = nightly.table["case_id"]
    rows = [
        RUNS.filter(system="7").with_columns(date=pl.lit("2026-01-01")),
        night(ids).with_columns(date=pl.lit("2026-01-02")),
    ]
    row = whole(gk.scores(pl.concat(rows), subset=ids))
    assert (row["cases"], row["estimate"]) == (80, pytest.approx(SCORES[7].mean(), abs=0.005))


def test_results_that_the_subset_lacks_are_still_counted(nightly):
    ids = nightly.table["case_id"]
    result = gk.scores(pl.concat([EARLIER, night(ids[10:])]), subset=ids)
    assert (whole(result)["cases"], whole(result)["absent"]) == (70, 10)


def test_the_easiest_cases_are_no_subset_and_other_ids_are_refused():
    easy = [str(case) for case in np.argsort(-SCORES[:7].mean(axis=0))[:80]]
    assert "not_random" in codes(gk.scores(pl.concat([EARLIER, night(easy)]), subset=easy))
    with pytest.raises(gk.GoldkitError, match="No case of the subset"):
        gk.scores(EARLIER, subset=["x"])


@pytest.mark.parametrize("rule", [{"require": "no_worse", "margin": 0.05}, {"require": "min_rate", "rate": 0.2}])
def test_a_gate_never_takes_an_estimate_for_a_measurement(nightly, rule):
    def gate(candidate):
        rows = pl.concat([RUNS.filter(system="0"), candidate])
        return gk.release(rows, policy={"rules": [rule], "inconclusive": "allow"}, baseline="0", candidate="7")

    assert gate(RUNS.filter(system="7")).exit_code == 0
    assert gate(night(nightly.table["case_id"])).exit_code in (1, 3)


def test_export_takes_the_subset_of_a_result_a_plan_and_a_bridge(nightly, goldkit_command, write):
    cases = [{"id": str(case), "input": f"q{case}", "expected": "a"} for case in range(400)]
    dataset = write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    plan = gk.sizing(EARLIER, calls=80)
    moved = gk.bridge(pl.concat(EARLIER.with_columns(version=pl.lit(name)) for name in "12"))
    assert plan.tables["subset"].equals(nightly.table)
    for result, table in ((nightly, nightly.table), (plan, plan.tables["subset"]), (moved, moved.tables["subset"])):
        done = goldkit_command("export", dataset, "--ids", write("ids.json", result.to_json()))
        assert {json.loads(line)["case_id"] for line in done.stdout.splitlines()} == set(table["case_id"])


@pytest.mark.realdata
@pytest.mark.parametrize("group_size", [1, 4])
def test_a_subset_of_nq301_is_worth_more_than_a_random_one_and_covers(realdata, group_size):
    (gain, _), coverage, *_ = studied.study(*studied.nq301(realdata), 60, 360, group_size)
    assert gain > 1.6
    assert coverage >= 0.93


def test_with_no_earlier_results_the_estimate_is_the_subsets_own_score():
    rows = pl.DataFrame({"case_id": range(100), "score": [1, 1, 1, 0] * 10 + [None] * 60})
    result = gk.scores(rows, subset=[*map(str, range(40)), "gone"])
    assert result.table.select("estimate", "cases", "basis").row(0) == (0.75, 40, "subset")
    assert {"not_given", "left_out"} <= codes(result)
