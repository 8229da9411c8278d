"""Human labels of the candidate's outputs, for the rules that correct a judge's rate or mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.ratings import SAMPLINGS, Ratings, consensus, mean_labels, verdicts
from goldkit._dataset.policy import Rule
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import GoldkitError, listing, one_of, quoted
from goldkit._gate.eligible import Choice
from goldkit._gate.rules import Ruling
from goldkit._read.read_ratings import as_ratings


class Labels(NamedTuple):
    """People's labels, and how they were drawn."""

    ratings: Ratings
    sampling: str


def read_labels(rulings: Sequence[Ruling], ratings: "Ratings | Source | None", sampling: str | None) -> Labels | None:
    """The labels, if any rule asks for them."""
    metrics = list(dict.fromkeys(each.measure.name for each in rulings if each.rule.corrected))
    if not metrics:
        return None
    if ratings is None:
        raise GoldkitError(
            "A rule with corrected = true needs human labels of the candidate's outputs.", "Name their file as ratings."
        )
    ratings = as_ratings(ratings)
    labels = Labels(ratings, _design(ratings, sampling))
    if set(metrics) <= set(ratings.labels) or len(metrics) == len(ratings.labels) == 1:
        return labels
    if len(metrics) > 1:
        raise GoldkitError(
            f"Rules correct {listing(metrics)}, so the ratings need a criterion of each name.",
            "Give the ratings a criterion column, with the measures' names in it.",
        )
    raise GoldkitError(
        f"The ratings hold several criteria: {listing(ratings.labels)}.", "Set criterion to the one that was scored."
    )


def with_labels(rulings: Sequence[Ruling], labels: Labels, chosen: Choice) -> list[Ruling]:
    """Give the cases of corrected rules a `label`, the people's figure, and those rules the bounds of that figure."""
    tables, found = {}, []
    for each in rulings:
        if each.rule.corrected:
            key = (each.eligible.sample, each.rule.require)
            if key not in tables:
                tables[key] = _labelled(each, labels, chosen)
            table, measure = tables[key]
            each = replace(each, part=table[each.part["row"]], measure=measure)
        found.append(each)
    return found


def labelled_cases(rulings: Sequence[Ruling]) -> int:
    return len({name for each in rulings if each.rule.corrected for name in each.part.drop_nulls("label")["case_id"]})


def _labelled(ruling: Ruling, labels: Labels, chosen: Choice) -> tuple[pl.DataFrame, Measure]:
    rule, eligible, measure, ratings = ruling.rule, ruling.eligible, ruling.measure, labels.ratings
    if len(ratings.labels) > 1:
        ratings = replace(
            ratings,
            table=ratings.table.filter(criterion=measure.name),
            labels={measure.name: ratings.labels[measure.name]},
        )
    (kind,) = ratings.labels.values()
    if rule.require == "min_rate":
        if (measure.kind, measure.lower_is_better, kind.level) != ("pass/fail", False, "binary"):
            raise GoldkitError(
                "A corrected rate needs scores and labels that are pass or fail.",
                "Read each with pass_at, so that 1 is a pass and 0 a failure in both. "
                'For a corrected mean, set require = "at_least" and a value.',
            )
        table = _with_verdicts(eligible.table, ratings, labels.sampling, chosen.candidate)
    else:
        _refuse_unfit_for_mean(rule, ratings, labels.sampling)
        bounds = kind.bounds if kind.ordered else RATE.bounds
        measure = replace(measure, kind="graded" if bounds else "measurement", bounds=bounds)
        means = mean_labels(ratings).with_columns(measure.sign * pl.col("value"))
        table = _joined(eligible.table, means, chosen.candidate, "label")
        if rule.require == "no_worse":
            table = _joined(table, means, str(chosen.baseline), "old").with_columns(pl.col("label") - pl.col("old"))
    if not table["label"].count():
        whose = listing(chosen.systems if rule.require == "no_worse" else [chosen.candidate])
        raise GoldkitError(
            f"The ratings hold no human label of {whose} on a case that this gate uses.",
            "Label the outputs for a random sample of cases. Labels of another system cannot gate it, since a judge "
            "errs differently on each.",
        )
    return table, measure


