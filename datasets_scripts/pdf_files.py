"""PDF files as paragraphs."""

import re
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pypdfium2
from pypdfium2 import raw

from gridlm._common import InputError
from gridlm.datasets_scripts.headings import columns, parse_heading
from gridlm.datasets_scripts.paragraphs import FULL_LINE, Paragraph, tidy_paragraphs

MAX_PAGES = 5_000
FEWEST_CHARACTERS = 20  # a scanned page may still carry a page number or a stamp as text

_UNMAPPED = re.compile(r"[\ue000-\uf8ff\ufffd\x01-\x08]")


def _pages(path: Path) -> tuple[list[list[str]], list[int]]:
    """Each page's lines, and the numbers of the pages that are only pictures."""
    pages, scanned = [], []
    with closing(pypdfium2.PdfDocument(path)) as document:
        if len(document) > MAX_PAGES:
            raise InputError(f"{path} has {len(document):,} pages, over the limit of {MAX_PAGES:,}. Split it.")
        for number, page in enumerate(document, 1):
            with closing(page):
                text = page.get_textpage().get_text_bounded()
                if len(text.strip()) < FEWEST_CHARACTERS and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(number)
                pages.append([line.strip() for line in text.splitlines() if line.strip()])
    return pages, scanned


def _without_running_heads(pages: list[list[str]]) -> list[str]:
    """Leave out lines that, page numbers aside, stand at the edge of many pages."""

    def edges(lines: list[str]) -> dict[int, str]:
        return {index: re.sub(r"\d+", "", lines[index]) for index in (0, len(lines) - 1) if lines}

    seen = Counter(line for lines in pages for line in set(edges(lines).values()))
    kept = []
    for lines in pages:
        heads = {index for index, line in edges(lines).items() if seen[line] >= max(2, len(pages) / 3)}
        for index, line in enumerate(lines):
            heading = parse_heading(line) if index in heads else None
            if index not in heads or line.endswith("。") or (heading and (heading.standard or heading.style == "案例")):
                kept.append(line)
    return kept


def read_pdf(path: Path) -> tuple[list[Paragraph], list[int]]:
    """The paragraphs, and the numbers of any scanned pages, which could not be read."""
    try:
        pages, scanned = _pages(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{path} is encrypted. Save it again without a password.") from None
        raise InputError(f"{path} is damaged or cut short. Export or copy it again.") from None
    lines = _without_running_heads(pages)
    text = "".join(lines)
    if len(scanned) == len(pages) or not text:
        raise InputError(f"{path} has no text, only scanned or blank pages. Run OCR on it first.")
    if len(_UNMAPPED.findall(text)) > len(text) / 5:
        raise InputError(f"{path} has fonts that do not say which characters they draw. Run OCR on it first.")
    full_line = min(FULL_LINE, 0.85 * float(np.quantile([columns(line) for line in lines], 0.9)))
    return tidy_paragraphs(map(Paragraph, lines), full_line), scanned
