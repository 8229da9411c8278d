"""Rates corrected from a judge's scores, and figures from several judges together."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit

import goldkit as gk


@pytest.fixture
def outputs():
    """The humans' verdicts on 2,000 outputs, 150 of which are known, and what draws a judge's score of each."""
    rng = np.random.default_rng(0)
    quality = rng.normal(0.6, 1, 2000)
    human = (quality > 0) * 1.0
    return human, np.where(np.arange(2000) < 150, human, np.nan), lambda noise: expit(2 * rng.normal(quality, noise))


def width(row):
    return row["high"] - row["low"]


@pytest.mark.parametrize("pass_at", [None, 0.5])
def test_scores_correct_a_rate_with_every_label(outputs, table_of, figure, pass_at):
    human, labels, scored = outputs
    scores = scored(0.6)
    result = gk.calibration(gk.read_ratings(table_of(human=labels, judge=scores), pass_at=pass_at), sampling="random")
    found, alone = figure(result, "corrected_rate"), figure(result, "human_rate")
    line = sm.OLS(human[:150], sm.add_constant(scores[:150])).fit()
    assert found["estimate"] == pytest.approx(line.predict([1, scores.mean()])[0], abs=0.01 if pass_at else 1e-4)
    assert found["low"] < human.mean() < found["high"]
    assert alone["cases"] == 150
    assert width(found) < 0.85 * width(alone)
    assert found["worth"] == round(150 * (width(alone) / width(found)) ** 2)
    assert result.tables["rates"]["labelled", "worth"].rows() == [(150, found["worth"])]


def test_scores_too_few_for_a_threshold_still_correct_and_plan(outputs, table_of, figure):
    human, _, scored = outputs
    result = gk.calibration(
        table_of(human=np.where(np.arange(2000) < 15, human, np.nan), judge=scored(0.3)), sampling="random"
    )
    assert figure(result, "judge_rate")["estimate"] is None
    assert result.tables["rates"]["corrected"].count() == 1
    assert result.tables["plan"]["more_labels"][0] > 0


def test_a_panel_beats_its_judges_and_is_not_itself_tested(outputs, table_of, figure):
    human, labels, scored = outputs
    judges = {name: (scored(1) > 0.5) * 1.0 for name in "abcd"} | {"e": 100 * scored(1)}
    judges["a"][::7] = np.nan
    result = gk.calibration(gk.read_ratings(table_of(human=labels, **judges), judges=list(judges)), sampling="random")
    panel = figure(result, "corrected_rate", judge="panel")
    assert panel["low"] < human.mean() < panel["high"]
    assert all(panel["worth"] > figure(result, "corrected_rate", judge=name)["worth"] for name in judges)
    assert result.table.filter(judge="panel")["statistic"].to_list() == ["corrected_rate"]
    assert "panel" not in result.tables["verdicts"]["judge"]
    assert result.tables["rates"]["panel"].to_list() == [panel["estimate"]]
    assert gk.calibration(table_of(human=labels, **judges)).table.filter(judge="panel")["estimate"].count() == 0


def test_a_judge_called_panel_keeps_its_name(outputs, table_of):
    _, labels, scored = outputs
    ratings = gk.read_ratings(table_of(human=labels, panel=scored(1), other=scored(1)), judges=["panel", "other"])
    rates = gk.calibration(ratings, sampling="random").table.filter(statistic="corrected_rate")
    assert rates["judge"].to_list() == ["panel", "other", "panel of all"]


def test_a_panel_corrects_a_difference_but_not_an_unlabelled_system(outputs, table_of):
    human, _, scored = outputs
    case, system = np.arange(2000) % 1000, np.repeat(["old", "new"], 1000)
    frame = table_of(case_id=case, system=system, human=np.where(case < 100, human, np.nan), a=scored(1), b=scored(1))
    result = gk.calibration(gk.read_ratings(frame, judges=["a", "b"]), sampling="random", baseline="old")
    gap = result.tables["difference"].filter(judge="panel").row(by_predicate=pl.lit(True), named=True)
    assert gap["low"] < human[1000:].mean() - human[:1000].mean() < gap["high"]
    assert gap["worth"] > 100
    frame = frame.with_columns(human=pl.when(system="old").then("human"))
    result = gk.calibration(gk.read_ratings(frame, judges=["a", "b"]), sampling="other_system")
    known = result.table.filter(statistic="corrected_rate", system="new").drop_nulls("estimate")
    assert known["judge"].to_list() == ["a", "b"]


def test_labels_drawn_on_a_scoring_judges_verdicts_correct_by_those_verdicts(outputs, table_of, figure):
    human, _, scored = outputs
    scores = scored(0.6)
    passed = scores >= 0.5
    labels = np.where(np.where(passed, passed.cumsum(), (~passed).cumsum()) <= 40, human, np.nan)
    by_score, by_verdict = (
        figure(gk.calibration(gk.read_ratings(frame, pass_at=0.5), sampling="by_verdict"), "corrected_rate")
        for frame in (table_of(human=labels, judge=scores), table_of(human=labels, judge=passed * 1))
    )
    assert by_score == by_verdict


def test_scores_have_a_plan_before_any_label(outputs, table_of):
    plan = gk.calibration(gk.read_ratings(table_of(judge=outputs[2](0.6)), level="binary")).tables["plan"]
    assert plan["assumed"].all()
    assert plan["more_labels"].to_list() == plan["labels_needed"].to_list()
    assert 150 < plan["labels_needed"][0] < plan["labels_alone"][0]
