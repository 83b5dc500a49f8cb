"""Text as terms: one Chinese character, or one run of letters and digits, and each pair of neighbours."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
SINGLES = 1 << 20  # columns below this are single terms, and those from it on are pairs
_TERM = re.compile(f"[{HAN}]|[^\\W_{HAN}]+")


def split_terms(text: str) -> list[str]:
    return _TERM.findall(unicodedata.normalize("NFKC", text).lower())


def has_terms(text: str) -> bool:
    return len(_columns(text)) > 0


def language_of(texts: Sequence[str]) -> str:
    """ "zh" if a third of the terms are Chinese characters, else "en"."""
    sample = " ".join(text[:200] for text in texts[:: len(texts) // 1000 + 1])
    return "zh" if 3 * len(re.findall(f"[{HAN}]", sample)) > len(split_terms(sample)) else "en"


@lru_cache(maxsize=1 << 18)
def _column(term: str) -> int:
    return crc32(term.encode()) % SINGLES


@lru_cache(maxsize=1 << 12)  # the same cases vote on draft after draft
def _columns(text: str) -> np.ndarray:
    return np.fromiter(map(_column, split_terms(text)), np.int32)


def count_terms(texts: Sequence[str]) -> csr_array:
    """(texts, 2 x SINGLES). Columns are hashes, so counts made at different times can be compared."""
    terms = list(map(_columns, texts))
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(each) for each in terms])
    singles = np.concatenate([np.empty(0, np.int64), *terms])
    within = rows[1:] == rows[:-1]
    pairs = SINGLES + (singles[:-1] * 1_000_003 + singles[1:])[within] % SINGLES
    places = np.concatenate([rows, rows[1:][within]]), np.concatenate([singles, pairs]).astype(np.int32)
    return csr_array((np.ones(len(places[0]), np.float32), places), shape=(len(texts), 2 * SINGLES))
