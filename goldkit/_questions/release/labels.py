"""Human labels of the candidate's outputs, for the rules that correct a judge's rate or mean."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt
from typing import NamedTuple

import polars as pl

from goldkit._core.measure import RATE, Measure
from goldkit._core.ratings import ITEM, SAMPLINGS, Ratings, consensus, mean_labels, verdicts
from goldkit._dataset.policy import Rule
from goldkit._files.names import names
from goldkit._files.reading import Source
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._gate.eligible import Choice
from goldkit._gate.means import score_column
from goldkit._gate.rules import Ruling
from goldkit._read.read_ratings import as_ratings

_NEARLY_ALL = 0.9
# In standard errors: a random draw lies so far above the rest once in 4,000.
_UNLIKE_A_DRAW = 3.5
# Without what a spreadsheet may change: spacing, and the quote that keeps text from being read as a formula.
_PLAIN_OUTPUT = pl.col("output").cast(pl.String).str.replace_all(r"\s+", "").str.strip_chars_start("'")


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


def with_labels(rulings: Sequence[Ruling], labels: Labels, chosen: Choice, systems: Sequence[str]) -> list[Ruling]:
    """Give the cases of corrected rules a `label`, the people's figure, and those rules the bounds of that figure.

    A case is `unlabelled` if it was drawn and left blank. `systems` are all that the results hold.
    """
    tables, found = {}, []
    for each in rulings:
        if each.rule.corrected:
            key = (each.eligible.sample, each.rule.require)
            if key not in tables:
                tables[key] = _labelled(each, labels, chosen)
                _refuse_other_outputs(each, labels.ratings, systems)
            table, measure = tables[key]
            each = replace(each, part=_with_blanks(table[each.part["row"]], each, labels.ratings), measure=measure)
        found.append(each)
    return found


def _with_blanks(part: pl.DataFrame, ruling: Ruling, ratings: Ratings) -> pl.DataFrame:
    """A file that lists every case leaves blank those that were not drawn. A sheet or a sample lists only the drawn."""
    if ratings.blank is None:
        return part.with_columns(unlabelled=False)
    blank = ratings.blank.filter(criterion=ruling.measure.name) if len(ratings.labels) > 1 else ratings.blank
    blank = blank.filter(pl.col("system").is_null() | pl.col("system").is_in(_systems_of(ruling)))

    def among(outputs: pl.DataFrame) -> pl.Expr:
        return pl.col("label").is_null() & pl.col("case_id").is_in(outputs["case_id"].implode())

    lists_all = part.select((pl.col("label").is_not_null() | among(blank)).mean() >= _NEARLY_ALL).item()
    return part.with_columns(unlabelled=among(blank.filter("on_sheet") if lists_all else blank))


def unlike_a_draw(rulings: Sequence[Ruling], labels: Labels) -> Iterator[Finding]:
    """A warning if labels that are said to be drawn at random shun the cases that the judge scored low."""
    for each in rulings:
        if not each.rule.corrected or labels.sampling != "random":
            continue
        scored = each.part.drop_nulls(score_column(each.rule))
        is_drawn = (scored["label"].is_not_null() | scored["unlabelled"]).to_numpy()
        values = scored[score_column(each.rule)].to_numpy()
        drawn = int(is_drawn.sum())
        if not 0 < drawn < len(values) or not values.std():
            continue
        error = values.std(ddof=1) * sqrt(1 / drawn - 1 / len(values))
        if values[is_drawn].mean() - values.mean() > _UNLIKE_A_DRAW * error:
            message = "The labelled cases score clearly better than the rest, so they are no random sample."
            yield flag("not_random", message, "Label every case that was drawn, and say how they were drawn.")


def _systems_of(ruling: Ruling) -> list[str]:
    sides = ruling.eligible.sides
    return [side.system for side in (sides if ruling.rule.require == "no_worse" else sides[-1:])]


def _refuse_other_outputs(ruling: Ruling, ratings: Ratings, systems: Sequence[str]) -> None:
    """Labels speak only for the outputs that people saw. Where both files hold the text, it shows whose they are."""
    rows, matched = ruling.eligible.sample.rows, 0
    if "output" in rows.columns and "output" in ratings.cases.columns:
        seen = ratings.cases.join(mean_labels(ratings), on=ITEM, how="semi", nulls_equal=True)
        seen = seen.select("case_id", pl.col("system").fill_null(_systems_of(ruling)[-1]), seen=_PLAIN_OUTPUT)
        gated = rows.select(pl.col("case_id", "system").cast(pl.String), gated=_PLAIN_OUTPUT)
        both = seen.join(gated, on=["case_id", "system"]).filter(pl.col("system").is_in(_systems_of(ruling)))
        # A sheet may cut a long output short.
        is_same = pl.col("gated").str.starts_with(pl.col("seen").str.strip_chars_end("…"))
        outputs = both.drop_nulls().group_by("case_id", "system").agg(same=is_same.any())
        if other := names(outputs.filter(~pl.col("same"))["case_id"]):
            raise GoldkitError(
                f"The ratings' output is not the gated one for {count(len(other), 'case')}: {listing(other, 3)}.",
                "Label the outputs of the run that is gated.",
            )
        matched = outputs.height
    if len(systems) > 1 and not matched and not names(ratings.table["system"]):
        raise GoldkitError(
            f"The ratings name no system, and the results hold {listing(systems)}.",
            "Say whose output each label is of, in a column system.",
        )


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
    """Ratings that name no system are of the candidate, or are refused."""
    own = items.filter(system=candidate) if names(items["system"]) else items
    values = own.select(pl.col("case_id").cast(pl.String), pl.col("value").alias(column))
    return table.join(values, on="case_id", how="left", maintain_order="left")
