"""A user's labelled days as a dataset: one task per meter, split 4:1 by time as in the M-ICL paper."""

import logging

import numpy as np
import pandas as pd
from datasets import Dataset, DatasetDict, DatasetInfo

from gridlm._common import InputError
from gridlm.datasets_scripts.matched_labels import Labels, MatchedLabels
from gridlm.datasets_scripts.meter_summary import some
from gridlm.datasets_scripts.meters import BadMeter, ReadOptions, Source, open_meters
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


def labelled_days(meters: Source, labels: Labels, options: ReadOptions | None = None) -> DatasetDict:
    """The labelled days of meter files, in the splits `train` and `test`.

    The columns are task (the meter), date, series and label (a `ClassLabel`). Labels that name no meter hold for
    every meter that has none of its own, as in `classify_days`. What was understood and left out is logged.
    """
    source = open_meters(meters, options)
    matched = MatchedLabels(labels, source, options).require_labels()
    names = list(filter(matched.covers, source.meters))
    tables, remarks = [], list(matched.remarks)
    for days in source.read(names):
        if isinstance(days, BadMeter):
            remarks.append(f"Meter {days.meter} is not usable: {days.reason}")
            continue
        found, said = matched.find(days)
        remarks += said
        if found:
            places, classes = map(list, zip(*sorted(found), strict=True))
            tables.append(days_table(days.meter, days.dates[places], days.series[places], classes))
    if not tables:
        raise InputError(f"No labelled day can be used. {some(remarks, ' ')}")
    logger.warning(
        source.summary(names)
    )  # the one level that is shown by default: what was assumed must not pass unseen
    if remarks:
        logger.warning(some(remarks, " "))
    return split_by_time(series_dataset(tables, ABOUT))
