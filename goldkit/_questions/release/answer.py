"""The decision in plain words, why each rule got its verdict, and what to do about it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isclose, isfinite

import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._display import formats
from goldkit._findings import Finding, count, listing, quoted
from goldkit._gate.rules import VERDICTS, Ruling, measure_name, place, written_bar

_ALL_SPLITS = ', or, if the system was not tuned on the other splits, set split = "all" in the rule'
_UNTESTED = ("all_pass", "no_leaks", "report_only")


def answer(
    rulings: Sequence[Ruling], candidate: str, drop: str, doubts: Sequence[Finding], accepted: int
) -> tuple[str, str]:
    """The headline and the next step. `drop` is the `unruled_drop`, and `doubts` are the open warnings."""
    name, required = quoted(candidate), len({each.number for each in rulings if each.verdict != "report_only"})
    verdict = min((each.verdict for each in rulings), key=VERDICTS.index)
    rules = f"all {required:,} required rules" if required > 1 else "the one required rule"
    allowed = not any(each.blocks for each in rulings)
    if allowed and doubts:
        still = f"{count(len(doubts), 'warning')} {'are' if len(doubts) > 1 else 'is'} open"
        met = f"it passes {rules}" if verdict == "pass" else "no rule fails"
        return f"Cannot tell if {name} may ship: {met}, but {still}.{drop}", _settle(doubts)
    if verdict == "report_only":
        return f"Nothing gates {name}: the policy only reports.{drop}", "Add a rule that requires something."
    if verdict == "pass":
        step = "Read the cases that got worse there before you ship." if drop else "Attach the evidence to the release."
        despite = f", with {count(accepted, 'warning')} accepted" if accepted else ""
        return f"{name} may ship: it passes {rules}{despite}.{drop}", step
    # A failure on the merits comes before one for want of results, and a figure on the wrong side before any other.
    hit = [each for each in rulings if each.verdict == verdict and (allowed or each.blocks)]
    hit.sort(key=lambda each: (verdict != "fail" and each.leaning == "pass", each.cause is not None))
    first = hit[0]
    if first.rule.margin is not None:
        peers = [each for each in hit if (each.leaning, each.cause) == (first.leaning, first.cause)]
        first = _largest_loss(peers, first)
    largest = _largest_loss([each for each in rulings if each.verdict in ("fail", "inconclusive")], first)
    also = ""
    if largest is not first:
        on = f" on {measure_name(largest)}" if measure_name(largest) not in ("", measure_name(first)) else ""
        also = f" The largest loss{on} is {_size(largest)}, in {place(largest.rule)}."
    missed = len({each.number for each in hit})
    share = f"{missed:,} of {required:,} rules" if required > 1 else "the one rule"
    if verdict == "fail":
        others = [other for other in dict.fromkeys(map(measure_name, hit)) if other not in ("", measure_name(first))]
        if others and not also:
            also = f" It also fails on {listing(others, 2)}."
        step = _fill_in(hit) if all(each.cause == "missing" for each in hit) else remedy(first)
        return f"Do not ship {name}: it fails {share}.{_summary(first, also)}", step
    unsettled = f"{share} {'are' if missed > 1 else 'is'} inconclusive"
    if allowed and all(each.in_family for each in hit):
        step = "Read the cases that got worse there before you ship." if drop else "Attach the evidence to the release."
        places = count(len({place(each.rule) for each in hit}), "place")
        return f"{name} may ship: no rule clearly fails, though there is too little to tell in {places}.{drop}", step
    lead = f"{name} may ship, though {unsettled}." if allowed else f"Cannot tell if {name} may ship: {unsettled}."
    return lead + (drop or _summary(first, also)), remedy(first)


def _settle(doubts: Sequence[Finding]) -> str:
    key = doubts[0].key
    line = f'{key if key == doubts[0].code else json.dumps(key, ensure_ascii=False)} = "why"'
    which = "the first warning" if len(doubts) > 1 else "the warning"
    return f"Settle {which}. If it is harmless, say why under [release.accept] in the policy: {line}"


def unruled_drop(drops: pl.DataFrame, measures: Mapping[str, Measure]) -> str:
    """A sentence on the first of the places that got worse and have no rule, to follow a decision."""
    if drops.is_empty():
        return ""
    row = drops.row(0, named=True)
    measure = replace(measures[row["metric"]], statistic=row["statistic"])
    size = formats.amount(abs(row["estimate"]), measure)
    if row["scope"] == "figure":
        return f" But {row['name']}, with no rule of its own, is {size} worse."
    on = f" on {formats.measure_phrase(measure)}" if formats.measure_phrase(measure) else ""
    return f" But {formats.scope_phrase(row)}, with no rule of its own, is {size} worse{on}."


def _largest_loss(rulings: Sequence[Ruling], first: Ruling) -> Ruling:
    """The rule that lost most against the baseline, of those in the unit of `first` if it compares. Else `first`."""
    losses = [each for each in rulings if each.rule.margin is not None and (each.gate.estimate or 0.0) < -1e-12]
    if not losses:
        return first
    like = first if first.rule.margin is not None else losses[0]
    alike = [
        each
        for each in losses
        if (each.measure, each.rule.relative_margin) == (like.measure, like.rule.relative_margin)
    ]
    return min([like, *alike], key=lambda each: each.gate.estimate or 0.0)


def _summary(ruling: Ruling, also: str) -> str:
    """A rule's place and figure, to follow a decision. Its bar gives way to what there is `also` to say."""
    about = measure_name(ruling) and formats.measure_phrase(ruling.measure)
    said = _without_test(ruling)
    if said is None:
        said = _figure(ruling) + (" at worst" if _counts_gaps(ruling) else "")
        said += "." if also and ruling.rule.margin is not None else f", with {_bar(ruling)}."
        about = "" if _names_measure(ruling) else about
    on = f", on {about}" if about else ""
    return f" In {place(ruling.rule)}{on}, {said[0].lower()}{said[1:]}{also}"


