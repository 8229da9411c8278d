"""One rule in plain words: what it asks, why it got its verdict, and what to do about it."""

from collections.abc import Sequence
from math import isfinite

from goldkit._core.measure import Measure
from goldkit._dataset.policy import Rule
from goldkit._display import formats
from goldkit._findings import count, listing
from goldkit._questions.release.rules import Ruling

_PLAIN = {"all_pass": "every case passes", "no_leaks": "no case has leaked", "report_only": "report only"}
_ALL_SPLITS = ', or, if the system was not tuned on the other splits, set split = "all" in the rule'


def requirement(rule: Rule, scale: Measure) -> str:
    """What a rule asks, as a table shows it."""
    if rule.require in _PLAIN:
        return _PLAIN[rule.require]
    if rule.margin is None:
        asked = f"{'at most' if rule.require == 'at_most' else 'at least'} {_bar(rule, scale)}"
    else:
        asked = f"no more than {_bar(rule, scale)} worse" if rule.margin else "better than the baseline"
    return f"{asked}, corrected" if rule.corrected else asked


def measure(rule: Rule, scale: Measure) -> str:
    """`p95 latency_ms`. Empty for a plain score that has no name."""
    if rule.require == "no_leaks" or (rule.metric is None and scale.quantile is None):
        return ""
    return formats.named(rule.metric or "score", scale)


def title(ruling: Ruling) -> str:
    """`Rule 2 (the whole set, p95 latency_ms: no more than 10% worse)`."""
    rule = ruling.rule
    about = ", ".join(filter(None, [place(rule), measure(rule, ruling.measure)]))
    return f"Rule {ruling.number} ({about}: {requirement(rule, ruling.measure)})"


def place(rule: Rule) -> str:
    scope, name = rule.scope
    whole = formats.scope_phrase({"scope": scope, "name": name})
    kind = " ".join(filter(None, [rule.split, rule.source]))
    if not kind:
        return whole
    return f"the {kind} cases" + ("" if scope == "overall" else f" of {whole}")


def reason(ruling: Ruling) -> str:
    """Why a rule got its verdict."""
    rule = ruling.rule
    if ruling.cause == "too_few":
        lost = f", with {count(ruling.missing, 'missing result')}" if ruling.missing else ""
        return f"It has {count(ruling.cases, 'scored case')}{lost}, and needs at least {rule.min_cases:,}."
    if ruling.cause == "missing":
        return f"Its {count(ruling.missing, 'missing result')} could change the verdict."
    if ruling.cause == "errors":
        errors = count(int(ruling.part["counted"].sum()), "errored result")
        outcome = "fail" if ruling.verdict == "fail" else "not pass"
        return f"Its {errors} must not help it, and with scores in place of the errors it could {outcome}."
    if ruling.cause == "other_rules":
        return "It would fail if this were the only rule, and results that other rules lack could make it fail here."
    if rule.require in _PLAIN:
        return _untested(ruling)
    if ruling.gate.estimate is None:
        return "None of its scored cases has a human label."
    found = _level(ruling) if rule.margin is None else _change(ruling)
    if ruling.of_quantile and ruling.missing and ruling.verdict != "fail":
        found += f", with {count(ruling.missing, 'missing result')} counted against it"
    return f"{found}, {_judgement(ruling)}."


def names_its_measure(ruling: Ruling) -> bool:
    """Whether `reason` does."""
    tested = ruling.rule.require not in _PLAIN and ruling.cause in (None, "holm", "no_test", "whole_runs")
    return (
        tested and not (ruling.measure.is_rate and ruling.measure.quantile is None) and ruling.rule.metric is not None
    )


def remedy(ruling: Ruling) -> str:
    """What to do about a rule that did not pass."""
    rule, where = ruling.rule, place(ruling.rule)
    if ruling.cause == "too_few" and ruling.part.height < rule.min_cases:
        return (
            f"Add {count(rule.min_cases - ruling.part.height, 'case')} to {where}{_ALL_SPLITS if rule.split else ''}."
        )
    if ruling.cause in ("too_few", "missing", "errors"):
        return fill_in([ruling])
    if ruling.cause == "other_rules":
        return "Run again what the other rules lack."
    if ruling.cause == "no_labels":
        return f"Have people label a sample of the candidate's outputs in {where}."
    if ruling.cause == "unsearched":
        return "Give every case its input, and mend the files that the caveats name."
    if ruling.verdict == "fail":
        return _read(ruling)
    return _settle(ruling)


def fill_in(rulings: Sequence[Ruling]) -> str:
    """The remedy for rules that lack results."""
    cases = list(dict.fromkeys(case for each in rulings for case in each.at_fault))
    compared = [each.part for each in rulings if each.rule.require == "no_worse"]
    of_baseline = any((part["unpaired"] > part["missing"]).any() for part in compared)
    whose = ""
    if of_baseline:
        whose = "both systems on " if any(each.part["missing"].sum() for each in rulings) else "the baseline on "
    step = f"Fill in the missing results: run and grade {whose}{listing(cases, 3)} again."
    if any(each.measure.bounds is None and not each.of_quantile for each in rulings):
        step += " One missing measurement could move a mean by any amount; a median or p95 can bear a few."
    return step


def how_often(chance: float) -> str:
    if not 0.01 <= chance <= 0.99:
        return "almost never" if chance < 0.01 else "almost always"
    return f"{'only ' if chance < 0.5 else ''}about {formats.percent(chance, 0)} of the time"


