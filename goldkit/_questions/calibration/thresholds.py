"""A judge that gives a score or a probability: how well it is calibrated, and where to cut it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.scopes import INTERVAL, Row
from goldkit._questions.calibration.agreement import with_consensus
from goldkit._questions.calibration.study import FIGURE, Judge, Study, row
from goldkit._stats.agreement import share
from goldkit._stats.threshold import score_bins

RELIABILITY = {"judge": pl.String, "score": pl.Float64, "cases": pl.Int64, **INTERVAL}
THRESHOLDS = {"judge": pl.String, "threshold": pl.Float64, "chosen_on": pl.Int64, **FIGURE}
_JUDGED_BY = ("agreement", "kappa", "sensitivity", "specificity")


def brier(study: Study, judge: Judge) -> Row:
    """The mean squared gap between the judge's probability and the consensus."""
    items = judge.items
    errors = (judge.score - items.consensus) ** 2
    return row("brier", (~np.isnan(errors)).sum(), share(errors, items.groups, study.weights(items), study.confidence))


def reliability(study: Study) -> Iterator[Row]:
    """The share that the humans pass, in bins of the judge's score. It takes no threshold, so it uses every label."""
    for name in study.tunings:
        judge = study.judges[name]._replace(items=study.items)
        judge = judge.at(~np.isnan(judge.score + judge.items.target))
        bins = score_bins(judge.score)
        for part in (judge.at(bins == place) for place in np.unique(bins)):
            weights = study.weights(part.items)
            passed = share(part.items.target, part.items.groups, weights, study.confidence)
            score = float(np.average(part.score, weights=weights))
            yield {"judge": name, "score": score, "cases": len(part.score), **passed._asdict()}


def thresholds(study: Study, stated: Any) -> Iterator[Row]:
    """The chosen threshold, and the stated one if any, on the half of the labels that did not choose it."""
    for name, tuning in study.tunings.items():
        if tuning.threshold is None:
            continue
        # Dropping that half's outputs too would skew the judge's pass rate, where labels were drawn by verdict.
        rest = study.judges[name]._replace(items=study.items.without_labels(tuning.on))
        rest = rest.at(~np.isnan(rest.score))
        cuts = [(tuning.threshold, int(tuning.on.sum())), *([] if stated is None else [(stated, 0)])]
        for threshold, chosen_on in cuts:
            verdicts = (rest.score >= threshold).astype(float)
            for found in with_consensus(study, rest._replace(judgings=verdicts[:, None, None], value=verdicts)):
                if found["statistic"] in _JUDGED_BY:
                    yield {"judge": name, "threshold": threshold, "chosen_on": chosen_on, **found}
