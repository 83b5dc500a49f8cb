"""The Trainer of P2FT's stage 1: a causal language model on blocks of domain text."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, NoReturn

from transformers import EarlyStoppingCallback, Trainer, TrainerCallback, default_data_collator

from gridlm._common import InputError
from gridlm.trainers.arguments import HardwareArguments

TIMED_STEPS = 3
NO_UPLOAD = (
    "Training uploads nothing, because a drafter's weights can recite its cases. When it is done, use "
    "`gridlm publish FOLDER org/name --reveal-weights`."
)


@dataclass
class DomainTrainingArguments(HardwareArguments):
    """`TrainingArguments` with defaults for a small archive. A batch counts blocks."""

    output_dir: str | None = "runs/drafter"
    num_train_epochs: float = 2
    per_device_train_batch_size: int = 2
    per_device_eval_batch_size: int = 2
    learning_rate: float = 2e-4
    weight_decay: float = 0.01
    warmup_steps: float = 0.05
    eval_strategy: str = "epoch"
    save_strategy: str = "epoch"
    save_total_limit: int | None = 1
    load_best_model_at_end: bool = True
    logging_steps: float = 50
    prediction_loss_only: bool = True
    patience: int = field(default=1, metadata={"help": "Stop after so many evaluations with no gain. 0 never stops."})

    def __post_init__(self) -> None:
        if self.push_to_hub:
            raise InputError(NO_UPLOAD)
        self.load_best_model_at_end &= "no" not in (self.save_strategy, self.eval_strategy)
        super().__post_init__()


class TimeEstimate(TrainerCallback):
    """Says how long training will take, as soon as a few steps have been timed."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.ends.append(time.monotonic())
        if len(self.ends) == 1 + TIMED_STEPS and state.is_world_process_zero:
            left = (state.max_steps - state.global_step) * (self.ends[-1] - self.ends[0]) / TIMED_STEPS
            print(f"\nTraining will take about {math.ceil(left / 60)} min, or less if it stops early.", flush=True)


class DomainTrainer(Trainer):
    """Takes blocks from `domain_data.pack`, stops early, and reports perplexity per character."""

    def __init__(self, model: Any, args: DomainTrainingArguments, **kwargs: Any) -> None:
        if kwargs.get("eval_dataset") is None:
            args.eval_strategy, args.load_best_model_at_end = "no", False
        if args.use_cpu:
            model.set_attn_implementation("eager")  # there, in bf16, it is faster than the fused kernel
        # Saving would give weights the names in the base's file, such as LayerNorm.gamma, but resuming and going back
        # to the best checkpoint know only their names in memory, and would leave those weights as they are.
        model._weight_conversions = []
        kwargs.setdefault("data_collator", default_data_collator)
        super().__init__(model, args, **kwargs)
        self.add_callback(TimeEstimate())
        if args.load_best_model_at_end and args.patience:
            self.add_callback(EarlyStoppingCallback(args.patience))

    def _issue_warnings_after_load(self, load_result: Any) -> None:
        """A checkpoint stores tied weights once. To go on without any other weight would spoil the model."""
        if missing := set(load_result.missing_keys) - set(getattr(self.model, "all_tied_weights_keys", ())):
            raise InputError(f"The checkpoint in {self.args.output_dir} lacks {min(missing)}. Remove it to start anew.")

    def push_to_hub(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(NO_UPLOAD)

    def perplexity_per_character(self, loss: float) -> float:
        """Unlike the loss per token, this can be compared between tokenizers."""
        tokenizer: Any = self.processing_class
        blocks: Any = self.eval_dataset
        targets = blocks["labels"][:][:, 1:]
        learnt = targets[targets >= 0]
        characters = len(tokenizer.decode(learnt, skip_special_tokens=True))
        return math.exp(loss * len(learnt) / max(1, characters))
