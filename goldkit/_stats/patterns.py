"""Which of many yes/no features goes with a fall in score, allowing for how many were tried."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc, gammaln, softmax

from goldkit._stats.overlap import Cutoffs, Places, matches, tf_idf
from goldkit._stats.spread import Codes, Floats

_PERMUTATIONS = 999
# Groups trade values with others of their size, or of the nearest sizes where fewer than this many share one.
_FEWEST_ALIKE = 8
_BLOCK_CELLS = 2_000_000
# Near-copies share over three quarters of their words, as two texts of five words do if one word differs.
_NEAR = Cutoffs(sure=0.76, floor=0.76, lead=0.25)


def strongest_falls(features: sparse.csr_array, changes: Floats, groups: Codes | None = None) -> tuple[Floats, Floats]:
    """Each feature's score, and its one-sided p-value under Westfall and Young's max-T adjustment.

    `features` is features × cases, with ones, and no row is empty or full. A score is the standardized gap by which
    the mean change inside a feature lies below that outside it. Whole groups are permuted where there are any.
    """
    cases, inside = len(changes), features.sum(axis=1)
    unit = np.sqrt(inside * (cases - inside) / cases)

    def scores(values: Floats) -> Floats:
        centred = values - values.mean(axis=0)
        return np.asarray(-(features @ centred) / unit[:, None] / np.maximum(centred.std(axis=0), 1e-300))

    observed = scores(changes[:, None])[:, 0]
    rng, block = np.random.default_rng(0), max(_BLOCK_CELLS // max(features.shape), 1)
    largest = np.concatenate(
        [
            scores(changes[_permutations(cases, groups, min(block, _PERMUTATIONS - done), rng)].T).max(axis=0)
            for done in range(0, _PERMUTATIONS, block)
        ]
    )
    as_large = _PERMUTATIONS - np.searchsorted(np.sort(largest), observed - 1e-9)
    return observed, (1 + as_large) / (1 + _PERMUTATIONS)


def near_copies(texts: Places, words: Places, size: int) -> Codes:
    """A number for each of `size` texts, shared along chains of near-copies. Each distinct word of a text is a pair."""
    if not len(words):
        return np.arange(size)
    vectors = tf_idf(texts, words, size, np.ones(int(words.max()) + 1, np.float32))
    links = np.array([match[:2] for match in matches(vectors, vectors, np.arange(size), _NEAR)], int).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(links)), links.T), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def more_common_p(now: tuple[int, int], before: tuple[int, int]) -> float:
    """Fisher's one-sided p-value of a share having grown. Each side is a count, and the count that it is out of."""
    # scipy.stats has this too, but takes longer to load than a whole comparison does to run.
    (part, whole), (other_part, other_whole) = now, before
    both = part + other_part
    counts = np.arange(max(both - other_whole, 0), min(both, whole) + 1)
    cells = np.array([counts, whole - counts, both - counts, other_whole - both + counts])
    return min(float(softmax(-gammaln(cells + 1).sum(axis=0))[counts >= part].sum()), 1.0)


def above_share_p(part: int, whole: int, share: float) -> float:
    """The one-sided binomial p-value of a count being more than a share of the whole."""
    return float(bdtrc(part - 1, whole, share))


def _permutations(cases: int, groups: Codes | None, times: int, rng: np.random.Generator) -> Codes:
    """For each of some permutations, the case whose value each case takes."""
    if groups is None:
        return rng.permuted(np.tile(np.arange(cases), (times, 1)), axis=1)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    place = np.argsort(np.argsort(group, kind="stable")) - starts[group]
    shuffled = np.argsort(group + rng.random((times, cases)), axis=1)
    classes = _size_classes(sizes)
    donors = np.empty((times, len(sizes)), dtype=np.int64)
    donors[:, np.argsort(classes, kind="stable")] = np.argsort(classes + rng.random(donors.shape), axis=1)
    donor = donors[:, group]
    # A smaller donor's values come round again, which errs toward finding nothing.
    return np.take_along_axis(shuffled, starts[donor] + place % sizes[donor], axis=1)


def _size_classes(sizes: Codes) -> Codes:
    """Classes of groups of like size. The largest few join the class before theirs."""
    _, index, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    classes, current, held = [], 0, 0
    for groups, left in zip(counts, np.cumsum(counts[::-1])[::-1], strict=True):
        if held >= _FEWEST_ALIKE and left >= _FEWEST_ALIKE:
            current, held = current + 1, 0
        classes.append(current)
        held += groups
    return np.array(classes)[index]
