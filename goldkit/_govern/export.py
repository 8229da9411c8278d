"""Hand cases to a harness, within what each allows, and log each exposure of the holdout."""

import datetime as dt
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from goldkit._dataset.case import SENSITIVITIES, SPLITS, Case, as_line
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.read_dataset import read_dataset
from goldkit._dataset.splits import TUNING
from goldkit._files.names import natural
from goldkit._files.publish import Kind, Output, check_targets, publish
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of, quoted
from goldkit._govern.store import transaction
from goldkit._read.listed_ids import listed_ids

USES = ("release_gate", "prompt_regression", "model_upgrade_gate", "exploration", *TUNING)
# A gate is run on every case, so an export for one asks for the protected ones.
_GATES = ("release_gate", "model_upgrade_gate")
_HASHES = ("case_id", "version", "hash")
_TRAITS = ("task", "stratum", "slices", "group")
_CONTENT = ("lifecycle_state", *_TRAITS, "split", "sensitivity", "input", "expected")


class Held(NamedTuple):
    """A case as a version held it and as it stands. The stricter of the two decides who may have it."""

    then: Case
    now: Case

    @property
    def split(self) -> str | None:
        return self.then.split or self.now.split

    @property
    def sensitivity(self) -> str:
        """One that is not stated counts as internal, and one that is not known as confidential."""
        stated = [case.privacy.sensitivity for case in self if case.privacy.sensitivity] or ["internal"]
        return max((word if word in SENSITIVITIES else "confidential" for word in stated), key=SENSITIVITIES.index)

    @property
    def is_held_out(self) -> bool:
        return any(case.split == "holdout" for case in self)

    def allows(self, use: str) -> bool:
        return all(case.allows(use) for case in self) and not (use in TUNING and self.split == "holdout")


def export(
    path: Path,
    out: Path | BinaryIO,
    *,
    version: str | None = None,
    ids: Path | None = None,
    splits: Collection[str] = (),
    use: str | None = None,
    sensitivity: str | None = None,
    skip_forbidden: bool = False,
    hashes: bool = False,
    by: str | None = None,
    date: dt.date | None = None,
) -> tuple[str, list[Finding]]:
    """Write a version's accepted cases as JSON Lines, by default the newest version's, and say what was written.

    `sensitivity` is the highest to include. The use `exploration` takes in proposed cases too. Protected cases go only
    where they are asked for, and the exposure is logged before any content is handed over.
    """
    inputs = [path] if ids is None else [path, ids]
    if isinstance(out, Path):
        check_targets({out: _EXPORT}, inputs)
        if out.suffix.lower() not in (".jsonl", ".ndjson"):
            raise GoldkitError(f"Cannot write a file named {quoted(out.name)}.", "End it in .jsonl or .ndjson.")
    now = read_dataset(path)
    then = now.at(version or now.version)
    findings = [*(now.findings if version is None else ()), *then.findings]
    if now.is_folder and then.version is None:
        message = "No version has been tagged, so the rows name none."
        findings.append(flag("untagged", message, "Run goldkit tag first."))
    use = use and _known_use(use, now, then)
    statuses = ("accepted", "proposed") if use == "exploration" else ("accepted",)
    cases = [Held(case, now.cases.get(name, case)) for name, case in then.cases.items() if case.status in statuses]
    if ids is not None:
        cases = _listed(cases, ids, then, findings)
    splits, sensitivity = [name.lower() for name in splits], sensitivity and sensitivity.lower()
    for split in splits:
        one_of("split", split, SPLITS)
    if sensitivity is not None:
        one_of("sensitivity", sensitivity, SENSITIVITIES)
    if not cases:
        raise GoldkitError("There is no case to export. None is accepted.", "Accept some cases, and tag a version.")
    cases = _chosen(cases, splits, sensitivity, set() if hashes else now.erased | then.erased, findings)
    if use and (forbidden := [case.then.id for case in cases if not case.allows(use)]):
        message = f"{count(len(forbidden), 'case')} may not be used for {quoted(use)}: {listing(forbidden)}."
        if len(forbidden) == len(cases):
            raise GoldkitError(message, "No chosen case allows it. See allowed_uses and leakage_controls.")
        if not skip_forbidden:
            raise GoldkitError(message, "Narrow the export, or leave those out with --skip-forbidden.")
        findings.append(flag("left_out", f"Left out: {message}", case_ids=forbidden))
        cases = [case for case in cases if case.allows(use)]
    if not hashes and use not in _GATES:
        cases = _asked_for(cases, then.protected, "holdout" in splits, sensitivity == "confidential", findings)
    exposed = [] if hashes else [case.then.id for case in cases if case.is_held_out]
    data = "".join(as_line(_row(case, then.version, hashes)) + "\n" for case in cases).encode()
    if exposed and not now.is_folder:
        message = f"The export holds {count(len(exposed), 'holdout case')}, and a bare file has no log to record that."
        findings.append(flag("exposure_not_logged", message, "Make a folder: goldkit init --from."))

    def log_exposure() -> None:
        if exposed and now.is_folder:
            with transaction(now.path, date) as change:
                change.log("exposure", by=by, version=then.version, case_ids=exposed, use=use or "export")

    if isinstance(out, Path):
        publish({out: Output(_EXPORT, data)}, inputs=inputs, first=log_exposure)
    else:
        log_exposure()
        out.write(data)
        out.flush()
    what = ("the hashes of " if hashes else "") + count(len(cases), "case")
    where = (f" of version {then.version}" if then.version else "") + (f" to {out}" if isinstance(out, Path) else "")
    exposure = f" That exposes {count(len(exposed), 'holdout case')}." if exposed else ""
    return f"Exported {what}{where}.{exposure}", list(dict.fromkeys(findings))


