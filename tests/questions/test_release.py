import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates import gates, measure

LIFECYCLE = Path(__file__).parent.parent / "fixtures" / "cases" / "lifecycle-spelling.jsonl"
ALL_PASS, REPORT = {"require": "all_pass"}, {"require": "report_only"}


def at_least(rate, **more):
    return {"require": "min_rate", "rate": rate, **more}


def no_worse(margin, **more):
    return {"require": "no_worse", "margin": margin, **more}


def rows(system, scores):
    """A list is a case's repeats, `error` an errored result, and None no result at all."""
    return [
        {"case_id": f"c{case}", "system": system, "run": run}
        | ({"status": "errored"} if score == "error" else {"score": float(score)})
        for case, repeats in enumerate(scores)
        for run, score in enumerate(repeats if isinstance(repeats, list) else [repeats])
        if score is not None
    ]


@pytest.fixture
def gate(write):
    """Gate these scores. `cases` gives fields of the cases, each as a list; `read` options for `read_runs`."""

    def gate(new, *rules, old=None, cases=None, read=None, inconclusive="block", **options):
        fields = {"id": [f"c{case}" for case in range(len(new))], **(cases or {})}
        lines = [json.dumps(dict(zip(fields, values, strict=True))) for values in zip(*fields.values(), strict=True)]
        frame = pl.DataFrame([*rows("new", new), *rows("old", old or [])], infer_schema_length=None)
        return gk.release(
            write("cases.jsonl", "\n".join(lines)),
            gk.read_runs(frame, **(read or {})),
            baseline=old and "old",
            policy={"rules": list(rules), "inconclusive": inconclusive},
            **options,
        )

    return gate


def verdicts(result):
    return result.table["verdict"].to_list()[1:]


def finding(result, code):
    return next(found for found in result.findings if found.code == code)


def codes(result):
    return {found.code for found in result.findings}


def test_the_example_s_gate_blocks_the_planted_regression_and_names_its_cases(example):
    runs = gk.read_runs(example / "runs.csv")
    result = gk.release(example / "support", runs, baseline="assistant-2", candidate="assistant-3")
    assert result.table.filter(verdict="fail")["name"].to_list() == ["all", "refunds"]
    assert (result.exit_code, "“assistant-3”" in result.headline, "refunds" in result.headline) == (1, True, True)
    means = runs.table.group_by("case_id", "system").agg(pl.col("score").mean()).pivot("system", values="score")
    broken = set(means.filter(pl.col("assistant-2") == 1, pl.col("assistant-3") == 0)["case_id"])
    assert len(broken) > 15
    assert broken <= set(finding(result, "rule_failed").case_ids) == set(result.tables["blocking"]["case_id"])
    assert ("candidate", "model_version", "m3.0") in result.tables["systems"].rows()
    shuffled = runs.table.sample(fraction=1, shuffle=True, seed=1)
    again = gk.release(example / "support", shuffled, baseline="assistant-2", candidate="assistant-3")
    assert again.table.equals(result.table)
    assert all(again.tables[name].equals(table) for name, table in result.tables.items())


@pytest.mark.parametrize("joined", [False, True])
def test_a_case_that_is_only_a_candidate_is_left_out_with_its_reason(joined):
    frame = pl.DataFrame({"case_id": ["DN-001", "DN-002", "DN-003", "DN-999"], "score": [1, 1, 0, 0]})
    runs = gk.read_runs(frame, dataset=LIFECYCLE if joined else None)
    result = gk.release(LIFECYCLE, runs, policy={"rules": [{"slice": "manual_review", **ALL_PASS}]})
    assert (result.exit_code, result.table["cases"].to_list()) == (0, [2, 1])
    unknown, proposed = json.loads(result.to_json())["tables"]["left_out"]
    assert (unknown["case_id"], proposed["case_id"], proposed["status"]) == ("DN-999", "DN-003", "proposed")
    assert "not been accepted" in proposed["reason"]
    assert "goods-in register" in proposed["reason"]


