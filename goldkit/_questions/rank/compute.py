"""Each system's range of ranks, overall and per scope, and what would separate the leaders."""

from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.all_pairs import MOST_DIFFERENCES, AllPairs
from goldkit._core.pairing import moved_cases, pair
from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row, group_codes, group_df
from goldkit._stats.all_pairs import PairTests, holm_along
from goldkit._stats.design import Design, group_sizes
from goldkit._stats.power import drop_power
from goldkit._stats.power_target import PowerTarget
from goldkit._stats.ranking import selection_bias, strengths
from goldkit._stats.spread import Floats, group_correlation, t_value, z_value
from goldkit._stats.variance import two_way_flips

POWER = 0.8
MOST_RIVALS = 10
# Past any of these, systems are ranked overall only: strata and slices, rows of the table, and tests in all.
_MOST_SCOPES, _MOST_ROWS, _MOST_TESTS = 1_000, 20_000, 2_000_000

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


class Ranking(NamedTuple):
    """The tables of `rank`. `table` still has `df`, `needed` and `ahead_of`.

    `luck` is what selection adds to the leader's score. `unranked` counts the strata and slices past the limits, and
    `moving` the pairs whose whole runs move together.
    """

    table: pl.DataFrame
    pairs: pl.DataFrame
    lead: pl.DataFrame
    cases: pl.DataFrame
    luck: float | None
    unranked: int
    moving: int

    @property
    def overall(self) -> pl.DataFrame:
        """The systems that have a score, best first."""
        return self.table.filter(scope="overall").drop_nulls("estimate")


def rank_systems(field: AllPairs) -> Ranking:
    """Rank the systems overall, and in each stratum and slice if that is within the limits."""
    places = list(field.scopes())
    unranked = 0 if _fits(field, places) else len(places) - 1
    places = places[: len(places) - unranked]
    tests = [field.tests(cases) for _, _, cases in places]
    p_values = np.array([each.p_value for each in tests])
    adjusted = holm_along(p_values, axis=2)
    # A gap in a stratum must also stand in `compare`, where a pair's strata and slices are one family.
    adjusted[1:] = np.maximum(adjusted[1:], holm_along(p_values[1:], axis=0))
    rows = []
    for (scope, name, cases), found, p_adjusted in zip(places, tests, adjusted, strict=True):
        rows += [{"scope": scope, "name": name, **row} for row in _ranks(field, cases, found, p_adjusted)]
    table = pl.DataFrame(rows, schema=_TABLE)
    overall = table.filter(scope="overall").drop_nulls("estimate")
    pairs = _pairs(field.systems, overall["system"].to_list(), tests[0], adjusted[0])
    lead, cases = _lead(field, overall, tests[0])
    return Ranking(table, pairs, lead, cases, _luck(field, overall, tests[0]), unranked, int(field.moving.sum()) // 2)


def _fits(field: AllPairs, places: list[tuple[str, str, pl.DataFrame]]) -> bool:
    systems, rows = len(field.systems), len(field.systems) * len(places)
    differences = sum(field.differences(cases.height) for _, _, cases in places[1:])
    small = len(places) <= _MOST_SCOPES and rows <= _MOST_ROWS and rows * systems <= _MOST_TESTS
    return small and differences <= MOST_DIFFERENCES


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
    """The leader against the others that could be best, or else the runner-up; and where the first two differ."""
    sample = field.sample
    order = overall.sort("could_be_best", descending=True, maintain_order=True)["system"].to_list()
    leaders = int(overall["could_be_best"].sum())
    places = [field.systems.index(system) for system in order]
    rivals = [place for place in places[1 : max(leaders, 2)] if tests.cases[places[0], place]]
    rows, differing = [], []
    for rival in rivals[:MOST_RIVALS]:
        pairs = pair(field.parts[rival], field.parts[places[0]])
        row = {"system": order[0], "other": field.systems[rival], **sample.difference(pairs)}
        if leaders > 1 and not field.moving[places[0], rival]:
            # To be ruled out, the rival must lose in its own family, where these tests are still open.
            open_tests = overall.filter(system=row["other"]).select(pl.col("rank_high") - pl.col("rank_low")).item()
            row["cases_needed"] = _cases_needed(sample, pairs.drop_nulls("difference"), row, max(open_tests, 1))
        rows.append(row)
        differing.append(
            moved_cases(pairs, sample.measure).select("case_id", score="candidate", other_score="baseline")
        )
    no_cases = pl.DataFrame(schema={"case_id": pl.String, "score": pl.Float64, "other_score": pl.Float64})
    return pl.DataFrame(rows, schema=_LEAD), next(iter(differing), no_cases)


def _cases_needed(sample: Sample, pairs: pl.DataFrame, gap: Row, tests: int) -> int | None:
    """The cases with which a `gap` as large as today's would stand among so many tests, with the chance `POWER`."""
    span = sample.measure.width if sample.measure.bounds else 1.0
    if gap["low"] is None or abs(gap["estimate"]) <= 1e-12 * (gap["high"] - gap["low"]):
        return None
    target = PowerTarget(drop_power, (1 - sample.confidence) / tests, POWER)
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
    scale, groups = sample.measure, group_codes(pairs)
    if scale.quantile is not None:
        error = (gap["high"] - gap["low"]) / (2 * z_value(sample.confidence) * span)
        return Design(pairs.height * error**2, kind="measurement", step=0.0)
    differences = pairs["difference"].to_numpy() / span
    design = Design(two_way_flips(differences))
    if scale.kind != "pass/fail":
        step = float(abs(differences[differences != 0]).min()) if scale.bounds else 0.0
        design = Design(float(differences.var()), kind=scale.kind, step=step)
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
