"""Has the set leaked, or does it repeat itself?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import polars as pl

from goldkit._core.case_text import check_show_text
from goldkit._core.scopes import Row
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import as_dataset, read_dataset
from goldkit._display.cards import Card, Panel
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.corpus import FRAME
from goldkit._files.embeddings import MODEL
from goldkit._files.reading import PathName, Source
from goldkit._findings import Finding, GoldkitError, count, fixed, flag, listing, quoted
from goldkit._matching.leaks import find_leaks, have, place
from goldkit._matching.review import text_tables
from goldkit._matching.search import COPIED, OUTSIDE, PAIRED_COPIES, PLACES

_HOW = {"exact": "exact copy", "contained": "copied", "near": "similar words", "semantic": "similar meaning"}
_HARM = {
    "splits": "Tuning on one split then flatters the score on the other.",
    "groups": "Intervals take groups to be independent, so they may be too narrow.",
}
# So many suspicions of one place come before those of the other places.
_FIRST_IN_A_PLACE = 10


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
        `table` has a row per pair that stands, worst first. `tables["cleared"]` has those that were set aside, and
        `tables["review"]` and `tables["copies"]` their texts. `tables["commands"]` has the command that
        records each pair as a false alarm.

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
    leaks = find_leaks(dataset, against, use, thorough=True, model=model or (MODEL if semantic else None))
    cases = [case for same in leaks.known.cases for case in same]
    if not cases:
        raise GoldkitError(
            f"No case in use in {dataset.path.name or 'the dataset'} has an input with words in it.",
            "Give each case's text in a field or column named input.",
        )
    searched, unread = (leaks.corpus.size, list(leaks.corpus.unread)) if leaks.corpus else (0, [])
    matches = leaks.table
    table, cleared = matches.filter(pl.col("reason").is_null()).drop("reason"), matches.drop_nulls("reason")
    texts = text_tables(replace(leaks, dataset=_guarded(dataset, given)), show_text is not False)
    parameters = {"semantic": bool(leaks.model), "model": leaks.model, "use": use, "version": dataset.version}
    parameters |= {"show_text": False} if show_text is False else {}
    return Result(
        "leakage",
        f"{_outside(table, cleared, len(cases), searched, unread)} {_inside(table)}",
        _next_step(table, searched, unread),
        table,
        {**texts, "cleared": cleared, "places": _places(table, searched, cases)},
        [*dataset.findings, *_overlap(table), *leaks.findings, *_of_model(leaks.model)],
        {**parameters, "cases_searched": len(cases), "outside_texts": searched},
        [*dataset.inputs, *(leaks.corpus.inputs if leaks.corpus else [])],
        _main=_main_view,
        _unpublished=["copies", "commands"],
    )


def _guarded(dataset: Dataset, given: Dataset) -> Dataset:
    """A version's cases, hidden too where they have since moved to the holdout or become confidential."""
    now = read_dataset(given.path) if given.is_version and given.is_folder else given
    hidden = {name: case for name, case in now.cases.items() if name in now.protected}
    return replace(dataset, cases={**dataset.cases, **hidden})


def _places(table: pl.DataFrame, searched: int, cases: Sequence[Case]) -> pl.DataFrame:
    """The pairs found in each place where there could be any."""
    possible = [searched, any(case.split for case in cases), any(case.group for case in cases), True]
    rows = [
        (where, table.filter(COPIED, where=where).height, table.filter(~COPIED, where=where).height)
        for where in compress(PLACES, possible)
    ]
    return pl.DataFrame(rows, schema=["where", "copied", "similar"], orient="row")


def _overlap(table: pl.DataFrame) -> Iterator[Finding]:
    """What the overlap means for a score."""
    copied = table.filter(OUTSIDE, COPIED)
    if copied.height:
        leaked = copied["case_id"].unique(maintain_order=True)
        message = f"{have(len(leaked), 'protected case')} a copy in {_files(copied)}. A system could pass from memory."
        remedy = "Remove each copy, and replace any case that a system was tuned on; or record a false alarm."
        yield flag("leak", message, remedy, leaked)
    for parts, harm in _HARM.items():
        rows = table.filter(where=f"across_{parts}")
        if rows.height:
            message = f"{have(rows.height, 'overlapping pair')} cases in different {parts}. {harm}"
            yield flag("overlap", message, "", sorted({*rows["case_id"], *rows["other"]}))
    repeats = table.filter(~OUTSIDE, kind="exact")
    if pl.concat([repeats["case_id"], repeats["other"]]).unique_counts().gt(PAIRED_COPIES).any():
        message = f"Where many cases share one input, each is paired with only {PAIRED_COPIES} of them in each split."
        yield flag("cut_short", message)


