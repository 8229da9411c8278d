"""What can be said of each case with a yes or a no: a row per `feature`, `value` and `case_id`."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from goldkit._core.case_text import TEXT, nameable
from goldkit._core.runs import CONFIGURATION, INSTRUMENT, TEXTS, TRAITS
from goldkit._core.sample import Sample
from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.spelling import respelt
from goldkit._files import records
from goldkit._files.records import as_cell
from goldkit._files.texts import fields
from goldkit._files.values import as_text
from goldkit._stats.patterns import near_copies

FAILURE_CLASS = "failure class"
_ROWS = dict.fromkeys(("feature", "value", "case_id"), pl.String)
_OF_A_RESULT = ("case_id", "system", "version", "run", "score", "status", "date", "metric", "failure")
_NOT_FEATURES = {*_OF_A_RESULT, *TEXT, *TEXTS, *TRAITS, *INSTRUMENT, *CONFIGURATION}
# A case's record is mostly about its upkeep. These, and any field of the team's own, are about the case.
_OF_A_CASE = ("task", "labels", "policy_refs", "added_in")
# A longer value is text, and not a tag.
_LONGEST_TAG = 40
_MOST_LEVELS = 10
_MOST_WORDS = 2000
_WORD = r"\p{Han}|[\p{L}\p{M}\d--\p{Han}]{2,}"
_WORD_OR_DIGIT = rf"{_WORD}|\w"
_TEMPLATE = 0.9
_NUMBER = r"^[-−+]?[$€£]?[0-9][0-9.,]*%?$"
# A usual answer makes up this share of the outputs, and a habit the larger one.
_USUAL_SHARE, _HABIT = 0.02, 0.8
_ENDED = r"[.!?。！？।\"'”’)\]}`*]$"


def with_other_columns(sample: Sample, table: pl.DataFrame, case_ids: pl.Series) -> Sample:
    """Some of a sample's cases, with every column of the results."""
    rows = table.filter(
        pl.col("system").is_in(sample.systems),
        pl.col("version").eq_missing(sample.version),
        pl.col("case_id").is_in(case_ids.implode()),
    )
    return replace(sample, rows=rows)


def case_inputs(sample: Sample, pairs: pl.DataFrame, dataset: Dataset | None) -> pl.DataFrame:
    """Each `case_id` that has an `input`, as the dataset or else the results give it."""
    given = pl.col("input") if "input" in sample.rows.columns else pl.lit(None, pl.String)
    inputs = sample.rows.select(pl.col("case_id").cast(pl.String), input=given)
    if dataset is not None:
        cases = dataset.at(sample.version).cases
        stated = [(name, as_cell(cases[name].input)) for name in pairs["case_id"]]
        inputs = pl.concat([pl.DataFrame(stated, inputs.schema, orient="row"), inputs])
    inputs = inputs.drop_nulls().unique("case_id", keep="first")
    # The keys of a JSON input are no words of the case.
    prose = ["\n".join(part.text for part in fields(records.parsed(text))) for text in inputs["input"]]
    return inputs.with_columns(input=pl.Series(prose, dtype=pl.String))


