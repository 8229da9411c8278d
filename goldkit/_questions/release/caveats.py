"""A gate's findings. A warning has a sign in the data that could reverse the decision; advice on a policy is a note."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from goldkit._core.measure import RATE, Measure, of_measures
from goldkit._core.runs import Runs
from goldkit._core.units import unit_findings
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.splits import exposures
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._gate.eligible import Choice, EligibleCases
from goldkit._gate.measures import Measures, is_spelt_alike
from goldkit._gate.power import Prospect, how_often, powers
from goldkit._gate.rules import Ruling, measure_name, place, title
from goldkit._questions.release.answer import reason, remedy
from goldkit._questions.release.leaks import Search
from goldkit._questions.release.verdicts import hidden_tails
from goldkit._stats.run_effect import moves_as_whole

_UNLIKELY = 0.5


def of_rules(rulings: Sequence[Ruling], measures: Measures) -> Iterator[Finding]:
    for each in rulings:
        yield from _outcome(each)
        yield from _cannot_fail(each)
    for each in hidden_tails(rulings, measures):
        old, new = (formats.score(level, each.measure) for level in each.levels)
        message = (
            f"The {measure_name(each)} in {place(each.rule)} went from {old} to {new}, "
            f"which rule {each.number}, on the mean, does not test."
        )
        step = f'Decide whether that is acceptable, and add a rule with statistic = "{each.measure.statistic}".'
        yield flag("hidden_tail", message, step, where=_where(each))


def _where(ruling: Ruling) -> list[str]:
    """A rule's measure and place, as far as it has its own."""
    scope, name = ruling.rule.scope
    measure = [] if ruling.measure.name == RATE.name else [ruling.measure.name]
    return measure if scope == "overall" else [*measure, name]


def _outcome(ruling: Ruling) -> Iterator[Finding]:
    if ruling.verdict == "fail":
        step = remedy(ruling) if ruling.cause else ""
        yield flag("rule_failed", f"{title(ruling)} failed. {reason(ruling)}", step, ruling.at_fault)
    elif ruling.cause == "each_fails":
        message = f"{title(ruling)} is in doubt. {reason(ruling)}"
        yield flag("each_fails", message, remedy(ruling), where=_where(ruling))
    elif ruling.in_family and not ruling.blocks:
        # The table has each member's verdict.
        return
    elif ruling.verdict == "inconclusive":
        yield flag("rule_inconclusive", f"{title(ruling)} is inconclusive. {reason(ruling)}", remedy(ruling))
    elif not ruling.cases:
        yield flag("no_figure", f"{title(ruling)} has no scored case, and so no figure.")
    elif ruling.gate.low is None and ruling.rule.require != "no_leaks":
        yield flag("no_figure", f"{title(ruling)} has no interval: its cases are too few or alike, or share one group.")


def _cannot_fail(ruling: Ruling) -> Iterator[Finding]:
    """Some small member of a family may well be too hard for both systems, so a family is taken whole."""
    rule, measure = ruling.rule, ruling.eligible.sample.measure
    worst = 0.0 if measure.side == measure.sign else measure.worst
    if rule.margin is None or worst is None or not ruling.cases or ruling.verdict == "fail":
        return
    # A baseline at its worst leaves a clear gain something to show.
    if not rule.margin and ruling.verdict == "pass":
        return
    whole = ruling.eligible.table["baseline"].drop_nulls()
    own = whole if ruling.in_family else ruling.part["baseline"].drop_nulls()
    is_absolute = measure.bounds and not (rule.relative_margin or rule.corrected or ruling.of_quantile)
    room = max(abs(scores.to_numpy().mean() - worst) for scores in (own, whole))
    if (own == worst).all():
        why = "has the worst score on every case"
    elif is_absolute and room <= rule.margin:
        why = "is within the margin of the worst score"
    else:
        return
    named = f"Rule {ruling.number}" if ruling.in_family else title(ruling)
    step = "Check that the baseline ran properly, and hold the candidate to a rate or a value."
    where = () if ruling.in_family else _where(ruling)
    yield flag("worst_baseline", f"{named} cannot fail: the baseline {why}.", step, where=where)


