"""Corrected rates and differences, and the plan of labels."""

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates import measure
from benchmarks.error_rates.calibration import DESIGN

GAP = np.nan
PILOT = {"judge": np.repeat([1, 0], [400, 100]), "human": np.repeat([1, 0, GAP, 1, 0, GAP], [38, 2, 360, 3, 7, 90])}


def limits(row):
    return row["estimate"], row["low"], row["high"]


def test_the_corrected_rate_stands_beside_the_judge_and_the_humans(table_of, figure):
    result = gk.calibration(table_of(**PILOT), sampling="random")
    assert limits(figure(result, "corrected_rate")) == pytest.approx((0.82, 0.72646, 0.89251), abs=5e-6)
    assert [
        (figure(result, name)["cases"], figure(result, name)["estimate"]) for name in ("judge_rate", "human_rate")
    ] == [
        (500, 0.8),
        (50, 0.82),
    ]
    assert "82.0% (95% interval 72.6% to 89.3%); the judge says 80.0%" in result.headline


def test_without_sampling_the_corrected_rate_is_withheld(table_of, figure, codes):
    result = gk.calibration(table_of(**PILOT))
    assert limits(figure(result, "corrected_rate")) == (None, None, None)
    assert "Set sampling" in codes(result)["not_given"].remedy


def test_a_rate_of_nine_in_ten_from_50_labels_is_covered_and_narrow():
    found = measure(DESIGN, DESIGN.settings[0], 150)
    assert found["coverage"] >= 0.92 > found["naive_coverage"]
    assert found["width"] <= 0.15


def test_labels_drawn_by_verdict_are_weighed_back(table_of, figure, codes):
    whole = table_of(judge=np.repeat([1, 0], [900, 100]), human=np.repeat([1, 0, 1, 0], [810, 90, 20, 80]))
    drawn = whole.with_columns(
        human=pl.when(pl.col("case_id") % pl.when(judge=1).then(18).otherwise(2) == 0).then("human")
    )
    truth, result = gk.calibration(whole, sampling="random"), gk.calibration(drawn, sampling="by_verdict")
    for name in ("agreement", "kappa", "sensitivity", "specificity", "leniency", "human_rate", "corrected_rate"):
        assert figure(result, name)["estimate"] == pytest.approx(figure(truth, name)["estimate"])
    assert "not_random" in codes(gk.calibration(drawn, sampling="random"))
    assert "not_random" not in codes(result) | codes(truth)


def other_system(table_of, passes):
    known = table_of(judge=np.repeat([1, 0, 1, 0], [90, 10, 20, 80]), human=np.repeat([1, 0], 100), system="known")
    new = table_of(judge=np.repeat([1, 0], [passes, 100 - passes]), system="new")
    return pl.concat([known, new], how="diagonal")


def test_another_systems_error_rates_correct_an_unlabelled_one(table_of, figure, codes, told):
    result = gk.calibration(other_system(table_of, 62), sampling="other_system")
    assert figure(result, "corrected_rate", system="new")["estimate"] == pytest.approx(0.6)
    assert figure(result, "corrected_rate", system="known")["estimate"] == pytest.approx(0.5)
    assert result.tables["difference"].filter(statistic="corrected_difference")["estimate"].item() == pytest.approx(0.1)
    assert "“new”" in codes(result)["borrowed_errors"].message
    at_random = gk.calibration(other_system(table_of, 62), sampling="random")
    assert [figure(at_random, "corrected_rate", system=name)["estimate"] for name in ("new", None)] == [None, None]
    assert "“new”" in told(at_random, "no_figure")


def test_with_no_system_column_the_unlabelled_cases_are_the_other_system(table_of, figure):
    frame = other_system(table_of, 62).drop("system").with_columns(case_id=pl.int_range(pl.len()))
    assert figure(gk.calibration(frame, sampling="other_system"), "corrected_rate")["estimate"] == pytest.approx(0.6)


