"""What in a case looks like a person's details. It is a prompt to look, and no substitute for a privacy review."""

import hashlib
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from goldkit._files.texts import fields

EMAIL, CARD, PHONE, ACCOUNT = "an email address", "a card number", "a phone number", "a bank account number"
# No case needs a real one of these, and whoever reads one can use it.
PAYMENT = (CARD, ACCOUNT)
PSEUDONYM = "person-"

_PATTERNS = {
    EMAIL: re.compile(r"(?<![\w.+-])[\w.+-]+@(?:[\w-]{1,63}\.){1,5}[^\W\d_]{2,}"),
    CARD: re.compile(
        r"(?<!\d)(?<!\d\.)(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[^\S\n]{1,2}\d{4,6}|[-.]\d{4,6}){2}(?:[\s.-]{1,2}\d{4})?)(?!\d)"
    ),
    PHONE: re.compile(
        r"(?<![\w+])\+\d(?:[ ().-]{0,2}\d){8,14}(?!\d)"  # international
        r"|(?<![\w-])(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}(?![\d-])"  # North American
    ),
    ACCOUNT: re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b"),
}
# Every kind has one of these. Most text has none, and is spared the patterns.
_SIGN = re.compile(r"@|\d\d[ ().-]{0,2}\d|\+\d|[A-Z]{2}\d\d")
_SHORTEST = 6


class Detail(NamedTuple):
    """One piece of personal data, as it is written."""

    kind: str
    text: str

    @property
    def key(self) -> str:
        """The same for every way of writing it."""
        return self.text.casefold() if self.kind == EMAIL else re.sub(r"\W", "", self.text)


def details(text: str) -> Iterator[Detail]:
    if len(text) < _SHORTEST or not _SIGN.search(text):
        return
    for kind, pattern in _PATTERNS.items():
        if kind == EMAIL and "@" not in text:
            continue
        for found in pattern.findall(text):
            if kind == CARD and not _passes_luhn(found):
                continue
            if kind != ACCOUNT or _is_iban(found):
                yield Detail(kind, found)


def personal_data(value: object) -> list[str]:
    """The kinds of personal detail that any text in a JSON value seems to hold."""
    return list(dict.fromkeys(found.kind for found in details("\n".join(field.text for field in fields(value)))))


def masked(value: Any, kinds: Collection[str] = tuple(_PATTERNS)) -> Any:
    """A JSON value with each detail of these kinds replaced by what it was: `[card number]`."""
    if isinstance(value, dict):
        return {key: masked(inner, kinds) for key, inner in value.items()}
    if isinstance(value, list):
        return [masked(inner, kinds) for inner in value]
    if isinstance(value, str | int):
        for found in details(str(value)):
            if found.kind in kinds:
                value = str(value).replace(found.text, f"[{found.kind.partition(' ')[2]}]")
    return value


def pseudonym(name: Any) -> Any:
    """A name as it is, or a digest if it looks like personal data. One person's always gives the same digest."""
    text = str(name).strip() if isinstance(name, str | int) else ""
    if not _could_be_personal(text) or text.startswith(PSEUDONYM):
        return name
    found = next(details(text), None)
    if found is None:
        return name
    whole = text.replace(found.text, found.key).casefold()
    return PSEUDONYM + hashlib.sha256(whole.encode(errors="backslashreplace")).hexdigest()[:16]


# Every case's group is looked at whenever it is read.
_could_be_personal = re.compile(r"@|\d(?:\D{0,2}\d){8}|[A-Z]{2}\d\d").search


def _passes_luhn(number: str) -> bool:
    digits = [int(mark) for mark in reversed(number) if mark.isdigit()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return len(digits) >= 13 and (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _is_iban(number: str) -> bool:
    """The check of ISO 13616: with its first four characters moved to the end, it leaves 1 when divided by 97."""
    packed = number.replace(" ", "")
    return int("".join(str(int(mark, 36)) for mark in packed[4:] + packed[:4])) % 97 == 1
