"""Every table of a judge study."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from goldkit._core.ratings import Ratings
from goldkit._core.scopes import Row, Schema, by_scope, group_df
from goldkit._questions.calibration import agreement, bias, correction, drift, plan, rivals, thresholds, verdicts
from goldkit._questions.calibration.design import not_random
from goldkit._questions.calibration.study import FIGURE, Judge, Study

_CRITERIA: Schema = {"criterion": pl.String, "level": pl.String, "labels": pl.List(pl.String), "statistic": pl.String}

_SCOPE = {"scope": pl.String, "name": pl.String}
_MAIN = {"judge": pl.String, "system": pl.String, **FIGURE, "worth": pl.Int64, "df": pl.Float64}
_TABLES: dict[str, Schema] = {
    "main": _SCOPE | _MAIN,
    "verdicts": verdicts.VERDICTS,
    "difference": _SCOPE | correction.DIFFERENCE,
    "plan": plan.PLAN,
    "bias": bias.BIAS,
    "position": _SCOPE | bias.POSITION,
    "replacement": agreement.CONTESTS,
    "confusion": agreement.CONFUSION,
    "disagreements": agreement.DISAGREEMENTS,
    "reliability": thresholds.RELIABILITY,
    "thresholds": thresholds.THRESHOLDS,
}


@dataclass(frozen=True)
class Evidence:
    """What the answer and its caveats are made from. The main table still has its `df`, and its rates unclipped."""

    ratings: Ratings
    studies: Sequence[Study]
    tables: Mapping[str, pl.DataFrame]
    drawn_by: str | None

    @property
    def leader(self) -> str | None:
        """The judge that the answer is about."""
        return next(iter(self.tables["judges"]["judge"]), None)

    @property
    def has_labels(self) -> bool:
        return any(study.items.labelled.any() for study in self.studies)

    @cached_property
    def ceiling(self) -> pl.DataFrame:
        return ceiling(self.tables["main"], self.tables["criteria"])

    @property
    def disputed(self) -> pl.DataFrame:
        """The criteria under which the humans clearly miss the default floor themselves, lowest first."""
        floor = pl.col("statistic").replace_strict(verdicts.FLOORS, default=None)
        return self.ceiling.filter(pl.col("high") < floor).sort("estimate", maintain_order=True)

    @cached_property
    def in_use(self) -> list[drift.JudgeInUse]:
        return drift.in_use(self.ratings)

    @cached_property
    def skewed(self) -> list[str]:
        """The judges to whose verdicts the labelled cases lean, though they are taken as a random sample."""
        # With no systems, another system's labelled outputs are not meant to be like the rest.
        sampled = [study for study in self.studies if study.systems or not study.transfers]
        tested = [study for study in sampled if study.quantity and not study.by_verdict]
        return list(dict.fromkeys(name for study in tested for name in not_random(study)))

    def of_leader(self, table: str) -> pl.DataFrame:
        return self.tables[table].filter(pl.col("judge").eq_missing(self.leader))

    def study(self, criterion: str | None) -> Study:
        return next(study for study in self.studies if study.criterion == criterion)


def study_tables(
    every: Sequence[Study],
    dated: Sequence[Study],
    ratings: Ratings,
    pair: tuple[str, str] | None,
    floors: Mapping[str, float],
    width: float,
    epsilon: float,
) -> dict[str, pl.DataFrame]:
    """The tables by name, `main` among them.

    `dated` are the same studies with a case for each date, if there are dates.
    """
    moves = drift.drift_tables(dated)
    worse = drift.for_the_worse(moves["shifts"]) if drift.pools_dates(ratings) else moves["shifts"].clear()
    rows: dict[str, list[Row]] = defaultdict(list)
    for study in every:
        main = by_scope(study.frame, partial(_scope_rows, study, epsilon), _MAIN)
        biases: list[Row] = list(bias.biases(study, main, verdicts.FLOORS | dict(floors)))
        found: dict[str, Iterable[Row]] = {
            "main": main.to_dicts(),
            "verdicts": verdicts.verdicts(study, main, biases, floors, worse),
            "difference": correction.differences(study, pair),
            "plan": plan.plan(study, pair, width),
            "bias": biases,
            "position": bias.position(study),
            "replacement": agreement.contests(study, ratings.humans, epsilon),
            "confusion": agreement.confusion(study),
            "disagreements": agreement.disagreements(study),
            "reliability": thresholds.reliability(study),
            "thresholds": thresholds.thresholds(study, ratings.parameters.get("pass_at")),
        }
        for name, part in found.items():
            rows[name] += [{**each, "criterion": study.criterion} for each in part]
    tables = {name: _frame(rows[name], schema) for name, schema in _TABLES.items()}
    criteria = [(study.criterion, study.labels.level, [*study.labels.choices.values()], study.key) for study in every]
    decided = tables["verdicts"]
    place = pl.col("judge").cast(pl.Enum(rivals.in_order(decided)))
    pairs = pl.DataFrame(list(rivals.judge_pairs(every, decided)), rivals.PAIRS)
    rubric = pl.DataFrame(list(rivals.rubric(every, decided)), rivals.RUBRIC)
    changed = rivals.changed_mistakes(every, rivals.new_and_old(ratings, decided))
    reverses = pl.col("judge").is_in(rivals.reversing(tables["main"], tables["difference"]))
    return tables | {
        "plan": plan.with_progress(tables["plan"], tables["main"], tables["difference"]),
        "disagreements": tables["disagreements"].sort(place, maintain_order=True),
        "judge_pairs": pairs,
        "mended": pl.DataFrame(list(changed), rivals.CHANGED_MISTAKES),
        "rubric": rubric,
        **moves,
        "criteria": pl.DataFrame(criteria, _CRITERIA, orient="row"),
        "judges": rivals.leaderboard(decided, pairs, rubric, every[0].confidence).with_columns(reverses=reverses),
    }


def ceiling(table: pl.DataFrame, criteria: pl.DataFrame) -> pl.DataFrame:
    """The humans' own agreement under each criterion, by the statistic that judges are held to."""
    rows = table.filter(pl.col("judge").is_null(), pl.col("system").is_null(), scope="overall")
    return rows.join(criteria, on=["criterion", "statistic"], how="semi", nulls_equal=True, maintain_order="left")


