"""A user's labelled days as a dataset: one task per meter, split 4:1 by time as in the M-ICL paper."""

import logging
import os

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict, DatasetInfo

from gridlm._common import InputError
from gridlm.datasets_scripts.labels import match_meters, read_labels
from gridlm.datasets_scripts.meter_summary import some
from gridlm.datasets_scripts.meters import BadMeter, MeterDays, ReadOptions, Source, open_meters
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.series_datasets import days_table, series_dataset

TEST_SHARE = 0.2
ABOUT = DatasetInfo(
    description="Labelled days of electricity meters. A task is one meter, and a series is one day's readings, with "
    "NaN where one is missing. The last fifth of each meter's labelled days is the test split."
)

logger = logging.getLogger(__name__)


def split_by_time(dataset: Dataset) -> DatasetDict:
    """The last fifth of each `task`'s rows by `date`, rounded down, are `test`, and the others `train`.

    Rows of one task and date stay together. Both splits keep the dataset's order.
    """
    if missing := [name for name in ("task", "date") if name not in dataset.column_names]:
        raise InputError(f"A split by time needs the column {missing[0]}. There are {listed(dataset.column_names)}.")
    keys = dataset.select_columns(["task", "date"]).to_pandas()
    if keys.isna().any(axis=None):
        raise InputError("A split by time needs a task and a date on every row. Fill them in, or remove those rows.")
    dates = pd.to_datetime(keys["date"]).groupby(keys["task"])
    is_late = dates.rank(method="max", ascending=False) <= TEST_SHARE * dates.transform("size")
    splits = {"train": ~is_late, "test": is_late}
    return DatasetDict({name: dataset.select(np.flatnonzero(rows)) for name, rows in splits.items()})


def _usable(days: MeterDays, rows: pd.DataFrame, place: str, must_cover: bool, remarks: list[str]) -> pd.DataFrame:
    """The labels whose days the meter has, in date order."""
    dates = rows["date"].to_numpy().astype("datetime64[D]")
    present = np.isin(dates, days.dates)
    for date, line in zip(dates[~present], rows["line"][~present], strict=True):
        where = f"{place}, line {line}: {date}"
        if date in days.left_out:
            remarks.append(f"{where} of {days.meter} is left out ({days.left_out[date]}).")
            continue
        absent = f"{where} is not in {days.meter}, which covers {days.dates[0]} to {days.dates[-1]}."
        if must_cover:
            raise InputError(f"{absent} Correct the date, or remove the line.")
        remarks.append(absent)
    return rows[present].sort_values("date")


def labelled_days(
    meters: Source, labels: str | os.PathLike[str] | pd.DataFrame, options: ReadOptions | None = None
) -> DatasetDict:
    """The labelled days of meter files, in the splits `train` and `test`.

    The columns are task (the meter), date, series and label (a `ClassLabel`). Labels that name no meter hold for
    every meter that has none of its own, as in `classify_days`. What was understood and left out is logged.
    """
    source = open_meters(meters, options)
    table = read_labels(labels, options)
    place = table.attrs["place"]
    table = match_meters(table, source.meters)
    if table.empty:
        raise InputError(f"{place}: no day has a label. Fill in the label column.")
    named, unnamed = table.dropna(subset="meter"), table[table["meter"].isna()]
    for row in named[~named["meter"].isin(source.meters)].itertuples():
        raise InputError(
            f"{place}, line {row.line}: there is no meter {row.meter}. The data holds {listed(source.meters)}."
        )
    own = dict(iter(named.groupby("meter")))
    tables, remarks = [], []
    if len(unnamed) and len(source.meters) > 1:
        remarks.append(f"{place}: dates with no meter are taken as labelled on every meter without labels.")
    for days in source.read([name for name in source.meters if name in own or len(unnamed)]):
        if isinstance(days, BadMeter):
            remarks.append(f"Meter {days.meter} is not usable: {days.reason}")
            continue
        must_cover = days.meter in own or len(source.meters) == 1
        rows = _usable(days, own.get(days.meter, unnamed), place, must_cover, remarks)
        places = np.searchsorted(days.dates, rows["date"].to_numpy().astype("datetime64[D]"))
        if len(places):
            tables.append(days_table(days.meter, days.dates[places], days.series[places], rows["label"]))
    if not tables:
        raise InputError(f"No labelled day can be used. {some(remarks, ' ')}")
    logger.warning(source.summary())  # the one level that is shown by default: what was assumed must not pass unseen
    if remarks:
        logger.warning(some(remarks, " "))
    return split_by_time(series_dataset(tables, ABOUT))
