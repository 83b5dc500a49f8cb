"""Word files as paragraphs. Formats older than docx are converted by LibreOffice."""

import os
import re
import shutil
import signal
import subprocess
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import docx
from docx.exceptions import PythonDocxError
from docx.opc.exceptions import OpcError
from lxml import etree

from gridlm._common import InputError
from gridlm.datasets_scripts.headings import could_be_title
from gridlm.datasets_scripts.paragraphs import Paragraph, refuse_long_document, table_paragraphs

MAX_UNPACKED_BYTES = 2**29
MAX_XML_BYTES = 2**26
CONVERSION_SECONDS = 120
BOLD = 9  # the level of a short bold line, below every heading style

_ATTACHMENT = re.compile(r"(?:^|/)(?:media|embeddings|fonts|Pictures)/")
# What zipfile, lxml and python-docx raise on a file that is not what it claims to be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, etree.LxmlError, OpcError, PythonDocxError),
    *(AttributeError, KeyError, RuntimeError, TypeError, ValueError),
)
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_NAMESPACES = {"w": _W[1:-1], "mc": "http://schemas.openxmlformats.org/markup-compatibility/2006"}
# python-docx's own `text` leaves out tracked insertions, content controls and text boxes.
_RUNS = etree.XPath(
    ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::mc:Fallback)]", namespaces=_NAMESPACES
)
_BOXES = etree.XPath(".//w:txbxContent[not(ancestor::mc:Fallback)]", namespaces=_NAMESPACES)


def _own_runs(paragraph: Any) -> list[Any]:
    return [run for run in _RUNS(paragraph) if next(run.iterancestors(f"{_W}p")) is paragraph and run.text]


def _level(paragraph: Any, runs: list[Any], styles: dict[str, str]) -> int:
    if styled := re.fullmatch(r"(?:heading|标题) ?(\d)|title", styles.get(paragraph.style, "")):
        return int(styled[1] or 0) + 1
    return BOLD if all(run.rPr is not None and run.rPr.b is not None and run.rPr.b.val for run in runs) else 0


def _blocks(parent: Any, styles: dict[str, str]) -> Iterator[Paragraph]:
    for element in parent:
        if element.tag == f"{_W}p":
            runs = _own_runs(element)
            text = "".join(run.text for run in runs)
            yield Paragraph(text, _level(element, runs, styles) if could_be_title(text) else 0)
            for box in _BOXES(element):
                yield from _blocks(box, styles)
        elif element.tag == f"{_W}tbl":
            rows = [row for row in element.iter(f"{_W}tr") if next(row.iterancestors(f"{_W}tbl")) is element]
            cells = [
                [cell for cell in row.iter(f"{_W}tc") if next(cell.iterancestors(f"{_W}tr")) is row] for row in rows
            ]
            yield from table_paragraphs(
                [["\n".join(block.text for block in _blocks(cell, styles)).strip() for cell in row] for row in cells]
            )
        elif element.tag in (f"{_W}sdt", f"{_W}sdtContent", f"{_W}customXml"):
            yield from _blocks(element, styles)


def _check_archive(path: Path, place: Path) -> list[str]:
    """The names of the parts of a zip file that unpacks to no more than the limits."""
    with zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    markup = sum(size for name, size in sizes.items() if not _ATTACHMENT.search(name))
    if sum(sizes.values()) > MAX_UNPACKED_BYTES or markup > MAX_XML_BYTES:
        raise InputError(
            f"{place} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB, or of "
            f"{MAX_XML_BYTES >> 20} MiB without its pictures. Split it."
        )
    return list(sizes)


def read_docx(path: Path, place: Path) -> list[Paragraph]:
    """The body of a docx file, with tracked changes accepted. Messages call it `place`."""
    try:
        parts = _check_archive(path, place)
        document = docx.Document(str(path))
        refuse_long_document(lines=int(document.element.xpath("count(//w:p)")))
        styles = {style.style_id: (style.name or "").lower() for style in document.styles}
        blocks = list(_blocks(document.element.body, styles))
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(f"{place} is damaged, or is no Word file. Open it and save it again as .docx.") from None
    if not any(block.text.strip() for block in blocks) and any("/media/" in name for name in parts):
        raise InputError(f"{place} holds pictures and no text, as a scan does. Run OCR on it first.")
    return blocks


def read_old_word(path: Path, scratch: Path) -> list[Paragraph]:
    """Convert a .doc, .wps, .rtf or .odt file in `scratch`, which keeps LibreOffice's profile between files."""
    with suppress(zipfile.BadZipFile):  # only .odt is a zip file
        _check_archive(path, path)
    program = shutil.which("soffice") or shutil.which("libreoffice")
    if program is None:
        raise InputError(f"{path} needs LibreOffice, and soffice is not on the PATH. Install it, or save as .docx.")
    copy, converted = scratch / "report.doc", scratch / "report.docx"
    converted.unlink(missing_ok=True)
    shutil.copyfile(path, copy)
    # With its own profile it does not hand the job to a LibreOffice window that is open.
    profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", "docx", "--outdir", str(scratch), str(copy)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True) as run:
        try:
            run.wait(CONVERSION_SECONDS)
        except subprocess.TimeoutExpired:
            raise InputError(f"{path}: LibreOffice took over {CONVERSION_SECONDS} seconds. Save it as .docx.") from None
        finally:
            if run.poll() is None:
                with suppress(ProcessLookupError):  # soffice is a launcher, so its children must end too
                    os.killpg(run.pid, signal.SIGKILL) if os.name == "posix" else run.kill()
    if not converted.exists():
        raise InputError(f"{path} is damaged or encrypted: LibreOffice cannot open it. Save it again as .docx.")
    return read_docx(converted, path)
