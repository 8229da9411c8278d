import itertools
import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import hypergeom

import goldkit as gk
from benchmarks.error_rates.explain import WORDS, results
from goldkit._stats.patterns import _permutations, strongest_falls

PAIR = {"baseline": "old", "candidate": "new"}


def two_systems(broken, cases=200, **columns):
    """The baseline fails every tenth case. The candidate fails those and the broken ones."""
    shared = pl.DataFrame({"case_id": [f"c{n:03}" for n in range(cases)], **columns})
    old = np.arange(cases) % 10 != 9
    new = old & ~np.isin(np.arange(cases), list(broken))
    return pl.concat(shared.with_columns(system=pl.lit(s), score=v) for s, v in (("old", old), ("new", new)))


def named(result):
    return result.table.filter(pl.col("p_adjusted") < 0.05).select("feature", "value").rows()


def test_one_feature_has_the_p_value_of_fishers_test():
    changes = -np.isin(np.arange(60), [0, 1, 2, 3, 30, 40, 50]).astype(float)
    feature = sparse.csr_array((np.arange(60) < 15).astype(float)[None])
    assert strongest_falls(feature, changes)[1][0] == pytest.approx(hypergeom.sf(3, 60, 7, 15), abs=0.02)


def test_groups_of_one_size_are_permuted_whole():
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(10), 3))
    for order in _permutations(30, groups, 20, np.random.default_rng(1)):
        assert sorted(order) == list(range(30))
        assert len(set(zip(groups, groups[order], strict=True))) == 10


@pytest.mark.parametrize("sizes", [[1], [5], [1, 2, 3, 8, 20]])
def test_false_patterns_are_rare_with_groups_too(sizes):
    rng, alarms = np.random.default_rng(len(sizes) + sizes[0]), 0
    groups = np.repeat(np.arange(120), list(itertools.islice(itertools.cycle(sizes), 120)))[:120]
    for _ in range(150):
        features = (rng.random((20, 120)) < 0.3)[:, groups]
        features = features[features.any(axis=1) & ~features.all(axis=1)]
        changes = rng.choice([-1.0, 0.0, 1.0], 120, p=[0.15, 0.8, 0.05])[groups]
        alarms += strongest_falls(sparse.csr_array(features * 1.0), changes, groups)[1].min() < 0.05
    assert alarms <= 13


def test_a_planted_word_is_named_first_with_its_own_change():
    rows = results(np.random.default_rng(3), planted=30)
    top = gk.explain(rows, **PAIR, show_text=True).table.row(0, named=True)
    inside = gk.compare(rows.filter(pl.col("case_id") < 30), **PAIR).table.row(0, named=True)
    assert (top["feature"], top["value"], top["kind"]) == ("word", "planted", "case")
    assert [top[name] for name in ("cases", "estimate", "low", "high", "regressed")] == pytest.approx(
        [inside[name] for name in ("cases", "estimate", "low", "high", "regressed")]
    )


@pytest.mark.parametrize(
    ("columns", "feature"),
    [
        ({"stratum": ["refunds"] * 20 + ["orders"] * 90 + ["other"] * 90}, ("stratum", "refunds")),
        ({"slices": ["a;legal"] * 20 + ["a"] * 180}, ("slice", "legal")),
        ({"^language$": ["de"] * 20 + ["en"] * 180}, ("^language$", "de")),
        ({"turns": list(range(200))}, ("turns", "at most 20")),
        ({"input": ["x" * (900 - n) for n in range(200)]}, ("input length", "at least 880 characters")),
    ],
)
def test_each_kind_of_feature_is_found(columns, feature):
    assert named(gk.explain(two_systems(range(18), **columns), **PAIR))[0] == feature


@pytest.mark.parametrize(
    ("good", "bad", "form"),
    [
        ('{"a": 1}', "Sure, here it is.", "not JSON"),
        ("A whole sentence.", None, "empty"),
        ("Done.", "It is", "cut short"),
        ("42", "The", "not a number"),
        ("B", "To", "none of the usual answers"),
    ],
)
def test_a_new_form_of_output_describes_the_failure(good, bad, form):
    broken = (pl.col("system") == "new") & (pl.col("case_id") < "c018") & ~pl.col("score")
    rows = two_systems(range(18)).with_columns(output=pl.when(broken).then(pl.lit(bad)).otherwise(pl.lit(good)))
    result = gk.explain(rows, **PAIR)
    assert ("output", form) in named(result)
    assert "not its cause" in result.headline