def of_other_rows(runs: Runs, measures: Measures, *, version_asked: bool) -> Iterator[Finding]:
    """Signs, among the rows that the gate passes over, that some of them are its own or that its own are amiss."""
    chosen = measures.chosen
    others = [name for name in runs.systems if name not in chosen.systems]
    for system in chosen.systems:
        if alike := [name for name in others if is_spelt_alike(name, system)]:
            message = f"The results of {listing(alike)} do not count as those of {quoted(system)}."
            yield flag("similar_names", message, "Spell each system in one way.", where=[system])
    in_version = pl.col("version").eq_missing(chosen.version)
    if not (chosen.has_dataset or version_asked):
        own = runs.rows.filter(pl.col("system").is_in(chosen.systems))
        own = own.group_by("version").agg(ids=pl.col("case_id").unique())
        gated = set(measures.main.table["case_id"])
        for version, ids in own.filter(~in_version).sort("version").iter_rows():
            if gated.isdisjoint(ids):
                message = (
                    f"Version {version} has {count(len(ids), 'case')}, and shares none with the one that is gated."
                )
                yield flag("mixed_setups", message, f"Mend their version, or set version to {quoted(chosen.version)}.")
    if chosen.baseline is None and others:
        for name in dict.fromkeys(measure.name for measure, *_ in measures.prepared):
            each = measures.runs[name]
            yield from _unlike_all_others(each.rows.filter(in_version), each.measure, chosen.candidate)


def _unlike_all_others(rows: pl.DataFrame, measure: Measure, candidate: str) -> list[Finding]:
    """With no baseline, the other systems of the file still show its unit. Only a sign in its favour counts."""
    sides = rows.select("system", "score").drop_nulls().partition_by("system", as_dict=True)
    own = sides.pop((candidate,), None)
    if own is None:
        return []
    found: list[Finding] = []
    for other in sides.values():
        own_best, other_best = ((measure.sign * side["score"].to_numpy()).max() for side in (own, other))
        found = list(unit_findings(pl.concat([own, other]), measure)) if own_best > other_best else []
        if not found:
            break
    return found


def of_power(rulings: Sequence[Ruling], prospects: Sequence[Prospect | None], chosen: Choice) -> Iterator[Finding]:
    """The rules that are too small to pass, and whether a candidate as good as the baseline would usually not."""
    for each in rulings:
        if each.least is not None:
            ideal = "even if none fails" if each.rule.margin is None else "unless the candidate beats the baseline"
            if each.of_quantile:
                ideal = "however good the candidate is"
            size = f"It takes at least {count(each.least, 'case')}, or a looser rule." if each.least else "Loosen it."
            message = f"{title(each)} can never pass with {count(each.part.height, 'case')}, {ideal}."
            yield flag("unlikely_to_pass", message, size)
    planned = [
        (each, prospect)
        for each, prospect in zip(rulings, prospects, strict=True)
        if prospect and not each.only_fails_block
    ]
    whole = powers([prospect for _, prospect in planned])[0]
    stands_in_badly = chosen.baseline is None and any(each.verdict == "fail" for each in rulings)
    if whole is None or whole >= _UNLIKELY or stands_in_badly:
        return
    hardest = min(planned, key=lambda pair: pair[1].power())[0]
    message = f"An equally good candidate would pass this policy {how_often(whole)}. {title(hardest)} is the hardest."
    yield flag("unlikely_to_pass", message, "Plan with goldkit report sizing --policy, then add cases or loosen rules.")


def of_leaks(
    search: Search | None, scores: pl.DataFrame, main: EligibleCases, accept: Mapping[str, str]
) -> Iterator[Finding]:
    """`scores` are those by exposure. A stratum whose leaks are accepted has a finding of its own."""
    if search is None:
        message = "Leakage was not checked: no training data or prompts were searched for these cases."
        yield flag("not_given", message, "Name them with against.")
        return
    yield from search.findings
    leaks = search.matches.filter(exposure="leaked").join(
        main.table.select("case_id", "stratum"), on="case_id", maintain_order="left"
    )
    is_accepted = pl.format("leaked_cases/{}", "stratum").is_in(list(accept))
    for _, leaked in leaks.group_by(pl.when(is_accepted).then("stratum").alias("accepted"), maintain_order=True):
        strata = leaked["stratum"].unique()
        own = scores.filter(system=main.sides[-1].system).select("exposure", "estimate").rows()
        score = {exposure: formats.score(estimate, main.sample.measure) for exposure, estimate in own}
        clean = f"{score['clean']} on the clean ones" if "clean" in score else "no case is clean"
        message = (
            f"{count(leaked.height, 'case')} of the gate turned up in {listing(dict.fromkeys(leaked['file']), 3)}. "
            f"The candidate scores {score['leaked']} on leaked cases, and {clean}."
        )
        step = "Replace the leaked cases, or train and prompt the candidate again without them."
        yield flag(
            "leaked_cases", message, step, leaked["case_id"], where=strata.drop_nulls() if len(strata) == 1 else ()
        )
    if search.unsearched:
        message = f"{count(len(search.unsearched), 'case')} had no input to search for, and may have leaked."
        yield flag("not_given", message, "Give each case an input.", search.unsearched)


