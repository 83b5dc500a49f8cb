"""Markdown, and plain text, as paragraphs."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from gridlm.datasets_scripts.paragraphs import Paragraph, refuse_long_document, table_paragraphs, tidy_paragraphs

# Read line by line: a Markdown parser would take 1. 故障情况 for a list and an indented paragraph for code.
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(?:[\w-]+:.*\n(?:[ \t].*\n|- .*\n)*)+---[ \t]*\n")
_UNSEEN = re.compile(
    r"<!--.{0,2000}?-->|!\[[^\]\n]{0,300}\]\((?:[^()\n]|\([^()\n]*\))*+\)|</?(?:div|p|span|img|su[bp]|center)\b[^<>]*>",
    re.S,
)
_MARKUP = re.compile(r"\*\*([^*]+)\*\*|\[([^\[\]]+)\]\([^()]*\)|\\([.#*_()\[\]~-])")
_HEADING = re.compile(r"(#{1,6})(?:\s+|(?=[^\x00-\x7f]))(.*)")


def _plain(text: str) -> str:
    return _MARKUP.sub(lambda found: found[1] or found[2] or found[3], re.sub(r"<br ?/?>", "\n", text))


def _blocks(text: str) -> Iterator[Paragraph]:
    for is_table, lines in groupby(map(str.strip, text.split("\n")), lambda line: line.startswith("|")):
        if is_table:
            rows = (line.strip("|").split("|") for line in lines if line.strip("|-: "))
            yield from table_paragraphs([[_plain(cell).strip() for cell in row] for row in rows])
            continue
        for line in lines:
            if heading := _HEADING.match(line):
                yield Paragraph(_plain(heading[2]).rstrip("# "), level=len(heading[1]))
            else:
                yield Paragraph(_plain(re.sub(r"^(?:>\s*)+", "", line)))


def text_paragraphs(text: str) -> list[Paragraph]:
    """The paragraphs of a text, without front matter, comments, pictures and markup."""
    refuse_long_document(text.count("\n"), len(text))
    text = _UNSEEN.sub("", _FRONT_MATTER.sub("", "\n".join(text.splitlines())))
    return tidy_paragraphs(_blocks(re.sub(r"&\w{2,6};|&#\w{2,6};", lambda entity: html.unescape(entity[0]), text)))
