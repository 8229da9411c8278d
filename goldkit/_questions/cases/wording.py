"""What `cases` says of the text that it does and does not show."""

from collections.abc import Iterator

import polars as pl

from goldkit._core.case_text import TEXT
from goldkit._files.names import names
from goldkit._findings import Finding, count, listing

SHOW_TEXT = "To show it, set show_text=True (--show-text), or name the dataset."


def answer(table: pl.DataFrame) -> tuple[str, str]:
    """The headline and the next step."""
    if table.is_empty():
        return "There is no case to show.", ""
    systems = table["system"].drop_nulls().unique(maintain_order=True)
    whose = f", with the results of {listing(systems, 3)}" if len(systems) else ""
    headline = f"{count(table['case_id'].n_unique(), 'case')}{whose}."
    if table["withheld"].null_count() == 0:
        return headline, ""
    return headline, "Read them for what they share. Where an expected answer is wrong, dispute the case."


def caveats(table: pl.DataFrame) -> Iterator[Finding]:
    protected = names(table.filter(withheld="protected")["case_id"])
    if protected:
        message = f"The text of {count(len(protected), 'case')} is withheld, as holdout, confidential or redacted."
        yield Finding("text_withheld", "note", message, "", tuple(protected))
    unasked = names(table.filter(withheld="not_asked")["case_id"])
    if unasked:
        message = (
            f"The text of {count(len(unasked), 'case')} is not shown, since no dataset says whether it is protected."
        )
        yield Finding("text_not_shown", "note", message, SHOW_TEXT)
    shown = table.filter(pl.col("withheld").is_null())
    if shown.height and not any(shown[name].count() for name in TEXT):
        remedy = "Add the columns input, expected and output, or map yours to them with columns."
        yield Finding("no_text", "note", "The data holds no text of these cases.", remedy)
