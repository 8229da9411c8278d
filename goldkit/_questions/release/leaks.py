"""Which of a gate's cases are in outside material, and how they score beside the rest."""

from typing import Any, NamedTuple

import polars as pl

from goldkit._core.scopes import INTERVAL
from goldkit._files.inputs import Input
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError
from goldkit._gate.eligible import Choice, EligibleCases

LEAKS: dict[str, Any] = dict.fromkeys(("case_id", "exposure", "kind", "other", "file"), pl.String)
LEAKAGE: dict[str, Any] = {**dict.fromkeys(("exposure", "system"), pl.String), "cases": pl.Int64, **INTERVAL}
EXPOSURES = ("leaked", "allowed", "clean", "unsearched")


class Search(NamedTuple):
    """What a search found.

    Attributes:
        matches: Each case's closest copy. Its `exposure` is `allowed` if the case's controls allow that use.
        unsearched: The cases with no words to search for.
        unread: The files that could not be searched in full.
        size: How many records and plain files were searched.
    """

    matches: pl.DataFrame
    unsearched: list[str]
    unread: list[str]
    size: int
    findings: list[Finding]
    inputs: list[Input]

    def exposure(self) -> pl.Expr:
        """Each case's entry among `EXPOSURES`."""
        known = dict.fromkeys(self.unsearched, "unsearched") | dict(self.matches.select("case_id", "exposure").rows())
        return pl.col("case_id").cast(pl.String).replace_strict(known, default="clean", return_dtype=pl.String)


def search_for_copies(chosen: Choice, case_ids: pl.Series, against: "Source") -> Search:
    """The search of `check`, for the cases that count. Near matches need a person to read them, so it seeks none."""
    # Imported here, since most gates search nothing.
    from goldkit._matching.leaks import find_leaks

    found, counted = find_leaks(chosen.dataset, against), set(case_ids)
    corpus = found.corpus
    searched = {case.id for same in found.known.cases for case in same}
    if corpus is None or not searched & counted:
        remedy = "Give each case its input." if chosen.has_dataset else "Name the dataset, or add a column input."
        raise GoldkitError("No case has an input with words in it, so there is nothing to search for.", remedy)
    rows = [
        (match.case_id, reason or "leaked", match.kind, match.other, match.file)
        for match, reason in zip(found.matches, found.reasons, strict=True)
        if match.case_id in counted and reason != "false_alarm"
    ]
    table = pl.DataFrame(rows, schema=LEAKS, orient="row").sort(pl.col("exposure") != "leaked", maintain_order=True)
    table = table.unique("case_id", keep="first", maintain_order=True)
    return Search(table, sorted(counted - searched), [*corpus.unread], corpus.size, corpus.findings, corpus.inputs)


def scores_by_exposure(found: Search | None, eligible: EligibleCases) -> pl.DataFrame:
    """Each system's score on the leaked cases, and on the others."""
    if found is None:
        return pl.DataFrame(schema=LEAKAGE)
    rows = []
    for exposure in EXPOSURES:
        for side in reversed(eligible.sides):
            cases = side.cases.filter(found.exposure() == exposure)
            if cases.height:
                rows.append({"exposure": exposure, "system": side.system, **side.estimate(cases)})
    return pl.DataFrame(rows, schema=LEAKAGE)
