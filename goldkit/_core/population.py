"""A score reweighted to outside shares of the strata."""

from collections.abc import Mapping

import polars as pl

from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, NO_STRATUM, group_codes
from goldkit._files.names import names, natural
from goldkit._files.options import check_number
from goldkit._findings import Finding, GoldkitError, flag, listing, percent, quoted
from goldkit._stats.mean import weighted_interval

POPULATION = {"system": pl.String, "version": pl.String, "cases": pl.Int64, **INTERVAL, "covered": pl.Float64}


def population(sample: Sample, weights: Mapping[str, float]) -> tuple[pl.DataFrame, list[Finding]]:
    """A row per system and version. `covered` is the share of the weight that has scored cases."""
    for name, weight in weights.items():
        check_number(f"The weight of {quoted(name)}", weight, "be 0 or more", "Give each stratum a share.", ge=0)
    cases, bounds = sample.cases, sample.measure.bounds
    if "stratum" not in cases.columns:
        raise GoldkitError("Weights are per stratum, but the results have no strata.", "Map a stratum column.")
    cases = cases.with_columns(pl.col("stratum").cast(pl.String).fill_null(NO_STRATUM))
    strata = names(cases["stratum"])
    positive = {name: float(weight) for name, weight in weights.items() if weight > 0}
    if not positive.keys() & strata:
        raise GoldkitError(
            f"No stratum of the results has a weight above 0; the weights name {listing(weights)}.",
            f"The strata are {listing(strata, 30)}.",
        )
    if sample.measure.quantile is not None:
        message = f"The {sample.measure.statistic} is that of these cases. Only a mean is weighted to the population."
        return pl.DataFrame(schema=POPULATION), [flag("no_figure", message)]
    rows, unseen = [], set[str]()
    for (system, version), part in cases.group_by("system", "version", maintain_order=True):
        used = part.filter(pl.col("score").is_not_null(), pl.col("stratum").is_in(list(positive)))
        seen = names(used["stratum"])
        unseen |= positive.keys() - seen
        row = {"system": system, "version": version, "cases": used.height}
        row["covered"] = sum(positive[name] for name in seen) / sum(positive.values())
        if used.height:
            each = used.select(pl.col("stratum").replace_strict(positive) / pl.len().over("stratum")).to_series()
            row |= weighted_interval(
                used["score"].to_numpy(),
                each.to_numpy(),
                group_codes(used),
                bounds=bounds,
                confidence=sample.confidence,
            )._asdict()
        rows.append(row)
    findings = []
    if unseen:
        share = percent(sum(positive[name] for name in natural(unseen)) / sum(positive.values()))
        message = (
            f"The weighted score cannot speak for {listing(natural(unseen))}, {share} of the population: "
            "no case there is scored."
        )
        findings.append(flag("uncovered_strata", message, "Add cases there, or check the spelling."))
    if unweighted := [name for name in strata if name not in weights]:
        message = f"The weighted score leaves out {listing(unweighted)}, for which no weight is given."
        findings.append(flag("uncovered_strata", message, "Give every stratum a weight, even 0."))
    return pl.DataFrame(rows, schema=POPULATION), findings
