"""PPLM's decoding loop."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel, StoppingCriteriaList
from transformers.generation import BaseStreamer, GenerateDecoderOnlyOutput

from .pplm_attributes import Attributes
from .pplm_characters import CharacterGuard
from .pplm_passes import ExactPasses, FastPasses, Prediction
from .pplm_rules import AuthorsRule, Rule, StrengthRule
from .pplm_settings import PPLMSettings

_FAST_STEP = 1.4  # the fast preset takes one step for all iterations, and a longer one for the layers left out


@dataclass
class PPLMOutput(GenerateDecoderOnlyOutput):
    """`logits` are the mix of steered and clean ones. `losses` (batch, new tokens, iterations) precede each step."""

    losses: Tensor | None = None


def window_weights(past: Tensor, settings: PPLMSettings) -> Tensor:
    """(batch, time): each cached position's weight in the gradient. `past` is False at padding."""
    size = settings.window_length
    if not size:
        return past.float()
    lengths = past.sum(1, keepdim=True)
    place = past.cumsum(1) - (lengths - size if settings.window_side == "newest" else 0)  # 1 to size in the window
    weights = ((place >= 1) & (place <= size)) * (place / size if settings.decay else 1.0)
    return weights.where(lengths > size, 1.0) * past


class Steering:
    """Gives the steered logits of one token after another."""

    def __init__(
        self,
        model: PreTrainedModel,
        attributes: Attributes,
        settings: PPLMSettings,
        temperature: float,
        prompt: Tensor,
        real: Tensor,
        positions: Tensor,
        new_tokens: int,
    ) -> None:
        self.attributes, self.settings, self.new_tokens = attributes, settings, new_tokens
        self.written = 0
        fast = settings.pplm_preset == "fast"
        room = real.new_ones(len(real), new_tokens + settings.horizon_length)
        self.passes = (FastPasses if fast else ExactPasses)(
            model, prompt, torch.cat([real, room], 1), positions, attributes.has_class
        )
        self.iterations = min(1, settings.num_iterations) if fast else settings.num_iterations
        step_scale = _FAST_STEP * settings.num_iterations if fast else 1
        self.rule: Rule = (
            AuthorsRule(settings, temperature, step_scale) if settings.follows_authors else StrengthRule(settings)
        )
        self.guard = None
        guarded = torch.tensor(attributes.beyond_ascii(len(prompt)), device=prompt.device)
        if guarded.any() and attributes.tokenizer is not None:
            self.guard = CharacterGuard(attributes.tokenizer, attributes.vocabulary_size, prompt, guarded)

    def _loss(self, prediction: Prediction) -> Tensor:
        class_loss = None if prediction.hidden is None else partial(self._class_loss, prediction.hidden)
        return self.rule.loss(prediction.logits, class_loss)

    def _class_loss(self, hidden: Tensor, probabilities: Tensor) -> Tensor:
        mean = self.passes.mean_hidden(probabilities, hidden, self.settings.horizon_length)
        return self.attributes.class_loss(mean)

    def next_logits(self, text: Tensor, running: Tensor) -> tuple[Tensor, Tensor]:
        """The logits after `text` (batch, length), and the losses (batch, iterations) on the way to them."""
        allowed = self.guard.allowed(self.new_tokens - self.written - 1) if self.guard else None
        targets = self.attributes.targets(text, min(self.rule.rest, self.written), allowed)
        steps = self.iterations if self.written < self.settings.grad_length and self.passes.length else 0
        with torch.set_grad_enabled(steps > 0):
            prediction, clean_logits = self.passes.predict_both(targets.weights.sum(1) > 0)
        self.rule.begin(clean_logits, targets)
        window = window_weights(self.passes.past, self.settings)
        losses = clean_logits.new_empty(len(text), self.iterations)
        if not steps:
            losses[:] = self._loss(prediction)[:, None]
        for step in range(steps):
            with torch.enable_grad():
                loss = self._loss(prediction)
                total = loss[running].sum()
            losses[:, step] = loss
            gradient = prediction.attention.gradient(total, window)
            gradient.descend(self.rule.rates(gradient.norms(), steps - step))
            with torch.set_grad_enabled(step + 1 < steps):
                prediction = self.passes.predict_steered()
        logits = self.rule.mix(prediction.logits)
        return logits if allowed is None else logits.masked_fill(~allowed, -torch.inf), losses

    def advance(self, tokens: Tensor) -> None:
        self.passes.advance(tokens)
        if self.rule.relaxation:
            self.passes.steered.relax(self.passes.clean, self.passes.length, self.rule.relaxation)
        if self.guard:
            self.guard.advance(tokens)
        self.written += 1


def decode(
    steering: Steering,
    text: Any,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    config: GenerationConfig,
    streamer: BaseStreamer | None,
) -> Tensor | PPLMOutput:
    """Choose, pad, stream and stop as the stock loop does."""
    keep = config.return_dict_in_generate
    scores: Any = () if keep and config.output_scores else None
    raw_logits: Any = () if keep and config.output_logits else None
    losses = []
    padding = config._pad_token_tensor
    running = torch.ones(len(text), dtype=torch.bool, device=text.device)
    while running.any() and steering.written < steering.new_tokens:
        logits, loss = steering.next_logits(text, running)
        if raw_logits is not None:
            raw_logits += (logits.clone(),)
        logits = logits_processor(text, logits)
        if scores is not None:
            scores += (logits,)
        if keep:
            losses.append(loss.where(running[:, None], torch.nan))
        tokens = logits.softmax(-1).multinomial(1)[:, 0] if config.do_sample else logits.argmax(-1)
        if padding is not None:
            tokens = tokens.where(running, padding.to(tokens.device))
        text = torch.cat([text, tokens[:, None]], 1)
        if streamer is not None:
            streamer.put(tokens.cpu())
        running = running & ~stopping_criteria(text, scores)
        steering.advance(tokens)
    if not keep:
        return text
    return PPLMOutput(sequences=text, scores=scores, logits=raw_logits, losses=torch.stack(losses, 1))
