"""Did it change, and where?"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from math import isfinite
from typing import NamedTuple

import polars as pl

from goldkit._core.admit import admitted
from goldkit._core.case_scores import one_version
from goldkit._core.classes import figure_phrase
from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.measure import Measure, of_measures, stacked
from goldkit._core.pairing import extreme_changes, moved_cases, pair_systems
from goldkit._core.runs import Runs
from goldkit._core.sample import RELATIVE, Sample
from goldkit._core.scopes import (
    FEWEST_CASES,
    INTERVAL,
    Row,
    adjusted_p,
    by_scope,
    scopes,
    verdict_of,
    with_adjusted_limits,
    worst_first,
)
from goldkit._core.sides import two_sides
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.options import check_number
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._questions.by_class import Changes, class_changes
from goldkit._questions.caveats import interval_findings, tail_findings
from goldkit._questions.compare.looks import Progress, plan_findings, progress_of, so_far, with_plan
from goldkit._read.read_runs import as_runs
from goldkit._stats.sequential import look_confidence, look_p_value

_COLUMNS = {
    "cases": pl.Int64,
    "baseline_score": pl.Float64,
    "candidate_score": pl.Float64,
    **INTERVAL,
    "p_value": pl.Float64,
    "p_adjusted": pl.Float64,
    "improved": pl.Int64,
    "regressed": pl.Int64,
    "verdict": pl.String,
    "unpaired": pl.Int64,
    **dict.fromkeys(RELATIVE, pl.Float64),
    "df": pl.Float64,
    "needed": pl.Int64,
}
# With several measures, the rows of each that are shown with the answer.
_PANEL_ROWS = 4
_IS_WORSE = (pl.col("verdict") == "worse") & (pl.col("cases") >= FEWEST_CASES)


class _Compared(NamedTuple):
    """One measure's changes by place, the cases that moved, and the caveats."""

    sample: Sample
    table: pl.DataFrame
    moved: pl.DataFrame
    findings: list[Finding]
    # Whether missing results could change the overall answer.
    rests_on_gaps: bool
    pairs: pl.DataFrame
    runs_move: bool

    @property
    def whole(self) -> Row:
        return self.table.row(0, named=True)

    @property
    def places(self) -> pl.DataFrame:
        """The strata and slices, those that got worse first."""
        by = (pl.col("verdict") != "worse", self.sample.measure.sign * pl.col("estimate"))
        return worst_first(self.table, *by).slice(1)


