"""The systems that ran on both of two versions, through which others are linked."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.runs import CONFIGURATION
from goldkit._core.sample import Sample
from goldkit._questions.bridge.matching import changed_settings
from goldkit._stats.bridge import can_link, line_link
from goldkit._stats.spread import Floats, Interval

# A system ran on a version if it has scores for this share of its cases. Less may be just the easy part.
_NEARLY_ALL = 0.9


class CommonSystems(NamedTuple):
    """Their names, and their scores on the old and the new version."""

    systems: list[str]
    old: Floats
    new: Floats

    def link(self, score: float, sample: Sample) -> Interval | None:
        """An old score on the new version's scale. None with too few systems, or outside their range."""
        if not can_link(self.old, score):
            return None
        return line_link(self.old, self.new, score, bounds=sample.measure.bounds, confidence=sample.confidence)


def common_systems(before: Mapping[str, Sample], after: Mapping[str, Sample]) -> CommonSystems:
    """Those that ran on nearly all of both versions, in one configuration. Each mapping has a sample per system."""
    rerun = set(complete(after))
    systems = [name for name in complete(before) if name in rerun]
    systems = [name for name in systems if not changed_settings(before[name], after[name], CONFIGURATION)]
    old, new = (np.array([score_of(side[name]) for name in systems], dtype=float) for side in (before, after))
    return CommonSystems(systems, old, new)


def complete(samples: Mapping[str, Sample]) -> list[str]:
    """The systems that `ran` on the cases for which any of them has a score."""
    scored = [sample.cases["case_id"].filter(sample.cases["score"].is_not_null()) for sample in samples.values()]
    cases = pl.concat(scored).n_unique() if scored else 0
    return [name for name, sample in samples.items() if ran(sample, cases)]


def ran(sample: Sample, cases: int = 0) -> bool:
    """Whether one system's score speaks for so many cases, which by default are all that the version has."""
    return sample.cases["score"].count() >= _NEARLY_ALL * (cases or sample.cases.height)


def score_of(sample: Sample) -> float | None:
    """One system's mean score, if it has any."""
    scores = sample.cases["score"].drop_nulls().to_numpy()
    return float(scores.mean()) if len(scores) else None
