"""Simulated load: whole meters day by day, and single appliances at fine resolution."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def red_noise(rng: Generator, shape: tuple[int, ...], memory: float) -> np.ndarray:
    """Unit-variance noise that is correlated over about `memory` steps of the last axis."""
    keep = np.exp(-1 / memory)
    noise = rng.standard_normal(shape, dtype=np.float32)
    noise[..., 1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], noise)


def pulses(
    days: int, points: int, day: np.ndarray, start: np.ndarray, length: np.ndarray, power: np.ndarray
) -> np.ndarray:
    """Sum of rectangular pulses, averaged over each interval. Times are in points; `day` says whose pulse it is."""
    times = np.concatenate([start, start + length]).clip(0, points)
    steps, index = np.concatenate([power, -power]), times.astype(int)
    flat, late = np.tile(day, 2) * (points + 2) + index, times - index
    size = days * (points + 2)
    changes = np.bincount(flat, steps * (1 - late), size) + np.bincount(flat + 1, steps * late, size)
    return changes.reshape(days, -1).cumsum(1)[:, :points].clip(0)


@dataclass
class _Calendar:
    hours: np.ndarray  # (points,)
    resting: np.ndarray  # (days, 1): weekends and holidays
    cold: np.ndarray  # (days, 1): the season from -1 to 1, plus weather

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cold), len(self.hours)

    def between(self, rng: Generator, start: float, end: float, jitter: float, ramp: float) -> np.ndarray:
        """1 from about `start` to about `end` o'clock, 0 outside."""
        opens, closes = rng.normal([[[start]], [[end]]], jitter, (2, len(self.cold), 1))
        return expit((self.hours - opens) / ramp) * expit((closes - self.hours) / ramp)


def _thermostat(rng: Generator, calendar: _Calendar, duty: np.ndarray | float) -> np.ndarray:
    days, points = calendar.shape
    period = log_uniform(rng, 0.4, 3) * points / 24 * rng.lognormal(0, 0.1, (days, 1))
    cycles = np.arange(points + 1) / period + rng.random((days, 1))
    whole = np.floor(cycles)
    return np.diff(whole * duty + np.minimum(cycles - whole, duty)) * period


def _household(rng: Generator, calendar: _Calendar) -> np.ndarray:
    days, points = calendar.shape
    home = (red_noise(rng, (days,), 5) < rng.uniform(1.2, 3))[:, None]
    activity = home * rng.lognormal(0, rng.uniform(0.1, 0.4), (days, 1)) * (1 + rng.uniform(0, 0.3) * calendar.cold)
    load = log_uniform(rng, 0.02, 0.2) + log_uniform(rng, 0.03, 0.2) * _thermostat(rng, calendar, rng.uniform(0.2, 0.6))
    evening = calendar.between(rng, rng.uniform(16, 20), rng.uniform(21.5, 24.5), 0.8, 0.3)
    load = load + log_uniform(rng, 0.05, 0.5) * evening * activity
    lie_in, at_home = rng.uniform(0, 2.5), rng.uniform(0.8, 2.5)
    for hour, spread in ((7, 0.6), (13, 2.5), (19, 1.3), (rng.uniform(0, 24), log_uniform(rng, 0.05, 4))):
        for _ in range(2):
            rate = (
                log_uniform(rng, 0.2, 3)
                * activity.clip(0)
                * np.where(calendar.resting, at_home if hour == 13 else 1, 1)
            )
            day = np.repeat(np.arange(days), rng.poisson(rate[:, 0]))
            start = (
                rng.normal(hour + rng.normal(0, 0.7), spread, len(day))
                + (hour == 7) * lie_in * calendar.resting[day, 0]
            )
            hours = log_uniform(rng, 0.04, 1.5)
            length = hours * rng.lognormal(0, 0.4, len(day))
            power = log_uniform(rng, 0.3, 2) / (0.5 + hours) * rng.lognormal(0, 0.2, len(day))
            load += pulses(days, points, day, start % 24 * points / 24, length * points / 24, power)
    if rng.random() < 0.3:
        demand = (rng.choice([1, 1, -1]) * calendar.cold + rng.uniform(-0.3, 0.5)).clip(0, 1.8) / 2
        schedule = calendar.between(rng, rng.uniform(-3, 8), rng.uniform(8, 27), 0.2, 0.1)
        load += log_uniform(rng, 0.3, 3) * _thermostat(rng, calendar, demand) * schedule
    return load


def _office(rng: Generator, calendar: _Calendar) -> np.ndarray:
    days, _ = calendar.shape
    opens, closes = rng.uniform(5, 10), rng.uniform(15, 22)
    occupied = calendar.between(rng, opens, closes, log_uniform(rng, 0.05, 0.8), log_uniform(rng, 0.15, 1.3))
    occupied *= 1 - rng.uniform(-0.2, 0.35) * np.exp(-((calendar.hours - rng.uniform(11.5, 13.5)) ** 2))
    staff = np.where(calendar.resting, rng.beta(0.7, 1.8), 1) * rng.lognormal(0, log_uniform(rng, 0.03, 0.3), (days, 1))
    plant = calendar.between(rng, opens - rng.uniform(0, 3), closes - rng.uniform(-1, 3), 0.03, 0.1)
    climate = (rng.normal(0.15, 0.3) * calendar.cold).clip(0) + rng.uniform(0, 0.3)
    base = log_uniform(rng, 0.08, 3) * (1 + rng.normal(0, 0.08) * calendar.cold)
    base = base + log_uniform(rng, 0.005, 0.2) * _thermostat(rng, calendar, rng.uniform(0.2, 0.7))
    return base + occupied * staff * (1 + rng.uniform(0, 0.15) * calendar.cold) + plant * climate * np.sqrt(staff)


