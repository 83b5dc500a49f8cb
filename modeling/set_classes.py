"""The default posterior rule: describe each class by centres, spreads and weights, then score series against that.

This is the paper's Eq. 9 with heavy tails and a spread for every feature, since "abnormal" is no cluster but
everything far from normal. Every step treats the classes alike, so their order and names cannot matter.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from .set_projector import COORDINATES, FRAME_STATISTICS, LEARNED_FEATURES, Frame, Projection, squared_distances

DENSITIES, DIRECTIONS, METRICS = 4, 2, 2
EVIDENCE = 2 * DENSITIES + DIRECTIONS + 5 * METRICS
FEATURE_WIDTH = 32
CLASS_STATISTICS = 15


@dataclass
class Classes:
    """All that scoring needs to know about a task's classes."""

    share: Tensor  # (batch, classes, 1): 1 / classes, 0 for padding
    state: Tensor  # (batch, classes, width)
    centre: Tensor  # (batch, classes, 1, COORDINATES)
    precision: Tensor  # (batch, classes, 1, COORDINATES)
    weights: Tensor  # (batch, classes, DENSITIES, COORDINATES)
    directions: Tensor  # (batch, classes, DIRECTIONS, COORDINATES)
    offsets: Tensor  # (batch, classes, 1, DENSITIES + DIRECTIONS)
    metrics: Tensor  # (batch, METRICS, 1, COORDINATES)
    pool: Tensor  # (batch x METRICS, pool, COORDINATES), under each metric
    members: Tensor  # (batch, pool, classes): the examples' labels, then the unlabelled series' probabilities
    ridge: Tensor  # (batch, METRICS, examples, classes)


def _distances(coordinates: Tensor, metrics: Tensor, pool: Tensor) -> Tensor:
    """(batch, METRICS, rows, pool)"""
    return squared_distances((coordinates[:, None] * metrics).flatten(0, 1), pool).unflatten(0, (-1, METRICS))


def _kernel(distances: Tensor) -> Tensor:
    return torch.exp(-0.25 * distances)


def _moments(members: Tensor, coordinates: Tensor, share: Tensor) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
    weights = members.mT / members.sum(1)[..., None].clamp(min=1)
    mean = weights @ coordinates
    variance = (weights @ coordinates.square() - mean.square()).clamp(min=0) + 0.03
    contrast = mean - (share * mean).sum(1, keepdim=True)
    pooled = [(share * values).sum(1, keepdim=True) for values in (variance, contrast.square() + 0.03)]
    within, between = (values.log().expand_as(mean) / 2 + 0.7 for values in pooled)
    return (
        mean,
        contrast,
        pooled[0],
        [mean, mean.abs(), contrast, contrast.abs(), variance.log() / 2 + 0.7, within, between],
    )


