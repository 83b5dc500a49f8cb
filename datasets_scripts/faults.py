"""Random ways in which a day can go wrong: theft, meter faults and changed behaviour.

A fault is one effect, applied through one time window at one strength, all drawn at random. That spans far more
than any list of named faults, so a model trained on it has to read its examples.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from gridlm.datasets_scripts.simulator import log_uniform, red_noise

# (rng, (days, points) readings, (days, 1) strength from 0 to 1) -> what the meter shows inside the window
Effect = Callable[[Generator, np.ndarray, np.ndarray], np.ndarray]


def _size(days: np.ndarray) -> np.ndarray:
    return np.abs(days).mean(1, keepdims=True)


def _noise(rng: Generator, days: np.ndarray) -> np.ndarray:
    return red_noise(rng, days.shape, 0.1 if rng.random() < 0.7 else log_uniform(rng, 0.5, 5))


def _rolled(days: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return np.take_along_axis(days, (np.arange(days.shape[1]) - shifts.astype(int)) % days.shape[1], 1)


def _clock_error(rng: Generator, days: np.ndarray, strength: np.ndarray) -> np.ndarray:
    return _rolled(days, rng.choice([-1, 1], strength.shape) * (0.08 + 0.42 * strength) * days.shape[1])


def _oscillation(rng: Generator, days: np.ndarray, strength: np.ndarray) -> np.ndarray:
    period = log_uniform(rng, 2, max(3, days.shape[1] / 5))
    wave = np.sin(2 * np.pi * (np.arange(days.shape[1]) / period + rng.random(strength.shape)))
    return days + (0.15 + 0.7 * strength) * wave * (days if rng.random() < 0.5 else _size(days))


def _coarsened(rng: Generator, days: np.ndarray, strength: np.ndarray) -> np.ndarray:
    hold = np.ceil(days.shape[1] * (0.05 + 0.2 * strength)).astype(int)
    return np.take_along_axis(days, np.arange(days.shape[1]) // hold * hold, 1)


def _quantile(days: np.ndarray, share: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.sort(days), (share * (days.shape[1] - 1)).astype(int), 1)


# Effects that may cover any window, with their weights. `None` stands for holding the last good reading.
_LOCAL: dict[str, tuple[float, Effect | None]] = {
    "under-reading": (3, lambda rng, x, s: x * (0.75 - 0.68 * s)),
    "over-reading": (2, lambda rng, x, s: x * (1.3 + 2 * s**2)),
    "erratic under-reading": (1.2, lambda rng, x, s: x * rng.uniform(0.5 - 0.45 * s, 1 - 0.3 * s, x.shape)),
    "outage": (2, lambda rng, x, s: x * 0),
    "stuck": (1.5, None),
    "estimated": (0.8, lambda rng, x, s: x.mean(1, keepdims=True) * (1 + (s > 0.6) * rng.uniform(-0.8, 0.2, x.shape))),
    "extra load": (
        3,
        lambda rng, x, s: x + (0.3 + 2.5 * s**2) * (_size(x) if rng.random() < 0.6 else x.max(1)[:, None] / 2),
    ),
    "bypassed load": (1, lambda rng, x, s: np.maximum(x - (0.25 + 0.7 * s) * _size(x), np.minimum(x, 0))),
    "noise": (1.5, lambda rng, x, s: x + (0.15 + 0.7 * s) * (_size(x) if rng.random() < 0.5 else x) * _noise(rng, x)),
    "oscillation": (1, _oscillation),
    "base load only": (0.7, lambda rng, x, s: _quantile(x, 0.2 - 0.2 * s) * (1 + 0.03 * _noise(rng, x))),
    "reversed polarity": (0.3, lambda rng, x, s: -x),
}
_WHOLE_DAY: dict[str, tuple[float, Effect | None]] = {
    "clock error": (1.5, _clock_error),
    "time reversed": (0.6, lambda rng, x, s: x[:, ::-1]),
    "shuffled": (0.3, lambda rng, x, s: rng.permuted(x, axis=1)),
    "inverted": (0.3, lambda rng, x, s: x.max(1, keepdims=True) + x.min(1, keepdims=True) - x),
    "clipped": (1, lambda rng, x, s: np.minimum(x, _quantile(x, 0.8 - 0.45 * s))),
    "left on": (0.7, lambda rng, x, s: np.maximum(x, _quantile(x, 0.5 + 0.35 * s) * (1 + 0.04 * _noise(rng, x)))),
    "smoothed": (0.4, lambda rng, x, s: uniform_filter1d(x, max(3, int(x.shape[1] * rng.uniform(0.1, 0.4))))),
    "coarsened": (0.3, _coarsened),
    "distorted": (
        0.4,
        lambda rng, x, s: x * (np.abs(x) / (_size(x) + 1e-9) + 0.05) ** (rng.choice([-0.8, 0.8]) * (0.4 + 0.6 * s)),
    ),
}
_EFFECTS = _LOCAL | _WHOLE_DAY
_WINDOWS = {"all day": 0.27, "span": 0.42, "to midnight": 0.08, "ramp": 0.06, "scattered": 0.17}


@dataclass(frozen=True)
class Fault:
    """One kind of fault. Its days share the effect and the window's form, and differ in strength and timing."""

    effect: str
    window: str
    strength: float
    centre: float
    width: float
    variety: float

    @classmethod
    def draw(cls, rng: Generator) -> "Fault":
        weights = np.array([weight for weight, _ in _EFFECTS.values()])
        effect = str(rng.choice(list(_EFFECTS), p=weights / weights.sum()))
        window = "all day" if effect in _WHOLE_DAY else str(rng.choice(list(_WINDOWS), p=list(_WINDOWS.values())))
        if effect in ("outage", "stuck") and window in ("all day", "ramp") and rng.random() < 0.8:
            window = "span"
        variety = 1 if rng.random() < 0.7 else rng.random()
        return cls(effect, window, rng.beta(1.5, 1.5), rng.uniform(0.1, 0.9), log_uniform(rng, 0.1, 0.5), variety)

    def apply(self, rng: Generator, days: np.ndarray) -> np.ndarray:
        """Return a faulty copy of (days, points) readings."""
        strength = (self.strength + 0.25 * self.variety * rng.standard_normal((len(days), 1))).clip(0, 1)
        inside = self._inside(rng, *days.shape)
        effect = _EFFECTS[self.effect][1]
        if effect is None:
            last_good = np.maximum.accumulate(np.where(inside > 0.5, 0, np.arange(days.shape[1])), axis=1)
            return np.take_along_axis(days, last_good, 1)
        if self.window == "scattered" and self.effect in ("extra load", "over-reading"):
            strength = 0.6 + strength  # a brief spike must be tall to matter
        faulty = days + inside * (effect(rng, days, strength) - days)
        return faulty if self.effect == "reversed polarity" else np.maximum(faulty, np.minimum(days.min(), 0))

    def _inside(self, rng: Generator, days: int, points: int) -> np.ndarray:
        time = (np.arange(points) + 0.5) / points
        centre = self.centre + self.variety * (rng.uniform(0.1, 0.9, (days, 1)) - self.centre)
        width = self.width * np.exp(0.3 * self.variety * rng.standard_normal((days, 1)))
        if self.window == "span":
            return np.abs(time - centre) < width / 2 + 0.5 / points
        if self.window == "to midnight":
            return time > 0.8 * centre
        if self.window == "ramp":
            return np.broadcast_to(time if self.centre < 0.75 else 1 - time, (days, points))
        if self.window == "scattered":
            chance = rng.random((days, points))
            return (chance < width**2) | (chance == chance.min(1, keepdims=True))
        return np.ones((days, points))
