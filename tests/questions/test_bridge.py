import json

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import bridge as studied
from benchmarks.error_rates import measure

STEPS = ["removals", "relabels", "system", "additions", "total"]


def ran(system, version, scores, first=0, **columns):
    """Results for the cases from `first` on."""
    ids = [f"c{first + place}" for place in range(len(scores))]
    return pl.DataFrame(
        {"case_id": ids, "system": system, "version": version, "score": pl.Series(scores, dtype=pl.Float64), **columns}
    )


def bridged(*parts, dataset=None, **options):
    return gk.bridge(gk.read_runs(pl.concat(parts, how="diagonal"), dataset=dataset), **options)


def steps(result, name="all"):
    table = result.table.filter(name=name)
    assert table["step"].to_list() == STEPS
    return table["estimate"].to_list()


def findings(result):
    return {found.code: found for found in result.findings}


def test_retiring_a_failing_case_is_no_improvement():
    result = bridged(ran("a", "1", [1, 1, 0, 0]), ran("a", "2", [1, 1, 0]))
    assert steps(result) == pytest.approx([1 / 6, 0, 0, 0, 1 / 6])
    assert all(words in result.headline for words in ("50.0%", "66.7%", "all from removals"))
    assert result.next_step.startswith("Do not report")


@pytest.mark.parametrize(("relabelled", "named"), [(1, None), (4, "mostly from relabels")])
def test_a_step_is_named_as_the_cause_only_when_it_dominates(relabelled, named):
    new = [1] * (4 + relabelled) + [0] * (4 - relabelled)
    headline = bridged(ran("a", "1", [1] * 4 + [0] * 6), ran("a", "2", new)).headline
    assert named in headline if named else "mostly" not in headline


def test_the_baseline_s_rerun_tells_relabelling_from_system_change():
    parts = ran("a", "1", [0, 1, 0, 0, 0]), ran("b", "2", [1, 1, 1, 0, 1], first=1)
    blind = bridged(*parts)
    assert steps(blind) == pytest.approx([0.05, 0, 0.5, 0.05, 0.6])
    assert "the system or relabelling" in blind.headline
    assert blind.next_step == "Run “a” on all of version 2 to settle it."
    seen = bridged(*parts, ran("a", "2", [1, 1, 0, 0, 0], first=1), baseline="a", candidate="b")
    assert steps(seen) == pytest.approx([0.05, 0.25, 0.25, 0.05, 0.6])
    assert "not_given" in findings(blind).keys() - findings(seen).keys()
    assert seen.tables["link"].select("estimate", "basis").row(0) == (0.4, "measured")


def test_the_link_is_the_new_score_less_the_system_step_and_only_the_added_cases_are_in_doubt():
    old, new = [0] * 6 + [1] * 24 + [0] * 10, [1] * 6 + [0] + [1] * 23 + [0] * 10
    link = bridged(ran("a", "1", old), ran("b", "2", new + [1, 0] * 5)).tables["link"].row(0, named=True)
    assert link["estimate"] == pytest.approx(0.68 - 0.125)
    assert 24 / 50 <= link["low"] < link["estimate"] - 0.05 < link["estimate"] + 0.05 < link["high"] <= 34 / 50
    assert (link["basis"], link["bridge"]) == ("estimated", "sound")
    assert link["p_new"] == pytest.approx(stats.fisher_exact([[29, 11], [5, 5]]).pvalue)


@pytest.mark.parametrize(
    ("first", "added", "state"), [(0, [0] * 20, "untypical"), (25, [1], "small"), (40, [1], "missing")]
)
def test_a_poor_bridge_draws_a_warning(first, added, state):
    result = bridged(ran("a", "1", [1] * 40), ran("b", "2", [1] * (40 - first) + added, first=first))
    assert (result.tables["link"]["bridge"][0], findings(result)["weak_link"].severity) == (state, "warning")
    assert ("Cannot tell" in result.headline) == (steps(result)[2] is None) == (state == "missing")


