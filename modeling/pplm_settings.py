"""PPLM's keywords, their defaults and their checks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

DEFAULT_STRENGTH = 0.5
AUTHORS_STEPSIZE = 0.02
AUTHORS_GAMMA = 1.5

_RANGES: dict[str, tuple[type, float, float]] = {
    "strength": (Real, 0, 1),
    "stepsize": (Real, 0, math.inf),
    "gamma": (Real, 0, math.inf),
    "gm_scale": (Real, 0, 1),
    "kl_scale": (Real, 0, math.inf),
    "num_iterations": (Integral, 0, math.inf),
    "window_length": (Integral, 0, math.inf),
    "grad_length": (Integral, 0, math.inf),
    "horizon_length": (Integral, 1, math.inf),
}
_CHOICES = {"window_side": ("newest", "oldest"), "pplm_preset": ("exact", "fast"), "decay": (False, True)}


@dataclass(frozen=True)
class PPLMSettings:
    """The keywords that `generate` gains; docs/pplm.md describes them."""

    bag_of_words: Any = None
    bag_of_words_per_row: Any = None
    avoid_words: Any = None
    discriminator: Any = None
    class_label: str | int | None = None
    strength: float | None = None
    stepsize: float | None = None
    gamma: float | None = None
    num_iterations: int = 3
    gm_scale: float = 0.9
    kl_scale: float = 0.01
    window_length: int = 0
    window_side: str = "newest"
    decay: bool = False
    grad_length: int = 10_000
    horizon_length: int = 1
    pplm_preset: str = "exact"

    def __post_init__(self) -> None:
        for name, (kind, low, high) in _RANGES.items():
            value: Any = getattr(self, name)
            if value is not None and not (isinstance(value, kind) and low <= value <= high and value != math.inf):  # type: ignore[operator]
                wanted = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
                raise ValueError(f"{name} is {value!r}. Give a {'whole ' * (kind is Integral)}number {wanted}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is {getattr(self, name)!r}. Give {choices[0]!r} or {choices[1]!r}.")
        if self.strength is not None and self.follows_authors:
            raise ValueError("strength chooses the step itself. Give strength, or stepsize and gamma, but not both.")
        if self.decay and not self.window_length:
            raise ValueError("decay weights a window, and there is none. Set window_length, or leave decay out.")

    @property
    def follows_authors(self) -> bool:
        return self.stepsize is not None or self.gamma is not None

    @property
    def steers(self) -> bool:
        aims = (self.bag_of_words, self.bag_of_words_per_row, self.avoid_words, self.discriminator)
        return any(aim is not None for aim in aims) and self.strength != 0


KEYWORDS = tuple(field.name for field in fields(PPLMSettings))


def merge_keywords(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """PPLM's keywords in the sources. A later source wins, also in its choice of step rule, and None unsets."""
    merged: dict[str, Any] = {}
    for source in sources:
        if source.get("strength") is not None:
            merged.update(stepsize=None, gamma=None)
        if source.get("stepsize") is not None or source.get("gamma") is not None:
            merged.update(strength=None)
        merged.update({name: source[name] for name in KEYWORDS if name in source})
    return {name: value for name, value in merged.items() if value is not None}
