"""The paper's architecture: a linear projector, and a backbone that reads the examples in a text template."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, PreTrainedModel

from .configuration_micl import MICLConfig
from .micl_backbone import hidden_states, is_masked
from .template_prompt import SLOT, Template

# Questions packed behind the examples in one pass. Attention among them is masked, but still costs their square.
PACKED_QUERIES = 32
# A centred day starts with about a word's length, and a centred class state has this root mean square.
PROJECTOR_GAIN, STATE_SIZE = 0.3, 4


@dataclass
class TemplateContext:
    """Encoded examples, one episode to a row."""

    scale: Tensor  # (batch, 1, channels, 1)
    curves: Tensor  # (batch, examples, channels, points)
    labels: Tensor  # (batch, examples)
    keys: list[Tensor]
    values: list[Tensor]
    filled: Tensor  # (batch, tokens): False for padding
    next_position: Tensor  # (batch, 1)
    class_states: Tensor | None = None  # (batch, classes, hidden), under the posterior rule


def _curves(features: Tensor, scale: Tensor) -> Tensor:
    return features[..., 1:] * (features[..., :1] / scale).clamp(max=1e6)


def _contrasts(states: Tensor, present: Tensor) -> Tensor:
    """What sets each class's state apart from the others'. `present` is (batch, classes, 1).

    Raw states are some 30 times as long as their differences, and a few huge coordinates would decide every distance.
    """
    mean = (states * present).sum(1, keepdim=True) / present.sum(1, keepdim=True)
    return STATE_SIZE * rms_norm((states - mean) / (1 + mean.abs()), states.shape[-1:])


class TemplateReader(nn.Module):
    def __init__(self, config: MICLConfig) -> None:
        super().__init__()
        self.config = config
        self.projector = nn.Linear(config.input_points, config.backbone_size or 0)
        if config.centred:
            for weight in self.projector.parameters():
                weight.data *= PROJECTOR_GAIN

    @property
    def template(self) -> Template:
        return self._template

    @template.setter
    def template(self, template: Template) -> None:
        self._template = template if self.config.template_text else template.without_text()

    @property
    def rule(self) -> str:
        return (self.config.train_rule if self.training else None) or self.config.rule

    def project(self, curves: Tensor) -> Tensor:
        """The paper's F. Taking off the task's level changes only what the bias means, but speeds up learning."""
        return self.projector(curves - 1 if self.config.centred else curves)

    def _tokens(self, backbone: PreTrainedModel, ids: Tensor, curves: Tensor) -> Tensor:
        words = backbone.get_input_embeddings()(ids.clamp(min=0))
        return words.masked_scatter((ids == SLOT)[..., None], self.project(curves).to(words.dtype))

    def encode(
        self, backbone: PreTrainedModel, examples: Tensor, labels: Tensor, *unlabelled: Tensor
    ) -> TemplateContext:
        shown = labels >= 0
        scale = (examples[..., :1] * shown[..., None, None]).sum(1, keepdim=True) / shown.sum(1)[:, None, None, None]
        scale = scale.clamp(min=1e-30)
        curves = _curves(examples, scale)
        prefixes = [self.template.prefix(row[row >= 0].tolist(), examples.shape[2]) for row in labels]

        def padded(name: str, value: int) -> Tensor:
            rows = [torch.tensor(getattr(prefix, name), device=labels.device) for prefix in prefixes]
            return pad_sequence(rows, batch_first=True, padding_value=value)

        ids, positions, windows = padded("ids", 0), padded("positions", 0), padded("windows", -1)
        visible = (windows[:, :, None] == windows[:, None]) | (windows[:, None] == 0)
        if is_masked(backbone.config):
            visible |= (windows[:, :, None] == 0) & (windows[:, None] > 0)
        else:
            visible = visible.tril()
        cache: Any = DynamicCache()
        hidden_states(backbone, self._tokens(backbone, ids, curves[shown]), visible[:, None], positions, cache)
        keys, values = [layer.keys for layer in cache.layers], [layer.values for layer in cache.layers]
        context = TemplateContext(scale, curves, labels, keys, values, windows >= 0, positions.amax(1, True) + 1)
        if self.rule == "posterior":
            candidates = [self.template.candidate(label) for label in range(int(labels.max()) + 1)]
            context.class_states = self._continue(backbone, context, candidates, curves[:, :0])
            if self.config.centred and self.config.train_rule != "direct":
                present = (labels[:, None] == torch.arange(len(candidates), device=labels.device)[:, None]).any(2, True)
                context.class_states = _contrasts(context.class_states, present)
        return context

    def _continue(
        self, backbone: PreTrainedModel, context: TemplateContext, endings: list[list[int]], curves: Tensor
    ) -> Tensor:
        """Last hidden states of equally long endings, each of which sees the examples and itself alone."""
        batch, device, length = len(context.labels), context.labels.device, len(endings[0])
        ids = torch.tensor(endings, device=device).flatten().expand(batch, -1)
        index = torch.arange(ids.shape[1], device=device)
        own = index[:, None] // length == index // length
        own = own if is_masked(backbone.config) else own.tril()
        visible = torch.cat([context.filled[:, None].expand(-1, len(index), -1), own.expand(batch, -1, -1)], -1)
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(context.keys, context.values, strict=True)):
            cache.update(keys, values, layer)
        tokens, positions = self._tokens(backbone, ids, curves), context.next_position + index % length
        return hidden_states(backbone, tokens, visible[:, None], positions, cache)[:, length - 1 :: length]

    def score(self, backbone: PreTrainedModel, context: TemplateContext, queries: Tensor) -> tuple[Tensor, Tensor]:
        curves = _curves(queries, context.scale)
        classes = torch.arange(int(context.labels.max()) + 1, device=queries.device)
        if context.class_states is not None:  # Eq. 9
            # In double precision, since the states share a large part and differ in a small one.
            projected, states = (
                self.project(curves).mean(2).double(),
                context.class_states[:, : len(classes)].double(),
            )
            distances = torch.cdist(projected, states).square() / states.shape[-1]
            logits = (distances.amin(-1, keepdim=True).detach() - distances).float()
        else:  # Eq. 4
            question = self.template.question(queries.shape[2])
            head = next(module for module in backbone.children() if module is not backbone.base_model)
            parts = [
                self._continue(backbone, context, [question] * part.shape[1], part)
                for part in curves.split(PACKED_QUERIES, 1)
            ]
            symbols = self.template.symbols[: len(classes)]
            logits = torch.cat([head(part.to(backbone.dtype))[..., symbols] for part in parts], 1).float()
        absent = ~(context.labels[..., None] == classes).any(1, keepdim=True)
        return logits.masked_fill(absent, -1e9), self._novelty(curves, context)

    @staticmethod
    def _novelty(curves: Tensor, context: TemplateContext) -> Tensor:
        """The paper has no such score. This one is even where the nearest example is off by half the task's level."""
        distances = torch.cdist(curves.flatten(2), context.curves.flatten(2)) / curves[0, 0].numel() ** 0.5
        return 2 * (2 * distances.masked_fill(context.labels[:, None] < 0, torch.inf).amin(-1) + 1e-3).log()