@pytest.fixture
def edited(write):
    """Version 2 corrects the key of c0, rewrites c1's question, drops c2 and adds c6."""
    gone = {"status": "deprecated", "deprecated_after": "1"}
    cases = [
        *({"id": f"c{n}", "input": f"q{n}", "expected": "x", **gone} for n in range(3)),
        {"id": "c3", "input": "q3", "expected": "x"},
        {"id": "c4", "input": "q0", "expected": "y", "supersedes": "c0", "added_in": "2"},
        {"id": "c5", "input": "another", "expected": "y", "supersedes": "c1", "added_in": "2"},
        {"id": "c6", "input": "q6", "expected": "x", "added_in": "2"},
    ]
    return write("cases.jsonl", "\n".join(map(json.dumps, cases)))


def test_stored_outputs_are_regraded_where_the_question_is_the_same(edited):
    result = bridged(ran("a", "1", [0] * 4, output=["y"] * 4), ran("b", "2", [1, 1, 0, 1], first=3), dataset=edited)
    assert steps(result) == pytest.approx([0, 0.5, 0.5, -0.25, 0.75])
    assert findings(result)["not_regraded"].case_ids == ("c5",)
    assert result.tables["cases"].select("case_id", "change", "replaces").row(0) == ("c4", "relabelled", "c0")


def test_without_outputs_relabelled_cases_count_as_removed_and_added(edited):
    result = bridged(ran("a", "1", [0] * 4), ran("b", "2", [1, 1, 0, 1], first=3), dataset=edited)
    assert result.table["cases"].to_list() == [3, 0, 1, 3, 4]
    assert "Run “a”" in findings(result)["not_regraded"].remedy


def test_scores_that_the_old_oracle_would_not_give_draw_a_warning(edited):
    result = bridged(ran("a", "1", [1] * 4, output=["y"] * 4), ran("b", "2", [1] * 4, first=3), dataset=edited)
    assert findings(result)["regrade_mismatch"].case_ids == ("c0",)


def test_a_new_grader_is_never_taken_for_a_better_system():
    parts = ran("a", "1", [0] * 30, grader="strict"), ran("b", "2", [1] * 30, grader="lenient")
    assert steps(bridged(*parts)) == [None, None, None, None, 1]
    rerun = ran("a", "2", [1] * 30, grader="lenient")
    assert steps(bridged(*parts, rerun, baseline="a", candidate="b")) == [0, 1, 0, 0, 1]


def test_a_new_model_under_an_old_name_counts_as_a_new_system():
    result = bridged(ran("a", "1", [0] * 30, model_version="1"), ran("a", "2", [1] * 30, model_version="2"))
    assert (steps(result), "system_changed" in findings(result)) == ([0, 0, 1, 0, 1], True)


def test_a_case_that_changes_stratum_leaves_one_and_joins_the_other():
    result = bridged(ran("a", "1", [1, 0, 1], stratum=list("xxy")), ran("a", "2", [1, 0, 1], stratum=list("xyy")))
    assert (steps(result), steps(result, "x"), steps(result, "y")) == (
        [0] * 5,
        [0.5, 0, 0, 0, 0.5],
        [0, 0, 0, -0.5, -0.5],
    )
    assert result.tables["cases"].select("case_id", "change").rows() == [("c1", "moved")]


def test_an_unscored_result_is_not_a_removal():
    result = bridged(ran("a", "1", [1, 1, 0]), ran("a", "2", [1, 1, None]))
    assert (steps(result), findings(result)["missing_could_reverse"].case_ids) == ([0] * 5, ("c2",))


