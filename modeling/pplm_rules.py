"""The two rules for loss, step length and final mix: the authors', and the one behind `strength`."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from .pplm_attributes import BagTargets
from .pplm_settings import AUTHORS_GAMMA, AUTHORS_STEPSIZE, DEFAULT_STRENGTH, PPLMSettings

_TINY = 1e-15
_CLOSE_ENOUGH = 1e-3  # a gap that rounding may cause

ClassLoss = Callable[[Tensor], Tensor]  # next-token probabilities -> the discriminator's loss per row


class Rule(Protocol):
    rest: int  # for how many tokens an entry that was just written earns nothing
    relaxation: float  # the share of the perturbation that is given up after each token

    def begin(self, clean_logits: Tensor, targets: BagTargets) -> None:
        """Start on a new token."""

    def loss(self, logits: Tensor, class_loss: ClassLoss | None) -> Tensor:
        """(batch,)"""

    def rates(self, norms: Tensor, steps_left: int) -> Tensor:
        """(layers, batch): the multiple of the last loss's gradient to subtract, given its norms."""

    def mix(self, logits: Tensor) -> Tensor:
        """The logits to sample from."""


def _divergence(q: Tensor, p: Tensor) -> Tensor:
    q = q + _TINY
    return (q * (q / (p + _TINY)).log()).sum(-1)


class AuthorsRule:
    """Dathathri et al. (2020), as their program runs it."""

    rest = 0
    relaxation = 0.0

    def __init__(self, settings: PPLMSettings, temperature: float, step_scale: float) -> None:
        self.settings, self.temperature = settings, temperature
        self.stepsize = (AUTHORS_STEPSIZE if settings.stepsize is None else settings.stepsize) * step_scale
        self.gamma = AUTHORS_GAMMA if settings.gamma is None else settings.gamma
        self.norms: Tensor | None = None

    def begin(self, clean_logits: Tensor, targets: BagTargets) -> None:
        self.clean_logits, self.p, self.targets = clean_logits, clean_logits.softmax(-1), targets

    def loss(self, logits: Tensor, class_loss: ClassLoss | None) -> Tensor:
        q = logits.softmax(-1)
        loss = -(self.targets.signs * self.targets.mass(q).log()).sum(1)
        loss = loss + self.settings.kl_scale * _divergence(q, self.p)
        if class_loss is not None:
            return loss + class_loss(q)
        # The KL term alone has a gradient of rounding errors, which the division by its norm would blow up.
        return loss * self.targets.signs.any(1)

    def rates(self, norms: Tensor, steps_left: int) -> Tensor:
        afresh = self.settings.discriminator is not None
        self.norms = norms if self.norms is None or afresh else norms.maximum(self.norms)
        return (self.stepsize / (self.norms + _TINY) ** self.gamma).where(norms > 0, 0.0)

    def mix(self, logits: Tensor) -> Tensor:
        # The authors cool only the steered logits. `generate` will divide the sum by the temperature.
        share = self.settings.gm_scale
        return share * logits + (1 - share) * self.temperature * self.clean_logits


