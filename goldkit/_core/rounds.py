"""Rounds of labelling. Each sheet is drawn from what the earlier ones left, and together they are one sample."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from goldkit._core.ratings import ITEM, Ratings, standing
from goldkit._files.table import fold

DRAWN = {**dict.fromkeys((*ITEM, "sampling", "judge"), pl.String), "round": pl.Int64, "cases": pl.Int64}
# Cases that were added after a round had no chance to be in it. This few move a rate by a point or two at most.
_FEW_ADDED = 0.05


class Design(NamedTuple):
    """How labelled cases were drawn, if that is known, and on whose verdicts."""

    sampling: str | None = None
    judge: str | None = None


class Earlier(NamedTuple):
    """The rounds so far.

    Attributes:
        outputs: Those that are labelled or on a sheet.
        unfilled: How many of them lack a label.
        obstacle: Why their `design` is unknown, if it is.
    """

    rounds: int
    outputs: pl.DataFrame
    unfilled: int
    design: Design
    obstacle: str


def pooled(designs: Collection[Design]) -> Design:
    """The design of several rounds together.

    A random round is random within each verdict too, so it joins one that was drawn by verdict, and takes its weights.
    """
    by_verdict = {design for design in designs if design.sampling != "random"}
    if len(by_verdict) > 1 or not designs:
        return Design()
    return by_verdict.pop() if by_verdict else Design("random")


def earlier_rounds(ratings: Ratings, items: pl.DataFrame, raters: Sequence[str]) -> Earlier | None:
    """What a new sheet of `items` follows. None for a first round, and for new `raters` where all are labelled."""
    drawn = pl.DataFrame(schema=DRAWN) if ratings.drawn is None else ratings.drawn
    labelled = standing(ratings).filter(role="human").drop_nulls("value").select(ITEM).unique()
    outputs = pl.concat([labelled, drawn.select(ITEM)]).unique()
    are_new = not set(map(fold, raters)) & set(map(fold, ratings.humans))
    all_labelled = items.join(labelled, on=ITEM, how="anti", nulls_equal=True).is_empty()
    if outputs.is_empty() or (are_new and all_labelled):
        return None
    cases, before = items["case_id"].n_unique(), min(drawn["cases"].drop_nulls(), default=None)
    design, obstacle = pooled({Design(*row) for row in drawn["sampling", "judge"].unique().rows()}), ""
    if design.sampling is None or drawn.select(ITEM).n_unique() < outputs.height:
        design = Design()
        obstacle = "no sheet records one way in which all the earlier labels were drawn"
    elif before is not None and cases - before > _FEW_ADDED * cases:
        design = Design()
        obstacle = f"the set has grown from {before:,} cases to {cases:,}, and the new ones have too few of the labels"
    return Earlier(max(drawn["round"], default=1), outputs, outputs.height - labelled.height, design, obstacle)
