"""Version labels: their order, their bumps, and the hash of a version."""

import re
from collections.abc import Iterable
from typing import Literal

from goldkit._dataset.case import digest

Bump = Literal["patch", "minor", "major"]
BUMPS: tuple[Bump, ...] = ("patch", "minor", "major")
SEMANTIC = re.compile(r"(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})")


def order(label: str) -> tuple[int, ...]:
    """A label's numbers, by which versions sort: `v12` is `12.0.0`, and `1.9` comes before `1.10`."""
    numbers = [int(part) for part in re.findall(r"[0-9]{1,18}", label)]
    while numbers[1:] and not numbers[-1]:
        numbers.pop()
    return tuple(numbers)


def oldest_first(labels: Iterable[str]) -> tuple[str, ...]:
    """Distinct labels in the order of their numbers."""
    return tuple(sorted(set(labels), key=lambda label: (order(label), label)))


def bumped(version: str, bump: Bump) -> str:
    """The version after one such as `1.4.2`."""
    major, minor, patch = map(int, version.split("."))
    if bump == "major":
        return f"{major + 1}.0.0"
    if bump == "minor":
        return f"{major}.{minor + 1}.0"
    return f"{major}.{minor}.{patch + 1}"


def set_hash(contract: str, cases: Iterable[str]) -> str:
    """The hash of a dataset: of its contract's hash and then its cases' hashes, sorted, one to a line."""
    return digest("\n".join([contract, *sorted(cases), ""]))
