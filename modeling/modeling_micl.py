"""The M-ICL classifier: a trained projector in front of a frozen language model that reads the examples."""

import os
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoTokenizer, PreTrainedModel
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_NAME, ModelOutput, cached_file

from .configuration_micl import MICLConfig
from .hub_access import WEIGHTS, PrivatePushMixin, check_available, refuse_stock_push
from .micl_backbone import MASKED_MODELS, backbone_config, is_masked, load_backbone
from .series_features import extract_features
from .set_reader import SetReader
from .template_prompt import Template
from .template_reader import TemplateReader

PADDING, NO_CLASS = -100, -1
NOVELTY_WEIGHT = 0.3


@dataclass
class MICLOutput(ModelOutput):
    """`logits` is (batch, queries, classes), at equal priors. `novelty_logits` is (batch, queries)."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    novelty_logits: Tensor | None = None


class MICLForTimeSeriesClassification(PrivatePushMixin, PreTrainedModel):
    config: MICLConfig
    config_class = MICLConfig
    main_input_name = "query_features"
    _keep_in_fp32_modules_strict: ClassVar = ["reader"]  # type: ignore[misc]
    _keys_to_ignore_on_load_unexpected: ClassVar = [r"^backbone\."]  # type: ignore[misc]

    def __init__(self, config: MICLConfig) -> None:
        super().__init__(config)
        # `from_pretrained` builds models on the meta device, where a second model cannot be loaded.
        loading = torch.get_default_device().type == "meta"
        if config.backbone_name is None:
            config.backbone_size = None
        elif not loading:
            check_available(config.backbone_name, config.backbone_revision, _needed(config))
            config.backbone_size = backbone_config(config).hidden_size
            if os.path.isdir(config.backbone_name):
                config.backbone_name = os.path.abspath(config.backbone_name)
        self.reader: Any = SetReader(config) if config.architecture == "set" else TemplateReader(config)
        self.backbone: Any = None
        self.post_init()
        if not loading:
            self._attach_backbone()

    def _init_weights(self, module: nn.Module) -> None:
        """The modules initialise themselves."""

    def _attach_backbone(self, **hub: Any) -> None:
        config = self.config
        if config.backbone_name is None:
            return
        dtype = config.dtype if isinstance(config.dtype, torch.dtype) else torch.float32
        self.backbone = load_backbone(config, dtype, **hub).to(self.device)
        trained = {name for name, weight in self.backbone.named_parameters() if weight.requires_grad}
        self._keys_to_ignore_on_save = {f"backbone.{name}" for name in self.backbone.state_dict().keys() - trained}
        if config.architecture == "template":
            own = self.backbone.config
            tokenizer = AutoTokenizer.from_pretrained(config.backbone_name, revision=config.backbone_revision, **hub)
            context = getattr(own, "max_position_embeddings", 2048) - MASKED_MODELS.get(own.model_type, 0)
            self.reader.template = Template(tokenizer, is_masked(own), context)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the trained weights, then the backbone that the config names."""
        path, wants_report = pretrained_model_name_or_path, kwargs.pop("output_loading_info", False)
        hub = {key: kwargs[key] for key in ("cache_dir", "token", "local_files_only", "proxies") if key in kwargs}
        place = {key: kwargs[key] for key in ("revision", "subfolder") if key in kwargs}
        kwargs.setdefault("use_safetensors", True)
        subfolder = place.get("subfolder") or ""
        check_available(path, place.get("revision"), tuple(os.path.join(subfolder, name) for name in WEIGHTS), **hub)
        loaded: Any = super().from_pretrained(path, *args, output_loading_info=True, **kwargs)
        model, report = loaded
        config = model.config
        if (name := config.backbone_name) is not None:
            if name.startswith(("./", "../")) and os.path.isdir(path):  # it travels with the checkpoint
                config.backbone_name = os.path.abspath(os.path.join(path, subfolder, name))
            check_available(config.backbone_name, config.backbone_revision, _needed(config), **hub)
        model._attach_backbone(**hub)
        missing = set(report["missing_keys"])
        if trained := {
            name for name, weight in model.named_parameters() if weight.requires_grad and name.startswith("backbone.")
        }:
            stored = load_file(str(cached_file(path, SAFE_WEIGHTS_NAME, **hub, **place)))
            model.load_state_dict({name: stored[name] for name in trained & stored.keys()}, strict=False)
            missing |= trained - stored.keys()
        if missing:
            raise ValueError(f"The checkpoint {path} is damaged or does not match its config: it lacks {min(missing)}.")
        return (model, report) if wants_report else model

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        refuse_stock_push(kwargs)
        super().save_pretrained(*args, **kwargs)

    def train(self, mode: bool = True) -> "MICLForTimeSeriesClassification":
        super().train(mode)
        if self.backbone is not None and not self.config.train_backbone:
            self.backbone.eval()
        return self

    def featurise(self, series: Any, name: str = "series") -> Tensor:
        """(rows, views, features) for series of shape (points,) or (channels, points), with NaN where missing."""
        return extract_features(
            series, self.config.input_points if self.config.architecture == "template" else None, name
        )

    def encode_examples(
        self, example_features: Tensor, example_labels: Tensor, unlabelled_features: Tensor | None = None,
        unlabelled_mask: Tensor | None = None,
    ) -> Any:  # fmt: skip
        """Read the examples once. The result serves any number of calls to `score`."""
        if self.dtype != torch.float32:  # cast with the backbone, but its statistics need the precision
            self.reader.float()
        if unlabelled_features is None:
            unlabelled_features = example_features[:, :0]
        if unlabelled_mask is None:
            unlabelled_mask = torch.ones_like(unlabelled_features[:, :, 0, 0], dtype=torch.bool)
        examples, unlabelled = example_features.float(), unlabelled_features.float()
        return self.reader.encode(self.backbone, examples, example_labels, unlabelled, unlabelled_mask.bool())

    def score(self, context: Any, query_features: Tensor) -> tuple[Tensor, Tensor]:
        """Return `logits` and `novelty_logits`. No query sees another."""
        return self.reader.score(self.backbone, context, query_features.float())

    def forward(
        self, example_features: Tensor, example_labels: Tensor, query_features: Tensor,
        unlabelled_features: Tensor | None = None, unlabelled_mask: Tensor | None = None, labels: Tensor | None = None,
    ) -> MICLOutput:  # fmt: skip
        """Classify a batch of episodes. `MICLCollator` makes these tensors from series.

        Args:
            example_features: (batch, examples, views, features), from `featurise`.
            example_labels: (batch, examples): class numbers from 0, and -100 for padding.
            query_features: (batch, queries, views, features).
            unlabelled_features: (batch, unlabelled, views, features): other series of the same source.
            unlabelled_mask: (batch, unlabelled): False for padding.
            labels: (batch, queries): class numbers, -1 for a query of no class, and -100 for padding.
        """
        context = self.encode_examples(example_features, example_labels, unlabelled_features, unlabelled_mask)
        logits, novelty_logits = self.score(context, query_features)
        loss = None if labels is None else _loss(logits, novelty_logits, labels)
        return MICLOutput(loss=loss, logits=logits, novelty_logits=novelty_logits)


def _needed(config: MICLConfig) -> tuple[str, ...]:
    return (CONFIG_NAME,) if config.random_backbone else WEIGHTS


def _loss(logits: Tensor, novelty_logits: Tensor, labels: Tensor) -> Tensor:
    known, novel = labels >= 0, labels == NO_CLASS
    errors = cross_entropy(logits.mT, labels.masked_fill(novel, PADDING), reduction="none")
    # Novelty is learnt at even odds, from the episodes that have a query of no class.
    weights = sum(kind / kind.sum(1, keepdim=True).clamp(min=1) for kind in (known, novel)) * novel.any(1, keepdim=True)
    novelty = binary_cross_entropy_with_logits(novelty_logits, novel.float(), weights / 2, reduction="none")
    return (errors.sum(1) / known.sum(1).clamp(min=1) + NOVELTY_WEIGHT * novelty.sum(1)).mean()
