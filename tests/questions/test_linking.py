"""Every system on the new version's scale."""

import numpy as np
import polars as pl
import pytest
from statsmodels.regression.linear_model import OLS

import goldkit as gk
from benchmarks.error_rates import bridge as studied
from benchmarks.error_rates import measure
from goldkit._stats.bridge import line_link

# How many of the 100 cases of each version these systems pass.
BOTH = {"a": (30, 20), "b": (45, 31), "c": (55, 44), "d": (70, 52), "e": (85, 71), "f": (90, 73)}


def ran(system, version, passes, first=0, cases=100, **columns):
    """Version 2 starts at the case `first`. A system passes the even cases before any odd one."""
    ids = np.arange(cases)
    scores = (ids // 2 + ids % 2 * cases // 2 < passes) * 1.0
    return pl.DataFrame({"case_id": ids + first, "system": system, "version": version, "score": scores, **columns})


def board(*more, both=BOTH, first=40):
    sides = [(ran(name, "1", old), ran(name, "2", new, first)) for name, (old, new) in both.items()]
    return pl.concat([*(part for side in sides for part in side), *more], how="diagonal")


def linked(result):
    return {row["system"]: row for row in result.tables["linked"].iter_rows(named=True)}


def findings(result):
    return {finding.code: finding for finding in result.findings}


def predicted(both, score):
    old, new = np.array(list(both.values())).T / 100
    found = OLS(new, np.column_stack([np.ones(len(old)), old])).fit().get_prediction([1, score])
    return [*found.predicted_mean, *found.conf_int(obs=True)[0]]


def test_each_system_is_linked_by_the_best_means_and_says_which():
    result = gk.bridge(board(ran("inside", "1", 60), ran("above", "1", 97), ran("newcomer", "2", 50, 40)))
    rows = linked(result)
    assert result.table.equals(result.tables["linked"])
    assert [rows[name]["basis"] for name in ("a", "newcomer", "inside", "above")] == [
        *("measured", "measured", "common_systems", "shared_cases")
    ]
    assert [rows["inside"][name] for name in ("estimate", "low", "high")] == pytest.approx(predicted(BOTH, 0.6))
    assert (rows["a"]["estimate"], rows["newcomer"]["old_score"]) == (pytest.approx(0.2), None)
    _, low, high = predicted(BOTH, 0.97)
    assert rows["above"]["low"] <= low < high <= rows["above"]["high"] + 1e-9
    assert "“above”" in findings(result)["assumed"].message
    assert "7 measured and 2 linked" in result.headline
    assert all(result.show(name) for name in ("main", "linked", "left_out", "ranking"))
    assert not any(result.show(name) for name in ("strata", "link", "cases"))


def test_the_link_is_tried_on_systems_left_out_of_it():
    left_out = gk.bridge(board()).tables["left_out"]
    for system, _, real, *figures, _ in left_out.rows():
        others = {name: scores for name, scores in BOTH.items() if name != system}
        assert figures == pytest.approx(predicted(others, BOTH[system][0] / 100))
        assert real == pytest.approx(BOTH[system][1] / 100)
    assert left_out.height == 6


def test_with_few_systems_on_both_a_named_pair_has_one_link():
    runs = board(ran("old", "1", 60), both={name: BOTH[name] for name in "af"})
    result = gk.bridge(runs, baseline="old", candidate="a")
    row, link = linked(result)["old"], result.tables["link"].row(0, named=True)
    assert (row["basis"], row["through"]) == ("shared_cases", "a")
    assert [row[name] for name in ("estimate", "low", "high")] == [link[name] for name in ("estimate", "low", "high")]
    assert "“old”" in findings(gk.bridge(runs))["assumed"].message


def test_a_named_baseline_also_gets_the_link_through_systems():
    result = gk.bridge(board(ran("old", "1", 60)), baseline="old", candidate="a")
    assert linked(result)["old"]["estimate"] == pytest.approx(predicted(BOTH, 0.6)[0])


def test_a_run_on_part_of_a_version_is_neither_measured_nor_on_the_line():
    result = gk.bridge(board(ran("part", "1", 60), ran("part", "2", 30, 40, cases=30)))
    row = linked(result)["part"]
    assert (row["basis"], row["estimate"]) == ("common_systems", pytest.approx(predicted(BOTH, 0.6)[0]))
    assert "left_out" in findings(result)


def test_a_new_model_under_an_old_name_is_not_on_the_line():
    result = gk.bridge(board(ran("x", "1", 60, model_version="m1"), ran("x", "2", 99, 40, model_version="m2")))
    rows = linked(result)
    assert rows["x @ 1"]["estimate"] == pytest.approx(predicted(BOTH, 0.6)[0])
    assert (rows["x"]["estimate"], rows["x"]["old_score"]) == (pytest.approx(0.99), None)


def test_versions_with_no_case_in_common():
    result = gk.bridge(board(ran("inside", "1", 60), ran("below", "1", 25), first=100))
    assert linked(result)["below"]["estimate"] == pytest.approx(predicted(BOTH, 0.25)[0])
    assert "“below”" in findings(result)["weak_link"].message
    lost = gk.bridge(board(ran("old", "1", 60), both={"a": BOTH["a"]}, first=100))
    assert (linked(lost)["old"]["basis"], "no_figure" in findings(lost)) == (None, True)
    assert lost.next_step == "Run “old” on all of version 2."


def test_a_line_at_the_end_of_the_scale_has_width_and_a_perfect_one_no_interval():
    old, new = np.linspace(0.1, 0.9, 6), np.array([0, 0, 0, 0.1, 0.5, 0.9])
    estimate, low, high = line_link(old, new, 0.1, bounds=(0, 1), confidence=0.95)
    assert estimate == low == 0 < 0.1 < high
    assert line_link(old, new * 1000, 0.1, bounds=None, confidence=0.95).low == 0
    assert line_link(old, old, 0.5, bounds=(0, 1), confidence=0.95).low is None


def test_linked_intervals_cover_from_eight_systems():
    study = next(each for each in studied.STUDIES if each.name == "Every system linked, 8 on both")
    found = measure(study, study.settings[-1], 15)
    assert found["coverage"] >= 0.9 > 0.5 > found["naive_coverage"]


def test_among_many_equal_systems_no_swap_is_called_clear():
    rng = np.random.default_rng(0)
    system, version, case = np.indices((60, 2, 60)).reshape(3, -1)
    runs = pl.DataFrame({"system": system, "version": version, "case_id": case, "score": rng.random(len(case)) < 0.6})
    assert {"rough", "ranking_changed"} & findings(gk.bridge(runs)).keys() == {"rough"}


def test_thousands_of_strata_get_the_overall_steps():
    runs = pl.concat(ran("a", version, 900, cases=1200) for version in "12").with_columns(stratum="case_id")
    result = gk.bridge(runs)
    assert (result.table.height, "cut_short" in findings(result)) == (5, True)


def test_scores_measured_on_different_cases_are_not_said_to_compare():
    result = gk.bridge(pl.concat([ran("a", "1", 50), ran("a", "2", 50), ran("b", "2", 10, cases=10)]))
    assert "missing_could_reverse" in findings(result)
    assert result.next_step == "Run “b” on all of version 2."


@pytest.mark.realdata
def test_mmlu_scores_link_to_the_corrected_set(realdata):
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False).rename({"item_id": "case_id"})
    answers = items.unpivot(items.columns[8:], index=items.columns[:8], variable_name="system")
    old = answers.select("case_id", "system", version=1, score=pl.col("value") == pl.col("original_answer"))
    kept = answers.filter((pl.col("error_type") == "ok") | pl.col("relabel").is_not_null())
    new = kept.select(
        "case_id", "system", version=2, score=pl.col("value") == pl.coalesce("relabel", "original_answer")
    )
    left_out = gk.bridge(pl.concat([old, new])).tables["left_out"]
    miss, as_it_was = ((left_out[name] - left_out["new_score"]).abs().mean() for name in ("estimate", "old_score"))
    assert miss < 0.005 < 0.02 < as_it_was


