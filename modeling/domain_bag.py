"""The bags of words that steer a drafter: the domain's, and one for each fault from its similar cases."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from .case_terms import HAN

BAG_SIZE = 500
Splitter = Callable[[str], Iterable[str]]

_DATES = re.compile(r"[\d〇一二三四五六七八九十]+ ?[年月日号时点分秒]")
_DATE_CHARACTERS = set("年月日")
_ENTRY = re.compile(f"[{HAN}]+|[^\\W\\d_]{{2,}}")


def characters_or_words(text: str) -> list[str]:
    """Chinese as single characters, as in the paper, and other scripts as words."""
    return re.findall(f"[{HAN}]|[^\\W_{HAN}]+", text)


def count_entries(texts: Iterable[str], split: Splitter = characters_or_words) -> Counter[str]:
    """How often each possible entry occurs. Dates, numbers and punctuation are none."""
    counts = Counter(entry for text in texts for entry in split(_DATES.sub(" ", text)))
    return Counter(
        {entry: n for entry, n in counts.items() if _ENTRY.fullmatch(entry) and entry not in _DATE_CHARACTERS}
    )


def build_bag(
    strategies: Sequence[str],
    split: Splitter = characters_or_words,
    background: Sequence[str] = (),
    size: int = BAG_SIZE,
) -> list[str]:
    """The strategies' most frequent entries. With a background, only those at least twice as frequent as there."""
    counts, general = count_entries(strategies, split), count_entries(background, split)
    scale = 2 * counts.total() / max(1, general.total())
    return [entry for entry, count in counts.most_common() if count > scale * general[entry]][:size]
