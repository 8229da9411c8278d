"""How often a set of the size that `sizing` advises meets its goal. The target is 80% throughout."""

import numpy as np
import polars as pl
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import chances, results
from benchmarks.error_rates.compare import compared
from benchmarks.error_rates.gates import COST, P95, gated, log_latencies
from goldkit._dataset.policy import Rule
from goldkit._gate.means import CaseValues, gate_of
from goldkit._gate.quantiles import Calls, quantile_gate

SIX = dict.fromkeys("abcdef", 40)
NAIVE = "normal formula for one test of independent cases"


def advised(runs=None, **options):
    return gk.sizing(runs, **options).table["cases_needed"][-1]


def textbook(effect, churn):
    """McNemar's sample size by the normal approximation."""
    flips, (z, z_power) = effect + churn, stats.norm.ppf([0.975, 0.8])
    return int(np.ceil((z * np.sqrt(flips) + z_power * np.sqrt(flips - effect**2)) ** 2 / effect**2))


def two_systems(rng, drops, cases, churn, repeats=1, group_size=1, icc=0.0):
    """Scores of a stratum for each of `drops`. Flaky cases are coins, and a drop breaks others outright.

    Breaks cluster in groups, so that the differences of the stratum with the largest drop have the correlation `icc`.
    """
    drops = np.asarray(drops)[:, None, None]
    groups, most = np.arange(cases) // group_size, drops.max()
    clustering = icc * (most * (1 - most) + churn / repeats) / (most * (1 - most)) if icc else 0
    flaky = rng.random((len(drops), cases, 1)) < 2 * churn
    share = chances(rng, drops, clustering, (len(drops), groups[-1] + 1, 1))[:, groups] * (drops > 0)
    broken = rng.random(flaky.shape) < share / (1 - 2 * churn)
    old, new = rng.random((2, len(drops), cases, repeats)) < 0.5
    return np.where(flaky, old, True), np.where(flaky, new, ~broken), groups if group_size > 1 else None


def alike_in_groups(rng, draws, cases, effect, churn, group_size, icc):
    """Single runs in which every kind of flip clusters, and not only the breaks."""
    groups, shares = np.arange(cases) // group_size, np.array([effect + churn / 2, churn / 2, 1 - effect - churn])
    own = rng.dirichlet(shares * (1 / icc - 1), (draws, groups[-1] + 1, 1))[:, groups]
    luck = rng.random(own.shape[:-1])
    return luck < 1 - own[..., 1], luck >= own[..., 0], groups


def verdict(rng, draws, effect, **design):
    """Whether compare calls the one stratum of six that dropped worse."""
    cases, drops = advised(cases=SIX, effect=effect, **design), [effect] + [0.0] * 5
    verdicts = [compared(*two_systems(rng, drops, cases, **design)).table["verdict"][1] for _ in range(draws)]
    return pl.DataFrame({"met": [word == "worse" for word in verdicts]})


def one_of_six(rng, draws, effect, **design):
    """The same, many draws at a time: the smallest of six p-values has to be under a sixth of 0.05."""
    sizes = {"met": advised(cases=SIX, effect=effect, **design), "naive_met": textbook(effect, design["churn"])}
    scores = {name: two_systems(rng, [effect] * draws, size, **design) for name, size in sizes.items()}
    return pl.DataFrame({name: alone(*drawn, level=0.05 / 6) for name, drawn in scores.items()})


def all_cluster(rng, draws, effect, **design):
    cases = advised(cases=SIX, effect=effect, **design)
    return pl.DataFrame({"met": alone(*alike_in_groups(rng, draws, cases, effect, **design), level=0.05 / 6)})


def alone(old, new, groups=None, level=0.05, **options):
    """Whether each draw, tested on its own, shows a drop."""
    table = compared(old, new, groups, **options).table.slice(1)
    return ((table["p_value"] < level) & (table["estimate"] < 0)).fill_null(False)


def from_pilot(rng, draws, pilot, churn, effect=0.1):
    """Each draw sizes from a pilot of its own. The naive plan takes the churn that it saw at face value."""
    rows = []
    for _ in range(draws):
        old, new, _ = two_systems(rng, [0.0], pilot, churn)
        table = gk.sizing(pl.concat([results(old, system="old"), results(new)]), effect=effect).table
        sizes = table["cases_needed"][0], advised(cases=pilot, churn=table["churn"][0], effect=effect)
        rows.append([alone(*two_systems(rng, [effect], size, churn))[0] for size in sizes])
    return pl.DataFrame(rows, schema=["met", "naive_met"], orient="row")


