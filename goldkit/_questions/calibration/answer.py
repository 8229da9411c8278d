"""A study's headline and next step."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import count, listing, quoted
from goldkit._questions.calibration.bias import BIAS_REMEDIES
from goldkit._questions.calibration.drift import FEWEST_ON_A_SIDE, JudgeInUse, for_the_worse, stale
from goldkit._questions.calibration.study import under
from goldkit._questions.calibration.tables import Evidence
from goldkit._questions.calibration.verdicts import FEWEST_IN_A_STRATUM, USABLE, with_limits

_OPENINGS = {
    "use": "Use {} as it is",
    "use_corrected": "Use {} with the correction",
    "inconclusive": "Cannot tell whether {} can be used",
    "do_not_use": "Do not use {}",
}
_QUANTITIES = {"rate": "pass rate", "mean": "mean", "win_rate": "win rate"}
_MOST_WORDS = 40
# Once labelling every case gives this much of the wanted width, a pilot cannot promise that labels will reach it.
_NEAR_THE_LIMIT = 0.75
_FEW_GROUPS = 6
_PILOT = 50
_REPORT = "Report the corrected figure, not the judge's."


def headline(evidence: Evidence, rates: pl.DataFrame) -> str:
    """The leading judge's verdict, and then what else there is room for. `rates` are that judge's."""
    if evidence.leader is None:
        return _without_a_judge(evidence.ceiling)
    name, whole = quoted(evidence.leader), evidence.of_leader("verdicts").filter(scope="overall")
    if not evidence.has_labels:
        opening = f"Cannot tell whether {name} can be used: no case has a human label yet."
        return _within_room(opening, [_figure(evidence, rates)])
    newer = _newer_version(evidence)
    if newer and newer.labelled < FEWEST_ON_A_SIDE:
        return f"Cannot tell whether {quoted(newer.judge)}, the version in use, can be used: {newer.why_stale}."
    judges = evidence.tables["judges"]
    if judges.height > 1 and judges["verdict"].eq_missing("do_not_use").all():
        return _none_is_fit(judges, whole)
    if whole.height > 1:
        verdict, figure = _by_criterion(whole, name), _whole_rubric(evidence.of_leader("rubric"))
    else:
        row = whole.row(0, named=True)
        criterion = under(row["criterion"]) if len(evidence.studies) > 1 else ""
        verdict = f"{_OPENINGS[row['verdict']].format(name)}{criterion}: {row['reason']}."
        figure = _figure(evidence, rates)
    in_use = f"The version in use is {quoted(newer.judge)}." if newer else ""
    opening = f"{_contest(judges)} {verdict}".strip()
    if len(opening.split()) > _MOST_WORDS and whole.height == 1:
        # The table under the answer has the reason.
        opening = f"{_contest(judges)} {_OPENINGS[whole['verdict'][0]].format(name)}.".strip()
    told = _within_room(opening, [in_use, _barred(evidence), figure])
    return _within_room(told, [_worth(rates)]) if figure and told.endswith(figure) else told


def _within_room(first: str, others: Iterable[str]) -> str:
    told = first
    for sentence in filter(None, others):
        if len(f"{told} {sentence}".split()) <= _MOST_WORDS:
            told += f" {sentence}"
    return told


def _contest(judges: pl.DataFrame) -> str:
    """The judges that could be best, if several were tested."""
    best, tested = judges.filter("could_be_best")["judge"], judges["could_be_best"].count()
    if tested < 2:
        return ""
    if len(best) == 1:
        return f"Of {judges.height} judges, {quoted(best[0])} is best."
    return f"Of {judges.height} judges, {listing(best, 3)} could be best."


def _none_is_fit(judges: pl.DataFrame, whole: pl.DataFrame) -> str:
    """`whole` has the leader's overall verdicts."""
    opening = f"Do not use any of the {judges.height} judges."
    reversing = judges["reverses"].sum()
    who = f"All {reversing}" if reversing == judges.height else f"Of them, {reversing}"
    reversal = f"{who} would reverse the humans' ranking of the systems." if reversing else ""
    closest = whole.row(0, named=True)
    why = f"Even for {quoted(closest['judge'])}{under(closest['criterion'])}, {closest['reason']}."
    return _within_room(opening, [reversal, why])


