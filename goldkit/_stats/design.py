"""A planned evaluation: how its cases vary, how often each is run, and how they fall into groups."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from goldkit._stats.spread import Floats

# Pairs of a group size and how many groups have it. Empty for independent cases.
GroupSizes = tuple[tuple[int, int], ...]


class Design(NamedTuple):
    """Everything but the number of cases that decides what a test can show.

    The value under study is a case's score or its difference between two systems. Bounded scores are rescaled to lie
    between 0 and 1. For pass/fail differences, a variance is a churn.

    Attributes:
        lasting: The variance of the value that repeats do not average out.
        noise: The variance that they do, for a single run.
        repeats: Runs of each case.
        groups: The sizes of today's groups. Further cases come in further groups like them.
        icc: The correlation of two values in one group.
        kind: `pass/fail`, `graded` or `measurement`.
        step: The least by which a score can move.
        score: The true mean, when the value is a score.
        run: The variance of the shift that a whole run gives the value, which no number of cases averages out.
        systems: How many systems' runs the value comes from.
    """

    lasting: float
    noise: float = 0.0
    repeats: int = 1
    groups: GroupSizes = ()
    icc: float = 0.0
    kind: str = "pass/fail"
    step: float = 1.0
    score: float = 0.0
    run: float = 0.0
    systems: int = 2

    @property
    def variance(self) -> float:
        """Of a case's value, once its repeats are averaged."""
        return self.lasting + self.noise / self.repeats

    @property
    def plain(self) -> bool:
        """Whether cases are independent and all or nothing, so that counts can be enumerated."""
        return self.kind == "pass/fail" and not self.groups and (self.repeats == 1 or self.noise == 0)


class Grouping(NamedTuple):
    """What groups do to some number of cases. `df` is 0 where no test can be made.

    `inflation` is the true variance of the mean over that of independent cases; `seen` is its expected estimate.
    """

    groups: float
    typical_size: float
    df: float
    inflation: float
    seen: float


def group_sizes(sizes: Iterable[int]) -> GroupSizes:
    tally = Counter(sizes)
    return tuple(sorted(tally.items())) if max(tally, default=1) > 1 else ()


def grouping(design: Design, cases: int) -> Grouping:
    """Today's mix of groups, scaled to this many cases."""
    if not design.groups:
        return Grouping(cases, 1.0, cases - 1.0, 1.0, 1.0)
    return _grouping(design.groups, design.icc, cases)


@lru_cache(maxsize=4096)
def _grouping(groups: GroupSizes, icc: float, cases: int) -> Grouping:
    size, today = np.array(groups, dtype=float).T
    number, share = today * cases / (today @ size), size / cases
    typical = float(number @ size**2) / cases
    inflation = 1 + (typical - 1) * icc
    if number.sum() < 2 - 1e-9 or (number[-1] < 1 - 1e-9 and share[-1] > 0.5):
        return Grouping(float(number.sum()), typical, 0.0, inflation, inflation)
    a = share**2 / (1 - share)
    df = 1 / (number @ share**2 + max((number @ a) ** 2 - number @ a**2, 0.0))
    variance = size * (1 + (size - 1) * icc)
    seen = number @ ((variance * (1 - 2 * share) + share**2 * (number @ variance)) / (1 - share)) / cases
    return Grouping(float(number.sum()), typical, float(min(df, number.sum() - 1)), inflation, float(seen))


@lru_cache(maxsize=4096)
def variance_ratio_quantiles(df: float, points: int = 20) -> Floats:
    """Equally likely ratios of an estimated variance to the true one, from the largest down."""
    return np.asarray(chdtri(df, (np.arange(points) + 0.5) / points) / df)
