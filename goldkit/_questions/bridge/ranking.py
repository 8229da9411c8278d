"""Whether systems stand in the same order on both versions."""

from dataclasses import replace

import numpy as np
import polars as pl

from goldkit._core.all_pairs import AllPairs
from goldkit._core.sample import Sample, best_first
from goldkit._findings import Finding, count, flag, quoted
from goldkit._stats.spread import Floats


def ranks(old: Sample, new: Sample) -> pl.DataFrame:
    """The systems that have scores on both versions, with their rank on each."""
    then = old.ranking().select("system", old_score="score")
    table = then.join(new.ranking().select("system", new_score="score"), on="system").with_columns(
        old_rank=best_first("old_score", old.measure).rank("min"),
        new_rank=best_first("new_score", new.measure).rank("min"),
    )
    return table.sort("new_rank", pl.col("system").cast(pl.Enum(old.systems)))


def ranking_findings(table: pl.DataFrame, old: Sample, new: Sample) -> list[Finding]:
    """The pairs of systems that changed places. It is a warning where `rank` would find both gaps clear."""
    then, now = table["old_rank"].to_numpy(), table["new_rank"].to_numpy()
    swapped = np.less.outer(now, now) & np.greater.outer(then, then)
    if not swapped.any():
        return []
    systems = table["system"].to_list()
    pairs = count(len(systems) * (len(systems) - 1) // 2, "pair")
    changes = f"The ranking changes in {swapped.sum():,} of {pairs} of systems"
    before, after = _verdicts(old, systems), _verdicts(new, systems)
    if before is None or after is None:
        return [flag("cut_short", f"{changes}. There are too many systems to test which of those gaps are clear.")]
    clear = swapped & (before < 0) & (after > 0)
    if not clear.any():
        return [flag("rough", f"{changes}. None of those gaps is clear on both versions, so this may be chance.")]
    leader, other = (quoted(systems[index]) for index in np.argwhere(clear)[0])
    message = (
        f"{changes}: {leader} now leads {other}. In {clear.sum():,} the gap is clear on both versions, so the "
        "versions measure different things."
    )
    return [flag("ranking_changed", message)]


def _verdicts(sample: Sample, systems: list[str]) -> Floats | None:
    """Those of `rank` among these systems, in this order. None past its limits."""
    named = pl.col("system").is_in(systems)
    field = AllPairs(replace(sample, cases=sample.cases.filter(named), rows=sample.rows.filter(named)))
    if not field.is_within_limits:
        return None
    order = [field.systems.index(system) for system in systems]
    return field.verdicts(field.tests(field.cases))[np.ix_(order, order)]
