"""The text files of a public archive, whether it is a folder, a zip file, one file or an address."""

import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen
from zipfile import BadZipFile, ZipFile

from gridlm._common import InputError

MAX_BYTES = 2**32  # of a download, and of the files wanted from an archive once they are unpacked
TIMEOUT_SECONDS = 30


class PublicFile(NamedTuple):
    place: str  # for messages
    match: re.Match[str]  # of its path
    size: int
    read: Callable[[], bytes]

    def text(self) -> str:
        return self.read().decode("utf-8-sig", errors="replace")


def _download(url: str, target: Path) -> None:
    with target.open("wb") as file:
        for chunk in _chunks(url):
            file.write(chunk)
            _refuse_size(url, file.tell())


def _chunks(url: str) -> Iterator[bytes]:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
            _refuse_size(url, int(reply.headers.get("Content-Length", 0)))
            yield from iter(lambda: reply.read(2**20), b"")
    except (OSError, HTTPException) as error:
        raise InputError(
            f"{url} could not be downloaded ({error}). Check the name, or fetch it elsewhere and give the zip file "
            "or its folder."
        ) from None


def _refuse_size(place: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{place} holds more than the limit of {MAX_BYTES / 2**30:g} GiB. Give a part of it.")


def _on_disk(path: Path, wanted: re.Pattern[str]) -> list[PublicFile]:
    return [
        PublicFile(str(file), match, file.stat().st_size, file.read_bytes)
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if (match := wanted.search(file.absolute().as_posix())) and file.is_file()
    ]


def _in_zip(archive: ZipFile, place: str, wanted: re.Pattern[str]) -> list[PublicFile]:
    members = sorted(archive.infolist(), key=lambda member: member.filename)
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{place} has a password. Unpack it, and give the folder.")
    return [
        PublicFile(f"{place}, {member.filename}", match, member.file_size, partial(archive.read, member))
        for member in members
        if (match := wanted.search(member.filename))
    ]


def _is_address(source: str | os.PathLike[str]) -> bool:
    return isinstance(source, str) and source.startswith(("http://", "https://"))


@contextmanager
def public_files(source: str | os.PathLike[str], wanted: re.Pattern[str], example: str) -> Iterator[list[PublicFile]]:
    """The files whose paths match `wanted`, such as `example`. An address must be that of a zip file."""
    place, path = os.fspath(source), Path(source)
    with ExitStack() as stack:
        if _is_address(source):
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gridlm-")), "download.zip")
            _download(place, path)
        elif not path.exists():
            raise InputError(f"{place}: there is no such file or folder. Check the path.")
        try:
            if path.suffix.lower() == ".zip" and path.is_file():
                files = _in_zip(stack.enter_context(ZipFile(path)), place, wanted)
            else:
                files = _on_disk(path, wanted)
            if not files:
                raise InputError(f"{place} has no file named like {example}. Give the archive's folder or zip file.")
            _refuse_size(place, sum(file.size for file in files))
            yield files
        except (BadZipFile, zlib.error) as error:
            raise InputError(f"{place} is no zip file, or is cut short ({error}). Download it again.") from None
