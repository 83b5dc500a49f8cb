"""The tasks of an experiment, and the examples and episodes drawn from them."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset, DatasetDict
from numpy.random import Generator

from gridlm._common import InputError
from gridlm.datasets_scripts.meter_summary import some
from gridlm.datasets_scripts.read_errors import listed
from gridlm.experiments.settings import TABLE_SHOTS
from gridlm.modeling.series_features import extract_features

POINTS = 96

logger = logging.getLogger(__name__)


@dataclass
class Days:
    curves: np.ndarray  # (days, channels, POINTS)
    labels: np.ndarray  # 0 or 1

    def __getitem__(self, rows: np.ndarray) -> "Days":
        return Days(self.curves[rows], self.labels[rows])

    @property
    def smaller_class(self) -> int:
        return int(np.bincount(self.labels, minlength=2).min())

    def shuffled_classes(self, rng: Generator) -> list[np.ndarray]:
        return [rng.permutation(np.flatnonzero(self.labels == label)) for label in (0, 1)]


@dataclass
class SplitTask:
    number: int
    name: str
    train: Days
    test: Days

    def examples(self, shots: int, draw: int, seed: int) -> Days:
        """`shots` training days of each class. Every method gets the same, and a larger K adds to a smaller one's."""
        rng = np.random.default_rng([seed, self.number, draw])
        return self.train[rng.permutation(np.concatenate([rows[:shots] for rows in self.train.shuffled_classes(rng)]))]


def _columns(dataset: DatasetDict, split: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tasks, curves and label names of the rows that have a label."""
    rows: Dataset | None = dataset.get(split)
    if rows is None or not {"task", "series", "label"} <= set(rows.column_names) or not len(rows):
        raise InputError(
            f"The experiments need a {split} split with the columns task, series and label. "
            "`gridlm dataset` makes one from labelled days."
        )
    columns, feature = rows.select_columns(["task", "series", "label"]).to_dict(), rows.features["label"]
    kept = [row for row, label in enumerate(columns["label"]) if label not in (None, "", -1)]
    name: Callable[[Any], Any] = feature.int2str if isinstance(feature, ClassLabel) else str
    try:
        resampled = extract_features([columns["series"][row] for row in kept], POINTS, split).numpy()
    except ValueError as error:
        raise InputError(str(error)) from error
    tasks, labels = (np.array(columns["task"], str)[kept], np.array([name(columns["label"][row]) for row in kept]))
    return tasks, resampled[..., :1] * resampled[..., 1:], labels


def split_tasks(dataset: DatasetDict) -> list[SplitTask]:
    """The usable tasks, in the dataset's order. Every method then sees the same 96 points of a day."""
    splits = [_columns(dataset, split) for split in ("train", "test")]
    classes = sorted({str(label) for _, _, labels in splits for label in labels})
    if len(classes) != 2:
        raise InputError(
            f"The paper's protocol needs the same two labels in every task, and the data has {listed(classes)}. "
            "Merge them into two, such as normal and abnormal."
        )
    tasks: list[SplitTask] = []
    unusable = []
    for name in dict.fromkeys(splits[0][0].tolist()):
        train, test = (
            Days(curves[names == name], (labels[names == name] == classes[1]).astype(int))
            for names, curves, labels in splits
        )
        if train.smaller_class < 2 or test.smaller_class < 1:
            unusable.append(name)
            continue
        level = np.abs(train.curves).mean() or 1  # the unit means nothing
        train.curves, test.curves = train.curves / level, test.curves / level
        tasks.append(SplitTask(len(tasks), name, train, test))
    rule = "A task needs two training days and one test day of each label."
    if len(tasks) < 2:
        raise InputError(f"Leaving a task out needs two tasks, and {len(tasks)} can be used. {rule} Label more days.")
    if unusable:
        logger.warning(f"{rule} Left out: {some(unusable)}")
    return tasks


def fingerprint(tasks: Sequence[SplitTask]) -> str:
    digest = hashlib.sha256()
    for days in (days for task in tasks for days in (task.train, task.test)):
        digest.update(days.curves.tobytes() + days.labels.tobytes())
    return digest.hexdigest()


class FixedLabelEpisodes:
    """The paper's episodes: a label means the same in all of them. Each depends only on `seed` and its index."""

    def __init__(
        self,
        tasks: Sequence[Days],
        featurise: Callable[..., Any],
        length: int,
        batch_size: int,
        queries: int,
        seed: int,
    ) -> None:
        self.tasks = [Days(np.asarray(featurise(days.curves)), days.labels) for days in tasks]
        self.length, self.batch_size, self.queries, self.seed = length, batch_size, queries, seed

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        if not 0 <= index < self.length:
            raise IndexError(index)
        rng = np.random.default_rng([self.seed, index])
        days = self.tasks[rng.integers(len(self.tasks))]
        # One K for a whole batch, which then needs no padding.
        shots = min(TABLE_SHOTS[index // self.batch_size % len(TABLE_SHOTS)], days.smaller_class - 1)
        members = days.shuffled_classes(rng)
        examples = days[rng.permutation(np.concatenate([rows[:shots] for rows in members]))]
        queries = days[np.concatenate([np.resize(rows[shots:], self.queries // 2) for rows in members])]
        return {
            "example_features": examples.curves,
            "example_labels": examples.labels,
            "query_features": queries.curves,
            "labels": queries.labels,
        }
