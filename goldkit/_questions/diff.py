"""What changed between two versions of a dataset?"""

from difflib import unified_diff
from typing import Any

import polars as pl

from goldkit._core.case_text import check_show_text, expected_text
from goldkit._dataset.dataset import Dataset
from goldkit._dataset.difference import Difference, difference, difference_findings, summary
from goldkit._dataset.guides import changed_guides, guide_files, guide_hash
from goldkit._dataset.read_dataset import Cases, as_dataset
from goldkit._dataset.spelling import as_written
from goldkit._dataset.versions import bumped
from goldkit._display.cards import Card, Panel
from goldkit._display.result import Result
from goldkit._display.tables import show
from goldkit._display.views import View
from goldkit._files.records import as_cell
from goldkit._findings import GoldkitError, count, flag, listing

_COLUMNS = dict.fromkeys(("change", "case_id", "stratum", "field", "old", "new"), pl.String)
_TEXTS = dict.fromkeys(
    ("change", "case_id", "new_id", "stratum", "hidden", "old_input", "new_input", "old_expected", "new_expected"),
    pl.String,
)


def diff(
    dataset: "Dataset | Cases", *, old: str | None = None, new: str | None = None, show_text: bool | None = None
) -> Result:
    """The removals, relabels, additions and moves between two versions, and the bump that they call for.

    Parameters
    ----------
    dataset : Dataset, path or frame
        A Dataset, a dataset folder, or a file or frame of cases that name their versions.
    old : str, optional
        The earlier version. By default, the one before `new`.
    new : str, optional
        The later version. By default, the cases as they stand.
    show_text : bool, optional
        False leaves out the text of cases and guides. That of a holdout, confidential or redacted case is never shown.

    Returns
    -------
    Result
        `table` has a row per change, and `parameters["bump"]` is `major`, `minor`, `patch`, or None when nothing
        changed. Relabelled and amended cases and changed guides display as cards.

    Notes
    -----
    docs/governance.md has the changes that call for each bump.

    Examples
    --------
    >>> import goldkit as gk
    >>> import polars as pl
    >>> cases = pl.DataFrame({"id": ["a", "b"], "added_in": ["v1", "v2"], "deprecated_after": ["v1", None]})
    >>> gk.diff(cases, old="v1", new="v2").table["change", "case_id"].rows()
    [('removal', 'a'), ('addition', 'b')]
    """
    check_show_text(show_text)
    dataset = as_dataset(dataset)
    after = dataset.at(new)
    before = dataset.at(_previous(after) if old is None else old)
    guides = guide_files(before), guide_files(after)
    change = difference(before, after, guides=changed_guides(*guides))
    edits = [(name, (guides[0] or {}).get(name), (guides[1] or {}).get(name)) for name in change.guides]
    rows = [*_rows(before, after, change), *(_guide_row(*edit) for edit in edits)]
    table = pl.DataFrame(rows, schema=_COLUMNS, orient="row")
    lines = [(name, *_changed_lines(was, now)) for name, was, now in edits if show_text is not False]
    findings = difference_findings(change)
    if edited := [name for name, successor in change.relabelled.items() if name == successor]:
        message = f"The input or expectation of {count(len(edited), 'case')} changed under the same id."
        findings.insert(0, flag("edited", message, "Restore them, and use goldkit case supersede.", edited))
    return Result(
        "diff",
        *_answer(before, after, change),
        table,
        {
            "texts": _texts(dataset, before, after, change, show_text),
            "guides": pl.DataFrame(lines, schema=dict.fromkeys(("guide", "old", "new"), pl.String), orient="row"),
        },
        findings=findings,
        parameters={"old": before.version, "new": after.version if after.is_version else None, "bump": change.bump},
        inputs=(*before.inputs, *after.inputs),
        _main=_main,
    )


def _previous(after: Dataset) -> str:
    versions = after.versions
    if after.version in versions and (after.is_version or not after.is_folder):
        versions = versions[: versions.index(after.version)]
    if not versions:
        remedy = f"Name the old one, from {listing(after.versions, 30)}." if after.versions else "Tag one first."
        raise GoldkitError("There is no earlier version to compare with.", remedy)
    return versions[-1]


