"""How far scores move between repeats."""

from dataclasses import replace

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row, by_scope, group_codes
from goldkit._findings import GoldkitError, quoted
from goldkit._stats.mean import mean_interval
from goldkit._stats.paired import holm
from goldkit._stats.run_effect import run_effect_p, run_scores
from goldkit._stats.spread import Floats, spread, t_errors
from goldkit._stats.variance import Components, case_floor, components, noise_floor, pass_k, run_sd

MOST_RUNS = 1000
# A repeat is worth paying for while it narrows the score's interval by this share. That never holds past the tenth.
WORTHWHILE = 0.05
_MOST_REPEATS = 10

_MAIN = {
    "system": pl.String,
    **dict.fromkeys(("cases", "runs"), pl.Int64),
    **dict.fromkeys(("run_sd", "run_sd_low", "run_sd_high", "noise_floor"), pl.Float64),
    **dict.fromkeys(("flaky", "always_failing"), pl.Int64),
    "case_floor": pl.Float64,
    "repeated": pl.Int64,
}
# Columns of the main table that only the wording uses.
INTERNAL = ("case_floor", "repeated")
_RUNS = {"system": pl.String, "run": pl.String, "cases": pl.Int64, "score": pl.Float64}
_ANSWERS = {"system": pl.String, **dict.fromkeys(("cases", "same_answer", "same_score", "regraded"), pl.Int64)}
_PASS_K = {
    "system": pl.String,
    "k": pl.Int64,
    **dict.fromkeys(("pass_at_k", "pass_all_k", "pass_all_low", "pass_all_high"), pl.Float64),
    "cases": pl.Int64,
}
_COMPONENTS = {"system": pl.String, **dict.fromkeys((*Components._fields, "p_value"), pl.Float64)}
_REPEATS = {
    "system": pl.String,
    "repeats": pl.Int64,
    **dict.fromkeys(("standard_error", "gain", "with_new_cases", "noise_floor"), pl.Float64),
    "worthwhile": pl.Boolean,
}


def noise_tables(sample: Sample) -> dict[str, pl.DataFrame]:
    """The main table and the detail tables, for every system."""
    narrow = replace(sample, rows=sample.rows.select(pl.col("^(system|case_id|run|score|output)$")))
    each = [_system_tables(own) for own in narrow.parts("system").values()]
    tables = {name: pl.concat(found[name] for found in each) for name in each[0]}
    adjusted = pl.Series(holm(tables["components"]["p_value"].to_list()), dtype=pl.Float64)
    run_effect = adjusted < 1 - sample.confidence
    return tables | {"components": tables["components"].with_columns(p_adjusted=adjusted, run_effect=run_effect)}