def compare(
    runs: "Runs | Source",
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    version: str | None = None,
    confidence: float = 0.95,
    planned: int | None = None,
    baseline_date: date | str | None = None,
) -> Result:
    """Did the candidate do better or worse than the baseline on the same cases, and where?

    Parameters
    ----------
    runs : Runs, path or frame
        Evaluation results. Anything but a `Runs` is read by `read_runs` with its default options.
    baseline : str, optional
        The system to compare against. Of two systems, naming one is enough.
    candidate : str, optional
        The system under test.
    version : str, optional
        The dataset version to compare on. The default is the latest that both systems ran.
    confidence : float
        The confidence level of intervals. Tests are two-sided, at 1 − `confidence`.
    planned : int, optional
        The number of cases that you mean to run at most, in a random order. Verdicts, intervals and p-values then hold
        however often you look on the way. The headline says to stop or to go on, and cases not yet run are not missing.
        With no verdict at the end it says "Stop: cannot tell". If the cases ran stratum by stratum, it says to go on.
    baseline_date : date or str, optional
        For a history: compare the latest date with this one, or with `"previous"`. One system needs no name. Earlier
        nights show how far a score moves from night to night, and the intervals allow for that.

    Returns
    -------
    Result
        `table` has a row per measure and place, with the change as `estimate`, from `low` to `high`, and a `verdict`:
        `better`, `worse` or `inconclusive`. `tables["cases"]` has the cases that changed, worst first. For a
        classifier or an extractor, `classes`, `fields` and `confusion` have the changes by class and field.

    Notes
    -----
    Repeats are averaged within a case, and cases are paired. Bounded scores get Tango's (1998) score interval, whose
    test on pass/fail scores is McNemar's with no continuity correction. Measurements get the paired t interval. Both
    are widened for groups, and for the scatter of whole runs. A median or percentile is that of the single results, and
    gets a paired bootstrap over cases or groups. Each measure is tested as it would be alone. With `planned`, the
    critical value is O'Brien and Fleming's (1979) for continuous looks.

    Strata and slices are one family under Holm's (1979) adjustment, which their verdicts follow. The overall row
    stands alone, and `low` and `high` are not adjusted. All figures by class and field are a second
    family. docs/methods/intervals.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> wide = pl.DataFrame({"case_id": range(100), "old": [1] * 50 + [0] * 50, "new": [1] * 58 + [0] * 42})
    >>> runs = gk.read_runs(wide, systems=["old", "new"])
    >>> gk.compare(runs, baseline="old", candidate="new").table.select("improved", "regressed", "verdict").row(0)
    (8, 0, 'better')
    """
    runs, baseline, candidate = two_sides(as_runs(runs), baseline, candidate, baseline_date)
    if baseline is None or candidate is None:
        raise GoldkitError(
            "compare needs a baseline and a candidate.",
            f'Name them, or for a history set baseline_date="previous". The systems are {listing(runs.systems, 30)}.',
        )
    if planned is not None:
        remedy = "Give the number of cases that you mean to run at most."
        check_number("planned", planned, "be a whole number above 0", remedy, ge=1, multiple_of=1)
    systems = (baseline, candidate)
    main = one_version(runs, confidence, systems, version, quantiles=True)
    progress = None if planned is None else progress_of(main, int(planned))

    parts, findings = {main.measure: _compared(main, systems, progress)}, []
    for other in runs.others:
        ran = other.rows.filter(pl.col("version").eq_missing(main.version))["system"].unique()
        if set(systems) <= set(ran):
            sample = one_version(other, confidence, systems, main.version, quantiles=True)
            parts[other.measure] = _compared(sample, systems, progress)
        else:
            message = f"{quoted(other.measure.name)} could not be compared, for want of results from both systems."
            findings.append(flag("missing_could_reverse", message, "Record each measure for both."))
    findings += of_measures({measure: part.findings for measure, part in parts.items()})

    table = stacked({measure: part.table.drop("df", "needed") for measure, part in parts.items()})
    first = parts[main.measure]
    by_class = class_changes(first.sample, first.pairs, systems, _share_run(first.pairs, progress))
    findings += by_class.findings
    focus = first if by_class.fallen.height else _most_urgent(list(parts.values()))
    headline, next_step = _headline(focus, systems, by_class.fallen), _next_step(focus, by_class)
    headline += "" if progress else _other_measures(list(parts.values()), focus)
    options = {"baseline": baseline, "candidate": candidate, "version": main.version, "confidence": confidence}
    if progress is not None:
        headline, next_step = with_plan(headline, next_step, table, progress)
        findings += plan_findings(progress)
        options["planned"] = progress.planned
    tables = {
        "strata": stacked({measure: part.places.drop("df", "needed") for measure, part in parts.items()}),
        "cases": stacked({measure: part.moved for measure, part in parts.items()}),
        "to_read": stacked({focus.sample.measure: _regressions(focus, by_class)}),
        **by_class.tables,
        "distribution": stacked({measure: part.sample.distribution() for measure, part in parts.items()}),
    }
    parameters = {**options, **runs.parameters}
    return Result(
        "compare",
        headline,
        next_step,
        table,
        tables,
        findings,
        parameters,
        runs.inputs,
        _main=_main_view,
        _unpublished=["strata"],
    )


def _compared(sample: Sample, systems: tuple[str, str], progress: Progress | None) -> _Compared:
    sample = admitted(sample)
    if progress is not None:
        sample = so_far(sample, progress)
    pairs, pairing_findings, runs_move = pair_systems(sample, *systems)
    table, measure = _changes(sample, pairs, progress), sample.measure
    whole = table.row(0, named=True)
    gaps = list(_gaps(sample, pairs, whole, systems)) or list(_gaps_in_places(sample, pairs, table, systems))
    findings = [*sample.findings, *pairing_findings, *gaps, *interval_findings(table, sample)]
    if not measure.bounds and measure.quantile is None:
        findings += tail_findings(extreme_cases(pairs, "difference"), "the changes")
    return _Compared(sample, table, moved_cases(pairs, measure), findings, bool(gaps), pairs, runs_move)


def _share_run(pairs: pl.DataFrame, progress: Progress | None) -> float | None:
    return pairs["difference"].count() / progress.planned if progress else None


def _changes(sample: Sample, pairs: pl.DataFrame, progress: Progress | None) -> pl.DataFrame:
    """A row per scope, with its verdict."""
    share = _share_run(pairs, progress)
    look = sample if share is None else replace(sample, confidence=look_confidence(sample.confidence, share))
    table = by_scope(pairs, partial(look.difference, relative=not sample.measure.bounds), _COLUMNS)
    if share is not None:
        p_values = [p if p is None else look_p_value(p, sample.confidence, share) for p in table["p_value"]]
        table = table.with_columns(p_value=pl.Series(p_values, dtype=pl.Float64))
    table = with_adjusted_limits(table.with_columns(p_adjusted=adjusted_p(table)), sample.measure, sample.confidence)
    return table.with_columns(verdict=verdict_of(sample.measure, sample.confidence))