@pytest.mark.realdata
def test_a_public_models_unparsed_answers_are_named_first(realdata):
    old, new = "openai_gpt-4o-2024-05-13", "openai_gpt-4-1106-preview"
    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False).rename({"item_id": "case_id"})
    rows = items.unpivot([old, new], index=["case_id", "original_answer"], variable_name="system", value_name="output")
    rows = rows.with_columns(score=pl.col("output").eq_missing(pl.col("original_answer")))
    top = gk.explain(rows, baseline=old, candidate=new).table.row(0, named=True)
    assert (top["value"], top["cases"], top["p_adjusted"]) == ("none of the usual answers", 359, 0.001)


def test_a_class_that_every_failure_has_is_no_pattern():
    rows = two_systems(range(0, 200, 7)).with_columns(failure=pl.when(~pl.col("score")).then(pl.lit("wrong")))
    result = gk.explain(rows, **PAIR)
    assert named(result) == []
    assert "more than chance" in result.headline


def test_lower_is_better_turns_the_search_round():
    rows = two_systems(range(18), stratum=["a"] * 20 + ["b"] * 180).with_columns(~pl.col("score"))
    assert named(gk.explain(gk.read_runs(rows, lower_is_better=True), **PAIR)) == [("stratum", "a")]


def test_one_broken_run_stands_out():
    runs = [two_systems(range(0, 200, 3) if run == 2 else []).with_columns(run=run) for run in (1, 2, 3)]
    result = gk.explain(pl.concat(runs), **PAIR)
    assert result.headline.startswith("Run “2” of the candidate")
    assert result.tables["runs"].filter(system="new")["score"].to_list() == pytest.approx([0.9, 0.6, 0.9])


@pytest.mark.parametrize(("show_text", "holdout", "found"), [(None, 0, False), (True, 0, True), (True, 20, False)])
def test_words_follow_the_rule_on_text(show_text, holdout, found):
    split = ["holdout"] * holdout + ["development"] * (200 - holdout)
    inputs = [f"{'a secret plan' if n < 20 else 'an open thing'} x{n} y{n}" for n in range(200)]
    rows = two_systems(range(18), input=inputs, split=split)
    result = gk.explain(rows, **PAIR, show_text=show_text)
    assert ("plan" in result.to_json()) == found


def texts(seed, cases, words=8):
    return [" ".join(row) for row in np.random.default_rng(seed).choice(WORDS, (cases, words))]


@pytest.mark.parametrize("ending", ["", " ticket {n}", " {word}"])
def test_near_copies_of_one_text_count_once(ending):
    copies = ["please cancel my premium plan" + ending.format(n=n, word=WORDS[n]) for n in range(40)]
    result = gk.explain(two_systems(range(40), input=copies + texts(0, 160)), **PAIR, show_text=True)
    assert named(result) == []
    assert "36 are near-copies" in result.headline


def test_a_shared_template_makes_no_copies():
    templates = {"a": texts(1, 1, 60)[0], "b": texts(2, 1, 60)[0]}
    strata = ["a"] * 20 + ["b"] * 180
    inputs = [f"{templates[stratum]} {n} + {n + 1}" for n, stratum in enumerate(strata)]
    assert named(gk.explain(two_systems(range(18), input=inputs, stratum=strata), **PAIR))[0] == ("stratum", "a")


def test_systems_with_no_case_in_common_cannot_be_explained():
    rows = two_systems(range(18)).filter((pl.col("system") == "old") == (pl.col("case_id") < "c100"))
    assert gk.explain(rows, **PAIR).headline.startswith("Cannot tell")


def test_with_nothing_worse_there_is_nothing_to_explain():
    result = pickle.loads(pickle.dumps(gk.explain(two_systems([]), **PAIR)))
    assert (result.headline, json.loads(result.to_json())["table"]) == (
        "No case got worse, so there is nothing to explain.",
        [],
    )


def test_the_result_displays_its_patterns_and_any_table_of_intervals_draws():
    rows = two_systems(range(0, 60, 2), stratum=["refunds" if n < 60 else "other" for n in range(200)])
    result = gk.explain(rows, **PAIR)
    assert all("refunds" in shown for shown in (repr(result), result._repr_html_(), result.chart().to_json()))
    assert "refunds" in gk.compare(rows, **PAIR).chart("strata").to_json()
