"""A classifier's labels and an extractor's fields, as arrays over the cases of a sample.

The names of classes and fields are tags. Any other value is case text, and goes no further than this file.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldkit._core.positions import positions
from goldkit._core.runs import FIELD_RESULTS
from goldkit._core.sample import Sample
from goldkit._core.scopes import Schema
from goldkit._files.names import names, natural
from goldkit._files.values import as_name
from goldkit._findings import Finding, GoldkitError, flag, listing, quoted
from goldkit._stats.classes import GAP, NO_CLASS, Labels, Ratio
from goldkit._stats.spread import Codes, Floats

OUTCOMES = ("right", "wrong", "invented", "missed")
NO_LABEL, NULL_KEY = "(no known label)", "(null)"
MOST_CLASSES, MOST_FIELDS = 1000, 200
_LONGEST_NAME = 100
_FIELD: Schema = {"field": pl.String, "outcome": pl.Enum(OUTCOMES), "expected": pl.String, "predicted": pl.String}


@dataclass(frozen=True)
class Answers:
    """What one system gave for one field, or with no `field` as a plain classifier. Arrays have a row per case.

    Attributes:
        labels: The classes, in natural order. A field of free values has none.
        asked: Whether any result says that the case has this field or a label.
        expected: The number of its class, or `NO_CLASS`.
        predicted: The same for each run, or `GAP`.
        outcomes: For each run, its place in `OUTCOMES`, or `GAP`.
    """

    field: str | None
    labels: Sequence[str]
    asked: NDArray[np.bool_]
    expected: Labels
    predicted: Labels
    outcomes: Labels

    @property
    def answered(self) -> NDArray[np.bool_]:
        return np.asarray((self.outcomes != GAP).any(axis=1))

    def of(self, cases: Codes) -> "Answers":
        arrays: dict[str, Any] = {n: getattr(self, n)[cases] for n in ("asked", "expected", "predicted", "outcomes")}
        return replace(self, **arrays)

    def share(self, outcome: str) -> Ratio:
        """How often it had an outcome."""
        present = np.where(self.outcomes == GAP, np.nan, 1.0)
        return Ratio(np.arange(len(present)), (self.outcomes == OUTCOMES.index(outcome)) * present, present)

    def errors(self, label: str | None, statistic: str | None) -> Floats:
        """The share of each case's results that count against a class's figure or, with no label, that are wrong."""
        wrong = self.outcomes != OUTCOMES.index("right")
        if label is not None:
            number = self.labels.index(label)
            said, meant = self.predicted == number, (self.expected == number)[:, None]
            wrong = {"precision": said & ~meant, "recall": meant & ~said}.get(statistic or "", said != meant)
        present = self.outcomes != GAP
        return np.asarray((wrong & present).sum(axis=1) / np.maximum(present.sum(axis=1), 1))

    def confusion(self) -> pl.DataFrame:
        """The `cases` of each `expected` and `predicted` label. A case's repeats share it."""
        case, run = np.nonzero(self.predicted != GAP)
        size = len(self.labels) + 1
        cells, cell = np.unique(
            self.expected[case].astype(int) % size * size + self.predicted[case, run] % size, return_inverse=True
        )
        table = pl.DataFrame(
            {
                "field": pl.repeat(self.field, len(cells), dtype=pl.String, eager=True),
                "expected": pl.Series([*self.labels, NULL_KEY]).gather(cells // size),
                "predicted": pl.Series([*self.labels, NO_LABEL]).gather(cells % size),
                "cases": np.bincount(cell, 1 / np.bincount(case)[case]).round(9),
            }
        )
        return table.filter(cells != size * size - 1)


def as_label(cells: pl.Series) -> pl.Series:
    """Labels as they are compared: trimmed, null where blank, and with 2.0 as 2, since pandas writes it so."""
    return as_name(cells, counter=True)


def are_classes(keys: pl.Series, shared: float = 0.5) -> bool:
    """Whether the cases' keys are short names, of which this share recur, and not each case's own answer."""
    counts = keys.drop_nulls().alias("key").value_counts()
    if not 0 < counts.height <= MOST_CLASSES or (counts["key"].cast(pl.String).str.len_chars() > _LONGEST_NAME).any():
        return False
    return bool(counts["count"].filter(counts["count"] > 1).sum() >= shared * keys.count())


def answers_of(sample: Sample, *, by_run: bool = False) -> tuple[list[dict[str, Answers]], list[Finding]]:
    """For the plain label and for each field, every system's answers on the cases of a sample of one version.

    With `by_run` a column is one named run throughout. Otherwise a case's repeats just stand side by side.
    """
    rows, found, findings = sample.rows, [], []
    if not {"predicted", FIELD_RESULTS} & set(rows.columns):
        return [], []
    case_ids = sample.cases.filter(system=sample.system)["case_id"]
    column = pl.lit(0)
    if by_run and rows.select("system", "case_id").is_duplicated().any():
        column = pl.col("run").cast(pl.String).fill_null("").rank("dense").over("system") - 1
    elif sample.repeated:
        column = pl.col("score").cum_count().over("system", "case_id").cast(pl.Int64) - 1
    rows = rows.with_columns(case=positions(rows["case_id"], case_ids), column=column).filter(pl.col("case") >= 0)
    widths = dict(rows.group_by("system").agg(pl.col("column").max().clip(0) + 1).rows())
    shapes = {system: (len(case_ids), widths.get(system, 1)) for system in sample.systems}
    parts = dict(_by_field(rows, sample))
    if len(parts) > MOST_FIELDS:
        findings.append(flag("cut_short", f"Only the {MOST_FIELDS} commonest of {len(parts):,} fields have figures."))
    kept = set(sorted(parts, key=lambda field: -parts[field].height)[:MOST_FIELDS])
    for field, own in parts.items():
        if field not in kept:
            continue
        keys = own.select("case", "expected").drop_nulls().unique()
        has_classes = (
            are_classes(keys["expected"]) if field is None else 0 < keys["expected"].n_unique() <= MOST_CLASSES
        )
        if has_classes:
            _refuse_two_keys(keys, case_ids, field)
        elif field is None:
            message = "The expected answers are too many, long or varied to be classes, so none gets its own figures."
            findings.append(flag("no_figure", message))
            continue
        found.append(_arrays(field, own, keys if has_classes else keys.clear(), shapes))
    return found, findings


def _by_field(rows: pl.DataFrame, sample: Sample) -> Iterator[tuple[str | None, pl.DataFrame]]:
    """Each field's rows, with `expected`, `predicted` and the `outcome`, which is null for a gap."""
    counts, errored = pl.col("score").is_not_null(), pl.col("status") == "errored"
    place = ("system", "case", "column")

    def outcome(word: str) -> pl.Expr:
        return pl.lit(word, _FIELD["outcome"])

    if {"expected", "predicted"} <= set(rows.columns):
        own = rows.select(*place, "score", "status", as_label(rows["expected"]), as_label(rows["predicted"]))
        own = own.drop_nulls("expected").with_columns(predicted=pl.when(~errored).then("predicted"))
        # A system that passed with no prediction does not record them all, so its blanks say nothing.
        blank = pl.col("predicted").is_null() & ~errored
        unrecorded = blank & (blank & counts & pl.col("score").ne_missing(sample.measure.worst)).any().over("system")
        right = pl.when(pl.col("expected") == pl.col("predicted")).then(outcome("right")).otherwise(outcome("wrong"))
        if own.height:
            yield None, own.with_columns(outcome=pl.when(counts & ~unrecorded).then(right))
    if FIELD_RESULTS in rows.columns:
        own = rows.select(*place, "score", "status", FIELD_RESULTS).join(_parsed(rows), on=FIELD_RESULTS)
        own = own.with_columns(
            as_label(own["expected"]),
            pl.when(~errored).then(as_label(own["predicted"])).alias("predicted"),
            outcome=pl.when(counts & errored).then(outcome("wrong")).when(counts).then("outcome"),
        )
        parts = own.partition_by("field", as_dict=True)
        for field in natural(str(name) for (name,) in parts):
            yield field, parts[field,]


def _parsed(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each field of each distinct cell. They hold no free values, so few are distinct."""
    found = []
    for text in rows[FIELD_RESULTS].drop_nulls().unique():
        try:
            for field, entry in json.loads(text.strip() or "{}").items():
                if entry["outcome"] not in (*OUTCOMES, None):
                    raise ValueError(field)
                labels = (None if entry.get(side) is None else str(entry[side]) for side in ("expected", "predicted"))
                found.append((text, field, entry["outcome"], *labels))
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            case = rows.filter(pl.col(FIELD_RESULTS) == text)["case_id"][0]
            raise GoldkitError(
                f"The {FIELD_RESULTS} of case {quoted(case)} are not as grade writes them.",
                "Grade the outputs again. If the column means something else, rename it.",
            ) from None
    return pl.DataFrame(found, {FIELD_RESULTS: pl.String, **_FIELD}, orient="row")


def _refuse_two_keys(keys: pl.DataFrame, case_ids: pl.Series, field: str | None) -> None:
    if keys["case"].n_unique() < keys.height:
        case = min(keys.filter(pl.col("case").is_duplicated())["case"])
        where = "" if field is None else f" in the field {quoted(field)}"
        both = listing(names(keys.filter(case=case)["expected"]))
        raise GoldkitError(
            f"Case {quoted(case_ids[case])} has more than one expected label{where}: {both}.",
            "Score every system against one key. If the key changed, give the results their dataset version.",
        )


def _arrays(
    field: str | None, rows: pl.DataFrame, keys: pl.DataFrame, shapes: Mapping[str, tuple[int, int]]
) -> dict[str, Answers]:
    labels = names(keys["expected"])
    number = pl.Series(labels, dtype=pl.String)

    def numbered(cells: pl.Series) -> Codes:
        return positions(cells.fill_null(NO_LABEL), number)

    cases = next(iter(shapes.values()))[0]
    asked, expected = np.zeros(cases, bool), np.full(cases, NO_CLASS, np.int16)
    asked[rows["case"].to_numpy()] = True
    expected[keys["case"].to_numpy()] = numbered(keys["expected"])
    rows = rows.select("system", "case", "column", "predicted", "outcome").drop_nulls("outcome")
    parts, found = rows.partition_by("system", as_dict=True), {}
    for system, shape in shapes.items():
        own = parts.get((system,), rows.clear())
        cell = own["case"].to_numpy(), own["column"].to_numpy()
        predicted, outcomes = np.full((2, *shape), GAP, np.int16)
        predicted[cell], outcomes[cell] = numbered(own["predicted"]), own["outcome"].to_physical().to_numpy()
        found[system] = Answers(field, labels, asked, expected, predicted, outcomes)
    return found


def figure_phrase(field: str | None, label: str | None, statistic: str | None) -> str:
    """`precision for “refund”`, `macro-F1 of the field “route”`, or with no statistic `the field “total”`."""
    where = "" if field is None else f"the field {quoted(field)}"
    if statistic is None:
        return where
    word = {"f1": "F1", "macro_f1": "macro-F1"}.get(statistic, statistic)
    if label is None:
        return f"{word} of {where}" if where else word
    return f"{word} for {quoted(label)}" + (f" in {quoted(field)}" if where else "")
