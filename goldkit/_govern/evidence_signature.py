"""A person's decision on filed evidence. It is a file of its own, so the evidence keeps its seal and branches merge."""

from pathlib import Path, PurePosixPath
from typing import Any

from goldkit._dataset.contract import FORMAT
from goldkit._dataset.folder import EVIDENCE, RESTORE, dataset_folder, folder_of
from goldkit._findings import GoldkitError, listing
from goldkit._govern.evidence import as_file, seal, unique
from goldkit._govern.evidence_checks import SIGNATURES, home_of, located, logged, verify
from goldkit._govern.store import transaction


def sign(path: Path, *, by: str, decision: str, rationale: str, dataset: Path | None) -> tuple[dict[str, Any], Path]:
    """Sign the evidence that a file belongs to, or a dataset folder's latest. Gives its record, and the new file."""
    said = {"by": by.strip(), "decision": decision.strip(), "rationale": rationale.strip()}
    for name, text in said.items():
        if not text:
            raise GoldkitError(f"--{name} is empty.", "A signature says who decided, what they decided, and why.")
    if folder_of(path).is_dir():
        path = _latest(home_of(path) or dataset_folder(path))
    record, folder = located(path, dataset)
    if record["filed_as"] is None:
        raise GoldkitError(
            f"{path.name} was not filed in a dataset folder, so there is no log to hold a signature.",
            "Make a folder with goldkit init, tag it, and run goldkit report release with --dataset DIR.",
        )
    if folder is None or not folder.is_dir():
        raise GoldkitError(f"{path.name} is a copy of filed evidence.", "Name its dataset folder with --dataset.")
    with transaction(folder) as change:
        filed = folder / EVIDENCE / PurePosixPath(record["filed_as"]).name
        if faults := _faults(path, folder) or _faults(filed, folder):
            remedy = f"Check that {folder} is where it was filed. If a file was edited: {RESTORE.lower()}"
            raise GoldkitError(f"{path.name} does not verify, so it was not signed. {faults[0]}", remedy)
        signature = {"format": FORMAT, "date": change.date.isoformat(), **said}
        signature |= {"evidence": record["filed_as"], "evidence_seal": record["seal"]}
        signature["seal"] = seal(signature)
        name = f"{SIGNATURES}/{unique(filed.stem)}.json"
        written = change.add_file(name, as_file(signature))
        details = {"evidence": record["filed_as"], "signature": name, "seal": signature["seal"]}
        change.log("signed", said["by"], record["parameters"]["version"], **details)
    return record, written


def _faults(path: Path, folder: Path) -> list[str]:
    return [check.message for check in verify(path, dataset=folder)[path.name] if check.sound is False]


def _latest(folder: Path) -> Path:
    """Merged branches leave the decisions of one day in no known order, so the latest must be that day's only one."""
    decisions = logged(folder, "decision", EVIDENCE)
    if not decisions:
        raise GoldkitError(f"{folder} holds no evidence.", "goldkit report release files it there.")
    day = max(entry.date for entry in decisions.values())
    names = [PurePosixPath(name).name for name, entry in decisions.items() if entry.date == day]
    if len(names) > 1:
        raise GoldkitError(
            f"{folder} has {len(names)} decisions of {day}: {listing(names, 10)}.",
            f"Name the one to sign, in {folder / EVIDENCE}; or name the report's release.json, with --dataset.",
        )
    return folder / EVIDENCE / names[0]