def distinct_texts(pairs: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
    """A number for each case, which near-copies of one input share.

    Words that nearly all of a stratum's inputs have are a template around the question, and make nothing a copy.
    """
    stratum = pl.col("stratum") if "stratum" in pairs.columns else pl.lit("")
    cases = pairs.select("case_id", stratum=stratum).with_row_index("place").join(inputs, on="case_id")
    found = pl.col("input").str.to_lowercase().str.extract_all(_WORD_OR_DIGIT).list.unique()
    words = cases.select("place", "stratum", among=pl.len().over("stratum"), word=found).explode("word")
    words = words.drop_nulls("word").filter(pl.len().over("stratum", "word") < _TEMPLATE * pl.col("among"))
    return pl.Series(near_copies(words["place"].to_numpy(), words["word"].rank("dense").to_numpy(), pairs.height))


def case_features(
    sample: Sample, pairs: pl.DataFrame, inputs: pl.DataFrame, dataset: Dataset | None, hidden: pl.Expr
) -> pl.DataFrame:
    """What a case is, whichever system answers it. Of two features with the same cases, the earlier is named."""
    rows = sample.rows.with_columns(pl.col("case_id").cast(pl.String))
    traits = pairs.select(pl.col("^(case_id|stratum|slices)$")).rename({"slices": "slice"}, strict=False)
    found = [_tags(traits, name) for name in traits.columns[1:]]
    own = [_column(rows, name) for name in _other_columns(sample) if _is_of_the_case(rows, name)]
    if dataset is not None:
        own.append(_fields([dataset.at(sample.version).cases[name] for name in pairs["case_id"]]))
    words = _words(inputs.filter(hidden.is_null()))
    return pl.concat([*found, *(nameable(part, hidden) for part in own), _lengths(inputs, "input"), words])


def output_features(sample: Sample, baseline: str, hidden: pl.Expr) -> pl.DataFrame:
    """What each `system` made of a case in any of its runs: failure classes, the output's form, and other columns."""
    rows = sample.rows.with_columns(pl.col("case_id").cast(pl.String)).drop_nulls("score")
    rows = rows.with_columns(pl.concat_str("system", "case_id", separator="\0").alias("case_id"))
    found = [pl.DataFrame(schema=_ROWS)]
    if "failure" in rows.columns:
        found.append(_tags(rows.rename({"failure": FAILURE_CLASS}), FAILURE_CLASS))
    if "output" in rows.columns:
        found += _forms(rows, baseline)
    tagged = pl.concat(found)
    others = [_column(rows, name) for name in _other_columns(sample) if not _is_of_the_case(sample.rows, name)]
    parts = [_by_system(tagged), *(nameable(_by_system(part), hidden) for part in others)]
    return pl.concat(parts).unique(maintain_order=True)


def _by_system(rows: pl.DataFrame) -> pl.DataFrame:
    key = pl.col("case_id").str.splitn("\0", 2).struct.rename_fields(["system", "case_id"])
    return rows.select("feature", "value", key.struct.unnest())


def _other_columns(sample: Sample) -> list[str]:
    return [name for name in sample.rows.columns if name not in _NOT_FEATURES]


def _is_of_the_case(rows: pl.DataFrame, name: str) -> bool:
    """Whether a column is the same in every row of a case."""
    values = pl.DataFrame({"case_id": rows["case_id"], "value": rows[name]}).drop_nulls().unique()
    return values["case_id"].n_unique() == values.height


def _column(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    if rows[name].dtype.is_numeric() and rows[name].n_unique() > _MOST_LEVELS:
        return _bands(rows, name)
    return _tags(rows, name).filter(pl.col("value").str.len_chars() <= _LONGEST_TAG)


def _tags(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """A feature for each value of a column, which may hold lists."""
    tags = pl.DataFrame({"value": rows[name], "case_id": rows["case_id"].cast(pl.String)})
    if tags["value"].dtype == pl.List:
        tags = tags.explode("value")
    tags = tags.select(feature=pl.lit(name), value=as_text(tags["value"]), case_id="case_id")
    return tags.drop_nulls().unique().sort("value")


def _bands(rows: pl.DataFrame, name: str, unit: str = "") -> pl.DataFrame:
    """The lowest and the highest tenth and quarter of a number."""
    values, bands = rows[name].cast(pl.Float64), [pl.DataFrame(schema=_ROWS)]
    for share in (0.1, 0.25, 0.75, 0.9) if values.count() else ():
        cut = values.quantile(share, "nearest")
        inside, side = (values <= cut, "at most") if share < 0.5 else (values >= cut, "at least")
        ids = rows.filter(inside).select("case_id")
        bands.append(ids.select(feature=pl.lit(name), value=pl.lit(f"{side} {cut:,.6g}{unit}"), case_id="case_id"))
    return pl.concat(bands)


def _lengths(rows: pl.DataFrame, text: str) -> pl.DataFrame:
    name = f"{text} length"
    return _bands(rows.select("case_id", pl.col(text).str.len_chars().alias(name)), name, " characters")


def _fields(cases: Sequence[Case]) -> pl.DataFrame:
    rows = []
    for case in cases:
        record = respelt(case.record)
        stated = {name: record[name] for name in record if name in _OF_A_CASE or not hasattr(case, name)}
        stated |= {"source": case.provenance.source, "oracle": records.dig(case.expected, "kind")}
        for path in records.paths(stated):
            value = records.dig(stated, path)
            rows += [(path, as_cell(each), case.id) for each in (value if isinstance(value, list) else [value])]
    tags = pl.DataFrame(rows, schema=_ROWS, orient="row").drop_nulls()
    return tags.filter(pl.col("value").str.len_chars() <= _LONGEST_TAG)


def _words(inputs: pl.DataFrame) -> pl.DataFrame:
    words = inputs.select("case_id", word=pl.col("input").str.to_lowercase().str.extract_all(_WORD))
    found = _tags(words, "word")
    commonest = found.group_by("value").len().sort("len", "value", descending=True).head(_MOST_WORDS)
    return found.join(commonest, on="value", how="semi", maintain_order="left")


def _forms(rows: pl.DataFrame, baseline: str) -> list[pl.DataFrame]:
    """An output can be cut short only where many end as a sentence does, and not JSON only where some are."""
    if not rows["output"].count():
        return []
    output = rows["output"].fill_null("").str.strip_chars()
    is_json = pl.Series([isinstance(records.parsed(text), dict | list) for text in output])
    forms = {"empty": output == ""}
    if is_json.any():
        forms["not JSON"] = ~is_json & ~forms["empty"]
    ended = output.str.contains(_ENDED)
    opened = output.str.contains(r"^[\[{]") & ~is_json & ~ended
    forms["cut short"] = opened | (~ended & ~forms["empty"] & (ended.sum() > len(ended) / 3))
    forms |= {form: odd & ~forms["empty"] for form, odd in _unparsed(output, rows["system"] == baseline).items()}
    found = [_tags(rows.filter(inside).with_columns(output=pl.lit(form)), "output") for form, inside in forms.items()]
    return [*found, _lengths(rows.with_columns(output), "output")]


def _unparsed(output: pl.Series, is_baseline: pl.Series) -> dict[str, pl.Series]:
    """The outputs that break the baseline's habit of answering with a number, or with one of a few choices."""
    is_number = output.str.contains(_NUMBER)
    counts = output.filter(is_baseline).value_counts(name="times", normalize=True)
    is_usual = output.is_in(counts.filter(pl.col("times") >= _USUAL_SHARE)[:, 0].implode())
    habits = {"not a number": is_number, "none of the usual answers": is_usual}
    most = _HABIT * int(is_baseline.sum())
    return {form: ~kept for form, kept in habits.items() if kept.filter(is_baseline).sum() > most}
