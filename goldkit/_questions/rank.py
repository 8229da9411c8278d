"""Which systems are really ahead?"""

from collections.abc import Iterator
from math import ceil

import numpy as np
import polars as pl

from goldkit._core.admit import admitted
from goldkit._core.all_pairs import MOST_DIFFERENCES, MOST_SYSTEMS, AllPairs
from goldkit._core.case_scores import one_version
from goldkit._core.extreme_cases import extreme_cases
from goldkit._core.pairing import extreme_changes, moved_cases, pair
from goldkit._core.runs import Runs
from goldkit._core.sample import SIDES, Sample
from goldkit._core.scopes import INTERVAL, Row, group_codes, group_df, verdict_of
from goldkit._display import formats
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files import limits
from goldkit._files.names import natural
from goldkit._files.reading import Source
from goldkit._findings import Finding, count, flag, listing, quoted
from goldkit._questions.caveats import interval_findings, many_missing, tail_findings
from goldkit._read.read_runs import as_runs
from goldkit._stats.all_pairs import PairTests
from goldkit._stats.design import Design, group_sizes
from goldkit._stats.paired import holm_along
from goldkit._stats.power import drop_power
from goldkit._stats.power_target import PowerTarget
from goldkit._stats.ranking import selection_bias, strengths
from goldkit._stats.spread import Floats, group_correlation, t_value, z_value
from goldkit._stats.variance import two_way_flips

_POWER = 0.8
_MOST_RIVALS = 10
# Past any of these, systems are ranked overall only: strata and slices, rows of the table, and tests in all.
_MOST_SCOPES, _MOST_ROWS, _MOST_TESTS = 1_000, 20_000, 2_000_000
# A system that has a score for less than this share of the cases ran on only some of them.
_NEARLY_ALL = 0.95
_FEWER = "Find the leading systems with scores, and rank only their results."
_SAME_CASES = "Run the systems on the same cases, under the same ids."

