"""Gates on several measures, on quantiles and values, with no dataset, on leaks and on corrected means."""

import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import goldkit as gk
from goldkit._dataset.contract import Contract

METRICS = {
    "passed": {},
    "latency_ms": {"lower_is_better": True, "statistic": "p95", "unit": "ms"},
    "cost_usd": {"lower_is_better": True, "unit": "$"},
}
QUALITY = {"require": "no_worse", "margin": 0.05}
LATENCY = {"metric": "latency_ms", "require": "no_worse", "margin": "15%"}
COST = {"metric": "cost_usd", "require": "no_worse", "margin": "10%"}
POLICY = """[metrics.passed]
[metrics.latency_ms]
lower_is_better = true
statistic = "p95"
unit = "ms"
[metrics.cost_usd]
lower_is_better = true
[[release.rules]]
require = "no_worse"
margin = 0.05
[[release.rules]]
metric = "latency_ms"
require = "no_worse"
margin = "15%"
[[release.rules]]
metric = "cost_usd"
require = "no_worse"
margin = "10%"
"""


def wide(cases=400, *, slower=1.0, tail=1.0, dearer=1.0):
    """A baseline and a candidate. `tail` slows a tenth of the candidate's calls, and speeds the rest up."""
    rng = np.random.default_rng(0)
    latency, cost, passed = rng.lognormal(7, 0.35, cases), rng.lognormal(-5.7, 0.4, cases), rng.random(cases) < 0.9
    stretch = np.where(np.arange(cases) % 10 == 0, tail, 1 - (tail - 1) / 9)
    return pl.concat(
        pl.DataFrame(
            {
                "case_id": [f"c{case}" for case in range(cases)],
                "system": system,
                "input": [f"May I return item {case} from shop {case * 7} without a receipt?" for case in range(cases)],
                "passed": passed * 1,
                "latency_ms": latency * rng.lognormal(0, 0.05, cases) * times,
                "cost_usd": cost * rng.lognormal(0, 0.1, cases) * price,
            }
        )
        for system, times, price in (("old", 1, 1), ("new", slower * stretch, dearer))
    )


def gate(rows, *rules, inconclusive="block", **options):
    policy = {"metrics": METRICS, "rules": list(rules), "inconclusive": inconclusive}
    return gk.release(rows, policy=policy, baseline="old", **options)


def at_most(value, **more):
    return {"metric": "latency_ms", "require": "at_most", "value": value, **more}


def verdicts(result):
    return result.table["verdict"].to_list()[1:]


def findings(result):
    return {found.code: found for found in result.findings}


def blank(rows, system, cases):
    lost = (pl.col("system") == system) & pl.col("case_id").is_in([f"c{case}" for case in range(cases)])
    return rows.with_columns(pl.when(~lost).then("latency_ms").name.keep())


@pytest.mark.parametrize(
    ("fault", "expected", "named"),
    [
        ({}, ["pass", "pass", "pass"], "may ship"),
        ({"tail": 3}, ["pass", "fail", "pass"], "p95 latency_ms"),
        ({"dearer": 1.31}, ["pass", "pass", "fail"], "mean cost_usd"),
    ],
)
def test_one_gate_blocks_a_candidate_for_its_only_fault(fault, expected, named):
    result = pickle.loads(pickle.dumps(gate(wide(**fault), QUALITY, LATENCY, COST)))
    assert (verdicts(result), result.exit_code, named in result.headline) == (expected, int(bool(fault)), True)
    assert [found.code for found in result.findings if found.severity == "warning"] == []
    assert "unlikely_to_pass" not in findings(result)
    assert set(result.tables["blocking"]["metric"]) == ({named.split()[1]} if fault else set())


def test_the_report_gates_one_wide_file_with_no_dataset_and_its_evidence_verifies(goldkit_command, write, tmp_path):
    runs, policy = write("wide.csv", wide(tail=3).write_csv()), write("gate.toml", POLICY)
    flags = ["--runs", runs, "--policy", policy, "--baseline", "old", "--show-text", "--out", tmp_path]
    assert goldkit_command("report", "release", *flags).exit_code == 1
    page, markdown, record = ((tmp_path / f"release.{kind}").read_text("utf-8") for kind in ("html", "md", "json"))
    assert ("May I return" in page, "May I return" in markdown + record) == (True, False)
    assert all(words in markdown for words in ("without a dataset", "Leakage was not checked"))
    assert goldkit_command("verify", tmp_path / "release.md", runs, policy).exit_code == 0


