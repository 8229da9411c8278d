"""What was left out, assumed or found wanting."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
import polars as pl

from goldkit._core.ratings import ITEM, Ratings, by_rater, standing
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._display.result import Tables
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.calibration import wording
from goldkit._questions.calibration.bias import looks_positional
from goldkit._questions.calibration.compute import ceiling, contested
from goldkit._questions.calibration.design import FEWEST_TO_TUNE, not_random
from goldkit._questions.calibration.drift import Tenure, clearest_shift, for_the_worse, stale
from goldkit._questions.calibration.plan import ASSUMED_EXPLAINED, ASSUMED_RIGHT
from goldkit._questions.calibration.study import Study
from goldkit._questions.calibration.wording import discord
from goldkit._questions.caveats import thin_findings
from goldkit._stats.alternative import FEWEST_ITEMS

_OTHERWISE = "If they were picked by hand, draw a fresh sample with label_sheet."


def caveats(
    ratings: Ratings, every: Sequence[Study], tables: Tables, drawn_by: str | None, current: Sequence[Tenure]
) -> Iterator[Finding]:
    """`tables["main"]` still has its `df`, and its corrected rates unclipped."""
    main, labelled = tables["main"], ratings.table.filter(role="human")["value"].is_not_null().any()
    yield from _unjudged(ratings, every)
    yield from _positional(ratings, every)
    yield from _biases(every, tables["bias"])
    yield from _thresholds(every)
    assumed = tables["plan"].filter("assumed")
    if assumed.height:
        whose = f" for {listing(names(assumed['system']))}" if assumed["system"][0] else ""
        right = formats.percent(ASSUMED_RIGHT, 0)
        guess = f"{right} of the judge's verdicts are right"
        if (assumed["statistic"] == "corrected_mean").all():
            guess = f"the judge explains {formats.percent(ASSUMED_EXPLAINED, 0)} of the variance of the humans' labels"
        message = f"With few labels or none{whose}, the plan assumes that {guess}."
        yield Finding("assumed_accuracy", "note", message, "Label a pilot of 30 to 50 cases, and plan again.")
    if not labelled:
        yield Finding(
            "no_human_labels", "warning", "No case has a human label, so no judge can be tested or corrected."
        )
        return
    yield from _humans(ratings, every, tables)
    yield from _undefined(main)
    yield from _over_time(ratings, every, tables["shifts"], current)
    yield from _sampling(ratings, every, main, drawn_by)
    keys = main.filter(pl.col("statistic") == "alpha", pl.col("df").is_not_null()).drop_nulls("estimate")
    yield from thin_findings(keys)
    alone = main.filter(pl.col("low").is_null(), pl.col("df").is_null(), statistic="alpha").drop_nulls("estimate")
    if alone.height:
        message = f"There is no interval over all systems for {where(alone)}: the labels there are of one case."
        yield Finding("one_group", "note", message)


def unused_options(every: Sequence[Study], *, pair: bool, width: bool, epsilon: bool) -> Iterator[Finding]:
    """Each flag is whether that option was set."""
    reasons = {}
    if not any(study.quantity for study in every):
        why = "categories have no rate or mean"
        reasons = {name: why for name, given in (("baseline and candidate", pair), ("width", width)) if given}
    if epsilon and every[0].items.votes.shape[1] < 2:
        reasons["epsilon"] = "the test of replacing a human needs several humans"
    for option, why in reasons.items():
        yield Finding("option_unused", "warning", f"Setting {option} has no effect here: {why}.", "Leave it out.")


def _positional(ratings: Ratings, every: Sequence[Study]) -> Iterator[Finding]:
    misread = list(dict.fromkeys(name for study in every for name in looks_positional(study)))
    if not misread:
        return
    message = (
        f"The labels of {listing(misread)} seem to name a position, such as the one shown first: "
        "in the swapped order they mostly point to the other output."
    )
    declared = cast("Sequence[str]", ratings.parameters.get("positional", ()))
    mapped = {each for name in declared for each in ratings.variants.get(name, [name])}
    flags = " ".join(f"--positional {shlex.quote(name)}" for name in misread)
    remedy = f"If so, say so: read_ratings(…, positional={json.dumps(misread, ensure_ascii=False)}), or {flags}."
    if mapped & set(misread):
        remedy = f"They may have been mapped back already. Take {listing(misread)} out of positional."
    yield Finding("looks_positional", "warning", message, remedy)


def _over_time(
    ratings: Ratings, every: Sequence[Study], shifts: pl.DataFrame, current: Sequence[Tenure]
) -> Iterator[Finding]:
    levels, worse = {study.criterion: study.labels.level for study in every}, for_the_worse(shifts)
    if found := clearest_shift(shifts):
        whose = quoted(found["judge"]) + (wording.under(found["criterion"]) if len(every) > 1 else "")
        message = f"For {whose}, {wording.shift(found, levels[found['criterion']])}."
        if shifts.height > 1:
            message += f" The table of drift has {count(shifts.height - 1, 'more change')}."
        remedy = "The judge, the outputs or the humans may have changed. Go by the labels since then."
        yield Finding("judge_drift", "warning" if worse.height else "note", message, remedy)
    for tenure in stale(ratings, current):
        message = f"The human labels are too old for {quoted(tenure.judge)}: {wording.too_old(tenure)}."
        remedy = (
            f"Have people label a sample of its latest outputs, or run {quoted(tenure.judge)} on the labelled ones."
        )
        yield Finding("stale_labels", "warning", message, remedy)


def _humans(ratings: Ratings, every: Sequence[Study], tables: Tables) -> Iterator[Finding]:
    people = ceiling(tables["main"], tables["criteria"])
    if weak := discord(people):
        remedy = "Settle the rubric. Until then, a judge is ruled out only for doing clearly worse than they do."
        yield Finding("humans_disagree", "warning", weak, remedy)
    yield from _tie_breaks(ratings, every)
    if judges := names(contested(tables["verdicts"], tables["main"])["judge"]):
        message = (
            f"The test of replacing a human is passed by {listing(judges)}, where the verdict is not to use it. "
            "That test asks only whether a judge is nearly as close to the humans as one of them is, "
            "which is easy when they disagree with each other."
        )
        yield Finding("replacement_overruled", "note", message, "Go by the verdict.")
    if people.is_empty():
        message = "No case was labelled by two humans, so their own agreement, the ceiling for a judge, is unknown."
        yield Finding("no_ceiling", "note", message, "Have a second and a third human label some of the same cases.")
    elif ratings.judges:
        tested = names(tables["replacement"]["human"])
        tested += [ratings.humans[place] for study in every for place in study.first_round.tie_breakers]
        if short := [name for name in ratings.humans if name not in tested]:
            message = (
                f"The test of whether a judge can replace a human leaves out {listing(short)}: "
                f"it needs {FEWEST_ITEMS} judged outputs that another human labelled too."
            )
            yield Finding("few_shared_labels", "note", message, "Raise the overlap between the humans.")
    tied: list[str] = []
    for study in every:
        agreed = study.items.consensus
        split = study.frame["humans"].is_not_null().to_numpy() & (study.graded(agreed) != agreed)
        tied += study.frame["case_id"].filter(split).to_list()
    if tied and ratings.judges:
        message = (
            f"The humans are tied on {count(len(tied), 'output')}. A tie is left out of exact agreement with a judge, "
            "and counts as halfway in rates and on a scale."
        )
        yield Finding("consensus_ties", "note", message, "Have another human label them.", tuple(natural(set(tied))))


def _tie_breaks(ratings: Ratings, every: Sequence[Study]) -> Iterator[Finding]:
    places = sorted({place for study in every for place in study.first_round.tie_breakers})
    remedy = "To measure a further rater, give them a random sample of the cases."
    if places:
        message = (
            f"Labels from {listing(ratings.humans[place] for place in places)} are mostly of outputs on which the "
            "other humans differ, so they are taken as tie-breakers. They count in the consensus, but not in the "
            "humans' own agreement or the test of replacing a human."
        )
        yield Finding("tie_breaker", "note", message, remedy)
    if any(study.first_round.rotating for study in every):
        message = (
            "A third human labelled mostly where two differed, as a tie-breaker. All labels count in the consensus. "
            "The humans' own agreement and the test of replacing a human take the two that are furthest apart."
        )
        yield Finding("tie_breaker", "note", message, remedy)


def _unjudged(ratings: Ratings, every: Sequence[Study]) -> Iterator[Finding]:
    """Empty verdicts, and items for which a judge has no row. Labels off the scale were counted on reading."""
    rows = standing(ratings).filter(role="judge")
    empty = rows.filter(pl.col("value").is_null(), pl.col("score").is_null(), ~pl.col("off_scale"))
    expected = rows.select("criterion", "rater").unique().join(ratings.cases, on="criterion", nulls_equal=True)
    # An output that one variant of a judge labelled is not missing from the others.
    whole = pl.col("rater").replace({name: judge for judge, some in ratings.variants.items() for name in some})
    expected = expected.select(*ITEM, whole).unique()
    absent = expected.join(rows.select(*ITEM, whole), on=[*ITEM, "rater"], how="anti", nulls_equal=True)
    gaps = pl.concat([part.select("case_id", "rater") for part in (empty, absent)])
    if gaps.height:
        message = f"Left out {count(gaps.height, 'missing verdict')}, not counted as failed or wrong: {by_rater(gaps)}."
        yield Finding("no_verdict", "warning", message, "Judge those cases again.", tuple(names(gaps["case_id"])))
    between = [
        name
        for study in every
        for name, judge in study.judges.items()
        if not np.array_equal(study.graded(judge.judgings), judge.judgings, equal_nan=True)
    ]
    if between:
        message = (
            f"Labels from {listing(dict.fromkeys(between))} fall between grades. Exact agreement, kappa, AC1 and the "
            "confusion matrix take the nearest grade; the other figures take them as they are."
        )
        yield Finding("between_grades", "note", message)


def _undefined(main: pl.DataFrame) -> Iterator[Finding]:
    rows = main.filter(pl.col("estimate").is_null())
    unseen = (pl.col("statistic") == "alpha") & (pl.col("cases") == 0)
    bare = rows.filter(unseen)
    rows = rows.join(bare, on=["scope", "name", "judge", "system", "criterion"], how="anti", nulls_equal=True)
    reasons = {
        ("no_labels", None): "No figure for {}: no case there has both a judge's verdict and the humans' consensus.",
        ("no_variation", "alpha"): "Kappa and alpha are undefined for {}: every label there is the same.",
        ("no_variation", "rank_correlation"): "Rank correlation is undefined for {}: one side's labels never vary.",
        ("no_failures", "specificity"): "Skill at catching failures is unknown for {}: the humans failed nothing.",
        ("no_passes", "sensitivity"): "Skill at telling passes is unknown for {}: the humans passed nothing.",
    }
    for (code, statistic), message in reasons.items():
        hit = rows.filter(statistic=statistic) if statistic else bare
        if hit.height:
            serious = hit.filter(pl.col("system").is_null(), scope="overall").height
            pooled = hit.filter(pl.col("system").is_null())
            alone = hit.join(pooled, on=["scope", "name"], how="anti")
            places = [where(pooled), f"single systems in {where(alone)}" if alone.height else ""]
            remedy = "Label more cases, drawn in the same way, until both kinds of label occur." if serious else ""
            place = ", and for ".join(filter(None, places))
            if main["criterion"].n_unique() > 1:
                place += f", on {listing(names(hit['criterion']), 3)}"
            yield Finding(code, "warning" if serious else "note", message.format(place), remedy)


def _sampling(ratings: Ratings, every: Sequence[Study], main: pl.DataFrame, drawn_by: str | None) -> Iterator[Finding]:
    sampling, summed = every[0].sampling, [study for study in every if study.quantity and study.judges]
    if not summed:
        if sampling and ratings.judges:
            message = "Categories have no rate or mean to correct."
            yield Finding("not_pass_fail", "note", message, "If they are grades, or name the better of two, set level.")
        return
    what = _quantities(summed)
    if sampling is None:
        message = (
            f"The corrected {what} is withheld: it depends on how the labelled cases were chosen, which is not known."
        )
        remedy = f"Set sampling to random, by_verdict or other_system, if that is how. {_OTHERWISE}"
        yield Finding(
            "sampling_unknown", "warning" if any(study.binary for study in summed) else "note", message, remedy
        )
    if drawn_by and not ratings.drawn_by and len(ratings.judges) > 1:
        message = f"The labels are taken to be drawn on the verdicts of {quoted(drawn_by)}, the first judge."
        yield Finding("drawn_by_assumed", "warning", message, "If it was another, list that one first.")
    if not drawn_by and (skewed := [name for study in summed for name in not_random(study)]):
        message = (
            f"The labelled cases do not look random: they lean to one verdict of {listing(dict.fromkeys(skewed))}."
        )
        first = ", and list that judge first" if len(ratings.judges) > 1 else ""
        remedy = f"If they were drawn at random within each verdict, set sampling to by_verdict{first}. {_OTHERWISE}"
        if ratings.sampling:
            remedy = "Label all of the sheet, and read it with the verdicts of the cases that it was drawn from."
        yield Finding("not_random", "warning", message, remedy)
    borrowing = [study for study in summed if study.binary and sampling == "other_system"]
    if borrowing:
        yield from _borrowed(main, _unlabelled(borrowing), any(study.borrows for study in borrowing))
    if sampling:
        yield from _uncorrected([study for study in summed if not (study.binary and borrowing)], main)


def _quantities(some: Sequence[Study]) -> str:
    return " and ".join(dict.fromkeys(str(study.quantity).replace("_", " ") for study in some))


def _unlabelled(some: Sequence[Study]) -> list[str]:
    return natural({name for study in some for name in names(study.frame["system"].filter(~study.items.covered))})


def _uncorrected(some: Sequence[Study], main: pl.DataFrame) -> Iterator[Finding]:
    """Why a system, or the whole, has no corrected figure though the way of sampling is known."""
    what = _quantities(some)
    remedy = "Label a sample of each, drawn in the same way."
    if any(study.borrows for study in some):
        whom = listing(_unlabelled(some)) if some[0].systems else "the unlabelled cases"
        message = f"There is no corrected {what} for {whom}: only a pass rate can use another system's labels."
        yield Finding("unlabelled_systems", "warning", message, "Label a random sample of those outputs.")
    elif lacking := _unlabelled(some):
        message = f"There is no corrected {what} for {listing(lacking)}, which no human labelled."
        yield Finding("unlabelled_systems", "warning", message, remedy)
    elif any(study.by_verdict and not study.binary for study in some):
        means = main.filter(pl.col("statistic").is_in(["corrected_mean", "corrected_win_rate"]), scope="overall")
        if means["estimate"].has_nulls():
            message = f"A corrected {what} is missing, since a common verdict of the judge's has no human label."
            yield Finding("unlabelled_systems", "warning", message, "Label some outputs of each verdict.")


def _borrowed(main: pl.DataFrame, lacking: list[str], borrows: bool) -> Iterator[Finding]:
    if not borrows:
        yield Finding("borrowed_errors", "note", "Every system has human labels, so each is corrected with its own.")
        return
    whom = listing(lacking) if lacking else "the unlabelled cases"
    message = f"The corrected rate of {whom} assumes that the judge errs there just as on the labelled outputs."
    yield Finding("borrowed_errors", "warning", message, "Judges often do not. Label some of each system to be sure.")
    rates = main.filter(statistic="corrected_rate")
    misfit = rates.filter(~pl.col("estimate").is_between(-1e-9, 1 + 1e-9))
    if misfit.height:
        message = (
            f"In {where(misfit)} the judge's pass rate is beyond what its error rates allow, "
            "so the corrected rate is cut off at 0% or 100%."
        )
        yield Finding("rate_clipped", "warning", message, "The error rates may not carry over. Label that system.")
    blind = rates.filter(pl.col("estimate").is_null(), pl.col("low") == 0)
    if blind.height:
        message = f"In {where(blind)} the labels do not show the judge to beat chance, so any rate is possible."
        yield Finding("no_skill", "warning", message, "Label more passes and failures there.")


def _biases(every: Sequence[Study], bias: pl.DataFrame) -> Iterator[Finding]:
    """One finding for each kind that was found, with its strongest instance."""
    studies = {study.criterion: study for study in every}
    fair = pl.col("statistic").replace_strict({"first_shown": 0.5}, default=0.0)
    strength = pl.when(pl.col("statistic").str.ends_with("consistency")).then("estimate")
    found = bias.filter("found").sort(strength.otherwise(-(pl.col("estimate") - fair).abs()), maintain_order=True)
    for statistic, remedy in wording.BIAS_REMEDIES.items():
        if rows := found.filter(statistic=statistic).to_dicts():
            first = rows[0]
            message = f"{quoted(first['judge'])} {wording.bias(studies[first['criterion']], first)}"
            message += f"{wording.under(first['criterion'])}." if len(every) > 1 else "."
            if len(rows) > 1:
                message += f" The table of biases has {len(rows) - 1:,} more of this kind."
            if statistic == "swap_consistency" and first["estimate"] < 0.5:
                remedy += " If its labels name a position and not an output, set positional instead."
            yield Finding(statistic, "warning", message, remedy)


def _thresholds(every: Sequence[Study]) -> Iterator[Finding]:
    for study in every:
        for name, tuning in study.tunings.items():
            whose = f"{quoted(name)}{wording.under(study.criterion)}"
            if tuning.applied:
                message = (
                    f"{whose} gives scores, and is taken to pass from {tuning.threshold:g}. That was chosen on "
                    f"{count(tuning.on.sum(), 'label')}, so its other figures rest on the remaining labels alone."
                )
                yield Finding("threshold_chosen", "note", message, "From now on set pass_at, and use fresh labels.")
            elif np.isnan(study.judges[name].value).all():
                message = f"{whose} gives scores, and there are too few varied labels to choose where it passes."
                remedy = f"Set pass_at, or label at least {FEWEST_TO_TUNE} cases with passes and failures among them."
                yield Finding("no_threshold", "warning", message, remedy)
