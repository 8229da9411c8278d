"""Item analysis: each case's difficulty and discrimination, and how reliably each scope orders the systems."""

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.scopes import by_scope, group_codes
from goldkit._display.formats import where
from goldkit._findings import Finding, flag
from goldkit._questions.health.results import APART, ResultsSummary
from goldkit._stats.items import discrimination, negative_p, reliability, standing
from goldkit._stats.spread import Codes

# The usual bar for a test's reliability. Below it the systems are too alike for any to be called weak or strong.
RELIABLE = 0.7
# A case is reversed at this one-sided level, from this many systems (benchmarks/error_rates/health.py).
_REVERSED_LEVEL, _FEWEST_SYSTEMS = 0.025, 5
_MOST_LEADING = 10
ADD_CASES = "Add cases on which the systems differ."
_RELIABILITY = {
    **dict.fromkeys(("cases", "systems"), pl.Int64),
    **dict.fromkeys(("reliability", "low", "high", "leaders_share"), pl.Float64),
}


def item_analysis(summary: ResultsSummary, traits: pl.DataFrame, confidence: float) -> dict[str, pl.DataFrame]:
    """The tables of item analysis. `traits` has each case's `case_id`, `stratum`, `slices` and `group`."""
    traits = traits.with_columns(group_code=group_codes(traits))
    scores = summary.means.join(traits, on="case_id").sort("case_id", "system")
    scores = scores.with_columns(
        system_code=_codes(scores["system"]),
        case_code=_codes(scores["case_id"]),
        distinct=~pl.col("system").is_in(summary.twins["system"].to_list()),
    )
    leading = _leading(scores)
    items = _items(scores, leading["system"].to_list(), summary.bounded)
    scores = scores.join(items.select("case_id", "separates_leaders"), on="case_id", maintain_order="left")

    def row(part: pl.DataFrame) -> dict[str, Any]:
        found = reliability(*_arrays(part), part["group_code"].to_numpy(), confidence)
        first = np.unique(part["case_code"].to_numpy(), return_index=True)[1]
        sizes = {"cases": len(first), "systems": part["system_code"].n_unique()}
        share = part["separates_leaders"].gather(first).mean()
        return {**sizes, "reliability": found.estimate, "low": found.low, "high": found.high, "leaders_share": share}

    table = by_scope(scores, row, _RELIABILITY)
    testable = (pl.col("systems") >= _FEWEST_SYSTEMS) & ((table["reliability"][0] or 0.0) >= RELIABLE)
    p = negative_p(items["discrimination"].to_numpy(), items["systems"].cast(pl.Float64).to_numpy())
    items = items.with_columns(reversed=pl.when(testable).then(pl.Series(p < _REVERSED_LEVEL)))
    return {"items": items.drop("systems"), "reliability": table.filter(pl.col("cases") > 0), "leading": leading}


def item_findings(reliabilities: pl.DataFrame) -> Iterator[Finding]:
    weak = reliabilities.filter(pl.col("reliability") < RELIABLE)
    if weak.height:
        message = f"Reliability is under {RELIABLE} in {where(weak)}: other cases could reorder the systems."
        yield flag("rough", message, ADD_CASES)


def _codes(names: pl.Series) -> pl.Series:
    return names.rank("dense").cast(pl.Int64) - 1


def _arrays(scores: pl.DataFrame) -> tuple[Any, Codes, Codes]:
    return scores["score"].to_numpy(), scores["system_code"].to_numpy(), scores["case_code"].to_numpy()


def _leading(scores: pl.DataFrame) -> pl.DataFrame:
    """The best quarter of the systems, from three to ten of them. Of two or three systems, the best two."""
    systems = scores.select("system", "distinct").unique().sort("system")
    systems = systems.with_columns(standing=standing(*_arrays(scores)).round(12)).filter("distinct")
    number = min(max(ceil(systems.height / 4), 3), _MOST_LEADING) if systems.height > 3 else 2
    return systems.sort(-pl.col("standing"), "system").head(number).select("system")


def _items(scores: pl.DataFrame, leading: list[str], bounded: bool) -> pl.DataFrame:
    leaders = pl.col("score").filter(pl.col("system").is_in(leading))
    apart = leaders.max() - leaders.min() >= APART if bounded else leaders.max() > leaders.min()
    cases = scores.group_by("case_id", maintain_order=True).agg(
        pl.col("stratum").first(),
        mean=pl.col("score").mean().round_sig_figs(12),
        systems=pl.col("distinct").sum(),
        separates_leaders=pl.when(leaders.len() > 1).then(apart),
    )
    # A measurement has no ends, so its difficulty is the case's place among the others.
    place = (pl.col("mean").rank(descending=True) - 0.5) / pl.len()
    return cases.select(
        "case_id",
        "stratum",
        difficulty=1 - pl.col("mean") if bounded else place,
        discrimination=pl.Series(discrimination(*_arrays(scores)), nan_to_null=True),
        separates_leaders="separates_leaders",
        systems="systems",
    )
