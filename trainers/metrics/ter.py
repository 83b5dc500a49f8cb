"""Translation edit rate (Snover et al. 2006), with sacreBLEU's tokens and its values."""

from typing import Any

import numpy as np
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from gridlm.trainers.metrics.base import TextMetric
from gridlm.trainers.metrics.ter_edits import count_edits

# With either option alone, a Chinese sentence is one token.
_TOKENIZER = TercomTokenizer(normalized=True, asian_support=True)


def _pair(prediction: str, reference: str) -> tuple[int, int]:
    ours = _TOKENIZER(prediction.rstrip()).split()
    theirs = _TOKENIZER(_TOKENIZER(reference.rstrip())).split()  # twice, as sacreBLEU does to references
    return count_edits(ours, theirs), len(theirs)


def _rate(edits: int, tokens: int) -> float:
    return edits / tokens if tokens else float(edits > 0)


class Ter(TextMetric):
    """`ter`: all edits over all reference tokens. Lower is better, and it may pass 1.

    With `per_pair`, lists: `ter`, `edits` and `reference_tokens`. The overall figure is not the mean of `ter`, so
    for an interval resample the pairs and divide the sum of `edits` by the sum of `reference_tokens`.
    """

    def _compute(self, predictions: list[str], references: list[str], per_pair: bool = False) -> dict[str, Any]:
        pairs = zip(predictions, references, strict=True)
        edits, tokens = np.array([_pair(ours, theirs) for ours, theirs in pairs]).T.tolist()
        if per_pair:
            return {"ter": list(map(_rate, edits, tokens)), "edits": edits, "reference_tokens": tokens}
        return {"ter": _rate(sum(edits), sum(tokens))}
