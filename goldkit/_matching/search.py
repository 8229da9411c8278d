"""Every match of a dataset's cases, with outside material and with each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, groupby, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goldkit._dataset.case import Case, digest
from goldkit._files import limits
from goldkit._files.corpus import Corpus, Text
from goldkit._files.progress import progress
from goldkit._matching.copies import Copies, Hit
from goldkit._matching.passages import VERBATIM, Passages, unshared
from goldkit._matching.similar import Near, Similar
from goldkit._matching.tokens import Words, written_words

KINDS = ("exact", "contained", "near", "semantic")
PLACES = ("outside", "across_splits", "across_groups", "inside")
# The first fields of a Match, as columns.
MATCH: dict[str, Any] = {
    **dict.fromkeys(("case_id", "other", "kind"), pl.String),
    "similarity": pl.Float64,
    **dict.fromkeys(("where", "file"), pl.String),
}
COPIED = pl.col("kind").is_in(KINDS[:2])
OUTSIDE = pl.col("where") == "outside"
# A text that many cases hold would give too many pairs to read, so each is paired with this many of each split.
PAIRED_COPIES = 5

_BATCH_CHARACTERS = 1_500_000
_FEWER_MATCHES = "Many cases have leaked, or share one input. Drop repeated cases and records, and search again."
_HASH_DIGITS = 12
# A line of a plain file is part of a copy if it has a run of this many of the case's words.
_COPIED_RUN = 4
# Of a long text that holds a copy, this many characters are kept, from this many words before the copy.
_EXCERPT, _LEAD_IN = 1_200, 5
# In bytes of UTF-8, which evens out scripts that write a word with one or two characters.
_SHORTEST_PIECE, _LONGEST_SHORT_LINE = 10, 80


class Match(NamedTuple):
    """`other` is a case's id, an outside id, or a file and line. `text` is the outside text that matched.

    `text_hash` stands for all that matched there, wherever in the file it may move.
    """

    case_id: str
    other: str
    kind: str
    similarity: float
    where: str
    file: str | None = None
    use: str | None = None
    is_record: bool = False
    passage: int = 0
    text: str | None = None
    text_hash: str | None = None


class _Piece(NamedTuple):
    source: Text
    text: str
    line: int
    # In a plain file, all the lines that the case's wording is on.
    copied: str = ""


def outside(known: Passages, copies: Copies, corpus: Corpus, loose: Sequence[Similar] = ()) -> list[Match]:
    """Each case's best match in each record or plain file."""
    best: dict[tuple[object, ...], Match] = {}
    copied: dict[tuple[object, ...], dict[int, str]] = defaultdict(dict)
    hashes = defaultdict(set)
    for batch in _batches(corpus, "Searching"):
        for hit, (source, text, line, lines) in chain(_copied(known, copies, batch), _reworded(known, loose, batch)):
            if hit.kind == "near" and not loose:
                continue
            other = source.id or f"{source.file}:{line}"
            matched = _hashed(*source.fields) if source.is_record else _hashed(lines or text)
            for case in known.cases[known.owners[hit.passage]]:
                key: tuple[object, ...] = case.id, source.file, source.is_record and other
                found = (hit.kind, hit.similarity, "outside", source.file, None, source.is_record, hit.passage, text)
                _keep(best, key, Match(case.id, other, *found, matched))
                if hit.kind in KINDS[:2]:
                    copied[key].setdefault(hit.passage, text)
                    hashes[key].add(matched)
            limits.check("The search for leaks", len(best), limits.MATCHES, "matches", _FEWER_MATCHES)
    for key, parts in copied.items():
        best[key] = _whole(known, best[key], parts)._replace(text_hash=_hashed(*sorted(hashes[key])))
    return list(best.values())


@lru_cache(maxsize=16)
def _hashed(*texts: str) -> str:
    """Cached, since one long text may hold many cases."""
    return digest(" ".join(" ".join(texts).split()).encode(errors="replace").decode())[:_HASH_DIGITS]


