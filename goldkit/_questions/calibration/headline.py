"""A study's answer."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._display.result import Tables
from goldkit._findings import Finding, listing, quoted
from goldkit._questions.calibration import wording
from goldkit._questions.calibration.compute import ceiling, contested
from goldkit._questions.calibration.drift import FEWEST_ON_A_SIDE, Tenure, clearest_shift, for_the_worse, pools_dates
from goldkit._questions.calibration.next_step import first_labels, next_step
from goldkit._questions.calibration.rivals import in_order
from goldkit._questions.calibration.study import Study
from goldkit._questions.calibration.verdicts import USABLE
from goldkit._questions.calibration.wording import QUANTITIES, bias, discord, under

_OPENINGS = {
    "use": "Use {} as it is",
    "use_corrected": "Use {} with the correction",
    "inconclusive": "Cannot tell whether {} can be used",
    "do_not_use": "Do not use {}",
}
# Under this share of outputs, a judge's gaps are part of the answer.
_MOST = 0.9
# Findings that put every figure in doubt, as the headline tells them. Their remedy is the next step.
_UNSOUND = {
    "looks_positional": "But some judges' labels seem to name a position, which makes their figures wrong.",
    "mixed_sampling": "But the labels were not all drawn in one way, so these figures may be biased.",
    "not_random": "But the labelled cases do not look random, so these figures may be biased.",
    "pooled_judge": "But one name may cover several judges, which these figures pool.",
    "unfilled_sheet": "Part of the sheet has no label yet, which biases these figures if hard cases were skipped.",
}
_LIMITS = ("unlabelled_systems", "borrowed_errors", "rate_clipped", "drawn_by_assumed", "labels_carried")


def answer(
    ratings: Ratings, every: Sequence[Study], tables: Tables, findings: Sequence[Finding], current: Sequence[Tenure]
) -> tuple[str, str]:
    """The headline and the next step. `current` are the judges in use, where dates tell."""
    people, judges = ceiling(tables["main"], tables["criteria"]), in_order(tables["verdicts"])
    if not judges:
        return _without_a_judge(people)
    judge, warnings = judges[0], {each.code: each for each in findings if each.severity == "warning"}
    own = {name: rows.filter(judge=judge) for name, rows in tables.items() if "judge" in rows}
    if all(study.frame["humans"].is_null().all() for study in every):
        return _without_labels(every, judge, own, warnings)
    versions = next((names for names in ratings.variants.values() if judge in names), ())
    newer = next((each for each in current if each.judge in versions and each.judge != judge), None)
    if newer and newer.labelled < FEWEST_ON_A_SIDE:
        opening = _OPENINGS["inconclusive"].format(f"{quoted(newer.judge)}, the version in use,")
        return f"{opening}. The human labels are too old: {wording.too_old(newer)}.", warnings["stale_labels"].remedy
    whole, weak = own["verdicts"].filter(scope="overall"), discord(people)
    contest, subject = _contest(judges, tables, every[0].confidence)
    if contest and for_the_worse(own["shifts"]).height and pools_dates(ratings):
        contest = f"{contest} That is over all dates."
    sentences = [weak, contest]
    if whole.height > 1:
        sentences += [_by_criterion(whole, subject), _whole_rubric(own["rubric"], every[0].confidence)]
    else:
        verdict = whole.row(0, named=True)
        study = next(study for study in every if study.criterion == verdict["criterion"])
        criteria_named = under(study.criterion) if len(every) > 1 else ""
        why = re.sub(r"^(kappa|alpha) .*?\)", r"its agreement beyond chance, \g<0>,", verdict["reason"])
        if why == wording.POSITIONAL:
            return f"{_OPENINGS['inconclusive'].format(quoted(judge))}: {why}.", warnings["looks_positional"].remedy
        sentences.append(f"{_OPENINGS[verdict['verdict']].format(subject)}{criteria_named}: {why}.")
        sentences += [_figures(study, own["main"]), _difference(study, own["difference"])]
        corrected = own["main"].filter(pl.col("statistic").is_in(["corrected_mean", "corrected_win_rate"]))
        if corrected["low"].count() and verdict["verdict"] not in USABLE and not weak:
            sentences.append("The correction rests on the human labels, so it holds whatever the verdict.")
    doubts = [*_doubts(every, judge, warnings), *_over_time(every, whole, own["shifts"], warnings)]
    sentences += [_despite(every, whole, own, bool(weak)), *(doubt for doubt, _ in doubts)]
    usable = whole.filter(pl.col("verdict").is_in(USABLE))
    barred = own["verdicts"].filter(verdict="do_not_use").join(usable, on="criterion", how="semi", nulls_equal=True)
    if barred.height:
        which = " on some criteria" if whole.height > 1 else ""
        sentences.append(f"Do not use it in {where(barred)}{which}.")
    if newer:
        sentences.append(_version_in_use(newer.judge, tables["verdicts"]))
    first = next((step for _, step in doubts if step), "")
    return " ".join(filter(None, sentences)), first or next_step(every, whole, own, bool(weak))


def _contest(judges: Sequence[str], tables: Tables, confidence: float) -> tuple[str, str]:
    """A sentence on which judges lead, and how to refer to the first after it."""
    first, *others = judges
    tested = tables["verdicts"].filter(scope="overall").drop_nulls("estimate")["judge"]
    others = [name for name in others if name in tested]
    if not others:
        return "", quoted(first)
    gaps = tables["judge_pairs"]
    if tables["criteria"].height > 1:
        limits = {"estimate": "behind", "low": "behind_low", "high": "behind_high"}
        gaps = tables["rubric"].select("statistic", "p_adjusted", other="judge", **limits)
    gaps = gaps.filter(pl.col("other").is_in(others)).drop_nulls("p_adjusted").sort("estimate", maintain_order=True)
    clear = pl.col("p_adjusted") < 1 - confidence
    behind, ahead = (gaps.filter(clear, sign * pl.col("estimate") > 0) for sign in (1, -1))
    level = gaps.filter(~clear)["other"].to_list()
    if behind.height == len(others):
        gap = behind.row(0, named=True)
        measure = f"mean {gap['statistic']}" if tables["criteria"].height > 1 else gap["statistic"]
        rival = quoted(gap["other"]) if len(others) == 1 else f"the nearest, {quoted(gap['other'])},"
        interval = formats.within(formats.span(gap, formats.fixed), confidence)
        lead = f"On the same cases it beats {rival} by {formats.fixed(gap['estimate'])} in {measure}{interval}."
        return f"Of {len(judges)} judges, {quoted(first)} does best. {lead}", "it"
    sentences = []
    if level:
        who = listing([first, *level], 4)
        sentences.append(f"Of {len(judges)} judges, {who} are level: the labels cannot tell them apart.")
    if behind.height:
        trailing = quoted(behind["other"][0]) if behind.height == 1 else f"{behind.height} others"
        sentences.append(f"{quoted(first)} clearly beats {trailing}.")
    if ahead.height:
        sentences.append(f"Agreement is higher for {listing(ahead['other'], 3)}, but the verdict is no better.")
    if apart := [name for name in others if name not in gaps["other"]]:
        sentences.append(
            f"{quoted(first)} cannot be compared with {listing(apart, 3)}: they share too few labelled cases."
        )
    return " ".join(sentences), quoted(first)


def _whole_rubric(rubric: pl.DataFrame, confidence: float) -> str:
    if rubric["weakest"].count() == 0:
        return ""
    found = rubric.row(0, named=True)
    interval = formats.within(formats.span(found, formats.fixed), confidence)
    whole = f"Over the whole rubric its {found['statistic']} averages {formats.fixed(found['estimate'])}{interval}"
    weakest = f"{quoted(found['weakest'])}, at {formats.fixed(found['weakest_estimate'])}"
    if found["stands_out"]:
        return f"{whole}, and it is let down by {weakest}."
    return f"{whole}. Its weakest criterion is {weakest}, though not clearly."


def _version_in_use(judge: str, verdicts: pl.DataFrame) -> str:
    told = dict.fromkeys(wording.VERDICTS[each] for each in verdicts.filter(judge=judge, scope="overall")["verdict"])
    return f"The version in use is {quoted(judge)}, whose verdict is {' or '.join(map(quoted, told))}."


def _over_time(
    every: Sequence[Study], whole: pl.DataFrame, shifts: pl.DataFrame, warnings: Mapping[str, Finding]
) -> Iterator[tuple[str, str]]:
    """The judge's clearest change, those for the worse first, and labels that are too old, each with its step."""
    worse = for_the_worse(shifts)
    if found := clearest_shift(shifts):
        level = next(study.labels.level for study in every if study.criterion == found["criterion"])
        told = f"Its {wording.shift(found, level)}{under(found['criterion']) if len(every) > 1 else ''}."
        is_the_reason = whole.height == 1 and str(found["since"]) in whole["reason"][0]
        step = f"Find what changed on {found['since']}, and run this again on the rows from that date on."
        yield "" if is_the_reason else told, step if worse.height else ""
    if "stale_labels" in warnings:
        yield warnings["stale_labels"].message, warnings["stale_labels"].remedy