class ClassDescriber(nn.Module):
    """Decides, feature by feature, where a class lies, how widely it spreads and how much that feature counts."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.identity = nn.Parameter(0.3 * torch.randn(COORDINATES, FEATURE_WIDTH))
        self.counts = nn.Linear(6, width)
        self.outline = nn.Linear(2 * COORDINATES, width, bias=False)
        self.from_class = nn.Linear(CLASS_STATISTICS, FEATURE_WIDTH)
        self.from_frame = nn.Linear(FRAME_STATISTICS, FEATURE_WIDTH, bias=False)
        self.from_features = nn.Linear(FEATURE_WIDTH, width)
        self.compare = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))
        self.modulation = nn.Linear(width, 2 * FEATURE_WIDTH)
        self.mix = nn.Linear(FEATURE_WIDTH, FEATURE_WIDTH)
        self.output = nn.Linear(FEATURE_WIDTH, 3 + DENSITIES + DIRECTIONS + METRICS)

    def forward(self, frame: Frame, pool: Tensor, labels: Tensor, guesses: Tensor, state: Tensor) -> Classes:
        """`pool` holds the coordinates of the examples, with one-hot `labels`, then of the unlabelled series."""
        examples, members = labels.shape[1], torch.cat([labels, guesses], dim=1)
        shots, guessed = labels.sum(1)[..., None], guesses.sum(1)[..., None]
        present = (shots > 0).float()
        share = present / present.sum(1, keepdim=True)
        with torch.autocast(pool.device.type, enabled=False):
            mean, _, _, statistics = _moments(labels, pool[:, :examples], share)
            wide_mean, contrast, within, wide_statistics = _moments(members, pool, share)
        statistics += [*wide_statistics, (wide_mean - mean).abs()]

        size = frame.present.sum(-1, keepdim=True).clamp(max=128).log().expand_as(shots) - 3
        counts = [1 / shots.clamp(min=1), shots.clamp(1, 32).log() - 1, guessed.clamp(max=100).log1p() / 2]
        counts += [3 * guessed / (guessed.sum(1, keepdim=True) + 1), 3 * share.clamp(min=0.1), size]
        state = state + self.counts(torch.cat(counts, -1)) + self.outline(torch.cat([contrast, contrast.abs()], -1))

        known = nn.functional.pad(self.from_frame(frame.statistics), (0, 0, 0, LEARNED_FEATURES)) + self.identity
        hidden = relu(self.from_class(torch.stack(statistics, -1)) + known[:, None].to(state.dtype))
        state = state + self.from_features(hidden.mean(2))
        state = state + self.compare(torch.cat([state, (share * state).sum(1, keepdim=True).expand_as(state)], -1))
        gain, bias = self.modulation(state)[:, :, None].chunk(2, -1)
        hidden = relu(torch.addcmul(bias, self.mix(hidden), 1 + gain))
        output = self.output(hidden).float().mT.contiguous()  # (batch, classes, outputs, COORDINATES)

        with torch.autocast(pool.device.type, enabled=False):
            moves, weights, directions, metrics = output.split([3, DENSITIES, DIRECTIONS, METRICS], dim=2)
            shrink, trust, sharpness = moves.unbind(2)
            centre = torch.lerp(mean, wide_mean, trust.sigmoid()) - contrast * (shrink - 1.5).sigmoid()
            sharpness = 3 * (sharpness / 3).tanh() - (within + 0.3).log() / 2
            weights = weights.softmax(-1)
            directions = directions.sigmoid() * (contrast / (within + 0.3))[:, :, None] * (4 / COORDINATES)
            midpoint = (wide_mean - contrast / 2)[:, :, None]
            offsets = torch.cat([(weights * sharpness[:, :, None]).sum(-1), -(directions * midpoint).sum(-1)], -1)
            metrics = ((share[..., None] * metrics).sum(1).log_softmax(-1) / 2).exp()[:, :, None]
            weighted = (pool[:, None] * metrics).flatten(0, 1)
            ridge = self._ridge(weighted[:, :examples], labels, shots)
        return Classes(
            share, state, centre[:, :, None], sharpness.exp()[:, :, None], weights, directions,
            offsets[:, :, None], metrics, weighted, members, ridge,
        )  # fmt: skip

    @staticmethod
    def _ridge(examples: Tensor, labels: Tensor, shots: Tensor) -> Tensor:
        """Kernel ridge regression on the examples, which discounts what they have in common."""
        present = labels.sum(-1)[:, None]
        gram = _kernel(squared_distances(examples, examples)).unflatten(0, (-1, METRICS))
        # A class's penalty grows with its examples, so that unequal numbers of them do not act as a prior.
        penalty = 0.1 * (labels @ shots).mT / shots.amax(1, keepdim=True) + 1 - present
        gram = gram * present[..., None] * present[:, :, None] + torch.diag_embed(penalty)
        return torch.linalg.solve(gram, labels[:, None])


class ClassScorer(nn.Module):
    """Weighs several measures of how well a series fits each class."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_evidence = nn.Linear(2 * EVIDENCE, width)
        self.from_series = nn.Linear(width, 2 * width)
        self.from_class = nn.Linear(width, 2 * width)
        self.own = nn.Linear(width, width)
        self.rivals = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, 3)
        self.shortcut = nn.Linear(EVIDENCE, 1, bias=False)
        nn.init.constant_(self.shortcut.weight, 0.3)

    @staticmethod
    def _evidence(series: Projection, classes: Classes) -> Tensor:
        """(batch, classes, rows, EVIDENCE), higher where a series fits a class better."""
        coordinates, examples = series.coordinates[:, None], classes.ridge.shape[2]
        # The rows are the second operand: as the first, their rounding would depend on their place in the batch.
        misfit = (classes.weights @ (((coordinates - classes.centre) * classes.precision).square() + 1).log().mT).mT
        side = (classes.directions.flatten(1, 2) @ series.coordinates.mT).mT
        side = side.unflatten(-1, (-1, DIRECTIONS)).transpose(1, 2)
        fits = torch.cat([-misfit, side], -1) + classes.offsets

        distances = _distances(series.coordinates, classes.metrics, classes.pool)
        closeness = (distances + 0.03).reciprocal().square()
        nearness = closeness.square()
        labels = classes.members[:, None, :examples] / classes.members[:, None, :examples].sum(2, keepdim=True).clamp(
            min=1
        )
        members = classes.members[:, None] / classes.members[:, None].sum(2, keepdim=True).clamp(min=1)
        others = torch.cat([torch.ones_like(series.distinct[..., :examples]), series.distinct[..., examples:]], -1)
        neighbours = [
            (nearness[..., :examples] @ labels + 1e-12).log() / 4,
            -(distances[..., :examples] @ labels + 0.03).log(),
            ((nearness * others[:, None]) @ members + 1e-12).log() / 4,
            ((closeness * others[:, None]) @ members + 1e-12).log() / 2,
            2 * _kernel(distances[..., :examples]) @ classes.ridge,
        ]
        return torch.cat([-misfit, fits, torch.cat(neighbours, dim=1).permute(0, 3, 2, 1)], -1)

    def forward(self, series: Projection, classes: Classes) -> Tensor:
        """(batch, rows, classes, 3): the class logit, the logit of belonging at all, and how much this view counts."""
        with torch.autocast(classes.share.device.type, enabled=False):
            evidence = self._evidence(series, classes)
            share = classes.share[..., None]
            lead = evidence - (share * evidence).sum(1, keepdim=True)
            series_gate, series_bias = self.from_series(series.embedding)[:, None].chunk(2, -1)
            class_gate, class_bias = self.from_class(classes.state.float())[:, :, None].chunk(2, -1)
            hidden = self.from_evidence(torch.cat([evidence, 3 * lead], -1))
            hidden = relu(torch.addcmul(hidden + series_bias + class_bias, series_gate, class_gate))
            hidden = relu(self.own(hidden) + self.rivals((share * hidden).sum(1, keepdim=True)))
            return (self.output(hidden) + nn.functional.pad(self.shortcut(lead), (0, 2))).transpose(1, 2)