@pytest.mark.parametrize(
    ("passes", "inconclusive", "verdict", "code"),
    [
        (40, "block", "pass", 0),
        (38, "block", "inconclusive", 3),
        (38, "allow", "inconclusive", 0),
        (30, "allow", "fail", 1),
    ],
)
def test_three_verdicts_and_their_exit_codes(gate, passes, inconclusive, verdict, code):
    result = gate([1] * passes + [0] * (40 - passes), at_least(0.9), inconclusive=inconclusive)
    assert (result.table["verdict"].to_list(), result.exit_code) == ([verdict] * 2, code)
    assert ("inconclusive" in result.headline) == (verdict == "inconclusive")


def test_a_sound_candidate_has_no_warning_though_rules_are_small_and_a_few_calls_errored(gate):
    cases = {"stratum": ["large"] * 300 + ["small"] * 5 + ["no rule"] * 5}
    rules = no_worse(0.1, stratum="large"), at_least(0.9, stratum="small")
    result = gate(["error"] * 2 + [1] * 308, *rules, old=[1] * 309 + [None], cases=cases, inconclusive="allow")
    assert (verdicts(result), result.exit_code) == (["pass", "inconclusive"], 0)
    assert {found.severity for found in result.findings} == {"note"}


def test_a_policy_that_only_reports_gates_nothing(gate):
    result = gate([0, 0, "error"], REPORT)
    assert (result.table["verdict"].to_list(), result.exit_code) == (["report_only"] * 2, 0)
    assert result.chart().to_dict()["layer"]


