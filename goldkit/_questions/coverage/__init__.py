"""Would more cases find new kinds of failure?"""

from collections.abc import Sequence
from typing import cast

import polars as pl

from goldkit._core.case_scores import one_version
from goldkit._core.runs import Runs
from goldkit._display.result import Result
from goldkit._files.options import check_seed
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError
from goldkit._questions.coverage import views, wording
from goldkit._questions.coverage.classes import class_examples, class_tables, find_failures
from goldkit._questions.coverage.drift import drift_tables
from goldkit._questions.coverage.learning import learning_tables
from goldkit._read.columns import Columns
from goldkit._read.read_runs import as_runs
from goldkit._read.traffic import read_traffic


def coverage(
    runs: "Runs | Source",
    *,
    system: str | None = None,
    version: str | None = None,
    taxonomy: Sequence[str] | None = None,
    traffic: "Source | None" = None,
    traffic_columns: Columns | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> Result:
    """Would more cases find new kinds of failure?

    The chance that the next failure is of a class not seen yet: overall, per stratum and per slice.

    Parameters
    ----------
    runs : Runs, path or frame
        Results with a `failure` column, or a log of failures with no scores. A failure is one system's result on one
        case, whatever its repeats, or one row of a log. It may have several classes, with `;` between them.
    system : str, optional
        The one system to analyse. Otherwise the failures of all are pooled.
    version : str, optional
        The dataset version to analyse. The default is the latest.
    taxonomy : list of str, optional
        The classes that the set should show. The default is the `[failures]` of the dataset's contract.
    traffic : path or frame, optional
        Production cases or failures, with `stratum`, `failure` or both. A `count` lets one row stand for many.
    traffic_columns : mapping, optional
        From `stratum`, `failure` or `count` to the traffic's own heading. By default the results' mapping applies.
    confidence : float
        The confidence level of intervals.
    seed : int
        The seed of the resamples behind the `ranking` table.

    Returns
    -------
    Result
        `table` has a row per scope: `scope`, `name`, the classified `failures`, `classes_seen`, the chance of a new
        class as `estimate`, `low` and `high`, a lower bound on all `classes_at_least`, and the `unclassified` failures.

        `tables` has:

        - `curve`, the classes expected among 1 to twice today's failures: `scope`, `name`, `size`, `classes`, `low`,
          `high`. It is thinned past 10,000 failures.
        - `classes`, with those of the taxonomy that no case shows: `scope`, `name`, `failure`, `failures`, `share`.
        - `examples`, a result that shows each class: `failure`, `case_id`, `system`.
        - `learning`, a score's precision against set size: `system`, `size`, `estimate`, `low`, `high`, `half_width`,
          and whether it is the `current` size.
        - `ranking`, how stable the order of systems is: `size`, `same_best`, `same_order`, `low`, `high`, `current`.
        - `next`, where new cases should go, most pressing first: `reason` (`lacking`, `too_few`, `not_shown`,
          `new_classes` or `few_failures`), `name`, `action`, `evidence`.

        With `traffic` it also has:

        - `drift`: `kind` (`stratum`, `stratum_failures` or `class`), `name`, `in_set`, `in_traffic`, `set_share`,
          `traffic_share`, `low`, `high`, `p_adjusted`, `verdict` (`lacking`, `too_few`, `too_many` or `inconclusive`),
          and `to_add`, the cases that would bring that stratum alone up to production's share.
        - `population`, the score at production's mix of strata: `system`, `version`, `cases`, `estimate`, `low`,
          `high`, `covered`.
        - `unseen`, production's failures of a class that the set lacks: `failures`, `unseen`, `estimate`, `low`,
          `high`.

    Notes
    -----
    `estimate` is the Good-Turing estimate (Good, 1953): the share of failures with a class that no other case shows,
    or no other group where there are groups. Its interval uses Esty's (1983) variance. The curve is rarefaction up to
    today's size, and Chao's extrapolation beyond it. All assume that the failures are a random sample, which curated
    ones are not. docs/methods/coverage.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> log = pl.DataFrame({"failure": ["tone"] * 6 + ["wrong policy"] * 3 + ["made-up link"]})
    >>> gk.coverage(log).table.select("failures", "classes_seen", "estimate").row(0)
    (10, 3, 0.1)
    """
    runs = as_runs(runs, failure_log=True)
    check_seed(seed)
    if traffic_columns and traffic is None:
        raise GoldkitError("traffic_columns is given, but no traffic.", "Name the traffic file too.")
    sample = one_version(runs, confidence, [] if system is None else [system], version)
    version, is_log = sample.version, runs.failure_log
    if taxonomy is None:
        taxonomy = list(runs.dataset.at(version).contract.failures) if runs.dataset else []
    stated = [name.strip() for name in ([taxonomy] if isinstance(taxonomy, str) else taxonomy) if name.strip()]

    failures = find_failures(sample, is_log)
    tables = class_tables(failures, stated, confidence) | learning_tables(sample, seed)
    table = tables.pop("main")
    tables["examples"] = class_examples(sample)
    findings = [*sample.findings, *wording.failure_caveats(sample, failures, is_log)]
    caveats = [*wording.class_caveats(table, tables, failures, stated), *wording.learning_caveats(sample, tables)]
    inputs = list(runs.inputs)
    if traffic is not None:
        shared = cast("Columns | None", runs.parameters.get("columns"))
        production, read, untidy = read_traffic(traffic, shared, columns=traffic_columns)
        production = production.filter(pl.col("count") > 0)
        drift = drift_tables(sample, failures, production, is_log)
        tables |= drift.tables
        inputs += read
        findings += untidy
        caveats += wording.drift_caveats(production, drift, is_log)
    scored = sample.cases if is_log else sample.cases.drop_nulls("score")
    tables["next"] = wording.next_cases(table, tables, failures, scored)
    reading = {name: value for name, value in runs.parameters.items() if name == "columns" or not is_log}
    options: dict[str, object] = {"system": system, "version": version, "taxonomy": stated or None}
    options |= {"confidence": confidence, "seed": seed}
    if traffic_columns:
        options["traffic_columns"] = dict(traffic_columns)
    return Result(
        "coverage",
        *wording.answer(sample, table, tables, scored.height, [*findings, *caveats]),
        table,
        tables,
        [*findings, *caveats],
        {**options, **reading},
        inputs,
        _views=views.VIEWS,
    )
