import datetime as dt

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from benchmarks.error_rates import measure
from benchmarks.error_rates import trend as studied


def ran(month, version, scores, first=0, system="a", **columns):
    ids = [f"c{first + place}" for place in range(len(scores))]
    date = dt.date(2026, month, 1)
    return pl.DataFrame(
        {"case_id": ids, "date": date, "system": system, "version": version, "score": scores, **columns}
    )


def followed(*parts, **options):
    return gk.trend(gk.read_runs(pl.concat(parts, how="diagonal"), **options))


def column(result, name):
    return result.table.filter(scope="overall")[name].to_list()


def codes(result):
    return {found.code for found in result.findings}


def warnings(result):
    return {found.code for found in result.findings if found.severity == "warning"}


def verdicts(result):
    return dict(result.tables["latest"]["name", "verdict"].rows())


def test_the_example_s_rise_is_marked_and_the_linked_line_has_none(example):
    runs = gk.read_runs([example / "history", example / "runs.csv"], dataset=example / "support")
    result = gk.trend(runs, system="assistant-2")
    whole = result.table.filter(scope="overall")
    assert whole["estimate"].diff().max() > 0.06
    assert (whole["linked"].null_count(), verdicts(result)["all"], warnings(result)) == (0, "inconclusive", set())
    assert whole["linked"].max() - whole["linked"].min() < 0.02
    assert whole["segment"].to_list() == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert "came with version 3.0.0" in result.headline
    solid = [layer for layer in result.chart().to_dict()["layer"] if "detail" in layer["encoding"]]
    assert [layer["encoding"]["detail"]["field"] for layer in solid] == ["segment"]


def test_links_add_up_over_two_edits_and_keep_the_system_s_own_gain():
    result = followed(
        ran(1, "1", [0] * 20 + [1] * 30),
        ran(2, "2", [0] * 10 + [1] * 30, first=10),
        ran(3, "10", [1] * 4 + [0] * 4 + [1] * 30, first=12, system="b"),
    )
    assert column(result, "linked") == pytest.approx([30 / 38, 30 / 38, 34 / 38])
    assert result.tables["bridges"]["dataset_share"].to_list() == pytest.approx([0.15, 30 / 38 - 0.75])
    assert "assumed" in codes(result)


@pytest.mark.parametrize(
    ("first", "added", "state"), [(0, [0] * 20, "untypical"), (25, [], "small"), (40, [1], "missing")]
)
def test_nothing_is_linked_across_a_poor_bridge(first, added, state):
    result = followed(ran(1, "1", [1] * 40), ran(2, "2", [1] * (40 - first) + added, first=first))
    assert column(result, "linked") == [None, column(result, "estimate")[1]]
    assert (result.tables["bridges"]["bridge"][0], "no_figure" in codes(result)) == (state, True)
    # The poor bridge is a note. What warns is a version that drops most cases, with no dataset to say so.
    assert warnings(result) == ({"edit_or_system"} if first else set())


@pytest.mark.parametrize("edit", [{"first": 40}, {"grader": "new"}])
def test_a_fall_that_no_case_can_explain_is_a_warning(edit):
    later = ran(2, "2", [1] * 15 + [0] * 25, **{"grader": "old"} | edit)
    assert warnings(followed(ran(1, "1", [1] * 40, grader="old"), later)) == {"edit_or_system"}


@pytest.mark.parametrize("governed", [False, True])
def test_a_new_grader_ends_a_line_and_is_no_move_of_the_system(governed, write):
    dataset = write("cases.csv", "id\n" + "\n".join(f"c{n}" for n in range(30))) if governed else None
    parts = ran(1, "1", [0] * 15 + [1] * 15, grader="strict"), ran(2, "1", [1] * 30, grader="lenient")
    result = followed(*parts, dataset=dataset)
    assert (column(result, "segment"), column(result, "change")) == ([1, 2], [None, None])
    assert result.tables["bridges"]["dataset_share", "system_step"].rows() == [(0.5, None)]
    assert "with a change of grader" in result.headline


