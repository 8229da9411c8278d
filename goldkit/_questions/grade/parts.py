"""What grading keeps beside a verdict: the predicted label, and each field's outcome."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from goldkit._core.case_text import SHARED_CLASS, stand_ins
from goldkit._core.classes import NO_LABEL, are_classes, as_label
from goldkit._core.runs import FIELD_RESULTS
from goldkit._core.scopes import Schema
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.extract import Step
from goldkit._dataset.oracles import Assessment, assess, with_extract
from goldkit._files.names import natural

PARTS: Schema = {"expected": pl.String, "predicted": pl.String, FIELD_RESULTS: pl.String, "failed": pl.List(pl.String)}
# Nobody said that these keys are classes, so more of them must recur than in a table of predictions.
_SHARED = 0.8
# More numbers than this are amounts or ids.
_MOST_NUMBERED = 10


class Keys:
    """The labels and fields that a dataset's oracles ask for.

    Which of them are classes is settled by the whole dataset, so that files graded apart agree. A key that is no class
    is never written out, and a class that only one or two protected cases have is written as a number.
    """

    def __init__(self, dataset: Dataset, steps: Sequence[Step]) -> None:
        self.asked: dict[str, Assessment] = {}
        keys: dict[str | None, dict[str, str | None]] = defaultdict(dict)
        for name, case in dataset.accepted.items():
            if isinstance(case.expected, Mapping) and case.expected.get("kind") in ("exact", "one_of", "fields"):
                self.asked[name] = asked = assess(with_extract(case.expected, steps), "")
                keys[None][name] = asked.label
                for field in asked.fields:
                    keys[field.name][name] = field.label
        self.classes = {
            field: _class_names(own, dataset.protected) for field, own in keys.items() if _are_classes([*own.values()])
        }

    def parts(self, case_id: str, found: Assessment | None) -> tuple[Any, ...]:
        """A row's `PARTS`. One that was not graded still says what was asked of it."""
        asked = self.asked.get(case_id)
        if asked is None:
            return None, None, None, None
        if not asked.fields:
            if asked.label is None or None not in self.classes:
                return None, None, None, None
            written = self.classes[None]
            said = found and (found.predicted or NO_LABEL)
            return written[asked.label], written.get(said, said), None, None
        entries = {}
        for field in (found or asked).fields:
            entries[field.name] = entry = dict[str, str | None](outcome=found and field.outcome)
            if field.name in self.classes:
                written = self.classes[field.name]
                entry |= {"expected": written.get(field.label), "predicted": found and written.get(field.predicted)}
        failed = [name for name, entry in entries.items() if entry["outcome"] not in ("right", None)]
        return None, None, json.dumps(entries, ensure_ascii=False, separators=(",", ":")), sorted(failed)

    @property
    def fields(self) -> set[str]:
        return {field.name for asked in self.asked.values() for field in asked.fields}


def _class_names(keys: Mapping[str, str | None], protected: frozenset[str]) -> dict[str | None, str]:
    """What is written for each class, given each case's key."""
    counts = Counter(key for name in natural(keys) if (key := keys[name]) is not None)
    shown = {key for name, key in keys.items() if name not in protected}
    secret = [key for key, cases in counts.items() if cases < SHARED_CLASS and key not in shown]
    written: dict[str | None, str] = {key: key for key in counts}
    return written | stand_ins(secret)


def _are_classes(keys: list[str | None]) -> bool:
    labels = pl.Series(keys, dtype=pl.String).drop_nulls()
    distinct = labels.n_unique()
    is_numbered = labels.str.contains(r"^[^\p{L}]*$").all()
    return distinct > 1 and are_classes(labels, _SHARED) and not (is_numbered and distinct > _MOST_NUMBERED)


def with_failed_fields(rows: pl.DataFrame, fields: set[str]) -> pl.DataFrame:
    """Rows with their `PARTS` settled. Failed fields are the classes of a failure that has none of the team's own."""
    # An earlier grading may have put fields there.
    own = pl.col("failure").list.filter(~pl.element().is_in(list(fields)))
    classes = pl.when(pl.col("failed").is_null()).then("failure").when(own.list.len() > 0).then(own).otherwise("failed")
    # Reading trims a label, which must not make a failed answer right.
    said = as_label(rows["predicted"])
    is_spoilt = said.is_null() | (said == as_label(rows["expected"]))
    predicted = pl.when(~pl.col("score") & is_spoilt & pl.col("expected").is_not_null()).then(pl.lit(NO_LABEL))
    return rows.with_columns(
        failure=pl.when(~pl.col("score")).then(classes), predicted=predicted.otherwise("predicted")
    ).drop("failed")
