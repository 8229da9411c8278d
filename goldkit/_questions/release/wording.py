"""A gate's answer and findings, in plain words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from goldkit._core.direction import direction_findings, doubtful_direction
from goldkit._core.measure import Measure
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.policy import BARS, Policy
from goldkit._dataset.splits import exposures
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._findings import Finding, Severity, count, listing, quoted
from goldkit._questions.release.eligible import Choice, EligibleCases
from goldkit._questions.release.labels import DRAWN, Labels
from goldkit._questions.release.leaks import Search
from goldkit._questions.release.measures import Measures
from goldkit._questions.release.power import Prospect, powers
from goldkit._questions.release.rule_wording import (
    fill_in,
    how_often,
    measure,
    names_its_measure,
    place,
    reason,
    remedy,
    requirement,
    title,
)
from goldkit._questions.release.rules import VERDICTS, Ruling

OTHER_POLICY = Finding(
    "other_policy",
    "warning",
    "The contract has a release policy, but another was used.",
    "Leave policy out to gate on the contract's.",
)

NO_DATASET = Finding(
    "no_dataset",
    "warning",
    "The gate ran without a dataset. It could not check that every case was run, that the cases are accepted, "
    "undisputed and unchanged, or how often any holdout has been used.",
    "Name the dataset, or make one with goldkit init.",
)
NOT_SEARCHED = "Leakage was not checked: no training data or prompts were searched for these cases."
LIMIT = "This speaks only for the cases tested, and not for production traffic, live load or live permissions."

_CHECK_BASELINE = "Check that the baseline ran properly, and add a min_rate rule."
# The warnings that could reverse a decision to ship, the gravest first. The headline takes in the first that is given.
_DOUBTS = ("main_measure", "leaked_cases", "worst_baseline", "loose_margin", "hidden_tail", "files_unread")
_UNLIKELY = 0.5


def answer(
    rulings: Sequence[Ruling], verdict: str, policy: Policy, candidate: str, findings: Sequence[Finding]
) -> tuple[str, str]:
    """The headline and the next step."""
    headline, step = _decision(rulings, verdict, policy, quoted(candidate))
    serious = {finding.code: finding for finding in reversed(findings) if finding.severity != "note"}
    if "files_unread" in serious and serious["files_unread"].severity != "error":
        del serious["files_unread"]
    doubts = [serious[code] for code in _DOUBTS if code in serious]
    if verdict != "fail" and doubts:
        message = doubts[0].message
        return f"{headline} But {message[0].lower()}{message[1:]}", doubts[0].remedy
    if verdict == "inconclusive" and "unlikely_to_pass" in serious:
        headline += " " + serious["unlikely_to_pass"].message.partition(". ")[0].rstrip(".") + "."
    return headline, step


def _decision(rulings: Sequence[Ruling], verdict: str, policy: Policy, name: str) -> tuple[str, str]:
    required = sum(each.verdict != "report_only" for each in rulings)
    if verdict == "report_only":
        return f"Nothing gates {name}: the policy only reports.", "Add a rule that requires something."
    if verdict == "pass":
        rules = f"all {required:,} required rules" if required > 1 else "the one required rule"
        return (
            f"{name} may ship: it passes {rules}.",
            "Attach the evidence to the release. It lists what no rule covers.",
        )
    # A failure on the merits comes before one for want of results, and a figure on the wrong side before any other.
    hit = [each for each in rulings if each.verdict == verdict]
    hit.sort(key=lambda each: (verdict != "fail" and each.leaning == "pass", each.cause is not None))
    share = f"{len(hit):,} of {required:,} required rules" if required > 1 else "the one required rule"
    first, why = hit[0], reason(hit[0])
    about = measure(first.rule, first.measure)
    on = f", on {about}" if about and not names_its_measure(first) else ""
    why = f"In {place(first.rule)}{on}, {why[0].lower()}{why[1:]}"
    if verdict == "fail":
        others = dict.fromkeys(measure(each.rule, each.measure) for each in hit)
        if also := [other for other in others if other not in ("", about)]:
            why += f" It also fails on {listing(also, 3)}."
        step = fill_in(hit) if all(each.cause == "missing" for each in hit) else remedy(first)
        return f"Do not ship {name}: it fails {share}. {why}", step
    open_ = f"{share} {'are' if len(hit) > 1 else 'is'} inconclusive"
    step = remedy(first)
    if len(hit) > 1:
        step += f" That leaves {count(len(hit) - 1, 'other rule')} to settle."
    if policy.inconclusive == "allow":
        return f"{name} may ship, but is not shown to pass: {open_}, which the policy allows. {why}", step
    return f"Cannot tell whether {name} may ship, so the policy blocks it: {open_}. {why}", step


def rule_findings(rulings: Sequence[Ruling], tails: Sequence[Ruling]) -> Iterator[Finding]:
    """A finding for each rule that did not pass, could not pass, or could hardly fail."""
    for each in rulings:
        rule = each.rule
        if each.verdict == "fail":
            step = remedy(each) if each.cause else ""
            yield Finding("rule_failed", "error", f"{title(each)} failed. {reason(each)}", step, tuple(each.at_fault))
        elif each.verdict == "inconclusive":
            yield Finding(
                "rule_inconclusive", "warning", f"{title(each)} is inconclusive. {reason(each)}", remedy(each)
            )
        elif not each.cases:
            yield Finding("no_scores", "warning", f"{title(each)} has no scored case, and so no figure.")
        elif each.gate.low is None and rule.require != "no_leaks":
            cause = (
                "its cases are too few, or share one group"
                if each.measure.quantile
                else "its cases share one group, or their scores never vary"
            )
            yield Finding("no_interval", "note", f"{title(each)} has no interval: {cause}.")
        if _against_nothing(each):
            message = f"{title(each)} cannot fail: the baseline has the worst score on every case."
            yield Finding("worst_baseline", "warning", message, _CHECK_BASELINE)
        else:
            yield from _loose_margin(each)
        if each.least is not None:
            ideal = "even if none fails" if rule.margin is None else "unless the candidate beats the baseline"
            ideal = "however good the candidate is" if each.of_quantile else ideal
            size = f"It takes at least {count(each.least, 'case')}, or a looser rule." if each.least else "Loosen it."
            message = f"{title(each)} can never pass with {count(each.part.height, 'case')}, {ideal}."
            yield Finding("cannot_pass", "warning", message, size)
    for each in tails:
        old, new = (formats.score(level, each.measure) for level in each.levels)
        message = (
            f"The {measure(each.rule, each.measure)} in {place(each.rule)} went from {old} to {new}, "
            f"which rule {each.number}, on the mean, does not test."
        )
        step = f'Decide whether that is acceptable, and add a rule with statistic = "{each.rule.statistic}".'
        yield Finding("hidden_tail", "warning", message, step)


def _against_nothing(ruling: Ruling) -> bool:
    worst = ruling.eligible.sample.measure.worst
    if ruling.rule.require != "no_worse" or not ruling.cases or worst is None:
        return False
    return (ruling.part["baseline"] == worst).all()


def _loose_margin(ruling: Ruling) -> Iterator[Finding]:
    """Such a margin was often meant as a percentage."""
    rule, margin, level = ruling.rule, ruling.rule.margin, ruling.levels[0]
    if not margin or rule.relative_margin or rule.corrected or not level or not 0 < level < margin:
        return
    meant = margin * 100 if margin < 1 else margin
    message = f"{title(ruling)} has a margin larger than the baseline's own {formats.score(level, ruling.measure)}."
    step = f'If you meant a percentage of the baseline, write margin = "{meant if meant < 100 else 10:g}%".'
    yield Finding("loose_margin", "warning", message, step)


def power_findings(rulings: Sequence[Ruling], found: Sequence[Prospect | None], chosen: Choice) -> Iterator[Finding]:
    """A warning if a candidate as good as the baseline would usually not pass."""
    whole = powers(found)[0]
    if whole is None or whole >= _UNLIKELY or (chosen.baseline is None and any(r.verdict == "fail" for r in rulings)):
        return
    planned = [(ruling, prospect) for ruling, prospect in zip(rulings, found, strict=True) if prospect]
    weakest, prospect = min(planned, key=lambda pair: pair[1].power())
    equal = quoted(chosen.baseline or chosen.candidate)
    passes = "almost never pass this policy" if whole < 0.01 else f"pass this policy {how_often(whole)}"
    message = f"An equally good candidate would {passes}. "
    needed = prospect.needed(0.8)
    if needed is None:
        message += f"{title(weakest)} asks for more than {equal} shows."
        step = "If the policy is not meant to demand a gain, loosen that rule."
    else:
        message += f"{title(weakest)} is the hardest for one as good as {equal}."
        step = "Plan with goldkit report sizing --policy, and then add cases or loosen the rules."
        if needed > prospect.cases:
            step = f"It takes about {count(needed, 'case')} to pass that rule four times in five. {step}"
    yield Finding("unlikely_to_pass", "warning", message, step)


def leak_findings(search: Search | None, scores: pl.DataFrame, scale: Measure, candidate: str) -> Iterator[Finding]:
    """What the search for leaks found, or that there was none. `scores` are those by exposure."""
    if search is None:
        yield Finding("leakage_not_checked", "note", NOT_SEARCHED, "Name them with against.")
        return
    yield from search.findings
    own = {row["exposure"]: row for row in scores.filter(system=candidate).to_dicts()}
    clean = formats.score(own["clean"]["estimate"], scale) if "clean" in own else ""
    for exposure, matches in search.matches.group_by("exposure", maintain_order=True):
        ids, files = tuple(matches["case_id"]), listing(matches["file"].unique(maintain_order=True), 3)
        score = formats.score(own[exposure[0]]["estimate"], scale)
        message = f"{count(len(ids), 'case')} of the gate turned up in {files}. The candidate scores {score} on "
        message += f"those, and {clean} on the clean ones." if clean else "those, and no case is clean."
        if exposure[0] == "leaked":
            step = (
                "Replace the leaked cases, or train and prompt the candidate again without them, and gate again. "
                'A rule with require = "no_leaks" blocks on leaks.'
            )
            yield Finding("leaked_cases", "warning", message, step, ids)
        else:
            yield Finding("seen_cases", "note", f"{message} Their controls allow that use.", "", ids)
    if search.unsearched:
        message = f"{count(len(search.unsearched), 'case')} had no input to search for, and may have leaked."
        yield Finding("cases_unsearched", "warning", message, "Give each case an input.", tuple(search.unsearched))


def record_findings(tables: Mapping[str, pl.DataFrame], standing: Dataset, then: Dataset) -> list[Finding]:
    """What a reader of the evidence should know about the cases behind it."""
    findings, cases = [], tables["cases"]
    if later := sorted(set(tables["disputes"].filter("later")["case_id"])):
        blocking = set(later) & set(tables["blocking"]["case_id"])
        message = f"{count(len(later), 'case')} disputed after version {then.version} was tagged, and still counted"
        message += f"; {listing(sorted(blocking))} among those that block." if blocking else "."
        severity: Severity = "warning" if blocking else "note"
        findings.append(Finding("later_disputes", severity, message, "Only a new version takes a case out.", (*later,)))
    if then.is_folder and standing.hash != then.hash and then.version == standing.version:
        message = f"The folder has changed since version {then.version} was tagged. The gate reads the tagged version."
        findings.append(Finding("untagged_changes", "note", message))
    holdout, seen = cases.filter(split="holdout")["case_id"], exposures(standing.log)
    if times := max((seen[name] for name in holdout), default=0):
        message = f"Holdout cases were exported or gated on up to {count(times, 'time')} before."
        remedy = "A holdout that is tuned against is development data: goldkit split --rotate renews it."
        findings.append(Finding("holdout_exposed", "note", message, remedy))
    bare = tables["not_covered"].filter(pl.col("scope") != "overall", pl.col("gated") == 0)
    if bare.height:
        message = f"No required rule reaches a case of {where(bare)}."
        findings.append(Finding("not_covered", "warning", message, "Add a rule, or accept the gap."))
    return [*findings, Finding("tested_cases_only", "note", LIMIT)]


def case_findings(measures: Measures) -> Iterator[Finding]:
    """What a reader should know about the version and the results that the gate looked at."""
    chosen, then, policy = measures.chosen, measures.chosen.dataset, measures.policy
    yield from chosen.findings
    if not chosen.has_dataset:
        yield NO_DATASET
    if then.is_folder and then.version != then.versions[-1]:
        message = f"This is version {then.version}, with its own policy. The newest is {then.versions[-1]}."
        yield Finding("old_version", "warning", message, "Run the systems on the newest version.")
    by_metric: dict[str | None, list[Finding]] = {}
    for reading, eligible in measures.read.items():
        by_metric.setdefault(reading.metric, []).extend(_of_results(eligible, chosen, policy.use))
    for metric, findings in by_metric.items():
        for finding in findings:
            shared = all(finding in others for others in by_metric.values())
            yield finding if shared else replace(finding, message=f"{quoted(metric)}: {finding.message}")
    yield from _main_measure(measures)
    for metric in by_metric:
        runs = measures.runs[metric]
        directed = [rule.require for rule in map(measures.resolved, policy.rules) if rule.metric == metric]
        if doubtful_direction(runs) not in policy.higher_is_better and set(directed) != {"at_most"}:
            yield from direction_findings(runs)
        if runs.measure.lower_is_better and "at_least" in directed and "at_most" not in directed:
            message = f"Lower {quoted(metric or 'scores')} is better, but a rule requires at least some value of it."
            yield Finding("direction", "warning", message, 'To set a ceiling, write require = "at_most".')


def _main_measure(measures: Measures) -> Iterator[Finding]:
    """Declaring only a latency turns the rules that were written for the score into rules on that latency."""
    main, rules = next(iter(measures.runs)), measures.policy.rules
    unnamed = [number for number, rule in enumerate(rules, 1) if rule.metric is None and rule.require in BARS]
    named_elsewhere = any(rule.metric == main for rule in rules) or None in measures.runs
    if unnamed and main and named_elsewhere and measures.runs[main].measure.kind == "measurement":
        message = f"Rule {unnamed[0]} names no metric, so it is about the first that is declared, {quoted(main)}."
        step = "If it was meant for another measure, declare that one too, and name it in the rule."
        yield Finding("main_measure", "warning", message, step)


def _of_results(eligible: EligibleCases, chosen: Choice, use: str) -> Iterator[Finding]:
    yield from eligible.findings
    yield from _errors(eligible, chosen)
    if eligible.runs["level"].observed:
        message = "The candidate's runs move as a whole, so a test on whole runs has to agree before a rule is judged."
        yield Finding("run_effect", "warning", message, "Add runs.")
    if eligible.barred:
        message = f"Left out {count(len(eligible.barred), 'accepted case')} whose allowed_uses lack {quoted(use)}."
        yield Finding("use_not_allowed", "note", message, "", tuple(sorted(eligible.barred)))
    yield from _uneven(eligible.short, chosen)


def label_findings(labels: Labels | None, rulings: Iterable[Ruling], given: bool) -> Iterator[Finding]:
    """`given` is whether there were any ratings."""
    if labels is None:
        if given:
            message = "No rule uses the ratings, so the scores are taken as they are."
            yield Finding("ratings_unused", "note", message, "Add corrected = true to a rule.")
        return
    yield from labels.ratings.findings
    labelled = {name for each in rulings if each.rule.corrected for name in each.part.drop_nulls("label")["case_id"]}
    message = f"Corrected rules rest on human labels of {count(len(labelled), 'case')}, drawn {DRAWN[labels.sampling]}."
    yield Finding("corrected", "note", message)


def explained(table: pl.DataFrame, rulings: Sequence[Ruling], policy: Policy) -> pl.DataFrame:
    """The table of rules with each row's `requirement` and `reason` in words."""
    verdicts = [each.verdict for each in rulings]
    tally = ", ".join(f"{verdicts.count(word):,} {word.replace('_', ' ')}" for word in VERDICTS if word in verdicts)
    whole = "no rule fails or is inconclusive" if policy.inconclusive == "block" else "no rule fails"
    return table.with_columns(
        requirement=pl.Series([whole, *(requirement(each.rule, each.measure) for each in rulings)]),
        reason=pl.Series([f"Of {count(len(rulings), 'rule')}: {tally}.", *map(reason, rulings)]),
    )