def noisiest_first(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(scope="overall").sort("noise_floor", descending=True, nulls_last=True, maintain_order=True)


def _system_tables(sample: Sample) -> dict[str, pl.DataFrame]:
    system, cases, rows, scale, confidence = sample.system, sample.cases, sample.rows, sample.measure, sample.confidence
    _refuse_unshared_runs(system, rows)
    matrix, run_names = sample.run_matrix(), sample.run_names()
    cases = _classified(cases, matrix, scale).join(_answers(rows), on="case_id", how="left", maintain_order="left")

    def noise(part: pl.DataFrame) -> Row:
        scores = part["scores"].to_numpy()
        sd = run_sd(scores, confidence, bounds=scale.bounds)
        countable = scale.kind == "pass/fail" and sd.estimate is not None
        return {
            "cases": part["score"].count(),
            "runs": int((~np.isnan(scores)).any(axis=0).sum()),
            **dict(zip(("run_sd", "run_sd_low", "run_sd_high"), sd, strict=True)),
            "noise_floor": noise_floor(scores, confidence, bounds=scale.bounds),
            "case_floor": case_floor(scores, confidence, bounds=scale.bounds),
            "repeated": (part["repeats"] > 1).sum(),
            **{kind: (part["kind"] == kind).sum() if countable else None for kind in ("flaky", "always_failing")},
        }

    def each_run(part: pl.DataFrame) -> list[Row]:
        scores = part["scores"].to_numpy()
        sizes = (~np.isnan(scores)).sum(axis=0).tolist()
        means = iter(run_scores(scores).tolist() if any(sizes) else [])
        return [
            {"run": name or None, "cases": size, "score": next(means) if size else None}
            for name, size in zip(run_names, sizes, strict=True)
        ]

    def stability(part: pl.DataFrame) -> Row:
        answered = part.filter(pl.col("answers").is_not_null())
        same = answered["answers"] == 1
        return {
            "cases": answered.height,
            "same_answer": same.sum(),
            "same_score": (~same & (answered["spread"] == 0)).sum(),
            "regraded": answered["regraded"].sum(),
        }

    main = by_scope(cases, noise, _MAIN, within=["system"])
    parts, p_value = components(matrix), run_effect_p([matrix])
    # From a few runs the run component is mostly chance, and would call for repeats that buy nothing.
    planned = parts if p_value is not None and p_value < 1 - confidence else parts._replace(run=0.0)
    return {
        "main": main,
        "cases": _listed(cases),
        "pass_k": pl.DataFrame(_pass_k(cases, confidence) if scale.kind == "pass/fail" else [], schema=_PASS_K),
        "runs": by_scope(cases, each_run, _RUNS, within=["system"]),
        "components": pl.DataFrame([(system, *parts, p_value)], schema=_COMPONENTS, orient="row"),
        "repeats": pl.DataFrame(_repeats(main.row(0, named=True), planned, cases.drop_nulls("score")), schema=_REPEATS),
        "answers": by_scope(cases if "output" in rows else cases.clear(), stability, _ANSWERS, within=["system"]),
    }


def _refuse_unshared_runs(system: str, rows: pl.DataFrame) -> None:
    runs = rows["run"].n_unique()
    if runs > MOST_RUNS or 1 < rows["case_id"].n_unique() < runs == rows.height:
        raise GoldkitError(
            f"{quoted(system)} has {runs:,} different runs in {rows.height:,} rows, but a run is one pass over the "
            f"cases, and variance takes at most {MOST_RUNS:,}.",
            "Number each case's repeats 1, 2, 3 and so on, so that cases share their runs.",
        )


def _classified(cases: pl.DataFrame, matrix: Floats, scale: Measure) -> pl.DataFrame:
    """Add each case's `scores` by run, their `spread`, its `passes`, and its `kind` if it deserves a look."""
    binary = scale.kind == "pass/fail"
    repeated, varies = pl.col("repeats") > 1, pl.col("spread") > 0
    return cases.with_columns(
        scores=pl.Series(matrix),
        spread=pl.Series(np.fmax.reduce(matrix, axis=1) - np.fmin.reduce(matrix, axis=1), nan_to_null=True),
        passes=pl.Series((matrix == scale.best).sum(axis=1)) if binary else pl.lit(None, pl.Int64),
    ).with_columns(
        kind=pl.when(varies)
        .then(pl.lit("flaky" if binary else "varying"))
        .when(repeated & (pl.col("passes") == 0))
        .then(pl.lit("always_failing"))
    )


def _answers(rows: pl.DataFrame) -> pl.DataFrame:
    """For cases with two scored outputs or more: how many differ, and whether one of them got two scores."""
    if "output" not in rows.columns:
        rows = rows.clear().with_columns(output=pl.lit(None, pl.String))
    return (
        rows.drop_nulls(["output", "score"])
        .group_by("case_id", pl.col("output").str.strip_chars())
        .agg(times=pl.len(), regraded=pl.col("score").min() < pl.col("score").max())
        .group_by("case_id")
        .agg(pl.col("times").sum(), pl.col("regraded").any(), answers=pl.len())
        .filter(pl.col("times") > 1)
        .drop("times")
    )


def _listed(cases: pl.DataFrame) -> pl.DataFrame:
    """The cases that vary, the least predictable first, and then those that always fail."""
    lopsided = (pl.col("passes") / pl.col("repeats") - 0.5).abs().round(9)
    return (
        cases.drop_nulls("kind")
        .sort(-pl.col("spread"), lopsided, maintain_order=True)
        .select(
            "system",
            pl.col("^(case_id|stratum)$"),
            "kind",
            "passes",
            pl.col("repeats").alias("runs"),
            "score",
            "spread",
            pl.col("scores").arr.to_list().list.eval(pl.element().fill_nan(None)),
            "regraded",
        )
    )


def _pass_k(cases: pl.DataFrame, confidence: float) -> list[Row]:
    repeats, groups = cases["repeats"].to_numpy(), group_codes(cases)
    any_of, all_of = pass_k(cases["passes"].to_numpy(), repeats, int(repeats.max()))
    rows: list[Row] = []
    for k in range(1, any_of.shape[1] + 1):
        enough = repeats >= k
        every = mean_interval(all_of[enough, k - 1], None if groups is None else groups[enough], confidence=confidence)
        figures = (cases["system"][0], k, float(any_of[enough, k - 1].mean()), *every, int(enough.sum()))
        rows.append(dict(zip(_PASS_K, figures, strict=True)))
    return rows


def _repeats(whole: Row, parts: Components, cases: pl.DataFrame) -> list[Row]:
    """The score's standard error by number of repeats, beside that of spending the same calls on new cases."""
    if parts.case is None or parts.run is None or parts.residual is None:
        return []
    case, run, residual = max(parts.case, 0) / whole["cases"], max(parts.run, 0), parts.residual / whole["cases"]
    (alone, _), (together, _) = t_errors(spread(cases["score"].to_numpy(), group_codes(cases)))
    case += max(together**2 - alone**2, 0) if "group" in cases.columns else 0
    rows: list[Row] = []
    for repeats in range(1, _MOST_REPEATS + 1):
        error = (case + (run + residual) / repeats) ** 0.5
        gain = None
        if rows:
            before = rows[-1]["standard_error"]
            gain = 1 - error / before if before else 0.0
        figures = (error, gain, (run + (case + residual) / repeats) ** 0.5, whole["noise_floor"] / repeats**0.5)
        worthwhile = gain is None or gain >= WORTHWHILE
        rows.append(dict(zip(_REPEATS, (whole["system"], repeats, *figures, worthwhile), strict=True)))
    return rows
