import os
import string
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, PreTrainedTokenizerFast

import gridlm

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 256}
BACKBONES = {
    "gpt2": (AutoModelForCausalLM, {}),
    "llama": (AutoModelForCausalLM, {"intermediate_size": 48, "num_key_value_heads": 2}),
    "bert": (AutoModelForMaskedLM, {"intermediate_size": 48}),
    "roberta": (AutoModelForMaskedLM, {"intermediate_size": 48}),
}


@pytest.fixture(autouse=True)
def _own_remote_code(tmp_path, monkeypatch):
    """Code that one test loads with trust_remote_code reaches neither the next test nor the user's cache."""
    modules = tmp_path.with_name(f"{tmp_path.name}-modules")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(modules))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("transformers_modules")]:
        del sys.modules[name]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data (meters/, exports/, ...), which is not part of the repository."""
    if "GRIDLM_DATA" not in os.environ:
        pytest.skip("GRIDLM_DATA is not set")
    return Path(os.environ["GRIDLM_DATA"])


@pytest.fixture(scope="session")
def tiny_backbones(tmp_path_factory):
    """Folders of tiny random language models with a word-level tokenizer, by architecture."""
    words = ["[CLS]", "[PAD]", "[UNK]", "[MASK]", "###", ":", ",", ".", "Input", "Label"]
    words += [*string.digits, *string.ascii_letters]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, cls_token="[CLS]", pad_token="[PAD]", unk_token="[UNK]", mask_token="[MASK]"
    )
    folders = {}
    for name, (loader, settings) in BACKBONES.items():
        torch.manual_seed(0)
        folders[name] = str(tmp_path_factory.mktemp(name))
        tokens = {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0}
        config = AutoConfig.for_model(name, initializer_range=0.2, **TINY, **tokens, **settings)
        loader.from_config(config).save_pretrained(folders[name])
        tokenizer.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="session")
def build_model(tiny_backbones):
    """Builds an untrained classifier in which the tiny backbone already has a say."""

    def build(backbone="gpt2", **settings):
        torch.manual_seed(0)
        config = gridlm.MICLConfig(backbone_name=tiny_backbones.get(backbone), projector_size=32, **settings)
        model = gridlm.MICLForTimeSeriesClassification(config).eval()
        if getattr(model.reader, "prompt", None) is not None:
            model.reader.prompt.from_states.reset_parameters()
        return model

    return build


@pytest.fixture(scope="session")
def tiny_model_dir(build_model, tmp_path_factory):
    """An untrained checkpoint that needs no download. It tells clearly different classes apart."""
    folder = tmp_path_factory.mktemp("tiny_model")
    build_model().save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_days():
    """Invented days: class k peaks at its own hour. Returns the series and their class numbers."""

    def make(per_class, classes=2, points=96, seed=0):
        labels = np.arange(per_class * classes) % classes
        peaks = np.exp(-(((np.linspace(0, 1, points) - (labels[:, None] + 0.5) / classes) * 4 * classes) ** 2))
        noise = np.random.default_rng(seed).normal(0, 0.05, peaks.shape)
        return (1 + 3 * peaks + noise).astype(np.float32), labels

    return make
