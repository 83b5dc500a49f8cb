"""A text file's bytes as UTF-8."""

import codecs
import re
from contextlib import suppress
from math import inf
from pathlib import Path

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from gridlm._common import InputError

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# A GBK character is two high bytes. Two accented letters in a row stand inside a word, as in Größe.
_HANZI = re.compile(rb"[\xb0-\xfe](?<![a-z].)[\x80-\xfe](?![A-Za-z])")


def _candidates(data: bytes, encoding: str | None) -> list[str]:
    """Left to choose, the library goes by statistics of prose, and garbles one in ten files of a few words."""
    if b"\0" in data[:1000] or data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
        return _UNICODE
    if data.isascii():
        return ["utf_8"]
    with suppress(UnicodeDecodeError):
        if not codecs.utf_8_decode(data)[0].isascii():  # this lets a file that is cut short end inside a character
            return ["utf_8"]
    return [encoding or ("gb18030" if _HANZI.search(data) else "cp1252")]


def decode_text(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The file in UTF-8, and the encoding that it had. `encoding` is for files that are not Unicode."""
    try:
        encoding = encoding and iana_name(encoding)
    except ValueError:
        raise InputError(f"--encoding {encoding} is not known. Give a name such as gbk, big5 or cp1251.") from None
    data = path.read_bytes()
    candidates = _candidates(data, encoding)
    match = from_bytes(data, cp_isolation=candidates, threshold=inf).best()
    if match is None and candidates == ["utf_8"]:
        raise InputError(f"{path} is cut short in the middle of a character. Export or copy it again.")
    if match is None:
        raise InputError(
            f"{path} is not a workbook, Parquet, or text in Unicode or {encoding or 'GBK or Windows-1252'}. "
            "If it is text, save it as UTF-8 or give --encoding."
        )
    return str(match).encode(), match.encoding
