"""Every rater's labels as values, with what reading them turned up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from goldkit._core.ratings import MANY_MISSING, Labels, by_rater
from goldkit._files.free_text import cell_error, cell_in_words, is_name
from goldkit._files.names import names
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, count, flag, listing
from goldkit._read import positions
from goldkit._read.keys import FILE
from goldkit._read.labels import (
    BINARY,
    Stated,
    check_options,
    choose_labels,
    gives_scores,
    read_labels,
    unused_options,
)

_READ = {"value": pl.Float64, "score": pl.Float64, "off_scale": pl.Boolean, "readable": pl.Boolean}


def with_values(
    tables: Sequence[Table],
    rows: pl.DataFrame,
    criteria: Sequence[str | None],
    stated: Stated,
    findings: list[Finding],
    protected: Collection[str],
) -> tuple[pl.DataFrame, dict[str | None, Labels]]:
    """Give each label its value, reading each distinct one once."""
    key = ["criterion", "role", "rater", positions.POSITIONAL, "word"]
    # A model answers "Yes." or "**Yes**" as readily as "Yes".
    plain = pl.col("label").str.normalize("NFKC").str.replace(r"^\*\*(.+)\*\*(\.?)$", "$1$2").str.replace(r"\b\.$", "")
    rows = rows.with_columns(word=plain)
    tallies: dict[str | None, dict[tuple[str, str, bool], dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for name, role, rater, by_place, text, times in rows.drop_nulls("word").group_by(key).len().sort(key).rows():
        tallies[name][role, rater, by_place][text] = times
    ordered = set(rows.drop_nulls("order")["criterion"].unique())
    two_outputs = "output_b" in rows.columns and rows["output_b"].count() > 0
    meanings, chosen = [], {}
    cut_any = False
    for name in criteria:
        pooled: dict[str, Counter[str]] = {"human": Counter(), "judge": Counter()}
        # Words for places say nothing of what the outputs are called, unless there are no others.
        for (role, _, by_place), tally in tallies[name].items():
            pooled[role].update({} if by_place else tally)
        if all(by_place for _, _, by_place in tallies[name]):
            judges_first = sorted(tallies[name].items(), key=lambda each: each[0][0] != "judge")
            pooled["judge"].update(positions.place_names(tally for _, tally in judges_first))
        labels = choose_labels(
            pooled["human"], pooled["judge"], stated, has_order=name in ordered, two_outputs=two_outputs
        )
        check_options(labels, stated, by_place=any(by_place for _, _, by_place in tallies[name]))
        cut = stated.pass_at if labels.ordered else None
        for (role, rater, by_place), tally in tallies[name].items():
            scores = role == "judge" and labels.level == "binary" and gives_scores(tally, stated)
            cut_any |= scores
            for text, meaning in read_labels(tally, labels, stated, scores=scores, by_place=by_place).items():
                if cut is not None and meaning.value is not None:
                    meaning = meaning._replace(value=float(meaning.value >= cut))
                meanings.append((name, role, rater, by_place, text, *meaning))
        cut_any |= cut is not None
        chosen[name] = labels if cut is None else BINARY
    findings += unused_options(stated, chosen.values(), cut_any)
    lookup = pl.DataFrame(meanings, schema={**rows.select(key).schema, **_READ}, orient="row")
    rows = rows.join(lookup, on=key, how="left", nulls_equal=True, maintain_order="left")
    bad = rows.filter(~pl.col("readable"), role="human")
    if bad.height:
        row = bad.row(0, named=True)
        others = f" ({count(bad.height - 1, 'more label')} like it)" if bad.height > 1 else ""
        labels = chosen[row["criterion"]]
        choices = listing(labels.choices.values(), 12) if labels.choices and not labels.ordered else "numbers"
        raise cell_error(
            f"{tables[row[FILE]].place(row[ROW])}, {row['rater']}: {cell_in_words(row['label'])} is not a label at the "
            f"{labels.level} level{others}.",
            f"The labels are read as {choices}. Correct it, leave it empty, or list every label, lowest first, "
            'as in scale=["poor", "fair", "good"]. For categories with no order, set level="nominal".',
            row["label"],
            row["case_id"],
        )
    rows = rows.with_columns(pl.col("off_scale").fill_null(False), positions.mapped_back())
    findings += _off_scale(rows, protected)
    return rows, chosen


def _off_scale(rows: pl.DataFrame, protected: Collection[str]) -> Iterator[Finding]:
    off = rows.filter("off_scale")
    if off.is_empty():
        return
    # A judge that gave no verdict may have written about the case instead.
    examples = list(
        filter(is_name, names(off.filter(~pl.col("case_id").cast(pl.String).is_in(list(protected)))["label"]))
    )[:3]
    such_as = f", such as {listing(examples)}" if examples else ""
    message = f"Left out {count(off.height, 'label')} off the scale{such_as}: {by_rater(off)}."
    yield flag("off_scale", message, "Judge those cases again, or state the right scale.", names(off["case_id"]))
    lost, given = (part.filter(role="human")["label"].count() for part in (off, rows))
    if lost and lost >= MANY_MISSING * given:
        message = (
            f"{lost:,} of the humans' {count(given, 'label')} are off the scale, and the rest may not be like them."
        )
        yield flag("missing_could_reverse", message, "Correct them, or state the right scale.")
