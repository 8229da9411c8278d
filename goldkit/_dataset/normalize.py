"""When two texts are the same answer. No step changes a number's sign, size or unit, or erases a symbol."""

import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cache

_MINUS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2212", "-"))
_CURRENCY = r"(?:[$¢-¥₠-₿]|(?i:usd|eur|gbp|jpy|cny|inr|chf|cad|aud))"

# NFKC alone would make 2² into 22, and 1½ into 11/2. A square or cubic metre is the same unit either way.
_POWER = re.compile(r"(?!(?<=m)[²³](?![⁰¹²³⁴-⁹]))[⁰¹²³⁴-⁻ⁿⁱ]+")
_BASE = re.compile(r"(?<=\d)[₀-₉]+")
_BESIDE_A_DIGIT = re.compile(r"(?<=[\d¼-¾⅐-⅞①-⒛])(?=[¼-¾⅐-⅞①-⒛])|(?<=[¼-¾⅐-⅞①-⒛])(?=\d)")

# Units that turn into another when their letter case is folded: mW and MW, Mb and MB, mM and mm. A sum of money has
# none, since $5M is $5m. The pattern starts with the digit, so that the search can skip to one.
_CASED_UNIT = re.compile(
    r"(\d(?<![$¢-¥₠-₿\d.,]\d)[\d.,]*[\s-]*)"
    r"(m(?:Wh?|Hz|Pa|e?V|[AJNSΩ])|M[mg]?|[mnpµμ]M|[KMGT]i?b|[kKMGT]Bps)(?![A-Za-z])"
)

# Punctuation is judged on a text's shape, which has one of these characters for each of its own:
#   a  a letter of a word       x  a letter by itself      w  a letter of a script without capitals     0  a digit
#   .  a full stop              ,  a comma or semicolon    !  one of ! ? :        '  a quotation mark or apostrophe
#   (  an opening bracket       )  a closing one           -  a dash              *  an asterisk
#   p  a mark with no use but in prose, such as ¿ or 。     $  any other symbol
_SHAPES = {
    **dict.fromkeys(".٫", "."),
    **dict.fromkeys(",;", ","),
    **dict.fromkeys("!?:", "!"),
    **dict.fromkeys("'\"‘’‚“”„", "'"),
    **dict.fromkeys("「」『』《》«»‹›", "p"),
    **dict.fromkeys("%‰‱٪؉؊#&@/\\_§¶†‡′‵·‾", "$"),
    "*": "*",
}
_CATEGORIES = {"Lo": "w", "Pd": "-", "Ps": "(", "Pe": ")", "L": "a", "M": "w", "N": "0", "P": "p"}
# What a pattern's groups capture is erased. Any mark that none of them names is part of the answer.
_PROSE = [
    re.compile(pattern)
    for pattern in (
        r"(?<![awx0'])('+)[^'](?:.{0,2000}?[^ '])??('+)(?![awx0'])",  # "quoted"
        r"(?<![awx0*])(\*+)[^ *](?:[^*]*[^ *])?(\*+)(?![awx0*])",  # **stressed**
        r"(?<![^ ])(\() ?[awx]+ ?(\))(?![^ .,!])|^(\()[aw][awx ,.'-]*(\))$|^x(\))(?= |$)",  # (France), B)
        r"(?<!0)(p)|(p)(?!0)",
        r"(?<=[awx)'*$-])([.,]+)(?= |$)|(?<=0)([.,])(?= |$)",  # not the dots of 0.333...
        r"(?<=[aw])([.,!']+)(?= |$)|(?<=[aw] )([,!]+)(?= |$)|(?<=[x0] )(,)(?= )",
        r"(?<=[awx])([.']+)(?=[awx])|(?<=[aw])([,!-]+)(?=[aw])",  # U.S., don't, well-known
        r"(?<=x)(-)(?=[aw])|(?<=[aw])(-)(?=x)|(?<=a)(-)(?=0)|(?<=0)(-)(?=[aw])",  # e-mail, GPT-4, 7-day; not x-y, 1e-5
        r"(?<=[aw] )(-+)(?= [aw])|^(-)(?= [aw])",
        r"(?<=w)(!)(?=0)|(?<=0)(,)(?=w)",
    )
]
# Among words these end a clause. Without any, 5! is a factorial.
_AMONG_WORDS = re.compile(r"(?<=[x0)$])(!+)(?= |$)")

