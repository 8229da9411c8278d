"""Looking at a comparison before all its cases are in."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import goldkit as gk
from benchmarks.error_rates import measure
from benchmarks.error_rates.compare import LOOKS
from goldkit._stats.sequential import look_confidence, look_p_value


def look(done, drops, planned=500, stratum=None):
    """The baseline has passed 500 cases, and the candidate has run some, of which it failed the first `drops`."""
    old = pl.DataFrame({"case_id": range(500), "system": "old", "score": 1}).with_columns(stratum=stratum)
    new = old.head(done).with_columns(system=pl.lit("new"), score=(pl.col("case_id") >= drops).cast(pl.Int32))
    return gk.compare(pl.concat([old, new]), baseline="old", candidate="new", planned=planned)


def test_the_bound_is_obrien_and_flemings():
    for share in (0.2, 0.5, 1):
        assert norm.isf((1 - look_confidence(0.95, share)) / 2) == pytest.approx(2.2414 / np.sqrt(share), abs=1e-3)
    for share in (0, 0.01, 0.3, 1, 2):
        assert look_p_value(1 - look_confidence(0.9, share), 0.9, share) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("done", "drops", "opening", "verdict"),
    [
        (100, 10, "Go on: 100 of 500", "inconclusive"),
        (100, 40, "Stop: worse", "worse"),
        (500, 4, "Stop: cannot tell", "inconclusive"),
    ],
)
def test_the_headline_says_whether_to_stop(done, drops, opening, verdict):
    result = look(done, drops)
    row = result.table.row(0, named=True)
    assert (result.headline.startswith(opening), row["verdict"]) == (True, verdict)
    assert (row["high"] < 0) == (row["p_value"] < 0.05) == (verdict == "worse")
    assert look(done, drops, planned=None).table["verdict"][0] == "worse"


def test_results_not_yet_run_are_not_missing_but_errors_are():
    result = look(100, 10)
    assert (result.table["unpaired"][0], [each for each in result.findings if each.severity != "note"]) == (0, [])
    assert "issing" not in str(result)
    frame = pl.DataFrame({"case_id": range(50), "old": [1] * 50, "new": [1] * 30 + [None] * 20})
    result = gk.compare(gk.read_runs(frame, systems=["old", "new"]), baseline="old", candidate="new", planned=500)
    assert result.table["unpaired"][0] == 20


def test_cases_run_stratum_by_stratum_do_not_stop_a_run():
    assert look(100, 40, stratum=pl.col("case_id") // 100).headline.startswith("Go on")
    assert look(100, 40, stratum=pl.col("case_id") % 5).headline.startswith("Stop: worse")


def test_a_look_past_the_plan_is_warned_of():
    assert "past_plan" in {each.code for each in look(300, 2, planned=200).findings}


def test_systems_with_no_case_in_common_yet_go_on():
    frame = pl.DataFrame({"case_id": [1, 2], "system": ["old", "new"], "score": 1})
    assert gk.compare(frame, baseline="old", candidate="new", planned=9).headline.startswith("Go on: 0 of 9")


@pytest.mark.parametrize("planned", [0, -5, 2.5, "500", True])
def test_a_plan_is_a_whole_number(planned):
    with pytest.raises(gk.GoldkitError, match="planned"):
        look(10, 1, planned)


def test_ten_looks_raise_no_more_false_verdicts_than_one():
    found = measure(LOOKS, {"up": 0.15, "down": 0.15, "planned": 100, "every": 10}, 150)
    assert found["alarm"] <= 0.06 < 0.12 < found["naive_alarm"]


def test_any_measure_that_is_worse_stops_the_run():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"case_id": [*range(100)] * 2, "system": ["old"] * 100 + ["new"] * 100, "passed": 1})

    def look_at(price):
        cost = rng.uniform(1, 2, 200) * np.repeat([1, price], 100)
        runs = gk.read_runs(frame.with_columns(cost=cost), metrics={"passed": {}, "cost": {"lower_is_better": True}})
        return gk.compare(runs, baseline="old", candidate="new", planned=500)

    assert look_at(2).headline.startswith("Stop: worse")
    assert "Run more" not in look_at(2).next_step
    assert look_at(0.5).headline.startswith("Go on")


def test_a_measure_that_a_finished_case_lacks_is_missing():
    wide = pl.DataFrame(
        {"case_id": [*range(30)] * 2, "system": ["old"] * 30 + ["new"] * 30, "ok": 1, "cost": range(60)}
    )
    long = wide.unpivot(index=["case_id", "system"], variable_name="metric", value_name="score").head(-4)
    runs = gk.read_runs(long, metrics={"ok": {}, "cost": {"lower_is_better": True}})
    assert gk.compare(runs, baseline="old", candidate="new", planned=90).table["unpaired"].to_list() == [0, 4]
