"""From ratings to a `Study` of each criterion, weighted for the way in which its labels were drawn."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import scipy

from goldkit._core.ratings import ITEM, SAMPLINGS, Labels, Ratings, consensus, judged_by, standing, votes
from goldkit._core.scopes import group_codes
from goldkit._files.names import names
from goldkit._findings import GoldkitError, one_of, quoted
from goldkit._questions.calibration.study import Items, Judge, Study, Tuning
from goldkit._read.raters import TEXTS
from goldkit._stats.spread import Codes, Floats
from goldkit._stats.threshold import best_threshold, tuning_half
from goldkit._stats.tie_breaks import first_round

# A random draw should seldom be accused, since there is a test for every judge and criterion.
_NOT_RANDOM = 0.001

FEWEST_TO_TUNE = 20


def sampling_of(ratings: Ratings, sampling: str | None) -> tuple[str | None, str | None]:
    """How the labelled cases were drawn, and the judge whose verdicts they were drawn on, if any."""
    if sampling is not None:
        one_of("sampling", sampling, SAMPLINGS)
    if ratings.sampling and sampling not in (None, "other_system", ratings.sampling):
        raise GoldkitError(
            f"sampling is {sampling}, but the label sheet records that it was drawn as {ratings.sampling}.",
            "Leave sampling out: the sheet's record is used.",
        )
    if "by_verdict" not in (sampling, ratings.sampling) or not ratings.judges:
        return sampling or ratings.sampling, None
    first = next((name for name, variants in ratings.variants.items() if ratings.judges[0] in variants), None)
    drawn_by = ratings.drawn_by or first or ratings.judges[0]
    if drawn_by not in (*ratings.judges, *ratings.variants):
        raise GoldkitError(
            f"The sheet was drawn on the verdicts of {drawn_by}, which are needed to weigh its labels.",
            "Read that judge's file too, and list it in judges.",
        )
    return sampling or ratings.sampling, drawn_by


def studies(
    ratings: Ratings, sampling: str | None, drawn_by: str | None, confidence: float, seed: int
) -> Iterator[Study]:
    """A Study per criterion."""
    agreed = consensus(ratings).select(*ITEM, "humans", consensus="value")
    cases = numbered(ratings.cases).join(agreed, on=ITEM, how="left", nulls_equal=True, maintain_order="left")
    cases = cases.with_columns(item=pl.int_range(pl.len()).over("criterion"))
    given, judged, drawing = (
        rows.select(pl.col("^(rater|order|value|score)$"), *ITEM).join(
            cases.select(*ITEM, "item"), on=ITEM, nulls_equal=True, maintain_order="left"
        )
        for rows in (votes(ratings), standing(ratings).filter(role="judge"), judged_by(ratings, drawn_by or ""))
    )
    for criterion in ratings.labels:
        own = pl.col("criterion").eq_missing(criterion)
        frame, drawn_on = cases.filter(own), None
        if drawn_by is not None:
            drawn_on = _drawn_on(ratings, criterion, drawn_by, drawing.filter(own), frame.height)
        yield _study(
            ratings, criterion, frame, given.filter(own), judged.filter(own), drawn_on, sampling, confidence, seed
        )


def _study(
    ratings: Ratings,
    criterion: str | None,
    frame: pl.DataFrame,
    given: pl.DataFrame,
    judged: pl.DataFrame,
    drawn_on: Codes | None,
    sampling: str | None,
    confidence: float,
    seed: int,
) -> Study:
    labels, by_verdict = ratings.labels[criterion], drawn_on is not None
    has_pass_at, has_scale = "pass_at" in ratings.parameters, "scale" in ratings.parameters
    matrix = np.full((frame.height, len(ratings.humans)), np.nan)
    matrix[given["item"].to_numpy(), _places(given["rater"], list(ratings.humans))] = given["value"].to_numpy()
    first = first_round(matrix, ordered=labels.ordered)
    items = _items(frame, matrix, first.votes, labels, drawn_on)
    judges, tunings = {}, {}
    for name in ratings.judges:
        own = judged.filter(rater=name)
        if own.is_empty():
            continue
        judgings, scores = _judgings(own, frame.height)
        value, score = _mean(judgings), _mean(scores)
        asked, gives_scores = np.isin(np.arange(frame.height), own["item"].to_numpy()), not np.isnan(score).all()
        # Labels drawn by verdict show few mistakes under the commoner one, which limits for each verdict allow for.
        from_scores = gives_scores and not (by_verdict and has_pass_at)
        predictors = np.column_stack([score, value] if from_scores else [value])
        judge = Judge(judgings, value, score, items, _in_use(labels, has_scale, matrix, judgings), asked, predictors)
        judges[name] = judge if by_verdict else _weighted_by_system(judge)
        if gives_scores:
            judges[name], tunings[name] = _tuned(judges[name], scores, has_pass_at, by_verdict, seed)
    correctors = dict(judges)
    if len(judges) > 1:
        panel = _panel(list(judges.values()), items, labels)
        correctors[panel_name(ratings)] = panel if by_verdict else _weighted_by_system(panel)
    frame = frame.drop(*TEXTS, "length", "consensus", strict=False)
    used = _in_use(labels, has_scale, matrix)
    choices, systems = _choices(used, matrix), names(frame["system"])
    return Study(
        criterion,
        labels,
        choices,
        frame,
        systems,
        items,
        judges,
        correctors,
        tunings,
        sampling,
        by_verdict,
        confidence,
        first,
        used.bounds,
    )


def panel_name(ratings: Ratings) -> str:
    """The name of all the judges together. One of them may be called `panel` itself."""
    name = "panel"
    while name in ratings.judges:
        name += " of all"
    return name


def _panel(judges: list[Judge], items: Items, labels: Labels) -> Judge:
    """It has no label of its own, so it can correct a figure but cannot be tested."""
    nothing = np.full(len(items.mean), np.nan)
    given = np.any([judge.given for judge in judges], axis=0)
    predictors = np.hstack([judge.predictors for judge in judges])
    return Judge(nothing[:, None, None], nothing, nothing, items, labels, given, predictors)


def _weighted_by_system(judge: Judge) -> Judge:
    items = judge.items
    counted = judge.answered if judge.labels.level == "binary" else judge.given
    weights = _weights(items.systems, items.labelled, counted)
    return judge._replace(items=items._replace(weights=weights))


def numbered(cases: pl.DataFrame) -> pl.DataFrame:
    """Cases with the `unit` and `cluster` that `Items` describes, unless they have them."""
    if "unit" in cases.columns:
        return cases
    unit = pl.concat_str("case_id", "system", separator="\n", ignore_nulls=True)
    cluster = "case " + pl.col("case_id")
    if "group" in cases.columns:
        cluster = pl.coalesce("group " + pl.col("group"), cluster)
    return cases.with_columns(unit=unit.rank("dense").cast(pl.Int64), cluster=cluster.rank("dense").cast(pl.Int64))


def _drawn_on(ratings: Ratings, criterion: str | None, judge: str, rows: pl.DataFrame, items: int) -> Codes:
    """The verdicts that labels were drawn on, from 1, and 0 for none. A judge's several judgings give their mean's."""
    labels, (judgings, scores) = ratings.labels[criterion], _judgings(rows, items)
    if labels.level == "interval" or not (np.isnan(scores).all() or "pass_at" in ratings.parameters):
        raise GoldkitError(
            f"by_verdict needs verdicts, such as pass or fail or a few grades, and {quoted(judge)} gives scores.",
            "Set pass_at to the score from which the judge's verdict was a pass.",
        )
    values = _mean(judgings)
    if labels.level == "binary":
        verdicts = (values >= 0.5) * 1.0
    elif labels.level == "pairwise" and labels.bounds:
        verdicts = np.sign(values - 0.5)
    else:
        choices = np.array(list(labels.choices))
        verdicts = np.searchsorted((choices[1:] + choices[:-1]) / 2, values) * 1.0
    return np.where(np.isnan(values), 0, 1 + np.unique(verdicts, return_inverse=True)[1])


def _items(frame: pl.DataFrame, matrix: Floats, independent: Floats, labels: Labels, drawn_on: Codes | None) -> Items:
    agreed, labelled = frame["consensus"].to_numpy(), frame["humans"].is_not_null().to_numpy()
    target = np.where(labelled & np.isnan(agreed) & (labels.bounds == (0, 1)), _mean(matrix), agreed)
    groups = group_codes(frame.select(group=pl.col("cluster").cast(pl.String)))
    assert groups is not None
    systems = _places(frame["system"], names(frame["system"]))
    cells = systems if drawn_on is None else (drawn_on.max() + 1) * systems + drawn_on
    weights = _weights(cells, labelled, np.full(len(cells), True))
    length = np.full(frame.height, np.nan)
    if "length" in frame.columns:
        length = frame["length"].cast(pl.Float64).to_numpy()
    elif "output" in frame.columns and labels.level != "pairwise":
        length = frame["output"].str.len_chars().cast(pl.Float64).to_numpy()
    covered, represented = np.isin(systems, systems[labelled]), np.isin(cells, cells[labelled])
    mean = _mean(matrix) if labels.ordered else target
    numbers = groups, frame["unit"].to_numpy(), frame["cluster"].to_numpy(), systems
    return Items(matrix, independent, agreed, target, mean, *numbers, weights, covered, represented, length)


def _weights(cells: Codes, labelled: np.ndarray, counted: np.ndarray) -> Floats:
    """How many of its cell's counted items each labelled one stands for."""
    sizes, labels = (np.maximum(np.bincount(cells, rows), 1) for rows in (counted, counted & labelled))
    return np.asarray((sizes / labels)[cells])


