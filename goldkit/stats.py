"""goldkit's intervals on plain arrays, for an analysis of your own."""

import warnings
from collections.abc import Sized
from math import inf

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goldkit._core.pairing import DIFFERENCE
from goldkit._core.scopes import group_codes
from goldkit._files.options import check_fraction
from goldkit._findings import GoldkitError, count
from goldkit._read.scale import stated_bounds
from goldkit._stats import mean, paired
from goldkit._stats.mean import Bounds
from goldkit._stats.paired import Difference
from goldkit._stats.spread import Codes, Floats, Interval

__all__ = ["mean_interval", "paired_interval"]


def mean_interval(
    values: ArrayLike, *, groups: ArrayLike | None = None, bounds: Bounds = (0, 1), confidence: float = 0.95
) -> Interval:
    """The mean of case scores with its interval, as in `scores`.

    Parameters
    ----------
    values : list, array or Series
        One score per case. Average a case's repeats first, as `Runs.cases` does. A missing score (None or NaN) is
        left out with a warning, and never counts as zero.
    groups : list, array or Series, optional
        Each case's group, such as its document or conversation. A case with none is a group of its own.
    bounds : tuple of two numbers, or None
        The lowest and highest possible score. None is a measurement, such as latency.
    confidence : float
        The confidence level of the interval.

    Returns
    -------
    named tuple
        `estimate`, `low` and `high`. What cannot be known is None: all three with no score, and the limits when every
        case shares one group or a measurement never varies.

    Notes
    -----
    Bounded scores get Wilson's (1927) score interval on an effective sample size. Measurements get a t interval,
    stretched toward the long tail. Groups widen both by the CR2 cluster-robust variance. docs/methods/intervals.md has
    the formulas.

    Examples
    --------
    >>> import goldkit as gk
    >>> [round(figure, 3) for figure in gk.stats.mean_interval([1] * 38 + [0] * 2)]
    [0.95, 0.835, 0.986]
    """
    check_fraction("confidence", confidence)
    scores, codes = _known(_scores("values", values, bounds), groups)
    return mean.mean_interval(scores, codes, bounds=bounds, confidence=confidence)


def paired_interval(
    baseline: ArrayLike,
    candidate: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    bounds: Bounds = (0, 1),
    confidence: float = 0.95,
) -> Difference:
    """The mean of candidate minus baseline on the same cases, with its interval and test, as in `compare`.

    Parameters
    ----------
    baseline : list, array or Series
        One score per case. Average a case's repeats first, as `Runs.cases` does.
    candidate : list, array or Series
        The other system's scores, in the same order. A case that lacks either score is left out with a warning.
    groups : list, array or Series, optional
        Each case's group, such as its document or conversation. A case with none is a group of its own.
    bounds : tuple of two numbers, or None
        The lowest and highest possible score. None is a measurement, such as latency.
    confidence : float
        The confidence level of the interval.

    Returns
    -------
    named tuple
        `estimate`, `low`, `high`, and the two-sided `p_value` of no difference. What cannot be known is None.

    Notes
    -----
    Bounded scores get Tango's (1998) score interval, whose test on pass/fail scores is McNemar's with no continuity
    correction. Measurements get the paired t interval. Case means cannot show that whole runs move together; where
    they do, `compare` sees it and gives a wider interval.

    Examples
    --------
    >>> import goldkit as gk
    >>> change = gk.stats.paired_interval([1] * 50 + [0] * 50, [1] * 58 + [0] * 42)
    >>> round(change.estimate, 3), round(change.p_value, 4)
    (0.08, 0.0047)
    """
    check_fraction("confidence", confidence)
    before, after = _scores("baseline", baseline, bounds), _scores("candidate", candidate, bounds)
    _same_length("candidate", after, before)
    differences = pl.DataFrame({"baseline": before, "candidate": after}).select(DIFFERENCE).to_series()
    return paired.paired_difference(*_known(differences, groups), bounds=bounds, confidence=confidence)


def _scores(name: str, values: ArrayLike, bounds: Bounds) -> pl.Series:
    """Numbers within their bounds, with null for gaps."""
    try:
        scores = pl.Series(np.asarray(values, dtype=float), dtype=pl.Float64).fill_nan(None)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        raise GoldkitError(
            f"{name} is not a list of numbers.", "Give one score per case, with None for a gap."
        ) from None
    low, high = stated_bounds(bounds) or (-inf, inf)
    off = (~scores.is_between(low, high) | scores.is_infinite()).arg_true()
    if len(off):
        raise GoldkitError(
            f"{name}[{off[0]}] is {scores[off[0]]:g}, which is not a finite score from {low:g} to {high:g}.",
            "State the scale, as in bounds=(1, 5), or bounds=None for a measurement.",
        )
    return scores


def _known(values: pl.Series, groups: ArrayLike | None) -> tuple[Floats, Codes | None]:
    """The values that are not missing, and their groups."""
    cases = values.to_frame("value")
    if groups is not None:
        # NaN, which is how pandas writes a gap, is the one value that differs from itself.
        named = [None if name is None or name != name else str(name) for name in np.asarray(groups, dtype=object).flat]
        _same_length("groups", named, values)
        cases = cases.with_columns(group=pl.Series(named, dtype=pl.String))
    if values.has_nulls():
        warnings.warn(f"Left out {count(values.null_count(), 'case')} with a missing score.", stacklevel=3)
    cases = cases.drop_nulls("value")
    return cases["value"].to_numpy(), group_codes(cases)


def _same_length(name: str, values: Sized, scores: Sized) -> None:
    if len(values) != len(scores):
        raise GoldkitError(
            f"{name} has {count(len(values), 'value')}, for {count(len(scores), 'case')}.",
            "Give one for each case, in the same order.",
        )
