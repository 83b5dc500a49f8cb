"""Muon for weight matrices and AdamW for the rest, as the single optimiser that `Trainer` expects."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MIN_MATRIX_SIDE = 32


class MuonWithAdamW(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        matrices: list[Tensor] = []
        others: list[Tensor] = []
        for weight in parameters:
            (matrices if weight.ndim == 2 and min(weight.shape) >= MIN_MATRIX_SIDE else others).append(weight)
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(others, lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
        ]
        if matrices:
            self.parts.append(torch.optim.Muon(matrices, lr, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw"))
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self, closure: Any = None) -> Any:
        for part, group in zip(self.parts, self.param_groups, strict=True):
            # Loading a checkpoint replaces both objects, so the parts are pointed at them afresh.
            part.param_groups, part.state = [group], self.state
            part.step()