_NUMBER = re.compile(
    rf"""
    (?P<sign> (?:(?<![A-Za-zÀ-ԯ\d%°)—-])|(?<=usd|eur|gbp))[-—] | \b(?:minus|negative)[ ] )?
    (?P<currency> {_CURRENCY}[ ]? )?
    (?P<size>
        (?: \d{{1,3}}(?:[ ']\d{{3}}(?!\d))+ | \d+[ ]\d/\d+ | \d+ | (?<![A-Za-zÀ-ԯ\d.])\.\d+ )
        (?: [.,:/٫٬_]\d+ | [e^][-+]?\d+ )*
        (?: (?:k|bn)\b | [ ]?(?:hundred|thousand|[mb]illion|trillion)\b | [百千万萬億亿]+ | (?(currency)[mb]\b|(?!)) )?
    )
    """,
    re.VERBOSE,
)
_ENDS_IN_A_UNIT = re.compile(r"\d ?°?[A-Za-z]{1,2}$")
_MORE_OF_A_UNIT = re.compile(r"(?!(?<=[a-z]{2})s\b)[A-Za-z]")


def _unicode(text: str) -> str:
    if text.isascii():
        return text
    text = _POWER.sub(r"^\g<0>", text)
    text = _BASE.sub(r"_\g<0>", text)
    text = _BESIDE_A_DIGIT.sub(" ", text)
    return unicodedata.normalize("NFKC", text).translate(_MINUS).replace("\u2044", "/")


def _case(text: str) -> str:
    parts = _CASED_UNIT.split(text)
    if len(parts) == 1:
        return text.casefold()
    return "".join(part if place % 3 == 2 else part.casefold() for place, part in enumerate(parts))


@cache
def _shape(character: str) -> str:
    if character.isspace():
        return " "
    plain = unicodedata.normalize("NFKC", character)[0]
    category = unicodedata.category(character)
    return _SHAPES.get(plain) or _CATEGORIES.get(category) or _CATEGORIES.get(category[0], "$")


def _punctuation(text: str) -> str:
    """A text without the marks that punctuate prose, and with one spelling of each dash and quotation mark."""
    text = text.translate(_MINUS).translate(str.maketrans("–—―－‘’“”", "----''\"\""))
    text = re.sub(r"(?<=\d)\s(?=[%‰])", "", text)
    shape = "".join(map(_shape, re.sub(rf"\b{_CURRENCY}(?=-\d)", lambda code: "$" * len(code[0]), text)))
    shape = re.sub(r"(?<![aw])a(?![aw])", "x", shape)
    patterns = [*_PROSE, _AMONG_WORDS] if re.search("[aw]", shape) else _PROSE
    # Marks nest, as in ("Yes!"), so erasing one can bare another.
    for _ in range(5):
        found = (match for pattern in patterns for match in pattern.finditer(shape))
        erased = {place for match in found for span in match.regs[1:] for place in range(*span)}
        kept = [place for place in range(len(text)) if place not in erased]
        if not erased or not kept:
            break
        text = "".join(text[place] for place in kept)
        shape = "".join(shape[place] for place in kept)
    return text


NORMALIZERS: dict[str, Callable[[str], str]] = {
    "unicode": _unicode,
    "case": _case,
    "punctuation": _punctuation,
    "whitespace": lambda text: " ".join(text.split()),
}


def normalized(text: str, steps: Collection[str] | None) -> str:
    """A text after the named steps, which always run in the order of `NORMALIZERS`."""
    # An accent is the same text whether it is stored with its letter or after it.
    text = unicodedata.normalize("NFC", text)
    for name, step in NORMALIZERS.items():
        if name in (steps or ()):
            text = step(text)
    return text


def comparable(text: str) -> str:
    """A text as assertions read it."""
    return normalized(text, ("unicode", "case", "whitespace")).replace("’", "'")


def has_phrase(text: str, phrase: str) -> bool:
    """Whether a phrase is anywhere in a text, with each of its numbers whole. Both have been through `comparable`."""
    text, phrase = text.replace("–", "-"), phrase.replace("–", "-")
    wanted = list(map(_value, _NUMBER.finditer(phrase)))
    if not wanted:
        return phrase.casefold() in text.casefold()
    numbers = list(_NUMBER.finditer(text))
    for found in re.finditer(f"(?={re.escape(phrase)})", text):
        start, end = found.start(), found.start() + len(phrase)
        if _ENDS_IN_A_UNIT.search(phrase) and _MORE_OF_A_UNIT.match(text, end):
            continue
        if [_value(number) for number in numbers if number.start("size") < end and number.end() > start] == wanted:
            return True
    return False


def _value(number: re.Match[str]) -> tuple[bool, str]:
    return bool(number["sign"]), number["size"]
