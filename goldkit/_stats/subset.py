"""A fair sample that is spread evenly over strata and difficulty, and how far estimates from it miss."""

from typing import NamedTuple

import numpy as np

from goldkit._stats.mean import Bounds
from goldkit._stats.regression import SUBSET, regress
from goldkit._stats.spread import Codes, Floats

# A large set gets fewer tries, as many as so many scores allow. 300 give the error to about 4%, and 40 to about 11%.
_FEWEST_TRIES, _SCORES_TRIED = 40, 10_000_000


class Pool(NamedTuple):
    """The cases to draw from. Groups and strata are numbered from 0, and `earlier` is cases × systems, with NaN."""

    groups: Codes
    strata: Codes
    earlier: Floats

    def groups_for(self, size: int) -> int:
        """How many whole groups hold about so many cases. An interval takes two."""
        count = int(self.groups.max()) + 1
        return min(max(round(size * count / len(self.groups)), 2), count)


def draw(pool: Pool, size: int, rng: np.random.Generator) -> np.ndarray:
    """Which cases to run. Every group has the same chance, so the subset is a fair sample for any later system."""
    count, wanted = int(pool.groups.max()) + 1, pool.groups_for(size)
    strata = np.zeros(count, dtype=int)
    strata[pool.groups] = pool.strata
    known = np.bincount(pool.groups, (~np.isnan(pool.earlier)).sum(axis=1))
    ease = np.bincount(pool.groups, np.nansum(pool.earlier, axis=1)) / np.maximum(known, 1)
    order = np.lexsort((rng.random(count), ease.round(12), strata))
    sizes = np.bincount(strata)
    ends = np.cumsum(np.append(0, sizes))
    shares = np.diff((ends * wanted + rng.integers(count)) // count)
    # Each stratum has a start of its own. With one for all, strata of a size would all give their hardest cases.
    stratum = np.repeat(np.arange(len(sizes)), shares)
    turn = np.arange(wanted) - (np.cumsum(shares) - shares)[stratum]
    places = (turn + rng.random(len(sizes))[stratum]) * sizes[stratum] / shares[stratum]
    return np.isin(pool.groups, order[ends[stratum] + places.astype(int)])


def left_out_error(pool: Pool, size: int, bounds: Bounds, rng: np.random.Generator, tries: int) -> float:
    """The root mean square miss of the earlier systems' scores, each left out of its own draw and estimate."""
    systems = pool.earlier.shape[1]
    tries = min(max(_SCORES_TRIED // pool.earlier.size, _FEWEST_TRIES), tries)
    misses = []
    for system in np.resize(rng.permutation(systems), tries):
        scores, others = pool.earlier[:, system], np.delete(pool.earlier, system, axis=1)
        seen = np.where(draw(pool._replace(earlier=others), size, rng), scores, np.nan)
        if not np.isnan(seen).all():
            misses.append(regress(others, seen, bounds, ridge=SUBSET, these_cases=True).estimate - np.nanmean(scores))
    return float(np.sqrt(np.mean(np.square(misses))))


def random_error(pool: Pool, size: int) -> float:
    """The same miss for the plain mean of as many groups, drawn at random. It is worked out, and not simulated."""
    count, wanted = int(pool.groups.max()) + 1, pool.groups_for(size)
    errors = np.nan_to_num(pool.earlier - np.nanmean(pool.earlier, axis=0)) / (~np.isnan(pool.earlier)).sum(axis=0)
    squares = np.mean([np.square(np.bincount(pool.groups, each)).sum() for each in errors.T])
    return float(np.sqrt(squares * count / max(count - 1, 1) * (count / wanted - 1)))
