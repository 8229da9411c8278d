"""What was left out, assumed or found wanting."""

import json
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from goldkit._core.ratings import ITEM, MANY_MISSING, by_rater, standing
from goldkit._display import formats
from goldkit._display.formats import where
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._questions.calibration.bias import BIAS_REMEDIES, CONSISTENCIES, FAIR, describe_bias, looks_positional
from goldkit._questions.calibration.design import FEWEST_TO_TUNE
from goldkit._questions.calibration.drift import describe_shift, for_the_worse, stale
from goldkit._questions.calibration.plan import ASSUMED_EXPLAINED, ASSUMED_RIGHT
from goldkit._questions.calibration.study import Study, under
from goldkit._questions.calibration.tables import Evidence
from goldkit._questions.caveats import thin_findings
from goldkit._stats.alternative import FEWEST_ITEMS

_BY_HAND = "If they were picked by hand, leave them out and draw a fresh sample with label_sheet."
_UNDEFINED = {
    "alpha": "Kappa and alpha are undefined for {}: every label there is the same.",
    "rank_correlation": "Rank correlation is undefined for {}: one side's labels never vary.",
    "specificity": "Skill at catching failures is unknown for {}: the humans failed nothing.",
    "sensitivity": "Skill at telling passes is unknown for {}: the humans passed nothing.",
}


def caveats(evidence: Evidence) -> Iterator[Finding]:
    for check in (_unjudged, _positional, _biases, _as_verdicts, _plan):
        yield from check(evidence)
    if evidence.has_labels:
        for check in (_reversal, _humans, _replacing, _undefined, _over_time, _sampling, _transferred):
            yield from check(evidence)


def unused_options(every: Sequence[Study], *, pair: bool, width: bool, epsilon: bool) -> Iterator[Finding]:
    """Each flag is whether that option was set."""
    if (pair or width) and not any(study.quantity for study in every):
        yield flag("option_unused", "Categories have no rate or mean, so baseline, candidate and width have no effect.")
    if epsilon and every[0].items.votes.shape[1] < 2:
        yield flag("option_unused", "The test of replacing a human needs several humans, so epsilon has no effect.")


def _unjudged(evidence: Evidence) -> Iterator[Finding]:
    """Empty verdicts, and items for which a judge has no row. Labels off the scale were counted on reading."""
    ratings = evidence.ratings
    rows = standing(ratings).filter(role="judge")
    rows = rows.with_columns(usable=pl.col("value").is_not_null() | pl.col("score").is_not_null())
    empty = rows.filter(usable=False, off_scale=False)
    expected = rows.select("criterion", "rater").unique().join(ratings.cases, on="criterion", nulls_equal=True)
    # An output that one variant of a judge labelled is not missing from the others.
    family = pl.col("rater").replace({name: judge for judge, some in ratings.variants.items() for name in some})
    expected = expected.select(*ITEM, family).unique()
    absent = expected.join(rows.select(*ITEM, family), on=[*ITEM, "rater"], how="anti", nulls_equal=True)
    gaps = pl.concat([part.select("case_id", "rater") for part in (empty, absent)])
    if gaps.height:
        message = f"Left out {count(gaps.height, 'missing verdict')}, not counted as failed or wrong: {by_rater(gaps)}."
        yield flag("unscored", message, "Judge those cases again.", names(gaps["case_id"]))
    own = rows.filter(pl.col("rater").eq_missing(evidence.leader)).group_by(ITEM).agg(pl.col("usable").any())
    missing = own.filter(usable=False).height / max(own.height, 1)
    if missing >= MANY_MISSING:
        message = f"{quoted(evidence.leader)} gave no usable label on {formats.percent(missing, 0)} of the outputs."
        yield flag("missing_could_reverse", message, "Judge those cases again.")


def _positional(evidence: Evidence) -> Iterator[Finding]:
    misread = list(dict.fromkeys(name for study in evidence.studies for name in looks_positional(study)))
    if misread:
        message = f"The labels of {listing(misread)} seem to name a position: swapped, they point to the other output."
        remedy = (
            f"If so, set positional={json.dumps(misread, ensure_ascii=False)} (--positional). "
            "If that is set, they may have been mapped back already: take them out of it."
        )
        yield flag("looks_positional", message, remedy)


