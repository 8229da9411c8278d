"""`read_runs`: the one validator of evaluation results."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from goldkit._core.measure import SIDES_OF_ZERO, settings_of
from goldkit._core.runs import RESULT_KEY, STANDARD, TEXTS, TRAITS, Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.measures import MeasureSettings, Metrics, declared_measures, read_measures
from goldkit._dataset.read_dataset import as_dataset
from goldkit._files import limits
from goldkit._files.inputs import Input
from goldkit._files.names import names
from goldkit._files.options import check_number
from goldkit._files.reading import PathName, Source
from goldkit._files.table import ROW, Table, fold
from goldkit._findings import Finding, GoldkitError, one_of, quoted
from goldkit._read.cells import picked_cells, standard_rows, with_status
from goldkit._read.columns import Columns, wanted_headings
from goldkit._read.graded import MARK, restored
from goldkit._read.keys import FILE, check_names, check_unique, doubtful_ids, per_case, stack
from goldkit._read.one_date import DateOption, chosen_date, on_date, with_earlier_cases
from goldkit._read.one_measure import as_long, once_each, one_measure
from goldkit._read.other_columns import other_columns, unused_measures
from goldkit._read.roster import KEY, tagged, with_dataset, with_split
from goldkit._read.run_dates import with_run_dates
from goldkit._read.scale import ScaleOption, apply_scale, check_size, settled_measure, stated_bounds
from goldkit._read.sources import load_each

_FIRST = ["case_id", "system", "version", "run", "score", "status"]


class _Options(NamedTuple):
    """The options that hold for every measure. `declared` is whether measures were named in `metrics`."""

    columns: Columns | None
    systems: Sequence[str] | None
    date: DateOption
    errors: str
    declared: bool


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
    lower_is_better: bool = False,
    errors: str = "exclude",
) -> Runs:
    """Read and check evaluation results: a row per case, system, version, date and run.

    Parameters
    ----------
    source : path, list of paths or data frame
        A table or a harness's log, a folder or glob of them, or a Polars or pandas frame. A table needs only
        `case_id` and `score`.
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
        The encoding of files that are not Unicode, such as `gbk`. The default is Windows-1252, with a warning.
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
    lower_is_better : bool
        Whether a lower score is the better one, as for latency or cost.
    errors : str
        `"exclude"` leaves errored results out and counts them. `"fail"` gives them the worst score; among several
        measures, in those that have one, which a measurement does not. Unscored results stay out.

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
    systems = [systems] if isinstance(systems, str) else systems
    if systems:
        systems = [str(heading) for heading in systems]
    wanted = wanted_headings(STANDARD, columns, *systems or (), also_mappable=TEXTS)
    dataset = None if dataset is None else as_dataset(dataset)
    named_scale = scale if isinstance(scale, str) else None
    single = MeasureSettings(
        scale=stated_bounds(scale) or named_scale, pass_at=pass_at, lower_is_better=lower_is_better or None
    )
    names_a_score = bool(systems) or "score" in map(fold, columns or ())
    declared, files = _declared(metrics, metric, single, None if names_a_score else dataset)
    measures: list[tuple[str | None, MeasureSettings]] = [*declared.items()]
    if not declared:
        measures = [(metric, single)]
    options = _Options(columns, systems, date, errors, bool(declared))
    sought = [name for name, _ in measures]
    wanted += declared
    if systems and format is None:
        format = "table"
    loaded = load_each(
        source, wanted, sought, kind="runs", format=format, columns=columns, encoding=encoding, declared=bool(declared)
    )
    if systems and len(declared) > 1:
        _check_wide(loaded[0], columns)
    stated = {"columns": columns, "systems": systems, "split": split, "encoding": encoding}
    stated = {name: value for name, value in stated.items() if value is not None}
    every = []
    for (name, measure), tables in zip(measures, loaded, strict=True):
        runs = _read_joined([restored(table) for table in tables], name, measure, options)
        runs = replace(runs, inputs=(*runs.inputs, *files), parameters={**stated, **runs.parameters})
        if dataset is not None:
            runs = with_dataset(runs, dataset)
        every.append(runs if split is None else with_split(runs, str(split).lower()))
    if not declared:
        return every[0]
    settings = {runs.measure.name: settings_of(runs.parameters) for runs in every}
    parameters = {**every[0].parameters, "metrics": settings}
    return replace(every[0], parameters=parameters, others=tuple(every[1:]))


def as_runs(runs: "Runs | Source", dataset: Dataset | None = None, *, failure_log: bool = False) -> Runs:
    """An analysis's first argument as Runs, joined to `dataset` if it has none yet."""
    if not isinstance(runs, Runs):
        runs = read_runs(runs, metrics=_contract_measures(dataset) or None)
    if runs.failure_log and not failure_log:
        raise GoldkitError(
            f"{runs.inputs[0].file} has no score column, so only coverage can use it, as a log of failures.",
            'Say which column holds the score: columns={"score": "COLUMN"}, or --column score=COLUMN.',
        )
    if dataset is None or runs.dataset is not None:
        return runs
    return replace(with_dataset(runs, dataset), others=tuple(with_dataset(each, dataset) for each in runs.others))


def _declared(
    metrics: Metrics | None, main: str | None, single: MeasureSettings, dataset: Dataset | None
) -> tuple[dict[str, MeasureSettings], list[Input]]:
    """The declared measures with the main one first, and the file that declares them."""
    stated = [*single.model_dump(exclude_defaults=True)]
    files: list[Input] = []
    if metrics is None:
        declared = _contract_measures(dataset)
        if stated or main not in (None, *declared):
            return {}, []
    elif stated:
        raise GoldkitError(f"{stated[0]} is given beside metrics.", "Put it among the settings of its own measure.")
    else:
        declared, files = read_measures(metrics)
    if main is not None:
        one_of("metric", main, declared)
        declared = {main: declared[main], **declared}
    return declared, files


