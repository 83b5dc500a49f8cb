"""The default architecture: the backbone reads the examples as an unordered set, one token each."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, one_hot, pad
from transformers import PreTrainedModel

from .class_prior import estimate_prior, with_prior
from .configuration_micl import MICLConfig
from .micl_backbone import hidden_states
from .set_classes import ClassDescriber, Classes, ClassScorer
from .set_projector import Frame, Projection, SetProjector

# Every token has this position, so that order means nothing. Not 0, which language models treat as an attention sink.
POSITION = 4
# Rows left over from a block of this many go through other matrix kernels, which round differently.
QUERY_BLOCK = 16


@dataclass
class SetContext:
    """Encoded examples. Each view of each episode is one row of the batch."""

    frame: Frame
    classes: Classes
    views: int


class SetPrompt(nn.Module):
    """The compact prompt: a token per example and one per class, with class membership only in the attention mask."""

    def __init__(self, width: int, backbone_size: int) -> None:
        super().__init__()
        self.to_tokens = nn.Linear(width, backbone_size)
        self.class_token = nn.Parameter(0.1 * torch.randn(backbone_size))
        self.from_states = nn.Linear(backbone_size, width)
        # A new backbone starts by changing nothing, so it can join a projector that was trained without one.
        nn.init.zeros_(self.from_states.weight)
        nn.init.zeros_(self.from_states.bias)

    def forward(self, backbone: PreTrainedModel, examples: Tensor, class_means: Tensor, labels: Tensor) -> Tensor:
        batch, count, classes = labels.shape
        tokens = 0.3 * torch.cat([self.to_tokens(examples), self.to_tokens(class_means) + self.class_token], dim=1)
        belongs = torch.cat([labels, torch.diag_embed(labels.amax(1))], dim=1)
        same = (belongs @ belongs.mT) > 0
        other = ~same & (belongs.sum(-1) > 0)[:, None]
        itself = torch.eye(count + classes, dtype=torch.bool, device=labels.device)
        # Even heads read a token's own class and odd heads the other classes.
        even = torch.arange(backbone.config.num_attention_heads, device=labels.device)[:, None, None] % 2 == 0
        visible = torch.where(even, same[:, None], other[:, None]) | itself
        positions = torch.full((batch, count + classes), POSITION, device=labels.device)
        states = hidden_states(backbone, tokens, visible, positions)[:, count:]
        return self.from_states(layer_norm(states, states.shape[-1:]) / 4)


class SetReader(nn.Module):
    skips_backbone = False  # set by the trainer, for its cheap first steps

    def __init__(self, config: MICLConfig) -> None:
        super().__init__()
        width, self.rounds = config.embedding_size, config.self_training_rounds
        self.projector = SetProjector(config.projector_size, width)
        self.prompt = SetPrompt(width, config.backbone_size) if config.backbone_size else None
        self.describer = ClassDescriber(width)
        self.scorer = ClassScorer(width)

    def encode(
        self, backbone: PreTrainedModel | None, examples: Tensor, example_labels: Tensor, unlabelled: Tensor,
        unlabelled_mask: Tensor,
    ) -> SetContext:  # fmt: skip
        count, views = examples.shape[1:3]
        pool = torch.cat([examples, unlabelled], dim=1).transpose(1, 2).flatten(0, 1)
        mask = torch.cat([example_labels >= 0, unlabelled_mask], dim=1).repeat_interleave(views, 0)
        labels = one_hot(example_labels.clamp(min=-1) + 1)[..., 1:].float().repeat_interleave(views, 0)
        frame, inputs = self.projector.frame(pool, mask)
        shown = self.projector.embed(*(tensor[:, :count] for tensor in inputs))
        with torch.no_grad():
            others = self.projector.embed(*(tensor[:, count:] for tensor in inputs))
        coordinates = torch.cat([shown.coordinates, others.coordinates], dim=1)

        state = (labels.mT @ shown.embedding).float() / labels.sum(1)[..., None].clamp(min=1)
        if self.prompt is not None and not self.skips_backbone:
            state = state + self.prompt(backbone, shown.embedding, state, labels)

        # Self-training: label the unlabelled series, then describe the classes again with their help.
        guesses = labels.new_zeros(len(labels), unlabelled.shape[1], labels.shape[2])
        with torch.no_grad():
            for _ in range(self._round_count() if unlabelled.shape[1] else 0):
                classes = self.describer(frame, coordinates, labels, guesses, state)
                chances = self._score(others, classes, views)[0].softmax(-1) * unlabelled_mask[..., None]
                guesses = with_prior(chances, estimate_prior(chances, 3)).repeat_interleave(views, 0)
        return SetContext(frame, self.describer(frame, coordinates, labels, guesses, state), views)

    def _round_count(self) -> int:
        # Only the last round gets a gradient, so in training each round takes its turn at being the last.
        return int(torch.randint(self.rounds + 1, ())) if self.training else self.rounds

    def _score(self, series: Projection, classes: Classes, views: int) -> tuple[Tensor, Tensor]:
        logits, belonging, say = self.scorer(series, classes).unflatten(0, (-1, views)).unbind(-1)
        share = classes.share[::views, None, :, 0]
        # Views that agree add up, though by less than independent ones would.
        weights = (say * share[:, None]).sum(-1, keepdim=True).softmax(1) * views**0.25
        logits, belonging = ((values * weights).sum(1).masked_fill(share == 0, -1e4) for values in (logits, belonging))
        return logits, -belonging.logsumexp(-1)

    def score(self, backbone: PreTrainedModel | None, context: SetContext, queries: Tensor) -> tuple[Tensor, Tensor]:
        count = queries.shape[1]
        if count % QUERY_BLOCK and not self.training:
            queries = pad(queries, (0, 0, 0, 0, 0, -count % QUERY_BLOCK))
        series = self.projector(queries.transpose(1, 2).flatten(0, 1), context.frame)
        logits, novelty_logits = self._score(series, context.classes, context.views)
        return logits[:, :count], novelty_logits[:, :count]
