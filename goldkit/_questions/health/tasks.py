"""From problems to a to-do list, and the findings that name them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from goldkit._core.scopes import NO_STRATUM, Schema
from goldkit._dataset import decay
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.faults import as_warning
from goldkit._files.names import natural
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._questions.health.commands import command_for


class Task(NamedTuple):
    """One kind of problem: the `state` that it is, the `action` that ends it, and `how`. `{}` is a number of cases."""

    state: str
    action: str
    how: str


_WRITE_PURPOSE = "In the file of cases, name the class of failure that each guards against."
_READ_KEY = "Read each beside the systems' answers, and replace those whose key is wrong."
# The most pressing first.
TASKS = {
    "retention_expired": Task(
        "{} past retention", "Redact {} kept past retention", "Erase each, unless the contract's period is misstated."
    ),
    "suspect_key": Task("{} whose answer key looks wrong", "Check the answer key of {}", _READ_KEY),
    "conflicting_keys": Task(
        "{} with conflicting keys",
        "Settle the conflicting keys of {}",
        "Each has the input of another case and a different key. Take out the one that is wrong.",
    ),
    "reversed_case": Task(
        "{} on which weak systems beat strong ones",
        "Check the key of {} on which weak systems beat strong ones",
        f"Some are chance. {_READ_KEY}",
    ),
    "stale_policy": Task(
        "{} citing an outdated policy", "Re-read {} against the current policy", "Replace those that no longer hold."
    ),
    "saturated": Task(
        "too many easy cases in {strata}",
        "Harden or deprecate {} that every system passes",
        "Replace each with a harder case, or take it out.",
    ),
    "open_dispute": Task("{} in dispute", "Resolve the dispute on {}", "Someone who is not a party decides."),
    "cold_mismatch": Task(
        "{} that a newcomer answered differently",
        "Go through {} that a newcomer answered differently",
        "Mend the case or the labelling guide, whichever misled them.",
    ),
    "always_failing": Task(
        "{} that every system always fails, not counting likely wrong keys",
        "Check that {} can be passed",
        "Keep those that are merely hard, and replace the others.",
    ),
    "overdue": Task("{} overdue for review", "Review {}", "Read each, and replace those that no longer hold."),
    "no_purpose": Task("{} with no stated purpose", "Write why_this_exists for {}", _WRITE_PURPOSE),
    "answer_restated": Task(
        "{} whose purpose only restates the answer", "Rewrite why_this_exists for {}", _WRITE_PURPOSE
    ),
    "no_source": Task(
        "{} with no recorded source", "Record the source of {}", "In the file of cases, set provenance.source."
    ),
    "proposed": Task("{} proposed and awaiting review", "Accept or reject {} in the queue", "It takes two people."),
}
URGENCY = pl.col("code").replace_strict(list(TASKS), range(len(TASKS)), default=len(TASKS))
# Tasks that are no sign of decay, and the note that names each.
_ROUTINE = {"always_failing": "always_failing", "proposed": "left_out"}
_ADD_CASES = "Write them, or draw them from traffic."
_OF_THE_SET = {
    "thin_stratum": _ADD_CASES,
    "thin_slice": _ADD_CASES,
    "no_owner": "State one for the stratum or its cases.",
}
_TODO: Schema = {
    **dict.fromkeys(("owner", "stratum", "code", "task"), pl.String),
    "cases": pl.Int64,
    "case_ids": pl.List(pl.String),
}


def todo(problems: pl.DataFrame, dataset: Dataset | None, owners: dict[str, str | None]) -> pl.DataFrame:
    """A task per owner, stratum and kind of problem. The owner with the most pressing task comes first."""
    grouped = problems.group_by("owner", "stratum", "code", maintain_order=True).agg(case_ids="case_id", cases=pl.len())
    rows = [row | {"task": _action(row["code"], row["cases"])} for row in grouped.to_dicts()]
    if dataset is not None:
        rows += _set_tasks(dataset, owners)
    tasks = pl.DataFrame(rows, schema=_TODO)
    tasks = tasks.sort(URGENCY, -pl.col("cases"), "stratum", "owner", "task", nulls_last=True).with_row_index("place")
    return tasks.sort(pl.col("place").min().over("owner"), "place").drop("place")


def by_kind(tasks: pl.DataFrame, dataset: Dataset | None) -> pl.DataFrame:
    """One owner's tasks of a kind as one, the most pressing first. Those that add cases keep their own figures."""
    apart = pl.when(pl.col("code").is_in(["thin_stratum", "thin_slice"])).then(pl.int_range(pl.len())).alias("apart")
    merged = tasks.group_by("owner", "code", apart, maintain_order=True).agg(
        pl.col("task").first(),
        pl.col("case_ids").list.explode().drop_nulls(),
        strata=pl.col("stratum").drop_nulls(),
    )
    rows = merged.drop("apart").sort(URGENCY, maintain_order=True).to_dicts()
    for row in rows:
        code, ids = row["code"], row["case_ids"]
        row["task"] = _action(code, len(ids)) if ids else row["task"]
        row["how"] = TASKS[code].how if ids else _OF_THE_SET[code]
        if found := command_for(code, ids, dataset):
            purpose, row["command"] = found
            row["how"] += f" {purpose}"
    return pl.DataFrame(rows, schema={**merged.drop("apart").schema, "how": pl.String, "command": pl.String})


def states(problems: pl.DataFrame) -> list[str]:
    """Each kind of decay that the set has, the most pressing first."""
    return [_state(hit) for hit in problems.partition_by("code") if hit["code"][0] not in _ROUTINE]


def task_findings(problems: pl.DataFrame, tasks: pl.DataFrame) -> Iterator[Finding]:
    codes = {**_ROUTINE, "open_dispute": "open_disputes"}
    for hit in problems.partition_by("code"):
        kind = hit["code"][0]
        yield flag(codes.get(kind, kind), f"The set has {_state(hit)}.", TASKS[kind].how, hit["case_id"])
    if len(thin := tasks.filter(code="thin_stratum")["stratum"]):
        # It is for `check` to fail on a stated minimum.
        yield as_warning(flag("thin_stratum", f"There are too few cases in {listing(thin)}.", _ADD_CASES))
    if len(unowned := tasks.filter(code="no_owner")["stratum"]):
        yield flag("no_owner", f"Nobody answers for {listing(unowned)}.", _OF_THE_SET["no_owner"])


def _action(code: str, cases: int) -> str:
    return TASKS[code].action.format(count(cases, "case"))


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
