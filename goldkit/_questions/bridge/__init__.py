"""Was it the system or the dataset that moved?"""

import polars as pl

from goldkit._core import pairing
from goldkit._core.case_scores import sample_of
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._display.result import Result
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, listing, one_of, quoted
from goldkit._questions.bridge import link_wording, views, wording
from goldkit._questions.bridge.linking import link_systems
from goldkit._questions.bridge.matching import edited_cases, match_versions
from goldkit._questions.bridge.ranking import ranks, swaps
from goldkit._questions.bridge.steps import MOST_SCOPES, scope_count, split_move
from goldkit._read.read_runs import as_runs


def bridge(
    runs: "Runs | Source",
    *,
    old: str | None = None,
    new: str | None = None,
    baseline: str | None = None,
    candidate: str | None = None,
    confidence: float = 0.95,
) -> Result:
    """Split the move in score between two dataset versions into the dataset edit's share and the system's.

    It also puts every system on the new version's scale. With several systems and none named, that is the answer.

    Parameters
    ----------
    runs : Runs, path or frame
        One date's results for each of two versions, with a `version` column. Cases are matched by id, and through
        `supersedes` where the results were read with a dataset.
    old : str, optional
        The earlier version. By default the one before `new`.
    new : str, optional
        The later version. By default the latest.
    baseline : str, optional
        The system that ran on `old`. Name only one system to see the dataset edit alone. Where each version has only
        one, none need be named.
    candidate : str, optional
        The system that ran on `new`.
    confidence : float
        The confidence level of intervals and tests.

    Returns
    -------
    Result
        `table` has a row per scope and step: `scope`, `name`, `step`, `cases`, `estimate`, `low`, `high`; the scores at
        its `start` and `end`; the system step's `p_value`; and `other_order`, the step's size had the additions come
        first and the removals last. The steps `removals`, `relabels`, `system` and `additions` sum to `total` in either
        order. With several systems and none named, `table` is `linked`, and there is no `link` or `cases`. `tables`
        holds:

        - `link`, the baseline's score on `new`: `scope`, `name`, the shared `cases`, `estimate`, `low`, `high`, `basis`
          (`measured` or `estimated`), `bridge` (`sound`, `small`, `untypical` or `missing`), `added_share`, and the
          p-values `p_old` and `p_new` of the shared cases scoring like the removed and like the added.
        - `ranking`, the systems that ran on both versions: `system`, `old_score`, `new_score`, `old_rank`, `new_rank`.
        - `cases`, those that the edit touched: `case_id`, `change` (`relabelled`, `removed`, `moved` or `added`),
          `replaces`, `old_score`, `new_score`.
        - `linked`, every system on the new version's scale, best first: `system`, `old_score`, `estimate`, `low`,
          `high`, `basis` (`measured`, `common_systems`, `shared_cases`, or null where there is no link), and the system
          that shared cases link it `through`. A measured row has the interval of `scores`. A linked row's is for the
          score that the system would get on these very cases. Where one name stands for two configurations, the earlier
          one is `NAME @ VERSION`.
        - `left_out`, each system that ran on both versions, linked as if it had not: `system`, `old_score`, its real
          `new_score`, `estimate`, `low`, `high`, `basis`.

    Notes
    -----
    The steps are the differences of five means: the baseline on `old`; the baseline on the shared cases, under their
    old and then their new labels; the candidate on those; and the candidate on `new`. Relabelling is measured by
    regrading stored outputs, or from the baseline's results on `new`. The system step has the paired interval of
    `compare`, which is Tango's (1998) for bounded scores. An estimated link supposes that this step also holds for the
    added cases, and Fisher's exact test checks that they score like the shared ones. With five systems or more on both
    versions, others within their range are linked by least squares, with a prediction interval. docs/methods/bridge.md
    has the rules.

    Examples
    --------
    Retiring a failing case raises the score, with no change in the system:

    >>> import goldkit as gk
    >>> import polars as pl
    >>> runs = pl.DataFrame({"case_id": list("abcdabc"), "version": list("1111222"), "score": [1, 1, 0, 0, 1, 1, 0]})
    >>> gk.bridge(runs).table.select("step", pl.col("estimate").round(3)).rows()
    [('removals', 0.167), ('relabels', 0.0), ('system', 0.0), ('additions', 0.0), ('total', 0.167)]
    """
    runs = as_runs(runs)
    old, new = _versions(runs, old, new)
    then, now = sample_of(runs, confidence, version=old), sample_of(runs, confidence, version=new)
    ranked = ranks(then, now)
    findings = [*then.findings, *now.findings, *wording.ranking_caveats(ranked.height, swaps(ranked, then, now))]
    pair = None
    if baseline is not None or candidate is not None or len(then.systems) == len(now.systems) == 1:
        pair = baseline, candidate = _systems(runs, baseline, candidate, {old: then.systems, new: now.systems})
    linking = link_systems(runs, then, now, pair)
    tables = {"ranking": ranked, "linked": linking.linked.drop("doubt"), "left_out": linking.left_out}
    findings += link_wording.caveats(linking, now, pair)
    if pair is None:
        answer, table = link_wording.answer(linking, then, now, findings), tables["linked"]
    else:
        answer, table, details, caveats = _one_pair(runs, then.of(pair[0]), now, pair[1], findings)
        tables, findings = details | tables, [*findings, *caveats]
    options = {"old": old, "new": new, "baseline": baseline, "candidate": candidate, "confidence": confidence}
    parameters = {**options, **runs.parameters}
    return Result("bridge", *answer, table, tables, findings, parameters, runs.inputs, _views=views.VIEWS)


