"""The `gridlm` command. Each subcommand parses its options, calls one function of the package, and prints."""

# Nothing slow is imported here, so that `main` is already in charge when an early Ctrl-C comes.
import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from gridlm._common import exit_status
from gridlm._registration import with_transformers

# Each is a function in the module of its name.
COMMANDS = (
    "demo", "suggest", "classify", "evaluate", "extract", "adapt", "draft", "cases", "dataset", "experiments",
    "publish", "bundle",
)  # fmt: skip


def _show_only_downloads() -> None:
    """Loading weights takes a moment and needs no progress bar. A first download does."""
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
    from transformers.utils import logging

    wanted = sys.stderr.isatty() and not are_progress_bars_disabled()
    logging.disable_progress_bar()
    if wanted:
        enable_progress_bars()


def _run(arguments: Sequence[str]) -> None:
    from gridlm.cli.app import build_app

    with_transformers(_show_only_downloads)
    build_app(arguments)(arguments, prog_name="gridlm")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line. Every failure ends in one message and a non-zero exit."""
    if arguments is not None:
        sys.exit(exit_status(lambda: _run(arguments)))
    # The libraries make a million lasting objects, which the collector would search again and again, and at exit.
    gc.set_threshold(50_000)
    status = exit_status(lambda: _run(sys.argv[1:]))
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(status)
