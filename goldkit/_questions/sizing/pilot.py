"""The rows of a plan: what the results show of each place, with the sizes and figures that were stated instead."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from goldkit._core import planning
from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.planning import Observed, Part, Pilot, Stated
from goldkit._core.runs import Runs
from goldkit._core.sample import Sample
from goldkit._core.scopes import scopes
from goldkit._core.subsets import dated_cases, earlier_scores, picked
from goldkit._files.names import natural
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._questions.caveats import many_missing, tail_findings
from goldkit._questions.sizing.request import Request, pick

WHOLE = ("overall", "all")
NO_SUBSET = pl.DataFrame(schema=dict.fromkeys(("case_id", "stratum"), pl.String))
_FROM_COUNTS = 'Rerun the cases, or leave out runs and plan from counts: cases={"refunds": 40}.'


class Evidence(NamedTuple):
    """A pilot, and what it shows by scope and name. `unscored` counts the cases that its first system lacks."""

    pilot: Pilot = Pilot()
    places: Mapping[tuple[str, str], Observed] = {}
    version: str | None = None
    unscored: int = 0
    findings: tuple[Finding, ...] = ()
    advised_repeats: int | None = None


def evidence_in(runs: Runs, systems: list[str], version: str | None) -> Evidence:
    """Measure from one system or a pair. With none named, from the two that score best."""
    version = pick_version(runs, version, systems)
    sample, findings = sample_of(runs, systems=systems or None, version=version), []
    if not systems:
        ranked = best_systems(sample)
        systems = ranked[:2]
        if len(ranked) > 2:
            message = f"Of {count(len(ranked), 'system')}, the two that score best stand for your next comparison."
            findings.append(flag("assumed", message, "Set baseline and candidate, or system."))
        if idle := [name for name in sample.systems if name not in ranked]:
            message = f"Left out {listing(idle)}, for which no case has a score."
            findings.append(flag("left_out", message, "Run or grade those cases again."))
        if len(systems) < len(sample.systems):
            sample = sample_of(runs, systems=systems, version=version)
    if sample.of(systems[0]).cases["score"].is_null().all():
        raise GoldkitError(f"No case has a score for {quoted(systems[0])}.", _FROM_COUNTS)
    pilot, cases = planning.pilot_of(sample, systems)
    findings += [*sample.findings, *many_missing(sample)]
    if not runs.measure.bounds:
        extreme = extreme_cases(cases, "difference" if len(systems) > 1 else "score")
        findings += tail_findings(extreme, "the results that the plan is measured from")
    places = {(scope, name): planning.observe(part, runs.measure) for scope, name, part in scopes(cases)}
    worth = pl.concat(planning.worth_repeating(side.run_matrix(), side.cases) for side in map(sample.of, systems))
    unscored = cases["score"].null_count()
    return Evidence(pilot, places, version, unscored, tuple(findings), planning.advised_repeats(worth))


def cases_to_run(runs: Runs, version: str | None, most: int) -> pl.DataFrame:
    """A subset of at most so many cases."""
    earlier, size = earlier_scores(dated_cases(runs, version)), most
    while size > 0:
        found = picked(earlier, size, seed=0)
        if found.height <= most:
            return found
        # Whole groups came to more than was asked for.
        size -= found.height - most
    return NO_SUBSET


def best_systems(sample: Sample) -> list[str]:
    """The systems with scores, best first. One that ran on few of the cases comes last, whatever it scored."""
    ranking = sample.ranking()
    if ranking.is_empty():
        raise GoldkitError("No case has a score, so there is nothing to size from.", _FROM_COUNTS)
    return ranking.sort(pl.col("cases") < pl.col("cases").max() / 2, maintain_order=True)["system"].to_list()


def parts_of(evidence: Evidence, asked: Request) -> list[Part]:
    """The whole set, then each stratum and slice."""
    places = _counted(evidence.places, asked.cases)
    sizes = {name: own.cases for (scope, name), own in places.items() if scope == "stratum"}
    every, strata = dict.fromkeys(name for _, name in places), list(sizes) or ["all"]
    for option, known in (("churn", every), ("targets", every), ("costs", strata), ("risks", strata)):
        value = getattr(asked, option)
        for name in value if isinstance(value, Mapping) else ():
            one_of(f"stratum in {option}:", name, known)
    churn = asked.churn
    if isinstance(churn, Mapping) and sizes and sizes.keys() <= churn.keys():
        mean = sum(cases * churn[name] for name, cases in sizes.items()) / max(places[WHOLE].cases, 1)
        churn = {"all": mean, **churn}
    parts = []
    for (scope, name), own in places.items():
        stated = Stated(pick(churn, name), asked.repeats, asked.group_size, asked.icc, asked.score)
        part = planning.part_of(own, evidence.pilot, asked.goal, asked.target(name), stated)
        parts.append(part._replace(scope=scope, name=name))
    return parts


def _counted(
    places: Mapping[tuple[str, str], Observed], cases: float | Mapping[object, float] | None
) -> Mapping[tuple[str, str], Observed]:
    """The pilot's places, with any sizes that were stated in place of their own."""
    if cases is None or cases == {}:
        if not places:
            raise GoldkitError("sizing has nothing to plan from.", 'Give it results, or counts: cases={"refunds": 40}.')
        return places
    whole = places.get(WHOLE, Observed())
    strata = {name: own for (scope, name), own in places.items() if scope == "stratum"}
    if not isinstance(cases, Mapping):
        if strata:
            raise GoldkitError("cases is one number, but the results have strata.", "Give it by stratum.")
        return {**places, WHOLE: whole._replace(cases=int(cases))}
    for name, size in cases.items():
        strata[str(name)] = strata.get(str(name), Observed())._replace(cases=int(size))
    return {
        WHOLE: whole._replace(cases=sum(own.cases for own in strata.values())),
        **{("stratum", name): strata[name] for name in natural(strata)},
        **{key: own for key, own in places.items() if key[0] == "slice"},
    }
