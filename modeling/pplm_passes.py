"""The forward passes of PPLM, exact and fast, over a clean and a steered cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from .pplm_attention import AttentionPass, KeyValueCache, sliding_windows, unsupported
from .pplm_products import frozen_linear
from .pplm_replica import FrozenLinear, replicate

_PROMPT_CHUNK = 128  # tokens read at once, which bounds the attention matrix
FAST_LAYER_SHARE = 1 / 3
FAST_CANDIDATES = 256
FAST_BAG_CANDIDATES = 64


@dataclass
class Prediction:
    logits: Tensor  # (batch, vocabulary), fp32
    hidden: Tensor | None  # (batch, hidden), the last layer's; only for a discriminator
    attention: AttentionPass


class ExactPasses:
    """Runs the model on the newest token. The caches hold all tokens before it."""

    def __init__(
        self, model: PreTrainedModel, prompt: Tensor, real: Tensor, positions: Tensor, with_hidden: bool
    ) -> None:
        """`prompt` and `positions` are (batch, length); `real` is (batch, capacity), False at padding."""
        self.model = replicate(model)
        self.windows = sliding_windows(model.config.get_text_config())
        self.with_hidden = with_hidden
        self.length = prompt.shape[1] - 1
        self.token, self.position = prompt[:, -1:], positions[:, -1:]
        self._read_prompt(prompt, real, positions)

    @property
    def first_steered_layer(self) -> int:
        return 0

    @property
    def past(self) -> Tensor:
        """(batch, time): which cached positions are text."""
        return self.clean.real[:, : self.length]

    @torch.no_grad()
    def _read_prompt(self, prompt: Tensor, real: Tensor, positions: Tensor) -> None:
        # Several samples of one prompt read it once.
        distinct, rows = torch.cat([prompt, positions, real], 1).unique(dim=0, return_inverse=True)
        prompt, positions, real = distinct.split([prompt.shape[1], prompt.shape[1], real.shape[1]], 1)
        cache = KeyValueCache(real.bool())
        hidden_sum = torch.zeros(len(prompt), 1, device=prompt.device)
        for start in range(0, self.length, _PROMPT_CHUNK):
            chunk = slice(start, min(start + _PROMPT_CHUNK, self.length))
            attention = AttentionPass([cache], start, self.windows)
            ids = prompt[:, chunk].contiguous()
            output = self._run(self.model.base_model, attention, input_ids=ids, position_ids=positions[:, chunk])
            hidden_sum = hidden_sum + (output.last_hidden_state.float() * real[:, chunk, None]).sum(1)
        self.hidden_sum = hidden_sum[rows]
        self.clean = cache.copy(rows, self.length)
        del cache  # or there would be three caches for a moment
        self.steered = self.clean.copy(torch.arange(len(rows)), self.length, self.first_steered_layer)

    def _run(self, module: nn.Module, attention: AttentionPass, **inputs: Any) -> Any:
        # The mask is given only to silence a check for padding: `attention` makes its own.
        mask = torch.ones_like(inputs["position_ids"])
        output = module(**inputs, attention_mask=mask, use_cache=False, return_dict=True, pplm_attention=attention)
        if attention.next_layer != len(self.windows):
            raise unsupported(f"{attention.next_layer} of its {len(self.windows)} layers call the attention function")
        return output

    def _predict(self, caches: Sequence[KeyValueCache], first_layer: int = 0) -> list[Prediction]:
        """One pass for all the caches, so that the weights are read once."""
        attention = AttentionPass(caches, self.length, self.windows, first_layer)
        output = self._run(
            self.model,
            attention,
            input_ids=self.token.repeat(len(caches), 1),
            position_ids=self.position.repeat(len(caches), 1),
            output_hidden_states=self.with_hidden,
        )
        logits = output.logits[:, 0].float().chunk(len(caches))
        hidden = output.hidden_states[-1][:, 0].float().chunk(len(caches)) if self.with_hidden else [None] * len(caches)
        return [Prediction(*pair, attention) for pair in zip(logits, hidden, strict=True)]

    def predict_both(self, rewarded: Tensor) -> tuple[Prediction, Tensor]:
        """The steered prediction and the clean logits. `rewarded` (batch, vocabulary) marks the bags' tokens."""
        steered, clean = self._predict([self.steered, self.clean])
        self._clean_hidden = None if clean.hidden is None else clean.hidden.detach()
        return steered, clean.logits.detach()

    def predict_steered(self) -> Prediction:
        return self._predict([self.steered], self.first_steered_layer)[0]

    def mean_hidden(self, probabilities: Tensor, hidden: Tensor, horizon: int) -> Tensor:
        """What a discriminator sees: the text, then the expected embedding `horizon` times on the clean cache."""
        total = self.hidden_sum + hidden.detach()
        embedding: Any = self.model.get_input_embeddings()
        table = embedding.weight[: probabilities.shape[1]]
        expected = frozen_linear(probabilities.to(table.dtype), table.T) * getattr(embedding, "embed_scale", 1.0)
        output = self._run(
            self.model.base_model,
            AttentionPass([self.clean], self.length + 1, self.windows),
            inputs_embeds=expected[:, None].expand(-1, horizon, -1),
            position_ids=self.position + 1 + torch.arange(horizon, device=table.device),
        )
        return (total + output.last_hidden_state.float().sum(1)) / (self.past.sum(1, keepdim=True) + 1 + horizon)

    def advance(self, tokens: Tensor) -> None:
        """Keep the keys and values of the latest passes, and go on to `tokens` (batch,)."""
        if self._clean_hidden is not None:
            self.hidden_sum = self.hidden_sum + self._clean_hidden
        self.length += 1
        self.token, self.position = tokens[:, None], self.position + 1


