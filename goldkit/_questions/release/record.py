"""The tables of a gate's evidence. Filed evidence holds no free text about a case, so redaction need not rewrite it."""

import datetime as dt
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.accept import accepting_key
from goldkit._core.classes import figure_phrase
from goldkit._core.measure import Measure, stacked
from goldkit._core.runs import CONFIGURATION, INSTRUMENT
from goldkit._core.sample import SIDES, calls_of
from goldkit._core.scopes import FEWEST_CASES, INTERVAL, adjusted_p, by_scope, scopes, verdict_of
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.policy import BARS, Rule
from goldkit._dataset.read_dataset import read_leniently
from goldkit._files.names import names, natural
from goldkit._findings import Finding, count
from goldkit._gate.eligible import Choice, EligibleCases
from goldkit._gate.measures import Measures
from goldkit._gate.rules import VERDICTS, Ruling, requirement
from goldkit._questions.by_class import class_changes
from goldkit._questions.release.answer import reason
from goldkit._questions.release.leaks import LEAKAGE, LEAKS
from goldkit._questions.release.verdicts import reported
from goldkit._stats.quantile import quantile

RULES: dict[str, Any] = {
    **dict.fromkeys(("scope", "name", "rule"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    **dict.fromkeys(("verdict", "requirement", "reason"), pl.String),
    **dict.fromkeys(("missing", "cases_to_add"), pl.Int64),
    **dict.fromkeys(("p_pass", "p_fail", "rate", "margin"), pl.Float64),
    "min_cases": pl.Int64,
    **dict.fromkeys(("split", "source"), pl.String),
    "corrected": pl.Boolean,
    **dict.fromkeys(("metric", "statistic", "unit", "scale"), pl.String),
    **dict.fromkeys(("lower_is_better", "relative_margin"), pl.Boolean),
    **dict.fromkeys(("value", "baseline_score", "candidate_score", "power"), pl.Float64),
    "number": pl.Int64,
    **dict.fromkeys(("inconclusive", "field", "label"), pl.String),
}
_CASE = dict.fromkeys(("case_id", "stratum"), pl.String)
_SCORES = dict.fromkeys(("baseline", "candidate"), pl.Float64)
_DROPS: dict[str, Any] = {
    **dict.fromkeys(("scope", "name", "metric", "statistic"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
}
# Evidence is kept for good: columns may be added, and never renamed or dropped.
TABLES: dict[str, dict[str, Any]] = {
    "cases": {**_CASE, "split": pl.String, **_SCORES, "repeats": pl.Int64, "missing": pl.Int64},
    "blocking": {"rule": pl.Int64, **_CASE, **_SCORES, "missing": pl.Int64, "metric": pl.String},
    "regressed": {**_CASE, **_SCORES, "difference": pl.Float64},
    "left_out": dict.fromkeys(("case_id", "status", "reason"), pl.String),
    "disputes": {
        **dict.fromkeys(("case_id", "outcome", "cause"), pl.String),
        **dict.fromkeys(("raised", "resolved"), pl.Date),
        "later": pl.Boolean,
    },
    "systems": dict.fromkeys(("role", "setting", "value"), pl.String),
    "not_covered": {"scope": pl.String, "name": pl.String, "cases": pl.Int64, "gated": pl.Int64},
    "drops": _DROPS,
    "accepted": dict.fromkeys(("warning", "message", "why"), pl.String),
    "leaks": LEAKS,
    "leakage": LEAKAGE,
}
_STATES = {
    "proposed": "It is a candidate for the set, and has not been accepted.",
    "disputed": "It was under dispute in this version.",
    "deprecated": "It was retired.",
    "excluded": "It was turned down.",
}


def rule_table(
    rulings: Sequence[Ruling], measures: Measures, powers: Sequence[float | None], doubts: int
) -> pl.DataFrame:
    """The whole decision, with the candidate's score on all cases, and then each rule in the policy's order.

    `powers` has an entry for each of those rows. `doubts` counts the open warnings, with which nothing is a pass.
    """
    main, verdicts = measures.main, [each.verdict for each in rulings]
    tally = ", ".join(f"{verdicts.count(word):,} {word.replace('_', ' ')}" for word in VERDICTS if word in verdicts)
    strictness = {each.rule.inconclusive for each in rulings}
    decision = {
        **reported(main.table, main)._asdict(),
        **_measure_columns(main.sample.measure, measures),
        "scope": "overall",
        "name": "all",
        "rule": "decision",
        "cases": main.table["candidate"].count(),
        "verdict": min([*verdicts, "inconclusive"] if doubts else verdicts, key=VERDICTS.index),
        "requirement": "no rule fails" + (" or is inconclusive" if strictness == {"block"} else ""),
        "reason": f"Of {count(len(rulings), 'rule')}: {tally}."
        + (f" Open: {count(doubts, 'warning')}." if doubts else ""),
        "missing": main.table["missing"].sum(),
    }
    table = pl.DataFrame([decision, *(_row(each, measures) for each in rulings)], schema=RULES)
    return table.with_columns(power=pl.Series(powers, dtype=pl.Float64))


def _measure_columns(measure: Measure, measures: Measures) -> dict[str, Any]:
    return {
        "metric": measures.recorded_name(measure),
        "statistic": measure.statistic,
        "unit": measure.unit or None,
        "scale": "rate" if measure.is_rate else measure.kind,
        "lower_is_better": measure.lower_is_better,
    }


def _row(ruling: Ruling, measures: Measures) -> dict[str, Any]:
    rule = ruling.rule
    estimate, low, high = (figure if figure is not None and isfinite(figure) else None for figure in ruling.gate[:3])
    if rule.require in BARS and rule.require != "min_rate" and ruling.measure.lower_is_better:
        estimate, high, low = (None if figure is None else 0.0 - figure for figure in (estimate, low, high))
    row = rule._asdict() | ruling.gate._replace(estimate=estimate, low=low, high=high)._asdict()
    row["scope"], row["name"] = rule.scope
    if rule.require != "no_leaks":
        row |= _measure_columns(ruling.measure, measures)
    if not rule.corrected:
        row["baseline_score"], row["candidate_score"] = ruling.levels
    if ruling.figure and rule.statistic:
        row |= {"statistic": rule.statistic, "estimate": None if ruling.figure.never_gave else estimate}
    return row | {
        "rule": rule.require,
        "number": ruling.number,
        "cases": ruling.cases,
        "verdict": ruling.verdict,
        "requirement": requirement(ruling),
        "reason": reason(ruling),
        "missing": ruling.missing,
        "cases_to_add": ruling.to_add,
    }


def case_tables(rulings: Sequence[Ruling], main: EligibleCases) -> dict[str, pl.DataFrame]:
    worse = main.table.filter(pl.col("gain") < 0).sort("gain", maintain_order=True)
    blocking = pl.concat([_blocking(each) for each in rulings if each.at_fault or each is rulings[0]])
    return {
        "cases": main.table.select("case_id", "stratum", "split", *_SCORES, "repeats", missing="unpaired"),
        "blocking": blocking.unique(["rule", "case_id"], keep="first", maintain_order=True),
        "regressed": worse.select("case_id", "stratum", *_SCORES, difference=main.sample.measure.sign * pl.col("gain")),
    }


def with_metric(blocking: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """In earlier evidence, a rule's number is its row."""
    numbers = table.select(pl.col("number").fill_null(pl.int_range(pl.len()))).to_series()
    metrics = dict(zip(numbers, table["metric"], strict=True))
    return blocking.with_columns(metric=pl.col("rule").replace_strict(metrics, default=None, return_dtype=pl.String))


def accepted_warnings(findings: Sequence[Finding], reasons: Mapping[str, str]) -> pl.DataFrame:
    rows = [(each.key, each.text, reasons[key]) for each in findings if (key := accepting_key(each, reasons))]
    return pl.DataFrame(list(dict.fromkeys(rows)), schema=TABLES["accepted"], orient="row")


def _blocking(ruling: Ruling) -> pl.DataFrame:
    """A rule on a quantile shows each case's worst result, which a mean over repeats would hide."""
    part = ruling.part
    if ruling.of_quantile and ruling.cause is None:
        worst = [ruling.measure.sign * np.nanmin(side, axis=1) for side in ruling.calls.sides]
        part = part[ruling.calls.rows].with_columns(map(pl.Series, [*_SCORES][-len(worst) :], worst))
    at_fault = pl.DataFrame({"case_id": ruling.at_fault}, schema={"case_id": pl.String})
    rows = at_fault.join(part, on="case_id", maintain_order="left").with_columns(rule=pl.lit(ruling.number, pl.Int64))
    return rows.select("rule", "case_id", "stratum", *_SCORES, missing="unpaired")


def left_out(dataset: Dataset, eligible: EligibleCases, use: str) -> pl.DataFrame:
    """Every case of the dataset or the results that did not count, by state."""
    successors = {case.supersedes: case.id for case in dataset.accepted.values()}
    quotable = set() if dataset.is_folder else dataset.cases.keys() - dataset.protected
    rows: list[tuple[str, str, str]] = [
        (name, case.status, _why(case, use, successors.get(name), quote=name in quotable))
        for name, case in dataset.cases.items()
        if case.status != "accepted" or not case.allows(use)
    ]
    rows += [(name, "unknown", "This version does not hold it.") for name in set(eligible.ran) - dataset.cases.keys()]
    order = pl.Enum(["disputed", "unknown", "accepted", "proposed", "excluded", "deprecated"])
    return pl.DataFrame(rows, schema=TABLES["left_out"], orient="row").sort(pl.col("status").cast(order), "case_id")


def _why(case: Case, use: str, successor: str | None, *, quote: bool) -> str:
    if case.status == "accepted":
        return f"Its allowed_uses lack {use}."
    last = case.disputes[-1] if case.disputes else None
    parts = [
        _STATES[case.status],
        case.deprecated_after and f"It last counted in {case.deprecated_after}.",
        successor and f"{successor} replaces it.",
        last and last.cause and f"Cause: {last.cause.replace('_', ' ')}.",
        case.redacted and "Its content was erased.",
        quote and last and (last.rationale or last.reason),
    ]
    return " ".join(part for part in parts if isinstance(part, str))


def as_it_stands(dataset: Dataset) -> Dataset:
    """A folder's working cases, which know of disputes that a snapshot cannot."""
    return read_leniently(dataset.path)[0] if dataset.is_folder and dataset.is_version else dataset


def disputes(standing: Dataset, then: Dataset, cases: pl.DataFrame) -> pl.DataFrame:
    """Open disputes, those decided since a gate last let a release by, and `later` ones over cases that counted."""
    shipped = [
        entry.date for entry in standing.log if entry.event == "decision" and entry.details.get("exit_code") == 0
    ]
    since, used, rows = max(shipped, default=dt.date.min), set(cases["case_id"]), []
    for name in natural(name for name, case in standing.cases.items() if case.disputes):
        for place, one in enumerate(standing.cases[name].disputes):
            later = name in used and place >= len(then.cases[name].disputes)
            # An adopted case may carry a bare approval, which nobody raised or decided.
            decided = (one.resolved or one.resolved_by) and (one.resolved or dt.date.min) >= since
            if later or one.is_open or decided:
                rows.append((name, "open" if one.is_open else one.outcome, one.cause, one.raised, one.resolved, later))
    table = pl.DataFrame(rows, schema=TABLES["disputes"], orient="row")
    return table.sort("later", "resolved", descending=True, maintain_order=True)


def systems(rows: pl.DataFrame, chosen: Choice) -> pl.DataFrame:
    """Every version of the systems and the instrument that the results or the contract state."""
    found = []
    for role, system in zip(("candidate", "baseline"), reversed(chosen.systems), strict=False):
        own = rows.filter(system=system)
        stated = {
            name: names(own[name].cast(pl.String)) for name in ("date", *CONFIGURATION, *INSTRUMENT) if name in own
        }
        stated = {"system": [system], "runs": [str(own["run"].n_unique())], **stated}
        found += [(role, name, "; ".join(values)) for name, values in stated.items() if values]
    contract = chosen.dataset.contract
    found += [
        ("contract", key, value) for key in ("grader", "rubric", "guide_revision") if (value := getattr(contract, key))
    ]
    return pl.DataFrame(found, schema=TABLES["systems"], orient="row")


def drops(rulings: Sequence[Ruling], measures: Measures) -> pl.DataFrame:
    """The places that `compare` would call worse, in a measure on which they have no required rule of their own."""
    gated, main = [each for each in _on_scores(rulings) if not each.figure], measures.main
    compared = {each.measure.name: each.eligible for each in gated if each.rule.require == "no_worse"}
    found = [pl.DataFrame(schema=_DROPS)]
    for name, eligible in ({main.sample.measure.name: main} | compared).items():
        worse = _unruled_drops(eligible, [each.rule for each in gated if each.measure.name == name])
        found.append(stacked({eligible.sample.measure: worse}).select(list(_DROPS)))
    return pl.concat([*found, _unruled_figures(main, [each.rule for each in _on_scores(rulings)])])


def _unruled_figures(main: EligibleCases, rules: Sequence[Rule]) -> pl.DataFrame:
    """The same for fields and classes, under the scope `figure`."""
    if main.pairs is None or not main.sample.measure.is_rate:
        return pl.DataFrame(schema=_DROPS)
    fallen = class_changes(main.sample, main.pairs, [side.system for side in main.sides], None).fallen
    ruled = {(rule.field, rule.label, rule.statistic) for rule in rules if rule.of_part}
    # An F1 only follows its precision and recall.
    ruled |= {(field, label, "f1") for field, label, _ in ruled}
    rows = [
        {**row, "scope": "figure", "name": figure_phrase(*figure)}
        for row in fallen.iter_rows(named=True)
        if (figure := (row["field"], row["label"], row["statistic"])) not in ruled
    ]
    return stacked({main.sample.measure: pl.DataFrame(rows, schema=_DROPS)})


def _unruled_drops(eligible: EligibleCases, rules: Sequence[Rule]) -> pl.DataFrame:
    sample, pairs, ruled = eligible.sample, eligible.pairs, {rule.scope for rule in rules}
    if pairs is None:
        return pl.DataFrame(schema=_DROPS)
    pairs = pairs.drop_nulls("difference")
    margins = [rule for rule in rules if rule.margin and rule.scope[0] == "overall"]
    fell = [
        (scope, name) not in ruled and part.height >= FEWEST_CASES and _beyond(margins, part, sample.measure)
        for scope, name, part in scopes(pairs)
    ]
    # Most gates have nothing to test, and testing a quantile in every place is slow.
    if not any(fell):
        return pl.DataFrame(schema=_DROPS)
    table = by_scope(pairs, sample.difference, {"cases": pl.Int64, **INTERVAL, "p_value": pl.Float64})
    table = table.with_columns(p_adjusted=adjusted_p(table))
    worse = table.filter(pl.Series(fell), verdict_of(sample.measure, sample.confidence) == "worse")
    return worse.sort(sample.measure.sign * pl.col("estimate"), maintain_order=True)


def _beyond(margins: Sequence[Rule], pairs: pl.DataFrame, measure: Measure) -> bool:
    """Whether some cases lost anything, and more than these rules allow."""
    q = measure.quantile
    old, new = (
        pairs[side].to_numpy().mean() if q is None else quantile(calls_of(pairs, side).values, q) for side in SIDES
    )
    allowed = [(rule.margin or 0.0) * (old if rule.relative_margin else 1) for rule in margins]
    return bool(measure.sign * (old - new) > max(allowed, default=0.0))


def _on_scores(rulings: Sequence[Ruling]) -> list[Ruling]:
    return [each for each in rulings if each.rule.require not in ("report_only", "no_leaks")]


def not_covered(rulings: Sequence[Ruling], table: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """Strata and slices with no required rule of their own, and how many of their cases another rule takes in."""
    required = _on_scores(rulings)
    reached = pl.concat([table["case_id"].clear(), *(each.part["case_id"] for each in required)])
    gated = table.select("stratum", "slices", gated=pl.col("case_id").is_in(reached.implode()))
    found = by_scope(gated, lambda part: {"cases": part.height, "gated": part["gated"].sum()}, TABLES["not_covered"])
    known = set(found.select("scope", "name").rows())
    declared = {"stratum": [*dataset.contract.strata], "slice": [*dataset.contract.slices]}
    empty = [(scope, name, 0, 0) for scope in declared for name in declared[scope] if (scope, name) not in known]
    found = pl.concat([found, pl.DataFrame(empty, schema=found.schema, orient="row")])
    ruled = {each.rule.scope for each in required}
    kept = pl.Series([scope not in ruled for scope in found.select("scope", "name").rows()])
    return found.filter(kept).sort(pl.col("gated") / pl.col("cases").clip(1), maintain_order=True)
