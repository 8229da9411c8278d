"""From Runs to a Sample: the one step that picks rows and counts what it left out."""

from collections.abc import Sequence

import polars as pl

from goldkit._core.positions import distinct_rows
from goldkit._core.repeats import LEFT_OUT, average_repeats, repeats_on_two_dates
from goldkit._core.runs import STANDARD, TEXTS, Runs
from goldkit._core.sample import Sample
from goldkit._files.names import names
from goldkit._files.options import check_fraction
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted


def sample_of(
    runs: Runs,
    confidence: float = 0.95,
    *,
    systems: Sequence[str] | None = None,
    version: str | None = None,
    by_date: bool = False,
    only_ran: bool = False,
    quantiles: bool = False,
) -> Sample:
    """Average each case's repeats, for some systems and one version or for all. `by_date` keeps dates apart.

    An analysis that can follow a declared median or percentile sets `quantiles`. Any other gets the mean, and a warning
    that says so.
    """
    check_fraction("confidence", confidence)
    # Without the source's other columns, whose names could be those of an analysis's own.
    rows = runs.rows.select(name for name in runs.rows.columns if name in STANDARD or name in TEXTS)
    if systems is not None:
        known = runs.systems
        _check_systems(runs, systems, known)
        rows = rows if set(systems) == set(known) else rows.filter(pl.col("system").is_in(list(systems)))
    if version is not None:
        one_of("version", version, runs.versions)
        rows = rows.filter(pl.col("version") == version)
    dates = [] if by_date or runs.failure_log else _pooled_dates(rows)
    table = average_repeats(rows, runs.roster, runs.measure, by_date=by_date, only_ran=only_ran)
    missing = [] if runs.failure_log else missing_findings(table, errors_fail=runs.parameters.get("errors") == "fail")
    findings = (*runs.findings, *missing, *_pooled_splits(table), *dates)
    if not quantiles:
        findings += _mean_instead(runs)
    sample = Sample(table, rows, runs.measure, confidence, version, findings, runs.earlier)
    return sample.by(runs.measure.statistic if quantiles else "mean")


def one_version(
    runs: Runs, confidence: float, systems: Sequence[str], version: str | None, *, quantiles: bool = False
) -> Sample:
    """The sample of these systems, or with none named of all, on the version that `pick_version` settles on."""
    version = pick_version(runs, version, systems)
    return sample_of(runs, confidence, systems=systems or None, version=version, quantiles=quantiles)


def pick_version(runs: Runs, version: str | None, systems: Sequence[str] = ()) -> str | None:
    """The one version to analyse: the one asked for, or else the latest, on which all of `systems` must have run."""
    if version is not None:
        one_of("version", version, runs.versions)
    ran = distinct_rows(runs.rows, ["system", "version"])
    _check_systems(runs, systems, names(ran["system"]))
    if ran["version"].null_count() == ran.height:
        return None
    if ran["version"].has_nulls():
        raise GoldkitError("Some results name their dataset version and some do not.", "Give every row its version.")
    own = {system: names(ran.filter(pl.col("system") == system)["version"]) for system in systems}
    shared = [v for v in names(ran["version"]) if all(v in seen for seen in own.values()) and version in (None, v)]
    if not shared:
        told = "; ".join(f"{quoted(system)} was run on {listing(seen)}" for system, seen in own.items())
        raise GoldkitError(
            f"Scores compare only within one dataset version, but {told}.",
            "Run the systems on the same version, or use bridge to tell a dataset change from a system change.",
        )
    later = {system: seen[-1] for system, seen in own.items() if seen[-1] != shared[-1]}
    if version is None and later:
        system = next(iter(later))
        raise GoldkitError(
            f"{quoted(system)} ran on version {later[system]}, but the last that the systems share is {shared[-1]}.",
            f"Run them all on {later[system]}. To use the older results, set version to {quoted(shared[-1])}.",
        )
    return shared[-1]


