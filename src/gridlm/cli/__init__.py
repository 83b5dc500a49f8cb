"""The `gridlm` command. Each subcommand parses its options, calls one function of the package, and prints."""

# Nothing slow is imported here, so that `main` is already in charge when an early Ctrl-C comes.
import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from gridlm._common import InputError
from gridlm._registration import with_transformers

INTERRUPTED = 130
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


def _run(arguments: Sequence[str]) -> int | str | None:
    """The exit status of a command line."""
    interruptions = []

    def interrupt(number: int, _: object) -> NoReturn:
        interruptions.append(number)
        raise KeyboardInterrupt

    # A polite kill unwinds as Ctrl-C does, which removes half-written outputs.
    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in heeded}
    status: int | str | None = 0
    try:
        from gridlm.cli.app import build_app

        with_transformers(_show_only_downloads)
        build_app(arguments)(arguments, prog_name="gridlm")
    except SystemExit as stop:
        status = stop.code
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        # A library that is interrupted while it is imported reports some other error.
        status = INTERRUPTED if interruptions else 1
        if os.environ.get("GRIDLM_DEBUG"):
            raise
        if not interruptions:
            print(f"Error: {_explain(error)}", file=sys.stderr)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if status == INTERRUPTED:
        print("Interrupted. Unfinished outputs were discarded.", file=sys.stderr)
    return status


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line. Every failure ends in one message and a non-zero exit."""
    if arguments is not None:
        sys.exit(_run(arguments))
    # The libraries make a million lasting objects, which the collector would search again and again, and at exit.
    gc.set_threshold(50_000)
    status = _run(sys.argv[1:])
    gc.freeze()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(status)
