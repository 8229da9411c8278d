"""Agreement, the decision and the hard cases."""

import html
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import goldkit as gk


def counted(both_pass, judge_only, human_only, both_fail):
    times = [both_pass, judge_only, human_only, both_fail]
    return {"judge": np.repeat([1, 1, 0, 0], times), "human": np.repeat([1, 0, 1, 0], times)}


def test_five_passes_leave_kappa_and_specificity_unknown(table_of, figure, told):
    result = gk.calibration(table_of(judge=["pass"] * 5, human=["pass"] * 5))
    assert [figure(result, name)["estimate"] for name in ("agreement", "kappa", "specificity")] == [1, None, None]
    assert figure(result, "agreement")["cases"] == 5
    assert "every label there is the same" in told(result, "no_figure")
    assert "the humans failed nothing" in told(result, "no_figure")
    assert result.headline.startswith("Cannot tell")


def test_alpha_below_zero_is_not_clipped(table_of, figure):
    result = gk.calibration(gk.read_ratings(table_of(a=["A", "B"], b=["B", "A"]), humans=["a", "b"]))
    assert figure(result, "alpha", judge=None)["estimate"] == pytest.approx(-0.5)


def test_a_label_off_the_scale_or_missing_is_counted_and_is_no_class(table_of, figure, codes):
    frame = table_of(human=[0, 1, 2, 3, 3, 2], judge=[0, 1, 2, 3, 10, None])
    result = gk.calibration(gk.read_ratings(frame, scale=(0, 3)))
    assert (codes(result)["off_scale"].case_ids, codes(result)["unscored"].case_ids) == (("4",), ("5",))
    assert result.tables["confusion"]["judge_label"].to_list() == ["0", "1", "2", "3"]
    assert (figure(result, "kappa")["cases"], figure(result, "kappa")["estimate"]) == (4, 1)


@pytest.mark.parametrize(
    ("table", "verdict", "opening"),
    [
        ((140, 3, 3, 54), "use", "Use “judge” as it is"),
        ((140, 14, 0, 46), "use_corrected", "Use “judge” with the correction: it passes outputs 7.0 points more"),
        ((120, 25, 25, 30), "use_corrected", "Use “judge” with the correction: kappa 0.37 (0.23 to 0.51) is enough"),
        ((100, 40, 40, 20), "do_not_use", "Do not use “judge”"),
        ((8, 1, 1, 2), "inconclusive", "Cannot tell"),
    ],
)
def test_the_decision(table_of, table, verdict, opening):
    result = gk.calibration(table_of(**counted(*table)), sampling="random")
    assert result.tables["verdicts"]["verdict"].to_list() == [verdict]
    assert result.headline.startswith(opening)


def test_floors_can_be_raised_and_added(table_of):
    frame = table_of(**counted(140, 3, 3, 54))
    for floors, named in (({"kappa": 0.9}, "it may be under"), ({"specificity": 0.99}, "specificity 95%")):
        verdict = gk.calibration(frame, floors=floors).tables["verdicts"].row(0, named=True)
        assert (verdict["verdict"], f"though {named}" in verdict["reason"]) == ("use_corrected", True)
    unmeasured = gk.calibration(frame, floors={"repeat_consistency": 0.9}).tables["verdicts"]
    assert unmeasured["reason"].item().endswith("repeat consistency could not be measured")


def test_a_stratum_where_the_judge_fails_is_named_first(table_of):
    good, bad = counted(300, 5, 5, 190), counted(20, 20, 20, 20)
    frame = pl.concat([table_of(**good, stratum="orders"), table_of(**bad, stratum="refunds")])
    result = gk.calibration(frame.with_columns(case_id=pl.int_range(pl.len())))
    assert result.tables["verdicts"]["verdict"].to_list() == ["use", "use", "do_not_use"]
    assert result.headline.endswith("Do not use it in “refunds”.")


def test_criteria_are_never_pooled_and_keep_their_own_level(table_of, figure):
    tone = table_of(human=["1", "2", "3", "4", "5"] * 8, judge=["5", "4", "3", "2", "1"] * 8, criterion="tone")
    facts = table_of(human=["yes", "no"] * 20, judge=["yes", "no"] * 20, criterion="facts")
    result = gk.calibration(pl.concat([tone, facts]))
    assert result.table["criterion"].null_count() == 0
    assert figure(result, "kappa", criterion="facts")["estimate"] == 1
    assert figure(result, "rank_correlation", criterion="tone")["estimate"] == pytest.approx(-1)
    assert result.headline.startswith("Use “judge” as it is on “facts”. Do not use it on “tone”.")


