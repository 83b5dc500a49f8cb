"""Both halves, on a simulated meter and invented cases, so that there is something to try without any data."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from gridlm._common import InputError, atomic_path
from gridlm.classify import Classification, classify_days
from gridlm.datasets_scripts.simulator import simulate_meter
from gridlm.drafting import invented_cases
from gridlm.drafting.draft import Draft
from gridlm.drafting.drafter import StrategyDrafter
from gridlm.drafting.files import draft_file
from gridlm.outputs import Place, check_outputs
from gridlm.report import Language
from gridlm.tables import write_table

FIRST_DAY = "2024-01-01"  # a Monday, as the simulator's first day is
DAYS, POINTS = 182, 96
FAULTS = 9
LABELS_PER_CLASS = 3


@dataclass(frozen=True)
class Demo:
    """Where the demo's files are, and how it did."""

    folder: Path
    found: Classification
    confusion: pd.DataFrame  # unlabelled days by what was simulated (rows) and what the model said (columns)
    drafts: list[Draft]


def simulated_office(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Half a year of an invented office with a few faults: its readings, and the true class of each day."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(FIRST_DAY, periods=DAYS)
    weekend = dates.day_of_week >= 5

    def contrast(series: np.ndarray) -> float:
        working, idle = series[~weekend], series[weekend]
        return (working.mean() - idle.mean()) / np.abs(working - np.median(working, axis=0)).mean()

    # Many simulated offices are as busy at weekends as in the week; an illustration needs one that is not.
    series = max((simulate_meter(rng, DAYS, POINTS, kind="office") for _ in range(12)), key=contrast)
    totals = series.sum(axis=1)
    holiday = totals < 0.75 * np.median(totals[weekend]) + 0.25 * np.median(totals[~weekend])
    truth = np.where(weekend | holiday, "idle", "working")
    for day in rng.choice(np.flatnonzero(truth == "working"), FAULTS, replace=False):
        start = rng.integers(9, 13) * POINTS // 24
        series[day, start : start + rng.integers(3, 6) * POINTS // 24] *= rng.uniform(0, 0.2)  # a supply that drops out
        truth[day] = "fault"
    stamps = pd.date_range(FIRST_DAY, periods=series.size, freq=pd.Timedelta(days=1) / POINTS)
    readings = pd.DataFrame({"meter": "Simulated office", "timestamp": stamps, "kwh": series.ravel().round(3)})
    return readings, pd.DataFrame({"date": dates, "label": truth})


def _draft_from_invented_cases(folder: Path, lang: Language) -> list[Draft]:
    """By quoting alone, since training a language model takes minutes."""
    write_table(pd.DataFrame(invented_cases.CASES[lang], columns=invented_cases.FIELDS), folder / "cases.csv")
    write_table(pd.DataFrame({"fault": invented_cases.FAULTS[lang]}), folder / "faults.csv")
    drafter = StrategyDrafter.from_cases(folder / "cases.csv")
    return draft_file(drafter, folder / "faults.csv", report=folder / "drafts.html")


def run_demo(
    folder: Place | None = None, *, lang: Language = "en", model: str | None = None, device: str | None = None
) -> Demo:
    """Write the simulated meter and a few labels to a new folder, and classify its other days there.

    Then draft a strategy from a few invented cases.
    """
    folder = Path(folder) if folder is not None else _free_folder()
    check_outputs([], folder=folder)
    readings, truth = simulated_office()
    labels = truth.groupby("label").sample(LABELS_PER_CLASS, random_state=0).sort_values("date")
    with atomic_path(folder) as scratch:
        write_table(readings, scratch / "meter.csv")
        write_table(labels, scratch / "labels.csv")
        found = classify_days(
            scratch / "meter.csv",
            scratch / "labels.csv",
            report=scratch / "days.html",
            lang=lang,
            model=model,
            device=device,
        )
        if found is None or found.days is None:
            raise InputError("The demo runs in one process. Start it without accelerate launch.")
        write_table(found.days, scratch / "days.csv")
        drafts = _draft_from_invented_cases(scratch, lang)
    asked = truth.drop(labels.index).merge(found.days, on="date", suffixes=("", "_found"))
    confusion = pd.crosstab(asked["label"], asked["label_found"])
    return Demo(folder, found, confusion.reindex(columns=confusion.index, fill_value=0), drafts)


def _free_folder() -> Path:
    names = (Path("gridlm-demo" if number == 1 else f"gridlm-demo-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
