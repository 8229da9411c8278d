"""The marks that git leaves in a file that it could not merge."""

import re
from pathlib import Path

from goldkit._dataset.faults import Fault

_OPENING = re.compile(rb"^(?:\xef\xbb\xbf)?<{7,}(?: |\r?$)", re.MULTILINE)
_HUNK = re.compile(
    rb"^<{7,}[^\n]*\n(?P<ours>.*?)(?:^\|{7,}[^\n]*\n(?P<base>.*?))?^={7,}\r?\n(?P<theirs>.*?)^>{7,}[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)


def marked_line(data: bytes) -> int | None:
    """The line on which a file's first conflict opens."""
    found = _OPENING.search(data) if b"<<<<<<<" in data else None
    return data.count(b"\n", 0, found.start()) + 1 if found else None


def marker_faults(folder: Path, name: str, data: bytes) -> list[Fault]:
    """An error for a file that holds two branches' versions, since neither is the dataset."""
    line = marked_line(data)
    if line is None:
        return []
    remedy = f"Run goldkit merge {folder}, which resolves it from both branches."
    if name.endswith(".toml"):
        remedy = f"Edit that file to keep the settings that you want, then run goldkit merge {folder}."
    return [Fault("conflict_markers", "Git has left conflict markers here.", remedy, None, line, name)]


def side_of(data: bytes, side: str) -> bytes:
    """A marked file as `ours`, `theirs` or the `base` had it. Git writes the base's lines only when asked to."""
    return _HUNK.sub(lambda hunk: hunk[side] or b"", data)
