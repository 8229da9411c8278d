"""One Result for several measures: each is analysed alone, and their rows and findings are put together."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from goldkit._core.measure import recorded_measures
from goldkit._core.runs import Runs
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._findings import Finding, listing, quoted

# The cases that a report shows as cards.
MOST_TO_READ = 30
# What `recorded_measure` reads.
_SETTINGS = ("scale", "lower_is_better", "pass_at", "unit", "statistic", "sign")


def together(parts: Mapping[str, Result], runs: Runs) -> Result:
    """The main measure's Result with the rows and findings of all. Every table gains `metric` and `statistic`."""

    def stacked(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
        labelled = [
            table.with_columns(metric=pl.lit(name), statistic=pl.lit(parts[name].measure.statistic))
            for name, table in tables.items()
        ]
        return pl.concat(labelled, how="diagonal")

    main = next(iter(parts.values()))
    tables = {
        key: stacked({name: part.tables[key] for name, part in parts.items() if key in part.tables})
        for key in dict.fromkeys(key for part in parts.values() for key in part.tables)
    }
    settings = {
        name: {key: each.parameters[key] for key in _SETTINGS if each.parameters.get(key, "") != ""}
        for name, each in runs.measures.items()
    }
    return replace(
        main,
        table=stacked({name: part.table for name, part in parts.items()}),
        tables=tables,
        findings=_findings(parts),
        parameters={**main.parameters, "metrics": settings},
    )


def apart(result: Result) -> dict[str | None, Result]:
    """Each measure's rows and scale as a Result, the main one first. With no declared measure, the name is None."""
    if "metric" not in result.table.columns:
        return {None: result}
    shared = {key: value for key, value in result.parameters.items() if key not in _SETTINGS}
    return {
        name: replace(
            result,
            table=result.table.filter(metric=name),
            tables={key: table.filter(metric=name) for key, table in result.tables.items()},
            findings=[finding for finding in result.findings if _holds(finding, name)],
            parameters={**shared, **result.parameters["metrics"][name], "metric": name},
        )
        for name in result.table["metric"].unique(maintain_order=True)
    }


def measure_phrase(parameters: Mapping[str, object]) -> str:
    """A declared measure for a sentence, such as `p95 “latency_ms”`. It is empty if none was declared."""
    if "statistic" not in parameters:
        return ""
    return formats.named(quoted(parameters["metric"]), next(iter(recorded_measures(parameters).values())))


def _named(names: list[str], finding: Finding) -> str:
    return f"For {listing(names, len(names))}: {finding.message}"


def _holds(finding: Finding, name: str) -> bool:
    """Reads back what `_named` wrote, since a Finding has no field for its measures."""
    if not finding.message.startswith("For “"):
        return True
    named = finding.message.rpartition("”: ")[0] + "”"
    return quoted(name) in named


def _findings(parts: Mapping[str, Result]) -> list[Finding]:
    """Each finding once. One that does not hold for every measure names those that it holds for."""
    holders: dict[Finding, list[str]] = {}
    for name, part in parts.items():
        for finding in part.findings:
            holders.setdefault(finding, []).append(name)
    return [
        finding if len(names) == len(parts) else replace(finding, message=_named(names, finding))
        for finding, names in holders.items()
    ]
