"""Finding rows by their names. Names are stored as numbers, and indexing by those is far quicker than a join."""

import datetime as dt

import numpy as np
import polars as pl

from goldkit._stats.spread import Codes

# A table of every possible key may be this many times as long as the rows. Past that, the keys are sorted.
_SPARSE = 8
_FIRST_DAY = dt.date(1970, 1, 1).toordinal()


def positions(values: pl.Series, among: pl.Series) -> Codes:
    """Where each value stands among some distinct names, or −1. Null is a value like any other."""
    return _found(_codes(values), _codes(among.cast(pl.Categorical)))


def row_positions(rows: pl.DataFrame, among: pl.DataFrame) -> Codes:
    """Where each row stands among some distinct rows of names and dates, or −1."""
    both = pl.concat([among, rows.select(among.columns)])
    keys, span = np.zeros(both.height, int), 1
    for column in both:
        codes = _codes(column)
        is_used = np.zeros(codes.max(initial=0) + 2, bool)
        is_used[codes] = True
        keys += (span * (is_used.cumsum() - 1))[codes]
        span *= int(is_used.sum())
    if span > _SPARSE * both.height:
        keys = np.unique(keys, return_inverse=True)[1]
    return _found(keys[among.height :], keys[: among.height])


def distinct_rows(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """The distinct values of some columns. Like rows mostly stand together, so dropping neighbours first is quicker."""
    return rows.select(columns).filter(new_values(columns)).unique()


def new_values(columns: list[str]) -> pl.Expr:
    """Whether a row differs in some columns from the row before. The first row does, even if it is all null."""
    codes = [pl.col(name).to_physical() for name in columns]
    return pl.any_horizontal(pl.row_index() == 0, *(code.ne_missing(code.shift()) for code in codes))


def _codes(column: pl.Series) -> Codes:
    """Names or dates as numbers from 0. Null is −1, so an array that they index needs a spare last place."""
    codes = column.to_physical()
    codes = codes + _FIRST_DAY if column.dtype == pl.Date else codes.reinterpret(signed=True)
    return codes.fill_null(-1).to_numpy()


def _found(codes: Codes, known: Codes) -> Codes:
    lookup = np.full(max(codes.max(initial=0), known.max(initial=0)) + 2, -1)
    lookup[known] = np.arange(len(known))
    return np.asarray(lookup[codes])
