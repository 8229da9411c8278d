"""Drawing draft cases from production data, into a sheet that `case propose --from` takes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from goldkit._dataset.case import Case, as_line
from goldkit._dataset.case_history import printable
from goldkit._dataset.case_table import nested_record
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.decay import similar_names
from goldkit._dataset.duplicates import FINGERPRINT_DIGITS
from goldkit._dataset.erasure import Erasures
from goldkit._dataset.folder import CONTRACT, stored
from goldkit._dataset.personal_data import PAYMENT, masked, personal_data
from goldkit._dataset.read_dataset import read_dataset
from goldkit._files.corpus import open_corpus
from goldkit._files.embeddings import MODEL, embedder
from goldkit._files.names import natural
from goldkit._files.options import check_seed
from goldkit._files.publish import FOR_PEOPLE, Output, check_targets, publish
from goldkit._files.records import as_cell
from goldkit._files.spreadsheet_escape import safe_cells, safe_csv
from goldkit._findings import Finding, GoldkitError, count, flag, listing, quoted
from goldkit._govern.sample.draw import Selection, draw
from goldkit._govern.sample.gaps import fill_gaps
from goldkit._govern.sample.traffic import Draft, read_drafts, read_plan

_ID_DIGITS = 10
_COLUMNS = ("id", "stratum", "group", "input", "expected", "why_this_exists", "provenance.rights", "privacy.review")
_SKIPPED = {
    "blank": "with no input",
    "unplaced": "with no stratum",
    "repeat": "repeating another row's input",
    "held": "that the dataset holds, exactly or nearly",
    "seen": "that the --not-in files hold, exactly or nearly",
    "alike": "nearly the same as an earlier one",
}


def sample(
    source: str,
    out: Path,
    *,
    per_stratum: int | None,
    plan: Path | None,
    gaps: int | None,
    semantic: bool,
    model: str | None,
    dataset: Path | None,
    not_in: Sequence[str],
    columns: Mapping[str, str],
    id_prefix: str,
    seed: int,
) -> tuple[str, list[Finding]]:
    """Write the sheet, and say what was drawn and what was skipped."""
    if [per_stratum, plan, gaps].count(None) != 2:
        raise GoldkitError("Say how many to draw.", "Give one of --per-stratum N, --plan FILE and --gaps N.")
    if gaps and not dataset:
        raise GoldkitError("--gaps needs the dataset whose gaps to fill.", "Add --dataset DIR.")
    if (semantic or model) and not gaps:
        raise GoldkitError("--semantic and --model apply only with --gaps.", "Leave them out.")
    if out.suffix.lower() not in (".csv", ".jsonl"):
        raise GoldkitError(f"Cannot write a sheet named {quoted(out.name)}.", "End it in .csv or .jsonl.")
    check_targets({out: FOR_PEOPLE})
    # A dataset folder among the files to avoid stands for its cases.
    folders = [Path(name) for name in not_in if Path(name, CONTRACT).is_file()]
    files = [name for name in not_in if Path(name) not in folders]
    datasets = [read_dataset(path) for path in filter(None, [dataset, *folders])]
    held = [case for each in datasets for case in each.cases.values()]
    others = open_corpus(files) if files else None
    rows, blank, findings = read_drafts(source, columns, counted=bool(gaps))
    wanted: dict[str | None, int]
    if gaps:
        wanted = {None: gaps}
    elif plan:
        wanted, slices = read_plan(plan)
        findings += _plan_findings(wanted, slices, rows)
    else:
        strata: list[str | None] = [*natural({row.stratum for row in rows if row.stratum})]
        wanted = dict.fromkeys(strata or [None], per_stratum or 0)
    placed = [replace(row, stratum=None) for row in rows] if None in wanted else [row for row in rows if row.stratum]
    prefix = id_prefix or "t-"
    new = _not_held(placed, datasets, prefix)
    if gaps:
        check_seed(seed)
        embed = embedder(model or MODEL) if semantic or model else None
        done = fill_gaps(placed, new, gaps, held, others, seed, embed)
    else:
        done = draw(new, wanted, held, others, seed)
    done.skipped.update(blank=blank, unplaced=len(rows) - len(placed), held=len(placed) - len(new))
    if others and others.unread:
        unread = next(finding for finding in others.findings if finding.code == "files_unread")
        raise GoldkitError(f"Nothing was drawn. {unread.message}", unread.remedy)
    if not done.drafts:
        remedy = "Check the file's strata against those wanted, or draw from newer data."
        raise GoldkitError(f"There is nothing to draw from {source}. {_skips(done)}".strip(), remedy)
    drawn = _records(done.drafts, prefix, picked=bool(gaps))
    records = [record | {"input": masked(record["input"], PAYMENT)} for record in drawn]
    if hidden := [old["id"] for old, new in zip(drawn, records, strict=True) if old != new]:
        message = f"A card or bank account number was masked in {count(len(hidden), 'draft')}: {listing(hidden)}."
        findings.append(flag("recorded", message, "", hidden))
    publish({out: Output(FOR_PEOPLE, _sheet(records, out))})
    findings += _sheet_findings(records, done, wanted)
    made = f"{count(len(records), 'draft')} from {count(len(rows) + blank, 'row')}, into {out}."
    lines = [f"Picked {made}" if gaps else f"Drew {made}"]
    lines += ["They fill gaps, so they are no random sample of the traffic."] if gaps else _by_stratum(done, wanted)
    lines += [
        _skips(done),
        "Next: fill in expected, why_this_exists, provenance.rights and privacy.review, then run "
        f"goldkit case propose {dataset if dataset and dataset.is_dir() else 'DIR'} --from {out} --by NAME.",
    ]
    return "\n".join(filter(None, lines)), findings


def _not_held(rows: list[Draft], datasets: Sequence[Dataset], prefix: str) -> list[Draft]:
    """The rows less those that a case has, or had until it was erased. An id tells of one that was reworded."""
    inputs, ids = set[str](), set[str]()
    for dataset in datasets:
        ids.update(dataset.cases)
        inputs.update(dataset.fingerprints.values())
        inputs.update(Erasures(dataset, partial(stored, dataset.path)).inputs)
    return [row for row in rows if row.key[:FINGERPRINT_DIGITS] not in inputs and _case_id(row, prefix) not in ids]


def _case_id(draft: Draft, prefix: str) -> str:
    """From the input, so that two branches never give one id to two cases."""
    return prefix + draft.key[:_ID_DIGITS]


def _records(drafts: list[Draft], prefix: str, picked: bool) -> list[dict[str, Any]]:
    ordered = drafts if picked else sorted(drafts, key=lambda draft: draft.fields.get("stratum") or "")
    known = {"provenance.source": "traffic", "status": "proposed"}
    if picked:
        known["provenance.selection"] = "picked to fill a gap, not drawn at random"
    return [dict.fromkeys(_COLUMNS) | known | draft.fields | {"id": _case_id(draft, prefix)} for draft in ordered]


def _sheet(records: list[dict[str, Any]], out: Path) -> bytes:
    if out.suffix.lower() == ".jsonl":
        blanks = {"expected": None, "why_this_exists": None}
        return "".join(as_line(blanks | nested_record(record)) + "\n" for record in records).encode()
    names = dict.fromkeys(name for record in records for name in record)
    cells = {name: [_cell(name, record.get(name)) for record in records] for name in names}
    return safe_csv(safe_cells(pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String)))).encode("utf-8-sig")


def _cell(name: str, value: object) -> str | None:
    return ";".join(value) if isinstance(value, list) and name != "input" else as_cell(value)


def _plan_findings(wanted: Mapping[str | None, int], slices: list[str], rows: list[Draft]) -> list[Finding]:
    findings = []
    if unplanned := natural({row.stratum for row in rows if row.stratum and None not in wanted} - set(wanted)):
        message = f"The plan does not name {listing(unplanned)}, so nothing was drawn there."
        findings.append(flag("left_out", message, "Spell the strata as the dataset does."))
    if slices:
        message = f"Sizing also finds the slices {listing(slices)} short, and this draw is by stratum."
        findings.append(flag("left_out", message, "Draw for each from a file of its rows alone."))
    return findings


def _sheet_findings(records: list[dict[str, Any]], done: Selection, wanted: Mapping[str | None, int]) -> list[Finding]:
    findings = list(similar_names({draft.key: Case(draft.key, stratum=draft.stratum) for draft in done.drafts}))
    if personal := {record["id"]: kinds for record in records if (kinds := personal_data(record["input"]))}:
        what = ", ".join(dict.fromkeys(kind for kinds in personal.values() for kind in kinds))
        message = f"There seems to be PERSONAL DATA ({what}) in {count(len(personal), 'draft')}: {listing(personal)}."
        remedy = "Mask it in the sheet, before the sheet is shared or proposed."
        findings.append(flag("personal_data", message, remedy, personal))
    drawn = Counter(draft.stratum for draft in done.drafts)
    if short := [name or "the file" for name, number in wanted.items() if drawn[name] < number]:
        missing = sum(wanted.values()) - drawn.total()
        message = f"There are too few new inputs in {listing(short)}: the draw is {count(missing, 'case')} short."
        findings.append(flag("unfilled", message, "Draw from more data, or write the rest by hand."))
    return findings


def _skips(done: Selection) -> str:
    parts = [f"{count(done.skipped[key], 'row')} {why}" for key, why in _SKIPPED.items() if done.skipped[key]]
    return f"Skipped {'; '.join(parts)}." if parts else ""


def _by_stratum(done: Selection, wanted: Mapping[str | None, int]) -> list[str]:
    lines = [f"{'wanted':>8}{'drawn':>8}{'groups':>8}  stratum"]
    for name, number in wanted.items():
        own = [draft for draft in done.drafts if draft.stratum == name]
        groups = len({draft.group for draft in own if draft.group}) or "-"
        lines.append(f"{number:>8,}{len(own):>8,}{groups:>8}  {printable(name or '(all)')}")
    return lines
