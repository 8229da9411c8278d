"""A bridge's answer and caveats."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.scopes import SMALL, Row
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._files.names import names
from goldkit._findings import Finding, count, quoted
from goldkit._questions.bridge.matching import MatchedVersions
from goldkit._questions.bridge.ranking import Swaps, direction
from goldkit._questions.bridge.steps import FEW_MISSING, MOST_SCOPES
from goldkit._questions.caveats import warned

# A step is the chief cause of an edit when it makes up more than this share of the steps' sizes, in both orders.
_CHIEF_SHARE = 2 / 3


def answer(
    whole: pl.DataFrame, matched: MatchedVersions, direct: Row | None, findings: list[Finding]
) -> tuple[str, str]:
    """The headline and the next step. `direct` compares the systems on all of the new version, if both ran there."""
    before, after, scale = matched.before, matched.after, matched.after.measure
    removals, relabels, system, additions, total = whole.to_dicts()
    baseline, candidate = quoted(before.system), quoted(after.system)
    old, new = before.version, after.version
    if total["estimate"] is None:
        return "Cannot tell: no case has a score on both versions.", "Fill in the missing results."
    start, end = (formats.score(total[name], scale) for name in ("start", "end"))
    moved = (
        f"{baseline} went from {start} on version {old} to {end} on {new}."
        if baseline == candidate
        else f"The score went from {start} ({baseline} on version {old}) to {end} ({candidate} on {new})."
    )
    # The whole version is the better evidence, so it is given wherever the shared cases alone would mislead.
    if direct is not None and direct["estimate"] is None:
        direct = None
    if direct is not None and system["estimate"] is not None and direction(direct, after) == direction(system, after):
        direct = None
    codes = set(warned(findings))
    if system["estimate"] is None:
        split = ["Cannot tell whether the system or the dataset moved it: no cases compare directly."]
    else:
        cause, orders = _cause([removals, relabels, additions], matched)
        edit = formats.change(total["estimate"] - system["estimate"], scale) + cause
        split = [_shares(edit, system, matched, codes), *orders, *_doubts(relabels, system, matched, codes)]
    if direct is None:
        return " ".join([moved, *split]), _next_step(relabels, system, end, matched, codes)
    verdict = {1: "is better", -1: "is worse", 0: "cannot be told from it"}[direction(direct, after)]
    within = formats.within(formats.change_span(direct, scale), after.confidence)
    size = formats.change(direct["estimate"], scale)
    whole_version = f"But on all of version {new}, where {baseline} also ran, {candidate} {verdict}: {size}{within}."
    next_step = f"Report the comparison on all of version {new}, not the total. The compare report gives it in full."
    return " ".join([moved, *split, whole_version]), next_step


def _chief(steps: list[Row], column: str) -> str:
    """The step of the edit that outweighs the others in one order, if any does."""
    sizes = {row["step"]: abs(row[column]) for row in steps if abs(row[column]) > 1e-12}
    chief = max(sizes, key=sizes.__getitem__, default=None)
    if chief is None or sizes[chief] <= _CHIEF_SHARE * sum(sizes.values()):
        return ""
    return str(chief)


def _cause(steps: list[Row], matched: MatchedVersions) -> tuple[str, list[str]]:
    """A phrase that names the edit's chief cause, or else a sentence with both orders where they disagree on it."""
    # Relabelled cases that had to count as removed and added would be blamed on the wrong step.
    if matched.shared["baseline"].has_nulls():
        return "", []
    chief, other = _chief(steps, "estimate"), _chief(steps, "other_order")
    steps = [row for row in steps if max(abs(row["estimate"]), abs(row["other_order"])) > 1e-12]
    if chief == other:
        share = "all" if len(steps) == 1 else "mostly"
        return f", {share} from {chief}" if chief else "", []

    def sizes(rows: list[Row], column: str) -> str:
        return ", ".join(
            f"{row['step']} {formats.change(row[column], matched.after.measure, unit=False)}" for row in rows
        )

    both = f"{sizes(steps, 'estimate')} in one order, and {sizes(steps[::-1], 'other_order')} in the other"
    return "", [f"How the edit splits depends on the order of its steps: {both}."]


def _shares(edit: str, system: Row, matched: MatchedVersions, codes: set[str]) -> str:
    """What the edit gave, and what the system did."""
    if matched.edit_only:
        return f"With one system on both, that is the dataset edit: {edit}."
    scale, other = matched.after.measure, "the system"
    if "relabels_unknown" in codes and not matched.table["regraded"].any():
        other = "the system or relabelling, which cannot be told apart,"
    elif matched.same_system:
        other = "running it again"
    within = formats.within(formats.change_span(system, scale), matched.after.confidence)
    return f"The dataset edit gave {edit}; {other} gave {formats.change(system['estimate'], scale)}{within}."


