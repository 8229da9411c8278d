import json
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import goldkit as gk
from benchmarks.error_rates._designs import results
from benchmarks.error_rates.sizing import (
    SIX,
    above_rate_in_runs,
    advised,
    alone,
    graded,
    moving_runs,
    two_systems,
    with_runs,
)


def wide(old, new, options=None, **columns):
    frame = pl.DataFrame({"case_id": range(len(old)), "old": old, "new": new} | columns)
    return gk.read_runs(frame, systems=["old", "new"], **options or {})


def repeated(scores):
    case, run = np.indices(np.shape(scores)).reshape(2, -1)
    return pl.DataFrame({"case_id": case, "run": run, "score": np.ravel(scores)})


def row(result, name="all"):
    return result.table.filter(name=name).row(0, named=True)


def codes(result):
    return {finding.code for finding in result.findings}


def test_counts_alone_give_a_plan_and_own_up_to_the_guess():
    result = gk.sizing(cases={"refunds": 40})
    found = row(result, "refunds")
    assert " ".join(result.table.columns[2:8]) == "cases churn detectable_effect power cases_needed cases_to_add"
    assert (found["power"], found["detectable_effect"]) == pytest.approx((0.37415, 0.2065), abs=6e-5)
    assert (found["cases_needed"], found["one_flip"], found["churn_source"]) == (107, 0.025, "guess")
    assert result.next_step == "Add 67 cases to “refunds”."
    assert "assumed" in codes(result) - codes(gk.sizing(cases=40, churn=0.05))


def test_strata_are_planned_as_a_family_and_shown_both_ways():
    together, apart = (row(gk.sizing(cases=dict.fromkeys(SIX, 107), adjust=adjust), "a") for adjust in (True, False))
    assert (together["power"], together["power_alone"]) == pytest.approx((0.55, 0.80), abs=0.006)
    assert (apart["cases_needed"], apart["cases_needed_adjusted"]) == (107, together["cases_needed"])


@pytest.mark.parametrize(
    ("design", "tolerance"),
    [({}, 0.03), ({"repeats": 3}, 0.08), ({"group_size": 5, "icc": 0.1}, 0.08)],
    ids=["plain", "repeats", "groups"],
)
def test_compare_finds_a_drop_at_the_advised_size(design, tolerance):
    """With no change in the other five, Holm's verdict on the sixth stratum is its p-value against 0.05 / 6."""
    cases, rng = advised(cases=SIX, effect=0.2, churn=0.05, **design), np.random.default_rng(0)
    drops = [0.2] * (400 if design else 1500)
    assert alone(*two_systems(rng, drops, cases, 0.05, **design), level=0.05 / 6).mean() == pytest.approx(
        0.8, abs=tolerance
    )


@pytest.mark.parametrize(("repeats", "run_sd"), [(2, 0.0), (2, 0.015), (3, 0.02), (5, 0.03)])
def test_a_plan_holds_under_the_allowance_for_whole_runs(repeats, run_sd):
    met = with_runs(np.random.default_rng(0), 400, repeats, run_sd, (2000, 60), "effect")["met"]
    assert met.mean() == pytest.approx(0.8, abs=0.07)


def test_a_plan_for_a_minimum_rate_holds_with_two_runs():
    assert 0.75 < above_rate_in_runs(np.random.default_rng(0), 200, 0.08, 2)["met"].mean() < 0.9


def pilot(runs, run_sd=0.0, cases=200):
    old, new = moving_runs(np.random.default_rng(0), 1, cases, runs, run_sd)
    return pl.concat([results(old, system="old"), results(new)]).drop("stratum")


def test_cases_cannot_average_out_runs_that_move():
    result = gk.sizing(pilot(2, run_sd=0.08), effect=0.05, repeats=2)
    assert result.table["cases_needed"].item() is None
    assert result.next_step.startswith("Add runs")
    assert "plan_too_hopeful" in codes(gk.sizing(pilot(5, run_sd=0.08), repeats=1)) - codes(result)


@pytest.mark.parametrize(("runs", "run_sd"), [(2, 0.0), (5, 0.0), (5, 0.08)])
def test_sizing_and_variance_give_one_advice_on_repeats(runs, run_sd):
    rows = pilot(runs, run_sd)
    noise, plan = gk.variance(rows), gk.sizing(rows, budget=300)
    repeats = noise.tables["repeats"].filter("worthwhile")["repeats"].max()
    assert repeats == plan.table["repeats"].item() == gk.sizing(rows).parameters["advised_repeats"]
    assert 3 <= repeats <= 4 if run_sd == 0 else repeats > 5
    assert f"each case {repeats} times" in noise.next_step
    assert plan.next_step.startswith(f"Run each case {repeats} times. Add 300 cases")


