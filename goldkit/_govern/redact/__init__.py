"""Erasing a case's content everywhere in its folder, while its id and hash stay."""

from collections.abc import Collection, Iterable, Mapping

from goldkit._dataset.duplicates import fingerprint
from goldkit._dataset.erasure import Erasures, lineage
from goldkit._dataset.faults import refuse
from goldkit._dataset.folder import ERASURES, GUIDES, VERSIONS, file_names
from goldkit._dataset.guides import guide_hash
from goldkit._dataset.personal_data import masked, personal_data
from goldkit._dataset.rules.erasure_rules import erasure_faults
from goldkit._dataset.spelling import composed
from goldkit._files.embeddings import forget_vectors
from goldkit._findings import Finding, GoldkitError, count, flag, listing, one_of
from goldkit._govern.changes import stated
from goldkit._govern.redact.scrub import recover_entries, refuse_altered_versions, scrub
from goldkit._govern.redact.search import Forms, Traces, every_form, inputs_of, searchable_files, shares_text
from goldkit._govern.store import Transaction


def redact(t: Transaction, case_ids: Iterable[str], *, by: str, reason: str, keep: Collection[str] = ()) -> None:
    """Erase cases' content, here and in every snapshot, or finish an erasure that a merge undid.

    It refuses while another case or file holds their text, unless that is redacted too or named in `keep`.
    """
    names = [t.case(case_id).id for case_id in case_ids]
    by, reason, keep = stated("name", by), stated("reason", reason), set(map(composed, keep))
    known = {*t.cases, *file_names(t.path)}
    for name in keep:
        one_of("case or file", name, known)
    recover_entries(t)
    refuse_altered_versions(t)
    forms = every_form(t)
    erasures = Erasures(t.dataset, t.read)
    erasures.ids.update(names)
    staying = {name: records for name, records in forms.items() if name not in erasures.ids}
    traces = Traces({name: forms[name] for name in names}, staying)
    inputs = {name: sorted(set(map(fingerprint, inputs_of(forms[name])))) for name in names}
    holders, cleared = _holding_cases(t, erasures, forms, traces, inputs)
    # A guide in use is its authors' to edit, so it is looked at before its copies are masked.
    files = set(traces.found_in(searchable_files(t, f"{GUIDES}/")))
    _mask_guides(t, traces, keep, by)
    scrub(t, by, masked(traces.blanked(reason)), inputs)
    files.update(traces.found_in(searchable_files(t)))
    _refuse_holders({other for others in holders.values() for other in others} - keep, files - keep)
    if files:
        t.log("kept", by, files=sorted(files), cases=names)
    for name in names:
        for event, others in (("kept", holders[name]), ("cleared", cleared[name])):
            if others:
                t.log(event, by, case_ids=sorted(others), of=name)
    dataset = t.dataset
    refuse([fault for fault in erasure_faults(dataset, t.read, Erasures(dataset, t.read)) if fault.case_id in inputs])
    if not t.files():
        raise GoldkitError(f"Nothing is left to erase of {listing(names)}.", "Nothing more is needed.")
    t.findings += _beyond_reach(names)
    try:
        forget_vectors()
    except OSError as error:
        message = f"{error.filename} may hold embedding vectors of the text, and cannot be deleted: {error.strerror}."
        t.findings.append(flag("personal_data", message, "Delete it yourself.", names))


def _beyond_reach(names: list[str]) -> list[Finding]:
    message = "Version control, backups, other users' caches, and files outside the folder may still hold the text."
    findings = [flag("recorded", message, f"Erase it there too, and commit {ERASURES}/ with the rest.", names)]
    if telling := [name for name in names if personal_data(name)]:
        message = f"The id of {count(len(telling), 'case')} looks like personal data, and an id cannot be erased."
        findings.append(flag("personal_data", message, "Start a new folder without it, and keep ids neutral.", telling))
    return findings


def _holding_cases(
    t: Transaction, erasures: Erasures, forms: Forms, traces: Traces, inputs: Mapping[str, list[str]]
) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """For each case to erase, the others that hold its text, and its kin that hold none."""
    holders: dict[str, set[str]] = {name: set() for name in inputs}
    cleared: dict[str, set[str]] = {name: set() for name in inputs}
    for name, prints in inputs.items():
        for one in prints:
            erasures.inputs[one].add(name)
    for other, quoted in traces.in_other_cases().items():
        for name in quoted:
            holders[name].add(other)
    for other in forms.keys() - erasures.ids:
        for value in inputs_of(forms[other]):
            for name in holders.keys() & erasures.with_input(other, fingerprint(value)):
                holders[name].add(other)
    links = lineage(t.cases)
    for name in inputs:
        for other in erasures.unsettled_kin(name, links):
            # With the text gone already there is nothing to compare, and a person has to say.
            if t.cases[name].redacted or shares_text(forms[name], forms[other]):
                holders[name].add(other)
            elif other not in holders[name]:
                cleared[name].add(other)
        holders[name] -= erasures.kept[name]
    return holders, cleared


def _mask_guides(t: Transaction, traces: Traces, keep: set[str], by: str) -> None:
    """Take quotations out of the versions' guides, which nobody can edit. The log vouches for what is left.

    To keep a guide keeps its copies, which are added to `keep`.
    """
    hashes = {}
    for version in t.versions:
        manifest = t.snapshot(version).manifest
        for guide in (manifest and manifest.guides) or ():
            file = f"{VERSIONS}/{version}/{GUIDES}/{guide}"
            data = t.read(file) or b""
            text = data.decode(errors="surrogateescape")
            if f"{GUIDES}/{guide}" in keep:
                keep.add(file)
            if file not in keep and (left := traces.blanked(text)) != text:
                t.replace_file(file, left.encode(errors="surrogateescape"))
                hashes[guide_hash(data)] = guide_hash(t.read(file) or b"")
    if hashes:
        t.log("masked", by, guides=hashes)


def _refuse_holders(cases: set[str], files: set[str]) -> None:
    if not cases and not files:
        return
    remedies = []
    if cases:
        remedies.append("Add each such case's id to this command, to redact it too.")
    if files:
        remedies.append("Take the text out of each such file, or delete the file.")
    remedies.append("For one that may stay as it is, add --keep and its name.")
    held = [*sorted(cases), *sorted(files)]
    message = f"Nothing was erased: the text or personal data is also held by {listing(held, len(held))}."
    raise GoldkitError(message, " ".join(remedies))
