"""The nine ways to fine-tune. Each changes the weights at the start, the loss, or the step."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout
from torch.nn.utils import parametrize
from transformers.pytorch_utils import Conv1D

from gridlm.trainers.baselines.classifier import TunedClassifier

Batches = Iterable[dict[str, Tensor]]


class Vanilla:
    """Cross-entropy on every weight. The other strategies override what they change."""

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        """Called once, on the pretrained weights."""

    def loss(self, model: nn.Module, curves: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(model(curves)[0], labels)

    def before_step(self, model: TunedClassifier, backbone_group: dict, step: int) -> None:
        """Called with clipped gradients, and the optimiser's settings for the backbone. Steps count from 1."""

    def may_stop(self, step: int) -> bool:
        return True


@dataclass
class BSS(Vanilla):
    """Batch spectral shrinkage: penalise the smallest singular value of the batch's features."""

    weight: float = 1e-3

    def loss(self, model: nn.Module, curves: Tensor, labels: Tensor) -> Tensor:
        logits, features = model(curves)
        return cross_entropy(logits, labels) + self.weight * torch.linalg.svdvals(features)[-1].square()


@dataclass
class ChildTuneF(Vanilla):
    """Each step keeps a random share of the blocks' gradient entries, and scales them up to match."""

    kept: float = 0.3

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        self.bits = np.random.PCG64(torch.initial_seed())

    def before_step(self, model: TunedClassifier, backbone_group: dict, step: int) -> None:
        for gradient in (weight.grad for weight in model.blocks.parameters() if weight.grad is not None):
            # 16 random bits for each entry. On a CPU, torch's dropout would take twice as long as the rest of the step.
            draws = self.bits.random_raw(gradient.numel() // 4 + 1).view(np.uint16)[: gradient.numel()]
            mask = torch.from_numpy((draws < round(self.kept * 2**16)).view(np.uint8)).view_as(gradient)
            gradient.mul_(mask.to(gradient)).div_(self.kept)


@dataclass
class ChildTuneD(Vanilla):
    """Of the blocks' weights, only the share with the largest mean squared gradient at the start is trained."""

    kept: float = 0.3

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        weights = list(model.blocks.parameters())
        self.masks = [torch.zeros_like(weight) for weight in weights]
        for batch in batches:
            gradients = torch.autograd.grad(self.loss(model, **batch), weights)
            for fisher, gradient in zip(self.masks, gradients, strict=True):
                fisher.addcmul_(gradient, gradient)
        entries = torch.cat([fisher.flatten().cpu() for fisher in self.masks]).numpy()
        threshold = float(np.quantile(entries, 1 - self.kept, method="lower", overwrite_input=True))
        for fisher in self.masks:
            fisher.gt_(threshold)

    def before_step(self, model: TunedClassifier, backbone_group: dict, step: int) -> None:
        for weight, mask in zip(model.blocks.parameters(), self.masks, strict=True):
            if weight.grad is not None:
                weight.grad.mul_(mask)


class _Mixed(nn.Module):
    pretrained: Tensor

    def __init__(self, weight: Tensor, input_axis: int, chance: float) -> None:
        super().__init__()
        self.register_buffer("pretrained", weight.detach().clone(), persistent=False)
        self.shape, self.chance = (-1, 1) if input_axis == 0 else (1, -1), chance
        self.inputs = weight.shape[input_axis]

    def forward(self, weight: Tensor) -> Tensor:
        if not self.training:
            return weight
        return torch.lerp(self.pretrained, weight, dropout(weight.new_ones(self.inputs), self.chance).view(self.shape))


@dataclass
class Mixout(Vanilla):
    """In training, each input feature of a layer has its pretrained weights with this chance. The rest make up."""

    chance: float = 0.9

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        for layer in list(model.blocks.modules()):
            if isinstance(layer, nn.Linear | Conv1D):  # GPT-2's Conv1D is a Linear stored transposed
                mixed = _Mixed(layer.weight, int(isinstance(layer, nn.Linear)), self.chance)
                parametrize.register_parametrization(layer, "weight", mixed)


@dataclass
class NoisyTune(Vanilla):
    """Before training, each pretrained tensor gets uniform noise in proportion to its standard deviation."""

    intensity: float = 0.15

    @torch.no_grad()
    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        for weight in model.backbone.parameters():
            if weight.numel() > 1:
                weight.add_((torch.rand_like(weight) - 0.5) * (self.intensity * weight.std()))


@dataclass
class R3F(Vanilla):
    """Add the symmetric KL divergence between the predictions on clean and on noised embeddings."""

    noise: float = 1e-5
    weight: float = 1.0

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        self.size = model.projector.out_features

    def loss(self, model: nn.Module, curves: Tensor, labels: Tensor) -> Tensor:
        noise = curves.new_empty(*curves.shape[:2], self.size).uniform_(-self.noise, self.noise)
        # One batch of both, so that the weights are read once.
        logits = model(torch.cat([curves, curves]), torch.cat([torch.zeros_like(noise), noise]))[0]
        clean, noised = logits.log_softmax(-1).chunk(2)
        divergence = ((clean.exp() - noised.exp()) * (clean - noised)).sum(-1).mean()
        return cross_entropy(clean, labels) + self.weight * divergence


@dataclass
class RecAdam(Vanilla):
    """The backbone's step turns from a pull to the pretrained weights into the task's, along a sigmoid.

    Its authors' midpoint, step 250, lies beyond the end of a run on a few examples.
    """

    midpoint: int = 20
    steepness: float = 0.2
    pull: float = 5000

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        self.pretrained = [weight.detach().clone() for weight in model.backbone.parameters()]

    @torch.no_grad()
    def before_step(self, model: TunedClassifier, backbone_group: dict, step: int) -> None:
        share = float(expit(self.steepness * (step - self.midpoint)))
        for weight, pretrained in zip(model.backbone.parameters(), self.pretrained, strict=True):
            weight.lerp_(pretrained, min(1, backbone_group["lr"] * (1 - share) * self.pull))
        backbone_group["lr"] *= share  # for this step: the scheduler sets it afresh

    def may_stop(self, step: int) -> bool:
        return step >= 2 * self.midpoint


@dataclass
class ReInit(Vanilla):
    """The top blocks start from random weights."""

    top_blocks: int = 3

    def prepare(self, model: TunedClassifier, batches: Batches) -> None:
        for name, weight in model.blocks[-self.top_blocks :].named_parameters():
            if weight.ndim > 1:
                nn.init.normal_(weight, std=model.backbone.config.initializer_range)
            else:  # a bias, or a norm's gain
                nn.init.constant_(weight, 0 if name.endswith("bias") else 1)


STRATEGIES: dict[str, type[Vanilla]] = {
    "Vanilla": Vanilla,
    "BSS": BSS,
    "ChildTune-F": ChildTuneF,
    "ChildTune-D": ChildTuneD,
    "Mixout": Mixout,
    "NoisyTune": NoisyTune,
    "R3F": R3F,
    "RecAdam": RecAdam,
    "ReInit": ReInit,
}
