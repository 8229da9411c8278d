"""The coverage report's answer and caveats, and where the next cases should go."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.measure import Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES, NO_STRATUM, SMALL, Row
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._display.result import Tables
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.caveats import (
    cut_at_zero,
    tail_findings,
    warned,
    zero_findings,
)
from goldkit._questions.coverage.classes import CLASS_COUNT, NOT_A_CLASS, marked_failures
from goldkit._questions.coverage.drift import Drift
from goldkit._questions.coverage.learning import scored_by_all

_NEXT = dict.fromkeys(("reason", "name", "action", "evidence"), pl.String)
# With enough traffic every gap is significant. One is worth acting on when the set has under this much of its share.
_MATERIAL = 0.8
_TOO_WIDE = 0.6
_WORTH_A_LOOK = 0.01
_CANNOT_TELL = "Cannot tell whether more cases would find new kinds of failure"


def next_cases(table: pl.DataFrame, tables: Tables, failures: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """Gaps that production shows come first, then gaps in the taxonomy, then strata by their chance of a new class."""
    drift = tables["drift"].to_dicts() if "drift" in tables else []
    rows = list(_gaps_in_production(drift))
    met = {row["name"] for row in drift if row["kind"] == "class"}
    rows += [
        ("not_shown", name, f"Add cases that test for {quoted(name)}", "the taxonomy names it, and no case shows it")
        for name in tables["classes"].filter(failures=0)["failure"]
        if name not in met
    ]
    strata = table.filter(scope="stratum")
    if table["failures"][0] and strata.height:
        stratum = pl.col("stratum").cast(pl.String).fill_null(NO_STRATUM)
        sizes = failures.group_by(name=stratum).agg(cases=pl.col("case").n_unique())
        large = strata.join(sizes.filter(pl.col("cases") >= FEWEST_CASES), on="name", maintain_order="left")
        rows += _open_strata(large, set(scored.select(stratum).to_series()))
    return pl.DataFrame(rows, schema=_NEXT, orient="row")


def _gaps_in_production(drift: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    """A stratum that production hardly has comes last, even if the set lacks it."""

    def order(row: Row) -> tuple[bool, bool, float]:
        rare = row["kind"] != "class" and row["in_traffic"] < FEWEST_CASES
        return rare, row["in_set"] > 0, row["set_share"] - row["traffic_share"]

    for row in sorted(drift, key=order):
        if row["verdict"] in ("lacking", "too_few") and row["set_share"] < _MATERIAL * row["traffic_share"]:
            cases = count(row["to_add"], "case") if row["to_add"] else "cases"
            action = f"Add {cases} {'that test for' if row['kind'] == 'class' else 'to'} {quoted(row['name'])}"
            of = "cases" if row["kind"] == "stratum" else "failures"
            ours = formats.percent(row["set_share"]) if row["in_set"] else "none"
            evidence = f"it is {formats.percent(row['traffic_share'])} of production's {of} and {ours} of the set's"
            yield row["verdict"], row["name"], action, evidence


def _open_strata(strata: pl.DataFrame, tried: set[str]) -> Iterator[tuple[str, ...]]:
    for row in sorted(strata.to_dicts(), key=lambda row: (cannot_tell(row), -(row["estimate"] or 0))):
        name = row["name"]
        if cannot_tell(row):
            evidence = f"with {count(row['failures'], 'classified failure')}, it cannot tell what it is missing"
            remedy = "Classify the failures in" if row["unclassified"] > row["failures"] else "Add harder cases to"
            remedy = remedy if name in tried else "Get scores for the cases of"
            yield "few_failures", name, f"{remedy} {quoted(name)}", evidence
        elif row["estimate"] >= _WORTH_A_LOOK:
            evidence = f"about {formats.percent(row['estimate'], 0)} of further failures there would be new to it"
            yield "new_classes", name, f"Add cases to {quoted(name)}", evidence


def answer(
    sample: Sample, table: pl.DataFrame, tables: Tables, scored: int, findings: list[Finding]
) -> tuple[str, str]:
    """The headline and the next step. Neither ever calls a set complete."""
    if not scored:
        return f"{_CANNOT_TELL}: no case has a score.", "Run or grade the cases again."
    whole = table.row(0, named=True)
    sentences = [_chance(whole, sample.confidence)]
    if whole["estimate"] is None:
        sentences += _precision(sample, widest(tables["learning"]), findings)
    if "unseen" in tables and (unseen := tables["unseen"].row(0, named=True))["unseen"]:
        share = formats.percent(unseen["estimate"])
        sentences.append(f"In production, {share} of failures are of a kind that the set lacks.")
    doubts = list(_doubts(whole, sample.cases.height - scored, warned(findings)))
    places = [f"{action}: {evidence}." for action, evidence in tables["next"].select("action", "evidence").rows()]
    # A stratum's own lack of scores or classes is the same step, and says where.
    if places and places[0].startswith(("Get scores", "Classify")):
        steps = places
    else:
        steps = [step for _, step in doubts] + (places or [_anywhere(whole, sample.measure, bool(doubts))])
    return " ".join([*sentences, *(doubt for doubt, _ in doubts)]), " ".join(steps[:2]).strip()


def _chance(whole: Row, confidence: float) -> str:
    seen = f"{count(whole['failures'], 'failure')} in {count(whole['classes_seen'], 'class', 'classes')}"
    if not whole["failures"]:
        return f"{_CANNOT_TELL}: no failure has a class."
    if whole["estimate"] is None:
        return f"{_CANNOT_TELL}: the classified failures all come from one case or group."
    if cannot_tell(whole):
        limits = formats.span(whole)
        return f"{_CANNOT_TELL}: after {seen}, the chance that the next is new could be anything from {limits}."
    if whole["estimate"]:
        return (
            f"After {seen}, the chance that the next failure on cases like these is of a new kind is "
            f"{formats.percent(whole['estimate'])}{formats.within(formats.span(whole), confidence)}."
        )
    return (
        f"After {seen}, each seen more than once, the chance that the next failure on cases like these is of a "
        f"new kind is at most {formats.percent(max(whole['high'], 0.001))} ({formats.interval(confidence)})."
    )


def _precision(sample: Sample, curve: pl.DataFrame, findings: list[Finding]) -> list[str]:
    """Give or take so much, unless that would suggest a limit on the wrong side of zero."""
    if curve.is_empty():
        return []
    now = curve.filter("current").row(0, named=True)
    shown = cut_at_zero(curve, findings).filter("current").row(0, named=True)
    if "long_tail" in warned(findings) or shown != now:
        return [f"The score is known only roughly: {formats.score_span(shown, sample.measure)}."]
    known = f"The score is known to ±{formats.amount(now['half_width'], sample.measure)}"
    doubled = curve.filter(size=2 * now["size"])["half_width"]
    if doubled.is_empty():
        return [f"{known}."]
    return [f"{known}, and twice the cases would give ±{formats.amount(doubled[0], sample.measure)}."]


def _doubts(whole: Row, unscored: int, warnings: Mapping[str, Finding]) -> Iterator[tuple[str, str]]:
    """What could change the answer, each with its step. Gaps could if, all being new, they would pass the interval."""

    def decisive(unknown: int) -> bool:
        return bool(unknown and unknown / (unknown + whole["failures"] + whole["unclassified"]) > (whole["high"] or 0))

    if whole["failures"] and decisive(whole["unclassified"]):
        failures = count(whole["unclassified"], "failure")
        step = f"Give a class to the {failures} with none."
        if "no_score_column" in warnings:
            step = f"{warnings['no_score_column'].remedy} Otherwise give each a class."
        yield f"That leaves out {failures} with no class, where new kinds could hide.", step
    if (whole["failures"] or not whole["unclassified"]) and decisive(unscored):
        yield f"It leaves out {count(unscored, 'result')} with no score.", "Get scores for those results."
    if "similar_names" in warnings:
        yield "Some names are spelt in two ways, and count twice.", "Spell each name one way, and run this again."


def _anywhere(whole: Row, scale: Measure, doubted: bool) -> str:
    """The next step when the data points to no one place."""
    if whole["unclassified"] and not whole["failures"]:
        return f"Give each of the {count(whole['unclassified'], 'failure')} a class, in a failure column."
    if not whole["failures"] and scale.kind != "pass/fail":
        return "Name what went wrong in each poor result, in a failure column."
    if doubted:
        return ""
    if whole["estimate"] is None and scale.kind == "pass/fail":
        return "Add harder cases, or fresh ones from production: a set that hardly fails cannot show what it lacks."
    return (
        "Add fresh cases from production, and look again: no count of the known classes shows that a set is complete."
    )


def cannot_tell(row: Row) -> bool:
    """Whether a row's chance of a new class is missing, or too uncertain to act on."""
    return bool(row["estimate"] is None or row["high"] - row["low"] > _TOO_WIDE)


