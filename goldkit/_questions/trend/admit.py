"""The rows that a trend follows: dated, from `since` on, and each night of one model, one grader and one unit."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from goldkit._core.admit import refuse_two_configurations, same_instrument
from goldkit._core.case_scores import pick_version, sample_of
from goldkit._core.runs import INSTRUMENT, Runs
from goldkit._core.sample import Sample
from goldkit._core.sides import without_dates_in_names
from goldkit._core.units import unit_findings
from goldkit._files.headers import loosely
from goldkit._files.inputs import Input
from goldkit._files.names import names
from goldkit._files.reading import stem
from goldkit._findings import Finding, GoldkitError, count, flag, quoted
from goldkit._questions.trend.losses import OUTAGE
from goldkit._questions.trend.points import NIGHT, Nights
from goldkit._read.own_status import ERROR_HEADING, has_error

# A measurement that moves so many times over from one date to the next is in another unit, as seconds are to ms.
_OTHER_UNIT = 300
# With so many times more pairs of a night and a case than rows, nights are samples, and a case that is left out of one
# is not absent from it.
_SPARSE = 1.5


def admitted_history(runs: Runs, system: str | None, since: dt.date | None, confidence: float) -> tuple[Runs, Sample]:
    """One measure's rows that count, and their sample by date. Its cases also count their `hollow` results."""
    undated = runs.rows["date"].null_count() if "date" in runs.rows.columns else runs.rows.height
    if undated:
        raise GoldkitError(
            f"trend needs the date of every result, and it is missing from {count(undated, 'row')}.",
            'Add a date column, written as 2026-03-31, or name yours: columns={"date": "COLUMN"}.',
        )
    if system is None:
        runs = without_dates_in_names(runs)
    if since is not None:
        runs = _from_date(runs, since, system)
    # This refuses results of which only some name their version.
    pick_version(runs, None, [] if system is None else [system])
    if system is not None:
        runs = replace(runs, rows=runs.rows.filter(system=system))
    runs = _without_replaced_runs(replace(runs, findings=_with_gaps_as_notes(runs)))
    _refuse_mixed_nights(runs.rows)

    sizes = runs.roster.group_by("version").len()
    expected = runs.rows.select(NIGHT).unique().join(sizes, on="version", nulls_equal=True)["len"].cast(pl.Int64).sum()
    sample = sample_of(runs, confidence, by_date=True, quantiles=True, only_ran=expected > _SPARSE * runs.rows.height)
    key = [*NIGHT, "case_id"]
    hollow = runs.rows.select(key).filter(_is_hollow(runs)).group_by(key).len("hollow")
    cases = sample.cases.join(hollow, on=key, how="left", nulls_equal=True, maintain_order="left")
    return runs, replace(sample, cases=cases.with_columns(pl.col("hollow").fill_null(0)))


def _from_date(runs: Runs, since: dt.date, system: str | None) -> Runs:
    rows = runs.rows.filter(pl.col("date") >= since)
    if rows.is_empty() or (system in runs.systems and system not in names(rows["system"])):
        whose = "" if system is None else f" for {quoted(system)}"
        raise GoldkitError(
            f"{quoted(runs.measure.name)} has no result{whose} on or after {since}.",
            "Set since to an earlier date, and find out why the results stopped.",
        )
    # A dataset lists cases that may never have run.
    key = ["version", "case_id"] if runs.dataset is None else ["version"]
    roster = runs.roster.join(rows.select(key).unique(), on=key, how="semi", nulls_equal=True, maintain_order="left")
    return replace(runs, rows=rows, roster=roster)


def _with_gaps_as_notes(runs: Runs) -> tuple[Finding, ...]:
    """An empty file is only a gap once the job has written a later one, or that night's again."""
    return tuple(
        flag("left_out", f"{each.message} That leaves a gap in the history.")
        if each.code == "empty_file" and _is_followed(each.where[0], runs.inputs)
        else each
        for each in runs.findings
    )


def _is_followed(name: str, inputs: Sequence[Input]) -> bool:
    """Whether a file with rows has a name that starts alike, and the same or later numbers in it."""

    def parts(file: str) -> tuple[str, list[int]]:
        return re.split(r"[0-9]", file)[0], [int(number) for number in re.findall(r"[0-9]+", stem(file))]

    start, numbers = parts(name)
    others = (parts(each.file) for each in inputs)
    return bool(numbers) and any(own == start and later >= numbers for own, later in others)


