"""Texts as hashed words, with letter case, punctuation, spacing and optional marks gone. A symbol is a word."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from goldkit._stats.overlap import Flags, Hashes, Places, gram_starts, span_hasher

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A sum stays one word, so that 12+3 and 12-3 differ.
_NUMBER = r"\d+(?:[.,]\d+| ?[-+*/×÷^] ?\d+)*"
# Where a script has no spaces, a word is one character with the vowels and marks that are written around it.
_CHARACTER = rf"[เ-ไເ-ໄ]?[\p{{L}}&&[{_UNSPACED}]][\p{{M}}ะาๅະາー]*"
# Signs of sums and money, and emoji. Those that only draw a table or mark up text are punctuation.
_SIGN = r"[[\p{Sm}\p{Sc}\p{So}%]--[|~\u2190-\u21ff\u2500-\u25ff\ufffd]]"
_SYMBOL = rf"[<>=!]=|{_SIGN}"
_WORD = rf"{_NUMBER}|{_SYMBOL}|{_CHARACTER}|[\p{{L}}\p{{M}}--[{_UNSPACED}]]+"
_ESCAPE = re.compile(r"\\+(?:[nrt]|u([0-9a-fA-F]{4}))")
# Symbols that belong to the file around a text: a quotation's margin, an arrow, and the joint of two string literals.
_MARKUP = re.compile(r"""^[ \t]*>[> \t]*(?![=\d])|[-=]+>|(?<=["'])[ \t]*\+|\+(?=[ \t]+["'])""", re.MULTILINE)
_TAG = re.compile(r"<(/?[A-Za-z][\w-]*(?: [^<>\n]*=[^<>\n]*| ?/)?)>")
_SPELT = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!="})
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff\ud800-\udfff"
    "\U000e0100-\U000e01ef]"
)
# Marks that a writer may add or leave out of the same word. The vowels of Thai or Devanagari are not among them.
_OPTIONAL = re.compile(
    "[\u0610-\u061a\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed\u08ca-\u08ff"  # Arabic
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"  # Hebrew points and cantillation
    "\u0711\u0730-\u074a\u0816-\u082d\u0859-\u085b"  # Syriac, Samaritan and Mandaic points
    "\u135d-\u135f\u0951-\u0954\u1cd0-\u1ce8\u302a-\u302f]"  # Ethiopic length, Vedic accents, East Asian tones
    "|(?<=[\u0400-\u052f])[\u0300\u0301]"  # stress in Cyrillic
)
# Marks that are often dropped, and yet can tell two words apart: accents, hamza and nukta. Runs of words are compared
# without them, where the neighbours settle which word is meant. An exact match keeps them.
_ACCENTS = r"[\u0300-\u036f\u0653-\u0655\u093c\u09bc\u0a3c\u0abc\u0b3c]"
_STROKED = {"đ": "d", "ł": "l", "ø": "o", "ı": "i"}
_STEM = 5
_BATCH_CHARACTERS = 2_000_000
BATCH_WORDS = 400_000


class Words:
    """The words of many texts, end to end. Text `i` holds the words from `bounds[i]` to `bounds[i + 1]`.

    Each word is kept as its place in a vocabulary, and texts are split a batch at a time, to spare memory.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        sizes, codes, self._vocabulary = [], [], pl.Series(dtype=pl.String)
        for batch in batches(np.cumsum([0, *map(len, texts)]), _BATCH_CHARACTERS):
            cleaned = pl.Series([_clean(text).casefold() for text in texts[batch]], dtype=pl.String)
            found = cleaned.str.extract_all(_WORD)
            words = found.explode().drop_nulls()
            distinct = words.unique()
            sizes.append(found.list.len().to_numpy())
            places = words.cast(pl.Enum(distinct)).to_physical().to_numpy()
            codes.append(places.astype(np.int32) + len(self._vocabulary))
            self._vocabulary.append(distinct.str.replace_many({",": "", " ": ""}))
        self._vocabulary = self._vocabulary.rechunk()
        self._codes = np.concatenate(codes)
        self.bounds: Places = np.cumsum(np.concatenate([[0], *sizes]), dtype=np.int64)
        self.owners = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(self.bounds))

    @cached_property
    def _unaccented(self) -> pl.Series:
        words = self._vocabulary
        places = (words.str.len_bytes() > words.str.len_chars()).arg_true()
        bare = words.gather(places).str.normalize("NFD").str.replace_all(_ACCENTS, "").str.replace_many(_STROKED)
        return words.clone().scatter(places, bare.str.normalize("NFC"))

    def _holding(self, pattern: str) -> Flags:
        found: Flags = self._vocabulary.str.contains(pattern).to_numpy()[self._codes]
        return found

    @cached_property
    def _unspaced(self) -> Flags:
        return self._holding(f"[{_UNSPACED}]")

    @cached_property
    def lettered(self) -> Flags:
        """Which words are neither numbers nor symbols."""
        return self._holding(r"\p{L}")

    def symbols(self, start: int, end: int) -> set[str]:
        """The symbols among a stretch of the words."""
        return set(self._vocabulary.gather(self._codes[start:end][self._is_symbol[start:end]]))

    @cached_property
    def _is_symbol(self) -> Flags:
        return self._holding(r"^[^\p{L}\p{M}\d]")

    @cached_property
    def span(self) -> Callable[[Places, Places | int], Hashes]:
        return span_hasher(self._unaccented.hash().to_numpy()[self._codes])

    def sizes(self, kept: Flags | bool = True) -> NDArray[np.float64]:
        """Each text's length in words. A character of an unspaced script is about half of one."""
        halves = np.zeros(len(self.owners) + 1, np.int32)
        halves[1:] = (2 - self._unspaced.view(np.int8)) * kept
        return np.diff(np.cumsum(halves, out=halves)[self.bounds]) / 2

    def grams(self, size: int) -> tuple[Places, Hashes]:
        """The start and hash of every run of `size` words within a text."""
        starts = gram_starts(self.owners, size)
        hashes = np.empty(len(starts), np.uint64)
        for first in range(0, len(starts), BATCH_WORDS):
            hashes[first : first + BATCH_WORDS] = self.span(starts[first : first + BATCH_WORDS], size)
        return starts, hashes

    def keys(self, kept: Flags | bool = True) -> pl.Series:
        """Each text's words run together, which is equal for exact copies. Null for a text with none."""
        keys = pl.Series("key", dtype=pl.String).clear(len(self.bounds) - 1)
        kept = np.broadcast_to(kept, len(self.owners))
        for batch in batches(self.bounds, BATCH_WORDS):
            start, end = self.bounds[batch.start], self.bounds[batch.stop]
            places = start + np.flatnonzero(kept[start:end])
            rows = pl.DataFrame({"text": self.owners[places], "word": self._vocabulary.gather(self._codes[places])})
            joined = rows.group_by("text").agg(pl.col("word").str.join(""))
            keys.scatter(joined["text"], joined["word"])
        return keys

    def letters(self) -> str:
        """Each letter that the words use, once."""
        return "".join(filter(str.isalpha, set(self._vocabulary.str.join("").item())))

    def terms(self, kept: Flags) -> Iterator[tuple[int, Places, Hashes]]:
        """What near matching counts: stems, whole numbers and pairs of unspaced characters.

        For each batch it gives the number of texts, the text of each term, counted within the batch, and the terms.
        """
        word = pl.col("word")
        stem = pl.when(word.str.contains(r"^\d")).then(word).otherwise(word.str.head(_STEM))
        stems = self._unaccented.to_frame("word").select(stem.hash()).to_series().to_numpy()
        for batch in batches(self.bounds, BATCH_WORDS):
            part = slice(self.bounds[batch.start], self.bounds[batch.stop])
            owners, own = self.owners[part] - batch.start, kept[part]
            unspaced = own & self._unspaced[part]
            pairs = np.flatnonzero(unspaced[:-1] & unspaced[1:] & (owners[:-1] == owners[1:]))
            terms = np.concatenate([stems[self._codes[part][own]], self.span(part.start + pairs, 2)])
            yield batch.stop - batch.start, np.concatenate([owners[own], owners[pairs]]), terms

    def wording(self, index: int, text: str, kept: Flags) -> str:
        """Text `index` as it was written, with an ellipsis for each run of words that is not kept."""
        keep = kept[self.bounds[index] : self.bounds[index + 1]].tolist()
        if all(keep):
            return _INVISIBLE.sub("", text).strip()
        words = zip(written_words(text), keep, [False, *keep], strict=False)
        parts = [word if is_kept else "… " for word, is_kept, follows_kept in words if is_kept or follows_kept]
        return "".join(parts).removesuffix("… ").strip()


def batches(bounds: Places, size: int) -> list[slice]:
    """Stretches of whole texts, each about `size` long, from the bounds of the texts. There is at least one."""
    cuts = np.flatnonzero(np.diff(bounds[:-1] // size)) + 1
    return [slice(start, end) for start, end in pairwise([0, *cuts.tolist(), len(bounds) - 1])]


def written_words(text: str) -> pl.Series:
    """Each word of a text with its letter case, and the spaces and punctuation after it."""
    return pl.Series([_clean(text)]).str.extract_all(rf"(?:{_WORD})[^\p{{L}}\d{_SIGN}]*").explode().drop_nulls()


def are_opposed(one: str, other: str) -> bool:
    """Whether each text has a symbol that the other lacks, as with `<=` and `>=`, or `$` and `€`."""
    ours, theirs = map(set, pl.Series([_clean(one), _clean(other)]).str.extract_all(_SYMBOL).to_list())
    return bool(ours - theirs and theirs - ours)


def _clean(text: str) -> str:
    """NFKC without optional marks. Escapes are undone, so that a case is found in a string literal of source code."""
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    if ">" in text or "+" in text:
        text = _MARKUP.sub(" ", _TAG.sub(r"[\1]", text))
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    # Fully vowelled Arabic marks a silent alef with a letter of its own.
    return _OPTIONAL.sub("", text).replace("\u0671", "\u0627").translate(_SPELT)
