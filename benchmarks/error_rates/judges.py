"""Corrected means and win rates, and the tests between judges and between dates, as `calibration` makes them.

A whole report per draw would take hours, so these call its estimators and tests directly. benchmarks/ppi.py goes
through the public functions.
"""

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import norm

import goldkit as gk
from benchmarks.error_rates import Study, grid
from benchmarks.error_rates._designs import chances
from benchmarks.error_rates.calibration import judged, sampled
from goldkit._questions.calibration.agreement import linearised
from goldkit._questions.calibration.design import studies
from goldkit._questions.calibration.drift import over_time, shifts_of
from goldkit._questions.calibration.plan import with_progress
from goldkit._questions.calibration.rivals import against_first
from goldkit._stats.correction import corrected_rate, labels_needed, rate_split
from goldkit._stats.mean import mean_interval
from goldkit._stats.regression import corrected_mean, corrected_mean_difference, regress

RAW = "the judge's own"
CASES = 300
COLUMNS = ["truth", "low", "high", "naive_low", "naive_high"]


def grade(quality):
    return np.clip(quality.round(), 1, 5)


def mean_grade(centre, deviation=1.0):
    return 1 + norm.sf(np.arange(1.5, 5), centre, deviation).sum()


def in_groups(rng, shape, groups):
    """Standard normal values with an ICC of 0.2 in equal groups, if there are any, and the column for them."""
    if not groups:
        return rng.normal(size=shape), {}
    group = np.arange(shape[1]) % groups
    shared = rng.normal(size=(shape[0], groups))[:, group]
    return np.sqrt(0.2) * shared + np.sqrt(0.8) * rng.normal(size=shape), {"group": group}


def limits(judge, human, truth, bounds, group=None, verdicts=None):
    """The corrected mean of each draw, beside the judge's own."""
    rows = []
    for draw, (own, labels) in enumerate(zip(judge, human, strict=True)):
        weights = None
        if verdicts is not None:
            cells = verdicts[draw].astype(int)
            weights = (np.bincount(cells) / np.maximum(np.bincount(cells, ~np.isnan(labels)), 1))[cells]
        found = corrected_mean(own, labels, group, bounds=bounds, weights=weights)
        rows.append((truth, *found[1:], *mean_interval(own.reshape(len(own), -1)[:, 0], group, bounds=bounds)[1:]))
    return pl.DataFrame(rows, COLUMNS, orient="row")


def grades(rng, draws, centre, noise, labels, groups=0, sampling="random"):
    """A judge that grades half a point high. With a centre of 5, most grades are 5."""
    (quality, columns), (error, _) = (in_groups(rng, (draws, CASES), groups) for _ in range(2))
    judge = grade(centre + quality + 0.5 + noise * error)
    by_verdict = sampling == "by_verdict"
    human = sampled(rng, grade(centre + quality), labels, (judge > 3) * 1.0 if by_verdict else None)
    return limits(judge, human, mean_grade(centre), (1, 5), columns.get("group"), judge if by_verdict else None)


def measurements(rng, draws, skew, noise, labels):
    quality = rng.normal(size=(draws, CASES))
    human, judge = (np.exp(skew * x) for x in (quality, quality + 0.3 + noise * rng.normal(size=quality.shape)))
    return limits(judge, sampled(rng, human, labels), np.exp(skew**2 / 2), None)


def wins(rng, draws, rate, error, labels):
    """The judge errs twice as often in favour of the first output."""
    first = rng.random((draws, CASES)) < rate
    judge = judged(rng, first, 1 - error / 2, 1 - error)
    return limits(judge, sampled(rng, first, labels), rate, (0, 1))


def grade_difference(rng, draws, labels, groups):
    """The new system is worse, and the judge is kinder to it."""
    ease, judge, human = rng.normal(size=(draws, 120)), 0, 0
    for sign, centre, lean in ((-1, 3.8, 0.0), (1, 3.5, 0.4)):
        own, columns = in_groups(rng, ease.shape, groups)
        quality = centre + 0.6 * ease + 0.8 * own
        judge, human = judge + sign * grade(rng.normal(quality + lean, 0.5)), human + sign * grade(quality)
    drawn = zip(judge, sampled(rng, human, labels), strict=True)
    found = [corrected_mean_difference(*each, columns.get("group"), bounds=(1, 5)) for each in drawn]
    return pl.DataFrame(found).with_columns(truth=mean_grade(3.5) - mean_grade(3.8))


