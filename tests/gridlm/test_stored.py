"""What release 0.1 saved must open, and give the same results, in every later release.

The files in fixtures/stored hold tiny random weights and invented readings. Never write them anew: for a new format,
add a folder beside the old one.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModel

import gridlm

STORED = Path(__file__).parents[1] / "fixtures" / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text())
DAYS = pd.read_csv(STORED / "meters.csv").iloc[:8, 2:].to_numpy(np.float32)


@pytest.fixture
def _stored_default(monkeypatch):
    """The fitted classifiers were saved with the default model, as most are. This one needs no download."""
    monkeypatch.setattr("gridlm.estimator.DEFAULT_MODEL", str(STORED / "set"))


@pytest.mark.parametrize("name", ["set", "template", "lora"])
def test_a_checkpoint(name):
    model = AutoModel.from_pretrained(STORED / name)
    features = model.featurise(DAYS)[None]
    logits = model(features[:, [0, 5]], torch.tensor([[0, 1]]), features[:, [1, 6]]).logits[0]
    np.testing.assert_allclose(logits.detach(), EXPECTED[name], rtol=1e-3, atol=5e-5)


@pytest.mark.usefixtures("_stored_default")
def test_a_fitted_classifier():
    classifier = gridlm.MICLClassifier.from_pretrained(STORED / "estimator")
    assert classifier.classes_.tolist() == ["idle", "工作"]
    np.testing.assert_allclose(classifier.class_prior_, [0.3, 0.7])
    np.testing.assert_allclose(classifier.predict_proba(DAYS[[1, 6]]), EXPECTED["estimator"], atol=1e-3)


@pytest.mark.usefixtures("_stored_default")
def test_a_fleet_folder_and_the_labels_file_that_it_was_made_from():
    saved = gridlm.classify_days(STORED / "meters.csv", classifier=STORED / "fleet").days
    anew = gridlm.classify_days(STORED / "meters.csv", STORED / "labels.csv").days
    assert saved["meter"].value_counts().to_dict() == {"0012": 8, "东厂": 8}
    columns = ["meter", "date", "label", "confidence"]
    pd.testing.assert_frame_equal(saved[columns], anew[columns], atol=1e-3)


def test_a_discriminator():
    head = gridlm.PPLMDiscriminator.from_pretrained(STORED / "discriminator")
    assert head.labels == ["calm", "暴风"]
    np.testing.assert_allclose(head(torch.arange(8.0)).detach(), EXPECTED["discriminator"], atol=1e-4)


def test_a_drafter():
    """Its card and its copy of the steering code are left out, since gridlm reads neither."""
    drafter, fault = (
        gridlm.StrategyDrafter.from_pretrained(STORED / "drafter"),
        "110kV主变压器轻瓦斯报警，油色谱分析乙炔超标。",
    )
    assert [case["id"] for case in drafter.cases] == [f"虚构-{number}" for number in range(1, 6)]
    assert "测量绕组直流电阻" in drafter.draft(fault)[0].strategy
    model = drafter.writer.model.float()
    assert "油" in model.generation_config.bag_of_words
    logits = model(torch.tensor([drafter.writer.prompts.question(fault)])).logits[0, -1, :4]
    np.testing.assert_allclose(logits.detach(), EXPECTED["drafter"], atol=5e-3)  # the weights may pass through bf16