def test_the_figures_are_those_of_numpy_and_of_compare():
    rows = wide(tail=3, dearer=1.31)
    table = gate(rows, LATENCY, COST, LATENCY | {"margin": 100}).table
    old, new = (np.quantile(rows.filter(system=name)["latency_ms"], 0.95) for name in ("old", "new"))
    assert table.select("baseline_score", "candidate_score", "estimate").row(1) == pytest.approx(
        (old, new, new / old - 1)
    )
    assert table["estimate"][3] == pytest.approx(new - old)
    runs = gk.read_runs(rows, metrics={"cost_usd": METRICS["cost_usd"]})
    compared = gk.compare(runs, baseline="old", candidate="new").table.row(0, named=True)
    assert table["estimate"][2] == pytest.approx(compared["estimate"] / compared["baseline_score"])


@pytest.mark.parametrize("value", [1700, 1950, 2300])
def test_a_ceiling_on_a_quantile_is_scipy_s_quantile_test(value):
    rows = wide()
    row = gate(rows, at_most(value)).table.row(1, named=True)
    latencies = rows.filter(system="new")["latency_ms"].to_numpy()
    below, above = (stats.quantile_test(latencies, q=value, p=0.95, alternative=side) for side in ("less", "greater"))
    assert (row["p_pass"], row["p_fail"]) == pytest.approx((below.pvalue, above.pvalue))
    assert (row["low"], row["high"]) == (above.confidence_interval().low, below.confidence_interval().high)


def test_values_hold_means_from_either_side():
    grades = pl.DataFrame({"case_id": range(100), "score": [4, 5, 5, 3] * 25})
    rules = [{"require": side, "value": value} for side in ("at_least", "at_most") for value in (3.8, 4.6)]
    for scale in ((1, 5), "measurement"):
        result = gk.release(gk.read_runs(grades, scale=scale), policy={"rules": rules})
        assert verdicts(result) == ["pass", "fail", "fail", "pass"]
        assert all(row["low"] < row["estimate"] == 4.25 < row["high"] for row in result.table.to_dicts())
        assert set(result.tables["blocking"].filter(rule=3)["candidate"]) == {4, 5}


def test_an_error_does_not_count_as_a_low_score_under_a_ceiling():
    rows = pl.DataFrame({"case_id": range(100), "score": 5, "status": ["errored"] * 80 + ["scored"] * 20})
    runs = gk.read_runs(rows, scale=(1, 5), errors="fail")
    assert gk.release(runs, policy={"rules": [{"require": "at_most", "value": 3}]}).exit_code == 1


@pytest.mark.parametrize("rule", [LATENCY, LATENCY | {"margin": 100}, at_most(1500)])
def test_one_gap_does_not_block_a_much_faster_candidate_but_many_do(rule):
    rows = wide(200, slower=0.5)
    for system in ("new", "old"):
        assert gate(blank(rows, system, 1), rule).exit_code == 0
    result = gate(blank(rows, "new", 30), rule, inconclusive="allow")
    assert (result.exit_code, "Fill in" in result.next_step) == (1, True)


def test_a_stratum_of_slow_calls_under_a_passing_median_is_named():
    rows = wide(tail=3).with_columns(stratum=pl.col("case_id").str.ends_with("0").cast(pl.String))
    result = gate(rows, LATENCY | {"statistic": "median"})
    assert (result.exit_code, result.tables["drops"].select("name", "metric").rows()) == (0, [("true", "latency_ms")])


def test_a_figure_that_counts_gaps_is_not_set_beside_levels_that_do_not():
    result = gate(blank(wide(slower=0.5), "new", 8), LATENCY)
    row = result.table.row(1, named=True)
    assert row["estimate"] > row["candidate_score"] / row["baseline_score"] - 1 + 0.01
    shown = str(result.show("main")) + row["reason"]
    assert ("at their worst" in shown, f"{row['candidate_score']:,.0f} ms" in shown) == (True, False)


def test_the_chart_draws_each_rule_s_own_figure_and_its_bar():
    result = gate(wide(dearer=1.31), COST)
    dots, _, ticks = (layer.data["values"][0] for layer in result.chart().layer)
    assert (dots["relative"], ticks["bar"]) == (result.table["estimate"][1], 0.1)


