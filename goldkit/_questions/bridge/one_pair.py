"""The move from one system on the old version to one on the new: its steps, the answer and its caveats."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.pairing import pair, runs_move
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row, in_scopes, verdict_of
from goldkit._core.version_steps import LINKS, STEPS, WEAK_BRIDGES, split_move
from goldkit._core.versions import MatchedVersions, match_versions
from goldkit._display import formats
from goldkit._display.result import Tables
from goldkit._files.names import names
from goldkit._findings import Finding, GoldkitError, count, flag, quoted

# The steps of one place take 5 ms, so past this many strata and slices a bridge gives only the overall ones.
MOST_SCOPES = 1_000
# The share of the shared cases from which those set aside could hide a move that matters.
_FEW = 0.05
# A step is the chief cause of an edit when it makes up more than this share of the steps' sizes, in both orders.
_CHIEF_SHARE = 2 / 3
_STEP_COLUMNS = {step: "system_step" if step == "system" else step for step in STEPS}
_FILL_IN = "Fill in the missing results."


def _empty(texts: list[str], numbers: list[str]) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(texts, pl.String) | dict.fromkeys(numbers, pl.Float64))


NO_PAIR = {
    "link": pl.DataFrame(schema=LINKS),
    "strata": _empty(["scope", "name"], ["start", *_STEP_COLUMNS.values(), "end"]),
    "cases": _empty(["case_id", "change", "replaces"], ["old_score", "new_score"]),
}


def split_pair(
    runs: Runs, before: Sample, now: Sample, candidate: str
) -> tuple[tuple[str, str], Tables, list[Finding]]:
    """The answer, tables and findings. `before` is the baseline on the old version, and `now` all of the new."""
    baseline, after = before.system, now.of(candidate)
    for side in (before, after):
        if not side.cases["score"].count():
            raise GoldkitError(
                f"No result of {quoted(side.system)} on version {side.version} has a score.",
                "Run it again, or grade its outputs.",
            )
    rerun = now.of(baseline) if baseline in now.systems else None
    matched = match_versions(runs, before, after, rerun)
    places = in_scopes(matched.table.select("side", pl.col("^(stratum|slices)$"))).n_unique(["scope", "name"]) - 1
    table, links = split_move(matched, overall_only=places > MOST_SCOPES)
    steps: dict[str, Row] = {row["step"]: row for row in table.filter(scope="overall").to_dicts()}

    findings = [*_left_aside(matched, steps["system"]), *_assumptions(matched, steps["relabels"])]
    findings += _weak_links(table, links, matched)
    if places > MOST_SCOPES:
        message = f"The {places:,} strata and slices are past the limit of {MOST_SCOPES:,}, so steps are overall only."
        findings.append(flag("cut_short", message, "Merge small strata."))
    answer = _headline(steps, matched), _next_step(steps, links.row(0, named=True), matched)
    if rerun and baseline != candidate and not matched.reconfigured:
        answer = _on_whole_version(after.difference(pair(rerun, after)), steps["system"], matched) or answer
    tables = {"main": table, "link": links, "strata": _by_place(table), "cases": _edited_cases(matched.table)}
    return answer, tables, findings


def _by_place(table: pl.DataFrame) -> pl.DataFrame:
    """A row per stratum and slice, with a column per step. Those that the edit moved most come first."""
    sizes = {column: pl.col("estimate").filter(step=step).first() for step, column in _STEP_COLUMNS.items()}
    places = table.filter(pl.col("scope") != "overall").group_by("scope", "name", maintain_order=True)
    edit = pl.sum_horizontal(pl.col("removals", "relabels", "additions").abs())
    wide = places.agg(pl.col("start").last(), **sizes, end=pl.col("end").last())
    return wide.sort(-edit.round(9), maintain_order=True)


def _edited_cases(table: pl.DataFrame) -> pl.DataFrame:
    """The cases that were removed, relabelled, moved between strata or slices, or added."""
    traits = [name for name in ("stratum", "slices") if name in table.columns]
    old = table.filter(side="old").select("pair", *traits, was="case_id", old_score="score")
    both = old.join(table.filter(side="new"), on="pair", how="full", suffix="_now", maintain_order="left_right")
    moved = pl.any_horizontal(pl.lit(False), *(pl.col(name).ne_missing(pl.col(f"{name}_now")) for name in traits))
    kinds = {
        "removed": pl.col("case_id").is_null(),
        "added": pl.col("was").is_null(),
        "relabelled": pl.col("relabelled") | (pl.col("baseline") != pl.col("before")),
        "moved": moved,
    }
    change = pl.coalesce(pl.when(condition).then(pl.lit(name)) for name, condition in kinds.items())
    edits = both.select(
        case_id=pl.coalesce("case_id", "was"),
        change=change.cast(pl.Enum(["relabelled", "removed", "moved", "added"])),
        replaces=pl.when(pl.col("was") != pl.col("case_id")).then("was"),
        old_score="old_score",
        new_score="score",
    )
    return edits.drop_nulls("change").sort("change", "case_id")


def _verdict(change: Row, sample: Sample) -> str:
    """That of `compare`."""
    row = pl.DataFrame([change], schema={"estimate": pl.Float64, "p_value": pl.Float64})
    return str(row.select(verdict_of(sample.measure, sample.confidence, "p_value")).item())


def _size(change: Row, sample: Sample) -> str:
    limits = formats.within(formats.change_span(change, sample.measure), sample.confidence)
    return formats.change(change["estimate"], sample.measure) + limits


def _headline(steps: dict[str, Row], matched: MatchedVersions) -> str:
    before, after, system, total = matched.before, matched.after, steps["system"], steps["total"]
    if total["estimate"] is None:
        return "Cannot tell: no case has a score on both versions."
    start, end = (formats.score(total[name], after.measure) for name in ("start", "end"))
    old, new = quoted(before.system), quoted(after.system)
    moved = f"{old} went from {start} on version {before.version} to {end} on {after.version}."
    if before.system != after.system:
        moved = f"{old} scored {start} on version {before.version}, and {new} {end} on {after.version}."
    if system["estimate"] is None:
        return f"{moved} Cannot tell whether the system or the dataset moved it: no cases compare directly."
    edit = formats.change(total["estimate"] - system["estimate"], after.measure)
    # Relabelled cases that had to count as removed and added would be blamed on the wrong step.
    if not matched.shared["baseline"].has_nulls():
        edit += _cause([steps["removals"], steps["relabels"], steps["additions"]])
    if matched.edit_only:
        return f"{moved} With one system on both, that is the dataset edit: {edit}."
    mover = "running it again" if matched.same_system else "the system"
    if matched.labels_assumed:
        mover = "the system or relabelling"
    return f"{moved} The dataset edit gave {edit}; {mover} gave {_size(system, after)}."


def _cause(steps: list[Row]) -> str:
    """`, mostly from relabels`, if one step of the edit outweighs the others in both orders."""
    moved = [row for row in steps if max(abs(row["estimate"]), abs(row["other_order"])) > 1e-12]
    orders = ("estimate", "other_order")
    totals = {order: sum(abs(row[order]) for row in moved) for order in orders}
    for row in moved:
        if all(abs(row[order]) > _CHIEF_SHARE * totals[order] for order in orders):
            return f", {'all' if len(moved) == 1 else 'mostly'} from {row['step']}"
    return ""


def _on_whole_version(direct: Row, system: Row, matched: MatchedVersions) -> tuple[str, str] | None:
    """Where both systems ran on the new version, that is the answer if the shared cases alone would mislead."""
    after, verdict = matched.after, _verdict(direct, matched.after)
    if direct["estimate"] is None or (system["estimate"] is not None and verdict == _verdict(system, after)):
        return None
    told = "cannot be told from it" if verdict == "inconclusive" else f"is {verdict}"
    headline = (
        f"On all of version {after.version}, where {quoted(matched.before.system)} also ran, "
        f"{quoted(after.system)} {told}: {_size(direct, after)}."
    )
    if system["estimate"] is not None:
        headline += f" The shared cases alone give {formats.change(system['estimate'], after.measure)}."
    return headline, f"Report that comparison on version {after.version}, which the compare report gives in full."


def _next_step(steps: dict[str, Row], link: Row, matched: MatchedVersions) -> str:
    system = steps["system"]
    if _could_reverse(system, matched):
        return _FILL_IN
    if system["estimate"] is None and matched.same_system:
        return "Keep some cases in both versions, under the same ids, and score them on both."
    if system["estimate"] is None:
        return _settle(matched)
    if matched.misgraded:
        return "Check how the relabelled cases were scored before you report a step."
    if _may_be_drift(matched, steps["relabels"]):
        return "Check that labels changed before you put this down to the dataset."
    is_unsettled = matched.labels_assumed or matched.shared["baseline"].has_nulls() or link["bridge"] != "sound"
    if is_unsettled and not matched.same_system and matched.table.filter(side="new")["rerun"].has_nulls():
        return _settle(matched)
    verdict = _verdict(system, matched.after)
    if verdict != "inconclusive":
        return f"Report the system's own step, which is clearly for the {verdict}, and not the total."
    if matched.same_system:
        end = formats.score(steps["total"]["end"], matched.after.measure)
        return f"Do not report this as a change in the system: hold later runs against {end}."
    return "Report the system's own step, which may be zero, and not the total."


def _settle(matched: MatchedVersions) -> str:
    """The run that would measure the old system on the new version."""
    system, version = quoted(matched.before.system), matched.after.version
    if matched.reconfigured:
        return f"Run the old configuration of {system} on all of version {version}, under a name of its own."
    return f"Run {system} on all of version {version} to settle it."


def _could_reverse(system: Row, matched: MatchedVersions) -> bool:
    """Whether the shared cases that lack a score could undo a clear system step, or hide a large one."""
    unscored, measure = matched.unscored, matched.after.measure
    if measure.worst is None or measure.best is None or _verdict(system, matched.after) == "inconclusive":
        return bool(unscored.height > _FEW * system["cases"])
    worst, best = (
        unscored.select((pl.col("candidate").fill_null(now) - pl.col("before").fill_null(then)).sum()).item()
        for now, then in ((measure.worst, measure.best), (measure.best, measure.worst))
    )
    seen = system["estimate"] * system["cases"]
    return bool((seen + worst) * (seen + best) <= 0)


def _may_be_drift(matched: MatchedVersions, relabels: Row) -> bool:
    """Whether the shared cases clearly moved, and only a second run of the one system says that labels did it."""
    is_clear = relabels["low"] is not None and relabels["low"] * relabels["high"] > 0
    return matched.edit_only and is_clear


def _left_aside(matched: MatchedVersions, system: Row) -> Iterator[Finding]:
    """The shared cases that the system step does not rest on."""
    if matched.unscored.height:
        code = "missing_could_reverse" if _could_reverse(system, matched) else "left_out"
        message = f"Both scores leave out {count(matched.unscored.height, 'shared case')} with a missing result."
        yield flag(code, message, _FILL_IN, names(matched.unscored["case_id"]))
    lost = matched.shared.filter(pl.col("baseline").is_null())
    if lost.height:
        code = "not_regraded" if lost.height > _FEW * matched.shared.height else "left_out"
        message = (
            f"The old system has no result under the new label or grader of {count(lost.height, 'case')}, "
            "so those count as removed and added."
        )
        yield flag(code, message, _settle(matched), names(lost["case_id"]))


def _assumptions(matched: MatchedVersions, relabels: Row) -> Iterator[Finding]:
    system = quoted(matched.before.system)
    if matched.reconfigured:
        settings = " and ".join(matched.reconfigured)
        yield flag("system_changed", f"{system} changed its {settings}, so it counts as two systems.")
    if matched.misgraded:
        message = (
            f"The old oracles do not give the stored scores of {count(len(matched.misgraded), 'relabelled case')}, "
            "so the relabelling step may also hold a difference between graders."
        )
        yield flag("regrade_mismatch", message, "Check how these were scored.", matched.misgraded)
    by_rerun = matched.shared.filter("regraded", pl.col("graded_again").is_null(), pl.col("rerun") != pl.col("before"))
    if matched.labels_assumed:
        message = f"With no dataset, labels are taken to be unchanged wherever {system} has no new result."
        yield flag("not_given", message, "Name the dataset, to tell relabelling from system change.")
    elif by_rerun.height:
        code = "relabels_unknown" if _may_be_drift(matched, relabels) else "assumed"
        message = f"The relabelling step comes from running {system} again, so it may be noise or drift in the system."
        yield flag(code, message, "Keep the dataset and the old outputs, which can be graded again.")
    if runs_move(matched.table):
        message = "Whole runs move together, so intervals that span two runs are widened until a test on runs agrees."
        yield flag("run_effect", message, "Add runs.")


def _weak_links(table: pl.DataFrame, links: pl.DataFrame, matched: MatchedVersions) -> Iterator[Finding]:
    """Whether the bridge is large and typical enough. Only the whole set's can reverse the answer, unless measured."""
    whole = links.row(0, named=True)
    for state, reason in WEAK_BRIDGES.items():
        hit = links.filter(bridge=state)
        if hit.is_empty():
            continue
        message = f"The bridge is {state} for {formats.where(hit)}: {reason}."
        if whole["bridge"] == state and whole["basis"] != "measured":
            yield flag("weak_link", message, _settle(matched))
        else:
            yield flag("no_figure" if state == "missing" else "rough", message)
    bare = table.filter(pl.col("estimate").is_not_null(), pl.col("low").is_null())
    if bare.height:
        reason = "their cases share one group, or their scores never vary"
        yield flag("no_figure", f"Some steps for {formats.where(bare)} have no interval: {reason}.")
