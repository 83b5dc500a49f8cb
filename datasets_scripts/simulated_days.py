"""The simulator as a dataset: invented meters, with faults injected into some of their days."""

import numpy as np
from datasets import DatasetDict, DatasetInfo
from numpy.random import Generator

from gridlm._common import InputError
from gridlm.datasets_scripts.faults import Fault
from gridlm.datasets_scripts.labelled_days import split_by_time
from gridlm.datasets_scripts.series_datasets import days_table, series_dataset
from gridlm.datasets_scripts.simulator import KINDS, simulate_meter

FIRST_DAY = np.datetime64("2024-01-01")  # a Monday in midwinter, as the simulator's first day is
FAULTY_SHARE = 0.3
FAULT_KINDS = 3
MAX_READINGS = 2**28
ABOUT = DatasetInfo(
    description="Invented load of homes, offices, plants and solar customers. A task is one meter, and a series is "
    f"one day. Each meter has {FAULT_KINDS} random kinds of fault, injected into about {FAULTY_SHARE:.0%} of its days, "
    "which are labelled abnormal. A weak fault may be too small to see. The last fifth of each meter's days is the "
    "test split. gridlm's shipped classifier was trained on this simulator, so the data is no fair test of it.",
    citation="Made by gridlm's load simulator. No real meter went into it.",
)


def inject_faults(rng: Generator, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A copy of (days, points) readings with a few kinds of fault in some days, and which days those are."""
    faulty = days.copy()
    chosen = rng.permutation(len(days))[: round(FAULTY_SHARE * len(days))]
    for part in np.array_split(chosen, FAULT_KINDS):
        faulty[part] = Fault.draw(rng).apply(rng, days[part])
    return faulty, (faulty != days).any(axis=1)  # an outage changes nothing in hours that read zero anyway


def simulated_days(meters: int = 13, days: int = 365, points: int = 96, seed: int = 0) -> DatasetDict:
    """Normal and abnormal days, as `labelled_days` gives them. The same seed gives the same meters."""
    if meters < 1 or days < 10 or points < 12 or seed < 0 or meters * days * points > MAX_READINGS:
        raise InputError(
            f"Cannot simulate {meters:,} meters of {days:,} days of {points:,} points from seed {seed}. Ask for "
            f"at least 1 meter, 10 days and 12 points, at most {MAX_READINGS:,} readings, and a seed of 0 or more."
        )
    tables = []
    for number in range(meters):
        rng, kind = np.random.default_rng([seed, number]), list(KINDS)[number % len(KINDS)]
        series, is_faulty = inject_faults(rng, simulate_meter(rng, days, points, kind))
        labels = np.where(is_faulty, "abnormal", "normal")
        tables.append(days_table(f"{kind}-{number}", FIRST_DAY + np.arange(days), series, labels))
    return split_by_time(series_dataset(tables, ABOUT))
