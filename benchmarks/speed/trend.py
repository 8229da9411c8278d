"""`trend` on a year of nightly files, beside reading them: one system, fresh cases, and 3 systems × 3 measures."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import goldkit as gk
from benchmarks.error_rates.trend import nightly
from benchmarks.speed.compare import cpu

MEASURES = {
    "score": {},
    "latency": {"lower_is_better": True, "statistic": "p95", "unit": "ms"},
    "cost": {"lower_is_better": True, "unit": "$"},
}


def saved(history, folder):
    for (date,), night in history.partition_by("date", as_dict=True).items():
        night.write_csv(Path(folder, f"{date}.csv"))


def fresh_cases(nights):
    """100 other cases every night."""
    history = nightly(np.random.default_rng(0), nights, cases=100)
    return history.with_columns(case_id=pl.format("{} {}", "case_id", "date"), system=pl.lit("assistant")), None


def wide(nights):
    """Three systems in three measures, on 300 cases in ten strata and groups of three."""
    rng = np.random.default_rng(0)
    history = pl.concat(nightly(rng, nights).with_columns(system=pl.lit(name)) for name in "abc")
    group = pl.col("case_id").str.strip_prefix("case-").cast(int) // 3
    latency, cost = (rng.lognormal(mean, 0.4, history.height) for mean in (7, -5))
    return history.with_columns(group=group, stratum=group % 10, latency=latency, cost=cost), MEASURES


def growth(design, nights):
    history, metrics = design(nights)
    with tempfile.TemporaryDirectory() as folder:
        saved(history, folder)
        runs = gk.read_runs(folder, metrics=metrics)
        reading, following = cpu(lambda: gk.read_runs(folder, metrics=metrics), 2), cpu(lambda: gk.trend(runs), 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{design.__name__:12} {nights:4} nights {following:7.3f} CPU s {following / reading:6.1f} × reading "
        f"{1e6 * following / history.height:6.1f} µs a row {peak:6.0f} MB at most so far"
    )


def one_system():
    with tempfile.TemporaryDirectory() as folder:
        history = nightly(np.random.default_rng(0), 365, fall=np.repeat([0, 0.05], [300, 65]))
        saved(history.with_columns(system=pl.lit("assistant")), folder)
        files = sorted(Path(folder).iterdir())
        runs = gk.read_runs(folder)
        work = {
            "Polars, file by file": lambda: pl.concat([pl.read_csv(path) for path in files]),
            "Polars, by one glob": lambda: pl.read_csv(f"{folder}/*.csv"),
            "read_runs": lambda: gk.read_runs(folder),
            "trend": lambda: gk.trend(runs),
            "read_runs and trend": lambda: gk.trend(gk.read_runs(folder)),
        }
        times = {name: cpu(job, 3) for name, job in work.items()}
    by_file, by_glob, *_ = times.values()
    for name, seconds in times.items():
        print(f"{name:24} {seconds:7.3f} CPU s {seconds / by_file:6.1f} × by file {seconds / by_glob:6.1f} × the glob")


def main():
    # Fresh cases come first, since the peak of memory is that of the whole process.
    for design in (fresh_cases, wide):
        for nights in (36, 365):
            growth(design, nights)
    one_system()


if __name__ == "__main__":
    main()
