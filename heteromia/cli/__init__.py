"""The command line. Each command imports what it needs only when it runs, so --help is quick."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from heteromia.errors import InputError, RunFailed, unknown_name
from heteromia.home import keep_prefect_at_home
from heteromia.names import printable

COMMANDS = (
    "run",
    "inspect",
    "heterogeneity",
    "fdi",
    "audit",
    "compare",
    "report",
    "serve",
    "cache",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="heteromia",
        description=(
            "Measure what a model leaks about its training records when data comes from "
            "different sites."
        ),
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 the run failed or `compare` found a change, 2 bad input."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return _dispatch(words)
    except InputError as error:
        return _fail(str(error), 2)
    except RunFailed as error:
        return _fail(str(error), 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(
            f"{error}. Finished work is in the cache; mend this and run the command again.", 1
        )
    except MemoryError:
        return _fail("There is not enough memory for this. Use a sample, or fewer --workers.", 1)
    except KeyboardInterrupt:
        return _fail("Stopped. The same command carries on from here.", 128 + signal.SIGINT)


def _dispatch(words: list[str]) -> int:
    if words and not words[0].startswith("-") and words[0] not in COMMANDS:
        raise unknown_name("command", words[0], COMMANDS)
    parser = _parser()
    arguments = parser.parse_args(words)
    if arguments.version:
        from importlib.metadata import version

        print(version("heteromia"))
        return 0
    if "execute" not in arguments:
        parser.print_help()
        return 0
    if words[0] in ("run", "serve"):
        keep_prefect_at_home()
    return int(arguments.execute(arguments) or 0)


def _fail(message: str, status: int) -> int:
    print(f"heteromia: {printable(message)}", file=sys.stderr)
    return status
