"""What meta-training learns from: meters, and labelled tasks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlm._common import InputError

NO_CLASS = -1
MIN_METER_DAYS = 20


@dataclass
class Task:
    """Series with class numbers from 0; `NO_CLASS` marks a series that belongs to none."""

    family: str
    series: np.ndarray | list[np.ndarray]
    labels: np.ndarray


@dataclass
class Meter:
    """Complete days of one meter. `day` counts from a Monday in early January."""

    series: np.ndarray
    day: np.ndarray
    step: float = 0.0

    @classmethod
    def from_days(cls, dates: np.ndarray, series: np.ndarray) -> "Meter":
        """Keep the days without gaps, be they empty or filled with zeros, and find the meter's rounding step."""
        keep = np.isfinite(series).all(1) & (np.ptp(series, axis=1) > 0)
        gaps = np.diff(np.unique(series[keep]))
        step = float(np.median(gaps)) if len(gaps) else 0.0
        return cls(series[keep], (dates[keep] - np.datetime64("1970-01-05")).astype(int), step)

    def dithered(self, rng: Generator, rows: np.ndarray) -> np.ndarray:
        """The chosen days without their rounding grid, which would give away the meter or an injected fault."""
        days = self.series[rows]
        noisy = days + self.step * (rng.random(days.shape, dtype=np.float32) - 0.5)
        return np.where(days >= 0, np.abs(noisy), noisy)


def tasks_from_dataset(dataset: Iterable[Mapping[str, Any]]) -> list[Task]:
    """One task per value of the `task` or `meter` column, or a single task, from rows with `series` and `label`."""
    groups = defaultdict(list)
    for row in dataset:
        if "series" not in row or "label" not in row:
            raise InputError(f"A labelled dataset needs the columns series and label, but has {', '.join(row)}.")
        if row["label"] not in (None, "", -1):  # -1 is how a ClassLabel column says "not labelled"
            groups[str(row.get("task", row.get("meter")))].append(row)
    tasks = []
    for rows in groups.values():
        _, labels, counts = np.unique([row["label"] for row in rows], return_inverse=True, return_counts=True)
        # A class needs one series to show and one to ask about.
        usable = counts >= 2
        if usable.sum() >= 2:
            series = [np.array(row["series"], np.float32) for row in rows]
            tasks.append(Task("labelled", series, np.where(usable, usable.cumsum() - 1, NO_CLASS)[labels]))
    if not tasks:
        raise InputError("The labelled dataset has no task with two classes of at least two series each.")
    return tasks
