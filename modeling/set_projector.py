"""The default projector: a series' features, measured against the rest of its task, become one embedding."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .series_features import FEATURES, RECORDING, rescale

LEARNED_FEATURES = 32
COORDINATES = FEATURES + LEARNED_FEATURES
FRAME_STATISTICS = 4


def squared_distances(rows: Tensor, others: Tensor) -> Tensor:
    """(batch, rows, others). Always in fp32: bf16 cannot tell a series from its own copy."""
    with torch.autocast(rows.device.type, enabled=False):
        lengths = rows.square().sum(-1, keepdim=True) + others.square().sum(-1)[:, None]
        return torch.baddbmm(lengths, rows, others.mT, alpha=-2).clamp(min=0)


@dataclass
class Frame:
    """The yardstick of one task: what its examples and unlabelled series, the pool, look like together."""

    scale: Tensor  # (batch, 1, 1)
    centre: Tensor  # (batch, 1, features)
    spread: Tensor  # (batch, 1, features)
    pool: Tensor  # (batch, pool, features), standardised
    present: Tensor  # (batch, 1, pool): 1 for a series, 0 for padding
    residual_spread: Tensor  # (batch, 1, features)
    typical_distance: Tensor  # (batch, 1, 1)
    statistics: Tensor  # (batch, features, FRAME_STATISTICS)


@dataclass
class Projection:
    """Projected series."""

    coordinates: Tensor  # (batch, rows, COORDINATES): standardised fixed features, then learned ones
    embedding: Tensor  # (batch, rows, width)
    distinct: Tensor  # (batch, rows, pool): 0 where the pool holds this very series, which is no evidence about it

    def __getitem__(self, rows: slice) -> "Projection":
        return Projection(self.coordinates[:, rows], self.embedding[:, rows], self.distinct[:, rows])


def _standardise(absolute: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    scores = (absolute - centre).div_(2 * spread)
    scores[..., -RECORDING:] = 0  # a gap does not make a day unlike the others
    return scores.abs().add_(1).log_().copysign_(scores).mul_(2)


def _compare(standard: Tensor, pool: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Squared differences from the most similar other series of the pool, and the log distance to those."""
    distances = squared_distances(standard, pool) / FEATURES
    distinct = ((distances - 2e-4) * 1e3).clamp_(0, 1) * present
    weights = (distances + 0.02).reciprocal_().square_().square_() * distinct
    total = weights.sum(-1, keepdim=True) + 1e-9
    with torch.autocast(standard.device.type, enabled=False):
        residuals = torch.baddbmm(standard, weights / total, pool, alpha=-1).square_()
    return residuals, (total / (distinct.sum(-1, keepdim=True) + 1e-3)).log() / -4, distinct


class SetProjector(nn.Module):
    """Sees a series three ways: as it is, against the task's spread, and against its nearest neighbours."""

    feature_mean: Tensor
    feature_std: Tensor

    def __init__(self, hidden_size: int, width: int) -> None:
        super().__init__()
        self.register_buffer("feature_mean", torch.zeros(FEATURES))
        self.register_buffer("feature_std", torch.ones(FEATURES))
        self.views = nn.Linear(3 * FEATURES, hidden_size)
        self.summary = nn.Linear(5, hidden_size, bias=False)
        self.layers = nn.Sequential(nn.ReLU(), nn.Linear(hidden_size, hidden_size), nn.ReLU())
        self.output = nn.Linear(hidden_size, LEARNED_FEATURES + width)

    def calibrate(self, features: Tensor) -> None:
        """Before training from scratch, centre the inputs on (rows, features) from tasks of size about 1."""
        absolute = rescale(features, features.new_ones(()))
        self.feature_mean.copy_(absolute.mean(0))
        self.feature_std.copy_(absolute.std(0).clamp(min=0.05))

    def _absolute(self, features: Tensor, scale: Tensor) -> Tensor:
        return rescale(features, scale).sub_(self.feature_mean).div_(self.feature_std).clamp_(-12, 12)

    @torch.no_grad()
    def frame(self, pool: Tensor, mask: Tensor) -> tuple[Frame, tuple[Tensor, ...]]:
        """Measure (batch, pool, features). Also return the pool's own network inputs, for `embed`."""
        sizes = torch.where(mask & (pool[..., 0] > 0), pool[..., 0], torch.nan)
        scale = sizes.nanquantile(0.6, dim=1).nan_to_num(1)[:, None, None]
        absolute = self._absolute(pool, scale)
        present = mask[:, None].float()
        count = present.sum(-1, keepdim=True)
        shares = present / count
        with torch.autocast(pool.device.type, enabled=False):
            centre = shares @ absolute
            deviations = absolute - centre
            limit = 2 * (shares @ deviations.square()).sqrt()
            # Winsorised, so that a few faulty days do not set the yardstick that they are measured by.
            deviations.clamp_(-limit, limit)
            shift = shares @ deviations
            spread = (shares @ deviations.sub_(shift).square_() + 0.02**2 + 0.3**2 / count).sqrt()
            standard = _standardise(absolute, centre + shift, spread)
            residuals, distance, distinct = _compare(standard, standard, present)
            residual_spread = shares @ residuals.clamp(max=4) + 0.03
            skew = shares @ (standard * standard.abs())
            statistics = torch.cat([centre, spread.log() + 1, 3 * skew, residual_spread.log() + 1], dim=1).mT
            frame = Frame(
                scale, centre + shift, spread, standard, present, residual_spread, shares @ distance, statistics
            )
        return frame, self._inputs(frame, absolute, standard, residuals, distance, distinct)

    @staticmethod
    def _inputs(
        frame: Frame, absolute: Tensor, standard: Tensor, residuals: Tensor, distance: Tensor, distinct: Tensor
    ) -> tuple[Tensor, ...]:
        surprise = residuals.div_(frame.residual_spread).add_(1).log_().sub_(0.5)
        count = (frame.present.sum(-1, keepdim=True).clamp(max=128).log() - 3).expand_as(distance)
        oddness = [distance.clamp(max=4), (distance - frame.typical_distance).clamp(-4, 4)]
        summary = torch.cat([*oddness, surprise.mean(-1, keepdim=True), surprise.amax(-1, keepdim=True) - 2, count], -1)
        return torch.cat([absolute, standard, surprise], -1), summary, distinct

    def embed(self, views: Tensor, summary: Tensor, distinct: Tensor) -> Projection:
        output = self.output(self.layers(self.views(views) + self.summary(summary))).float()
        learned, embedding = output[..., :LEARNED_FEATURES], output[..., LEARNED_FEATURES:]
        return Projection(torch.cat([views[..., FEATURES : 2 * FEATURES], 3 * learned], -1), embedding, distinct)

    def forward(self, features: Tensor, frame: Frame) -> Projection:
        absolute = self._absolute(features, frame.scale)
        standard = _standardise(absolute, frame.centre, frame.spread)
        return self.embed(*self._inputs(frame, absolute, standard, *_compare(standard, frame.pool, frame.present)))