def _gaps(sample: Sample, pairs: pl.DataFrame, whole: Row, systems: tuple[str, str]) -> Iterator[Finding]:
    """A warning if missing results could change the overall answer."""
    missing = int(sample.cases["missing"].sum())
    if not missing:
        return
    remedy = "Fill in the missing results."
    worst, best = extreme_changes(sample, pairs, systems)
    if not isfinite(worst - best):
        message = f"A measurement has no worst value, so the {count(missing, 'result')} left out could hide any change."
        yield flag("missing_could_reverse", message, remedy)
        return
    if _could_reverse(whole, worst, best):
        against, in_favour = (formats.change(end, sample.measure) for end in (worst, best))
        message = (
            f"Missing results could change this answer. Had all gone against the candidate, the change would be "
            f"{against}; had all gone its way, {in_favour}."
        )
        yield flag("missing_could_reverse", message, remedy)


def _gaps_in_places(
    sample: Sample, pairs: pl.DataFrame, table: pl.DataFrame, systems: tuple[str, str]
) -> Iterator[Finding]:
    """A warning if missing results, too few to matter overall, could change the answer for some stratum or slice."""
    lacking = sample.cases.filter(pl.col("missing") > 0)["case_id"].implode()
    if not sample.cases["missing"].sum():
        return
    in_doubt = []
    for row, (_, _, part) in zip(table.iter_rows(named=True), scopes(pairs), strict=True):
        doubt = part.height >= FEWEST_CASES and part["case_id"].is_in(lacking).any()
        if doubt:
            own = replace(sample, cases=sample.cases.filter(pl.col("case_id").is_in(part["case_id"].implode())))
            doubt = row["estimate"] is None or _could_reverse(row, *extreme_changes(own, part, systems))
        in_doubt.append(doubt)
    if any(in_doubt):
        message = f"Missing results could change the answer for {formats.where(table.filter(pl.Series(in_doubt)))}."
        yield flag("missing_could_reverse", message, "Fill in the missing results.")


def _could_reverse(row: Row, worst: float, best: float) -> bool:
    """Whether a change that may lie anywhere between these two could leave a row's verdict, or its interval."""
    if abs(best - worst) <= 1e-12:
        return False
    if row["verdict"] != "inconclusive":
        return worst * best <= 0
    return row["low"] is not None and (min(worst, best) < row["low"] or max(worst, best) > row["high"])


def _most_urgent(parts: list[_Compared]) -> _Compared:
    """The first measure that got worse, overall or in some place; or else the main one."""
    return next((part for part in parts if part.table.filter(_IS_WORSE).height), parts[0])


def _regressions(part: _Compared, by_class: Changes) -> pl.DataFrame:
    """The cases that got worse: those of a class, field or stratum that fell, then the largest drops."""
    worse = part.moved.filter(part.sample.measure.sign * pl.col("difference") < 0)
    flagged = part.table.filter(scope="stratum", verdict="worse")["name"].to_list()
    if flagged:
        worse = worse.sort(~pl.col("stratum").is_in(flagged).fill_null(False), maintain_order=True)
    case_ids = pl.concat([pl.Series("case_id", by_class.case_ids, pl.String), worse["case_id"].cast(pl.String)])
    return case_ids.unique(maintain_order=True).to_frame()


def _headline(part: _Compared, systems: tuple[str, str], fallen: pl.DataFrame) -> str:
    """What got worse in part comes before the overall verdict, unless a measurement got worse as a whole."""
    (old, new), whole, measure = map(quoted, systems), part.whole, part.sample.measure
    if whole["estimate"] is None:
        return f"Cannot tell: no case was scored for both {new} and {old}."
    named = formats.measure_phrase(measure)
    other = f"{old} in {named}" if named else old
    size = _size(whole, measure, part.sample.confidence)

    def overall(subject: str) -> str:
        if whole["verdict"] == "inconclusive":
            return f"Cannot tell whether {subject} differs from {other} overall: {size}."
        return f"Overall {subject} is {whole['verdict']} than {other}: {size}."

    if fallen.height:
        figure = fallen.row(0, named=True)
        levels = " to ".join(formats.percent(figure[side]) for side in ("baseline_score", "candidate_score"))
        return f"{new} is worse in {_figure_name(figure)}, from {levels}. {overall('it')}"
    worse = part.places.filter(_IS_WORSE)
    if worse.is_empty():
        return overall(new)
    first = worse.row(0, named=True)
    place = formats.scope_phrase(first) + (f" and {worse.height - 1:,} more" if worse.height > 1 else "")
    most = ("up to " if worse.height > 1 else "") + formats.amount(abs(first["estimate"]), measure)
    if whole["verdict"] == "worse" and not measure.bounds:
        return f"{overall(new)} That is clear in {place}."
    return f"{new} is worse in {place}, by {most}. {overall('it')}"


def _figure_name(row: Row) -> str:
    return figure_phrase(row["field"], row.get("label"), row.get("statistic"))


