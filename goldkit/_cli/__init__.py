"""The command line: arguments and exit codes, nothing else.

Commands import what they need when they run, so that `--help` is quick.
"""

import errno
import inspect
import io
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from goldkit import __version__
from goldkit._cli import dataset, evidence, reports, splits
from goldkit._findings import GoldkitError
from goldkit._reports.kernel import tune_process

_UNWRITABLE = (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF)


def _say(message: str) -> None:
    """Standard error may be what cannot be written, and then the exit code has to speak alone."""
    with suppress(OSError):
        click.echo(message, err=True)


@contextmanager
def _exit_codes() -> Iterator[None]:
    """Click would exit with 1, the code of a failed gate, on a closed pipe or an EOFError."""
    try:
        yield
    except GoldkitError as error:
        _say(f"Error: {error}")
        raise click.exceptions.Exit(2) from None
    except KeyboardInterrupt:
        _say("Interrupted.")
        raise click.exceptions.Exit(130) from None
    except (OSError, EOFError) as error:
        _say(_failure(error))
        raise click.exceptions.Exit(2) from None


def _failure(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in _UNWRITABLE and not error.filename:
        return (
            f"Error: Cannot write the output: {error.strerror}.\n"
            "Send it somewhere else. Any change that the command had already saved is kept."
        )
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Error: goldkit failed unexpectedly, with {type(error).__name__}: {error}\n"
        f"This says nothing about your data. Please report it, with {Path(frame.filename).name}:{frame.lineno}."
    )


class _Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["words"] = [*args]
        # --help and --version print here.
        with _exit_codes():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exit_codes():
            return super().invoke(ctx)


def _flags_first(command: click.Command) -> click.Command:
    """Have `--help` give a command's first paragraph, then its flags, and then its rules."""
    command.help, _, command.epilog = inspect.cleandoc(command.help or "").partition("\n\n")
    if isinstance(command, click.Group):
        for each in command.commands.values():
            _flags_first(each)
    return command


@click.group(
    cls=_Commands,
    commands=[*reports.COMMANDS, *map(_flags_first, [*dataset.COMMANDS, *splits.COMMANDS, *evidence.COMMANDS])],
    context_settings={"max_content_width": 110},
)
@click.version_option(__version__, prog_name="goldkit")
def cli() -> None:
    """What a golden evaluation set can and cannot show.

    Exit codes: 0 done, 1 a check or gate failed, 2 the command could not do its work, as on bad input or usage,
    3 a gate was inconclusive and blocks.
    """


def main() -> None:
    tune_process()
    # A scheduler stops a job with SIGTERM; treating it as an interrupt lets kernels and part-written files be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.stdout is None:
        _say("Error: Cannot write the output: standard output is closed.")
        sys.exit(2)
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Unbuffered, as under PYTHONUNBUFFERED, a write that is cut short raises nothing.
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)
    streams = [stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    try:
        # On Windows click would expand a glob, which the readers do themselves, and with it --set text such as "*".
        cli(prog_name="goldkit", windows_expand_args=False)
    except SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        _say(_failure(error))
        sys.exit(2)
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:
                # Python would try again as it exits, and then exit with 120.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
                sys.exit(2)
