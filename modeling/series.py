"""Checks users' series and brings them into arrays that the projectors can read."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

MAX_POINTS = 100_000
MAX_CHANNELS = 16
# Readings handled at a time: the working arrays then stay in the processor's cache.
BLOCK_READINGS = 65_536

Batch = np.ndarray | list[np.ndarray]


def as_series(batch: Any, name: str = "series") -> Batch:
    """Return an array of series, or a list where lengths differ. A series is (points,) or (channels, points)."""
    if isinstance(batch, Tensor):
        batch = batch.detach().cpu().double()
    try:
        if hasattr(batch, "shape") and np.ndim(batch) > 1:
            return _numbers(batch)
        rows = [_numbers(row) for row in batch]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a list or array of series of numbers, with NaN for gaps: {error}") from error
    if any(row.ndim == 0 for row in rows):
        raise ValueError(f"{name} holds single numbers where series belong. Put one series in a list: [series].")
    return rows


def _numbers(values: Any) -> np.ndarray:
    array = np.asarray(values)
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def blocks(batch: Batch, name: str = "series") -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (row numbers, (rows, channels, points) readings) for series of one length at a time."""
    by_shape: dict[tuple[int, ...], Any] = defaultdict(list)
    if isinstance(batch, np.ndarray):
        by_shape[batch.shape[1:]] = range(len(batch))
    else:
        for index, row in enumerate(batch):
            by_shape[row.shape].append(index)
    for shape, indices in by_shape.items():
        channels, points = (1, *shape) if len(shape) == 1 else shape[-2:]
        if len(shape) > 2 or not 0 < points <= MAX_POINTS or not 0 < channels <= MAX_CHANNELS:
            raise ValueError(
                f"{name} has a series of shape {shape}. Give (points,) or (channels, points), "
                f"with 1 to {MAX_POINTS:,} points and at most {MAX_CHANNELS} channels."
            )
        step = max(1, BLOCK_READINGS // (channels * points))
        for start in range(0, len(indices), step):
            rows = np.asarray(indices[start : start + step])
            block = batch[rows] if isinstance(batch, np.ndarray) else np.array([batch[row] for row in rows])
            yield rows, block.reshape(len(rows), channels, points)


def fill_gaps(block: np.ndarray, rows: np.ndarray, name: str = "series") -> tuple[np.ndarray, np.ndarray]:
    """Bridge missing readings with straight lines. Also return the share of each channel that was missing."""
    if np.isfinite(block).all():
        return block, np.zeros(block.shape[:2], np.float32)
    missing = np.isnan(block)
    if (infinite := np.isinf(block).any((1, 2))).any():
        raise ValueError(f"{name}[{rows[infinite][0]}] has an infinite reading. Use NaN for a missing one.")
    if (empty := missing.all(2).any(1)).any():
        raise ValueError(f"{name}[{rows[empty][0]}] has no readings, or a channel without any. Leave it out.")
    block = block.copy()
    for row, channel in zip(*np.nonzero(missing.any(2)), strict=True):
        gaps, values = missing[row, channel], block[row, channel]
        values[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), values[~gaps])
    return block, missing.mean(2, dtype=np.float32)


def overlap_weights(points: int, edges: np.ndarray) -> Tensor:
    """(points, bins) weights that average readings between `edges`, sharing those that straddle one."""
    starts = np.arange(points)[:, None]
    overlap = (np.minimum(starts + 1, edges[1:]) - np.maximum(starts, edges[:-1])).clip(0)
    return torch.from_numpy(overlap / overlap.sum(0))


def weighted_sums(values: Tensor, weights: Tensor) -> Tensor:
    """In double precision: in fp32, a row's rounding depends on where in the batch it lies."""
    # The mean of two fp32 numbers often lies exactly between two others; the nudge settles which way it rounds.
    return (values.double() @ weights).mul_(1 + 1e-12).float()


@lru_cache(maxsize=16)
def _bin_weights(points: int, bins: int) -> Tensor:
    return overlap_weights(points, np.linspace(0, points, bins + 1))


def bin_means(values: Tensor, bins: int) -> Tensor:
    """Resample the last axis to `bins` equal intervals, keeping the mean."""
    return weighted_sums(values, _bin_weights(values.shape[-1], bins))


def align(series: np.ndarray, points: int) -> np.ndarray:
    """Bring a series of about `points` readings to that many, by dropping some or marking some as missing.

    Averaging would smooth it. One that is off by a 24th is a day on which the clocks changed, at about 02:00.
    """
    length = series.shape[-1]
    extra = abs(length - points)
    places = (
        np.arange(extra) + points // 12
        if 24 * extra == points
        else (np.arange(extra) + 0.5) * max(length, points) / extra
    )
    kept = np.delete(np.arange(max(length, points)), places.astype(int))
    if length > points:
        return series[..., kept]
    aligned = np.full((*series.shape[:-1], points), np.nan, series.dtype)
    aligned[..., kept] = series
    return aligned


def resample(series: np.ndarray, points: int) -> np.ndarray:
    """Average the last axis over `points` equal intervals, in fp64. One with no readings at all stays missing."""
    length = series.shape[-1]
    if length == points or np.isinf(series).any():  # `fill_gaps` refuses infinity, by its row number
        return series
    edges = np.linspace(0, length, points + 1)
    cut = edges.astype(int).clip(max=length - 1)  # the reading that each edge lies in
    present = np.isfinite(series)
    values = np.stack([np.where(present, series, 0), present], dtype=float)
    sums, counts = np.diff(values.cumsum(-1)[..., cut] - values[..., cut] * (cut + 1 - edges))
    return sums / np.where(counts > 1e-6, counts, np.nan)
