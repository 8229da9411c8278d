"""How much does a score move when nothing changed?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.case_scores import one_version
from goldkit._core.measure import Measure
from goldkit._core.planning import advised_repeats, worth_repeating
from goldkit._core.runs import CONFIGURATION, INSTRUMENT, Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row, by_scope, group_codes, worst_first
from goldkit._display import formats
from goldkit._display.result import Result, Tables
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._questions.caveats import many_missing
from goldkit._read.read_runs import as_runs
from goldkit._stats.mean import mean_interval
from goldkit._stats.paired import holm
from goldkit._stats.run_effect import run_effect_p, run_scores
from goldkit._stats.spread import Floats
from goldkit._stats.variance import Components, case_floor, components, noise_floor, pass_k, run_sd

MOST_RUNS = 1000
_MOST_DOTS = 20
_FEW_RUNS = 4
# A smaller stratum's floor says little more than that one case can flip.
_FEWEST_IN_STRATUM = 10
# With a smaller share of cases repeated, the floor is over a tenth too high for a run of them all.
_MOSTLY_REPEATED = 0.8

_MAIN = {
    "system": pl.String,
    **dict.fromkeys(("cases", "runs"), pl.Int64),
    **dict.fromkeys(("run_sd", "run_sd_low", "run_sd_high", "noise_floor"), pl.Float64),
    **dict.fromkeys(("flaky", "always_failing"), pl.Int64),
    "case_floor": pl.Float64,
    "repeated": pl.Int64,
}
_RUNS = {"system": pl.String, "run": pl.String, "cases": pl.Int64, "score": pl.Float64}
_ANSWERS = {"system": pl.String, **dict.fromkeys(("cases", "same_answer", "same_score", "regraded"), pl.Int64)}
_PASS_K = {
    "system": pl.String,
    "k": pl.Int64,
    **dict.fromkeys(("pass_at_k", "pass_all_k", "pass_all_low", "pass_all_high"), pl.Float64),
    "cases": pl.Int64,
}
_COMPONENTS = {"system": pl.String, **dict.fromkeys((*Components._fields, "p_value"), pl.Float64)}


def variance(
    runs: "Runs | Source", *, system: str | None = None, version: str | None = None, confidence: float = 0.95
) -> Result:
    """How far each system's score moves between runs with nothing changed: overall, per stratum and per slice.

    Parameters
    ----------
    runs : Runs, path or frame
        Results in which a system ran the same cases at least twice, with a `run` column that numbers the repeats.
        A system may have up to 1,000 runs.
    system : str, optional
        The one system to analyse. By default the tables hold them all, and the answer is about the noisiest.
    version : str, optional
        The dataset version. By default the latest.
    confidence : float
        The confidence level of the noise floor, the intervals and the test for a run effect.

    Returns
    -------
    Result
        `table` has a row per system and place, with the `noise_floor`: the gap that two future runs stay within.
        `tables["cases"]` has the cases that are flaky or always fail.

    Notes
    -----
    The components are those of a two-way analysis of variance of cases and runs, by Henderson's fitting-constants
    method where there are gaps. The run effect is tested by Cochran's Q, with Holm's adjustment over systems. The noise
    floor is the larger of a t limit on whole runs and a normal limit on the scatter within cases. From only two runs it
    is the allowance that `compare` makes for runs. pass^k is as in τ-bench. docs/methods/variance.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> rows = pl.DataFrame({"case_id": list("aabbcc"), "run": [1, 2] * 3, "score": [1, 1, 1, 0, 0, 0]})
    >>> gk.variance(rows).tables["cases"].select("case_id", "kind").rows()
    [('b', 'flaky'), ('c', 'always_failing')]
    """
    runs = as_runs(runs)
    sample = one_version(runs, confidence, [] if system is None else [system], version)
    narrow = replace(sample, rows=sample.rows.select(pl.col("^(system|case_id|run|score|output)$")))
    each = [_system_tables(own) for own in narrow.parts("system").values()]
    tables = {name: pl.concat(found[name] for found in each) for name in each[0]}
    adjusted = pl.Series(holm(tables["components"]["p_value"].to_list()), dtype=pl.Float64)
    tables["components"] = tables["components"].with_columns(p_adjusted=adjusted, run_effect=adjusted < 1 - confidence)
    table = tables.pop("main")
    public = table.drop("case_floor", "repeated")
    tables["strata"] = worst_first(public, -pl.col("noise_floor")).filter(pl.col("scope") != "overall")
    findings = [*sample.findings, *many_missing(sample), *_not_repeats(sample), *_thin(sample, table)]
    return Result(
        "variance",
        *_answer(sample, table, tables),
        public,
        tables,
        [*findings, *_causes(sample, tables)],
        {"system": system, "version": sample.version, "confidence": confidence, **runs.parameters},
        runs.inputs,
        _main=_main_view,
        _unpublished=["strata", "flips"],
    )


def _system_tables(sample: Sample) -> dict[str, pl.DataFrame]:
    system, rows, measure, confidence = sample.system, sample.rows, sample.measure, sample.confidence
    _refuse_unshared_runs(system, rows)
    matrix, run_names = sample.run_matrix(), sample.run_names()
    cases = _classified(sample.cases, matrix, measure)
    cases = cases.join(_outputs(rows), on="case_id", how="left", maintain_order="left")

    def noise(part: pl.DataFrame) -> Row:
        scores = part["scores"].to_numpy()
        sd = run_sd(scores, confidence, bounds=measure.bounds)
        countable = measure.kind == "pass/fail" and sd.estimate is not None
        return {
            "cases": part["score"].count(),
            "runs": int((~np.isnan(scores)).any(axis=0).sum()),
            **dict(zip(("run_sd", "run_sd_low", "run_sd_high"), sd, strict=True)),
            "noise_floor": noise_floor(scores, confidence, bounds=measure.bounds),
            "case_floor": case_floor(scores, confidence, bounds=measure.bounds),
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
    worth = worth_repeating(matrix, cases).select(
        pl.lit(system).alias("system"),
        pl.exclude("worthwhile"),
        noise_floor=pl.lit(main["noise_floor"][0], pl.Float64) / pl.col("repeats").sqrt(),
        worthwhile="worthwhile",
    )
    listed = _listed(cases)
    by_tries = list(_pass_k(cases, confidence)) if measure.kind == "pass/fail" else []
    return {
        "main": main,
        "cases": listed,
        "flips": _flips(listed, run_names, measure),
        "pass_k": pl.DataFrame(by_tries, _PASS_K, orient="row"),
        "runs": by_scope(cases, each_run, _RUNS, within=["system"]),
        "components": pl.DataFrame([(system, *parts, p_value)], schema=_COMPONENTS, orient="row"),
        "repeats": worth,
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


def _classified(cases: pl.DataFrame, matrix: Floats, measure: Measure) -> pl.DataFrame:
    """Add each case's `scores` by run, their `spread`, its `passes`, and its `kind` if it deserves a look."""
    binary = measure.kind == "pass/fail"
    repeated, varies = pl.col("repeats") > 1, pl.col("spread") > 0
    return cases.with_columns(
        scores=pl.Series(matrix),
        spread=pl.Series(np.fmax.reduce(matrix, axis=1) - np.fmin.reduce(matrix, axis=1), nan_to_null=True),
        passes=pl.Series((matrix == measure.best).sum(axis=1)) if binary else pl.lit(None, pl.Int64),
    ).with_columns(
        kind=pl.when(varies)
        .then(pl.lit("flaky" if binary else "varying"))
        .when(repeated & (pl.col("passes") == 0))
        .then(pl.lit("always_failing"))
    )


