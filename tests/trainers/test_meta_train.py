import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import AutoModel

from gridlm import InputError
from gridlm.trainers.meta_train import parse_arguments, train

QUICK = ["--per_device_train_batch_size=2", "--num_tasks=6", "--eval_episodes=4", "--disable_tqdm=true"]


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_a_resumed_run_ends_as_an_unbroken_one(tiny_backbones, tmp_path):
    argv = [
        *QUICK,
        f"--backbone_name={tiny_backbones['gpt2']}",
        "--max_steps=6",
        "--save_steps=3",
        "--backbone_start=0.6",
    ]
    trainer = train([*argv, f"--output_dir={tmp_path / 'whole'}"])
    assert 0 <= trainer.state.log_history[-1]["eval_balanced_accuracy"] <= 1
    assert "24 episodes" in (tmp_path / "whole/README.md").read_text()
    assert not weights(tmp_path / "whole/checkpoint-3")["reader.prompt.from_states.weight"].any()
    assert weights(tmp_path / "whole")["reader.prompt.from_states.weight"].any()

    shutil.copytree(tmp_path / "whole/checkpoint-3", tmp_path / "broken/checkpoint-3")
    killed_while_saving = shutil.ignore_patterns("optimizer.pt", "trainer_state.json")
    shutil.copytree(tmp_path / "whole/checkpoint-6", tmp_path / "broken/checkpoint-6", ignore=killed_while_saving)
    train([*argv, f"--output_dir={tmp_path / 'broken'}"])
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"))
    with pytest.raises(InputError, match="holds a finished model"):
        train([*argv, f"--output_dir={tmp_path / 'whole'}"])


def test_goes_on_from_a_checkpoint_on_own_meters_with_lora(tiny_model_dir, make_days, tmp_path):
    stamps = pd.date_range("2024-01-01", periods=60 * 24, freq="h")
    pd.DataFrame({"timestamp": stamps, "kwh": make_days(30, points=24)[0].ravel()}).to_csv(
        tmp_path / "meter.csv", index=False
    )
    argv = [
        f"--model_name_or_path={tiny_model_dir}",
        f"--meters={tmp_path / 'meter.csv'}",
        "--lora_rank=2",
        "--max_steps=3",
    ]
    train([*QUICK, *argv, f"--output_dir={tmp_path / 'out'}"])
    before, after = weights(tiny_model_dir), weights(tmp_path / "out")
    assert 0 < max((after[name] - before[name]).abs().max() for name in before) < 0.01
    assert any("lora_B" in name and weight.any() for name, weight in after.items())


@pytest.mark.parametrize("rule", ["direct", "posterior"])
def test_the_paper_preset_trains_on_a_labelled_dataset(tiny_backbones, make_days, tmp_path, rule):
    days, labels = make_days(20)
    Dataset.from_dict({"series": days, "label": labels}).save_to_disk(tmp_path / "days")
    argv = [
        "--preset=paper",
        f"--backbone_name={tiny_backbones['gpt2']}",
        f"--rule={rule}",
        f"--dataset={tmp_path / 'days'}",
    ]
    trainer = train([*QUICK, *argv, "--max_steps=2", f"--output_dir={tmp_path / 'out'}"])
    assert isinstance(trainer.optimizer.optimizer, torch.optim.RAdam)
    assert {task.family for task in trainer.train_dataset.tasks} == {"labelled"}
    assert (len(trainer.train_dataset.tasks[0].labels), len(trainer.eval_dataset.tasks[0].labels)) == (32, 8)
    assert weights(tmp_path / "out")["reader.projector.weight"].shape == (32, 96)
    assert AutoModel.from_pretrained(tmp_path / "out").config.rule == rule


def test_the_command_line_overrides_a_preset():
    model, _, args = parse_arguments(["--preset=paper", "--weight_decay=0.5"])
    assert (model.backbone_name, args.learning_rate, args.weight_decay) == ("openai-community/gpt2-large", 5e-5, 0.5)


def test_two_processes_see_different_episodes_and_end_equal(tiny_backbones, tmp_path):
    (tmp_path / "watched.py").write_text("""
import json, sys
from gridlm.trainers import meta_train, meta_trainer

seen, step = [], meta_trainer.MetaTrainer.training_step
def watched(self, model, inputs, *args):
    seen.append(inputs["query_features"].sum().item())
    return step(self, model, inputs, *args)
meta_trainer.MetaTrainer.training_step = watched
trainer = meta_train.train(sys.argv[1:])
total = [weight.double().sum().item() for weight in trainer.model.parameters()]
with open(f"rank{trainer.args.process_index}.json", "w") as file:
    json.dump({"world": trainer.args.world_size, "seen": seen, "weights": total}, file)
""")
    launch = "-m accelerate.commands.launch --multi_gpu --num_processes 2 --num_machines 1 --mixed_precision no"
    launch += " --dynamo_backend no --main_process_ip 127.0.0.1 --main_process_port 0 watched.py"
    argv = [*QUICK, f"--backbone_name={tiny_backbones['gpt2']}", "--max_steps=5", "--backbone_start=0.5", "--use_cpu"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, *launch.split(), *argv], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert first["world"] == second["world"] == 2
    assert len({*first["seen"], *second["seen"]}) == 20
    assert first["weights"] == second["weights"]
    assert (tmp_path / "runs/micl/model.safetensors").exists()


@pytest.mark.parametrize(("name", "writer"), [("days.parquet", "to_parquet"), ("days.jsonl", "to_json")])
def test_a_labelled_file_in_the_working_folder(make_days, tmp_path, monkeypatch, name, writer):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    days, labels = make_days(4)
    getattr(Dataset.from_dict({"series": days, "label": labels}), writer)(name)
    trainer = train([*QUICK, "--backbone_name=none", f"--dataset={name}", "--max_steps=1"])
    assert trainer.train_dataset.tasks[0].labels.tolist() == labels.tolist()
