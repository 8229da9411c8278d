"""The eligible cases of one measure. Every analysis of results goes through a Sample, so no two can disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.positions import positions
from goldkit._core.scopes import case_df, group_codes, group_df
from goldkit._files.names import names
from goldkit._findings import Finding
from goldkit._stats.mean import Bounds, mean_interval
from goldkit._stats.paired import Difference, paired_difference, relative_change
from goldkit._stats.quantile import Calls, cases_needed, effective_calls, quantile, quantile_change, quantile_interval
from goldkit._stats.run_effect import change_spread, difference_over_runs
from goldkit._stats.spread import Floats, Interval

SIDES = ("baseline", "candidate")
RELATIVE = ("relative", "relative_low", "relative_high")
_PERCENTILES = {"min": 0, "p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95, "p99": 0.99, "max": 1}


@dataclass(frozen=True, eq=False)
class Sample:
    """Picked results, with all that an estimate from them depends on.

    Attributes:
        cases: A row per system, version and expected case, with the case's traits. `score` is the mean of its
            `repeats` scored rows, or null. `errored`, `unscored` and `absent` count rows, and a case with no row at
            all is absent once. `missing` counts those of them that `score` leaves out. For a quantile, `score_calls`
            lists the scores of the rows.
        rows: The rows of `Runs.table` behind it.
        measure: The kind of score, its bounds and its direction, and the statistic that estimates are of.
        confidence: The level of its intervals and tests.
        version: The dataset version, if it was narrowed to one.
        findings: What reading turned up, and what was left out.
        earlier: As in `Runs`.
    """

    cases: pl.DataFrame
    rows: pl.DataFrame
    measure: Measure
    confidence: float
    version: str | None = None
    findings: tuple[Finding, ...] = ()
    earlier: pl.DataFrame | None = None

    @property
    def systems(self) -> list[str]:
        return names(self.cases["system"])

    @property
    def system(self) -> str:
        """The name of a sample of one system."""
        return str(self.cases["system"][0])

    @property
    def repeated(self) -> bool:
        return bool((self.cases["repeats"] > 1).any())

    def of(self, system: str) -> "Sample":
        """One system's part."""
        return replace(self, cases=self.cases.filter(system=system), rows=self.rows.filter(system=system))

    def on(self, version: str | None) -> "Sample":
        """One dataset version's part."""
        own = pl.col("version").eq_missing(version)
        if self.cases.select(own.all()).item():
            return replace(self, version=version)
        return replace(self, cases=self.cases.filter(own), rows=self.rows.filter(own), version=version)

    def parts(self, *key: str) -> dict[Any, "Sample"]:
        """The part for each value of some columns, such as the system, in the order of `cases`."""
        rows = self.rows.partition_by(key, as_dict=True)
        cases = self.cases.partition_by(key, as_dict=True)
        return {
            name: replace(self, cases=own, rows=rows[name], version=own["version"][0]) for name, own in cases.items()
        }

    def by(self, statistic: str) -> "Sample":
        """The same results, with `estimate`, `difference` and `ranking` being of this statistic."""
        measure, cases = replace(self.measure, statistic=statistic), self.cases.drop("score_calls", strict=False)
        if measure.quantile is not None:
            key = [name for name in ("system", "version", "date", "case_id") if name in cases.columns]
            calls = self.rows.drop_nulls("score").group_by(key).agg(score_calls="score")
            cases = cases.join(calls, on=key, how="left", nulls_equal=True, maintain_order="left")
        return replace(self, cases=cases, measure=measure)

    def stated(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """The values that its rows give these columns."""
        values = {name: names(self.rows[name]) for name in columns if name in self.rows.columns}
        return {name: found for name, found in values.items() if found}

    def mean(self, cases: pl.DataFrame, column: str = "score") -> dict[str, Any]:
        """`cases`, `estimate`, `low`, `high` and `df` of a column's mean over some of its cases, without nulls."""
        scored = cases.drop_nulls(column) if cases[column].has_nulls() else cases
        values = scored[column].cast(pl.Float64).to_numpy()
        interval = mean_interval(values, group_codes(scored), bounds=self.measure.bounds, confidence=self.confidence)
        return {"cases": scored.height, **interval._asdict(), "df": group_df(scored)}

    def estimate(self, cases: pl.DataFrame, column: str = "score") -> dict[str, Any]:
        """`mean`, or the same for the sample's quantile. A quantile with too few cases says how many are `needed`."""
        q = self.measure.quantile
        if q is None:
            return self.mean(cases, column)
        scored = cases.drop_nulls(column)
        interval = quantile_interval(calls_of(scored, column), q, self.confidence)
        needed = self._needed(scored, [column], q) if interval.low is None else None
        return {"cases": scored.height, **interval._asdict(), "df": group_df(scored), "needed": needed}

    def difference(self, pairs: pl.DataFrame, *, relative: bool = False) -> dict[str, Any]:
        """The paired change in the sample's statistic over some rows of a pairing, with its counts.

        `relative` adds the change as a share of a positive baseline: `relative`, `relative_low` and `relative_high`.
        """
        both = pairs.drop_nulls("difference") if pairs["difference"].has_nulls() else pairs
        values, q, needed = both["difference"].to_numpy(), self.measure.quantile, None
        levels: list[float | None] = [None, None]
        if both.is_empty():
            found, share = Difference(), Interval()
        elif q is None:
            old, new, groups = both["baseline"].to_numpy(), both["candidate"].to_numpy(), group_codes(both)
            levels = [float(old.mean()), float(new.mean())]
            found = paired_difference(values, groups, bounds=self.measure.bounds, confidence=self.confidence)
            share = relative_change(old, new, groups, self.confidence) if relative else Interval()
            if 2 * np.count_nonzero(values) < len(values):
                share = _covering(share, found, levels[0])
        else:
            before, after = (calls_of(both, side) for side in SIDES)
            levels = [quantile(before.values, q), quantile(after.values, q)]
            found, share = quantile_change(before, after, q, self.confidence)
            needed = self._needed(both, SIDES, q) if found.low is None else None
        if (wider := self.over_runs(found, both)) != found:
            found, share = wider, _covering(share, wider, levels[0])
        if found.low is None:
            share = Interval(share.estimate)
        return {
            "cases": both.height,
            **{f"{side}_score": level for side, level in zip(SIDES, levels, strict=True)},
            **found._asdict(),
            **(dict(zip(RELATIVE, share, strict=True)) if relative else {}),
            "improved": int((self.measure.sign * values > 0).sum()),
            "regressed": int((self.measure.sign * values < 0).sum()),
            "unpaired": pairs.height - both.height,
            "df": group_df(both),
            "needed": needed,
        }

    def over_runs(self, found: Difference, pairs: pl.DataFrame, within: Bounds = None) -> Difference:
        """A change on some paired cases, or a score `within` some bounds, widened for the scatter of whole runs."""
        runs = change_spread(runs_of(pairs), nights_of(pairs), self.measure.quantile) if pairs.height else None
        if runs is None:
            return found
        wider = difference_over_runs(found, case_df(pairs), runs, self.confidence)
        if wider.low is None or wider.high is None or wider == found:
            return found
        least, most = within or (-self.measure.width, self.measure.width)
        return wider._replace(low=max(wider.low, least), high=min(wider.high, most))

    def _needed(self, cases: pl.DataFrame, columns: Sequence[str], q: float) -> int | None:
        """About how many cases like these would give the quantile an interval."""
        if cases.is_empty() or group_df(cases) == 0:
            return None
        fewest = cases_needed(q, self.confidence)
        size = min(effective_calls(calls_of(cases, column), q, self.confidence) for column in columns)
        return max(fewest, ceil(fewest * cases.height / max(size, 1) - 1e-9))

    def ranking(self) -> pl.DataFrame:
        """Each system that has a score, with its `cases` and `score`, best first. Ties go by name."""
        score = pl.col("score").drop_nulls()
        level = score.sort().mean()
        if self.measure.quantile is not None:
            level = pl.col("score_calls").explode().quantile(self.measure.quantile, "linear")
        levels = self.cases.group_by(pl.col("system").cast(pl.String)).agg(score=level, cases=score.len())
        return levels.drop_nulls("score").sort(best_first("score", self.measure), "system")

    def distribution(self) -> pl.DataFrame:
        """The percentiles of each system's single results, the best median first. Only a measurement has rows."""
        score = pl.col("score")
        rows = self.rows.select("system", score)
        rows = rows.clear() if self.measure.bounds else rows.drop_nulls("score")
        percentiles = {name: score.quantile(q, "linear") for name, q in _PERCENTILES.items()}
        table = rows.group_by("system").agg(results=pl.len(), **percentiles)
        return table.sort(self.measure.sign * -pl.col("median"), pl.col("system").cast(pl.String))

    def run_matrix(self, case_ids: pl.Series | None = None) -> Floats:
        """One system's scores as a cases × runs array, with NaN for gaps. By default the cases are its own."""
        case_ids = self.cases["case_id"] if case_ids is None else case_ids
        runs = self.run_names()
        case = positions(self.rows["case_id"], case_ids)
        run = positions(self.rows["run"], pl.Series([name or None for name in runs], dtype=pl.String))
        # Rows of other cases have position −1, and fall into a spare last line.
        matrix = np.full((len(case_ids) + 1, len(runs)), np.nan)
        matrix[case, run] = self.rows["score"].to_numpy()
        return matrix[:-1]

    def night_matrix(self, case_ids: pl.Series) -> Floats | None:
        """The `earlier` scores as a cases × nights array, oldest first, with NaN for gaps."""
        if self.earlier is None or not self.earlier["score"].count():
            return None
        means = self.earlier.drop_nulls("score").group_by("date", "case_id").agg(pl.col("score").sort().mean())
        night = means["date"].rank("dense").to_numpy() - 1
        matrix = np.full((len(case_ids) + 1, night.max() + 1), np.nan)
        matrix[positions(means["case_id"], case_ids), night] = means["score"].to_numpy()
        return matrix[:-1]

    def run_names(self) -> list[str]:
        """The columns of `run_matrix`. Rows that name no run come last, under the empty name."""
        unnamed = [""] if self.rows["run"].has_nulls() else []
        return [*names(self.rows["run"]), *unnamed]


def calls_of(cases: pl.DataFrame, column: str = "score") -> Calls:
    """The single results behind a column of case scores that has no nulls, for a sample of a quantile."""
    lists, groups = cases[f"{column}_calls"], group_codes(cases)
    clusters = np.arange(cases.height) if groups is None else groups
    return Calls(lists.explode().drop_nulls().to_numpy(), np.repeat(clusters, lists.list.len().to_numpy()))


def quantile_ends(cases: pl.DataFrame, measure: Measure) -> tuple[float, float]:
    """A quantile had these cases' missing results all been the worst possible, and the best. It may be infinite."""
    known = cases["score_calls"].explode().drop_nulls().to_numpy()
    low, high = measure.bounds or (-np.inf, np.inf)
    ends = (high, low) if measure.lower_is_better else (low, high)
    missing = int(cases["missing"].sum())
    worst, best = (quantile(np.append(known, np.full(missing, end)), measure.quantile or 0.5) for end in ends)
    return worst, best


def best_first(column: str, measure: Measure) -> pl.Expr:
    """What systems are sorted and ranked by. Scores that differ only by rounding are level."""
    return (-measure.sign * pl.col(column)).round_sig_figs(10)


def runs_of(pairs: pl.DataFrame) -> list[Floats]:
    """Each side's cases × runs array in a pairing. There are none unless a case was repeated."""
    return [pairs[f"{side}_runs"].to_numpy() for side in SIDES if f"{side}_runs" in pairs]


def nights_of(pairs: pl.DataFrame) -> Floats | None:
    """The cases × earlier nights array of a pairing of two nights."""
    return pairs["earlier_nights"].to_numpy() if "earlier_nights" in pairs else None


def _covering(share: Interval, change: Difference, baseline: float | None) -> Interval:
    """A relative change whose limits take in those of the absolute one, which were widened."""
    if not baseline or share.low is None or share.high is None or change.low is None or change.high is None:
        return share
    return share._replace(low=min(share.low, change.low / baseline), high=max(share.high, change.high / baseline))
