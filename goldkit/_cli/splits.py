"""The commands that stand between a dataset and a harness: split, export and grade."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from goldkit._cli.case import PATH, by_option, column_option, dataset_argument, tell
from goldkit._files.paste import advising

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@dataset_argument
@click.option("--validation", type=float, metavar="NUMBER", help="Its share.  [default: the last used, or 0.2]")
@click.option("--holdout", type=float, metavar="NUMBER", help="Its share.  [default: the last used, or 0.2]")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--rotate", is_flag=True, help="First move exposed holdout groups to development.")
@click.option("--exposures", type=click.IntRange(1), metavar="N", help="How many wear a group out.  [default: 1]")
@click.option("--seed", default=0, show_default=True, metavar="NUMBER", help="The seed of the groups' order.")
@by_option
def split(dataset: Path, rotate: bool, exposures: int | None, **options: Any) -> None:
    """Assign new cases to development, validation and holdout.

    Each proposed, accepted or disputed case with no split gets one. A case that has a split keeps it, and goldkit
    check fails on a move by hand.

    A new case joins its group, the case that it replaces, and its duplicates and near-duplicates. Where duplicates'
    groups are already in different splits, the groups win and you are warned.

    New groups come in an order drawn from --seed, and each goes to the split that is furthest below its share in the
    group's strata. One with a case that allows training, few-shot use or prompt debugging goes to development.

    A rotation moves a group with its duplicates and deprecated cases, and warns of each stratum left with no holdout.
    """
    from goldkit._govern.split import split as split_cases
    from goldkit._govern.store import transaction

    if exposures and not rotate:
        raise click.UsageError("--exposures applies only with --rotate.")
    with transaction(dataset) as change:
        summary = split_cases(change, rotate_at=(exposures or 1) if rotate else None, **options)
    click.echo(summary)
    tell(change.findings)


@click.command()
@dataset_argument
@click.option("--out", type=_FILE, help="The .jsonl file to write.  [default: standard output]")
@click.option("--use", help="What the cases are for, such as release_gate, few_shot or training.")
@click.option("--split", "splits", multiple=True, help="Keep this split. Repeat the flag for several.")
@click.option("--version", help="The dataset version.  [default: the newest]")
@click.option("--ids", type=_FILE, help="Keep these cases: an id a line, or a table or report's JSON with case_id.")
@click.option("--skip-forbidden", is_flag=True, help="Leave out the cases that forbid the use, rather than refuse.")
@click.option("--sensitivity", help="The highest to include: synthetic, public, internal or confidential.")
@click.option("--hashes", is_flag=True, help="Write each case's id, version and hash, and no content.")
@by_option
def export(dataset: Path, out: Path | None, **options: Any) -> None:
    """Write the accepted cases for a harness, as JSON Lines.

    Each row has case_id, version, hash, lifecycle_state, task, stratum, slices, group, split, sensitivity, input and
    expected. Redacted cases are left out. An old version is exported as it was, under the stricter of its protections
    then and now. A case that states no sensitivity counts as internal, and one with an unknown word as confidential.
    Without --use, no use is checked.

    Holdout and confidential cases are left out and counted unless you ask. --use release_gate or model_upgrade_gate
    asks for both, --split holdout for the holdout, and --sensitivity confidential for the confidential ones outside it.

    An export of holdout cases is logged before any content is written; a bare file has no log, and warns of that.
    --hashes is no exposure.
    """
    from goldkit._govern.export import export as export_cases

    summary, findings = export_cases(dataset, out or sys.stdout.buffer, **options)
    click.echo(summary, err=True)
    tell(findings)


@click.command()
@dataset_argument
@click.argument("outputs", nargs=-1, required=True, type=PATH)
@click.option("--out", type=_FILE, help="The .csv or .jsonl file to write.  [default: CSV on standard output]")
@column_option("case_id=task+item_id")
@click.option(
    "--extract",
    multiple=True,
    metavar="STEP",
    help="Take the answer out of each output first: json, choice, last_number, after_reasoning or pattern=REGEX. "
    "Repeat the flag for several steps.",
)
@click.option("--version", help="Grade every row against this version.  [default: the one that it names]")
@click.option("--format", help="The harness that wrote a log: inspect, lm-eval, promptfoo or deepeval; or table.")
@click.option("--metric", help="For an lm-eval log with several filters, the measure whose outputs to grade.")
@click.option("--encoding", help="The encoding of output files that are not Unicode, such as gbk.")
@click.option("--checks", type=_FILE, help="Your Python file, whose functions the check oracles name. It is run.")
@click.option("--ratings", multiple=True, type=PATH, help="Pass/fail labels for rubric and judgment cases.")
@click.option("--humans", multiple=True, help="The raters, or columns, that are people. Repeat the flag for several.")
@click.option("--judges", multiple=True, help="The raters, or columns, that are judges. Repeat the flag for several.")
@click.option("--pass-at", type=float, metavar="NUMBER", help="The rating from which a criterion passes.")
def grade(dataset: Path, outputs: tuple[Path, ...], out: Path | None, columns: dict[str, str], **flags: Any) -> None:
    """Score a table of case_id and output, or a harness's log, against the cases' oracles.

    The result is a table that every report reads, with the reason for each failure.
    """
    from goldkit._govern.grade import grade_files

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    raters: dict[str, Any] = {name: given.pop(name) for name in ("humans", "judges", "pass_at") if name in given}
    if "extract" in given:
        given["extract"] = [step for text in given["extract"] for step in _extract_steps(text)]
    if raters and "ratings" not in given:
        raise click.UsageError("--humans, --judges and --pass-at apply only with --ratings.")
    with advising(click.get_current_context().meta["words"]):
        target = out or sys.stdout.buffer
        summary, findings = grade_files(dataset, outputs, target, columns=columns, raters=raters, **given)
    click.echo(summary, err=True)
    tell(findings)


def _extract_steps(text: str) -> list[Any]:
    """The steps in one --extract flag, which may also be written as in an oracle."""
    if text.startswith("pattern="):
        return [{"pattern": text.removeprefix("pattern=")}]
    if not text.startswith(("{", "[")):
        return list(text.split(","))
    try:
        steps = json.loads(text)
    except ValueError:
        raise click.UsageError(f"--extract {text} is not JSON. Write a pattern as --extract 'pattern=REGEX'.") from None
    return steps if isinstance(steps, list) else [steps]


COMMANDS: list[click.Command] = [split, export, grade]
