"""Rules on a field or a class: which figures they name, and each one's test, however lost results might have gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldkit._core.classes import OUTCOMES, Answers, answers_of
from goldkit._core.measure import RATE
from goldkit._core.scopes import group_codes
from goldkit._dataset.policy import EACH, Rule
from goldkit._findings import GoldkitError, one_of, quoted
from goldkit._gate.eligible import EligibleCases, without_errors
from goldkit._gate.means import CaseValues, gate_of
from goldkit._stats import classes as stats
from goldkit._stats.classes import GAP, MACRO, NO_CLASS, Ratio
from goldkit._stats.gates import Gate, exact_gate, gate_over_runs
from goldkit._stats.run_effect import run_spread
from goldkit._stats.spread import Codes, Floats, t_value, z_value

_RIGHT, _WRONG = OUTCOMES.index("right"), OUTCOMES.index("wrong")


class Side(NamedTuple):
    """One system's answers as they were `seen`, and with its `counted` errors as `gaps`. `missing` is by case."""

    seen: Answers
    gaps: Answers
    missing: Codes
    counted: Codes

    def of(self, cases: Codes) -> "Side":
        return Side(self.seen.of(cases), self.gaps.of(cases), self.missing[cases], self.counted[cases])


Fields = dict[str | None, list[Side]]


def fields_of(eligible: EligibleCases) -> Fields:
    """Each field's sides, the candidate last. The plain label is the field None."""
    sample = eligible.sample
    seen = gaps = answers_of(sample, by_run=True)[0]
    if eligible.table["counted"].sum():
        gaps = answers_of(replace(sample, rows=without_errors(sample.rows, pl.lit(True))), by_run=True)[0]
    counted = eligible.table["counted"].to_numpy()
    # A case that nobody answered may have any field, and any key.
    unknown = sum(side.cases["repeats"].to_numpy() for side in eligible.sides) == counted
    found: Fields = {}
    for answers, without in zip(seen, gaps, strict=True):
        for side in eligible.sides:
            own = answers[side.system]
            due = (side.cases["repeats"] + side.cases["missing"]).to_numpy()
            missing = np.where(own.asked | unknown, due - (own.outcomes != GAP).sum(axis=1), 0)
            errors = counted * (own.asked & (side is eligible.sides[-1]))
            found.setdefault(own.field, []).append(Side(own, without[side.system], missing, errors))
    return found


def each_figure(rule: Rule, fields: Fields, rows: Codes) -> Iterator[Rule]:
    """The rule for each field and label that it names. `"*"` is those that its cases, the `rows`, have."""
    classes = {field: sides[0].seen.labels for field, sides in fields.items()}
    if rule.field not in (None, EACH):
        one_of("field", rule.field, [field for field in fields if field is not None])
    named = [field for field in fields if field is not None] if rule.field == EACH else [rule.field]
    if rule.statistic is not None:
        named = [field for field in named if classes.get(field)]
    if not named:
        raise _nothing_to_test(rule, [field for field in fields if classes[field]])
    if rule.label not in (None, EACH):
        one_of("label", rule.label, dict.fromkeys(label for field in named for label in classes[field]))
        named = [field for field in named if rule.label in classes[field]]
    for field in named:
        own = fields[field][0].seen
        labels = [rule.label]
        if rule.label == EACH:
            labels = [own.labels[number] for number in np.unique(own.expected[rows]) if number != NO_CLASS]
        if rule.field != EACH or own.asked[rows].any():
            yield from (rule._replace(field=field, label=label) for label in labels)


def _nothing_to_test(rule: Rule, with_classes: Sequence[str | None]) -> GoldkitError:
    if rule.statistic is None:
        return GoldkitError("is about fields, and the results have none.", "Grade the outputs with a fields oracle.")
    where = "the outputs as a whole" if rule.field is None else f"the field {quoted(rule.field)}"
    remedy = "Give the results the columns expected and predicted, or grade outputs whose keys are classes."
    if with_classes:
        remedy = "Leave field out." if with_classes[0] is None else f'Try field = "{with_classes[0]}".'
    return GoldkitError(f"asks for {rule.statistic}, but there are no classes in {where}.", remedy)


