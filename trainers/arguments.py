"""Training arguments that suit the machine, and resuming after a kill."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import torch
from transformers import TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from gridlm.trainers.pretrained import has_fast_bf16


@dataclass
class HardwareArguments(TrainingArguments):
    """`TrainingArguments` that suit the hardware by default, and pass every column on to the model."""

    bf16: bool | None = field(default=None, metadata={"help": "Default: on where the hardware has it."})  # type: ignore[assignment]
    remove_unused_columns: bool = False

    def __post_init__(self) -> None:
        # Without this, several processes on CPUs would each train alone.
        self.use_cpu = self.use_cpu or not torch.accelerator.is_available()
        if self.bf16 is None:
            self.bf16 = not self.fp16 and has_fast_bf16(self.use_cpu)
        super().__post_init__()

    def last_whole_checkpoint(self) -> str | None:
        """The checkpoint to resume from. One that a kill cut short lacks its state, which is written last."""
        folder = Path(str(self.output_dir))
        with self.main_process_first(local=False):
            while folder.is_dir() and (last := get_last_checkpoint(folder)):
                try:
                    json.loads(Path(last, "trainer_state.json").read_bytes())
                except (OSError, ValueError):
                    shutil.rmtree(last)
                else:
                    return last
        return None
