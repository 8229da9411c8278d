"""Has the set leaked, or does it repeat itself?"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import polars as pl

from goldkit._core.case_text import check_show_text
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import as_dataset, read_dataset
from goldkit._display.result import Result
from goldkit._files.embeddings import MODEL
from goldkit._files.embeddings import embedder as embedder
from goldkit._files.embeddings import model_name as model_name
from goldkit._files.reading import PathName, Source
from goldkit._findings import Finding as Finding
from goldkit._findings import GoldkitError
from goldkit._matching.copies import Copies as Copies
from goldkit._matching.leaks import find_leaks
from goldkit._matching.search import COPIED, PLACES
from goldkit._matching.similar import Near as Near
from goldkit._matching.similar import Semantic as Semantic
from goldkit._matching.similar import Similar as Similar
from goldkit._questions.leakage import views, wording
from goldkit._questions.leakage.review import text_tables


def leakage(
    dataset: "Dataset | Source",
    against: "Source | None" = None,
    *,
    semantic: bool = False,
    model: PathName | None = None,
    use: str | None = None,
    version: str | None = None,
    show_text: bool | None = None,
) -> Result:
    """Do cases' inputs turn up in outside material, or in each other?

    A match is `exact` (the same words), `contained` (copied, perhaps with edits), `near` (much the same rare words) or
    `semantic` (close in meaning). Near and semantic matches are for a person to review.

    Parameters
    ----------
    dataset : Dataset, path or frame
        A Dataset, a dataset folder, or a file or frame of cases with `id` and `input`.
    against : path, list of paths or frame, optional
        The prompts, source code or training data to search: files, folders, globs, or a frame with `id` and `text`.
        Without it, the cases are compared only with each other.
    semantic : bool
        Whether to compare meaning too. It needs the extra `goldkit[semantic]`.
    model : str or path, optional
        An embedding model, by name or as a folder. Naming one turns `semantic` on.
    use : str, optional
        What the material is for, and so which of a case's controls could allow a match: `few_shot`, `training` or
        `prompt_debugging`. Without it each file's name decides, and a table whose name says neither needs both of the
        first two.
    version : str, optional
        Search for the cases of this version, and not for the cases as they stand.
    show_text : bool or None
        False keeps all text out of the result. A holdout, confidential or redacted case's is never shown.

    Returns
    -------
    Result
        `table` has a row per pair, worst first: `case_id`, `other`, `kind`, `similarity`, `where`, `file`, `use`,
        `split` and `stratum`. `other` is a case's id, an outside `id`, or `file:line`. `where` is `outside`,
        `across_splits`, `across_groups` or `inside`.

        - `tables["cleared"]` has the matches that were set aside, with the same columns and `reason`: `allowed` or
          `false_alarm`.
        - `tables["review"]` has the first 500 pairs to read: `case_id`, `other`, `kind`, `similarity`, `where`,
          `file`, `text` and `other_text`. Texts are cut at 600 characters, and null where they are withheld.
        - `tables["copies"]` has the same for the first 500 plain copies. It is left out of the JSON.
        - `tables["places"]` counts the pairs in each place: `where`, `copied` and `similar`.

    Notes
    -----
    Wording that many cases share is set aside first. Copies are found by the share of a case's three-word runs that a
    text holds, near matches by the TF-IDF cosine of word stems, and semantic ones by the cosine of embeddings.
    docs/methods/leakage.md has the thresholds, and how much they find.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> cases = pl.DataFrame({"id": ["a"], "input": ["Can I return a gift without the receipt?"]})
    >>> seen = pl.DataFrame({"id": ["t1"], "text": ["User: can I return a gift without the receipt? Bot: Yes."]})
    >>> gk.leakage(cases, seen).table["case_id", "other", "kind"].rows()
    [('a', 't1', 'contained')]
    """
    check_show_text(show_text)
    given = as_dataset(dataset)
    dataset = given.at(version)
    model = model or (MODEL if semantic else None)
    leaks = find_leaks(dataset, against, use, thorough=True, model=model)
    known, corpus, name = leaks.known, leaks.corpus, leaks.model
    if not known.cases:
        raise GoldkitError(
            f"No case in use in {dataset.path.name or 'the dataset'} has an input with words in it.",
            "Give each case's text in a field or column named input.",
        )
    searched = corpus.size if corpus else 0
    every = leaks.table
    table, aside = every.filter(pl.col("reason").is_null()).drop("reason"), every.drop_nulls("reason")
    texts = text_tables(
        _guarded(dataset, given), known, leaks.copies, leaks.standing, leaks.matches, show_text is not False
    )
    cases = [case for same in known.cases for case in same]
    hidden = {"show_text": False} if show_text is False else {}
    return Result(
        "leakage",
        *wording.answer(table, aside, len(cases), searched, list(corpus.unread) if corpus else []),
        table,
        {**texts, "cleared": aside, "places": _places(table, searched, cases)},
        [
            *dataset.findings,
            *wording.overlap(table),
            *leaks.findings,
            *wording.limits(len(cases), searched, name),
        ],
        {"semantic": bool(model), "model": name, "use": use, "version": dataset.version, **hidden},
        [*dataset.inputs, *(corpus.inputs if corpus else [])],
        _views=views.VIEWS,
        _unpublished=["copies"],
    )


def _guarded(dataset: Dataset, given: Dataset) -> Dataset:
    """A version's cases, hidden too where they have since moved to the holdout or become confidential."""
    now = read_dataset(given.path) if given.is_version and given.is_folder else given
    hidden = {name: case for name, case in now.cases.items() if not case.may_show}
    return replace(dataset, cases={**dataset.cases, **hidden})


def _places(table: pl.DataFrame, searched: int, cases: Sequence[Case]) -> pl.DataFrame:
    """The pairs found in each place where there could be any."""
    possible = [searched, any(case.split for case in cases), any(case.group for case in cases), True]
    rows = [
        (where, table.filter(COPIED, where=where).height, table.filter(~COPIED, where=where).height)
        for where in compress(PLACES, possible)
    ]
    return pl.DataFrame(rows, schema=["where", "copied", "similar"], orient="row")