@dataclass(frozen=True, eq=False)
class Figure:
    """One rule's figure, on the cases of its stratum, slice and split. `sides` has the baseline only if it compares."""

    rule: Rule
    sides: Sequence[Side]
    groups: Codes | None
    confidence: float

    @property
    def seen(self) -> list[Answers]:
        return [side.seen for side in self.sides]

    @cached_property
    def levels(self) -> tuple[float | None, float | None]:
        """The figure of any baseline, and the candidate's."""
        ratios = _ratios(self.rule, _answered(self.seen)[1])
        values = [[ratio.value for ratio in side] for side in zip(*ratios, strict=True)] or [[None]]
        means = [None if None in side else float(np.array(side).mean()) for side in values]
        return means[0] if len(self.sides) > 1 else None, means[-1]

    @property
    def never_gave(self) -> str | None:
        """The side that has no precision, though the class has cases."""
        own = self.sides[-1].seen
        if self.rule.statistic != "precision" or own.labels.index(self.rule.label) not in own.expected[own.answered]:
            return None
        old, new = self.levels
        if new is None:
            return "candidate"
        return "baseline" if old is None and len(self.sides) > 1 else None

    def gate(self, times: float = 1.0) -> Gate:
        return _gate(self.rule, self.seen, self.groups, self.confidence, times)

    def at_ends(self) -> tuple[list[Gate], Gate]:
        """The gates had the lost results gone badly for the candidate, and had the missing ones gone best.

        The worst answers could also widen a failing rule's limits, by making one run or group stand out. So they are
        tested for a failure as independent cases too.
        """
        bad = []
        for unknown_has_label in (True, False):
            filled = self._filled(against=True, unknown_has_label=unknown_has_label)
            alone = _gate(self.rule, filled, None, self.confidence, by_run=False)
            bad += [_gate(self.rule, filled, self.groups, self.confidence), Gate(p_fail=alone.p_fail)]
        best = self._filled(against=False, unknown_has_label=True)
        return bad, _gate(self.rule, best, self.groups, self.confidence)

    def _filled(self, *, against: bool, unknown_has_label: bool) -> list[Answers]:
        """An error that counts as a failure is lost too, since it is no false prediction and so helps a precision."""
        first = self.sides[0].seen
        label = NO_CLASS if self.rule.label is None else first.labels.index(self.rule.label)
        expected = first.expected.copy()
        unknown = ~first.asked & np.any([side.missing > 0 for side in self.sides], axis=0)
        if self.rule.statistic == MACRO:
            expected[unknown] = _most_hurt(self.sides[-1].seen, np.full(unknown.sum(), NO_CLASS))
        elif unknown_has_label:
            expected[unknown] = label
        filled = []
        for side in self.sides:
            own = side.gaps if against else side.seen
            lost = (own.outcomes == GAP) & (side.missing + against * side.counted > 0)[:, None]
            keys = expected[np.nonzero(lost)[0]]
            predicted, outcomes = own.predicted.copy(), own.outcomes.copy()
            if against != (side is self.sides[-1]):
                predicted[lost], outcomes[lost] = keys, _RIGHT
            elif self.rule.statistic == MACRO:
                predicted[lost], outcomes[lost] = _most_hurt(own, keys), _WRONG
            else:
                predicted[lost], outcomes[lost] = np.where(keys == label, NO_CLASS, label), _WRONG
            filled.append(replace(own, expected=expected, predicted=predicted, outcomes=outcomes))
        return filled


def figure_of(rule: Rule, part: pl.DataFrame, fields: Fields, confidence: float) -> tuple[Figure, pl.DataFrame]:
    """A rule's figure, and those rows of `part` that bear on it, with their scores and gaps as the figure has them."""
    rows = part["row"].to_numpy()
    sides = [side.of(rows) for side in fields[rule.field][0 if rule.require == "no_worse" else -1 :]]
    figure = Figure(rule, sides, group_codes(part), confidence)
    answered, answers = _answered(figure.seen)
    counts = np.zeros(part.height, bool)
    for ratios in _ratios(rule, answers):
        counts[answered[ratios[0].cases]] = True
    # A lost result of another class cannot change a recall.
    first = sides[0].seen
    could_count: NDArray[np.bool_] = np.ones(part.height, bool)
    if rule.statistic == "recall":
        could_count = ~first.asked | (first.expected == first.labels.index(rule.label))
    old, new = (np.where(counts, 1 - sides[end].seen.errors(rule.label, rule.statistic), np.nan) for end in (0, -1))
    scores = {"baseline": old if sides[1:] else np.full(part.height, np.nan), "candidate": new, "share": new}
    part = part.with_columns(
        *(pl.Series(name, values).fill_nan(None) for name, values in (scores | {"gain": new - old}).items()),
        missing=sides[-1].missing * could_count,
        unpaired=np.sum([side.missing for side in sides], axis=0) * could_count,
        counted=sides[-1].counted * could_count,
    )
    return figure, part.filter(pl.col("share").is_not_null() | (pl.col("unpaired") + pl.col("counted") > 0))


def _answered(sides: Sequence[Answers]) -> tuple[Codes, list[Answers]]:
    cases = np.flatnonzero(np.all([side.answered for side in sides], axis=0))
    return cases, [side.of(cases) for side in sides]


