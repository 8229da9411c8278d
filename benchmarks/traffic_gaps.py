"""How many missing topics `coverage` finds in labelled messages, when it is not shown the labels."""

from pathlib import Path

import click
import numpy as np
import polars as pl

import goldkit as gk


def topics_found(
    texts: pl.Series, labels: pl.Series, seed: int, missing: int = 20, cases: int = 400, semantic: bool = False
) -> dict[str, float]:
    """The set is drawn from all topics but the missing ones. Every other message is traffic."""
    rng, topics = np.random.default_rng(seed), labels.rank("dense").to_numpy()
    left_out = rng.choice(np.unique(topics), missing, replace=False)
    chosen = rng.choice(np.flatnonzero(~np.isin(topics, left_out)), cases, replace=False)
    rest = np.setdiff1d(np.arange(len(texts)), chosen)
    known, traffic = pl.DataFrame({"id": chosen, "input": texts[chosen]}), pl.DataFrame({"input": texts[rest]})
    result = gk.coverage(known, traffic=traffic, add=max(2 * missing, 1), semantic=semantic)
    return {
        "picked": np.isin(left_out, topics[rest[result.tables["gaps"]["row"]]]).sum(),
        "at_random": np.isin(left_out, rng.choice(topics[rest], 2 * missing, replace=False)).sum(),
        "told_of_a_gap": result.headline.startswith("At least"),
        "floor": result.tables["unlike"]["low"][0],
        "true_share": np.isin(topics[rest], left_out).mean(),
    }


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--missing", default=20, help="Topics to leave out. With 0, every gap that is told of is false.")
@click.option("--cases", default=400)
@click.option("--draws", default=20)
@click.option("--semantic", is_flag=True)
def main(file: Path, draws: int, **options) -> None:
    """Print the means over random splits of FILE, a CSV with the columns text and category."""
    rows = pl.read_csv(file)
    found = [topics_found(rows["text"], rows["category"], 1000 + seed, **options) for seed in range(draws)]
    for name in found[0]:
        figures = np.array([each[name] for each in found], float)
        print(f"{name}: {figures.mean():.3f}, from {figures.min():.3g} to {figures.max():.3g}")


if __name__ == "__main__":
    main()
