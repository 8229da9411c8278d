"""A measure that came along as another column of results that are already read."""

from dataclasses import replace

import polars as pl

from goldkit._core.runs import STATUS, Runs
from goldkit._core.units import before_pass_at
from goldkit._dataset.measures import MeasureSettings
from goldkit._files import values
from goldkit._files.table import ROW, Table
from goldkit._read.keys import FILE
from goldkit._read.scale import apply_scale, check_size, scale_parameters, stated_bounds, with_recorded


def measure_in_column(runs: Runs, name: str, settings: MeasureSettings) -> Runs:
    """A row that is not scored in the main measure has no score in this one."""
    rows = runs.rows.with_row_index(ROW, 1).with_columns(pl.lit(0).alias(FILE))
    table, scored = Table(rows, runs.inputs[0]._replace(file="The results")), pl.col("status") == "scored"
    cells = rows.select(ROW, "case_id", pl.when(scored).then(rows[name]).alias(name))
    scores = values.as_score(table, cells, name, stated_bounds(settings.scale))
    status = pl.when(scored & scores.is_null()).then(pl.lit("unscored", STATUS)).otherwise("status")
    rows = with_recorded(rows, rows[name], rows["status"] == "errored").with_columns(score=scores, status=status)
    errors = str(runs.parameters.get("errors", "exclude"))
    findings = (*runs.findings, *before_pass_at(rows, name, settings))
    rows, measure = apply_scale(check_size([table], rows), name, settings, errors)
    parameters = settings.model_dump(exclude_none=True) | scale_parameters(measure, settings, errors)
    earlier = runs.earlier
    if earlier is not None and earlier.height:
        earlier = measure_in_column(replace(runs, rows=earlier, earlier=None), name, settings).rows
    return replace(
        runs,
        rows=rows.drop(ROW, FILE),
        measure=measure,
        findings=findings,
        parameters=parameters,
        others=(),
        earlier=earlier,
    )
