"""The Cambridge Estates Building Energy Archive: hourly electricity of a university's buildings."""

import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from datasets import DatasetDict, DatasetInfo

from gridlm._common import InputError
from gridlm.datasets_scripts.labelled_days import split_by_time
from gridlm.datasets_scripts.meter_summary import some
from gridlm.datasets_scripts.meters import BadMeter, MeterDays, ReadOptions, open_meters
from gridlm.datasets_scripts.public_files import PublicFile, public_files
from gridlm.datasets_scripts.series_datasets import days_table, series_dataset

HOME = "https://github.com/EECi/Cambridge-Estates-Building-Energy-Archive"
URL = f"{HOME}/archive/HEAD.zip"
ABOUT = DatasetInfo(
    description="Hourly electricity use of buildings of the University of Cambridge, in kWh. A task is one building, "
    "and a series is one day. The archive has no labels: weekday and weekend come from the calendar, so a holiday "
    "counts as a weekday. The archive fills gaps with zeros; here they are NaN, and a day that lacks more than a "
    "fifth of its readings is left out. The last fifth of each building's days is the test split.",
    citation=f"Langtry and Choudhary, *Cambridge Estates Building Energy Archive*, {HOME}, under the MIT licence.",
    license="mit",
)
_FILE = re.compile(r"(?:^|/)(?P<building>UCam_Building_[^/]+)/electricity/\d{4}\.csv$")
_STAMP, _LOAD = "datetime", "equipment load [kWh]"

logger = logging.getLogger(__name__)


def _year(file: PublicFile) -> pd.DataFrame:
    try:
        return pd.read_csv(io.StringIO(file.text()), usecols=[_STAMP, _LOAD], dtype={_LOAD: "float64"})
    except ValueError as error:
        raise InputError(f"{file.place} is no table of {_STAMP} and {_LOAD} ({error}). Copy it again.") from None


def _days(building: str, files: Sequence[PublicFile]) -> MeterDays | BadMeter:
    readings = pd.concat(map(_year, files), ignore_index=True)
    readings[_LOAD] = readings[_LOAD].replace(0, np.nan)
    options = ReadOptions(time=_STAMP, value=_LOAD, stamps="start", cumulative=False)
    try:
        return next(open_meters(readings, options).read())
    except InputError as error:
        return BadMeter(building, str(error))


def cambridge_dataset(source: str | os.PathLike[str] = URL) -> DatasetDict:
    """The archive's days, as `labelled_days` gives them. `source` is its folder, or its zip file or address."""
    tables, remarks, buildings = [], [], defaultdict(list)
    with public_files(source, _FILE, "UCam_Building_b0/electricity/2019.csv") as files:
        for file in files:
            buildings[file.match["building"]].append(file)
        for building, years in buildings.items():
            days = _days(building, years)
            if isinstance(days, BadMeter):
                remarks.append(f"{building} is left out: {days.reason}")
            else:
                labels = np.where(np.is_busday(days.dates), "weekday", "weekend")
                tables.append(days_table(building, days.dates, days.series, labels))
    if not tables:
        raise InputError(f"{source} has no usable building. {some(remarks, ' ')}")
    if remarks:
        logger.warning(some(remarks, " "))
    return split_by_time(series_dataset(tables, ABOUT))