@pytest.mark.parametrize(("lead", "is_clear"), [(1, False), (15, True)])
def test_systems_that_change_places(lead, is_clear):
    better, worse = [1] * 30, [0] * lead + [1] * (30 - lead)
    parts = ran("a", "1", better), ran("b", "1", worse), ran("a", "2", worse), ran("b", "2", better)
    result = bridged(*parts, baseline="a")
    assert result.tables["ranking"].select("system", "old_rank", "new_rank").rows() == [("b", 2, 1), ("a", 1, 2)]
    assert ("ranking_changed" in findings(result)) == is_clear


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"old": "1", "new": "1"}, "two dataset versions"),
        ({"new": "3"}, "Unknown version"),
        ({"baseline": "b", "candidate": "b"}, "“b” was not run on version 1"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(gk.GoldkitError, match=words):
        bridged(ran("a", "1", [1]), ran("b", "2", [1]), ran("c", "2", [1]), ran("c", "1", [1]), **options)


SCORE = st.sampled_from([0.0, 0.5, 1.0, "absent"])


@settings(max_examples=12)
@given(st.lists(st.tuples(SCORE, SCORE, SCORE, st.sampled_from("xy")), min_size=2, max_size=12))
def test_steps_sum_to_the_total_in_any_row_order(cases):
    assume(any("absent" not in case for case in cases))
    rows = [
        (f"c{number}", system, version, score, case[3])
        for number, case in enumerate(cases)
        for (system, version), score in zip(("a1", "a2", "b2"), case, strict=False)
        if score != "absent"
    ]
    frame = pl.DataFrame(rows, schema=["case_id", "system", "version", "score", "stratum"], orient="row")
    result, again = (bridged(each, baseline="a", candidate="b") for each in (frame, frame.reverse()))
    assert result.table.equals(again.table)
    for name in result.table["name"].unique():
        *parts, total = steps(result, name)
        assert None in parts or sum(parts) == pytest.approx(total, abs=1e-9)
    assert result.table.filter(~pl.col("estimate").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9)).is_empty()


def test_a_random_bridge_covers_the_linked_score():
    study = next(study for study in studied.STUDIES if "random bridge" in study.name)
    assert measure(study, study.settings[0], 150)["coverage"] >= 0.92


def test_the_example_s_rise_was_the_dataset_edit(example):
    files = [example / "history" / f"{date}.csv" for date in ("2026-08-03", "2026-09-07")]
    result = gk.bridge(gk.read_runs(files, dataset=example / "support"), baseline="assistant-2")
    *_, system, _, total = result.table.filter(scope="overall").to_dicts()
    assert system["low"] < 0 < system["high"] < total["low"]
    assert steps(result, "delivery")[1] > 0.2
    assert {found.severity for found in result.findings} == {"note"}


def test_a_history_is_bridged_on_the_dates_next_to_the_edit(example):
    files = [example / "history" / f"{date}.csv" for date in ("2026-08-03", "2026-09-07")]
    picked, whole = (gk.bridge(each, baseline="assistant-2") for each in (files, example / "history"))
    assert whole.table.equals(picked.table)
    assert any(found.code == "left_out" and "2026-08-03" in found.message for found in whole.findings)


def test_nights_with_run_names_of_their_own_are_not_pooled():
    nights = [("1", 0), ("1", 1), ("2", 1), ("2", 0)]
    parts = [ran("a", v, [score] * 30, date=f"2026-01-0{n}", run=n) for n, (v, score) in enumerate(nights, 1)]
    result = bridged(*parts)
    assert (steps(result), "mixed_setups" in findings(result)) == ([0] * 5, False)


def test_relabels_come_with_their_reasons_unless_protected_with_no_system_named(write):
    def relabel(name, old_split=None, new_split=None):
        retired = {"status": "deprecated", "deprecated_after": "1", "disputes": [{"reason": f"Wrong key {name}."}]}
        yield {"id": f"c{name}", "input": name, "expected": "x", "split": old_split, **retired}
        successor = {"supersedes": f"c{name}", "added_in": "2", "split": new_split}
        yield {"id": f"c{int(name) + 3}", "input": name, "expected": "y", **successor}

    cases = [*relabel("0"), *relabel("1", old_split="holdout"), *relabel("2", new_split="holdout")]
    parts = [ran(system, version, [1] * 3, first) for system in "ab" for version, first in (("1", 0), ("2", 3))]
    result = bridged(*parts, dataset=write("cases.jsonl", "\n".join(map(json.dumps, cases))))
    assert result.tables["relabelled"].rows() == [("c3", "c0", "Wrong key 0."), ("c4", "c1", None), ("c5", "c2", None)]
    assert "Wrong key" not in result.to_json()


