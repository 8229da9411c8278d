"""The commands that verify and sign release evidence."""

import sys
from pathlib import Path

import click

from goldkit._cli.case import PATH

_MARKS = {True: "ok", False: "FAILED", None: "not checked"}
_dataset = click.option(
    "--dataset", type=click.Path(exists=True, path_type=Path), help="The dataset, unless EVIDENCE is filed in it."
)


@click.command()
@click.argument("evidence", type=PATH)
@click.argument("files", nargs=-1, type=PATH)
@_dataset
def verify(evidence: Path, files: tuple[Path, ...], dataset: Path | None) -> None:
    """Check release evidence against its hashes.

    EVIDENCE is a release report's JSON, any file that was filed with it, or a dataset folder to check all that was
    filed there. FILES are results, ratings, policies or searched material that it should rest on. Exits 1 if anything
    differs.
    """
    from goldkit._govern import evidence_checks

    found = evidence_checks.verify(evidence, files, dataset)
    for name, checks in found.items():
        click.echo(name)
        for sound, message in checks:
            click.echo(f"  {_MARKS[sound]}: {message}")
    sys.exit(int(any(check.sound is False for checks in found.values() for check in checks)))


@click.command()
@click.argument("evidence", type=PATH)
@click.option("--by", required=True, metavar="NAME", help="Who decided.")
@click.option("--decision", required=True, help='What they decided, such as "promote to staging".')
@click.option("--rationale", required=True, help="Why. It is kept for good, so quote no case in it.")
@_dataset
def sign(evidence: Path, by: str, decision: str, rationale: str, dataset: Path | None) -> None:
    """Add a person's decision to filed evidence.

    EVIDENCE is any file of the evidence, or a dataset folder to sign its latest. The evidence must verify, and is not
    changed: the signature is a new file beside it, and an entry in the log. Several people may sign.
    """
    from goldkit._govern import evidence_signature

    record, path = evidence_signature.sign(evidence, by=by, decision=decision, rationale=rationale, dataset=dataset)
    click.echo(f"Signed {record['filed_as']}, in which the gate said: {record['headline']}")
    if record["exit_code"]:
        click.echo("The gate blocked this release, and a signature does not change that.")
    click.echo(f"Next: commit {path} and the log. goldkit verify lists the signatures.")


COMMANDS: list[click.Command] = [verify, sign]