@pytest.mark.parametrize(
    ("options", "repeats", "size"),
    [
        ({"calls": 600}, 1, 600),
        ({"calls": 620, "budget": 10}, 3, 206),
        ({"calls": 5000, "budget": 10}, 10, 210),
        ({"calls": 900, "budget": 1000, "repeats": 3}, 3, 300),
        ({"calls": 150}, 1, 150),
    ],
)
def test_cases_and_repeats_are_chosen_within_the_budget_and_the_calls(options, repeats, size):
    plan = gk.sizing(pilot(5), effect=0.03, **options).tables["allocation"]
    assert plan.select("repeats", "cases_after", "calls").row(0) == (repeats, size, repeats * size)
    assert plan["cases_to_add"].item() == max(size - 200, 0)


def test_a_cap_on_calls_is_no_reason_to_spend_them_and_holds_with_uneven_costs():
    plan = gk.sizing(cases={"a": 40}, calls=10**6).tables["allocation"]
    assert plan.select("repeats", "cases_after").row(0) == (1, 107)
    plan = gk.sizing(cases={"a": 40, "b": 10}, costs={"a": 0.1, "b": 3}, budget=150, calls=150).tables["allocation"]
    assert plan["cost"].sum() <= 150 >= plan["calls"].sum() > 100


def test_a_stratum_that_hardly_ever_passes_is_to_be_checked_and_not_planned_for():
    scores = [1, 1, 0] * 100 + [1] + [0] * 999
    rows = pl.DataFrame({"case_id": range(1300), "score": scores, "stratum": ["a"] * 300 + ["dead"] * 1000})
    result = gk.sizing(rows)
    assert result.next_step.startswith("Check that the cases in “dead” can be passed")
    assert not any("Set effect" in finding.remedy for finding in result.findings)


@pytest.mark.parametrize("kind", ["ratings", "latencies"])
def test_other_scores_are_sized_from_a_pilots_spread(kind):
    assert graded(np.random.default_rng(0), 400, kind, 0.5)["met"].mean() == pytest.approx(0.8, abs=0.08)


def test_a_pilot_reports_its_churn_and_plans_for_more():
    found = row(gk.sizing(wide([0] * 6 + [1] * 74, [1] * 6 + [0] * 2 + [1] * 72)))
    assert (found["churn"], found["planned_churn"], found["churn_source"]) == (4 / 80, pytest.approx(8 / 80), "pilot")
    assert found["cases_needed"] == 145


def test_identical_runs_do_not_make_every_drop_detectable():
    assert row(gk.sizing(wide([1] * 15 + [0] * 5, [1] * 15 + [0] * 5)))["detectable_effect"] > 0.25


def test_repeats_of_cases_that_never_vary_gain_nothing():
    result = gk.sizing(repeated([[1] * 5] * 30 + [[0] * 5] * 10))
    once = row(gk.sizing(cases=40, churn=0))
    assert [row(result)[name] for name in ("cases", "repeats", "power", "detectable_effect")] == pytest.approx(
        [40, 5, once["power"], once["detectable_effect"]]
    )
    assert result.tables["designs"]["cases_needed"].unique().to_list() == [54]
    assert "plan_too_hopeful" in codes(result)


