"""The nightly alarm passes only when nothing is in doubt, and passes when nothing is."""

import tomllib

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from tests import mistakes
from tests.questions.test_monitor import NUMBER, alarm, history, night, since, warnings, where

STRATUM, DAY = pl.col("stratum"), (pl.col("date") - night(0)).dt.total_days()
STRATA = pl.format("stratum-{}", NUMBER // 5 % 10)
LATENCY = {"latency": {"lower_is_better": True, "unit": "ms"}}


def quiet(nights=30, seed=0):
    return history((nights, 0), cases=200, seed=seed).with_columns(stratum=STRATA)


def fallen(seed=0):
    return history((20, 0), (10, 0.5), cases=200, seed=seed).with_columns(stratum=STRATA)


def troubles(result, *columns):
    return result.tables["troubles"].select(columns or ("kind", "name", "since")).rows()


def named(frame, system):
    return frame.with_columns(system=pl.lit(system))


def fresh(frame):
    return frame.with_columns(case_id=pl.format("{} {}", "case_id", "date"))


def all_accepted(result):
    """What a user gets by pasting each remedy's line into a plan."""
    lines = [found.remedy.partition("accept: ")[2] for found in result.findings if found.severity == "warning"]
    return tomllib.loads("\n".join(lines))


def test_a_later_run_of_another_system_does_not_silence_a_drop():
    result = alarm(pl.concat([fallen(), named(quiet(35).filter(since(34)), "b")]))
    assert (result.tables["state"]["system", "state"].row(0), result.exit_code) == (("a", "worse"), 1)


def test_a_system_with_a_schedule_alarms_when_it_stops_until_it_is_accepted_or_left_out():
    frame = pl.concat([named(quiet(15), "production"), named(quiet(), "staging")])
    result = alarm(frame)
    assert (troubles(result, "key"), result.exit_code) == ([("stale_history/production/score/all/2026-01-15",)], 1)
    for options in ({"accept": all_accepted(result)}, {"system": "staging"}, {"since": night(15)}):
        assert alarm(frame, **options).exit_code == 0
    assert (gk.trend(quiet(), alarm=True).exit_code, gk.trend(quiet()).tables["troubles"].height) == (1, 0)


LOSSES = {
    "creeping errors": lambda f: f.with_columns(where(NUMBER % 50 < DAY, score=None)),
    "a stratum errors": lambda f: f.with_columns(where(since(12) & (STRATUM == "stratum-3"), score=None)),
    "rows stay gone": lambda f: f.filter(~since(12) | (NUMBER % 5 > 2)),
    "a few rows stay gone": lambda f: f.filter(~since(12) | (NUMBER % 12 > 0)),
    "a stratum stays gone": lambda f: f.filter(~since(12) | (STRATUM != "stratum-3")),
    "fresh rows stay gone": lambda f: fresh(f.filter(~since(12) | (NUMBER % 5 > 2))),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_alarms_under_one_key_for_as_long_as_it_lasts(loss):
    frame = LOSSES[loss](quiet())
    early, late = alarm(frame.filter(~since(17))), alarm(frame)
    assert (early.exit_code, late.exit_code) == (1, 1)
    assert set(troubles(early, "key")) <= set(troubles(late, "key"))
    assert troubles(late, "kind")[0] == ("errors" if "errors" in loss else "missing",)
    mended = quiet(32).filter(since(30))
    assert alarm(pl.concat([frame, fresh(mended) if "fresh" in loss else mended])).exit_code == 0


def test_an_accepted_outage_hides_neither_a_worse_one_nor_a_drop():
    def gone(frame):
        return frame.filter(~since(8) | (NUMBER % 10 > 2))

    accept = all_accepted(alarm(gone(quiet())))
    assert alarm(gone(quiet()), accept=accept).exit_code == 0
    assert alarm(gone(fallen()), accept=accept).exit_code == 1
    assert alarm(gone(quiet()).filter(~since(25) | (NUMBER % 10 > 6)), accept=accept).exit_code == 1


def changed(column, at=20):
    return lambda frame: frame.with_columns(pl.when(since(at)).then(pl.lit("y")).otherwise(pl.lit("x")).alias(column))


BREAKS = {
    "ids": lambda f: f.with_columns(where(since(20), case_id="new " + pl.col("case_id"))),
    "version": changed("version"),
    "grader": changed("grader"),
    "name": changed("system"),
}


@pytest.mark.parametrize("nights", [21, 30])
@pytest.mark.parametrize("edit", BREAKS)
def test_a_fall_at_a_break_is_in_doubt_until_it_is_accepted(edit, nights):
    frame = BREAKS[edit](fallen()).filter(~since(nights))
    result = alarm(frame)
    assert (troubles(result)[0], result.exit_code) == (("break", "all", night(20)), 3)
    assert troubles(result, "before", "after")[0] == pytest.approx((0.8, 0.3), abs=0.03)
    assert (result.tables["state"]["state"][0], result.headline.count("%")) == ("in doubt", 2)
    assert alarm(frame, accept=all_accepted(result)).exit_code == 0
    assert bool(troubles(alarm(BREAKS[edit](quiet(21))))) == (edit == "grader")


def test_a_new_grader_may_hide_a_fall_until_one_night_is_graded_both_ways():
    frame = changed("grader")(quiet()).with_columns(version="grader")
    result = alarm(frame)
    assert (troubles(result), result.exit_code) == ([("break", "all", night(20))], 3)
    again = frame.filter(date=night(19)).with_columns(grader=pl.lit("y"), version=pl.lit("y"))
    assert alarm(pl.concat([frame, again])).exit_code == alarm(frame, since=night(20)).exit_code == 0


def test_a_change_of_scale_or_unit_is_refused_and_the_remedies_work():
    with pytest.raises(gk.GoldkitError, match="Rescale"):
        alarm(fallen().with_columns(where(since(20), score=pl.col("score") * 100)))
    frame = quiet().drop("score").with_columns(latency=np.random.default_rng(0).lognormal(7, 0.4, 6000))
    runs = gk.read_runs(frame.with_columns(where(since(20), latency=pl.col("latency") / 1000)), metrics=LATENCY)
    with pytest.raises(gk.GoldkitError, match='since="2026-01-21"'):
        alarm(runs)
    assert alarm(runs, since="2026-01-21").exit_code == alarm(gk.read_runs(frame, metrics=LATENCY)).exit_code == 0
    passes = gk.read_runs(runs.table.drop("metric"), pass_at=1500, lower_is_better=True)
    assert alarm(passes).exit_code == 3
    slow = frame.with_columns(where(since(20), latency=pl.col("latency") * 60))
    assert alarm(gk.read_runs(slow, metrics=LATENCY)).exit_code == 1


@pytest.mark.parametrize("column", ["model_version", "grader"])
def test_a_night_has_one_model_and_one_grader(column):
    frame = quiet(6).with_columns(pl.lit("x").alias(column), run=1)
    frame = pl.concat([frame, frame.filter(date=night(2)).with_columns(pl.lit("y").alias(column), run=2)])
    with pytest.raises(gk.GoldkitError, match=column):
        alarm(frame)
    assert alarm(frame, since=night(3)).exit_code == 0


@pytest.mark.parametrize("at", [0, 20])
@pytest.mark.parametrize(("column", "usual", "failed"), [("output", "text", ""), ("error", None, "429")])
def test_zeros_with_no_output_or_with_an_error_are_an_outage(column, usual, failed, at):
    is_down = pl.col("date") == night(at)
    sign = pl.when(is_down).then(pl.lit(failed)).otherwise(pl.lit(usual)).alias(column)
    frame = quiet().with_columns(*where(is_down, score=0), sign)
    assert troubles(alarm(frame.filter(~since(at + 1)))) == [("errors", "all", night(at))]
    after = alarm(frame.filter(~since(at + 2)))
    assert (after.tables["changes"].height, after.tables["outages"].height, after.exit_code) == (0, 1, 0)


def test_an_error_that_only_says_why_a_case_failed_is_no_outage():
    result = alarm(fallen().with_columns(error=pl.when(score=0).then(pl.lit("wrong answer"))))
    assert set(troubles(result, "kind")) == {("score",)}


def test_a_first_night_that_is_far_off_is_no_baseline():
    result = alarm(quiet().with_columns(where(~since(1), score=0)))
    assert (result.tables["changes"].height, result.tables["state"]["state"][0]) == (0, "steady")


@pytest.mark.parametrize("content", ["", "case_id,stratum,date,score,system\n"])
def test_an_empty_night_is_a_gap(tmp_path, content):
    for (date,), part in quiet(6).partition_by("date", as_dict=True).items():
        part.write_csv(tmp_path / f"{date}.csv")
    (tmp_path / "2026-01-03.csv").write_text(content)
    result = alarm(tmp_path)
    assert (result.tables["dates"].height, result.exit_code) == (5, 0)
    assert any("2026-01-03.csv" in found.message for found in result.findings)
    (tmp_path / "2026-01-07.csv").write_text(content)
    assert (warnings(alarm(tmp_path)), alarm(tmp_path).exit_code) == ({"empty_file"}, 3)


def test_a_whole_rerun_replaces_an_outage():
    frame = quiet().with_columns(run=1)
    down, again = frame.with_columns(where(since(29), score=None)), frame.filter(since(29)).with_columns(run=2)
    assert [alarm(pl.concat([down, rerun])).exit_code for rerun in (again.clear(), again.head(50), again)] == [1, 1, 0]
    # One of the usual two runs is no rerun.
    assert alarm(pl.concat([down, frame.with_columns(run=2)])).exit_code == 1


def test_each_drop_has_its_own_key_and_accepting_one_forgives_no_other():
    frame = quiet(60).with_columns(where(since(40) & (STRATUM == "stratum-1"), score=0))
    first = alarm(frame.filter(~since(50)))
    frame = frame.with_columns(where(since(55) & (STRATUM == "stratum-2"), score=0))
    assert alarm(frame.filter(~since(55)), accept=all_accepted(first)).exit_code == 0
    both = alarm(frame, accept=all_accepted(first))
    rows = troubles(both, "name", "since", "accepted")
    assert {("stratum-1", night(40), True), ("stratum-2", night(55), False)} <= set(rows)
    assert (both.exit_code, alarm(frame, accept={"drop": "all of them"}).exit_code) == (1, 1)


def test_a_small_stratum_stays_named_when_its_drop_shows_overall_too():
    frame = history((60, 0), cases=1000).with_columns(where(NUMBER < 20, stratum=pl.lit("safety")))
    result = alarm(frame.with_columns(where(since(30) & (NUMBER < 13), score=0)))
    assert {name for (name,) in troubles(result, "name")} == {"all", "safety"}
    assert "down 65.0 points in “safety”" in result.headline


def test_a_setting_that_changed_with_a_drop_is_named_and_a_build_s_number_is_not():
    result = alarm(changed("task_args.shots")(fallen()).with_columns(build=DAY))
    assert "“task_args.shots” changed that day" in result.headline
    assert "build" not in result.headline + result.next_step


def test_fresh_cases_are_not_absent_and_their_table_grows_with_the_rows():
    result = alarm(fresh(history((120, 0), cases=100)))
    assert (result.exit_code, result.table["cases"].sum()) == (0, 2 * 120 * 100)
    assert "absent" not in {found.code for found in result.findings}


def some(share, rng, frame):
    return pl.Series(rng.random(frame.height) < share)


# These need two systems.
UNSEEN = (mistakes.swap_system_names, mistakes.pool_models, mistakes.pool_nights)


@pytest.mark.parametrize("seed", range(30))
def test_no_mix_of_mistakes_lets_a_fallen_history_pass(seed):
    rng = np.random.default_rng(seed)
    frame = fallen(seed).with_columns(run=pl.lit("1"), version=pl.lit("1.0.0"), status=pl.lit("scored"))
    frame = frame.with_columns(grader=pl.lit("strict")).filter(~since(int(rng.choice([21, 23, 30]))))
    among = [each for each in mistakes.MISTAKES if each not in UNSEEN]
    spoiled, made = mistakes.spoiled(rng, frame, side=since(20), bad=pl.col("score") == 0, among=among)
    try:
        code = gk.trend(spoiled, alarm=True, as_of=frame["date"].max()).exit_code
    except gk.GoldkitError:
        code = 2
    assert code != 0, made


def ordinary_things(rng):
    at = int(rng.integers(5, 30))
    trial = named(fallen().filter(date=night(int(rng.choice([20, 29])))), "trial")
    return [
        lambda f: f.with_columns(where(some(0.02, rng, f), score=None)),
        lambda f: f.filter(some(0.98, rng, f)),
        lambda f: f.filter(pl.col("date").dt.weekday() <= 5),
        lambda f: pl.concat([f, trial]),
        lambda f: f.filter(~since(at) | (STRATUM != "stratum-3")).with_columns(version=since(at).cast(int)),
        lambda f: f.filter(some(0.5, rng, f)),
        fresh,
    ]


@pytest.mark.parametrize("seed", range(12))
def test_no_mix_of_ordinary_things_raises_an_alarm(seed):
    rng, frame = np.random.default_rng(seed), quiet(seed=seed)
    for thing in ordinary_things(rng):
        frame = thing(frame) if rng.random() < 0.4 else frame
    result = alarm(frame)
    assert (troubles(result, "text"), warnings(result), result.exit_code) == ([], set(), 0)
