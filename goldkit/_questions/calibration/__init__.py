"""Can the judge be trusted, and what is the true rate?"""

from collections.abc import Mapping

import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._display.result import Result
from goldkit._files.names import names
from goldkit._files.options import check_fraction, check_number, check_seed
from goldkit._files.reading import Source
from goldkit._questions.calibration import correction, drift, verdicts
from goldkit._questions.calibration.answer import headline, next_step
from goldkit._questions.calibration.caveats import caveats, unused_options
from goldkit._questions.calibration.design import panel_name, sampling_of, studies
from goldkit._questions.calibration.sections import main_view, section_tables
from goldkit._questions.calibration.tables import Evidence, study_tables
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
        `table` has a row per place, judge, system, criterion and `statistic`. A null `judge` is agreement among the
        humans. A null `system` pools the systems, and then `cases` counts outputs. `tables["verdicts"]` has the
        decisions. With several judges, the judge `panel` has the corrected figures from all of them together. A
        corrected figure's `worth` is the number of labels that would give as narrow an interval with no judge.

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

    Notes
    -----
    Corrected figures are a form of prediction-powered inference, and replacing a human is the alternative annotator
    test of Calderon, Reichart and Dror (2025). docs/methods/calibration.md has the methods and their limits.
    Under `other_system` with no `system` column, the unlabelled cases are taken as the other system.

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
    stated = verdicts.stated_floors(floors)
    sampling, drawn_by = sampling_of(ratings, sampling)
    pair = correction.compared(names(ratings.cases["system"]), baseline, candidate)

    every = list(studies(ratings, sampling, drawn_by, confidence, seed))
    history = drift.over_time(ratings)
    dated = list(studies(history, sampling, drawn_by, confidence, seed)) if history else []
    tables = study_tables(every, dated, ratings, pair, stated, width, epsilon)
    evidence = Evidence(ratings, every, tables, drawn_by)
    findings = [*ratings.findings, *caveats(evidence)]
    findings += unused_options(
        every, pair=bool(baseline or candidate), width=width != _WIDTH, epsilon=epsilon != _EPSILON
    )

    clipped = pl.when(statistic="corrected_rate").then(pl.col("estimate").clip(0, 1)).otherwise("estimate")
    table = tables["main"].drop("df").with_columns(estimate=clipped)
    details = {name: rows for name, rows in tables.items() if name != "main"}
    sections = section_tables(table, details, evidence.leader, panel_name(ratings))
    options = {"sampling": sampling, "floors": verdicts.FLOORS | stated, "width": width, "epsilon": epsilon}
    options |= {"baseline": pair and pair[0], "candidate": pair and pair[1], "confidence": confidence, "seed": seed}
    return Result(
        "calibration",
        headline(evidence, sections["rates"]),
        next_step(evidence),
        table,
        details | sections,
        findings,
        {**options, **ratings.parameters},
        ratings.inputs,
        _main=main_view,
        _measures={study.criterion or "": study.measure for study in every},
        _unpublished=list(sections),
    )
