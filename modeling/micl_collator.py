"""Turns episodes into the tensors that the classifier's `forward` takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .modeling_micl import NO_CLASS, PADDING


@dataclass
class MICLCollator:
    """`MICLCollator(model.featurise)` pads a list of episodes into one batch.

    An episode has `examples`, `example_labels` and `queries`, and may have `labels` for the queries and `unlabelled`
    series. Labels are any names; classes are numbered in their sorted order, and a query's label that no example has
    counts as no class. Ready `example_features`, `query_features` and `unlabelled_features` may stand for the series.
    """

    featurise: Callable[..., Tensor]

    def __call__(self, episodes: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        rows = [self._tensors(episode) for episode in episodes]
        if len({tensor.shape[1] for row in rows for tensor in row.values() if tensor.ndim == 3}) > 1:
            raise ValueError("All series in one batch must have the same number of channels.")
        return {
            name: pad_sequence(
                [row[name] for row in rows], batch_first=True, padding_value=PADDING * name.endswith("labels")
            )
            for name in rows[0]
        }

    def _tensors(self, episode: Mapping[str, Any]) -> dict[str, Tensor]:
        tensors = {}
        for name, features in (
            ("examples", "example_features"),
            ("queries", "query_features"),
            ("unlabelled", "unlabelled_features"),
        ):
            if episode.get(features) is not None:
                tensors[features] = torch.as_tensor(episode[features]).float()
            elif episode.get(name) is not None and len(episode[name]):
                tensors[features] = self.featurise(episode[name], name)
        if "example_features" not in tensors or "example_labels" not in episode:
            raise ValueError(
                f"An episode needs examples and example_labels, but has {', '.join(episode)}. "
                "Under Trainer, set remove_unused_columns=False."
            )
        unlabelled = tensors.setdefault("unlabelled_features", tensors["example_features"][:0])
        tensors["unlabelled_mask"] = torch.ones(len(unlabelled), dtype=torch.bool)
        names = {key: _as_list(episode[key]) for key in ("example_labels", "labels") if episode.get(key) is not None}
        numbers = {name: number for number, name in enumerate(sorted(set(names["example_labels"])))}
        return tensors | {key: torch.tensor([numbers.get(name, NO_CLASS) for name in names[key]]) for key in names}


def _as_list(labels: Any) -> list[Any]:
    return labels.tolist() if hasattr(labels, "tolist") else list(labels)
