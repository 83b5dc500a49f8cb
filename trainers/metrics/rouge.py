"""ROUGE (Lin 2004). The usual package keeps only a-z and 0-9, so it scores Chinese by its numbers alone."""

import unicodedata
from collections import Counter
from typing import Any, Literal

import numpy as np
from rapidfuzz.distance import LCSseq

from gridlm._common import InputError
from gridlm.modeling.case_terms import split_terms
from gridlm.trainers.metrics.base import TextMetric

Unit = Literal["character", "word"]

_NAMES = [f"rouge{kind}_{part}" for kind in "12L" for part in ("precision", "recall", "f1")]


def tokenize(text: str, unit: Unit) -> list[str]:
    """Chinese characters or jieba words, and runs of other letters and digits. Case and punctuation do not count."""
    if unit == "character":
        return split_terms(text)
    from gridlm.trainers.words import cut_words  # jieba takes a second to start

    return [word for word in cut_words(unicodedata.normalize("NFKC", text).lower()) if split_terms(word)]


def _scores(shared: int, predicted: int, expected: int) -> list[float]:
    return [shared / max(predicted, 1), shared / max(expected, 1), 2 * shared / max(predicted + expected, 1)]


def pair_scores(prediction: list[str], reference: list[str]) -> list[float]:
    """Precision, recall and F1 of ROUGE-1, then of -2, then of -L."""
    scores = []
    for size in (1, 2):
        ours, theirs = (
            Counter(zip(*(tokens[start:] for start in range(size)), strict=False)) for tokens in (prediction, reference)
        )
        scores += _scores((ours & theirs).total(), ours.total(), theirs.total())
    return scores + _scores(LCSseq.similarity(prediction, reference), len(prediction), len(reference))


class Rouge(TextMetric):
    """ROUGE-1, -2 and -L precision, recall and F1, by `unit`: the mean over pairs or, with `per_pair`, lists."""

    def _compute(
        self, predictions: list[str], references: list[str], unit: Unit = "character", per_pair: bool = False
    ) -> dict[str, Any]:
        if unit not in ("character", "word"):
            raise InputError(f"unit is {unit!r}. Choose character or word.")
        pairs = zip(predictions, references, strict=True)
        scores = np.array([pair_scores(tokenize(ours, unit), tokenize(theirs, unit)) for ours, theirs in pairs])
        return dict(zip(_NAMES, (scores.T if per_pair else scores.mean(0)).tolist(), strict=True))