def _rows(before: Dataset, after: Dataset, change: Difference) -> list[tuple[str | None, ...]]:
    def row(kind: str, name: str, *how: str | None) -> tuple[str | None, ...]:
        return kind, name, (after.cases.get(name) or before.cases[name]).stratum, *how

    def restated(kind: str, name: str) -> tuple[str | None, ...]:
        was, now = (side.cases[name].status if name in side.cases else None for side in (before, after))
        if was != now:
            return row(kind, name, "status", was, now)
        old, new = (as_written(side.cases[name].record) | {"hash_was": None} for side in (before, after))
        keys = [key for key in old | new if old.get(key) != new.get(key) and (kind, key) != ("amendment", "amendments")]
        return row(kind, name, ", ".join(keys) or None, None, None)

    def setting(key: str) -> tuple[str | None, ...]:
        values = (getattr(side.contract, key) for side in (before, after))
        return "contract", None, None, key, *(str(value) if isinstance(value, str | int) else None for value in values)

    return [
        *(restated("removal", name) for name in change.removed),
        *(row("relabel", name, "id", name, successor) for name, successor in change.relabelled.items()),
        *(restated("addition", name) for name in change.added),
        *(row("move", *move) for move in change.moved),
        *(restated("amendment", name) for name in change.amended),
        *map(setting, change.contract),
        *(restated("metadata", name) for name in change.touched),
    ]


def _guide_row(name: str, *sides: bytes | None) -> tuple[str | None, ...]:
    return "guide", None, None, name, *(None if data is None else guide_hash(data)[:12] for data in sides)


def _changed_lines(*sides: bytes | None) -> tuple[str | None, str | None]:
    """The lines that a guide lost and those that it gained. One that is not text has neither."""
    try:
        old, new = ((data or b"").decode("utf-8-sig").splitlines() for data in sides)
    except UnicodeDecodeError:
        return None, None
    changed = list(unified_diff(old, new, n=0, lineterm=""))[2:]
    lost, gained = ("\n".join(line[1:] for line in changed if line[0] == sign) for sign in "-+")
    return lost, gained


def _texts(
    dataset: Dataset, before: Dataset, after: Dataset, change: Difference, show_text: bool | None
) -> pl.DataFrame:
    """Each relabelled or amended case, as it was and as it is. Either being protected withholds both."""
    pairs = [("relabel", *pair) for pair in change.relabelled.items()]
    pairs += [("amendment", name, name) for name in change.amended]
    protected = dataset.protected | before.protected | after.protected
    rows = []
    for kind, name, successor in pairs:
        old, new = before.cases[name], after.cases[successor]
        why = "turned_off" if show_text is False else None
        if name in protected or successor in protected:
            why = "protected"
        texts = [as_cell(old.input), as_cell(new.input), expected_text(old), expected_text(new)]
        if texts[2] == texts[3] and old.expected != new.expected:
            texts[2:] = as_cell(old.expected), as_cell(new.expected)
        rows.append((kind, name, successor, new.stratum, why, *(None if why else text for text in texts)))
    return pl.DataFrame(rows, schema=_TEXTS, orient="row")


def _answer(before: Dataset, after: Dataset, change: Difference) -> tuple[str, str]:
    span = f"From {before.version} to {after.version if after.is_version else 'the cases as they stand'}"
    if change.bump is None:
        return f"{span}, nothing changed.", ""
    headline, next_step = f"{span}, the change is {change.bump}: {summary(change)}.", ""
    if change.bump != "patch":
        sizes = f"{count(len(before.accepted), 'accepted case')} became {len(after.accepted):,}"
        headline += f" {sizes}, with {len(change.shared):,} shared."
        next_step = "Compare scores across these versions only through a bridge."
    if after.is_folder and not after.is_version and before.version == after.version:
        next_step = f"goldkit tag would freeze this as version {bumped(after.versions[-1], change.bump)}."
    return headline, next_step


def _main(result: Result) -> View:
    cases = [_card(row) for row in result.tables["texts"].iter_rows(named=True) if row["hidden"] != "turned_off"]
    guides = [
        Card(name, "guide", {}, [Panel("Was", "lines lost", lost), Panel("Now", "lines gained", gained)])
        for name, lost, gained in result.tables["guides"].drop_nulls().iter_rows()
    ]
    grid = show(result, result.table, most=500).table
    return View(table=grid, cards=[*cases, *guides], total=len(cases) + len(guides))


def _card(row: dict[str, Any]) -> Card:
    title = " → ".join(dict.fromkeys([row["case_id"], row["new_id"]]))
    tags = ", ".join(filter(None, [row["change"], row["stratum"]]))
    if row["hidden"]:
        return Card(title, tags, {}, note="Its text is withheld: it is a holdout, confidential or redacted case.")
    fields, panels = {}, []
    for label, part in (("Input", "input"), ("Expected", "expected")):
        old, new = row[f"old_{part}"], row[f"new_{part}"]
        if old == new:
            fields[label] = old
        elif part == "input" and row["old_expected"] != row["new_expected"]:
            fields |= {"Input was": old, "Input now": new}
        else:
            panels = [Panel("Was", label.lower(), old), Panel("Now", label.lower(), new)]
    return Card(title, tags, fields, panels)
