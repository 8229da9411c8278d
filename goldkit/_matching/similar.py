"""Near and semantic matches: a passage said in other words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import polars as pl
from scipy import sparse

from goldkit._files.embeddings import Embed
from goldkit._matching.copies import Hit
from goldkit._matching.passages import Passages
from goldkit._matching.tokens import Words
from goldkit._stats.overlap import Cutoffs, Flags, Places, Vectors, matches, tf_idf

CUTOFFS = {"near": Cutoffs(sure=0.9, floor=0.4, lead=0.15), "semantic": Cutoffs(sure=0.95, floor=0.75, lead=0.1)}
# Cases of one set share a subject and a style, so two of them must be more alike than a case and an outside text.
_STRICTER_INSIDE = 0.1
_FEWEST_WORDS = 4
# Among many texts, some share a rare word or two with a short case by chance. So the rarities of the shared words must
# add up to this many times the logarithm of the number of texts.
_EVIDENCE = 2


class Similar:
    """The passages as vectors of one kind."""

    kind: str

    def __init__(self, known: Passages) -> None:
        self._known = known
        self._rows, self._vectors = self._measured(known.words, known.own, known.texts)

    def vectors(self, words: Words, own: Flags, texts: Sequence[str], rows: Places) -> Vectors:
        raise NotImplementedError

    def beyond_chance(self, vector: Vectors, known: Vectors) -> bool:
        return True

    def find(self, words: Words, own: Flags, texts: Sequence[str]) -> Iterator[Hit]:
        """The passages that outside texts resemble."""
        rows, vectors = self._measured(words, own, texts)
        if len(rows) and len(self._rows):
            cutoffs, owners = CUTOFFS[self.kind], self._known.owners[self._rows]
            for row, passage, cosine in matches(vectors, self._vectors, owners, cutoffs):
                if cosine >= cutoffs.sure or self.beyond_chance(vectors[[row]], self._vectors[[passage]]):
                    yield Hit(int(rows[row]), int(self._rows[passage]), self.kind, cosine)

    def inside(self) -> Iterator[Hit]:
        """The inputs that resemble each other. Short of being nearly the same, each must be the other's match."""
        rows = self._rows[self._rows < len(self._known.cases)]
        if len(rows):
            cutoffs, vectors = CUTOFFS[self.kind], self._vectors[: len(rows)]
            cutoffs = cutoffs._replace(floor=cutoffs.floor + _STRICTER_INSIDE)
            found = {(one, other): cosine for one, other, cosine in matches(vectors, vectors, rows, cutoffs)}
            for (one, other), cosine in found.items():
                if cosine >= cutoffs.sure or (other, one) in found:
                    yield Hit(int(rows[one]), int(rows[other]), self.kind, cosine)

    def _measured(self, words: Words, own: Flags, texts: Sequence[str]) -> tuple[Places, Vectors]:
        rows = np.flatnonzero(words.sizes(own) >= _FEWEST_WORDS)
        return rows, self.vectors(words, own, texts, rows) if len(rows) else None


class Stems:
    """TF-IDF of word stems. Rarity is counted over all the texts given, whatever their order."""

    def __init__(self, batches: Iterable[tuple[Words, Flags]]) -> None:
        counts, self.texts = pl.DataFrame(schema={"term": pl.UInt64, "len": pl.get_index_type()}), 0
        for words, own in batches:
            counts = pl.concat([counts, _term_counts(words, own)]).group_by("term").sum()
            self.texts += len(words.bounds) - 1
        counts = counts.sort("term")
        self._terms = counts["term"].to_numpy()
        self.rarity = (1 + np.log((1 + self.texts) / (1 + counts["len"].to_numpy()))).astype(np.float32)

    def vectors(self, words: Words, own: Flags) -> Vectors:
        parts = []
        for height, owners, terms in words.terms(own):
            # A file that changed since it was counted may hold a term beyond the last.
            columns = np.searchsorted(self._terms, terms).clip(max=len(self._terms) - 1)
            parts.append(tf_idf(owners, columns.astype(np.int32), height, self.rarity))
        return sparse.vstack(parts, format="csr")


class Near(Similar):
    """The same rare words, among the passages and all of `outside`."""

    kind = "near"

    def __init__(self, known: Passages, outside: Iterable[tuple[Words, Flags]] = ()) -> None:
        self._stems = Stems(chain([(known.words, known.own)], outside))
        super().__init__(known)

    def beyond_chance(self, vector: Vectors, known: Vectors) -> bool:
        shared = self._stems.rarity[np.intersect1d(vector.indices, known.indices)]
        return bool(shared.sum() >= _EVIDENCE * np.log(1 + self._stems.texts))

    def vectors(self, words: Words, own: Flags, texts: Sequence[str], rows: Places) -> Vectors:
        return self._stems.vectors(words, own)[rows]


class Semantic(Similar):
    """A model's embeddings. A text that it cannot read has a vector of zeros, which matches nothing."""

    kind = "semantic"

    def __init__(self, known: Passages, embed: Embed) -> None:
        self._embed = embed
        super().__init__(known)

    @property
    def unread(self) -> set[str]:
        """The ids of the cases that the model cannot read."""
        rows = self._rows[~self._vectors.any(axis=1)] if len(self._rows) else ()
        return {case.id for row in rows if row < len(self._known.cases) for case in self._known.cases[row]}

    def vectors(self, words: Words, own: Flags, texts: Sequence[str], rows: Places) -> Vectors:
        return self._embed([words.wording(row, texts[row], own) for row in rows])


def _term_counts(words: Words, own: Flags) -> pl.DataFrame:
    """How many texts hold each term."""
    found = (pl.DataFrame({"text": owners, "term": terms}) for _, owners, terms in words.terms(own))
    return pl.concat(each.unique().group_by("term").len() for each in found).group_by("term").sum()
