"""What can each stratum detect, and how many cases does it need?"""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from goldkit._core.measure import RATE
from goldkit._core.planning import GUESSED_CHURN
from goldkit._core.runs import Runs
from goldkit._core.scopes import worst_first
from goldkit._dataset.policy import PolicySource, stated_policy
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError
from goldkit._questions.sizing import answer, plan
from goldkit._questions.sizing.pilot import NO_SUBSET, Evidence, cases_to_run, evidence_in, parts_of
from goldkit._questions.sizing.request import DEFAULT_EFFECT, Request, check_against, request_of
from goldkit._read.read_runs import as_runs, read_runs

PerStratum = float | Mapping[str, float] | None


def sizing(
    runs: "Runs | Source | None" = None,
    *,
    cases: int | Mapping[str, int] | None = None,
    effect: float = DEFAULT_EFFECT,
    churn: PerStratum = None,
    adjust: bool = True,
    power: float = 0.8,
    confidence: float = 0.95,
    margin: float | str | None = None,
    width: float | None = None,
    min_rate: float | None = None,
    policy: PolicySource = None,
    targets: Mapping[str, float] | None = None,
    budget: float | None = None,
    calls: int | None = None,
    costs: PerStratum = None,
    risks: Mapping[str, float] | None = None,
    run_cost: float | None = None,
    repeats: int | None = None,
    group_size: int | None = None,
    icc: float | None = None,
    score: float | None = None,
    system: str | None = None,
    baseline: str | None = None,
    candidate: str | None = None,
    version: str | None = None,
) -> Result:
    """What can each stratum and slice detect, how many cases does it need, and where should new ones go?

    The goal is to detect a drop of `effect`, unless one of `margin`, `width`, `min_rate` and `policy` names another.

    Parameters
    ----------
    runs : Runs, path or frame, optional
        Results from which to measure sizes, churn, repeats and groups.
    cases : int, or mapping of str to int, optional
        The set's size, or each stratum's. It plans with no results, or replaces their counts.
    effect : float
        The drop to detect, in the score's own units: 0.1 is 10 points of a rate.
    churn : float, or mapping of str to float, optional
        The share of pass/fail cases that flip with no real change, for all strata or by stratum. Otherwise it is
        measured from the results, or guessed as 0.05.
    adjust : bool
        Plan strata and slices as the one family that they are judged as. False plans each alone.
    power : float
        The wanted chance of meeting the goal.
    confidence : float
        The confidence level of the later test or interval.
    margin : float or str, optional
        Size to show that an equally good candidate is no worse by this much (non-inferiority): a number in the score's
        own units, or a percentage of the baseline, such as `"10%"`. It is of the statistic that the measure declares.
    width : float, optional
        Size for a score's interval of this width, from end to end.
    min_rate : float, optional
        Size to pass a gate on this minimum rate.
    policy : path or mapping, optional
        Size for an equally good candidate to pass each rule of this release policy, on whatever measure. The contract's
        is in its `goldkit.toml`. Like a percentage or a quantile, it is planned from the results alone, so the options
        from `targets` to `score`, `cases` and `churn` are refused.
    targets : mapping of str to float, optional
        The effect, margin, width or minimum rate of strata and slices that have their own.
    budget : float, optional
        What there is to spend on new cases, in the unit of `costs`. With none, the plan is what reaches the target.
    calls : int, optional
        The most model calls that one system may take: cases times repeats. The plan chooses both, within this and any
        `budget`.
    costs : float, or mapping of str to float, optional
        The cost of a new case, for all strata or by stratum. It is 1 unless given.
    risks : mapping of str to float, optional
        Weights for sharing out a budget, 1 unless given. A stratum of risk 2 is held to half the effect.
    run_cost : float, optional
        The cost of running one case once. Without it, designs are matched on calls.
    repeats : int, optional
        The runs of each case. Unless given, they are as in the results; with `budget` or `calls`, the plan chooses.
    group_size : int, optional
        The cases in each group. As in the results unless given.
    icc : float, optional
        The intraclass correlation: how alike the cases of one group are. As in the results unless given.
    score : float, optional
        The system's true score. As in the results unless given.
    system : str, optional
        The one system whose repeats give the churn.
    baseline : str, optional
        With `candidate`, the two systems whose disagreements give the churn. The default is the two that score best.
    candidate : str, optional
        The other of those two.
    version : str, optional
        The dataset version to measure from. The default is the latest.

    Returns
    -------
    Result
        `table` has a row per place, with today's `power`, the minimum `detectable_effect`, `cases_needed` and
        `cases_to_add`. For a policy, a percentage or a quantile it has a row per rule. `tables["allocation"]` is the
        plan for each stratum. `parameters["advised_repeats"]` is the advice on repeats, which `variance` also gives.

    Notes
    -----
    Power is that of the tests which `compare`, `release` and `scores` will apply, with their allowance for whole runs.
    For independent pass/fail cases that are run once it is the exact power of McNemar's test, summed over every count
    of flips. With repeats, groups or other scores it is approximate. A budget is spread so that the worst detectable
    effect is as small as it can be. A goal that no size can meet is refused, with the nearest one that can.
    docs/methods/sizing.md has the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> plan = gk.sizing(cases={"refunds": 40}, churn=0.05)
    >>> plan.table.select("name", "cases_needed").rows()
    [('all', 107), ('refunds', 107)]
    >>> plan.next_step
    'Add 67 cases to “refunds”.'
    """
    if isinstance(margin, str):
        # A command line gives every margin as text.
        with suppress(ValueError):
            margin = float(margin)
    options = {name: value for name, value in locals().items() if name in Request.model_fields}
    if system is not None and (baseline is not None or candidate is not None):
        raise GoldkitError("Both system and a baseline or candidate are set.", "Name one system, or a pair.")
    named = [name for name in (system, baseline, candidate) if name is not None]
    if runs is None and (named or version is not None):
        raise GoldkitError("A system or version is named, but there are no results.", "Give runs, or leave it out.")
    data = None if runs is None else read_for_plan(runs, policy)
    measure = data.measure if data else RATE
    if policy is not None or isinstance(margin, str) or (margin is not None and measure.quantile is not None):
        if data is None:
            raise GoldkitError("The plan for a policy or a percentage is measured from results.", "Give runs.")
        # Imported here, since most plans need nothing of a gate.
        from goldkit._questions.sizing.policy_plan import plan_for_rules

        return plan_for_rules(data, policy, options, named, version)

    asked = request_of(options)
    check_against(asked, measure)
    # A drop starts from the baseline's score, but it is the candidate's that a gate or an interval is about.
    evidence = evidence_in(data, named[::-1] if asked.of_scores else named, version) if data else Evidence()
    planner = plan.Planner(parts_of(evidence, asked), evidence.pilot, asked)
    if not any(part.possible for part in planner.parts):
        raise GoldkitError(*answer.why_impossible(planner, planner.parts[:1]))
    planner = plan.with_repeats(planner, evidence.advised_repeats)
    table = plan.main_table(planner)
    tables = {
        "allocation": plan.allocation(planner),
        "designs": plan.designs(planner),
        "curves": plan.curves(planner),
        "sensitivity": plan.sensitivity(planner),
        "small": plan.small_strata(planner),
        "adjustment": plan.adjustment(planner, table),
        "subset": NO_SUBSET,
    }
    if data and asked.cases is None and planner.fewer is not None:
        tables["subset"] = cases_to_run(data, evidence.version, planner.fewer)
    options |= {"goal": asked.goal, "version": evidence.version, "advised_repeats": evidence.advised_repeats}
    options |= {"measured_from": list(evidence.pilot.systems) or None, "measured_icc": planner.measured_icc}
    return Result(
        "sizing",
        answer.headline(planner, table),
        answer.next_step(planner, table, tables, evidence),
        table,
        tables,
        [*evidence.findings, *answer.out_of_reach(planner, table), *answer.assumptions(planner)],
        {name: value for name, value in options.items() if value is not None} | dict(data.parameters if data else {}),
        data.inputs if data else (),
        _main=_main_view,
        _unpublished=["adjustment"],
    )


