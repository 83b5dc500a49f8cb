"""Products of a few rows with a large constant matrix, which is where PPLM spends its time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

Product = Callable[[Tensor, Tensor], Tensor]

# Up to this many rows, a product costs what reading the matrix costs.
_FREE_ROWS = 4
_FEW_ROWS = 32


class _ConstantProduct(torch.autograd.Function):
    """A product whose way back is chosen by us: autograd's own operand order is up to twice as slow."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrix: Tensor, forth: Product, back: Product) -> Tensor:
        ctx.matrix, ctx.back = matrix, back
        return forth(rows, matrix)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return ctx.back(gradient, ctx.matrix), None, None, None


def _product(rows: Tensor, matrix: Tensor, forth: Product, back: Product) -> Tensor:
    return _ConstantProduct.apply(rows, matrix, forth, back) if rows.requires_grad else forth(rows, matrix)


def _dots(rows: Tensor, matrix: Tensor) -> Tensor:
    return (matrix @ rows.mT).mT


@lru_cache(maxsize=1)  # every layer and iteration of a token asks for the same
def _filled_slots(heads: int, queries: int, capacity: int, time: int) -> Tensor:
    slots = torch.arange(heads * capacity, dtype=torch.int32).view(heads, 1, capacity)
    return slots[..., :time].expand(-1, queries, -1).reshape(-1, time).contiguous()


def _weighted_sums(weights: Tensor, matrix: Tensor) -> Tensor:
    """`weights @ matrix`, where the matrix is the filled start of a contiguous (batch, heads, capacity, dim) cache."""
    batch, heads, queries, time = weights.shape
    if not matrix.is_cpu or queries > _FREE_ROWS or not time:
        return weights @ matrix
    # The embedding-bag kernel reads memory at full speed, and BLAS with one row at half of it.
    dim = matrix.shape[3]
    capacity = matrix.stride(1) // dim
    table = matrix.as_strided((batch * heads * capacity, dim), (dim, 1))
    slots = _filled_slots(batch * heads, queries, capacity, time)
    sums = torch.nn.functional.embedding_bag(
        slots, table, mode="sum", per_sample_weights=weights.detach().reshape(-1, time)
    )
    return sums.view(batch, heads, queries, dim)


def match_keys(queries: Tensor, keys: Tensor) -> Tensor:
    """(..., queries, dim) with constant (..., time, dim) gives (..., queries, time)."""
    return _product(queries, keys, _dots, _weighted_sums)


def mix_values(attention: Tensor, values: Tensor) -> Tensor:
    """(..., queries, time) with constant (..., time, dim) gives (..., queries, dim)."""
    return _product(attention, values, _weighted_sums, _dots)


def _onednn_linear(rows: Tensor, weight: Tensor) -> Tensor:
    flat = rows.reshape(-1, rows.shape[-1]).contiguous()
    if len(flat) == 1 and not weight.is_contiguous() and weight.stride(1).bit_count() == 1:
        # Columns a power of two apart compete for the same cache lines, which halves oneDNN's speed.
        return torch.nn.functional.linear(rows, weight)
    # oneDNN repacks its second operand, so that should be the small one. The first must be contiguous.
    if _FREE_ROWS < len(flat) <= _FEW_ROWS and weight.is_contiguous():
        product = torch.ops.mkldnn._linear_pointwise(weight, flat, None, "none", [], "").T.contiguous()
    else:
        product = torch.ops.mkldnn._linear_pointwise(flat, weight, None, "none", [], "")
    return product.view(*rows.shape[:-1], -1)


def _onednn_linear_back(gradient: Tensor, weight: Tensor) -> Tensor:
    flat = gradient.reshape(-1, gradient.shape[-1])
    if len(flat) <= _FREE_ROWS:
        return _onednn_linear(gradient, weight.T)
    # The unsteered half of a pass, and rows that have ended, carry no gradient.
    live = flat.abs().amax(-1).nonzero()[:, 0]
    if len(live) == len(flat):
        return _onednn_linear(gradient, weight.T)
    result = flat.new_zeros(len(flat), weight.shape[1])
    if len(live):
        result[live] = _onednn_linear(flat[live], weight.T)
    return result.view(*gradient.shape[:-1], -1)


def _suits_onednn(rows: Tensor, weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    if rows.dtype != weight.dtype or torch.is_autocast_enabled("cpu"):
        return False
    return weight.dtype == torch.float32 or (
        weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def frozen_linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for a constant weight. On a CPU, oneDNN is faster for a few rows than the BLAS that torch picks."""
    if not _suits_onednn(rows, weight):
        return torch.nn.functional.linear(rows, weight, bias)
    product = _product(rows, weight, _onednn_linear, _onednn_linear_back)
    return product if bias is None else product + bias
