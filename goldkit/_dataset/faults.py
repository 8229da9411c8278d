"""A broken rule, with its place."""

import shlex
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from goldkit._files.free_text import cell_in_words
from goldkit._findings import Finding, GoldkitError, Severity, catalogue, count, quoted


class Fault(NamedTuple):
    """One row of `check`. The message never quotes a case's input or expectation.

    The catalogue says how severe it is, but a lenient one is only a warning, as a gap in an adopted case is.
    """

    code: str
    message: str
    remedy: str
    case_id: str | None = None
    line: int | None = None
    file: str | None = None
    is_lenient: bool = False

    @property
    def severity(self) -> Severity:
        return "warning" if self.is_lenient else catalogue()[self.code].severity

    def finding(self) -> Finding:
        """The fault with its place in front."""
        place = [self.file, self.line and f"line {self.line}", self.case_id and f"case {quoted(self.case_id)}"]
        where = ", ".join(part for part in place if part)
        message = f"{where}: {self.message}" if where else self.message
        return Finding(self.code, self.severity, message, self.remedy, (self.case_id,) if self.case_id else ())


def as_warning(finding: Finding) -> Finding:
    """A broken rule that stops nothing here."""
    return replace(finding, severity="warning")


def repair_command(folder: Path) -> str:
    return f"goldkit repair {shlex.quote(str(folder))} --by NAME"


def refuse(faults: list[Fault]) -> None:
    """Raise for the first error, and count the others."""
    if errors := [fault for fault in faults if fault.severity == "error"]:
        more = f" There {'is' if len(errors) == 2 else 'are'} {count(len(errors) - 1, 'more error')}."
        raise GoldkitError(errors[0].finding().message, errors[0].remedy + (more if errors[1:] else ""))


def explained(error: ValidationError, known: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    """A message and a remedy for each field that pydantic refused. `known` are the keys to suggest."""
    found = []
    for item in error.errors():
        name, kind, value = ".".join(map(str, item["loc"])), item["type"], item["input"]
        shown = f"is {cell_in_words(value)}" if isinstance(value, str | int | float) else "has the wrong shape"
        if kind == "missing":
            found.append((f"It has no {name}.", "Add that field."))
        elif kind == "extra_forbidden":
            near = get_close_matches(str(item["loc"][-1]), known, n=1)
            hint = f"Did you mean {quoted(near[0])}?" if near else "Remove it, or turn it into a comment."
            found.append((f"{quoted(name)} is not a known key.", hint))
        elif kind == "value_error" or kind.startswith("date"):
            found.append((f"{name} {shown}, which is not a date.", "Write dates as 2026-03-31."))
        elif kind in ("dataclass_type", "model_type", "dict_type"):
            found.append((f"{name} {shown}.", "It should hold named fields."))
        else:
            found.append((f"{name} {shown}.", item["msg"].replace("Input", "It").replace("tuple", "list") + "."))
    return found
