"""Every table of a judge study."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.scopes import INTERVAL, Row, Schema, by_scope, group_df
from goldkit._questions.calibration import (
    agreement,
    bias,
    drift,
    means,
    plan,
    rates,
    replacement,
    rivals,
    thresholds,
    verdicts,
)
from goldkit._questions.calibration.study import Items, Judge, Study

_CRITERIA: Schema = {"criterion": pl.String, "level": pl.String, "labels": pl.List(pl.String), "statistic": pl.String}

_SCOPE = {"scope": pl.String, "name": pl.String}
_MAIN = {"judge": pl.String, "system": pl.String, "statistic": pl.String, "cases": pl.Int64, **INTERVAL}
_TABLES: dict[str, Schema] = {
    "main": _SCOPE | _MAIN | {"df": pl.Float64},
    "verdicts": verdicts.VERDICTS,
    "difference": _SCOPE | rates.DIFFERENCE,
    "plan": plan.PLAN,
    "bias": bias.BIAS,
    "position": _SCOPE | bias.POSITION,
    "replacement": replacement.CONTESTS,
    "confusion": agreement.CONFUSION,
    "disagreements": agreement.DISAGREEMENTS,
    "reliability": thresholds.RELIABILITY,
    "thresholds": thresholds.THRESHOLDS,
}


def study_tables(
    every: Sequence[Study],
    dated: Sequence[Study],
    ratings: Ratings,
    pair: tuple[str, str] | None,
    floors: Mapping[str, float],
    width: float,
    epsilon: float,
) -> tuple[dict[str, pl.DataFrame], list[verdicts.Decision]]:
    """The tables by name, `main` among them, and how each row of `verdicts` was decided.

    `dated` are the same studies with a case for each date, if there are dates.
    """
    moves = drift.drift_tables(dated)
    worse = drift.for_the_worse(moves["shifts"]) if drift.pools_dates(ratings) else moves["shifts"].clear()
    rows: dict[str, list[Row]] = defaultdict(list)
    decisions = []
    for study in every:
        main = by_scope(study.frame, partial(_scope_rows, study, epsilon), _MAIN | {"df": pl.Float64})
        biases: list[Row] = list(bias.biases(study, main, verdicts.FLOORS | dict(floors)))
        decided = list(verdicts.verdicts(study, main, biases, floors, worse))
        decisions += decided
        found: dict[str, Iterable[Row]] = {
            "main": main.to_dicts(),
            "verdicts": [{**each.key, "floor": each.floors[study.key], "verdict": each.verdict} for each in decided],
            "difference": rates.differences(study, pair),
            "plan": plan.plan(study, pair, width),
            "bias": biases,
            "position": bias.position(study),
            "replacement": replacement.contests(study, ratings.humans, epsilon),
            "confusion": agreement.confusion(study),
            "disagreements": agreement.disagreements(study),
            "reliability": thresholds.reliability(study),
            "thresholds": thresholds.thresholds(study, ratings.parameters.get("pass_at")),
        }
        for name, part in found.items():
            rows[name] += [{**each, "criterion": study.criterion} for each in part]
    tables = {name: _frame(rows[name], schema) for name, schema in _TABLES.items()}
    criteria = [(study.criterion, study.labels.level, [*study.labels.choices.values()], study.key) for study in every]
    decided_rows = tables["verdicts"]
    place = pl.col("judge").cast(pl.Enum(rivals.in_order(decided_rows)))
    tables |= {
        "disagreements": tables["disagreements"].sort(place, maintain_order=True),
        "judge_pairs": pl.DataFrame(list(rivals.judge_pairs(every, decided_rows)), rivals.PAIRS),
        "mended": pl.DataFrame(list(rivals.mended(every, rivals.new_and_old(ratings, decided_rows))), rivals.MENDED),
        "rubric": pl.DataFrame(list(rivals.rubric(every, decided_rows)), rivals.RUBRIC),
        **moves,
    }
    return tables | {"criteria": pl.DataFrame(criteria, _CRITERIA, orient="row")}, decisions


def ceiling(table: pl.DataFrame, criteria: pl.DataFrame) -> pl.DataFrame:
    """The humans' own agreement under each criterion, by the statistic that judges are held to."""
    rows = table.filter(pl.col("judge").is_null(), pl.col("system").is_null(), scope="overall")
    return rows.join(criteria, on=["criterion", "statistic"], how="semi", nulls_equal=True, maintain_order="left")


def contested(decided: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """The overall verdicts that rule out a judge which passes the test of replacing a human."""
    passing = table.filter(
        pl.col("system").is_null(), pl.col("estimate") >= 0.5, scope="overall", statistic="winning_rate"
    )
    barred = decided.filter(scope="overall", verdict="do_not_use")
    return barred.join(passing, on=["judge", "criterion"], how="semi", nulls_equal=True, maintain_order="left")


def _scope_rows(study: Study, epsilon: float, frame: pl.DataFrame) -> list[Row]:
    """Every statistic of one scope: for all systems together, then for each."""
    everything = frame["item"].to_numpy()
    scope = {name: judge.at(everything) for name, judge in study.judges.items()}
    rows: list[Row] = []
    for place, system in [(None, None), *enumerate(study.systems)]:
        within = np.full(len(everything), True) if place is None else study.items.systems[everything] == place
        if not within.any():
            continue
        items = Items(*(values[everything[within]] for values in study.items))
        labelled = pl.DataFrame({"group": items.groups[~np.isnan(items.votes).all(axis=1)].astype(str)})
        lead = {"system": system, "df": group_df(labelled) if "group" in frame.columns else None}
        rows += [{"judge": None, **lead, **found} for found in agreement.among_humans(study, items)]
        for name in study.judges:
            found = _judge_rows(study, name, scope[name], within, epsilon, pooled=place is None)
            rows += [{"judge": name, **lead, **each} for each in found]
    return rows


def _judge_rows(
    study: Study, name: str, scope: Judge, within: np.ndarray, epsilon: float, *, pooled: bool
) -> Iterator[Row]:
    part = scope.at(within)
    if pooled or not np.isnan(part.items.votes).all():
        yield from agreement.with_consensus(study, part)
        if name in study.tunings and study.tunings[name].probability:
            yield thresholds.brier(study, part)
    yield from replacement.replacement_rows(study, part, epsilon)
    yield from bias.steadiness(study, part)
    if study.binary:
        yield from rates.rate_rows(study, scope, part)
    elif study.quantity:
        yield from means.mean_rows(study, part)


def _frame(rows: list[Row], schema: Schema) -> pl.DataFrame:
    """A table with `criterion` after its `system`, or else after its `judge`."""
    columns = list(schema)
    columns.insert(columns.index("system" if "system" in schema else "judge") + 1, "criterion")
    return pl.DataFrame(rows, schema={name: schema.get(name, pl.String) for name in columns})