class _Shortcuts:
    """Lets a steered pass reuse the clean one: all of the lower blocks, and the head but for a few candidates."""

    def __init__(self, lower_blocks: Sequence[nn.Module], head: nn.Module | None) -> None:
        self.replaying = False
        for block in lower_blocks:
            block.forward = partial(self._lower_block, block.forward)
        self.head = head if isinstance(head, FrozenLinear) else None  # an adapted or quantised head runs in full
        if self.head is not None:
            vars(self.head)["forward"] = partial(self._head, self.head.forward)

    def _lower_block(self, forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not self.replaying:
            self.lower_output = forward(*args, **kwargs)
        return self.lower_output

    def _head(self, forward: Callable[[Tensor], Tensor], hidden: Tensor) -> Tensor:
        if not self.replaying:
            self.head_input, self.head_output = hidden.float(), forward(hidden).float()
            return self.head_output
        change = (hidden.float() - self.head_input) @ self.candidate_weights.mT
        # Much of a change is common to all logits, and must not set the candidates apart from the rest.
        return self.head_output.scatter_add(-1, self.candidates[:, None], change - change.mean(-1, keepdim=True))

    def replay(self, logits: Tensor, rewarded: Tensor) -> None:
        self.replaying = True
        if self.head is not None:
            size = logits.shape[1]
            best = logits.masked_fill(~rewarded, -torch.inf).topk(min(FAST_BAG_CANDIDATES, size))
            ranking = logits.scatter_reduce(1, best.indices, best.values + 1e4, "amax")
            self.candidates = ranking.topk(min(FAST_CANDIDATES, size)).indices
            self.candidate_weights = self.head.weight[self.candidates].float()


class FastPasses(ExactPasses):
    """Steers only the top layers and the likeliest tokens."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        lists = (module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        blocks = next((blocks for blocks in lists if len(blocks) == len(self.windows)), None)
        if blocks is None:
            raise ValueError('pplm_preset="fast" cannot find this model\'s list of layers. Use pplm_preset="exact".')
        self.shortcuts = _Shortcuts(list(blocks)[: self.first_steered_layer], self.model.get_output_embeddings())

    @property
    def first_steered_layer(self) -> int:
        return len(self.windows) - max(1, round(len(self.windows) * FAST_LAYER_SHARE))

    def predict_both(self, rewarded: Tensor) -> tuple[Prediction, Tensor]:
        self.shortcuts.replaying = False
        with torch.no_grad():
            (clean,) = self._predict([self.clean])
        self._clean_hidden = clean.hidden
        self.shortcuts.replay(clean.logits, rewarded)
        return self.predict_steered(), clean.logits

    def mean_hidden(self, probabilities: Tensor, hidden: Tensor, horizon: int) -> Tensor:
        kept = vars(self.shortcuts).copy()
        self.shortcuts.replaying = False  # tokens ahead have no clean pass to reuse
        mean = super().mean_hidden(probabilities, hidden, horizon)
        vars(self.shortcuts).update(kept)
        return mean
