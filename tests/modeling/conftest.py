"""Tiny random language models and a byte-level tokenizer, for the PPLM tests."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

import gridlm

GROUPED = {"num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8}
ARCHITECTURES = {
    "gpt2": {},
    "llama": GROUPED,
    "qwen3": GROUPED,
    "bert": {"is_decoder": True, "intermediate_size": 48},
    "mistral": GROUPED | {"sliding_window": 4},
    "gpt_oss": GROUPED | {"sliding_window": 4, "num_local_experts": 2, "num_experts_per_tok": 2},
    "gemma2": GROUPED | {"sliding_window": 4, "attn_logit_softcapping": 1.0, "query_pre_attn_scalar": 8},
}


@pytest.fixture(scope="session")
def byte_tokenizer():
    """Knows a few English words whole, and Chinese only as bytes."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<end>"], initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator([" the power grid cut cable oil sea ship wave was a long day"], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", pad_token="<end>", padding_side="left")


@pytest.fixture(scope="session")
def build_lm(byte_tokenizer):
    def build(kind="gpt2", mixin=True, **changes):
        sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "max_position_embeddings": 192}
        tokens = {"vocab_size": len(byte_tokenizer), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
        options = sizes | tokens | {"initializer_range": 0.2} | ARCHITECTURES.get(kind, {}) | changes
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **options), attn_implementation="eager")
        return gridlm.with_pplm(model.eval(), byte_tokenizer) if mixin else model.eval()

    return build


@pytest.fixture
def lm(build_lm):
    return build_lm()


@pytest.fixture(params=["gpt2", "llama", "qwen3", "bert"])
def each_lm(build_lm, request):
    return build_lm(request.param)


@pytest.fixture
def head():
    torch.manual_seed(1)
    return gridlm.PPLMDiscriminator(32, ["calm", "stormy"])


@pytest.fixture(scope="session")
def write(byte_tokenizer):
    """Continue prompts, and return the whole output with `new` tokens and their `texts` added."""

    def run(model, prompts=" the day was", tokens=5, **keywords):
        batch = byte_tokenizer([prompts] if isinstance(prompts, str) else prompts, padding=True, return_tensors="pt")
        output = model.generate(
            **batch, max_new_tokens=tokens, return_dict_in_generate=True, output_logits=True, **keywords
        )
        output.new = output.sequences[:, batch.input_ids.shape[1] :].tolist()
        output.texts = byte_tokenizer.batch_decode(output.new, skip_special_tokens=True)
        return output

    return run