def test_each_stratum_says_where_its_churn_came_from():
    frame = repeated([[1, 0]] * 4 + [[1, 1]] * 76).with_columns(stratum=pl.col("case_id") // 40)
    table = gk.sizing(frame, churn={"1": 0.2}, cases={"new": 0}).table.filter(scope="stratum")
    assert table["churn_source"].to_list() == ["repeats", "stated", "whole set"]
    assert table["churn"].to_list() == pytest.approx([0.1, 0.2, 0.05])


def test_what_ifs_curves_and_designs_agree_with_the_plan():
    tables = gk.sizing(cases=240, effect=0.09, churn=0.05).tables
    designs = tables["designs"].filter(pl.col("repeats") != 2)
    assert designs["cases"].to_list() == [240, 80, 48, 24]
    assert designs["power"].to_list() == pytest.approx([0.98, 0.75, 0.49, 0.14], abs=0.006)
    tables = gk.sizing(cases=40, churn=0.05).tables
    assert tables["sensitivity"].filter(scenario="double")["cases_needed"].item() == 145
    assert tables["curves"].filter(plan="alone", cases=40)["power"].item() == pytest.approx(0.37415, abs=1e-5)


def test_repeats_win_where_cases_are_dear_and_noisy():
    designs = gk.sizing(cases=40, churn=0.3, costs=20, run_cost=0.1).tables["designs"]
    assert designs.sort("power")["repeats"][-1] > 1
    assert designs["cost"].max() - designs["cost"].min() < 21


@pytest.mark.parametrize(
    "options",
    [{}, {"costs": {"a": 3, "c": 2}}, {"risks": {"c": 2}}, {"targets": {"b": 0.05}, "costs": {"b": 2}}],
    ids=["plain", "costs", "risks", "targets"],
)
def test_a_budget_is_spent_as_brute_force_would(options):
    cases, churn, budget = {"a": 20, "b": 26, "c": 34}, {"a": 0.02, "b": 0.1, "c": 0.05}, 14
    cost, risk, target = (
        [options.get(option, {}).get(name, usual) for name in cases]
        for option, usual in (("costs", 1), ("risks", 1), ("targets", 0.1))
    )
    grown = [gk.sizing(cases={k: n + more for k, n in cases.items()}, churn=churn).table for more in range(budget + 1)]

    def worst(plan):
        return max(grown[more]["detectable_effect"][i + 1] * risk[i] / target[i] for i, more in enumerate(plan))

    result = gk.sizing(cases=cases, churn=churn, budget=budget, **options)
    plans = [plan for plan in product(range(budget + 1), repeat=3) if np.dot(plan, cost) <= budget]
    assert result.tables["allocation"]["cost"].sum() <= budget
    assert worst(result.tables["allocation"]["cases_to_add"]) == pytest.approx(min(map(worst, plans)), rel=1e-5)
    assert "out_of_reach" in codes(result)


def test_with_no_budget_the_allocation_reaches_each_target():
    plan = gk.sizing(cases={"a": 40, "b": 900}, targets={"a": 0.2}, adjust=False, costs=2).tables["allocation"]
    assert plan["name", "cases_to_add", "cases_after", "cost"].rows() == [("a", 2, 42, 4.0), ("b", 0, 900, 0.0)]


def test_a_flawless_slice_needs_the_known_sizes_to_pass_a_gate():
    assert [advised(cases=5, min_rate=rate, score=1) for rate in (0.8, 0.9, 0.95)] == [14, 29, 59]


def test_a_width_with_no_score_is_sized_for_the_worst_case():
    assert advised(cases=5, width=0.1) == 381


def test_small_strata_are_merged_or_filled():
    small = gk.sizing(cases={"a": 4, "b": 12, "c": 50, "d": 5}, risks={"d": 2}, budget=10).tables["small"]
    assert small["name", "advice", "merge_with"].rows() == [
        ("a", "merge", "b"),
        ("d", "fill", None),
        ("b", "fill", None),
    ]


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        ({"effect": 0}, "effect is 0", "smallest that would matter"),
        ({"effect": None}, "no goal", "Set effect"),
        ({"effect": 10}, "effect is 10", "0.1 for 10 points"),
        ({"effect": 0.5, "score": 0.3}, "cannot happen", "below 27.5 points"),
        ({"min_rate": 0.9, "score": 0.85}, "not above it", "below 85.0%"),
        ({"min_rate": 0.9}, "how good the system really is", "score="),
        ({"min_rate": 1}, "min_rate is 1", "every case must pass"),
        ({"margin": 0.1, "width": 0.1}, "one goal", "in turn"),
        ({"power": 80}, "power is 80", "fraction"),
        ({"churn": float("nan")}, "not a number", "one number"),
        ({"cases": {"refunds": 4.5}}, "whole number", "count"),
        ({"costs": {"refunds": 0}}, "costs for “refunds” is 0", "not named has 1"),
        ({"risks": 2}, "risks is 2", '{"refunds": 2}'),
        ({"effect": {"refunds": 0.1}}, "not a number", "targets"),
        ({"costs": {"refund": 2}}, "Unknown stratum", "“refunds”"),
        ({"cases": None}, "nothing to plan from", "cases="),
        ({"system": "a"}, "no results", "runs"),
    ],
)
def test_an_impossible_request_says_why_and_what_would_do(options, cause, remedy):
    with pytest.raises(gk.GoldkitError) as refusal:
        gk.sizing(**{"cases": {"refunds": 40}} | options)
    assert (cause in refusal.value.message, remedy in refusal.value.remedy) == (True, True), refusal.value


