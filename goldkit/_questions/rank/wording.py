"""A ranking's answer and caveats."""

from collections.abc import Iterator, Mapping

import polars as pl

from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row, group_df
from goldkit._display import formats
from goldkit._files.names import natural
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.caveats import (
    quantile_findings,
    tail_findings,
    thin_findings,
    warned,
    zero_findings,
)
from goldkit._questions.rank.compute import Ranking

# A system that has a score for less than this share of the cases ran on only some of them.
_NEARLY_ALL = 0.95
_NAMED = 5
_SAME_CASES = "Run the systems on the same cases, under the same ids."


def answer(sample: Sample, ranking: Ranking, findings: list[Finding], metric: object) -> tuple[str, str]:
    """The headline and the next step. `metric` is the measure's name, if it has one."""
    overall, pairs = ranking.overall, ranking.pairs
    if overall.is_empty():
        return "There is nothing to rank: no case has a score.", "Run the systems again, or grade their outputs."
    systems = count(overall.height, "system")
    if overall.height == 1:
        only = overall.row(0, named=True)
        score = f"{formats.score(only['estimate'], sample.measure)} on {count(only['cases'], 'case')}"
        headline = f"There is nothing to rank: only one system, {quoted(only['system'])}, has scores ({score})."
        return headline, "Run another system on the same cases. The scores report describes this one."
    if not pairs["cases"].sum():
        return f"Cannot tell how the {systems} rank: no two have a case in common.", _SAME_CASES
    if not pairs["p_value"].count() and group_df(sample.of(overall["system"][0]).cases) == 0:
        headline = f"Cannot tell how the {systems} rank: their cases share one group, which says nothing about others."
        return headline, "Add cases from other groups. If the groups are fixed categories, make them strata."
    if not pairs["p_value"].count():
        remedy = next((each.remedy for each in findings if each.code == "few_for_quantile"), _SAME_CASES)
        return f"Cannot tell how the {systems} rank: no two share enough cases for a test.", remedy
    leaders = overall.filter("could_be_best")
    if leaders.is_empty():
        headline = f"Cannot tell which of {systems} is best: each loses to another on the cases that the two share."
        return headline, _SAME_CASES
    warnings = warned(findings)
    lead = next(ranking.lead.iter_rows(named=True), None)
    best = "best"
    if metric is not None or sample.measure.quantile is not None:
        best += f" on {formats.named(str(metric or 'score'), sample.measure)}"
    sentences = [_leaders(sample, leaders, systems, best)]
    if lead is not None:
        sentences.append(_gap(sample, lead, leaders))
    if lead is not None and leaders.height > 1:
        sentences.append(_to_separate(sample, lead))
    sentences += _doubts(sample, ranking, leaders, warnings)
    return " ".join(filter(None, sentences)), _next_step(sample, ranking, leaders, warnings)


def _leaders(sample: Sample, leaders: pl.DataFrame, systems: str, best: str) -> str:
    if leaders.height > 1:
        names = leaders["system"].to_list()
        # "And 1 more" would take as much room as the name.
        named = len(names) if len(names) == _NAMED + 1 else _NAMED
        which = " or ".join(map(quoted, names)) if len(names) == 2 else f"any of {listing(names, named)}"
        return f"Cannot tell which of {systems} is {best}: it could be {which}."
    first = leaders.row(0, named=True)
    score = formats.score(first["estimate"], sample.measure)
    if first["rank_high"] == 1:
        return f"{quoted(first['system'])} is the {best} of {systems}, at {score}."
    return f"{quoted(first['system'])}, at {score}, is the only one of {systems} that could be {best}."


def _gap(sample: Sample, lead: Row, leaders: pl.DataFrame) -> str:
    scale, other = sample.measure, quoted(lead["other"])
    first = "It"
    if leaders.height > 1:
        first = f"The first, at {formats.score(leaders['estimate'][0], scale)},"
        other = "the second" if lead["other"] == leaders["system"][1] else other
    if abs(lead["estimate"]) < 1e-12:
        return f"{first} ties with {other} on {count(lead['cases'], 'case')}."
    verb = "leads" if scale.sign * lead["estimate"] > 0 else "trails"
    return (
        f"{first} {verb} {other} by {formats.amount(abs(lead['estimate']), scale)} on {count(lead['cases'], 'case')}."
    )


def _to_separate(sample: Sample, lead: Row) -> str:
    if lead["cases_needed"] is None:
        return ""
    grouped = ", in more groups like today's," if "group" in sample.cases.columns else ""
    return f"If that gap is real, about {count(lead['cases_needed'], 'case')}{grouped} would separate the two."


def _doubts(sample: Sample, ranking: Ranking, leaders: pl.DataFrame, warnings: Mapping[str, Finding]) -> Iterator[str]:
    """The caveats that could change who leads."""
    short = _short_leaders(sample, ranking, leaders)
    if short.height:
        yield f"Missing results could change this: {_ran_on(sample, short)}."
    if "run_effect" in warnings and leaders.height > 1 and not ranking.lead["cases_needed"].head(1).count():
        yield "Whole runs move together, so it may take more runs to separate them, not more cases."
    if "long_tail" in warnings:
        yield f"Their gap is swayed by a long tail of {count(len(warnings['long_tail'].case_ids), 'extreme case')}."


