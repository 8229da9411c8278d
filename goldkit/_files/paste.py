"""Options that settle a refusal, spelt as the user can paste them: in Python, in their own command, or in a plan."""

import json
import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

Mapped = Mapping[str, str | Sequence[str]]

# In the environment, since a report reads its files in a kernel.
_COMMAND = "GOLDKIT_COMMAND"
_REPORT = "GOLDKIT_REPORT"


@contextmanager
def advising(words: Sequence[str]) -> Iterator[None]:
    """Have refusals build on the words that follow `goldkit` in the command that is running."""
    outer = os.environ.get(_COMMAND, "[]")
    os.environ[_COMMAND] = json.dumps(words)
    try:
        yield
    finally:
        os.environ[_COMMAND] = outer


def for_kernel(report: str, parameters: Collection[str]) -> dict[str, str]:
    """What a report's kernel needs in its environment. A notebook with no `columns` takes its mapping in Python."""
    return {_REPORT: report, _COMMAND: json.dumps(_running() if "columns" in parameters else [])}


@contextmanager
def advising_on_ratings() -> Iterator[None]:
    """Where a command reads results too, `--column` maps theirs, so the ratings' file can only be edited."""
    words = _running()
    with advising(["edit"] if words[:1] == ["grade"] or os.environ.get(_REPORT) == "release" else words):
        yield


def to_paste(columns: Mapped, **options: str | list[str]) -> str:
    """A mapping and other options, for Python and as flags."""
    given = {"columns": dict(columns), **options} if columns else options
    python = ", ".join(f"{name}={_literal(value)}" for name, value in given.items())
    return f"{python} or, on the command line, {shlex.join(_flags(columns, options))}"


def to_rerun(columns: Mapped, **options: str | list[str]) -> str:
    """The user's whole command with these options in place of its own, or else `to_paste`. Only for refusals."""
    words = _running()
    if not words:
        return to_paste(columns, **options)
    if words[0] == "edit":
        return "in the file, " + ", and ".join(_edit(name, own) for name, own in columns.items())
    if words[0] == "run":
        table = ", ".join(f"{name} = {_literal(value)}" for name, value in columns.items())
        settings = [f"columns = {{{table}}}"] if columns else []
        settings += [f"{name} = {_literal(value)}" for name, value in options.items()]
        return f"in the plan, set {' and '.join(settings)}"
    flags = _flags(columns, options)
    return shlex.join(["goldkit", *_without(words, flags[::2]), *flags])


def _running() -> list[str]:
    return list(json.loads(os.environ.get(_COMMAND, "[]")))


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _edit(name: str, own: str | Sequence[str]) -> str:
    """The change to a file that does what a mapping would."""
    first, *others = [own] if isinstance(own, str) else own
    if first in ("file", "sheet"):
        return f"fill a column {name} with values that no other {first} has"
    if others:
        return f"join {' and '.join(map(_literal, own))} into one column {name}"
    return f"rename {_literal(own)} as {name}"


def _flags(columns: Mapped, options: Mapping[str, str | list[str]]) -> list[str]:
    words = []
    for name, value in columns.items():
        words += ["--column", f"{name}={value if isinstance(value, str) else '+'.join(value)}"]
    for name, value in options.items():
        for each in [value] if isinstance(value, str) else value:
            words += [f"--{name}", each]
    return words


def _without(words: Sequence[str], flags: Sequence[str]) -> Iterator[str]:
    """A command less some flags and their values, whether written `--flag value` or `--flag=value`."""
    for before, word in zip(["", *words], words, strict=False):
        if before not in flags and word.partition("=")[0] not in flags:
            yield word
