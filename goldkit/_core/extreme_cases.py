"""The few cases that make a long tail."""

import numpy as np
import polars as pl

from goldkit._core.scopes import FEWEST_CASES, SMALL

# A value is extreme beyond this many median absolute deviations, which is 6.7 standard deviations of normal data.
_EXTREME = 10


def extreme_cases(cases: pl.DataFrame, column: str) -> list[str]:
    """The ids of the cases far from the median, farthest first, if they make up most of a column's variance."""
    known = cases.drop_nulls(column)
    values = known[column].to_numpy()
    if len(values) < FEWEST_CASES or values.min() == values.max():
        return []
    values = values / abs(values).max()
    distance = abs(values - np.median(values)).round(12)
    usual = np.median(distance)
    far = distance > _EXTREME * usual
    # Where most values tie, every other one is far. Many of those are no tail.
    if usual == 0 and far.sum() >= SMALL:
        return []
    squares = (values - values.mean()) ** 2
    if squares[far].sum() <= squares[~far].sum():
        return []
    farthest = np.argsort(-distance, kind="stable")[: far.sum()]
    return known["case_id"].gather(farthest).to_list()
