import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

import goldkit as gk


def test_the_intervals_are_those_of_scores_and_compare(example):
    runs = gk.read_runs(pl.read_csv(example / "runs.csv").filter(run=1))
    old, new = (runs.cases().filter(system=name) for name in ("assistant-2", "assistant-3"))
    score = gk.scores(runs).table.filter(scope="overall", system="assistant-3")
    change = gk.compare(runs, baseline="assistant-2", candidate="assistant-3").table
    assert gk.stats.mean_interval(new["score"], groups=new["group"]) == pytest.approx(
        score.select("estimate", "low", "high").row(0)
    )
    assert gk.stats.paired_interval(old["score"], new["score"], groups=new["group"]) == pytest.approx(
        change.select("estimate", "low", "high", "p_value").row(0)
    )


def test_plain_cases_give_the_textbook_answers():
    assert gk.stats.mean_interval([True] * 7 + [False] * 3)[1:] == pytest.approx(
        proportion_confint(7, 10, method="wilson")
    )
    flips = gk.stats.paired_interval([1] * 3 + [0] * 9 + [1] * 20, [0] * 3 + [1] * 9 + [1] * 20)
    assert flips.p_value == pytest.approx(mcnemar([[20, 3], [9, 0]], exact=False, correction=False).pvalue)
    before, after = np.random.default_rng(0).normal(200, 30, (2, 25))
    test = ttest_rel(after, before)
    assert gk.stats.paired_interval(before, after, bounds=None)[1:] == pytest.approx(
        [*test.confidence_interval(), test.pvalue]
    )


def test_a_missing_score_is_left_out_and_counted():
    with pytest.warns(UserWarning, match="Left out 2 cases"):
        found = gk.stats.mean_interval([1, None, 1, float("nan"), 0], groups=["a", "a", None, "b", float("nan")])
    assert found == gk.stats.mean_interval([1, 1, 0])
    with pytest.warns(UserWarning, match="Left out 1 case "):
        assert gk.stats.paired_interval(pl.Series([0, 0, None]), [1, 1, 0]).estimate == 1
    assert gk.stats.mean_interval([]) == (None, None, None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gk.stats.mean_interval([1, 4]), r"values\[1\] is 4"),
        (lambda: gk.stats.mean_interval([1, np.inf], bounds=None), r"values\[1\] is inf"),
        (lambda: gk.stats.mean_interval(["pass"]), "not a list of numbers"),
        (lambda: gk.stats.mean_interval([[1, 0], [0, 1]]), "not a list of numbers"),
        (lambda: gk.stats.mean_interval([1, 0], groups=["a"]), "groups has 1 value"),
        (lambda: gk.stats.mean_interval([1], bounds=(1, 0)), "not a lowest and a highest"),
        (lambda: gk.stats.paired_interval([1, 0], [1]), "candidate has 1 value"),
        (lambda: gk.stats.paired_interval([1], [1], confidence=95), "0.95 for 95%"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(gk.GoldkitError, match=message):
        call()
