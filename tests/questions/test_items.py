"""What results alone say of a set's health."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import goldkit as gk
from benchmarks.error_rates._leaderboard import chances, long


def passed(seed=0, systems=12, cases=120, spread=1.5):
    rng = np.random.default_rng(seed)
    return rng.random((systems, cases)) < chances(rng, np.linspace(-spread, spread, systems), cases)


def found(result):
    return {finding.code: list(finding.case_ids) for finding in result.findings}


def by_case(result):
    return result.tables["items"].sort(pl.col("case_id").cast(int))


def test_item_statistics_are_the_textbook_s():
    scores = passed() * 1.0
    scores[:, 0] = 1
    result = gk.health(runs=long(scores, stratum=pl.col("case_id") // 60))
    items = by_case(result)
    assert items["difficulty"].to_list() == pytest.approx(1 - scores.mean(axis=0))
    expected = [stats.pearsonr(own, scores.sum(axis=1) - own)[0] if own.std() else None for own in scores.T]
    assert items["discrimination"].to_list() == pytest.approx(expected)
    assert expected[0] is None
    for row, part in zip(
        result.tables["reliability"].to_dicts(), (scores, scores[:, :60], scores[:, 60:]), strict=True
    ):
        cases = part.shape[1]
        alpha = cases / (cases - 1) * (1 - part.var(axis=0).sum() / part.sum(axis=1).var())
        limits = 1 - (1 - alpha) * stats.f.ppf([0.975, 0.025], 11, 11 * (cases - 1))
        assert [row["reliability"], row["low"], row["high"]] == pytest.approx([alpha, *limits])


def test_copies_of_cases_in_a_group_add_no_reliability():
    scores = passed(cases=30)
    copied = long(np.repeat(scores, 4, axis=1), group=pl.col("case_id") // 4)
    once, grouped = (gk.health(runs=runs).tables["reliability"]["reliability"][0] for runs in (long(scores), copied))
    assert grouped == pytest.approx(once)


@pytest.mark.parametrize("reading", [{}, {"lower_is_better": True}, {"lower_is_better": True, "scale": "measurement"}])
def test_a_case_that_weak_systems_pass_and_strong_ones_fail_is_marked(reading):
    scores = passed()
    scores[:, 7] = np.arange(12) < 5
    result = gk.health(runs=gk.read_runs(long(~scores if reading else scores), **reading))
    assert found(result)["reversed_case"] == ["7"]
    assert "weak systems beat strong ones" in result.headline
    assert by_case(result)["difficulty"].arg_max() == scores.mean(axis=0).argmin()


def test_among_equal_systems_no_case_is_marked_and_no_key_is_cleared():
    result = gk.health(runs=long(passed(cases=400, spread=0)))
    assert result.tables["items"]["reversed"].count() == 0
    assert result.headline.startswith("Cannot tell whether any key is wrong")
    assert "rough" in found(result)


def test_cases_that_only_weak_systems_fail_do_not_separate_the_leaders():
    scores = passed()
    result = gk.health(runs=long(scores))
    leading = scores[result.tables["leading"]["system"].cast(int).to_numpy()]
    assert sorted(leading.sum(axis=1)) == sorted(scores.sum(axis=1))[-3:]
    assert by_case(result)["separates_leaders"].to_list() == (leading.any(axis=0) & ~leading.all(axis=0)).tolist()


def test_results_alone_bring_no_talk_of_records_and_no_text():
    scores = passed(systems=6)
    scores[:, 3] = False
    result = gk.health(runs=long(scores, output=pl.format("secret {}", pl.col("case_id") == 3)), show_text=True)
    shown = [str(result), *(str(result.show(name)) for name in result.tables)]
    assert not any(word in " ".join(shown).lower() for word in ("overdue", "review", "owner", "goldkit case"))
    assert "3" in found(result)["suspect_key"]
    assert "secret" not in result.to_json()
    assert result.table.select("cases", "overdue", "no_source").row(0) == (120, None, None)


@pytest.mark.parametrize(
    "runs",
    [
        long(passed(systems=1)),
        long(passed(systems=3)).with_columns(case_id=pl.format("{}-{}", "system", "case_id")),
        long(passed(systems=3, cases=1)),
        long(np.ones((4, 5))),
        long(np.arange(12.0).reshape(1, 12) * 1.5),
    ],
    ids=range(5),
)
def test_thin_results_get_a_plain_answer(runs):
    result = gk.health(runs=runs)
    assert result.headline.startswith("Cannot tell")
    for name in ("main", *result.tables):
        result.show(name)


def test_the_same_input_with_different_keys_is_a_task():
    cases = pl.DataFrame(
        {"id": list("abc"), "input": ["Two and two?", "two and  two?", "One?"], "expected": list("451")}
    )
    assert found(gk.health(cases))["conflicting_keys"] == ["a", "b"]


def test_show_text_off_keeps_keys_out():
    cases = pl.DataFrame({"id": range(5), "expected": "secret"})
    runs, sheet = long(np.zeros((2, 5)), output=pl.lit("hidden")), pl.DataFrame({"case_id": [1], "label": "hidden"})
    shown, off = (gk.health(cases, runs, sheet=sheet, show_text=flag).to_json() for flag in (None, False))
    assert [("secret" in text, "hidden" in text) for text in (shown, off)] == [(True, True), (False, False)]


def test_refusals():
    with pytest.raises(gk.GoldkitError, match="neither a dataset nor results"):
        gk.health()
    with pytest.raises(gk.GoldkitError, match="sheet"):
        gk.health(runs=long(passed()), sheet=pl.DataFrame({"case_id": [1], "label": "A"}))


def test_a_set_with_no_live_case_has_its_overall_row():
    result = gk.health(pl.DataFrame({"id": ["a"], "status": "deprecated"}))
    assert result.table.select("name", "cases", "saturated").rows() == [("all", 0, None)]
    assert result.tables["provenance"].columns == ["scope", "name", "source", "cases", "share"]