def _without_a_judge(people: pl.DataFrame) -> str:
    known = people.drop_nulls("low").sort("estimate")
    if known.is_empty():
        return "Cannot tell how well anyone agrees: there is no judge, and too few humans' labels overlap or vary."
    least = known.row(0, named=True)
    weakest = f"{under(least['criterion'])}, their weakest criterion" if people.height > 1 else ""
    return f"The humans' agreement with each other is {with_limits(least)}{weakest}. There is no judge to test."


def _newer_version(evidence: Evidence) -> JudgeInUse | None:
    """The version in use of the leading judge, if that is another."""
    versions = next((own for own in evidence.ratings.variants.values() if evidence.leader in own), ())
    return next((each for each in evidence.in_use if each.judge in versions and each.judge != evidence.leader), None)


def _by_criterion(whole: pl.DataFrame, name: str) -> str:
    clauses: list[str] = []
    for verdict, opening in _OPENINGS.items():
        criteria = whole.filter(verdict=verdict)["criterion"]
        if len(criteria) == whole.height:
            which = f"{'each' if verdict in USABLE else 'any'} of the {whole.height} criteria"
        else:
            which = quoted(criteria[0]) if len(criteria) == 1 else f"{len(criteria)} criteria"
        if len(criteria):
            clauses.append(f"{opening.format('it' if clauses else name)} on {which}.")
    return " ".join(clauses)


def _whole_rubric(rubric: pl.DataFrame) -> str:
    if not rubric["weakest"].count():
        return ""
    found = rubric.row(0, named=True)
    mean = f"Its {found['statistic']} averages {formats.fixed(found['estimate'])}"
    if found["stands_out"]:
        return f"{mean}, let down by {quoted(found['weakest'])}, at {formats.fixed(found['weakest_estimate'])}."
    return f"{mean}."


def _barred(evidence: Evidence) -> str:
    """The places in which a judge that is usable on the whole is not."""
    verdicts = evidence.of_leader("verdicts")
    usable = verdicts.filter(pl.col("verdict").is_in(USABLE), scope="overall")
    barred = verdicts.filter(verdict="do_not_use").join(usable, on="criterion", how="semi", nulls_equal=True)
    places = list(dict.fromkeys(map(formats.scope_label, barred.to_dicts())))
    which = " on some criteria" if len(evidence.studies) > 1 else ""
    return f"Do not use it in {listing(places, 2)}{which}." if places else ""


def _figure(evidence: Evidence, rates: pl.DataFrame) -> str:
    """The corrected difference of two systems, or one system's corrected figure beside the judge's."""
    study, rates = evidence.studies[0], rates.filter(scope="overall")
    if len(evidence.studies) > 1 or study.quantity is None:
        return ""
    measure, what = study.measure, _QUANTITIES[study.quantity]
    gaps = evidence.of_leader("difference").filter(scope="overall", statistic="corrected_difference").drop_nulls("low")
    if gaps.height:
        gap = gaps.row(0, named=True)
        limits = formats.within(formats.change_span(gap, measure), study.confidence)
        size = formats.change(gap["estimate"], measure) + limits
        return f"Corrected, {quoted(gap['candidate'])} less {quoted(gap['baseline'])} is {size}."
    if rates.height != 1:
        return ""
    if study.quantity == "win_rate":
        what += f" of {quoted(study.labels.text(1.0))}"
    row = rates.row(0, named=True)
    own = formats.score(row["by_judge"], measure)
    if row["corrected"] is None:
        return "" if study.binary else f"The judge's own {what}, uncorrected, is {own}."
    span = formats.score_span({"low": row["corrected_low"], "high": row["corrected_high"]}, measure)
    limits = formats.within(span, study.confidence, "no interval")
    beside = "" if row["by_judge"] is None else f"; the judge says {own}"
    return f"The corrected {what} is {formats.score(row['corrected'], measure)}{limits}{beside}."


def _worth(rates: pl.DataFrame) -> str:
    """What the judge adds to the labels, where the answer has one corrected figure."""
    whole = rates.filter(scope="overall")
    if whole.height != 1 or whole["worth"].has_nulls():
        return ""
    return f"These {whole['labelled'][0]:,} labels count as {whole['worth'][0]:,}."


