"""Kinds of bad input that the readers tell apart, and the pieces of their messages."""

from collections.abc import Sequence
from pathlib import Path

from gridlm._common import InputError


class AmbiguousError(InputError):
    """A file can be read in more than one way. Only the user can say which, so this stops every file."""


class NoReadingsError(InputError):
    """A file or sheet is sound but holds something else, such as notes or labels."""


class Cause(str):
    """Why a day or a meter is not judged. It is the English text, and keeps what a report needs to translate it."""

    key: str
    facts: dict[str, object]

    def __str__(self) -> str:
        return self  # so that it survives as the message of an exception


def cause(key: str, english: str, **facts: object) -> Cause:
    text = Cause(english.format(**facts))
    text.key, text.facts = key, facts
    return text


def unusable(key: str, english: str, **facts: object) -> InputError:
    """The error that sets one meter aside."""
    return InputError(cause(key, english, **facts))


def refuse_size(path: Path, size: int, limit: int, verb: str = "is") -> None:
    if size > limit:
        raise InputError(
            f"{path} {verb} {size / 2**20:,.0f} MiB, over the limit of {limit / 2**20:,.0f} MiB. "
            "Split it into several files, or convert it to Parquet."
        )


def listed(names: Sequence[str], most: int = 6) -> str:
    """Quote the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name[:40]) for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
