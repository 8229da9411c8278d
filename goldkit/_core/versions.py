"""What two dataset versions share: their cases, and the systems that ran on both."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from goldkit._core.measure import RATE
from goldkit._core.pairing import with_differences
from goldkit._core.runs import CONFIGURATION, INSTRUMENT, TRAITS, Runs
from goldkit._core.sample import Sample
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.difference import difference
from goldkit._dataset.oracles import assess
from goldkit._stats.bridge import can_link, line_link
from goldkit._stats.spread import Floats, Interval

# A system ran on a version if it has scores for this share of its cases. Less may be just the easy part.
NEARLY_ALL = 0.9


class MatchedVersions(NamedTuple):
    """Two sides, matched.

    Attributes:
        table: A row per scored case of each `side`, old and new, with that version's traits. `pair` is the same on
            both rows of a bridge case, and null for others. New rows also have `before` (the old score), `baseline`
            (the old system under the new label), `candidate`, `difference` and `rerun`. `relabelled` marks a known
            change of label, and `regraded` a `baseline` that is not simply `before`.
        same_system: Whether both sides are one system in one configuration.
        edit_only: Whether the system step is zero only because no label is known to have stayed the same, for want of
            a dataset or under a new grader.
        before: The old system on the old version.
        after: The new system on the new version.
        shared: The cases of both versions that have both scores, also those with no `baseline`, which count as removed
            and added.
        unscored: The other cases of both versions, which are left out.
        reconfigured: The settings in which the old system changed under the same name.
        misgraded: The relabelled cases whose old oracles do not give their stored scores.
        labels_assumed: Whether some labels are taken to be unchanged, with no dataset or second run to show it.
    """

    table: pl.DataFrame
    same_system: bool
    edit_only: bool
    before: Sample
    after: Sample
    shared: pl.DataFrame
    unscored: pl.DataFrame
    reconfigured: list[str]
    misgraded: list[str]
    labels_assumed: bool


def changed_settings(before: Sample, after: Sample, columns: tuple[str, ...]) -> list[str]:
    """Those of the columns that both sides state, and state differently."""
    old, new = before.stated(columns), after.stated(columns)
    return [name for name in old if new.get(name, old[name]) != old[name]]


def match_versions(runs: Runs, before: Sample, after: Sample, rerun: Sample | None) -> MatchedVersions:
    """Match `before` with `after`. `rerun` is the old system's name on the new version, if it was run there."""
    reconfigured = changed_settings(before, rerun, CONFIGURATION) if rerun else []
    if reconfigured:
        rerun = None
    same_system = rerun is not None and before.system == after.system
    old, new = _cases(before), _cases(after)
    again = _cases(rerun) if rerun else new.clear()
    new = new.join(again.select("case_id", rerun="score"), on="case_id", how="left", maintain_order="left")
    pairs, misgraded = _pairs(runs, before, after, old, new)

    kept = ~pl.col("relabelled") & ~pl.col("new_grader")
    # One system on both sides has no third set of results. There a dataset shows which labels stayed as they were.
    unmoved = kept & (pl.col("rerun").is_null() | pl.lit(same_system and runs.dataset is not None))
    pairs = pairs.with_columns(
        baseline=pl.when(unmoved).then("before").otherwise(pl.coalesce("graded_again", "rerun")), regraded=~unmoved
    )
    unscored = pairs.filter(pl.any_horizontal(pl.col("before", "candidate").is_null()))
    shared = pairs.drop_nulls(["before", "candidate"])
    pairs = shared.drop_nulls("baseline").with_columns(pair=pl.int_range(pl.len()))
    if rerun and not same_system:
        pairs = with_differences(pairs, rerun, after)
    else:
        pairs = with_differences(pairs, before, after, baseline_id="old_id")
    old = old.join(unscored, left_on="case_id", right_on="old_id", how="anti", maintain_order="left")
    new = new.join(unscored, on="case_id", how="anti", maintain_order="left")
    sides = [
        old.join(pairs.select("pair", case_id="old_id"), on="case_id", how="left", maintain_order="left"),
        new.join(pairs.drop("rerun"), on="case_id", how="left", maintain_order="left"),
    ]
    marked = [
        part.drop_nulls("score").with_columns(side=pl.lit(name))
        for name, part in zip(("old", "new"), sides, strict=True)
    ]
    edit_only = same_system and pairs["regraded"].all() and not pairs["graded_again"].count()
    table = pl.concat(marked, how="diagonal")
    labels_assumed = runs.dataset is None and not shared["regraded"].all()
    return MatchedVersions(
        table, same_system, edit_only, before, after, shared, unscored, reconfigured, misgraded, labels_assumed
    )


def _cases(results: Sample) -> pl.DataFrame:
    traits = [name for name in TRAITS if name in results.cases.columns]
    return results.cases.select(pl.col("case_id").cast(pl.String), *traits, "score")