class StrengthRule:
    """Asks for a gain in each bag's log-odds, and steps as far as the gradient says that takes.

    Nats mean the same in every model, which a distance between keys does not. The constants are for strength 1.
    """

    rest = 24
    relaxation = 0.1
    GAIN = 5.5  # nats
    PATIENCE = 8  # the gain is less for this many tokens after a word of the bag, and later up to twice as much
    CEILING = 0.6  # the probability at which a bag is likely enough
    FINISHING_CEILING = 0.95
    HOPELESS = -3.5  # log-odds too low to be sampled: a step towards them would only distort the text
    NEGLIGIBLE = 1e-4  # the probability at which words are avoided well enough
    DIVERGENCE = 1.0  # nats from the clean distribution
    CLASS_GAIN = 1.5  # standard deviations of the tokens' effect on the discriminator

    def __init__(self, settings: PPLMSettings) -> None:
        self.settings = settings
        self.strength = DEFAULT_STRENGTH if settings.strength is None else settings.strength
        self.drought = torch.tensor(self.PATIENCE)

    def _log_odds(self, probabilities: Tensor) -> Tensor:
        """(batch, bags), signed so that more is better."""
        mass = self.targets.mass(probabilities)
        return self.targets.signs * (mass.log() - (1 - mass).clamp_min(1e-6).log())

    def begin(self, clean_logits: Tensor, targets: BagTargets) -> None:
        self.clean_logits, self.p, self.targets = clean_logits, clean_logits.softmax(-1), targets
        self.advantage: Tensor | None = None
        self.drought = self.drought * ~targets.ended + 1
        urgency = (self.drought / self.PATIENCE).sqrt().clamp_max(2) + targets.inside
        start = self._log_odds(self.p)
        goals = start + self.GAIN * self.strength**0.5 * urgency
        ceiling = torch.where(targets.inside, self.FINISHING_CEILING, self.CEILING * self.strength)
        ceiling = ceiling.where(targets.signs > 0, 1 - self.NEGLIGIBLE).logit()
        worthwhile = (targets.signs != 0) & ((goals > self.HOPELESS) | (targets.signs < 0))
        self.goals = goals.minimum(ceiling).maximum(start).where(worthwhile, start)

    def _class_advantage(self, class_loss: ClassLoss) -> Tensor:
        """(batch, vocabulary): each token's effect on the discriminator, standardised under the clean distribution."""
        with torch.enable_grad():
            p = self.p.clone().requires_grad_()
            (slope,) = torch.autograd.grad(class_loss(p).sum(), p)
        advantage = (self.p * slope).sum(-1, keepdim=True) - slope
        advantage = advantage / advantage.abs().amax(-1, keepdim=True).clamp_min(1e-30)  # or squares underflow
        spread = (self.p * advantage.square()).sum(-1, keepdim=True).sqrt()
        return (advantage / spread.clamp_min(_TINY)).clamp(-3, 3)

    def loss(self, logits: Tensor, class_loss: ClassLoss | None) -> Tensor:
        q = logits.softmax(-1)
        gaps = self.goals - self._log_odds(q)
        if class_loss is not None:
            if self.advantage is None:
                self.advantage = self._class_advantage(class_loss)
            # Where one token is all but certain, there is nothing to gain.
            goal = self.CLASS_GAIN * self.strength * (self.p * self.advantage.square()).sum(-1, keepdim=True)
            gaps = torch.cat([gaps, goal - ((q - self.p) * self.advantage).sum(-1, keepdim=True)], 1)
        shortfall = (gaps - _CLOSE_ENOUGH).relu().norm(dim=1)
        self.shortfall = shortfall.detach()
        return shortfall + self.settings.kl_scale * _divergence(q, self.p)

    def rates(self, norms: Tensor, steps_left: int) -> Tensor:
        # Every layer moves equally far, and to first order the loss falls by that distance times the summed norms.
        distance = self.shortfall / steps_left / norms.sum(0).clamp_min(1e-6)
        return (distance / norms).where(norms > 0, 0.0)

    def mix(self, logits: Tensor) -> Tensor:
        """The largest share of the change, up to `gm_scale`, that neither strays too far nor overshoots a goal."""
        change = logits.log_softmax(-1) - self.clean_logits.log_softmax(-1)
        # The cache still leans towards a word that was just written, which is how one word comes to be repeated.
        change = change.where(~self.targets.resting.any(1), change.clamp_max(0))
        # Finishing a word is worth more than starting one.
        budget = self.DIVERGENCE * self.strength * torch.where(self.targets.inside.any(1), 8, 1)
        low, high = torch.zeros_like(budget), torch.full_like(budget, self.settings.gm_scale)
        share = high
        for _ in range(5):
            q = (self.clean_logits + share[:, None] * change).softmax(-1)
            reached = self._log_odds(q)
            overshoots = (reached > self.goals.clamp_min(self.HOPELESS) + 0.2) & (self.targets.signs > 0)
            fits = (_divergence(q, self.p) <= budget) & ~overshoots.any(1)
            low, high = share.where(fits, low), high.where(fits, share)
            if (low == high).all():
                break
            share = (low + high) / 2
        return self.clean_logits + low[:, None] * change
