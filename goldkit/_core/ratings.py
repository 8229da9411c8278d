"""Checked labels from people and judges, and what the people agree on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from goldkit._core.judging_dates import ITEM as ITEM
from goldkit._core.judging_dates import latest
from goldkit._dataset.dataset import Dataset
from goldkit._files.inputs import Input
from goldkit._files.summary import Summarised, Summary, column_names, date_range, names_in, some_names
from goldkit._findings import Finding, count, quoted

LEVELS = ("binary", "nominal", "ordinal", "interval", "pairwise")
SAMPLINGS = ("random", "by_verdict", "other_system")
TIE = "tie"
# From this share on, missing labels could turn a verdict.
MANY_MISSING = 0.1


@dataclass(frozen=True)
class Labels:
    """How one criterion is labelled.

    Attributes:
        level: One of `LEVELS`.
        choices: Each possible label by its value, in rising order. Empty at the interval level. Fail is 0 and pass 1.
            Between two outputs the first is 1, the second 0 and a tie 0.5.
        bounds: The lowest and highest value, where there are any.
        sets: Whether a label that lists several categories means the same in any order.
    """

    level: str
    choices: Mapping[float, str] = field(default_factory=dict)
    bounds: tuple[float, float] | None = None
    sets: bool = False

    @property
    def ordered(self) -> bool:
        """Whether one disagreement can be larger than another."""
        return self.level in ("ordinal", "interval")

    def text(self, value: float) -> str:
        return self.choices.get(value, f"{value:.4g}")


@dataclass(frozen=True, eq=False, repr=False)
class Ratings(Summarised):
    """Labels from people and judges, as `read_ratings` returns them.

    It displays as a summary with its warnings, and with no case text.

    Attributes
    ----------
    table : polars.DataFrame
        A row per label, sorted: `case_id`, `system`, `criterion`, `rater`, `role` (`human` or `judge`), `run`, `order`,
        `label` as typed, its `value`, `score` and `off_scale`. A pass is 1 and a fail 0, and `value` is null unless the
        label counts. Where people say pass or fail and a judge gives a number, that number is in `score`. Its
        `date` and `split` follow if the source has them, and then its other columns, under their own names.
    cases : polars.DataFrame
        A row per `case_id`, `system` and `criterion`, sorted, with the `stratum`, `slices`, `group`, `length`, `input`,
        `output`, `output_a` and `output_b` that the source gives.
    humans : tuple of str
        The people's names.
    judges : tuple of str
        The judges' names.
    findings : tuple of Finding
        What reading turned up.
    """

    table: pl.DataFrame
    cases: pl.DataFrame
    humans: tuple[str, ...]
    judges: tuple[str, ...]
    # By criterion, which is None where the source names none.
    labels: Mapping[str | None, Labels]
    # How the labelled cases were drawn, if label sheets say so, and the judge on whose verdicts a draw would rest.
    sampling: str | None = None
    drawn_by: str | None = None
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Input, ...] = ()
    parameters: Mapping[str, object] = field(default_factory=dict)
    # The judges that were read as several, each with its variants' names.
    variants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    dataset: Dataset | None = None
    # Which human labels go with which judging, where outputs were labelled on several dates.
    label_dates: pl.DataFrame | None = None
    # The outputs whose human label was left blank, and whether each is `on_sheet`.
    blank: pl.DataFrame | None = None
    # The outputs on label sheets, filled or not, each with its sheet's `sampling`, `judge`, `round` and `cases`.
    drawn: pl.DataFrame | None = None

    def _summary(self) -> Summary:
        given = self.table.drop_nulls("label")
        size = f"{count(given.height, 'label')} on {count(self.cases['case_id'].n_unique(), 'case')}"
        people = given.filter(role="human")
        facts = {
            "Source": some_names(dict.fromkeys(each.file for each in self.inputs)),
            "Humans": some_names(self.humans) or "none",
            "Judges": some_names(self.judges) or "none",
            "Labelled": f"{people.select(ITEM).n_unique():,} of {count(self.cases.height, 'output')}, by humans",
            "Sampling": self.sampling or "",
            "Level": ", ".join(dict.fromkeys(labels.level for labels in self.labels.values())),
            "Criteria": names_in(self.cases, "criterion"),
            "Systems": names_in(self.cases, "system"),
            "Strata": names_in(self.cases, "stratum"),
            "Dates": date_range(self.table),
            "Columns": column_names(self.table),
        }
        findings = [_without_labels(finding) for finding in self.findings]
        return Summary(f"Ratings: {size}", facts, findings)


def _without_labels(finding: Finding) -> Finding:
    """A label can be free text about a case, so the finding that quotes some is retold."""
    if finding.code != "off_scale":
        return finding
    return replace(finding, message=f"Labels off the scale were left out, on {count(len(finding.case_ids), 'case')}.")


def standing(ratings: Ratings) -> pl.DataFrame:
    """The rows of `table` that no later label has replaced."""
    return latest(ratings.table, ratings.label_dates)


def votes(ratings: Ratings) -> pl.DataFrame:
    """One `value` per item and person. Someone who labelled an item in several runs or orders has one vote."""
    given = standing(ratings).filter(pl.col("role") == "human").drop_nulls("value")
    return _agreed(given, [*ITEM, "rater"], ratings).drop_nulls("value").select(*ITEM, "rater", "value")


def consensus(ratings: Ratings) -> pl.DataFrame:
    """A row per item that people labelled: how many `humans` did, and the `value` that they agree on.

    That is the commonest label, the median of ordinal labels or the mean of interval labels. It is null where the
    commonest labels tie.
    """
    return _agreed(votes(ratings), ITEM, ratings)


def mean_labels(ratings: Ratings) -> pl.DataFrame:
    """A row per item that people labelled, with the mean of their labels as `value`. The humans' mean is its mean."""
    return votes(ratings).group_by(ITEM, maintain_order=True).agg(pl.col("value").mean())


