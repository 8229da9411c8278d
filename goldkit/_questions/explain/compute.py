"""The features that go with getting worse, tested together."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from goldkit._core.sample import Sample
from goldkit._core.scopes import INTERVAL, Row, group_codes
from goldkit._files.names import names
from goldkit._questions.explain.features import FAILURE_CLASS
from goldkit._stats.overlap import Flags
from goldkit._stats.patterns import above_share_p, more_common_p, strongest_falls
from goldkit._stats.run_effect import moves_as_whole, run_scores
from goldkit._stats.spread import Floats, constant

FEWEST_CASES = 5
MOST_CASES = 20_000
_MOST_ROWS = 20
# The share of the false alarms that goes to features of the output. The rest goes to those of the case.
_OUTPUT_SHARE = 0.2
_KEY = ["kind", "feature", "value"]
_COLUMNS = {
    **dict.fromkeys(("feature", "value"), pl.String),
    "cases": pl.Int64,
    **INTERVAL,
    "p_adjusted": pl.Float64,
    "kind": pl.String,
    "regressed": pl.Int64,
    "elsewhere": pl.Float64,
    "case_ids": pl.List(pl.String),
}


def searched(pairs: pl.DataFrame) -> pl.DataFrame:
    """The cases that both systems scored. Of very many, a fixed random part."""
    both = pairs.drop_nulls("difference").with_columns(pl.col("case_id").cast(pl.String))
    return both.sample(MOST_CASES, seed=0) if both.height > MOST_CASES else both


def patterns(
    sample: Sample, pairs: pl.DataFrame, of_cases: pl.DataFrame, of_outputs: pl.DataFrame, candidate: str
) -> tuple[pl.DataFrame, int]:
    """The strongest features, and how many were tried."""
    of_candidate = of_outputs.filter(system=candidate).drop("system")
    rows = pl.concat([of_cases.with_columns(kind=pl.lit("case")), of_candidate.with_columns(kind=pl.lit("output"))])
    rows = rows.join(pairs.select("case_id").with_row_index("place"), on="case_id", maintain_order="left")
    features = rows.group_by(_KEY, maintain_order=True).agg(pl.col("place").unique().sort())
    features = features.filter(pl.col("place").list.len().is_between(FEWEST_CASES, pairs.height - FEWEST_CASES))
    features = features.unique(["kind", "place"], keep="first", maintain_order=True)
    changes = sample.measure.sign * pairs["difference"].to_numpy()
    if features.is_empty() or not (changes < 0).any() or constant(changes):
        return pl.DataFrame(schema=_COLUMNS), features.height
    cells = features.with_row_index("row").explode("place")
    matrix = sparse.csr_array((np.ones(cells.height), (cells["row"], cells["place"])), (features.height, pairs.height))
    strength, p_adjusted = strongest_falls(matrix, changes, group_codes(pairs))
    novelty = _novelty_p(sample, pairs, features, of_outputs.filter(pl.col("system") != candidate))
    of_case = np.minimum(p_adjusted / (1 - _OUTPUT_SHARE), 1.0)
    p_adjusted = np.where(features["kind"] == "case", of_case, np.maximum(p_adjusted, novelty))
    features = features.with_columns(strength=strength, p_adjusted=p_adjusted)
    unclear = pl.col("p_adjusted") >= 1 - sample.confidence
    order = unclear, pl.when(unclear).then("p_adjusted"), -pl.col("strength").round(9)
    strongest = features.filter(pl.col("strength") > 0).sort(order, maintain_order=True).head(_MOST_ROWS)
    described = [_row(sample, pairs, row) for row in strongest.iter_rows(named=True)]
    return pl.DataFrame(described, _COLUMNS), features.height


def run_table(sample: Sample, systems: Sequence[str]) -> pl.DataFrame:
    """Each run's score, so that one broken run stands out."""
    runs = sample.rows.group_by(pl.col("system", "run").cast(pl.String)).agg(
        cases=pl.col("score").count(), score=pl.col("score").sort().mean()
    )
    return runs.sort(pl.col("system").cast(pl.Enum(systems)), pl.col("run").cast(pl.Enum(names(runs["run"]))))


def odd_run(sample: Sample, system: str) -> str | None:
    """A system's worst run, if its runs move as a whole and would not without that one."""
    own = sample.of(system)
    matrix = own.run_matrix()
    scored = ~np.isnan(matrix).all(axis=0)
    if scored.sum() < 2 or not moves_as_whole([matrix]):
        return None
    worst = int(np.flatnonzero(scored)[np.argmin(sample.measure.sign * run_scores(matrix))])
    return None if moves_as_whole([np.delete(matrix, worst, axis=1)]) else own.run_names()[worst]


def _novelty_p(sample: Sample, pairs: pl.DataFrame, features: pl.DataFrame, of_baseline: pl.DataFrame) -> Floats:
    """For features of the output: whether they are commoner in the new failures than in the baseline's own.

    A failure class goes with failing by its nature, so without this every class would be a pattern. Where the baseline
    has too few failures to go by, a class needs more than an even share, and any other feature has to be commoner in
    the candidate.
    """
    scale, groups = sample.measure, group_codes(pairs)
    worse = scale.sign * pairs["difference"].to_numpy() < 0
    failed = pairs["baseline"].to_numpy() != scale.best if scale.bounds else np.zeros(pairs.height, dtype=bool)
    before = of_baseline.join(pairs.select("case_id").with_row_index("place"), on="case_id")
    outputs = features.with_row_index().filter(kind="output")
    classes = outputs.filter(feature=FAILURE_CLASS).height

    def tally(has: Flags, among: Flags) -> tuple[int, int]:
        """Cases of one group may fail in one way for one reason, so they count as one."""
        units = among.sum() if groups is None else len(np.unique(groups[among]))
        return round(units * (has & among).sum() / max(among.sum(), 1)), int(units)

    p_values = np.zeros(features.height)
    for row in outputs.iter_rows(named=True):
        now, then = np.zeros((2, pairs.height), dtype=bool)
        now[row["place"]] = True
        then[before.filter(feature=row["feature"], value=row["value"])["place"].to_numpy()] = True
        if failed.sum() >= FEWEST_CASES:
            p_value = more_common_p(tally(now, worse), tally(then, failed))
        elif row["feature"] == FAILURE_CLASS:
            p_value = above_share_p(*tally(now, worse), 1 / classes)
        else:
            p_value = above_share_p(*tally(now, now != then), 0.5)
        p_values[row["index"]] = min(p_value * outputs.height / _OUTPUT_SHARE, 1.0)
    return p_values


def _row(sample: Sample, pairs: pl.DataFrame, feature: Row) -> Row:
    inside = pairs[feature["place"]]
    changes = inside["difference"].to_numpy()
    outside = (pairs["difference"].to_numpy().sum() - changes.sum()) / (pairs.height - inside.height)
    gains = sample.measure.sign * changes
    worse = inside["case_id"][np.argsort(gains, kind="stable")[: (gains < 0).sum()]]
    return {**feature, **sample.difference(inside), "elsewhere": outside, "case_ids": worse.to_list()}
