import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

import gridlm
from gridlm.datasets_scripts.case_sets import read_cases
from gridlm.modeling.case_prompts import CasePrompts
from gridlm.modeling.domain_bag import build_bag
from gridlm.modeling.drafter_settings import DrafterSettings
from gridlm.trainers import domain_train
from gridlm.trainers.domain_data import IGNORED, Texts, pack, side_by_side, split_by_report
from gridlm.trainers.domain_model import load_base
from gridlm.trainers.domain_trainer import DomainTrainer
from gridlm.trainers.words import cut_words

AWKWARD = "110kV SF6 1#主变 𨭎×2，  35℃\t(2.5MΩ)\n[SEP] it 's ."


@pytest.mark.parametrize("base", ["gpt2", "bert"])
def test_text_survives_the_saved_tokenizer_and_a_common_character_is_one_token(bases, base, tmp_path):
    model, tokenizer = load_base(bases[base], ["主变绝缘×℃" * 3])
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    assert tokenizer.decode(tokenizer.encode(AWKWARD, add_special_tokens=False)) == AWKWARD
    assert len(tokenizer.tokenize("主变绝缘℃")) == 5
    assert AutoModelForCausalLM.from_pretrained(tmp_path).get_input_embeddings().num_embeddings == len(tokenizer)


def test_a_token_starts_from_what_the_base_knew_of_it(bases):
    old, old_tokenizer = (
        AutoModelForCausalLM.from_pretrained(bases["gpt2"]),
        AutoTokenizer.from_pretrained(bases["gpt2"]),
    )
    model, tokenizer = load_base(bases["gpt2"], ["绝绝绝"])
    expected = old.get_input_embeddings().weight[old_tokenizer.encode("绝")].mean(0)
    torch.testing.assert_close(model.get_input_embeddings().weight[tokenizer.encode("绝")[0]], expected)


def test_the_bag_has_no_dates_and_can_be_words_or_set_against_a_background():
    strategies = ["2013年3月4日更换绝缘子。", "五月六日的绝缘子的试验的结果"]
    assert build_bag(strategies)[:4] == ["的", "绝", "缘", "子"]
    assert not set("年月日五六2013。") & set(build_bag(strategies))
    assert build_bag(strategies, cut_words)[:2] == ["的", "绝缘子"]
    assert build_bag(strategies, background=["我的书的结果"])[:3] == ["绝", "缘", "子"]
    assert build_bag(["Replaced 2 gaskets", "Replaced seal"], size=2) == ["Replaced", "gaskets"]


@pytest.mark.parametrize("seed", range(5))
def test_no_report_or_fault_is_on_both_sides_of_the_split_even_in_the_corpus(seed):
    rows = [
        {
            "report": f"r{n // 2}",
            "fault": f"The breaker of bay number {n % 17} tripped without a cause",
            "strategy": f"s{n}",
        }
        for n in range(20)
    ]
    rows = [row | {"fault": row["fault"][20:] + row["fault"][:20]} for row in rows]
    corpus = [f"A report.\n{row['fault']}" for row in rows] + ["A rule book."]
    training, validation = split_by_report(read_cases(rows), corpus, 0.3, seed)
    assert len(training.pairs) + len(validation.pairs) == 20
    assert validation.pairs
    for key in ("report", "fault"):
        assert not {case[key] for case in training.pairs} & {case[key] for case in validation.pairs}
    assert not any(case["fault"] in text for case in validation.pairs for text in training.documents)
    assert "A rule book." in training.documents


def test_blocks_are_full_and_put_similar_cases_side_by_side(bases):
    faults = ["oil leak at flange", "relay alarm", "oil leak at valve", "relay alarm again"]
    rows = read_cases([{"fault": fault, "strategy": "mend it"} for fault in faults])
    assert [case["fault"] for case in side_by_side(rows)][:2] == ["oil leak at flange", "oil leak at valve"]
    tokenizer = load_base(bases["gpt2"], [])[1]
    prompts = CasePrompts(tokenizer, DrafterSettings("en", 64, 16))
    labels = pack(Texts(rows, ["A whole report."]), prompts)["labels"][:]
    assert (labels[:-1] != IGNORED).all()
    assert tokenizer.decode(labels[labels != IGNORED]).startswith("<|end|>A whole report.<|end|>Fault: oil leak at fl")
    labels = pack(Texts(rows, ["A whole report."]), prompts, instructions=True)["labels"][:]
    assert tokenizer.decode(labels[labels != IGNORED], skip_special_tokens=True) == " mend it" * 4