def moving_runs(rng, draws, cases, repeats, run_sd, drop=0.0):
    """A fifth of cases are coins, which each run tilts so that its score has this SD. A drop breaks steady cases."""
    kind = rng.random((draws, cases, 1))
    old, new = rng.random((2, draws, cases, repeats)) < 0.5 + rng.normal(0, run_sd / 0.2, (2, draws, 1, repeats))
    return np.where(kind < 0.2, old, True), np.where(kind < 0.2, new, kind > 0.2 + drop)


def with_runs(rng, draws, repeats, run_sd, pilot, goal, size=0.1):
    """Sized from one pilot of so many cases and runs, or if it is small from one for every ten draws.

    Where the plan says that no number of cases would do, there is no draw.
    """
    met, each = [], draws if pilot[0] > 1000 else 10
    for _ in range(max(draws // each, 1)):
        old, new = moving_runs(rng, 1, *pilot, run_sd)
        runs = pl.concat([results(old, system="old"), results(new)]).drop("stratum")
        if cases := advised(runs, repeats=repeats, **{goal: size}):
            old, new = moving_runs(rng, each, min(cases, 2000), repeats, run_sd, size if goal == "effect" else 0.0)
            rule = {"require": "no_worse", "margin": size}
            met += list(alone(old, new) if goal == "effect" else passes(new, rule, old=old)["met"])
    return pl.DataFrame({"met": met}, schema={"met": pl.Boolean})


def graded(rng, draws, kind, effect):
    """Ratings from 1 to 5, or latencies, sized from a large pilot."""

    def scores(draws, cases, drop):
        if kind == "ratings":
            chance = chances(rng, 0.8, 0.3, (draws, cases, 1))
            return 1 + rng.binomial(4, chance), 1 + rng.binomial(4, chance * (1 - drop / 3.2))
        old = rng.lognormal(0, 1, (draws, cases, 1))
        return old, old + rng.normal(-drop, 1, old.shape)

    scale, (old, new) = (1, 5) if kind == "ratings" else "measurement", scores(1, 4000, 0)
    pilot = gk.read_runs(pl.concat([results(old, system="old"), results(new)]), scale=scale)
    return pl.DataFrame({"met": alone(*scores(draws, advised(pilot, effect=effect), effect), scale=scale)})


def narrow(rng, draws, score, width, group_size):
    options = {"group_size": group_size, "icc": 0.1}
    groups = np.arange(advised(cases=40, score=score, width=width, **options)) // group_size
    chance = chances(rng, score, 0.1, (draws, groups[-1] + 1, 1))[:, groups]
    table = gk.scores(results(rng.random(chance.shape) < chance, groups)).table.slice(1)
    return table.select(met=pl.col("high") - pl.col("low") <= width)


def passes(new, rule, **options):
    return gated(new, rule, **options)[1:].select(met=pl.col("verdict") == "pass")


def no_worse(rng, draws, margin, **design):
    """Whether release passes a candidate that is just as good."""
    cases = advised(cases=40, margin=margin, **design)
    if "icc" in design:
        old, new, groups = alike_in_groups(rng, draws, cases, 0.0, **design)
    else:
        old, new, groups = two_systems(rng, [0.0] * draws, cases, **design)
    return passes(new, {"require": "no_worse", "margin": margin}, old=old, groups=groups)


def above_rate(rng, draws, score, min_rate, group_size):
    groups = np.arange(advised(cases=40, score=score, min_rate=min_rate, group_size=group_size, icc=0.1)) // group_size
    chance = chances(rng, score, 0.1, (draws, groups[-1] + 1, 1))[:, groups]
    return passes(rng.random(chance.shape) < chance, {"require": "min_rate", "rate": min_rate}, groups=groups)


def above_rate_in_runs(rng, draws, flaky, repeats, min_rate=0.9):
    """This share of cases are coins, and the others always pass."""

    def scores(draws, cases, runs):
        return np.where(rng.random((draws, cases, 1)) < flaky, rng.random((draws, cases, runs)) < 0.5, True)

    cases = advised(results(scores(1, 3000, 20)).drop("stratum"), repeats=repeats, min_rate=min_rate)
    return passes(scores(draws, cases, repeats), {"require": "min_rate", "rate": min_rate})


def relative_margin(rng, draws, statistic, design, pilot=400):
    """Whether an equal candidate passes 10% on a latency. Every ten draws size from a pilot of their own."""
    rule, met = Rule("no_worse", margin=0.1, relative_margin=True), []
    for draw in range(draws):
        if draw % 10 == 0:
            old, new, groups = log_latencies(rng, pilot, design)
            rows = pl.concat(results(np.exp(side)[None], groups, name) for name, side in (("old", old), ("new", new)))
            runs = gk.read_runs(rows, metrics={"score": {"lower_is_better": True, "statistic": statistic}})
            cases = gk.sizing(runs, margin="10%").table["cases_needed"][0]
        old, new, groups = log_latencies(rng, cases, design)
        old, new = np.exp(old), np.exp(new)
        if statistic == "p95":
            gate = quantile_gate(rule, Calls([-old, -new], groups, np.arange(cases)), P95, 0.95)
        else:
            gate = gate_of(rule, CaseValues((old - new).mean(axis=1), groups, baseline=old.mean(axis=1)), COST, 0.95)
        met.append(gate.p_pass is not None and gate.p_pass < 0.05)
    return pl.DataFrame({"met": met})


PLAIN = {"effect": 0.2, "churn": 0.05}
GROUPS = {"effect": [0.1], "churn": [0.05], "group_size": (4, 10), "icc": (0.05, 0.2)}
MARGINS = grid(margin=[0.1], churn=(0.05, 0.15))
LATENCIES = ("paired", "repeats", "groups")
RUNS = {"repeats": (2, 3, 5), "run_sd": (0.0, 0.015)}
STUDIES = [
    Study("compare's verdict on one of six strata", verdict, [PLAIN]),
    Study(
        "The same with repeats or groups",
        verdict,
        [PLAIN | {"repeats": 3}, PLAIN | {"group_size": 5, "icc": 0.1}],
        share=0.3,
    ),
    Study("One of six: pass/fail", one_of_six, grid(effect=(0.1, 0.2), churn=(0.02, 0.1)), NAIVE),
    Study("One of six: repeats", one_of_six, grid(effect=[0.1], churn=(0.05, 0.2), repeats=(3, 5)), NAIVE, 0.5),
    Study("One of six: groups, every flip clusters", all_cluster, grid(**GROUPS), share=0.5),
    Study("One of six: groups, only the drop clusters", one_of_six, grid(**GROUPS), NAIVE, 1.5),
    Study("One of six: groups and repeats", one_of_six, grid(**GROUPS, repeats=[3]), NAIVE, 0.5),
    Study("Sized from a pilot", from_pilot, grid(pilot=(40, 80), churn=(0.05, 0.15)), "the pilot's own churn", 0.075),
    Study("A drop, over runs", with_runs, grid(**RUNS, pilot=[(3000, 60)], goal=["effect"]), share=0.5),
    Study("A margin, over runs", with_runs, grid(**RUNS, pilot=[(3000, 60)], goal=["margin"]), share=0.2),
    Study(
        "A drop, over runs, from a small pilot", with_runs, grid(**RUNS, pilot=[(200, 5)], goal=["effect"]), share=0.2
    ),
    Study("A minimum rate, over runs", above_rate_in_runs, grid(flaky=(0.04, 0.08), repeats=(2, 3, 5)), share=0.4),
    Study("Ratings and measurements", graded, grid(kind=("ratings", "latencies"), effect=(0.25, 0.5)), share=0.5),
    Study("An interval's width", narrow, grid(score=(0.6, 0.9), width=(0.1, 0.2), group_size=(1, 5)), share=0.5),
    Study(
        "Passing a margin",
        no_worse,
        [setting | design for setting in MARGINS for design in ({}, {"repeats": 3}, {"group_size": 5, "icc": 0.1})],
        share=0.4,
    ),
    Study("Passing a minimum rate", above_rate, grid(score=(0.9, 0.97), min_rate=[0.8], group_size=(1, 5)), share=0.4),
    *(
        Study(f"Passing 10% on a {name}", relative_margin, grid(statistic=[name], design=LATENCIES), share=0.1)
        for name in ("mean", "p95")
    ),
]
