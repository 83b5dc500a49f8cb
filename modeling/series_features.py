"""The fixed first stage of the projectors: readings in, one feature vector of constant length out.

Column 0 is the series' size, its mean absolute reading. The others are taken from the series divided by its size,
so they do not depend on the unit. A checkpoint's weights belong to this exact layout.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .series import as_series, bin_means, blocks, fill_gaps, overlap_weights, weighted_sums

# Column counts after the size: signed amounts, positive amounts, and ratios that no scaling changes.
LEVELS, SPREADS, SHAPES = 103, 108, 125
FEATURES = 1 + LEVELS + SPREADS + SHAPES
# The last columns, the missing share and the length, say how a series was recorded and not what the load did.
RECORDING = 2
MIN_POINTS = 16
# Differences below this share of the size count as none. Soft, so that rounding cannot flip a feature.
TINY = 1e-3

_FINE = (0, 0.02, 0.05, 0.1, 0.25, 0.375, 0.5, 0.625, 0.75, 0.9, 0.95, 0.98, 1)
_COARSE = (0, 0.25, 0.5, 0.75, 1)
_UPPER = (0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1)


@lru_cache(maxsize=256)
def _ranks(points: int, shares: tuple[float, ...]) -> np.ndarray:
    return np.rint(np.array(shares) * (points - 1)).astype(np.intp)


def _quantiles(values: Tensor, shares: tuple[float, ...], parts: int = 1) -> Tensor:
    # NumPy's vectorised sort is many times faster than torch's on short rows.
    array, points = values.numpy(), values.shape[1]
    edges = [part * points // parts for part in range(parts + 1)]
    picks = [np.sort(array[:, start:end])[:, _ranks(end - start, shares)] for start, end in pairwise(edges)]
    return torch.from_numpy(np.concatenate(picks, axis=1))


@lru_cache(maxsize=32)
def _spectral_weights(points: int) -> tuple[Tensor, Tensor]:
    """Weights that turn a power spectrum into band powers, and into autocovariances."""
    count = points // 2
    edges = (np.arange(7), np.geomspace(4, count, 11), np.linspace(0, count, 9))
    bands = torch.cat([overlap_weights(count, band_edges) for band_edges in edges], dim=1)
    lags = np.array([1, 2, 3, 4, 6, points / 12, points / 8, points / 4, points / 2])
    waves = np.cos(2 * np.pi * np.arange(1, count + 1)[:, None] * lags / points)
    return bands, torch.from_numpy(waves)


def _moving_mean(sums: Tensor, width: int) -> Tensor:
    return (sums[:, width:] - sums[:, :-width]).div_(width)


def _running_sums(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values.cumsum(1), (1, 0))


def _local_patterns(centred: Tensor, steps: Tensor, deviation: Tensor) -> tuple[list[Tensor], ...]:
    """Edges, bumps and calm or restless stretches, wherever they lie, from single readings to a sixth of the series."""
    points = centred.shape[1]
    sums, step_sums = _running_sums(centred), _running_sums(steps)
    extremes, spreads, shapes = [], [], []
    for scale in range(5):
        width = round((points / 6) ** (scale / 4))
        smooth = _moving_mean(sums, width) if scale else centred
        edges = smooth[:, width:] - smooth[:, :-width]
        bumps = edges[:, width:] - edges[:, :-width]
        for response in (edges, bumps):
            strength = response.abs()
            mean = strength.mean(1)
            spreads += [mean, response.amax(1).abs(), response.amin(1).abs()]
            strength += TINY + 0.3 * mean[:, None]
            sign = response.div_(strength)
            shapes += [sign.mean(1), (sign[:, width:] * sign[:, :-width]).mean(1), sign.abs_().mean(1)]
        shapes.append(((mean + TINY) / deviation).log())
        if scale:
            extremes += [smooth.amin(1), smooth.amax(1)]
            roughness = _moving_mean(step_sums, width + 1)
            spreads += [roughness.amin(1).abs(), roughness.amax(1)]
    return extremes, spreads, shapes


def _duty(values: Tensor, quantiles: Tensor) -> list[Tensor]:
    """How much of the time, and how often, the load is on: from just above standby to near its peak."""
    floor = quantiles[:, 2:3]
    span = quantiles[:, -1:] - floor + 10 * TINY
    heights = ((values - floor) / span).clamp_(min=0).square_()
    shapes = [
        ((quantiles[:, 4:12:2] - floor) / span + 0.003).log(),
        ((floor - quantiles[:, :1]) / span + 0.003).log(),
        span.log(),
    ]
    for threshold in (0.02, 0.08, 0.25, 0.6):
        on = heights / (heights + threshold**2)
        shapes += [(on.mean(1, keepdim=True) + 0.01).log(), (on.diff().square_().sum(1, keepdim=True) + 0.1).log()]
    return shapes


def _describe(values: Tensor, missing: Tensor) -> Tensor:
    """(rows, points) series of size 1 -> (rows, FEATURES - 1)."""
    points = values.shape[1]
    mean = values.mean(1, keepdim=True)
    centred = values - mean
    deviation = centred.square().mean(1, keepdim=True).sqrt() + TINY
    changes = values.diff()
    steps, bends = changes.abs(), changes.diff().abs_()

    profile, overall = bin_means(values, 24), _quantiles(values, _FINE)
    quarters = _quantiles(values, _COARSE, 4)
    eighths = _quantiles(values, (0, 0.5, 1), 8)
    extremes, local_spreads, local_shapes = _local_patterns(centred, steps, deviation[:, 0])
    levels = [mean, profile, overall, quarters, eighths, _quantiles(values, (0.5,), 2), torch.stack(extremes, 1) + mean]

    levels.append(bin_means(profile, 12).diff())

    # In double precision, so that a row comes out the same alone and in a batch.
    spectrum = torch.fft.rfft(centred.double(), norm="forward")[:, 1:].cfloat()
    power = spectrum.real.square() + spectrum.imag.square()
    bands, waves = _spectral_weights(points)
    step_quantiles, bend_quantiles = _quantiles(steps, _UPPER), _quantiles(bends, _UPPER)
    spreads = [
        deviation,
        step_quantiles,
        bend_quantiles,
        bin_means(steps, 12),
        bin_means(bends, 6),
        _quantiles(steps, (0.5, 1), 4),
        weighted_sums(power, bands).sqrt() * 3,
        quarters[:, 4::5] - quarters[:, ::5],
        overall[:, [8]] - overall[:, [4]],
        torch.stack(local_spreads, 1),
    ]

    standard = centred / deviation
    above = standard / (standard.abs() + 0.2)
    soft_sign = values / (values.abs() + 10 * TINY)
    relative = [
        (above[:, 1:] * above[:, :-1]).mean(1),
        above.mean(1),
        soft_sign.mean(1),
        soft_sign.abs_().mean(1),
        (TINY / (steps + TINY)).mean(1),
        (TINY / (bends + TINY)).mean(1),
        (standard.square() * standard).mean(1).asinh(),
        (standard[:, 1:] * steps).mean(1) / (steps.mean(1) + TINY),
    ]
    shapes = [
        profile.asinh(),
        *_duty(values, overall),
        (bin_means(profile, 12) - mean) / deviation,
        ((overall[:, ::2] - mean) / deviation).asinh(),
        weighted_sums(power, waves) / (power.sum(1, keepdim=True) + TINY**2),
        torch.view_as_real(spectrum[:, :3]).flatten(1) / deviation,
        (torch.cat([deviation, step_quantiles[:, 2::2], overall[:, [0, 12]].abs()], 1) + TINY).log(),
        ((bend_quantiles[:, 6:] + TINY) / (bend_quantiles[:, 3:4] + TINY)).log(),
        ((step_quantiles[:, 6:] + TINY) / (step_quantiles[:, 3:4] + TINY)).log(),
        torch.stack([*relative, *local_shapes, missing, torch.full_like(missing, np.log(min(points, 4096) / 96))], 1),
    ]
    return torch.cat([*levels, *spreads, *shapes], dim=1)


def _with_shares(block: np.ndarray) -> np.ndarray:
    """Follow several channels with each one's share of their total, where imbalance and power factor show."""
    total = np.abs(block).sum(1, keepdims=True)
    total += TINY * total.mean(2, keepdims=True)
    return np.concatenate([block, block / np.where(total > 0, total, 1)], axis=1)


