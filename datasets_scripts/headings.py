"""Which lines of a report are headings, and what they head."""

import re
import unicodedata
from dataclasses import dataclass

from gridlm.datasets_scripts.report_words import loose_role, standard_role

LONGEST_HEADING = 26  # characters; a title may be twice as long

_NUMERALS = "一二三四五六七八九十"
_CHINESE = f"[{_NUMERALS}]{{1,3}}"
_NOT_A_QUANTITY = r"(?! ?(?:[\d年月日时点分秒号台个只次条基米倍级档%#:：~～℃-]|[kKmM]?[VAWm]\b|[kK][vV]))"
_NUMBERINGS = {
    "案例": rf"(?:案例|实例|例|(?i:case|incident)) ?(\d{{1,4}}|{_CHINESE})(?:[-.]\d+)?"
    r"(?:[ :：、.]+|$|(?=[\u4e00-\u9fff]))",
    "章": rf"第 ?(\d+|{_CHINESE}) ?[章节] ?",
    "一、": rf"({_CHINESE})(?: ?[、.．,，] ?| )",
    "(一)": rf"[(（] ?({_CHINESE}) ?[)）][、.]? ?",
    "(1)": r"[(（] ?(\d\d?) ?[)）][、.]? ?",
    "1)": r"(\d\d?)[)）] ?",
    "1.1.1": r"\d\d?[.．]\d\d?[.．](\d\d?)(?!\d)\.? ?",
    "1.1": rf"\d\d?[.．](\d\d?)(?:\.? (?=\d)|{_NOT_A_QUANTITY}\.? ?)",
    "1.": r"(\d\d?)(?:、 ?|[.．] |[.．](?!\d)|[.．](?=(?:19|20)\d\d年)| (?=[^\W\d])(?:(?=分析)|"
    + _NOT_A_QUANTITY
    + "))",
}
_NUMBER_PATTERNS = {style: re.compile(pattern) for style, pattern in _NUMBERINGS.items()}
_INLINE = re.compile(
    r"[【\[]([^】\]]{2,40})[】\]][:：]? ?|([^:：。，,；;]{2,40}?) ?[:：] ?|(\S{4,12}) (?=[^\x00-\x7f])"
)
_PROSE = re.compile(r"[，,。；;！？!?:：]|\w\.$")


@dataclass(frozen=True)
class Number:
    style: str  # such as (一) or 1.1
    value: int  # of its last part
    length: int  # in characters


@dataclass(frozen=True)
class Heading:
    """A line that has the shape of a heading, or the label that starts a paragraph."""

    name: str
    role: str | None
    style: str  # headings of one style are siblings
    number: int | None
    standard: bool  # made of heading words alone
    rest: str = ""  # the text after an inline label


def _value(digits: str) -> int:
    if digits.isdecimal():
        return int(digits)
    tens, ten, ones = digits.rpartition("十")
    return (10 * (_NUMERALS.find(tens[:1]) + 1) if ten else 0) + (_NUMERALS.find(ones[0]) + 1 if ones else 0)


def leading_number(text: str) -> Number | None:
    """The number of a heading or list item. A year, a voltage or 1号主变 is none."""
    for style, pattern in _NUMBER_PATTERNS.items():
        if found := pattern.match(text):
            return Number(style, _value(found[1]), found.end())
    return None


def columns(text: str) -> int:
    """The printed width, at which a Chinese character counts twice."""
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def could_be_title(text: str) -> bool:
    return len(text) <= 4 * LONGEST_HEADING and columns(text) <= 4 * LONGEST_HEADING and not _PROSE.search(text)


def parse_heading(text: str, level: int = 0) -> Heading | None:
    """Read a paragraph as a heading. `level` is above 0 if the document's formatting marks it as one."""
    number = leading_number(text)
    name = text[number.length :] if number else text
    style = number.style if number else f"level {level}"
    value = number.value if number else None
    if len(name) <= 60 and (role := standard_role(name)):
        return Heading(name, role, style, value, standard=True)
    inline = _INLINE.match(name)
    if inline and (role := standard_role(label := inline[1] or inline[2] or inline[3])):
        return Heading(label, role, style if number else "inline", value, standard=True, rest=name[inline.end() :])
    if level or (number and could_be_title(name.rstrip(":："))):
        role = loose_role(name) if len(name) <= LONGEST_HEADING and style not in ("案例", "章") else None
        return Heading(name, role, style, value, standard=False)
    return None


def split_at_labels(text: str) -> list[str]:
    """Cut 故障现象：…原因分析：…解决措施：… into one paragraph for each label."""
    cuts = [0]
    for colon in re.finditer("[:：】]", text):
        end = colon.start()
        for start in range(max(cuts[-1], end - 24), end - 1):
            before = text[max(start - 2, 0) : start]
            after_stop = not start or re.search(r"(?:[。；;！？【]|[^\d]\.) ?$", before)
            # With no stop before it, only an everyday label is told from prose such as 可能的原因：.
            everyday = re.fullmatch("故障现象|原因分析|解决措施|处理措施|处理方法", text[start:end])
            if (after_stop and standard_role(text[start:end])) or (everyday and _follows_label(text, cuts[-1], start)):
                cuts.append(start - before.endswith("【"))
                break
    pieces = (text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True))
    return [piece for piece in pieces if piece]


def _follows_label(text: str, opening: int, start: int) -> bool:
    heading = parse_heading(text[opening : min(start, opening + 100)])
    return heading is not None and bool(heading.rest)
