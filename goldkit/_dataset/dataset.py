"""A golden dataset, as it stands or as of one version."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from goldkit._dataset.case import SPLITS, STATUSES, Case, digest
from goldkit._dataset.contract import Contract
from goldkit._dataset.duplicates import fingerprint
from goldkit._dataset.log import Entry
from goldkit._dataset.versions import oldest_first, order, set_hash
from goldkit._files.inputs import Input
from goldkit._files.summary import Summarised, Summary, column_names, date_range, names_in, some_names
from goldkit._findings import Finding, count, flag, one_of, quoted

_TEXT = ("stratum", "group", "split", "task", "supersedes", "added_in", "deprecated_after")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Summarised):
    """Cases and their states, as `read_dataset` returns them.

    It displays as a summary that holds no case's text.

    Attributes
    ----------
    table : polars.DataFrame
        A row per case, with no input, expectation or rationale: `case_id`, `status`, `stratum`, `slices`, `group`,
        `split`, `task`, `supersedes`, `added_in`, `deprecated_after`, `owner`, `source`, `sensitivity`, `policy_refs`,
        `last_reviewed` and `line`.
    accepted : dict
        The cases that count toward a score, by id and in the file's order.
    version : str or None
        The version asked for. Otherwise the newest, though a folder's cases may have changed since.
    versions : tuple of str
        A folder's tagged versions, or those that a bare file's cases name; oldest first.
    findings : tuple of Finding
        What reading turned up.
    """

    cases: Mapping[str, Case]
    # Empty for a bare file.
    contract: Contract = field(default_factory=Contract)
    path: Path = Path()
    version: str | None = None
    versions: tuple[str, ...] = ()
    log: tuple[Entry, ...] = ()
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Input, ...] = ()
    is_folder: bool = False
    # A version that was asked for, rather than the cases as they stand.
    is_version: bool = False
    _contract_text: str = ""
    # A snapshot's hash is its manifest's, which stands when a case is redacted.
    _hash: str | None = None
    # Builds another version. Without it, versions come from the cases' own `added_in` and `deprecated_after`.
    _load: Callable[[str], "Dataset"] | None = None
    # The ids that are protected in the cases as they stand, where these are a past version's.
    _protected_since: Callable[[], frozenset[str]] = frozenset
    _loaded: dict[str, "Dataset"] = field(default_factory=dict, init=False)

    def _summary(self) -> Summary:
        statuses = Counter(case.status for case in self.cases.values())
        splits = Counter[str | None](case.split for case in self.accepted.values())
        version = self.version or ""
        if any(finding.code == "untagged_changes" for finding in self.findings):
            version += ", with changes since"
        facts = {
            "Source": self.path.name,
            "Cases": ", ".join(f"{statuses[status]:,} {status}" for status in STATUSES if statuses[status]),
            "Version": version,
            "Versions": some_names(reversed(self.versions)) if len(self.versions) > 1 else "",
            "Strata": names_in(self.table, "stratum"),
            "Splits": ", ".join(f"{splits[split]:,} {split}" for split in SPLITS if splits[split]),
            "Reviewed": date_range(self.table, "last_reviewed"),
            "Columns": column_names(self.table),
        }
        if facts["Splits"]:
            facts["Splits"] += " (accepted cases)"
        return Summary(f"Dataset: {count(len(self.cases), 'case')}", facts, self.findings)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per case, with no input, expectation or rationale."""
        cases = self.cases.values()
        text: dict[str, list[str | None]] = {
            "case_id": [case.id for case in cases],
            "status": [case.status for case in cases],
            **{name: [getattr(case, name) or None for case in cases] for name in _TEXT},
            "owner": [self.owner(case) for case in cases],
            "source": [case.provenance.source for case in cases],
            "sensitivity": [case.privacy.sensitivity for case in cases],
        }
        lists = {
            name: [sorted(set(getattr(case, name)) - {""}) for case in cases] for name in ("slices", "policy_refs")
        }
        columns = [
            *(pl.Series(name, values, pl.String) for name, values in text.items()),
            *(pl.Series(name, values, pl.List(pl.String)) for name, values in lists.items()),
            pl.Series("last_reviewed", [case.last_reviewed for case in cases], pl.Date),
            pl.Series("line", [case.line for case in cases], pl.Int64),
        ]
        first = ("case_id", "status", "stratum", "slices")
        return pl.DataFrame(columns).select(*first, pl.exclude(first))

    @cached_property
    def accepted(self) -> dict[str, Case]:
        """The scoring set."""
        return {name: case for name, case in self.cases.items() if case.status == "accepted"}

    @cached_property
    def protected(self) -> frozenset[str]:
        """The ids of holdout, confidential and redacted cases, with those that have become so since this version."""
        return protected_ids(self.cases) | self.erased | self._protected_since()

    @cached_property
    def erased(self) -> frozenset[str]:
        """The ids of redacted cases. The log knows of one whose text a merge has brought back."""
        logged = {name for entry in self.log if entry.event == "redacted" for name in entry.case_ids}
        return frozenset(logged | {name for name, case in self.cases.items() if case.redacted})

    def withheld(self, reveal: bool) -> frozenset[str]:
        """The ids whose text may not leave. Asking reveals that of a protected case, but never of a redacted one."""
        return self.erased if reveal else self.protected

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """A short hash of each input, by which two cases ask the same thing."""
        return {name: fingerprint(case.input) for name, case in self.cases.items() if case.input is not None}

    @cached_property
    def hash(self) -> str:
        """A SHA-256 over the hashes of the contract and of each case's line, in whatever order the lines are."""
        return self._hash or set_hash(digest(self._contract_text), (digest(case.text) for case in self.cases.values()))

    @property
    def weights(self) -> dict[str, float]:
        """The population weight of each stratum that the contract gives one."""
        return {name: stratum.weight for name, stratum in self.contract.strata.items() if stratum.weight is not None}

    def owner(self, case: Case) -> str | None:
        """Who answers for a case: its stratum's owner, or else the one that it names."""
        stratum = self.contract.strata.get(case.stratum or "")
        return (stratum.owner if stratum else None) or case.owner or None

    def at(self, version: str | None) -> "Dataset":
        """The dataset as a version held it: a folder's snapshot, or a bare file's cases with their status of then."""
        if version is None or (self.is_version and version == self.version):
            return self
        version = str(version)
        if version not in self._loaded:
            then = (self._load or self._as_of)(version)
            self._loaded[version] = replace(then, _protected_since=partial(getattr, self, "protected"))
        return self._loaded[version]

    def _as_of(self, version: str) -> "Dataset":
        named, findings = named_versions(self.cases), self.findings
        if named and not order(version):
            one_of("dataset version", version, named)
        if named and order(version) not in map(order, named):
            message = f"No case names version {quoted(version)}, so its cases were inferred from the versions near it."
            findings += (flag("assumed", message, "Check the version's spelling."),)
        then, cases = order(version), {}
        for name, case in self.cases.items():
            if case.added_in and order(case.added_in) > then:
                continue
            if case.deprecated_after and order(case.deprecated_after) >= then:
                case = replace(case, status="accepted")
            elif case.deprecated_after and case.status == "accepted":
                case = replace(case, status="deprecated")
            cases[name] = case
        inputs = tuple(origin._replace(dataset_version=version) for origin in self.inputs)
        return replace(
            self, cases=cases, version=version, findings=findings, inputs=inputs, is_version=True, _load=self.at
        )


def protected_ids(cases: Mapping[str, Case]) -> frozenset[str]:
    """With each protected case go those that it replaced and that have its input, whose own records may say nothing."""
    found = {name for name, case in cases.items() if not case.may_show}
    for case in [cases[name] for name in found if cases[name].input is not None]:
        old = cases.get(case.supersedes or "")
        while old and old.id not in found and old.input == case.input:
            found.add(old.id)
            old = cases.get(old.supersedes or "")
    return frozenset(found)


def named_versions(cases: Mapping[str, Case]) -> tuple[str, ...]:
    """The versions that cases name, oldest first."""
    return oldest_first(label for case in cases.values() for label in (case.added_in, case.deprecated_after) if label)


def standing_version(cases: Mapping[str, Case]) -> str | None:
    """The version that cases say they are of: the newest named, unless a case has left since."""
    newest = named_versions(cases)[-1:]
    left = {order(case.deprecated_after) for case in cases.values() if case.deprecated_after}
    return newest[0] if newest and order(newest[0]) not in left else None
