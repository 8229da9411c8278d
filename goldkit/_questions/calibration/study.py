"""One criterion's ratings as arrays, with a row per item: a system's output on a case."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import MEASUREMENT, RATE, Measure
from goldkit._core.ratings import Labels
from goldkit._core.scopes import INTERVAL
from goldkit._findings import quoted
from goldkit._stats.agreement import LabelMatrix
from goldkit._stats.spread import Codes, Floats
from goldkit._stats.tie_breaks import FirstRound

# The columns that `row` fills.
FIGURE = {"statistic": pl.String, "cases": pl.Int64, **INTERVAL}


class Items(NamedTuple):
    """What is known of each item before any judge is asked. Gaps are NaN.

    Attributes:
        votes: A column per human.
        independent: The votes without tie-breaks, for comparing the humans with each other.
        consensus: The label that the humans agree on. A tie has none.
        target: The same, for rates and leans, with a tie of passes and fails as a half.
        mean: What is corrected: the mean of its grades or measurements, and else `target` with no label set aside.
        groups: Its group, or else its case, since two systems' outputs on one case are not independent.
        units: Its case and system, numbered alike under every criterion and on every date.
        clusters: Its `groups`, numbered likewise.
        systems: Its system's place among `Study.systems`.
        weights: How many items of its system a labelled one stands for, by verdict if they were drawn that way.
        covered: Whether the humans labelled any item of its system.
        represented: Whether they labelled any that it is weighted with.
        length: Its length as given, or else its output's.
    """

    votes: Floats
    independent: Floats
    consensus: Floats
    target: Floats
    mean: Floats
    groups: Codes
    units: Codes
    clusters: Codes
    systems: Codes
    weights: Floats
    covered: np.ndarray
    represented: np.ndarray
    length: Floats

    def at(self, rows: np.ndarray) -> "Items":
        return Items(*(values[rows] for values in self))

    @property
    def labelled(self) -> np.ndarray:
        """Whether any human labelled each item."""
        return np.asarray(~np.isnan(self.votes).all(axis=1))

    def without_labels(self, rows: np.ndarray) -> "Items":
        """As if nobody had labelled these rows, for testing a judge. They still correct it."""
        gaps = np.where(rows, np.nan, 0.0)
        return self._replace(
            votes=self.votes + gaps[:, None],
            independent=self.independent + gaps[:, None],
            consensus=self.consensus + gaps,
            target=self.target + gaps,
        )


class Judge(NamedTuple):
    """A judge's labels, and the items as that judge is tested on them.

    Attributes:
        judgings: Items × the original and the swapped order × repeats.
        value: The mean of each item's judgings.
        score: The mean of its scores, where humans say pass or fail and the judge gives a number.
        items: Without the consensus that chose this judge's threshold, if that threshold gives its verdicts.
        labels: The scale, as far as the humans and this judge use it.
        given: Whether it was given each item, with or without an answer.
        predictors: Items × what a correction rests on: `value`, or `score` beside any verdict that was not tuned.
    """

    judgings: Floats
    value: Floats
    score: Floats
    items: Items
    labels: Labels
    given: np.ndarray
    predictors: Floats

    def at(self, rows: np.ndarray) -> "Judge":
        judged = self.judgings[rows], self.value[rows], self.score[rows]
        return Judge(*judged, self.items.at(rows), self.labels, self.given[rows], self.predictors[rows])

    @property
    def answered(self) -> np.ndarray:
        """Whether it gave each item a label or a score."""
        return np.asarray(~np.isnan(self.predictors).all(axis=1))

    @property
    def checked(self) -> np.ndarray:
        """Whether each item has both its label and the humans'."""
        return np.asarray(~np.isnan(self.value + self.items.target))

    @property
    def flat(self) -> Floats:
        """Items × judgings."""
        return self.judgings.reshape(len(self.value), self.judgings.shape[1] * self.judgings.shape[2])


