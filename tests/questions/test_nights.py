"""The latest night of a history against an earlier one."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import goldkit as gk

POLICY = {"rules": [{"require": "no_worse", "margin": 0.05}]}


def history(rates, cases=200, seed=0, system="prod"):
    rng = np.random.default_rng(seed)
    night, case = np.indices((len(rates), cases)).reshape(2, -1)
    rows = pl.DataFrame({"case_id": case, "night": night, "score": rng.random(len(case)) < np.array(rates)[night]})
    return rows.with_columns(date=pl.lit(dt.date(2026, 3, 1)) + pl.duration(days="night"), system=pl.lit(system))


def test_one_system_needs_no_name_and_a_date_picks_its_night():
    rows = history([0.6, 0.9, 0.9, 0.9, 0.9, 0.6])
    level = dict(rows.group_by("night").agg(pl.col("score").mean()).rows())
    previous, first = (gk.compare(rows, baseline_date=day) for day in ("previous", "2026-03-01"))
    assert (previous.table["estimate"][0], previous.table["verdict"][0]) == (
        pytest.approx(level[5] - level[4]),
        "worse",
    )
    assert first.table["estimate"][0] == pytest.approx(level[5] - level[0])
    assert [previous.parameters[key] for key in ("baseline", "candidate")] == ["prod on 2026-03-05", "prod"]


def test_nightly_files_named_by_their_date_are_one_system(write):
    for (day,), rows in history([0.9, 0.5]).drop("system").group_by("date"):
        folder = write(f"nights/bot-{day}.csv", rows.write_csv()).parent
    assert gk.compare(folder, baseline_date="previous").table["verdict"][0] == "worse"


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (history([0.9]), {}, "no result before"),
        (history([0.9] * 2), {"baseline_date": "2026-03-02"}, "not an earlier date"),
        (history([0.9] * 2).drop("date").filter(night=0), {}, "needs the date"),
        (pl.concat([history([0.9] * 2), history([0.9] * 2, system="b")]), {}, "Name the candidate"),
        (pl.concat([history([0.9] * 2), history([0.9] * 3, system="b")]), {"candidate": "prod"}, "no result on"),
    ],
)
def test_what_is_not_two_nights_is_refused(rows, options, said):
    with pytest.raises(gk.GoldkitError, match=said):
        gk.compare(rows, **{"baseline_date": "previous", **options})


def test_earlier_nights_show_how_far_a_night_moves():
    rng, draws = np.random.default_rng(0), 400
    # Each draw is a stratum, whose nights move by 6 points.
    draw, night, case = np.indices((draws, 12, 150)).reshape(3, -1)
    passed = rng.random(len(case)) < 0.7 + rng.normal(0, 0.06, (draws, 12))[draw, night]
    rows = pl.DataFrame({"case_id": draw * 150 + case, "stratum": draw, "night": night, "score": passed})
    rows = rows.with_columns(date=pl.lit(dt.date(2026, 3, 1)) + pl.duration(days="night"))
    whole, short = (
        gk.compare(each, baseline_date="previous").table[1:] for each in (rows, rows.filter(pl.col("night") > 9))
    )
    assert (whole["p_value"] < 0.05).mean() < 0.075 < 0.15 < (short["p_value"] < 0.05).mean()


def test_of_two_systems_naming_one_is_enough():
    rows = pl.concat([history([0.9], system="old"), history([0.5], system="new")])
    for named in ({"baseline": "old"}, {"candidate": "new"}):
        assert gk.compare(rows, **named).table["verdict"][0] == "worse"
        assert gk.release(rows, policy=POLICY, **named).exit_code == 1


def test_a_gate_holds_the_latest_night_to_the_one_before_and_allows_for_moving_nights():
    def gated(*rates):
        return gk.release(history(rates, cases=3000), policy=POLICY, baseline_date="previous").exit_code

    assert [gated(0.9, 0.9, 0.9, 0.9, 0.9, last) for last in (0.9, 0.7)] == [0, 1]
    assert gated(0.9, 0.8, 0.88, 0.78, 0.86, 0.86) == 3


def test_a_measure_in_another_column_allows_for_moving_nights_however_it_was_read():
    rows, rng = history([1.0] * 12), np.random.default_rng(1)
    by_night = np.append(rng.normal(0, 0.08, 10), [0, 0.14])
    rows = rows.with_columns(ms=1000 * np.exp(rng.normal(0, 0.1, rows.height) + by_night[rows["night"]]))
    policy = {
        "metrics": {"score": {}, "ms": {"lower_is_better": True}},
        "rules": [{"require": "no_worse", "metric": "ms", "margin": "10%"}],
    }
    unread, read = (gk.release(each, policy=policy, baseline_date="previous") for each in (rows, gk.read_runs(rows)))
    assert read.table["verdict"][1] == "inconclusive"
    assert read.table.select("low", "high").equals(unread.table.select("low", "high"))
