"""May this ship?"""

from datetime import date
from typing import Any

import polars as pl

from goldkit._core.accept import accepted
from goldkit._core.ratings import Ratings
from goldkit._core.runs import Runs
from goldkit._core.sides import two_sides
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.policy import PolicySource, Rule, stated_policy, tagged
from goldkit._dataset.read_dataset import as_dataset
from goldkit._display.result import Result
from goldkit._files.options import check_number
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, flag, open_doubts
from goldkit._gate.eligible import choose
from goldkit._gate.measures import Measures, read_results
from goldkit._gate.power import powers, prospects
from goldkit._gate.rules import scoped
from goldkit._questions.release import caveats, leaks, record
from goldkit._questions.release.answer import answer, unruled_drop
from goldkit._questions.release.labels import labelled_cases, read_labels, unlike_a_draw, with_labels
from goldkit._questions.release.verdicts import judge
from goldkit._questions.release.views import main_view, ranked_rules

_EXIT_CODES = {"fail": 1, "inconclusive": 3}


def release(
    dataset: "Dataset | Runs | Source | None" = None,
    runs: "Runs | Source | None" = None,
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    policy: PolicySource = None,
    version: str | None = None,
    ratings: "Ratings | Source | None" = None,
    sampling: str | None = None,
    against: "Source | None" = None,
    confidence: float = 0.95,
    baseline_date: date | str | None = None,
) -> Result:
    """Hold the candidate to each rule of a release policy, on any of its measures, and give one decision.

    Parameters
    ----------
    dataset : Dataset or path, optional
        A folder, of which a tagged version is read, or a bare file of cases. Only accepted cases count. Without it,
        the cases are those of the results, which may then come first: `release("results.csv", policy="gate.toml")`.
    runs : Runs, path or frame
        The results. A path or frame is read with the measures that the policy, or else the contract, declares.
    baseline : str, optional
        The system in use. Only `no_worse` rules need it, and of two systems naming one is enough.
    candidate : str, optional
        The system under test. It may be left out where there is no other.
    policy : path or mapping, optional
        A TOML file, or its content as a mapping. By default the contract's. docs/policy-format.md lists its keys.
    version : str, optional
        The dataset version. By default the latest that the systems were run on.
    ratings : Ratings, path or frame, optional
        Human labels of the candidate's outputs, for rules with `corrected = true`. The report also takes `humans`,
        `judges` and `criterion`, to read them.
    sampling : str, optional
        How the labelled cases were drawn: `random` or `by_verdict`.
    against : path, list of paths or frame, optional
        Training data or prompts to search for copies of the cases, as `check` does. A rule of `no_leaks` needs it.
    confidence : float
        The confidence level of each one-sided test, and so of `low` and of `high`.
    baseline_date : date or str, optional
        For a history: gate the latest date against this one, or against `"previous"`, as in `compare`.

    Returns
    -------
    Result
        `exit_code` is 1 if a rule failed, 3 if a warning is open or an inconclusive rule blocks, and otherwise 0.
        The first row of `table` is the decision. The rules follow in order, each with its `number`, `verdict` and
        `reason`; one with `"*"` has a row per member. `tables["blocking"]` has the cases behind each failed rule.

    Notes
    -----
    Rates get exact binomial tests with Clopper and Pearson's (1934) limits, and comparisons Tango's (1998) score test
    of non-inferiority, or a t-test for measurements. Quantiles are compared by a paired bootstrap. A rule passes on
    its own test, and fails under Holm's (1979) adjustment. It also fails if it has too few cases, or if its
    missing results could change its verdict. A percentage of a baseline that is
    not positive is refused, and so are another system's labels. docs/methods/gates.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> runs = pl.DataFrame({"case_id": range(80), "passed": [1] * 78 + [0] * 2, "ms": range(1000, 1800, 10)})
    >>> metrics = {"passed": {}, "ms": {"lower_is_better": True, "statistic": "p95"}}
    >>> rules = [{"require": "min_rate", "rate": 0.9}, {"metric": "ms", "require": "at_most", "value": 1500}]
    >>> result = gk.release(runs, policy={"metrics": metrics, "rules": rules})
    >>> result.table["verdict"].to_list(), result.exit_code
    (['fail', 'pass', 'fail'], 1)
    """
    must = "lie strictly between 0.5 and 1 for a gate"
    check_number("confidence", confidence, must, "Give it as a fraction: 0.95 for 95%.", gt=0.5, lt=1)
    given, data = _read(dataset, runs, policy, version)
    if baseline_date is not None:
        data, baseline, candidate = two_sides(data, baseline, candidate, baseline_date)
    chosen = choose(given, data, baseline, candidate, version)
    stated, policy_file = stated_policy(policy, given and chosen.dataset)
    if baseline is None and any(rule.require == "no_worse" for rule in stated.rules):
        chosen = choose(given, *two_sides(data, None, chosen.candidate, None), version)
    measures = Measures(data, stated, chosen, confidence)
    measures.refuse_unnamed_measure()
    main, rulings = measures.main, scoped(measures)
    labels = read_labels(rulings, ratings, sampling)
    if labels:
        rulings = with_labels(rulings, labels, chosen, data.systems)
    search = None if against is None else leaks.search_for_copies(chosen, main.table["case_id"], against)
    rulings = judge(rulings, search)
    chances = prospects(rulings)

    standing = record.as_it_stands(given or chosen.dataset)
    tables = {
        **record.case_tables(rulings, main),
        "left_out": record.left_out(chosen.dataset, main, stated.use),
        "disputes": record.disputes(standing, chosen.dataset, main.table),
        "systems": record.systems(main.sample.rows, chosen),
        "not_covered": record.not_covered(rulings, main.table, chosen.dataset),
        "drops": record.drops(rulings, measures),
        "leaks": search.matches if search else pl.DataFrame(schema=leaks.LEAKS),
        "leakage": leaks.scores_by_exposure(search, main),
    }
    is_asked = bool(version or (given and given.is_version))
    findings = [
        *caveats.of_rules(rulings, measures),
        *caveats.of_power(rulings, chances, chosen),
        *caveats.of_leaks(search, tables["leakage"], main, stated.accept),
        *caveats.of_results(rulings, measures),
        *caveats.of_other_rows(data, measures, version_asked=is_asked),
        *caveats.of_dataset(tables, standing, chosen, version_asked=is_asked, own_policy=policy is None),
    ]
    if policy is not None and chosen.dataset.contract.release:
        message = "The contract has a release policy, but another was used."
        findings.append(flag("other_policy", message, "Leave policy out to gate on the contract's."))
    inputs = [*main.inputs, *policy_file]
    parameters = _parameters(measures, data, policy_file[0].file if policy_file else policy)
    if labels:
        findings += [*labels.ratings.findings, *unlike_a_draw(rulings, labels)]
        inputs += labels.ratings.inputs
        parameters |= {
            "sampling": labels.sampling,
            "humans": labels.ratings.humans,
            "labelled": labelled_cases(rulings),
        }
    elif ratings is not None:
        message = "No rule uses the ratings, so the scores are taken as they are."
        findings.append(flag("option_unused", message, "Add corrected = true to a rule."))
    if search:
        inputs += search.inputs
        parameters["texts_searched"] = search.size

    tables["accepted"] = record.accepted_warnings(findings, stated.accept)
    findings = accepted(dict.fromkeys(findings), stated.accept)
    doubts = [each for each in open_doubts(findings) if each.code != "rule_failed"]
    table = record.rule_table(rulings, measures, powers(chances), len(doubts))
    tables["blocking"] = record.with_metric(tables["blocking"], table)
    tables["reasons"] = ranked_rules(table).select("label", "verdict", "reason")
    exit_code = min((_EXIT_CODES[each.verdict] for each in rulings if each.blocks), default=0)
    by_name = {name: measures.measure_of(Rule("report_only", metric=name)) for name in measures.runs}
    return Result(
        "release",
        *answer(rulings, chosen.candidate, unruled_drop(tables["drops"], by_name), doubts, tables["accepted"].height),
        table,
        tables,
        findings,
        parameters,
        inputs,
        exit_code=exit_code,
        gate=True,
        _main=main_view,
        _measures=by_name,
        _unpublished=["reasons"],
    )


