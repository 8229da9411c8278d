"""The commands that keep a dataset folder: init, sample, check, tag, diff, merge, repair, false-alarm and schema."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from goldkit._cli.case import (
    PATH,
    by_option,
    case,
    column_option,
    dataset_argument,
    prefix_option,
    required_by,
    tally,
    tell,
)
from goldkit._findings import count, listing

_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


@click.command()
@dataset_argument
@click.option("--from", "source", type=PATH, metavar="FILE", help="Adopt this file's cases.")
@column_option()
@prefix_option
def init(dataset: Path, source: Path | None, columns: dict[str, str], id_prefix: str) -> None:
    """Start a dataset folder, empty or around existing cases.

    It writes the contract, and templates for the labelling guide, the adjudication runbook and the policies.

    Adopted cases keep their statuses. A missing reviewer or source is then only a warning, so that you can mend the
    set over time. A case whose adjudication is pending waits for goldkit case resolve.
    """
    from goldkit._dataset.case_table import Layout
    from goldkit._govern.init import init as start

    if (columns or id_prefix) and not source:
        raise click.UsageError("--column and --id-prefix apply only with --from.")
    made = start(dataset, source, layout=Layout(columns, id_prefix))
    held = f"{count(len(made.cases), 'case')} ({len(made.accepted):,} accepted)" if made.cases else "no cases yet"
    click.echo(f"Made {dataset}, with {held}.")
    then = "goldkit case review" if made.cases else "goldkit sample or goldkit case propose"
    if made.accepted:
        then = "goldkit check and goldkit tag"
    click.echo(f"Next: fill in goldkit.toml and the guides, then run {then}.")
    tell(made.findings)


@click.command()
@dataset_argument
@click.option("--against", multiple=True, metavar="PATH", help="Prompts or training data that must hold no case.")
@click.option("--use", metavar="few_shot|training|prompt_debugging", help="What that material is for.")
@_json
def check(dataset: Path, against: tuple[str, ...], use: str | None, as_json: bool) -> None:
    """List every fault of a dataset, and exit with 1 if any is an error.

    DIR may also be a bare file of cases. Repeat --against for several files or folders.
    """
    from goldkit._questions.check import check as check_dataset

    result = check_dataset(dataset, against=against or None, use=use)
    click.echo(result.to_json() if as_json else repr(result))
    sys.exit(result.exit_code)


@click.command()
@dataset_argument
@click.option("--version", help="A version such as 2.0.0, or major, minor or patch.  [default: the least that fits]")
@by_option
def tag(dataset: Path, version: str | None, by: str | None) -> None:
    """Freeze the dataset as a new version.

    The bump is computed from what changed, and a smaller one is refused. It exits with 1 if the check fails.

    The first version is 1.0.0, unless adopted cases are already numbered. A major version warns when it shares fewer
    than 20 cases, or under half, with the last one, since a bridge then says little. Hidden files in guides/ are not
    copied.
    """
    from goldkit._govern.store import transaction
    from goldkit._govern.tag import FailedCheck
    from goldkit._govern.tag import tag as freeze

    try:
        with transaction(dataset) as change:
            version = freeze(change, by=by, version=version)
    except FailedCheck as error:
        click.echo(str(error), err=True)
        sys.exit(1)
    frozen = change.dataset
    click.echo(f"Tagged {version}: {count(len(frozen.accepted), 'accepted case')}, hash {frozen.hash[:12]}.")
    tell(change.findings)


@click.command()
@dataset_argument
@click.option("--old", metavar="VERSION", help="The earlier version.  [default: the one before --new]")
@click.option("--new", metavar="VERSION", help="The later version.  [default: the cases as they stand]")
@click.option("--show-text/--no-show-text", default=None, help="Show cases' text.  [default: unless it is protected]")
@_json
def diff(dataset: Path, old: str | None, new: str | None, show_text: bool | None, as_json: bool) -> None:
    """List what changed between two versions: cases, the contract and the guides."""
    from goldkit._questions.diff import diff as compare_versions

    result = compare_versions(dataset, old=old, new=new, show_text=show_text)
    click.echo(result.to_json() if as_json else repr(result))


@click.command()
@dataset_argument
@click.option("--ours", multiple=True, metavar="ID|VERSION", help="Settle this real conflict as HEAD has it.")
@click.option("--theirs", multiple=True, metavar="ID|VERSION", help="Settle this one as the other branch has it.")
def merge(dataset: Path, ours: tuple[str, ...], theirs: tuple[str, ...]) -> None:
    """Resolve a dataset folder after git merge or git rebase has stopped on it.

    Verdicts from both branches count together, and no review, dispute or exposure is lost, even with --ours or
    --theirs. It needs no git configuration, and also resolves conflict markers that were committed by mistake.

    It stages what it resolves, then runs the check. It exits with 1 if a conflict needs a person or the check finds an
    error, and names it. Ours is HEAD, which in a rebase is the branch that you rebase onto.
    """
    from goldkit._govern.merge import RealConflict
    from goldkit._govern.merge import merge as resolve

    try:
        outcome = resolve(dataset, ours=ours, theirs=theirs)
    except RealConflict as error:
        click.echo(str(error), err=True)
        sys.exit(1)
    if outcome.resolved:
        click.echo(f"Resolved {listing(outcome.resolved)}.")
    if outcome.combined:
        click.echo(f"Both branches changed {count(len(outcome.combined), 'case')}.")
        click.echo(tally(outcome.combined))
    tell(outcome.findings)
    if outcome.left:
        click.echo(
            f"Still in conflict: {listing(outcome.left, 30)}.\nEdit each, or keep one side's with git checkout --ours "
            "FILE, and git add it. Evidence is sealed: keep all its files from one side, and run the other gate again.",
            err=True,
        )
        sys.exit(1)
    if outcome.errors:
        click.echo("No conflict is left, but the check fails. Mend this before you commit.", err=True)
        tell(outcome.errors)
        sys.exit(1)
    if outcome.resolved:
        click.echo("Finish with git commit, or git rebase --continue. goldkit tag then freezes both sides' changes.")
    else:
        click.echo(f"Nothing in {dataset} is in conflict.")


@click.command()
@dataset_argument
@required_by
def repair(dataset: Path, by: str) -> None:
    """Settle a folder whose cases, log and versions disagree.

    It finishes every erasure, sets aside reviews that the log lacks, and restores deleted cases from the versions. A
    case whose status is told in two ways goes back to review, leaves, or is disputed; none is accepted. Each step is
    logged. It exits with 1 if the check still finds an error.

    It cannot bring back a step that both the cases and the log lost, as in a merge by hand or with -X ours. While you
    can, undo such a merge and make it again with goldkit merge.
    """
    from goldkit._govern.repair import repair as settle
    from goldkit._govern.store import transaction
    from goldkit._questions.check import check as check_dataset

    with transaction(dataset) as change:
        before = dict(change.cases)
        settle(change, by=by)
    changed = [one for name, one in change.cases.items() if one is not before.get(name)]
    click.echo(f"Repaired {listing(sorted(change.files()))}." if change.files() else "There is nothing to repair.")
    if changed:
        click.echo(tally(changed, before))
    result = check_dataset(dataset)
    tell([*change.findings, *(finding for finding in result.findings if finding.severity == "error")])
    sys.exit(result.exit_code)


@click.command()
@click.argument("source", metavar="FILE")
@click.option("--out", required=True, type=PATH, metavar="SHEET", help="A new .csv or .jsonl file.")
@click.option("--per-stratum", type=click.IntRange(1), metavar="N", help="Draw this many from each stratum.")
@click.option("--dataset", type=PATH, metavar="DIR", help="Skip what this dataset holds.")
@column_option()
@click.option("--plan", type=PATH, metavar="FILE", help="Draw what sizing advises: its JSON, or its allocation table.")
@click.option("--gaps", type=click.IntRange(1), metavar="N", help="Pick this many to fill the gaps of --dataset.")
@click.option("--semantic", is_flag=True, help="With --gaps, compare by meaning. Needs the extra goldkit[semantic].")
@click.option("--model", metavar="NAME|FOLDER", help="The embedding model for that.")
@click.option("--not-in", multiple=True, metavar="PATH", help="Skip what this holds, such as training data. Repeat it.")
@click.option("--seed", default=0, show_default=True, metavar="NUMBER", help="The seed of the draw.")
@prefix_option
def sample(source: str, out: Path, **options: Any) -> None:
    """Draw draft cases from production data, into a sheet for people to complete.

    FILE needs a column input, and may have stratum, group, id and date; --column names your own. Its other columns
    stay off the sheet, except task. The row or its id becomes provenance.ref, and date becomes provenance.captured.
    Card and bank account numbers are masked, a group that looks like personal data becomes a digest, and you are warned
    of email addresses and phone numbers.

    The draw takes one row from each group before a second from any, and never one input twice, exactly or nearly. So
    it is not a simple random sample of the traffic. Inputs are compared as in the leakage report, which can miss a
    rewording, and tells apart messages that share a template and differ in the rest, such as an order number.

    With --gaps nothing is drawn at random. The drafts are the messages that the coverage report picks, the best first,
    and provenance.selection says so. Proposed cases count as held, so a second run moves on to other gaps.

    A draft's id is t-, or --id-prefix, and ten digits of its input's hash. So two branches never give one id to
    different cases, and a case that was masked or redacted is not drawn again.

    In CSV, text that a spreadsheet would run or reformat stands behind an apostrophe. goldkit removes it on reading a
    table with the columns input, status, provenance.source and provenance.ref.
    """
    from goldkit._govern.sample import sample as draw

    summary, findings = draw(source, out, **options)
    click.echo(summary)
    tell(findings)


@click.command("false-alarm")
@dataset_argument
@click.option("--case", "case_id", required=True, metavar="ID", help="The case that matched.")
@click.option("--other", required=True, metavar="PLACE", help="The other case, outside id, or file and line.")
@click.option("--kind", required=True, type=click.Choice(["exact", "contained", "near", "semantic"]), help="The match.")
@click.option("--text-hash", metavar="HASH", help="The hash of the outside text. Without it, the place is cleared.")
@click.option("--reason", required=True, help="Why it is harmless, for the record.")
def false_alarm(dataset: Path, case_id: str, **entry: Any) -> None:
    """Record in goldkit.toml that a leakage match is harmless.

    The leakage report gives this command for each pair.
    """
    from goldkit._govern.false_alarm import record_false_alarm
    from goldkit._govern.store import transaction

    with transaction(dataset) as change:
        is_new = record_false_alarm(change, case_id, **entry)
    click.echo("Recorded. A gate sees it after goldkit tag." if is_new else "It is recorded already.")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a case."""
    from goldkit._dataset.case import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


COMMANDS: list[click.Command] = [init, sample, check, tag, diff, merge, repair, false_alarm, schema, case]