def _places(column: pl.Series, among: list[str]) -> Codes:
    """Each name's place in a list, and 0 for none."""
    return column.cast(pl.Enum(among)).to_physical().cast(pl.Int64).fill_null(0).to_numpy()


def _judgings(rows: pl.DataFrame, items: int) -> tuple[Floats, Floats]:
    """One judge's values and scores, each as items × orders × repeats."""
    rows = rows.with_columns(swapped=pl.col("order").eq_missing("swapped").cast(pl.Int64))
    place = rows.select("item", "swapped", turn=pl.int_range(pl.len()).over("item", "swapped")).to_numpy()
    values, scores = np.full((2, items, 2, place[:, 2].max(initial=0) + 1), np.nan)
    values[*place.T], scores[*place.T] = rows["value"].to_numpy(), rows["score"].to_numpy()
    return values, scores


def _mean(values: Floats) -> Floats:
    """Each item's mean without its gaps, or NaN."""
    others = tuple(range(1, values.ndim))
    given = (~np.isnan(values)).sum(axis=others)
    return np.asarray(np.nansum(values, axis=others) / np.where(given > 0, given, np.nan))


def _tuned(judge: Judge, scores: Floats, stated: bool, weighted: bool, seed: int) -> tuple[Judge, Tuning]:
    """Choose a threshold on half of the labels. Unless one was stated it gives the verdicts, tested on the rest."""
    items = judge.items
    known = ~np.isnan(judge.score + items.consensus)
    on = tuning_half(items.groups, ~np.isnan(judge.score + items.target), seed)
    used, threshold = on & known, None
    if known.sum() >= FEWEST_TO_TUNE:
        threshold = best_threshold(judge.score[used], items.consensus[used], items.weights[used] if weighted else None)
    applied = not stated and threshold is not None
    tuning = Tuning(threshold, on, applied, bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1))
    if stated or threshold is None:
        return judge, tuning
    judgings = np.where(np.isnan(scores), judge.judgings, scores >= threshold)
    return judge._replace(judgings=judgings, value=_mean(judgings), items=items.without_labels(on)), tuning


