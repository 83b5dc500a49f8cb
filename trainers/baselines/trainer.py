"""The Trainer that fine-tunes a `TunedClassifier` on a few examples, by any strategy, until it fits them."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState

from gridlm.trainers.arguments import HardwareArguments
from gridlm.trainers.baselines.classifier import TunedClassifier
from gridlm.trainers.baselines.strategies import Vanilla
from gridlm.trainers.radam import FusedRAdam

STEPS_BETWEEN_CHECKS = 5
PREDICTION_BATCH = 256


@dataclass
class TuningArguments(HardwareArguments):
    """The paper's recipe: RAdam at a constant rate, decay 0.01, and gradients clipped at 1."""

    max_steps: int = 1000
    per_device_train_batch_size: int = 32
    learning_rate: float = 5e-5
    weight_decay: float = 0.01
    lr_scheduler_type: str = "constant"
    save_strategy: str = "no"
    logging_strategy: str = "no"
    target_loss: float = field(
        default=0.05, metadata={"help": "Stop once the examples' cross-entropy, without dropout, is below this."}
    )


class TuningTrainer(Trainer):
    """`curves` is (examples, channels, points). After `train`, `fitted_loss` is their cross-entropy."""

    args: TuningArguments
    model: TunedClassifier

    def __init__(
        self, model: TunedClassifier, args: TuningArguments, strategy: Vanilla, curves: Tensor, labels: Tensor
    ) -> None:
        self.strategy, self.curves, self.labels = strategy, curves, labels
        self.fitted_loss = float("nan")
        rows = [{"curves": curve, "labels": label} for curve, label in zip(curves, labels, strict=True)]
        super().__init__(model, args, train_dataset=rows, callbacks=[_Hooks(self)])

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            added = [weight for name, weight in self.model.named_parameters() if not name.startswith("backbone.")]
            groups = [{"params": list(self.model.backbone.parameters())}, {"params": added}]
            self.optimizer = FusedRAdam(groups, self.args.learning_rate, self.args.weight_decay)
        return self.optimizer

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        return self.strategy.loss(model, **inputs)

    def floating_point_ops(self, inputs: Any) -> int:
        return 0

    @torch.no_grad()
    def logits(self, curves: Tensor) -> Tensor:
        self.model.eval()
        return torch.cat([self.model(part.to(self.args.device))[0].cpu() for part in curves.split(PREDICTION_BATCH)])


@dataclass
class _Hooks(TrainerCallback):
    trainer: TuningTrainer

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        self.trainer.strategy.prepare(self.trainer.model.train(), kwargs["train_dataloader"])

    def on_pre_optimizer_step(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        group = kwargs["optimizer"].param_groups[0]
        self.trainer.strategy.before_step(self.trainer.model, group, state.global_step + 1)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        trainer, step = self.trainer, state.global_step
        if step % STEPS_BETWEEN_CHECKS == 0 or step == state.max_steps:
            trainer.fitted_loss = cross_entropy(trainer.logits(trainer.curves), trainer.labels).item()
            control.should_training_stop |= trainer.fitted_loss < args.target_loss and trainer.strategy.may_stop(step)