def from_scores(rng, draws, rate, noise, labels, judges=1, sampling="random", groups=0):
    """Judges who give a probability, and are a little lenient. Labels by verdict are drawn on another's."""
    quality, *errors = (in_groups(rng, (draws, 1000), groups)[0] for _ in range(judges + 2))
    quality, group = quality + norm.ppf(rate), np.arange(1000) % groups if groups else None
    scores = expit(3 * (quality[..., None] + 0.3 + noise * np.stack(errors, axis=-1)))
    verdicts = (scores[..., 0] > 0.5) * 1.0 if sampling == "by_verdict" else None
    return limits(scores[..., 1:], sampled(rng, quality > 0, labels, verdicts), rate, (0, 1), group, verdicts)


def scored_difference(rng, draws, labels, noise, judges):
    """Two systems that differ on about a tenth of the cases."""
    ease, judge, human = rng.normal(size=(draws, CASES)), 0, 0
    for sign, rate in ((-1, 0.85), (1, 0.8)):
        quality = norm.ppf(rate) + 0.95 * ease + np.sqrt(1 - 0.95**2) * rng.normal(size=ease.shape)
        judge = judge + sign * expit(3 * (quality[..., None] + noise * rng.normal(size=(*ease.shape, judges))))
        human = human + sign * (quality > 0)
    drawn = zip(judge, sampled(rng, human, labels), strict=True)
    found = [corrected_mean_difference(*each, bounds=(0, 1), pass_fail=True) for each in drawn]
    return pl.DataFrame(found).with_columns(truth=-0.05)


def in_rounds(rng, draws, rate, width, kind):
    """Label 50 of 1,000 cases, then as many as the plan still asks for, and stop when it asks for none."""
    truth = (rng.random((draws, 1000)) < rate) * 1.0
    judge = judged(rng, truth) if kind == "verdicts" else expit(rng.normal(3 * truth - 1, 1.2))

    def progress(draw, labelled):
        own, labels = judge[draw], np.where(np.arange(1000) < labelled, truth[draw], np.nan)
        if kind == "verdicts":
            found, split = corrected_rate(own, labels), rate_split(own, labels)
        else:
            found, split = corrected_mean(own, labels), regress(own, labels, (0, 1)).split
        return str(draw), labelled, labels_needed(split, 1000, width / 2), found.low, found.high

    same = {"scope": "overall", "judge": "", "criterion": "", "statistic": "", "assumed": False}
    going, final = dict.fromkeys(range(draws), 50), []
    while going:
        names = ["system", "labelled", "labels_needed", "low", "high"]
        rows = pl.DataFrame([progress(*each) for each in going.items()], names, orient="row")
        rows = rows.with_columns(**{name: pl.lit(value) for name, value in same.items()}, width=width, cases=1000)
        rows = with_progress(rows, rows, rows.clear().rename({"system": "candidate"})).fill_null(0)
        final.append(rows.filter(more_labels=0))
        sizes = rows["system", "labelled", "more_labels"].rows()
        going = {int(draw): labelled + more for draw, labelled, more in sizes if more}
    return pl.concat(final).select("low", "high", truth=rate)


def study_of(ratings):
    return next(studies(ratings, None, None, 0.95, 0))


def relabelled(study, human, labels):
    """A study of the same outputs with other labels. `labels` are each judge's."""
    judges = {}
    for name, own in labels.items():
        judge = study.judges[name]
        judgings = np.stack([own, own * np.nan], axis=1)[:, :, None]
        judges[name] = judge._replace(
            judgings=judgings, value=own, items=judge.items._replace(consensus=human, target=human)
        )
    return study._replace(judges=judges)


def table(size, **columns):
    """Ids that sort as the arrays do."""
    return pl.DataFrame({"case_id": np.arange(size)} | columns).with_columns(pl.col("case_id") + 10**6)


def equal_judges(rng, draws, kind, cases, error, groups=0, judges=2):
    """In groups, each judge has its own good and bad ones, at an ICC of 0.2."""
    quality, columns = in_groups(rng, (draws, cases), groups)
    human, labels = grade(3.4 + quality) if kind == "grades" else (quality > -0.5) * 1.0, {}
    for name in map(str, range(judges)):
        if kind == "grades":
            labels[name] = grade(3.4 + quality + 4 * error * in_groups(rng, quality.shape, groups)[0])
        else:
            wrong = chances(rng, error, 0.2, (draws, groups))[:, columns["group"]] if groups else error
            labels[name] = judged(rng, human, 1 - wrong, 1 - wrong)
    frame = table(cases, human=human[0], **columns, **{name: own[0] for name, own in labels.items()})
    first = study_of(gk.read_ratings(frame, judges=list(labels), scale=(1, 5) if kind == "grades" else None))
    alarms = []
    for draw in range(draws):
        study = relabelled(first, human[draw], {name: own[draw] for name, own in labels.items()})
        order = list(labels)
        if judges > 2:
            order.sort(key=lambda name: -linearised(study, study.judges[name]).estimate)
        # Any of equal judges may stand for the best. Of only two, either one's being ruled out is an alarm.
        gaps = [gap for other, _, gap in against_first([study], order) if judges == 2 or other == "0"]
        alarms.append(any(gap.p_value < 0.05 for gap in gaps))
    return pl.DataFrame({"alarm": alarms})