@pytest.mark.parametrize(("rule", "lost", "leaning"), [(at_least(0.9), 1, "pass"), (no_worse(0.05), 2, "fail")])
def test_the_cases_to_add_do_settle_a_rule_and_far_fewer_do_not(gate, rule, lost, leaning):
    def judged(times):
        return gate(([0] * lost + [1] * (20 - lost)) * times, rule, old=[1] * 20 * times)

    first = judged(1)
    needed = 20 + first.table["cases_to_add"][1]
    assert first.next_step.startswith({"pass": "Add about", "fail": "Improve"}[leaning])
    assert verdicts(judged(-(-needed // 20))) == [leaning]
    assert verdicts(judged((needed - 1) // 20)) == ["inconclusive"]


def test_a_rule_on_its_bar_is_never_settled(gate):
    result = gate([1] * 36 + [0] * 4, at_least(0.9))
    assert (result.table["cases_to_add"][1], result.next_step.startswith("Improve")) == (None, True)


def test_a_rule_that_can_never_pass_says_so(gate):
    assert "at least 29 cases" in finding(gate([1] * 28, at_least(0.9)), "unlikely_to_pass").remedy
    assert "never pass with" not in str(gate([1] * 28 + [0], at_least(0.9)))
    assert "never pass with" in str(gate([1] * 20, no_worse(0.05), old=[1] * 20))


def test_a_failure_must_survive_holm_and_a_pass_need_not(gate):
    scores, strata = [0] * 8 + [1] * 32 + [1] * 87, ["a"] * 40 + ["b"] * 29 + ["c"] * 29 + ["d"] * 29
    rules = [at_least(0.9, stratum=name) for name in "abcd"]
    assert verdicts(gate(scores, rules[0], cases={"stratum": strata})) == ["fail"]
    result = gate(scores, *rules, cases={"stratum": strata})
    assert verdicts(result) == ["inconclusive", "pass", "pass", "pass"]
    assert "if this were the only rule" in result.table["reason"][1]


def test_the_largest_loss_is_named_though_its_rule_is_inconclusive(gate):
    new = [0] * 20 + [1] * 180 + [0] * 40 + [1] * 160 + [0, 1, 1] + [0, 1]
    strata = ["mild"] * 200 + ["clear"] * 200 + ["small"] * 3 + ["tiny"] * 2
    rules = [no_worse(0.2 if name in ("small", "tiny") else 0.03, stratum=name) for name in dict.fromkeys(strata)]
    result = gate(new, *rules, old=[1] * 405, cases={"stratum": strata})
    assert verdicts(result) == ["fail", "fail", "inconclusive", "inconclusive"]
    assert all(words in result.headline for words in ("“clear”, it is 20.0 points", "50.0 points, in “tiny”"))
    assert len(result.headline.split()) <= 40


def test_a_candidate_that_errored_is_not_called_no_worse(gate):
    assert verdicts(gate([1, "error"], no_worse(0.05), old=[1, 0])) == ["inconclusive"]
    result = gate([1] * 60 + ["error"] * 5, no_worse(0.05), old=[1] * 65, inconclusive="allow")
    assert (result.exit_code, result.table["missing"][1]) == (1, 5)
    assert "for want of results" in result.chart().to_json()
    assert finding(result, "rule_failed").case_ids == tuple(f"c{case}" for case in range(60, 65))


@pytest.mark.parametrize("rule", [ALL_PASS, at_least(0.5), no_worse(0.5)])
@pytest.mark.parametrize("result", ["error", None])
def test_a_required_stratum_with_no_score_is_listed_and_fails(gate, rule, result):
    cases = {"stratum": ["a", "a", "b", "b"]}
    found = gate([1, 1, result, result], rule | {"stratum": "b"}, old=[1] * 4, cases=cases, inconclusive="allow")
    assert found.table.select("name", "cases", "estimate", "verdict").row(1) == ("b", 0, None, "fail")
    assert (found.exit_code, "Fill in" in found.next_step) == (1, True)


@pytest.mark.parametrize(
    ("scores", "rule", "verdict"),
    [
        ([1] * 99 + ["error"], at_least(0.9), "pass"),
        ([1] * 29 + ["error"], at_least(0.9), "fail"),
        ([1] * 27 + [None] * 3, at_least(0.9), "fail"),
        ([1] * 20 + [None] * 10, at_least(0.9), "fail"),
        ([1] * 20 + [None], at_least(0.9), "inconclusive"),
        ([[1, 1], [1, "error"]], ALL_PASS, "fail"),
        ([1] * 30, at_least(0.5, min_cases=31), "fail"),
        ([1] * 3, ALL_PASS | {"min_cases": 4}, "fail"),
    ],
)
def test_missing_results_fail_a_rule_only_where_they_could_change_it(gate, scores, rule, verdict):
    assert verdicts(gate(scores, rule, inconclusive="allow")) == [verdict]


def test_a_missing_baseline_result_is_taken_at_its_best(gate):
    assert verdicts(gate([1] * 60 + [0] * 9, no_worse(0.05), old=[1] * 60 + [None] * 9)) == ["fail"]


@pytest.mark.parametrize("worst", [[0] * 10, [1] * 9 + [0]])
def test_every_case_means_in_every_repeat(gate, worst):
    result = gate([[1] * 10] * 49 + [worst], ALL_PASS, at_least(0.9))
    assert (verdicts(result)[0], result.table["estimate"][1]) == ("fail", 0.98)
    assert finding(result, "rule_failed").case_ids == ("c49",)


def test_results_that_were_cut_short_are_named(gate):
    assert finding(gate([[1, 1], [1, 1], [1]], ALL_PASS), "absent").case_ids == ("c2",)


def test_tested_rules_use_the_holdout_unless_they_say_otherwise(gate):
    cases = {"split": ["holdout"] * 3 + ["development"] * 5, "provenance": ["incident", "traffic"] * 4}
    rules = [
        at_least(0.5),
        at_least(0.5, split="all"),
        ALL_PASS,
        ALL_PASS | {"split": "development", "source": "traffic"},
    ]
    assert gate([1] * 8, *rules, cases=cases).table["cases"].to_list() == [8, 3, 8, 8, 3]


def test_keeping_one_split_when_reading_cannot_hide_a_case_from_the_gate(write):
    cases = write("cases.csv", "id,split\na,holdout\nb,development\n")
    runs = gk.read_runs(pl.DataFrame({"case_id": ["a", "b"], "score": [1, 0]}), dataset=cases, split="holdout")
    assert gk.release(cases, runs, policy={"rules": [ALL_PASS]}).exit_code == 1


def test_only_cases_that_allow_the_gate_count(gate):
    result = gate([1, 1, 0], ALL_PASS, cases={"allowed_uses": [None, ["release_gate"], ["exploration"]]})
    assert result.exit_code == 0
    assert result.tables["left_out"].rows() == [("c2", "accepted", "Its allowed_uses lack release_gate.")]


def test_the_words_of_a_holdout_case_stay_out(gate):
    cases = {"status": ["accepted", "disputed"], "split": [None, "holdout"], "disputes": [[], [{"reason": "SECRET"}]]}
    assert "SECRET" not in gate([1, 1], ALL_PASS, cases=cases).to_json()


def test_what_no_rule_reaches_is_named(gate):
    result = gate([1] * 3, ALL_PASS | {"stratum": "a"}, REPORT | {"stratum": "b"}, cases={"stratum": list("aab")})
    assert result.tables["not_covered"].rows() == [("stratum", "b", 1, 0), ("overall", "all", 3, 2)]
    assert "“b”" in finding(result, "not_covered").message


def test_a_stratum_that_fell_under_a_passing_rule_on_the_whole_is_named(gate):
    new, options = [0] * 15 + [1] * 985, {"old": [1] * 1000, "cases": {"stratum": ["fell"] * 40 + ["rest"] * 960}}
    result = gate(new, no_worse(0.05), **options)
    assert result.tables["drops"].select("name", "estimate").rows() == [("fell", -0.375)]
    assert (result.exit_code, "“fell”" in result.headline, "37.5 points" in result.headline) == (0, True, True)
    assert gate(new, no_worse(0.05), no_worse(0.6, stratum="fell"), **options).tables["drops"].is_empty()
    assert gate(new, no_worse(0.4), **options).tables["drops"].is_empty()
    assert gate([0] + [1] * 999, no_worse(0.05), **options).tables["drops"].is_empty()


def test_groups_count_for_less_and_one_group_allows_no_test(gate):
    assert verdicts(gate([1] * 40, at_least(0.9), cases={"group": list("abcd") * 10})) == ["inconclusive"]
    result = gate([1] * 40, at_least(0.9), cases={"group": ["a"] * 40})
    assert (result.exit_code, "other groups" in result.next_step) == (3, True)


@pytest.mark.parametrize("rule", [at_least(0.8), no_worse(0.15)])
def test_runs_that_move_as_a_whole_hold_a_pass_back(gate, rule):
    together = [[1, 1, int(case >= 60)] for case in range(200)]
    scattered = [list(np.roll(repeats, case)) for case, repeats in enumerate(together)]
    assert verdicts(gate(scattered, rule, old=[[1] * 3] * 200)) == ["pass"]
    result = gate(together, rule, old=[[1] * 3] * 200)
    assert (verdicts(result), "run_effect" in codes(result)) == (["inconclusive"], True)
    assert result.next_step.startswith("Add runs")


def test_lower_is_better_turns_rules_round(gate):
    old = list(np.random.default_rng(0).normal(100, 20, 40))
    slower, read = [value + 10 + value % 3 for value in old], {"lower_is_better": True}
    result = gate(slower, no_worse(5), no_worse(20), old=old, read=read)
    row = result.table.row(1, named=True)
    assert verdicts(result) == ["fail", "pass"]
    assert 10 < row["low"] < row["estimate"] < row["high"] < 13
    assert verdicts(gate([*slower[1:], "error"], no_worse(500), old=old, read=read)) == ["fail"]
    assert verdicts(gate([0] * 40, at_least(0.9), ALL_PASS, read=read)) == ["pass", "pass"]


@pytest.fixture
def labels():
    """The judge passes 190 of 200. People label every second case, and fail a quarter of its passes."""
    cases = range(0, 200, 2)
    return pl.DataFrame({"case_id": [f"c{n}" for n in cases], "human": [int(n % 8 > 0 and n < 190) for n in cases]})


def test_a_corrected_rule_sees_through_a_lenient_judge(gate, labels):
    rules = (
        at_least(0.85),
        at_least(0.85, corrected=True),
        at_least(0.55, corrected=True),
        at_least(0.68, corrected=True),
    )
    result = gate([1] * 190 + [0] * 10, *rules, ratings=labels, sampling="random")
    assert verdicts(result) == ["pass", "fail", "pass", "inconclusive"]
    assert result.table["estimate"][2] == pytest.approx(0.95 * 71 / 95)
    assert result.table["cases_to_add"][4] > 200
    unscored = gate([1] * 190 + [0] * 10 + [None] * 50, rules[2], ratings=labels, sampling="random")
    assert verdicts(unscored) == ["fail"]


def test_labels_drawn_by_verdict_are_weighed_by_the_verdicts_that_drew_them(gate):
    human = [1] * 9 + [0] + [None] * 80 + [0] * 10
    ratings = pl.DataFrame({"case_id": [f"c{n}" for n in range(100)], "judge": [1] * 90 + [0] * 10, "human": human})
    result = gate([1] * 100, at_least(0.5, corrected=True), ratings=ratings, sampling="by_verdict")
    assert result.table["estimate"][1] == pytest.approx(0.81)
    with pytest.raises(gk.GoldkitError, match="lack “judge”'s on “c100”"):
        gate([1] * 101, at_least(0.5, corrected=True), ratings=ratings, sampling="by_verdict")


def test_a_corrected_rule_with_no_label_fails(gate, labels):
    rule, cases = at_least(0.5, corrected=True, stratum="b"), {"stratum": list("abab")}
    result = gate([1] * 4, rule, cases=cases, ratings=labels, sampling="random", inconclusive="allow")
    assert (result.exit_code, "Have people label" in result.next_step) == (1, True)


@pytest.mark.parametrize(
    ("scores", "rule", "options", "words"),
    [
        ([1], no_worse(0.05), {}, "rule 1 compares with a baseline"),
        ([1], no_worse(5), {"old": [1], "candidate": "new"}, "spans the whole scale"),
        ([0.5, 1], ALL_PASS, {}, "pass_at"),
        ([3, 4], at_least(0.9), {"read": {"scale": (1, 5)}}, "pass_at"),
        ([1], ALL_PASS | {"stratum": "refund"}, {"cases": {"stratum": ["refunds"]}}, "Did you mean “refunds”"),
        ([1], ALL_PASS | {"stratum": "x"}, {"cases": {"slices": [["x"]]}}, "It is a slice"),
        ([1], ALL_PASS, {"candidate": "neww"}, "Did you mean “new”"),
        ([1], ALL_PASS, {"confidence": 0.4}, "between 0.5 and 1"),
        ([1], ALL_PASS, {"cases": {"allowed_uses": [["exploration"]]}}, "allowed_uses"),
        ([1], at_least(0.9, corrected=True), {}, "needs human labels"),
    ],
)
def test_what_cannot_be_gated_is_refused(gate, scores, rule, options, words):
    with pytest.raises(gk.GoldkitError, match=words):
        gate(scores, rule, **options)


def test_a_corrected_rule_needs_a_known_sample_of_the_candidate(gate, labels):
    rule = at_least(0.9, corrected=True)
    for sampling in (None, "other_system"):
        with pytest.raises(gk.GoldkitError, match="Say how they were drawn"):
            gate([1] * 4, rule, ratings=labels, sampling=sampling)
    with pytest.raises(gk.GoldkitError, match="no human label of “new”"):
        gate([1] * 4, rule, ratings=labels.with_columns(system=pl.lit("old")), sampling="random")


@pytest.mark.parametrize("study", gates.STUDIES[:4], ids=lambda study: study.name)
def test_simulated_mistakes_at_the_boundary_are_rare_where_the_naive_ones_are_not(study):
    found = measure(study, study.settings[len(study.settings) * 2 // 3 - 2], 20_000)
    assert 0 < found["alarm"] <= 0.06 < 0.25 < found["naive_alarm"]


@pytest.mark.parametrize(
    ("simulate", "setting", "draws", "most"),
    [
        (gates.grouped_margin, {"groups": 20, "icc": 0.5}, 300, 0.08),
        (gates.cost_value, {"cases": 60, "sigma": 1.0}, 2000, 0.06),
        (gates.p95_value, {"cases": 100, "design": "repeats"}, 1000, 0.06),
        (gates.p95_margin, {"cases": 60, "design": "paired"}, 60, 0.09),
    ],
)
def test_groups_long_tails_and_quantiles_seldom_pass_at_the_bar(simulate, setting, draws, most):
    found = simulate(np.random.default_rng(0), draws, **setting)
    assert found["passed"].mean() <= most < 0.3 < found["naive_passed"].mean()