def _is_hollow(runs: Runs) -> pl.Series:
    """Whether each row has the worst score and also an error or an empty output: a failed call, scored as an answer."""
    rows, worst = runs.rows, runs.measure.worst
    is_scored = pl.col("status") == "scored"
    failed = is_scored if worst is None else is_scored & (pl.col("score") == worst)
    signs = [pl.lit(has_error(cells)) for cells in rows if ERROR_HEADING.fullmatch(loosely(cells.name))]
    if "output" in rows.columns and worst is not None:
        is_blank = pl.col("output").str.strip_chars().fill_null("") == ""
        # Where passes have no output either, none was recorded.
        signs.append(is_blank & ~(is_blank & is_scored & ~failed).any().over(NIGHT))
    if not signs:
        return pl.repeat(False, rows.height, eager=True)
    marked = rows.select(*NIGHT, failed=failed, hollow=failed & pl.any_horizontal(signs))
    # Where most failures always have such a sign, it only says why a case failed.
    share = (pl.col("hollow").sum() / pl.col("failed").sum()).fill_nan(0)
    usual = marked.group_by(NIGHT).agg(share=share).group_by("system").agg(pl.col("share").quantile(0.1, "lower"))
    telling = usual.filter(pl.col("share") < 0.5)["system"].implode()
    hollow = pl.col("hollow")
    return marked.select(hollow & (pl.col("system").is_in(telling) | hollow.all().over(NIGHT))).to_series()


def _without_replaced_runs(runs: Runs) -> Runs:
    """A night's failed runs do not count where whole reruns make up the usual number of runs."""
    if runs.rows["run"].n_unique() < 2:
        return runs
    is_lost = (pl.col("status") != "scored") | _is_hollow(runs)
    tallies = runs.rows.select(*NIGHT, "run", good=~is_lost).group_by(*NIGHT, "run").agg(pl.col("good").sum(), pl.len())
    is_whole = pl.col("good") > (1 - OUTAGE) * pl.col("len").max().over(NIGHT)
    has_failed = pl.col("good") <= (1 - OUTAGE) * pl.col("len")
    nights = tallies.group_by(NIGHT).len("runs").group_by("system").agg(usual=pl.col("runs").quantile(0.5, "lower"))
    tallies = tallies.join(nights, on="system").with_columns(whole=is_whole)
    replaced = tallies.filter(has_failed, pl.col("whole").sum().over(NIGHT) >= pl.col("usual"))
    if replaced.is_empty():
        return runs
    rows = runs.rows.join(replaced, on=[*NIGHT, "run"], how="anti", nulls_equal=True, maintain_order="left")
    message = f"A whole rerun replaces {count(replaced.height, 'failed run')}, last on {replaced['date'].max()!s}."
    return replace(runs, rows=rows, findings=(*runs.findings, flag("left_out", message)))


def _refuse_mixed_nights(rows: pl.DataFrame) -> None:
    """Models and graders may change from night to night, and not within one."""
    date = pl.col("date")
    graders = [name for name in INSTRUMENT if name in rows.columns and rows[name].n_unique() > 1]
    try:
        refuse_two_configurations(rows, NIGHT)
        for name in graders:
            mixed = rows.group_by(*NIGHT, "case_id").agg(pl.col(name).drop_nulls().n_unique()).filter(pl.col(name) > 1)
            first = mixed.filter(date == date.min()).head(1)
            list(same_instrument(rows.join(first, on=NIGHT, how="semi", nulls_equal=True)))
    except GoldkitError as error:
        remedy = f"{error.remedy} Or set since to a later date, to leave that night out."
        raise GoldkitError(f"Within one night: {error.message}", remedy) from None


def unlike_nights(nights: Nights) -> Iterator[Finding]:
    """Refuse a change of unit, and warn where the latest night may not be measured as the first was."""
    if len(nights.points) < 2:
        return
    measure, first, last = nights.measure, nights.points[0], nights.points[-1]
    if not measure.bounds:
        score = pl.col("score").abs()
        typical = nights.cases.filter(score > 0).group_by("row", "date").agg(score.median()).sort("row")
        for at in np.flatnonzero(abs(np.diff(np.log(typical["score"].to_numpy()))) >= np.log(_OTHER_UNIT))[-1:]:
            (_, earlier, before), (_, date, after) = typical.slice(at, 2).rows()
            raise GoldkitError(
                f"{quoted(measure.name)} of {quoted(last.system)} is typically {before:g} on {earlier}, but {after:g} "
                f"on {date}, so it looks to be in two units.",
                f'Rescale one side in the files. Or start the history there: since="{date}", or --since {date}.',
            )
    rows = pl.concat([first.results.rows, last.results.rows])
    for finding in unit_findings(rows, measure, ("system", "date")):
        yield replace(finding, where=(last.system, measure.name))
