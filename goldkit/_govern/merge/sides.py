"""The two sides of a merge and what they started from, as git holds them."""

import os
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from goldkit._dataset.conflicts import marked_line, side_of
from goldkit._dataset.folder import CASES, GUIDES, LOG, VERSIONS
from goldkit._findings import GoldkitError

T = TypeVar("T")
Side = Literal["ours", "theirs"]


class Sides(NamedTuple, Generic[T]):
    """One thing in three states."""

    base: T
    ours: T
    theirs: T


def conflicted(folder: Path) -> tuple[dict[str, Sides[bytes]], set[str]]:
    """Each file in conflict, named with `/` from the folder, and those of them that git still holds unmerged.

    A file that was added or committed with its markers gives its sides from those.
    """
    stages: dict[str, list[bytes]] = defaultdict(lambda: [b"", b"", b""])
    for row in filter(None, _git(folder, "ls-files", "--unmerged", "-z", "--", ".").split(b"\0")):
        about, _, file = row.partition(b"\t")
        _, blob, stage = about.decode().split()
        stages[os.fsdecode(file)][int(stage) - 1] = _git(folder, "cat-file", "blob", blob)
    # The base of a criss-cross merge can itself hold markers.
    found = {name: Sides(side_of(base, "base"), ours, theirs) for name, (base, ours, theirs) in stages.items()}
    for path in (folder / CASES, folder / LOG, *(folder / VERSIONS).rglob("*"), *(folder / GUIDES).rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name not in found and path.is_file() and marked_line(data := path.read_bytes()):
            found[name] = Sides(*(side_of(data, side) for side in Sides._fields))
    return found, set(stages)


def mark_resolved(folder: Path, names: Sequence[str]) -> None:
    """Stage files, so that the merge or rebase can go on."""
    _git(folder, "add", "--", *names)


def united(base: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> Counter[str]:
    """What both sides kept and what either added. An item that both added counts once."""
    before, one, other = Counter(base), Counter(ours), Counter(theirs)
    return (before & one & other) + ((one - before) | (other - before))


def in_order(wanted: Counter[str], *sides: Sequence[str]) -> list[str]:
    """The wanted items as the first side orders them, then those that the next side adds, and so on."""
    found, taken = [], Counter[str]()
    for side in sides:
        seen = Counter[str]()
        for item in side:
            seen[item] += 1
            if taken[item] < min(seen[item], wanted[item]):
                found.append(item)
                taken[item] += 1
    return [*found, *(wanted - taken).elements()]


def _git(folder: Path, *words: str) -> bytes:
    """What git prints: nothing where there is no git, or no repository."""
    program = shutil.which("git")
    if program is None:
        return b""
    command = [program, "--literal-pathspecs", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, env=_environment(), check=False)
    if done.returncode and b"not a git repository" not in done.stderr:
        cause = done.stderr.decode(errors="replace").strip()
        raise GoldkitError(f"git {words[0]} failed in {folder}: {cause}", "Mend that, and run goldkit merge again.")
    return done.stdout


def _environment() -> dict[str, str]:
    """Git's settings, such that they still hold from inside the dataset folder.

    An alias or hook in a linked work tree gets GIT_DIR alone, which makes git take its own folder for the tree's root.
    """
    settings = os.environ | {"LC_ALL": "C"}
    if "GIT_WORK_TREE" not in settings:
        settings.pop("GIT_DIR", None)
    places = settings.keys() & {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
    return settings | {name: str(Path(settings[name]).absolute()) for name in places}