def _industry(rng: Generator, calendar: _Calendar) -> np.ndarray:
    days, points = calendar.shape
    working = ~calendar.resting | (rng.random((days, 1)) < rng.beta(0.8, 2))
    load = np.full(calendar.shape, log_uniform(rng, 0.02, 1))
    start = rng.uniform(5, 9)
    for line in range(rng.integers(1, 5)):
        opens = rng.uniform(-8, 16) if line and rng.random() < 0.4 else start
        shift = calendar.between(rng, opens, opens + rng.choice([8, 9, 12, 16, 24]), log_uniform(rng, 0.03, 1), 0.08)
        running = expit(
            4 * (red_noise(rng, calendar.shape, log_uniform(rng, 0.1, 3) * points / 24) + rng.uniform(0, 2))
        )
        booked = working * (rng.random((days, 1)) < rng.uniform(0.75, 1.1)) * rng.lognormal(0, 0.12, (days, 1))
        load += log_uniform(rng, 0.3, 1.5) * shift * running * booked
    if rng.random() < 0.6:
        load *= 1 - rng.uniform(0.3, 0.9) * calendar.between(rng, start + 4, start + 5, 0.05, 0.08) * working
    return load * (1 + rng.normal(0, 0.1) * calendar.cold)


def _solar(rng: Generator, calendar: _Calendar) -> np.ndarray:
    """A home or an office with panels: net load, negative while it exports."""
    days, points = calendar.shape
    load = (_household if rng.random() < 0.7 else _office)(rng, calendar)
    daylight = 12 - rng.uniform(1, 4) * calendar.cold.clip(-1, 1)
    sun = np.cos((np.pi * (calendar.hours - rng.uniform(11.5, 13.5)) / daylight).clip(-np.pi / 2, np.pi / 2)) ** 1.5
    clear = expit(1.5 * rng.normal(0.5, 1, (days, 1)) + red_noise(rng, calendar.shape, points / 24))
    net = load - log_uniform(rng, 0.7, 6) * load.mean() * sun * clear * daylight / 12
    return net if rng.random() < 0.7 else net.clip(0)


KINDS: dict[str, Callable[[Generator, _Calendar], np.ndarray]] = {
    "household": _household,
    "office": _office,
    "industry": _industry,
    "solar": _solar,
}


def simulate_meter(rng: Generator, days: int, points: int, kind: str | None = None) -> np.ndarray:
    """Return (days, points) readings of a random meter of one of `KINDS`. Day 0 is a Monday in midwinter."""
    kind = kind or str(rng.choice(list(KINDS), p=[0.42, 0.24, 0.26, 0.08]))
    if kind not in KINDS:
        raise ValueError(f"Cannot simulate a meter of kind {kind!r}. Choose from {', '.join(KINDS)}.")
    day = np.arange(days)
    calendar = _Calendar(
        hours=(np.arange(points) + 0.5) * 24 / points,
        resting=((day % 7 >= 5) | (rng.random(days) < 0.025))[:, None],
        cold=(np.cos(2 * np.pi * day / 365) + 0.3 * red_noise(rng, (days,), 4))[:, None],
    )
    load = KINDS[kind](rng, calendar)
    drift = log_uniform(rng, 0.01, 0.15) * red_noise(rng, (days,), log_uniform(rng, 2, 60))[:, None]
    wobble = log_uniform(rng, 0.01, 0.15) * red_noise(rng, load.shape, log_uniform(rng, 0.2, points / 12))
    return (load * np.exp(drift + wobble)).astype(np.float32)


# An appliance is this many standard normal traits, so that similar appliances are nearby vectors.
APPLIANCE_TRAITS = 14


def simulate_appliance(rng: Generator, traits: np.ndarray, points: int) -> np.ndarray:
    """Return one series of `points` readings for each row of (rows, APPLIANCE_TRAITS) `traits`."""
    rows = len(traits)
    rate, duty, regular, timed, hour, power, varied, surge, surge_length, stage, standby, noise, ripple, period = (
        traits.T
    )
    runs = np.exp(1.3 + 1.1 * rate).clip(0.5, points / 6)
    run_length = expit(1.4 * duty - 1.5) * points / runs
    counts = np.where(regular > 0, np.ceil(runs), rng.poisson(runs).clip(1)).astype(int)
    row = np.repeat(np.arange(rows), counts)
    order = np.arange(len(row)) - np.repeat(counts.cumsum() - counts, counts)
    jitter = np.exp(-1.5 - 1.5 * regular[row]) * rng.standard_normal(len(row))
    start = (order + rng.random(rows)[row] + jitter) / runs[row] % 1
    width = expit(1 - 2 * timed[row])
    start = (expit(hour[row]) + (start - 0.5) * width) % 1 * points
    length = run_length[row] * np.exp(np.exp(-1.5 - 0.6 * regular[row]).clip(max=1) * rng.standard_normal(len(row)))
    height = np.exp(0.6 * power[row] + np.exp(varied[row] - 2.3).clip(max=1) * rng.standard_normal(len(row)))
    load = pulses(rows, points, row, start, length, height)
    load += pulses(
        rows, points, row, start, length * expit(surge_length[row] - 2), height * np.expm1(surge[row].clip(0))
    )
    load += pulses(rows, points, row, start + 0.6 * length, 0.25 * length, height * stage[row].clip(0))
    waves = np.sin((np.arange(points) + rng.uniform(0, points, (rows, 1))) * (np.pi * expit(period - 1))[:, None])
    load *= 1 + (0.3 * ripple - 0.1).clip(0, 0.9)[:, None] * waves
    load += np.exp(standby - 3.5)[:, None]
    return load * np.exp(np.exp(noise - 3.5).clip(max=0.5)[:, None] * rng.standard_normal(load.shape, dtype=np.float32))