def _without_labels(
    every: Sequence[Study], judge: str, own: Tables, warnings: Mapping[str, Finding]
) -> tuple[str, str]:
    opening = f"Cannot tell whether {quoted(judge)} can be used: no case has a human label yet."
    if "looks_positional" in warnings:
        return f"{opening} {warnings['looks_positional'].message}", warnings["looks_positional"].remedy
    figures = _figures(every[0], own["main"]) if len(every) == 1 else ""
    return f"{opening} {figures}".strip(), first_labels(own)


def _figures(study: Study, main: pl.DataFrame) -> str:
    """The corrected figure beside the judge's, or else the judge's mean or win rate alone."""
    if study.quantity is None:
        return ""
    rows = main.filter(scope="overall")
    pooled = len(study.systems) > 2 and not study.binary
    rows = rows.filter(pl.col("system").is_null() == (pooled or not study.systems))
    raw, found = (
        rows.filter(statistic=f"{source}_{study.quantity}").drop_nulls("estimate") for source in ("judge", "corrected")
    )
    what, scale = QUANTITIES[study.quantity], wording.scale(study.labels.level)
    if study.quantity == "win_rate":
        what += f" of {quoted(study.labels.text(1.0))}"
    if pooled:
        what += " over all systems"

    def write(row: Row, *, rough: bool = False) -> str:
        return formats.percent(row["estimate"], 0) if rough and scale.is_rate else formats.score(row["estimate"], scale)

    if found.is_empty() and raw.height == 1 and not study.binary:
        return f"The judge's own {what}, uncorrected, is {write(raw.row(0, named=True))}."
    own = {row["system"]: row for row in raw.to_dicts()}
    if found.height == 2:
        told = " and ".join(f"{write(row, rough=True)} for {quoted(row['system'])}" for row in found.to_dicts())
        says = " and ".join(write(own[system], rough=True) for system in found["system"])
        return f"The corrected {what} is {told}, where the judge says {says}."
    if found.height != 1:
        return ""
    row = found.row(0, named=True)
    if row["system"] is not None:
        what += f" {'for' if study.quantity == 'win_rate' else 'of'} {quoted(row['system'])}"
    limits = formats.within(formats.score_span(row, scale), study.confidence, "no interval")
    return f"The corrected {what} is {write(row)}{limits}; the judge says {write(own[row['system']])}."


