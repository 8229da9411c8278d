"""How good is each system, and how sure are we?"""

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import NamedTuple

import polars as pl

from goldkit._core.all_pairs import could_be_best
from goldkit._core.case_scores import extremes, sample_of
from goldkit._core.classes import figure_phrase
from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.measure import Measure, of_measures, stacked
from goldkit._core.population import POPULATION, population
from goldkit._core.positions import distinct_rows, new_values
from goldkit._core.repeats import LEFT_OUT
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample, best_first, quantile_ends
from goldkit._core.scopes import FEWEST_CASES, INTERVAL, SMALL, Row, in_scopes, worst_first
from goldkit._core.subsets import ESTIMATED, Subset, dated_cases, from_subset, last_dates, with_estimates
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files import limits
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._questions.by_class import class_scores
from goldkit._questions.caveats import interval_findings, tail_findings
from goldkit._read.listed_ids import Ids, read_ids
from goldkit._read.read_runs import as_runs

MOST_ROWS = 500_000
_KEY = ["scope", "name", "system", "version"]
_ENDS = ("worst_case", "best_case")
_ESTIMATES = {
    "line": pl.UInt32,
    **INTERVAL,
    **dict.fromkeys(("df", *_ENDS), pl.Float64),
    "needed": pl.Int64,
}
# With several measures each has a panel, of this many leading systems.
_PANEL_ROWS = 8


class _Scored(NamedTuple):
    """One measure's table, and its `latest` version's sample and overall rows, best first."""

    table: pl.DataFrame
    population: pl.DataFrame
    latest: Sample
    leaders: pl.DataFrame
    findings: list[Finding]
    estimated: pl.DataFrame

    @property
    def top(self) -> Row:
        return self.leaders.row(0, named=True)

    @property
    def places(self) -> pl.DataFrame:
        """The latest version's strata and slices, weakest first."""
        rows = self.table.filter(pl.col("version").eq_missing(self.latest.version), pl.col("scope") != "overall")
        return worst_first(rows, self.latest.measure.sign * pl.col("estimate"))


def scores(
    runs: "Runs | Source",
    *,
    version: str | None = None,
    weights: Mapping[str, float] | None = None,
    subset: "Result | Ids | None" = None,
    confidence: float = 0.95,
) -> Result:
    """How good is each system, and how sure are we?

    Each system's score with its interval: overall, per stratum and per slice, for each dataset version.

    Parameters
    ----------
    runs : Runs, path or frame
        Evaluation results. Anything but a `Runs` is read by `read_runs` with its default options.
    version : str, optional
        The one dataset version to score. Otherwise each is scored apart, and the headline is about the latest.
    weights : mapping of str to float, optional
        Each stratum's share of the population, on any scale. The default is the weights of the dataset's contract:
        the one tagged with `version` if you name it, and otherwise today's.
    subset : Result, ids, frame or path, optional
        The cases that `subset` picked. A system that ran only those gets an estimate for the whole set, with the help
        of earlier results: those in `runs`, or else those that the Result was made from. `basis` marks its rows. Of a
        history, each system's last date is scored.
    confidence : float
        The confidence level of intervals.

    Returns
    -------
    Result
        `table` has a row per measure, system, version and place, with the score as `estimate`, from `low` to `high`.
        `errored`, `unscored` and `absent` count the results left out. For a classifier or an extractor, the tables
        `classes`, `confusion` and `fields` have the latest version's figures by class and field.

    Notes
    -----
    Repeats are averaged within a case first. Bounded scores get Wilson's (1927) score interval, on an effective
    sample size that allows for repeats and groups. Measurements get a t interval, stretched toward the long tail.
    Groups widen both by the CR2 cluster-robust variance (Bell and McCaffrey, 2002). A median or percentile is that of
    the single results, and lies between two order statistics. docs/methods/intervals.md has the formulas.

    The headline calls a system best only if `rank` finds that no other could be. The table may have up to 500,000
    rows.

    Where no measurement is negative, a report shows no limit below 0. The tables keep the formula's own.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> gk.scores(pl.DataFrame({"case_id": range(40), "score": [1] * 38 + [0] * 2})).headline
    '“system” scores 95.0% on 40 cases (95% interval 83.5% to 98.6%).'
    """
    runs = as_runs(runs)
    if not weights:
        weights = runs.dataset.at(version).weights if runs.dataset else None
    chosen = None if subset is None else _subset(subset)
    main = _scored(runs, version, weights, confidence, chosen)
    parts = {runs.measure: main}
    for other in runs.others:
        if version is None or version in other.versions:
            parts[other.measure] = _scored(other, version, weights, confidence, chosen)

    table = stacked({measure: part.table for measure, part in parts.items()})
    weak = _weak_places(main)
    by_class, class_findings = class_scores(main.latest)
    tables = {
        **by_class,
        "strata": stacked({measure: part.places for measure, part in parts.items()}),
        "population": stacked({measure: part.population for measure, part in parts.items()}),
        "subset": stacked({measure: part.estimated for measure, part in parts.items()}),
        "to_read": stacked({runs.measure: _weak_cases(main, weak)}),
        "distribution": stacked({measure: part.latest.distribution() for measure, part in parts.items()}),
        "tradeoffs": _tradeoffs(table, main, list(parts)[1:]),
    }
    contenders = _contenders(main)
    findings = of_measures({measure: part.findings for measure, part in parts.items()})
    findings += [*_gaps(main.leaders, runs.measure), *class_findings]
    versions = version or ", ".join(names(main.table["version"])) or None
    parameters = {"version": versions, "weights": weights, "confidence": confidence, **runs.parameters}
    return Result(
        "scores",
        _headline(main, contenders),
        _weakest_part(main, by_class) or _next_step(main, weak, contenders),
        table,
        tables,
        findings,
        parameters,
        runs.inputs,
        _main=_main_view,
        _unpublished=["strata"],
    )


