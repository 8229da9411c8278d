"""Users' regular expressions, matched by Polars' engine, which never backtracks and so takes linear time.

An accent is the same text whether it is stored with its letter or after it, so patterns and texts are composed first.
"""

import re
import sys
from functools import cache, lru_cache
from unicodedata import normalize

import polars as pl

_ECMA_PART = re.compile(r"\\k<\w+>|\\[pP]\{[^}]*\}|\\c[A-Za-z]|\\.|\[(?:\\.|[^\]\\])*+\]|\(\?<(?=\w)|\$", re.DOTALL)
_ECMA_MEMBER = re.compile(r"\\[pP]\{[^}]*\}|\\c[A-Za-z]|\\.|[\[&~|]|-(?=\\[dDwWsSpP])|(?<=[^^\\]-)-", re.DOTALL)
# `\w` ends in a range, so that a hyphen after it in a class is only a hyphen.
_ECMA_SETS = {"d": "0-9", "w": "_0-9A-Za-z", "s": r"\t-\r\p{Zs}\u2028\u2029\ufeff"}


def _as_meant(pattern: str) -> str:
    r"""To this engine `\<` and `\>` are word boundaries. To Python and JavaScript they are the marks themselves."""
    return re.sub(r"(\\\\)|\\([<>])", r"\1\2", normalize("NFC", pattern))


def _cell(text: str) -> pl.Series:
    # JSON can hold half of a surrogate pair, and Polars cannot.
    return pl.Series([normalize("NFC", text).encode(errors="replace").decode()])


@lru_cache(maxsize=1 << 16)
def _refusal(pattern: str) -> str:
    """The engine's reason for not taking a pattern, or nothing. It does not quote the pattern, which is case text."""
    try:
        _cell("").str.contains(_as_meant(pattern))
    except UnicodeEncodeError:
        return "it holds half of a surrogate pair"
    except pl.exceptions.ComputeError as error:
        if "exceeds size limit" in str(error):
            return r"it exceeds the engine's size limit, so repeat a narrower class than \w, or use + for the count"
        reasons = re.findall(r"^error: (.*)", str(error), re.MULTILINE)
        return reasons[-1] if reasons else "the engine cannot read it"
    return ""


def pattern_fault(pattern: object) -> str:
    """Why a value is no pattern, or nothing."""
    return _refusal(pattern) if isinstance(pattern, str) and pattern else "it is empty, or not text"


def is_found(pattern: str, text: str) -> bool:
    """Whether a pattern matches anywhere in a text. As in Python, `$` also matches before a final line end."""
    readings = {text, text.removesuffix("\n")}
    return any(_cell(reading).str.contains(_as_meant(pattern)).item() for reading in readings)


def first_match(pattern: str, text: str) -> str | None:
    """What the first match's first group caught, or the whole match if no group took part."""
    for reading in dict.fromkeys([text, text.removesuffix("\n")]):
        for group in (*range(1, _group_count(pattern) + 1), 0):
            caught: str | None = _cell(reading).str.extract(_as_meant(pattern), group).item()
            if caught is not None:
                return caught
    return None


@lru_cache(maxsize=1024)
def _group_count(pattern: str) -> int:
    return len(_cell("").str.extract_groups(_as_meant(pattern)).item() or ())


def is_found_in_ecma(pattern: str, text: str) -> bool:
    """Whether a schema's pattern matches. JSON Schema's dialect is ECMA-262 with the `u` flag (Core 2020-12, 6.4)."""
    compiled = compiled_ecma(pattern)
    if isinstance(compiled, str):
        return bool(_cell(text).str.contains(compiled).item())
    return bool(compiled.search(normalize("NFC", text)))


@lru_cache(maxsize=1024)
def compiled_ecma(pattern: str) -> str | re.Pattern[str]:
    """An ECMA-262 pattern for Polars' engine or, where that refuses it, for Python's. Raises `re.error` if both do."""
    pattern = _as_meant(pattern)
    for_polars = {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)", r"\Z": "$"}
    # With the flag R, a dot matches no carriage return.
    linear = "(?R)" + _ECMA_PART.sub(lambda part: for_polars.get(part[0]) or _respelt(part[0]), pattern)
    if not _refusal(linear):
        return linear
    return re.compile(_ECMA_PART.sub(lambda part: _for_python(part[0]), pattern), re.ASCII)


def _for_python(part: str) -> str:
    if part.startswith(r"\k<"):
        return f"(?P={part[3:-1]})"
    return {"$": r"\Z", r"\B": r"(?!\b)", "(?<": "(?P<"}.get(part) or _respelt(part)


def _respelt(part: str) -> str:
    """A class or an escape of ECMA-262, written so that both engines read it as JavaScript does."""
    if part in ("[]", "[^]"):
        return r"[^\s\S]" if part == "[]" else r"[\s\S]"
    if part.startswith("["):
        return "[" + _ECMA_MEMBER.sub(lambda member: _in_class(member[0]), part[1:-1]) + "]"
    if re.match(r"\\[dDwWsSpPc]", part):
        return f"[{_in_class(part)}]"
    return part


def _in_class(member: str) -> str:
    if len(member) == 1:
        return "\\" + member
    letter = member[1]
    if letter in "dw":
        return _ECMA_SETS[letter]
    if letter in "sDWS":
        return _ranges(f"[{'^' if letter.isupper() else ''}{_ECMA_SETS[letter.lower()]}]")
    if letter in "pP":
        return _ranges(member)
    if letter == "c" and len(member) == 3:
        return rf"\x{ord(member[2]) % 32:02x}"
    return r"\x08" if letter == "b" else member


@cache
def _ranges(characters: str) -> str:
    r"""The ranges of code points in a class such as `\p{L}`, of which Python's engine knows nothing."""
    if reason := _refusal(characters):
        raise re.error(reason)
    every = "".join(map(chr, range(sys.maxunicode + 1))).encode(errors="ignore").decode()
    runs = pl.Series([every]).str.extract_all(f"{characters}+").item()
    return "".join(rf"\U{ord(run[0]):08x}-\U{ord(run[-1]):08x}" for run in runs)
