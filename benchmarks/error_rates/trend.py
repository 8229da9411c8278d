"""How often `trend` raises a change or calls its latest move clear for nothing, and how soon it finds a real change.

`python -m benchmarks.error_rates.trend` prints the nights that it takes. With `--peer` it asks apache-otava instead.
Its intervals are those of `scores`.
"""

import datetime as dt

import click
import numpy as np
import polars as pl
from scipy import stats

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import results
from goldkit._core.measure import RATE, Measure
from goldkit._questions.trend.changes import scope_steps
from goldkit._questions.trend.panels import CasePanel


def passes(rng, nights=90, *, fall=0.0, run_sd=0.0, broken=True, cases=300):
    """A nights × cases array and each case's stratum, of ten. The system is at 80%, and 14% of the cases are flaky.

    `fall` is each night's true fall: that share of the cases is `broken`, or else every case is a little less likely to
    pass. Whole runs move by `run_sd`, which turns any case.
    """
    flaky, failing = round(0.14 * cases), round(0.13 * cases)
    chance = np.concatenate([np.ones(cases - flaky - failing), rng.uniform(0.2, 0.8, flaky), np.zeros(failing)])
    fall = np.broadcast_to(fall, nights)[:, None]
    if broken:
        chance = np.where(np.arange(cases) < np.round(fall * cases), 0, chance)
    else:
        chance = chance * (1 - fall / chance.mean())
    shift = rng.normal(0, run_sd, (nights, 1))
    level = chance.mean(axis=1, keepdims=True)
    chance = chance + shift * np.where(shift > 0, (1 - chance) / (1 - level), chance / level)
    strata = rng.permutation(np.arange(cases) % 10)
    return (rng.random(chance.shape) < chance) * 1.0, strata


def nightly(rng, nights=90, **design):
    """`passes` as a table of results."""
    scores, strata = passes(rng, nights, **design)
    night, case = np.indices(scores.shape).reshape(2, -1)
    return pl.DataFrame({"case": case, "stratum": strata[case], "night": night, "score": scores.ravel()}).select(
        case_id=pl.format("case-{}", "case"),
        stratum=pl.format("stratum-{}", "stratum"),
        date=pl.date(2026, 1, 1) + pl.duration(days="night"),
        score=pl.col("score").cast(int),
    )


def latest_moves(rng, strata, cases, repeats, run_sd):
    """One unchanged system on two dates. Whole runs move by `run_sd`."""
    ease = rng.normal(2.4, 3, (strata, cases, 1))
    frames = []
    for day in (5, 12):
        # A shift of 1 in ease moves the pass rate by about 0.095.
        chance = stats.norm.cdf(ease + rng.normal(0, run_sd / 0.095, repeats))
        frames.append(results(rng.random(chance.shape) < chance).with_columns(date=dt.date(2026, 1, day)))
    frame = pl.concat(frames)
    moves = gk.trend(frame if strata > 1 else frame.drop("stratum")).tables["latest"].tail(strata)
    return moves.select(
        alarm=(pl.col("verdict") != "inconclusive").any(), naive_alarm=(pl.col("change").abs() >= 0.02).any()
    )


def overall(rng, draws, cases, repeats, run_sd=0.0):
    return pl.concat(latest_moves(rng, 1, cases, repeats, run_sd) for _ in range(draws))


def strata(rng, draws, repeats):
    return pl.concat(latest_moves(rng, 6, 40, repeats, 0.0) for _ in range(draws))


def steps(scores, strata, measure=RATE, measures=1):
    """Every step that `trend` finds in one measure. This skips its tables, which take most of its time."""
    parts = {("stratum", str(name)): scores[:, strata == name] for name in range(10)}
    panels = {
        key: CasePanel(part[:, :, None], None, measure) for key, part in {("overall", "all"): scores, **parts}.items()
    }
    return [step for found in scope_steps(panels, measures, np.zeros(len(scores)), []).values() for step in found]


def measured(rng, run_sd):
    """A log-normal latency or cost."""
    return np.exp(rng.normal(0, 0.4, 300) + rng.normal(0, run_sd, (90, 1)) + rng.normal(0, 0.3, (90, 300)))


def quiet(rng, draws, run_sd):
    results = [gk.trend(nightly(rng, run_sd=run_sd)) for _ in range(draws)]
    rows = [(each.tables["changes"].height > 0, each.tables["dates"]["change"].abs().max() >= 0.02) for each in results]
    return pl.DataFrame(rows, ["alarm", "naive_alarm"], orient="row")


