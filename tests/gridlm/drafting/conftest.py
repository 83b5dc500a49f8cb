import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, BertTokenizer, PreTrainedTokenizerFast

import gridlm
from gridlm.cli import main
from gridlm.drafting import invented_cases

TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 128}


@pytest.fixture(scope="session")
def cases():
    return [dict(zip(invented_cases.FIELDS, case, strict=True)) for case in invented_cases.CASES["zh"]]


@pytest.fixture(scope="session")
def bases(tmp_path_factory):
    """Tiny random models: a GPT-2 that splits Chinese into bytes, and a BERT that loses spaces and case."""
    torch.manual_seed(0)
    folders = {name: tmp_path_factory.mktemp(name) for name in ("gpt2", "bert")}
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(["replace the gasket"], vocab_size=260, special_tokens=["<|end|>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<|end|>")
    tokenizer.save_pretrained(folders["gpt2"])
    config = AutoConfig.for_model("gpt2", vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **TINY)
    AutoModelForCausalLM.from_config(config).save_pretrained(folders["gpt2"])
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "kv",
        "##v",
        *sorted(set(str(invented_cases.CASES["zh"]).lower())),
    ]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folders["bert"])
    config = AutoConfig.for_model("bert", vocab_size=len(words), intermediate_size=48, **TINY)
    AutoModelForMaskedLM.from_config(config).save_pretrained(folders["bert"])
    path = folders["bert"] / "model.safetensors"  # with the old names that the real one has
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): weight.clone()
        for name, weight in load_file(path).items()
    }
    save_file(renamed, path, {"format": "pt"})
    return {name: str(folder) for name, folder in folders.items()}


@pytest.fixture(scope="session")
def quick(bases):
    """Settings for a run of a moment."""
    return {"base": bases["bert"], "num_train_epochs": 1, "bf16": False, "disable_tqdm": True}


@pytest.fixture(scope="session")
def folder(cases, quick, tmp_path_factory):
    """A drafter that has half learnt the invented cases by heart."""
    settings = quick | {"num_train_epochs": 80, "learning_rate": 1e-2, "validation_share": 0, "save_strategy": "no"}
    return gridlm.adapt(cases, tmp_path_factory.mktemp("drafter") / "ours", **settings).folder


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Run a command line in a scratch folder. Returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        return stop.value.code, "".join(capsys.readouterr())

    return run
