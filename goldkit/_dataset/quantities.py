"""Numbers as models write them: `$4,200.00`, `−8`, `35%`, `1.2 million`, `3/4`. Each keeps its sign, size and unit."""

import re
from fractions import Fraction
from typing import NamedTuple

from goldkit._dataset.normalize import normalized

_LONGEST = 400
_POWERS = {
    **{"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12},
    **{"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9, "bn": 9, "t": 12},
    **{"百": 2, "千": 3, "万": 4, "萬": 4, "億": 8, "亿": 8},
}
_UNITS = {"percent": "%", "per cent": "%", "٪": "%", "cent": "¢", "usd": "$", "us$": "$", "dollar": "$"}
_UNITS |= {"eur": "€", "euro": "€", "gbp": "£", "inr": "₹", "rupee": "₹"}
_PARTS = {"%": 100, "‰": 1000}
_MONEY = r"(?:(?:US)?[$£-¥₠-₿]|(?<![A-Za-z])(?ai:usd|eur|gbp|jpy|cny|inr|chf|cad|aud)(?![A-Za-z]))"

# It takes in all that bears on a number's size, such as the rest of 3-5, 2^8 or √2, even where that cannot be read.
_QUANTITY = re.compile(
    rf"""
    (?P<before> (?: [<≤≥±√] | (?<!\S)> | \\(?:sqrt\{{|pm) )[ ]? | \( )?
    (?P<sign> (?<![A-Za-zÀ-ԯ\d%°)—-])[-–—] | \b(?ai:minus|negative)[ ] | \+ )?
    (?: (?P<currency> {_MONEY} )[ ]? (?P<inner_sign> [-–] )? | (?<![A-Za-zÀ-ԯ\d^])(?<![A-Za-z][-^_])(?<!\d\.) )
    (?P<digits>
        (?: \d{{1,3}}(?:[ '’]\d{{3}}(?!\d))++ | \d++[ ]\d++/\d++ | \d++ | (?<![.\w])\.\d++ )
        (?: (?: [-–.,:/_] | [ ]/[ ] | [ ]?[x×*][ ]?(?=10\^) | [eE^][-+]? ) \d++ )*+
        (?: [ ]?(?:π|\\pi) )?
    )
    (?P<scale>
        [ -]?(?ai:hundred|thousand|lakh|crore|[mb]illion|trillion|dozen)s?\b
        (?: [ ](?ai:thousand|[mb]illion)\b )?
        | [百千万萬億亿]+ | (?:[kKMB]|bn)\b | (?(currency)[ ]?(?ai:k|mm|[mb]n?|t)\b|(?!))
    )?
    (?: [ ]? (?P<unit> [%‰٪¢] | {_MONEY} | (?ai:per[ ]?cent|(?:dollar|euro|rupee|cent)s?)\b ) )?
    (?P<after> \) )?
    """,
    re.VERBOSE,
)
_WORD = re.compile(r"[ -]?((?:°[ ]?)?[^\W\d_][\w/^]*|°)")
_MARKUP = [
    (re.compile(r"\\(?:boxed|mathbf|mathrm|textbf|text)\{([^{}]*)\}"), r"\1"),
    (re.compile(r"(?<=\d)\*\*(?=\d)"), "^"),
    # Emphasis must not part a number from its sign, currency or scale.
    (re.compile(r"(?<![\w*`])[*_`]++(?=[-–\d$£€])|(?<=[\d%])[*_`]++(?![ ]?\d)"), ""),
    (re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}"), r"\1/\2"),
    # Any other fraction is kept from reading as its denominator.
    (re.compile(r"\}\{(?=\d)"), "}{0:"),
    (re.compile(r"\\([$%])|\{(,)\}"), r"\1\2"),
    (re.compile(r"\^\{(-?\d+)\}"), r"^\1"),
    (re.compile(r"\\(?:times|cdot)"), "×"),
    (re.compile(r"(?<=\d)\\[,!]"), " "),
]
# A number in square brackets cites a source, unless it is given as the answer, which the group keeps.
_SOURCE = re.compile(
    r"((?:\A|=|\b(?i:answer|is)\b)[\s:*]*+\[\d+\](?![ ]?\w))|\[\^?\d++(?:[,–-][ ]?\d++)*+\]|【\d+[†:][^【】]*】|https?://\S+"
)
# Words around a number that make it a bound, one end of a range, one of two guesses, or what the answer is not.
_HEDGE_BEFORE = re.compile(
    r"""
    (?: \b(?:more|less|fewer|greater|higher|lower|larger|smaller|bigger|longer|shorter|other|rather)[ ]than
        (?:[ ]or[ ]equal[ ]to)?
      | \b(?:at[ ](?:least|most)|(?<!left[ ])over|under|above|below|exceeds?|not) | n['’]t | (?:not|n['’]t)[ ]be
      | (?:^|:|\b(?:is|are|be|takes?|costs?))[ ]?up[ ]to
      | [<>!]= | ≠ | \\[lgn]eq? | (?<![<\w/])[a-z]>
      | \d%?,?[ ]or | \bbetween[ ]\S*\d\S*[ ]and | (?<!from[ ])(?<!\S)[$£€]?[\d.,]*\d%?[ ]to
    ) (?:[ ](?:about|around|roughly|maybe))? [ ]?\Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_HEDGE_AFTER = re.compile(r"\+(?![ ]?[\w(])|(?: [a-z]+)? or (?:more|less|fewer|greater|higher|lower|above|below)\b")
_POINT = re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
_FRACTION = re.compile(r"(?:(\d+) )?(\d+) ?/ ?(0*[1-9]\d*)")
_EXPONENT = re.compile(r"(.+?)(?:[eE]| ?[x×*] ?10\^)([-+]?\d{1,3})")


class Quantity(NamedTuple):
    size: Fraction
    unit: str = ""


def _plain(text: str) -> str:
    if text.isascii() and not re.search(r"[\\{*_`]", text):
        return text
    text = normalized(re.sub(r"− (?=[\d$])", "-", text), ["unicode"]).replace("٫", ".").replace("٬", ",")
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    return text


def last_number(text: str, *, with_word: bool = False) -> str | None:
    """The last number in a text, with its sign, currency and scale. `with_word` adds the word after it, as its unit.

    >>> last_number("Six at $700 make -$4,200.00 in all [1]."), last_number("Of 9, more than 5.")
    ('-$4,200.00', None)
    """
    # Clause by clause from the end, so that a long text costs little.
    for clause in map(_plain, reversed(re.split(r"\n|\. |, (?!or )", _SOURCE.sub(r"\1", text)))):
        if numbers := list(_QUANTITY.finditer(clause)):
            last = numbers[-1]
            if _HEDGE_BEFORE.search(clause[: last.start()][-60:]) or _HEDGE_AFTER.match(clause, last.end()):
                return None
            return _as_written(last, with_word)
    return None


def _as_written(last: re.Match[str], with_word: bool) -> str:
    word = _WORD.match(last.string, last.end())
    if with_word and word and not (last["currency"] or last["unit"] or last["after"]):
        return last[0].lstrip("(") + word[0]
    # In accounts, (40) is negative, so the brackets are part of it.
    return last[0] if last["before"] and last["after"] else last[0].strip("()")


def read_quantity(value: object) -> Quantity | None:
    """A number, or a text that is one number and at most a unit. None for anything else.

    >>> read_quantity("-$1.2 million"), read_quantity("3-5")
    (Quantity(size=Fraction(-1200000, 1), unit='$'), None)
    """
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value).strip()
    if len(text) > _LONGEST:
        return None
    text = _plain(text).removesuffix(".").strip("*")
    found = _QUANTITY.match(text)
    if not found or found["before"] or found["after"] or (found["sign"] and found["inner_sign"]):
        return None
    size, scale = _size(found["digits"]), _scale(found["scale"] or "")
    units = {_unit(unit) for unit in (found["currency"], found["unit"]) if unit}
    rest = text[found.end() :]
    if rest:
        word = _WORD.fullmatch(rest)
        if word is None:
            return None
        units.add(word[1].replace(" ", ""))
    if size is None or len(units) > 1:
        return None
    is_negative = found["inner_sign"] or found["sign"] not in (None, "+")
    return Quantity(-size * scale if is_negative else size * scale, next(iter(units), ""))


def _unit(written: str) -> str:
    return _UNITS.get(written.lower().removesuffix("s"), written.upper())


def _scale(written: str) -> int:
    scale = 1
    for word in re.findall(r"[a-z]+|[^\s-]", written.lower()):
        singular = word.removesuffix("s")
        scale *= 12 if singular == "dozen" else 10 ** _POWERS[singular]
    return scale


def _size(digits: str) -> Fraction | None:
    """A point is the decimal mark, unless only a comma can be, as in 3,14 and 1.200,50."""
    if fraction := _FRACTION.fullmatch(digits):
        return int(fraction[1] or 0) + Fraction(int(fraction[2]), int(fraction[3]))
    power = 0
    if digits.startswith("10^"):
        digits = f"1×{digits}"
    if exponent := _EXPONENT.fullmatch(digits):
        digits, power = exponent[1], int(exponent[2])
    for reading in (digits, digits.translate(str.maketrans(".,", ",."))):
        if _POINT.fullmatch(reading):
            return Fraction(re.sub(r"[, '’]", "", reading)) * Fraction(10) ** power
    return None


def shortfall(want: Quantity, got: Quantity | None, tolerance: float = 0) -> str:
    """Why a number is not the expected one, or nothing if it is.

    A key with a unit needs that unit. A bare key takes any currency, and a percentage as so many hundredths.
    """
    if got is None:
        return "the output is not one plain number"
    size = got.size
    if not want.unit and got.unit in _PARTS:
        size /= _PARTS[got.unit]
    elif want.unit != got.unit and (want.unit or not re.fullmatch(_MONEY, got.unit)):
        return "the output is not in the unit of the key"
    if abs(size - want.size) <= Fraction(str(tolerance)):
        return ""
    if got.size == want.size:
        return "the output is a percentage, and the key is written without %"
    return "the output is another number"
