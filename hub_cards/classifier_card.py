"""A classifier's card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from huggingface_hub import ModelCardData, RepoCard

from gridlm.hub_cards.cards import eval_results, hub_id, public_name, render

TASK = "time-series-classification"


@dataclass(frozen=True)
class TrainingRun:
    """What a card says of the run that made a model."""

    episodes: int
    sources: Sequence[str]
    metrics: Mapping[str, float]  # as `Trainer.evaluate` names them
    continued: bool = False
    credits: Sequence[str] = ()
    dataset: str | None = None  # a Hub id
    license: str | None = None


def classifier_card(name: str, config: Mapping[str, Any], run: TrainingRun | None = None) -> RepoCard:
    """Without a `run`, the card says that the training data and the accuracy are not known."""
    backbone = config["backbone_name"]
    data = ModelCardData(
        library_name="transformers",
        license=run.license if run else None,
        base_model=hub_id(backbone),
        datasets=[run.dataset] if run and run.dataset else None,
        tags=["gridlm", TASK],
        model_name=name if run else None,
        eval_results=eval_results(TASK, "held-out tasks, 1 to 5 examples per class", run.metrics if run else {}),
    )
    return render("classifier.md", data, name=name, backbone=backbone and public_name(backbone), config=config, run=run)
