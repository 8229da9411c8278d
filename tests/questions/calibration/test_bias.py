"""Planted biases, false alarms, and judges that give scores."""

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates import calibration as simulated


def found(result):
    return set(result.tables["bias"].filter("found").select("statistic", "system").rows())


@pytest.fixture
def outputs(table_of):
    """Three systems' outputs, of which the good ones are longer, and a judge that errs at a given chance."""
    rng, (system, case) = np.random.default_rng(3), np.divmod(np.arange(900), 300)
    truth = rng.random(900) < 0.5
    length, luck = rng.lognormal(5 + 0.5 * truth, 0.5), rng.random(900)

    def outputs(lean):
        judge = luck < np.where(truth, 0.85, 0.15) + lean(system, length)
        names = np.array(["first", "second", "Judge"])[system]
        return table_of(case_id=case, system=names, human=truth, judge=judge, length=length)

    return outputs


@pytest.mark.parametrize(
    ("lean", "expected"),
    [
        (lambda system, length: 0, set()),
        (lambda system, length: 0.12, {("leniency", None)}),
        (lambda system, length: 0.1 * np.sign(length - np.median(length)), {("length", None)}),
        (lambda system, length: np.where(system == 2, 0.14, -0.07), {("favouritism", "Judge")}),
    ],
    ids=["fair", "lenient", "likes length", "likes itself"],
)
def test_a_planted_bias_is_found_and_no_other_kind(outputs, lean, expected, codes, told):
    result = gk.calibration(outputs(lean), sampling="random")
    assert found(result) >= expected
    assert {kind for kind, _ in found(result)} == {kind for kind, _ in expected}
    assert ("judge_bias" in codes(result)) == bool(expected)
    if ("favouritism", "Judge") in expected:
        assert "its own system, “Judge”," in told(result, "judge_bias")


def test_length_is_taken_from_the_output_when_not_given(outputs):
    frame = outputs(lambda system, length: 0.1 * np.sign(length - np.median(length)))
    texts = frame.with_columns(output=pl.lit("x").repeat_by(pl.col("length").cast(int)).list.join("")).drop("length")
    assert found(gk.calibration(texts)) == {("length", None)}


def test_a_graded_judge_that_scores_high_is_lenient_in_its_own_units(table_of, codes):
    human = np.tile([1, 2, 3, 4], 20)
    result = gk.calibration(gk.read_ratings(table_of(human=human, judge=human + 1), scale=(1, 5)))
    assert "scores outputs 1.00 higher than the humans do" in codes(result)["judge_bias"].message


def pairs(table_of, pull, noise=0.03, runs=(1,)):
    rng, frames = np.random.default_rng(1), []
    human = rng.random(200) < 0.5
    for order, run in ((order, run) for order in ("original", "swapped") for run in runs):
        first = np.where(rng.random(200) < pull, order == "original", human ^ (rng.random(200) < noise))
        frames.append(table_of(human=np.where(human, "A", "B"), judge=np.where(first, "A", "B"), order=order, run=run))
    return pl.concat(frames)


def test_position_bias(table_of, figure):
    assert found(gk.calibration(pairs(table_of, 0))) == set()
    result = gk.calibration(pairs(table_of, 0.4))
    assert found(result) == {("first_shown", None), ("swap_consistency", None)}
    assert figure(result, "first_shown")["low"] < 0.7 < figure(result, "first_shown")["high"]
    assert result.tables["verdicts"]["verdict"].item() == "do_not_use"


def test_position_bias_when_each_pair_is_shown_in_one_order(table_of, figure):
    frame = pairs(table_of, 0.4).filter((pl.col("case_id") % 2 == 0) == (pl.col("order") == "original"))
    result = gk.calibration(frame)
    assert found(result) == {("first_shown", None)}
    assert figure(result, "first_shown")["estimate"] == pytest.approx(0.7, abs=0.06)


def test_a_judge_that_changes_its_mind(table_of, figure):
    result = gk.calibration(pairs(table_of, 0, noise=0.25, runs=(1, 2, 3)))
    assert ("repeat_consistency", None) in found(result)
    assert figure(result, "repeat_consistency")["estimate"] == pytest.approx(0.625, abs=0.04)


