"""The texts of the pairs that match, with nothing of a holdout or confidential case among them."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from goldkit._dataset.case import Case
from goldkit._matching.cleared import command
from goldkit._matching.copies import Copies
from goldkit._matching.leaks import Leaks
from goldkit._matching.passages import EDITED, VERBATIM, Passages, passages
from goldkit._matching.search import KINDS, MATCH, Match
from goldkit._matching.tokens import Words

_MOST_PAIRS = 500
_MOST_CHARACTERS, _MOST_PARTS = 600, 6
_COLUMNS = {**MATCH, "text": pl.String, "other_text": pl.String}
_COMMANDS = dict.fromkeys(("case_id", "other", "file", "command"), pl.String)


def _needs_reading(kind: str, file: str | None) -> bool:
    """Whether a match is in other words, or between two cases that differ."""
    return kind in (KINDS[2:] if file else KINDS[1:])


def text_tables(leaks: Leaks, show_text: bool) -> dict[str, pl.DataFrame]:
    """The texts of the first matches that need reading, and of the first plain copies, and how to clear each."""
    to_read = [match for match in leaks.standing if _needs_reading(match.kind, match.file)][:_MOST_PAIRS]
    copied = [match for match in leaks.standing if not _needs_reading(match.kind, match.file)][:_MOST_PAIRS]
    pairs = [*to_read, *copied]
    if show_text:
        table = _side_by_side(leaks, pairs)
    else:
        table = pl.DataFrame([(*match[:6], None, None) for match in pairs], schema=_COLUMNS, orient="row")
    # A bare file of cases has no contract to record them in.
    clearable = leaks.standing[: 2 * _MOST_PAIRS] if leaks.dataset.is_folder else []
    commands = [(*match[:2], match.file, command(match)) for match in clearable]
    texts = {"review": table.head(len(to_read)), "copies": table.tail(len(copied))}
    return texts | {"commands": pl.DataFrame(commands, _COMMANDS, orient="row")}


def _side_by_side(leaks: Leaks, pairs: Sequence[Match]) -> pl.DataFrame:
    """Both texts are null where either would give a hidden case away."""
    dataset, known, copies, every = leaks.dataset, leaks.known, leaks.copies, leaks.matches
    inputs = {case.id: index for index, cases in enumerate(known.cases) for case in cases}
    texts = [
        (known.wording(match.passage), match.text or "")
        if match.file or match.text
        else (known.wording(inputs[match.case_id]), known.wording(inputs[match.other]))
        for match in pairs
    ]
    hidden_ids = set(dataset.protected)
    hidden = {(None, name) for name in hidden_ids}
    telling = hidden | {end for match in every if hidden & _ends(match) for end in _ends(match)}
    flat = list(chain.from_iterable(texts))
    holding = {place // 2 for place in holding_hidden([*dataset.cases.values()], hidden_ids, flat, (known, copies))}
    # What stands around a copy in a plain file could be the answer to a hidden case in that file.
    files = {match.file for match in every if match.file and not match.is_record and (None, match.case_id) in hidden}
    holding.update(index for index, match in enumerate(pairs) if match.file in files and match.kind in KINDS[:2])
    rows = [
        (*match[:6], *((None, None) if index in holding or telling & _ends(match) else map(shortened, both)))
        for index, (match, both) in enumerate(zip(pairs, texts, strict=True))
    ]
    return pl.DataFrame(rows, schema=_COLUMNS, orient="row")


def _ends(match: Match) -> set[tuple[str | None, str]]:
    return {(None, match.case_id), (match.file, match.other)}


def holding_hidden(
    cases: Sequence[Case], hidden_ids: set[str], texts: Sequence[str], index: tuple[Passages, Copies] | None = None
) -> set[int]:
    """The texts with a copy of a hidden case in them, whatever its status and length, or a stretch that is only its.

    `index` is one that is at hand, and serves if it has the hidden cases.
    """
    if not texts or not hidden_ids:
        return set()
    indexed = {case.id: case.input for same in index[0].cases for case in same} if index else {}
    if not index or any(indexed.get(case.id) != case.input for case in cases if case.id in hidden_ids):
        every = passages(cases)
        index = every, Copies(every)
    every, copies = index
    hidden = np.array([any(case.id in hidden_ids for case in same) for same in every.cases], bool)[every.owners]
    words = Words(texts)
    found = {hit.text for hit in chain(copies.equal(words), copies.within(words)) if hidden[hit.passage]}

    text_starts, text_runs = words.grams(EDITED)
    starts, runs = every.words.grams(EDITED)
    quoted = pl.Series(runs).is_in(pl.Series(text_runs).implode()).to_numpy()
    runs, in_hidden = runs[quoted], hidden[every.words.owners[starts[quoted]]]
    secret = np.setdiff1d(runs[in_hidden], runs[~in_hidden])
    found.update(words.owners[text_starts[np.isin(text_runs, secret)]].tolist())

    sizes = every.words.sizes(every.own)
    short = every.words.keys(every.own).filter(hidden & (sizes > 1) & (sizes < VERBATIM))
    return found.union(words.keys().str.contains_any(short.to_list()).arg_true() if len(short) else ())


def shortened(text: str, most: int = _MOST_CHARACTERS) -> str:
    """A text on one line. One of a few fields or lines keeps the start of each."""
    parts = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    if sum(map(len, parts)) > most and len(parts) <= _MOST_PARTS:
        short = [part for part in parts if len(part) <= most // len(parts)]
        room = (most - sum(map(len, short))) // (len(parts) - len(short)) - 1
        parts = [part if part in short else _cut(part, room) for part in parts]
    return _cut(" ".join(parts), most)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