def of_results(rulings: Sequence[Ruling], measures: Measures) -> list[Finding]:
    found: dict[Measure, list[Finding]] = {}
    for eligible in measures.prepared.values():
        name = eligible.sample.measure.name
        own = found.setdefault(Measure(name=name), [])
        own += eligible.findings
        if eligible.pairs is None and moves_as_whole(eligible.runs["level"].observed):
            message = "Whole runs move together, which widens the limits."
            own.append(flag("run_effect", message, "Add runs."))
    findings = [replace(each, where=(each.metric,)) if each.metric else each for each in of_measures(found)]
    for name in (measure.name for measure in found):
        runs, required = measures.runs[name], {each.rule.require for each in rulings if each.measure.name == name}
        if runs.measure.lower_is_better and "at_least" in required and "at_most" not in required:
            message = f"Lower {quoted(name)} is better, but a rule requires at least some value of it."
            findings.append(
                flag("doubtful_rule", message, 'To set a ceiling, write require = "at_most".', where=[name])
            )
    return findings


def _terms(dataset: Dataset) -> tuple[object, object]:
    return dataset.contract.release, dataset.contract.metrics


def of_dataset(
    tables: Mapping[str, pl.DataFrame], standing: Dataset, chosen: Choice, *, version_asked: bool, own_policy: bool
) -> Iterator[Finding]:
    """`standing` is the dataset as it is today, and `own_policy` whether the gate uses its contract's."""
    then = chosen.dataset
    if not chosen.has_dataset:
        message = (
            "The gate ran without a dataset. It could not check that every case was run, that the cases are accepted, "
            "undisputed and unchanged, or how often any holdout has been used."
        )
        yield flag("not_given", message, "Name the dataset, or make one with goldkit init.")
    if then.is_folder and then.version != then.versions[-1]:
        message = f"This is version {then.version}, with its own policy. The newest is {then.versions[-1]}."
        if version_asked:
            yield flag("later_changes", message)
        else:
            yield flag("old_version", message, "Run the systems on the newest version, or name this one with version.")
    elif then.is_folder and own_policy and _terms(standing) != _terms(then):
        message = f"The contract's policy or measures have changed since version {then.version}, whose own were used."
        yield flag("untagged_policy", message, "Tag a new version, so that the change counts.")
    elif then.is_folder and standing.hash != then.hash:
        message = f"The folder has changed since version {then.version} was tagged. The gate reads the tagged version."
        yield flag("later_changes", message)
    if later := sorted(set(tables["disputes"].filter("later")["case_id"])):
        message = f"{count(len(later), 'case')} disputed after version {then.version} was tagged, and still counted"
        step = "Only a new version takes a case out."
        if blocking := sorted(set(later) & set(tables["blocking"]["case_id"])):
            yield flag("later_disputes", f"{message}; {listing(blocking)} among those that block.", step, later)
        else:
            yield flag("later_changes", f"{message}.", step, later)
    holdout, seen = tables["cases"].filter(split="holdout")["case_id"], exposures(standing.log)
    if times := max((seen[name] for name in holdout), default=0):
        message = f"Holdout cases were exported or gated on up to {count(times, 'time')} before."
        step = "A holdout that is tuned against is development data: goldkit split --rotate renews it."
        yield flag("holdout_exposed", message, step)
    bare = tables["not_covered"].filter(pl.col("scope") != "overall", gated=0)
    if bare.height:
        yield flag("not_covered", f"No required rule reaches a case of {formats.where(bare)}.", "Add a rule.")
