"""One judge's name over several models, prompts or rubrics is several judges, which are never pooled."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from goldkit._core.ratings import ITEM
from goldkit._files import values
from goldkit._files.headers import loosely
from goldkit._files.mappings import mapped_parts
from goldkit._files.names import names, natural
from goldkit._files.paste import to_paste
from goldkit._files.table import ROW, Table
from goldkit._findings import Finding, flag, listing, quoted
from goldkit._read.columns import Columns, column, has_source, joined
from goldkit._read.keys import FILE, stack

_INSTRUMENT = re.compile(r"grader|(judge|grader|rubric)(_[a-z]+)?_(version|model|temperature)")
# These describe the judge in some files, and the system under test in others.
_DOUBTFUL = re.compile(r"(prompt|model)_version|(judge|grader)_(prompt|name|id)|temperature")
# A column with more values than this describes the cases.
_MOST_VARIANTS = 50
_SETTINGS = "__settings__"


def split_judges(
    tables: Sequence[Table], rows: pl.DataFrame, mapped: Columns, taken: Collection[str]
) -> tuple[pl.DataFrame, dict[str, tuple[str, ...]], list[Finding]]:
    """Rows with each variant as a rater of its own, and the variants' names by their judge's.

    `taken` are headings, spelt loosely, that hold something else.
    """
    settings = _settings(tables, mapped, taken)
    if settings.width == 2:
        return rows, {}, []
    beside = rows.select(FILE, ROW).join(settings, on=[FILE, ROW], how="left", maintain_order="left").drop(FILE, ROW)
    rows = rows.with_columns(beside.to_struct(_SETTINGS))
    instruments = [name for name in beside.columns if name in mapped or _INSTRUMENT.fullmatch(name)]
    judged = rows.filter(role="judge").drop_nulls("label")
    variants, findings, rater = {}, [], pl.col("rater")
    for judge in names(judged["rater"]):
        own = judged.filter(rater=judge)
        varying = [name for name in instruments if _varies(own, name, ["criterion"])]
        if varying:
            variant = _variant_name(judge, varying)
            variants[judge] = tuple(natural(own.select(variant).to_series().unique()))
            # An empty cell of no variant still names its case.
            known = pl.when(variant.is_in(variants[judge])).then(variant)
            rater = pl.when(pl.col("rater") == judge).then(known).otherwise(rater)
            findings.append(_split(judge, varying, variants[judge]))
        else:
            doubtful = (name for name in beside.columns if _varies(own, name, ["criterion", "system"]))
            findings += [_in_doubt(judge, name) for name in doubtful]
    if variants:
        # In a wide table, each variant's row repeats the people's labels.
        first = pl.col(_SETTINGS).first().over(*ITEM, "rater", "run", "order", "date", "label")
        rows = rows.filter(pl.col("role").ne_missing("human") | pl.col(_SETTINGS).eq_missing(first))
    return rows.with_columns(rater=rater).drop(_SETTINGS), variants, findings


def _settings(tables: Sequence[Table], mapped: Columns, taken: Collection[str]) -> pl.DataFrame:
    """Each source row's settings as text, since versions 1.1 and 1.10 differ."""
    frames = []
    for table in tables:
        found = {}
        for heading in table.headings:
            name = loosely(heading)
            if name not in taken and (_INSTRUMENT.fullmatch(name) or _DOUBTFUL.fullmatch(name)):
                found[name] = table.frame[heading]
        for name, source in mapped.items():
            # A file of people's labels need not have the column. If no file has it, `column` says so.
            if has_source(table, source) or not any(has_source(each, source) for each in tables):
                parts = mapped_parts(source)
                found[name] = joined([column(table, part) for part in parts])
        frames.append(table.frame.select(ROW, **{name: values.as_text(cells) for name, cells in found.items()}))
    settings = stack(frames).unique([FILE, ROW], keep="first")
    is_unmapped = "grader" in settings.columns and "grader" not in mapped
    if is_unmapped and all(values.read_number(text) != float("inf") for text in names(settings["grader"])):
        # It holds the labels of a rater who was not listed.
        return settings.drop("grader")
    return settings


def _varies(rows: pl.DataFrame, name: str, within: list[str]) -> bool:
    setting = pl.col(_SETTINGS).struct[name]
    most = rows.select(setting.n_unique().over(within).max()).item()
    return bool(1 < most <= _MOST_VARIANTS)


def _variant_name(judge: str, varying: Sequence[str]) -> pl.Expr:
    settings = [pl.col(_SETTINGS).struct[name].fill_null(f"no {name}") for name in varying]
    return pl.concat_str(pl.lit(f"{judge} ("), pl.concat_str(settings, separator=", "), pl.lit(")"))


def _split(judge: str, varying: Sequence[str], variants: Sequence[str]) -> Finding:
    message = f"{quoted(judge)} has more than one {' and '.join(varying)}, so it is read as {listing(variants)}."
    remedy = "To compare them, have each judge the same cases. If the column does not describe the judge, rename it."
    return flag("judge_variants", message, remedy)


def _in_doubt(judge: str, name: str) -> Finding:
    message = f"The labels of {quoted(judge)} have more than one {name}, and are pooled as one judge's."
    remedy = f"If that column describes the judge, keep them apart with {to_paste({'grader': name})}"
    return flag("mixed_setups", message, remedy)