def test_ties_are_counted_and_are_half_a_pass(table_of, figure):
    frame = table_of(a=[1, 1, 0, 0, 1], b=[1, 0, 0, 1, None], judge=[1, 1, 0, 1, 1])
    result = gk.calibration(gk.read_ratings(frame, humans=["a", "b"]), sampling="random")
    assert ("1", "3") in [each.case_ids for each in result.findings if each.code == "left_out"]
    assert (figure(result, "agreement")["cases"], figure(result, "agreement")["estimate"]) == (3, 1)
    assert figure(result, "agreement", judge=None)["estimate"] == 0.5
    assert figure(result, "corrected_rate")["estimate"] == pytest.approx(0.6)


def test_pairwise_ties_are_a_label_of_their_own(table_of, figure):
    frame = table_of(human=["A", "B", "tie", "A"], judge=["a", "B", "Draw", "tie"])
    result = gk.calibration(gk.read_ratings(frame, level="pairwise"))
    assert figure(result, "agreement")["estimate"] == 0.75
    assert figure(result, "weighted_kappa")["estimate"] > figure(result, "kappa")["estimate"]


def test_identical_repeats_leave_the_interval_as_it_was(table_of, figure):
    once = table_of(**counted(30, 4, 3, 13))
    thrice = gk.calibration(pl.concat([once.with_columns(run=run) for run in range(3)]), sampling="random")
    for name in ("kappa", "specificity", "corrected_rate"):
        assert figure(thrice, name) == pytest.approx(figure(gk.calibration(once, sampling="random"), name))
    assert figure(thrice, "repeat_consistency")["estimate"] == 1


def test_two_systems_on_one_case_are_not_two_cases(table_of, figure):
    once = table_of(**counted(60, 8, 6, 26))
    result = gk.calibration(pl.concat([once.with_columns(system=pl.lit(name)) for name in "ab"]))
    pooled, alone = figure(result, "kappa"), figure(result, "kappa", system="a")
    assert pooled["high"] - pooled["low"] == pytest.approx(alone["high"] - alone["low"], rel=0.05)


def test_unanimous_wrong_passes_are_read_first(table_of):
    frame = table_of(a=[0, 1, 0, 1], b=[0, 1, 0, 1], c=[1, 1, 0, 1], judge=[1, 0, 1, 1], output=["secret"] * 4)
    result = gk.calibration(gk.read_ratings(frame, humans=["a", "b", "c"]))
    assert result.tables["disagreements"]["case_id"].to_list() == ["2", "1", "0"]
    assert "secret" not in result.to_json()


def test_a_judge_as_good_as_the_humans_can_replace_one_and_a_poor_one_cannot(table_of, figure):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 100)
    errors = {"a": 0.1, "b": 0.1, "c": 0.1, "good": 0.1, "poor": 0.45}
    frame = table_of(**{name: truth ^ (rng.random(100) < error) for name, error in errors.items()})
    ratings = gk.read_ratings(frame, humans=["a", "b", "c"], judges=["poor", "good"])
    result = gk.calibration(ratings)
    assert [figure(result, "winning_rate", judge=name)["estimate"] for name in ("good", "poor")] == [1, 0]
    assert figure(gk.calibration(ratings, epsilon=0), "winning_rate", judge="good")["estimate"] == 0
    assert result.headline.startswith("Of 2 judges, “good” is best.")


def test_odd_names_are_shown_as_typed(table_of):
    names = ["</script><b>x", "v1.2", "=SUM(A1)", "*a*"]
    page = gk.calibration(table_of(**counted(20, 4, 4, 12), stratum=names * 10))._repr_html_()
    for name in map(html.escape, names):
        assert f">{name}</td>" in page
        assert f">{name}</text>" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": "randm"}, "Did you mean “random”"),
        ({"floors": {"kapa": 0.7}}, "Did you mean “kappa”"),
        ({"floors": {"kappa": 70}}, "0.9 for 90%"),
        ({"baseline": "nobody"}, "Unknown system"),
        ({"width": 10}, "width is 10"),
        ({"epsilon": -1}, "epsilon is -1"),
    ],
)
def test_bad_options_are_refused(table_of, options, message):
    with pytest.raises(gk.GoldkitError, match=message):
        gk.calibration(table_of(**counted(2, 1, 1, 2)), **options)


