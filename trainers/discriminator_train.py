"""Train a PPLM discriminator: a linear head on a frozen language model's mean last hidden state.

    python trainers/discriminator_train.py --model_name_or_path openai-community/gpt2 --train_file texts.csv \\
        --output_dir tone

The file is CSV, JSON Lines or Parquet, with the columns `text` and `label`.
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from datasets import ClassLabel, Dataset
from torch import Tensor, nn
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    EvalPrediction,
    HfArgumentParser,
    PreTrainedTokenizerBase,
    TrainingArguments,
    default_data_collator,
)

from gridlm._common import InputError, exit_status
from gridlm.hub_cards.cards import save_card
from gridlm.hub_cards.steering_cards import discriminator_card
from gridlm.modeling.hub_access import check_available
from gridlm.modeling.pplm_discriminator import PPLMDiscriminator
from gridlm.trainers.hub_push import CardArguments, PublishingTrainer

_TEXTS_PER_PASS = 16
_READERS: dict[str, Callable[[str], pd.DataFrame]] = {
    ".csv": pd.read_csv,
    ".jsonl": lambda path: pd.read_json(Path(path), lines=True),
    ".parquet": pd.read_parquet,
}


@dataclass
class DiscriminatorConfig(CardArguments, TrainingArguments):
    """`TrainingArguments` with defaults for a linear head."""

    learning_rate: float = 3e-3
    num_train_epochs: float = 20
    per_device_train_batch_size: int = 32
    weight_decay: float = 0.1
    save_strategy: str = "no"  # an epoch takes a moment
    dataloader_pin_memory: bool = False
    max_length: int = field(default=256, metadata={"help": "Texts are cut to this many tokens."})


@torch.no_grad()
def mean_hidden_states(model: Any, tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], max_length: int) -> Tensor:
    """(texts, hidden): what a discriminator sees while it steers."""
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    max_length = min(max_length, getattr(model.config, "max_position_embeddings", max_length))
    rows = [torch.tensor(ids) for ids in tokenizer(list(texts), truncation=True, max_length=max_length).input_ids]
    means = torch.empty(len(rows), model.config.hidden_size)
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        for batch in torch.tensor([len(row) for row in rows]).argsort().split(_TEXTS_PER_PASS):
            ids = nn.utils.rnn.pad_sequence([rows[index] for index in batch], True, -1).to(model.device)
            real = ids >= 0
            hidden = model.base_model(ids * real, attention_mask=real.long(), use_cache=False).last_hidden_state
            means[batch] = ((hidden.float() * real[..., None]).sum(1) / real.sum(1, keepdim=True)).cpu()
    finally:
        for module, training in modes.items():
            module.training = training
    return means


def _texts_and_labels(dataset: Dataset) -> tuple[list[str], list[str]]:
    if not {"text", "label"} <= set(dataset.column_names):
        raise InputError(f"The data has the columns {dataset.column_names}. It needs `text` and `label`.")
    texts, labels = list(dataset["text"]), list(dataset["label"])
    for row, (text, label) in enumerate(zip(texts, labels, strict=True), 1):
        if not isinstance(text, str) or not text.strip() or label is None:
            raise InputError(f"Row {row} of the data lacks a text or a label. Fill it in or remove it.")
    if isinstance(names := dataset.features["label"], ClassLabel):
        labels = [names.int2str(label) for label in labels]
    return texts, [str(label) for label in labels]


def _label_names(dataset: Dataset) -> list[str]:
    """In the order that makes a numeric label its own index."""
    if isinstance(names := dataset.features["label"], ClassLabel):
        return names.names
    return [str(label) for label in sorted(dataset.unique("label"))]


class _StandardisedHead(nn.Module):
    """A few of GPT-2's features are a hundred times the rest, so the head trains on standardised ones."""

    def __init__(self, features: Tensor, classes: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(features.mean(0))
        self.spread = nn.Buffer(features.std(0).clamp_min(1e-6))
        self.weight = nn.Parameter(torch.zeros(classes, features.shape[1]))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        logits = nn.functional.linear((features - self.centre) / self.spread, self.weight, self.bias)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}

    def unstandardised(self) -> dict[str, Tensor]:
        weight = self.weight / self.spread
        return {"weight": weight, "bias": self.bias - weight @ self.centre}


def _accuracy(prediction: EvalPrediction) -> dict[str, float]:
    return {
        "accuracy": float((torch.as_tensor(prediction.predictions).argmax(-1).numpy() == prediction.label_ids).mean())
    }


