"""Labelled days, and how one meter's examples are restated for another meter."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.meters import MeterDays

SHARED_PER_CLASS = 8  # every meter is fitted to these, so their number sets the time of a fleet run
SHORTEST_HISTORY = 7


@dataclass(frozen=True)
class Example:
    """A labelled day."""

    meter: str
    date: np.datetime64
    label: str
    series: np.ndarray  # (points,) or (channels, points)
    usual: np.ndarray  # its meter's usual day, of the same shape


def usual_day(series: np.ndarray) -> np.ndarray:
    """The median of each time of day, over the days on which the meter read anything but zero."""
    live = series[np.nan_to_num(series).reshape(len(series), -1).any(axis=1)]
    if not len(live):
        return np.zeros_like(series[0])
    ordered = np.sort(live, axis=0)  # NaN sorts last; np.nanmedian takes ten times as long
    middle = np.isfinite(live).sum(axis=0, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=0)[0])


def choose_shared(labels: pd.DataFrame) -> pd.DataFrame:
    """The labelled days that stand for their classes on other meters, from as many meters as possible."""
    turn = labels.groupby(["label", "meter"]).cumcount()
    return labels.iloc[np.argsort(turn, kind="stable")].groupby("label").head(SHARED_PER_CLASS)


def resample(series: np.ndarray, points: int) -> np.ndarray:
    """The same day at another interval: means when it gets coarser, repeats when it gets finer."""
    starts = np.arange(points) * series.shape[-1] // points
    present = np.isfinite(series)
    totals = np.add.reduceat(np.where(present, series, 0), starts, axis=-1)
    counts = np.add.reduceat(present.astype(series.dtype), starts, axis=-1)
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def restate(shared: list[Example], days: MeterDays) -> list[Example]:
    """Other meters' examples, as they would look on this meter."""
    if len(days.dates) < SHORTEST_HISTORY:
        raise InputError(
            f"it has no labels of its own, and other meters' labels need {SHORTEST_HISTORY} days of its history, "
            f"not {len(days.dates)}. Label some of its days, or give a longer period."
        )
    usual = usual_day(days.series)
    if not usual.any():
        raise InputError("its usual day is zero throughout, so other meters' labels cannot be measured against it.")
    fitting = [example for example in shared if example.usual.shape[:-1] == usual.shape[:-1] and example.usual.any()]
    if not fitting:
        raise InputError("it has no labels, and no meter with the same channels has any. Label some of its days.")
    return [replace(example, series=_transplant(example, usual), usual=usual) for example in fitting]


def _transplant(example: Example, usual: np.ndarray) -> np.ndarray:
    series, home = (resample(day, usual.shape[-1]) for day in (example.series, example.usual))
    return series * (np.abs(usual).mean() / np.abs(home).mean())