def _of_model(model: str | None) -> Iterator[Finding]:
    if model is None:
        message = "Meaning was not compared, so a thorough rewording would be missed."
        yield flag("not_given", message, "Turn on semantic to look for those.")
    elif model != MODEL:
        message = f"The semantic thresholds were set for {MODEL}; {quoted(model)} may flag more pairs or fewer."
        yield flag("assumed", message)


def _files(rows: pl.DataFrame) -> str:
    files = rows["file"].unique(maintain_order=True).to_list()
    return "the outside texts" if files == [FRAME] else _named(files)


def _named(files: Sequence[str]) -> str:
    return listing(files) if len(files) <= 2 else count(len(files), "file")


def _outside(table: pl.DataFrame, cleared: pl.DataFrame, cases: int, searched: int, unread: Sequence[str]) -> str:
    """The verdict on the outside material. `unread` are the files that could not be searched in full."""
    copied = table.filter(OUTSIDE, COPIED)
    leaked = copied["case_id"].n_unique()
    alike = table.filter(OUTSIDE)["case_id"].n_unique() - leaked
    if leaked:
        verdict = f"{leaked:,} of {count(cases, 'case')} {'has' if leaked == 1 else 'have'} leaked"
        verdict += f" into {_files(copied)}"
        if holdout := copied.filter(split="holdout")["case_id"].n_unique():
            verdict += f" ({holdout:,} from the holdout)"
        return f"{verdict}, and {alike:,} more may have leaked in other words." if alike else f"{verdict}."
    if alike:
        return f"No case was found copied, but {alike:,} of {cases:,} may have leaked in other words."
    if unread:
        return f"Cannot tell whether a case has leaked: {_named(unread)} could not be searched in full."
    if not searched:
        return "No outside material was searched."
    kind = "protected case" if cleared.filter(OUTSIDE).height else "case"
    return f"No {kind} was found in the {count(searched, 'outside text')} searched."


def _inside(table: pl.DataFrame) -> str:
    pairs, crossing = table.filter(~OUTSIDE).height, table.filter(where="across_splits").height
    if not pairs:
        return "No case repeats another."
    verdict = f"Within the set, {count(pairs, 'pair')} of cases {'overlaps' if pairs == 1 else 'overlap'}"
    return f"{verdict}, {crossing:,} across splits." if crossing else f"{verdict}."


def _next_step(table: pl.DataFrame, searched: int, unread: Sequence[str]) -> str:
    copied = table.filter(OUTSIDE, COPIED)
    if copied.height:
        return f"Take each copy out of {_files(copied)}."
    if unread:
        return f"Make {_named(unread)} readable, and search again."
    if table.filter(OUTSIDE).height:
        return "Read each case beside the similar text, and replace what has leaked."
    if table.height:
        return "Read the pairs, those across splits first, and keep one case of each true repeat."
    if not searched:
        return "Name your prompts, fixtures and training data as “against”, to search them too."
    return "Run goldkit check with --against in CI, so that it stays this way."


def _main_view(result: Result) -> View:
    """The pairs in each place, each pair's texts on a card, and then every pair."""
    from goldkit._display.marks import bars

    pairs = _in_turn(result.table)
    texts = pl.concat([result.tables["copies"], result.tables["review"]])
    open_texts = texts.drop_nulls("text")
    notes = []
    if texts.height < pairs.height:
        notes.append(f"Texts are kept for {texts.height:,} of the {pairs.height:,} pairs.")
    if result.parameters.get("show_text") is False:
        notes = ["Texts are not shown, since show_text is off."]
    elif withheld := texts.height - open_texts.height:
        notes.append(f"The texts of {count(withheld, 'pair')} are withheld, to protect holdout and confidential cases.")
    worst_first = open_texts.sort(pl.col("where").replace_strict(PLACES, range(len(PLACES))), maintain_order=True)
    cards = [_card(row) for row in _in_turn(worst_first).iter_rows(named=True)]
    chart = bars(result, result.tables["places"], "copied", "similar", title="Overlapping pairs")
    table = show(result, pairs, ["case_id", "other", "file", "kind", "where", "similarity", "split", "stratum"]).table
    return View(" ".join(notes), chart, table, cards, len(cards))


def _in_turn(pairs: pl.DataFrame) -> pl.DataFrame:
    """Worst first, but so that many suspicions in one place do not crowd out the other places."""
    later = (pl.int_range(pl.len()).over("where") >= _FIRST_IN_A_PLACE) & ~(OUTSIDE & COPIED)
    return pairs.sort(later, maintain_order=True)


def _card(row: Row) -> Card:
    how = "partly copied" if row["kind"] == "contained" and row["similarity"] < 1 else _HOW[row["kind"]]
    panels = [Panel(row["case_id"], text=row["text"]), Panel(place(row["other"], row["file"]), text=row["other_text"])]
    return Card(row["case_id"], f"{how}, similarity {fixed(row['similarity'])}", {}, panels, as_copies=True)
