"""How far the humans agree with each other, and each judge with their consensus, and whether it can replace one."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from goldkit._core.scopes import Row
from goldkit._questions.calibration.study import Items, Judge, Study, row
from goldkit._stats import agreement as stats
from goldkit._stats.alternative import Replacement, alternative_annotator
from goldkit._stats.contrast import Linearised, contrast
from goldkit._stats.correction import accuracy_by_verdict
from goldkit._stats.paired import Difference, paired_difference, typical_step
from goldkit._stats.spread import Floats, Interval

CONFUSION = {"judge": pl.String, "human_label": pl.String, "judge_label": pl.String, "cases": pl.Int64}
DISAGREEMENTS = {
    **dict.fromkeys(("judge", "case_id", "system", "stratum", "human_label", "judge_label"), pl.String),
    "humans": pl.Int64,
    "unanimous": pl.Boolean,
}
CONTESTS = {
    "judge": pl.String,
    "human": pl.String,
    "cases": pl.Int64,
    **dict.fromkeys(("advantage_probability", "p_value", "p_adjusted"), pl.Float64),
    "won": pl.Boolean,
}


def among_humans(study: Study, items: Items) -> list[Row]:
    """The ceiling, over the items that at least two humans labelled, tie-breaks aside."""
    shared = int(((~np.isnan(items.independent)).sum(axis=1) > 1).sum())
    if not shared:
        return []
    votes = items.independent[:, ~np.isnan(items.independent).all(axis=0)]
    matrix = stats.LabelMatrix(votes, study.choices, items.groups, study.weights(items))
    return list(_coefficients(study, matrix, matrix._replace(labels=study.graded(votes)), shared, shared))


def with_consensus(study: Study, judge: Judge) -> Iterator[Row]:
    """A judge against the consensus. Each of an item's judgings counts for a part, so the figures are one judging's."""
    study = study.on_scale_of(judge)
    matrix = study.pairs(judge)
    exact = study.pairs(judge, exact=True) if study.labels.level == "ordinal" else matrix
    compared, whole = (len(np.unique(np.asarray(each.items))) for each in (matrix, exact))
    yield from _coefficients(study, matrix, exact, compared, whole)
    if study.quantity:
        yield from _leaning(study, judge.at(~np.isnan(judge.value)))


def confusion(study: Study) -> Iterator[Row]:
    """How often each pair of labels occurs, as plain counts of judgings."""
    if study.labels.level == "interval":
        return
    for name, judge in study.judges.items():
        pairs, counts = np.unique(study.on_scale_of(judge).pairs(judge, exact=True).labels, axis=0, return_counts=True)
        for (human, judged), cases in zip(pairs.tolist(), counts.tolist(), strict=True):
            labels = {"human_label": study.labels.text(human), "judge_label": study.labels.text(judged)}
            yield {"judge": name, **labels, "cases": cases}


def disagreements(whole: Study) -> Iterator[Row]:
    """Where a judge is furthest from humans who all agree, first. Of equal gaps, wrong passes come before fails."""
    for name, judge in whole.judges.items():
        study = whole.on_scale_of(judge)
        gaps, sizes = study.graded(judge.flat) - judge.items.consensus[:, None], mistakes(whole, judge)
        rows = np.flatnonzero(sizes.any(axis=1))
        worst, votes = sizes[rows].argmax(axis=1), judge.items.votes[rows]
        unanimous, humans = ~(stats.matches(votes) < 1), (~np.isnan(votes)).sum(axis=1)
        keys = study.frame[rows].select(pl.col("^(case_id|system|stratum)$")).to_dicts()
        size = sizes[rows].sum(axis=1) / (~np.isnan(gaps[rows])).sum(axis=1)
        for at in np.lexsort((gaps[rows, worst] < 0, -humans, -size, ~unanimous)):
            yield keys[at] | {
                "judge": name,
                "human_label": study.labels.text(judge.items.consensus[rows[at]]),
                "judge_label": study.labels.text(judge.flat[rows[at], worst[at]]),
                "humans": int(humans[at]),
                "unanimous": bool(unanimous[at]),
            }


def mistakes(study: Study, judge: Judge) -> Floats:
    """How far each judging is from the consensus, and 0 where it agrees or either is missing."""
    study = study.on_scale_of(judge)
    gaps = study.graded(judge.flat) - judge.items.consensus[:, None]
    sizes = np.nan_to_num(np.abs(gaps) if study.quantity else np.abs(np.sign(gaps)))
    if study.labels.level == "interval":
        sizes[sizes <= nearness(study)] = 0
    elif study.labels.ordered and len(study.choices) > 1:
        # Either of two grades agrees with a median between them.
        sizes[sizes < 0.75 * np.diff(study.choices).min()] = 0
    return sizes


def linearised(study: Study, judge: Judge) -> Linearised | None:
    """The statistic that decides, to be set against another. None where it is undefined."""
    study = study.on_scale_of(judge)
    matrix = study.pairs(judge)
    terms = stats.error_terms(matrix, study.labels.level)
    if terms is None:
        return None
    rows, items = np.unique(np.asarray(matrix.items)), judge.items
    return Linearised(terms.estimate, terms.influence, items.units[rows], items.clusters[rows], terms.pad)


def linearised_leniency(study: Study, judge: Judge) -> Linearised | None:
    """Likewise for leniency, on items that all have both labels."""
    if not study.quantity:
        return None
    items = judge.items
    gaps, weights = judge.value - items.target, items.weights if study.by_verdict else np.ones(len(judge.value))
    shares = weights / weights.sum()
    mean = float(shares @ gaps)
    width = float(np.ptp(judge.labels.bounds)) if judge.labels.bounds else 0.0
    step = width and width * typical_step(float(gaps @ gaps) / width**2, float(np.abs(gaps).sum()) / width)
    return Linearised(mean, shares * (gaps - mean), items.units, items.clusters, step**2 * float(np.mean(shares**2)))


def nearness(study: Study) -> float:
    """How near two labels must be to count as the same: a tenth of the scale for measurements, and else equal."""
    if study.labels.level != "interval":
        return 0.0
    span = study.labels.bounds or study.choices
    return float(np.ptp(span)) / 10 if len(span) else 0.0


def replacement_rows(study: Study, judge: Judge, epsilon: float) -> Iterator[Row]:
    """The winning rate, which is a count of tests and has no interval, and the advantage probability."""
    found = _against_each_human(study, judge, epsilon)
    if found.contests:
        yield row("winning_rate", found.cases, (found.winning_rate, None, None))
        yield row("advantage_probability", found.cases, found.advantage_probability)


def contests(study: Study, humans: Sequence[str], epsilon: float) -> Iterator[Row]:
    """Each judge against each human, over all cases."""
    for name, judge in study.judges.items():
        for contest in _against_each_human(study, judge, epsilon).contests:
            yield contest._asdict() | {"judge": name, "human": humans[contest.human]}


def _against_each_human(study: Study, judge: Judge, epsilon: float) -> Replacement:
    return alternative_annotator(
        judge.items.independent,
        judge.flat,
        judge.items.groups,
        ordered=study.labels.ordered,
        epsilon=epsilon,
        weights=study.weights(judge.items),
        confidence=study.confidence,
    )


def _coefficients(
    study: Study, matrix: stats.LabelMatrix, exact: stats.LabelMatrix, cases: int, whole: int
) -> Iterator[Row]:
    level, confidence = study.labels.level, study.confidence
    if level != "interval":
        yield row("agreement", whole, stats.agreement(exact, confidence=confidence))
        yield row("kappa", whole, stats.kappa(exact, confidence=confidence))
        yield row("ac1", whole, stats.ac1(exact, confidence=confidence))
    yield row("alpha", cases, stats.alpha(matrix, level, confidence=confidence))
    if study.labels.ordered or (level == "pairwise" and study.labels.bounds and len(study.choices) > 2):
        yield row("weighted_kappa", cases, stats.kappa(matrix, quadratic=True, confidence=confidence))
    if study.labels.ordered and matrix.labels.shape[1] == 2:
        yield row("rank_correlation", cases, stats.rank_correlation(matrix, confidence=confidence))


def _leaning(study: Study, judge: Judge) -> Iterator[Row]:
    """Sensitivity and specificity for pass/fail labels, and how much higher than the humans a judge labels."""
    items, confidence = judge.items, study.confidence
    passed, failed, known = items.consensus == 1, items.consensus == 0, ~np.isnan(items.target)
    sensitivity = specificity = Interval()
    leniency: Interval | Difference = Interval()
    if known.any() and not study.by_verdict:
        if study.binary:
            sensitivity = stats.share(judge.value[passed], items.groups[passed], None, confidence)
            specificity = stats.share(1 - judge.value[failed], items.groups[failed], None, confidence)
        bounds = None if study.labels.level == "interval" else study.labels.bounds
        gaps = (judge.value - items.target)[known]
        leniency = paired_difference(gaps, items.groups[known], bounds=bounds, confidence=confidence)
    elif known.any() and study.binary:
        sensitivity, specificity, leniency = accuracy_by_verdict(
            judge.value, items.target, items.groups, weights=items.weights, confidence=confidence
        )
    elif known.any() and (lean := linearised_leniency(study, judge.at(known))):
        leniency = contrast([lean], [1], confidence)
    if study.binary:
        yield row("sensitivity", passed.sum(), sensitivity)
        yield row("specificity", failed.sum(), specificity)
    yield row("leniency", known.sum(), leniency)
