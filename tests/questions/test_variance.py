import html
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import cochrans_q

import goldkit as gk


def long(scores, **columns):
    """A table from a cases × runs array. Other columns are given per case, or as one value."""
    scores = np.array(scores, dtype=float)
    case, run = np.indices(scores.shape).reshape(2, -1)
    extra = {name: np.broadcast_to(values, len(scores))[case].tolist() for name, values in columns.items()}
    return pl.DataFrame({"case_id": case, "run": run + 1, "score": scores.ravel(), **extra})


def coins(chance, shape, seed=0):
    return np.random.default_rng(seed).random(shape) < chance


def codes(result):
    return {finding.code for finding in result.findings}


def test_identical_repeats_are_no_more_evidence_than_one_run():
    result = gk.variance(long([[1] * 5, [1] * 5, [0] * 5, [0] * 5]))
    once = gk.scores(long([[1], [1], [0], [0]])).table.row(0, named=True)
    assert result.table.select("cases", "runs", "run_sd", "flaky").row(0) == (4, 5, 0, 0)
    for row in result.tables["pass_k"].iter_rows(named=True):
        assert (row["pass_all_low"], row["pass_all_high"]) == pytest.approx((once["low"], once["high"]))
    assert result.tables["repeats"]["worthwhile"].sum() == 1
    assert result.tables["components"]["p_value"].item() == 1


def test_a_case_that_never_passes_is_named_and_is_not_flaky():
    result = gk.variance(long([[1] * 10] * 49 + [[0] * 10]))
    assert result.tables["cases"].select("case_id", "kind", "passes", "runs").rows() == [
        ("49", "always_failing", 0, 10)
    ]
    assert result.table.select("flaky", "always_failing").row(0) == (0, 1)
    assert result.tables["pass_k"]["pass_all_k"].to_list() == pytest.approx([0.98] * 10)
    assert "1 failed every time" in result.headline
    assert "49" in repr(result.show("cases"))


def test_names_are_shown_as_typed():
    names = ["</script><b>x", "v1.2", "=SUM(A1)", "*a*"]
    rows = long(coins(0.5, (40, 3)), stratum=names * 10).with_columns(run=pl.format("<b>{}", "run"))
    result = gk.variance(rows)
    page = result.show("main")._repr_html_()
    assert "<b>" not in page + result.show("cases")._repr_html_()
    picture = html.unescape(page[page.index("<svg") : page.index("</svg>")])
    assert all(f">{name}</text>" in picture for name in names)


def test_a_missing_score_is_not_a_flip():
    result = gk.variance(long([[1, 1, np.nan], [0, np.nan, 0], [1, 0, 1], [np.nan] * 3]))
    assert result.table.select("cases", "flaky", "always_failing").row(0) == (3, 1, 1)
    assert result.tables["pass_k"]["cases"].to_list() == [3, 3, 1]
    assert {"unscored", "left_out"} <= codes(result)


def test_one_run_cannot_tell():
    result = gk.variance(long([[1], [0], [1]]))
    assert result.table.select("run_sd", "noise_floor", "flaky").row(0) == (None, None, None)
    assert result.headline.startswith("Cannot tell")
    assert "not_given" in codes(result)


def test_a_shared_run_effect_is_found_by_cochrans_test():
    scores = coins(np.array([0.8, 0.8, 0.55, 0.8]), (150, 4))
    steady = long(coins(0.8, (150, 4), 1), system="steady")
    result = gk.variance(pl.concat([long(scores, system="moody"), steady]))
    parts = result.tables["components"]
    assert parts["p_value"][0] == pytest.approx(cochrans_q(scores * 1).pvalue)
    assert parts["run_effect"].to_list() == [True, False]
    assert "Whole runs move together" in result.next_step
    worth = result.tables["repeats"].filter("worthwhile")["system"].to_list()
    assert worth.count("moody") >= 9