def _outputs(rows: pl.DataFrame) -> pl.DataFrame:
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
    listed = cases.drop_nulls("kind").sort(-pl.col("spread"), lopsided, maintain_order=True).rename({"repeats": "runs"})
    scores = pl.col("scores").arr.to_list().list.eval(pl.element().fill_nan(None))
    ids = pl.col("^(case_id|stratum)$")
    return listed.select("system", ids, "kind", "passes", "runs", "score", "spread", scores, "regraded")


def _flips(listed: pl.DataFrame, run_names: list[str], measure: Measure) -> pl.DataFrame:
    """A row per run of each case whose score changed."""
    runs = pl.lit([name or "unnamed" for name in run_names])
    moved = listed.filter(pl.col("spread") > 0).select("system", "case_id", run=runs, score="scores")
    flips = moved.explode("run", "score").drop_nulls("score")
    if measure.kind != "pass/fail":
        return flips.with_columns(verdict=pl.lit(None, pl.String))
    return flips.with_columns(verdict=pl.when(score=measure.best).then(pl.lit("pass")).otherwise(pl.lit("fail")))


def _pass_k(cases: pl.DataFrame, confidence: float) -> Iterator[tuple[object, ...]]:
    repeats, groups = cases["repeats"].to_numpy(), group_codes(cases)
    any_of, all_of = pass_k(cases["passes"].to_numpy(), repeats, int(repeats.max()))
    for k in range(1, any_of.shape[1] + 1):
        enough = repeats >= k
        every = mean_interval(all_of[enough, k - 1], None if groups is None else groups[enough], confidence=confidence)
        yield cases["system"][0], k, float(any_of[enough, k - 1].mean()), *every, int(enough.sum())