def _in_use(labels: Labels, scaled: bool, *given: Floats) -> Labels:
    """The part of a scale that some raters use. A stated scale is kept whole, apart from a tie that they never gave."""
    used = np.unique(np.concatenate([values[~np.isnan(values)] for values in given]))
    if labels.level == "pairwise":
        kept = {*used.tolist(), *(labels.bounds or ())}
    elif scaled or not len(used) or labels.level in ("binary", "interval"):
        return labels
    elif labels.level == "nominal":
        kept = set(used.tolist())
    else:
        low, high = float(used[0]), float(used[-1])
        kept = {grade for grade in labels.choices if low <= grade <= high} or set(labels.choices)
        labels = replace(labels, bounds=(low, high) if low < high else None)
    return replace(labels, choices={value: word for value, word in labels.choices.items() if value in kept})


def _choices(labels: Labels, votes: Floats) -> Floats:
    """The possible labels. For measurements, five that span the humans'."""
    if labels.level != "interval":
        return np.array(list(labels.choices), dtype=float)
    given = votes[~np.isnan(votes)]
    return np.quantile(given, np.linspace(0.1, 0.9, 5)) if len(given) else given


def not_random(study: Study) -> Iterator[str]:
    """Judges whose passes, or higher labels, are labelled far more or less often than their fails.

    Each system is tested alone, since a case is drawn with all of its outputs and their verdicts go together.
    """
    cells = 4 * study.items.systems + study.items.labelled
    for name, judge in study.judges.items():
        answered = ~np.isnan(judge.value)
        middle = judge.value[answered].mean() if study.labels.ordered and answered.any() else 0.5
        judged = (cells + 2 * (judge.value >= middle))[answered]
        tables = np.bincount(judged, minlength=4 * max(len(study.systems), 1)).reshape(-1, 2, 2)
        if min(scipy.stats.fisher_exact(table).pvalue for table in tables) < _NOT_RANDOM / len(tables):
            yield name
