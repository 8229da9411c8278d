"""A comparison on the way to a planned size, which may be looked at however often."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl
from scipy.special import chdtrc

from goldkit._core.sample import Sample
from goldkit._display import formats
from goldkit._findings import Finding, count, flag

_HAS_RUN = pl.col("repeats") + pl.col("errored") + pl.col("unscored") > 0
# The strata that ran first are taken not to be a random draw under this p-value.
_ORDER_LEVEL = 1e-4


class Progress(NamedTuple):
    """The cases that both systems have run, how many were planned, and whether those run favour some strata."""

    case_ids: pl.Series
    planned: int
    in_order: bool

    @property
    def done(self) -> int:
        return len(self.case_ids)

    @property
    def left(self) -> int:
        return max(self.planned - self.done, 0)


def progress_of(sample: Sample, planned: int) -> Progress:
    cases = sample.cases.with_columns(has_run=_HAS_RUN.all().over("case_id")).unique("case_id")
    return Progress(cases.filter("has_run")["case_id"], planned, _in_order(cases))


def so_far(sample: Sample, progress: Progress) -> Sample:
    """The cases that have run. What has not run yet is not missing, but a measure that such a case lacks is."""
    cases = sample.cases.filter(pl.col("case_id").is_in(progress.case_ids.implode()))
    to_come = pl.when(_HAS_RUN).then("absent").otherwise(0)
    cases = cases.with_columns(pl.col("missing", "absent") - to_come)
    findings = tuple(finding for finding in sample.findings if finding.code != "absent")
    return replace(sample, cases=cases, findings=findings)


def with_plan(headline: str, next_step: str, table: pl.DataFrame, progress: Progress) -> tuple[str, str]:
    """An answer that opens by saying whether to stop. Any measure that is worse overall stops the run."""
    reached = f"{progress.done:,} of {count(progress.planned, 'planned case')}"
    overall = table.filter(scope="overall")["verdict"].to_list()
    verdict = "worse" if "worse" in overall else overall[0]
    if progress.in_order:
        return f"Go on: {reached} are in. {headline}", "Run all the rest before you decide."
    if verdict != "inconclusive" or not progress.left:
        return f"Stop: {formats.verdict(verdict)}, after {reached}. {headline}", next_step
    more = f"Run more of the {count(progress.left, 'case')} left, and look again whenever you like."
    return f"Go on: {reached} are in. {headline}", more


def plan_findings(progress: Progress) -> Iterator[Finding]:
    if progress.in_order:
        message = "The cases that have run are mostly from some strata, so they cannot speak for the rest."
        yield flag("not_random", message, "Run all the rest before you decide. Next time, shuffle the cases.")
    if progress.done > progress.planned:
        message = (
            f"There are {count(progress.done, 'case')}, and {progress.planned:,} were planned. "
            "Each look past the plan adds to the risk of a false verdict."
        )
        yield flag("past_plan", message, "Make this look the last.")


def _in_order(cases: pl.DataFrame) -> bool:
    """Whether the cases that have run come from some strata more than a random order would give, by Pearson's test."""
    if "stratum" not in cases.columns or cases["has_run"].n_unique() < 2:
        return False
    ran, sizes = cases.group_by("stratum").agg(pl.col("has_run").sum(), pl.len()).drop("stratum").to_numpy().T
    share = ran.sum() / sizes.sum()
    squares = ((ran - share * sizes) ** 2 / (sizes * share * (1 - share))).sum()
    return bool(chdtrc(len(sizes) - 1, squares) < _ORDER_LEVEL)
