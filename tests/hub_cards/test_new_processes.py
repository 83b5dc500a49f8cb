"""Training as a user launches it, and its published result where gridlm is not installed."""

import json
import os
import re
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, pipeline

import gridlm

GPT2 = "openai-community/gpt2"
LAUNCH = ["-m", "accelerate.commands.accelerate_cli", "launch", Path(__file__).parents[2] / "trainers/meta_train.py"]
# With no arguments, a run takes over an hour. This shortens the defaults, in the launched process only.
SHORT_DEFAULTS = """
if "launch" not in sys.orig_argv:
    from gridlm.trainers.meta_data import DataArguments, MetaTrainingArguments

    MetaTrainingArguments.__dataclass_fields__["max_steps"].default = 2
    DataArguments.__dataclass_fields__["eval_episodes"].default = 2
"""
WITHOUT_GRIDLM = """
import sys
sys.modules["gridlm"] = None
{examples}
print(model(features[:, :2], torch.tensor([[0, 1]]), features[:, 2:]).logits.tolist())
print(write("a b c", bag_of_words=["q"], strength=1, do_sample=False, max_new_tokens=6)[0]["generated_text"])
"""


def test_training_with_no_arguments_saves_a_model_and_uploads_nothing(hub, python):
    with Path(os.environ["PYTHONPATH"], "sitecustomize.py").open("a") as file:
        file.write(SHORT_DEFAULTS)
    python(*LAUNCH)
    assert AutoModel.from_pretrained("runs/micl").config.backbone_name == GPT2
    assert "64 episodes" in Path("runs/micl/README.md").read_text()
    assert not [request for request in hub.requests if request.startswith("POST")]


def test_what_training_pushes_runs_with_and_without_gridlm(hub, python, run_card):
    name = "org/micl-gpt2-grid"
    short = ["--max_steps=2", "--save_steps=1", "--eval_episodes=2", "--per_device_train_batch_size=2"]
    assert f"private repository: {hub.url}/{name}" in python(*LAUNCH, *short, "--push_to_hub", "--hub_model_id", name)
    assert (hub[name].private, hub[name].commits) == (True, 1)
    assert {Path(file).suffix for file in hub[name].files} == {".md", ".json", ".safetensors", ".py"}
    features, model = run_card(name).features, AutoModel.from_pretrained(name)
    torch.testing.assert_close(model.state_dict(), AutoModel.from_pretrained("runs/micl").state_dict())

    steered = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(GPT2), AutoTokenizer.from_pretrained(GPT2))
    steered.push_to_hub("org/lm")
    cards = (hub[name].files["README.md"] + hub["org/lm"].files["README.md"]).decode()
    lines = "".join(re.findall(r"```python\n(.*?)```", cards, re.DOTALL)).splitlines()
    examples = "\n".join(line for line in lines if not line.startswith(("import gridlm", "classifier")))
    logits, text = python("-c", WITHOUT_GRIDLM.format(examples=examples)).splitlines()
    expected = model(features[:, :2], torch.tensor([[0, 1]]), features[:, 2:]).logits
    torch.testing.assert_close(torch.tensor(json.loads(logits)), expected, atol=1e-4, rtol=0)
    write = pipeline("text-generation", model=steered, tokenizer=steered.pplm_tokenizer, do_sample=False)
    assert text == write("a b c", bag_of_words=["q"], strength=1, max_new_tokens=6)[0]["generated_text"]
    assert "q" in text
