"""From a dataset and outside material to the matches, worst first, and their tables."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import polars as pl

from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.folder import CASES, CONTRACT, LOG, PENDING, VERSIONS
from goldkit._dataset.lifecycle import LIVE
from goldkit._dataset.read_dataset import read_dataset
from goldkit._files.corpus import Corpus, open_corpus
from goldkit._files.reading import Source
from goldkit._findings import one_of
from goldkit._questions.leakage import cleared, search
from goldkit._questions.leakage.passages import Passages, passages
from goldkit._questions.leakage.search import COPIED, KINDS, Match

_COLUMNS = {
    "case_id": pl.String,
    "other": pl.String,
    "kind": pl.String,
    "similarity": pl.Float64,
    "where": pl.String,
    "file": pl.String,
    "use": pl.String,
    "split": pl.String,
    "stratum": pl.String,
}


def live_passages(dataset: Dataset) -> Passages:
    return passages(case for case in dataset.cases.values() if case.status in LIVE)


def guarded(dataset: Dataset, given: Dataset) -> Dataset:
    """A version's cases, hidden too where they have since moved to the holdout or become confidential."""
    now = read_dataset(given.path) if given.is_version and given.is_folder else given
    hidden = {name: case for name, case in now.cases.items() if not case.may_show}
    return replace(dataset, cases={**dataset.cases, **hidden})


def material(dataset: Dataset, known: Passages, against: "Source", use: str | None) -> Corpus:
    """The outside material in which to search for a dataset's passages."""
    if use is not None:
        one_of("use", use, cleared.USES)
    # Prompts may be kept in the dataset's folder, so only its own files are left out.
    own = [dataset.path / name for name in (CASES, CONTRACT, LOG, PENDING, VERSIONS, "evidence")]
    corpus = open_corpus(against, without=own if dataset.is_folder else {dataset.path} - {Path()})
    return replace(corpus, sought=known.words.letters())


def worst_first(dataset: Dataset, matches: Sequence[Match], use: str | None) -> list[Match]:
    def rank(match: Match) -> tuple[object, ...]:
        seen = dataset.cases[match.case_id].split != "holdout"
        order = search.PLACES.index(match.where), KINDS.index(match.kind), seen, -match.similarity
        return *order, match.case_id, match.other, match.file or ""

    return [match._replace(use=cleared.use_of(match, use)) for match in sorted(matches, key=rank)]


def match_table(dataset: Dataset, matches: Sequence[Match]) -> pl.DataFrame:
    rows = [(*match[:7], case.split, case.stratum) for match in matches for case in [dataset.cases[match.case_id]]]
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def cleared_table(dataset: Dataset, matches: Sequence[Match], reasons: Sequence[str | None]) -> pl.DataFrame:
    """The matches that have a reason to be set aside."""
    return match_table(dataset, matches).with_columns(reason=pl.Series(reasons, dtype=pl.String)).drop_nulls("reason")


def places(table: pl.DataFrame, searched: int, cases: Sequence[Case]) -> pl.DataFrame:
    """The pairs found in each place where there could be any."""
    possible = [searched, any(case.split for case in cases), any(case.group for case in cases), True]
    rows = [
        (where, table.filter(COPIED, where=where).height, table.filter(~COPIED, where=where).height)
        for where in compress(search.PLACES, possible)
    ]
    return pl.DataFrame(rows, schema=["where", "copied", "similar"], orient="row")
