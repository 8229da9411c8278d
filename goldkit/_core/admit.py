"""The one step that admits evidence to a gate, an alarm, a comparison or a ranking.

Before any statistic, the sides must share a scale, a unit and a grader, and each must be one night of one
configuration. They may differ in night, configuration and number of runs, and a column that neither has agrees.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from goldkit._core.lost_runs import with_lost_runs
from goldkit._core.runs import CONFIGURATION, INSTRUMENT
from goldkit._core.sample import Sample
from goldkit._core.units import opposed_sides, unit_findings
from goldkit._files.names import names
from goldkit._findings import Finding, GoldkitError, flag, listing, quoted


def admitted(sample: Sample) -> Sample:
    """The sample of one version, whose sides are its systems, with a warning for each sign of unlike evidence.

    A contradiction is refused, and the runs that a side has lost count as missing.
    """
    findings = [*one_night(sample.rows), *same_instrument(sample.rows), *unit_findings(sample.rows, sample.measure)]
    refuse_two_configurations(sample.rows)
    return with_lost_runs(replace(sample, findings=(*sample.findings, *findings, *opposed_sides(sample.cases))))


def one_night(rows: pl.DataFrame) -> Iterator[Finding]:
    """Earlier successes would hide the latest failures. Two dates in a row may be one night, with a midnight in it."""
    if "date" not in rows.columns or rows["date"].n_unique() < 2:
        return
    date = pl.col("date")
    spans = (
        rows.group_by("system", "case_id")
        .agg(first=date.min(), last=date.max())
        .filter(pl.col("first") < pl.col("last"))
    )
    if spans.is_empty():
        yield from _fresh_cases_each_night(rows)
        return
    systems, first, last = listing(names(spans["system"]), 3), min(spans["first"]), max(spans["last"])
    message = (
        f"Runs of {systems} from {first} to {last} would be taken for repeats, so earlier results could hide a change."
    )
    remedy = 'Read one date: set date="latest" or, on the command line, --date latest.'
    if ((spans["last"] - spans["first"]).dt.total_days() > 1).any():
        raise GoldkitError(message, f"{remedy} If they are repeats of one unchanged system, give them one date.")
    yield flag("mixed_setups", message, remedy)


def _fresh_cases_each_night(rows: pl.DataFrame) -> Iterator[Finding]:
    """No case has two dates, so this is either one slow run or a history of different cases."""
    spans = rows.group_by("system").agg(first=pl.col("date").min(), last=pl.col("date").max())
    long = spans.filter((pl.col("last") - pl.col("first")).dt.total_days() > 1)
    if long.height:
        message = (
            f"The cases of {listing(names(long['system']), 3)} ran from {min(long['first'])} to {max(long['last'])}, "
            "so earlier results could hide a change."
        )
        yield flag("mixed_setups", message, "Keep one night's rows. If they are one run, give them one date.")


def refuse_two_configurations(rows: pl.DataFrame, side: Sequence[str] = ("system",)) -> None:
    """A side has one model. Its prompt, tools and the like may differ from case to case, and not within one."""
    for name in CONFIGURATION:
        if name not in rows.columns or rows[name].n_unique() < 2:
            continue
        key = [*side] if name == "model_version" else [*side, "case_id"]
        used = rows.select(*key, name).drop_nulls(name).unique(maintain_order=True)
        mixed = used.filter(pl.len().over(key) > 1)
        if mixed.height:
            first = mixed.join(mixed.head(1), on=key, how="semi", nulls_equal=True)
            raise GoldkitError(
                f"{quoted(first['system'][0])} stands for more than one {name}: {listing(names(first[name]))}.",
                f'Give each its own name, as with columns={{"system": ["system", "{name}"]}} or '
                f"--column system=system+{name}.",
            )


def same_instrument(rows: pl.DataFrame) -> Iterator[Finding]:
    """Refuse rows in which a case was measured in two ways, and warn where only some systems say how."""
    for name in INSTRUMENT:
        if name not in rows.columns:
            continue
        scored = rows.select("system", "case_id", "status", name).filter(status="scored")
        used = scored.select("case_id", name).drop_nulls().unique()
        conflicting = used.filter(pl.col("case_id").is_duplicated())
        if conflicting.height:
            case = names(conflicting["case_id"])[0]
            raise GoldkitError(
                f"These results were not measured alike: case {quoted(case)} has {name} "
                f"{listing(names(conflicting.filter(pl.col('case_id') == case)[name]))}.",
                "Grade both systems' outputs in the same way. To see what the change of grader did, use bridge.",
            )
        silent = scored.filter(pl.col(name).is_null()).join(used, on="case_id", how="semi")
        if silent.height:
            message = f"Results of {listing(names(silent['system']), 3)} state no {name} where others do."
            yield flag(
                "unlike_sides", f"{message} They may not have been measured alike.", f"Record {name} on every row."
            )
