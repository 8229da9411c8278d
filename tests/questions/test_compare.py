import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import goldkit as gk


def compare(old, new, options=None, **columns):
    wide = pl.DataFrame({"case_id": range(len(old)), "old": old, "new": new} | columns, strict=False)
    return gk.compare(gk.read_runs(wide, systems=["old", "new"], **options or {}), baseline="old", candidate="new")


def overall(result):
    return result.table.row(0, named=True)


def codes(result):
    return {finding.code for finding in result.findings}


def test_identical_runs_leave_room_for_a_change():
    row = overall(compare([1] * 15 + [0] * 5, [1] * 15 + [0] * 5))
    assert (row["estimate"], row["low"], row["high"]) == pytest.approx((0, -0.161, 0.161), abs=6e-4)
    assert row["verdict"] == "inconclusive"


def test_a_missing_score_does_not_make_a_system_better():
    result = compare([1, 0], [1, None])
    assert [overall(result)[name] for name in ("cases", "unpaired", "verdict")] == [1, 1, "inconclusive"]
    assert "unscored" in codes(result)


def test_a_verdict_that_missing_results_could_reverse_says_so_first():
    result = compare([0] * 10 + [1] * 30, [1] * 25 + [None] * 15)
    assert overall(result)["verdict"] == "better"
    assert result.next_step.startswith("Fill in the missing results first")


def test_every_repeat_counts():
    result = compare([1] * 5, [1, 0, 0, 0, 0], case_id=["a"] * 5, run=range(5))
    assert overall(result)["candidate_score"] == pytest.approx(0.2)


def test_pairing_finds_what_an_unpaired_test_misses():
    row = overall(compare([1] * 50 + [0] * 50, [1] * 58 + [0] * 42))
    assert (row["estimate"], row["improved"], row["regressed"], row["verdict"]) == (0.08, 8, 0, "better")
    assert row["p_adjusted"] == row["p_value"] < 0.01


def test_strata_and_slices_are_one_family():
    new = np.concatenate([[0] * drops + [1] * (30 - drops) for drops in (12, 4, 0)])
    result = compare([1] * 90, new, stratum=np.repeat(list("abc"), 30), slices=["x"] * 2 + [""] * 88)
    rows = {row["name"]: row for row in result.table.to_dicts()}
    assert rows["a"]["p_adjusted"] == pytest.approx(4 * rows["a"]["p_value"])
    assert rows["b"]["p_value"] < 0.05
    assert [rows[name]["verdict"] for name in "abcx"] == ["worse", "inconclusive", "inconclusive", "inconclusive"]
    assert result.headline.startswith("“new” is worse in “a”, by 40.0 points.")
    assert result.tables["cases"].height == 16
    assert rows["b"]["high"] < 0 <= rows["b"]["adjusted_high"]
    assert all((row["adjusted_high"] < 0) == (row["verdict"] == "worse") for row in rows.values())


def test_names_that_differ_only_in_the_middle_or_at_the_end_stay_apart():
    names = ["x" * 90 + mark + "y" * length for mark in "ab" for length in (0, 90)]
    headlines = {compare([1] * 60, [0] * 30 + [1] * 30, stratum=[name] * 30 + ["z"] * 30).headline for name in names}
    assert len(headlines) == 4


def test_lower_is_better_turns_the_verdict_round():
    old = np.random.default_rng(0).uniform(2, 3, 30)
    row = overall(compare(old, old * 0.8, {"lower_is_better": True}))
    assert (row["estimate"] < 0, row["verdict"], row["improved"]) == (True, "better", 30)


def test_a_few_moves_among_tied_measurements_get_the_sign_test_and_no_interval():
    row = overall(compare([2.5] * 40, [2.5] * 32 + [4.0, 5.0, 9.0, 3.0, 4.0, 5.0, 9.0, 2.0]))
    assert (row["low"], row["p_value"]) == (None, pytest.approx(binomtest(7, 8).pvalue))


