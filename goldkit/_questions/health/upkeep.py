"""What the dataset's own records say: lost intent, lost provenance, disputes, the queue and exposures."""

import datetime as dt
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from goldkit._core.scopes import in_scopes
from goldkit._dataset import decay
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.duplicates import conflicting_keys
from goldkit._dataset.folder import stored
from goldkit._dataset.lifecycle import REVIEWERS, in_dispute, people, standing_reviews
from goldkit._dataset.rules import all_faults
from goldkit._display.result import Tables
from goldkit._findings import Finding, count, flag

UNRECORDED = "unrecorded"


class Problem(NamedTuple):
    """One thing to be done about one case. `days` is how long it has waited. `detail` never quotes the case."""

    case_id: str
    code: str
    detail: str | None = None
    days: int | None = None


def upkeep_problems(dataset: Dataset, as_of: dt.date) -> Iterator[Problem]:
    """By the rules that `check` applies, and those that depend on the date."""
    cases = dataset.cases
    for name, refs in decay.stale_policies(dataset).items():
        current = (decay.current_version(dataset.contract, ref.partition("@")[0].strip()) for ref in refs)
        yield Problem(name, "stale_policy", "; ".join(f"{r}, now {pin}" for r, pin in zip(refs, current, strict=True)))
    for name in decay.unexplained(dataset):
        yield Problem(name, "answer_restated" if cases[name].why_this_exists else "no_purpose")
    for name, days in decay.overdue(dataset, as_of).items():
        yield Problem(name, "overdue", f"last reviewed {cases[name].last_reviewed or 'on no known date'}", days)
    for name, days in decay.expired(dataset, as_of).items():
        yield Problem(name, "retention_expired", cases[name].privacy.retention_class, days)
    for twins in conflicting_keys(dataset.accepted.values(), dataset.fingerprints):
        first, second = twins[0].id, twins[1].id
        for case in twins:
            yield Problem(case.id, "conflicting_keys", f"same input as {second if case.id == first else first}")
    proposed = {name: entry.date for entry in dataset.log if entry.event == "proposed" for name in entry.case_ids}

    def age(since: dt.date | None) -> int | None:
        return None if since is None else max((as_of - since).days, 0)

    for name, case in cases.items():
        dispute = case.open_dispute
        if case.status == "accepted" and not case.provenance.source:
            yield Problem(name, "no_source")
        if in_dispute(case):
            by, raised = (dispute.raised_by, dispute.raised) if dispute else (None, None)
            yield Problem(name, "open_dispute", by and f"raised by {by}", age(raised))
        elif case.status == "proposed":
            given = len(people(review.by for review in standing_reviews(case)))
            yield Problem(name, "proposed", f"{given} of {REVIEWERS} reviews", age(proposed.get(name)))


def confirmed_keys(dataset: Dataset, as_of: dt.date, results_date: dt.date | None) -> set[str]:
    """The cases whose key someone has upheld within the review interval.

    A routine review must not hide a wrong key. So one counts only if it gives a rationale, or came after the results.
    """
    # A review of a proposal is none of these: no system had answered it yet.
    status: dict[str, str] = {}
    later_reviews = set()
    for entry in dataset.log:
        for name in entry.case_ids:
            if entry.event == "reviewed" and status.get(name, "accepted") == "accepted":
                later_reviews.add((name, entry.by, entry.date))
            if entry.event == "proposed" or "status" in entry.details:
                status[name] = entry.details.get("status", "proposed")

    def upheld(case: Case) -> Iterator[dt.date | None]:
        for review in standing_reviews(case):
            is_informed = review.rationale or (results_date and review.date and review.date >= results_date)
            if review.verdict == "accept" and is_informed and (case.id, review.by, review.date) in later_reviews:
                yield review.date
        for dispute in case.disputes:
            if dispute.outcome == "keep" and dispute.was == "accepted" and dispute.cause not in ("privacy", "leakage"):
                yield dispute.resolved

    interval = dataset.contract.review_interval_days
    return {
        name
        for name, case in dataset.accepted.items()
        for day in upheld(case)
        if day and (as_of - day).days <= interval
    }


def provenance(cases: pl.DataFrame) -> pl.DataFrame:
    """Where the accepted cases of each scope came from."""
    accepted = cases.filter(status="accepted").select("stratum", "slices", pl.col("source").fill_null(UNRECORDED))
    scopes = in_scopes(accepted).group_by("scope", "name", maintain_order=True)
    mix = scopes.agg(pl.col("source").value_counts(name="cases").sort()).explode("source").unnest("source")
    return mix.with_columns(share=pl.col("cases") / pl.col("cases").sum().over("scope", "name"))


def exposure_log(dataset: Dataset) -> pl.DataFrame:
    """Each time that holdout cases were exported or gated on, the latest first."""
    rows = [
        (entry.date, entry.by, str(entry.details.get("use", "")) or None, entry.version, len(entry.case_ids))
        for entry in reversed(dataset.log)
        if entry.event == "exposure"
    ]
    schema = {"date": pl.Date, "by": pl.String, "use": pl.String, "version": pl.String, "cases": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def record_findings(dataset: Dataset | None, tables: Tables) -> Iterator[Finding]:
    if dataset is None:
        return
    if errors := sum(fault.severity == "error" for fault in all_faults(dataset, partial(stored, dataset.path))):
        message = f"The dataset breaks its own rules: goldkit check finds {count(errors, 'error')}."
        yield flag("check_fails", message, "Run goldkit check for the list.")
    if len(confirmed := tables["suspects"].filter("confirmed")["case_id"]):
        message = f"A reviewer has upheld the key of {count(len(confirmed), 'failed case')}, which no task doubts."
        yield flag("left_out", message, "", confirmed)
    holdout, log = tables["holdout"]["exposures"], tables["exposures"]
    if holdout.sum():
        reached = f"{(holdout > 0).sum():,} of its {count(len(holdout), 'case')}"
        most = count(holdout.to_numpy().max(), "time")
        message = f"The log has {count(log.height, 'exposure')} of the holdout, reaching {reached} up to {most} each."
        remedy = "A holdout that is tuned against is development data: goldkit split --rotate renews it."
        yield flag("holdout_exposed", message, remedy)
    if tables["agreement"].filter(statistic="alpha")["estimate"].has_nulls():
        message = "Reviewers always gave the same verdict, so their agreement beyond chance (alpha) is undefined."
        yield flag("no_figure", message)
    yield from dataset.findings
