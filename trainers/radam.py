"""RAdam, the paper's optimiser, at the speed of fused AdamW."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

# Against an epsilon this large the second moment vanishes, which leaves RAdam's first steps: plain momentum.
_DROWNING = 1e12
_STATE = ("exp_avg", "exp_avg_sq", "step")


class FusedRAdam(torch.optim.RAdam):
    """RAdam is AdamW with another rate and epsilon at each step. On CPUs only AdamW has a one-pass kernel."""

    def __init__(self, parameters: Iterable[Any], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, lr, weight_decay=weight_decay, decoupled_weight_decay=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if closure is not None or not all(weight.is_cpu for group in self.param_groups for weight in group["params"]):
            return super().step(closure)
        for group in self.param_groups:
            by_age = defaultdict(list)
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not (state := self.state[weight]):
                    zeros = torch.zeros_like(weight)
                    state.update(step=torch.zeros(()), exp_avg=zeros, exp_avg_sq=zeros.clone())
                by_age[int(state["step"]) + 1].append(weight)
            for age, weights in by_age.items():
                self._update(weights, group, age)

    def _update(self, weights: list[Tensor], group: dict[str, Any], age: int) -> None:
        beta1, beta2 = group["betas"]
        correction, limit = 1 - beta2**age, 2 / (1 - beta2) - 1
        length = limit - 2 * age * beta2**age / correction
        factor, eps = _DROWNING, _DROWNING
        if length > 5:
            factor = ((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)) ** 0.5
            eps = group["eps"] / correction**0.5
        means, squares, steps = ([self.state[weight][key] for weight in weights] for key in _STATE)
        gradients: list[Any] = [weight.grad for weight in weights]
        adamw(
            weights, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False,
            beta1=beta1, beta2=beta2, lr=group["lr"] * factor, weight_decay=group["weight_decay"] / factor, eps=eps,
        )  # fmt: skip
