"""A drafter holds its owner's cases, so each part of it is uploaded only when asked for."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import ModelCard
from transformers import AutoModelForCausalLM, AutoTokenizer

import gridlm
from gridlm.trainers.domain_train import adapt

STRATEGY = "更换东郊站密封垫并补油。"
FAULT = "主变压器油中乙炔超标"


@pytest.fixture(scope="module")
def trained(tiny_backbones, tmp_path_factory):
    """Trained on invented cases, whose sources are paths."""
    home = tmp_path_factory.mktemp("drafter")
    base = shutil.copytree(tiny_backbones["gpt2"], home / "base")
    AutoTokenizer.from_pretrained(base, eos_token="[CLS]").save_pretrained(base)
    cases = [{"fault": f"{FAULT}{'，' * n}", "strategy": STRATEGY, "source": f"{home}/{n}.docx"} for n in range(12)]
    return adapt(cases, home / "drafter", base=str(base), num_train_epochs=1, disable_tqdm=True).folder


def test_nothing_is_uploaded_without_the_flag(hub, shell, trained):
    for flags in ("", "--public", "--reveal-cases"):
        assert "--reveal-weights" in shell(f"publish {trained} org/d {flags}").err
    unmarked = shutil.copytree(trained, "unmarked", ignore=shutil.ignore_patterns("drafter.json"))
    assert "--reveal-weights" in shell(f"publish {unmarked} org/d").err
    language_model = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(trained))
    language_model.save_pretrained("resaved")
    assert "--reveal-weights" in shell("publish resaved org/d").err
    resaved = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained("resaved"))
    for model in (gridlm.StrategyDrafter.from_pretrained(trained), language_model, resaved):
        with pytest.raises(gridlm.InputError, match="reveal_weights=True"):
            model.push_to_hub("org/d")
    assert hub.requests == []


def test_the_index_needs_its_own_flag_and_the_card_runs_without_it(hub, shell, trained, run_card):
    assert shell(f"publish {trained} org/d --reveal-weights --reveal-cases").code == 0
    repo = hub["org/d"]
    assert json.loads(repo.files["cases.jsonl"].splitlines()[0])["source"] == "0.docx"
    assert not [name for name, content in repo.files.items() if str(trained.parent).encode() in content]
    assert STRATEGY[:-1] in gridlm.StrategyDrafter.from_pretrained("org/d").draft(FAULT, method="quote")[0].strategy

    done = gridlm.StrategyDrafter.from_pretrained(trained).push_to_hub("org/d", reveal_weights=True)
    assert (repo.private, done.left_out) == (True, ["cases.jsonl"])
    assert not [name for name, content in repo.files.items() if "东郊站".encode() in content]
    assert ModelCard(repo.files["README.md"].decode()).data.eval_results[0].metric_type == "perplexity"
    assert not run_card("org/d").drafter.cases


def test_a_bundled_drafter_drafts_with_no_network(shell, trained, carry):
    shell(f"publish {trained} org/d --reveal-weights --reveal-cases")
    assert shell(f"bundle stick org/d {trained} --defaults none").code == 0
    carry("stick")
    from_hub, from_folder = (shell(f"draft {FAULT} --model {name}") for name in ("org/d", "elsewhere/models/drafter"))
    assert (from_hub.code, from_hub.out) == (0, from_folder.out.replace(f"{trained.parent}/", ""))
    assert STRATEGY[:-1] in from_hub.out
    assert Path("elsewhere/README.txt").read_text().endswith("org/d\nmodels/drafter\n")
