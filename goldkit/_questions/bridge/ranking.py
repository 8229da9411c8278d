"""Whether systems stand in the same order on both versions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.all_pairs import AllPairs
from goldkit._core.sample import Sample, best_first
from goldkit._core.scopes import Row
from goldkit._stats.spread import Floats


class Swaps(NamedTuple):
    """The `pairs` that changed places, and those in which `rank` would find both gaps `clear`, if it was tried.

    One of them is `leader`, which trailed `other` on the old version.
    """

    pairs: int
    clear: int | None
    leader: str
    other: str


def direction(change: Row, sample: Sample) -> int:
    """The verdict that `compare` gives on a paired change: 1 for better, −1 for worse, 0 for cannot tell."""
    if change["p_value"] is None or change["p_value"] >= 1 - sample.confidence:
        return 0
    return 1 if sample.measure.sign * change["estimate"] > 0 else -1


def ranks(old: Sample, new: Sample) -> pl.DataFrame:
    """The systems that have scores on both versions, with their rank on each."""
    then = old.ranking().select("system", old_score="score")
    table = then.join(new.ranking().select("system", new_score="score"), on="system").with_columns(
        old_rank=best_first("old_score", old.measure).rank("min"),
        new_rank=best_first("new_score", new.measure).rank("min"),
    )
    return table.sort("new_rank", pl.col("system").cast(pl.Enum(old.systems)))


def swaps(table: pl.DataFrame, old: Sample, new: Sample) -> Swaps | None:
    """The pairs of systems that changed places, if any did."""
    then, now = table["old_rank"].to_numpy(), table["new_rank"].to_numpy()
    swapped = np.less.outer(now, now) & np.greater.outer(then, then)
    if not swapped.any():
        return None
    systems = table["system"].to_list()
    before, after = _verdicts(old, systems), _verdicts(new, systems)
    clear = None if before is None or after is None else swapped & (before < 0) & (after > 0)
    leader, other = np.argwhere(clear if clear is not None and clear.any() else swapped)[0]
    return Swaps(int(swapped.sum()), None if clear is None else int(clear.sum()), systems[leader], systems[other])


def _verdicts(sample: Sample, systems: list[str]) -> Floats | None:
    """Those of `rank` among these systems, in this order. None past its limits."""
    named = pl.col("system").is_in(systems)
    field = AllPairs(replace(sample, cases=sample.cases.filter(named), rows=sample.rows.filter(named)))
    if not field.is_within_limits:
        return None
    order = [field.systems.index(system) for system in systems]
    return field.verdicts(field.tests(field.cases))[np.ix_(order, order)]