def test_a_late_run_of_an_old_version_does_not_make_it_the_latest():
    result = followed(ran(1, "2", [1] * 30), ran(2, "1", [1] * 30 + [0] * 10))
    assert (column(result, "estimate"), column(result, "linked")) == ([1, 0.75], [1, 1])


def test_a_drop_is_flagged_with_what_changed_and_its_cases():
    strata = ["x"] * 20 + ["y"] * 40
    result = followed(
        *(ran(1, "1", [1] * 60, run=run, stratum=strata, prompt_version="p1") for run in (1, 2, 3)),
        ran(2, "1", [0] * 12 + [1] * 48, run=1, stratum=strata, prompt_version="p2"),
    )
    assert verdicts(result) == {"all": "worse", "x": "worse", "y": "inconclusive"}
    assert all(words in result.headline for words in ("down 20.0 points since 2026-02-01", "the prompt changed"))
    assert set(result.tables["cases"]["case_id"]) == {f"c{n}" for n in range(12)}


def test_errors_are_no_move():
    result = followed(ran(1, "1", [1, 1, 0, 0]), ran(2, "1", [1, 1, None, None]))
    assert (column(result, "estimate"), column(result, "change")) == ([0.5, 1], [None, 0])


def test_a_date_with_no_score_is_listed():
    result = followed(ran(1, "1", [1, 0]), ran(2, "1", pl.Series([None, None], dtype=pl.Int64)))
    assert (column(result, "estimate"), "outage" in result.headline) == ([0.5, None], True)
    assert result.chart().to_dict()["layer"]


def test_figures_do_not_depend_on_the_order_of_rows(example):
    frame = pl.concat(
        pl.read_csv(path).drop("slices", "stratum", "output", strict=False)
        for path in sorted((example / "history").glob("2026-0[5-6]*"))
    )
    assert gk.trend(frame).table.equals(gk.trend(frame.sample(fraction=1, shuffle=True, seed=0)).table)


def test_dates_are_needed():
    with pytest.raises(gk.GoldkitError, match="needs the date"):
        gk.trend(ran(1, "1", [1]).drop("date"))


@pytest.mark.parametrize("repeats", [2, 5])
def test_runs_that_move_as_a_whole_seldom_give_a_clear_move(repeats):
    study = studied.STUDIES[2]
    found = measure(study, study.settings[0] | {"repeats": repeats}, 80)
    assert found["alarm"] <= 0.1 < found["naive_alarm"]


def dated(rng, month, chance, shifts, **columns):
    return [
        ran(month, "1", rng.random(len(chance)) < chance + shift, run=n, **columns) for n, shift in enumerate(shifts)
    ]


@pytest.mark.parametrize("later_runs", [1, 2])
def test_thirty_broken_cases_are_seen_from_two_repeats(later_runs):
    chance = np.repeat([1.0, 0.5], [160, 40])
    broken = np.where(np.arange(200) < 30, 0, chance)
    for seed in range(10):
        rng = np.random.default_rng(seed)
        result = followed(*dated(rng, 1, chance, [0, 0]), *dated(rng, 2, broken, [0] * later_runs))
        assert verdicts(result) == {"all": "worse"}


@pytest.mark.parametrize("seed", range(12))
def test_a_move_is_read_as_compare_reads_it(seed):
    rng = np.random.default_rng(seed)
    runs, shift, drop = rng.integers(1, 4), rng.choice([0, 0.08]), rng.choice([0, 0.07, 0.15])
    strata = ["x"] * 50 + ["y"] * 100
    frame = pl.concat(
        part
        for month, rate in ((1, 0.7), (2, 0.7 - drop))
        for part in dated(rng, month, np.full(150, rate), rng.normal(0, shift, runs), stratum=strata)
    )
    result, by_month = gk.trend(frame), frame.with_columns(system=pl.col("date").dt.month()).drop("date")
    compared, latest = gk.compare(by_month, baseline="1", candidate="2").table, result.tables["latest"]
    figures = latest["change", "change_low", "change_high", "p_adjusted"].to_numpy()
    assert figures == pytest.approx(compared["estimate", "low", "high", "p_adjusted"].to_numpy())
    assert latest["verdict"].equals(compared["verdict"])