def widest(learning: pl.DataFrame) -> pl.DataFrame:
    """The learning curve of the system whose score is least precise."""
    now = learning.filter("current").sort("half_width", descending=True, maintain_order=True)
    return learning.filter(system=now["system"][0]) if now.height else learning


def failure_caveats(sample: Sample, failures: pl.DataFrame, is_log: bool) -> Iterator[Finding]:
    """How the rows were taken."""
    yield from _not_classes(sample.rows, "results")
    if not is_log:
        stray = marked_failures(sample).filter(~pl.col("failed"), CLASS_COUNT > 0)
        if stray.height:
            message = f"Left out the failure classes of {count(stray.height, 'result')} that passed or had no score."
            yield Finding("class_without_failure", "note", message, "", tuple(names(stray["case_id"])))
        return
    if "group" not in failures.columns and failures["case_id"].is_duplicated().any():
        message = "Some ids repeat, and each row counts as a failure of its own."
        remedy = "If rows with one id tend to share a cause, map that column to group as well."
        yield Finding("repeated_ids", "note", message, remedy)
    if failures.filter("failed", CLASS_COUNT == 0).height:
        message = "The file has no score column, so every row counts as a failure, even one with no class."
        remedy = 'If some rows passed, say which column holds the score: columns={"score": "COLUMN"}.'
        yield Finding("no_score_column", "warning", message, remedy)