def _doubts(relabels: Row, system: Row, matched: MatchedVersions, codes: set[str]) -> Iterator[str]:
    """The caveats that could reverse the split."""
    if matched.edit_only and abs(relabels["estimate"]) > 1e-12:
        yield "Every change on a shared case is taken for a relabel, though it may be noise or drift in the system."
    elif "relabels_unknown" in codes and matched.table["regraded"].any():
        yield "On some cases relabelling cannot be told from system change."
    if "small_bridge" in codes and not matched.edit_only:
        yield f"That rests on only {count(system['cases'], 'shared case')}."
    if "untypical_bridge" in codes:
        yield "The shared cases are not typical, so the system's step may not hold for the added ones."
    if "regrade_mismatch" in codes:
        yield "Regrading does not give the stored scores, so part of the move may be a difference between graders."
    if matched.unscored.height:
        yield f"Both scores leave out {count(matched.unscored.height, 'shared case')} with a missing result."


def _next_step(relabels: Row, system: Row, end: str, matched: MatchedVersions, codes: set[str]) -> str:
    settle = f"{_rerun(matched)} to settle it."
    if system["estimate"] is None:
        if matched.unscored.height:
            return "Fill in the missing results."
        if matched.same_system:
            return "Keep some cases in both versions, under the same ids, and score them on both."
        return settle
    if _could_reverse(system, matched):
        return "Fill in the missing results first, since they could reverse this."
    if "regrade_mismatch" in codes:
        return "Check how the relabelled cases were scored before you report a step."
    later = f"Measure later runs against {end} on version {matched.after.version}."
    restart = f"Do not report this as a change in the system. {later}"
    if matched.edit_only and relabels["low"] is not None and relabels["low"] * relabels["high"] > 0:
        return f"Do not report this as a change in the system, unless the labels and the grader are unchanged. {later}"
    if matched.edit_only:
        return restart
    unsettled = codes & {"relabels_unknown", "not_regraded", "untypical_bridge", "small_bridge"}
    if unsettled and not matched.same_system and matched.table.filter(side="new")["rerun"].has_nulls():
        return settle
    if verdict := direction(system, matched.after):
        word = "better" if verdict > 0 else "worse"
        return f"Report the system's own step, which is clearly for the {word}, and not the total."
    return restart if matched.same_system else "Report the system's own step, not the total. It may be zero."


def _could_reverse(system: Row, matched: MatchedVersions) -> bool:
    """Whether the shared cases that lack a score could undo a clear system step, or hide a large one."""
    unscored, scale = matched.unscored, matched.after.measure
    if scale.worst is None or scale.best is None or not direction(system, matched.after):
        return bool(unscored.height > FEW_MISSING * system["cases"])
    worst, best = (
        unscored.select((pl.col("candidate").fill_null(now) - pl.col("before").fill_null(then)).sum()).item()
        for now, then in ((scale.worst, scale.best), (scale.best, scale.worst))
    )
    seen = system["estimate"] * system["cases"]
    return bool((seen + worst) * (seen + best) <= 0)


def _rerun(matched: MatchedVersions) -> str:
    """The run that would measure the old system on the new version, without a full stop."""
    system, version = quoted(matched.before.system), matched.after.version
    if matched.reconfigured:
        return (
            f"Give the two configurations of {system} different names, and run the old one on all of version {version}"
        )
    return f"Run {system} on all of version {version}"


def link_sentence(row: Row, baseline: str, new: str, scale: Measure, confidence: float) -> str:
    if row["estimate"] is None:
        return f"There is no telling how {quoted(baseline)} would score on version {new}."
    score = formats.score(row["estimate"], scale)
    if row["basis"] == "measured":
        return (
            f"{quoted(baseline)} scores {score} on version {new}. That is measured, so it does not rest on the bridge."
        )
    within = formats.within(formats.score_span(row, scale), confidence)
    return (
        f"{quoted(baseline)} would score about {score} on version {new}{within}, if the change seen on the "
        f"{count(row['cases'], 'shared case')} also holds for the added ones."
    )