LABELS = {
    "binary": ["pass", "fail"],
    "nominal": ["x", "y", "z"],
    "ordinal": ["1", "2", "4", "2.5"],
    "interval": ["0.3", "7", "-2.5", "40"],
    "pairwise": ["A", "B", "tie"],
}


@st.composite
def small_studies(draw):
    """Few labels with many gaps, which is where figures become undefined."""
    level, rng = draw(st.sampled_from(list(LABELS))), np.random.default_rng(draw(st.integers(0, 10**6)))
    size, axes = int(rng.choice([1, 4, 30, 400])), {"case_id": int(rng.choice([2, 40])), "rater": 4}
    axes |= {name: int(rng.integers(1, 4)) for name in ("system", "criterion", "run") if rng.random() < 0.4}
    rows = pl.DataFrame({name: rng.integers(0, most, size) for name, most in axes.items()})
    if level == "pairwise":
        rows = rows.with_columns(order=rng.choice(["original", "swapped"], size))
    if rng.random() < 0.5:
        rows = rows.with_columns(date=rng.choice(["2026-01-05", "2026-02-02", "2026-09-07", ""], size))
    if rng.random() < 0.2:
        rows = rows.with_columns(judge_version=(pl.col("case_id") % 2).cast(pl.String))
    rows = rows.unique(maintain_order=True)
    labels = rng.choice([*LABELS[level][: rng.integers(1, 5)], ""], rows.height)
    role = pl.when(pl.col("rater") < rng.integers(1, 4)).then(pl.lit("human")).otherwise(pl.lit("judge"))
    traits = {name: pl.col("case_id") % int(rng.integers(1, 4)) for name in ("stratum", "group", "length")}
    rows = rows.with_columns(label=labels, role=role, **{n: t for n, t in traits.items() if rng.random() < 0.5})
    samplings = [None, "random", "other_system", *["by_verdict"] * (level != "interval")]
    return rows, level, samplings[rng.integers(len(samplings))]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning", "error::DeprecationWarning")
@settings(max_examples=8)
@given(small_studies())
def test_any_study_gives_an_answer_that_does_not_depend_on_row_order(study):
    rows, level, sampling = study
    result, again = (gk.calibration(gk.read_ratings(r, level=level), sampling=sampling) for r in (rows, rows.reverse()))
    assert json.loads(result.to_json()) == json.loads(again.to_json())
    for table in (
        result.table,
        *(result.tables[name] for name in ("difference", "bias", "judge_pairs", "drift", "rubric")),
    ):
        assert table.filter(~pl.col("estimate").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9)).is_empty()
    cells = [result.show(name) or "" for name in ["main", *result.tables]]
    assert len(result.headline.split()) <= 40
    assert "None" not in f"{result.headline} {result.next_step} {cells} {[f.message for f in result.findings]}"


def test_half_grades_that_differ_are_disagreements(table_of):
    rows = gk.calibration(table_of(human=[0, 0.5, 1.0], judge=[0, 1, 1])).tables["disagreements"]
    assert rows["case_id", "human_label", "judge_label"].rows() == [("1", "0.5", "1")]


@pytest.mark.parametrize("columns", [{"human": [3, 3], "judge": [3, 3]}, {"judge": ["a", "b"]}, {"human": [1, 0]}])
def test_a_result_with_no_figure_has_a_chart_but_does_not_show_it(table_of, columns):
    result = gk.calibration(table_of(**columns))
    assert result.chart().to_dict()
    assert result.show("main") is None


def test_a_floor_that_the_labels_cannot_give_is_named(table_of):
    grades = [1, 2, 3, 4, 5] * 20
    result = gk.calibration(table_of(human=grades, judge=grades), floors={"sensitivity": 0.5})
    assert "sensitivity could not be measured." in result.headline
    assert result.next_step.startswith("Drop that floor")
