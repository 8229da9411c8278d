"""`read_runs`: the one validator of evaluation results."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from goldkit._core.direction import is_harm, name_in_source, spent_on
from goldkit._core.measure import SIDES_OF_ZERO, settings_of
from goldkit._core.runs import RESULT_KEY, STANDARD, TEXTS, TRAITS, Runs
from goldkit._core.units import before_pass_at
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import MeasureSettings, Metrics
from goldkit._dataset.read_dataset import as_dataset
from goldkit._files import limits
from goldkit._files.free_text import withholding
from goldkit._files.options import check_number
from goldkit._files.reading import PathName, Source
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, GoldkitError, one_of, quoted
from goldkit._read.cells import Typed, typed_tables
from goldkit._read.columns import Columns, folded, wanted_headings
from goldkit._read.graded import MARK, restored
from goldkit._read.keys import FILE, check_names, check_unique, doubtful_ids, per_case
from goldkit._read.one_date import DateOption, chosen_date, is_latest, on_date, with_earlier_cases
from goldkit._read.one_measure import measure_rows
from goldkit._read.other_columns import other_columns, unused_measures
from goldkit._read.predictions import blanks_as_errors
from goldkit._read.roster import KEY, in_order, tagged, with_dataset, with_split
from goldkit._read.scale import ScaleOption, apply_scale, check_size, scale_parameters, stated_bounds
from goldkit._read.sources import load_joined
from goldkit._read.wanted import Wanted, contract_measures, stated_measures, wanted_measures

_FIRST = ["case_id", "system", "version", "run", "score", "status"]


@dataclass(frozen=True)
class _Options:
    """What holds for every measure."""

    measures: Sequence[Wanted]
    columns: Columns
    systems: Sequence[str]
    day: dt.date | None
    latest: bool
    errors: str


def read_runs(
    source: Source,
    *,
    columns: Columns | None = None,
    systems: Sequence[str] | None = None,
    dataset: Dataset | PathName | None = None,
    metric: str | None = None,
    metrics: Metrics | None = None,
    format: str | None = None,
    encoding: str | None = None,
    date: DateOption = None,
    split: str | None = None,
    scale: ScaleOption = None,
    pass_at: float | None = None,
    lower_is_better: bool | None = None,
    errors: str = "exclude",
) -> Runs:
    """Read and check evaluation results: a row per case, system, version, date and run.

    Parameters
    ----------
    source : path, list of paths or data frame
        A table or a harness's log, a folder or glob of them, or a Polars or pandas frame. A table needs only
        `case_id` and `score`. A classifier's may have `expected` and `predicted` in place of `score`, which is then
        whether they are equal.
    columns : mapping, optional
        From a standard name to the source's own heading, to a dotted path, or to several that together make a key.
    systems : list of str, optional
        The score columns of a wide table, one for each system.
    dataset : Dataset or path, optional
        Gives strata, slices, groups and splits. Only its accepted cases count.
    metric : str, optional
        The measure to keep, when the source holds several. With `metrics`, the main one.
    metrics : mapping or path, optional
        Several measures, each name with its settings: `lower_is_better`, `scale`, `pass_at`, `unit` and `statistic`
        (`mean`, `median`, or `p95` and the like). A name is a column, a value of `metric`, or a harness's measure.
        Logs that record them also offer `latency_ms`, `tokens` and `cost_usd`.
        A grader or field of yours with one of those names is read in their place. The first is the main one, and a
        row's `status` holds for all. A measurement must state its direction, and a `unit` with no `scale` makes one.
        A path names a TOML file with `[metrics.NAME]` tables. The default is the dataset contract's, unless other
        options say how to read scores.
    format : str, optional
        `inspect`, `lm-eval`, `promptfoo`, `deepeval`, `pydantic-evals`, `junit`, `langsmith` or `ragas`, when it
        cannot be told from the file, or `table` to read a log's lines as a plain table.
    encoding : str, optional
        The encoding of files that are not Unicode, such as `gbk`. By default it is detected, with a note.
        Valid UTF-8 is always read as UTF-8.
    date : date or str, optional
        The one date to keep from a history, or `"latest"`. The latest is that of the whole source, so a system that
        did not run then has no results. A system with no dates at all counts on every date.
    split : str, optional
        The one split to keep: `development`, `validation` or `holdout`.
    scale : pair of numbers or str, optional
        The lowest and highest score, or `"measurement"`. By default scores of 0 and 1 are pass/fail, up to eleven
        distinct values between 0 and 1 are graded, and anything else is a measurement.
    pass_at : float, optional
        The score from which a result passes. It turns scores into pass/fail.
    lower_is_better : bool, optional
        Whether a lower score is the better one, as for latency or cost. It may be left out for pass/fail, for a plainly
        good name such as `score` or `accuracy`, and where the harness says. Other grades need it only for a gate or an
        alarm. A measurement, or a plainly bad name such as `toxicity`, always needs it.
    errors : str
        `"exclude"` leaves errored results out and counts them. `"fail"` gives them the worst score; among several
        measures, in those that have one, which a measurement does not. A result that has no score because its output or
        prediction is blank then counts as errored. Other unscored results stay out.

    Returns
    -------
    Runs
        The checked results of the main measure, which every analysis takes.

    Notes
    -----
    An errored, unscored or absent result is never a zero: estimates leave it out and count it, and a gate sees it
    as missing. An unreadable score is an error that names its row.

    Choosing a measure, a date or a split never hides a result that should be there. These count as missing:

    - With `metric`: a row whose metric is empty or spelt otherwise, an errored row under another measure, and a run
      that lacks the measure for a case which has it elsewhere. None counts if the same case and run has the measure.
      A case that is never checked for the measure is left out, with a note.
    - With `date`: a case that ran only on earlier dates of the same version, and a row with no date. If that row may
      be later than the latest, it is refused.
    - With `split`: a case whose rows name no split. Where only one split is ever named, a scored case with none is of
      another.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> rows = pl.DataFrame({"item": ["a", "b"], "score": ["PASS", ""], "ms": [820, 1400]})
    >>> gk.read_runs(rows, columns={"case_id": "item"}).table.select("case_id", "score", "status", "ms").rows()
    [('a', 1.0, 'scored', 820), ('b', None, 'unscored', 1400)]
    """
    one_of("value of errors", errors, ["exclude", "fail"])
    if pass_at is not None:
        check_number("pass_at", pass_at, "be a number", "It is the score from which a result passes.")
    if lower_is_better not in (True, False, None):
        raise GoldkitError(f"lower_is_better is {quoted(lower_is_better)}.", "Give True or False.")
    systems = [systems] if isinstance(systems, str) else [str(heading) for heading in systems or ()]
    headings = wanted_headings(STANDARD, columns, *systems, also_mappable=TEXTS)
    given = {"columns": columns, "systems": systems or None, "split": split, "encoding": encoding}
    given = {name: value for name, value in given.items() if value is not None}
    columns = folded(columns)
    dataset = None if dataset is None else as_dataset(dataset)
    named_scale = scale if isinstance(scale, str) else None
    shorthand = MeasureSettings(
        scale=stated_bounds(scale) or named_scale,
        pass_at=pass_at,
        lower_is_better=None if lower_is_better is None else bool(lower_is_better),
    )
    names_a_score = bool(systems) or "score" in columns
    stated, files = stated_measures(metrics, metric, shorthand, None if names_a_score else dataset)
    measures = wanted_measures(stated, metric, shorthand, wide=bool(systems))
    if systems and format is None:
        format = "table"

    headings += stated
    tables = load_joined(source, headings, measures, kind="runs", format=format, columns=columns, encoding=encoding)
    protected = () if dataset is None else dataset.protected
    with withholding(protected):
        sources = typed_tables([restored(table) for table in tables], measures, columns, systems)
    day = None if date is None else chosen_date(sources, date)
    options = _Options(measures, columns, systems, day, is_latest(date), errors)
    held = [name for each in sources for name in each.listed or ["score"] * ("score" in each.cells.columns)]
    unread = tuple(name for name in dict.fromkeys(held) if stated and name not in stated)
    every = []
    for measure in measures:
        with withholding(protected):
            runs = _checked([each for each in sources if each.table.measure in (None, measure.name)], measure, options)
        runs = replace(runs, inputs=(*runs.inputs, *files), parameters={**given, **runs.parameters}, unread=unread)
        if dataset is not None:
            runs = with_dataset(runs, dataset)
        every.append(runs if split is None else with_split(runs, str(split).lower()))

    if stated:
        return _side_by_side(every)
    if errors == "fail" and every[0].measure.worst is None:
        raise GoldkitError('errors="fail" needs a worst score, and a measurement has none.', "Set pass_at or scale.")
    return every[0]


def as_runs(runs: "Runs | Source", dataset: Dataset | None = None, *, failure_log: bool = False) -> Runs:
    """An analysis's first argument as Runs, joined to `dataset` if it has none yet."""
    if not isinstance(runs, Runs):
        runs = read_runs(runs, metrics=contract_measures(dataset) or None)
    if runs.failure_log and not failure_log:
        raise GoldkitError(
            f"{runs.inputs[0].file} has no score column, so only coverage can use it, as a log of failures.",
            'Say which column holds the score: columns={"score": "COLUMN"}, or --column score=COLUMN.',
        )
    if dataset is None or runs.dataset is not None:
        return runs
    return replace(with_dataset(runs, dataset), others=tuple(with_dataset(each, dataset) for each in runs.others))


