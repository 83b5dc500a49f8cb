"""The columns that every dataset of series has."""

import uuid
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Dataset, DatasetInfo, Features


def series_column(series: np.ndarray) -> pa.Array:
    """(rows, points) or (rows, channels, points) as nested lists of float32."""
    column = pa.array(np.asarray(series, np.float32).ravel())
    for length in reversed(series.shape[1:]):
        column = pa.ListArray.from_arrays(np.arange(0, len(column) + 1, length, dtype=np.int32), column)
    return column


def days_table(task: str, dates: np.ndarray, series: np.ndarray, labels: Iterable[str]) -> pa.Table:
    """One meter's labelled days."""
    columns = [pa.repeat(task, len(dates)), dates, series_column(series), pa.array(labels, pa.string())]
    return pa.table(columns, names=["task", "date", "series", "label"])


def series_dataset(tables: Sequence[pa.Table], about: DatasetInfo) -> Dataset:
    """Join the tables, and make their labels a `ClassLabel`. `about` is what the dataset's card will say."""
    table = pa.concat_tables(tables)
    names = sorted(table["label"].unique().to_pylist())
    numbers = pc.index_in(table["label"], pa.array(names)).cast(pa.int64())
    table = table.drop_columns("label").append_column("label", numbers)
    info = about.copy()
    info.features = Features.from_arrow_schema(table.schema)
    info.features["label"] = ClassLabel(names=names)
    # Without a fingerprint, Dataset would hash every reading to make one.
    return Dataset(table, info, fingerprint=uuid.uuid4().hex)
