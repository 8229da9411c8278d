"""Every system's score on the new version's scale, and how well that is predicted for systems whose score is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.runs import CONFIGURATION, Runs
from goldkit._core.sample import Sample, best_first
from goldkit._core.scopes import INTERVAL, Row
from goldkit._questions.bridge.common import CommonSystems, common_systems, complete, score_of
from goldkit._questions.bridge.matching import changed_settings, match_versions
from goldkit._questions.bridge.steps import overall_link
from goldkit._stats.bridge import has_line, line_link

# A link through shared cases matches two sets of results, so only this many systems get one.
MOST_BY_CASES = 200
_LINKED = {
    "system": pl.String,
    "old_score": pl.Float64,
    **INTERVAL,
    **dict.fromkeys(("basis", "through", "doubt"), pl.String),
}
_LEFT_OUT = {"system": pl.String, "old_score": pl.Float64, "new_score": pl.Float64, **INTERVAL, "basis": pl.String}


class Linking(NamedTuple):
    """The `linked` and `left_out` tables, and the systems that ran on both versions.

    `linked` still has a `doubt`: `small`, `untypical`, `outside_range` or `too_many`. The `partial` systems ran on only
    a part of the new version.
    """

    linked: pl.DataFrame
    left_out: pl.DataFrame
    common: CommonSystems
    partial: list[str]


@dataclass(frozen=True, eq=False)
class _Versions:
    """Each system's results on the old and the new version."""

    runs: Runs
    then: Sample
    now: Sample

    @cached_property
    def before(self) -> dict[str, Sample]:
        return {name: part for (name,), part in self.then.parts("system").items()}

    @cached_property
    def after(self) -> dict[str, Sample]:
        return {name: part for (name,), part in self.now.parts("system").items()}

    @cached_property
    def common(self) -> CommonSystems:
        return common_systems(self.before, self.after)

    @cached_property
    def whole_before(self) -> set[str]:
        """The systems that ran on the old version, and not on a mere part."""
        return set(complete(self.before))

    @cached_property
    def anchors(self) -> dict[str, float]:
        """The systems that ran on the new version, with their scores on the ids that the old one has too."""
        shared = _on_shared_ids(self.now, self.then)
        return {name: shared.get(name, 0.0) for name in complete(self.after)}

    @cached_property
    def levels(self) -> dict[str, float]:
        return _on_shared_ids(self.then, self.now)

    def by_cases(self, system: str, anchor: str | None = None, *, blind: bool = False) -> Row:
        """The link through the cases shared with `anchor`, or with the system that scores most like this one there.

        `blind` sets the system's own new results aside.
        """
        others, level = [name for name in self.anchors if name != system], self.levels.get(system, 0.0)
        anchor = anchor or min(others, key=lambda name: abs(self.anchors[name] - level), default=None)
        if anchor is None:
            return {}
        rerun = None if blind else self.after.get(system)
        link = overall_link(match_versions(self.runs, self.before[system], self.after[anchor], rerun))
        if link.get("estimate") is None:
            return {}
        doubt = link["bridge"] if link["bridge"] in ("small", "untypical") else None
        return {name: link.get(name) for name in INTERVAL} | {
            "basis": "shared_cases",
            "through": anchor,
            "doubt": doubt,
        }


def link_systems(runs: Runs, then: Sample, now: Sample, pair: tuple[str, str] | None) -> Linking:
    """Link each system by the best means. A named baseline's shared cases are those with its candidate."""
    versions = _Versions(runs, then, now)
    rows: list[Row] = []
    by_cases = 0
    for system in dict.fromkeys([*(pair or ()), *versions.after, *versions.before]):
        old, new = versions.before.get(system), versions.after.get(system)
        name, score = system, score_of(old) if old else None
        if old and new and changed_settings(old, new, CONFIGURATION):
            rows.append({"system": system, **_measured(new)})
            name, new = f"{system} @ {then.version}", None
        if score is None or (new and system in versions.anchors):
            link = _measured(new)
        elif system in versions.whole_before and (line := versions.common.link(score, now)):
            link = {**line._asdict(), "basis": "common_systems"}
        else:
            by_cases += 1
            anchor = None
            if pair and pair[0] == system and (pair[1] != system or new is None):
                anchor = pair[1]
            link = {"doubt": "too_many"} if versions.anchors else {}
            if by_cases <= MOST_BY_CASES:
                link = versions.by_cases(system, anchor)
            if system in versions.whole_before and has_line(versions.common.old):
                link = _outside_range(link, versions.common, score, now)
        if "estimate" not in link:
            link = {**link, **_measured(new)}
        rows.append({"system": name, "old_score": score, **link})
    linked = pl.DataFrame(rows, schema=_LINKED).sort(best_first("estimate", now.measure), "system", nulls_last=True)
    partial = [name for name in versions.after if name not in versions.anchors]
    return Linking(linked, _left_out(versions), versions.common, partial)


def _measured(new: Sample | None) -> Row:
    if new is None or not new.cases["score"].count():
        return {}
    return {**new.mean(new.cases), "basis": "measured"}


def _outside_range(by_cases: Row, common: CommonSystems, score: float, now: Sample) -> Row:
    """The link through shared cases, with limits that also hold the extended line's; or, failing that, the line's."""
    line = line_link(common.old, common.new, score, bounds=now.measure.bounds, confidence=now.confidence)
    if "estimate" not in by_cases:
        return line._asdict() | {"basis": "common_systems", "doubt": "outside_range"}
    limits = [end for end in (by_cases["low"], by_cases["high"], line.low, line.high) if end is not None]
    if not limits:
        return by_cases
    return {**by_cases, "low": min(*limits, by_cases["estimate"]), "high": max(*limits, by_cases["estimate"])}


def _left_out(versions: _Versions) -> pl.DataFrame:
    """Each system that ran on both versions, linked as if it had not run on the new one."""
    rows, common = [], versions.common
    for place, system in enumerate(common.systems):
        old, new, score = np.delete(common.old, place), np.delete(common.new, place), float(common.old[place])
        link: Row = {}
        if has_line(common.old):
            line = line_link(old, new, score, bounds=versions.now.measure.bounds, confidence=versions.now.confidence)
            link = line._asdict() | {"basis": "common_systems"}
        elif place < MOST_BY_CASES:
            link = versions.by_cases(system, blind=True)
        if link:
            rows.append({"system": system, "old_score": score, "new_score": float(common.new[place]), **link})
    return pl.DataFrame(rows, schema=_LEFT_OUT).sort(-(pl.col("estimate") - pl.col("new_score")).abs(), "system")


def _on_shared_ids(sample: Sample, other: Sample) -> dict[str, float]:
    shared = sample.cases.drop_nulls("score").filter(pl.col("case_id").is_in(other.cases["case_id"].unique().implode()))
    return dict(shared.group_by("system").agg(pl.col("score").sort().mean()).rows())