def test_with_no_system_on_both_versions_all_of_the_new_one_link_the_rest():
    runs, truths = studied.leaderboard(np.random.default_rng(0), common=20, harder=2, others=20)
    result = gk.bridge(runs.remove(pl.col("system") < 20, version="1"))
    rows = result.table.filter(basis="shared_cases")
    truth = pl.Series(truths[rows["system"].cast(int).to_numpy()])
    assert rows["through"].to_list() == ["20 systems"] * 20
    assert (rows["estimate"] < rows["old_score"]).all()
    assert (rows["estimate"] - truth).abs().mean() < 0.03
    assert ((rows["low"] <= truth) & (truth <= rows["high"])).sum() >= 17


def test_one_systems_link_covers_where_the_added_cases_are_much_harder():
    rows = studied.bridged(np.random.default_rng(0), 150, shared=80, others=80, rate=0.9, gap=0.6).filter(step="link")
    assert rows.select(pl.col("truth").is_between("low", "high").mean()).item() >= 0.9


def test_a_score_outside_the_common_systems_range_gets_limits_that_hold_the_line_too():
    row = linked(gk.bridge(board(ran("best", "1", 98))))["best"]
    _, low, high = predicted(BOTH, 0.98)
    assert row["basis"] != "common_systems" and row["low"] <= low + 1e-9 and high - 1e-9 <= row["high"]
    alone = linked(gk.bridge(board(ran("best", "1", 98), first=100)))["best"]
    assert [alone[name] for name in ("estimate", "low", "high")] == pytest.approx(predicted(BOTH, 0.98))
