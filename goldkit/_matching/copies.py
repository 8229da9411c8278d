"""Exact and contained matches: a passage that was copied, perhaps with edits, perhaps into a longer text."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._matching.passages import EDITED, SHARED, VERBATIM, Passages
from goldkit._matching.tokens import BATCH_WORDS, Words, batches
from goldkit._stats.overlap import Flags, Hashes, Places, best_window, holders

_GRAM = 3
_WINDOW = 1.5
# The fewest words at which a part of an input, found alone, stands for the input.
_TELLING = 3


class Hit(NamedTuple):
    """A passage found in a text. `word` is where the match starts, counted within the text."""

    text: int
    passage: int
    kind: str
    similarity: float
    word: int = 0


class Copies:
    """An index of passages by their runs of three words."""

    def __init__(self, known: Passages) -> None:
        words, own = known.words, known.own
        self._words = words
        starts, hashes = words.grams(_GRAM)
        inputs = holders(hashes, known.owners[words.owners[starts]])
        telling = words.sizes(own) >= _TELLING
        is_input = np.arange(len(known.texts)) < len(known.cases)
        whole, bare = (keys.to_frame().with_row_index("passage") for keys in (words.keys(), words.keys(own)))
        self._keys = pl.concat([whole.filter(telling | is_input), bare.filter(telling)]).unique()
        self.has_short = bool((words.sizes() < VERBATIM).any())
        self._anchors = _anchors(words, own, starts, hashes, inputs)

        # Each passage's own runs, each once, with how many inputs hold it, up to SHARED; and the words they span.
        self._runs: dict[int, tuple[Hashes, Places]] = {}
        self._lengths: dict[int, int] = {}
        is_own, edges = (own[:-2] & own[1:-1] & own[2:])[starts], np.searchsorted(starts, words.bounds)
        for passage in np.flatnonzero(words.sizes(own) >= EDITED).tolist():
            mine = edges[passage] + np.flatnonzero(is_own[edges[passage] : edges[passage + 1]])
            if len(mine):
                wanted, first = np.unique(hashes[mine], return_index=True)
                self._runs[passage] = wanted, inputs[mine[first]].clip(max=SHARED).astype(np.int8)
                self._lengths[passage] = int(starts[mine[-1]] - starts[mine[0]]) + _GRAM
        del starts, hashes, inputs
        # How many runs EDITED words make, in each passage's script. One field of several needs twice the words.
        self._fewest = np.where(is_input, EDITED, 2 * EDITED) * np.diff(words.bounds) / words.sizes() - _GRAM + 1
        rare = [wanted[holding < SHARED] for wanted, holding in self._runs.values()]
        self._rare_counts = np.zeros(len(known.texts), np.int64)
        self._rare_counts[[*self._runs]] = [*map(len, rare)]
        passages = np.repeat(np.arange(len(known.texts), dtype=np.int32), self._rare_counts)
        self._rare = pl.DataFrame({"passage": passages, "hash": np.concatenate([np.zeros(0, np.uint64), *rare])})

    def equal(self, words: Words) -> Iterator[Hit]:
        """The texts that are a passage, with or without its template."""
        found = words.keys().to_frame().with_row_index("text").join(self._keys, on="key")
        for text, passage in found.select("text", "passage").iter_rows():
            yield Hit(text, passage, "exact", 1.0)

    def within(self, words: Words, *, itself: bool = False) -> Iterator[Hit]:
        """The passages inside texts. With `itself`, the texts are the passages, and none is found in itself.

        A text must hold a passage verbatim, or half of its runs, and eight words' worth, within 1.5 times its length.
        So that cases written to one pattern are told apart, it must also hold half of the runs that few other inputs
        share, and a quarter of those that none does.
        """
        starts, hashes = words.grams(_GRAM)
        edges = np.searchsorted(starts, words.bounds)
        for batch in batches(words.bounds, BATCH_WORDS):
            part = slice(edges[batch.start], edges[batch.stop])
            yield from self._within(words, starts[part], hashes[part], itself)

    def _within(self, words: Words, starts: Places, hashes: Hashes, itself: bool) -> Iterator[Hit]:
        grams = pl.DataFrame({"text": words.owners[starts], "start": starts, "hash": hashes})
        others = (pl.col("text") != pl.col("passage")) | (not itself)

        found = grams.join(self._anchors, on="hash").with_columns(pl.col("start") - pl.col("offset")).filter(others)
        text, start, length = (found[name].to_numpy() for name in ("text", "start", "length"))
        found = found.filter((start >= words.bounds[text]) & (start + length <= words.bounds[text + 1]))
        start, length, whole = (found[name].to_numpy() for name in ("start", "length", "whole"))
        found = found.filter(words.span(start, length) == whole)
        for index, passage, first in found.group_by("text", "passage").agg(pl.col("start").min()).iter_rows():
            yield Hit(index, passage, "contained", 1.0, first - int(words.bounds[index]))

        shared = grams.join(self._rare, on="hash").filter(others)
        candidates = shared.group_by("text", "passage").agg(held=pl.col("hash").n_unique())
        candidates = candidates.filter(2 * candidates["held"].to_numpy() >= self._rare_counts[candidates["passage"]])
        edges = np.searchsorted(starts, words.bounds)
        for index, passage in candidates.select("text", "passage").iter_rows():
            (wanted, inputs), size = self._runs[passage], self._lengths[passage]
            stretch = slice(edges[index], edges[index + 1])
            there = np.isin(hashes[stretch], wanted)
            places = starts[stretch][there]
            held, first = best_window(places, hashes[stretch][there], int(_WINDOW * size) - _GRAM + 1)
            sole = np.isin(wanted[inputs <= 1 + itself], hashes[stretch][there])
            fewest = self._fewest[passage]
            if held >= max(len(wanted) / 2, fewest) and (len(sole) < fewest or 4 * sole.sum() >= len(sole)):
                begins = int(places[first])
                kind = "near" if self._has_other_symbol(passage, words, index, begins) else "contained"
                yield Hit(index, passage, kind, held / len(wanted), begins - int(words.bounds[index]))

    def _has_other_symbol(self, passage: int, words: Words, text: int, begins: int) -> bool:
        """Whether a copy has one symbol in place of another, which can turn its meaning round."""
        start, end = self._words.bounds[passage : passage + 2]
        ours = self._words.symbols(start, end)
        if not ours:
            return False
        first, last = words.bounds[text : text + 2]
        theirs = words.symbols(max(begins - _GRAM, first), min(begins + end - start, last))
        return bool(ours - theirs and theirs - ours)


def _anchors(words: Words, own: Flags, starts: Places, hashes: Hashes, inputs: Places) -> pl.DataFrame:
    """The stretches to seek verbatim, each with its rarest run: whole passages, and from first own word to last."""
    stretches = {}
    for kept in (np.ones_like(own), own):
        for passage in np.flatnonzero(words.sizes(kept) >= VERBATIM).tolist():
            places = words.bounds[passage] + np.flatnonzero(kept[words.bounds[passage] : words.bounds[passage + 1]])
            stretches[places[0], places[-1] - places[0] + 1] = passage
    first, length = np.array([*stretches], np.int64).reshape(-1, 2).T
    spans = zip(np.searchsorted(starts, first), length - _GRAM + 1, strict=True)
    rarest = np.array([start + inputs[start : start + runs].argmin() for start, runs in spans], np.int64)
    return pl.DataFrame(
        {
            "passage": np.array([*stretches.values()], np.int64),
            "hash": hashes[rarest],
            "length": length,
            "offset": starts[rarest] - first,
            "whole": words.span(first, length),
        }
    )
