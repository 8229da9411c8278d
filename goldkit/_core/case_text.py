"""A case's text, and the one rule on when it may be shown."""

from collections.abc import Collection, Iterable

import polars as pl

from goldkit._dataset.case import Case
from goldkit._dataset.dataset import Dataset
from goldkit._files.free_text import PERSONAL, PROSE
from goldkit._files.headers import loosely
from goldkit._files.names import names
from goldkit._files.records import as_cell
from goldkit._files.values import as_text
from goldkit._findings import GoldkitError, quoted

# The columns of results that hold a case's words. A grader's reason often quotes them.
TEXT = ("input", "expected", "output", "reason")
_TEXT_HEADING = (
    r"(?i)(answer|comment|completion|content|explanation|input|message|note|output|prediction|prompt|query|question"
    r"|rationale|reason|reply|response|text)s?$"
)
# The share of a category's cells that are names, and the cases that make a class of a failure that they share.
_NAMES, SHARED_CLASS = 0.9, 3
_TEXTS = {
    **dict.fromkeys(("version", "case_id", "input", "expected", "why", "replaces", "old_expected"), pl.String),
}


def hidden_because(
    rows: pl.DataFrame, dataset: Dataset | None, show_text: bool | None, *, reveal: bool = False
) -> pl.Expr:
    """Why the text of a row's case is not shown: `protected`, `not_asked` or `turned_off`. Null where it is.

    `rows` are all that was read, so that a case which any of them puts in the holdout is protected in every row.
    """
    check_show_text(show_text)
    states = _states(rows, dataset)
    protected = {name for state in states for name in state.withheld(reveal)}
    for name in rows.columns:
        if not reveal and loosely(name) in ("split", "source_split"):
            holdout = as_text(rows[name]).str.contains(r"(?i)^\s*(hold|held)[ _-]?out\s*$")
            protected.update(rows["case_id"].filter(holdout).unique())
    reason = pl.when(_is_among(protected)).then(pl.lit("protected"))
    if show_text is None:
        held = {name for state in states for name in state.cases}
        return reason.when(~_is_among(held)).then(pl.lit("not_asked"))
    return reason.otherwise(pl.lit(None if show_text else "turned_off", pl.String))


def nameable(values: pl.DataFrame, hidden: pl.Expr) -> pl.DataFrame:
    """The rows of `feature`, `value` and `case_id` whose value may be named, from columns that may hold anything.

    That is one that a shown case has or, unless only protected cases have it, one of a column that is plainly a
    category: it is not headed as text, and holds names, which repeat.
    """
    value, is_name = pl.col("value"), ~pl.col("value").str.contains(PROSE)
    is_category = (is_name.mean() >= _NAMES) & (2 * value.n_unique() <= pl.len())
    is_tag = is_name & is_category.over("feature") & ~pl.col("feature").str.contains(_TEXT_HEADING)
    is_shown, is_open = (each.any().over("feature", "value") for each in (hidden.is_null(), hidden.ne("protected")))
    return values.filter(is_shown | (is_tag & is_open))


def with_class_names(
    rows: pl.DataFrame, hidden: pl.Expr, dataset: Dataset | None, known: Collection[str] = ()
) -> pl.DataFrame:
    """Results with a number in place of each `failure` that is a hidden case's text and not the name of a class.

    A class is a tag. It is one that is `known`, is in the contract or belongs to a shown case. Failing that, it reads
    as a name or several cases share it; both, if all of them are protected.
    """
    if "failure" not in rows.columns:
        return rows
    pairs = rows.select(pl.col("case_id").cast(pl.String), "failure").explode("failure").drop_nulls().unique()
    classes = (
        pairs.with_columns(hidden=hidden)
        .group_by("failure")
        .agg(
            first=pl.col("case_id").min(),
            cases=pl.len(),
            is_shown=pl.col("hidden").is_null().any(),
            is_protected=(pl.col("hidden") == "protected").all(),
        )
    )
    known = [*known, *(dataset.contract.failures if dataset else ())]
    name, cases = pl.col("failure"), pl.col("cases")
    reads_as_name = ~name.str.contains(PROSE)
    is_shared = (cases >= SHARED_CLASS) & ~name.str.contains(PERSONAL)
    is_tag = pl.when("is_protected").then(reads_as_name & is_shared).otherwise(reads_as_name | is_shared)
    texts = classes.filter(~is_tag, ~pl.col("is_shown"), ~name.is_in(known)).sort("first", "failure")["failure"]
    return rows.with_columns(name.list.eval(pl.element().replace(stand_ins(texts)))) if len(texts) else rows


def stand_ins(texts: Iterable[str]) -> dict[str, str]:
    """What is written in place of each class whose name is hidden text."""
    return {text: f"(withheld {number})" for number, text in enumerate(texts, 1)}


def check_show_text(show_text: object) -> None:
    if show_text not in (None, True, False):
        raise GoldkitError(f"show_text is {quoted(show_text)}.", "Give True, False or None, without quotes.")


def dataset_text(cases: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """What a dataset says of each `version` and `case_id`, and of the case that it `replaces`, shown or not."""
    rows = []
    for version, name in cases.select("version", "case_id").unique(maintain_order=True).rows():
        known = dataset.at(version).cases
        if name in known:
            case, old = known[name], known.get(known[name].supersedes or "")
            answers = expected_text(case), old and expected_text(old)
            rows.append(
                (version, name, as_cell(case.input), answers[0], case.why_this_exists, case.supersedes, answers[1])
            )
    return pl.DataFrame(rows, schema=_TEXTS, orient="row")


def expected_text(case: Case) -> str | None:
    """A case's expectation for a reader: the answer itself where the oracle has one, and else its terms."""
    shown = case.expected
    if isinstance(shown, dict):
        terms = {name: value for name, value in shown.items() if name != "kind"}
        shown = next((shown[name] for name in ("value", "values", "fields") if name in shown), terms)
    return as_cell(shown)


def _states(rows: pl.DataFrame, dataset: Dataset | None) -> list[Dataset]:
    """The dataset as it was given, and in each version that was run."""
    if dataset is None:
        return []
    versions = names(rows["version"]) if "version" in rows.columns else []
    return [dataset, *map(dataset.at, versions)]


def _is_among(ids: set[str]) -> pl.Expr:
    return pl.col("case_id").cast(pl.String).is_in(pl.Series(list(ids), dtype=pl.String).implode())