def _biases(evidence: Evidence) -> Iterator[Finding]:
    """Each kind's strongest instance. It is a warning only in the leading judge, where that is to be used as it is."""
    as_it_is = evidence.of_leader("verdicts").filter(scope="overall", verdict="use")
    as_it_is = as_it_is.select("judge", "criterion", uncorrected=True)
    found = evidence.tables["bias"].filter("found")
    found = found.join(as_it_is, on=["judge", "criterion"], how="left", nulls_equal=True, maintain_order="left")
    fair = pl.col("statistic").replace_strict(FAIR | dict.fromkeys(CONSISTENCIES, 1.0), return_dtype=pl.Float64)
    found = found.sort(pl.col("uncorrected").is_null(), -(pl.col("estimate") - fair).abs(), maintain_order=True)
    for statistic, remedy in BIAS_REMEDIES.items():
        if rows := found.filter(statistic=statistic).to_dicts():
            first, study = rows[0], evidence.study(rows[0]["criterion"])
            message = f"{quoted(first['judge'])} {describe_bias(study, first)}{under(study.criterion)}."
            if len(rows) > 1:
                message += f" The table of biases has {len(rows) - 1:,} more of this kind."
            if statistic == "swap_consistency" and first["estimate"] < 0.5:
                remedy += " If its labels name a position and not an output, set positional instead."
            yield flag("uncorrected_bias" if first["uncorrected"] else "judge_bias", message, remedy)


def _as_verdicts(evidence: Evidence) -> Iterator[Finding]:
    """How a judge's scores, and its labels between grades, became verdicts."""
    between = []
    for study in evidence.studies:
        for name, judge in study.judges.items():
            whose = f"{quoted(name)}{under(study.criterion)}"
            if not np.array_equal(study.graded(judge.judgings), judge.judgings, equal_nan=True):
                between.append(name)
            if (tuning := study.tunings.get(name)) and tuning.applied:
                chosen = f"{count(tuning.on.sum(), 'label')} chose that, and the rest test it"
                message = f"{whose} gives scores, and is taken to pass from {tuning.threshold:g}: {chosen}."
                yield flag("assumed", message, "From now on set pass_at, and use fresh labels.")
            elif tuning and np.isnan(judge.value).all():
                message = f"{whose} gives scores, and there are too few varied labels to choose where it passes."
                remedy = f"Set pass_at, or label at least {FEWEST_TO_TUNE} cases with passes and failures among them."
                yield flag("no_figure", message, remedy)
    if between:
        whose = listing(dict.fromkeys(between))
        yield flag("assumed", f"Labels from {whose} fall between grades. Exact agreement takes the nearest grade.")


def _plan(evidence: Evidence) -> Iterator[Finding]:
    assumed = evidence.tables["plan"].filter("assumed")
    if assumed.height:
        whose = f" for {listing(names(assumed['system']))}" if assumed["system"][0] else ""
        guess = f"{formats.percent(ASSUMED_RIGHT, 0)} of the judge's verdicts are right"
        if (assumed["statistic"] == "corrected_mean").all():
            guess = f"the judge explains {formats.percent(ASSUMED_EXPLAINED, 0)} of the variance of the humans' labels"
        message = f"With few labels or none{whose}, the plan assumes that {guess}."
        yield flag("assumed", message, "Label a pilot of 30 to 50 cases, and plan again.")


def _reversal(evidence: Evidence) -> Iterator[Finding]:
    reversing = evidence.tables["judges"].filter("reverses")["judge"].to_list()
    if evidence.leader in reversing:
        message = f"The raw figures of {listing(reversing, 6)} put a system ahead that the humans clearly put behind."
        yield flag("ranking_reversed", message, "Compare systems only by the corrected figures.")


