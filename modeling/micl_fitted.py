"""A task that the model has read: examples in, probabilities and novelty for any number of series out."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .class_prior import estimate_prior, with_prior
from .micl_collator import MICLCollator
from .modeling_micl import MICLForTimeSeriesClassification
from .series import Batch, align, as_series, resample

MAX_CLASSES = 50
MAX_EXAMPLES = 4096
# Unlabelled series that a query is compared with. More add time, but hardly any accuracy.
MAX_POOL = 160
# Lengths within this ratio are one resolution: the clocks' change makes days of 92 and 100 points.
SAME_RESOLUTION = 1.15
BATCH_SIZE = 512
TASKS_PER_PASS = 16


class FittedTask:
    """Build one for each task, then pass them to `encode_tasks` together."""

    def __init__(
        self, model: MICLForTimeSeriesClassification, examples: Any, labels: Any, unlabelled: Any = None
    ) -> None:
        self.model = model
        self.examples = _copy(as_series(examples, "examples"))
        self.classes, self.labels = np.unique(np.asarray(labels), return_inverse=True)
        if not 0 < len(self.examples) <= MAX_EXAMPLES:
            raise ValueError(f"Give 1 to {MAX_EXAMPLES:,} examples, not {len(self.examples):,}.")
        if self.labels.shape != (len(self.examples),):
            raise ValueError(
                f"There are {len(self.examples)} examples but {self.labels.size} labels. Give one label each."
            )
        if len(self.classes) > MAX_CLASSES:
            raise ValueError(f"The labels name {len(self.classes)} classes, and the limit is {MAX_CLASSES}.")
        self.channels = _channels(self.examples[0])
        lengths = _lengths(self.examples)
        # Examples of one length set the resolution. With unequal ones, every series keeps its own.
        self.points = int(np.median(lengths)) if lengths.max() <= SAME_RESOLUTION * lengths.min() else 0
        self.pool = _representatives(as_series([] if unlabelled is None else unlabelled, "unlabelled"))
        self.prior = torch.full((len(self.classes),), 1 / len(self.classes), dtype=torch.float64)
        self.contexts: dict[int, Any] = {}
        self.unlabelled_results: tuple[Tensor, Tensor] | None = None  # `assess` of them, if the prior needed that

    def _featurise(self, series: Batch, points: int, name: str) -> Tensor:
        if (channels := _channels(series[0])) != self.channels:
            raise ValueError(f"{name} has {channels} channels, but the examples have {self.channels}.")
        if points and (_lengths(series) != points).any():
            series = [_at_length(row, points) for row in series]
        return self.model.featurise(series, name)

    def episode(self, points: int) -> dict[str, Any]:
        """The task at a resolution of `points`, for `MICLCollator`."""
        episode = {
            "example_features": self._featurise(self.examples, points, "examples"),
            "example_labels": self.labels,
        }
        if len(pool := _take(self.pool, np.flatnonzero(_lengths(self.pool) * SAME_RESOLUTION >= points))):
            episode["unlabelled_features"] = self._featurise(pool, points, "unlabelled")
        return episode

    def _context(self, points: int) -> Any:
        if points not in self.contexts:
            # Each further resolution replaces the last, so memory stays flat whatever lengths come.
            self.contexts = {key: value for key, value in self.contexts.items() if key == self.points}
            (self.contexts[points],) = _encode(self.model, [self.episode(points)])
        return self.contexts[points]

    @torch.inference_mode()
    def assess(self, series: Any, batch_size: int | None = None, name: str = "series") -> tuple[Tensor, Tensor]:
        """Return (rows, classes) probabilities under the task's prior, and (rows,) novelty from 0 to 1."""
        batch, step = as_series(series, name), BATCH_SIZE if batch_size is None else batch_size
        if step < 1:
            raise ValueError(f"batch_size must be at least 1, not {step}.")
        probabilities = torch.empty(len(batch), len(self.classes), dtype=torch.float64)
        novelty = torch.empty(len(batch), dtype=torch.float64)
        for start in range(0, len(batch), step):
            part, place = batch[start : start + step], f"{name}[{start}:]" if start else name
            # A series coarser than the examples is compared with them at its own resolution.
            lengths = _lengths(part)
            resolutions = np.where(lengths * SAME_RESOLUTION < self.points, lengths, self.points)
            for points in np.unique(resolutions).tolist():
                rows = np.flatnonzero(resolutions == points)
                features = self._featurise(
                    _take(part, rows), points, place if len(rows) == len(part) else f"({place} of {points} points)"
                )
                logits, novelty_logits = self.model.score(self._context(points), features[None].to(self.model.device))
                probabilities[start + rows] = logits[0, :, : len(self.classes)].cpu().double().softmax(-1)
                novelty[start + rows] = novelty_logits[0].cpu().double().sigmoid()
        if probabilities.isnan().any():
            raise ValueError("The model's scores are NaN: its weights are damaged, or its training diverged.")
        return with_prior(probabilities, self.prior), novelty

    def set_prior(
        self, class_prior: Mapping[Any, float] | Sequence[float] | str | None, unlabelled: Any = None
    ) -> None:
        """None keeps equal priors, and so does "estimate" where there are no unlabelled series."""
        if isinstance(class_prior, str):
            if class_prior != "estimate":
                raise ValueError(f"class_prior must be None, 'estimate' or each class's share, not {class_prior!r}.")
            if len(self.pool):
                probabilities, novelty = self.assess(unlabelled, name="unlabelled")
                self.prior = estimate_prior(probabilities)[0]
                self.unlabelled_results = with_prior(probabilities, self.prior), novelty
        elif class_prior is not None:
            names = self.classes.tolist()
            shares = [class_prior.get(name, 0) for name in names] if isinstance(class_prior, Mapping) else class_prior
            prior = torch.tensor(np.asarray(shares, np.float64))
            if len(class_prior) != len(names) or not ((prior > 0) & prior.isfinite()).all():
                raise ValueError(f"class_prior needs one share above 0 for each of {names}, but is {class_prior}.")
            self.prior = prior / prior.sum()


