"""Walks an archive of reports, reads each file by what it holds, and names what cannot be read."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import olefile

from gridlm._common import InputError
from gridlm.datasets_scripts.case_columns import Row
from gridlm.datasets_scripts.case_rows import ROW_ENDINGS, read_rows, read_text
from gridlm.datasets_scripts.grids import first_bytes
from gridlm.datasets_scripts.markdown_text import text_paragraphs
from gridlm.datasets_scripts.paragraphs import Paragraph, tidy_paragraphs
from gridlm.datasets_scripts.pdf_files import read_pdf
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.report_words import FAULT, STRATEGY
from gridlm.datasets_scripts.word_files import read_docx, read_old_word

MAX_FILE_BYTES = 2**29
TEXT_ENDINGS = (".txt", ".md", ".markdown")
WORD_ENDINGS = (".docx", ".doc", ".wps", ".rtf", ".odt")


class Skipped(NamedTuple):
    source: str
    reason: str


@dataclass(frozen=True)
class Document:
    """A file, or a row that holds a whole report."""

    source: str
    paragraphs: list[Paragraph]
    fields: dict[str, str] = field(default_factory=dict)  # what its row says of it

    @cached_property
    def id(self) -> str:
        return self.fields.get("id") or digest(*(paragraph.text for paragraph in self.paragraphs))


def digest(*texts: str) -> str:
    """An id for some text. It starts with a letter, since a spreadsheet would take 12345e678901 for a number."""
    return "c" + hashlib.sha256("".join("\0".join(texts).split()).encode(errors="replace")).hexdigest()[:11]


def list_files(sources: Sequence[Path]) -> list[Path]:
    """The files named and those in the folders named, each once, without hidden files and Word's lock files."""
    files: dict[str, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source} does not exist. Check the path.")
        for path in _walk(source) if source.is_dir() else [source]:
            files.setdefault(os.path.realpath(path), path)
    return list(files.values())


def _walk(folder: Path) -> list[Path]:
    found: list[Path] = []
    hidden = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(hidden)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found.extend(Path(parent, name) for name in (*names, *links) if not name.startswith(hidden))
    return sorted(found)


def _check_compound_file(path: Path) -> None:
    """Office's old container also wraps every file that has a password."""
    try:
        with olefile.OleFileIO(str(path)) as container:
            flags = container.openstream("WordDocument").read(12)[11:] if container.exists("WordDocument") else b""
            encrypted = container.exists("EncryptedPackage") or any(flag & 1 for flag in flags)  # fEncrypted
    except (OSError, ValueError, IndexError):
        raise InputError(f"{path} is damaged or cut short. Copy it again.") from None
    if encrypted:
        raise InputError(f"{path} is encrypted. Save it again without a password.")


def _from_row(row: Row) -> Document | Row | Skipped:
    if row.problem:
        return Skipped(row.place, row.problem)
    if row.fields.get(FAULT) and STRATEGY in row.fields:
        return row
    if row.fields.get("text"):
        try:
            return Document(row.place, text_paragraphs(row.fields["text"]), row.fields)
        except InputError as error:
            return Skipped(row.place, str(error))
    if FAULT in row.fields and STRATEGY in row.fields:
        return Skipped(row.place, "its fault is empty")
    others = f"; not understood: {listed(row.unread)}" if row.unread else ""
    return Skipped(row.place, f"needs a fault (故障现象) and a strategy (处理措施), or a text (正文){others}")


def _read_file(path: Path, scratch: Path, encoding: str | None) -> Iterator[Document | Row | Skipped]:
    ending = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is a link to a folder, a closed folder or no ordinary file. Name what it holds.")
    if ending not in (*TEXT_ENDINGS, *WORD_ENDINGS, *ROW_ENDINGS, ".pdf"):
        raise InputError(f"{path} is not named as a Word, PDF, Markdown, text, JSON Lines or spreadsheet file.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Split it.")
    if not (start := first_bytes(path)):
        raise InputError(f"{path} is empty.")
    if start == olefile.MAGIC:
        _check_compound_file(path)
    if ending in ROW_ENDINGS:
        yield from map(_from_row, read_rows(path, encoding))
    elif ending == ".pdf" or start.startswith(b"%PDF"):
        paragraphs, scanned = read_pdf(path)
        yield from (Skipped(f"{path}, page {page}", "a scan or a picture, with no text") for page in scanned)
        yield Document(str(path), paragraphs)
    elif start == olefile.MAGIC or start.startswith(b"{\\rtf") or (ending == ".odt" and start.startswith(b"PK")):
        yield Document(str(path), tidy_paragraphs(read_old_word(path, scratch)))
    elif ending in WORD_ENDINGS or start.startswith(b"PK\x03\x04"):
        yield Document(str(path), tidy_paragraphs(read_docx(path, path)))
    else:
        yield Document(str(path), text_paragraphs(read_text(path, encoding)))


def read_archive(files: Iterable[Path], encoding: str | None = None) -> Iterator[Document | Row | Skipped]:
    """Documents, rows that are already cases, and what was skipped. A bad file does not stop the rest."""
    with tempfile.TemporaryDirectory(prefix="gridlm-") as scratch:
        for path in files:
            try:
                yield from _read_file(path, Path(scratch), encoding)
            except InputError as error:
                yield Skipped(str(path), str(error).removeprefix(str(path)).lstrip(":, "))
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):  # of the scratch folder, so no fault of this file
                    raise
                yield Skipped(str(path), f"cannot be read: {error.strerror}")
