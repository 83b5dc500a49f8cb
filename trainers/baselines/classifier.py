"""What the baselines fine-tune: a linear projector, a whole language model, and a linear head."""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel


class TunedClassifier(nn.Module):
    """Reads (batch, channels, points) curves as the start token followed by one token per channel.

    It tunes a copy of `backbone`, so one loaded model serves any number of runs.
    """

    def __init__(self, backbone: PreTrainedModel, start_token: int, points: int, classes: int) -> None:
        super().__init__()
        words = backbone.get_input_embeddings()
        size = backbone.config.hidden_size
        # Language models use their first position as an attention sink, which would drown a series put there.
        self.start = nn.Parameter(words(torch.tensor([[start_token]], device=backbone.device)).detach())
        # No other word is ever read, so the copy leaves out the vocabulary: a third of GPT-2's weights.
        self.backbone: Any = deepcopy(backbone.base_model, {id(words): nn.Identity()}).requires_grad_()
        self.projector = nn.Linear(points, size)
        self.head = nn.Linear(size, classes)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)

    @property
    def blocks(self) -> nn.ModuleList:
        """The transformer blocks, whatever the architecture calls them."""
        count = self.backbone.config.num_hidden_layers
        return next(part for part in self.backbone.modules() if isinstance(part, nn.ModuleList) and len(part) == count)

    def forward(self, curves: Tensor, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the logits, and the features that the head read. `noise` is added to the series' embeddings."""
        series = self.projector(curves).float()
        tokens = torch.cat([self.start.expand(len(curves), -1, -1), series if noise is None else series + noise], 1)
        features = self.backbone(inputs_embeds=tokens, use_cache=False).last_hidden_state[:, -1].float()
        return self.head(features).float(), features
