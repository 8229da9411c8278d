"""Some cases that stand for the whole set: choosing them from earlier results, and estimating the whole from them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.case_scores import missing_findings, sample_of
from goldkit._core.repeats import repeats_on_two_dates
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row, group_codes
from goldkit._core.versions import NEARLY_ALL
from goldkit._findings import Finding, GoldkitError, count, flag, listing
from goldkit._stats.bridge import Values, typical_p
from goldkit._stats.regression import SUBSET, regression_mean
from goldkit._stats.subset import Pool, draw

# Further earlier results add little to an estimate, and take long to try.
_MOST_EARLIER = 40
# A drawn subset is more like the whole set than a random one, so this seldom doubts it.
_UNLIKE = 0.01
ESTIMATED = {
    **dict.fromkeys(("system", "version"), pl.String),
    **dict.fromkeys(("cases", "all_cases", "earlier_runs"), pl.Int64),
    **INTERVAL,
    **dict.fromkeys(("measured", "worth"), pl.Float64),
}


class Subset(NamedTuple):
    """The ids that were picked, and any table of `earlier_scores` that was at hand then, with its `metric`."""

    ids: Sequence[str]
    earlier: pl.DataFrame | None = None


def dated_cases(runs: Runs, version: str | None) -> pl.DataFrame:
    """`Sample.cases`, with the dates of a history kept apart. A log of failures has no scores to go by."""
    if runs.failure_log:
        return sample_of(runs, version=version).cases.with_columns(score=pl.lit(None, pl.Float64))
    return sample_of(runs, version=version, by_date=not repeats_on_two_dates(runs.rows).is_empty()).cases


def earlier_scores(cases: pl.DataFrame) -> pl.DataFrame:
    """From one version's `Sample.cases`, a row per case with its `earlier` scores, as an array with NaN for gaps.

    They are of each system that ran nearly all the scored cases, and in a history of each date, the latest first.
    """
    key = [name for name in ("date", "system") if name in cases.columns]
    traits = pl.col("^(case_id|stratum|group)$").cast(pl.String)
    table = cases.select(traits).unique("case_id").sort("case_id")
    scored = cases.drop_nulls("score")
    full = scored.filter(pl.len().over(key) >= NEARLY_ALL * scored["case_id"].n_unique())
    full = full.select(traits, "score", column=pl.struct(pl.col(key).cast(pl.String)).rank("dense", descending=True))
    full = full.filter(pl.col("column") <= _MOST_EARLIER).join(table.with_row_index("row"), on="case_id")
    scores = np.full((table.height, full["column"].n_unique()), np.nan)
    scores[full["row"].to_numpy(), full["column"].to_numpy() - 1] = full["score"].to_numpy()
    return table.with_columns(earlier=pl.Series(scores)) if scores.size else table


def pool_of(table: pl.DataFrame) -> Pool:
    """`table` is from `earlier_scores`."""
    groups, strata = group_codes(table), np.zeros(table.height, dtype=np.int64)
    if "stratum" in table.columns:
        strata = table["stratum"].rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    groups = np.arange(table.height) if groups is None else np.unique(groups, return_inverse=True)[1]
    return Pool(groups, strata, table["earlier"].to_numpy() if "earlier" in table else np.empty((table.height, 0)))


def picked(table: pl.DataFrame, size: int, seed: int) -> pl.DataFrame:
    """The `case_id` and `stratum` of a subset of the cases of `earlier_scores`."""
    stratum = pl.col("stratum") if "stratum" in table.columns else pl.lit(None, pl.String)
    return table.filter(draw(pool_of(table), size, np.random.default_rng(seed))).select("case_id", stratum=stratum)


def last_dates(runs: Runs) -> Runs:
    """Of a history, each system's last date. The dates before it are earlier results, which `scores` does not list."""
    if repeats_on_two_dates(runs.rows).is_empty():
        return runs
    date = pl.col("date")
    return replace(runs, rows=runs.rows.filter(date.eq_missing(date.max().over("system", "version"))))