def _difference(study: Study, differences: pl.DataFrame) -> str:
    rows = differences.filter(scope="overall", statistic="corrected_difference").drop_nulls("low").to_dicts()
    if not rows:
        return ""
    found, scale = rows[0], wording.scale(study.labels.level)
    size = formats.change(found["estimate"], scale) + formats.within(
        formats.change_span(found, scale), study.confidence
    )
    unsure = ", which may be chance" if found["low"] <= 0 <= found["high"] else ""
    return f"Corrected, {quoted(found['candidate'])} less {quoted(found['baseline'])} is {size}{unsure}."


def _despite(every: Sequence[Study], whole: pl.DataFrame, own: Tables, humans_disagree: bool) -> str:
    """What the evidence further down says against the verdict."""
    verdicts = set(whole["verdict"])
    if humans_disagree and verdicts & set(USABLE):
        return "That rests on labels that the humans dispute."
    if verdicts == {"do_not_use"} and contested(own["verdicts"], own["main"]).height:
        return "It passes the test of replacing a human, but that asks only whether it is nearly as close as one human."
    used = whole.filter(verdict="use").select("criterion")
    if leans := own["bias"].filter("found").join(used, on="criterion", nulls_equal=True).to_dicts():
        study = next(study for study in every if study.criterion == leans[0]["criterion"])
        return f"But it {bias(study, leans[0])}{under(study.criterion) if len(every) > 1 else ''}."
    if "use_corrected" in verdicts and every[0].sampling is None:
        return "There is no corrected rate until you say how the labelled cases were chosen."
    return ""


def _doubts(every: Sequence[Study], judge: str, warnings: Mapping[str, Finding]) -> list[tuple[str, str]]:
    """The caveats that could reverse the answer, each with the step that must come first, if any."""
    found = dict(warnings)
    if every[0].sampling == "other_system":
        found.pop("not_random", None)
    doubts = [(told, found[code].remedy) for code, told in _UNSOUND.items() if code in found]
    doubts += [(found[code].message, "") for code in _LIMITS if code in found]
    answered, asked = 0, 0
    for study in every:
        if judge in study.judges:
            own = study.judges[judge]
            answered += int((~np.isnan(own.value) | ~np.isnan(own.score)).sum())
            asked += int(own.given.sum())
    if answered < _MOST * asked:
        missing = formats.percent(1 - answered / asked, 0)
        doubts.append((f"It gave no usable label on {missing} of the outputs, which its own figures leave out.", ""))
    return doubts


def _without_a_judge(people: pl.DataFrame) -> tuple[str, str]:
    known = people.drop_nulls("estimate").sort("estimate")
    if known.is_empty():
        return (
            "Cannot tell how well anyone agrees: there is no judge, and too few humans' labels overlap or vary.",
            "List a judge in judges, or have two humans label the same varied cases.",
        )
    if weak := discord(people):
        return weak, "Settle the rubric with the humans before you test a judge."
    least = known.row(0, named=True)
    criteria_named = f"{under(least['criterion'])}, their weakest criterion" if people.height > 1 else ""
    measured = f"{formats.fixed(least['estimate'])} ({formats.span(least, formats.fixed)})"
    headline = f"The humans' agreement with each other is {least['statistic']} {measured}{criteria_named}."
    return f"{headline} There is no judge to test.", "Run a judge on the same cases, and list it in judges."


def _by_criterion(whole: pl.DataFrame, subject: str) -> str:
    clauses: list[str] = []
    for verdict, opening in _OPENINGS.items():
        if criteria := whole.filter(verdict=verdict)["criterion"].to_list():
            which = listing(criteria, 3)
            if len(criteria) == whole.height:
                which = f"{'each' if verdict.startswith('use') else 'any'} of the {whole.height} criteria"
            clauses.append(f"{opening.format('it' if clauses else subject)} on {which}.")
    return " ".join(clauses)