def class_caveats(
    table: pl.DataFrame, tables: Tables, failures: pl.DataFrame, taxonomy: Sequence[str]
) -> list[Finding]:
    classes = tables["classes"]
    seen, unshown = (
        names(classes.filter(pl.col("failures") > 0)["failure"]),
        names(classes.filter(failures=0)["failure"]),
    )
    return [*_thin(table, failures), *_against_taxonomy(seen, unshown, taxonomy), *misspelt([*seen, *unshown])]


def learning_caveats(sample: Sample, tables: Tables) -> Iterator[Finding]:
    scored = sample.cases.drop_nulls("score")
    systems, shared = names(scored["system"]), scored_by_all(scored)
    yield from zero_findings(sample, tables["learning"])
    if not sample.measure.bounds and tables["learning"].height:
        system = widest(tables["learning"])["system"][0]
        yield from tail_findings(extreme_cases(sample.of(system).cases, "score"), f"the scores of {quoted(system)}")
    flat = [system for system in systems if system not in tables["learning"]["system"]]
    if flat:
        message = f"There is no learning curve for {listing(flat)}: its cases share one group, or never vary."
        yield Finding("no_learning_curve", "note", message)
    if len(systems) > 1 and tables["ranking"].is_empty():
        message = "The systems have no order to test: they tie, or have scores in common for under two cases or groups."
        yield Finding("no_ranking", "note", message)
    elif tables["ranking"].height and shared.height < scored.height:
        message = (
            f"The order of systems rests on the {shared.height // len(systems):,} cases that all have a score for."
        )
        yield Finding("ranking_on_shared_cases", "note", message)


