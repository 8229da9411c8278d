"""A judge over time."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates import judges

MONTHS = [dt.date(2026, month, 1) for month in range(1, 5)]
CASE = np.arange(100)
HUMAN = CASE % 2 == 0
SOUND, LENIENT = HUMAN ^ (CASE < 4), HUMAN | (CASE < 70)


def month(place, judge, human=HUMAN, *, fresh=True, **columns):
    columns |= {"case_id": CASE + 100 * place * fresh, "date": MONTHS[place], "human": human * 1.0, "judge": judge}
    return pl.DataFrame(columns).fill_nan(None)


@pytest.mark.parametrize("fresh", [True, False])
def test_a_change_is_dated_and_stops_the_judge_being_used_as_it_is(fresh, figure, codes):
    result = gk.calibration(pl.concat(month(n, SOUND if n < 3 else LENIENT, fresh=fresh) for n in range(4)))
    rows = result.tables["drift"]
    assert rows.filter(statistic="kappa")["estimate"].to_list() == pytest.approx([0.92, 0.92, 0.92, 0.3])
    assert rows.filter(statistic="leniency")["estimate"].to_list() == pytest.approx([0, 0, 0, 0.35])
    assert rows.filter("changed")["date"].to_list() == [MONTHS[3]] * 2
    assert "on 2026-04-01" in codes(result)["judge_drift"].message
    assert "as it is" not in result.headline
    # Cases that were judged again count once, by their latest labels.
    assert figure(result, "kappa")["cases"] == (400 if fresh else 100)


def test_a_fall_that_the_pooled_figure_hides_withholds_the_verdict():
    result = gk.calibration(pl.concat(month(n, SOUND if n < 3 else HUMAN ^ (CASE < 26)) for n in range(4)))
    assert result.tables["verdicts"]["low"][0] > 0.6
    assert result.headline.startswith("Cannot tell whether “judge” can be used: its kappa fell")
    assert result.next_step.startswith("Find what changed on 2026-04-01")


def test_a_change_is_dated_by_the_humans_where_the_judge_has_no_dates():
    wide = pl.concat(month(n, SOUND if n < 3 else LENIENT) for n in range(4))
    rows = wide.with_columns(pl.col("judge").cast(pl.Float64)).unpivot(
        index=["case_id", "date"], variable_name="rater", value_name="label"
    )
    result = gk.calibration(rows.with_columns(date=pl.when(rater="human").then("date")))
    assert result.tables["drift"].filter(statistic="kappa")["date"].to_list() == MONTHS
    assert set(result.tables["shifts"]["since"]) == {MONTHS[3]}


def test_one_bad_date_is_not_a_lasting_change():
    result = gk.calibration(pl.concat(month(n, LENIENT if n == 1 else SOUND) for n in range(4)))
    assert set(result.tables["drift"].filter("changed")["date"]) == {MONTHS[1]}
    assert not result.tables["shifts"]["ongoing"].any()


def test_a_steady_judge_seldom_seems_to_drift():
    assert judges.drifted(np.random.default_rng(0), 100, dates=3, labels=30, error=0.1)["alarm"].mean() <= 0.07


@pytest.mark.parametrize(
    ("texts", "labelled", "assumed"), [(None, [100, 100], True), ("aa", [100, 100], False), ("ab", [100], False)]
)
def test_old_labels_serve_a_later_date_only_if_the_output_may_be_the_same(told, texts, labelled, assumed):
    outputs = [{"output": text} for text in texts] if texts else [{}, {}]
    frames = [month(0, SOUND, fresh=False, **outputs[0]), month(1, SOUND, HUMAN * np.nan, fresh=False, **outputs[1])]
    result = gk.calibration(pl.concat(frames))
    assert result.tables["drift"].filter(statistic="kappa")["cases"].to_list() == labelled
    assert ("stand in" in told(result, "assumed")) == assumed


def test_each_dates_labels_go_with_that_dates_outputs(figure):
    result = gk.calibration(pl.concat([month(0, HUMAN, fresh=False), month(1, ~HUMAN, ~HUMAN, fresh=False)]))
    assert result.tables["drift"].filter(statistic="kappa")["estimate"].to_list() == [1, 1]
    assert figure(result, "kappa")["estimate"] == 1


def test_labels_are_too_old_for_a_version_that_they_do_not_test(codes):
    old = month(0, SOUND, judge_version="v1")
    result = gk.calibration(pl.concat([old, month(1, SOUND, HUMAN * np.nan, judge_version="v2")]))
    assert result.headline.startswith("Cannot tell whether “judge (v2)”, the version in use, can be used")
    assert "too old" in codes(result)["stale_labels"].message
    again = month(1, SOUND, HUMAN * np.nan, fresh=False, judge_version="v2")
    assert "stale_labels" not in codes(gk.calibration(pl.concat([old, again])))


def test_labels_are_too_old_for_a_judge_that_ran_on_for_months(told):
    later = month(1, SOUND, HUMAN * np.nan).with_columns(date=dt.date(2026, 9, 1))
    assert "only up to 2026-01-01" in told(gk.calibration(pl.concat([month(0, SOUND), later])), "stale_labels")


def test_dates_that_cannot_be_read_are_reported_and_stop_nothing(codes):
    result = gk.calibration(month(0, SOUND).with_columns(date=pl.lit("last week")))
    assert "“last week” is not a date" in codes(result)["left_out"].message
    assert result.tables["drift"].is_empty()


@pytest.mark.parametrize("columns", [None, {"stratum": "Split"}])
def test_any_row_that_says_holdout_protects_the_case(columns):
    frame = pl.DataFrame(
        {
            "case_id": ["a", "a", "b"],
            "rater": ["other", "judge", "judge"],
            "label": "A",
            "Split": ["Holdout", None, "dev"],
        }
    ).with_columns(output_a="first of " + pl.col("case_id"), output_b="second of " + pl.col("case_id"))
    shown = gk.cases(gk.read_ratings(frame, columns=columns), show_text=True)
    assert "second of b" in shown.to_json()
    assert " of a" not in shown.to_json()
