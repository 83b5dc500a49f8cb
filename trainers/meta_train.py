"""Meta-train an M-ICL classifier: `accelerate launch trainers/meta_train.py --help`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import HfArgumentParser, set_seed

from gridlm._common import InputError, exit_status
from gridlm.hub_cards import SHIPPED_CHECKPOINT
from gridlm.hub_cards.cards import credit_in, save_card
from gridlm.hub_cards.classifier_card import TrainingRun, classifier_card
from gridlm.modeling.configuration_micl import MICLConfig
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.trainers.hub_push import CardArguments
from gridlm.trainers.meta_data import DataArguments, build_episodes
from gridlm.trainers.meta_trainer import MetaTrainer, MetaTrainingArguments

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"backbone_name": "openai-community/gpt2", "backbone_layers": 2, "backbone_start": 0.8},
    "paper": {
        "architecture": "template",
        "backbone_name": "openai-community/gpt2-large",
        "optimizer": "radam",
        "learning_rate": 5e-5,
        "lr_scheduler_type": "constant",
        "warmup_steps": 0,
        "gradient_accumulation_steps": 1,
        "weight_decay": 0.01,
        "max_steps": 20_000,  # 100 passes over the paper's 3,218 training days
        "shots": [1, 2, 5],
        "dataset_share": 1.0,
    },
}
# Going on from a checkpoint keeps its architecture, and must not undo what it has learnt.
CONTINUING = {"learning_rate": 2e-4, "max_steps": 1000}


@dataclass
class ModelArguments(CardArguments):
    """Settings left at None come from the checkpoint or the preset. `MICLConfig` explains them."""

    preset: str = field(default="default", metadata={"choices": list(PRESETS)})
    model_name_or_path: str | None = field(
        default=None,
        metadata={"help": "A checkpoint to go on from: a folder, a Hub id, or 'default' for the shipped one."},
    )
    backbone_name: str | None = field(default=None, metadata={"help": "A Hub id, a folder, or 'none'."})
    backbone_layers: int | None = None
    random_backbone: bool | None = None
    train_backbone: bool | None = None
    lora_rank: int | None = None
    architecture: str | None = None
    rule: str | None = None
    train_rule: str | None = None

    @property
    def start(self) -> str | None:
        return SHIPPED_CHECKPOINT if self.model_name_or_path == "default" else self.model_name_or_path


def parse_arguments(argv: Sequence[str]) -> tuple[ModelArguments, DataArguments, MetaTrainingArguments]:
    chosen, _ = HfArgumentParser(ModelArguments, add_help=False, allow_abbrev=False).parse_known_args(argv)  # type: ignore[arg-type]
    defaults = PRESETS[chosen.preset]
    if chosen.model_name_or_path:
        kept = {*ModelArguments.__dataclass_fields__, "backbone_start"}
        defaults = CONTINUING | {name: value for name, value in defaults.items() if name not in kept}
    parser = HfArgumentParser([ModelArguments, DataArguments, MetaTrainingArguments], description=__doc__)  # type: ignore[list-item]
    parser.set_defaults(**defaults)
    model_args, data_args, args = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    return model_args, data_args, args


def build_model(arguments: ModelArguments) -> MICLForTimeSeriesClassification:
    settings = {
        name: value
        for name, value in vars(arguments).items()
        if name in MICLConfig.__annotations__ and value is not None
    }
    if arguments.backbone_name == "none":
        settings |= {"backbone_name": None, "backbone_layers": None}
    if arguments.lora_rank:
        settings["lora"] = {"r": arguments.lora_rank, "lora_alpha": arguments.lora_rank}
    if arguments.model_name_or_path is None:
        return MICLForTimeSeriesClassification(MICLConfig(**settings))

    name = arguments.model_name_or_path
    start = MICLForTimeSeriesClassification.from_pretrained(arguments.start)
    config = MICLConfig(**{name: getattr(start.config, name) for name in MICLConfig.__annotations__} | settings)
    if config.architecture != start.config.architecture:
        raise InputError(f"{name} has the {start.config.architecture} architecture, which training cannot change.")
    model = MICLForTimeSeriesClassification(config)
    # What was learnt for one backbone means nothing to another.
    same = all(getattr(config, key) == getattr(start.config, key) for key in ("backbone_name", "random_backbone"))
    dropped = () if same else ("backbone.", "reader.prompt.", "reader.projector.weight", "reader.projector.bias")
    model.load_state_dict(
        {key: value for key, value in start.state_dict().items() if not key.startswith(dropped)}, strict=False
    )
    return model


def _describe(model: ModelArguments, data: DataArguments, episodes: int, metrics: dict[str, float]) -> TrainingRun:
    """The credit for a dataset, and for an earlier checkpoint's data, is passed on from their cards."""
    earlier = model.start and credit_in(Path(model.start))
    credits = [
        model.credit,
        data.dataset and credit_in(Path(data.dataset)),
        earlier and f"The earlier checkpoint's data:\n\n{earlier}",
    ]
    on_hub = data.dataset if data.dataset and not Path(data.dataset).exists() else None
    return TrainingRun(
        episodes, data.sources(), metrics, bool(model.start), list(filter(None, credits)), on_hub, model.license
    )


def train(argv: Sequence[str]) -> MetaTrainer:
    """Train as the command line `argv` says. A run that was stopped goes on from its last checkpoint."""
    model_args, data_args, args = parse_arguments(argv)
    folder = Path(str(args.output_dir))
    if (folder / "config.json").exists() and not args.resume_from_checkpoint:
        raise InputError(
            f"{folder} holds a finished model. Choose another --output_dir, or pass --resume_from_checkpoint."
        )
    set_seed(args.seed)
    model = build_model(model_args)
    is_set = model.config.architecture == "set"
    episodes, held_out = build_episodes(data_args, args, model.featurise, plain=not is_set)
    if is_set and model_args.model_name_or_path is None:
        sample = np.concatenate([np.asarray(task.series)[::10, 0] for task in episodes.tasks[:1000]])
        model.reader.projector.calibrate(torch.from_numpy(sample).float())

    trainer = MetaTrainer(model, args, train_dataset=episodes, eval_dataset=held_out)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint or args.last_whole_checkpoint())
    metrics = trainer.evaluate()
    trainer.save_metrics("eval", metrics, combined=False)
    if trainer.is_world_process_zero():
        run = _describe(model_args, data_args, len(episodes), metrics)
        save_card(classifier_card(folder.resolve().name, model.config.to_dict(), run), folder)
    trainer.finish()
    return trainer


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    sys.exit(exit_status(lambda: train(sys.argv[1:])))