def test_the_forecast_for_repeats_matches_simulated_sets():
    rng = np.random.default_rng(0)
    sets = rng.random((2000, 400, 3)) < rng.beta(1, 0.5, (2000, 400, 1))
    forecast = gk.variance(long(sets[0])).tables["repeats"]["standard_error"]
    assert forecast[:3].to_list() == pytest.approx([sets[..., :r].mean(axis=(1, 2)).std() for r in (1, 2, 3)], rel=0.08)


def test_a_changing_answer_is_told_from_a_changing_grader():
    outputs = ["a", "a ", "b", "c", "d", "d", "e", "f"]
    result = gk.variance(long([[1, 1], [1, 1], [1, 0], [1, 0]]).with_columns(output=pl.Series(outputs)))
    assert result.tables["answers"].select("cases", "same_answer", "same_score", "regraded").row(0) == (4, 2, 1, 1)
    assert [finding.case_ids for finding in result.findings if finding.code == "grader_noise"] == [("2",)]


def test_runs_under_two_prompts_are_not_called_repeats():
    assert "mixed_setups" in codes(gk.variance(long([[1, 0], [1, 1]]).with_columns(prompt_version="run")))


def test_ratings_need_a_pass_mark_to_be_flaky():
    rows = long([[5, 4, 5], [2, 4, 3], [1, 2, 1]])
    graded = gk.variance(gk.read_runs(rows, scale=(1, 5)))
    assert graded.table.select("run_sd", "flaky").row(0) == (pytest.approx(1 / 3), None)
    assert "no_figure" in codes(graded)
    for lower_is_better, mark, stuck in ((False, 4, "2"), (True, 3, "0")):
        cases = gk.variance(gk.read_runs(rows, pass_at=mark, lower_is_better=lower_is_better)).tables["cases"]
        assert cases.select("case_id", "kind").rows() == [("1", "flaky"), (stuck, "always_failing")]


def test_request_ids_in_place_of_run_numbers_are_refused():
    with pytest.raises(gk.GoldkitError, match="Number each case's repeats"):
        gk.variance(long(coins(0.5, (5, 3))).with_columns(run=pl.int_range(pl.len())))


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 4), st.sampled_from([(0, 1), (0, 0.5, 1), (3, 70.5)]))
def test_any_small_table_gives_the_same_report_in_any_order(seed, cases, runs, levels):
    rng = np.random.default_rng(seed)
    traits = {"stratum": rng.integers(2, size=cases), "group": rng.integers(3, size=cases)}
    rows = pl.concat(long(rng.choice([*levels, np.nan], (cases, runs)), system=name, **traits) for name in "ab")
    result, shuffled = gk.variance(rows), gk.variance(rows.sample(fraction=1, shuffle=True, seed=seed))
    assert json.loads(result.to_json()) == json.loads(shuffled.to_json())
    for name, table in result.tables.items():
        assert table.is_empty() or result.show(name).table.cells(5)
    assert result.table.filter(~pl.col("run_sd").is_between(pl.col("run_sd_low"), pl.col("run_sd_high"))).is_empty()


def test_the_examples_flaky_cases_are_found(example):
    rows = pl.read_csv(example / "runs.csv")
    mixed = (
        rows.group_by("system", "case_id").agg(pl.col("score").mean()).filter(pl.col("score").is_between(0.01, 0.99))
    )
    found = gk.variance(example / "runs.csv").tables["cases"].filter(kind="flaky")
    assert found.height > 20
    assert set(found.select("system", "case_id").rows()) == set(mixed.select("system", "case_id").rows())


