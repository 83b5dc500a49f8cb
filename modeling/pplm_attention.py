"""Attention over a preallocated cache, and the gradient by that cache in factored form.

With one query token, a head's key gradient is (score gradient) x query and its value gradient is
(attention) x (output gradient). So autograd need only reach scores and outputs, and no tensor of the cache's size is
ever made.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedConfig
from transformers.cache_utils import get_layer_types_and_kwargs

from .pplm_products import match_keys, mix_values

ATTENTION_NAME = "pplm"


def _dispatch(module: torch.nn.Module, *args: Any, **kwargs: Any) -> tuple[Tensor, None]:
    if "pplm_attention" not in kwargs:
        raise unsupported(f"{type(module).__name__} does not pass keywords on to its attention function")
    return kwargs["pplm_attention"](*args, **kwargs), None


AttentionInterface.register(ATTENTION_NAME, _dispatch)


def unsupported(cause: str) -> ValueError:
    return ValueError(
        f"PPLM cannot steer this model: {cause}. Use a causal decoder whose layers all attend through transformers' "
        "AttentionInterface, such as GPT-2, Llama, Qwen3, or BERT with is_decoder=True."
    )


def sliding_windows(config: PreTrainedConfig) -> list[int | None]:
    """How far back each layer sees; None is everything."""
    kinds, options = get_layer_types_and_kwargs(config)
    if others := set(kinds) - {"full_attention", "sliding_attention"}:
        raise unsupported(f"it has layers of the kind {sorted(others)}")
    return [option.get("sliding_window") for option in options]


class KeyValueCache:
    """Each layer's keys and values, (batch, key heads, capacity, dim). In fp32, because bf16 would round steps away."""

    def __init__(self, real: Tensor) -> None:
        self.real = real  # (batch, capacity), False at padding
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}

    def write(self, layer: int, start: int, keys: Tensor, values: Tensor) -> None:
        if layer not in self.layers:
            shape = (*keys.shape[:2], self.real.shape[1])
            self.layers[layer] = keys.new_empty(*shape, keys.shape[3]), values.new_empty(*shape, values.shape[3])
        for stored, new in zip(self.layers[layer], (keys, values), strict=True):
            stored[:, :, start : start + new.shape[2]] = new.detach()

    def read(self, layer: int, length: int) -> tuple[Tensor, Tensor]:
        keys, values = self.layers[layer]
        return keys[:, :, :length], values[:, :, :length]

    def copy(self, rows: Tensor, length: int, first_layer: int = 0) -> "KeyValueCache":
        copied = KeyValueCache(self.real[rows])
        for layer in range(first_layer, len(self.layers)):
            keys, values = self.read(layer, length)
            copied.write(layer, 0, keys[rows], values[rows])
        return copied

    def relax(self, towards: "KeyValueCache", length: int, share: float) -> None:
        """Give up a share of the difference from another cache."""
        for layer in self.layers:
            for own, other in zip(self.read(layer, length), towards.read(layer, length), strict=True):
                own.lerp_(other, share)


@dataclass
class OuterProducts:
    """The gradient by one layer's keys or values: for each key head, a sum of one outer product per query head."""

    target: Tensor  # (batch, key heads, time, dim), a view of the cache
    over_time: Tensor  # (batch, key heads, group, time)
    over_dim: Tensor  # (batch, key heads, group, dim)

    def squared_norm(self) -> Tensor:
        return ((self.over_time @ self.over_time.mT) * (self.over_dim @ self.over_dim.mT)).sum((1, 2, 3))

    def descend(self, rate: Tensor) -> None:
        step = self.over_dim * -rate[:, None, None, None]
        if step.shape[2] == 1:  # faster than a matrix product
            self.target.addcmul_(self.over_time.mT, step)
        else:
            self.target.flatten(0, 1).baddbmm_(self.over_time.flatten(0, 1).mT, step.flatten(0, 1))


class CacheGradient:
    """The gradient by every steered layer."""

    def __init__(self, layers: list[tuple[OuterProducts, OuterProducts]]) -> None:
        self.layers = layers

    def norms(self) -> Tensor:
        """(layers, batch), keys and values together."""
        squares = torch.stack([keys.squared_norm() + values.squared_norm() for keys, values in self.layers])
        return squares.clamp_min(0).sqrt()

    def descend(self, rates: Tensor) -> None:
        """Subtract rates (layers, batch) times the gradient from the cache, in place."""
        for parts, rate in zip(self.layers, rates, strict=True):
            for part in parts:
                part.descend(rate)


@dataclass
class _Tap:
    """What one layer's gradient is made from."""

    layer: int
    queries: Tensor
    scores: Tensor
    attention: Tensor
    output: Tensor


