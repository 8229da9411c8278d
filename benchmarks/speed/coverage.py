"""100,000 messages against 2,000 cases without embeddings, beside 10,000."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.error_rates.coverage import on_topics

CASES, FEW, MANY = 2_000, 10_000, 100_000
MOST_RATIO, MOST_BYTES = 3, 1e9


def main() -> bool:
    rng = np.random.default_rng(0)
    cases = pl.DataFrame({"id": range(CASES), "input": on_topics(rng, rng.integers(80, size=CASES))})
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        # The first call also pays for imports.
        for size in (100, FEW, MANY):
            path = Path(folder, f"{size}.csv")
            pl.DataFrame({"input": on_topics(rng, rng.integers(100, size=size))}).write_csv(path)
            start = time.process_time()
            gk.coverage(cases, traffic=path)
            seconds[size] = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    ratio = seconds[MANY] / seconds[FEW]
    print(f"{MANY:,} messages against {CASES:,} cases: {seconds[MANY]:.1f} CPU seconds, {peak / 1e6:.0f} MB")
    print(f"{ratio:.2f} times as long as {FEW:,} messages")
    return ratio <= MOST_RATIO and peak < MOST_BYTES


if __name__ == "__main__":
    sys.exit(not main())
