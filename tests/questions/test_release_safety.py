"""Nothing that is lost, broken or noisy gets a candidate through a gate."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import goldkit as gk
from goldkit._core.direction import spent_on

RANK = {"fail": 0, "inconclusive": 1, "pass": 2}
STRATA = 6
ALL_PASS = {"require": "all_pass"}


def at_least(rate, **more):
    return {"require": "min_rate", "rate": rate, **more}


def no_worse(margin, **more):
    return {"require": "no_worse", "margin": margin, **more}


def table(**systems):
    """Results from a cases × runs array for each system."""
    frames = []
    for system, scores in systems.items():
        scores = np.array(scores, dtype=float).reshape(len(scores), -1)
        case, run = np.indices(scores.shape).reshape(2, -1)
        frame = pl.DataFrame({"case_id": case, "run": run, "score": scores.ravel()})
        frames.append(frame.with_columns(system=pl.lit(system), status=pl.lit("scored")))
    return pl.concat(frames)


def passing(*counts, cases=200):
    """A run for each count, which passes that many cases."""
    return np.arange(cases)[:, None] < np.array(counts)


def errored(rows, hit):
    return rows.with_columns(status=pl.when(hit).then(pl.lit("errored")).otherwise("status"))


@pytest.fixture
def gate(write, monkeypatch):
    """Gate some rows under a policy that allows what is inconclusive."""
    # The search for how many cases to add takes most of the time, and decides no verdict.
    monkeypatch.setattr("goldkit._questions.release.verdicts.cases_until", lambda *_: None)

    def gate(rows, *rules, cases=None, read=None, policy=None, **options):
        fields = {"id": np.arange(rows["case_id"].max() + 1), **(cases or {})}
        lines = [
            json.dumps(dict(zip(fields, map(str, row), strict=True))) for row in zip(*fields.values(), strict=True)
        ]
        return gk.release(
            write("cases.jsonl", "\n".join(lines)),
            gk.read_runs(rows, **(read or {})),
            candidate="new",
            baseline="old" if "old" in rows["system"] else None,
            policy={"rules": list(rules), "inconclusive": "allow", **(policy or {})},
            **options,
        )

    return gate


def verdicts(result):
    return result.table["verdict"].to_list()[1:]


class Setting(NamedTuple):
    rows: pl.DataFrame
    rules: list
    options: dict


def random_setting(rng, kind=None):
    """A policy whose bars lie near the results, so that every verdict turns up."""
    kind = kind or rng.choice(["pass/fail", "corrected", "graded", "measurement"], p=[0.5, 0.2, 0.2, 0.1])
    cases, runs, lower = (
        STRATA * rng.choice([24, 60]),
        rng.choice([1, 1, 2, 4]),
        kind != "corrected" and rng.random() < 0.3,
    )
    group = rng.integers(0, rng.choice([1, 2, 8, 20, 10**6, 10**6]), cases)
    ease = rng.normal(1.2, 0.5, (cases, 1)) + rng.choice([0, 0.7]) * rng.normal(size=21)[group % 21, None]
    moves = rng.choice([0, 0.4]) * rng.normal(size=(2, 1, runs))
    latent = ease + moves + rng.normal(0, 0.6, (2, cases, runs)) - np.array([0, rng.choice([0, 0.5])])[:, None, None]
    old, new = {"graded": np.clip(np.round(latent * 2) / 4, 0, 1), "measurement": latent}.get(kind, 1.0 * (latent > 0))
    rules = []
    stratum = np.arange(cases) % STRATA
    for number in range(rng.choice([1, STRATA, 2 * STRATA])):
        offset, scope = rng.normal(0, 0.12), {"stratum": str(number % STRATA)}
        if kind == "measurement" or (kind != "corrected" and rng.random() < 0.5):
            rules.append(no_worse(float(np.clip((old - new).mean() + offset, 0, 0.9)), **scope))
        else:
            bar = float(np.clip(new.mean() + offset, 0.05, 0.99))
            rules.append(at_least(bar, corrected=bool(kind == "corrected"), **scope))
    scale = {"graded": (0, 1), "measurement": "measurement"}.get(kind)
    errors = "exclude" if kind == "measurement" else rng.choice(["exclude", "fail"])
    options = {
        "cases": {"group": group, "stratum": stratum},
        "read": {"scale": scale, "lower_is_better": bool(lower), "errors": str(errors)},
    }
    if kind == "corrected":
        human = (new[:, 0] > 0) ^ (rng.random(cases) < 0.1)
        ratings = pl.DataFrame({"case_id": np.arange(cases), "human": human, "system": "new"}).head(cases // 2)
        options |= {"ratings": ratings, "sampling": "random"}
    return Setting(table(old=1 - old, new=1 - new) if lower else table(old=old, new=new), rules, options)


def with_other_rules(rng, setting, kind):
    """The same results under relative margins and values, on means or quantiles, or corrected."""
    lower, rows = setting.options["read"]["lower_is_better"], setting.rows
    if setting.options["read"]["scale"] == "measurement":
        rows = rows.with_columns((pl.col("score") / 2).exp())
    new, rules = rows.filter(system="new")["score"], []
    for stratum in rng.permutation(STRATA)[:3]:
        rule = {"stratum": str(stratum), "corrected": kind == "corrected", "statistic": "mean"}
        level = new.mean()
        if kind == "quantile":
            share = rng.choice([50, 80 if lower else 20])
            rule["statistic"], level = f"p{share}", new.quantile(share / 100)
        level = float(np.clip(level + rng.normal(0, 0.15), 0.05, max(new.max(), 1) - 0.05))
        if kind != "corrected" and rng.random() < 0.5:
            rules.append(no_worse(f"{rng.uniform(5, 60):.0f}%", **rule))
        else:
            rules.append({"require": "at_most" if lower else "at_least", "value": level, **rule})
    return setting._replace(rows=rows, rules=rules)


def damaged(rng, setting):
    """Lose some rows: any, one run's, or those that tell most against the candidate."""
    rows, how = setting.rows, rng.choice(["errored", "errored", "blank", "dropped"])
    system = rng.choice(["new", "new", "old"])
    good = (rows["score"] > rows["score"].mean()).to_numpy() ^ setting.options["read"]["lower_is_better"]
    among = [np.ones(rows.height, bool), (rows["run"] == 0).to_numpy(), good if system == "old" else ~good]
    hit = among[rng.integers(3)] & (rows["system"] == system).to_numpy()
    hit &= rng.random(rows.height) < rng.choice([0.03, 0.1, 0.3, 1])
    if how == "dropped":
        # Once most cases have lost a run, nothing shows that there was one.
        return rows.filter(~(pl.Series(hit) & (pl.col("case_id") // STRATA % 10 < 3)))
    if how == "blank":
        return rows.with_columns(score=pl.when(~pl.Series(hit)).then("score"))
    return errored(rows, pl.Series(hit))


@pytest.mark.parametrize("seed", range(12))
def test_a_lost_row_never_improves_a_verdict(gate, seed):
    rng = np.random.default_rng(seed)
    setting = random_setting(rng)
    whole = verdicts(gate(setting.rows, *setting.rules, **setting.options))
    for _ in range(2):
        after = verdicts(gate(damaged(rng, setting), *setting.rules, **setting.options))
        assert all(RANK[now] <= RANK[before] for now, before in zip(after, whole, strict=True)), (whole, after)


@pytest.mark.parametrize(
    ("seed", "scores", "rules"),
    [
        (0, "pass/fail", "mean"),
        (1, "graded", "mean"),
        (2, "measurement", "quantile"),
        (3, "measurement", "quantile"),
        (4, "graded", "quantile"),
        (5, "corrected", "corrected"),
    ],
)
def test_nor_under_values_percentages_and_quantiles(gate, seed, scores, rules):
    rng = np.random.default_rng(seed)
    setting = with_other_rules(rng, random_setting(rng, scores), rules)
    whole = verdicts(gate(setting.rows, *setting.rules, **setting.options))
    for _ in range(2):
        after = verdicts(gate(damaged(rng, setting), *setting.rules, **setting.options))
        assert all(RANK[now] <= RANK[before] for now, before in zip(after, whole, strict=True)), (whole, after)


@pytest.mark.parametrize("by", ["run", "group"])
@pytest.mark.parametrize("statistic", ["mean", "p90"])
@pytest.mark.parametrize("rule", [no_worse("10%"), {"require": "at_most", "value": 2}])
def test_a_latency_that_every_run_or_group_fails_fails(gate, rule, statistic, by):
    old = np.random.default_rng(0).lognormal(0, 0.3, (60, 2))
    new, rule, read = old * [3, 30], rule | {"statistic": statistic}, {"lower_is_better": True}
    assert gate(table(old=old[:, 0], new=new[:, 0]), rule, read=read).exit_code == 1
    cases = {"group": np.tile([0, 1], 60)} if by == "group" else {}
    rows = table(old=old.ravel(), new=new.ravel()) if by == "group" else table(old=old, new=new)
    assert gate(rows, rule, cases=cases, read=read).exit_code == 1


@pytest.mark.parametrize("by", ["run", "group"])
@pytest.mark.parametrize("seed", range(3))
def test_what_every_run_or_group_fails_the_whole_fails(gate, seed, by):
    rng = np.random.default_rng(seed)
    parts, size, kind = rng.integers(2, 4), rng.integers(30, 60), seed % 3
    # Each part lies well below the bar, and the parts lie far apart.
    levels = rng.permutation(np.linspace(0.02, 0.5, parts))
    new = levels + rng.normal(0, 0.1, (size, parts)) if kind == 2 else rng.random((size, parts)) < levels
    rule = no_worse(0.1) if kind else at_least(0.9)
    for part in new.T:
        assert verdicts(gate(table(old=np.ones(size), new=part), rule)) == ["fail"]
    cases = {"group": np.tile(np.arange(parts), size)} if by == "group" else {}
    new = new.ravel() if by == "group" else new
    result = gate(table(old=np.ones(new.shape), new=new), rule, cases=cases)
    row = result.table.row(1, named=True)
    assert (result.exit_code, row["estimate"] <= row["high"] < rule.get("rate", -0.1)) == (1, True)


def test_a_second_and_worse_run_does_not_rescue_the_first(gate):
    assert gate(table(new=passing(140)), at_least(0.9)).exit_code == 1
    assert gate(table(new=passing(140, 100)), at_least(0.9)).exit_code == 1
    assert verdicts(gate(table(new=passing(190, 100)), at_least(0.9))) == ["inconclusive"]
    assert gate(table(old=passing(180, 120), new=passing(140, 80)), no_worse(0.05)).exit_code == 1


@pytest.mark.parametrize("sizes", [[100], [50, 50], [99, 1]])
@pytest.mark.parametrize("rule", [at_least(0.9), no_worse(0.05), at_least(0.9, corrected=True)])
def test_nothing_passing_fails_however_few_the_groups(gate, sizes, rule):
    labels = {"ratings": pl.DataFrame({"case_id": range(0, 100, 2), "human": 0, "system": "new"}), "sampling": "random"}
    groups = {"group": np.repeat(range(len(sizes)), sizes)}
    assert gate(table(old=[1] * 100, new=[0] * 100), rule, cases=groups, **labels).exit_code == 1


@pytest.mark.parametrize(("errors", "broken"), [("fail", 200), ("fail", 180), ("exclude", 180)])
def test_a_baseline_that_errored_lets_nothing_through(gate, errors, broken):
    rows = table(old=passing(180), new=passing(20)[::-1])
    rows = errored(rows, (pl.col("system") == "old") & (pl.col("case_id") < broken))
    result = gate(rows, no_worse(0.05), read={"errors": errors})
    assert (result.exit_code, "the baseline on" in result.next_step) == (1, True)
    assert not any('errors="fail"' in finding.remedy for finding in result.findings)


def test_a_baseline_that_fails_everything_is_a_warning(gate):
    result = gate(table(old=passing(0), new=passing(20)), no_worse(0.05))
    assert [finding.code for finding in result.findings if finding.severity == "warning"] == ["worst_baseline"]
    assert result.exit_code == gate(table(old=passing(0), new=passing(0)), no_worse(0.05)).exit_code == 3
    assert gate(table(old=passing(6), new=passing(0)), no_worse(0.05)).exit_code == 3


def test_an_error_that_makes_groups_look_independent_does_not_earn_a_pass(gate):
    rows, groups = table(new=[1] * 480), {"group": np.arange(480) // 40}
    one_failure = table(new=[0] + [1] * 479)
    bar = np.mean([gate(each, at_least(0.9), cases=groups).table["low"][1] for each in (rows, one_failure)])
    result = gate(errored(rows, pl.col("case_id") == 0), at_least(bar), cases=groups, read={"errors": "fail"})
    assert verdicts(gate(rows, at_least(bar), cases=groups)) == verdicts(result) == ["inconclusive"]
    assert "must not help it" in result.headline


def test_errors_are_not_corrected_to_passes(gate):
    labels = {"ratings": pl.DataFrame({"case_id": range(60), "human": 1}), "sampling": "random"}
    rows = errored(table(new=[0] * 30 + [1] * 170), pl.col("case_id") >= 100)
    result = gate(rows, at_least(0.8, corrected=True), read={"errors": "fail"}, **labels)
    assert (result.exit_code, result.table["estimate"][1]) == (1, 0.5)


def test_a_run_that_was_dropped_from_a_case_is_missing(gate):
    rows = table(new=np.ones((20, 3)))
    result = gate(rows.slice(1), ALL_PASS)
    assert (result.exit_code, result.table["missing"][1]) == (1, 1)
    by_design = rows.filter((pl.col("case_id") >= 5) | (pl.col("run") == 0))
    assert gate(by_design, ALL_PASS, cases={"stratum": ["once"] * 5 + ["thrice"] * 15}).exit_code == 0


@pytest.mark.parametrize(("column", "key"), [("stratum", "stratum"), ("slices", "slice"), ("split", "split")])
def test_a_case_with_no_result_cannot_leave_a_rule_by_losing_its_tag(gate, column, key):
    rows = table(new=[0, 1, 1]).with_columns(pl.lit("holdout").alias(column))
    assert gate(rows.slice(1), ALL_PASS | {key: "holdout"}).exit_code == 1


def test_an_errored_row_with_no_metric_fails_all_pass(gate):
    rows = errored(table(new=np.ones((200, 3))), pl.int_range(pl.len()) == 7)
    rows = rows.with_columns(metric=pl.when(status="scored").then(pl.lit("safe")))
    assert gate(rows, ALL_PASS, read={"metric": "safe"}).exit_code == 1


@pytest.mark.parametrize(("name", "as_metric"), [("cost_usd", False), ("latency_ms", True)])
def test_a_cost_needs_its_direction_and_both_remedies_work(gate, name, as_metric):
    old = np.random.default_rng(0).uniform(1, 2, 50)
    rows = table(old=old, new=2 * old)
    rows = rows.with_columns(metric=pl.lit(name)) if as_metric else rows.rename({"score": name})
    read = {} if as_metric else {"columns": {"score": name}}
    for options, rule in ((read, no_worse(0.1)), (read | {"pass_at": 2}, ALL_PASS)):
        with pytest.raises(gk.GoldkitError, match="which direction"):
            gate(rows, rule, read=options, policy={"higher_is_better": "another"})
    assert gate(rows, no_worse(0.1), read=read | {"lower_is_better": True}).exit_code == 1
    assert gate(rows, no_worse(0.1), read={"metrics": {name: {"lower_is_better": False}}}).exit_code == 0


def test_a_history_is_refused_and_the_remedy_gates_its_last_night(gate):
    nights = [
        table(new=passing(122 if day == 30 else 168)).with_columns(date=pl.date(2026, 3, day)) for day in range(1, 31)
    ]
    with pytest.raises(gk.GoldkitError, match='date="latest"') as refusal:
        gate(pl.concat(nights), at_least(0.75))
    assert "run=" not in refusal.value.remedy
    assert gate(pl.concat(nights), at_least(0.75), read={"date": "latest"}).exit_code == 1


def test_a_verdict_on_latency_needs_no_direction(gate):
    assert gate(table(new=[1, 1]).with_columns(metric=pl.lit("latency")), ALL_PASS).exit_code == 0


def test_only_a_plain_name_means_that_less_is_better():
    plain = (
        "latency latencyMs p95_latency duration_s totalCost usage.cost cost_per_call time_to_first_token wall_ms usd"
    )
    others = (
        "score tokens_per_second cost_savings_usd latency_score revenue_usd on_time costume neg_latency uptime "
        "cost_efficiency accuracy_per_dollar time_to_failure latency_ok ms_marco tokens_sec"
    )
    assert [name for name in f"{plain} {others}".split() if spent_on(name)] == plain.split()
