"""The labels behind a case of `Ratings`, and the two outputs of a pair."""

import polars as pl

from goldkit._core.ratings import Ratings, consensus, standing

OUTPUT = ["case_id", "system"]
LABELS = dict.fromkeys((*OUTPUT, "criterion", "rater", "role", "order", "label", "reason"), pl.String)
SIDES = dict.fromkeys((*OUTPUT, "side", "output"), pl.String)


def rated_outputs(ratings: Ratings) -> pl.DataFrame:
    """A row per case and system. Under one criterion, its `score` is the humans' consensus."""
    table = ratings.cases.unique(OUTPUT, maintain_order=True)
    if "expected" in ratings.table.columns:
        table = _beside(table, ratings.table.group_by(OUTPUT).agg(pl.col("expected").drop_nulls().first()))
    if len(ratings.labels) == 1:
        table = _beside(table, consensus(ratings).select(*OUTPUT, score="value"))
    return table


def labels_of(ratings: Ratings, outputs: pl.DataFrame, ids: pl.DataFrame | None) -> pl.DataFrame:
    """Each rater's label. Where `ids` name criteria or judges for a case, only those, and every human's."""
    labels = standing(ratings).join(outputs, on=OUTPUT, how="semi", nulls_equal=True, maintain_order="left")
    if ids is not None and ids["criterion"].count():
        labels = labels.join(ids, on=_named(ids, "criterion"), how="semi", nulls_equal=True, maintain_order="left")
    if ids is not None and ids["judge"].count():
        judges = pl.concat(ids.with_columns(rater=name, asked=True) for name in ("judge", "other"))
        key = _named(ids, "criterion", "rater")
        labels = _beside(labels, judges.select(*key, "asked").unique(), key)
        labels = labels.filter((pl.col("role") == "human") | pl.col("asked"))
    # What a rater typed may be a sentence about the case, so a label is given by its value.
    words = [
        None if value is None else ratings.labels[criterion].text(value)
        for criterion, value in labels.select("criterion", pl.coalesce("value", "score")).rows()
    ]
    return labels.with_columns(label=pl.Series(words, dtype=pl.String))


def sides_of(ratings: Ratings, outputs: pl.DataFrame) -> pl.DataFrame:
    """A row for each output of a pair, under the label that names it."""
    pairs = (labels for labels in ratings.labels.values() if labels.level == "pairwise" and labels.bounds)
    first, second = next(((labels.text(1.0), labels.text(0.0)) for labels in pairs), ("A", "B"))
    sides = [
        outputs.select(*OUTPUT, side=pl.lit(word), output=column)
        for word, column in ((first, "output_a"), (second, "output_b"))
        if column in outputs.columns
    ]
    return pl.concat([pl.DataFrame(schema=SIDES), *sides])


def _named(ids: pl.DataFrame, *more: str) -> list[str]:
    """The case, and those further columns that `ids` fill."""
    return ["case_id", *(name for name in ("system", *more) if name not in ids.columns or ids[name].count())]


def _beside(rows: pl.DataFrame, more: pl.DataFrame, key: list[str] = OUTPUT) -> pl.DataFrame:
    return rows.join(more, on=key, how="left", nulls_equal=True, maintain_order="left")
