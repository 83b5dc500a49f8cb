"""Meta-trains the experiments' models, or loads those that an earlier run finished."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PrinterCallback, set_seed

from gridlm._common import atomic_path
from gridlm.experiments.methods import MODELS
from gridlm.experiments.settings import Recipe
from gridlm.experiments.tasks import FixedLabelEpisodes, SplitTask
from gridlm.modeling.configuration_micl import MICLConfig
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.trainers.meta_trainer import MetaTrainer, MetaTrainingArguments

CURVE_FILE = "curve.json"
CURVE_POINTS = 5
VALIDATION_EPISODES = 48
# Under the direct rule each query passes through the backbone. Under the posterior rule none does.
QUERIES = {"direct": 6, "posterior": 64}


def untrained(name: str, recipe: Recipe) -> MICLForTimeSeriesClassification:
    backbone, settings = MODELS[name]
    set_seed(recipe.seed)
    return MICLForTimeSeriesClassification(MICLConfig(backbone_name=getattr(recipe, backbone), **settings))


def _arguments(config: MICLConfig, recipe: Recipe, folder: Path) -> MetaTrainingArguments:
    own: dict[str, Any] = {"backbone_start": 0.8}  # otherwise the default architecture's own defaults
    if config.architecture == "template":
        own = {
            "optimizer": "radam",
            "learning_rate": recipe.projector_rate,
            "backbone_learning_rate": recipe.backbone_rate,
            "lr_scheduler_type": recipe.schedule,
            "decay_share": 0.4,
            "warmup_steps": 0,
            "weight_decay": 0.01,
            "gradient_accumulation_steps": 1,
            "per_device_train_batch_size": recipe.batch_size,
        }
    every = max(1, recipe.meta_steps // CURVE_POINTS)
    return MetaTrainingArguments(
        str(folder), max_steps=recipe.meta_steps, seed=recipe.seed, eval_strategy="steps", eval_steps=every,
        logging_steps=every, save_steps=every, save_total_limit=1, disable_tqdm=True, **own,
    )  # fmt: skip


def meta_trained(
    name: str, tasks: Sequence[SplitTask], recipe: Recipe, folder: Path
) -> MICLForTimeSeriesClassification:
    """Train on the tasks' training days. Their test days give a validation curve, which chooses nothing."""
    if folder.exists():
        return MICLForTimeSeriesClassification.from_pretrained(folder)
    model, checkpoints = untrained(name, recipe), folder.with_name(f"{folder.name}.unfinished")
    config = model.config
    args, rule = _arguments(config, recipe, checkpoints), config.rule
    # Validated by the rule that is trained, or the curve would say nothing about training.
    config.rule = config.train_rule or rule
    batch, queries = args.per_device_train_batch_size, QUERIES[config.rule]
    length = args.max_steps * args.gradient_accumulation_steps * batch
    episodes = FixedLabelEpisodes([task.train for task in tasks], model.featurise, length, batch, queries, recipe.seed)
    later = [task.test if task.test.smaller_class > 1 else task.train for task in tasks]
    validation = FixedLabelEpisodes(
        later, model.featurise, VALIDATION_EPISODES, args.per_device_eval_batch_size, queries, recipe.seed
    )
    if config.architecture == "set":
        model.reader.projector.calibrate(
            torch.from_numpy(np.concatenate([days.curves[:, 0] for days in episodes.tasks]))
        )

    trainer = MetaTrainer(model, args, train_dataset=episodes, eval_dataset=validation)
    trainer.remove_callback(PrinterCallback)
    trainer.train(resume_from_checkpoint=args.last_whole_checkpoint())
    config.rule = rule
    with atomic_path(folder) as scratch:
        model.save_pretrained(scratch)
        (scratch / CURVE_FILE).write_text(json.dumps(trainer.state.log_history, indent=1))
    shutil.rmtree(checkpoints)
    return MICLForTimeSeriesClassification.from_pretrained(folder)