def _errors(eligible: EligibleCases, chosen: Choice) -> Iterator[Finding]:
    for system in chosen.systems:
        hit = eligible.sample.cases.filter(pl.col("errored") > 0, system=system)
        if hit.is_empty():
            continue
        errors, cases = f"{count(int(hit['errored'].sum()), 'errored result')} of {quoted(system)}", (*hit["case_id"],)
        if system == chosen.baseline:
            message = (
                f"{errors} left out. A baseline's errors never count as failures, as that would help the candidate."
            )
            yield Finding("errored", "warning", message, "Run them again.", cases)
        elif eligible.table["counted"].sum():
            yield Finding("errored", "note", f"{errors} counted as failed.", "", cases)
        else:
            step = "Run them again."
            if eligible.sample.measure.bounds:
                step = 'Run them again, or set errors="fail" to count them as failures.'
            yield Finding("errored", "warning", f"{errors} left out, and not counted as failed.", step, cases)


def _uneven(short: pl.DataFrame, chosen: Choice) -> Iterator[Finding]:
    for role, system in (("candidate", chosen.candidate), ("baseline", chosen.baseline)):
        own = short.filter(pl.col("system").eq_missing(system))
        if own.is_empty():
            continue
        message = f"The {role} was run fewer times on {count(own.height, 'case')} than on most."
        if dropped := int(own["dropped"].sum()):
            message += f" The gate counts {count(dropped, 'result')} as missing."
        yield Finding("uneven_repeats", "warning", message, "Check that the results are whole.", tuple(own["case_id"]))