def _whole(known: Passages, match: Match, parts: dict[int, str]) -> Match:
    """A match with the text of every field that was copied, and not only that of the closest."""
    if len(parts) == 1:
        return match
    whole = int(known.owners[match.passage])
    text = parts.pop(whole, "")
    if not text or len(text) >= _EXCERPT:
        text = "\n".join(dict.fromkeys(" ".join(parts[passage].split()) for passage in sorted(parts)))
    return match._replace(passage=whole, text=text)


def near_to(known: Passages, corpus: Corpus) -> Near:
    """The near matcher for a corpus, which takes a first pass over it."""
    batches = (Words([piece.text for piece in _pieces(batch)]) for batch in _batches(corpus, "Counting words"))
    return Near(known, ((words, unshared(words, known.template)) for words in batches))


def inside(known: Passages, copies: Copies, loose: Sequence[Similar]) -> list[Match]:
    """Each pair of overlapping cases, once. A case is not paired with the one that it replaces."""
    inputs = len(known.cases)
    hits = chain(
        (Hit(index, index, "exact", 1.0) for index in range(inputs) if len(known.cases[index]) > 1),
        (hit for hit in copies.within(known.words, itself=True) if max(hit.text, hit.passage) < inputs),
        _shared_fields(known),
        *(matcher.inside() for matcher in loose),
    )
    best: dict[tuple[object, ...], Match] = {}
    for hit in hits:
        ones, others = known.cases[known.owners[hit.passage]], known.cases[known.owners[hit.text]]
        for one, other in chain(product(_firsts(ones), others), product(ones, _firsts(others))):
            # Cases often share one field on purpose, which does harm only across splits.
            telling = hit.passage < inputs or _between(one, other) == "across_splits"
            if telling and one is not other and one.supersedes != other.id and other.supersedes != one.id:
                ids = [one.id, other.id] if hit.kind == "contained" else sorted([one.id, other.id])
                _keep(best, tuple(sorted(ids)), Match(ids[0], ids[1], hit.kind, hit.similarity, _between(one, other)))
    return list(best.values())


def _shared_fields(known: Passages) -> Iterator[Hit]:
    """The fields that two inputs have word for word, and no third."""
    holders = defaultdict(list)
    keys, sizes = known.words.keys(known.own), known.words.sizes(known.own)
    for passage in range(len(known.cases), len(known.texts)):
        if sizes[passage] >= VERBATIM:
            holders[keys[passage]].append(passage)
    for one, other in (pair for pair in holders.values() if len(pair) == 2):
        yield Hit(other, one, "contained", float(sizes[one] / sizes[known.owners[one]]))


def _keep(best: dict[tuple[object, ...], Match], key: tuple[object, ...], match: Match) -> None:
    def rank(match: Match) -> tuple[object, ...]:
        # Of two places in one file, the shorter name is the earlier line.
        return KINDS.index(match.kind), -match.similarity, match.case_id, len(match.other), match.other, match.passage

    match = match._replace(similarity=round(match.similarity, 4))
    best[key] = min(best.get(key, match), match, key=rank)


def _firsts(cases: Sequence[Case]) -> list[Case]:
    splits = {case.split for case in cases}
    return [case for split in splits for case in [case for case in cases if case.split == split][:PAIRED_COPIES]]


def _between(one: Case, other: Case) -> str:
    if one.split and other.split and one.split != other.split:
        return "across_splits"
    return "across_groups" if one.group and other.group and one.group != other.group else "inside"


def _batches(corpus: Corpus, doing: str) -> Iterator[list[Text]]:
    batch: list[Text] = []
    size = 0
    for text in progress(corpus, doing, corpus.size):
        batch.append(text)
        size += sum(map(len, text.fields))
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Lines:
    """A stretch of a plain file, with its runs of words, which may pass from one line to the next."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._words = Words(self._lines)
        starts = np.arange(max(len(self._words.owners) - _COPIED_RUN + 1, 0))
        runs = self._words.span(starts, _COPIED_RUN)
        self._starts = np.argsort(runs)
        self._runs = runs[self._starts]

    def holding(self, known: Words, passage: int, word: int) -> tuple[int, str]:
        """The number of a word's line, and the text of that line and of every other that repeats some of a passage."""
        owners, (start, end) = self._words.owners, known.bounds[passage : passage + 2]
        wanted = known.span(np.arange(start, end - _COPIED_RUN + 1), _COPIED_RUN)
        found = map(slice, np.searchsorted(self._runs, wanted), np.searchsorted(self._runs, wanted, "right"))
        starts = np.concatenate([self._starts[:0], *(self._starts[equal] for equal in found)])
        first = int(np.searchsorted(self._words.bounds[1:], word, "right"))
        repeats = np.bincount(np.concatenate([[first], owners[starts], owners[starts + _COPIED_RUN - 1]]))
        return first, "\n".join(compress(self._lines, repeats.tolist()))


