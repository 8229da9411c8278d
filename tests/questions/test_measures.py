"""Several measures, medians and percentiles in `scores` and `compare`."""

import pickle
import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import quantile_test

import goldkit as gk

P95 = {"lower_is_better": True, "statistic": "p95", "unit": "ms"}
METRICS = {"passed": {}, "latency_ms": P95, "cost": {"lower_is_better": True, "unit": "$"}}
PAIR = {"baseline": "old", "candidate": "new"}


def calls(system, cases=300, repeats=1, rate=0.8, slow=0.0, price=1.0, seed=0):
    """Each case has its own luck. A share of the calls, `slow`, take four times as long."""
    luck, rng = np.random.default_rng(0).random(cases), np.random.default_rng(seed)
    run, case = np.indices((repeats, cases)).reshape(2, -1)
    latency = rng.lognormal(7, 0.3, len(case)) * np.where(rng.random(len(case)) < slow, 4, 1)
    cost = price * rng.uniform(0.009, 0.011, len(case))
    columns = {"case_id": case, "run": run, "passed": luck[case] < rate, "latency_ms": latency, "cost": cost}
    return pl.DataFrame(columns).with_columns(system=pl.lit(system))


def read(*frames, metrics=METRICS):
    return gk.read_runs(pl.concat(frames), metrics=metrics)


def finding(result, code):
    return next((each for each in result.findings if each.code == code), None)


def test_one_comparison_sees_quality_tail_and_cost():
    old, new = calls("old"), calls("new", slow=0.12, price=1.3, seed=1)
    result = gk.compare(read(old, new), **PAIR)
    assert result.table.select("metric", "statistic", "verdict").rows() == [
        ("passed", "mean", "inconclusive"),
        ("latency_ms", "p95", "worse"),
        ("cost", "mean", "worse"),
    ]
    before, after = (np.quantile(side["latency_ms"], 0.95) for side in (old, new))
    assert result.table["estimate"][1] == pytest.approx(after - before)
    assert result.table["relative"].to_list() == [None, pytest.approx(after / before - 1), pytest.approx(0.3, abs=0.02)]
    assert f"from {before:,.0f} ms to {after:,.0f} ms" in result.headline
    assert "Also worse: “cost”" in result.headline
    assert set(result.tables["to_read"]["metric"]) == {"latency_ms"}


@pytest.mark.parametrize("ask", [gk.scores, lambda runs: gk.compare(runs, **PAIR)])
def test_each_measure_gets_the_rows_that_it_would_get_alone(ask):
    frames = [calls(name, 140, seed=len(name) + seed) for seed, name in enumerate(("old", "new"))]
    frames = [frame.with_columns(stratum=pl.col("case_id") % 2) for frame in frames]
    result = pickle.loads(pickle.dumps(ask(read(*frames))))
    for name, settings in METRICS.items():
        assert result.table.filter(metric=name).equals(ask(read(*frames, metrics={name: settings})).table)
    shuffled = ask(read(pl.concat(frames).sample(fraction=1, shuffle=True, seed=1)))
    assert shuffled.table.equals(result.table)
    assert " ms" in str(result.show("strata"))
    assert "$" in str(result.show("distribution"))
    assert set(ask(gk.read_runs(pl.concat(frames), columns={"score": "passed"})).table["metric"]) == {"score"}


def test_a_percentile_has_the_order_statistic_interval():
    frame = calls("old")
    row = gk.scores(read(frame, metrics={"latency_ms": P95})).table.row(0, named=True)
    assert (row["low"], row["high"]) == tuple(quantile_test(frame["latency_ms"], p=0.95).confidence_interval())


def test_a_percentile_is_of_calls_and_copies_of_a_call_add_nothing():
    frame = calls("old", 100, repeats=5, slow=0.1)
    assert gk.scores(read(frame)).table["estimate"][1] == pytest.approx(np.quantile(frame["latency_ms"], 0.95))
    once = frame.filter(run=0)
    copied = [once.with_columns(run=run) for run in range(5)]
    single, repeated = (gk.scores(read(*frames)).table.row(1, named=True) for frames in ([once], copied))
    assert repeated["low"] <= single["low"] < single["high"] <= repeated["high"]


def test_too_few_cases_for_a_p95_says_how_many_it_takes():
    def ask(cases):
        runs = read(calls("old", cases), calls("new", cases, slow=0.5, seed=1), metrics={"latency_ms": P95})
        return gk.scores(runs), gk.compare(runs, **PAIR)

    for result in ask(58):
        assert (result.table["low"][0], "59 cases" in result.next_step) == (None, True)
        assert "does not vary" not in str(result)
    assert all(result.table["low"][0] is not None for result in ask(59))