def encode_tasks(tasks: Sequence[FittedTask]) -> None:
    """Send the examples of tasks that share a model through it together."""
    alike = defaultdict(list)
    for task in tasks:
        # Grouped by size too, so that one large task does not pad the others.
        alike[task.channels, len(task.pool) > 0, len(task.examples) // 16].append(task)
    for (*_, size), group in alike.items():
        step = max(1, TASKS_PER_PASS // (1 + size))
        for start in range(0, len(group), step):
            part = group[start : start + step]
            for task, context in zip(
                part, _encode(part[0].model, [task.episode(task.points) for task in part]), strict=True
            ):
                task.contexts = {task.points: context}


@torch.inference_mode()
def _encode(model: MICLForTimeSeriesClassification, episodes: list[dict[str, Any]]) -> list[Any]:
    if model.training:
        model.eval()
    tensors = MICLCollator(model.featurise)(episodes)
    context = model.encode_examples(**{name: tensor.to(model.device) for name, tensor in tensors.items()})
    return [_one_episode(context, index, len(episodes)) for index in range(len(episodes))]


def _one_episode(value: Any, index: int, count: int) -> Any:
    """Every tensor of a context gives each episode an equal run of its first axis."""
    if isinstance(value, Tensor):
        return value.chunk(count)[index]
    if isinstance(value, list):
        return [_one_episode(item, index, count) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(
            value, **{name: _one_episode(item, index, count) for name, item in vars(value).items()}
        )
    return value


def _at_length(series: np.ndarray, points: int) -> np.ndarray:
    if series.shape[-1] == points:
        return series
    return (resample if series.shape[-1] > SAME_RESOLUTION * points else align)(series, points)


def _channels(series: np.ndarray) -> int:
    return 1 if series.ndim == 1 else len(series)


def _lengths(batch: Batch) -> np.ndarray:
    if isinstance(batch, np.ndarray):
        return np.full(len(batch), batch.shape[-1])
    return np.array([row.shape[-1] for row in batch], int)


def _take(batch: Batch, rows: np.ndarray) -> Batch:
    return batch[rows] if isinstance(batch, np.ndarray) else [batch[row] for row in rows]


def _copy(batch: Batch) -> Batch:
    return batch.copy() if isinstance(batch, np.ndarray) else [row.copy() for row in batch]


def _representatives(batch: Batch) -> Batch:
    """A copy of at most `MAX_POOL` series, evenly spaced through the batch."""
    return _copy(_take(batch, np.linspace(0, len(batch) - 1, min(len(batch), MAX_POOL)).round().astype(int)))