def _side_by_side(every: Sequence[Runs]) -> Runs:
    """The first measure with the others, and a record of the settings that only `metrics` can give."""
    main, *others = [
        replace(runs, parameters={**runs.parameters, "unit": runs.measure.unit, "statistic": runs.measure.statistic})
        for runs in every
    ]
    settings = {runs.measure.name: settings_of(runs.parameters) for runs in (main, *others)}
    return replace(main, parameters={**main.parameters, "metrics": settings}, others=tuple(others))


def _checked(sources: Sequence[Typed], wanted: Wanted, options: _Options) -> Runs:
    """One measure's share of the typed rows. Measures may be of different cases, so each has its own roster."""
    tables = [source.table for source in sources]
    history, found, failure_log = measure_rows(sources, wanted, options.columns, options.systems)
    if options.errors == "fail":
        history = blanks_as_errors(history)
    rows, cases, checks = _with_roster(tables, history, options, failure_log)
    name = wanted.name or next((name for source in sources for name in source.listed), "score")
    settings, heading = wanted.settings, name_in_source(name, options.columns)
    described = {table.lower_is_better for table in tables}
    if not settings.lower_is_better and wanted.heading is None and (spent_on(heading) or is_harm(heading)):
        # Scripts pass False as a matter of course. Against such a name, only `metrics` can say that higher is better.
        settings = settings.model_copy(update={"lower_is_better": None})
    if settings.lower_is_better is None and len(described) == 1:
        settings = settings.model_copy(update={"lower_is_better": described.pop()})
    checks += before_pass_at(rows, name, settings)
    rows, measure = apply_scale(rows, name, settings, options.errors, heading)
    if measure.kind != "pass/fail":
        rows = check_size(tables, rows)
    recorded = {
        "metric": name,
        "date": options.day and str(options.day),
        "pass_at": wanted.settings.pass_at,
        "sign": next((word for word, side in SIDES_OF_ZERO.items() if side == measure.side), None),
        **scale_parameters(measure, settings, options.errors),
    }
    parameters = {key: value for key, value in recorded.items() if value is not None}
    used = [*options.systems, *filter(None, [wanted.heading]), MARK]
    others = other_columns(tables, rows, (*STANDARD, *TEXTS), options.columns, used)
    findings = [*(finding for table in tables for finding in table.findings), *found, *checks]
    if not failure_log and not options.systems:
        findings += unused_measures(others, [each.name or name for each in options.measures])
    rows = rows.select(*_FIRST, pl.exclude(*_FIRST, ROW, FILE)).hstack(others)
    inputs = tuple(dict.fromkeys(each for table in tables for each in table.inputs))
    return Runs(rows, cases, measure, tuple(dict.fromkeys(findings)), inputs, parameters, failure_log=failure_log)


