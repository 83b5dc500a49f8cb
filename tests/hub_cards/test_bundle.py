"""`gridlm bundle`, and working with no network."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModel, AutoTokenizer

import gridlm
from gridlm.bundling import default_models
from gridlm.trainers.meta_train import train

GPT2 = "openai-community/gpt2"


def test_the_defaults_and_named_models_load_with_no_network(hub, shell, classifier, tiny_backbones, make_days, carry):
    names = set(default_models("all"))
    assert {GPT2, "google-bert/bert-base-chinese", "FacebookAI/roberta-base"} <= names
    for name in names - {GPT2}:
        hub.add(name, tiny_backbones["bert"]).files |= {"pytorch_model.bin": b"a pickle", "LICENSE": b"terms"}
    classifier.push_to_hub("org/m")
    days, labels = make_days(3)
    expected = gridlm.MICLClassifier(classifier).fit(days, labels).predict_proba(days)
    assert "HF_HUB_OFFLINE=1" in shell("bundle stick org/m").out
    files = list(Path("stick").rglob("*"))
    assert not [path for path in files if path.is_symlink() or path.suffix == ".bin"]
    assert sum(path.name == "LICENSE" for path in files) == len(names) - 1

    carry("stick")
    for name in names:
        assert AutoModel.from_pretrained(name)(**AutoTokenizer.from_pretrained(name)("a", return_tensors="pt"))
    offline = gridlm.MICLClassifier(AutoModel.from_pretrained("org/m")).fit(days, labels)
    np.testing.assert_allclose(offline.predict_proba(days), expected, atol=1e-6)
    assert shell("demo --model org/m").code == 0
    assert hub.requests == []


def test_a_backbone_in_a_folder_travels_with_its_classifier(shell, build_model, tiny_backbones, make_days, carry):
    model = build_model(architecture="template")
    model.config.backbone_name = str(shutil.copytree(tiny_backbones["gpt2"], Path("lm").absolute()))
    model.save_pretrained("mine")
    Path("mine/meters.csv").write_text("a secret")
    assert shell("bundle stick mine --defaults none").code == 0
    assert not Path("stick/models/mine/meters.csv").exists()
    shutil.rmtree("lm")
    assert "which is not there" in shell("bundle again mine --defaults none").err
    carry("stick")
    days, labels = make_days(2)
    moved, first = (gridlm.MICLClassifier(each).fit(days, labels) for each in ("elsewhere/models/mine", model))
    np.testing.assert_allclose(moved.predict_proba(days), first.predict_proba(days), atol=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("org/absent", "the Hub refuses it"),
        ("./absent", "neither a folder nor a Hub id"),
        ("org/pickled", "has no model.safetensors"),
        ("org/wordless", "has no tokenizer"),
    ],
)
def test_a_model_that_would_not_load_leaves_no_bundle(hub, shell, tiny_backbones, model, message):
    files = hub.add("org/pickled", tiny_backbones["gpt2"]).files
    files["pytorch_model.bin"] = files.pop("model.safetensors")
    del hub.add("org/wordless", tiny_backbones["gpt2"]).files["tokenizer.json"]
    result = shell(f"bundle stick {GPT2} {model} --defaults none")
    assert (result.code, list(Path().glob("*stick*"))) == (1, [])
    assert message in result.err


@pytest.mark.parametrize("line", ["demo", "demo --model org/m", "bundle stick"])
def test_no_network_and_a_cold_cache_end_in_one_message(shell, no_network, line, caplog):
    url = no_network()
    result = shell(line)
    assert (result.code, result.err.count("\n"), caplog.messages) == (1, 1, [])
    assert f"is not on this machine, and {url} cannot be reached" in result.err
    assert "gridlm bundle" in result.err


def test_training_says_so_too(no_network):
    no_network()
    with pytest.raises(OSError, match=f"{GPT2} is not on this machine"):
        train([])
