"""Which cases count, and what each is tagged with, according to a dataset."""

from dataclasses import replace

import polars as pl

from goldkit._core.runs import STATUS, TRAITS, Runs
from goldkit._dataset.case import SPLITS
from goldkit._dataset.dataset import Dataset
from goldkit._files.names import names
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted

KEY = ["version", "case_id"]


def in_order(cases: pl.DataFrame) -> pl.DataFrame:
    """A roster by version and id, so that the order of rows moves no figure. One key sorts far quicker than two."""
    return cases.sort(pl.col(KEY if cases["version"].n_unique() > 1 else "case_id").cast(pl.String))


def tagged(rows: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """Keep the rows whose case is among `cases`, and give them its traits."""
    traits = [name for name in TRAITS if name in cases.columns]
    return rows.drop(traits, strict=False).join(cases, on=KEY, nulls_equal=True, maintain_order="left")


def with_dataset(runs: Runs, dataset: Dataset) -> Runs:
    """Keep the cases that were accepted in each row's version, tagged as the dataset tags them."""
    table, own, findings, inputs = runs.rows, runs.roster, list(runs.findings), list(runs.inputs)
    if dataset.version is not None and table["version"].has_nulls():
        named = pl.col("version").fill_null(dataset.version)
        table, own = table.with_columns(named), own.with_columns(named).unique(KEY)
        message = f"The results name no dataset version, so they are taken to be of {quoted(dataset.version)}."
        findings.append(flag("assumed", message, "Add a version column to the results."))
    rosters, unknown = [], list(runs.turned_away)
    for version in [*names(own["version"]), *([None] if own["version"].has_nulls() else [])]:
        then = dataset.at(version)
        inputs += then.inputs
        findings += then.findings
        ran = own.filter(pl.col("version").eq_missing(version))
        findings += ineligible(ran, then, version)
        unknown += [name for name in names(ran["case_id"]) if name not in then.cases]
        rosters.append(accepted_cases(then, version, ran))
    cases = in_order(pl.concat(rosters, how="diagonal"))
    if "split" in table.columns and is_stated(dataset.table["split"]) and "source_split" not in table.columns:
        # The dataset's split replaces the results' own, which can still protect a case's text.
        table = table.with_columns(source_split="split")
    table = tagged(table, cases)
    if table.is_empty():
        raise GoldkitError(
            f"None of the results' cases ({listing(names(own['case_id']), 3)}) is an accepted case of the dataset.",
            "Check that both use the same ids and version, or leave the dataset out.",
        )
    return replace(
        runs,
        rows=table,
        roster=cases,
        dataset=dataset,
        turned_away=tuple(dict.fromkeys(unknown)),
        findings=tuple(dict.fromkeys(findings)),
        inputs=tuple(dict.fromkeys(inputs)),
    )


def with_split(runs: Runs, split: str) -> Runs:
    """Keep one split's cases."""
    one_of("split", split, SPLITS)
    one_of("split", split, names(runs.roster["split"]) if "split" in runs.roster.columns else [])
    runs = _with_unsplit(runs, split)
    kept = pl.col("split") == split
    table, cases = runs.rows.filter(kept), runs.roster.filter(kept)
    if table.is_empty():
        raise GoldkitError(f"No result is of a {split} case.", "Run those cases, or choose another split.")
    message = f"Only the {split} split counts; {count(runs.rows.height - table.height, 'other row')} left out."
    return replace(runs, rows=table, roster=cases, findings=(*runs.findings, flag("left_out", message)))


def as_missing(doubtful: pl.Expr) -> list[pl.Expr]:
    """`score` and `status`, with the doubtful rows that were scored now unscored."""
    withdrawn = doubtful & (pl.col("status") == "scored")
    return [
        pl.when(~withdrawn).then("score").alias("score"),
        pl.when(withdrawn).then(pl.lit("unscored", STATUS)).otherwise("status").alias("status"),
    ]


def _with_unsplit(runs: Runs, split: str) -> Runs:
    """A case whose rows name no split may be of this one, so it counts, as missing.

    Not so if a dataset gave the splits. And where rows name only this split, an empty cell by a score means another.
    """
    unsplit = pl.col("split").is_null()
    if not runs.roster["split"].has_nulls() or (runs.dataset is not None and is_stated(runs.dataset.table["split"])):
        return runs
    if names(runs.roster["split"]) == [split]:
        scored = runs.rows.filter(unsplit, status="scored")["case_id"]
        unsplit &= ~pl.col("case_id").is_in(scored.unique().implode())
    ids = names(runs.roster.filter(unsplit)["case_id"])
    if not ids:
        return runs
    named = pl.when(unsplit).then(pl.lit(split, pl.Categorical())).otherwise("split").alias("split")
    message = f"No split is named for {count(len(ids), 'case')}, counted as missing from the {split} split."
    finding = flag("unscored", message, "Give every row its split.", ids)
    table = runs.rows.with_columns(*as_missing(unsplit), named)
    return replace(runs, rows=table, roster=runs.roster.with_columns(named), findings=(*runs.findings, finding))


def accepted_cases(dataset: Dataset, version: str | None, ran: pl.DataFrame) -> pl.DataFrame:
    """The accepted cases. A trait that the dataset never states comes from the results."""
    accepted = dataset.table.filter(pl.col("status") == "accepted")
    stated = [name for name in TRAITS if name in accepted.columns and is_stated(accepted[name])]
    cases = accepted.select("case_id", *stated).with_columns(
        pl.col(pl.String).cast(pl.Categorical), version=pl.lit(version, pl.String).cast(pl.Categorical)
    )
    return cases.join(ran.drop("version", *stated, strict=False), on="case_id", how="left")


def is_stated(column: pl.Series) -> bool:
    return bool((column.list.len() > 0).any() if column.dtype == pl.List else column.is_not_null().any())


def ineligible(ran: pl.DataFrame, dataset: Dataset, version: str | None) -> list[Finding]:
    states = ran.select(pl.col("case_id").cast(pl.String)).join(
        dataset.table.select(pl.col("case_id", "status").cast(pl.String)), on="case_id", how="left"
    )
    where = "the dataset" if version is None else f"version {version}"
    findings = []
    if unknown := names(states.filter(pl.col("status").is_null())["case_id"]):
        message = f"Left out {count(len(unknown), 'case')} that {where} does not hold."
        findings.append(flag("unknown_cases", message, "Check their ids and version.", unknown))
    others = states.filter(pl.col("status") != "accepted")
    if others.height:
        tally = ", ".join(f"{n} {state}" for state, n in sorted(others["status"].value_counts().rows()))
        message = f"Left out {count(others.height, 'case')} not accepted in {where}: {tally}."
        findings.append(flag("not_accepted", message, "", names(others["case_id"])))
    return findings
