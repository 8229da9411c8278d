"""May this ship?"""

from typing import Any

import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.runs import Runs
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.policy import PolicySource, stated_policy, tagged
from goldkit._dataset.read_dataset import as_dataset
from goldkit._display.result import Result
from goldkit._files.options import check_number
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError
from goldkit._questions.release import leaks, power, record, views, wording
from goldkit._questions.release.eligible import choose
from goldkit._questions.release.labels import read_labels
from goldkit._questions.release.measures import Measures, read_results
from goldkit._questions.release.rules import hidden_tails, judge, scoped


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
        The system in use. Only `no_worse` rules need it.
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

    Returns
    -------
    Result
        `exit_code` is 1 if a rule failed, 3 if one is inconclusive and the policy blocks on that, and otherwise 0.

        The first row of `table` has `rule` = `decision` and the candidate's score on all cases. Row n is the policy's
        rule n. The columns are `scope, name, rule, cases, estimate, low, high, verdict, requirement, reason, missing,
        cases_to_add`; `p_pass, p_fail`, unadjusted; and the rule's own `rate, margin, min_cases, split, source,
        corrected, value, relative_margin`. `estimate` is the candidate's figure; for `no_worse`, candidate minus
        baseline, as a share of the baseline if the margin is relative; and for `all_pass` and `no_leaks`, the share of
        cases that never failed or leaked. `metric, statistic, unit, scale, lower_is_better` say what it is of, and
        `baseline_score, candidate_score` are each system's own, without missing results. `power` is the chance that a
        candidate as good as the baseline would pass. `tables` holds, in the main measure unless stated:

        - `cases`, those that counted: `case_id, stratum, split, baseline, candidate, repeats, missing`.
        - `blocking`, those behind each failed rule: `rule, case_id, stratum, baseline, candidate, missing`. The scores
          are in that rule's measure. For a quantile they are the case's worst result, and otherwise its mean.
        - `regressed`, those that got worse: `case_id, stratum, baseline, candidate, difference`.
        - `left_out`: `case_id, status, reason`. The status is `unknown` for a result that the version has no case for.
        - `disputes`, open or decided since a gate last exited 0: `case_id, outcome, cause, raised, resolved`, and
          `later` if raised after tagging.
        - `systems`, the versions of the systems and the instrument: `role, setting, value`.
        - `not_covered`, scopes with no required rule of their own: `scope, name, cases`, and how many are `gated` by
          another rule.
        - `leaks`, each copied case's closest match: `case_id, exposure, kind, other, file`. `exposure` is `leaked`, or
          `allowed` if the case's controls allow that use.
        - `leakage`, the scores of those cases beside the `clean` and `unsearched` ones: `exposure, system, cases,
          estimate, low, high`.

    Notes
    -----
    Rates get exact binomial tests with Clopper and Pearson's (1934) limits, and comparisons Tango's (1998) score test
    of non-inferiority, or a t-test for measurements. Quantiles are compared by a paired bootstrap. A rule passes on
    its own test, and fails under Holm's (1979) adjustment. It also fails if it has too few cases, if its missing
    results could change its verdict, or if every run or every group fails it alone. A percentage of a baseline that is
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
    chosen = choose(given, data, baseline, candidate, version)
    stated, policy_file = stated_policy(policy, given and chosen.dataset)
    measures = Measures(data, stated, chosen, confidence)
    main, rules = measures.main, measures.rules()
    labels = read_labels(rules, ratings, sampling)
    unjudged = scoped(rules, measures, labels)
    search = None if against is None else leaks.search_for_copies(chosen, main.table["case_id"], against)
    rulings = judge(unjudged, search)
    prospects = power.prospects(rulings)

    table = wording.explained(record.rule_table(rulings, measures, power.powers(prospects)), rulings, stated)
    standing = record.as_it_stands(given or chosen.dataset)
    tables = {
        **record.case_tables(rulings, main.table, main.sample.measure),
        "left_out": record.left_out(chosen.dataset, main, stated.use),
        "disputes": record.disputes(standing, chosen.dataset, main.table),
        "systems": record.systems(main.sample.rows, chosen),
        "not_covered": record.not_covered(rulings, main.table, chosen.dataset),
        "leaks": search.matches if search else pl.DataFrame(schema=leaks.LEAKS),
        "leakage": leaks.scores_by_exposure(search, main),
    }
    findings = [
        *wording.rule_findings(rulings, hidden_tails(rulings, measures)),
        *wording.power_findings(rulings, prospects, chosen),
        *wording.leak_findings(search, tables["leakage"], main.sample.measure, chosen.candidate),
        *wording.case_findings(measures),
        *wording.label_findings(labels, rulings, given=ratings is not None),
        *wording.record_findings(tables, standing, chosen.dataset),
    ]
    if policy is not None and chosen.dataset.contract.release:
        findings.append(wording.OTHER_POLICY)
    unfiled = "the contract's" if policy is None else "given in code"
    parameters = {
        "baseline": baseline,
        "candidate": chosen.candidate,
        "dataset": given and (chosen.dataset.contract.name or chosen.dataset.path.resolve().name),
        "version": chosen.dataset.version,
        **({"results_version": chosen.version} if chosen.version not in (None, chosen.dataset.version) else {}),
        "dataset_hash": given and chosen.dataset.hash,
        "policy": policy_file[0].file if policy_file else unfiled,
        "inconclusive": stated.inconclusive,
        "use": stated.use,
        **({"higher_is_better": list(stated.higher_is_better)} if stated.higher_is_better else {}),
        "confidence": confidence,
        **({"texts_searched": search.size} if search else {}),
        **({"sampling": labels.sampling, "humans": labels.ratings.humans} if labels else {}),
        **data.parameters,
        **next(iter(measures.runs.values())).parameters,
    }
    verdict = table["verdict"][0]
    return Result(
        "release",
        *wording.answer(rulings, verdict, stated, chosen.candidate, findings),
        table,
        tables,
        findings,
        parameters,
        [*main.inputs, *policy_file, *(labels.ratings.inputs if labels else ()), *(search.inputs if search else ())],
        {"fail": 1, "inconclusive": 3 if stated.inconclusive == "block" else 0}.get(verdict, 0),
        _views=views.VIEWS,
    )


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
