"""What the regressions share, in words."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.measure import Measure
from goldkit._core.sample import Sample
from goldkit._core.scopes import Row
from goldkit._display import formats
from goldkit._findings import Finding, count, listing, quoted
from goldkit._questions.explain.compute import FEWEST_CASES


def answer(sample: Sample, pairs: pl.DataFrame, table: pl.DataFrame, tried: int, broken: str | None) -> tuple[str, str]:
    """The headline and the next step. `broken` is a run of the candidate that stands apart from its others."""
    if pairs.is_empty():
        return "Cannot tell: no case was scored for both systems.", "Run both systems on the same cases."
    worse = int((sample.measure.sign * pairs["difference"] < 0).sum())
    if not worse:
        return "No case got worse, so there is nothing to explain.", ""
    cases = f"the {count(worse, 'case')} that got worse"
    clear = table.filter(pl.col("p_adjusted") < 1 - sample.confidence)
    sentences = []
    if broken is not None:
        sentences.append(f"Run {quoted(broken)} of the candidate scored clearly worse than its other runs.")
    for row in clear.unique("kind", keep="first", maintain_order=True).iter_rows(named=True):
        sentences.append(_pattern(row, cases, sample.measure))
    if clear.is_empty():
        if tried:
            sentences.append(f"Among {count(tried, 'feature')} tried, {cases} share nothing more than chance would.")
        else:
            sentences.append(
                f"Cannot tell what lies behind {cases}: no tag, column or word covers {FEWEST_CASES} cases."
            )
    return " ".join(sentences), _next_step(clear, broken)


def _pattern(row: Row, cases: str, scale: Measure) -> str:
    share = f"{row['regressed']:,} of {cases}"
    if row["kind"] == "output":
        return f"In {share}, {condition(row)}. That describes the failure, and is not its cause."
    inside, outside = (formats.change(row[name], scale) for name in ("estimate", "elsewhere"))
    return f"Cases where {condition(row)} hold {share}: they moved by {inside}, against {outside} elsewhere."


def condition(row: Row) -> str:
    """A feature as a clause."""
    feature, value = row["feature"], row["value"]
    if feature == "word":
        return f"the input has the word {quoted(value)}"
    if feature == "output" or value.startswith(("at most ", "at least ")):
        return f"the {feature} is {value}"
    return f"the {feature} is {quoted(value)}"


def caveats(pairs: pl.DataFrame, searched: pl.DataFrame, hidden: pl.Series) -> Iterator[Finding]:
    """`hidden` says of each searched case why its text is not shown."""
    if searched.height < pairs["difference"].count():
        message = f"A random {searched.height:,} of the {count(pairs['difference'].count(), 'case')} were searched."
        yield Finding("cases_sampled", "note", message)
    protected = int((hidden == "protected").sum())
    if protected:
        message = f"The words of {count(protected, 'holdout, confidential or redacted case')} were not searched."
        yield Finding("text_withheld", "note", message)
    if "not_asked" in hidden:
        message = "The words of the inputs were not searched, since no dataset says whether they are protected."
        yield Finding("text_not_shown", "note", message, "Set show_text=True (--show-text), or name the dataset.")


def _next_step(clear: pl.DataFrame, broken: str | None) -> str:
    if broken is not None:
        return "Find out what went wrong in that run, and run it again."
    if clear.is_empty():
        return "Read the cases one by one: they may share something that no column or word records."
    first = clear.row(0, named=True)
    examples = listing(first["case_ids"][:3])
    return f"Read the cases where {condition(first)}, such as {examples}. Then test a fix on fresh ones."