def test_a_baseline_that_lost_its_fast_results_lets_nothing_through():
    rows = wide(slower=1.5)
    fast = (pl.col("system") == "old") & (pl.col("latency_ms") < pl.col("latency_ms").quantile(0.6))
    assert gate(rows.with_columns(pl.when(~fast).then("latency_ms").name.keep()), LATENCY).exit_code == 1


@pytest.mark.parametrize("rule", [LATENCY, at_most(3000)])
def test_too_few_cases_for_a_p95_say_how_many_it_takes_and_can_still_fail(rule):
    result = gate(wide(30), rule)
    assert (result.exit_code, "at least 59 cases" in str(result)) == (3, True)
    assert gate(wide(30, slower=5), rule, inconclusive="allow").exit_code == 1


def test_more_cases_are_not_the_advice_when_a_figure_is_on_the_wrong_side():
    result = gate(wide(100, slower=1.13), QUALITY | {"margin": 0.02}, LATENCY)
    assert verdicts(result) == ["inconclusive"] * 2
    assert ("wrong side" in result.next_step, "will pass" in result.next_step) == (True, False)


def test_a_rise_in_the_tail_behind_a_steady_mean_is_a_warning():
    result = gate(wide(tail=3), LATENCY | {"statistic": "mean"})
    assert 'statistic = "p95"' in findings(result)["hidden_tail"].remedy
    assert "hidden_tail" not in findings(gate(wide(), LATENCY | {"statistic": "mean"}))


def test_a_margin_larger_than_the_baseline_offers_the_percentage():
    with pytest.raises(gk.GoldkitError, match='margin = "10%"'):
        gate(wide(dearer=10), COST | {"margin": 0.1})
    assert gate(wide(), COST | {"margin": 0.001}).exit_code == 0


def test_a_policy_that_an_equal_candidate_would_not_pass_says_so_and_sizing_agrees():
    policy = {"metrics": METRICS, "rules": [QUALITY, LATENCY | {"margin": "2%"}]}
    result = gk.release(wide(200), policy=policy, baseline="old")
    plan = gk.sizing(wide(200), policy=policy, baseline="old", candidate="new")
    assert "unlikely_to_pass" in findings(result)
    assert (plan.table["power"].to_list(), "only about" in plan.headline) == (
        result.table["power"].to_list(),
        True,
    )
    bigger = gk.sizing(wide(plan.table["cases_needed"][0]), policy=policy, baseline="old", candidate="new")
    assert bigger.table["power"][0] > 0.6
    assert plan.chart().to_dict()


def test_a_rule_s_plan_is_the_plan_for_its_margin():
    runs = gk.read_runs(wide(100), metrics=METRICS)
    by_policy, by_option = gk.sizing(runs, policy={"rules": [QUALITY]}), gk.sizing(runs, margin=0.05)
    assert by_policy.table.select("power", "cases_needed").row(1) == by_option.table.select(
        "power", "cases_needed"
    ).row(0)
    latency = gk.read_runs(wide(100), metrics=METRICS, metric="latency_ms")
    assert gk.sizing(latency, margin="80%").table.select("statistic", "cases_needed").row(0) == ("p95", 59)
    assert gk.sizing(latency, policy={"rules": [at_most(9000)]}).table["cases_needed"][1] == 59
    assert "More cases cannot" in gk.sizing(latency, policy={"rules": [at_most(900)]}).next_step
    with pytest.raises(gk.GoldkitError, match="“budget” cannot be used"):
        gk.sizing(latency, margin="10%", budget=50)


def test_a_long_table_and_results_read_beforehand_give_the_same_gate():
    rows, rules = wide(100, dearer=1.31), (QUALITY, COST)
    long = rows.drop("input").unpivot(index=["case_id", "system"], variable_name="metric", value_name="score")
    plain = gk.read_runs(rows, columns={"score": "passed"})
    reordered = gk.read_runs(rows, metrics=METRICS, metric="cost_usd")
    figures = [gate(each, *rules).table.select("estimate", "verdict").rows() for each in (rows, long, plain, reordered)]
    assert figures[1:] == figures[:1] * 3


