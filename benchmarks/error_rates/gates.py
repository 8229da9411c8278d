"""The verdicts of `release` when the truth sits exactly on a rule's bar, so that both pass and fail are wrong."""

from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import chances, group_index, results
from benchmarks.error_rates._reuse import drawn
from goldkit._core.measure import RATE, Measure
from goldkit._dataset.policy import Rule
from goldkit._gate.means import CaseValues, gate_of
from goldkit._gate.quantiles import Calls, quantile_gate, share_gate

NAIVE = "the estimate against the bar"
COST = Measure("measurement", None, lower_is_better=True)
P95 = Measure("measurement", None, lower_is_better=True, statistic="p95")


def gated(new, rule, old=None, groups=None, labels=None):
    """The table of a gate that holds each draw, as a stratum, to the rule."""
    systems = {"new": new} if old is None else {"new": new, "old": old}
    frame = pl.concat(results(scores, groups, name) for name, scores in systems.items())
    options = {"candidate": "new", "baseline": None if old is None else "old"}
    if labels is not None:
        human = pl.DataFrame({"case_id": np.arange(labels.size), "human": labels.ravel()}).drop_nans()
        options |= {"ratings": gk.read_ratings(human), "sampling": "random"}
    rules = [{"stratum": str(draw), **rule} for draw in range(len(new))]
    # The advice on how many cases to add takes most of the time, and decides no verdict.
    with (
        patch("goldkit._questions.release.verdicts._with_advice", lambda ruling, _: ruling),
        patch("goldkit._questions.release.prospects", lambda rulings: [None] * len(rulings)),
    ):
        return gk.release(frame, policy={"rules": rules}, **options).table


def judged(new, rule, **options):
    """Each draw's mistakes had its rule been the only one, which leaves a failure no Holm's adjustment to survive."""
    lead = pl.col("estimate") - rule.get("rate", -rule.get("margin", 0))
    return gated(new, rule, **options)[1:].select(
        passed=pl.col("verdict") == "pass",
        failed=(pl.col("p_fail") < 0.05).fill_null(False),
        naive_passed=lead >= -1e-12,
        naive_failed=lead < -1e-12,
    )


def in_groups(values, groups, **rule):
    """`judged` for draws × cases × one run, straight from the rule's test, since a gate of 1,000 rules is slow."""
    stated = Rule(**rule)
    return outcomes([gate_of(stated, CaseValues(1.0 * draw[:, 0], groups), RATE, 0.95) for draw in values], stated.bar)


def rate(rng, draws, cases, bar):
    """Draws with the same count share one stratum."""
    passes, index = np.unique(rng.binomial(cases, bar, draws), return_inverse=True)
    return judged((np.arange(cases) < passes[:, None])[..., None], {"require": "min_rate", "rate": bar})[index]


def margin(rng, draws, cases, bar, gains):
    flips = rng.multinomial(cases, [gains, gains + bar, 1 - 2 * gains - bar], draws)[:, :2]
    counts, index = np.unique(flips, axis=0, return_inverse=True)
    old, new = np.arange(cases) >= counts[:, :1], np.arange(cases) < cases - counts[:, 1:]
    return judged(new[..., None], {"require": "no_worse", "margin": bar}, old=old[..., None])[index]


def repeated_rate(rng, draws, cases, bar):
    scores = rng.random((draws, cases, 3)) < chances(rng, bar, 0.6, (draws, cases, 1))
    return judged(scores, {"require": "min_rate", "rate": bar})


def repeated_margin(rng, draws, cases, bar):
    """A share of the cases breaks outright."""
    chance = chances(rng, 0.9, 0.6, (draws, cases, 1))
    intact = rng.random(chance.shape) >= bar / 0.9
    old, new = (rng.random((draws, cases, 3)) < chance * kept for kept in (1, intact))
    return judged(new, {"require": "no_worse", "margin": bar}, old=old)


def grouped_rate(rng, draws, groups, bar, icc):
    index = group_index(groups, 5, uneven=True)
    chance = chances(rng, bar, icc, (draws, groups, 1))[:, index]
    return in_groups(rng.random(chance.shape) < chance, index, require="min_rate", rate=bar)


