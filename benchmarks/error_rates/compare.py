"""The intervals and verdicts of `compare`."""

import numpy as np
import polars as pl
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import chances, group_index, per_draw, results
from benchmarks.error_rates._reuse import drawn

CASES = (20, 40, 80, 200)
NAIVE = "paired t over rows"


def compared(old, new, groups=None, **options):
    frame = pl.concat([results(old, groups, "old"), results(new, groups, "new")])
    return gk.compare(gk.read_runs(frame, **options), baseline="old", candidate="new")


def analysed(old, new, truth, groups=None, **options):
    differences = (new * 1.0 - old).reshape(len(old), -1)
    return per_draw(compared(old, new, groups, **options), truth, differences)


def flipped(rng, draws, cases, up, down):
    luck = rng.random((draws, cases, 1))
    return analysed(luck >= up, luck < 1 - down, up - down)


def repeated(rng, draws, cases, rate, drop, repeats=3):
    """Cases vary in how often they pass, and a share of them breaks outright."""
    chance = chances(rng, rate, 0.6, (draws, cases, 1))
    intact = rng.random(chance.shape) >= drop / rate
    old, new = (rng.random((draws, cases, repeats)) < chance * kept for kept in (1, intact))
    return analysed(old, new, -drop)


def grouped(rng, draws, groups, size, rate, drop, uneven):
    """Each system has its own good and bad groups, at an ICC of 0.2."""
    index = group_index(groups, size, uneven)
    old, new = (chances(rng, mean, 0.2, (draws, groups, 1))[:, index] for mean in (rate, rate - drop))
    luck = rng.random(old.shape)
    return analysed(luck < old, luck < new, -drop, index)


def rated(rng, draws, cases, rate):
    chance = chances(rng, rate, 0.2, (draws, cases, 1))
    return analysed(1 + rng.binomial(4, chance), 1 + rng.binomial(4, chance * 0.95), -0.2 * rate, scale=(1, 5))


def measured(rng, draws, groups, size):
    index = group_index(groups, size)
    old = rng.lognormal(0, 1, (draws, len(index), 1))
    shift = rng.normal(0.1, 0.2, (draws, groups, 1))[:, index] + rng.normal(0, 0.4, old.shape)
    return analysed(old, old + shift, 0.1, index)


def tied(rng, draws, cases):
    """A measurement that moves in one case of twenty, in the draws with enough moves for an interval."""
    old = rng.lognormal(0, 1, (draws, cases, 1))
    new = old + (rng.random(old.shape) < 0.05) * rng.exponential(1, old.shape)
    return analysed(old, new, 0.05).drop_nulls("low")


def alarms(simulate):
    """A study of a true null, as the rate of unadjusted p-values under 0.05."""

    def study(rng, draws, **setting):
        return simulate(rng, draws, **setting).select(
            alarm=(pl.col("p_value") < 0.05).fill_null(False),
            naive_alarm=(pl.col("naive_low") > 0) | (pl.col("naive_high") < 0),
        )

    return study


def family(rng, draws, cases, strata):
    """Any verdict among the strata, when 10% of cases flip and nothing changed."""
    rows = []
    for _ in range(draws):
        luck = rng.random((strata, cases, 1))
        table = compared(luck >= 0.05, luck < 0.95).table.slice(1)
        rows.append(((table["verdict"] != "inconclusive").any(), (table["p_value"] < 0.05).any()))
    return pl.DataFrame(rows, schema=["alarm", "naive_alarm"], orient="row")


def run_effect(rng, draws, run_sd, repeats):
    """Whole runs of 200 cases move up or down by `run_sd`, and the systems do not differ."""
    rows = []
    for _ in range(draws):
        ease = rng.normal(1.2, 1.2, (1, 200, 1))
        # A shift of 1 in ease moves the pass rate by about 0.19.
        shifts = rng.normal(0, run_sd / 0.19, (2, 1, 1, repeats))
        old, new = (rng.random((1, 200, repeats)) < stats.norm.cdf(ease + shift) for shift in shifts)
        naive = stats.ttest_rel(old.mean(axis=2)[0], new.mean(axis=2)[0]).pvalue < 0.05
        rows.append((compared(old, new).table["verdict"][0] != "inconclusive", bool(naive)))
    return pl.DataFrame(rows, schema=["alarm", "naive_alarm"], orient="row")


def flaky(rng, draws, repeats):
    """Of 200 cases 40 pass half the time, and 30 others break."""
    chance = np.where(np.arange(200) >= 160, 0.5, 1.0)[None, :, None]
    intact = (np.arange(200) >= 30)[None, :, None]
    sides = ([rng.random((1, 200, repeats)) < chance * kept for kept in (1, intact)] for _ in range(draws))
    return pl.DataFrame({"met": [compared(*each).table["verdict"][0] == "worse" for each in sides]})


