"""A document's paragraphs as incidents, each sentence with the role that its heading gives it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gridlm.datasets_scripts.headings import Heading, could_be_title, leading_number, parse_heading
from gridlm.datasets_scripts.paragraphs import Break, Paragraph, split_sentences
from gridlm.datasets_scripts.report_words import CAUSE, FAULT, FINDINGS, INSTRUCTION, MIXED, STRATEGY, TROUBLE

TITLE_REACH = 8  # lines between a title and the first heading, such as the equipment's type and model
DEEPEST = 20  # levels of headings; a repeated number would otherwise nest without end

_PARTICULAR = re.compile(r"[^，。：:]{1,10}[：:][^。]{1,60}")  # such as 设备型号：SZ11-31500/66
_DATED_OPENING = re.compile(r"(?:\d{4}|[×xX ]+)年\d\d?月[^。]{0,30}某|On [^.]{3,16}\d{4}\b")
_ADVICE = re.compile(r"加强|建议|防止|避免|确保|今后|恢复(送电|运行|正常)|\b(should|recommend|returned to service)")


class Sentence(NamedTuple):
    text: str
    after: Break
    role: str | None  # None where no heading says


@dataclass(frozen=True)
class Passage:
    paragraph: Paragraph
    body: str = ""  # what a field may hold: nothing of a heading, a title or a caption
    role: str | None = None
    is_heading: bool = False  # by its shape, even if it stays in the body


@dataclass
class Incident:
    title: str = ""
    passages: list[Passage] = field(default_factory=list)
    roles: set[str] = field(default_factory=set)  # that its headings name

    @property
    def text(self) -> str:
        return "\n".join(passage.paragraph.text for passage in self.passages)

    def sentences(self, subheadings: bool = True) -> list[Sentence]:
        sentences, in_list = [], False
        for passage in self.passages:
            if not passage.body or (passage.is_heading and not subheadings):
                continue
            if number := leading_number(passage.body):
                after = Break.NEXT_ITEM if number.value > 1 else Break.NEW_LIST
            else:
                after = Break.LIST_END if in_list else Break.PARAGRAPH
            in_list = number is not None
            for index, text in enumerate(split_sentences(passage.body)):
                sentences.append(Sentence(text, Break.NONE if index else after, passage.role))
        return sentences


class _Section(NamedTuple):
    heading: Heading
    role: str | None
    is_title: bool = False


def _nested_role(heading: Heading, parent: str | None, fault_told: bool) -> str | None:
    """The innermost heading decides, except where it only names a detail of its parent."""
    own = heading.role
    if own is None or (parent == STRATEGY and not heading.standard) or (own == FINDINGS and parent == FAULT):
        return parent
    return parent if own == FAULT and parent and fault_told else own


def _names_a_fault(text: str) -> bool:
    return could_be_title(text) and bool(TROUBLE.search(text)) and not INSTRUCTION.match(text)


def _unnumbered(text: str) -> str:
    return (text[number.length :] if (number := leading_number(text)) else text).lstrip(":： ")


class _Outline:
    """Follows the headings of one document, paragraph by paragraph."""

    def __init__(self) -> None:
        self.incidents = [Incident()]
        self.sections: list[_Section] = []  # those that are open, outermost first
        self.fault_style: str | None = None  # of the heading that opened this incident's fault
        self.last_item: dict[str, int] = {}  # the latest list item of each style under the open heading
        self.has_body = False
        self.settled = 0  # passages of this incident that are known not to be particulars

    @property
    def current(self) -> Incident:
        return self.incidents[-1]

    @property
    def role(self) -> str | None:
        return self.sections[-1].role if self.sections else None

    def add(self, paragraph: Paragraph, following: str) -> None:
        heading = None if paragraph.aside else parse_heading(paragraph.text, paragraph.level)
        if paragraph.aside or (heading and heading.style == "章" and self.has_body and not paragraph.level):
            self.current.passages.append(Passage(paragraph))  # an unstyled chapter line is a running head
        elif self._is_title(paragraph, heading, following):
            self._add_title(paragraph, heading)
        elif heading and not self._is_body(heading):
            self._add_heading(paragraph, heading)
        else:
            self._add_body(paragraph, heading)

    def _start_incident(self, carried: Sequence[Passage] = ()) -> None:
        self.incidents.append(Incident(passages=[Passage(passage.paragraph) for passage in carried]))
        self.sections = [section for section in self.sections if section.is_title]
        self.fault_style, self.last_item, self.has_body, self.settled = None, {}, False, 0

    def _sibling(self, heading: Heading) -> int | None:
        """The depth of the open section that this heading follows at the same level."""
        for depth, section in reversed(list(enumerate(self.sections))):
            other = section.heading
            if all(each.standard and each.number is None for each in (heading, other)):
                return depth  # typists mark such headings in any way, and not always in the same
            if other.style != heading.style:
                continue
            if heading.number is None or other.number is None or (heading.standard and not section.is_title):
                return depth
            if heading.number > other.number or (heading.style == "1.1" and not section.is_title):
                return depth
        return None

    def _parents(self, heading: Heading) -> list[_Section]:
        return self.sections[: self._sibling(heading)][:DEEPEST]

    def _continues_list(self, heading: Heading) -> bool:
        return heading.number is not None and self.last_item.get(heading.style, 0) == heading.number - 1

    def _is_title(self, paragraph: Paragraph, heading: Heading | None, following: str) -> bool:
        if heading is None:
            if not self.current.passages:
                return could_be_title(re.sub("^[:：]|[，,]", "", paragraph.text)) and bool(following)
            stands_alone = not self.has_body or (
                self.role in (None, STRATEGY, MIXED) and _DATED_OPENING.match(following)
            )
            return bool(stands_alone) and _names_a_fault(paragraph.text) and (self.has_body or not self.current.roles)
        if heading.standard or heading.role in (FAULT, FINDINGS):
            return False
        if heading.style in ("案例", "章") or not (self.has_body or self.current.roles):
            return True
        depth = self._sibling(heading)
        if depth is not None and self.sections[depth].is_title and not self._continues_list(heading):
            return heading.style != "1.1" or not any(section.heading.style == "1." for section in self.sections)
        return not self.current.roles and _names_a_fault(heading.name) and bool(_DATED_OPENING.match(following))

    def _add_title(self, paragraph: Paragraph, heading: Heading | None) -> None:
        if self.has_body or self.current.roles:
            self._start_incident()
        if heading:
            self.sections = [*self._parents(heading), _Section(heading, None, is_title=True)]
        title = _unnumbered(paragraph.text)
        if not self.current.title or TROUBLE.search(title):
            self.current.title = title
        self.current.passages.append(Passage(paragraph, is_heading=True))

    def _opens_next_incident(self, heading: Heading) -> bool:
        if heading.role != FAULT or not heading.standard or not self.current.roles & {CAUSE, STRATEGY, MIXED}:
            return False
        after_the_end = self.role in (STRATEGY, MIXED) and not (heading.rest and self.fault_style)
        return after_the_end or heading.style == self.fault_style

    def _is_body(self, heading: Heading) -> bool:
        """Whether a line that looks like a heading is an item of a list, or a label within its section's prose."""
        if self._opens_next_incident(heading):
            return False
        depth = self._sibling(heading)
        if heading.standard:
            is_label = heading.rest or heading.style == "inline"
            ends_the_fault = self.role == FAULT and heading.role in (CAUSE, STRATEGY, MIXED)
            return bool(is_label) and not ends_the_fault and depth is None and self.role not in (None, MIXED)
        if depth is None or (self._continues_list(heading) and heading.number != 1):
            return heading.role is None or self.role in (STRATEGY, MIXED) or heading.style in ("(1)", "1)")
        return False

    def _add_heading(self, paragraph: Paragraph, heading: Heading) -> None:
        if self._opens_next_incident(heading):
            carried = self._take_title()
            self._start_incident(carried)
            self.current.title = _unnumbered(carried[0].paragraph.text) if carried else ""
        elif not self.current.roles:  # what stands between the title and the first heading may be mere particulars
            passages = self.current.passages
            passages[self.settled :] = [
                replace(each, body="") if _PARTICULAR.fullmatch(each.body) else each
                for each in passages[self.settled :]
            ]
            self.settled = len(passages)
        self.sections = self._parents(heading)
        role = _nested_role(heading, self.role, FAULT in self.current.roles)
        self.sections.append(_Section(heading, role))
        self.last_item = {}
        if role:
            self.current.roles.add(role)
        if role == FAULT and self.fault_style is None:
            self.fault_style = heading.style
        self.has_body |= bool(heading.rest)
        body = heading.rest if heading.role else paragraph.text
        self.current.passages.append(Passage(paragraph, body, role, is_heading=not heading.rest))

    def _take_title(self) -> list[Passage]:
        """Remove from the end of this incident the title of the next, and the particulars below it."""
        passages = self.current.passages
        for start in range(len(passages) - 1, max(len(passages) - TITLE_REACH, 0), -1):
            paragraph = passages[start].paragraph
            if paragraph.aside or _PARTICULAR.fullmatch(paragraph.text):
                continue
            heading = parse_heading(paragraph.text, paragraph.level)
            is_item = heading and (heading.standard or heading.style in ("(1)", "1)"))
            marked = paragraph.level or (heading and heading.style == "一、")
            if is_item or not (marked or _names_a_fault(_unnumbered(paragraph.text))):
                break
            carried, passages[start:] = passages[start:], []
            return carried
        return []

    def _add_body(self, paragraph: Paragraph, heading: Heading | None) -> None:
        has_ended = self.has_body and not self.current.roles and _ADVICE.search(self.current.passages[-1].body)
        if has_ended and _DATED_OPENING.match(paragraph.text) and TROUBLE.search(paragraph.text):
            self._start_incident()
        if number := leading_number(paragraph.text):
            self.last_item[number.style] = number.value
        self.has_body = True
        is_heading = heading is not None and not heading.rest and heading.style not in ("(1)", "1)")
        self.current.passages.append(Passage(paragraph, paragraph.text, self.role, is_heading))


def find_incidents(paragraphs: Sequence[Paragraph]) -> Iterator[Incident]:
    """Cut a document where a new title or a second account of a fault begins."""
    outline = _Outline()
    for index, paragraph in enumerate(paragraphs):
        outline.add(paragraph, paragraphs[index + 1].text if index + 1 < len(paragraphs) else "")
    return (incident for incident in outline.incidents if incident.passages)
