import json
import pickle

import altair as alt
import polars as pl
import pytest

import goldkit as gk

TABLE = pl.DataFrame({"team": ["<b>payments", "service"], "change": [-0.25, 0.5]})


@pytest.fixture
def own():
    bars = alt.Chart(TABLE).mark_bar().encode(x="change", y="team").configure_axis(labelColor="purple")
    many = alt.Chart(pl.DataFrame({"n": range(6000)})).mark_bar().encode(alt.X("n", bin=True), y="count()")
    tables = {"detail": pl.DataFrame({"case": ["ref-001"]}), "none": TABLE.clear()}
    return gk.Result("teams", "Payments fell.", "Ask them.", TABLE, tables, charts={"bars": bars, "many": many})


def test_it_shows_its_table_and_charts_after_pickling(own):
    copy = pickle.loads(pickle.dumps(own))
    html = copy._repr_html_()
    assert (html.count("<figure>"), html.count("<table>"), "<b>" in html) == (2, 1, False)
    assert all(text in str(copy) for text in ("Payments fell.", "<b>payments", "−0.250", "bars, many"))


def test_tables_and_charts_are_found_by_name(own):
    assert "ref-001" in str(own.show("detail"))
    assert "service" in str(own.show("main"))
    assert "<svg" in own.show("bars")._repr_html_()
    assert own.show("none") is None
    assert own.chart().to_dict() == own.chart("bars").to_dict()
    assert own.chart("bars").to_dict()["config"]["axis"]["labelColor"] == "purple"
    with pytest.raises(gk.GoldkitError, match="Did you mean “detail”"):
        own.show("details")


def test_faceted_and_joined_charts_are_drawn():
    bars = alt.Chart(TABLE).mark_bar().encode(x="change")
    charts = {"facets": bars.facet(row="team"), "joined": bars | bars, "wide": bars.properties(width="container")}
    assert gk.Result("own", "", "", TABLE, charts=charts)._repr_html_().count("<svg") == 6


def test_numbers_that_are_not_finite_are_null_at_any_depth():
    nan = float("nan")
    table = pl.DataFrame({"small": pl.Series([nan], dtype=pl.Float32), "some": [[1.0, nan]], "ids": [["a"]]})
    assert json.loads(gk.Result("own", "", "", table).to_json())["table"] == [
        {"small": None, "some": [1.0, None], "ids": ["a"]}
    ]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: gk.Result("own", "", "", TABLE.lazy()), "collect"),
        (lambda: gk.Result("own", "", "", TABLE, charts={"bars": TABLE}), "Give an Altair chart"),
        (lambda: gk.Finding("code", "warn", "Text."), "Did you mean “warning”"),
    ],
)
def test_a_wrong_part_is_refused_at_once(make, said):
    with pytest.raises(gk.GoldkitError, match=said):
        make()