def _contract_measures(dataset: Dataset | None) -> dict[str, MeasureSettings]:
    stated = getattr(dataset.contract, "metrics", None) if dataset is not None else None
    return declared_measures(stated, "The dataset's contract") if stated else {}


def _check_wide(tables: Sequence[Table], columns: Columns | None) -> None:
    """With a column for each system, only a `metric` column can tell several measures apart."""
    for table in tables:
        if "metric" not in picked_cells(table, columns, ()):
            raise GoldkitError(
                f"{table.name} has one score column for each system, so it cannot hold several measures.",
                "Give it a row for each case and system, with a column system and a column for each measure.",
            )


def _read_joined(tables: Sequence[Table], name: str | None, measure: MeasureSettings, options: _Options) -> Runs:
    """Joined files are read at once. If that is refused, they are read apart, so that an error has its file and row."""
    if any(table.parts for table in tables):
        with suppress(GoldkitError):
            return _read_measure(tables, name, measure, options)
    return _read_measure([part for table in tables for part in table.apart()], name, measure, options)


def _read_measure(tables: Sequence[Table], name: str | None, measure: MeasureSettings, options: _Options) -> Runs:
    used = [*(options.systems or ()), *([name] if name and options.declared else ()), MARK]
    picked = [picked_cells(table, options.columns, used) for table in tables]
    day, latest = (None, False) if options.date is None else chosen_date(tables, picked, options.date)
    history, found = _rows(tables, picked, name, measure, options)
    failure_log = "score" not in history.columns
    history = with_status(history)
    rows = history
    if day is not None:
        rows, findings = on_date(tables, history, day, latest)
        found += findings
    if not failure_log:
        check_unique(tables, rows, [part for part in RESULT_KEY if part in rows.columns], options.columns)
    traits = [trait for trait in TRAITS if trait in rows.columns]
    cases = per_case(tables, rows, KEY, traits)
    if day is not None and not failure_log:
        cases, findings = with_earlier_cases(cases, history, day)
        found += findings
    cases = cases.sort(pl.col(KEY).cast(pl.String))
    found += _check_names(tables, rows, cases)
    if any(rows[trait].has_nulls() for trait in traits):
        rows = tagged(rows, cases)
    errors = options.errors
    if name is not None and options.declared:
        measure, errors = settled_measure(rows["score"], name, measure, errors)
    rows, chosen, findings = apply_scale(rows, measure, errors)
    if chosen.kind != "pass/fail":
        rows = check_size(tables, rows)
    findings += dict.fromkeys([*(finding for table in tables for finding in table.findings), *found])
    if name is None and "metric" in rows.columns:
        name = next(iter(names(rows["metric"])), None)
    chosen = replace(chosen, name=name or chosen.name)
    signs = [word for word, side in SIDES_OF_ZERO.items() if not chosen.bounds and not (side * rows["score"] < 0).any()]
    sign = next(iter(signs), None)
    chosen = replace(chosen, side=SIDES_OF_ZERO.get(sign or "", 0))
    stated = {"metric": chosen.name, "date": day and str(day), "pass_at": measure.pass_at, "sign": sign}
    parameters: dict[str, object] = {
        **{key: value for key, value in stated.items() if value is not None},
        "scale": chosen.bounds if chosen.kind == "graded" else chosen.kind,
        "lower_is_better": bool(measure.lower_is_better),
        "errors": errors,
    }
    if options.declared:
        parameters |= {"unit": chosen.unit, "statistic": chosen.statistic}
    others = other_columns(tables, rows, (*STANDARD, *TEXTS), options.columns, used)
    if not options.declared and not failure_log and not options.systems:
        findings += unused_measures(others, name or "score")
    rows = rows.select(*_FIRST, pl.exclude(*_FIRST, ROW, FILE)).hstack(others)
    inputs = tuple(dict.fromkeys(each for table in tables for each in table.inputs))
    return Runs(rows, cases, chosen, tuple(findings), inputs, parameters, failure_log=failure_log)


def _rows(
    tables: Sequence[Table], picked: list[pl.DataFrame], name: str | None, measure: MeasureSettings, options: _Options
) -> tuple[pl.DataFrame, list[Finding]]:
    """One measure's rows from every table, with standard types."""
    repeats = False
    if name is not None and options.declared and not options.systems:
        picked, repeats = as_long(tables, picked, name)
    elif name is not None and options.declared:
        picked = [cells if "metric" in cells else cells.with_columns(metric=pl.lit(name)) for cells in picked]
    picked, findings = one_measure(tables, picked, name)
    bounds = stated_bounds(measure.scale)
    label = name if name and options.declared else "score"
    pairs = zip(tables, picked, strict=True)
    rows = stack([standard_rows(*pair, options.columns, options.systems, bounds, label) for pair in pairs])
    rows = with_run_dates(rows)
    if repeats:
        rows = once_each(rows)
    return rows, findings


def _check_names(tables: Sequence[Table], rows: pl.DataFrame, cases: pl.DataFrame) -> list[Finding]:
    systems = rows["system"].unique()
    check_names(tables, rows, "system", limits.SYSTEMS, "systems", systems)
    check_names(tables, rows, "version", limits.SYSTEMS, "versions", cases["version"])
    # Every system is expected on every case, so a small file can imply a vast table.
    remedy = "Read together only systems that ran the same cases."
    limits.check(tables[0].name, len(systems) * cases.height, limits.ROWS, "pairs of a system and a case", remedy)
    groups = doubtful_ids(cases["group"], "groups") if "group" in cases.columns else []
    return [*doubtful_ids(cases["case_id"], "case ids"), *groups]