def _subset(given: "Result | Ids") -> Subset:
    if isinstance(given, Result):
        return Subset(read_ids(given.tables.get("subset", given.table)), given.tables.get("earlier"))
    return Subset(read_ids(given))


def _scored(
    runs: Runs, version: str | None, weights: Mapping[str, float] | None, confidence: float, subset: Subset | None
) -> _Scored:
    _check_size(runs, version)
    whole = sample_of(last_dates(runs) if subset else runs, confidence, version=version, quantiles=True)
    sample, estimated = whole, pl.DataFrame(schema=ESTIMATED)
    if subset:
        sample, estimated = from_subset(whole, dated_cases(runs, version), subset)
    table = _score_table(sample)
    if subset:
        table = with_estimates(table, estimated, sample)
    leaders = _ranked(table, sample.measure)
    leaders = leaders.filter(pl.col("version").eq_missing(leaders["version"][0]))
    findings = [*sample.findings, *interval_findings(table, sample)]
    findings += _tails(sample)
    weighted = pl.DataFrame(schema=POPULATION)
    if weights:
        weighted, weighting_findings = population(sample, weights)
        findings += weighting_findings
    return _Scored(table.drop("df", "needed"), weighted, whole.on(leaders["version"][0]), leaders, findings, estimated)


def _check_size(runs: Runs, version: str | None) -> None:
    """Refuse a table too long to make or read. A small file can imply one, since every system is due on every case."""
    roster = runs.roster if version is None else runs.roster.filter(version=version)
    traits = roster.select(pl.col("^(version|stratum|slices)$")).unique()
    places = in_scopes(traits).select("scope", "name", "version").unique().group_by("version").len()
    ran = distinct_rows(runs.rows, ["system", "version"]).join(places, on="version", nulls_equal=True)
    remedy = "Read fewer systems at a time, or use broader strata."
    limits.check("The table of scores", int(ran["len"].sum()), MOST_ROWS, "systems times strata and slices", remedy)