def few_groups(rng, draws, groups, icc):
    """Sixty cases in groups so few that all of them may lie below the bar by chance."""
    index = group_index(groups, 60 // groups)
    chance = chances(rng, 0.8, icc, (draws, groups, 1))[:, index]
    return in_groups(rng.random(chance.shape) < chance, index, require="min_rate", rate=0.8)


def grouped_margin(rng, draws, groups, icc, uneven=True):
    """The share of cases that break differs from group to group."""
    index = group_index(groups, 5, uneven=uneven)
    old = rng.random((draws, len(index), 1)) >= 0.02
    new = rng.random(old.shape) >= chances(rng, 0.12, icc, (draws, groups, 1))[:, index]
    return in_groups(1.0 * new - old, index, require="no_worse", margin=0.1)


def corrected(rng, draws, labelled, bar):
    """A lenient judge scores 200 cases, and people label some at random."""
    truth = rng.random((draws, 200)) < bar
    verdicts = rng.random(truth.shape) < np.where(truth, 0.97, 0.4)
    labels = np.where(np.arange(200) < labelled, truth, np.nan)
    found = judged(verdicts[..., None], {"require": "min_rate", "rate": bar, "corrected": True}, labels=labels)
    return found.with_columns(naive_passed=verdicts.mean(axis=1) >= bar, naive_failed=verdicts.mean(axis=1) < bar)


def whole_runs(rng, draws, require, runs, run_sd):
    """Runs of 200 cases each move up or down by `run_sd`.

    The draws go straight to the rule's test, since a gate of so many rules is slow.
    """
    # A shift of 1 in ease moves the pass rate by about 0.19.
    shift = run_sd / 0.19
    truth = float(stats.norm.cdf(1.2 / np.sqrt(1 + 1.2**2 + shift**2)))
    rule = Rule(require, rate=truth) if require == "min_rate" else Rule(require, margin=0.05)
    rows = []
    for _ in range(draws):
        ease = rng.normal(1.2, 1.2, (200, 1))
        old, new = (1.0 * (rng.random((200, runs)) < stats.norm.cdf(ease + s)) for s in rng.normal(0, shift, (2, runs)))
        sides, values = [new], new.mean(axis=1)
        if require == "no_worse":
            new = new * (rng.random(ease.shape) >= 0.05 / truth)
            sides, values = [old, new], (new - old).mean(axis=1)
        rows.append(gate_of(rule, CaseValues(values, sides=sides), RATE, 0.95))
    return outcomes(rows, rule.bar)


def outcomes(gates, bar):
    """The mistakes of gates that went straight to a rule's test, which spares the search for cases to add."""
    rows = [(gate.p_pass, gate.p_fail, gate.estimate) for gate in gates]
    table = pl.DataFrame(rows, schema=dict.fromkeys(("p_pass", "p_fail", "estimate"), pl.Float64), orient="row")
    return table.select(
        passed=pl.col("p_pass") < 0.05,
        failed=pl.col("p_fail") < 0.05,
        naive_passed=pl.col("estimate") >= bar - 1e-12,
        naive_failed=pl.col("estimate") < bar - 1e-12,
    ).fill_null(False)


def log_latencies(rng, cases, design, shared=0.7):
    """Two systems' cases × runs, normal with an SD of 0.5, and the groups. `shared` of the variance is the case's."""
    groups = np.arange(cases) // 5 if design == "groups" else None
    own = rng.normal(size=(cases, 1))
    if groups is not None:
        own = np.sqrt(0.5) * (own + rng.normal(size=(cases, 1))[groups])
    noise = rng.normal(size=(2, cases, 3 if design == "repeats" else 1))
    return *(0.5 * (np.sqrt(shared) * own + np.sqrt(1 - shared) * noise)), groups


def p95_margin(rng, draws, cases, design):
    """The candidate's p95 is 10% higher: because all of it is slower, or, for `tail`, because it is more spread out.

    A relative margin is an absolute one on logarithms, which spares the second bootstrap for its limits.
    """
    rule, gates = Rule("no_worse", margin=float(np.log(1.1))), []
    for _ in range(draws):
        old, new, groups = log_latencies(rng, cases, design, 0.0 if design == "unpaired" else 0.7)
        new = new + np.log(1.1)
        if design == "tail":
            new = 1.5 * (new - np.log(1.1)) + np.log(1.1) - 0.25 * stats.norm.ppf(0.95)
        gates.append(quantile_gate(rule, Calls([-old, -new], groups, np.arange(cases)), P95, 0.95))
    return outcomes(gates, rule.bar)


def latencies_in_runs(rng, draws, rule, runs, run_sd):
    """Each run of 200 latencies is slower or faster as a whole, by a share of `run_sd`. The rules are on logarithms."""
    level, gates = float(np.sqrt(0.25 + run_sd**2) * stats.norm.ppf(0.95)), []
    stated = Rule("at_most", value=level) if rule == "p95 value" else Rule("no_worse", margin=0.1)
    for _ in range(draws):
        own = 0.5 * (np.sqrt(0.7) * rng.normal(size=(200, 1)) + np.sqrt(0.3) * rng.normal(size=(2, 200, runs)))
        old, new = -own - rng.normal(0, run_sd, (2, 1, runs))
        if rule == "p95 value":
            gate = share_gate(stated.bar, Calls([new], None, np.arange(200)), P95, 0.95)
        elif rule == "p95 margin":
            gate = quantile_gate(stated, Calls([old, new - 0.1], None, np.arange(200)), P95, 0.95)
        else:
            gate = gate_of(stated, CaseValues((new - 0.1 - old).mean(axis=1), sides=[old, new - 0.1]), COST, 0.95)
        gates.append(gate)
    return outcomes(gates, 0.95 if rule == "p95 value" else stated.bar)


def p95_value(rng, draws, cases, design):
    bar, gates = -0.5 * stats.norm.ppf(0.95), []
    for _ in range(draws):
        _, new, groups = log_latencies(rng, cases, design)
        gates.append(share_gate(bar, Calls([-new], groups, np.arange(cases)), P95, 0.95))
    return outcomes(gates, 0.95)


def cost_value(rng, draws, cases, sigma):
    rule = Rule("at_most", value=float(np.exp(sigma**2 / 2)))
    costs = rng.lognormal(0, sigma, (draws, cases))
    return outcomes([gate_of(rule, CaseValues(-cost), COST, 0.95) for cost in costs], rule.bar)


def cost_margin(rng, draws, cases, design, relative=True):
    """The candidate is 10% dearer: on every case, or, for `tail`, because a tenth of its calls cost double."""
    margin = 0.1 if relative else 0.1 * float(np.exp(0.125))
    rule, gates = Rule("no_worse", margin=margin, relative_margin=relative), []
    for _ in range(draws):
        old, new, groups = log_latencies(rng, cases, design, 0.85)
        old, new = np.exp(old[:, 0]), np.exp(new[:, 0]) * (1 + (rng.random(cases) < 0.1) if design == "tail" else 1.1)
        gates.append(gate_of(rule, CaseValues(old - new, groups, baseline=old if relative else None), COST, 0.95))
    return outcomes(gates, rule.bar)


def relative_rate(rng, draws, cases, measure):
    """A pass rate of 90% loses a tenth of itself, or an error rate of 10% gains half, in unrelated cases."""
    lower = measure == "errors"
    level, rule = (0.1 if lower else 0.9), Rule("no_worse", margin=0.5 if lower else 0.1, relative_margin=True)
    scale, gates = Measure(lower_is_better=lower), []
    for _ in range(draws):
        old = 1.0 * (rng.random(cases) < level)
        new = 1.0 * (rng.random(cases) < 0.15) if lower else old * (rng.random(cases) >= 0.1)
        gates.append(gate_of(rule, CaseValues(scale.sign * (new - old), baseline=old), scale, 0.95))
    return outcomes(gates, rule.bar)


def corrected_grades(rng, draws, labelled, require):
    """People grade some of 200 cases from 1 to 5, with a mean of 4, and a generous judge grades them all."""
    scale, gates = Measure("graded", (1.0, 5.0)), []
    rule = Rule(require, corrected=True, **({"value": 4.0} if require == "at_least" else {"margin": 0.3}))
    for _ in range(draws):
        chance = chances(rng, 0.75, 0.3, 200)
        old, new = 1.0 + rng.binomial(4, [chance, chance * (1 if require == "at_least" else 0.9)])
        judge_old, judge_new = np.clip(np.round(np.array([old, new]) + rng.normal(0.4, 0.7, (2, 200))), 1, 5)
        judge, people = (judge_new, new) if require == "at_least" else (judge_new - judge_old, new - old)
        labels = np.where(np.arange(200) < labelled, people, np.nan)
        gates.append(gate_of(rule, CaseValues(judge, labels=labels), scale, 0.95)._replace(estimate=judge.mean()))
    return outcomes(gates, rule.bar)


def policy(rng, draws, rules):
    """The whole decision, when every rule of a policy sits on its bar."""
    rows = []
    for _ in range(draws):
        table = gated(rng.random((rules, 80, 1)) < 0.8, {"require": "min_rate", "rate": 0.8})
        rows.append((table["verdict"][0] == "fail", (table["p_fail"] < 0.05).any()))
    return pl.DataFrame(rows, schema=["alarm", "naive_alarm"], orient="row")


def mistakes(simulate, verdict, _rng, draws, **setting):
    return drawn(simulate, draws, **setting).select(alarm=f"{verdict}ed", naive_alarm=f"naive_{verdict}ed")


CASES = (20, 40, 80, 200)
DESIGNS = [
    ("minimum rate", rate, grid(cases=CASES, bar=(0.5, 0.8, 0.9, 0.95)), 10),
    ("margin", margin, grid(cases=CASES, bar=(0.02, 0.05, 0.1), gains=(0, 0.05)), 10),
    ("minimum rate, repeats", repeated_rate, grid(cases=(40, 80), bar=(0.8, 0.95)), 0.5),
    ("margin, repeats", repeated_margin, grid(cases=(40, 80), bar=(0.05, 0.1)), 0.5),
    ("minimum rate, groups at ICC 0.2", grouped_rate, grid(groups=(8, 20), bar=(0.7, 0.8), icc=[0.2]), 0.5),
    ("minimum rate, groups at ICC 0.5", grouped_rate, grid(groups=[20], bar=(0.7, 0.8), icc=[0.5]), 0.5),
    ("margin, groups at ICC 0.2", grouped_margin, grid(groups=(8, 20), icc=[0.2]), 0.5),
    ("margin, groups at ICC 0.5", grouped_margin, grid(groups=(8, 20), icc=[0.5], uneven=(True, False)), 0.5),
    ("one or two groups at ICC 0.2", few_groups, grid(groups=(1, 2), icc=[0.2]), 0.5),
    ("three or five groups at ICC 0.2", few_groups, grid(groups=(3, 5), icc=[0.2]), 0.5),
    ("corrected rate", corrected, grid(labelled=(40, 100), bar=[0.9]), 0.5),
    *(
        (f"{runs} whole runs move, {name}", simulate, grid(**rules, runs=[runs], run_sd=(0.02, 0.05, 0.1)), 0.5)
        for runs in (2, 3, 5)
        for name, simulate, rules in [
            ("rates", whole_runs, {"require": ("min_rate", "no_worse")}),
            ("latencies", latencies_in_runs, {"rule": ("mean margin", "p95 value", "p95 margin")}),
        ]
    ),
    ("p95, relative margin", p95_margin, grid(cases=(60, 200), design=("paired", "unpaired", "tail")), 0.5),
    ("p95, relative margin, repeats or groups", p95_margin, grid(cases=[200], design=("repeats", "groups")), 0.5),
    ("p95, at most a value", p95_value, grid(cases=(60, 100, 300), design=("paired", "repeats", "groups")), 2),
    ("mean cost, at most a value", cost_value, grid(cases=(60, 200), sigma=(0.5, 1.0)), 2),
    ("mean cost, relative margin", cost_margin, grid(cases=(60, 200), design=("paired", "tail", "groups")), 2),
    (
        "mean cost, absolute margin",
        cost_margin,
        grid(cases=(60, 200), design=("paired", "tail", "groups"), relative=[False]),
        2,
    ),
    ("rate, relative margin", relative_rate, grid(cases=(60, 200), measure=("passes", "errors")), 2),
    ("corrected mean", corrected_grades, grid(labelled=(30, 80), require=("at_least", "no_worse")), 1),
]
STUDIES = [
    *(
        Study(f"False {verdict}: {name}", partial(mistakes, simulate, verdict), settings, NAIVE, share)
        for name, simulate, settings, share in DESIGNS
        for verdict in ("pass", "fail")
    ),
    Study("False fail: any of ten rules", policy, grid(rules=[10]), "unadjusted", 0.1),
]
