"""Caveats that several questions share."""

import polars as pl

from goldkit._core.sample import Sample
from goldkit._display.formats import where
from goldkit._files.names import names
from goldkit._findings import Finding, count, flag, listing, percent
from goldkit._stats.quantile import cases_needed

SET_PASS_AT = "pass_at to the limit that you can accept, with lower_is_better if less is better"
_FEW_DEGREES = 5
_MANY_MISSING = 0.1


def interval_findings(table: pl.DataFrame, sample: Sample) -> list[Finding]:
    """Why rows by scope have no figure, no interval or a rough one. They have `estimate`, `low`, `df` and `needed`."""
    return [*thin_findings(table), *quantile_findings(table, sample)]


def thin_findings(table: pl.DataFrame) -> list[Finding]:
    """`interval_findings` for a table of means, which may lack `needed`."""
    estimate, df = pl.col("estimate"), pl.col("df")
    short = pl.col("needed").is_not_null() if "needed" in table.columns else pl.lit(False)
    unbounded = estimate.is_not_null() & pl.col("low").is_null() & ~short
    kinds = [
        ("no_figure", estimate.is_null(), "There is no figure for {}: no case there has the scores needed.", ""),
        (
            "no_figure",
            unbounded & (df == 0),
            "There is no interval for {}: the cases there share one group, which says nothing about other groups.",
            "Add cases from other groups. If the groups are fixed categories, make them strata.",
        ),
        (
            "no_figure",
            unbounded & df.ne_missing(0),
            "There is no interval for {}: the measurement does not vary there, or does in only a few cases.",
            "If scores have fixed bounds, state them with scale.",
        ),
        (
            "rough",
            pl.col("low").is_not_null() & (df < _FEW_DEGREES - 1e-9),
            "Intervals for {} rest on few groups, so they are wide and rough.",
            "Cases from new groups help more than further cases from the same ones.",
        ),
    ]
    return [
        flag(code, message.format(where(hit)), remedy)
        for code, condition, message, remedy in kinds
        if (hit := table.filter(condition)).height
    ]


def quantile_findings(table: pl.DataFrame, sample: Sample) -> list[Finding]:
    """Which rows have too few cases for the sample's quantile, and how many it takes."""
    short, q = table.drop_nulls("needed"), sample.measure.quantile
    if q is None or short.is_empty():
        return []
    statistic, fewest = sample.measure.statistic, cases_needed(q, sample.confidence)
    message = f"There is no interval for the {statistic} in {where(short)}: that takes {fewest:,} independent cases."
    whole = short.filter(scope="overall")["needed"]
    if len(whole) and max(whole) > fewest:
        message += f" Groups, uneven repeats and early looks raise that, here to about {max(whole):,}."
    remedy = "Add cases." if q == 0.5 else "Add cases, or use a statistic nearer to the median."
    return [flag("no_figure", message, remedy)]


def many_missing(sample: Sample) -> list[Finding]:
    """A warning if a system lacks a tenth of its results, for a question that cannot bound what they would do."""
    missing, repeats = pl.col("missing").sum(), pl.col("repeats").sum()
    shares = sample.cases.group_by("system").agg(share=missing / (missing + repeats))
    shares = shares.filter(pl.col("share") >= _MANY_MISSING)
    if shares.is_empty():
        return []
    message = (
        f"Up to {percent(max(shares['share']), 0)} of the results of {listing(names(shares['system']), 3)} are "
        "missing, and the rest may not be like them."
    )
    return [flag("missing_could_reverse", message, "Fill in the missing results.")]


def tail_findings(extreme: list[str], of: str) -> list[Finding]:
    """The warning for `extreme_cases`, if there are any."""
    if not extreme:
        return []
    message = (
        f"There is a long tail in {of}: most of the variation comes from {count(len(extreme), 'extreme case')}. "
        "A mean then says little about a usual case, and its interval is rough."
    )
    remedy = (
        "Read the extreme cases, and drop none that was measured rightly. For a usual case or the tail, declare the "
        f'measure in metrics with the statistic "median" or "p95". For a rate, set {SET_PASS_AT}.'
    )
    return [flag("long_tail", message, remedy, extreme)]