def _one_pair(
    runs: Runs, before: Sample, now: Sample, candidate: str, found: list[Finding]
) -> tuple[tuple[str, str], pl.DataFrame, dict[str, pl.DataFrame], list[Finding]]:
    """The answer, steps, details and caveats of the move from one system on the old version to one on the new."""
    baseline, after = before.system, now.of(candidate)
    for side in (before, after):
        if not side.cases["score"].count():
            raise GoldkitError(
                f"No result of {quoted(side.system)} on version {side.version} has a score.",
                "Run it again, or grade its outputs.",
            )
    matched = match_versions(runs, before, after, now.of(baseline) if baseline in now.systems else None)
    scopes = scope_count(matched)
    table, links = split_move(matched, overall_only=scopes > MOST_SCOPES)
    direct = None
    if baseline != candidate and baseline in now.systems and not matched.reconfigured:
        direct = now.difference(pairing.pair(now.of(baseline), after))
    caveats = [
        *wording.matching_caveats(matched, runs.dataset is not None),
        *wording.link_caveats(table, links, matched),
        *wording.scope_caveats(scopes),
    ]
    answer = wording.answer(table.filter(scope="overall"), matched, direct, [*found, *caveats])
    return answer, table, {"link": links, "cases": edited_cases(matched.table)}, caveats


def _versions(runs: Runs, old: str | None, new: str | None) -> tuple[str, str]:
    known = runs.versions
    if len(known) < 2 or (old is not None and old == new):
        alone = known if len(known) < 2 else [str(old)]
        held = f"these are of {listing(alone)} alone" if known else "these name none"
        raise GoldkitError(
            f"A bridge needs results on two dataset versions, but {held}.",
            "Read both versions' results together, each row with its version. A change of grader is a new version too.",
        )
    for version in (old, new):
        if version is not None:
            one_of("version", version, known)
    new = new or [version for version in known if version != old][-1]
    if old is None and new == known[0]:
        raise GoldkitError(
            f"No version comes before {quoted(new)}.", f"Set old. The versions are {listing(known, 30)}."
        )
    return old or known[known.index(new) - 1], new


def _systems(runs: Runs, baseline: str | None, candidate: str | None, ran: dict[str, list[str]]) -> tuple[str, str]:
    chosen = []
    for (version, systems), own, other in zip(ran.items(), (baseline, candidate), (candidate, baseline), strict=True):
        system = own or (systems[0] if len(systems) == 1 else other or "")
        one_of("system", system, runs.systems)
        if system not in systems:
            raise GoldkitError(
                f"{quoted(system)} was not run on version {version}.", f"Choose from {listing(systems, 30)}."
            )
        chosen.append(system)
    return chosen[0], chosen[1]