def test_mostly_tied_measurements_are_covered():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1500):
        moves = (rng.random(200) < 0.07) * rng.lognormal(0, 1, 200)
        found = gk.stats.paired_interval(np.zeros(200), moves, bounds=None)
        if found.low is not None:
            covered.append(found.low <= 0.07 * np.exp(0.5) <= found.high)
    assert np.mean(covered) > 0.93


@pytest.mark.parametrize(("repeats", "run_sd"), [(2, 0.1), (2, 0.3), (3, 0.2), (5, 0.2)])
def test_runs_that_move_seldom_raise_a_false_alarm(repeats, run_sd):
    rng, draws = np.random.default_rng(repeats), 1000
    # Each draw is a stratum of 100 cases, with runs that move by themselves.
    draw, case, run = np.indices((draws, 100, repeats)).reshape(3, -1)
    ease = rng.normal(0.8, 1, (draws, 100))[draw, case]
    old, new = (ease + rng.normal(0, run_sd, (draws, repeats))[draw, run] > rng.normal(size=len(run)) for _ in "ab")
    table = compare(old, new, case_id=draw * 100 + case, run=run, stratum=draw).table.slice(1)
    assert (table["p_value"] < 0.05).mean() < 0.07
    assert ((table["p_value"] < 0.05) == (table["low"] * table["high"] > 0)).all()


def test_runs_that_move_as_a_whole_widen_the_interval():
    rng = np.random.default_rng(0)
    old, new = ((rng.random((3, 400)) < np.c_[rates]).ravel() for rates in ([0.6, 0.8, 0.7], [0.9, 0.7, 0.8]))
    cases = np.tile(range(400), 3)
    shaky = compare(old, new, case_id=cases, run=np.repeat(range(3), 400))
    # The same scores of each case, dealt to its runs in turn, so that no run stands out.
    steady = compare(old, new, case_id=cases, run=(np.repeat(range(3), 400) + cases) % 3)
    assert (overall(steady)["verdict"], overall(shaky)["verdict"]) == ("better", "inconclusive")
    assert codes(shaky) - codes(steady) == {"run_effect"}
    assert overall(shaky)["low"] < 0 < overall(steady)["low"]


@pytest.mark.parametrize("column", ["version", "grader", "rubric_version"])
def test_it_refuses_to_cross_versions_or_instruments(column):
    frame = pl.DataFrame({"case_id": [1, 1], "system": ["a", "b"], column: ["v1", "v2"], "score": [1, 0]})
    with pytest.raises(gk.GoldkitError, match=r"“v1”(.|\n)*“v2”(.|\n)*bridge"):
        gk.compare(frame, baseline="a", candidate="b")


def test_of_several_shared_versions_it_takes_the_latest_and_says_so():
    frame = pl.DataFrame(
        {"case_id": 1, "system": list("abab"), "version": ["9", "9", "10", "10"], "score": [1, 0, 0, 1]}
    )
    result = gk.compare(frame, baseline="a", candidate="b")
    assert (overall(result)["estimate"], result.parameters["version"]) == (1, "10")
    assert overall(gk.compare(frame, baseline="a", candidate="b", version="9"))["estimate"] == -1


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"baseline": "old", "candidate": "nwe"}, "Did you mean “new”"),
        ({}, "“new” and “old”"),
        ({"baseline": "old", "candidate": "old"}, "both “old”"),
        ({"baseline": "old", "candidate": "new", "confidence": 95}, "0.95 for 95%"),
    ],
)
def test_bad_options_name_the_remedy(options, said):
    with pytest.raises(gk.GoldkitError, match=said):
        gk.compare(pl.DataFrame({"case_id": 1, "system": ["old", "new"], "score": 1}), **options)


def test_a_real_drop_is_seen_through_flaky_cases_on_two_repeats():
    rng, seen = np.random.default_rng(0), 0
    for _ in range(40):
        chance = np.where(np.arange(200) >= 160, 0.5, 1.0)
        old, new = ((rng.random((2, 200)) < chance * kept).ravel() for kept in (1, np.arange(200) >= 30))
        seen += (
            overall(compare(old, new, case_id=np.tile(range(200), 2), run=np.repeat([1, 2], 200)))["verdict"] == "worse"
        )
    assert seen == 40