_WHERE = dict.fromkeys(("scope", "name", "system"), pl.String)
_TABLE = {
    **_WHERE,
    "cases": pl.Int64,
    **INTERVAL,
    **dict.fromkeys(("rank", "rank_low", "rank_high"), pl.Int64),
    "could_be_best": pl.Boolean,
    "df": pl.Float64,
    "needed": pl.Int64,
    "ahead_of": pl.List(pl.String),
}
_LEAD = {
    **dict.fromkeys(("system", "other"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    "p_value": pl.Float64,
    "cases_needed": pl.Int64,
}


def rank(runs: "Runs | Source", *, version: str | None = None, confidence: float = 0.95) -> Result:
    """Which systems are really ahead, and which cannot be told apart?

    Parameters
    ----------
    runs : Runs, path or frame
        Evaluation results of up to 500 systems. Anything but a `Runs` is read by `read_runs` with its default options.
    version : str, optional
        The dataset version to rank on. The default is the latest.
    confidence : float
        The confidence level of intervals, and of each system's range of ranks.

    Returns
    -------
    Result
        `table` has a row per place and system, best first, with its `rank` and the range from `rank_low` to `rank_high`
        that fits the evidence. `tables["pairs"]` sets each system against each other one.

    Notes
    -----
    Each system is tested against every other on the cases that the two share, as in `compare`, under Holm's adjustment
    for that system's tests. Its rank lies between one more than the number of clearly better systems, and the number of
    systems less the clearly worse ones (Mogstad, Romano, Shaikh and Wilhelm, 2024). Each range holds for its own
    system; they do not all hold at once. A declared median or percentile is followed for up to about 15 systems;
    more are ranked by their means, with a warning. docs/methods/ranks.md has the rules.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> passes = {"a": 80, "b": 79, "c": 50}
    >>> wide = pl.DataFrame({"case_id": range(100), **{name: [1] * n + [0] * (100 - n) for name, n in passes.items()}})
    >>> gk.rank(gk.read_runs(wide, systems=list(passes))).table.select("system", "rank_low", "rank_high").rows()
    [('a', 1, 2), ('b', 1, 2), ('c', 3, 3)]
    """
    runs = as_runs(runs)
    limits.check("A ranking", len(runs.systems), MOST_SYSTEMS, "systems", _FEWER)
    field = AllPairs(admitted(one_version(runs, confidence, [], version, quantiles=True)))
    if runs.measure.quantile is not None and not field.is_within_limits:
        field = AllPairs(admitted(one_version(runs, confidence, [], version)))
    sample, work = field.sample, field.differences(field.cases.height)
    limits.check("A ranking", work, MOST_DIFFERENCES, "pairs of systems times cases", _FEWER)
    findings = list(sample.findings)
    if others := natural(set(runs.systems) - set(sample.systems)):
        message = f"Left out {listing(others, 3)}, which did not run on version {sample.version}."
        findings.append(flag("left_out", message, "The bridge report puts their scores on this version's scale."))

    places = list(field.scopes())
    if not _fits(field, places):
        message = f"With {len(places) - 1:,} strata and slices for so many systems, ranks are overall only."
        findings.append(flag("cut_short", message, "Merge small strata, or read fewer systems."))
        places = places[:1]
    table, tests, p_adjusted = _ranked(field, places)
    overall = table.filter(scope="overall").drop_nulls("estimate")
    pairs = _pairs(field.systems, overall["system"].to_list(), tests, p_adjusted)
    lead, pairing = _lead(field, overall, tests)
    findings += [*_of_the_field(field, overall, lead, tests), *interval_findings(table, sample)]
    findings += _gaps(sample, overall, lead, pairing)
    if not sample.measure.bounds and sample.measure.quantile is None:
        findings += tail_findings(extreme_cases(pairing, "difference"), "the leaders' gaps")

    tables = {
        "pairs": pairs.with_columns(verdict=verdict_of(sample.measure, confidence)),
        "lead": lead,
        "cases": moved_cases(pairing, sample.measure).select("case_id", score="candidate", other_score="baseline"),
        "ahead": table.select(*_WHERE, "ahead_of").filter(pl.col("ahead_of").list.len() > 0),
        "strata": _strata(table, overall),
        "ranges": _in_words(table).select(*_WHERE, "ranks", "standing"),
    }
    if tables["strata"].is_empty():
        tables["ranges"] = tables["ranges"].clear()
    return Result(
        "rank",
        *(_no_ranking(sample, table, pairs) or (_headline(sample, overall, lead), _next_step(field, table, lead))),
        table.drop("df", "needed", "ahead_of"),
        tables,
        findings,
        {"version": sample.version, "confidence": confidence, **runs.parameters},
        runs.inputs,
        _main=_main_view,
        _unpublished=["strata", "ranges"],
    )


def _fits(field: AllPairs, places: list[tuple[str, str, pl.DataFrame]]) -> bool:
    systems, rows = len(field.systems), len(field.systems) * len(places)
    differences = sum(field.differences(cases.height) for _, _, cases in places[1:])
    small = len(places) <= _MOST_SCOPES and rows <= _MOST_ROWS and rows * systems <= _MOST_TESTS
    return small and differences <= MOST_DIFFERENCES


def _ranked(field: AllPairs, places: list[tuple[str, str, pl.DataFrame]]) -> tuple[pl.DataFrame, PairTests, Floats]:
    """A row per place and system, and the overall tests with their adjusted p-values."""
    tests = [field.tests(cases) for _, _, cases in places]
    p_values = np.array([each.p_value for each in tests])
    adjusted = holm_along(p_values, axis=2)
    # A gap in a stratum must also stand in `compare`, where a pair's strata and slices are one family.
    adjusted[1:] = np.maximum(adjusted[1:], holm_along(p_values[1:], axis=0))
    rows = []
    for (scope, name, cases), found, p_adjusted in zip(places, tests, adjusted, strict=True):
        rows += [{"scope": scope, "name": name, **row} for row in _ranks(field, cases, found, p_adjusted)]
    return pl.DataFrame(rows, schema=_TABLE), tests[0], adjusted[0]


def _ranks(field: AllPairs, cases: pl.DataFrame, tests: PairTests, p_adjusted: Floats) -> list[Row]:
    """A row per system for one scope, best first."""
    rows = [{"system": part.system, **part.estimate(part.cases[cases["place"]])} for part in field.parts]
    scored = np.flatnonzero(tests.cases.diagonal())
    if not len(scored):
        return list(rows)
    among = np.ix_(scored, scored)
    verdicts = field.verdicts(tests, p_adjusted)[among]
    means = np.array([rows[place]["estimate"] for place in scored])
    strength = field.sample.measure.sign * strengths(means, tests.estimate[among], tests.cases[among])
    above = strength > strength[:, None] + 1e-10 * abs(strength).max()
    low, high = 1 + (verdicts < 0).sum(axis=1), len(scored) - (verdicts > 0).sum(axis=1)
    ranks = np.clip(1 + above.sum(axis=1), low, high)
    alone = ((tests.cases[among] > 0).sum(axis=1) == 1) & (len(scored) > 1)
    names = np.array(field.systems, dtype=object)[scored]
    for at, place in enumerate(scored):
        rows[place] |= {
            "rank": None if alone[at] else int(ranks[at]),
            "rank_low": int(low[at]),
            "rank_high": int(high[at]),
            "could_be_best": bool(low[at] == 1),
            "ahead_of": names[verdicts[at] > 0].tolist(),
        }
    order = scored[np.lexsort((above.sum(axis=1), ranks, alone))]
    return [*(rows[place] for place in order), *(row for row in rows if not row["cases"])]


def _pairs(systems: list[str], order: list[str], tests: PairTests, p_adjusted: Floats) -> pl.DataFrame:
    """Each scored system against each other one, in the order of their ranks."""
    places = np.array([systems.index(system) for system in order], dtype=int)
    first, second = (places[each] for each in np.nonzero(~np.eye(len(order), dtype=bool)))
    names = pl.Series(systems)
    figures = {name: getattr(tests, name)[first, second] for name in INTERVAL}
    columns = {
        "system": names.gather(first),
        "other": names.gather(second),
        **figures,
        "p_adjusted": p_adjusted[first, second],
        "p_value": tests.p_value[first, second],
        "cases": tests.cases[first, second].astype(int),
    }
    return pl.DataFrame(columns).fill_nan(None)


def _lead(field: AllPairs, overall: pl.DataFrame, tests: PairTests) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The leader against the others that could be best, or else the runner-up; and the first of those pairings."""
    sample = field.sample
    order = overall.sort("could_be_best", descending=True, maintain_order=True)["system"].to_list()
    leaders = int(overall["could_be_best"].sum())
    places = [field.systems.index(system) for system in order]
    rivals = [place for place in places[1 : max(leaders, 2)] if tests.cases[places[0], place]]
    rows, pairings = [], []
    for rival in rivals[:_MOST_RIVALS]:
        pairs = pair(field.parts[rival], field.parts[places[0]])
        row = {"system": order[0], "other": field.systems[rival], **sample.difference(pairs)}
        if leaders > 1 and not field.moving[places[0], rival]:
            # To be ruled out, the rival must lose in its own family, where these tests are still open.
            open_tests = overall.filter(system=row["other"]).select(pl.col("rank_high") - pl.col("rank_low")).item()
            row["cases_needed"] = _cases_needed(sample, pairs.drop_nulls("difference"), row, max(open_tests, 1))
        rows.append(row)
        pairings.append(pairs)
    no_pairing = pl.DataFrame(schema={"case_id": pl.String, **dict.fromkeys((*SIDES, "difference"), pl.Float64)})
    return pl.DataFrame(rows, schema=_LEAD), next(iter(pairings), no_pairing)


def _cases_needed(sample: Sample, pairs: pl.DataFrame, gap: Row, tests: int) -> int | None:
    """The cases with which a `gap` as large as today's would stand among so many tests, with the chance `_POWER`."""
    span = sample.measure.width if sample.measure.bounds else 1.0
    if gap["low"] is None or abs(gap["estimate"]) <= 1e-12 * (gap["high"] - gap["low"]):
        return None
    target = PowerTarget(drop_power, (1 - sample.confidence) / tests, _POWER)
    needed = target.needed(_design(sample, pairs, gap, span), abs(gap["estimate"]) / span)
    if needed is None:
        return None
    # The gap is itself rough, so two digits are all that can be meant.
    needed = max(needed, pairs.height + 1)
    unit = 10 ** max(len(str(needed)) - 2, 0)
    return int(ceil(needed / unit) * unit)


def _design(sample: Sample, pairs: pl.DataFrame, gap: Row, span: float) -> Design:
    """More cases like those of a pairing, with its own discordance or variance and today's mix of groups.

    A quantile's variance comes from the width of its interval. Scores are divided by `span`.
    """
    measure, groups = sample.measure, group_codes(pairs)
    if measure.quantile is not None:
        error = (gap["high"] - gap["low"]) / (2 * z_value(sample.confidence) * span)
        return Design(pairs.height * error**2, kind="measurement", step=0.0)
    differences = pairs["difference"].to_numpy() / span
    design = Design(two_way_flips(differences))
    if measure.kind != "pass/fail":
        step = float(abs(differences[differences != 0]).min()) if measure.bounds else 0.0
        design = Design(float(differences.var()), kind=measure.kind, step=step)
    if groups is None:
        return design
    sizes = group_sizes(np.unique(groups, return_counts=True)[1].tolist())
    return design._replace(groups=sizes, icc=group_correlation(differences, groups) or 0.0)


def _luck(field: AllPairs, overall: pl.DataFrame, tests: PairTests) -> float | None:
    """What picking the best of the systems that could be best adds to its score."""
    leaders = overall.filter("could_be_best").drop_nulls("rank")
    places = [field.systems.index(system) for system in leaders["system"]]
    widths = (tests.high - tests.low)[np.ix_(places, places)]
    if len(places) < 2 or np.isnan(widths).all():
        return None
    confidence, df = field.sample.confidence, group_df(field.cases)
    critical = t_value(confidence, df) if df else z_value(confidence)
    errors = np.nan_to_num(widths, nan=np.nanmax(widths)) / (2 * critical)
    np.fill_diagonal(errors, 0.0)
    return selection_bias(field.sample.measure.sign * leaders["estimate"].to_numpy(), errors)


def _of_the_field(field: AllPairs, overall: pl.DataFrame, lead: pl.DataFrame, tests: PairTests) -> Iterator[Finding]:
    sample, leaders = field.sample, int(overall["could_be_best"].sum())
    if luck := _luck(field, overall, tests):
        amount = formats.amount(luck, sample.measure)
        message = f"Picking the top of {leaders:,} close systems flatters its score by about {amount}."
        yield flag("selection_bias", message, "Score the one that you choose on fresh cases, and report that.")
    clear_alone = lead.filter(pl.col("p_value") < 1 - sample.confidence)
    if clear_alone.height and leaders > 1:
        message = (
            f"Taken as one pair, as in the compare report, {quoted(lead['system'][0])} differs from "
            f"{listing(clear_alone['other'], 3)}. Among {overall.height:,} systems such a gap can be chance."
        )
        yield flag("clear_alone", message, "Trust compare only for a pair that you chose beforehand.")
    if moving := int(field.moving.sum()) // 2:
        message = f"Whole runs move together in {count(moving, 'pair')} of systems, which widens their intervals."
        yield flag("run_effect", message, "Add runs, and interleave the systems' calls.")
    elif not sample.repeated and overall.height > 1:
        message = "Each system ran once, so a shift that hits a whole run would look like a real gap."
        yield flag("not_given", message, "Repeat each run three times or more.")


def _gaps(sample: Sample, overall: pl.DataFrame, lead: pl.DataFrame, pairing: pl.DataFrame) -> Iterator[Finding]:
    """Which systems ran on only some cases, and a warning if missing results could change who leads."""
    if overall.height < 2:
        return
    size = sample.cases.drop_nulls("score")["case_id"].n_unique()
    short = overall.filter(pl.col("cases") < _NEARLY_ALL * size).sort("cases", maintain_order=True)
    if short.height:
        message = (
            f"Only some of the {size:,} cases have scores for {listing(short['system'], 3)}. "
            "Ranks follow the cases that each pair shares, so they can differ from the order of the scores."
        )
        yield flag("uneven_cases", message, "Run every system on every case.")

    remedy = "Fill in the missing results before you choose."
    if short["could_be_best"].any():
        row = short.filter("could_be_best").row(0, named=True)
        message = f"{quoted(row['system'])} could be best, but has scores for {row['cases']:,} of {size:,} cases."
        yield flag("missing_could_reverse", message, remedy)
    elif overall["could_be_best"].sum() == 1 and lead.height and _could_turn(sample, lead, pairing):
        message = f"Missing results could put {quoted(lead['other'][0])} ahead of {quoted(lead['system'][0])}."
        yield flag("missing_could_reverse", message, remedy)
    else:
        yield from many_missing(sample)


def _could_turn(sample: Sample, lead: pl.DataFrame, pairing: pl.DataFrame) -> bool:
    """Whether the results that the leader and its first rival lack could undo the lead."""
    systems = (lead["other"][0], lead["system"][0])
    if not sample.cases.filter(pl.col("system").is_in(systems))["missing"].sum():
        return False
    worst, _ = extreme_changes(sample, pairing, systems)
    return not sample.measure.sign * worst > 0


def _in_words(table: pl.DataFrame) -> pl.DataFrame:
    """Add each row's possible `ranks` and its `standing`."""
    is_sure = pl.col("rank_low") == pl.col("rank_high")
    ranks = pl.when(is_sure).then(pl.format("{}", "rank_low")).otherwise(pl.format("{} to {}", "rank_low", "rank_high"))
    standing = pl.when("could_be_best").then(pl.lit("could be best")).when(~pl.col("could_be_best"))
    return table.with_columns(ranks=ranks, standing=standing.then(pl.lit("not the best")))


def _strata(table: pl.DataFrame, overall: pl.DataFrame) -> pl.DataFrame:
    """Who leads in each stratum and slice, starting where the overall leader does worst."""
    rows = _in_words(table).filter(pl.col("scope") != "overall").drop_nulls("rank")
    if overall["rank"].count() < 2:
        rows = rows.clear()
    of_leader = pl.col("system").is_in(overall["system"].head(1).implode())
    places = rows.group_by("scope", "name", maintain_order=True).agg(
        pl.col("cases").max(),
        pl.col("rank_low").filter(of_leader).first(),
        leader_ranks=pl.col("ranks").filter(of_leader).first(),
        first=pl.col("system").first(),
        contenders=pl.col("could_be_best").sum(),
    )
    return places.sort(-pl.col("rank_low"), "contenders", nulls_last=True, maintain_order=True).drop("rank_low")


def _no_ranking(sample: Sample, table: pl.DataFrame, pairs: pl.DataFrame) -> tuple[str, str] | None:
    """The headline and the next step, if the results can name no leader."""
    overall = table.filter(scope="overall").drop_nulls("estimate")
    if overall.is_empty():
        return "There is nothing to rank: no case has a score.", "Run the systems again, or grade their outputs."
    if overall.height == 1:
        headline = f"There is nothing to rank: only one system, {quoted(overall['system'][0])}, has scores."
        return headline, "Run another system on the same cases."
    opening = f"Cannot tell how the {overall.height:,} systems rank"
    if not pairs["cases"].sum():
        return f"{opening}: no two have a case in common.", _SAME_CASES
    if not pairs["p_value"].count() and group_df(sample.of(overall["system"][0]).cases) == 0:
        next_step = "Add cases from other groups. If the groups are fixed categories, make them strata."
        return f"{opening}: their cases share one group, which says nothing about others.", next_step
    if not pairs["p_value"].count():
        return f"{opening}: no two share enough cases for a test.", "Run the systems on more of the same cases."
    if not overall["could_be_best"].any():
        return f"{opening}: each loses to another on the cases that the two share.", _SAME_CASES
    return None


def _headline(sample: Sample, overall: pl.DataFrame, lead: pl.DataFrame) -> str:
    """The gap names both its systems, since the second in the table need not be one that could be best."""
    measure, leaders = sample.measure, overall.filter("could_be_best")
    first, systems, named = leaders.row(0, named=True), count(overall.height, "system"), formats.measure_phrase(measure)
    name, score = quoted(first["system"]), formats.score(first["estimate"], measure)
    best = f"best in {named}" if named else "best"
    subject = "It"
    if leaders.height > 1:
        which = f"{name} or {quoted(leaders['system'][1])}"
        if leaders.height > 2:
            # "And 1 more" would take as much room as the name.
            which = f"any of {listing(leaders['system'], 4 if leaders.height == 4 else 3)}"
        verdict, subject = f"Cannot tell which of {systems} is {best}: it could be {which}.", f"{name}, at {score},"
    elif first["rank_high"] == 1:
        verdict = f"{name} is the {best} of {systems}, at {score}."
    else:
        verdict = f"{name}, at {score}, is the only one of {systems} that could be {best}."
    if lead.is_empty():
        return verdict
    gap = lead.row(0, named=True)
    other, cases = quoted(gap["other"]), count(gap["cases"], "case")
    if abs(gap["estimate"]) < 1e-12:
        return f"{verdict} {subject} ties with {other} on {cases}."
    verb = "leads" if measure.sign * gap["estimate"] > 0 else "trails"
    return f"{verdict} {subject} {verb} {other} by {formats.amount(abs(gap['estimate']), measure)} on {cases}."


def _next_step(field: AllPairs, table: pl.DataFrame, lead: pl.DataFrame) -> str:
    leaders = table.filter("could_be_best", scope="overall")["system"].to_list()
    if len(leaders) == 1:
        return "Before you switch to it, run the compare report against the system in use, to see where it is worse."
    beats_a_leader = pl.col("ahead_of").list.eval(pl.element().is_in(leaders)).list.any()
    apart = table.filter(pl.col("scope") != "overall", pl.col("system").is_in(leaders), beats_a_leader)
    if apart.height:
        return f"Choose by where each is strong, since they clearly differ in {formats.where(apart)}."
    choose = "Choose on other grounds, such as cost"
    if lead["cases_needed"].head(1).count():
        grouped = ", in more groups like today's" if "group" in field.cases.columns else ""
        return f"{choose}: to show a gap of that size takes about {count(lead['cases_needed'][0], 'case')}{grouped}."
    if field.moving.any():
        return f"{choose}, or add runs and rank again: whole runs move together, so more cases may not help."
    if not lead["low"].head(1).count():
        return f"{choose}, or add cases and rank again."
    return f"{choose}: more cases are unlikely to separate the two."


def _main_view(result: Result) -> View:
    from goldkit._display.marks import MOST_LABELS, intervals

    rows, chart = _in_words(result.table.filter(scope="overall")), None
    if rows["rank"].count() > 1:
        chart = intervals(result, rows, "rank", by="system", color="standing", title="Rank (1 is best)")
        last = rows.head(MOST_LABELS)["rank_high"].drop_nulls().to_numpy().max()
        chart.layer[0].encoding.x["scale"] = {"domain": [0.5, last + 0.5], "nice": False, "zero": False}
    columns = ["system", "rank", "ranks", "could_be_best", "estimate", "interval", "cases"]
    note = "Lower scores are better here." if result.measure.lower_is_better else ""
    return show(result, rows, columns, chart=chart, note=note)
