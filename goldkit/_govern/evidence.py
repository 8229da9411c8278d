"""Release evidence: sealing it, and filing it in a dataset folder."""

import datetime as dt
import json
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from goldkit import __version__
from goldkit._dataset.case import digest
from goldkit._dataset.contract import FORMAT
from goldkit._dataset.folder import EVIDENCE
from goldkit._findings import GoldkitError
from goldkit._govern.evidence_page import markdown, printable
from goldkit._govern.store import Transaction, transaction


class Evidence(NamedTuple):
    """`record` is the release report's JSON with the fields that make it evidence."""

    record: dict[str, Any]
    markdown: str


def sealed(result: Mapping[str, Any], date: dt.date, *, simulated: bool, filed_as: str | None = None) -> Evidence:
    """The evidence for a release Result's JSON."""
    about = {"format": FORMAT, "date": date.isoformat(), "goldkit": __version__, "filed_as": filed_as}
    record = {**about, "decision": result["table"][0]["verdict"], **result}
    record["seal"] = seal(record)
    return Evidence(record, markdown(record, simulated=simulated))


def seal(record: Mapping[str, Any]) -> str:
    """The SHA-256 of everything but the seal, whatever the order of keys and the layout."""
    content = {key: value for key, value in record.items() if key != "seal"}
    return digest(json.dumps(content, sort_keys=True, separators=(",", ":")))


def as_file(record: Mapping[str, Any]) -> bytes:
    return (json.dumps(record, indent=1) + "\n").encode()


def unique(stem: str) -> str:
    """A name that no other branch will choose, even for the same decision on the same day."""
    return f"{stem}-{secrets.token_hex(4)}"


def file_evidence(folder: Path, result: Mapping[str, Any], date: dt.date, *, simulated: bool) -> Evidence:
    """Add the evidence to a folder under a new name, and log the decision and the holdout's exposure: all or none."""
    options = result["parameters"]
    with transaction(folder, date) as change:
        if change.dataset.at(options["version"]).hash != options["dataset_hash"]:
            raise GoldkitError(
                f"The gate did not run on {folder}, so its evidence cannot be filed there.",
                "Have the notebook pass its dataset parameter to release.",
            )
        stem = _new_stem(change, options["candidate"])
        evidence = sealed(result, date, simulated=simulated, filed_as=f"{stem}.json")
        page = printable(evidence.record, simulated=simulated)
        change.add_file(f"{stem}.json", as_file(evidence.record))
        change.add_file(f"{stem}.md", evidence.markdown.encode())
        change.add_file(f"{stem}.html", page.encode())
        if holdout := [row["case_id"] for row in result["tables"]["cases"] if row["split"] == "holdout"]:
            change.log("exposure", version=options["version"], case_ids=holdout, use=options["use"])
        change.log(
            "decision",
            version=options["version"],
            **{name: options[name] for name in ("candidate", "baseline")},
            **{name: evidence.record[name] for name in ("decision", "exit_code", "seal")},
            evidence=f"{stem}.json",
            markdown=digest(evidence.markdown),
            page=digest(page),
        )
    return evidence


def _new_stem(change: Transaction, candidate: str) -> str:
    """The date, the candidate, and which of its decisions of that day this is."""
    name = re.sub(r"[^a-z0-9]+", "-", candidate.lower())[:40].strip("-")
    first = f"{EVIDENCE}/{change.date}-{name}".rstrip("-")
    earlier = [entry for entry in change.dataset.log if entry.event == "decision" and entry.date == change.date]
    number = 1 + sum(entry.details.get("candidate") == candidate for entry in earlier)
    return unique(f"{first}-{number}")
