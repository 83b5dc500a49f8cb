"""Translation edit rate (Snover et al. 2006), by sacreBLEU."""

from typing import Any

from sacrebleu.metrics import TER

from gridlm.trainers.metrics.base import TextMetric


class Ter(TextMetric):
    """All edits over all reference tokens or, with `per_pair`, a list. Lower is better, and it may pass 1."""

    def _compute(self, predictions: list[str], references: list[str], per_pair: bool = False) -> dict[str, Any]:
        # With either option alone, a Chinese sentence is one token.
        ter = TER(normalized=True, asian_support=True)
        if per_pair:
            pairs = zip(predictions, references, strict=True)
            return {"ter": [ter.sentence_score(ours, [theirs]).score / 100 for ours, theirs in pairs]}
        return {"ter": ter.corpus_score(predictions, [references]).score / 100}
