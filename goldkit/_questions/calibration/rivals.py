"""Judges set against each other on the cases that they share, and over a whole rubric."""

import datetime as dt
from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any

import numpy as np
import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.scopes import INTERVAL, Row
from goldkit._files.names import names
from goldkit._questions.calibration.agreement import linearised, mistakes
from goldkit._questions.calibration.study import FIGURE, Study, row
from goldkit._questions.calibration.verdicts import FEWEST_OVERALL, USABLE
from goldkit._stats.contrast import Linearised, contrast
from goldkit._stats.paired import Difference

# Of a coefficient's own padding, which keeps two judges that never differ from seeming exactly equal. Chosen with
# benchmarks/error_rates/judges.py.
_PADDING_SHARE = 0.25

_BEHIND = ("behind", "behind_low", "behind_high", "p_adjusted")
PAIRS = {**dict.fromkeys(("judge", "other", "criterion"), pl.String), **FIGURE, "p_adjusted": pl.Float64}
RUBRIC = {
    "judge": pl.String,
    "criteria": pl.Int64,
    **FIGURE,
    "weakest": pl.String,
    "weakest_estimate": pl.Float64,
    "stands_out": pl.Boolean,
    **dict.fromkeys(_BEHIND, pl.Float64),
}
CHANGED_MISTAKES = {
    **dict.fromkeys(("judge", "other", "criterion", "case_id", "system"), pl.String),
    "mended": pl.Boolean,
}


def ranked(verdicts: pl.DataFrame) -> pl.DataFrame:
    """The overall verdicts, by criterion: usable judges first, then by their agreement."""
    whole = verdicts.filter(scope="overall").with_columns(place=pl.int_range(pl.len()))
    order = pl.col("place").min().over("criterion"), -_fitness(), -pl.col("estimate"), "place"
    return whole.sort(order, nulls_last=True)


def in_order(verdicts: pl.DataFrame) -> list[str]:
    """The judges, by the criteria on which they can be used and then by their mean agreement."""
    whole = verdicts.filter(scope="overall").group_by("judge", maintain_order=True)
    totals = whole.agg(fitness=_fitness().sum(), estimate=pl.col("estimate").mean())
    return totals.sort("fitness", "estimate", descending=True, nulls_last=True, maintain_order=True)["judge"].to_list()


def judge_pairs(every: Sequence[Study], verdicts: pl.DataFrame) -> Iterator[Row]:
    """Each criterion's leading judge against each other one."""
    for study in every:
        judges = ranked(verdicts).filter(pl.col("criterion").eq_missing(study.criterion))["judge"].to_list()
        for other, cases, gap in against_first([study], judges):
            lead = {"judge": judges[0], "other": other, "criterion": study.criterion}
            yield lead | row(study.key, cases, gap) | {"p_adjusted": gap.p_value}


def rubric(every: Sequence[Study], verdicts: pl.DataFrame) -> Iterator[Row]:
    """Each judge's mean agreement over the criteria, its weakest one, and how far it is behind the leading judge."""
    judges = in_order(verdicts) if len(every) > 1 else []
    gaps = {other: gap for other, _, gap in against_first(every, judges)}
    for name in judges:
        found = ((study, linearised(study, study.judges[name])) for study in every if name in study.judges)
        measured = [(study, part) for study, part in found if part is not None]
        if not measured:
            continue
        studies, parts = zip(*measured, strict=True)
        mean = contrast(parts, [1 / len(parts)] * len(parts), every[0].confidence)
        limits = [None if limit is None else float(np.clip(limit, -1, 1)) for limit in mean[:3]]
        statistic = " or ".join(sorted({study.key for study in studies}))
        lead = row(statistic, _units(parts), tuple(limits), judge=name, criteria=len(parts))
        behind = dict(zip(_BEHIND, gaps.get(name, ()), strict=False))
        yield lead | _weakest(studies, parts) | behind


def leaderboard(
    verdicts: pl.DataFrame, pairs: pl.DataFrame, whole_rubric: pl.DataFrame, confidence: float
) -> pl.DataFrame:
    """A row per judge, the leader first. Under several criteria its figures are the rubric's.

    A judge could be best unless the leader clearly beats it, or it is not to be used while the leader may be.
    """
    whole = verdicts.filter(scope="overall")
    if whole_rubric.height:
        rows = whole_rubric
    else:
        gaps = pairs.select("p_adjusted", judge="other", behind="estimate", behind_low="low", behind_high="high")
        rows = whole.join(gaps, on="judge", how="left").unique("judge", keep="first")
    verdict = pl.col("verdict")
    shared = whole.group_by("judge").agg(pl.when(verdict.n_unique() == 1).then(verdict.first()))
    board = pl.DataFrame({"judge": in_order(verdicts)}, {"judge": pl.String})
    for part in (shared, rows.select("judge", *FIGURE, *_BEHIND)):
        board = board.join(part, on="judge", how="left", maintain_order="left")
    beaten = (pl.col("p_adjusted") < 1 - confidence) & (pl.col("behind") > 0)
    unfit = verdict.eq_missing("do_not_use")
    ruled_out = beaten.fill_null(False) | (unfit & ~unfit.first())
    return board.with_columns(could_be_best=pl.when(pl.col("estimate").is_not_null()).then(~ruled_out))


