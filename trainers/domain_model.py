"""Which model stage 1 starts from, and how it becomes a causal language model for the domain."""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

from gridlm._common import InputError
from gridlm.modeling.pplm_refusals import check_model
from gridlm.trainers.domain_vocabulary import fit_vocabulary
from gridlm.trainers.pretrained import load_pretrained

# docs/drafting-results.md has the measurements behind these.
DEFAULT_BASES = {"zh": "google-bert/bert-base-chinese", "en": "openai-community/gpt2"}
ATTENTION_DROPOUTS = ("attention_probs_dropout_prob", "attn_pdrop", "attention_dropout")


class _CausalLoader:
    """Also loads BERT, as a decoder."""

    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type == "bert":
            config.is_decoder = True
        # On a CPU, drawing their masks takes a sixth of each step.
        config.update({name: 0.0 for name in ATTENTION_DROPOUTS if hasattr(config, name)})
        return AutoModelForCausalLM.from_pretrained(name, config=config, **options)


def load_base(name: str, texts: Sequence[str], lora_rank: int = 0) -> tuple[Any, Any]:
    """The model to train and its tokenizer, with the vocabulary fitted to the texts."""
    model, tokenizer = load_pretrained(_CausalLoader, name, "cpu")
    try:
        check_model(model)
    except ValueError as error:
        raise InputError(f"{name} cannot be the base of a drafter. {error}") from None
    tokenizer, new_tokens = fit_vocabulary(model, tokenizer, texts)
    if tokenizer.eos_token is None:
        raise InputError(f"{name} cannot be the base of a drafter: its tokenizer has no token for the end of a text.")
    if lora_rank:
        lora = LoraConfig(
            r=lora_rank,
            lora_alpha=2 * lora_rank,
            target_modules="all-linear",
            trainable_token_indices=new_tokens or None,
            fan_in_fan_out=not any(isinstance(each, torch.nn.Linear) for each in model.base_model.modules()),
            task_type="CAUSAL_LM",
        )
        model = get_peft_model(model, lora)
    return model.train(), tokenizer
