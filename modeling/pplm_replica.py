"""A throwaway replica of a model, on the same weights.

PPLM needs its own attention, no dropout and frozen weights. Setting those on a replica leaves the caller's model as it
is, whatever goes wrong and whichever other thread is using it.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from .pplm_attention import ATTENTION_NAME
from .pplm_products import frozen_linear


class FrozenLinear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return frozen_linear(rows, self.weight, self.bias)


class _FrozenConv1D(Conv1D):
    def forward(self, rows: Tensor) -> Tensor:
        return frozen_linear(rows, self.weight.T, self.bias)


class _FusedGELU(NewGELUActivation):
    def forward(self, rows: Tensor) -> Tensor:
        return nn.functional.gelu(rows, approximate="tanh")


_FASTER: dict[type, type] = {nn.Linear: FrozenLinear, Conv1D: _FrozenConv1D, NewGELUActivation: _FusedGELU}


def _constant(tensor: Tensor | None) -> Tensor | None:
    if tensor is None:
        return None
    if tensor.is_inference():  # autograd refuses these, but accepts a new tensor on the same memory
        alias = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return alias.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
    return tensor.detach() if tensor.requires_grad else tensor


def _replicate(module: nn.Module, configs: dict[int, PreTrainedConfig]) -> Any:
    replica: Any = object.__new__(_FASTER.get(type(module), type(module)))
    state = {name: copy.copy(value) if isinstance(value, dict) else value for name, value in vars(module).items()}
    state.pop("forward", None)  # a wrapper set on the instance would call the original
    state.pop("_compiled_call_impl", None)
    state["training"] = False
    state["_modules"] = {
        name: None if child is None else _replicate(child, configs) for name, child in module._modules.items()
    }
    for kind in ("_parameters", "_buffers"):
        state[kind] = {name: _constant(tensor) for name, tensor in state[kind].items()}
    if isinstance(config := state.get("config"), PreTrainedConfig):
        if id(config) not in configs:
            configs[id(config)] = copy.deepcopy(config)
            configs[id(config)]._attn_implementation = ATTENTION_NAME
        state["config"] = configs[id(config)]
    vars(replica).update(state)
    return replica


def replicate(model: PreTrainedModel) -> PreTrainedModel:
    return _replicate(model, {})
