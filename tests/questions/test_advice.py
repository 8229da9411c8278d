"""An answer agrees with its own caveats, and its next step rests on enough cases."""

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from goldkit._core.extreme_cases import extreme_cases

LATENCIES = [*np.linspace(185, 215, 18), 9000.0, 9000.0]


def one(scores, **columns):
    return pl.DataFrame({"case_id": range(len(scores)), "score": scores} | columns, strict=False)


def two(old, new, options=None, **columns):
    wide = pl.DataFrame({"case_id": range(len(old)), "old": old, "new": new} | columns, strict=False)
    return gk.read_runs(wide, systems=["old", "new"], **options or {})


def compare(*args, **columns):
    return gk.compare(two(*args, **columns), baseline="old", candidate="new")


def warnings(result):
    return {finding.code: finding for finding in result.findings if finding.severity == "warning"}


def test_a_long_tail_is_in_the_answer_and_no_latency_is_negative():
    result = gk.scores(one(LATENCIES, stratum=["a"] * 20), weights={"a": 1})
    assert "interval 0 to 3," in result.headline
    assert "−" not in str(result) + str(result.show("population"))
    assert set(warnings(result)["long_tail"].case_ids) == {"18", "19"}
    assert result.table["low"][0] == pytest.approx(gk.stats.mean_interval(LATENCIES, bounds=None).low)
    assert "pass_at" in warnings(result)["long_tail"].remedy
    assert "90.0%" in gk.scores(gk.read_runs(one(LATENCIES), pass_at=1000, lower_is_better=True)).headline


def test_a_limit_stops_at_zero_only_if_every_value_does():
    assert " to 0)" in gk.scores(one([-value for value in LATENCIES])).headline
    assert "interval −" in gk.scores(one([-5.0, *LATENCIES])).headline


def test_every_question_sees_the_tail():
    steady = [value + 5 + place % 3 for place, value in enumerate([*LATENCIES[:18], 200, 200])]
    runs = two(LATENCIES, steady, {"lower_is_better": True})
    covered = gk.coverage(runs)
    for result in (
        gk.scores(runs),
        gk.compare(runs, baseline="old", candidate="new"),
        gk.sizing(runs, effect=50),
        covered,
    ):
        assert set(warnings(result)["long_tail"].case_ids) == {"18", "19"}
    assert "−" not in str(covered)


@pytest.mark.parametrize("size", [10, 20, 200])
def test_normal_data_seldom_has_a_tail_and_a_timeout_always_is_one(size):
    rng = np.random.default_rng(size)
    draws = rng.normal(200, 20, (300, size))
    assert np.mean([bool(extreme_cases(one(values), "score")) for values in draws]) < 0.03
    draws[:, 3] = 9000
    assert all(extreme_cases(one(values * 1e-200), "score")[0] == 3 for values in draws[:30])


def test_missing_results_that_could_change_the_leader_are_a_warning():
    shown = str(gk.scores(two([0] * 10 + [1] * 30, [1] * 25 + [None] * 15)))
    assert ("between 62.5% and 100.0%" in shown, "put “old” ahead" in shown) == (True, True)
    assert warnings(gk.scores(one([1, 0] * 50 + [None]))) == {}


def test_a_weighted_score_says_how_much_of_the_population_it_covers():
    result = gk.scores(one([1, 0] * 10, stratum=["a"] * 20), weights={"a": 1, "b": 3})
    assert (result.tables["population"]["covered"][0], "uncovered_strata" in warnings(result)) == (0.25, True)


def test_a_score_with_no_interval_is_not_to_be_quoted():
    assert gk.scores(one([1, 0] * 10, group=["g"] * 20)).next_step.startswith("Do not quote")


def test_the_weakest_stratum_has_enough_cases():
    strata = ["tiny"] * 2 + ["weak"] * 20 + ["good"] * 40
    assert "“weak”" in gk.scores(one([0] * 10 + [1] * 52, stratum=strata)).next_step
    assert "tiny" not in gk.scores(one([0] * 2 + [1] * 60, stratum=strata)).next_step


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([0] * 10 + [1] * 30, [1] * 25 + [None] * 15),
        ([1] * 80, [1] * 40 + [None] * 40),
        ([100.0 + n for n in range(40)], [110.0 + 2 * n for n in range(30)] + [None] * 10),
    ],
)
def test_missing_results_that_could_change_a_verdict_are_in_the_answer(old, new):
    result = compare(old, new)
    assert "missing_could_reverse" in warnings(result)
    assert result.next_step.startswith("Fill in the missing results first")
    assert not any(advice in result.next_step for advice in ("no reason", "sizing"))