def _changed_settings(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each setting that differs between the runs of a case, with the values that it takes there."""
    changed = {}
    for name in (name for name in (*CONFIGURATION, *INSTRUMENT) if name in rows.columns):
        used = rows.select("system", "case_id", name).drop_nulls().unique()
        conflicting = used.filter(pl.struct("system", "case_id").is_duplicated())
        if conflicting.height:
            changed[name] = conflicting
    return changed


def _not_repeats(sample: Sample) -> Iterator[Finding]:
    """Runs are only repeats if system and grader stayed the same."""
    for name, conflicting in _changed_settings(sample.rows).items():
        message = (
            f"The runs of {listing(names(conflicting['system']), 3)} differ in {name} "
            f"({listing(names(conflicting[name]))}), so some of this movement may be real."
        )
        yield flag("mixed_setups", message, "Give each set-up its own system name.")


def _thin(sample: Sample, table: pl.DataFrame) -> Iterator[Finding]:
    """Why a figure is missing or rough."""
    no_sd, repeats = pl.col("run_sd").is_null(), pl.col("repeats")
    if once := names(table.filter(no_sd, scope="overall")["system"]):
        message = f"No case of {listing(once)} was scored twice, so its noise cannot be measured."
        remedy = 'Run it three times or more. If the file numbers its repeats, map that column to "run".'
        yield flag("not_given", message, remedy)
    table, cases = (rows.filter(~pl.col("system").is_in(once)) for rows in (table, sample.cases))
    if (unrepeated := table.filter(no_sd)).height:
        message = f"There is no figure for {formats.where(unrepeated)}: no case there was scored twice."
        yield flag("no_figure", message, "Repeat those cases too.")
    if (steady := table.filter(~no_sd, pl.col("run_sd_high").is_null())).height:
        message = f"There is no interval for {formats.where(steady)}: every run gave the same mean."
        yield flag("no_figure", message, "If scores have fixed bounds, state them with scale.")
    if few := names(table.filter(pl.col("runs") < _FEW_RUNS, scope="overall")["system"]):
        message = f"With fewer than {_FEW_RUNS} runs of {listing(few)}, the noise floor is rough, and often too high."
        yield flag("rough", message, "Five runs pin it down far better.")
    if short := names(cases.filter(repeats.is_between(1, repeats.max().over("system") - 1))["case_id"]):
        message = (
            f"Some runs have no score for {count(len(short), 'case')}. The noise is that of a run with as many gaps, "
            "and pass@k leaves out cases with fewer than k scores."
        )
        yield flag("left_out", message, "", short)
    if sample.measure.kind != "pass/fail":
        message = "Flaky cases, pass@k and pass^k need pass/fail scores."
        yield flag("no_figure", message, "Set pass_at to the score from which a result passes.")


def _causes(sample: Sample, tables: Tables) -> Iterator[Finding]:
    """What the noise is made of."""
    parts = tables["components"]
    if shared := names(parts.filter("run_effect")["system"]):
        message = f"Whole runs of {listing(shared)} move together, so one run cannot tell a change from a bad day."
        yield flag("run_effect", message, "Interleave the calls of systems that you compare.")
    if unsplit := names(parts.filter(pl.col("residual").is_null(), pl.col("p_value").is_not_null())["system"]):
        message = f"Too few cases of {listing(unsplit)} were repeated to split the variance into its sources."
        yield flag("no_figure", message, "Repeat more cases.")
    # A measurement such as a latency does not come from grading the output.
    if sample.measure.bounds and (regraded := names(tables["cases"].filter("regraded")["case_id"])):
        message = f"In {count(len(regraded), 'case')} the very same output got different scores in different runs."
        remedy = "Unless scores rest on more than the output, that noise is the grader's: fix the grader first."
        yield flag("grader_noise", message, remedy, regraded)


def _noisiest_first(table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(scope="overall").sort("noise_floor", descending=True, nulls_last=True, maintain_order=True)


def _answer(sample: Sample, table: pl.DataFrame, tables: Tables) -> tuple[str, str]:
    """The headline and the next step, for the noisiest system."""
    ranked = _noisiest_first(table)
    top, systems = ranked.row(0, named=True), ranked["noise_floor"].count()
    if not systems:
        next_step = "Run the same system three to five times, and number the repeats in a run column."
        return "Cannot tell how much the score moves: no case was scored more than once.", next_step
    own = {name: rows.filter(system=top["system"]) for name, rows in {"main": table, **tables}.items()}
    name, floor = quoted(top["system"]), formats.amount(top["noise_floor"], sample.measure)
    who = f"{name}, the noisiest of {systems:,} systems," if systems > 1 else name
    if doubt := _doubt(sample, top, own):
        reason, next_step = doubt
        return f"Cannot tell how far {who} moves with nothing changed: {reason}.", next_step

    stuck = f", and {top['always_failing']:,} failed every time" if top["always_failing"] else ""
    if moved := int((own["cases"]["spread"] > 0).sum()):
        changed = "passed only in some runs" if top["flaky"] else "changed score"
        cases = f"{moved:,} of its {count(top['cases'], 'case')} {changed}"
        headline = f"Two runs of {who} can differ by up to {floor} with nothing changed. {cases}{stuck}."
        if top["runs"] == 2 and top["noise_floor"] > 2 * top["case_floor"]:
            luck = formats.amount(top["case_floor"], sample.measure)
            headline = f"Two runs of {who} can differ by {luck} by luck, and {floor} if whole runs move. {cases}."
    else:
        headline = f"No case of {name} changed its score in {count(top['runs'], 'run')}{stuck}."
        if top["noise_floor"]:
            headline += f" Rarer flips could still move the score by up to {floor}."
    return headline, _next_step(top, own, moved, sample.measure, advised_repeats(tables["repeats"]))


def _doubt(sample: Sample, top: Row, own: Tables) -> tuple[str, str] | None:
    """Why the floor is no guide to what is noise, and what to do about it."""
    if settings := _changed_settings(sample.of(top["system"]).rows):
        reason = f"its runs differ in {' and '.join(settings)}, so their movement may be real"
        return reason, "Give each set-up its own system name, and repeat one of them unchanged."
    if top["repeated"] < _MOSTLY_REPEATED * top["cases"]:
        floor = formats.amount(top["noise_floor"], sample.measure)
        reason = f"the floor of {floor} is for only the {count(top['repeated'], 'case')} with repeats"
        return reason, "Repeat the other cases too, since a score on them all is steadier."
    if top["runs"] == 2 and own["components"]["run_effect"][0]:
        scores = own["runs"].filter(scope="overall")["score"].drop_nulls()
        gap = formats.amount(abs(scores[0] - scores[1]), sample.measure)
        reason = f"its two runs differ by {gap}, more than chance in single cases explains"
        return reason, "Whole runs move together, it seems. Run it five times to learn how far."
    if top["noise_floor"] >= sample.measure.width:
        reason = f"{count(top['runs'], 'run')} of {count(top['cases'], 'case')} rule out no size of move"
        return reason, "Add runs, and cases if there are few."
    return None


def _next_step(top: Row, own: Tables, moved: int, measure: Measure, repeats: int | None) -> str:
    if measure.bounds and own["cases"]["regraded"].sum() > moved / 2:
        return "The same output got different scores, so check the grader before you pay for more calls."
    if repeats and own["components"]["run_effect"][0]:
        return f"Whole runs move together, so run each case {repeats} times."
    if not top["noise_floor"]:
        return "Spend further calls on new cases, since repeats do not sharpen the score."
    # Much of such a floor is the allowance for having few runs, and a comparison may well find a smaller move real.
    limit = top["case_floor"] if top["noise_floor"] > 2 * top["case_floor"] else top["noise_floor"]
    noise = f"Treat a move of less than {formats.amount(limit, measure)} between two single runs as noise"
    is_wider = pl.col("noise_floor").is_between(top["noise_floor"], measure.width, closed="none")
    strata = own["main"].filter(is_wider, pl.col("repeated") >= _FEWEST_IN_STRATUM, scope="stratum")
    if moved and strata.height:
        name, widest = strata.select("name", "noise_floor").row(strata["noise_floor"].arg_max() or 0)
        noise += f", and more in a stratum: up to {formats.amount(widest, measure)} in {quoted(name)}"
    return f"{noise}. For a comparison, run each case {repeats} times." if moved and repeats else f"{noise}."


def _main_view(result: Result) -> View:
    """Every system's noise; or, of one system, the noise in every place."""
    rows, by = _noisiest_first(result.table), "system"
    if not rows["noise_floor"].count():
        return View(empty="No case was scored more than once.")
    if rows.height == 1:
        rows, by = pl.concat([rows, result.tables["strata"]]), "where"
    columns = [by, "noise_floor", "flaky", "always_failing", "cases", "runs", "run_sd", "run_sd_interval"]
    return show(result, rows, columns, chart=_runs_on_floor(result, rows.drop_nulls("noise_floor"), by))


def _runs_on_floor(result: Result, rows: pl.DataFrame, by: str) -> Any:
    """Each run as a dot about its mean, on a bar as long as the noise floor."""
    from goldkit._display.marks import MOST_LABELS
    from goldkit._display.plot import plot, rule
    from goldkit._display.theme import BLUE, caption

    key, half, drawn = ["scope", "name", "system"], pl.col("noise_floor") / 2, rows.head(MOST_LABELS)
    floors = drawn.with_columns(away=-half, away_high=half)
    runs = drawn.select(key).join(result.tables["runs"].drop_nulls("score"), on=key, maintain_order="left_right")
    runs = runs.with_columns(away=pl.col("score") - pl.col("score").mean().over(key))
    runs = runs.filter(pl.int_range(pl.len()).over(key) < _MOST_DOTS)
    bars = plot(result, floors, x="away", x2="away_high", y=by).mark_bar(color=BLUE, opacity=0.25, size=16)
    dots = plot(result, runs, x="away", y=by, detail="run").mark_point(color=BLUE, opacity=0.75, size=55, filled=True)
    cuts = [f"The first {drawn.height} of {rows.height:,}"] if rows.height > drawn.height else []
    if (drawn["runs"] > _MOST_DOTS).any():
        cuts.append(f"The first {_MOST_DOTS} runs")
    chart = bars + dots + rule(0, "mean of runs")
    chart.height, chart.title = 30 * drawn.height, caption(". ".join(cuts))
    return chart
