"""The one step that repeats an estimate overall, per stratum and per slice."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.measure import Row as Row
from goldkit._files.names import names, natural
from goldkit._stats.paired import holm
from goldkit._stats.spread import Codes, spread, z_value

Schema = Mapping[str, Any]
NO_STRATUM = "(no stratum)"
SMALL = 20
# No next step rests on a stratum or slice with fewer cases.
FEWEST_CASES = 5
INTERVAL: Schema = {"estimate": pl.Float64, "low": pl.Float64, "high": pl.Float64}


def scopes(cases: pl.DataFrame) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """The scope, name and rows of the whole, of each stratum and of each slice."""
    yield "overall", "all", cases
    for scope, rows in _tagged(cases):
        parts = rows.partition_by("_scope", as_dict=True, include_key=False)
        for name in natural(str(key[0]) for key in parts):
            yield scope, name, parts[name,]


def in_scopes(cases: pl.DataFrame) -> pl.DataFrame:
    """The rows of `scopes` as one frame, with their `scope` and `name`."""
    parts = [cases.with_columns(scope=pl.lit("overall"), name=pl.lit("all"))]
    for scope, rows in _tagged(cases):
        name = pl.col("_scope").cast(pl.String)
        rows = rows.sort(name.cast(pl.Enum(names(rows["_scope"]))), maintain_order=True)
        parts.append(rows.with_columns(scope=pl.lit(scope), name=name).drop("_scope"))
    return pl.concat(parts)


def by_scope(
    cases: pl.DataFrame,
    estimate: Callable[[pl.DataFrame], Row | Sequence[Row]],
    schema: Schema,
    *,
    within: Sequence[str] = (),
) -> pl.DataFrame:
    """A table of `scope`, `name` and `schema`, from the row or rows that `estimate` gives for each scope.

    With `within`, such as system and version, that is done for each of their values, which fill those columns.
    """
    parts = cases.partition_by(list(within), as_dict=True, maintain_order=True) if within else {(): cases}
    rows: list[Row] = []
    for key, part in parts.items():
        for scope, name, frame in scopes(part):
            found = estimate(frame)
            lead = {"scope": scope, "name": name, **dict(zip(within, key, strict=True))}
            rows += [{**lead, **row} for row in ([found] if isinstance(found, Mapping) else found)]
    return pl.DataFrame(rows, schema={"scope": pl.String, "name": pl.String, **schema})


def group_df(cases: pl.DataFrame) -> float | None:
    """The degrees of freedom that these cases' groups give: 0 for one group, None for independent cases."""
    groups = group_codes(cases)
    if groups is None or not len(groups):
        return None
    summary = spread(groups.astype(float), groups)
    return summary.df if summary.grouped else None


def case_df(cases: pl.DataFrame) -> float:
    """The degrees of freedom of an estimate from these cases, by their groups if they have any."""
    df = group_df(cases)
    return cases.height - 1.0 if df is None else df


def _tagged(cases: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """For strata and for slices, a row per case and place, whose name is in `_scope`."""
    if "stratum" in cases.columns and cases["stratum"].null_count() < cases.height:
        yield "stratum", cases.with_columns(_scope=pl.col("stratum").fill_null(NO_STRATUM))
    if "slices" in cases.columns:
        yield "slice", cases.with_columns(_scope=pl.col("slices")).explode("_scope").drop_nulls("_scope")


def group_codes(cases: pl.DataFrame) -> Codes | None:
    """Each case's group as a number. A case with no group is a group of its own."""
    if "group" not in cases.columns:
        return None
    group = cases["group"]
    # NumPy has NaN for null. Staying out of Polars' expressions matters here, as this runs for every stratum.
    codes = (group if group.dtype == pl.Categorical else group.cast(pl.Categorical)).to_physical().to_numpy()
    # Numbered by first appearance, since Polars' own codes differ from one process to the next.
    _, first, index = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(np.isnan(codes), np.arange(len(codes)), first[index])


def adjusted_p(table: pl.DataFrame) -> pl.Series:
    """The `p_value` of a table by scope under Holm's adjustment. The overall row stands alone."""
    overall, *parts = table["p_value"].to_list()
    return pl.Series([overall, *holm(parts)], dtype=pl.Float64)


def with_adjusted_limits(table: pl.DataFrame, measure: Measure, confidence: float) -> pl.DataFrame:
    """A table by scope with `adjusted_low` and `adjusted_high`, which miss zero just where `p_adjusted` is clear.

    Each interval of the family is stretched to the level at which Holm's method stopped, or to zero if that is short.
    """
    alpha, is_clear = 1 - confidence, pl.col("p_adjusted") < 1 - confidence
    unclear = max(table.slice(1).filter(~is_clear).height, 1)
    stretch = (
        pl.when(pl.col("scope") == "overall").then(1.0).otherwise(z_value(1 - alpha / unclear) / z_value(confidence))
    )
    estimate = pl.col("estimate")
    low, high = (estimate + (pl.col(limit) - estimate) * stretch for limit in ("low", "high"))
    low = (
        pl.when(~is_clear)
        .then(low.clip(upper_bound=0))
        .when(low * estimate < 0, estimate > 0)
        .then("low")
        .otherwise(low)
    )
    high = pl.when(~is_clear).then(high.clip(0)).when(high * estimate < 0, estimate < 0).then("high").otherwise(high)
    return table.with_columns(adjusted_low=low.clip(-measure.width), adjusted_high=high.clip(upper_bound=measure.width))


def verdict_of(measure: Measure, confidence: float, p: str = "p_adjusted") -> pl.Expr:
    """`better` or `worse` by the sign of a row's `estimate` if its p-value is clear, and else `inconclusive`."""
    direction = pl.when(measure.sign * pl.col("estimate") > 0).then(pl.lit("better")).otherwise(pl.lit("worse"))
    return pl.when(pl.col(p) < 1 - confidence).then(direction).otherwise(pl.lit("inconclusive"))


def worst_first(table: pl.DataFrame, *by: pl.Expr | str) -> pl.DataFrame:
    """The overall rows, then the others in rising order of `by`. Rows with no figure come first."""
    return table.sort(pl.col("scope") != "overall", *by, maintain_order=True)
