"""Several measures, from wide tables, long tables and logs."""

import ast
import json
import pickle
import re
from pathlib import Path

import polars as pl
import pytest

import goldkit as gk

LOGS = Path(__file__).parent.parent / "fixtures" / "logs"
LATENCY = {"lower_is_better": True, "statistic": "p95", "unit": "ms"}
METRICS = {"passed": {}, "latency_ms": LATENCY}
WIDE = "case_id,passed,Latency MS,status\na,yes,800,\nb,no,,\nc,,30000,error\n"
LONG = "case_id,metric,score,status\na,passed,1,\na,latency_ms,800,\nb,passed,0,\nc,,,error\nb,latency_ms,,\n"
MIXED = "case_id,metric,score,latency_ms,status\na,passed,1,800,\na,tone,3,800,\nb,passed,0,,\nb,tone,2,,\nc,,,,error\n"
TOML = '[metrics.passed]\n[metrics.latency_ms]\nlower-is-better = true\nstatistic = "p95"\nunit = "ms"\n[release]\n'


def results(runs):
    return runs.table.sort(pl.col("case_id").cast(pl.String))["score", "status"].rows()


@pytest.mark.parametrize("text", [WIDE, LONG, MIXED], ids=["wide", "long", "mixed"])
@pytest.mark.parametrize("from_file", [False, True])
def test_every_shape_reads_alike(write, text, from_file):
    runs = gk.read_runs(write("a.csv", text), metrics=write("m.toml", TOML) if from_file else METRICS, errors="fail")
    runs = pickle.loads(pickle.dumps(runs))
    assert list(runs.measures) == ["passed", "latency_ms"] and len(runs.inputs) == 1 + from_file
    assert results(runs) == results(runs.measures["passed"]) == [(1, "scored"), (0, "scored"), (0, "errored")]
    latency = runs.measures["latency_ms"]
    assert results(latency) == [(800, "scored"), (None, "unscored"), (30000 if text == WIDE else None, "errored")]
    assert (latency.measure.kind, latency.measure.sign, latency.measure.quantile) == ("measurement", -1, 0.95)
    assert latency.parameters.items() >= {**LATENCY, "metric": "latency_ms", "errors": "exclude"}.items()
    assert all(runs.parameters["metrics"][name].items() >= stated.items() for name, stated in METRICS.items())
    assert "latency_ms (measurement in ms, by its p95, lower is better)" in repr(runs)


def test_analyses_use_the_main_measure(write):
    path = write("a.csv", WIDE)
    plain = gk.read_runs(path, columns={"score": "passed"})
    assert gk.scores(gk.read_runs(path, metrics=METRICS)).table["estimate"][0] == gk.scores(plain).table["estimate"][0]
    assert list(plain.measures) == ["score"] and "statistic" not in plain.parameters
    assert gk.read_runs(path, metrics=METRICS, metric="latency_ms").scale.unit == "ms"


def test_a_file_that_lacks_a_measure_lends_it_no_score(write):
    one = write("one.csv", "case_id,system,run,score,latency_ms\na,s,1,1,800")
    two = write("two.csv", "case_id,system,run,score,status\na,s,2,0,\na,s,3,,error")
    runs = gk.read_runs([one, two], metrics={"score": {}, "latency_ms": LATENCY})
    assert runs.table["score"].to_list() == [1, 0, None]
    assert results(runs.measures["latency_ms"]) == [(800, "scored"), (None, "errored")]


def test_a_logs_measures_read_as_they_do_alone():
    log = LOGS / "promptfoo" / "edge-0.126.0.json"
    runs = gk.read_runs(log, metrics={"success": {}, "score": {"scale": [0, 1]}})
    for name, each in runs.measures.items():
        assert results(each) == results(gk.read_runs(log, metric=name))


def test_a_measure_of_one_task_keeps_its_ids_and_strata_beside_anothers():
    folder, names = LOGS / "lm-eval", ["acc,none", "exact_match,first"]
    runs = gk.read_runs(folder, metrics={name: {} for name in names})
    for name in names:
        assert runs.measures[name].table.equals(gk.read_runs(folder, metric=name).table)


def test_a_unit_marks_a_measurement():
    frame = pl.DataFrame({"case_id": [1, 2], "cost": [0.01, 0.02]})
    assert gk.read_runs(frame, metrics={"cost": {"unit": "$", "lower_is_better": True}}).scale.bounds is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": {"latency": {}}}, "(?s)Unknown metric “latency”.*“passed” and “Latency MS”"),
        ({"metrics": {"latency_ms": {}}}, "states no direction"),
        ({"metrics": {"latency_ms": {"pass_at": 2000}}}, "states no direction"),
        ({"metrics": {"latency_ms": {"lower_is_better": "no"}}}, "lower_is_better cannot be “no”"),
        ({"metrics": {"latency_ms": {"statistic": "p100"}}}, "mean, median, or a percentile"),
        ({"metrics": {"latency_ms": {"units": "ms"}}}, "Did you mean “unit”"),
        ({"metrics": {"latency_ms": {"scale": [0, 5]}}}, "row 2, latency_ms: “800” is off the scale"),
        ({"metrics": {"passed": {"statistic": "median"}}}, "is pass/fail"),
        ({"metrics": ["passed"]}, "does not map"),
        ({"metrics": METRICS, "lower_is_better": True}, "beside metrics"),
    ],
)
def test_a_wrong_declaration_is_refused(write, options, cause):
    with pytest.raises(gk.GoldkitError, match=cause):
        gk.read_runs(write("a.csv", WIDE), **options)