def _pairs(
    runs: Runs, before: Sample, after: Sample, old: pl.DataFrame, new: pl.DataFrame
) -> tuple[pl.DataFrame, list[str]]:
    """A row per case that both versions hold, by its id or through `supersedes`, and the ids that regrade amiss."""
    versions = [runs.dataset.at(results.version) for results in (before, after)] if runs.dataset else []
    successors = dict(difference(*versions).relabelled) if versions else {}
    pairs = (
        old.select(old_id="case_id", before="score")
        .with_columns(case_id=pl.col("old_id").replace(successors), relabelled=pl.col("old_id").is_in(list(successors)))
        .join(new.select("case_id", "rerun", candidate="score"), on="case_id", maintain_order="left")
        # Where two cases were merged into one, the first is its forerunner and the other a removal.
        .sort("relabelled", maintain_order=True)
        .unique("case_id", keep="first", maintain_order=True)
    )
    instruments = {(each.contract.grader, each.contract.rubric) for each in versions}
    pairs = pairs.with_columns(new_grader=_graded_differently(pairs, before, after) | (len(instruments) > 1))
    graded, disagreed = _regrade(before, successors, *versions) if successors and runs.measure == RATE else ({}, [])
    pairs = pairs.with_columns(
        graded_again=pl.col("old_id").replace_strict(graded, default=None, return_dtype=pl.Float64)
    )
    return pairs, disagreed


def _graded_differently(pairs: pl.DataFrame, before: Sample, after: Sample) -> pl.Series:
    differs = pl.Series([False] * pairs.height, dtype=pl.Boolean)
    for name in before.stated(INSTRUMENT).keys() & after.stated(INSTRUMENT).keys():
        used = [
            pairs.select(case_id=key).join(
                results.rows.select(pl.col("case_id", name).cast(pl.String)).group_by("case_id").max(),
                on="case_id",
                how="left",
                maintain_order="left",
            )[name]
            for key, results in (("old_id", before), ("case_id", after))
        ]
        differs |= (used[0] != used[1]).fill_null(False)
    return differs


def _regrade(
    before: Sample, successors: dict[str, str], old: Dataset, new: Dataset
) -> tuple[dict[str, float], list[str]]:
    """Stored outputs' scores under the new oracles, and the cases whose old oracles disagree with the stored scores."""
    if "output" not in before.rows.columns:
        return {}, []
    # An output answers its own input, so a case whose input changed cannot be regraded.
    ids = [name for name, successor in successors.items() if old.cases[name].input == new.cases[successor].input]
    rows = before.rows.filter(pl.col("case_id").is_in(ids)).drop_nulls("score")
    graded, disagreed = {}, []
    for name, outputs, scores in rows.group_by("case_id").agg("output", "score").iter_rows():
        verdicts = [assess(new.cases[successors[name]].expected, output).passed for output in outputs]
        if None not in verdicts:
            graded[name] = verdicts.count(True) / len(verdicts)
            then = [assess(old.cases[name].expected, output).passed for output in outputs]
            if any(passed not in (None, score) for passed, score in zip(then, scores, strict=True)):
                disagreed.append(name)
    return graded, sorted(disagreed)


class CommonSystems(NamedTuple):
    """The systems that ran on both versions, with their scores on the old and the new."""

    systems: list[str]
    old: Floats
    new: Floats

    def link(self, score: float, sample: Sample) -> Interval | None:
        """An old score on the new version's scale. None with too few systems, or outside their range."""
        if not can_link(self.old, score):
            return None
        return line_link(self.old, self.new, score, bounds=sample.measure.bounds, confidence=sample.confidence)


def common_systems(before: Mapping[str, Sample], after: Mapping[str, Sample]) -> CommonSystems:
    """Those that ran on nearly all of both versions, in one configuration. Each mapping has a sample per system."""
    rerun = set(complete(after))
    systems = [name for name in complete(before) if name in rerun]
    systems = [name for name in systems if not changed_settings(before[name], after[name], CONFIGURATION)]
    old, new = (np.array([score_of(side[name]) for name in systems], dtype=float) for side in (before, after))
    return CommonSystems(systems, old, new)


def complete(samples: Mapping[str, Sample]) -> list[str]:
    """The systems that `ran` on the cases for which any of them has a score."""
    scored = [sample.cases["case_id"].filter(sample.cases["score"].is_not_null()) for sample in samples.values()]
    cases = pl.concat(scored).n_unique() if scored else 0
    return [name for name, sample in samples.items() if ran(sample, cases)]


def ran(sample: Sample, cases: int = 0) -> bool:
    """Whether one system's score speaks for so many cases, which by default are all that the version has."""
    return sample.cases["score"].count() >= NEARLY_ALL * (cases or sample.cases.height)


def score_of(sample: Sample) -> float | None:
    """One system's mean score, if it has any."""
    scores = sample.cases["score"].drop_nulls().to_numpy()
    return float(scores.mean()) if len(scores) else None
