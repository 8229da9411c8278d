"""`scores` on 100,000 predictions of 150 classes, beside the same rows with a score alone."""

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.speed.compare import cpu


def predictions(rows=100_000, classes=150):
    rng = np.random.default_rng(0)
    expected = rng.integers(classes, size=rows)
    predicted = np.where(rng.random(rows) < 0.8, expected, rng.integers(classes, size=rows))
    frame = pl.DataFrame({"case_id": range(rows), "expected": expected, "predicted": predicted})
    return frame.select(pl.format("case-{}", "case_id"), *(pl.format("intent-{}", name) for name in frame.columns[1:]))


def main():
    labelled = predictions()
    plain = labelled.select("case_id", score=pl.col("expected") == pl.col("predicted"))
    for name, read in (("from the table", lambda frame: frame), ("once read", gk.read_runs)):
        bare, by_class = (cpu(lambda source=source: gk.scores(source)) for source in map(read, (plain, labelled)))
        print(f"{name:16} {bare:7.3f} CPU s plain, {by_class:7.3f} by class: {by_class / bare:4.1f} times as long")


if __name__ == "__main__":
    main()