def _size(row: Row, measure: Measure, confidence: float) -> str:
    """A change with its interval. A measurement's is `+31%, from 2,000 ms to 2,620 ms`, where it can be a share."""
    if row["relative_low"] is None:
        limits = formats.within(formats.change_span(row, measure), confidence, "no interval")
        return f"{formats.change(row['estimate'], measure)} on {count(row['cases'], 'case')}{limits}"
    old, new = (formats.score(row[side], measure) for side in ("baseline_score", "candidate_score"))
    limits = formats.span({"low": row["relative_low"], "high": row["relative_high"]}, formats.relative)
    return f"{formats.relative(row['relative'])}, from {old} to {new}{formats.within(limits, confidence)}"


def _other_measures(parts: list[_Compared], focus: _Compared) -> str:
    """The other measures that got worse, or failing that better, to follow the headline."""
    others = [part for part in parts if part is not focus]
    worse = [part.sample.measure.name for part in others if part.table.filter(_IS_WORSE).height]
    better = [part.sample.measure.name for part in others if part.whole["verdict"] == "better"]
    if worse:
        return f" Also worse: {listing(worse, 2)}."
    return f" Better: {listing(better, 2)}." if better else ""


def _next_step(part: _Compared, by_class: Changes) -> str:
    whole, worse = part.whole, part.places.filter(_IS_WORSE)
    if whole["estimate"] is None:
        return "Run both systems on the same cases."
    if by_class.case_ids:
        figure = _figure_name(by_class.fallen.row(0, named=True))
        return f"Read the {count(len(by_class.case_ids), 'case')} that lowered {figure} before you ship."
    if worse.height and (whole["verdict"] != "worse" or part.sample.measure.bounds):
        first = worse.row(0, named=True)
        place = formats.scope_phrase(first)
        return f"Read the {count(first['regressed'], 'case')} that got worse in {place} before you ship."
    if part.rests_on_gaps:
        return "Fill in the missing results first, since they could change this."
    if whole["verdict"] == "inconclusive":
        return f"Do not read this as “no change”. {_to_settle(part)}"
    if whole["regressed"]:
        return f"Read the {count(whole['regressed'], 'case')} that got worse before you ship."
    if whole["unpaired"]:
        return f"No scored case got worse. Run the {count(whole['unpaired'], 'case')} with a gap before you ship."
    return "No case got worse. Let the release report decide, against your own bar."


def _to_settle(part: _Compared) -> str:
    """More cases like these are the remedy only where nothing else is short."""
    whole = part.whole
    if whole["needed"]:
        return f"A verdict on the {part.sample.measure.statistic} takes {count(whole['needed'], 'case')}."
    if part.runs_move:
        return "Add runs: whole runs move together, so more cases would not settle it."
    if whole["df"] == 0:
        return "Add cases from other groups."
    return "The sizing report says how many more cases would settle it."


def _fallen_rows(result: Result) -> pl.DataFrame:
    """The fields and classes that fell furthest, to stand among the places. They are rates, so the measure must be."""
    parts = [result.tables[name].filter(verdict="worse").sort("estimate") for name in ("fields", "classes")]
    rows = pl.concat(parts, how="diagonal").head(_PANEL_ROWS if result.measure.is_rate else 0)
    labels = [_figure_name(row).removeprefix("the ") for row in rows.iter_rows(named=True)]
    rows = rows.select(name for name in rows.columns if name in _COLUMNS)
    named = {"scope": "class", "metric": result.measure.name, "statistic": result.measure.statistic}
    return rows.with_columns(name=pl.Series(labels, dtype=pl.String), **{k: pl.lit(v) for k, v in named.items()})


def _main_view(result: Result) -> View:
    """Every place of one measure. Of several, each one's overall change and the places that got worse by themselves."""
    from goldkit._display.marks import intervals

    overall, places = result.table.filter(scope="overall"), result.tables["strata"]
    if overall.height > 1:
        steady = overall.filter(pl.col("verdict") != "worse")["metric"].implode()
        places = places.filter(pl.col("metric").is_in(steady), verdict="worse")
        places = places.filter(pl.int_range(1, pl.len() + 1).over("metric") < _PANEL_ROWS)
    rows = pl.concat([overall, places]).sort(pl.col("metric").cast(pl.Enum(overall["metric"])), maintain_order=True)
    rows = rows.with_columns(low="adjusted_low", high="adjusted_high")
    rows = pl.concat([rows.head(1), _fallen_rows(result), rows.slice(1)], how="diagonal")
    chart = intervals(result, rows, color="verdict", line=(0, "no change"))
    columns = ["metric", "where", "verdict", "estimate", "interval", "relative", "baseline_score", "candidate_score"]
    return show(result, rows, [*columns, "cases", "regressed", "p_adjusted"], chart=chart)
