"""Perplexity per character. Per token it would favour a tokenizer that cuts each Chinese character into bytes."""

from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from gridlm._common import InputError
from gridlm.trainers.metrics.base import TextMetric
from gridlm.trainers.pretrained import context_length, load_pretrained


@torch.inference_mode()
def _surprise(model: Any, ids: list[int], window: int) -> float:
    """Minus the log-probability of every token but the first. Past the first window, each sees at least half of one."""
    total, done = 0.0, 1
    while done < len(ids):
        end = min(len(ids), window if done == 1 else done + window // 2)
        tokens = torch.tensor(ids[max(0, end - window) : end], device=model.device)
        logits = model(tokens[None], use_cache=False).logits[0, :-1]
        total += torch.nn.functional.cross_entropy(logits[done - end :], tokens[done - end :], reduction="sum").item()
        done = end
    return total


class Perplexity(TextMetric):
    """exp(all surprise / all characters) under a causal `language_model`.

    With `per_pair`, lists: `perplexity`, `surprise` (in nats) and `characters`. For an interval, resample the texts
    and take exp of the sum of `surprise` over the sum of `characters`.

    `unknown_tokens` counts what the tokenizer could not spell. Each costs the model almost nothing, so flatters it.
    """

    columns = ("predictions",)

    def _compute(
        self, predictions: list[str], language_model: str, device: str | None = None, per_pair: bool = False
    ) -> dict[str, Any]:
        model, tokenizer = load_pretrained(AutoModelForCausalLM, language_model, device)
        marks = (tokenizer.bos_token_id, tokenizer.cls_token_id, tokenizer.eos_token_id)
        start = next((mark for mark in marks if mark is not None), None)
        if start is None or not _reads_left_to_right(model):
            raise InputError(
                f"{language_model} sees the token that it predicts, or has no start token. Give a causal LM."
            )
        texts = tokenizer(list(predictions), add_special_tokens=False, verbose=False)["input_ids"]
        window = context_length(model, tokenizer, 1024)
        surprise = np.array([_surprise(model, [start, *ids], window) for ids in texts])
        lengths = np.array([len(text) for text in predictions])
        with np.errstate(invalid="ignore"):  # no characters, no perplexity
            perplexity = np.exp(surprise / lengths if per_pair else surprise.sum() / lengths.sum())
        return {
            "perplexity": perplexity.tolist(),
            **({"surprise": surprise.tolist(), "characters": lengths.tolist()} if per_pair else {}),
            "unknown_tokens": sum(ids.count(tokenizer.unk_token_id) for ids in texts),
        }


@torch.inference_mode()
def _reads_left_to_right(model: Any) -> bool:
    """A masked model loads as a causal one without complaint, and would score near 1."""
    first, second = model(torch.tensor([[2, 3], [2, 4]], device=model.device), use_cache=False).logits[:, 0]
    return torch.allclose(first, second, atol=1e-4)
