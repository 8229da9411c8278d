"""What to look for: each distinct input and its main fields, with the wording that cases share set aside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from goldkit._dataset.case import Case
from goldkit._files.texts import Field, fields
from goldkit._matching.tokens import Words
from goldkit._stats.overlap import Flags, Hashes, Places, covered, holders

# Wording that this many distinct inputs share says nothing about any one of them.
SHARED = 5
# The fewest words that are sought verbatim inside a longer text, and the fewest that are sought with edits.
VERBATIM, EDITED = 5, 8
# A field of this many words that two inputs share is a document or an instruction, and not a case.
_CONTEXT = 50

Template = dict[int, Hashes]


@dataclass(frozen=True)
class Passages:
    """Whole inputs first, so that passage `i` is input `i`; then the main fields of the inputs that have several.

    Attributes:
        cases: The cases of each input: more than one when they are exact copies.
        owners: The input of each passage.
        own: Whether each word is its input's own, and not a template's or a system message's.
        template: The hashes of the template's runs of words, by their length.
    """

    cases: list[list[Case]]
    owners: Places
    texts: list[str]
    words: Words
    own: Flags
    template: Template

    def wording(self, passage: int) -> str:
        return self.words.wording(passage, self.texts[passage], self.own)


def passages(cases: Iterable[Case]) -> Passages:
    """The passages of the cases that have any words, in an order that does not depend on theirs."""
    ordered = sorted(cases, key=lambda case: case.id)
    parts = [list(fields(case.input)) for case in ordered]
    copies: dict[str, list[Case]] = {}
    inputs = []
    for case, own_parts, key in zip(ordered, parts, Words(list(map(_joined, parts))).keys(), strict=True):
        if key and key not in copies:
            inputs.append(own_parts)
        if key:
            copies.setdefault(key, []).append(case)
    flat = [part for each in inputs for part in each]
    owners = np.repeat(np.arange(len(inputs)), [len(each) for each in inputs]).astype(np.int64)
    words = Words([part.text for part in flat])
    fewest = min(SHARED, max(len(inputs), 3))
    widely = max(fewest, len(inputs) // 5)
    template = {size: shared_runs(words, owners, size, least) for size, least in ((5, widely), (13, fewest))}
    uses = Counter(text for each in inputs for text in {part.text for part in each})
    stock = np.array([part.instruction or uses[part.text] >= widely for part in flat], bool)
    own = unshared(words, template) & ~stock[words.owners]

    sizes = words.sizes(own)
    main = [
        index
        for start, end in pairwise(np.searchsorted(owners, np.arange(len(inputs) + 1)))
        if end - start > 1
        for index in range(start, end)
        if sizes[index] and sizes[index] >= min(EDITED, sizes[start:end].max())
        if uses[flat[index].text] < (fewest if sizes[index] < _CONTEXT else 2)
    ]
    texts = [*map(_joined, inputs), *(flat[index].text for index in main)]
    own = np.concatenate([own, own[np.isin(words.owners, main)]])
    owners = np.concatenate([np.arange(len(inputs)), owners[main]])
    # Unless some input has several fields, the passages are the fields.
    words = words if len(flat) == len(inputs) else Words(texts)
    return Passages(list(copies.values()), owners, texts, words, own, template)


def unshared(words: Words, template: Template) -> Flags:
    """Which words lie outside the template."""
    own = np.ones(len(words.owners), bool)
    for size, shared in template.items():
        if len(shared):
            starts, hashes = words.grams(size)
            own &= ~covered(starts[pl.Series(hashes).is_in(pl.Series(shared).implode()).to_numpy()], size, len(own))
    return own


def _joined(parts: Sequence[Field]) -> str:
    return "\n".join(part.text for part in parts)


def shared_runs(words: Words, owners: Places, size: int, least: int) -> Hashes:
    """The runs of `size` words that at least `least` inputs hold."""
    starts, hashes = words.grams(size)
    counts = np.zeros(len(words.owners), np.int32)
    counts[starts] = holders(hashes, owners[words.owners[starts]])
    # A run that overlaps a far commoner one is the template's end plus a common opening, such as "What is the".
    nearby = pl.Series(counts).rolling_max(2 * size - 1, min_samples=1, center=True).to_numpy()
    return np.unique(hashes[((counts >= least) & (2 * counts > nearby))[starts]])
