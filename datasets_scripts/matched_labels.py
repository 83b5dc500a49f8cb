"""A user's labels, matched to the meters and days of the data."""

import os
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.labels import match_meters, read_labels
from gridlm.datasets_scripts.meters import MeterDays, MeterSource, ReadOptions
from gridlm.datasets_scripts.read_errors import listed

Labels: TypeAlias = str | os.PathLike[str] | pd.DataFrame


class LabelError(InputError):
    """A mistake in the labels. It stops the job, whereas a fault in one meter's readings does not."""


class MatchedLabels:
    """Rows that name no meter hold for every meter with no rows of its own."""

    def __init__(self, labels: Labels, source: MeterSource, options: ReadOptions | None) -> None:
        self.place = "the labels" if isinstance(labels, pd.DataFrame) else str(labels)
        self.table = match_meters(read_labels(labels, options), source.meters)
        self.classes: list[str] = sorted(self.table["label"].unique())
        self.remarks: list[str] = []
        self._source = source
        self._named = self.table.dropna(subset="meter")
        self._unnamed = self.table[self.table["meter"].isna()]
        self._rows = self._named.groupby("meter").indices
        for row in self._named[~self._named["meter"].isin(source.meters)].itertuples():
            raise LabelError(
                f"{self.place}, line {row.line}: there is no meter {row.meter}. The data holds {listed(source.meters)}."
            )
        if len(self._unnamed) and len(source.meters) > 1:
            self.remarks.append(
                f"{self.place}: dates with no meter are taken as labelled on every meter without labels."
            )

    def require_labels(self) -> Self:
        if self.table.empty:
            raise LabelError(f"{self.place}: no day has a label. Fill in the label column for a few days.")
        return self

    def covers(self, meter: str) -> bool:
        return meter in self._rows or not self._unnamed.empty

    def spelled_out(self) -> pd.DataFrame:
        """The labels with a meter on every row, so that they still hold when a meter gains rows of its own."""
        others = pd.DataFrame({"meter": [name for name in self._source.meters if name not in self._rows]}, dtype="str")
        return pd.concat([self._named, others.merge(self._unnamed.drop(columns="meter"), how="cross")])

    def find(self, days: MeterDays) -> tuple[list[tuple[int, str]], list[str]]:
        """The place in `days` and the label of each of the meter's labelled days, and remarks on those not usable."""
        named = days.meter in self._rows
        rows = self._named.iloc[self._rows[days.meter]] if named else self._unnamed
        dates = rows["date"].to_numpy().astype("datetime64[D]")
        places = np.searchsorted(days.dates, dates).clip(max=len(days.dates) - 1)
        found, remarks = [], []
        for date, place, label, line in zip(dates, places, rows["label"], rows["line"], strict=True):
            where = f"{self.place}, line {line}: {date}"
            if days.dates[place] == date:
                found.append((int(place), label))
            elif date in days.left_out:
                remarks.append(f"{where} of {days.meter} is not used as an example ({days.left_out[date]}).")
            else:
                absent = f"{where} is not in {days.meter}, which covers {days.dates[0]} to {days.dates[-1]}."
                if named or len(self._source.meters) == 1:
                    raise LabelError(f"{absent} Correct the date, or remove the line.")
                remarks.append(absent)
        return found, remarks
