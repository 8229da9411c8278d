"""Overlap between sequences of hashed words, and between vectors."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Hashes = NDArray[np.uint64]
Places = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
# Rows of unit length, in a dense array or a CSR array.
Vectors = Any

_BASE = 0x9E3779B97F4A7C15
_TABLE = 4_096
_BLOCK = 4_000_000
_DENSE_COLUMNS = 128
_CONSIDERED = 5
_TWIN = 0.8


def span_hasher(words: Hashes) -> Callable[[Places, Places | int], Hashes]:
    """A function of starts and lengths that hashes each such run of words, to the same value wherever it stands."""
    sums = _powers(_BASE, len(words) + 1)
    sums[1:] *= words
    np.cumsum(sums, out=sums)
    # A run's sum is divided by the base to the power of its start, which two short tables give.
    low = _powers(pow(_BASE, -1, 2**64), _TABLE)
    high = _powers(pow(_BASE, -_TABLE, 2**64), len(words) // _TABLE + 1)

    def span(starts: Places, lengths: Places | int) -> Hashes:
        shifted: Hashes = sums[starts + lengths] - sums[starts]
        return shifted * low[starts % _TABLE] * high[starts // _TABLE]

    return span


def _powers(base: int, count: int) -> Hashes:
    """The first powers of a number, from the zeroth, modulo 2**64."""
    powers = np.full(count, base, np.uint64)
    powers[0] = 1
    return np.cumprod(powers, out=powers)


def gram_starts(owners: Places, size: int) -> Places:
    """Where a run of `size` words starts and stays within one owner. Each owner's words are consecutive."""
    return np.flatnonzero(owners[size - 1 :] == owners[: max(len(owners) - size + 1, 0)])


def holders(hashes: Hashes, owners: Places) -> Places:
    """For each hash, the number of distinct owners that have it. Taking a range at a time spares memory."""
    counts, width = np.zeros(len(hashes), np.int32), int(owners.max(initial=0)) + 1
    ranges = (hashes >> np.uint64(60)).astype(np.uint8)
    for part in range(16):
        places = np.flatnonzero(ranges == part)
        _, groups = np.unique(hashes[places], return_inverse=True)
        pairs = np.sort(groups * width + owners[places])
        distinct = pairs[np.diff(pairs, prepend=-1) > 0]
        counts[places] = np.bincount(distinct // width)[groups]
    return counts


def covered(starts: Places, size: int, length: int) -> Flags:
    """Which of `length` words lie in a run of `size` from one of `starts`."""
    inside = np.zeros(length, bool)
    for step in range(size):
        inside[starts + step] = True
    return inside


def best_window(places: Places, grams: Hashes, width: int) -> tuple[int, int]:
    """The most distinct grams at ascending `places` that fit in `width`, and the first of them."""
    where, which = places.tolist(), grams.tolist()
    held: Counter[int] = Counter()
    best, first, tail = 0, 0, 0
    for place, gram in zip(where, which, strict=True):
        held[gram] += 1
        while place - where[tail] >= width or held[which[tail]] > 1:
            held[which[tail]] -= 1
            if not held[which[tail]]:
                del held[which[tail]]
            tail += 1
        if len(held) > best:
            best, first = len(held), tail
    return best, first


def tf_idf(rows: Places, columns: Places, height: int, rarity: NDArray[np.float32]) -> Vectors:
    """Unit vectors of sublinear counts times `rarity`, from the row and column of each word."""
    matrix = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(height, len(rarity)))
    matrix.data = (1 + np.log(matrix.data)) * rarity[matrix.indices]
    matrix.data /= np.repeat(np.sqrt((matrix * matrix).sum(axis=1)), np.diff(matrix.indptr))
    return matrix


class Cutoffs(NamedTuple):
    """A cosine counts from `sure` upwards, or from `floor` when it leads the next candidate by `lead`."""

    sure: float
    floor: float
    lead: float


def matches(queries: Vectors, known: Vectors, owners: Places, cutoffs: Cutoffs) -> Iterator[tuple[int, int, float]]:
    """The query, known row and cosine of each match. With `queries is known`, no row matches itself.

    The nearest row need not lead another row of its own owner, nor a twin of itself; a twin matches along with it.
    """
    most = min(_CONSIDERED, known.shape[0])
    for start, block in cosines(queries, known) if most else ():
        if queries is known:
            np.fill_diagonal(block[:, start:], 0)
        for row in np.flatnonzero(block.max(axis=1) >= cutoffs.floor):
            found = block[row]
            close = np.flatnonzero(found > found.max() - cutoffs.lead)
            close = close[np.argsort(-found[close], kind="stable")][:most]
            leads = len(close) == 1 or (len(close) < _CONSIDERED and _one_candidate(known, owners, close))
            for column in close[found[close] >= (cutoffs.floor if leads else cutoffs.sure)]:
                yield start + int(row), int(column), min(float(found[column]), 1.0)


def _one_candidate(known: Vectors, owners: Places, rows: Places) -> bool:
    rivals = rows[owners[rows] != owners[rows[0]]]
    return not len(rivals) or bool((known[rivals] @ known[rows[:1]].T).min() >= _TWIN)


def cosines(queries: Vectors, known: Vectors) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """Every cosine, a block of queries at a time."""
    step = max(_BLOCK // known.shape[0], 1)
    starts = range(0, queries.shape[0], step)
    if not sparse.issparse(known):
        yield from ((start, queries[start : start + step] @ known.T) for start in starts)
        return
    # The commonest words make up nearly all of a sparse product's work, and are far quicker as a dense one.
    common = np.argsort(-np.bincount(known.indices), kind="stable")[:_DENSE_COLUMNS]
    head, query_head, tail = known[:, common].toarray().T, queries[:, common], known.copy()
    tail.data[np.isin(tail.indices, common)] = 0
    tail.eliminate_zeros()
    tail = tail.T.tocsr()
    for start in starts:
        block = query_head[start : start + step].toarray() @ head
        block += (queries[start : start + step] @ tail).toarray()
        yield start, block
