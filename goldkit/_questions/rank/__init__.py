"""Which systems are really ahead?"""

from goldkit._core.all_pairs import MOST_DIFFERENCES, MOST_SYSTEMS, AllPairs
from goldkit._core.case_scores import one_version
from goldkit._core.pairing import same_instrument
from goldkit._core.runs import Runs
from goldkit._display.result import Result
from goldkit._files import limits
from goldkit._files.reading import Source
from goldkit._questions.rank import compute, views, wording
from goldkit._read.read_runs import as_runs

_FEWER = "Find the leading systems with scores, and rank only their results."


def rank(runs: "Runs | Source", *, version: str | None = None, confidence: float = 0.95) -> Result:
    """Which systems are really ahead, and which cannot be told apart?

    Parameters
    ----------
    runs : Runs, path or frame
        Evaluation results of up to 500 systems. Anything but a `Runs` is read by `read_runs` with its default options.
    version : str, optional
        The dataset version to rank on. The default is the latest.
    confidence : float
        The confidence level of intervals, and of each system's range of ranks.

    Returns
    -------
    Result
        `table` has a row per scope and system, best first: `scope`, `name`, `system`; its `cases`, `estimate`, `low`
        and `high`, as in `scores`; its `rank`, where 1 is best; `rank_low` and `rank_high`, the best and the worst rank
        that fit the evidence; and `could_be_best`. A system with no score has no ranks, and one that shares no case has
        no `rank`. `tables` holds:

        - `pairs`, each system against each other one, in both orders: `system`, `other`, `estimate` (`system` minus
          `other`), `low`, `high`, `p_adjusted`, `p_value` and the shared `cases`. All but `p_adjusted` are the figures
          of `compare`.
        - `ahead`, the pairs that can be told apart in each scope: `scope`, `name`, `system`, and the list of systems
          that it is clearly `ahead_of`.
        - `lead`, the leader against up to ten others that could be best, or else against the runner-up: `system`,
          `other`, `cases`, `estimate`, `low`, `high`, `p_value`, and the `cases_needed` in all for an 80% chance of
          showing that gap.
        - `cases`, those on which the first row of `lead` differs, the leader's worst first: `case_id`, `score` and
          `other_score`.

    Notes
    -----
    Each system is tested against every other on the cases that the two share, as in `compare`, under Holm's adjustment
    for that system's tests. Its rank lies between one more than the number of clearly better systems, and the number of
    systems less the clearly worse ones (Mogstad, Romano, Shaikh and Wilhelm, 2024). Each range holds for its own
    system; they do not all hold at once. A declared median or percentile is followed for up to about 15 systems;
    more are ranked by their means, with a warning. docs/methods/ranks.md has the rules.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> passes = {"a": 80, "b": 79, "c": 50}
    >>> wide = pl.DataFrame({"case_id": range(100), **{name: [1] * n + [0] * (100 - n) for name, n in passes.items()}})
    >>> gk.rank(gk.read_runs(wide, systems=list(passes))).table.select("system", "rank_low", "rank_high").rows()
    [('a', 1, 2), ('b', 1, 2), ('c', 3, 3)]
    """
    runs = as_runs(runs)
    limits.check("A ranking", len(runs.systems), MOST_SYSTEMS, "systems", _FEWER)
    field = AllPairs(one_version(runs, confidence, [], version, quantiles=True))
    if runs.measure.quantile is not None and not field.is_within_limits:
        field = AllPairs(one_version(runs, confidence, [], version))
    sample, work = field.sample, field.differences(field.cases.height)
    limits.check("A ranking", work, MOST_DIFFERENCES, "pairs of systems times cases", _FEWER)
    findings = [*same_instrument(sample.rows), *wording.left_out(sample, runs.systems)]
    ranking = compute.rank_systems(field)
    findings += wording.caveats(sample, ranking)
    ahead = ranking.table.select("scope", "name", "system", "ahead_of")
    tables = {"pairs": ranking.pairs, "lead": ranking.lead, "cases": ranking.cases}
    return Result(
        "rank",
        *wording.answer(sample, ranking, findings, runs.parameters.get("metric")),
        ranking.table.drop("df", "needed", "ahead_of"),
        {**tables, "ahead": ahead.filter(ahead["ahead_of"].list.len() > 0)},
        [*sample.findings, *findings],
        {"version": sample.version, "confidence": confidence, **runs.parameters},
        runs.inputs,
        _views=views.VIEWS,
    )