def _copied(known: Passages, copies: Copies, batch: Sequence[Text]) -> Iterator[tuple[Hit, _Piece]]:
    wholes = [_Piece(text, "\n".join(text.fields), text.line) for text in batch]
    words = Words([piece.text for piece in wholes])
    by_line, written = {}, {}
    for hit in chain(copies.equal(words), copies.within(words)):
        piece = wholes[hit.text]
        if not piece.source.is_record:
            if hit.text not in by_line:
                by_line[hit.text] = _Lines(piece.text)
            number, copied = by_line[hit.text].holding(known.words, hit.passage, hit.word)
            piece = piece._replace(line=piece.line + number, copied=copied)
        if len(piece.text) > _EXCERPT:
            if hit.text not in written:
                written[hit.text] = written_words(piece.text)
            excerpt = "".join(written[hit.text].slice(max(hit.word - _LEAD_IN, 0), _EXCERPT))
            piece = piece._replace(text=excerpt[:_EXCERPT])
        yield hit, piece
    # A short field beside a long one is a label or a flag, which a case may equal by chance.
    parts = [
        _Piece(text, part, text.line)
        for text in batch
        if len(text.fields) > 1
        for least in [min(_SHORTEST_PIECE, max(map(_size, text.fields)))]
        for part in text.fields
        if _size(part) >= least
    ]
    for hit in copies.equal(Words([piece.text for piece in parts])):
        yield hit, parts[hit.text]._replace(text=parts[hit.text].text[:_EXCERPT])
    # A case too short to be sought inside a line can still be the whole of one.
    lines = [
        piece._replace(text=line, line=piece.line + number * (not piece.source.is_record))
        for piece in wholes
        if copies.has_short
        for number, line in enumerate(piece.text.split("\n"))
        if _SHORTEST_PIECE <= _size(line.strip()) <= _LONGEST_SHORT_LINE
    ]
    for hit in copies.equal(Words([piece.text for piece in lines])):
        yield hit._replace(kind="contained"), lines[hit.text]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _reworded(known: Passages, loose: Sequence[Similar], batch: Sequence[Text]) -> Iterator[tuple[Hit, _Piece]]:
    pieces = _pieces(batch) if loose else []
    texts = [piece.text for piece in pieces]
    words = Words(texts)
    own = unshared(words, known.template)
    for matcher in loose:
        for hit in matcher.find(words, own, texts):
            yield hit, pieces[hit.text]._replace(text=words.wording(hit.text, texts[hit.text], own))


def _pieces(batch: Sequence[Text]) -> list[_Piece]:
    """What could be one reworded case: a record, each of its fields, and their paragraphs and lines."""
    pieces = []
    for source in batch:
        long = [part for part in source.fields if _size(part) >= _SHORTEST_PIECE]
        found = dict.fromkeys([part.strip() for part in ("\n".join(long), *long)] if source.is_record else [], 0)
        for part in long:
            rows = list(enumerate(part.split("\n")))
            for filled, group in groupby(rows, lambda row: bool(row[1].strip())):
                lines = list(group)
                for number, text in [(lines[0][0], "\n".join(text for _, text in lines)), *lines] if filled else []:
                    found.setdefault(text.strip(), 0 if source.is_record else number)
        pieces += [_Piece(source, text, source.line + n) for text, n in found.items() if _size(text) >= _SHORTEST_PIECE]
    return pieces
