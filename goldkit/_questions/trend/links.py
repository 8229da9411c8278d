"""Carrying scores from one edition onto the next, by the dataset's share of the bridge between them."""

from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from goldkit._core.runs import Runs
from goldkit._core.scopes import Row, by_scope
from goldkit._core.version_steps import split_move
from goldkit._core.versions import MatchedVersions, common_systems, match_versions, ran, score_of
from goldkit._questions.trend.points import Nights, Point, by_edition

_BLANK = pl.lit(None, pl.Float64)


@dataclass(frozen=True, eq=False)
class Bridge:
    """A change of edition. Per scope, `table` has its `total`, `system_step`, `dataset_share` and state."""

    before: Point
    after: Point
    matched: MatchedVersions
    table: pl.DataFrame

    @property
    def whole(self) -> Row:
        return self.table.row(0, named=True)

    @property
    def cause(self) -> str:
        return self.after.cause(self.before)


def bridges_of(runs: Runs, points: list[Point]) -> dict[str, list[Bridge]]:
    """Each system's bridges from its first edition to the latest: its own while it ran, then the best of others'."""
    grouped: dict[str, dict[int, list[Point]]] = {}
    for point in points:
        grouped.setdefault(point.system, {}).setdefault(point.edition, []).append(point)
    found = {
        system: [_bridge(runs, editions[old], editions[new]) for old, new in pairwise(sorted(editions))]
        for system, editions in grouped.items()
    }
    own = [each for bridges in found.values() for each in bridges]
    lasts = {system: max(editions) for system, editions in grouped.items()}
    for old in range(min(lasts.values()), max(lasts.values())):
        direct = [each for each in own if (each.before.edition, each.after.edition) == (old, old + 1)]
        if direct:
            best = min(direct, key=lambda each: (-each.whole["shared"], each.after.date - each.before.date))
        else:
            best = _bridge(runs, *([point for point in points if point.edition == each] for each in (old, old + 1)))
        for system, last in lasts.items():
            if last <= old:
                found[system].append(best)
    return found


def _bridge(runs: Runs, earlier: list[Point], later: list[Point]) -> Bridge:
    """From the last run before a change of edition to the first one after."""
    after = later[0]
    before = next((point for point in reversed(earlier) if point.date <= after.date), earlier[0])
    old, new = before.results.by("mean"), after.results.by("mean")
    matched = match_versions(runs, old, new, new if before.system == after.system else None)
    steps, links = split_move(matched)
    total, system = steps.filter(step="total"), steps.filter(step="system")
    share = total["estimate"] - system["estimate"]
    table = links.select(
        "scope",
        "name",
        "bridge",
        shared="cases",
        total=total["estimate"],
        fell=total["low"] > 0 if new.measure.lower_is_better else total["high"] < 0,
        dataset_share=share,
        # The two differ only where an estimated link had to be held to the scale.
        shift=pl.when(basis="estimated").then(pl.col("estimate") - total["start"]).otherwise(share),
        system_step=system["estimate"],
        low=system["low"],
        high=system["high"],
        p_value=system["p_value"],
    )
    if after.results.measure.quantile is not None:
        table = _of_quantile(table, before, after, matched)
    if matched.edit_only:
        table = table.with_columns(system_step=_BLANK, low=_BLANK, high=_BLANK)
    return Bridge(before, after, matched, table)


def _of_quantile(table: pl.DataFrame, before: Point, after: Point, matched: MatchedVersions) -> pl.DataFrame:
    """The same split of a quantile's move. The system's step is that of the shared cases, and is not tested."""
    statistic = pl.col("score_calls").explode().quantile(after.results.measure.quantile or 0.5, "linear")
    carried = matched.shared.filter(~pl.col("relabelled") & ~pl.col("new_grader"))["case_id"].implode()

    def quantiles(part: pl.DataFrame) -> Row:
        shared = part.filter(pl.col("case_id").cast(pl.String).is_in(carried))
        return {"whole": part.select(statistic).item(), "kept": shared.select(statistic).item()}

    for point in (before, after):
        found = by_scope(point.results.cases, quantiles, {"whole": pl.Float64, "kept": pl.Float64})
        table = table.join(found, on=["scope", "name"], how="left", suffix="_new", maintain_order="left")
    total, step = pl.col("whole_new") - pl.col("whole"), pl.col("kept_new") - pl.col("kept")
    share = total if matched.edit_only else total - step
    table = table.with_columns(total=total, dataset_share=share, shift=share, system_step=step)
    return table.with_columns(low=_BLANK, high=_BLANK, p_value=_BLANK)


def shifts(nights: Nights, bridges: list[Bridge], points: list[Point]) -> dict[int, pl.DataFrame]:
    """For each of a system's editions, the `shift` per scope that puts its scores on the latest edition's scale.

    It is null in a scope that has no sound bridge at some step. Past the system's last edition, the whole set's mean
    goes through the systems that ran on both sides, where `points` has enough of them.
    """
    series = [point for point in points if point.system == nights.points[0].system]
    last = max(series, key=lambda point: (point.edition, point.date))
    score = score_of(last.results) if last.results.measure.quantile is None and ran(last.results) else None
    steps = []
    for each in bridges:
        step = each.table.select("scope", "name", shift=pl.when(bridge="sound").then("shift"))
        if each.before.edition >= last.edition and score is not None:
            lasts = {point.system: point for point in points if point.edition == each.before.edition}
            firsts = {point.system: point for point in reversed(points) if point.edition == each.after.edition}
            before, after = ({system: point.results for system, point in ends.items()} for ends in (lasts, firsts))
            link = common_systems(before, after).link(score, last.results)
            if link is not None and link.estimate is not None:
                step[0, "shift"] = link.estimate - score
            score = None if step["shift"][0] is None else score + step["shift"][0]
        steps.append((each.before.edition, step))
    found = {}
    for edition, rows in by_edition(series).items():
        places = list(nights.members[series[rows[0]].version])
        total = pl.DataFrame(places, ["scope", "name"], orient="row").with_columns(shift=0.0)
        for step in (step for start, step in steps if start >= edition):
            total = total.join(step, on=["scope", "name"], how="left", suffix="_more", maintain_order="left")
            total = total.select("scope", "name", pl.col("shift") + pl.col("shift_more"))
        found[edition] = total
    return found
