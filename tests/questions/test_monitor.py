"""`trend` as a nightly monitor: lasting changes, outages and the alarm."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import goldkit as gk
from benchmarks.error_rates.trend import nightly, nights_to_alarm, passes, steps
from goldkit._stats import change_points

MEASURES = {"score": {}, "latency": {"lower_is_better": True, "statistic": "p95", "unit": "ms"}}
NUMBER = pl.col("case_id").str.strip_prefix("case-").cast(int)


def night(number):
    return dt.date(2026, 1, 1) + dt.timedelta(number)


def history(*spans, seed=0, **options):
    """Nights in spans, each a number of nights and a fall."""
    lengths, falls = zip(*spans, strict=True)
    fall = np.repeat(falls, lengths)
    return nightly(np.random.default_rng(seed), len(fall), fall=fall, **options).with_columns(system=pl.lit("a"))


def where(condition, **values):
    return [pl.when(condition).then(value).otherwise(name).alias(name) for name, value in values.items()]


def since(number):
    return pl.col("date") >= night(number)


def alarm(runs, **options):
    """As on the history's last night."""
    runs = runs if isinstance(runs, gk.Runs) else gk.read_runs(runs)
    return gk.trend(runs, alarm=True, as_of=runs.table["date"].max(), **options)


def overall(result):
    return result.tables["changes"].filter(scope="overall")


def warnings(result):
    return {found.code for found in result.findings if found.severity == "warning"}


def test_the_best_split_is_that_of_the_two_sample_t_test():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1, (30, 50)) + rng.normal(0, 3, 50) - 0.4 * (np.arange(30) >= 20)[:, None]
    (step,) = change_points.lasting_steps(lambda row: scores[row:], change_points.Watch(1, 9, np.zeros(30)))
    means = scores[: step.raised + 1].mean(axis=1)
    tests = [stats.ttest_ind(means[:split], means[split:]) for split in range(1, len(means))]
    assert step.since == 1 + np.argmin([test.pvalue for test in tests])
    assert step.size == pytest.approx(means[step.since :].mean() - means[: step.since].mean())


def test_the_study_finds_what_trend_finds():
    fall = np.repeat([0, 0.03, 0.2], 12)
    studied = steps(*passes(np.random.default_rng(0), 36, fall=fall))
    changes = gk.trend(nightly(np.random.default_rng(0), 36, fall=fall)).tables["changes"]
    assert sorted(changes["since", "raised"].rows()) == sorted((night(s.since), night(s.raised)) for s in studied) != []


def test_alarms_are_rare_when_runs_move_and_quick_when_they_do_not():
    rng = np.random.default_rng(0)
    assert nights_to_alarm(rng, 50, 0, run_sd=0.03).count() <= 12
    assert nights_to_alarm(rng, 20, 30, step=0.02).fill_null(99).median() <= 7


def test_a_drop_is_remembered_with_its_place_its_cause_and_its_cases():
    frame = history((20, 0), (8, 0.18)).with_columns(
        stratum=pl.when(NUMBER < 60).then(pl.lit("refunds")).otherwise("stratum"),
        prompt_version=pl.when(since(20)).then(2).otherwise(1),
    )
    result = alarm(frame)
    (row,) = overall(result).to_dicts()
    assert (row["since"], row["raised"], row["ongoing"], result.exit_code) == (night(20), night(20), True, 1)
    assert (row["before"], row["after"]) == pytest.approx((0.8, 0.62), abs=0.02)
    told = ("is down 1", "since 2026-01-21", "mostly in “refunds”", "not recovered; the prompt changed that day")
    assert [words for words in told if words not in result.headline] == []
    assert set(result.tables["broken"]["case_id"]) == {f"case-{number}" for number in range(54)}
    assert gk.trend(frame).exit_code == 0


@pytest.mark.parametrize(
    "spans", [[(20, 0), (1, 0.15), (1, 0)], [(20, 0), (9, 0.18), (2, 0)], [(2, 0), (1, 0.2), (1, 0)]]
)
def test_a_recovery_ends_the_alarm_in_every_stratum(spans):
    result = alarm(history(*spans))
    assert overall(result)["ongoing"].to_list() == [False, False]
    assert (result.tables["changes"]["ongoing"].any(), result.exit_code) == (False, 0)


@pytest.mark.parametrize(
    ("spans", "size"),
    [
        ([(20, 0), (10, 0.2), (10, 0.1)], 0.1),
        ([(20, 0), (10, 0.2), (2, 0), (3, 0.2)], 0.2),
        ([(20, 0.1), (20, 0), (5, 0.1)], 0.1),
    ],
    ids=["half mended", "broken again", "a gain is lost"],
)
def test_what_is_not_made_up_stays_ongoing(spans, size):
    result = alarm(history(*spans))
    state = result.tables["state"].row(0, named=True)
    assert (result.exit_code, state["before"] - state["after"]) == (1, pytest.approx(size, abs=0.02))


