"""The ways in which a judge can lean: leniency, position, length, favouritism and inconsistency."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
import scipy

from goldkit._core.scopes import Row, by_scope
from goldkit._display import formats
from goldkit._findings import quoted
from goldkit._questions.calibration.agreement import nearness
from goldkit._questions.calibration.study import FIGURE, Judge, Study, row
from goldkit._stats.agreement import matches, midranks, share
from goldkit._stats.bias import slope_within
from goldkit._stats.paired import Difference, holm, paired_difference
from goldkit._stats.spread import Codes, Floats

BIAS = {"judge": pl.String, "system": pl.String, **FIGURE, "found": pl.Boolean}
POSITION = {
    "judge": pl.String,
    **dict.fromkeys(("cases", "agreed_original", "agreed_swapped", "both_orders", "consistent"), pl.Int64),
}
CONSISTENCIES = ("swap_consistency", "repeat_consistency")
# What each statistic is for a fair judge.
FAIR = {"leniency": 0.0, "first_shown": 0.5, "length": 0.0, "favouritism": 0.0}
BIAS_REMEDIES = {
    "leniency": "Do not read its raw figures as the humans'.",
    "first_shown": "Judge every pair in both orders, and count a split as a tie.",
    "swap_consistency": "Judge every pair in both orders, and count a split as a tie.",
    "repeat_consistency": "Lower its temperature, or average several judgings.",
    "length": "Give systems that differ in length their own human labels.",
    "favouritism": "Compare systems only with human labels from each of them.",
}
_MOST_CELLS = 12
# Labels look positional when under this share agree, and Fisher's test gives under this p-value.
_MOST_ALIKE, _POSITIONAL = 0.4, 0.005


def steadiness(study: Study, judge: Judge) -> Iterator[Row]:
    """Whether a verdict survives a swap of the two outputs, or a second asking. Neither needs a human label."""
    study = study.on_scale_of(judge)
    groups, confidence = judge.items.groups, study.confidence
    original, swapped = judge.judgings[:, 0], judge.judgings[:, 1]
    if not np.isnan(swapped).all():
        gaps = (original[:, :, None] - swapped[:, None, :]).reshape(len(groups), -1)
        both = (~np.isnan(gaps)).sum(axis=1) > 0
        if both.any():
            same = np.nanmean(1 - np.abs(np.sign(gaps[both])), axis=1)
            yield row("swap_consistency", both.sum(), share(same, groups[both], None, confidence))
        if study.labels.bounds:
            cases, pull = _pull_of_first(study, judge, gaps, both)
            wins = [None if change is None else min(max(0.5 + change / 2, 0), 1) for change in pull[:3]]
            yield row("first_shown", cases, tuple(wins))
    if original.shape[1] > 1:
        alike = np.column_stack([matches(study.graded(each), nearness(study)) for each in (original, swapped)])
        twice = ~np.isnan(alike).all(axis=1)
        if twice.any():
            same = np.nanmean(alike[twice], axis=1)
            yield row("repeat_consistency", twice.sum(), share(same, groups[twice], None, confidence))


def position(study: Study) -> Sequence[Row]:
    """Plain counts for the first judging in each order. A missing verdict neither agrees nor is consistent."""
    swapping = {name: judge for name, judge in study.judges.items() if not np.isnan(judge.judgings[:, 1]).all()}

    def counts(frame: pl.DataFrame) -> list[Row]:
        return [{"judge": name, **_counts(judge.at(frame["item"].to_numpy()))} for name, judge in swapping.items()]

    return by_scope(study.frame, counts, POSITION).to_dicts() if swapping else []


def biases(study: Study, table: pl.DataFrame, floors: Mapping[str, float]) -> Iterator[Row]:
    """Each check that the data allows, and whether it `found` a bias. `table` has the study's main rows."""
    overall = table.filter(pl.col("system").is_null(), scope="overall")
    misread = set(looks_positional(study))
    for name, judge in study.judges.items():
        if name in misread:
            continue
        for found in overall.filter(pl.col("statistic").is_in([*FAIR, *CONSISTENCIES]), judge=name).to_dicts():
            if found["statistic"] in CONSISTENCIES and found["high"] is not None:
                yield found | {"found": found["high"] < floors[found["statistic"]]}
            elif found["estimate"] is not None:
                yield found | {"found": leans(found)}
        known = judge.at(judge.checked)
        if len(known.value) and study.quantity:
            yield from ({"judge": name, **each} for each in (*_length(study, known), *_favouritism(study, known)))


def looks_positional(study: Study) -> Iterator[str]:
    """Judges whose labels in the swapped order run against their own in the original order, or against the humans'.

    A judge that leans to one place gives no such pattern: its two verdicts on a pair are then unrelated, or alike.
    The two cannot be told apart when the better output is always the first.
    """
    if study.quantity != "win_rate":
        return
    for name, judge in study.judges.items():
        (original, swapped), human = judge.judgings[:, :, 0].T, judge.items.consensus
        if _runs_against(swapped, original) or (_runs_against(swapped, human) and _runs_against(original, 1 - human)):
            yield name


