"""What PPLM cannot do, said before any work is done."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from transformers import PreTrainedModel

from .pplm_attention import sliding_windows, unsupported

_ONE_TOKEN = "PPLM decodes greedily or by sampling, one token at a time"
_OWN_CACHES = "PPLM keeps two caches of its own"
_MANY_PASSES = "PPLM makes several passes for each token"
# option -> (the values that do no harm, why others cannot work)
_OPTIONS: dict[str, tuple[tuple[Any, ...], str]] = {
    "num_beams": ((1,), _ONE_TOKEN),
    "penalty_alpha": ((0,), _ONE_TOKEN),
    "dola_layers": ((), _ONE_TOKEN),
    "constraints": ((), _ONE_TOKEN),
    "force_words_ids": ((), _ONE_TOKEN),
    "assistant_model": ((), _ONE_TOKEN),
    "assistant_early_exit": ((), _ONE_TOKEN),
    "prompt_lookup_num_tokens": ((), _ONE_TOKEN),
    "custom_generate": ((), "PPLM is itself the decoding loop"),
    "synced_gpus": ((False,), "PPLM runs in one process"),
    "cache": ((), _OWN_CACHES),
    "past_key_values": ((), _OWN_CACHES),
    "cache_implementation": (("dynamic", "hybrid"), _OWN_CACHES),
    "output_attentions": ((False,), _MANY_PASSES),
    "output_hidden_states": ((False,), _MANY_PASSES),
    "inputs_embeds": ((), "PPLM matches bags against the prompt's input_ids"),
    "token_healing": ((False,), "PPLM leaves the prompt as it is"),
}
# What `generate` hands to a decoding loop in any case.
_USUAL_INPUTS = {"attention_mask", "position_ids", "cache", "use_cache", "logits_to_keep"}


def check_model(model: PreTrainedModel) -> None:
    config = model.config
    if config.is_encoder_decoder:
        raise unsupported("it is an encoder-decoder")
    sliding_windows(config.get_text_config())  # refuses recurrent layers
    if not model._can_set_attn_implementation():
        raise unsupported(f"{type(model).__name__} computes its own attention")
    if any(getattr(module, "is_causal", True) is False for module in model.get_decoder().modules()):
        raise unsupported("its attention is not causal")
    if len(devices := {str(parameter.device) for parameter in model.parameters()}) > 1:
        raise ValueError(f"PPLM needs the model on one device, and it is on {sorted(devices)}. Load it onto one.")
    # peft puts virtual tokens in through this method, which PPLM's loop does not call.
    owner = getattr(model.prepare_inputs_for_generation, "__self__", None)
    if getattr(getattr(owner, "active_peft_config", None), "is_prompt_learning", False):
        raise ValueError("PPLM cannot steer an adapter of virtual tokens. Use one that changes weights, such as LoRA.")


def check_options(options: Mapping[str, Any]) -> None:
    for name, (harmless, reason) in _OPTIONS.items():
        if options.get(name) is not None and options[name] not in harmless:
            raise ValueError(f"{name} cannot be used here: {reason}. Leave it out, or pass {name}=None.")


def check_inputs(model: PreTrainedModel, real: Tensor, positions_needed: int, inputs: Mapping[str, Any]) -> None:
    """`real` (batch, length) is False at padding; `positions_needed` counts those beyond the prompt."""
    for name, value in inputs.items():
        if name not in _USUAL_INPUTS and value is not None and (name != "token_type_ids" or value.any()):
            raise ValueError(f"PPLM steers on input_ids alone and cannot pass {name} to the model. Leave it out.")
    if not real.numel() or not real[:, -1].all():
        raise ValueError('A prompt is empty or padded on the right. Give text, with tokenizer.padding_side = "left".')
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    length = int(real.sum(1).max())
    if context is not None and length + positions_needed > context:
        raise ValueError(
            f"The prompt has {length} tokens and generating needs {positions_needed} more positions, but the model's "
            f"context is {context}. Take {length + positions_needed - context} from the prompt or from max_new_tokens."
        )
