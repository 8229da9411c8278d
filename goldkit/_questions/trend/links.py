"""Carrying scores from one era onto the next, by the dataset's share of the bridge between them."""

from itertools import pairwise
from typing import NamedTuple

import polars as pl

from goldkit._core.runs import Runs
from goldkit._core.scopes import by_scope
from goldkit._questions.bridge.common import CommonSystems, common_systems, ran, score_of
from goldkit._questions.bridge.matching import MatchedVersions, match_versions
from goldkit._questions.bridge.steps import split_move
from goldkit._questions.trend.points import Point, by_era, scope_places


class Break(NamedTuple):
    """A bridge between eras. Per scope, `table` has its `total`, `system_step`, `dataset_share` and state."""

    before: Point
    after: Point
    matched: MatchedVersions
    table: pl.DataFrame


def routes(runs: Runs, points: list[Point]) -> tuple[dict[str, list[Break]], list[str]]:
    """Each system's bridges from its first era to the latest: its own while it ran, then the best of others'.

    The list names the systems that had to borrow.
    """
    grouped: dict[int, dict[str, list[Point]]] = {}
    for point in points:
        grouped.setdefault(point.era, {}).setdefault(point.system, []).append(point)

    def join(earlier: list[Point], later: list[Point]) -> Break:
        after = later[0]
        before = next((point for point in reversed(earlier) if point.date <= after.date), earlier[0])
        same = before.system == after.system
        old, new = before.results.by("mean"), after.results.by("mean")
        matched = match_versions(runs, old, new, new if same else None)
        q = after.results.measure.quantile
        table = _shares(matched)
        return Break(before, after, matched, table if q is None else _of_quantile(table, before, after, matched))

    systems = list(dict.fromkeys(point.system for point in points))
    eras = {system: [era for era in sorted(grouped) if system in grouped[era]] for system in systems}
    found = {
        system: [join(grouped[a][system], grouped[b][system]) for a, b in pairwise(eras[system])] for system in systems
    }
    stopped = [system for system in systems if eras[system][-1] < max(grouped)]
    own = [each for route in found.values() for each in route]
    for era in range(min((eras[system][-1] for system in stopped), default=max(grouped)), max(grouped)):
        direct = [each for each in own if (each.before.era, each.after.era) == (era, era + 1)]
        common = min(
            direct, key=lambda each: (-each.table["shared"][0], each.after.date - each.before.date), default=None
        )
        common = common or join(*([point for point in points if point.era == at] for at in (era, era + 1)))
        for system in stopped:
            if eras[system][-1] <= era:
                found[system].append(common)
    return found, stopped


def distinct(found: dict[str, list[Break]]) -> list[Break]:
    """Every bridge once, by date."""
    return sorted(
        {id(each): each for route in found.values() for each in route}.values(), key=lambda each: each.after.date
    )


def shifts(series: list[Point], route: list[Break], points: list[Point]) -> tuple[dict[int, pl.DataFrame], bool]:
    """For each of a system's eras, the `shift` per scope that puts its scores on the latest era's scale.

    It is null in a scope that has no sound bridge at some step. Past the system's last era, the whole set's mean goes
    through the systems that ran on both sides where there are enough, and the flag says whether it did.
    """
    last = max(series, key=lambda point: (point.era, point.date))
    score, through_systems = score_of(last.results), False
    steps = []
    for each in route:
        step = each.table.select("scope", "name", shift=pl.when(bridge="sound").then("shift"))
        if each.before.era >= last.era and score is not None and last.results.measure.quantile is None:
            link = _common(points, each).link(score, last.results) if ran(last.results) else None
            if link is not None and link.estimate is not None:
                step[0, "shift"], through_systems = link.estimate - score, True
            score = None if step["shift"][0] is None else score + step["shift"][0]
        steps.append((each.before.era, step))
    found = {}
    for era, places in by_era(series).items():
        total = pl.DataFrame([*scope_places(series[places[0]])], ["scope", "name"], orient="row").with_columns(
            shift=0.0
        )
        for step in (step for start, step in steps if start >= era):
            total = total.join(step, on=["scope", "name"], how="left", suffix="_more", maintain_order="left")
            total = total.select("scope", "name", pl.col("shift") + pl.col("shift_more"))
        found[era] = total
    return found, through_systems


def _common(points: list[Point], bridge: Break) -> CommonSystems:
    """From each system's last run before a break, and its first one after."""
    before = {point.system: point.results for point in points if point.era == bridge.before.era}
    after = {point.system: point.results for point in reversed(points) if point.era == bridge.after.era}
    return common_systems(before, after)


def _shares(matched: MatchedVersions) -> pl.DataFrame:
    table, links = split_move(matched)
    total, system = table.filter(step="total"), table.filter(step="system")
    share = total["estimate"] - system["estimate"]
    shares = links.select(
        "scope",
        "name",
        "bridge",
        shared="cases",
        total=total["estimate"],
        dataset_share=share,
        # The two differ only where an estimated link had to be held to the scale.
        shift=pl.when(basis="estimated").then(pl.col("estimate") - total["start"]).otherwise(share),
        system_step=system["estimate"],
        p_value=system["p_value"],
    )
    return shares.with_columns(system_step=pl.lit(None, pl.Float64)) if matched.edit_only else shares


def _of_quantile(shares: pl.DataFrame, before: Point, after: Point, matched: MatchedVersions) -> pl.DataFrame:
    """The same split of a quantile's move. The system's step is that of the shared cases, and is not tested."""
    q = after.results.measure.quantile
    carried = matched.shared.filter(~pl.col("relabelled") & ~pl.col("new_grader"))["case_id"].implode()

    def quantiles(part: pl.DataFrame) -> dict[str, float | None]:
        shared = part.filter(pl.col("case_id").cast(pl.String).is_in(carried))
        of = pl.col("score_calls").explode().quantile(q or 0.5, "linear")
        return {"whole": part.select(of).item(), "kept": shared.select(of).item()}

    for point in (before, after):
        found = by_scope(point.results.cases, quantiles, {"whole": pl.Float64, "kept": pl.Float64})
        shares = shares.join(found, on=["scope", "name"], how="left", suffix="_new", maintain_order="left")
    total = pl.col("whole_new") - pl.col("whole")
    step = pl.lit(None, pl.Float64) if matched.edit_only else pl.col("kept_new") - pl.col("kept")
    share = total if matched.edit_only else total - step
    return shares.with_columns(
        total=total, dataset_share=share, shift=share, system_step=step, p_value=pl.lit(None, pl.Float64)
    ).drop("whole", "kept", "whole_new", "kept_new")