def leans(found: Row) -> bool:
    """Whether a row's interval leaves out what a fair judge would have."""
    return found["low"] is not None and not found["low"] <= FAIR[found["statistic"]] <= found["high"]


def describe_bias(study: Study, found: Row) -> str:
    """What a judge does, to follow its name."""
    statistic, estimate = found["statistic"], found["estimate"]
    if statistic == "first_shown":
        return f"picks the output shown first {formats.percent(estimate, 0)} of the time"
    if statistic in CONSISTENCIES:
        when = "the outputs swap places" if statistic == "swap_consistency" else "asked again"
        return f"changes {formats.percent(1 - estimate, 0)} of its labels when {when}"
    size = formats.amount(abs(estimate), study.measure)
    if study.labels.ordered:
        verb, how = "scores", f"{size} {'higher' if estimate > 0 else 'lower'}"
    else:
        verb, how = "passes" if study.binary else "picks", f"{size} {'more' if estimate > 0 else 'less'} often"
    what = quoted(study.labels.text(1.0)) if study.labels.level == "pairwise" else "outputs"
    if statistic == "leniency":
        return f"{verb} {what} {how} than the humans do"
    if statistic == "length":
        return f"{verb} longer outputs {how} than shorter ones that the humans label alike"
    whose = quoted(found["system"])
    if found["system"].casefold() == found["judge"].casefold():
        whose = f"its own system, {whose},"
    return f"{verb} {what} from {whose} {how} than others that the humans label alike"


def _runs_against(one: Floats, other: Floats) -> bool:
    """Whether two sets of choices mostly differ, and more so than their shares alone would make them."""
    table = np.array([[((one == a) & (other == b)).sum() for b in (0, 1)] for a in (0, 1)])
    mostly_differ = table.trace() < _MOST_ALIKE * table.sum()
    return bool(mostly_differ and scipy.stats.fisher_exact(table, "less").pvalue < _POSITIONAL)


def _counts(judge: Judge) -> dict[str, int]:
    (original, swapped), human = judge.judgings[:, :, 0].T, judge.items.consensus
    hits = {
        "cases": ~np.isnan(human),
        "agreed_original": original == human,
        "agreed_swapped": swapped == human,
        "both_orders": ~np.isnan(original + swapped),
        "consistent": original == swapped,
    }
    return {column: int(hit.sum()) for column, hit in hits.items()}


def _pull_of_first(study: Study, judge: Judge, gaps: Floats, both: np.ndarray) -> tuple[int, Difference]:
    """How much more often an output wins when it is shown first: on the same items, or else on like items."""
    if both.any():
        change = np.nanmean(gaps[both], axis=1)
        return both.sum(), paired_difference(change, judge.items.groups[both], confidence=study.confidence)
    known = judge.at(judge.checked)
    if not len(known.value):
        return 0, Difference()
    first = (~np.isnan(known.judgings[:, 1])).sum(axis=1) == 0
    return len(first), _slope(study, known, first.astype(float), _like(known))


def _length(study: Study, judge: Judge) -> Iterator[Row]:
    """The gap between the longer and the shorter half, within one system. Ranks keep one long output from deciding.

    For a pair, the length is the first output's less the second's.
    """
    judge = judge.at(~np.isnan(judge.items.length))
    if cases := len(judge.value):
        cells = _like(judge) * (len(study.systems) + 1) + judge.items.systems
        found = _slope(study, judge, 2 * midranks(judge.items.length, np.ones(cases)), cells)
        if found.estimate is not None:
            length = row("length", cases, found)
            yield length | {"found": leans(length)}


def _favouritism(study: Study, judge: Judge) -> Iterator[Row]:
    """Each system against the others, under Holm's method. Two systems make one test, given for the favoured one."""
    systems, cells = judge.items.systems, _like(judge)
    tests = {place: _slope(study, judge, (systems == place) * 1.0, cells) for place in np.unique(systems).tolist()}
    tests = {place: found for place, found in tests.items() if found.estimate is not None}
    if len(tests) == 2:
        tests = dict([max(tests.items(), key=lambda test: test[1].estimate or 0)])
    for (place, found), p in zip(tests.items(), holm([found.p_value for found in tests.values()]), strict=True):
        is_clear = p is not None and p < 1 - study.confidence
        yield row("favouritism", (systems == place).sum(), found, system=study.systems[place]) | {"found": is_clear}


def _slope(study: Study, judge: Judge, trait: Floats, cells: Codes) -> Difference:
    items, errors = judge.items, judge.value - judge.items.target
    return slope_within(errors, trait, cells, items.groups, weights=study.weights(items), confidence=study.confidence)


def _like(judge: Judge) -> Codes:
    """Cells of items that the humans labelled alike. Split votes say more than the consensus, so their mean is used."""
    human = np.nanmean(judge.items.votes, axis=1).round(9)
    distinct, cells = np.unique(human, return_inverse=True)
    if len(distinct) <= _MOST_CELLS:
        return cells
    return (midranks(human, np.ones(len(human))) * min(_MOST_CELLS, len(human) // 5)).astype(np.int64)
