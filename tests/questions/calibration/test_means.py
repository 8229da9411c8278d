"""Corrected means and win rates."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.stats import t

import goldkit as gk
from goldkit._stats.mean import mean_interval
from goldkit._stats.regression import corrected_mean


@pytest.fixture
def grades():
    """600 grades from the humans, and from a judge that gives them about one more."""
    rng = np.random.default_rng(3)
    quality = rng.normal(2.8, 1, 600)
    return np.clip(quality.round(), 1, 5), np.clip(rng.normal(quality + 0.8, 0.4).round(), 1, 5)


def first(labels, size):
    return np.where(np.arange(len(labels)) < size, labels, np.nan)


def test_a_corrected_measurement_is_the_regressions_prediction(table_of, figure):
    rng = np.random.default_rng(0)
    human = rng.normal(50, 10, 1000)
    judge = 0.5 * human + rng.normal(40, 3, 1000)
    result = gk.calibration(table_of(human=first(human, 200), judge=judge), sampling="random", width=2)
    fit = sm.OLS(human[:200], sm.add_constant(judge[:200])).fit(cov_type="HC3")
    predicted = fit.get_prediction([1, judge.mean()])
    half = t.ppf(0.975, 198) * np.sqrt(predicted.var_pred_mean[0] + fit.params[1] ** 2 * judge.var() / 1000)
    found = figure(result, "corrected_mean")
    assert found["estimate"] == pytest.approx(predicted.predicted_mean[0], abs=half / 100)
    assert found["high"] - found["low"] == pytest.approx(2 * half, rel=0.01)
    assert figure(result, "judge_mean")["estimate"] == pytest.approx(judge.mean())
    assert figure(result, "human_mean")["estimate"] == pytest.approx(human[:200].mean())


@pytest.mark.parametrize(("noise", "widest"), [(0.4, 0.75), (50, 1.02)])
def test_intervals_cover_and_are_no_wider_than_the_labels_alone(noise, widest):
    rng, held, widths = np.random.default_rng(1), 0, np.zeros(2)
    for _ in range(400):
        human = rng.choice(5, 400, p=[0.05, 0.1, 0.15, 0.3, 0.4]) + 1.0
        found = corrected_mean(rng.normal(human + 0.5, noise), first(human, 60), bounds=(1, 5))
        alone = mean_interval(human[:60], bounds=(1, 5))
        held += found.low <= 3.9 <= found.high
        widths += found.high - found.low, alone.high - alone.low
    assert held / 400 >= 0.92
    assert widths[0] / widths[1] <= widest


def test_a_lenient_judge_of_grades_is_corrected_in_the_answer(grades, table_of, figure):
    human, judge = grades
    ratings = gk.read_ratings(table_of(human=first(human, 150), judge=judge), scale=(1, 5))
    result = gk.calibration(ratings, sampling="random", floors={"alpha": 0.3})
    found = figure(result, "corrected_mean")
    assert found["low"] < human.mean() < found["high"] < judge.mean()
    assert result.headline.startswith("Use “judge” with the correction")
    assert f"The corrected mean is {found['estimate']:.2f}" in result.headline
    assert figure(gk.calibration(ratings), "corrected_mean")["estimate"] is None


def test_a_win_rate_is_the_first_outputs_with_a_tie_as_half(table_of, figure):
    labels = ["A"] * 50 + ["tie"] * 20 + ["B"] * 30
    result = gk.calibration(table_of(human=labels, judge=["A"] * 70 + ["B"] * 30), sampling="random")
    rates = [figure(result, f"{source}_win_rate")["estimate"] for source in ("judge", "human", "corrected")]
    assert rates == pytest.approx([0.7, 0.6, 0.6])


def test_outputs_that_the_judge_balked_at_stay_in_the_mean(grades, table_of, figure):
    human, judge = grades
    result = gk.calibration(table_of(human=human, judge=np.where(human == 1, np.nan, judge)), sampling="random")
    assert figure(result, "corrected_mean")["estimate"] == pytest.approx(human.mean())


def test_grades_drawn_by_verdict_are_weighed_back(grades, table_of, figure, codes):
    human, judge = grades
    turn = pl.DataFrame({"judge": judge}).select(pl.int_range(pl.len()).over("judge")).to_series().to_numpy()
    frame = table_of(human=np.where(turn < np.where(judge < 4, 60, 10), human, np.nan), judge=judge)
    result = gk.calibration(frame, sampling="by_verdict")
    for statistic, truth in (("corrected_mean", human.mean()), ("leniency", (judge - human).mean())):
        assert figure(result, statistic)["low"] < truth < figure(result, statistic)["high"]
    assert "not_random" in codes(gk.calibration(frame, sampling="random"))
    partly = gk.calibration(table_of(human=np.where(judge < 4, human, np.nan), judge=judge), sampling="by_verdict")
    assert figure(partly, "corrected_mean")["estimate"] is None
    assert "a common verdict of the judge's has no human label" in codes(partly)["no_figure"].message


@pytest.fixture
def two_systems(grades, table_of):
    """The new system is half a grade worse, which the judge does not see."""

    def two_systems(labelled):
        human, judge = grades
        worse = np.clip(human - (np.arange(600) % 2), 1, 5)
        frames = [
            table_of(human=first(own, size), judge=judge, system=[name] * 600, stratum=["x", "y", "z"] * 200)
            for name, own, size in zip(("a", "b"), (human, worse), labelled, strict=True)
        ]
        return pl.concat(frames), worse.mean() - human.mean()

    return two_systems


@pytest.mark.parametrize("labelled", [(90, 90), (200, 60)])
def test_a_difference_in_grades_is_corrected_in_each_stratum(two_systems, labelled):
    frame, truth = two_systems(labelled)
    rows = gk.calibration(frame, sampling="random").tables["difference"].filter(statistic="corrected_difference")
    assert rows["name"].to_list() == ["all", "x", "y", "z"]
    assert rows["low"][0] < truth < rows["high"][0] < 0


@pytest.mark.parametrize("sampling", ["random", "other_system"])
def test_an_unlabelled_system_has_no_corrected_mean(two_systems, figure, told, sampling):
    result = gk.calibration(two_systems((90, 0))[0], sampling=sampling)
    known = [figure(result, "corrected_mean", system=name)["estimate"] is not None for name in ("a", "b", None)]
    assert known == [True, False, False]
    assert "There is no corrected figure for “b”" in told(result, "no_figure")


def test_the_planned_labels_give_the_planned_width(grades, table_of, figure):
    human, judge = grades

    def study(size):
        return gk.calibration(table_of(human=first(human, size), judge=judge), sampling="random", width=0.25)

    need = study(60).tables["plan"].row(0, named=True)
    found = figure(study(need["labels_needed"]), "corrected_mean")
    assert found["high"] - found["low"] == pytest.approx(0.25, rel=0.15)
    assert need["labels_alone"] > 1.5 * need["labels_needed"]


def test_a_plan_on_a_wide_scale_offers_a_width_within_reach(grades, table_of):
    result = gk.calibration(table_of(judge=20 * grades[1] + np.arange(600) / 100))
    assert result.tables["plan"]["labels_needed"].is_null().to_list() == [True, True, False]
    assert result.next_step.startswith("Draw about")


def test_a_win_rate_drawn_by_verdict_is_weighed_back(table_of, figure):
    human = ["A"] * 18 + ["B"] * 2 + [None] * 380 + ["A"] * 4 + ["tie"] * 4 + ["B"] * 12 + [None] * 80
    result = gk.calibration(table_of(human=human, judge=["A"] * 400 + ["B"] * 100), sampling="by_verdict")
    assert figure(result, "corrected_win_rate")["estimate"] == pytest.approx(0.8 * 0.9 + 0.2 * 0.3)
