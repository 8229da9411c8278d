"""What a smaller or larger set of the same kind of cases would show."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row, group_codes
from goldkit._display.result import Tables
from goldkit._files.names import names
from goldkit._findings import Finding, flag, listing, quoted
from goldkit._questions.caveats import tail_findings
from goldkit._stats.mean import effective_size, mean_interval, to_unit, wilson
from goldkit._stats.ranking import Stability, rank_stability
from goldkit._stats.spread import spread

_LEARNING = {
    "system": pl.String,
    "size": pl.Int64,
    **dict.fromkeys(("estimate", "low", "high", "half_width"), pl.Float64),
    "current": pl.Boolean,
}
_RANKING = {"size": pl.Int64, **dict.fromkeys(Stability._fields, pl.Float64), "current": pl.Boolean}
_MULTIPLES = (1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1, 1.5, 2, 3, 4)
_FEWEST = 5


def learning_tables(sample: Sample, seed: int) -> dict[str, pl.DataFrame]:
    """The precision of each system's score, and the stability of their order, against the number of cases."""
    scored = sample.cases.drop_nulls("score")
    parts, shared = scored.partition_by("system", maintain_order=True), _scored_by_all(scored)
    learning = [row for part in parts for row in _precision(sample, part)]
    ranking = _ranking(sample, shared, len(parts), seed) if len(parts) > 1 and shared.height else []
    return {"learning": pl.DataFrame(learning, schema=_LEARNING), "ranking": pl.DataFrame(ranking, schema=_RANKING)}


def widest(learning: pl.DataFrame) -> pl.DataFrame:
    """The learning curve of the system whose score is least precise."""
    now = learning.filter("current").sort("half_width", descending=True, maintain_order=True)
    return learning.filter(system=now["system"][0]) if now.height else learning


def learning_findings(sample: Sample, tables: Tables) -> Iterator[Finding]:
    scored = sample.cases.drop_nulls("score")
    systems, shared = names(scored["system"]), _scored_by_all(scored)
    if not sample.measure.bounds and tables["learning"].height:
        system = widest(tables["learning"])["system"][0]
        yield from tail_findings(extreme_cases(sample.of(system).cases, "score"), f"the scores of {quoted(system)}")
    if flat := [system for system in systems if system not in tables["learning"]["system"]]:
        message = f"There is no learning curve for {listing(flat)}: its cases share one group, or never vary."
        yield flag("no_figure", message)
    if len(systems) > 1 and tables["ranking"].is_empty():
        message = "The systems have no order to test: they tie, or have scores in common for under two cases or groups."
        yield flag("no_figure", message)
    elif tables["ranking"].height and shared.height < scored.height:
        cases = shared.height // len(systems)
        yield flag("left_out", f"The order of systems rests on the {cases:,} cases that all have a score for.")


def _scored_by_all(scored: pl.DataFrame) -> pl.DataFrame:
    return scored.filter(pl.len().over("case_id") == pl.col("system").n_unique())


def _sizes(cases: int) -> list[int]:
    return sorted({max(round(cases * multiple), min(_FEWEST, cases)) for multiple in _MULTIPLES})


def _precision(sample: Sample, cases: pl.DataFrame) -> list[Row]:
    """Today's interval, with its effective size scaled to each number of cases."""
    measure, confidence = sample.measure, sample.confidence
    values, groups = cases["score"].to_numpy(), group_codes(cases)
    mean, low, high = mean_interval(values, groups, bounds=measure.bounds, confidence=confidence)
    if mean is None or low is None or high is None:
        return []
    unit = spread(to_unit(values, measure.bounds), groups) if measure.bounds else None
    rows: list[Row] = []
    for size in _sizes(len(values)):
        times = size / len(values)
        ends = mean + (np.array([low, high]) - mean) / times**0.5
        if unit and measure.bounds:
            ends = np.array(wilson(unit.mean, effective_size(unit, confidence) * times, confidence)[1:])
            ends = np.interp(ends, (0, 1), measure.bounds)
        figures = (cases["system"][0], size, mean, *ends.tolist(), float(np.ptp(ends)) / 2, size == len(values))
        rows.append(dict(zip(_LEARNING, figures, strict=True)))
    return rows


def _ranking(sample: Sample, shared: pl.DataFrame, systems: int, seed: int) -> list[Row]:
    cases = shared.height // systems
    groups = group_codes(shared.head(cases))
    if (cases if groups is None else len(set(groups.tolist()))) < 2:
        return []
    scores, sizes = sample.measure.sign * shared["score"].to_numpy().reshape(systems, cases).T, _sizes(cases)
    found = rank_stability(scores, groups, sizes, confidence=sample.confidence, seed=seed)
    return [{"size": size, **row._asdict(), "current": size == cases} for size, row in zip(sizes, found, strict=False)]