def _next_step(sample: Sample, ranking: Ranking, leaders: pl.DataFrame, warnings: Mapping[str, Finding]) -> str:
    short = _short_leaders(sample, ranking, leaders)
    if short.height:
        return f"Fill in the missing results of {listing(short['system'], 3)} before you choose."
    if leaders.height == 1:
        return "Before you switch to it, run the compare report against the system in use, to see where it is worse."
    choose = "Choose between the two" if leaders.height == 2 else f"Choose among these {leaders.height:,}"
    names = leaders["system"].to_list()
    beats_a_leader = pl.col("ahead_of").list.eval(pl.element().is_in(names)).list.any()
    apart = ranking.table.filter(pl.col("scope") != "overall", pl.col("system").is_in(names), beats_a_leader)
    if apart.height:
        return f"{choose} by where each is strong, since they clearly differ in {formats.where(apart)}."
    choose += " on other grounds, such as cost"
    if ranking.lead["cases_needed"].head(1).count():
        more = "cases from new groups" if "group" in sample.cases.columns else "cases"
        return f"{choose}, or add {more} and rank again."
    if "run_effect" in warnings:
        return f"{choose}, or add runs and rank again."
    if not ranking.lead["low"].head(1).count():
        return f"{choose}, or add cases and rank again."
    return f"{choose}. The first two are too close for more cases to be likely to separate them."


def _size(sample: Sample) -> int:
    """The cases that any system has a score for."""
    return sample.cases.drop_nulls("score")["case_id"].n_unique()


def _short(sample: Sample, overall: pl.DataFrame) -> pl.DataFrame:
    """The systems that ran on only some cases, the fewest first."""
    return overall.filter(pl.col("cases") < _NEARLY_ALL * _size(sample)).sort("cases", maintain_order=True)


def _short_leaders(sample: Sample, ranking: Ranking, leaders: pl.DataFrame) -> pl.DataFrame:
    """The leaders that ran on only some cases; or the first two, if the few that they lack could undo a clear lead."""
    size, short = _size(sample), _short(sample, leaders)
    if short.height or leaders.height > 1 or ranking.lead.is_empty():
        return short
    lead = ranking.lead.row(0, named=True)
    if (
        not sample.measure.bounds
        or (size - lead["cases"]) * sample.measure.width < abs(lead["estimate"]) * lead["cases"]
    ):
        return short
    first_two = pl.col("system").is_in([lead["system"], lead["other"]])
    return ranking.overall.filter(first_two, pl.col("cases") < size).sort("cases", maintain_order=True)


def _ran_on(sample: Sample, short: pl.DataFrame) -> str:
    fewest = f"{quoted(short['system'][0])} has scores for {short['cases'][0]:,} of {count(_size(sample), 'case')}"
    return fewest if short.height == 1 else f"{fewest}, and {count(short.height - 1, 'other')} also fell short"


def caveats(sample: Sample, ranking: Ranking) -> list[Finding]:
    findings = [*_of_the_field(sample, ranking), *thin_findings(ranking.table), *zero_findings(sample, ranking.table)]
    findings += quantile_findings(ranking.table, sample)
    if not sample.measure.bounds and sample.measure.quantile is None:
        # Cases with no gap count toward what is usual.
        gaps = ranking.cases.select("case_id", gap=pl.col("score") - pl.col("other_score"))
        level = pl.DataFrame({"gap": [0.0] * (sum(ranking.lead["cases"].head(1)) - gaps.height)}, {"gap": pl.Float64})
        findings += tail_findings(extreme_cases(pl.concat([gaps, level], how="diagonal"), "gap"), "the leaders' gaps")
    return findings


def left_out(sample: Sample, systems: list[str]) -> list[Finding]:
    """The warning on those of all the `systems` that did not run on the sample's version."""
    others = natural(set(systems) - set(sample.systems))
    if not others:
        return []
    message = (
        f"Left out {count(len(others), 'system')} that did not run on version {sample.version}: {listing(others, 3)}."
    )
    return [
        Finding("other_versions", "warning", message, "The bridge report puts their scores on this version's scale.")
    ]


def _of_the_field(sample: Sample, ranking: Ranking) -> Iterator[Finding]:
    overall, scale, alpha = ranking.overall, sample.measure, 1 - sample.confidence
    if ranking.luck:
        leaders = overall.filter("could_be_best")
        message = (
            f"The best of many is flattered by selection. Picking the top of {leaders.height:,} close systems "
            f"flatters its score by about {formats.amount(ranking.luck, scale)}."
        )
        yield Finding(
            "selection_bias", "warning", message, "Score the one that you choose on fresh cases, and report that."
        )
    short = _short(sample, overall)
    if short.height and overall.height > 1:
        message = (
            f"The systems did not all run on the same cases: {_ran_on(sample, short)}. "
            "Ranks follow the cases that each pair shares, so they can differ from the order of the scores."
        )
        yield Finding("uneven_cases", "warning", message, "Run every system on every case.")
    hidden = ranking.lead.filter(pl.col("p_value") < alpha)
    if hidden.height and overall["could_be_best"].sum() > 1:
        message = (
            f"Taken as one pair, as in the compare report, {quoted(hidden['system'][0])} differs from "
            f"{listing(hidden['other'], 3)}. Among {overall.height:,} systems such a gap can be chance."
        )
        yield Finding("clear_alone", "note", message, "Trust compare only for a pair that you chose beforehand.")
    if ranking.moving:
        message = (
            f"Whole runs move together in {ranking.moving:,} of {count(ranking.pairs.height // 2, 'pair')} of systems. "
            "Their intervals are widened so that a test on whole runs has to agree."
        )
        yield Finding("run_effect", "warning", message, "Add runs, and interleave the systems' calls.")
    elif not sample.repeated and overall.height > 1:
        message = "Each system ran once, so a shift that hits a whole run would look like a real gap."
        yield Finding("one_run", "note", message, "Repeat each run three times or more.")
    if ranking.unranked:
        message = (
            f"The {ranking.unranked:,} strata and slices are too many for these systems, so ranks are overall only."
        )
        yield Finding("overall_only", "warning", message, "Merge small strata, or read fewer systems.")