def test_one_unscored_case_is_enough_not_to_clear_a_candidate():
    assert "Run the 1 case" in compare([0] * 20 + [1] * 20, [1] * 39 + [None]).next_step


def test_more_cases_are_not_advised_where_they_cannot_help():
    assert "other groups" in compare([1, 0] * 10, [1] * 20, group=["g"] * 20).next_step
    rates = {("old", 1): 90, ("old", 2): 50, ("new", 1): 85, ("new", 2): 45}
    runs = pl.concat(
        one([1] * passes + [0] * (100 - passes), system=system, run=run) for (system, run), passes in rates.items()
    )
    assert "Add runs" in gk.compare(runs, baseline="old", candidate="new").next_step
    plan = gk.sizing(runs)
    assert plan.next_step.startswith("Add runs")


def test_a_verdict_on_two_cases_does_not_lead():
    old = [100.0 + n for n in range(42)]
    new = [old[0] - 5, old[1] - 5.01, *(value + 3 * (-1) ** place for place, value in enumerate(old[2:]))]
    result = compare(old, new, stratum=["tiny"] * 2 + ["rest"] * 40)
    assert result.table.filter(name="tiny")["verdict"][0] == "worse"
    assert ("tiny" in result.headline, "tiny" in result.next_step) == (False, False)


def test_a_plan_gives_the_whole_sets_need_before_that_of_a_tiny_stratum():
    step = gk.sizing(cases={"one": 1, "some": 30, "more": 40}).next_step
    assert step.startswith("Add 36 cases for the whole set")
    assert "“one”" not in step
    assert gk.sizing(cases={"one": 1, "some": 30, "more": 40}, budget=50).next_step.startswith("Merge the strata")


def test_a_plan_says_what_it_guessed_and_what_has_no_score():
    assert "a guess" in str(gk.sizing(cases=40))
    assert "guess" not in str(gk.sizing(cases=40, churn=0.05))
    assert gk.sizing(one([1] * 30 + [None] * 10)).next_step.startswith("Get scores for the 10 cases")


def test_coverage_sends_nobody_to_a_tiny_stratum_and_owns_up_to_unclassified_failures():
    log = pl.DataFrame({"stratum": ["tiny"] * 2 + ["big"] * 60, "failure": ["x", "y"] + ["a", "b"] * 30})
    assert "tiny" not in gk.coverage(log).next_step
    result = gk.coverage(one([0] * 100, failure=["a", "b"] * 25 + [None] * 50))
    assert any("50 failures" in finding.message for finding in warnings(result).values())
    assert result.next_step == "Give a class to the 50 failures with none."


def test_health_deprecates_nothing_in_a_tiny_stratum_or_with_a_missing_score():
    cases = pl.DataFrame({"id": [str(n) for n in range(14)], "stratum": ["tiny"] * 2 + ["big"] * 12})
    result = gk.health(cases, two([1] * 14, [1] * 14))
    assert result.tables["todo"].filter(code="saturated")["stratum"].to_list() == ["big"]
    rows = pl.concat(one([1] * 14, system=system, run=run) for system in "ab" for run in (1, 2))
    gap = (pl.col("case_id") == 10) & (pl.col("system") == "a") & (pl.col("run") == 1)
    easy = gk.health(cases, rows.with_columns(pl.when(~gap).then("score"))).tables["cases"].filter(code="saturated")
    assert (easy.height > 0, "10" in easy["case_id"]) == (True, False)


@pytest.mark.realdata
def test_ninety_mmlu_questions_in_many_tiny_subjects(realdata):
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False).sample(90, seed=1)
    old, new = (items[name] == items["original_answer"] for name in ("openai_gpt-4-0613", "openai_gpt-4o-2024-05-13"))
    runs = two(old, new, stratum=items["subject"])
    tiny = items["subject"].value_counts().filter(pl.col("count") < 5)["subject"]
    steps = [question(runs).next_step for question in (gk.sizing, gk.scores, gk.coverage)]
    assert "for the whole set" in steps[0]
    assert len(tiny) > 15
    assert not [name for name in tiny if f"“{name}”" in " ".join(steps)]
