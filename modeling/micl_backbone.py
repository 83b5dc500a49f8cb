"""Loads and runs the frozen language model."""

from typing import Any

import torch
from torch import Tensor
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.utils import logging

from .configuration_micl import MICLConfig

# The masked language models that the template supports, with their first position.
MASKED_MODELS = {"bert": 0, "roberta": 2, "xlm-roberta": 2}


def is_masked(config: PreTrainedConfig) -> bool:
    return config.model_type in MASKED_MODELS and not getattr(config, "is_decoder", False)


def backbone_config(config: MICLConfig, **hub: Any) -> PreTrainedConfig:
    """The backbone's own config, cut to the layers that `config` uses."""
    found = AutoConfig.from_pretrained(
        str(config.backbone_name), revision=config.backbone_revision, trust_remote_code=False, **hub
    )
    if config.backbone_layers is not None and config.backbone_layers < found.num_hidden_layers:
        found.num_hidden_layers = config.backbone_layers
        if getattr(found, "layer_types", None):
            found.layer_types = found.layer_types[: config.backbone_layers]
    return found


def load_backbone(config: MICLConfig, dtype: torch.dtype, **hub: Any) -> PreTrainedModel:
    """Return the backbone, frozen but for any LoRA weights. Only the template needs its head."""
    own_config = backbone_config(config, **hub)
    loader: Any = AutoModel
    if config.architecture == "template":
        loader = AutoModelForMaskedLM if is_masked(own_config) else AutoModelForCausalLM
        if getattr(own_config, "activation_function", None) == "gelu_new":
            own_config.activation_function = "gelu_pytorch_tanh"  # the same formula, in one kernel
    if config.random_backbone:
        # Seeded, because a checkpoint does not store its backbone.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            backbone = loader.from_config(own_config, dtype=torch.float32).to(dtype)
    else:
        backbone = _load_pretrained(loader, config, config=own_config, dtype=dtype, **hub)
    backbone.requires_grad_(config.train_backbone)
    if getattr(backbone, "pooler", None) is not None:
        backbone.pooler = None
    if config.lora is not None:
        try:
            from peft import LoraConfig, inject_adapter_in_model
        except ImportError as error:
            raise ImportError("This checkpoint uses LoRA, which needs `pip install peft`.") from error
        settings = {"fan_in_fan_out": own_config.model_type == "gpt2", **config.lora}
        inject_adapter_in_model(LoraConfig(**settings), backbone)
    return backbone.eval()


def _load_pretrained(loader: Any, micl: MICLConfig, **kwargs: Any) -> PreTrainedModel:
    # The head and the upper layers are left out on purpose, so the loader's report on them would only alarm.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        backbone, report = loader.from_pretrained(
            micl.backbone_name,
            revision=micl.backbone_revision,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **kwargs,
        )
    finally:
        logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"The backbone {micl.backbone_name} lacks weights that are needed, such as {missing[0]}.")
    return backbone


def hidden_states(
    backbone: PreTrainedModel, tokens: Tensor, visible: Tensor, positions: Tensor, cache: Any = None
) -> Tensor:
    """The last layer's output in fp32. `visible` is (batch, 1 or heads, tokens, cached and new tokens)."""
    dtype = backbone.dtype
    # An additive mask is the one form that every attention implementation reads correctly.
    mask = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
    output = backbone.base_model(
        inputs_embeds=tokens.to(dtype),
        attention_mask=mask,
        position_ids=positions + MASKED_MODELS.get(backbone.config.model_type, 0),
        cache=cache,
        use_cache=cache is not None,
    )
    return output.last_hidden_state.float()
