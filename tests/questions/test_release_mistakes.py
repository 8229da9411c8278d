"""A broken candidate never ships for the ordinary mistakes of its file, and a sound one has nothing to accept."""

import datetime as dt
import json
import os
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from tests import mistakes

# Set it to hunt at size.
SEEDS = range(*map(int, os.environ.get("GOLDKIT_MISTAKE_SEEDS", "0:8").split(":")))
CASES, NEW, SCORE = 160, pl.col("system") == "new", pl.col("score")


class Setting(NamedTuple):
    rows: pl.DataFrame
    is_bad: pl.Expr
    read: dict
    policy: dict
    baseline: str | None


def setting(rng, *, broken):
    """Two systems that find the same cases hard. A broken candidate fails on most of the first two strata."""
    kind, runs = rng.choice(["passes", "grades", "latency", "deadline"], p=[0.4, 0.2, 0.25, 0.15]), rng.choice([1, 3])
    system, case, run = np.indices((2, CASES, runs)).reshape(3, -1)
    ease = rng.normal(size=CASES)[case] + rng.normal(0, 0.2, len(case))
    fell = broken & (system == 1) & (case % 4 < 2) & (rng.random(len(case)) < 0.8)
    if kind == "passes":
        score, is_bad, read = (ease > -1.6) & ~fell, SCORE == 0, {"errors": str(rng.choice(["exclude", "fail"]))}
    elif kind == "grades":
        score, is_bad, read = np.where(fell, 0.25, np.clip(np.round(ease + 4), 2, 4) / 4), SCORE < 0.5, {}
    else:
        score, is_bad = np.exp(7 - 0.2 * ease) * (1 + 5 * fell), SCORE > 2500
        read = {"lower_is_better": True} | ({"pass_at": 2500} if kind == "deadline" else {})
    rows = pl.DataFrame(
        {"case": case, "run": run + 1, "score": 1.0 * score, "system": np.array(["old", "new"])[system]}
    )
    rows = rows.select(
        "system",
        "score",
        case_id=pl.format("case-{}", "case"),
        run=pl.col("run").cast(pl.String),
        stratum=pl.format("task-{}-kind", pl.col("case") % 4),
        slices=pl.when(pl.col("case") % 4 < 2).then(pl.lit("must-escalate")),
        split=pl.when(pl.col("case") < 120).then(pl.lit("holdout")).otherwise(pl.lit("development")),
        version=pl.lit("1.0.0"),
        date=dt.date(2026, 3, 30),
        status=pl.lit("scored"),
        grader=pl.lit("strict"),
        model_version=pl.col("system") + "-model",
    )
    rules = [{"require": "no_worse", "margin": "20%"}]
    if kind == "latency":
        rules += [{"require": "at_most", "value": 2000}, {"require": "no_worse", "margin": 500, "statistic": "p75"}]
    else:
        rules += [{"require": "min_rate", "rate": 0.75}, {"require": "no_worse", "margin": 0.15}]
    places = [{}, {}, {"stratum": "task-0-kind"}, {"slice": "must-escalate"}, {"stratum": "*"}, {"slice": "*"}]
    rule = rules[rng.integers(3)] | places[rng.integers(6)]
    policy = {"rules": [rule], "inconclusive": str(rng.choice(["allow", "allow", "allow", "block"]))}
    baseline = "old" if rule["require"] == "no_worse" or rng.random() < 0.5 else None
    return Setting(rows, is_bad, read, policy, baseline)


@pytest.fixture
def gate(write, monkeypatch):
    # Advice takes most of the time, and decides no verdict.
    monkeypatch.setattr("goldkit._questions.release.verdicts.cases_until", lambda *_: None)
    monkeypatch.setattr("goldkit._questions.release.prospects", lambda rulings: [None] * len(rulings))
    cases = write("cases.jsonl", "\n".join(json.dumps({"id": f"case-{case}"}) for case in range(CASES)))

    def gate(rows, given, *, with_cases):
        if with_cases:
            rows = rows.with_columns(pl.col("version").replace("1.0.0", None))
        heading = "latency_ms" if given.read.get("lower_is_better") else "score"
        runs = gk.read_runs(rows.rename({"score": heading}), columns={"score": heading}, **given.read)
        options = {"candidate": "new", "baseline": given.baseline, "policy": given.policy}
        return gk.release(cases if with_cases else None, runs, **options)

    return gate


@pytest.mark.parametrize("seed", SEEDS)
def test_no_mistake_gets_a_broken_candidate_through(gate, seed):
    rng = np.random.default_rng(seed)
    given = setting(rng, broken=True)
    # No file shows a grader that differs from nothing, or that one broken place was inverted into a sound one.
    unseen = [mistakes.change_the_grader] * (given.baseline is None)
    unseen += [mistakes.invert] * bool({"stratum", "slice"} & given.policy["rules"][0].keys())
    among = [each for each in mistakes.MISTAKES if each not in unseen]
    for _ in range(5):
        rows, made = mistakes.spoiled(rng, given.rows, side=NEW, bad=given.is_bad, among=among)
        # Two changes of unit can cancel, down to a gain that is believable.
        if sum(name.startswith(("rescale", "change_unit")) for name in made) > 1:
            continue
        try:
            result = gate(rows, given, with_cases=rng.random() < 0.3)
        except gk.GoldkitError:
            continue
        assert result.exit_code != 0, (made, given.read, given.policy, given.baseline, rows["run"].n_unique())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sound_candidate_ships_with_nothing_to_accept(gate, seed):
    rng = np.random.default_rng(seed)
    given = setting(rng, broken=False)
    result = gate(given.rows, given._replace(policy=given.policy | {"inconclusive": "allow"}), with_cases=seed % 2)
    assert (result.exit_code, [each.code for each in result.findings if each.severity != "note"]) == (0, [])
