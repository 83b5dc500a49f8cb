"""Extracted cases as a dataset to share: split by report, and without the paths of the reports."""

import zlib

import numpy as np
from datasets import Dataset, DatasetDict

from gridlm.datasets_scripts.labelled_days import TEST_SHARE

DESCRIPTION = (
    "Cases from fault reports, one for each incident, with its fault, cause, strategy and whole text. `labelled_by` "
    "says what sorted the text into those fields: a table's columns, or else headings, cue words or a classifier, "
    "which make mistakes. About a fifth of the reports are the test split, and a report's cases stay together. "
    "Names of people and stations in the text have not been removed."
)


def split_by_report(cases: Dataset) -> DatasetDict:
    """`cases` is what `extract_cases` found. A report's id decides its split, so adding reports moves none across."""
    cases = cases.remove_columns("source")
    cases.info.description = DESCRIPTION
    is_held = np.array([zlib.crc32(report.encode()) / 2**32 < TEST_SHARE for report in cases["report"][:]])
    is_held &= not is_held.all()
    splits = {"train": ~is_held, "test": is_held}
    return DatasetDict({name: cases.select(np.flatnonzero(rows)) for name, rows in splits.items()})
