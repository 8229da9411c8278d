"""`goldkit case`: the steps of a case's life, and ways to look at it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from goldkit._files.mappings import parse_mapping
from goldkit._findings import Finding, count, quoted

if TYPE_CHECKING:
    from goldkit._dataset.case import Case
    from goldkit._govern.store import Transaction

PATH = click.Path(path_type=Path)
dataset_argument = click.argument("dataset", type=PATH, metavar="DIR")
by_option = click.option("--by", metavar="NAME", help="Who is doing this, for the log.")
_one = click.argument("case_id", metavar="ID")
_several = click.argument("case_ids", nargs=-1, required=True, metavar="ID...")
required_by = click.option("--by", required=True, metavar="NAME", help="Who is doing this.")
_reason = click.option("--reason", required=True, help="Why, for the record.")
_NEXT = {
    "proposed": "Next: a proposal awaits review by two people, with goldkit case review.",
    "disputed": "Next: someone who is not a party decides a dispute, with goldkit case resolve.",
}
_id = click.option("--id", "new_id", help="The new case's id.")
_from = click.option("--from", "source", type=PATH, metavar="FILE", help="A file of cases.")
_set = click.option("--set", "settings", multiple=True, metavar="FIELD=VALUE", help="Text or JSON. Repeat the flag.")
prefix_option = click.option("--id-prefix", default="", metavar="TEXT", help="Goes before each id, given or made up.")


def column_option(example: str = "input=Question") -> Callable[[Any], Any]:
    return click.option(
        "--column",
        "columns",
        multiple=True,
        callback=lambda _context, _option, pairs: parse_mapping(pairs),
        metavar="FIELD=HEADING",
        help=f"Your heading for a field, as {example}. Repeat the flag for several.",
    )


def tell(findings: Sequence[Finding]) -> None:
    """Print findings where they stay out of piped output."""
    from goldkit._display import text

    if findings:
        click.echo(text.findings(findings), err=True)


def tally(cases: Sequence["Case"], before: Mapping[str, "Case"] | None = None) -> str:
    """Where each case now stands, or of many, how many stand where; and what comes next."""
    sizes = Counter(one.status for one in cases)
    lines = []
    if len(cases) > 10:
        lines = [f"{count(size, 'case')} {'is' if size == 1 else 'are'} {status}." for status, size in sizes.items()]
    else:
        for one in cases:
            still = "still " if before and one.id in before and before[one.id].status == one.status else ""
            lines.append(f"{quoted(one.id)} is {still}{one.status}{' and redacted' if one.redacted else ''}.")
    return "\n".join([*lines, *(_NEXT[status] for status in sizes if status in _NEXT)])


@contextmanager
def _changing(dataset: Path) -> Iterator["Transaction"]:
    """A transaction that says, once it is written, where it left each case."""
    from goldkit._govern.store import transaction

    with transaction(dataset) as change:
        before = dict(change.cases)
        yield change
    changed = [one for name, one in change.cases.items() if one is not before.get(name)]
    click.echo(tally(changed, before) or "Saved. No case's line had to change.")
    if any(one.status == "accepted" and one.id in before and before[one.id].status != "accepted" for one in changed):
        click.echo("Next: goldkit split places new cases, and goldkit tag freezes them in a version.")
    tell(change.findings)


@click.group()
def case() -> None:
    """Propose, review, dispute, replace and look up cases."""


@case.command()
@dataset_argument
@_from
@required_by
@_id
@_set
@column_option()
@prefix_option
def propose(dataset: Path, by: str, columns: dict[str, str], id_prefix: str, **new: Any) -> None:
    """Add proposals, from flags or in bulk from a file.

    A proposal counts toward no score until two people accept it. --set applies to every case, and a dot reaches
    inside a field: --set provenance.source=incident. You may edit a proposal by hand, which sets its reviews aside.

    A file goes in whole or not at all. With --id-prefix, one that has no ids is numbered, after the highest such
    number in the dataset.
    """
    from goldkit._dataset.case_table import Layout
    from goldkit._dataset.read_cases import described
    from goldkit._govern import changes

    if (columns or id_prefix) and not new["source"]:
        raise click.UsageError("--column and --id-prefix apply only with --from.")
    with _changing(dataset) as change:
        records = described(**new, layout=Layout(columns, id_prefix, change.cases), findings=change.findings)
        changes.propose(change, records, by=by)


@case.command()
@dataset_argument
@click.argument("case_ids", nargs=-1, metavar="[ID]...")
@click.option("--verdict", type=click.Choice(["accept", "reject"], case_sensitive=False), help="Your verdict.")
@click.option("--by", metavar="NAME", help="Who is doing this. A sheet may name them in a column, reviewer.")
@click.option("--rationale", default="", help="Why. A rejection needs one.")
@click.option("--from", "sheet", type=PATH, metavar="SHEET", help="Verdicts in bulk.")
@column_option("id=Ticket")
@click.option("--repin", is_flag=True, help="You read it against the current version of each policy that it cites.")
def review(
    dataset: Path, case_ids: tuple[str, ...], sheet: Path | None, columns: dict[str, str], **verdict: Any
) -> None:
    """Give your verdict, without seeing the other reviewer's.

    Two that agree accept or exclude a proposal, and two that differ open a dispute. On an accepted case, accept
    confirms it and reject disputes it.

    A sheet has the columns id and verdict (accept or reject, or yes or no), and may have rationale and reviewer. It
    goes in whole or not at all, and a row with no verdict is passed over. If it also has input or expected, they must
    be the case's own, so that nobody accepts a correction that the dataset lacks.
    """
    from goldkit._govern import changes
    from goldkit._govern.verdicts import review_sheet

    if sheet:
        if case_ids or verdict.pop("verdict"):
            raise click.UsageError("With --from, the ids and verdicts come from the sheet.")
        with _changing(dataset) as change:
            review_sheet(change, sheet, columns, **verdict)
        return
    if columns or not (case_ids and verdict["verdict"] and verdict["by"] is not None):
        raise click.UsageError("Give ID, --verdict and --by; or a sheet with --from, to which --column applies.")
    with _changing(dataset) as change:
        for case_id in dict.fromkeys(case_ids):
            changes.review(change, case_id, **verdict)


@case.command()
@dataset_argument
@_several
@_reason
@required_by
def dispute(dataset: Path, case_ids: tuple[str, ...], reason: str, by: str) -> None:
    """Freeze a case and stop it counting until someone else decides."""
    from goldkit._govern import changes

    with _changing(dataset) as change:
        for case_id in dict.fromkeys(case_ids):
            changes.dispute(change, case_id, by=by, reason=reason)


@case.command()
@dataset_argument
@_one
@click.option(
    "--cause", required=True, help="ambiguous_input, ambiguous_expectation, policy_change, privacy or leakage."
)
@click.option("--outcome", required=True, help="keep, replace, deprecate or exclude.")
@click.option("--rationale", required=True, help="Why, for the record.")
@required_by
@_id
@_set
@_from
def resolve(dataset: Path, case_id: str, by: str, cause: str, outcome: str, rationale: str, **new: Any) -> None:
    """Decide a dispute to which you are not a party.

    The outcome replace deprecates the case and proposes another, described as for supersede.
    """
    from goldkit._dataset.read_cases import described
    from goldkit._govern import changes

    with _changing(dataset) as change:
        replacing = outcome == "replace" or any(new.values())
        record = described(**new, old=change.case(case_id).record)[0] if replacing else None
        changes.resolve(change, case_id, by=by, cause=cause, outcome=outcome, rationale=rationale, replacement=record)


@case.command()
@dataset_argument
@_one
@required_by
@_id
@_set
@_from
def supersede(dataset: Path, case_id: str, by: str, **new: Any) -> None:
    """Propose a replacement under a new id.

    Give only the fields that differ. The old case is deprecated when the new one is accepted. To replace many,
    propose a file with a supersedes column.
    """
    from goldkit._dataset.read_cases import described
    from goldkit._govern import changes

    with _changing(dataset) as change:
        changes.supersede(change, case_id, described(**new, old=change.case(case_id).record)[0], by=by)


@case.command()
@dataset_argument
@_one
@click.option("--set", "settings", multiple=True, metavar="FIELD=VALUE", help="input, why_this_exists or notes.")
@click.option("--reason", default="", help="Why, for the record. The first person needs one.")
@required_by
def amend(dataset: Path, case_id: str, settings: tuple[str, ...], reason: str, by: str) -> None:
    """Mend a typo in an accepted case, under the same id.

    One person asks, with --set. A second confirms, with the same --set or none. The next version is a patch. Where
    several requests wait, --set says which. An expectation is never amended, nor a number or a negation in the input,
    nor more than about a quarter of it: use supersede.
    """
    from goldkit._dataset.read_cases import with_settings
    from goldkit._govern.amend import amend as mend

    with _changing(dataset) as change:
        fields = with_settings({}, settings, change.case(case_id).record)
        mend(change, case_id, fields, by=by, reason=reason)


@case.command()
@dataset_argument
@_several
@_reason
@required_by
def deprecate(dataset: Path, case_ids: tuple[str, ...], reason: str, by: str) -> None:
    """Take a case out of the scoring set. One from an incident takes two people."""
    from goldkit._govern import changes

    with _changing(dataset) as change:
        for case_id in dict.fromkeys(case_ids):
            changes.deprecate(change, case_id, by=by, reason=reason)


@case.command()
@dataset_argument
@_several
@_reason
@required_by
@click.option("--keep", multiple=True, metavar="ID|FILE", help="This may go on holding the text. Repeat the flag.")
@click.confirmation_option(prompt="This erases content from every version, and cannot be undone. Go on?")
def redact(dataset: Path, case_ids: tuple[str, ...], reason: str, by: str, keep: tuple[str, ...]) -> None:
    """Erase a case's content everywhere in the folder, snapshots included. Its id and hash stay.

    One person is enough. The input, the expectation, all free text and any unknown fields go; the stratum and the
    history of statuses stay. Someone who can guess a whole input can still confirm the guess against its hash.

    It refuses while a replacement, another case or a file of the folder holds the text or personal data, and names
    each. Redact those cases too, edit those files, or name them with --keep. Run it again to finish an erasure that a
    merge undid.
    """
    from goldkit._govern.redact import redact as erase

    with _changing(dataset) as change:
        erase(change, dict.fromkeys(case_ids), by=by, reason=reason, keep=keep)


@case.command()
@dataset_argument
@_one
@click.option("--reveal", is_flag=True, help="Show protected text. For a reviewed holdout case that is logged.")
@by_option
def show(dataset: Path, case_id: str, reveal: bool, by: str | None) -> None:
    """Tell why a case exists and all that happened to it."""
    from goldkit._govern.show import show as story

    click.echo(story(dataset, case_id, reveal=reveal, by=by))


@case.command("list")
@dataset_argument
@click.option("--status", help="proposed, accepted, disputed, deprecated or excluded.")
@click.option("--stratum", help="Keep this stratum.")
@click.option("--slice", help="Keep this slice.")
@click.option("--policy", metavar="NAME[@VERSION]", help="The cases in use that cite this policy.")
@click.option("--awaiting", metavar="NAME", help="The proposals that this person may review and has not.")
@click.option("--version", help="The dataset version.  [default: the cases as they stand]")
@click.option("--json", "as_json", is_flag=True, help="Print the rows as JSON.")
def list_cases(dataset: Path, version: str | None, as_json: bool, **filters: str | None) -> None:
    """List cases, without their text."""
    from goldkit._dataset.read_dataset import read_dataset
    from goldkit._questions.case_list import case_list

    rows, text = case_list(read_dataset(dataset, version=version), **filters)
    click.echo(json.dumps(rows.to_dicts(), default=str) if as_json else text)
