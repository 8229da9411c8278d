"""The one pairing, for every pair of a sample's systems at once, and the ranks that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from math import comb

import numpy as np
import polars as pl

from goldkit._core.pairing import pair
from goldkit._core.runs import TRAITS
from goldkit._core.sample import Sample
from goldkit._core.scopes import group_codes, scopes
from goldkit._stats.all_pairs import Flags, PairTests, all_pairs, moving_pairs
from goldkit._stats.paired import holm_along
from goldkit._stats.spread import Floats

# Limits that keep all pairs to some seconds. The second is on the pairs times the cases.
MOST_SYSTEMS = 500
MOST_DIFFERENCES = 500_000_000
# A quantile is resampled for each pair, in both orders, since the draws differ. That costs as much as this many
# differences, and as many again per 1,000 cases.
_QUANTILE_COST = 2_000_000
# The most that is spent on the way to another answer.
_MOST_IN_PASSING = 100_000_000


@dataclass(frozen=True, eq=False)
class AllPairs:
    """The systems of a sample of one dataset version, side by side. Arrays follow the order of `systems`."""

    sample: Sample

    @cached_property
    def systems(self) -> list[str]:
        return self.sample.systems

    @cached_property
    def parts(self) -> list[Sample]:
        narrow = replace(self.sample, rows=self.sample.rows.select("system", "case_id", "run", "score"))
        parts = narrow.parts("system")
        return [parts[system,] for system in self.systems]

    @cached_property
    def cases(self) -> pl.DataFrame:
        """Each case's traits, and its `place` in the arrays."""
        cases = self.parts[0].cases
        return cases.select(name for name in ("case_id", *TRAITS) if name in cases.columns).with_row_index("place")

    @cached_property
    def scores(self) -> Floats:
        """Systems × cases, with NaN for gaps."""
        return np.array([part.cases["score"].to_numpy() for part in self.parts])

    @cached_property
    def moving(self) -> Flags:
        """The pairs whose whole runs move together."""
        return moving_pairs(self._runs) if self.sample.repeated else np.zeros((len(self.systems),) * 2, dtype=bool)

    @cached_property
    def _runs(self) -> list[Floats]:
        return [part.run_matrix() for part in self.parts]

    def differences(self, cases: int) -> int:
        """The work of `tests` on so many cases."""
        each = cases if self.sample.measure.quantile is None else _QUANTILE_COST * (1000 + cases) // 1000
        return comb(len(self.systems), 2) * each

    @property
    def is_within_limits(self) -> bool:
        return len(self.systems) <= MOST_SYSTEMS and self.differences(self.cases.height) <= MOST_DIFFERENCES

    def scopes(self) -> Iterator[tuple[str, str, pl.DataFrame]]:
        return scopes(self.cases)

    def tests(self, cases: pl.DataFrame) -> PairTests:
        """What `Sample.difference` gives for each pair, on some rows of `cases`."""
        measure, confidence, places = self.sample.measure, self.sample.confidence, cases["place"].to_numpy()
        if measure.quantile is not None:
            return self._pair_by_pair(cases["place"])
        runs = [scores[places] for scores in self._runs] if self.sample.repeated else []
        return all_pairs(self.scores[:, places], group_codes(cases), runs, bounds=measure.bounds, confidence=confidence)

    @cached_property
    def _pairings(self) -> dict[tuple[int, int], pl.DataFrame]:
        return {(a, b): pair(self.parts[b], self.parts[a]) for a, b in permutations(range(len(self.systems)), 2)}

    def _pair_by_pair(self, places: pl.Series) -> PairTests:
        seen = (~np.isnan(self.scores[:, places.to_numpy()])).astype(float)
        figures = np.full((4, len(seen), len(seen)), np.nan)
        for (a, b), pairs in self._pairings.items():
            found = self.sample.difference(pairs[places])
            figures[:, a, b] = np.array([found[name] for name in PairTests._fields[1:]], dtype=float)
        return PairTests(seen @ seen.T, *figures)

    def verdicts(self, tests: PairTests, p_adjusted: Floats | None = None) -> Floats:
        """1 where the row's system is clearly better than the column's, −1 where it is clearly worse, and else 0.

        By default each system's tests are one family, under Holm's adjustment.
        """
        p_adjusted = holm_along(tests.p_value, axis=1) if p_adjusted is None else p_adjusted
        clear = p_adjusted < 1 - self.sample.confidence
        return np.where(clear, np.sign(self.sample.measure.sign * tests.estimate), 0.0)


def could_be_best(sample: Sample) -> list[str] | None:
    """The scored systems of one version that no other clearly beats, as `rank` finds them. None if that is slow."""
    field = AllPairs(sample)
    if not field.is_within_limits or field.differences(field.cases.height) > _MOST_IN_PASSING:
        return None
    beaten = (field.verdicts(field.tests(field.cases)) < 0).any(axis=1)
    unscored = np.isnan(field.scores).all(axis=1)
    return [field.systems[place] for place in np.flatnonzero(~beaten & ~unscored)]
