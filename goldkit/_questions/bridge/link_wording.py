"""The answer and caveats for every system on the new version's scale."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import Finding, Severity, count, listing, quoted
from goldkit._questions.bridge.common import CommonSystems
from goldkit._questions.bridge.linking import MOST_BY_CASES, Linking
from goldkit._questions.caveats import warned
from goldkit._stats.bridge import FEWEST_COMMON, has_line


def answer(linking: Linking, then: Sample, now: Sample, findings: list[Finding]) -> tuple[str, str]:
    """The headline and the next step, where no pair of systems was named."""
    linked, common, scale = linking.linked, linking.common, now.measure
    tally = {basis: linked.filter(basis=basis).height for basis in ("measured", "common_systems", "shared_cases")}
    estimated = tally["common_systems"] + tally["shared_cases"]
    doubted = linked.filter(pl.col("doubt").is_in(["small", "untypical", "outside_range"])).height
    sentences = [_tally(tally, linked.height, now)]
    if common.systems:
        sentences.append(_common_move(common, then.version, scale))
    if estimated:
        sentences.append(track_record(linking.left_out, scale) or "No system ran on both, to test the link on.")
    if estimated and "ranking_changed" in warned(findings):
        sentences.append("But some systems clearly change places, so a linked score may be off.")
    elif doubted:
        sentences.append(f"Trust {count(doubted, 'link')} less: the evidence is thin or not typical.")
    partial = linked.filter(pl.col("system").is_in(linking.partial), basis="measured")
    if partial.height:
        sentences.append(
            f"Some cases are missing from {count(partial.height, 'measured score')}, which may not compare."
        )
    headline = " ".join(sentences)
    if partial.height:
        return headline, f"Run {listing(partial['system'], 3)} on all of version {now.version}."
    if linked["estimate"].has_nulls():
        return headline, _more_systems(linking, now, linked.filter(pl.col("estimate").is_null()))
    if tally["shared_cases"] and not has_line(common.old):
        return headline, _more_systems(linking, now, linked.filter(basis="shared_cases"))
    later = f"Hold later runs against these scores, not those of version {then.version}."
    if estimated:
        return headline, f"{later} Before a close call, run that system on version {now.version}."
    return headline, f"{later} Name a baseline to see which part of the edit moved its score."


def _common_move(common: CommonSystems, old: str | None, scale: Measure) -> str:
    move, size = float((common.new - common.old).mean()), "the same as"
    if move:
        size = f"{formats.amount(abs(move), scale)} {'higher' if move > 0 else 'lower'} than"
    if len(common.systems) == 1:
        return f"The system that ran on both scores {size} on version {old}."
    return f"The systems that ran on both score {size} on version {old}, on average."


def _tally(tally: dict[str, int], systems: int, now: Sample) -> str:
    placed = sum(tally.values())
    if not placed:
        return f"Cannot tell how any of the {systems:,} systems scores on version {now.version}."
    if tally["measured"] == systems:
        return f"All {systems:,} systems ran on version {now.version}, so none needs a link."
    ways = {
        "measured": "measured there",
        "common_systems": "linked through the systems that ran on both versions",
        "shared_cases": "linked through shared cases",
    }
    parts = ", ".join(f"{number:,} {ways[basis]}" for basis, number in tally.items() if number)
    share = f"All {systems:,}" if placed == systems else f"{placed:,} of {systems:,}"
    return f"{share} systems {'has' if placed == 1 else 'have'} a score on the scale of version {now.version}: {parts}."


def _more_systems(linking: Linking, now: Sample, weak: pl.DataFrame) -> str:
    lacking = FEWEST_COMMON - len(linking.common.systems)
    if 0 < lacking < weak["old_score"].count():
        return (
            f"To link the rest, run {count(lacking, 'more system')}, weak and strong, on all of version {now.version}."
        )
    return f"Run {listing(weak['system'], 3)} on all of version {now.version}."


def track_record(left_out: pl.DataFrame, scale: Measure) -> str:
    """How far the link missed the systems that it can be tried on; empty if there are none."""
    if left_out.is_empty():
        return ""
    miss = formats.amount(float((left_out["estimate"] - left_out["new_score"]).abs().to_numpy().mean()), scale)
    link = "the link through systems" if left_out["basis"][0] == "common_systems" else "the link through cases"
    if left_out.height == 1:
        return f"Tried on one system whose new score is known, {link} missed by {miss}."
    return f"Tried on {left_out.height:,} systems left out in turn, {link} missed by {miss} on average."


def better_link(row: Row, scale: Measure, confidence: float) -> str:
    within = formats.within(formats.score_span(row, scale), confidence)
    return (
        f"The systems that ran on both versions put {quoted(row['system'])} at {formats.score(row['estimate'], scale)}"
        f"{within}. Use that figure for the whole set. What follows rests on the shared cases alone."
    )


def caveats(linking: Linking, now: Sample, pair: tuple[str, str] | None) -> Iterator[Finding]:
    """Why a row is not linked in the best way. Beside a named pair, which has caveats of its own, these are notes."""
    linked = linking.linked.filter(~pl.col("system").is_in(list(pair or ())))
    severity: Severity = "note" if pair else "warning"
    run = f"Run them on all of version {now.version}."
    hit = linked.filter(basis="shared_cases")
    if hit.height:
        why = f"Only {count(len(linking.common.systems), 'system')} ran on both versions, too few to link through."
        if not linking.common.systems:
            why = "No system ran on both versions."
        elif has_line(linking.common.old):
            why = "Some old scores are outside the range of the systems that ran on both versions, or incomplete."
        message = (
            f"{why} So shared cases link {listing(hit['system'], 3)}, "
            "which supposes that a gap there holds for the added cases too."
        )
        for doubt, words in (("small", "too few for a firm link"), ("untypical", "not typical of the rest")):
            if number := hit.filter(doubt=doubt).height:
                message += f" For {number:,} of them, the shared cases are {words}."
        yield Finding("linked_by_cases", severity, message, run)
    hit = linked.filter(doubt="outside_range")
    if hit.height:
        message = (
            f"No system that ran on both versions scored as low or as high as {listing(hit['system'], 3)}. "
            "The line through them was extended, and may not hold there."
        )
        yield Finding("outside_range", severity, message, run)
    hit = linked.filter(pl.col("system").is_in(linking.partial))
    if hit.height:
        message = (
            f"Under 90% of version {now.version} has a score for {listing(hit['system'], 3)}. "
            "Where it can be, such a score is linked and not measured, since the rest may be harder."
        )
        yield Finding("partial_run", severity, message, run)
    hit = linked.filter(pl.col("estimate").is_null())
    if hit.height:
        why = "no system or case leads from its results to that version"
        if hit.filter(doubt="too_many").height:
            why = f"at most {MOST_BY_CASES} systems are linked through shared cases"
        message = f"There is no score on the scale of version {now.version} for {listing(hit['system'], 3)}: {why}."
        yield Finding("not_linked", severity, message, run)