def watched(rng, draws, up, down, size=1, planned=500, every=25):
    """The verdicts at each look, with `planned` and by McNemar's plain test.

    Cases run in a random order, in groups of `size`. Groups differ in which way their cases flip, at an ICC of 0.2.
    """
    index = np.arange(planned) // size
    rises = chances(rng, up / (up + down), 0.2 if size > 1 else 0, (draws, index.max() + 1))[:, index]
    flips, rose = rng.random((draws, planned)) < up + down, rng.random((draws, planned)) < rises
    order = rng.permutation(planned)
    old, new, index = ~(flips & rose)[:, order, None], ~(flips & ~rose)[:, order, None], index[order]
    looks = []
    for cases in range(every, planned + 1, every):
        before, after, groups = old[:, :cases], new[:, :cases], index[:cases] if size > 1 else None
        runs = gk.read_runs(pl.concat([results(before, groups, "old"), results(after, groups, "new")]))
        # Each draw is a stratum, so the plan is for them all, and a draw's own verdict is its unadjusted p-value.
        table = gk.compare(runs, baseline="old", candidate="new", planned=planned * draws).table.slice(1)
        gains, losses = (after > before).sum(axis=(1, 2)), (after < before).sum(axis=(1, 2))
        mcnemar = abs(gains - losses) > 1.96 * np.sqrt(gains + losses)
        looks.append(table.select("name", "cases", stop=pl.col("p_value") < 0.05, naive=mcnemar))
    stop, naive = pl.col("stop"), pl.col("naive")
    by_draw = pl.concat(looks).group_by("name")
    return by_draw.agg(
        stopped=pl.col("cases").filter(stop).min(), alarm=stop.any(), naive_alarm=naive.any(), at_end=naive.last()
    )


def stopped_by(rng, draws, cases, **setting):
    """Whether a real change stopped the run by so many cases, and whether one plain test at the end finds it."""
    found = drawn(watched, draws, **setting)
    return found.select(met=(pl.col("stopped") <= cases).fill_null(False), naive_met="at_end")


GROUPS = {"groups": (5, 20), "size": [8], "rate": (0.5, 0.95), "uneven": (False, True)}
PAIRED = Study("Design: 20 cases, 10% improve, 2% regress", flipped, grid(cases=[20], up=[0.1], down=[0.02]), NAIVE, 5)
LOOKS = Study("Planned looks: no change", watched, [{"up": p, "down": p} for p in (0.03, 0.15)], "plain tests", 0.5)
# On top of 6% of cases that flip either way.
DROP = {"up": [0.03], "down": [0.18]}
STUDIES = [
    PAIRED,
    Study("Pass/fail", flipped, grid(cases=CASES, up=(0.01, 0.1), down=(0.02, 0.2)), NAIVE),
    Study("Pass/fail with repeats", repeated, grid(cases=(20, 200), rate=(0.5, 0.98), drop=(0.02, 0.1)), NAIVE),
    Study("Pass/fail in groups", grouped, grid(**GROUPS, drop=[0.05]), NAIVE),
    Study("Ratings from 1 to 5", rated, grid(cases=(20, 80), rate=(0.5, 0.9, 0.98)), NAIVE),
    Study("Measurements in groups", measured, grid(groups=(5, 20), size=(4, 10)), NAIVE),
    Study("Mostly tied measurements", tied, grid(cases=(200, 400)), NAIVE),
    Study(
        "No change: pass/fail",
        alarms(flipped),
        [{"cases": n, "up": p, "down": p} for n in CASES for p in (0.025, 0.2)],
        NAIVE,
    ),
    Study("No change: repeats", alarms(repeated), grid(cases=(20, 200), rate=(0.5, 0.95), drop=[0]), NAIVE),
    Study("No change: groups", alarms(grouped), grid(**GROUPS, drop=[0]), NAIVE),
    Study("No change: any verdict among strata", family, grid(cases=[80], strata=(6, 20)), "unadjusted", 0.25),
    Study(
        "No change: whole runs move", run_effect, grid(run_sd=(0.01, 0.03, 0.07), repeats=(2, 3, 5)), "paired t", 0.25
    ),
    Study("A drop of 15 points among flaky cases", flaky, grid(repeats=[2]), share=0.25),
    LOOKS,
    Study("Planned looks: groups of 5", watched, grid(up=[0.1], down=[0.1], size=[5]), "plain tests", 0.25),
    Study("Planned looks: a drop of 15 points, by 175 cases", stopped_by, grid(cases=[175], **DROP), share=0.25),
    Study("Planned looks: a drop of 15 points, by 200 cases", stopped_by, grid(cases=[200], **DROP), share=0.25),
    Study("Planned looks: a drop of 4 points", stopped_by, grid(cases=[500], up=[0.03], down=[0.07]), "one look", 0.25),
]