@pytest.mark.realdata
def test_llm_stability_report(realdata, goldkit_command, tmp_path):
    folder = realdata / "llm-stability"
    mapping = ("case_id=task+item_id", "score=correct", "stratum=task", "output=answer")
    flags = [word for pair in mapping for word in ("--column", pair)]
    done = goldkit_command("report", "variance", "--runs", folder / "runs.csv", *flags, "--out", tmp_path)
    assert "300 of its 1,407 cases passed only in some runs" in done.stdout
    record = json.loads((tmp_path / "variance.json").read_bytes())
    table, answers, runs = map(pl.DataFrame, (record["table"], record["tables"]["answers"], record["tables"]["runs"]))
    published = pl.read_csv(folder / "published.csv")
    assert published.height == table.height - 1 == 7
    for task in published.iter_rows(named=True):
        row, each = table.row(by_predicate=pl.col("name") == task["task"], named=True), runs.filter(name=task["task"])
        best = row["cases"] - row["always_failing"]
        assert (best, best - row["flaky"]) == (task["pub_best"], task["pub_worst"])
        assert answers.filter(name=task["task"])["same_answer"].item() == task["pub_same_answer"]
        assert (each["score"] * each["cases"]).to_list() == pytest.approx(json.loads(task["pub_correct_per_run"]))


def test_the_next_step_does_not_hold_a_stratum_to_the_whole_sets_floor():
    rows = [(case, run, "ab"[case >= 10], case >= 6 or run == case % 2) for case in range(99) for run in range(4)]
    result = gk.variance(pl.DataFrame(rows, schema=["case_id", "run", "stratum", "score"], orient="row"))
    floor = result.table.filter(name="a")["noise_floor"].item()
    assert f"up to {100 * floor:.1f} points in “a”" in result.next_step


def test_a_chance_gap_between_two_runs_does_not_make_every_move_noise():
    result = gk.variance(long([[1, 0]] * 5 + [[0, 1]] * 2 + [[1, 1]] * 53))
    assert result.table["noise_floor"].item() > 0.3
    assert "by 9.2 points by luck" in result.headline
    assert "less than 9.2 points" in result.next_step
    assert "rough" in codes(result)


@pytest.mark.parametrize(
    ("rows", "reason", "advice"),
    [
        (long([[1, 0]] * 20 + [[1, 1]] * 40), "its two runs differ by 33.3 points", "five times"),
        (long(coins(0.8, (60, 4))).with_columns(prompt_version="run"), "differ in prompt_version", "own system name"),
        (long(coins(0.5, (60, 4))).filter((pl.col("run") == 1) | (pl.col("case_id") < 5)), "5 cases", "other cases"),
        (long([[1, 0, 1], [1, 0, 0]]), "rule out no size of move", "Add runs"),
    ],
)
def test_a_floor_that_its_caveats_refute_is_not_offered_as_a_threshold(rows, reason, advice):
    result = gk.variance(rows)
    assert result.headline.startswith("Cannot tell")
    assert reason in result.headline
    assert advice in result.next_step
    assert "as noise" not in result.next_step


def test_a_move_that_only_the_allowance_for_few_runs_covers_is_not_called_noise():
    result = gk.variance(long([[1, 0, 1]] * 7 + [[0, 1, 0]] * 2 + [[1, 1, 1]] * 51))
    assert result.table["noise_floor"].item() > 0.29
    assert "less than 8.3 points" in result.next_step


def test_the_next_step_does_not_rest_on_a_stratum_of_two_cases():
    scores = [[1, 0, 1, 1, 1], [1] * 5, *coins(0.9, (98, 5))]
    result = gk.variance(long(scores, stratum=["tiny"] * 2 + ["x"] * 30 + ["y"] * 68))
    assert "in “x”" in result.next_step
    assert "tiny" not in result.next_step


def test_more_calls_are_not_advised_while_the_grader_is_the_noise():
    result = gk.variance(long(coins(0.8, (60, 4)), output="same"))
    assert "check the grader" in result.next_step
    assert "new cases" not in result.next_step


def test_a_latency_that_varies_under_one_output_is_not_the_graders_noise():
    rows = long(np.random.default_rng(0).lognormal(6, 0.3, (60, 4)), output="same")
    result = gk.variance(gk.read_runs(rows, scale="measurement"))
    assert "grader_noise" not in codes(result)
    assert "grader" not in result.next_step