def test_a_slide_is_told_as_a_whole():
    result = gk.trend(nightly(np.random.default_rng(0), 60, fall=np.linspace(0, 0.1, 60), broken=False))
    state = result.tables["state"].row(0, named=True)
    assert (state["state"], state["before"] - state["after"]) == ("worse", pytest.approx(0.085, abs=0.02))
    assert "steps" in result.headline


def test_one_stratum_is_enough():
    frame = history((24, 0), run_sd=0.03).with_columns(where(since(20) & (pl.col("stratum") == "stratum-3"), score=0))
    result = alarm(frame)
    assert ("“stratum-3”" in result.headline, result.exit_code) == (True, 1)


@pytest.mark.parametrize("seed", range(2))
def test_later_dates_never_move_the_date_of_an_alarm(seed):
    frame = history((14, 0), (12, 0.03), (6, 0.15), (8, 0), seed=seed).sample(fraction=0.95, seed=seed)
    frame = frame.filter(since(30) | (pl.col("stratum") != "stratum-9"))
    key = ["scope", "name", "since", "raised"]
    whole = gk.trend(frame).tables["changes"].select(key)
    for day in whole.filter(scope="overall")["raised"]:
        for last in (day - dt.timedelta(1), day):
            then = gk.trend(frame.filter(pl.col("date") <= last)).tables["changes"].select(key)
            assert then.equals(whole.filter(pl.col("raised") <= last))


def test_a_quiet_history_says_so_and_warns_of_nothing():
    result = gk.trend(history((60, 0)), alarm=True, as_of=night(61))
    assert (result.tables["changes"].height, result.exit_code, result.next_step) == (0, 0, "Nothing calls for action.")
    assert [found.code for found in result.findings if found.severity != "note"] == []


def test_a_few_errors_a_retired_stratum_and_a_one_off_experiment_warn_of_nothing():
    frame = history((30, 0)).with_columns(where((NUMBER + pl.col("date").dt.day()) % 50 == 0, score=None))
    frame = frame.filter(~since(12) | (pl.col("stratum") != "stratum-3")).with_columns(version=since(12).cast(int))
    experiment = frame.filter(date=night(8)).with_columns(where(NUMBER < 200, score=None), system=pl.lit("b"))
    result = alarm(pl.concat([frame, experiment]))
    assert (result.tables["state"]["state"].to_list(), result.exit_code) == (["steady", "stopped"], 0)
    assert not warnings(result)


def edited(frame, at):
    """From a night on, a new version drops the cases that always fail."""
    frame = frame.filter(~since(at) | (NUMBER < 261))
    return frame.with_columns(version=pl.when(since(at)).then(2).otherwise(1))


def test_an_edit_is_no_change_and_ends_none():
    quiet = alarm(edited(history((40, 0)), 20))
    assert (quiet.tables["changes"].height, "came with version 2" in quiet.headline) == (0, True)
    fallen = alarm(edited(history((12, 0), (28, 0.1)), 20))
    assert (overall(fallen).select("since", "ongoing").rows(), fallen.exit_code) == ([(night(12), True)], 1)


def test_a_fall_that_comes_with_an_edit_is_the_system_s_if_anything_says_so():
    frame = edited(history((20, 0), (5, 0.15)), 20)
    doubtful = alarm(frame)
    assert (doubtful.exit_code, warnings(doubtful)) == (3, {"edit_or_system"})
    assert alarm(frame.with_columns(model_version="version")).exit_code == 1


def test_a_mending_that_comes_with_an_edit_ends_the_alarm():
    assert alarm(edited(history((12, 0), (8, 0.15), (3, 0)), 20)).exit_code == 0


def test_a_new_grader_is_no_change():
    frame = history((20, 0), (10, 0.2)).with_columns(grader=pl.when(since(20)).then(2).otherwise(1))
    assert gk.trend(frame).tables["changes"].is_empty()


def test_cases_that_join_without_a_version_are_no_change_or_outage():
    result = gk.trend(history((30, 0)).filter(since(15) | (NUMBER < 200)))
    assert (result.tables["changes"].height, result.tables["outages"].height) == (0, 0)


def test_fresh_cases_every_night_are_compared_unpaired():
    frame = history((12, 0), (3, 0.3), cases=100).with_columns(case_id=pl.format("{} {}", "case_id", "date"))
    assert overall(gk.trend(frame))["since"].to_list() == [night(12)]


