"""Which way a measure runs, and what an errored call's time and cost count for."""

import numpy as np
import polars as pl
import pytest

import goldkit as gk

MEASUREMENTS, GRADES, FLAGS = [2.0, 3.0, 4.0, 6.0], [0.0, 0.5, 0.5, 1.0], [0, 1, 1, 1]
RULE = {"rules": [{"require": "no_worse", "margin": 0.05}]}


def read(name, scores, **options):
    frame = pl.DataFrame({"case_id": [1, 2] * 2, "system": ["old"] * 2 + ["new"] * 2, name: scores})
    return (
        gk.read_runs(frame, **options)
        if "metrics" in options
        else gk.read_runs(frame, columns={"score": name}, **options)
    )


@pytest.mark.parametrize("name", ["toxicity", "error_rate", "loss", "tokens", "cost_usd", "responseTime", "risk_score"])
@pytest.mark.parametrize("scores", [MEASUREMENTS, GRADES])
@pytest.mark.parametrize("options", [{}, {"pass_at": 3}, {"lower_is_better": False}])
def test_a_plainly_bad_name_must_state_its_direction(name, scores, options):
    with pytest.raises(gk.GoldkitError, match="which direction"):
        read(name, scores, **options)
    assert read(name, scores, lower_is_better=True).scale.sign == -1
    assert read(name, scores, metrics={name: {"lower_is_better": False}}).scale.sign == 1


@pytest.mark.parametrize("name", ["sentiment", "cost_savings", "tokens_per_second"])
def test_another_name_must_state_it_for_a_measurement_and_for_a_gate(name):
    with pytest.raises(gk.GoldkitError, match="which direction"):
        read(name, MEASUREMENTS)
    assert gk.compare(read(name, GRADES), baseline="old", candidate="new").table["estimate"][0] == 0.5
    with pytest.raises(gk.GoldkitError, match="which direction"):
        gk.release(read(name, GRADES), baseline="old", policy=RULE)
    assert gk.release(read(name, GRADES, lower_is_better=False), baseline="old", policy=RULE).exit_code in (1, 3)


@pytest.mark.parametrize("name", ["accuracy", "token_f1", "reward", "overall_score"])
def test_a_plainly_good_name_needs_none(name):
    assert read(name, MEASUREMENTS).scale.directed


def test_passes_on_a_latency_are_good_and_flags_of_toxicity_are_not():
    assert read("latency", FLAGS).scale.directed
    with pytest.raises(gk.GoldkitError, match="which direction"):
        read("toxic", FLAGS)


def test_a_cost_in_whole_cents_is_a_measurement():
    assert read("cost_usd", [0.01, 0.02, 0.01, 0.03], lower_is_better=True).scale.kind == "measurement"


def test_a_negative_time_is_no_time():
    assert read("latency_ms", [200, 300, -1, 400], lower_is_better=True).table["status"].to_list()[2] == "unscored"


@pytest.mark.parametrize("took", [30_000, 3])
def test_an_errored_call_costs_what_it_recorded_and_never_makes_a_system_quicker(took):
    times = np.linspace(500, 900, 90)
    rows = pl.DataFrame({"case_id": range(100), "status": ["ok"] * 90 + ["error"] * 10})
    rows = rows.with_columns(latency_ms=np.append(times, [took] * 10), cost_usd=np.repeat([0.01, 0.5], [90, 10]))
    metrics = {"latency_ms": {"lower_is_better": True, "statistic": "p95"}, "cost_usd": {"lower_is_better": True}}
    p95, cost = gk.scores(gk.read_runs(rows, metrics=metrics)).table["estimate"]
    assert (p95, cost) == pytest.approx((max(took, np.quantile(times, 0.95)), 0.059))