def _with_roster(
    tables: Sequence[Table], history: pl.DataFrame, options: _Options, failure_log: bool
) -> tuple[pl.DataFrame, pl.DataFrame, list[Finding]]:
    """The rows that count, each result once, and the cases that should have been run."""
    rows, findings = history, list[Finding]()
    if options.day is not None:
        rows, findings = on_date(tables, history, options.day, options.latest)
    if not failure_log:
        check_unique(tables, rows, [part for part in RESULT_KEY if part in rows.columns], options.columns)
    traits = [trait for trait in TRAITS if trait in rows.columns]
    cases = per_case(tables, rows, KEY, traits)
    if options.day is not None and not failure_log:
        cases, earlier = with_earlier_cases(cases, history, options.day)
        findings += earlier
    cases = in_order(cases)
    findings += _check_names(tables, rows, cases)
    if any(rows[trait].has_nulls() for trait in traits):
        rows = tagged(rows, cases)
    return rows, cases, findings


def _check_names(tables: Sequence[Table], rows: pl.DataFrame, cases: pl.DataFrame) -> list[Finding]:
    systems = rows["system"].unique()
    check_names(tables, rows, "system", limits.SYSTEMS, "systems", systems)
    check_names(tables, rows, "version", limits.SYSTEMS, "versions", cases["version"])
    # Every system is expected on every case, so a small file can imply a vast table.
    remedy = "Read together only systems that ran the same cases."
    limits.check(tables[0].name, len(systems) * cases.height, limits.ROWS, "pairs of a system and a case", remedy)
    groups = doubtful_ids(cases["group"], "groups") if "group" in cases.columns else []
    return [*doubtful_ids(cases["case_id"], "case ids"), *groups]