def _untested(ruling: Ruling) -> str:
    rule, hit, cases = ruling.rule, len(ruling.at_fault), count(ruling.cases, "case")
    if rule.require == "report_only":
        return "It is reported, and does not count toward the decision."
    if rule.require == "all_pass":
        return f"{hit:,} of {cases} failed at least once." if hit else "No case failed."
    if ruling.cause == "unsearched":
        gap = f"{hit:,} of {cases} had no input to search for" if hit else "some files could not be searched in full"
        return f"No leak was found, but {gap}."
    return f"{hit:,} of {cases} turned up in the material that was searched." if hit else "No case has leaked."


def _level(ruling: Ruling) -> str:
    rule, scale, estimate = ruling.rule, ruling.measure, ruling.gate.estimate or 0.0
    corrected = "corrected " if rule.corrected else ""
    if rule.require == "min_rate":
        return f"Its {corrected}rate is {formats.percent(estimate)}"
    what = "rate" if scale.is_rate and scale.quantile is None else formats.named(rule.metric or "score", scale)
    return f"Its {corrected}{what} is {formats.score(scale.sign * estimate, scale)}"


def _change(ruling: Ruling) -> str:
    rule, scale, estimate = ruling.rule, ruling.measure, ruling.gate.estimate or 0.0
    size = formats.relative(abs(estimate)).lstrip("+") if rule.relative_margin else formats.amount(abs(estimate), scale)
    moved = f"{size if isfinite(estimate) else 'far'} {'better' if estimate > 0 else 'worse'} than"
    found = f"{moved if abs(estimate) > 1e-12 else 'level with'} the baseline"
    if rule.corrected:
        return f"By people's labels its {measure(rule, scale) or 'score'} is {found}"
    if not measure(rule, scale) or (scale.is_rate and scale.quantile is None):
        return f"It is {found}"
    old, new = (formats.score(level, scale) for level in ruling.levels)
    return f"Its {measure(rule, scale)} is {found} ({new} against {old})"


def _judgement(ruling: Ruling) -> str:
    rule, bar = ruling.rule, _bar(ruling.rule, ruling.measure)
    if rule.margin is None:
        bar = f"the {bar} {'allowed' if rule.require == 'at_most' else 'required'}"
        sides = ("within", "above") if rule.require == "at_most" else ("above", "below")
        doubt, clear = f"show whether it meets {bar}", [f"clearly {side} {bar}" for side in sides]
    elif rule.margin:
        doubt = f"show whether any loss is within the {bar} allowed"
        clear = [f"and a loss beyond the {bar} allowed is ruled out", f"clearly beyond the {bar} allowed"]
    else:
        doubt, clear = "show whether it is better", ["which is beyond chance"] * 2
    if ruling.verdict != "inconclusive":
        passed, failed = clear
        return failed if ruling.verdict == "fail" else passed
    if ruling.cause == "holm":
        return "which would fail if this were the only rule, but among several may be chance"
    if ruling.cause == "whole_runs":
        return "but whole runs move too much to tell"
    if ruling.cause != "no_test":
        return f"but {count(ruling.cases, 'case')} cannot {doubt}"
    if ruling.least:
        return f"but it takes {count(ruling.least, 'case')} to test a {rule.statistic}, and it has {ruling.cases:,}"
    if _lacks_labels(ruling):
        return "but its labels are too few, or too alike, for a test"
    return "but its cases share one group, which allows no test"


def _lacks_labels(ruling: Ruling) -> bool:
    return ruling.rule.corrected and ("group" not in ruling.part or ruling.part["group"].drop_nulls().n_unique() != 1)


def _read(ruling: Ruling) -> str:
    rule, cases, where = ruling.rule, ruling.at_fault, place(ruling.rule)
    if rule.require == "no_leaks":
        return (
            f"Replace the {count(len(cases), 'leaked case')}, or train and prompt the candidate again without them: "
            f"{listing(cases, 3)}."
        )
    if not cases:
        return f"Read the outputs in {where} that people rated worse than the judge did."
    did = "got worse" if rule.require == "no_worse" else "failed"
    if ruling.of_quantile or rule.value is not None:
        did = "went past the bar"
    return f"Read the {count(len(cases), 'case')} that {did} in {where}: {listing(cases, 3)}."


def _settle(ruling: Ruling) -> str:
    """More cases are the first advice only where the figure is on the right side of the bar."""
    rule, where = ruling.rule, place(ruling.rule)
    if ruling.cause == "whole_runs":
        step = "Add runs: more cases would not settle it."
    elif ruling.gate.p_pass is None and ruling.least:
        more = count(max(ruling.least - ruling.cases, 1), "more case")
        step = f"It takes at least {more} in {where} to make a test{_ALL_SPLITS if rule.split else ''}."
    elif ruling.gate.p_pass is None:
        step = (
            f"Label more outputs in {where}." if _lacks_labels(ruling) else f"Add cases from other groups to {where}."
        )
    elif ruling.to_add is None:
        return f"No practical number of cases would settle {where}: it sits at its bar. Improve it, or move the bar."
    else:
        more = count(ruling.to_add, "case") + (", with the same share labelled," if rule.corrected else "")
        step = f"Add about {more} to {where}. If they score like these, it will pass."
        if ruling.leaning == "fail":
            step = f"Adding about {more} would only confirm that: if they score like these, it will fail."
    if ruling.leaning == "fail":
        return f"Improve the candidate in {where}: its figure is on the wrong side of the bar. {step}"
    return step


def _bar(rule: Rule, scale: Measure) -> str:
    """The rate, value or margin as the policy states it."""
    stated = next(number for number in (rule.rate, rule.value, rule.margin) if number is not None)
    if rule.rate is not None or rule.relative_margin or (scale.is_rate and rule.value is not None):
        return f"{stated * 100:g}%"
    if scale.is_rate:
        return "1 point" if stated == 0.01 else f"{stated * 100:g} points"
    return formats.with_unit(stated, scale).replace(formats.number(abs(stated)), f"{abs(stated):,.10g}", 1)