def patchy(rng, draws, errors):
    """Whether the alarm sounds on the 30th night, where this share of results errors, and half as many never come."""
    rows = []
    for _ in range(draws):
        frame = nightly(rng, 30)
        frame = frame.with_columns(score=pl.when(pl.Series(rng.random(frame.height) >= errors)).then("score"))
        frame = frame.filter(rng.random(frame.height) >= errors / 2)
        code = gk.trend(frame, alarm=True, as_of="2026-01-30").exit_code
        rows.append((code != 0, frame.filter(date=pl.col("date").max())["score"].has_nulls()))
    return pl.DataFrame(rows, ["alarm", "naive_alarm"], orient="row")


def otava(scores, first):
    """The first night from `first` on at which otava, asked every night, finds a change point."""
    from otava.analysis import compute_change_points

    asked = range(max(first, 4), len(scores))
    return next((night for night in asked if compute_change_points(scores[: night + 1], max_pvalue=1e-4)[0]), None)


def nights_to_alarm(rng, draws, start, step=0.0, slope=0.0, measures=1, peer=False, **design):
    """A row per history: the nights from `start` to the first alarm, counting both, or null.

    Further measures are a p95 and a mean, whose whole runs move by 3% for each point of `run_sd`.
    """
    nights, changed = np.arange(90), bool(step or slope)
    fall = np.where(nights >= start, step + slope * (nights - start + 1), 0)
    waits = []
    for _ in range(draws):
        scores, strata = passes(rng, fall=fall, **design)
        if peer:
            waits.append(otava(scores.mean(axis=1).tolist(), start))
            continue
        found = steps(scores, strata, measures=measures)
        for statistic in ("p95", "mean")[: measures - 1]:
            measure = Measure("measurement", None, lower_is_better=True, statistic=statistic)
            found += steps(measured(rng, 3 * design.get("run_sd", 0)), strata, measure, measures)
        waits.append(min((s.raised for s in found if s.raised >= start and (s.size < 0 or not changed)), default=None))
    return pl.Series(waits, dtype=pl.Int64) - (start - 1)


HISTORIES = {
    "Quiet": {"start": 0},
    "Quiet, whole runs move by 1 point": {"start": 0, "run_sd": 0.01},
    "Quiet, whole runs move by 3 points": {"start": 0, "run_sd": 0.03},
    "Quiet, three measures": {"start": 0, "measures": 3},
    "Quiet, three measures, whole runs move": {"start": 0, "measures": 3, "run_sd": 0.03},
    "2 points from night 31": {"start": 30, "step": 0.02},
    "2 points from night 11": {"start": 10, "step": 0.02},
    "10 points from night 31": {"start": 30, "step": 0.1},
    "10 points from night 4": {"start": 3, "step": 0.1},
    "0.1 point a night from night 31": {"start": 30, "slope": 0.001, "broken": False},
    "0.1 point a night from night 1": {"start": 0, "slope": 0.001, "broken": False},
    "10 points from night 31, whole runs move by 3 points": {"start": 30, "step": 0.1, "run_sd": 0.03},
}


@click.command()
@click.argument("words", default="")
@click.option("--draws", default=1000, show_default=True, help="Histories of each kind.")
@click.option("--peer", is_flag=True, help="Ask apache-otava, about the overall score, in place of goldkit.")
def main(words, draws, peer):
    """Simulate the 90-night histories whose names hold WORDS, or all."""
    click.echo("| History | With an alarm | Median nights | On the first night | Within 29 nights |")
    click.echo("|---|---|---|---|---|")
    for seed, (name, design) in enumerate(HISTORIES.items()):
        if words in name and not (peer and "measures" in design):
            waits = nights_to_alarm(np.random.default_rng(seed), draws, peer=peer, **design).fill_null(999)
            shares = [f"{(waits <= most).mean():.1%}" for most in (90, 1, 29)]
            timing = ["–"] * 3 if name.startswith("Quiet") else [f"{waits.median():g}", *shares[1:]]
            click.echo(f"| {' | '.join([name, shares[0], *timing])} |")


NAIVE = "any move of 2 points"
STUDIES = [
    Study("No change: repeated runs", overall, grid(cases=(40, 200), repeats=(2, 5)), NAIVE, 0.25),
    Study("No change: one run a date", overall, grid(cases=(40, 200), repeats=[1]), NAIVE, 0.25),
    Study("No change: whole runs move", overall, grid(cases=[200], repeats=(2, 5), run_sd=[0.03]), NAIVE, 0.25),
    Study(
        "No change: whole runs move, one run a date",
        overall,
        grid(cases=[200], repeats=[1], run_sd=[0.03]),
        NAIVE,
        0.25,
    ),
    Study("No change: any of six strata", strata, grid(repeats=(1, 3)), NAIVE, 0.25),
    Study("No change: any alarm in 90 nights", quiet, grid(run_sd=(0.0, 0.03)), NAIVE, 0.1),
    Study("No change: a few errors a night", patchy, grid(errors=(0.01, 0.04)), "any error", 0.1),
]

if __name__ == "__main__":
    main()