def extract_features(series: Any, resample_to: int | None = None, name: str = "series") -> Tensor:
    """Return (rows, views, features) for a list or array of series.

    One channel gives one view; several give two each. With `resample_to`, the features are just the size and that
    many resampled readings, one view per channel, as the paper's linear projector takes them.
    """
    batch = as_series(series, name)
    features = None
    for rows, raw in blocks(batch, name):
        block, missing = fill_gaps(raw, rows, name)
        if resample_to is None and block.shape[1] > 1:
            block, missing = _with_shares(block), np.tile(missing, 2)
        readings = torch.from_numpy(np.ascontiguousarray(block)).flatten(0, 1)
        size = readings.abs().mean(1, keepdim=True)
        values, size = (readings / torch.where(size > 0, size, 1)).float(), size.float()
        if not size.isfinite().all():
            raise ValueError(f"{name} has readings beyond 1e38, which no meter gives. Use NaN for a missing one.")
        if resample_to is None:
            values = bin_means(values, MIN_POINTS) if values.shape[1] < MIN_POINTS else values
            described = _describe(values, torch.from_numpy(missing).flatten())
        else:
            described = bin_means(values, resample_to)
        described = torch.cat([size, described], dim=1).unflatten(0, block.shape[:2])
        if features is None:
            features = described.new_empty(len(batch), *described.shape[1:])
        if described.shape[1] != features.shape[1]:
            raise ValueError(f"{name}[{rows[0]}] has {raw.shape[1]} channels, unlike the series before it.")
        features[rows] = described
    if features is None or not len(features):
        raise ValueError(f"{name} is empty.")
    return features


def rescale(features: Tensor, scale: Tensor) -> Tensor:
    """Express features against a task's `scale`, compressed so that equal ratios are equally far apart."""
    size, levels, spreads, shapes = features.split([1, LEVELS, SPREADS, SHAPES], dim=-1)
    size = (size / scale).clamp(max=1e6)
    levels = levels * (4 * size)
    spreads = (spreads * size).add_(2 * TINY).log_()
    return torch.cat([(size + TINY).log(), levels.abs().add_(1).log_().copysign_(levels), spreads, shapes], dim=-1)