def test_cases_of_one_group_count_for_less():
    frame = calls("old", 100).with_columns(group=pl.col("case_id") // 5)
    alike = frame.with_columns(pl.col("latency_ms").first().over("group") + pl.col("case_id"))
    assert "about 295" in finding(gk.scores(read(alike)), "no_figure").message


def test_a_gap_hardly_moves_a_percentile_but_many_could():
    def gaps(number):
        new = calls("new", seed=1).with_columns(
            latency_ms=pl.when(pl.col("case_id") >= number).then(pl.col("latency_ms") / 2)
        )
        return gk.compare(read(calls("old"), new, metrics={"latency_ms": P95}), **PAIR)

    assert (gaps(1).table["unpaired"][0], finding(gaps(1), "missing_could_reverse")) == (1, None)
    assert finding(gaps(30), "missing_could_reverse")
    unmeasured = calls("new").with_columns(latency_ms=pl.lit(None, pl.Float64))
    assert "could put “new” ahead" in str(gk.scores(read(calls("old"), unmeasured, metrics={"latency_ms": P95})))


def test_a_slow_run_is_no_change_in_the_tail():
    shift = pl.col("run").replace_strict({0: 1.0, 1: 1.1, 2: 1.8})
    old, new = calls("old", repeats=3), calls("new", repeats=3, seed=1).with_columns(pl.col("latency_ms") * shift)
    row = gk.compare(read(old, new), **PAIR).table.row(1, named=True)
    assert (row["verdict"], row["low"] < 0, row["relative_low"] < 0) == ("inconclusive", True, True)


def test_the_systems_that_no_other_beats_on_both_are_marked():
    offers = {"best": (0.9, 3), "twin": (0.9, 3), "cheap": (0.6, 1), "wasteful": (0.9, 4), "poor": (0.5, 1)}
    result = gk.scores(read(*(calls(name, 80, rate=rate, price=price) for name, (rate, price) in offers.items())))
    assert set(result.tables["tradeoffs"].filter("unbeaten", metric="cost")["system"]) == {"best", "twin", "cheap"}


def test_a_measure_that_one_system_lacks_is_named():
    long = pl.concat([calls("old", 80), calls("new", 80, rate=0.5)]).cast({"passed": pl.Float64})
    long = long.unpivot(index=["case_id", "run", "system"], variable_name="metric", value_name="score")
    runs = read(long.remove(system="old", metric="cost"))
    assert "“cost” could not be compared" in finding(gk.compare(runs, **PAIR), "missing_could_reverse").message
    assert gk.scores(runs).table.filter(metric="cost")["system"].to_list() == ["new"]


@pytest.mark.parametrize("ask", [gk.variance, lambda runs: gk.explain(runs, **PAIR)])
def test_an_analysis_of_means_says_so(ask):
    runs = read(calls("old", 40, 2), calls("new", 40, 2, seed=1), metrics={"latency_ms": P95})
    assert "mean of “latency_ms”, and not its p95" in finding(ask(runs), "mean_instead").message


def test_a_long_tail_offers_the_median_and_the_p95():
    frame = pl.DataFrame({"case_id": range(100), "score": [*np.linspace(185, 215, 98), 9000, 9000]})
    result = gk.scores(frame)
    assert result.tables["distribution"]["p95"][0] == pytest.approx(np.quantile(frame["score"], 0.95))
    assert '"median" or "p95"' in finding(result, "long_tail").remedy
    assert finding(gk.scores(read(frame, metrics={"score": P95})), "long_tail") is None


def test_one_measure_does_not_cut_the_intervals_of_another():
    tail = pl.DataFrame({"case_id": range(20), "wait": [*np.linspace(185, 215, 18), 9000, 9000]})
    frame = tail.with_columns(gain=pl.col("wait") - 190)
    shown = str(gk.scores(read(frame, metrics={name: {"lower_is_better": False} for name in ("wait", "gain")})))
    assert re.search(r"1,080 +0 to .* 890 +−", shown, re.DOTALL)


def test_a_declared_cost_states_its_direction_even_if_it_looks_like_a_grade():
    with pytest.raises(gk.GoldkitError, match="states no direction"):
        gk.read_runs(pl.DataFrame({"case_id": [1, 2], "cost": [0.01, 0.02]}), metrics={"cost": {}})
