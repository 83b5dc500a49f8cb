"""PPLM's discriminator: a linear head on a language model's mean last hidden state."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.utils import cached_file

from .hub_access import PrivatePushMixin, check_available

DISCRIMINATOR_FILE = "pplm_discriminator.safetensors"
_FORMAT_VERSION = "1"


class PPLMDiscriminator(PrivatePushMixin, nn.Linear):
    """Maps a mean hidden state (batch, hidden) to class logits. It fits only the model that it was trained on."""

    def __init__(self, hidden_size: int, labels: Sequence[str], base_model: str = "") -> None:
        if len(set(labels)) != len(labels) or len(labels) < 2:
            raise ValueError(f"A discriminator needs two or more distinct labels, not {list(labels)}.")
        super().__init__(hidden_size, len(labels))
        self.labels = list(labels)
        # A folder's relative path could not be told from a Hub id.
        self.base_model = os.path.abspath(base_model) if os.path.isdir(base_model) else base_model

    def class_index(self, label: str | int | None) -> int:
        if label in self.labels:
            return self.labels.index(str(label))
        if isinstance(label, int) and 0 <= label < len(self.labels):
            return label
        raise ValueError(f"class_label is {label!r}. Give one of the discriminator's {self.labels}, or its index.")

    def loss(self, mean_hidden: Tensor, index: int) -> Tensor:
        """(batch,) cross-entropy, with no gradient for the head."""
        weight, bias = (tensor.detach().to(mean_hidden, copy=True) for tensor in (self.weight, self.bias))
        return -nn.functional.linear(mean_hidden, weight, bias).log_softmax(-1)[:, index]

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        metadata = {"format_version": _FORMAT_VERSION, "labels": json.dumps(self.labels), "base_model": self.base_model}
        save_file(self.state_dict(), Path(folder) / DISCRIMINATOR_FILE, metadata)

    @classmethod
    def from_pretrained(cls, source: str | os.PathLike[str]) -> "PPLMDiscriminator":
        """Load from a folder, a Hub repository or the safetensors file itself."""
        if not os.path.isfile(source):
            check_available(source, marks=(DISCRIMINATOR_FILE,))
        try:
            path = source if os.path.isfile(source) else cached_file(source, DISCRIMINATOR_FILE)
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        except (OSError, SafetensorError) as error:
            raise ValueError(
                f"{source} holds no readable {DISCRIMINATOR_FILE}. Give a folder that DiscriminatorTrainer wrote."
            ) from error
        if metadata.get("format_version") != _FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {metadata.get('format_version')}, and this code reads discriminators of "
                f"version {_FORMAT_VERSION}. Upgrade gridlm, or train the discriminator again."
            )
        with torch.device("meta"):  # random initial weights would disturb the caller's seed
            head = cls(tensors["weight"].shape[1], json.loads(metadata["labels"]), metadata["base_model"])
        head.load_state_dict(tensors, assign=True)
        return head
