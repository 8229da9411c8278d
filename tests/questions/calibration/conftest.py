import numpy as np
import polars as pl
import pytest


@pytest.fixture
def table_of():
    """A wide table from columns of labels, with NaN as an empty cell."""

    def table_of(**columns):
        frame = pl.DataFrame(columns, strict=False).fill_nan(None)
        return frame if "case_id" in columns else frame.with_columns(case_id=np.arange(frame.height))

    return table_of


@pytest.fixture
def figure():
    """One row of a result's main table: by default the only judge's, over all cases and systems."""

    def figure(result, statistic, **where):
        where = {"statistic": statistic, "name": "all", "system": None, "judge": "judge"} | where
        return result.table.filter(pl.col(name).eq_missing(value) for name, value in where.items()).row(
            by_predicate=pl.lit(True), named=True
        )

    return figure


@pytest.fixture
def codes():
    return lambda result: {finding.code: finding for finding in result.findings}


@pytest.fixture
def told():
    """The text of all of a result's findings with one code."""
    return lambda result, code: " ".join(
        f"{each.message} {each.remedy}" for each in result.findings if each.code == code
    )