def _parameters(measures: Measures, data: Runs, source: PolicySource) -> dict[str, Any]:
    """`source` is the name of the policy's file, if it has one."""
    chosen, policy, dataset = measures.chosen, measures.policy, measures.chosen.dataset
    if not isinstance(source, str):
        source = "the contract's" if source is None else "given in code"
    parameters: dict[str, Any] = {
        "baseline": chosen.baseline,
        "candidate": chosen.candidate,
        "dataset": (dataset.contract.name or dataset.path.resolve().name) if chosen.has_dataset else None,
        "version": dataset.version,
        "dataset_hash": dataset.hash if chosen.has_dataset else None,
        "policy": source,
        "inconclusive": policy.inconclusive,
        "use": policy.use,
        "confidence": measures.confidence,
    }
    if chosen.version not in (None, dataset.version):
        parameters["results_version"] = chosen.version
    if policy.higher_is_better:
        parameters["higher_is_better"] = list(policy.higher_is_better)
    return {**parameters, **data.parameters, **next(iter(measures.runs.values())).parameters}


def _read(dataset: Any, runs: Any, policy: PolicySource, version: str | None) -> tuple[Dataset | None, Runs]:
    """Any dataset, and the results. Alone, the first argument is the results."""
    if runs is None and not isinstance(dataset, Dataset):
        dataset, runs = None, dataset
    if runs is None:
        raise GoldkitError("release has no results to gate.", "Name their file as runs.")
    if dataset is None and isinstance(runs, Runs):
        dataset = runs.dataset
    given = None if dataset is None else as_dataset(dataset)
    return given, read_results(runs, policy, given and tagged(given.at(version) if given.versions else given))