def test_a_measure_in_another_column_keeps_the_checks_of_reading():
    def gated(safe, **settings):
        rows = pl.DataFrame({"case_id": ["a", "b", "c"], "score": 1, "safe": safe})
        policy = {"metrics": {"safe": settings}, "rules": [{"require": "report_only"}]}
        return gk.release(gk.read_runs(rows), policy=policy).table.select("cases", "estimate", "missing").row(1)

    assert gated(["pass", "FAIL", ""]) == gated([4, 2, None], scale=(1, 5), pass_at=3) == (2, 0.5, 1)
    for safe, settings, words in ((["pass", "maybe", ""], {}, "“maybe”"), ([1, 7, 2], {"scale": (1, 5)}, "“7”")):
        with pytest.raises(gk.GoldkitError, match=f"row 2, safe: {words}"):
            gated(safe, **settings)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (LATENCY | {"metric": "latency"}, "“passed”, “latency_ms” and “cost_usd”"),
        (LATENCY | {"statistic": "max"}, "mean, median, or a percentile"),
        (LATENCY | {"margin": "10 parsecs"}, "Unknown unit of margin.*\n.*10%.*own unit"),
        (LATENCY | {"margin": "-10%"}, "size of the loss"),
        (QUALITY | {"statistic": "p95"}, "pass or fail"),
        (QUALITY | {"margin": "100%"}, "whole score"),
        ({"require": "at_least", "value": 90}, "value = 0.9"),
        ({"require": "at_least", "rate": 0.9}, "Write value in its place"),
        ({"require": "at_least", "value": 1}, "all_pass"),
        ({"require": "no_leaks"}, "against"),
        ({"require": "all_pass", "source": "incident"}, "only a dataset records"),
    ],
)
def test_what_is_unknown_or_unfit_is_refused_with_the_choices(rule, words):
    with pytest.raises(gk.GoldkitError, match=words):
        gate(wide(20), rule)


@pytest.mark.parametrize("score", ["score", "passed", "in a long table"])
def test_declaring_only_the_latency_does_not_turn_a_rule_on_quality_round(score):
    policy = {"metrics": {"latency_ms": METRICS["latency_ms"]}, "rules": [QUALITY | {"margin": "10%"}]}
    rows = wide(slower=0.5).select("case_id", "system", "latency_ms", pl.col("passed").cast(float).alias(score))
    assert gk.release(rows.drop(score), policy=policy, baseline="old").exit_code == 0
    if score == "in a long table":
        rows = rows.unpivot(index=["case_id", "system"], variable_name="metric", value_name="score")
    with pytest.raises(gk.GoldkitError, match=f"names no metric.*{score}"):
        gk.release(rows, policy=policy, baseline="old")


def test_results_need_only_the_contract_s_measures_that_the_policy_uses():
    dataset = replace(gk.read_dataset(pl.DataFrame({"id": ["c0"]})), contract=Contract(metrics=METRICS))
    assert list(gk.read_policy({"rules": [COST]}, dataset=dataset).metrics) == ["passed", "cost_usd"]
    rows = wide(1).drop("latency_ms", "cost_usd")
    assert gk.release(dataset, rows, candidate="new", policy={"rules": [{"require": "report_only"}]}).exit_code == 0


def test_results_that_were_read_against_the_policy_s_direction_are_refused():
    runs = gk.read_runs(wide(20, dearer=2), metrics=METRICS | {"cost_usd": {"lower_is_better": False}})
    with pytest.raises(gk.GoldkitError, match="read otherwise"):
        gate(runs, COST)


def test_leaked_and_clean_cases_are_scored_apart_and_can_fail_the_gate(write, tmp_path):
    rows = wide(100).with_columns(passed=(pl.col("case_id").str.len_chars() == 2).cast(int))
    lines = [json.dumps({"text": f"User: {text} Bot: Yes."}) for text in rows["input"][:10]]
    train, no_leaks = write("train.jsonl", "\n".join(lines)), {"require": "no_leaks"}
    result = gate(rows, QUALITY, against=train)
    scores = result.tables["leakage"].filter(system="new").select("exposure", "cases", "estimate").rows()
    assert (result.exit_code, scores) == (3, [("leaked", 10, 1.0), ("clean", 90, 0.0)])
    assert (len(findings(result)["leaked_cases"].case_ids), "receipt" in result.to_json()) == (10, False)
    failed = gate(rows, no_leaks, against=train, inconclusive="allow")
    assert (failed.exit_code, failed.tables["blocking"].height, "10 of 100" in failed.headline) == (1, 10, True)
    clean = write("prompt.txt", "Be brief, and be kind to every customer.")
    assert gate(rows, no_leaks, against=clean).exit_code == 0
    assert gate(rows, no_leaks, against=[clean, write("train.zip", b"PK\x03\x04\x00\xff")]).exit_code == 1
    wordless = rows.with_columns(pl.when(pl.col("case_id") != "c5").then("input").name.keep())
    assert gate(wordless, no_leaks, against=clean).exit_code == 1


