"""Which cases are in a state or a place, cite a policy, or await someone's review?"""

import polars as pl

from goldkit._dataset import lifecycle
from goldkit._dataset.case import STATUSES
from goldkit._dataset.case_history import printable
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.decay import bare_pin, stale_refs
from goldkit._files.names import natural
from goldkit._findings import count, one_of

_COLUMNS = ("case_id", "status", "stratum", "split", "owner", "last_reviewed", "policy_refs")


def case_list(
    dataset: Dataset,
    *,
    status: str | None = None,
    stratum: str | None = None,
    slice: str | None = None,
    policy: str | None = None,
    awaiting: str | None = None,
) -> tuple[pl.DataFrame, str]:
    """The matching rows of `Dataset.table` with their `stale_policy` references, and the same for a terminal."""
    every, contract = dataset.cases.values(), dataset.contract
    cases = list(every) if awaiting is None else lifecycle.awaiting(dataset, awaiting)
    if status is not None:
        one_of("status", status, STATUSES)
        cases = [case for case in cases if case.status == status]
    if stratum is not None:
        one_of("stratum", stratum, natural({*contract.strata, *(case.stratum for case in every if case.stratum)}))
        cases = [case for case in cases if case.stratum == stratum]
    if slice is not None:
        one_of("slice", slice, natural({*contract.slices, *(name for case in every for name in case.slices)}))
        cases = [case for case in cases if slice in case.slices]
    if policy is not None:
        name, _, pin = policy.casefold().partition("@")
        cited = {*contract.policies, *(each for case in every for each in case.policies)}
        one_of("policy", name, natural({each.casefold() for each in cited}))
        cases = [
            case
            for case in cases
            if (status or case.status in lifecycle.LIVE)
            and any(
                each.casefold() == name and bare_pin(pin or at) == bare_pin(at) for each, at in case.policies.items()
            )
        ]
    stale = pl.Series("stale_policy", [stale_refs(case, contract) for case in cases], pl.List(pl.String))
    rows = dataset.table.filter(pl.col("case_id").is_in([case.id for case in cases])).with_columns(stale)
    if policy is not None:
        rows = rows.sort(pl.col("stale_policy").list.len() == 0, maintain_order=True)
    return rows, _text(rows)


def _text(rows: pl.DataFrame) -> str:
    """One case to a line, none left out or cut short, so that it can be piped."""
    if rows.is_empty():
        return "No case matches."
    lines = [list(_COLUMNS)]
    for row in rows.iter_rows(named=True):
        refs = (f"{ref} (not current)" if ref in row["stale_policy"] else ref for ref in row["policy_refs"])
        lines.append([printable(str(cell or "-")) for cell in (*map(row.get, _COLUMNS[:-1]), ", ".join(refs))])
    columns = [column for column in zip(*lines, strict=True) if set(column[1:]) != {"-"}]
    widths = [max(map(len, column)) for column in columns]
    table = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in zip(*columns, strict=True))
    stale = int((rows["stale_policy"].list.len() > 0).sum())
    return "\n".join([*table, count(rows.height, "case") + (f", {stale:,} with a stale reference." if stale else ".")])
