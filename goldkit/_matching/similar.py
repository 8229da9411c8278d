"""Near and semantic matches: a passage said in other words."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from goldkit._files.embeddings import Embed
from goldkit._matching.copies import Hit
from goldkit._matching.passages import Passages
from goldkit._matching.tokens import Words
from goldkit._stats.overlap import Flags, Places, Rule, Vectors, matches, tf_idf

RULES = {"near": Rule(sure=0.9, floor=0.4, lead=0.15), "semantic": Rule(sure=0.95, floor=0.75, lead=0.1)}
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

    def suits(self, words: Words, own: Flags) -> Flags:
        return words.sizes(own) >= _FEWEST_WORDS

    def beyond_chance(self, vector: Vectors, known: Vectors) -> bool:
        return True

    def find(self, words: Words, own: Flags, texts: Sequence[str]) -> Iterator[Hit]:
        """The passages that outside texts resemble."""
        rows, vectors = self._measured(words, own, texts)
        if len(rows) and len(self._rows):
            rule, owners = RULES[self.kind], self._known.owners[self._rows]
            for row, passage, cosine in matches(vectors, self._vectors, owners, rule):
                if cosine >= rule.sure or self.beyond_chance(vectors[[row]], self._vectors[[passage]]):
                    yield Hit(int(rows[row]), int(self._rows[passage]), self.kind, cosine)

    def inside(self) -> Iterator[Hit]:
        """The inputs that resemble each other. Short of being nearly the same, each must be the other's match."""
        rows = self._rows[self._rows < len(self._known.cases)]
        if len(rows):
            rule, vectors = RULES[self.kind], self._vectors[: len(rows)]
            rule = rule._replace(floor=rule.floor + _STRICTER_INSIDE)
            found = {(one, other): cosine for one, other, cosine in matches(vectors, vectors, rows, rule)}
            for (one, other), cosine in found.items():
                if cosine >= rule.sure or (other, one) in found:
                    yield Hit(int(rows[one]), int(rows[other]), self.kind, cosine)

    def _measured(self, words: Words, own: Flags, texts: Sequence[str]) -> tuple[Places, Vectors]:
        rows = np.flatnonzero(self.suits(words, own))
        return rows, self.vectors(words, own, texts, rows) if len(rows) else None


class Near(Similar):
    """TF-IDF of word stems. Rarity is counted over the passages and all of `outside`, whatever its order."""

    kind = "near"

    def __init__(self, known: Passages, outside: Iterable[tuple[Words, Flags]] = ()) -> None:
        counts, texts = _term_counts(known.words, known.own), len(known.texts)
        for words, own in outside:
            counts = pl.concat([counts, _term_counts(words, own)]).group_by("term").sum()
            texts += len(words.bounds) - 1
        counts = counts.sort("term")
        self._terms = counts["term"].to_numpy()
        self._rarity = (1 + np.log((1 + texts) / (1 + counts["len"].to_numpy()))).astype(np.float32)
        self._evidence = _EVIDENCE * np.log(1 + texts)
        super().__init__(known)

    def beyond_chance(self, vector: Vectors, known: Vectors) -> bool:
        return bool(self._rarity[np.intersect1d(vector.indices, known.indices)].sum() >= self._evidence)

    def vectors(self, words: Words, own: Flags, texts: Sequence[str], rows: Places) -> Vectors:
        parts = []
        for height, owners, terms in words.terms(own):
            # A file that changed since it was counted may hold a term beyond the last.
            columns = np.searchsorted(self._terms, terms).clip(max=len(self._terms) - 1)
            parts.append(tf_idf(owners, columns.astype(np.int32), height, self._rarity))
        return sparse.vstack(parts, format="csr")[rows]


class Semantic(Similar):
    """A model's embeddings."""

    kind = "semantic"

    def __init__(self, known: Passages, embed: Embed, *, english: bool) -> None:
        self._embed, self._english = embed, english
        super().__init__(known)

    def suits(self, words: Words, own: Flags) -> Flags:
        # To an English model, any two Thai texts are the same.
        return super().suits(words, own) & (words.mostly_latin(own) | (not self._english))

    def vectors(self, words: Words, own: Flags, texts: Sequence[str], rows: Places) -> Vectors:
        return self._embed([words.wording(row, texts[row], own) for row in rows])


def _term_counts(words: Words, own: Flags) -> pl.DataFrame:
    """How many texts hold each term."""
    found = (pl.DataFrame({"text": owners, "term": terms}) for _, owners, terms in words.terms(own))
    return pl.concat(each.unique().group_by("term").len() for each in found).group_by("term").sum()
