"""The Trainer that meta-trains an M-ICL classifier on episodes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import EvalPrediction

from gridlm.modeling.micl_collator import MICLCollator
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.trainers.arguments import HardwareArguments
from gridlm.trainers.hub_push import PublishingTrainer
from gridlm.trainers.muon import MuonWithAdamW
from gridlm.trainers.radam import FusedRAdam


@dataclass
class MetaTrainingArguments(HardwareArguments):
    """`TrainingArguments` with the defaults that trained the shipped checkpoint. A batch counts episodes."""

    output_dir: str | None = "runs/micl"
    max_steps: int = 20_000
    gradient_accumulation_steps: int = 2  # two shapes of episode in each step
    per_device_train_batch_size: int = 16
    per_device_eval_batch_size: int = 16
    learning_rate: float = 1.5e-3
    weight_decay: float = 0.05
    lr_scheduler_type: str = "warmup_stable_decay"
    warmup_steps: float = 0.005
    logging_steps: float = 250
    save_steps: float = 2000
    save_total_limit: int | None = 2
    train_sampling_strategy: str = "sequential"  # episodes are random already, and neighbours share a shape
    optimizer: str = field(default="muon", metadata={"choices": ["muon", "radam"], "help": "Used instead of --optim."})
    backbone_learning_rate: float | None = field(
        default=None, metadata={"help": "With radam, the rate of the backbone's weights. Default: --learning_rate."}
    )
    decay_share: float = field(
        default=0.6, metadata={"help": "The last share of the steps, over which the rate falls."}
    )
    backbone_start: float = field(
        default=0.0,
        metadata={
            "help": "The share of the steps that pass before the backbone joins in. Steps without it are cheaper."
        },
    )

    def __post_init__(self) -> None:
        if self.ddp_find_unused_parameters is None:
            self.ddp_find_unused_parameters = True  # the backbone may join late, and a batch may skip a part
        super().__post_init__()


class MetaTrainer(PublishingTrainer):
    """Takes datasets of episodes, as `MICLCollator` describes them, and reports accuracy on the held-out ones."""

    args: MetaTrainingArguments
    model: MICLForTimeSeriesClassification

    def __init__(self, model: Any, args: MetaTrainingArguments | None = None, **kwargs: Any) -> None:
        if not isinstance(model, torch.nn.Module):
            model = MICLForTimeSeriesClassification.from_pretrained(model)
        kwargs.setdefault("data_collator", MICLCollator(model.featurise))
        kwargs.setdefault("compute_metrics", episode_metrics)
        kwargs.setdefault("preprocess_logits_for_metrics", lambda outputs, labels: outputs[0].argmax(-1))
        super().__init__(model, args or MetaTrainingArguments(), **kwargs)
        self.label_names = ["labels"]

    def base_model_name(self) -> str | None:
        return self.model.config.backbone_name

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            weights = [weight for weight in self.model.parameters() if weight.requires_grad]
            rate, decay = self.args.learning_rate, self.args.weight_decay
            backbone_rate = self.args.backbone_learning_rate
            if self.args.optimizer == "radam":
                own = set(self.model.reader.parameters())
                groups = [
                    {"params": [weight for weight in weights if weight in own]},
                    {"params": [weight for weight in weights if weight not in own], "lr": backbone_rate or rate},
                ]
                self.optimizer = FusedRAdam(groups, rate, decay)
            else:
                self.optimizer = MuonWithAdamW(weights, rate, decay)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.args.lr_scheduler_type == "warmup_stable_decay" and not self.args.lr_scheduler_kwargs:
            steps = int(self.args.decay_share * num_training_steps)
            self.args.lr_scheduler_kwargs = {"num_decay_steps": steps, "decay_type": "linear"}
        return super().create_scheduler(num_training_steps, optimizer)

    def training_step(self, *args: Any, **kwargs: Any) -> Tensor:
        self.model.reader.skips_backbone = self.state.global_step < self.args.backbone_start * self.state.max_steps
        try:
            return super().training_step(*args, **kwargs)
        finally:
            self.model.reader.skips_backbone = False

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the base class counts tokens, and walks every parameter at each step to do it


def episode_metrics(result: EvalPrediction) -> dict[str, float]:
    """Means over episodes, of those queries that have a class."""
    plain, balanced = [], []
    for predicted, labels in zip(result.predictions, result.label_ids, strict=True):
        predicted, labels = predicted[labels >= 0], labels[labels >= 0]
        plain.append(np.mean(predicted == labels))
        balanced.append(np.mean([np.mean(predicted[labels == label] == label) for label in set(labels)]))
    return {"accuracy": float(np.mean(plain)), "balanced_accuracy": float(np.mean(balanced))}
