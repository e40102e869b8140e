"""The command line. Each command imports what it needs only when it runs, so --help is quick."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import click
import typer
import typer.core

from heteromia.cli import (
    audit,
    cache,
    compare,
    fdi,
    heterogeneity,
    inspect,
    release,
    report,
    run,
    serve,
)
from heteromia.errors import InputError, RunCancelled, RunFailed, unknown_name
from heteromia.names import printable

COMMANDS = {
    module.__name__.rpartition(".")[2]: module
    for module in (run, inspect, heterogeneity, fdi, audit, release, compare, report, serve, cache)
}
# Or Typer escapes the brackets of "[default: 64]" for Rich, even with Rich's markup off.
typer.core.HAS_RICH = False
_app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name, _module in COMMANDS.items():
    _app.command(_name, help=_module.__doc__, short_help=_module.__doc__)(_module.command)


@_app.callback(invoke_without_command=True)
def _heteromia(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Measure what a model leaks about its training records when sites differ."""
    if show_version or not context.invoked_subcommand:
        print(version("heteromia") if show_version else context.get_help())
        raise typer.Exit


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 failed, over a limit or changed, 2 bad input, 130 stopped."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return _dispatch(words)
    except InputError as error:
        return _fail(str(error), 2)
    except RunCancelled as error:
        return _fail(str(error), 128 + signal.SIGINT)
    except RunFailed as error:
        for line in "\n".join(getattr(error, "__notes__", ())).splitlines():
            print(printable(line), file=sys.stderr)
        return _fail(str(error), 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(f"{error}. Mend this, and run the command again.{_kept_work()}", 1)
    except MemoryError:
        return _fail("There is not enough memory for this. Use a sample, or fewer --workers.", 1)
    except KeyboardInterrupt:
        return _fail(f"Stopped.{_kept_work()}", 128 + signal.SIGINT)


def _dispatch(words: list[str]) -> int:
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        raise unknown_name("command", words[0], COMMANDS)
    command = typer.main.get_command(_app)
    try:  # not through Typer's own main, which words errors and interruptions for itself
        with command.make_context("heteromia", words) as context:
            command.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "heteromia"
        raise InputError(f"{error.format_message()} See `{path} --help`.") from None
    return 0


def _kept_work() -> str:
    from heteromia.runtime.cache import kept_work

    return kept_work()


def _fail(message: str, status: int) -> int:
    print(f"heteromia: {printable(message)}", file=sys.stderr)
    return status
