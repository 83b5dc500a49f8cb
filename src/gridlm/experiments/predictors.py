"""Each kind of method as one function: examples and test curves in, labels out."""

import tempfile
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from transformers import PrinterCallback, set_seed

from gridlm.experiments.meta_training import untrained
from gridlm.experiments.methods import InContext
from gridlm.experiments.settings import Recipe
from gridlm.experiments.tasks import POINTS, Days
from gridlm.modeling.micl_fitted import FittedTask
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.trainers.baselines import STRATEGIES, TunedClassifier, TuningArguments, TuningTrainer
from gridlm.trainers.pretrained import has_fast_bf16

# (examples, test curves, draw) -> labels, and any facts about the fit
Predictor = Callable[[Days, np.ndarray, int], tuple[np.ndarray, dict[str, Any]]]


def nearest(examples: Days, curves: np.ndarray, draw: int) -> tuple[np.ndarray, dict[str, Any]]:
    rows, shown = (array.reshape(len(array), -1) for array in (curves, examples.curves))
    return examples.labels[pairwise_distances_argmin(rows, shown)], {}


def quant(examples: Days, curves: np.ndarray, draw: int) -> tuple[np.ndarray, dict[str, Any]]:
    from aeon.classification.interval_based import QUANTClassifier

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # from each tree, at one shot
        return QUANTClassifier(random_state=draw).fit(examples.curves, examples.labels).predict(curves), {}


def in_context(method: InContext, model: MICLForTimeSeriesClassification) -> Predictor:
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.nn.Module.to(model, device)
    model.config.rule = method.rule

    def predict(examples: Days, curves: np.ndarray, draw: int) -> tuple[np.ndarray, dict[str, Any]]:
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16()):
            task = FittedTask(model, examples.curves, examples.labels ^ method.swaps_labels)
            return task.assess(curves)[0].argmax(-1).numpy(), {}

    return predict


def fine_tuned(strategy: str, recipe: Recipe) -> Predictor:
    pretrained = untrained("own-loss", recipe)
    start_token = pretrained.reader.template.opening[0]

    def predict(examples: Days, curves: np.ndarray, draw: int) -> tuple[np.ndarray, dict[str, Any]]:
        level = np.abs(examples.curves).mean() or 1  # as M-ICL's projector sees them
        shown, asked = (torch.from_numpy(array / level - 1) for array in (examples.curves, curves))
        set_seed(seed := recipe.seed + draw)
        model = TunedClassifier(pretrained.backbone, start_token, POINTS, 2)
        with tempfile.TemporaryDirectory() as scratch:
            args = TuningArguments(
                scratch, max_steps=recipe.tuning_steps, learning_rate=recipe.backbone_rate, seed=seed, disable_tqdm=True
            )
            trainer = TuningTrainer(model, args, STRATEGIES[strategy](), shown, torch.from_numpy(examples.labels))
            trainer.remove_callback(PrinterCallback)
            trainer.train()
        loss = trainer.fitted_loss
        facts = {"steps": trainer.state.global_step, "final_loss": loss, "converged": loss < args.target_loss}
        return trainer.logits(asked).argmax(-1).numpy(), facts

    return predict
