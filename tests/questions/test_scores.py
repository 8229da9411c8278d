import json

import numpy as np
import polars as pl
import pytest

import goldkit as gk


def overall(frame, **options):
    result = gk.scores(gk.read_runs(pl.DataFrame(frame, strict=False), **options))
    return result.table.row(0, named=True)


def codes(result):
    return {finding.code for finding in result.findings}


def test_grouped_cases_are_not_independent():
    cases = {"case_id": range(12), "score": [1] * 6 + [0] * 6}
    alone, grouped = overall(cases), overall(cases | {"group": np.repeat(range(4), 3)})
    assert grouped["estimate"] == 0.5
    assert grouped["high"] - grouped["low"] > 1.5 * (alone["high"] - alone["low"])


def test_identical_repeats_add_nothing():
    once = overall({"case_id": range(4), "score": [1, 1, 0, 0]})
    assert overall({"case_id": [0, 1, 2, 3] * 5, "run": np.repeat(range(5), 4), "score": [1, 1, 0, 0] * 5}) == once
    assert once["cases"] == 4


@pytest.mark.parametrize(("score", "limits"), [(1, (0.722, 1)), (0, (0, 0.278))])
def test_all_or_nothing_still_has_an_interval(score, limits):
    row = overall({"case_id": range(10), "score": [score] * 10})
    assert (row["low"], row["high"]) == pytest.approx(limits, abs=6e-4)


def test_errors_are_counted_and_bound_the_score():
    frame = {"case_id": range(10), "score": [1, 1] + [0] * 8, "status": ["scored"] * 5 + ["errored"] * 5}
    row = overall(frame)
    assert [row[name] for name in ("estimate", "cases", "errored", "worst_case", "best_case")] == [0.4, 5, 5, 0.2, 0.7]
    assert "errored" in codes(gk.scores(pl.DataFrame(frame)))
    counted = overall(frame, errors="fail")
    assert (counted["estimate"], counted["errored"], counted["best_case"]) == (0.2, 5, 0.2)


def test_a_stratum_with_no_scores_is_listed():
    frame = {"case_id": range(4), "stratum": list("aabb"), "score": [1, 0, None, None]}
    result = gk.scores(pl.DataFrame(frame | {"status": [None, None, "errored", "errored"]}))
    assert result.table.filter(name="b").select("cases", "estimate", "errored").row(0) == (0, None, 2)
    assert {"no_figure", "errored"} <= codes(result)


def test_nan_is_unscored():
    row = overall({"case_id": range(3), "score": [0.9, 0.8, float("nan")]})
    assert (row["estimate"], row["unscored"]) == (pytest.approx(0.85), 1)


def test_a_case_that_another_system_ran_is_absent():
    table = gk.scores(pl.DataFrame({"case_id": [1, 2, 1], "system": list("aab"), "score": [1, 0, 1]})).table
    assert table.select("system", "cases", "absent", "worst_case").rows() == [("a", 2, 0, 0.5), ("b", 1, 1, 0.5)]


def test_versions_are_never_pooled_and_slices_overlap():
    frame = {"case_id": [1, 2, 1], "version": ["1.9", "1.9", "1.10"], "slices": ["x;y", "y", "x"], "score": [1, 0, 0]}
    result = gk.scores(pl.DataFrame(frame))
    found = set(result.table.select("version", "name", "cases", "estimate").rows())
    assert found == {
        ("1.9", "all", 2, 0.5),
        ("1.9", "x", 1, 1),
        ("1.9", "y", 2, 0.5),
        ("1.10", "all", 1, 0),
        ("1.10", "x", 1, 0),
    }
    assert "of version 1.10" in result.headline
    with pytest.raises(gk.GoldkitError, match="Unknown version “2”"):
        gk.scores(pl.DataFrame(frame), version="2")


