"""The rows of the tables."""

from dataclasses import dataclass
from typing import Any

from gridlm.trainers.baselines import STRATEGIES

# The meta-trained models: the field of `Recipe` that names the backbone, and settings of `MICLConfig`.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "direct-loss": ("gpt2", {"architecture": "template", "train_rule": "direct"}),
    "own-loss": ("gpt2", {"architecture": "template"}),
    "default": ("gpt2", {"architecture": "set", "backbone_layers": 2}),
    "no-template": ("gpt2", {"architecture": "template", "template_text": False}),
    "not-frozen": ("gpt2", {"architecture": "template", "train_backbone": True}),
    "bert": ("bert", {"architecture": "template"}),
    "roberta": ("roberta", {"architecture": "template"}),
}


@dataclass(frozen=True)
class Peer:
    title: str


@dataclass(frozen=True)
class FineTuning:
    title: str  # a key of STRATEGIES


@dataclass(frozen=True)
class InContext:
    title: str
    model: str  # a key of MODELS
    rule: str = "posterior"
    meta_trained: bool = True
    swaps_labels: bool = False


Method = Peer | FineTuning | InContext

# In the order in which they run. Rows that share a model are neighbours, so that it is loaded once.
METHODS: dict[str, Method] = {
    "nearest": Peer("Nearest neighbour"),
    "quant": Peer("QUANT"),
    "default": InContext("M-ICL, gridlm's default architecture", "default"),
    "own-loss": InContext("M-ICL, the posterior rule's own loss", "own-loss"),
    "swapped": InContext("the examples' labels swapped", "own-loss", swaps_labels=True),
    "published": InContext("M-ICL as published", "direct-loss"),
    "no-posterior": InContext("no posterior rule", "direct-loss", rule="direct"),
    **{title.lower(): FineTuning(title) for title in STRATEGIES},
    "no-meta-training": InContext("no meta-training", "own-loss", meta_trained=False),
    "no-template": InContext("no template", "no-template"),
    "not-frozen": InContext("backbone not frozen", "not-frozen"),
    "bert": InContext("M-ICL on BERT", "bert"),
    "roberta": InContext("M-ICL on RoBERTa", "roberta"),
}
COMPARED = (*(title.lower() for title in STRATEGIES), "nearest", "quant", "published", "own-loss", "default")
ABLATED = ("own-loss", "no-meta-training", "no-template", "no-posterior", "not-frozen", "swapped")
BACKBONES = ("vanilla", "own-loss", "bert", "roberta")
PLOTTED = ("nearest", "quant", "default", "own-loss", "vanilla")
