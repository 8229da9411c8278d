"""Results that never reached the file. They have no row, so only their peers and the run numbers show them."""

from dataclasses import replace

import polars as pl

from goldkit._core.positions import distinct_rows
from goldkit._core.sample import Sample
from goldkit._files.names import names
from goldkit._findings import count, flag, listing

# A case was rerun if it has more rows than this share of its side's cases, and than this share of its peers.
_MOST_OF_SIDE, _MOST_OF_PEERS = 0.95, 0.9
# Sides that repeat this share of the cases equally often follow one plan, which may differ from case to case.
_ONE_PLAN = 0.9


def with_lost_runs(sample: Sample) -> Sample:
    """The sample with each case's lost runs counted as absent. Strata may differ in repeats, and sides in runs."""
    runs = distinct_rows(sample.rows, ["run"])["run"].to_list()
    cases = sample.cases.with_columns(tried=pl.col("repeats") + pl.col("missing"))
    is_full = (cases["tried"] == len(runs)).all() and _skipped_numbers([runs]) == [0]
    if len(runs) < 2 or is_full:
        return sample
    side: list[str] = [name for name in ("system", "version", "date") if name in sample.cases.columns]
    rows = sample.rows.select(*side, "case_id", "run", pl.col("^(stratum|split)$"))
    cases = cases.with_columns(lost=(_expected(cases, rows, side) - pl.col("tried")).clip(0).cast(pl.Int32))
    short = cases.filter(pl.col("lost") > 0)
    if short.is_empty():
        return sample
    message = (
        f"{listing(names(short['system']), 3)} ran fewer times on {count(short['case_id'].n_unique(), 'case')} than "
        f"the other results show, so {count(int(short['lost'].sum()), 'more result')} counted as missing."
    )
    remedy = "Add the rows. If these cases run less often on purpose, give them a stratum of their own."
    whole = cases.with_columns(pl.col("absent", "missing") + pl.col("lost")).select(sample.cases.columns)
    finding = flag("absent", message, remedy, names(short["case_id"]))
    return replace(sample, cases=whole, findings=(*sample.findings, finding))


def _expected(cases: pl.DataFrame, rows: pl.DataFrame, side: list[str]) -> pl.Series:
    """How often each case should have run. Its peers are the cases of its stratum and split."""
    peers = ["version", *(name for name in ("stratum", "split") if name in cases.columns and name in rows.columns)]
    own, tried = list(dict.fromkeys([*side, *peers])), pl.col("tried")
    named = rows.group_by(own).agg(named=pl.col("run").n_unique())
    cases = cases.join(named, on=own, how="left", nulls_equal=True, maintain_order="left")
    sides = rows.group_by(side).agg(pl.col("run").unique())
    sides = sides.select(side).with_columns(skipped=pl.Series(_skipped_numbers(sides["run"].to_list())))
    cases = cases.join(sides, on=side, how="left", nulls_equal=True, maintain_order="left")

    unless_rerun = pl.max_horizontal(
        tried.quantile(_MOST_OF_SIDE, "lower").over(side), tried.quantile(_MOST_OF_PEERS, "lower").over(own)
    )
    cases = cases.with_columns(runs=pl.min_horizontal(tried.max().over(own), unless_rerun))
    # Run names alone prove nothing, since one run may be split into jobs. They count as far as some side repeats.
    shown = pl.min_horizontal(pl.col("named").fill_null(0), pl.col("runs").max().over(peers))
    cases = cases.with_columns(runs=pl.max_horizontal("runs", shown))
    cases = cases.with_columns(most=pl.col("runs").max().over(side))
    # Sides with as many runs have them in the same strata.
    cases = cases.with_columns(runs=pl.col("runs").max().over("most", *peers))

    expected, same_case = pl.col("runs"), ("version", "case_id")
    is_alike = (tried.min().over(same_case) == tried.max().over(same_case)) & (pl.len().over(same_case) > 1)
    if cases.select(is_alike.mean() >= _ONE_PLAN).item():
        planned = pl.max_horizontal(tried.max().over(same_case), tried.quantile(0.5, "lower").over(own))
        expected = pl.min_horizontal(expected, planned)
    skipped = pl.when(pl.col("runs") == pl.col("most"), pl.col("most") > 1).then("skipped").otherwise(0)
    return cases.select(expected + skipped).to_series()


def _skipped_numbers(sides: list[list[str | None]]) -> list[int]:
    """For each side, the runs that a count from 0 or 1 passes over: one in 1, 2, 4, 5, and none in seeds 0, 7, 42."""
    numbered = [_numbers(runs) for runs in sides]
    skipped = []
    for own in numbered:
        # Sides that take turns share one count.
        others = [other for other in numbered if not other & own]
        first = min((min(other) for other in numbered if other and own <= other), default=0)
        span = max(own, default=0) - first + 1
        is_count = bool(own) and first <= 1 and span < 2 * len(own)
        skipped.append(len(set(range(first, first + span)).difference(own, *others)) if is_count else 0)
    return skipped


def _numbers(runs: list[str | None]) -> set[int]:
    """The runs' numbers, if all have one."""
    numbers = [int(run) for run in runs if run and run.isdecimal() and len(run) < 10]
    return set(numbers) if len(numbers) == len(runs) else set()