def test_the_same_run_on_two_dates_is_refused():
    frame = pl.DataFrame({"case_id": [1, 1], "date": ["2026-01-05", "2026-02-05"], "score": [1, 0]})
    with pytest.raises(gk.GoldkitError, match=r"several dates(.|\n)*latest"):
        gk.scores(frame)
    assert gk.scores(gk.read_runs(frame, columns={"run": "date"})).table["estimate"][0] == 0.5


def test_one_group_and_a_constant_measurement_say_why_there_is_no_interval():
    assert "share one group" in str(gk.scores(pl.DataFrame({"case_id": [1, 2], "group": "g", "score": [1, 0]})))
    assert "does not vary" in str(gk.scores(pl.DataFrame({"case_id": [1, 2], "score": [2.5, 2.5]})))


def test_weights_give_the_population_score():
    frame = pl.DataFrame({"case_id": range(50), "stratum": ["a"] * 10 + ["b"] * 40, "score": [1] * 30 + [0] * 20})
    result = gk.scores(frame, weights={"a": 3, "b": 1})
    row = result.tables["population"].row(0, named=True)
    assert (result.table["estimate"][0], row["estimate"], row["covered"]) == pytest.approx((0.6, 0.875, 1))
    # The effective size is capped at 1/Σw² = 17.297, and Wilson's interval of that size is this.
    assert (row["low"], row["high"]) == pytest.approx((0.6494, 0.9636), abs=3e-3)
    assert [f.code for f in gk.scores(frame, weights={"a": 1, "c": 1}).findings] == ["uncovered_strata"] * 2
    with pytest.raises(gk.GoldkitError, match="weight"):
        gk.scores(frame, weights={"a": -1})


def test_row_order_changes_no_digit():
    rng = np.random.default_rng(0)
    case = np.tile(range(60), 6)
    frame = pl.DataFrame(
        {"case_id": case, "group": case // 4, "stratum": case % 3, "score": rng.lognormal(size=360)}
        | {"system": np.repeat(["a", "b"], 180), "run": np.tile(np.repeat(range(3), 60), 2)}
    )
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert gk.scores(frame).to_json() == gk.scores(shuffled).to_json()
    pair = {"baseline": "a", "candidate": "b"}
    assert json.loads(gk.compare(frame, **pair).to_json()) == json.loads(gk.compare(shuffled, **pair).to_json())


def test_no_scores_at_all_is_an_answer():
    result = gk.scores(pl.DataFrame({"case_id": [1, 2], "score": [None, None]}))
    assert result.headline.startswith("Cannot tell")
    assert "2 unscored results" in str(result)


@pytest.mark.parametrize(("second", "level"), [(78, ["a", "b"]), (60, ["a"])])
def test_a_system_is_called_best_only_if_rank_agrees(second, level):
    passes = {"a": 80, "b": second, "c": 30}
    wide = pl.DataFrame({"case_id": range(100), **{name: [1] * n + [0] * (100 - n) for name, n in passes.items()}})
    runs = gk.read_runs(wide, systems=list(passes))
    result = gk.scores(runs)
    assert gk.rank(runs).table.filter("could_be_best")["system"].to_list() == level
    assert ("best" in result.headline) == (level == ["a"])
    assert ("told apart from “b”." in result.headline) == ("rank report" in result.next_step) == ("b" in level)


def test_the_cases_to_read_start_in_the_weakest_stratum():
    frame = pl.DataFrame(
        {"case_id": range(40), "stratum": ["a"] * 20 + ["b"] * 20, "score": [0.0] + [1] * 29 + [0.5] * 10}
    )
    assert gk.scores(frame).tables["to_read"]["case_id"].to_list() == [*map(str, range(30, 40)), "0"]


def test_a_small_file_that_implies_millions_of_rows_is_refused():
    frame = pl.DataFrame({"case_id": range(3000), "stratum": range(3000), "system": [*range(1000)] * 3, "score": 1})
    with pytest.raises(gk.GoldkitError, match="limit of 500,000"):
        gk.scores(frame)
