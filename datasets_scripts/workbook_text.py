"""How much text an xlsx file shows. It stores each text once, so a small file can fill the memory when it is read."""

import re
import zipfile
from collections import Counter
from pathlib import Path

_STRING_START = re.compile(rb"<(?:\w+:)?si\b[^<>]*>")
_USE = re.compile(rb'\st="s"[^<>]*>\s*<(?:\w+:)?v>(\d{1,9})<')


def shown_text_bytes(path: Path, most_unpacked: int) -> int:
    """The bytes of text in all cells. 0 for a file that is no xlsx, or that unpacks to too much to be read."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > most_unpacked:
            return 0
        sizes: list[int] = []
        uses: Counter[int] = Counter()
        for name in archive.namelist():
            if name.lower().endswith("sharedstrings.xml"):
                sizes = [len(re.sub(rb"<[^<>]*>", b"", item)) for item in _STRING_START.split(archive.read(name))[1:]]
            elif name.endswith(".xml"):
                uses.update(int(use[1]) for use in _USE.finditer(archive.read(name)))
    return sum(size * uses[index] for index, size in enumerate(sizes))
