"""Where the next cases should go."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.scopes import FEWEST_CASES, NO_STRATUM
from goldkit._display.result import Tables
from goldkit._findings import count, percent, quoted

WORTH_A_LOOK = 0.01
_NEXT = dict.fromkeys(("reason", "name", "action", "evidence"), pl.String)
# With enough traffic every gap is significant. One is worth acting on when the set has under this much of its share.
_MATERIAL = 0.8


def next_cases(tables: Tables, failures: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """Gaps that production shows come first, then gaps in the taxonomy, then strata by their chance of a new class."""
    rows = list(_gaps_in_production(tables["drift"]))
    met = set(tables["class_drift"]["name"])
    rows += [
        ("not_shown", name, f"Add cases that test for {quoted(name)}", "the taxonomy names it, and no case shows it")
        for name in tables["classes"].filter(failures=0)["failure"]
        if name not in met
    ]
    strata = tables["strata"].filter(pl.col("failures").first() > 0, scope="stratum")
    if strata.height:
        stratum = pl.col("stratum").cast(pl.String).fill_null(NO_STRATUM)
        sizes = failures.group_by(name=stratum).agg(cases=pl.col("case").n_unique())
        large = strata.join(sizes.filter(pl.col("cases") >= FEWEST_CASES), on="name", maintain_order="left")
        rows += _open_strata(large, set(scored.select(stratum).to_series()))
    return pl.DataFrame(rows, schema=_NEXT, orient="row")


def _gaps_in_production(drift: pl.DataFrame) -> Iterator[tuple[str, ...]]:
    """A stratum that production hardly has comes last, even if the set lacks it."""
    ours, theirs = pl.col("set_share"), pl.col("traffic_share")
    short = drift.filter(pl.col("verdict").is_in(["lacking", "too_few"]), ours < _MATERIAL * theirs)
    rare = (pl.col("kind") != "class") & (pl.col("in_traffic") < FEWEST_CASES)
    for row in short.sort(rare, pl.col("in_set") > 0, ours - theirs, maintain_order=True).iter_rows(named=True):
        cases = count(row["to_add"], "case") if row["to_add"] else "cases"
        action = f"Add {cases} {'that test for' if row['kind'] == 'class' else 'to'} {quoted(row['name'])}"
        unit = "cases" if row["kind"] == "stratum" else "failures"
        share = percent(row["set_share"]) if row["in_set"] else "none"
        evidence = f"it is {percent(row['traffic_share'])} of production's {unit} and {share} of the set's"
        yield row["verdict"], row["name"], action, evidence


def _open_strata(strata: pl.DataFrame, tried: set[str]) -> Iterator[tuple[str, ...]]:
    for row in strata.iter_rows(named=True):
        name = row["name"]
        if row["chance"] is None:
            if name not in tried:
                remedy = "Get scores for the cases of"
            elif row["unclassified"] > row["failures"]:
                remedy = "Classify the failures in"
            else:
                remedy = "Add harder cases to"
            evidence = f"with {count(row['failures'], 'classified failure')}, it cannot tell what it is missing"
            yield "few_failures", name, f"{remedy} {quoted(name)}", evidence
        elif row["chance"] >= WORTH_A_LOOK:
            evidence = f"about {percent(row['chance'], 0)} of further failures there would be new to it"
            yield "new_classes", name, f"Add cases to {quoted(name)}", evidence
