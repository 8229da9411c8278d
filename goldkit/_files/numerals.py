"""Numbers as people write them: `0,5`, `85%`, `1 234.5`, `−3`."""

import re
import unicodedata
from typing import NamedTuple

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([, '])\d{3}(?:\1\d{3})*(?:\.\d+)?", re.ASCII)
_LONGEST = 400
_SWAP_MARKS = str.maketrans(".,", ",.")
_SIGNS = str.maketrans("−–’", "--'")
# A spreadsheet saves its truth values in its own language.
VERDICTS = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "correct", "true", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("fail", "failed", "no", "n", "incorrect", "false", "falsch", "faux", "falso"), 0.0),
}


class Readings(NamedTuple):
    """A cell's value if its decimal mark is a point, and if it is a comma. None where it cannot be read so."""

    point: float | None
    comma: float | None

    @property
    def differ(self) -> bool:
        """Whether the cell alone is ambiguous, like `1,000`."""
        return None not in self and self.point != self.comma


def readings(text: str) -> Readings:
    """Both readings of a cell."""
    if len(text) > _LONGEST:
        return Readings(None, None)
    if not text.isascii():
        # Not NFKC whole, which would make 10 of 1⁰.
        text = "".join(c if c.isdigit() and not c.isdecimal() else unicodedata.normalize("NFKC", c) for c in text)
    text = text.translate(_SIGNS).lower().strip()
    return Readings(_with_point(text), _with_point(text.translate(_SWAP_MARKS)))


def _with_point(text: str) -> float | None:
    digits = text.removesuffix("%").rstrip()
    if grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    if not _PLAIN.fullmatch(digits) or (text.endswith("%") and "e" in digits):
        return None
    # By the exponent, since 58.3 / 100 is not the float that 0.583 is.
    return float(f"{digits}e-2" if text.endswith("%") else digits)
