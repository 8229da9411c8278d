"""The tables of `scores` and `compare` for each class and field."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.classes import Answers, answers_of
from goldkit._core.measure import RATE
from goldkit._core.sample import Sample
from goldkit._core.scopes import FEWEST_CASES, INTERVAL, Row, group_codes, verdict_of
from goldkit._findings import Finding, count, flag
from goldkit._stats import classes as stats
from goldkit._stats.classes import MACRO, Moves, Ratio
from goldkit._stats.paired import Difference, holm
from goldkit._stats.sequential import look_confidence, look_p_value
from goldkit._stats.spread import Codes, Interval

# Of systems times classes.
MOST_FIGURES = 100_000
_FIGURE = {**dict.fromkeys(("field", "label", "statistic"), pl.String), "cases": pl.Int64}
_CELL = dict.fromkeys(("field", "expected", "predicted"), pl.String)
_ERRORS = ("invented", "missed")
_SCORES = {"system": pl.String, **_FIGURE, **INTERVAL, **dict.fromkeys(_ERRORS, pl.Float64)}
_NEW_ERRORS = [f"{side}_{error}" for error in _ERRORS for side in ("baseline", "candidate")]
_CHANGES = {
    **_FIGURE,
    **dict.fromkeys(("baseline_score", "candidate_score", *INTERVAL, "p_value", *_NEW_ERRORS), pl.Float64),
}
_OF_FIELD = pl.col("statistic").is_null()


class Changes(NamedTuple):
    """`fallen` has the figures that clearly fell, the one to name first, and `case_ids` its cases that went wrong."""

    tables: dict[str, pl.DataFrame]
    findings: list[Finding]
    fallen: pl.DataFrame
    case_ids: list[str]


def class_scores(sample: Sample) -> tuple[dict[str, pl.DataFrame], list[Finding]]:
    """The tables `classes`, `fields` and `confusion`, for a sample of one version."""
    fields, findings = answers_of(sample)
    systems = sample.systems if fields else []
    room = max(MOST_FIGURES // max(sum(len(each[systems[0]].labels) + 1 for each in fields), 1), 1)
    if len(systems) > room:
        systems = sample.ranking()["system"].head(room).to_list()
        findings.append(flag("cut_short", f"Only the best {count(room, 'system')} have figures by class and field."))
    groups = group_codes(sample.cases.filter(system=sample.system)) if fields else None
    rows: list[Row] = []
    cells = [pl.DataFrame(schema={"system": pl.String, **_CELL, "cases": pl.Float64})]
    for system in systems:
        for each in fields:
            cases = np.flatnonzero(each[system].answered)
            if len(cases):
                answers, own = each[system].of(cases), None if groups is None else groups[cases]
                rows += [{"system": system, **row} for row in _scores(answers, own, sample.confidence)]
                cells.append(answers.confusion().select(pl.lit(system).alias("system"), pl.all()))
    table = pl.DataFrame(rows, _SCORES)
    tables = {
        "classes": table.filter(~_OF_FIELD).drop(_ERRORS),
        "fields": table.filter(_OF_FIELD).drop("label", "statistic"),
        "confusion": pl.concat(cells),
    }
    return tables, findings


def _scores(answers: Answers, groups: Codes | None, confidence: float) -> Iterator[Row]:
    def row(label: str | None, statistic: str | None, cases: int, found: Interval) -> dict[str, Any]:
        return {"field": answers.field, "label": label, "statistic": statistic, "cases": cases, **found._asdict()}

    cases, f1s = len(answers.expected), []
    if answers.field is not None:
        right = stats.ratio_interval(answers.share("right"), groups, confidence)
        yield row(None, None, cases, right) | {error: _cases_with(answers, error) for error in _ERRORS}
    for number, label in enumerate(answers.labels):
        for statistic, (ratio,) in stats.class_ratios(answers.expected, [answers.predicted], number).items():
            interval = stats.f1_interval if statistic == "f1" else stats.ratio_interval
            found = interval(ratio, groups, confidence) if len(ratio.cases) else Interval()
            yield row(label, statistic, len(ratio.cases), found)
            if statistic == "f1" and len(ratio.cases):
                f1s.append(ratio)
    if f1s:
        yield row(None, MACRO, cases, stats.macro_interval(f1s, groups, confidence))


def _cases_with(answers: Answers, outcome: str) -> float:
    return round(float(answers.share(outcome).means()[0].sum()), 9)


def class_changes(sample: Sample, pairs: pl.DataFrame, systems: Sequence[str], share: float | None) -> Changes:
    """The paired change in every class and field, as one family. `share` is how much of a planned run is in."""
    fields, findings = answers_of(sample, by_run=True)
    level = sample.confidence if share is None else look_confidence(sample.confidence, share)
    groups = group_codes(pairs) if fields else None
    rows: list[Row] = []
    paired: dict[str | None, tuple[pl.Series, Answers, Answers]] = {}
    cells = [pl.DataFrame(schema={**_CELL, "baseline_cases": pl.Float64, "candidate_cases": pl.Float64})]
    for each in fields:
        cases = np.flatnonzero(np.logical_and(*(each[system].answered for system in systems)))
        if len(cases):
            old, new = (each[system].of(cases) for system in systems)
            paired[old.field] = pairs["case_id"].gather(cases), old, new
            rows += _changes(old, new, None if groups is None else groups[cases], level)
            before, after = old.confusion().rename({"cases": "baseline_cases"}), new.confusion()
            both = before.join(after, on=list(_CELL), how="full", nulls_equal=True, coalesce=True)
            cells.append(both.rename({"cases": "candidate_cases"}))

    table = pl.DataFrame(rows, _CHANGES)
    p_values = table["p_value"].to_list()
    if share is not None:
        p_values = [p if p is None else look_p_value(p, sample.confidence, share) for p in p_values]
    table = table.with_columns(
        p_value=pl.Series(p_values, dtype=pl.Float64), p_adjusted=pl.Series(holm(p_values), dtype=pl.Float64)
    ).with_columns(verdict=verdict_of(RATE, sample.confidence))
    confusion = pl.concat(cells).with_columns(pl.col(pl.Float64).fill_null(0.0))
    confusion = confusion.with_columns(more_cases=(pl.col("candidate_cases") - pl.col("baseline_cases")).round(9))
    tables = {
        "classes": table.filter(~_OF_FIELD).drop(_NEW_ERRORS),
        "fields": table.filter(_OF_FIELD).drop("label", "statistic").select(pl.exclude(_NEW_ERRORS), *_NEW_ERRORS),
        "confusion": confusion.sort(-pl.col("more_cases"), *_CELL),
    }
    # A field comes before its own classes, and a class before the mean of all.
    fallen = table.filter(pl.col("cases") >= FEWEST_CASES, verdict="worse")
    fallen = fallen.sort(~_OF_FIELD, pl.col("label").is_null(), "estimate", maintain_order=True)
    if fallen.is_empty():
        return Changes(tables, findings, fallen, [])
    first = fallen.row(0, named=True)
    return Changes(tables, findings, fallen, _newly_wrong(first, *paired[first["field"]]))


def _changes(old: Answers, new: Answers, groups: Codes | None, confidence: float) -> Iterator[Row]:
    def row(label: str | None, statistic: str | None, levels: Sequence[float | None], moves: Moves | None) -> Row:
        found = Difference() if moves is None else stats.change_of(moves, groups, confidence)
        figures = {"baseline_score": levels[0], "candidate_score": levels[1], **found._asdict()}
        return {"field": old.field, "label": label, "statistic": statistic, **figures}

    def of_ratios(label: str | None, statistic: str | None, sides: Sequence[Ratio], moves: Moves | None) -> Row:
        return {**row(label, statistic, [side.value for side in sides], moves), "cases": len(sides[0].cases)}

    if old.field is not None:
        right = [old.share("right"), new.share("right")]
        errors = (_cases_with(side, error) for error in _ERRORS for side in (old, new))
        yield {**of_ratios(None, None, right, stats.ratio_moves(*right)), **dict(zip(_NEW_ERRORS, errors, strict=True))}
    predicted, f1s, levels = [old.predicted, new.predicted], [], []
    for number, label in enumerate(old.labels):
        for statistic, sides in stats.class_ratios(old.expected, predicted, number).items():
            moves = stats.ratio_moves(*sides)
            yield of_ratios(label, statistic, sides, moves)
            if statistic == "f1" and moves is not None:
                f1s.append(moves)
                levels.append([side.value for side in sides])
    if f1s:
        means = np.array(levels, dtype=float).mean(axis=0).tolist()
        yield {**row(None, MACRO, means, stats.macro_moves(f1s, predicted)), "cases": len(old.expected)}


def _newly_wrong(figure: Row, case_ids: pl.Series, old: Answers, new: Answers) -> list[str]:
    """The cases that count against a figure more than they did: the largest change first, then those once right."""
    rise = new.errors(figure["label"], figure["statistic"]) - old.errors(figure["label"], figure["statistic"])
    order = np.lexsort((old.errors(None, None), -rise.round(9)))[: np.count_nonzero(rise > 1e-9)]
    return case_ids.gather(order).cast(pl.String).to_list()
