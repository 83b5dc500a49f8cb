"""A strategy as steps that can each stand alone, and steps as a strategy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from gridlm.datasets_scripts.paragraphs import split_sentences
from gridlm.modeling.case_terms import has_terms

_NUMBER = r"[(（]\d{1,2}[)）]|\d{1,2}[)）、]|\d{1,2}[.．](?!\d)|[①-⑳]"
_ITEM = re.compile(rf"\s*(?:{_NUMBER})\s*")
_BETWEEN_ITEMS = re.compile(rf"(?<=；)|(?<=[;：:])(?=\s*(?:{_NUMBER}))")
# Such a sentence limits the one before it or points back to it, so neither may appear without the other.
_DEPENDS = re.compile(
    r"但|否则|不过|然而|其中|并且?|且|或者?|而|即|以[免防便]|因此|所以|故(?!障)|从而|这[样时是说]|此时|注意?[:：]|说明|表明"
    r"|(?i:but|however|otherwise|unless|except|therefore|this|these|it|note)\b"
)
# These may open a paragraph, but inside one they go on from the sentence before, which often holds their condition.
_GOES_ON = re.compile("应|则|再|然后|随后|特别是|尤其|(?i:then\\b)")
# Lead-ins, references to other cases, captions and entries of an incident's log mean nothing in another draft.
_BOUND_TO_ITS_CASE = re.compile(
    r"[:：]$|同[前上](?![级下])|[上前]例|前述|^类似故障[:：]|^[如见]?[图表] ?\d|\d时\d+分|\d\d:\d\d"
)
_ENDS = re.compile(r"[。！？；.!?;][”’\"')）]*$")


class Sample(NamedTuple):
    """What the model wrote."""

    text: str
    is_whole: bool  # the model ended it, not the limit on its length


@dataclass(frozen=True)
class Step:
    text: str
    is_item: bool  # it had a list number, which `text` lacks
    place: float  # from 0 to 1, in its strategy

    @property
    def stands_alone(self) -> bool:
        return not _BOUND_TO_ITS_CASE.search(self.text)


@lru_cache(maxsize=1 << 12)
def split_steps(strategy: str, is_whole: bool = True) -> tuple[Step, ...]:
    """Each step's text is a stretch of `strategy`. If that was cut off, its unfinished end is left out."""
    parts: list[tuple[str, bool]] = []
    for line in strategy.splitlines():
        sentences = [piece for sentence in split_sentences(line) for piece in _BETWEEN_ITEMS.split(sentence)]
        for index, sentence in enumerate(sentences):
            if item := _ITEM.match(sentence):
                parts.append((sentence[item.end() :], True))
            elif parts and (_DEPENDS.match(sentence.lstrip()) or (index and _GOES_ON.match(sentence.lstrip()))):
                parts[-1] = (parts[-1][0] + ("" if index else "\n") + sentence, parts[-1][1])
            else:
                parts.append((sentence, False))
    if parts and not is_whole and not _ENDS.search(parts[-1][0].strip()):
        parts.pop()
    parts = [(text.strip(), is_item) for text, is_item in parts if has_terms(text)]
    return tuple(Step(text, is_item, (index + 0.5) / len(parts)) for index, (text, is_item) in enumerate(parts))


def join_steps(steps: Sequence[Step], language: str) -> str:
    """One step a line. Those that were list items are numbered afresh."""
    numbers, style = count(1), "（{}）" if language == "zh" else "({}) "
    is_list = sum(step.is_item for step in steps) > 1
    return "\n".join(
        style.format(next(numbers)) + step.text if is_list and step.is_item else step.text for step in steps
    )