@pytest.mark.parametrize("statistic", ["leniency", "length", "favouritism"])
def test_a_fair_judge_is_seldom_accused(statistic):
    draws = simulated.false_alarms(statistic)(None, 40, cases=100, sampling="random")
    assert draws["alarm"].sum() <= 5
    assert "naive_alarm" not in draws or draws["naive_alarm"].sum() > 15


@pytest.fixture
def scored(table_of):
    rng = np.random.default_rng(2)
    chance = rng.beta(0.6, 0.6, 600).round(3)
    return table_of(judge=chance, human=rng.random(600) < chance)


def test_true_probabilities_lie_on_the_diagonal(scored, figure):
    result = gk.calibration(gk.read_ratings(scored, pass_at=0.5))
    assert figure(result, "brier")["estimate"] == pytest.approx(((scored["judge"] - scored["human"]) ** 2).mean())
    bins = result.tables["reliability"]
    assert (bins.height, bins["cases"].sum()) == (10, 600)
    assert bins.filter(pl.col("score").is_between("low", "high")).height >= 9
    assert result.tables["scores"].equals(bins)


def test_a_threshold_is_chosen_on_one_half_and_judged_on_the_other(scored, figure, codes):
    result = gk.calibration(scored.with_columns(judge=50 + 40 * pl.col("judge")), sampling="random")
    tested = result.tables["thresholds"].row(by_predicate=pl.col("statistic") == "kappa", named=True)
    assert (tested["threshold"], tested["chosen_on"], tested["cases"]) == (pytest.approx(70, abs=6), 300, 300)
    assert (figure(result, "kappa")["cases"], figure(result, "kappa")["estimate"]) == (300, tested["estimate"])
    assert "brier" not in result.table["statistic"]
    assert f"{tested['threshold']:g}" in codes(result)["assumed"].message


def test_a_threshold_on_noise_does_not_flatter_itself(scored):
    noise = scored.with_columns(pl.col("judge").shift(1), criterion=pl.col("case_id") // 30)
    # On the labels that chose it, the best of 14 cuts has a kappa of about 0.3.
    assert abs(gk.calibration(noise).tables["verdicts"]["estimate"].mean()) < 0.12


def test_a_difference_uses_the_labels_that_chose_the_threshold_too(table_of):
    rng, ids = np.random.default_rng(0), np.tile(np.arange(300), 2)
    truth = (rng.random(600) < 0.6) * 1.0
    scores = np.clip(0.3 + 0.4 * truth + rng.normal(0, 0.2, 600), 0.01, 0.99)
    human = np.where(ids < 100, truth, np.nan)
    result = gk.calibration(
        table_of(case_id=ids, system=["a"] * 300 + ["b"] * 300, judge=scores, human=human), sampling="random"
    )
    assert result.tables["difference"].filter(statistic="human_difference")["cases"].item() == 100
    assert set(result.tables["plan"]["labelled"]) == {100}


def test_too_few_labels_give_no_threshold(scored, told):
    result = gk.calibration(scored.head(12))
    assert "pass_at" in told(result, "no_figure")
    assert result.headline.startswith("Cannot tell whether “judge” can be used: it gives scores")


def test_a_threshold_on_labels_drawn_by_verdict_keeps_the_judges_pass_rate(table_of):
    # The judge is right but for a fifth of its fails, so its sensitivity is 1,800 / 1,840.
    score = np.repeat([0.9, 0.1], [1800, 200])
    human = np.concatenate([np.ones(200), np.full(1600, np.nan), np.arange(200) % 5 == 0])
    result = gk.calibration(gk.read_ratings(table_of(judge=score, human=human), pass_at=0.5), sampling="by_verdict")
    tested = result.tables["thresholds"].filter(statistic="sensitivity")
    assert tested["estimate"].to_list() == pytest.approx([1800 / 1840] * 2, abs=0.005)


def test_scores_with_no_pass_mark_have_no_verdict_to_draw_by(scored):
    with pytest.raises(gk.GoldkitError, match="gives scores"):
        gk.calibration(scored, sampling="by_verdict")
