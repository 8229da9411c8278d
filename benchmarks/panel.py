"""The panel of judges on public data, beside glide-py and ppi-python: `python -m benchmarks.panel`.

GOLDKIT_REALDATA names the folder with `nq301/`, `hanna/` and `llmbar/`. The peers are no dependencies, so install them
first; glide-py needs Python 3.12. Each draw takes 2,000 outputs with replacement and keeps the humans' labels on a few.
The truth is their mean over the whole data set.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import polars as pl
from glide.estimators import MultiPPIMeanEstimator, PPIMeanEstimator
from ppi_py import ppi_mean_ci

import goldkit as gk
from goldkit._stats.mean import mean_interval
from goldkit._stats.regression import corrected_mean

_OUTPUTS = 2000


def data_sets(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, tuple[int, int]]]:
    """The judges' labels, the humans' and their scale. The peers take no gaps, so a gap is its judge's mean."""

    def filled(rows: pl.DataFrame) -> np.ndarray:
        return rows.cast(pl.Float64).fill_null(strategy="mean").to_numpy()

    rows = pl.read_csv(folder / "nq301/by_system.csv").drop_nulls("human_final")
    rows = rows.select("exact_match", pl.col("gpt4", "bem", "human_final") == "Yes")
    yield "nq301", filled(rows.drop("human_final")), rows["human_final"].to_numpy() * 1.0, (0, 1)

    rows = pl.read_csv(folder / "hanna/ratings.csv").filter(criterion="Coherence")
    grades = rows.select(pl.when(pl.col(name).is_between(1, 5)).then(name) for name in rows.columns[-4:])
    yield "hanna, Coherence", filled(grades), rows.select("^human_.*$").to_numpy().mean(axis=1), (1, 5)

    rows = pl.read_csv(folder / "llmbar/llmbar.csv")
    rows = rows.pivot(["judge", "prompt"], index=["item_id", "human"], values="winner_original_order")
    yield "llmbar", 2 - filled(rows.drop("item_id", "human")), 2.0 - rows["human"].to_numpy(), (0, 1)


def methods(judged: np.ndarray, labels: np.ndarray, bounds: tuple[int, int]) -> dict[str, tuple[float, ...]]:
    """Each method's estimate and limits. The best-looking judge is the one most correlated with these labels."""
    known = ~np.isnan(labels)
    varied = judged[:, np.ptp(judged[known], axis=0) > 0]
    best = varied[:, np.corrcoef(labels[known], varied[known].T)[0, 1:].argmax()]

    def glide(estimator, proxies: np.ndarray) -> tuple[float, ...]:
        found = estimator.estimate(labels, proxies)
        return found.mean, found.confidence_interval.lower_bound, found.confidence_interval.upper_bound

    def ppi(proxy: np.ndarray) -> tuple[float, ...]:
        low, high = np.ravel(ppi_mean_ci(labels[known], proxy[known], proxy[~known], alpha=0.05))
        return (low + high) / 2, low, high

    try:
        multi = glide(MultiPPIMeanEstimator(), varied)
    except (ValueError, np.linalg.LinAlgError):
        multi = glide(PPIMeanEstimator(), best)
    return {
        "goldkit's panel": corrected_mean(judged, labels, bounds=bounds),
        "glide-py, best-looking judge": glide(PPIMeanEstimator(), best),
        "glide-py, judges' average": glide(PPIMeanEstimator(), judged.mean(axis=1)),
        "glide-py, MultiPPI": multi,
        "ppi-python, best-looking judge": ppi(best),
        "ppi-python, judges' average": ppi(judged.mean(axis=1)),
        # Another output's label says nothing of this one.
        "goldkit, a useless judge": corrected_mean(judged[::-1, -1], labels, bounds=bounds),
        "labels alone": mean_interval(labels[known], bounds=bounds),
    }


def check_the_report(judged: np.ndarray, labels: np.ndarray, bounds: tuple[int, int]) -> None:
    """A whole report for each draw would take hours, so one shows that it gives the estimator's figure."""
    judges = pl.DataFrame(judged)
    frame = judges.with_columns(case_id=pl.int_range(pl.len()), human=pl.Series(labels).fill_nan(None))
    ratings = gk.read_ratings(frame, judges=judges.columns, level="interval", scale=bounds)
    found = gk.calibration(ratings, sampling="random").table.filter(judge="panel")["estimate", "low", "high"]
    np.testing.assert_allclose(found.row(0), corrected_mean(judged, labels, bounds=bounds))


@click.command()
@click.argument("data", envvar="GOLDKIT_REALDATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--draws", default=2000, show_default=True, help="Draws per data set and number of labels.")
def main(data: Path, draws: int) -> None:
    """Print each method's coverage, gain and width against the labels alone, and its squared error over the panel's."""
    click.echo("| Data | Labels | Method | Coverage | Gain | Width | Squared error over the panel's (± 2 SE) |")
    click.echo("|---|---|---|---|---|---|---|")
    for name, judged, human, bounds in data_sets(data):
        for size in (60, 150):
            rng, results = np.random.default_rng(size), []
            for _ in range(draws):
                rows = rng.integers(len(human), size=_OUTPUTS)
                drawn = judged[rows], np.where(np.arange(_OUTPUTS) < size, human[rows], np.nan), bounds
                results.append(methods(*drawn))
            check_the_report(*drawn)
            found = {method: np.array([each[method] for each in results]) - human.mean() for method in results[0]}
            panel, alone = found["goldkit's panel"][:, 0] ** 2, found["labels alone"]
            for method, errors in found.items():
                squared, held = errors[:, 0] ** 2, np.mean((errors[:, 1] <= 0) & (errors[:, 2] >= 0))
                gain, ratio = np.mean(alone[:, 0] ** 2) / squared.mean(), squared.mean() / panel.mean()
                margin = 2 * np.std(squared - ratio * panel) / panel.mean() / np.sqrt(draws)
                width = np.diff(errors[:, 1:]).mean() / np.diff(alone[:, 1:]).mean()
                cells = f"{held:.1%} | {gain:.2f} | {width:.3f} | {ratio:.2f} ± {margin:.2f}"
                click.echo(f"| {name} | {size} | {method} | {cells} |")


main()
