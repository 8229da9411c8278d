"""Every match of a dataset's cases, with outside material and with each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, product
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._dataset.case import Case
from goldkit._files.corpus import Corpus, Text
from goldkit._files.progress import progress
from goldkit._matching.copies import Copies, Hit
from goldkit._matching.passages import VERBATIM, Passages, unshared
from goldkit._matching.similar import Near, Similar
from goldkit._matching.tokens import Words, written_words

KINDS = ("exact", "contained", "near", "semantic")
PLACES = ("outside", "across_splits", "across_groups", "inside")
COPIED = pl.col("kind").is_in(KINDS[:2])
OUTSIDE = pl.col("where") == "outside"
# A text that many cases hold would give too many pairs to read, so each is paired with this many of each split.
PAIRED_COPIES = 5

_BATCH_CHARACTERS = 1_500_000
# Of a long text that holds a copy, this many characters are kept, from this many words before the copy.
_EXCERPT, _LEAD_IN = 1_200, 5
# In bytes of UTF-8, which evens out scripts that write a word with one or two characters.
_SHORTEST_PIECE, _LONGEST_SHORT_LINE = 10, 80


class Match(NamedTuple):
    """`other` is a case's id, an outside id, or a file and line. `text` is the outside text that matched."""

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


class _Piece(NamedTuple):
    source: Text
    text: str
    line: int


def outside(known: Passages, copies: Copies, corpus: Corpus, loose: Sequence[Similar] = ()) -> list[Match]:
    """Each case's best match in each record or plain file."""
    best: dict[tuple[object, ...], Match] = {}
    for batch in _batches(corpus, "Searching"):
        for hit, (source, text, line) in chain(_copied(copies, batch), _reworded(known, loose, batch)):
            other = source.id or f"{source.file}:{line}"
            for case in known.cases[known.owners[hit.passage]]:
                found = (hit.kind, hit.similarity, "outside", source.file, None, source.is_record, hit.passage, text)
                _keep(best, (case.id, source.file, source.is_record and other), Match(case.id, other, *found))
    return list(best.values())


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


def _copied(copies: Copies, batch: Sequence[Text]) -> Iterator[tuple[Hit, _Piece]]:
    wholes = [_Piece(text, "\n".join(text.fields), text.line) for text in batch]
    words = Words([piece.text for piece in wholes])
    line_ends, written = {}, {}
    for hit in chain(copies.equal(words), copies.within(words)):
        piece = wholes[hit.text]
        if not piece.source.is_record:
            if hit.text not in line_ends:
                line_ends[hit.text] = Words(piece.text.split("\n")).bounds[1:]
            piece = piece._replace(line=piece.line + int(np.searchsorted(line_ends[hit.text], hit.word, "right")))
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
