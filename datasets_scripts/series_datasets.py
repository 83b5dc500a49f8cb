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


def days_table(task: str, dates: np.ndarray, series: np.ndarray, labels: Iterable[str] | None = None) -> pa.Table:
    """One meter's days: task, date, series and, if there are any, label."""
    columns = {"task": pa.repeat(task, len(dates)), "date": dates, "series": series_column(series)}
    return pa.table(columns if labels is None else columns | {"label": pa.array(labels, pa.string())})


def series_dataset(tables: Sequence[pa.Table], description: str = "", classes: Sequence[str] | None = None) -> Dataset:
    """Join the tables. A `label` column of text becomes a `ClassLabel` of `classes`, or of its sorted values."""
    table = pa.concat_tables(tables)
    features = Features.from_arrow_schema(table.schema)
    if "label" in features:
        names = list(classes or sorted(table["label"].unique().to_pylist()))
        numbers = pc.index_in(table["label"], pa.array(names)).cast(pa.int64())
        table = table.set_column(table.column_names.index("label"), "label", numbers)
        features["label"] = ClassLabel(names=names)
    # Without a fingerprint, Dataset would hash every reading to make one.
    return Dataset(table, DatasetInfo(description=description, features=features), fingerprint=uuid.uuid4().hex)