def _refuse_unfit_for_mean(rule: Rule, ratings: Ratings, sampling: str) -> None:
    (kind,) = ratings.labels.values()
    if kind.level == "nominal":
        raise GoldkitError("The labels are categories, which have no mean.", "If they are grades, state their scale.")
    if sampling != "random":
        remedy = "Draw and label a random sample."
        if kind.level == "binary":
            remedy += " A rule of min_rate can use labels that were drawn by verdict."
        raise GoldkitError(f"A corrected rule of {rule.require} needs labels that were drawn at random.", remedy)
    if rule.require == "no_worse" and kind.level == "pairwise":
        remedy = 'Hold the win rate to a value, with require = "at_least".'
        raise GoldkitError("Labels of pairs already compare two outputs, so no_worse cannot use them.", remedy)
    if rule.require == "no_worse" and not names(ratings.table["system"]):
        remedy = "Label both systems' outputs for the same cases, and say whose each is in a column system."
        raise GoldkitError("A corrected no_worse needs labels of both systems, but the ratings name none.", remedy)


def _with_verdicts(table: pl.DataFrame, ratings: Ratings, sampling: str, candidate: str) -> pl.DataFrame:
    """`judged` is the verdict by which labels were drawn. `worst_judged` and `top_judged` set lost results."""
    # A tie among people is half a pass: dropping the hard cases would flatter the judge.
    agreed = consensus(ratings).with_columns(pl.col("value").fill_null(0.5))
    table = _joined(table, agreed, candidate, "label")
    scored = pl.col("repeats") - pl.col("counted")
    table = table.with_columns(
        judged=pl.when(scored > 0).then(pl.col("share") * pl.col("repeats") / scored),
        worst_judged="worst_share",
        top_judged="top_share",
    )
    if sampling == "by_verdict" and ratings.judges and table["label"].count():
        # The strata of the estimate must be those of the draw.
        judge = ratings.drawn_by or ratings.judges[0]
        if ratings.drawn_by is None and len(ratings.judges) > 1:
            raise GoldkitError(
                f"The labels were drawn by verdict, but the judges are {listing(ratings.judges)}.",
                "Set judges to the one whose verdicts they were drawn on.",
            )
        table = _joined(table.drop("judged"), verdicts(ratings, judge), candidate, "judged")
        if unjudged := table.filter(pl.col("judged").is_null(), scored > 0)["case_id"].to_list():
            raise GoldkitError(
                f"The labels were drawn by verdict, but the ratings lack {quoted(judge)}'s on {listing(unjudged, 3)}.",
                "Give its verdict on every case. Only if the scores are its verdicts may the ratings leave it out.",
            )
        table = table.with_columns(pl.coalesce("judged", name).alias(name) for name in ("worst_judged", "top_judged"))
    return table


def _design(ratings: Ratings, sampling: str | None) -> str:
    if sampling is not None:
        one_of("sampling", sampling, SAMPLINGS)
        if ratings.sampling not in (None, sampling):
            raise GoldkitError(
                f"sampling is {sampling}, but the label sheets were drawn as {ratings.sampling}.", "Leave sampling out."
            )
    sampling = sampling or ratings.sampling
    if sampling is None or sampling not in ("random", "by_verdict"):
        raise GoldkitError(
            "A corrected rate can gate only on labels of a sample of the candidate's own outputs.",
            'Say how they were drawn: sampling="random", or "by_verdict" if at random within each of the judge\'s '
            "verdicts. If they were picked by hand, or are of another system, draw and label a new sample.",
        )
    return sampling


def _joined(table: pl.DataFrame, items: pl.DataFrame, candidate: str, column: str) -> pl.DataFrame:
    """Ratings that name no system are taken to be of the candidate."""
    own = items.filter(system=candidate) if names(items["system"]) else items
    values = own.select(pl.col("case_id").cast(pl.String), pl.col("value").alias(column))
    return table.join(values, on="case_id", how="left", maintain_order="left")
