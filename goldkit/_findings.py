"""Caveats and refusals, and the wording that they share."""

import time
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

BLANK = "–"
_LONGEST_QUOTE = 120
# On an error, a kernel drops only the cells that have already reached it. A check can fail sooner than "Run All" sends
# the next cell, and the rest would then run. So a notebook's error waits this many seconds for them to arrive.
RUN_ALL_PAUSE = 0.4

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """A caveat or fault that travels with a result.

    Attributes
    ----------
    code : str
        A stable name for programs to match on.
    severity : str
        `error` if a rule or check failed, `warning` if it could reverse the answer, and `note` if it cannot. Errors and
        warnings are shown with the answer.
    message : str
        What was found, as plain text.
    remedy : str
        What to do about it; empty when nothing is needed.
    case_ids : tuple of str
        The cases concerned.
    metric : str or None
        The measure that it is about, where it does not hold for all.
    where : tuple of str
        The system, measure, place and date that it is about, as far as it is about one of each.
    key : str
        The code and `where`, joined by slashes. A gate's or an alarm's `accept` names a warning by this.

    Examples
    --------
    >>> import goldkit as gk
    >>> gk.Finding("too-slow", "warning", "2 cases took over a minute.", case_ids=["a", "b"]).case_ids
    ('a', 'b')
    """

    code: str
    severity: Severity
    message: str
    remedy: str = ""
    case_ids: tuple[str, ...] = ()
    metric: str | None = None
    where: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        one_of("severity", self.severity, SEVERITIES)
        # A Result keeps each finding once, so one that is given a list or a Series must still hash.
        if isinstance(self.case_ids, Iterable) and not isinstance(self.case_ids, str | tuple):
            object.__setattr__(self, "case_ids", tuple(map(str, self.case_ids)))

    @property
    def key(self) -> str:
        return "/".join([self.code, *self.where])

    @property
    def text(self) -> str:
        """The message, after the measure that it is about."""
        return self.message if self.metric is None else f"For {quoted(self.metric)}: {self.message}"


def flag(
    code: str, message: str, remedy: str = "", case_ids: Iterable[str] = (), *, where: Iterable[object] = ()
) -> Finding:
    """One of goldkit's own findings. The catalogue says how severe it is."""
    return Finding(code, catalogue()[code].severity, message, remedy, tuple(case_ids), where=tuple(map(str, where)))


def open_doubts(findings: Iterable[Finding]) -> list[Finding]:
    """The errors and warnings that nobody has accepted."""
    return [finding for finding in findings if finding.severity != "note"]


class Entry(NamedTuple):
    severity: Severity
    meaning: str
    title: str


@cache
def catalogue() -> dict[str, Entry]:
    """Every code, from each `findings.toml`. One that several rooms give is in the file beside this one."""
    entries: dict[str, Entry] = {}
    for path in sorted(Path(__file__).parent.glob("**/*findings.toml")):
        room = tomllib.loads(path.read_text(encoding="utf-8"))
        for severity in SEVERITIES:
            entries |= {
                code: Entry(severity, meaning, room["title"]) for code, meaning in room.get(severity, {}).items()
            }
    return entries


class GoldkitError(Exception):
    """Input that goldkit cannot use.

    A notebook shows it without a traceback, and a command prints it and exits with 2. Raise it in a notebook of your
    own to refuse input in the same way.

    Attributes
    ----------
    message : str
        The cause.
    remedy : str
        What to do about it. It may be empty.

    Examples
    --------
    >>> import goldkit as gk
    >>> try:
    ...     gk.stats.mean_interval([1, 0], confidence=95)
    ... except gk.GoldkitError as error:
    ...     print("confidence" in error.message)
    True
    """

    # The case whose cell the message quotes, and the quotation.
    quotes: tuple[str, str] | None = None

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(f"{message}\n{remedy}".strip())
        self.message = message
        self.remedy = remedy

    def _render_traceback_(self) -> list[str]:
        """Have IPython show the message without a traceback, and stop there."""
        time.sleep(RUN_ALL_PAUSE)
        return [f"GoldkitError: {self}"]


def count(number: float, noun: str, plural: str = "") -> str:
    """Write `1 case` or `1,200 cases`."""
    return f"{number:,.0f} {noun if round(number) == 1 else plural or noun + 's'}"


def quoted(value: object) -> str:
    """Show a user's value in a message, on one line. A very long one keeps its ends, and a tag that sets it apart."""
    text = " ".join(str(value).splitlines())
    if len(text) > _LONGEST_QUOTE:
        text = f"{text[:45]}…{text[-25:]} #{crc32(text.encode(errors='replace')) % 16**4:04x}"
    return f"“{text}”"


def listing(values: Iterable[object], most: int = 5) -> str:
    """Write `“a”, “b” and 7 more`."""
    every = list(values)
    parts = [quoted(value) for value in every[:most]]
    if len(every) > most:
        parts.append(f"{len(every) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "none"


def one_of(what: str, value: object, known: Collection[str]) -> None:
    """Refuse a name that is not among those known, and suggest the nearest."""
    if isinstance(value, str) and value in known:
        return
    near = get_close_matches(str(value), list(known), n=1)
    hint = f"Did you mean {quoted(near[0])}? " if near else ""
    choices = f"Choose from {listing(known, 30)}." if known else "The data names none."
    raise GoldkitError(f"Unknown {what} {quoted(value)}.", hint + choices)


def known_format(stated: object, newest: int, file: str) -> None:
    """Refuse a stored file that a later release wrote."""
    if type(stated) is not int or stated < 1:
        raise GoldkitError(f"{file} states its format as {quoted(stated)}.", f"The format should be {newest}.")
    if stated > newest:
        raise GoldkitError(
            f"{file} is in format {stated}, which is newer than this goldkit reads (format {newest}).",
            "Upgrade goldkit.",
        )


def fixed(value: float | None, decimals: int = 2) -> str:
    """A number to some decimals, as for kappa."""
    return BLANK if value is None else f"{value:z,.{decimals}f}".replace("-", "−")


def percent(value: float | None, decimals: int = 1) -> str:
    """A share. One that is not quite none or all never rounds to 0% or 100%."""
    if value is None:
        return BLANK
    step = 10.0**-decimals
    if 1e-9 < value * 100 < step / 2:
        return f"<{fixed(step, decimals)}%"
    if 1e-9 < 100 - value * 100 <= step / 2:
        return f">{fixed(100 - step, decimals)}%"
    return f"{fixed(value * 100, decimals)}%"
