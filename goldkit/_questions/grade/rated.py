"""The verdicts of rubric and judgment cases, which come from ratings."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.ratings import ITEM, Ratings, consensus, verdicts
from goldkit._dataset.case import Case
from goldkit._dataset.oracles import Assessment, assess
from goldkit._files.names import names
from goldkit._findings import GoldkitError, listing

Row = dict[str, Any]
# What raters said, by case and system: each criterion's verdict, which is None where they tie.
Said = Mapping[tuple[str, str | None], Mapping[str | None, bool | None]]


def rater(ratings: Ratings | None, rows: pl.DataFrame) -> Callable[[Case, Row], Assessment]:
    """The function that finds a row's ratings. A rating speaks only for the output that was rated."""
    if ratings is None:
        return lambda case, row: assess(case.expected, row["output"])
    if other := [labels.level for labels in ratings.labels.values() if labels.level != "binary"]:
        raise GoldkitError(
            f"Grading needs pass/fail ratings, but these are {other[0]}.",
            "Say from which label a rating passes: read_ratings(..., pass_at=), or --pass-at.",
        )
    named = bool(ratings.table["system"].is_not_null().any())
    if not named and rows["system"].n_unique() > 1:
        raise GoldkitError(
            f"The ratings name no system, and the outputs are of {listing(names(rows['system']))}.",
            "Add a system column to the ratings.",
        )
    by_run = {run: _said(replace(ratings, table=ratings.table.filter(run=run))) for run in names(ratings.table["run"])}
    pooled = _said(ratings)
    texts = {}
    if "output" in ratings.cases.columns:
        shown = ratings.cases.drop_nulls("output")["case_id", "system", "output"]
        texts = {(case_id, system): text.split() for case_id, system, text in shown.rows()}
    varied, varied_in_run = _varied(rows, "case_id", "system"), _varied(rows, "case_id", "system", "run")

    def rated(case: Case, row: Row) -> Assessment:
        key, varies = (case.id, row["system"] if named else None), (case.id, row["system"]) in varied
        if varies and key in by_run.get(row["run"], {}) and (case.id, row["system"], row["run"]) not in varied_in_run:
            return _on_criteria(case.expected["criteria"], by_run[row["run"]][key])
        if key not in pooled:
            return assess(case.expected, row["output"])
        is_of_this_output = texts[key] == row["output"].split() if key in texts else not varies
        if not is_of_this_output:
            return Assessment(None, "its ratings are not known to be of this output")
        return _on_criteria(case.expected["criteria"], pooled[key])

    return rated


def _varied(rows: pl.DataFrame, *key: str) -> set[tuple[Any, ...]]:
    """The keys under which outputs differ."""
    distinct = rows.drop_nulls("output").group_by(key).agg(pl.col("output").n_unique())
    return set(distinct.filter(pl.col("output") > 1).select(key).rows())


def _said(ratings: Ratings) -> Said:
    """The people's majority or, where no person rated, the judges'."""
    votes: dict[tuple[Any, ...], list[float | None]] = defaultdict(list)
    for judge in ratings.judges:
        for *item, value in verdicts(ratings, judge).select(*ITEM, "value").rows():
            votes[tuple(item)].append(value)
    votes |= {tuple(item): [value] for *item, value in consensus(ratings).select(*ITEM, "value").rows()}
    said: dict[tuple[str, str | None], dict[str | None, bool | None]] = defaultdict(dict)
    for (case_id, system, criterion), given in votes.items():
        lead = sum(np.sign(value - 0.5) for value in given if value is not None)
        said[case_id, system][criterion and criterion.casefold()] = bool(lead > 0) if lead else None
    return said


def _on_criteria(criteria: list[str], said: Mapping[str | None, bool | None]) -> Assessment:
    """A rating names a criterion by its text or its number. One that names none is a verdict on them all."""
    found = {
        number: next((said[name] for name in (text.strip().casefold(), str(number), None) if name in said), None)
        for number, text in enumerate(criteria, 1)
    }
    if failed := [str(number) for number, passed in found.items() if passed is False]:
        return Assessment(False, "raters failed it" + ("" if None in said else f" on criterion {', '.join(failed)}"))
    if None in found.values():
        return Assessment(None, "a criterion has no rating, or its raters tie")
    return Assessment(True)
