"""From problems to a to-do list per owner, findings and the answer."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from goldkit._core.runs import Runs
from goldkit._core.scopes import NO_STRATUM, Schema
from goldkit._dataset import decay
from goldkit._dataset.dataset import Dataset
from goldkit._display import formats
from goldkit._display.result import Tables
from goldkit._files.names import names, natural
from goldkit._findings import Finding, Severity, count, listing, quoted
from goldkit._questions.caveats import SET_PASS_AT, warned
from goldkit._questions.health.compute import URGENCY
from goldkit._questions.health.items import RELIABLE
from goldkit._questions.health.people import Graded
from goldkit._questions.health.results import ResultsSummary
from goldkit._questions.health.upkeep import broken_rules


class Task(NamedTuple):
    """How to speak of one kind of problem. `{}` stands for a number of cases."""

    severity: Severity
    label: str
    state: str
    action: str
    remedy: str


TASKS = {
    "retention_expired": Task(
        "warning",
        "retention ran out",
        "{} past retention",
        "Redact {} kept past retention",
        "Use goldkit case redact. Change the contract's period only if it is misstated.",
    ),
    "suspect_key": Task(
        "warning",
        "likely wrong key",
        "{} whose answer key looks wrong",
        "Check the answer key of {}",
        "Where the key is wrong, use goldkit case supersede. Never edit it in place.",
    ),
    "conflicting_keys": Task(
        "warning",
        "same input, another key",
        "{} with the same input as another but a different key",
        "Settle the conflicting keys of {}",
        "Dispute the one that is wrong: goldkit case dispute.",
    ),
    "reversed_case": Task(
        "warning",
        "weak systems ahead",
        "{} on which weak systems beat strong ones",
        "Check the key of {} on which weak systems beat strong ones",
        "That is a sign of a wrong key, though some are chance. Read each before you change it.",
    ),
    "stale_policy": Task(
        "warning",
        "outdated policy",
        "{} citing an outdated policy",
        "Re-read {} against the current policy",
        "Confirm each with goldkit case review --repin, or supersede it.",
    ),
    "saturated": Task(
        "warning",
        "too easy",
        "too many easy cases in {strata}",
        "Harden or deprecate {} that every system passes",
        "Harden the easiest with goldkit case supersede, or deprecate them.",
    ),
    "open_dispute": Task(
        "warning", "in dispute", "{} in dispute", "Resolve the dispute on {}", "Use goldkit case resolve."
    ),
    "cold_mismatch": Task(
        "warning",
        "newcomer disagrees",
        "{} that a newcomer answered differently",
        "Go through {} that a newcomer answered differently",
        "Mend the case or the labelling guide, whichever misled them.",
    ),
    "always_failing": Task(
        "note",
        "always fails",
        "{} that every system always fails, not counting likely wrong keys",
        "Check that {} can be passed",
        "Keep those that are merely hard, and dispute the others.",
    ),
    "overdue": Task("warning", "review overdue", "{} overdue for review", "Review {}", "Use goldkit case review."),
    "no_purpose": Task(
        "warning",
        "no stated purpose",
        "{} with no stated purpose",
        "Write why_this_exists for {}",
        "Name the class of failure that each guards against.",
    ),
    "answer_restated": Task(
        "warning",
        "purpose restates the answer",
        "{} whose stated purpose only restates the answer",
        "Rewrite why_this_exists for {}",
        "Name the class of failure that each guards against.",
    ),
    "no_source": Task(
        "warning", "no source", "{} with no recorded source", "Record the source of {}", "Set provenance.source."
    ),
    "proposed": Task(
        "note", "proposed", "{} proposed and awaiting review", "Accept or reject {} in the queue", "Use review_queue."
    ),
}
# With results alone there is no folder for goldkit's commands to change.
_WITHOUT_DATASET = {
    "suspect_key": "Read each, and correct the keys that are wrong.",
    "saturated": "Replace the easiest with harder cases.",
    "always_failing": "Keep those that are merely hard, and correct the others.",
}
_TODO: Schema = {
    **dict.fromkeys(("owner", "stratum", "code", "task"), pl.String),
    "cases": pl.Int64,
    "case_ids": pl.List(pl.String),
}


def todo(problems: pl.DataFrame, dataset: Dataset | None, owners: dict[str, str | None]) -> pl.DataFrame:
    """A task per owner, stratum and kind of problem. The owner with the most pressing task comes first."""
    grouped = problems.group_by("owner", "stratum", "code", maintain_order=True).agg(case_ids="case_id", cases=pl.len())
    rows = [row | {"task": TASKS[row["code"]].action.format(count(row["cases"], "case"))} for row in grouped.to_dicts()]
    if dataset is not None:
        rows += _set_tasks(dataset, owners)
    tasks = pl.DataFrame(rows, schema=_TODO)
    tasks = tasks.sort(URGENCY, -pl.col("cases"), "stratum", "owner", "task", nulls_last=True).with_row_index("place")
    return tasks.sort(pl.col("place").min().over("owner"), "place").drop("place")


def _problem_findings(problems: pl.DataFrame, tasks: pl.DataFrame, has_dataset: bool) -> Iterator[Finding]:
    for (code,), hit in problems.partition_by("code", as_dict=True).items():
        task, ids = TASKS[str(code)], tuple(hit["case_id"])
        remedy = task.remedy if has_dataset else _WITHOUT_DATASET.get(str(code), task.remedy)
        yield Finding(str(code), task.severity, f"The set has {_state(hit)}.", remedy, ids)
    for code, state in (("thin_stratum", "There are too few cases in {}."), ("no_owner", "Nobody answers for {}.")):
        hit = tasks.filter(code=code)
        if hit.height:
            yield Finding(code, "warning", state.format(listing(hit["stratum"])), "See the to-do list.")


def answer(table: pl.DataFrame, tables: Tables, findings: list[Finding], has_dataset: bool) -> tuple[str, str]:
    """The headline and the next step."""
    whole, problems, tasks = table.row(0, named=True), tables["cases"], tables["todo"]
    kinds = [hit for hit in problems.partition_by("code") if TASKS[hit["code"][0]].severity == "warning"]
    compared = tables["items"]["separates_leaders"].count()
    states = [_state(hit) for hit in kinds[:4]]
    if not whole["cases"]:
        headline = "Cannot tell: no case is accepted yet."
    elif states:
        *earlier, last = states
        listed = f"{', '.join(earlier)} and {last}" if earlier else last
        headline = f"The set needs care: it has {listed}."
    elif has_dataset:
        headline = f"The records of {count(whole['cases'], 'accepted case')} show no decay."
    elif tables["items"]["reversed"].count() or (compared and tables["suspects"]["agreement"].count()):
        headline = f"The results on {count(tables['items'].height, 'case')} point to no wrong key."
    elif compared:
        headline = "Cannot tell whether any key is wrong: that takes outputs, or more systems that clearly differ."
    else:
        headline = "Cannot tell whether the set is sound: that takes two systems or more, scored on the same cases."
        return headline, "Add the results of other systems, old or weak."
    warnings = warned(findings)
    unsettled = [warnings[code] for code in ("check_fails", "never_scored") if code in warnings]
    if whole["cases"] and not states:
        headline = " ".join([headline, *(finding.message for finding in unsettled)])
    if whole["telling_share"] is not None:
        among = f"the {count(whole['scored'], 'scored case')}" if "never_scored" in warnings else "cases"
        headline += f" Overall, {formats.percent(whole['telling_share'], 0)} of {among} tell systems apart."
    elif whole["cases"] and not tables["reliability"]["reliability"].count():
        why = "without scores that pass or fail" if whole["saturated"] is None else "from one system"
        headline += f" Cannot tell {why} whether it still separates good systems from bad."
    if not has_dataset or whole["telling_share"] is None:
        headline = " ".join([headline, *_of_items(tables)])
    if tasks.height:
        return headline, _first_task(tasks)
    if unsettled:
        return headline, " ".join(finding.remedy for finding in unsettled)
    if "low_reliability" in warnings:
        return headline, warnings["low_reliability"].remedy
    if not has_dataset and not tables["items"]["reversed"].count():
        return headline, "Add the results of other systems, old or weak, to learn more."
    return headline, "Look again next quarter." if whole["cases"] else "Propose cases, and have two people review."


def _first_task(tasks: pl.DataFrame) -> str:
    first = tasks.row(0, named=True)
    step = first["task"]
    if first["stratum"]:
        step += f" in {quoted(first['stratum'])}"
    if first["owner"]:
        step += f" (owner {quoted(first['owner'])})"
    if tasks.height == 1:
        return f"{step}."
    owners = tasks["owner"].drop_nulls().n_unique()
    for_whom = f", for {count(owners, 'owner')}" if owners else ""
    return f"{step}. The to-do list has the rest{for_whom}."


def _of_items(tables: Tables) -> Iterator[str]:
    for whole in tables["reliability"].head(1).iter_rows(named=True):
        if whole["leaders_share"] is not None and whole["systems"] > 2:
            share = formats.percent(whole["leaders_share"], 0)
            yield f"The leading {tables['leading'].height} differ on {share} of cases."
        if whole["reliability"] is not None and whole["reliability"] < RELIABLE:
            yield "Other cases like these could well put the systems in another order."


def _item_caveats(reliability: pl.DataFrame) -> Iterator[Finding]:
    weak = reliability.filter(pl.col("reliability") < RELIABLE)
    if weak.height:
        message = (
            f"Reliability is under {RELIABLE} in {formats.where(weak)}: "
            "other cases like these could put the systems in another order."
        )
        severity: Severity = "warning" if weak["scope"][0] == "overall" else "note"
        yield Finding("low_reliability", severity, message, "Add cases on which the systems differ.")


def _set_tasks(dataset: Dataset, owners: dict[str, str | None]) -> Iterator[dict[str, Any]]:
    for part in decay.thin(dataset):
        more = part.minimum - part.cases
        stratum = part.name if part.scope == "stratum" else None
        task = f"Add {count(more, 'case')} to reach {part.minimum}"
        if not stratum:
            task += f" in {quoted(part.name)}"
        place = {"owner": owners.get(stratum or ""), "stratum": stratum, "code": f"thin_{part.scope}"}
        yield place | {"task": task, "cases": more, "case_ids": []}
    for name in decay.ownerless(dataset):
        yield {"stratum": name, "code": "no_owner", "task": "Name an owner", "cases": 0, "case_ids": []}


def _state(hit: pl.DataFrame) -> str:
    strata = natural(set(hit["stratum"].fill_null(NO_STRATUM)))
    where = "all" if strata == [NO_STRATUM] else listing(strata, 2)
    return TASKS[hit["code"][0]].state.format(count(hit.height, "case"), strata=where)


def exposure_note(tables: Tables) -> str:
    """How worn the holdout is; empty where there is none."""
    holdout, log = tables["holdout"]["exposures"], tables["exposures"]
    if holdout.is_empty():
        return ""
    if not holdout.sum():
        return f"The holdout has {count(len(holdout), 'case')}, and the log records no exposure of them."
    uses = f", for {listing(log['use'].drop_nulls().unique().sort())}" if log["use"].count() else ""
    return (
        f"The log records {count(log.height, 'exposure')} of the holdout{uses}. They reached {(holdout > 0).sum():,} "
        f"of its {count(len(holdout), 'case')}, up to {count(holdout.to_numpy().max(), 'time')} each."
    )


def _result_caveats(summary: ResultsSummary, expected: Iterable[str]) -> list[Finding]:
    twins, cases = summary.twins, summary.cases
    findings = []
    for (first,), copies in twins.partition_by("same_as", as_dict=True).items():
        alike = listing([first, *copies["system"]], 10)
        message = f"{alike} have identical results on every case, and count as one where a key is put in doubt."
        findings.append(Finding("identical_systems", "warning", message, "Check that they are not one file twice."))
    if len(summary.systems) == 1:
        message = f"With only {quoted(summary.systems[0])}, a hard case cannot be told from a wrong key."
        findings.append(Finding("one_system", "warning", message, "Add the results of other systems, old or weak."))
    if cases["agreement"].is_null().all() and (cases["pass_rate"] < 1).any():
        message = "The results hold no wrong outputs, so suspect keys are ranked by pass rate alone."
        findings.append(Finding("no_outputs", "note", message, "Add an output column to see what systems agree on."))
    if unrun := natural(set(expected) - set(cases["case_id"])):
        message = f"No system has a score for {count(len(unrun), 'case')} of the set."
        findings.append(Finding("never_scored", "warning", message, "Run the cases that have no score.", tuple(unrun)))
    return findings


def caveats(
    dataset: Dataset | None,
    runs: Runs | None,
    summary: ResultsSummary,
    sheet: Graded,
    tables: Tables,
    expected: Iterable[str],
) -> Iterator[Finding]:
    """`expected` are the ids of the cases that should have scores."""
    errors = 0 if dataset is None else broken_rules(dataset)
    if errors:
        message = f"The dataset also breaks its own rules: goldkit check finds {count(errors, 'error')}."
        yield Finding("check_fails", "warning", message, "Run goldkit check for the list.")
    yield from _problem_findings(tables["cases"], tables["todo"], dataset is not None)
    yield from summary.findings
    yield from _item_caveats(tables["reliability"])
    if runs is None:
        message = "There are no results, so saturation and answer keys were not examined."
        yield Finding("no_results", "note", message, "Give runs, from two systems or more.")
    elif not runs.measure.bounds:
        message = "A measurement has no pass or fail, so saturation and wrong answers were not examined."
        yield Finding("needs_pass_fail", "warning", message, f"Set {SET_PASS_AT}.")
    else:
        yield from _result_caveats(summary, expected)
    yield from sheet.findings
    yield from _sheet_caveats(sheet)
    if tables["holdout"]["exposures"].sum():
        remedy = "A holdout that is tuned against is development data: goldkit split --rotate renews it."
        yield Finding("holdout_exposed", "note", exposure_note(tables), remedy)
    if tables["agreement"].filter(statistic="alpha")["estimate"].has_nulls():
        message = "Reviewers always gave the same verdict, so their agreement beyond chance (alpha) is undefined."
        yield Finding("alpha_undefined", "note", message)
    if dataset is not None:
        yield from dataset.findings


def _sheet_caveats(sheet: Graded) -> Iterator[Finding]:
    by_eye = names(sheet.answers.filter(pl.col("matches").is_null())["case_id"])
    gaps = [
        ("cold_blank", sheet.blank, "{} on the sheet had no answer.", "Have the sheet finished."),
        ("cold_unknown", sheet.unknown, "Left out {} of the sheet, as not accepted.", ""),
        (
            "cold_by_eye",
            by_eye,
            "The oracle cannot judge the newcomer's answer to {}.",
            "Compare those with the key yourself.",
        ),
    ]
    for code, ids, message, remedy in gaps:
        if ids:
            yield Finding(code, "note", message.format(count(len(ids), "case")), remedy, tuple(ids))