def _humans(evidence: Evidence) -> Iterator[Finding]:
    if evidence.ceiling.is_empty():
        message = "No case was labelled by two humans, so their own agreement, the ceiling for a judge, is unknown."
        yield flag("not_given", message, "Have a second and a third human label some of the same cases.")
    weak = evidence.disputed
    if weak.height:
        which = f" on {listing(weak['criterion'], 3)}" if len(evidence.studies) > 1 else ""
        figures = " to ".join(dict.fromkeys(formats.fixed(weak["estimate"][place]) for place in (0, -1)))
        statistic = " or ".join(names(weak["statistic"]))
        message = f"The humans often disagree with each other{which}: {statistic} {figures}, where 0 is chance."
        remedy = "Until they agree, a judge is ruled out only for doing clearly worse than they do."
        yield flag("humans_disagree", message, remedy)
    tied: list[str] = []
    for study in evidence.studies:
        agreed = study.items.consensus
        tied += study.frame["case_id"].filter(study.items.labelled & (study.graded(agreed) != agreed)).to_list()
    if tied and evidence.ratings.judges:
        message = f"The humans are tied on {count(len(tied), 'output')}: left out of exact agreement, and else halfway."
        yield flag("left_out", message, "Have another human label them.", natural(set(tied)))


def _replacing(evidence: Evidence) -> Iterator[Finding]:
    """What the test of replacing a human leaves out, and where the verdict overrules it."""
    humans, rounds = evidence.ratings.humans, [study.first_round for study in evidence.studies]
    tie_breakers = [name for place, name in enumerate(humans) if any(place in each.tie_breakers for each in rounds)]
    if tie_breakers or any(each.rotating for each in rounds):
        who = listing(tie_breakers) if tie_breakers else "a third human"
        message = (
            f"Labels from {who} are mostly of outputs on which the others differ. As tie-breaks, they count in the "
            "consensus, but not in the humans' own agreement or the test of replacing a human."
        )
        yield flag("tie_breaker", message, "To measure a further rater, give them a random sample of the cases.")
    rates = evidence.tables["main"].filter(pl.col("system").is_null(), scope="overall", statistic="winning_rate")
    barred = evidence.tables["verdicts"].filter(scope="overall", verdict="do_not_use")
    overruled = barred.join(rates.filter(pl.col("estimate") >= 0.5), on=["judge", "criterion"], nulls_equal=True)
    if overruled.height:
        message = f"The test of replacing a human passes {listing(names(overruled['judge']))}, against the verdict."
        yield flag("replacement_overruled", message, "Go by the verdict: that test is easy when the humans disagree.")
    short = [name for name in humans if name not in (*evidence.tables["replacement"]["human"], *tie_breakers)]
    if short and evidence.ratings.judges and evidence.ceiling.height:
        message = f"The test of replacing a human leaves out {listing(short)}."
        yield flag("left_out", message, f"It needs {FEWEST_ITEMS} judged outputs that another human labelled too.")


def _undefined(evidence: Evidence) -> Iterator[Finding]:
    main = evidence.tables["main"]
    blank = main.filter(pl.col("estimate").is_null())
    unlabelled = blank.filter(statistic="alpha", cases=0)
    blank = blank.join(unlabelled, on=["scope", "name", "judge", "system", "criterion"], how="anti", nulls_equal=True)
    alphas = main.filter(statistic="alpha").drop_nulls("estimate")
    one_case = alphas.filter(pl.col("low").is_null(), pl.col("df").is_null())
    reasons = {
        "No figure for {}: no case there has both a judge's verdict and the humans' consensus.": unlabelled,
        "There is no interval for {}: the labels there are of one case.": one_case,
        **{message: blank.filter(statistic=statistic) for statistic, message in _UNDEFINED.items()},
    }
    for message, rows in reasons.items():
        if rows.height:
            pooled = rows.filter(pl.col("system").is_null())
            alone = rows.join(pooled, on=["scope", "name"], how="anti")
            places = [where(pooled), f"single systems in {where(alone)}" if alone.height else ""]
            which = f", on {listing(names(rows['criterion']), 3)}" if len(evidence.studies) > 1 else ""
            yield flag("no_figure", message.format(", and for ".join(filter(None, places)) + which))
    yield from thin_findings(alphas.drop_nulls("df"))


