"""The steps of `bridge`, its linked score, and its check that a bridge is typical."""

from functools import partial

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import group_index, results
from benchmarks.error_rates._leaderboard import chances, long
from benchmarks.error_rates._reuse import drawn
from goldkit._questions.bridge.one_pair import MOST_SCOPES


def bridged(rng, draws, shared, others, rate, gap, size=1):
    """Version 1 has the shared and the removed cases, and version 2 the shared and the added ones.

    Removed cases are harder by `gap`, and added ones by half of it. Relabelling fails 3% of the shared cases that
    passed, and then the new system mends 30% of the failures and breaks 3% of the passes. Cases come in groups of
    `size`, which share part of their luck.
    """
    if draws > MOST_SCOPES:
        batches = [min(MOST_SCOPES, draws - done) for done in range(0, draws, MOST_SCOPES)]
        return pl.concat(bridged(rng, batch, shared, others, rate, gap, size) for batch in batches)
    kind = np.repeat(["removed", "shared", "added"], [others, shared, others])
    chance = np.select([kind == "removed", kind == "added"], [rate - gap, (rate - gap / 2) * 0.97], rate)
    groups = group_index(len(kind) // size, size)
    shape = (draws, len(kind), 1)
    luck = np.where(rng.random(shape) < 0.45, rng.random(shape)[:, groups], rng.random(shape))
    old = luck < chance[:, None]
    relabelled = old & ((kind != "shared")[:, None] | (rng.random(shape) >= 0.03))
    new = rng.random(shape) < np.where(relabelled, 0.97, 0.3)

    def side(scores, system, version, *kinds):
        frame = results(scores, groups if size > 1 else None, system).with_columns(version=pl.lit(version))
        return frame.filter(np.tile(np.isin(kind, kinds), draws))

    frames = [
        side(old, "old", "1", "removed", "shared"),
        side(relabelled, "old", "2", "shared"),
        side(new, "new", "2", "shared", "added"),
    ]
    result = gk.bridge(pl.concat(frames), baseline="old", candidate="new")
    share, after = others / (shared + others), np.array([rate * 0.97, chance[-1]])
    mended = after * 0.97 + (1 - after) * 0.3
    truths = {
        "removals": share * gap,
        "relabels": -0.03 * rate,
        "system": mended[0] - after[0],
        "additions": share * (mended[1] - mended[0]),
        "total": mended @ [1 - share, share] - (rate - share * gap),
    }
    rows = pl.concat([result.table, result.tables["link"].with_columns(step=pl.lit("link"))], how="diagonal")
    # A link speaks of this very set: what the old system would have scored on it.
    actual = pl.col("name").replace_strict({str(n): x for n, x in enumerate(relabelled[:, others:].mean(axis=(1, 2)))})
    return rows.filter(scope="stratum").with_columns(truth=pl.col("step").replace_strict(truths, default=actual))


def step(name, _rng, draws, **setting):
    """The naive link takes the old score as it is, with the same width. The naive system step is the total."""
    rows = drawn(bridged, draws, **setting)
    found, total = rows.filter(step=name), rows.filter(step="total")
    if name == "link":
        moved = total["start"] - found["estimate"]
        return found.with_columns(naive_low=pl.col("low") + moved, naive_high=pl.col("high") + moved)
    return found.with_columns(naive_low=total["low"], naive_high=total["high"]) if name == "system" else found


def untypical(rng, draws, **setting):
    return bridged(rng, draws, gap=0, **setting).filter(step="link").select(alarm=pl.col("bridge") == "untypical")


def leaderboard(rng, common, harder, others=6):
    """Two versions share 150 cases. Version 1 has 100 more, and version 2 has 150 more that are `harder`.

    All systems ran on version 1, and the first `common` ones on version 2. Each has a knack of its own for the added
    cases, which no link can see. It gives the results, and every system's score on version 2.
    """
    abilities = rng.normal(0.5, 0.7, common + others)
    knack = rng.normal(0, 0.15, len(abilities))
    chance = np.hstack([chances(rng, abilities, 250), chances(rng, abilities + knack, 150, harder)])
    passed = rng.random(chance.shape) < chance
    old = long(passed[:, :250], version=pl.lit("1"))
    new = long(passed[:common, 100:], 100, version=pl.lit("2"))
    return pl.concat([old, new]), passed[:, 100:].mean(axis=1)


def linked(rng, draws, none_on_both=False, **setting):
    """A row per system that ran only on version 1. The naive link takes the old score as it is, with the same width."""
    tables = []
    for _ in range(draws):
        runs, truths = leaderboard(rng, **setting)
        if none_on_both:
            runs = runs.remove(pl.col("system") < setting["common"], version="1")
        table = gk.bridge(runs).tables["linked"].filter(pl.col("basis").ne_missing("measured"))
        tables.append(table.with_columns(truth=truths[table["system"].cast(int).to_numpy()]))
    moved = pl.col("old_score") - pl.col("estimate")
    return pl.concat(tables).with_columns(naive_low=pl.col("low") + moved, naive_high=pl.col("high") + moved)


SETTINGS = [
    {"shared": 20, "others": 20, "rate": 0.7, "gap": 0.1},
    {"shared": 80, "others": 20, "rate": 0.95, "gap": 0.5},
    {"shared": 80, "others": 40, "rate": 0.8, "gap": 0.3, "size": 4},
]
NAIVE = {"system": "the whole move"}
STUDIES = [
    *(
        Study(f"Step: {name}", partial(step, name), SETTINGS, NAIVE.get(name, ""), 0.5)
        for name in ("removals", "relabels", "system", "additions", "total")
    ),
    Study(
        "Linked score, random bridge",
        partial(step, "link"),
        grid(shared=(20, 80), others=[40], rate=(0.7, 0.95), gap=[0]),
        "the old score",
        0.25,
    ),
    Study(
        "Linked score, added cases 30 points harder",
        partial(step, "link"),
        grid(shared=[80], others=[80], rate=[0.9], gap=[0.6]),
        "the old score",
        0.25,
    ),
    *(
        Study(
            f"Every system linked, {common} on both",
            linked,
            grid(common=[common], harder=(0, 2)),
            "the old score",
            0.05,
        )
        for common in (2, 5, 8, 25)
    ),
    *(
        Study(
            f"Linked by {new} systems that ran only on the new version",
            linked,
            grid(common=[new], harder=(0, 0.7, 2), none_on_both=[True]),
            "the old score",
            0.03,
        )
        for new in (1, 3, 8, 25)
    ),
    Study("A random bridge called untypical", untypical, grid(shared=(40, 80), others=[80], rate=[0.7]), "", 0.25),
]
