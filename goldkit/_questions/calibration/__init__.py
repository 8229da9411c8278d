"""Can the judge be trusted, and what is the true rate?"""

from collections.abc import Mapping

import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._display.result import Result
from goldkit._files.names import names
from goldkit._files.options import check_fraction, check_number, check_seed
from goldkit._files.reading import Source
from goldkit._questions.calibration import (
    compute,
    drift,
    headline,
    rates,
    verdicts,
    views,
    wording,
)
from goldkit._questions.calibration.caveats import caveats, unused_options
from goldkit._questions.calibration.design import design, studies
from goldkit._read.read_ratings import as_ratings

_WIDTH, _EPSILON = 0.1, 0.2


def calibration(
    ratings: "Ratings | Source",
    *,
    sampling: str | None = None,
    floors: Mapping[str, float] | None = None,
    baseline: str | None = None,
    candidate: str | None = None,
    width: float = _WIDTH,
    epsilon: float = _EPSILON,
    confidence: float = 0.95,
    seed: int = 0,
) -> Result:
    """May this judge score the set, and what is the pass rate, mean or win rate once its mistakes are allowed for?

    Each judge is compared with the humans' consensus, under each criterion apart. docs/judge-study.md goes through a
    study step by step.

    Parameters
    ----------
    ratings : Ratings, or anything that `read_ratings` takes
        Labels from humans and judges.
    sampling : str, optional
        How the labelled cases were chosen: `random`, `by_verdict` or `other_system`. A label sheet records it. Without
        it nothing is corrected. Only a pass rate can use another system's labels.
    floors : dict, optional
        The least that a statistic may be for a judge to be used as it is, such as `{"specificity": 0.8}`. These add to
        the defaults: 0.6 for `kappa`, or for `alpha` on ordered labels, and 0.8 for `swap_consistency` and
        `repeat_consistency`. The others that take a floor are `agreement`, `weighted_kappa`, `ac1`,
        `rank_correlation`, `sensitivity`, `specificity` and `advantage_probability`.
    baseline : str, optional
        The system to take a corrected difference from. Of only two, the first.
    candidate : str, optional
        The system to take it to.
    width : float
        The width of interval, from end to end, that the plan of labels aims at. It is a fraction for rates, and in the
        labels' own unit for a mean.
    epsilon : float
        How far a judge may trail a human, and still pass the test of replacing them.
    confidence : float
        The confidence level of intervals.
    seed : int
        Fixes which half of the labels chooses a scoring judge's threshold.

    Returns
    -------
    Result
        `table` has `scope, name, judge, system, criterion, statistic, cases, estimate, low, high`. A null `judge` is
        agreement among the humans. A null `system` pools the systems, and then `cases` counts outputs.

        | `statistic` | Is |
        |---|---|
        | `agreement`, `kappa`, `weighted_kappa`, `alpha`, `ac1`, `rank_correlation` | agreement with the consensus |
        | `sensitivity` | the share of the humans' passes that the judge passes |
        | `specificity` | the share of their fails that it fails |
        | `leniency` | the judge's mean label less that of the humans' consensus |
        | `judge_rate`, `human_rate`, `corrected_rate` | the pass rate by each |
        | `judge_mean`, `human_mean`, `corrected_mean` | the mean grade or measurement, by each |
        | `judge_win_rate`, `human_win_rate`, `corrected_win_rate` | the first output's share; a tie is half |
        | `swap_consistency` | the share of verdicts that survive a swap of the two outputs |
        | `repeat_consistency` | the share that survive a second asking |
        | `first_shown` | how often the output shown first wins; a fair judge has 0.5 |
        | `winning_rate` | the share of humans that it matches in the test of replacing one |
        | `advantage_probability` | how often it is at least as close to the other humans |
        | `brier` | the mean squared error of its probabilities |

        Each of `tables` but the last two has `judge` and `criterion`. "Interval" is `cases, estimate, low, high`.

        | `tables[…]` | Further columns |
        |---|---|
        | `verdicts` | `scope, name, statistic`, interval, `floor, verdict, reason` |
        | `difference` | `scope, name, baseline, candidate, statistic`, interval, `p_value` |
        | `plan` | `system, statistic, width, cases, labelled, assumed`, and the sizes below |
        | `bias` | `system, statistic` (also `length` and `favouritism`), interval, `found` |
        | `position` | `scope, name, cases, agreed_original, agreed_swapped, both_orders, consistent` |
        | `replacement` | `human, cases, advantage_probability, p_value, p_adjusted, won` |
        | `confusion` | `human_label, judge_label, cases` |
        | `disagreements` | `case_id, system, stratum, human_label, judge_label, humans, unanimous`, in reading order |
        | `reliability` | `score`, and the interval of the share that the humans pass |
        | `thresholds` | `threshold, chosen_on` (0 for `pass_at`), `statistic`, interval |
        | `judge_pairs` | `other, statistic`, interval of the leading `judge` less `other`, `p_adjusted` |
        | `mended` | `other, case_id, system, mended`: outputs on which just `judge` is right (true), or just `other` |
        | `drift` | `date, statistic`, interval, and whether that date is part of a change: `changed` |
        | `shifts` | `statistic, since, ongoing, before, after`, `estimate, low, high` of the change, `p_adjusted` |
        | `rubric` | `judge, criteria, statistic`, interval of the mean over the criteria, and the columns below |
        | `criteria` | `criterion, level, labels`, and the `statistic` that decides |

        A `verdict` is `use`, `use_corrected`, `do_not_use` or `inconclusive`. A difference's `statistic` is
        `judge_difference`, `human_difference` or `corrected_difference`. In the plan, `labels_needed` is null if
        labelling every case is not enough, and `narrowest` is the width that this would give. `labels_alone` is the
        need with no judge, and `labels_saved` the gap. Cases in groups have `groups`, and `groups_needed` if those are
        too few.

        In `rubric`, the `weakest` criterion has `weakest_estimate`, and `stands_out` if clearly under the others.
        `behind, behind_low, behind_high, p_adjusted` set a judge against the leading one. `mended` is of a judge's last
        two versions, or else of the leading two judges. A shift that is not `ongoing` is of one date alone.
        With over 60 dates, a `date` is the start of a week, month, quarter or year.

    Notes
    -----
    Agreement is Cohen's kappa (Conger's among several humans), Krippendorff's alpha and Gwet's AC1, with delta-method
    intervals that allow for groups. The corrected rate is post-stratified on the judge's verdict, which is a form of
    prediction-powered inference. From another system's labels it is Rogan and Gladen's estimate, with Lang and
    Reiczigel's limits. Means and win rates take the regression estimator, which is PPI++ with its best weight.
    Replacing a human is the alternative annotator test of Calderon, Reichart and Dror (2025).
    Under `other_system` with no `system` column, the unlabelled cases are taken as the other system.
    docs/methods/calibration.md has the methods and their limits.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> human = [1] * 38 + [0] * 2 + [None] * 360 + [1] * 3 + [0] * 7 + [None] * 90
    >>> wide = pl.DataFrame({"case_id": range(500), "judge": [1] * 400 + [0] * 100, "human": human})
    >>> result = gk.calibration(wide, sampling="random")
    >>> round(result.table.filter(statistic="corrected_rate")["estimate"].item(), 2)
    0.82
    """
    ratings = as_ratings(ratings)
    check_fraction("confidence", confidence)
    if any(labels.ordered for labels in ratings.labels.values()):
        check_number("width", width, "be above 0", "Give it in the labels' own unit, such as 0.4.", gt=0)
    else:
        check_fraction("width", width)
    check_number("epsilon", epsilon, "lie from 0 to under 1", "Give a fraction such as 0.2.", ge=0, lt=1)
    check_seed(seed)
    stated, (sampling, drawn_by) = verdicts.stated_floors(floors), design(ratings, sampling)
    pair = rates.compared(names(ratings.cases["system"]), baseline, candidate)
    every = list(studies(ratings, sampling, drawn_by, confidence, seed))
    history, current = drift.over_time(ratings), drift.in_use(ratings)
    dated = list(studies(history, sampling, drawn_by, confidence, seed)) if history else []
    tables, decisions = compute.study_tables(every, dated, ratings, pair, stated, width, epsilon)
    tables["verdicts"] = tables["verdicts"].with_columns(
        reason=pl.Series([wording.reason(each) for each in decisions], dtype=pl.String)
    )
    findings = [
        *ratings.findings,
        *caveats(ratings, every, tables, drawn_by, current),
        *unused_options(every, pair=bool(baseline or candidate), width=width != _WIDTH, epsilon=epsilon != _EPSILON),
    ]
    clipped = pl.when(statistic="corrected_rate").then(pl.col("estimate").clip(0, 1)).otherwise("estimate")
    tables["main"] = tables["main"].drop("df").with_columns(estimate=clipped)
    told = headline.answer(ratings, every, tables, findings, current)
    options = {"sampling": sampling, "floors": verdicts.FLOORS | stated, "width": width, "epsilon": epsilon}
    options |= {"baseline": pair and pair[0], "candidate": pair and pair[1], "confidence": confidence, "seed": seed}
    return Result(
        "calibration",
        *told,
        tables.pop("main"),
        tables,
        findings,
        {**options, **ratings.parameters},
        ratings.inputs,
        _views=views.VIEWS,
    )
