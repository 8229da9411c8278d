"""Corrected means and win rates on public data, beside ppi-python: `python -m benchmarks.ppi DATA`.

DATA, or else GOLDKIT_REALDATA, holds `hanna/` and `llmbar/`. ppi-python is a peer and no dependency, so install it.
Each draw keeps the humans' labels on some random outputs, and the truth is their mean over all outputs.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import polars as pl
from ppi_py import ppi_mean_ci

import goldkit as gk
from benchmarks.error_rates.calibration import sampled, wide

_BATCH = 100


def hanna(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each judge's grades, and the mean of three people's. A grade off the scale is no grade."""
    rows = pl.read_csv(folder / "hanna/ratings.csv")
    for criterion in ("Relevance", "Coherence"):
        own = rows.filter(criterion=criterion)
        human = own.select(pl.mean_horizontal("^human_.*$")).to_series().to_numpy()
        for judge in rows.columns[-4:]:
            grades = own.select(pl.when(pl.col(judge).is_between(1, 5)).then(judge)).to_series().to_numpy()
            yield f"{criterion}, {judge}", grades, human


def llmbar(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Whether the first output won, for each judge and prompt in the original order."""
    rows = pl.read_csv(folder / "llmbar/llmbar.csv")
    for (judge, prompt), own in rows.group_by("judge", "prompt", maintain_order=True):
        yield f"{judge}, {prompt}", 2.0 - own["winner_original_order"].to_numpy(), 2.0 - own["human"].to_numpy()


def goldkit_limits(judged: np.ndarray, labels: np.ndarray, quantity: str) -> dict[str, np.ndarray]:
    if quantity == "win_rate":
        ratings = gk.read_ratings(wide(judge=2 - judged, human=2 - labels), level="pairwise")
    else:
        ratings = gk.read_ratings(wide(judge=judged, human=labels), level="interval", scale=(1, 5))
    table = gk.calibration(ratings, sampling="random").table.filter(scope="stratum")
    sources = {"goldkit": "corrected", "labels alone": "human"}
    return {name: table.filter(statistic=f"{s}_{quantity}")["low", "high"].to_numpy() for name, s in sources.items()}


def ppi_limits(judged: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """It takes no gaps, so a missing verdict is the judge's mean, as in goldkit."""
    judged, known = np.nan_to_num(judged, nan=np.nanmean(judged)), ~np.isnan(labels)
    return np.ravel(ppi_mean_ci(labels[known], judged[known], judged[~known], alpha=0.05))


@click.command()
@click.argument("data", envvar="GOLDKIT_REALDATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--draws", default=400, show_default=True, help="Draws per judge.")
@click.option("--labels", default=60, show_default=True, help="Labelled outputs in a draw.")
def main(data: Path, draws: int, labels: int) -> None:
    """Print each method's coverage, and its mean width over that of the labels alone."""
    click.echo(
        "| Data | Judge | Coverage | Width | ppi-python: coverage | ppi-python: width | Labels alone: coverage |"
    )
    click.echo("|---|---|---|---|---|---|---|")
    for read, quantity in ((hanna, "mean"), (llmbar, "win_rate")):
        for name, judged, human in read(data):
            drawn = sampled(np.random.default_rng(0), np.broadcast_to(human, (draws, len(human))), labels)
            batches = [goldkit_limits(judged, drawn[at : at + _BATCH], quantity) for at in range(0, draws, _BATCH)]
            limits = {method: np.vstack([batch[method] for batch in batches]) for method in batches[0]}
            limits["ppi"] = np.array([ppi_limits(judged, each) for each in drawn])
            held = {
                m: np.mean((ends[:, 0] <= human.mean()) & (human.mean() <= ends[:, 1])) for m, ends in limits.items()
            }
            width = {m: np.diff(ends).mean() / np.diff(limits["labels alone"]).mean() for m, ends in limits.items()}
            cells = [f"{held[method]:.1%} | {width[method]:.3f}" for method in ("goldkit", "ppi")]
            click.echo(f"| {read.__name__} | {name} | {' | '.join(cells)} | {held['labels alone']:.1%} |")


main()