@pytest.mark.parametrize("errors", ["exclude", "fail"])
@pytest.mark.parametrize("fault", ["errored", "unscored", "cut short"])
def test_an_outage_leads_and_is_never_a_rise_or_a_level(fault, errors):
    lost = (pl.col("date") == night(14)) & (NUMBER >= 120)
    frame = history((16, 0)).with_columns(status=pl.lit("scored")).with_columns(where(lost, status=pl.lit(fault)))
    frame = frame.filter(pl.col("status") != "cut short")
    tonight = alarm(gk.read_runs(frame.filter(~since(15)), errors=errors))
    assert (tonight.tables["state"]["state"][0], warnings(tonight), tonight.exit_code) == ("outage", {"outage"}, 1)
    assert sum(tonight.tables["outages"]["errored", "unscored", "not_run"].row(0)) == 180
    after = alarm(gk.read_runs(frame, errors=errors))
    assert (after.tables["changes"].height, after.tables["outages"].height, after.exit_code) == (0, 1, 0)
    assert after.tables["latest"]["verdict"].count() == 0
    assert [found.code for found in after.findings if found.severity != "note"] == []


def test_a_new_version_s_first_run_is_an_outage_if_it_stops_early(example):
    files = [example / "history" / f"2026-{day}.csv" for day in ("08-03", "09-07")]
    old, new = (pl.read_csv(file, infer_schema=False).filter(system="assistant-2") for file in files)
    runs = gk.read_runs(pl.concat([old, new.head(new.height // 3)], how="diagonal"), dataset=example / "support")
    assert gk.trend(runs).tables["outages"]["not_run"].item() > 0


def test_a_measure_that_stops_coming_is_an_outage():
    frame = history((14, 0)).with_columns(metric=pl.lit("right"))
    frame = pl.concat([frame, frame.filter(~since(8)).with_columns(metric=pl.lit("safe"))])
    result = alarm(gk.read_runs(frame, metrics={"right": {}, "safe": {}}))
    assert ("“a”, “safe” has no results after 2026-01-08" in result.headline, result.exit_code) == (True, 1)


def test_an_outage_does_not_hide_a_fall():
    frame = history((12, 0), (4, 0.2)).with_columns(where(since(15), score=None))
    assert all(words in gk.trend(frame).headline for words in ("outage", "Also worse: “a”"))


@pytest.mark.parametrize(("as_of", "late"), [(None, True), (night(21), False), ("2026-02-15", True), ("today", True)])
def test_age_is_judged_as_of_today_or_a_given_day_and_allows_for_weekends(as_of, late):
    frame = history((19, 0)).filter(pl.col("date").dt.weekday() <= 5)
    frame = frame.with_columns(pl.col("date").dt.offset_by("-1y")) if as_of in (None, "today") else frame
    result = gk.trend(frame, as_of=as_of, alarm=True)
    assert (result.headline.startswith("The latest results are of"), result.exit_code) == (late, late)


def test_every_running_system_can_alarm_and_so_can_one_that_stopped():
    fine, fallen = history((30, 0)), history((12, 0), (18, 0.2)).with_columns(system=pl.lit("b"))
    result = alarm(pl.concat([fine, fallen]))
    assert (result.headline.startswith("“b” is down"), result.exit_code) == (True, 1)
    result = alarm(pl.concat([fine, fallen.filter(~since(16))]))
    assert (result.tables["state"]["state"].to_list(), result.exit_code) == (["worse", "steady"], 1)


def with_latency(frame, slow):
    """The slowest tenth of the calls take `slow` times as long."""
    rng = np.random.default_rng(1)
    frame = frame.with_columns(latency=rng.lognormal(7, 0.4, frame.height))
    return frame.with_columns(where(pl.col("latency") > 1830, latency=pl.col("latency") * slow))


@pytest.mark.parametrize(("last", "code"), [(30, 1), (24, 0)])
def test_a_rise_in_the_tail_is_told_with_its_name_and_unit(last, code):
    frame = with_latency(history((30, 0)), pl.when(since(18) & ~since(last)).then(2).otherwise(1))
    result = pickle.loads(pickle.dumps(alarm(gk.read_runs(frame, metrics=MEASURES))))
    assert result.table["metric", "statistic"].unique().sort("metric").rows() == [("latency", "p95"), ("score", "mean")]
    assert (overall(result).select("metric", "since").row(0), result.exit_code) == (("latency", night(18)), code)
    assert ("p95 “latency” is up" in result.headline and " ms (+" in result.headline) == code
    latest = frame.filter(date=night(29))["latency"].quantile(0.95, "linear")
    assert result.table.filter(metric="latency", scope="overall")["estimate"][-1] == pytest.approx(latest)
    assert len(result.chart().to_dict()["vconcat"]) == 2


def test_a_relative_change_is_that_of_the_figures_beside_it():
    slow = pl.when(since(24)).then(2.7).when(since(14)).then(1.6).otherwise(1)
    frame = with_latency(history((30, 0)), 1).with_columns(pl.col("latency") * slow)
    result = gk.trend(gk.read_runs(frame, metrics={"latency": MEASURES["latency"]}))
    before, after = result.tables["state"]["before", "after"].row(0)
    assert f"(+{after / before - 1:.0%}) since 2026-01-15, from {before:,.0f} ms to {after:,.0f} ms" in result.headline
    assert len(result.headline.split()) <= 40


def test_one_extreme_measurement_is_no_change():
    frame = with_latency(history((30, 0)), 1).with_columns(where(since(29) & (NUMBER == 0), latency=600_000))
    runs = gk.read_runs(frame, metrics={"latency": {"lower_is_better": True}})
    assert gk.trend(runs).tables["changes"].is_empty()


def test_figures_are_those_of_scores_and_compare():
    frame = history((3, 0)).sample(fraction=0.9, seed=0)
    latest = gk.trend(frame).table.filter(date=night(2))
    scored = gk.scores(gk.read_runs(frame, date="latest")).table
    assert latest["estimate", "low", "high"].to_numpy() == pytest.approx(scored["estimate", "low", "high"].to_numpy())
    compared = gk.compare(frame.with_columns(system="date").drop("date"), baseline="2026-01-02", candidate="2026-01-03")
    assert latest["change"].to_list() == pytest.approx(compared.table["estimate"].to_list())


def test_a_retired_system_is_linked_as_bridge_links_it():
    rng, parts = np.random.default_rng(0), []
    for number, rate in enumerate([0.6, *np.linspace(0.4, 0.9, 8)]):
        for version, first in [(1, 0), (2, 100)][: 1 + bool(number)]:
            ids = np.arange(first, first + 200)
            scores = rng.random(200) < rate - 0.2 * (ids >= 200)
            columns = {"system": f"s{number}", "version": version, "date": night(version)}
            parts.append(pl.DataFrame({"case_id": ids, "score": scores, **columns}))
    frame = pl.concat(parts)
    linked = gk.bridge(frame, old="1", new="2").tables["linked"].filter(system="s0")["estimate"][0]
    result = gk.trend(frame)
    assert result.table.filter(system="s0")["linked"][0] == pytest.approx(linked)
    assert any(found.code == "assumed" and "“s0”" in found.message for found in result.findings)


@pytest.mark.parametrize(("name", "system"), [("{}", "system"), ("bot_{:%Y%m%d}_0600", "bot")])
def test_files_named_for_their_dates_are_one_system(tmp_path, name, system):
    for (date,), part in history((3, 0)).drop("system").partition_by("date", as_dict=True).items():
        part.write_csv(tmp_path / f"{name.format(date)}.csv")
    assert gk.trend(tmp_path).table.filter(scope="overall")["system"].to_list() == [system] * 3


def stamped(starts, zone):
    """Runs of ten cases, which take 45 minutes."""
    rows = [
        (f"{start + dt.timedelta(minutes=5 * case):%Y-%m-%dT%H:%M:%S}{zone}", case, 1)
        for start in map(dt.datetime.fromisoformat, starts)
        for case in range(10)
    ]
    return pl.DataFrame(rows, ["date", "case_id", "score"], orient="row").with_columns(system=pl.lit("a"))


@pytest.mark.parametrize(("time", "zone"), [("23:40", ""), ("23:40", "Z"), ("23:40", "+09:00"), ("18:40", "-05:00")])
def test_a_run_that_crosses_midnight_is_one_point(time, zone):
    frame = stamped([f"2026-01-0{day}T{time}" for day in (1, 2, 3)], zone)
    assert gk.trend(frame).table["date", "cases"].rows() == [(night(number), 10) for number in range(3)]
    assert gk.read_runs(frame, date="latest").table["score"].count() == 10


def test_a_run_in_two_files_with_a_start_that_wanders_over_midnight_is_one_point(tmp_path):
    frame = stamped(["2026-01-01T23:50", "2026-01-03T00:10", "2026-01-03T23:55"], "")
    for number, part in enumerate(frame.iter_slices(5)):
        part.write_csv(tmp_path / f"{number}.csv")
    assert gk.trend(tmp_path).table["date", "cases"].rows() == [(night(number), 10) for number in range(3)]


def test_a_rerun_after_midnight_keeps_its_own_date():
    assert gk.trend(stamped(["2026-01-01T23:00", "2026-01-02T00:30"], "")).table["cases"].to_list() == [10, 10]