def next_step(evidence: Evidence) -> str:
    """What puts every figure in doubt comes first, and then what the verdict calls for."""
    whole = evidence.of_leader("verdicts").filter(scope="overall")
    worse = for_the_worse(evidence.of_leader("shifts"))
    if "positional" in whole["cause"]:
        return "Set positional to just those judges whose labels name a position, and run this again."
    if evidence.leader is not None and not evidence.has_labels:
        return _first_labels(evidence)
    if old := stale(evidence.ratings, evidence.in_use):
        return f"Have people label a sample of the latest outputs that {quoted(old[0].judge)} judged."
    if evidence.disputed.height:
        return "Settle the rubric with the humans, since no judge can be cleared on labels that they dispute."
    if evidence.leader is None:
        return "Run a judge on the same cases, and list it in judges."
    if evidence.skewed:
        return "Label a sample drawn with label_sheet, which records how it was drawn."
    if worse.height:
        return f"Find what changed on {worse['since'][0]}."
    return _for_the_verdict(evidence, whole)


def _for_the_verdict(evidence: Evidence, whole: pl.DataFrame) -> str:
    verdicts = set(whole["verdict"])
    if "do_not_use" in verdicts:
        return "Read where the judge disagrees with the humans, to mend its prompt."
    if "use_corrected" in verdicts:
        return _to_correct(evidence)
    if "unmeasured" in whole["cause"]:
        return "Drop that floor, or add the labels that it needs."
    if (whole["cause"] == "unsure_consistency").all():
        return "Have it judge more cases in the same way: its consistency needs no human label."
    if "inconclusive" in verdicts:
        grouped = [study for study in evidence.studies if "group" in study.frame.columns]
        if any(len(np.unique(study.items.groups)) < _FEW_GROUPS for study in grouped):
            return "Add and label cases from new groups."
        if all(study.items.labelled.all() for study in evidence.studies):
            return "Add and label new cases, since every case has a label."
        return "Label more cases, drawn in the same way."
    if leans := evidence.of_leader("bias").filter("found")["statistic"].to_list():
        return BIAS_REMEDIES[leans[0]]
    return "Test it again whenever its prompt, its model or the systems change."


def _to_correct(evidence: Evidence) -> str:
    if evidence.studies[0].sampling is None:
        return "Set sampling to say how the labelled cases were drawn, which the correction needs."
    rows = evidence.of_leader("main").filter(pl.col("statistic").str.starts_with("corrected_"), scope="overall")
    if not rows["estimate"].count():
        return "Label a sample of each system's outputs, which the correction needs."
    need = _neediest(evidence)
    if need is None or need["more_labels"] == 0:
        return _REPORT
    if need["groups_needed"]:
        return f"To know {_aim(need)}, add groups: it takes about {need['groups_needed']:,}."
    if need["groups"] and (need["narrowest"] is None or need["narrowest"] > _NEAR_THE_LIMIT * need["width"]):
        return f"To know {_aim(need)}, add groups: labels alone may not reach that."
    if need["more_labels"] is None:
        return _REPORT
    return f"Label {count(need['more_labels'], 'more case')} to know {_aim(need)}."


def _first_labels(evidence: Evidence) -> str:
    need = _neediest(evidence)
    if need is None or need["labels_needed"] is None:
        return f"Draw up to {2 * _PILOT} cases with label_sheet, for two or three people to label."
    pilot = f", starting with {_PILOT} to sharpen the plan" if need["labels_needed"] > _PILOT else ""
    return f"Draw about {count(need['labels_needed'], 'case')} with label_sheet to know {_aim(need)}{pilot}."


def _neediest(evidence: Evidence) -> Row | None:
    """The plan's row for the figure that lacks most labels. A system of a few cases sets no plan.

    That is at the wanted width, unless a mean cannot be known so closely and the plan has a width that can be reached.
    """
    width = pl.col("width")
    reachable = pl.col("labels_needed").is_not_null() & (pl.col("statistic") == "corrected_mean")
    aim = width.filter(reachable).min().fill_null(width.min()).over("system", "criterion")
    rows = evidence.of_leader("plan").filter(pl.col("statistic") != "corrected_difference").filter(width == aim)
    rows = rows.filter((pl.col("cases") >= FEWEST_IN_A_STRATUM) | (pl.col("cases") == pl.col("cases").max()))
    rows = rows.sort("more_labels", descending=True, maintain_order=True)
    return rows.row(0, named=True) if rows.height else None


def _aim(need: Row) -> str:
    quantity = need["statistic"].removeprefix("corrected_")
    half = formats.number(need["width"] / 2, 2) if quantity == "mean" else formats.amount(need["width"] / 2)
    whose = f" of {quoted(need['system'])}" if need["system"] else ""
    return f"the corrected {_QUANTITIES[quantity]}{whose}{under(need['criterion'])} within ±{half}"