def drift_caveats(traffic: pl.DataFrame, drift: Drift, is_log: bool) -> Iterator[Finding]:
    yield from _not_classes(traffic, "traffic")
    if drift.unplaced:
        message = f"The shares of strata leave out {count(drift.unplaced, 'production case')} with no stratum."
        remedy = "Look at them: they may be of a kind that the set lacks."
        yield Finding("traffic_without_stratum", "warning", message, remedy)
    shares = drift.tables["drift"]
    if "stratum_failures" in shares["kind"]:
        side = "results are" if is_log else "traffic is"
        message = f"The {side} failures only, so strata are compared by their failures, and no score is reweighted."
        yield Finding("failures_only", "note", message, "Include the cases that did not fail.")
    yield from drift.findings
    yield from misspelt(shares.filter(kind="class")["name"].to_list())
    yield from misspelt(drift.strata)


def _not_classes(rows: pl.DataFrame, source: str) -> Iterator[Finding]:
    if "failure" not in rows.columns:
        return
    marks = rows.select(pl.col("failure").list.filter(NOT_A_CLASS)).filter(CLASS_COUNT > 0)["failure"]
    if len(marks):
        message = (
            f"Took {listing(names(marks.explode()))} in {count(len(marks), 'row')} of the {source} to mean that "
            "nothing went wrong, and not as a class of failure."
        )
        yield Finding("not_a_failure", "note", message, "If it is a class, give it another name.")


def misspelt(classes: Sequence[str]) -> list[Finding]:
    """Names that would pass for new classes, but are not."""
    spellings = defaultdict(list)
    for name in natural(set(classes)):
        spellings[re.sub(r"[\s_-]", "", name.casefold())].append(name)
    twins = [name for alike in spellings.values() if len(alike) > 1 for name in alike]
    message = f"Names that differ only in case or spacing count as different: {listing(twins, 6)}."
    return [Finding("similar_names", "warning", message, "Spell each one way.")] if twins else []


def _thin(table: pl.DataFrame, failures: pl.DataFrame) -> list[Finding]:
    """Why a figure is missing or rough."""
    unclassified = table["unclassified"][0]
    remedy = "Name the kinds of failure in a failure column, with ; between several."
    if not table["failures"][0]:
        message = "No failure has a class, so there is no telling whether new kinds would turn up."
        return [Finding("no_classes", "warning", message, remedy)]
    message = (
        "These figures take the failures for a random sample. Chosen cases repeat the failures that their authors "
        "knew of, so production is likely to hold more new kinds than this."
    )
    findings = [Finding("not_a_random_sample", "note", message)]
    if unclassified:
        ids = tuple(names(failures.filter("failed", CLASS_COUNT == 0)["case_id"]))
        message = f"Left out {count(unclassified, 'failure')} with no class. New kinds may hide there."
        findings.append(Finding("unclassified", "warning", message, remedy, ids))
    hit = table.filter(pl.col("estimate").is_null())
    if hit.height:
        message = f"There is no figure for {where(hit)}: it takes classified failures from two cases or groups."
        findings.append(Finding("no_failures", "warning", message, "Score and classify what is there, then add cases."))
    hit = table.filter(pl.col("estimate").is_not_null(), pl.col("failures") < SMALL)
    if hit.height:
        message = f"The figures for {where(hit)} rest on fewer than {SMALL} failures, and are rough."
        findings.append(Finding("few_failures", "warning", message))
    return findings


def _against_taxonomy(seen: Sequence[str], unshown: Sequence[str], taxonomy: Sequence[str]) -> list[Finding]:
    findings = []
    if unshown:
        message = f"No case shows {listing(unshown)}, which the taxonomy names."
        remedy = "Either the systems never fail that way, or no case gives them the chance. Check which."
        findings.append(Finding("classes_not_shown", "warning", message, remedy))
    if taxonomy and (extra := natural(set(seen) - set(taxonomy))):
        message = f"The taxonomy does not name {listing(extra)}."
        findings.append(Finding("classes_not_stated", "note", message, "Add them to it, or correct their spelling."))
    return findings