def _bar(ruling: Ruling) -> str:
    rule = ruling.rule
    if rule.margin == 0:
        return "no loss allowed" if ruling.only_fails_block else "a gain required"
    if rule.margin and (ruling.gate.estimate or 0.0) >= 0:
        return f"a loss of {written_bar(ruling)} allowed"
    return f"{written_bar(ruling)} {'required' if rule.require in ('min_rate', 'at_least') else 'allowed'}"


def reason(ruling: Ruling) -> str:
    """Why a rule got its verdict."""
    if said := _without_test(ruling):
        return said
    found = _figure(ruling)
    if _counts_gaps(ruling):
        found += f", with {count(ruling.missing, 'missing result')} counted against it"
    elif ruling.rule.margin is not None and not ruling.rule.corrected and _names_measure(ruling):
        old, new = (formats.score(level, ruling.measure) for level in ruling.levels)
        found += f" ({new} against {old})"
    return f"{found}, {_judgement(ruling)}."


def _without_test(ruling: Ruling) -> str | None:
    """The reason, where it is not the outcome of a test."""
    rule, missing = ruling.rule, count(ruling.missing, "missing result")
    if ruling.figure and ruling.figure.never_gave and not ruling.missing:
        return f"The {ruling.figure.never_gave} never gave that label, and so has no precision."
    match ruling.cause:
        case "too_few":
            lost = f", with {missing}" if ruling.missing else ""
            return f"It has {count(ruling.cases, 'scored case')}{lost}, and needs at least {rule.min_cases:,}."
        case "missing":
            return f"Its {missing} could change the verdict."
        case "errors":
            errors = count(int(ruling.part["counted"].sum()), "errored result")
            outcome = "fail it" if ruling.verdict == "fail" else "stop it passing"
            return f"Its {errors} must not help it, and real scores there could {outcome}."
        case "other_rules":
            return "It would fail alone, and results that other rules lack could make it fail here."
        case "no_labels":
            return "None of its scored cases has a human label."
    if rule.require not in _UNTESTED:
        return None
    if rule.require == "report_only":
        return "It is reported, and does not count toward the decision."
    share = f"{len(ruling.at_fault):,} of {count(ruling.cases, 'case')}"
    if rule.require == "all_pass":
        return f"{share} failed at least once." if ruling.at_fault else "No case failed."
    if ruling.cause == "unsearched":
        gap = f"{share} had no input to search for" if ruling.at_fault else "some files could not be searched in full"
        return f"No leak was found, but {gap}."
    return f"{share} turned up in the material that was searched." if ruling.at_fault else "No case has leaked."


def _counts_gaps(ruling: Ruling) -> bool:
    """A quantile that does not fail as it was seen is taken with its missing results at their worst."""
    return ruling.of_quantile and ruling.missing > 0 and ruling.verdict != "fail"


def _names_measure(ruling: Ruling) -> bool:
    """A figure in points or percent speaks for itself."""
    is_plain_rate = ruling.measure.is_rate and ruling.measure.quantile is None
    return bool(measure_name(ruling)) and not is_plain_rate


def _figure(ruling: Ruling) -> str:
    rule, measure, estimate = ruling.rule, ruling.measure, ruling.gate.estimate or 0.0
    if rule.margin is not None:
        moved = (
            f"{_size(ruling)} {'better' if estimate > 0 else 'worse'} than" if abs(estimate) > 1e-12 else "level with"
        )
        subject = f"Its {measure_name(ruling)}" if _names_measure(ruling) else "It"
        if rule.corrected:
            subject = f"By people's labels its {measure_name(ruling) or 'score'}"
        return f"{subject} is {moved} the baseline"
    if rule.require == "min_rate":
        measure = RATE
    what = "rate" if measure.is_rate and measure.quantile is None else formats.measure(measure)
    return f"Its {'corrected ' if rule.corrected else ''}{what} is {formats.score(measure.sign * estimate, measure)}"


def _size(ruling: Ruling) -> str:
    """How far the candidate is from the baseline."""
    size = abs(ruling.gate.estimate or 0.0)
    if not isfinite(size):
        return "far"
    return formats.relative(size).lstrip("+") if ruling.rule.relative_margin else formats.amount(size, ruling.measure)


