"""The commands that make reports."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from goldkit._files.paste import advising
from goldkit._reports.catalog import EXAMPLE_PLAN, notebook_path, report_names
from goldkit._reports.declaration import TIMEOUT, Parameter, declaration

_FOLDER = click.Path(file_okay=False, path_type=Path)
_EVERYDAY = (
    *("runs", "ratings", "dataset", "baseline", "candidate", "humans", "judges", "traffic", "against", "policy"),
    *("effect", "system", "alarm", "out"),
)
_READING = (
    *("columns", "systems", "metric", "metrics", "format", "encoding", "date", "split", "scale", "pass_at"),
    *("lower_is_better", "errors"),
)


def _out(default: str, text: str = "The folder to write to.") -> click.Option:
    return click.Option(["--out"], type=_FOLDER, default=default, show_default=True, metavar="DIR", help=text)


class _Report(click.Command):
    """Its help starts with the few flags that most runs need. Of a user's own notebook, any flag may be one."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], "More options": [], "How to read the results": []}
        everyday, more, reading = sections.values()
        is_own = self.name not in report_names()
        for flag in self.get_params(ctx):
            record = flag.get_help_record(ctx)
            if record is None:
                continue
            if flag.name in _READING:
                reading.append(record)
            elif flag.name in _EVERYDAY or is_own:
                everyday.append(record)
            else:
                more.append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


class _Reports(click.Group):
    """A command per notebook, with a flag per parameter."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return report_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        title, parameters = declaration(notebook_path(cmd_name))

        def run(out: Path, **flags: Any) -> None:
            from goldkit._reports.render import render

            given = {key: value for key, value in flags.items() if value not in (None, ())}
            with advising(ctx.meta["words"]):
                done = render(cmd_name, out=out, **given)
            click.echo(done.headline + (f"\nNext: {done.next_step}" if done.next_step else ""))
            click.echo(f"Wrote {done.html}", err=True)
            ctx.exit(done.exit_code)

        options: list[click.Parameter] = [
            *map(_option, parameters.values()),
            _out("reports"),
            click.Option(["--timeout"], default=TIMEOUT, show_default=True, metavar="SECONDS", help="Time to allow."),
        ]
        return _Report(cmd_name, callback=run, params=options, help=title, short_help=title)


def _option(parameter: Parameter) -> click.Option:
    """Values stay text here; the declaration's types convert them."""
    kind = parameter.options[0]
    default = "" if parameter.default is None or parameter.default is False else f"  [default: {parameter.default}]"
    text = f"{parameter.help}{' Repeat the flag for several.' if parameter.container else ''}{default}"
    if kind is bool:
        switch = f"{parameter.flag}/--no-{parameter.flag[2:]}"
        return click.Option([switch, parameter.name], default=None, help=text)
    if parameter.is_path:
        metavar = "PATH"
    elif parameter.container is dict:
        metavar = "NAME=VALUE"
    elif get_origin(kind) is Literal:
        metavar = "|".join(map(str, get_args(kind)))
    else:
        metavar = "NUMBER" if kind in (int, float) else "TEXT"
    return click.Option(
        [parameter.flag, parameter.name], multiple=parameter.container is not None, metavar=metavar, help=text
    )


@click.group(cls=_Reports, subcommand_metavar="NAME [FLAGS]")
def report() -> None:
    """Make one report: NAME.html, NAME.json and the executed NAME.ipynb.

    NAME is one of those below, or the path of your own notebook. `goldkit report NAME --help` lists its flags.
    """


@click.command(params=[_out("reports", "The folder in which to make the dated folder.")])
@click.argument("plan", type=click.Path(dir_okay=False, path_type=Path), metavar="PLAN.toml")
@click.pass_context
def run(ctx: click.Context, plan: Path, out: Path) -> None:
    """Run a plan's reports into a dated folder, with an index and a summary.md of what is new.

    DIR/index.html is the page to bookmark: each plan's latest decision, and its earlier runs.
    One failure or missing input does not stop the rest.
    The exit code is the worst of the reports': 2, then 1, then 3.
    """
    from goldkit._reports.batch import run_dated

    with advising(["run"]):
        outcome = run_dated(plan, out, _tell)
    click.echo(f"Wrote {outcome.page}")
    ctx.exit(outcome.exit_code)


@click.command(params=[_out("reports/demo")])
@click.pass_context
def demo(ctx: click.Context, out: Path) -> None:
    """Make every report on the simulated example, with an index."""
    from goldkit._reports.batch import run_plan
    from goldkit._reports.plan import read_plan

    outcome = run_plan(read_plan(EXAMPLE_PLAN), out, _tell)
    click.echo(f"Open {outcome.page}")
    # The example's gate is meant to fail, so only a report that could not be made is a failure of the demo.
    ctx.exit(2 if outcome.exit_code == 2 else 0)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[DIR] [JUPYTERLAB OPTIONS]")
def lab(words: tuple[str, ...]) -> None:
    """Open JupyterLab on your own copies of the notebooks and the example.

    DIR is goldkit-lab unless given. Files that are already there are never overwritten.
    """
    from goldkit._reports.lab import copy_notebooks, open_lab

    folder, *options = words if words and not words[0].startswith("-") else ("goldkit-lab", *words)
    for kept in copy_notebooks(Path(folder)):
        click.echo(f"Kept your {kept}. To get goldkit's current one, move yours away.", err=True)
    open_lab(Path(folder), options)


def _tell(entry: Mapping[str, Any]) -> None:
    failed = entry["exit_code"] == 2
    text = f"could not be made. {entry['headline']} {entry['next_step']}" if failed else entry["headline"]
    click.echo(f"{entry['name']}: {text}", err=failed)


COMMANDS: list[click.Command] = [report, run, demo, lab]
