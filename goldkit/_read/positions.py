"""Pairwise labels that name a place on the screen, and the output that stood there."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import polars as pl

from goldkit._files.table import Table, fold
from goldkit._findings import GoldkitError, one_of
from goldkit._read import sheet

POSITIONAL = "__positional__"
_PLACE = re.compile(
    r"\W*(?:(?:output|response|answer|model|assistant|option)[\W_]*)?(?:(a|1|first|left)|b|2|second|right)\W*"
)


def place(word: str) -> float | None:
    """1 for a word that names the first place, such as `A` or `Output (a)`, and 0 for the second."""
    found = _PLACE.fullmatch(word.casefold())
    return None if found is None else float(found[1] is not None)


def place_names(tallies: Iterable[Mapping[str, int]]) -> list[str]:
    """The commonest word for each place, from the first rater who has one. With none, all the words that they use."""
    words = [word for tally in tallies for word in sorted(tally, key=lambda word: -tally[word])]
    named = {place(word): word for word in reversed(words) if place(word) is not None}
    return list(named.values()) or words


def marked(
    tables: Sequence[Table],
    rows: pl.DataFrame,
    declared: Collection[str],
    roles: Mapping[str, str],
    variants: Mapping[str, Sequence[str]],
) -> pl.DataFrame:
    """Add `POSITIONAL`: whether a row's rater was declared to name places, or its label sheet records that."""
    known = {fold(name): variants.get(name, [name]) for name in roles}
    known |= {fold(name): [name] for own in variants.values() for name in own}
    for name in declared:
        if fold(name) not in known:
            one_of("positional rater", name, list(roles))
    raters = pl.col("rater").is_in([each for name in declared for each in known[fold(name)]])
    if declared and rows.filter(raters)["order"].count() == 0:
        raise GoldkitError(
            "positional maps back the labels given in the swapped order, but these raters' rows have no order.",
            "Add a column order that says original or swapped, or leave positional out.",
        )
    recorded = [text for text, draw in sheet.draws(tables, rows).items() if draw.get("positional")]
    return rows.with_columns((raters | pl.col(sheet.DRAW).is_in(recorded)).fill_null(False).alias(POSITIONAL))


def mapped_back() -> pl.Expr:
    """Each row's value, for the outputs in their original order."""
    turned = pl.col(POSITIONAL) & pl.col("order").eq_missing("swapped")
    return pl.when(turned).then(1 - pl.col("value")).otherwise("value").alias("value")