def _score_table(sample: Sample) -> pl.DataFrame:
    """A row per system, version and scope. Counts take one pass, and only a scope with a score is estimated."""
    measure, ends = sample.measure, {}
    if measure.worst is not None and measure.best is not None and measure.quantile is None:
        ends = {"worst_case": extremes(measure.worst).mean(), "best_case": extremes(measure.best).mean()}
    scoped = in_scopes(sample.cases).drop("case_id", "stratum", "slices", strict=False)
    # The cases of each row of the table stand together, and one rising number is far quicker to group than four names.
    counts = scoped.group_by(line=new_values(_KEY).cum_sum().set_sorted(), maintain_order=True)
    table = counts.agg(
        pl.col(_KEY).first().cast(pl.String),
        pl.col(LEFT_OUT).sum().cast(pl.Int64),
        cases=pl.col("score").count().cast(pl.Int64),
        size=pl.len(),
        **ends,
    ).with_columns(start=pl.col("size").cum_sum() - pl.col("size"))

    def estimate(part: pl.DataFrame) -> Row:
        bounds = dict(zip(_ENDS, quantile_ends(part, measure), strict=True)) if measure.quantile else {}
        return sample.estimate(part) | bounds

    scored = table.filter(pl.col("cases") > 0).select("line", "start", "size").rows()
    rows = [{"line": line, **estimate(scoped.slice(start, size))} for line, start, size in scored]
    table = table.join(pl.DataFrame(rows, schema=_ESTIMATES).drop(ends), on="line", how="left", maintain_order="left")
    systems = table.filter(scope="overall").select("system", "version")
    table = systems.join(table, on=["system", "version"], nulls_equal=True, maintain_order="left_right")
    return table.select(*_KEY, "cases", *INTERVAL, *LEFT_OUT, *_ENDS, "df", "needed")