def test_a_use_that_a_case_allows_is_scored_apart_and_is_no_leak(write):
    rows = wide(3)
    cases = [{"id": name, "input": text} for name, text in rows.select("case_id", "input").head(3).rows()]
    cases[0]["leakage_controls"] = {"training_allowed": True}
    dataset, train = write("cases.jsonl", "\n".join(map(json.dumps, cases))), write("train.txt", cases[0]["input"])
    policy = {"metrics": METRICS, "rules": [{"require": "no_leaks"}]}
    result = gk.release(dataset, rows, candidate="new", policy=policy, against=train)
    assert (result.exit_code, result.tables["leakage"]["exposure"].to_list()) == (0, ["allowed", "clean"])


@pytest.fixture
def graded():
    """A judge who gives the candidate a point too many, and people's grades of every third case."""
    rng = np.random.default_rng(0)
    old = rng.integers(3, 5, 240)
    people = np.concatenate([old, old - (rng.random(240) < 0.6)])
    rows = pl.DataFrame({"case_id": [*range(240)] * 2, "system": ["old"] * 240 + ["new"] * 240, "human": people})
    rows = rows.with_columns(judge=pl.col("human") + (pl.col("system") == "new"))
    ratings = rows.with_columns(pl.when(pl.col("case_id") % 3 == 0).then("human").name.keep())
    return rows.select("case_id", "system", score="judge"), gk.read_ratings(ratings, scale=(1, 5))


def test_a_corrected_mean_sees_through_a_generous_judge(graded):
    rows, ratings = graded
    rules = [{"require": "at_least", "value": 3.5}, {"require": "no_worse", "margin": 0.2}]
    rules += [*(rule | {"corrected": True} for rule in rules), {"require": "at_least", "value": 2.6, "corrected": True}]
    options = {"policy": {"rules": rules}, "baseline": "old", "ratings": ratings}
    result = gk.release(gk.read_runs(rows, scale=(1, 5)), sampling="random", **options)
    assert verdicts(result) == ["pass", "pass", "fail", "fail", "pass"]
    assert result.table["estimate"][3] == pytest.approx(rows.filter(system="new")["score"].mean() - 1, abs=1e-4)
    gaps = rows.with_columns(pl.when((pl.col("case_id") < 160) | (pl.col("system") == "old")).then("score").name.keep())
    assert verdicts(gk.release(gk.read_runs(gaps, scale=(1, 5)), sampling="random", **options))[-1] == "fail"
    with pytest.raises(gk.GoldkitError, match="drawn at random"):
        gk.release(gk.read_runs(rows, scale=(1, 5)), sampling="by_verdict", **options)


def test_a_percentage_of_nothing_is_refused_with_the_stratum():
    wide = pl.DataFrame({"case_id": range(40), "stratum": ["easy", "hard"] * 20, "old": [1, 0] * 20, "new": 1})
    policy = {"rules": [{"require": "no_worse", "margin": "10%", "stratum": "*"}]}
    with pytest.raises(gk.GoldkitError, match="“hard”"):
        gk.release(gk.read_runs(wide, systems=["old", "new"]), baseline="old", policy=policy)


def test_a_slow_call_that_errored_counts_however_its_measure_was_read():
    rows = pl.DataFrame({"case_id": range(40), "score": 1, "ms": [*range(100, 139), 30_000]})
    rows = rows.with_columns(status=pl.Series(["ok"] * 39 + ["timeout"]))
    policy = {
        "metrics": {"score": {}, "ms": {"lower_is_better": True, "unit": "ms"}},
        "rules": [{"require": "at_most", "metric": "ms", "value": 200}],
    }
    for results in (rows, gk.read_runs(rows)):
        assert gk.release(results, policy=policy).table["estimate"][1] == pytest.approx(rows["ms"].mean())