class Tuning(NamedTuple):
    """The threshold that suits a scoring judge on the items `on`, and whether it gives that judge's verdicts.

    `probability` is whether all of its scores lie from 0 to 1.
    """

    threshold: float | None
    on: np.ndarray
    applied: bool
    probability: bool


class Study(NamedTuple):
    """One criterion. `frame` has the items' keys and traits, and in `item` their places in the arrays.

    `labels` is the scale of all raters, and `choices` the part of it that the humans' own agreement is measured on.
    `bounds` are the ends of that part. `correctors` are the judges, and the panel of them all if there are several.
    """

    criterion: str | None
    labels: Labels
    choices: Floats
    frame: pl.DataFrame
    systems: list[str]
    items: Items
    judges: dict[str, Judge]
    correctors: dict[str, Judge]
    tunings: dict[str, Tuning]
    sampling: str | None
    by_verdict: bool
    confidence: float
    first_round: FirstRound
    bounds: tuple[float, float] | None

    @property
    def binary(self) -> bool:
        return self.labels.level == "binary"

    @property
    def quantity(self) -> str | None:
        """What the labels average to: a `rate`, a `mean` or a `win_rate`. Categories have nothing of the kind."""
        if self.labels.ordered:
            return "mean"
        if self.labels.bounds is None:
            return None
        return "rate" if self.binary else "win_rate"

    @property
    def measure(self) -> Measure:
        """The unit of a figure or a lean: points, or the labels' own."""
        return MEASUREMENT if self.labels.ordered else RATE

    @property
    def key(self) -> str:
        """The statistic that decides."""
        return "alpha" if self.labels.ordered else "kappa"

    @property
    def transfers(self) -> bool:
        """Whether error rates are carried over: to unlabelled systems, or with no systems to the unlabelled cases."""
        lacking = ~self.items.covered if self.systems else np.isnan(self.items.target)
        return self.sampling == "other_system" and bool(lacking.any())

    def on_scale_of(self, judge: Judge) -> "Study":
        """Without the labels that only other judges gave, so that adding a judge moves no figure of this one."""
        if self.labels.level == "interval":
            return self
        return self._replace(labels=judge.labels, choices=np.array(list(judge.labels.choices), dtype=float))

    def by_verdicts_alone(self, judge: Judge) -> bool:
        """Whether all that a judge says is pass or fail."""
        return self.binary and judge.predictors.shape[1] == 1

    def weights(self, items: Items) -> Floats | None:
        """Weights for agreement, which only labels drawn by verdict need."""
        return items.weights if self.by_verdict else None

    def graded(self, values: Floats) -> Floats:
        """Ordinal values at their nearest grade, the lower of two. Other values stay as they are."""
        if self.labels.level != "ordinal" or not len(self.choices):
            return values
        nearest = self.choices[np.searchsorted((self.choices[1:] + self.choices[:-1]) / 2, values)]
        return np.where(np.isnan(values), np.nan, nearest)

    def pairs(self, judge: Judge, *, exact: bool = False) -> LabelMatrix:
        """A row per judging, beside the consensus. `exact` takes whole grades, and leaves out a median between two."""
        human, judged = judge.items.consensus, judge.flat
        if exact:
            human, judged = np.where(self.graded(human) == human, human, np.nan), self.graded(judged)
        rows, columns = np.nonzero(~np.isnan(judged + human[:, None]))
        labels = np.column_stack([human[rows], judged[rows, columns]])
        weights = judge.items.weights[rows] if self.by_verdict else None
        return LabelMatrix(labels, self.choices, judge.items.groups[rows], weights, rows)


def under(criterion: str | None) -> str:
    """A criterion, for the end of a clause."""
    return "" if criterion is None else f" on {quoted(criterion)}"


def row(statistic: str, cases: Any, found: tuple[Any, ...], **more: Any) -> dict[str, Any]:
    """A statistic's row, from an estimate and its limits."""
    return {"statistic": statistic, "cases": int(cases), **dict(zip(INTERVAL, found, strict=False)), **more}