def _judgement(ruling: Ruling) -> str:
    rule, bar = ruling.rule, written_bar(ruling)
    if rule.margin:
        doubt = f"any loss is within the {bar} allowed"
        clear = {
            "pass": f"and a loss beyond the {bar} allowed is ruled out",
            "fail": f"clearly beyond the {bar} allowed",
        }
    elif rule.margin == 0:
        doubt, clear = "it is better", dict.fromkeys(("pass", "fail"), "which is beyond chance")
    else:
        sides = {"pass": "within", "fail": "above"} if rule.require == "at_most" else {"pass": "above", "fail": "below"}
        doubt = f"it meets the {_bar(ruling)}"
        clear = {verdict: f"clearly {side} the {_bar(ruling)}" for verdict, side in sides.items()}
    if ruling.verdict in clear:
        return clear[ruling.verdict]
    match ruling.cause:
        case "holm":
            return "which would fail if this were the only rule, but among several may be chance"
        case "each_fails":
            return "and every run or group misses the bar alone, but they are too few to speak for others"
        case "whole_runs":
            return "but whole runs move too much to tell"
        case "no_test" if ruling.least:
            statistic = ruling.measure.statistic
            return f"but it takes {count(ruling.least, 'case')} to test a {statistic}, and it has {ruling.cases:,}"
        case "no_test" if _lacks_labels(ruling):
            return "but its labels are too few, or too alike, for a test"
        case "no_test":
            return "but its cases share one group, which allows no test"
    return f"but {count(ruling.cases, 'case')} cannot show whether {doubt}"


def _lacks_labels(ruling: Ruling) -> bool:
    return ruling.rule.corrected and ("group" not in ruling.part or ruling.part["group"].drop_nulls().n_unique() != 1)


def remedy(ruling: Ruling) -> str:
    """What to do about a rule that did not pass."""
    rule, where = ruling.rule, place(ruling.rule)
    cases = f"those behind {where}" if ruling.figure else where
    if ruling.figure and ruling.figure.never_gave and not ruling.missing:
        return "Hold that class to its recall or F1, which every system has."
    or_all_splits = _ALL_SPLITS if rule.split else ""
    match ruling.cause:
        case "too_few" if ruling.part.height < rule.min_cases:
            return f"Add {count(rule.min_cases - ruling.part.height, 'case')} to {cases}{or_all_splits}."
        case "too_few" | "missing" | "errors":
            return _fill_in([ruling])
        case "other_rules":
            return "Run again what the other rules lack."
        case "no_labels":
            return f"Have people label a sample of the candidate's outputs in {where}."
        case "unsearched":
            return "Give every case its input, and mend the files that could not be searched."
    if ruling.verdict == "fail":
        return _read(ruling)
    if ruling.cause == "each_fails":
        return f"Improve the candidate in {where}, or add runs and cases from other groups."
    if ruling.leaning == "fail" and not isclose(ruling.gate.estimate or 0.0, rule.bar):
        return f"Improve the candidate in {where}: its figure is on the wrong side of the bar."
    if ruling.cause == "whole_runs":
        return "Add runs: more cases would not settle it."
    if ruling.gate.p_pass is None and ruling.least:
        return f"Add at least {count(max(ruling.least - ruling.cases, 1), 'case')} to {cases}{or_all_splits}."
    if ruling.gate.p_pass is None:
        return (
            f"Label more outputs in {where}." if _lacks_labels(ruling) else f"Add cases from other groups to {cases}."
        )
    if ruling.to_add is None:
        return f"Improve the candidate in {where}: it is so near its bar that no practical number of cases would tell."
    more = count(ruling.to_add, "case") + (", with the same share labelled," if rule.corrected else "")
    return f"Add about {more} to {cases}. If they score like these, it will pass."


def _fill_in(rulings: Sequence[Ruling]) -> str:
    cases = count(len({case for each in rulings for case in each.at_fault}), "case")
    for tag in ("stratum", "split"):
        if any(getattr(each.rule, tag) and each.part["untagged"].list.contains(tag).any() for each in rulings):
            return f"Give every case its {tag} and its results: a case with no {tag} could belong to any rule."
    if any(each.rule.corrected and each.part["unlabelled"].any() for each in rulings):
        return "Have people fill in the labels that were left blank."
    whose = "the candidate"
    compared = [each.part for each in rulings if each.rule.require == "no_worse"]
    if any(part.filter(pl.col("unpaired") > pl.col("missing")).height for part in compared):
        whose = "both systems" if any(each.part["missing"].sum() for each in rulings) else "the baseline"
    return f"Fill in the missing results: run and grade {whose} on {cases} again."


def _read(ruling: Ruling) -> str:
    rule, cases, where = ruling.rule, len(ruling.at_fault), place(ruling.rule)
    if rule.require == "no_leaks":
        return f"Replace the {count(cases, 'leaked case')}, or train and prompt the candidate again without them."
    if not cases:
        return f"Read the outputs in {where} that people rated worse than the judge did."
    did = "got worse" if rule.require == "no_worse" else "failed"
    if ruling.of_quantile or rule.value is not None:
        did = "went past the bar"
    return f"Read the {count(cases, 'case')} that {did} in {where}."
