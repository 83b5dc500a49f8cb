"""The Typer application that holds the subcommands."""

from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from gridlm.cli import COMMANDS
from gridlm.cli.printing import say


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gridlm {version('gridlm')}")
        raise typer.Exit


def _overview(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Classify load curves from a few labelled days, and draft maintenance strategies from fault reports."""


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that is asked for is imported, or else all of them."""
    app = typer.Typer(callback=_overview, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        app.command()(getattr(import_module(f"gridlm.cli.{name}"), name))
    return app