def from_subset(sample: Sample, history: pl.DataFrame, subset: Subset) -> tuple[Sample, pl.DataFrame]:
    """The whole set's estimate for each system that ran only the subset, and a sample that expects no more of them.

    `history` is from `dated_cases`.
    """
    is_picked = pl.col("case_id").cast(pl.String).is_in(list(subset.ids))
    if not sample.cases.select(is_picked.any()).item():
        raise GoldkitError(
            f"No case of the subset ({listing(subset.ids, 3)}) is in these results.", "Give the subset that was run."
        )
    has_score = pl.col("score").is_not_null()
    ran_only_subset = (has_score.any() & ~(has_score & ~is_picked).any()).over("system", "version")
    ran_others = (has_score & ~is_picked).any().over(name for name in ("system", "date") if name in history.columns)
    rows: list[Row] = []
    findings: list[Finding] = []
    for (version,), part in sample.cases.filter(ran_only_subset).partition_by("version", as_dict=True).items():
        own = history.filter(pl.col("version").eq_missing(version))
        table = earlier_scores(own.with_columns(score=pl.when(ran_others).then("score")))
        # Results that hold only the subset know nothing of the other cases, but its own Result does.
        if "earlier" not in table.columns and subset.earlier is not None:
            table = _with_carried(table, subset.earlier, subset, sample)
        if table.select(is_picked.all()).item():
            continue
        findings += _doubts(table, table.select(is_picked).to_series().to_numpy(), subset, sample)
        rows += [_estimate(cases, table, sample) for cases in part.partition_by("system")]
    estimated = pl.DataFrame(rows, schema=ESTIMATED)
    if not rows:
        message = "Nothing is estimated: no system ran only the subset, of a set that is known to hold more."
        findings.append(flag("option_unused", message, "Read the subset's results together with the earlier ones."))
    cases = sample.cases.filter(is_picked | ~ran_only_subset)
    expected = missing_findings(cases, errors_fail=False)
    kept = [each for each in sample.findings if each.code != "absent"] + [f for f in expected if f.code == "absent"]
    return replace(sample, cases=cases, findings=(*kept, *findings)), estimated


def _with_carried(table: pl.DataFrame, carried: pl.DataFrame, subset: Subset, sample: Sample) -> pl.DataFrame:
    """The set as the subset's Result knows it, less any case that these results show to have left it since."""
    if carried["metric"][0] != sample.measure.name:
        carried = carried.drop("earlier", strict=False)
    if table["case_id"].is_in(list(subset.ids)).all():
        return carried
    return carried.join(table, on="case_id", how="semi", maintain_order="left")


def _estimate(cases: pl.DataFrame, table: pl.DataFrame, sample: Sample) -> Row:
    own = cases.select(pl.col("case_id").cast(pl.String), "score")
    scores = table.join(own, on="case_id", how="left", maintain_order="left")["score"].to_numpy()
    earlier, plain = pool_of(table).earlier, sample.estimate(cases)
    row = {"system": cases["system"][0], "version": cases["version"][0], "all_cases": table.height, **plain}
    row |= {"measured": plain["estimate"], "earlier_runs": 0}
    # A quantile has no regression estimate, but the subset's own is fair.
    if sample.measure.quantile is not None or not earlier.size:
        return row
    bounds, groups = sample.measure.bounds, group_codes(table)
    found = regression_mean(earlier, scores, groups, bounds=bounds, ridge=SUBSET, confidence=sample.confidence)
    return row | found.interval._asdict() | {"worth": found.worth, "earlier_runs": earlier.shape[1]}


def _doubts(table: pl.DataFrame, is_picked: np.ndarray, subset: Subset, sample: Sample) -> Iterator[Finding]:
    if gone := sorted(set(subset.ids) - set(table["case_id"])):
        message = f"The set lacks {count(len(gone), 'case')} of the subset."
        yield flag("left_out", message, "Pick a new subset whenever the set changes.", gone)
    if "earlier" not in table.columns:
        message = "No system has results on the whole set, so the estimate is the subset's own score."
        yield flag("not_given", message, "Read earlier results too, which narrow the interval.")
        return
    ease = table["earlier"].arr.to_list().list.eval(pl.element().fill_nan(None)).list.mean().to_numpy()
    groups, known = pool_of(table).groups, ~np.isnan(ease)
    inside, outside = (Values(ease[part], groups[part]) for part in (known & is_picked, known & ~is_picked))
    p_value = typical_p(inside, outside, bounds=sample.measure.bounds)
    if p_value is not None and p_value < _UNLIKE:
        message = "Earlier systems scored clearly otherwise on the subset than on the rest, so it is no fair sample."
        yield flag("not_random", message, "Let subset pick the cases, or run them all.")


def with_estimates(table: pl.DataFrame, estimated: pl.DataFrame, sample: Sample) -> pl.DataFrame:
    """A table of scores, with these estimates in its overall rows, and a `basis` for every row."""
    key = ["system", "version"]
    found = estimated.select(*key, pl.col(*INTERVAL, "measured").name.prefix("whole_"))
    table = table.join(found, on=key, how="left", nulls_equal=True, maintain_order="left")
    is_estimated = pl.col("whole_estimate").is_not_null()
    is_whole = is_estimated & (pl.col("scope") == "overall")
    moved = pl.when(is_whole).then(pl.col("whole_estimate") - pl.col("whole_measured")).otherwise(0.0)
    return table.with_columns(
        *(pl.when(is_whole).then(f"whole_{name}").otherwise(name).alias(name) for name in INTERVAL),
        (pl.col("worst_case", "best_case") + moved).clip(*sample.measure.bounds or (None, None)),
        basis=pl.when(is_estimated).then(pl.lit("subset")).otherwise(pl.lit("measured")),
    ).drop("^whole_.*$")