@pytest.mark.parametrize(
    ("later", "state", "warned", "advice"),
    [
        ([[1] * 50 + [None] * 10], "too early", {"missing_could_reverse"}, "errored or are missing"),
        ([[0] * 20 + [1] * 40] * 2, "worse", {"drop"}, "or just before 2026-02-01"),
        ([[0] * 6 + [1] * 54], "too early", set(), "cases that got worse"),
        ([[0] * 20 + [1] * 40, [1] * 60, [1] * 60], "too early", set(), "Keep running it"),
    ],
)
def test_a_short_history_advises_what_it_can_show(later, state, warned, advice):
    months = enumerate([[1] * 60, *later], 1)
    result = followed(*(ran(month, "1", pl.Series(scores, dtype=pl.Int64)) for month, scores in months))
    assert (result.tables["state"]["state"][0], warnings(result)) == (state, warned)
    assert advice in result.next_step


def test_no_advice_rests_on_a_stratum_of_two_cases():
    rng, strata = np.random.default_rng(0), ["tiny"] * 2 + ["rest"] * 60
    before = rng.normal(100, 5, 62)
    after = before + np.concatenate([[-3, -3.01], np.tile([5, -5], 30)])
    result = followed(ran(1, "1", before, stratum=strata), ran(2, "1", after, stratum=strata))
    assert verdicts(result)["tiny"] == "worse"
    assert "tiny" not in result.headline + result.next_step


def test_the_linked_score_is_that_of_bridge_also_near_the_end_of_the_scale():
    parts = ran(1, "1", [1] * 2 + [0] * 38, model_version="1"), ran(2, "2", [1] * 40 + [0] * 4, model_version="2")
    link = gk.bridge(pl.concat(parts)).tables["link"]["estimate"][0]
    result = followed(*parts)
    assert column(result, "linked")[0] == pytest.approx(link) == 2 / 44
    assert "rough" in codes(result)


def test_a_move_out_of_an_outage_has_no_verdict():
    outage = ran(1, "1", pl.Series([1] * 5 + [None] * 195, dtype=pl.Int64), run=0)
    result = followed(outage, *(ran(2, "1", [0] + [1] * 199, run=run) for run in range(3)))
    assert result.tables["latest"]["change", "paired", "verdict"].rows() == [(-0.2, 5, None)]


def test_a_medians_move_across_an_edit_is_split_through_the_shared_cases():
    # The new system is 10 ms slower on every shared case, and twenty slow cases are added.
    old, new = ran(1, "1", range(100, 200)), ran(2, "2", [*range(110, 210), *[1000] * 20], system="b")
    metrics = {"score": {"lower_is_better": True, "unit": "ms", "statistic": "median"}}
    runs = gk.read_runs(pl.concat([old, new]).with_columns(pl.col("score") * 1.0), metrics=metrics)
    assert gk.trend(runs).tables["bridges"].select("total", "dataset_share", "system_step").row(0) == (20, 10, 10)


def test_the_adjusted_limits_of_the_latest_move_agree_with_its_verdict():
    strata = [name for name in "wxyz" for _ in range(40)]
    scores = [0] * 5 + [1] * 35 + [0] * 20 + [1] * 100
    places = followed(ran(1, "1", [1] * 160, stratum=strata), ran(2, "1", scores, stratum=strata)).tables["strata"]
    shown = places.sort("name").select(pl.col("change_high", "adjusted_high") < 0, "verdict").rows()
    assert shown[:2] == [(True, False, "inconclusive"), (True, True, "worse")]