def test_an_undeclared_latency_is_named_with_a_declaration_that_reads_it(write):
    path = write("a.csv", "case_id,score,latency,turns\na,1,800,2\nb,0,900,3\n")
    (note,) = gk.read_runs(path).findings
    assert note.code == "not_given" and "“latency”." in note.message
    declared = ast.literal_eval(re.search("metrics=(.*) or,", note.remedy)[1])
    runs = gk.read_runs(path, metrics=declared)
    assert not runs.findings and runs.measures["latency"].table["score"].to_list() == [800, 900]


def usage(source, main, **options):
    """Each row's latency, tokens and cost."""
    spent = {name: {"lower_is_better": True, "unit": "u"} for name in ("latency_ms", "tokens", "cost_usd")}
    runs = gk.read_runs(source, metrics={main: {}, **spent}, **options)
    return list(zip(*(runs.measures[name].table["score"] for name in spent), strict=True))


def test_promptfoo_offers_what_was_spent_and_no_zero_for_what_is_unknown(write):
    export = json.loads((LOGS / "promptfoo" / "repeat3-0.126.0.json").read_bytes())
    row = next(row for row in export["results"]["results"] if row["success"]) | {"latencyMs": 1005, "cost": 0}
    paid = {"cost": 0.01, "tokenUsage": {"total": 40}}
    responses = [paid, {}, paid | {"cached": True, "cost": 0}, paid | {"cached": True, "latencyMs": 700}]
    rows = [row | {"response": each, "testIdx": place} for place, each in enumerate(responses)]
    path = write("a.json", json.dumps(rows))
    expected = [(1005, 40, 0.01), (1005, None, None), (None, 40, None), (700, 40, 0.01)]
    assert usage(path, "success") == usage(path, "score", columns={"score": "success"}) == expected
    assert "latency_ms" not in gk.read_runs(path).table.columns
    with pytest.raises(gk.GoldkitError, match="Did you mean “latency_ms”"):
        gk.read_runs(path, metric="latencyMs")


def test_deepeval_offers_the_systems_figures_and_the_users_own_come_first(write):
    run = json.loads((LOGS / "deepeval" / "test_run_20261225_162334.json").read_bytes())
    run["testCases"][0] |= {"completionTime": 1.5, "inputTokenCount": 7, "outputTokenCount": 2, "tokenCost": 0.03}
    assert usage(write("a.json", json.dumps(run)), "success")[:2] == [(1500, 9, 0.03), (None, None, None)]
    run["testCases"][1]["metadata"]["latency_ms"] = 20
    assert usage(write("a.json", json.dumps(run)), "success")[:2] == [(None, 9, 0.03), (20, None, None)]


def test_a_column_for_each_system_holds_one_measure():
    wide = pl.DataFrame({"case_id": ["a", "b"], "old": [800, 900], "new": [700, 950]})
    runs = gk.read_runs(wide, systems=["old", "new"], metrics={"latency_ms": LATENCY})
    assert runs.table["score"].to_list() == [800, 900, 700, 950] and runs.measure.unit == "ms"
    with pytest.raises(gk.GoldkitError, match="cannot hold several measures"):
        gk.read_runs(wide, systems=["old", "new"], metrics=METRICS)
    long = wide.with_columns(case_id=pl.lit("a"), metric=pl.Series(["x", "y"]))
    runs = gk.read_runs(long, systems=["old", "new"], metrics={"x": LATENCY, "y": LATENCY})
    assert runs.measures["y"].table["score"].to_list() == [900, 950]


def test_a_field_of_the_case_is_never_offered_as_a_measure():
    with pytest.raises(gk.GoldkitError, match="Unknown metric “label”") as error:
        gk.read_runs(LOGS / "lm-eval", metric="label")
    assert "label" not in error.value.remedy


def test_another_measures_odd_status_is_no_fault(write):
    path = write("a.csv", "case_id,metric,score,status\na,x,1,ok\na,y,fluent,approved\n,y,0.5,")
    assert results(gk.read_runs(path, metric="x")) == [(1, "scored")]
    with pytest.raises(gk.GoldkitError, match="row 3, status: “approved”"):
        gk.read_runs(path, metrics={"x": {}, "y": {}})