class DiscriminatorTrainer(PublishingTrainer):
    """Trains a `PPLMDiscriminator` on datasets of `text` and `label`. The language model reads each text once."""

    def __init__(
        self,
        model: Any,
        args: DiscriminatorConfig,
        train_dataset: Dataset,
        eval_dataset: Dataset | None = None,
        processing_class: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        """`model` is a causal language model or its name; `processing_class` is its tokenizer."""
        if len(set(_texts_and_labels(train_dataset)[1])) < 2:
            raise InputError("The training data has fewer than two labels. Add texts of another class.")
        self.class_names = _label_names(train_dataset)
        if isinstance(model, str):
            check_available(model)
            model = AutoModelForCausalLM.from_pretrained(model, use_safetensors=True, trust_remote_code=False)
            model.to(args.device)
        self.language_model, self.max_length = model, args.max_length
        self.text_tokenizer = processing_class or AutoTokenizer.from_pretrained(
            model.name_or_path, trust_remote_code=False
        )
        train_rows = self._featurise(train_dataset)
        self.train_texts = len(train_rows)
        kwargs.setdefault("compute_metrics", _accuracy)
        super().__init__(
            _StandardisedHead(torch.stack([row["features"] for row in train_rows]), len(self.class_names)),
            args,
            data_collator=default_data_collator,
            train_dataset=train_rows,
            eval_dataset=None if eval_dataset is None else self._featurise(eval_dataset),
            **kwargs,
        )

    def _featurise(self, dataset: Dataset) -> Any:
        texts, labels = _texts_and_labels(dataset)
        if unknown := sorted(set(labels) - set(self.class_names)):
            raise InputError(f"The labels {unknown} are not in the training data. Add examples of them there.")
        features = mean_hidden_states(self.language_model, self.text_tokenizer, texts, self.max_length)
        return [
            {"features": row, "labels": self.class_names.index(label)}
            for row, label in zip(features, labels, strict=True)
        ]

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        is_text = isinstance(eval_dataset, Dataset)
        return super().get_eval_dataloader(self._featurise(eval_dataset) if is_text else eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return super().get_test_dataloader(self._featurise(test_dataset))

    def base_model_name(self) -> str:
        name = self.language_model.name_or_path
        return os.path.abspath(name) if os.path.isdir(name) else name

    @property
    def discriminator(self) -> PPLMDiscriminator:
        """The head as trained so far, ready for `generate(discriminator=...)`."""
        state = self.accelerator.unwrap_model(self.model).unstandardised()
        head = PPLMDiscriminator(state["weight"].shape[1], self.class_names, self.base_model_name())
        head.load_state_dict(state)
        return head

    def save_finished(self, output_dir: str | None = None) -> None:
        """Write the head and its card, which has the accuracy if this very head was evaluated."""
        if not self.args.should_save:
            return
        folder, head, state = Path(output_dir or self.args.output_dir), self.discriminator, self.state
        step = state.best_global_step if self.args.load_best_model_at_end else state.global_step
        results = [log for log in state.log_history if "eval_accuracy" in log and log["step"] == step]
        head.save_pretrained(folder)
        card = discriminator_card(
            folder.resolve().name,
            head.base_model,
            head.labels,
            texts=self.train_texts,
            metrics=results[-1] if results else None,
            credit=self.args.credit,
            license=self.args.license,
        )
        save_card(card, folder)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        if _internal_call:  # a checkpoint to resume from
            super().save_model(output_dir, _internal_call)
        self.save_finished(output_dir)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub()


@dataclass
class ScriptArguments:
    model_name_or_path: str
    train_file: str
    validation_share: float = field(default=0.1, metadata={"help": "The share of rows held out to report accuracy."})


def train(argv: Sequence[str]) -> DiscriminatorTrainer:
    parser = HfArgumentParser([ScriptArguments, DiscriminatorConfig], description=__doc__)  # type: ignore[list-item]
    script, args = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    if (reader := _READERS.get(Path(script.train_file).suffix.lower())) is None:
        raise InputError(f"{script.train_file} is of no known kind. Give one of {', '.join(_READERS)}.")
    data, held_out = Dataset.from_pandas(reader(script.train_file)), None
    _texts_and_labels(data)  # before the split, so that an error names the row of the file
    if script.validation_share:
        data, held_out = data.train_test_split(script.validation_share, seed=args.seed).values()
    trainer = DiscriminatorTrainer(script.model_name_or_path, args, data, held_out)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    if held_out is not None:
        metrics = trainer.evaluate()
        trainer.log_metrics("eval", metrics)
        trainer.save_metrics("eval", metrics, combined=False)
    trainer.finish()
    return trainer


if __name__ == "__main__":
    sys.exit(exit_status(lambda: train(sys.argv[1:])))