@pytest.mark.realdata
def test_mmlu_redux_outputs_regraded_against_the_corrected_keys(realdata, tmp_path):
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False)
    old, new = "meta_llama-3-70b", "openai_gpt-4o-2024-05-13"
    ok, mended = pl.col("error_type") == "ok", pl.col("relabel").is_not_null() & (pl.col("error_type") != "ok")
    first = items.with_columns(
        id="item_id", expected="original_answer", deprecated_after=pl.when(~ok).then(pl.lit("1"))
    )
    fixes = items.filter(mended).with_columns(
        id=pl.col("item_id") + "b", expected="relabel", supersedes="item_id", added_in=pl.lit("2")
    )
    cases = pl.concat([first, fixes], how="diagonal").rename({"subject": "stratum"})
    cases.select(
        "id", "stratum", "expected", "deprecated_after", "supersedes", "added_in", input="item_id"
    ).write_ndjson(tmp_path / "cases.jsonl")
    second = cases.filter(pl.col("deprecated_after").is_null())
    runs = pl.concat(
        part.select(
            case_id="id",
            system=pl.lit(name),
            version=pl.lit(version),
            output=name,
            score=pl.col(name) == pl.col("expected"),
        )
        for part, name, version in ((first, old, "1"), (second, new, "2"))
    )
    result = gk.bridge(gk.read_runs(runs, dataset=tmp_path / "cases.jsonl"))
    means = [
        (part[name] == part[key]).mean()
        for part, name, key in (
            (first, old, "expected"),
            (second, old, "original_answer"),
            (second, old, "expected"),
            (second, new, "expected"),
        )
    ]
    assert steps(result) == pytest.approx([*np.diff(means), 0, means[-1] - means[0]])
    assert result.table["cases"].to_list()[:2] == [3000 - 2721 - fixes.height, fixes.height]


def repeated(rng, system, version, chances):
    """A run for each of some pass chances, on 120 cases."""
    return [ran(system, version, rng.random(120) < chance, run=run) for run, chance in enumerate(chances)]


