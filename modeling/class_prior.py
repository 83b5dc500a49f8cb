"""How common each class is, and what that does to probabilities given at equal priors."""

from torch import Tensor


def with_prior(probabilities: Tensor, prior: Tensor) -> Tensor:
    """Bayes' rule: (..., rows, classes) probabilities at equal priors, under a (..., 1, classes) prior."""
    weighted = probabilities * prior
    return weighted / weighted.sum(-1, keepdim=True).clamp(min=1e-30)


def estimate_prior(probabilities: Tensor, iterations: int = 50) -> Tensor:
    """The class shares that best explain a sample's equal-prior probabilities, by expectation-maximisation.

    Each class counts one more series than it has, so that none is ruled out. Rows of zeros are padding.
    """
    counts = probabilities.sum(-2, keepdim=True) + 1
    for _ in range(iterations):
        counts = with_prior(probabilities, counts).sum(-2, keepdim=True) + 1
    return counts / counts.sum(-1, keepdim=True)