class AttentionPass:
    """The attention function of one forward pass, whose tokens stand from `start` on.

    The pass's rows are dealt out evenly to the caches. Gradients flow through the rows of the first only.
    """

    def __init__(
        self, caches: Sequence[KeyValueCache], start: int, windows: Sequence[int | None], first_layer: int = 0
    ) -> None:
        self.caches, self.start, self.windows = caches, start, windows
        self.next_layer = first_layer
        self.taps: list[_Tap] = []
        self._masks: dict[int | None, Tensor | None] = {}

    def __call__(self, query: Tensor, key: Tensor, value: Tensor, _mask: None = None, **options: Any) -> Tensor:
        """(rows, heads, tokens, dim) in, (rows, tokens, heads, dim) out."""
        layer = self.next_layer
        if layer == len(self.windows):
            raise unsupported("a layer attends more than once")
        self.next_layer += 1
        scaled = query.float() * (options.get("scaling") or query.shape[-1] ** -0.5)
        parts = zip(*(tensor.float().chunk(len(self.caches)) for tensor in (scaled, key, value)), strict=True)
        outputs = []
        for index, (cache, part) in enumerate(zip(self.caches, parts, strict=True)):
            q, k, v = part if index == 0 else (tensor.detach() for tensor in part)
            with torch.set_grad_enabled(index == 0 and torch.is_grad_enabled()):
                outputs.append(self._attend(cache, layer, q, k, v, options.get("softcap"), options.get("s_aux")))
        output = torch.cat(outputs) if len(outputs) > 1 else outputs[0]
        return output.reshape(*query.shape[:3], -1).transpose(1, 2).contiguous().to(query.dtype)

    def _attend(
        self,
        cache: KeyValueCache,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        softcap: float | None,
        sinks: Tensor | None,
    ) -> Tensor:
        rows, key_heads, tokens, _ = key.shape
        cache.write(layer, self.start, key, value)
        past_keys, past_values = cache.read(layer, self.start)
        queries = query.reshape(rows, key_heads, -1, query.shape[-1])  # a key head's query heads, side by side
        past_scores = match_keys(queries, past_keys)
        if torch.is_grad_enabled():
            past_scores.requires_grad_()  # in the lowest layer, the graph starts here
        scores = torch.cat([past_scores, queries @ key.mT], -1)
        if softcap is not None:
            scores = (scores / softcap).tanh() * softcap
        if (mask := self._mask(cache.real, tokens, self.windows[layer])) is not None:
            scores = (scores.unflatten(2, (-1, tokens)) + mask).flatten(2, 3)
        attention = scores.softmax(-1)
        if sinks is not None:  # a sink takes a share of the attention and returns nothing
            sinks = sinks.float().view(key_heads, -1, 1).repeat_interleave(tokens, 1)
            attention = attention * (scores.logsumexp(-1, keepdim=True) - sinks).sigmoid()
        on_past, on_new = attention.split([self.start, tokens], -1)
        output = mix_values(on_past, past_values) + on_new @ value
        if torch.is_grad_enabled():
            self.taps.append(_Tap(layer, queries.detach(), past_scores, on_past.detach(), output))
        return output

    def _mask(self, real: Tensor, tokens: int, window: int | None) -> Tensor | None:
        """Additive, (rows, 1, 1, tokens, time); None where nothing is hidden."""
        if window not in self._masks:
            time = torch.arange(self.start + tokens, device=real.device)
            age = time[self.start :, None] - time
            seen = real[:, None, None, None, : len(time)] & (age >= 0) & (age < (window or len(time)))
            self._masks[window] = None if seen.all() else ~seen * torch.finfo(torch.float32).min
        return self._masks[window]

    def gradient(self, loss: Tensor, weights: Tensor) -> CacheGradient:
        """The gradient of a one-token pass's loss by the first cache, times `weights` (batch, time)."""
        found = torch.autograd.grad(loss, [tensor for tap in self.taps for tensor in (tap.scores, tap.output)])
        used = weights.any(0).nonzero()[:, 0]
        span = slice(int(used[0]), int(used[-1]) + 1) if len(used) else slice(0)
        weights = weights[:, None, None, span]
        layers = []
        for tap, by_score, by_output in zip(self.taps, found[::2], found[1::2], strict=True):
            keys, values = self.caches[0].read(tap.layer, self.start)
            by_keys = OuterProducts(keys[:, :, span], by_score[..., span] * weights, tap.queries)
            by_values = OuterProducts(values[:, :, span], tap.attention[..., span] * weights, by_output)
            layers.append((by_keys, by_values))
        return CacheGradient(layers)