def extremes(scale_end: float) -> pl.Expr:
    """Each case's score if all of its missing results had this score."""
    total = pl.col("score").fill_null(0) * pl.col("repeats") + scale_end * pl.col("missing")
    return total / (pl.col("repeats") + pl.col("missing"))


def _check_systems(runs: Runs, systems: Sequence[str], known: Sequence[str]) -> None:
    for system in systems:
        if system not in known and "date" in runs.parameters:
            raise GoldkitError(
                f"{quoted(system)} has no result on {runs.parameters['date']}, when only {listing(known, 30)} ran.",
                "Check the name, or run it too. A baseline's results count on every date if they have no date column.",
            )
        one_of("system", system, known)


def _mean_instead(runs: Runs) -> tuple[Finding, ...]:
    if runs.measure.quantile is None:
        return ()
    name, statistic = quoted(runs.measure.name), runs.measure.statistic
    message = f"The figures here are about the mean of {name}, and not its {statistic}, which can move differently."
    return (flag("mean_instead", message, f"For the {statistic}, use scores, compare or release."),)


def _pooled_dates(rows: pl.DataFrame) -> list[Finding]:
    """Refuse a history, and warn of repeats from several dates: earlier successes would hide the latest failures."""
    if "date" not in rows.columns or rows["date"].n_unique() < 2:
        return []
    latest = f'set date="latest" or, on the command line, --date latest, for the results of {rows["date"].max()!s}'
    twice = repeats_on_two_dates(rows)
    if twice.height:
        row = twice.row(0, named=True)
        raise GoldkitError(
            f"Case {quoted(row['case_id'])} of {quoted(row['system'])} has the same run on several dates: "
            f"{listing(sorted(map(str, row['date'])))}.",
            f"Read one date: {latest}. To follow the results over time, use trend.",
        )
    spans = rows.group_by("system", "version", "case_id").agg(days=pl.col("date").drop_nulls().n_unique())
    pooled = spans.filter(pl.col("days") > 1)
    if pooled.is_empty():
        return []
    message = (
        f"Runs of {listing(names(pooled['system']), 3)} from {pooled['days'].max()!s} dates are pooled as repeats, "
        "so earlier results can hide a recent change."
    )
    return [flag("mixed_setups", message, f"If the system may have changed, {latest}.")]


def missing_findings(cases: pl.DataFrame, *, errors_fail: bool) -> list[Finding]:
    """A count of each kind of missing result among `Sample.cases`. Each question says whether they matter to it."""
    remedies = {
        "errored": "" if errors_fail else 'Run them again, or set errors="fail" to count them as failures.',
        "unscored": "Grade them again.",
        "absent": "Run them.",
    }
    findings = []
    for kind in LEFT_OUT:
        hit = cases.filter(pl.col(kind) > 0)
        if hit.height:
            fate = "counted as failed" if kind == "errored" and errors_fail else "left out, and not counted as failed"
            if kind == "errored" and not errors_fail and _counted(hit):
                fate = f"left out, but for {_counted(hit):,} whose recorded time or cost counts"
            results = count(int(hit[kind].sum()), f"{kind} result")
            message = f"{results} of {listing(names(hit['system']), 3)} {fate}."
            findings.append(flag(kind, message, remedies[kind], names(hit["case_id"])))
    return findings


def _counted(cases: pl.DataFrame) -> int:
    """The results that are not `scored`, and yet have a score."""
    return int(cases.select((pl.sum_horizontal(LEFT_OUT) - pl.col("missing")).sum()).item())


def _pooled_splits(table: pl.DataFrame) -> list[Finding]:
    splits = names(table["split"]) if "split" in table.columns else []
    if len(splits) < 2:
        return []
    message = f"The splits {listing(splits)} are pooled. Cases seen in development flatter a system."
    return [flag("pooled", message, "Set split to keep one.")]
