"""What a subset is worth on public data, beside benchpred's AIPW: `python -m benchmarks.subset`.

The data is read from the folder in GOLDKIT_REALDATA. Each draw leaves one system out, picks the subset from the others,
and estimates that system's score on the whole set. A gain is the mean squared error of a random subset's plain mean
over the method's. benchpred's column is empty unless it is installed, with `pip install --no-deps benchpred` and
the `peers` extra.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import click
import numpy as np
import polars as pl

from goldkit._stats.regression import SUBSET, regression_mean
from goldkit._stats.subset import Pool, draw, random_error


def mmlu(folder):
    items = pl.read_csv(folder / "mmlu-redux" / "items.csv", infer_schema=False)
    scores = items.select((pl.col(items.columns[8:]) == pl.col("original_answer")).fill_null(False)).to_numpy() * 1.0
    return scores, np.unique(items["subject"], return_inverse=True)[1]


def nq301(folder):
    rows = pl.read_csv(folder / "nq301" / "by_system.csv")
    rows = rows.with_columns(score=(pl.col("human_final") == "Yes").fill_null(False))
    scores = rows.pivot("system", index="question_id", values="score").drop("question_id").to_numpy() * 1.0
    return scores, np.zeros(len(scores), dtype=int)


def alike_groups(scores, strata, size, rng):
    """Neither set has groups, so these are made up: runs of cases of one stratum and of like difficulty."""
    order = np.lexsort((scores.mean(axis=1) + rng.normal(0, 0.3, len(scores)), strata))
    return np.argsort(order) // size


def peer():
    """benchpred's own AIPWPred. The package imports torch for its other methods, so only this module is loaded."""
    spec = find_spec("benchpred")
    if spec is None:
        return None
    package, base = ModuleType("benchpred"), ModuleType("benchpred.base")
    package.__path__ = list(spec.submodule_search_locations)
    base.BenchPred, base.set_random_seed = object, np.random.seed
    sys.modules |= {"benchpred": package, "benchpred.base": base}
    return import_module("benchpred.aipw").AIPWPred


def study(scores, strata, size, draws, group_size=1, aipw=None):
    """The gain with its standard error, coverage and mean width, and benchpred's gain."""
    rng, rows = np.random.default_rng(0), []
    groups = alike_groups(scores, strata, group_size, rng) if group_size > 1 else np.arange(len(scores))
    for turn in range(draws):
        own, others = scores[:, turn % scores.shape[1]], np.delete(scores, turn % scores.shape[1], axis=1)
        seen = np.where(draw(Pool(groups, strata, others), size, rng), own, np.nan)
        estimate, low, high = regression_mean(others, seen, groups if group_size > 1 else None, ridge=SUBSET).interval
        theirs = np.nan
        if aipw and group_size == 1:
            method = aipw().fit(others.T, size, seed=turn)
            theirs = method.predict(own[method.get_coreset()])[0]
        rows.append(((estimate - own.mean()) ** 2, (theirs - own.mean()) ** 2, low <= own.mean() <= high, high - low))
    ours, theirs, held, width = np.array(rows).T
    plain = random_error(Pool(groups, strata, scores), size) ** 2
    gains = [(plain / each.mean(), plain * each.std() / each.mean() ** 2 / draws**0.5) for each in (ours, theirs)]
    return gains[0], held.mean(), width.mean(), gains[1]


@click.command()
@click.option("--draws", default=2000, show_default=True)
def main(draws):
    folder, aipw = Path(os.environ["GOLDKIT_REALDATA"]), peer()
    click.echo("| Data | Earlier systems | Cases | Groups of | Gain | Coverage | Width | benchpred's AIPW |")
    click.echo("|---" * 8 + "|")
    scores, strata = mmlu(folder)
    # Two of its systems give the very same answers, and each is a perfect guide to the other.
    without_twin = np.unique(scores, axis=1), strata
    sets = [("mmlu-redux", (scores, strata), 100), ("less a twin", without_twin, 100), ("nq301", nq301(folder), 60)]
    for name, (scores, strata), size in sets:
        for group_size in (1, 4):
            ours, coverage, width, theirs = study(scores, strata, size, draws, group_size, aipw)
            ours, theirs = ("" if np.isnan(gain) else f"{gain:.2f} ± {error:.2f}" for gain, error in (ours, theirs))
            cells = name, scores.shape[1] - 1, size, group_size, ours, f"{coverage:.1%}", f"{width:.3f}", theirs
            click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