@pytest.mark.parametrize(("base", "rank"), [("gpt2", 0), ("gpt2", 2), ("bert", 2)])
def test_full_and_lora_runs_save_a_plain_model_whose_weights_moved(cases, quick, bases, base, rank, tmp_path):
    settings = quick | {"base": bases[base], "lora_rank": rank, "warmup_steps": 0}
    done = gridlm.adapt(cases, tmp_path / "m", **settings)
    assert gridlm.StrategyDrafter.from_pretrained(done.folder).settings.perplexity == done.perplexity > 1
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    before, after = (load_file(Path(folder, "model.safetensors")) for folder in (bases[base], done.folder))
    assert not any("lora" in name for name in after)
    name = next(name for name in after if name.endswith(("c_attn.weight", "query.weight")))
    assert not torch.equal(before[name], after[name])
    assert bases[base] not in (done.folder / "README.md").read_text(encoding="utf-8")


def test_training_stops_early_and_says_how_long_it_will_take(cases, quick, tmp_path, capsys):
    gridlm.adapt(cases, tmp_path / "m", **quick | {"num_train_epochs": 200, "learning_rate": 1e-2, "warmup_steps": 0})
    assert "Training will take about 1 min" in capsys.readouterr().out
    assert int(re.search(r"for (\d+) epochs", (tmp_path / "m/README.md").read_text(encoding="utf-8"))[1]) < 100


def test_a_stopped_run_resumes_to_the_same_weights(cases, quick, tmp_path, monkeypatch):
    settings = quick | {"num_train_epochs": 4, "patience": 0}
    gridlm.adapt(cases, tmp_path / "whole", **settings)
    steps, step = [], DomainTrainer.training_step

    def counted_step(trainer, *args):
        steps.append(trainer.state.global_step)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(trainer, *args)

    monkeypatch.setattr(DomainTrainer, "training_step", counted_step)
    with pytest.raises(KeyboardInterrupt):
        gridlm.adapt(cases, tmp_path / "stopped", **settings)
    assert not (tmp_path / "stopped").exists()
    (next((tmp_path / "stopped.unfinished").iterdir()) / "checkpoint-4").mkdir()  # as a kill while saving leaves it
    gridlm.adapt(cases, tmp_path / "stopped", **settings)
    assert steps == [0, 1, 2, 3, 3]
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("whole", "stopped")))


def test_two_processes_train_one_drafter(cases, bases, tmp_path):
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    launch = "-m accelerate.commands.launch --multi_gpu --num_processes 2 --num_machines 1 --mixed_precision no"
    launch += " --dynamo_backend no --main_process_ip 127.0.0.1 --main_process_port 0"
    options = f"--cases cases.json --base {bases['bert']} --output_dir m --use_cpu --log_level info --bf16 false"
    command = [sys.executable, *launch.split(), domain_train.__file__, *options.split()]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"Total train batch size .* = 16", done.stderr + done.stdout)  # 8 blocks in each
    assert len(gridlm.StrategyDrafter.from_pretrained(tmp_path / "m").cases) == len(cases)


def test_the_pipeline_steers_by_the_saved_bag_only_with_remote_code(folder):
    def written(**options):
        write = pipeline("text-generation", str(folder), trust_remote_code=options.pop("trust"))
        inputs = write.tokenizer("故障现象：电缆", return_tensors="pt")
        output = write.model.generate(
            **inputs, max_new_tokens=4, return_dict_in_generate=True, output_scores=True, **options
        )
        assert write("故障现象：电缆", max_new_tokens=4)[0]["generated_text"].startswith("故障现象：电缆")
        return output

    steered, plain = written(trust=True), written(trust=False)
    assert "losses" in steered
    assert "losses" not in plain
    assert not torch.equal(steered.scores[0], plain.scores[0])


def test_the_card_s_examples_run_and_it_quotes_no_case(folder, cases, monkeypatch):
    card = (folder / "README.md").read_text(encoding="utf-8")
    monkeypatch.chdir(folder.parent)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", card, re.DOTALL):
        exec(example, names)
    assert {"drafter", "write"} <= set(names)
    assert not any(case["strategy"][:12] in card for case in cases)


def test_an_existing_folder_is_kept_and_training_never_uploads(cases, quick, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(gridlm.InputError, match="already exists"):
        gridlm.adapt(cases, tmp_path, **quick)
    with pytest.raises(gridlm.InputError, match="uploads nothing"):
        gridlm.adapt(cases, tmp_path / "m", push_to_hub=True, **quick)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.csv", "", "is empty"),
        ("c.csv", "fault\nleak\n", "No case has a strategy"),
        ("c.csv", "fault,strategy\nleak,mend\n,mend\n", "row 3 has no fault"),
        ("c.jsonl", '{"fault": "leak", "strategy": "mend"}\n{"fault": "le', "line 2: not valid JSON"),
        ("c.md", "# A report", "gridlm extract"),
        ("c.csv", "fault,strategy\nleak," + "x" * 50_001, "over the limit"),
    ],
    ids=["empty", "no strategy", "no fault", "cut short", "a report", "too long"],
)
def test_bad_cases_are_refused_before_any_model_is_loaded(shell, name, content, cause):
    Path(name).write_text(content)
    code, said = shell("adapt", name, "--out", "m", "--base", "never-loaded")
    assert code == 1
    assert cause in said
    assert os.listdir() == [name]
