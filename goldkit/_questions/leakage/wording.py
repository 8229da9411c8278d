"""The answer, what the overlap means for a score, and what the search left out."""

from collections.abc import Sequence

import polars as pl

from goldkit._files.corpus import FRAME
from goldkit._files.embeddings import MODEL
from goldkit._findings import Finding, count, listing, quoted
from goldkit._matching.leaks import have
from goldkit._matching.search import COPIED, OUTSIDE, PAIRED_COPIES


def overlap(table: pl.DataFrame) -> list[Finding]:
    """What the overlap means for a score."""
    found = []
    copied = table.filter(OUTSIDE, COPIED)
    if copied.height:
        ids = tuple(copied["case_id"].unique(maintain_order=True))
        message = f"{have(len(ids), 'protected case')} a copy in {files(copied)}. A system could pass from memory."
        remedy = "Remove each copy, and replace any case that a system was tuned on; or record a false alarm."
        found.append(Finding("leak", "error", message, remedy, ids))
    for where, harm in (
        ("across_splits", "Tuning on one split then flatters the score on the other."),
        ("across_groups", "Intervals take groups to be independent, so they may be too narrow."),
    ):
        rows = table.filter(where=where)
        if rows.height:
            ids = tuple(sorted({*rows["case_id"], *rows["other"]}))
            message = f"{have(rows.height, 'overlapping pair')} cases in different {where.removeprefix('across_')}."
            found.append(Finding(f"overlap_{where}", "warning", f"{message} {harm}", "", ids))
    repeats = table.filter(~OUTSIDE, kind="exact")
    if pl.concat([repeats["case_id"], repeats["other"]]).unique_counts().gt(PAIRED_COPIES).any():
        message = f"Where many cases share one input, each is paired with only {PAIRED_COPIES} of them in each split."
        found.append(Finding("pairs_cut", "note", message))
    return found


def limits(cases: int, searched: int, model: str | None) -> list[Finding]:
    """What the search covered."""
    covered = f"The inputs of {count(cases, 'case')} were compared with each other"
    covered += f" and with {count(searched, 'outside text')} (records or files)." if searched else "."
    unknown = "Overlap with a third party's pretraining data cannot be checked."
    found = [Finding("searched", "note", f"{covered} {unknown}")]
    if model is None:
        message = "Meaning was not compared, so a thorough rewording would be missed."
        found.append(Finding("no_semantic", "note", message, "Turn on semantic to look for those."))
    elif model != MODEL:
        message = f"The semantic thresholds were set for {MODEL}; {quoted(model)} may flag more pairs or fewer."
        found.append(Finding("other_model", "note", message))
    return found


def answer(
    table: pl.DataFrame, cleared: pl.DataFrame, cases: int, searched: int, unread: Sequence[str]
) -> tuple[str, str]:
    """The headline and the next step. `unread` are the files that could not be searched in full."""
    copied = table.filter(OUTSIDE, COPIED)
    leaked = copied["case_id"].n_unique()
    alike = table.filter(OUTSIDE)["case_id"].n_unique() - leaked
    pairs, crossing = table.filter(~OUTSIDE).height, table.filter(where="across_splits").height
    missed = listing(unread) if len(unread) <= 2 else count(len(unread), "file")
    first = "No outside material was searched."
    if leaked:
        holdout = copied.filter(split="holdout")["case_id"].n_unique()
        first = f"{leaked:,} of {count(cases, 'case')} {'has' if leaked == 1 else 'have'} leaked into {files(copied)}"
        first += f" ({holdout:,} from the holdout)" if holdout else ""
        first += f", and {alike:,} more may have leaked in other words." if alike else "."
    elif alike:
        first = f"No case was found copied, but {alike:,} of {cases:,} may have leaked in other words."
    elif unread:
        first = f"Cannot tell whether a case has leaked: {missed} could not be searched in full."
    elif searched:
        protected = "protected " if cleared.filter(OUTSIDE).height else ""
        first = f"No {protected}case was found in the {count(searched, 'outside text')} searched."
    if unread and (leaked or alike):
        first += f" There may be more, since {missed} could not be searched in full."
    second = "No case repeats another." if searched or cases == 1 else f"No case repeats another among the {cases:,}."
    if pairs:
        second = f"Within the set, {count(pairs, 'pair')} of cases {'overlaps' if pairs == 1 else 'overlap'}"
        if crossing:
            second += ", across splits" if crossing == pairs else f", {crossing:,} across splits"
        second += "."
    tuned = "replace it if a system was tuned on it" if leaked == 1 else "replace any that a system was tuned on"
    steps = [
        (leaked, f"Take {_some(copied['case_id'])} out of {files(copied)}, and {tuned}."),
        (unread, f"Make {missed} readable, as the findings say, and search again."),
        (
            alike,
            f"Read {_some(table.filter(OUTSIDE)['case_id'])} beside the similar text, and replace what has leaked.",
        ),
        (crossing, f"Read the {count(crossing, 'pair')} across splits, and keep one case of each true repeat."),
        (
            pairs,
            f"Read the {count(pairs, 'pair')}. Keep one case of each true repeat; record the rest as false alarms.",
        ),
        (not searched, "Name your prompts, fixtures and training data as “against”, to search them too."),
        (True, "Run goldkit check with --against in CI, so that it stays this way."),
    ]
    return f"{first} {second}" if searched else f"{second} {first}", next(step for needed, step in steps if needed)


def files(rows: pl.DataFrame) -> str:
    files = rows["file"].unique(maintain_order=True).to_list()
    if files == [FRAME]:
        return "the outside texts"
    return listing(files) if len(files) <= 2 else count(len(files), "file")


def _some(ids: pl.Series) -> str:
    """One or two cases by name, and more by their number."""
    names = ids.unique(maintain_order=True).to_list()
    return listing(names) if len(names) <= 2 else f"the {count(len(names), 'case')}"