def _main_view(result: Result) -> View:
    """Each place's power, the weakest first, beside what any budget would make of it."""
    from goldkit._display.marks import bars

    options, rows = result.parameters, worst_first(result.table, "power", "cases")
    figures = ["power"]
    if "budget" in options or "calls" in options:
        after = result.tables["allocation"].select("scope", "name", power_after="power")
        rows = rows.join(after, on=["scope", "name"], how="left", maintain_order="left")
        figures.append("power_after")
    line = (result.table["power_wanted"][-1], "target")
    chart = bars(result, rows, *figures, line=line, title="Power: the chance of meeting the goal")
    reach = {"effect": "detectable_effect", "min_rate": "highest_rate"}.get(options["goal"], "attainable")
    columns = ["where", "cases", "power", reach, "cases_needed", "cases_to_add"]
    if "targets" in options:
        columns.append("target")
    note = ""
    if (rows["churn_source"] == "guess").any():
        note = f"This rests on a guess that {GUESSED_CHURN:.0%} of cases flip with no real change."
    rows = rows.with_columns(highest_rate=pl.col("attainable"))
    return show(result, rows, columns, chart=chart, note=note, most=12)


def read_for_plan(runs: "Runs | Source", policy: PolicySource) -> Runs:
    """Results that are not read yet get the measures that the policy declares."""
    if policy is None or isinstance(runs, Runs):
        return as_runs(runs)
    return as_runs(read_runs(runs, metrics=stated_policy(policy, None)[0].metrics or None))