def judged_by(ratings: Ratings, judge: str) -> pl.DataFrame:
    """A judge's rows. Of a name that covers several variants, those of the first to have judged each item."""
    if judge not in ratings.variants:
        return standing(ratings).filter(pl.col("rater") == judge)
    rows = standing(ratings).filter(pl.col("rater").is_in(ratings.variants[judge]))
    place = pl.col("rater").cast(pl.Enum(ratings.variants[judge])).to_physical()
    return rows.filter(place == place.min().over(ITEM))


def verdicts(ratings: Ratings, judge: str) -> pl.DataFrame:
    """A row per item that a judge labelled: the mean `value` of its judgings, and its pass/fail `verdict`."""
    given = judged_by(ratings, judge).drop_nulls("value")
    means = given.group_by(ITEM, maintain_order=True).agg(pl.col("value").mean())
    return means.with_columns(verdict=pl.col("value") >= 0.5)


def by_rater(rows: pl.DataFrame) -> str:
    """How many of some rows are each rater's, for a sentence."""
    tally = sorted(rows["rater"].value_counts().rows(), key=lambda pair: (-pair[1], pair[0]))
    told = ", ".join(f"{times:,} from {quoted(rater)}" for rater, times in tally[:6])
    return f"{told}, and more" if len(tally) > 6 else told


def _agreed(rows: pl.DataFrame, key: list[str], ratings: Ratings) -> pl.DataFrame:
    def at(level: str) -> pl.Expr:
        criteria = [name or "" for name, labels in ratings.labels.items() if labels.level == level]
        return pl.col("criterion").fill_null("").is_in(pl.Series(criteria, dtype=pl.String).implode())

    value, modes = pl.col("value"), pl.col("modes")
    found = rows.group_by(key, maintain_order=True).agg(
        humans=pl.len(), modes=value.mode(), median=value.median(), mean=value.mean()
    )
    agreed = pl.when(at("ordinal")).then("median").when(at("interval")).then("mean")
    found = found.with_columns(value=agreed.when(modes.list.len() == 1).then(modes.list.first()))
    return found.select(*key, "humans", "value")
