"""The ranges of `rank`, and the cases that it asks for."""

import numpy as np
import polars as pl
from scipy.special import ndtr

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._leaderboard import long
from goldkit._core.all_pairs import AllPairs
from goldkit._core.case_scores import sample_of

BATCH = 25


def passes(rng, systems, cases, step, size=1, icc=0.0):
    """Each system is `step` behind the last, on a probit scale. A share `icc` of its luck is common to a group."""
    groups = np.arange(cases) // size
    own = np.sqrt(icc) * rng.normal(size=(systems, groups.max() + 1))[:, groups]
    own += np.sqrt(1 - icc) * rng.normal(size=(systems, cases))
    return 1 - step * np.arange(systems)[:, None] + rng.normal(size=cases) + own > 0


def ranges(rng, draws, systems, cases, step, size=1, icc=0.0, gaps=0.0):
    """A row per system and draw. Equal systems are covered only by the full range, which holds any order of them.

    The naive range tests each pair with no adjustment. Draws are strata, each ranked as a whole set is.
    """
    rows = []
    for _ in range(0, draws, BATCH):
        scores = np.hstack([passes(rng, systems, cases, step, size, icc) for _ in range(BATCH)])
        runs = long(scores, stratum=pl.col("case_id") // cases, group=pl.col("case_id") // size)
        field = AllPairs(sample_of(gk.read_runs(runs.filter(rng.random(runs.height) >= gaps))))
        for _, _, part in list(field.scopes())[1:]:
            tests, figures = field.tests(part), {}
            for prefix, verdicts in (("", field.verdicts(tests)), ("naive_", field.verdicts(tests, tests.p_value))):
                figures[f"{prefix}low"] = 1 + (verdicts < 0).sum(axis=1)
                figures[f"{prefix}high"] = systems - (verdicts > 0).sum(axis=1)
            rows.append(pl.DataFrame(figures).with_row_index("truth", 1))
    table = pl.concat(rows)
    if step:
        return table
    missed = {prefix: pl.col(f"{prefix}high") - pl.col(f"{prefix}low") < systems - 1 for prefix in ("", "naive_")}
    return table.with_columns(
        pl.when(~miss).then(f"{prefix}low").alias(f"{prefix}low") for prefix, miss in missed.items()
    )


def separated(rng, draws, gap, churn):
    """Whether the cases asked for show the pilot's gap, among three systems of which one is far behind."""
    pilot = np.zeros((3, 200))
    wins, losses = round(100 * (churn + gap)), round(100 * (churn - gap))
    pilot[:2, 100:], pilot[0, :wins], pilot[1, wins : wins + losses] = 1, 1, 1
    needed = gk.rank(long(pilot)).tables["lead"]["cases_needed"].item()
    flips = rng.multinomial(needed, [wins / 200, losses / 200, 1 - (wins + losses) / 200], draws)
    z = (flips[:, 0] - flips[:, 1]) / np.sqrt(flips[:, 0] + flips[:, 1])
    return pl.DataFrame({"met": 2 * ndtr(-z) < 0.05})


STUDIES = [
    Study(
        "Rank ranges, equal systems",
        ranges,
        grid(systems=(3, 10, 30), cases=(40, 200), step=[0]),
        "no adjustment",
        0.25,
    ),
    Study(
        "Rank ranges, unequal systems",
        ranges,
        grid(systems=(10, 30), cases=(40, 200), step=(0.02, 0.1)),
        "no adjustment",
        0.25,
    ),
    Study(
        "Rank ranges, groups",
        ranges,
        grid(systems=[10], cases=(80, 320), step=(0, 0.1), size=[8], icc=(0.2, 0.5)),
        "no adjustment",
        0.25,
    ),
    Study(
        "Rank ranges, 40% missing",
        ranges,
        grid(systems=[10], cases=[200], step=(0, 0.1), gaps=[0.4]),
        "no adjustment",
        0.25,
    ),
    Study("Cases that would separate two leaders", separated, grid(gap=(0.01, 0.03), churn=(0.1, 0.3))),
]
