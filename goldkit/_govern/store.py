"""The one way to write to a dataset folder: lock, read, change in memory, validate, commit."""

import codecs
import datetime as dt
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from goldkit._dataset.case import Case, as_line, digest, parse_case
from goldkit._dataset.contract import FORMAT, parse_contract
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.erasure import EVENTS as ERASURE_EVENTS
from goldkit._dataset.faults import Fault, explained, refuse
from goldkit._dataset.folder import CASES, CONTRACT, ERASURES, LOG, Files, as_utf8, dataset_folder, read_files, stored
from goldkit._dataset.lifecycle import logged_statuses, proposers
from goldkit._dataset.log import Entry, standing_entries
from goldkit._dataset.read_dataset import from_files, read_version
from goldkit._dataset.rules import adopted_cases, as_findings, worst_first_faults
from goldkit._dataset.rules.case_rules import case_faults
from goldkit._dataset.snapshot import Snapshot, read_snapshot
from goldkit._dataset.spelling import composed, respelt
from goldkit._files.reading import PathName
from goldkit._findings import Finding, GoldkitError, one_of, quoted
from goldkit._govern.journal import commit, locked


@contextmanager
def transaction(folder: PathName, date: dt.date | None = None) -> Iterator["Transaction"]:
    """Changes made inside the block are all written when it ends, or, if it raises, none is."""
    path = dataset_folder(Path(folder).expanduser())
    with locked(path):
        changes = Transaction(read_files(path), date)
        yield changes
        changes.commit()


