"""Telling free text from a name, and keeping it out of errors, which end up in logs."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from goldkit._findings import GoldkitError, count, quoted

# Both patterns are read by Polars too. This one finds an email address, or a phone, card or account number.
PERSONAL = r"\S@\S+\.\w|\d{3}[ -]\d{4}|\d{9}"
# Longer than a name, or five words, or a sentence.
PROSE = rf"(?s).{{61}}|(?:[^\W\d]{{2}}\S*\s+){{4}}\S|\s.*[.!?]$|[。！？]|{PERSONAL}"


def is_name(text: str) -> bool:
    return not re.search(PROSE, text)


def cell_in_words(cell: object) -> str:
    """A cell for a message. A reader cannot know whose words a text holds, so it quotes only a name or a number."""
    if isinstance(cell, int | float) or is_name(str(cell)):
        return quoted(cell)
    return f"a text of {count(len(str(cell)), 'character')}"


def cell_error(message: str, remedy: str, cell: object, case_id: object) -> GoldkitError:
    """An error that quotes a cell of one case's row, in a way that `withholding` can take back."""
    error = GoldkitError(message, remedy)
    if isinstance(cell, str):
        error.quotes = str(case_id), quoted(cell)
    return error


@contextmanager
def withholding(protected: Collection[str]) -> Iterator[None]:
    """Where a dataset says which cases are protected, an error quotes not even a word of theirs."""
    try:
        yield
    except GoldkitError as error:
        if error.quotes is None or error.quotes[0] not in protected:
            raise
        raise GoldkitError(error.message.replace(error.quotes[1], "a protected case's text"), error.remedy) from None