def test_a_rate_beyond_the_error_rates_is_cut_off_with_a_warning(table_of, figure, codes):
    result = gk.calibration(other_system(table_of, 98), sampling="other_system")
    estimate, low, high = limits(figure(result, "corrected_rate", system="new"))
    assert low <= estimate == high == 1
    assert "cut off" in codes(result)["borrowed_errors"].message


def test_systems_labelled_unevenly_are_pooled_by_their_cases(table_of, figure):
    good = table_of(judge=[1] * 100, human=[1] * 80 + [None] * 20, system="good")
    poor = table_of(judge=[1] * 100, human=[0] * 10 + [None] * 90, system="poor")
    result = gk.calibration(pl.concat([good, poor]), sampling="random")
    assert figure(result, "corrected_rate")["estimate"] == pytest.approx(0.5)


def test_the_corrected_difference(table_of):
    times = [5, 1, 1, 1, 1, 41, 34, 13, 203]
    judge, human = np.repeat([1.0, 1, -1, -1, 0, 0, 1, -1, 0], times), np.repeat([1, 0, -1, 0, 1, 0, *[GAP] * 3], times)
    frames = [
        table_of(judge=np.maximum(sign * judge, 0), human=np.maximum(sign * human, 0), system=name)
        for name, sign in (("v1", -1), ("v2", 1))
    ]
    rows = gk.calibration(pl.concat(frames), sampling="random").tables["difference"].to_dicts()
    assert [row["estimate"] for row in rows[:2]] == pytest.approx([25 / 300, 5 / 50])
    assert limits(rows[2]) == pytest.approx((0.10243, 0.01377, 0.19109), abs=5e-6)
    backward = gk.calibration(pl.concat(frames), sampling="random", baseline="v2").tables["difference"]
    assert backward["estimate"][2] == pytest.approx(-0.10243, abs=5e-6)


def test_a_plan_before_any_label_says_what_it_assumes(table_of, codes):
    result = gk.calibration(table_of(judge=np.repeat([1, 0], [800, 200])))
    plan = result.tables["plan"].row(0, named=True)
    # 1.96² × 0.1275 / (0.05² − 1.96² × 0.0784 / 1000), and 1.96² × 0.2059 / 0.05².
    assert (plan["labels_needed"], plan["labels_alone"], plan["labels_saved"], plan["assumed"]) == (223, 317, 94, True)
    assert "assumed" in codes(result)
    assert result.next_step.startswith("Draw about 223 cases")


def test_labelling_as_planned_gives_the_planned_width(table_of, figure):
    rng = np.random.default_rng(1)
    truth = rng.random(3000) < 0.7
    judge = rng.random(3000) < np.where(truth, 0.95, 0.2)

    def labelled(size):
        return gk.calibration(
            table_of(judge=judge, human=np.where(np.arange(3000) < size, truth, GAP)), sampling="random"
        )

    plan = labelled(100).tables["plan"].row(0, named=True)
    found = figure(labelled(plan["labels_needed"]), "corrected_rate")
    assert found["high"] - found["low"] == pytest.approx(0.1, rel=0.15)
    assert plan["labels_saved"] > 100


def test_a_random_draw_is_not_accused_because_systems_share_its_cases(table_of, codes):
    # 26 of 40 labelled cases pass, and 30 of the other 60: chance, however many systems repeat it.
    verdicts = np.repeat([1.0, 0, 1, 0], [26, 14, 30, 30])
    one = table_of(judge=verdicts, human=np.where(np.arange(100) < 40, verdicts, np.nan))
    frame = pl.concat(one.with_columns(system=pl.lit(f"s{n}")) for n in range(12))
    assert "not_random" not in codes(gk.calibration(frame, sampling="random"))


def test_nothing_is_borrowed_when_every_case_is_labelled(table_of, figure, codes):
    result = gk.calibration(table_of(judge=[1, 1, 0, 0] * 10, human=[1, 1, 1, 0] * 10), sampling="other_system")
    assert figure(result, "corrected_rate")["estimate"] == 0.75
    assert "borrowed_errors" not in codes(result)
