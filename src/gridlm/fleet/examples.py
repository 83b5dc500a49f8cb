"""Labelled days, and which of them stand for their classes on other meters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridlm.datasets_scripts.meters import MeterDays
from gridlm.fleet.curves import evenly_spaced

SHARED_PER_CLASS = 8  # every meter is fitted to these, so their number sets the time of a fleet run
LONGEST_HISTORY = 150


@dataclass(frozen=True)
class Example:
    """A labelled day."""

    meter: str
    date: np.datetime64
    label: str
    series: np.ndarray  # (points,) or (channels, points)
    history: np.ndarray  # a sample of its meter's days


def history_places(days: MeterDays) -> np.ndarray:
    """Evenly spaced days that represent a meter."""
    return evenly_spaced(len(days.dates), LONGEST_HISTORY)


def choose_shared(labels: pd.DataFrame) -> pd.DataFrame:
    """The labelled days that stand for their classes on other meters, from as many meters as possible."""
    turn = labels.groupby(["label", "meter"]).cumcount()
    return labels.iloc[np.argsort(turn, kind="stable")].groupby("label").head(SHARED_PER_CLASS)