def test_no_gap_is_clear_where_whole_runs_move_and_compare_cannot_tell():
    rng, high, low = np.random.default_rng(0), (0.95, 0.8, 0.55), (0.8, 0.6, 0.45)
    sides = ("a", "1", high), ("b", "1", low), ("a", "2", low), ("b", "2", high)
    frame = pl.concat(part for side in sides for part in repeated(rng, *side))
    for version in "12":
        assert gk.compare(frame, baseline="a", candidate="b", version=version).table["verdict"][0] == "inconclusive"
    swap = findings(gk.bridge(frame, baseline="a", candidate="b"))["rough"]
    assert (swap.severity, "None of those gaps is clear" in swap.message) == ("note", True)
    alone = gk.bridge(frame, baseline="a").table.filter(pl.col("step").is_in(["relabels", "total"]))
    assert (alone["low"] * alone["high"] < 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_the_system_step_and_the_swaps_are_those_of_compare(seed):
    rng = np.random.default_rng(seed)
    runs, shift, gap = rng.integers(1, 4), rng.choice([0, 0.1]), rng.choice([0.03, 0.25])
    sides = ("a", "1", 0.5 + gap), ("b", "1", 0.5), ("a", "2", 0.5), ("b", "2", 0.5 + gap)
    frame = pl.concat(part for *side, rate in sides for part in repeated(rng, *side, rng.normal(rate, shift, runs)))
    frame = frame.with_columns(group=pl.col("case_id").str.slice(-2) if seed % 2 else "case_id")
    then, now = (gk.compare(frame, baseline="a", candidate="b", version=version).table for version in "12")
    result, figures = gk.bridge(frame, baseline="a", candidate="b"), ["estimate", "low", "high", "p_value"]
    assert result.table.filter(step="system").select(figures).row(0) == pytest.approx(now.select(figures).row(0))
    assert ("clearly" in result.next_step) == (now["verdict"][0] != "inconclusive")
    clear = any(found.code == "ranking_changed" and found.severity == "warning" for found in result.findings)
    assert clear == ({then["verdict"][0], now["verdict"][0]} == {"better", "worse"})


def test_a_gain_on_the_shared_cases_is_not_reported_where_compare_finds_a_loss():
    old = [0] * 15 + [1] * 25
    parts = ran("a", "1", old), ran("a", "2", old + [1] * 60), ran("b", "2", [1] * 40 + [0] * 60)
    result = bridged(*parts, baseline="a", candidate="b")
    assert "On all of version 2, where “a” also ran, “b” is worse: −45.0 points" in result.headline
    assert "better" not in result.next_step


def test_no_chief_cause_is_named_when_the_order_of_steps_decides_it():
    removed, shared, added = [1] * 48 + [0] * 32, [1] * 16 + [0] * 4, [1] * 59 + [0] * 21
    result = bridged(ran("a", "1", removed + shared), ran("a", "2", shared + added, first=80))
    union = np.mean(removed + shared + added)
    assert steps(result) == pytest.approx([0.16, 0, 0, -0.05, 0.11])
    assert result.table["other_order"].to_list() == pytest.approx([0.75 - union, 0, 0, union - 0.64, 0.11])
    assert "mostly" not in result.headline
    assert (result.tables["link"]["bridge"][0], "weak_link" in findings(result)) == ("sound", False)


@pytest.mark.parametrize("seed", range(8))
def test_both_orders_sum_to_the_total_and_a_bridge_has_one_state(seed):
    rng = np.random.default_rng(seed)
    old, new = (np.repeat(rng.random(2), sizes) for sizes in ((60, 25), (25, rng.choice([2, 60]))))
    old, new = rng.random(len(old)) < old, rng.random(len(new)) < new
    result = bridged(ran("a", "1", old), ran("ab"[seed % 2], "2", new, first=60))
    *parts, total = result.table["other_order"]
    assert sum(parts) == pytest.approx(total) == new.mean() - old.mean()
    link = result.tables["link"].row(0, named=True)
    assert ("weak_link" in findings(result)) == (link["bridge"] == "untypical" and link["basis"] == "estimated")


@pytest.mark.parametrize("score", [0, 1])
def test_a_link_at_the_end_of_the_scale_has_width(score):
    result = bridged(ran("a", "1", [score] * 40), ran("b", "2", [1 - score] * 40 + [score] * 20))
    link = result.tables["link"].row(0, named=True)
    assert link["low"] <= link["estimate"] == score <= link["high"]
    assert link["high"] - link["low"] > 0.05


def test_a_link_never_denies_what_was_measured_on_the_shared_cases():
    result = bridged(ran("a", "1", [1] * 10 + [0] * 30), ran("b", "2", [1] * 40 + [0] * 60))
    assert result.tables["link"]["estimate"][0] == pytest.approx(10 / 100)


def test_a_clear_fall_on_the_shared_cases_is_not_ruled_out_as_the_system_s():
    result = bridged(ran("a", "1", [1] * 60), ran("a", "2", [0] * 20 + [1] * 40))
    assert findings(result)["relabels_unknown"].severity == "warning"
    assert result.next_step.startswith("Check that labels changed")


def test_a_linked_latency_is_never_negative():
    old, new = [100 + n for n in range(20)], [900 + 40 * n for n in range(20)] + [50] * 60
    assert bridged(ran("a", "1", old), ran("b", "2", new)).tables["link"]["low"][0] >= 0


def test_missing_results_that_could_reverse_the_step_are_in_the_answer():
    old, new = [0] * 10 + [1] * 50, [1] * 30 + [None] * 30
    result = bridged(ran("a", "1", old), ran("a", "2", old), ran("b", "2", new), baseline="a", candidate="b")
    assert len(findings(result)["missing_could_reverse"].case_ids) == 30
    assert result.next_step.startswith("Fill in the missing results")


def test_the_remedy_for_two_configurations_under_one_name_settles_it():
    old, new = ran("a", "1", [0] * 30, model_version="1"), ran("a", "2", [1] * 30, model_version="2")
    assert "a name of its own" in bridged(old, new).next_step
    rerun = old.with_columns(version=pl.lit("2"))
    settled = bridged(old, rerun, new.with_columns(system=pl.lit("b")), baseline="a", candidate="b")
    assert "clearly for the better" in settled.next_step
