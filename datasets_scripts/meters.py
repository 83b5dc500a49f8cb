"""Meter files in, one array of days per meter out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.read_options import ReadOptions

if TYPE_CHECKING:
    from datasets import Dataset

__all__ = ["BadMeter", "MeterDays", "MeterSource", "ReadOptions", "Source", "open_meters", "read_days"]

Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame


@dataclass(frozen=True)
class MeterDays:
    """One meter's days, in date order."""

    meter: str
    dates: np.ndarray  # (days,) datetime64[D]
    series: np.ndarray  # (days, points) or (days, channels, points), float32, NaN where a reading is missing
    interval_minutes: int
    channels: tuple[str, ...]  # one name if `series` has two dimensions
    left_out: dict[np.datetime64, str]  # days that are not in `dates`, and why


@dataclass(frozen=True)
class BadMeter:
    """A meter whose readings cannot be used."""

    meter: str
    reason: str


class MeterSource:
    """The meters of one or more files."""

    def __init__(self, readings: pd.DataFrame, options: ReadOptions) -> None:
        self._readings = dict(iter(readings.groupby("meter")))
        self._options = options
        self.meters: list[str] = list(self._readings)

    def read(self, names: Iterable[str] | None = None) -> Iterator[MeterDays | BadMeter]:
        """Yield the named meters, or all of them, one at a time."""
        for name in self.meters if names is None else names:
            values = self._readings[name].groupby("timestamp")["value"].mean()
            stamps = values.index
            minutes = int(stamps.to_series().diff().mode().iloc[0].total_seconds() // 60)
            dates, rows = np.unique(stamps.to_numpy().astype("datetime64[D]"), return_inverse=True)
            series = np.full((len(dates), 1440 // minutes), np.nan, np.float32)
            series[rows, (stamps.hour * 60 + stamps.minute) // minutes] = values
            kept = np.isfinite(series).mean(1) >= self._options.min_coverage
            left_out = dict.fromkeys(dates[~kept], "too few readings")
            if kept.any():
                yield MeterDays(name, dates[kept], series[kept], minutes, ("value",), left_out)
            else:
                yield BadMeter(name, "no day has enough readings")

    def summary(self) -> str:
        """One line that says what was understood."""
        return f"{len(self.meters)} meters"


def _readings(source: Path | pd.DataFrame) -> pd.DataFrame:
    if isinstance(source, Path):
        if not source.is_file():
            raise InputError(f"{source}: no such file.")
        frame = pd.read_parquet(source) if source.suffix == ".parquet" else pd.read_csv(source, dtype={"meter": str})
    else:
        frame = source
    if "meter" not in frame:
        frame = frame.assign(meter=source.stem if isinstance(source, Path) else "meter")
    if "date" in frame:
        frame = frame.melt(["meter", "date"], var_name="clock")
        frame["timestamp"] = pd.to_datetime(frame["date"]) + pd.to_timedelta(frame["clock"] + ":00")
        return frame[["meter", "timestamp", "value"]]
    value = frame.columns.difference(["meter", "timestamp"])[0]
    return frame.assign(timestamp=pd.to_datetime(frame["timestamp"]), value=frame[value])


def open_meters(source: Source, options: ReadOptions | None = None) -> MeterSource:
    """Open a file, several files, a folder or a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return MeterSource(_readings(source), options or ReadOptions())
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return MeterSource(pd.concat(map(_readings, files)), options or ReadOptions())


def read_days(source: Source, **options: Any) -> "Dataset":
    """Read meter data into a Dataset with one row per meter and day: meter, date, series."""
    from datasets import Dataset

    rows = [
        {"meter": days.meter, "date": date.item(), "series": series}
        for days in open_meters(source, ReadOptions(**options)).read()
        if isinstance(days, MeterDays)
        for date, series in zip(days.dates, days.series, strict=True)
    ]
    return Dataset.from_list(rows)
