"""What can each stratum detect, and how many cases does it need?"""

from collections.abc import Mapping
from contextlib import suppress

from goldkit._core.measure import RATE
from goldkit._core.runs import Runs
from goldkit._dataset.policy import PolicySource, stated_policy
from goldkit._display.result import Result
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError
from goldkit._questions.sizing import plan as tables
from goldkit._questions.sizing import views, wording
from goldkit._questions.sizing.caveats import caveats, refuse_impossible
from goldkit._questions.sizing.parts import parts_of
from goldkit._questions.sizing.pilot import Pilot, read_pilot
from goldkit._questions.sizing.request import DEFAULT_EFFECT, PerStratum, Request, check
from goldkit._read.read_runs import as_runs, read_runs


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
    costs : float, or mapping of str to float, optional
        The cost of a new case, for all strata or by stratum. It is 1 unless given.
    risks : mapping of str to float, optional
        Weights for sharing out a budget, 1 unless given. A stratum of risk 2 is held to half the effect.
    run_cost : float, optional
        The cost of running one case once. Without it, designs are matched on calls.
    repeats : int, optional
        The runs of each case. As in the results unless given.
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
        Every table starts with `scope` and `name`. `table` has a row per scope:

        - Today: `cases`, `score`, `repeats`, and `one_flip`, which is what one case is worth. `detectable_effect` is
          the minimum detectable effect, always a change for the worse.
        - For the goal: its `target`, today's `power`, `cases_needed`, `cases_to_add`, and `attainable`, the hardest
          target that today's size can meet.
        - Either way of planning: `power_alone`, `cases_needed_alone`, `power_adjusted`, `cases_needed_adjusted`, and
          `power_if_sized_alone`, the power within the family at the size that would do alone.
        - The variation: `churn`, `churn_source`, and `planned_churn`, which allows for a small pilot. Scores that are
          not pass/fail have the `spread` (standard deviation) of changes instead.

        `tables` has:

        - `allocation`, the plan for each stratum: `cases`, `cases_to_add`, `cases_after`, `cost`, `risk`; and at the
          new size `detectable_effect`, `power`, `target`, `attainable`.
        - `designs`, cases against repeats at equal cost: `repeats`, `cases`, `calls`, `cost`, `power`, `cases_needed`.
        - `curves`: `plan` (`adjusted` or `alone`), `cases`, `power`.
        - `sensitivity`, if the variation is not as planned: `scenario`, `planned_churn`, `spread`, `score`,
          `cases_needed`, and `power` at the advised size.
        - `small`, the strata under twenty cases: `cases`, `cases_to_add`, `advice` (`fill` or `merge`), `merge_with`,
          `cases_saved`.

        For a policy, a percentage or a quantile, `table` has a row per rule: `rule`, `metric`, `statistic`, `split`,
        `requirement`, `cases`, `power`, `cases_needed`, `cases_to_add` and `target`. A policy's first row has `rule` =
        `decision`, and is of the whole gate. `allocation`, the only other table, has each scope's `cases_to_add`.

    Notes
    -----
    Power is that of the tests which `compare`, `release` and `scores` will apply. For independent pass/fail cases that
    are run once it is the exact power of McNemar's test, summed over every count of flips. With repeats, groups or
    other scores it is approximate. A budget is spread so that the worst detectable effect is as small as it can be.
    A goal that no size can meet is refused, with the nearest one that can. docs/methods/sizing.md has the formulas.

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
    asked = Request(**{name: value for name, value in locals().items() if name in Request._fields})
    if system is not None and (baseline is not None or candidate is not None):
        raise GoldkitError("Both system and a baseline or candidate are set.", "Name one system, or a pair.")
    # A drop starts from the baseline's score, but it is the candidate's that a gate or an interval is about.
    order = (system, candidate, baseline) if asked.of_scores else (system, baseline, candidate)
    named = [name for name in order if name is not None]
    if runs is None and (named or version is not None):
        raise GoldkitError("A system or version is named, but there are no results.", "Give runs, or leave it out.")
    data = None if runs is None else read_for_plan(runs, policy)
    of_quantile = data is not None and data.measure.quantile is not None and margin is not None
    if policy is not None or of_quantile or isinstance(margin, str):
        if data is None:
            raise GoldkitError("The plan for a policy or a percentage is measured from results.", "Give runs.")
        # Imported here, since a gate imports the parts of a plan.
        from goldkit._questions.sizing.gate_plan import plan_for_rules

        check(asked._replace(margin=None))
        return plan_for_rules(data, policy, asked, [name for name in (system, baseline, candidate) if name], version)
    options = asked._asdict()
    del options["scale"]
    asked = asked._replace(measure=data.measure if data else RATE)
    check(asked)
    pilot = read_pilot(data, named, version) if data else Pilot([])
    plan = tables.Planner(parts_of(pilot, asked), pilot, asked)
    refuse_impossible(plan)
    table = tables.main_table(plan)
    details = {
        "allocation": tables.allocation(plan),
        "designs": tables.designs(plan),
        "curves": tables.curves(plan),
        "sensitivity": tables.sensitivity(plan),
        "small": tables.small_strata(plan),
    }
    options |= {"measured_from": list(pilot.systems) or None, "version": pilot.version}
    findings = caveats(plan, table, details)
    return Result(
        "sizing",
        *wording.answer(plan, table, details["allocation"], findings),
        table,
        details,
        findings,
        {name: value for name, value in options.items() if value is not None} | dict(data.parameters if data else {}),
        data.inputs if data else (),
        _views=views.VIEWS,
    )


def read_for_plan(runs: "Runs | Source", policy: PolicySource) -> Runs:
    """Results that are not read yet get the measures that the policy declares."""
    if policy is None or isinstance(runs, Runs):
        return as_runs(runs)
    return as_runs(read_runs(runs, metrics=stated_policy(policy, None)[0].metrics or None))