class Transaction:
    """A dataset folder with changes that are not written yet.

    Attributes:
        date: The day that changes are recorded under.
        cases, contract, versions: As they stand, with this transaction's changes.
        statuses: The status in which the log last saw each case.
        adopted, adopted_version: The status with which each adopted case came, and the version that they named.
        proposers: Who proposed each case.
        findings, faults: What the person who made the changes should be told. Faults join the findings, folded.
    """

    def __init__(self, files: Files, date: dt.date | None = None) -> None:
        self._base, faults = from_files(files)
        refuse(faults)
        self.path, self.date = files.path, date or dt.date.today()
        self.cases, self.contract, self.versions = dict(self._base.cases), self._base.contract, files.versions
        self.contract_text = files.contract_text
        self.statuses, self.adopted = logged_statuses(self._base.log), adopted_cases(self._base)
        self.adopted_version = next((entry.version for entry in self._base.log if entry.event == "adopted"), None)
        self.proposers = proposers(self._base.log)
        self.findings: list[Finding] = []
        self.faults: list[Fault] = []
        self._files = files
        self._lines = as_utf8(files.cases, CASES).removesuffix("\n").split("\n") if files.cases.strip() else []
        self._changed: set[str] = set()
        self._entries: list[Entry] = []
        self._log_lines: list[str] = []
        self._erasure_lines: list[str] = []
        self._is_live = date is None
        self._written: dict[str, bytes] = {}
        self._snapshots: dict[str, Snapshot] = {}

    @property
    def dataset(self) -> Dataset:
        """The dataset with the changes so far. It is a view: take it again after a further change."""
        return replace(
            self._base,
            cases=self.cases,
            contract=self.contract,
            version=self.versions[-1] if self.versions else None,
            versions=self.versions,
            log=standing_entries([*self._base.log, *self._entries]),
            _contract_text=self.contract_text,
            _load=partial(read_version, self.path, self.read, self.versions, self.cases) if self.versions else None,
        )

    def case(self, case_id: str) -> Case:
        """The case with an id."""
        one_of("case", case_id := composed(case_id), self.cases)
        return self.cases[case_id]

    def add(self, record: Mapping[str, Any]) -> Case:
        """Append a case. Its id must never have been used."""
        case = _parsed(record, len(self._lines) + 1)
        tagged = self.versions and case.id in self.snapshot(self.versions[-1]).lines
        if case.id in self.cases or case.id in self.statuses or tagged:
            raise GoldkitError(
                f"The id {quoted(case.id)} has been used before.", "Ids are never reused. Choose a new one."
            )
        return self._append(case)

    def restore(self, record: Mapping[str, Any]) -> Case:
        """Append a case that the file lacks, whatever the log knows of it."""
        return self._append(_parsed(record, len(self._lines) + 1))

    def _append(self, case: Case) -> Case:
        self._lines.append("\r" if self._lines and self._lines[0].endswith("\r") else "")
        return self._keep(case)

    def update(self, case_id: str, **fields: Any) -> Case:
        """Set fields of a case, or with None remove them. Its other fields and their order stay."""
        record = respelt(self.case(case_id).record) | fields
        kept = {key: value for key, value in record.items() if value is not None or key not in fields}
        return self.rewrite(case_id, kept)

    def rewrite(self, case_id: str, record: Mapping[str, Any]) -> Case:
        """Put a record in the place of a case's line."""
        return self._keep(_parsed(record, self.case(case_id).line))

    def _keep(self, case: Case) -> Case:
        self._lines[case.line - 1] = case.text + ("\r" if self._lines[case.line - 1].endswith("\r") else "")
        self.cases[case.id] = case
        self._changed.add(case.id)
        return case

    def set_contract(self, text: str) -> None:
        """Replace `goldkit.toml`."""
        contract, faults = parse_contract(text, CONTRACT)
        refuse(faults)
        self.contract, self.contract_text = contract, text.replace("\r\n", "\n")
        self._written[CONTRACT] = text.encode()

    def log(
        self,
        event: str,
        by: str | None = None,
        version: str | None = None,
        case_ids: Iterable[str] = (),
        **details: Any,
    ) -> None:
        """Append to the log. `details` are JSON values, and never a case's text."""
        entry = Entry(event, self.date, by, version, tuple(case_ids), details)
        # Git takes two branches that add the same line for one change, and each exposure has to count.
        nonce = secrets.token_hex(4) if event == "exposure" and self._is_live else None
        self.append_entry(entry, log_line(entry, nonce))
        if event in ERASURE_EVENTS:
            self._erasure_lines.append(self._log_lines[-1])

    def append_entry(self, entry: Entry, line: str) -> None:
        """Append an entry as it was first written."""
        self._entries.append(entry)
        self._log_lines.append(line)
        self.statuses |= logged_statuses([entry])
        self.proposers |= proposers([entry])
        if entry.event in ("tagged", "untagged", *ERASURE_EVENTS):
            self._snapshots.clear()

    def read(self, name: str) -> bytes | None:
        """A file other than `cases.jsonl`, with the changes so far."""
        if name != LOG:
            return self._written[name] if name in self._written else stored(self.path, name)
        kept = self._files.log
        added = "".join(f"{line}\n" for line in self._log_lines)
        return kept + (b"\n" if kept and not kept.endswith(b"\n") else b"") + added.encode()

    def exists(self, name: str) -> bool:
        return name in self._written or (self.path / name).exists()

    def add_file(self, name: str, data: bytes) -> Path:
        """Add a file, named with `/` from the folder. It must be new."""
        if self.exists(name):
            raise GoldkitError(
                f"{self.path / name} is already there.", "It is a permanent record; choose another name."
            )
        return self.replace_file(name, data)

    def replace_file(self, name: str, data: bytes) -> Path:
        """Write a file over what is there. Only redaction and merging have cause to."""
        if not (self.path / name).resolve().is_relative_to(self.path.resolve()):
            raise GoldkitError(f"{quoted(name)} is outside the dataset folder.", "Choose a plain file name.")
        self._written[name] = data
        self._snapshots.clear()
        return self.path / name

    def snapshot(self, version: str) -> Snapshot:
        """A tagged version's lines."""
        if version not in self._snapshots:
            self._snapshots[version] = read_snapshot(self.read, version, self.dataset.log)
        return self._snapshots[version]

    def files(self) -> dict[str, bytes]:
        """Each file that the changes touch, with its new content."""
        files = dict(self._written)
        if self._changed:
            mark = codecs.BOM_UTF8 if self._files.cases.startswith(codecs.BOM_UTF8) else b""
            files[CASES] = mark + "".join(f"{line}\n" for line in self._lines).encode()
        if self._entries:
            files[LOG] = self.read(LOG) or b""
        if self._erasure_lines:
            # A new file is in conflict with nothing, so it survives a merge that drops this side of the log.
            text = "".join(f"{line}\n" for line in self._erasure_lines)
            files[f"{ERASURES}/{digest(text)[:16]}.jsonl"] = text.encode()
        return files

    def commit(self) -> None:
        """Write the changes, unless they would give a case an error that it did not have."""
        refuse([fault for name in sorted(self._changed) for fault in self._new_faults(self.cases[name])])
        self.findings[:0] = as_findings(worst_first_faults(self.faults))
        files = self.files()
        for name, before in ((CONTRACT, self._files.contract), (CASES, self._files.cases), (LOG, self._files.log)):
            # An editor or git takes no lock. Only a save that falls within the write below goes unseen.
            if name in files and (stored(self.path, name) or b"") != before:
                raise GoldkitError(f"{name} changed while this command ran. Nothing was written.", "Run it again.")
        if files:
            commit(self.path, files)

    def _new_faults(self, case: Case) -> list[Fault]:
        old, adopted = self._base.cases.get(case.id), self.adopted.get(case.id)
        errors = [fault for fault in case_faults(case, self.contract, adopted) if fault.severity == "error"]
        before = case_faults(old, self.contract, adopted) if old and errors else []
        had = {fault.code for fault in before if fault.severity == "error"}
        return [fault._replace(line=None) for fault in errors if fault.code not in had]


def _parsed(record: Mapping[str, Any], line: int) -> Case:
    try:
        return parse_case(record, line)
    except ValidationError as error:
        message, remedy = explained(error)[0]
        name = f"Case {quoted(record['id'])}" if record.get("id") else "The case"
        raise GoldkitError(f"{name} cannot be stored: {message}", remedy) from None


def log_line(entry: Entry, nonce: str | None = None) -> str:
    """An entry as the log holds it."""
    optional = {"by": entry.by, "version": entry.version, "case_ids": entry.case_ids, "details": entry.details}
    stated = {key: value for key, value in (optional | {"nonce": nonce}).items() if value}
    return as_line({"format": FORMAT, "date": entry.date, "event": entry.event, **stated})
