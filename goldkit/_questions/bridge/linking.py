"""Every system's score on the new version's scale, and how well that is predicted for systems whose score is known."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.runs import CONFIGURATION, Runs
from goldkit._core.sample import Sample, best_first
from goldkit._core.scopes import INTERVAL, Row
from goldkit._core.version_steps import WEAK_BRIDGES, overall_link
from goldkit._core.versions import CommonSystems, changed_settings, common_systems, complete, match_versions, score_of
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, listing
from goldkit._stats.bridge import FEWEST_COMMON, has_line, line_link

# A link through shared cases matches two sets of results, so only this many systems get one.
_MOST_BY_CASES = 200
_DOUBTS = WEAK_BRIDGES | {"outside_range": "the old score is outside the range of the systems that ran on both"}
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


class _Versions:
    """Each system's results on the old and the new version."""

    def __init__(self, runs: Runs, then: Sample, now: Sample) -> None:
        self.runs, self.now = runs, now
        self.before = {name: part for (name,), part in then.parts("system").items()}
        self.after = {name: part for (name,), part in now.parts("system").items()}
        self.common = common_systems(self.before, self.after)
        # The systems that ran on the old version, and not on a mere part.
        self.whole_before = set(complete(self.before))
        self.levels, shared = _on_shared_ids(then, now), _on_shared_ids(now, then)
        # The systems that ran on the new version, with their scores on the ids that the old one has too.
        self.anchors = {name: shared.get(name, 0.0) for name in complete(self.after)}

    @cached_property
    def panel(self) -> pl.DataFrame:
        """A row per case of the new version, and a column per anchor, named by its place."""
        ids = self.now.of(self.now.system).cases.select(pl.col("case_id").cast(pl.String))
        return ids.with_columns(
            self.after[name].cases["score"].alias(str(place)) for place, name in enumerate(self.anchors)
        )

    def by_cases(self, system: str, anchor: str | None = None, *, blind: bool = False) -> Row:
        """The link through shared cases, by every system of the new version, or by a named `anchor` if they are few.

        `blind` sets the system's own new results aside.
        """
        others, level = [name for name in self.anchors if name != system], self.levels.get(system, 0.0)
        is_by_all = len(others) >= (FEWEST_COMMON if anchor else 2)
        anchor = anchor or min(others, key=lambda name: abs(self.anchors[name] - level), default=None)
        if anchor is None:
            return {}
        rerun = None if blind else self.after.get(system)
        matched = match_versions(self.runs, self.before[system], self.after[anchor], rerun)
        if is_by_all:
            columns = [str(place) for place, name in enumerate(self.anchors) if name != system]
            panel = self.panel.select("case_id", panel=pl.concat_arr(pl.col(columns).fill_null(np.nan)))
            matched = matched._replace(table=matched.table.join(panel, on="case_id", how="left", maintain_order="left"))
        link = overall_link(matched)
        if link.get("estimate") is None:
            return {}
        # Enough systems show what untypical cases do to a score.
        doubts = ("small",) if len(others) >= FEWEST_COMMON else ("small", "untypical")
        return {name: link.get(name) for name in INTERVAL} | {
            "basis": "shared_cases",
            "through": count(len(others), "system") if is_by_all else anchor,
            "doubt": link["bridge"] if link["bridge"] in doubts else None,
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
            if by_cases <= _MOST_BY_CASES:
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
        elif place < _MOST_BY_CASES:
            link = versions.by_cases(system, blind=True)
        if link:
            rows.append({"system": system, "old_score": score, "new_score": float(common.new[place]), **link})
    return pl.DataFrame(rows, schema=_LEFT_OUT).sort(-(pl.col("estimate") - pl.col("new_score")).abs(), "system")


def _on_shared_ids(sample: Sample, other: Sample) -> dict[str, float]:
    shared = sample.cases.drop_nulls("score").filter(pl.col("case_id").is_in(other.cases["case_id"].unique().implode()))
    return dict(shared.group_by("system").agg(pl.col("score").sort().mean()).rows())


def linking_answer(linking: Linking, now: Sample) -> tuple[str, str]:
    """The headline and the next step, where no pair of systems was named."""
    linked, common, version = linking.linked, linking.common, now.version
    placed, measured = linked["estimate"].count(), linked.filter(basis="measured").height
    if not placed:
        headline = f"Cannot tell how any of the {linked.height:,} systems scores on version {version}."
    elif measured == linked.height:
        headline = f"All {measured:,} systems ran on version {version}, so none needs a link."
    else:
        tally = f"{measured:,} measured and {placed - measured:,} linked"
        headline = f"Of {linked.height:,} systems, version {version} has a score for {placed:,}: {tally}."
    if common.systems:
        move = formats.change(float((common.new - common.old).mean()), now.measure)
        headline += f" The edit moved the {count(len(common.systems), 'system')} that ran on both by {move} on average."

    partly_run = linked.filter(pl.col("system").is_in(linking.partial), basis="measured")
    if partly_run.height:
        return headline, f"Run {listing(partly_run['system'], 3)} on all of version {version}."
    weak = linked.filter(pl.col("estimate").is_null())
    if weak.is_empty() and not has_line(common.old):
        weak = linked.filter(basis="shared_cases")
    if weak.is_empty():
        return headline, f"Hold later runs against these scores on version {version}."
    lacking = FEWEST_COMMON - len(common.systems)
    if 0 < lacking < weak["old_score"].count():
        more = count(lacking, "more system")
        return headline, f"For firmer links, run {more}, weak and strong, on all of version {version}."
    return headline, f"Run {listing(weak['system'], 3)} on all of version {version}."


def linking_findings(linking: Linking, now: Sample, pair: tuple[str, str] | None) -> Iterator[Finding]:
    """Why a system is not linked in the best way. Beside a named pair, the others cannot reverse the answer."""
    basis, doubt, is_partial = pl.col("basis"), pl.col("doubt"), pl.col("system").is_in(linking.partial)
    weak, partly_run = ("rough", "rough") if pair else ("weak_link", "missing_could_reverse")
    kinds = [
        ("assumed", basis == "shared_cases", "Shared cases link {}, as if added cases treat all systems alike."),
        *((weak, doubt == state, f"The link of {{}} may be off: {reason}.") for state, reason in _DOUBTS.items()),
        (partly_run, is_partial & (basis == "measured"), "Under 90% of the new version has a score for {}."),
        ("left_out", is_partial & (basis != "measured"), "A run of under 90% of the new version is set aside for {}."),
        ("no_figure", basis.is_null(), "There is no score on the new version's scale for {}."),
        ("cut_short", doubt == "too_many", f"Shared cases link at most {_MOST_BY_CASES} systems, and not {{}}."),
    ]
    others = linking.linked.filter(~pl.col("system").is_in(list(pair or ())))
    for code, condition, message in kinds:
        if systems := others.filter(condition)["system"].to_list():
            yield flag(code, message.format(listing(systems, 3)), f"Run them on all of version {now.version}.")
