"""A document's lines, in any format, as clean paragraphs and sentences."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

from gridlm._common import InputError
from gridlm.datasets_scripts.headings import columns, could_be_title, leading_number, parse_heading, split_at_labels
from gridlm.datasets_scripts.report_words import FAULT, STRATEGY, standard_role

MAX_LINES = 200_000
MAX_CHARACTERS = 5_000_000
FULL_LINE = 50  # columns; a line this wide that ends in no stop goes on in the next

_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ud800-\udfff\ufeff]"
)
_HAN = r"[\u3001-\u303f\u4e00-\u9fff，；：！？（）]"
_PADDING = re.compile(rf"(?<={_HAN}) (?=[!-{{~])|(?<=[!-{{~]) (?={_HAN})|(?<=[，。；：]) ")
_PAGE_MARK = re.compile(
    r"[-—–·\s]*(\d{1,4}|第\s*\d+\s*页.{0,9}|(?i:page) \d+( of \d+)?|\d+ ?/ ?\d+)[-—–·\s]*|[-=_*]{3,}"
)
_CAPTION = re.compile(
    r"(续?[图表]|Fig(ure|\.)|Table) ?\d[\d.\-–—]*+(?! ?(所示|中|为|是|可|和|及|[、，,～~)）]|shows))[^。]{0,80}"
)
_FINISHED = re.compile(r"[。！？；：.!?;:][”’\"')）]*$")
_SENTENCE = re.compile(r".+?(?:[。！？]+[”’\")）]*|(?<=[A-Za-z)]{3})[.!?] (?=[A-Z\d])|$)")
_BULLET = re.compile(r"[•●■◆·①-⑳]|[-*] ")


class Break(IntEnum):
    """What comes before a sentence. A report changes its subject far more often at some of these than at others."""

    NONE = 0
    PARAGRAPH = 1
    NEW_LIST = 2
    NEXT_ITEM = 3
    LIST_END = 4


@dataclass(frozen=True)
class Paragraph:
    text: str
    level: int = 0  # above 0 if formatted as a heading
    aside: bool = False  # a caption or a row of a table: part of the whole text, but of no field


def refuse_long_document(lines: int = 0, characters: int = 0) -> None:
    if lines > MAX_LINES or characters > MAX_CHARACTERS:
        raise InputError(f"over the limit of {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters. Split it.")


def visible(text: str) -> str:
    """Text without the characters that print nothing. Line breaks and tabs stay."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("\xa0", " ")


def table_paragraphs(rows: Sequence[Sequence[str]]) -> Iterator[Paragraph]:
    """A table's text. Reports are often forms, with a heading in one cell and its text beside or below it."""
    header = [standard_role(cell) for cell in rows[0]] if rows else []
    if FAULT in header and len(set(header) - {None}) > 1 and len(rows) > 1 and all(len(cell) < 30 for cell in rows[0]):
        is_form = any(standard_role(cell) for row in rows[1:] for cell in row[:1])
        if not is_form:
            order = sorted(range(len(header)), key=lambda column: header[column] != FAULT)
            for row in rows[1:]:
                for column in order:
                    cell = row[column].strip() if column < len(row) else ""
                    # An empty strategy keeps its label, or the next row's would be taken for this fault's.
                    if cell or header[column] == STRATEGY:
                        yield Paragraph(f"{''.join(rows[0][column].split())}：{cell}", aside=header[column] is None)
            return
    for row in rows:
        cells = [cell for cell in row if cell.strip()]
        if len(cells) == 1 or (cells and any(map(standard_role, cells[::2])) and len(cells) % 2 == 0):
            for label, text in zip(cells[::2], [*cells[1::2], ""], strict=False):
                if not text or standard_role(label):
                    yield from map(Paragraph, ["".join(label.split()) if text else label, text])
                else:
                    yield Paragraph(f"{label}：{text}", aside=True)
        elif cells:
            yield Paragraph(" | ".join(" ".join(cell.split()) for cell in cells), aside=True)


def _tidy(text: str) -> str:
    text = " ".join(visible(text).split())
    start = number.length if (number := leading_number(text)) else 0
    return text[:start] + _PADDING.sub("", text[start:])


def _starts_afresh(line: Paragraph) -> bool:
    return bool(line.level or leading_number(line.text) or _BULLET.match(line.text) or parse_heading(line.text))


def _runs_on(line: Paragraph, full_line: float, is_first: bool) -> bool:
    if line.level or _FINISHED.search(line.text[-8:]) or (is_first and could_be_title(line.text)):
        return False
    return line.text.endswith(("，", ",", "、")) or columns(line.text[-200:]) >= full_line


def _joined(lines: list[str]) -> str:
    # Chinese is broken anywhere, English only at a space.
    gaps = (" " if (a[-12:] + b[:12]).isascii() else "" for a, b in pairwise(lines))
    return lines[0] + "".join(gap + line for gap, line in zip(gaps, lines[1:], strict=True))


def tidy_paragraphs(blocks: Iterable[Paragraph], full_line: float = FULL_LINE) -> list[Paragraph]:
    """Drop page numbers, set captions aside, and mend sentences that a line end, a page or a figure broke."""
    blocks = list(blocks)
    refuse_long_document(len(blocks), sum(len(block.text) for block in blocks))
    groups: list[tuple[Paragraph, list[str]]] = []
    unfinished: list[str] | None = None
    for block in blocks:
        for text in map(_tidy, block.text.splitlines()):
            if not text or _PAGE_MARK.fullmatch(text):
                continue
            line = replace(block, text=text, aside=block.aside or bool(_CAPTION.fullmatch(text)))
            if line.aside:
                groups.append((line, [text]))
                continue
            if unfinished is None or _starts_afresh(line):
                groups.append((line, unfinished := []))
            unfinished.append(text)
            if not _runs_on(line, full_line, is_first=len(groups) == 1 and len(unfinished) == 1):
                unfinished = None
    return [
        replace(first, text=piece)
        for first, lines in groups
        for piece in (lines if first.aside else split_at_labels(_joined(lines)))
    ]


def split_sentences(text: str) -> list[str]:
    """The sentences of a paragraph. Joined with nothing between them, they give it back."""
    return _SENTENCE.findall(text)