def _asked_for(
    cases: list[Held], protected: Collection[str], holdout: bool, confidential: bool, findings: list[Finding]
) -> list[Held]:
    """The cases that are open, and the protected ones of a kind that was asked for."""
    kept, unasked = [], []
    for case in cases:
        if case.then.id not in protected or (holdout if case.is_held_out else confidential):
            kept.append(case)
        else:
            unasked.append(case.then.id)
    message = f"Left out {count(len(unasked), 'holdout or confidential case')}."
    remedy = "Ask for them with --use release_gate, --split holdout or --sensitivity confidential."
    if not kept:
        raise GoldkitError(f"There is no case to export. {message}", remedy)
    if unasked:
        findings.append(flag("left_out", message, remedy, unasked))
    return kept


def _is_export(path: Path) -> bool:
    """Rows that a harness has filled in have more fields."""
    with path.open("rb") as file:
        try:
            return all(set(_HASHES) <= json.loads(line).keys() <= {*_HASHES, *_CONTENT} for line in file)
        except (ValueError, AttributeError):
            return False


_EXPORT = Kind("an export", _is_export)


def _listed(cases: list[Held], file: Path, dataset: Dataset, findings: list[Finding]) -> list[Held]:
    """The cases that a file of ids names."""
    ids = listed_ids(file)
    if unknown := [name for name in ids if name not in dataset.cases]:
        where = f"version {dataset.version}" if dataset.version else "the dataset"
        raise GoldkitError(
            f"{file.name} lists {count(len(unknown), 'id')} that {where} does not hold: {listing(unknown)}.",
            "Mend the list, or name the version that it was made from with --version.",
        )
    by_id, wanted = {case.then.id: case for case in cases}, set(ids)
    if unaccepted := [name for name in ids if name not in by_id]:
        message = f"Listed but not accepted, and so left out: {listing(unaccepted)}."
        findings.append(flag("left_out", message, case_ids=unaccepted))
    return [case for name, case in by_id.items() if name in wanted]


def _known_use(use: str, *datasets: Dataset) -> str:
    """A misspelt `training` would pass for a use that no case forbids, so only known uses are taken."""
    stated = {name for each in datasets for case in each.cases.values() for name in case.allowed_uses or ()}
    use = use if use in stated else use.lower().replace("-", "_")
    one_of("use", use, [*USES, *natural(stated - set(USES))])
    return use


def _chosen(
    cases: list[Held],
    splits: Collection[str],
    sensitivity: str | None,
    erased: Collection[str],
    findings: list[Finding],
) -> list[Held]:
    allowed = SENSITIVITIES[: SENSITIVITIES.index(sensitivity or "confidential") + 1]
    kept, left_out = [], dict[str, list[str]]()
    for case in cases:
        if splits and case.split not in splits:
            why = f"in the {case.split} split" if case.split else "with no split"
        elif case.sensitivity not in allowed:
            why = f"more sensitive than {sensitivity}"
        elif case.then.id in erased:
            why = "whose content was redacted"
        else:
            kept.append(case)
            continue
        left_out.setdefault(why, []).append(case.then.id)
    tally = ", ".join(f"{count(len(ids), 'case')} {why}" for why, ids in sorted(left_out.items()))
    if not kept:
        remedy = "Widen the choice, or run goldkit split first."
        raise GoldkitError(f"There is no case to export. Left out: {tally}.", remedy)
    if tally:
        ids = tuple(name for names in left_out.values() for name in names)
        findings.append(flag("left_out", f"Left out {tally}.", case_ids=ids))
    return kept


def _row(held: Held, version: str | None, hashes: bool) -> dict[str, Any]:
    case = held.then
    row = {"case_id": case.id, "version": version, "hash": case.hash}
    if hashes:
        return row
    # Not `status`: a harness that copies the row into its results would give that column another meaning.
    row["lifecycle_state"] = case.status
    row |= {name: getattr(case, name) for name in _TRAITS}
    return row | {"split": held.split, "sensitivity": held.sensitivity, "input": case.input, "expected": case.expected}
