"""Warnings that someone has read, and accepted for a reason."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from goldkit._findings import Finding, flag, quoted


def accepted(findings: Iterable[Finding], reasons: Mapping[str, str], *, by_code: bool = True) -> list[Finding]:
    """The findings, with each accepted one as a note that gives its reason.

    With `by_code`, what a key leaves unsaid may be anything, so a bare code accepts its findings in every place.
    Otherwise each must be named by its whole `key`.
    """
    kept, used = [], set()
    for finding in findings:
        key = accepting_key(finding, reasons, by_code=by_code)
        if key is not None:
            used.add(key)
            finding = replace(finding, severity="note", remedy=f"Accepted: {reasons[key]}")
        kept.append(finding)
    for key in reasons:
        if key not in used:
            kept.append(
                flag("option_unused", f"{quoted(key)} is accepted, but did not come up.", "Take it out of accept.")
            )
    return kept


def accepting_key(finding: Finding, reasons: Mapping[str, str], *, by_code: bool = True) -> str | None:
    """The narrowest of the keys that accept a finding. A note needs none."""
    if finding.severity == "note":
        return None
    return next((key for key in (_wider_keys(finding) if by_code else [finding.key]) if key in reasons), None)


def _wider_keys(finding: Finding) -> Iterator[str]:
    for size in range(len(finding.where), -1, -1):
        yield from ("/".join([finding.code, *parts]) for parts in combinations(finding.where, size))