def _ranked(table: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """The overall rows: the latest version's first, and in each version the best score first."""
    age = {name: -place for place, name in enumerate(names(table["version"]))}
    rows = table.filter(scope="overall").sort(best_first("estimate", measure), nulls_last=True, maintain_order=True)
    return rows.sort(pl.col("version").replace_strict(age, default=1), maintain_order=True)


def _contenders(part: _Scored) -> list[str] | None:
    """The systems that could be best, highest first, as `rank` finds them. None if they are too many to test."""
    systems = part.leaders.drop_nulls("estimate")["system"].to_list()
    if len(systems) < 2:
        return systems
    found = could_be_best(part.latest)
    return None if found is None else [system for system in systems if system in found]


def _weak_places(part: _Scored) -> pl.DataFrame:
    """The leader's strata and slices below its overall score, weakest first.

    Among many small strata one is lowest by luck. So one under ten cases counts only if it is clearly low.
    """
    top, measure = part.top, part.latest.measure
    places = part.places.filter(system=top["system"]).drop_nulls("estimate")
    hope = pl.col("low" if measure.lower_is_better else "high")
    clearly_low = (pl.col("cases") >= FEWEST_CASES) & (measure.sign * (hope - top["estimate"]) < 0)
    below = measure.sign * (pl.col("estimate") - top["estimate"]) < -1e-12
    return places.filter(below, (pl.col("cases") >= SMALL / 2) | clearly_low)


def _weak_cases(part: _Scored, weak_places: pl.DataFrame) -> pl.DataFrame:
    """The leader's cases that fall short: those of its weakest place, then the rest, each worst first.

    A measurement falls short of the median, and any other score of the best possible.
    """
    measure = part.latest.measure
    merit = measure.sign * pl.col("score")
    poor = merit < merit.median() if measure.best is None else pl.col("score") != measure.best
    cases = part.latest.cases.filter(system=part.top["system"]).drop_nulls("score")
    cases = cases.filter(poor).sort(merit, maintain_order=True)
    if cases.height:
        there = in_scopes(cases).join(weak_places.select("scope", "name").head(1), on=["scope", "name"])["case_id"]
        cases = cases.sort(~pl.col("case_id").is_in(there.implode()), maintain_order=True)
    return cases.select("case_id", "system")


def _tradeoffs(table: pl.DataFrame, main: _Scored, others: list[Measure]) -> pl.DataFrame:
    """Each system's main `score` beside its `estimate` of each other measure, on the main measure's latest version.

    A system is `unbeaten` if no other is at least as good in both and better in one.
    """
    figures = table.filter(scope="overall").select("system", "version", "estimate", "metric", "statistic")
    scored = main.leaders.select("system", "version", score="estimate")
    paired = scored.join(figures, on=["system", "version"], nulls_equal=True, maintain_order="left")
    paired = paired.drop_nulls(["score", "estimate"]).with_columns(unbeaten=False)
    found = [paired.clear()]
    for other in others:
        first, second = best_first("score", main.latest.measure), best_first("estimate", other)
        # Best first, so that a system is beaten just when one before it has no worse a second measure, and is no twin.
        gains = second < second.cum_min().shift().fill_null(float("inf"))
        both = paired.filter(metric=other.name).sort(first, second, maintain_order=True).with_columns(unbeaten=gains)
        found.append(both.with_columns(pl.col("unbeaten").any().over(first.alias("a"), second.alias("b"))))
    return pl.concat(found)


def _gaps(leaders: pl.DataFrame, measure: Measure) -> Iterator[Finding]:
    """Warnings if missing results could take the leader's score outside its interval, or put a rival ahead."""
    top, others = leaders.row(0, named=True), leaders.slice(1)
    if top["estimate"] is None:
        return
    name, remedy = quoted(top["system"]), "Fill in the missing results."
    if top["worst_case"] is None or not isfinite(top["worst_case"] - top["best_case"]):
        rivals = others.filter(pl.sum_horizontal(LEFT_OUT) > 0)
        if any(top[kind] for kind in LEFT_OUT):
            yield flag(
                "missing_could_reverse", f"Missing results could move the figure of {name} by any amount.", remedy
            )
    else:
        could_pass = measure.sign * (pl.col("best_case") - top["worst_case"]) > 1e-9
        rivals = others.filter(could_pass.fill_null(True))
        low, high = sorted([top["worst_case"], top["best_case"]])
        if low != high and (top["low"] is None or low < top["low"] or high > top["high"]):
            ends = f"{formats.score(low, measure)} and {formats.score(high, measure)}"
            yield flag(
                "missing_could_reverse",
                f"With its missing results, {name} could score anywhere between {ends}.",
                remedy,
            )
    if rivals.height:
        message = f"Missing results could put {listing(rivals['system'], 2)} ahead of {name}."
        yield flag("missing_could_reverse", message, remedy)


def _tails(sample: Sample) -> list[Finding]:
    if sample.measure.bounds or sample.measure.quantile is not None:
        return []
    parts = sample.cases.partition_by("system", "version")
    tails = [(part["system"][0], case) for part in parts for case in extreme_cases(part, "score")]
    systems, cases = (list(dict.fromkeys(tail[place] for tail in tails)) for place in (0, 1))
    return tail_findings(cases, f"the scores of {listing(systems, 3)}")


def _headline(part: _Scored, contenders: list[str] | None) -> str:
    """The leading score. It is called the best only if no other system could be."""
    top, leaders, measure = part.top, part.leaders, part.latest.measure
    if top["estimate"] is None:
        return "Cannot tell: no result has a score."
    if part.estimated.height:
        return _estimate_headline(part)
    name, named = quoted(top["system"]), formats.measure_phrase(measure)
    interval = formats.within(formats.score_span(top, measure), part.latest.confidence, "no interval")
    figure = f"{formats.score(top['estimate'], measure)} on {count(top['cases'], 'case')}{interval}"
    if len(names(part.table["version"])) > 1:
        figure += f" of version {top['version']}"
    if leaders.height == 1:
        return f"For {name}, {named} is {figure}." if named else f"{name} scores {figure}."

    place = best_first("estimate", measure)
    verb = "shares" if leaders.filter(place == place.first()).height > 1 else "has"
    extreme = "lowest" if measure.lower_is_better else "highest"
    if contenders == [top["system"]] and leaders["estimate"].count() > 1:
        extreme = "best"
    lead = f"{name} {verb} the {extreme} {named or 'score'} of {count(leaders.height, 'system')}: {figure}."
    if contenders is None:
        return f"{lead} They are too many to test that lead here."
    if top["system"] not in contenders:
        return f"{lead} But on the cases that they share, another clearly beats it."
    rivals = [system for system in contenders if system != top["system"]]
    return f"{lead} It cannot be told apart from {listing(rivals, 2)}." if rivals else lead


def _weakest_part(part: _Scored, tables: Mapping[str, pl.DataFrame]) -> str | None:
    """The leader's weakest field or else class, by the most that it could be, if that is clearly below the rest."""
    for name in ("fields", "classes"):
        rows = tables[name].filter(pl.col("cases") >= FEWEST_CASES, system=part.top["system"])
        if name == "classes":
            rows = rows.filter(pl.col("statistic").is_in(["precision", "recall"]))
        rows = rows.filter(pl.col("high") < pl.col("estimate").median()).sort("high", maintain_order=True)
        if rows.height:
            row = rows.row(0, named=True)
            figure = f"{formats.percent(row['estimate'])} on {count(row['cases'], 'case')}"
            return f"Look at {figure_phrase(row['field'], row.get('label'), row.get('statistic'))} ({figure})."
    return None


def _estimate_headline(part: _Scored) -> str:
    measure = part.latest.measure
    row = _ranked(part.estimated.with_columns(scope=pl.lit("overall")), measure).row(0, named=True)
    interval = formats.within(formats.score_span(row, measure), part.latest.confidence, "no interval")
    figure = f"an estimated {formats.score(row['estimate'], measure)} on all {row['all_cases']:,}{interval}"
    worth = f" With earlier results, those count as {row['worth']:,.0f} random ones." if row["worth"] else ""
    return f"From {count(row['cases'], 'case')}, {quoted(row['system'])} scores {figure}.{worth}"


def _next_step(part: _Scored, weak_places: pl.DataFrame, contenders: list[str] | None) -> str:
    top, measure = part.top, part.latest.measure
    if top["estimate"] is None:
        return "Find out why the results errored or went unscored, and rerun."
    if part.estimated.height:
        return "Run the whole set before a release, since a gate takes no estimate."
    if top["needed"]:
        return f"Do not quote the {measure.statistic} yet: an interval takes {count(top['needed'], 'case')}."
    if top["low"] is None:
        return "Do not quote the score yet, since it has no interval. The notes say why."
    if weak_places.height:
        row = weak_places.row(0, named=True)
        figure = f"{formats.score(row['estimate'], measure)} on {count(row['cases'], 'case')}"
        return f"Look at {formats.scope_phrase(row)}, where it is weak ({figure})."
    scored = part.leaders.drop_nulls("estimate")["system"]
    if len(scored) == 1:
        return "Quote the score with its interval. The sizing report says how to narrow it."
    if contenders != [top["system"]]:
        return "The rank report shows which systems could be first, and how many cases would separate them."
    return f"Use the compare report to see how it differs from {quoted(scored[1])}, and where."


def _main_view(result: Result) -> View:
    """Every system's score in each measure; or, of one system and measure, the score in every place."""
    from goldkit._display.marks import intervals

    overall = result.table.filter(scope="overall")
    figures = ["estimate", "interval", "cases", *(["basis"] if "basis" in overall.columns else []), *LEFT_OUT]
    if len(result.measures) == 1 and overall.select(pl.sum_horizontal(LEFT_OUT).sum()).item():
        figures += _ENDS
    if overall.height == 1:
        rows = pl.concat([overall, result.tables["strata"]])
        chart = intervals(result, rows, line=(overall["estimate"][0], "overall"))
        return show(result, rows, ["where", *figures], chart=chart)
    key = ["system", "version"]
    order = _ranked(overall.filter(metric=result.measure.name), result.measure).select(key)
    rows = order.join(overall, on=key, nulls_equal=True, maintain_order="left_right")
    by = key if order["version"].n_unique() > 1 else "system"
    if len(result.measures) == 1:
        chart = intervals(result, rows, by=by, line=(rows["estimate"][0], "leader"))
    else:
        chart = intervals(result, rows, by=by, most=_PANEL_ROWS)
    return show(result, rows, [*key, "metric", *figures], chart=chart)