def drifted(rng, draws, dates, labels, error, later_error=None, groups=0, same_cases=False):
    """Whether drift is found in a judge that errs at `later_error` over the second half of its dates."""
    case, week = np.divmod(np.arange(dates * labels), dates)
    case_id = case if same_cases else case * dates + week
    truth = (rng.random((draws, len(case))) < 0.7)[:, case_id] * 1.0
    wrong, columns = np.where(week < dates // 2, error, later_error or error), {}
    if groups:
        columns["group"] = week * groups + case % groups
        wrong = chances(rng, error, 0.2, (draws, dates * groups))[:, columns["group"]]
    verdicts, days = judged(rng, truth, 1 - wrong, 1 - wrong), np.datetime64("2026-01-05") + 7 * week
    frame = table(len(case), human=truth[0], judge=verdicts[0], case_id=case_id, date=days, **columns)
    first = study_of(over_time(gk.read_ratings(frame)))
    found = [
        bool(shifts_of("judge", [relabelled(first, y, {"judge": j})])) for y, j in zip(truth, verdicts, strict=True)
    ]
    return pl.DataFrame({"met" if later_error else "alarm": found})


STEADY = [
    *grid(dates=[2], labels=[40], error=(0.03, 0.2)),
    {"dates": 8, "labels": 20, "error": 0.1},
    {"dates": 4, "labels": 80, "error": 0.1, "groups": 8},
    {"dates": 4, "labels": 60, "error": 0.1, "same_cases": True},
]
PANELS = grid(rate=(0.7, 0.95), noise=[0.8], labels=(30, 100), judges=(3, 20))
HARD_PANELS = [
    *grid(rate=(0.7, 0.9), noise=[0.8], labels=[80], judges=(1, 5), sampling=["by_verdict"]),
    *grid(rate=[0.8], noise=[0.8], labels=[80], judges=(5, 20), groups=(8, 50)),
]
ROUNDS = grid(rate=(0.7, 0.9, 0.95), width=(0.08, 0.14), kind=("verdicts", "scores"))
EQUAL = grid(kind=("pass/fail", "grades"), error=(0.05, 0.2))
STUDIES = [
    Study("Corrected mean grade", grades, grid(centre=(3.4, 5), noise=(0.3, 2), labels=(30, 100)), RAW, 0.25),
    Study("The same in groups", grades, grid(centre=[3.4], noise=[0.6], labels=[80], groups=(6, 20)), RAW, 0.25),
    Study(
        "The same, drawn by verdict",
        grades,
        grid(centre=(3, 3.8), noise=[0.6], labels=[60], sampling=["by_verdict"]),
        RAW,
        0.25,
    ),
    Study("Corrected measurement", measurements, grid(skew=(0.1, 0.8), noise=(0.3, 2), labels=[40]), RAW, 0.25),
    Study(
        "Corrected win rate",
        wins,
        grid(rate=(0.5, 0.85), error=(0.06, 0.3), labels=(30, 60)),
        RAW,
        0.25,
    ),
    Study(
        "Rate corrected from scores", from_scores, grid(rate=(0.7, 0.95), noise=(0.2, 1), labels=(30, 100)), RAW, 0.25
    ),
    Study("Rate corrected by a panel", from_scores, PANELS, RAW, 0.25),
    Study("The same, drawn by verdict or in groups", from_scores, HARD_PANELS, RAW, 0.25),
    Study(
        "Difference in rates, from scores",
        scored_difference,
        grid(labels=(30, 100), noise=(0.1, 1), judges=(1, 5)),
        "",
        0.25,
    ),
    Study("Corrected rate, stopping at a width", in_rounds, ROUNDS, "", 0.25),
    Study("Corrected difference in grades", grade_difference, grid(labels=(30, 80), groups=(0, 8)), "", 0.25),
    Study(
        "Two equal judges told apart",
        equal_judges,
        [each | {"cases": n} for each in EQUAL for n in (40, 300)],
        "",
        0.25,
    ),
    Study(
        "The same in groups",
        equal_judges,
        [each | {"cases": 300, "groups": n} for each in EQUAL for n in (6, 25)],
        share=0.25,
    ),
    Study(
        "The best of eight equal judges ruled out",
        equal_judges,
        grid(kind=["pass/fail"], error=[0.15], cases=[200], judges=[8]),
        "",
        0.1,
    ),
    Study("Drift in a steady judge", drifted, STEADY, share=0.15),
    Study(
        "Drift, when errors rise from 8% to 25%",
        drifted,
        grid(dates=[6], labels=(40, 80), error=[0.08], later_error=[0.25]),
        share=0.1,
    ),
]