def test_a_drop_larger_than_the_pass_rate_is_refused():
    with pytest.raises(gk.GoldkitError, match=r"scores 20\.0%"):
        gk.sizing(repeated([[1]] * 8 + [[0]] * 32), effect=0.3)


def test_one_stratum_out_of_reach_leaves_the_rest_of_the_plan():
    result = gk.sizing(repeated([[0]] * 30 + [[1]] * 30).with_columns(stratum=pl.col("case_id") // 30))
    assert [row(result, name)["cases_needed"] is None for name in "01"] == [True, False]
    assert {"out_of_reach", "no_figure"} <= codes(result)
    assert "out_of_reach" in codes(gk.sizing(cases=40, effect=0.0001))


def test_a_system_with_no_scores_is_not_passed_over_in_silence():
    (finding,) = [f for f in gk.sizing(wide([None] * 30, [1] * 30)).findings if f.code == "left_out"]
    assert "“old”" in finding.message


def test_where_lower_is_better_the_plan_is_for_a_rise():
    result = gk.sizing(wide([0] * 9, [0] * 9, {"lower_is_better": True}))
    assert ("rise of 10 points" in result.headline, "drop" in str(result)) == (True, False)


def test_names_stay_text():
    result = gk.sizing(cases={"</script><b>x": 5, "v1.2": 30, "=SUM(A1)": 40, "*a*": 50})
    page = result.show("main")._repr_html_()
    assert "<b>x" not in page + result.show("curves")._repr_html_()
    assert all(f">{text}</t" in page for text in ("&lt;/script&gt;&lt;b&gt;x", "v1.2", "=SUM(A1)", "*a*"))


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.sampled_from([{}, {"margin": 0.2}, {"width": 0.3}, {"min_rate": 0.3}, {"budget": 30}]))
def test_any_small_table_gives_one_plan_in_any_row_order(seed, goal):
    rng = np.random.default_rng(seed)
    system, case, run = np.indices(rng.integers(1, [4, 40, 4])).reshape(3, -1)
    levels = rng.choice([1, 1, 4])
    score = np.where(rng.random(len(case)) < 0.1, np.nan, rng.binomial(levels, 0.8, len(case)) / levels)
    columns = {"system": system, "case_id": case, "run": run, "score": score, "stratum": case % rng.integers(1, 4)}
    frame = pl.DataFrame(columns | {"group": case // rng.choice([1, 3, 50])})
    try:
        result = gk.sizing(frame, **goal)
    except gk.GoldkitError as refusal:
        assert refusal.remedy
        return
    assert_frame_equal(result.table, gk.sizing(frame.sample(fraction=1, shuffle=True, seed=1), **goal).table)
    assert json.loads(result.to_json())["next_step"]
    assert all(str(result.show(name)) for name, table in result.tables.items() if table.height)
    assert len(result.headline.split()) <= 40
    assert result.table.select((pl.col("cases_to_add") == 0).eq(pl.col("cases") >= pl.col("cases_needed")).all()).item()


def test_the_example_has_a_stratum_too_small_to_tell(example):
    result = gk.sizing(example / "runs.csv")
    assert result.tables["small"]["name"].to_list() == ["safety"]
    assert (row(result, "safety")["detectable_effect"], row(result)["cases_to_add"]) == (None, 0)


@pytest.mark.realdata
def test_llm_stability_has_a_churn_for_each_task(realdata):
    path = realdata / "llm-stability" / "runs.csv"
    runs = gk.read_runs(path, columns={"case_id": ["task", "item_id"], "score": "correct", "stratum": "task"})
    passes = pl.read_csv(path).group_by("task", "item_id").agg(k=pl.col("correct").sum())
    expected = dict(passes.group_by("task").agg((pl.col("k") * (5 - pl.col("k")) / 10).mean()).rows())
    assert len(expected) == 7
    assert dict(gk.sizing(runs).table.filter(scope="stratum")["name", "churn"].rows()) == pytest.approx(expected)