def _ratios(rule: Rule, sides: Sequence[Answers]) -> list[list[Ratio]]:
    """Each side's ratio: once, or for macro-F1 once for each class that has an F1 on every side."""
    if rule.statistic is None:
        return [[side.share("right") for side in sides]]
    expected, labels, predicted = sides[0].expected, sides[0].labels, [side.predicted for side in sides]
    if rule.statistic != MACRO:
        return [stats.class_ratios(expected, predicted, labels.index(rule.label))[rule.statistic]]
    every = (stats.class_ratios(expected, predicted, label)["f1"] for label in range(len(labels)))
    return [ratios for ratios in every if all(ratio.value is not None for ratio in ratios)]


def _gate(
    rule: Rule, sides: Sequence[Answers], groups: Codes | None, confidence: float, times: float = 1, by_run: bool = True
) -> Gate:
    """A figure is recast as a mean over cases, and so takes the test of any other rule."""
    answered, sides = _answered(sides)
    groups = None if groups is None else groups[answered]
    ratios, predicted = _ratios(rule, sides), [side.predicted for side in sides]
    if not ratios or not len(ratios[0][0].cases):
        return Gate()
    test = _Test(groups, confidence, times, by_run and any(side.shape[1] > 1 for side in predicted))
    if rule.require == "no_worse":
        return _of_change(rule, ratios, predicted, test)
    if rule.statistic == MACRO:
        return _of_macro(rule.bar, [own for (own,) in ratios], predicted, test)
    if rule.statistic == "f1":
        return _of_rate(rule.bar / (2 - rule.bar), stats.as_overlap(ratios[0][0]), test).mapped(stats.from_overlap)
    return _of_rate(rule.bar, ratios[0][0], test)


class _Test(NamedTuple):
    groups: Codes | None
    confidence: float
    times: float
    by_run: bool

    def of(self, rule: Rule, cases: Codes, values: Floats, runs: Sequence[Floats]) -> Gate:
        groups = None if self.groups is None else self.groups[cases]
        return gate_of(rule, CaseValues(values, groups, runs if self.by_run else ()), RATE, self.confidence, self.times)


def _of_rate(bar: float, ratio: Ratio, test: _Test) -> Gate:
    runs = stats.deviations(ratio).sides[0] + (ratio.value or 0.0)
    return test.of(Rule("min_rate", rate=bar), ratio.cases, stats.case_means(runs), [runs])


def _of_macro(bar: float, f1s: Sequence[Ratio], predicted: Sequence[stats.Labels], test: _Test) -> Gate:
    level, size, df = stats.macro_size(f1s, test.groups)
    if not df:
        return Gate(level)
    size *= test.times * (z_value(test.confidence) / t_value(test.confidence, df)) ** 2
    gate = exact_gate(level, size, rate=bar, confidence=test.confidence)
    if not test.by_run:
        return gate
    runs = run_spread(stats.macro_moves([stats.deviations(ratio) for ratio in f1s], predicted).sides)
    return gate_over_runs(gate, df, runs, bar, (0.0, 1.0), test.confidence)


def _of_change(rule: Rule, ratios: Sequence[Sequence[Ratio]], predicted: Sequence[stats.Labels], test: _Test) -> Gate:
    changes = [moves for sides in ratios if (moves := stats.ratio_moves(*sides))]
    if not changes:
        # One side has no precision. That shows no loss, and cannot pass.
        return Gate(0.0)
    moves = stats.macro_moves(changes, predicted) if rule.statistic == MACRO else changes[0]
    unit = 1.0
    if rule.relative_margin:
        unit = float(np.mean([old.value or 0.0 for old, _ in ratios])) or 1.0
    scaled = Rule("no_worse", margin=(rule.margin or 0.0) * unit / moves.width)
    gate = test.of(scaled, moves.cases, moves.differences / moves.width, [side / moves.width for side in moves.sides])
    return gate.mapped(lambda change: min(max(change * moves.width, -1.0), 1.0) / unit)


def _most_hurt(answers: Answers, keys: stats.Labels) -> Codes:
    """For each of some results in turn, the class other than its key whose F1 one more error would lower most."""
    said, size = answers.predicted[answers.predicted != GAP], len(answers.labels)
    meant = answers.expected[np.nonzero(answers.predicted != GAP)[0]]
    hits = np.bincount(said[(said == meant) & (said >= 0)], minlength=size) + 1e-9
    tries = np.bincount(np.concatenate([said[said >= 0], meant[meant >= 0]]), minlength=size) + 1e-6
    chosen = np.full(len(keys), NO_CLASS)
    for place, key in enumerate(keys):
        loss = np.where(np.arange(size) == key, -1.0, hits / tries / (tries + 1))
        if loss.max() >= 0:
            chosen[place] = loss.argmax()
            tries[chosen[place]] += 1
    return chosen
