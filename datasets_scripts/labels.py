"""Label files: which days of which meters belong to which class."""

import os
from collections.abc import Sequence

import pandas as pd

from gridlm.datasets_scripts.read_options import ReadOptions


def read_labels(source: str | os.PathLike[str] | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """Read labelled days: meter (missing if the file names none), date (datetime64), label (text) and line."""
    frame = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, dtype=str, keep_default_na=False)
    labels = frame.reindex(columns=["meter", "date", "label"]).astype("str")
    labels = labels.assign(date=pd.to_datetime(labels["date"]), line=range(2, len(labels) + 2))
    return labels[labels["label"].fillna("") != ""].reset_index(drop=True)


def match_meters(labels: pd.DataFrame, meters: Sequence[str]) -> pd.DataFrame:
    """Respell the labels' meters as `meters` spells them. A name with no single match stays as it is."""
    bare = pd.Series(list(meters), index=[name.lstrip("0") for name in meters])
    matched = labels["meter"].str.lstrip("0").map(bare[~bare.index.duplicated(keep=False)])
    return labels.assign(meter=matched.fillna(labels["meter"]))
