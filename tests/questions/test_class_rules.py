"""Release rules on a field or a class."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import goldkit as gk
from tests.questions.test_classes import EXTRACTORS, PAIR, predictions, router

NO_WORSE = {"require": "no_worse", "margin": 0.05}
REFUNDS = {"label": "refund", "statistic": "precision"}


def gated(rows, *rules, systems=PAIR, **reading):
    return gk.release(gk.read_runs(rows, **reading), policy={"rules": list(rules)}, **systems)


@pytest.fixture(scope="module")
def invoices(example):
    return gk.grade(example / "invoices/cases.jsonl", example / "invoices/outputs.csv").table


@pytest.mark.parametrize(
    "rule",
    [
        REFUNDS | NO_WORSE,
        REFUNDS | {"require": "no_worse", "margin": "10%"},
        REFUNDS | {"require": "min_rate", "rate": 0.7},
        NO_WORSE | {"label": "*", "statistic": "precision", "inconclusive": "allow"},
        NO_WORSE | {"label": "refund", "statistic": "f1"},
        {"require": "no_worse", "margin": 0.02, "statistic": "macro_f1"},
        {"require": "min_rate", "rate": 0.9, "statistic": "macro_f1"},
    ],
)
def test_a_router_whose_precision_fell_does_not_ship(rule):
    result = gated(router(), rule)
    assert result.exit_code == 1
    assert set(map(str, range(22, 45))) <= set(result.tables["blocking"]["case_id"])


def test_a_rule_s_figures_are_those_of_scores_and_compare():
    rules = [
        {"label": "refund", "statistic": statistic} | bar
        for statistic in ("precision", "recall", "f1")
        for bar in ({"require": "min_rate", "rate": 0.5}, NO_WORSE)
    ]
    table = gated(router(), *rules).table[1:]
    levels = gk.scores(router()).tables["classes"].filter(system="new", label="refund")
    changes = gk.compare(router(), **PAIR).tables["classes"].filter(label="refund")
    for found, expected in ((table[::2], levels), (table[1::2], changes)):
        assert found["estimate"].to_list() == pytest.approx(expected["estimate"].to_list())
        assert found["field", "label", "statistic", "cases"].equals(expected["field", "label", "statistic", "cases"])
    assert table["p_fail"][0] == pytest.approx(binomtest(16, 41, 0.5, alternative="less").pvalue)


def test_an_equal_router_ships():
    rows = router().filter(system="old")
    rows = pl.concat([rows, rows.with_columns(system=pl.lit("new"))])
    each = NO_WORSE | {"label": "*", "statistic": "f1", "inconclusive": "allow"}
    result = gated(rows, each, {"statistic": "macro_f1", "require": "min_rate", "rate": 0.7})
    assert result.table["label"].to_list() == [None, "billing", "delivery", "refund", None]
    assert result.exit_code == 0


def test_each_field_is_one_rule(invoices):
    result = gated(invoices, NO_WORSE | {"field": "*", "inconclusive": "allow"}, systems=EXTRACTORS)
    verdicts = dict(result.table["field", "verdict"].rows())
    assert (result.exit_code, verdicts["purchase_order"], verdicts["total"]) == (1, "fail", "pass")
    assert "“purchase_order”" in result.headline
    assert "PO-" not in result.to_json()
    assert gated(invoices, NO_WORSE | {"field": "total"}, systems=EXTRACTORS).table["verdict"][1] == "pass"


@pytest.mark.parametrize("errors", ["exclude", "fail"])
@pytest.mark.parametrize("lost", ["blank", "errored", "no row", "no row at all"])
@pytest.mark.parametrize(
    "rule",
    [
        REFUNDS | NO_WORSE | {"inconclusive": "allow"},
        REFUNDS | {"require": "min_rate", "rate": 0.65},
        NO_WORSE | {"label": "*", "statistic": "f1", "inconclusive": "allow"},
        {"statistic": "macro_f1", "require": "min_rate", "rate": 0.84, "inconclusive": "allow"},
    ],
)
def test_losing_the_false_predictions_does_not_help(rule, lost, errors):
    rows, hit = router(), pl.col("case_id").is_between(22, 44)
    own = hit & (pl.col("system") == "new")
    assert gated(rows, rule).exit_code == 1
    rows = {
        "blank": rows.with_columns(predicted=pl.when(~own).then("predicted")),
        "errored": rows.with_columns(status=pl.when(own).then(pl.lit("errored"))),
        "no row": rows.filter(~own),
        "no row at all": pl.concat([rows.filter(~hit), rows.filter(own).with_columns(system=pl.lit("other"))]),
    }[lost]
    assert gated(rows, rule, errors=errors).exit_code != 0


def test_a_result_that_lacks_its_fields_is_missing(invoices):
    broke = pl.col("failure").list.contains("purchase_order")
    rows = invoices.with_columns(field_results=pl.when(~broke).then("field_results"))
    result = gated(rows, {"field": "purchase_order", "require": "min_rate", "rate": 0.9}, systems=EXTRACTORS)
    assert (result.exit_code, result.table["missing"][1]) == (1, 34)


def test_a_gap_in_another_class_leaves_a_recall_alone():
    rows = router().filter((pl.col("case_id") < 300) | (pl.col("system") == "old"))
    result = gated(rows, {"label": "billing", "statistic": "recall", "require": "min_rate", "rate": 0.8})
    assert result.table["verdict", "missing"].row(1) == ("pass", 0)


def test_no_loss_of_results_turns_a_block_into_a_release():
    rng = np.random.default_rng(0)
    expected = rng.choice(list("abc"), 90)

    def answers(accuracy):
        return np.where(rng.random(90) < accuracy, expected, "a")

    runs = [predictions(expected, old=answers(0.95), new=answers(0.7)).with_columns(run=run) for run in range(2)]
    rows = pl.concat(runs).with_columns(group=pl.col("case_id") // 3)
    for figure in ({"label": "a", "statistic": "precision"}, {"label": "*", "statistic": "f1"}):
        rule = figure | {"require": "no_worse", "margin": 0.02, "inconclusive": "allow"}
        assert gated(rows, rule).exit_code == 1
        for share in (0.3, 0.7, 1.0):
            wrong = (rows["expected"] != rows["predicted"]) & (rows["system"] == "new")
            lost = wrong & pl.Series(rng.random(rows.height) < share)
            assert gated(rows.with_columns(predicted=pl.when(~lost).then("predicted")), rule).exit_code != 0


def test_a_label_that_was_never_given_has_no_precision_to_compare():
    rows = predictions(list("aabb") * 10, old=list("aabb") * 10, new=["a"] * 40)
    figure = {"label": "b", "statistic": "precision"}
    assert gated(rows, figure | NO_WORSE).exit_code == 3
    assert gated(rows, figure | {"require": "min_rate", "rate": 0.5}).exit_code == 1


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"field": "purchase_ordr"}, "Did you mean “purchase_order”"),
        ({"field": "route", "label": "manger", "statistic": "f1"}, "Did you mean “manager”"),
        ({"label": "manager", "statistic": "f1"}, 'field = "route"'),
        ({"field": "total", "statistic": "macro_f1"}, "no classes"),
        ({"field": "route", "label": "manager"}, "Set statistic"),
        ({"field": "route", "statistic": "recall"}, "Name it with label"),
        ({"field": "route", "statistic": "p95"}, "no p95"),
        ({"field": "route", "margin": 5}, "whole scale"),
    ],
)
def test_a_rule_that_names_nothing_is_refused(invoices, keys, said):
    with pytest.raises(gk.GoldkitError, match=said):
        gated(invoices, NO_WORSE | keys, systems=EXTRACTORS)


def test_a_fall_that_no_rule_covers_is_in_the_answer():
    result = gated(router(), {"require": "no_worse", "margin": 0.1})
    assert result.tables["drops"]["estimate"][0] == pytest.approx(16 / 41 - 16 / 18)
    assert "precision for “refund”" in result.headline
