"""A text file's bytes as UTF-8."""

import codecs
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from gridlm._common import InputError

_UNICODE = ["utf_8", "utf_16", "utf_32"]
_CODE_PAGES = ["gb18030", "cp1252"]
_UNMARKED_UTF_16 = ["utf_16_le", "utf_16_be"]


def _refuse_cut_character(path: Path, data: bytes) -> None:
    """UTF-8 that is cut short might pass for another encoding, with every word garbled."""
    with suppress(UnicodeDecodeError):
        text, used = codecs.utf_8_decode(data)
        if used < len(data) and not text.isascii():
            raise InputError(f"{path} is cut short in the middle of a character. Export or copy it again.")


def decode_text(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """The file in UTF-8, and the encoding that it had. `encoding` is for files that are not Unicode."""
    try:
        order = [*_UNICODE, *([iana_name(encoding)] if encoding else _CODE_PAGES), *_UNMARKED_UTF_16]
    except ValueError:
        raise InputError(f"--encoding {encoding} is not known. Give a name such as gbk, big5 or cp1251.") from None
    data = path.read_bytes()
    _refuse_cut_character(path, data)
    # The library ranks its readings by statistics of prose, which a few labels are not, so they are taken in order.
    readings = from_bytes(data, cp_isolation=order)
    match = min(readings, key=lambda reading: order.index(reading.encoding), default=None)
    if match is None:
        raise InputError(
            f"{path} is not a workbook, Parquet, or text in Unicode or "
            f"{encoding or 'GBK or Windows-1252'}. If it is text, save it as UTF-8 or give --encoding."
        )
    return str(match).encode(), match.encoding
