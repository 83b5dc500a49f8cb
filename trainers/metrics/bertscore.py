"""BERTScore (Zhang et al. 2020), without idf weights or rescaling."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from transformers import AutoModel

from gridlm._common import InputError
from gridlm.trainers.metrics.base import TextMetric
from gridlm.trainers.pretrained import context_length, load_pretrained

CHINESE, ENGLISH = "google-bert/bert-base-chinese", "FacebookAI/roberta-base"
_LAYERS = {CHINESE: 8, ENGLISH: 10}  # as in the authors' package
_NAMES = ["bertscore_precision", "bertscore_recall", "bertscore_f1"]


def default_encoder(references: list[str]) -> str:
    """The encoder for the language of most of the references."""
    chinese = sum(bool(re.search(r"[\u4e00-\u9fff]", text)) for text in references)
    return CHINESE if 2 * chinese >= len(references) else ENGLISH


class _Embedder:
    def __init__(self, name: str, layer: int | None, device: str | None) -> None:
        self.model, self.tokenizer = load_pretrained(AutoModel, name, device)
        depth = self.model.config.num_hidden_layers
        self.layer = _LAYERS.get(name, round(depth * 2 / 3)) if layer is None else layer
        if not 0 <= self.layer <= depth or None in (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id):
            raise InputError(f"{name} is no BERT-like encoder with a layer {self.layer}. Give one, such as {CHINESE}.")
        if name in _LAYERS:  # the layers above would be run for nothing
            del self.model.encoder.layer[max(self.layer, 1) :]
        self.window = context_length(self.model, self.tokenizer, 512) - 2
        # bert-base-chinese has no capitals, so SF6 and GIS would both be [UNK] and match each other.
        self.lower = self.tokenizer.unk_token in self.tokenizer.tokenize("A")

    @torch.inference_mode()
    def __call__(self, text: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Unit vectors (tokens, width), and which are the text's own. A long text is read window by window."""
        text = text.lower() if self.lower else text
        ids = self.tokenizer(text.strip(), add_special_tokens=False, verbose=False)["input_ids"]
        vectors, own = [], []
        for start in range(0, max(len(ids), 1), self.window):
            window = [self.tokenizer.cls_token_id, *ids[start : start + self.window], self.tokenizer.sep_token_id]
            output = self.model(torch.tensor([window], device=self.model.device), output_hidden_states=True)
            vectors.append(output.hidden_states[self.layer][0].cpu())
            own += [False, *[True] * (len(window) - 2), False]
        return torch.nn.functional.normalize(torch.cat(vectors), dim=-1), torch.tensor(own)


def _pair(embed: Callable[[str], tuple[torch.Tensor, torch.Tensor]], prediction: str, reference: str) -> list[float]:
    (ours, our_tokens), (theirs, their_tokens) = embed(prediction), embed(reference)
    if not (our_tokens.any() and their_tokens.any()):
        return [0.0, 0.0, 0.0]
    # As in the authors' package, [CLS] and [SEP] may be matched but are not scored.
    similarity = ours @ theirs.T
    precision, recall = similarity.amax(1)[our_tokens].mean().item(), similarity.amax(0)[their_tokens].mean().item()
    return [precision, recall, 2 * precision * recall / (precision + recall)]


class BertScore(TextMetric):
    """Precision, recall and F1 of matching tokens by their vectors: the mean over pairs or, with `per_pair`, lists.

    A text that comes again soon is encoded once. So score several systems in one call, a reference's drafts together.
    """

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        encoder: str | None = None,
        layer: int | None = None,
        device: str | None = None,
        per_pair: bool = False,
    ) -> dict[str, Any]:
        embed = lru_cache(maxsize=128)(_Embedder(encoder or default_encoder(references), layer, device))
        scores = np.array([_pair(embed, ours, theirs) for ours, theirs in zip(predictions, references, strict=True)])
        return dict(zip(_NAMES, (scores.T if per_pair else scores.mean(0)).tolist(), strict=True))
