"""The steps from the old score to the new, and how far the bridge of shared cases can be trusted."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, SMALL, by_scope, group_codes
from goldkit._core.versions import MatchedVersions
from goldkit._stats.bridge import NO_MOVE, Values, case_link, reversed_steps, set_steps, typical_p, weighted_sum
from goldkit._stats.mean import Bounds
from goldkit._stats.paired import Difference, paired_difference
from goldkit._stats.spread import Interval

STEPS = ("removals", "relabels", "system", "additions")
_COLUMNS = {
    "step": pl.String,
    "cases": pl.Int64,
    **INTERVAL,
    "start": pl.Float64,
    "end": pl.Float64,
    "p_value": pl.Float64,
    "other_order": pl.Float64,
}
_LINK = {"basis": pl.String, "bridge": pl.String, "added_share": pl.Float64, "p_old": pl.Float64, "p_new": pl.Float64}
LINKS = {"scope": pl.String, "name": pl.String, "cases": pl.Int64, **INTERVAL, **_LINK}
WEAK_BRIDGES = {
    "missing": "no case has comparable scores on both sides",
    "small": f"fewer than {SMALL} cases are shared",
    "untypical": "the shared cases score unlike the rest",
}
# A link is wrong by at most the added cases' share of whatever the bridge misses about them.
_FEW_ADDED = 0.1
# The level at which the shared cases are taken to score unlike the others.
_UNLIKE = 0.05


def split_move(matched: MatchedVersions, *, overall_only: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each place's steps, and its link: the old system's score on the new version, with the state of its bridge.

    A case that moved between places is a removal here and an addition there.
    """
    estimate = partial(_rows, matched=matched)
    cases = matched.table.drop("stratum", "slices", strict=False) if overall_only else matched.table
    rows = by_scope(cases, estimate, _COLUMNS | _LINK)
    return rows.remove(step="link").drop(_LINK), rows.filter(step="link").select(*LINKS)


def overall_link(matched: MatchedVersions) -> dict[str, Any]:
    """The whole set's link, without the work of the strata."""
    return _rows(matched.table, matched)[-1]


def _rows(part: pl.DataFrame, matched: MatchedVersions) -> list[dict[str, Any]]:
    measure, confidence = matched.after.measure, matched.after.confidence
    is_new = pl.col("side") == "new"
    on_bridge = pl.col("pair").is_not_null() & pl.col("pair").is_duplicated()
    shared, others = part.filter(is_new & on_bridge), part.filter(~on_bridge)
    added, removed = others.filter(is_new), others.filter(~is_new)
    gone, before, after, new = _values(removed), _values(shared, "before"), _values(shared), _values(added)
    removals, additions, total = set_steps(gone, before, after, new, bounds=measure.bounds, confidence=confidence)
    relabels, system, p_value = _shared_steps(shared, matched)
    means = [
        _mean(part.filter(~is_new)["score"]),
        *(_mean(shared[name]) for name in ("before", "baseline", "candidate")),
        _mean(part.filter(is_new)["score"]),
    ]
    relabelled = shared.filter(pl.col("relabelled") | (pl.col("baseline") != pl.col("before"))).height
    sizes = [removed.height, relabelled, shared.height, added.height]
    rows = [
        {"step": step, "cases": size, **found._asdict(), "start": start, "end": end}
        for step, size, found, start, end in zip(
            STEPS, sizes, (removals, relabels, system, additions), means, means[1:], strict=False
        )
    ]
    rows[STEPS.index("system")]["p_value"] = p_value
    cases = shared.height + added.height
    total = _over_runs(total, shared, matched.after)
    rows.append({"step": "total", "cases": cases, **total._asdict(), "start": means[0], "end": means[-1]})
    if system.estimate is not None:
        edit = reversed_steps(gone.values, before.values, shared["baseline"].to_numpy(), new.values - system.estimate)
        other = dict(zip(("removals", "relabels", "additions"), edit, strict=True))
        rows = [{**row, "other_order": other.get(row["step"], row["estimate"])} for row in rows]

    p_old, p_new = typical_p(before, gone, bounds=measure.bounds), typical_p(after, new, bounds=measure.bounds)
    share = added.height / cases if cases else None
    # Removals are counted, not estimated. They cast doubt only by having picked the cases that two systems meet on.
    doubts = [p for p in (p_new, None if matched.same_system else p_old) if p is not None and p < _UNLIKE]
    state = "sound"
    if shared.height < SMALL:
        state = "small" if shared.height else "missing"
    elif doubts and added.height > _FEW_ADDED * cases:
        state = "untypical"
    link = _link(shared, added, matched.after)
    about = {"bridge": state, "added_share": share, "p_old": p_old, "p_new": p_new}
    return [*rows, {"step": "link", "cases": shared.height, **link, **about}]


def _shared_steps(shared: pl.DataFrame, matched: MatchedVersions) -> tuple[Interval, Interval, float | None]:
    """The relabelling step, the system step and its p-value."""
    if shared.is_empty():
        return Interval(), Interval(), None
    sample = matched.after
    regraded, relabels = shared.filter("regraded"), NO_MOVE
    if regraded.height:
        moves = (regraded["baseline"] - regraded["before"]).to_numpy()
        found = paired_difference(
            moves, group_codes(regraded), bounds=sample.measure.bounds, confidence=sample.confidence
        )
        moved = Interval(*found[:3])
        if regraded["graded_again"].has_nulls():
            moved = _over_runs(moved, regraded, sample)
        relabels = weighted_sum([(regraded.height / shared.height, moved)])
    if matched.edit_only:
        return relabels, NO_MOVE, None
    row = sample.difference(shared)
    return relabels, Interval(row["estimate"], row["low"], row["high"]), row["p_value"]


def _over_runs(move: Interval, shared: pl.DataFrame, sample: Sample, within: Bounds = None) -> Interval:
    """A move between two sets of runs, or a score `within` some bounds, widened as the system step is for them."""
    return Interval(*sample.over_runs(Difference(*move, p_value=0.0), shared, within)[:3])


def _link(shared: pl.DataFrame, added: pl.DataFrame, sample: Sample) -> dict[str, Any]:
    """The old system's score on the new version. Only its score on cases that it never met is an estimate.

    That goes by the new system's scores, or by those of several in a column `panel`.
    """
    new = pl.concat([shared, added])
    if new.height and not new["rerun"].has_nulls():
        return {"estimate": _mean(new["rerun"]), "basis": "measured"}
    if shared.is_empty():
        return {}
    if added.is_empty():
        return {"estimate": _mean(shared["baseline"]), "basis": "measured"}
    others = new["panel" if "panel" in new.columns else "score"].to_numpy().reshape(new.height, -1)
    own = np.append(shared["baseline"].to_numpy(), np.full(added.height, np.nan))
    link = case_link(others, own, group_codes(new), bounds=sample.measure.bounds, confidence=sample.confidence)
    return _over_runs(link, shared, sample, sample.measure.bounds)._asdict() | {"basis": "estimated"}


def _values(cases: pl.DataFrame, column: str = "score") -> Values:
    return Values(cases[column].to_numpy(), group_codes(cases))


def _mean(scores: pl.Series) -> float | None:
    return float(scores.to_numpy().mean()) if len(scores) else None