def link_caveats(table: pl.DataFrame, links: pl.DataFrame, matched: MatchedVersions) -> list[Finding]:
    """Whether the bridge is large and typical enough, and why a figure is missing."""
    whole, findings = links.row(0, named=True), []
    settle = "" if whole["basis"] == "measured" else f"{_rerun(matched)}."
    hit = links.filter(bridge="missing")
    if hit.height:
        message = f"The move cannot be split for {where(hit)}: no case there has comparable scores in both versions."
        findings.append(Finding("no_bridge", "warning" if whole["bridge"] == "missing" else "note", message, settle))
    hit = links.filter(bridge="small")
    if hit.height:
        message = f"The versions share fewer than {SMALL} cases in {where(hit)}, too few for a firm link."
        findings.append(Finding("small_bridge", "warning" if whole["bridge"] == "small" else "note", message, settle))
    unlike = [
        kind for kind, p in (("removed", whole["p_old"]), ("added", whole["p_new"])) if p is not None and p < 0.05
    ]
    if unlike and whole["bridge"] != "sound":
        message = f"The shared cases are not typical: they score unlike the {' and the '.join(unlike)} cases. "
        if settle:
            message += "So the system step may not hold for the added cases, and the linked score may be off."
        else:
            message += "The linked score was measured, so it stands."
        findings.append(Finding("untypical_bridge", "warning" if settle else "note", message, settle))
    hit = table.filter(pl.col("estimate").is_not_null(), pl.col("low").is_null())
    if hit.height:
        message = (
            f"Some steps for {where(hit)} have no interval: their cases share one group, or their scores never vary."
        )
        findings.append(Finding("no_interval", "note", message))
    return findings


def _unmatched(matched: MatchedVersions, has_dataset: bool) -> list[Finding]:
    pairs, system, settle = matched.shared, quoted(matched.before.system), f"{_rerun(matched)}."
    lost = pairs.filter(pl.col("baseline").is_null())
    kinds = [
        (
            matched.unscored,
            "unpaired",
            "Left out of both versions' scores: {} that both hold but only one or neither has a score for.",
            "Fill in the missing results.",
        ),
        (
            lost.filter("new_grader"),
            "relabels_unknown",
            "The grader changed for {}, where that cannot be told from system change. They count as removed and added.",
            settle,
        ),
        (
            lost.filter(~pl.col("new_grader")),
            "not_regraded",
            "Relabelling cannot be told from system change on {} whose old outputs cannot be regraded. "
            "They count as removed and added.",
            settle,
        ),
    ]
    findings = [
        Finding(code, "warning", message.format(count(hit.height, "case")), remedy, tuple(names(hit["case_id"])))
        for hit, code, message, remedy in kinds
        if hit.height
    ]
    assumed = pairs.filter(~pl.col("regraded")).height
    if assumed and not has_dataset:
        message = (
            f"Relabelling cannot be told from system change: {system} has no new result for "
            f"{count(assumed, 'shared case')}. Their labels are taken to be unchanged."
        )
        findings.append(Finding("relabels_unknown", "warning", message, f"{settle} Or name the dataset."))
    elif pairs.filter(pl.col("regraded"), pl.col("graded_again").is_null(), pl.col("rerun") != pl.col("before")).height:
        message = (
            f"The relabelling step comes from running {system} again, so it also holds run-to-run noise and any drift."
        )
        findings.append(Finding("relabels_by_rerun", "note", message))
    return findings


def matching_caveats(matched: MatchedVersions, has_dataset: bool) -> Iterator[Finding]:
    """What could not be matched, regraded or told apart."""
    if matched.reconfigured:
        settings = " and ".join(matched.reconfigured)
        message = f"{quoted(matched.before.system)} changed its {settings}, so it counts as two systems."
        yield Finding("system_changed", "note", message)
    if matched.misgraded:
        message = (
            f"The old oracles do not give the stored scores of {count(len(matched.misgraded), 'relabelled case')}, "
            "so the relabelling step may also hold a difference between graders."
        )
        yield Finding("regrade_mismatch", "warning", message, "Check how these were scored.", tuple(matched.misgraded))
    yield from _unmatched(matched, has_dataset)
    if "baseline_runs" in matched.table.columns:
        message = "Whole runs move together, so intervals that span two runs are widened until a test on runs agrees."
        yield Finding("run_effect", "warning", message, "Add runs.")


def scope_caveats(scopes: int) -> Iterator[Finding]:
    if scopes > MOST_SCOPES:
        message = f"The {scopes:,} strata and slices are past the limit of {MOST_SCOPES:,}, so steps are overall only."
        yield Finding("overall_only", "warning", message, "Merge small strata.")


def ranking_caveats(systems: int, swaps: Swaps | None) -> list[Finding]:
    if swaps is None:
        return []
    pairs = count(systems * (systems - 1) // 2, "pair")
    message = (
        f"The ranking changes in {swaps.pairs:,} of {pairs} of systems: "
        f"{quoted(swaps.leader)} now leads {quoted(swaps.other)}. "
    )
    if swaps.clear is None:
        message += "There are too many systems to test which of those gaps are clear."
    elif swaps.clear:
        message += f"In {swaps.clear:,} the gap is clear on both versions, so the versions measure different things."
    else:
        message += "None of those gaps is clear on both versions, so this may be chance."
    return [Finding("ranking_changed", "warning" if swaps.clear else "note", message)]
