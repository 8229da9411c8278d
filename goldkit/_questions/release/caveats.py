"""A gate's findings. A warning has a sign in the data that could reverse the decision; advice on a policy is a note."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from goldkit._core.measure import RATE, Measure, of_measures
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.policy import BARS
from goldkit._dataset.splits import exposures
from goldkit._display import formats
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._gate.eligible import Choice, EligibleCases
from goldkit._gate.measures import Measures
from goldkit._gate.power import Prospect, how_often, powers
from goldkit._gate.rules import Ruling, measure_name, place, title
from goldkit._questions.release.answer import reason, remedy
from goldkit._questions.release.leaks import Search
from goldkit._questions.release.verdicts import hidden_tails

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
        yield flag("hidden_tail", message, step)
    yield from _unnamed_measure(rulings, measures)


def _outcome(ruling: Ruling) -> Iterator[Finding]:
    if ruling.verdict == "fail":
        step = remedy(ruling) if ruling.cause else ""
        yield flag("rule_failed", f"{title(ruling)} failed. {reason(ruling)}", step, ruling.at_fault)
    elif ruling.verdict == "inconclusive":
        yield flag("rule_inconclusive", f"{title(ruling)} is inconclusive. {reason(ruling)}", remedy(ruling))
    elif not ruling.cases:
        yield flag("no_figure", f"{title(ruling)} has no scored case, and so no figure.")
    elif ruling.gate.low is None and ruling.rule.require != "no_leaks":
        yield flag("no_figure", f"{title(ruling)} has no interval: its cases are too few or alike, or share one group.")


def _cannot_fail(ruling: Ruling) -> Iterator[Finding]:
    rule, worst = ruling.rule, ruling.eligible.sample.measure.worst
    if rule.margin is None or not ruling.cases:
        return
    if worst is not None and (ruling.part["baseline"] == worst).all():
        message = f"{title(ruling)} cannot fail: the baseline has the worst score on every case."
        yield flag("worst_baseline", message, "Check that the baseline ran properly, and add a min_rate rule.")
    elif not rule.relative_margin and not rule.corrected and 0 < (level := ruling.levels[0] or 0) < rule.margin:
        meant = rule.margin * 100 if rule.margin < 1 else rule.margin
        message = f"{title(ruling)} has a margin larger than the baseline's own {formats.score(level, ruling.measure)}."
        step = f'If you meant a percentage of the baseline, write margin = "{meant if meant < 100 else 10:g}%".'
        yield flag("doubtful_rule", message, step)


def _unnamed_measure(rulings: Sequence[Ruling], measures: Measures) -> Iterator[Finding]:
    """Declaring only a latency turns the rules that were written for the score into rules on that latency."""
    main = measures.main.sample.measure
    unnamed = [each.number for each in rulings if each.rule.metric is None and each.rule.require in BARS]
    named_elsewhere = any(each.rule.metric == main.name for each in rulings)
    score_undeclared = RATE.name in measures.runs and RATE.name not in measures.policy.metrics
    if unnamed and main.name != RATE.name and main.kind == "measurement" and (named_elsewhere or score_undeclared):
        message = f"Rule {unnamed[0]} names no metric, so it is about the first that is declared, {quoted(main.name)}."
        yield flag("doubtful_rule", message, "Name the measure in the rule, and declare it if it is another.")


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
    whole = powers(prospects)[0]
    stands_in_badly = chosen.baseline is None and any(each.verdict == "fail" for each in rulings)
    if whole is None or whole >= _UNLIKELY or stands_in_badly:
        return
    planned = [(ruling, prospect) for ruling, prospect in zip(rulings, prospects, strict=True) if prospect]
    hardest = min(planned, key=lambda pair: pair[1].power())[0]
    message = f"An equally good candidate would pass this policy {how_often(whole)}. {title(hardest)} is the hardest."
    yield flag("unlikely_to_pass", message, "Plan with goldkit report sizing --policy, then add cases or loosen rules.")


def of_leaks(search: Search | None, scores: pl.DataFrame, main: EligibleCases) -> Iterator[Finding]:
    """`scores` are those by exposure."""
    if search is None:
        message = "Leakage was not checked: no training data or prompts were searched for these cases."
        yield flag("not_given", message, "Name them with against.")
        return
    yield from search.findings
    leaked = search.matches.filter(exposure="leaked")
    if leaked.height:
        own = scores.filter(system=main.sides[-1].system).select("exposure", "estimate").rows()
        score = {exposure: formats.score(estimate, main.sample.measure) for exposure, estimate in own}
        clean = f"{score['clean']} on the clean ones" if "clean" in score else "no case is clean"
        message = (
            f"{count(leaked.height, 'case')} of the gate turned up in {listing(dict.fromkeys(leaked['file']), 3)}. "
            f"The candidate scores {score['leaked']} on those, and {clean}."
        )
        step = "Replace the leaked cases, or train and prompt the candidate again without them."
        yield flag("leaked_cases", message, step, leaked["case_id"])
    if search.unsearched:
        message = f"{count(len(search.unsearched), 'case')} had no input to search for, and may have leaked."
        yield flag("not_given", message, "Give each case an input.", search.unsearched)


def of_results(rulings: Sequence[Ruling], measures: Measures) -> list[Finding]:
    found: dict[Measure, list[Finding]] = {}
    for eligible in measures.prepared.values():
        name = eligible.sample.measure.name
        own = found.setdefault(Measure(name=name), [])
        own += eligible.findings
        if eligible.runs["level"].observed and eligible.pairs is None:
            message = "Whole runs move together, so a test on whole runs has to agree before a rule is judged."
            own.append(flag("run_effect", message, "Add runs."))
    findings = of_measures(found)
    for name in (measure.name for measure in found):
        runs, required = measures.runs[name], {each.rule.require for each in rulings if each.measure.name == name}
        if runs.measure.lower_is_better and "at_least" in required and "at_most" not in required:
            message = f"Lower {quoted(name)} is better, but a rule requires at least some value of it."
            findings.append(flag("doubtful_rule", message, 'To set a ceiling, write require = "at_most".'))
    return findings


def of_dataset(
    tables: Mapping[str, pl.DataFrame], standing: Dataset, chosen: Choice, *, version_asked: bool
) -> Iterator[Finding]:
    """`standing` is the dataset as it is today."""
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
