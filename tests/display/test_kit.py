"""The public kit: tables and charts by the glossary."""

import json
from dataclasses import replace

import polars as pl
import pytest

import goldkit as gk
from goldkit.charts import bars, intervals, lines, plot, show, tiles, written

METRICS = {"score": {}, "ms": {"lower_is_better": True, "unit": "ms"}}


@pytest.fixture(scope="module")
def runs():
    rows = pl.DataFrame({"case_id": [*range(40)] * 2, "system": ["old"] * 40 + ["new"] * 40})
    case, is_new = pl.col("case_id"), pl.col("system") == "new"
    rows = rows.with_columns(stratum=case % 2, score=case >= 10 * is_new, ms=100.0 + case + case * is_new, secret=1)
    return gk.read_runs(rows, metrics=METRICS)


@pytest.fixture(scope="module")
def result(runs):
    return gk.compare(runs, baseline="old", candidate="new")


def test_each_row_is_written_in_its_own_measures_units(result):
    overall = result.table.filter(scope="overall")
    assert [row["estimate"] for row in written(result, overall, "estimate")] == ["−25.0 points", "+19.5 ms"]
    assert "Change (points)" in str(show(result, overall.head(1), ["estimate"]))


def test_a_misspelt_column_is_refused_and_an_absent_one_is_left_out(result):
    for draw in (lambda: show(result, result.table, ["estimat"]), lambda: bars(result, result.table, "estimat")):
        with pytest.raises(gk.GoldkitError, match="Did you mean “estimate”"):
            draw()
    assert str(show(result, result.table.head(1), ["stratum", "unpaired", "cases"])).split() == ["Cases", "40"]


def test_several_measures_get_a_panel_each(result):
    panels = intervals(result, result.table, color="verdict").to_dict()["vconcat"]
    titles = [panel["layer"][0]["encoding"]["x"]["axis"]["title"] for panel in panels]
    assert titles == ["Change in score (points)", "Change in mean ms (ms, lower is better)"]


def test_a_chart_holds_only_what_it_draws_whatever_its_columns_are_called(result):
    table = result.table.head(3).with_columns(pl.col("cases").alias("v1.2"), private=pl.lit("555-0100"))
    chart = plot(result, table, x="v1.2", y="where").mark_bar()
    assert "555-0100" not in json.dumps(chart.to_dict())
    assert show(result, table, [], chart=chart)._repr_html_().count("<title>") == 6


def test_a_chart_says_when_it_leaves_rows_out(result):
    assert intervals(result, result.table.head(3), most=2).to_dict()["title"]["text"] == "The first 2 of 3"


def test_no_rows_draw_nothing_and_stay_off_the_page(result):
    none = result.table.clear()
    charts = [intervals(result, none), bars(result, none, "cases"), lines(result, none, "cases")]
    for chart in [*charts, tiles(result, none, "metric", "where", "verdict")]:
        section = show(result, none, chart=chart, empty="Nothing moved.")
        assert (str(section), section._repr_mimebundle_()[1]) == ("Nothing moved.", {"goldkit_aside": True})


def test_public_frames_join_on_their_keys(runs, result):
    assert runs.table.join(result.tables["cases"].filter(metric="score"), on="case_id").height == 20


def test_some_rows_of_results_can_be_analysed(runs):
    fewer = replace(runs, table=runs.table.filter(pl.col("case_id") != "0"))
    assert gk.scores(fewer).table.filter(scope="overall", metric="score")["absent"].to_list() == [1, 1]