def _scope_rows(study: Study, epsilon: float, frame: pl.DataFrame) -> list[Row]:
    """Every statistic of one scope: for all systems together, then for each."""
    everything = frame["item"].to_numpy()
    scope = {name: judge.at(everything) for name, judge in study.correctors.items()}
    rows: list[Row] = []
    for place, system in [(None, None), *enumerate(study.systems)]:
        within = np.full(len(everything), True) if place is None else study.items.systems[everything] == place
        if not within.any():
            continue
        items = study.items.at(everything[within])
        labelled = pl.DataFrame({"group": items.groups[items.labelled].astype(str)})
        lead = {"system": system, "df": group_df(labelled) if "group" in frame.columns else None}
        rows += [{"judge": None, **lead, **found} for found in agreement.among_humans(study, items)]
        for name in study.correctors:
            found = _judge_rows(study, name, scope[name], within, epsilon, pooled=place is None)
            rows += [{"judge": name, **lead, **each} for each in found]
    return rows


def _judge_rows(
    study: Study, name: str, scope: Judge, within: np.ndarray, epsilon: float, *, pooled: bool
) -> Iterator[Row]:
    part = scope.at(within)
    if name in study.judges:
        if pooled or part.items.labelled.any():
            yield from agreement.with_consensus(study, part)
            if name in study.tunings and study.tunings[name].probability:
                yield thresholds.brier(study, part)
        yield from agreement.replacement_rows(study, part, epsilon)
        yield from bias.steadiness(study, part)
    if study.quantity:
        yield from correction.figures(study, name, scope, part)


def _frame(rows: list[Row], schema: Schema) -> pl.DataFrame:
    """A table with `criterion` after its `system`, or else after its `judge`."""
    columns = list(schema)
    columns.insert(columns.index("system" if "system" in schema else "judge") + 1, "criterion")
    return pl.DataFrame(rows, schema={name: schema.get(name, pl.String) for name in columns})
