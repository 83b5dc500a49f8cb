"""Cells as text and as numbers."""

import re
import unicodedata
from collections import Counter
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Decimal = Literal["point", "comma"]

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\ufeff\u200b]")
_TEXT_GUARD = re.compile(r"""^=?"(.*)"$|^'([-=+@\d].*)$""", re.DOTALL)
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_UNIT_SUFFIX = r"(?i)(\d)([kM]?(Wh?|varh?|VAh?)|A|V|度)$"
_NUMBER = re.compile(r"[-+−]?(\d{1,3}([.,' ]\d{3})+|\d*)[.,]?\d+(e[-+]?\d+)?-? ?([km]?(wh?|varh?|vah?)|度)?", re.I)
_LONGEST_NUMBER = 100  # the pattern takes quadratic time on a long run of digits
_MISSING = r"(?i)^(|[-–—_/\\?.*]+|nan?|n\.?[/.]?a\.?|nul{1,2}|none|nil|\\n|missing|k\.?a\.?|#.*|无|空|缺失?)$"
# One mark and three digits may be a decimal or a thousand. Any other use of a mark shows which it is.
_UNCLEAR = r"^[-+]?[1-9]\d{0,2}MARK\d{3}$"
_SHOWS_DECIMAL = r"^[-+]?((\d*|\d{1,3}(OTHER\d{3})+)MARK\d+([eE][-+]?\d+)?|\d{1,3}(OTHER\d{3}){2,})$"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}


def clean(text: str) -> str:
    """Remove padding, invisible characters, and the guards that keep a spreadsheet from evaluating a cell."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()
    guarded = _TEXT_GUARD.match(text)
    return (guarded[1] or guarded[2] or "").strip() if guarded else text


def as_text(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def distinct(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each cell's index into the column's distinct values, and those values, so that each is parsed only once."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    values = column.dictionary
    if column.null_count:
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    codes = column.indices.cast(pa.int32()).fill_null(len(values) - 1).to_numpy()
    used = np.zeros(len(values), bool)
    used[codes] = True
    if used.all():
        return codes, values
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], values.filter(used)


def distinct_texts(column: pa.Array) -> tuple[np.ndarray, list[str]]:
    codes, values = distinct(column)
    # Every batch of a fleet sorted by time names every meter, so plain names must not cost a Python call each.
    if pa.types.is_integer(values.type) or is_text(values.type):
        values = values.cast(pa.string())
    if pa.types.is_string(values.type) and pc.match_substring_regex(
        values, r"^[\w\x{4e00}-\x{9fff}-]+$"
    ).true_count == len(values):
        return codes, values.to_numpy(zero_copy_only=False).tolist()
    return codes, [clean(as_text(value)) for value in values.to_pylist()]


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def filled(cells: pa.Array) -> np.ndarray:
    """Which cells hold anything."""
    codes, values = distinct(cells)
    found = pc.not_equal(pc.utf8_trim_whitespace(values), "") if is_text(values.type) else values.is_valid()
    return found.fill_null(False).to_numpy(zero_copy_only=False)[codes]


def looks_numeric(text: str) -> bool:
    return len(text) <= _LONGEST_NUMBER and _NUMBER.fullmatch(unicodedata.normalize("NFKC", text)) is not None


def looks_missing(text: str) -> bool:
    return re.match(_MISSING, text) is not None


def _are_plain(texts: pa.Array) -> bool:
    """Whether all are empty or as a program writes numbers. Most files are, and they need no cleaning."""
    return pc.match_substring_regex(texts, r"^(-?[0-9]+(\.[0-9]+)?)?$").false_count == 0


def _bare(texts: pa.Array) -> pa.Array:
    """Numbers without their spaces, quotes and unit, and with an ordinary sign in front."""
    texts = texts.cast(pa.string()).fill_null("")
    if _are_plain(texts):
        return texts
    texts = pc.utf8_normalize(texts, "NFKC")
    texts = pc.replace_substring_regex(texts, r"""[\s\x00'’"=]""", "")
    if len(pc.unique(pc.extract_regex(texts, r"\d(?P<unit>[^\d.,-]+)$").drop_null().field(0))) == 1:
        texts = pc.replace_substring_regex(texts, _UNIT_SUFFIX, r"\1")
    return pc.replace_substring_regex(texts, r"^(?:[−–]([\d.,]+)|([\d.,]+)-|\(([\d.,]+)\))$", r"-\1\2\3")


def _forms(texts: pa.Array, decimal: str) -> tuple[pa.Array, pa.Array]:
    """Which texts can only have this decimal mark, and which may have it or may have a thousands mark."""
    mark, other = _MARKS[decimal]
    unclear = pc.match_substring_regex(texts, _UNCLEAR.replace("MARK", mark))
    shown = pc.match_substring_regex(texts, _SHOWS_DECIMAL.replace("MARK", mark).replace("OTHER", other))
    return pc.and_not(shown, unclear), unclear


class DecimalMarks:
    """What the numbers of a file show about its decimal mark."""

    def __init__(self) -> None:
        self.shown: Counter[str] = Counter()
        self.unclear: dict[str, str] = {}  # an example for each mark
        self.whole_numbers = False

    def add(self, column: pa.Array) -> None:
        texts = _bare(distinct(column)[1])
        self.whole_numbers |= bool(pc.any(pc.match_substring_regex(texts, r"^-?[1-9]\d*$")).as_py())
        for decimal in _MARKS:
            shown, unclear = _forms(texts, decimal)
            self.shown[decimal] += shown.true_count
            if unclear.true_count:
                self.unclear.setdefault(decimal, texts.filter(unclear)[0].as_py())

    def verdict(self) -> Decimal | None:
        """The mark that the numbers agree on. A few typed in the other way do not outvote the rest."""
        if self.shown["point"] > 20 * self.shown["comma"]:
            return "point"
        return "comma" if self.shown["comma"] > 20 * self.shown["point"] else None


def read_numbers(column: pa.Array, decimal: Decimal) -> tuple[np.ndarray, np.ndarray]:
    """The cells as float64 with NaN for missing, and the indices of cells that hold something other than a number."""
    if not is_text(column.type):
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.empty(0, int)
    codes, texts = distinct(column)
    texts = texts.cast(pa.string())
    if decimal == "point" and _are_plain(texts):
        numbers = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False)[codes], np.empty(0, int)
    texts = _bare(texts)
    shows_comma, unclear_comma = _forms(texts, "comma")
    shows_point, unclear_point = _forms(texts, "point")
    unclear = pc.or_(unclear_comma, unclear_point)
    with_comma = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    with_point = pc.replace_substring(texts, ",", "")
    plain = pc.if_else(shows_comma, with_comma, pc.if_else(shows_point, with_point, texts))
    plain = pc.if_else(unclear, with_comma if decimal == "comma" else with_point, plain)
    valid = pc.match_substring_regex(plain, _PLAIN_NUMBER)
    numbers = pc.if_else(valid, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    accounted = pc.or_(valid, pc.match_substring_regex(texts, _MISSING)).to_numpy(zero_copy_only=False)
    return numbers[codes], np.flatnonzero(~accounted[codes])
