"""Ranks, and their agreement with compare and scores."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from statsmodels.stats.multitest import multipletests

import goldkit as gk
from benchmarks.error_rates import Study, measure
from benchmarks.error_rates import rank as studied
from benchmarks.error_rates._leaderboard import long
from goldkit._core.all_pairs import AllPairs, could_be_best
from goldkit._core.case_scores import sample_of
from goldkit._core.pairing import pair
from goldkit._questions.rank import _luck
from goldkit._stats.paired import holm_along
from goldkit._stats.ranking import selection_bias

FIGURES = ["estimate", "low", "high", "p_value", "cases"]
READING = {"pass/fail": {}, "graded": {"scale": (1, 5)}, "measurement": {"scale": "measurement"}}


def simulated(seed, kind="pass/fail", *, systems=4, cases=36, repeats=1, shift=0.0, groups=0, gaps=0.0):
    """Systems of rising ability. `shift` moves whole runs, and `gaps` is the share of results that are missing."""
    rng = np.random.default_rng(seed)
    system, case, run = np.indices((systems, cases, repeats)).reshape(3, -1)
    group = rng.integers(max(groups, 1), size=cases)
    level = 0.5 * system + rng.normal(size=cases)[case] + rng.normal(size=len(case))
    level += shift * rng.normal(size=(systems, repeats))[system, run] * (system != 1)
    score = {"pass/fail": level > 0.7, "graded": (level + 2.5).round().clip(1, 5), "measurement": 1e6 + np.exp(level)}
    rows = pl.DataFrame({"system": system, "case_id": case, "run": run, "score": score[kind].astype(float)})
    rows = rows.with_columns(stratum=pl.Series(np.digitize(case, [1, 4, 20])), group=pl.Series(group[case]))
    kept = (rng.random((systems, cases))[system, case] >= gaps) & (rng.random(len(case)) >= gaps / 2)
    return rows.filter(kept) if groups else rows.filter(kept).drop("group")


def passing(cases=100, **passes):
    """Each system passes the first so many cases."""
    rows = [(name, case, int(case < number)) for name, number in passes.items() for case in range(cases)]
    return pl.DataFrame(rows, schema=["system", "case_id", "score"], orient="row")


def codes(result):
    return {finding.code for finding in result.findings}


def shows_whole(result):
    for name in ("main", *result.tables):
        repr(result.show(name))
    return result


@pytest.mark.parametrize("kind", READING)
@pytest.mark.parametrize(
    "design",
    [
        {},
        {"groups": 7, "gaps": 0.3},
        {"repeats": 2, "shift": 1.0},
        {"repeats": 3, "shift": 1.0, "groups": 12, "gaps": 0.4},
    ],
    ids=str,
)
def test_all_pairs_at_once_are_the_one_pairing(kind, design):
    sample = sample_of(gk.read_runs(simulated(1, kind, **design), **READING[kind]), 0.9)
    field = AllPairs(sample)
    assert field.moving.any() == ("shift" in design)
    scopes = [(cases["place"], field.tests(cases)) for _, _, cases in field.scopes()]
    for a, b in permutations(range(4), 2):
        pairs = pair(field.parts[b], field.parts[a])
        for places, tests in scopes:
            slow = sample.difference(pairs[places])
            expected = np.array([slow[name] for name in FIGURES], dtype=float)
            np.testing.assert_allclose([getattr(tests, name)[a, b] for name in FIGURES], expected, 1e-7, 1e-9)


@pytest.mark.parametrize("statistic", ["mean", "median"])
def test_pairs_agree_with_compare_and_scores_with_scores(statistic):
    rows = simulated(2, "measurement", systems=3, cases=120, repeats=2, gaps=0.1).drop("stratum")
    runs = gk.read_runs(rows, metrics={"score": {"lower_is_better": True, "statistic": statistic}})
    result = gk.rank(runs)
    for row in result.tables["pairs"].iter_rows(named=True):
        change = gk.compare(runs, baseline=row["other"], candidate=row["system"]).table.row(0, named=True)
        assert [row[name] for name in FIGURES] == pytest.approx([change[name] for name in FIGURES])
    shared = ["system", "cases", "estimate", "low", "high"]
    assert result.table.select(shared).sort("system").equals(gk.scores(runs).table.select(shared).sort("system"))
    assert result.table["system"].to_list() == ["0", "1", "2"]


@pytest.mark.parametrize("seed", range(6))
def test_two_systems_get_the_verdicts_of_compare_in_every_stratum(seed):
    rows = simulated(seed, systems=2, cases=240).with_columns(stratum=pl.col("case_id") % 4)
    verdicts = gk.compare(rows, baseline="0", candidate="1").table["verdict"]
    ranges = gk.rank(rows).table.filter(system="1").select("rank_low", "rank_high").rows()
    assert ranges == [{"better": (1, 1), "inconclusive": (1, 2), "worse": (2, 2)}[each] for each in verdicts]


def test_holm_along_an_axis_is_statsmodels_holm():
    p = np.array([[0.04, np.nan, 0.001, 0.03, 0.6], [np.nan] * 5])
    adjusted = holm_along(p, axis=1)
    assert adjusted[0, [0, 2, 3, 4]] == pytest.approx(multipletests(p[0, [0, 2, 3, 4]], method="holm")[1])
    assert np.array_equal(np.isnan(adjusted), np.isnan(p))
    assert np.array_equal(holm_along(p.T, axis=0), adjusted.T, equal_nan=True)


def test_ranges_count_the_clear_pairs_and_hold_the_rank():
    result = gk.rank(simulated(3, systems=7, cases=80, gaps=0.3))
    clear = result.tables["pairs"].filter(pl.col("p_adjusted") < 0.05)
    for row in result.table.filter(scope="overall").iter_rows(named=True):
        own = clear.filter(system=row["system"])
        assert row["rank_low"] == 1 + (own["estimate"] < 0).sum()
        assert row["rank_high"] == 7 - (own["estimate"] > 0).sum()
        assert row["rank_low"] <= row["rank"] <= row["rank_high"]
        ahead = result.tables["ahead"].filter(scope="overall", system=row["system"])["ahead_of"].to_list()
        assert sorted(*ahead or [[]]) == sorted(own.filter(pl.col("estimate") > 0)["other"])
    assert clear.height


def test_the_headline_names_the_leaders_and_the_cases_that_would_separate_them():
    rows = passing(a=80, b=77, c=50)
    result = shows_whole(gk.rank(rows))
    assert "it could be “a” or “b”" in result.headline
    assert could_be_best(sample_of(gk.read_runs(rows))) == ["a", "b"]
    needed = result.tables["lead"]["cases_needed"].item()
    assert f"about {needed} cases" in result.next_step
    # With no flips the other way, the test takes four flips, which so many cases give 80% of the time.
    assert 180 <= needed <= 220
    assert "selection_bias" in codes(result)
    assert result.tables["cases"]["case_id"].to_list() == ["77", "78", "79"]


def test_a_clear_leader_is_named_without_a_note_on_selection():
    result = gk.rank(passing(a=80, b=60, c=58))
    assert result.headline.startswith("“a” is the best of 3 systems, at 80.0%. It leads “b” by 20.0 points")
    assert "selection_bias" not in codes(result)


def test_a_gap_that_only_compare_finds_is_explained():
    result = gk.rank(passing(a=80, b=76, c=75, d=74, e=74))
    assert result.table.filter(system="b")["could_be_best"].item()
    assert "clear_alone" in codes(result)


def test_a_system_that_ran_only_on_easy_cases_does_not_lead():
    rows = passing(a=70, b=60, easy=35).filter((pl.col("system") != "easy") | (pl.col("case_id") < 40))
    result = gk.rank(rows)
    assert result.table["system"].to_list() == ["a", "b", "easy"]
    assert result.table["estimate"].arg_max() == 2
    assert "uneven_cases" in codes(result)


def test_runs_that_move_as_a_whole_call_for_runs_and_not_cases():
    levels = {"a": [95, 55, 90], "b": [50, 90, 55]}
    rows = pl.concat(
        passing(**{name: n}).with_columns(run=run) for name in levels for run, n in enumerate(levels[name])
    )
    result = gk.rank(rows)
    assert result.table["could_be_best"].all()
    assert "add runs" in result.next_step


def test_the_luck_of_the_best_of_ten_equals_is_the_expected_maximum():
    errors = np.sqrt(2) * (1 - np.eye(10))
    assert selection_bias(np.zeros(10), errors) == pytest.approx(1.539, abs=0.04)
    assert selection_bias(np.arange(10) * 10.0, errors) == pytest.approx(0, abs=0.04)


@pytest.mark.parametrize(
    ("rows", "answer"),
    [
        (passing(a=8), "only one system, “a”, has scores"),
        (
            passing(a=8, b=5).with_columns(case_id=pl.format("{}{}", "system", "case_id")),
            "no two have a case in common",
        ),
        (passing(a=80, b=5).with_columns(group=pl.lit("g")), "share one group"),
        (passing(a=8, b=8), "ties with “b”"),
        (passing(1, a=1, b=0), "it could be “a” or “b”"),
        (passing(a=8, b=5).with_columns(score=pl.when(system="a").then("score")), "only one system"),
    ],
    ids=range(6),
)
def test_thin_results_get_a_plain_answer(rows, answer):
    result = shows_whole(gk.rank(rows.with_columns(stratum=pl.lit("System"))))
    assert answer in result.headline
    assert result.next_step


def test_systems_that_beat_each_other_in_a_circle_have_no_best():
    rounds = [passing(30, **{winner: 30, loser: 0}) for winner, loser in ("ab", "bc", "ca")]
    result = gk.rank(pl.concat(rows.with_columns(pl.col("case_id") + 30 * at) for at, rows in enumerate(rounds)))
    assert "each loses to another" in result.headline


def test_too_many_systems_are_refused_and_too_many_strata_left_out():
    ids = pl.DataFrame({"case_id": range(3000), "score": [0, 1] * 1500}).with_columns(stratum="case_id")
    with pytest.raises(gk.GoldkitError, match="limit of 500 systems"):
        gk.rank(ids.with_columns(system=pl.col("case_id") % 1000))
    result = gk.rank(ids.join(pl.DataFrame({"system": ["a", "b"]}), how="cross"))
    assert (result.table.height, "cut_short" in codes(result)) == (2, True)


@pytest.mark.parametrize("setting", [{"step": 0}, {"step": 0.1}, {"step": 0, "size": 8, "icc": 0.5}], ids=str)
def test_ranges_cover_the_true_rank(setting):
    study = Study("ranges", studied.ranges, [])
    found = measure(study, {"systems": 10, "cases": 80, **setting}, 100)
    assert found["coverage"] >= 0.95
    assert setting["step"] or found["naive_coverage"] < 0.9


@pytest.mark.realdata
def test_public_leaderboards(realdata):
    columns = {"case_id": "seg_id", "score": "penalty"}
    segments = gk.read_runs(realdata / "wmt-mqm" / "scores_ende.csv", columns=columns, lower_is_better=True)
    published = ["ref", "Facebook-AI", "Online-W", "VolcTrans-AT"]
    assert gk.rank(segments).table["system"].head(4).to_list() == published
    talks = gk.read_runs(
        realdata / "wmt-mqm" / "scores_ende.csv", columns=columns | {"group": "doc"}, lower_is_better=True
    )
    assert gk.rank(talks).table["could_be_best"].all()

    columns = {"case_id": "question_id", "score": "human_final"}
    answers = gk.rank(gk.read_runs(realdata / "nq301" / "by_system.csv", columns=columns))
    assert any("“NQ_EMDR2” could be best, but has scores for 274 of 301" in each.message for each in answers.findings)

    items = pl.read_csv(realdata / "mmlu-redux" / "items.csv", infer_schema=False)
    right = (pl.col(name) == pl.col("original_answer") for name in items.columns[8:])
    subjects = gk.rank(
        gk.read_runs(items.select(*right, case_id="item_id", stratum="subject"), systems=items.columns[8:])
    )
    leaders = subjects.table.filter("could_be_best", scope="overall")["system"]
    assert leaders.to_list() == ["anthropic_claude-3-opus-20240229", "openai_gpt-4o-2024-05-13"]


def test_a_few_missing_results_that_could_undo_the_lead_are_warned_of():
    rows = passing(300, a=250, b=242).filter((pl.col("system") == "b") | (pl.col("case_id") >= 10))
    result = gk.rank(rows)
    assert "missing_could_reverse" in codes(gk.compare(rows, baseline="b", candidate="a"))
    assert "missing_could_reverse" in codes(result)
    assert "missing_could_reverse" not in codes(gk.rank(rows.vstack(passing(5, a=5))))


def test_systems_of_another_version_are_counted():
    rows = pl.concat([passing(a=8, old=5).with_columns(version=1), passing(a=8, b=5).with_columns(version=2)])
    assert "left_out" in codes(gk.rank(rows))


def test_the_luck_that_is_noted_is_near_the_winner_s_real_luck():
    rng, told = np.random.default_rng(0), []
    for _ in range(12):
        scores = rng.random((10, 100)) < 0.6
        runs = gk.read_runs(long(scores))
        field = AllPairs(sample_of(runs))
        told.append(_luck(field, gk.rank(runs).table, field.tests(field.cases)))
    assert np.mean(told) == pytest.approx(1.539 * np.sqrt(0.6 * 0.4 / 100), rel=0.15)


@pytest.mark.parametrize("seed", [1, 2, 3, 33])
def test_any_small_results_give_one_answer_in_any_row_order(seed):
    rng = np.random.default_rng(seed)
    kind = list(READING)[seed % 3]
    sizes = {"systems": rng.choice([1, 2, 4, 7]), "cases": rng.choice([2, 5, 30]), "repeats": rng.choice([1, 2])}
    design = {"shift": rng.choice([0, 1]), "groups": rng.choice([0, 1, 4]), "gaps": rng.choice([0, 0.05, 0.5])}
    old, new = (simulated(seed + age, kind, **sizes, **design).with_columns(version=age) for age in (0, 1))
    rows = pl.concat([old, new.filter(pl.col("system") != 3).with_columns(pl.col("case_id") + rng.choice([0, 3, 99]))])
    rows = rows.with_columns(stratum=pl.col("case_id") % 3, score=pl.when(pl.col("system") != 5).then("score"))
    rows = rows.with_columns(pl.col("^group$").first().over("case_id"))
    for question in (gk.rank, gk.bridge, gk.health):
        first, second = (question(runs=gk.read_runs(each, **READING[kind])) for each in (rows, rows.reverse()))
        assert first.headline == second.headline
        assert_frame_equal(first.table, second.table)
        assert shows_whole(first).chart() is not None


def test_leaders_that_differ_by_stratum_are_not_left_to_cost(example):
    assert "they clearly differ in “orders” and “refunds”" in gk.rank(example / "runs.csv").next_step


def test_the_headline_names_the_system_that_its_gap_is_from():
    """The table's second is clearly beaten, while the third differs by whole groups and so could be best."""
    rows = passing(200, a=160, b=150, c=200).with_columns(group=pl.col("case_id") % 10)
    rows = rows.with_columns(score=pl.when(system="c").then(pl.col("group") < 7).otherwise(pl.col("score") > 0))
    result = gk.rank(rows)
    assert result.table["system", "could_be_best"].rows() == [("a", True), ("b", False), ("c", True)]
    assert "leads “c” by 10.0 points" in result.headline
