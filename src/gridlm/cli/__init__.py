"""The `gridlm` command. Each subcommand parses its options, calls one function of the package, and prints."""

import errno
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Annotated, NoReturn

import typer

from gridlm._common import InputError
from gridlm.cli.printing import say, warn

INTERRUPTED = 130
# Each is a function in the module of its name.
COMMANDS = (
    "demo", "suggest", "classify", "evaluate", "extract", "adapt", "draft", "cases", "dataset", "experiments",
    "publish", "bundle",
)  # fmt: skip

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name in COMMANDS:
    if find_spec(f"gridlm.cli.{name}"):
        app.command()(getattr(import_module(f"gridlm.cli.{name}"), name))


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gridlm {version('gridlm')}")
        raise typer.Exit


@app.callback()
def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Label a few days of a meter, and get every other day classified."""
    from transformers.utils import logging

    logging.disable_progress_bar()


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error.strerror}. No output was written. Free some space, or write to another disk."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}. Check the path, and close what has it open."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Split the input, or use a larger machine."
    return f"{type(error).__name__}: {error}\nSet GRIDLM_DEBUG=1 to see where this happened."


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line. Every failure ends in one message and a non-zero exit."""
    # A polite kill unwinds as Ctrl-C does, which removes half-written outputs.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="gridlm")
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            warn("Interrupted. Unfinished outputs were discarded.")
        raise
    except Exception as error:
        if os.environ.get("GRIDLM_DEBUG"):
            raise
        warn(f"Error: {_explain(error)}")
    finally:
        signal.signal(signal.SIGTERM, previous)
    sys.exit(1)