def reversing(table: pl.DataFrame, differences: pl.DataFrame) -> list[str]:
    """The judges whose own figures put one system ahead, where the humans' labels clearly put another.

    That is in the difference if there is one, and else for the system that the judge puts first.
    """
    key, source = ["judge", "criterion"], pl.col("statistic").str.split("_").list.first()
    estimate, low, high = map(pl.col, INTERVAL)
    rows = (differences if differences.height else table.drop_nulls("system")).filter(scope="overall")
    own = rows.filter(source == "judge").drop_nulls("estimate")
    people = rows.filter(source.is_in(["human", "corrected"]))
    if differences.height:
        both = people.join(own.select(*key, own="estimate"), on=key, nulls_equal=True)
        is_clear = low * high > 0
        return names(both.filter(is_clear, pl.col("own") * estimate < 0)["judge"])
    behind = people.filter(high < low.max().over(*key, "statistic"))
    first = own.filter(estimate == estimate.max().over(key)).filter(pl.len().over(key) == 1)
    return names(first.join(behind, on=[*key, "system"], how="semi", nulls_equal=True)["judge"])


def new_and_old(ratings: Ratings, verdicts: pl.DataFrame) -> list[str]:
    """The two judges whose mistakes to set side by side: one judge's last two versions, or else the leading two."""
    judges = in_order(verdicts)
    if tuple(ratings.judges) not in ratings.variants.values():
        return judges[:2]
    versions = list(ratings.judges)
    if "date" in ratings.table.columns:
        first_used = dict(ratings.table.drop_nulls("date").group_by("rater").agg(pl.col("date").min()).rows())
        versions.sort(key=lambda name: first_used.get(name, dt.date.min))
    return [versions[-1], versions[-2]]


def changed_mistakes(every: Sequence[Study], pair: Sequence[str]) -> Iterator[Row]:
    """The outputs on which just one of two judges agrees with the humans. It is `mended` if that is the first."""
    for study in every:
        if len(pair) == 2 and set(pair) <= set(study.judges):
            new, old = (mistakes(study, study.judges[name]).any(axis=1) for name in pair)
            differ = _shared(study, pair) & (new != old)
            lead = {"judge": pair[0], "other": pair[1], "criterion": study.criterion}
            found = study.frame.select("case_id", "system", mended=np.asarray(old)).filter(differ)
            yield from (lead | each for each in found.to_dicts())


def _fitness() -> pl.Expr:
    """A judge that can be used comes before one that cannot, and that before one with hardly any labels."""
    untested = pl.col("low").is_null() | (pl.col("cases") < FEWEST_OVERALL)
    return pl.when(pl.col("verdict").is_in(USABLE)).then(2).when(untested).then(0).otherwise(1)


def against_first(every: Sequence[Study], judges: Sequence[str]) -> Iterator[tuple[str, int, Difference]]:
    """The first judge's mean agreement less each other's.

    The best judge is ruled out only if one of its rivals seems to beat it, so p allows for that many tests, and not
    for every pair. This is Hsu's comparison with the best, under Bonferroni's bound.
    """
    gaps = [_gap(every, [judges[0], other]) for other in judges[1:]]
    rivals = sum(gap.p_value is not None for _, gap in gaps)
    for other, (cases, gap) in zip(judges[1:], gaps, strict=True):
        yield other, cases, gap if gap.p_value is None else gap._replace(p_value=min(gap.p_value * rivals, 1.0))


def _gap(every: Sequence[Study], pair: Sequence[str]) -> tuple[int, Difference]:
    parts: list[Linearised] = []
    steps = []
    for study in every:
        if set(pair) <= set(study.judges):
            shared = _shared(study, pair)
            first, second = (linearised(study, study.judges[name].at(shared)) for name in pair)
            if first is not None and second is not None:
                parts += [part._replace(pad=_PADDING_SHARE * part.pad) for part in (first, second)]
                # A pad is about the square of what one verdict moves kappa by, which is McNemar's correction.
                steps.append(0.0 if study.labels.ordered else sqrt((first.pad + second.pad) / 2))
    if not parts:
        return 0, Difference()
    criteria = len(steps)
    return _units(parts), contrast(
        parts, [1 / criteria, -1 / criteria] * criteria, every[0].confidence, step=max(steps) / criteria
    )


def _shared(study: Study, pair: Sequence[str]) -> np.ndarray:
    """The items on which both judges can be set against the humans."""
    first, second = (study.judges[name] for name in pair)
    return np.asarray(~np.isnan(first.value + second.value + first.items.consensus + second.items.consensus))


def _weakest(studies: Sequence[Study], parts: Sequence[Linearised]) -> dict[str, Any]:
    """The criterion with the least agreement, and whether it is under the others' mean by more than chance."""
    if len(parts) < 2:
        return {}
    lowest, confidence = int(np.argmin([part.estimate for part in parts])), studies[0].confidence
    weights = [-1.0 if place == lowest else 1 / (len(parts) - 1) for place in range(len(parts))]
    p_value = contrast(parts, weights, confidence).p_value
    # Any criterion might have come last, and the test is of one side.
    stands_out = p_value is not None and p_value * len(parts) / 2 < 1 - confidence
    return {"weakest": studies[lowest].criterion, "weakest_estimate": parts[lowest].estimate, "stands_out": stands_out}


def _units(parts: Sequence[Linearised]) -> int:
    return len(np.unique(np.concatenate([part.units for part in parts])))
