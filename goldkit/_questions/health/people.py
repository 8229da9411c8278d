"""Whether people agree: a case's two reviewers with each other, and a newcomer with the file."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._core.case_text import expected_text
from goldkit._core.scopes import INTERVAL, group_codes
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.lifecycle import people
from goldkit._dataset.normalize import NORMALIZERS
from goldkit._dataset.oracles import assess
from goldkit._files.inputs import Input
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._files.table import read_tables
from goldkit._files.values import as_text
from goldkit._findings import Finding, GoldkitError, count, flag, listing
from goldkit._read.columns import pick
from goldkit._read.sheet import opened
from goldkit._stats.agreement import LabelMatrix, agreement, alpha, share

_SHEET = ("case_id", "rater", "label")
_COLD = {**dict.fromkeys(("case_id", "rater"), pl.String), "matches": pl.Boolean}
_COLD |= dict.fromkeys(("answer", "expected"), pl.String)
_AGREEMENT = {"rater": pl.String, "statistic": pl.String, "cases": pl.Int64, **INTERVAL}
_FORMS = ("fields", "schema")


class Graded(NamedTuple):
    """A newcomer's sheet."""

    answers: pl.DataFrame
    findings: list[Finding]
    inputs: list[Input]


def cold_grading(sheet: "Source | None", dataset: Dataset, withheld: pl.Expr) -> Graded:
    """A row per answer on a filled label sheet, and whether the case's oracle takes it. Mismatches come first."""
    if sheet is None:
        return Graded(pl.DataFrame(schema=_COLD), [], [])
    tables = [opened(table) or table for table in read_tables(sheet, _SHEET)]
    frames = []
    for table in tables:
        cells = pick(table, _SHEET, None)
        if missing := [name for name in ("case_id", "label") if name not in cells.columns]:
            raise GoldkitError(
                f"{table.name} has no {' or '.join(missing)} column. Its columns are {listing(table.headings, 40)}.",
                "Give a sheet that label_sheet drew from this dataset.",
            )
        cells = cells.with_columns(as_text(cells[name]) for name in _SHEET if name in cells.columns)
        rater = pl.col("rater").fill_null("newcomer") if "rater" in cells.columns else pl.lit("newcomer")
        frames.append(cells.select("case_id", rater.alias("rater"), "label"))
    given = pl.concat(frames).drop_nulls("case_id").unique()
    blank, given = given.filter(pl.col("label").is_null()), given.drop_nulls("label")
    twice = given.filter(pl.struct("case_id", "rater").is_duplicated())
    if twice.height:
        raise GoldkitError(f"One rater gives two answers to {listing(names(twice['case_id']))}.", "Keep one of each.")
    rows = [
        (name, rater, _matches(case, label), label, expected_text(case))
        for name, rater, label in given.rows()
        if (case := dataset.accepted.get(name))
    ]
    cold = pl.DataFrame(rows, schema=_COLD, orient="row")
    cold = cold.with_columns(pl.when(~withheld).then(pl.col("answer", "expected")).name.keep())
    findings = [finding for table in tables for finding in table.findings]
    unknown, by_eye = given.join(cold, on="case_id", how="anti"), cold.filter(pl.col("matches").is_null())
    for unjudged, message, remedy in (
        (blank, "{} on the sheet had no answer.", "Have the sheet finished."),
        (unknown, "Left out {} of the sheet, as not accepted.", ""),
        (by_eye, "The oracle cannot judge the newcomer's answer to {}.", "Compare those with the key yourself."),
    ):
        if ids := names(unjudged["case_id"]):
            findings.append(flag("left_out", message.format(count(len(ids), "case")), remedy, ids))
    cold = cold.sort(pl.col("matches").cast(pl.Float64).fill_null(0.5), "case_id", "rater")
    return Graded(cold, findings, [table.input for table in tables])


def agreements(dataset: Dataset, cold: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """The reviewers' agreement, with a null `rater`, and each newcomer's with the file."""
    rows: list[dict[str, Any]] = []
    pairs = {name: pair for name, case in sorted(dataset.cases.items()) if (pair := _blind_verdicts(case))}

    def groups(ids: Any) -> Any:
        return group_codes(pl.DataFrame({"group": [dataset.cases[name].group for name in ids]}).cast(pl.String))

    if pairs:
        panel = LabelMatrix(np.array(list(pairs.values()), dtype=float), np.array([0.0, 1.0]), groups(pairs))
        found = {"agreement": agreement(panel, confidence=confidence), "alpha": alpha(panel, confidence=confidence)}
        rows += [{"statistic": name, "cases": len(pairs), **value._asdict()} for name, value in found.items()]
    for rater in names(cold["rater"]):
        own = cold.filter(rater=rater).drop_nulls("matches").sort("case_id")
        rate = share(own["matches"].cast(pl.Float64).to_numpy(), groups(own["case_id"]), confidence=confidence)
        rows.append({"rater": rater, "statistic": "agreement", "cases": own.height, **rate._asdict()})
    return pl.DataFrame(rows, schema=_AGREEMENT)


def _blind_verdicts(case: Case) -> tuple[bool, bool] | None:
    """Whether each of the first two people to review the same wording accepted it. Later reviews are not blind."""
    for place, first in enumerate(case.reviews):
        for second in case.reviews[place + 1 :]:
            if second.content == first.content and people([second.by]) != people([first.by]):
                return first.verdict == "accept", second.verdict == "accept"
    return None


def _matches(case: Case, answer: str) -> bool | None:
    """A person types a bare answer, in any letter case or punctuation. Prose cannot be set against a form."""
    if not isinstance(case.expected, dict):
        return None
    if case.expected.get("kind") in _FORMS and not answer.startswith(("{", "[")):
        return None
    return assess(case.expected | {"normalize": list(NORMALIZERS), "extract": []}, answer).passed
