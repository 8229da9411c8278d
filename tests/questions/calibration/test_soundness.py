"""Figures that must not move with what is unrelated, and answers that must agree with their own caveats."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from statsmodels.stats.inter_rater import cohens_kappa

import goldkit as gk
from goldkit._stats import correction
from goldkit._stats.tie_breaks import first_round

GAP = np.nan


def noisy(rng, truth, error):
    return (truth ^ (rng.random(len(truth)) < error)) * 1.0


def two_by_two(one, other):
    return np.bincount((2 * one + other).astype(int)).reshape(2, 2)


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.7
    return {name: noisy(rng, truth, 0.08) for name in ("a", "b", "c", "judge")}


def test_a_tie_breaker_counts_in_the_consensus_only(panel, table_of, figure, codes):
    panel["c"] = np.where((panel["a"] != panel["b"]) | (np.arange(400) < 10), panel["c"], GAP)
    result = gk.calibration(gk.read_ratings(table_of(**panel), humans=["c", "a", "b"]))
    expected = cohens_kappa(two_by_two(panel["a"], panel["b"])).kappa
    assert figure(result, "kappa", judge=None)["estimate"] == pytest.approx(expected)
    assert "“c”" in codes(result)["tie_breaker"].message
    assert figure(result, "kappa")["cases"] == 400
    assert result.tables["replacement"]["human"].to_list() == ["a", "b"]


def test_raters_who_take_turns_at_breaking_ties(panel, table_of, figure, codes):
    first, second, third = panel["a"], panel["b"], np.where(panel["a"] != panel["b"], panel["c"], GAP)
    votes = np.array([np.roll(row, turn) for turn, row in enumerate(np.column_stack([first, second, third]))])
    result = gk.calibration(gk.read_ratings(table_of(**dict(zip("abc", votes.T, strict=True))), humans=list("abc")))
    assert figure(result, "agreement", judge=None)["estimate"] == pytest.approx((first == second).mean())
    assert "tie_breaker" in codes(result)


def test_a_tie_breaker_of_grades_far_apart():
    rng = np.random.default_rng(0)
    votes = np.clip(rng.integers(1, 6, (200, 1)) + rng.integers(-1, 2, (200, 3)), 1, 5).astype(float)
    votes[np.abs(votes[:, 0] - votes[:, 1]) < 2, 2] = GAP
    assert first_round(votes, ordered=True).tie_breakers == [2]


def test_a_rater_of_a_random_part_is_seldom_taken_for_a_tie_breaker():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        truth = rng.random(120) < 0.7
        votes = np.column_stack([noisy(rng, truth, 0.15) for _ in range(3)])
        votes[rng.random(120) < 0.7, 2] = GAP
        found = first_round(votes, ordered=False)
        alarms += bool(found.tie_breakers or found.rotating)
    assert alarms <= 3


def test_a_rater_of_three_cases_hardly_moves_kappa(panel, table_of, figure):
    failed = np.flatnonzero(panel["a"] + panel["b"] == 0)[:3]
    frame = table_of(**panel | {"c": np.where(np.isin(np.arange(400), failed), 0, GAP)})
    found = figure(gk.calibration(gk.read_ratings(frame, humans=list("abc"))), "kappa", judge=None)
    assert found["estimate"] == pytest.approx(cohens_kappa(two_by_two(panel["a"], panel["b"])).kappa, abs=0.01)


@pytest.mark.parametrize(
    ("level", "own", "others"),
    [
        ("pairwise", ["A", "B"], ["A", "tie"]),
        ("nominal", ["x", "y", "z"], ["a", "x", "unsure"]),
        ("ordinal", ["2", "3", "4"], ["1", "9"]),
        ("binary", ["pass", "fail"], ["pass"]),
    ],
)
def test_another_judge_moves_no_figure(level, own, others):
    rng = np.random.default_rng(0)

    def rows(rater, labels, cases):
        system = np.where(np.arange(cases) < 30, "one", "two")
        return pl.DataFrame(
            {"case_id": range(cases), "system": system, "label": rng.choice(labels, cases)}
        ).with_columns(rater=pl.lit(rater), role=pl.lit("human" if rater in "ab" else "judge"))

    alone = pl.concat([rows("a", own, 50), rows("b", own, 40), rows("judge", own, 60)])
    before, after = (
        gk.calibration(gk.read_ratings(frame, level=level), sampling="random")
        for frame in (alone, pl.concat([alone, rows("other", others, 200)]))
    )
    kept = pl.col("judge").ne_missing("other") & pl.col("judge").ne_missing("panel")
    assert_frame_equal(before.table, after.table.filter(kept))
    for name in before.tables.keys() - {"criteria", "judge_pairs", "mended", "judges", "strata", "rates", "agreement"}:
        assert_frame_equal(before.tables[name], after.tables[name].filter(kept))


def test_versions_of_a_judge_are_not_pooled(panel, table_of, figure, codes):
    judge = np.where(np.arange(400) < 200, panel["judge"], panel["judge"][::-1])
    frame = table_of(human=panel["a"], judge=judge, judge_prompt_version=np.repeat(["v1", "v2"], 200))
    result = gk.calibration(frame)
    expected = cohens_kappa(two_by_two(panel["a"][:200], judge[:200])).kappa
    assert figure(result, "kappa", judge="judge (v1)")["estimate"] == pytest.approx(expected)
    assert result.tables["judge_pairs"]["estimate"].to_list() == [None]
    assert "unscored" not in codes(result)


def test_a_sheet_drawn_on_a_judge_with_versions_is_weighed_as_drawn(table_of, figure, tmp_path):
    judged = table_of(judge=[1, 1, 1, 0] * 50, judge_model=np.repeat(["old", "new"], 100))
    sheet = gk.label_sheet(judged, size=40, sampling="by_verdict")
    verdicts = judged.select(pl.col("case_id").cast(pl.String), label="judge")
    sheet.drop("label").join(verdicts, on="case_id").write_csv(tmp_path / "sheet.csv")
    judged.write_csv(tmp_path / "judged.csv")
    result = gk.calibration([tmp_path / "judged.csv", tmp_path / "sheet.csv"])
    assert figure(result, "corrected_rate", judge="judge (new)")["estimate"] == pytest.approx(0.75)


def grouped(rng, labels, spread):
    group = np.arange(4400) % 25
    truth = rng.random(4400) < (1 / (1 + np.exp(-1 - spread * rng.normal(size=25))))[group]
    judge = (rng.random(4400) < np.where(truth, 0.92, 0.3)) * 1.0
    return {"group": group, "judge": judge, "human": np.where(rng.permutation(4400) < labels, truth, GAP)}, truth


def test_a_width_that_no_labels_can_reach_asks_for_groups(table_of):
    columns, truth = grouped(np.random.default_rng(0), 300, 1.0)
    result = gk.calibration(table_of(**columns), sampling="random")
    plan = result.tables["plan"].row(0, named=True)
    whole = correction.corrected_rate(columns["judge"], truth * 1.0, columns["group"])
    assert (plan["labels_needed"], plan["groups"]) == (None, 25)
    assert plan["narrowest"] == pytest.approx(whole.high - whole.low, rel=0.15)
    assert "add groups" in result.next_step


def test_a_plan_in_groups_foretells_the_width():
    rng, ratios = np.random.default_rng(1), []
    for _ in range(40):
        columns, truth = grouped(rng, 300, 0.5)
        group, judge, human = columns.values()
        influence, _ = correction.rate_influence(judge, human, None)
        split = correction.with_groups(correction.rate_split(judge, human), influence, group)
        found = correction.corrected_rate(judge, np.where(rng.permutation(4400) < 1500, truth, GAP), group)
        ratios.append((found.high - found.low) / 2 / correction.planned_half_width(split, 4400, 1500))
    assert np.median(ratios) == pytest.approx(1, abs=0.1)


def test_a_judge_that_is_ruled_out_cannot_replace_a_human(table_of, figure, codes):
    rng = np.random.default_rng(0)
    humans = {name: rng.integers(1, 6, 300) for name in "abc"}
    judge = np.round(3 - (np.median(list(humans.values()), axis=0) - 3) / 8, 1)
    result = gk.calibration(gk.read_ratings(table_of(**humans, judge=judge), humans=list("abc"), scale=(1, 5)))
    assert (figure(result, "winning_rate")["estimate"], result.tables["verdicts"]["verdict"].item()) == (
        1,
        "do_not_use",
    )
    assert "replacement_overruled" in codes(result)


def test_a_stratum_of_two_cases_gets_no_verdict(table_of):
    human = [1, 0] * 51
    result = gk.calibration(table_of(human=human, judge=[*human[:100], 0, 1], stratum=["large"] * 100 + ["tiny"] * 2))
    assert result.tables["verdicts"].filter(name="tiny")["verdict"].item() == "inconclusive"
    assert "tiny" not in result.headline + result.next_step


@pytest.mark.parametrize(
    ("columns", "sampling", "warnings", "step"),
    [
        (
            {"judge": [1] * 900 + [0] * 100, "human": [1] * 50 + [None] * 900 + [0] * 50},
            "random",
            ["not_random"],
            "Label a sample drawn",
        ),
        ({"judge": [1, 0, None] * 50, "human": [1, 0, 0] * 50}, "random", ["missing_could_reverse"], "Test it again"),
        ({"judge": [1, 0] * 74 + [1, None], "human": [1, 0] * 75}, "random", [], "Test it again"),
        ({"judge": [1, 0, 1] * 50, "human": [1, 0, 0] * 50}, None, [], "Set sampling"),
        (
            {"judge": [1, 2, 3, 4, 5, 5] * 30, "human": [1, 2, 3, 4, 5, 4] * 30},
            None,
            ["uncorrected_bias"],
            "Do not read",
        ),
        ({"judge": [1, 0, 1, 0, 0, 1], "human": [1, 0, 1, 0, 1, 0]}, "random", [], "Add and label new cases"),
    ],
)
def test_only_what_could_reverse_the_answer_is_a_warning(table_of, columns, sampling, warnings, step):
    result = gk.calibration(table_of(**columns), sampling=sampling)
    assert [finding.code for finding in result.findings if finding.severity == "warning"] == warnings
    assert result.next_step.startswith(step)
