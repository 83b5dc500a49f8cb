"""Loads a language model, for a metric, for stage 1 or for drafting."""

from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoTokenizer
from transformers.utils import logging

from gridlm._common import InputError
from gridlm.modeling.hub_access import check_available


def load_pretrained(loader: Any, name: str, device: str | None) -> tuple[Any, Any]:
    """The model and tokenizer of a folder or a Hub id."""
    try:
        check_available(name)
    except OSError as error:
        raise InputError(str(error)) from None
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # an encoder's unused head would be listed weight by weight
    try:
        model = loader.from_pretrained(name, dtype=torch.float32, use_safetensors=True, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be loaded ({cause}). Check the name, or copy its folder again.") from None
    finally:
        logging.set_verbosity(verbosity)
    try:
        return model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")).eval(), tokenizer
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be run on {device or 'cuda'} ({cause}). Give --device cpu.") from None


def has_fast_bf16(use_cpu: bool = False) -> bool:
    if torch.cuda.is_available() and not use_cpu:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    on_cpu = use_cpu or not torch.accelerator.is_available()
    return on_cpu and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def context_length(model: Any, tokenizer: Any, most: int) -> int:
    """How many tokens the model reads at once. A tokenizer that does not know says 10**30."""
    return min(most, tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", most))
