"""Episodes for meta-training: a few examples of a task, some of its series without labels, and queries."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from gridlm._common import InputError
from gridlm.datasets_scripts.tasks import NO_CLASS, Task


@dataclass(frozen=True)
class EpisodeSettings:
    """`shots` are drawn from evenly, so repeat a number to make it more common."""

    shots: tuple[int, ...] = (1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4, 5, 5, 5, 5, 8, 12, 24)
    queries: int = 40
    unequal_share: float = 0.2
    unlabelled_share: float = 0.45
    novelty_share: float = 0.1


class Episodes:
    """`length` episodes that depend only on `seed` and their index, so a run resumes and shards exactly.

    `sources` pairs a share of the episodes with the tasks to draw it from.
    `featurise` turns a task's series into (rows, views, features), once. Each run of `batch_size` episodes has
    one shape, so that a batch needs little padding. Label names are shuffled in every episode.
    """

    def __init__(
        self,
        sources: Iterable[tuple[float, Iterable[Task]]],
        featurise: Callable[[Any], Any],
        length: int,
        batch_size: int = 1,
        settings: EpisodeSettings | None = None,
        seed: int = 0,
    ) -> None:
        self.length, self.batch_size, self.seed = length, batch_size, seed
        self.settings = settings or EpisodeSettings()
        self.tasks: list[Task] = []
        self._groups: list[list[Task]] = []
        shares = []
        for share, tasks in sources:
            kept = [_featurised(task, featurise) for task in tasks] if share else []
            by_shape = defaultdict(list)
            for task in kept:
                by_shape[task.labels.max(), len(task.series[0])].append(task)
            self.tasks += kept
            self._groups += by_shape.values()
            shares += [share * len(group) / len(kept) for group in by_shape.values()]
        if not self.tasks:
            raise InputError("There are no tasks to draw episodes from.")
        self._shares = np.array(shares) / sum(shares)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        if not 0 <= index < self.length:
            raise IndexError(index)
        settings = self.settings
        batch = np.random.default_rng([self.seed, 0, index // self.batch_size])
        alike = self._groups[batch.choice(len(self._groups), p=self._shares)]
        shots = settings.shots[batch.integers(len(settings.shots))]
        unlabelled = batch.choice([12, 28, 60, 90, 128]) if batch.random() < settings.unlabelled_share else 0
        hide_class = batch.random() < settings.novelty_share

        rng = np.random.default_rng([self.seed, 1, index])
        task = alike[rng.integers(len(alike))]
        features, labels = np.asarray(task.series), task.labels
        classes = labels.max() + 1
        members = [rng.permutation(np.flatnonzero(labels == label)) for label in range(classes)]
        names = rng.permutation(classes)
        if hide_class:
            # Faults have the last number: users start with normal days, and hardly ever with faults alone.
            hidden = classes - 1 if task.family in ("abnormal", "channels") else rng.integers(classes)
            names = np.insert(rng.permutation(classes - 1), hidden, NO_CLASS)
        counts = np.full(classes, shots)
        if rng.random() < settings.unequal_share:
            counts = np.where(np.arange(classes) == rng.integers(classes), shots, rng.integers(1, shots + 1, classes))
        counts = np.minimum(counts, [max(1, len(rows) // 2) for rows in members]) * (names != NO_CLASS)

        examples = rng.permutation(np.concatenate([rows[:count] for rows, count in zip(members, counts, strict=True)]))
        strangers = np.flatnonzero(labels == NO_CLASS)[: settings.queries // 12 * (settings.novelty_share > 0)]
        each = max(1, (settings.queries - len(strangers)) // classes)
        queries = [np.resize(rows[count:], each) for rows, count in zip(members, counts, strict=True)]
        asked = np.concatenate([*queries, strangers])
        names = np.append(names, NO_CLASS)
        return {
            "example_features": features[examples],
            "example_labels": names[labels[examples]],
            "unlabelled_features": features[_unlabelled_rows(rng, task, members, unlabelled)],
            "query_features": features[asked],
            "labels": names[labels[asked]],
        }


def _featurised(task: Task, featurise: Callable[[Any], Any]) -> Task:
    features = np.asarray(featurise(task.series)).copy()
    # Column 0 is the size, whose unit means nothing; near 1 it fits half precision, which halves the memory.
    features[..., 0] /= features[..., 0].mean(0).clip(1e-30)
    return Task(task.family, features.clip(-6e4, 6e4).astype(np.float16), task.labels)


def _unlabelled_rows(rng: Generator, task: Task, members: list[np.ndarray], count: int) -> np.ndarray:
    """Up to `count` series, with the classes in the task's own proportions or in skewed ones."""
    if not count:
        return np.zeros(0, int)
    sizes = np.array([len(rows) for rows in members])
    kept = np.ones(len(members))
    if task.family in ("abnormal", "channels"):
        kept[-1] = np.exp(rng.uniform(np.log(0.03), 0)) if rng.random() < 0.9 else 0
    elif rng.random() < 0.3:
        kept = rng.uniform(0.3, 1, len(members)) ** 2
    pool = [
        rng.permutation(rows)[:size] for rows, size in zip(members, rng.binomial(sizes, kept / kept.max()), strict=True)
    ]
    return rng.permutation(np.concatenate(pool))[:count]
