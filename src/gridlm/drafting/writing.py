"""Samples strategies from the language model, many prompts and samples to a batch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, LogitsProcessor, LogitsProcessorList

from gridlm.drafting.steps import Sample
from gridlm.modeling.case_prompts import CasePrompts
from gridlm.modeling.pplm_mixin import with_pplm
from gridlm.trainers.pretrained import has_fast_bf16, load_pretrained

TOP_K = 10
TOKENS_AT_ONCE = 8192  # rows x context; the caches of a base-size model then take about 1.2 GB


class _SeededTopK(LogitsProcessor):
    """Top-k sampling, for greedy decoding to follow. Each row has its own seed, so its batch does not matter."""

    def __init__(self, seeds: Sequence[Sequence[int]]) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        # In the order of their ids, so that rounding, which can swap two ranks, hardly ever changes the choice.
        tokens = scores.topk(TOP_K).indices.sort().values
        bounds = scores.gather(1, tokens).softmax(1).cumsum(1)
        draws = torch.tensor([[generator.random()] for generator in self.generators]).to(bounds) * bounds[:, -1:]
        chosen = tokens.gather(1, (bounds < draws).sum(1, keepdim=True))
        return torch.full_like(scores, -torch.inf).scatter(1, chosen, 0)


class Writer:
    """A drafter's language model, with PPLM."""

    def __init__(self, folder: Path, settings: Any, device: str | None = None) -> None:
        model, self.tokenizer = load_pretrained(AutoModelForCausalLM, str(folder), device)
        on_cpu = model.device.type == "cpu"
        if has_fast_bf16(use_cpu=on_cpu):
            model.to(torch.bfloat16)
        if on_cpu:
            model.set_attn_implementation("eager")  # there, in bf16, it is faster than the fused kernel
        self.model = with_pplm(model, self.tokenizer, pplm_preset="fast")
        self.prompts = CasePrompts(self.tokenizer, settings)

    def write(
        self,
        prompts: Sequence[Sequence[int]],
        *,
        samples: int,
        new_tokens: int,
        seed: int = 0,
        bags: Sequence[Any] | None = None,
        **steering: Any,
    ) -> Iterator[list[Sample]]:
        """For each prompt, its samples. `bags` has a bag for each prompt; `steering` goes to `generate`."""
        step = max(1, TOKENS_AT_ONCE // (samples * (max(map(len, prompts)) + new_tokens)))
        for start in range(0, len(prompts), step):
            part = prompts[start : start + step]
            rows = [ids for ids in part for _ in range(samples)]
            seeds = [(seed, crc32(np.array(ids, np.int64).tobytes()), row % samples) for row, ids in enumerate(rows)]
            if bags is not None:
                steering["bag_of_words_per_row"] = [bag for bag in bags[start:][:step] for _ in range(samples)]
            inputs = self.tokenizer.pad({"input_ids": rows}, padding_side="left", return_tensors="pt")
            written = self.model.generate(
                **inputs.to(self.model.device),
                max_new_tokens=new_tokens,
                do_sample=False,
                top_k=None,
                logits_processor=LogitsProcessorList([_SeededTopK(seeds)]),
                **steering,
            )[:, inputs["input_ids"].shape[1] :].tolist()
            texts = self.tokenizer.batch_decode(written, skip_special_tokens=True)
            found = [Sample(text.strip(), self.prompts.end in ids) for text, ids in zip(texts, written, strict=True)]
            yield from (found[first : first + samples] for first in range(0, len(found), samples))