def _over_time(evidence: Evidence) -> Iterator[Finding]:
    if worse := for_the_worse(evidence.tables["shifts"]).to_dicts():
        study = evidence.study(worse[0]["criterion"])
        message = f"For {quoted(worse[0]['judge'])}{under(study.criterion)}, {describe_shift(study, worse[0])}."
        if len(worse) > 1:
            message += f" The table of shifts has {count(len(worse) - 1, 'more change')} for the worse."
        remedy = "The judge, the outputs or the humans may have changed. Go by the labels since then."
        yield flag("judge_drift", message, remedy)
    for each in stale(evidence.ratings, evidence.in_use):
        message = f"The human labels are too old for {quoted(each.judge)}: {each.why_stale}."
        yield flag("stale_labels", message, "Label a sample of its latest outputs, or run it on the labelled ones.")


def _sampling(evidence: Evidence) -> Iterator[Finding]:
    """What stands between the labelled cases and a corrected figure."""
    ratings, sampling = evidence.ratings, evidence.studies[0].sampling
    summed = [study for study in evidence.studies if study.quantity and study.judges]
    if not summed:
        if sampling and ratings.judges:
            remedy = "If they are grades, or name the better of two, set level."
            yield flag("no_figure", "Categories have no rate or mean to correct.", remedy)
        return
    if evidence.drawn_by and not ratings.drawn_by and len(ratings.judges) > 1:
        message = f"The labels are taken to be drawn on the verdicts of {quoted(evidence.drawn_by)}, the first judge."
        yield flag("drawn_by_assumed", message, "If it was another, list that one first.")
    if evidence.skewed:
        message = f"The labelled cases do not look random: they lean to one verdict of {listing(evidence.skewed)}."
        remedy = f"If they were drawn by verdict, set sampling to by_verdict and list that judge first. {_BY_HAND}"
        if ratings.sampling:
            remedy = "Label all of the sheet, and read it with the verdicts of the cases that it was drawn from."
        yield flag("not_random", message, remedy)
    if sampling is None:
        message = "Nothing is corrected: that depends on how the labelled cases were chosen, which is not known."
        yield flag("not_given", message, f"Set sampling to random, by_verdict or other_system. {_BY_HAND}")
    else:
        yield from _uncorrected(evidence, [study for study in summed if not (study.binary and study.transfers)])


def _unlabelled(some: Sequence[Study]) -> str:
    systems = natural({name for study in some for name in names(study.frame["system"].filter(~study.items.covered))})
    return listing(systems) if systems else "the unlabelled cases"


def _uncorrected(evidence: Evidence, some: Sequence[Study]) -> Iterator[Finding]:
    """Why a system, or the whole, has no corrected figure though the way of sampling is known."""
    if any(study.transfers or not study.items.covered.all() for study in some):
        message = f"There is no corrected figure for {_unlabelled(some)}, which no human labelled."
        yield flag("no_figure", message, "Label a sample of each. Only a pass rate can use another system's labels.")
    elif evidence.drawn_by:
        means = pl.col("statistic").is_in(["corrected_mean", "corrected_win_rate"])
        if evidence.tables["main"].filter(means, scope="overall")["estimate"].has_nulls():
            message = "A corrected figure is missing, since a common verdict of the judge's has no human label."
            yield flag("no_figure", message, "Label some outputs of each verdict.")


def _transferred(evidence: Evidence) -> Iterator[Finding]:
    some = [study for study in evidence.studies if study.binary and study.transfers and study.judges]
    if not some:
        return
    rates = evidence.tables["main"].filter(statistic="corrected_rate")
    misfit = rates.filter(~pl.col("estimate").is_between(-1e-9, 1 + 1e-9))
    blind = rates.filter(pl.col("estimate").is_null(), pl.col("low") == 0)
    message = f"The corrected rate of {_unlabelled(some)} assumes that the judge errs there as on the labelled outputs."
    if misfit.height:
        message += f" In {where(misfit)} its pass rate does not fit that, so the figure is cut off at 0% or 100%."
    if blind.height:
        message += f" In {where(blind)} the labels do not show it to beat chance, so any rate is possible."
    yield flag("borrowed_errors", message, "Judges often do not. Label some of each system to be sure.")
