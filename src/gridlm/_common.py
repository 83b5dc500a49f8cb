"""What every part of gridlm may use: its error type, how a program ends on an error, and atomic writes."""

import errno
import io
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

INTERRUPTED = 130
# As safetensors and torch.save report it, which is not as an OSError.
_DISK_FULL = r"No space left on device|File too large|Disk quota exceeded|file write failed|unexpected pos \d"


class InputError(ValueError):
    """The user's input cannot be used. The message names the place, the cause and the way out."""


def _explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error.strerror}. No output was written. Free some space, or write to another disk."
    if re.search(_DISK_FULL, str(error)):
        return "The disk is full, and the last output was not written. Free some space, or write to another disk."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}. Check the path, and close what has it open."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Split the input, or use a larger machine."
    return f"{type(error).__name__}: {error}\nSet GRIDLM_DEBUG=1 to see where this happened."


def exit_status(program: Callable[[], object]) -> int | str | None:
    """Run a command or a script. A failure or Ctrl-C ends in one message on standard error, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a code page may lack a character of the user's text
    interruptions = []

    def interrupt(number: int, _: object) -> NoReturn:
        interruptions.append(number)
        raise KeyboardInterrupt

    # A polite kill unwinds as Ctrl-C does, which removes half-written outputs.
    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in heeded}
    status: int | str | None = 0
    try:
        program()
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


@contextmanager
def atomic_path(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, which becomes `target` only if the block succeeds."""
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name[:40]}.", dir=target.parent))
    try:
        yield scratch / target.name
        os.replace(scratch / target.name, target)
    finally:
        shutil.rmtree(scratch)
