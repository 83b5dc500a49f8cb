"""The two kinds of bad input that a source of several files treats differently from a damaged file."""

from collections.abc import Sequence

from gridlm._common import InputError


class AmbiguousError(InputError):
    """A file can be read in more than one way. Only the user can say which, so this stops every file."""


class NoReadingsError(InputError):
    """A file or sheet is sound but holds something else, such as notes or labels."""


def listed(names: Sequence[str], most: int = 6) -> str:
    """Quote the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:40]) for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
